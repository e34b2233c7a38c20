//! The fragments of one function.
//!
//! A cut is a connected set of instructions that ends in one root. Every smaller cut within an offered cut is
//! offered too. A fragment says only what the rewriter's matcher can find out again.
//!
//! A cut of vectors that does the same in each lane is offered as the scalars of one lane, since a rule for those
//! holds at every count of lanes.

use smallvec::SmallVec;

use super::canonical;
use crate::analysis::{Demand, Facts, Known};
use crate::ir::{Block, Definedness, Flags, Fragment, Function, Kind, Node, NodeId, NodeKind, Op, Value, bits};

/// The number of cuts grows exponentially with their size, so a root offers only its smallest.
const MAX_CUTS: usize = 48;
/// How many users of a value are looked through for an extension of it.
const MAX_USERS: usize = 32;

/// Instructions, in ascending order.
type Cut = SmallVec<Value, 8>;

/// Calls `offer` with each root of `function` and each of its canonical fragments of up to `max_size` operations.
pub fn fragments(function: &Function, max_size: usize, mut offer: impl FnMut(Value, Fragment)) {
    let scope = Scope { function, facts: Facts::new(function) };
    for root in scope.facts.cfg.reverse_postorder().iter().flat_map(|&block| function.insts(block)) {
        if function.operation(root).is_none() || !scope.is_open(root) || function.uses(root).is_empty() {
            continue;
        }
        let demanded = Demand::of(function, root).bits;
        for cut in scope.cuts(root, max_size).iter().filter(|_| demanded != 0) {
            if let Some(fragment) = Builder::new(&scope, cut, root).finish(demanded) {
                let is_scalar = fragment.graph.is_scalar();
                let fragment = if is_scalar { None } else { fragment.with_lanes(0) }.unwrap_or(fragment);
                let simd = function.environment.simd.filter(|_| !is_scalar && !fragment.graph.is_scalar());
                offer(root, Fragment { simd, ..canonical(&fragment) });
            }
        }
    }
}

fn is_open(known: &Known) -> bool {
    !known.is_never() && known.as_constant().is_none()
}

struct Scope<'a> {
    function: &'a Function,
    facts: Facts,
}

impl Scope<'_> {
    /// Whether the facts leave a value open. The rewriter folds the others without any rule.
    fn is_open(&self, value: Value) -> bool {
        is_open(&self.facts.of(self.function, value))
    }

    /// The operands of a `phi` that merges two forward edges, in an order on which the phis of a block agree.
    fn arms(&self, value: Value) -> Option<[Value; 2]> {
        let (Kind::Phi(edges), &[a, b]) = (&self.function[value].kind, self.function.args(value)) else { return None };
        self.function.value_type(value)?;
        let position = |block: Block| self.facts.cfg.position(block);
        let (own, first, second) = (position(self.function.block(value)?)?, position(edges[0])?, position(edges[1])?);
        (first.max(second) < own).then_some(if first < second { [a, b] } else { [b, a] })
    }

    fn cuts(&self, root: Value, max_size: usize) -> Vec<Cut> {
        let can_join = |value: Value| {
            (self.function.operation(value).is_some() || self.arms(value).is_some()) && self.is_open(value)
        };
        let mut cuts: Vec<Cut> = vec![SmallVec::from([root])];
        let mut next = 0;
        while let Some(cut) = cuts.get(next).filter(|cut| cut.len() < max_size).cloned() {
            for &operand in cut.iter().flat_map(|&member| self.function.args(member)) {
                if let Err(place) = cut.binary_search(&operand)
                    && cuts.len() < MAX_CUTS
                    && can_join(operand)
                {
                    let mut larger = cut.clone();
                    larger.insert(place, operand);
                    if !cuts.contains(&larger) {
                        cuts.push(larger);
                    }
                }
            }
            next += 1;
        }
        cuts
    }
}

struct Builder<'a> {
    scope: &'a Scope<'a>,
    cut: &'a Cut,
    root: Value,
    fragment: Fragment,
    /// The node of each value that is no constant.
    nodes: SmallVec<(Value, NodeId), 12>,
    /// The input that stands for the edge into each block.
    selectors: SmallVec<(Option<Block>, NodeId), 2>,
}

impl<'a> Builder<'a> {
    fn new(scope: &'a Scope, cut: &'a Cut, root: Value) -> Builder<'a> {
        Builder { scope, cut, root, fragment: Fragment::default(), nodes: SmallVec::new(), selectors: SmallVec::new() }
    }

    fn finish(mut self, demanded: u128) -> Option<Fragment> {
        self.fragment.root = self.node(self.root)?;
        self.fragment.undemanded = bits::mask(self.fragment.width()) & !demanded;
        let graph = &self.fragment.graph;
        let uses = |id: NodeId| graph.iter().flat_map(|(_, node)| node.args()).filter(|&&arg| arg == id).count();
        let is_free = |id: NodeId| matches!(graph[id].kind, NodeKind::Input(_)) && uses(id) == 1;
        // Such a phi can be anything, so the cut above it says as much.
        if graph.iter().any(|(_, node)| node.op() == Some(Op::Phi) && node.args()[1..].iter().any(|&arm| is_free(arm)))
        {
            return None;
        }
        // Elsewhere, being defined seldom helps, and it would double the number of distinct fragments.
        let blocks_poison = graph.iter().any(|(_, node)| matches!(node.op(), Some(Op::Select | Op::Freeze)));
        let (Scope { function, facts }, available) = (self.scope, self.fragment.available());
        self.nodes.retain(|(_, id)| available[id.index()]);
        for &(value, id) in &self.nodes {
            if let NodeKind::Input(index) = graph[id].kind {
                // A rule for a variable that is a constant here would only be a clumsy form of the constant's rule.
                let known = Some(facts.at(function, value, self.root)).filter(is_open)?;
                let input = &mut self.fragment.inputs[index as usize];
                input.facts = known.facts_as(input.ty);
                if known.definedness == Definedness::Defined && (blocks_poison || uses(id) > 1) {
                    input.definedness = Definedness::Defined;
                }
            }
        }
        self.add_relations();
        self.add_siblings();
        Some(self.fragment)
    }

    fn node(&mut self, value: Value) -> Option<NodeId> {
        if let Some(&(_, id)) = self.nodes.iter().find(|(other, _)| *other == value) {
            return Some(id);
        }
        let Scope { function, facts } = self.scope;
        if let Some(constant) = function.constant_node(value).filter(|it| it.ty.lanes > 0) {
            return Some(self.fragment.graph.intern(constant));
        }
        let ty = function.value_type(value)?;
        if let Some(constant) = facts.of(function, value).as_constant() {
            return Some(self.fragment.graph.constant(constant, ty));
        }
        let id = if self.cut.contains(&value) {
            let (op, flags) = function.operation(value).unwrap_or((Op::Phi, function[value].phi_flags));
            let args: SmallVec<NodeId, 3> = match self.scope.arms(value) {
                Some([a, b]) => SmallVec::from([self.selector(function.block(value)), self.node(a)?, self.node(b)?]),
                None => function.args(value).iter().map(|&arg| self.node(arg)).collect::<Option<_>>()?,
            };
            let id = self.fragment.graph.push(Node::new(op, flags - Flags::LOOSE, &args, ty));
            if value != self.root && function.uses(value).iter().any(|slot| !self.cut.contains(&slot.user)) {
                self.fragment.shared.push(id);
            }
            id
        } else {
            self.fragment.add_input(ty, Definedness::MaybeUndef)
        };
        self.nodes.push((value, id));
        Some(id)
    }

    fn selector(&mut self, block: Option<Block>) -> NodeId {
        let known = self.selectors.iter().find(|(other, _)| *other == block).map(|&(_, id)| id);
        known.unwrap_or_else(|| {
            let id = self.fragment.add_input(1, Definedness::Defined);
            self.selectors.push((block, id));
            id
        })
    }

    /// Where the root extends one operation, offers the same extension of its operands if that is computed anyway:
    /// `sext(i + 1)` can then use `sext(i)`. A value is on offer if a condition reads it, so it gets one that says nothing.
    fn add_siblings(&mut self) {
        let Scope { function, facts } = self.scope;
        let Some((op @ (Op::ZExt | Op::SExt), _)) = function.int_op(self.root).filter(|_| self.cut.len() == 2) else {
            return;
        };
        let is_sibling = |user: Value| {
            function.int_op(user).is_some_and(|(other, _)| other == op)
                && function[user].ty == function[self.root].ty
                && facts.precedes(function, user, self.root)
        };
        let width = self.fragment.width();
        for &(value, id) in self.nodes.iter().filter(|(value, _)| !self.cut.contains(value)) {
            if function.uses(value).iter().take(MAX_USERS).any(|slot| is_sibling(slot.user)) {
                let sibling = self.fragment.graph.push(Node::new(op, Flags::empty(), &[id], width));
                self.fragment.conditions.push(self.fragment.graph.apply(Op::Eq, &[sibling, sibling]));
            }
        }
    }

    /// Adds the comparisons between two of the fragment's values that a branch or an assume has decided.
    fn add_relations(&mut self) {
        let Scope { function, facts } = self.scope;
        let node = |value: Value| self.nodes.iter().find(|(other, _)| *other == value).map(|&(_, id)| id);
        for condition in self.nodes.iter().flat_map(|&(value, _)| facts.conditions(function, value, self.root)) {
            if let Some((op, _)) = function.int_op(condition.value)
                && let (Some(negated), &[a, b]) = (op.negated(), function.args(condition.value))
                && let (Some(a), Some(b)) = (node(a), node(b))
            {
                let relation = self.fragment.graph.apply(if condition.equals == 1 { op } else { negated }, &[a, b]);
                self.fragment.relations.push(relation);
            }
        }
    }
}
