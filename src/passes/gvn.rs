//! Value numbering down the dominator tree: operations, phis, pure calls, and loads.
//!
//! A load or a reading call looks for its twin first, and only then for a write between the two, so code that has
//! no twins pays for no memory analysis.

use std::hash::{Hash, Hasher};
use std::ops::Range;

use cranelift_entity::{EntityRef, SecondaryMap};
use hashbrown::HashTable;
use hashbrown::hash_table::Entry;
use rustc_hash::{FxHashMap, FxHasher};
use smallvec::SmallVec;

use super::body::{Body, Flow};
use super::edit::{each_in, ending, replace, terminator};
use crate::analysis::{Location, Memory};
use crate::ir::{Block, Classes, Function, Kind, MemoryEffect, Op, Tail, Type, Value};

/// How many instructions may lie between two accesses for the second to reuse the first.
const SEARCH_LIMIT: usize = 512;

/// In machine code, only this many immutable values, the last before a call, are kept alive across it. Beyond the
/// registers that a call preserves, each would be stored and loaded, which costs more than loading it again.
const CARRY_LIMIT: usize = 4;

pub(super) fn run(body: &mut Body) -> usize {
    let mut numbering = Numbering {
        flow: &body.flow,
        memory: Memory::new(body.globals),
        leaders: HashTable::with_capacity(body.function.values().len() / 2),
        latest: FxHashMap::default(),
        accesses: Vec::new(),
        outcomes: FxHashMap::default(),
        searched: SecondaryMap::new(),
        minds_registers: body.language.feeds_back_end,
        immutables: Vec::new(),
        carried: 0..0,
    };
    let mut count = 0;
    for &block in body.flow.dominators().preorder() {
        numbering.enter(body.function, block);
        count += each_in(body.function, block, |function, value| numbering.visit(function, value, block));
    }
    count
}

struct Numbering<'a> {
    flow: &'a Flow,
    memory: Memory<'a>,
    /// The last instruction of each expression, with its hash. In preorder, one that does not dominate the present
    /// block will dominate no later one.
    leaders: HashTable<(u64, Value)>,
    /// For each location and type, the index of its last access.
    latest: FxHashMap<(Location, Type), Option<usize>>,
    /// Loads and stores, each with the access to the same location that dominates it.
    accesses: Vec<(Value, Option<usize>)>,
    /// For a condition, the block that only one of its outcomes enters.
    outcomes: FxHashMap<Value, (Block, bool)>,
    /// The last instruction for which each block was searched.
    searched: SecondaryMap<Block, Option<Value>>,
    minds_registers: bool,
    /// The loads of immutable data, and those of them that may be kept alive across the last call.
    immutables: Vec<Value>,
    carried: Range<usize>,
}

impl Numbering<'_> {
    fn enter(&mut self, function: &Function, block: Block) {
        if let &[from] = self.flow.cfg.predecessors(block)
            && let (Kind::Branch, &[condition]) = (ending(function, from), function.args(terminator(function, from)))
            && function.uses(condition).len() > 1
        {
            self.outcomes.insert(condition, (block, function.successors(from)[0] == block));
        }
    }

    fn visit(&mut self, function: &mut Function, value: Value, block: Block) -> bool {
        if is_call(function, value) {
            self.carried = self.immutables.len().saturating_sub(CARRY_LIMIT)..self.immutables.len();
        }
        let twin = match &function[value].kind {
            Kind::Load(_) | Kind::Store(_) => self.access(function, value, block),
            Kind::Branch => return self.decide(function, value, block),
            Kind::Call(call)
                if call.effects.memory == MemoryEffect::Write || call.returns_twice || call.tail == Tail::Required =>
            {
                None
            }
            // Twins may differ in flags that only a new instruction is sure to lack, and none is made for vectors.
            Kind::Gep(_) | Kind::PtrToInt if matches!(function[value].ty, Type::Vector(..)) => None,
            Kind::Op(..)
            | Kind::Float(_)
            | Kind::Bitcast
            | Kind::PtrToInt
            | Kind::IntToPtr
            | Kind::Gep(_)
            | Kind::Call(_)
            | Kind::Phi(_)
            | Kind::ExtractValue(_)
            | Kind::ExtractElement => self.expression(function, value, block),
            _ => None,
        };
        let Some(twin) = twin.filter(|_| !function.is_paired(value)) else { return false };
        replace(function, value, twin);
        true
    }

    /// Gives a branch the outcome that a dominating branch on the same condition had.
    fn decide(&mut self, function: &mut Function, branch: Value, block: Block) -> bool {
        let known = self.outcomes.get(&function.args(branch)[0]);
        let Some(&(_, outcome)) = known.filter(|&&(from, _)| self.flow.dominators().dominates(from, block)) else {
            return false;
        };
        let constant = function.int(outcome.into(), 1);
        function.set_arg(branch, 0, constant);
        true
    }

    fn expression(&mut self, function: &mut Function, value: Value, block: Block) -> Option<Value> {
        if function[value].ty == Type::Other {
            return None;
        }
        let hash = hash(function, value);
        let is_twin = |&(other_hash, other): &(u64, Value)| other_hash == hash && are_twins(function, other, value);
        let leader = match self.leaders.entry(hash, is_twin, |entry| entry.0) {
            Entry::Vacant(entry) => entry.insert((hash, value)).get().1,
            Entry::Occupied(entry) => entry.get().1,
        };
        if leader == value {
            return None;
        }
        let writes = |other: Value| function[other].kind.effects().memory == MemoryEffect::Write;
        if dominates(self.flow, function, leader, block)
            && (function[value].kind.effects().memory == MemoryEffect::None
                || is_clear(self.flow, &mut self.searched, function, [leader, value], writes))
        {
            return Some(weaken(function, leader, value));
        }
        self.leaders.find_mut(hash, |entry| entry.1 == leader)?.1 = value;
        None
    }

    /// Records a load or a store, and gives the value that a load must see.
    fn access(&mut self, function: &mut Function, value: Value, block: Block) -> Option<Value> {
        let location = Location::of(function, value)?;
        let held = |access: Value| if let [stored, _] = *function.args(access) { stored } else { access };
        let ty = Some(function[held(value)].ty).filter(|&ty| ty != Type::Other)?;
        let latest = self.latest.entry((location, ty)).or_default();
        while let Some(index) = latest.filter(|&index| !dominates(self.flow, function, self.accesses[index].0, block)) {
            *latest = self.accesses[index].1;
        }
        let is_constant = self.memory.is_immutable(function, &location);
        if let (Some(index), Kind::Load(access)) = (*latest, &function[value].kind) {
            let (earlier, memory) = (self.accesses[index].0, &self.memory);
            let clobbers = |other| memory.may_write(function, other, &location);
            let is_immutable = access.invariant && held(earlier) == earlier || is_constant;
            let is_reused = if is_immutable {
                !self.minds_registers
                    || self.carried.start == 0
                    || self.immutables[self.carried.clone()].contains(&earlier)
                    || is_clear(self.flow, &mut self.searched, function, [earlier, value], |it| is_call(function, it))
            } else {
                is_clear(self.flow, &mut self.searched, function, [earlier, value], clobbers)
            };
            if is_reused {
                return Some(if held(earlier) == earlier { weaken(function, earlier, value) } else { held(earlier) });
            }
        }
        if matches!(function[value].kind, Kind::Load(access) if access.invariant || is_constant) {
            self.immutables.push(value);
        }
        self.accesses.push((value, latest.replace(self.accesses.len())));
        None
    }
}

fn is_call(function: &Function, value: Value) -> bool {
    matches!(function[value].kind, Kind::Call(_))
}

fn dominates(flow: &Flow, function: &Function, earlier: Value, block: Block) -> bool {
    function.block(earlier).is_some_and(|home| flow.dominators().dominates(home, block))
}

/// Whether no path from `earlier` to `later`, which it dominates, has an instruction that `interferes`.
fn is_clear(
    flow: &Flow,
    searched: &mut SecondaryMap<Block, Option<Value>>,
    function: &Function,
    [earlier, later]: [Value; 2],
    interferes: impl Fn(Value) -> bool,
) -> bool {
    let (mut pending, mut budget) = (SmallVec::<Value, 16>::from([later]), SEARCH_LIMIT);
    while let Some(value) = pending.pop() {
        if value == earlier {
            continue;
        }
        if budget == 0 || interferes(value) {
            return false;
        }
        budget -= 1;
        match (function.prev(value), function.block(value)) {
            (Some(prev), _) => pending.push(prev),
            (None, Some(block)) if flow.cfg.predecessors(block).len() <= budget => {
                let new =
                    flow.cfg.predecessors(block).iter().filter(|&&from| searched[from].replace(later) != Some(later));
                pending.extend(new.map(|&from| terminator(function, from)));
            }
            _ => return false,
        }
    }
    true
}

/// Drops the promises of `leader` that `twin` does not make, so that it can stand for both.
fn weaken(function: &mut Function, leader: Value, twin: Value) -> Value {
    if let (&Kind::Op(op, flags), &Kind::Op(_, other)) = (&function[leader].kind, &function[twin].kind) {
        function[leader].kind = Kind::Op(op, flags & other);
    }
    if function[leader].range != function[twin].range && !function[leader].noundef {
        function[leader].range = None;
    }
    if function[leader].excluded != function[twin].excluded && !function[leader].noundef {
        function[leader].excluded = Classes::empty();
    }
    let phi_flags = function[twin].phi_flags;
    function[leader].phi_flags &= phi_flags;
    leader
}

/// An operation of two operands, in the order that its swapped form would also take.
fn canonical(function: &Function, value: Value) -> Option<(Op, Value, Value)> {
    let (&Kind::Op(op, _), &[a, b]) = (&function[value].kind, function.args(value)) else { return None };
    Some(op.swapped().map_or((op, a, b), |swapped| (op, a, b).min((swapped, b, a))))
}

fn hash(function: &Function, value: Value) -> u64 {
    let mut hasher = FxHasher::default();
    if let Some(parts) = canonical(function, value) {
        parts.hash(&mut hasher);
        return hasher.finish();
    }
    function.args(value).iter().for_each(|arg| hasher.write_usize(arg.index()));
    match &function[value].kind {
        Kind::Phi(_) => function.block(value).hash(&mut hasher),
        Kind::Op(op, _) => op.hash(&mut hasher),
        Kind::Call(_) => {}
        kind => kind.hash(&mut hasher),
    }
    hasher.finish()
}

fn are_twins(function: &Function, a: Value, b: Value) -> bool {
    let same_args = || function.args(a) == function.args(b);
    function[a].ty == function[b].ty
        && match (&function[a].kind, &function[b].kind) {
            (Kind::Op(x, _), Kind::Op(y, _)) if x.arity() == 2 && y.arity() == 2 => {
                canonical(function, a) == canonical(function, b)
            }
            (Kind::Op(x, _), Kind::Op(y, _)) => x == y && same_args(),
            (Kind::Call(x), Kind::Call(y)) => x.signature == y.signature && same_args(),
            (x @ Kind::Phi(_), y) => function.block(a) == function.block(b) && x == y && same_args(),
            (x, y) => x == y && same_args(),
        }
}
