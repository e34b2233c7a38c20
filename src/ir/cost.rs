//! What an operation costs.

use std::fmt;
use std::iter::Sum;
use std::ops::{Add, AddAssign};

use super::{Costs, Op, ValueType};

/// The price of a set of instructions. Every rewrite lowers it, which is why rewriting ends.
///
/// An instruction costs 3 for being there, plus its cycles or its micro-operations. [`Costs`] has the tables.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Cost(pub u32);

impl Cost {
    /// The [portable](Costs::PORTABLE) cost of one `op`, which the rewriter lowers. `by_constant` says that its last
    /// operand is a constant.
    pub const fn of(op: Op, by_constant: bool) -> Cost {
        Costs::PORTABLE.operation(op, ValueType::int(32), by_constant)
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
