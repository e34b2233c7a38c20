//! Pure integer expressions with shared subterms.

use std::fmt;
use std::ops::Index;

use super::{Cost, Flags, Op, Shape, Width, bits};

/// A node's position in its [`Graph`]. Operands come before their users.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeId(pub u32);

impl NodeId {
    /// The position, for tables that run parallel to the graph.
    pub const fn index(self) -> usize {
        self.0 as usize
    }
}

/// What a node computes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum NodeKind {
    /// The fragment's input with this index.
    Input(u32),
    /// A constant, zero-extended.
    Const(u128),
    /// The poison constant.
    Poison,
    /// An operation on earlier nodes. Slots past its arity hold `NodeId(0)`.
    Op(Op, Flags, [NodeId; 3]),
}

/// One value of a [`Graph`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Node {
    /// What it computes.
    pub kind: NodeKind,
    /// The width of its result.
    pub width: Width,
}

impl Node {
    /// An operation node.
    pub fn new(op: Op, flags: Flags, args: &[NodeId], width: Width) -> Node {
        let mut slots = [NodeId(0); 3];
        slots[..args.len()].copy_from_slice(args);
        Node { kind: NodeKind::Op(op, flags, slots), width }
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

    /// Its value, if it is a constant.
    pub fn constant(&self) -> Option<u128> {
        match self.kind {
            NodeKind::Const(value) => Some(value),
            _ => None,
        }
    }

    /// The same node over other operands.
    pub fn map_args(mut self, mut map: impl FnMut(NodeId) -> NodeId) -> Node {
        if let NodeKind::Op(op, _, args) = &mut self.kind {
            args[..op.arity()].iter_mut().for_each(|arg| *arg = map(*arg));
        }
        self
    }
}

/// Expression nodes in topological order. A graph has no root of its own: its owner names the nodes that matter.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Graph {
    nodes: Vec<Node>,
}

impl Graph {
    /// The number of nodes.
    pub fn len(&self) -> usize {
        self.nodes.len()
    }

    /// Whether there is no node.
    pub fn is_empty(&self) -> bool {
        self.nodes.is_empty()
    }

    /// Every node, operands first.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (NodeId, &Node)> {
        self.nodes.iter().enumerate().map(|(index, node)| (NodeId(index as u32), node))
    }

    /// Appends `node`, even if it has a twin.
    pub fn push(&mut self, node: Node) -> NodeId {
        debug_assert!(node.op().is_none_or(|op| {
            let widths: Vec<Width> = node.args().iter().map(|&arg| self[arg].width).collect();
            op.accepts(&widths, node.width) && op.allowed_flags().contains(node.flags())
        }));
        self.nodes.push(node);
        NodeId(self.nodes.len() as u32 - 1)
    }

    /// The twin of `node` if there is one, else a new node. Takes linear time.
    /// A `freeze` is always new, because two of them may choose different values.
    pub fn intern(&mut self, node: Node) -> NodeId {
        match self.nodes.iter().position(|other| *other == node) {
            Some(index) if node.op() != Some(Op::Freeze) => NodeId(index as u32),
            _ => self.push(node),
        }
    }

    /// The node of input `index`.
    pub fn input(&mut self, index: u32, width: Width) -> NodeId {
        self.intern(Node { kind: NodeKind::Input(index), width })
    }

    /// The node of the low `width` bits of `value`.
    pub fn constant(&mut self, value: u128, width: Width) -> NodeId {
        self.intern(Node { kind: NodeKind::Const(value & bits::mask(width)), width })
    }

    /// The node of `op` without flags, for operations whose operands decide the result's width.
    pub fn apply(&mut self, op: Op, args: &[NodeId]) -> NodeId {
        let width = if op.shape() == Shape::Predicate { 1 } else { self[args[args.len() - 1]].width };
        self.intern(Node::new(op, Flags::empty(), args, width))
    }

    /// The node of `op(left, right)` for a constant `right`.
    pub fn apply_constant(&mut self, op: Op, left: NodeId, right: u128) -> NodeId {
        let right = self.constant(right, self[left].width);
        self.apply(op, &[left, right])
    }

    /// `value` at `width`: truncated, widened by `extend`, or as it is.
    pub fn resize(&mut self, extend: Op, value: NodeId, width: Width) -> NodeId {
        match self[value].width {
            from if from == width => value,
            from => {
                self.intern(Node::new(if from < width { extend } else { Op::Trunc }, Flags::empty(), &[value], width))
            }
        }
    }

    /// Overwrites a node with one of the same width whose operands also come before it.
    pub fn replace(&mut self, id: NodeId, node: Node) {
        debug_assert!(node.width == self[id].width && node.args().iter().all(|&arg| arg < id));
        self.nodes[id.index()] = node;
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

    /// The width of a node's last operand, which is the width that the operation works at. A leaf's is its own.
    pub fn operand_width(&self, id: NodeId) -> Width {
        self[self[id].args().last().copied().unwrap_or(id)].width
    }

    /// The greatest width of any node.
    pub fn widest(&self) -> Width {
        self.nodes.iter().map(|node| node.width).max().unwrap_or(1)
    }

    /// Forgets all but the first `len` nodes.
    pub fn truncate(&mut self, len: usize) {
        self.nodes.truncate(len);
    }

    /// The cost of one node; nothing for a leaf.
    pub fn cost(&self, id: NodeId) -> Cost {
        match (self[id].op(), self[id].args().last()) {
            (Some(op), Some(&last)) => Cost::of(op, self[last].constant().is_some()),
            _ => Cost(0),
        }
    }

    /// The expression under `root` as nested calls, for messages. Input `n` reads `xn`.
    pub fn display(&self, root: NodeId) -> impl fmt::Display {
        fmt::from_fn(move |f| self.write(root, f))
    }

    fn write(&self, id: NodeId, f: &mut fmt::Formatter) -> fmt::Result {
        let node = &self[id];
        match node.kind {
            NodeKind::Input(index) => write!(f, "x{index}"),
            NodeKind::Const(value) => write!(f, "{}", bits::signed(value, node.width.max(2))),
            NodeKind::Poison => f.write_str("poison"),
            NodeKind::Op(op, flags, _) => {
                write!(f, "{op}")?;
                flags.words().try_for_each(|word| write!(f, ".{word}"))?;
                if matches!(op.shape(), Shape::Extend | Shape::Truncate | Shape::ThreeWay) {
                    write!(f, ".i{}", node.width)?;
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

impl Index<NodeId> for Graph {
    type Output = Node;

    fn index(&self, id: NodeId) -> &Node {
        &self.nodes[id.index()]
    }
}
