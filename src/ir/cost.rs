//! What an operation costs.

use std::fmt;
use std::iter::Sum;
use std::ops::{Add, AddAssign};

use super::Op;

/// The price of a set of instructions. Every rewrite lowers it, which is why rewriting ends.
///
/// An instruction costs 3 for being there, plus the latency in cycles of its usual x86-64 form (`llvm-mca`'s
/// Ice Lake and Zen models). So one multiplication beats two additions, and four additions beat one division.
/// Where that form is several instructions, as for `ucmp` and saturating arithmetic, all of them count. A `trunc` counts
/// one cycle, since one to `i1` is a `test`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Cost(pub u32);

impl Cost {
    const PRESENCE: u32 = 3;
    /// Back ends turn a division by a constant into a multiplication and shifts.
    const CONSTANT_DIVISION_LATENCY: u32 = 7;

    /// The cost of one `op`. `by_constant` says that its last operand is a constant.
    pub const fn of(op: Op, by_constant: bool) -> Cost {
        Cost(match op {
            // They emit no code, but they hide facts from later analyses.
            Op::Freeze | Op::Bitcast => 1,
            _ if op.can_trap() && by_constant => Self::PRESENCE + Self::CONSTANT_DIVISION_LATENCY,
            _ => Self::PRESENCE + op.latency(),
        })
    }
}

impl Add for Cost {
    type Output = Cost;

    fn add(self, other: Cost) -> Cost {
        Cost(self.0 + other.0)
    }
}

impl AddAssign for Cost {
    fn add_assign(&mut self, other: Cost) {
        self.0 += other.0;
    }
}

impl Sum for Cost {
    fn sum<I: Iterator<Item = Cost>>(costs: I) -> Cost {
        costs.fold(Cost(0), Add::add)
    }
}

impl fmt::Display for Cost {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}
