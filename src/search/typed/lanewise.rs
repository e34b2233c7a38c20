//! An integer problem that works lane by lane, solved by the scalar search, which reaches much further.
//!
//! With splat constants all the lanes are one problem. Otherwise each distinct lane is solved, and if the answers differ
//! only in their constants, those become the lanes of vector constants.

use super::checker::Checker;
use crate::ir::{Fragment, Graph, Node, NodeId, NodeKind, Rewrite};
use crate::prove::Prover;
use crate::prove::typed::{each_lane, is_lanewise};
use crate::search::budget::Flow;
use crate::search::{Options, Outcome};
use crate::semantics::Word;

/// The most distinct lanes that are searched.
const MAX_PROBLEMS: usize = 4;

pub fn run<W: Word>(checker: &mut Checker<W>, scalar: &dyn Fn(&Fragment, &Options, &mut Prover) -> Outcome) -> Flow {
    let fragment = checker.fragment;
    // The typed search has already tried all that is this short.
    if checker.max_size() < 2 || !is_lanewise(&fragment.graph, &[fragment.root]) {
        return Ok(());
    }
    let lanes: Vec<Fragment> = each_lane(fragment).collect();
    let mut problems: Vec<&Fragment> = lanes.iter().collect();
    problems.sort_unstable();
    problems.dedup();
    if problems.len() > MAX_PROBLEMS || !problems[0].graph.is_integer() {
        return Ok(());
    }
    let options = Options { work: checker.options.work / (2 * problems.len() as u64), ..checker.options.clone() };
    let solve = |problem: &&Fragment| match scalar(problem, &options, checker.prover) {
        Outcome::Found(rewrite) => Some(rewrite),
        _ => None,
    };
    if let Some(answers) = problems.iter().map(solve).collect::<Option<Vec<Rewrite>>>() {
        let answer =
            |lane: &Fragment| &answers[problems.binary_search(&lane).expect("each lane is one of the problems")];
        let roots: Vec<_> = lanes.iter().map(answer).map(|it| (&it.fragment.graph, it.replacement)).collect();
        let mut graph = fragment.graph.clone();
        if let Some(root) = unite(fragment, &roots, &mut graph) {
            checker.hold(graph, root, 0);
        }
    }
    Ok(())
}

/// Adds to `graph` the vector whose lanes are these scalar values, if they differ only in constants.
fn unite(fragment: &Fragment, lanes: &[(&Graph, NodeId)], graph: &mut Graph) -> Option<NodeId> {
    let (first, id) = (lanes[0].0[lanes[0].1], lanes[0].1);
    let ty = Some(first.ty.with_lanes(fragment.graph[fragment.root].ty.lanes)).filter(|ty| ty.is_modelled())?;
    let nodes = || lanes.iter().map(|(graph, id)| &graph[*id]);
    if let Some(constants) = nodes().map(|node| Some(node.constant_lanes()?[0])).collect::<Option<Vec<_>>>() {
        return nodes().all(|node| node.ty == first.ty).then(|| graph.lanes(&constants, ty));
    }
    if id.index() < fragment.graph.len() && lanes.iter().all(|lane| lane.1 == id) {
        return Some(id);
    }
    let NodeKind::Op(op, flags, _) = first.kind else { return None };
    nodes().all(|node| (node.op(), node.flags(), node.ty) == (Some(op), flags, first.ty)).then_some(())?;
    let operand = |slot: usize| {
        unite(fragment, &lanes.iter().map(|&(graph, id)| (graph, graph[id].args()[slot])).collect::<Vec<_>>(), graph)
    };
    let args = (0..op.arity()).map(operand).collect::<Option<Vec<_>>>()?;
    let node = Node::new(op, flags, &args, ty);
    // A `freeze` that the answer reads twice must stay one.
    let twin = graph.find(&node).filter(|twin| twin.index() >= fragment.graph.len());
    let id = twin.unwrap_or_else(|| graph.intern(node));
    graph.is_well_typed(id, |node| node.ty).then_some(id)
}
