//! Values that get a stack object of their own, and so are never the allocator's to keep.

use cranelift_entity::SecondaryMap;

use crate::analysis::Cfg;
use crate::ir::{Access, Block, Function, Inst, Kind, Type, Use, Value};
use crate::x86::abi::{Aggregates, STACK_ALIGN, bit_size};

/// Allocation works on each pair of a value and an edge that it is live on. A function may have this many pairs,
/// and [`PAIRS_FOR_VALUE`] more for each of its values.
const FREE_PAIRS: usize = 2_000_000;
const PAIRS_FOR_VALUE: usize = 32;

/// In a function that calls `setjmp`, demotes every value that may outlive such a call.
///
/// The allocator does not see the edge from `longjmp`, so it would hand the spill slot of a value that only the
/// second return needs to another value.
pub fn across_setjmp(function: &mut Function, cfg: &Cfg, aggregates: &Aggregates) {
    if function.values().any(|value| returns_twice(function, value)) {
        demote(function, cfg, aggregates, candidates(function, cfg));
    }
}

/// Where thousands of values are live through thousands of blocks, demotes those that live long.
pub fn long_lived(function: &mut Function, cfg: &Cfg, aggregates: &Aggregates) {
    let edges: usize = cfg.reverse_postorder().iter().map(|&block| function.successors(block).len()).sum();
    let budget = FREE_PAIRS + PAIRS_FOR_VALUE * function.values().len();
    if edges * function.values().len() <= budget {
        return;
    }
    let (mut values, mut seen) = (candidates(function, cfg), SecondaryMap::new());
    if values.iter().try_fold(budget, |left, &value| spend(function, cfg, value, left, &mut seen)).is_none() {
        seen.clear();
        // Some long vectors have no form in memory.
        values.retain(|&value| !matches!(function[value].ty, ty @ Type::Vector(..) if bit_size(ty) > 128));
        values.retain(|&value| spend(function, cfg, value, PAIRS_FOR_VALUE, &mut seen).is_none());
        demote(function, cfg, aggregates, values);
    }
}

/// `budget` less the edges that `value` is live on, unless they are more. `seen` has the last value live into a block.
fn spend(
    function: &Function,
    cfg: &Cfg,
    value: Value,
    mut budget: usize,
    seen: &mut SecondaryMap<Block, Option<Value>>,
) -> Option<usize> {
    let home = function.block(value).unwrap_or(function.entry());
    let readers = function.uses(value).iter().filter_map(|&slot| function.block(reader(function, slot)?));
    let mut pending: Vec<Block> = readers.filter(|&block| block != home).collect();
    while let Some(block) = pending.pop() {
        if block != home && cfg.is_reachable(block) && seen[block].replace(value) != Some(value) {
            budget = budget.checked_sub(cfg.predecessors(block).len())?;
            pending.extend(cfg.predecessors(block));
        }
    }
    Some(budget)
}

fn returns_twice(function: &Function, value: Value) -> bool {
    matches!(&function[value].kind, Kind::Call(call) if call.returns_twice)
}

/// The instruction before which a use needs its value.
fn reader(function: &Function, slot: Use) -> Option<Value> {
    match &function[slot.user].kind {
        Kind::Phi(blocks) => function.terminator(blocks[slot.index as usize]),
        _ => Some(slot.user),
    }
}

/// The parameters and reachable instructions, but for the addresses of fixed stack objects, which need no register.
fn candidates(function: &Function, cfg: &Cfg) -> Vec<Value> {
    let is_fixed = |value: Value| {
        matches!(function[value].kind, Kind::Alloca { align: ..=STACK_ALIGN, .. })
            && function.block(value) == Some(function.entry())
            && function.as_int(function.args(value)[0]).is_some()
    };
    let reachable = cfg.reverse_postorder().iter().flat_map(|&block| function.insts(block));
    function.params().chain(reachable).filter(|&value| !is_fixed(value)).collect()
}

/// Stores each of `values` where it is made, and loads it for each use in another block or beyond a `setjmp`.
fn demote(function: &mut Function, cfg: &Cfg, aggregates: &Aggregates, values: Vec<Value>) {
    // Two values are in the same stretch if they are in one block, with no such call between them.
    let mut stretches = SecondaryMap::<Value, u32>::new();
    let mut last_phis = SecondaryMap::<Block, Option<Value>>::new();
    let mut stretch = 0;
    for &block in cfg.reverse_postorder() {
        for value in function.insts(block) {
            stretches[value] = stretch;
            stretch += u32::from(returns_twice(function, value));
        }
        stretch += 1;
        last_phis[block] = function.phis(block).last();
    }
    let (entry, one) = (function.entry(), function.int(1, 64));
    for value in values {
        let ty = function[value].ty;
        let distant: Vec<_> = (function.uses(value).iter())
            .filter_map(|&slot| Some((slot, reader(function, slot)?)))
            .filter(|&(_, reader)| stretches[reader] != stretches[value])
            .collect();
        if distant.is_empty() {
            continue;
        }
        let size = if let Type::Aggregate(id) = ty { aggregates[id].size } else { bit_size(ty).div_ceil(8).into() };
        let first = function.insts(entry).next().expect("a block has a terminator");
        let home = function.insert_before(first, Inst::new(Kind::Alloca { size, align: 8 }, Type::Ptr), &[one]);
        let made = match (function.block(value), &function[value].kind) {
            (Some(block), Kind::Phi(_)) => last_phis[block].unwrap_or(value),
            (Some(_), _) => value,
            (None, _) => home,
        };
        let access = Access { volatile: true, ..Access::default() };
        let after = function.next(made).expect("a terminator has no result");
        function.insert_before(after, Inst::new(Kind::Store(access), Type::Void), &[value, home]);
        for (slot, reader) in distant {
            let copy = function.insert_before(reader, Inst::new(Kind::Load(access), ty), &[home]);
            function.set_arg(slot.user, slot.index as usize, copy);
        }
    }
}
