//! Ways to make a candidate whose bits are right safe against poison and `undef`.
//!
//! `c & d` for `select(c, d, false)` needs `freeze(d)`. A reused `add.nsw(x, 1)` that the source read only under a `select`
//! needs to lose its flag. Each variant drops flags or not, and freezes nothing, one value or all the leaves.

use crate::ir::{Definedness, Flags, Fragment, Graph, Node, NodeId, NodeKind, Op};

/// One variant of a candidate.
#[derive(Clone, Copy)]
pub struct Repair {
    /// Whether to compute the reused operations without their flags.
    drop_flags: bool,
    freeze: Freeze,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Freeze {
    Nothing,
    One(NodeId),
    /// Every input, and every value that the fragment keeps.
    Leaves,
}

/// The variants worth trying, cheapest first.
pub fn repairs(fragment: &Fragment, graph: &Graph, root: NodeId) -> Vec<Repair> {
    let kept = fragment.kept();
    let used = graph.reachable_through([root], |id| !is_leaf(graph, &kept, id));
    let suspects = graph.iter().filter(|&(id, _)| used[id.index()] && can_be_special(fragment, graph, id));
    let freezes = [Freeze::Nothing].into_iter().chain(suspects.map(|(id, _)| Freeze::One(id))).chain([Freeze::Leaves]);
    freezes.flat_map(|freeze| [false, true].map(|drop_flags| Repair { drop_flags, freeze })).collect()
}

impl Repair {
    /// Adds the variant of `root` to `graph`.
    pub fn apply(self, fragment: &Fragment, graph: &mut Graph, root: NodeId) -> NodeId {
        let kept = fragment.kept();
        let used = graph.reachable_through([root], |id| !is_leaf(graph, &kept, id));
        let mut copies: Vec<NodeId> = (0..=root.0).map(NodeId).collect();
        for id in (0..=root.0).map(NodeId).filter(|id| used[id.index()]) {
            let is_leaf = is_leaf(graph, &kept, id);
            let mut node = graph[id];
            if let NodeKind::Op(_, flags, _) = &mut node.kind
                && self.drop_flags
                && (!is_leaf || kept.get(id.index()) == Some(&true) && self.freeze == Freeze::Nothing)
            {
                *flags = Flags::empty();
            }
            let node = if is_leaf { node } else { node.map_args(|arg| copies[arg.index()]) };
            let mut copy = if node == graph[id] { id } else { graph.intern(node) };
            if self.freeze == Freeze::One(id)
                || self.freeze == Freeze::Leaves && is_leaf && can_be_special(fragment, graph, id)
            {
                copy = graph.push(Node::new(Op::Freeze, Flags::empty(), &[copy], node.ty));
            }
            copies[id.index()] = copy;
        }
        copies[root.index()]
    }
}

/// Whether a candidate takes the node as it is: it costs nothing, or cannot be built again.
fn is_leaf(graph: &Graph, kept: &[bool], id: NodeId) -> bool {
    kept.get(id.index()) == Some(&true) || matches!(graph[id].op(), None | Some(Op::Phi | Op::Freeze))
}

fn can_be_special(fragment: &Fragment, graph: &Graph, id: NodeId) -> bool {
    match graph[id].kind {
        NodeKind::Input(index) => fragment.inputs[index as usize].definedness != Definedness::Defined,
        NodeKind::Const(_) | NodeKind::Vector(_) | NodeKind::Op(Op::Freeze, ..) => false,
        _ => true,
    }
}
