//! `rules check`, and what the commands that prove have in common.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use indicatif::ProgressBar;
use peepsmith::curate::{self, Check, Judgement, SecondSolver};
use peepsmith::ir::Target;
use peepsmith::price::{Pricer, Scope, Subject};
use peepsmith::prove::Limits;
use peepsmith::rules::{Entry, Fault, Standing, Store, StoreError};
use serde_json::json;

use super::Context;
use super::list::Selection;
use crate::cli::jobs::Jobs;
use crate::cli::memory::Memory;

/// How proofs are run.
#[derive(clap::Args)]
pub struct Proving {
    #[command(flatten)]
    jobs: Jobs,
    #[command(flatten)]
    memory: Memory,
    /// Z3's limit of work for each query; a million is about 0.2 seconds
    #[arg(long, value_name = "UNITS", default_value_t = 100_000_000)]
    rlimit: u32,
}

impl Proving {
    /// Starts the threads.
    pub fn start(&self) -> Result<Limits> {
        Ok(Limits { resources: self.rlimit, deadline: None, memory: self.memory.start_proving(&self.jobs)? })
    }
}

/// Counts verdicts, and shows progress.
pub struct Tally {
    pub proved: usize,
    refused: usize,
    unknown: usize,
    progress: ProgressBar,
    /// The first failure to print. The work goes on, so that a closed pipe loses no rule.
    printed: io::Result<()>,
}

impl Tally {
    pub fn new(total: usize) -> Tally {
        Tally { proved: 0, refused: 0, unknown: 0, progress: ProgressBar::new(total as u64), printed: Ok(()) }
    }

    /// Counts one verdict. It is printed as `object` with a status, or as `heading` with the reason unless it is a
    /// proof; of a proof, a `remark` is printed.
    pub fn note(
        &mut self,
        context: &mut Context,
        judgement: &Judgement,
        mut object: serde_json::Value,
        heading: &str,
        remark: Option<String>,
    ) {
        let (count, status, reason) = match judgement {
            Judgement::Proved(_) => (&mut self.proved, "proved", None),
            Judgement::Refused(reason) => (&mut self.refused, "refused", Some(reason)),
            Judgement::Unknown(reason) => (&mut self.unknown, "unknown", Some(reason)),
        };
        *count += 1;
        (object["status"], object["reason"]) = (json!(status), json!(reason));
        let said = reason.or(remark.as_ref());
        if self.printed.is_ok() && (context.json || said.is_some()) {
            self.printed = self.progress.suspend(|| {
                match said.filter(|_| !context.json) {
                    Some(said) => writeln!(context.out, "{heading}\n  {}", said.replace('\n', "\n  "))?,
                    None => context.print_json(&object)?,
                }
                context.out.flush()
            });
        }
        self.progress.inc(1);
    }

    /// Prints the totals, with `detail` on those that were proved. The status is that of `peepsmith prove`.
    pub fn finish(self, detail: &str) -> Result<ExitCode> {
        self.progress.finish_and_clear();
        say!("{} proved{detail}, {} refused, {} unknown", self.proved, self.refused, self.unknown);
        let status = if self.refused > 0 {
            1
        } else if self.unknown > 0 {
            3
        } else {
            0
        };
        if status == 0 {
            self.printed?;
        }
        Ok(ExitCode::from(status))
    }
}

/// Proves the rules again, from their text
///
/// In your own database, a rule that was edited or inserted by hand is applied once it is proved here, and a
/// refuted one no longer is. Those that are not yet priced are priced. The exit status is 0 if all are proved, 1 if one is refused, and 3 if one is unknown.
#[derive(clap::Args)]
pub struct Args {
    /// Only these rules
    #[arg(value_name = "ID")]
    ids: Vec<String>,
    /// Only the rules that were edited, damaged or never proved
    #[arg(long)]
    unproved: bool,
    /// Give the same queries to a second solver too: cvc5, bitwuzla, or any command that reads an SMT-LIB 2 file
    #[arg(long, value_name = "COMMAND")]
    solver: Option<String>,
    /// The CPU time that the second solver has for each rule
    #[arg(long, value_name = "SECONDS", default_value_t = 10, value_parser = clap::value_parser!(u32).range(1..))]
    timeout: u32,
    /// With --json, also say whether LLVM's -O2 does what each rule does
    #[arg(long)]
    llvm: bool,
    #[command(flatten)]
    proving: Proving,
    #[command(flatten)]
    selection: Selection,
}

pub fn run(args: Args, context: &mut Context) -> Result<ExitCode> {
    let store = context.open()?;
    store.verify()?;
    let writable = match context.db.as_deref().map(Store::create) {
        Some(Err(error @ StoreError { fault: Fault::ReadOnly, .. })) => {
            say!("warning: {error}, so the results are not recorded");
            None
        }
        other => other.transpose()?,
    };
    let mut records = args.selection.records(&store, &args.ids)?;
    records.retain(|record| !(args.unproved && record.proved));
    let second = args.solver.map(|command| SecondSolver::new(&command, args.timeout)).transpose()?;
    let options = Check { limits: args.proving.start()?, second };
    let (mut tally, mut agreed, mut timeouts) = (Tally::new(records.len()), 0, 0);
    let (target, mut proved, mut failure) = (args.selection.target(&store)?, Vec::new(), Ok(()));
    curate::check(&records, writable.as_ref(), &options, |checked| {
        let old = &checked.record.entry;
        let now = checked.entry.as_ref().unwrap_or(old);
        let mut remark = (!checked.record.proved).then(|| format!("proved as {}", now.id));
        match &checked.second_opinion {
            Some(second) if second.proved => agreed += 1,
            Some(second) => {
                (timeouts, remark) = (timeouts + 1, Some(format!("proved, but {} ran out of time", second.solver)))
            }
            None => {}
        }
        let mut done_by_llvm = None;
        if matches!(checked.judgement, Judgement::Proved(_)) {
            proved.push(now.id);
            match (args.llvm && context.json).then(|| is_done_by_llvm(&store, now, &target)).transpose() {
                Ok(done) => done_by_llvm = done.flatten(),
                Err(error) => failure = Err(error),
            }
        }
        let object = json!({
            "id": now.id, "rule": now.text, "second_opinion": checked.second_opinion, "done_by_llvm": done_by_llvm,
        });
        tally.note(context, &checked.judgement, object, &format!("{}  {}", old.id, old.text), remark);
    })?;
    failure?;
    if let Some(store) = &writable {
        super::price::update(store, Scope::Only(&proved))?;
    }
    let detail =
        options.second.map(|solver| format!(" ({} agrees on {agreed} and timed out on {timeouts})", solver.name()));
    tally.finish(&detail.unwrap_or_default())
}

fn is_done_by_llvm(store: &Store, entry: &Entry, target: &Target) -> Result<Option<bool>> {
    let Some(subject) = Subject::of(store, entry)? else { return Ok(None) };
    Ok(subject.compare(&mut Pricer::new(target))?.map(|(_, comparison)| comparison.summary.llvm == Standing::Done))
}
