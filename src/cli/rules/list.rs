//! `rules list` and `rules find`.

use std::io::Write;

use anyhow::{Result, anyhow, bail};
use clap::builder::PossibleValuesParser;
use peepsmith::ir::{Op, Target};
use peepsmith::rules::{Change, FACTS, Kind, Order, Query, Record, Rule, Store, Summary};
use peepsmith::{curate, price};

use super::{Context, look_up};
use crate::cli::target;

/// Pricing this many rules takes about a second, which is long enough to say why.
const MANY_TO_PRICE: usize = 100;

/// Which rules a command takes.
#[derive(clap::Args)]
#[command(next_help_heading = "Choosing rules")]
pub struct Selection {
    /// With this operation or mnemonic in the pattern; may be repeated
    #[arg(long = "op", alias = "operation", value_name = "NAME", value_delimiter = ',')]
    ops: Vec<String>,
    /// Proved at this width
    #[arg(long, value_name = "BITS", value_parser = parse_width)]
    pub width: Option<u8>,
    /// Needing this kind of condition; may be repeated
    #[arg(long = "fact", value_name = "KIND", value_delimiter = ',')]
    #[arg(value_parser = PossibleValuesParser::new(FACTS.into_iter().chain(["none"])))]
    facts: Vec<String>,
    /// Seen in this program, whose occurrences alone are then counted
    #[arg(long, value_name = "NAME")]
    program: Option<String>,
    /// Lowering the cost by at least this much; a simple instruction costs 4
    #[arg(long, value_name = "COST", allow_negative_numbers = true)]
    min_saving: Option<i64>,
    /// Seen at least this often
    #[arg(long, value_name = "N")]
    min_occurrences: Option<i64>,
    /// Of this kind
    #[arg(long)]
    kind: Option<Kind>,
    /// That give better machine code than LLVM's -O2 and its back end do
    #[arg(long)]
    missed_by_llvm: bool,
    #[arg(long, alias = "cpu", value_name = "NAME", value_parser = target::parse)]
    #[arg(help = format!("{} [default: the one that the rules were learned for]", target::NAMES))]
    target: Option<Target>,
    /// That are not applied, although they are true
    #[arg(long)]
    held_back: bool,
    /// On which the second solver ran out of time
    #[arg(long)]
    timeouts: bool,
    /// The order
    #[arg(long, value_name = "KEY", default_value = "benefit")]
    sort: Order,
    /// At most this many
    #[arg(short = 'n', long, value_name = "N")]
    limit: Option<u32>,
}

fn parse_width(text: &str) -> Result<u8, &'static str> {
    text.trim_start_matches('i').parse().ok().filter(|bits| (1..=128).contains(bits)).ok_or("widths run from 1 to 128")
}

impl Selection {
    /// The rules that the options choose, among those with `ids` if any are given.
    pub fn records(&self, store: &Store, ids: &[String]) -> Result<Vec<Record>> {
        let query = Query {
            ids: ids.iter().map(|id| Ok(look_up(store, id)?.entry.id)).collect::<Result<_>>()?,
            kind: self.kind,
            ops: self.ops.clone(),
            width: self.width,
            facts: self.facts.clone(),
            min_saving: self.min_saving,
            min_occurrences: self.min_occurrences,
            program: self.program.clone(),
            target: self.target.clone(),
            maybe_missed: self.missed_by_llvm,
            unpriced: false,
            held_back: self.held_back,
            timeouts: self.timeouts,
            order: self.sort,
            limit: self.limit,
        };
        let warn = |count, target: &Target| {
            if count >= MANY_TO_PRICE {
                say!("note: pricing {count} rules for {target}; `peepsmith rules price` would store their prices");
            }
        };
        let needs_prices = self.missed_by_llvm || self.target.is_some();
        let records = if needs_prices { price::list(store, &query, warn)? } else { store.list(&query)? };
        if records.is_empty() {
            self.refuse_unknown_names(store)?;
        }
        Ok(records)
    }

    /// The target that is named, or else the main one of `store`.
    pub fn target(&self, store: &Store) -> Result<Target> {
        Ok(self.target.clone().map_or_else(|| store.main_target(), Ok)?)
    }

    /// A misspelt name would otherwise look like an answer.
    fn refuse_unknown_names(&self, store: &Store) -> Result<()> {
        for op in self.ops.iter().filter(|op| Op::from_name(op).is_none()) {
            if store.list(&Query { ops: vec![op.clone()], limit: Some(1), ..Query::default() })?.is_empty() {
                let names: Vec<&str> = Op::ALL.iter().map(|op| op.name()).collect();
                bail!("--op {op}: no x86 rule has this mnemonic, and the operations are {}", names.join(", "));
            }
        }
        if let Some(program) = &self.program {
            let names: Vec<String> = store.programs()?.into_iter().map(|total| total.program).collect();
            if !names.contains(program) {
                bail!("--program {program}: no rule was seen there; the programs are [{}]", names.join(", "));
            }
        }
        Ok(())
    }
}

/// Lists rules, those that save most in machine code first
///
/// `saving` is the fall in instructions, micro-operations and cycles together. `insts` and `cycles` are those of a small
/// function, as LLVM compiles it today and with the rule. `llvm` says what LLVM does about the rule.
#[derive(clap::Args)]
pub struct ListArgs {
    #[command(flatten)]
    selection: Selection,
}

pub fn list(args: ListArgs, context: &mut Context) -> Result<()> {
    let store = context.open()?;
    let records = args.selection.records(&store, &[])?;
    if context.json {
        return Ok(records.iter().try_for_each(|record| context.print_json(record))?);
    }
    if records.is_empty() {
        say!("{}: no such rules", store.path().display());
        return Ok(());
    }
    let heading = format!("llvm on {}", args.selection.target(&store)?);
    let width = heading.len();
    let mut row = |[id, seen, saving, insts, cycles, llvm, rule]: [&str; 7]| {
        writeln!(context.out, "{id:12}  {seen:>6}  {saving:>6}  {insts:>7}  {cycles:>7}  {llvm:width$}  {rule}")
    };
    row(["id", "seen", "saving", "insts", "cycles", &heading, "rule"])?;
    for record in &records {
        let figures = |Summary { change: Change { before, after }, llvm, .. }: &Summary| {
            let pairs = [(before.instructions, after.instructions), (before.latency, after.latency)];
            (pairs.map(|(before, after)| format!("{before}->{after}")), llvm.name().replace('_', " "))
        };
        let ([insts, cycles], llvm) = record.machine.as_ref().map(figures).unwrap_or_default();
        let saving = record.machine_saving().map(|saving| saving.to_string()).unwrap_or_default();
        let (id, seen) = (record.entry.id.to_string(), record.occurrences.to_string());
        row([&id, &seen, &saving, &insts, &cycles, &llvm, &line(record)])?;
    }
    Ok(())
}

/// The rule's text with a remark on its state. Of many tuples of widths, only the first and the last are given.
fn line(record: &Record) -> String {
    let text = &record.entry.text;
    let remark = match record {
        Record { proved: false, .. } => "  # not proved",
        Record { held_back: Some(_), .. } => "  # held back",
        _ => "",
    };
    let tuples = text.rfind(") in (").map_or(text.len(), |header| header + 1);
    match text[tuples..].match_indices("), (").map(|(at, _)| tuples + at).collect::<Vec<_>>()[..] {
        [first, _, .., last] => format!("{}), ...{}{remark}", &text[..first], &text[last + 1..]),
        _ => format!("{text}{remark}"),
    }
}

/// Shows which rules match an expression, or a part of it
#[derive(clap::Args)]
#[command(after_help = "Examples:
  peepsmith rules find '(a == b) | (a >u b)'
  peepsmith rules find 'sdiv(n, 16) if nonneg(n) for i64'")]
pub struct FindArgs {
    /// An expression as in a rule, with `if` for what is known and `for` for widths
    #[arg(allow_hyphen_values = true)]
    expression: String,
    /// List the rules that need more facts, even if another applies to the whole
    #[arg(long)]
    all: bool,
}

pub fn find(args: FindArgs, context: &mut Context) -> Result<()> {
    let text = &args.expression;
    let expression =
        Rule::parse_pattern(text).map_err(|error| anyhow!("{error}\n  {text}\n  {:>1$}", "^", error.column))?;
    let found = curate::find(&context.open()?, &expression)?;
    if context.json {
        return Ok(found.iter().try_for_each(|found| context.print_json(found))?);
    }
    if found.is_empty() {
        say!("no rule matches; `peepsmith search` looks for a new one");
    }
    let is_answered = found.iter().any(|found| found.applies && found.whole);
    let (shown, hidden): (Vec<_>, Vec<_>) = found.iter().partition(|found| found.applies || !is_answered || args.all);
    for found in shown {
        let verb = if found.applies { "applies to" } else { "needs more facts for" };
        writeln!(context.out, "{}  {}", found.record.entry.id, line(&found.record))?;
        writeln!(
            context.out,
            "{:12}  {verb} {}: {}",
            "",
            if found.whole { "the whole" } else { "a part" },
            found.instance
        )?;
    }
    if !hidden.is_empty() {
        writeln!(context.out, "and {} more, given more facts; --all lists them", hidden.len())?;
    }
    Ok(())
}
