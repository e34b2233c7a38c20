//! Atomic updates that need a loop, and so new blocks.

use smallvec::SmallVec;

use crate::ir::{Access, Block, Flags, Function, Inst, Kind, Op, Ordering, RmwOp, Type, Value, Width};
use crate::x86::abi::bit_size;

/// Turns each atomic update that x86 has no instruction for into a loop around `CmpXchg`.
pub fn expand_atomic_loops(function: &mut Function) {
    let needs_loop = |value: Value| match function[value].kind {
        Kind::AtomicRmw(RmwOp::Exchange | RmwOp::Int(Op::Add | Op::Sub), _) => None,
        Kind::AtomicRmw(RmwOp::Int(Op::And | Op::Or | Op::Xor), _) if function.uses(value).is_empty() => None,
        Kind::AtomicRmw(op, access) => Some((value, op, access)),
        _ => None,
    };
    let updates: Vec<_> = function.all_insts().filter_map(needs_loop).collect();
    // From the last to the first, each instruction moves to a new block once.
    for (update, op, access) in updates.into_iter().rev() {
        let (before, ty) = (function.block(update).expect("it was found in a block"), function[update].ty);
        let (address, operand) = (function.args(update)[0], function.args(update)[1]);
        let (body, after) = (function.add_block(), split_after(function, update));
        let bits = Type::Int(bit_size(ty) as Width);
        let peek = Access { atomic: Some(Ordering::Relaxed), ..access };
        let first = function.append(before, Inst::new(Kind::Load(peek), bits), &[address]);
        function.append(before, Inst::new(Kind::Jump, Type::Void), &[]);
        *function.successors_mut(before) = SmallVec::from([body]);
        *function.successors_mut(body) = SmallVec::from([after, body]);

        let ones = function.int(u128::MAX, bit_size(ty) as Width);
        let mut append = |kind, ty, args: &[Value]| function.append(body, Inst::new(kind, ty), args);
        let plain = |op| Kind::Op(op, Flags::empty());
        let expected = append(Kind::Phi(SmallVec::from([before, body])), bits, &[first]);
        let old = append(Kind::Bitcast, ty, &[expected]);
        let new = match op {
            RmwOp::Int(op) => append(plain(op), ty, &[old, operand]),
            RmwOp::Float(op) => append(Kind::Float(op), ty, &[old, operand]),
            RmwOp::Exchange => operand,
            RmwOp::Nand => {
                let both = append(plain(Op::And), ty, &[old, operand]);
                append(plain(Op::Xor), ty, &[both, ones])
            }
        };
        let new = append(Kind::Bitcast, bits, &[new]);
        let found = append(Kind::CmpXchg(access), bits, &[address, expected, new]);
        let swapped = append(plain(Op::Eq), Type::Int(1), &[found, expected]);
        append(Kind::Branch, Type::Void, &[swapped]);
        function.push_arg(expected, found);
        function.replace_uses(update, old);
        function.remove(update);
    }
}

/// Moves what follows `last` in its block to a new block, which takes over the edges out.
fn split_after(function: &mut Function, last: Value) -> Block {
    let (old, new) = (function.block(last).expect("it is in a block"), function.add_block());
    while let Some(next) = function.next(last) {
        function.move_to_end(next, new);
    }
    let successors = std::mem::take(function.successors_mut(old));
    for &successor in &successors {
        let mut next = function.insts(successor).next();
        while let Some(phi) = next
            && let Kind::Phi(blocks) = &mut function[phi].kind
        {
            blocks.iter_mut().filter(|block| **block == old).for_each(|block| *block = new);
            next = function.next(phi);
        }
    }
    *function.successors_mut(new) = successors;
    new
}
