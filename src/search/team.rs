//! Several threads on one fragment. They divide the long steps, and tell each other what they have proved.

use std::sync::{Mutex, PoisonError};

use rayon::prelude::*;

use super::judge::Judge;
use super::{Options, Outcome, RuledOut, schedule};
use crate::ir::{Fragment, Rewrite};
use crate::prove::{Prover, by_word};
use crate::semantics::Word;

/// One of some equal parts of a sequence.
#[derive(Clone, Copy, Debug)]
pub struct Share {
    index: usize,
    count: usize,
}

impl Share {
    pub const WHOLE: Share = Share { index: 0, count: 1 };

    /// Whether item `number` is in this part.
    pub fn has(self, number: usize) -> bool {
        number % self.count == self.index
    }
}

/// One thread's place in the team.
pub struct Member<'a> {
    pub share: Share,
    best: &'a Mutex<Option<Rewrite>>,
}

impl Member<'_> {
    /// Leaves the cheaper of the team's best and the judge's with both.
    pub fn confer<W: Word>(&self, judge: &mut Judge<W>) {
        let mut best = self.best.lock().unwrap_or_else(PoisonError::into_inner);
        match &*best {
            Some(theirs) if theirs.cost() <= judge.bound => (judge.bound, judge.best) = (theirs.cost(), best.clone()),
            _ => best.clone_from(&judge.best),
        }
    }
}

pub fn run(fragment: &Fragment, options: &Options, prover: &mut Prover) -> Outcome {
    let (best, count) = (Mutex::new(None), options.threads.get());
    let work = |index, options: &Options, prover: &mut Prover| {
        let member = Member { share: Share { index, count }, best: &best };
        by_word!(fragment.graph.widest(), W => schedule::run::<W>(fragment, options, prover, &member))
    };
    if count == 1 {
        return work(0, options, prover);
    }
    let options = Options { memory: options.memory / count, ..options.clone() };
    let mut provers = vec![Prover::new(prover.limits); count];
    let outcomes = provers.par_iter_mut().enumerate().map(|(index, prover)| work(index, &options, prover));
    let outcome = outcomes.reduce_with(unite).expect("there are threads");
    provers.iter().for_each(|member| prover.statistics += member.statistics);
    outcome
}

fn unite(a: Outcome, b: Outcome) -> Outcome {
    use Outcome::{Exhausted, Found, OutOfBudget, Vacuous};
    // Every member enumerates, and just one calls the solver's synthesis.
    let both = |a: RuledOut, b: RuledOut| RuledOut {
        enumerated: a.enumerated.min(b.enumerated),
        proved: a.proved.max(b.proved),
        ..a
    };
    match (a, b) {
        (Found(a), Found(b)) => Found(std::cmp::min_by_key(a, b, Rewrite::cost)),
        (Found(found), _) | (_, Found(found)) => Found(found),
        (Vacuous, _) | (_, Vacuous) => Vacuous,
        (Exhausted(a), Exhausted(b)) => Exhausted(both(a, b)),
        (OutOfBudget(limit, a), Exhausted(b) | OutOfBudget(_, b)) | (Exhausted(a), OutOfBudget(limit, b)) => {
            OutOfBudget(limit, both(a, b))
        }
    }
}
