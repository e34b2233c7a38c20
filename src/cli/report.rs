//! `peepsmith report`

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, anyhow, ensure};
use peepsmith::formats::llvm::Source;
use peepsmith::formats::{Input, find_programs, unpack, write_output};
use peepsmith::report::Survey;
use peepsmith::x86::peephole::{Code, Target};

use super::BAD_INPUT;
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
    #[command(flatten)]
    rules: RuleArgs,
    #[command(flatten)]
    target: TargetArgs,
}

pub fn run(args: Args) -> Result<ExitCode> {
    for folder in &args.sources {
        ensure!(folder.is_dir(), "--sources {}: there is no such folder", folder.display());
    }
    let (rules, machine_rules, target) = (args.rules.load()?, args.rules.load_machine()?, args.target.target()?);
    let (mut survey, mut read, mut failed) = (Survey::new(&rules, &machine_rules), 0, 0);
    for file in args.inputs.iter().flat_map(|path| files(path)) {
        match file.and_then(|file| add(&mut survey, &file, target)) {
            Ok(()) => read += 1,
            Err(error) => {
                eprintln!("error: {error:#}");
                failed += 1;
            }
        }
    }
    ensure!(read > 0, "no input could be read, so there is no report");
    let page = survey.finish(title(&args.inputs), args.top, &args.sources)?;
    if args.json {
        let lines = page.opportunities.iter().map(|opportunity| Ok(serde_json::to_string(opportunity)? + "\n"));
        write_output(args.output.as_deref(), lines.collect::<Result<String>>()?.as_bytes())?;
    } else {
        let output = args.output.as_deref().unwrap_or("report.html".as_ref());
        write_output(Some(output), page.to_string().as_bytes())?;
        eprintln!("{}: {}", output.display(), page.summary());
        let mut sites = page.opportunities.iter().flat_map(|opportunity| &opportunity.sites);
        if let Some(site) = sites.find(|site| site.line.is_some() && site.source.is_none()) {
            eprintln!("note: some source files, such as {}, were not found; --sources names their folder", site.file);
        }
    }
    Ok(if failed > 0 { ExitCode::from(BAD_INPUT) } else { ExitCode::SUCCESS })
}

/// A folder stands for its LLVM IR or, if it has none, for its objects, or else for its assembly.
fn files(path: &Path) -> Vec<Result<PathBuf>> {
    if !path.is_dir() {
        return vec![Ok(path.to_owned())];
    }
    let mut found = find_programs(path, |_| false);
    for wanted in ["o", "s"] {
        if found.is_empty() {
            found = find_programs(path, |file| file.extension().is_some_and(|extension| extension == wanted));
        }
    }
    match found.is_empty() {
        true => vec![Err(anyhow!("there is no LLVM IR, object or assembly under {}", path.display()))],
        false => found.into_iter().map(|file| Ok(file?)).collect(),
    }
}

fn add(survey: &mut Survey, path: &Path, target: Target) -> Result<()> {
    let input = Input::read(path)?;
    match Code::read(&input)? {
        Some(codes) => codes.into_iter().for_each(|code| survey.add_machine_code(code, target)),
        None => {
            for module in unpack(input)? {
                survey.add_llvm(&module.name, &mut Source::parse(&module)?);
            }
        }
    }
    Ok(())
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
