//! `learn` for machine code: from files to the rule database.

use std::path::{Path, PathBuf};

use rayon::prelude::*;
use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::xxh3_64;

use super::rounds::{Learner, ROUNDS, timed};
use crate::learn::{BadInput, Error, Event, Funnel, Options, fits, list};
use crate::machine::apply::{Finding, MachineRules, Target};
use crate::machine::code::Code;
use crate::prove::solver_name;
use crate::rules::{self, Entry, Kind, Occurrence, Proof, RuleId, Store, Writer};

/// What only the learning of machine rules is told.
#[derive(Clone, Copy, Debug)]
pub struct Ambition {
    /// What replacements may use, and should save.
    pub target: Target,
    /// How often a new rule must apply to be stored.
    pub min_uses: u32,
}

/// Learns what the rules of `store` leave in the code that `read` gives for each file under `paths`. Stores fruitless
/// searches as it goes, new rules after each round, and in the end where all of its machine rules apply.
pub fn learn<E: Into<Box<dyn std::error::Error + Send + Sync>>>(
    paths: &[PathBuf],
    read: impl Fn(&Path) -> Result<Vec<Code>, E> + Sync,
    store: &Store,
    options: &Options,
    ambition: Ambition,
    notify: &mut dyn FnMut(Event),
) -> Result<Funnel, Error> {
    let mut funnel = Funnel::default();
    let files: Vec<_> = paths.iter().flat_map(|path| list(path, &["s", "o"])).collect();
    notify(Event::Reading(files.len() as u64));
    let read = |path: PathBuf| match read(&path) {
        Ok(codes) => Ok((options.program_of(&path), codes)),
        Err(error) => Err(BadInput::MachineCode(error.into())),
    };
    let read: Vec<_> = timed(&mut funnel.seconds.read, || files.into_par_iter().map(|path| read(path?)).collect());
    let (mut programs, mut codes) = (Vec::new(), Vec::new());
    for result in read {
        match result {
            Ok((program, more)) => {
                codes.extend(more);
                programs.resize(codes.len(), program);
                funnel.files += 1;
            }
            Err(error) => {
                notify(Event::Skipped(error));
                funnel.bad_inputs += 1;
            }
        }
    }
    let mut names = options.functions.iter().filter(|_| funnel.bad_inputs == 0);
    let has = |pattern: &str| codes.iter().flat_map(Code::function_names).any(|name| fits(pattern, name));
    if let Some(unseen) = names.find(|pattern| !has(pattern)) {
        return Err(Error::NoSuchFunction(unseen.clone()));
    }
    for code in codes.iter_mut().filter(|_| !options.functions.is_empty()) {
        code.confine(|name| options.functions.iter().any(|pattern| fits(pattern, name)));
    }
    funnel.instructions = codes.iter().map(Code::instructions).sum::<usize>() as u64;

    let mut stored = rules::load_texts(Kind::X86, Some(store.path()), false)?.rules;
    let searched = store.all_searched()?.into_iter().map(|(key, _)| key).collect();
    let blocks = codes.iter().map(|code| code.blocks.clone()).collect();
    let mut learner = Learner { options, target: ambition.target, store, programs: blocks, searched, funnel };
    // The new rules that do not yet apply often enough to be stored.
    let mut waiting = Vec::<Entry>::new();
    let proof = Proof { solver: solver_name(), queries: 1 };
    for length in ROUNDS {
        let new = learner.round(length, &rules_of(&stored, &waiting), notify)?;
        if new.is_empty() {
            continue;
        }
        waiting.extend(new.iter().map(Entry::from));
        let useful = timed(&mut learner.funnel.seconds.store, || {
            let useful = take_useful(&mut waiting, &stored, &codes, ambition);
            let add =
                |writer: &Writer| useful.iter().try_for_each(|entry| writer.add(entry, "learned", &proof).map(drop));
            store.write(add).map(|()| useful)
        })?;
        learner.funnel.new_rules += useful.len() as u64;
        stored.extend(useful.into_iter().map(|entry| (entry.id, entry.text)));
        notify(Event::Stored(learner.funnel.new_rules));
    }
    let mut funnel = learner.funnel;
    funnel.subsumed = funnel.improved - funnel.new_rules;
    timed(&mut funnel.seconds.store, || {
        let findings = apply(&codes, &rules_of(&stored, &[]), ambition.target);
        store.write(|writer| {
            for ((program, code), findings) in programs.iter().zip(&codes).zip(findings) {
                findings.into_iter().try_for_each(|it| writer.occurred(it.rule, &occurrence(program, code, it)))?;
            }
            Ok(())
        })
    })?;
    Ok(funnel)
}

/// The rules of both kinds in order of id, so that ties do not depend on when a rule was stored.
fn rules_of(stored: &[(RuleId, String)], waiting: &[Entry]) -> MachineRules {
    let mut texts = stored.to_vec();
    texts.extend(waiting.iter().map(|entry| (entry.id, entry.text.clone())));
    texts.sort();
    MachineRules::trusting(texts)
}

/// Where `rules` apply in each of `codes`.
fn apply(codes: &[Code], rules: &MachineRules, target: Target) -> Vec<Vec<Finding>> {
    codes.par_iter().map(|code| code.clone().improve(rules, target, None)).collect()
}

/// Takes from `waiting` the rules that apply often enough. A more general one can leave another nothing to do.
fn take_useful(
    waiting: &mut Vec<Entry>,
    stored: &[(RuleId, String)],
    codes: &[Code],
    ambition: Ambition,
) -> Vec<Entry> {
    let mut uses = FxHashMap::<RuleId, u32>::default();
    for finding in apply(codes, &rules_of(stored, waiting), ambition.target).iter().flatten() {
        *uses.entry(finding.rule).or_default() += 1;
    }
    stored.iter().for_each(|(id, _)| _ = uses.remove(id));
    waiting.extract_if(.., |entry| uses.remove(&entry.id).is_some_and(|uses| uses >= ambition.min_uses)).collect()
}

fn occurrence(program: &str, code: &Code, Finding { function, place, .. }: Finding) -> Occurrence {
    let file = Path::new(&code.name).file_name().unwrap_or_default().to_string_lossy().into_owned();
    let site = xxh3_64(format!("{program}\0{file}\0{function}\0{place}").as_bytes());
    let line = u32::try_from(place).ok().filter(|_| code.by_line);
    Occurrence { site, program: program.to_owned(), file, line, function }
}
