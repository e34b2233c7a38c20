//! The machine model.

use std::iter::Sum;
use std::ops::Add;

use iced_x86::Mnemonic as M;

use super::encoding::is_shift;
pub use crate::ir::Goal;
use crate::x86::semantics::{Inst, Operand, Part};

/// The price of instructions: the micro-operations that Ice Lake issues, and the longer of its latency and Zen 3's,
/// both after `llvm-mca`. It is a sum over the instructions and each rewrite lowers it, so rewriting ends.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct MachineCost {
    /// Micro-operations, with a load fused to its user.
    pub uops: u32,
    /// Cycles, as if each instruction waited for the one before.
    pub latency: u32,
    /// The length of the shortest encoding.
    pub bytes: u32,
}

impl MachineCost {
    /// The cycles of latency that one micro-operation is worth: most latency is hidden, and no issue slot is.
    const UOP: u32 = 4;
    const LOAD_LATENCY: u32 = 5;

    /// The cost of `inst`, whose encoding is `bytes` long.
    pub fn of(inst: &Inst<i64>, bytes: u32) -> MachineCost {
        let [first, second, _] = inst.operands;
        let (mut uops, mut latency) = match (inst.mnemonic, first, second) {
            (M::Mov | M::Movzx | M::Movsx, _, Operand::Mem(..)) => (1, 0),
            // The renamer does these.
            (M::Mov, Operand::Reg(to), Operand::Reg(from)) if to != from && to.part >= Part::Dword => (1, 0),
            (M::Xor, Operand::Reg(to), Operand::Reg(from)) if to == from && to.part >= Part::Dword => (1, 0),
            (M::Lea, _, Operand::Mem(_, address)) => {
                let three = address.base.is_some() && address.displacement.is_some_and(|value| value != 0);
                (1, 1 + u32::from(address.index.is_some_and(|(_, scale)| scale > 1 || three)))
            }
            (shift, _, Operand::Reg(_)) if is_shift(shift) => (3, 3),
            (M::Imul | M::Popcnt | M::Lzcnt | M::Tzcnt, ..) => (1, 3),
            (M::Cmova | M::Cmovbe | M::Seta | M::Setbe, ..) => (2, 2),
            (M::Bswap, ..) if inst.width(0) == 64 => (2, 2),
            (M::Bts | M::Btr | M::Btc | M::Blsi | M::Blsr | M::Blsmsk, ..) => (1, 2),
            _ => (1, 1),
        };
        let writes = !matches!(inst.mnemonic, M::Cmp | M::Test | M::Bt);
        match first {
            Operand::Mem(..) if inst.mnemonic == M::Mov => {}
            // Four micro-operations, charged as more so that they never replace a 16-bit `or` or `and`.
            Operand::Mem(..) if matches!(inst.mnemonic, M::Bts | M::Btr | M::Btc) => (uops, latency) = (6, 9),
            Operand::Mem(..) if writes => (uops, latency) = (uops + 1, latency + Self::LOAD_LATENCY + 1),
            _ if inst.address().is_some() && inst.mnemonic != M::Lea => latency += Self::LOAD_LATENCY,
            _ => {}
        }
        // llvm-mca leaves these out. Part of a register is merged with the rest, and Intel's decoders stall on a
        // 16-bit immediate.
        if matches!(first, Operand::Reg(to) if writes && to.part < Part::Dword) {
            latency += 2;
        }
        uops += inst.operands.iter().filter(|op| matches!(op, Operand::Reg(reg) if reg.part == Part::HighByte)).count()
            as u32;
        let long =
            |op: &Operand<i64>| matches!(*op, Operand::Imm(n) if inst.mnemonic == M::Test || i8::try_from(n).is_err());
        if inst.width(0) == 16 && inst.mnemonic != M::Mov && inst.operands.iter().any(long) {
            uops += 3;
        }
        MachineCost { uops, latency, bytes }
    }

    /// Micro-operations and latency as one figure.
    pub const fn time(self) -> u32 {
        Self::UOP * self.uops + self.latency
    }

    /// What `goal` compares.
    pub const fn rank(self, goal: Goal) -> (u32, u32) {
        match goal {
            Goal::Speed => (self.time(), self.bytes),
            Goal::Size => (self.bytes, self.time()),
        }
    }
}

impl Add for MachineCost {
    type Output = MachineCost;

    fn add(self, other: MachineCost) -> MachineCost {
        MachineCost {
            uops: self.uops + other.uops,
            latency: self.latency + other.latency,
            bytes: self.bytes + other.bytes,
        }
    }
}

impl Sum for MachineCost {
    fn sum<I: Iterator<Item = MachineCost>>(costs: I) -> MachineCost {
        costs.fold(MachineCost::default(), Add::add)
    }
}
