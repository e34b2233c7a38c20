//! Proofs that do without the circuits of products, quotients and rounded arithmetic, on which a SAT solver stalls.
//!
//! Some of those terms are hidden: each becomes an unknown. A model of the formula gives a model of the result, so if
//! the result has none, neither has the formula. A model of the result shows nothing. Two choices of terms are tried:
//!
//! - Those that the rewrite does not change. `(x * y) ^ (x * y) => 0` holds whatever `x * y` is.
//! - If it divides, all of them, with laws that are true of them. `urem(x, y) <u y` is such a law.

use z3::ast::{Ast, BV, Bool};

use super::EASY_WIDTH;
use crate::ir::{Op, Width};
use crate::semantics::{Domain, Nonlinear, Smt};

/// Laws relate each pair of operations, so they are stated only for a few.
const MAX_OPERATIONS: usize = 12;

/// The products, quotients and remainders of a formula, but for those by a power of two, which are shifts.
#[derive(Clone, Default)]
pub(super) struct Arithmetic {
    changed: Vec<Nonlinear>,
    /// The hard ones that both sides of the rewrite use, or neither does.
    unchanged: Vec<Nonlinear>,
}

impl Arithmetic {
    pub fn add(&mut self, operations: impl IntoIterator<Item = Nonlinear>, is_unchanged: bool) {
        let known = if is_unchanged { &mut self.unchanged } else { &mut self.changed };
        // There are no laws of rounding, so such a term is only ever hidden as unchanged.
        for operation in operations.into_iter().filter(|operation| is_unchanged || operation.op.is_nonlinear()) {
            if !operation.right.as_u64().is_some_and(u64::is_power_of_two) && !known.contains(&operation) {
                known.push(operation);
            }
        }
    }

    /// Adds what the operations of `other` become under `substitute`.
    pub fn add_all(&mut self, other: &Arithmetic, substitute: impl Fn(&BV) -> BV) {
        let map = |Nonlinear { op, left, right, result }: &Nonlinear| {
            let [left, right, result] = [left, right, result].map(&substitute);
            Nonlinear { op: *op, left, right, result }
        };
        self.add(other.changed.iter().map(map), false);
        self.add(other.unchanged.iter().map(map), true);
    }

    /// Whether a divider is left when the unchanged terms are hidden.
    pub fn changes_division(&self) -> bool {
        self.changed.iter().any(is_hard_division)
    }

    /// `formula` with the unchanged terms hidden, if there are any.
    pub fn hide_unchanged(&self, formula: &Bool) -> Option<Bool> {
        (!self.unchanged.is_empty()).then(|| hide(formula, &self.unchanged))
    }

    /// `formula` and the laws of its terms, with all of them hidden. `None` unless it has a hard division.
    pub fn hide_under_laws(&self, formula: &Bool) -> Option<Bool> {
        let others = self.unchanged.iter().filter(|it| it.op.is_nonlinear() && !self.changed.contains(it));
        let all: Vec<Nonlinear> = self.changed.iter().chain(others).cloned().collect();
        (self.changed.len() <= MAX_OPERATIONS && all.iter().any(is_hard_division)).then(|| {
            let (laws, of_laws) = Smt::noting(|| laws(&all[..all.len().min(MAX_OPERATIONS)]));
            let mut hidden = Arithmetic::default();
            hidden.add(all.into_iter().chain(of_laws), false);
            hide(&(formula & laws), &hidden.changed)
        })
    }
}

fn is_hard_division(operation: &Nonlinear) -> bool {
    operation.op != Op::Mul && operation.result.get_size() > EASY_WIDTH.into()
}

fn hide(formula: &Bool, operations: &[Nonlinear]) -> Bool {
    let terms = || operations.iter().map(|operation| &operation.result);
    let unknowns: Vec<BV> = terms().map(|term| BV::fresh_const("unknown", term.get_size())).collect();
    formula.substitute(&terms().zip(&unknowns).collect::<Vec<_>>())
}

/// True statements about `operations`.
fn laws(operations: &[Nonlinear]) -> Bool {
    let (mut laws, mut divisions, mut products) = (Vec::new(), Vec::new(), Vec::new());
    for Nonlinear { op, left, right, result } in operations {
        if *op == Op::Mul {
            products.push([left, right, result].map(BV::clone));
            continue;
        }
        let is_signed = matches!(op, Op::SDiv | Op::SRem);
        let width = result.get_size() as Width;
        let zero = BV::from_u64(0, result.get_size());
        let is_negative = |value: &BV| if is_signed { value.bvslt(&zero) } else { Bool::from_bool(false) };
        let signed =
            |negate: &Bool, value: &BV| if is_signed { negate.ite(&value.bvneg(), value) } else { value.clone() };
        let [a, b] = [left, right].map(|value| signed(&is_negative(value), value));
        let (q, r) = (Smt::udiv(width, &a, &b), Smt::urem(width, &a, &b));
        let quotient = signed(&is_negative(left).xor(is_negative(right)), &q);
        let remainder = signed(&is_negative(left), &r);
        laws.push(result.eq(if matches!(op, Op::UDiv | Op::SDiv) { &quotient } else { &remainder }));
        laws.push(b.ne(&zero).implies(Bool::and(&[
            r.bvult(&b),
            q.eq(&zero).iff(a.bvult(&b)),
            q.eq(&zero).ite(&r.eq(&a), &r.bvule(a.bvsub(&b))),
            b.eq(1).ite(&q.eq(&a), &q.bvule(a.bvlshr(1))),
            a.eq(&b).implies(q.eq(1)),
        ])));
        let overflows = if is_signed { Smt::smul_overflows } else { Smt::umul_overflows };
        for product in operations.iter().filter(|it| it.op == Op::Mul && it.result == *left) {
            let fits = overflows(width, &product.left, &product.right).not();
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
        let all = [Smt::mul, Smt::udiv, Smt::urem, Smt::sdiv, Smt::srem];
        for (first, second) in all.iter().flat_map(|first| all.iter().map(move |second| (first, second))) {
            for widths in [[1, 2], [4, 4], [2, 4], [4, 3]] {
                let fresh = |width: Width| BV::fresh_const("x", width.into());
                let [w, v]: [Width; 2] = widths;
                for is_nested in [false, true] {
                    let ((a, other), both) = Smt::noting(|| {
                        let a = first(w, &fresh(w), &fresh(w));
                        (a.clone(), if is_nested { second(w, &a, &fresh(w)) } else { second(v, &fresh(v), &fresh(v)) })
                    });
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
            ("let t = freeze(x); sdiv(x, y) * y => sub.nsw(t, srem(t, y)) for i64", "proved"),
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
