//! Applying rules.

mod improve;
mod rewriter;

pub use improve::{Finding, improve};
pub use rewriter::{MachineRules, Priced, Rewriter, Target};
