//! Finding the cheapest equivalent of a fragment.
//!
//! A search runs on a few dozen tests, in vector lanes. It fills a [`bank`] with small expressions from the bottom
//! up, and meets it from the top down by undoing last operations ([`descent`]). What agrees with the fragment goes
//! to the [`judge`], whose counterexamples become tests. The solver sees little but the answer.

mod bank;
mod budget;
mod combine;
mod coverage;
mod derive;
mod descent;
mod edit;
mod goal;
mod grow;
mod judge;
mod kernels;
mod peel;
mod repair;
mod repertoire;
mod schedule;
mod seed;
mod sharing;
mod stage;
mod steps;
mod synthesis;
mod team;

use std::num::NonZeroUsize;

pub use budget::Limit;
pub use repertoire::{OpSet, UnknownOp};

use crate::ir::{Fragment, NodeId, Rewrite, Width};
use crate::prove::{Limits, Prover};

/// Names what searching and generalizing can find. Raise it with any change that lets them find more: `learn` then
/// searches again the fragments that it has on record.
pub const VERSION: u32 = 2;

/// How hard to look.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, clap::ValueEnum)]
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
    fn max_undecided(self) -> usize {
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
        let work = match effort {
            Effort::Quick => 20_000_000,
            Effort::Normal => 30_000_000,
            Effort::Deep => 2_000_000_000,
        };
        let (memory, threads) = (Options::USUAL_MEMORY, NonZeroUsize::MIN);
        Options { effort, ops: OpSet::ALL, from_scratch: false, memory, work, threads }
    }
}

/// How a search for a cheaper equivalent ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// The cheapest replacement found. It is proved.
    Found(Rewrite),
    /// Every candidate within the effort's bounds was refuted.
    Exhausted(RuledOut),
    /// Nothing was found before a limit was reached.
    OutOfBudget(Limit, RuledOut),
    /// No input was found on which the fragment has an ordinary value, so anything would replace it.
    Vacuous,
}

/// What a search that found nothing has excluded, in numbers of new instructions.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RuledOut {
    /// The enumeration up to this size was finished. Enumeration does not reach every program.
    pub enumerated: Option<usize>,
    /// The solver showed that no cheaper program up to this size exists, of the operations allowed, on any constants
    /// and `values`, at `widths`.
    pub proved: Option<usize>,
    /// The fragment's nodes that such a program could use.
    pub values: Vec<NodeId>,
    /// The widths that it could compute at.
    pub widths: Vec<Width>,
}

/// Looks for the cheapest replacement of the fragment's root. New operations carry no flags.
pub fn search(fragment: &Fragment, options: &Options, prover: &mut Prover) -> Outcome {
    team::run(fragment, options, prover)
}
