//! Gathering the places where rules apply.

use std::cmp::Reverse;
use std::path::PathBuf;

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::html::escape;
use super::sources::quote_sources;
use super::{Opportunity, Page, Site, graph, machine_score, rank, saving, score};
use crate::analysis::{Cfg, Dominators, Loops};
use crate::formats::llvm::{Source, print_rewrite};
use crate::ir::{self, NodeId};
use crate::machine::{Code, Finding, MachineRule, MachineRules, Target};
use crate::price::{self, Comparison, Pricer, instance_text};
use crate::rewrite::{Instance, Options, RuleSet, rewrite_module};
use crate::rules::{Entry, RuleId, Summary};

/// The rewrites found so far in the modules of one program.
pub struct Survey<'a> {
    rules: &'a RuleSet,
    machine_rules: &'a MachineRules,
    priced_for: Option<ir::Target>,
    functions: usize,
    /// In the order of discovery, which breaks ties.
    groups: Vec<(Subject, Vec<Site>)>,
    index: FxHashMap<(RuleId, Option<(Instance, ir::Target)>), usize>,
}

/// What the sites of one opportunity have in common.
enum Subject {
    Ir(Instance, ir::Target),
    /// Registers and addresses differ from site to site, so the first finding stands for all of its rule's.
    Machine(Finding),
}

impl<'a> Survey<'a> {
    /// A survey that has seen nothing. It prices IR for the target `priced_for`, or else for each function's own.
    pub fn new(rules: &'a RuleSet, machine_rules: &'a MachineRules, priced_for: Option<ir::Target>) -> Self {
        Survey { rules, machine_rules, priced_for, functions: 0, groups: Vec::new(), index: FxHashMap::default() }
    }

    /// Notes the rewrites that `opt` would make in the module called `name`, and that save something.
    pub(super) fn add_llvm(&mut self, name: &str, source: &mut Source) {
        let mut module = source.lift();
        let counts: Vec<_> = module.functions.iter().map(|function| source.block_counts(function)).collect();
        let reports = rewrite_module(&mut module, self.rules, &Options::default());
        self.functions += reports.len();
        for ((function, report), counts) in module.functions.iter().zip(reports).zip(counts) {
            if report.applied.is_empty() {
                continue;
            }
            let target = self.priced_for.clone().unwrap_or_else(|| module.target_of(function));
            let cfg = Cfg::new(function);
            let loops = Loops::new(&cfg, &Dominators::new(&cfg));
            for applied in report.applied.iter().filter(|applied| applied.saving > 0) {
                let Some(instance) = applied.instance() else { continue };
                let mut site = Site {
                    file: name.to_owned(),
                    function: demangled(&module.symbols[function.symbol].name),
                    loop_depth: loops.depth(applied.block),
                    count: counts.as_ref().map(|counts| counts[applied.block]),
                    saving: applied.saving,
                    ..Site::default()
                };
                if let Some(location) = applied.location.and_then(|origin| source.location(origin)) {
                    (site.file, site.directory) = (location.file, location.directory);
                    site.line = Some(location.line).filter(|&line| line > 0);
                }
                self.note(Subject::Ir(instance.clone(), target.clone()), site);
            }
        }
    }

    /// Notes the rewrites that the machine rules would make in `code`.
    pub(super) fn add_machine_code(&mut self, mut code: Code, target: Target) {
        self.functions += code.function_names().count();
        let mut savings = FxHashMap::default();
        for finding in code.improve(self.machine_rules, target, None) {
            let rule = || self.machine_rules.text(finding.rule)?.parse::<MachineRule>().ok();
            let saving =
                *savings.entry(finding.rule).or_insert_with(|| rule().map_or(0, |rule| Entry::from(&rule).saving()));
            let site = Site {
                file: code.name.clone(),
                line: u32::try_from(finding.place).ok().filter(|_| code.by_line),
                address: (!code.by_line).then_some(finding.place),
                source: Some(one_line(&finding)),
                function: demangled(&finding.function),
                // The rule was applied because it saves here, whatever it does with typical registers.
                saving: saving.max(1) as i32,
                ..Site::default()
            };
            self.note(Subject::Machine(finding), site);
        }
    }

    fn note(&mut self, subject: Subject, site: Site) {
        let key = match &subject {
            Subject::Ir(instance, target) => (instance.rule, Some((instance.clone(), target.clone()))),
            Subject::Machine(finding) => (finding.rule, None),
        };
        let index = *self.index.entry(key).or_insert_with(|| {
            self.groups.push((subject, Vec::new()));
            self.groups.len() - 1
        });
        self.groups[index].1.push(site);
    }

    /// The page of the best `most` opportunities. Source files are also looked for under the folders `sources`.
    pub fn finish(mut self, title: String, most: usize, sources: &[PathBuf]) -> Result<Page, price::Error> {
        rank(&mut self.groups);
        let describe = |(subject, sites)| match subject {
            Subject::Ir(instance, target) => describe(self.rules, &instance, &target, sites),
            Subject::Machine(finding) => Ok(describe_machine(self.machine_rules, &finding, sites)),
        };
        let mut opportunities: Vec<Opportunity> =
            self.groups.into_par_iter().map(describe).collect::<Result<_, _>>()?;
        // The sort is stable, so the fall in the cost of the IR breaks ties.
        opportunities.sort_by_key(|opportunity| Reverse(opportunity.machine_score));
        let left_out = opportunities.len().saturating_sub(most);
        opportunities.truncate(most);
        quote_sources(opportunities.iter_mut().flat_map(|opportunity| &mut opportunity.sites), sources);
        Ok(Page { title, functions: self.functions, opportunities, left_out })
    }
}

fn describe(
    rules: &RuleSet,
    instance: &Instance,
    target: &ir::Target,
    sites: Vec<Site>,
) -> Result<Opportunity, price::Error> {
    let rule = rules.get(instance.rule).expect("the rule came from this set");
    let (rewrite, names) = (instance.specialize(rule).0, rule.variable_names());
    let (graph, sides) = (&rewrite.fragment.graph, [rewrite.fragment.root, rewrite.replacement]);
    let [before, after] = sides.map(|side| graph.reachable([side]));
    let style = |id: NodeId| match (before[id.index()], after[id.index()]) {
        (true, true) => "kept",
        (true, false) => "gone",
        _ => "new",
    };
    let comparison = Comparison::new(rule, instance, &mut Pricer::new(target))?;
    let machine = comparison.as_ref().map(|comparison| comparison.summary.clone());
    Ok(Opportunity {
        id: instance.rule,
        rule: rule.to_string(),
        instance: instance_text(rule, instance),
        saving: saving(&sites),
        score: score(&sites),
        machine_score: machine_score(&sites, machine.as_ref().map_or(0, Summary::saving)),
        machine,
        assembly: comparison.as_ref().map(|it| [it.assembly_before.clone(), it.assembly_after.clone()]),
        missed_by_llvm: comparison.as_ref().map(|comparison| comparison.missed),
        undone_by_llvm: comparison.as_ref().is_some_and(|comparison| comparison.undone),
        reproducer: comparison.map_or_else(|| print_rewrite(&rewrite, &names), |comparison| comparison.reproducer),
        pictures: sides.map(|side| graph::draw(graph, side, &names, &style)),
        sites,
    })
}

fn describe_machine(rules: &MachineRules, finding: &Finding, sites: Vec<Site>) -> Opportunity {
    let rule = rules.text(finding.rule).expect("the rule came from this set").to_owned();
    let [before, after] = [&finding.before, &finding.after].map(|side| side.join("\n"));
    let place = format!("# Seen in {}.", demangled(&finding.function).escape_debug());
    Opportunity {
        id: finding.rule,
        instance: one_line(finding),
        saving: saving(&sites),
        score: score(&sites),
        machine_score: i64::try_from(score(&sites)).unwrap_or(i64::MAX),
        machine: None,
        assembly: None,
        missed_by_llvm: None,
        undone_by_llvm: false,
        reproducer: format!("# {rule}\n{place}\n\n# Found:\n{before}\n\n# Better:\n{after}\n"),
        pictures: [before, after].map(|side| format!("<pre>{}</pre>", escape(&side))),
        rule,
        sites,
    }
}

fn one_line(finding: &Finding) -> String {
    let after = if finding.after.is_empty() { "nothing".to_owned() } else { finding.after.join("; ") };
    format!("{} => {after}", finding.before.join("; "))
}

/// A Rust or C++ symbol as its source has it. Any other stays as it is.
pub fn demangled(name: &str) -> String {
    let cpp = || cpp_demangle::Symbol::new(name).ok().filter(|_| name.starts_with("_Z"))?.demangle().ok();
    rustc_demangle::try_demangle(name)
        .ok()
        .map(|rust| format!("{rust:#}"))
        .or_else(cpp)
        .unwrap_or_else(|| name.to_owned())
}
