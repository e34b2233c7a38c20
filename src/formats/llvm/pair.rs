//! Whole LLVM functions as expressions: one to search from, or an `@src` and `@tgt` to prove.
//!
//! What a function needs in order to be free of undefined behaviour is a condition in the source, and an obligation
//! in the target.

use super::behaviour::{Reader, foreign_type};
use super::handle::{Val, borrowed_text, owned_text};
use super::promises::{self, Role};
use super::{Error, Source, environment};
use crate::formats::expression::{Guard, Nodes};
use crate::ir::{
    Definedness, Fact, Flags, Fragment, Function, Graph, Input, Kind, Node, NodeId, NodeKind, Rewrite, SimdLevel,
    Target, Value,
};

/// Something read from whole functions, with the names of their parameters.
#[derive(Clone, Debug)]
pub struct Named<T> {
    /// What was read.
    pub item: T,
    /// The name of each input, without its `%`.
    pub names: Vec<String>,
}

impl Source {
    /// The function to search from: `@src`, or the only one.
    pub fn fragment(&mut self) -> Result<Named<Fragment>, Error> {
        self.fragment_from(self.subject()?)
    }

    /// The target of the function that [`Source::fragment`] gives, unless neither it nor its module names one.
    pub fn target(&self) -> Result<Option<Target>, Error> {
        let (function, triple) = (self.subject()?, borrowed_text(self.lifter.module.raw_triple()));
        let [cpu, features] = ["target-cpu", "target-features"]
            .map(|name| String::from_utf8_lossy(function.string_attribute(name).unwrap_or_default()));
        Ok(environment::names_target(function).then(|| Target::of(&triple, &cpu, &features)))
    }

    fn subject(&self) -> Result<Val, Error> {
        match (self.body("src"), &self.bodies().collect::<Vec<_>>()[..]) {
            (Ok(function), _) | (_, &[function]) => Ok(function),
            (_, bodies) => Err(Error::NoSubject { name: self.name.clone(), count: bodies.len() }),
        }
    }

    /// The function with this name, to search from.
    ///
    /// Only what it computes and assumes is kept. Promises about its results (`noundef`, `range`, `nofpclass`) are left out, so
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
        // A function that says nothing of its processor is a question, and may have any answer.
        let simd = if environment::names_target(original) { function.environment.simd } else { Some(SimdLevel::Avx2) };
        let dominating = source.dominating;
        Ok(Named {
            item: Fragment { graph, inputs, root, conditions, shared, dominating, simd, ..Fragment::default() },
            names,
        })
    }

    /// The claim that `@tgt` refines `@src`. The source is a whole function, so its `freeze`s are its own.
    ///
    /// An instruction with `reassoc`, `arcp`, `contract` or `afn` is taken to give the exact result. `@tgt` may have
    /// only those that `@src` has too, and then a proof must also show [`Source::loosened_rewrite`].
    pub fn rewrite(&mut self) -> Result<Named<Rewrite>, Error> {
        Ok(self.pair()?.0)
    }

    /// The same claim with one more input for each such instruction, which may give anything. `None` if there is none.
    pub fn loosened_rewrite(&mut self) -> Result<Option<Rewrite>, Error> {
        let (Named { item: mut rewrite, .. }, loose) = self.pair()?;
        let Fragment { graph, inputs, .. } = &mut rewrite.fragment;
        for &id in &loose {
            graph[id].kind = NodeKind::Input(inputs.len() as u32);
            inputs.push(Input { ty: graph[id].ty, definedness: Definedness::MaybeUndef, facts: Vec::new() });
        }
        Ok((!loose.is_empty()).then_some(rewrite))
    }

    /// The claim, and the nodes of the target's instructions that have [`Flags::LOOSE`].
    fn pair(&mut self) -> Result<(Named<Rewrite>, Vec<NodeId>), Error> {
        let [src, tgt] = [self.body("src")?, self.body("tgt")?];
        if src.value_type() != tgt.value_type() {
            let [src, tgt] = [src, tgt].map(|function| owned_text(function.value_type().print()));
            return Err(Error::Mismatch { name: self.name.clone(), src, tgt });
        }
        let [src, tgt] = [src, tgt].map(|function| self.lifter.function(function));
        let (mut nodes, inputs, names) = self.inputs(&src)?;
        let source = Reader::new(self, &src, &mut nodes, true).read(None)?;
        let target = Reader::new(self, &tgt, &mut nodes, true).read(Some((&src, &source)))?;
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
        let fragment = Fragment { graph, inputs, root, conditions, simd: src.environment.simd, ..Fragment::default() };
        let loose =
            target.choices.iter().filter(|(_, flags)| flags.intersects(Flags::LOOSE)).map(|&(id, _)| id).collect();
        let item = Rewrite { fragment, replacement: target.result, obligations: target.requirements };
        Ok((Named { item, names }, loose))
    }

    fn bodies(&self) -> impl Iterator<Item = Val> + use<> {
        self.lifter.module.functions().filter(|function| !function.is_declaration())
    }

    fn body(&self, name: &str) -> Result<Val, Error> {
        let found = self.lifter.module.function(name).filter(|function| !function.is_declaration());
        found.ok_or_else(|| Error::NoFunction { name: self.name.clone(), function: name.to_owned() })
    }

    pub(super) fn unsupported(&self, function: &Function, what: String) -> Error {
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
            let Some(ty) = function.value_type(value) else {
                let ty = self.lifter.globals[function.symbol].param(index).ty();
                return Err(self.unsupported(function, foreign_type("a parameter", ty, param.ty)));
            };
            let definedness = if param.noundef { Definedness::Defined } else { Definedness::MaybeUndef };
            let classes = (!param.excluded.is_empty()).then(|| Fact::Among(!param.excluded));
            let facts = param.range.iter().map(|range| Fact::Within(range.0, range.1)).chain(classes).collect();
            inputs.push(Input { ty, definedness, facts });
            graph.push(Node::of(NodeKind::Input(index), ty));
            let name = param.origin.and_then(|origin| self.value_name(origin));
            names.extend(name.or_else(|| numbers.next().map(|number: u32| number.to_string())));
        }
        Ok((Nodes::new(graph), inputs, names))
    }
}

fn can_trap(function: &Function, value: Value) -> bool {
    matches!(function[value].kind, Kind::Op(op, _) if op.can_trap())
}
