//! Learning machine rules: harvest, search, generalize and prove, in rounds.
//!
//! Each round first applies the rules so far, so that it learns only what they leave.

use std::collections::BTreeMap;

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::alphabet::Vocabulary;
use super::apply::{MachineRules, Rewriter, Target};
use super::code::Code;
use super::general::{generalize, survives};
use super::parts::Parts;
use super::program::{Block, Freedom, Memory, liveness};
use super::rule::MachineRule;
use super::run::{Context, Gathered, Insts, MAX_LENGTH, Members, Run, shape};
use super::search::{Bank, MAX_VARIABLES, example, vocabulary};
use crate::prove::{Limits, Prover};
use crate::rules::RuleId;

/// The longest run in each round. A long run is seldom worth a rule if part of it is.
const ROUNDS: [usize; 4] = [2, 2, MAX_LENGTH, MAX_LENGTH];
/// How many replacements for one run are put to the full tests, and how many of those to the solver.
const MAX_TESTED: usize = 40;
const MAX_SOLVED: usize = 2;

/// How much to search.
#[derive(Clone, Copy, Debug)]
pub struct Ambition {
    /// What replacements may use, and should save.
    pub target: Target,
    /// How often a run must occur, whatever its constants, to be searched.
    pub min_count: u32,
    /// For how many of its commonest constants it is searched.
    pub samples: usize,
}

/// What one round did.
#[derive(Clone, Copy, Debug)]
pub struct Round {
    /// The runs that it saw.
    pub harvested: u64,
    /// The distinct ones that it searched.
    pub searched: usize,
    /// The rules that it proved.
    pub learned: usize,
}

/// A run in its context. Of the registers, only those that it writes count as live.
type Problem = (Insts<i64>, Context);
/// How often each run occurs with each choice of constants.
type Harvest = FxHashMap<(Insts<()>, Context), FxHashMap<Insts<i64>, u32>>;

fn harvest(blocks: &[Block], length: usize, into: &mut Harvest) -> u64 {
    let effects: Vec<_> = blocks.iter().map(Block::effects).collect();
    let mut seen = 0;
    for (block, mut live) in blocks.iter().zip(liveness(blocks, &effects)) {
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
fn choose(harvest: Harvest, ambition: &Ambition) -> Vec<Problem> {
    let mut chosen = Vec::new();
    for ((_, context), samples) in harvest {
        if samples.values().sum::<u32>() >= ambition.min_count {
            let mut samples: Vec<_> =
                samples.into_iter().map(|(insts, count)| (u32::MAX - count, insts, context)).collect();
            samples.sort_unstable();
            // Single instructions are few, and what helps them mostly holds for one constant only.
            let quota = ambition.samples * if samples[0].1.len() == 1 { 4 } else { 1 };
            chosen.extend(samples.into_iter().take(quota));
        }
    }
    chosen.sort_unstable();
    chosen.into_iter().map(|(_, insts, context)| (insts, context)).collect()
}

/// For each of `problems`, the replacements that pass the first tests.
fn search(problems: &[Problem], target: Target) -> Vec<Vec<Insts<i64>>> {
    let mut groups = BTreeMap::<Vocabulary, Vec<usize>>::new();
    for (index, (insts, context)) in problems.iter().enumerate() {
        groups.entry(vocabulary(insts, context.zero)).or_default().push(index);
    }
    let search_group = |(vocabulary, members): (Vocabulary, Vec<usize>)| {
        let bank = Bank::new(vocabulary, target);
        let search_one = |index: usize| {
            let mut found = bank.search(&example(&problems[index].0), problems[index].1.live);
            found.truncate(MAX_TESTED);
            (index, found)
        };
        members.into_par_iter().map(search_one).collect::<Vec<_>>()
    };
    let mut found: Vec<_> = groups.into_par_iter().flat_map_iter(search_group).collect();
    found.sort_unstable_by_key(|&(index, _)| index);
    found.into_iter().map(|(_, found)| found).collect()
}

/// Proved rules for problems of one shape. A problem that an earlier rule improves gets none of its own.
fn prove(problems: Vec<(&Problem, Vec<Insts<i64>>)>, known: &MachineRules, target: Target) -> Vec<MachineRule> {
    let (mut rules, mut prover, mut rewriter) = (Vec::new(), Prover::new(Limits::BRIEF), Rewriter::new(known, target));
    for ((pattern, context), replacements) in problems {
        let run = example(pattern);
        if known.for_run(&run).chain(&rules).any(|rule| rewriter.attempt(rule, &run, *context).is_some()) {
            continue;
        }
        let concrete = replacements.iter().map(|replacement| MachineRule::concrete(pattern, replacement, *context));
        rules.extend(concrete.filter(survives).take(MAX_SOLVED).find_map(|rule| generalize(rule, &mut prover)));
    }
    rules
}

/// Proved rules that improve `programs` beyond what the `known` ones do. They are the same at any thread count.
pub fn learn(
    programs: &[Code],
    known: Vec<(RuleId, String)>,
    ambition: &Ambition,
    mut progress: impl FnMut(Round),
) -> Vec<MachineRule> {
    let (mut learned, mut searched) = (Vec::<MachineRule>::new(), FxHashSet::<Problem>::default());
    let mut programs: Vec<Vec<Block>> = programs.iter().map(|code| code.blocks.clone()).collect();
    for length in ROUNDS {
        let rules = MachineRules::trusting(
            known.iter().cloned().chain(learned.iter().map(|rule| (rule.id(), rule.to_string()))),
        );
        programs.par_iter_mut().for_each(|blocks| {
            let mut rewriter = Rewriter::new(&rules, ambition.target);
            rewriter.major_only = true;
            rewriter.run(blocks, |_| ());
        });
        let mut runs = Harvest::default();
        let harvested = programs.iter().map(|blocks| harvest(blocks, length, &mut runs)).sum();
        let mut problems = choose(runs, ambition);
        problems.retain(|problem| searched.insert(problem.clone()));

        let mut shapes = BTreeMap::<_, Vec<_>>::new();
        for (problem, found) in
            problems.iter().zip(search(&problems, ambition.target)).filter(|(_, found)| !found.is_empty())
        {
            shapes.entry(shape(&problem.0)).or_default().push((problem, found));
        }
        let new: Vec<_> =
            shapes.into_par_iter().flat_map_iter(|(_, problems)| prove(problems, &rules, ambition.target)).collect();
        progress(Round { harvested, searched: problems.len(), learned: new.len() });
        learned.extend(new);
    }
    learned
}
