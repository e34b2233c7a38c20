//! The commands that change a database: `import`, `merge`, `hold`, `remove` and `prune`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use peepsmith::formats::Input;
use peepsmith::ir::Target;
use peepsmith::price::Scope;
use peepsmith::prove::{Limits, Prover};
use peepsmith::rules::{Added, Places, Store};
use peepsmith::{curate, generalize};
use serde_json::json;

use super::check::{Proving, Tally};
use super::{Context, look_up, price};
use crate::cli::{BAD_INPUT, complain};

/// Proves rules, prices them and adds them to your database
///
/// The rest are refused, with a counterexample. The exit status is 0 if all are proved, 1 if one is refused, 2 if
/// one cannot be read, and 3 if one is unknown.
#[derive(clap::Args)]
#[command(after_help = "A file has one rule a line, and comments after `#`:
  sdiv(x, C) => lshr(x, log2(C)) if pow2(C) && nonneg(x) for i32, i64")]
pub struct ImportArgs {
    /// Rules as text, an LLVM @src and @tgt, or Souper rewrites; `-` is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    proving: Proving,
}

pub fn import(args: ImportArgs, context: &mut Context) -> Result<ExitCode> {
    let (mut rules, mut is_bad) = (Vec::new(), false);
    for file in &args.files {
        for stated in Input::read(file).map_or_else(|error| vec![Err(error.into())], |input| curate::read_rules(&input))
        {
            match stated {
                Ok(stated) => rules.push(stated),
                Err(error) => {
                    complain(error);
                    is_bad = true;
                }
            }
        }
    }
    if is_bad && rules.is_empty() {
        return Ok(ExitCode::from(BAD_INPUT));
    }
    let (store, mut tally, mut changes) = (context.create()?, Tally::new(rules.len()), Vec::new());
    let mut taken = Vec::new();
    curate::import(&store, &rules, args.proving.start()?, |stated, entry, judgement, added| {
        changes.extend(added);
        taken.extend(added.map(|_| entry.id));
        let object = json!({ "place": stated.place, "id": entry.id, "rule": entry.text });
        let remark = (entry.saving() < 0).then(|| "proved, but the replacement costs more than the pattern".to_owned());
        tally.note(context, judgement, object, &format!("{}: {}", stated.place, entry.text), remark);
    })?;
    // Nothing says what code these rules will meet.
    store.write(|writer| Target::STANDARD.iter().try_for_each(|target| writer.add_target(target, false)))?;
    price::update(&store, Scope::Only(&taken))?;
    let status = tally.finish(&summary(&changes, &store))?;
    Ok(if is_bad { ExitCode::from(BAD_INPUT) } else { status })
}

fn summary(changes: &[Added], store: &Store) -> String {
    let count = |kind| changes.iter().filter(|&&added| added == kind).count();
    format!(" ({} new in {}, {} at more widths)", count(Added::New), store.path().display(), count(Added::Widened))
}

/// Proves the rules of other databases and adds them to yours
///
/// Occurrences, prices and searched fragments come along, and each counts once however often it is merged. A rule that
/// another subsumes is then dropped. The exit status is as for `import`.
#[derive(clap::Args)]
pub struct MergeArgs {
    /// The databases to take from
    #[arg(required = true, value_name = "DATABASE")]
    sources: Vec<PathBuf>,
    /// Then erase all from your database but proved rules and their counts: the form to hand to others
    #[arg(long)]
    strip: bool,
    /// With --strip, keep the programs, files, functions and lines where rules were seen
    #[arg(long, requires = "strip")]
    keep_places: bool,
    #[command(flatten)]
    proving: Proving,
}

pub fn merge(args: MergeArgs, context: &mut Context) -> Result<ExitCode> {
    let mut total = 0;
    for source in &args.sources {
        let source = Store::open(source)?;
        source.verify()?;
        total += source.stats()?.rules as usize;
    }
    let (store, limits) = (context.create()?, args.proving.start()?);
    let (mut tally, mut changes) = (Tally::new(total), Vec::new());
    for path in &args.sources {
        curate::merge(&store, &Store::open(path)?, limits, |merged| {
            changes.extend(merged.added);
            let entry = &merged.record.entry;
            let object = json!({ "database": path.to_string_lossy(), "id": entry.id, "rule": entry.text });
            tally.note(
                context,
                &merged.judgement,
                object,
                &format!("{}: {}  {}", path.display(), entry.id, entry.text),
                None,
            );
        })?;
    }
    let dropped = generalize::drop_subsumed(&store, &mut Prover::new(Limits::BRIEF))?;
    if dropped > 0 {
        say!("dropped {dropped} that other rules subsume");
    }
    price::update(&store, Scope::All)?;
    if args.strip {
        store.strip(if args.keep_places { Places::Public } else { Places::Private })?;
    }
    tally.finish(&summary(&changes, &store))
}

/// Keeps true rules from being applied, or lets them be again
///
/// A shipped rule is copied to your database, and is then held back wherever that database is given.
#[derive(clap::Args)]
pub struct HoldArgs {
    /// The rule's id, or its first digits
    #[arg(required = true, value_name = "ID")]
    ids: Vec<String>,
    /// Why
    #[arg(long, value_name = "TEXT", default_value = "by request")]
    reason: String,
    /// Apply them again
    #[arg(long, conflicts_with = "reason")]
    release: bool,
}

pub fn hold(args: HoldArgs, context: &mut Context) -> Result<()> {
    let (store, shipped) = (context.create()?, Store::shipped()?);
    let find = |id: &String| match is_only_shipped(&store, &shipped, id)? {
        true => look_up(&shipped, id).map(|record| (record, true)),
        false => look_up(&store, id).map(|record| (record, false)),
    };
    let records = args.ids.iter().map(find).collect::<Result<Vec<_>>>()?;
    store.write(|writer| {
        records.iter().try_for_each(|(record, is_shipped)| {
            if *is_shipped {
                writer.add(&record.entry, "shipped", &record.proof)?;
            }
            writer.hold_back(record.entry.id, (!args.release).then_some(&args.reason))
        })
    })?;
    let (verb, path) = (if args.release { "released" } else { "held back" }, store.path().display());
    records.iter().for_each(|(record, _)| say!("{verb} wherever `--db {path}` is given: {}", record.entry.text));
    Ok(())
}

fn is_only_shipped(store: &Store, shipped: &Store, prefix: &str) -> Result<bool> {
    Ok(store.ids_with_prefix(prefix)?.is_empty() && !shipped.ids_with_prefix(prefix)?.is_empty())
}

/// Removes rules from your database
#[derive(clap::Args)]
pub struct RemoveArgs {
    /// The rule's id, or its first digits
    #[arg(required = true, value_name = "ID")]
    ids: Vec<String>,
}

pub fn remove(args: RemoveArgs, context: &mut Context) -> Result<()> {
    let (store, shipped) = (Store::open(context.writable_path())?, Store::shipped()?);
    for id in &args.ids {
        ensure!(!is_only_shipped(&store, &shipped, id)?, "{id} is a shipped rule; `peepsmith rules hold` turns it off");
    }
    let records = args.ids.iter().map(|id| look_up(&store, id)).collect::<Result<Vec<_>>>()?;
    context.create()?.write(|writer| records.iter().try_for_each(|record| writer.remove(record.entry.id)))?;
    records.iter().for_each(|record| say!("removed {}", record.entry.text));
    Ok(())
}

/// Removes the rules that need facts about values and were seldom seen
///
/// Such a rule costs an analysis wherever its pattern matches. It stays if it was seen twice and removes an
/// instruction, or was seen five times.
#[derive(clap::Args)]
pub struct PruneArgs {
    /// Keep every rule that was seen in this program; may be repeated
    #[arg(long, value_name = "PROGRAM")]
    keep: Vec<String>,
    /// Forget the occurrences in this generated program, but keep its rules about one operation; may be repeated
    #[arg(long, value_name = "PROGRAM")]
    synthetic: Vec<String>,
}

pub fn prune(args: PruneArgs, context: &mut Context) -> Result<()> {
    let programs = Store::open(context.writable_path())?.programs()?;
    for name in args.keep.iter().chain(&args.synthetic) {
        ensure!(programs.iter().any(|total| total.program == *name), "no rule was seen in a program named {name}");
    }
    let dropped = curate::prune(&context.create()?, &args.keep, &args.synthetic)?;
    say!("removed {} rare rules that need facts", dropped.len());
    Ok(())
}
