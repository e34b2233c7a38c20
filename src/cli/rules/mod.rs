//! `peepsmith rules`: works with the database.

mod check;
mod edit;
mod export;
mod list;
mod measure;
mod price;
mod show;
mod stats;

use std::io::{self, BufWriter, StdoutLock, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, bail};
use peepsmith::rules::{DEFAULT_PATH, Record, Store};

/// Lists, proves, imports and exports rules
#[derive(clap::Args)]
#[command(after_help = "Examples:
  peepsmith rules list --missed-by-llvm --limit 20
  peepsmith rules find 'sdiv(x, 16) if nonneg(x)'
  echo '(x | y) - (x & y) => x ^ y' | peepsmith rules import - --db mine.db
  peepsmith rules export --op select -o select.lean")]
pub struct Args {
    /// Your database, in place of the shipped one. Commands that add rules default to ./peepsmith.db
    #[arg(long, env = "PEEPSMITH_DB", value_name = "FILE", global = true)]
    db: Option<PathBuf>,
    /// Print one JSON object a line
    #[arg(long, global = true)]
    json: bool,
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    List(list::ListArgs),
    Show(show::Args),
    Find(list::FindArgs),
    /// Counts the rules, their proofs and their occurrences
    Stats,
    Import(edit::ImportArgs),
    Export(export::Args),
    Merge(edit::MergeArgs),
    Check(check::Args),
    Price(price::Args),
    Measure(measure::Args),
    Hold(edit::HoldArgs),
    Remove(edit::RemoveArgs),
    Prune(edit::PruneArgs),
}

/// What every subcommand needs.
struct Context {
    db: Option<PathBuf>,
    json: bool,
    out: BufWriter<StdoutLock<'static>>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let context = &mut Context { db: args.db, json: args.json, out: BufWriter::new(io::stdout().lock()) };
    let done = |()| ExitCode::SUCCESS;
    let status = match args.command {
        Command::List(args) => list::list(args, context).map(done),
        Command::Show(args) => show::run(args, context).map(done),
        Command::Find(args) => list::find(args, context).map(done),
        Command::Stats => stats::run(context).map(done),
        Command::Import(args) => edit::import(args, context),
        Command::Export(args) => export::run(args, context).map(done),
        Command::Merge(args) => edit::merge(args, context),
        Command::Check(args) => check::run(args, context),
        Command::Price(args) => price::run(args, context).map(done),
        Command::Measure(args) => measure::run(args, context).map(done),
        Command::Hold(args) => edit::hold(args, context).map(done),
        Command::Remove(args) => edit::remove(args, context).map(done),
        Command::Prune(args) => edit::prune(args, context).map(done),
    }?;
    context.out.flush()?;
    Ok(status)
}

impl Context {
    fn open(&self) -> Result<Store> {
        Ok(self.db.as_deref().map_or_else(Store::shipped, Store::open)?)
    }

    fn writable_path(&self) -> &Path {
        self.db.as_deref().unwrap_or(DEFAULT_PATH.as_ref())
    }

    fn create(&self) -> Result<Store> {
        Ok(Store::create(self.writable_path())?)
    }

    fn print_json(&mut self, value: &impl serde::Serialize) -> io::Result<()> {
        serde_json::to_writer(&mut self.out, value)?;
        writeln!(self.out)
    }
}

/// The rule whose id begins with `prefix`.
fn look_up(store: &Store, prefix: &str) -> Result<Record> {
    let (ids, place) = (store.ids_with_prefix(prefix)?, store.path().display());
    if ids.len() > 1 {
        bail!("{place}: {} ids begin with `{prefix}`, such as {} and {}", ids.len(), ids[0], ids[1]);
    }
    match ids.first().map(|&id| store.get(id)).transpose()?.flatten() {
        Some(record) => Ok(record),
        None => bail!("{place}: no rule has the id `{prefix}`; `peepsmith rules list` shows the ids"),
    }
}
