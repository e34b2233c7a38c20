//! Takes the steps of a search in turn, until they or the budget run out.

use std::collections::VecDeque;

use super::coverage::Coverage;
use super::judge::Judge;
use super::seed::Site;
use super::stage::Stage;
use super::steps::Step::{self, Edit, Replace, Solve};
use super::steps::steps;
use super::team::{Member, Share};
use super::{Effort, Limit, Options, Outcome, RuledOut, edit, synthesis};
use crate::ir::{Fragment, Rewrite};
use crate::prove::Prover;
use crate::semantics::Word;

/// How many times as much work a stage gets on its next turn.
const RETRY_FACTOR: u64 = 8;

/// Takes `member`'s part of each step.
pub fn run<W: Word>(fragment: &Fragment, options: &Options, prover: &mut Prover, member: &Member) -> Outcome {
    let mut judge = Judge::<W>::new(fragment, options, prover);
    if !judge.choose_tests() {
        return Outcome::Vacuous;
    }
    let site = Site::new(fragment, fragment.root, options.from_scratch).expect("nothing stands above the root");
    let (mut limit, mut coverage) = (None, Coverage::default());
    let first_turn = |(number, &step)| Turn { number, step, is_retry: false };
    let mut queue: VecDeque<Turn> = steps(options.effort).iter().enumerate().map(first_turn).collect();
    while let Some(turn) = queue.pop_front() {
        let result = turn.take(&site, &mut judge, member.share, &mut coverage);
        if result == Err(Limit::Work) && options.effort == Effort::Deep {
            queue.extend(turn.retry());
        }
        member.confer(&mut judge);
        limit = result.err().or(limit);
        if matches!(limit, Some(Limit::Time | Limit::Solver)) {
            break;
        }
        if judge.budget.spent >= options.work {
            limit = Some(Limit::Work);
            break;
        }
    }
    let statistics = &mut judge.prover.statistics;
    statistics.candidates += judge.budget.candidates;
    statistics.out_of_time += u64::from(limit == Some(Limit::Time));
    if options.memory < Options::USUAL_MEMORY {
        statistics.out_of_memory += judge.budget.full_banks;
    }
    let (values, widths) = (site.leaves.iter().map(|&(id, _)| id).collect(), site.widths(&judge, usize::MAX));
    let ruled_out = RuledOut { values, widths, ..coverage.ruled_out() };
    match (judge.best, limit) {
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
        judge: &mut Judge<W>,
        share: Share,
        coverage: &mut Coverage,
    ) -> Result<(), Limit> {
        let is_due = self.falls_to(share) && self.is_promising(site, judge, coverage);
        let (spent, most) = (judge.budget.spent, judge.options.work);
        let end = |work: u64| most.min(spent + work * 1_000_000);
        match self.step {
            Replace(stage) => {
                let result = if is_due { stage.run(site, judge, most, share) } else { Ok(()) };
                coverage.enumerated(self.number, stage.size, result.is_ok());
                result
            }
            Edit(stage, work) if is_due => edit::run(stage, judge, end(work)),
            Solve(size, work) if is_due => {
                if synthesis::run(size, site, judge, end(work))? {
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
            Replace(stage) => stage.shared > 0 || stage.size < 3 || share.has(self.number),
            Edit(..) => share.has(0),
            Solve(..) => share.has(1),
        }
    }

    /// Once something has been found, the time is better spent on fresh stages than on retries or the solver.
    fn is_promising<W: Word>(self, site: &Site, judge: &Judge<W>, coverage: &Coverage) -> bool {
        let shortest = judge.best.as_ref().filter(|_| judge.options.from_scratch).map_or(usize::MAX, Rewrite::size);
        match self.step {
            _ if self.is_retry && judge.best.is_some() => false,
            Replace(stage) => stage.size < shortest && stage.is_useful(site, judge),
            Edit(..) => true,
            Solve(size, _) => judge.best.is_none() && coverage.is_next_to_prove(size),
        }
    }

    /// The next turn of a stage that ran out of work.
    fn retry(self) -> Option<Turn> {
        let Replace(stage) = self.step else { return None };
        Some(Turn { step: Replace(Stage { work: stage.work * RETRY_FACTOR, ..stage }), is_retry: true, ..self })
    }
}
