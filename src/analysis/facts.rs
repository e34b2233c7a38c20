//! What is known of each number of a function, at each point, kept true while the function is rewritten.
//!
//! Loops are solved upward from "never computed", with widening, and one more pass then narrows the result.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::guards::{Claim, Guard, Guards, claims, edge_condition, implied};
use super::{Cfg, Condition, Dominators, Known, Operand, transfer, transfer_typed};
use crate::ir::{Block, Constant, Definedness, Fact, Function, Kind, Op, Type, Value, ValueType, bits};

/// How often a loop's phi grows by plain union before it is widened, and how often before it is given up.
const JOINS: u8 = 2;
const WIDENINGS: u8 = 8;
/// The most passes over the loops. If they have not settled by then, nothing is known of their phis.
const MAX_PASSES: usize = 32;
/// How many users of a loop's variable are searched for the test that ends the loop.
const MAX_EXIT_TESTS: usize = 8;

#[derive(Clone, Copy, Debug, Default)]
struct Entry {
    /// One more than the index in `known`; zero if nothing is stored.
    slot: u32,
    /// Rises along a block. Instructions added since share that of the next original one.
    position: u32,
}

/// The facts of one function. They stay true as long as no edge changes and every edit is reported.
#[derive(Clone, Debug, Default)]
pub struct Facts {
    /// The function's control-flow graph.
    pub cfg: Cfg,
    /// Its dominator tree.
    pub dominators: Dominators,
    params: Vec<(Value, Known)>,
    computed: Vec<Value>,
    guards: Guards,
    entries: SecondaryMap<Value, Entry>,
    /// What holds of a value wherever it is used.
    known: Vec<Known>,
    /// Values that changed in bits that nothing read, so that old tests no longer describe them.
    altered: FxHashSet<Value>,
    /// While loops are being solved, `known` is not yet true.
    solving: bool,
}

impl Facts {
    /// Analyses `function`, in time proportional to its size.
    pub fn new(function: &Function) -> Facts {
        Facts::given(function, Vec::new())
    }

    /// Like [`Facts::new`], with what the caller knows of some parameters.
    pub fn given(function: &Function, params: Vec<(Value, Known)>) -> Facts {
        let cfg = Cfg::new(function);
        let mut facts = Facts { dominators: Dominators::new(&cfg), cfg, params, ..Facts::default() };
        facts.renew(function);
        facts
    }

    /// Analyses `function` afresh, which wins back what edits made the facts forget.
    pub fn renew(&mut self, function: &Function) {
        self.entries.clear();
        self.entries.resize(function.values().len());
        let (mut computed, mut assumes) = (Vec::new(), Vec::new());
        for &block in self.cfg.reverse_postorder() {
            for (value, position) in function.insts(block).zip(1..) {
                self.entries[value].position = position;
                match function[value].kind {
                    Kind::Assume => assumes.push(value),
                    Kind::Op(..) | Kind::Phi(_) if function.value_type(value).is_some() => computed.push(value),
                    _ => {}
                }
            }
        }
        self.guards = Guards::new(function, &self.cfg, &self.dominators, &assumes);
        self.altered.clear();
        self.known.clear();
        self.known.reserve(computed.len());
        self.params.clone().into_iter().for_each(|(param, known)| self.store(param, known));
        self.solve_loops(function, &computed);
        computed.iter().for_each(|&value| _ = self.refresh(function, value));
        self.computed = computed;
    }

    /// The reachable operations and phis that gave a modelled type when last analysed, in reverse postorder.
    pub fn computed(&self) -> &[Value] {
        &self.computed
    }

    /// What holds of `value` wherever it is used.
    pub fn of(&self, function: &Function, value: Value) -> Known {
        match self.entries[value].slot {
            0 => declared(function, value),
            slot => self.known[slot as usize - 1],
        }
    }

    /// What holds of `value` when the instruction `point` runs.
    pub fn at(&self, function: &Function, value: Value, point: Value) -> Known {
        let guards = self.guards_at(function, value, point);
        guards.fold(self.of(function, value), |known, guard| self.believe(function, known, &guard.claim))
    }

    /// The result of the predicate `question` on `left` and `right` at `point`, if a test of those two decides it.
    pub fn tested(&self, function: &Function, question: Op, left: Value, right: Value, point: Value) -> Option<bool> {
        self.guards_at(function, left, point).find_map(|guard| match guard.claim {
            Claim::Related(given, other) if other == right => implied(given, question),
            _ => None,
        })
    }

    /// The conditions that hold at `point` and say something of `value`, nearest first. One may come twice.
    pub fn conditions(&self, function: &Function, value: Value, point: Value) -> impl Iterator<Item = Condition> {
        self.guards_at(function, value, point).map(|guard| guard.condition)
    }

    /// Whether the instruction `earlier` surely ran before `point`. Of two new neighbours, it says no.
    pub fn precedes(&self, function: &Function, earlier: Value, point: Value) -> bool {
        match (function.block(earlier), function.block(point)) {
            (Some(a), Some(b)) if a == b => self.entries[earlier].position < self.entries[point].position,
            (Some(a), Some(b)) => self.dominators.dominates(a, b),
            _ => false,
        }
    }

    /// Learns what the operands of the instruction `value` now show, and gives all that is known of it.
    pub fn refresh(&mut self, function: &Function, value: Value) -> Known {
        let mut known = self.evaluate(function, value);
        if self.entries[value].slot != 0 {
            let old = self.of(function, value);
            if !old.covers(&known) {
                known = known.meet(&old);
            }
        }
        self.store(value, known);
        known
    }

    /// Reports a new instruction, which stands just before `anchor`.
    pub fn inserted(&mut self, function: &Function, value: Value, anchor: Value) {
        self.entries[value].position = self.entries[anchor].position;
        self.refresh(function, value);
    }

    /// Reports that `new`, which refines `old`, is about to take over its uses.
    ///
    /// Where `old` was poison, `new` can be anything, so facts that were drawn from `old` may have to go.
    pub fn replacing(&mut self, function: &Function, old: Value, new: Value) {
        if !self.of(function, old).covers(&self.at(function, new, old)) {
            self.forget_users(function, old);
        }
    }

    /// Reports that `value` lost flags, or is about to change in bits that nothing reads.
    pub fn altering(&mut self, function: &Function, value: Value) {
        self.altered.insert(value);
        self.guards.forget(value);
        self.entries[value].slot = 0;
        self.forget_users(function, value);
    }

    /// The walk stops at values of which nothing is stored, so each step was paid for by a [`Facts::refresh`].
    fn forget_users(&mut self, function: &Function, value: Value) {
        let mut pending: SmallVec<Value, 16> = SmallVec::from([value]);
        while let Some(value) = pending.pop() {
            let users = function.uses(value).iter().map(|slot| slot.user);
            pending.extend(users.filter(|&user| std::mem::take(&mut self.entries[user].slot) != 0));
        }
    }

    fn store(&mut self, value: Value, known: Known) {
        match self.entries[value].slot {
            0 => {
                self.known.push(known);
                self.entries[value].slot = self.known.len() as u32;
            }
            slot => self.known[slot as usize - 1] = known,
        }
    }

    fn guards_at(&self, function: &Function, value: Value, point: Value) -> impl Iterator<Item = &Guard> {
        let block = function.block(point).expect("the point is an instruction");
        self.guards.over(value, block, &self.dominators).filter(move |guard| {
            guard.assume.is_none_or(|assume| self.precedes(function, assume, point))
                && !matches!(guard.claim, Claim::Related(_, other) if self.altered.contains(&other))
        })
    }

    /// Adds `claim` to `known`. The subject of a claim is not poison.
    fn believe(&self, function: &Function, known: Known, claim: &Claim) -> Known {
        let mut known = match *claim {
            Claim::In(ref set) => known.meet(set),
            // A bound's facts are not read while they can still grow, since nothing would revisit the reader.
            Claim::Related(relation, other) if self.solving => {
                known.related(relation, &declared(function, other)).tighten()
            }
            Claim::Related(relation, other) => known.related(relation, &self.of(function, other)).tighten(),
        };
        if known.definedness == Definedness::MaybePoison {
            known.definedness = Definedness::Defined;
        }
        known
    }

    fn evaluate(&self, function: &Function, value: Value) -> Known {
        let (inst, args) = (&function[value], function.args(value));
        let known = match (&inst.kind, function.int_op(value)) {
            (Kind::Phi(blocks), _) => {
                let edges = blocks.iter().zip(args).filter(|&(&from, _)| self.cfg.is_reachable(from));
                let incoming = edges.map(|(&from, &arg)| self.on_edge(function, arg, from, value));
                let ty = type_of(function, value);
                let known = incoming.fold(Known::never(ty.width), |all, known| all.join(&known));
                if ty.has_floats() { known.under(inst.phi_flags) } else { known }
            }
            (_, Some((op, flags))) => {
                let (at, width) = (|arg| self.at(function, arg, value), type_of(function, value).width);
                let known = match *args {
                    [a] => transfer(op, flags, &[at(a)], width),
                    [a, b] => transfer(op, flags, &[at(a), at(b)], width),
                    _ => transfer(op, flags, &[at(args[0]), at(args[1]), at(args[2])], width),
                };
                match op.is_comparison().then(|| self.tested(function, op, args[0], args[1], value)).flatten() {
                    Some(truth) => Known { definedness: known.definedness, ..Known::constant(truth.into(), 1) },
                    None => known,
                }
            }
            _ if let Some((op, flags)) = function.operation(value) => {
                let operand = |(slot, &arg): (usize, &Value)| Operand {
                    known: self.at(function, arg, value),
                    ty: type_of(function, arg),
                    constant: ((op, slot) == (Op::Shuffle, 2)).then(|| function.constant_node(arg)).flatten(),
                };
                let operands: SmallVec<Operand, 3> = args.iter().enumerate().map(operand).collect();
                transfer_typed(op, flags, &operands, type_of(function, value))
            }
            _ => return declared(function, value),
        };
        with_promises(function, value, known)
    }

    /// What holds of `value` as `phi` takes it from the block `from`.
    fn on_edge(&self, function: &Function, value: Value, from: Block, phi: Value) -> Known {
        let mut known = self.of(function, value);
        let Some(exit) = function.terminator(from).filter(|_| known.as_constant().is_none()) else { return known };
        known = self.at(function, value, exit);
        if let &[first, second] = function.successors(from)
            && first != second
            && let Some(condition) = edge_condition(function, from, usize::from(function.block(phi) == Some(second)))
        {
            claims(function, condition, &mut |subject, claim| {
                if subject == value {
                    known = self.believe(function, known, &claim);
                }
            });
        }
        known
    }

    /// Stores true facts for the phis that close cycles, and for what they depend on.
    fn solve_loops(&mut self, function: &Function, computed: &[Value]) {
        let mut headers = SecondaryMap::<Block, bool>::new();
        self.cfg.reverse_postorder().iter().for_each(|&block| headers[block] = self.cfg.closes_cycle(block));
        let closes_cycle = |value: Value| {
            matches!(function[value].kind, Kind::Phi(_)) && function.block(value).is_some_and(|block| headers[block])
        };
        #[derive(Clone, Copy, Default)]
        struct Progress {
            needed: bool,
            dirty: bool,
            changes: u8,
        }
        let mut progress = SecondaryMap::<Value, Progress>::new();
        let mut pending: Vec<Value> = computed.iter().copied().filter(|&value| closes_cycle(value)).collect();
        while let Some(value) = pending.pop() {
            if matches!(function[value].kind, Kind::Op(..) | Kind::Phi(_)) && !progress[value].needed {
                progress[value] = Progress { needed: true, dirty: true, changes: 0 };
                pending.extend(function.args(value));
            }
        }
        let needed: Vec<Value> = computed.iter().copied().filter(|&value| progress[value].needed).collect();
        needed.iter().for_each(|&value| self.store(value, Known::never(declared(function, value).width)));
        self.solving = true;
        let settled = (0..MAX_PASSES).any(|_| {
            let mut changed = false;
            for &value in &needed {
                if !std::mem::take(&mut progress[value].dirty) {
                    continue;
                }
                let (old, mut new) = (self.of(function, value), self.evaluate(function, value));
                if closes_cycle(value) {
                    new = match (old.join(&new), progress[value].changes) {
                        (grown, changes) if grown == old || changes < JOINS => grown,
                        (grown, changes) if changes < WIDENINGS => old.widen(&grown, &exit_bounds(function, value)),
                        (grown, _) => Known { definedness: grown.definedness, ..Known::any(grown.width) },
                    };
                }
                if new != old {
                    self.store(value, new);
                    progress[value].changes += 1;
                    function.uses(value).iter().for_each(|slot| progress[slot.user].dirty = true);
                    changed = true;
                }
            }
            !changed
        });
        self.solving = false;
        if !settled {
            needed.iter().for_each(|&value| self.entries[value].slot = 0);
        }
    }
}

fn type_of(function: &Function, value: Value) -> ValueType {
    match function[value].ty {
        Type::Int(width) => width.into(),
        ty => ty.value_type().expect("facts are about numbers"),
    }
}

/// What `value` says of itself, whatever its operands are.
fn declared(function: &Function, value: Value) -> Known {
    let ty @ ValueType { width, .. } = type_of(function, value);
    match function[value].kind {
        Kind::Const(Constant::Elements(ref lanes)) => {
            let distinct = lanes.chunk_by(Value::eq).map(|run| declared(function, run[0]));
            distinct.fold(Known::never(width), |all, lane| all.join(&lane))
        }
        Kind::Const(Constant::Bits(bits)) if ty.has_floats() => Known::constant(bits, width).as_float(),
        Kind::Const(Constant::Bits(bits)) => Known::constant(bits, width),
        Kind::Const(Constant::Poison) => Known { definedness: Definedness::MaybePoison, ..Known::never(width) },
        _ => with_promises(function, value, Known::any(width)),
    }
}

/// Adds the `range`, `nofpclass` and `noundef` attributes of `value`.
fn with_promises(function: &Function, value: Value, mut known: Known) -> Known {
    if let Some(&(start, end)) = function[value].range.as_deref() {
        known = known.meet(&Known::from_fact(Fact::Within(start, end), known.width));
        known.definedness = known.definedness.min(Definedness::MaybePoison);
    }
    if !function[value].excluded.is_empty() {
        known = known.meet(&Known::among(!function[value].excluded, known.width));
        known.definedness = known.definedness.min(Definedness::MaybePoison);
    }
    if function[value].noundef {
        known.definedness = Definedness::Defined;
    }
    known
}

/// The constants that `phi` or its next values are compared with, and their neighbours: where a loop may end.
fn exit_bounds(function: &Function, phi: Value) -> SmallVec<u128, 8> {
    let mask = function[phi].ty.width().map_or(0, bits::mask);
    let variables = function.args(phi).iter().copied().filter(|&arg| function.block(arg).is_some()).chain([phi]);
    let users = variables.flat_map(|value| function.uses(value).iter().take(MAX_EXIT_TESTS));
    let tests = users.filter(|slot| function.int_op(slot.user).is_some_and(|(op, _)| op.is_comparison()));
    let bounds = tests.filter_map(|slot| function.as_int(function.args(slot.user)[1])).take(2);
    bounds.flat_map(|bound| [bound.wrapping_sub(1) & mask, bound, bound.wrapping_add(1) & mask]).collect()
}
