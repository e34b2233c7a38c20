//! Turns a function's tail calls of itself into a loop.
//!
//! A call whose result is only added to or multiplied by something on its way out counts too: wrapping sums and
//! products can be gathered in any order, so the loop carries them along.

use super::body::Body;
use super::edit::{add_incoming, add_phi, is_phi, jump, split_after, terminator, value_from};
use crate::ir::{Block, Flags, Function, Inst, Kind, Op, Requests, Tail, Type, Value};

/// A tail call, and the operation and other operand that its result passes through.
struct Site {
    call: Value,
    pending: Option<(Op, Value)>,
}

pub(super) fn run(body: &mut Body) -> usize {
    let function = &mut *body.function;
    let mut sites: Vec<Site> = body.flow.order().iter().filter_map(|&block| site(function, block)).collect();
    let gathers = sites.iter().find_map(|site| site.pending).map(|(op, _)| op);
    sites.retain(|site| site.pending.is_none_or(|(op, _)| Some(op) == gathers));
    // Each call has its own stack slots, and may be lent its caller's. Nothing may follow a required tail call.
    let is_obstacle = |value: Value| match &function[value].kind {
        Kind::Call(call) => call.tail == Tail::Required && gathers.is_some(),
        kind => matches!(kind, Kind::Alloca { .. }),
    };
    let symbol = &body.globals.symbols[function.symbol];
    if sites.is_empty()
        || symbol.replaceable
        || symbol.requests.contains(Requests::NO_TAIL_CALLS)
        || function.signature.variadic
        || function.signature.params.iter().any(|param| param.by_value.is_some() || param.ty == Type::Other)
        || function.all_insts().any(is_obstacle)
    {
        return 0;
    }
    let entry = function.entry();
    let first = function.insts(entry).next().expect("a block has a terminator");
    let start = function.insert_before(first, Inst::new(Kind::Jump, Type::Void), &[]);
    let header = split_after(function, start);
    jump(function, entry, header);
    let carry =
        |function: &mut Function, initial: Value| add_phi(function, header, function[initial].ty, &[(entry, initial)]);
    let mut params = Vec::new();
    for param in function.params() {
        let uses = function.uses(param).to_vec();
        let phi = carry(function, param);
        uses.iter().for_each(|slot| function.set_arg(slot.user, slot.index as usize, phi));
        params.push(phi);
    }
    let total = gathers.zip(function.signature.result.ty.width()).map(|(op, width)| {
        let neutral = function.int((op == Op::Mul).into(), width);
        (Inst::new(Kind::Op(op, Flags::empty()), Type::Int(width)), carry(function, neutral))
    });
    for Site { call, pending } in &sites {
        let block = function.block(*call).expect("a call is in a block");
        let args = function.args(*call)[1..].to_vec();
        params.iter().zip(args).for_each(|(&phi, arg)| add_incoming(function, phi, block, arg));
        if let Some((operation, total)) = &total {
            let next = pending.map_or(*total, |(_, last)| {
                let other = function.args(last)[usize::from(function.args(last)[0] == *call)];
                function.insert_before(*call, operation.clone(), &[*total, other])
            });
            add_incoming(function, *total, block, next);
        }
        jump(function, block, header);
        pending.iter().map(|&(_, last)| last).chain([*call]).for_each(|value| function.remove(value));
    }
    body.update();
    let function = &mut *body.function;
    for &block in body.flow.order() {
        let last = terminator(function, block);
        if let (Some((operation, total)), Kind::Return) = (&total, &function[last].kind) {
            let result = function.insert_before(last, operation.clone(), &[*total, function.args(last)[0]]);
            function.set_arg(last, 0, result);
        }
    }
    sites.len()
}

/// The tail call that ends `block`.
fn site(function: &Function, block: Block) -> Option<Site> {
    let end = terminator(function, block);
    let last = function.prev(end)?;
    let (call, pending) = match function.int_op(last) {
        Some((op @ (Op::Add | Op::Mul), _)) => (function.prev(last)?, Some((op, last))),
        _ => (last, None),
    };
    let Kind::Call(details) = &function[call].kind else { return None };
    let passes_on = pending.is_none() || function.args(last).iter().filter(|&&arg| arg == call).count() == 1;
    let types = |signature: &crate::ir::Signature| {
        signature.params.iter().chain([&signature.result]).map(|param| (param.ty, param.by_value)).collect::<Vec<_>>()
    };
    if function.callee(call) != Some(function.symbol)
        || !passes_on
        || types(&details.signature) != types(&function.signature)
    {
        return None;
    }
    // The return is here, or alone with phis in the next block.
    let exit = match (&function[end].kind, function.successors(block)) {
        (Kind::Jump, &[next]) => function.insts(next).find(|&value| !is_phi(function, value))?,
        _ => end,
    };
    let is_result = |&result: &Value| {
        let is_merged = exit != end && function.block(result) == function.block(exit);
        last == if is_merged { value_from(function, result, block) } else { result }
    };
    let is_only_use = function[last].ty == Type::Void || function.uses(last).len() == 1;
    (function[exit].kind == Kind::Return && is_only_use && function.args(exit).iter().all(is_result))
        .then_some(Site { call, pending })
}
