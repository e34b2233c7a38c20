//! The arguments that choose which rules to apply.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Result, ensure};

use peepsmith::rewrite::{Report, RuleSet, Stop};
use peepsmith::rules;

#[derive(clap::Args)]
#[command(next_help_heading = "Rules")]
pub struct RuleArgs {
    /// Also apply the rules of this database
    #[arg(long, env = "PEEPSMITH_DB", value_name = "FILE")]
    pub db: Option<PathBuf>,
    /// Leave out the rules that are built in
    #[arg(long)]
    pub no_shipped_rules: bool,
    /// Leave out the rule with this id (may be repeated)
    #[arg(long, value_name = "ID", value_delimiter = ',')]
    pub skip_rule: Vec<rules::RuleId>,
}

impl RuleArgs {
    /// The chosen rules, with a warning if some are left out for want of a proof.
    pub fn load(&self) -> Result<RuleSet> {
        let rules::Loaded { mut rules, unproved } = rules::load(self.db.as_deref(), !self.no_shipped_rules)?;
        if let Some(db) = self.db.as_ref().filter(|_| unproved > 0) {
            eprintln!(
                "warning: {}: left out {unproved} edited, damaged or unproved rule(s); `peepsmith rules check` proves them",
                db.display()
            );
        }
        for skipped in &self.skip_rule {
            ensure!(rules.iter().any(|(id, _)| id == skipped), "--skip-rule: no rule to apply has the id {skipped}");
        }
        rules.retain(|(id, _)| !self.skip_rule.contains(id));
        Ok(RuleSet::new(rules))
    }
}

/// Names each cycle of rules that the rewriter stopped, once, and says if it ran out of passes.
pub fn warn_of_stops<'a>(rules: &RuleSet, reports: impl Iterator<Item = &'a Report> + Clone) {
    for cycle in reports.clone().flat_map(|report| &report.cycles).collect::<BTreeSet<_>>() {
        eprintln!("warning: stopped a cycle of rules that undo each other:");
        for (id, rule) in cycle.iter().filter_map(|&id| Some((id, rules.get(id)?))) {
            eprintln!("  {id}  {rule}");
        }
    }
    let unfinished = reports.filter(|report| report.stop == Stop::Passes).count();
    if unfinished > 0 {
        eprintln!("note: {unfinished} function(s) were still changing after the last pass; another run may gain more");
    }
}
