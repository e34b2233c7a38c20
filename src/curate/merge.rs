//! Uniting databases.

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::any::judge_text;
use super::{BATCH, Judgement};
use crate::prove::{Limits, Prover};
use crate::rules::{Added, Record, RuleId, Searched, Store, StoreError};

/// What came of one rule of the source.
pub struct Merged<'a> {
    /// The rule there.
    pub record: &'a Record,
    /// Its proof, or why it was left out.
    pub judgement: Judgement,
    /// What it changed, if it was taken.
    pub added: Option<Added>,
}

/// Proves the rules of `source` and adds them to `into`, with their occurrences and what was searched. A seal counts
/// for nothing here, since anyone can make one. Merging twice is merging once.
pub fn merge(into: &Store, source: &Store, limits: Limits, mut report: impl FnMut(Merged)) -> Result<(), StoreError> {
    // Reading the cache first keeps it from naming a rule that a running `learn` adds meanwhile.
    let searched = source.all_searched()?;
    let mut new_ids: FxHashMap<RuleId, RuleId> = FxHashMap::default();
    for batch in source.list(&Default::default())?.chunks(BATCH) {
        let mut known = Vec::new();
        for record in batch {
            known.push(into.get(record.entry.id)?.filter(|own| own.proved && own.entry.text == record.entry.text));
        }
        let judge = |(record, known): (&Record, Option<Record>)| match known {
            Some(own) => (Some(own.entry), Judgement::Proved(own.proof)),
            None => {
                let (rule, judgement) = judge_text(&record.entry.text, &mut Prover::new(limits));
                (rule.map(|rule| rule.entry()), judgement)
            }
        };
        let judged: Vec<_> = batch.par_iter().zip(known).map(judge).collect();
        let places = batch.iter().map(|record| source.occurrences(record.entry.id)).collect::<Result<Vec<_>, _>>()?;
        let mut merged = Vec::new();
        into.write(|writer| {
            for ((record, (entry, judgement)), places) in batch.iter().zip(judged).zip(places) {
                let mut added = None;
                if let (Some(entry), Judgement::Proved(proof)) = (entry, &judgement) {
                    let id = entry.id;
                    added = Some(writer.add(&entry, &record.origin, proof)?);
                    new_ids.insert(record.entry.id, id);
                    places.iter().try_for_each(|place| writer.occurred(id, place))?;
                    record.held_back.iter().try_for_each(|reason| writer.hold_back(id, Some(reason)))?;
                    if added == Some(Added::New) && record.proved {
                        record.done_by_llvm.iter().try_for_each(|&done| writer.set_llvm(id, done))?;
                        record.second_opinion.iter().try_for_each(|opinion| writer.set_second_opinion(id, opinion))?;
                    }
                }
                merged.push(Merged { record, judgement, added });
            }
            Ok(())
        })?;
        merged.into_iter().for_each(&mut report);
    }
    into.write(|writer| {
        searched.into_iter().try_for_each(|(key, searched)| match searched.rule.map(|id| new_ids.get(&id).copied()) {
            // Its rule was left out, so the fragment is to be searched again.
            Some(None) => Ok(()),
            rule => writer.remember(key, Searched { rule: rule.flatten(), ..searched }),
        })
    })
}
