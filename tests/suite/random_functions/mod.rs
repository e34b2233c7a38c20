//! Rewrites random functions, and runs each against its source. `scripts/campaign functions` runs the long campaign.

mod generate;
mod interpret;
mod typed;
mod variables;

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::{env, fs};

use fastrand::Rng;
use interpret::{Set, Verdict, compare};
use peepsmith::analysis::Facts;
use peepsmith::formats::{Input, llvm::Source};
use peepsmith::ir::{Function, Module, Value};
use peepsmith::passes::{self, Language, Pass, optimize};
use peepsmith::prove::rule::{RuleVerdict, prove_rule};
use peepsmith::prove::{self, Limits, Prover};
use peepsmith::rewrite::{Aim, Options, Report, RuleSet, Stop, rewrite};
use peepsmith::rules::{self, Rule, RuleId};
use rustc_hash::FxHashSet;

/// How many inputs each function is run on.
const INPUTS: usize = 48;
/// The campaign has two functions of floats and vectors for so many of integers, since each takes a proof.
const TYPED_ONE_IN: u64 = 20;
/// Sampling finds most wrong rewrites before the solver runs, so that gets little time.
const TYPED_LIMITS: Limits = Limits { resources: 50_000, ..Limits::BRIEF };

/// The rules of `tests/cases/traps.rules`.
pub fn trap_rules() -> Vec<(RuleId, Rule)> {
    let lines =
        include_str!("../../cases/traps.rules").lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    let rules = lines.map(|line| line.parse::<Rule>().unwrap_or_else(|error| panic!("{line}: {error}")));
    rules.map(|rule| (rule.id(), rule)).collect()
}

#[derive(Default)]
struct Tally {
    changed: usize,
    rewrites: usize,
    refining_runs: usize,
    undecided_runs: usize,
    fired: FxHashSet<RuleId>,
    failures: Vec<String>,
}

fn input(function: &Function, param: Value, constants: &[u128], rng: &mut Rng) -> Set {
    let width = function[param].ty.width().unwrap();
    let kind = if function[param].noundef { 2 } else { rng.u8(..8) };
    let value = |_| match rng.choice(constants).filter(|_| rng.bool()) {
        Some(near) => near.wrapping_add_signed(rng.i128(-1..2)) & peepsmith::ir::bits::mask(width),
        None => generate::constant(rng, width),
    };
    let mut set: Vec<u128> = (0..1 + u8::from(kind == 1)).map(value).collect();
    set.sort_unstable();
    set.dedup();
    (kind != 0).then_some(set)
}

/// The function `@f` of `text` as `@src`, and that of `rewritten` as `@tgt`.
fn pair(text: &str, rewritten: &Source) -> String {
    let rewritten = rewritten.to_text();
    let body = rewritten.split_once("define ").and_then(|(_, rest)| rest.split_once("\n}")).unwrap().1.len();
    let definition = &rewritten[rewritten.find("define ").unwrap()..rewritten.len() - body];
    format!("{}{}\n", text.replace("@f(", "@src("), definition.replace("@f(", "@tgt("))
}

/// Checks one function for each seed. Saves those that changed in `keep`, as `@src` and `@tgt`.
fn check(rules: &RuleSet, seeds: Range<u64>, keep: Option<&Path>) -> Tally {
    let patterns: Vec<_> = rules.rules().iter().map(|(_, rule)| rule).collect();
    let all_passes = |aim| passes::Options { aim, ..passes::Options::new(Language::LLVM) };
    let change = |seed: u64, module: &mut Module| match seed % 8 {
        0 | 4 => optimize(module, rules, &all_passes(Aim::SimplerIr)).remove(0).rewrites,
        1 => optimize(module, rules, &all_passes(Aim::MachineCode)).remove(0).rewrites,
        _ => rewrite(&mut module.functions[0], rules, &Options::default()),
    };
    check_with(seeds, keep, |seed| generate::function(seed, &patterns), change)
}

fn check_with(
    seeds: Range<u64>,
    keep: Option<&Path>,
    generate: impl Fn(u64) -> String,
    mut change: impl FnMut(u64, &mut Module) -> Report,
) -> Tally {
    let mut tally = Tally::default();
    for seed in seeds {
        let text = generate(seed);
        let mut file =
            Source::parse(&Input::new("random.ll", &*text)).unwrap_or_else(|error| panic!("{error}\n{text}"));
        let mut module = file.lift();
        let source = module.functions[0].clone();
        let report = change(seed, &mut module);
        assert_eq!(report.stop, Stop::Fixpoint, "{text}");
        file.write_back(module).unwrap_or_else(|error| panic!("{error}\n{text}"));
        let (target, facts, mut rng) = (file.lift().functions.remove(0), Facts::new(&source), Rng::with_seed(seed));
        let pair = || pair(&text, &file);
        let constants: Vec<u128> = source.values().filter_map(|value| source.as_int(value)).collect();
        for _ in 0..INPUTS {
            let inputs: Vec<Set> = source.params().map(|param| input(&source, param, &constants, &mut rng)).collect();
            match compare(&source, &facts, &target, &inputs, &mut rng) {
                Verdict::Refines => tally.refining_runs += 1,
                Verdict::Vacuous => {}
                Verdict::Undecided => tally.undecided_runs += 1,
                Verdict::Differs(how) => {
                    tally.failures.push(format!("seed {seed}, on {inputs:?}: {how}\n{}", pair()));
                    break;
                }
            }
        }
        if let Some(folder) = keep.filter(|_| !report.applied.is_empty()) {
            fs::write(folder.join(format!("{seed}.ll")), pair()).unwrap();
        }
        tally.changed += usize::from(!report.applied.is_empty());
        tally.rewrites += report.applied.len();
        tally.fired.extend(report.applied.iter().filter_map(|applied| Some(applied.instance()?.rule)));
    }
    tally
}

/// The rules of `tests/cases/typed-traps.ll`.
fn typed_trap_rules() -> Vec<(RuleId, Rule)> {
    let rule = |text: &str| {
        Rule::from_rewrite(&Source::parse(&Input::new("traps.ll", text)).unwrap().rewrite().unwrap().item).unwrap()
    };
    include_str!("../../cases/typed-traps.ll").split("\n\n").skip(1).map(rule).map(|rule| (rule.id(), rule)).collect()
}

/// Like [`check`], on floats and vectors. The prover is the judge, of each pair that it can read.
fn check_typed(rules: &RuleSet, seeds: Range<u64>, keep: Option<&Path>) -> Tally {
    let (mut tally, patterns) = (Tally::default(), rules.rules().iter().map(|(_, rule)| rule).collect::<Vec<_>>());
    for seed in seeds {
        let text = typed::function(seed, &patterns);
        let parse = |text: &str| {
            Source::parse(&Input::new("random.ll", text)).unwrap_or_else(|error| panic!("{error}\n{text}"))
        };
        let mut file = parse(&text);
        let mut module = file.lift();
        let report = optimize(&mut module, rules, &passes::Options::new(Language::LLVM)).remove(0).rewrites;
        file.write_back(module).unwrap_or_else(|error| panic!("{error}\n{text}"));
        if report.applied.is_empty() {
            continue;
        }
        let pair = pair(&text, &file);
        keep.iter().for_each(|folder| fs::write(folder.join(format!("typed-{seed}.ll")), &pair).unwrap());
        match parse(&pair).rewrite().map(|read| Prover::new(TYPED_LIMITS).prove_function(&read.item)) {
            Ok(prove::Verdict::Proved) => tally.refining_runs += 1,
            Ok(prove::Verdict::Refuted(how)) => {
                tally.failures.push(format!("seed {seed}: {}\n{pair}", how.display(|index| format!("%x{index}"))));
            }
            Ok(prove::Verdict::Unknown) => tally.undecided_runs += 1,
            Err(_) => {}
        }
        tally.changed += 1;
        tally.rewrites += report.applied.len();
        tally.fired.extend(report.applied.iter().filter_map(|applied| Some(applied.instance()?.rule)));
    }
    tally
}

impl Tally {
    /// No run may fail, and there must be `decided_for_each` that refine for each that is undecided.
    fn assert_clean(&self, decided_for_each: usize) {
        let shortest = self.failures.iter().min_by_key(|failure| failure.len());
        assert!(shortest.is_none(), "{} failures; the shortest:\n{}", self.failures.len(), shortest.unwrap());
        assert!(
            self.undecided_runs * decided_for_each < self.refining_runs,
            "{} of {}",
            self.undecided_runs,
            self.refining_runs
        );
    }
}

#[test]
fn trap_rules_keep_random_functions_right() {
    let rules = RuleSet::new(trap_rules());
    let tally = check(&rules, 0..4000, None);
    tally.assert_clean(5);
    let idle = rules.rules().iter().filter(|(id, _)| !tally.fired.contains(id));
    assert_eq!(idle.map(|(_, rule)| rule.to_string()).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn shipped_rules_keep_random_functions_right() {
    let rules = rules::load(None, true).unwrap().rules.into_iter().chain(trap_rules());
    check(&RuleSet::new(rules.collect()), 0..2000, None).assert_clean(5);
}

#[test]
fn trap_rules_on_floats_and_vectors_are_true() {
    for (_, rule) in typed_trap_rules() {
        assert!(matches!(prove_rule(&mut Prover::default(), &rule), RuleVerdict::Proved(_)), "{rule}");
    }
}

#[test]
fn rules_keep_random_floats_and_vectors_right() {
    let rules = RuleSet::new(typed_trap_rules());
    let tally = check_typed(&rules, 0..120, None);
    tally.assert_clean(1);
    assert!(tally.fired.len() * 2 > rules.rules().len(), "{} fired", tally.fired.len());
    check_typed(&RuleSet::new(trap_rules()), 0..80, None).assert_clean(1);
}

#[test]
fn wrong_rules_are_caught_on_floats_and_vectors() {
    for text in ["select(x, y, false) => x & y", "x + y => add.nsw(x, y) for i8", "fadd(x, 0.0) => x for f16"] {
        let rule: Rule = text.parse().unwrap();
        assert!(!check_typed(&RuleSet::new(vec![(rule.id(), rule)]), 0..20, None).failures.is_empty(), "{text}");
    }
}

#[test]
fn widening_keeps_random_loops_right() {
    let (rules, mut removed) = (RuleSet::new(Vec::new()), 0);
    let options = passes::Options { aim: Aim::MachineCode, ..passes::Options::new(Language::LLVM) };
    let tally = check_with(0..600, None, variables::function, |_, module| {
        let outcome = optimize(module, &rules, &options).remove(0);
        removed += outcome.changes[Pass::Widen as usize];
        outcome.rewrites
    });
    tally.assert_clean(5);
    assert!(removed > 300, "{removed}");
}

#[test]
fn wrong_rules_are_caught() {
    for text in [
        "select(x, y, false) => x & y",
        "(x << 2) - (x << 1) => x + x for i8",
        "freeze(x) => x for i8",
        "x + y => add.nsw(x, y) for i8",
        "sdiv(x, 4) => x >>s 2 for i8",
    ] {
        let rule: Rule = text.parse().unwrap();
        assert!(!check(&RuleSet::new(vec![(rule.id(), rule)]), 0..40, None).failures.is_empty(), "{text}");
    }
}

#[test]
#[ignore = "run by scripts/campaign functions"]
fn campaign() {
    let number = |name| env::var(name).ok().map(|text| text.parse::<u64>().unwrap());
    let (first, count) = (number("FUZZ_FIRST").unwrap_or(0), number("FUZZ_COUNT").unwrap_or(1000));
    let path = |name| env::var_os(name).map(PathBuf::from);
    let learned = rules::load(path("PEEPSMITH_DB").as_deref(), true).unwrap().rules;
    let (middle, typed) = (first + count / 2, first..first + count / TYPED_ONE_IN);
    let parts = [
        ("trap", check as fn(&_, _, Option<&_>) -> _, trap_rules(), first..middle),
        ("shipped", check, learned.clone(), middle..first + count),
        ("typed trap", check_typed, [typed_trap_rules(), trap_rules()].concat(), typed.clone()),
        ("typed shipped", check_typed, learned, typed.end..2 * typed.end - first),
    ];
    let only = env::var("FUZZ_ONLY").unwrap_or_default();
    for (name, check, rules, seeds) in parts.into_iter().filter(|part| part.0.starts_with(&only)) {
        let (total, functions) = (rules.len(), seeds.end - seeds.start);
        let tally = check(&RuleSet::new(rules), seeds, path("FUZZ_KEEP").as_deref());
        let Tally { changed, rewrites, refining_runs, undecided_runs, .. } = tally;
        println!("{name} rules: {functions} functions, {changed} changed, by {rewrites} rewrites");
        println!(
            "  {} of {total} rules fired; {refining_runs} runs refine, {undecided_runs} undecided",
            tally.fired.len()
        );
        tally.assert_clean(if name.starts_with("typed") { 1 } else { 5 });
    }
}
