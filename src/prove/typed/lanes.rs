//! A problem that works lane by lane, as one scalar problem for each lane.

use crate::ir::{Fragment, Graph, Input, Node, NodeId, NodeKind, Op};

/// Whether `roots` are vectors that are computed lane by lane, from vectors of their own length alone.
pub fn is_lanewise(graph: &Graph, roots: &[NodeId]) -> bool {
    let lanes = graph[roots[0]].ty.lanes;
    let needed = graph.reachable(roots.iter().copied());
    let is_alike = |id: &NodeId| graph[*id].ty.lanes == lanes;
    let keeps_apart = |node: &Node| match node.op() {
        Some(Op::IsFpClass) => is_alike(&node.args()[0]),
        Some(op) => (op.is_lanewise() || op == Op::Bitcast) && node.args().iter().all(is_alike),
        None => true,
    };
    lanes > 0 && roots.iter().all(is_alike) && graph.iter().all(|(id, node)| !needed[id.index()] || keeps_apart(node))
}

/// The fragment in each lane of its root, which [`is_lanewise`]. Nodes keep their ids, and those that are not
/// lane-wise become poison. Conditions on those are left out, so what holds of every lane holds of the whole.
pub fn each_lane(fragment: &Fragment) -> impl Iterator<Item = Fragment> {
    let graph = &fragment.graph;
    let stays: Vec<bool> = graph.iter().map(|(id, _)| is_lanewise(graph, &[fragment.root, id])).collect();
    // What those read is still seen from outside.
    let users = fragment.conditions.iter().chain(&fragment.relations).chain(&fragment.shared).copied();
    let seen = graph.reachable(users.filter(|id| !stays[id.index()]));
    let shared: Vec<NodeId> =
        graph.iter().map(|(id, _)| id).filter(|id| seen[id.index()] || fragment.shared.contains(id)).collect();
    (0..graph[fragment.root].ty.count()).map(move |lane| {
        let scalar = |(id, node): (NodeId, &Node)| {
            let kind = match node.kind {
                NodeKind::Op(..) | NodeKind::Vector(_) if !stays[id.index()] => NodeKind::Poison,
                NodeKind::Vector(lanes) => NodeKind::of_lanes(&lanes[lane..=lane]),
                kind => kind,
            };
            Node::of(kind, node.ty.with_lanes(0))
        };
        let staying = |ids: &[NodeId]| ids.iter().copied().filter(|id| stays[id.index()]).collect();
        Fragment {
            graph: graph.iter().map(scalar).collect(),
            inputs: fragment.inputs.iter().map(|input| Input { ty: input.ty.with_lanes(0), ..input.clone() }).collect(),
            conditions: staying(&fragment.conditions),
            relations: staying(&fragment.relations),
            shared: staying(&shared),
            dominating: staying(&fragment.dominating),
            root: fragment.root,
            undemanded: fragment.undemanded,
            ..Fragment::default()
        }
    })
}
