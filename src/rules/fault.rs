//! Why rules could not be loaded or stored. A build without the database has these errors too, for the shipped rules.

use std::path::PathBuf;
use std::time::Duration;

/// The newest schema that this build reads, and the one that it writes.
pub const SCHEMA_VERSION: i32 = 2;
/// How long to wait for another writer.
pub(super) const PATIENCE: Duration = Duration::from_secs(600);

/// Why a database could not be used.
#[derive(Debug, thiserror::Error)]
#[error("{}: {fault}", .path.display())]
pub struct StoreError {
    /// The database.
    pub path: PathBuf,
    /// What went wrong.
    pub fault: Fault,
}

/// What can go wrong with a database.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it")]
#[non_exhaustive]
pub enum Fault {
    #[error("there is no such database; `peepsmith learn` or `peepsmith rules import` makes one")]
    Missing,
    #[error("the database cannot be opened; check the folder and the permissions")]
    Inaccessible,
    #[error("this is not a peepsmith rule database")]
    Foreign,
    #[error("the database has schema version {0}, and this peepsmith reads up to {SCHEMA_VERSION}; upgrade peepsmith")]
    Newer(i32),
    #[error("the database or its folder is read-only")]
    ReadOnly,
    #[error("the database is damaged")]
    Damaged,
    #[error("the disk is full; what was stored before is intact")]
    Full,
    #[error("another process has kept the database locked for {} minutes", PATIENCE.as_secs() / 60)]
    Locked,
    #[cfg(feature = "database")]
    #[error("{0}")]
    Sqlite(rusqlite::Error),
}
