//! The same rewrite at half precision, where a multiplier has 11 bits and not 53.
//!
//! A counterexample there is only a hint. It counts once the same numbers refute the rewrite at its real type.

use crate::ir::{Fact, FloatFormat, Input, Node, NodeKind, Op, Rewrite, ValueType};
use crate::prove::InputValue;

const HALF: FloatFormat = FloatFormat::of(16);

/// `rewrite` with halves for its floats, if it has costly arithmetic and still makes sense so: its floats have one
/// format, its constants fit, and nothing looks at their bits.
pub fn at_half_precision(rewrite: &Rewrite) -> Option<Rewrite> {
    let (graph, inputs) = (&rewrite.fragment.graph, &rewrite.fragment.inputs);
    let is_costly = |op| matches!(op, Op::FMul | Op::FDiv | Op::Fma | Op::FMulAdd | Op::Sqrt);
    let format = FloatFormat::of(graph.nodes().find(|node| node.op().is_some_and(is_costly))?.width());
    let narrow = |ty: ValueType| if ty.has_floats() { ty.with_width(HALF.width) } else { ty };
    let fitted = |bits: u128| Some(format.convert(bits, HALF)).filter(|&(_, is_exact)| is_exact).map(|(bits, _)| bits);
    let node = |node: &Node| {
        let kind = match node.kind {
            NodeKind::Const(bits) if node.ty.has_floats() => NodeKind::Const(fitted(bits)?),
            NodeKind::Vector(_) if node.ty.has_floats() => return None,
            kind => kind,
        };
        Some(Node::of(kind, narrow(node.ty)))
    };
    let input = |input: &Input| {
        let facts = input.facts.iter().copied().filter(|fact| !input.ty.has_floats() || matches!(fact, Fact::Among(_)));
        Input { ty: narrow(input.ty), facts: facts.collect(), ..*input }
    };
    let mut narrowed = rewrite.clone();
    narrowed.fragment.graph = graph.nodes().map(node).collect::<Option<_>>()?;
    narrowed.fragment.inputs = inputs.iter().map(input).collect();
    (format != HALF && narrowed.fragment.is_well_formed()).then_some(narrowed)
}

/// An input of the narrowed rewrite, as the same number at `ty`.
pub fn widened(value: &InputValue, ty: ValueType) -> InputValue {
    match value {
        InputValue::Value(bits) if ty.has_floats() => {
            InputValue::Value(HALF.convert(*bits, FloatFormat::of(ty.width)).0)
        }
        InputValue::Lanes(lanes) => InputValue::Lanes(lanes.iter().map(|lane| widened(lane, ty)).collect()),
        other => other.clone(),
    }
}
