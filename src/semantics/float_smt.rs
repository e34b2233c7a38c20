//! Rounding on Z3 terms, by SMT-LIB's theory of floating point.

use z3::ast::{Ast, BV, Float, RoundingMode};
use z3::{Context, Sort};

use super::smt::note;
use super::{Domain, Floats, Smt};
use crate::ir::{FloatFormat, Op, Width, bits::mask};

fn sort(width: Width) -> Sort {
    let fraction = FloatFormat::of(width).fraction;
    Sort::float((width - fraction - 1).into(), u32::from(fraction) + 1)
}

/// The float that has these bits.
fn float(width: Width, bits: &BV) -> Float {
    let (context, sort) = (Context::thread_local(), sort(width));
    // SAFETY: the term and the sort are live and of this context, and the result is a float.
    unsafe {
        let term = z3_sys::Z3_mk_fpa_to_fp_bv(context.get_z3_context(), bits.get_z3_ast(), sort.get_z3_sort());
        Float::wrap(&context, term.expect("the widths agree"))
    }
}

/// The theory has one NaN, and leaves its bits open.
fn bits(width: Width, float: &Float) -> BV {
    float.is_nan().ite(&Smt::constant(width, FloatFormat::of(width).nan()), &float.to_ieee_bv())
}

/// The power of two that a float's significand is scaled by, as a signed number of the float's width.
fn power(width: Width, a: &BV) -> BV {
    let format = FloatFormat::of(width);
    let exponent = |bits: &BV| bits.bvshl(1).bvlshr(u64::from(format.fraction) + 1);
    exponent(a).bvsub(exponent(&Smt::constant(width, format.nearest(1.0))))
}

/// Rounds to a whole number by adding to the magnitude and clearing its low bits, a far smaller circuit than the theory's.
fn to_whole(op: Op, w: Width, a: &BV) -> BV {
    let (format, constant) = (FloatFormat::of(w), |bits| Smt::constant(w, bits));
    let (sign, magnitude) = (a.bvand(constant(format.sign())), a.bvand(constant(format.sign() - 1)));
    let (zero, half, one) = (constant(0), constant(format.nearest(0.5)), constant(format.nearest(1.0)));
    // From 1 up, these are the bits below the point.
    let below = constant(mask(format.fraction)).bvlshr(power(w, a));
    let (increment, small_goes_up) = match op {
        Op::Round => (below.bvadd(1).bvlshr(1), magnitude.bvuge(half)),
        Op::RoundEven => {
            let is_even = magnitude.bvand(below.bvadd(1)).eq(0);
            (is_even.ite(&below.bvlshr(1), &below.bvadd(1).bvlshr(1)), magnitude.bvugt(half))
        }
        _ => {
            let goes_up = if op == Op::Floor { sign.ne(0) } else { sign.eq(0) & Smt::truth(op == Op::Ceil) };
            (goes_up.ite(&below, &zero), goes_up & magnitude.ne(0))
        }
    };
    let whole =
        magnitude.bvult(&one).ite(&small_goes_up.ite(&one, &zero), &magnitude.bvadd(increment).bvand(below.bvnot()));
    magnitude.bvugt(constant(format.infinity())).ite(&constant(format.nan()), &whole.bvor(sign))
}

impl Floats for Smt {
    fn compute(op: Op, w: Width, mut args: [&BV; 3]) -> BV {
        // With one operation for sums and differences, and one order for the operands that commute, both sides of a
        // rewrite share a circuit.
        if op == Op::FSub {
            let negated = Smt::xor(args[1], &Smt::constant(w, FloatFormat::of(w).sign()));
            return Smt::compute(Op::FAdd, w, [args[0], &negated, &negated]);
        }
        if matches!(op, Op::FAdd | Op::FMul | Op::Fma) {
            // SAFETY: the terms are live.
            let age = |term: &&BV| unsafe { z3_sys::Z3_get_ast_id(term.get_ctx().get_z3_context(), term.get_z3_ast()) };
            args[..2].sort_by_key(age);
        }
        let ([a, b, c], nearest) = (args.map(|arg| float(w, arg)), RoundingMode::round_nearest_ties_to_even());
        let result = match op {
            Op::FAdd => a.add_with_rounding_mode(&b, &nearest),
            Op::FMul => a.mul_with_rounding_mode(&b, &nearest),
            Op::FDiv => a.div_with_rounding_mode(&b, &nearest),
            Op::Fma => a.fma_with_rounding_mode(&b, &c, &nearest),
            Op::Sqrt => a.sqrt_with_rounding_mode(&nearest),
            _ => return to_whole(op, w, args[0]),
        };
        note(op, args[0], args[1], bits(w, &result))
    }

    fn convert(w: Width, to: Width, a: &BV) -> BV {
        bits(to, &float(w, a).to_fp_with_rounding_mode(&RoundingMode::round_nearest_ties_to_even(), &sort(to)))
    }

    fn from_int(is_signed: bool, _: Width, to: Width, a: &BV) -> BV {
        let (context, nearest, sort) = (Context::thread_local(), RoundingMode::round_nearest_ties_to_even(), sort(to));
        let convert = if is_signed { z3_sys::Z3_mk_fpa_to_fp_signed } else { z3_sys::Z3_mk_fpa_to_fp_unsigned };
        // SAFETY: the terms and the sort are live and of this context, and the result is a float.
        let converted = unsafe {
            let term = convert(context.get_z3_context(), nearest.get_z3_ast(), a.get_z3_ast(), sort.get_z3_sort());
            Float::wrap(&context, term.expect("any bit vector converts"))
        };
        bits(to, &converted)
    }

    /// One shift of the significand, which is a far smaller circuit than the theory's.
    fn to_int(is_signed: bool, w: Width, to: Width, a: &BV) -> BV {
        let (power, fraction) = (power(w, a), u32::from(FloatFormat::of(w).fraction));
        let significand = BV::from_u64(1, 1).concat(a.extract(fraction - 1, 0)).zero_ext(to.into());
        // Any number that fits has a power below 128.
        let shifted = significand.bvshl(power.extract(6, 0).zero_ext(significand.get_size() - 7));
        let whole = power.bvslt(0).ite(&Smt::constant(to, 0), &shifted.extract(fraction + u32::from(to) - 1, fraction));
        if is_signed { a.bvslt(0).ite(&whole.bvnot().bvadd(1), &whole) } else { whole }
    }
}
