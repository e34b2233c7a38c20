//! The flags of operations.

use serde::{Deserialize, Serialize};

/// Promises on an operation. Where one is broken, the result is poison.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Flags(u16);

bitflags::bitflags! {
    impl Flags: u16 {
        /// No unsigned wrap.
        const NUW = 1;
        /// No signed wrap. On `abs`, the operand is not the smallest signed value.
        const NSW = 1 << 1;
        /// No set bit is shifted out; no remainder.
        const EXACT = 1 << 2;
        /// The operands share no set bit.
        const DISJOINT = 1 << 3;
        /// The operand is not negative.
        const NNEG = 1 << 4;
        /// The operands have the same sign.
        const SAMESIGN = 1 << 5;
        /// The operand of `ctlz` or `cttz` is not zero.
        const NONZERO = 1 << 6;
        /// No operand is a NaN, nor is the result.
        const NNAN = 1 << 7;
        /// No operand is infinite, nor is the result.
        const NINF = 1 << 8;
        /// A zero, among the operands or as the result, may change its sign. This makes a choice, and no poison.
        const NSZ = 1 << 9;
    }
}

impl Flags {
    /// The fast-math flags that have a meaning to prove against.
    pub const FLOAT: Flags = Flags::NNAN.union(Flags::NINF).union(Flags::NSZ);

    /// `reassoc`, `arcp`, `contract` and `afn`, from the lowest bit up. They let a result be some other value, and
    /// nothing says which. A function's instruction may have them, but no node of a graph.
    pub const LOOSE: Flags = Flags(0b1111 << 10);

    /// The flags' names in lower case, as LLVM spells them.
    pub fn words(self) -> impl Iterator<Item = String> {
        self.iter_names().map(|(name, _)| name.to_lowercase())
    }

    /// The flag that [`Flags::words`] spells as `word`.
    pub fn from_word(word: &str) -> Option<Flags> {
        Flags::from_name(&word.to_uppercase())
    }
}
