//! Peephole rules over machine code: learning them from real code, and applying them after register allocation.
//!
//! Our back end's functions, ELF files and other compilers' assembly are all read as blocks of items with liveness.
//! A *run* is up to three instructions of a block that feed one another and can be brought together. Learning
//! searches for cheaper runs; applying replaces them. Each folder uses only those listed above it.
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

mod code;

mod read;

mod rule;

mod apply;

mod learn;

pub use apply::{Finding, MachineRules, Target, improve};
pub use code::{Code, Goal, Parts, encode};
pub use learn::{Ambition, learn};
pub use read::{
    Assembly, AssemblyError, Doubt, ElfError, HandWritten, LeftAlone, ReadError, SIGNATURE, is_machine_code,
};
pub use rule::{Claim, Flaw, MachineRule, PREFIX};
