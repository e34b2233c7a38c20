//! Questions to a database.

use std::collections::BTreeMap;

use rusqlite::types::{Assign, FromSql, FromSqlError, FromSqlResult, Null, Value, ValueRef};
use rusqlite::{Connection, OptionalExtension, Params, Row, ToSql, params_from_iter};
use rustc_hash::FxHashMap;
use serde::Serialize;

use super::prices::{SUMMARY, read_summary};
use super::{Fault, Store, StoreError, load, seal};
use crate::ir::{Op, Target, Width};
use crate::rules::{Entry, Kind, Occurrence, Proof, Rule, RuleId, Standing, Summary};

/// All that is stored of a rule, but for its places.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Record {
    /// The rule.
    #[serde(flatten)]
    pub entry: Entry,
    /// How often it was seen: in the program that the query named, or else in all.
    pub occurrences: i64,
    /// Whether this very text has been proved. If not, it is not applied.
    pub proved: bool,
    /// Why it is not applied although it is true.
    pub held_back: Option<String>,
    /// Whether LLVM's `-O2` does it, if that has been tried.
    pub done_by_llvm: Option<bool>,
    /// What it does to the machine code, if it has been priced: for the query's target, or else for the main one.
    pub machine: Option<Summary>,
    /// How it came into the database.
    pub origin: String,
    /// Its last proof.
    #[serde(flatten)]
    pub proof: Proof,
    /// What another solver said.
    pub second_opinion: Option<SecondOpinion>,
}

impl Record {
    /// Sets what is known of its machine code.
    pub fn set_machine(&mut self, machine: Option<Summary>) {
        self.done_by_llvm = machine.as_ref().map(|summary| summary.llvm == Standing::Done);
        self.machine = machine;
    }

    /// What it saves in machine code at one place, if that is known. A rule on machine code has no other cost.
    pub fn machine_saving(&self) -> Option<i64> {
        if self.entry.kind == Kind::Ir { self.machine.as_ref().map(Summary::saving) } else { Some(self.entry.saving()) }
    }
}

/// The answer of a second solver that did not refute the rule.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct SecondOpinion {
    /// Its name and version.
    pub solver: String,
    /// False if it ran out of time at some width.
    pub proved: bool,
}

/// What to list rules by.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum Order {
    /// The saving in machine code times the occurrences, the greatest first.
    #[default]
    Benefit,
    /// The most frequent first.
    Occurrences,
    /// The greatest fall in cost first.
    Saving,
    /// The pattern's root operation.
    #[cfg_attr(feature = "cli", value(alias = "operation"))]
    Op,
    /// The widest width, the narrowest first.
    Width,
    /// The program in which the rule occurs most.
    Program,
    /// The kinds of condition.
    Fact,
    /// The id.
    Id,
}

/// Which rules to list. A rule must pass every filter that is set.
#[derive(Clone, Debug, Default)]
pub struct Query {
    /// With one of these ids, unless there are none.
    pub ids: Vec<RuleId>,
    /// Of this kind.
    pub kind: Option<Kind>,
    /// With all of these operations in the pattern.
    pub ops: Vec<String>,
    /// Proved at this width.
    pub width: Option<Width>,
    /// Needing all of these kinds of condition; `none` stands for needing none.
    pub facts: Vec<String>,
    /// Lowering the cost by at least this.
    pub min_saving: Option<i64>,
    /// Seen at least this often.
    pub min_occurrences: Option<i64>,
    /// Seen in this program. Only its occurrences then count.
    pub program: Option<String>,
    /// The target of which prices are given, in place of [`Store::main_target`].
    pub target: Option<Target>,
    /// On record as missed by LLVM, or not yet priced.
    pub maybe_missed: bool,
    /// On integer expressions, and not yet priced.
    pub unpriced: bool,
    /// Held back.
    pub held_back: bool,
    /// On which a second solver ran out of time.
    pub timeouts: bool,
    /// The order. Ties go to the more frequent rule.
    pub order: Order,
    /// At most this many.
    pub limit: Option<u32>,
}

/// The totals of a database.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[expect(missing_docs, reason = "each is the number of what it names")]
pub struct Stats {
    pub rules: i64,
    pub x86_rules: i64,
    pub conditional: i64,
    pub unproved: i64,
    pub held_back: i64,
    pub missed_by_llvm: i64,
    pub done_by_llvm: i64,
    pub unpriced: i64,
    /// The target to which those three refer.
    pub target: Target,
    pub second_solver_proved: i64,
    pub second_solver_timeouts: i64,
    pub occurrences: i64,
    pub fragments_searched: i64,
    pub programs: Vec<ProgramTotal>,
}

/// What was seen in one program.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct ProgramTotal {
    /// Its name.
    pub program: String,
    /// The occurrences of all rules in it.
    pub occurrences: i64,
}

const COLUMNS: &str = "r.id, kind, r.rule, features, seal, packed, cost_before, cost_after, r.insts_before, \
                       r.insts_after, ops, widths, facts, held_back, origin, solver, queries, second_solver, second_proved";
/// Joins `rules r` with its prices on the target that parameter 1 names, or on the main one if that is NULL.
const PRICED: &str = "LEFT JOIN prices p ON p.target = coalesce(?1, (SELECT name FROM main_target)) AND p.rule = r.id";

impl Entry {
    /// The IR rule that it holds, unless it is of another kind or its text is no rule.
    pub fn rule(&self) -> Option<Rule> {
        (self.kind == Kind::Ir).then(|| load::decode(self.text.as_bytes(), &self.packed)).flatten()
    }
}

impl Query {
    /// The query for each rule's `id`, count `n` and sort `key`, and its parameters.
    fn sql(&self) -> (String, Vec<Value>) {
        let (mut source, mut count) = ("rules r", "r.occurrences");
        let mut values = vec![self.target.as_ref().map(Target::to_string).into()];
        if let Some(program) = &self.program {
            source = "(SELECT rule AS seen, count(*) AS times FROM occurrences \
                      WHERE place IN (SELECT id FROM places WHERE program = ?2) GROUP BY rule) CROSS JOIN rules r ON r.id = seen";
            count = "times";
            values.push(program.clone().into());
        }
        let mut filters = String::from("1");
        let mut require = |filter: &str, given: &[Value]| {
            filters += &format!(" AND {filter}");
            values.extend_from_slice(given);
        };
        let word = |word: &dyn ToString| Value::from(format!(" {} ", word.to_string()));
        if !self.ids.is_empty() {
            let ids: Vec<String> = self.ids.iter().map(|id| (id.0 as i64).to_string()).collect();
            require(&format!("r.id IN ({})", ids.join(", ")), &[]);
        }
        self.kind.inspect(|kind| require("kind = ?", &[kind.to_string().into()]));
        self.ops.iter().for_each(|op| require("instr(ops, ?)", &[word(op)]));
        self.width.inspect(|width| require("instr(widths, ?)", &[word(width)]));
        for fact in &self.facts {
            if fact == "none" { require("length(facts) < 2", &[]) } else { require("instr(facts, ?)", &[word(fact)]) }
        }
        self.min_saving.inspect(|&least| require("cost_before - cost_after >= ?", &[least.into()]));
        self.min_occurrences.inspect(|&least| require(&format!("{count} >= ?"), &[least.into()]));
        let switches = [
            (self.maybe_missed, "kind = 'ir' AND coalesce(p.llvm, 'missed') = 'missed'"),
            (self.unpriced, "kind = 'ir' AND p.rule IS NULL"),
            (self.held_back, "held_back IS NOT NULL"),
            (self.timeouts, "second_proved = 0"),
        ];
        switches.into_iter().filter(|(on, _)| *on).for_each(|(_, filter)| require(filter, &[]));
        let key = match self.order {
            Order::Occurrences => "0",
            Order::Saving => "cost_after - cost_before",
            Order::Benefit => &format!("iif(kind = 'ir', coalesce(-p.saving, 0), cost_after - cost_before) * {count}"),
            Order::Op => "substr(ops, 2, instr(substr(ops, 2), ' '))",
            Order::Width => "CAST(widths AS INTEGER)",
            Order::Program => "coalesce(r.program, x'')",
            Order::Fact => "iif(length(facts) < 2, x'', facts)",
            Order::Id => "r.id",
        };
        let limit = self.limit.map_or(-1, i64::from);
        let select = format!("SELECT r.id AS id, {count} AS n, {key} AS key FROM {source} {PRICED} WHERE {filters}");
        (format!("{select} ORDER BY key, n DESC, id LIMIT {limit}"), values)
    }
}

impl Store {
    /// The rules that `query` asks for.
    pub fn list(&self, query: &Query) -> Result<Vec<Record>, StoreError> {
        // Only ids are sorted, and only the rows within the limit are read in full.
        let (ids, values) = query.sql();
        let sql = format!(
            "SELECT {COLUMNS}, n, {SUMMARY} FROM ({ids}) chosen CROSS JOIN rules r ON r.id = chosen.id {PRICED}"
        );
        self.rows(&sql, params_from_iter(values), read_record)
    }

    /// The IR rules whose patterns have no operation but `ops`, in order of id.
    pub fn made_of(&self, ops: &[Op]) -> Result<Vec<Record>, StoreError> {
        let is_allowed = |name: &[u8]| name.is_empty() || ops.iter().any(|op| op.name().as_bytes() == name);
        let ids = self.rows("SELECT id, ops FROM rules WHERE kind = 'ir'", [], |row| {
            let mut names = row.get_ref(1)?.as_bytes()?.split(|&byte| byte == b' ');
            names.all(is_allowed).then(|| row.get(0)).transpose()
        })?;
        // One transaction takes the file's lock once for all of them.
        let _locked = self.attempt(|_| Ok(self.connection.unchecked_transaction()?))?;
        ids.into_iter().flatten().filter_map(|id| self.get(id).transpose()).collect()
    }

    /// The rule that has this id.
    pub fn get(&self, id: RuleId) -> Result<Option<Record>, StoreError> {
        self.attempt(|connection| record(connection, id))
    }

    /// The ids that begin with the hexadecimal digits `prefix`.
    pub fn ids_with_prefix(&self, prefix: &str) -> Result<Vec<RuleId>, StoreError> {
        let [Ok(low), Ok(high)] = [format!("{prefix:0<12}"), format!("{prefix:f<12}")].map(|id| id.parse::<RuleId>())
        else {
            return Ok(Vec::new());
        };
        self.rows("SELECT id FROM rules WHERE id BETWEEN ? AND ?", [low, high], |row| row.get(0))
    }

    /// Where rule `id` was seen, in order of place.
    pub fn occurrences(&self, id: RuleId) -> Result<Vec<Occurrence>, StoreError> {
        let sql = "SELECT site, program, file, line, function FROM occurrences JOIN places p ON p.id = place \
                   WHERE rule = ? ORDER BY program, file, line, function, site";
        self.rows(sql, [id], |row| {
            let (site, program, file, line, function): (i64, _, _, _, _) = row.try_into()?;
            Ok(Occurrence { site: site as u64, program, file, line, function })
        })
    }

    /// The totals.
    pub fn stats(&self) -> Result<Stats, StoreError> {
        let mut stats = Stats { target: self.main_target()?, ..Stats::default() };
        let sql = format!(
            "SELECT id, kind, r.rule, features, seal, length(facts) > 1, held_back NOT NULL, p.llvm, second_proved \
             FROM rules r {PRICED}"
        );
        self.rows(&sql, [Null], |row| {
            let (llvm, second) = (row.get_ref(7)?.as_str_or_null()?, row.get::<_, Option<bool>>(8)?);
            let is_x86 = row.get::<_, Kind>(1)? == Kind::X86;
            stats.rules += 1;
            stats.x86_rules += i64::from(is_x86);
            stats.unproved += i64::from(!is_sealed(row)?);
            stats.conditional += row.get::<_, i64>(5)?;
            stats.held_back += row.get::<_, i64>(6)?;
            stats.missed_by_llvm += i64::from(llvm == Some(Standing::Missed.name()));
            stats.done_by_llvm += i64::from(llvm == Some(Standing::Done.name()));
            stats.unpriced += i64::from(llvm.is_none() && !is_x86);
            stats.second_solver_proved += i64::from(second == Some(true));
            stats.second_solver_timeouts += i64::from(second == Some(false));
            Ok(())
        })?;
        stats.programs = self.programs()?;
        stats.occurrences = stats.programs.iter().map(|total| total.occurrences).sum();
        stats.fragments_searched = self.rows("SELECT count(*) FROM searched", [], |row| row.get(0))?[0];
        Ok(stats)
    }

    /// The programs in which rules were seen, the most often first.
    pub fn programs(&self) -> Result<Vec<ProgramTotal>, StoreError> {
        // `GROUP BY` would sort every occurrence.
        let (mut by_place, mut by_program) = (FxHashMap::<i64, i64>::default(), BTreeMap::<String, i64>::new());
        self.rows("SELECT place FROM occurrences", [], |row| {
            row.get(0).map(|id| *by_place.entry(id).or_default() += 1)
        })?;
        self.rows("SELECT id, program FROM places", [], |row| {
            if let Some(count) = by_place.get(&row.get(0)?) {
                *by_program.entry(row.get(1)?).or_default() += count;
            }
            Ok(())
        })?;
        let mut totals: Vec<_> =
            by_program.into_iter().map(|(program, occurrences)| ProgramTotal { program, occurrences }).collect();
        totals.sort_by_key(|total| -total.occurrences);
        Ok(totals)
    }

    pub(super) fn rows<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnMut(&Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>, StoreError> {
        self.attempt(|connection| {
            Ok(connection.prepare_cached(sql)?.query_map(params, read)?.collect::<Result<_, _>>()?)
        })
    }
}

pub(super) fn record(connection: &Connection, id: RuleId) -> Result<Option<Record>, Fault> {
    let sql = format!("SELECT {COLUMNS}, occurrences, {SUMMARY} FROM rules r {PRICED} WHERE id = ?2");
    Ok(connection.prepare_cached(&sql)?.query_one((Null, id), read_record).optional()?)
}

/// For a row that begins as [`COLUMNS`] does.
fn is_sealed(row: &Row) -> rusqlite::Result<bool> {
    let bytes = |column| row.get_ref_unwrap(column).as_bytes().unwrap_or_default();
    Ok(row.get_ref(4)?.as_i64().ok() == Some(seal(row.get(0)?, row.get(1)?, bytes(2), bytes(3))))
}

fn read_record(row: &Row) -> rusqlite::Result<Record> {
    // Damaged text is still shown, so that the rule can be named.
    let text = |column| String::from_utf8_lossy(row.get_ref_unwrap(column).as_bytes().unwrap_or_default());
    let words = |column| text(column).split_ascii_whitespace().map(str::to_owned).collect();
    let second = row.get::<_, Option<String>>(17)?.zip(row.get(18)?);
    let mut record = Record {
        entry: Entry {
            id: row.get(0)?,
            kind: row.get(1)?,
            text: text(2).into_owned(),
            features: text(3).into_owned(),
            packed: row.get(5)?,
            cost_before: row.get(6)?,
            cost_after: row.get(7)?,
            insts_before: row.get(8)?,
            insts_after: row.get(9)?,
            ops: words(10),
            widths: text(11).split_ascii_whitespace().filter_map(|width| width.parse().ok()).collect(),
            facts: words(12),
        },
        proved: is_sealed(row)?,
        held_back: row.get(13)?,
        done_by_llvm: None,
        machine: None,
        origin: row.get(14)?,
        proof: Proof { solver: row.get(15)?, queries: row.get(16)? },
        second_opinion: second.map(|(solver, proved)| SecondOpinion { solver, proved }),
        occurrences: row.get(19)?,
    };
    record.set_machine((row.get_ref(20)? != ValueRef::Null).then(|| read_summary(row, 20)).transpose()?);
    Ok(record)
}

impl ToSql for RuleId {
    fn to_sql(&self, assign: Assign) -> rusqlite::Result<()> {
        (self.0 as i64).to_sql(assign)
    }
}

impl FromSql for RuleId {
    fn column_result(value: ValueRef) -> FromSqlResult<RuleId> {
        value.as_i64().map(|id| RuleId(id as u64))
    }
}

impl ToSql for Kind {
    fn to_sql(&self, assign: Assign) -> rusqlite::Result<()> {
        self.name().to_sql(assign)
    }
}

impl FromSql for Kind {
    fn column_result(value: ValueRef) -> FromSqlResult<Kind> {
        let name = value.as_bytes()?;
        [Kind::Ir, Kind::X86].into_iter().find(|kind| kind.name().as_bytes() == name).ok_or(FromSqlError::InvalidType)
    }
}
