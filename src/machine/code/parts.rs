//! Sets of register parts and flags, and what an instruction does to them.

use std::ops::{BitAnd, BitOr, BitOrAssign, Sub};

use iced_x86::{Instruction, InstructionInfoFactory, InstructionInfoOptions, Mnemonic, OpAccess, OpKind};

use crate::x86::semantics::{Flag, Part, Reg};

/// A set of flags, and of the four pieces of each general register: bits 0-7, 8-15, 16-31 and 32-63.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Parts {
    pieces: u64,
    flags: u8,
}

impl Parts {
    /// The empty set.
    pub const NONE: Parts = Parts { pieces: 0, flags: 0 };
    /// Every general register.
    pub const REGISTERS: Parts = Parts { pieces: u64::MAX, flags: 0 };
    /// Every status flag.
    pub const FLAGS: Parts = Parts::rflags(u32::MAX);
    /// Everything.
    pub const ALL: Parts = Parts { pieces: u64::MAX, ..Parts::FLAGS };
    /// The bit at which each piece starts, and then 64.
    pub const BOUNDS: [u8; 5] = [0, 8, 16, 32, 64];

    /// The pieces of register `number` whose indices are set in `pieces`.
    pub const fn pieces(number: u8, pieces: u8) -> Parts {
        Parts { pieces: (pieces as u64) << (4 * number), flags: 0 }
    }

    /// All of register `number`.
    pub const fn register(number: u8) -> Parts {
        Parts::pieces(number, 0b1111)
    }

    /// The pieces that `reg` names.
    pub const fn of(reg: Reg) -> Parts {
        Parts::pieces(reg.number, [0b0001, 0b0010, 0b0011, 0b0111, 0b1111][reg.part as usize])
    }

    /// One flag.
    pub const fn flag(flag: Flag) -> Parts {
        Parts::rflags(1 << flag as u32)
    }

    const fn rflags(bits: u32) -> Parts {
        Parts { pieces: 0, flags: bits as u8 & 0x3f }
    }

    /// Which pieces of register `number` it holds.
    pub const fn pieces_of(self, number: u8) -> u8 {
        (self.pieces >> (4 * number)) as u8 & 0b1111
    }

    /// Which bits of register `number` it holds.
    pub fn mask_of(self, number: u8) -> u64 {
        let masks = [0xff, 0xff00, 0xffff_0000, u64::MAX << 32].into_iter().enumerate();
        masks.filter(|(piece, _)| self.pieces_of(number) >> piece & 1 == 1).map(|(_, mask)| mask).sum()
    }

    /// The set with each register that it touches made whole.
    pub const fn widened(self) -> Parts {
        let touched = (self.pieces | self.pieces >> 1 | self.pieces >> 2 | self.pieces >> 3) & 0x1111_1111_1111_1111;
        Parts { pieces: touched * 0b1111, ..self }
    }

    /// Its flags, and for each `n`, as register `n`, what it holds of register `registers[n]`.
    pub fn renamed(self, registers: &[u8]) -> Parts {
        let renamed = (0..).zip(registers).map(|(variable, &number)| Parts::pieces(variable, self.pieces_of(number)));
        renamed.fold(self & Parts::FLAGS, BitOr::bitor)
    }

    /// Whether the two share a member.
    pub const fn meets(self, other: Parts) -> bool {
        self.pieces & other.pieces != 0 || self.flags & other.flags != 0
    }

    /// Each member, alone.
    pub fn members(self) -> impl Iterator<Item = Parts> {
        let pieces = (0..64).map(|bit| Parts { pieces: 1 << bit, flags: 0 });
        pieces.chain(Flag::ALL.map(Parts::flag)).filter(move |&member| self.meets(member))
    }
}

impl BitOr for Parts {
    type Output = Parts;

    fn bitor(self, other: Parts) -> Parts {
        Parts { pieces: self.pieces | other.pieces, flags: self.flags | other.flags }
    }
}

impl BitOrAssign for Parts {
    fn bitor_assign(&mut self, other: Parts) {
        *self = *self | other;
    }
}

impl BitAnd for Parts {
    type Output = Parts;

    fn bitand(self, other: Parts) -> Parts {
        Parts { pieces: self.pieces & other.pieces, flags: self.flags & other.flags }
    }
}

impl Sub for Parts {
    type Output = Parts;

    fn sub(self, other: Parts) -> Parts {
        Parts { pieces: self.pieces & !other.pieces, flags: self.flags & !other.flags }
    }
}

/// What instructions read and write. What they only may write, they also read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Effects {
    /// What the results depend on.
    pub reads: Parts,
    /// What is overwritten, or left undefined.
    pub writes: Parts,
}

impl Effects {
    /// Those of code about which nothing is known.
    pub const UNKNOWN: Effects = Effects { reads: Parts::ALL, writes: Parts::NONE };

    /// Those of `instruction`, by iced's tables.
    pub fn of(instruction: &Instruction, factory: &mut InstructionInfoFactory) -> Effects {
        use Mnemonic::{Bsf, Bsr, Lea, Lzcnt, Popcnt, Rol, Ror, Sal, Sar, Shl, Shld, Shr, Shrd, Tzcnt};
        let mnemonic = instruction.mnemonic();
        let (reads, writes) = (instruction.rflags_read(), instruction.rflags_modified());
        let mut effects = Effects { reads: Parts::rflags(reads), writes: Parts::rflags(writes) };
        for used in factory.info_options(instruction, InstructionInfoOptions::NO_MEMORY_USAGE).used_registers() {
            let Some(mut reg) = Reg::of(used.register()) else { continue };
            if !matches!(used.access(), OpAccess::Read | OpAccess::CondRead) {
                effects.writes |=
                    Parts::of(if reg.part == Part::Dword { Reg { part: Part::Qword, ..reg } } else { reg });
            }
            if mnemonic == Lea {
                reg.part = reg.part.min(Reg::of(instruction.op0_register()).map_or(Part::Qword, |to| to.part));
            }
            if used.access() != OpAccess::Write {
                effects.reads |= Parts::of(reg);
            }
        }
        match mnemonic {
            // A count of zero in `cl` keeps the flags.
            Shl | Sal | Shr | Sar | Rol | Ror | Shld | Shrd | Mnemonic::Rcl | Mnemonic::Rcr
                if instruction.op_kind(instruction.op_count() - 1) == OpKind::Register =>
            {
                effects.reads |= effects.writes & Parts::FLAGS;
            }
            // The first two can keep their destination. Some processors wait for that of the others, so compilers
            // clear it first, and that must not look dead.
            Bsf | Bsr | Tzcnt | Lzcnt | Popcnt => effects.reads |= effects.writes & Parts::REGISTERS,
            _ => {}
        }
        effects
    }

    /// What is live before the instructions, if `after` is live after them.
    pub fn live_before(self, after: Parts) -> Parts {
        (after - self.writes) | self.reads
    }

    /// Those of running `self`, then `next`.
    pub fn then(self, next: Effects) -> Effects {
        Effects { reads: self.live_before(next.reads), writes: self.writes | next.writes }
    }
}
