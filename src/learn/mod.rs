//! Drives learning: harvest, search, generalize, store, price.
//!
//! Fragments of one shape form a group, and a group's rules depend on that group alone. So the database comes out
//! the same at any thread count, from merged shards, and from a run that was killed and started again. An answer that
//! met a limit of memory or time might differ on another machine, so it is not recorded, and a later run tries again.

mod funnel;
mod group;
mod improve;
mod inputs;
mod memory;
mod schedule;

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use xxhash_rust::xxh3::{xxh3_64, xxh3_128_with_seed};

use cpu_time::ProcessTime;

pub use funnel::{Funnel, Seconds};
pub use inputs::BadInput;
pub(crate) use inputs::{fits, list};

use crate::formats::{OutputError, replace_file};
use crate::generalize::drop_subsumed;
use crate::harvest::{Harvest, HarvestError, Shard};
use crate::ir::{Goal, Target};
use crate::price::{self, Scope};
use crate::prove::{Limits, Prover, release_freed_memory, solver_name};
use crate::rules::{Store, StoreError};
use crate::search::{self, Effort};
use funnel::timed;
use memory::Shares;

/// What to learn from, and how hard to try. The work runs on rayon's current pool.
#[derive(Clone, Debug)]
pub struct Options {
    /// How hard each fragment is searched.
    pub effort: Effort,
    /// The most operations in a fragment.
    pub max_size: usize,
    /// The functions to harvest, with `*` for any text; all if there is none.
    pub functions: Vec<String>,
    /// The program to credit occurrences to. By default it is the folder that each file is in.
    pub program: Option<String>,
    /// The target to search and to price the rules for, in place of those of the inputs.
    pub target: Option<Target>,
    /// What rules should save.
    pub goal: Goal,
    /// The part of the work to do.
    pub shard: Shard,
    /// The most bytes for the modules being read, the harvest, the caches, the searches and the solver together.
    pub memory: u64,
}

impl Options {
    /// The usual options for `effort`.
    pub fn new(effort: Effort) -> Options {
        let max_size = match effort {
            Effort::Quick => 3,
            Effort::Normal => 4,
            Effort::Deep => 7,
        };
        Options {
            effort,
            max_size,
            functions: Vec::new(),
            program: None,
            target: None,
            goal: Goal::Speed,
            shard: Shard::WHOLE,
            memory: 4 << 30,
        }
    }

    pub(crate) fn program_of(&self, file: &Path) -> String {
        self.program.clone().unwrap_or_else(|| inputs::folder_name(file))
    }

    /// A prover with `limits`, but with the solver's share of this run's memory.
    pub(crate) fn prover(&self, limits: Limits) -> Prover {
        Prover::new(Limits { memory: Shares::of(self.memory).solver, ..limits })
    }

    /// The limits of each proof in generalizing.
    fn generalizing_limits(&self) -> Limits {
        match self.effort {
            Effort::Quick => Limits::BRIEF,
            Effort::Normal => Limits { resources: 3 * Limits::BRIEF.resources, ..Limits::BRIEF },
            Effort::Deep => Limits::default(),
        }
    }
}

/// The name under which the search of a problem with this `hash` is recorded. Another release, search or solver may
/// find more, so each has names of its own, and searches again what the others have recorded.
pub(crate) fn record_key(hash: u128) -> u128 {
    static SEED: LazyLock<u64> = LazyLock::new(|| {
        xxh3_64(format!("{} {} {}", env!("CARGO_PKG_VERSION"), search::VERSION, solver_name()).as_bytes())
    });
    xxh3_128_with_seed(&hash.to_le_bytes(), *SEED)
}

/// What a run is doing.
#[derive(Debug)]
pub enum Event {
    /// It starts to read this many files.
    Reading(u64),
    /// It starts to search this many fragments.
    Searching(u64),
    /// It starts to price this many rules, or to see that they are priced already.
    Pricing(u64),
    /// So many more files, fragments or rules are done.
    Advanced(u64),
    /// So many new rules are safely in the database.
    Stored(u64),
    /// An input could not be read. The others will be.
    Skipped(BadInput),
    /// LLVM has no back end for the target of some input, so the rules get no prices there.
    Unpriceable(price::Error),
}

/// Why a run stopped. What it had stored is kept.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it")]
pub enum Error {
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Harvest(#[from] HarvestError),
    #[error(transparent)]
    Output(#[from] OutputError),
    #[error(transparent)]
    Price(#[from] price::Error),
    #[error("no function of the inputs is called {0}")]
    NoSuchFunction(String),
}

/// Learns from programs, folders of them and saved harvests, and commits rules to `store` as it finds them.
///
/// A shard leaves subsumed rules in place, to be dropped once all the shards are merged.
pub fn learn(
    paths: &[PathBuf],
    store: &Store,
    options: &Options,
    notify: &mut dyn FnMut(Event),
) -> Result<Funnel, Error> {
    let harvest = Harvest::temporary(Shares::of(options.memory).harvest)?;
    let mut funnel = inputs::harvest(paths, Shard::WHOLE, options, &harvest, notify)?;
    release_freed_memory();
    notify(Event::Searching(funnel.distinct));
    let targets = options.target.clone().map_or_else(|| harvest.targets(), |target| Ok(vec![target]))?;
    // A fragment is searched once, wherever it occurs. Of several targets, a baseline comes first by name.
    let searching = Options { target: targets.iter().min().cloned(), ..options.clone() };
    schedule::search(&harvest, store, &searching, &mut funnel, notify)?;
    if options.shard == Shard::WHOLE {
        let mut prover = options.prover(Limits::BRIEF);
        funnel.subsumed = timed(&mut funnel.seconds.generalize, || drop_subsumed(store, &mut prover))? as u64;
        funnel.solver_calls += prover.statistics.solver_calls;
    }
    release_freed_memory();
    let start = ProcessTime::now();
    funnel.priced = price_rules(store, targets, notify)? as u64;
    funnel.seconds.price = start.elapsed().as_secs_f64();
    Ok(funnel)
}

/// Prices the rules that are new, or were seen with new constants, and gives their number. It comes last, so that no
/// rule is priced only to be dropped for a more general one.
fn price_rules(store: &Store, mut targets: Vec<Target>, notify: &mut dyn FnMut(Event)) -> Result<usize, Error> {
    if targets.is_empty() {
        targets.push(Target::default());
    }
    targets.retain(|target| price::check_target(target).map_err(|error| notify(Event::Unpriceable(error))).is_ok());
    if targets.is_empty() {
        return Ok(0);
    }
    store.write(|writer| targets.iter().try_for_each(|target| writer.add_target(target, true)))?;
    let mut shown = 0;
    Ok(price::update(store, Scope::All, |done, total| {
        notify(if done == 0 { Event::Pricing(total as u64) } else { Event::Advanced((done - shown) as u64) });
        shown = done;
    })?)
}

/// Harvests into the file `output`, which [`learn`] takes as an input. Here a shard is a part of the files.
pub fn save_harvest(
    paths: &[PathBuf],
    output: &Path,
    options: &Options,
    notify: &mut dyn FnMut(Event),
) -> Result<Funnel, Error> {
    let (mut funnel, whole) = (Funnel::default(), Options { shard: Shard::WHOLE, ..options.clone() });
    replace_file(output, |draft| {
        let harvest = Harvest::create(draft, Shares::of(options.memory).harvest)?;
        funnel = inputs::harvest(paths, options.shard, &whole, &harvest, notify)?;
        Ok::<(), Error>(())
    })?;
    Ok(funnel)
}
