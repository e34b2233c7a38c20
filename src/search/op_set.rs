//! The operations that a search may use.

use std::array;
use std::str::FromStr;

use crate::ir::{Family, Op, Shape};

/// A set of operations.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OpSet([u64; WORDS]);

/// A bit for each row of the table of operations.
const WORDS: usize = Op::ALL.len().div_ceil(64);

/// A word in a list of operations that names none.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{0}` is no operation; there are icmp, fcmp, {names}", names = OpSet::ALL.iter().map(Op::name).collect::<Vec<_>>().join(", "))]
pub struct UnknownOp(pub String);

impl OpSet {
    /// Every operation that a search can introduce.
    pub const ALL: OpSet = OpSet::of(Op::ALL).toggled(Op::Phi);
    /// Those of them on scalar integers.
    pub(super) const INTEGER: OpSet = OpSet::of(Op::INTEGER).toggled(Op::Phi);
    const EMPTY: OpSet = OpSet([0; WORDS]);

    /// The set of `ops`.
    pub const fn of(ops: &[Op]) -> OpSet {
        let (mut set, mut rest) = (OpSet::EMPTY, ops);
        while let [first, others @ ..] = rest {
            (set, rest) = (set.with(*first), others);
        }
        set
    }

    /// Whether `op` is a member.
    pub const fn contains(self, op: Op) -> bool {
        self.0[op as usize / 64] >> (op as usize % 64) & 1 != 0
    }

    const fn with(self, op: Op) -> OpSet {
        if self.contains(op) { self } else { self.toggled(op) }
    }

    const fn toggled(mut self, op: Op) -> OpSet {
        self.0[op as usize / 64] ^= 1 << (op as usize % 64);
        self
    }

    /// Whether an earlier member gives what `op` does, with its operands exchanged.
    pub fn mirrors(self, op: Op) -> bool {
        op.swapped().is_some_and(|other| other < op && self.contains(other))
    }

    /// The members, in the order of the table of operations.
    pub fn iter(self) -> impl Iterator<Item = Op> {
        (0..WORDS).flat_map(move |word| super::kernels::set_bits(self.0[word]).map(move |bit| Op::ALL[64 * word + bit]))
    }

    /// The members of both.
    pub fn and(self, other: OpSet) -> OpSet {
        OpSet(array::from_fn(|word| self.0[word] & other.0[word]))
    }

    /// The members of either.
    pub fn or(self, other: OpSet) -> OpSet {
        OpSet(array::from_fn(|word| self.0[word] | other.0[word]))
    }
}

impl FromIterator<Op> for OpSet {
    fn from_iter<I: IntoIterator<Item = Op>>(ops: I) -> OpSet {
        ops.into_iter().fold(OpSet::EMPTY, OpSet::with)
    }
}

impl FromStr for OpSet {
    type Err = UnknownOp;

    /// Names with commas between. `icmp` and `fcmp` stand for their predicates, and `uadd.sat` reads as `uadd_sat`.
    fn from_str(list: &str) -> Result<OpSet, UnknownOp> {
        list.split(',').map(str::trim).try_fold(OpSet::EMPTY, |set, word| {
            let named = |op: &Op| match word {
                "icmp" => op.is_comparison(),
                "fcmp" => op.family() == Family::Float && op.shape() == Shape::Predicate,
                _ => op.name() == word.replace('.', "_"),
            };
            match OpSet::ALL.iter().filter(named).collect() {
                OpSet::EMPTY => Err(UnknownOp(word.to_owned())),
                ops => Ok(set.or(ops)),
            }
        })
    }
}

/// The operations that short programs are mostly made of. A search adds the fragment's own.
pub const COMMON: OpSet = {
    use Op::*;
    OpSet::of(&[Add, Sub, And, Or, Xor, Shl, LShr, AShr, Eq, Ne, Ult, Ule, Slt, Sle, ZExt, SExt, Trunc])
};

/// What an instruction of one cycle costs, and what one costs that takes none, such as `trunc`.
pub const SIMPLE_COST: u32 = 4;
pub const LEAST_COST: u32 = 3;
