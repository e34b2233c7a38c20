//! Rules, ready to match. Nothing is prepared until an instruction asks for it, so a small input pays little.

use std::sync::OnceLock;

use super::Instance;
use super::index::Index;
use super::plan::Plan;
use crate::ir::{Op, Rewrite, Width};
use crate::rules::{self, Rule, RuleId, StoreError, Verdicts};

type Filter = Box<dyn Fn(&Rule, &[Width]) -> bool + Send + Sync>;

/// A set of rules that many threads can apply at once. It trusts that they are proved.
pub struct RuleSet {
    rules: Vec<(RuleId, Rule)>,
    plans: Vec<OnceLock<Box<Plan>>>,
    /// One for each [`family`] of root operations.
    indexes: Vec<OnceLock<Index>>,
    filter: Option<Filter>,
    verdicts: Verdicts,
}

impl RuleSet {
    /// The set of `rules`, such as [`rules::load`] gives.
    pub fn new(mut rules: Vec<(RuleId, Rule)>) -> RuleSet {
        rules.sort_by_key(|&(id, _)| id);
        let plans = rules.iter().map(|_| OnceLock::new()).collect();
        let indexes = Op::ALL.iter().map(|_| OnceLock::new()).collect();
        RuleSet { rules, plans, indexes, filter: None, verdicts: Verdicts::default() }
    }

    /// The same rules, with what the back end said of them. That counts wherever [`Options`](super::Options) name a target.
    pub fn rated(self, verdicts: Verdicts) -> RuleSet {
        RuleSet { verdicts, ..self }
    }

    /// The rules that are built into the library.
    pub fn shipped() -> Result<RuleSet, StoreError> {
        let (rules, verdicts) = rules::shipped()?;
        Ok(RuleSet::new(rules).rated(verdicts))
    }

    /// For a compiler that lacks some operations: keeps each rule only at the widths at which `has` accepts every
    /// instruction that it would add. `has` gets the operation and the widths of its last operand and its result.
    pub fn limited_to(self, has: impl Fn(Op, Width, Width) -> bool + Send + Sync + 'static) -> RuleSet {
        self.filtered(move |rule, widths| {
            let matched = rule.reachable([rule.pattern]);
            rule.instructions(rule.replacement).filter(|(id, _)| !matched[id.index()]).all(|(id, op)| {
                let [from, to] = [rule[id].args()[op.arity() - 1], id].map(|id| rule[id].class().width(widths));
                has(op, from, to) && op.swapped().is_none_or(|swapped| has(swapped, from, to))
            })
        })
    }

    /// Keeps each rule only at the widths at which `allowed` accepts what it claims.
    pub fn restricted(self, allowed: impl Fn(&Rewrite) -> bool + Send + Sync + 'static) -> RuleSet {
        self.filtered(move |rule, widths| allowed(&rule.instantiate(widths)))
    }

    fn filtered(self, allowed: impl Fn(&Rule, &[Width]) -> bool + Send + Sync + 'static) -> RuleSet {
        let filter: Filter = match self.filter {
            Some(earlier) => Box::new(move |rule, widths| earlier(rule, widths) && allowed(rule, widths)),
            None => Box::new(allowed),
        };
        RuleSet { filter: Some(filter), verdicts: self.verdicts, ..RuleSet::new(self.rules) }
    }

    /// The rules, in order of id.
    pub fn rules(&self) -> &[(RuleId, Rule)] {
        &self.rules
    }

    /// The rule that has `id`.
    pub fn get(&self, id: RuleId) -> Option<&Rule> {
        self.rules.binary_search_by_key(&id, |&(id, _)| id).ok().map(|at| &self.rules[at].1)
    }

    /// The concrete rewrite that `instance` stands for, if its rule is in this set.
    pub fn instantiate(&self, instance: &Instance) -> Option<Rewrite> {
        Some(instance.specialize(self.get(instance.rule)?).0)
    }

    pub(super) fn verdicts(&self) -> &Verdicts {
        &self.verdicts
    }

    pub(super) fn index(&self, root: Op) -> &Index {
        self.indexes[family(root) as usize].get_or_init(|| {
            let rules = (0..).zip(self.rules.iter().map(|(_, rule)| rule));
            Index::new(rules.filter(|(_, rule)| rule[rule.pattern].op().map(family) == Some(family(root))))
        })
    }

    pub(super) fn prepared(&self, number: u32) -> (RuleId, &Rule, &Plan) {
        let (id, rule) = &self.rules[number as usize];
        let allowed = |widths: &[_]| self.filter.as_ref().is_none_or(|filter| filter(rule, widths));
        (*id, rule, self.plans[number as usize].get_or_init(|| Box::new(Plan::new(rule, allowed))))
    }
}

/// The same for an operation and its swapped form.
fn family(op: Op) -> Op {
    op.swapped().map_or(op, |swapped| op.min(swapped))
}
