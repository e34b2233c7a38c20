//! `peepsmith run`: interprets a Bril program.

use std::io;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, ensure};
use peepsmith::bril::Program;
use peepsmith::formats::Input;

/// Interpret a Bril program
#[derive(clap::Args)]
pub struct Args {
    /// The program, as text or JSON; `-` is standard input
    program: PathBuf,
    /// Print `total_dyn_inst: N` on standard error
    #[arg(short, long)]
    profile: bool,
    /// The arguments of @main
    #[arg(allow_hyphen_values = true)]
    args: Vec<String>,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    // Negative numbers make clap hand over everything after the first argument, and no value is spelled like this.
    let (flags, values): (Vec<_>, Vec<_>) = args.args.iter().partition(|arg| matches!(&***arg, "-p" | "--profile"));
    let input = Input::read(&args.program)?;
    let format = input.format()?;
    ensure!(format.is_bril(), "{} is {format}; `run` takes Bril", input.name);
    let name = || input.name.clone();
    let program = Program::parse(input.text()?).with_context(name)?;
    let executed = program.run(&values, &mut io::stdout().lock()).with_context(name)?;
    if args.profile || !flags.is_empty() {
        say!("total_dyn_inst: {executed}");
    }
    Ok(ExitCode::SUCCESS)
}
