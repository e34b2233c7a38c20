//! The meanings run on constants: one lane of 128 bits.

use smallvec::SmallVec;

use super::{Chooser, Lanes, Val, Word, apply, apply_typed, constant_lanes, evaluate_graph};
use crate::ir::{Family, Flags, Function, Graph, Node, NodeKind, Op, Value, ValueType, Width};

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

/// The lanes of the operation `node` on the constants `args`, with `None` for poison. There are none if it is undefined
/// behaviour, or could give several results: a NaN, a zero of either sign, or any value for frozen poison.
pub fn fold_typed(node: &Node, args: &[Node]) -> Option<Vec<Option<u128>>> {
    /// Notes whether there was a choice.
    struct Watcher(bool);
    impl Chooser<Constants> for Watcher {
        fn any(&mut self, width: Width, matters: &[u128; 1]) -> [u128; 1] {
            self.one_of(width, matters, [0], Vec::new)
        }

        fn one_of(
            &mut self,
            _: Width,
            matters: &[u128; 1],
            usual: [u128; 1],
            _: impl FnOnce() -> Vec<[u128; 1]>,
        ) -> [u128; 1] {
            self.0 |= *matters != [0];
            usual
        }
    }
    let (values, mut watcher) = (args.iter().map(constant_lanes).collect::<Vec<_>>(), Watcher(false));
    let operands: Vec<_> = args.iter().zip(&values).map(|(arg, lanes)| (arg, lanes.as_slice())).collect();
    let lanes = apply_typed::<Constants>(node, &operands, &mut watcher);
    (!watcher.0 && lanes[0].undefined == [0])
        .then(|| lanes.iter().map(|lane| Outcome::of_lane(lane, 0).value()).collect())
}

/// The constant that the operation `value` would give if its operands were `args`, where [`fold_typed`] gives one.
/// The exact result is among those that any fast-math flags allow.
pub fn fold_instruction(function: &Function, value: Value, args: &[Value]) -> Option<Node> {
    let (op, flags) = function.operation(value)?;
    let args: SmallVec<Node, 3> = args.iter().map(|&arg| function.constant_node(arg)).collect::<Option<_>>()?;
    fold_node(op, flags - Flags::NSZ - Flags::LOOSE, &args, function.value_type(value)?)
}

/// [`fold_typed`] as a constant of `ty`. Integers that are the same in every lane take the quick way of [`fold`].
pub fn fold_node(op: Op, flags: Flags, args: &[Node], ty: ValueType) -> Option<Node> {
    let outcome = |arg: &Node| match arg.kind {
        NodeKind::Const(bits) => Some(Outcome::Value(bits)),
        NodeKind::Poison => Some(Outcome::Poison),
        _ => None,
    };
    let is_integer = op.family() == Family::Integer && !ty.has_floats();
    let kind = match args.iter().map(outcome).collect::<Option<SmallVec<_, 3>>>().filter(|_| is_integer) {
        Some(lane) => match fold(op, flags, args[args.len() - 1].width(), ty.width, &lane) {
            Outcome::Value(bits) => NodeKind::Const(bits),
            Outcome::Poison => NodeKind::Poison,
            Outcome::Undefined => return None,
        },
        None => NodeKind::of_lanes(&fold_typed(&Node::new(op, flags, &[], ty), args)?),
    };
    Some(Node::of(kind, ty))
}

/// The outcome of each node of `graph` on `inputs`. `freeze` chooses zero for poison.
pub fn evaluate(graph: &Graph, inputs: &[Outcome]) -> Vec<Outcome> {
    let values = evaluate_graph::<Constants>(graph, |id| match graph[id].kind {
        NodeKind::Input(index) => inputs[index as usize].val(),
        _ => Val::new([0]),
    });
    values.iter().map(|val| Outcome::of_lane(val, 0)).collect()
}
