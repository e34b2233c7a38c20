//! Proofs about division that do without its circuit, on which a SAT solver stalls.
//!
//! Laws of arithmetic are added to a formula, and then each product, quotient and remainder becomes an unknown. The
//! laws are true, so a model of the formula gives a model of the result. If the result has none, neither has the formula.

use rustc_hash::FxHashSet;
use z3::DeclKind;
use z3::ast::{Ast, BV, Bool, Dynamic};

use super::EASY_WIDTH;
use crate::ir::Width;
use crate::semantics::{Domain, Smt};

/// Laws relate each pair of operations, so they are stated only for a few.
const MAX_OPERATIONS: usize = 12;

/// A formula that is satisfiable if `formula` is, and neither multiplies nor divides. `None` unless `formula` has a
/// hard division.
pub(super) fn without_division(formula: &Bool) -> Option<Bool> {
    let own = operations(formula);
    let is_hard =
        |operation: &Operation| operation.kind != DeclKind::Bmul && operation.result.get_size() > EASY_WIDTH.into();
    if !own.iter().any(is_hard) || own.len() > MAX_OPERATIONS {
        return None;
    }
    let lawful = formula & laws(&own);
    let known: Vec<BV> = operations(&lawful).into_iter().map(|operation| operation.result).collect();
    let unknown: Vec<BV> = known.iter().map(|term| BV::fresh_const("unknown", term.get_size())).collect();
    Some(lawful.substitute(&known.iter().zip(&unknown).collect::<Vec<_>>()))
}

/// A product, a quotient or a remainder.
struct Operation {
    kind: DeclKind,
    left: BV,
    right: BV,
    result: BV,
}

/// Those of `formula`, but for the ones by a power of two, which are shifts.
fn operations(formula: &Bool) -> Vec<Operation> {
    use DeclKind::{Bmul, Bsdiv, Bsrem, Budiv, Burem};
    let (mut found, mut seen, mut pending) = (Vec::new(), FxHashSet::default(), vec![Dynamic::from(formula)]);
    while let Some(term) = pending.pop() {
        let (kind, operands) = (term.decl().kind(), term.children());
        if let (Bmul | Budiv | Burem | Bsdiv | Bsrem, [left, right]) = (kind, &operands[..]) {
            let [left, right, result] =
                [left, right, &term].map(|term| term.as_bv().expect("these are of bit-vectors"));
            if !right.as_u64().is_some_and(u64::is_power_of_two) {
                found.push(Operation { kind, left, right, result });
            }
        }
        pending.extend(operands.into_iter().filter(|operand| seen.insert(operand.clone())));
    }
    found
}

/// True statements about `operations`.
fn laws(operations: &[Operation]) -> Bool {
    let (mut laws, mut divisions, mut products) = (Vec::new(), Vec::new(), Vec::new());
    for Operation { kind, left, right, result } in operations {
        if *kind == DeclKind::Bmul {
            products.push([left, right, result].map(BV::clone));
            continue;
        }
        let is_signed = matches!(kind, DeclKind::Bsdiv | DeclKind::Bsrem);
        let zero = BV::from_u64(0, result.get_size());
        let is_negative = |value: &BV| if is_signed { value.bvslt(&zero) } else { Bool::from_bool(false) };
        let signed =
            |negate: &Bool, value: &BV| if is_signed { negate.ite(&value.bvneg(), value) } else { value.clone() };
        let [a, b] = [left, right].map(|value| signed(&is_negative(value), value));
        let (q, r) = (a.bvudiv(&b), a.bvurem(&b));
        let quotient = signed(&is_negative(left).xor(is_negative(right)), &q);
        let remainder = signed(&is_negative(left), &r);
        laws.push(result.eq(if matches!(kind, DeclKind::Budiv | DeclKind::Bsdiv) { &quotient } else { &remainder }));
        laws.push(b.ne(&zero).implies(Bool::and(&[
            r.bvult(&b),
            q.eq(&zero).iff(a.bvult(&b)),
            q.eq(&zero).ite(&r.eq(&a), &r.bvule(a.bvsub(&b))),
            b.eq(1).ite(&q.eq(&a), &q.bvule(a.bvlshr(1))),
            a.eq(&b).implies(q.eq(1)),
        ])));
        let overflows = if is_signed { Smt::smul_overflows } else { Smt::umul_overflows };
        for product in operations.iter().filter(|it| it.kind == DeclKind::Bmul && it.result == *left) {
            let fits = overflows(result.get_size() as Width, &product.left, &product.right).not();
            for (factor, other) in [(&product.left, &product.right), (&product.right, &product.left)] {
                laws.push((&fits & factor.eq(right) & right.ne(0)).implies(quotient.eq(other) & remainder.eq(0)));
            }
        }
        products.push([quotient, right.clone(), left.bvsub(&remainder)]);
        divisions.push([a, b, q, r]);
    }
    // Equal operands give equal results: a division's at any width, and a product's in the bits that both have.
    for (first, second) in pairs(&divisions) {
        let width = first[0].get_size().max(second[0].get_size());
        let widen = |value: &BV| value.zero_ext(width - value.get_size());
        let [a, b, q, r] = std::array::from_fn(|at| widen(&first[at]).eq(widen(&second[at])));
        laws.push((a & b & first[1].ne(0)).implies(q & r));
    }
    for (first, second) in pairs(&products) {
        let top = first[0].get_size().min(second[0].get_size()) - 1;
        let same = |ours: usize, theirs: usize| first[ours].extract(top, 0).eq(second[theirs].extract(top, 0));
        laws.push((same(0, 0) & same(1, 1) | same(0, 1) & same(1, 0)).implies(same(2, 2)));
    }
    Bool::and(&laws)
}

fn pairs<T>(items: &[T]) -> impl Iterator<Item = (&T, &T)> {
    items.iter().enumerate().flat_map(move |(at, first)| items[..at].iter().map(move |second| (first, second)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::prove::rule::prove_rule;
    use crate::prove::{Limits, Prover};
    use crate::rules::Rule;

    #[test]
    fn the_laws_are_true() {
        let all = [BV::bvmul::<BV>, BV::bvudiv::<BV>, BV::bvurem::<BV>, BV::bvsdiv::<BV>, BV::bvsrem::<BV>];
        for (first, second) in all.iter().flat_map(|first| all.iter().map(move |second| (first, second))) {
            for widths in [[1, 2], [4, 4], [2, 4], [4, 3]] {
                let [a, b] = [(first, widths[0]), (second, widths[1])]
                    .map(|(apply, width)| apply(&BV::fresh_const("a", width), BV::fresh_const("b", width)));
                let nested = second(&a, BV::fresh_const("c", widths[0]));
                for other in [b, nested] {
                    let both = operations(&(a.eq(0) & other.eq(0)));
                    assert_eq!(both.len(), 2);
                    let solver = z3::Solver::new_for_logic("QF_BV").unwrap();
                    solver.assert(laws(&both).not());
                    assert_eq!(solver.check(), z3::SatResult::Unsat, "{a} and {other}");
                }
            }
        }
    }

    #[test]
    fn wide_divisions_are_decided() {
        for (text, expected) in [
            ("sdiv(x, y) => udiv(x, y) if nonneg(x) && nonneg(y) for i64, i128", "proved"),
            ("srem(x, C) => urem(x, C) if nonneg(x) && nonneg(C) for i64", "proved"),
            ("udiv(zext(x), zext(y)) => zext(udiv(x, y)) for (x, zext) in (i32, i64)", "proved"),
            ("x - sdiv(x, y) * y => srem(x, y) for i64", "proved"),
            ("urem(x, y) <u y => true for i64", "proved"),
            ("urem(x, C) => x if x <u C for i64", "proved"),
            ("sdiv(sext(x), sext(y)) => sext(sdiv(x, y)) for (x, sext) in (i8, i16)", "refuted"),
            ("sdiv(mul.nsw(x, y), y) => x for i64", "proved"),
            ("(udiv(x, y) * 7 + urem(x, y) == 1234) & (y * 77 == 0x3ce5) => false for i16", "refuted"),
        ] {
            let rule: Rule = text.parse().unwrap();
            let verdict = prove_rule(&mut Prover::new(Limits::BRIEF), &rule).display(&rule).to_string();
            assert!(verdict.starts_with(expected), "{text}: {verdict}");
        }
    }
}
