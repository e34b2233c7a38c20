//! The tables of what the back end says: targets, the instances that were seen, prices and evidence.

use rusqlite::types::{Assign, FromSql, FromSqlError, FromSqlResult, ValueRef};
use rusqlite::{Row, ToSql, params};
use serde::de::DeserializeOwned;
use serde::de::value::{Error, StrDeserializer};

use super::write::Written;
use super::{Store, Writer};
use crate::ir::{Goal, Target};
use crate::rules::prices::{from_letters, to_letters};
use crate::rules::{Appraisal, ByGoal, Change, Evidence, Price, Pricing, Rating, RuleId, Summary, Verdicts};

/// The columns that [`read_summary`] reads, of the table `prices p`.
pub(super) const SUMMARY: &str = "p.target, p.verdict, p.llvm, p.insts_before, p.micro_ops_before, p.latency_before, \
                                  p.bytes_before, p.insts_after, p.micro_ops_after, p.latency_after, p.bytes_after";

/// The figures of a [`Change`], in the order of the columns.
type Figures = [u32; 8];

impl Store {
    /// The targets for which the rules are kept priced, each with whether they were learned from code for it.
    pub fn targets(&self) -> Written<Vec<(Target, bool)>> {
        self.rows("SELECT name, learned FROM targets ORDER BY name", [], |row| row.try_into())
    }

    /// The target to speak of unless another is named: one that the rules were learned for, or else x86-64.
    pub fn main_target(&self) -> Written<Target> {
        Ok(self.rows("SELECT name FROM main_target", [], |row| row.get(0))?.pop().unwrap_or_default())
    }

    /// The code in which rule `id` was seen, by site.
    pub fn instances(&self, id: RuleId) -> Written<Vec<(u64, String)>> {
        let sql = "SELECT site, pattern FROM instances WHERE rule = ? ORDER BY site";
        self.rows(sql, [id], |row| Ok((row.get::<_, i64>(0)? as u64, row.get(1)?)))
    }

    /// What the back end said of rule `id`, on each target for which it was priced.
    pub fn pricings(&self, id: RuleId) -> Written<Vec<Pricing>> {
        let sql = format!(
            "SELECT speed, size, basis, figures, {SUMMARY} FROM targets CROSS JOIN prices p ON target = name AND rule = ? \
             ORDER BY name"
        );
        self.rows(&sql, [id], |row| {
            let figures: Vec<Option<Figures>> =
                serde_json::from_slice(row.get_ref(3)?.as_bytes()?).map_err(FromSqlError::other)?;
            let appraisal = |(verdicts, figures): (Option<ByGoal>, Option<Figures>)| {
                Some(Appraisal { verdicts: verdicts?, change: change_of(figures?) })
            };
            let types = read_verdicts(row)?.into_iter().zip(figures).map(appraisal).collect();
            Ok(Pricing { summary: read_summary(row, 4)?, types, basis: row.get(2)? })
        })
    }

    /// How the real functions in which rule `id` fired changed, on each target on which that was measured.
    pub fn evidence(&self, id: RuleId) -> Written<Vec<(Target, Evidence)>> {
        let sql = "SELECT better, same, worse, saved, name FROM targets \
                   CROSS JOIN evidence ON target = name AND rule = ? ORDER BY name";
        self.rows(sql, [id], |row| Ok((row.get(4)?, read_evidence(row)?)))
    }

    /// The ratings of all rules on all targets.
    pub fn verdicts(&self) -> Written<Verdicts> {
        let mut verdicts = Verdicts::default();
        for (target, _) in self.targets()? {
            let priced = self.rows("SELECT speed, size, rule FROM prices WHERE target = ?", [&target], |row| {
                Ok((row.get(2)?, Rating { types: read_verdicts(row)?, evidence: None }))
            })?;
            let sql = "SELECT better, same, worse, saved, rule FROM evidence WHERE target = ?";
            let measured = self.rows(sql, [&target], |row| Ok((row.get(4)?, read_evidence(row)?)))?;
            let ratings = verdicts.0.entry(target).or_insert(priced.into_iter().collect());
            measured.into_iter().for_each(|(id, evidence)| ratings.entry(id).or_default().evidence = Some(evidence));
        }
        Ok(verdicts)
    }
}

impl Writer<'_> {
    /// Keeps the rules priced for `target` from now on. `learned` says that they were learned from code for it.
    pub fn add_target(&self, target: &Target, learned: bool) -> Written {
        let upsert = "INSERT INTO targets VALUES (?1, ?2) ON CONFLICT DO UPDATE SET learned = 1 WHERE ?2 > learned";
        self.run(upsert, params![target, learned])
    }

    /// Records the code in which rule `id` was seen at `site`, in the form that [`crate::rules::Rule::parse_pattern`]
    /// reads. Of several texts for one site the least is kept, so that the order of learning makes no difference.
    pub fn add_instance(&self, id: RuleId, site: u64, pattern: &str) -> Written {
        let upsert = "INSERT INTO instances SELECT id, ?2, ?3 FROM rules WHERE id = ?1 \
                      ON CONFLICT DO UPDATE SET pattern = ?3 WHERE ?3 < pattern";
        self.run(upsert, params![id, site as i64, pattern])
    }

    /// Records what the back end says of rule `id`.
    pub fn set_pricing(&self, id: RuleId, Pricing { summary, types, basis }: &Pricing) -> Written {
        let letters = |goal| to_letters(types.iter().map(|appraisal| appraisal.map(|it| it.verdicts)), goal);
        let figures: Vec<_> = types.iter().map(|appraisal| appraisal.map(|it| figures_of(it.change))).collect();
        let figures = serde_json::to_string(&figures).expect("numbers are JSON");
        let Summary { target, verdict, llvm, change } = summary;
        let (speed, size, saving) = (letters(Goal::Speed), letters(Goal::Size), summary.saving());
        let (first, numbers) =
            (params![target, id, speed, size, basis, verdict.name(), llvm.name(), saving], figures_of(*change));
        let values = first.iter().copied().chain(numbers.iter().map(|number| number as _)).chain([&figures as _]);
        self.add_target(target, false)?;
        let replace = "REPLACE INTO prices VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)";
        self.run(replace, rusqlite::params_from_iter(values))
    }

    /// Records how the real functions in which rule `id` fired changed on `target`.
    pub fn set_evidence(&self, id: RuleId, target: &Target, evidence: &Evidence) -> Written {
        let Evidence { better, same, worse, saved } = evidence;
        self.add_target(target, false)?;
        self.run("REPLACE INTO evidence VALUES (?, ?, ?, ?, ?, ?)", params![target, id, better, same, worse, saved])
    }
}

/// For a row that has the columns of [`SUMMARY`] from `start` on.
pub(super) fn read_summary(row: &Row, start: usize) -> rusqlite::Result<Summary> {
    let mut figures = Figures::default();
    for (column, figure) in (start + 3..).zip(&mut figures) {
        *figure = row.get(column)?;
    }
    let (verdict, llvm) = (read_name(row, start + 1)?, read_name(row, start + 2)?);
    Ok(Summary { target: row.get(start)?, verdict, llvm, change: change_of(figures) })
}

fn read_name<T: DeserializeOwned>(row: &Row, column: usize) -> rusqlite::Result<T> {
    Ok(T::deserialize(StrDeserializer::<Error>::new(row.get_ref(column)?.as_str()?)).map_err(FromSqlError::other)?)
}

/// For a row that begins with `speed` and `size`.
fn read_verdicts(row: &Row) -> rusqlite::Result<Vec<Option<ByGoal>>> {
    Ok(from_letters(row.get_ref(0)?.as_bytes()?, row.get_ref(1)?.as_bytes()?))
}

fn read_evidence(row: &Row) -> rusqlite::Result<Evidence> {
    Ok(Evidence { better: row.get(0)?, same: row.get(1)?, worse: row.get(2)?, saved: row.get(3)? })
}

fn figures_of(Change { before: a, after: b }: Change) -> Figures {
    [a.instructions, a.micro_ops, a.latency, a.bytes, b.instructions, b.micro_ops, b.latency, b.bytes]
}

fn change_of(figures: Figures) -> Change {
    let price =
        |&[instructions, micro_ops, latency, bytes]: &[u32; 4]| Price { instructions, micro_ops, latency, bytes };
    let prices = figures.as_chunks().0;
    Change { before: price(&prices[0]), after: price(&prices[1]) }
}

impl ToSql for Target {
    fn to_sql(&self, assign: Assign) -> rusqlite::Result<()> {
        self.name().to_sql(assign)
    }
}

impl FromSql for Target {
    fn column_result(value: ValueRef) -> FromSqlResult<Target> {
        let Ok(target) = value.as_str()?.parse();
        Ok(target)
    }
}
