//! Peephole rules over machine code: learning them from real code, and applying them after register allocation.
//!
//! Our back end's functions, ELF files and other compilers' assembly are all read as blocks of items with liveness.
//! A *run* is up to three instructions of a block that feed one another and can be brought together. Learning
//! searches for cheaper runs; applying replaces them.
//!
//! ```
//! use peepsmith::prove::Prover;
//! use peepsmith::machine::MachineRule;
//!
//! let proved = |text: &str| text.parse::<MachineRule>().map(|rule| rule.is_proved(&mut Prover::default()));
//! assert!(proved("x86: mov a32, b32; add a32, C0 => lea a32, [b + C0] dead flags")?);
//! assert!(!proved("x86: mov a32, b32; add a32, C0 => lea a32, [b + C0]")?);
//! # Ok::<(), peepsmith::rules::ParseError>(())
//! ```

mod alphabet;
mod apply;
mod assembly;
mod backend;
mod code;
mod cost;
mod elf;
mod encoding;
mod flow;
mod general;
mod input;
mod lanes;
mod learn;
mod lines;
mod parts;
mod program;
mod record;
mod rule;
mod run;
mod search;
#[cfg(test)]
mod tests;
mod text;

pub use apply::{MachineRules, Target};
pub use assembly::{Assembly, AssemblyError};
pub use backend::improve;
pub use code::{Code, Finding};
pub use cost::Goal;
pub use elf::ElfError;
pub use encoding::encode;
pub use input::{ReadError, is_machine_code};
pub use parts::Parts;
pub use record::{Ambition, learn};
pub use rule::{Claim, Flaw, MachineRule};
pub use text::PREFIX;
