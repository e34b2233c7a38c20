//! Several threads on one fragment. They divide the long steps, and tell each other what they have proved.
//!
//! Of two threads, each takes half of the first instructions of a stage that has shared ones. One also makes the edits, and
//! the other calls the solver's synthesis. What is ruled out in the end is what both have finished.

use std::sync::Mutex;

use rayon::prelude::*;

use super::budget::Share;
use super::options::Options;
use super::outcome::{Outcome, RuledOut};
use super::turns::{self, Worker};
use crate::ir::{Costs, Fragment};
use crate::prove::{Prover, by_word};

pub fn run(fragment: &Fragment, options: &Options, prover: &mut Prover) -> Outcome {
    let (best, count) = (Mutex::new(None), options.threads.get());
    let work = |index, options: &Options, prover: &mut Prover| {
        let worker = Worker { share: Share { index, count }, best: &best };
        by_word!(fragment.graph.widest(), W => turns::run::<W>(fragment, options, prover, &worker))
    };
    if count == 1 {
        return work(0, options, prover);
    }
    let options = Options { memory: options.memory / count, ..options.clone() };
    let mut provers = vec![Prover::new(prover.limits); count];
    let outcomes = provers.par_iter_mut().enumerate().map(|(index, prover)| work(index, &options, prover));
    let outcome = outcomes.reduce_with(|a, b| unite(a, b, options.costs)).expect("there are threads");
    provers.iter().for_each(|worker| prover.statistics += worker.statistics);
    outcome
}

fn unite(a: Outcome, b: Outcome, costs: &Costs) -> Outcome {
    use Outcome::{Exhausted, Found, OutOfBudget, Vacuous};
    // Every worker enumerates, and just one calls the solver's synthesis.
    let both = |a: RuledOut, b: RuledOut| RuledOut {
        enumerated: a.enumerated.min(b.enumerated),
        proved: a.proved.max(b.proved),
        ..a
    };
    match (a, b) {
        (Found(a), Found(b)) => Found(std::cmp::min_by_key(a, b, |found| found.cost_by(costs))),
        (Found(found), _) | (_, Found(found)) => Found(found),
        (Vacuous, _) | (_, Vacuous) => Vacuous,
        (Exhausted(a), Exhausted(b)) => Exhausted(both(a, b)),
        (OutOfBudget(limit, a), Exhausted(b) | OutOfBudget(_, b)) | (Exhausted(a), OutOfBudget(limit, b)) => {
            OutOfBudget(limit, both(a, b))
        }
    }
}
