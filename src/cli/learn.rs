//! `peepsmith learn`

use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use indicatif::{HumanCount, ProgressBar, ProgressStyle};

use peepsmith::harvest::Shard;
use peepsmith::learn::{self, Event, Funnel, Options, Seconds};
use peepsmith::rules::{DEFAULT_PATH, Store};
use peepsmith::search::Effort;

/// Find the rewrites that programs could use, prove them, and store them as general rules
#[derive(clap::Args)]
#[command(after_help = "\
Work is saved as it goes. Run the same command again to resume, or with more inputs to do only what is new.

Examples:
  clang-22 -O2 -g -c -emit-llvm *.c && peepsmith learn . && peepsmith rules list --db peepsmith.db
  peepsmith learn deflate.bc --function 'deflate_*' --effort deep
  peepsmith learn corpus --save-harvest all.harvest && peepsmith learn all.harvest --shard 3/8 --db 3.db")]
pub struct Args {
    /// LLVM IR or bitcode, -flto objects and archives, Bril programs, saved harvests, or folders of these
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// The database to add the rules to
    #[arg(long, env = "PEEPSMITH_DB", value_name = "FILE", default_value = DEFAULT_PATH)]
    db: PathBuf,
    /// How many threads to use [default: one for each core]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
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
    /// Search only part I of N of the distinct fragments; `rules merge` unites the results
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    /// Only harvest, into a file that later runs take as an input; --shard then divides the files
    #[arg(long, value_name = "FILE")]
    save_harvest: Option<PathBuf>,
    /// The memory for the harvest and the caches; the rest of the harvest goes to a temporary file
    #[arg(long, value_name = "MIB", default_value_t = 1024, value_parser = clap::value_parser!(u32).range(1..))]
    memory: u32,
    /// Print the closing summary as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Result<ExitCode> {
    rayon::ThreadPoolBuilder::new().num_threads(args.jobs.map_or(0, NonZeroUsize::get)).build_global()?;
    let usual = Options::new(args.effort);
    let options = Options {
        max_size: args.max_size.map_or(usual.max_size, usize::from),
        functions: args.functions,
        program: args.program,
        shard: args.shard.unwrap_or(Shard::WHOLE),
        memory: u64::from(args.memory) << 20,
        ..usual
    };
    let bar = ProgressBar::no_length()
        .with_style(ProgressStyle::with_template("{prefix:9} {wide_bar} {human_pos}/{human_len}, {eta} left{msg}")?);
    let notify = &mut |event| show(&bar, event);
    let funnel = match &args.save_harvest {
        Some(output) => learn::save_harvest(&args.inputs, output, &options, notify),
        None => learn::learn(&args.inputs, &Store::create(&args.db)?, &options, notify),
    };
    bar.finish_and_clear();
    let funnel = funnel?;

    let mut out = io::stdout().lock();
    if args.json {
        writeln!(out, "{}", serde_json::to_string(&funnel)?)?;
    } else if funnel.files > 0 {
        print(&mut out, &funnel, args.save_harvest.is_none())?;
        if args.save_harvest.is_none() {
            eprintln!("To see the rules: peepsmith rules list --db {}", args.db.display());
        }
    }
    if funnel.bad_inputs > 0 && funnel.files > 0 {
        eprintln!("error: {} input(s) could not be read; the other {} were", funnel.bad_inputs, funnel.files);
    }
    Ok(if funnel.bad_inputs > 0 { ExitCode::from(super::BAD_INPUT) } else { ExitCode::SUCCESS })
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
        Event::Advanced(count) => bar.inc(count),
        Event::Stored(rules) => bar.set_message(format!(", {rules} new rules")),
        Event::Skipped(error) => bar.suspend(|| eprintln!("error: {:#}", anyhow::Error::from(error))),
    }
}

fn print(out: &mut impl Write, funnel: &Funnel, searched: bool) -> io::Result<()> {
    let Seconds { read, harvest, search, generalize, store } = funnel.seconds;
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
    ];
    for (count, what, time) in harvesting.into_iter().chain(searching.into_iter().filter(|_| searched)) {
        let time = time.map(|(stage, seconds)| format!("{stage:10} {seconds:8.2} s CPU")).unwrap_or_default();
        writeln!(out, "{}", format!("{:>15} {what:22} {time}", HumanCount(count).to_string()).trim_end())?;
    }
    Ok(())
}
