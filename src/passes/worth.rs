//! Whether a gain is large enough to be worth disturbing the register allocator for.
//!
//! Where values outnumber the registers, any change moves spills and copies all over the function. That adds or takes
//! away a few percent of what it executes, as if by chance, and swamps a small gain.

use super::body::Flow;
use super::widen;
use crate::analysis::{Frequencies, exceeds_registers};
use crate::ir::{Function, Kind, Op, Value};

/// x86-64 has fifteen, and a block needs one for its own work.
const REGISTERS: u32 = 14;
/// The share of a fragile function's instructions that a change must be expected to save. On the corpus, every large
/// loss came with an expected saving below this.
const LEAST_SHARE: f32 = 0.015;

/// Whether a change to `function` is likely to move its spills.
pub(super) fn is_fragile(function: &Function, flow: &Flow) -> bool {
    exceeds_registers(function, &flow.cfg, REGISTERS)
}

/// Whether `after` is expected to execute clearly fewer instructions than `before`. They have the same `flow`.
pub(super) fn outweighs_chance(before: &Function, after: &Function, flow: &Flow) -> bool {
    let frequencies = Frequencies::new(before, &flow.cfg, flow.loops());
    let executed = |function: &Function| -> f32 {
        let count = |block| function.insts(block).filter(|&value| takes_instruction(function, value)).count();
        flow.order().iter().map(|&block| frequencies.block(block) * count(block) as f32).sum()
    };
    executed(after) <= executed(before) * (1.0 - LEAST_SHARE)
}

fn takes_instruction(function: &Function, value: Value) -> bool {
    match function[value].kind {
        Kind::Op(Op::ZExt | Op::SExt, _) => widen::is_costly(function, value),
        Kind::Op(Op::Trunc | Op::Freeze, _) => false,
        Kind::Phi(_) | Kind::Gep(_) | Kind::Bitcast | Kind::PtrToInt | Kind::IntToPtr | Kind::Jump => false,
        _ => true,
    }
}
