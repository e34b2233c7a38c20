//! Inlines calls of small functions, and the only call of an internal one.

use cranelift_entity::{EntityRef, SecondaryMap};
use smallvec::SmallVec;

use super::body::Body;
use super::edit::{add_phi, ending, is_constant, jump, split_after};
use crate::analysis::Globals;
use crate::ir::{Block, Constant, Function, Inlining, Inst, Kind, Requests, Symbol, SymbolId, Tail, Type, Value};

/// The sizes up to which callees are inlined.
struct Limits {
    /// At any call.
    small: usize,
    /// If it is marked `inline`, or the call is in a loop.
    hot: usize,
    /// What each constant argument adds to those two.
    constant_bonus: usize,
    /// If this is the only reference to it.
    only_call: usize,
    /// The size of caller past which nothing more is inlined.
    caller: usize,
}

const NATIVE: Limits = Limits { small: 20, hot: 40, constant_bonus: 4, only_call: 1000, caller: 10_000 };
/// Where size costs nothing.
const INTERPRETED: Limits = Limits { small: 100, hot: 400, constant_bonus: 8, only_call: 2000, caller: 10_000 };

/// The most bytes of stack slots that one inlined call may add to its caller's frame.
const FRAME_LIMIT: u64 = 256;

/// How deep the only calls of large functions are inlined into one another. Each level works on their code again.
const DEPTH_LIMIT: usize = 8;

/// Intrinsics whose meaning depends on the frame that they run in.
const FRAME_INTRINSICS: [&str; 7] = [
    "llvm.returnaddress",
    "llvm.addressofreturnaddress",
    "llvm.frameaddress",
    "llvm.stack",
    "llvm.va_start",
    "llvm.local",
    "llvm.sponentry",
];

/// A function that can be inlined.
#[derive(Clone, Copy)]
pub(super) struct Callee<'a> {
    pub function: &'a Function,
    pub size: usize,
    /// How many levels of calls have been inlined into it.
    pub depth: usize,
    /// Whether the function can go once one call of it has.
    pub is_called_once: bool,
}

/// The number of instructions in `function`, if it can be inlined and is not too large for that.
pub(super) fn size(function: &Function, globals: &Globals) -> Option<usize> {
    let (symbol, signature) = (&globals.symbols[function.symbol], &function.signature);
    if symbol.inlining == Inlining::Never
        || symbol.replaceable
        || symbol.never_optimize
        || symbol.unmodelled.is_some()
        || signature.variadic
        || signature.params.iter().any(|param| param.by_value.is_some())
    {
        return None;
    }
    let is_simple = |&value: &Value| {
        !matches!(
            function[value].kind,
            Kind::Const(Constant::Elements(_) | Constant::BlockAddress(_) | Constant::Opaque(_))
        )
    };
    let can_import = |value: &Value| match &function[*value].kind {
        Kind::Const(Constant::Elements(elements)) => elements.iter().all(is_simple),
        _ => is_simple(value),
    };
    let needs_frame =
        |callee: SymbolId| FRAME_INTRINSICS.iter().any(|name| globals.symbols[callee].name.starts_with(name));
    let (mut size, mut frame) = (0, 0_u64);
    for value in function.all_insts() {
        match &function[value].kind {
            Kind::Opaque(_) | Kind::IndirectBranch => return None,
            Kind::Call(call) if call.returns_twice || call.never_copy || call.tail == Tail::Required => return None,
            Kind::Call(_) if function.callee(value).is_some_and(needs_frame) => return None,
            Kind::Alloca { size, .. } if function.block(value) == Some(function.entry()) => {
                let count = u64::try_from(function.as_int(function.args(value)[0])?).ok()?;
                frame = frame.saturating_add(size.saturating_mul(count));
            }
            Kind::Alloca { .. } => return None,
            Kind::Phi(_) | Kind::Jump => {}
            Kind::Gep(gep) if gep.scales.is_empty() => {}
            Kind::Call(_) | Kind::Switch(_) => {
                size += function.args(value).len()
                    + function.block(value).map_or(0, |block| function.successors(block).len())
            }
            _ => size += 1,
        }
        if size > INTERPRETED.only_call || frame > FRAME_LIMIT || !function.args(value).iter().all(can_import) {
            return None;
        }
    }
    Some(size)
}

/// Inlines the calls that are worth it, among those of the functions that `find` gives. Raises `depth` above
/// that of each.
pub(super) fn run<'a>(body: &mut Body, depth: &mut usize, find: impl Fn(SymbolId) -> Option<Callee<'a>>) -> usize {
    let (function, symbols) = (&*body.function, body.globals.symbols);
    let limits = if body.language.counts_instructions { INTERPRETED } else { NATIVE };
    let (mut chosen, mut total) = (Vec::new(), None);
    for &block in body.flow.order() {
        for value in function.insts(block) {
            let (Kind::Call(call), Some(callee)) = (&function[value].kind, function.callee(value).and_then(&find))
            else {
                continue;
            };
            let (symbol, args) = (&symbols[callee.function.symbol], &function.args(value)[1..]);
            let is_hot = symbol.inlining == Inlining::Hint || body.flow.loops().depth(block) > 0;
            let bonus = limits.constant_bonus * args.iter().filter(|&&arg| is_constant(function, arg)).count();
            let is_cold = call.cold || *ending(function, block) == Kind::Unreachable;
            let is_only_call = callee.is_called_once && callee.depth < DEPTH_LIMIT;
            let limit = match () {
                () if symbol.inlining == Inlining::Always || is_only_call && !is_cold => limits.only_call,
                () if is_cold => args.len() + 1,
                () => bonus + if is_hot { limits.hot } else { limits.small },
            };
            let types = callee.function.params().map(|param| callee.function[param].ty);
            let fits = types.eq(args.iter().map(|&arg| function[arg].ty))
                && callee.function.signature.result.ty == function[value].ty
                && call.signature.params.iter().all(|param| param.by_value.is_none())
                && call.tail != Tail::Required
                && suits(symbol, &symbols[function.symbol]);
            if fits && !call.never_inline && callee.size <= limit {
                let total = total.get_or_insert_with(|| function.all_insts().count());
                *total += callee.size;
                if *total <= limits.caller {
                    chosen.push((value, callee.function));
                    *depth = (*depth).max(callee.depth + 1);
                }
            }
        }
    }
    // From the back, so that no instruction moves to a new block twice.
    chosen.iter().rev().for_each(|&(call, callee)| inline(body.function, call, callee));
    body.update_after(chosen.len())
}

/// Whether the code of `callee` keeps its meaning in `caller`.
fn suits(callee: &Symbol, caller: &Symbol) -> bool {
    // A member of a group may name the group's local symbols, which are gone if the linker takes another copy.
    let stays_with_its_group = !callee.placement.is_discardable() || callee.placement.group == caller.placement.group;
    // The code of an inlined call has no frame of its own to point to.
    let asks_the_same = ((callee.requests ^ caller.requests) - Requests::FRAME_POINTER).is_empty();
    stays_with_its_group && asks_the_same && callee.features == caller.features
}

fn inline(function: &mut Function, call: Value, callee: &Function) {
    let (head, tail) = (function.block(call).expect("a call is in a block"), split_after(function, call));
    let mut blocks = SecondaryMap::<Block, Block>::with_default(Block::new(0));
    callee.blocks().for_each(|block| blocks[block] = function.add_block());
    let mut values = SecondaryMap::<Value, Option<Value>>::new();
    callee.params().zip(&function.args(call)[1..]).for_each(|(param, &arg)| values[param] = Some(arg));
    let top = function.insts(function.entry()).next().expect("a block has a terminator");
    for block in callee.blocks() {
        *function.successors_mut(blocks[block]) = callee.successors(block).iter().map(|&to| blocks[to]).collect();
        for value in callee.insts(block).filter(|&value| callee[value].kind != Kind::Return) {
            let mut inst: Inst = callee[value].clone();
            match &mut inst.kind {
                Kind::Phi(from) => from.iter_mut().for_each(|from| *from = blocks[*from]),
                Kind::Call(call) => call.tail = Tail::None,
                _ => {}
            }
            let copy = function.append(blocks[block], inst, &[]);
            if matches!(callee[value].kind, Kind::Alloca { .. }) {
                function.move_before(copy, top);
            }
            values[value] = Some(copy);
        }
    }
    let mut results = Vec::new();
    for block in callee.blocks() {
        for value in callee.insts(block) {
            let args =
                callee.args(value).iter().map(|&arg| *values[arg].get_or_insert_with(|| import(function, callee, arg)));
            let args: SmallVec<Value, 4> = args.collect();
            match values[value] {
                Some(copy) => function.set_args(copy, &args),
                None => {
                    results.extend(args.first().map(|&result| (blocks[block], result)));
                    jump(function, blocks[block], tail);
                }
            }
        }
    }
    if function[call].ty != Type::Void {
        let result = add_phi(function, tail, function[call].ty, &results);
        function.replace_uses(call, result);
    }
    function.remove(call);
    jump(function, head, blocks[callee.entry()]);
}

/// The constant `value` of `callee`, in `function`. [`size`] has seen that elements have no elements.
fn import(function: &mut Function, callee: &Function, value: Value) -> Value {
    let constant = match &callee[value].kind {
        Kind::Const(Constant::Elements(elements)) => {
            Constant::Elements(elements.iter().map(|&element| import(function, callee, element)).collect())
        }
        Kind::Const(constant) => constant.clone(),
        _ => unreachable!("an operand that is in no block and no parameter is a constant"),
    };
    function.constant(constant, callee[value].ty)
}
