//! Drives learning: harvest, search, generalize, store.
//!
//! Fragments of one shape form a group, and a group's rules depend on that group alone. So the database comes out
//! the same at any thread count, from merged shards, and from a run that was killed and started again.

mod funnel;
mod group;
mod improve;
mod inputs;
mod schedule;

use std::path::{Path, PathBuf};

pub use funnel::{Funnel, Seconds};
pub use inputs::BadInput;
pub(crate) use inputs::{fits, list};

use crate::formats::{OutputError, replace_file};
use crate::generalize::drop_subsumed;
use crate::harvest::{Harvest, HarvestError, Shard};
use crate::prove::{Limits, Prover};
use crate::rules::{Store, StoreError};
use crate::search::Effort;
use funnel::timed;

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
    /// The part of the work to do.
    pub shard: Shard,
    /// About how many bytes the harvest and the caches may take. The rest of the harvest goes to a temporary file.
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
        Options { effort, max_size, functions: Vec::new(), program: None, shard: Shard::WHOLE, memory: 1 << 30 }
    }

    pub(crate) fn program_of(&self, file: &Path) -> String {
        self.program.clone().unwrap_or_else(|| inputs::folder_name(file))
    }

    /// A prover with the limits for generalizing.
    fn prover(&self) -> Prover {
        Prover::new(match self.effort {
            Effort::Quick => Limits::BRIEF,
            Effort::Normal => Limits { resources: 3 * Limits::BRIEF.resources, deadline: None },
            Effort::Deep => Limits::default(),
        })
    }
}

/// What a run is doing.
#[derive(Debug)]
pub enum Event {
    /// It starts to read this many files.
    Reading(u64),
    /// It starts to search this many fragments.
    Searching(u64),
    /// So many more files or fragments are done.
    Advanced(u64),
    /// So many new rules are safely in the database.
    Stored(u64),
    /// An input could not be read. The others will be.
    Skipped(BadInput),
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
    let harvest = Harvest::temporary(options.memory / 2)?;
    let mut funnel = inputs::harvest(paths, Shard::WHOLE, options, &harvest, notify)?;
    notify(Event::Searching(funnel.distinct));
    schedule::search(&harvest, store, options, &mut funnel, notify)?;
    if options.shard == Shard::WHOLE {
        let mut prover = Prover::new(Limits::BRIEF);
        funnel.subsumed = timed(&mut funnel.seconds.generalize, || drop_subsumed(store, &mut prover))? as u64;
        funnel.solver_calls += prover.statistics.solver_calls;
    }
    Ok(funnel)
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
        funnel = inputs::harvest(paths, options.shard, &whole, &Harvest::create(draft, options.memory)?, notify)?;
        Ok::<(), Error>(())
    })?;
    Ok(funnel)
}
