//! `rules show`.

use std::cmp::Reverse;
use std::io::Write;

use anyhow::Result;
use peepsmith::formats::llvm;
use peepsmith::ir::{Goal, Target};
use peepsmith::price::{self, Comparison, InContext, Pricer, Subject};
use peepsmith::report::demangled;
use peepsmith::rules::{Appraisal, Evidence, Occurrence, Pricing, Record, Rule, Store, Verdict, Widths};

use super::{Context, look_up};
use crate::cli::target;

const PLACES_SHOWN: usize = 10;

/// Shows a rule with its proof, an instance, its places, and the machine code with and without it
#[derive(clap::Args)]
pub struct Args {
    /// The rule's id, or its first digits
    #[arg(required = true, value_name = "ID")]
    ids: Vec<String>,
    /// List every place, not only the first ten
    #[arg(long)]
    all: bool,
    #[arg(long, alias = "cpu", value_name = "NAME", value_parser = target::parse)]
    #[arg(help = format!("{} [default: the one that the rule was learned for]", target::NAMES))]
    target: Option<Target>,
}

#[derive(serde::Serialize)]
struct Shown {
    #[serde(flatten)]
    record: Record,
    instance: Option<String>,
    llvm: Option<Comparison>,
    verdicts: Vec<OnTarget>,
    places: Vec<Occurrence>,
}

/// What the database says of a rule on one target.
#[derive(serde::Serialize)]
struct OnTarget {
    target: Target,
    types: Vec<AtType>,
    evidence: Option<Evidence>,
}

#[derive(serde::Serialize)]
struct AtType {
    #[serde(rename = "type")]
    widths: String,
    #[serde(flatten)]
    appraisal: Appraisal,
}

pub fn run(args: Args, context: &mut Context) -> Result<()> {
    let store = context.open()?;
    let target = args.target.map_or_else(|| store.main_target(), Ok)?;
    for (index, id) in args.ids.iter().enumerate() {
        let record = look_up(&store, id)?;
        let places = store.occurrences(record.entry.id)?;
        let mut shown = Shown { record, instance: None, llvm: None, verdicts: Vec::new(), places };
        if let Some(subject) = Subject::of(&store, &shown.record.entry)?.filter(|_| shown.record.proved) {
            shown.verdicts = stored_verdicts(&store, &shown.record, subject.rule())?;
            let (instance, comparison) = subject.compare(&mut Pricer::new(&target))?.unzip();
            shown.instance = instance.map(|instance| price::instance_text(subject.rule(), &instance));
            shown.record.set_machine(comparison.as_ref().map(|comparison| comparison.summary.clone()));
            shown.llvm = comparison;
        }
        if context.json {
            context.print_json(&shown)?;
        } else {
            write!(context.out, "{}", if index > 0 { "\n" } else { "" })?;
            print(&shown, if args.all { usize::MAX } else { PLACES_SHOWN }, &mut context.out)?;
        }
    }
    Ok(())
}

fn stored_verdicts(store: &Store, record: &Record, rule: &Rule) -> Result<Vec<OnTarget>> {
    let (pricings, measured) = (store.pricings(record.entry.id)?, store.evidence(record.entry.id)?);
    let on_target = |pricing: Pricing| {
        let (target, types) = (pricing.summary.target, rule.priced_types().zip(pricing.types));
        let at_type = |((widths, lanes), appraisal): ((&Widths, Option<u16>), Option<_>)| {
            let spread = if lanes? == 0 { String::new() } else { format!("{} x ", lanes?) };
            Some(AtType { widths: spread + &rule.tuple(widths), appraisal: appraisal? })
        };
        let types = types.filter_map(at_type).collect();
        let evidence = measured.iter().find(|(on, _)| *on == target).map(|&(_, evidence)| evidence);
        OnTarget { target, types, evidence }
    };
    Ok(pricings.into_iter().map(on_target).collect())
}

impl OnTarget {
    /// Such as `better at i32, i64; same at i8`.
    fn in_words(&self, goal: Goal) -> String {
        let part = |verdict: Verdict| {
            let types = self.types.iter().filter(|it| it.appraisal.verdicts.get(goal) == verdict);
            match types.map(|it| it.widths.as_str()).collect::<Vec<_>>() {
                none if none.is_empty() => None,
                all if all.len() == self.types.len() => Some(verdict.name().to_owned()),
                some => Some(format!("{} at {}", verdict.name(), some.join(", "))),
            }
        };
        [Verdict::Better, Verdict::Same, Verdict::Worse].into_iter().filter_map(part).collect::<Vec<_>>().join("; ")
    }
}

/// The lines that set the two pieces of assembly side by side, and then give the figures in each context.
fn machine_code(Comparison { assembly_before, assembly_after, contexts, .. }: &Comparison) -> Vec<String> {
    let column = |heading: &str, lines: &[String]| [&[heading.to_owned()], lines].concat();
    let (before, after) = (column("LLVM today:", assembly_before), column("With the rule:", assembly_after));
    let width = before.iter().map(String::len).max().unwrap_or(0) + 4;
    let cell = |column: &[String], row: usize| column.get(row).cloned().unwrap_or_default();
    let rows =
        (0..before.len().max(after.len())).map(|row| format!("{:width$}{}", cell(&before, row), cell(&after, row)));
    let figures = contexts
        .iter()
        .map(|InContext { context, change }| format!("{context:31}{:8}{change}", change.verdict(Goal::Speed).name()));
    rows.chain(["".to_owned(), "With no optimizer before the back end:".to_owned()]).chain(figures).collect()
}

fn place_name(Occurrence { program, file, line, function, .. }: &Occurrence) -> String {
    let line = line.map_or(String::new(), |line| format!(":{line}"));
    format!("{program}: {file}{line} in {}", demangled(function))
}

fn print(shown: &Shown, most_places: usize, out: &mut impl Write) -> Result<()> {
    let Shown { record, instance, llvm, verdicts, places } = shown;
    let entry = &record.entry;
    let mut field = |name: &str, value: &str| writeln!(out, "{}", format!("{name:10}{value}").trim_end());
    field("id", &entry.id.to_string())?;
    field("rule", &entry.text)?;
    instance.iter().try_for_each(|instance| field("instance", instance))?;
    let (before, after) = (entry.insts_before, entry.insts_after);
    field("cost", &format!("{} to {}; instructions {before} to {after}", entry.cost_before, entry.cost_after))?;
    if !entry.features.is_empty() {
        field("needs", &entry.features)?;
    }
    field("origin", &record.origin)?;
    match (record.proved, record.proof.queries) {
        (false, _) => field("proof", "none of this text, so it is not applied: run `peepsmith rules check`")?,
        (true, 0 | 1) => field("proof", &record.proof.solver)?,
        (true, queries) => field("proof", &format!("{}, at {queries} widths", record.proof.solver))?,
    }
    if let Some(second) = &record.second_opinion {
        field("", &format!("{} {}", second.solver, if second.proved { "agrees" } else { "ran out of time" }))?;
    }
    record.held_back.iter().try_for_each(|reason| field("held back", reason))?;
    for (name, goal) in [("speed", Goal::Speed), ("size", Goal::Size)] {
        for (index, on) in verdicts.iter().enumerate() {
            field(if index == 0 { name } else { "" }, &format!("{}: {}", on.target, on.in_words(goal)))?;
        }
    }
    for OnTarget { target, evidence, .. } in verdicts {
        if let Some(Evidence { better, same, worse, .. }) = evidence {
            field(
                "measured",
                &format!("{target}: of real functions, {better} better, {same} the same, {worse} worse"),
            )?;
        }
    }
    if let Some(comparison @ Comparison { summary, .. }) = llvm {
        field("llvm", &format!("for {}, LLVM {} -O2 {}", summary.target, llvm::VERSION, summary.llvm.in_words()))?;
        field("machine", &summary.change.to_string())?;
        machine_code(comparison).iter().try_for_each(|line| field("", line))?;
    }
    field("seen", &format!("{} time{}", places.len(), if places.len() == 1 { "" } else { "s" }))?;
    let names: Vec<String> = places.iter().map(place_name).collect();
    let mut alike: Vec<&[String]> = names.chunk_by(|a, b| a == b).collect();
    alike.sort_by_key(|names| Reverse(names.len()));
    for names in alike.iter().take(most_places) {
        field("", &format!("{:3}  {}", names.len(), names[0]))?;
    }
    if alike.len() > most_places {
        field("", &format!("and in {} more places; --all lists them", alike.len() - most_places))?;
    }
    llvm.iter().try_for_each(|comparison| write!(out, "\n{}", comparison.reproducer))?;
    Ok(())
}
