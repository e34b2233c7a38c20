//! What to search for, and how hard.

use std::num::NonZeroUsize;

use super::op_set::OpSet;
use crate::ir::Costs;
use crate::prove::Limits;

/// How hard to look.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum Effort {
    /// Constants, values that exist already, and one new instruction.
    Quick,
    /// Up to three new instructions, and edits of the fragment.
    Normal,
    /// As far as the budget allows, with the solver's own synthesis.
    Deep,
}

impl Effort {
    /// The limits that suit each of its proofs.
    pub fn limits(self) -> Limits {
        match self {
            Effort::Quick => Limits { resources: Limits::BRIEF.resources / 5, ..Limits::BRIEF },
            Effort::Normal => Limits::BRIEF,
            Effort::Deep => Limits::default(),
        }
    }

    /// The number of undecided proofs at which a search gives up.
    pub(super) fn max_undecided(self) -> usize {
        if self == Effort::Deep { 4 } else { 1 }
    }
}

/// What to search for, and within which bounds. A deadline is the prover's.
#[derive(Clone, Debug)]
pub struct Options {
    /// How hard to look.
    pub effort: Effort,
    /// The operations that the replacement may compute. `freeze` is always allowed.
    pub ops: OpSet,
    /// The table by which a replacement must be cheaper.
    pub costs: &'static Costs,
    /// Whether to take nothing from the fragment but its behaviour and constants, and accept a result of any cost.
    pub from_scratch: bool,
    /// The most bytes for enumerated expressions. To reach less than [`Options::USUAL_MEMORY`] is an interruption in the
    /// prover's statistics.
    pub memory: usize,
    /// The most work, in units of a nanosecond or two. It is counted, so results do not depend on the machine.
    pub work: u64,
    /// The threads for this one fragment. With more than one, which of several equally cheap results is given can vary.
    pub threads: NonZeroUsize,
}

impl Options {
    /// The memory for enumerated expressions, on any machine that has it.
    pub const USUAL_MEMORY: usize = 256 << 20;

    /// The usual options for `effort`.
    pub fn new(effort: Effort) -> Options {
        // Only a deep search is meant to reach its count, which is a few seconds. The others end in microseconds or
        // milliseconds, and theirs stops the rare fragment that would hold up a whole corpus.
        let work = match effort {
            Effort::Quick => 20_000_000,
            Effort::Normal => 30_000_000,
            Effort::Deep => 2_000_000_000,
        };
        let (memory, threads) = (Options::USUAL_MEMORY, NonZeroUsize::MIN);
        Options { effort, ops: OpSet::ALL, costs: Costs::PORTABLE, from_scratch: false, memory, work, threads }
    }
}
