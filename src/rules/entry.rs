//! What the database keeps of a rule of any kind.

use std::fmt;

use serde::Serialize;

use super::{Rule, RuleId, TermKind, packed};
use crate::ir::{NodeId, Op, Width};

/// The language that a rule rewrites.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// Integer expressions.
    #[default]
    Ir,
    /// x86-64 instructions, after register allocation.
    X86,
}

impl Kind {
    /// Its name in the database.
    pub const fn name(self) -> &'static str {
        match self {
            Kind::Ir => "ir",
            Kind::X86 => "x86",
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.name())
    }
}

/// A rule's text, and the properties by which it is looked up.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Entry {
    /// Its name.
    pub id: RuleId,
    /// The language that it rewrites.
    pub kind: Kind,
    /// One line, which reads back as the rule.
    #[serde(rename = "rule")]
    pub text: String,
    /// The processor features that it needs, with spaces between them.
    pub features: String,
    /// The cost of the pattern.
    pub cost_before: u32,
    /// The cost of the replacement.
    pub cost_after: u32,
    /// The instructions of the pattern, leaving out `freeze`.
    pub insts_before: u32,
    /// Those of the replacement.
    pub insts_after: u32,
    /// The pattern's operations, the root first.
    pub ops: Vec<String>,
    /// Every width at which it was proved, the widest first.
    pub widths: Vec<Width>,
    /// Which of [`FACTS`] it needs.
    pub facts: Vec<String>,
    /// A form that loads faster than the text, or nothing.
    #[serde(skip)]
    pub packed: Vec<u8>,
}

impl Entry {
    /// The fall in cost, where all of the pattern dies.
    pub fn saving(&self) -> i64 {
        i64::from(self.cost_before) - i64::from(self.cost_after)
    }
}

/// The kinds of condition by which rules can be listed.
pub const FACTS: [&str; 11] =
    ["pow2", "mask", "nonneg", "nonzero", "bits", "equal", "range", "overflow", "class", "noundef", "demanded"];

impl From<&Rule> for Entry {
    fn from(rule: &Rule) -> Entry {
        let mut ops: Vec<String> = Vec::new();
        for (_, op) in rule.instructions(rule.pattern).collect::<Vec<_>>().into_iter().rev() {
            if !ops.iter().any(|known| known == op.name()) {
                ops.push(op.to_string());
            }
        }
        let mut widths: Vec<Width> = rule.widths.iter().flatten().copied().collect();
        widths.extend(widths.is_empty().then_some(1));
        widths.sort_unstable_by(|a, b| b.cmp(a));
        widths.dedup();
        let needed: Vec<&str> = (rule.conditions.iter().map(|&id| fact(rule, id)))
            .chain(rule.noundef.first().map(|_| "noundef"))
            .chain(rule.demanded.map(|_| "demanded"))
            .collect();
        let text = rule.to_string();
        Entry {
            id: rule.id(),
            kind: Kind::Ir,
            features: String::new(),
            cost_before: rule.cost(rule.pattern).0,
            cost_after: rule.cost(rule.replacement).0,
            insts_before: rule.size(rule.pattern) as u32,
            insts_after: rule.size(rule.replacement) as u32,
            ops,
            widths,
            facts: FACTS.into_iter().filter(|name| needed.contains(name)).map(str::to_owned).collect(),
            packed: packed::pack(rule, &text),
            text,
        }
    }
}

fn fact(rule: &Rule, condition: NodeId) -> &'static str {
    let TermKind::Op(op, _, [a, b, _]) = rule[condition].kind else { return "equal" };
    let is_successor = |id: NodeId| rule[id].op() == Some(Op::Add) && rule[rule[id].args()[1]].int() == Some(1);
    match (op, rule[a].op(), rule[b].int()) {
        (Op::IsFpClass | Op::FOrd | Op::FUno, ..) => "class",
        (Op::Eq, Some(Op::Ctpop), Some(1)) => "pow2",
        (Op::Eq, Some(Op::And), Some(0)) if is_successor(rule[a].args()[0]) => "mask",
        (Op::Sge, _, Some(0)) | (Op::Sgt, _, Some(-1)) => "nonneg",
        (Op::Ne | Op::Ugt, _, Some(0)) => "nonzero",
        (Op::Eq | Op::Ne, Some(Op::And | Op::Or | Op::LShr), _) => "bits",
        (Op::Eq | Op::Ne, ..) => "equal",
        _ if op.is_comparison() => "range",
        (Op::And | Op::Or | Op::Xor, ..) => fact(rule, a),
        _ if op.name().ends_with("overflow") => "overflow",
        _ => "bits",
    }
}

/// The record of a proof.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Proof {
    /// The solver's name and version.
    pub solver: String,
    /// The number of claims that it proved: one for each tuple of widths.
    pub queries: u32,
}

/// One place where a rule's pattern was seen.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Occurrence {
    /// A hash that is the same whenever that instruction of that module is seen again. Each counts once.
    #[serde(skip)]
    pub site: u64,
    /// The program.
    pub program: String,
    /// The source file.
    pub file: String,
    /// The line, if there was debug information.
    pub line: Option<u32>,
    /// The function.
    pub function: String,
}
