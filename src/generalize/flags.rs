//! Flags on the instructions that a rule creates.
//!
//! A search finds replacements without flags. `add.nuw(add.nuw(x, 1), 2) => x + 3` is right, but loses a promise that
//! later passes could use. So each flag is tried on each new instruction, and stays if the rule still holds.

use crate::ir::{Definedness, NodeId, Rewrite};
use crate::prove::refute;
use crate::rules::{Rule, Template, TermKind};

/// `rewrite` with the flags that its replacement inherits from its pattern, if tests suggest that there are any.
/// Generalizing that too gives a rule for flagged code, which loses nothing that later passes could use.
pub fn keeping_flags(rewrite: &Rewrite) -> Option<Rewrite> {
    let mut bare = rewrite.fragment.graph.is_integer().then(|| rewrite.clone())?;
    bare.fragment
        .inputs
        .iter_mut()
        .for_each(|input| (input.facts, input.definedness) = (Vec::new(), Definedness::MaybeUndef));
    (bare.fragment.conditions, bare.fragment.relations, bare.fragment.undemanded) = (Vec::new(), Vec::new(), 0);
    let rule = Rule::from_rewrite(&bare).ok().filter(|rule| rule.nodes().any(|term| !term.flags().is_empty()))?;
    let flagged = with_flags(rule.template(), |flagged| refute(&flagged.instantiate(&rule.widths[0])).is_none());
    (flagged != *rule).then(|| flagged.instantiate(&rule.widths[0]))
}

/// The instructions that applying `rule` creates.
pub(super) fn new_instructions(rule: &Template) -> impl Iterator<Item = NodeId> {
    let matched = rule.reachable([rule.pattern]);
    rule.instructions(rule.replacement).map(|(id, _)| id).filter(move |id| !matched[id.index()])
}

/// `template` with each flag on a new instruction that `holds` accepts.
pub(super) fn with_flags(mut template: Template, mut holds: impl FnMut(&Template) -> bool) -> Template {
    for id in new_instructions(&template).collect::<Vec<_>>() {
        let TermKind::Op(op, given, args) = template[id].kind else { continue };
        for flag in op.allowed_flags().difference(given) {
            let before = template[id];
            template[id].kind = TermKind::Op(op, before.flags() | flag, args);
            if !holds(&template) {
                template[id] = before;
            }
        }
    }
    template
}
