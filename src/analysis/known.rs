//! What is known of one integer: its bits, its unsigned and signed bounds, and whether it is well defined.
//!
//! The same holds of each lane of a vector, and of the bits of a float.

use crate::ir::{Classes, Definedness, Fact, Op, ValueType, Width, bits};

/// A set of integers that holds a value unless the value is poison. It holds every choice of an `undef`.
///
/// The parts inform each other, so each is as tight as the others show. The empty set stands for a value that
/// is always poison or is never computed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Known {
    pub(super) zeros: u128,
    pub(super) ones: u128,
    pub(super) umin: u128,
    pub(super) umax: u128,
    pub(super) smin: i128,
    pub(super) smax: i128,
    /// At most one bit is set.
    pub(super) single_bit: bool,
    /// Of a float, the classes that it can be in, which [`Known::as_float`] holds against the rest. An integer has all.
    pub(super) classes: Classes,
    pub(super) width: Width,
    /// Whether the value can be poison or `undef`.
    pub definedness: Definedness,
}

impl Known {
    /// Nothing is known.
    pub const fn any(width: Width) -> Known {
        let smax = bits::signed_max(width) as i128;
        Known {
            zeros: 0,
            ones: 0,
            umin: 0,
            umax: bits::mask(width),
            smin: !smax,
            smax,
            single_bit: width == 1,
            classes: Classes::all(),
            width,
            definedness: Definedness::MaybeUndef,
        }
    }

    /// The empty set, which [`Known::join`] ignores.
    pub const fn never(width: Width) -> Known {
        let any = Known::any(width);
        Known {
            zeros: any.umax,
            ones: any.umax,
            umin: any.umax,
            umax: 0,
            smin: any.smax,
            smax: any.smin,
            single_bit: true,
            classes: Classes::empty(),
            width,
            definedness: Definedness::Defined,
        }
    }

    /// Exactly `value`, which is zero-extended.
    pub const fn constant(value: u128, width: Width) -> Known {
        let signed = bits::signed(value, width);
        Known {
            zeros: !value & bits::mask(width),
            ones: value,
            umin: value,
            umax: value,
            smin: signed,
            smax: signed,
            single_bit: value & value.wrapping_sub(1) == 0,
            classes: Classes::all(),
            width,
            definedness: Definedness::Defined,
        }
    }

    /// What all of `facts` say.
    pub fn from_facts(facts: &[Fact], width: Width) -> Known {
        facts.iter().fold(Known::any(width), |known, &fact| known.meet(&Known::from_fact(fact, width)))
    }

    /// What `fact` says, as far as this form can hold it.
    pub fn from_fact(fact: Fact, width: Width) -> Known {
        let any = Known::any(width);
        match fact {
            Fact::Zeros(zeros) => any.with_bits(zeros, 0),
            Fact::Ones(ones) => any.with_bits(0, ones),
            Fact::Among(classes) => Known::among(classes, width),
            Fact::Bound(relation, bound) => any.related(relation, &Known::constant(bound, width)),
            Fact::Within(low, end) => any.with_span(low, end.wrapping_sub(low).wrapping_sub(1) & any.umax),
            Fact::PowerOfTwo => Known { single_bit: true, umin: 1, ..any },
        }
        .tighten()
    }

    /// The width of the value.
    pub const fn width(&self) -> Width {
        self.width
    }

    /// The bits that are clear.
    pub const fn zeros(&self) -> u128 {
        self.zeros
    }

    /// The bits that are set.
    pub const fn ones(&self) -> u128 {
        self.ones
    }

    /// The least and the greatest value, read as unsigned.
    pub const fn unsigned(&self) -> (u128, u128) {
        (self.umin, self.umax)
    }

    /// The least and the greatest value, read as signed.
    pub const fn signed(&self) -> (i128, i128) {
        (self.smin, self.smax)
    }

    /// How many of the top bits are equal: at least one.
    pub fn sign_bits(&self) -> u32 {
        let redundant = |bound: i128| (bound ^ (bound >> 127)).leading_zeros();
        redundant(self.smin).min(redundant(self.smax)) - (128 - u32::from(self.width))
    }

    /// Whether exactly one bit is set.
    pub const fn is_power_of_two(&self) -> bool {
        self.single_bit && self.umin > 0
    }

    /// Whether the set is empty.
    pub const fn is_never(&self) -> bool {
        self.umin > self.umax
    }

    /// The only member, if there is just one.
    pub const fn as_constant(&self) -> Option<u128> {
        if self.umin == self.umax { Some(self.umin) } else { None }
    }

    /// Whether `value` is in the set.
    pub fn contains(&self, value: u128) -> bool {
        self.covers(&Known::constant(value, self.width))
    }

    /// Whether all that this says is said by `other` too.
    pub fn covers(&self, other: &Known) -> bool {
        self.join(other) == *self
    }

    /// What holds of a value that is one or the other.
    pub fn join(&self, other: &Known) -> Known {
        Known {
            zeros: self.zeros & other.zeros,
            ones: self.ones & other.ones,
            umin: self.umin.min(other.umin),
            umax: self.umax.max(other.umax),
            smin: self.smin.min(other.smin),
            smax: self.smax.max(other.smax),
            single_bit: self.single_bit && other.single_bit,
            classes: self.classes | other.classes,
            width: self.width,
            definedness: self.definedness.min(other.definedness),
        }
    }

    /// What holds of a value of which both hold.
    pub fn meet(&self, other: &Known) -> Known {
        let both = self.with_bits(other.zeros, other.ones).with_unsigned(other.umin, other.umax);
        Known {
            single_bit: self.single_bit || other.single_bit,
            classes: self.classes & other.classes,
            definedness: self.definedness.max(other.definedness),
            ..both.with_signed(other.smin, other.smax)
        }
        .tighten()
    }

    /// The result of the `icmp` predicate `relation` on this and `other`, if the sets decide it.
    pub fn compare(&self, relation: Op, other: &Known) -> Option<bool> {
        let decide = |always: bool, never: bool| (always || never).then_some(always);
        match relation {
            Op::Eq => {
                let apart = (self.zeros & other.ones | self.ones & other.zeros) != 0
                    || self.umax < other.umin
                    || other.umax < self.umin
                    || self.smax < other.smin
                    || other.smax < self.smin;
                decide(self.as_constant().is_some() && self.unsigned() == other.unsigned(), apart)
            }
            Op::Ult => decide(self.umax < other.umin, self.umin >= other.umax),
            Op::Slt => decide(self.smax < other.smin, self.smin >= other.smax),
            Op::Ugt | Op::Sgt => other.compare(relation.swapped()?, self),
            _ => self.compare(relation.negated()?, other).map(|truth| !truth),
        }
    }

    /// The same knowledge as facts, leaving out bounds that the bits or the other bounds give.
    pub fn facts(&self) -> Vec<Fact> {
        let wrap = |bound| bits::wrap(bound, self.width);
        let candidates = [
            Some(Fact::Zeros(self.zeros)),
            Some(Fact::Ones(self.ones)),
            self.is_power_of_two().then_some(Fact::PowerOfTwo),
            Some(if self.umin == 1 { Fact::Bound(Op::Ne, 0) } else { Fact::Bound(Op::Uge, self.umin) }),
            Some(Fact::Bound(Op::Ule, self.umax)),
            Some(Fact::Bound(Op::Sge, wrap(self.smin))),
            Some(Fact::Bound(Op::Sle, wrap(self.smax))),
        ];
        let mut said = Known::any(self.width);
        let is_news = |fact: &Fact| {
            let more = said.meet(&Known::from_fact(*fact, self.width));
            std::mem::replace(&mut said, more) != more
        };
        candidates.into_iter().flatten().filter(is_news).collect()
    }

    /// The same for a value of `ty`. Of a float they are its classes and sign: its bounds seldom help a rule.
    pub fn facts_as(&self, ty: ValueType) -> Vec<Fact> {
        if !ty.has_floats() {
            return self.facts();
        }
        let (known, sign) = (self.as_float(), bits::signed_min(self.width));
        // Only a NaN has a sign that its class does not tell.
        let news = |bits: u128| bits & sign != 0 && known.classes.intersects(Classes::NAN);
        let facts = [
            (!known.classes.is_all(), Fact::Among(known.classes)),
            (news(known.zeros), Fact::Zeros(sign)),
            (news(known.ones), Fact::Ones(sign)),
        ];
        facts.into_iter().filter_map(|(is_news, fact)| is_news.then_some(fact)).collect()
    }

    // The builders below leave the parts out of step until `tighten` runs.

    pub(super) fn with_bits(self, zeros: u128, ones: u128) -> Known {
        let mask = bits::mask(self.width);
        Known { zeros: self.zeros | zeros & mask, ones: self.ones | ones & mask, ..self }
    }

    pub(super) fn with_unsigned(self, min: u128, max: u128) -> Known {
        Known { umin: self.umin.max(min), umax: self.umax.min(max), ..self }
    }

    pub(super) fn with_signed(self, min: i128, max: i128) -> Known {
        Known { smin: self.smin.max(min), smax: self.smax.min(max), ..self }
    }

    /// Keeps the values from `first` to `first + span`, wrapping around.
    pub(super) fn with_span(mut self, first: u128, span: u128) -> Known {
        let (width, mask) = (self.width, bits::mask(self.width));
        if span >= mask {
            return self;
        }
        let (first, last) = (first & mask, first.wrapping_add(span) & mask);
        if first <= last {
            self = self.with_unsigned(first, last);
        }
        let (first, last) = (bits::signed(first, width), bits::signed(last, width));
        if first <= last { self.with_signed(first, last) } else { self }
    }

    /// Keeps the values that stand in `relation` to some member of `other`.
    pub(super) fn related(self, relation: Op, other: &Known) -> Known {
        match (relation, other.as_constant()) {
            (Op::Eq, _) => self.meet(&Known { definedness: self.definedness, ..*other }),
            (Op::Ne, Some(value)) => {
                let signed = bits::signed(value, self.width);
                let ends = [
                    (self.umin == value, Op::Ugt),
                    (self.umax == value, Op::Ult),
                    (self.smin == signed, Op::Sgt),
                    (self.smax == signed, Op::Slt),
                ];
                ends.iter().filter(|end| end.0).fold(self, |known, end| known.related(end.1, other))
            }
            (Op::Ult, _) => self.with_unsigned(0, other.umax.saturating_sub(1)),
            (Op::Ule, _) => self.with_unsigned(0, other.umax),
            (Op::Ugt, _) => self.with_unsigned(other.umin.saturating_add(1), u128::MAX),
            (Op::Uge, _) => self.with_unsigned(other.umin, u128::MAX),
            (Op::Slt, _) => self.with_signed(i128::MIN, other.smax.saturating_sub(1)),
            (Op::Sle, _) => self.with_signed(i128::MIN, other.smax),
            (Op::Sgt, _) => self.with_signed(other.smin.saturating_add(1), i128::MAX),
            (Op::Sge, _) => self.with_signed(other.smin, i128::MAX),
            _ => self,
        }
    }

    /// Lets each part learn from the others.
    pub(super) fn tighten(mut self) -> Known {
        let (width, mask, sign) = (self.width, bits::mask(self.width), bits::signed_min(self.width));
        let never = Known { definedness: self.definedness, ..Known::never(width) };
        if self.single_bit && self.ones != 0 {
            self.zeros |= mask & !(1 << self.ones.trailing_zeros());
        }
        // Within one half of the circle, the signed and the unsigned order agree.
        let half = |top: u128, smin: i128, smax: i128| {
            let min = self.umin.max(bits::wrap(smin, width)).max(self.ones | top);
            let max = self.umax.min(bits::wrap(smax, width)).min(!self.zeros & (mask ^ sign | top));
            (smin <= smax && min <= max).then_some((min, max))
        };
        let (low, high) = (half(0, self.smin.max(0), self.smax), half(sign, self.smin, self.smax.min(-1)));
        let (Some(low), Some(high)) = (low.or(high), high.or(low)) else { return never };
        (self.umin, self.umax) = (low.0, high.1);
        (self.smin, self.smax) = (bits::signed(high.0, width), bits::signed(low.1, width));
        let common = mask & !u128::MAX.unbounded_shr((self.umin ^ self.umax).leading_zeros());
        self = self.with_bits(common & !self.umin, common & self.umin);
        let possible = mask & !self.zeros;
        self.single_bit |= possible & possible.wrapping_sub(1) == 0;
        if self.zeros & self.ones != 0 { never } else { self }
    }

    /// A superset of `grown`, which is a superset of this, that few further steps can enlarge.
    /// A bound that moved goes on to the nearest of `stops`, or else to zero or an end of the range.
    pub(super) fn widen(&self, grown: &Known, stops: &[u128]) -> Known {
        let any = Known::any(self.width);
        let stops = stops.iter().copied().chain([0, any.smax as u128]);
        let signed = stops.clone().map(|stop| bits::signed(stop, self.width));
        let lost = (self.zeros ^ grown.zeros) | (self.ones ^ grown.ones);
        let kept = !u128::MAX.unbounded_shl(lost.trailing_zeros());
        let mut wide = Known { zeros: grown.zeros & kept, ones: grown.ones & kept, ..*grown };
        if grown.umin < self.umin {
            wide.umin = stops.clone().filter(|&stop| stop <= grown.umin).max().unwrap_or(any.umin);
        }
        if grown.umax > self.umax {
            wide.umax = stops.filter(|&stop| stop >= grown.umax).min().unwrap_or(any.umax);
        }
        if grown.smin < self.smin {
            wide.smin = signed.clone().filter(|&stop| stop <= grown.smin).max().unwrap_or(any.smin);
        }
        if grown.smax > self.smax {
            wide.smax = signed.filter(|&stop| stop >= grown.smax).min().unwrap_or(any.smax);
        }
        wide.tighten().join(grown)
    }
}
