//! The small queries and edits of a function that passes share.

use smallvec::SmallVec;

use crate::ir::{Block, Constant, Function, Inst, Kind, Op, Type, Value, bits};

/// [`Body::each`](super::body::Body::each) for one block.
pub(super) fn each_in(
    function: &mut Function,
    block: Block,
    mut visit: impl FnMut(&mut Function, Value) -> bool,
) -> usize {
    let (mut next, mut count) = (function.insts(block).next(), 0);
    while let Some(value) = next {
        next = function.next(value);
        count += usize::from(visit(function, value));
    }
    count
}

pub(super) fn replace(function: &mut Function, old: Value, new: Value) {
    function.replace_uses(old, new);
    function.remove(old);
}

pub(super) fn terminator(function: &Function, block: Block) -> Value {
    function.terminator(block).expect("a block has a terminator")
}

/// What kind of terminator `block` has.
pub(super) fn ending(function: &Function, block: Block) -> &Kind {
    &function[terminator(function, block)].kind
}

pub(super) fn is_phi(function: &Function, value: Value) -> bool {
    matches!(function[value].kind, Kind::Phi(_))
}

pub(super) fn is_constant(function: &Function, value: Value) -> bool {
    matches!(function[value].kind, Kind::Const(_))
}

pub(super) fn phis(function: &Function, block: Block) -> SmallVec<Value, 8> {
    function.phis(block).collect()
}

/// Ends `block` with a jump to `to`, in place of any terminator that it has.
pub(super) fn jump(function: &mut Function, block: Block, to: Block) {
    if let Some(last) = function.terminator(block).filter(|&last| function[last].kind.is_terminator()) {
        function.remove(last);
    }
    function.append(block, Inst::new(Kind::Jump, Type::Void), &[]);
    *function.successors_mut(block) = SmallVec::from([to]);
}

/// Sends the edges from `from` to `old` to `new` instead.
pub(super) fn redirect(function: &mut Function, from: Block, old: Block, new: Block) {
    function.successors_mut(from).iter_mut().filter(|to| **to == old).for_each(|to| *to = new);
}

/// A new phi, at the start of `block`.
pub(super) fn add_phi(function: &mut Function, block: Block, ty: Type, incoming: &[(Block, Value)]) -> Value {
    let phi = function.create(Inst::new(Kind::Phi(SmallVec::new()), ty), &[]);
    set_incoming(function, phi, incoming);
    let first = function.insts(block).next();
    match first {
        Some(first) => function.move_before(phi, first),
        None => function.move_to_end(phi, block),
    }
    phi
}

pub(super) fn set_incoming(function: &mut Function, phi: Value, incoming: &[(Block, Value)]) {
    function[phi].kind = Kind::Phi(SmallVec::new());
    function.set_args(phi, &[]);
    incoming.iter().for_each(|&(from, value)| add_incoming(function, phi, from, value));
}

pub(super) fn add_incoming(function: &mut Function, phi: Value, from: Block, value: Value) {
    if let Kind::Phi(blocks) = &mut function[phi].kind {
        blocks.push(from);
        function.push_arg(phi, value);
    }
}

/// What `phi` gives when control comes from `from`.
pub(super) fn value_from(function: &Function, phi: Value, from: Block) -> Value {
    function.incoming(phi).find(|&(block, _)| block == from).expect("a phi has a value for each edge").1
}

/// Renames the edges in the phis of `block`.
pub(super) fn rename_incoming(function: &mut Function, block: Block, rename: impl Fn(Block) -> Block) {
    for phi in phis(function, block) {
        if let Kind::Phi(blocks) = &mut function[phi].kind {
            blocks.iter_mut().for_each(|from| *from = rename(*from));
        }
    }
}

/// Moves the instructions after `value`, and the edges that leave its block, to a new block.
pub(super) fn split_after(function: &mut Function, value: Value) -> Block {
    let (head, tail) = (function.block(value).expect("it is in a block"), function.add_block());
    while let Some(next) = function.next(value) {
        function.move_to_end(next, tail);
    }
    let mut successors = std::mem::take(function.successors_mut(head));
    function.successors_mut(tail).clone_from(&successors);
    successors.sort_unstable();
    successors.dedup();
    successors.iter().for_each(|&to| rename_incoming(function, to, |from| if from == head { tail } else { from }));
    tail
}

/// Whether `value` may run where it did not: it has no effect, and no operands make it undefined behaviour.
pub(super) fn can_speculate(function: &Function, value: Value) -> bool {
    let (inst, args) = (&function[value], function.args(value));
    let is_safe_divisor = |divisor| {
        function.as_int(divisor).zip(inst.ty.width()).is_some_and(|(by, width)| by != 0 && by != bits::mask(width))
    };
    let is_modelled = |&arg: &Value| !matches!(function[arg].kind, Kind::Const(Constant::Opaque(_)));
    !inst.noundef
        && args.iter().all(is_modelled)
        && match inst.kind {
            Kind::Op(Op::UDiv | Op::SDiv | Op::URem | Op::SRem, _) => is_safe_divisor(args[1]),
            Kind::Op(..) | Kind::Float(_) | Kind::Bitcast | Kind::PtrToInt | Kind::IntToPtr | Kind::Gep(_) => true,
            _ => false,
        }
}
