//! Test inputs for floats and vectors: the floats at which arithmetic changes its ways, and lanes that agree.

use crate::ir::{Fact, FloatFormat, Fragment, Input, ValueType, bits};
use crate::prove::sample::Sampler;

/// How often a float is drawn again to land in the classes that its facts allow.
const MAX_DRAWS: usize = 64;

pub(super) struct TypedSampler {
    pub integers: Sampler,
    /// Every lane of every constant of the fragment.
    constants: Vec<(ValueType, u128)>,
}

impl TypedSampler {
    pub fn new(fragment: &Fragment) -> TypedSampler {
        let lanes = fragment.graph.nodes().flat_map(|node| {
            node.constant_lanes().into_iter().flatten().flatten().map(|bits| (node.ty.with_lanes(0), bits))
        });
        let mut constants: Vec<_> = lanes.collect();
        constants.sort_unstable();
        constants.dedup();
        TypedSampler { integers: Sampler::new(fragment), constants }
    }

    /// The lanes of each input, for one test. A `plain` test has no corner cases.
    pub fn draw(&mut self, inputs: &[Input], is_plain: bool) -> Vec<Vec<u128>> {
        let mut drawn: Vec<Vec<u128>> = Vec::with_capacity(inputs.len());
        for input in inputs {
            let ty = input.ty;
            let kin = drawn.iter().zip(inputs).filter(|(_, other)| other.ty == ty).map(|(lanes, _)| lanes);
            let model = self.integers.rng.choice(kin.collect::<Vec<_>>());
            // Chance would seldom make two inputs equal, or all lanes alike, as comparisons and reductions want them.
            let (style, common) = (self.integers.rng.u8(..8), self.special(ty));
            let lane = |lane: usize| {
                let is_odd_one = self.integers.rng.usize(..2 * ty.count()) == 0;
                let value = match (style, model) {
                    _ if is_plain => self.plain(ty),
                    (0, Some(model)) if !is_odd_one => model[lane],
                    (1, Some(model)) => self.near(ty, model[lane]),
                    (2 | 3, _) if !is_odd_one => common,
                    (4, _) => self.plain(ty),
                    _ => self.special(ty),
                };
                self.conform(input, value)
            };
            let lanes = (0..ty.count()).map(lane).collect();
            drawn.push(lanes);
        }
        drawn
    }

    /// `value`, moved so that it most likely has the input's facts.
    fn conform(&mut self, input: &Input, mut value: u128) -> u128 {
        let is_allowed = |value| {
            let class = FloatFormat::of(input.width()).class(value);
            input.facts.iter().all(|fact| !matches!(fact, Fact::Among(classes) if !classes.contains(class)))
        };
        for _ in 0..MAX_DRAWS {
            value = self.integers.conform(input, value);
            if !input.ty.has_floats() || is_allowed(value) {
                break;
            }
            value = self.special(input.ty);
        }
        value
    }

    /// Random bits; for a float, with an exponent at which arithmetic neither overflows nor loses an operand.
    fn plain(&mut self, ty: ValueType) -> u128 {
        let (noise, format) = (self.integers.uniform(ty.width), FloatFormat::of(ty.width));
        if ty.has_floats() {
            noise & !format.infinity() | power_of_two(format, self.integers.rng.i32(-3..7))
        } else {
            noise
        }
    }

    fn special(&mut self, ty: ValueType) -> u128 {
        let (noise, format) = (self.integers.uniform(ty.width), FloatFormat::of(ty.width));
        let constant =
            self.integers.rng.choice(&self.constants).map(|&(from, bits)| match (from.has_floats(), ty.has_floats()) {
                (true, true) => FloatFormat::of(from.width).convert(bits, format).0,
                (true, false) => {
                    let double = FloatFormat::of(from.width).convert(bits, FloatFormat::of(64)).0;
                    bits::wrap(f64::from_bits(double as u64) as i128, ty.width)
                }
                _ => bits::wrap(bits::signed(bits, from.width), ty.width),
            });
        if let Some(constant) = constant.filter(|_| self.integers.rng.u8(..4) == 0) {
            return self.near(ty, constant);
        } else if !ty.has_floats() {
            return self.integers.special(ty.width);
        }
        let rng = &mut self.integers.rng;
        let nudge = [0, 0, 1, u128::MAX][rng.usize(..4)];
        let magnitude = match rng.u8(..16) {
            0 | 1 => 0,
            2 => format.infinity(),
            3 => format.nan(),
            // Any NaN, quiet or signalling, and any subnormal.
            4 => format.infinity() | noise | 1,
            5 => noise & bits::mask(format.fraction),
            6 => [1, format.least_normal() - 1, format.least_normal(), format.infinity() - 1][rng.usize(..4)],
            // Small integers and the ties between them.
            7..=9 => format.nearest(f64::from(rng.u8(..12)) / 2.0).wrapping_add(nudge),
            // Where integers stop fitting, and where a narrower float overflows or runs out of digits.
            10 | 11 => {
                let exponents = [7, 8, 10, 11, 15, 16, 23, 24, 31, 32, 52, 53, 63, 64, 128, -14, -24, -25, -126, -150];
                power_of_two(format, exponents[rng.usize(..exponents.len())]).wrapping_add(nudge)
            }
            // A tie between two values of a narrower format.
            12 => {
                let dropped = format.fraction.saturating_sub([10, 23][rng.usize(..2)]).max(1);
                (self.plain(ty) & !bits::mask(dropped) | 1 << (dropped - 1)).wrapping_add(nudge)
            }
            _ => noise,
        };
        magnitude & bits::signed_max(ty.width) | noise & format.sign()
    }

    /// `value`, a neighbour, or its negation.
    fn near(&mut self, ty: ValueType, value: u128) -> u128 {
        let near = match self.integers.rng.u8(..6) {
            0 => value.wrapping_add(1),
            1 => value.wrapping_sub(1),
            2 if ty.has_floats() => value ^ bits::signed_min(ty.width),
            2 => value.wrapping_neg(),
            _ => value,
        };
        near & bits::mask(ty.width)
    }
}

fn power_of_two(format: FloatFormat, exponent: i32) -> u128 {
    format.nearest(2f64.powi(exponent))
}
