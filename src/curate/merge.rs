//! Uniting databases.

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::any::judge_text;
use super::{BATCH, Judgement};
use crate::ir::Target;
use crate::prove::{Limits, Prover};
use crate::rules::{Added, Evidence, Occurrence, Pricing, Record, RuleId, Searched, Store, StoreError, Writer};

/// What came of one rule of the source.
pub struct Merged<'a> {
    /// The rule there.
    pub record: &'a Record,
    /// Its proof, or why it was left out.
    pub judgement: Judgement,
    /// What it changed, if it was taken.
    pub added: Option<Added>,
}

/// Proves the rules of `source` and adds them to `into`, with their occurrences, prices and what was searched. A seal counts
/// for nothing here, since anyone can make one. Merging twice is merging once.
pub fn merge(into: &Store, source: &Store, limits: Limits, mut report: impl FnMut(Merged)) -> Result<(), StoreError> {
    // Reading the cache first keeps it from naming a rule that a running `learn` adds meanwhile.
    let searched = source.all_searched()?;
    let targets = source.targets()?;
    into.write(|writer| targets.iter().try_for_each(|(target, learned)| writer.add_target(target, *learned)))?;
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
        let notes = batch.iter().map(|record| Notes::read(source, record.entry.id)).collect::<Result<Vec<_>, _>>()?;
        let mut merged = Vec::new();
        into.write(|writer| {
            for ((record, (entry, judgement)), notes) in batch.iter().zip(judged).zip(notes) {
                let mut added = None;
                if let (Some(entry), Judgement::Proved(proof)) = (entry, &judgement) {
                    let id = entry.id;
                    added = Some(writer.add(&entry, &record.origin, proof)?);
                    new_ids.insert(record.entry.id, id);
                    notes.write(writer, id, &record.entry.text)?;
                    record.held_back.iter().try_for_each(|reason| writer.hold_back(id, Some(reason)))?;
                    if added == Some(Added::New) && record.proved {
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

/// What a database holds about a rule, outside the rule's own row.
struct Notes {
    places: Vec<Occurrence>,
    instances: Vec<(u64, String)>,
    pricings: Vec<Pricing>,
    evidence: Vec<(Target, Evidence)>,
}

impl Notes {
    fn read(store: &Store, id: RuleId) -> Result<Notes, StoreError> {
        let (places, instances) = (store.occurrences(id)?, store.instances(id)?);
        Ok(Notes { places, instances, pricings: store.pricings(id)?, evidence: store.evidence(id)? })
    }

    /// Adds them to rule `id`. They were made for `text`. Prices and evidence that the database has already stay.
    fn write(&self, writer: &Writer, id: RuleId, text: &str) -> Result<(), StoreError> {
        self.places.iter().try_for_each(|place| writer.occurred(id, place))?;
        self.instances.iter().try_for_each(|(site, pattern)| writer.add_instance(id, *site, pattern))?;
        let (store, measured) = (writer.store(), writer.store().evidence(id)?);
        for (target, evidence) in self.evidence.iter().filter(|(it, _)| measured.iter().all(|own| own.0 != *it)) {
            writer.set_evidence(id, target, evidence)?;
        }
        if store.get(id)?.is_some_and(|own| own.entry.text == text) {
            let priced = store.pricings(id)?;
            let is_new = |new: &&Pricing| priced.iter().all(|own| own.summary.target != new.summary.target);
            self.pricings.iter().filter(is_new).try_for_each(|pricing| writer.set_pricing(id, pricing))?;
        }
        Ok(())
    }
}
