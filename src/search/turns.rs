//! Takes the steps of a search in turn, until they or the budget run out.
//!
//! A step that cannot beat the best so far is passed over. In a deep search, a stage that runs out of its own work goes to
//! the back of the queue with more: one of 50 million comes again with 400. So a stage that is too large for this fragment
//! does not starve those after it.

use std::collections::VecDeque;
use std::sync::{Mutex, PoisonError};

use super::budget::{Limit, MILLION, Share};
use super::checker::Checker;
use super::options::{Effort, Options};
use super::outcome::{Coverage, Outcome, RuledOut};
use super::site::Site;
use super::stage::Stage;
use super::steps::Step::{self, Edit, Replace, Solve};
use super::steps::steps;
use super::{edit, synthesis};
use crate::ir::{Fragment, Rewrite};
use crate::prove::Prover;
use crate::semantics::Word;

/// How many times as much work a stage gets on its next turn.
const RETRY_FACTOR: u64 = 8;
/// Stages below this size take less time than it would to wait for another thread's result.
const LONG: usize = 3;

/// One thread's part of the search, and the cheapest replacement that any thread has proved.
pub struct Worker<'a> {
    pub share: Share,
    pub best: &'a Mutex<Option<Rewrite>>,
}

impl Worker<'_> {
    /// Leaves the cheaper of the threads' best and the checker's with both.
    pub fn exchange_best<W: Word>(&self, checker: &mut Checker<W>) {
        let mut best = self.best.lock().unwrap_or_else(PoisonError::into_inner);
        let costs = checker.options.costs;
        match &*best {
            Some(theirs) if theirs.cost_by(costs) <= checker.bound => {
                (checker.bound, checker.best) = (theirs.cost_by(costs), best.clone())
            }
            _ => best.clone_from(&checker.best),
        }
    }
}

/// Takes `worker`'s part of each step.
pub fn run<W: Word>(fragment: &Fragment, options: &Options, prover: &mut Prover, worker: &Worker) -> Outcome {
    let mut checker = Checker::<W>::new(fragment, options, prover);
    if !checker.choose_tests() {
        return Outcome::Vacuous;
    }
    let site =
        Site::new(fragment, fragment.root, options.from_scratch, options.costs).expect("nothing stands above the root");
    let (mut limit, mut coverage) = (None, Coverage::default());
    let first_turn = |(number, &step)| Turn { number, step, is_retry: false };
    let mut queue: VecDeque<Turn> = steps(options.effort).iter().enumerate().map(first_turn).collect();
    while let Some(turn) = queue.pop_front() {
        let result = turn.take(&site, &mut checker, worker.share, &mut coverage);
        if result == Err(Limit::Work) && options.effort == Effort::Deep {
            queue.extend(turn.retry());
        }
        worker.exchange_best(&mut checker);
        limit = result.err().or(limit);
        if matches!(limit, Some(Limit::Time | Limit::Solver)) {
            break;
        }
        if checker.budget.spent >= options.work {
            limit = Some(Limit::Work);
            break;
        }
    }
    let statistics = &mut checker.prover.statistics;
    statistics.candidates += checker.budget.candidates;
    statistics.out_of_time += u64::from(limit == Some(Limit::Time));
    if options.memory < Options::USUAL_MEMORY {
        statistics.out_of_memory += checker.budget.full_banks;
    }
    let (values, widths) = (site.leaves.iter().map(|&(id, _)| id).collect(), site.widths(&checker, usize::MAX));
    let ruled_out = RuledOut { values, widths, ..coverage.ruled_out() };
    match (checker.best, limit) {
        (Some(best), _) => Outcome::Found(best),
        (None, Some(limit)) => Outcome::OutOfBudget(limit, ruled_out),
        (None, None) => Outcome::Exhausted(ruled_out),
    }
}

/// One attempt at a step.
#[derive(Clone, Copy)]
struct Turn {
    number: usize,
    step: Step,
    is_retry: bool,
}

impl Turn {
    fn take<W: Word>(
        self,
        site: &Site,
        checker: &mut Checker<W>,
        share: Share,
        coverage: &mut Coverage,
    ) -> Result<(), Limit> {
        let is_due = self.falls_to(share) && self.is_promising(site, checker, coverage);
        let (spent, most) = (checker.budget.spent, checker.options.work);
        let end = |work: u64| most.min(spent + work * MILLION);
        match self.step {
            Replace(stage) => {
                let result = if is_due { stage.run(site, checker, most, share) } else { Ok(()) };
                coverage.enumerated(self.number, stage.size, result.is_ok());
                result
            }
            Edit(stage, work) if is_due => edit::run(stage, checker, end(work)),
            Solve(size, work) if is_due => {
                if synthesis::run(size, site, checker, end(work))? {
                    coverage.proved(size);
                }
                Ok(())
            }
            Edit(..) | Solve(..) => Ok(()),
        }
    }

    /// Every thread takes the short stages, and its share of those with shared instructions. Other steps go to one.
    fn falls_to(self, share: Share) -> bool {
        match self.step {
            Replace(stage) => stage.shared > 0 || stage.size < LONG || share.has(self.number),
            Edit(..) => share.has(0),
            Solve(..) => share.has(1),
        }
    }

    /// Once something has been found, the time is better spent on fresh stages than on retries or the solver.
    fn is_promising<W: Word>(self, site: &Site, checker: &Checker<W>, coverage: &Coverage) -> bool {
        let shortest = checker.best.as_ref().filter(|_| checker.options.from_scratch).map_or(usize::MAX, Rewrite::size);
        match self.step {
            _ if self.is_retry && checker.best.is_some() => false,
            Replace(stage) => stage.size < shortest && stage.is_useful(site, checker),
            Edit(..) => true,
            Solve(size, _) => checker.best.is_none() && coverage.is_next_to_prove(size),
        }
    }

    /// The next turn of a stage that ran out of work.
    fn retry(self) -> Option<Turn> {
        let Replace(stage) = self.step else { return None };
        Some(Turn { step: Replace(Stage { work: stage.work * RETRY_FACTOR, ..stage }), is_retry: true, ..self })
    }
}
