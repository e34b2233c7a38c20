//! The fate of a candidate that agrees with the fragment on the search's own few tests: its cost, the many other tests,
//! repairs for poison and `undef`, and last the solver.
//!
//! For `select(c, d, false)`, the candidate `c | d` gets a bit wrong on some test, which joins the search's own. `c & d` has
//! the right bits, but is poison where `c` is false and `d` is poison. Its repair `c & freeze(d)` passes, and is proved if
//! it is cheap enough. This is counterexample-guided synthesis, with tests standing in for the solver wherever they can.

use rustc_hash::FxHashSet;

use super::budget::{Budget, Flow, Limit, Stop};
use super::kernels::LANES;
use super::options::Options;
use super::repair;
use crate::ir::{Cost, Fragment, Graph, Node, NodeId, Op, Rewrite};
use crate::prove::{Prover, Test, Tests, Verdict};
use crate::semantics::Word;

/// The most tests that a search runs on.
const MAX_CHOSEN: usize = 16 * LANES;
/// The work that a pass may go on for once it has a reason to start again, besides as much as it had done by then.
const GRACE: u64 = 20_000;
/// The work that stands for one call of the solver.
pub const SOLVER_WORK: u64 = 1_000_000;

/// The work of turning a candidate down by its cost or its form, and of running it on the tests.
const DISMISSAL_WORK: u64 = 150;
const TESTING_WORK: u64 = 600;
/// The rows of tests that are added when few inputs meet the conditions, around an input that the solver had to find,
/// and before the first proof.
const SCARCE_ROWS: usize = 24;
const WITNESS_ROWS: usize = 8;
const THOROUGH_ROWS: usize = 32;

/// What the tests say of a candidate.
enum Finding {
    Passes,
    /// Its bits are wrong on an ordinary test.
    Wrong(Test),
    /// It fails only through poison or undefined behaviour.
    Special,
}

pub struct Checker<'a, W: Word> {
    pub fragment: &'a Fragment,
    pub options: &'a Options,
    pub prover: &'a mut Prover,
    pub tests: Tests<'a, W>,
    pub budget: Budget,
    /// The tests that the search runs on, then those that have refuted a candidate since it started.
    pub chosen: Vec<Test>,
    /// The cost to beat.
    pub bound: Cost,
    /// The cheapest replacement that is proved.
    pub best: Option<Rewrite>,
    /// The candidates that the solver could not decide.
    pub undecided: usize,
    /// The fragment's graph, with the nodes of the present candidate after it.
    graph: Graph,
    kept: Vec<bool>,
    /// A candidate that passed the tests. Proofs wait for the end of a pass, which may find a cheaper one.
    pending: Option<Rewrite>,
    rejected: FxHashSet<(Vec<Node>, NodeId)>,
    pass_start: (u64, usize),
    is_thorough: bool,
}

impl<'a, W: Word> Checker<'a, W> {
    pub fn new(fragment: &'a Fragment, options: &'a Options, prover: &'a mut Prover) -> Self {
        let mut checker = Checker {
            fragment,
            options,
            budget: Budget::new(prover.limits.deadline),
            prover,
            tests: Tests::new(fragment),
            chosen: Vec::new(),
            bound: Cost(0),
            best: None,
            undecided: 0,
            graph: fragment.graph.clone(),
            kept: fragment.kept(),
            pending: None,
            rejected: FxHashSet::default(),
            pass_start: (0, 0),
            is_thorough: false,
        };
        checker.bound = checker.proved_cost();
        checker
    }

    /// Picks the first tests: a few random ones, then as many different results as there are.
    /// False if no input is known to meet the fragment's conditions.
    pub fn choose_tests(&mut self) -> bool {
        // A truth value tells candidates apart by one bit for each test, so it needs more of them.
        let count = if self.fragment.width() == 1 { 4 * LANES } else { 2 * LANES };
        if self.tests.ordinary().nth(LANES).is_none() {
            self.tests.grow(SCARCE_ROWS);
        }
        if self.tests.ordinary().next().is_none() {
            let Verdict::Refuted(witness) = self.prover.replace_by_poison(self.fragment) else { return false };
            self.tests.add(&witness);
            self.tests.grow(WITNESS_ROWS);
        }
        let uniform = self.tests.ordinary().filter(|&test| self.tests.is_uniform(test)).take(LANES / 2);
        let mut order: Vec<Test> = uniform.collect();
        let rest: Vec<Test> = self.tests.ordinary().filter(|test| !order.contains(test)).collect();
        order.extend(rest);
        let mut seen = rustc_hash::FxHashMap::<W, u32>::default();
        let demanded = W::narrow(self.fragment.demanded());
        let mut ranked: Vec<(u32, Test)> = Vec::with_capacity(order.len());
        for test in order {
            let repeats = seen.entry(self.tests.bits(test, self.fragment.root) & demanded).or_default();
            // Corner cases tend to share a result, and are still worth having.
            ranked.push((if ranked.len() < LANES { 2 * *repeats } else { *repeats / 2 * 2 }, test));
            *repeats += 1;
        }
        ranked.sort_by_key(|&(rank, _)| rank);
        self.chosen = ranked.into_iter().take(count).map(|(_, test)| test).collect();
        !self.chosen.is_empty()
    }

    /// The cost of the best that is proved.
    fn proved_cost(&self) -> Cost {
        match &self.best {
            Some(best) => best.cost_by(self.options.costs),
            None if self.options.from_scratch => Cost(u16::MAX.into()),
            None => self.fragment.cost_by(self.options.costs, self.fragment.root),
        }
    }

    /// Runs `pass` until it ends with nothing learned: no new test, and no candidate to prove.
    pub fn repeat(&mut self, mut pass: impl FnMut(&mut Self) -> Flow) -> Result<(), Limit> {
        loop {
            self.pass_start = (self.budget.spent, self.chosen.len());
            let flow = pass(self);
            self.budget.restart = u64::MAX;
            let had_candidate = self.settle();
            match flow {
                Err(Stop::Limit(limit)) => return Err(limit),
                _ if self.undecided >= self.options.effort.max_undecided() => return Err(Limit::Solver),
                Ok(()) if !had_candidate && self.chosen.len() == self.pass_start.1 => return Ok(()),
                _ => {}
            }
        }
    }

    /// Considers the candidate that `build` adds to the fragment's graph.
    pub fn offer(&mut self, build: impl FnOnce(&mut Graph) -> NodeId) -> Flow {
        let root = build(&mut self.graph);
        let work = self.consider(root);
        self.graph.truncate(self.fragment.graph.len());
        self.budget.spend(work)
    }

    /// Considers and proves a candidate whose graph begins with the fragment's. True if it is now the best.
    pub fn adopt(&mut self, graph: Graph, root: NodeId) -> bool {
        let before = self.bound;
        self.graph = graph;
        self.budget.spent += self.consider(root);
        self.graph.truncate(self.fragment.graph.len());
        self.settle();
        self.bound < before
    }

    /// Gives the work done.
    fn consider(&mut self, root: NodeId) -> u64 {
        if !self.is_acceptable(root) {
            return DISMISSAL_WORK;
        }
        match self.examine(root) {
            Finding::Passes => self.hold(root),
            Finding::Wrong(test) => {
                if self.chosen.len() < MAX_CHOSEN && !self.chosen.contains(&test) {
                    self.chosen.push(test);
                    self.plan_restart(self.chosen.len() >= self.pass_start.1 + LANES);
                }
            }
            Finding::Special => self.repair(root),
        }
        TESTING_WORK
    }

    /// Whether `root` is cheaper than the bound, uses only what it may, and has not been turned down.
    fn is_acceptable(&self, root: NodeId) -> bool {
        let needed = self.graph.reachable([root]);
        let own = |&(id, _): &(NodeId, &Node)| needed[id.index()] && self.kept.get(id.index()) != Some(&true);
        let is_allowed = |op| self.options.ops.contains(op) || op == Op::Freeze || op == Op::Phi;
        let operations = || self.graph.iter().filter(own);
        operations().map(|(id, _)| self.options.costs.node(&self.graph, id)).sum::<Cost>() < self.bound
            && operations().all(|(_, node)| node.op().is_none_or(is_allowed))
            && (self.options.from_scratch || !needed[self.fragment.root.index()])
            && !self.rejected.contains(&self.key(&self.graph, root))
    }

    fn key(&self, graph: &Graph, root: NodeId) -> (Vec<Node>, NodeId) {
        (graph.iter().skip(self.fragment.graph.len()).map(|(_, node)| *node).collect(), root)
    }

    fn examine(&mut self, root: NodeId) -> Finding {
        loop {
            match self.tests.failing(&self.graph, root, &[]) {
                Some((test, true)) => return Finding::Wrong(test),
                Some((_, false)) => return Finding::Special,
                None if self.is_thorough => return Finding::Passes,
                // Few fragments get this far, and these tests cost a tenth of a solver call.
                None => {
                    self.is_thorough = true;
                    self.tests.grow(THOROUGH_ROWS);
                    self.tests.sharpen();
                }
            }
        }
    }

    fn hold(&mut self, root: NodeId) {
        let rewrite = Rewrite::new(Fragment { graph: self.graph.clone(), ..self.fragment.clone() }, root);
        self.bound = rewrite.cost_by(self.options.costs);
        self.pending = Some(rewrite);
        self.plan_restart(false);
    }

    fn plan_restart(&mut self, at_once: bool) {
        let grace = if at_once { 0 } else { GRACE + (self.budget.spent - self.pass_start.0) };
        self.budget.restart = self.budget.restart.min(self.budget.spent + grace);
    }

    /// Looks for a variant of `root`, whose bits are right, that is no more poisonous than the source.
    fn repair(&mut self, root: NodeId) {
        self.rejected.insert(self.key(&self.graph, root));
        let len = self.graph.len();
        for repair in repair::repairs(self.fragment, &self.graph, root) {
            let variant = repair.apply(self.fragment, &mut self.graph, root);
            if variant != root && self.is_acceptable(variant) && matches!(self.examine(variant), Finding::Passes) {
                self.hold(variant);
            }
            self.graph.truncate(len);
        }
    }

    /// Puts the pending candidate to the solver, and then its repairs. False if there was none.
    pub fn settle(&mut self) -> bool {
        let had_candidate = self.pending.is_some();
        while let Some(rewrite) = self.pending.take() {
            self.budget.spent += SOLVER_WORK * (1 + rewrite.fragment.graph.len() as u64 / 8);
            let verdict = self.prover.prove(&rewrite);
            if verdict == Verdict::Proved {
                self.best = Some(rewrite);
                break;
            }
            self.bound = self.proved_cost();
            self.rejected.insert(self.key(&rewrite.fragment.graph, rewrite.replacement));
            let Verdict::Refuted(counterexample) = verdict else {
                self.undecided += 1;
                break;
            };
            let test = self.tests.add(&counterexample);
            if counterexample.is_about_bits() && self.tests.is_ordinary(test) {
                self.chosen.extend((self.chosen.len() < MAX_CHOSEN).then_some(test));
                self.tests.sharpen();
            } else {
                self.graph = rewrite.fragment.graph;
                self.repair(rewrite.replacement);
                self.graph.truncate(self.fragment.graph.len());
            }
        }
        self.budget.restart = u64::MAX;
        had_candidate
    }
}
