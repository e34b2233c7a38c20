//! A rule of any kind.

use std::str::FromStr;

use crate::prove::rule::{RuleVerdict, cases, prove_rule};
use crate::prove::{Prover, smtlib};
use crate::rules::{Entry, ParseError, Proof, Rule};

/// A rule that a database can hold.
#[derive(Clone, Debug)]
pub enum AnyRule {
    /// One on integer expressions.
    Ir(Rule),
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
        line.parse().map(AnyRule::Ir)
    }
}

impl AnyRule {
    /// The rule, if it is on integer expressions.
    pub fn as_ir(&self) -> Option<&Rule> {
        match self {
            AnyRule::Ir(rule) => Some(rule),
        }
    }

    /// What the database would keep of it.
    pub fn entry(&self) -> Entry {
        match self {
            AnyRule::Ir(rule) => Entry::from(rule),
        }
    }

    /// Tries to prove it.
    pub fn judge(&self, prover: &mut Prover) -> Judgement {
        match self {
            AnyRule::Ir(rule) => match prove_rule(prover, rule) {
                RuleVerdict::Proved(proof) => Judgement::Proved(proof),
                verdict @ RuleVerdict::Unknown(_) => Judgement::Unknown(verdict.display(rule).to_string()),
                verdict => Judgement::Refused(verdict.display(rule).to_string()),
            },
        }
    }

    /// The SMT-LIB 2 queries that prove it if all are `unsat`. `None` if one is too large to state.
    pub fn queries(&self) -> Option<Vec<String>> {
        match self {
            AnyRule::Ir(rule) => {
                rule.widths.iter().flat_map(|widths| cases(rule, widths)).map(|case| smtlib(&case.claim)).collect()
            }
        }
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
