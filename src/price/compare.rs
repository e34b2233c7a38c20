//! Whether LLVM, its optimizer and its back end together, misses what a rule does.

use serde::Serialize;

use super::pricer::{appraisal, if_compiled};
use super::{Code, Context, Error, Pricer, codegen, compile, instance_text};
use crate::formats::Input;
use crate::formats::llvm::{self, Source, VERSION, print_rewrite};
use crate::ir::{Fragment, Goal, Op, Target};
use crate::rewrite::Instance;
use crate::rules::{Change, Rule, Standing, Summary, Verdict};

/// What LLVM makes of one instance of a rule.
#[derive(Clone, Debug, Serialize)]
pub struct Comparison {
    /// Whether the replacement gives better machine code than LLVM makes of the pattern.
    pub missed: bool,
    /// Whether the optimizer prefers the other form, and turns the replacement back.
    pub undone: bool,
    /// The cost of the pattern's IR after `-O2`, unless that has an instruction which has no cost here.
    pub pattern_cost: Option<u32>,
    /// The cost of the replacement's IR: after `-O2`, if that raises it.
    pub replacement_cost: Option<u32>,
    /// The conclusion, and the prices of the two pieces of assembly.
    #[serde(flatten)]
    pub summary: Summary,
    /// What `-O2` and the back end make of the pattern.
    pub assembly_before: Vec<String>,
    /// What the back end makes of the replacement.
    pub assembly_after: Vec<String>,
    /// How the price changes in each context, with no optimizer before the back end.
    pub contexts: Vec<InContext>,
    /// An `@src` and a `@tgt` for the target, with the rule and LLVM's results in comments.
    pub reproducer: String,
}

/// How the price changes in one context.
#[derive(Clone, Debug, Serialize)]
#[expect(missing_docs, reason = "the types say it")]
pub struct InContext {
    #[serde(flatten)]
    pub context: Context,
    #[serde(flatten)]
    pub change: Change,
}

/// One function of a pair, as IR and as machine code.
struct Side {
    /// Its cost and its sorted operations, unless it has one that is not modelled.
    ir: Option<(u32, Vec<Op>)>,
    code: Code,
}

impl Comparison {
    /// Compiles both sides of `instance`, with `-O2` and without. The optimizer is told the rule's conditions.
    /// `None` if the target's back end cannot compile them.
    pub fn new(rule: &Rule, instance: &Instance, pricer: &mut Pricer) -> Result<Option<Comparison>, Error> {
        if_compiled(Comparison::compile(rule, instance, pricer), rule, pricer.target())
    }

    fn compile(rule: &Rule, instance: &Instance, pricer: &mut Pricer) -> Result<Comparison, Error> {
        let (rewrite, target) = (instance.specialize(rule).0, pricer.target());
        let contexts = pricer.changes(std::slice::from_ref(&rewrite))?.concat();
        let pair = for_target(&print_rewrite(&rewrite, &rule.variable_names()), target);
        let optimized = codegen::optimize(&pair, target)?;
        let ([src, tgt], [left, kept]) = (sides(&pair, target)?, sides(&optimized, target)?);
        let verdict = appraisal(contexts.iter()).map_or(Verdict::Same, |appraisal| appraisal.verdicts.speed);

        let llvm = standing(verdict, [&src, &tgt], [&left, &kept]);
        let change = Change { before: left.code.price, after: tgt.code.price };
        let function = optimized.lines().skip_while(|line| !line.contains("@src(")).take_while(|line| *line != "}");
        let reproducer = format!(
            "; {}\n; In general: {rule}\n;\n; LLVM {VERSION}'s `opt -O2` turns @src into:\n{};\n\
             ; For {target}, `llc -O2` turns that into:\n{};\n; It turns @tgt into:\n{}\n{pair}",
            instance_text(rule, instance),
            commented(function.chain(["}"])),
            commented(left.code.assembly.iter().map(String::as_str)),
            commented(tgt.code.assembly.iter().map(String::as_str)),
        );
        Ok(Comparison {
            missed: llvm == Standing::Missed,
            undone: llvm == Standing::Undone,
            pattern_cost: left.cost(),
            replacement_cost: tgt.cost().max(kept.cost()),
            summary: Summary { target: target.clone(), verdict, llvm, change },
            assembly_before: left.code.assembly,
            assembly_after: tgt.code.assembly,
            contexts: contexts.into_iter().map(|(context, change)| InContext { context, change }).collect(),
            reproducer,
        })
    }
}

impl Side {
    fn cost(&self) -> Option<u32> {
        self.ir.as_ref().map(|&(cost, _)| cost)
    }

    /// Whether both have the same operations. Constants, flags and the order of operands may differ.
    fn is_like(&self, other: &Side) -> bool {
        self.ir.is_some() && self.ir == other.ir
    }

    fn is_cheaper_than(&self, other: &Side) -> bool {
        self.cost().zip(other.cost()).is_some_and(|(ours, theirs)| ours < theirs)
    }

    /// Whether its machine code is better, and not by a trade of one measure of time for another.
    fn beats(&self, other: &Side) -> bool {
        let (before, after) = (other.code.price, self.code.price);
        Change { before, after }.verdict(Goal::Speed) == Verdict::Better
            && after.micro_ops <= before.micro_ops
            && after.latency <= before.latency
    }
}

/// `left` and `kept` are what `-O2` makes of `src` and `tgt`. `verdict` is that on the two in every context.
fn standing(verdict: Verdict, [src, tgt]: [&Side; 2], [left, kept]: [&Side; 2]) -> Standing {
    // The optimizer may respell the replacement at no cost, as when it turns `ule` into `ult`.
    let is_respelled = !tgt.is_cheaper_than(kept) && !kept.is_like(src);
    let is_reached = left.is_like(tgt) || left.is_cheaper_than(tgt) || is_respelled && left.is_like(kept);
    if verdict == Verdict::Better && tgt.beats(src) && tgt.beats(left) && kept.beats(left) {
        Standing::Missed
    } else if is_reached && !left.is_like(src) {
        Standing::Done
    } else if !kept.is_like(tgt) && !is_respelled {
        Standing::Undone
    } else if left.code.assembly == tgt.code.assembly {
        Standing::SameCode
    } else {
        Standing::NoGain
    }
}

/// `pair` with the triple and the attributes by which `opt` and `llc` take it for `target`, given no option.
fn for_target(pair: &str, target: &Target) -> String {
    let [triple, cpu, features] = target.for_llvm();
    let attributes = [("target-cpu", cpu), ("target-features", features)].into_iter().filter(|(_, it)| !it.is_empty());
    let attributes: String = attributes.map(|(name, value)| format!(" \"{name}\"={}", quoted(value))).collect();
    let functions = pair.replace(") {\n", ") #0 {\n");
    format!("target triple = {}\n\n{functions}\nattributes #0 = {{ nounwind{attributes} }}\n", quoted(triple))
}

fn quoted(text: &str) -> String {
    let escape = |byte: u8| match byte {
        b'"' | b'\\' | ..b' ' | 0x7f.. => format!("\\{byte:02X}"),
        _ => char::from(byte).to_string(),
    };
    format!("\"{}\"", text.bytes().map(escape).collect::<String>())
}

fn commented<'a>(lines: impl Iterator<Item = &'a str>) -> String {
    lines.map(|line| format!(";   {line}\n")).collect()
}

fn sides(pair: &str, target: &Target) -> Result<[Side; 2], Error> {
    let mut source = Source::parse(&Input::new("a rule's two sides", pair))?;
    let [src, tgt] = compile(pair.as_bytes(), Some(target))?.try_into().expect("a pair has two functions");
    Ok([Side { ir: ir(&mut source, "src")?, code: src }, Side { ir: ir(&mut source, "tgt")?, code: tgt }])
}

/// All that the function's result needs, even where an assumption needs it too.
fn ir(source: &mut Source, name: &str) -> Result<Option<(u32, Vec<Op>)>, llvm::Error> {
    let fragment = match source.fragment_of(name) {
        Ok(named) => Fragment { conditions: Vec::new(), ..named.item },
        Err(llvm::Error::Unsupported { .. }) => return Ok(None),
        Err(error) => return Err(error),
    };
    let ops = fragment.own_operations(fragment.root).filter_map(|id| fragment.graph[id].op());
    let mut ops: Vec<Op> = ops.map(|op| op.swapped().map_or(op, |swapped| op.min(swapped))).collect();
    ops.sort_unstable();
    Ok(Some((fragment.cost(fragment.root).0, ops)))
}
