//! Whether a rule is worth applying, by what the back end said of it when it was priced and measured.

use super::replacement::Replacement;
use super::{Aim, Options, RuleSet};
use crate::ir::{Goal, Op};
use crate::rules::{Evidence, Rule, Verdict};

/// In real code, a rule must make this many functions better for each that it makes worse.
const BETTER_FOR_EACH_WORSE: u32 = 3;

/// Whether what is on record lets `offer` be made. Without a target, nothing is.
pub(super) fn allows(rules: &RuleSet, offer: &Replacement, options: &Options) -> bool {
    let Some(target) = &options.target else { return true };
    let (rule, rating) = (rules.get(offer.instance.rule), rules.verdicts().rating(offer.instance.rule, target));
    let verdict = |goal| offer.instance.verdict(rule?, rating?, goal);
    let evidence = rating.and_then(|rating| rating.evidence);
    match (options.aim, verdict(options.goal)) {
        // An optimizer moves casts about again as it likes, but keeps a funnel shift or a minimum that it is given.
        (Aim::SimplerIr, _) => {
            [Goal::Speed, Goal::Size].map(verdict) != [Some(Verdict::Worse); 2] || !rule.is_some_and(changes_operations)
        }
        (Aim::MachineCode, Some(Verdict::Worse)) => false,
        (Aim::MachineCode, Some(Verdict::Better)) => evidence.is_none_or(|it| !has_lost(it)),
        // The back end does as much by itself in one block, but in real code it may lack the facts. What scalars
        // gained that way says nothing of vectors.
        (Aim::MachineCode, Some(Verdict::Same)) => offer.instance.lanes == 0 && evidence.is_some_and(has_won),
        // On any machine, no instruction is as good as some.
        (Aim::MachineCode, None) => offer.adds_nothing(),
    }
}

/// Whether the replacement has an operation, other than a cast, that the pattern lacks.
fn changes_operations(rule: &Rule) -> bool {
    let is_new = |op: Op| !op.is_cast() && rule.instructions(rule.pattern).all(|(_, old)| old != op);
    rule.instructions(rule.replacement).any(|(_, op)| is_new(op))
}

fn has_lost(evidence: Evidence) -> bool {
    evidence.better < evidence.worse * BETTER_FOR_EACH_WORSE
}

fn has_won(evidence: Evidence) -> bool {
    evidence.better > 0 && evidence.saved > 0 && !has_lost(evidence)
}
