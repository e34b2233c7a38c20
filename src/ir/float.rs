//! IEEE 754 binary floats as bits: the layout of each format, and the classes of values.

use std::cmp::Ordering;

use rustc_apfloat::ieee::Quad;
use rustc_apfloat::{Float, FloatConvert, Round};
use serde::{Deserialize, Serialize};

use super::{Width, bits};

/// A set of classes of floats. The bits are those of LLVM's `is.fpclass` and `nofpclass`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Classes(u16);

bitflags::bitflags! {
    impl Classes: u16 {
        /// A signalling NaN.
        const SNAN = 1;
        /// A quiet NaN.
        const QNAN = 1 << 1;
        /// Negative infinity.
        const NINF = 1 << 2;
        /// A negative normal number.
        const NNORM = 1 << 3;
        /// A negative subnormal number.
        const NSUB = 1 << 4;
        /// Negative zero.
        const NZERO = 1 << 5;
        /// Positive zero.
        const PZERO = 1 << 6;
        /// A positive subnormal number.
        const PSUB = 1 << 7;
        /// A positive normal number.
        const PNORM = 1 << 8;
        /// Positive infinity.
        const PINF = 1 << 9;
    }
}

impl Classes {
    /// Any NaN.
    pub const NAN: Classes = Classes::SNAN.union(Classes::QNAN);
    /// Either infinity.
    pub const INF: Classes = Classes::NINF.union(Classes::PINF);
    /// Either zero.
    pub const ZERO: Classes = Classes::NZERO.union(Classes::PZERO);
}

/// Evaluates `$body` with `$float` as the software float of `$width` bits.
macro_rules! by_format {
    ($width:expr, $float:ident => $body:expr) => {
        match $width {
            16 => {
                type $float = rustc_apfloat::ieee::Half;
                $body
            }
            32 => {
                type $float = rustc_apfloat::ieee::Single;
                $body
            }
            64 => {
                type $float = rustc_apfloat::ieee::Double;
                $body
            }
            _ => {
                type $float = rustc_apfloat::ieee::Quad;
                $body
            }
        }
    };
}
pub(crate) use by_format;

/// The layout of one format: a sign, an exponent and a fraction, from the top bit down.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FloatFormat {
    /// All its bits.
    pub width: Width,
    /// Those of the fraction.
    pub fraction: Width,
}

impl FloatFormat {
    /// The widths of `half`, `float`, `double` and `fp128`.
    pub const WIDTHS: [Width; 4] = [16, 32, 64, 128];

    /// The format of one of the [`FloatFormat::WIDTHS`].
    pub const fn of(width: Width) -> FloatFormat {
        let fraction = match width {
            16 => 10,
            32 => 23,
            64 => 52,
            _ => 112,
        };
        FloatFormat { width, fraction }
    }

    /// The sign bit, which alone is -0.
    pub const fn sign(self) -> u128 {
        bits::signed_min(self.width)
    }

    /// The exponent's bits, which alone are infinity.
    pub const fn infinity(self) -> u128 {
        bits::signed_max(self.width) & !bits::mask(self.fraction)
    }

    /// The bit that makes a NaN quiet.
    pub const fn quiet(self) -> u128 {
        1 << (self.fraction - 1)
    }

    /// The quiet NaN without a payload, which any operation may give.
    pub const fn nan(self) -> u128 {
        self.infinity() | self.quiet()
    }

    /// The smallest normal number.
    pub const fn least_normal(self) -> u128 {
        1 << self.fraction
    }

    /// The one class of `value`.
    pub fn class(self, value: u128) -> Classes {
        let magnitude = value & !self.sign();
        let (negative, positive) = match magnitude.cmp(&self.infinity()) {
            Ordering::Greater if magnitude >= self.nan() => return Classes::QNAN,
            Ordering::Greater => return Classes::SNAN,
            Ordering::Equal => (Classes::NINF, Classes::PINF),
            Ordering::Less if magnitude == 0 => (Classes::NZERO, Classes::PZERO),
            Ordering::Less if magnitude < self.least_normal() => (Classes::NSUB, Classes::PSUB),
            Ordering::Less => (Classes::NNORM, Classes::PNORM),
        };
        if magnitude == value { positive } else { negative }
    }

    /// `value` in the format `to`, rounded to nearest, and whether that is the same number.
    pub fn convert(self, value: u128, to: FloatFormat) -> (u128, bool) {
        let mut is_rounded = false;
        let wide: Quad = by_format!(self.width, F => F::from_bits(value).convert(&mut is_rounded).value);
        let converted = by_format!(to.width, F => FloatConvert::<F>::convert(wide, &mut is_rounded).value.to_bits());
        (converted, !is_rounded)
    }

    /// The nearest value to `number`.
    pub fn nearest(self, number: f64) -> u128 {
        FloatFormat::of(64).convert(number.to_bits().into(), self).0
    }

    /// The value that `text` gives in decimal, or as [`FloatFormat::spell`] does.
    pub fn parse(self, text: &str) -> Option<u128> {
        let (sign, magnitude) = text.strip_prefix('-').map_or((0, text), |rest| (self.sign(), rest));
        let payload = |text: &str| u128::from_str_radix(text.strip_prefix("nan(0x")?.strip_suffix(')')?, 16).ok();
        let magnitude = match magnitude {
            "inf" => self.infinity(),
            "nan" => self.nan(),
            _ if let Some(payload) = payload(magnitude) => {
                (1..self.least_normal()).contains(&payload).then_some(self.infinity() | payload)?
            }
            _ if magnitude.starts_with(|first: char| first.is_ascii_digit()) => {
                by_format!(self.width, F => F::from_str_r(magnitude, Round::NearestTiesToEven).ok()?.value.to_bits())
            }
            _ => return None,
        };
        Some(sign | magnitude)
    }

    /// A short decimal that reads back as `value`, or `inf`, `nan`, or `nan(0x..)` with the fraction of another NaN.
    pub fn spell(self, value: u128) -> String {
        let magnitude = value & !self.sign();
        let text = match magnitude {
            _ if magnitude == self.nan() => "nan".to_owned(),
            _ if magnitude > self.infinity() => format!("nan({:#x})", magnitude & bits::mask(self.fraction)),
            _ => {
                let double = f64::from_bits(self.convert(magnitude, FloatFormat::of(64)).0 as u64);
                let rounded =
                    (0..f64::DIGITS as usize + 2).filter_map(|digits| format!("{double:.digits$e}").parse().ok());
                let mut texts = rounded.map(|number: f64| format!("{number:?}"));
                // Only a quadruple has values that no double is.
                texts
                    .find(|text| self.parse(text) == Some(magnitude))
                    .unwrap_or_else(|| Quad::from_bits(magnitude).to_string())
            }
        };
        if magnitude == value { text } else { format!("-{text}") }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_value_reads_back_from_its_spelling() {
        let mut rng = fastrand::Rng::with_seed(1);
        for format in FloatFormat::WIDTHS.map(FloatFormat::of) {
            let special =
                [0, 1, format.sign(), format.infinity(), format.nan(), format.infinity() + 1, format.nearest(0.1)];
            for value in special.into_iter().chain((0..60).map(|_| rng.u128(..) & bits::mask(format.width))) {
                assert_eq!(format.parse(&format.spell(value)), Some(value), "{}", format.spell(value));
            }
        }
        let single = FloatFormat::of(32);
        assert_eq!([0.1, -0.0, 1000.0].map(|number| single.spell(single.nearest(number))), ["0.1", "-0.0", "1000.0"]);
    }
}
