//! Turns a rewrite that was found for particular constants and widths into rules that fire on other code.
//!
//! Take `sdiv.exact(x & 0x7ff0, 16) => lshr(x & 0x7ff0, 4)` at 32 bits.
//!
//! | Module | Does | Gives |
//! | --- | --- | --- |
//! | `reduce` | Drops what the proof does not need | a division of `x` by 16, with a flag or a fact about `x` |
//! | `sketch` | Takes the constants out | `sdiv(x, C) => lshr(x, ?)` |
//! | `induction` | Tries other constants on the `tester`, at 4 and 8 bits | `log2(C)` for the hole, if `pow2(C)` and more |
//! | This one | Lets the solver's counterexamples correct that guess | a proved rule |
//! | `tidy`, `flags`, `widths` | Shorten it, add flags, and list other widths to prove | `for i8, i16, i32, i64` |
//! | `subsume` | Drops the rules that it makes needless | |
//!
//! Every step is a function of the rewrite alone, so the rules do not depend on threads or on what came before.

mod flags;
mod induction;
mod instance;
mod reduce;
mod sketch;
mod subsume;
mod tester;
#[cfg(test)]
mod tests;
mod tidy;
mod typed;
mod widths;

use std::cmp::Reverse;
use std::sync::{Mutex, PoisonError};

use rustc_hash::FxHashMap;

pub use flags::keeping_flags;
pub use induction::{Induction, Proposal};
pub use instance::{Constants, Label, Oracle};
pub use subsume::{drop_subsumed, matches, subsumes};

use crate::ir::{Op, Rewrite, Width};
use crate::prove::rule::{RuleVerdict, prove_at};
use crate::prove::{InputValue, Prover, Verdict, refute};
use crate::rules::{Rule, Symbolic, Template, TermKind, Widths};
use flags::with_flags;
use instance::MAX_WIDTH;
use sketch::{Freedom, Sketch};
use tester::Tester;

/// How many guesses at a general form the solver may refute.
const MAX_REFUTATIONS: usize = 6;
/// How much size one more free constant is worth, and how much any rule may have.
const SIZE_PER_FREEDOM: u32 = 8;
const FREE_SIZE: u32 = 12;
/// A rule that multiplies or divides is proved beyond 8 bits by algebra, case by case, or not at all. So it gets this
/// part of the solver's limit, though never less than an easy proof does.
const NONLINEAR_DISCOUNT: u32 = 24;
/// The solver's work for a proof that is worth having only if it is easy.
const EASY_PROOF: u32 = 200_000;
/// How many undecided steps a reduction may meet.
const MAX_STALLS: usize = 4;
/// About what one remembered verdict takes, with its rule.
const VERDICT_BYTES: u64 = 2048;

/// Generalizes rewrites. Threads that share one never prove the same claim twice.
pub struct Generalizer {
    verdicts: Mutex<FxHashMap<(Template, Widths, u32), RuleVerdict>>,
    /// The verdicts are forgotten when there are this many.
    capacity: usize,
}

impl Default for Generalizer {
    fn default() -> Generalizer {
        Generalizer::new(128 << 20)
    }
}

impl Generalizer {
    /// One that remembers verdicts in about `memory` bytes.
    pub fn new(memory: u64) -> Generalizer {
        Generalizer { verdicts: Mutex::default(), capacity: (memory / VERDICT_BYTES) as usize }
    }

    /// Proved rules, of which the first covers `rewrite`; none if no rule can state it. A second is a more general
    /// form that the solver could prove only at narrower widths.
    pub fn generalize(&self, rewrite: &Rewrite, prover: &mut Prover) -> Vec<Rule> {
        if !rewrite.fragment.graph.is_integer() {
            return self.generalize_typed(rewrite, prover).into_iter().collect();
        }
        let Some(concrete) = self.reduce(rewrite, prover) else {
            let as_found = Rule::from_rewrite(rewrite).into_iter();
            return as_found.filter(|rule| self.is_proved(rule, prover)).collect();
        };
        match self.symbolize(&concrete, prover) {
            Some((general, true)) => vec![general],
            partial => self.at_all_widths(&concrete, prover).into_iter().chain(partial).map(|(rule, _)| rule).collect(),
        }
    }

    /// The most general form of a rewrite of floats or vectors that can be proved, in each format where it can.
    fn generalize_typed(&self, rewrite: &Rewrite, prover: &mut Prover) -> Option<Rule> {
        let as_found = Rule::from_rewrite(rewrite).ok()?;
        let concrete = self.edited(prover, true, |holds| typed::reduce(&as_found, holds))?;
        // A symbolic float makes a whole multiplier of what was a few adders.
        let resources = (prover.limits.resources / 2).max(EASY_PROOF);
        prover.within(resources, |prover| {
            let symbolic = |free: Vec<_>| self.edited(prover, false, |holds| typed::symbolize(&concrete, &free, holds));
            let rule = typed::free_constants(&concrete).find_map(symbolic).unwrap_or(concrete.clone());
            let mut template = rule.template();
            let others = typed::other_tuples(&rule).into_iter();
            template
                .widths
                .extend(others.filter(|tuple| matches!(self.verdict(&rule, tuple, prover), RuleVerdict::Proved(_))));
            Rule::new(&template).ok()
        })
    }

    /// The proved rule that `edit` arrives at when tests judge its steps, or else when easy proofs do. Those are tried
    /// where the tests missed a case, and if it `persists`, where the proof was too hard.
    fn edited(
        &self,
        prover: &mut Prover,
        persists: bool,
        edit: impl Fn(&mut dyn FnMut(&Template) -> bool) -> Option<Rule>,
    ) -> Option<Rule> {
        let quick = edit(&mut typed::passes_tests)?;
        match self.verdict(&quick, &quick.widths[0], prover) {
            RuleVerdict::Proved(_) => return Some(quick),
            RuleVerdict::Unknown(_) if !persists => return None,
            _ => {}
        }
        let mut is_easy = |template: &Template| {
            Rule::new(template).is_ok_and(|rule| prover.within(EASY_PROOF, |prover| self.is_proved(&rule, prover)))
        };
        edit(&mut is_easy).filter(|rule| self.is_proved(rule, prover))
    }

    fn is_proved(&self, rule: &Rule, prover: &mut Prover) -> bool {
        matches!(self.verdict(rule, &rule.widths[0], prover), RuleVerdict::Proved(_))
    }

    /// Tests guide the reduction. Only if the solver does not prove the result does it check each step. Where those
    /// proofs stall there is no result, and a symbolic form would be harder still.
    fn reduce(&self, rewrite: &Rewrite, prover: &mut Prover) -> Option<Rule> {
        let quick = reduce::reduce(rewrite, &mut |claim| refute(claim).is_none());
        quick.filter(|rule| self.is_proved(rule, prover)).or_else(|| {
            // There are hundreds of steps, so each gets only what an easy proof needs, and a few stalls end the reduction.
            let mut stalls = 0;
            let careful = reduce::reduce(rewrite, &mut |claim| {
                let verdict =
                    if stalls < MAX_STALLS { prover.prove_within(claim, EASY_PROOF) } else { Verdict::Unknown };
                stalls += usize::from(verdict == Verdict::Unknown);
                verdict == Verdict::Proved
            });
            careful.filter(|rule| stalls < MAX_STALLS && self.is_proved(rule, prover))
        })
    }

    /// `concrete` with symbolic constants, and whether it was proved at the original widths.
    fn symbolize(&self, concrete: &Rule, prover: &mut Prover) -> Option<(Rule, bool)> {
        let mut sketches =
            [Freedom::Least, Freedom::Some, Freedom::Most].map(|freedom| Sketch::new(concrete, freedom)).to_vec();
        sketches.dedup();
        let guesses = sketches.iter().filter_map(|sketch| {
            let narrow = Some(sketch.narrow_widths()).filter(|narrow| !narrow.is_empty())?;
            let mut induction = Induction::new(&sketch.constants, &narrow, Tester::new(&sketch.template));
            let proposal = induction.propose().filter(|proposal| !sketch.restates_specials(proposal))?;
            Some((score(&proposal)?, sketch, induction))
        });
        let mut guesses: Vec<_> = guesses.collect();
        guesses.sort_by_key(|(score, ..)| Reverse(*score));
        let mut partial = None;
        for (_, sketch, induction) in guesses {
            match self.refine(sketch, induction, prover) {
                whole @ Some((_, true)) => return whole,
                other => partial = partial.or(other),
            }
        }
        partial
    }

    /// Lets the solver's counterexamples correct a guess until it stands.
    fn refine(&self, sketch: &Sketch, mut induction: Induction<Tester>, prover: &mut Prover) -> Option<(Rule, bool)> {
        let narrow = sketch.narrow_widths();
        let trials = [narrow.last()?, &sketch.constants.widths];
        for _ in 0..MAX_REFUTATIONS {
            let proposal = induction.propose().filter(|proposal| score(proposal).is_some())?;
            let (template, definitions) = (sketch.fill(&proposal), proposal.definitions);
            let rule = Rule::new(&template).ok()?;
            let mut verdicts = trials.into_iter().map(|widths| {
                let rule = Rule::new(&Template { widths: vec![widths.clone()], ..template.clone() });
                (widths, rule.ok().map(|rule| self.verdict(&rule, &rule.widths[0], prover)))
            });
            let Some((widths, Some(RuleVerdict::Refuted { .. }))) = verdicts
                .find(|(_, verdict)| !matches!(verdict, Some(RuleVerdict::Proved(_) | RuleVerdict::Vacuous(_))))
            else {
                let tidied = tidy::tidy(&template, &[narrow.as_slice(), &template.widths].concat());
                let tidied = Rule::new(&tidied).ok().filter(|tidied| *tidied != rule && self.is_proved(tidied, prover));
                return self.at_all_widths(&tidied.unwrap_or(rule), prover);
            };
            induction.refuted(widths, &definitions, &failing_symbols(&template, widths, definitions.len(), prover)?);
        }
        None
    }

    /// `rule` at every width where it can be proved, with all the flags that its replacement can then have; and
    /// whether that includes the width that it came with.
    fn at_all_widths(&self, rule: &Rule, prover: &mut Prover) -> Option<(Rule, bool)> {
        let mut tuples = widths::other_tuples(rule);
        tuples.push(rule.widths[0].clone());
        tuples.sort_by_key(|tuple| widths::widest(tuple));
        let prove_all = |template: &Template, prover: &mut Prover| {
            let mut proved = Template { widths: Vec::new(), ..template.clone() };
            let mut stalled = false;
            for tuple in &tuples {
                // Where one proof stalls, wider ones would too.
                if !stalled || *tuple == rule.widths[0] {
                    match self.verdict(template, tuple, prover) {
                        RuleVerdict::Proved(_) => proved.widths.push(tuple.clone()),
                        RuleVerdict::Unknown(_) => stalled = true,
                        _ => {}
                    }
                }
            }
            (proved, stalled)
        };
        let narrowest = tuples.iter().find(|tuple| tuple.iter().all(|&width| width > 1)).unwrap_or(&rule.widths[0]);
        let flagged = with_flags(rule.template(), |flagged| {
            refute(&flagged.instantiate(&rule.widths[0])).is_none()
                && [narrowest, &rule.widths[0]]
                    .iter()
                    .all(|tuple| matches!(self.verdict(flagged, tuple, prover), RuleVerdict::Proved(_)))
        });
        let proved = match prove_all(&flagged, prover) {
            (_, true) if flagged != **rule => prove_all(rule, prover).0,
            (proved, _) => proved,
        };
        Some((Rule::new(&proved).ok()?, proved.widths.contains(&rule.widths[0])))
    }

    fn verdict(&self, template: &Template, widths: &Widths, prover: &mut Prover) -> RuleVerdict {
        let verdicts = || self.verdicts.lock().unwrap_or_else(PoisonError::into_inner);
        let resources = allowance(template, widths, prover.limits.resources);
        let key = (Template { widths: Vec::new(), ..template.clone() }, widths.clone(), resources);
        if let Some(verdict) = verdicts().get(&key) {
            return verdict.clone();
        }
        let interruptions = prover.statistics.interruptions();
        let verdict = prover.within(resources, |prover| prove_at(prover, template, widths));
        if prover.statistics.interruptions() > interruptions {
            return verdict;
        }
        let mut verdicts = verdicts();
        if verdicts.len() >= self.capacity {
            verdicts.clear();
        }
        verdicts.insert(key, verdict.clone());
        verdict
    }
}

/// How much of the solver's `limit` a proof of `template` at `widths` may take. The rewrite as it was found gets all.
fn allowance(template: &Template, widths: &Widths, limit: u32) -> u32 {
    let is_concrete = !template.nodes().any(|term| term.symbol().is_some());
    let is_nonlinear = template.nodes().any(|term| term.op().is_some_and(Op::is_nonlinear));
    // A proof about powers of two has few cases, and does end.
    let is_about_powers = template.nodes().any(|term| term.op() == Some(Op::Ctpop));
    match is_nonlinear
        && !is_about_powers
        && widths::widest(widths) > Some(8)
        && !(is_concrete && template.widths[0] == *widths)
    {
        true => (limit / NONLINEAR_DISCOUNT).max(EASY_PROOF).min(limit),
        false => limit,
    }
}

/// How well a proposal's generality pays for its size, unless it does not.
fn score(proposal: &Proposal) -> Option<u32> {
    (FREE_SIZE + SIZE_PER_FREEDOM * proposal.freedom).checked_sub(proposal.size)
}

/// Values of the first `count` symbols for which `template` fails at `widths`.
fn failing_symbols(template: &Template, widths: &[Width], count: usize, prover: &mut Prover) -> Option<Vec<u64>> {
    let RuleVerdict::Refuted { counterexample, .. } = prove_at(prover, template, widths) else { return None };
    let mut symbols = vec![0; count];
    for (id, (value, _)) in template.inputs().zip(counterexample.inputs) {
        if let (TermKind::Const(Symbolic::Symbol(number)), InputValue::Value(value)) = (template[id].kind, value) {
            symbols[number as usize] = value as u64;
        }
    }
    widths.iter().all(|&width| width <= MAX_WIDTH).then_some(symbols)
}
