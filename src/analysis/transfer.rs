//! What is known of an operation's result, given what is known of its operands.
//!
//! Operands are taken to be independent even if they are one value, because each use of `undef` is.

use smallvec::SmallVec;

use super::Known;
use crate::ir::{Definedness, Flags, Op, Width, bits};
use crate::semantics::{Outcome, fold};

/// What holds of `op` on `args`, with a result of `width`, wherever that is not undefined behaviour.
pub fn transfer(op: Op, flags: Flags, args: &[Known], width: Width) -> Known {
    let (a, b, c) = (&args[0], &args[1 % args.len()], &args[args.len() - 1]);
    match op {
        Op::Freeze if a.definedness == Definedness::Defined => return *a,
        Op::Freeze => return Known { definedness: Definedness::Defined, ..Known::any(width) },
        Op::Select | Op::Phi => {
            let arms = a.as_constant().map_or_else(|| b.join(c), |taken| if taken == 1 { *b } else { *c });
            return Known { definedness: arms.definedness.min(a.definedness), ..arms };
        }
        _ => {}
    }
    let mut definedness = a.definedness.min(b.definedness).min(c.definedness);
    if !flags.is_empty() || op.is_shift() && b.umax >= width.into() {
        definedness = definedness.min(Definedness::MaybePoison);
    }
    let result = if args.iter().any(Known::is_never) || op.is_shift() && b.umin >= width.into() {
        Known::never(width)
    } else if args.iter().all(|arg| arg.as_constant().is_some()) {
        let values: SmallVec<Outcome, 3> = args.iter().map(|arg| Outcome::Value(arg.umin)).collect();
        fold(op, flags, c.width, width, &values)
            .value()
            .map_or(Known::never(width), |bits| Known::constant(bits, width))
    } else {
        estimate(op, flags, [a, b, c], Known::any(width)).tighten()
    };
    Known { definedness, ..result }
}

/// No operand is empty, and a shift's least amount is in range.
fn estimate(op: Op, flags: Flags, [a, b, c]: [&Known; 3], any: Known) -> Known {
    let (width, mask) = (any.width, any.umax);
    let decided = |truth: Option<bool>| truth.map_or(any, |truth| Known::constant(truth.into(), 1));
    let fewer_sign_bits = || with_sign_bits(any, a.sign_bits().min(b.sign_bits()));
    match op {
        Op::Add | Op::Sub | Op::Mul | Op::Shl => arithmetic(op, flags, a, b),
        Op::UDiv => {
            let least = u128::from(flags.contains(Flags::EXACT) && a.umin > 0);
            any.with_unsigned((a.umin / b.umax.max(1)).max(least), a.umax / b.umin.max(1))
        }
        Op::SDiv if b.smin > 0 || b.smax < -1 => {
            let (min, max) = extremes([a.smin / b.smin, a.smin / b.smax, a.smax / b.smin, a.smax / b.smax]);
            any.with_signed(min, max)
        }
        Op::SDiv if b.smin >= 0 => any.with_signed(a.smin.min(0), a.smax.max(0)),
        Op::SDiv => any,
        Op::URem => remainder_bits(a, b).with_unsigned(0, a.umax.min(b.umax.saturating_sub(1))),
        Op::SRem => {
            let limit = b.smin.unsigned_abs().max(b.smax.unsigned_abs()).saturating_sub(1) as i128;
            remainder_bits(a, b).with_signed(a.smin.clamp(-limit, 0), a.smax.clamp(0, limit))
        }
        Op::And => Known { single_bit: a.single_bit || b.single_bit, ..fewer_sign_bits() }
            .with_bits(a.zeros | b.zeros, a.ones & b.ones)
            .with_unsigned(0, a.umax.min(b.umax)),
        Op::Or => fewer_sign_bits()
            .with_bits(a.zeros & b.zeros, a.ones | b.ones)
            .with_unsigned(a.umin.max(b.umin), a.umax.saturating_add(b.umax)),
        Op::Xor if b.umin == mask => arithmetic(Op::Sub, Flags::empty(), b, a),
        Op::Xor => {
            fewer_sign_bits().with_bits(a.zeros & b.zeros | a.ones & b.ones, a.zeros & b.ones | a.ones & b.zeros)
        }
        Op::LShr | Op::AShr => shift_right(op, flags, a, b),
        Op::Eq | Op::Ne | Op::Ult | Op::Ugt | Op::Ule | Op::Uge | Op::Slt | Op::Sgt | Op::Sle | Op::Sge => {
            decided(a.compare(op, b))
        }
        Op::ZExt => {
            let max = if flags.contains(Flags::NNEG) { bits::signed_max(a.width) } else { a.umax };
            Known { single_bit: a.single_bit, ..any }.with_bits(a.zeros, a.ones).with_unsigned(a.umin, a.umax.min(max))
        }
        Op::SExt => any.with_bits(a.zeros, a.ones).with_signed(a.smin, a.smax),
        Op::Trunc => {
            let low = Known { single_bit: a.single_bit, ..any }.with_bits(a.zeros, a.ones);
            let low = spans(a).iter().fold(low, |low, &(first, span)| low.with_span(first, span));
            let low = if flags.contains(Flags::NUW) { low.with_unsigned(a.umin, a.umax) } else { low };
            if flags.contains(Flags::NSW) { low.with_signed(a.smin, a.smax) } else { low }
        }
        Op::UMin => a.join(b).with_unsigned(0, a.umax.min(b.umax)),
        Op::UMax => a.join(b).with_unsigned(a.umin.max(b.umin), mask),
        Op::SMin => a.join(b).with_signed(any.smin, a.smax.min(b.smax)),
        Op::SMax => a.join(b).with_signed(a.smin.max(b.smin), any.smax),
        Op::Abs => {
            let max = a.smin.unsigned_abs().max(a.smax.unsigned_abs());
            let max = if flags.contains(Flags::NSW) { max.min(any.smax as u128) } else { max };
            let min = 0.clamp(a.smin, a.smax).unsigned_abs().max(a.umin.min(1));
            any.with_bits(low_bits(a.zeros.trailing_ones()), 0).with_unsigned(min, max)
        }
        Op::Ctpop => {
            let max = if a.single_bit { 1 } else { (mask & !a.zeros).count_ones() };
            any.with_unsigned(u128::from(a.ones.count_ones()).max(a.umin.min(1)), max.into())
        }
        Op::Ctlz => {
            let leading = |value: u128| u128::from(value.leading_zeros() - (128 - u32::from(width)));
            any.with_unsigned(leading(a.umax), leading(a.umin.max(flags.contains(Flags::NONZERO).into())))
        }
        Op::Cttz => {
            let nonzero = flags.contains(Flags::NONZERO) || a.umin > 0;
            let max = if nonzero { a.umax.max(1).ilog2() } else { width.into() };
            any.with_unsigned(a.zeros.trailing_ones().into(), max.min(a.ones.trailing_zeros()).into())
        }
        Op::Bswap | Op::Bitreverse => {
            let moved = Known { single_bit: a.single_bit, umin: a.umin.min(1), ..any };
            moved.with_bits(run(op, width, &[a.zeros]), run(op, width, &[a.ones]))
        }
        Op::Fshl | Op::Fshr => c.as_constant().map_or(any, |amount| {
            any.with_bits(run(op, width, &[a.zeros, b.zeros, amount]), run(op, width, &[a.ones, b.ones, amount]))
        }),
        Op::UAddSat => Exact::of(Op::Add, a, b).clamped_unsigned(any),
        Op::USubSat => Exact::of(Op::Sub, a, b).clamped_unsigned(any),
        Op::UShlSat => Exact::of(Op::Shl, a, b).clamped_unsigned(any),
        Op::SAddSat => Exact::of(Op::Add, a, b).clamped_signed(any),
        Op::SSubSat => Exact::of(Op::Sub, a, b).clamped_signed(any),
        Op::SShlSat => Exact::of(Op::Shl, a, b).clamped_signed(any),
        Op::UAddOverflow => decided(Exact::of(Op::Add, a, b).fits_unsigned.then_some(false)),
        Op::SAddOverflow => decided(Exact::of(Op::Add, a, b).fits_signed.then_some(false)),
        Op::USubOverflow => decided(a.compare(Op::Ult, b)),
        Op::SSubOverflow => decided(Exact::of(Op::Sub, a, b).fits_signed.then_some(false)),
        Op::UMulOverflow => decided(Exact::of(Op::Mul, a, b).fits_unsigned.then_some(false)),
        Op::SMulOverflow => decided(Exact::of(Op::Mul, a, b).fits_signed.then_some(false)),
        Op::UCmp | Op::SCmp => {
            let (less, greater) = if op == Op::UCmp { (Op::Ult, Op::Ugt) } else { (Op::Slt, Op::Sgt) };
            let bound = |near, far| match (a.compare(near, b), a.compare(far, b)) {
                (_, Some(true)) => -1,
                (Some(false), _) => 0,
                _ => 1,
            };
            any.with_signed(-bound(less, greater), bound(greater, less))
        }
        _ => any,
    }
}

/// The bounds of a sum, difference, product or left shift if it did not wrap, clamped to the width.
struct Exact {
    unsigned: (u128, u128),
    signed: (i128, i128),
    fits_unsigned: bool,
    fits_signed: bool,
}

impl Exact {
    fn of(op: Op, a: &Known, b: &Known) -> Exact {
        let any = Known::any(a.width);
        let (mut fits_unsigned, mut fits_signed) = (true, true);
        // Each takes the result if it fits in 128 bits, and which way it went if it does not.
        let mut unsigned = |exact: Option<u128>, up: bool| {
            fits_unsigned &= exact.is_some_and(|exact| exact <= any.umax);
            exact.unwrap_or(if up { any.umax } else { 0 }).min(any.umax)
        };
        let mut signed = |exact: Option<i128>, up: bool| {
            fits_signed &= exact.is_some_and(|exact| (any.smin..=any.smax).contains(&exact));
            exact.unwrap_or(if up { any.smax } else { any.smin }).clamp(any.smin, any.smax)
        };
        let (unsigned, signed) = match op {
            Op::Add => (
                [(a.umin, b.umin), (a.umax, b.umax)].map(|(x, y)| unsigned(x.checked_add(y), true)),
                [(a.smin, b.smin), (a.smax, b.smax)].map(|(x, y)| signed(x.checked_add(y), x >= 0)).into(),
            ),
            Op::Sub => (
                [(a.umin, b.umax), (a.umax, b.umin)].map(|(x, y)| unsigned(x.checked_sub(y), false)),
                [(a.smin, b.smax), (a.smax, b.smin)].map(|(x, y)| signed(x.checked_sub(y), x >= 0)).into(),
            ),
            Op::Mul => {
                let corners = [(a.smin, b.smin), (a.smin, b.smax), (a.smax, b.smin), (a.smax, b.smax)];
                (
                    [(a.umin, b.umin), (a.umax, b.umax)].map(|(x, y)| unsigned(x.checked_mul(y), true)),
                    extremes(corners.map(|(x, y)| signed(x.checked_mul(y), (x < 0) == (y < 0)))),
                )
            }
            _ => {
                let (least, most) = amounts(b);
                let corners = [(a.smin, least), (a.smin, most), (a.smax, least), (a.smax, most)];
                (
                    [(a.umin, least), (a.umax, most)].map(|(x, by)| unsigned(x.checked_mul(1 << by), true)),
                    extremes(corners.map(|(x, by)| signed((x << by >> by == x).then_some(x << by), x >= 0))),
                )
            }
        };
        Exact { unsigned: unsigned.into(), signed, fits_unsigned, fits_signed }
    }

    fn clamped_unsigned(&self, known: Known) -> Known {
        known.with_unsigned(self.unsigned.0, self.unsigned.1)
    }

    fn clamped_signed(&self, known: Known) -> Known {
        known.with_signed(self.signed.0, self.signed.1)
    }
}

fn arithmetic(op: Op, flags: Flags, a: &Known, b: &Known) -> Known {
    let any = Known::any(a.width);
    let mut result = match op {
        Op::Add | Op::Sub => {
            // A difference is the sum with the complement and a carry.
            let (zeros, ones, carry) = if op == Op::Add { (b.zeros, b.ones, 0) } else { (b.ones, b.zeros, 1) };
            let least = a.ones.wrapping_add(ones).wrapping_add(carry);
            let most = (!a.zeros).wrapping_add(!zeros).wrapping_add(carry);
            let known = (a.zeros | a.ones) & (zeros | ones) & !(least ^ most);
            let mut sum = any.with_bits(known & !least, known & least);
            for ((x, x_span), (y, y_span)) in spans(a).into_iter().zip(spans(b)) {
                let first = if op == Op::Add { x.wrapping_add(y) } else { x.wrapping_sub(y).wrapping_sub(y_span) };
                sum = sum.with_span(first, x_span.saturating_add(y_span));
            }
            sum
        }
        Op::Mul => {
            let known = low_bits(((a.zeros | a.ones) & (b.zeros | b.ones)).trailing_ones());
            let (product, even) = (a.ones.wrapping_mul(b.ones), a.zeros.trailing_ones() + b.zeros.trailing_ones());
            Known { single_bit: a.single_bit && b.single_bit, ..any }
                .with_bits(known & !product | low_bits(even), known & product)
        }
        _ => {
            let shifted = Known { single_bit: a.single_bit, ..any };
            match amounts(b) {
                (by, most) if by == most => shifted.with_bits(a.zeros << by | low_bits(by), a.ones << by),
                (least, _) => {
                    let shifted = shifted.with_bits(low_bits(a.zeros.trailing_ones() + least), 0);
                    shifted.with_unsigned(a.ones & 1, any.umax)
                }
            }
        }
    };
    let exact = Exact::of(op, a, b);
    if exact.fits_unsigned || flags.contains(Flags::NUW) {
        result = exact.clamped_unsigned(result);
    }
    if exact.fits_signed || flags.contains(Flags::NSW) {
        result = exact.clamped_signed(result);
    }
    if !flags.is_empty() && a.umin > 0 && (op == Op::Shl || op == Op::Mul && b.umin > 0) {
        result = result.with_unsigned(1, any.umax);
    }
    result
}

fn shift_right(op: Op, flags: Flags, a: &Known, b: &Known) -> Known {
    let (any, (least, most)) = (Known::any(a.width), amounts(b));
    let mut result = if op == Op::LShr {
        Known { single_bit: a.single_bit, ..any }.with_unsigned(a.umin >> most, a.umax >> least)
    } else {
        let (min, max) = extremes([a.smin >> least, a.smin >> most, a.smax >> least, a.smax >> most]);
        any.with_signed(min, max)
    };
    if least == most {
        result = result.with_bits(a.zeros >> least, a.ones >> least);
    }
    result.with_unsigned((flags.contains(Flags::EXACT) && a.umin > 0).into(), any.umax)
}

/// A remainder keeps the dividend's bits below the divisor's lowest.
fn remainder_bits(a: &Known, b: &Known) -> Known {
    let kept = low_bits(b.zeros.trailing_ones());
    Known::any(a.width).with_bits(a.zeros & kept, a.ones & kept)
}

fn with_sign_bits(any: Known, count: u32) -> Known {
    any.with_signed(any.smin >> (count - 1), any.smax >> (count - 1))
}

/// The unsigned and the signed range, each as its first value and the distance to its last.
fn spans(known: &Known) -> [(u128, u128); 2] {
    [(known.umin, known.umax - known.umin), (known.smin as u128, known.smax.abs_diff(known.smin))]
}

/// The least and the greatest amount that does not make a shift poison.
fn amounts(amount: &Known) -> (u32, u32) {
    (amount.umin as u32, amount.umax.min(u128::from(amount.width) - 1) as u32)
}

fn extremes([a, b, c, d]: [i128; 4]) -> (i128, i128) {
    (a.min(b).min(c).min(d), a.max(b).max(c).max(d))
}

pub(super) fn low_bits(count: u32) -> u128 {
    !u128::MAX.unbounded_shl(count)
}

/// Runs an operation that only moves bits, on masks.
pub(super) fn run(op: Op, width: Width, args: &[u128]) -> u128 {
    let args: SmallVec<Outcome, 3> = args.iter().map(|&arg| Outcome::Value(arg)).collect();
    fold(op, Flags::empty(), width, width, &args).value().expect("moving bits makes no poison")
}
