//! What proofs about floats and vectors need beyond those about scalar integers: their own tests, and ways to ask the
//! solver an easier question first.

mod hints;
mod lanes;
mod narrow;
pub(super) mod parts;
mod sample;
mod testing;

pub(super) use hints::hints;
pub(crate) use lanes::{each_lane, is_lanewise};
pub(super) use narrow::{at_half_precision, widened};
pub(crate) use testing::{Column, Lane, TypedRow, TypedTests, Wrong, by_wide_word};
