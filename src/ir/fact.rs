//! What may be known of a fragment's input.

use serde::{Deserialize, Serialize};

use super::{Classes, Flags, Graph, Node, NodeId, Op};

/// One thing that is true of a value unless the value is poison, and of each lane of a vector.
/// Constants are zero-extended bit patterns, so the sign of a float is a fact about its bits.
/// A count of sign bits is a pair of signed bounds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Fact {
    /// These bits are clear.
    Zeros(u128),
    /// These bits are set.
    Ones(u128),
    /// The value stands in this `icmp` relation to the constant: `Bound(Op::Ne, 0)` is "non-zero".
    Bound(Op, u128),
    /// The value lies from the first constant up to but not including the second, wrapping around.
    Within(u128, u128),
    /// Exactly one bit is set.
    PowerOfTwo,
    /// The float is in one of these classes.
    Among(Classes),
}

impl Fact {
    /// The fact as an `i1` expression of `value`, lane by lane. This is its definition.
    pub fn condition(self, graph: &mut Graph, value: NodeId) -> NodeId {
        let ty = graph[value].ty;
        let is_about_bits = ty.has_floats() && !matches!(self, Fact::Among(_));
        let bitcast = Node::new(Op::Bitcast, Flags::empty(), &[value], ty.as_int());
        let value = if is_about_bits { graph.intern(bitcast) } else { value };
        let (subject, relation, constant) = match self {
            Fact::Among(classes) => {
                let classes = graph.constant(classes.bits().into(), 32);
                return graph.intern(Node::new(Op::IsFpClass, Flags::empty(), &[value, classes], ty.truths()));
            }
            Fact::Zeros(mask) => (graph.apply_constant(Op::And, value, mask), Op::Eq, 0),
            Fact::Ones(mask) => (graph.apply_constant(Op::And, value, mask), Op::Eq, mask),
            Fact::Bound(relation, bound) => (value, relation, bound),
            Fact::Within(low, end) => (graph.apply_constant(Op::Sub, value, low), Op::Ult, end.wrapping_sub(low)),
            Fact::PowerOfTwo => (graph.apply(Op::Ctpop, &[value]), Op::Eq, 1),
        };
        graph.apply_constant(relation, subject, constant)
    }
}
