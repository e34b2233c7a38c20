//! Programs that use a new value more than once.
//!
//! A bank counts an expression as a tree, so it pays for a shared subterm at each use. With `t = ashr(x, 31)`, the absolute
//! value `(x ^ t) - t` would seem to have four instructions, not three. Here the first few instructions, the *prefix*, are
//! fixed in every possible way, and join the leaves for a search of the rest.

use super::bank::grow::{Grammar, grow};
use super::bank::{Bank, Entry, Term, ids};
use super::budget::{Flow, Share};
use super::checker::Checker;
use super::kernels;
use super::op_set::SIMPLE_COST;
use super::site::FRAGMENT_BITS;
use crate::semantics::Word;

/// Calls `visit` with a bank for each choice of `count` instructions over the leaves of `bank`, which must have
/// a first level.
pub fn each_prefix<'a, W: Word>(
    bank: &Bank<W>,
    count: usize,
    grammar: Grammar,
    share: Share,
    checker: &mut Checker<'a, W>,
    visit: &mut impl FnMut(&mut Bank<W>, &mut Checker<'a, W>) -> Flow,
) -> Flow {
    Prefix { count, loose: usize::from(count == 2), grammar, share }.extend(bank, 0, 0, (0, 0), checker, visit)
}

struct Prefix {
    count: usize,
    /// How many instructions besides the last may feed no later one.
    loose: usize,
    grammar: Grammar,
    share: Share,
}

impl Prefix {
    /// `unused` has the bits of the instructions that feed nothing yet, and `last` is where the latest one stood.
    fn extend<'a, W: Word>(
        &self,
        bank: &Bank<W>,
        depth: usize,
        unused: u64,
        last: (u8, u64),
        checker: &mut Checker<'a, W>,
        visit: &mut impl FnMut(&mut Bank<W>, &mut Checker<'a, W>) -> Flow,
    ) -> Flow {
        let mut child = Bank::new(bank.chunks, &bank.widths());
        let (bit, left) = (FRAGMENT_BITS + depth, self.count - depth - 1);
        for id in (0..bank.tables.len() as u8).flat_map(|table| ids(table, bank.at(table, 1))) {
            let entry = *bank.entry(id);
            let still_unused = unused & !entry.reused;
            // Instructions that do not depend on each other need just one order, and their values give one.
            let rank = (id.table, kernels::hashes(bank.values(id)).1);
            let is_in_order = depth == 0 || entry.reused >> (bit - 1) & 1 != 0 || rank > last;
            let is_cheap = u32::from(entry.cost) + SIMPLE_COST * (left as u32 + 1) < checker.bound.0;
            let is_ours = depth > 0 || self.share.has(rank.1 as usize);
            if !is_ours || !is_in_order || !is_cheap || still_unused.count_ones() as usize > left + self.loose {
                continue;
            }
            debug_assert!(matches!(entry.term, Term::Op(..)));
            child.copy_leaves(bank);
            child.prices[bit] = entry.fresh;
            child.insert(id.table, Entry { fresh: 0, reused: entry.reused | 1 << bit, ..entry }, bank.values(id));
            checker.budget.spend(40 + 10 * child.len() as u64)?;
            if left == 0 {
                visit(&mut child, checker)?;
            } else {
                grow(&mut child, self.grammar, &mut checker.budget)?;
                self.extend(&child, depth + 1, still_unused | 1 << bit, rank, checker, visit)?;
            }
        }
        Ok(())
    }
}
