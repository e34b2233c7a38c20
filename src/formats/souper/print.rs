//! Fragments and rewrites as Souper text. What Souper lacks is spelled out in what it has.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{OVERFLOWS, Problem, spelling};
use crate::formats::expression::{Nodes, postorder};
use crate::ir::{Fact, Flags, Fragment, Graph, Input, Node, NodeId, NodeKind, Op, Rewrite, bits};

/// A fragment as a left-hand side, ending in `infer`.
pub fn print_fragment(fragment: &Fragment) -> String {
    Printer::left_side(fragment, fragment.root).text
}

/// A rewrite as both sides, ending in `result`. Souper's inputs are never poison, so this claims less than the rewrite.
pub fn print_rewrite(rewrite: &Rewrite) -> String {
    Printer::left_side(&rewrite.fragment, rewrite.replacement).right_side(rewrite.replacement)
}

impl Problem {
    /// The left-hand side as it was written, and then the replacement that a search found for its fragment.
    pub fn print_with(&self, rewrite: &Rewrite) -> String {
        let (own, graph) = (&self.fragment.graph, &rewrite.fragment.graph);
        let is_extension = own.iter().eq(graph.iter().take(own.len()));
        let is_named = |id: &NodeId| self.node_names.contains_key(id);
        let new =
            postorder(&[rewrite.replacement], |id| if is_named(&id) { &[] } else { graph[id].args() }.iter().copied());
        // An input without a name stands for an edge, which only a phi of the text's own blocks could read.
        if !is_extension || new.iter().any(|id| !is_named(id) && matches!(graph[*id].kind, NodeKind::Input(_))) {
            return print_rewrite(rewrite);
        }
        let mut printer = Printer::new(&rewrite.fragment, graph.clone());
        printer.text.clone_from(&self.text);
        printer.taken = self.defined.iter().cloned().collect();
        printer.spelled.clone_from(&self.node_names);
        printer.right_side(rewrite.replacement)
    }
}

struct Printer<'a> {
    fragment: &'a Fragment,
    nodes: Nodes,
    /// For each node that Souper has no instruction for, the same value in instructions that it has.
    expansions: FxHashMap<NodeId, NodeId>,
    /// The inputs that only phis read, which are printed as blocks.
    edges: FxHashSet<NodeId>,
    spelled: FxHashMap<NodeId, String>,
    taken: FxHashSet<String>,
    next_number: usize,
    text: String,
}

impl<'a> Printer<'a> {
    fn new(fragment: &'a Fragment, graph: Graph) -> Printer<'a> {
        let (expansions, edges, spelled, taken, text) = Default::default();
        Printer { fragment, nodes: Nodes::new(graph), expansions, edges, spelled, taken, next_number: 0, text }
    }

    /// Prints the fragment, with any input that only `replacement` reads.
    fn left_side(fragment: &'a Fragment, replacement: NodeId) -> Printer<'a> {
        let mut graph = fragment.graph.clone();
        let mut conditions: Vec<NodeId> = fragment.conditions.iter().chain(&fragment.relations).copied().collect();
        for (index, input) in (0..).zip(&fragment.inputs) {
            for fact in attributes(input).1 {
                let node = graph.input(index, input.width());
                conditions.push(fact.condition(&mut graph, node));
            }
        }
        let roots: Vec<NodeId> = conditions.iter().copied().chain([fragment.root, replacement]).collect();
        let needed = graph.reachable(roots.iter().copied());
        let is_input = |&(id, node): &(NodeId, &Node)| needed[id.index()] && matches!(node.kind, NodeKind::Input(_));
        let inputs: Vec<NodeId> = graph.iter().filter(is_input).map(|(id, _)| id).collect();
        let is_bare = |id: &&NodeId| matches!(graph[**id].kind, NodeKind::Input(at) if fragment.inputs[at as usize].facts.is_empty());
        let mut edges: FxHashSet<NodeId> = inputs.iter().filter(is_bare).copied().collect();
        for (_, node) in graph.iter().filter(|(id, _)| needed[id.index()]) {
            node.args().iter().skip((node.op() == Some(Op::Phi)).into()).for_each(|arg| _ = edges.remove(arg));
        }
        roots.iter().for_each(|root| _ = edges.remove(root));

        let mut printer = Printer { edges, ..Printer::new(fragment, graph) };
        inputs.into_iter().for_each(|input| _ = printer.value(input, true));
        for condition in conditions {
            let condition = printer.value(condition, true);
            printer.text += &format!("pc {condition} 1:i1\n");
        }
        let root = printer.value(fragment.root, true);
        let width = usize::from(fragment.width());
        let demanded = if fragment.undemanded == 0 {
            String::new()
        } else {
            format!(" (demandedBits={:0width$b})", fragment.demanded())
        };
        printer.text += &format!("infer {root}{demanded}\n");
        printer
    }

    fn right_side(mut self, replacement: NodeId) -> String {
        let result = self.value(replacement, false);
        self.text + &format!("result {result}\n")
    }

    /// Prints what `root` needs that is not printed yet, and gives its spelling.
    fn value(&mut self, root: NodeId, is_left: bool) -> String {
        let mut pending = vec![root];
        while let Some(&id) = pending.last() {
            if self.spelled.contains_key(&id) {
                pending.pop();
                continue;
            }
            let expansion = self.expansions.get(&id).copied().or_else(|| self.expand(id));
            self.expansions.extend(expansion.map(|expansion| (id, expansion)));
            let node = self.nodes.graph[id];
            let operands = if expansion.is_some() { expansion.as_slice() } else { node.args() };
            match (operands.iter().find(|operand| !self.spelled.contains_key(operand)), expansion) {
                (Some(&operand), _) => pending.push(operand),
                (None, Some(expansion)) => _ = self.spelled.insert(id, self.spelled[&expansion].clone()),
                (None, None) => {
                    let is_shared = is_left && id != self.fragment.root && self.fragment.shared.contains(&id);
                    let text = self.instruction(id, if is_shared { " (hasExternalUses)" } else { "" });
                    self.spelled.insert(id, text);
                }
            }
        }
        self.spelled[&root].clone()
    }

    fn define(&mut self, rest: &str) -> String {
        let name = (self.next_number..)
            .map(|number| (number, format!("%{number}")))
            .find(|(_, name)| !self.taken.contains(name));
        let (number, name) = name.expect("the numbers do not end");
        self.next_number = number + 1;
        self.text += &format!("{name}{rest}\n");
        name
    }

    fn instruction(&mut self, id: NodeId, note: &str) -> String {
        let node = self.nodes.graph[id];
        let width = node.width();
        let args = node.args().iter().map(|arg| self.spelled[arg].as_str()).collect::<Vec<_>>().join(", ");
        match node.kind {
            NodeKind::Const(value) => format!("{value}:i{width}"),
            NodeKind::Input(_) if self.edges.contains(&id) => self.define(" = block 2"),
            NodeKind::Input(index) => {
                self.define(&format!(":i{width} = var{}", attributes(&self.fragment.inputs[index as usize]).0))
            }
            NodeKind::Op(op, flags, [first, ..]) if op != Op::Phi => {
                let name = spelling(op, flags).expect("the others are expanded");
                if OVERFLOWS.iter().any(|&(test, _)| test == op) {
                    let pair = self.define(&format!(":i{} = {name} {args}", u32::from(self.nodes.width(first)) + 1));
                    return self.define(&format!(":i1 = extractvalue {pair}, 1:i32{note}"));
                }
                self.define(&format!(":i{width} = {name} {args}{note}"))
            }
            _ => self.define(&format!(":i{width} = phi {args}{note}")),
        }
    }

    /// A simpler node with the same value, if Souper cannot spell this one.
    fn expand(&mut self, id: NodeId) -> Option<NodeId> {
        let (kind, width) = (self.nodes.graph[id].kind, self.nodes.width(id));
        let nodes = &mut self.nodes;
        let (op, flags, [a, b, c]) = match kind {
            NodeKind::Poison => {
                let ones = nodes.constant(u128::MAX, width);
                return Some(nodes.add(Node::new(Op::Add, Flags::NUW, &[ones, ones], width)));
            }
            NodeKind::Op(Op::Phi, _, [edge, ..]) if self.edges.contains(&edge) => return None,
            NodeKind::Op(op, flags, args) if spelling(op, flags).is_none() => (op, flags, args),
            _ => return None,
        };
        if let Some(flag) = flags.iter().next() {
            let plain = nodes.add(Node::of(NodeKind::Op(op, flags - flag, [a, b, c]), width));
            let kept = promise(nodes, op, flag, [a, b], plain);
            return Some(nodes.poison_unless(kept, plain));
        }
        let mut select = |relation, [left, right]: [NodeId; 2], taken, otherwise| {
            let condition = nodes.apply(relation, &[left, right]);
            nodes.apply(Op::Select, &[condition, taken, otherwise])
        };
        Some(match op {
            Op::UMin => select(Op::Ult, [a, b], a, b),
            Op::UMax => select(Op::Ult, [a, b], b, a),
            Op::SMin => select(Op::Slt, [a, b], a, b),
            Op::SMax => select(Op::Slt, [a, b], b, a),
            Op::Phi => nodes.apply(Op::Select, &[a, b, c]),
            Op::Abs => {
                let zero = nodes.constant(0, width);
                let (negative, negated) = (nodes.apply(Op::Slt, &[a, zero]), nodes.apply(Op::Sub, &[zero, a]));
                nodes.apply(Op::Select, &[negative, negated, a])
            }
            Op::UCmp | Op::SCmp => {
                let less = if op == Op::UCmp { Op::Ult } else { Op::Slt };
                let sides = [[b, a], [a, b]].map(|args| {
                    let holds = nodes.apply(less, &args);
                    nodes.add(Node::new(Op::ZExt, Flags::empty(), &[holds], width))
                });
                nodes.apply(Op::Sub, &sides)
            }
            Op::UShlSat | Op::SShlSat => {
                let shifted = nodes.apply(Op::Shl, &[a, b]);
                let back = nodes.apply(if op == Op::UShlSat { Op::LShr } else { Op::AShr }, &[shifted, b]);
                let limit = if op == Op::UShlSat {
                    nodes.constant(u128::MAX, width)
                } else {
                    let signs = nodes.apply_constant(Op::AShr, a, u128::from(width) - 1);
                    nodes.apply_constant(Op::Xor, signs, bits::signed_max(width))
                };
                let fits = nodes.apply(Op::Eq, &[back, a]);
                nodes.apply(Op::Select, &[fits, shifted, limit])
            }
            _ => nodes.apply(op.swapped().expect("only `greater` comparisons are left"), &[b, a]),
        })
    }
}

/// Whether `op`, which gave `result`, keeps the promise of a flag that Souper lacks.
fn promise(nodes: &mut Nodes, op: Op, flag: Flags, [a, b]: [NodeId; 2], result: NodeId) -> NodeId {
    let width = nodes.width(a);
    let (subject, relation, constant) = match flag {
        Flags::DISJOINT => (nodes.apply(Op::And, &[a, b]), Op::Eq, 0),
        Flags::SAMESIGN => (nodes.apply(Op::Xor, &[a, b]), Op::Sge, 0),
        Flags::NNEG => (a, Op::Sge, 0),
        Flags::NONZERO => (a, Op::Ne, 0),
        _ if op == Op::Abs => (a, Op::Ne, bits::signed_min(width)),
        _ => {
            let extend = if flag == Flags::NUW { Op::ZExt } else { Op::SExt };
            let back = nodes.add(Node::new(extend, Flags::empty(), &[result], width));
            return nodes.apply(Op::Eq, &[back, a]);
        }
    };
    nodes.apply_constant(relation, subject, constant)
}

/// The facts of an input as a `var`'s attributes, and those that need a `pc` instead.
fn attributes(input: &Input) -> (String, Vec<Fact>) {
    let (mut zeros, mut ones, mut has_range) = (0, 0, false);
    let (mut text, mut others) = (String::new(), Vec::new());
    for &fact in &input.facts {
        match fact {
            Fact::Zeros(mask) if mask & ones == 0 => zeros |= mask,
            Fact::Ones(mask) if mask & zeros == 0 => ones |= mask,
            Fact::Bound(Op::Ne, 0) => text += " (nonZero)",
            Fact::PowerOfTwo => text += " (powerOfTwo)",
            Fact::Within(start, end) if !has_range && start != end => {
                text +=
                    &format!(" (range=[{},{}))", bits::signed(start, input.width()), bits::signed(end, input.width()));
                has_range = true;
            }
            _ => others.push(fact),
        }
    }
    if zeros | ones != 0 {
        let letter = |bit| {
            if zeros >> bit & 1 == 1 {
                '0'
            } else if ones >> bit & 1 == 1 {
                '1'
            } else {
                'x'
            }
        };
        text.insert_str(0, &format!(" (knownBits={})", (0..input.width()).rev().map(letter).collect::<String>()));
    }
    (text, others)
}
