//! A fragment is an expression with all that is known where it stands. A rewrite pairs it with a replacement.

use serde::{Deserialize, Serialize};

use super::{Cost, Costs, Fact, Graph, Node, NodeId, NodeKind, Op, SimdLevel, ValueType, Width, bits};

/// What an input can be besides an ordinary value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Definedness {
    /// Poison, or `undef`: a different value at each use.
    MaybeUndef,
    /// Poison, but not `undef`.
    MaybePoison,
    /// Neither, as LLVM's `noundef` promises.
    Defined,
}

/// A value that a fragment reads.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Input {
    /// Its type.
    pub ty: ValueType,
    /// Whether it can be poison or `undef`.
    pub definedness: Definedness,
    /// What holds of it unless it is poison.
    pub facts: Vec<Fact>,
}

impl Input {
    /// Its width, or that of each of its lanes.
    pub const fn width(&self) -> Width {
        self.ty.width
    }
}

/// An expression to improve, in its context.
///
/// A `phi` is [`Op::Phi`] on an `i1` input that stands for the edge taken; the phis of one block share that input.
/// A condition or relation that is a vector speaks of every lane.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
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
    /// The bits of the root that nothing reads, and that a replacement may therefore change. In a vector, of each lane.
    pub undemanded: u128,
    /// Nodes that have users outside the fragment, and so stay whatever replaces the root.
    pub shared: Vec<NodeId>,
    /// Nodes that are computed on every path to the root, though the root needs them only under a `phi`, or not at
    /// all. A rule cannot know of these, so a harvest has none.
    #[serde(skip)]
    pub dominating: Vec<NodeId>,
    /// The x86 intrinsics that a replacement may use. It is set only where the fragment has a vector.
    pub simd: Option<SimdLevel>,
}

impl Fragment {
    /// Declares one more input, with no facts, and gives its node.
    pub fn add_input(&mut self, ty: impl Into<ValueType>, definedness: Definedness) -> NodeId {
        let ty = ty.into();
        self.inputs.push(Input { ty, definedness, facts: Vec::new() });
        self.graph.push(Node { kind: NodeKind::Input(self.inputs.len() as u32 - 1), ty })
    }

    /// Whether every id, type and constant is in range and every operation well typed, as one that was read from a
    /// file must be shown to be.
    pub fn is_well_formed(&self) -> bool {
        let graph = &self.graph;
        let fits = |value: u128, ty: ValueType| value <= bits::mask(ty.width);
        // A mask has as many lanes as its shuffle, and may have more bits.
        let is_mask = |id| graph.nodes().any(|user| user.op() == Some(Op::Shuffle) && user.args()[2] == id);
        let is_sound = |(id, node): (NodeId, &Node)| match node.kind {
            _ if !node.ty.is_modelled() && !is_mask(id) => false,
            NodeKind::Input(index) => self.inputs.get(index as usize).is_some_and(|input| input.ty == node.ty),
            NodeKind::Const(value) => fits(value, node.ty),
            NodeKind::Vector(lanes) => {
                lanes.len() == usize::from(node.ty.lanes) && lanes.iter().flatten().all(|&value| fits(value, node.ty))
            }
            NodeKind::Poison => true,
            NodeKind::Op(_, _, args) => args.iter().all(|&arg| arg < id) && graph.is_well_typed(id, |node| node.ty),
        };
        let is_fact = |fact: Fact, ty| match fact {
            Fact::Zeros(mask) | Fact::Ones(mask) => fits(mask, ty),
            Fact::Bound(relation, bound) => relation.is_comparison() && fits(bound, ty),
            Fact::Within(low, end) => fits(low | end, ty),
            Fact::PowerOfTwo => true,
            Fact::Among(_) => ty.has_floats(),
        };
        let truths = || self.conditions.iter().chain(&self.relations);
        graph.iter().all(is_sound)
            && self.inputs.iter().all(|it| it.ty.is_modelled() && it.facts.iter().all(|&fact| is_fact(fact, it.ty)))
            && truths().chain(&self.shared).chain([&self.root]).all(|id| id.index() < graph.len())
            && truths().all(|&id| graph[id].width() == 1)
            && fits(self.undemanded, graph[self.root].ty)
    }

    /// The type of the root.
    pub fn ty(&self) -> ValueType {
        self.graph[self.root].ty
    }

    /// The width of the root, or of each of its lanes.
    pub fn width(&self) -> Width {
        self.graph[self.root].width()
    }

    /// The bits of the root that a replacement must keep.
    pub fn demanded(&self) -> u128 {
        bits::mask(self.width()) & !self.undemanded
    }

    /// For each node, whether a replacement may use it: it was computed on every path to the root.
    pub fn available(&self) -> Vec<bool> {
        let roots = self.conditions.iter().chain(&self.dominating).copied().chain([self.root]);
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

    /// The [portable](Costs::PORTABLE) cost of [`Fragment::own_operations`].
    pub fn cost(&self, value: NodeId) -> Cost {
        self.cost_by(Costs::PORTABLE, value)
    }

    /// Their cost by the table `costs`.
    pub fn cost_by(&self, costs: &Costs, value: NodeId) -> Cost {
        self.own_operations(value).map(|id| costs.node(&self.graph, id)).sum()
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

    /// What it costs by the table `costs`.
    pub fn cost_by(&self, costs: &Costs) -> Cost {
        self.fragment.cost_by(costs, self.replacement)
    }

    /// The replacement's number of instructions, leaving out `freeze`.
    pub fn size(&self) -> usize {
        self.fragment.size(self.replacement)
    }
}
