//! Instructions with the choice of encoding taken out, and with constants of any type.

use iced_x86::{ConditionCode, Instruction, Mnemonic, OpKind, Register};

use crate::ir::{Width, bits};

/// The bits of a general register that an operand names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Part {
    /// Bits 0 to 7.
    Byte,
    /// Bits 8 to 15.
    HighByte,
    /// Bits 0 to 15.
    Word,
    /// Bits 0 to 31. Writing them clears the rest.
    Dword,
    /// All 64.
    Qword,
}

impl Part {
    /// The parts that start at bit 0, narrowest first.
    pub const LOW: [Part; 4] = [Part::Byte, Part::Word, Part::Dword, Part::Qword];

    /// The number of bits.
    pub const fn width(self) -> Width {
        match self {
            Part::Byte | Part::HighByte => 8,
            Part::Word => 16,
            Part::Dword => 32,
            Part::Qword => 64,
        }
    }

    /// The low part of `width` bits.
    pub fn low(width: usize) -> Option<Part> {
        Part::LOW.into_iter().find(|part| usize::from(part.width()) == width)
    }
}

/// A part of a general register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Reg {
    /// The register's number in the encoding or, in a rule, the number of a register variable.
    pub number: u8,
    /// Which of its bits.
    pub part: Part,
}

impl Reg {
    /// The number of `rsp`.
    pub const STACK: u8 = 4;

    /// `register`, if it is a general one.
    pub fn of(register: Register) -> Option<Reg> {
        let after = |first: Register| (register as u32).wrapping_sub(first as u32) as u8;
        let (number, part) = match register {
            _ if register.is_gpr64() => (after(Register::RAX), Part::Qword),
            _ if register.is_gpr32() => (after(Register::EAX), Part::Dword),
            _ if register.is_gpr16() => (after(Register::AX), Part::Word),
            _ if !register.is_gpr8() => return None,
            _ if register < Register::AH => (after(Register::AL), Part::Byte),
            _ if register < Register::SPL => (after(Register::AH), Part::HighByte),
            _ => (after(Register::AH), Part::Byte),
        };
        Some(Reg { number, part })
    }

    /// The processor's name for it. Only the first four registers have a high byte.
    pub fn register(self) -> Option<Register> {
        let first = match (self.part, self.number) {
            (_, 16..) | (Part::HighByte, 4..) => return None,
            (Part::Byte, ..4) => Register::AL,
            (Part::Byte | Part::HighByte, _) => Register::AH,
            (Part::Word, _) => Register::AX,
            (Part::Dword, _) => Register::EAX,
            (Part::Qword, _) => Register::RAX,
        };
        Some(first + u32::from(self.number))
    }
}

/// The sum of whichever of these are present, modulo 2^64.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Address<C> {
    /// An unknown quantity, by number: a symbol's address or, in a rule, any address at all.
    pub symbol: Option<u32>,
    /// A register's number.
    pub base: Option<u8>,
    /// A register's number, and its scale.
    pub index: Option<(u8, u8)>,
    /// A constant.
    pub displacement: Option<C>,
}

impl<C> Address<C> {
    /// An address that is just the unknown quantity `symbol`.
    pub const fn unknown(symbol: u32) -> Address<C> {
        Address { symbol: Some(symbol), base: None, index: None, displacement: None }
    }

    /// The numbers of the registers in it.
    pub fn registers(&self) -> impl Iterator<Item = u8> + use<C> {
        self.base.into_iter().chain(self.index.map(|(number, _)| number))
    }
}

/// An operand whose constant, if it has one, is a `C`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Operand<C> {
    /// An unused slot.
    None,
    /// A register.
    Reg(Reg),
    /// An immediate, sign-extended to 64 bits.
    Imm(C),
    /// That many bits of memory. For `lea` it is 64, and stands for the address itself.
    Mem(Width, Address<C>),
}

/// The three instructions that test a condition.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Conditional {
    /// `setcc`
    Set,
    /// `cmovcc`
    Move,
    /// `jcc`
    Jump,
}

impl Conditional {
    /// Its mnemonics, in the order of [`ConditionCode`].
    pub const fn mnemonics(self) -> &'static [Mnemonic; 16] {
        use Mnemonic::*;
        match self {
            Conditional::Set => &[
                Seto, Setno, Setb, Setae, Sete, Setne, Setbe, Seta, Sets, Setns, Setp, Setnp, Setl, Setge, Setle, Setg,
            ],
            Conditional::Move => &[
                Cmovo, Cmovno, Cmovb, Cmovae, Cmove, Cmovne, Cmovbe, Cmova, Cmovs, Cmovns, Cmovp, Cmovnp, Cmovl,
                Cmovge, Cmovle, Cmovg,
            ],
            Conditional::Jump => &[Jo, Jno, Jb, Jae, Je, Jne, Jbe, Ja, Js, Jns, Jp, Jnp, Jl, Jge, Jle, Jg],
        }
    }

    /// What `mnemonic` does, and on which condition.
    pub fn of(mnemonic: Mnemonic) -> Option<(Conditional, ConditionCode)> {
        [Conditional::Jump, Conditional::Set, Conditional::Move].into_iter().find_map(|kind| {
            let position = kind.mnemonics().iter().position(|&other| other == mnemonic)?;
            Some((kind, ConditionCode::try_from(position + 1).ok()?))
        })
    }
}

/// An instruction over general registers. Operands are in Intel's order; a jump's target is left out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Inst<C> {
    /// What it does. `movsx` also stands for `movsxd`, `cbw`, `cwde` and `cdqe`, and `shl` for `sal`.
    pub mnemonic: Mnemonic,
    /// The operands, then unused slots.
    pub operands: [Operand<C>; 3],
}

impl<C: Copy> Inst<C> {
    /// An instruction of up to three operands.
    pub fn new(mnemonic: Mnemonic, operands: &[Operand<C>]) -> Inst<C> {
        let mut slots = [Operand::None; 3];
        slots[..operands.len()].copy_from_slice(operands);
        Inst { mnemonic, operands: slots }
    }

    /// The number of operands.
    pub fn arity(&self) -> usize {
        self.operands.iter().take_while(|operand| !matches!(operand, Operand::None)).count()
    }

    /// The width of operand `index`. An immediate has that of the first operand.
    pub fn width(&self, index: usize) -> Width {
        match self.operands[index] {
            Operand::Reg(reg) => reg.part.width(),
            Operand::Mem(width, _) => width,
            _ if index > 0 => self.width(0),
            _ => 64,
        }
    }

    /// The address in its memory operand.
    pub fn address(&self) -> Option<Address<C>> {
        self.operands.iter().find_map(|operand| if let Operand::Mem(_, at) = operand { Some(*at) } else { None })
    }

    /// The numbers of the registers that it names.
    pub fn registers(&self) -> impl Iterator<Item = u8> + use<C> {
        let direct = |operand| if let Operand::Reg(reg) = operand { Some(reg.number) } else { None };
        self.operands.into_iter().filter_map(direct).chain(self.address().into_iter().flat_map(|at| at.registers()))
    }

    /// The same instruction over other constants. `map` also gets the index of the constant's operand.
    pub fn map<D>(&self, mut map: impl FnMut(usize, C) -> D) -> Inst<D> {
        let operands = std::array::from_fn(|slot| match self.operands[slot] {
            Operand::None => Operand::None,
            Operand::Reg(reg) => Operand::Reg(reg),
            Operand::Imm(value) => Operand::Imm(map(slot, value)),
            Operand::Mem(width, Address { symbol, base, index, displacement }) => {
                let displacement = displacement.map(|value| map(slot, value));
                Operand::Mem(width, Address { symbol, base, index, displacement })
            }
        });
        Inst { mnemonic: self.mnemonic, operands }
    }

    /// The same instruction over other registers.
    pub fn rename(mut self, mut rename: impl FnMut(u8) -> u8) -> Inst<C> {
        for operand in &mut self.operands {
            match operand {
                Operand::Reg(reg) => reg.number = rename(reg.number),
                Operand::Mem(_, address) => {
                    address.base = address.base.map(&mut rename);
                    address.index = address.index.map(|(number, scale)| (rename(number), scale));
                }
                Operand::None | Operand::Imm(_) => {}
            }
        }
        self
    }
}

impl Inst<i64> {
    /// `instruction`, unless it has a prefix or an operand that is not modelled. An address that is relative to
    /// `rip` becomes the unknown quantity 0.
    pub fn of(instruction: &Instruction) -> Option<Inst<i64>> {
        let prefixed = instruction.has_lock_prefix() || instruction.has_segment_prefix();
        if prefixed || instruction.has_rep_prefix() || instruction.has_repne_prefix() || instruction.op_count() > 3 {
            return None;
        }
        let extend =
            |to, from| Some(Inst::new(Mnemonic::Movsx, &[to, from].map(|part| Operand::Reg(Reg { number: 0, part }))));
        let mnemonic = match instruction.mnemonic() {
            Mnemonic::Cbw => return extend(Part::Word, Part::Byte),
            Mnemonic::Cwde => return extend(Part::Dword, Part::Word),
            Mnemonic::Cdqe => return extend(Part::Qword, Part::Dword),
            jump if instruction.is_jcc_short_or_near() => return Some(Inst::new(jump, &[])),
            Mnemonic::Movsxd => Mnemonic::Movsx,
            Mnemonic::Sal => Mnemonic::Shl,
            other => other,
        };
        let mut inst = Inst::new(mnemonic, &[]);
        for index in 0..instruction.op_count() {
            inst.operands[index as usize] = match instruction.op_kind(index) {
                OpKind::Register => Operand::Reg(Reg::of(instruction.op_register(index))?),
                OpKind::Memory => memory(instruction)?,
                _ => Operand::Imm(bits::signed(instruction.try_immediate(index).ok()?.into(), inst.width(0)) as i64),
            };
        }
        Some(inst)
    }
}

fn memory(instruction: &Instruction) -> Option<Operand<i64>> {
    let width = match instruction.mnemonic() {
        Mnemonic::Lea => 64,
        _ => Part::low(instruction.memory_size().size() * 8)?.width(),
    };
    if instruction.memory_base() == Register::RIP {
        return Some(Operand::Mem(width, Address::unknown(0)));
    }
    let whole = |register| match register {
        Register::None => Some(None),
        _ => Reg::of(register).filter(|reg| reg.part == Part::Qword).map(|reg| Some(reg.number)),
    };
    let base = whole(instruction.memory_base())?;
    let index = whole(instruction.memory_index())?.map(|number| (number, instruction.memory_index_scale() as u8));
    let displacement = Some(instruction.memory_displacement64() as i64);
    Some(Operand::Mem(width, Address { symbol: None, base, index, displacement }))
}
