//! Rules for Cranelift's mid-end, in ISLE. They use its prelude, as a file in `src/opts/` does.

use std::fmt::Write;

use super::clif::{self, operands};
use super::{Skip, egraph};
use crate::ir::{NodeId, Op, Shape, Width, bits};
use crate::prove::Prover;
use crate::prove::rule::{RuleVerdict, prove_at};
use crate::rules::{Class, Dependence, Literal, Rule, Symbolic, Template, TermKind, USUAL_WIDTHS, Widths};

pub(super) const HEADER: &str = "\
;; Rules for the mid-end of Cranelift 0.139, each proved under its semantics at the types that it names.

(decl pure rec peepsmith_popcnt (Type Imm64) Imm64)
(rule 1 (peepsmith_popcnt _ (u64_from_imm64 0)) (imm64 0))
(rule 0 (peepsmith_popcnt ty a)
      (imm64_add ty (imm64 1) (peepsmith_popcnt ty (imm64_and ty a (imm64_sub ty a (imm64 1))))))

(decl pure peepsmith_resize (Type Type Imm64) Imm64)
(rule (peepsmith_resize to from a) (imm64_masked to (u64_uextend_imm64 from a)))

(decl pure peepsmith_sextend (Type Type Imm64) Imm64)
(rule (peepsmith_sextend to from a) (imm64_masked to (i64_cast_unsigned (i64_sextend_imm64 from a))))

(decl pure peepsmith_select (Type Imm64 Imm64 Imm64) Imm64)
(rule 1 (peepsmith_select _ (u64_from_imm64 0) _ b) b)
(rule 0 (peepsmith_select _ _ a _) a)
";

/// The ISLE of `rule`, at the widths where it holds in Cranelift.
pub(super) fn export(rule: &Rule, prover: &mut Prover) -> Result<String, Skip> {
    let stated = clif::restate(rule)?;
    if !egraph::is_wanted(&stated) {
        return Err(Skip::NoBetter);
    }
    let (meaning, orders) = (clif::meaning(&stated), egraph::operand_orders(&stated));
    // Tuples that give the same texts share their ISLE rules.
    let mut groups: Vec<(Vec<Text>, Vec<&Widths>)> = Vec::new();
    let mut stalled: Vec<&Widths> = Vec::new();
    for (widths, extended) in stated.widths.iter().zip(&meaning.widths) {
        // Where one proof stalls, wider ones would too.
        if stalled.iter().any(|narrower| narrower.iter().zip(widths).all(|(narrow, wide)| narrow <= wide)) {
            continue;
        }
        match prove_at(prover, &meaning, extended) {
            RuleVerdict::Proved(_) => {
                let texts: Vec<Text> = orders.iter().map(|order| Printer::new(rule, order, widths).text()).collect();
                match groups.iter_mut().find(|(other, _)| *other == texts) {
                    Some((_, tuples)) => tuples.push(widths),
                    None => groups.push((texts, vec![widths])),
                }
            }
            RuleVerdict::Unknown(_) => stalled.push(widths),
            _ => {}
        }
    }
    let mut out = String::new();
    for (number, (texts, tuples)) in groups.iter().enumerate() {
        let guard = type_guard(&format!("peepsmith_{}_{number}", rule.id()), tuples, &texts[0].classes, &mut out);
        for text in texts {
            let _ = writeln!(out, "(rule {}", text.pattern);
            guard.iter().chain(&text.guards).for_each(|guard| _ = writeln!(out, "      {guard}"));
            let _ = writeln!(out, "      {})", text.replacement);
        }
    }
    let skip = if stalled.is_empty() { Skip::FalseThere } else { Skip::Undecided };
    if groups.is_empty() { Err(skip) } else { Ok(out) }
}

/// The clauses that hold the types of `classes` to `tuples`. A table that they need is written to `out`.
fn type_guard(name: &str, tuples: &[&Widths], classes: &[Class], out: &mut String) -> Vec<String> {
    match (classes, tuples) {
        (_, [widths]) => {
            classes.iter().map(|&class| format!("(if-let $I{} {})", class.width(widths), ty(class))).collect()
        }
        (&[class], _) if USUAL_WIDTHS.iter().all(|&usual| tuples.iter().any(|widths| class.width(widths) == usual)) => {
            vec![format!("(if-let (ty_int (fits_in_64 _)) {})", ty(class))]
        }
        _ => {
            let list =
                |item: &dyn Fn(Class) -> String| classes.iter().map(|&class| item(class)).collect::<Vec<_>>().join(" ");
            let _ = writeln!(out, "(decl pure partial {name} ({}) bool)", list(&|_| "Type".to_owned()));
            let mut rows: Vec<String> =
                tuples.iter().map(|widths| list(&|class| format!("$I{}", class.width(widths)))).collect();
            rows.sort();
            rows.dedup();
            rows.iter().enumerate().for_each(|(rank, row)| _ = writeln!(out, "(rule {rank} ({name} {row}) true)"));
            vec![format!("(if-let true ({name} {}))", list(&ty))]
        }
    }
}

fn ty(class: Class) -> String {
    match class {
        Class::BOOL => "$I8".to_owned(),
        Class(0) => "ty".to_owned(),
        Class(number) => format!("ty{}", number + 1),
    }
}

/// One ISLE rule, with a variable for each type.
#[derive(PartialEq)]
struct Text {
    pattern: String,
    guards: Vec<String>,
    replacement: String,
    /// The classes whose variables the pattern binds.
    classes: Vec<Class>,
}

struct Printer<'a> {
    original: &'a Rule,
    rule: &'a Template,
    widths: &'a [Width],
    dependence: Vec<Dependence>,
    uses: Vec<u32>,
    bound: Vec<bool>,
    classes: Vec<Class>,
    /// The constant expressions of the pattern, to compare once their symbols are bound.
    deferred: Vec<NodeId>,
    /// The values that the replacement computes and uses twice.
    bindings: Vec<String>,
}

impl<'a> Printer<'a> {
    fn new(original: &'a Rule, rule: &'a Template, widths: &'a [Width]) -> Self {
        let (used, mut uses) = (rule.reachable(rule.roots()), vec![0; rule.terms.len()]);
        let operands = rule.iter().filter(|(id, _)| used[id.index()]).flat_map(|(id, _)| operands(rule, id));
        operands.copied().chain(rule.roots()).for_each(|id| uses[id.index()] += 1);
        let (dependence, bound) = (rule.dependence(), vec![false; rule.terms.len()]);
        Printer {
            original,
            rule,
            widths,
            dependence,
            uses,
            bound,
            classes: Vec::new(),
            deferred: Vec::new(),
            bindings: Vec::new(),
        }
    }

    fn text(mut self) -> Text {
        let rule = self.rule;
        let is_skeleton = rule[rule.pattern].op().is_some_and(Op::can_trap);
        let entry = if is_skeleton { "simplify_skeleton" } else { "simplify" };
        let pattern = format!("({entry} {})", self.pattern(rule.pattern, false));
        let compare =
            |&id: &NodeId| format!("(imm64_icmp {} (IntCC.Equal) k{} {})", self.ty(id), id.0, self.constant(id));
        let truths = self.deferred.iter().map(compare).chain(rule.conditions.iter().map(|&id| self.constant(id)));
        let guards = truths.map(|truth| format!("(if-let (u64_from_imm64 1) {truth})")).collect();
        let mut replacement = self.value(rule.replacement);
        // An instruction of the skeleton is in no class of the e-graph, and is simply replaced.
        if !is_skeleton && egraph::drops_value(rule) {
            replacement = format!("(subsume {replacement})");
        }
        if !self.bindings.is_empty() {
            replacement = format!("(let ({}) {replacement})", self.bindings.join(" "));
        }
        self.classes.sort_unstable();
        Text { pattern, guards, replacement, classes: self.classes }
    }

    /// The type of a term: the variable that the pattern bound, or else what the tuple says.
    fn ty(&self, id: NodeId) -> String {
        let class = self.rule[id].class();
        if self.classes.contains(&class) { ty(class) } else { format!("$I{}", clif::width(class, self.widths)) }
    }

    fn bind_type(&mut self, id: NodeId) -> String {
        let class = self.rule[id].class();
        if class != Class::BOOL && !self.classes.contains(&class) {
            self.classes.push(class);
        }
        ty(class)
    }

    fn name(&self, id: NodeId) -> String {
        let twin = self.original.iter().find(|(_, term)| term.is_input() && term.kind == self.rule[id].kind);
        twin.map_or_else(|| format!("t{}", id.0), |(input, _)| self.original.input_name(input).to_lowercase())
    }

    /// The function of its type that a literal is, where that keeps the text the same at each width.
    fn prelude_function(&self, id: NodeId) -> Option<&'static str> {
        match self.rule[id].kind {
            _ if self.rule[id].class() == Class::BOOL => None,
            TermKind::Const(Symbolic::Literal(Literal::Width)) => Some("ty_bits_u64"),
            TermKind::Const(Symbolic::Literal(Literal::SignedMin)) => Some("ty_smin"),
            TermKind::Const(Symbolic::Literal(Literal::SignedMax)) => Some("ty_smax"),
            _ => None,
        }
    }

    /// Any other literal, as `iconst_s` takes it.
    fn literal(&self, id: NodeId) -> Option<i128> {
        let (TermKind::Const(Symbolic::Literal(literal)), class) = (self.rule[id].kind, self.rule[id].class()) else {
            return None;
        };
        if self.prelude_function(id).is_some() {
            return None;
        }
        Some(bits::signed(literal.value(class, self.widths), clif::width(class, self.widths)))
    }

    /// The term's instruction, and the term whose type controls it: for a comparison, that is an operand.
    fn instruction(&self, id: NodeId, op: Op) -> (&'static str, NodeId) {
        let name = clif::instruction(self.rule, id).expect("`restate` has checked the operations");
        (name, if op.is_comparison() { self.rule[id].args()[0] } else { id })
    }

    /// `typed` says that the user's type implies this term's.
    fn pattern(&mut self, id: NodeId, typed: bool) -> String {
        let (term, name) = (self.rule[id], self.name(id));
        if self.dependence[id.index()] < Dependence::Values {
            let ty = self.bind_type(id);
            return match self.literal(id) {
                Some(value) => format!("(iconst_s {ty} {value})"),
                None if term.is_input() => format!("(iconst {ty} {name})"),
                None => {
                    self.deferred.extend(Some(id).filter(|id| !self.deferred.contains(id)));
                    format!("(iconst {ty} k{})", id.0)
                }
            };
        }
        if std::mem::replace(&mut self.bound[id.index()], true) {
            return name;
        }
        let Some(op) = term.op() else {
            return if typed { name } else { format!("{name} @ (value_type {})", self.bind_type(id)) };
        };
        let (instruction, control) = self.instruction(id, op);
        let mut text = format!("({instruction}");
        if !op.can_trap() {
            text += &format!(" {}", self.bind_type(control));
        }
        for (index, &arg) in operands(self.rule, id).iter().enumerate() {
            let typed = match op.shape() {
                _ if op.can_trap() => index > 0,
                Shape::Predicate => true,
                Shape::Choice => index > 0,
                Shape::Extend | Shape::Truncate => false,
                shape => index == 0 || shape == Shape::Binary && !op.is_shift(),
            };
            text += &format!(" {}", self.pattern(arg, typed));
        }
        if self.uses[id.index()] > 1 { format!("{name} @ {text})") } else { text + ")" }
    }

    fn value(&mut self, id: NodeId) -> String {
        let (ty, name) = (self.ty(id), self.name(id));
        if self.dependence[id.index()] < Dependence::Values {
            return match self.literal(id) {
                Some(value) => format!("(iconst_s {ty} {value})"),
                None => format!("(iconst {ty} {})", self.constant(id)),
            };
        }
        let Some(op) = self.rule[id].op().filter(|_| !self.bound[id.index()]) else { return name };
        let args: Vec<String> = operands(self.rule, id).iter().map(|&arg| self.value(arg)).collect();
        let (instruction, control) = self.instruction(id, op);
        let text = format!("({instruction} {} {})", self.ty(control), args.join(" "));
        if self.uses[id.index()] == 1 {
            return text;
        }
        self.bound[id.index()] = true;
        self.bindings.push(format!("({name} Value {text})"));
        name
    }

    /// An `Imm64`.
    fn constant(&self, id: NodeId) -> String {
        let (term, ty) = (self.rule[id], self.ty(id));
        let Some(op) = term.op() else {
            return match self.literal(id) {
                Some(value) if value < 0 => format!("(imm64_masked {ty} (i64_cast_unsigned {value}))"),
                Some(value) => format!("(imm64 {value})"),
                None => self
                    .prelude_function(id)
                    .map_or_else(|| self.name(id), |function| format!("(imm64_masked {ty} ({function} {ty}))")),
            };
        };
        let from = self.ty(term.args()[0]);
        let types = match op.shape() {
            Shape::Predicate => format!("{from} (IntCC.{})", condition_code(op)),
            Shape::Extend | Shape::Truncate => format!("{ty} {from}"),
            _ => ty,
        };
        let args: Vec<String> = operands(self.rule, id).iter().map(|&arg| self.constant(arg)).collect();
        format!("({} {types} {})", clif::names(op).1.expect("`restate` has checked the operations"), args.join(" "))
    }
}

fn condition_code(op: Op) -> String {
    let order = match &op.name()[1..] {
        "lt" => "LessThan",
        "le" => "LessThanOrEqual",
        "gt" => "GreaterThan",
        "ge" => "GreaterThanOrEqual",
        _ => return if op == Op::Eq { "Equal" } else { "NotEqual" }.to_owned(),
    };
    format!("{}{order}", if op.name().starts_with('s') { "Signed" } else { "Unsigned" })
}
