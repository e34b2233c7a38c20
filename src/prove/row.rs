//! Running a graph on many tests at once, one in each vector lane, and checking refinement there.
//!
//! The prover, the search and the generalizers differ in which inputs they try. They all run them here.

use std::{array, slice};

use multiversion::multiversion;

use super::refinement::{fails, is_true, obliged, runs};
use super::{Counterexample, InputValue};
use crate::ir::{Fragment, Graph, NodeId, NodeKind, Rewrite};
use crate::semantics::{Domain, Lanes, Outcome, Val, Word, bits_of, evaluate_rest};

/// The tests in a row. A set of them is a `u16`.
pub const LANES: usize = 16;
/// The nodes that a candidate usually adds to a fragment.
const CANDIDATE_NODES: usize = 4;

/// What one node comes to on a row of tests.
pub type Value<W> = Val<Lanes<W, LANES>>;

/// A fragment on [`LANES`] tests.
pub struct Row<W: Word> {
    pub inputs: Vec<Value<W>>,
    pub nodes: Vec<Value<W>>,
    /// The lanes in which the facts hold and the source runs.
    running: u16,
    /// Those of them in which neither the root nor an input is poison.
    pub ordinary: u16,
}

impl<W: Word> Row<W> {
    /// A row that has not been run, for a fragment of so many `nodes`.
    pub fn new(inputs: Vec<Value<W>>, nodes: usize) -> Self {
        Row { inputs, nodes: Vec::with_capacity(nodes + CANDIDATE_NODES), running: 0, ordinary: 0 }
    }

    /// Evaluates the nodes that it does not have yet. `allowed` are the lanes whose inputs meet their facts.
    pub fn run(&mut self, fragment: &Fragment, allowed: u16) {
        evaluate_nodes(&fragment.graph, &self.inputs, &mut self.nodes);
        let root = &self.nodes[fragment.root.index()];
        self.running = allowed & lane_mask(&runs(fragment, root, |id| slice::from_ref(&self.nodes[id.index()])));
        let poison = self.inputs.iter().fold(root.poison, |any, input| Lanes::either(&any, &input.poison));
        self.ordinary = self.running & !lane_mask(&poison);
    }

    /// The lanes in which `replacement` does not refine the root.
    pub fn failing(&self, fragment: &Fragment, replacement: &Value<W>) -> u16 {
        self.running & lane_mask(&fails(fragment, &self.nodes[fragment.root.index()], replacement))
    }

    /// The lanes in which the node `replacement` fails, and its value. `graph` is the fragment's with more nodes after it.
    pub fn check(
        &mut self,
        fragment: &Fragment,
        graph: &Graph,
        replacement: NodeId,
        obligations: &[NodeId],
    ) -> (u16, Value<W>) {
        evaluate_nodes(graph, &self.inputs, &mut self.nodes);
        let value = |id: NodeId| slice::from_ref(&self.nodes[id.index()]);
        let replacement = obliged(value(replacement)[0].clone(), obligations, value);
        self.nodes.truncate(fragment.graph.len());
        (self.failing(fragment, &replacement), replacement)
    }

    /// The counterexample in `lane`, or in the first lane that has one.
    pub fn counterexample(&mut self, rewrite: &Rewrite, lane: Option<usize>) -> Option<Counterexample> {
        let fragment = &rewrite.fragment;
        let (failing, replacement) = self.check(fragment, &fragment.graph, rewrite.replacement, &rewrite.obligations);
        let lane = lane.or((failing != 0).then_some(failing.trailing_zeros() as usize))?;
        let inputs = self.inputs.iter().zip(&fragment.inputs).map(|(value, input)| {
            (Outcome::of_lane(value, lane).value().map_or(InputValue::Poison, InputValue::Value), input.ty)
        });
        Some(Counterexample {
            inputs: inputs.collect(),
            ty: fragment.ty(),
            lane: 0,
            source: Outcome::of_lane(&self.nodes[fragment.root.index()], lane),
            replacement: Outcome::of_lane(&replacement, lane),
        })
    }
}

/// A bit for each lane in which `condition` is true, and an ordinary value.
pub fn lanes_where_true<W: Word>(condition: &Value<W>) -> u16 {
    lane_mask(&is_true(condition))
}

/// A bit for each lane that is not zero.
pub fn lane_mask<W: Word>(lanes: &[W; LANES]) -> u16 {
    lanes.iter().enumerate().fold(0, |mask, (lane, &value)| mask | u16::from(value != W::ZERO) << lane)
}

/// Evaluates the nodes of `graph` that `nodes` does not have yet. Each `freeze` chooses differently in each lane.
#[multiversion(targets("x86_64+avx2+bmi1+bmi2+lzcnt+popcnt"))]
pub fn evaluate_nodes<W: Word>(graph: &Graph, inputs: &[Value<W>], nodes: &mut Vec<Value<W>>) {
    evaluate_rest(graph, nodes, |id| match graph[id].kind {
        NodeKind::Input(index) => inputs[index as usize].clone(),
        _ => Val::new(array::from_fn(|lane| {
            let noise = (lane as u128 * u128::from(id.0 + 1)).wrapping_mul(0x9e37_79b9_7f4a_7c15_f39c_c060_5ced_c835);
            W::narrow(noise) & W::mask(graph[id].width())
        })),
    });
}

/// Gives `values` the bits of each node, for graphs that have no use for poison, in a fraction of the time. `input`
/// fills in each input. The poison constant is noise, which agrees with nothing but by luck.
#[multiversion(targets("x86_64+avx2+bmi1+bmi2+lzcnt+popcnt"))]
pub fn evaluate_bits<const N: usize>(
    graph: &Graph,
    values: &mut [[u64; N]],
    input: &mut dyn FnMut(u32, &mut [u64; N]),
) {
    for (id, node) in graph.iter() {
        let (earlier, rest) = values.split_at_mut(id.index());
        match node.kind {
            NodeKind::Input(index) => input(index, &mut rest[0]),
            NodeKind::Const(value) => rest[0] = [value as u64; N],
            NodeKind::Poison | NodeKind::Vector(_) => rest[0] = array::from_fn(|lane| 0x9e37_79b9 >> lane & 1),
            NodeKind::Op(op, _, [a, b, c]) => {
                let args = [&earlier[a.index()], &earlier[b.index()], &earlier[c.index()]];
                rest[0] = bits_of::<Lanes<u64, N>>(op, graph.operand_width(id), node.width(), args);
            }
        }
    }
}
