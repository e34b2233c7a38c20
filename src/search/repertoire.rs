//! The operations that a search may use.

use std::str::FromStr;

use crate::ir::Op;

/// A set of operations.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OpSet(u64);

/// A word in a list of operations that names none.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{0}` is no operation; there are icmp, {names}", names = OpSet::ALL.iter().map(Op::name).collect::<Vec<_>>().join(", "))]
pub struct UnknownOp(pub String);

impl OpSet {
    /// Every operation that a search can introduce.
    pub const ALL: OpSet = OpSet(((1 << Op::ALL.len()) - 1) & !(1 << Op::Phi as u32));

    /// The set of `ops`.
    pub const fn of(ops: &[Op]) -> OpSet {
        match ops {
            [] => OpSet(0),
            [first, rest @ ..] => OpSet(1 << *first as u32 | OpSet::of(rest).0),
        }
    }

    /// Whether `op` is a member.
    pub const fn contains(self, op: Op) -> bool {
        self.0 >> op as u32 & 1 != 0
    }

    /// Whether an earlier member gives what `op` does, with its operands exchanged.
    pub fn mirrors(self, op: Op) -> bool {
        op.swapped().is_some_and(|other| other < op && self.contains(other))
    }

    /// The members, in the order of the table of operations.
    pub fn iter(self) -> impl Iterator<Item = Op> {
        super::kernels::ones(self.0).map(|index| Op::ALL[index])
    }

    /// The members of both.
    pub const fn and(self, other: OpSet) -> OpSet {
        OpSet(self.0 & other.0)
    }

    /// The members of either.
    pub const fn or(self, other: OpSet) -> OpSet {
        OpSet(self.0 | other.0)
    }
}

impl FromIterator<Op> for OpSet {
    fn from_iter<I: IntoIterator<Item = Op>>(ops: I) -> OpSet {
        OpSet(ops.into_iter().fold(0, |set, op| set | 1 << op as u32))
    }
}

impl FromStr for OpSet {
    type Err = UnknownOp;

    /// Names with commas between. `icmp` stands for its ten predicates, and `uadd.sat` reads as `uadd_sat`.
    fn from_str(list: &str) -> Result<OpSet, UnknownOp> {
        list.split(',').map(str::trim).try_fold(OpSet(0), |set, word| {
            let named = |op: &Op| op.name() == word.replace('.', "_") || (word == "icmp" && op.is_comparison());
            match OpSet::ALL.iter().filter(named).collect() {
                OpSet(0) => Err(UnknownOp(word.to_owned())),
                ops => Ok(set.or(ops)),
            }
        })
    }
}

/// The operations that short programs are mostly made of. A search adds the fragment's own.
pub const COMMON: OpSet = OpSet::of(&[
    Op::Add,
    Op::Sub,
    Op::And,
    Op::Or,
    Op::Xor,
    Op::Shl,
    Op::LShr,
    Op::AShr,
    Op::Eq,
    Op::Ne,
    Op::Ult,
    Op::Ule,
    Op::Slt,
    Op::Sle,
    Op::ZExt,
    Op::SExt,
    Op::Trunc,
]);
