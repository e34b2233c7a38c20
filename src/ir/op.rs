//! The table of integer operations. An operation is one row here and one meaning in `semantics`.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Element, ValueType};

/// Promises on an operation. Where one is broken, the result is poison.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Flags(u16);

bitflags::bitflags! {
    impl Flags: u16 {
        /// No unsigned wrap.
        const NUW = 1;
        /// No signed wrap. On `abs`, the operand is not the smallest signed value.
        const NSW = 1 << 1;
        /// No set bit is shifted out; no remainder.
        const EXACT = 1 << 2;
        /// The operands share no set bit.
        const DISJOINT = 1 << 3;
        /// The operand is not negative.
        const NNEG = 1 << 4;
        /// The operands have the same sign.
        const SAMESIGN = 1 << 5;
        /// The operand of `ctlz` or `cttz` is not zero.
        const NONZERO = 1 << 6;
    }
}

impl Flags {
    /// The flags' names in lower case, as LLVM spells them.
    pub fn words(self) -> impl Iterator<Item = String> {
        self.iter_names().map(|(name, _)| name.to_lowercase())
    }

    /// The flag that [`Flags::words`] spells as `word`.
    pub fn from_word(word: &str) -> Option<Flags> {
        Flags::from_name(&word.to_uppercase())
    }
}

/// How many operands an operation takes, and how their widths relate to the result's.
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
    /// `i1, w, w -> w`
    Choice,
}

struct Row {
    name: &'static str,
    shape: Shape,
    swapped: Option<Op>,
    flags: Flags,
    latency: u32,
}

macro_rules! operations {
    (@swapped _) => { None };
    (@swapped $op:ident) => { Some(Op::$op) };
    ($($op:ident $name:literal $shape:ident $swapped:tt [$($flag:ident)*] $latency:literal $doc:literal;)*) => {
        /// A pure operation on integers, with LLVM's meaning.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub enum Op { $(#[doc = $doc] $op,)* }

        impl Op {
            /// Every operation, in the order of the table.
            pub const ALL: &[Op] = &[$(Op::$op,)*];
        }

        const TABLE: &[Row] = &[$(Row {
            name: $name,
            shape: Shape::$shape,
            swapped: operations!(@swapped $swapped),
            flags: Flags::empty()$(.union(Flags::$flag))*,
            latency: $latency,
        },)*];
    };
}

operations! {
//  variant      name            shape     swapped      flags      latency
    Add          "add"           Binary    Add          [NUW NSW]  1  "Wrapping sum.";
    Sub          "sub"           Binary    _            [NUW NSW]  1  "Wrapping difference.";
    Mul          "mul"           Binary    Mul          [NUW NSW]  3  "Wrapping product.";
    UDiv         "udiv"          Binary    _            [EXACT]    14 "Unsigned quotient.";
    SDiv         "sdiv"          Binary    _            [EXACT]    15 "Signed quotient, rounded toward zero.";
    URem         "urem"          Binary    _            []         14 "Unsigned remainder.";
    SRem         "srem"          Binary    _            []         15 "Signed remainder, with the dividend's sign.";
    And          "and"           Binary    And          []         1  "Bitwise and.";
    Or           "or"            Binary    Or           [DISJOINT] 1  "Bitwise or.";
    Xor          "xor"           Binary    Xor          []         1  "Bitwise exclusive or.";
    Shl          "shl"           Binary    _            [NUW NSW]  1  "Left shift.";
    LShr         "lshr"          Binary    _            [EXACT]    1  "Right shift, filling with zeros.";
    AShr         "ashr"          Binary    _            [EXACT]    1  "Right shift, filling with the sign.";
    Eq           "eq"            Predicate Eq           [SAMESIGN] 1  "Equal.";
    Ne           "ne"            Predicate Ne           [SAMESIGN] 1  "Not equal.";
    Ult          "ult"           Predicate Ugt          [SAMESIGN] 1  "Unsigned less than.";
    Ugt          "ugt"           Predicate Ult          [SAMESIGN] 1  "Unsigned greater than.";
    Ule          "ule"           Predicate Uge          [SAMESIGN] 1  "Unsigned at most.";
    Uge          "uge"           Predicate Ule          [SAMESIGN] 1  "Unsigned at least.";
    Slt          "slt"           Predicate Sgt          [SAMESIGN] 1  "Signed less than.";
    Sgt          "sgt"           Predicate Slt          [SAMESIGN] 1  "Signed greater than.";
    Sle          "sle"           Predicate Sge          [SAMESIGN] 1  "Signed at most.";
    Sge          "sge"           Predicate Sle          [SAMESIGN] 1  "Signed at least.";
    ZExt         "zext"          Extend    _            [NNEG]     1  "Widens with zeros.";
    SExt         "sext"          Extend    _            []         1  "Widens with the sign.";
    Trunc        "trunc"         Truncate  _            [NUW NSW]  1  "Keeps the low bits.";
    Select       "select"        Choice    _            []         2  "The second operand if the first is set, else the third.";
    Phi          "phi"           Choice    _            []         0  "In graphs only: a `select` whose other arm never ran.";
    Freeze       "freeze"        Unary     _            []         0  "Turns poison or `undef` into one arbitrary value.";
    UMin         "umin"          Binary    UMin         []         2  "Unsigned minimum.";
    UMax         "umax"          Binary    UMax         []         2  "Unsigned maximum.";
    SMin         "smin"          Binary    SMin         []         2  "Signed minimum.";
    SMax         "smax"          Binary    SMax         []         2  "Signed maximum.";
    Abs          "abs"           Unary     _            [NSW]      2  "Wrapping magnitude.";
    Ctpop        "ctpop"         Unary     _            []         3  "Number of set bits.";
    Ctlz         "ctlz"          Unary     _            [NONZERO]  3  "Number of leading zeros.";
    Cttz         "cttz"          Unary     _            [NONZERO]  3  "Number of trailing zeros.";
    Bswap        "bswap"         Unary     _            []         1  "Reverses an even number of bytes.";
    Bitreverse   "bitreverse"    Unary     _            []         10 "Reverses the bits.";
    Fshl         "fshl"          Ternary   _            []         3  "High half of two joined operands, shifted left modulo the width.";
    Fshr         "fshr"          Ternary   _            []         3  "Low half of two joined operands, shifted right modulo the width.";
    UAddSat      "uadd_sat"      Binary    UAddSat      []         5  "Unsigned sum, clamped.";
    SAddSat      "sadd_sat"      Binary    SAddSat      []         7  "Signed sum, clamped.";
    USubSat      "usub_sat"      Binary    _            []         5  "Unsigned difference, clamped.";
    SSubSat      "ssub_sat"      Binary    _            []         7  "Signed difference, clamped.";
    UShlSat      "ushl_sat"      Binary    _            []         4  "Unsigned left shift, clamped.";
    SShlSat      "sshl_sat"      Binary    _            []         5  "Signed left shift, clamped.";
    UAddOverflow "uadd_overflow" Predicate UAddOverflow []         2  "Whether the unsigned sum wraps.";
    SAddOverflow "sadd_overflow" Predicate SAddOverflow []         2  "Whether the signed sum wraps.";
    USubOverflow "usub_overflow" Predicate _            []         2  "Whether the unsigned difference wraps.";
    SSubOverflow "ssub_overflow" Predicate _            []         2  "Whether the signed difference wraps.";
    UMulOverflow "umul_overflow" Predicate UMulOverflow []         5  "Whether the unsigned product wraps.";
    SMulOverflow "smul_overflow" Predicate SMulOverflow []         4  "Whether the signed product wraps.";
    UCmp         "ucmp"          ThreeWay  _            []         6  "-1, 0 or 1, by unsigned order.";
    SCmp         "scmp"          ThreeWay  _            []         6  "-1, 0 or 1, by signed order.";
}

impl Op {
    const fn row(self) -> &'static Row {
        &TABLE[self as usize]
    }

    /// The name in rules and messages.
    pub const fn name(self) -> &'static str {
        self.row().name
    }

    /// The operation that [`Op::name`] calls `name`.
    pub fn from_name(name: &str) -> Option<Op> {
        Op::ALL.iter().copied().find(|op| op.name() == name)
    }

    /// The typing of its operands and result.
    pub const fn shape(self) -> Shape {
        self.row().shape
    }

    /// The number of operands.
    pub const fn arity(self) -> usize {
        match self.shape() {
            Shape::Unary | Shape::Extend | Shape::Truncate => 1,
            Shape::Binary | Shape::Predicate | Shape::ThreeWay => 2,
            Shape::Ternary | Shape::Choice => 3,
        }
    }

    /// The operation that gives the same result with its two operands exchanged: itself, if it commutes.
    pub const fn swapped(self) -> Option<Op> {
        self.row().swapped
    }

    /// Whether the order of its two operands is immaterial.
    pub fn is_commutative(self) -> bool {
        self.swapped() == Some(self)
    }

    /// For an `icmp` predicate, the one with the opposite result.
    pub const fn negated(self) -> Option<Op> {
        Some(match self {
            Op::Eq => Op::Ne,
            Op::Ne => Op::Eq,
            Op::Ult => Op::Uge,
            Op::Uge => Op::Ult,
            Op::Ugt => Op::Ule,
            Op::Ule => Op::Ugt,
            Op::Slt => Op::Sge,
            Op::Sge => Op::Slt,
            Op::Sgt => Op::Sle,
            Op::Sle => Op::Sgt,
            _ => return None,
        })
    }

    /// Whether it is an `icmp` predicate.
    pub const fn is_comparison(self) -> bool {
        self.negated().is_some()
    }

    /// The flags that it can carry.
    pub const fn allowed_flags(self) -> Flags {
        self.row().flags
    }

    pub(super) const fn latency(self) -> u32 {
        self.row().latency
    }

    /// Whether some operands make it undefined behaviour, so that it may not run where it did not.
    pub const fn can_trap(self) -> bool {
        matches!(self, Op::UDiv | Op::SDiv | Op::URem | Op::SRem)
    }

    /// Whether it is `zext`, `sext` or `trunc`.
    pub const fn is_cast(self) -> bool {
        matches!(self.shape(), Shape::Extend | Shape::Truncate)
    }

    /// Whether it needs a multiplier or a divider, which solvers find hard.
    pub const fn is_nonlinear(self) -> bool {
        self.can_trap() || matches!(self, Op::Mul | Op::UMulOverflow | Op::SMulOverflow)
    }

    /// Whether an amount of the width or more makes it poison.
    pub const fn is_shift(self) -> bool {
        matches!(self, Op::Shl | Op::LShr | Op::AShr | Op::UShlSat | Op::SShlSat)
    }

    /// Whether poison in operand `index` always makes the result poison.
    pub const fn passes_poison(self, index: usize) -> bool {
        match self {
            Op::Select | Op::Phi => index == 0,
            Op::Freeze => false,
            _ => true,
        }
    }

    /// Whether it is well typed with operands of the types `args` and a result of `ty`.
    pub fn accepts<T: Copy + Into<ValueType>>(self, args: &[T], ty: T) -> bool {
        if args.len() != self.arity() {
            return false;
        }
        let [a, b, c] = [0, 1 % args.len(), args.len() - 1].map(|slot| args[slot].into());
        let ty: ValueType = ty.into();
        let is_resized = ty == a.with_width(ty.width);
        let fits = match self.shape() {
            Shape::Unary | Shape::Binary | Shape::Ternary => a == ty && b == ty && c == ty,
            Shape::Predicate => a == b && ty == a.truths(),
            Shape::ThreeWay => a == b && is_resized && ty.width >= 2,
            Shape::Extend => is_resized && a.width < ty.width,
            Shape::Truncate => is_resized && a.width > ty.width,
            Shape::Choice => a == ty.truths() && b == ty && c == ty,
        };
        let only_moves = self == Op::Freeze || self.shape() == Shape::Choice;
        fits && (only_moves || c.element == Element::Int) && (self != Op::Bswap || ty.width.is_multiple_of(16))
    }
}

impl fmt::Display for Op {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}
