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
#[expect(missing_docs, reason = "the methods are the wrapping ones of the primitive integers")]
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
    fn over(self, other: Self) -> Self;
    fn up(self, by: u32) -> Self;
    fn down(self, by: u32) -> Self;
    fn down_signed(self, by: u32) -> Self;
    fn low(self) -> u32;
    fn ones(self) -> u32;
    fn leading(self) -> u32;
    fn trailing(self) -> u32;
    fn bytes_swapped(self) -> Self;
    fn reversed(self) -> Self;

    /// All ones at `width`.
    #[inline(always)]
    fn mask(width: Width) -> Self {
        (!Self::ZERO).down(Self::BITS - u32::from(width))
    }

    /// A value of `width` bits, sign-extended to the whole word.
    #[inline(always)]
    fn extended(self, width: Width) -> Self {
        let spare = Self::BITS - u32::from(width);
        self.up(spare).down_signed(spare)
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
            #[inline(always)] fn over(self, other: Self) -> Self { self / other.max(1) }
            #[inline(always)] fn up(self, by: u32) -> Self { self.wrapping_shl(by) }
            #[inline(always)] fn down(self, by: u32) -> Self { self.wrapping_shr(by) }
            #[inline(always)] fn down_signed(self, by: u32) -> Self { (self as $signed).wrapping_shr(by) as Self }
            #[inline(always)] fn low(self) -> u32 { self as u32 }
            #[inline(always)] fn ones(self) -> u32 { self.count_ones() }
            #[inline(always)] fn leading(self) -> u32 { self.leading_zeros() }
            #[inline(always)] fn trailing(self) -> u32 { self.trailing_zeros() }
            #[inline(always)] fn bytes_swapped(self) -> Self { self.swap_bytes() }
            #[inline(always)] fn reversed(self) -> Self { self.reverse_bits() }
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
        lanes!(i => a[i].extended(w).down_signed(W::BITS - 1))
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
        lanes!(i => a[i].over(b[i]))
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
        lanes!(i => a[i].up(b[i].low()) & W::mask(w))
    }

    #[inline(always)]
    fn lshr(_: Width, a: &[W; N], b: &[W; N]) -> [W; N] {
        lanes!(i => a[i].down(b[i].low()))
    }

    #[inline(always)]
    fn ashr(w: Width, a: &[W; N], b: &[W; N]) -> [W; N] {
        lanes!(i => a[i].extended(w).down_signed(b[i].low()) & W::mask(w))
    }

    #[inline(always)]
    fn ctpop(_: Width, a: &[W; N]) -> [W; N] {
        lanes!(i => W::narrow(a[i].ones().into()))
    }

    #[inline(always)]
    fn ctlz(w: Width, a: &[W; N]) -> [W; N] {
        lanes!(i => W::narrow((a[i].leading() - (W::BITS - u32::from(w))).into()))
    }

    #[inline(always)]
    fn cttz(w: Width, a: &[W; N]) -> [W; N] {
        lanes!(i => W::narrow((a[i] | !W::mask(w)).trailing().into()))
    }

    #[inline(always)]
    fn bswap(w: Width, a: &[W; N]) -> [W; N] {
        lanes!(i => a[i].bytes_swapped().down(W::BITS - u32::from(w)))
    }

    #[inline(always)]
    fn bitreverse(w: Width, a: &[W; N]) -> [W; N] {
        lanes!(i => a[i].reversed().down(W::BITS - u32::from(w)))
    }

    #[inline(always)]
    fn zext(_: Width, _: Width, a: &[W; N]) -> [W; N] {
        *a
    }

    #[inline(always)]
    fn sext(w: Width, to: Width, a: &[W; N]) -> [W; N] {
        lanes!(i => a[i].extended(w) & W::mask(to))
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
        let sign = W::ONE.up(u32::from(w) - 1);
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
        lanes!(i => W::all(a[i].times_wraps(b[i]) | (a[i].times(b[i]) > W::mask(w).down(1).minus(negative[i]))))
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
