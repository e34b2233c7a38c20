//! What a rule means in Cranelift's IR, which has no poison, masks its shift amounts, traps on division and keeps
//! truth values in an `i8`.

use super::Skip;
use crate::ir::{Flags, NodeId, Op, Shape, Width};
use crate::rules::{Class, Dependence, Literal, Symbolic, Template, Term, TermKind};

/// The instruction for `op` on values, and the prelude's function for it on constants. Comparisons, casts and
/// `select` have forms of their own.
pub(super) fn names(op: Op) -> (Option<&'static str>, Option<&'static str>) {
    let both = |instruction, function| (Some(instruction), Some(function));
    match op {
        Op::Add => both("iadd", "imm64_add"),
        Op::Sub => both("isub", "imm64_sub"),
        Op::Mul => both("imul", "imm64_mul"),
        Op::UDiv => both("udiv", "imm64_udiv"),
        Op::SDiv => both("sdiv", "imm64_sdiv"),
        Op::URem => both("urem", "imm64_urem"),
        Op::SRem => both("srem", "imm64_srem"),
        Op::And => both("band", "imm64_and"),
        Op::Or => both("bor", "imm64_or"),
        Op::Xor => both("bxor", "imm64_xor"),
        Op::Shl => both("ishl", "imm64_shl"),
        Op::LShr => both("ushr", "imm64_ushr"),
        Op::AShr => both("sshr", "imm64_sshr"),
        Op::UMin => both("umin", "imm64_umin"),
        Op::UMax => both("umax", "imm64_umax"),
        Op::SMin => both("smin", "imm64_smin"),
        Op::SMax => both("smax", "imm64_smax"),
        Op::Ctlz => both("clz", "imm64_clz"),
        Op::Cttz => both("ctz", "imm64_ctz"),
        Op::Fshl => both("rotl", "imm64_rotl"),
        Op::Fshr => both("rotr", "imm64_rotr"),
        Op::Ctpop => both("popcnt", "peepsmith_popcnt"),
        Op::Select => both("select", "peepsmith_select"),
        Op::ZExt => both("uextend", "peepsmith_resize"),
        Op::Trunc => both("ireduce", "peepsmith_resize"),
        Op::SExt => both("sextend", "peepsmith_sextend"),
        Op::Abs => (Some("iabs"), None),
        Op::Bswap => (Some("bswap"), None),
        Op::Bitreverse => (Some("bitrev"), None),
        _ if op.is_comparison() => both(op.name(), "imm64_icmp"),
        _ => (None, None),
    }
}

/// The instruction that computes the term.
pub(super) fn instruction(rule: &Template, id: NodeId) -> Option<&'static str> {
    match (rule[id].op()?, operands(rule, id)) {
        (Op::Xor, [_]) => Some("bnot"),
        (Op::Sub, [_]) => Some("ineg"),
        (Op::SExt, &[from]) if rule[from].class() == Class::BOOL => Some("bmask"),
        (op, _) => names(op).0,
    }
}

/// The operands of that instruction. `~x` and `-x` have one, and a rotation has one fewer than the funnel shift
/// that it is.
pub(super) fn operands(rule: &Template, id: NodeId) -> &[NodeId] {
    let (term, args) = (&rule[id], rule[id].args());
    let is_value = || rule.dependence()[id.index()] == Dependence::Values;
    match term.op() {
        Some(Op::Fshl | Op::Fshr) => &args[1..],
        Some(Op::Xor) if term.class() != Class::BOOL && rule[args[1]].int() == Some(-1) && is_value() => &args[..1],
        Some(Op::Sub) if rule[args[0]].int() == Some(0) && is_value() => &args[1..],
        _ => args,
    }
}

/// The width of Cranelift's type for `class`.
pub(super) fn width(class: Class, widths: &[Width]) -> Width {
    if class == Class::BOOL { 8 } else { class.width(widths) }
}

/// The rule as ISLE can state it: without flags, `freeze` and whatever needs an analysis, and with the shift amounts
/// that LLVM's poison confined held below the width. It needs a new proof.
pub(super) fn restate(rule: &Template) -> Result<Template, Skip> {
    let (dependence, matched) = (rule.dependence(), rule.reachable([rule.pattern]));
    let (mut new, mut ids, mut bounds) = (Template::default(), Vec::<NodeId>::new(), Vec::new());
    for (id, term) in rule.iter() {
        let term = term.map_args(|arg| ids[arg.index()]);
        ids.push(match term.op() {
            Some(Op::Freeze) => term.args()[0],
            Some(op) => new.intern(Term::new(op, Flags::empty(), term.args(), term.class())),
            None => new.intern(term),
        });
        let by_symbol = || dependence[rule[id].args()[1].index()] == Dependence::Constants;
        if matched[id.index()] && term.op().is_some_and(Op::is_shift) && by_symbol() {
            let width = new.literal(Literal::Width, term.class());
            bounds.push(new.apply(Op::Ult, &[term.args()[1], width]));
        }
    }
    let checkable = rule.conditions.iter().filter(|id| dependence[id.index()] < Dependence::Values);
    for condition in checkable.map(|id| ids[id.index()]).chain(bounds) {
        if !new.conditions.contains(&condition) {
            new.conditions.push(condition);
        }
    }
    (new.pattern, new.replacement) = (ids[rule.pattern.index()], ids[rule.replacement.index()]);
    new.widths = rule.widths.iter().filter(|widths| is_expressible(&new, widths)).cloned().collect();
    match new.widths.is_empty() || new[new.pattern].op().is_none() || new.pattern == new.replacement {
        true => Err(Skip::Inexpressible),
        false => Ok(new),
    }
}

fn is_expressible(rule: &Template, widths: &[Width]) -> bool {
    let (used, dependence) = (rule.reachable(rule.roots()), rule.dependence());
    rule.iter().filter(|(id, _)| used[id.index()]).all(|(id, term)| {
        let to = width(term.class(), widths);
        let TermKind::Op(op, _, [a, b, _]) = term.kind else {
            return term.kind != TermKind::Poison && matches!(to, 8 | 16 | 32 | 64);
        };
        let is_value = dependence[id.index()] == Dependence::Values;
        let (from, (instruction, function)) = (width(rule[a].class(), widths), names(op));
        let fits = match op {
            Op::SExt if rule[a].class() == Class::BOOL => is_value,
            Op::ZExt | Op::SExt => from < to,
            Op::Trunc => term.class() != Class::BOOL,
            Op::Fshl | Op::Fshr => a == b,
            // A division may trap, so it is no part of the e-graph: only the root can be one.
            _ => !(op.can_trap() && is_value) || id == rule.pattern,
        };
        fits && matches!(to, 8 | 16 | 32 | 64) && if is_value { instruction } else { function }.is_some()
    })
}

/// A template that is true if Cranelift may apply `rule`, which [`restate`] gave. It has one more class, the `i8`
/// of truth values.
pub(super) fn meaning(rule: &Template) -> Template {
    let (used, dependence) = (rule.reachable(rule.roots()), rule.dependence());
    let truth = Class(rule.widths[0].len() as u16);
    let (mut new, mut ids, mut traps) = (Template::default(), Vec::<NodeId>::new(), None);
    for (id, old) in rule.iter() {
        let mut term = old.map_args(|arg| ids[arg.index()]);
        term.ty.width = if old.class() == Class::BOOL { truth } else { old.class() };
        let TermKind::Op(op, _, [a, b, c]) = term.kind else {
            if let (Class::BOOL, TermKind::Const(Symbolic::Literal(literal))) = (old.class(), &mut term.kind) {
                *literal = Literal::Int(literal.value(Class::BOOL, &[]) as i128);
            }
            ids.push(new.intern(term));
            new.noundef.extend(ids.last().filter(|_| matches!(term.kind, TermKind::Input(_))));
            continue;
        };
        let class = new[a].class();
        let [zero, one, ones, width, smallest] =
            [Literal::Int(0), Literal::Int(1), Literal::Int(-1), Literal::Width, Literal::SignedMin]
                .map(|literal| new.literal(literal, class));
        let widen = |new: &mut Template, op, bit| new.intern(Term::new(op, Flags::empty(), &[bit], term.class()));
        ids.push(match op {
            _ if !used[id.index()] => a,
            _ if op.shape() == Shape::Predicate => {
                let bit = new.apply(op, &[a, b]);
                widen(&mut new, Op::ZExt, bit)
            }
            Op::SExt if class == truth => {
                let bit = new.apply(Op::Ne, &[a, zero]);
                widen(&mut new, Op::SExt, bit)
            }
            Op::Select => {
                let bit = new.apply(Op::Ne, &[a, zero]);
                new.apply(op, &[bit, b, c])
            }
            _ if op.is_shift() => {
                let mask = new.apply(Op::Sub, &[width, one]);
                let amount = new.apply(Op::And, &[b, mask]);
                new.apply(op, &[a, amount])
            }
            _ if op.can_trap() => {
                let mut trap = new.apply(Op::Eq, &[b, zero]);
                if matches!(op, Op::SDiv | Op::SRem) {
                    let halves = [new.apply(Op::Eq, &[a, smallest]), new.apply(Op::Eq, &[b, ones])];
                    let overflow = new.apply(Op::And, &halves);
                    trap = new.apply(Op::Or, &[trap, overflow]);
                }
                // On constants, the prelude's division fails and the rule does not fire. `srem` need not fail on
                // overflow, so the proof must rule that out.
                if dependence[id.index()] == Dependence::Values || op == Op::SRem {
                    traps = Some(traps.map_or(trap, |other| new.apply(Op::Or, &[other, trap])));
                } else {
                    let no = new.literal(Literal::Int(0), Class::BOOL);
                    let condition = new.apply(Op::Eq, &[trap, no]);
                    new.conditions.push(condition);
                }
                let divisor = new.apply(Op::Select, &[trap, one, b]);
                new.apply(op, &[a, divisor])
            }
            _ => new.intern(term),
        });
    }
    for condition in &rule.conditions {
        let one = new.literal(Literal::Int(1), truth);
        let holds = new.apply(Op::Eq, &[ids[condition.index()], one]);
        new.conditions.push(holds);
    }
    (new.pattern, new.replacement) = (ids[rule.pattern.index()], ids[rule.replacement.index()]);
    if let Some(traps) = traps {
        // A trap is behaviour to keep, and no replacement keeps it.
        let ones = new.literal(Literal::Int(-1), new[new.pattern].class());
        let other = new.terms.apply(Op::Xor, &[new.replacement, ones]);
        new.pattern = new.terms.apply(Op::Select, &[traps, other, new.pattern]);
    }
    new.widths = rule.widths.iter().map(|widths| widths.iter().copied().chain([8]).collect()).collect();
    new
}
