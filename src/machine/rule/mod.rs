//! A rule: what it claims, its proof and its text.

mod claim;
mod parse;
mod print;
mod spelling;

pub use claim::{Claim, Flaw, MachineRule, representative};
pub use spelling::{PREFIX, is_allowed, pattern_mnemonics};
