//! Learns a conjunction of predicates that rules out every choice of constants for which a rule fails, and as few as
//! it can of those for which it holds.
//!
//! If a rule holds for 2, 4 and 16 and fails for 3, 6 and -128, then `pow2(C)` keeps all the good examples and one bad one,
//! and `C >=s 0` removes that. The search is greedy from several starts, and then exchanges one predicate at a time.

use rustc_hash::FxHashSet;

use super::atoms::added_size;
use super::bank::{Bank, Columns, plausibility};
use crate::generalize::instance::Choice;
use crate::ir::{NodeId, Width};
use crate::prove::row::{LANES, lanes_where_true};

/// How many different first predicates the greedy search starts from.
const STARTS: usize = 10;
/// Nobody would read a longer precondition, and it would fit the examples by luck.
const MAX_ATOMS: usize = 8;

/// A set of examples, one bit each.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
struct Set(Vec<u64>);

impl Set {
    fn put(&mut self, batch: usize, lanes: u16) {
        let per_word = 64 / LANES;
        self.0.resize(batch / per_word + 1, 0);
        self.0[batch / per_word] |= u64::from(lanes) << (batch % per_word * LANES);
    }

    fn common(&self, other: &Set) -> u64 {
        self.0.iter().zip(&other.0).map(|(a, b)| u64::from((a & b).count_ones())).sum()
    }

    fn retain(&mut self, other: &Set) {
        self.0.iter_mut().zip(&other.0).for_each(|(a, b)| *a &= b);
    }
}

/// Examples for which the rule holds, and for which it fails.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
struct Examples {
    good: Set,
    bad: Set,
}

impl Examples {
    fn common(&self, other: &Examples) -> (u64, u64) {
        (self.good.common(&other.good), self.bad.common(&other.bad))
    }
}

struct Atom {
    term: NodeId,
    added_size: u32,
    plausibility: u64,
    admits: Examples,
}

pub(super) struct Learner {
    atoms: Vec<Atom>,
    columns: Columns,
    all: Examples,
    good_batches: usize,
    bad_batches: usize,
}

impl Learner {
    /// `atoms` come simplest first.
    pub fn new(bank: &Bank, atoms: &[NodeId]) -> Learner {
        let atom = |&term: &NodeId| {
            let added_size = added_size(bank, term);
            Atom { term, added_size, plausibility: plausibility(added_size), admits: Examples::default() }
        };
        let (columns, atoms) = (Columns::new(bank, atoms), atoms.iter().map(atom).collect());
        Learner { atoms, columns, all: Examples::default(), good_batches: 0, bad_batches: 0 }
    }

    /// Notes that the rule `holds`, or fails, for each of `choices`.
    pub fn observe(&mut self, widths: &[Width], choices: &[Choice], holds: bool) {
        fn side(examples: &mut Examples, holds: bool) -> &mut Set {
            if holds { &mut examples.good } else { &mut examples.bad }
        }
        for batch in choices.chunks(LANES) {
            let number = if holds { &mut self.good_batches } else { &mut self.bad_batches };
            let used = u16::MAX >> (LANES - batch.len());
            side(&mut self.all, holds).put(*number, used);
            for (atom, value) in self.atoms.iter_mut().zip(self.columns.evaluate(widths, batch)) {
                side(&mut atom.admits, holds).put(*number, used & lanes_where_true(value));
            }
            *number += 1;
        }
    }

    /// The weakest precondition found, if any admits no failure.
    pub fn learn(&self) -> Option<Vec<NodeId>> {
        if self.bad_batches == 0 {
            return Some(Vec::new());
        }
        let mut seen = FxHashSet::default();
        let useful = |atom: &&Atom| atom.admits.bad != self.all.bad && seen.insert(atom.admits.clone());
        let search = Search { atoms: self.atoms.iter().filter(useful).collect(), all: &self.all };
        let mut starts = search.atoms.clone();
        starts.sort_by_cached_key(|atom| std::cmp::Reverse(step_score(self.all.common(&atom.admits), atom)));
        let complete = starts.iter().take(STARTS).filter_map(|&start| search.complete(vec![start]));
        let best = complete.map(|chosen| search.improve(chosen)).rev().max_by_key(|chosen| search.worth(chosen))?;
        Some(best.iter().map(|atom| atom.term).collect())
    }
}

/// How many good examples it is worth losing to exclude a bad one.
const BAD_WEIGHT: u64 = 4;

/// How good a step toward a precondition is: it should keep many good examples, and few bad ones for each.
fn step_score((good, bad): (u64, u64), atom: &Atom) -> u64 {
    (((good + 1) * (good + 1)) << 16) / (good + 1 + BAD_WEIGHT * bad) * atom.plausibility
}

struct Search<'a> {
    atoms: Vec<&'a Atom>,
    all: &'a Examples,
}

impl<'a> Search<'a> {
    fn admitted(&self, chosen: &[&Atom]) -> Examples {
        let mut admitted = self.all.clone();
        for atom in chosen {
            admitted.good.retain(&atom.admits.good);
            admitted.bad.retain(&atom.admits.bad);
        }
        admitted
    }

    fn worth(&self, chosen: &[&Atom]) -> u64 {
        let size = chosen.iter().map(|atom| atom.added_size).sum();
        (self.admitted(chosen).good.common(&self.all.good) + 1) * plausibility(size)
    }

    /// Adds the most promising atom until no bad example is left.
    fn complete(&self, mut chosen: Vec<&'a Atom>) -> Option<Vec<&'a Atom>> {
        loop {
            let left = self.admitted(&chosen);
            let bad = left.bad.common(&left.bad);
            if bad == 0 {
                return Some(chosen);
            }
            let steps = self.atoms.iter().map(|&atom| (atom, left.common(&atom.admits)));
            let steps = steps.filter(|(_, counts)| counts.1 < bad && chosen.len() < MAX_ATOMS);
            chosen.push(steps.rev().max_by_key(|&(atom, counts)| step_score(counts, atom))?.0);
        }
    }

    /// Drops or exchanges one atom at a time, for as long as that helps.
    fn improve(&self, mut chosen: Vec<&'a Atom>) -> Vec<&'a Atom> {
        loop {
            let without = |position: usize| {
                let mut others = chosen.clone();
                others.remove(position);
                let left = self.admitted(&others);
                if left.bad.common(&left.bad) > 0 {
                    let closing = self.atoms.iter().filter(|atom| left.bad.common(&atom.admits.bad) == 0);
                    let worth = |atom: &&&Atom| step_score((left.good.common(&atom.admits.good), 0), atom);
                    others.extend(closing.rev().max_by_key(worth));
                }
                others
            };
            match (0..chosen.len()).map(without).max_by_key(|others| self.worth(others)) {
                Some(better) if self.worth(&better) > self.worth(&chosen) => chosen = better,
                _ => return chosen,
            }
        }
    }
}
