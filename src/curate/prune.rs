//! Choosing the learned rules that are worth applying to other programs.
//!
//! A rule that needs facts about values costs an analysis wherever its pattern matches, and one that was met once is
//! mostly an accident of that place.

use rustc_hash::FxHashSet;

use crate::rules::{Dependence, Entry, Query, Record, Store, StoreError};

/// How often a rule that needs facts must occur, if it removes an instruction.
const MIN_OCCURRENCES_IF_SHORTER: usize = 2;
/// The same, if it only makes an instruction cheaper.
const MIN_OCCURRENCES: usize = 5;

/// Drops the rare rules that need facts about values, and returns them.
///
/// The rules that were seen in a program of `keep` all stay. A program of `synthetic` was generated, so its
/// occurrences say nothing of real code and are forgotten; its rules about a single operation stay.
pub fn prune(store: &Store, keep: &[String], synthetic: &[String]) -> Result<Vec<Record>, StoreError> {
    let seen_in = |program: &String| store.list(&Query { program: Some(program.clone()), ..Query::default() });
    store.write(|writer| {
        let mut kept = FxHashSet::default();
        for program in keep {
            kept.extend(seen_in(program)?.iter().map(|record| record.entry.id));
        }
        for program in synthetic {
            kept.extend(seen_in(program)?.iter().filter(|it| it.entry.insts_before == 1).map(|it| it.entry.id));
            writer.forget_program(program)?;
        }
        let mut dropped = Vec::new();
        for record in store.list(&Query::default())? {
            let entry = &record.entry;
            let enough =
                if entry.insts_after < entry.insts_before { MIN_OCCURRENCES_IF_SHORTER } else { MIN_OCCURRENCES };
            // The record's own count is brought up to date only when the transaction ends.
            if !kept.contains(&entry.id) && needs_facts(entry) && store.occurrences(entry.id)?.len() < enough {
                writer.remove(entry.id)?;
                dropped.push(record);
            }
        }
        Ok(dropped)
    })
}

fn needs_facts(entry: &Entry) -> bool {
    entry.rule().is_some_and(|rule| {
        let dependence = rule.dependence();
        rule.demanded.is_some() || rule.conditions.iter().any(|id| dependence[id.index()] == Dependence::Values)
    })
}
