//! `peepsmith completions` and `peepsmith man`

use std::fs;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Command;
use clap_complete::Shell;

use peepsmith::formats::write_output;

/// Print a script that completes peepsmith's commands and options in a shell
#[derive(clap::Args)]
pub struct CompletionsArgs {
    shell: Shell,
}

/// Write a manual page for each command
#[derive(clap::Args)]
pub struct ManArgs {
    /// Where to put them, such as ~/.local/share/man/man1
    folder: PathBuf,
}

pub fn completions(args: CompletionsArgs, mut command: Command) -> Result<ExitCode> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut command, "peepsmith", &mut script);
    write_output(None, &script)?;
    Ok(ExitCode::SUCCESS)
}

pub fn man(args: ManArgs, command: Command) -> Result<ExitCode> {
    let written = fs::create_dir_all(&args.folder).and_then(|()| clap_mangen::generate_to(command, &args.folder));
    written.with_context(|| format!("cannot write to {}", args.folder.display()))?;
    Ok(ExitCode::SUCCESS)
}
