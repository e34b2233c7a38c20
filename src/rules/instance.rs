//! Between templates and concrete rewrites.

use smallvec::SmallVec;

use super::{Class, Dependence, Literal, Symbolic, Template, Term, TermKind, Widths};
use crate::ir::{Definedness, Fragment, Graph, Node, NodeId, NodeKind, Op, Rewrite, Width, bits};
use crate::semantics::{Outcome, fold, fold_typed};

impl Template {
    /// The variables and symbolic constants in use, in the order of an instance's inputs.
    pub fn inputs(&self) -> impl Iterator<Item = NodeId> {
        let used = self.reachable(self.roots());
        self.iter().filter(move |(id, term)| used[id.index()] && term.is_input()).map(|(id, _)| id)
    }

    /// What the rule claims at `widths`, at which it must be well typed. Symbolic constants become defined inputs.
    pub fn instantiate(&self, widths: &[Width]) -> Rewrite {
        self.specialize(widths, |_| None).0
    }

    /// Like [`Template::instantiate`], but an input to which `value` gives bits becomes that constant, and is no
    /// input of the result. Also gives the node of each term in use.
    pub fn specialize(&self, widths: &[Width], value: impl Fn(NodeId) -> Option<u128>) -> (Rewrite, Vec<NodeId>) {
        let (used, dependence) = (self.reachable(self.roots()), self.dependence());
        let mut fragment = Fragment::default();
        let mut nodes = vec![NodeId(0); self.terms.len()];
        for (id, term) in self.iter().filter(|(id, _)| used[id.index()]) {
            let ty = term.type_at(widths);
            let defined = term.symbol().is_some() || self.noundef.contains(&id);
            nodes[id.index()] = match term.kind {
                TermKind::Input(_) | TermKind::Const(Symbolic::Symbol(_)) => match value(id) {
                    Some(bits) => fragment.graph.constant(bits, ty),
                    None if defined => fragment.add_input(ty, Definedness::Defined),
                    None => fragment.add_input(ty, Definedness::MaybeUndef),
                },
                TermKind::Const(Symbolic::Literal(literal)) => {
                    fragment.graph.constant(literal.value(term.class(), widths), ty)
                }
                TermKind::Vector(lanes) => fragment.graph.intern(Node::of(NodeKind::Vector(lanes), ty)),
                TermKind::Poison => fragment.graph.intern(Node::of(NodeKind::Poison, ty)),
                TermKind::Op(op, flags, args) => {
                    let node = Node::new(op, flags, &args.map(|arg| nodes[arg.index()])[..op.arity()], ty);
                    match folded(&fragment.graph, &node) {
                        Some(bits) => fragment.graph.constant(bits, ty),
                        None => fragment.graph.intern(node),
                    }
                }
            };
        }
        for &condition in &self.conditions {
            match (nodes[condition.index()], dependence[condition.index()]) {
                (node, _) if fragment.graph[node].constant() == Some(1) => {}
                (node, Dependence::Values) => fragment.relations.push(node),
                (node, _) => fragment.conditions.push(node),
            }
        }
        let mut sides = [self.pattern, self.replacement].map(|side| nodes[side.index()]);
        if let Some(mask) = self.demanded.map(|mask| nodes[mask.index()]) {
            match fragment.graph[mask].constant() {
                Some(demanded) => fragment.undemanded = !demanded & bits::mask(fragment.graph[mask].width()),
                None => sides = sides.map(|side| fragment.graph.apply(Op::And, &[side, mask])),
            }
        }
        fragment.root = sides[0];
        (Rewrite::new(fragment, sides[1]), nodes)
    }

    /// The template that states `rewrite`, with one class for each width. Variable `n` is input `n`.
    ///
    /// It may claim more than the rewrite did, so it needs a proof of its own: conditions on values that the pattern
    /// does not make available are dropped, and the others may now be poison. Facts become conditions.
    pub fn from_rewrite(rewrite: &Rewrite) -> Template {
        let fragment = &rewrite.fragment;
        let mut graph = fragment.graph.clone();
        let available = graph.reachable_through([fragment.root], |id| graph[id].op() != Some(Op::Phi));
        let mut conditions = [fragment.conditions.as_slice(), &fragment.relations].concat();
        let mut noundef = Vec::new();
        for (id, node) in fragment.graph.iter().filter(|(id, _)| available[id.index()]) {
            if let NodeKind::Input(index) = node.kind {
                let input = &fragment.inputs[index as usize];
                conditions.extend(input.facts.iter().map(|fact| fact.condition(&mut graph, id)));
                noundef.extend((input.definedness != Definedness::MaybeUndef).then_some(id));
            }
        }
        let demanded = (fragment.undemanded != 0).then(|| graph.constant(fragment.demanded(), fragment.ty()));

        let matched = graph.reachable([fragment.root]);
        let mut usable: Vec<bool> = Vec::with_capacity(graph.len());
        for (id, node) in graph.iter() {
            let computable = !matches!(node.kind, NodeKind::Input(_) | NodeKind::Op(Op::Phi | Op::Freeze, ..))
                && (!matched[id.index()] || node.op().is_none())
                && node.args().iter().all(|arg| usable[arg.index()]);
            usable.push(computable || available.get(id.index()) == Some(&true));
        }
        let mut widths = Widths::new();
        Template {
            terms: graph.iter().map(|(_, node)| term_of(node, &mut widths)).collect(),
            pattern: fragment.root,
            replacement: rewrite.replacement,
            conditions: conditions.into_iter().filter(|id| usable[id.index()]).collect(),
            noundef,
            demanded,
            widths: vec![widths],
        }
    }
}

/// The value of an operation whose operands are constants, if it is an ordinary one and the same in every lane.
fn folded(graph: &Graph, node: &Node) -> Option<u128> {
    if !node.ty.is_int() || !graph[node.args()[0]].ty.is_int() {
        let args: Vec<Node> =
            node.args().iter().map(|&arg| graph[arg].constant_lanes().map(|_| graph[arg])).collect::<Option<_>>()?;
        return Node::of(NodeKind::of_lanes(&fold_typed(node, &args)?), node.ty).constant();
    }
    let constant = |&arg: &NodeId| graph[arg].constant().map(Outcome::Value);
    let args: SmallVec<Outcome, 3> = node.args().iter().map(constant).collect::<Option<_>>()?;
    fold(node.op()?, node.flags(), graph[*node.args().last()?].width(), node.width(), &args).value()
}

fn term_of(node: &Node, widths: &mut Widths) -> Term {
    if node.width() != 1 && !widths.contains(&node.width()) {
        widths.push(node.width());
    }
    let kind = match node.kind {
        NodeKind::Input(index) => TermKind::Input(index),
        NodeKind::Const(value) => TermKind::Const(Symbolic::Literal(Literal::of(value, node.ty))),
        NodeKind::Vector(lanes) => TermKind::Vector(lanes),
        NodeKind::Poison => TermKind::Poison,
        NodeKind::Op(op, flags, args) => TermKind::Op(op, flags, args),
    };
    let class = widths.iter().position(|&width| width == node.width()).map_or(Class::BOOL, |at| Class(at as u16));
    Term::of(kind, node.ty.with_width(class))
}
