//! The parts of empty inline assembly. Each is an instruction of no bytes, so that machine rules see it too.

use iced_x86::{Code, Register};
use regalloc2::VReg;

use super::Selector;
use super::emit::{Arg, Size};
use crate::backend::vcode::preg;
use crate::ir::{Barrier, Type, Value};
use crate::x86::code::RegSet;

impl Selector<'_> {
    /// Reads `input` and, unless `ty` is void, gives it back. With no input, overwrites the clobbered registers.
    pub fn barrier(&mut self, barrier: &Barrier, ty: Type, input: Option<Value>) -> Option<VReg> {
        let Some(input) = input.map(|input| self.reg(input)) else {
            self.clobber(barrier);
            return None;
        };
        if ty != Type::Void {
            let result = self.fresh(input.class());
            self.emit_pinned(Code::Zero_bytes, &[Arg::Tied(input, result, Size::Qword)]);
            return Some(result);
        }
        self.emit_pinned(Code::Zero_bytes, &[Arg::Use(input, Size::Qword)]);
        None
    }

    fn clobber(&mut self, barrier: &Barrier) {
        let clobbered = barrier.clobbers.iter().fold(RegSet(0), |all, name| all | named(name));
        // As the frame pointer, `rbp` is saved and holds no value.
        self.code.frame.has_pointer |= clobbered.meets(RegSet::of(Register::RBP));
        let registers = (clobbered - RegSet::of(Register::RBP) - RegSet::of(Register::RSP)).registers();
        let writes: Vec<Arg> = registers.map(|it| Arg::Writes(self.fresh(preg(it).class()), it)).collect();
        self.emit_pinned(Code::Zero_bytes, &writes);
    }
}

/// The register that a clobber names. Empty for `memory`, the flags, and registers that never hold a value.
fn named(name: &str) -> RegSet {
    let name = name.replace(['y', 'z'], "x").to_uppercase();
    let mut registers = (Register::AL as u32..=Register::XMM15 as u32).map(|number| Register::None + number);
    registers.find(|register| format!("{register:?}") == name).map_or(RegSet(0), RegSet::of)
}
