//! Rules that people bring.

use rayon::prelude::*;

use super::{AnyRule, BATCH, Judgement};
use crate::formats::llvm::{self, Source};
use crate::formats::{Format, Input, InputError, souper};
use crate::ir::{Fragment, Op, Rewrite};
use crate::prove::rule::{RuleVerdict, prove_rule};
use crate::prove::{Limits, Prover};
use crate::rules::{Added, Entry, Malformed, ParseError, Rule, Store, StoreError};

/// A rule that a file states.
#[derive(Clone, Debug)]
pub struct Stated {
    /// The file, and the line if it has several rules.
    pub place: String,
    /// The rule, not yet proved.
    pub rule: AnyRule,
}

/// Why a file, or a part of it, gives no rule.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages show what the fields are")]
pub enum ReadError {
    #[error(transparent)]
    Input(#[from] InputError),
    #[error("{place}:{}: {}", .error.column, .error.message)]
    Syntax { place: String, error: ParseError },
    #[error(transparent)]
    Llvm(#[from] llvm::Error),
    #[error(transparent)]
    Souper(#[from] souper::Error),
    #[error("{place}: this rewrite cannot be a rule: {error}")]
    Malformed { place: String, error: Malformed },
    #[error("{place}: there is no result; `peepsmith search` looks for one")]
    NoResult { place: String },
    #[error("{name} states no rules")]
    Nothing { name: String },
    #[error("{name} is {format}, which states no rules")]
    Format { name: String, format: Format },
}

/// Each rule of `input`, or what is wrong with it. Text has a rule on each line, and comments after `#`.
pub fn read_rules(input: &Input) -> Vec<Result<Stated, ReadError>> {
    let read = || match input.format() {
        Ok(Format::Rules) | Err(InputError::Unknown(_)) => {
            let rules = read_lines(&input.name, input.text()?);
            if rules.is_empty() { Err(ReadError::Nothing { name: input.name.clone() }) } else { Ok(rules) }
        }
        Ok(Format::LlvmText | Format::LlvmBitcode) => {
            Ok(vec![from_rewrite(input.name.clone(), &Source::parse(input)?.rewrite()?.item)])
        }
        Ok(Format::Souper) => {
            Ok(souper::parse(input)?.into_iter().map(|problem| from_problem(&input.name, problem?)).collect())
        }
        Ok(format) => Err(ReadError::Format { name: input.name.clone(), format }),
        Err(error) => Err(error.into()),
    };
    read().unwrap_or_else(|error| vec![Err(error)])
}

/// A proved rewrite as a rule, unless it is too long for one or rests on conditions that a rule cannot state.
pub fn as_rule(rewrite: &Rewrite, prover: &mut Prover) -> Option<Rule> {
    let Fragment { graph, conditions, relations, .. } = &rewrite.fragment;
    let is_plain =
        conditions.is_empty() && relations.is_empty() && graph.iter().all(|(_, node)| node.op() != Some(Op::Phi));
    Rule::from_rewrite(rewrite)
        .ok()
        .filter(|rule| is_plain || matches!(prove_rule(prover, rule), RuleVerdict::Proved(_)))
}

fn from_rewrite(place: String, rewrite: &Rewrite) -> Result<Stated, ReadError> {
    match Rule::from_rewrite(rewrite) {
        Ok(rule) => Ok(Stated { place, rule: AnyRule::Ir(rule) }),
        Err(error) => Err(ReadError::Malformed { place, error }),
    }
}

fn from_problem(name: &str, problem: souper::Problem) -> Result<Stated, ReadError> {
    let place = format!("{name}:{}", problem.line);
    match &problem.answer {
        souper::Answer::Given(rewrite) => from_rewrite(place, rewrite),
        _ => Err(ReadError::NoResult { place }),
    }
}

fn read_lines(name: &str, text: &str) -> Vec<Result<Stated, ReadError>> {
    let has_rule = |(_, line): &(u64, &str)| line.trim_start().starts_with(|first| first != '#');
    let read = |(number, line): (u64, &str)| {
        let place = format!("{name}:{number}");
        match line.parse() {
            Ok(rule) => Ok(Stated { place, rule }),
            Err(error) => Err(ReadError::Syntax { place, error }),
        }
    };
    (1..).zip(text.lines()).filter(has_rule).map(read).collect()
}

/// Adds to `store` those of `rules` that are proved, and tells `report` of each in order.
pub fn import(
    store: &Store,
    rules: &[Stated],
    limits: Limits,
    mut report: impl FnMut(&Stated, &Entry, &Judgement, Option<Added>),
) -> Result<(), StoreError> {
    for batch in rules.chunks(BATCH) {
        let judge = |stated: &Stated| (stated.rule.entry(), stated.rule.judge(&mut Prover::new(limits)));
        let judged: Vec<(Entry, Judgement)> = batch.par_iter().map(judge).collect();
        let added = store.write(|writer| {
            let add = |(entry, judgement): &(Entry, Judgement)| match judgement {
                Judgement::Proved(proof) => writer.add(entry, "imported", proof).map(Some),
                _ => Ok(None),
            };
            judged.iter().map(add).collect::<Result<Vec<_>, _>>()
        })?;
        for ((stated, (entry, judgement)), added) in batch.iter().zip(&judged).zip(added) {
            report(stated, entry, judgement, added);
        }
    }
    Ok(())
}
