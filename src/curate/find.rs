//! Which rules match an expression.

use crate::ir::Op;
use crate::price::{examples_at, instance_text, usual_first};
use crate::prove::{Limits, Prover};
use crate::rewrite::{Instance, RuleSet, matches_of};
use crate::rules::{Record, Rule, Store, StoreError};

/// A rule whose pattern matches.
#[derive(Clone, Debug, serde::Serialize)]
pub struct Found {
    /// The rule.
    #[serde(flatten)]
    pub record: Record,
    /// The rule with the constants and widths that it met.
    pub instance: String,
    /// Whether it matches the whole expression, rather than a part.
    pub whole: bool,
    /// Whether its conditions are known to hold. If not, it needs facts that the expression does not give.
    pub applies: bool,
}

/// The proved rules that match the pattern of `expression`, or a part of it, at any of its widths. Its conditions
/// are taken as known, and its symbolic constants get plain values. Those that apply to the whole come first.
pub fn find(store: &Store, expression: &Rule) -> Result<Vec<Found>, StoreError> {
    let ops = expression.nodes().filter_map(|term| term.op());
    let ops: Vec<Op> = ops.flat_map(|op| [Some(op), op.swapped()]).flatten().collect();
    let mut records = store.made_of(&ops)?;
    records.retain(|record| record.proved);
    let rules: Vec<_> = records.iter().filter_map(|record| Some((record.entry.id, record.entry.rule()?))).collect();
    let loosened = rules.iter().filter_map(|(id, rule)| Some((*id, rule.without_facts()?))).collect();
    let (exact, loosened) = (RuleSet::new(rules), RuleSet::new(loosened));

    let mut found: Vec<Found> = Vec::new();
    for (rules, applies) in [(&exact, true), (&loosened, false)] {
        for example in usual_first(expression).into_iter().flat_map(|widths| examples_at(expression, widths, 1)) {
            let mut fragment = example.specialize(expression).0.fragment;
            fragment.conditions.append(&mut fragment.relations);
            for (node, matched) in matches_of(&fragment, rules).into_iter().rev() {
                let id = matched.instance.rule;
                if let Some(rule) = exact.get(id).filter(|_| found.iter().all(|other| other.record.entry.id != id)) {
                    if !applies && !could_apply(rule, &matched.instance) {
                        continue;
                    }
                    let record = records[records.partition_point(|record| record.entry.id < id)].clone();
                    let instance = instance_text(rule, &matched.instance);
                    found.push(Found { record, instance, whole: node == fragment.root, applies });
                }
            }
        }
    }
    found.sort_by_key(|found| (!found.applies, !found.whole, -found.record.entry.saving(), found.record.entry.id));
    Ok(found)
}

/// Whether some value meets the conditions, and some bit of the result may be read.
fn could_apply(rule: &Rule, instance: &Instance) -> bool {
    let fragment = instance.specialize(rule).0.fragment;
    fragment.demanded() != 0 && !Prover::new(Limits::BRIEF).is_vacuous(&fragment)
}
