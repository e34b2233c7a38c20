//! Prices a rule: each of its tuples of widths, and one instance to stand for it in lists.

use xxhash_rust::xxh3::xxh3_64;

use super::pricer::if_compiled;
use super::{Comparison, Error, Pricer, examples, examples_at, instance_text, seen};
use crate::formats::llvm::VERSION;
use crate::ir::{Rewrite, Target};
use crate::rewrite::Instance;
use crate::rules::{Entry, Pricing, Rule, Standing, Store, StoreError, Widths};

/// Raise this when a change here would give other verdicts, so that stored ones are worked out again.
const METHOD: u32 = 2;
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
            let Some(comparison) = Comparison::new(&self.rule, instance, pricer)? else { continue };
            // Where the optimizer does the rule for one plain constant, it does it for the others.
            if comparison.missed || first.is_none() && self.seen.is_empty() && comparison.summary.llvm == Standing::Done
            {
                return Ok(Some((instance.clone(), comparison)));
            }
            first.get_or_insert((instance.clone(), comparison));
        }
        Ok(first)
    }

    /// Its prices on each of `targets`; none where it does not compile, or if no constants were found that meet its
    /// conditions.
    pub fn price(&self, targets: &[&Target]) -> Result<Vec<Pricing>, Error> {
        let rewrites = |(widths, lanes): (&Widths, Option<u16>)| -> Vec<Rewrite> {
            let Some(lanes) = lanes else { return Vec::new() };
            let seen: Vec<Instance> = self.seen.iter().filter(|instance| instance.widths == *widths).cloned().collect();
            let instances = if seen.is_empty() { examples_at(&self.rule, widths, 1) } else { seen };
            instances.into_iter().map(|instance| Instance { lanes, ..instance }.specialize(&self.rule).0).collect()
        };
        let (tuples, mut pricings): (Vec<_>, _) = (self.rule.priced_types().map(rewrites).collect(), Vec::new());
        for &target in targets {
            let mut pricer = Pricer::new(target);
            // One call compiles all tuples. If that is refused, each finds out for itself below.
            if_compiled(pricer.changes(&tuples.concat()), &self.rule, target)?;
            let appraise =
                |rewrites: &Vec<Rewrite>| Ok(if_compiled(pricer.appraise(rewrites), &self.rule, target)?.flatten());
            let types = tuples.iter().map(appraise).collect::<Result<_, Error>>()?;
            let summary = self.compare(&mut pricer)?.map(|(_, comparison)| comparison.summary);
            pricings.extend(summary.map(|summary| Pricing { summary, types, basis: self.basis() }));
        }
        Ok(pricings)
    }
}
