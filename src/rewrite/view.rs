//! An instruction as patterns see it.
//!
//! A pointer plus a constant number of bytes is seen as a 64-bit `add`, so the rules about sums apply to it. Nothing
//! is known of a pointer, and it may only be replaced by its own base plus a constant, which keeps its provenance.

use crate::analysis::Cfg;
use crate::ir::{Constant, Cost, Flags, Function, Kind, Op, Type, Value, ValueType, Width};

pub(super) const ADDRESS_WIDTH: Width = 64;

/// An operation, a phi of two values outside a loop's header, or a pointer plus a constant.
#[derive(Clone, Copy)]
pub(super) struct View {
    pub op: Op,
    pub flags: Flags,
    slots: [Value; 3],
    count: u8,
    /// Whether the operands are in the opposite order to the instruction's.
    pub is_swapped: bool,
}

impl View {
    pub fn of(function: &Function, cfg: &Cfg, value: Value) -> Option<View> {
        let (op, flags) = match &function[value].kind {
            // Around a cycle, one name means this iteration's value above the phi and the last one's under it.
            Kind::Phi(blocks) if blocks.len() == 2 && function.value_type(value).is_some() => {
                let block = function.block(value)?;
                let is_plain = cfg.predecessors(block).len() == 2 && !cfg.closes_cycle(block);
                is_plain.then_some((Op::Phi, function[value].phi_flags))?
            }
            Kind::Gep(_) => {
                let (base, bytes) = displacement(function, value)?;
                let bytes = function.find_int(bytes, ADDRESS_WIDTH)?;
                let slots = [base, bytes, bytes];
                return Some(View { op: Op::Add, flags: Flags::empty(), slots, count: 2, is_swapped: false });
            }
            _ => function.operation(value)?,
        };
        let args = function.args(value);
        let slots = [args[0], args[1 % args.len()], args[args.len() - 1]];
        Some(View { op, flags, slots, count: args.len() as u8, is_swapped: false })
    }

    /// The operands. A phi's selector is not among them.
    pub fn args(&self) -> &[Value] {
        &self.slots[..self.count.into()]
    }

    /// This view, and the one with its two operands exchanged if that means the same.
    pub fn orders(self) -> impl Iterator<Item = View> {
        let [a, b, c] = self.slots;
        let swapped = if self.op == Op::Phi { Some(Op::Phi) } else { self.op.swapped() };
        [Some(self), swapped.map(|op| View { op, slots: [b, a, c], is_swapped: true, ..self })].into_iter().flatten()
    }
}

/// [`Function::displacement`], with the bytes as the bits of a constant.
pub(super) fn displacement(function: &Function, value: Value) -> Option<(Value, u128)> {
    function.displacement(value).map(|(base, bytes)| (base, bytes.cast_unsigned().into()))
}

/// The type at which patterns see `value`.
#[inline]
pub(super) fn ty(function: &Function, value: Value) -> Option<ValueType> {
    match function[value].ty {
        Type::Int(width) => Some(width.into()),
        Type::Ptr => Some(ADDRESS_WIDTH.into()),
        ty => ty.value_type(),
    }
}

/// Whether `value` is a constant that a pattern's can match: a number, or a vector of numbers and poison lanes.
#[inline]
pub(super) fn is_number(function: &Function, value: Value) -> bool {
    let is_lane = |&lane: &Value| matches!(function[lane].kind, Kind::Const(Constant::Bits(_) | Constant::Poison));
    match (&function[value].kind, function[value].ty) {
        (_, Type::Ptr) => false,
        (Kind::Const(Constant::Bits(_)), _) => true,
        (Kind::Const(Constant::Elements(lanes)), Type::Vector(..)) => lanes.iter().all(is_lane),
        _ => false,
    }
}

/// The cost of `value`, if it is an operation or phi of a modelled type, or a pointer plus a constant.
pub(super) fn cost(function: &Function, value: Value) -> Option<Cost> {
    match function.operation(value) {
        Some((op, _)) => Some(Cost::of(op, is_number(function, *function.args(value).last()?))),
        None if displacement(function, value).is_some() => Some(Cost::of(Op::Add, true)),
        None => {
            let is_phi = matches!(function[value].kind, Kind::Phi(_)) && function.value_type(value).is_some();
            is_phi.then(|| Cost::of(Op::Phi, false))
        }
    }
}
