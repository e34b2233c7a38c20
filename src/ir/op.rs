//! The table of operations. An operation is one row here and one meaning in `semantics`.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Flags, Shape};

/// The part of the table that an operation stands in, which is also the file of `semantics` that has its meaning.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    /// On integers, lane by lane. `select`, `phi` and `freeze` take any element.
    Integer,
    /// On floats, or between floats and integers, lane by lane.
    Float,
    /// Moves or combines lanes, or regroups bits.
    Vector,
    /// An x86 intrinsic, which exists only at the types that [`Intrinsic`](super::Intrinsic) lists.
    X86,
}

struct Row {
    name: &'static str,
    family: Family,
    shape: Shape,
    swapped: Option<Op>,
    flags: Flags,
}

macro_rules! operations {
    (@swapped _) => { None };
    (@swapped $op:ident) => { Some(Op::$op) };
    ($($family:ident {
        $($op:ident $name:literal $shape:ident $swapped:tt [$($flag:ident)*] $doc:literal;)*
    })*) => {
        /// A pure operation, with LLVM's meaning.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub enum Op { $($(#[doc = $doc] $op,)*)* }

        impl Op {
            /// Every operation, in the order of the table.
            pub const ALL: &[Op] = &[$($(Op::$op,)*)*];
            /// Those of [`Family::Integer`], which come first.
            pub const INTEGER: &[Op] = [$(&[$(Op::$op,)*] as &[Op],)*][0];
        }

        const TABLE: &[Row] = &[$($(Row {
            name: $name,
            family: Family::$family,
            shape: Shape::$shape,
            swapped: operations!(@swapped $swapped),
            flags: Flags::empty()$(.union(Flags::$flag))*,
        },)*)*];
    };
}

operations! {
//  variant      name            shape     swapped      flags      meaning
Integer {
    Add          "add"           Binary    Add          [NUW NSW]  "Wrapping sum.";
    Sub          "sub"           Binary    _            [NUW NSW]  "Wrapping difference.";
    Mul          "mul"           Binary    Mul          [NUW NSW]  "Wrapping product.";
    UDiv         "udiv"          Binary    _            [EXACT]    "Unsigned quotient.";
    SDiv         "sdiv"          Binary    _            [EXACT]    "Signed quotient, rounded toward zero.";
    URem         "urem"          Binary    _            []         "Unsigned remainder.";
    SRem         "srem"          Binary    _            []         "Signed remainder, with the dividend's sign.";
    And          "and"           Binary    And          []         "Bitwise and.";
    Or           "or"            Binary    Or           [DISJOINT] "Bitwise or.";
    Xor          "xor"           Binary    Xor          []         "Bitwise exclusive or.";
    Shl          "shl"           Binary    _            [NUW NSW]  "Left shift.";
    LShr         "lshr"          Binary    _            [EXACT]    "Right shift, filling with zeros.";
    AShr         "ashr"          Binary    _            [EXACT]    "Right shift, filling with the sign.";
    Eq           "eq"            Predicate Eq           [SAMESIGN] "Equal.";
    Ne           "ne"            Predicate Ne           [SAMESIGN] "Not equal.";
    Ult          "ult"           Predicate Ugt          [SAMESIGN] "Unsigned less than.";
    Ugt          "ugt"           Predicate Ult          [SAMESIGN] "Unsigned greater than.";
    Ule          "ule"           Predicate Uge          [SAMESIGN] "Unsigned at most.";
    Uge          "uge"           Predicate Ule          [SAMESIGN] "Unsigned at least.";
    Slt          "slt"           Predicate Sgt          [SAMESIGN] "Signed less than.";
    Sgt          "sgt"           Predicate Slt          [SAMESIGN] "Signed greater than.";
    Sle          "sle"           Predicate Sge          [SAMESIGN] "Signed at most.";
    Sge          "sge"           Predicate Sle          [SAMESIGN] "Signed at least.";
    ZExt         "zext"          Extend    _            [NNEG]     "Widens with zeros.";
    SExt         "sext"          Extend    _            []         "Widens with the sign.";
    Trunc        "trunc"         Truncate  _            [NUW NSW]  "Keeps the low bits.";
    Select       "select"        Choice    _            []         "The second operand if the first is set, else the third.";
    Phi          "phi"           Choice    _            []         "In graphs only: a `select` whose other arm never ran.";
    Freeze       "freeze"        Unary     _            []         "Turns poison or `undef` into one arbitrary value.";
    UMin         "umin"          Binary    UMin         []         "Unsigned minimum.";
    UMax         "umax"          Binary    UMax         []         "Unsigned maximum.";
    SMin         "smin"          Binary    SMin         []         "Signed minimum.";
    SMax         "smax"          Binary    SMax         []         "Signed maximum.";
    Abs          "abs"           Unary     _            [NSW]      "Wrapping magnitude.";
    Ctpop        "ctpop"         Unary     _            []         "Number of set bits.";
    Ctlz         "ctlz"          Unary     _            [NONZERO]  "Number of leading zeros.";
    Cttz         "cttz"          Unary     _            [NONZERO]  "Number of trailing zeros.";
    Bswap        "bswap"         Unary     _            []         "Reverses an even number of bytes.";
    Bitreverse   "bitreverse"    Unary     _            []         "Reverses the bits.";
    Fshl         "fshl"          Ternary   _            []         "High half of two joined operands, shifted left modulo the width.";
    Fshr         "fshr"          Ternary   _            []         "Low half of two joined operands, shifted right modulo the width.";
    UAddSat      "uadd_sat"      Binary    UAddSat      []         "Unsigned sum, clamped.";
    SAddSat      "sadd_sat"      Binary    SAddSat      []         "Signed sum, clamped.";
    USubSat      "usub_sat"      Binary    _            []         "Unsigned difference, clamped.";
    SSubSat      "ssub_sat"      Binary    _            []         "Signed difference, clamped.";
    UShlSat      "ushl_sat"      Binary    _            []         "Unsigned left shift, clamped.";
    SShlSat      "sshl_sat"      Binary    _            []         "Signed left shift, clamped.";
    UAddOverflow "uadd_overflow" Predicate UAddOverflow []         "Whether the unsigned sum wraps.";
    SAddOverflow "sadd_overflow" Predicate SAddOverflow []         "Whether the signed sum wraps.";
    USubOverflow "usub_overflow" Predicate _            []         "Whether the unsigned difference wraps.";
    SSubOverflow "ssub_overflow" Predicate _            []         "Whether the signed difference wraps.";
    UMulOverflow "umul_overflow" Predicate UMulOverflow []         "Whether the unsigned product wraps.";
    SMulOverflow "smul_overflow" Predicate SMulOverflow []         "Whether the signed product wraps.";
    UCmp         "ucmp"          ThreeWay  _            []         "-1, 0 or 1, by unsigned order.";
    SCmp         "scmp"          ThreeWay  _            []         "-1, 0 or 1, by signed order.";
}
Float {
    FAdd         "fadd"          Binary    FAdd         [FLOAT]    "Sum, rounded to nearest with ties to even, as all float arithmetic is.";
    FSub         "fsub"          Binary    _            [FLOAT]    "Difference.";
    FMul         "fmul"          Binary    FMul         [FLOAT]    "Product.";
    FDiv         "fdiv"          Binary    _            [FLOAT]    "Quotient.";
    Fma          "fma"           Ternary   _            [FLOAT]    "Product plus the third operand, rounded once.";
    FMulAdd      "fmuladd"       Ternary   _            [FLOAT]    "The same, rounded once or twice as the compiler chooses.";
    Sqrt         "sqrt"          Unary     _            [FLOAT]    "Square root.";
    FNeg         "fneg"          Unary     _            [FLOAT]    "Flips the sign bit.";
    FAbs         "fabs"          Unary     _            [FLOAT]    "Clears the sign bit.";
    CopySign     "copysign"      Binary    _            [FLOAT]    "The first operand with the sign bit of the second.";
    MinNum       "minnum"        Binary    MinNum       [FLOAT]    "Minimum that ignores a NaN. Of two zeros it may give either.";
    MaxNum       "maxnum"        Binary    MaxNum       [FLOAT]    "Maximum that ignores a NaN. Of two zeros it may give either.";
    Minimum      "minimum"       Binary    Minimum      [FLOAT]    "Minimum that passes on a NaN, with -0 below +0.";
    Maximum      "maximum"       Binary    Maximum      [FLOAT]    "Maximum that passes on a NaN, with -0 below +0.";
    MinimumNum   "minimumnum"    Binary    MinimumNum   [FLOAT]    "Minimum that ignores a NaN, with -0 below +0.";
    MaximumNum   "maximumnum"    Binary    MaximumNum   [FLOAT]    "Maximum that ignores a NaN, with -0 below +0.";
    Floor        "floor"         Unary     _            [FLOAT]    "Rounds down to an integer.";
    Ceil         "ceil"          Unary     _            [FLOAT]    "Rounds up to an integer.";
    FTrunc       "ftrunc"        Unary     _            [FLOAT]    "Rounds toward zero to an integer.";
    Round        "round"         Unary     _            [FLOAT]    "Rounds to the nearest integer, ties away from zero.";
    RoundEven    "roundeven"     Unary     _            [FLOAT]    "Rounds to the nearest integer, ties to even.";
    Rint         "rint"          Unary     _            [FLOAT]    "The same, since the rounding mode is the default one.";
    NearbyInt    "nearbyint"     Unary     _            [FLOAT]    "The same again.";
    FOeq         "foeq"          Predicate FOeq         [FLOAT]    "Ordered and equal.";
    FOne         "fone"          Predicate FOne         [FLOAT]    "Ordered and not equal.";
    FOlt         "folt"          Predicate FOgt         [FLOAT]    "Ordered and less.";
    FOgt         "fogt"          Predicate FOlt         [FLOAT]    "Ordered and greater.";
    FOle         "fole"          Predicate FOge         [FLOAT]    "Ordered and at most.";
    FOge         "foge"          Predicate FOle         [FLOAT]    "Ordered and at least.";
    FOrd         "ford"          Predicate FOrd         [FLOAT]    "Neither is a NaN.";
    FUeq         "fueq"          Predicate FUeq         [FLOAT]    "Unordered or equal.";
    FUne         "fune"          Predicate FUne         [FLOAT]    "Unordered or not equal.";
    FUlt         "fult"          Predicate FUgt         [FLOAT]    "Unordered or less.";
    FUgt         "fugt"          Predicate FUlt         [FLOAT]    "Unordered or greater.";
    FUle         "fule"          Predicate FUge         [FLOAT]    "Unordered or at most.";
    FUge         "fuge"          Predicate FUle         [FLOAT]    "Unordered or at least.";
    FUno         "funo"          Predicate FUno         [FLOAT]    "One is a NaN.";
    IsFpClass    "is_fpclass"    ClassTest _            []         "Whether it is in one of the [`Classes`](super::Classes) of an immediate.";
    FpExt        "fpext"         Extend    _            [FLOAT]    "Widens a float.";
    FpTrunc      "fptrunc"       Truncate  _            [FLOAT]    "Rounds to a narrower float.";
    FpToSi       "fptosi"        ToInt     _            []         "Rounds toward zero to a signed integer; poison if that does not fit.";
    FpToUi       "fptoui"        ToInt     _            []         "The same, to an unsigned integer.";
    FpToSiSat    "fptosi_sat"    ToInt     _            []         "The same as `fptosi`, but clamped, and zero for a NaN.";
    FpToUiSat    "fptoui_sat"    ToInt     _            []         "The same as `fptoui`, but clamped, and zero for a NaN.";
    SiToFp       "sitofp"        FromInt   _            []         "The nearest float to a signed integer.";
    UiToFp       "uitofp"        FromInt   _            [NNEG]     "The nearest float to an unsigned integer.";
}
Vector {
    Bitcast      "bitcast"       Bitcast   _            []         "The same bits as another type, lane 0 lowest. Poison spreads to each lane that it touches.";
    Shuffle      "shuffle"       Shuffle   _            []         "The lanes of two vectors that an immediate numbers.";
    Extract      "extract"       Extract   _            []         "One lane; poison if there is no such lane.";
    Insert       "insert"        Insert    _            []         "The vector with one lane replaced; poison if there is no such lane.";
    ReduceAdd    "reduce_add"    Reduce    _            []         "The sum of the lanes.";
    ReduceMul    "reduce_mul"    Reduce    _            []         "Their product.";
    ReduceAnd    "reduce_and"    Reduce    _            []         "Their `and`.";
    ReduceOr     "reduce_or"     Reduce    _            []         "Their `or`.";
    ReduceXor    "reduce_xor"    Reduce    _            []         "Their `xor`.";
    ReduceUMin   "reduce_umin"   Reduce    _            []         "Their unsigned minimum.";
    ReduceUMax   "reduce_umax"   Reduce    _            []         "Their unsigned maximum.";
    ReduceSMin   "reduce_smin"   Reduce    _            []         "Their signed minimum.";
    ReduceSMax   "reduce_smax"   Reduce    _            []         "Their signed maximum.";
    ReduceFMin   "reduce_fmin"   Reduce    _            [FLOAT]    "Their `minnum`.";
    ReduceFMax   "reduce_fmax"   Reduce    _            [FLOAT]    "Their `maxnum`.";
    ReduceFMinimum "reduce_fminimum" Reduce    _            [FLOAT]    "Their `minimum`.";
    ReduceFMaximum "reduce_fmaximum" Reduce    _            [FLOAT]    "Their `maximum`.";
    ReduceFAdd   "reduce_fadd"   Fold      _            [FLOAT]    "Adds each lane in turn to a scalar.";
    ReduceFMul   "reduce_fmul"   Fold      _            [FLOAT]    "Multiplies a scalar by each lane in turn.";
}
X86 {
    PAvg         "pavg"          Binary    PAvg         []         "Unsigned average, rounded up.";
    PMulH        "pmulh"         Binary    PMulH        []         "High half of the signed product.";
    PMulHU       "pmulhu"        Binary    PMulHU       []         "High half of the unsigned product.";
    PMulHRS      "pmulhrs"       Binary    PMulHRS      []         "Signed product over 2^15, rounded.";
    PSign        "psign"         Binary    _            []         "The first operand, negated or cleared where the second is negative or zero.";
    PSllV        "psllv"         Binary    _            []         "Left shift of each lane by its own amount. One of the width or more shifts all out.";
    PSrlV        "psrlv"         Binary    _            []         "The same, to the right with zeros.";
    PSraV        "psrav"         Binary    _            []         "The same, to the right with the sign.";
    PSll         "psll"          Shift     _            []         "Left shift of every lane by one amount, which may be the width or more.";
    PSrl         "psrl"          Shift     _            []         "The same, to the right with zeros.";
    PSra         "psra"          Shift     _            []         "The same, to the right with the sign.";
    PackSS       "packss"        Pack      _            []         "The lanes of both operands at half the width, clamped to the signed range.";
    PackUS       "packus"        Pack      _            []         "The same, clamped to the unsigned range.";
    PMAddWD      "pmaddwd"       Pairs     PMAddWD      []         "Sums of the signed products of neighbouring lanes.";
    PMAddUBSW    "pmaddubsw"     Pairs     _            []         "Clamped sums of neighbouring products, unsigned by signed.";
    PSadBW       "psadbw"        Octets    PSadBW       []         "Sums of the absolute differences of eight bytes.";
    PHAdd        "phadd"         Binary    _            []         "Sums of neighbouring lanes, of one operand and then the other.";
    PHSub        "phsub"         Binary    _            []         "Their differences.";
    PHAddS       "phadds"        Binary    _            []         "Their clamped sums.";
    PHSubS       "phsubs"        Binary    _            []         "Their clamped differences.";
    PShufB       "pshufb"        Binary    _            []         "The bytes that the second operand numbers; zero where it is negative.";
    PermD        "permd"         Binary    _            []         "The lanes that the second operand numbers, across both halves.";
    BlendV       "blendv"        Ternary   _            []         "The second operand where the third has its sign bit set, else the first.";
    MovMsk       "movmsk"        Mask      _            []         "The sign bits of the lanes.";
}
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

    /// The part of the table that it stands in.
    pub const fn family(self) -> Family {
        self.row().family
    }

    /// The typing of its operands and result.
    pub const fn shape(self) -> Shape {
        self.row().shape
    }

    /// The number of operands.
    pub const fn arity(self) -> usize {
        self.shape().arity()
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

    /// The flags that it can carry at any type. See also [`Op::flags_at`].
    pub const fn allowed_flags(self) -> Flags {
        self.row().flags
    }

    /// Whether some operands make it undefined behaviour, so that it may not run where it did not.
    pub const fn can_trap(self) -> bool {
        matches!(self, Op::UDiv | Op::SDiv | Op::URem | Op::SRem)
    }

    /// Whether it is `zext`, `sext` or `trunc`.
    pub const fn is_cast(self) -> bool {
        matches!(self, Op::ZExt | Op::SExt | Op::Trunc)
    }

    /// Whether it needs a multiplier or a divider, which solvers find hard.
    pub const fn is_nonlinear(self) -> bool {
        self.can_trap() || matches!(self, Op::Mul | Op::UMulOverflow | Op::SMulOverflow)
    }

    /// Whether an amount of the width or more makes it poison.
    pub const fn is_shift(self) -> bool {
        matches!(self, Op::Shl | Op::LShr | Op::AShr | Op::UShlSat | Op::SShlSat)
    }

    /// For a reduction, the operation that it applies to one lane after another.
    pub const fn reduces_by(self) -> Option<Op> {
        Some(match self {
            Op::ReduceAdd => Op::Add,
            Op::ReduceMul => Op::Mul,
            Op::ReduceAnd => Op::And,
            Op::ReduceOr => Op::Or,
            Op::ReduceXor => Op::Xor,
            Op::ReduceUMin => Op::UMin,
            Op::ReduceUMax => Op::UMax,
            Op::ReduceSMin => Op::SMin,
            Op::ReduceSMax => Op::SMax,
            Op::ReduceFMin => Op::MinNum,
            Op::ReduceFMax => Op::MaxNum,
            Op::ReduceFMinimum => Op::Minimum,
            Op::ReduceFMaximum => Op::Maximum,
            Op::ReduceFAdd => Op::FAdd,
            Op::ReduceFMul => Op::FMul,
            _ => return None,
        })
    }

    /// Whether, with `flags`, it may give different results for the same operands. `freeze` does so for poison, float
    /// arithmetic for a NaN, and whatever has `nsz` for a zero. All the users of one instruction see one result.
    pub const fn chooses(self, flags: Flags) -> bool {
        let gives_float = self.allowed_flags().contains(Flags::FLOAT) && !matches!(self.shape(), Shape::Predicate);
        match self {
            Op::Freeze => true,
            Op::FNeg | Op::FAbs | Op::CopySign | Op::Select | Op::Phi => flags.contains(Flags::NSZ),
            _ => gives_float,
        }
    }

    /// Whether it works at any lane count, on each lane apart from the others.
    pub const fn is_lanewise(self) -> bool {
        matches!(self.family(), Family::Integer | Family::Float)
    }

    /// Whether poison in a lane of operand `index` always makes that lane of the result poison.
    pub const fn passes_poison(self, index: usize) -> bool {
        match self {
            Op::Select | Op::Phi => index == 0,
            Op::Freeze => false,
            _ => self.is_lanewise(),
        }
    }
}

impl fmt::Display for Op {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}
