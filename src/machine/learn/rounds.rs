//! Learning machine rules: harvest, search, generalize and prove, in rounds.
//!
//! Each round first applies the rules so far, so that it learns only what they leave.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::hash::Hash;

use cpu_time::ProcessTime;
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use xxhash_rust::xxh3::Xxh3;

use super::alphabet::Vocabulary;
use super::general::{generalize, survives};
use super::search::{Bank, MAX_VARIABLES, example, vocabulary};
use crate::learn::{Event, Funnel, Options, record_key};
use crate::machine::apply::{MachineRules, Rewriter, Target};
use crate::machine::code::{
    Block, Context, Freedom, Gathered, Insts, MAX_LENGTH, Members, Memory, Parts, Run, liveness, predecessors, shape,
};
use crate::machine::rule::MachineRule;
use crate::prove::{Limits, Prover};
use crate::rules::{Searched, Store, StoreError};
use crate::search::Effort;

/// The longest run in each round. A long run is seldom worth a rule if part of it is.
pub const ROUNDS: [usize; 4] = [2, 2, MAX_LENGTH, MAX_LENGTH];
/// How many replacements for one run are put to the full tests, and how many of those to the solver.
const MAX_TESTED: usize = 40;
const MAX_SOLVED: usize = 2;

/// How many vocabularies are searched between two commits.
const BATCH: usize = 1024;

/// For how many of its commonest constants a run is searched.
const SAMPLES: usize = 4;

/// Runs `work`, and adds the CPU time of all threads to `seconds`.
pub fn timed<T>(seconds: &mut f64, work: impl FnOnce() -> T) -> T {
    let start = ProcessTime::now();
    let result = work();
    *seconds += start.elapsed().as_secs_f64();
    result
}

/// A run in its context. Of the registers, only those that it writes count as live.
type Problem = (Insts<i64>, Context);
/// How often each run occurs with each choice of constants.
type Harvest = FxHashMap<(Insts<()>, Context), FxHashMap<Insts<i64>, u32>>;

fn harvest(blocks: &[Block], length: usize, into: &mut Harvest) -> u64 {
    let effects: Vec<_> = blocks.iter().map(Block::effects).collect();
    let mut seen = 0;
    for (block, mut live) in blocks.iter().zip(liveness(blocks, &predecessors(blocks), &effects)) {
        for end in (1..=block.items.len()).rev() {
            let (items, last) = (&block.items[..end], &block.items[end - 1]);
            let after = std::mem::replace(&mut live, Parts::NONE);
            live = last.effects.live_before(after);
            // A load whose value nothing needs must be volatile, and is left as it is.
            let is_dead = last.effects.writes != Parts::NONE && !last.effects.writes.meets(after);
            let stores = last.instruction.op0_kind() == iced_x86::OpKind::Memory;
            let length = match is_dead && !stores {
                _ if last.freedom != Freedom::Free => 0,
                true => usize::from(last.memory == Memory::None),
                false => length,
            };
            for members in Members::of_runs(items).into_iter().filter(|members| members.len() <= length) {
                let Some((place, run)) = members.gather(items, after).zip(Run::of(members.of(items))) else { continue };
                if run.registers.len() <= MAX_VARIABLES.into() {
                    let written = members.of(items).fold(Parts::FLAGS, |all, item| all | item.effects.writes.widened());
                    let key = (
                        shape(&run.insts),
                        Gathered { live: place.live & written, ..place }.context(members, items, &run),
                    );
                    *into.entry(key).or_default().entry(run.insts).or_default() += 1;
                    seen += 1;
                }
            }
        }
    }
    seen
}

/// The problems worth searching, the commonest first.
fn choose(harvest: Harvest) -> Vec<Problem> {
    let mut chosen = Vec::new();
    for ((_, context), samples) in harvest {
        let total: u32 = samples.values().sum();
        let mut samples: Vec<_> = samples.into_iter().map(|(insts, count)| (Reverse(count), insts)).collect();
        samples.sort_unstable();
        // The first stands for them all. Single instructions are few, and what helps them mostly holds for one
        // constant only.
        samples[0].0 = Reverse(total);
        let quota = SAMPLES * if samples[0].1.len() == 1 { 4 } else { 1 };
        chosen.extend(samples.into_iter().take(quota).map(|(count, insts)| (count, (insts, context))));
    }
    chosen.sort_unstable();
    chosen.into_iter().map(|(_, problem)| problem).collect()
}

/// A hash that is the same in every run.
fn key(value: impl Hash) -> u128 {
    let mut hasher = Xxh3::new();
    value.hash(&mut hasher);
    hasher.digest128()
}

/// The index of each of `members`, the replacements for it that pass the first tests, and how many were tested.
fn search(problems: &[Problem], members: Vec<usize>, bank: &Bank) -> Vec<(usize, Vec<Insts<i64>>, u64)> {
    let search_one = |index: usize| {
        let (mut found, tested) = bank.search(&example(&problems[index].0), problems[index].1.live);
        found.truncate(MAX_TESTED);
        (index, found, tested)
    };
    members.into_par_iter().map(search_one).collect()
}

/// Proved rules for problems of one shape. A problem that an earlier rule improves gets none of its own.
/// Also counts the solver's calls, and the problems that get no rule because they met a limit of memory or time.
fn prove(
    problems: Vec<(&Problem, Vec<Insts<i64>>)>,
    known: &MachineRules,
    target: Target,
    mut prover: Prover,
) -> (Vec<MachineRule>, u64, u64) {
    let (mut rules, mut interrupted, mut rewriter) = (Vec::new(), 0, Rewriter::new(known, target));
    for ((pattern, context), replacements) in problems {
        let run = example(pattern);
        if known.for_run(&run).chain(&rules).any(|rule| rewriter.attempt(rule, &run, *context).is_some()) {
            continue;
        }
        let concrete = replacements.iter().map(|replacement| MachineRule::concrete(pattern, replacement, *context));
        let interruptions = prover.statistics.interruptions();
        let rule = concrete.filter(survives).take(MAX_SOLVED).find_map(|rule| generalize(rule, &mut prover));
        if prover.statistics.interruptions() == interruptions {
            rules.extend(rule);
        } else {
            interrupted += 1;
        }
    }
    (rules, prover.statistics.solver_calls, interrupted)
}

/// The state of one run of `learn`.
pub struct Learner<'a> {
    pub options: &'a Options,
    pub target: Target,
    /// It is told of each problem for which the search finds nothing.
    pub store: &'a Store,
    /// The code, as the rules of the earlier rounds left it.
    pub programs: Vec<Vec<Block>>,
    /// The keys of the problems that need no search.
    pub searched: FxHashSet<u128>,
    pub funnel: Funnel,
}

impl Learner<'_> {
    /// Proved rules for the runs of up to `length` that `rules` leave. They are the same at any thread count.
    pub fn round(
        &mut self,
        length: usize,
        rules: &MachineRules,
        notify: &mut dyn FnMut(Event),
    ) -> Result<Vec<MachineRule>, StoreError> {
        let (counts, target) = (&mut self.funnel, self.target);
        let problems = timed(&mut counts.seconds.harvest, || {
            self.programs.par_iter_mut().for_each(|blocks| {
                let mut rewriter = Rewriter::new(rules, target);
                rewriter.major_only = true;
                rewriter.run(blocks, |_| ());
            });
            let (mut runs, length) = (Harvest::default(), length.min(self.options.max_size));
            counts.harvested += self.programs.iter().map(|blocks| harvest(blocks, length, &mut runs)).sum::<u64>();
            counts.distinct += runs.values().map(|samples| samples.len() as u64).sum::<u64>();
            choose(runs)
        });
        let problems = self.afford(problems);
        notify(Event::Searching(problems.len() as u64));
        let mut shapes = BTreeMap::<_, Vec<_>>::new();
        for (index, found) in self.search(&problems, notify)? {
            shapes.entry(shape(&problems[index].0)).or_default().push((&problems[index], found));
        }
        let prover = self.options.prover(Limits::BRIEF);
        let proved: Vec<_> = timed(&mut self.funnel.seconds.generalize, || {
            shapes.into_par_iter().map(|(_, problems)| prove(problems, rules, target, prover.clone())).collect()
        });
        self.funnel.solver_calls += proved.iter().map(|(_, calls, _)| calls).sum::<u64>();
        self.funnel.interrupted += proved.iter().map(|(.., interrupted)| interrupted).sum::<u64>();
        let new: Vec<_> = proved.into_iter().flat_map(|(rules, ..)| rules).collect();
        self.funnel.improved += new.len() as u64;
        Ok(new)
    }

    fn key(&self, problem: &Problem) -> u128 {
        record_key(key((problem, self.target.features.bits(), self.target.goal as u8)))
    }

    /// The commonest of `problems` that the effort pays for, less those of other shards and those already searched.
    fn afford(&mut self, mut problems: Vec<Problem>) -> Vec<Problem> {
        problems.truncate(match self.options.effort {
            Effort::Quick => 2_000,
            Effort::Normal => 20_000,
            Effort::Deep => usize::MAX,
        });
        problems.retain(|problem| {
            self.options.shard.holds(key(shape(&problem.0)) as u64) && self.searched.insert(self.key(problem))
        });
        self.funnel.searched += problems.len() as u64;
        problems
    }

    /// The replacements that pass the first tests, by the index of their problem. Stores which problems have none.
    fn search(
        &mut self,
        problems: &[Problem],
        notify: &mut dyn FnMut(Event),
    ) -> Result<BTreeMap<usize, Vec<Insts<i64>>>, StoreError> {
        let mut groups = BTreeMap::<Vocabulary, Vec<usize>>::new();
        for (index, (insts, context)) in problems.iter().enumerate() {
            groups.entry(vocabulary(insts, context.zero)).or_default().push(index);
        }
        let (mut groups, mut promising, target) = (groups.into_iter().peekable(), BTreeMap::new(), self.target);
        while groups.peek().is_some() {
            let batch: Vec<_> = groups.by_ref().take(BATCH).collect();
            let search_group = |(vocabulary, members)| search(problems, members, &Bank::new(vocabulary, target));
            let results: Vec<_> =
                timed(&mut self.funnel.seconds.search, || batch.into_par_iter().flat_map_iter(search_group).collect());
            let (count, mut barren) = (results.len() as u64, Vec::new());
            for (index, found, tested) in results {
                self.funnel.candidates += tested;
                if found.is_empty() {
                    barren.push(self.key(&problems[index]));
                } else {
                    promising.insert(index, found);
                }
            }
            let nothing = Searched { effort: 0, rule: None };
            timed(&mut self.funnel.seconds.store, || {
                self.store.write(|writer| barren.into_iter().try_for_each(|key| writer.remember(key, nothing)))
            })?;
            notify(Event::Advanced(count));
        }
        Ok(promising)
    }
}
