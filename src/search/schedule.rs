//! The order in which candidates are tried: short and likely ones first.

use std::collections::{BTreeMap, VecDeque};

use super::judge::Judge;
use super::seed::Pool::{self, Combined, Lean, Own, Related};
use super::seed::Site;
use super::stage::Stage;
use super::team::Member;
use super::{Effort, Limit, Options, Outcome, RuledOut, edit, synthesis};
use crate::ir::{Fragment, Rewrite};
use crate::prove::Prover;
use crate::semantics::Word;
use Step::{Edit, Replace, Solve};

#[derive(Clone, Copy, Debug)]
enum Step {
    /// Candidates for the root.
    Replace(Stage),
    /// Candidates for each inner node in turn, with at most this much work in all, in millions.
    Edit(Stage, u64),
    /// The solver's own search for this many instructions, and its work likewise.
    Solve(usize, u64),
}

const fn stage(
    size: usize,
    shared: usize,
    levels: usize,
    pool: Pool,
    derived: usize,
    max_leaves: usize,
    work: u64,
) -> Stage {
    Stage { size, shared, levels, pool, is_rich: false, derived, max_leaves, work }
}

const fn rich(stage: Stage) -> Stage {
    Stage { is_rich: true, ..stage }
}

const REUSE: Stage = stage(0, 0, 0, Lean, 0, 1000, 10);
const ONE: Stage = stage(1, 0, 0, Lean, 1, 64, 10);
const TWO: Stage = rich(stage(2, 0, 1, Related, 2, 10, 3));
const THREE: Stage = stage(3, 0, 1, Related, 3, 8, 3);

#[rustfmt::skip]
const DEEP: &[Step] = &[
    Replace(REUSE),
    Replace(ONE),
    //           size shared levels pool derived leaves work
    Replace(rich(stage(2, 0, 1, Combined, 2, 32, 50))),
    Replace(stage(2, 1, 0, Related, 1, 8, 20)),
    Replace(stage(3, 0, 2, Lean, 1, 6, 50)),
    Replace(stage(3, 0, 1, Combined, 0, 4, 30)),
    Replace(stage(3, 1, 1, Lean, 2, 6, 50)),
    Replace(rich(stage(3, 0, 1, Combined, 4, 12, 100))),
    Replace(stage(4, 0, 2, Lean, 1, 4, 100)),
    Replace(stage(4, 1, 1, Lean, 0, 4, 50)),
    Replace(stage(4, 2, 1, Lean, 0, 4, 50)),
    Replace(rich(stage(3, 0, 2, Related, 2, 6, 200))),
    Edit(ONE, 100),
    Edit(TWO, 100),
    Edit(THREE, 200),
    Replace(stage(5, 0, 2, Lean, 0, 0, 100)),
    Replace(stage(5, 1, 2, Lean, 0, 0, 100)),
    Replace(stage(5, 2, 1, Own, 0, 0, 100)),
    Solve(0, 50),
    Solve(1, 200),
    Replace(stage(6, 0, 3, Lean, 0, 0, 200)),
    Replace(stage(5, 3, 1, Own, 0, 0, 300)),
    Replace(stage(4, 0, 2, Related, 3, 6, 300)),
    Replace(stage(6, 1, 2, Own, 0, 0, 200)),
    Replace(stage(7, 0, 3, Own, 0, 0, 300)),
    Replace(stage(6, 2, 2, Own, 0, 0, 600)),
    Replace(stage(7, 1, 3, Own, 0, 0, 1200)),
    Edit(ONE, 1000),
    Edit(THREE, 1000),
    Edit(stage(4, 0, 2, Lean, 1, 6, 30), 2000),
    Replace(stage(6, 3, 1, Own, 0, 0, 2000)),
    Replace(stage(8, 0, 4, Own, 0, 0, 1000)),
    Replace(stage(7, 2, 2, Own, 0, 0, 5000)),
    Replace(stage(5, 2, 1, Lean, 0, 4, 300)),
    Replace(stage(6, 1, 2, Lean, 0, 4, 600)),
    Replace(stage(8, 1, 3, Own, 0, 0, 10000)),
    Solve(2, 2000),
    Replace(stage(6, 2, 2, Lean, 0, 4, 5000)),
    Replace(stage(7, 1, 3, Lean, 0, 4, 10000)),
    Replace(stage(7, 3, 2, Own, 0, 0, 30000)),
    Replace(stage(8, 2, 3, Own, 0, 0, 50000)),
    Edit(stage(5, 1, 2, Lean, 0, 6, 500), 20000),
    Solve(3, 20000),
    Replace(stage(7, 4, 1, Lean, 0, 4, 100000)),
    Replace(stage(8, 3, 2, Lean, 0, 4, 1000000)),
    Replace(stage(9, 4, 2, Lean, 0, 4, 10000000)),
];

fn steps(effort: Effort) -> &'static [Step] {
    match effort {
        Effort::Quick => &[Replace(REUSE), Replace(ONE)],
        Effort::Normal => &[Replace(REUSE), Replace(ONE), Replace(TWO), Replace(THREE), Edit(ONE, 20)],
        Effort::Deep => DEEP,
    }
}

/// Takes `member`'s part of each step.
pub fn run<W: Word>(fragment: &Fragment, options: &Options, prover: &mut Prover, member: &Member) -> Outcome {
    let mut judge = Judge::<W>::new(fragment, options, prover);
    if !judge.choose_tests() {
        return Outcome::Vacuous;
    }
    let site = Site::new(fragment, fragment.root, options.from_scratch).expect("nothing stands above the root");
    let (mut limit, mut ruled_out) = (None, RuledOut::default());
    let mut queue: VecDeque<(usize, Step)> = steps(options.effort).iter().copied().enumerate().collect();
    // The size of each stage that was cut short, by its number.
    let mut unfinished = BTreeMap::new();
    while let Some((number, step)) = queue.pop_front() {
        let shortest = judge.best.as_ref().filter(|_| options.from_scratch).map_or(usize::MAX, Rewrite::size);
        let spent = judge.budget.spent;
        let end = |work: u64| options.work.min(spent + work * 1_000_000);
        let result = match step {
            Replace(stage) => {
                let is_ours = stage.shared > 0 || stage.size < 3 || member.share.has(number);
                let is_wanted = judge.best.is_none() || unfinished.remove(&number).is_none();
                let is_needed = is_ours && is_wanted && stage.size < shortest && stage.is_useful(&site, &judge);
                let result = if is_needed { stage.run(&site, &mut judge, options.work, member.share) } else { Ok(()) };
                match result {
                    Ok(()) => unfinished.remove(&number),
                    Err(_) => unfinished.insert(number, stage.size),
                };
                // If nothing else finds anything, it gets another turn with more work.
                if result == Err(Limit::Work) && options.effort == Effort::Deep {
                    queue.push_back((number, Replace(Stage { work: stage.work * 8, ..stage })));
                }
                ruled_out.enumerated = ruled_out.enumerated.max(Some(stage.size));
                result
            }
            Edit(stage, work) if member.share.has(0) => edit::run(stage, &mut judge, end(work)),
            // Once something has been found, the time is better spent on enumeration.
            Solve(size, work)
                if member.share.has(1) && judge.best.is_none() && ruled_out.proved == size.checked_sub(1) =>
            {
                let result = synthesis::run(size, &site, &mut judge, end(work));
                ruled_out.proved = ruled_out.proved.max((result == Ok(true)).then_some(size));
                result.map(drop)
            }
            Edit(..) | Solve(..) => Ok(()),
        };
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
    if let Some(size) = unfinished.into_values().min() {
        ruled_out.enumerated = size.checked_sub(1);
    }
    judge.prover.statistics.candidates += judge.budget.candidates;
    match (judge.best, limit) {
        (Some(best), _) => Outcome::Found(best),
        (None, Some(limit)) => Outcome::OutOfBudget(limit, ruled_out),
        (None, None) => Outcome::Exhausted(ruled_out),
    }
}
