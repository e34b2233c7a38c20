//! What can be known of a function without running it.

mod cfg;
mod demanded;
mod dominators;
mod facts;
mod frequency;
mod guards;
mod known;
mod loops;
mod ssa;
#[cfg(test)]
mod tests;
mod transfer;

pub use cfg::Cfg;
pub use demanded::Demand;
pub use dominators::Dominators;
pub use facts::Facts;
pub use frequency::Frequencies;
pub use guards::Condition;
pub use known::Known;
pub use loops::{Loop, Loops};
pub use ssa::{SsaBuilder, Variable};
pub use transfer::transfer;
