//! Prices a rule: each of its tuples of widths, and one instance to stand for it in lists.

use xxhash_rust::xxh3::xxh3_64;

use super::pricer::appraisal;
use super::{Comparison, Error, Pricer, examples, examples_at, instance_text, seen};
use crate::formats::llvm::VERSION;
use crate::ir::{Rewrite, Target};
use crate::rewrite::Instance;
use crate::rules::{Entry, Pricing, Rule, Standing, Store, StoreError};

/// Raise this when a change here would give other verdicts, so that stored ones are worked out again.
const METHOD: u32 = 1;
/// Constants decide what a multiplication or a mask costs, so this many of those that were seen are tried at each
/// tuple of widths, the most frequent first.
const INSTANCES: usize = 3;

/// A rule, with the instances at which it is priced.
pub struct Subject {
    rule: Rule,
    /// The most frequent first, and at most [`INSTANCES`] at each tuple of widths.
    seen: Vec<Instance>,
}

impl Subject {
    /// The rule of `entry`, with what `store` has seen of it. `None` unless it is a rule on IR.
    pub fn of(store: &Store, entry: &Entry) -> Result<Option<Subject>, StoreError> {
        let Some(rule) = entry.rule() else { return Ok(None) };
        let (sites, mut seen) = (store.instances(entry.id)?, Vec::<Instance>::new());
        for instance in seen::instances(&rule, sites.iter().map(|(_, pattern)| pattern.as_str())) {
            if seen.iter().filter(|other| other.widths == instance.widths).count() < INSTANCES {
                seen.push(instance);
            }
        }
        Ok(Some(Subject { rule, seen }))
    }

    /// The rule.
    pub fn rule(&self) -> &Rule {
        &self.rule
    }

    /// A hash of all that its prices depend on, but for the target.
    fn basis(&self) -> i64 {
        let instances: Vec<String> = self.seen.iter().map(|instance| instance_text(&self.rule, instance)).collect();
        xxh3_64(format!("{METHOD} {VERSION} {}\n{}", self.rule, instances.join("\n")).as_bytes()) as i64
    }

    /// Those of `targets` on which `stored` has no prices, or has some that were made from other instances.
    pub(super) fn due<'a>(&self, targets: &'a [Target], stored: &[Pricing]) -> Vec<&'a Target> {
        let basis = self.basis();
        let is_current = |it: &Pricing| it.basis == basis || it.basis == Pricing::UNKNOWN_BASIS && self.seen.is_empty();
        targets
            .iter()
            .filter(|&target| !stored.iter().any(|it| it.summary.target == *target && is_current(it)))
            .collect()
    }

    /// The instance that stands for the rule, and what LLVM makes of it: the most frequent of those that it misses, or
    /// else the most frequent. Plain constants serve for a rule that was never seen. `None` if none were found.
    pub fn compare(&self, pricer: &mut Pricer) -> Result<Option<(Instance, Comparison)>, Error> {
        let instances = if self.seen.is_empty() { &examples(&self.rule, INSTANCES) } else { &self.seen };
        let mut first = None;
        for instance in instances.iter().take(INSTANCES) {
            let comparison = Comparison::new(&self.rule, instance, pricer)?;
            // Where the optimizer does the rule for one plain constant, it does it for the others.
            if comparison.missed || first.is_none() && self.seen.is_empty() && comparison.summary.llvm == Standing::Done
            {
                return Ok(Some((instance.clone(), comparison)));
            }
            first.get_or_insert((instance.clone(), comparison));
        }
        Ok(first)
    }

    /// Its prices on each of `targets`; none if no constants were found that meet its conditions.
    pub fn price(&self, targets: &[&Target]) -> Result<Vec<Pricing>, Error> {
        let (mut tuples, mut rewrites): (Vec<usize>, Vec<Rewrite>) = Default::default();
        for (tuple, widths) in self.rule.widths.iter().enumerate() {
            let seen: Vec<Instance> = self.seen.iter().filter(|instance| instance.widths == *widths).cloned().collect();
            for instance in if seen.is_empty() { examples_at(&self.rule, widths, 1) } else { seen } {
                tuples.push(tuple);
                rewrites.push(instance.specialize(&self.rule).0);
            }
        }
        let on = |target: &Target| {
            let mut pricer = Pricer::new(target);
            let changes = pricer.changes(&rewrites)?;
            let at =
                |tuple| appraisal(tuples.iter().zip(&changes).filter(|(it, _)| **it == tuple).flat_map(|(_, it)| it));
            let types = (0..self.rule.widths.len()).map(at).collect();
            let summary = self.compare(&mut pricer)?.map(|(_, comparison)| comparison.summary);
            Ok(summary.map(|summary| Pricing { summary, types, basis: self.basis() }))
        };
        let tolerant = |target: &&Target| match on(target) {
            // A small architecture's back end may be unable to compile some width. The rule has no price there.
            Err(Error::Refused { .. }) if target.standard().is_none() => None,
            priced => priced.transpose(),
        };
        targets.iter().filter_map(tolerant).collect()
    }
}
