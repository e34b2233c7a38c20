//! x86-64: the meaning of its instructions, the back end, and rules over machine code.

mod abi;
mod allocate;
pub mod code;
mod compile;
mod cpu;
mod edges;
mod elf;
mod encode;
mod frame;
mod frequency;
mod gas;
mod intrinsic;
mod layout;
mod legalize;
mod link;
mod listing;
pub mod peephole;
mod section;
mod select;
pub mod semantics;
mod shorten;
mod spill;
mod support;
mod tidy;
mod vcode;

pub use compile::{Emit, Error, Options, compile};
pub use cpu::Features;
pub use link::{LinkError, Product, link};
