//! The meaning of the float operations on one lane.
//!
//! A float is its bits. Only rounding needs a [`Floats`] primitive: signs, comparisons, classes and the minimum and
//! maximum families are integer operations on those bits.
//!
//! Some results are not one value. Arithmetic gives a NaN of either sign, whose payload is none or that of an operand,
//! made quiet or not. Under `nsz`, and from `minnum` of two zeros, a zero has either sign. A [`Chooser`] picks among them.

use rustc_apfloat::{Float, Round};

use super::meaning::{bit, choose};
use super::{Chooser, Domain, Val};
use crate::ir::{Classes, Flags, FloatFormat, Op, Shape, Width, bits, by_format};

/// The primitives that round, all to nearest with ties to even unless their name says otherwise.
/// A NaN that they give is [`FloatFormat::nan`].
pub trait Floats: Domain {
    /// `op` is arithmetic or rounds to an integer. Operands past its arity are ignored.
    fn compute(op: Op, w: Width, args: [&Self::Bits; 3]) -> Self::Bits;
    /// A float of `w` bits as one of `to`.
    fn convert(w: Width, to: Width, a: &Self::Bits) -> Self::Bits;
    /// An integer of `w` bits as a float of `to`.
    fn from_int(is_signed: bool, w: Width, to: Width, a: &Self::Bits) -> Self::Bits;
    /// A float of `w` bits, rounded toward zero to an integer of `to`. Any value will do if it does not fit.
    fn to_int(is_signed: bool, w: Width, to: Width, a: &Self::Bits) -> Self::Bits;
}

/// The bits of a float, to ask questions of.
struct Number<'a, D: Domain> {
    format: FloatFormat,
    bits: &'a D::Bits,
    magnitude: D::Bits,
}

impl<'a, D: Domain> Number<'a, D> {
    fn new(width: Width, bits: &'a D::Bits) -> Self {
        Number {
            format: FloatFormat::of(width),
            bits,
            magnitude: D::and(bits, &D::constant(width, bits::signed_max(width))),
        }
    }

    fn constant(&self, value: u128) -> D::Bits {
        D::constant(self.format.width, value)
    }

    fn is_below(&self, magnitude: u128) -> D::Bool {
        D::ult(&self.magnitude, &self.constant(magnitude))
    }

    fn is_nan(&self) -> D::Bool {
        D::ult(&self.constant(self.format.infinity()), &self.magnitude)
    }

    fn is_infinite(&self) -> D::Bool {
        D::eq(&self.magnitude, &self.constant(self.format.infinity()))
    }

    fn is_zero(&self) -> D::Bool {
        D::eq(&self.magnitude, &self.constant(0))
    }

    fn is_negative(&self) -> D::Bool {
        D::slt(self.format.width, self.bits, &self.constant(0))
    }

    /// Whether it comes before `other` in the order of numbers in which -0 is below +0. Neither is a NaN.
    fn precedes(&self, other: &Self) -> D::Bool {
        let key = |it: &Self| D::ite(&it.is_negative(), &D::xor(it.bits, &it.constant(it.format.sign() - 1)), it.bits);
        D::slt(self.format.width, &key(self), &key(other))
    }

    fn is_among(&self, classes: Classes) -> D::Bool {
        let format = self.format;
        // Each class is a range of magnitudes, from its start up to that of the next.
        let ranges = [
            (0, Classes::NZERO, Classes::PZERO),
            (1, Classes::NSUB, Classes::PSUB),
            (format.least_normal(), Classes::NNORM, Classes::PNORM),
            (format.infinity(), Classes::NINF, Classes::PINF),
            (format.infinity() + 1, Classes::SNAN, Classes::SNAN),
            (format.nan(), Classes::QNAN, Classes::QNAN),
        ];
        let is_negative = self.is_negative();
        ranges.into_iter().fold(D::truth(false), |earlier, (start, negative, positive)| {
            let [negative, positive] = [negative, positive].map(|class| D::truth(classes.contains(class)));
            choose::<D>(&self.is_below(start), &earlier, &choose::<D>(&is_negative, &negative, &positive))
        })
    }

    /// Its payload as that of a positive NaN of the format `to`, which keeps the high bits of the fraction.
    fn payload(&self, to: FloatFormat) -> D::Bits {
        let (from, fraction) = (self.format, D::and(self.bits, &self.constant(bits::mask(self.format.fraction))));
        let moved = match to.width.cmp(&from.width) {
            std::cmp::Ordering::Equal => fraction,
            std::cmp::Ordering::Less => D::trunc(
                to.width,
                &D::lshr(from.width, &fraction, &self.constant((from.fraction - to.fraction).into())),
            ),
            std::cmp::Ordering::Greater => {
                let by = D::constant(to.width, (to.fraction - from.fraction).into());
                D::shl(to.width, &D::zext(from.width, to.width, &fraction), &by)
            }
        };
        D::or(&moved, &D::constant(to.width, to.infinity()))
    }
}

/// `is_fpclass`, whose second operand is an immediate.
pub(super) fn class_test<D: Domain>(w: Width, value: &Val<D>, classes: Classes) -> Val<D> {
    Val { bits: bit::<D>(&Number::<D>::new(w, &value.bits).is_among(classes)), ..value.clone() }
}

/// One lane of a float operation other than `is_fpclass`. `w` is the width of its operands and `to` that of its result.
pub(super) fn apply<D: Floats>(
    op: Op,
    flags: Flags,
    [w, to]: [Width; 2],
    args: &[&Val<D>],
    chooser: &mut impl Chooser<D>,
) -> Val<D> {
    let mut poison = args.iter().fold(D::truth(false), |any, arg| D::either(&any, &arg.poison));
    let given = |bits, poison| Val { bits, poison, undefined: D::truth(false) };
    if op.shape() == Shape::FromInt {
        if flags.contains(Flags::NNEG) {
            poison = D::either(&poison, &D::slt(w, &args[0].bits, &D::constant(w, 0)));
        }
        return given(D::from_int(op == Op::SiToFp, w, to, &args[0].bits), poison);
    }
    let operands: Vec<Number<D>> = args.iter().map(|arg| Number::new(w, &arg.bits)).collect();
    poison = operands.iter().fold(poison, |any, operand| D::either(&any, &breaks(flags, operand)));
    match op.shape() {
        Shape::Predicate => given(bit::<D>(&compare(op, &operands[0], &operands[1])), poison),
        Shape::ToInt => {
            let (bits, is_lost) = to_int(op, to, &operands[0]);
            given(bits, D::either(&poison, &is_lost))
        }
        _ => {
            let usual = usual_result(op, to, &operands, chooser);
            let result = Number::new(to, &usual);
            poison = D::either(&poison, &breaks(flags, &result));
            given(chosen_result(op, flags, &operands, &result, chooser), poison)
        }
    }
}

/// What the flags of a `select` or `phi` make of the value that it gives.
pub(super) fn flagged<D: Floats>(
    op: Op,
    flags: Flags,
    w: Width,
    value: Val<D>,
    chooser: &mut impl Chooser<D>,
) -> Val<D> {
    let result = Number::new(w, &value.bits);
    let poison = D::either(&value.poison, &breaks(flags, &result));
    Val { bits: chosen_result(op, flags, &[], &result, chooser), poison, undefined: value.undefined }
}

fn breaks<D: Domain>(flags: Flags, number: &Number<D>) -> D::Bool {
    let nan = if flags.contains(Flags::NNAN) { number.is_nan() } else { D::truth(false) };
    if flags.contains(Flags::NINF) { D::either(&nan, &number.is_infinite()) } else { nan }
}

fn compare<D: Domain>(op: Op, a: &Number<D>, b: &Number<D>) -> D::Bool {
    let unordered = D::either(&a.is_nan(), &b.is_nan());
    let equal = D::either(&D::eq(a.bits, b.bits), &D::both(&a.is_zero(), &b.is_zero()));
    let less = |a: &Number<D>, b| D::both(&a.precedes(b), &D::not(&equal));
    let (ordered, on_nan) = match op {
        Op::FOeq | Op::FUeq => (equal.clone(), op == Op::FUeq),
        Op::FOne | Op::FUne => (D::not(&equal), op == Op::FUne),
        Op::FOlt | Op::FUlt => (less(a, b), op == Op::FUlt),
        Op::FOgt | Op::FUgt => (less(b, a), op == Op::FUgt),
        Op::FOle | Op::FUle => (D::not(&less(b, a)), op == Op::FUle),
        Op::FOge | Op::FUge => (D::not(&less(a, b)), op == Op::FUge),
        _ => (D::truth(op == Op::FOrd), op == Op::FUno),
    };
    choose::<D>(&unordered, &D::truth(on_nan), &ordered)
}

/// The integer, and whether it is poison.
fn to_int<D: Floats>(op: Op, to: Width, a: &Number<D>) -> (D::Bits, D::Bool) {
    let (w, is_signed) = (a.format.width, matches!(op, Op::FpToSi | Op::FpToSiSat));
    let (least, most) = if is_signed { (bits::signed_min(to), bits::signed_max(to)) } else { (0, bits::mask(to)) };
    // A number fits if it is nearer to zero than the first integer beyond the end of the range on its side.
    let [below, above] = [least, most].map(|end| {
        a.is_below(by_format!(w, F => F::from_u128_r(end.saturating_add(1), Round::TowardPositive).value.to_bits()))
    });
    let fits = choose::<D>(&a.is_negative(), &below, &above);
    let bits = D::to_int(is_signed, w, to, a.bits);
    if matches!(op, Op::FpToSi | Op::FpToUi) {
        return (D::ite(&fits, &bits, &D::constant(to, 0)), D::not(&fits));
    }
    let end = D::ite(&a.is_negative(), &D::constant(to, least), &D::constant(to, most));
    (D::ite(&fits, &bits, &D::ite(&a.is_nan(), &D::constant(to, 0), &end)), D::truth(false))
}

/// The result, before any choice of a NaN or of a zero's sign.
fn usual_result<D: Floats>(op: Op, to: Width, operands: &[Number<D>], chooser: &mut impl Chooser<D>) -> D::Bits {
    let [a, b, c] = [0, 1 % operands.len(), operands.len() - 1].map(|slot| &operands[slot]);
    let (w, sign, nan) = (a.format.width, a.constant(a.format.sign()), a.constant(a.format.nan()));
    let compute = |op| D::compute(op, w, [a.bits, b.bits, c.bits]);
    match op {
        Op::FNeg => D::xor(a.bits, &sign),
        Op::FAbs => a.magnitude.clone(),
        Op::CopySign => D::or(&a.magnitude, &D::and(b.bits, &sign)),
        Op::FpExt | Op::FpTrunc => D::convert(w, to, a.bits),
        Op::Rint | Op::NearbyInt => compute(Op::RoundEven),
        Op::FMulAdd => {
            let (fused, product) = (compute(Op::Fma), compute(Op::FMul));
            let unfused = D::compute(Op::FAdd, w, [&product, c.bits, c.bits]);
            chooser.one_of(w, &D::not(&D::eq(&fused, &unfused)), fused, || vec![unfused])
        }
        Op::MinNum | Op::MaxNum | Op::Minimum | Op::Maximum | Op::MinimumNum | Op::MaximumNum => {
            let takes_first =
                if matches!(op, Op::MinNum | Op::Minimum | Op::MinimumNum) { a.precedes(b) } else { b.precedes(a) };
            let best = D::ite(&takes_first, a.bits, b.bits);
            match op {
                Op::Minimum | Op::Maximum => D::ite(&D::either(&a.is_nan(), &b.is_nan()), &nan, &best),
                _ => D::ite(&a.is_nan(), &D::ite(&b.is_nan(), &nan, b.bits), &D::ite(&b.is_nan(), a.bits, &best)),
            }
        }
        _ => compute(op),
    }
}

/// `result`, or another value that the operation may give in its place.
fn chosen_result<D: Floats>(
    op: Op,
    flags: Flags,
    operands: &[Number<D>],
    result: &Number<D>,
    chooser: &mut impl Chooser<D>,
) -> D::Bits {
    let (format, makes_nan) = (result.format, op.chooses(Flags::empty()));
    if !op.chooses(flags) {
        return result.bits.clone();
    }
    let is_nan = if makes_nan { result.is_nan() } else { D::truth(false) };
    let mut has_free_sign = is_nan.clone();
    if flags.contains(Flags::NSZ) {
        has_free_sign = D::either(&has_free_sign, &result.is_zero());
        // Only in these does the sign of a zero operand reach a result that is not zero.
        if matches!(op, Op::FDiv | Op::CopySign) {
            has_free_sign = D::either(&has_free_sign, &operands[1].is_zero());
        }
    }
    if let (Op::MinNum | Op::MaxNum, [a, b]) = (op, operands) {
        let are_opposite_zeros = D::both(&D::both(&a.is_zero(), &b.is_zero()), &D::not(&D::eq(a.bits, b.bits)));
        has_free_sign = D::either(&has_free_sign, &are_opposite_zeros);
    }
    chooser.one_of(format.width, &has_free_sign, result.bits.clone(), || {
        let mut others = Vec::new();
        for operand in operands.iter().filter(|_| makes_nan) {
            let (payload, passes) = (operand.payload(format), D::both(&is_nan, &operand.is_nan()));
            let quiet = D::or(&payload, &result.constant(format.quiet()));
            // Narrowing may leave nothing of a payload, and that would be infinity.
            let unchanged = D::ite(&D::eq(&payload, &result.constant(format.infinity())), &quiet, &payload);
            others.extend([quiet, unchanged].map(|nan| D::ite(&passes, &nan, result.bits)));
        }
        let flip = D::ite(&has_free_sign, &result.constant(format.sign()), &result.constant(0));
        let flipped: Vec<D::Bits> = [result.bits].into_iter().chain(&others).map(|bits| D::xor(bits, &flip)).collect();
        [others, flipped].concat()
    })
}
