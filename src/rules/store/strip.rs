//! Making a database fit to hand to others.
//!
//! Nothing is hunted down and deleted. What [`public`] lists is set aside, the whole schema is dropped and made anew,
//! and that alone is put back. So a table or a column is private until it is listed, and so is whatever a user added.

use rusqlite::Connection;

use super::prices::SUMMARY;
use super::{Fault, Query, Store, StoreError};
use crate::rules::Pricing;

/// What becomes of the places at which rules were seen.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Places {
    /// Only the number of occurrences of each rule is kept.
    Private,
    /// The names of programs, files and functions are kept, with lines, sites and the code at each.
    Public,
}

/// Each table that is kept, with the query for its rows. A column that the query does not name gets its default.
fn public(places: Places) -> Vec<(&'static str, String)> {
    // Free text is replaced, unless it is a word that peepsmith itself writes.
    let rules = "SELECT id, kind, rule, features, seal, packed, occurrences, cost_before, cost_after, insts_before,
                        insts_after, ops, widths, facts, solver, queries, second_proved,
                        iif(held_back NOT NULL, 'by request', NULL) AS held_back,
                        iif(origin IN ('learned', 'imported', 'shipped'), origin, 'sql') AS origin,
                        iif(second_solver NOT NULL, 'another solver', NULL) AS second_solver
                 FROM rules";
    let mut tables = vec![
        ("rules", rules),
        ("targets", "SELECT name, learned FROM targets"),
        ("evidence", "SELECT target, rule, better, same, worse, saved FROM evidence"),
    ];
    tables.extend(match places {
        // A site is a hash of the user's code, and would confirm a guess at it. Random ones still count once when
        // the file is merged twice, and add up with those of other files.
        Places::Private => [
            ("places", "SELECT 1 AS id, 'private' AS program, '' AS file, '' AS function FROM occurrences LIMIT 1"),
            ("occurrences", "SELECT rule, random() AS site, 1 AS place FROM occurrences"),
        ],
        Places::Public => [
            ("places", "SELECT id, program, file, function FROM places WHERE id IN (SELECT place FROM occurrences)"),
            ("occurrences", "SELECT rule, site, place, line FROM occurrences"),
        ],
    });
    // The code at the sites is private too, and so is the hash of its constants.
    tables.extend((places == Places::Public).then_some(("instances", "SELECT rule, site, pattern FROM instances")));
    let basis =
        if places == Places::Public { "basis".to_owned() } else { format!("{} AS basis", Pricing::UNKNOWN_BASIS) };
    let prices = format!("SELECT rule, speed, size, saving, figures, {basis}, {SUMMARY} FROM prices p");
    tables.into_iter().map(|(table, query)| (table, query.to_owned())).chain([("prices", prices)]).collect()
}

impl Store {
    /// Leaves nothing in the file but the proved rules, what is known of them, and how often each was seen.
    pub fn strip(&self, places: Places) -> Result<(), StoreError> {
        let definitions = "SELECT sql FROM sqlite_schema WHERE sql NOT NULL ORDER BY rowid";
        let schema: Vec<String> = Store::in_memory()?.rows(definitions, [], |row| row.get(0))?;
        // Another tool may have chosen a journal that outlasts its transaction. Freed pages are zeroed in case the
        // process is killed before the last step.
        let settings = "PRAGMA journal_mode = DELETE; PRAGMA secure_delete = ON; PRAGMA foreign_keys = OFF";
        self.attempt(|connection| Ok(connection.execute_batch(settings)?))?;
        self.write(|writer| {
            // The text of a rule that was never proved may be anything.
            for record in self.list(&Query::default())?.iter().filter(|record| !record.proved) {
                writer.remove(record.entry.id)?;
            }
            self.attempt(|connection| rebuild(connection, &schema, &public(places)))?;
            self.rows("SELECT id FROM rules", [], |row| row.get(0))?.into_iter().for_each(|id| writer.recount(id));
            Ok(())
        })?;
        self.attempt(|connection| Ok(connection.execute_batch("VACUUM")?))
    }
}

fn rebuild(connection: &Connection, schema: &[String], tables: &[(&str, String)]) -> Result<(), Fault> {
    for (table, query) in tables {
        connection.execute_batch(&format!("CREATE TEMP TABLE kept_{table} AS {query}"))?;
    }
    // Indexes and triggers go with their tables. SQLite's table of counters cannot be dropped, and empties itself.
    let drops = r#"SELECT format('DROP %s IF EXISTS main."%w"', type, name) FROM main.sqlite_schema
                   WHERE type IN ('table', 'view') AND name != 'sqlite_sequence'"#;
    let drops: Vec<String> = connection.prepare(drops)?.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?;
    drops.iter().chain(schema).try_for_each(|statement| connection.execute_batch(statement))?;
    for (table, _) in tables {
        let kept = format!("SELECT * FROM kept_{table}");
        let columns = connection.prepare(&kept)?.column_names().collect::<Vec<_>>().join(", ");
        connection.execute_batch(&format!("INSERT INTO {table} ({columns}) {kept}; DROP TABLE kept_{table}"))?;
    }
    Ok(())
}
