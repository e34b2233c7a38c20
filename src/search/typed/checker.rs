//! The fate of the candidates that agree with the search's own few tests: their rank, more tests, repairs for poison
//! and `undef`, and last the solver.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use super::pool::{Pool, is_rebuilt};
use crate::ir::{Cost, Flags, Fragment, Graph, Node, NodeId, NodeKind, Op, Rewrite, ValueType};
use crate::prove::row::LANES;
use crate::prove::typed::{Column, TypedTests, Wrong};
use crate::prove::{Prover, Verdict};
use crate::search::budget::{Flow, Stop};
use crate::search::{Limit, OpSet, Options, repair};
use crate::semantics::Word;

/// How many of a pass's best candidates are kept.
const MAX_PENDING: usize = 64;
/// The most tests that a search runs on.
const MAX_CHOSEN: usize = 12 * LANES;

/// A candidate, over the nodes of a pool.
#[derive(Clone)]
pub enum Expr {
    Node(NodeId),
    Constant(ValueType, Vec<Option<u128>>),
    Op(Op, ValueType, Vec<Expr>),
}

/// Candidates are ordered by their instructions, then by cost. Last comes how much there is to wonder at in them.
type Rank = (usize, Cost, usize);

pub struct Checker<'a, W: Word> {
    pub fragment: &'a Fragment,
    pub options: &'a Options,
    pub prover: &'a mut Prover,
    /// The tests that the search runs on. A candidate that fails another adds it.
    pub chosen: Vec<Column>,
    /// The best replacement that is proved.
    pub best: Option<Rewrite>,
    tests: TypedTests<'a, W>,
    is_thorough: bool,
    /// By rank, and then in the order in which they came.
    pending: BTreeMap<(Rank, usize), Rewrite>,
    offered: usize,
    rejected: FxHashSet<Rewrite>,
    undecided: usize,
}

impl<'a, W: Word> Checker<'a, W> {
    /// `None` if no input is known to meet the fragment's conditions and give it a value that is not always poison.
    pub fn new(fragment: &'a Fragment, options: &'a Options, prover: &'a mut Prover) -> Option<Self> {
        let mut tests = TypedTests::new(fragment);
        if tests.ordinary().next().is_none()
            && let Verdict::Refuted(witness) = prover.replace_by_poison(fragment)
        {
            tests.add(witness.inputs.into_iter().map(|(value, _)| value));
        }
        // As many different results as there are. A lane of a vector is nearly a test of its own, so those need fewer.
        let ty = fragment.graph[fragment.root].ty;
        let mut seen = FxHashMap::<Vec<W>, usize>::default();
        let mut ordinary: Vec<_> = tests.ordinary().collect();
        ordinary.sort_by_cached_key(|(.., result)| {
            *seen.entry(result.clone()).and_modify(|count| *count += 1).or_default()
        });
        let count = LANES * if ty.lanes >= 4 { 1 } else { 2 } * if ty.width == 1 { 2 } else { 1 };
        let mut chosen: Vec<Column> = ordinary.into_iter().take(count).map(|(row, test, _)| row.column(test)).collect();
        if ty.width == 1 {
            chosen.extend(tests.sharpen());
        }
        if chosen.is_empty() {
            // Poison refines what is always poison, but nothing can be said where nothing runs.
            let row = tests.rows.iter().find(|row| row.running != 0)?;
            chosen.push(row.column(row.running.trailing_zeros() as usize));
        }
        let (pending, rejected) = Default::default();
        Some(Checker {
            fragment,
            options,
            prover,
            chosen,
            best: None,
            tests,
            is_thorough: false,
            pending,
            offered: 0,
            rejected,
            undecided: 0,
        })
    }

    /// The most instructions of a candidate that could still be the best.
    pub fn max_size(&self) -> usize {
        let own = if self.options.from_scratch { usize::from(u8::MAX) } else { self.fragment.size(self.fragment.root) };
        self.best.as_ref().map_or(own, Rewrite::size)
    }

    /// Considers the fragment with `expr` in the place of `site`.
    pub fn offer(&mut self, pool: &Pool<W>, site: NodeId, expr: &Expr) {
        let mut graph = self.fragment.graph.clone();
        let mut copies: Vec<NodeId> = graph.iter().map(|(id, _)| id).collect();
        copies[site.index()] = self.build(pool, expr, &mut graph);
        for (id, node) in self.fragment.graph.iter().take(self.fragment.root.index() + 1).skip(site.index() + 1) {
            if is_rebuilt(node) && node.args().iter().any(|&arg| copies[arg.index()] != arg) {
                copies[id.index()] = graph.intern(node.map_args(|arg| copies[arg.index()]));
            }
        }
        let added = graph.nodes().skip(self.fragment.graph.len());
        let oddness = added.map(|node| pool.repertoire.oddness(node)).sum();
        self.hold(graph, copies[self.fragment.root.index()], oddness);
    }

    fn build(&self, pool: &Pool<W>, expr: &Expr, graph: &mut Graph) -> NodeId {
        match expr {
            Expr::Node(id) if id.index() < self.fragment.graph.len() => *id,
            Expr::Node(id) => {
                let node = pool.graph[*id].map_args(|arg| self.build(pool, &Expr::Node(arg), graph));
                graph.intern(node)
            }
            Expr::Constant(ty, lanes) => graph.lanes(lanes, *ty),
            Expr::Op(op, ty, args) => {
                let args: Vec<NodeId> = args.iter().map(|arg| self.build(pool, arg, graph)).collect();
                graph.intern(Node::new(*op, Flags::empty(), &args, *ty))
            }
        }
    }

    /// Keeps a candidate, whose graph begins with the fragment's, if it is allowed and could be the best.
    pub fn hold(&mut self, graph: Graph, root: NodeId, oddness: usize) {
        let (source, options) = (self.fragment, self.options);
        let rewrite = Rewrite::new(Fragment { graph, ..source.clone() }, root);
        let (graph, rank) = (&rewrite.fragment.graph, (rewrite.size(), rewrite.cost_by(options.costs)));
        let is_allowed = |id: NodeId| matches!(graph[id].kind, NodeKind::Op(op, ..) if options.ops.contains(op) || matches!(op, Op::Freeze | Op::Phi));
        let own = (source.size(source.root), source.cost_by(options.costs, source.root));
        if (options.from_scratch || rank < own && rank.1 <= own.1)
            && self.best.as_ref().is_none_or(|best| rank < (best.size(), best.cost_by(options.costs)))
            && (options.ops == OpSet::ALL || rewrite.fragment.own_operations(root).all(is_allowed))
            && !self.rejected.contains(&rewrite)
        {
            self.offered += 1;
            self.pending.insert(((rank.0, rank.1, oddness), self.offered), rewrite);
            if self.pending.len() > MAX_PENDING {
                self.pending.pop_last();
            }
        }
    }

    /// Takes the pending candidates in order, until one is proved.
    pub fn settle(&mut self) -> Flow {
        while let Some((((.., oddness), _), rewrite)) = self.pending.pop_first() {
            if !self.rejected.insert(rewrite.clone()) {
                continue;
            }
            match self.examine(&rewrite) {
                Some(Wrong::Bits(column)) => self.choose([column]),
                Some(Wrong::Special) => self.repair(&rewrite, oddness),
                None => match self.prover.prove(&rewrite) {
                    Verdict::Proved => {
                        self.best = Some(rewrite);
                        self.pending.clear();
                    }
                    Verdict::Refuted(counterexample) => {
                        let is_about_bits = counterexample.is_about_bits();
                        let column = self.tests.add(counterexample.inputs.into_iter().map(|(value, _)| value));
                        if is_about_bits {
                            let neighbours = self.tests.sharpen();
                            // The pairs that start from the counterexample come first.
                            self.choose([column].into_iter().chain(neighbours.into_iter().take(4)));
                        } else {
                            self.repair(&rewrite, oddness);
                        }
                    }
                    Verdict::Unknown => {
                        self.undecided += 1;
                        if self.undecided >= self.options.effort.max_undecided() {
                            let is_late = self.prover.statistics.out_of_time > 0;
                            return Err(Stop::Limit(if is_late { Limit::Time } else { Limit::Solver }));
                        }
                    }
                },
            }
        }
        Ok(())
    }

    fn choose(&mut self, columns: impl IntoIterator<Item = Column>) {
        for column in columns {
            if self.chosen.len() < MAX_CHOSEN && !self.chosen.contains(&column) {
                self.chosen.push(column);
            }
        }
    }

    fn examine(&mut self, rewrite: &Rewrite) -> Option<Wrong> {
        self.tests.check(rewrite).or_else(|| {
            // Few fragments get this far, and these tests cost a fraction of a solver call.
            (!std::mem::replace(&mut self.is_thorough, true)).then(|| self.tests.make_thorough())?;
            self.tests.check(rewrite)
        })
    }

    /// Holds the variants of a candidate, whose bits are right, that the tests find no more poisonous than the source.
    fn repair(&mut self, rewrite: &Rewrite, oddness: usize) {
        for repair in repair::repairs(self.fragment, &rewrite.fragment.graph, rewrite.replacement) {
            let mut variant = rewrite.clone();
            variant.replacement = repair.apply(self.fragment, &mut variant.fragment.graph, rewrite.replacement);
            let freezes = variant
                .fragment
                .graph
                .nodes()
                .skip(self.fragment.graph.len())
                .filter(|node| node.op() == Some(Op::Freeze));
            if variant != *rewrite
                && freezes.count() <= self.fragment.inputs.len().max(1)
                && self.tests.check(&variant).is_none()
            {
                self.hold(variant.fragment.graph, variant.replacement, oddness);
            }
        }
    }
}
