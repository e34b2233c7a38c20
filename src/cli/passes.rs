//! The arguments that choose passes and ask what they did, which `opt` and `compile` share.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};

use super::rule_args::warn_of_stops;
use peepsmith::bril::{Program, Syntax};
use peepsmith::formats::llvm::Source;
use peepsmith::ir::{Module, Origin};
use peepsmith::passes::{Options, Outcome, Pass, optimize};
use peepsmith::rewrite::{Aim, Applied, Cause, RuleSet};

#[derive(clap::Args)]
pub struct PassArgs {
    /// Run only these passes, to their common fixpoint
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = pass_parser())]
    passes: Option<Vec<Choice>>,
    /// Print what each pass and rule did, and the time taken
    #[arg(long)]
    pub stats: bool,
    /// Print each rewrite, with its number, place and rule
    #[arg(long)]
    pub explain: bool,
    /// Make only the first N rewrites, to bisect a suspected miscompile
    #[arg(long, value_name = "N")]
    pub limit: Option<usize>,
}

/// A pass, or `none`.
#[derive(Clone)]
struct Choice(Option<Pass>);

fn pass_parser() -> impl TypedValueParser<Value = Choice> {
    let passes = Pass::ALL.iter().map(|pass| PossibleValue::new(pass.name()).help(pass.summary()));
    PossibleValuesParser::new(passes.chain([PossibleValue::new("none").help("Only reads and writes")]))
        .map(|name| Choice(Pass::ALL.iter().copied().find(|pass| pass.name() == name)))
}

/// What a module was lifted from, which knows where its instructions stood.
#[derive(Clone, Copy)]
pub enum Lifted<'a> {
    Llvm(&'a Source),
    Bril(&'a Program),
}

impl PassArgs {
    /// The aim that the chosen passes imply, if they all serve only one.
    pub fn implied_aim(&self) -> Option<Aim> {
        let serve = |aim| self.passes.iter().flatten().filter_map(|choice| choice.0).all(|pass| pass.serves(aim));
        match (serve(Aim::SimplerIr), serve(Aim::MachineCode)) {
            (true, true) => None,
            (true, false) => Some(Aim::SimplerIr),
            (false, _) => Some(Aim::MachineCode),
        }
    }

    /// Optimizes `module`, and reports as asked. `usual` is what holds where no argument says otherwise.
    pub fn optimize(&self, module: &mut Module, lifted: Lifted, rules: &RuleSet, usual: Options) -> Result<()> {
        let (language, aim) = (usual.language, usual.aim);
        let mut options = Options { limit: self.limit, ..usual };
        if let Some(chosen) = &self.passes {
            options.passes = chosen.iter().filter_map(|choice| choice.0).collect();
        }
        for pass in &options.passes {
            let reason = if language.edits_in_place {
                "changes control flow, which `opt` leaves to LLVM"
            } else {
                "is only for `opt` on LLVM IR"
            };
            ensure!(pass.suits(language), "--passes: `{pass}` {reason}");
            let other = if aim == Aim::SimplerIr { "machine-code" } else { "simpler-ir" };
            ensure!(self.passes.is_none() || pass.serves(aim), "--passes: `{pass}` runs only with `--aim {other}`");
        }
        let count = |module: &Module| module.functions.iter().map(|it| it.all_insts().count()).sum::<usize>();
        let before = self.stats.then(|| count(module));
        let outcomes = optimize(module, rules, &options);
        warn_of_stops(rules, outcomes.iter().map(|outcome| &outcome.rewrites));
        if self.explain {
            explain(module, lifted, rules, &outcomes);
        }
        if let Some(before) = before {
            print_passes(&options, &outcomes);
            print_rules(rules, &outcomes);
            say!("{before} instructions before, {} after", count(module));
        }
        Ok(())
    }
}

fn describe(rules: &RuleSet, applied: &Applied) -> String {
    match &applied.cause {
        Cause::Rule(it) => rules.get(it.rule).map_or(it.rule.to_string(), |rule| format!("{}  {rule}", it.rule)),
        Cause::Constant => "constant folding".to_owned(),
        Cause::Copy => "phi of one value".to_owned(),
    }
}

fn explain(module: &Module, lifted: Lifted, rules: &RuleSet, outcomes: &[Outcome]) {
    let lines = if let Lifted::Bril(program) = lifted { program.lines() } else { Vec::new() };
    let place = |origin: Origin| match lifted {
        Lifted::Llvm(source) => {
            let name = source.value_name(origin).map(|name| format!(" %{name}"));
            name.into_iter().chain(source.location(origin).map(|line| format!(" ({line})"))).collect()
        }
        Lifted::Bril(program) => {
            let unit = if program.syntax() == Syntax::Text { "line" } else { "instruction" };
            format!(" ({unit} {})", lines[origin.0 as usize])
        }
    };
    let all = outcomes.iter().flat_map(|outcome| outcome.rewrites.applied.iter().map(move |it| (outcome.symbol, it)));
    for (number, (symbol, applied)) in (1..).zip(all) {
        let place: String = applied.location.map(place).unwrap_or_default();
        say!("{number}: @{}{place}: {}", module.symbols[symbol].name, describe(rules, applied));
        if let Some(rewrite) = applied.instance().and_then(|instance| rules.instantiate(instance)) {
            let (graph, root) = (&rewrite.fragment.graph, rewrite.fragment.root);
            say!("    i{} {} => {}", graph[root].width(), graph.display(root), graph.display(rewrite.replacement));
        }
    }
}

fn print_passes(options: &Options, outcomes: &[Outcome]) {
    say!("pass     changes");
    for &pass in Pass::ALL.iter().filter(|pass| options.runs(**pass)) {
        let total: usize = outcomes.iter().map(|outcome| outcome.changes[pass as usize]).sum();
        say!("{pass:8} {total:7}  {}", pass.counts());
    }
}

fn print_rules(rules: &RuleSet, outcomes: &[Outcome]) {
    let mut totals = BTreeMap::new();
    for applied in outcomes.iter().flat_map(|outcome| &outcome.rewrites.applied) {
        let key = (applied.instance().map(|instance| instance.rule), applied.cause == Cause::Copy);
        let (times, removed, _) = totals.entry(key).or_insert((0, 0, applied));
        (*times, *removed) = (*times + 1, *removed + applied.removed);
    }
    let mut totals: Vec<_> = totals.into_values().collect();
    totals.sort_by_key(|&(times, ..)| Reverse(times));
    say!("  times  removed  cause");
    for (times, removed, example) in totals {
        say!("{times:7}  {removed:7}  {}", describe(rules, example));
    }
    let dead: usize = outcomes.iter().map(|outcome| outcome.rewrites.dead).sum();
    if dead > 0 {
        say!("{dead:7}  {dead:7}  dead code");
    }
}
