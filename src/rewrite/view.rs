//! An instruction as patterns see it.

use crate::analysis::Cfg;
use crate::ir::{Cost, Flags, Function, Kind, Op, Value};

/// An integer operation, or a phi of two values outside a loop's header.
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

/// The cost of `value`, if it is an integer operation or phi.
pub(super) fn cost(function: &Function, value: Value) -> Option<Cost> {
    match function.int_op(value) {
        Some((op, _)) => Some(Cost::of(op, function.as_int(*function.args(value).last()?).is_some())),
        None => {
            let is_phi = matches!(function[value].kind, Kind::Phi(_)) && function[value].ty.width().is_some();
            is_phi.then(|| Cost::of(Op::Phi, false))
        }
    }
}
