//! What an expression must come to on the tests, and what that asks of its operands.
//!
//! A goal has wanted bits and bits that matter. If `a & ?` must give `0b0100` on a test where `a` is `0b0110`, then `?`
//! must be `0b_10_`: two of its bits no longer matter. Undoing an operation maps one goal to another in this way.

use super::bank::{Values, splat};
use super::kernels::{LANES, agrees};
use crate::ir::{Op, Width};
use crate::semantics::Word;

/// A value for each test, of which only some bits matter.
#[derive(Clone)]
pub struct Goal<W> {
    pub width: Width,
    /// Zero outside `care`.
    pub want: Values<W>,
    pub care: Values<W>,
    /// Whether every bit matters, so that an answer can be looked up by its hash.
    pub is_exact: bool,
}

impl<W: Word> Goal<W> {
    /// A goal from the wanted bits and the bits that matter, for each of the lanes of `chunks` chunks.
    #[inline]
    pub fn from_fn(width: Width, chunks: usize, mut lane: impl FnMut(usize) -> (W, W)) -> Self {
        let blank = splat(W::ZERO, chunks);
        let mut goal = Goal { width, want: blank.clone(), care: blank, is_exact: true };
        for (index, (want, care)) in
            goal.want.as_flattened_mut().iter_mut().zip(goal.care.as_flattened_mut()).enumerate()
        {
            let (bits, matter) = lane(index);
            *care = matter & W::mask(width);
            *want = bits & *care;
            goal.is_exact &= *care == W::mask(width);
        }
        goal
    }

    /// The goal that `lane` makes of each lane's index, wanted bits and bits that matter.
    #[inline]
    pub fn map(&self, width: Width, mut lane: impl FnMut(usize, W, W) -> (W, W)) -> Self {
        let (wants, cares) = (self.wants(), self.cares());
        Goal::from_fn(width, self.want.len(), |index| lane(index, wants[index], cares[index]))
    }

    pub fn wants(&self) -> &[W] {
        self.want.as_flattened()
    }

    pub fn cares(&self) -> &[W] {
        self.care.as_flattened()
    }

    pub fn is_met_by(&self, values: &[[W; LANES]]) -> bool {
        values.iter().zip(&self.want).zip(&self.care).all(|((value, want), care)| agrees(value, want, care))
    }

    /// A bit for each lane in which `value` of the lane's index is right.
    pub fn lanes_met_by(&self, value: impl Fn(usize) -> W) -> u128 {
        let lanes = self.wants().iter().zip(self.cares()).enumerate();
        lanes.fold(0, |met, (lane, (&want, &care))| met | u128::from(value(lane) & care == want) << lane)
    }

    /// The bits that some lane needs clear, and those that some lane needs set.
    pub fn needed_bits(&self) -> (W, W) {
        let lanes = self.wants().iter().zip(self.cares());
        lanes.fold((W::ZERO, W::ZERO), |(clear, set), (&want, &care)| (clear | (care & !want), set | want))
    }

    /// The greatest amount by which the shift `op` can give the goal.
    pub fn most_shift(&self, op: Op) -> u32 {
        let spare = W::BITS - u32::from(self.width);
        let lanes = self.wants().iter().zip(self.cares());
        let most = match op {
            Op::Shl => self.needed_bits().1.cttz(),
            Op::LShr => self.needed_bits().1.ctlz() - spare,
            _ => lanes.fold(W::ZERO, |all, (&want, &care)| all | want.min(care & !want)).ctlz() - spare - 1,
        };
        most.min(u32::from(self.width) - 1)
    }

    /// Whether the bits that matter are the low ones in every lane, which carries from above cannot reach.
    pub fn is_low(&self) -> bool {
        self.is_exact || self.cares().iter().all(|&care| care & care.plus(W::ONE) == W::ZERO)
    }

    /// The goal for the value that, shifted right by `by` with its sign, or sign-extended from `width` bits when
    /// `by` is zero, meets this one. `None` if the copies of the sign would have to differ.
    pub fn before_sign_fill(&self, width: Width, by: u32) -> Option<Self> {
        let sign_position = u32::from(width) - 1 - by;
        let sign = W::ONE.shl(u32::from(width) - 1);
        let mut lanes = self.wants().iter().zip(self.cares());
        lanes.all(|(want, care)| [W::ZERO, care.lshr(sign_position)].contains(&want.lshr(sign_position))).then(|| {
            let gather = |bits: W| (bits.shl(by) & !sign) | (W::all(bits.lshr(sign_position) != W::ZERO) & sign);
            self.map(width, |_, want, care| (gather(want), gather(care)))
        })
    }
}

/// The value with the fewest significant bits that has those of `set`, and none of `clear`.
pub fn simplest<W: Word>(set: W, clear: W, width: Width) -> W {
    if set > clear { !clear & W::mask(width) } else { set }
}

/// The sign bit if `op` compares as signed, else zero. Flipping it turns signed order into unsigned order.
pub fn order_bias<W: Word>(op: Op, width: Width) -> W {
    W::all(matches!(op, Op::Slt | Op::Sgt | Op::SMin | Op::SMax)) & W::ONE.shl(u32::from(width) - 1)
}
