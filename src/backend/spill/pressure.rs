//! How many more values want a register at each point than there are registers.

use regalloc2::{Function, Inst, OperandKind, RegClass};

use super::live::{Liveness, Span};
use crate::backend::vcode::VCode;
use crate::x86::abi::CALLEE_SAVED;

/// The general and the SSE registers that are counted on. The rest are room for the allocator's own conflicts.
const REGISTERS: [i32; 2] = [14, 15];

/// The general registers that a call keeps.
const KEPT: i32 = CALLEE_SAVED.len() as i32;

pub struct Pressure {
    excess: [Vec<i32>; 2],
}

impl Pressure {
    pub fn new(code: &VCode, liveness: &Liveness) -> Pressure {
        let mut excess = [(); 2].map(|()| vec![0; 2 * code.num_insts() + 1]);
        for vreg in 0..code.vreg_count {
            for span in liveness.spans(vreg) {
                let changes = &mut excess[liveness.mentions(vreg)[0].vreg.class() as usize];
                changes[span.start as usize] += 1;
                changes[span.end as usize] -= 1;
            }
        }
        let reserved = [i32::from(code.frame.keeps_pointer()), 0];
        for (class, changes) in excess.iter_mut().enumerate() {
            let mut level = reserved[class] - REGISTERS[class];
            for change in changes {
                level += *change;
                *change = level;
            }
        }
        for call in (0..code.num_insts()).map(Inst::new).filter(|&inst| code.is_call(inst)) {
            let point = 2 * call.index() + 1;
            excess[0][point] += REGISTERS[0] - KEPT;
            excess[1][point] += REGISTERS[1];
            for result in code.inst_operands(call).iter().filter(|it| it.kind() == OperandKind::Def) {
                excess[result.class() as usize][point] -= 1;
            }
        }
        Pressure { excess }
    }

    /// The greatest excess anywhere.
    pub fn peak(&self) -> i32 {
        self.excess.iter().flatten().copied().max().unwrap_or(0)
    }

    /// The greatest excess in `span`, which is negative if one more value fits throughout.
    pub fn peak_in(&self, class: RegClass, span: &Span) -> i32 {
        self.excess[class as usize][span.start as usize..span.end as usize].iter().copied().max().unwrap_or(-1)
    }

    pub fn add(&mut self, class: RegClass, span: &Span, values: i32) {
        self.excess[class as usize][span.start as usize..span.end as usize].iter_mut().for_each(|it| *it += values);
    }

    /// For each class and point, how many earlier points have an excess.
    pub fn crowding(&self) -> [Vec<u32>; 2] {
        let count = |total: &mut u32, &excess: &i32| Some(std::mem::replace(total, *total + u32::from(excess > 0)));
        self.excess.each_ref().map(|excess| excess.iter().scan(0, count).collect())
    }
}
