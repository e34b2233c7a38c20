//! `peepsmith compile`

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::ValueEnum;
use cpu_time::ProcessTime;
use rayon::prelude::{IntoParallelRefIterator, ParallelIterator};

use super::jobs::Jobs;
use super::machine::TargetArgs;
use super::passes::{Lifted, PassArgs};
use super::rule_args::RuleArgs;
use peepsmith::backend::{self, Product};
use peepsmith::bril::Program;
use peepsmith::formats::llvm::Source;
use peepsmith::formats::{Input, write_output};
use peepsmith::ir::Module;
use peepsmith::machine::{MachineRules, Target};
use peepsmith::passes;
use peepsmith::rewrite::RuleSet;

/// Apply rules to programs and compile them for x86-64 Linux
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  peepsmith compile deflate.bc                       # writes deflate.o
  peepsmith compile *.bc -o objects/
  peepsmith compile *.bc main.o --emit exe -o program -l z
  clang-22 -O2 -S -emit-llvm -o - f.c | peepsmith compile - --emit asm --cpu native")]
pub struct Args {
    /// The programs, or - for standard input; with --emit exe, also .o, .a and .so files to link
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// A file for everything, or a folder for one file each [default: NAME.o, standard output for asm, a.out]
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    /// What to write
    #[arg(long, value_enum, default_value = "obj")]
    emit: Emit,
    #[command(flatten)]
    jobs: Jobs,
    /// Check each function's register allocation with regalloc2's checker
    #[arg(long)]
    verify: bool,
    #[command(flatten)]
    passes: PassArgs,
    #[command(flatten)]
    rules: RuleArgs,
    #[command(flatten)]
    target: TargetArgs,
    #[command(flatten)]
    linking: Linking,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Linking")]
struct Linking {
    /// Link with this library; the C, mathematics and thread libraries always are
    #[arg(short = 'l', value_name = "NAME")]
    libraries: Vec<OsString>,
    /// Look for libraries in this folder too
    #[arg(short = 'L', value_name = "FOLDER")]
    folders: Vec<OsString>,
    /// Give this argument to the linker's driver, as in --link-arg=-static
    #[arg(long, value_name = "ARG", allow_hyphen_values = true)]
    link_arg: Vec<OsString>,
    /// The C compiler that drives the linker
    #[arg(long, env = "CC", default_value = "cc", value_name = "PROGRAM")]
    linker: PathBuf,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Emit {
    /// A position-independent ELF object
    Obj,
    /// Text for GNU as
    Asm,
    /// An executable, by the system's linker
    Exe,
}

pub fn run(args: Args) -> Result<ExitCode> {
    args.jobs.pool().use_current_thread().build_global()?;
    let is_linked_as_it_is = |path: &&PathBuf| {
        args.emit == Emit::Exe
            && path.extension().is_some_and(|extension| ["o", "a", "so"].iter().any(|known| extension == *known))
    };
    let (linked, programs): (Vec<&PathBuf>, Vec<&PathBuf>) = args.inputs.iter().partition(is_linked_as_it_is);
    let names: Vec<PathBuf> = programs.iter().map(|path| output_name(path, args.emit)).collect();
    let destinations = destinations(&args, &names)?;

    let (rules, machine_rules) = (args.rules.load()?, args.rules.load_machine()?);
    let compile = |path: &&PathBuf| compile(&args, &rules, &machine_rules, path);
    let results: Vec<Result<Vec<u8>>> = if args.passes.stats || args.passes.explain {
        programs.iter().map(compile).collect()
    } else {
        programs.par_iter().map(compile).collect()
    };
    let results: Vec<Option<Vec<u8>>> =
        results.into_iter().map(|result| result.map_err(super::complain).ok()).collect();
    let is_clean = results.iter().all(Option::is_some);

    if args.emit != Emit::Exe && destinations.len() == results.len() {
        let mut done = destinations.iter().zip(results).filter_map(|(path, bytes)| Some((path, bytes?)));
        done.try_for_each(|(path, bytes)| write_output(Some(path), &bytes))?;
    } else if is_clean {
        let Linking { libraries, folders, link_arg, linker } = &args.linking;
        let options = [("-L", folders), ("-l", libraries)].into_iter();
        let options =
            options.flat_map(|(option, values)| values.iter().flat_map(move |value| [option.into(), value.clone()]));
        let files = linked.iter().map(|path| Path::new(".").join(path).into());
        let extra: Vec<OsString> = files.chain(link_arg.iter().cloned()).chain(options).collect();
        let objects: Vec<_> =
            names.iter().map(|name| name.display().to_string()).zip(results.into_iter().flatten()).collect();
        let product = if args.emit == Emit::Exe { Product::Executable } else { Product::Object };
        backend::link(linker, &objects, &extra, product, &destinations[0])?;
    }
    Ok(super::status(is_clean))
}

/// What the result for `input` is called if it gets a file of its own.
fn output_name(input: &Path, emit: Emit) -> PathBuf {
    let stem = input.file_stem().filter(|&stem| stem != "-").unwrap_or("a".as_ref());
    Path::new(stem).with_added_extension(if emit == Emit::Asm { "s" } else { "o" })
}

/// One path for each of `names`, or one for them all.
fn destinations(args: &Args, names: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let paths = match (&args.output, args.emit) {
        (None, Emit::Exe) => vec!["a.out".into()],
        (None, Emit::Asm) if names.len() == 1 => vec!["-".into()],
        (None, _) => names.to_vec(),
        (Some(folder), Emit::Obj | Emit::Asm) if folder.is_dir() => {
            names.iter().map(|name| folder.join(name)).collect()
        }
        (Some(file), _) => vec![file.clone()],
    };
    let is_linked = args.emit == Emit::Exe || paths.len() < names.len();
    ensure!(
        !is_linked || args.emit != Emit::Asm,
        "--emit asm writes one file for each input, so -o must name a folder that exists"
    );
    ensure!(
        !is_linked || paths[0] != Path::new("-"),
        "the linker cannot write to standard output; name a file with -o"
    );
    super::overwrite::refuse(&paths, &args.inputs)?;
    Ok(paths)
}

fn compile(args: &Args, rules: &RuleSet, machine_rules: &MachineRules, path: &Path) -> Result<Vec<u8>> {
    let start = ProcessTime::now();
    let input = Input::read(path)?;
    let module = match input.format()? {
        format if format.is_llvm() => optimize_llvm(args, rules, &input)?,
        format if format.is_bril() => optimize_bril(args, rules, &input)?,
        format => bail!("{} is {format}, which `compile` does not take", input.name),
    };
    let optimized = start.elapsed();

    let Target { features, goal } = args.target.target()?;
    let options = backend::Options { features, verify: args.verify, rules: Some(machine_rules), goal, harvest: None };
    let emit = if args.emit == Emit::Asm { backend::Emit::Assembly } else { backend::Emit::Object };
    let bytes = backend::compile(module, &options, emit).map_err(|error| match error {
        backend::Error::Unsupported { .. } => anyhow!("{}: {error}; use `peepsmith opt`, then llc", input.name),
        backend::Error::Foreign(_) => anyhow!(
            "{}: {error}; make it again with --target=x86_64-unknown-linux-gnu, or use `peepsmith opt`, then llc",
            input.name
        ),
        backend::Error::Internal(_) => anyhow!("{}: {error}", input.name),
    })?;
    if args.passes.stats {
        let [before, after] = [optimized, start.elapsed() - optimized].map(|time| time.as_secs_f64() * 1e3);
        say!("{}: {before:.1} ms of CPU to read and optimize, {after:.1} ms to generate code", input.name);
    }
    Ok(bytes)
}

fn optimize_llvm(args: &Args, rules: &RuleSet, input: &Input) -> Result<Module> {
    let mut source = Source::parse(input)?;
    let mut module = source.lift_to_compile();
    args.passes.optimize(&mut module, Lifted::Llvm(&source), rules, passes::Options::new(passes::Language::NATIVE))?;
    // Freeing LLVM's module takes a tenth of the time, and only another input could use the memory.
    if args.inputs.len() == 1 {
        std::mem::forget(source);
    }
    Ok(module)
}

fn optimize_bril(args: &Args, rules: &RuleSet, input: &Input) -> Result<Module> {
    let program = Program::parse(input.text()?).context(input.name.clone())?;
    let mut module = program.lift_executable().context(input.name.clone())?;
    args.passes.optimize(&mut module, Lifted::Bril(&program), rules, passes::Options::new(passes::Language::NATIVE))?;
    Ok(module)
}
