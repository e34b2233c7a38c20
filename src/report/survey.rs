//! Gathering the places where rules apply.

use std::fs;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::{Opportunity, Page, Site, graph, rank, saving, score};
use crate::analysis::{Cfg, Dominators, Loops};
use crate::curate::{self, Comparison, instance_text};
use crate::formats::llvm::{Source, print_rewrite};
use crate::ir::NodeId;
use crate::rewrite::{Instance, Options, RuleSet, rewrite_module};

/// Longer source lines are generated code, and are cut.
const MOST_COLUMNS: usize = 240;

/// The rewrites found so far in the modules of one program.
pub struct Survey<'a> {
    rules: &'a RuleSet,
    functions: usize,
    /// In the order of discovery, which breaks ties.
    groups: Vec<(Instance, Vec<Site>)>,
    index: FxHashMap<Instance, usize>,
}

impl<'a> Survey<'a> {
    /// A survey that has seen nothing.
    pub fn new(rules: &'a RuleSet) -> Self {
        Survey { rules, functions: 0, groups: Vec::new(), index: FxHashMap::default() }
    }

    /// Notes the rewrites that `opt` would make in the module called `name`, and that save something.
    pub fn add_llvm(&mut self, name: &str, source: &mut Source) {
        let mut module = source.lift();
        let counts: Vec<_> = module.functions.iter().map(|function| source.block_counts(function)).collect();
        let reports = rewrite_module(&mut module, self.rules, &Options::default());
        self.functions += reports.len();
        for ((function, report), counts) in module.functions.iter().zip(reports).zip(counts) {
            if report.applied.is_empty() {
                continue;
            }
            let cfg = Cfg::new(function);
            let loops = Loops::new(&cfg, &Dominators::new(&cfg));
            for applied in report.applied.iter().filter(|applied| applied.saving > 0) {
                let Some(instance) = applied.instance() else { continue };
                let mut site = Site {
                    file: name.to_owned(),
                    function: module.symbols[function.symbol].name.clone(),
                    loop_depth: loops.depth(applied.block),
                    count: counts.as_ref().map(|counts| counts[applied.block]),
                    saving: applied.saving,
                    ..Site::default()
                };
                if let Some(location) = applied.location.and_then(|origin| source.location(origin)) {
                    (site.file, site.directory) = (location.file, location.directory);
                    site.line = Some(location.line).filter(|&line| line > 0);
                }
                let index = *self.index.entry(instance.clone()).or_insert_with(|| {
                    self.groups.push((instance.clone(), Vec::new()));
                    self.groups.len() - 1
                });
                self.groups[index].1.push(site);
            }
        }
    }

    /// The page of the best `most` opportunities.
    pub fn finish(mut self, title: String, most: usize) -> Result<Page, curate::Error> {
        rank(&mut self.groups);
        let left_out = self.groups.len().saturating_sub(most);
        self.groups.truncate(most);
        quote_sources(self.groups.iter_mut().flat_map(|(_, sites)| sites));
        let describe = |(instance, sites): (Instance, Vec<Site>)| describe(self.rules, &instance, sites);
        let opportunities = self.groups.into_par_iter().map(describe).collect::<Result<_, _>>()?;
        Ok(Page { title, functions: self.functions, opportunities, left_out })
    }
}

fn describe(rules: &RuleSet, instance: &Instance, sites: Vec<Site>) -> Result<Opportunity, curate::Error> {
    let rule = rules.get(instance.rule).expect("the rule came from this set");
    let (rewrite, names) = (instance.specialize(rule).0, rule.variable_names());
    let (graph, sides) = (&rewrite.fragment.graph, [rewrite.fragment.root, rewrite.replacement]);
    let [before, after] = sides.map(|side| graph.reachable([side]));
    let style = |id: NodeId| match (before[id.index()], after[id.index()]) {
        (true, true) => "kept",
        (true, false) => "gone",
        _ => "new",
    };
    let comparison = Comparison::new(rule, instance)?;
    Ok(Opportunity {
        id: instance.rule,
        rule: rule.to_string(),
        instance: instance_text(rule, instance),
        saving: saving(&sites),
        score: score(&sites),
        missed_by_llvm: comparison.as_ref().map(|comparison| comparison.missed),
        reproducer: comparison.map_or_else(|| print_rewrite(&rewrite, &names), |comparison| comparison.reproducer),
        pictures: sides.map(|side| graph::draw(graph, side, &names, &style)),
        sites,
    })
}

/// Gives each site its line of source, reading each file once.
fn quote_sources<'a>(sites: impl Iterator<Item = &'a mut Site>) {
    let mut by_file: FxHashMap<PathBuf, Vec<&mut Site>> = FxHashMap::default();
    for site in sites.filter(|site| site.line.is_some()) {
        by_file.entry(Path::new(&site.directory).join(&site.file)).or_default().push(site);
    }
    for (path, sites) in by_file.into_iter().filter(|(path, _)| path.is_file()) {
        let Ok(bytes) = fs::read(path) else { continue };
        let text = String::from_utf8_lossy(&bytes);
        let lines: Vec<&str> = text.lines().collect();
        for site in sites {
            let line = site.line.and_then(|line| lines.get(line as usize - 1));
            site.source = line.map(|line| line.trim().chars().take(MOST_COLUMNS).collect());
        }
    }
}
