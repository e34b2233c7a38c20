//! `peepsmith prove`

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::Result;
use serde::Serialize;

use super::batch::{self, seconds};
use super::jobs::Jobs;
use super::memory::Memory;
use peepsmith::curate::{self, Judgement, ReadError};
use peepsmith::formats::llvm::{self, Named, Source};
use peepsmith::formats::{Format, Input, souper};
use peepsmith::ir::Rewrite;
use peepsmith::prove::{Limits, Prover, Verdict};

/// Prove or refute an @src and @tgt pair, a Souper rewrite or a rule
#[derive(clap::Args)]
#[command(after_help = "\
The exit status is 0 if all are proved; else 2 for bad input, 1 if one is refuted, and 3 if one is unknown.

Examples:
  peepsmith prove pair.ll
  echo 'sdiv(x, C) => lshr(x, log2(C)) if pow2(C) && nonneg(x) for i8, i32' | peepsmith prove -")]
pub struct Args {
    /// LLVM IR with @src and @tgt, Souper text, or rules, one a line; - is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    jobs: Jobs,
    #[command(flatten)]
    memory: Memory,
    /// Give up on a claim after this long, not at the solver's usual count of work
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,
    /// Print one JSON object for each claim
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Status {
    Proved,
    Refuted,
    Unknown,
}

#[derive(Serialize)]
struct Record {
    /// With the line, where a file can hold several claims.
    file: String,
    status: Status,
    /// The counterexample, why it is unknown, or why the proof means little.
    reason: Option<String>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let limits = Limits { memory: args.memory.start_proving(&args.jobs)?, ..Limits::PATIENT };
    let (mut seen, mut printed) = (Vec::new(), Ok(()));
    // The exit status is the answer, so the work goes on if the output is closed.
    let is_clean = batch::each_file(
        &args.files,
        |input| args.prove_file(input, limits),
        |_, records| {
            for record in records {
                seen.push(record.status);
                if printed.is_ok() {
                    printed = writeln!(
                        io::stdout(),
                        "{}",
                        if args.json { serde_json::to_string(&record)? } else { record.in_words() }
                    );
                }
            }
            Ok(())
        },
    )?;
    Ok(ExitCode::from(match () {
        () if !is_clean => super::BAD_INPUT,
        () if seen.contains(&Status::Refuted) => 1,
        () if seen.contains(&Status::Unknown) => 3,
        () => printed.map(|()| 0)?,
    }))
}

impl Args {
    fn prover(&self, limits: Limits) -> Prover {
        let deadline = self.timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        Prover::new(deadline.map_or(limits, |_| Limits { resources: u32::MAX, deadline, ..limits }))
    }

    fn prove_file(&self, input: &Input, limits: Limits) -> Result<Vec<Record>> {
        let at = |line| format!("{}:{line}", input.name);
        let unsupported =
            |file, what| Record { file, status: Status::Unknown, reason: Some(format!("not supported: {what}")) };
        match input.format() {
            Ok(Format::LlvmText | Format::LlvmBitcode) => {
                let mut source = Source::parse(input)?;
                let record = match source.rewrite() {
                    Ok(Named { item, names }) => {
                        prove(self.prover(limits), input.name.clone(), &item, |index| names.get(index))
                    }
                    Err(llvm::Error::Unsupported { what, .. }) => unsupported(input.name.clone(), what),
                    Err(error) => return Err(error.into()),
                };
                let fails = |loosened| !matches!(self.prover(limits).prove_function(&loosened), Verdict::Proved);
                if record.status == Status::Proved && source.loosened_rewrite()?.is_some_and(fails) {
                    let what = "relying on the result of an instruction with `reassoc`, `arcp`, `contract` or `afn`";
                    return Ok(vec![unsupported(record.file, what.to_owned())]);
                }
                Ok(vec![record])
            }
            Ok(Format::Souper) => (souper::parse(input)?.into_iter())
                .map(|problem| match problem {
                    Ok(souper::Problem { line, answer: souper::Answer::Given(rewrite), names, .. }) => {
                        Ok(prove(self.prover(limits), at(line), &rewrite, |index| names.get(index)))
                    }
                    Ok(problem) => Err(ReadError::NoResult { place: at(problem.line) }.into()),
                    Err(souper::Error::Unsupported { line, what, .. }) => Ok(unsupported(at(line), what)),
                    Err(error) => Err(error.into()),
                })
                .collect(),
            _ => {
                let rules = curate::read_rules(input).into_iter().collect::<Result<Vec<_>, _>>()?;
                let judge = |stated: curate::Stated| {
                    let (status, reason) = match stated.rule.judge(&mut self.prover(limits)) {
                        Judgement::Proved(_) => (Status::Proved, None),
                        Judgement::Refused(reason) => (Status::Refuted, Some(reason)),
                        Judgement::Unknown(reason) => (Status::Unknown, Some(reason)),
                    };
                    Record { file: stated.place, status, reason }
                };
                Ok(rules.into_iter().map(judge).collect())
            }
        }
    }
}

fn prove<'a>(
    mut prover: Prover,
    file: String,
    rewrite: &Rewrite,
    name: impl Fn(usize) -> Option<&'a String>,
) -> Record {
    let (status, reason) = match prover.prove_function(rewrite) {
        Verdict::Proved => {
            let caveat = "no input was found that gives the source a defined value, so any target would do";
            (Status::Proved, prover.is_vacuous(&rewrite.fragment).then(|| caveat.to_owned()))
        }
        Verdict::Refuted(counterexample) => {
            let name = |index| name(index).map_or(format!("x{index}"), |name| format!("%{name}"));
            (Status::Refuted, Some(counterexample.display(name).to_string()))
        }
        Verdict::Unknown => (Status::Unknown, Some(prover.statistics.limit_reached().to_owned())),
    };
    Record { file, status, reason }
}

impl Record {
    fn in_words(&self) -> String {
        let status = ["proved", "refuted", "unknown"][self.status as usize];
        match &self.reason {
            Some(reason) if reason.starts_with(status) => format!("{}: {reason}", self.file),
            Some(reason) => format!("{}: {status}: {reason}", self.file),
            None => format!("{}: {status}", self.file),
        }
    }
}
