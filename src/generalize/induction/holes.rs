//! Chooses an expression for each hole of a sketch: the combination that makes the rule true most often.
//!
//! For `(x + 3) + 5 => x + 8`, both `C1 + C2` and `1 << C1` explain the 8. On other constants the first always holds and the
//! second seldom does. Each success is weighted by how plausible the expressions are, so a long one must do much better.

use rustc_hash::{FxHashMap, FxHashSet};

use super::bank::{Bank, Columns, plausibility};
use crate::generalize::instance::{Choice, Label, Oracle};
use crate::ir::NodeId;
use crate::prove::row::LANES;
use crate::rules::Widths;
use crate::semantics::Outcome;

/// How many different expressions are considered for one hole.
const MAX_CANDIDATES: usize = 48;
/// How many combinations are tried before the best is improved one hole at a time.
const MAX_COMBINATIONS: usize = 160;

/// An expression, with its value in each trial.
struct Candidate {
    term: NodeId,
    size: u32,
    values: Vec<Option<u64>>,
}

/// The trials in which the rule holds, weighted by simplicity; and the inputs on which it does.
type Score = (usize, u32);

struct Ranking<'a> {
    trials: Vec<(&'a Widths, &'a Choice)>,
    candidates: Vec<Vec<Candidate>>,
    oracle: &'a mut dyn Oracle,
    /// At narrow widths most candidates agree with some other.
    labels: FxHashMap<(usize, Choice), Label>,
    best: (Score, Vec<usize>),
    /// Whether the best combination never fails.
    settled: bool,
}

/// The best of `explanations` for each hole, judged by `trials`.
pub(super) fn choose(
    oracle: &mut dyn Oracle,
    bank: &Bank,
    explanations: &[Vec<NodeId>],
    trials: &[(&Widths, Vec<Choice>)],
) -> Vec<NodeId> {
    let mut ranking = Ranking {
        trials: trials
            .iter()
            .flat_map(|(widths, choices)| choices.iter().map(move |choice| (*widths, choice)))
            .collect(),
        candidates: explanations.iter().map(|terms| distinct(bank, terms, trials)).collect(),
        oracle,
        labels: FxHashMap::default(),
        best: ((0, 0), vec![0; explanations.len()]),
        settled: explanations.is_empty(),
    };
    let counts: Vec<usize> = ranking.candidates.iter().map(Vec::len).collect();
    combinations(&counts).into_iter().for_each(|combination| ranking.consider(combination));
    for (hole, &count) in counts.iter().enumerate().filter(|_| counts.len() > 1) {
        for rank in 0..count {
            let mut combination = ranking.best.1.clone();
            combination[hole] = rank;
            ranking.consider(combination);
        }
    }
    ranking.best.1.iter().zip(&ranking.candidates).map(|(&rank, candidates)| candidates[rank].term).collect()
}

impl Ranking<'_> {
    fn consider(&mut self, combination: Vec<usize>) {
        if self.settled {
            return;
        }
        let size = combination.iter().zip(&self.candidates).map(|(&rank, all)| all[rank].size).sum();
        let weight = plausibility(size) as usize;
        let (mut score, mut failures) = ((0, 0), 0);
        for (trial, &(widths, choice)) in self.trials.iter().enumerate() {
            if score.0 + (self.trials.len() - trial) * weight < self.best.0.0 {
                return;
            }
            let holes = combination.iter().zip(&self.candidates).map(|(&rank, all)| all[rank].values[trial]);
            let label = holes.collect::<Option<Choice>>().map_or(Label::Fails, |holes| {
                let constants: Choice = choice.iter().chain(&holes).copied().collect();
                *self.labels.entry((trial, holes)).or_insert_with(|| self.oracle.label(widths, &constants))
            });
            match label {
                Label::Holds(inputs) => score = (score.0 + weight, score.1 + inputs),
                Label::Fails => failures += 1,
                Label::Vacuous => {}
            }
        }
        if score > self.best.0 {
            self.best = (score, combination);
            self.settled = failures == 0 && score.0 * 2 > self.trials.len() * weight;
        }
    }
}

/// The first of `terms` that differ in the trials, and the last.
fn distinct(bank: &Bank, terms: &[NodeId], trials: &[(&Widths, Vec<Choice>)]) -> Vec<Candidate> {
    let mut candidates: Vec<Candidate> =
        terms.iter().map(|&term| Candidate { term, size: bank.size(term), values: Vec::new() }).collect();
    let mut columns = Columns::new(bank, terms);
    for (widths, choices) in trials {
        for batch in choices.chunks(LANES) {
            for (candidate, value) in candidates.iter_mut().zip(columns.evaluate(widths, batch)) {
                let lanes = (0..batch.len()).map(|lane| Outcome::of_lane(value, lane).value());
                candidate.values.extend(lanes.map(|bits| bits.map(|bits| bits as u64)));
            }
        }
    }
    let mut seen = FxHashSet::default();
    candidates.retain(|candidate| {
        (seen.len() < MAX_CANDIDATES || terms.last() == Some(&candidate.term)) && seen.insert(candidate.values.clone())
    });
    candidates
}

/// Ranks below `counts`, those with the least product first.
fn combinations(counts: &[usize]) -> Vec<Vec<usize>> {
    let mut all = vec![Vec::new()];
    for &count in counts {
        let extend =
            |ranks: &Vec<usize>| (0..count).map(|rank| [ranks.as_slice(), &[rank]].concat()).collect::<Vec<_>>();
        all = all.iter().flat_map(extend).collect();
        all.sort_by_cached_key(|ranks| ranks.iter().fold(1usize, |product, rank| product.saturating_mul(rank + 2)));
        all.truncate(MAX_COMBINATIONS);
    }
    all
}
