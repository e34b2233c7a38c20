//! Learning into the rule database.

use std::path::Path;

use rayon::prelude::*;
use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::xxh3_64;

use super::apply::MachineRules;
use super::code::{Code, Finding};
use super::learn::{Ambition, Round, learn};
use crate::prove::solver_name;
use crate::rules::{self, Entry, Kind, Occurrence, Proof, RuleId, Store, StoreError};

/// What learning came to.
#[derive(Clone, Copy, Debug, Default, serde::Serialize)]
pub struct Summary {
    /// The instructions read.
    pub instructions: usize,
    /// How many of them the database's rules now save.
    pub saved: usize,
    /// The runs seen, over all rounds.
    pub harvested: u64,
    /// The distinct ones that were searched.
    pub searched: usize,
    /// The rules that were proved.
    pub proved: usize,
    /// Those of them that apply often enough to be stored.
    pub new_rules: usize,
}

/// Learns from `programs`, each the name of a program and one of its files, what the rules of `store` leave.
/// Stores the new rules, and where all of its rules apply.
pub fn learn_into(
    store: &Store,
    programs: Vec<(String, Code)>,
    ambition: &Ambition,
    mut progress: impl FnMut(Round),
) -> Result<Summary, StoreError> {
    let (names, mut codes): (Vec<String>, Vec<Code>) = programs.into_iter().unzip();
    let known = rules::load_texts(Kind::X86, Some(store.path()), false)?.rules;
    let mut summary = Summary { instructions: codes.iter().map(Code::instructions).sum(), ..Summary::default() };
    let learned = learn(&codes, known.clone(), ambition, |round| {
        summary.harvested += round.harvested;
        summary.searched += round.searched;
        progress(round);
    });
    let mut entries: Vec<Entry> = learned.iter().map(Entry::from).collect();
    summary.proved = entries.len();
    let apply = |entries: &[Entry], codes: &mut [Code]| -> Vec<Vec<Finding>> {
        let texts = entries.iter().map(|entry| (entry.id, entry.text.clone()));
        let mut texts: Vec<_> = known.iter().cloned().chain(texts).collect();
        texts.sort();
        let rules = MachineRules::trusting(texts);
        codes.par_iter_mut().map(|code| code.improve(&rules, ambition.target, None)).collect()
    };
    // A later, more general rule can leave an earlier one nothing to do.
    let mut uses = FxHashMap::<RuleId, u32>::default();
    apply(&entries, &mut codes.clone())
        .iter()
        .flatten()
        .for_each(|finding| *uses.entry(finding.rule).or_default() += 1);
    entries.retain(|entry| uses.remove(&entry.id).is_some_and(|uses| uses >= ambition.min_count));
    let findings = apply(&entries, &mut codes);
    summary.new_rules = entries.len();
    summary.saved = summary.instructions.saturating_sub(codes.iter().map(Code::instructions).sum());

    let proof = Proof { solver: solver_name(), queries: 1 };
    store.write(|writer| {
        entries.iter().try_for_each(|entry| writer.add(entry, "learned", &proof).map(drop))?;
        for ((program, code), findings) in names.into_iter().zip(&codes).zip(findings) {
            let file = Path::new(&code.name).file_name().unwrap_or_default().to_string_lossy().into_owned();
            for Finding { rule, function, place, .. } in findings {
                let site = xxh3_64(format!("{program}\0{file}\0{function}\0{place}").as_bytes());
                let line = u32::try_from(place).ok().filter(|_| code.by_line);
                writer.occurred(
                    rule,
                    &Occurrence { site, program: program.clone(), file: file.clone(), line, function },
                )?;
            }
        }
        Ok(summary)
    })
}
