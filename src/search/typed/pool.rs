//! The values that a replacement is built from: the fragment's own, and small expressions over them.

use std::hash::{Hash, Hasher};

use rustc_hash::{FxHashSet, FxHasher};
use smallvec::SmallVec;

use super::repertoire::{Repertoire, push_new};
use crate::ir::{Flags, Fragment, Graph, Node, NodeId, NodeKind, Op, Shape, ValueType};
use crate::prove::row::LANES;
use crate::prove::typed::{Column, Lane, TypedRow};
use crate::search::Limit;
use crate::search::budget::{Budget, Flow, Stop};
use crate::semantics::{Lanes, Operand, Usual, Word, apply_typed, constant_lanes};

/// The work of one operation on one lane of a row of tests.
pub const LANE_WORK: u64 = 40;
/// Every lane of a vector is extracted only up to this length.
const MAX_EXTRACTED: u16 = 16;

/// A value that may be an operand.
#[derive(Clone, Copy)]
pub struct Member {
    pub id: NodeId,
    /// 0 for a value of the fragment, and otherwise how many operations were added to make it.
    pub level: usize,
    /// At least this many instructions run only for its sake.
    pub size: usize,
}

pub struct Pool<'a, W: Word> {
    pub fragment: &'a Fragment,
    pub repertoire: &'a Repertoire<'a>,
    /// The fragment's graph, and after it the expressions.
    pub graph: Graph,
    /// The values that vary, in order of level.
    pub members: Vec<Member>,
    /// The number of tests, and of the rows that hold them.
    pub tests: usize,
    pub rows: usize,
    /// For each row and each lane of the root, the bits that matter.
    pub care: Vec<[W; LANES]>,
    /// For each node, its lanes in one row after another.
    values: Vec<Vec<Lane<W>>>,
    /// Hashes of the members' values. Of several that agree on every test, only the first is kept.
    seen: FxHashSet<u64>,
    levels: usize,
    bytes: usize,
}

impl<'a, W: Word> Pool<'a, W> {
    pub fn new(fragment: &'a Fragment, repertoire: &'a Repertoire<'a>, tests: &[Column]) -> Self {
        let (mut values, mut care) = (vec![Vec::new(); fragment.graph.len()], Vec::new());
        for row in tests.chunks(LANES).map(|columns| TypedRow::<W>::new(fragment, columns)) {
            values.iter_mut().zip(row.nodes).for_each(|(all, lanes)| all.extend(lanes));
            care.extend(row.care);
        }
        let (graph, rows, members, seen) =
            (fragment.graph.clone(), tests.len().div_ceil(LANES), Vec::new(), FxHashSet::default());
        let mut pool = Pool {
            fragment,
            repertoire,
            graph,
            members,
            tests: tests.len(),
            rows,
            care,
            values,
            seen,
            levels: 0,
            bytes: 0,
        };
        let (available, above) = (fragment.available(), pool.depending_on(fragment.root));
        for (id, node) in fragment.graph.iter().filter(|(id, _)| available[id.index()] && !above[id.index()]) {
            if matches!(node.kind, NodeKind::Input(_) | NodeKind::Op(..)) {
                pool.seen.insert(fingerprint(node.ty, &pool.values[id.index()]));
                pool.members.push(Member { id, level: 0, size: fragment.size(id) });
            }
        }
        pool.members.sort_by_key(|member| member.size);
        pool
    }

    pub fn ty(&self, id: NodeId) -> ValueType {
        self.graph[id].ty
    }

    /// The lanes of `id`, in one row after another.
    pub fn values(&self, id: NodeId) -> &[Lane<W>] {
        &self.values[id.index()]
    }

    /// `id` as an operand in one row.
    pub fn operand(&self, id: NodeId, row: usize) -> Operand<'_, Lanes<W, LANES>> {
        let count = self.ty(id).count();
        (&self.graph[id], &self.values(id)[row * count..][..count])
    }

    /// For each node, whether it is `site` or is computed from it.
    pub fn depending_on(&self, site: NodeId) -> Vec<bool> {
        let mut depends = Vec::with_capacity(self.graph.len());
        for (id, node) in self.graph.iter() {
            depends.push(id == site || node.args().iter().any(|arg| depends[arg.index()]));
        }
        depends
    }

    /// The operations under the root that would go if nothing used them.
    pub fn inner_values(&self) -> Vec<NodeId> {
        let (fragment, available) = (self.fragment, self.fragment.available());
        fragment.own_operations(fragment.root).filter(|id| available[id.index()]).collect()
    }

    /// The lanes of the root, in one row after another, if `site` had these `lanes`.
    pub fn root_with(&self, site: NodeId, lanes: Vec<Lane<W>>) -> Vec<Lane<W>> {
        let mut changed: Vec<Option<Vec<Lane<W>>>> = vec![None; self.fragment.root.index() + 1];
        changed[site.index()] = Some(lanes);
        for (id, node) in self.fragment.graph.iter().take(changed.len()).skip(site.index() + 1) {
            if is_rebuilt(node) && node.args().iter().any(|arg| changed[arg.index()].is_some()) {
                changed[id.index()] =
                    Some(self.evaluate(node, |arg| changed[arg.index()].as_deref().unwrap_or(self.values(arg))));
            }
        }
        changed.pop().flatten().unwrap_or_else(|| self.values(self.fragment.root).to_vec())
    }

    fn evaluate<'v>(&'v self, node: &Node, values: impl Fn(NodeId) -> &'v [Lane<W>]) -> Vec<Lane<W>> {
        let mut all = Vec::with_capacity(self.rows * node.ty.count());
        for row in 0..self.rows {
            let operand =
                |&arg: &NodeId| (&self.graph[arg], &values(arg)[row * self.ty(arg).count()..][..self.ty(arg).count()]);
            all.extend(apply_typed(node, &node.args().iter().map(operand).collect::<SmallVec<_, 3>>(), &mut Usual));
        }
        all
    }

    /// Adds expressions until there are all of up to `levels` operations, or they take `memory` bytes.
    pub fn grow(&mut self, levels: usize, memory: usize, budget: &mut Budget) -> Flow {
        // Half of the step's work is left for using them.
        let end = budget.end;
        budget.end -= end.saturating_sub(budget.spent) / 2;
        let mut flow = Ok(());
        while self.levels < levels && flow.is_ok() {
            self.levels += 1;
            flow = self.next_level().into_iter().try_for_each(|node| {
                self.add(node);
                (self.bytes < memory).then_some(()).ok_or(Stop::Limit(Limit::Memory))?;
                budget.test(1, LANE_WORK * (self.rows * node.ty.count()) as u64)
            });
        }
        budget.end = end;
        flow
    }

    /// The operations on a member of the last level, those with one operand first.
    fn next_level(&mut self) -> Vec<Node> {
        let of_level = |level| self.members.iter().filter(|it| it.level == level).map(|it| it.id).collect::<Vec<_>>();
        let (latest, given, repertoire) = (of_level(self.levels - 1), of_level(0), self.repertoire);
        let (mut unary, mut others) = (Vec::new(), Vec::new());
        for &a in &latest {
            let ty = self.ty(a);
            let partners: Vec<NodeId> = given.iter().copied().filter(|&b| self.ty(b) == ty).collect();
            let constants = self.constants(ty);
            for &op in &repertoire.inner {
                let node = |args: &[NodeId], ty: ValueType| Node::new(op, Flags::empty(), args, ty);
                match op.shape() {
                    shape if shape.has_free_result() && op.arity() == 1 => {
                        unary.extend(repertoire.casts(op, ty).into_iter().map(|to| node(&[a], to)));
                    }
                    _ if op.arity() == 1 => unary.extend(repertoire.result(op, &[ty]).map(|to| node(&[a], to))),
                    Shape::Choice if ty.width == 1 && self.levels == 1 => {
                        let arms = given
                            .iter()
                            .flat_map(|&b| given.iter().map(move |&c| [a, b, c]))
                            .filter(|it| it[1] != it[2]);
                        others.extend(
                            arms.filter_map(|args| Some(node(&args, op.result(&args.map(|arg| self.ty(arg)))?))),
                        );
                    }
                    _ if op.arity() == 2 => {
                        let Some(to) = repertoire.result(op, &[ty, ty]).filter(|_| !op.shape().has_immediate()) else {
                            continue;
                        };
                        for &b in
                            partners.iter().chain(&constants).filter(|&&b| b != a || op == Op::FMul || op == Op::FUno)
                        {
                            let is_met_twice = self.levels == 1 && partners.contains(&b);
                            others.extend((!is_met_twice || !op.is_commutative() || a <= b).then(|| node(&[a, b], to)));
                            others.extend((!is_met_twice && !op.is_commutative()).then(|| node(&[b, a], to)));
                        }
                    }
                    _ => {}
                }
            }
            unary.extend(self.moves_of(a));
        }
        [unary, others].concat()
    }

    /// The lanes of a vector one by one, a scalar as a lane, and the fragment's own shuffles of another operand.
    fn moves_of(&mut self, a: NodeId) -> Vec<Node> {
        let (ty, mut moves) = (self.ty(a), Vec::new());
        for lane in (0..ty.lanes).filter(|_| ty.lanes <= MAX_EXTRACTED) {
            let index = self.constant(Node::of(NodeKind::Const(lane.into()), 64));
            moves.push(Node::new(Op::Extract, Flags::empty(), &[a, index], ty.with_lanes(0)));
        }
        for node in self.fragment.graph.nodes() {
            if ty.lanes == 0 && node.ty.lanes > 0 && node.ty.with_lanes(0) == ty {
                let [poison, index] =
                    [Node::of(NodeKind::Poison, node.ty), Node::of(NodeKind::Const(0), 64)].map(|it| self.constant(it));
                push_new(&mut moves, Node::new(Op::Insert, Flags::empty(), &[poison, a, index], node.ty));
            } else if let NodeKind::Op(Op::Shuffle, _, [first, second, mask]) = node.kind
                && self.ty(first).lanes == ty.lanes
                && self.graph[second].kind == NodeKind::Poison
            {
                let (poison, to) = (self.constant(Node::of(NodeKind::Poison, ty)), ty.with_lanes(node.ty.lanes));
                moves.extend(to.is_modelled().then(|| Node::new(Op::Shuffle, Flags::empty(), &[a, poison, mask], to)));
            }
        }
        moves.retain(|node| node.op().is_some_and(|op| self.repertoire.ops.contains(&op)));
        moves
    }

    /// The constants of `ty` that inner values use: the simplest, and the fragment's own.
    fn constants(&mut self, ty: ValueType) -> Vec<NodeId> {
        let simplest =
            self.repertoire.constants(ty).into_iter().take(3).map(|bits| Node::of(NodeKind::Const(bits), ty));
        let own = self
            .fragment
            .graph
            .nodes()
            .filter(|node| node.ty == ty && matches!(node.kind, NodeKind::Const(_) | NodeKind::Vector(_)));
        let mut ids = Vec::new();
        simplest.chain(own.copied()).for_each(|node| push_new(&mut ids, self.constant(node)));
        ids
    }

    fn constant(&mut self, node: Node) -> NodeId {
        self.graph.find(&node).unwrap_or_else(|| {
            self.values.push((0..self.rows).flat_map(|_| constant_lanes(&node)).collect());
            self.graph.push(node)
        })
    }

    fn add(&mut self, node: Node) {
        let values = self.evaluate(&node, |arg| self.values(arg));
        let varies = values[..node.ty.count()].iter().enumerate().any(|(lane, first)| {
            values[lane..].iter().step_by(node.ty.count()).any(|it| it.bits != [first.bits[0]; LANES])
        });
        if varies && self.seen.insert(fingerprint(node.ty, &values)) {
            let size_of = |arg: &NodeId| {
                self.members.binary_search_by_key(&(1, *arg), |it| (it.level.min(1), it.id)).map_or_else(
                    |_| {
                        self.members
                            .iter()
                            .take_while(|it| it.level == 0)
                            .find(|it| it.id == *arg)
                            .map_or(0, |it| it.size)
                    },
                    |at| self.members[at].size,
                )
            };
            let size = 1 + node.args().iter().map(size_of).max().unwrap_or(0);
            self.bytes += size_of_val(values.as_slice());
            self.values.push(values);
            self.members.push(Member { id: self.graph.push(node), level: self.levels, size });
        }
    }
}

/// Whether an edit computes `node` anew when an operand changes. A phi or a `freeze` stays as it is.
pub fn is_rebuilt(node: &Node) -> bool {
    !matches!(node.op(), None | Some(Op::Phi | Op::Freeze))
}

fn fingerprint<W: Word>(ty: ValueType, values: &[Lane<W>]) -> u64 {
    let mut hasher = FxHasher::default();
    ty.hash(&mut hasher);
    values.iter().for_each(|lane| lane.bits.hash(&mut hasher));
    hasher.finish()
}
