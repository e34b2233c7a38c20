//! Easier claims that together prove a rewrite. That one of them fails shows nothing.

use super::{each_lane, is_lanewise};
use crate::ir::{Fragment, NodeId, NodeKind, Op, Rewrite};

/// The distinct lanes of a rewrite that works lane by lane. With splat constants there is one.
pub fn lanes(rewrite: &Rewrite) -> Option<Vec<Rewrite>> {
    let roots = [&[rewrite.fragment.root, rewrite.replacement], rewrite.obligations.as_slice()].concat();
    is_lanewise(&rewrite.fragment.graph, &roots).then(|| {
        let mut lanes: Vec<Fragment> = each_lane(&rewrite.fragment).collect();
        lanes.sort_unstable();
        lanes.dedup();
        let claim =
            |fragment| Rewrite { fragment, replacement: rewrite.replacement, obligations: rewrite.obligations.clone() };
        lanes.into_iter().map(claim).collect()
    })
}

/// If both sides end in the same costly operation: that each operand of the replacement refines that of the source.
/// A solver is slow to see that two multipliers agree, even once it knows that their operands do.
pub fn operands(rewrite: &Rewrite) -> Option<Vec<Rewrite>> {
    let (fragment, graph) = (&rewrite.fragment, &rewrite.fragment.graph);
    let (NodeKind::Op(op, flags, _), new) = (graph[fragment.root].kind, &graph[rewrite.replacement]) else {
        return None;
    };
    let pairs = || graph[fragment.root].args().iter().copied().zip(new.args().iter().copied());
    let is_alike =
        new.op() == Some(op) && flags.contains(new.flags()) && pairs().all(|(a, b)| graph[a].ty == graph[b].ty);
    // The arms of a phi do not both run, and each `freeze` chooses for itself.
    let has_parts = is_alike && !matches!(op, Op::Phi | Op::Freeze) && rewrite.obligations.is_empty();
    let under = graph.reachable([fragment.root]);
    let is_hard = graph.iter().any(|(id, node)| under[id.index()] && node.op().is_some_and(is_costly));
    let claim = |(slot, (root, replacement)): (usize, (NodeId, NodeId))| {
        // What the other operands read is chosen once for all of them, and so not to the advantage of this one.
        let others = pairs().enumerate().filter(|&(other, _)| other != slot).flat_map(|(_, (a, b))| [a, b]);
        let shared = fragment.shared.iter().copied().chain(others).collect();
        Rewrite::new(Fragment { root, undemanded: 0, shared, ..fragment.clone() }, replacement)
    };
    (has_parts && is_hard).then(|| pairs().enumerate().filter(|(_, (a, b))| a != b).map(claim).collect())
}

/// Whether its circuit is large enough to stall a solver.
fn is_costly(op: Op) -> bool {
    matches!(
        op,
        Op::FAdd
            | Op::FSub
            | Op::FMul
            | Op::FDiv
            | Op::Fma
            | Op::FMulAdd
            | Op::Sqrt
            | Op::PMAddWD
            | Op::PMulH
            | Op::PMulHU
    ) || op.is_nonlinear()
}

/// `rewrite` with a copy for its replacement of each float operation that may choose and that both sides use, unless
/// there is none. Two whole functions each make their own choices.
pub fn unshared(rewrite: &Rewrite) -> Option<Rewrite> {
    let mut apart = rewrite.clone();
    let (graph, mut copies) = (&rewrite.fragment.graph, Vec::new());
    let roots = || rewrite.obligations.iter().copied().chain([rewrite.replacement]);
    let (in_source, in_replacement) = (graph.reachable([rewrite.fragment.root]), graph.reachable(roots()));
    for (id, node) in graph.iter() {
        let copy = node.map_args(|arg| copies[arg.index()]);
        let chooses = in_source[id.index()] && node.op().is_some_and(|op| op != Op::Freeze && op.chooses(node.flags()));
        copies.push(if in_replacement[id.index()] && (chooses || copy != *node) {
            apart.fragment.graph.push(copy)
        } else {
            id
        });
    }
    apart.obligations.iter_mut().chain([&mut apart.replacement]).for_each(|id| *id = copies[id.index()]);
    (apart != *rewrite).then_some(apart)
}
