//! What can be known of a function without running it.

mod cfg;
mod demanded;
mod dominators;
mod effects;
mod facts;
mod frequency;
mod frontiers;
mod guards;
mod known;
mod loops;
mod memory;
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
pub use known::Known;
pub use loops::{Loop, Loops};
pub use memory::{Base, Builtin, Globals, Location, Memory, byte_size, constant_offset};
pub use ssa::{SsaBuilder, Variable};
pub use termination::{is_counted, is_irreducible};
pub use transfer::transfer;
