//! The domain of many concrete values at once.
//!
//! Each primitive is a branch-free loop over a fixed array, which the compiler turns into vector instructions.

use std::fmt::Debug;
use std::hash::Hash;
use std::marker::PhantomData;
use std::ops::{BitAnd, BitOr, BitXor, Not};

use super::Domain;
use crate::ir::Width;

/// A machine integer that holds one lane, zero-extended.
#[expect(missing_docs, reason = "the methods wrap, and the bitwise ones have LLVM's names")]
pub trait Word:
    Copy
    + Ord
    + Hash
    + Debug
    + Send
    + Sync
    + 'static
    + BitAnd<Output = Self>
    + BitOr<Output = Self>
    + BitXor<Output = Self>
    + Not<Output = Self>
{
    const BITS: u32;
    const ZERO: Self;
    const ONE: Self;

    fn narrow(value: u128) -> Self;
    fn widen(self) -> u128;
    fn plus(self, other: Self) -> Self;
    fn minus(self, other: Self) -> Self;
    fn times(self, other: Self) -> Self;
    fn times_wraps(self, other: Self) -> bool;
    /// The quotient, taking a divisor of zero as one.
    fn udiv(self, other: Self) -> Self;
    fn shl(self, by: u32) -> Self;
    fn lshr(self, by: u32) -> Self;
    fn ashr(self, by: u32) -> Self;
    fn as_u32(self) -> u32;
    fn ctpop(self) -> u32;
    fn ctlz(self) -> u32;
    fn cttz(self) -> u32;
    fn bswap(self) -> Self;
    fn bitreverse(self) -> Self;

    /// All ones at `width`.
    #[inline(always)]
    fn mask(width: Width) -> Self {
        (!Self::ZERO).lshr(Self::BITS - u32::from(width))
    }

    /// A value of `width` bits, sign-extended to the whole word.
    #[inline(always)]
    fn sext(self, width: Width) -> Self {
        let spare = Self::BITS - u32::from(width);
        self.shl(spare).ashr(spare)
    }

    /// All ones if `truth`, else zero.
    #[inline(always)]
    fn all(truth: bool) -> Self {
        if truth { !Self::ZERO } else { Self::ZERO }
    }
}

macro_rules! words {
    ($($word:ty, $signed:ty;)*) => {$(
        impl Word for $word {
            const BITS: u32 = <$word>::BITS;
            const ZERO: Self = 0;
            const ONE: Self = 1;

            #[inline(always)] fn narrow(value: u128) -> Self { value as Self }
            #[inline(always)] fn widen(self) -> u128 { self.into() }
            #[inline(always)] fn plus(self, other: Self) -> Self { self.wrapping_add(other) }
            #[inline(always)] fn minus(self, other: Self) -> Self { self.wrapping_sub(other) }
            #[inline(always)] fn times(self, other: Self) -> Self { self.wrapping_mul(other) }
            #[inline(always)] fn times_wraps(self, other: Self) -> bool { self.overflowing_mul(other).1 }
            #[inline(always)] fn udiv(self, other: Self) -> Self { self / other.max(1) }
            #[inline(always)] fn shl(self, by: u32) -> Self { self.wrapping_shl(by) }
            #[inline(always)] fn lshr(self, by: u32) -> Self { self.wrapping_shr(by) }
            #[inline(always)] fn ashr(self, by: u32) -> Self { (self as $signed).wrapping_shr(by) as Self }
            #[inline(always)] fn as_u32(self) -> u32 { self as u32 }
            #[inline(always)] fn ctpop(self) -> u32 { self.count_ones() }
            #[inline(always)] fn ctlz(self) -> u32 { self.leading_zeros() }
            #[inline(always)] fn cttz(self) -> u32 { self.trailing_zeros() }
            #[inline(always)] fn bswap(self) -> Self { self.swap_bytes() }
            #[inline(always)] fn bitreverse(self) -> Self { self.reverse_bits() }
        }
    )*};
}

words! { u32, i32; u64, i64; u128, i128; }

/// `N` values side by side, each in a `W`. A truth value is a word of all ones or all zeros.
pub struct Lanes<W, const N: usize>(PhantomData<W>);

/// Builds an array from one expression per lane. A macro, since a closure might not be inlined.
macro_rules! lanes {
    ($lane:ident => $value:expr) => {{
        let mut result = [W::ZERO; N];
        for ($lane, slot) in result.iter_mut().enumerate() {
            *slot = $value;
        }
        result
    }};
}

impl<W: Word, const N: usize> Lanes<W, N> {
    /// Each lane's sign, as a truth value.
    #[inline(always)]
    fn signs(w: Width, a: &[W; N]) -> [W; N] {
        lanes!(i => a[i].sext(w).ashr(W::BITS - 1))
    }

    /// `a`, negated in the lanes where `negate` is true.
    #[inline(always)]
    fn negated_where(w: Width, negate: &[W; N], a: &[W; N]) -> [W; N] {
        Self::sub(w, &Self::xor(a, negate), negate)
    }

    #[inline(always)]
    fn magnitudes(w: Width, a: &[W; N]) -> [W; N] {
        Self::negated_where(w, &Self::signs(w, a), a)
    }
}

impl<W: Word, const N: usize> Domain for Lanes<W, N> {
    type Bits = [W; N];
    type Bool = [W; N];

    #[inline(always)]
    fn constant(_: Width, value: u128) -> [W; N] {
        [W::narrow(value); N]
    }

    #[inline(always)]
    fn add(w: Width, a: &[W; N], b: &[W; N]) -> [W; N] {
        lanes!(i => a[i].plus(b[i]) & W::mask(w))
    }

    #[inline(always)]
    fn sub(w: Width, a: &[W; N], b: &[W; N]) -> [W; N] {
        lanes!(i => a[i].minus(b[i]) & W::mask(w))
    }

    #[inline(always)]
    fn mul(w: Width, a: &[W; N], b: &[W; N]) -> [W; N] {
        lanes!(i => a[i].times(b[i]) & W::mask(w))
    }

    // No processor divides integers on vectors, so one copy serves every instruction set.
    #[inline(never)]
    fn udiv(_: Width, a: &[W; N], b: &[W; N]) -> [W; N] {
        lanes!(i => a[i].udiv(b[i]))
    }

    #[inline(always)]
    fn urem(w: Width, a: &[W; N], b: &[W; N]) -> [W; N] {
        Self::sub(w, a, &Self::mul(w, &Self::udiv(w, a, b), b))
    }

    #[inline(never)]
    fn sdiv(w: Width, a: &[W; N], b: &[W; N]) -> [W; N] {
        let quotient = Self::udiv(w, &Self::magnitudes(w, a), &Self::magnitudes(w, b));
        Self::negated_where(w, &Self::signs(w, &Self::xor(a, b)), &quotient)
    }

    #[inline(always)]
    fn srem(w: Width, a: &[W; N], b: &[W; N]) -> [W; N] {
        Self::sub(w, a, &Self::mul(w, &Self::sdiv(w, a, b), b))
    }

    #[inline(always)]
    fn and(a: &[W; N], b: &[W; N]) -> [W; N] {
        lanes!(i => a[i] & b[i])
    }

    #[inline(always)]
    fn or(a: &[W; N], b: &[W; N]) -> [W; N] {
        lanes!(i => a[i] | b[i])
    }

    #[inline(always)]
    fn xor(a: &[W; N], b: &[W; N]) -> [W; N] {
        lanes!(i => a[i] ^ b[i])
    }

    #[inline(always)]
    fn shl(w: Width, a: &[W; N], b: &[W; N]) -> [W; N] {
        lanes!(i => a[i].shl(b[i].as_u32()) & W::mask(w))
    }

    #[inline(always)]
    fn lshr(_: Width, a: &[W; N], b: &[W; N]) -> [W; N] {
        lanes!(i => a[i].lshr(b[i].as_u32()))
    }

    #[inline(always)]
    fn ashr(w: Width, a: &[W; N], b: &[W; N]) -> [W; N] {
        lanes!(i => a[i].sext(w).ashr(b[i].as_u32()) & W::mask(w))
    }

    #[inline(always)]
    fn ctpop(_: Width, a: &[W; N]) -> [W; N] {
        lanes!(i => W::narrow(a[i].ctpop().into()))
    }

    #[inline(always)]
    fn ctlz(w: Width, a: &[W; N]) -> [W; N] {
        lanes!(i => W::narrow((a[i].ctlz() - (W::BITS - u32::from(w))).into()))
    }

    #[inline(always)]
    fn cttz(w: Width, a: &[W; N]) -> [W; N] {
        lanes!(i => W::narrow((a[i] | !W::mask(w)).cttz().into()))
    }

    #[inline(always)]
    fn bswap(w: Width, a: &[W; N]) -> [W; N] {
        lanes!(i => a[i].bswap().lshr(W::BITS - u32::from(w)))
    }

    #[inline(always)]
    fn bitreverse(w: Width, a: &[W; N]) -> [W; N] {
        lanes!(i => a[i].bitreverse().lshr(W::BITS - u32::from(w)))
    }

    #[inline(always)]
    fn zext(_: Width, _: Width, a: &[W; N]) -> [W; N] {
        *a
    }

    #[inline(always)]
    fn sext(w: Width, to: Width, a: &[W; N]) -> [W; N] {
        lanes!(i => a[i].sext(w) & W::mask(to))
    }

    #[inline(always)]
    fn trunc(to: Width, a: &[W; N]) -> [W; N] {
        lanes!(i => a[i] & W::mask(to))
    }

    #[inline(always)]
    fn eq(a: &[W; N], b: &[W; N]) -> [W; N] {
        lanes!(i => W::all(a[i] == b[i]))
    }

    #[inline(always)]
    fn ult(a: &[W; N], b: &[W; N]) -> [W; N] {
        lanes!(i => W::all(a[i] < b[i]))
    }

    #[inline(always)]
    fn slt(w: Width, a: &[W; N], b: &[W; N]) -> [W; N] {
        let sign = W::ONE.shl(u32::from(w) - 1);
        lanes!(i => W::all((a[i] ^ sign) < (b[i] ^ sign)))
    }

    #[inline(never)]
    fn umul_overflows(w: Width, a: &[W; N], b: &[W; N]) -> [W; N] {
        lanes!(i => W::all(a[i].times_wraps(b[i]) | (a[i].times(b[i]) > W::mask(w))))
    }

    #[inline(never)]
    fn smul_overflows(w: Width, a: &[W; N], b: &[W; N]) -> [W; N] {
        // A negative product may be one greater in magnitude than a positive one.
        let negative = Self::signs(w, &Self::xor(a, b));
        let (a, b) = (Self::magnitudes(w, a), Self::magnitudes(w, b));
        lanes!(i => W::all(a[i].times_wraps(b[i]) | (a[i].times(b[i]) > W::mask(w).lshr(1).minus(negative[i]))))
    }

    #[inline(always)]
    fn truth(value: bool) -> [W; N] {
        [W::all(value); N]
    }

    #[inline(always)]
    fn not(a: &[W; N]) -> [W; N] {
        lanes!(i => !a[i])
    }

    #[inline(always)]
    fn both(a: &[W; N], b: &[W; N]) -> [W; N] {
        Self::and(a, b)
    }

    #[inline(always)]
    fn either(a: &[W; N], b: &[W; N]) -> [W; N] {
        Self::or(a, b)
    }

    #[inline(always)]
    fn ite(condition: &[W; N], a: &[W; N], b: &[W; N]) -> [W; N] {
        lanes!(i => (condition[i] & a[i]) | (!condition[i] & b[i]))
    }
}
