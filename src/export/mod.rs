//! Rules in the forms that other tools read.

mod clif;
mod egraph;
mod isle;
mod json;
mod lean;

use std::path::Path;

use rayon::prelude::*;

use crate::curate::AnyRule;
use crate::formats::llvm::Printer;
use crate::formats::souper;
use crate::ir::Width;
use crate::prove::{Limits, Prover};
use crate::rules::{Occurrence, Record, Rule, RuleId, Store, StoreError, Template};

/// A form to export to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// One rule a line, as `rules import` reads them (.rules)
    Text,
    /// Pairs of LLVM functions, @src_ID and @tgt_ID, for Alive2 (.ll)
    #[value(alias = "llvm")]
    Alive2,
    /// Souper's rewrites (.opt)
    Souper,
    /// Cranelift's ISLE, proved again under its semantics (.isle)
    Isle,
    /// SMT-LIB 2 queries, each of them unsatisfiable (.smt2)
    #[value(alias = "smt", alias = "smt2", alias = "smt-lib")]
    Smtlib,
    /// One object a line, with the rule's terms and places (.json)
    Json,
    /// Lean 4 theorems, closed by bv_decide (.lean)
    Lean,
}

/// Why a rule was left out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it")]
pub enum Skip {
    #[error("not proved; run `peepsmith rules check`")]
    Unproved,
    #[error("the format cannot state it")]
    Inexpressible,
    #[error("it is false under that tool's semantics, or without facts that the tool lacks")]
    FalseThere,
    #[error("its proof under that tool's semantics reached the limit")]
    Undecided,
    #[error("its proof under that tool's semantics reached the memory bound")]
    OutOfMemory,
    #[error("it is no improvement by that tool's costs")]
    NoBetter,
}

/// An export.
#[derive(Clone, Debug)]
pub struct Exported {
    /// The whole file.
    pub text: String,
    /// The rules that it lacks.
    pub skipped: Vec<(RuleId, Skip)>,
}

impl Format {
    /// The format that files with this path's extension have.
    pub fn of_extension(path: &Path) -> Option<Format> {
        Some(match path.extension()?.to_str()? {
            "ll" => Format::Alive2,
            "opt" => Format::Souper,
            "isle" => Format::Isle,
            "smt2" => Format::Smtlib,
            "json" | "jsonl" => Format::Json,
            "lean" => Format::Lean,
            _ => return None,
        })
    }

    fn header(self) -> &'static str {
        match self {
            Format::Isle => isle::HEADER,
            Format::Lean => lean::HEADER,
            _ => "",
        }
    }
}

/// `records` of `store` in `format`. Given a `width`, a rule is stated only at the tuples that have it.
pub fn export(
    store: &Store,
    records: &[Record],
    format: Format,
    width: Option<Width>,
    limits: Limits,
) -> Result<Exported, StoreError> {
    let places =
        |record: &Record| if format == Format::Json { store.occurrences(record.entry.id) } else { Ok(Vec::new()) };
    let places = records.iter().map(places).collect::<Result<Vec<_>, _>>()?;
    let one = |(record, places): (&Record, &Vec<_>)| {
        let mut prover = Prover::new(limits);
        let part = export_one(record, places, format, width, &mut prover);
        if prover.statistics.out_of_memory > 0 { Err(Skip::OutOfMemory) } else { part }
    };
    let parts: Vec<_> = records.par_iter().zip(&places).map(one).collect();
    let mut exported = Exported { text: format.header().to_owned(), skipped: Vec::new() };
    for (record, part) in records.iter().zip(parts) {
        match part {
            Ok(part) => exported.text += &part,
            Err(skip) => exported.skipped.push((record.entry.id, skip)),
        }
    }
    if format == Format::Alive2 {
        exported.text = declaring_once(&exported.text);
    }
    Ok(exported)
}

/// Many LLVM modules as one, in which a function may be declared only once.
fn declaring_once(modules: &str) -> String {
    let (mut declarations, rest): (Vec<&str>, Vec<&str>) =
        modules.lines().partition(|line| line.starts_with("declare "));
    declarations.sort_unstable();
    declarations.dedup();
    declarations.into_iter().chain(rest).flat_map(|line| [line, "\n"]).collect::<String>().replace("\n\n\n", "\n\n")
}

fn export_one(
    record: &Record,
    places: &[Occurrence],
    format: Format,
    width: Option<Width>,
    prover: &mut Prover,
) -> Result<String, Skip> {
    let entry = &record.entry;
    let stored = entry.text.parse::<AnyRule>().ok().filter(|_| record.proved).ok_or(Skip::Unproved)?;
    let any = match (&stored, width) {
        (AnyRule::Ir(rule), Some(width)) => AnyRule::Ir(narrowed(rule, width)),
        _ => stored,
    };
    let heading = |comment: &str| format!("\n{comment} {}: {}\n", entry.id, entry.text);
    let ir = || any.as_ir().ok_or(Skip::Inexpressible);
    let each_tuple = |state: &dyn Fn(&Rule, &[Width], &str) -> String| {
        let rule = ir()?;
        let name =
            |widths: &[Width]| widths.iter().fold(entry.id.to_string(), |name, width| format!("{name}_i{width}"));
        Ok(rule.widths.iter().map(|widths| state(rule, widths, &name(widths))).collect::<Vec<_>>().join("\n"))
    };
    Ok(match format {
        Format::Souper | Format::Isle | Format::Lean if !ir()?.is_integer() => return Err(Skip::Inexpressible),
        Format::Text => format!("{}\n", any.entry().text),
        Format::Json => format!("{}\n", json::export(record, any.as_ir(), places)),
        Format::Alive2 => {
            let pair = |rule: &Rule, widths: &[Width], name: &str| {
                let mut printer = Printer::default();
                printer.pair(
                    &format!("src_{name}"),
                    &format!("tgt_{name}"),
                    &rule.instantiate(widths),
                    &rule.input_names(),
                );
                printer.finish()
            };
            heading(";") + &each_tuple(&pair)?
        }
        Format::Souper => {
            heading(";") + &each_tuple(&|rule, widths, _| souper::print_rewrite(&rule.instantiate(widths)))?
        }
        Format::Isle => heading(";;") + &isle::export(ir()?, prover)?,
        Format::Lean => heading("--") + &each_tuple(&lean::export)?,
        Format::Smtlib => {
            let queries = any.queries().ok_or(Skip::Inexpressible)?;
            queries.iter().fold(heading(";"), |text, query| text + query + "(reset)\n")
        }
    })
}

/// `rule` at those of its tuples that have `width`, if any has.
fn narrowed(rule: &Rule, width: Width) -> Rule {
    let widths = rule.widths.iter().filter(|widths| widths.contains(&width)).cloned().collect();
    Rule::new(&Template { widths, ..rule.template() }).unwrap_or_else(|_| rule.clone())
}
