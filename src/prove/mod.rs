//! Deciding whether a replacement refines its source.
//!
//! Tests on vector lanes refute most wrong rewrites in microseconds. Only Z3 proves, and only at the real widths.

mod arithmetic;
mod choices;
mod context;
mod counterexample;
mod query;
mod refinement;
pub(crate) mod row;
pub mod rule;
mod sample;
mod solver;
mod testing;
pub(crate) mod typed;

use std::time::{Duration, Instant};

#[doc(hidden)]
pub use context::thread_time;
pub(crate) use context::{isolated, release_freed_memory};
pub use counterexample::{Counterexample, Failure, InputValue};
pub(crate) use refinement::{fails, runs};
pub use solver::solver_name;
pub(crate) use solver::{Answer, Solver};
pub(crate) use testing::{Test, Tests, by_word};

use crate::ir::{Fragment, Node, NodeKind, Rewrite, Width};
use query::{Encoding, Query};
use typed::{TypedTests, by_wide_word, parts};

/// Up to this width, a solver copes with multiplying and dividing unknown values.
const EASY_WIDTH: Width = 8;

/// The work spent on looking for a counterexample at half precision. One that exists is nearly always easy to find.
const HALF_RESOURCES: u32 = 300_000;

/// How a proof ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// The replacement refines the source on every input, poison and `undef` included.
    Proved,
    /// It does not.
    Refuted(Counterexample),
    /// A limit was reached first. [`Statistics::limit_reached`] says which.
    Unknown,
}

/// How much the solver may do for one query.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// Z3's `rlimit`. It counts work, so the verdict is the same on every run. A million is about 0.2 seconds.
    /// A query about floats or vectors may take six times as much.
    pub resources: u32,
    /// When to give up whatever work is left.
    pub deadline: Option<Instant>,
    /// The most bytes that Z3 may hold for the queries of all threads together. One that needs more gives up.
    pub memory: u64,
}

impl Limits {
    /// For bulk work, where a hard proof is better skipped.
    pub const BRIEF: Limits = Limits { resources: 1_500_000, deadline: None, memory: 2 << 30 };
    /// For a proof that someone asked for.
    pub const PATIENT: Limits = Limits { resources: 400_000_000, ..Limits::BRIEF };
}

impl Default for Limits {
    fn default() -> Limits {
        Limits { resources: 15_000_000, ..Limits::BRIEF }
    }
}

/// The work done through one [`Prover`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Statistics {
    /// Candidates that a search evaluated on test inputs.
    pub candidates: u64,
    /// Queries put to Z3.
    pub solver_calls: u64,
    /// The wall-clock time that they took.
    pub solver_time: Duration,
    /// How often a query or a search was cut short for want of memory.
    pub out_of_memory: u64,
    /// How often one was cut short by the deadline.
    pub out_of_time: u64,
}

impl Statistics {
    /// How often work was cut short by a limit that another machine might not reach. Only what was found while this
    /// stood still may be remembered.
    pub fn interruptions(&self) -> u64 {
        self.out_of_memory + self.out_of_time
    }

    /// Why a verdict is unknown, in words.
    pub fn limit_reached(&self) -> &'static str {
        if self.out_of_memory > 0 { "the solver reached its memory bound" } else { "the solver reached its limit" }
    }
}

impl std::ops::AddAssign for Statistics {
    fn add_assign(&mut self, other: Statistics) {
        self.candidates += other.candidates;
        self.solver_calls += other.solver_calls;
        self.solver_time += other.solver_time;
        self.out_of_memory += other.out_of_memory;
        self.out_of_time += other.out_of_time;
    }
}

/// Proves rewrites. It is cheap to make, and no verdict depends on the queries before it.
#[derive(Clone, Debug, Default)]
pub struct Prover {
    /// The limits of each query.
    pub limits: Limits,
    /// The work so far.
    pub statistics: Statistics,
}

impl Prover {
    /// A prover that has done nothing yet.
    pub fn new(limits: Limits) -> Prover {
        Prover { limits, statistics: Statistics::default() }
    }

    /// Whether the replacement may take the root's place anywhere. A `freeze` in the source may have users that the
    /// fragment does not show, so the replacement must suit whatever value it chose.
    pub fn prove(&mut self, rewrite: &Rewrite) -> Verdict {
        self.decide(rewrite, Encoding::default())
    }

    /// Runs `work` with no more than these `resources` for each query.
    pub(crate) fn within<T>(&mut self, resources: u32, work: impl FnOnce(&mut Prover) -> T) -> T {
        let limits = self.limits;
        self.limits.resources = limits.resources.min(resources);
        let result = work(self);
        self.limits = limits;
        result
    }

    /// Like [`Prover::prove`], with no more than these `resources` for each query.
    pub(crate) fn prove_within(&mut self, rewrite: &Rewrite, resources: u32) -> Verdict {
        self.within(resources, |prover| prover.prove(rewrite))
    }

    /// Like [`Prover::prove`], for a source that is a whole function. Nothing else sees its `freeze`s, so each may
    /// choose the value that suits the replacement.
    pub fn prove_function(&mut self, rewrite: &Rewrite) -> Verdict {
        let free_freezes = query::free_freezes(rewrite).contains(&true);
        match self.decide(rewrite, Encoding { free_freezes, is_function: true, undef: false }) {
            Verdict::Refuted(_) if let Some(apart) = parts::unshared(rewrite) => self.prove_function(&apart),
            verdict => verdict,
        }
    }

    /// Whether no input was shown to meet the fragment's conditions and give its root an ordinary value.
    /// Such a fragment proves anything.
    pub fn is_vacuous(&mut self, fragment: &Fragment) -> bool {
        self.has_value(fragment) != Some(true)
    }

    /// Whether some input meets the fragment's conditions and gives its root an ordinary value. `None` at a limit.
    pub fn has_value(&mut self, fragment: &Fragment) -> Option<bool> {
        let is_tested = match fragment.graph.is_integer() {
            true => by_word!(fragment.graph.widest(), W => Tests::<W>::new(fragment).ordinary().next().is_some()),
            false => {
                by_wide_word!(fragment.graph.widest(), W => TypedTests::<W>::new(fragment).ordinary().next().is_some())
            }
        };
        if is_tested {
            return Some(true);
        }
        match self.replace_by_poison(fragment) {
            Verdict::Unknown => None,
            verdict => Some(verdict != Verdict::Proved),
        }
    }

    /// Asks the solver whether poison can replace the fragment. Any input that gives an ordinary value refutes that.
    pub(crate) fn replace_by_poison(&mut self, fragment: &Fragment) -> Verdict {
        let mut fragment = fragment.clone();
        let poison = fragment.graph.push(Node::of(NodeKind::Poison, fragment.ty()));
        self.solve(&Rewrite::new(fragment, poison), Encoding::default())
    }

    fn decide(&mut self, rewrite: &Rewrite, encoding: Encoding) -> Verdict {
        let is_hard = rewrite.fragment.graph.iter().any(|(id, _)| query::is_hard(&rewrite.fragment.graph, id));
        if !encoding.free_freezes
            && let Some(counterexample) = refute_by_tests(rewrite, is_hard)
        {
            return Verdict::Refuted(counterexample);
        }
        if !rewrite.fragment.graph.is_integer()
            && let Some(verdict) = self.by_easier_claims(rewrite, encoding)
        {
            return verdict;
        }
        let verdict = self.solve(rewrite, encoding);
        if verdict == Verdict::Proved && query::undef_matters(rewrite, encoding) {
            return self.solve(rewrite, Encoding { undef: true, ..encoding });
        }
        verdict
    }

    /// The verdict on a rewrite of floats or vectors, if its lanes, its operands or its form at half precision give it.
    fn by_easier_claims(&mut self, rewrite: &Rewrite, encoding: Encoding) -> Option<Verdict> {
        let mut all = |claims: Vec<Rewrite>| {
            claims.iter().map(|claim| self.decide(claim, encoding)).find(|verdict| *verdict != Verdict::Proved)
        };
        if let Some(lanes) = parts::lanes(rewrite) {
            // The whole vector is no easier than a lane, but only the whole can show a counterexample.
            return all(lanes).map_or(Some(Verdict::Proved), |failed| (failed == Verdict::Unknown).then_some(failed));
        }
        if parts::operands(rewrite).is_some_and(|operands| all(operands).is_none()) {
            return Some(Verdict::Proved);
        }
        let narrowed = typed::at_half_precision(rewrite).filter(|_| !encoding.free_freezes)?;
        let Verdict::Refuted(hint) = self.within(HALF_RESOURCES, |prover| prover.solve(&narrowed, encoding)) else {
            return None;
        };
        let inputs = hint
            .inputs
            .iter()
            .zip(&rewrite.fragment.inputs)
            .map(|((value, _), input)| typed::widened(value, input.ty).lanes());
        let column = [inputs.collect()];
        by_wide_word!(rewrite.fragment.graph.widest(), W => typed::TypedRow::<W>::new(&rewrite.fragment, &column).counterexample(rewrite)).map(Verdict::Refuted)
    }

    fn solve(&mut self, rewrite: &Rewrite, encoding: Encoding) -> Verdict {
        let decide = |prover: &mut Prover| {
            Some(choices::decide(&Query::new(rewrite, encoding)?, &mut Solver::about(prover, &rewrite.fragment.graph)))
        };
        isolated(self, decide).flatten().unwrap_or(Verdict::Unknown)
    }
}

/// A counterexample that tests find without the solver. Finding none proves nothing.
pub fn refute(rewrite: &Rewrite) -> Option<Counterexample> {
    refute_by_tests(rewrite, false)
}

/// With `is_thorough`, it tries as many tests as are worth the proof that they may save.
fn refute_by_tests(rewrite: &Rewrite, is_thorough: bool) -> Option<Counterexample> {
    if rewrite.fragment.graph.is_integer() {
        return testing::refute(rewrite, is_thorough);
    }
    by_wide_word!(rewrite.fragment.graph.widest(), W => {
        let mut tests = TypedTests::<W>::new(&rewrite.fragment);
        tests.counterexample(rewrite).or_else(|| {
            tests.make_thorough();
            tests.counterexample(rewrite)
        })
    })
}

/// The query behind [`Prover::prove`] for each of `claims`, in SMT-LIB 2 and ending in `(check-sat)`: `unsat` means proved.
///
/// Its logic is `QF_BV`, or `BV` where the proof needs `undef`, with `FP` added for floats.
/// `None` if such a proof is too large to state.
pub fn smtlib(claims: &[Rewrite]) -> Option<Vec<String>> {
    let text = |claim| {
        let encoding = Encoding { undef: query::undef_matters(claim, Encoding::default()), ..Encoding::default() };
        let query = Query::new(claim, encoding)?;
        let theories = if claim.fragment.graph.nodes().any(|node| node.ty.has_floats()) { "BVFP" } else { "BV" };
        let logic = format!("{}{theories}", if query.choices.is_empty() { "QF_" } else { "" });
        // It only prints. A solver that could solve takes a millisecond to make.
        let printer = z3::Tactic::create_skip().solver();
        printer.assert(choices::quantified(&query));
        Some(format!("(set-logic {logic})\n{printer}(check-sat)\n"))
    };
    isolated(&mut Prover::default(), |_| claims.iter().map(text).collect())?
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rules::Rule;
    use crate::semantics::Outcome;

    /// The rule at its first widths, with symbolic constants as inputs.
    fn rewrite(text: &str) -> Rewrite {
        let rule: Rule = text.parse().unwrap();
        rule.instantiate(&rule.widths[0])
    }

    fn refutation(verdict: Verdict) -> Counterexample {
        let Verdict::Refuted(counterexample) = verdict else { panic!("{verdict:?} is no refutation") };
        counterexample
    }

    #[test]
    fn proves_under_conditions_only() {
        let mut prover = Prover::default();
        assert_eq!(prover.prove(&rewrite("sdiv(x, 16) => lshr(x, 4) if nonneg(x) for i32")), Verdict::Proved);
        let wrong = refutation(prover.prove(&rewrite("sdiv(x, 16) => lshr(x, 4) for i32")));
        assert_eq!(wrong.failure(), Failure::Value);
    }

    #[test]
    fn the_solver_finds_what_tests_miss() {
        let rare = rewrite("eq(mul(xor(x, lshr(x, 7)), 12345), 987654321) => 0 for i32");
        assert_eq!(refute(&rare), None);
        let wrong = refutation(Prover::default().prove(&rare));
        assert_eq!((wrong.source, wrong.replacement), (Outcome::Value(1), Outcome::Value(0)));
    }

    #[test]
    fn select_blocks_poison() {
        let wrong = refutation(Prover::default().prove(&rewrite("select(c, d, 0) => and(c, d)")));
        assert_eq!(wrong.failure(), Failure::Poison);
        assert_eq!(Prover::default().prove(&rewrite("select(c, d, 0) => and(c, freeze(d))")), Verdict::Proved);
    }

    #[test]
    fn each_use_of_undef_picks_anew() {
        let mut prover = Prover::default();
        let wrong = refutation(prover.prove(&rewrite("shl(x, 1) => add(x, x) for i8")));
        assert!(matches!(wrong.inputs[0].0, InputValue::Undef(_)));
        assert_eq!(prover.prove(&rewrite("shl(x, 1) => add(x, x) if noundef(x) for i8")), Verdict::Proved);
        assert_eq!(prover.prove(&rewrite("sub(x, sub(0, x)) => add(x, x) for i8")), Verdict::Proved);
        assert_eq!(prover.prove(&rewrite("or(mul(x, x), 0) => mul(x, x) for i64")), Verdict::Proved);
    }

    #[test]
    fn a_freeze_picks_before_the_replacement_does() {
        let ahead = rewrite("and(freeze(x), x) => x for i8");
        refutation(Prover::default().prove(&ahead));
        assert_ne!(Prover::default().prove_function(&ahead), Verdict::Proved);
    }

    #[test]
    fn only_a_whole_function_chooses_its_freezes() {
        let pushed = rewrite("freeze(add.nsw(x, 1)) => add(freeze(x), 1) for i32");
        assert_eq!(Prover::default().prove_function(&pushed), Verdict::Proved);
        refutation(Prover::default().prove(&pushed));
    }

    #[test]
    fn a_limit_is_no_proof() {
        let hard = rewrite("mul(x, add(y, z)) => sub(mul(x, y), mul(sub(0, x), z)) if noundef(x) for i64");
        assert_eq!(Prover::new(Limits { resources: 1, ..Limits::BRIEF }).prove(&hard), Verdict::Unknown);
    }

    #[test]
    fn the_count_of_work_is_no_interruption_and_the_clock_is() {
        let hard = rewrite("udiv(udiv(x, 1000), 7) => udiv(x, 7000) for i32");
        for resources in [1, 30, 1000, 30_000, 300_000] {
            let mut prover = Prover::new(Limits { resources, ..Limits::BRIEF });
            assert_eq!((prover.prove(&hard), prover.statistics.interruptions()), (Verdict::Unknown, 0));
        }
        let deadline = Some(Instant::now() + Duration::from_millis(50));
        let mut prover = Prover::new(Limits { deadline, ..Limits::PATIENT });
        assert_eq!((prover.prove(&hard), prover.statistics.out_of_memory), (Verdict::Unknown, 0));
        assert!(prover.statistics.out_of_time > 0);
    }

    #[test]
    fn tells_vacuous_fragments() {
        let mut prover = Prover::default();
        assert!(prover.is_vacuous(&rewrite("shl(x, 8) => x for i8").fragment));
        assert!(prover.is_vacuous(&rewrite("add(x, 1) => x if ult(x, 3) && ugt(x, 5) for i8").fragment));
        assert!(!prover.is_vacuous(&rewrite("add(x, 1) => x if eq(mul(x, 77777), 12345) for i32").fragment));
    }
}
