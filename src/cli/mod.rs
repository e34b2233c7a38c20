//! Arguments and presentation. Each command is one file, with its `Args` and its `run`.

#![warn(clippy::print_stderr, clippy::print_stdout)]

/// Prints a line on standard error. Unlike `eprintln!`, it goes on if nobody reads that any more.
macro_rules! say {
    ($($format:tt)*) => {
        _ = std::io::Write::write_fmt(&mut std::io::stderr(), format_args!("{}\n", format_args!($($format)*)))
    };
}

mod batch;
mod compile;
mod jobs;
mod learn;
mod machine;
mod manual;
mod memory;
mod opt;
mod overwrite;
mod passes;
mod prove;
mod report;
mod rule_args;
mod rules;
mod run;
mod search;
mod target;

use std::io;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

/// The exit status for bad input or usage.
const BAD_INPUT: u8 = 2;

/// A peephole superoptimizer: finds the rewrites that compilers miss, proves them and applies them.
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Learn(learn::Args),
    Opt(opt::Args),
    Compile(compile::Args),
    Search(search::Args),
    Prove(prove::Args),
    Rules(rules::Args),
    Report(report::Args),
    Run(run::Args),
    Completions(manual::CompletionsArgs),
    Man(manual::ManArgs),
}

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    memory::keep_freed(memory::Keep::Much);
    let result: anyhow::Result<ExitCode> = match Cli::parse().command {
        Command::Learn(args) => learn::run(args),
        Command::Opt(args) => opt::run(args),
        Command::Search(args) => search::run(args),
        Command::Prove(args) => prove::run(args),
        Command::Rules(args) => rules::run(args),
        Command::Report(args) => report::run(args),
        Command::Run(args) => run::run(args),
        Command::Completions(args) => manual::completions(args, Cli::command()),
        Command::Man(args) => manual::man(args, Cli::command()),
        Command::Compile(args) => compile::run(args),
    };
    result.unwrap_or_else(|error| {
        let closed_pipe = |cause: &io::Error| cause.kind() == io::ErrorKind::BrokenPipe;
        if error.chain().filter_map(|cause| cause.downcast_ref()).any(closed_pipe) {
            return ExitCode::SUCCESS;
        }
        complain(error);
        ExitCode::from(BAD_INPUT)
    })
}

/// Reports an error with its causes.
fn complain(error: impl Into<anyhow::Error>) {
    say!("error: {:#}", error.into());
}

/// The exit status of a command that has gone on past any bad input.
fn status(is_clean: bool) -> ExitCode {
    if is_clean { ExitCode::SUCCESS } else { ExitCode::from(BAD_INPUT) }
}
