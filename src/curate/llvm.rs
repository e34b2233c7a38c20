//! Whether LLVM's `-O2` already does what a rule does.

use rayon::prelude::*;

use super::{BATCH, Error, examples, instance_text};
use crate::formats::Input;
use crate::formats::llvm::{self, Source, VERSION, print_rewrite};
use crate::ir::Fragment;
use crate::rewrite::Instance;
use crate::rules::{Query, Record, Rule, Store};

/// LLVM may handle some constants and not others, so this many instances are tried.
const INSTANCES: usize = 3;
/// InstCombine changes the width of a computation only to one that the target has.
const LAYOUT: &str = "target datalayout = \"n8:16:32:64\"";

/// What `-O2` makes of one instance of a rule.
#[derive(Clone, Debug, serde::Serialize)]
pub struct Comparison {
    /// Whether the pattern stays dearer than the replacement.
    pub missed: bool,
    /// Whether it is not missed only because LLVM makes the replacement dearer: it prefers the other form.
    pub undone: bool,
    /// The cost of the pattern after `-O2`.
    pub pattern_cost: u32,
    /// The cost of the replacement: after `-O2`, if that raises it.
    pub replacement_cost: u32,
    /// An `@src` and a `@tgt`, with the rule and LLVM's result in comments.
    pub reproducer: String,
}

impl Comparison {
    /// Runs `-O2` on both sides of `instance`. `None` if LLVM turns one into something that has no cost here.
    pub fn new(rule: &Rule, instance: &Instance) -> Result<Option<Comparison>, Error> {
        let pair = format!("{LAYOUT}\n\n{}", print_rewrite(&instance.specialize(rule).0, &rule.variable_names()));
        let mut source = Source::parse(&Input::new(format!("rule {}", instance.rule), pair.as_str()))?;
        let stated = cost(&mut source, "tgt")?;
        source.run_passes("default<O2>")?;
        let (Some(stated), Some(pattern_cost), Some(optimized)) =
            (stated, cost(&mut source, "src")?, cost(&mut source, "tgt")?)
        else {
            return Ok(None);
        };
        let (replacement_cost, text) = (stated.max(optimized), source.to_text());
        let left = text.lines().skip_while(|line| !line.contains("@src(")).take_while(|line| *line != "}");
        let left: String = left.chain(["}"]).map(|line| format!(";   {line}\n")).collect();
        let reproducer = format!(
            "; {}\n; In general: {rule}\n;\n; LLVM {VERSION}'s `opt -O2` turns @src into:\n{left}\n{pair}",
            instance_text(rule, instance)
        );
        let missed = pattern_cost > replacement_cost;
        let undone = !missed && pattern_cost > stated;
        Ok(Some(Comparison { missed, undone, pattern_cost, replacement_cost, reproducer }))
    }
}

/// The cost of all that the function's result needs, even where an assumption needs it too.
fn cost(source: &mut Source, name: &str) -> Result<Option<u32>, llvm::Error> {
    match source.fragment_of(name) {
        Ok(named) => {
            Ok(Some(Fragment { conditions: Vec::new(), ..named.item }).map(|fragment| fragment.cost(fragment.root).0))
        }
        Err(llvm::Error::Unsupported { .. }) => Ok(None),
        Err(error) => Err(error),
    }
}

/// An instance of `rule` that LLVM misses, or else the plainest one.
pub fn compare_with_llvm(rule: &Rule) -> Result<Option<(Instance, Comparison)>, Error> {
    let mut first = None;
    for instance in examples(rule, INSTANCES) {
        match Comparison::new(rule, &instance)? {
            Some(comparison) if comparison.missed => return Ok(Some((instance, comparison))),
            comparison => first = first.or(comparison.map(|comparison| (instance, comparison))),
        }
    }
    Ok(first)
}

/// The proved rules of `query` that LLVM misses. Those for which the database does not say are tried now.
pub fn missed_by_llvm(store: &Store, query: &Query) -> Result<Vec<Record>, Error> {
    let is_missed = |record: &Record| record.proved && record.done_by_llvm == Some(false);
    let mut records = store.list(&Query { not_done_by_llvm: true, ..query.clone() })?;
    if records.iter().all(is_missed) {
        return Ok(records);
    }
    records = store.list(&Query { not_done_by_llvm: true, limit: None, ..query.clone() })?;
    let (limit, mut found) = (query.limit.map_or(usize::MAX, |limit| limit as usize), 0);
    for batch in records.chunks_mut(BATCH) {
        if found >= limit {
            break;
        }
        let untried = batch.par_iter_mut().filter(|record| record.proved && record.done_by_llvm.is_none());
        untried.try_for_each(|record| {
            let compared = record.entry.rule().map(|rule| compare_with_llvm(&rule)).transpose()?.flatten();
            record.done_by_llvm = compared.map(|(_, comparison)| !comparison.missed);
            Ok::<(), Error>(())
        })?;
        found += batch.iter().filter(|record| is_missed(record)).count();
    }
    Ok(records.into_iter().filter(is_missed).take(limit).collect())
}
