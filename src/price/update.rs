//! Keeps the prices in a database up to date, and lists rules by them.

use std::cmp::Reverse;

use rayon::prelude::*;

use super::{Error, Pricer, Subject};
use crate::ir::Target;
use crate::rules::{Kind, Order, Query, Record, RuleId, Standing, Store};

/// Rules are priced this many at a time, and each batch is stored, so that an interrupted run loses little.
const BATCH: usize = 64;

/// Which rules of a database to price.
#[derive(Clone, Copy, Debug)]
pub enum Scope<'a> {
    /// All of them.
    All,
    /// Those with these ids.
    Only(&'a [RuleId]),
}

/// Prices the proved rules on IR for each target of `store`, or for the standard ones if it has none yet, and gives the
/// number of rules that were priced. Prices are left alone while the rule and its most frequent constants are the same.
///
/// `progress` is told how many rules have been looked at, and how many there are.
pub fn update(store: &Store, scope: Scope, mut progress: impl FnMut(usize, usize)) -> Result<usize, Error> {
    let ids = match scope {
        Scope::All => Vec::new(),
        Scope::Only([]) => return Ok(0),
        Scope::Only(ids) => ids.to_vec(),
    };
    let records = store.list(&Query { ids, kind: Some(Kind::Ir), order: Order::Id, ..Query::default() })?;
    let mut targets: Vec<Target> = store.targets()?.into_iter().map(|(target, _)| target).collect();
    if targets.is_empty() {
        targets = Target::STANDARD.into();
    }
    let mut priced = 0;
    for (number, batch) in records.chunks(BATCH).enumerate() {
        progress(number * BATCH, records.len());
        let mut work = Vec::new();
        for record in batch.iter().filter(|record| record.proved) {
            let Some(subject) = Subject::of(store, &record.entry)? else { continue };
            let due = subject.due(&targets, &store.pricings(record.entry.id)?);
            work.extend((!due.is_empty()).then_some((&record.entry, subject, due)));
        }
        if work.is_empty() {
            continue;
        }
        let pricings: Vec<_> = work.par_iter().map(|(_, subject, due)| subject.price(due)).collect::<Result<_, _>>()?;
        store.write(|writer| {
            for ((entry, ..), pricings) in work.iter().zip(&pricings) {
                // Another process may have widened or dropped the rule meanwhile.
                if writer.store().get(entry.id)?.is_some_and(|now| now.entry.text == entry.text) {
                    pricings.iter().try_for_each(|pricing| writer.set_pricing(entry.id, pricing))?;
                }
            }
            Ok(())
        })?;
        priced += pricings.iter().filter(|pricings| !pricings.is_empty()).count();
    }
    Ok(priced)
}

/// The rules that `query` asks for, each with what it does to the machine code. Where the database does not say, that
/// is worked out now and not stored; `warn` is first told for how many rules. With [`Query::maybe_missed`], only the
/// proved rules that LLVM does miss are given.
pub fn list(store: &Store, query: &Query, warn: impl FnOnce(usize, &Target)) -> Result<Vec<Record>, Error> {
    let is_wanted = |record: &Record| {
        !query.maybe_missed || record.proved && record.machine.as_ref().is_some_and(|it| it.llvm == Standing::Missed)
    };
    if store.list(&Query { unpriced: true, limit: Some(1), ..query.clone() })?.is_empty() {
        let records = store.list(query)?;
        if records.iter().all(is_wanted) {
            return Ok(records);
        }
    }
    let target = query.target.clone().map_or_else(|| store.main_target(), Ok)?;
    let mut records = store.list(&Query { limit: None, ..query.clone() })?;
    let mut unpriced = Vec::new();
    for record in records.iter_mut().filter(|record| record.proved && record.machine.is_none()) {
        unpriced.extend(Subject::of(store, &record.entry)?.map(|subject| (subject, record)));
    }
    warn(unpriced.len(), &target);
    unpriced.into_par_iter().try_for_each(|(subject, record)| {
        record.set_machine(subject.compare(&mut Pricer::new(&target))?.map(|(_, comparison)| comparison.summary));
        Ok::<(), Error>(())
    })?;
    records.retain(is_wanted);
    if query.order == Order::Benefit {
        let benefit = |record: &Record| record.machine_saving().unwrap_or(0) * record.occurrences;
        records.sort_by_key(|record| (Reverse((benefit(record), record.occurrences)), record.entry.id));
    }
    records.truncate(query.limit.map_or(usize::MAX, |limit| limit as usize));
    Ok(records)
}
