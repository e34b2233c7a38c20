//! Which types each operation takes and gives.

use super::{Element, Family, Flags, Intrinsic, Op, ValueType};

/// How many operands an operation takes, and how their types relate to the result's. Those down to `ClassTest` work
/// lane by lane, so `w` and `i1` also stand for vectors that all have one length.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// `w -> w`
    Unary,
    /// `w, w -> w`
    Binary,
    /// `w, w, w -> w`
    Ternary,
    /// `w, w -> i1`
    Predicate,
    /// `w, w ->` any width from 2
    ThreeWay,
    /// `w ->` a greater width
    Extend,
    /// `w ->` a smaller width
    Truncate,
    /// `i1, w, w -> w`. One scalar may choose for all the lanes.
    Choice,
    /// A float to an integer of any width.
    ToInt,
    /// An integer to a float of any width.
    FromInt,
    /// A float and an immediate `i32`, to `i1`.
    ClassTest,
    /// Any type to another of as many bits.
    Bitcast,
    /// Two vectors and an immediate vector of `i32`, to as many lanes as that has.
    Shuffle,
    /// A vector and an index, to an element.
    Extract,
    /// A vector, an element and an index, to the vector.
    Insert,
    /// A vector to an element.
    Reduce,
    /// An element and a vector, to an element.
    Fold,
    /// A vector and an amount, to the vector. The amount is an `i32`, or the low 64 bits of a vector of 128.
    Shift,
    /// Two vectors to one with twice the lanes at half the width.
    Pack,
    /// Two vectors to one with half the lanes at twice the width.
    Pairs,
    /// Two vectors of bytes to one of `i64`.
    Octets,
    /// A vector to an `i32`.
    Mask,
}

impl Shape {
    /// The number of operands.
    pub const fn arity(self) -> usize {
        use Shape::*;
        match self {
            Unary | Extend | Truncate | ToInt | FromInt | Bitcast | Reduce | Mask => 1,
            Binary | Predicate | ThreeWay | ClassTest | Extract | Fold | Shift | Pack | Pairs | Octets => 2,
            Ternary | Choice | Shuffle | Insert => 3,
        }
    }

    /// Whether the operands leave the type of the result open.
    pub const fn has_free_result(self) -> bool {
        use Shape::*;
        matches!(self, ThreeWay | Extend | Truncate | ToInt | FromInt | Bitcast)
    }

    /// Whether the last operand must be a constant.
    pub const fn has_immediate(self) -> bool {
        matches!(self, Shape::ClassTest | Shape::Shuffle)
    }
}

impl Op {
    /// Whether it is well typed with operands of the types `args` and a result of `ty`.
    pub fn accepts<T: Copy + Into<ValueType>>(self, args: &[T], ty: T) -> bool {
        if args.len() != self.arity() {
            return false;
        }
        let operands = [0, 1 % args.len(), args.len() - 1].map(|slot| args[slot].into());
        let ([a, b, _], ty): (_, ValueType) = (operands, ty.into());
        let is_resized = ty == a.with_width(ty.width);
        let fits = match self.shape() {
            Shape::ThreeWay => a == b && is_resized && ty.width >= 2,
            Shape::Extend => is_resized && a.width < ty.width,
            Shape::Truncate => is_resized && a.width > ty.width,
            Shape::ToInt => ty == a.as_int().with_width(ty.width),
            Shape::FromInt => ty.has_floats() && ty.lanes == a.lanes,
            Shape::Bitcast => a.bits() == ty.bits() && a != ty && ty.element != Element::Pointer,
            _ => return self.result(&operands[..args.len()]) == Some(ty),
        };
        fits && self.takes(a)
    }

    /// The type of its result on operands of the types `args`, unless it does not take them or they leave that open.
    pub fn result(self, args: &[ValueType]) -> Option<ValueType> {
        let [a, b, c] = [args[0], args[1 % args.len()], args[args.len() - 1]];
        let (element, is_vector) = (a.with_lanes(0), a.lanes > 0);
        let (fits, ty) = match self.shape() {
            Shape::Unary | Shape::Binary | Shape::Ternary => (a == b && a == c, a),
            Shape::Predicate => (a == b, a.truths()),
            Shape::Choice => (b == c && (a == ValueType::BOOL || a == c.truths() && self == Op::Select), c),
            Shape::ClassTest => (b == ValueType::int(32), a.truths()),
            Shape::Shuffle => {
                (is_vector && a == b && c.lanes > 0 && c.with_lanes(0) == 32.into(), a.with_lanes(c.lanes))
            }
            Shape::Extract => (is_vector && b.is_int(), element),
            Shape::Insert => (is_vector && b == element && c.is_int(), a),
            Shape::Reduce => (is_vector, element),
            Shape::Fold => (b.lanes > 0 && a == b.with_lanes(0), a),
            Shape::Shift => (b == ValueType::int(32) || b.with_lanes(0) == element && b.bits() == 128, a),
            Shape::Pack => (a == b, a.with_width(a.width / 2).with_lanes(a.lanes.wrapping_mul(2))),
            Shape::Pairs => (a == b, a.with_width(a.width.wrapping_mul(2)).with_lanes(a.lanes / 2)),
            Shape::Octets => (a == b, a.with_width(64).with_lanes(a.lanes / 8)),
            Shape::Mask => (true, ValueType::int(32)),
            _ => return None,
        };
        let exists = self.family() != Family::X86 || Intrinsic::of(self, args).is_some();
        (fits && exists && self.takes(a)).then_some(ty)
    }

    /// Whether it works on the elements of its first operand.
    fn takes(self, first: ValueType) -> bool {
        let on_floats = self.allowed_flags().contains(Flags::FLOAT);
        match self {
            Op::Freeze | Op::Select | Op::Phi => true,
            Op::Bswap => first.element == Element::Int && first.width.is_multiple_of(16),
            // Tests could not run it: nothing that we use has a square root of quadruple precision.
            Op::Sqrt => first.has_floats() && first.width <= 64,
            Op::Bitcast | Op::Shuffle | Op::Extract | Op::Insert | Op::BlendV | Op::MovMsk => {
                first.element != Element::Pointer
            }
            _ if on_floats || matches!(self.shape(), Shape::ToInt | Shape::ClassTest) => first.has_floats(),
            _ => first.element == Element::Int,
        }
    }

    /// The flags that it can carry with a result of `ty`. A `select` or `phi` has flags only if it gives floats.
    pub fn flags_at(self, ty: ValueType) -> Flags {
        if self.shape() == Shape::Choice && ty.has_floats() { Flags::FLOAT } else { self.allowed_flags() }
    }
}
