//! `rules price`, and the pricing that other commands end with.

use anyhow::Result;
use indicatif::ProgressBar;
use peepsmith::ir::Target;
use peepsmith::price::{self, Scope};
use peepsmith::rules::Store;
use serde_json::json;

use super::{Context, look_up};
use crate::cli::jobs::Jobs;

/// Asks LLVM's back end what each rule does to the machine code, and stores the verdicts
///
/// Only what is not yet priced is done. `learn`, `import`, `merge` and `check` do this themselves, so it is needed only
/// for a database of an earlier release, or to add a target.
#[derive(clap::Args)]
pub struct Args {
    /// Only these rules
    #[arg(value_name = "ID")]
    ids: Vec<String>,
    /// Keep the rules priced for this target too; may be repeated [default: the targets that the database has, or else
    /// x86-64, x86-64-v3 and aarch64]
    #[arg(long = "target", alias = "cpu", value_name = "NAME", value_parser = crate::cli::target::parse)]
    targets: Vec<Target>,
    #[command(flatten)]
    jobs: Jobs,
}

pub fn run(args: Args, context: &mut Context) -> Result<()> {
    let existing = Store::open(context.writable_path())?;
    let ids = args.ids.iter().map(|id| Ok(look_up(&existing, id)?.entry.id)).collect::<Result<Vec<_>>>()?;
    args.jobs.pool().build_global()?;
    let store = context.create()?;
    store.write(|writer| args.targets.iter().try_for_each(|target| writer.add_target(target, false)))?;
    let priced = update(&store, if ids.is_empty() { Scope::All } else { Scope::Only(&ids) })?;
    let targets: Vec<String> = store.targets()?.iter().map(|(target, _)| target.to_string()).collect();
    if context.json {
        return Ok(context.print_json(&json!({ "priced": priced, "targets": targets }))?);
    }
    say!("{}: priced {priced} rule(s); the targets are [{}]", store.path().display(), targets.join(", "));
    Ok(())
}

/// Prices what is due, with a progress bar, and gives the number of rules.
pub fn update(store: &Store, scope: Scope) -> Result<usize> {
    let bar = ProgressBar::no_length();
    let priced = price::update(store, scope, |done, total| {
        bar.set_length(total as u64);
        bar.set_position(done as u64);
    });
    bar.finish_and_clear();
    Ok(priced?)
}
