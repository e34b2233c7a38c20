//! `peepsmith search`

use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use cpu_time::ProcessTime;
use serde::Serialize;

use super::batch::{self, seconds};
use super::jobs::Jobs;
use super::memory::Memory;
use peepsmith::curate::as_rule;
use peepsmith::formats::llvm::{self, Named, Source};
use peepsmith::formats::{Format, Input, souper, write_output};
use peepsmith::ir::{Costs, Fragment, Goal, Rewrite, Target};
use peepsmith::price::{Choice, Finalist, Pricer};
use peepsmith::prove::{Limits, Prover, thread_time};
use peepsmith::rules::{Change, Verdict};
use peepsmith::search::{Effort, Limit, OpSet, Options, Outcome, RuledOut, search};

/// Find the cheapest equivalent of a function or a Souper fragment, and prove it
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  peepsmith search hot.ll --timeout 60 -o pair.ll
  peepsmith search popcount.ll --from-scratch --ops add,sub,and,or,xor,shl,lshr
  peepsmith search harvest/*.opt --effort quick --json")]
pub struct Args {
    /// LLVM IR with @src or just one function, or Souper text; - is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    jobs: Jobs,
    /// How hard to look
    #[arg(long, value_enum, default_value_t = Effort::Deep)]
    effort: Effort,
    /// Stop each search after this long; a deep one then goes on until that, not just for its usual count of work
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,
    /// The only operations that the result may have, with commas between
    #[arg(long, value_name = "LIST")]
    ops: Option<OpSet>,
    /// Take only the input's behaviour and constants, and give the shortest program even if it is no cheaper
    #[arg(long)]
    from_scratch: bool,
    #[arg(long, alias = "cpu", value_name = "NAME", value_parser = super::target::parse)]
    #[arg(help = format!("{} [default: that of the function]", super::target::NAMES))]
    target: Option<Target>,
    /// What the result should save
    #[arg(long, value_enum, default_value_t)]
    goal: Goal,
    #[command(flatten)]
    memory: Memory,
    /// Write what is found in the input's format: to this file, or under the input's name if it is a folder
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    /// Print one JSON object for each search
    #[arg(long)]
    json: bool,
}

const MEMORY_REACHED: &str = "the memory bound was reached, so a cheaper program may have been missed";

#[derive(Default, Serialize)]
struct Record {
    file: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    line: Option<usize>,
    status: &'static str,
    insts_before: Option<usize>,
    insts_after: Option<usize>,
    cost_before: Option<u32>,
    cost_after: Option<u32>,
    machine: Option<Machine>,
    rule: Option<String>,
    /// What was ruled out, or what is not supported.
    reason: Option<String>,
    candidates: u64,
    solver_calls: u64,
    cpu_seconds: f64,
    /// The rewrite in the input's format.
    #[serde(skip)]
    text: String,
}

/// What a result does to the machine code.
#[derive(Serialize)]
struct Machine {
    target: Target,
    /// For the goal, over all contexts.
    verdict: Verdict,
    /// For the function as it stands.
    #[serde(flatten)]
    change: Change,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let is_folder = args.output.as_deref().is_some_and(Path::is_dir);
    if args.output.is_some() && args.files.len() > 1 && !is_folder {
        bail!("with several files, -o must name a folder that exists");
    }
    let output_for = |path: &Path| {
        Some(args.output.as_ref()?).map(|out| if is_folder { out.join(output_name(path)) } else { out.clone() })
    };
    super::overwrite::refuse(&args.files.iter().filter_map(|path| output_for(path)).collect::<Vec<_>>(), &args.files)?;
    // The solver gets one half, and the enumerated expressions of all searches the other.
    let half = args.memory.start_searching(&args.jobs)? / 2;
    let limits = Limits { memory: half, ..args.effort.limits() };
    let usual = Options::new(args.effort);
    let (threads, is_timed) = (rayon::current_num_threads(), args.timeout.is_some() && args.effort == Effort::Deep);
    let options = Options {
        ops: args.ops.unwrap_or(OpSet::ALL),
        from_scratch: args.from_scratch,
        memory: half as usize / threads.min(args.files.len()),
        work: if is_timed { u64::MAX / 2 } else { usual.work },
        // A search by counted work keeps to one thread, so that its result is always the same.
        threads: NonZeroUsize::new(threads).filter(|_| is_timed && args.files.len() == 1).unwrap_or(usual.threads),
        ..usual
    };
    let has_output_on_stdout = args.output.as_deref() == Some(Path::new("-"));
    let is_clean = batch::each_file(
        &args.files,
        |input| args.search_file(input, &options, limits),
        |path, records| {
            let mut out: Box<dyn Write> =
                if has_output_on_stdout { Box::new(io::stderr()) } else { Box::new(io::stdout()) };
            for record in &records {
                let line = if args.json { serde_json::to_string(record)? } else { record.in_words() };
                match writeln!(out, "{line}") {
                    // The files that were asked for are still wanted.
                    Err(error) if error.kind() == io::ErrorKind::BrokenPipe && args.output.is_some() => {}
                    printed => printed?,
                }
            }
            let found: Vec<&str> =
                records.iter().map(|record| record.text.as_str()).filter(|text| !text.is_empty()).collect();
            if let Some(output) = output_for(path).filter(|_| !found.is_empty()) {
                write_output(Some(&output), found.join("\n").as_bytes())?;
            }
            Ok(())
        },
    )?;
    Ok(super::status(is_clean))
}

fn output_name(input: &Path) -> PathBuf {
    let name = Path::new(input.file_name().unwrap_or_default());
    if Format::of_extension(name) == Some(Format::LlvmBitcode) { name.with_extension("ll") } else { name.into() }
}

impl Args {
    fn search_file(&self, input: &Input, options: &Options, limits: Limits) -> Result<Vec<Record>> {
        let is_alone = self.files.len() == 1;
        let now = || if is_alone { ProcessTime::now().as_duration() } else { thread_time() };
        let mut clock = now();
        let mut finish = |record| {
            let start = std::mem::replace(&mut clock, now());
            let cpu_seconds = (clock - start).as_secs_f64();
            Record { file: input.name.clone(), cpu_seconds, ..record }
        };
        let unsupported = |what: String| Record { status: "unsupported", reason: Some(what), ..Record::default() };
        match input.format()? {
            Format::LlvmText | Format::LlvmBitcode => {
                let mut source = Source::parse(input)?;
                let target = self.target.clone().or(source.target()?);
                Ok(vec![finish(match source.fragment() {
                    Ok(Named { item, names }) => {
                        self.search(&item, target, options, limits, |found| llvm::print_rewrite(found, &names))
                    }
                    Err(llvm::Error::Unsupported { what, .. }) => unsupported(what),
                    Err(error) => return Err(error.into()),
                })])
            }
            Format::Souper => {
                let records = souper::parse(input)?.into_iter().map(|problem| match problem {
                    Ok(problem) => {
                        let print = |found: &Rewrite| problem.print_with(found);
                        let record = self.search(&problem.fragment, self.target.clone(), options, limits, print);
                        Ok(finish(Record { line: Some(problem.line), ..record }))
                    }
                    Err(souper::Error::Unsupported { line, what, .. }) => {
                        Ok(finish(Record { line: Some(line), ..unsupported(what) }))
                    }
                    Err(error) => Err(error.into()),
                });
                records.collect()
            }
            format => bail!("{} is {format}; `search` reads LLVM IR and Souper text", input.name),
        }
    }

    fn search(
        &self,
        fragment: &Fragment,
        target: Option<Target>,
        options: &Options,
        limits: Limits,
        print: impl Fn(&Rewrite) -> String,
    ) -> Record {
        let deadline = self.timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        let mut prover = Prover::new(Limits { deadline, ..limits });
        // From scratch, the shortest program is wanted on any target.
        let costs = Costs::of(target.as_ref().filter(|_| !self.from_scratch), self.goal);
        let options = &Options { costs, ..options.clone() };
        let (mut outcome, mut machine) = (search(fragment, options, &mut prover), None);
        if let Outcome::Found(rewrite) = &mut outcome {
            // IR that is for no target is priced for x86-64, but gets no longer for that one's sake.
            let longest = if target.is_some() { usize::MAX } else { rewrite.size() };
            let choice = Choice { options, goal: self.goal, admits: &|other| other.size() <= longest };
            let target = target.unwrap_or_default();
            match choice.best(fragment, rewrite, &mut Pricer::new(&target), &mut prover) {
                Ok(Finalist { rewrite: best, verdict, changes }) => {
                    (*rewrite, machine) = (best, Some(Machine { target, verdict, change: changes[0].1 }))
                }
                Err(error) => say!("warning: {error}"),
            }
        }
        let (insts, cost) = (Some(fragment.size(fragment.root)), Some(fragment.cost_by(costs, fragment.root).0));
        let record = Record {
            insts_before: insts,
            insts_after: insts.filter(|_| !self.from_scratch),
            cost_before: cost,
            cost_after: cost.filter(|_| !self.from_scratch),
            candidates: prover.statistics.candidates,
            solver_calls: prover.statistics.solver_calls,
            ..Record::default()
        };
        let is_short_of_memory = prover.statistics.out_of_memory > 0;
        let (status, reason) = match outcome {
            Outcome::Found(rewrite) => {
                prover.limits.deadline = None;
                return Record {
                    status: "found",
                    reason: is_short_of_memory.then(|| MEMORY_REACHED.to_owned()),
                    insts_after: Some(rewrite.size()),
                    cost_after: Some(rewrite.cost_by(costs).0),
                    machine,
                    rule: Some(as_rule(&rewrite, &mut prover).map_or_else(|| print(&rewrite), |rule| rule.to_string())),
                    text: if self.output.is_some() { print(&rewrite) } else { String::new() },
                    ..record
                };
            }
            Outcome::Exhausted(ruled_out) | Outcome::OutOfBudget(_, ruled_out) if is_short_of_memory => {
                ("unknown", format!("{}; {MEMORY_REACHED}", in_words(ruled_out, options)))
            }
            Outcome::Vacuous if is_short_of_memory => ("unknown", MEMORY_REACHED.to_owned()),
            Outcome::Exhausted(ruled_out) => ("none", in_words(ruled_out, options)),
            Outcome::OutOfBudget(limit, ruled_out) => {
                let (status, cause) = match limit {
                    Limit::Work => ("none", "the effort's work was spent"),
                    Limit::Memory => ("unknown", MEMORY_REACHED),
                    Limit::Time => ("timeout", "time ran out"),
                    Limit::Solver => ("timeout", "the solver could not decide a candidate"),
                };
                (status, format!("{}; then {cause}", in_words(ruled_out, options)))
            }
            Outcome::Vacuous => {
                ("none", "no input was found that meets the conditions and gives a defined value".into())
            }
        };
        Record { status, reason: Some(reason), ..record }
    }
}

/// What was asked, and what came of it.
fn in_words(RuledOut { enumerated, proved, values, widths }: RuledOut, options: &Options) -> String {
    let count = |number, noun| format!("{number} {noun}{}", if number == 1 { "" } else { "s" });
    let widths: Vec<String> = widths.iter().map(|width| format!("i{width}")).collect();
    let values = match options.from_scratch {
        true => count(values.len(), "input"),
        false => count(values.len(), "value") + " known to exist on every path",
    };
    let parts = [
        enumerated.map(|size| format!("enumeration finds none with up to {}", count(size, "new instruction"))),
        proved.map(|size| {
            let (size, widths) = (count(size, "new instruction"), widths.join(", "));
            format!("the solver shows that none exists with up to {size} at {widths}, on constants and the {values}")
        }),
    ];
    let programs = if options.from_scratch { "programs" } else { "cheaper programs" };
    let restriction = if options.ops == OpSet::ALL { "" } else { " with only the operations given" };
    match parts.into_iter().flatten().collect::<Vec<_>>().join(", and ") {
        parts if parts.is_empty() => "nothing is ruled out".into(),
        parts => format!("of {programs}{restriction}, {parts}"),
    }
}

impl Record {
    fn in_words(&self) -> String {
        let place = self.line.map_or(self.file.clone(), |line| format!("{}:{line}", self.file));
        let [before, after] = [self.insts_before, self.insts_after].map(Option::unwrap_or_default);
        let [cost_before, cost_after] = [self.cost_before, self.cost_after].map(Option::unwrap_or_default);
        let (reason, time) = (self.reason.as_deref().unwrap_or_default(), self.cpu_seconds);
        let machine = self.machine.as_ref().map_or(String::new(), |Machine { target, verdict, change }| {
            format!("\non {target}: {}; {change}", verdict.name())
        });
        match (&self.rule, self.status) {
            (Some(rule), _) => format!(
                "{place}: found: instructions {before} to {after}, cost {cost_before} to {cost_after} ({time:.3} s)\n  {}",
                format!("{}{machine}\n{reason}", rule.trim_end()).trim_end().replace('\n', "\n  ")
            ),
            (None, "unsupported") => format!("{place}: unsupported: {reason}"),
            (None, status) => format!("{place}: {status} ({time:.3} s)\n  {reason}"),
        }
    }
}
