//! Prices rewrites in every context, many to a call of the code generator.

use rustc_hash::{FxHashMap, FxHashSet};

use super::context::Expression;
use super::{Context, Error, codegen};
use crate::ir::{Family, Goal, Rewrite, Target};
use crate::rules::{Appraisal, ByGoal, Change, Price, Rule};

/// Prices code for one target. It remembers each function that it has compiled.
pub struct Pricer<'a> {
    target: &'a Target,
    known: FxHashMap<String, Price>,
}

impl<'a> Pricer<'a> {
    /// A pricer that has compiled nothing yet.
    pub fn new(target: &'a Target) -> Pricer<'a> {
        Pricer { target, known: FxHashMap::default() }
    }

    /// Its target.
    pub fn target(&self) -> &'a Target {
        self.target
    }

    /// For each of `rewrites`, how the price changes in each context. The first context is the plain function.
    pub fn changes(&mut self, rewrites: &[Rewrite]) -> Result<Vec<Vec<(Context, Change)>>, Error> {
        let mut ops = rewrites.iter().flat_map(|rewrite| rewrite.fragment.graph.nodes()).filter_map(|node| node.op());
        if !self.target.for_llvm()[0].starts_with("x86_64") && ops.any(|op| op.family() == Family::X86) {
            return Err(Error::Refused { target: self.target.to_string(), cause: "it has no x86 intrinsics".into() });
        }
        let functions = |Rewrite { fragment, replacement, .. }: &Rewrite| {
            let sides = [fragment.root, *replacement].map(|root| Expression::new(fragment, root));
            sides[0].contexts().map(|context| (context, sides.each_ref().map(|side| side.function(context)))).collect()
        };
        let functions: Vec<Vec<(Context, [String; 2])>> = rewrites.iter().map(functions).collect();
        self.compile(functions.iter().flatten().flat_map(|(_, sides)| sides))?;
        let change = |(context, [before, after]): &(Context, [String; 2])| {
            (*context, Change { before: self.known[before], after: self.known[after] })
        };
        Ok(functions.iter().map(|contexts| contexts.iter().map(change).collect()).collect())
    }

    /// The verdicts on all of `rewrites` together, unless there is none: better in some context, and worse in none.
    pub fn appraise(&mut self, rewrites: &[Rewrite]) -> Result<Option<Appraisal>, Error> {
        Ok(appraisal(self.changes(rewrites)?.iter().flatten()))
    }

    fn compile<'f>(&mut self, functions: impl Iterator<Item = &'f String>) -> Result<(), Error> {
        let mut seen = FxHashSet::default();
        let new: Vec<&String> = functions.filter(|&text| !self.known.contains_key(text) && seen.insert(text)).collect();
        if !new.is_empty() {
            let named = new.iter().enumerate().map(|(number, text)| text.replacen('@', &format!("@f{number}"), 1));
            let prices = codegen::prices(&named.collect::<String>(), self.target)?;
            self.known.extend(new.into_iter().cloned().zip(prices));
        }
        Ok(())
    }
}

/// The verdicts over `changes`, unless there are none.
pub(super) fn appraisal<'a>(changes: impl Iterator<Item = &'a (Context, Change)> + Clone) -> Option<Appraisal> {
    let mut changes = changes.map(|&(_, change)| change);
    let verdict = |goal| changes.clone().map(|change| change.verdict(goal)).max();
    let verdicts = ByGoal { speed: verdict(Goal::Speed)?, size: verdict(Goal::Size)? };
    Some(Appraisal { verdicts, change: changes.find(|change| change.verdict(Goal::Speed) == verdicts.speed)? })
}

/// `None` in place of a refusal that is to be expected: a processor may lack an intrinsic, and a small architecture's
/// back end a width. Integer code must compile for the standard targets.
pub(super) fn if_compiled<T>(result: Result<T, Error>, rule: &Rule, target: &Target) -> Result<Option<T>, Error> {
    match result {
        Err(Error::Refused { .. }) if !rule.is_integer() || !Target::STANDARD.contains(target) => Ok(None),
        result => result.map(Some),
    }
}
