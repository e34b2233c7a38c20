//! x86-64: the meaning of its instructions, the back end, and rules over machine code.

pub mod code;
mod cpu;
pub mod semantics;

pub use cpu::Features;
