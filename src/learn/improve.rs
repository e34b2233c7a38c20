//! Searches a fragment, unless a smaller part of it can be improved already.
//!
//! The part was harvested too and gets its own rule. A rule for the whole would repeat that one in every context.

use std::sync::{Mutex, PoisonError};

use rustc_hash::FxHashMap;

use super::Options;
use super::memory::Shares;
use crate::analysis::{Known, Operand, transfer_typed};
use crate::harvest::{Code, canonical};
use crate::ir::{Costs, Definedness, Fragment, Goal, Input, Node, NodeId, NodeKind, Op, Rewrite, Target};
use crate::price::{Choice, Pricer};
use crate::prove::Prover;
use crate::search::{self, Effort, Outcome, search};

/// About what it takes to remember one part, in bytes.
const PART_BYTES: u64 = 64;

pub(super) struct Improver {
    effort: Effort,
    /// `None` if the inputs name none.
    target: Option<Target>,
    goal: Goal,
    /// The memory for one search.
    memory: usize,
    /// Whether each part, or a part of it, can be improved.
    parts: Mutex<FxHashMap<u128, bool>>,
    capacity: usize,
}

impl Improver {
    pub fn new(options: &Options, shares: &Shares) -> Improver {
        Improver {
            effort: options.effort,
            target: options.target.clone(),
            goal: options.goal,
            memory: shares.bank,
            parts: Mutex::default(),
            capacity: (shares.cache / PART_BYTES) as usize,
        }
    }

    /// A rewrite that needs the whole of `fragment`. The result does not depend on what has been remembered.
    pub fn improve(&self, fragment: &Fragment, prover: &mut Prover) -> Option<Rewrite> {
        // Without their facts, the parts of different fragments are mostly the same, and so cost little.
        let mut bare = Fragment { relations: Vec::new(), undemanded: 0, ..fragment.clone() };
        bare.inputs
            .iter_mut()
            .for_each(|input| (input.facts, input.definedness) = (Vec::new(), Definedness::MaybeUndef));
        if self.has_improvable_part(&bare, prover) {
            return None;
        }
        let rewrite = self.find(fragment, self.effort, prover)?;
        let is_whole = !parts(fragment, true).any(|part| self.is_improvable(&part, prover));
        is_whole.then(|| self.best_finalist(fragment, rewrite, prover))
    }

    /// `first`, unless the back end prefers another. A target that has no back end is reported when rules are priced.
    fn best_finalist(&self, fragment: &Fragment, first: Rewrite, prover: &mut Prover) -> Rewrite {
        let Some(target) = &self.target else { return first };
        let choice = Choice { options: &self.search_options(self.effort), goal: self.goal, admits: &is_applicable };
        choice.best(fragment, &first, &mut Pricer::new(target), prover).map_or(first, |best| best.rewrite)
    }

    fn has_improvable_part(&self, fragment: &Fragment, prover: &mut Prover) -> bool {
        parts(fragment, false).any(|part| self.is_improvable(&part, prover))
    }

    fn is_improvable(&self, part: &Fragment, prover: &mut Prover) -> bool {
        let parts = || self.parts.lock().unwrap_or_else(PoisonError::into_inner);
        let key = Code::new(part).key();
        if let Some(&improvable) = parts().get(&key) {
            return improvable;
        }
        let interruptions = prover.statistics.interruptions();
        let improvable = self.has_improvable_part(part, prover) || self.find(part, Effort::Quick, prover).is_some();
        if prover.statistics.interruptions() > interruptions {
            return improvable;
        }
        let mut parts = parts();
        if parts.len() >= self.capacity {
            parts.clear();
        }
        parts.insert(key, improvable);
        improvable
    }

    fn search_options(&self, effort: Effort) -> search::Options {
        let costs = Costs::of(self.target.as_ref(), self.goal);
        search::Options { memory: self.memory, costs, ..search::Options::new(effort) }
    }

    /// The cheapest replacement on the target or, if the rewriter would not make that one, the cheapest that it would.
    fn find(&self, fragment: &Fragment, effort: Effort, prover: &mut Prover) -> Option<Rewrite> {
        let mut run = |options: &search::Options| match search(fragment, options, prover) {
            Outcome::Found(rewrite) => Some(rewrite),
            _ => None,
        };
        let options = self.search_options(effort);
        Some(run(&options)?)
            .filter(is_applicable)
            .or_else(|| run(&search::Options { costs: Costs::PORTABLE, ..options }))
    }
}

/// Whether it lowers the portable cost. The rewriter asks that of every rewrite on any target, so that it ends.
fn is_applicable(rewrite: &Rewrite) -> bool {
    rewrite.cost() < rewrite.fragment.cost(rewrite.fragment.root)
}

/// The operations under the root, the root included.
fn operations(fragment: &Fragment) -> impl Iterator<Item = NodeId> {
    let needed = fragment.graph.reachable([fragment.root]);
    fragment.graph.iter().filter(move |(id, node)| needed[id.index()] && node.op().is_some()).map(|(id, _)| id)
}

/// The largest proper parts: each operand of the root, and the whole less one of its lowest operations.
fn parts(fragment: &Fragment, with_facts: bool) -> impl Iterator<Item = Fragment> {
    let graph = &fragment.graph;
    let is_operation = move |id: &NodeId| graph[*id].op().is_some();
    let operands = graph[fragment.root].args().iter().copied().filter(is_operation);
    let operands = operands.filter(move |&id| graph[id].op() != Some(Op::Phi)).map(move |root| {
        let inside = graph.reachable([root]);
        let outside = operations(fragment).filter(|id| !inside[id.index()]);
        let mut shared = fragment.shared.clone();
        shared.extend(outside.flat_map(|id| graph[id].args()).filter(|id| is_operation(id)));
        shared.retain(|&id| id != root);
        Fragment { root, shared, undemanded: 0, relations: Vec::new(), ..fragment.clone() }
    });
    let lowest =
        operations(fragment).filter(move |&id| id != fragment.root && !graph[id].args().iter().any(is_operation));
    let cuts = lowest.map(move |id| {
        let (mut cut, ty) = (fragment.clone(), graph[id].ty);
        let known =
            if with_facts && fragment.available()[id.index()] { known(fragment, id) } else { Known::any(ty.width) };
        let is_defined = known.definedness == Definedness::Defined;
        let definedness = if is_defined { Definedness::Defined } else { Definedness::MaybeUndef };
        cut.inputs.push(Input { ty, definedness, facts: known.facts_as(ty) });
        cut.graph[id] = Node::of(NodeKind::Input(cut.inputs.len() as u32 - 1), ty);
        cut.shared.retain(|&shared| shared != id);
        cut
    });
    operands.chain(cuts).map(|part| canonical(&part))
}

/// What the analyses would say of a node.
fn known(fragment: &Fragment, id: NodeId) -> Known {
    let node = &fragment.graph[id];
    let any = Known::any(node.width());
    match node.kind {
        NodeKind::Input(index) => {
            let input = &fragment.inputs[index as usize];
            let mut known = Known::from_facts(&input.facts, node.width());
            known.definedness = input.definedness;
            known
        }
        NodeKind::Const(_) | NodeKind::Vector(_) => Known::of_constant(node),
        NodeKind::Poison => any,
        NodeKind::Op(op, flags, _) => {
            let operand = |&arg: &NodeId| {
                let node = fragment.graph[arg];
                Operand { known: known(fragment, arg), ty: node.ty, constant: Some(node) }
            };
            let args: Vec<Operand> = node.args().iter().map(operand).collect();
            Some(transfer_typed(op, flags, &args, node.ty)).filter(|known| !known.is_never()).unwrap_or(any)
        }
    }
}
