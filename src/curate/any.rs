//! A rule of any kind.

use std::str::FromStr;

use crate::machine::{Claim, MachineRule, PREFIX};
use crate::prove::rule::{RuleVerdict, cases, prove_rule};
use crate::prove::{Prover, Verdict, smtlib, solver_name};
use crate::rules::{Entry, ParseError, Proof, Rule};

/// A rule that a database can hold.
#[derive(Clone, Debug)]
pub enum AnyRule {
    /// One on integer expressions.
    Ir(Rule),
    /// One on x86 instructions.
    X86(Box<MachineRule>),
}

/// Whether a rule may be applied. All but the first give the reason in words.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Judgement {
    /// It is true.
    Proved(Proof),
    /// It is wrong or vacuous, or its text is no rule.
    Refused(String),
    /// The solver reached its limit.
    Unknown(String),
}

impl FromStr for AnyRule {
    type Err = ParseError;

    fn from_str(line: &str) -> Result<AnyRule, ParseError> {
        match line.trim_start().starts_with(PREFIX) {
            true => line.parse().map(|rule| AnyRule::X86(Box::new(rule))),
            false => line.parse().map(AnyRule::Ir),
        }
    }
}

impl AnyRule {
    /// The rule, if it is on integer expressions.
    pub fn as_ir(&self) -> Option<&Rule> {
        match self {
            AnyRule::Ir(rule) => Some(rule),
            AnyRule::X86(_) => None,
        }
    }

    /// What the database would keep of it.
    pub fn entry(&self) -> Entry {
        match self {
            AnyRule::Ir(rule) => Entry::from(rule),
            AnyRule::X86(rule) => Entry::from(&**rule),
        }
    }

    /// Tries to prove it.
    pub fn judge(&self, prover: &mut Prover) -> Judgement {
        match self {
            AnyRule::Ir(rule) => match prove_rule(prover, rule) {
                RuleVerdict::Proved(proof) => Judgement::Proved(proof),
                RuleVerdict::Unknown(widths) => Judgement::Unknown(format!(
                    "unknown at {}: {}",
                    rule.tuple(&widths),
                    prover.statistics.limit_reached()
                )),
                verdict => Judgement::Refused(verdict.display(rule).to_string()),
            },
            AnyRule::X86(rule) => rule
                .claim()
                .map_or_else(|flaw| Judgement::Refused(flaw.to_string()), |claim| judge_claim(&claim, prover)),
        }
    }

    /// The SMT-LIB 2 queries that prove it if all are `unsat`. `None` if one is too large to state.
    pub fn queries(&self) -> Option<Vec<String>> {
        match self {
            AnyRule::Ir(rule) => {
                let cases = rule.widths.iter().flat_map(|widths| cases(rule, widths));
                smtlib(&cases.map(|case| case.claim).collect::<Vec<_>>())
            }
            AnyRule::X86(rule) => smtlib(&[rule.claim().ok()?.rewrite]),
        }
    }
}

fn judge_claim(claim: &Claim, prover: &mut Prover) -> Judgement {
    let unknown = |prover: &Prover| Judgement::Unknown(format!("unknown: {}", prover.statistics.limit_reached()));
    match prover.prove(&claim.rewrite) {
        Verdict::Proved => match prover.has_value(&claim.rewrite.fragment) {
            Some(true) => Judgement::Proved(Proof { solver: solver_name(), queries: 1 }),
            Some(false) => Judgement::Refused("vacuous: no constants meet the conditions".to_owned()),
            None => unknown(prover),
        },
        Verdict::Refuted(counterexample) => {
            let inputs = claim.sources.iter().zip(&counterexample.inputs);
            let state =
                inputs.map(|(source, (value, width))| format!("\n  {} = {}", source.name(), value.display(*width)));
            Judgement::Refused(format!("refuted: the sides differ in something live{}", state.collect::<String>()))
        }
        Verdict::Unknown => unknown(prover),
    }
}

/// Reads a stored rule afresh from its text, trusting nothing else, and tries to prove it.
pub(super) fn judge_text(text: &str, prover: &mut Prover) -> (Option<AnyRule>, Judgement) {
    match text.parse::<AnyRule>() {
        Ok(rule) => {
            let judgement = rule.judge(prover);
            (Some(rule), judgement)
        }
        Err(error) => (None, Judgement::Refused(format!("not a rule: {error}"))),
    }
}
