//! Optimizes random Bril programs, and runs each against its source.
//!
//! `FUZZ_FIRST` and `FUZZ_COUNT` choose other seeds, and more of them.

mod generate;

use std::env;
use std::ops::Range;
use std::process::Command;

use fastrand::Rng;
use peepsmith::bril::{self, Problem, Program, Syntax};
use peepsmith::passes::{Options, Pass, optimize};
use peepsmith::rewrite::RuleSet;
use peepsmith::rules::Rule;

use crate::common::Folder;
use crate::damage::damage;

/// How many sets of arguments each program is run on.
const INPUTS: usize = 4;

/// The seeds to try. A check that is `cost` times as slow as the cheapest gets that much fewer.
fn seeds(cost: u64) -> Range<u64> {
    let number = |name| env::var(name).ok().map(|text| text.parse::<u64>().unwrap());
    let first = number("FUZZ_FIRST").unwrap_or(0);
    first..first + number("FUZZ_COUNT").unwrap_or(1500).div_ceil(cost)
}

fn for_bril(rules: RuleSet) -> RuleSet {
    rules.limited_to(|op, width, _| bril::can_write(op, width))
}

/// What a run prints, and the error that ends it.
fn behaviour(program: &Program, args: &[String]) -> (String, Option<Problem>) {
    let mut output = Vec::new();
    let problem = program.run(args, &mut output).err().map(|error| error.problem);
    (String::from_utf8(output).unwrap(), problem)
}

/// Runs of `text`, each with its arguments, its output and its error.
fn runs(text: &str, rng: &mut Rng) -> Vec<([String; 4], String, Option<String>)> {
    let program = Program::parse(text).unwrap_or_else(|error| panic!("{error}\n{text}"));
    let run = |_| {
        let args = generate::arguments(rng);
        let (output, problem) = behaviour(&program, &args);
        assert!(matches!(problem, None | Some(Problem::DivisionByZero | Problem::NotAChar(_))), "{problem:?}\n{text}");
        (args, output, problem.map(|problem| problem.to_string()))
    };
    (0..INPUTS).map(run).collect()
}

/// A description of each program that changed its behaviour, and how many changes each pass made in all.
fn check(rules: &RuleSet, seeds: Range<u64>) -> (Vec<String>, [usize; Pass::ALL.len()]) {
    let (mut failures, mut changes) = (Vec::new(), [0; Pass::ALL.len()]);
    for seed in seeds {
        let mut rng = Rng::with_seed(seed);
        let text = generate::program(&mut rng);
        let (program, mut options) = (Program::parse(&text).unwrap(), Options::new(bril::LANGUAGE));
        // Each pass must be right on code that the others have not tidied.
        options.passes.retain(|_| seed % 2 == 0 || rng.bool());
        let mut module = program.lift();
        for outcome in optimize(&mut module, rules, &options) {
            changes.iter_mut().zip(outcome.changes).for_each(|(total, count)| *total += count);
        }
        let syntax = if rng.bool() { Syntax::Text } else { Syntax::Json };
        let written = program.lower(module).and_then(|lowered| lowered.write(syntax));
        let failure = match written.as_ref().map(|written| Program::parse(written)) {
            Ok(Ok(optimized)) => runs(&text, &mut rng).into_iter().find_map(|(args, output, error)| {
                let (printed, problem) = behaviour(&optimized, &args);
                let (expected, found) = ((output, error), (printed, problem.map(|problem| problem.to_string())));
                (expected != found).then(|| format!("on {args:?}, {expected:?} became {found:?}"))
            }),
            other => Some(format!("{other:?}")),
        };
        failures.extend(failure.map(|how| format!("seed {seed}, with {:?}: {how}\n{text}", options.passes)));
    }
    (failures, changes)
}

#[test]
fn optimized_programs_behave_the_same() {
    let (failures, changes) = check(&for_bril(RuleSet::shipped().unwrap()), seeds(1));
    let shortest = failures.iter().min_by_key(|failure| failure.len());
    assert!(shortest.is_none(), "{} failures; the shortest:\n{}", failures.len(), shortest.unwrap());
    let idle = Pass::ALL
        .iter()
        .zip(changes)
        .filter(|&(pass, count)| pass.suits(bril::LANGUAGE) && count == 0)
        .map(|(&pass, _)| pass);
    assert_eq!(idle.collect::<Vec<_>>(), [Pass::Promote], "Bril has no stack slots, and work for every other pass");
}

#[test]
fn a_wrong_rule_is_caught() {
    let rule: Rule = "x * y => x + y".parse().unwrap();
    let rules = for_bril(RuleSet::new(vec![(rule.id(), rule)]));
    assert!(!check(&rules, 0..100).0.is_empty());
}

#[test]
#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
fn compiled_programs_behave_the_same() {
    let folder = Folder::new();
    for seed in seeds(100) {
        let mut rng = Rng::with_seed(seed);
        let text = generate::program(&mut rng);
        folder.write("random.bril", &text);
        folder.run(&["compile", "random.bril", "--verify", "--emit", "exe", "-o", "random"], 0);
        for (args, output, error) in runs(&text, &mut rng) {
            let ran = Command::new(folder.path("random")).args(&args).output().unwrap();
            let [printed, complaint] = [ran.stdout, ran.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
            let expected = error.map_or((Some(0), String::new()), |error| (Some(2), format!("error: {error}\n")));
            assert_eq!((printed, (ran.status.code(), complaint)), (output, expected), "seed {seed}, {args:?}\n{text}");
        }
    }
}

#[test]
fn damaged_programs_are_refused_or_optimized() {
    let (rules, mut counts) = (RuleSet::new(Vec::new()), [0, 0]);
    for seed in seeds(4) {
        let mut rng = Rng::with_seed(seed);
        let program = Program::parse(&generate::program(&mut rng)).unwrap();
        for syntax in [Syntax::Text, Syntax::Json].repeat(4) {
            let text = damage(&program.write(syntax).unwrap(), &mut rng);
            let parsed = Program::parse(&text);
            counts[usize::from(parsed.is_ok())] += 1;
            let Ok(program) = parsed else { continue };
            assert!(Program::parse(&program.write(syntax).unwrap()).is_ok(), "seed {seed}\n{text}");
            let mut module = program.lift();
            optimize(&mut module, &rules, &Options::new(bril::LANGUAGE));
            let written = program.lower(module).and_then(|lowered| lowered.write(syntax));
            let reread = written.and_then(|written| Program::parse(&written));
            reread.unwrap_or_else(|error| panic!("seed {seed}: {error}\n{text}"));
        }
    }
    assert!(counts.iter().all(|&count| count > 0), "{counts:?} refused and accepted");
}
