//! Decides a rule's conditions where its pattern has matched: on constants by folding, on values by their facts.

use smallvec::SmallVec;

use super::plan::Plan;
use crate::analysis::{Demand, Facts, Known, Operand, transfer_typed};
use crate::ir::{Definedness, Function, Node, NodeId, NodeKind, Op, Value, ValueType, Width, bits};
use crate::rules::{Rule, Symbolic, TermKind};
use crate::semantics::fold_node;

/// The most terms that the conditions on values may visit, which bounds a rule that shares terms exponentially.
const MAX_VISITS: u32 = 1024;

/// A rule whose pattern is bound to values, at one of its tuples of widths.
pub(super) struct Binding<'a> {
    pub function: &'a Function,
    pub facts: &'a Facts,
    pub rule: &'a Rule,
    pub plan: &'a Plan,
    pub widths: &'a [Width],
    /// The count of lanes over which a rule on scalars is spread; zero where the rule stands as it is written.
    pub lanes: u16,
    values: &'a [Value],
    folded: SmallVec<(NodeId, NodeKind), 8>,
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
        lanes: u16,
    ) -> Binding<'a> {
        Binding { function, facts, rule, plan, widths, lanes, values, folded: SmallVec::new(), visits: 0 }
    }

    pub fn root(&self) -> Value {
        self.value(self.rule.pattern)
    }

    /// What a term of the pattern matched.
    pub fn value(&self, term: NodeId) -> Value {
        self.values[term.index()]
    }

    pub fn ty(&self, term: NodeId) -> ValueType {
        self.rule[term].type_at(self.widths).with_lanes(self.plan.lanes(self.rule, term, self.lanes))
    }

    /// Whether the pattern's constants are the right ones, and every condition is known to hold.
    /// `demand` is that on the root, if the rule changes undemanded bits.
    pub fn holds(&mut self, demand: Option<&Demand>) -> bool {
        let (rule, plan) = (self.rule, self.plan);
        let is_constant = |term: &&NodeId| plan.is_constant[term.index()] && rule[**term].kind != TermKind::Poison;
        plan.bound.iter().filter(is_constant).all(|&term| self.is_matched(term))
            && rule.demanded.is_none_or(|mask| {
                let mask = self.constant(mask).and_then(|mask| mask.constant());
                mask.zip(demand).is_some_and(|(mask, demand)| demand.bits & !mask == 0)
            })
            && plan.conditions.iter().all(|&term| self.is_true(term))
            && rule
                .noundef
                .iter()
                .all(|&term| self.known(term).is_some_and(|it| it.definedness == Definedness::Defined))
    }

    /// Whether a constant of the pattern has the value that it was bound to. A poison lane there stands for any value.
    fn is_matched(&mut self, term: NodeId) -> bool {
        let (function, value) = (self.function, self.value(term));
        if self.rule[term].symbol().is_some() {
            // Only a rule that works lane by lane was proved for a different constant in each.
            return self.rule[term].ty.lanes == 0 || self.constant(term).is_some_and(|it| it.constant().is_some());
        }
        let Some(expected) = self.constant(term) else { return false };
        match function.splat(value) {
            Some(bits) => expected.constant() == Some(bits),
            None => function
                .constant_node(value)
                .and_then(|it| it.constant_lanes())
                .zip(expected.constant_lanes())
                .is_some_and(|(own, expected)| {
                    own.into_iter().zip(expected).all(|(own, expected)| own.is_none() || own == expected)
                }),
        }
    }

    /// A condition on constants must be true in every lane, and one on values true or poison.
    fn is_true(&mut self, term: NodeId) -> bool {
        match self.plan.is_constant[term.index()] {
            true => self.constant(term).is_some_and(|truth| truth.kind == NodeKind::Const(1)),
            false => self.known(term).and_then(|known| known.as_constant()) == Some(1),
        }
    }

    /// The value of a term that is made of constants, unless that is undefined behaviour or a matter of choice.
    pub fn constant(&mut self, id: NodeId) -> Option<Node> {
        let (term, ty) = (&self.rule[id], self.ty(id));
        let kind = match term.kind {
            TermKind::Const(Symbolic::Literal(literal)) => NodeKind::Const(literal.value(term.class(), self.widths)),
            TermKind::Vector(lanes) => NodeKind::Vector(lanes),
            TermKind::Poison => NodeKind::Poison,
            TermKind::Const(Symbolic::Symbol(_)) | TermKind::Input(_) => match self.function.splat(self.value(id)) {
                Some(bits) => NodeKind::Const(bits),
                None => {
                    // A symbolic constant is never poison. Any value refines a lane that is, and a neighbour's does best.
                    let lanes = self.function.constant_node(self.value(id))?.constant_lanes()?;
                    let stand_in = lanes.iter().find_map(|&lane| lane);
                    NodeKind::of_lanes(&lanes.iter().map(|lane| lane.or(stand_in)).collect::<Vec<_>>())
                }
            },
            TermKind::Op(op, flags, _) => {
                if let Some(&(_, kind)) = self.folded.iter().find(|entry| entry.0 == id) {
                    return Some(Node::of(kind, ty));
                }
                let args: SmallVec<Node, 3> =
                    term.args().iter().map(|&arg| self.constant(arg)).collect::<Option<_>>()?;
                let kind = fold_node(op, flags, &args, ty)?.kind;
                self.folded.push((id, kind));
                kind
            }
        };
        Some(Node::of(kind, ty))
    }

    /// What holds of a term at the root, unless computing it could be undefined behaviour.
    fn known(&mut self, id: NodeId) -> Option<Known> {
        let (term, ty) = (&self.rule[id], self.ty(id));
        if self.plan.is_constant[id.index()] {
            let known = Known::of_constant(&self.constant(id)?);
            return (known.definedness == Definedness::Defined).then_some(known);
        }
        if self.plan.is_bound[id.index()] {
            let value = self.value(id);
            return self.function.value_type(value).map(|_| self.facts.at(self.function, value, self.root()));
        }
        self.visits += 1;
        let op = term.op().filter(|_| self.visits < MAX_VISITS)?;
        let mut args = SmallVec::<Operand, 3>::new();
        for &arg in term.args() {
            let constant =
                (op == Op::Shuffle && self.plan.is_constant[arg.index()]).then(|| self.constant(arg)).flatten();
            let known = constant.as_ref().map(Known::of_constant).or_else(|| self.known(arg))?;
            args.push(Operand { known, ty: self.ty(arg), constant });
        }
        if op.can_trap() {
            let is_signed = matches!(op, Op::SDiv | Op::SRem);
            let divisor = args[1].known.as_constant().filter(|_| args[1].known.definedness == Definedness::Defined);
            divisor.filter(|&divisor| divisor != 0 && !(is_signed && divisor == bits::mask(ty.width)))?;
        }
        let known = transfer_typed(op, term.flags(), &args, ty);
        if op.is_comparison()
            && ty.lanes == 0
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
            true => self.function.find_int(self.constant(term)?.constant()?, self.ty(term).width),
            false => self.plan.is_bound[term.index()].then(|| self.value(term)),
        });
        self.facts.tested(self.function, op, left?, right?, self.root())
    }
}
