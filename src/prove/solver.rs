//! Calls to Z3, limited and counted.

use std::sync::Once;
use std::time::Instant;

use z3::ast::Bool;
use z3::{Model, Params, SatResult, Tactic};

use super::Prover;
use super::arithmetic::Arithmetic;
use super::context::memory_threshold;
use crate::ir::Graph;

/// Most queries are small, and go straight to bit-blasting for this much work. That takes two thirds of the time
/// of the [`thorough`] strategy, whose rewriting pays off on the rest.
const PLAIN_RESOURCES: u32 = 200_000;
/// The work for a proof by the laws of division. It is the same under any limit: most such attempts end far sooner,
/// and they are cheaper than even building a divider. `sdiv(x, y) * y => x - srem(x, y)` at 64 bits can take 2.3 million.
const LOOSE_RESOURCES: u32 = 6_000_000;

/// Floats and vectors have this many times the limit, since their circuits take that much just to build.
const TYPED_PATIENCE: u32 = 6;

static FIX_UNSPECIFIED: Once = Once::new();

/// The solver that is linked in, with its version.
pub fn solver_name() -> String {
    format!("Z3 {}", z3::full_version().trim_start_matches("Z3 "))
}

/// Whether a formula can be true.
pub(crate) enum Answer {
    Sat(Model),
    Unsat,
    Unknown,
}

/// Z3 under a prover's limits, in the current context.
pub(crate) struct Solver<'a> {
    prover: &'a mut Prover,
    /// Whether formulas may have floats, which are first turned into circuits on bits.
    pub has_floats: bool,
    /// The limit of each query.
    resources: u32,
}

impl Solver<'_> {
    pub(crate) fn new(prover: &mut Prover) -> Solver<'_> {
        Solver { resources: prover.limits.resources, prover, has_floats: false }
    }

    /// A solver for formulas about `graph`.
    pub(super) fn about<'a>(prover: &'a mut Prover, graph: &Graph) -> Solver<'a> {
        let has_floats = graph.nodes().any(|node| node.ty.has_floats());
        // Otherwise Z3 gives the bits of a NaN an unknown function, which is no circuit. Our meanings never use them.
        FIX_UNSPECIFIED.call_once(|| z3::set_global_param("rewriter.hi_fp_unspecified", "true"));
        let resources = prover.limits.resources.saturating_mul(if graph.is_integer() { 1 } else { TYPED_PATIENCE });
        Solver { prover, has_floats, resources }
    }

    fn by(&self, strategy: Tactic) -> z3::Solver {
        if self.has_floats { in_turn([Tactic::new("simplify"), Tactic::new("fpa2bv"), strategy]) } else { strategy }
            .solver()
    }

    /// Decides a formula without quantifiers.
    pub(crate) fn check(&mut self, formula: &Bool) -> Answer {
        self.prover.statistics.solver_calls += 1;
        match self.run(&self.by(plain()), PLAIN_RESOURCES.min(self.resources), formula) {
            Answer::Unknown => self.run(&self.by(thorough()), self.resources, formula),
            answer => answer,
        }
    }

    /// Like [`Solver::check`], for a formula that probably has no model. Its `arithmetic` is first hidden.
    pub(super) fn check_unlikely(&mut self, formula: &Bool, arithmetic: &Arithmetic) -> Answer {
        // The laws are dearer than hiding what is unchanged, unless that leaves a divider.
        let laws_first = arithmetic.changes_division();
        let is_unsat = laws_first && self.is_unsat_by_laws(formula, arithmetic)
            || arithmetic.hide_unchanged(formula).is_some_and(|looser| matches!(self.check(&looser), Answer::Unsat))
            || !laws_first && self.is_unsat_by_laws(formula, arithmetic);
        if is_unsat { Answer::Unsat } else { self.check(formula) }
    }

    fn is_unsat_by_laws(&mut self, formula: &Bool, arithmetic: &Arithmetic) -> bool {
        let Some(looser) = arithmetic.hide_under_laws(formula) else { return false };
        let is_unsat = matches!(self.run(&self.by(plain()), LOOSE_RESOURCES, &looser), Answer::Unsat);
        self.prover.statistics.solver_calls += u64::from(is_unsat);
        is_unsat
    }

    /// Decides a formula with quantifiers.
    pub(crate) fn check_quantified(&mut self, formula: &Bool) -> Answer {
        self.prover.statistics.solver_calls += 1;
        self.run(
            &z3::Solver::new_for_logic(if self.has_floats { "ALL" } else { "BV" }).expect("Z3 knows this logic"),
            self.resources,
            formula,
        )
    }

    fn run(&mut self, solver: &z3::Solver, resources: u32, formula: &Bool) -> Answer {
        let start = Instant::now();
        let mut params = Params::new();
        params.set_u32("rlimit", resources.max(1));
        // Z3 would otherwise take Ctrl-C for itself, and answer "unknown".
        params.set_bool("ctrl_c", false);
        params.set_u32("max_memory", memory_threshold(self.prover.limits.memory));
        if let Some(deadline) = self.prover.limits.deadline {
            match deadline.saturating_duration_since(start).as_millis() {
                0 => return self.unknown(Some("timeout")),
                left => params.set_u32("timeout", left.try_into().unwrap_or(u32::MAX)),
            }
        }
        solver.set_params(&params).expect("Z3 knows these parameters");
        solver.assert(formula);
        let answer = match solver.check() {
            SatResult::Unsat => Answer::Unsat,
            SatResult::Sat => solver.get_model().map_or_else(|| self.unknown(None), Answer::Sat),
            SatResult::Unknown => self.unknown(solver.get_reason_unknown().as_deref()),
        };
        self.prover.statistics.solver_time += start.elapsed();
        answer
    }

    /// Counts the limit that Z3 gives as its `reason`. An allocation that fails may leave any reason or none, so only
    /// those that are known to come from the count of work are taken for that.
    fn unknown(&mut self, reason: Option<&str>) -> Answer {
        let says = |words: &[&str]| reason.is_some_and(|reason| words.iter().any(|word| reason.contains(word)));
        let Prover { limits, statistics } = &mut *self.prover;
        if says(&["timeout"]) || limits.deadline.is_some_and(|deadline| Instant::now() >= deadline) {
            statistics.out_of_time += 1;
        } else if !says(&["resource limit", "canceled", "incomplete"]) {
            statistics.out_of_memory += 1;
        }
        Answer::Unknown
    }
}

fn plain() -> Tactic {
    in_turn(["simplify", "solve-eqs", "bit-blast", "sat"].map(Tactic::new))
}

/// The steps of Z3's own strategy for `QF_BV`. That one skips some when the whole process holds much memory, which
/// would let one thread's work change another's verdict. It also simplifies the circuit before `aig`, which costs more
/// than it saves here.
fn thorough() -> Tactic {
    let with = |name: &str, switches: &[(&str, bool)], limits: &[(&str, u32)]| {
        let mut params = Params::new();
        switches.iter().for_each(|&(switch, value)| params.set_bool(switch, value));
        limits.iter().for_each(|&(limit, value)| params.set_u32(limit, value));
        Tactic::new(name).with(&params).expect("Z3 knows these parameters")
    };
    let simplify = |switches: &[(&str, bool)], limits| {
        let usual = [("elim_and", true), ("push_ite_bv", true), ("blast_distinct", true)];
        with("simplify", &[&usual, switches].concat(), limits)
    };
    in_turn([
        simplify(&[], &[]),
        Tactic::new("propagate-values"),
        with("solve-eqs", &[], &[("solve_eqs_max_occs", 2)]),
        Tactic::new("elim-uncnstr"),
        Tactic::new("reduce-bv-size"),
        simplify(
            &[("som", true), ("pull_cheap_ite", true), ("push_ite_bv", false), ("local_ctx", true)],
            &[("local_ctx_limit", 10_000_000)],
        ),
        simplify(&[("hoist_mul", true)], &[]),
        Tactic::new("max-bv-sharing"),
        Tactic::new("bit-blast"),
        Tactic::new("aig"),
        Tactic::new("sat"),
    ])
}

fn in_turn<const N: usize>(steps: [Tactic; N]) -> Tactic {
    steps.into_iter().reduce(|first, then| first.and_then(&then)).expect("there are steps")
}
