//! Learns the rules of one group of fragments that have the same shape.

use std::sync::atomic::{AtomicBool, Ordering};

use rayon::prelude::*;

use super::funnel::timed;
use super::improve::Improver;
use super::memory::Shares;
use super::{Options, Seconds};
use crate::generalize::{Generalizer, keeping_flags, subsumes};
use crate::harvest::Code;
use crate::ir::{Fragment, Rewrite};
use crate::prove::{Prover, Statistics};
use crate::rules::{Rule, RuleId};
use crate::search::Effort;

/// Results that are stored together or not at all.
#[derive(Default)]
pub(super) struct Finding {
    pub shape: i64,
    /// Each fragment that is done, with the rule that improves it.
    pub fragments: Vec<(Code, Option<RuleId>)>,
    /// How many more met a limit of memory or time. Nothing of them is stored.
    pub interrupted: usize,
    pub rules: Vec<Rule>,
    pub statistics: Statistics,
    pub seconds: Seconds,
}

/// What the threads share.
pub(super) struct Learner<'a> {
    options: &'a Options,
    improver: Improver,
    generalizer: Generalizer,
    abandoned: AtomicBool,
}

impl Learner<'_> {
    pub fn new(options: &Options) -> Learner<'_> {
        let shares = Shares::of(options.memory);
        let (improver, generalizer) = (Improver::new(options, &shares), Generalizer::new(shares.cache));
        Learner { options, improver, generalizer, abandoned: AtomicBool::new(false) }
    }

    /// Makes the work that is left end soon, with nothing to show.
    pub fn abandon(&self) {
        self.abandoned.store(true, Ordering::Relaxed);
    }

    /// Reports each fruitless fragment at once. The others come together at the end, because a rule that is learned
    /// from one spares generalizing those after it: a run that resumes must meet them all again, in the same order.
    pub fn learn(&self, shape: i64, fragments: Vec<(Code, Fragment)>, report: &(dyn Fn(Finding) + Sync)) {
        let is_wanted = || !self.abandoned.load(Ordering::Relaxed);
        let search = |(code, fragment): (Code, Fragment)| {
            let mut finding = Finding { shape, ..Finding::default() };
            let mut prover = self.options.prover(self.options.effort.limits());
            let rewrite = timed(&mut finding.seconds.search, || self.improver.improve(&fragment, &mut prover));
            let is_interrupted = prover.statistics.interruptions() > 0;
            finding.interrupted = is_interrupted.into();
            finding.fragments.extend((rewrite.is_none() && !is_interrupted).then(|| (code.clone(), None)));
            report(Finding { statistics: prover.statistics, ..finding });
            Some((code, rewrite.filter(|_| !is_interrupted)?))
        };
        let found: Vec<(Code, Rewrite)> =
            fragments.into_par_iter().filter(|_| is_wanted()).filter_map(search).collect();

        let mut finding = Finding { shape, ..Finding::default() };
        let mut prover = self.options.prover(self.options.generalizing_limits());
        timed(&mut finding.seconds.generalize, || {
            for (code, rewrite) in found.into_iter().take_while(|_| is_wanted()) {
                let (earlier_rules, interruptions) = (finding.rules.len(), prover.statistics.interruptions());
                let plain = self.cover(&rewrite, &mut finding.rules, &mut prover);
                let flagged = (self.options.effort != Effort::Quick).then(|| keeping_flags(&rewrite)).flatten();
                let flagged = flagged.and_then(|rewrite| self.cover(&rewrite, &mut finding.rules, &mut prover));
                if prover.statistics.interruptions() == interruptions {
                    finding.fragments.push((code, flagged.or(plain)));
                } else {
                    finding.rules.truncate(earlier_rules);
                    finding.interrupted += 1;
                }
            }
        });
        if !finding.fragments.is_empty() || finding.interrupted > 0 {
            report(Finding { statistics: prover.statistics, ..finding });
        }
    }

    /// A rule of `rules` that does what `rewrite` does, added to them if need be.
    fn cover(&self, rewrite: &Rewrite, rules: &mut Vec<Rule>, prover: &mut Prover) -> Option<RuleId> {
        let concrete = Rule::from_rewrite(rewrite).ok()?;
        let position = rules.iter().position(|rule| subsumes(rule, &concrete, prover)).unwrap_or_else(|| {
            let first = rules.len();
            rules.extend(self.generalizer.generalize(rewrite, prover));
            first
        });
        rules.get(position).map(Rule::id)
    }
}
