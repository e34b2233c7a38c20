//! Proving a database again.

use rayon::prelude::*;

use super::any::judge_text;
use super::{AnyRule, BATCH, Error, Judgement, SecondSolver};
use crate::prove::{Limits, Prover};
use crate::rules::{Entry, Record, SecondOpinion, Store, StoreError, Writer};

/// What to ask of each rule.
#[derive(Clone, Debug, Default)]
pub struct Check {
    /// The limits of each proof.
    pub limits: Limits,
    /// A solver that gets the same queries.
    pub second: Option<SecondSolver>,
}

/// What came of checking one rule.
#[derive(Clone, Debug)]
pub struct Checked<'a> {
    /// The rule as it was stored.
    pub record: &'a Record,
    /// The rule as its text reads, unless that is no rule. An edited rule has a new id.
    pub entry: Option<Entry>,
    /// The verdict, which is a refusal if either solver refutes the rule.
    pub judgement: Judgement,
    /// What the second solver said, if it was asked and did not refute the rule.
    pub second_opinion: Option<SecondOpinion>,
}

/// Checks `records`, and tells `report` of each in order. Given their `store`, it seals those that are proved and
/// unseals those that are refused. A proof that reaches its limit changes nothing.
pub fn check(
    records: &[Record],
    store: Option<&Store>,
    options: &Check,
    mut report: impl FnMut(&Checked),
) -> Result<(), Error> {
    for batch in records.chunks(BATCH) {
        let checked: Vec<Checked> =
            batch.par_iter().map(|record| check_one(record, options)).collect::<Result<_, _>>()?;
        if let Some(store) = store {
            store.write(|writer| checked.iter().try_for_each(|checked| save(writer, checked)))?;
        }
        checked.iter().for_each(&mut report);
    }
    Ok(())
}

fn check_one<'a>(record: &'a Record, options: &Check) -> Result<Checked<'a>, Error> {
    let (rule, judgement) = judge_text(&record.entry.text, &mut Prover::new(options.limits));
    let entry = rule.as_ref().map(AnyRule::entry);
    let mut checked = Checked { record, entry, judgement, second_opinion: None };
    let Some(rule) = rule.filter(|_| !matches!(checked.judgement, Judgement::Refused(_))) else { return Ok(checked) };
    if let Some(solver) = &options.second {
        match solver.agrees(&rule)? {
            Some(false) => checked.judgement = Judgement::Refused(format!("refuted by {}", solver.name())),
            answer => {
                checked.second_opinion =
                    Some(SecondOpinion { solver: solver.name().to_owned(), proved: answer.is_some() });
            }
        }
    }
    Ok(checked)
}

fn save(writer: &Writer, checked: &Checked) -> Result<(), StoreError> {
    let old = &checked.record.entry;
    // The row may have changed since it was read, and the verdict is on that text alone.
    let Some(now) = writer.store().get(old.id)?.filter(|now| now.entry.text == old.text) else { return Ok(()) };
    let id = match (&checked.judgement, &checked.entry) {
        (Judgement::Proved(proof), Some(entry)) if !now.proved || *entry != now.entry => {
            writer.correct(&now, entry, proof)?;
            entry.id
        }
        (Judgement::Refused(_), _) => return writer.unseal(old.id),
        _ => old.id,
    };
    if writer.store().get(id)?.map(|record| record.entry.text) == checked.entry.as_ref().map(|entry| entry.text.clone())
    {
        checked.second_opinion.iter().try_for_each(|opinion| writer.set_second_opinion(id, opinion))?;
    }
    Ok(())
}
