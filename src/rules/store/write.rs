//! Changing a database, a transaction at a time.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::fmt::Display;

use rusqlite::{Connection, OptionalExtension, Params, Transaction, TransactionBehavior, params};

use super::{Fault, Record, SecondOpinion, Store, StoreError, query, seal};
use crate::rules::{Entry, Occurrence, Proof, RuleId};

/// What came of searching a fragment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Searched {
    /// How hard it was searched. More is harder.
    pub effort: u32,
    /// The rule that improves it, if one was found.
    pub rule: Option<RuleId>,
}

/// What adding a rule changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Added {
    /// The database had no proof of it.
    New,
    /// It now holds at more widths.
    Widened,
    /// Nothing.
    Known,
}

/// An open transaction.
pub struct Writer<'a> {
    store: &'a Store,
    /// The rules whose counts are out of date.
    touched: RefCell<BTreeSet<RuleId>>,
}

pub(super) type Written<T = ()> = Result<T, StoreError>;

impl Store {
    /// Makes all of the changes of `work`, or none. Other writers wait meanwhile, so it should be brief.
    pub fn write<T>(&self, work: impl FnOnce(&Writer) -> Written<T>) -> Written<T> {
        let begun = Transaction::new_unchecked(&self.connection, TransactionBehavior::Immediate);
        let transaction = self.attempt(|_| Ok(begun?))?;
        let writer = Writer { store: self, touched: RefCell::default() };
        let result = work(&writer)?;
        let recount = "UPDATE rules SET occurrences = (SELECT count(*) FROM occurrences WHERE rule = ?1), program = \
                       (SELECT p.program FROM occurrences JOIN places p ON p.id = place WHERE rule = ?1 \
                        GROUP BY 1 ORDER BY count(*) DESC, 1 LIMIT 1) WHERE id = ?1";
        writer.touched.take().into_iter().try_for_each(|id| writer.run(recount, [id]))?;
        self.attempt(|_| Ok(transaction.commit()?))?;
        Ok(result)
    }

    /// What came of searching the fragment whose hash is `key`, if it ever was.
    pub fn searched(&self, key: u128) -> Written<Option<Searched>> {
        self.attempt(|connection| {
            let mut statement = connection.prepare_cached("SELECT effort, rule FROM searched WHERE fragment = ?")?;
            let searched = |row: &rusqlite::Row| Ok(Searched { effort: row.get(0)?, rule: row.get(1)? });
            Ok(statement.query_one([key.to_be_bytes()], searched).optional()?)
        })
    }

    /// Every fragment that was searched, in order of key. For many look-ups this is faster than [`Store::searched`].
    pub fn all_searched(&self) -> Written<Vec<(u128, Searched)>> {
        self.rows("SELECT fragment, effort, rule FROM searched ORDER BY fragment", [], |row| {
            Ok((u128::from_be_bytes(row.get(0)?), Searched { effort: row.get(1)?, rule: row.get(2)? }))
        })
    }
}

impl Writer<'_> {
    /// The database, as this transaction has left it so far.
    pub fn store(&self) -> &Store {
        self.store
    }

    /// Stores a rule that has been proved. If it is there already, its widths are united with these.
    pub fn add(&self, entry: &Entry, origin: &str, proof: &Proof) -> Written<Added> {
        let Some(old) = self.store.attempt(|connection| query::record(connection, entry.id))? else {
            return self.put(entry, origin, proof).map(|()| Added::New);
        };
        if !old.proved {
            if old.entry.text != entry.text {
                // Someone's edit is kept for `rules check` to judge, under an id that it will correct.
                let keep = "INSERT OR IGNORE INTO rules (id, kind, rule) VALUES (?, ?, ?)";
                self.run(
                    keep,
                    params![RuleId::of(&format!("edited {}", old.entry.text)), old.entry.kind, old.entry.text],
                )?;
            }
            return self.put(entry, origin, proof).map(|()| Added::New);
        }
        let rules = if old.entry.text == entry.text { None } else { old.entry.rule().zip(entry.rule()) };
        match rules.map(|(old, new)| (old.with_widths_of(&new), old)) {
            Some((united, old)) if united != old => {
                let proof = Proof { solver: proof.solver.clone(), queries: united.widths.len() as u32 };
                self.put(&Entry::from(&united), origin, &proof).map(|()| Added::Widened)
            }
            _ => Ok(Added::Known),
        }
    }

    /// Puts `entry`, which has been proved, in the place of the `old` row whose text it was read from.
    pub fn correct(&self, old: &Record, entry: &Entry, proof: &Proof) -> Written {
        if old.entry.id == entry.id {
            return self.put(entry, &old.origin, proof);
        }
        self.add(entry, &old.origin, proof)?;
        old.held_back.iter().try_for_each(|reason| self.hold_back(entry.id, Some(reason)))?;
        self.replace(old.entry.id, entry.id)
    }

    fn put(&self, entry: &Entry, origin: &str, proof: &Proof) -> Written {
        let upsert = "INSERT INTO rules (id, kind, rule, features, seal, packed, cost_before, cost_after, insts_before, \
                      insts_after, ops, widths, facts, solver, queries, origin) \
                      VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15, ?16) \
                      ON CONFLICT DO UPDATE SET kind = ?2, rule = ?3, features = ?4, seal = ?5, packed = ?6, \
                      cost_before = ?7, cost_after = ?8, insts_before = ?9, insts_after = ?10, ops = ?11, widths = ?12, \
                      facts = ?13, solver = ?14, queries = ?15, second_solver = NULL, second_proved = NULL";
        let seal = seal(entry.id, entry.kind, entry.text.as_bytes(), entry.features.as_bytes());
        let Entry { id, kind, text, features, packed, cost_before, cost_after, insts_before, insts_after, .. } = entry;
        let (ops, widths, facts) = (words(&entry.ops), words(&entry.widths), words(&entry.facts));
        let Proof { solver, queries } = proof;
        self.touched.borrow_mut().insert(*id);
        // Verdicts follow the order of the tuples of widths, so they hold for one text only.
        let outdated = "DELETE FROM prices WHERE target IN (SELECT name FROM targets) AND rule = ?1 \
                        AND (SELECT rule FROM rules WHERE id = ?1) IS NOT ?2";
        self.run(outdated, params![id, text])?;
        self.run(
            upsert,
            params![
                id,
                kind,
                text,
                features,
                seal,
                packed,
                cost_before,
                cost_after,
                insts_before,
                insts_after,
                ops,
                widths,
                facts,
                solver,
                queries,
                origin
            ],
        )
    }

    /// Counts one occurrence of rule `id`, unless that site is counted already.
    pub fn occurred(&self, id: RuleId, occurrence: &Occurrence) -> Written {
        let place = self.store.attempt(|connection| place(connection, occurrence))?;
        self.touched.borrow_mut().insert(id);
        let insert = "INSERT OR IGNORE INTO occurrences SELECT id, ?2, ?3, ?4 FROM rules WHERE id = ?1";
        self.run(insert, params![id, occurrence.site as i64, place, occurrence.line])
    }

    /// Drops rule `old`. Its occurrences, and the fragments that it improves, pass to `new`.
    pub fn replace(&self, old: RuleId, new: RuleId) -> Written {
        if old == new {
            return Ok(());
        }
        self.touched.borrow_mut().insert(new);
        self.run("UPDATE OR IGNORE occurrences SET rule = ?2 WHERE rule = ?1", [old, new])?;
        self.store.instances(old)?.iter().try_for_each(|(site, pattern)| self.add_instance(new, *site, pattern))?;
        self.run("UPDATE searched SET rule = ?2 WHERE rule = ?1", [old, new])?;
        self.remove(old)
    }

    /// Drops a rule and its occurrences. The fragments that it came from will be searched again.
    pub fn remove(&self, id: RuleId) -> Written {
        [
            "DELETE FROM occurrences WHERE rule = ?",
            "DELETE FROM instances WHERE rule = ?",
            "DELETE FROM prices WHERE target IN (SELECT name FROM targets) AND rule = ?",
            "DELETE FROM evidence WHERE target IN (SELECT name FROM targets) AND rule = ?",
            "DELETE FROM searched WHERE rule = ?",
            "DELETE FROM rules WHERE id = ?",
        ]
        .into_iter()
        .try_for_each(|delete| self.run(delete, [id]))
    }

    /// Forgets the occurrences in `program`.
    pub fn forget_program(&self, program: &str) -> Written {
        let delete = "DELETE FROM occurrences WHERE place IN (SELECT id FROM places WHERE program = ?) RETURNING rule";
        self.store.rows(delete, [program], |row| row.get(0))?.into_iter().for_each(|id| self.recount(id));
        Ok(())
    }

    /// Has the rule's occurrences counted again when the transaction ends.
    pub(super) fn recount(&self, id: RuleId) {
        self.touched.borrow_mut().insert(id);
    }

    /// Keeps a rule from being applied, for a `reason`; or lets it be applied again.
    pub fn hold_back(&self, id: RuleId, reason: Option<&str>) -> Written {
        self.run("UPDATE rules SET held_back = ? WHERE id = ?", params![reason, id])
    }

    /// Withdraws a rule's proof.
    pub fn unseal(&self, id: RuleId) -> Written {
        self.run("UPDATE rules SET seal = NULL, second_solver = NULL, second_proved = NULL WHERE id = ?", [id])
    }

    /// Records what a second solver said.
    pub fn set_second_opinion(&self, id: RuleId, opinion: &SecondOpinion) -> Written {
        let update = "UPDATE rules SET second_solver = ?, second_proved = ? WHERE id = ?";
        self.run(update, params![opinion.solver, opinion.proved, id])
    }

    /// Records a search of the fragment whose hash is `key`, unless a harder one is on record.
    pub fn remember(&self, key: u128, searched: Searched) -> Written {
        let upsert = "INSERT INTO searched VALUES (?1, ?2, ?3) \
                      ON CONFLICT DO UPDATE SET effort = ?2, rule = coalesce(?3, rule) WHERE effort <= ?2";
        self.run(upsert, params![key.to_be_bytes(), searched.effort, searched.rule])
    }

    pub(super) fn run(&self, sql: &str, params: impl Params) -> Written {
        self.store.attempt(|connection| Ok(connection.prepare_cached(sql)?.execute(params).map(drop)?))
    }
}

fn place(connection: &Connection, occurrence: &Occurrence) -> Result<i64, Fault> {
    let names = [&occurrence.program, &occurrence.file, &occurrence.function];
    let mut find =
        connection.prepare_cached("SELECT id FROM places WHERE program = ? AND file = ? AND function = ?")?;
    match find.query_one(names, |row| row.get(0)).optional()? {
        Some(id) => Ok(id),
        None => Ok(connection.prepare_cached("INSERT INTO places VALUES (NULL, ?, ?, ?)")?.insert(names)?),
    }
}

/// A list in which `instr` can find a whole word.
fn words(items: &[impl Display]) -> String {
    items.iter().map(|item| format!(" {item}")).chain([" ".to_owned()]).collect()
}
