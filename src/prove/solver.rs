//! Calls to Z3, limited and counted.

use std::time::Instant;

use z3::ast::Bool;
use z3::{Config, Model, Params, SatResult, Tactic};

use super::Prover;

/// Most queries are small, and go straight to bit-blasting for this much work. That takes two thirds of the time
/// of Z3's full `QF_BV` strategy, whose rewriting pays off on the rest.
const PLAIN_RESOURCES: u32 = 200_000;

/// The solver that is linked in, with its version.
pub fn solver_name() -> String {
    format!("Z3 {}", z3::full_version().trim_start_matches("Z3 "))
}

/// Runs `work` in a Z3 context of its own, which takes a millisecond. Z3's choices depend on the terms that its
/// context has held before, so a shared context would make verdicts and models depend on the order of the work.
pub(crate) fn isolated<R: Send + Sync>(work: impl FnOnce() -> R + Send + Sync) -> R {
    z3::with_z3_config(&Config::new(), work)
}

/// Whether a formula can be true.
pub(crate) enum Answer {
    Sat(Model),
    Unsat,
    Unknown,
}

/// Z3 under a prover's limits, in the current context.
pub(crate) struct Solver<'a>(&'a mut Prover);

impl Solver<'_> {
    pub(crate) fn new(prover: &mut Prover) -> Solver<'_> {
        Solver(prover)
    }

    /// Decides a formula without quantifiers.
    pub(crate) fn check(&mut self, formula: &Bool) -> Answer {
        self.0.statistics.solver_calls += 1;
        let steps = ["simplify", "solve-eqs", "bit-blast", "sat"].map(Tactic::new);
        let plain = steps.into_iter().reduce(|first, then| first.and_then(&then)).expect("there are steps");
        match self.run(&plain.solver(), PLAIN_RESOURCES, formula) {
            Answer::Unknown => self.run(&for_logic("QF_BV"), u32::MAX, formula),
            answer => answer,
        }
    }

    /// Decides a formula with quantifiers.
    pub(crate) fn check_quantified(&mut self, formula: &Bool) -> Answer {
        self.0.statistics.solver_calls += 1;
        self.run(&for_logic("BV"), u32::MAX, formula)
    }

    fn run(&mut self, solver: &z3::Solver, most: u32, formula: &Bool) -> Answer {
        let start = Instant::now();
        let mut params = Params::new();
        params.set_u32("rlimit", self.0.limits.resources.clamp(1, most));
        // Z3 would otherwise take Ctrl-C for itself, and answer "unknown".
        params.set_bool("ctrl_c", false);
        if let Some(deadline) = self.0.limits.deadline {
            match deadline.saturating_duration_since(start).as_millis() {
                0 => return Answer::Unknown,
                left => params.set_u32("timeout", left.try_into().unwrap_or(u32::MAX)),
            }
        }
        solver.set_params(&params);
        solver.assert(formula);
        let answer = match solver.check() {
            SatResult::Unsat => Answer::Unsat,
            SatResult::Sat => solver.get_model().map_or(Answer::Unknown, Answer::Sat),
            SatResult::Unknown => Answer::Unknown,
        };
        self.0.statistics.solver_time += start.elapsed();
        answer
    }
}

fn for_logic(logic: &str) -> z3::Solver {
    z3::Solver::new_for_logic(logic).expect("Z3 knows the bit-vector logics")
}
