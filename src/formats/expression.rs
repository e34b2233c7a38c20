//! Building expression graphs of any size, and telling when each node runs. The readers and printers share this.

use rustc_hash::FxHashMap;

use crate::ir::{Graph, Node, NodeId, NodeKind, Op, ValueType, Width, bits};

/// Adds nodes to a graph without making twins, in constant time each.
pub(super) struct Nodes {
    pub graph: Graph,
    known: FxHashMap<Node, NodeId>,
}

/// When some code runs. Unlike a plain `i1`, it is never poison on account of code that does not run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Guard {
    Never,
    Always,
    /// When the node has this value.
    When(NodeId, bool),
}

impl Guard {
    pub fn not(self) -> Guard {
        match self {
            Guard::Never => Guard::Always,
            Guard::Always => Guard::Never,
            Guard::When(node, value) => Guard::When(node, !value),
        }
    }
}

impl Nodes {
    pub fn new(graph: Graph) -> Nodes {
        let known = graph.iter().rev().map(|(id, &node)| (node, id)).collect();
        Nodes { graph, known }
    }

    /// Two `freeze`s may choose different values, so each is new.
    pub fn add(&mut self, node: Node) -> NodeId {
        if node.op() == Some(Op::Freeze) {
            return self.graph.push(node);
        }
        *self.known.entry(node).or_insert_with(|| self.graph.push(node))
    }

    pub fn width(&self, id: NodeId) -> Width {
        self.graph[id].width()
    }

    pub fn constant(&mut self, value: u128, ty: impl Into<ValueType>) -> NodeId {
        let ty: ValueType = ty.into();
        self.add(Node::of(NodeKind::Const(value & bits::mask(ty.width)), ty))
    }

    pub fn poison(&mut self, ty: impl Into<ValueType>) -> NodeId {
        self.add(Node::of(NodeKind::Poison, ty))
    }

    /// `op` without flags, where its operands decide its type.
    pub fn apply(&mut self, op: Op, args: &[NodeId]) -> NodeId {
        self.add(self.graph.applied(op, args))
    }

    pub fn apply_constant(&mut self, op: Op, left: NodeId, right: u128) -> NodeId {
        let right = self.constant(right, self.graph[left].ty);
        self.apply(op, &[left, right])
    }

    /// `value` where `condition` holds, else poison.
    pub fn poison_unless(&mut self, condition: NodeId, value: NodeId) -> NodeId {
        let poison = self.poison(self.graph[value].ty);
        self.apply(Op::Select, &[condition, value, poison])
    }

    /// `taken` where `guard` holds, else `otherwise`. Only that one runs.
    pub fn choose(&mut self, guard: Guard, taken: NodeId, otherwise: NodeId) -> NodeId {
        match guard {
            Guard::Never => otherwise,
            Guard::Always => taken,
            Guard::When(node, true) => self.apply(Op::Phi, &[node, taken, otherwise]),
            Guard::When(node, false) => self.apply(Op::Phi, &[node, otherwise, taken]),
        }
    }

    /// When both hold. `second` runs only if `first` holds.
    pub fn both(&mut self, first: Guard, second: Guard) -> Guard {
        match (first, second) {
            (Guard::Never, _) | (_, Guard::Always) => first,
            (_, Guard::Never) | (Guard::Always, _) => second,
            _ if first == second => first,
            _ if first == second.not() => Guard::Never,
            (_, Guard::When(node, value)) => {
                let opposite = self.constant((!value).into(), 1);
                Guard::When(self.choose(first, node, opposite), value)
            }
        }
    }

    pub fn either(&mut self, first: Guard, second: Guard) -> Guard {
        self.both(first.not(), second.not()).not()
    }

    /// A condition that asks for `condition` only where `guard` holds.
    pub fn implies(&mut self, guard: Guard, condition: NodeId) -> NodeId {
        let truth = self.constant(1, self.graph[condition].ty);
        self.choose(guard, condition, truth)
    }

    /// For each node so far, when computing `roots` runs it: the arm that a phi does not take never runs.
    pub fn guards(&mut self, roots: impl IntoIterator<Item = NodeId>) -> Vec<Guard> {
        let mut guards = vec![Guard::Never; self.graph.len()];
        roots.into_iter().for_each(|root| guards[root.index()] = Guard::Always);
        for index in (0..guards.len()).rev() {
            let node = self.graph[NodeId(index as u32)];
            for (position, &arg) in node.args().iter().enumerate() {
                if guards[arg.index()] == Guard::Always || self.graph[arg].args().is_empty() {
                    continue;
                }
                let is_arm = node.op() == Some(Op::Phi) && position > 0;
                let taken = if is_arm { Guard::When(node.args()[0], position == 1) } else { Guard::Always };
                let guard = self.both(guards[index], taken);
                guards[arg.index()] = self.either(guards[arg.index()], guard);
            }
        }
        guards
    }
}

/// The nodes that `roots` depend on, operands first. `operands` may name nodes that come later in the graph.
pub(super) fn postorder<Operands: IntoIterator<Item = NodeId, IntoIter: DoubleEndedIterator>>(
    roots: &[NodeId],
    operands: impl Fn(NodeId) -> Operands,
) -> Vec<NodeId> {
    let mut seen = rustc_hash::FxHashSet::default();
    let mut order = Vec::new();
    let mut pending: Vec<(NodeId, bool)> = roots.iter().rev().map(|&root| (root, false)).collect();
    while let Some((id, is_ready)) = pending.pop() {
        if is_ready {
            order.push(id);
        } else if seen.insert(id) {
            pending.push((id, true));
            pending.extend(operands(id).into_iter().rev().map(|operand| (operand, false)));
        }
    }
    order
}
