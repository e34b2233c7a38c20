//! What can be known of a function without running it.

mod cfg;
mod demanded;
mod dominators;
mod effects;
mod facts;
mod frequency;
mod frontiers;
mod guards;
mod induction;
mod known;
mod loops;
mod memory;
mod pressure;
mod ssa;
mod termination;
#[cfg(test)]
mod tests;
mod transfer;

pub use cfg::Cfg;
pub use demanded::Demand;
pub use dominators::Dominators;
pub use effects::{Purity, Summary};
pub use facts::Facts;
pub use frequency::Frequencies;
pub use guards::Condition;
pub use induction::induction_variable;
pub use known::Known;
pub use loops::{Loop, Loops};
pub use memory::{Base, Builtin, Globals, Location, Memory, byte_size, constant_offset};
pub use pressure::exceeds_registers;
pub use ssa::{SsaBuilder, Variable};
pub use termination::{is_counted, is_irreducible};
pub use transfer::transfer;
