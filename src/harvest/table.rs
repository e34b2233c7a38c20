//! The distinct fragments of a corpus, in an SQLite file. It stays in memory while it is small, is sorted by shape,
//! and can be saved so that many shards share one harvest.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use rusqlite::{Connection, OpenFlags, params};
use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{Code, fragments, shape};
use crate::formats::application_id;
use crate::ir::{Fragment, Function, Target, Value};
use crate::rules::Occurrence;

const APPLICATION_ID: [u8; 4] = *b"PeeH";

/// `sites` is a list of three little-endian 64-bit numbers each: the site, its place, and its line or 0.
const SCHEMA: &str = "
    PRAGMA journal_mode = OFF;
    PRAGMA synchronous = OFF;
    CREATE TABLE units (id INTEGER PRIMARY KEY, instructions INTEGER NOT NULL) STRICT;
    CREATE TABLE targets (name TEXT PRIMARY KEY) STRICT;
    CREATE TABLE places (id INTEGER PRIMARY KEY, program TEXT NOT NULL, file TEXT NOT NULL, function TEXT NOT NULL) STRICT;
    CREATE TABLE fragments (
        shape INTEGER, code BLOB, unit INTEGER, sites BLOB NOT NULL, PRIMARY KEY (shape, code, unit)
    ) STRICT, WITHOUT ROWID;";
const SITE_BYTES: usize = 24;

/// Why a harvest could not be read or written.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it")]
pub enum HarvestError {
    #[error("the harvest is damaged: {0}")]
    Damaged(String),
    #[error("another release of peepsmith made this harvest; harvest again")]
    OtherRelease,
    #[error("{}: {}", .0.display(), .1)]
    Storage(PathBuf, rusqlite::Error),
}

type Harvested<T = ()> = Result<T, HarvestError>;

/// One of several equal parts of some work, written `I/N` with `I` from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shard {
    index: u32,
    count: u32,
}

impl Shard {
    /// All of the work.
    pub const WHOLE: Shard = Shard { index: 0, count: 1 };

    /// Whether the item with this stable hash belongs to the shard.
    pub fn holds(self, hash: u64) -> bool {
        self.range().contains(&column(hash))
    }

    fn range(self) -> RangeInclusive<i64> {
        let start = |index: u32| (u128::from(index) << 63) / u128::from(self.count);
        start(self.index) as i64..=(start(self.index + 1) - 1) as i64
    }
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Shard, Self::Err> {
        match text.split_once('/').map(|(index, count)| (index.parse::<u32>(), count.parse())) {
            Some((Ok(index), Ok(count))) if (1..=count).contains(&index) => Ok(Shard { index: index - 1, count }),
            _ => Err("expected I/N with I from 1 to N, such as 3/8"),
        }
    }
}

/// A hash as a non-negative SQL integer.
fn column(hash: u64) -> i64 {
    (hash >> 1) as i64
}

/// Where in the source code an instruction comes from.
pub struct Source {
    /// The file.
    pub file: String,
    /// The line, if there is debug information.
    pub line: Option<u32>,
}

/// The fragments of one module, on their way into a [`Harvest`].
pub struct Crop {
    unit: u64,
    program: String,
    shard: Shard,
    max_size: usize,
    instructions: usize,
    targets: BTreeSet<Target>,
    places: FxHashMap<i64, [String; 2]>,
    sites: FxHashMap<(i64, Code), Vec<u8>>,
}

impl Crop {
    /// `unit` is a hash of the module's content. Only fragments that belong to `shard` are kept.
    pub fn new(unit: u64, program: String, shard: Shard, max_size: usize) -> Crop {
        Crop {
            unit,
            program,
            shard,
            max_size,
            instructions: 0,
            targets: BTreeSet::new(),
            places: FxHashMap::default(),
            sites: FxHashMap::default(),
        }
    }

    /// Notes that some function is compiled for `target`.
    pub fn add_target(&mut self, target: Target) {
        self.targets.insert(target);
    }

    /// Harvests the function called `name`. `source` locates its instructions.
    pub fn add(&mut self, name: &str, function: &Function, source: impl Fn(Value) -> Source) {
        self.instructions += function.all_insts().count();
        let seed = xxh3_64_with_seed(name.as_bytes(), self.unit);
        let mut last: Option<(Value, Vec<u8>)> = None;
        fragments(function, self.max_size, |root, fragment| {
            let shape = shape(&fragment);
            if !self.shard.holds(shape) {
                return;
            }
            last.take_if(|(other, _)| *other != root);
            let (_, site) = last.get_or_insert_with(|| {
                let Source { file, line } = source(root);
                let place = column(xxh3_64_with_seed(file.as_bytes(), seed));
                self.places.entry(place).or_insert_with(|| [file, name.to_owned()]);
                let site = xxh3_64_with_seed(&root.as_u32().to_le_bytes(), seed);
                (root, [site, place as u64, line.unwrap_or(0).into()].map(u64::to_le_bytes).concat())
            });
            self.sites.entry((column(shape), Code::new(&fragment))).or_default().extend_from_slice(site);
        });
    }
}

/// The distinct fragments of one shape, in a canonical order.
pub struct Group {
    /// Names the group in its [`Harvest`].
    pub shape: i64,
    /// The fragments.
    pub codes: Vec<Code>,
}

/// The size of a [`Harvest`].
#[derive(Clone, Copy, Debug, Default)]
pub struct Totals {
    /// The instructions that were read.
    pub instructions: u64,
    /// The fragments, counting each occurrence.
    pub harvested: u64,
    /// The fragments that differ.
    pub distinct: u64,
}

/// Fragments and the places where they occur. Adding the same module twice changes nothing.
pub struct Harvest {
    connection: Connection,
    path: PathBuf,
}

impl Harvest {
    /// An empty harvest, which moves to a temporary file if it outgrows `memory` bytes.
    pub fn temporary(memory: u64) -> Harvested<Harvest> {
        Harvest::start(Connection::open(""), "the temporary folder".as_ref(), memory)
    }

    /// An empty harvest in the empty file `path`.
    pub fn create(path: &Path, memory: u64) -> Harvested<Harvest> {
        Harvest::start(connect(path, OpenFlags::SQLITE_OPEN_READ_WRITE), path, memory)
    }

    fn start(connection: rusqlite::Result<Connection>, path: &Path, memory: u64) -> Harvested<Harvest> {
        let connection = connection.map_err(|error| HarvestError::Storage(path.to_owned(), error))?;
        let harvest = Harvest { connection, path: path.to_owned() };
        harvest.attempt(|connection| {
            connection.pragma_update(None, "cache_size", -((memory / 1024).min(i32::MAX as u64) as i32))?;
            connection.pragma_update(None, "application_id", i32::from_be_bytes(APPLICATION_ID))?;
            connection.pragma_update(None, "user_version", Code::version() as i32)?;
            connection.execute_batch(SCHEMA)
        })?;
        Ok(harvest)
    }

    /// Whether the file at `path` is a saved harvest.
    pub fn is_saved_at(path: &Path) -> bool {
        application_id(path) == Some(APPLICATION_ID)
    }

    /// Adds the fragments of one module.
    pub fn add(&self, crop: Crop) -> Harvested {
        let mut sites: Vec<_> = crop.sites.into_iter().collect();
        sites.sort_unstable();
        self.attempt(|connection| {
            let transaction = connection.unchecked_transaction()?;
            let unit = column(crop.unit);
            connection.execute("INSERT OR IGNORE INTO units VALUES (?, ?)", [unit, crop.instructions as i64])?;
            crop.targets.iter().try_for_each(|target| connection.execute(ADD_TARGET, [target]).map(drop))?;
            for (id, [file, function]) in &crop.places {
                connection.prepare_cached(ADD_PLACE)?.execute(params![id, crop.program, file, function])?;
            }
            for ((shape, code), sites) in &sites {
                connection.prepare_cached(ADD_FRAGMENT)?.execute(params![shape, code.0, unit, sites])?;
            }
            transaction.commit()
        })
    }

    /// Adds the part of the harvest saved at `path` that belongs to `shard`. It reads little of the rest.
    pub fn add_saved(&self, path: &Path, shard: Shard) -> Harvested {
        let damaged = |error: rusqlite::Error| HarvestError::Damaged(error.to_string());
        let saved = connect(path, OpenFlags::SQLITE_OPEN_READ_ONLY).map_err(damaged)?;
        if saved.pragma_query_value(None, "user_version", |row| row.get(0)) != Ok(Code::version() as i32) {
            saved.execute_batch("SELECT count(*) FROM units").map_err(damaged)?;
            return Err(HarvestError::OtherRelease);
        }
        let copy = |select: &str, insert: &str| {
            let mut select = saved.prepare(select).map_err(damaged)?;
            let (columns, mut rows) = (select.column_count(), select.raw_query());
            while let Some(row) = rows.next().map_err(damaged)? {
                let values = (0..columns).map(|column| row.get_ref_unwrap(column));
                self.attempt(|connection| {
                    connection.prepare_cached(insert)?.execute(rusqlite::params_from_iter(values))
                })?;
            }
            Ok(())
        };
        let (first, last) = shard.range().into_inner();
        let transaction = self.attempt(Connection::unchecked_transaction)?;
        let copied = copy("SELECT * FROM units", "INSERT OR IGNORE INTO units VALUES (?, ?)")
            .and_then(|()| copy("SELECT * FROM targets", ADD_TARGET))
            .and_then(|()| copy("SELECT * FROM places", ADD_PLACE))
            .and_then(|()| {
                copy(&format!("SELECT * FROM fragments WHERE shape BETWEEN {first} AND {last}"), ADD_FRAGMENT)
            });
        // There is no journal to roll back with, and the rows before a damaged one are good.
        self.attempt(|_| transaction.commit()).and(copied)
    }

    /// The targets for which its functions are compiled.
    pub fn targets(&self) -> Harvested<Vec<Target>> {
        self.attempt(|connection| {
            connection.prepare("SELECT name FROM targets")?.query_map([], |row| row.get(0))?.collect()
        })
    }

    /// How much it holds.
    pub fn totals(&self) -> Harvested<Totals> {
        let totals = "SELECT (SELECT total(instructions) FROM units), total(bytes), count(*) \
                      FROM (SELECT sum(length(sites)) AS bytes FROM fragments GROUP BY shape, code)";
        let (instructions, bytes, distinct): (f64, f64, i64) =
            self.attempt(|connection| connection.query_one(totals, [], |row| row.try_into()))?;
        Ok(Totals {
            instructions: instructions as u64,
            harvested: bytes as u64 / SITE_BYTES as u64,
            distinct: distinct as u64,
        })
    }

    /// The next whole groups after the one called `after`: about `count` fragments, or none at the end.
    pub fn groups(&self, after: Option<i64>, count: usize) -> Harvested<Vec<Group>> {
        self.attempt(|connection| {
            let select = "SELECT DISTINCT shape, code FROM fragments WHERE shape > ? ORDER BY shape, code";
            let mut statement = connection.prepare_cached(select)?;
            let mut groups: Vec<Group> = Vec::new();
            for (number, row) in statement.query_map([after.unwrap_or(-1)], |row| row.try_into())?.enumerate() {
                let (shape, code): (i64, Vec<u8>) = row?;
                match groups.last_mut() {
                    Some(group) if group.shape == shape => group.codes.push(Code(code)),
                    _ if number >= count => break,
                    _ => groups.push(Group { shape, codes: vec![Code(code)] }),
                }
            }
            Ok(groups)
        })
    }

    /// The fragment that `code` stands for.
    pub fn decode(code: &Code) -> Harvested<Fragment> {
        code.decode().ok_or_else(|| HarvestError::Damaged("a fragment is ill formed".to_owned()))
    }

    /// Every place where the fragment `code` of the group `shape` occurs.
    pub fn occurrences(&self, shape: i64, code: &Code) -> Harvested<Vec<Occurrence>> {
        self.attempt(|connection| {
            let mut select = connection.prepare_cached("SELECT sites FROM fragments WHERE shape = ? AND code = ?")?;
            let mut name = connection.prepare_cached("SELECT program, file, function FROM places WHERE id = ?")?;
            let mut occurrences = Vec::new();
            for sites in select.query_map(params![shape, code.0], |row| row.get::<_, Vec<u8>>(0))? {
                for numbers in sites?.as_chunks::<8>().0.as_chunks::<3>().0 {
                    let [site, place, line] = numbers.map(u64::from_le_bytes);
                    let (program, file, function) = name.query_one([place as i64], |row| row.try_into())?;
                    let line = Some(line as u32).filter(|&line| line != 0);
                    occurrences.push(Occurrence { site, program, file, line, function });
                }
            }
            Ok(occurrences)
        })
    }

    fn attempt<'a, T>(&'a self, work: impl FnOnce(&'a Connection) -> rusqlite::Result<T>) -> Harvested<T> {
        work(&self.connection).map_err(|error| HarvestError::Storage(self.path.clone(), error))
    }
}

const ADD_TARGET: &str = "INSERT OR IGNORE INTO targets VALUES (?)";
/// Copies of one module count once, under the same names whichever came first.
const ADD_PLACE: &str =
    "INSERT INTO places VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE SET program = min(program, excluded.program)";
const ADD_FRAGMENT: &str =
    "INSERT INTO fragments VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE SET sites = min(sites, excluded.sites)";

/// With a folder before it, no name is taken for a URI.
fn connect(path: &Path, flags: OpenFlags) -> rusqlite::Result<Connection> {
    Connection::open_with_flags(Path::new(".").join(path), flags | OpenFlags::SQLITE_OPEN_NO_MUTEX)
}
