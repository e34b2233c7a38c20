//! The rule database: one SQLite file.
//!
//! It uses SQLite's rollback journal rather than a write-ahead log, so that it is a single file at rest and can be
//! read from a read-only folder or a network file system. Writers take turns, each for one short transaction.

mod load;
mod prices;
mod query;
mod strip;
#[cfg(test)]
mod tests;
mod write;

use std::path::{Path, PathBuf};

use rusqlite::{Connection, ErrorCode, MAIN_DB, OpenFlags, Transaction, TransactionBehavior};
use xxhash_rust::xxh3::xxh3_64_with_seed;

pub use load::{Loaded, load, load_texts};
pub use query::{Order, ProgramTotal, Query, Record, SecondOpinion, Stats};
pub use strip::Places;
pub use write::{Added, Searched, Writer};

use super::fault::PATIENCE;
use super::shipped::NAME;
use super::{Fault, Kind, RuleId, SCHEMA_VERSION, StoreError};
use crate::formats::application_id;

/// Where commands write unless they are given another database.
pub const DEFAULT_PATH: &str = "peepsmith.db";

/// The version of a database that holds nothing at all.
const BLANK: i32 = 0;
const APPLICATION_ID: i32 = i32::from_be_bytes(*b"Peep");
/// What version 2 adds to version 1: tables of their own, and the two views that read them.
const PRICES: &str = include_str!("prices.sql");
const VIEWS: &str = include_str!("views.sql");
static SHIPPED: &[u8] = include_bytes!("../../../rules.db");

impl From<rusqlite::Error> for Fault {
    fn from(error: rusqlite::Error) -> Fault {
        use rusqlite::Error::{FromSqlConversionFailure, IntegralValueOutOfRange, InvalidColumnType, Utf8Error};
        match error.sqlite_error_code() {
            Some(ErrorCode::NotADatabase) => Fault::Foreign,
            Some(ErrorCode::CannotOpen) => Fault::Inaccessible,
            Some(ErrorCode::ReadOnly) => Fault::ReadOnly,
            Some(ErrorCode::DatabaseCorrupt) => Fault::Damaged,
            Some(ErrorCode::DiskFull) => Fault::Full,
            Some(ErrorCode::DatabaseBusy) => Fault::Locked,
            // The tables are strict, so only damage gives a column another type.
            _ if matches!(
                error,
                InvalidColumnType(..) | FromSqlConversionFailure(..) | IntegralValueOutOfRange(..) | Utf8Error(..)
            ) =>
            {
                Fault::Damaged
            }
            _ => Fault::Sqlite(error),
        }
    }
}

/// An open database.
pub struct Store {
    connection: Connection,
    path: PathBuf,
}

impl Store {
    /// Opens `path` to read.
    pub fn open(path: &Path) -> Result<Store, StoreError> {
        if path.try_exists().is_ok_and(|exists| !exists) {
            return Err(StoreError { path: path.to_owned(), fault: Fault::Missing });
        }
        // Only a connection that may write can roll back the journal of a killed writer. SQLite opens a
        // write-protected file to read.
        let store = Store::connect(path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
        let blank = store.attempt(prepare_to_read)? == BLANK;
        // A writer has made the file and not yet its tables.
        if blank { Store::in_memory().map(|empty| Store { path: store.path, ..empty }) } else { Ok(store) }
    }

    /// Whether the file at `path` is a rule database, of whatever version and even if it is damaged.
    pub fn is_at(path: &Path) -> bool {
        application_id(path) == Some(APPLICATION_ID.to_be_bytes())
    }

    /// Opens `path` to read and write, and makes the database if there is none. One of version 1 is upgraded.
    pub fn create(path: &Path) -> Result<Store, StoreError> {
        Store::connect(path, OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_CREATE)?.prepared()
    }

    /// The rules that are built into the binary, to read.
    pub fn shipped() -> Result<Store, StoreError> {
        let store = Store::with(NAME.as_ref(), || {
            let mut connection = Connection::open_in_memory()?;
            connection.deserialize_bytes(MAIN_DB, SHIPPED)?;
            Ok(connection)
        })?;
        store.attempt(prepare_to_read)?;
        Ok(store)
    }

    /// An empty database that is never saved.
    pub fn in_memory() -> Result<Store, StoreError> {
        Store::with("the database in memory".as_ref(), Connection::open_in_memory)?.prepared()
    }

    /// The file, or a description of a database that is none.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Reads every page, to find damage that no query has met yet.
    pub fn verify(&self) -> Result<(), StoreError> {
        self.attempt(|connection| {
            let verdict: String = connection.query_one("PRAGMA integrity_check(1)", [], |row| row.get(0))?;
            if verdict == "ok" { Ok(()) } else { Err(Fault::Damaged) }
        })
    }

    fn connect(path: &Path, flags: OpenFlags) -> Result<Store, StoreError> {
        // SQLite takes a file of one byte for an empty database, and would overwrite it.
        if path.metadata().is_ok_and(|file| file.len() == 1) {
            return Err(StoreError { path: path.to_owned(), fault: Fault::Foreign });
        }
        Store::with(path, || {
            // With a folder before it, no name is taken for a URI or for `:memory:`.
            let connection =
                Connection::open_with_flags(Path::new(".").join(path), flags | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
            connection.busy_timeout(PATIENCE)?;
            Ok(connection)
        })
    }

    fn with(path: &Path, connect: impl FnOnce() -> rusqlite::Result<Connection>) -> Result<Store, StoreError> {
        match connect() {
            Ok(connection) => Ok(Store { connection, path: path.to_owned() }),
            Err(error) => Err(StoreError { path: path.to_owned(), fault: error.into() }),
        }
    }

    fn prepared(self) -> Result<Store, StoreError> {
        self.attempt(|connection| {
            version(connection)?;
            let transaction = Transaction::new_unchecked(connection, TransactionBehavior::Immediate)?;
            let version = version(connection)?;
            // Writing here, if only to take it back, finds a read-only database before any work is done.
            connection.pragma_update(None, "application_id", APPLICATION_ID)?;
            let first = match version {
                BLANK => include_str!("schema.sql"),
                1 => "DROP VIEW IF EXISTS rule_list; DROP VIEW IF EXISTS missed_by_llvm",
                _ => return Ok(()),
            };
            [first, PRICES, VIEWS].into_iter().try_for_each(|statements| connection.execute_batch(statements))?;
            connection.pragma_update(None, "user_version", SCHEMA_VERSION)?;
            Ok(transaction.commit()?)
        })?;
        Ok(self)
    }

    fn attempt<T>(&self, work: impl FnOnce(&Connection) -> Result<T, Fault>) -> Result<T, StoreError> {
        work(&self.connection).map_err(|fault| StoreError { path: self.path.clone(), fault })
    }
}

/// Keeps `connection` from writing, and gives the database's version. A file of version 1 is left as it is: empty
/// tables in memory stand in for those that it lacks.
fn prepare_to_read(connection: &Connection) -> Result<i32, Fault> {
    let version = version(connection)?;
    if version == 1 {
        connection
            .execute_batch(&format!("PRAGMA temp_store = MEMORY; {}", PRICES.replace("CREATE", "CREATE TEMP")))?;
    }
    connection.execute_batch("PRAGMA query_only = ON; PRAGMA mmap_size = 1073741824")?;
    Ok(version)
}

/// The version of the schema. A database that holds anything must be ours, in a version that this build knows.
fn version(connection: &Connection) -> Result<i32, Fault> {
    let header = "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema) \
                  FROM pragma_application_id, pragma_user_version";
    match connection.query_one(header, [], |row| row.try_into())? {
        (0, 0, 0) => Ok(BLANK),
        (APPLICATION_ID, version @ 1..=SCHEMA_VERSION, _) => Ok(version),
        (APPLICATION_ID, version, _) if version > SCHEMA_VERSION => Err(Fault::Newer(version)),
        _ => Err(Fault::Foreign),
    }
}

/// Ties a proof to what was proved. It catches edits and damage; it is no signature.
fn seal(id: RuleId, kind: Kind, text: &[u8], features: &[u8]) -> i64 {
    [kind.name().as_bytes(), features, text].into_iter().fold(id.0, |seed, part| xxh3_64_with_seed(part, seed)) as i64
}
