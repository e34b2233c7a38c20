//! What can be known of a function without running it.

mod cfg;
mod demanded;
mod dominators;
mod effects;
mod facts;
mod floats;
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
mod typed;
#[cfg(test)]
mod typed_tests;

pub use cfg::Cfg;
pub(crate) use demanded::Demand;
pub use dominators::Dominators;
pub(crate) use effects::{Purity, Summary};
pub use facts::Facts;
pub(crate) use frequency::Frequencies;
pub use guards::Condition;
pub(crate) use induction::induction_variable;
pub use known::Known;
pub(crate) use loops::{Loop, Loops};
pub use memory::Builtin;
pub(crate) use memory::{Base, Globals, Location, Memory, byte_size, constant_offset};
pub(crate) use pressure::exceeds_registers;
pub(crate) use ssa::{SsaBuilder, Variable};
pub(crate) use termination::{is_counted, is_irreducible};
pub use transfer::transfer;
pub use typed::{Operand, transfer_typed};
