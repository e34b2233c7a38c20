//! `peepsmith report`

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, ensure};
use peepsmith::formats::write_output;
use peepsmith::ir::Target;
use peepsmith::report::{self, Survey};

use super::machine::TargetArgs;
use super::rule_args::RuleArgs;

/// Shows what the rules find in a program, as one HTML page
#[derive(clap::Args)]
#[command(after_help = "\
Compile with -g to see source lines, and with a profile (-fprofile-use) to rank by its counts.

Examples:
  clang-22 -O2 -g -c -emit-llvm *.c && peepsmith report *.bc -o report.html
  peepsmith report /usr/lib/x86_64-linux-gnu/libz.so.1 --cpu x86-64-v3
  peepsmith report build/ --db peepsmith.db --json")]
pub struct Args {
    /// LLVM IR, x86-64 assembly, objects, libraries or executables; or folders of them
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// Where to write; `-` is standard output [default: report.html, or standard output with --json]
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    /// Write one JSON object a line in place of the page
    #[arg(long)]
    json: bool,
    /// Show only the best N opportunities
    #[arg(long, value_name = "N", default_value_t = 1000)]
    top: usize,
    /// A folder to look for source files in, if they have moved since they were compiled; may be repeated
    #[arg(long, value_name = "FOLDER")]
    sources: Vec<PathBuf>,
    #[arg(long = "target", value_name = "NAME", value_parser = super::target::parse)]
    #[arg(help = format!("{} [default: that of each function]", super::target::NAMES))]
    priced_for: Option<Target>,
    #[command(flatten)]
    rules: RuleArgs,
    #[command(flatten)]
    target: TargetArgs,
}

pub fn run(args: Args) -> Result<ExitCode> {
    for folder in &args.sources {
        ensure!(folder.is_dir(), "--sources {}: there is no such folder", folder.display());
    }
    let output = args.output.clone().unwrap_or_else(|| if args.json { "-" } else { "report.html" }.into());
    let files: Vec<_> = args.inputs.iter().flat_map(|path| report::files(path)).collect();
    super::overwrite::refuse(std::slice::from_ref(&output), &files.iter().flatten().cloned().collect::<Vec<_>>())?;
    let (rules, machine_rules, target) = (args.rules.load()?, args.rules.load_machine()?, args.target.target()?);
    let (mut survey, total) = (Survey::new(&rules, &machine_rules, args.priced_for), files.len());
    let added = files.into_iter().map(|file| survey.add_file(&file?, target));
    let read = added.filter_map(|added| added.map_err(super::complain).ok()).count();
    ensure!(read > 0, "no input could be read, so there is no report");
    let page = survey.finish(title(&args.inputs), args.top, &args.sources)?;
    if args.json {
        let lines = page.opportunities.iter().map(|opportunity| Ok(serde_json::to_string(opportunity)? + "\n"));
        write_output(Some(&output), lines.collect::<Result<String>>()?.as_bytes())?;
    } else {
        write_output(Some(&output), page.to_string().as_bytes())?;
        say!("{}: {}", output.display(), page.summary());
        let mut sites = page.opportunities.iter().flat_map(|opportunity| &opportunity.sites);
        if let Some(site) = sites.find(|site| site.line.is_some() && site.source.is_none()) {
            say!("note: some source files, such as {}, were not found; --sources names their folder", site.file);
        }
    }
    Ok(super::status(read == total))
}

/// The name of the input, or of the folder that holds them all.
fn title(inputs: &[PathBuf]) -> String {
    let inputs: Vec<PathBuf> =
        inputs.iter().map(|input| input.canonicalize().unwrap_or_else(|_| input.clone())).collect();
    let common = inputs[0].ancestors().find(|folder| inputs.iter().all(|input| input.starts_with(folder)));
    common
        .and_then(Path::file_name)
        .map_or(format!("{} inputs", inputs.len()), |name| name.to_string_lossy().into_owned())
}
