//! Induction variables, and what is computed from them.
//!
//! LLVM's loop strength reduction rebuilds each such value from whichever counters make the loop cheapest. It reads
//! only sums, products and casts, and its choice for the whole loop turns on every use that it finds.

use super::Dominators;
use crate::ir::{Function, Kind, Op, Value};

/// How many operations are followed from a value to its induction variable.
const MAX_DEPTH: u32 = 4;

/// The induction variable that `value` is, or from which linear arithmetic makes it.
pub fn induction_variable(function: &Function, dominators: &Dominators, value: Value) -> Option<Value> {
    behind(function, dominators, value, MAX_DEPTH)
}

fn behind(function: &Function, dominators: &Dominators, value: Value, depth: u32) -> Option<Value> {
    match function[value].kind {
        Kind::Phi(_) => steps_evenly(function, dominators, value).then_some(value),
        Kind::Op(Op::Add | Op::Sub | Op::Or | Op::Mul | Op::Shl | Op::ZExt | Op::SExt | Op::Trunc, _) if depth > 0 => {
            function.args(value).iter().find_map(|&arg| behind(function, dominators, arg, depth - 1))
        }
        _ => None,
    }
}

/// Whether `phi` has one start, and grows by the same amount on each trip.
fn steps_evenly(function: &Function, dominators: &Dominators, phi: Value) -> bool {
    let (Some(header), &[first, second]) = (function.block(phi), function.args(phi)) else { return false };
    let is_fixed = |step: Value| function.block(step).is_none_or(|home| !dominators.dominates(header, home));
    [first, second].into_iter().any(|next| match (&function[next].kind, function.args(next)) {
        (Kind::Op(Op::Add | Op::Sub, _), &[counter, step]) if counter == phi => is_fixed(step),
        (Kind::Op(Op::Add, _), &[step, counter]) if counter == phi => is_fixed(step),
        _ => false,
    })
}
