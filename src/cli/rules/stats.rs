//! `rules stats`.

use std::io::Write;

use anyhow::Result;

use super::Context;

pub fn run(context: &mut Context) -> Result<()> {
    let store = context.open()?;
    let stats = store.stats()?;
    if context.json {
        return Ok(context.print_json(&stats)?);
    }
    writeln!(context.out, "{}", store.path().display())?;
    let mut line = |count: i64, what: &str| writeln!(context.out, "{count:9}  {what}");
    line(stats.rules, "rules")?;
    let parts = [
        (stats.x86_rules, "on x86 instructions"),
        (stats.conditional, "with conditions"),
        (stats.missed_by_llvm, &format!("missed by LLVM on {}", stats.target)),
        (stats.done_by_llvm, "done by LLVM's -O2"),
        (stats.unpriced, &format!("not priced for {}: run `peepsmith rules price`", stats.target)),
        (stats.second_solver_proved, "proved by a second solver too"),
        (stats.second_solver_timeouts, "timed out in a second solver"),
        (stats.held_back, "held back"),
        (stats.unproved, "not proved, so not applied: run `peepsmith rules check`"),
    ];
    parts.iter().filter(|(count, _)| *count > 0).try_for_each(|(count, what)| line(*count, &format!("  {what}")))?;
    line(stats.occurrences, "occurrences")?;
    stats.programs.iter().try_for_each(|total| line(total.occurrences, &format!("  in {}", total.program)))?;
    Ok(line(stats.fragments_searched, "fragments remembered as searched")?)
}
