//! One family of candidates, and the pass that tries them.

use super::bank::Bank;
use super::budget::{Flow, Limit, Stop};
use super::descent::{Descent, Plan};
use super::grow::{Recipe, grow};
use super::judge::Judge;
use super::repertoire::{COMMON, OpSet};
use super::seed::{Pool, Site};
use super::sharing::each_prefix;
use super::team::Share;
use crate::ir::Op;
use crate::semantics::Word;

/// One family of candidates.
#[derive(Clone, Copy, Debug)]
pub struct Stage {
    /// The most new instructions.
    pub size: usize,
    /// How many of them come first and may be used again and again.
    pub shared: usize,
    /// The levels of the bank.
    pub levels: usize,
    pub pool: Pool,
    /// Whether the bank has every operation, or only the common ones and the fragment's.
    pub is_rich: bool,
    /// See [`Plan::derived`].
    pub derived: usize,
    pub max_leaves: usize,
    /// The most work, in millions.
    pub work: u64,
}

impl Stage {
    /// Tries the stage's candidates in the place of `site`, until the judge's budget is at `end`. Where they begin
    /// with shared instructions, only those whose first one is in `share`.
    pub fn run<W: Word>(self, site: &Site, judge: &mut Judge<W>, end: u64, share: Share) -> Result<(), Limit> {
        judge.budget.end = end.min(judge.budget.spent + self.work * 1_000_000);
        judge.repeat(|judge| self.pass(site, judge, share))
    }

    /// Whether the stage has a candidate that is cheap enough and that no earlier stage had.
    pub fn is_useful<W: Word>(self, site: &Site, judge: &Judge<W>) -> bool {
        // Every instruction costs at least 4. The slack lets a stage try its own constants on shorter programs.
        let least = 4 * self.size as u32 - self.size.div_ceil(2) as u32;
        site.base.0 + least < judge.bound.0
    }

    fn pass<W: Word>(self, site: &Site, judge: &mut Judge<W>, share: Share) -> Flow {
        let options = judge.options;
        let own = judge.fragment.graph.iter().filter_map(|(_, node)| node.op()).filter(|_| !options.from_scratch);
        let usual = options.ops.and(COMMON.or(own.filter(|&op| op != Op::Select).collect::<OpSet>()));
        let is_restricted = options.ops != OpSet::ALL;
        let ops = if self.is_rich || is_restricted { options.ops } else { usual };
        // The last instruction needs a place too.
        let allowance = judge.bound.0.saturating_sub(site.base.0 + 3);
        let recipe = Recipe { ops, varies_amounts: self.pool > Pool::Own, allowance, memory: options.memory };
        let size = self.size - self.shared;
        let last = if self.derived > 0 { options.ops } else { ops };
        let combined = last.iter().filter(|op| recipe.varies_amounts || !op.is_shift()).collect();
        let plan = Plan { size, ops: last, combined, derived: self.derived };

        let goal = site.goal(judge);
        let mut bank = site.bank(judge, (self.size > 0).then_some(self.pool), self.max_leaves);
        let mut visit = |bank: &mut Bank<W>, judge: &mut Judge<W>| {
            // A bank that is cut short is still worth meeting.
            let end = judge.budget.end;
            judge.budget.end -= (end - judge.budget.spent.min(end)) / 3;
            let grown = (0..self.levels).try_for_each(|_| grow(bank, recipe, &mut judge.budget));
            judge.budget.end = end;
            if matches!(grown, Ok(()) | Err(Stop::Limit(Limit::Work | Limit::Memory))) {
                Descent::new(bank, site, &goal, judge, plan).run()?;
            }
            grown
        };
        if self.shared == 0 {
            return visit(&mut bank, judge);
        }
        grow(&mut bank, recipe, &mut judge.budget)?;
        each_prefix(&bank, self.shared, recipe, share, judge, &mut visit)
    }
}
