//! Finds every way in which a rule's pattern fits an instruction.

use std::cell::OnceCell;
use std::mem::replace;

use cranelift_entity::packed_option::ReservedValue;

use super::conditions::Binding;
use super::plan::{Extra, Plan};
use super::replacement::{CHOOSING, Replacement};
use super::view::{self, View};
use super::{Match, RuleSet};
use crate::analysis::{Demand, Facts};
use crate::ir::{Block, Constant, Function, Kind, NodeKind, Op, Value, ValueType};
use crate::rules::{Class, Rule, RuleId, TermKind, Widths};

/// The most operand orders that are tried for one rule at one instruction.
const MAX_TRIES: u32 = 1024;

/// Every rule that holds at each reachable instruction of `function`, whether or not it pays, in order.
pub fn matches(function: &Function, rules: &RuleSet) -> Vec<Match> {
    let (facts, mut matcher, mut found) = (Facts::new(function), Matcher::default(), Vec::new());
    for root in facts.cfg.reverse_postorder().iter().flat_map(|&block| function.insts(block)) {
        found.extend(matcher.list(function, &facts, rules, root));
    }
    found
}

/// Space that one match after another reuses.
#[derive(Default)]
pub(super) struct Matcher {
    candidates: Vec<u32>,
    values: Vec<Value>,
    /// For a phi's selector, the block and the predecessor that it means when it is true.
    edges: Vec<(Block, Block)>,
}

impl Matcher {
    /// Calls `found` with each replacement that a rule offers for `root`.
    pub fn each(
        &mut self,
        function: &Function,
        facts: &Facts,
        rules: &RuleSet,
        root: Value,
        found: &mut dyn FnMut(Replacement),
    ) {
        let Some(view) = View::of(function, &facts.cfg, root) else { return };
        let Some(ValueType { width, .. }) = view.args().last().and_then(|&last| view::ty(function, last)) else {
            return;
        };
        rules.index(view.op).look_up(function, &facts.cfg, root, &mut self.candidates);
        let demand = &OnceCell::new();
        for &number in &self.candidates {
            let (id, rule, plan) = rules.prepared(number);
            if !plan.admits(width) {
                continue;
            }
            if self.values.len() < rule.terms.len() {
                self.values.resize(rule.terms.len(), root);
                self.edges.resize(rule.terms.len(), (Block::reserved_value(), Block::reserved_value()));
            }
            self.values[rule.pattern.index()] = root;
            let (values, edges) = (&mut self.values[..], &mut self.edges[..]);
            Attempt { function, facts, id, rule, plan, values, edges, demand, tries: MAX_TRIES, found }.step(0);
        }
    }

    /// The best match of each rule that holds at `root`.
    pub fn list(&mut self, function: &Function, facts: &Facts, rules: &RuleSet, root: Value) -> Vec<Match> {
        let mut found = Vec::new();
        self.each(function, facts, rules, root, &mut |Replacement { instance, saving, removed, .. }| {
            found.push(Match { root, instance, saving, removed });
        });
        found.sort_by_key(|found| (found.instance.rule, -found.saving));
        found.dedup_by_key(|found| found.instance.rule);
        found
    }
}

struct Attempt<'a> {
    function: &'a Function,
    facts: &'a Facts,
    id: RuleId,
    rule: &'a Rule,
    plan: &'a Plan,
    values: &'a mut [Value],
    edges: &'a mut [(Block, Block)],
    /// The demand on the root, once a rule has asked for it.
    demand: &'a OnceCell<Demand>,
    tries: u32,
    found: &'a mut dyn FnMut(Replacement),
}

impl Attempt<'_> {
    /// Matches the steps from `number` on. Each term is bound at a fixed step, so backtracking undoes nothing.
    fn step(&mut self, number: usize) {
        let Some(step) = self.plan.steps.get(number) else { return self.finish() };
        let (function, term, value) = (self.function, &self.rule[step.term], self.values[step.term.index()]);
        let Some(view) = View::of(function, &self.facts.cfg, value) else { return };
        let refused = match step.extra {
            Extra::Harmless => false,
            Extra::Drop => function[value].is_narrowed(),
            Extra::Refuse => function[value].is_narrowed() || !(term.flags() | CHOOSING).contains(view.flags),
        };
        if refused || !view.flags.contains(term.flags()) {
            return;
        }
        for view in view.orders().filter(|view| Some(view.op) == term.op()) {
            if self.tries > 0 && self.bind(number, value, &view) {
                self.tries -= u32::from(view.is_swapped);
                self.step(number + 1);
            }
        }
    }

    fn bind(&mut self, number: usize, value: Value, view: &View) -> bool {
        let step = &self.plan.steps[number];
        let operands = self.rule[step.term].args();
        if let (Kind::Phi(from), Some(block)) = (&self.function[value].kind, self.function.block(value))
            && !unify(&mut self.edges[operands[0].index()], (block, from[usize::from(view.is_swapped)]), step.binds[0])
        {
            return false;
        }
        let operands = operands.iter().zip(step.binds).skip(usize::from(view.op == Op::Phi));
        operands.zip(view.args()).all(|((&term, binds), &arg)| {
            let fits = match self.rule[term].kind {
                TermKind::Poison => self.function[arg].kind == Kind::Const(Constant::Poison),
                _ if !self.plan.is_constant[term.index()] => true,
                _ if !view::is_number(self.function, arg) => false,
                kind => step.extra == Extra::Harmless || !has_extra_poison(self.function, arg, kind),
            };
            fits && unify(&mut self.values[term.index()], arg, binds)
        })
    }

    fn finish(&mut self) {
        let Attempt { function, facts, id, rule, plan, demand, .. } = *self;
        let values = &*self.values;
        // The width of each class that the pattern has; zero for the others.
        let mut seen = Widths::from_iter(std::iter::repeat_n(0, rule.widths[0].len()));
        let lanes = view::ty(function, values[rule.pattern.index()]).map_or(0, |root| plan.spread(root.lanes));
        for &term in &plan.bound {
            let Some(ty @ ValueType { width, .. }) = view::ty(function, values[term.index()]) else { return };
            if (ty.element, ty.lanes) != (rule[term].ty.element, plan.lanes(rule, term, lanes)) {
                return;
            }
            let class = rule[term].class();
            let earlier = if class == Class::BOOL { 1 } else { replace(&mut seen[usize::from(class.0)], width) };
            if earlier != 0 && earlier != width {
                return;
            }
        }
        let fits = |widths: &&Widths| seen.iter().zip(*widths).all(|(&seen, &width)| seen == 0 || seen == width);
        for widths in plan.widths.iter().filter(fits) {
            let mut binding = Binding::new(function, facts, rule, plan, values, widths, lanes);
            let demand = rule.demanded.map(|_| demand.get_or_init(|| Demand::of(function, binding.root())));
            if binding.holds(demand)
                && let Some(replacement) = Replacement::new(id, &mut binding, demand)
            {
                (self.found)(replacement);
            }
        }
    }
}

/// Whether the constant `value` has a poison lane that the term of `kind` does not.
fn has_extra_poison(function: &Function, value: Value, kind: TermKind) -> bool {
    let Kind::Const(Constant::Elements(lanes)) = &function[value].kind else { return false };
    let is_expected = |at: usize| matches!(kind, NodeKind::Vector(own) if own.get(at) == Some(&None));
    lanes.iter().enumerate().any(|(at, &lane)| function[lane].kind == Kind::Const(Constant::Poison) && !is_expected(at))
}

fn unify<T: PartialEq>(slot: &mut T, value: T, binds: bool) -> bool {
    if binds {
        *slot = value;
        return true;
    }
    *slot == value
}
