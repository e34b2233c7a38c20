//! What a run did, stage by stage.

use serde::Serialize;

use crate::prove::thread_time;

/// The counts of one run, from the widest to the narrowest.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Funnel {
    /// Modules and saved harvests that were read.
    pub files: u64,
    /// Inputs that could not be read.
    pub bad_inputs: u64,
    /// Instructions in the functions that were harvested.
    pub instructions: u64,
    /// Fragments, counting each occurrence.
    pub harvested: u64,
    /// Fragments that differ.
    pub distinct: u64,
    /// Distinct fragments that no earlier run had searched as hard.
    pub searched: u64,
    /// Fragments whose search or generalization met a limit of memory or time. They are not recorded.
    pub interrupted: u64,
    /// Candidates that were run on test inputs.
    pub candidates: u64,
    /// Queries put to the solver.
    pub solver_calls: u64,
    /// Searched fragments that a rule improves, and no smaller part of which has a rule.
    pub improved: u64,
    /// Rules that the database did not have.
    pub new_rules: u64,
    /// Rules that were dropped for a more general one.
    pub subsumed: u64,
    /// Rules that were priced, being new or seen with new constants.
    pub priced: u64,
    /// The time of each stage.
    pub seconds: Seconds,
}

/// CPU time, summed over threads.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Seconds {
    /// Reading files into the IR.
    pub read: f64,
    /// Analysing, cutting and deduplicating.
    pub harvest: f64,
    /// Searching, with the proofs of what is found.
    pub search: f64,
    /// Generalizing, with the proofs of the rules.
    pub generalize: f64,
    /// Consulting and writing the database.
    pub store: f64,
    /// Compiling the rules with LLVM's back end.
    pub price: f64,
}

/// Runs `work`, and adds the CPU time that it takes on this thread to `seconds`.
pub(super) fn timed<T>(seconds: &mut f64, work: impl FnOnce() -> T) -> T {
    let start = thread_time();
    let result = work();
    *seconds += (thread_time() - start).as_secs_f64();
    result
}
