//! One family of candidates, and the pass that tries them.
//!
//! A stage of size 5 with one shared instruction and two levels fixes each first instruction in turn, grows a bank of
//! expressions with up to two more, and lets the descent put those together into programs of five in all.

use super::bank::Bank;
use super::bank::grow::{Grammar, grow};
use super::budget::{Flow, Limit, MILLION, Share, Stop};
use super::checker::Checker;
use super::descent::{Descent, Plan};
use super::op_set::{COMMON, LEAST_COST, OpSet, SIMPLE_COST};
use super::sharing::each_prefix;
use super::site::{Pool, Site};
use crate::ir::Op;
use crate::semantics::Word;

/// One family of candidates.
#[derive(Clone, Copy, Debug)]
pub struct Stage {
    /// The most new instructions.
    pub size: usize,
    /// How many of them come first and may be used again and again.
    pub shared: usize,
    /// The most new instructions in an expression of the bank. The descent adds the rest.
    pub levels: usize,
    /// The constants that the bank starts with.
    pub pool: Pool,
    /// Whether the bank has every operation, or only the common ones and the fragment's.
    pub all_ops: bool,
    /// For how many of the last instructions any constant will do, since it is worked out from the tests.
    pub derived: usize,
    /// How many of the fragment's own values may be reused. Its first few inputs always may.
    pub leaves: usize,
    /// The most work, in millions.
    pub work: u64,
}

impl Stage {
    /// Tries the stage's candidates in the place of `site`, until the checker's budget is at `end`. Where they begin
    /// with shared instructions, only those whose first one is in `share`.
    pub fn run<W: Word>(self, site: &Site, checker: &mut Checker<W>, end: u64, share: Share) -> Result<(), Limit> {
        checker.budget.end = end.min(checker.budget.spent + self.work * MILLION);
        checker.repeat(|checker| self.pass(site, checker, share))
    }

    /// Whether the stage has a candidate that is cheap enough and that no earlier stage had.
    pub fn is_useful<W: Word>(self, site: &Site, checker: &Checker<W>) -> bool {
        // The slack lets a stage try its own constants on shorter programs.
        let least = SIMPLE_COST * self.size as u32 - self.size.div_ceil(2) as u32;
        site.base.0 + least < checker.bound.0
    }

    fn pass<W: Word>(self, site: &Site, checker: &mut Checker<W>, share: Share) -> Flow {
        let options = checker.options;
        let own = checker.fragment.graph.iter().filter_map(|(_, node)| node.op()).filter(|_| !options.from_scratch);
        let usual = options.ops.and(COMMON.or(own.filter(|&op| op != Op::Select).collect::<OpSet>()));
        let is_restricted = options.ops != OpSet::INTEGER;
        let ops = if self.all_ops || is_restricted { options.ops } else { usual };
        // The last instruction needs a place too.
        let allowance = checker.bound.0.saturating_sub(site.base.0 + LEAST_COST);
        let grammar = Grammar {
            ops,
            costs: options.costs,
            varies_amounts: self.pool > Pool::Own,
            allowance,
            memory: options.memory,
        };
        let size = self.size - self.shared;
        let last = if self.derived > 0 { options.ops } else { ops };
        let combined = last.iter().filter(|op| grammar.varies_amounts || !op.is_shift()).collect();
        let plan = Plan { size, ops: last, combined, derived: self.derived };

        let goal = site.goal(checker);
        let mut bank = site.bank(checker, (self.size > 0).then_some(self.pool), self.leaves);
        let mut visit = |bank: &mut Bank<W>, checker: &mut Checker<W>| {
            // A bank that is cut short is still worth meeting, so a third of the work that is left is kept for that.
            let end = checker.budget.end;
            checker.budget.end -= (end - checker.budget.spent.min(end)) / 3;
            let grown = (0..self.levels).try_for_each(|_| grow(bank, grammar, &mut checker.budget));
            checker.budget.end = end;
            if matches!(grown, Ok(()) | Err(Stop::Limit(Limit::Work | Limit::Memory))) {
                Descent::new(bank, site, &goal, checker, plan).run()?;
            }
            grown
        };
        if self.shared == 0 {
            return visit(&mut bank, checker);
        }
        grow(&mut bank, grammar, &mut checker.budget)?;
        each_prefix(&bank, self.shared, grammar, share, checker, &mut visit)
    }
}
