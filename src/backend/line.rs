//! One line of a function's finished code.

use iced_x86::{ConditionCode, IcedError, Instruction, Register};

use crate::x86::code::{Label, MachineInst};

/// The alignment of functions and of the loops that are worth it.
pub const CODE_ALIGN: u32 = 16;

/// A change in how to find the caller's frame.
#[derive(Clone, Copy, Debug)]
pub enum Unwind {
    /// The stack pointer before the call is this register plus this.
    Frame(Register, i32),
    /// The register is saved at this offset from there.
    Saved(Register, i32),
    Remember,
    Restore,
}

#[derive(Clone, Copy, Debug)]
pub enum Line {
    Label(Label),
    Inst(MachineInst),
    /// A jump, which is conditional unless the condition is `None`.
    Jump(ConditionCode, Label),
    /// Padding up to a multiple of [`CODE_ALIGN`].
    Align,
    Unwind(Unwind),
}

impl Line {
    pub fn of(inst: Result<Instruction, IcedError>) -> Line {
        Line::Inst(inst.expect("the operands suit the opcode").into())
    }
}
