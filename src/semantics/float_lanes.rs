//! Rounding on concrete values: by the processor for `float` and `double`, and in software for the other formats.

use std::array;

use rustc_apfloat::{Float, Round};

use super::{Floats, Lanes, Word};
use crate::ir::{FloatFormat, Op, Width, bits, by_format};

macro_rules! on_processor {
    ($float:ty, $op:expr, $args:expr) => {{
        let [a, b, c] = $args.map(|lanes| lanes.map(|lane| <$float>::from_bits(lane.widen() as _)));
        let results: [$float; N] = match $op {
            Op::FAdd => array::from_fn(|i| a[i] + b[i]),
            Op::FSub => array::from_fn(|i| a[i] - b[i]),
            Op::FMul => array::from_fn(|i| a[i] * b[i]),
            Op::FDiv => array::from_fn(|i| a[i] / b[i]),
            Op::Fma => array::from_fn(|i| a[i].mul_add(b[i], c[i])),
            Op::Sqrt => a.map(<$float>::sqrt),
            Op::Floor => a.map(<$float>::floor),
            Op::Ceil => a.map(<$float>::ceil),
            Op::FTrunc => a.map(<$float>::trunc),
            Op::Round => a.map(<$float>::round),
            _ => a.map(<$float>::round_ties_even),
        };
        results.map(|result| result.to_bits().into())
    }};
}

fn in_software<F: Float>(op: Op, args: [u128; 3]) -> u128 {
    let [a, b, c] = args.map(F::from_bits);
    let result = match op {
        Op::FAdd => a + b,
        Op::FSub => a - b,
        Op::FMul => a * b,
        Op::FDiv => a / b,
        Op::Fma => a.mul_add(b, c),
        Op::Floor => a.round_to_integral(Round::TowardNegative),
        Op::Ceil => a.round_to_integral(Round::TowardPositive),
        Op::FTrunc => a.round_to_integral(Round::TowardZero),
        Op::Round => a.round_to_integral(Round::NearestTiesToAway),
        _ => a.round_to_integral(Round::NearestTiesToEven),
    };
    result.value.to_bits()
}

/// `value`, with the one NaN that the primitives give in the place of any other.
fn settled<W: Word>(width: Width, value: u128) -> W {
    let format = FloatFormat::of(width);
    W::narrow(if value & !format.sign() > format.infinity() { format.nan() } else { value })
}

impl<W: Word, const N: usize> Floats for Lanes<W, N> {
    fn compute(op: Op, w: Width, args: [&[W; N]; 3]) -> [W; N] {
        let results: [u128; N] = match w {
            32 => on_processor!(f32, op, args),
            64 => on_processor!(f64, op, args),
            // A double has over twice the digits of a half, so rounding its root once more gives the nearest half.
            16 if op == Op::Sqrt => args[0].map(|lane| {
                let half = FloatFormat::of(w);
                half.nearest(f64::from_bits(half.convert(lane.widen(), FloatFormat::of(64)).0 as u64).sqrt())
            }),
            _ => array::from_fn(|i| by_format!(w, F => in_software::<F>(op, args.map(|arg| arg[i].widen())))),
        };
        results.map(|result| settled(w, result))
    }

    fn convert(w: Width, to: Width, a: &[W; N]) -> [W; N] {
        let converted = |value: u128| match (w, to) {
            (32, 64) => f64::from(f32::from_bits(value as u32)).to_bits().into(),
            (64, 32) => (f64::from_bits(value as u64) as f32).to_bits().into(),
            _ => FloatFormat::of(w).convert(value, FloatFormat::of(to)).0,
        };
        a.map(|lane| settled(to, converted(lane.widen())))
    }

    fn from_int(is_signed: bool, w: Width, to: Width, a: &[W; N]) -> [W; N] {
        a.map(|lane| {
            W::narrow(by_format!(to, F => match is_signed {
                true => F::from_i128(bits::signed(lane.widen(), w)).value.to_bits(),
                false => F::from_u128(lane.widen()).value.to_bits(),
            }))
        })
    }

    fn to_int(is_signed: bool, w: Width, to: Width, a: &[W; N]) -> [W; N] {
        a.map(|lane| {
            let whole = by_format!(w, F => match is_signed {
                true => F::from_bits(lane.widen()).to_i128(128).value.cast_unsigned(),
                false => F::from_bits(lane.widen()).to_u128(128).value,
            });
            W::narrow(whole & bits::mask(to))
        })
    }
}
