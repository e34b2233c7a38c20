//! Canonical form, so that fragments that differ only in the order of operands and inputs are equal.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::ir::{Fragment, Node, NodeId, NodeKind, Op};

/// For each node, a hash of its tree that ignores the order of operands where that is free.
fn tree_hashes(fragment: &Fragment, label: impl Fn(&Node) -> u64) -> Vec<u64> {
    let mut hashes: Vec<u64> = Vec::with_capacity(fragment.graph.len());
    for (_, node) in fragment.graph.iter() {
        let hash = |op: Op, args: &mut dyn Iterator<Item = &NodeId>| {
            let seed = xxh3_64_with_seed(op.name().as_bytes(), label(node));
            args.fold(seed, |seed, arg| xxh3_64_with_seed(&hashes[arg.index()].to_le_bytes(), seed))
        };
        hashes.push(node.op().map_or(label(node), |op| {
            let mirrored = op.swapped().map_or(u64::MAX, |swapped| hash(swapped, &mut node.args().iter().rev()));
            hash(op, &mut node.args().iter()).min(mirrored)
        }));
    }
    hashes
}

fn is_number(node: &Node) -> bool {
    matches!(node.kind, NodeKind::Const(_) | NodeKind::Vector(_))
}

/// A stable hash of the operations of `fragment` and their arrangement, whatever its constants, widths, flags and
/// facts. Fragments that one general rule was made for have one shape.
pub fn shape(fragment: &Fragment) -> u64 {
    tree_hashes(fragment, |node| is_number(node).into())[fragment.root.index()]
}

/// `fragment` with constants on the right, nodes and inputs numbered as they are met, and nothing that is unused.
/// A condition or relation is dropped if it speaks of an input that the root does not use.
pub fn canonical(fragment: &Fragment) -> Fragment {
    let hashes = tree_hashes(fragment, |node| match node.kind {
        NodeKind::Input(index) => FxBuildHasher.hash_one(&fragment.inputs[index as usize]),
        NodeKind::Vector(lanes) => FxBuildHasher.hash_one((node.ty, lanes)),
        _ => FxBuildHasher.hash_one((node.ty, node.flags(), node.constant())),
    });
    let mut copier =
        Copier { old: fragment, hashes, copies: vec![None; fragment.graph.len()], new: Fragment::default() };
    copier.new.root = copier.copy(fragment.root);
    (copier.new.undemanded, copier.new.simd) = (fragment.undemanded, fragment.simd);
    copier.new.shared = fragment.shared.iter().filter_map(|id| copier.copies[id.index()]).collect();
    copier.new.shared.sort_unstable();
    copier.new.conditions = copier.copy_guards(&fragment.conditions);
    copier.new.relations = copier.copy_guards(&fragment.relations);
    copier.new
}

struct Copier<'a> {
    old: &'a Fragment,
    hashes: Vec<u64>,
    copies: Vec<Option<NodeId>>,
    new: Fragment,
}

impl Copier<'_> {
    fn copy(&mut self, id: NodeId) -> NodeId {
        if let Some(copy) = self.copies[id.index()] {
            return copy;
        }
        let mut node = self.old.graph[id];
        let rank = |id: NodeId| {
            let operand = &self.old.graph[id];
            (is_number(operand), operand.op().is_none(), self.hashes[id.index()], self.copies[id.index()])
        };
        match &mut node.kind {
            NodeKind::Input(index) => {
                self.new.inputs.push(self.old.inputs[*index as usize].clone());
                *index = self.new.inputs.len() as u32 - 1;
            }
            NodeKind::Op(op, _, [a, b, _]) => {
                if let Some(swapped) = op.swapped().filter(|&swapped| (rank(*b), swapped) < (rank(*a), *op)) {
                    (*op, *a, *b) = (swapped, *b, *a);
                }
            }
            _ => {}
        }
        let node = node.map_args(|arg| self.copy(arg));
        let copy = self.new.graph.intern(node);
        self.copies[id.index()] = Some(copy);
        copy
    }

    fn is_bound(&self, id: NodeId) -> bool {
        let node = &self.old.graph[id];
        self.copies[id.index()].is_some()
            || !matches!(node.kind, NodeKind::Input(_)) && node.args().iter().all(|&arg| self.is_bound(arg))
    }

    fn copy_guards(&mut self, guards: &[NodeId]) -> Vec<NodeId> {
        let mut guards: Vec<NodeId> = guards.iter().copied().filter(|&id| self.is_bound(id)).collect();
        guards.sort_by_key(|id| self.hashes[id.index()]);
        let mut copies: Vec<NodeId> = guards.into_iter().map(|id| self.copy(id)).collect();
        copies.sort_unstable();
        copies.dedup();
        copies
    }
}
