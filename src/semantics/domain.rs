//! The primitives from which every meaning is built.

use crate::ir::Width;

/// Bit vectors and truth values, with total operations on them.
///
/// `w` is always the width of the operands. A shift by `w` or more, and a division by zero, may give any value of
/// that width: the meanings make such a result poison or undefined.
#[expect(missing_docs, reason = "the names are those of SMT-LIB and LLVM")]
pub trait Domain {
    type Bits: Clone;
    type Bool: Clone;

    fn constant(w: Width, value: u128) -> Self::Bits;
    fn add(w: Width, a: &Self::Bits, b: &Self::Bits) -> Self::Bits;
    fn sub(w: Width, a: &Self::Bits, b: &Self::Bits) -> Self::Bits;
    fn mul(w: Width, a: &Self::Bits, b: &Self::Bits) -> Self::Bits;
    fn udiv(w: Width, a: &Self::Bits, b: &Self::Bits) -> Self::Bits;
    fn urem(w: Width, a: &Self::Bits, b: &Self::Bits) -> Self::Bits;
    fn sdiv(w: Width, a: &Self::Bits, b: &Self::Bits) -> Self::Bits;
    fn srem(w: Width, a: &Self::Bits, b: &Self::Bits) -> Self::Bits;
    fn and(a: &Self::Bits, b: &Self::Bits) -> Self::Bits;
    fn or(a: &Self::Bits, b: &Self::Bits) -> Self::Bits;
    fn xor(a: &Self::Bits, b: &Self::Bits) -> Self::Bits;
    fn shl(w: Width, a: &Self::Bits, b: &Self::Bits) -> Self::Bits;
    fn lshr(w: Width, a: &Self::Bits, b: &Self::Bits) -> Self::Bits;
    fn ashr(w: Width, a: &Self::Bits, b: &Self::Bits) -> Self::Bits;

    fn ctpop(w: Width, a: &Self::Bits) -> Self::Bits;
    fn ctlz(w: Width, a: &Self::Bits) -> Self::Bits;
    fn cttz(w: Width, a: &Self::Bits) -> Self::Bits;
    fn bswap(w: Width, a: &Self::Bits) -> Self::Bits;
    fn bitreverse(w: Width, a: &Self::Bits) -> Self::Bits;

    fn zext(w: Width, to: Width, a: &Self::Bits) -> Self::Bits;
    fn sext(w: Width, to: Width, a: &Self::Bits) -> Self::Bits;
    fn trunc(to: Width, a: &Self::Bits) -> Self::Bits;

    fn eq(a: &Self::Bits, b: &Self::Bits) -> Self::Bool;
    fn ult(a: &Self::Bits, b: &Self::Bits) -> Self::Bool;
    fn slt(w: Width, a: &Self::Bits, b: &Self::Bits) -> Self::Bool;
    fn umul_overflows(w: Width, a: &Self::Bits, b: &Self::Bits) -> Self::Bool;
    fn smul_overflows(w: Width, a: &Self::Bits, b: &Self::Bits) -> Self::Bool;

    fn truth(value: bool) -> Self::Bool;
    fn not(a: &Self::Bool) -> Self::Bool;
    fn both(a: &Self::Bool, b: &Self::Bool) -> Self::Bool;
    fn either(a: &Self::Bool, b: &Self::Bool) -> Self::Bool;
    fn ite(condition: &Self::Bool, a: &Self::Bits, b: &Self::Bits) -> Self::Bits;

    /// Whether the `i1` value `a` is true.
    #[inline(always)]
    fn is_set(a: &Self::Bits) -> Self::Bool {
        Self::eq(a, &Self::constant(1, 1))
    }
}
