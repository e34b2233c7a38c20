//! What one loop-free function computes, as nodes of a graph.
//!
//! Control flow becomes [`Op::Phi`]. Whatever the function needs in order to be free of undefined behaviour becomes a
//! list of `i1` nodes.

use cranelift_entity::SecondaryMap;
use rustc_hash::{FxHashMap, FxHashSet};

use super::attributes::{Attributes, Marks, RESULT};
use super::handle::{Ty, Val, owned_text};
use super::{Error, Source};
use crate::analysis::{Cfg, Dominators};
use crate::formats::expression::{Guard, Nodes};
use crate::ir::{
    Block, Classes, Constant, Fact, Flags, Function, Inst, Kind, Node, NodeId, NodeKind, Op, SymbolId, Type, Value,
    ValueType,
};

/// The most operations that are copied to give each use of an `undef` constant a value of its own.
const MAX_COPIES: usize = 2000;

/// A call that only uses values, such as `call void @use(i8 %x)`: when it runs, whom it calls, and with what.
pub type Sink = (Guard, SymbolId, Vec<NodeId>);

/// One function's behaviour.
pub struct Behaviour {
    pub result: NodeId,
    pub requirements: Vec<NodeId>,
    pub sinks: Vec<Sink>,
    /// The values that are computed before every return.
    pub dominating: Vec<NodeId>,
    pub freezes: bool,
    pub returns_undef: bool,
    /// The float operations that may give several results, each with its flags as the instruction has them.
    pub choices: Vec<(NodeId, Flags)>,
}

/// What attributes say of one value.
#[derive(Clone, Copy, Default)]
struct Promise {
    range: Option<(u128, u128)>,
    excluded: Classes,
    noundef: bool,
}

impl From<Attributes> for Promise {
    fn from(given: Attributes) -> Promise {
        Promise { range: given.range, excluded: given.excluded, noundef: given.marks.contains(Marks::NOUNDEF) }
    }
}

impl From<&Inst> for Promise {
    fn from(inst: &Inst) -> Promise {
        Promise { range: inst.range.as_deref().copied(), excluded: inst.excluded, noundef: inst.noundef }
    }
}

pub struct Reader<'a> {
    source: &'a Source,
    function: &'a Function,
    nodes: &'a mut Nodes,
    /// Whether to keep every cause of poison and undefined behaviour, as a proof must.
    exact: bool,
    values: FxHashMap<Value, NodeId>,
    /// The nodes that an `undef` constant reaches with no `freeze` between. Each use reads a copy.
    unsettled: FxHashSet<NodeId>,
    copies: usize,
    /// The edges into each block: where from, and when taken.
    edges: SecondaryMap<Block, Vec<(Block, Guard)>>,
    requirements: Vec<NodeId>,
    divisions: Vec<(Guard, NodeId)>,
    returns: Vec<(Guard, NodeId)>,
    sinks: Vec<Sink>,
    choices: Vec<(NodeId, Flags)>,
    /// In a target, the choices of the source that no instruction has taken for its own yet.
    unclaimed: Option<Vec<(NodeId, Flags)>>,
}

impl<'a> Reader<'a> {
    pub fn new(source: &'a Source, function: &'a Function, nodes: &'a mut Nodes, exact: bool) -> Reader<'a> {
        let (values, unsettled, copies, edges, requirements, divisions, returns, sinks, choices, unclaimed) =
            Default::default();
        Reader {
            source,
            function,
            nodes,
            exact,
            values,
            unsettled,
            copies,
            edges,
            requirements,
            divisions,
            returns,
            sinks,
            choices,
            unclaimed,
        }
    }

    fn refuse<T>(&self, what: impl Into<String>) -> Result<T, Error> {
        Err(self.source.unsupported(self.function, what.into()))
    }

    /// Reads a source, or the target of `refined`, whose promises about parameters the inputs already carry.
    pub fn read(mut self, refined: Option<(&Function, &Behaviour)>) -> Result<Behaviour, Error> {
        let function = self.function;
        let (original, result) = (self.source.lifter.globals[function.symbol], function.signature.result.ty);
        let Some(ty) = result.value_type().filter(|&ty| function.environment.models(ty)) else {
            return self.refuse(foreign_type("a result", original.value_type().result(), result));
        };
        self.unclaimed = refined.map(|(_, source)| source.choices.clone());
        for (index, param) in (0..).zip(function.params()) {
            let (given, wanted) = (&refined.map_or(function, |(source, _)| source)[param], &function[param]);
            let range = wanted.range.as_deref().copied().filter(|_| wanted.range != given.range);
            let excluded = wanted.excluded - given.excluded;
            let noundef = wanted.noundef && (!given.noundef || range.is_some() || !excluded.is_empty());
            let node = self.promise(Guard::Always, NodeId(index), Promise { range, excluded, noundef });
            self.values.insert(param, node);
        }
        let cfg = Cfg::new(function);
        for &block in cfg.reverse_postorder() {
            if function.successors(block).iter().any(|&successor| cfg.position(successor) <= cfg.position(block)) {
                return self.refuse("a loop");
            }
            let entry = if block == function.entry() { Guard::Always } else { Guard::Never };
            let guard = self.edges[block].iter().fold(entry, |guard, &(_, edge)| self.nodes.either(guard, edge));
            function.insts(block).try_for_each(|value| self.instruction(block, guard, value))?;
        }
        let returns = std::mem::take(&mut self.returns);
        let result = self.merge(returns).unwrap_or_else(|| self.nodes.poison(ty));
        let promised = Attributes::of_function(original, RESULT);
        let result = self.promise(Guard::Always, result, promised.into());
        let is_broken =
            |at: u32| Attributes::of_function(original, at + 1).marks.contains(Marks::RETURNED) && result != NodeId(at);
        if (0..original.param_count()).any(is_broken) {
            return self.refuse("the `returned` attribute of a parameter that is not plainly the result");
        }
        // The target makes the same calls, so what their declarations promise holds there too.
        for (guard, callee, args) in self.sinks.clone().into_iter().filter(|_| refined.is_none()) {
            for (place, arg) in (1..).zip(args) {
                let promised = Attributes::of_function(self.source.lifter.globals[callee], place);
                self.promise(guard, arg, promised.into());
            }
        }
        self.require_divisions(result);
        if self.copies > MAX_COPIES {
            return self.refuse("this many uses of values made from `undef`");
        }
        let freezes = function.all_insts().any(|value| matches!(function[value].kind, Kind::Op(Op::Freeze, _)));
        let returns_undef = self.unsettled.contains(&result);
        let dominating = self.dominating(&cfg);
        let Reader { requirements, sinks, choices, .. } = self;
        Ok(Behaviour { result, requirements, sinks, dominating, freezes, returns_undef, choices })
    }

    /// The parameters, and the values of the blocks that dominate every return. Those made from `undef` are left out,
    /// since another use need not see the same value.
    fn dominating(&self, cfg: &Cfg) -> Vec<NodeId> {
        let (function, dominators, blocks) = (self.function, Dominators::new(cfg), cfg.reverse_postorder());
        let returns =
            |block: &Block| function.terminator(*block).is_some_and(|last| matches!(function[last].kind, Kind::Return));
        let exits: Vec<Block> = blocks.iter().copied().filter(returns).collect();
        let passed = blocks.iter().filter(|&&block| exits.iter().all(|&exit| dominators.dominates(block, exit)));
        let values = function.params().chain(passed.flat_map(|&block| function.insts(block)));
        values.filter_map(|value| self.values.get(&value).copied()).filter(|id| !self.unsettled.contains(id)).collect()
    }

    /// A division is undefined behaviour where it runs, even if the result does not depend on it there.
    fn require_divisions(&mut self, result: NodeId) {
        let graph = &self.nodes.graph;
        let surely_run = graph.reachable_through([result], |id| graph[id].op() != Some(Op::Phi));
        for (guard, division) in std::mem::take(&mut self.divisions) {
            if self.exact && !surely_run[division.index()] {
                let idle = self.nodes.apply(Op::Eq, &[division, division]);
                let truth = self.nodes.constant(1, self.nodes.graph[idle].ty);
                let ran = self.nodes.apply(Op::Select, &[truth, truth, idle]);
                self.require(guard, ran);
            }
        }
    }

    fn require(&mut self, guard: Guard, condition: NodeId) {
        let condition = self.nodes.implies(guard, condition);
        self.requirements.push(condition);
    }

    /// Requires `value` to be neither poison nor `undef`.
    fn require_defined(&mut self, guard: Guard, value: NodeId) {
        if self.exact {
            let (again, ty) = (self.reread(value), self.nodes.graph[value].ty);
            let bits = [value, again].map(|value| match ty.has_floats() {
                true => self.nodes.add(Node::new(Op::Bitcast, Flags::empty(), &[value], ty.as_int())),
                false => value,
            });
            let same = self.nodes.apply(Op::Eq, &bits);
            self.require(guard, same);
        }
    }

    /// `value` under a `range`, a `nofpclass` and a `noundef`.
    fn promise(&mut self, guard: Guard, value: NodeId, Promise { range, excluded, noundef }: Promise) -> NodeId {
        let within = match range {
            _ if !self.exact => return value,
            Some((start, end)) => {
                let offset = if start == 0 { value } else { self.nodes.apply_constant(Op::Sub, value, start) };
                Some(self.nodes.apply_constant(Op::Ult, offset, end.wrapping_sub(start)))
            }
            None => (!excluded.is_empty()).then(|| Fact::Among(!excluded).condition(&mut self.nodes.graph, value)),
        };
        let promised = within.map_or(value, |within| self.nodes.poison_unless(within, value));
        self.track(promised);
        if noundef {
            self.require_defined(guard, promised);
        }
        promised
    }

    /// Notes whether a new node is made from an `undef` constant.
    fn track(&mut self, id: NodeId) -> NodeId {
        let node = self.nodes.graph[id];
        if node.op() != Some(Op::Freeze) && node.args().iter().any(|arg| self.unsettled.contains(arg)) {
            self.unsettled.insert(id);
        }
        id
    }

    /// One arbitrary value, as one use of `undef` sees.
    fn undef(&mut self, ty: ValueType) -> NodeId {
        let poison = self.nodes.poison(ty);
        let arbitrary = self.nodes.apply(Op::Freeze, &[poison]);
        self.unsettled.insert(arbitrary);
        arbitrary
    }

    /// What another use of a node sees. The recursion ends within [`MAX_COPIES`].
    fn reread(&mut self, id: NodeId) -> NodeId {
        if !self.unsettled.contains(&id) || self.copies > MAX_COPIES {
            return id;
        }
        self.copies += 1;
        let node = self.nodes.graph[id];
        if node.op() == Some(Op::Freeze) {
            return self.undef(node.ty);
        }
        let copy = node.map_args(|arg| self.reread(arg));
        let copy = self.nodes.add(copy);
        self.track(copy)
    }

    /// What one use of `value` sees.
    fn operand(&mut self, value: Value) -> Result<NodeId, Error> {
        if let Some(&node) = self.values.get(&value) {
            return Ok(self.reread(node));
        }
        let (function, ty) = (self.function, self.type_of(value)?);
        if let Some(constant) = function.constant_node(value) {
            return Ok(self.nodes.add(constant));
        }
        let is_undef = |lane: Value| function[lane].kind == Kind::Const(Constant::Undef);
        match &function[value].kind {
            _ if is_undef(value) => Ok(self.undef(ty)),
            Kind::Const(Constant::Elements(lanes))
                if lanes.iter().all(|&lane| is_undef(lane) || function.constant_node(lane).is_some()) =>
            {
                let known: Vec<_> = lanes.iter().map(|&lane| function.splat(lane)).collect();
                let picks: Vec<_> = lanes.iter().map(|&lane| Some(is_undef(lane).into())).collect();
                let [known, picks] = [(known, ty), (picks, ty.truths())]
                    .map(|(lanes, ty)| self.nodes.add(Node::of(NodeKind::of_lanes(&lanes), ty)));
                let undef = self.undef(ty);
                let mixed = self.nodes.apply(Op::Select, &[picks, undef, known]);
                Ok(self.track(mixed))
            }
            _ => self.refuse("a constant that is not a number"),
        }
    }

    fn type_of(&self, value: Value) -> Result<ValueType, Error> {
        self.function.value_type(value).map_or_else(|| self.refuse("a constant that is not a number"), Ok)
    }

    /// The node of one instruction. Two that make a choice may choose apart, so each has its own; but one of a target
    /// may have that of its twin in the source, which can always choose alike.
    fn operation(&mut self, op: Op, flags: Flags, args: &[NodeId], ty: ValueType) -> Result<NodeId, Error> {
        let node = Node::new(op, flags - Flags::LOOSE, args, ty);
        let is_loose = flags.intersects(Flags::LOOSE);
        if !self.exact || op == Op::Freeze || !op.chooses(flags) && !is_loose {
            let id = self.nodes.add(node);
            return Ok(self.track(id));
        }
        let is_twin = |&(id, its): &(NodeId, Flags)| self.nodes.graph[id] == node && its == flags;
        let id = match self.unclaimed.as_mut().map(|twins| (twins.iter().position(is_twin), twins)) {
            Some((Some(position), twins)) => twins.remove(position).0,
            Some(_) if is_loose => {
                return self.refuse("`reassoc`, `arcp`, `contract` or `afn` on an instruction that @src does not have");
            }
            _ => self.nodes.graph.push(node),
        };
        self.choices.push((id, flags));
        Ok(self.track(id))
    }

    /// The one of several values whose guard holds, given that one does.
    fn merge(&mut self, mut arms: Vec<(Guard, NodeId)>) -> Option<NodeId> {
        // The last guard is never computed, so let it be the latest, which is the most involved.
        arms.sort();
        let (_, last) = arms.pop()?;
        Some(arms.into_iter().rfold(last, |rest, (guard, arm)| {
            let merged = self.nodes.choose(guard, arm, rest);
            self.track(merged)
        }))
    }

    fn instruction(&mut self, block: Block, guard: Guard, value: Value) -> Result<(), Error> {
        let (function, inst) = (self.function, &self.function[value]);
        let (args, successors) = (function.args(value), function.successors(block));
        let original = inst.origin.map(|origin| self.source.lifter.origins[origin.0 as usize]);
        let node = match (&inst.kind, inst.ty) {
            (&Kind::Op(op, flags), _) if let Some(ty) = function.operation(value).and(function.value_type(value)) => {
                let mut operands = Vec::new();
                for (place, &arg) in (1..).zip(args) {
                    let call = original.and_then(Val::as_call);
                    let promised = call.map(|call| Attributes::default().with_call(call, place)).unwrap_or_default();
                    let operand = match function.constant_node(arg) {
                        Some(constant) => self.nodes.add(constant),
                        None if is_unpicked(function, value, place - 1) => self.nodes.poison(self.type_of(arg)?),
                        None => self.operand(arg)?,
                    };
                    operands.push(self.promise(guard, operand, promised.into()));
                }
                let node = self.operation(op, flags, &operands, ty)?;
                self.divisions.extend(op.can_trap().then_some((guard, node)));
                node
            }
            (Kind::Phi(incoming), _) if let Some(ty) = function.value_type(value) => {
                let mut arms = Vec::new();
                for (from, edge) in self.edges[block].clone() {
                    let position = incoming.iter().position(|&block| block == from).expect("a phi lists every edge");
                    arms.push((edge, self.operand(args[position])?));
                }
                let merged = self.merge(arms).expect("a block that is reached has an edge");
                // The flags act once, on whichever value arrives.
                match self.nodes.graph[merged].kind {
                    _ if inst.phi_flags.is_empty() => merged,
                    NodeKind::Op(Op::Phi, flags, arms) if flags.is_empty() => {
                        self.operation(Op::Phi, inst.phi_flags, &arms, ty)?
                    }
                    _ => {
                        let truth = self.nodes.constant(1, 1);
                        self.operation(Op::Phi, inst.phi_flags, &[truth, merged, merged], ty)?
                    }
                }
            }
            (Kind::Assume, _) if args.len() == 1 => {
                let condition = self.operand(args[0])?;
                self.require(guard, condition);
                return Ok(());
            }
            (Kind::Unreachable, _) => {
                let never = self.nodes.constant(0, 1);
                self.require(guard, never);
                return Ok(());
            }
            (Kind::Return, _) => {
                let result = self.operand(args[0])?;
                self.returns.push((guard, result));
                return Ok(());
            }
            (Kind::Jump | Kind::Branch | Kind::Switch(_), _) => {
                for (&successor, taken) in successors.iter().zip(self.branch(guard, value)?) {
                    let edge = self.nodes.both(guard, taken);
                    self.edges[successor].push((block, edge));
                }
                return Ok(());
            }
            (Kind::Call(_), Type::Void) if let Some(callee) = original.and_then(|call| self.sink(call, args[0])) => {
                let used = args[1..].iter().map(|&arg| self.operand(arg)).collect::<Result<_, _>>()?;
                self.sinks.push((guard, callee, used));
                return Ok(());
            }
            (Kind::Opaque(opaque), _) => return self.refuse(opaque.name.clone()),
            _ => {
                return self.refuse(format!(
                    "`{}`",
                    original.map(|value| owned_text(value.print())).unwrap_or_default().trim()
                ));
            }
        };
        let node = self.promise(guard, node, inst.into());
        self.values.insert(value, node);
        Ok(())
    }

    /// The callee of a call that only keeps values in use, if that is an unknown function.
    fn sink(&self, call: Val, callee: Value) -> Option<SymbolId> {
        call.direct_callee().filter(|function| function.is_declaration() && function.intrinsic_id() == 0)?;
        match self.function[callee].kind {
            Kind::Const(Constant::Address(symbol, 0)) => Some(symbol),
            _ => None,
        }
    }

    /// When a terminator takes each of its edges, given that it runs.
    fn branch(&mut self, guard: Guard, terminator: Value) -> Result<Vec<Guard>, Error> {
        let Some(&tested) = self.function.args(terminator).first() else { return Ok(vec![Guard::Always]) };
        let tested = self.operand(tested)?;
        self.require_defined(guard, tested);
        let Kind::Switch(cases) = &self.function[terminator].kind else {
            return Ok(vec![Guard::When(tested, true), Guard::When(tested, false)]);
        };
        let mut edges: Vec<Guard> =
            cases.iter().map(|&case| Guard::When(self.nodes.apply_constant(Op::Eq, tested, case), true)).collect();
        let any = edges.iter().fold(Guard::Never, |any, &edge| self.nodes.either(any, edge));
        edges.insert(0, any.not());
        Ok(edges)
    }
}

/// Whether `user` is a shuffle that takes no lane from its operand `slot`. That is often `undef`, which then needs no node.
fn is_unpicked(function: &Function, user: Value, slot: u32) -> bool {
    let (Kind::Op(Op::Shuffle, _), &[first, second, mask]) = (&function[user].kind, function.args(user)) else {
        return false;
    };
    let lanes = function.value_type(first).map_or(1, ValueType::count) as u128;
    let mask = function.constant_node(mask).and_then(|mask| mask.constant_lanes()).unwrap_or_default();
    matches!(function[if slot == 0 { first } else { second }].kind, Kind::Const(_))
        && mask.into_iter().flatten().all(|pick| pick / lanes != slot.into())
}

/// What to call a parameter or result of the type `original`, which lifts to `ty` and is not modelled.
pub fn foreign_type(what: &str, original: Ty, ty: Type) -> String {
    let is_float = ty.value_type().is_some_and(|ty| ty.has_floats() && ty.is_modelled());
    let cause = if is_float { " under `strictfp` or a `denormal-fp-math` other than `ieee`" } else { "" };
    format!("{what} of type `{}`{cause}", owned_text(original.print()))
}
