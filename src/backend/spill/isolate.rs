//! Keeps the registers of arguments and results away from the values that outlive a call.
//!
//! regalloc2 would keep such a value in the argument's register for as long as it could, and move it back there on
//! every edge. With a copy at each fixed operand, it stays in one callee-saved register.

use regalloc2::{Function, Inst, OperandConstraint};

use super::live::{Liveness, Span, Way};
use super::web::webs;
use crate::backend::vcode::{Motion, Transfer, VCode};

/// In a function of more instructions, every value gets such copies. regalloc2 takes quadratic time to join a long
/// line of values if one of them has a fixed register.
pub const HUGE: usize = 30_000;

pub fn isolate(code: &mut VCode, liveness: &Liveness) {
    let count =
        |calls: &mut u32, inst| Some(std::mem::replace(calls, *calls + u32::from(code.is_call(Inst::new(inst)))));
    let mut calls_before: Vec<u32> = (0..code.num_insts()).scan(0, count).collect();
    calls_before.extend(calls_before.last().copied());
    let outlives = |span: &Span| {
        code.num_insts() > HUGE || calls_before[span.end as usize / 2] > calls_before[span.start.div_ceil(2) as usize]
    };
    let lasting = webs(code, liveness).filter(|web| web.iter().flat_map(|&vreg| liveness.spans(vreg)).any(outlives));
    let mut transfers = Vec::new();
    for mention in lasting.flatten().collect::<Vec<_>>().into_iter().flat_map(|vreg| liveness.mentions(vreg)) {
        let (inst, vreg) = (Inst(mention.point / 2), mention.vreg);
        if matches!(mention.way, Way::Def | Way::Register)
            && matches!(code.inst_operands(inst)[mention.operand as usize].constraint(), OperandConstraint::FixedReg(_))
        {
            let copy = code.fresh(vreg.class());
            code.rename(inst, mention.operand, copy);
            transfers.push(match mention.way {
                Way::Def => Transfer { before: inst.next(), motion: Motion::Receive, from: copy, to: vreg },
                _ => Transfer { before: inst, motion: Motion::Pass, from: vreg, to: copy },
            });
        }
    }
    code.insert(transfers);
}
