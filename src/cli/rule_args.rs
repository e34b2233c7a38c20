//! The arguments that choose which rules to apply.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Result, ensure};

use peepsmith::machine::MachineRules;
use peepsmith::rewrite::{Report, RuleSet, Stop};
use peepsmith::rules::{self, Kind, Loaded, RuleId};

#[derive(clap::Args)]
#[command(next_help_heading = "Rules")]
pub struct RuleArgs {
    /// Also apply the rules of this database
    #[arg(long, env = "PEEPSMITH_DB", value_name = "FILE")]
    pub db: Option<PathBuf>,
    /// Leave out the rules that are built in
    #[arg(long)]
    pub no_shipped_rules: bool,
    /// Leave out the rules over machine code
    #[arg(long)]
    no_machine_rules: bool,
    /// Leave out the rule with this id (may be repeated)
    #[arg(long, value_name = "ID", value_delimiter = ',')]
    pub skip_rule: Vec<RuleId>,
}

impl RuleArgs {
    /// The chosen rules, with a warning if some are left out for want of a proof.
    pub fn load(&self) -> Result<RuleSet> {
        let mut loaded = rules::load(self.db.as_deref(), !self.no_shipped_rules)?;
        let verdicts = std::mem::take(&mut loaded.verdicts);
        Ok(RuleSet::new(self.choose(loaded)?).rated(verdicts))
    }

    /// The same for the rules over machine code.
    pub fn load_machine(&self) -> Result<MachineRules> {
        if self.no_machine_rules {
            return Ok(MachineRules::default());
        }
        Ok(MachineRules::trusting(self.choose(self.texts(Kind::X86)?)?))
    }

    fn texts(&self, kind: Kind) -> Result<Loaded<String>> {
        Ok(rules::load_texts(kind, self.db.as_deref(), !self.no_shipped_rules)?)
    }

    fn choose<R>(&self, Loaded { mut rules, unproved, .. }: Loaded<R>) -> Result<Vec<(RuleId, R)>> {
        if let Some(db) = self.db.as_ref().filter(|_| unproved > 0) {
            say!(
                "warning: {0}: left out {unproved} edited, damaged or unproved rule(s); \
                 `peepsmith rules check --unproved --db {0}` proves them",
                db.display()
            );
        }
        for skipped in &self.skip_rule {
            let all = [self.texts(Kind::Ir)?.rules, self.texts(Kind::X86)?.rules].concat();
            ensure!(all.iter().any(|(id, _)| id == skipped), "--skip-rule: no rule to apply has the id {skipped}");
        }
        rules.retain(|(id, _)| !self.skip_rule.contains(id));
        Ok(rules)
    }
}

/// Names each cycle of rules that the rewriter stopped, once, and says if it ran out of passes.
pub fn warn_of_stops<'a>(rules: &RuleSet, reports: impl Iterator<Item = &'a Report> + Clone) {
    for cycle in reports.clone().flat_map(|report| &report.cycles).collect::<BTreeSet<_>>() {
        say!("warning: stopped a cycle of rules that undo each other:");
        for (id, rule) in cycle.iter().filter_map(|&id| Some((id, rules.get(id)?))) {
            say!("  {id}  {rule}");
        }
    }
    let unfinished = reports.filter(|report| report.stop == Stop::Passes).count();
    if unfinished > 0 {
        say!("note: {unfinished} function(s) were still changing after the last pass; another run may gain more");
    }
}
