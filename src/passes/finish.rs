//! What still pays after an optimizer, when code generation comes next.
//!
//! The optimizer has done all that makes IR simpler, and had its reasons for what it left. So each of a few passes runs
//! once. They need nothing of the module, so a compiler can hand over one function at a time.

use cranelift_entity::PrimaryMap;

use super::body::{Body, Flow};
use super::{Language, Outcome, Pass, address, copy, dce, sink, widen, worth};
use crate::analysis::Globals;
use crate::ir::{Function, Goal, Target};
use crate::rewrite::{self, Aim, RuleSet};

/// Makes the machine code of `function` better, with those of `passes` that [finish](Pass::finishes) code. Under a
/// limit only the rules run, so that each change has a number.
pub fn finish(function: &mut Function, rules: &RuleSet, passes: &[Pass], options: &rewrite::Options) -> Outcome {
    let unlimited = rewrite::Options { aim: Aim::MachineCode, limit: None, ..options.clone() };
    let flow = Flow::new(function);
    if options.goal == Goal::Speed && worth::is_fragile(function, &flow) {
        let mut trial = function.clone();
        let outcome = run(&mut trial, rules, passes, &unlimited);
        if !outcome.changed() || !worth::outweighs_chance(function, &trial, &flow) {
            return Outcome::new(function.symbol);
        }
        if options.limit.is_none() {
            *function = trial;
            return outcome;
        }
    }
    run(function, rules, passes, &rewrite::Options { limit: options.limit, ..unlimited })
}

fn run(function: &mut Function, rules: &RuleSet, passes: &[Pass], options: &rewrite::Options) -> Outcome {
    let mut outcome = Outcome::new(function.symbol);
    let symbols = PrimaryMap::new();
    let globals = Globals::new(&symbols);
    // A second return is an edge that the graph lacks, so there nothing may move.
    let only_rules = options.limit.is_some() || function.all_insts().any(|value| function[value].kind.returns_twice());
    // Only x86-64 was measured. AArch64 extends an index as part of its address, and wide instructions take more bytes.
    let standard = options.target.as_ref().and_then(Target::standard);
    let widens = options.goal == Goal::Speed && standard.is_some_and(|it| it != Target::AARCH64);
    let mut body = Body::new(function, &globals, Language::LLVM, &[]);
    for &pass in Pass::ALL.iter().filter(|pass| pass.finishes() && passes.contains(pass)) {
        outcome.changes[pass as usize] = match pass {
            Pass::Rules => {
                outcome.rewrites = rewrite::rewrite(body.function, rules, options);
                outcome.rewrites.applied.len() + outcome.rewrites.dead
            }
            _ if only_rules => 0,
            Pass::Copy => copy::run(&mut body),
            Pass::Address => address::run(&mut body),
            Pass::Sink => sink::run(&mut body),
            Pass::Widen if widens => widen::run(&mut body),
            _ => 0,
        };
    }
    if outcome.changed() && !only_rules {
        outcome.changes[Pass::Dce as usize] = dce::run(&mut body);
    }
    outcome
}
