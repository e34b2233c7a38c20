//! Whole LLVM functions as expressions: one to search from, or an `@src` and `@tgt` to prove.
//!
//! Loop-free control flow becomes [`Op::Phi`]. Whatever a function needs in order to be free of undefined behaviour
//! becomes a list of `i1` nodes, which are conditions in the source and obligations in the target.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

use super::attributes::{Attributes, Marks, RESULT};
use super::handle::{Val, owned_text};
use super::promises::{self, Role};
use super::{Error, Source};
use crate::analysis::{Cfg, Dominators};
use crate::formats::expression::{Guard, Nodes};
use crate::ir::{
    Block, Constant, Definedness, Fact, Fragment, Function, Graph, Input, Kind, Node, NodeId, NodeKind, Op, Rewrite,
    SymbolId, Type, Value, Width,
};

/// The most operations that are copied to give each use of an `undef` constant a value of its own.
const MAX_COPIES: usize = 2000;

/// Something read from whole functions, with the names of their parameters.
#[derive(Clone, Debug)]
pub struct Named<T> {
    /// What was read.
    pub item: T,
    /// The name of each input, without its `%`.
    pub names: Vec<String>,
}

/// A call that only uses values, such as `call void @use(i8 %x)`: when it runs, whom it calls, and with what.
type Sink = (Guard, SymbolId, Vec<NodeId>);

/// One function's behaviour.
struct Behaviour {
    result: NodeId,
    requirements: Vec<NodeId>,
    sinks: Vec<Sink>,
    /// The values that are computed before every return.
    dominating: Vec<NodeId>,
    freezes: bool,
    returns_undef: bool,
}

impl Source {
    /// The function to search from: `@src`, or the only one.
    pub fn fragment(&mut self) -> Result<Named<Fragment>, Error> {
        let bodies: Vec<Val> = self.bodies().collect();
        match (self.body("src"), &bodies[..]) {
            (Ok(function), _) | (_, &[function]) => self.fragment_from(function),
            _ => Err(Error::NoSubject { name: self.name.clone(), count: bodies.len() }),
        }
    }

    /// The function with this name, to search from.
    ///
    /// Only what it computes and assumes is kept. Promises about its results (`noundef`, `range`) are left out, so
    /// whatever may replace the fragment may replace the function.
    pub fn fragment_of(&mut self, name: &str) -> Result<Named<Fragment>, Error> {
        self.fragment_from(self.body(name)?)
    }

    fn fragment_from(&mut self, original: Val) -> Result<Named<Fragment>, Error> {
        let function = self.lifter.function(original);
        let (mut nodes, inputs, names) = self.inputs(&function)?;
        let source = Reader::new(self, &function, &mut nodes, false).read(None)?;
        self.check_promises(&function, Role::Subject)?;
        let shared = source.sinks.into_iter().flat_map(|(.., args)| args).collect();
        let (graph, root, conditions) = (nodes.graph, source.result, source.requirements);
        let dominating = source.dominating;
        Ok(Named {
            item: Fragment { graph, inputs, root, conditions, shared, dominating, ..Fragment::default() },
            names,
        })
    }

    /// The claim that `@tgt` refines `@src`. The source is a whole function, so its `freeze`s are its own.
    pub fn rewrite(&mut self) -> Result<Named<Rewrite>, Error> {
        let [src, tgt] = [self.body("src")?, self.body("tgt")?];
        if src.value_type() != tgt.value_type() {
            let [src, tgt] = [src, tgt].map(|function| owned_text(function.value_type().print()));
            return Err(Error::Mismatch { name: self.name.clone(), src, tgt });
        }
        let [src, tgt] = [src, tgt].map(|function| self.lifter.function(function));
        let (mut nodes, inputs, names) = self.inputs(&src)?;
        let source = Reader::new(self, &src, &mut nodes, true).read(None)?;
        let target = Reader::new(self, &tgt, &mut nodes, true).read(Some(&src))?;
        self.check_promises(&src, Role::Source)?;
        self.check_promises(&tgt, Role::Target(self.lifter.globals[src.symbol]))?;
        if target.returns_undef && source.freezes {
            return Err(self.unsupported(&tgt, "a result made from `undef`, where @src has a `freeze`".to_owned()));
        }
        // A call may never return, and then nothing that the source does after it excuses the target.
        let can_fail = !target.requirements.is_empty() || tgt.all_insts().any(|value| can_trap(&tgt, value));
        let is_unconditional = source.sinks.iter().all(|(guard, ..)| *guard == Guard::Always);
        if source.sinks != target.sinks || !source.sinks.is_empty() && (can_fail || !is_unconditional) {
            return Err(self.unsupported(
                &tgt,
                "calls that differ from those of @src, or that come with branches or possible undefined behaviour"
                    .to_owned(),
            ));
        }
        let (graph, root, conditions) = (nodes.graph, source.result, source.requirements);
        let fragment = Fragment { graph, inputs, root, conditions, ..Fragment::default() };
        Ok(Named { item: Rewrite { fragment, replacement: target.result, obligations: target.requirements }, names })
    }

    fn bodies(&self) -> impl Iterator<Item = Val> + use<> {
        self.lifter.module.functions().filter(|function| !function.is_declaration())
    }

    fn body(&self, name: &str) -> Result<Val, Error> {
        let found = self.lifter.module.function(name).filter(|function| !function.is_declaration());
        found.ok_or_else(|| Error::NoFunction { name: self.name.clone(), function: name.to_owned() })
    }

    fn unsupported(&self, function: &Function, what: String) -> Error {
        let function = String::from_utf8_lossy(self.lifter.globals[function.symbol].name()).into_owned();
        Error::Unsupported { name: self.name.clone(), function, what }
    }

    fn check_promises(&self, function: &Function, role: Role) -> Result<(), Error> {
        let unmodelled = promises::unmodelled(self.lifter.globals[function.symbol], role);
        unmodelled.map_or(Ok(()), |what| Err(self.unsupported(function, what)))
    }

    /// A graph whose node `n` is parameter `n`, with the inputs and their names.
    fn inputs(&self, function: &Function) -> Result<(Nodes, Vec<Input>, Vec<String>), Error> {
        let (mut graph, mut inputs, mut names) = (Graph::default(), Vec::new(), Vec::new());
        let mut numbers = 0..;
        for (index, value) in (0..).zip(function.params()) {
            let param = &function[value];
            let Type::Int(width) = param.ty else {
                let ty = owned_text(self.lifter.globals[function.symbol].param(index).ty().print());
                return Err(self.unsupported(function, format!("a parameter of type `{ty}`")));
            };
            let definedness = if param.noundef { Definedness::Defined } else { Definedness::MaybeUndef };
            let facts = param.range.iter().map(|range| Fact::Within(range.0, range.1)).collect();
            inputs.push(Input { ty: width.into(), definedness, facts });
            graph.push(Node::of(NodeKind::Input(index), width));
            let name = param.origin.and_then(|origin| self.value_name(origin));
            names.extend(name.or_else(|| numbers.next().map(|number: u32| number.to_string())));
        }
        Ok((Nodes::new(graph), inputs, names))
    }
}

fn can_trap(function: &Function, value: Value) -> bool {
    matches!(function[value].kind, Kind::Op(op, _) if op.can_trap())
}

struct Reader<'a> {
    source: &'a Source,
    function: &'a Function,
    nodes: &'a mut Nodes,
    /// Whether to keep every cause of poison and undefined behaviour, as a proof must.
    exact: bool,
    values: FxHashMap<Value, NodeId>,
    /// The nodes that an `undef` constant reaches with no `freeze` between. Each use reads a copy.
    unsettled: rustc_hash::FxHashSet<NodeId>,
    copies: usize,
    /// The edges into each block: where from, and when taken.
    edges: SecondaryMap<Block, Vec<(Block, Guard)>>,
    requirements: Vec<NodeId>,
    divisions: Vec<(Guard, NodeId)>,
    returns: Vec<(Guard, NodeId)>,
    sinks: Vec<Sink>,
}

impl<'a> Reader<'a> {
    fn new(source: &'a Source, function: &'a Function, nodes: &'a mut Nodes, exact: bool) -> Reader<'a> {
        let (values, unsettled, edges, requirements, divisions, returns, sinks) = Default::default();
        Reader {
            source,
            function,
            nodes,
            exact,
            values,
            unsettled,
            copies: 0,
            edges,
            requirements,
            divisions,
            returns,
            sinks,
        }
    }

    fn refuse<T>(&self, what: impl Into<String>) -> Result<T, Error> {
        Err(self.source.unsupported(self.function, what.into()))
    }

    /// Reads a source, or the target of `refined`, whose promises about parameters the inputs already carry.
    fn read(mut self, refined: Option<&Function>) -> Result<Behaviour, Error> {
        let function = self.function;
        let original = self.source.lifter.globals[function.symbol];
        let Some(width) = function.signature.result.ty.width() else {
            return self.refuse(format!("a result of type `{}`", owned_text(original.value_type().result().print())));
        };
        for (index, param) in (0..).zip(function.params()) {
            let (given, wanted) = (&refined.unwrap_or(function)[param], &function[param]);
            let range = wanted.range.as_deref().copied().filter(|_| wanted.range != given.range);
            let noundef = wanted.noundef && (!given.noundef || range.is_some());
            let node = self.promise(Guard::Always, NodeId(index), range, noundef);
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
        let result = self.merge(returns).unwrap_or_else(|| self.nodes.poison(width));
        let promised = Attributes::of_function(original, RESULT);
        let result = self.promise(Guard::Always, result, promised.range, promised.marks.contains(Marks::NOUNDEF));
        let is_broken =
            |at: u32| Attributes::of_function(original, at + 1).marks.contains(Marks::RETURNED) && result != NodeId(at);
        if (0..original.param_count()).any(is_broken) {
            return self.refuse("the `returned` attribute of a parameter that is not plainly the result");
        }
        // The target makes the same calls, so what their declarations promise holds there too.
        for (guard, callee, args) in self.sinks.clone().into_iter().filter(|_| refined.is_none()) {
            for (place, arg) in (1..).zip(args) {
                let promised = Attributes::of_function(self.source.lifter.globals[callee], place);
                self.promise(guard, arg, promised.range, promised.marks.contains(Marks::NOUNDEF));
            }
        }
        self.require_divisions(result);
        if self.copies > MAX_COPIES {
            return self.refuse("this many uses of values made from `undef`");
        }
        let freezes = function.all_insts().any(|value| matches!(function[value].kind, Kind::Op(Op::Freeze, _)));
        let returns_undef = self.unsettled.contains(&result);
        let dominating = self.dominating(&cfg);
        Ok(Behaviour { result, requirements: self.requirements, sinks: self.sinks, dominating, freezes, returns_undef })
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
                let (truth, idle) = (self.nodes.constant(1, 1), self.nodes.apply(Op::Eq, &[division, division]));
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
            let again = self.reread(value);
            let same = self.nodes.apply(Op::Eq, &[value, again]);
            self.require(guard, same);
        }
    }

    /// `value` under a `range` and a `noundef`.
    fn promise(&mut self, guard: Guard, value: NodeId, range: Option<(u128, u128)>, noundef: bool) -> NodeId {
        let mut promised = value;
        if let Some((start, end)) = range.filter(|_| self.exact) {
            let offset = if start == 0 { value } else { self.nodes.apply_constant(Op::Sub, value, start) };
            let within = self.nodes.apply_constant(Op::Ult, offset, end.wrapping_sub(start));
            promised = self.nodes.poison_unless(within, value);
            self.track(promised);
        }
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
    fn undef(&mut self, width: Width) -> NodeId {
        let poison = self.nodes.poison(width);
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
            return self.undef(node.width());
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
        match (&self.function[value].kind, self.function[value].ty) {
            (&Kind::Const(Constant::Bits(bits)), Type::Int(width)) => Ok(self.nodes.constant(bits, width)),
            (Kind::Const(Constant::Poison), Type::Int(width)) => Ok(self.nodes.poison(width)),
            (Kind::Const(Constant::Undef), Type::Int(width)) => Ok(self.undef(width)),
            _ => self.refuse("a constant that is not an integer"),
        }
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
            (&Kind::Op(op, flags), Type::Int(width)) if function.int_op(value).is_some() => {
                let mut operands = Vec::new();
                for (place, &arg) in (1..).zip(args) {
                    let call = original.and_then(Val::as_call);
                    let promised = call.map(|call| Attributes::default().with_call(call, place)).unwrap_or_default();
                    let operand = self.operand(arg)?;
                    operands.push(self.promise(
                        guard,
                        operand,
                        promised.range,
                        promised.marks.contains(Marks::NOUNDEF),
                    ));
                }
                let node = self.nodes.add(Node::new(op, flags, &operands, width));
                self.divisions.extend(op.can_trap().then_some((guard, node)));
                self.track(node)
            }
            (Kind::Phi(incoming), Type::Int(_)) => {
                let mut arms = Vec::new();
                for (from, edge) in self.edges[block].clone() {
                    let position = incoming.iter().position(|&block| block == from).expect("a phi lists every edge");
                    arms.push((edge, self.operand(args[position])?));
                }
                self.merge(arms).expect("a block that is reached has an edge")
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
        let node = self.promise(guard, node, inst.range.as_deref().copied(), inst.noundef);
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
