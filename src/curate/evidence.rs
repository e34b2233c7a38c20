//! Compiles the real functions in which a rule fires, with the rule and without it.
//!
//! Pricing sees a rule alone. This sees it among the facts, the neighbours and the loops of real code.

use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;

use crate::formats::{Input, llvm::Source};
use crate::ir::Target;
use crate::price::{self, Error};
use crate::rewrite::{Aim, Options, RuleSet, matches, rewrite};
use crate::rules::{Evidence, Price, RuleId};

/// Larger functions take long to compile, and what the register allocator does to them hides what one rule does.
const MAX_INSTRUCTIONS: usize = 600;
/// How many functions of one module are compiled for one rule. More of them would mostly be copies of the same code.
const MAX_FUNCTIONS: usize = 3;

/// The evidence for each rule that fired, on the target of the functions where it did.
#[derive(Debug, Default)]
pub struct Measurements(pub BTreeMap<(RuleId, Target), Evidence>);

impl Measurements {
    /// Adds the functions of an optimized module. Each rule is applied by itself, as it would be after an optimizer if
    /// its verdict were good.
    pub fn add(&mut self, source: &mut Source, rules: &RuleSet) -> Result<(), Error> {
        let module = source.lift();
        let mut tried = BTreeMap::<RuleId, usize>::new();
        let mut work = Vec::new();
        for function in &module.functions {
            if module.symbols[function.symbol].never_optimize || function.all_insts().count() > MAX_INSTRUCTIONS {
                continue;
            }
            let found: BTreeSet<RuleId> = matches(function, rules).iter().map(|it| it.instance.rule).collect();
            let mut firing = Vec::new();
            for id in found {
                let (alone, count) = (only(rules, id), tried.entry(id).or_default());
                let fires = || {
                    rewrite(&mut function.clone(), &alone, &options()).applied.iter().any(|it| it.instance().is_some())
                };
                if *count < MAX_FUNCTIONS && fires() {
                    *count += 1;
                    firing.push((id, alone));
                }
            }
            if !firing.is_empty() {
                work.push((source.extract(function), module.target_of(function), firing));
            }
        }
        let compare = |(input, _, firing): &(Input, Target, Vec<(RuleId, RuleSet)>)| {
            // The rewriter also folds constants, which is no rule's merit.
            let before = price_with(input, &RuleSet::new(Vec::new()))?;
            firing.iter().map(|(id, alone)| Ok((*id, before, price_with(input, alone)?))).collect()
        };
        let results: Vec<Vec<_>> = work.par_iter().map(compare).collect::<Result<_, Error>>()?;
        for ((_, target, _), results) in work.iter().zip(results) {
            for (id, before, after) in results {
                record(self.0.entry((id, target.clone())).or_default(), before, after);
            }
        }
        Ok(())
    }
}

fn options() -> Options {
    Options { aim: Aim::MachineCode, ..Options::default() }
}

fn only(rules: &RuleSet, id: RuleId) -> RuleSet {
    RuleSet::new(rules.get(id).map(|rule| (id, rule.clone())).into_iter().collect())
}

/// The price of the one function in `input`, after `rules`.
fn price_with(input: &Input, rules: &RuleSet) -> Result<Price, Error> {
    let mut source = Source::parse(input)?;
    let mut module = source.lift();
    module.functions.iter_mut().for_each(|function| _ = rewrite(function, rules, &options()));
    source.write_back(module)?;
    Ok(price::compile(&source.to_bitcode(), None)?.first().map(|code| code.price).unwrap_or_default())
}

/// A function is better if it has fewer instructions, or as many in fewer bytes.
fn record(evidence: &mut Evidence, before: Price, after: Price) {
    let size = |price: Price| (price.instructions, price.bytes);
    *match size(after).cmp(&size(before)) {
        std::cmp::Ordering::Less => &mut evidence.better,
        std::cmp::Ordering::Equal => &mut evidence.same,
        std::cmp::Ordering::Greater => &mut evidence.worse,
    } += 1;
    evidence.saved += i64::from(before.instructions) - i64::from(after.instructions);
}
