//! What rewriting is to achieve, and for which machine.

use crate::ir::{Goal, Target};

/// What a rewrite must improve.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum Aim {
    /// Fewer and cheaper operations: right before an optimizer, or without one.
    #[default]
    SimplerIr,
    /// Better code from LLVM's back end: right after an optimizer.
    MachineCode,
}

/// How to rewrite.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Stop after this many rewrites. Each is sound alone, so this bisects a suspected miscompile.
    pub limit: Option<usize>,
    /// What a rewrite must improve.
    pub aim: Aim,
    /// The machine whose verdicts on the rules count. With none, every rule is taken to help.
    pub target: Option<Target>,
    /// Whether those are the verdicts for speed or for size.
    pub goal: Goal,
}
