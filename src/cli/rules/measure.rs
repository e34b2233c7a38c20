//! `rules measure`

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use indicatif::ProgressIterator;
use peepsmith::curate::Measurements;
use peepsmith::formats::llvm::Source;
use peepsmith::formats::{Input, find_programs, unpack};
use peepsmith::rewrite::RuleSet;
use peepsmith::rules::{Evidence, Store};
use serde_json::json;

use super::Context;
use crate::cli::jobs::Jobs;

/// Compiles the functions in which each rule fires, with it and without it, and stores how they changed
///
/// After an optimizer, a rule that loses here is no longer applied, and one that wins is applied even though the back
/// end makes the same of it in isolation. The counts replace earlier ones for the same rule and target.
#[derive(clap::Args)]
pub struct Args {
    /// Optimized LLVM IR, or folders of it
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    jobs: Jobs,
}

pub fn run(args: Args, context: &mut Context) -> Result<()> {
    let rules = RuleSet::new(Store::open(context.writable_path())?.proved()?.rules);
    args.jobs.pool().build_global()?;
    let store = context.create()?;
    let files =
        args.paths.iter().flat_map(|path| find_programs(path, |it| it == path)).collect::<Result<Vec<_>, _>>()?;
    ensure!(!files.is_empty(), "{} holds no LLVM IR", args.paths[0].display());
    let mut measurements = Measurements::default();
    for file in files.iter().progress() {
        for input in unpack(Input::read(file)?)? {
            let format = input.format()?;
            ensure!(format.is_llvm(), "{} is {format}; rules are measured on LLVM IR", input.name);
            measurements.add(&mut Source::parse(&input)?, &rules)?;
        }
    }
    store.write(|writer| {
        measurements.0.iter().try_for_each(|((id, target), evidence)| {
            writer.add_target(target, false)?;
            writer.set_evidence(*id, target, evidence)
        })
    })?;
    for ((id, target), &Evidence { better, same, worse, saved }) in &measurements.0 {
        if context.json {
            context.print_json(
                &json!({ "id": id, "target": target, "better": better, "same": same, "worse": worse, "saved": saved }),
            )?;
        } else {
            let rule = rules.get(*id).map(ToString::to_string).unwrap_or_default();
            writeln!(context.out, "{id}  {target}: {better} better, {same} the same, {worse} worse  {rule}")?;
        }
    }
    Ok(())
}
