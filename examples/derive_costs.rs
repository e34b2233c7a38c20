//! Prints `src/ir/costs.table`: what each operation adds to the machine code of a function, by LLVM's back end.
//! `scripts/derive-costs` runs it.

use peepsmith::ir::{
    Definedness, Family, Flags, Fragment, Intrinsic, Node, NodeId, NodeKind, Op, Rewrite, Shape, Target, ValueType,
    Vector,
};
use peepsmith::price::{Error, Pricer};
use peepsmith::rules::Price;
use rayon::prelude::*;

const HEADER: &str = "\
// Written by scripts/derive-costs; do not edit.
//
// What an operation adds to a function that only returns its argument: [micro-operations, cycles, bytes], with a last
// operand that is variable and then with one that is constant. The columns are x86-64, x86-64-v3, aarch64 and Ice Lake.";

/// The types at which operations are measured, each with its name in the table.
const TYPES: [(&str, ValueType); 13] = [
    ("I8", ValueType::int(8)),
    ("I16", ValueType::int(16)),
    ("I32", ValueType::int(32)),
    ("I64", ValueType::int(64)),
    ("I128", ValueType::int(128)),
    ("F32", ValueType::float(32)),
    ("F64", ValueType::float(64)),
    ("VectorI8", ValueType::int(8).with_lanes(16)),
    ("VectorI16", ValueType::int(16).with_lanes(8)),
    ("VectorI32", ValueType::int(32).with_lanes(4)),
    ("VectorI64", ValueType::int(64).with_lanes(2)),
    ("VectorF32", ValueType::float(32).with_lanes(4)),
    ("VectorF64", ValueType::float(64).with_lanes(2)),
];

/// A constant by which no back end multiplies or divides with a shift or an address.
const AWKWARD: u128 = 107;

fn main() -> Result<(), Error> {
    let emits_code = |op: &&Op| !matches!(op, Op::Phi | Op::Freeze | Op::Bitcast);
    let cases: Vec<_> = Op::ALL.iter().filter(emits_code).flat_map(|&op| TYPES.map(|ty| (op, ty))).collect();
    let rows = cases.into_par_iter().filter_map(|(op, (name, ty))| {
        let (operands, result) = typing(op, ty)?;
        Some(columns(op, &operands, result).map(|columns| format!("    ({op:?}, {name}, {columns:?}),\n")))
    });
    println!("{HEADER}\n&[\n{}]", rows.collect::<Result<String, _>>()?);
    Ok(())
}

/// The plainest types of operands and result with which `op` works on `ty`, if it can.
fn typing(op: Op, ty: ValueType) -> Option<(Vec<ValueType>, ValueType)> {
    let resized = [32, 64, 16, 8, 128].into_iter().flat_map(|width| {
        [ty.with_width(width), ValueType::int(width).with_lanes(ty.lanes), ValueType::float(width).with_lanes(ty.lanes)]
    });
    let others = [ty.truths(), ty.with_lanes(0), ValueType::int(32)].into_iter().chain(TYPES.map(|(_, ty)| ty));
    let types: Vec<ValueType> = [ty].into_iter().chain(resized).chain(others).filter(|ty| ty.is_modelled()).collect();
    let lists: Vec<Vec<ValueType>> = match op.shape() {
        _ if op.family() == Family::X86 => {
            let alike = Intrinsic::ALL.iter().filter(|it| it.op == op && it.first.with_lanes(ty.lanes) == ty);
            alike.map(Intrinsic::operands).collect()
        }
        Shape::Choice => vec![vec![ty.truths(), ty, ty]],
        Shape::Insert => vec![vec![ty, ty.with_lanes(0), ValueType::int(32)]],
        Shape::Extract => vec![vec![ty, ValueType::int(32)]],
        // Every operand but the last has the first one's type.
        _ => {
            types.iter().map(|&last| [vec![ty; op.arity() - 1], vec![last]].concat()).filter(|it| it[0] == ty).collect()
        }
    };
    let results = |operands: &[ValueType]| {
        let wide = types.iter().filter(|_| op.family() == Family::X86).map(|it| it.with_lanes(2 * it.lanes));
        types.iter().copied().chain(wide).find(|&result| op.accepts(operands, result))
    };
    lists.into_iter().find_map(|operands| results(&operands).map(|result| (operands, result)))
}

fn columns(op: Op, operands: &[ValueType], result: ValueType) -> Result<Vec<[[u32; 3]; 2]>, Error> {
    let mut identity = Fragment::default();
    identity.root = identity.add_input(result, Definedness::Defined);
    let has_immediate = matches!(op.shape(), Shape::Shuffle | Shape::ClassTest);
    let [variable, constant] = [has_immediate, op.arity() > 1].map(|it| applied(op, operands, result, it));
    let rewrites = [identity, variable, constant].map(|fragment| Rewrite::new(fragment.clone(), fragment.root));
    let Ok(ice_lake) = "icelake-server".parse();
    let column = |target: Target| {
        // Where an intrinsic does not exist, no code has it and no search makes it, so any price will do.
        let is_missing = op.family() == Family::X86 && target.standard() != Some(Target::X86_64_V3);
        let changes = Pricer::new(if is_missing { &Target::X86_64_V3 } else { &target }).changes(&rewrites)?;
        let [base, variable, constant] = [0, 1, 2].map(|index| changes[index][0].1.before);
        let figures = |price: Price| [price.micro_ops, price.latency, price.bytes];
        Ok([variable, constant].map(|price| [0, 1, 2].map(|at| figures(price)[at].saturating_sub(figures(base)[at]))))
    };
    Target::STANDARD.into_iter().chain([ice_lake]).map(column).collect()
}

/// `op` on inputs, or on inputs and then a constant.
fn applied(op: Op, operands: &[ValueType], result: ValueType, by_constant: bool) -> Fragment {
    let mut fragment = Fragment::default();
    let mut args: Vec<NodeId> = operands.iter().map(|&ty| fragment.add_input(ty, Definedness::Defined)).collect();
    if by_constant {
        let ty = operands[operands.len() - 1];
        let reversed = || (0..ty.lanes).rev().map(|lane| Some(lane.into())).collect::<Vec<_>>();
        let kind = match op.shape() {
            Shape::Shuffle => NodeKind::Vector(Vector::new(&reversed())),
            Shape::Extract | Shape::Insert => NodeKind::Const(1),
            _ if op.is_shift() || op.family() == Family::X86 || op.shape() == Shape::ClassTest => NodeKind::Const(3),
            _ if ty.has_floats() && ty.width == 32 => NodeKind::Const((AWKWARD as f32).to_bits().into()),
            _ if ty.has_floats() => NodeKind::Const((AWKWARD as f64).to_bits().into()),
            _ => NodeKind::Const(AWKWARD),
        };
        args[operands.len() - 1] = fragment.graph.push(Node::of(kind, ty));
    }
    fragment.root = fragment.graph.push(Node::new(op, Flags::empty(), &args, result));
    fragment
}
