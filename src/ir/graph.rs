//! Pure expressions with shared subterms.
//!
//! There is one graph type, generic in what its leaves say. In a fragment a constant is its bits and a width is a
//! number. In a rule, and in a formula over a rule's constants, both may be symbolic.

use std::fmt;
use std::ops::{Index, IndexMut};

use serde::{Deserialize, Serialize};

use super::{Flags, Measure, Op, Shape, ValueType, Vector, Width, bits};

/// A node's position in its [`Graph`]. Operands come before their users.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct NodeId(pub u32);

impl NodeId {
    /// The position, for tables that run parallel to the graph.
    pub const fn index(self) -> usize {
        self.0 as usize
    }
}

/// What a node computes. `C` is what a constant is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum NodeKind<C = u128> {
    /// The fragment's input with this index, or a rule's variable.
    Input(u32),
    /// A constant, zero-extended. In a vector type, every lane has it.
    Const(C),
    /// The poison constant.
    Poison,
    /// An operation on earlier nodes. Slots past its arity hold `NodeId(0)`. An immediate, such as a shuffle's mask,
    /// is an operand that has to be a constant.
    Op(Op, Flags, [NodeId; 3]),
    /// A vector constant whose lanes are not all alike.
    Vector(Vector),
}

impl NodeKind {
    /// The simplest kind for the constant with these lanes, where `None` is poison.
    pub fn of_lanes(lanes: &[Option<u128>]) -> NodeKind {
        match lanes.iter().all(|lane| *lane == lanes[0]) {
            true => lanes[0].map_or(NodeKind::Poison, NodeKind::Const),
            false => NodeKind::Vector(Vector::new(lanes)),
        }
    }
}

/// One value of a [`Graph`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Node<C = u128, W: Measure = Width> {
    /// What it computes.
    pub kind: NodeKind<C>,
    /// The type of its result.
    pub ty: ValueType<W>,
}

impl<C: Copy, W: Measure> Node<C, W> {
    /// An operation node.
    pub fn new(op: Op, flags: Flags, args: &[NodeId], ty: impl Into<ValueType<W>>) -> Self {
        let mut slots = [NodeId(0); 3];
        slots[..args.len()].copy_from_slice(args);
        Node::of(NodeKind::Op(op, flags, slots), ty)
    }

    /// A node of any kind.
    pub fn of(kind: NodeKind<C>, ty: impl Into<ValueType<W>>) -> Self {
        Node { kind, ty: ty.into() }
    }

    /// Its operands; none for a leaf.
    pub fn args(&self) -> &[NodeId] {
        match &self.kind {
            NodeKind::Op(op, _, args) => &args[..op.arity()],
            _ => &[],
        }
    }

    /// Its operation, unless it is a leaf.
    pub fn op(&self) -> Option<Op> {
        match self.kind {
            NodeKind::Op(op, ..) => Some(op),
            _ => None,
        }
    }

    /// Its flags; none for a leaf.
    pub fn flags(&self) -> Flags {
        match self.kind {
            NodeKind::Op(_, flags, _) => flags,
            _ => Flags::empty(),
        }
    }

    /// Its value in every lane, if it is a constant that has one.
    pub fn constant(&self) -> Option<C> {
        match self.kind {
            NodeKind::Const(value) => Some(value),
            _ => None,
        }
    }

    /// The same node over other operands.
    pub fn map_args(mut self, mut map: impl FnMut(NodeId) -> NodeId) -> Self {
        if let NodeKind::Op(op, _, args) = &mut self.kind {
            args[..op.arity()].iter_mut().for_each(|arg| *arg = map(*arg));
        }
        self
    }
}

impl Node {
    /// The width of its result, or of each lane of that.
    pub const fn width(&self) -> Width {
        self.ty.width
    }

    /// The bits of each lane, with `None` for poison, if it is a constant.
    pub fn constant_lanes(&self) -> Option<Vec<Option<u128>>> {
        match self.kind {
            NodeKind::Const(value) => Some(vec![Some(value); self.ty.count()]),
            NodeKind::Poison => Some(vec![None; self.ty.count()]),
            NodeKind::Vector(lanes) => Some(lanes.to_vec()),
            NodeKind::Input(_) | NodeKind::Op(..) => None,
        }
    }
}

/// Expression nodes in topological order. A graph has no root of its own: its owner names the nodes that matter.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Graph<C = u128, W: Measure = Width> {
    nodes: Vec<Node<C, W>>,
}

impl<C: Copy + Eq, W: Measure> Graph<C, W> {
    /// An empty graph with room for `nodes`.
    pub fn with_capacity(nodes: usize) -> Self {
        Graph { nodes: Vec::with_capacity(nodes) }
    }

    /// The number of nodes.
    pub fn len(&self) -> usize {
        self.nodes.len()
    }

    /// Whether there is no node.
    pub fn is_empty(&self) -> bool {
        self.nodes.is_empty()
    }

    /// Every node with its id, operands first.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (NodeId, &Node<C, W>)> {
        self.nodes.iter().enumerate().map(|(index, node)| (NodeId(index as u32), node))
    }

    /// Every node, operands first.
    pub fn nodes(&self) -> std::slice::Iter<'_, Node<C, W>> {
        self.nodes.iter()
    }

    /// Every node, to edit. Operands must stay before their users.
    pub fn nodes_mut(&mut self) -> std::slice::IterMut<'_, Node<C, W>> {
        self.nodes.iter_mut()
    }

    /// Appends `node`, even if it has a twin.
    pub fn push(&mut self, node: Node<C, W>) -> NodeId {
        self.nodes.push(node);
        NodeId(self.nodes.len() as u32 - 1)
    }

    /// The first twin of `node`. Takes linear time.
    pub fn find(&self, node: &Node<C, W>) -> Option<NodeId> {
        self.nodes.iter().position(|other| other == node).map(|index| NodeId(index as u32))
    }

    /// The twin of `node` if there is one, else a new node.
    /// A `freeze` is always new, because two of them may choose different values.
    pub fn intern(&mut self, node: Node<C, W>) -> NodeId {
        self.find(&node).filter(|_| node.op() != Some(Op::Freeze)).unwrap_or_else(|| self.push(node))
    }

    /// The node of `op` without flags, for an operation that gives the type of its last operand or a truth value.
    pub fn apply(&mut self, op: Op, args: &[NodeId]) -> NodeId {
        self.intern(self.applied(op, args))
    }

    /// The same node, not yet in the graph.
    pub fn applied(&self, op: Op, args: &[NodeId]) -> Node<C, W> {
        let last = self[args[args.len() - 1]].ty;
        let ty = if op.shape() == Shape::Predicate { last.truths() } else { last };
        Node::new(op, Flags::empty(), args, ty)
    }

    /// For each node, whether one of `roots` depends on it.
    pub fn reachable(&self, roots: impl IntoIterator<Item = NodeId>) -> Vec<bool> {
        self.reachable_through(roots, |_| true)
    }

    /// Like [`Graph::reachable`], but looks at the operands only of the nodes that `enter` accepts.
    pub fn reachable_through(
        &self,
        roots: impl IntoIterator<Item = NodeId>,
        enter: impl Fn(NodeId) -> bool,
    ) -> Vec<bool> {
        let mut reached = vec![false; self.len()];
        roots.into_iter().for_each(|root| reached[root.index()] = true);
        for (id, node) in self.iter().rev() {
            if reached[id.index()] && enter(id) {
                node.args().iter().for_each(|arg| reached[arg.index()] = true);
            }
        }
        reached
    }

    /// Whether a node is a leaf, or an operation that takes its operands and flags. `ty` gives each node's real type.
    pub fn is_well_typed(&self, id: NodeId, ty: impl Fn(&Node<C, W>) -> ValueType) -> bool {
        let NodeKind::Op(op, flags, args) = self[id].kind else { return true };
        let operands = args.map(|arg| ty(&self[arg]));
        op.accepts(&operands[..op.arity()], ty(&self[id])) && op.flags_at(ty(&self[id])).contains(flags)
    }

    /// Whether every node is a scalar integer.
    pub fn is_integer(&self) -> bool {
        self.nodes().all(|node| node.ty.is_int())
    }

    /// The graph of these nodes alone, in this order, and the place of each in it. Operands must come before users.
    pub fn extract(&self, ids: impl IntoIterator<Item = NodeId>) -> (Self, Vec<NodeId>) {
        let (mut graph, mut places) = (Graph::default(), vec![NodeId(0); self.len()]);
        for id in ids {
            places[id.index()] = graph.push(self[id].map_args(|arg| places[arg.index()]));
        }
        (graph, places)
    }

    /// The graph of what `roots` depend on, and the place of each root in it.
    pub fn slice(&self, roots: &[NodeId]) -> (Self, Vec<NodeId>) {
        let needed = self.reachable(roots.iter().copied());
        let (graph, places) = self.extract(self.iter().map(|(id, _)| id).filter(|id| needed[id.index()]));
        (graph, roots.iter().map(|root| places[root.index()]).collect())
    }

    /// Forgets all but the first `len` nodes.
    pub fn truncate(&mut self, len: usize) {
        self.nodes.truncate(len);
    }
}

impl Graph {
    /// The node of input `index`.
    pub fn input(&mut self, index: u32, ty: impl Into<ValueType>) -> NodeId {
        self.intern(Node::of(NodeKind::Input(index), ty))
    }

    /// The node that has the low bits of `value` in every lane.
    pub fn constant(&mut self, value: u128, ty: impl Into<ValueType>) -> NodeId {
        let ty: ValueType = ty.into();
        self.intern(Node::of(NodeKind::Const(value & bits::mask(ty.width)), ty))
    }

    /// The node of `op(left, right)` for a constant `right`.
    pub fn apply_constant(&mut self, op: Op, left: NodeId, right: u128) -> NodeId {
        let right = self.constant(right, self[left].ty);
        self.apply(op, &[left, right])
    }

    /// The constant with these lanes, where `None` is poison. A scalar has one.
    pub fn lanes(&mut self, lanes: &[Option<u128>], ty: ValueType) -> NodeId {
        self.intern(Node::of(NodeKind::of_lanes(lanes), ty))
    }

    /// `value` at `width`: truncated, widened by `extend`, or as it is.
    pub fn resize(&mut self, extend: Op, value: NodeId, width: Width) -> NodeId {
        let from = self[value].ty;
        let op = if from.width < width { extend } else { Op::Trunc };
        let cast = Node::new(op, Flags::empty(), &[value], from.with_width(width));
        if from.width == width { value } else { self.intern(cast) }
    }

    /// The width of a node's last operand, which is the width that the operation works at. A leaf's is its own.
    pub fn operand_width(&self, id: NodeId) -> Width {
        self[self[id].args().last().copied().unwrap_or(id)].width()
    }

    /// The greatest width of any node.
    pub fn widest(&self) -> Width {
        self.nodes().map(Node::width).max().unwrap_or(1)
    }

    /// The expression under `root` as nested calls, for messages. Input `n` reads `xn`.
    pub fn display(&self, root: NodeId) -> impl fmt::Display {
        fmt::from_fn(move |f| self.write(root, f))
    }

    fn write(&self, id: NodeId, f: &mut fmt::Formatter) -> fmt::Result {
        let node = &self[id];
        match node.kind {
            NodeKind::Input(index) => write!(f, "x{index}"),
            NodeKind::Const(value) => f.write_str(&node.ty.spell(value)),
            NodeKind::Vector(lanes) => write!(f, "{}", lanes.display(|bits| node.ty.spell(bits))),
            NodeKind::Poison => f.write_str("poison"),
            NodeKind::Op(op, flags, _) => {
                write!(f, "{op}")?;
                flags.words().try_for_each(|word| write!(f, ".{word}"))?;
                if op.shape().has_free_result() {
                    write!(f, ".{}", node.ty)?;
                }
                for (index, &arg) in node.args().iter().enumerate() {
                    f.write_str(if index == 0 { "(" } else { ", " })?;
                    self.write(arg, f)?;
                }
                f.write_str(")")
            }
        }
    }
}

impl<C, W: Measure> Default for Graph<C, W> {
    fn default() -> Self {
        Graph { nodes: Vec::new() }
    }
}

impl<C, W: Measure> FromIterator<Node<C, W>> for Graph<C, W> {
    fn from_iter<I: IntoIterator<Item = Node<C, W>>>(nodes: I) -> Self {
        Graph { nodes: nodes.into_iter().collect() }
    }
}

impl<C, W: Measure> Index<NodeId> for Graph<C, W> {
    type Output = Node<C, W>;

    fn index(&self, id: NodeId) -> &Node<C, W> {
        &self.nodes[id.index()]
    }
}

/// The node's operands must stay before it.
impl<C, W: Measure> IndexMut<NodeId> for Graph<C, W> {
    fn index_mut(&mut self, id: NodeId) -> &mut Node<C, W> {
        &mut self.nodes[id.index()]
    }
}
