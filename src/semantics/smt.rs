//! The domain of Z3 terms, in the calling thread's context.
//!
//! Only standard `QF_BV` operators appear, so that any solver can read the queries.

use std::cell::RefCell;

use z3::Model;
use z3::ast::{BV, Bool};

use super::Domain;
use crate::ir::{Op, Width};

/// Symbolic values.
pub struct Smt;

/// A product, a quotient, a remainder or rounded arithmetic, as terms.
#[derive(Clone, PartialEq)]
pub(crate) struct Nonlinear {
    pub op: Op,
    pub left: BV,
    pub right: BV,
    pub result: BV,
}

thread_local! {
    /// What [`Smt::noting`] has collected, while it runs.
    static NOTED: RefCell<Option<Vec<Nonlinear>>> = const { RefCell::new(None) };
}

pub(super) fn note(op: Op, left: &BV, right: &BV, result: BV) -> BV {
    let operation = || Nonlinear { op, left: left.clone(), right: right.clone(), result: result.clone() };
    NOTED.with_borrow_mut(|noted| noted.iter_mut().for_each(|noted| noted.push(operation())));
    result
}

/// Whether the product of `a` and `b` differs from that of their extensions.
fn product_overflows(w: Width, a: &BV, b: &BV, extend: fn(&BV, u32) -> BV) -> Bool {
    let wide = |value: &BV| extend(value, w.into());
    Smt::mul(w, &wide(a), &wide(b)).eq(wide(&Smt::mul(w, a, b))).not()
}

impl Smt {
    /// What `build` gives, and each [`Nonlinear`] that it made in this domain.
    pub(crate) fn noting<T>(build: impl FnOnce() -> T) -> (T, Vec<Nonlinear>) {
        let outer = NOTED.replace(Some(Vec::new()));
        (build(), NOTED.replace(outer).unwrap_or_default())
    }

    /// The value of `term` in `model`.
    pub fn bits_in(model: &Model, term: &BV) -> u128 {
        let half = |low: u32| {
            let part = term.extract((low + 63).min(term.get_size() - 1), low);
            u128::from(model.eval(&part, true).and_then(|value| value.as_u64()).expect("the model is complete"))
        };
        half(0) | if term.get_size() > 64 { half(64) << 64 } else { 0 }
    }

    /// The truth of `term` in `model`.
    pub fn truth_in(model: &Model, term: &Bool) -> bool {
        model.eval(term, true).and_then(|value| value.as_bool()).expect("the model is complete")
    }
}

/// The bits of `a` in groups of `size`, lowest first.
fn groups(w: Width, size: u32, a: &BV) -> impl DoubleEndedIterator<Item = BV> {
    (0..u32::from(w) / size).map(move |group| a.extract(group * size + size - 1, group * size))
}

fn reverse_groups(w: Width, size: u32, a: &BV) -> BV {
    groups(w, size, a).reduce(|high, low| high.concat(&low)).expect("a width is at least one group")
}

/// The number of clear bits after the last set one in `bits`.
fn count_trailing_clear(w: Width, bits: impl Iterator<Item = BV>) -> BV {
    bits.zip((0..w).rev()).fold(Smt::constant(w, w.into()), |count, (bit, after)| {
        Smt::is_set(&bit).ite(&Smt::constant(w, after.into()), &count)
    })
}

/// A balanced tree of adders, each only as wide as its sum can be.
fn count_set(bits: &[BV]) -> BV {
    if let [bit] = bits {
        return bit.clone();
    }
    let size = bits.len().ilog2() + 1;
    let (low, high) = bits.split_at(bits.len() / 2);
    let [low, high] = [low, high].map(count_set).map(|sum| sum.zero_ext(size - sum.get_size()));
    low.bvadd(&high)
}

impl Domain for Smt {
    type Bits = BV;
    type Bool = Bool;

    fn constant(w: Width, value: u128) -> BV {
        let low = BV::from_u64(value as u64, w.min(64).into());
        if w > 64 { BV::from_u64((value >> 64) as u64, u32::from(w) - 64).concat(&low) } else { low }
    }

    fn add(_: Width, a: &BV, b: &BV) -> BV {
        a.bvadd(b)
    }

    fn sub(_: Width, a: &BV, b: &BV) -> BV {
        a.bvsub(b)
    }

    fn mul(_: Width, a: &BV, b: &BV) -> BV {
        note(Op::Mul, a, b, a.bvmul(b))
    }

    fn udiv(_: Width, a: &BV, b: &BV) -> BV {
        note(Op::UDiv, a, b, a.bvudiv(b))
    }

    fn urem(_: Width, a: &BV, b: &BV) -> BV {
        note(Op::URem, a, b, a.bvurem(b))
    }

    fn sdiv(_: Width, a: &BV, b: &BV) -> BV {
        note(Op::SDiv, a, b, a.bvsdiv(b))
    }

    fn srem(_: Width, a: &BV, b: &BV) -> BV {
        note(Op::SRem, a, b, a.bvsrem(b))
    }

    fn and(a: &BV, b: &BV) -> BV {
        a.bvand(b)
    }

    fn or(a: &BV, b: &BV) -> BV {
        a.bvor(b)
    }

    fn xor(a: &BV, b: &BV) -> BV {
        a.bvxor(b)
    }

    fn shl(_: Width, a: &BV, b: &BV) -> BV {
        a.bvshl(b)
    }

    fn lshr(_: Width, a: &BV, b: &BV) -> BV {
        a.bvlshr(b)
    }

    fn ashr(_: Width, a: &BV, b: &BV) -> BV {
        a.bvashr(b)
    }

    fn ctpop(w: Width, a: &BV) -> BV {
        let count = count_set(&groups(w, 1, a).collect::<Vec<_>>());
        count.zero_ext(u32::from(w) - count.get_size())
    }

    fn ctlz(w: Width, a: &BV) -> BV {
        count_trailing_clear(w, groups(w, 1, a))
    }

    fn cttz(w: Width, a: &BV) -> BV {
        count_trailing_clear(w, groups(w, 1, a).rev())
    }

    fn bswap(w: Width, a: &BV) -> BV {
        reverse_groups(w, 8, a)
    }

    fn bitreverse(w: Width, a: &BV) -> BV {
        reverse_groups(w, 1, a)
    }

    fn zext(w: Width, to: Width, a: &BV) -> BV {
        a.zero_ext((to - w).into())
    }

    fn sext(w: Width, to: Width, a: &BV) -> BV {
        a.sign_ext((to - w).into())
    }

    fn trunc(to: Width, a: &BV) -> BV {
        a.extract(u32::from(to) - 1, 0)
    }

    fn eq(a: &BV, b: &BV) -> Bool {
        a.eq(b)
    }

    fn ult(a: &BV, b: &BV) -> Bool {
        a.bvult(b)
    }

    fn slt(_: Width, a: &BV, b: &BV) -> Bool {
        a.bvslt(b)
    }

    fn umul_overflows(w: Width, a: &BV, b: &BV) -> Bool {
        product_overflows(w, a, b, BV::zero_ext)
    }

    fn smul_overflows(w: Width, a: &BV, b: &BV) -> Bool {
        product_overflows(w, a, b, BV::sign_ext)
    }

    fn truth(value: bool) -> Bool {
        Bool::from_bool(value)
    }

    fn not(a: &Bool) -> Bool {
        a.as_bool().map_or_else(|| a.not(), |known| Bool::from_bool(!known))
    }

    fn both(a: &Bool, b: &Bool) -> Bool {
        match (a.as_bool(), b.as_bool()) {
            (Some(false), _) | (_, Some(true)) => a.clone(),
            (Some(true), _) | (_, Some(false)) => b.clone(),
            _ => Bool::and(&[a, b]),
        }
    }

    fn either(a: &Bool, b: &Bool) -> Bool {
        match (a.as_bool(), b.as_bool()) {
            (Some(true), _) | (_, Some(false)) => a.clone(),
            (Some(false), _) | (_, Some(true)) => b.clone(),
            _ if a == b => a.clone(),
            _ => Bool::or(&[a, b]),
        }
    }

    fn ite(condition: &Bool, a: &BV, b: &BV) -> BV {
        condition.ite(a, b)
    }
}
