//! The loops that search spends its time in, compiled for each family of vector instructions and chosen at run time.
//!
//! To try `a - b` for 64 expressions `b`, [`map`] subtracts their first chunks from that of `a`, and [`matches`](fn@matches) or
//! [`filtered`] gives a bit for each result that is worth a closer look.

use multiversion::multiversion;

use crate::ir::{Op, Width};
use crate::semantics::{Lanes, Word, bits_of};

/// The tests in a chunk. Eight 32-bit lanes fill an AVX2 register, and reject nearly every wrong candidate.
pub const LANES: usize = 8;

/// One expression's values on [`LANES`] tests.
pub type Chunk<W> = [W; LANES];

/// An operation with the width of its last operand and of its result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Typed {
    pub op: Op,
    pub from: Width,
    pub to: Width,
}

/// Every `stride`th chunk of a slice. A stride of zero repeats the first.
#[derive(Clone, Copy)]
pub struct Strided<'a, W> {
    pub chunks: &'a [Chunk<W>],
    pub stride: usize,
}

impl<'a, W> Strided<'a, W> {
    pub fn each(chunks: &'a [Chunk<W>]) -> Self {
        Strided { chunks, stride: 1 }
    }

    pub fn same(chunk: &'a Chunk<W>) -> Self {
        Strided { chunks: std::slice::from_ref(chunk), stride: 0 }
    }
}

/// Declares functions that are compiled for AVX-512, for AVX2 and for any processor.
macro_rules! vectorized {
    ($($function:item)*) => {$(
        #[multiversion(targets(
            "x86_64+avx512f+avx512vl+avx512dq+avx512cd+avx512bw+bmi1+bmi2+lzcnt+popcnt",
            "x86_64+avx2+bmi1+bmi2+lzcnt+popcnt",
        ))]
        $function
    )*};
}

vectorized! {
    /// Fills `out` with the operation's results. Operands past its arity are ignored.
    pub fn map<W: Word>(typed: Typed, args: [Strided<W>; 3], out: &mut [Chunk<W>]) {
        let [a, b, c] = args;
        // The commonest operations get loops of their own, with no dispatch inside.
        macro_rules! run {
            ($op:expr) => {
                for (index, slot) in out.iter_mut().enumerate() {
                    let args = [&a.chunks[index * a.stride], &b.chunks[index * b.stride], &c.chunks[index * c.stride]];
                    *slot = bits_of::<Lanes<W, LANES>>($op, typed.from, typed.to, args);
                }
            };
        }
        match typed.op {
            Op::Add => run!(Op::Add),
            Op::Sub => run!(Op::Sub),
            Op::And => run!(Op::And),
            Op::Or => run!(Op::Or),
            Op::Xor => run!(Op::Xor),
            op => run!(op),
        }
    }

    /// A bit for each of the first `count` values, at most 64, that equals `want` in the bits of `care`.
    pub fn matches<W: Word>(values: Strided<W>, count: usize, want: &Chunk<W>, care: &Chunk<W>) -> u64 {
        let mut found = 0;
        for index in 0..count {
            found |= u64::from(agrees(&values.chunks[index * values.stride], want, care)) << index;
        }
        found
    }

    /// A bit for each of `values`, at most 64, whose [`fingerprint`] is in the bit set `filter`.
    pub fn filtered<W: Word>(values: &[Chunk<W>], filter: &[u64]) -> u64 {
        let mut found = 0;
        for (index, value) in values.iter().enumerate() {
            let (word, bits) = filter_bits(fingerprint(value), filter.len());
            found |= u64::from(filter[word] & bits == bits) << index;
        }
        found
    }

    /// The [`fingerprint`] of the first chunk, and a hash of all.
    pub fn hashes<W: Word>(value: &[Chunk<W>]) -> (u64, u64) {
        let head = fingerprint(&value[0]);
        let mut all = head;
        for chunk in &value[1..] {
            all = mix(all, fingerprint(chunk));
        }
        (head, all)
    }
}

#[inline(always)]
pub fn agrees<W: Word>(value: &Chunk<W>, want: &Chunk<W>, care: &Chunk<W>) -> bool {
    let mut wrong = W::ZERO;
    for lane in 0..LANES {
        wrong = wrong | ((value[lane] ^ want[lane]) & care[lane]);
    }
    wrong == W::ZERO
}

/// The word and the two bits in it that stand for a fingerprint in a filter of `words` words, a power of two.
#[inline(always)]
pub fn filter_bits(fingerprint: u64, words: usize) -> (usize, u64) {
    ((fingerprint >> 12) as usize & (words - 1), 1 << (fingerprint & 63) | 1 << (fingerprint >> 6 & 63))
}

/// A hash of one chunk. Each lane is rotated by its own amount, so that narrow values do not cancel.
#[inline(always)]
fn fingerprint<W: Word>(chunk: &Chunk<W>) -> u64 {
    let mut sum = W::ZERO;
    for (lane, &value) in chunk.iter().enumerate() {
        let by = 1 + lane as u32 * (W::BITS / 8 - 1) + lane as u32 * lane as u32 / 8;
        sum = sum.plus(value.shl(by) | value.lshr(W::BITS - by));
    }
    mix(sum.widen() as u64, (sum.widen() >> 64) as u64)
}

#[inline(always)]
fn mix(a: u64, b: u64) -> u64 {
    let product = u128::from(a ^ b.rotate_left(29) ^ 0x243f_6a88_85a3_08d3) * 0x9e37_79b9_7f4a_7c15;
    product as u64 ^ (product >> 64) as u64
}

/// The positions of the set bits, lowest first.
pub fn set_bits(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let position = (bits != 0).then_some(bits.trailing_zeros() as usize);
        bits &= bits.wrapping_sub(1);
        position
    })
}
