//! `peepsmith learn`

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, ensure};
use indicatif::{HumanCount, ProgressBar, ProgressStyle};

use super::jobs::Jobs;
use super::machine::TargetArgs;
use super::memory::Memory;
use peepsmith::formats::Input;
use peepsmith::harvest::{Harvest, Shard};
use peepsmith::ir::Target;
use peepsmith::learn::{self, Event, Funnel, Options, Seconds};
use peepsmith::machine::{self, Ambition, is_machine_code};
use peepsmith::rewrite::RuleSet;
use peepsmith::rules::{self, DEFAULT_PATH, Store};
use peepsmith::search::Effort;

/// Find the rewrites that programs could use, prove them, and store them as general rules
#[derive(clap::Args)]
#[command(after_help = "\
Work is saved as it goes. Run the same command again to resume, or with more inputs to do only what is new.

Examples:
  clang-22 -O2 -g -c -emit-llvm *.c && peepsmith learn . && peepsmith rules list --db peepsmith.db
  peepsmith learn deflate.bc --function 'deflate_*' --effort deep
  peepsmith learn deflate.s /usr/lib/x86_64-linux-gnu/libz.so.1 --cpu x86-64-v3
  peepsmith learn corpus --save-harvest all.harvest && peepsmith learn all.harvest --shard 3/8 --db 3.db")]
pub struct Args {
    /// LLVM IR or bitcode, -flto objects and archives, Bril programs, saved harvests, or folders of these; x86-64
    /// assembly and ELF files give machine rules
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// The database to add the rules to
    #[arg(long, env = "PEEPSMITH_DB", value_name = "FILE", default_value = DEFAULT_PATH)]
    db: PathBuf,
    #[command(flatten)]
    jobs: Jobs,
    /// How hard to search each fragment
    #[arg(long, value_enum, default_value_t = Effort::Normal)]
    effort: Effort,
    /// The most operations in a fragment [default: 3 at quick effort, 4 at normal, 7 at deep]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(1..=32))]
    max_size: Option<u8>,
    /// Harvest only this function; * stands for any text (may be repeated)
    #[arg(long = "function", value_name = "NAME")]
    functions: Vec<String>,
    /// The program to credit occurrences to [default: the folder that each file is in]
    #[arg(long, value_name = "NAME")]
    program: Option<String>,
    #[arg(long = "target", value_name = "NAME", value_parser = super::target::parse)]
    #[arg(help = format!("{} [default: those of the inputs]", super::target::NAMES))]
    priced_for: Option<Target>,
    /// Search only part I of N of the distinct fragments; `rules merge` unites the results
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    /// Only harvest, into a file that later runs take as an input; --shard then divides the files
    #[arg(long, value_name = "FILE")]
    save_harvest: Option<PathBuf>,
    #[command(flatten)]
    memory: Memory,
    /// Print the closing summary as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    target: TargetArgs,
    /// Learn only machine rules: also from the .s and .o files in folders, and from what `compile` makes of LLVM IR
    #[arg(long)]
    machine: bool,
    /// Store a machine rule only if it applies this often in the inputs
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    min_uses: u32,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let memory = args.memory.start_searching(&args.jobs)?;
    let usual = Options::new(args.effort);
    let options = Options {
        max_size: args.max_size.map_or(usual.max_size, usize::from),
        functions: args.functions,
        program: args.program,
        target: args.priced_for,
        goal: args.target.target()?.goal,
        shard: args.shard.unwrap_or(Shard::WHOLE),
        memory,
        ..usual
    };
    let holds_machine_code = |path: &Path| {
        path.is_file() && !Harvest::is_saved_at(path) && Input::read(path).is_ok_and(|input| is_machine_code(&input))
    };
    let (code, ir): (Vec<_>, Vec<_>) =
        args.inputs.into_iter().partition(|path| args.machine || holds_machine_code(path));
    let ambition = Ambition { target: args.target.target()?, min_uses: args.min_uses };
    let mut funnels = Vec::new();
    if let Some(output) = &args.save_harvest {
        ensure!(code.is_empty(), "--save-harvest takes IR, and {} stands for machine code", code[0].display());
        // A harvest may be added to, since what it held is in the result.
        let programs: Vec<PathBuf> = ir.iter().filter(|path| !Harvest::is_saved_at(path)).cloned().collect();
        ensure!(output != Path::new("-"), "--save-harvest needs a file; the summary goes to standard output");
        super::overwrite::refuse(args.save_harvest.as_slice(), &programs)?;
        funnels.push(("IR", with_progress(|notify| learn::save_harvest(&ir, output, &options, notify))?));
    } else {
        let store = Store::create(&args.db)?;
        if !ir.is_empty() {
            funnels.push(("IR", with_progress(|notify| learn::learn(&ir, &store, &options, notify))?));
        }
        if !code.is_empty() {
            let rules = RuleSet::new(rules::load(Some(store.path()), true)?.rules);
            let read = |path: &Path| super::machine::read(path, &rules, ambition.target.features);
            let funnel = with_progress(|notify| machine::learn(&code, read, &store, &options, ambition, notify))?;
            funnels.push(("Machine code", funnel));
        }
    }

    let mut out = io::stdout().lock();
    for (kind, funnel) in &funnels {
        if args.json {
            writeln!(out, "{}", serde_json::to_string(funnel)?)?;
        } else if funnel.files > 0 {
            if funnels.len() > 1 {
                writeln!(out, "{kind}:")?;
            }
            print(&mut out, funnel, args.save_harvest.is_none())?;
        }
    }
    let (read, bad) = funnels.iter().fold((0, 0), |(read, bad), (_, it)| (read + it.files, bad + it.bad_inputs));
    if read > 0 && !args.json && args.save_harvest.is_none() {
        say!("To see the rules: peepsmith rules list --db {}", args.db.display());
    }
    let interrupted: u64 = funnels.iter().map(|(_, funnel)| funnel.interrupted).sum();
    if interrupted > 0 {
        say!(
            "warning: {interrupted} fragment(s) reached the memory bound and are not recorded; a run with more --memory, or a higher ulimit, takes them up"
        );
    }
    if bad > 0 && read > 0 {
        say!("error: {bad} input(s) could not be read; the other {read} were");
    }
    Ok(super::status(bad == 0))
}

fn with_progress(work: impl FnOnce(&mut dyn FnMut(Event)) -> Result<Funnel, learn::Error>) -> Result<Funnel> {
    let bar = ProgressBar::no_length()
        .with_style(ProgressStyle::with_template("{prefix:9} {wide_bar} {human_pos}/{human_len}, {eta} left{msg}")?);
    let funnel = work(&mut |event| show(&bar, event));
    bar.finish_and_clear();
    Ok(funnel?)
}

fn show(bar: &ProgressBar, event: Event) {
    let start = |stage: &'static str, length: u64| {
        bar.reset();
        bar.set_prefix(stage);
        bar.set_length(length);
    };
    match event {
        Event::Reading(files) => start("reading", files),
        Event::Searching(fragments) => start("searching", fragments),
        Event::Pricing(rules) => start("pricing", rules),
        Event::Unpriceable(error) => bar.suspend(|| say!("warning: {error}")),
        Event::Advanced(count) => bar.inc(count),
        Event::Stored(rules) => bar.set_message(format!(", {rules} new rules")),
        Event::Skipped(error) => bar.suspend(|| super::complain(error)),
    }
}

fn print(out: &mut impl Write, funnel: &Funnel, searched: bool) -> io::Result<()> {
    let Seconds { read, harvest, search, generalize, store, price } = funnel.seconds;
    let harvesting = [
        (funnel.files, "files", Some(("read", read))),
        (funnel.instructions, "instructions", None),
        (funnel.harvested, "fragments harvested", Some(("harvest", harvest))),
        (funnel.distinct, "distinct", None),
    ];
    let searching = [
        (funnel.searched, "not searched before", Some(("search", search))),
        (funnel.candidates, "candidates tested", None),
        (funnel.solver_calls, "solver calls", None),
        (funnel.improved, "fragments improved", Some(("generalize", generalize))),
        (funnel.new_rules, "new rules", Some(("store", store))),
        (funnel.subsumed, "subsumed and dropped", None),
        (funnel.priced, "rules priced", Some(("price", price))),
    ];
    for (count, what, time) in harvesting.into_iter().chain(searching.into_iter().filter(|_| searched)) {
        let time = time.map(|(stage, seconds)| format!("{stage:10} {seconds:8.2} s CPU")).unwrap_or_default();
        writeln!(out, "{}", format!("{:>15} {what:22} {time}", HumanCount(count).to_string()).trim_end())?;
    }
    Ok(())
}
