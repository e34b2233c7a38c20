//! `learn` for machine code: from files to the rule database.

use std::path::{Path, PathBuf};
use std::sync::Mutex;

use rayon::prelude::*;
use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::xxh3_64;

use super::apply::{MachineRules, Target};
use super::code::{Code, Finding};
use super::input::ReadError;
use super::learn::{Learner, timed};
use crate::formats::llvm::Source;
use crate::formats::{Input, unpack};
use crate::learn::{BadInput, Error, Event, Funnel, Options, fits, list};
use crate::passes;
use crate::prove::solver_name;
use crate::rewrite::RuleSet;
use crate::rules::{self, Entry, Kind, Occurrence, Proof, RuleId, Searched, Store};
use crate::x86::{self, Emit};

/// What only the learning of machine rules is told.
#[derive(Clone, Copy, Debug)]
pub struct Ambition {
    /// What replacements may use, and should save.
    pub target: Target,
    /// How often a new rule must apply to be stored.
    pub min_uses: u32,
}

/// Learns from the machine code in `paths` what the rules of `store` leave. LLVM IR stands for what `compile` makes
/// of it. Stores the new rules, and where all of its machine rules apply.
pub fn learn(
    paths: &[PathBuf],
    store: &Store,
    options: &Options,
    ambition: Ambition,
    notify: &mut dyn FnMut(Event),
) -> Result<Funnel, Error> {
    let mut funnel = Funnel::default();
    let ir_rules = RuleSet::new(rules::load(Some(store.path()), true)?.rules);
    let files: Vec<_> = paths.iter().flat_map(|path| list(path, &["s", "o"])).collect();
    notify(Event::Reading(files.len() as u64));
    let read = |path: PathBuf| match read(&path, &ir_rules, ambition.target) {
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
    let has = |pattern: &str| codes.iter().flat_map(|code| &code.functions).any(|(_, name)| fits(pattern, name));
    if let Some(unseen) = names.find(|pattern| !has(pattern)) {
        return Err(Error::NoSuchFunction(unseen.clone()));
    }
    for code in codes.iter_mut().filter(|_| !options.functions.is_empty()) {
        code.confine(|name| options.functions.iter().any(|pattern| fits(pattern, name)));
    }
    funnel.instructions = codes.iter().map(Code::instructions).sum::<usize>() as u64;

    let known = rules::load_texts(Kind::X86, Some(store.path()), false)?.rules;
    let searched = store.all_searched()?.into_iter().map(|(key, _)| key).collect();
    let mut learner = Learner { options, target: ambition.target, searched, barren: Vec::new(), funnel };
    let mut entries: Vec<Entry> = learner.learn(&codes, &known, notify).iter().map(Entry::from).collect();
    let Learner { barren, mut funnel, .. } = learner;

    let proved = entries.len();
    let findings = timed(&mut funnel.seconds.store, || keep_useful(&mut entries, &known, &codes, ambition));
    (funnel.new_rules, funnel.subsumed) = (entries.len() as u64, (proved - entries.len()) as u64);
    let proof = Proof { solver: solver_name(), queries: 1 };
    store.write(|writer| {
        entries.iter().try_for_each(|entry| writer.add(entry, "learned", &proof).map(drop))?;
        barren.into_iter().try_for_each(|key| writer.remember(key, Searched { effort: 0, rule: None }))?;
        for ((program, code), findings) in programs.iter().zip(&codes).zip(findings) {
            findings.into_iter().try_for_each(|it| writer.occurred(it.rule, &occurrence(program, code, it)))?;
        }
        Ok(())
    })?;
    Ok(funnel)
}

fn read(path: &Path, rules: &RuleSet, target: Target) -> Result<Vec<Code>, ReadError> {
    let input = Input::read(path)?;
    if let Some(codes) = Code::read(&input)? {
        return Ok(codes);
    }
    let mut codes = Vec::new();
    for Input { name, bytes } in unpack(input)? {
        let input = Input { name: name.clone(), bytes };
        if let Some(format) = Some(input.format()?).filter(|format| !format.is_llvm()) {
            return Err(ReadError::Unsuitable(name, format));
        }
        let (mut module, harvest) = (Source::parse(&input)?.lift_to_compile(), Mutex::default());
        passes::optimize(&mut module, rules, &passes::Options::new(passes::Target::Native));
        let options = x86::Options { features: target.features, harvest: Some(&harvest), ..Default::default() };
        x86::compile(module, &options, Emit::Object).map_err(|error| ReadError::Compile(name.clone(), error))?;
        let mut functions = harvest.into_inner().expect("no thread panics with it");
        functions.sort_by(|a, b| a.functions.cmp(&b.functions));
        codes.extend(functions.into_iter().map(|code| Code { name: name.clone(), ..code }));
    }
    Ok(codes)
}

/// Drops the new rules that apply too seldom: a later, more general one can leave an earlier one nothing to do.
/// Says where the others and the `known` ones apply in each of `codes`.
fn keep_useful(
    new: &mut Vec<Entry>,
    known: &[(RuleId, String)],
    codes: &[Code],
    Ambition { target, min_uses }: Ambition,
) -> Vec<Vec<Finding>> {
    let apply = |new: &[Entry]| -> Vec<Vec<Finding>> {
        let texts = new.iter().map(|entry| (entry.id, entry.text.clone()));
        let mut texts: Vec<_> = known.iter().cloned().chain(texts).collect();
        texts.sort();
        let rules = MachineRules::trusting(texts);
        codes.par_iter().map(|code| code.clone().improve(&rules, target, None)).collect()
    };
    let mut uses = FxHashMap::<RuleId, u32>::default();
    apply(new).iter().flatten().for_each(|finding| *uses.entry(finding.rule).or_default() += 1);
    new.retain(|entry| uses.remove(&entry.id).is_some_and(|uses| uses >= min_uses));
    apply(new)
}

fn occurrence(program: &str, code: &Code, Finding { function, place, .. }: Finding) -> Occurrence {
    let file = Path::new(&code.name).file_name().unwrap_or_default().to_string_lossy().into_owned();
    let site = xxh3_64(format!("{program}\0{file}\0{function}\0{place}").as_bytes());
    let line = u32::try_from(place).ok().filter(|_| code.by_line);
    Occurrence { site, program: program.to_owned(), file, line, function }
}
