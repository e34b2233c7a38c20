//! `rules show`.

use std::cmp::Reverse;
use std::io::Write;

use anyhow::Result;
use peepsmith::curate::{self, Comparison};
use peepsmith::formats::llvm;
use peepsmith::report::demangled;
use peepsmith::rules::{Occurrence, Record};

use super::{Context, look_up};

const PLACES_SHOWN: usize = 10;

/// Shows a rule with its proof, an instance, its places, and whether LLVM does it
#[derive(clap::Args)]
pub struct Args {
    /// The rule's id, or its first digits
    #[arg(required = true, value_name = "ID")]
    ids: Vec<String>,
    /// List every place, not only the first ten
    #[arg(long)]
    all: bool,
}

#[derive(serde::Serialize)]
struct Shown {
    #[serde(flatten)]
    record: Record,
    instance: Option<String>,
    llvm: Option<Comparison>,
    places: Vec<Occurrence>,
}

pub fn run(args: Args, context: &mut Context) -> Result<()> {
    let store = context.open()?;
    for (index, id) in args.ids.iter().enumerate() {
        let record = look_up(&store, id)?;
        let mut shown = Shown { places: store.occurrences(record.entry.id)?, record, instance: None, llvm: None };
        if let Some(rule) = shown.record.entry.rule().filter(|_| shown.record.proved)
            && let Some((instance, comparison)) = curate::compare_with_llvm(&rule)?
        {
            shown.instance = Some(curate::instance_text(&rule, &instance));
            shown.record.done_by_llvm = Some(!comparison.missed);
            shown.llvm = Some(comparison);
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

fn place_name(Occurrence { program, file, line, function, .. }: &Occurrence) -> String {
    let line = line.map_or(String::new(), |line| format!(":{line}"));
    format!("{program}: {file}{line} in {}", demangled(function))
}

fn print(shown: &Shown, most_places: usize, out: &mut impl Write) -> Result<()> {
    let Shown { record, instance, llvm, places } = shown;
    let entry = &record.entry;
    let mut field = |name: &str, value: &str| writeln!(out, "{name:10}{value}");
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
    if let Some(Comparison { missed, undone, pattern_cost, replacement_cost, .. }) = llvm {
        let verdict = match (missed, undone) {
            (true, _) => "misses it",
            (_, true) => "undoes it",
            _ => "does as well",
        };
        let costs = format!("it leaves cost {pattern_cost}, against {replacement_cost} for the replacement");
        field("llvm", &format!("LLVM {} -O2 {verdict}: {costs}", llvm::VERSION))?;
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
