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
    latency: u32,
}

macro_rules! operations {
    (@swapped _) => { None };
    (@swapped $op:ident) => { Some(Op::$op) };
    ($($family:ident {
        $($op:ident $name:literal $shape:ident $swapped:tt [$($flag:ident)*] $latency:literal $doc:literal;)*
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
            latency: $latency,
        },)*)*];
    };
}

operations! {
//  variant      name            shape     swapped      flags      latency
Integer {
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
Float {
    FAdd         "fadd"          Binary    FAdd         [FLOAT]    4  "Sum, rounded to nearest with ties to even, as all float arithmetic is.";
    FSub         "fsub"          Binary    _            [FLOAT]    4  "Difference.";
    FMul         "fmul"          Binary    FMul         [FLOAT]    4  "Product.";
    FDiv         "fdiv"          Binary    _            [FLOAT]    11 "Quotient.";
    Fma          "fma"           Ternary   _            [FLOAT]    4  "Product plus the third operand, rounded once.";
    FMulAdd      "fmuladd"       Ternary   _            [FLOAT]    4  "The same, rounded once or twice as the compiler chooses.";
    Sqrt         "sqrt"          Unary     _            [FLOAT]    12 "Square root.";
    FNeg         "fneg"          Unary     _            [FLOAT]    1  "Flips the sign bit.";
    FAbs         "fabs"          Unary     _            [FLOAT]    1  "Clears the sign bit.";
    CopySign     "copysign"      Binary    _            [FLOAT]    3  "The first operand with the sign bit of the second.";
    MinNum       "minnum"        Binary    MinNum       [FLOAT]    6  "Minimum that ignores a NaN. Of two zeros it may give either.";
    MaxNum       "maxnum"        Binary    MaxNum       [FLOAT]    6  "Maximum that ignores a NaN. Of two zeros it may give either.";
    Minimum      "minimum"       Binary    Minimum      [FLOAT]    10 "Minimum that passes on a NaN, with -0 below +0.";
    Maximum      "maximum"       Binary    Maximum      [FLOAT]    10 "Maximum that passes on a NaN, with -0 below +0.";
    MinimumNum   "minimumnum"    Binary    MinimumNum   [FLOAT]    10 "Minimum that ignores a NaN, with -0 below +0.";
    MaximumNum   "maximumnum"    Binary    MaximumNum   [FLOAT]    10 "Maximum that ignores a NaN, with -0 below +0.";
    Floor        "floor"         Unary     _            [FLOAT]    8  "Rounds down to an integer.";
    Ceil         "ceil"          Unary     _            [FLOAT]    8  "Rounds up to an integer.";
    FTrunc       "ftrunc"        Unary     _            [FLOAT]    8  "Rounds toward zero to an integer.";
    Round        "round"         Unary     _            [FLOAT]    14 "Rounds to the nearest integer, ties away from zero.";
    RoundEven    "roundeven"     Unary     _            [FLOAT]    8  "Rounds to the nearest integer, ties to even.";
    Rint         "rint"          Unary     _            [FLOAT]    8  "The same, since the rounding mode is the default one.";
    NearbyInt    "nearbyint"     Unary     _            [FLOAT]    8  "The same again.";
    FOeq         "foeq"          Predicate FOeq         [FLOAT]    3  "Ordered and equal.";
    FOne         "fone"          Predicate FOne         [FLOAT]    3  "Ordered and not equal.";
    FOlt         "folt"          Predicate FOgt         [FLOAT]    3  "Ordered and less.";
    FOgt         "fogt"          Predicate FOlt         [FLOAT]    3  "Ordered and greater.";
    FOle         "fole"          Predicate FOge         [FLOAT]    3  "Ordered and at most.";
    FOge         "foge"          Predicate FOle         [FLOAT]    3  "Ordered and at least.";
    FOrd         "ford"          Predicate FOrd         [FLOAT]    3  "Neither is a NaN.";
    FUeq         "fueq"          Predicate FUeq         [FLOAT]    3  "Unordered or equal.";
    FUne         "fune"          Predicate FUne         [FLOAT]    3  "Unordered or not equal.";
    FUlt         "fult"          Predicate FUgt         [FLOAT]    3  "Unordered or less.";
    FUgt         "fugt"          Predicate FUlt         [FLOAT]    3  "Unordered or greater.";
    FUle         "fule"          Predicate FUge         [FLOAT]    3  "Unordered or at most.";
    FUge         "fuge"          Predicate FUle         [FLOAT]    3  "Unordered or at least.";
    FUno         "funo"          Predicate FUno         [FLOAT]    3  "One is a NaN.";
    IsFpClass    "is_fpclass"    ClassTest _            []         4  "Whether it is in one of the [`Classes`](super::Classes) of an immediate.";
    FpExt        "fpext"         Extend    _            [FLOAT]    4  "Widens a float.";
    FpTrunc      "fptrunc"       Truncate  _            [FLOAT]    4  "Rounds to a narrower float.";
    FpToSi       "fptosi"        ToInt     _            []         6  "Rounds toward zero to a signed integer; poison if that does not fit.";
    FpToUi       "fptoui"        ToInt     _            []         6  "The same, to an unsigned integer.";
    FpToSiSat    "fptosi_sat"    ToInt     _            []         14 "The same as `fptosi`, but clamped, and zero for a NaN.";
    FpToUiSat    "fptoui_sat"    ToInt     _            []         14 "The same as `fptoui`, but clamped, and zero for a NaN.";
    SiToFp       "sitofp"        FromInt   _            []         5  "The nearest float to a signed integer.";
    UiToFp       "uitofp"        FromInt   _            [NNEG]     6  "The nearest float to an unsigned integer.";
}
Vector {
    Bitcast      "bitcast"       Bitcast   _            []         0  "The same bits as another type, lane 0 lowest. Poison spreads to each lane that it touches.";
    Shuffle      "shuffle"       Shuffle   _            []         1  "The lanes of two vectors that an immediate numbers.";
    Extract      "extract"       Extract   _            []         3  "One lane; poison if there is no such lane.";
    Insert       "insert"        Insert    _            []         3  "The vector with one lane replaced; poison if there is no such lane.";
    ReduceAdd    "reduce_add"    Reduce    _            []         9  "The sum of the lanes.";
    ReduceMul    "reduce_mul"    Reduce    _            []         20 "Their product.";
    ReduceAnd    "reduce_and"    Reduce    _            []         7  "Their `and`.";
    ReduceOr     "reduce_or"     Reduce    _            []         7  "Their `or`.";
    ReduceXor    "reduce_xor"    Reduce    _            []         7  "Their `xor`.";
    ReduceUMin   "reduce_umin"   Reduce    _            []         9  "Their unsigned minimum.";
    ReduceUMax   "reduce_umax"   Reduce    _            []         9  "Their unsigned maximum.";
    ReduceSMin   "reduce_smin"   Reduce    _            []         9  "Their signed minimum.";
    ReduceSMax   "reduce_smax"   Reduce    _            []         9  "Their signed maximum.";
    ReduceFMin   "reduce_fmin"   Reduce    _            [FLOAT]    20 "Their `minnum`.";
    ReduceFMax   "reduce_fmax"   Reduce    _            [FLOAT]    20 "Their `maxnum`.";
    ReduceFMinimum "reduce_fminimum" Reduce    _            [FLOAT]    30 "Their `minimum`.";
    ReduceFMaximum "reduce_fmaximum" Reduce    _            [FLOAT]    30 "Their `maximum`.";
    ReduceFAdd   "reduce_fadd"   Fold      _            [FLOAT]    20 "Adds each lane in turn to a scalar.";
    ReduceFMul   "reduce_fmul"   Fold      _            [FLOAT]    20 "Multiplies a scalar by each lane in turn.";
}
X86 {
    PAvg         "pavg"          Binary    PAvg         []         1  "Unsigned average, rounded up.";
    PMulH        "pmulh"         Binary    PMulH        []         4  "High half of the signed product.";
    PMulHU       "pmulhu"        Binary    PMulHU       []         4  "High half of the unsigned product.";
    PMulHRS      "pmulhrs"       Binary    PMulHRS      []         4  "Signed product over 2^15, rounded.";
    PSign        "psign"         Binary    _            []         1  "The first operand, negated or cleared where the second is negative or zero.";
    PSllV        "psllv"         Binary    _            []         1  "Left shift of each lane by its own amount. One of the width or more shifts all out.";
    PSrlV        "psrlv"         Binary    _            []         1  "The same, to the right with zeros.";
    PSraV        "psrav"         Binary    _            []         1  "The same, to the right with the sign.";
    PSll         "psll"          Shift     _            []         2  "Left shift of every lane by one amount, which may be the width or more.";
    PSrl         "psrl"          Shift     _            []         2  "The same, to the right with zeros.";
    PSra         "psra"          Shift     _            []         2  "The same, to the right with the sign.";
    PackSS       "packss"        Pack      _            []         1  "The lanes of both operands at half the width, clamped to the signed range.";
    PackUS       "packus"        Pack      _            []         1  "The same, clamped to the unsigned range.";
    PMAddWD      "pmaddwd"       Pairs     PMAddWD      []         4  "Sums of the signed products of neighbouring lanes.";
    PMAddUBSW    "pmaddubsw"     Pairs     _            []         4  "Clamped sums of neighbouring products, unsigned by signed.";
    PSadBW       "psadbw"        Octets    PSadBW       []         3  "Sums of the absolute differences of eight bytes.";
    PHAdd        "phadd"         Binary    _            []         3  "Sums of neighbouring lanes, of one operand and then the other.";
    PHSub        "phsub"         Binary    _            []         3  "Their differences.";
    PHAddS       "phadds"        Binary    _            []         3  "Their clamped sums.";
    PHSubS       "phsubs"        Binary    _            []         3  "Their clamped differences.";
    PShufB       "pshufb"        Binary    _            []         1  "The bytes that the second operand numbers; zero where it is negative.";
    PermD        "permd"         Binary    _            []         3  "The lanes that the second operand numbers, across both halves.";
    BlendV       "blendv"        Ternary   _            []         2  "The second operand where the third has its sign bit set, else the first.";
    MovMsk       "movmsk"        Mask      _            []         3  "The sign bits of the lanes.";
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

    pub(super) const fn latency(self) -> u32 {
        self.row().latency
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
