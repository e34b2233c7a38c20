//! Theorems for Lean 4, closed by `bv_decide`. The meanings of the operations are run on Lean's terms, so a theorem
//! says what Z3 was asked, `undef` aside.

use std::fmt::Write;

use crate::ir::{Definedness, NodeKind, Op, Rewrite, Width};
use crate::prove::rule::{Case, cases};
use crate::prove::{fails, runs};
use crate::rules::Rule;
use crate::semantics::{Domain, Val, apply};

pub(super) const HEADER: &str = "\
import Std.Tactic.BVDecide

/- Each theorem says: where the conditions hold and the pattern is defined, the replacement does not fail. It fails
if it is undefined (`_ub`), or if it is poison or differs where the pattern is not poison. -/

set_option linter.unusedVariables false
set_option maxRecDepth 100000
";

/// The theorem of `rule` at `widths`; or one for each of its cases, where it is too hard as a whole.
pub(super) fn export(rule: &Rule, widths: &[Width], name: &str) -> String {
    let cases = cases(rule, widths);
    let state = |case: &Case| {
        let suffix = match case.fixed {
            Some((symbol, value)) => format!("_{}_{value}", rule.input_name(symbol)),
            None => if cases.len() > 1 { "_otherwise" } else { "" }.to_owned(),
        };
        let free = rule.inputs().filter(|&input| case.fixed.is_none_or(|(symbol, _)| symbol != input));
        theorem(&format!("rule_{name}{suffix}"), &case.claim, &free.map(|id| rule.input_name(id)).collect::<Vec<_>>())
    };
    cases.iter().map(state).collect::<Vec<_>>().join("\n")
}

fn theorem(name: &str, rewrite: &Rewrite, names: &[String]) -> String {
    let (fragment, graph) = (&rewrite.fragment, &rewrite.fragment.graph);
    let (mut binders, mut lets, mut values) = (String::new(), String::new(), Vec::<Val<Lean>>::new());
    for (id, node) in graph.iter() {
        let mut bind = |name: String, sort: &str| {
            binders += &format!(" ({name} : {sort})");
            name
        };
        let sort = format!("BitVec {}", node.width());
        values.push(match node.kind {
            NodeKind::Const(value) => Val::new(Lean::constant(node.width(), value)),
            NodeKind::Vector(_) => unreachable!("only scalars are evaluated"),
            NodeKind::Poison => Val::poison(node.width()),
            NodeKind::Input(index) => {
                let mut value = Val::<Lean>::new(bind(names[index as usize].clone(), &sort));
                if fragment.inputs[index as usize].definedness != Definedness::Defined {
                    value.poison = bind(format!("{}_poison", value.bits), "Bool");
                }
                value
            }
            NodeKind::Op(op, flags, _) => {
                let choice = (op == Op::Freeze).then(|| Val::new(bind(format!("choice{}", id.0), &sort)));
                let args: Vec<&Val<Lean>> = node.args().iter().map(|arg| &values[arg.index()]).chain(&choice).collect();
                let value = apply(op, flags, graph.operand_width(id), node.width(), &args);
                let mut name = |term: String, suffix: &str| {
                    let Some(inner) = term.strip_prefix('(').and_then(|term| term.strip_suffix(')')) else {
                        return term;
                    };
                    let _ = writeln!(lets, "    let t{}{suffix} := {inner}", id.0);
                    format!("t{}{suffix}", id.0)
                };
                Val {
                    bits: name(value.bits, ""),
                    poison: name(value.poison, "_poison"),
                    undefined: name(value.undefined, "_ub"),
                }
            }
        });
    }
    let (source, target) = (&values[fragment.root.index()], &values[rewrite.replacement.index()]);
    let runs = runs(fragment, source, |id| &values[id.index()..=id.index()]);
    let premise = if runs == "true" { String::new() } else { format!("    {runs} = true →\n") };
    let fails = fails(fragment, source, target);
    format!("theorem {name}{binders} :\n{lets}{premise}    {fails} = false := by\n  bv_decide\n")
}

/// Lean's terms as text. Each is a word, or stands in parentheses.
struct Lean;

macro_rules! binary {
    ($($name:ident($($width:ty)?) $form:literal;)*) => {
        $(fn $name($(_: $width,)? a: &String, b: &String) -> String {
            format!($form, a, b)
        })*
    };
}

macro_rules! unary {
    ($($name:ident $form:literal;)*) => {
        $(fn $name(_: Width, a: &String) -> String {
            format!($form, a)
        })*
    };
}

impl Domain for Lean {
    type Bits = String;
    type Bool = String;

    binary! {
        add(Width) "({} + {})";
        sub(Width) "({} - {})";
        mul(Width) "({} * {})";
        udiv(Width) "({} / {})";
        urem(Width) "({} % {})";
        sdiv(Width) "(BitVec.sdiv {} {})";
        srem(Width) "(BitVec.srem {} {})";
        and() "({} &&& {})";
        or() "({} ||| {})";
        xor() "({} ^^^ {})";
        shl(Width) "({} <<< {})";
        lshr(Width) "({} >>> {})";
        ashr(Width) "(BitVec.sshiftRight' {} {})";
        eq() "({} == {})";
        ult() "(BitVec.ult {} {})";
        slt(Width) "(BitVec.slt {} {})";
        umul_overflows(Width) "(BitVec.umulOverflow {} {})";
        smul_overflows(Width) "(BitVec.smulOverflow {} {})";
    }

    unary! {
        ctpop "(BitVec.cpop {})";
        ctlz "(BitVec.clz {})";
        cttz "(BitVec.ctz {})";
        bitreverse "(BitVec.reverse {})";
    }

    fn constant(w: Width, value: u128) -> String {
        format!("{value}#{w}")
    }

    fn bswap(w: Width, a: &String) -> String {
        let bytes: Vec<String> = (0..w).step_by(8).map(|low| format!("BitVec.extractLsb' {low} 8 {a}")).collect();
        format!("(BitVec.setWidth {w} ({}))", bytes.join(" ++ "))
    }

    fn zext(_: Width, to: Width, a: &String) -> String {
        Lean::trunc(to, a)
    }

    fn sext(_: Width, to: Width, a: &String) -> String {
        format!("(BitVec.signExtend {to} {a})")
    }

    fn trunc(to: Width, a: &String) -> String {
        format!("(BitVec.setWidth {to} {a})")
    }

    fn truth(value: bool) -> String {
        value.to_string()
    }

    fn not(a: &String) -> String {
        a.parse().map_or_else(|_| format!("(!{a})"), |known: bool| Lean::truth(!known))
    }

    fn both(a: &String, b: &String) -> String {
        connect(a, "&&", b, "true")
    }

    fn either(a: &String, b: &String) -> String {
        connect(a, "||", b, "false")
    }

    fn ite(condition: &String, a: &String, b: &String) -> String {
        format!("(bif {condition} then {a} else {b})")
    }
}

fn connect(a: &str, operator: &str, b: &str, neutral: &str) -> String {
    match (a, b) {
        _ if a == neutral || a == b => b.to_owned(),
        _ if b == neutral => a.to_owned(),
        _ => format!("({a} {operator} {b})"),
    }
}
