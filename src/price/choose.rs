//! Lets the back end choose among the results of several searches.
//!
//! A search gives the cheapest program by its table of costs. To get other finalists, it is run again without each of
//! that program's operations in turn.

use std::cmp::Reverse;

use super::{Context, Error, Pricer};
use crate::ir::{Fragment, Goal, Op, Rewrite};
use crate::prove::Prover;
use crate::rules::{Change, Verdict};
use crate::search::{self, Effort, Outcome, search};

/// The most searches for other finalists. They leave out the dearest operations first.
const FURTHER_SEARCHES: usize = 3;

/// A replacement, with what it does to the machine code.
pub struct Finalist {
    /// The replacement.
    pub rewrite: Rewrite,
    /// The verdict over all contexts.
    pub verdict: Verdict,
    /// How the price changes in each. The first is the plain function.
    pub changes: Vec<(Context, Change)>,
}

/// What the choice among finalists goes by.
pub struct Choice<'a> {
    /// The options with which the first finalist was found.
    pub options: &'a search::Options,
    /// What to make smaller.
    pub goal: Goal,
    /// Whether a replacement may be a finalist at all.
    pub admits: &'a dyn Fn(&Rewrite) -> bool,
}

impl Choice<'_> {
    /// The best of `first`, which a search of `fragment` gave, and of other finalists. Below deep effort, others are
    /// sought only if `first` makes the machine code worse. A search from scratch asks for the shortest, and has none.
    pub fn best(
        &self,
        fragment: &Fragment,
        first: &Rewrite,
        pricer: &mut Pricer,
        prover: &mut Prover,
    ) -> Result<Finalist, Error> {
        let (options, mut best) = (self.options, self.finalist(first.clone(), pricer)?);
        // A search of floats or vectors is too slow to repeat.
        if options.from_scratch
            || !fragment.graph.is_integer()
            || options.effort < Effort::Deep && best.verdict != Verdict::Worse
        {
            return Ok(best);
        }
        let brief = search::Options::new(options.effort.min(Effort::Normal));
        for banned in self.dearest_operations(first) {
            let is_banned = |op: Op| op == banned || op.swapped() == Some(banned);
            let ops = options.ops.iter().filter(|&op| !is_banned(op)).collect();
            let options = search::Options { ops, costs: options.costs, memory: options.memory, ..brief };
            if let Outcome::Found(other) = search(fragment, &options, prover)
                && (self.admits)(&other)
            {
                let other = self.finalist(other, pricer)?;
                if self.prefers(&other, &best) {
                    best = other;
                }
            }
        }
        Ok(best)
    }

    fn finalist(&self, rewrite: Rewrite, pricer: &mut Pricer) -> Result<Finalist, Error> {
        let changes = pricer.changes(std::slice::from_ref(&rewrite))?.concat();
        Ok(Finalist { rewrite, verdict: self.verdict(changes.iter().map(|&(_, change)| change)), changes })
    }

    fn verdict(&self, changes: impl Iterator<Item = Change>) -> Verdict {
        changes.map(|change| change.verdict(self.goal)).max().unwrap_or(Verdict::Same)
    }

    /// Whether `new` gains where `old` does harm, or beats it as a plain function and loses to it nowhere. To win in some
    /// other context alone is too little to set the table's choice aside.
    fn prefers(&self, new: &Finalist, old: &Finalist) -> bool {
        let pairs = old.changes.iter().zip(&new.changes);
        let changes = pairs.map(|(old, new)| Change { before: old.1.after, after: new.1.after });
        (old.verdict, new.verdict) == (Verdict::Worse, Verdict::Better)
            || self.verdict(changes.clone().take(1)) == Verdict::Better && self.verdict(changes) == Verdict::Better
    }

    fn dearest_operations(&self, Rewrite { fragment, replacement, .. }: &Rewrite) -> Vec<Op> {
        let own = fragment.own_operations(*replacement).filter_map(|id| fragment.graph[id].op());
        let mut ops: Vec<Op> =
            own.filter(|op| *op != Op::Freeze && self.options.ops.iter().any(|it| it == *op)).collect();
        ops.sort_by_key(|&op| (Reverse(self.options.costs.least(op)), op));
        ops.dedup();
        ops.truncate(FURTHER_SEARCHES);
        ops
    }
}
