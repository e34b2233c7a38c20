//! The meanings run on constants: one lane of 128 bits.

use smallvec::SmallVec;

use super::{Lanes, Val, Word, apply, evaluate_graph};
use crate::ir::{Flags, Graph, NodeKind, Op, Width};

type Constants = Lanes<u128, 1>;

/// What an expression comes to on concrete inputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Outcome {
    /// These bits, zero-extended.
    Value(u128),
    /// Poison.
    Poison,
    /// Undefined behaviour.
    Undefined,
}

impl Outcome {
    /// The bits, if it is an ordinary value.
    pub const fn value(self) -> Option<u128> {
        match self {
            Outcome::Value(bits) => Some(bits),
            _ => None,
        }
    }

    /// One lane of `val`.
    pub fn of_lane<W: Word, const N: usize>(val: &Val<Lanes<W, N>>, lane: usize) -> Outcome {
        match (val.undefined[lane] != W::ZERO, val.poison[lane] != W::ZERO) {
            (true, _) => Outcome::Undefined,
            (_, true) => Outcome::Poison,
            _ => Outcome::Value(val.bits[lane].widen()),
        }
    }

    fn val(self) -> Val<Constants> {
        Val {
            bits: [self.value().unwrap_or(0)],
            poison: [Word::all(self == Outcome::Poison)],
            undefined: [Word::all(self == Outcome::Undefined)],
        }
    }
}

/// The result of `op` on `args`. `w` is the width of its last operand and `to` that of its result.
/// `freeze` chooses zero for poison.
pub fn fold(op: Op, flags: Flags, w: Width, to: Width, args: &[Outcome]) -> Outcome {
    let choice = (op == Op::Freeze).then_some(&Outcome::Value(0));
    let vals: SmallVec<Val<Constants>, 3> = args.iter().chain(choice).map(|arg| arg.val()).collect();
    Outcome::of_lane(&apply(op, flags, w, to, &vals.iter().collect::<SmallVec<_, 3>>()), 0)
}

/// The outcome of each node of `graph` on `inputs`. `freeze` chooses zero for poison.
pub fn evaluate(graph: &Graph, inputs: &[Outcome]) -> Vec<Outcome> {
    let values = evaluate_graph::<Constants>(graph, |id| match graph[id].kind {
        NodeKind::Input(index) => inputs[index as usize].val(),
        _ => Val::new([0]),
    });
    values.iter().map(|val| Outcome::of_lane(val, 0)).collect()
}
