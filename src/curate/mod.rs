//! Looking after a database: nothing enters it, by import or merge, without a proof.

mod any;
mod check;
mod evidence;
mod find;
mod import;
mod merge;
mod prune;
mod second;

pub use any::{AnyRule, Judgement};
pub use check::{Check, Checked, check};
pub use evidence::Measurements;
pub use find::{Found, find};
pub use import::{ReadError, Stated, as_rule, import, read_rules};
pub use merge::{Merged, merge};
pub use prune::prune;
pub use second::SecondSolver;

use crate::rules::StoreError;

/// Rules are proved this many at a time, and each batch is stored, so that an interrupted run loses little.
const BATCH: usize = 64;

/// Why the work stopped. A wrong rule is no such reason.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The database could not be used.
    #[error(transparent)]
    Store(#[from] StoreError),
    /// The second solver could not be run, or did not understand.
    #[error("cannot get an answer from `{command}`: {cause}")]
    Solver {
        /// Its command line.
        command: String,
        /// What it or the system said.
        cause: String,
    },
}
