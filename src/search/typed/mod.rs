//! The search for fragments that have floats or vectors.
//!
//! A vector has far too many constants and shuffles to enumerate, so they are worked out from the tests, lane by lane.
//! Take `sext(shuffle(x, poison, [0, 2]))`, on one test:
//!
//! ```text
//! x = <5, 9, -3, 4>    wanted = <5, -3>
//! ```
//!
//! 1. The [`pool`] holds the fragment's values, and then every small expression over them.
//! 2. The [`goal`] is what is wanted of each lane. The [`finder`] looks for one last operation that meets it, on
//!    operands from the pool. It may first undo another, such as a bitcast.
//! 3. For `pmaddwd(x, K)`, [`constants`] sees that lane 0 is `5 * 1 + 9 * 0`, and so on, and gives `K = <1, 0, 1, 0>`.
//!    [`moves`] finds masks likewise, by looking for each wanted lane among the lanes of the pool.
//! 4. The [`checker`] runs the shortest matches on more tests, and asks the solver only about the best that is left.
//!
//! An integer problem that works lane by lane also goes to the scalar search, one lane at a time: see [`lanewise`].

mod checker;
mod constants;
mod finder;
mod goal;
mod lanewise;
mod moves;
mod pool;
mod repertoire;

use super::budget::{Budget, Flow, Stop};
use super::{Effort, Limit, Options, Outcome, RuledOut};
use crate::ir::Fragment;
use crate::prove::Prover;
use crate::prove::typed::by_wide_word;
use crate::semantics::Word;
use checker::Checker;
use finder::{Finder, Reach};
use goal::Goal;
use pool::Pool;
use repertoire::Repertoire;

/// How often one step is taken again because a candidate's failure gave a new test.
const MAX_ROUNDS: usize = 24;

#[derive(Clone, Copy)]
enum Step {
    /// Candidates for the root.
    Replace(Reach),
    /// Candidates for each inner value, with the rest of the fragment kept around it.
    Edit(Reach),
    /// The scalar search, on each lane.
    Lanewise,
}

/// The steps, shortest candidates first, each with the least effort that takes it.
const STEPS: &[(Effort, Step)] = &[
    (Effort::Quick, Step::Replace(Reach { size: 0, levels: [0, 0], undone: 0 })),
    (Effort::Quick, Step::Replace(Reach { size: 1, levels: [0, 0], undone: 0 })),
    (Effort::Normal, Step::Edit(Reach { size: 1, levels: [0, 0], undone: 0 })),
    (Effort::Normal, Step::Replace(Reach { size: 2, levels: [1, 0], undone: 1 })),
    (Effort::Normal, Step::Lanewise),
    (Effort::Normal, Step::Replace(Reach { size: 3, levels: [1, 1], undone: 1 })),
    (Effort::Deep, Step::Edit(Reach { size: 2, levels: [1, 0], undone: 1 })),
    (Effort::Deep, Step::Replace(Reach { size: 4, levels: [2, 1], undone: 2 })),
    (Effort::Deep, Step::Edit(Reach { size: 3, levels: [1, 1], undone: 1 })),
];

/// Searches a fragment that is not all scalar integers. `scalar` is the search for one that is.
pub fn run(
    fragment: &Fragment,
    options: &Options,
    prover: &mut Prover,
    scalar: impl Fn(&Fragment, &Options, &mut Prover) -> Outcome,
) -> Outcome {
    let mut budget = Budget::new(prover.limits.deadline);
    let outcome =
        by_wide_word!(fragment.graph.widest(), W => take_steps::<W>(fragment, options, prover, &mut budget, &scalar));
    prover.statistics.candidates += budget.candidates;
    outcome
}

fn take_steps<W: Word>(
    fragment: &Fragment,
    options: &Options,
    prover: &mut Prover,
    budget: &mut Budget,
    scalar: &dyn Fn(&Fragment, &Options, &mut Prover) -> Outcome,
) -> Outcome {
    let Some(mut checker) = Checker::<W>::new(fragment, options, prover) else { return Outcome::Vacuous };
    let repertoire = Repertoire::new(fragment, options);
    let (mut pool, mut limit, mut enumerated) = (Pool::new(fragment, &repertoire, &checker.chosen), None, None);
    for &(_, step) in STEPS.iter().filter(|(effort, _)| *effort <= options.effort) {
        // No step may use up the work of those after it.
        budget.end = budget.spent + options.work.saturating_sub(budget.spent) / 2;
        let mut flow = Ok(());
        for _ in 0..MAX_ROUNDS {
            if pool.tests != checker.chosen.len() {
                pool = Pool::new(fragment, &repertoire, &checker.chosen);
            }
            flow = match step {
                Step::Lanewise => lanewise::run(&mut checker, scalar),
                Step::Replace(reach) | Step::Edit(reach) => enumerate(step, reach, &mut pool, &mut checker, budget),
            };
            flow = checker.settle().and(flow);
            if flow.is_err() || pool.tests == checker.chosen.len() {
                break;
            }
        }
        match (flow, step) {
            (Err(Stop::Limit(reached)), _) => limit = Some(reached),
            (_, Step::Replace(reach)) if limit.is_none() => enumerated = Some(reach.size),
            _ => {}
        }
        if matches!(limit, Some(Limit::Time | Limit::Solver)) {
            break;
        }
    }
    let ruled_out = RuledOut { enumerated, ..RuledOut::default() };
    match (checker.best, limit) {
        (Some(best), _) => Outcome::Found(best),
        (None, Some(limit)) => Outcome::OutOfBudget(limit, ruled_out),
        (None, None) => Outcome::Exhausted(ruled_out),
    }
}

/// Gives the checker every candidate of one step that agrees with the pool's tests.
fn enumerate<W: Word>(
    step: Step,
    reach: Reach,
    pool: &mut Pool<W>,
    checker: &mut Checker<W>,
    budget: &mut Budget,
) -> Flow {
    let sites = if matches!(step, Step::Edit(_)) { pool.inner_values() } else { vec![pool.fragment.root] };
    // An edit keeps at least the root's instruction.
    if sites.is_empty()
        || reach.size + usize::from(matches!(step, Step::Edit(_))) > checker.max_size() + usize::from(reach.size == 1)
    {
        return Ok(());
    }
    // A pool that is cut short is still worth searching.
    let grown = pool.grow(reach.levels[0], checker.options.memory, budget);
    for site in sites {
        Finder::new(pool, site, checker, budget).run(&Goal::of(pool, site), reach)?;
    }
    grown
}
