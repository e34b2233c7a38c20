//! Decides a rule's conditions where its pattern has matched: on constants by folding, on values by their facts.

use smallvec::SmallVec;

use super::plan::Plan;
use crate::analysis::{Demand, Facts, Known, transfer};
use crate::ir::{Definedness, Function, NodeId, Op, Value, Width, bits};
use crate::rules::{Rule, Symbolic, TermKind};
use crate::semantics::{Outcome, fold};

/// The most terms that the conditions on values may visit, which bounds a rule that shares terms exponentially.
const MAX_VISITS: u32 = 1024;

/// A rule whose pattern is bound to values, at one of its tuples of widths.
pub(super) struct Binding<'a> {
    pub function: &'a Function,
    pub facts: &'a Facts,
    pub rule: &'a Rule,
    pub plan: &'a Plan,
    pub widths: &'a [Width],
    values: &'a [Value],
    folded: SmallVec<(NodeId, Outcome), 8>,
    visits: u32,
}

impl<'a> Binding<'a> {
    pub fn new(
        function: &'a Function,
        facts: &'a Facts,
        rule: &'a Rule,
        plan: &'a Plan,
        values: &'a [Value],
        widths: &'a [Width],
    ) -> Binding<'a> {
        Binding { function, facts, rule, plan, widths, values, folded: SmallVec::new(), visits: 0 }
    }

    pub fn root(&self) -> Value {
        self.value(self.rule.pattern)
    }

    /// What a term of the pattern matched.
    pub fn value(&self, term: NodeId) -> Value {
        self.values[term.index()]
    }

    pub fn width(&self, term: NodeId) -> Width {
        self.rule[term].class().width(self.widths)
    }

    /// Whether the pattern's constants are the right ones, and every condition is known to hold.
    /// `demand` is that on the root, if the rule changes undemanded bits.
    pub fn holds(&mut self, demand: Option<&Demand>) -> bool {
        let (rule, plan, function) = (self.rule, self.plan, self.function);
        let is_computed = |term: &&NodeId| {
            plan.is_constant[term.index()]
                && !matches!(rule[**term].kind, TermKind::Const(Symbolic::Symbol(_)) | TermKind::Poison)
        };
        plan.bound
            .iter()
            .filter(is_computed)
            .all(|&term| self.constant(term).value() == function.as_int(self.value(term)))
            && rule.demanded.is_none_or(|mask| {
                self.constant(mask).value().zip(demand).is_some_and(|(mask, demand)| demand.bits & !mask == 0)
            })
            && plan.conditions.iter().all(|&term| self.known(term).and_then(|known| known.as_constant()) == Some(1))
            && rule
                .noundef
                .iter()
                .all(|&term| self.known(term).is_some_and(|it| it.definedness == Definedness::Defined))
    }

    /// The value of a term that is made of constants.
    pub fn constant(&mut self, id: NodeId) -> Outcome {
        let term = &self.rule[id];
        match term.kind {
            TermKind::Const(Symbolic::Literal(literal)) => Outcome::Value(literal.value(term.class(), self.widths)),
            TermKind::Vector(_) => Outcome::Undefined,
            TermKind::Poison => Outcome::Poison,
            TermKind::Const(Symbolic::Symbol(_)) | TermKind::Input(_) => {
                self.function.as_int(self.value(id)).map_or(Outcome::Undefined, Outcome::Value)
            }
            TermKind::Op(op, flags, _) => {
                if let Some(&(_, outcome)) = self.folded.iter().find(|entry| entry.0 == id) {
                    return outcome;
                }
                let args: SmallVec<Outcome, 3> = term.args().iter().map(|&arg| self.constant(arg)).collect();
                let outcome = fold(op, flags, self.width(term.args()[args.len() - 1]), self.width(id), &args);
                self.folded.push((id, outcome));
                outcome
            }
        }
    }

    /// What holds of a term at the root, unless computing it could be undefined behaviour.
    fn known(&mut self, id: NodeId) -> Option<Known> {
        let (term, width) = (&self.rule[id], self.width(id));
        if self.plan.is_constant[id.index()] {
            return self.constant(id).value().map(|bits| Known::constant(bits, width));
        }
        if self.plan.is_bound[id.index()] {
            let value = self.value(id);
            return self.function[value].ty.width().map(|_| self.facts.at(self.function, value, self.root()));
        }
        self.visits += 1;
        let op = term.op().filter(|_| self.visits < MAX_VISITS)?;
        let mut args = [Known::any(1); 3];
        for (slot, &arg) in term.args().iter().enumerate() {
            args[slot] = self.known(arg)?;
        }
        if op.can_trap() {
            let is_signed = matches!(op, Op::SDiv | Op::SRem);
            let divisor = args[1].as_constant().filter(|_| args[1].definedness == Definedness::Defined);
            divisor.filter(|&divisor| divisor != 0 && !(is_signed && divisor == bits::mask(width)))?;
        }
        let known = transfer(op, term.flags(), &args[..op.arity()], width);
        if op.is_comparison()
            && known.as_constant().is_none()
            && let Some(truth) = self.tested(op, term.args()[0], term.args()[1])
        {
            let mut decided = Known::constant(truth.into(), 1);
            decided.definedness = known.definedness;
            return Some(decided);
        }
        Some(known)
    }

    /// What a branch or an assume on these two operands says of the comparison.
    fn tested(&mut self, op: Op, left: NodeId, right: NodeId) -> Option<bool> {
        let [left, right] = [left, right].map(|term| match self.plan.is_constant[term.index()] {
            true => self.function.find_int(self.constant(term).value()?, self.width(term)),
            false => self.plan.is_bound[term.index()].then(|| self.value(term)),
        });
        self.facts.tested(self.function, op, left?, right?, self.root())
    }
}
