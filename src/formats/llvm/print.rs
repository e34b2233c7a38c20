//! Fragments and rewrites as LLVM functions, in text that LLVM, Alive2 and [`Source::rewrite`] all read.

use std::collections::BTreeSet;
use std::fmt::Write;

use rustc_hash::{FxHashMap, FxHashSet};

use super::spelling::{Spelling, overloads, takes_flag};
use super::text::{constant, identifier, mangled, spelled_type};
use super::{Error, Source};
use crate::formats;
use crate::formats::expression::{Guard, Nodes, postorder};
use crate::ir::{
    Classes, Constant, Definedness, Fact, Family, Flags, Fragment, Input, Intrinsic, Kind, Node, NodeId, NodeKind, Op,
    Rewrite, ValueType, bits,
};

/// A rewrite as a module with `@src` and `@tgt`. Inputs beyond `names` are called `x0`, `x1` and so on.
pub fn print_rewrite(rewrite: &Rewrite, names: &[String]) -> String {
    let mut printer = Printer::default();
    printer.pair("src", "tgt", rewrite, names);
    printer.finish()
}

/// What LLVM's own folder makes of each fragment, which has no inputs. `None` where it gives no constant.
///
/// LLVM may refine: it ignores most flags, and gives poison for undefined behaviour.
pub fn fold_with_llvm(fragments: &[Fragment]) -> Result<Vec<Option<Constant>>, Error> {
    let mut printer = Printer::default();
    fragments.iter().enumerate().for_each(|(index, fragment)| printer.fragment(&format!("f{index}"), fragment, &[]));
    let mut source = Source::parse(&formats::Input::new("constant expressions", printer.finish()))?;
    source.run_passes("instsimplify")?;
    let result = |function: &crate::ir::Function| {
        let result = *function.args(function.terminator(function.entry())?).first()?;
        if let Kind::Const(constant) = &function[result].kind { Some(constant.clone()) } else { None }
    };
    Ok(source.lift().functions.iter().map(result).collect())
}

/// The text of a module, a function at a time.
///
/// One fact of each input is a `range` attribute; other facts, conditions and relations are assumed. A phi is a
/// `select`. Undemanded bits are masked out of the result.
#[derive(Default)]
pub struct Printer {
    functions: String,
    declarations: BTreeSet<String>,
}

/// One function to print.
struct Side<'a> {
    name: &'a str,
    result: NodeId,
    assumed: Vec<NodeId>,
    used: &'a [NodeId],
    states_facts: bool,
}

impl Printer {
    /// Adds a function that computes the fragment. Its shared nodes are passed to `@use.iN`, as LLVM's tests do.
    pub fn fragment(&mut self, name: &str, fragment: &Fragment, names: &[String]) {
        let noundef: Vec<bool> =
            fragment.inputs.iter().map(|input| input.definedness == Definedness::Defined).collect();
        self.function(fragment, names, &noundef, Side { used: &fragment.shared, ..source_side(name, fragment) });
    }

    /// Adds the two functions of a rewrite.
    pub fn pair(&mut self, source: &str, target: &str, rewrite: &Rewrite, names: &[String]) {
        let (fragment, noundef) = (&rewrite.fragment, noundef_inputs(rewrite));
        self.function(fragment, names, &noundef, source_side(source, fragment));
        let assumed = rewrite.obligations.clone();
        let side = Side { name: target, result: rewrite.replacement, assumed, used: &[], states_facts: false };
        self.function(fragment, names, &noundef, side);
    }

    /// The module.
    pub fn finish(self) -> String {
        let text = self.declarations.into_iter().fold(self.functions, |text, declaration| text + &declaration + "\n");
        text.trim_end().to_owned() + "\n"
    }

    fn function(&mut self, fragment: &Fragment, names: &[String], noundef: &[bool], side: Side) {
        let Side { name, mut result, mut assumed, used, states_facts } = side;
        let mut graph = fragment.graph.clone();
        let mut params = Vec::new();
        let names = input_names(fragment.inputs.len(), names);
        for (index, input) in fragment.inputs.iter().enumerate() {
            let (range, others) = split_facts(input);
            let (width, mut param) = (input.width(), format!("{} ", spelled_type(input.ty)));
            param += if noundef[index] { "noundef " } else { "" };
            if let Some((start, end)) = range {
                param += &format!("range(i{width} {}, {}) ", bits::signed(start, width), bits::signed(end, width));
            }
            let (classes, others): (Vec<Fact>, Vec<Fact>) =
                others.iter().partition(|fact| matches!(fact, Fact::Among(_)));
            let excluded = classes.iter().fold(Classes::empty(), |all, fact| match *fact {
                Fact::Among(classes) => all | !classes,
                _ => all,
            });
            if !excluded.is_empty() {
                param += &format!("nofpclass({}) ", excluded.bits());
            }
            params.push(param + &identifier('%', &names[index]));
            for fact in others.into_iter().filter(|_| states_facts) {
                let node = graph.input(index as u32, input.ty);
                assumed.push(fact.condition(&mut graph, node));
            }
        }
        for condition in &mut assumed {
            if graph[*condition].ty.lanes > 0 {
                *condition = graph.intern(Node::new(Op::ReduceAnd, Flags::empty(), &[*condition], 1));
            }
        }
        let mut nodes = Nodes::new(graph);
        if fragment.demanded() != bits::mask(fragment.width()) {
            result = nodes.apply_constant(Op::And, result, fragment.demanded());
        }
        let roots: Vec<NodeId> = assumed.iter().chain(used).copied().chain([result]).collect();
        let divisors = guarded_divisors(&mut nodes, &roots);
        let graph = &nodes.graph;
        let operands = |id: NodeId| {
            let mut args = graph[id].args().to_vec();
            divisors.get(&id).into_iter().for_each(|&divisor| args[1] = divisor);
            args
        };

        let taken: FxHashSet<&str> = names.iter().map(String::as_str).collect();
        let mut fresh = (0..).map(|number| format!("t{number}")).filter(|name| !taken.contains(name.as_str()));
        let mut spelled: FxHashMap<NodeId, String> = FxHashMap::default();
        let (mut body, assumed, used) = (String::new(), BTreeSet::from_iter(assumed), BTreeSet::from_iter(used));
        for id in postorder(&roots, operands) {
            let ty = graph[id].ty;
            let text = match graph[id].kind {
                NodeKind::Input(index) => identifier('%', &names[index as usize]),
                NodeKind::Op(op, flags, _) => {
                    let args: Vec<_> = operands(id).iter().map(|arg| (graph[*arg].ty, spelled[arg].as_str())).collect();
                    let mut define = |text: String| {
                        let name = format!("%{}", fresh.next().expect("the numbers do not end"));
                        body += &format!("  {name} = {text}\n");
                        name
                    };
                    let name = define(self.instruction(op, flags, &args, ty));
                    match Spelling::of(op) {
                        Spelling::Overflow(..) => define(format!("extractvalue {} {name}, 1", pair_type(args[0].0))),
                        _ => name,
                    }
                }
                _ => constant(&graph[id]),
            };
            if assumed.contains(&id) {
                body += &format!("  {}\n", self.call("", "void", "llvm.assume", &[(ty, &text)]));
            }
            if used.contains(&id) {
                body += &format!("  {}\n", self.call("", "void", &format!("use.{}", mangled(ty)), &[(ty, &text)]));
            }
            spelled.insert(id, text);
        }
        let (ty, name, params) = (spelled_type(graph[result].ty), identifier('@', name), params.join(", "));
        _ = writeln!(self.functions, "define {ty} {name}({params}) {{\n{body}  ret {ty} {}\n}}\n", spelled[&result]);
    }

    fn instruction(&mut self, op: Op, flags: Flags, args: &[(ValueType, &str)], ty: ValueType) -> String {
        let words: String = flags.words().map(|flag| format!("{flag} ")).collect();
        let (first, result) = (typed(&args[..1]), spelled_type(ty));
        let types: Vec<ValueType> = args.iter().map(|&(ty, _)| ty).collect();
        let suffixes =
            || overloads(op, &types, ty).into_iter().map(|ty| format!(".{}", mangled(ty))).collect::<String>();
        match Spelling::of(op) {
            Spelling::Binary(_) => format!("{op} {words}{first}, {}", args[1].1),
            Spelling::Compare(_) => format!("icmp {words}{op} {first}, {}", args[1].1),
            Spelling::FloatCompare(_) => format!("fcmp {words}{} {first}, {}", &op.name()[1..], args[1].1),
            Spelling::Cast(_) => format!("{op} {words}{first} to {result}"),
            Spelling::Plain(_) if op.family() == Family::Vector => {
                format!("{op}{} {}", if op == Op::Shuffle { "vector" } else { "element" }, typed(args))
            }
            Spelling::Plain(_) | Spelling::Freeze => format!("{op} {words}{first}"),
            Spelling::Select => format!("select {words}{}", typed(args)),
            Spelling::Intrinsic(name) if takes_flag(op) => {
                let flag = (ValueType::BOOL, if flags.is_empty() { "false" } else { "true" });
                self.call("", &result, &format!("llvm.{name}{}", suffixes()), &[args[0], flag])
            }
            Spelling::Intrinsic(name) => self.call(&words, &result, &format!("llvm.{name}{}", suffixes()), args),
            Spelling::Overflow(name, _) => {
                self.call("", &pair_type(types[0]), &format!("llvm.{name}{}", suffixes()), args)
            }
            Spelling::X86 => {
                let intrinsic = Intrinsic::of(op, &types).expect("the operation is well typed");
                self.call("", &result, &format!("llvm.x86.{}", intrinsic.name), args)
            }
        }
    }

    fn call(&mut self, flags: &str, result: &str, callee: &str, args: &[(ValueType, &str)]) -> String {
        let types: Vec<String> = args.iter().map(|&(ty, _)| spelled_type(ty)).collect();
        self.declarations.insert(format!("declare {result} @{callee}({})", types.join(", ")));
        format!("call {flags}{result} @{callee}({})", typed(args))
    }
}

/// What a `*.with.overflow` call on operands of `ty` gives.
fn pair_type(ty: ValueType) -> String {
    format!("{{ {}, {} }}", spelled_type(ty), spelled_type(ty.truths()))
}

fn source_side<'a>(name: &'a str, fragment: &Fragment) -> Side<'a> {
    let assumed = fragment.conditions.iter().chain(&fragment.relations).copied().collect();
    Side { name, result: fragment.root, assumed, used: &[], states_facts: true }
}

fn typed(args: &[(ValueType, &str)]) -> String {
    args.iter().map(|&(ty, text)| format!("{} {text}", spelled_type(ty))).collect::<Vec<_>>().join(", ")
}

/// LLVM cannot say "poison but not `undef`", so such an input is `noundef` if the replacement reads it twice.
fn noundef_inputs(rewrite: &Rewrite) -> Vec<bool> {
    let Fragment { graph, inputs, .. } = &rewrite.fragment;
    let mut reads = vec![0u8; graph.len()];
    rewrite.obligations.iter().chain([&rewrite.replacement]).for_each(|root| reads[root.index()] = 1);
    let mut noundef: Vec<bool> = inputs.iter().map(|input| input.definedness == Definedness::Defined).collect();
    for (id, node) in graph.iter().rev() {
        let count = if node.op() == Some(Op::Freeze) { reads[id.index()].min(1) } else { reads[id.index()] };
        node.args().iter().for_each(|arg| reads[arg.index()] = reads[arg.index()].saturating_add(count));
        if let NodeKind::Input(index) = node.kind {
            noundef[index as usize] |= count > 1 && inputs[index as usize].definedness == Definedness::MaybePoison;
        }
    }
    noundef
}

/// The first fact that is a range, and the other facts.
fn split_facts(input: &Input) -> (Option<(u128, u128)>, Vec<Fact>) {
    let (mask, sign) = (bits::mask(input.width()), bits::signed_min(input.width()));
    let as_range = |fact: Fact| {
        let (start, end) = match fact {
            Fact::Within(start, end) => (start, end),
            Fact::Zeros(zeros) if (!zeros & mask).wrapping_add(1).is_power_of_two() => (0, (!zeros).wrapping_add(1)),
            Fact::Bound(Op::Ne, bound) => (bound.wrapping_add(1), bound),
            Fact::Bound(Op::Ult, bound) => (0, bound),
            Fact::Bound(Op::Ule, bound) => (0, bound.wrapping_add(1)),
            Fact::Bound(Op::Uge, bound) => (bound, 0),
            Fact::Bound(Op::Ugt, bound) => (bound.wrapping_add(1), 0),
            Fact::Bound(Op::Slt, bound) => (sign, bound),
            Fact::Bound(Op::Sle, bound) => (sign, bound.wrapping_add(1)),
            Fact::Bound(Op::Sge, bound) => (bound, sign),
            Fact::Bound(Op::Sgt, bound) => (bound.wrapping_add(1), sign),
            _ => return None,
        };
        Some((start & mask, end & mask)).filter(|(start, end)| start != end)
    };
    let mut facts = input.facts.clone();
    let position = facts.iter().position(|&fact| !input.ty.has_floats() && as_range(fact).is_some());
    (position.and_then(|position| as_range(facts.remove(position))), facts)
}

/// For each division in an arm of a phi, a divisor that is 1 wherever the division did not run.
fn guarded_divisors(nodes: &mut Nodes, roots: &[NodeId]) -> FxHashMap<NodeId, NodeId> {
    let divisions = nodes.graph.iter().filter(|(_, node)| node.op().is_some_and(Op::can_trap));
    let divisions: Vec<(NodeId, NodeId)> = divisions.map(|(id, node)| (id, node.args()[1])).collect();
    let guards = nodes.guards(roots.iter().copied());
    let mut divisors = FxHashMap::default();
    for (id, divisor) in divisions {
        let Guard::When(condition, _) = guards[id.index()] else { continue };
        // Where that question depends on the division itself, it has run.
        if !nodes.graph.reachable([condition])[id.index()] {
            let one = nodes.constant(1, nodes.graph[divisor].ty);
            divisors.insert(id, nodes.choose(guards[id.index()], divisor, one));
        }
    }
    divisors
}

/// Distinct names for `count` inputs. A number would fix the numbering of everything after it, so it gets a letter.
fn input_names(count: usize, given: &[String]) -> Vec<String> {
    let mut taken = FxHashSet::default();
    let name = |index: usize| {
        let mut name = given.get(index).filter(|name| !name.is_empty()).cloned().unwrap_or_else(|| index.to_string());
        if name.starts_with(|first: char| first.is_ascii_digit()) {
            name.insert(0, 'x');
        }
        while !taken.insert(name.clone()) {
            name.push('_');
        }
        name
    };
    (0..count).map(name).collect()
}
