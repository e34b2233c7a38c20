//! What is known of floats: their classes, and bounds on their bits, which for each sign are bounds on the magnitude.

use std::cmp::Ordering;

use super::Known;
use crate::ir::{Classes, Definedness, Flags, FloatFormat, Op, Width, bits};

const SUBNORMAL: Classes = Classes::NSUB.union(Classes::PSUB);
const NORMAL: Classes = Classes::NNORM.union(Classes::PNORM);
const BELOW_ZERO: Classes = Classes::NINF.union(Classes::NNORM).union(Classes::NSUB);
const ABOVE_ZERO: Classes = Classes::PINF.union(Classes::PNORM).union(Classes::PSUB);
const NEGATIVE: Classes = BELOW_ZERO.union(Classes::NZERO);
const POSITIVE: Classes = ABOVE_ZERO.union(Classes::PZERO);

/// The members of a set that have one class and one sign.
struct Part {
    class: Classes,
    is_negative: bool,
    /// The least and the greatest magnitude, as bits.
    magnitudes: (u128, u128),
}

impl Part {
    /// Its ends on a scale that has the order of the numbers, and one zero.
    fn ends(&self) -> (i128, i128) {
        let (least, most) = (self.magnitudes.0 as i128, self.magnitudes.1 as i128);
        if self.is_negative { (-most, -least) } else { (least, most) }
    }
}

impl Known {
    /// A float in one of `classes`.
    pub fn among(classes: Classes, width: Width) -> Known {
        Known { classes, ..Known::any(width) }.as_float()
    }

    /// The classes that this float can be in.
    pub fn classes(&self) -> Classes {
        self.parts().map(|part| part.class).collect()
    }

    /// The same set of floats, once its bounds and its classes have learned from each other.
    pub(super) fn as_float(&self) -> Known {
        let never = Known { definedness: self.definedness, ..Known::never(self.width) };
        let hull = self.parts().fold(never, |hull, Part { class, is_negative, magnitudes }| {
            let sign = if is_negative { bits::signed_min(self.width) } else { 0 };
            let (umin, umax) = (magnitudes.0 | sign, magnitudes.1 | sign);
            let [smin, smax] = [umin, umax].map(|end| bits::signed(end, self.width));
            hull.join(&Known { umin, umax, smin, smax, classes: class, ..Known::any(self.width) })
        });
        self.meet(&hull)
    }

    /// The same bits as an integer.
    pub(super) fn as_bits(&self) -> Known {
        let known = self.as_float();
        if known.is_never() { known } else { Known { classes: Classes::all(), ..known } }
    }

    fn parts(&self) -> impl Iterator<Item = Part> {
        let format = FloatFormat::of(self.width);
        let starts =
            [0, 1, format.least_normal(), format.infinity(), format.infinity() + 1, format.nan(), format.sign()];
        let positive = (self.smax >= 0).then_some((false, self.umin, self.smax as u128));
        let magnitude = move |value: u128| value & (format.sign() - 1);
        let negative = (self.smin < 0).then(|| (true, magnitude(self.smin as u128), magnitude(self.umax)));
        let halves = positive.into_iter().chain(negative).filter(|_| !self.is_never());
        halves.flat_map(move |(is_negative, least, most)| {
            (0..starts.len() - 1).filter_map(move |at| {
                let class = format.class(starts[at] | if is_negative { format.sign() } else { 0 });
                let magnitudes = (least.max(starts[at]), most.min(starts[at + 1] - 1));
                (self.classes.contains(class) && magnitudes.0 <= magnitudes.1).then_some(Part {
                    class,
                    is_negative,
                    magnitudes,
                })
            })
        })
    }

    /// The ends of its numbers, on the scale of [`Part::ends`], unless it has only NaNs.
    fn ends(&self) -> Option<(i128, i128)> {
        let numbers = self.parts().filter(|part| !Classes::NAN.contains(part.class));
        numbers.map(|part| part.ends()).reduce(|all, part| (all.0.min(part.0), all.1.max(part.1)))
    }

    /// The result of the `fcmp` predicate `relation` on this float and `other`, if the sets decide it.
    fn compare_floats(&self, relation: Op, other: &Known) -> Option<bool> {
        let mut outcomes = Vec::with_capacity(4);
        if (self.classes | other.classes).intersects(Classes::NAN) {
            outcomes.push(None);
        }
        if let Some((a, b)) = self.ends().zip(other.ends()) {
            let overlaps =
                |part: Part| !Classes::NAN.contains(part.class) && part.ends().0 <= b.1 && b.0 <= part.ends().1;
            let possible = [
                (a.0 < b.1, Ordering::Less),
                (self.parts().any(overlaps), Ordering::Equal),
                (a.1 > b.0, Ordering::Greater),
            ];
            outcomes.extend(possible.into_iter().filter_map(|(is, outcome)| is.then_some(Some(outcome))));
        }
        let first = holds(relation, *outcomes.first()?);
        outcomes.into_iter().all(|outcome| holds(relation, outcome) == first).then_some(first)
    }

    /// The floats for which the `fcmp` predicate `relation`, with some member of this set on its right, gives `truth`.
    pub(super) fn floats_related(&self, relation: Op, truth: bool) -> Known {
        let (format, other) = (FloatFormat::of(self.width), self.as_float());
        let is_wanted = |outcome| holds(relation, outcome) == truth;
        if is_wanted(None) && other.classes.intersects(Classes::NAN) {
            return Known::any(self.width);
        }
        let infinity = format.infinity() as i128;
        let (least, most) = other.ends().unwrap_or((-infinity, infinity));
        let stretches = [
            (Ordering::Less, -infinity, most - 1),
            (Ordering::Equal, least, most),
            (Ordering::Greater, least + 1, infinity),
        ];
        let nans = Known::among(if is_wanted(None) { Classes::NAN } else { Classes::empty() }, self.width);
        let wanted = stretches.into_iter().filter(|&(outcome, ..)| is_wanted(Some(outcome)));
        wanted.fold(nans, |all, (_, low, high)| {
            let half = |sign: u128, least: i128, most: i128| match most < least.max(0) {
                true => Known::never(self.width),
                false => {
                    Known::any(self.width).with_unsigned(least.max(0) as u128 | sign, most as u128 | sign).tighten()
                }
            };
            all.join(&half(0, low, high).as_float()).join(&half(format.sign(), -high, -low).as_float())
        })
    }

    /// This float with its sign bit flipped.
    pub(super) fn negated(&self) -> Known {
        let (known, sign) = (self.as_float(), bits::signed_min(self.width));
        if known.is_never() {
            return known;
        }
        // The flip exchanges the signed order for the unsigned.
        let [umin, umax] = [known.smin, known.smax].map(|end| bits::wrap(end, self.width) ^ sign);
        let [smin, smax] = [known.umin, known.umax].map(|end| bits::signed(end ^ sign, self.width));
        let any = Known { classes: mirrored(known.classes), definedness: known.definedness, ..Known::any(self.width) };
        Known { umin, umax, smin, smax, ..any }.with_bits(known.zeros & !sign, known.ones & !sign).tighten()
    }

    /// This float with either sign.
    pub(super) fn either_sign(&self) -> Known {
        self.as_float().join(&self.negated())
    }

    /// This float as an instruction with `flags` sees it among its operands, or gives it as its result.
    pub(super) fn under(&self, flags: Flags) -> Known {
        let mut known = *self;
        for (flag, classes) in [(Flags::NNAN, Classes::NAN), (Flags::NINF, Classes::INF)] {
            if flags.contains(flag) {
                known.classes.remove(classes);
                known.definedness = known.definedness.min(Definedness::MaybePoison);
            }
        }
        known = known.as_float();
        if flags.contains(Flags::NSZ) && known.classes.intersects(Classes::ZERO) {
            known = known.join(&Known { definedness: known.definedness, ..Known::among(Classes::ZERO, self.width) });
        }
        known
    }
}

/// What the `fcmp` predicate `relation` gives for operands in this order, where `None` is unordered.
fn holds(relation: Op, order: Option<Ordering>) -> bool {
    let Some(order) = order else {
        return matches!(relation, Op::FUeq | Op::FUne | Op::FUlt | Op::FUgt | Op::FUle | Op::FUge | Op::FUno);
    };
    match relation {
        Op::FOeq | Op::FUeq => order.is_eq(),
        Op::FOne | Op::FUne => order.is_ne(),
        Op::FOlt | Op::FUlt => order.is_lt(),
        Op::FOgt | Op::FUgt => order.is_gt(),
        Op::FOle | Op::FUle => order.is_le(),
        Op::FOge | Op::FUge => order.is_ge(),
        _ => relation == Op::FOrd,
    }
}

/// The classes of the same magnitudes with the other sign.
fn mirrored(classes: Classes) -> Classes {
    // The eight bits above those of the NaNs run from negative to positive infinity.
    let numbers = ((classes.bits() >> 2) as u8).reverse_bits();
    classes & Classes::NAN | Classes::from_bits_retain(u16::from(numbers) << 2)
}

/// `classes` if `condition`, else none.
fn when(condition: bool, classes: Classes) -> Classes {
    if condition { classes } else { Classes::empty() }
}

/// What holds of the float operation `op` on `args`, with a result of `width`.
pub(super) fn transfer(op: Op, flags: Flags, args: &[Known], width: Width) -> Known {
    let mut definedness = args.iter().map(|arg| arg.definedness).min().expect("it has an operand");
    if flags.intersects(Flags::NNAN | Flags::NINF | Flags::NNEG) || matches!(op, Op::FpToSi | Op::FpToUi) {
        definedness = definedness.min(Definedness::MaybePoison);
    }
    let decided = |truth: Option<bool>| truth.map_or(Known::any(1), |truth| Known::constant(truth.into(), 1));
    let known = match op {
        _ if args.iter().any(Known::is_never) => Known::never(width),
        Op::SiToFp | Op::UiToFp => from_int(op == Op::SiToFp, &args[0], width),
        Op::IsFpClass => {
            let (own, asked) = (args[0].classes(), Classes::from_bits_truncate(args[1].ones as u16));
            let is_decided = args[1].as_constant().is_some() && (asked.contains(own) || !asked.intersects(own));
            decided(is_decided.then(|| asked.contains(own)))
        }
        Op::FpToSi | Op::FpToSiSat if !args[0].classes().intersects(BELOW_ZERO) => {
            Known::any(width).with_signed(0, i128::MAX).tighten()
        }
        Op::FpToSi | Op::FpToSiSat | Op::FpToUi | Op::FpToUiSat => Known::any(width),
        _ => {
            let [a, b, c] = [0, 1 % args.len(), args.len() - 1].map(|slot| args[slot].under(flags));
            let magnitude = || a.either_sign().with_signed(0, i128::MAX).tighten();
            match op {
                _ if width == 1 => decided(a.compare_floats(op, &b)),
                Op::FNeg => a.negated().under(flags),
                Op::FAbs => magnitude().under(flags),
                Op::CopySign if b.smin >= 0 => magnitude().under(flags),
                Op::CopySign if b.smax < 0 => magnitude().negated().under(flags),
                Op::CopySign => a.either_sign().under(flags),
                _ if flags.intersects(Flags::LOOSE) => Known::any(width).under(flags),
                _ => {
                    Known { classes: arithmetic(op, [a, b, c].map(|it| it.classes)), ..Known::any(width) }.under(flags)
                }
            }
        }
    };
    Known { definedness, ..known }
}

fn from_int(is_signed: bool, int: &Known, width: Width) -> Known {
    let (below, above) =
        if is_signed { (int.smin.min(0).unsigned_abs(), int.smax.max(0) as u128) } else { (0, int.umax) };
    let format = FloatFormat::of(width);
    // Nothing rounds to infinity unless it is above the greatest finite power of two.
    let greatest_exponent = (format.infinity() >> format.fraction) as u32 / 2;
    let sized = |magnitude: u128| {
        when(magnitude > 0, Classes::PNORM) | when(magnitude.unbounded_shr(greatest_exponent) > 0, Classes::PINF)
    };
    Known::among(when(int.contains(0), Classes::PZERO) | sized(above) | mirrored(sized(below)), width)
}

/// The classes of the result of an operation that rounds, or that may make a NaN.
fn arithmetic(op: Op, [a, b, c]: [Classes; 3]) -> Classes {
    let all = a | b | c;
    let numbers = match op {
        Op::FAdd => sum(a, b),
        Op::FSub => sum(a, mirrored(b)),
        Op::FMul => product(a, b),
        Op::FDiv => {
            let both = |classes| a.intersects(classes) && b.intersects(classes);
            signs(a, b) | when(both(Classes::ZERO) || both(Classes::INF), Classes::QNAN)
        }
        // Rounded only once, a sum may be too small to hold, and keeps its sign in a zero.
        Op::Fma | Op::FMulAdd => {
            let product = product(a, b);
            sum(product, c) | product & Classes::NAN | with_signs_of(product | (c - Classes::ZERO), Classes::ZERO)
        }
        Op::Sqrt => {
            a & (Classes::ZERO | Classes::PINF)
                | when(a.intersects(Classes::PSUB | Classes::PNORM), Classes::PNORM)
                | when(a.intersects(BELOW_ZERO), Classes::QNAN)
        }
        Op::Minimum | Op::Maximum | Op::MinNum | Op::MaxNum | Op::MinimumNum | Op::MaximumNum => {
            // An operand that is always a number bounds the result.
            let beyond = if matches!(op, Op::Minimum | Op::MinNum | Op::MinimumNum) { ABOVE_ZERO } else { BELOW_ZERO };
            let is_bounded = [a, b].iter().any(|it| !it.intersects(beyond | Classes::NAN));
            let numbers = all - Classes::NAN - when(is_bounded, beyond);
            let ignores_nan = !matches!(op, Op::Minimum | Op::Maximum) && !all.contains(Classes::SNAN);
            if ignores_nan && !(a & b).contains(Classes::QNAN) {
                return numbers;
            }
            numbers
        }
        Op::FpExt => (a - SUBNORMAL - Classes::NAN) | with_signs_of(a & SUBNORMAL, NORMAL | SUBNORMAL),
        Op::FpTrunc => a & (Classes::ZERO | Classes::INF) | with_signs_of(a & (NORMAL | SUBNORMAL), !Classes::NAN),
        Op::Floor | Op::Ceil | Op::FTrunc | Op::Round | Op::RoundEven | Op::Rint | Op::NearbyInt => {
            a & (Classes::ZERO | Classes::INF) | with_signs_of(a & (NORMAL | SUBNORMAL), NORMAL | Classes::ZERO)
        }
        _ => Classes::all(),
    };
    // A NaN among the operands may come out made quiet, or as it is.
    numbers | when(all.intersects(Classes::NAN), Classes::QNAN) | all & Classes::SNAN
}

/// Those of `classes` whose sign some number of `model` has.
fn with_signs_of(model: Classes, classes: Classes) -> Classes {
    classes & (when(model.intersects(NEGATIVE), NEGATIVE) | when(model.intersects(POSITIVE), POSITIVE))
}

fn sum(a: Classes, b: Classes) -> Classes {
    let above_zero = |a: Classes, b: Classes| {
        when((a | b).intersects(ABOVE_ZERO), Classes::PSUB | Classes::PNORM)
            | when((a | b).contains(Classes::PINF) || (a & b).contains(Classes::PNORM), Classes::PINF)
    };
    let cancelling = a & mirrored(b);
    above_zero(a, b)
        | mirrored(above_zero(mirrored(a), mirrored(b)))
        | a & b & Classes::ZERO
        | when(cancelling.intersects(Classes::ZERO | SUBNORMAL | NORMAL), Classes::PZERO)
        | when(cancelling.intersects(Classes::INF), Classes::QNAN)
}

fn product(a: Classes, b: Classes) -> Classes {
    let is_invalid = |a: Classes, b: Classes| a.intersects(Classes::ZERO) && b.intersects(Classes::INF);
    let can_overflow = (a | b).intersects(Classes::INF) || a.intersects(NORMAL) && b.intersects(NORMAL);
    (signs(a, b) - when(!can_overflow, Classes::INF)) | when(is_invalid(a, b) || is_invalid(b, a), Classes::QNAN)
}

/// Every number with a sign that a product or a quotient can have.
fn signs(a: Classes, b: Classes) -> Classes {
    let agree = |b: Classes| [NEGATIVE, POSITIVE].into_iter().any(|sign| a.intersects(sign) && b.intersects(sign));
    when(agree(b), POSITIVE) | when(agree(mirrored(b)), NEGATIVE)
}
