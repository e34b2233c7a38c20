//! The operations, types and constants that a search tries, which follow from the fragment's own.

use crate::ir::{Family, FloatFormat, Fragment, Intrinsic, Node, NodeKind, Op, Shape, ValueType, bits};
use crate::search::{OpSet, Options};

/// Operations that a short program seldom has, or that are dear to test. They are tried only if the fragment has them.
const RARE: &[Op] = &[
    Op::UDiv,
    Op::SDiv,
    Op::URem,
    Op::SRem,
    Op::UShlSat,
    Op::SShlSat,
    Op::Fshr,
    Op::Bitreverse,
    Op::UAddOverflow,
    Op::SAddOverflow,
    Op::USubOverflow,
    Op::SSubOverflow,
    Op::UMulOverflow,
    Op::SMulOverflow,
    Op::UCmp,
    Op::SCmp,
    Op::FDiv,
    Op::Fma,
    Op::FMulAdd,
    Op::Sqrt,
    Op::MinimumNum,
    Op::MaximumNum,
    Op::Rint,
    Op::NearbyInt,
    Op::ReduceMul,
];

/// The operations of inner values, besides the fragment's own and all that take one operand. Any may come last.
const INNER: &[Op] = &[
    Op::Add,
    Op::Sub,
    Op::Mul,
    Op::And,
    Op::Or,
    Op::Xor,
    Op::Shl,
    Op::LShr,
    Op::AShr,
    Op::Eq,
    Op::Ne,
    Op::Ult,
    Op::Slt,
    Op::UMin,
    Op::UMax,
    Op::SMin,
    Op::SMax,
    Op::USubSat,
    Op::UAddSat,
    Op::FAdd,
    Op::FSub,
    Op::FMul,
    Op::CopySign,
    Op::FOeq,
    Op::FOlt,
    Op::FOle,
    Op::FUno,
    Op::PAvg,
    Op::PMulH,
    Op::PMulHU,
    Op::PMAddWD,
    Op::PMAddUBSW,
    Op::PSadBW,
];

/// The most distinct lanes of the fragment's constants that are tried as constants.
const MAX_CONSTANTS: usize = 24;

pub struct Repertoire<'a> {
    fragment: &'a Fragment,
    /// What a replacement may compute, in the order of the table.
    pub ops: Vec<Op>,
    /// Those of them that make the pool.
    pub inner: Vec<Op>,
    /// The scalar types of the fragment's values and lanes.
    elements: Vec<ValueType>,
    constants: Vec<(ValueType, u128)>,
}

impl<'a> Repertoire<'a> {
    pub fn new(fragment: &'a Fragment, options: &Options) -> Repertoire<'a> {
        let graph = &fragment.graph;
        let has = |op: Op| graph.nodes().any(|node| node.op() == Some(op));
        let is_allowed = |&op: &Op| match op {
            Op::Phi | Op::Freeze => false,
            _ if options.ops != OpSet::ALL => options.ops.contains(op),
            _ => (op.family() != Family::X86 || fragment.simd.is_some()) && (has(op) || !RARE.contains(&op)),
        };
        let ops: Vec<Op> = Op::ALL.iter().copied().filter(is_allowed).collect();
        let inner = ops.iter().copied().filter(|&op| has(op) || op.arity() == 1 || INNER.contains(&op)).collect();
        // Masks and lane numbers are not data.
        let is_position = |user: &Node, slot: usize| {
            let shape = user.op().map(Op::shape);
            slot + 1 == user.args().len()
                && shape.is_some_and(|it| it.has_immediate() || matches!(it, Shape::Extract | Shape::Insert))
        };
        let operands = graph.nodes().flat_map(|user| {
            user.args()
                .iter()
                .enumerate()
                .filter(move |&(slot, _)| !is_position(user, slot))
                .map(|(_, &arg)| &graph[arg])
        });
        let (mut elements, mut constants) = (Vec::new(), Vec::new());
        for node in operands.chain([&graph[fragment.root]]) {
            let element = node.ty.with_lanes(0);
            push_new(&mut elements, element);
            node.constant_lanes()
                .into_iter()
                .flatten()
                .flatten()
                .for_each(|bits| push_new(&mut constants, (element, bits)));
        }
        constants.truncate(MAX_CONSTANTS);
        Repertoire { fragment, ops, inner, elements, constants }
    }

    /// The type that `op` gives on `args`, if it takes them and the fragment's processor has it.
    pub fn result(&self, op: Op, args: &[ValueType]) -> Option<ValueType> {
        let exists = || Intrinsic::of(op, args).is_none_or(|it| Some(it.level()) <= self.fragment.simd);
        op.result(args).filter(|ty| ty.is_modelled() && (op.family() != Family::X86 || exists()))
    }

    /// The types that the cast `op` may give from `from`.
    pub fn casts(&self, op: Op, from: ValueType) -> Vec<ValueType> {
        let mut types = Vec::new();
        if op == Op::Bitcast {
            let usual = [8, 16, 32, 64].into_iter().filter(|_| from.lanes > 0 && from.width > 1).map(ValueType::int);
            let whole = u8::try_from(from.bits()).ok().filter(|&width| width <= 64).map(ValueType::int);
            for element in self.elements.iter().copied().chain([from.as_int().with_lanes(0)]).chain(usual).chain(whole)
            {
                let lanes = from.bits() / usize::from(element.width);
                let ty = element.with_lanes(if lanes == 1 { 0 } else { lanes as u16 });
                // Only where the fragment has such a mask is it worth cutting a number into bits.
                if ty.width > 1 || self.fragment.graph.nodes().any(|node| node.ty == ty) {
                    push_new(&mut types, ty);
                }
            }
        } else {
            types.extend(self.elements.iter().map(|element| element.with_lanes(from.lanes)));
        }
        types.retain(|&ty| ty.is_modelled() && op.accepts(&vec![from; op.arity()], ty));
        types
    }

    /// The constants that a person would try first for a lane of `ty`: zero, one, and the fragment's own.
    pub fn constants(&self, ty: ValueType) -> Vec<u128> {
        let (format, mut all) = (FloatFormat::of(ty.width), vec![0]);
        let basic = match ty.has_floats() {
            true => [format.sign(), format.nearest(1.0), format.infinity()],
            false => [1, bits::mask(ty.width), bits::signed_min(ty.width)],
        };
        let own = self.constants.iter().filter(|(from, _)| from.element == ty.element).map(|&(from, value)| {
            match ty.has_floats() {
                true => FloatFormat::of(from.width).convert(value, format).0,
                false => bits::wrap(bits::signed(value, from.width), ty.width),
            }
        });
        basic.into_iter().chain(own).for_each(|value| push_new(&mut all, value));
        all
    }

    /// How much a reader would wonder at `node`: a constant that is not among the usual [`Repertoire::constants`],
    /// arithmetic on truth values, or an intrinsic, which later passes understand less than a plain operation.
    pub fn oddness(&self, node: &Node) -> usize {
        match node.kind {
            NodeKind::Const(bits) if node.ty.has_floats() && bits == FloatFormat::of(node.width()).infinity() => 1,
            NodeKind::Op(op, ..) if node.width() == 1 && op.shape() == Op::Add.shape() => {
                usize::from(!matches!(op, Op::And | Op::Or | Op::Xor))
            }
            NodeKind::Op(op, ..) => usize::from(op.family() == Family::X86),
            NodeKind::Const(bits) => usize::from(!self.constants(node.ty).contains(&bits)),
            NodeKind::Vector(_) => 2,
            _ => 0,
        }
    }
}

pub fn push_new<T: PartialEq>(list: &mut Vec<T>, item: T) {
    if !list.contains(&item) {
        list.push(item);
    }
}
