//! The constants and widths with which a rule was really seen.
//!
//! The database keeps the code at each site rather than the rule's constants, since that stays true when the rule
//! gives way to a more general one.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::ir::{Definedness, Fragment, Node, NodeKind, Rewrite};
use crate::rewrite::{Instance, RuleSet, matches_of};
use crate::rules::Rule;

/// The expression of `fragment`, without what is known of it, as [`Rule::parse_pattern`] reads it.
pub fn pattern_text(fragment: &Fragment) -> Option<String> {
    let (graph, inputs) = (fragment.graph.clone(), fragment.inputs.clone());
    let mut bare = Fragment { graph, inputs, root: fragment.root, ..Fragment::default() };
    for input in &mut bare.inputs {
        (input.facts, input.definedness) = (Vec::new(), Definedness::MaybeUndef);
    }
    let poison = bare.graph.intern(Node { kind: NodeKind::Poison, ..bare.graph[bare.root] });
    Some(Rule::from_rewrite(&Rewrite::new(bare, poison)).ok()?.to_string().replacen(" => poison", "", 1))
}

/// The instances of `rule` that match `patterns`, the most frequent first.
pub(super) fn instances<'a>(rule: &Rule, patterns: impl Iterator<Item = &'a str>) -> Vec<Instance> {
    let mut counts: BTreeMap<&str, usize> = BTreeMap::new();
    patterns.for_each(|pattern| *counts.entry(pattern).or_default() += 1);
    if counts.is_empty() {
        return Vec::new();
    }
    let rules = RuleSet::new(vec![(rule.id(), rule.without_facts().unwrap_or_else(|| rule.clone()))]);
    let instance = |text: &str| {
        let pattern = Rule::parse_pattern(text).ok()?;
        let fragment = pattern.instantiate(&pattern.widths[0]).fragment;
        matches_of(&fragment, &rules).into_iter().find(|(node, _)| *node == fragment.root).map(|(_, it)| it.instance)
    };
    let mut found: Vec<(Instance, usize)> = Vec::new();
    for (instance, count) in counts.into_iter().filter_map(|(text, count)| Some((instance(text)?, count))) {
        match found.iter_mut().find(|(known, _)| *known == instance) {
            Some((_, total)) => *total += count,
            None => found.push((instance, count)),
        }
    }
    found.sort_by_key(|&(_, count)| Reverse(count));
    found.into_iter().map(|(instance, _)| instance).collect()
}
