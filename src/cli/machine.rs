//! What the commands do with machine code.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Mutex;

use anyhow::{Context, Result, ensure};
use peepsmith::backend::{self, Emit};
use peepsmith::formats::llvm::Source;
use peepsmith::formats::{Input, unpack};
use peepsmith::machine::{Code, Doubt, Finding, Goal, HandWritten, LeftAlone, MachineRules, Target};
use peepsmith::passes::{self, Language};
use peepsmith::rewrite::RuleSet;
use peepsmith::x86::Features;

#[derive(clap::Args)]
#[command(next_help_heading = "Machine code")]
pub struct TargetArgs {
    /// The oldest processor to run on; an LLVM function may also use the features that it names
    #[arg(long, default_value = "x86-64", value_parser = ["x86-64", "x86-64-v2", "x86-64-v3", "x86-64-v4", "native"])]
    cpu: String,
    /// What rules should save
    #[arg(long, value_enum, default_value_t)]
    goal: Goal,
}

impl TargetArgs {
    pub fn target(&self) -> Result<Target> {
        let features = Features::of_cpu(&self.cpu).context("--cpu native needs an x86-64 machine")?;
        Ok(Target { features, goal: self.goal })
    }
}

/// The machine code in the file at `path`. LLVM IR stands for what `compile` makes of it with `rules`.
pub fn read(path: &Path, rules: &RuleSet, features: Features) -> Result<Vec<Code>> {
    let input = Input::read(path)?;
    // Whoever wrote the code, a rule that it suggests is proved, and states what must be dead.
    if let Some(codes) = Code::read(&input, HandWritten::AssumeCompiled)? {
        return Ok(codes);
    }
    let mut codes = Vec::new();
    for input in unpack(input)? {
        let (name, format) = (&input.name, input.format()?);
        ensure!(format.is_llvm(), "{name} is {format}; machine rules are learned from assembly, ELF files and LLVM IR");
        let mut module = Source::parse(&input)?.lift_to_compile();
        passes::optimize(&mut module, rules, &passes::Options::new(Language::NATIVE));
        let harvest = Mutex::default();
        let options = backend::Options { features, harvest: Some(&harvest), ..Default::default() };
        backend::compile(module, &options, Emit::Object).context(name.clone())?;
        let mut functions = harvest.into_inner().expect("no thread panics with it");
        functions.sort_by(|a, b| a.function_names().cmp(b.function_names()));
        functions.iter_mut().for_each(|code| code.name.clone_from(name));
        codes.extend(functions);
    }
    Ok(codes)
}

/// Says which code of `file` no rule could touch, and why.
pub fn note_left_alone(file: &str, left_alone: &[LeftAlone]) {
    for LeftAlone { doubt, line } in left_alone {
        let what = match doubt {
            Doubt::Unattributed => {
                "code that is not known to come from a compiler is left alone; --assume-compiled vouches for it"
            }
            Doubt::Entangled => "compiled functions that hand-written assembly may rely on are left alone",
            Doubt::Edited => "the file is left alone: a flag passes between functions here, as in no compiler's code",
            Doubt::Unreadable => "the file is left alone: this line changes what others mean",
        };
        say!("note: {file}:{line}: {what}");
    }
}

/// Prints each of `findings` in `file`, with its number.
pub fn explain(file: &str, findings: &[Finding], rules: &MachineRules) {
    let side = |insts: &[String]| if insts.is_empty() { "nothing".to_owned() } else { insts.join("; ") };
    let mut findings: Vec<&Finding> = findings.iter().collect();
    findings.sort_by_key(|finding| finding.number);
    for Finding { number, rule, function, place, before, after } in findings {
        say!("{number}: {function} ({file}:{place}): {rule}  {}", rules.text(*rule).unwrap_or_default());
        say!("    {} => {}", side(before), side(after));
    }
}

/// Prints how often each rule applied.
pub fn print_counts(findings: &[Finding], rules: &MachineRules) {
    let mut totals = BTreeMap::new();
    for finding in findings {
        let (times, removed) = totals.entry(finding.rule).or_insert((0, 0));
        (*times, *removed) = (*times + 1, *removed + finding.before.len() as isize - finding.after.len() as isize);
    }
    let mut totals: Vec<_> = totals.into_iter().collect();
    totals.sort_by_key(|&(_, (times, _))| Reverse(times));
    say!("  times  removed  cause");
    for (rule, (times, removed)) in totals {
        say!("{times:7}  {removed:7}  {rule}  {}", rules.text(rule).unwrap_or_default());
    }
}
