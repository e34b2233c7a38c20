//! Whether one rule does all that another does.
//!
//! `x * C => x << log2(C) if pow2(C)` subsumes `x * 8 => x << 3`. Its pattern matches the other's with C = 8, the other's
//! conditions then imply its own, and it saves as much.

use rustc_hash::FxHashMap;

use super::flags::new_instructions;
use super::widths::widest;
use crate::ir::{Flags, NodeId, Op};
use crate::prove::{Prover, Verdict};
use crate::rules::{
    Class, Dependence, Literal, Rule, RuleId, Store, StoreError, Symbolic, Template, Term, TermKind, Widths, Writer,
};

/// For each term of the general pattern, the term of the specific one that it matched.
type Binding = Vec<Option<NodeId>>;

/// Whether the pattern of `general` has the form of the pattern of `specific`, whatever their constants, widths and
/// conditions.
pub fn matches(general: &Template, specific: &Template) -> bool {
    Matcher::new(general, specific).any(&mut |_| true)
}

/// Whether `general` applies wherever `specific` does, saves as much, and keeps as many flags.
pub fn subsumes(general: &Rule, specific: &Rule, prover: &mut Prover) -> bool {
    if !may_match(general, general.pattern, specific, specific.pattern) || gain(general) < gain(specific) {
        return false;
    }
    let matcher = Matcher::new(general, specific);
    matcher.any(&mut |binding| matcher.claim(binding).is_some_and(|claim| is_true(&claim, prover)))
}

/// Drops each rule of `store` that another subsumes, passes its occurrences on, and gives the number dropped.
/// The result depends on the set of rules alone, and not on the order in which they came.
pub fn drop_subsumed(store: &Store, prover: &mut Prover) -> Result<usize, StoreError> {
    loop {
        let rules = store.proved()?.rules;
        let subsumers = subsumers(&rules, prover);
        let last_subsumer =
            |id: RuleId| std::iter::successors(Some(id), |id| subsumers.get(id).copied()).last().unwrap_or(id);
        let replace = |writer: &Writer| {
            // Another process may have widened or dropped one of them meanwhile.
            let now = writer.store().proved()?.rules;
            let mut concerned = rules
                .iter()
                .filter(|(id, _)| subsumers.contains_key(id) || subsumers.values().any(|subsumer| subsumer == id));
            let is_current = concerned.all(|entry| now.binary_search(entry).is_ok());
            subsumers
                .keys()
                .filter(|_| is_current)
                .try_for_each(|&id| writer.replace(id, last_subsumer(id)))
                .map(|()| is_current)
        };
        if subsumers.is_empty() || store.write(replace)? {
            return Ok(subsumers.len());
        }
    }
}

/// For each rule that is to go, one that subsumes it. Following subsumers never leads round in a circle.
fn subsumers(rules: &[(RuleId, Rule)], prover: &mut Prover) -> FxHashMap<RuleId, RuleId> {
    let mut by_root: FxHashMap<Option<Op>, Vec<&(RuleId, Rule)>> = FxHashMap::default();
    for entry in rules {
        let root = entry.1[entry.1.pattern].op();
        by_root.entry(root.max(root.and_then(Op::swapped))).or_default().push(entry);
    }
    let mut subsumers: FxHashMap<RuleId, RuleId> = FxHashMap::default();
    for kin in by_root.values() {
        // Of two rules that subsume each other, the longer is dropped.
        let mut kin = kin.clone();
        kin.sort_by_key(|(id, rule)| (std::cmp::Reverse(rule.terms.len()), *id));
        for (id, rule) in &kin {
            let mut others = kin.iter().rev().filter(|(other, _)| other != id && !subsumers.contains_key(other));
            if let Some((subsumer, _)) = others.find(|(_, other)| subsumes(other, rule, prover)) {
                subsumers.insert(*id, *subsumer);
            }
        }
    }
    subsumers
}

/// The cost that a rule saves, then the number of flags on its new instructions.
fn gain(rule: &Rule) -> (i64, u32) {
    let flags = new_instructions(rule).map(|id| rule[id].flags().bits().count_ones()).sum();
    (i64::from(rule.cost(rule.pattern).0) - i64::from(rule.cost(rule.replacement).0), flags)
}

/// A quick test of the operations alone, which most pairs of rules fail.
fn may_match(general: &Template, a: NodeId, specific: &Template, b: NodeId) -> bool {
    fn has_variable(rule: &Template, id: NodeId) -> bool {
        matches!(rule[id].kind, TermKind::Input(_)) || rule[id].args().iter().any(|&arg| has_variable(rule, arg))
    }
    let Some(op) = general[a].op() else { return true };
    let (ours, theirs) = (general[a].args().iter(), specific[b].args().iter());
    let fit = |(&a, &b): (&NodeId, &NodeId)| may_match(general, a, specific, b);
    specific[b].op() == Some(op) && ours.clone().zip(theirs.clone()).all(fit)
        || op.swapped().is_some() && specific[b].op() == op.swapped() && ours.zip(theirs.rev()).all(fit)
        || !has_variable(general, a)
}

fn is_true(claim: &Template, prover: &mut Prover) -> bool {
    let ends =
        [claim.widths.iter().min_by_key(|tuple| widest(tuple)), claim.widths.iter().max_by_key(|tuple| widest(tuple))];
    claim.widths.iter().all(|widths| {
        let rewrite = claim.instantiate(widths);
        match rewrite.fragment.graph[rewrite.replacement].constant() {
            Some(truth) => truth == 1,
            // A rule that is dropped in error costs an optimization and no more, so two widths stand for all.
            None => !ends.contains(&Some(widths)) || prover.prove(&rewrite) == Verdict::Proved,
        }
    })
}

struct Matcher<'a> {
    general: &'a Template,
    specific: &'a Template,
    ours: Vec<Dependence>,
    theirs: Vec<Dependence>,
}

/// The terms that have matched, and those that matched a second, different constant.
#[derive(Clone)]
struct Match {
    binding: Binding,
    constants: Vec<(NodeId, NodeId)>,
}

impl<'a> Matcher<'a> {
    fn new(general: &'a Template, specific: &'a Template) -> Matcher<'a> {
        Matcher { general, specific, ours: general.dependence(), theirs: specific.dependence() }
    }

    fn any(&self, accept: &mut dyn FnMut(&Match) -> bool) -> bool {
        let empty = Match { binding: vec![None; self.general.terms.len()], constants: Vec::new() };
        self.extend(empty, vec![(self.general.pattern, self.specific.pattern)], accept)
    }

    fn extend(
        &self,
        mut found: Match,
        mut open: Vec<(NodeId, NodeId)>,
        accept: &mut dyn FnMut(&Match) -> bool,
    ) -> bool {
        while let Some((a, b)) = open.pop() {
            let (ours, theirs) = (&self.general[a], &self.specific[b]);
            let is_constant = self.theirs[b.index()] < Dependence::Values;
            let is_alike = (ours.ty.element, ours.ty.lanes) == (theirs.ty.element, theirs.ty.lanes);
            if !is_alike || self.ours[a.index()] < Dependence::Values && !is_constant {
                return false;
            }
            match (found.binding[a.index()], ours.op()) {
                (Some(earlier), _) if earlier == b => {}
                (Some(earlier), _) if is_constant && self.theirs[earlier.index()] < Dependence::Values => {
                    found.constants.push((a, b));
                }
                (Some(_), _) => return false,
                (None, _) if ours.is_input() => found.binding[a.index()] = Some(b),
                (None, _) if self.ours[a.index()] < Dependence::Values => found.constants.push((a, b)),
                (None, Some(op)) if !is_constant && theirs.flags().contains(ours.flags()) => {
                    found.binding[a.index()] = Some(b);
                    let args = || ours.args().iter().copied();
                    if op.swapped().is_some() && theirs.op() == op.swapped() {
                        let swapped = open.iter().copied().chain(args().zip(theirs.args().iter().rev().copied()));
                        if self.extend(found.clone(), swapped.collect(), accept) {
                            return true;
                        }
                    }
                    if theirs.op() != Some(op) {
                        return false;
                    }
                    open.extend(args().zip(theirs.args().iter().copied()));
                }
                _ => return false,
            }
        }
        accept(&found)
    }

    /// A template whose replacement is true if the general rule's conditions follow from the specific one's.
    fn claim(&self, found: &Match) -> Option<Template> {
        let (general, specific) = (self.general, self.specific);
        let is_variable = |id: NodeId| matches!(specific[id].kind, TermKind::Input(_));
        let is_constant = |id: NodeId| self.theirs[id.index()] < Dependence::Values;
        let bound = |id: &NodeId| found.binding[id.index()];
        if !general.noundef.iter().filter_map(bound).all(|id| specific.noundef.contains(&id) || is_constant(id)) {
            return None;
        }
        // What follows for a compound expression may be more than the rewriter's analyses can see.
        let guarded = general.reachable_through(general.conditions.iter().copied(), |id| bound(&id).is_none());
        let mut subjects = general.iter().filter(|(id, term)| guarded[id.index()] && term.is_input());
        if subjects.any(|(id, _)| bound(&id).is_some_and(|id| !is_variable(id) && !is_constant(id))) {
            return None;
        }

        // The general rule's classes are appended to the specific one's.
        let shift = specific.widths[0].len() as u16;
        let moved = |class: Class| if class == Class::BOOL { class } else { Class(class.0 + shift) };
        let mut claim = Template { widths: self.joint_widths(found)?, demanded: None, ..specific.clone() };
        let mut copies: Vec<NodeId> = Vec::with_capacity(general.terms.len());
        for (id, term) in general.iter() {
            let mut term =
                Term { ty: term.ty.with_width(moved(term.class())), ..term.map_args(|arg| copies[arg.index()]) };
            if let TermKind::Const(Symbolic::Literal(Literal::WidthOf(class))) = &mut term.kind {
                *class = moved(*class);
            }
            copies.push(bound(&id).unwrap_or_else(|| claim.push(term)));
        }
        let mut duties: Vec<NodeId> = general.conditions.iter().map(|id| copies[id.index()]).collect();
        for &(ours, theirs) in found.constants.iter().filter(|&&(a, b)| {
            general[a].op().is_some() || general[a].kind != specific[b].kind || general[a].ty.is_int()
        }) {
            let bits = [copies[ours.index()], theirs].map(|id| match claim[id].ty {
                ty if ty.has_floats() => claim.push(Term::new(Op::Bitcast, Flags::empty(), &[id], ty.as_int())),
                _ => id,
            });
            duties.push(claim.apply(Op::Eq, &bits));
        }
        if let Some(allowed) = general.demanded {
            let demanded = specific.demanded?;
            let both = claim.apply(Op::And, &[copies[allowed.index()], demanded]);
            duties.push(claim.apply(Op::Eq, &[both, demanded]));
        }
        for duty in &mut duties {
            if claim[*duty].ty.lanes > 0 {
                *duty = claim.push(Term::new(Op::ReduceAnd, Flags::empty(), &[*duty], Class::BOOL));
            }
        }
        claim.pattern = claim.literal(Literal::Int(1), Class::BOOL);
        claim.replacement = duties.into_iter().fold(claim.pattern, |all, duty| claim.apply(Op::And, &[all, duty]));
        let used = claim.reachable(claim.conditions.iter().copied().chain([claim.replacement]));
        claim.noundef = specific.iter().map(|(id, _)| id).filter(|&id| is_variable(id) && used[id.index()]).collect();
        Some(claim)
    }

    /// Each tuple of the specific rule, followed by a tuple of the general one that agrees with it.
    fn joint_widths(&self, found: &Match) -> Option<Vec<Widths>> {
        let bound = self.general.iter().filter_map(|(id, _)| Some((id, found.binding[id.index()]?)));
        let pairs: Vec<(NodeId, NodeId)> = bound.chain(found.constants.iter().copied()).collect();
        let joint = |theirs: &Widths| {
            let agrees = |ours: &&Widths| {
                pairs
                    .iter()
                    .all(|&(a, b)| self.general[a].class().width(ours) == self.specific[b].class().width(theirs))
            };
            Some(theirs.iter().chain(self.general.widths.iter().find(agrees)?).copied().collect())
        };
        self.specific.widths.iter().map(joint).collect()
    }
}
