//! The x86-64 instruction set: its extensions, its calling convention, functions as instructions, and their meaning.

pub(crate) mod abi;
pub mod code;
mod cpu;
pub mod semantics;

pub use cpu::Features;
