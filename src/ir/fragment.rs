//! A fragment is an expression with all that is known where it stands. A rewrite pairs it with a replacement.

use super::{Cost, Fact, Graph, Node, NodeId, NodeKind, Op, Width, bits};

/// What an input can be besides an ordinary value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Definedness {
    /// Poison, or `undef`: a different value at each use.
    MaybeUndef,
    /// Poison, but not `undef`.
    MaybePoison,
    /// Neither, as LLVM's `noundef` promises.
    Defined,
}

/// A value that a fragment reads.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Input {
    /// Its width.
    pub width: Width,
    /// Whether it can be poison or `undef`.
    pub definedness: Definedness,
    /// What holds of it unless it is poison.
    pub facts: Vec<Fact>,
}

/// An expression to improve, in its context.
///
/// A `phi` is [`Op::Phi`] on an `i1` input that stands for the edge taken; the phis of one block share that input.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Fragment {
    /// The nodes that the other fields name.
    pub graph: Graph,
    /// What each [`NodeKind::Input`] stands for.
    pub inputs: Vec<Input>,
    /// The value to compute.
    pub root: NodeId,
    /// `i1` nodes that are true, and neither poison nor `undef`, wherever the root runs: branches and assumes.
    pub conditions: Vec<NodeId>,
    /// `i1` nodes that are true or poison wherever the root runs: facts that no [`Fact`] can state.
    pub relations: Vec<NodeId>,
    /// The bits of the root that nothing reads, and that a replacement may therefore change.
    pub undemanded: u128,
    /// Nodes that have users outside the fragment, and so stay whatever replaces the root.
    pub shared: Vec<NodeId>,
}

impl Fragment {
    /// Declares one more input, with no facts, and gives its node.
    pub fn add_input(&mut self, width: Width, definedness: Definedness) -> NodeId {
        self.inputs.push(Input { width, definedness, facts: Vec::new() });
        self.graph.push(Node { kind: NodeKind::Input(self.inputs.len() as u32 - 1), width })
    }

    /// The width of the root.
    pub fn width(&self) -> Width {
        self.graph[self.root].width
    }

    /// The bits of the root that a replacement must keep.
    pub fn demanded(&self) -> u128 {
        bits::mask(self.width()) & !self.undemanded
    }

    /// For each node, whether a replacement may use it: it was computed on every path to the root.
    /// Inputs that nothing uses, such as a function's idle parameters, are not offered.
    pub fn available(&self) -> Vec<bool> {
        let roots = self.conditions.iter().copied().chain([self.root]);
        let mut available = self.graph.reachable_through(roots, |id| self.graph[id].op() != Some(Op::Phi));
        available[self.root.index()] = false;
        available
    }

    /// For each node, whether it is computed whatever replaces the root.
    pub fn kept(&self) -> Vec<bool> {
        let shared = self.shared.iter().filter(|&&id| id != self.root);
        self.graph.reachable(shared.chain(&self.conditions).copied())
    }

    /// The operations that run only for the sake of `value`.
    pub fn own_operations(&self, value: NodeId) -> impl Iterator<Item = NodeId> {
        let (needed, kept) = (self.graph.reachable([value]), self.kept());
        let own = move |&(id, node): &(NodeId, &Node)| needed[id.index()] && !kept[id.index()] && node.op().is_some();
        self.graph.iter().filter(own).map(|(id, _)| id)
    }

    /// The cost of [`Fragment::own_operations`].
    pub fn cost(&self, value: NodeId) -> Cost {
        self.own_operations(value).map(|id| self.graph.cost(id)).sum()
    }

    /// The number of [`Fragment::own_operations`], leaving out `freeze`.
    pub fn size(&self, value: NodeId) -> usize {
        self.own_operations(value).filter(|&id| self.graph[id].op() != Some(Op::Freeze)).count()
    }
}

/// The claim that `replacement` refines the fragment's root. The two share one graph, and so their common nodes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Rewrite {
    /// The source, with the replacement's nodes added to its graph.
    pub fragment: Fragment,
    /// The value that takes the root's place.
    pub replacement: NodeId,
    /// `i1` nodes that the replacement needs to be true and neither poison nor `undef`, or it is undefined
    /// behaviour. Only a whole `@tgt` function has these: its branches, assumes and `noundef` promises.
    pub obligations: Vec<NodeId>,
}

impl Rewrite {
    /// A rewrite without obligations.
    pub fn new(fragment: Fragment, replacement: NodeId) -> Rewrite {
        Rewrite { fragment, replacement, obligations: Vec::new() }
    }

    /// What the replacement costs.
    pub fn cost(&self) -> Cost {
        self.fragment.cost(self.replacement)
    }

    /// The replacement's number of instructions, leaving out `freeze`.
    pub fn size(&self) -> usize {
        self.fragment.size(self.replacement)
    }
}
