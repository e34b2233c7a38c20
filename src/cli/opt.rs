//! `peepsmith opt`

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use cpu_time::ProcessTime;

use super::machine::{self, TargetArgs};
use super::passes::{Lifted, PassArgs};
use super::rule_args::RuleArgs;
use peepsmith::bril::{self, Program, Syntax};
use peepsmith::formats::llvm::Source;
use peepsmith::formats::{Format, Input, write_output};
use peepsmith::ir::Module;
use peepsmith::machine::{Assembly, HandWritten};
use peepsmith::passes::{Language, Options};
use peepsmith::rewrite::Aim;

/// Apply rules to a program until none applies, and write it in the format it came in
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  peepsmith opt deflate.bc -o better.bc --stats
  clang-22 -O2 -S -emit-llvm -o - f.c | peepsmith opt - --explain
  bril2json < p.bril | peepsmith opt - | brili -p
  gcc -O1 -S deflate.c && peepsmith opt deflate.s -o better.s
  peepsmith opt deflate.bc --db peepsmith.db --limit 40 -o first40.ll")]
pub struct Args {
    /// The program, or - for standard input
    input: PathBuf,
    /// Where to write it [default: standard output]; .ll or .bc, and .bril or .json, choose the form
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    /// Write LLVM IR as text, even if it came as bitcode
    #[arg(short = 'S', long)]
    text: bool,
    /// Rewrite assembly whoever wrote it: no flag crosses a call or return, and nothing relies on the code's bytes
    #[arg(long)]
    assume_compiled: bool,
    /// What to improve in LLVM IR [default: machine-code if it has been through LLVM's optimizer, else simpler-ir]
    #[arg(long, value_enum)]
    aim: Option<Aim>,
    #[command(flatten)]
    passes: PassArgs,
    #[command(flatten)]
    rules: RuleArgs,
    #[command(flatten)]
    target: TargetArgs,
}

pub fn run(args: Args) -> Result<ExitCode> {
    super::overwrite::refuse(args.output.as_slice(), &[])?;
    let input = Input::read(&args.input)?;
    let bytes = match input.format()? {
        format @ (Format::LlvmText | Format::LlvmBitcode) => optimize_llvm(&args, &input, format)?,
        Format::BrilText | Format::BrilJson => optimize_bril(&args, &input)?,
        Format::Assembly => optimize_assembly(&args, &input)?,
        format => bail!("{} is {format}, which `opt` does not rewrite", input.name),
    };
    write_output(args.output.as_deref(), &bytes)?;
    Ok(ExitCode::SUCCESS)
}

fn optimize_assembly(args: &Args, input: &Input) -> Result<Vec<u8>> {
    let rules = args.rules.load_machine()?;
    let hand_written = if args.assume_compiled { HandWritten::AssumeCompiled } else { HandWritten::LeaveAlone };
    let mut assembly = Assembly::read(&input.name, &input.bytes, hand_written).context(input.name.clone())?;
    machine::note_left_alone(&input.name, &assembly.left_alone);
    let before = assembly.code.instructions();
    let findings = assembly.code.improve(&rules, args.target.target()?, args.passes.limit);
    if args.passes.explain {
        machine::explain(&input.name, &findings, &rules);
    }
    if args.passes.stats {
        machine::print_counts(&findings, &rules);
        say!("{before} instructions before, {} after", assembly.code.instructions());
    }
    Ok(assembly.write())
}

fn optimize_llvm(args: &Args, input: &Input, format: Format) -> Result<Vec<u8>> {
    let file = args.output.as_deref().filter(|&path| path != Path::new("-"));
    let format = file.and_then(Format::of_extension).filter(|named| named.is_llvm()).unwrap_or(format);
    let is_text = format == Format::LlvmText || args.text || file.is_none() && io::stdout().is_terminal();
    // Text holds only one module, so for it the modules of a split LTO object are linked.
    let mut sources = if is_text { vec![Source::parse(input)?] } else { Source::parse_each(input)? };
    for source in &mut sources {
        let mut module = source.lift();
        optimize(args, &mut module, Lifted::Llvm(source))?;
        source.write_back(module)?;
    }
    Ok(if is_text { sources[0].to_text().into() } else { Source::joined_bitcode(&sources) })
}

fn optimize_bril(args: &Args, input: &Input) -> Result<Vec<u8>> {
    let program = Program::parse(input.text()?).context(input.name.clone())?;
    let mut module = program.lift();
    optimize(args, &mut module, Lifted::Bril(&program))?;
    let syntax = match args.output.as_deref().and_then(Format::of_extension) {
        Some(Format::BrilJson) => Syntax::Json,
        Some(Format::BrilText) => Syntax::Text,
        _ => program.syntax(),
    };
    Ok(program.lower(module).and_then(|optimized| optimized.write(syntax)).context(input.name.clone())?.into())
}

fn optimize(args: &Args, module: &mut Module, lifted: Lifted) -> Result<()> {
    let start = ProcessTime::now();
    let rules = args.rules.load()?;
    let (options, rules) = match lifted {
        Lifted::Llvm(source) => {
            let usual = || if source.is_optimized() { Aim::MachineCode } else { Aim::SimplerIr };
            let aim = args.aim.or(args.passes.implied_aim()).unwrap_or_else(usual);
            if args.passes.stats {
                say!("aiming at {}", if aim == Aim::SimplerIr { "simpler IR" } else { "better machine code" });
            }
            (Options { aim, ..Options::new(Language::LLVM) }, rules)
        }
        Lifted::Bril(_) if args.aim == Some(Aim::MachineCode) => bail!("--aim machine-code is only for LLVM IR"),
        Lifted::Bril(_) => (Options::new(bril::LANGUAGE), rules.limited_to(|op, width, _| bril::can_write(op, width))),
    };
    args.passes.optimize(module, lifted, &rules, options)?;
    if args.passes.stats {
        let time = start.elapsed().as_secs_f64() * 1e3;
        say!("{time:.1} ms of CPU to load and apply {} rules and the passes", rules.rules().len());
    }
    Ok(())
}
