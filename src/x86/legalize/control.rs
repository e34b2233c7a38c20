//! The two expansions that depend on control flow: atomic loops, and values that live across `setjmp`.

use smallvec::smallvec;

use crate::analysis::Cfg;
use crate::ir::{Access, Block, Flags, Function, Inst, Kind, Op, Ordering, RmwOp, Type, Value, Width};
use crate::x86::abi::{Aggregates, STACK_ALIGN, bit_size};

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
        *function.successors_mut(before) = smallvec![body];
        *function.successors_mut(body) = smallvec![after, body];

        let ones = function.int(u128::MAX, bit_size(ty) as Width);
        let mut append = |kind, ty, args: &[Value]| function.append(body, Inst::new(kind, ty), args);
        let plain = |op| Kind::Op(op, Flags::empty());
        let expected = append(Kind::Phi(smallvec![before, body]), bits, &[first]);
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

/// In a function that calls `setjmp`, gives a stack object of its own to every value that may outlive such a call.
///
/// The allocator does not see the edge from `longjmp`, so it would hand the spill slot of a value that only the
/// second return needs to another value.
pub fn keep_values_across_setjmp(function: &mut Function, cfg: &Cfg, aggregates: &Aggregates) {
    let returns_twice = |value: Value| matches!(&function[value].kind, Kind::Call(call) if call.returns_twice);
    if !function.values().any(returns_twice) {
        return;
    }
    // Two values are in the same stretch if they are in one block, with no such call between them.
    let mut stretches = cranelift_entity::SecondaryMap::<Value, u32>::new();
    let mut stretch = 0;
    for &block in cfg.reverse_postorder() {
        for value in function.insts(block) {
            stretches[value] = stretch;
            stretch += u32::from(returns_twice(value));
        }
        stretch += 1;
    }
    let entry = function.entry();
    let reachable = cfg.reverse_postorder().iter().flat_map(|&block| function.insts(block));
    let values: Vec<Value> = function.params().chain(reachable).collect();
    let one = function.int(1, 64);
    for value in values {
        let ty = function[value].ty;
        let is_fixed = matches!(function[value].kind, Kind::Alloca { align: ..=STACK_ALIGN, .. })
            && function.block(value) == Some(entry)
            && function.as_int(function.args(value)[0]).is_some();
        let reader = |user: Value, index: u32| match &function[user].kind {
            Kind::Phi(blocks) => function.terminator(blocks[index as usize]),
            _ => Some(user),
        };
        let distant: Vec<_> = (function.uses(value).iter())
            .filter_map(|&slot| Some((slot, reader(slot.user, slot.index)?)))
            .filter(|&(_, reader)| stretches[reader] != stretches[value])
            .collect();
        if is_fixed || distant.is_empty() {
            continue;
        }
        let size = if let Type::Aggregate(id) = ty { aggregates[id].size } else { bit_size(ty).div_ceil(8).into() };
        let first = function.insts(entry).next().expect("a block has a terminator");
        let home = function.insert_before(first, Inst::new(Kind::Alloca { size, align: 8 }, Type::Ptr), &[one]);
        let mut after = if function.block(value).is_some() { function.next(value) } else { function.next(home) };
        while let Some(phi) = after.filter(|&next| matches!(function[next].kind, Kind::Phi(_))) {
            after = function.next(phi);
        }
        let access = Access { volatile: true, ..Access::default() };
        let after = after.expect("a terminator has no result");
        function.insert_before(after, Inst::new(Kind::Store(access), Type::Void), &[value, home]);
        for (slot, reader) in distant {
            let copy = function.insert_before(reader, Inst::new(Kind::Load(access), ty), &[home]);
            function.set_arg(slot.user, slot.index as usize, copy);
        }
    }
}
