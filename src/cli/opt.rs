//! `peepsmith opt`

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use cpu_time::ProcessTime;

use super::machine::{self, TargetArgs};
use super::rule_args::{RuleArgs, warn_of_stops};
use peepsmith::formats::llvm::Source;
use peepsmith::formats::{Format, Input, write_output};
use peepsmith::ir::Module;
use peepsmith::rewrite::{Applied, Cause, Options, Report, RuleSet, rewrite_module};
use peepsmith::x86::peephole::Assembly;

/// Apply rules to a program until none applies, and write it in the format it came in
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  peepsmith opt deflate.bc -o better.bc --stats
  clang-22 -O2 -S -emit-llvm -o - f.c | peepsmith opt - --explain
  gcc -O1 -S deflate.c && peepsmith opt deflate.s -o better.s
  peepsmith opt deflate.bc --db peepsmith.db --limit 40 -o first40.ll")]
pub struct Args {
    /// The program, or - for standard input
    input: PathBuf,
    /// Where to write it [default: standard output]; for LLVM IR, .ll or .bc chooses text or bitcode
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    /// Write LLVM IR as text, even if it came as bitcode
    #[arg(short = 'S', long)]
    text: bool,
    /// Print how often each rule applied, and the time taken
    #[arg(long)]
    stats: bool,
    /// Print each rewrite, with its number and place
    #[arg(long)]
    explain: bool,
    /// Make only the first N rewrites, to bisect a suspected miscompile
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    #[command(flatten)]
    rules: RuleArgs,
    #[command(flatten)]
    target: TargetArgs,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let input = Input::read(&args.input)?;
    let bytes = match input.format()? {
        format @ (Format::LlvmText | Format::LlvmBitcode) => optimize_llvm(&args, &input, format)?,
        Format::Assembly => optimize_assembly(&args, &input)?,
        format => bail!("{} is {format}, which `opt` does not rewrite", input.name),
    };
    write_output(args.output.as_deref(), &bytes)?;
    Ok(ExitCode::SUCCESS)
}

fn optimize_assembly(args: &Args, input: &Input) -> Result<Vec<u8>> {
    let rules = args.rules.load_machine()?;
    let mut assembly = Assembly::read(&input.name, &input.bytes).context(input.name.clone())?;
    let before = assembly.code.instructions();
    let findings = assembly.code.improve(&rules, args.target.target()?, args.limit);
    if args.explain {
        machine::explain(&input.name, &findings, &rules);
    }
    if args.stats {
        machine::print_counts(&findings, &rules);
        eprintln!("{before} instructions before, {} after", assembly.code.instructions());
    }
    Ok(assembly.write())
}

fn optimize_llvm(args: &Args, input: &Input, format: Format) -> Result<Vec<u8>> {
    let mut source = Source::parse(input)?;
    let mut module = source.lift();
    let count = |module: &Module| module.functions.iter().map(|function| function.all_insts().count()).sum::<usize>();
    let before = args.stats.then(|| count(&module));

    let start = ProcessTime::now();
    let rules = args.rules.load()?;
    let reports = rewrite_module(&mut module, &rules, &Options { limit: args.limit });
    let seconds = start.elapsed().as_secs_f64();

    warn_of_stops(&rules, reports.iter());
    if args.explain {
        explain(&source, &module, &rules, &reports);
    }
    if let Some(before) = before {
        print_counts(&rules, &reports);
        eprintln!("{before} instructions before, {} after", count(&module));
        eprintln!("{:.1} ms of CPU to load and apply {} rules", seconds * 1e3, rules.rules().len());
    }
    source.write_back(module)?;

    let file = args.output.as_deref().filter(|&path| path != Path::new("-"));
    let format = file.and_then(Format::of_extension).filter(|named| named.is_llvm()).unwrap_or(format);
    let is_read_by_people = args.text || file.is_none() && io::stdout().is_terminal();
    Ok(if format == Format::LlvmText || is_read_by_people { source.to_text().into() } else { source.to_bitcode() })
}

fn describe(rules: &RuleSet, applied: &Applied) -> String {
    match &applied.cause {
        Cause::Rule(it) => rules.get(it.rule).map_or(it.rule.to_string(), |rule| format!("{}  {rule}", it.rule)),
        Cause::Constant => "constant folding".to_owned(),
        Cause::Copy => "phi of one value".to_owned(),
    }
}

pub fn explain(source: &Source, module: &Module, rules: &RuleSet, reports: &[Report]) {
    let all = module.functions.iter().zip(reports).flat_map(|(f, report)| report.applied.iter().map(move |it| (f, it)));
    for (number, (function, applied)) in (1..).zip(all) {
        let name = applied.location.and_then(|origin| source.value_name(origin));
        let line = applied.location.and_then(|origin| source.location(origin));
        let (name, line) = (name.map(|name| format!(" %{name}")), line.map(|line| format!(" ({line})")));
        let place = [name, line].into_iter().flatten().collect::<String>();
        eprintln!("{number}: @{}{place}: {}", module.symbols[function.symbol].name, describe(rules, applied));
        if let Some(rewrite) = applied.instance().and_then(|instance| rules.instantiate(instance)) {
            let (graph, root) = (&rewrite.fragment.graph, rewrite.fragment.root);
            eprintln!("    i{} {} => {}", graph[root].width, graph.display(root), graph.display(rewrite.replacement));
        }
    }
}

pub fn print_counts(rules: &RuleSet, reports: &[Report]) {
    let mut totals = BTreeMap::new();
    for applied in reports.iter().flat_map(|report| &report.applied) {
        let key = (applied.instance().map(|instance| instance.rule), applied.cause == Cause::Copy);
        let (times, removed, _) = totals.entry(key).or_insert((0, 0, applied));
        (*times, *removed) = (*times + 1, *removed + applied.removed);
    }
    let mut totals: Vec<_> = totals.into_values().collect();
    totals.sort_by_key(|&(times, ..)| Reverse(times));
    eprintln!("  times  removed  cause");
    for (times, removed, example) in totals {
        eprintln!("{times:7}  {removed:7}  {}", describe(rules, example));
    }
    let dead: usize = reports.iter().map(|report| report.dead).sum();
    if dead > 0 {
        eprintln!("{dead:7}  {dead:7}  dead code");
    }
}
