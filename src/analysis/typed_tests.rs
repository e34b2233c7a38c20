//! Holds what is known of floats and vectors to their meanings, on samples that favour the edges of each class.

use fastrand::Rng;

use super::{Known, Operand, transfer_typed};
use crate::ir::{
    Classes, Definedness, Family, Flags, FloatFormat, Intrinsic, Node, NodeKind, Op, Shape, ValueType, bits,
};
use crate::semantics::{Chooser, Lanes, Outcome, apply_typed, constant_lanes};

type Constants = Lanes<u128, 1>;

const HALF: ValueType = ValueType::float(16);

struct AtRandom<'a>(&'a mut Rng);

impl Chooser<Constants> for AtRandom<'_> {
    fn any(&mut self, width: u8, _: &[u128; 1]) -> [u128; 1] {
        [self.0.u128(..) & bits::mask(width)]
    }

    fn one_of(&mut self, _: u8, _: &[u128; 1], usual: [u128; 1], others: impl FnOnce() -> Vec<[u128; 1]>) -> [u128; 1] {
        self.0.choice([others(), vec![usual]].concat()).unwrap()
    }
}

fn run(node: &Node, args: &[Node], rng: &mut Rng) -> Vec<Outcome> {
    let values: Vec<_> = args.iter().map(constant_lanes::<Constants>).collect();
    let operands: Vec<_> = args.iter().zip(&values).map(|(arg, lanes)| (arg, lanes.as_slice())).collect();
    apply_typed(node, &operands, &mut AtRandom(rng)).iter().map(|lane| Outcome::of_lane(lane, 0)).collect()
}

fn number(rng: &mut Rng, ty: ValueType) -> u128 {
    let format = FloatFormat::of(ty.width.max(16));
    let edges =
        [0, 0, format.least_normal(), format.nearest(0.5), format.nearest(1.0), format.infinity(), format.nan()];
    let value = match rng.u8(..5) {
        0 => rng.u128(..),
        _ if !ty.has_floats() => (rng.i128(..) >> rng.u8(128 - ty.width..128)) as u128,
        1 | 2 => rng.choice(edges).unwrap(),
        _ => rng.choice(edges).unwrap().saturating_add_signed(rng.i128(-2..3)),
    };
    (value ^ if ty.has_floats() && rng.bool() { format.sign() } else { 0 }) & bits::mask(ty.width)
}

fn holds_of(known: &Known, value: u128, ty: ValueType) -> bool {
    let member = Known::of_constant(&Node::of(NodeKind::Const(value), ty));
    known.covers(&member)
}

/// Each operation that is not on integers alone, with the types of its operands and then that of its result.
fn typings() -> Vec<(Op, Vec<ValueType>)> {
    let scalars = [ValueType::BOOL, 8.into(), 16.into(), 32.into(), HALF, ValueType::float(32)];
    let vectors = [ValueType::int(8).with_lanes(4), ValueType::int(32).with_lanes(2), HALF.with_lanes(2)];
    let types = [scalars.as_slice(), &vectors].concat();
    let mut all = Vec::new();
    for &op in Op::ALL {
        let longer = |lists: Vec<Vec<_>>, _| {
            lists.iter().flat_map(|list| types.iter().map(|&ty| [list.as_slice(), &[ty]].concat())).collect()
        };
        let lists: Vec<Vec<ValueType>> = (0..=op.arity()).fold(vec![Vec::new()], longer);
        let is_new = |it: &[ValueType]| op.family() != Family::Integer || it[op.arity()].has_floats();
        let fits = |it: &Vec<ValueType>| op.accepts(&it[..op.arity()], it[op.arity()]) && is_new(it);
        all.extend(lists.into_iter().filter(fits).map(|it| (op, it)));
    }
    for it in Intrinsic::ALL.iter().filter(|it| matches!(it.op, Op::MovMsk | Op::PSadBW)) {
        all.push((it.op, [it.operands(), vec![it.op.result(&it.operands()).unwrap()]].concat()));
    }
    all
}

#[test]
fn every_result_is_among_what_is_known() {
    let (mut rng, mut informative, mut count) = (Rng::with_seed(1), 0, 0);
    for (op, types) in typings() {
        let ty = types[op.arity()];
        for _ in 0..if types[0] == HALF { 600 } else { 60 } {
            let flags: Flags = op.flags_at(ty).iter().filter(|_| rng.u8(..4) == 0).collect();
            let mut operand = |(slot, &ty): (usize, &ValueType)| {
                let is_immediate = op.shape().has_immediate() && slot + 1 == op.arity();
                let is_index = matches!((op, slot), (Op::Extract, 1) | (Op::Insert, 2));
                let lane = |rng: &mut Rng| match op.shape() {
                    Shape::Shuffle if is_immediate => Some(rng.u128(..5)).filter(|&at| at < 4),
                    _ if is_index => Some(rng.u128(..5) & bits::mask(ty.width)),
                    _ => Some(number(rng, ty)),
                };
                let count = if is_immediate { 1 } else { rng.usize(1..3) };
                let member = |_| {
                    let lanes: Vec<_> = (0..ty.count()).map(|_| lane(&mut rng)).collect();
                    Node::of(NodeKind::of_lanes(&lanes), ty)
                };
                let members: Vec<Node> = (0..count).map(member).collect();
                let known = members.iter().fold(Known::never(ty.width), |all, it| all.join(&Known::of_constant(it)));
                (Operand { known, ty, constant: is_immediate.then_some(members[0]) }, members[0])
            };
            let (operands, args): (Vec<_>, Vec<_>) = types[..op.arity()].iter().enumerate().map(&mut operand).unzip();
            let known = transfer_typed(op, flags, &operands, ty);
            for outcome in run(&Node::new(op, flags, &[], ty), &args, &mut rng) {
                let is_allowed = match outcome {
                    Outcome::Value(bits) => holds_of(&known, bits, ty),
                    _ => known.definedness != Definedness::Defined,
                };
                assert!(is_allowed, "{op} {flags:?} of {args:x?} gives {outcome:x?}, outside {known:x?}");
            }
            informative +=
                usize::from(!known.covers(&Known { definedness: known.definedness, ..Known::any(ty.width) }));
            count += 1;
        }
    }
    assert!(informative * 2 > count, "{informative} of {count}");
}

#[test]
fn a_comparison_admits_every_operand_that_gives_its_outcome() {
    let mut rng = Rng::with_seed(2);
    for &op in Op::ALL.iter().filter(|op| op.family() == Family::Float && op.shape() == Shape::Predicate) {
        for _ in 0..1500 {
            let [a, b] = [(); 2].map(|()| number(&mut rng, HALF));
            let args = [a, b].map(|bits| Node::of(NodeKind::Const(bits), HALF));
            let truth = run(&Node::new(op, Flags::empty(), &[], 1), &args, &mut rng) == [Outcome::Value(1)];
            for other in [Known::constant(b, 16), Known::any(16)] {
                assert!(holds_of(&other.floats_related(op, truth), a, HALF), "{op} {a:x} {b:x}");
            }
        }
    }
    let above_one = Known::constant(FloatFormat::of(16).nearest(1.0), 16).floats_related(Op::FOgt, true);
    assert_eq!(above_one.classes(), Classes::PNORM | Classes::PINF);
}

#[test]
fn every_half_keeps_its_class_and_its_negation() {
    for value in 0..=bits::mask(16) {
        let (known, class) = (Known::constant(value, 16), FloatFormat::of(16).class(value));
        assert_eq!((known.classes(), known.negated().as_constant()), (class, Some(value ^ 0x8000)));
    }
}
