//! An instruction as patterns see it.
//!
//! A pointer plus a constant number of bytes is seen as a 64-bit `add`, so the rules about sums apply to it. Nothing
//! is known of a pointer, and it may only be replaced by its own base plus a constant, which keeps its provenance.

use crate::analysis::Cfg;
use crate::ir::{Cost, Flags, Function, Kind, Op, Type, Value, Width};

pub(super) const ADDRESS_WIDTH: Width = 64;

/// An integer operation, a phi of two values outside a loop's header, or a pointer plus a constant.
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
            Kind::Phi(blocks) if blocks.len() == 2 && function[value].ty.width().is_some() => {
                let block = function.block(value)?;
                let is_plain = cfg.predecessors(block).len() == 2 && !cfg.closes_cycle(block);
                is_plain.then_some((Op::Phi, Flags::empty()))?
            }
            Kind::Gep(_) => {
                let (base, bytes) = displacement(function, value)?;
                let bytes = function.find_int(bytes, ADDRESS_WIDTH)?;
                let slots = [base, bytes, bytes];
                return Some(View { op: Op::Add, flags: Flags::empty(), slots, count: 2, is_swapped: false });
            }
            _ => function.int_op(value)?,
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

/// The width at which patterns see `value`.
pub(super) fn width(function: &Function, value: Value) -> Option<Width> {
    if function[value].ty == Type::Ptr { Some(ADDRESS_WIDTH) } else { function[value].ty.width() }
}

/// The cost of `value`, if it is an integer operation or phi, or a pointer plus a constant.
pub(super) fn cost(function: &Function, value: Value) -> Option<Cost> {
    match function.int_op(value) {
        Some((op, _)) => Some(Cost::of(op, function.as_int(*function.args(value).last()?).is_some())),
        None if displacement(function, value).is_some() => Some(Cost::of(Op::Add, true)),
        None => {
            let is_phi = matches!(function[value].kind, Kind::Phi(_)) && function[value].ty.width().is_some();
            is_phi.then(|| Cost::of(Op::Phi, false))
        }
    }
}
