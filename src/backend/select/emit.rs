//! The making of one machine instruction, and the families of opcodes that differ only in operand size.

use iced_x86::{Code, Instruction, OpKind, Register};
use regalloc2::{Operand, RegClass, VReg};

use super::Selector;
use crate::backend::vcode::{Area, Form, Slot, VInst, preg};
use crate::x86::code::{MachineInst, Reference, RegSet, Role};

/// The size of an operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Size {
    Byte,
    Word,
    Dword,
    Qword,
}

impl Size {
    /// The smallest that holds `width` bits.
    pub fn holding(width: u32) -> Size {
        match width {
            ..=8 => Size::Byte,
            9..=16 => Size::Word,
            17..=32 => Size::Dword,
            _ => Size::Qword,
        }
    }

    /// The size at which to compute with `width` bits. Writing a byte or a word would wait for the old value.
    pub fn computing(width: u32) -> Size {
        Size::holding(width).max(Size::Dword)
    }

    pub fn bits(self) -> u32 {
        8 << self as u32
    }

    /// The opcode that is to this size as `dword` is to 32 bits. iced numbers such opcodes consecutively.
    pub fn of(self, dword: Code) -> Code {
        let code = Code::try_from(dword as usize + self as usize - Size::Dword as usize).unwrap_or_default();
        debug_assert_eq!(code.mnemonic(), dword.mnemonic(), "{dword:?} has no sibling of size {self:?}");
        code
    }

    /// Like [`Size::of`], for a family whose byte form is numbered apart.
    pub fn or_byte(self, byte: Code, dword: Code) -> Code {
        if self == Size::Byte { byte } else { self.of(dword) }
    }

    /// An immediate operand of this size, sign-extended if that is 64 bits.
    pub fn immediate(self, value: i32) -> Arg {
        Arg::Imm(
            [OpKind::Immediate8, OpKind::Immediate16, OpKind::Immediate32, OpKind::Immediate32to64][self as usize],
            value.into(),
        )
    }
}

/// The opcodes of an arithmetic or logic instruction with two operands.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Alu {
    /// Register or memory, then register.
    to_memory: Code,
    /// Register, then register or memory.
    from_memory: Code,
    byte_immediate: Code,
    immediate: Code,
    short_immediate: Code,
}

macro_rules! alu {
    ($($name:ident $to:ident $from:ident $byte:ident $long:ident $short:ident;)*) => {
        impl Alu {
            $(pub const $name: Alu = Alu {
                to_memory: Code::$to,
                from_memory: Code::$from,
                byte_immediate: Code::$byte,
                immediate: Code::$long,
                short_immediate: Code::$short,
            };)*
        }
    };
}

alu! {
    ADD Add_rm32_r32 Add_r32_rm32 Add_rm8_imm8 Add_rm32_imm32 Add_rm32_imm8;
    ADC Adc_rm32_r32 Adc_r32_rm32 Adc_rm8_imm8 Adc_rm32_imm32 Adc_rm32_imm8;
    SUB Sub_rm32_r32 Sub_r32_rm32 Sub_rm8_imm8 Sub_rm32_imm32 Sub_rm32_imm8;
    SBB Sbb_rm32_r32 Sbb_r32_rm32 Sbb_rm8_imm8 Sbb_rm32_imm32 Sbb_rm32_imm8;
    AND And_rm32_r32 And_r32_rm32 And_rm8_imm8 And_rm32_imm32 And_rm32_imm8;
    OR  Or_rm32_r32  Or_r32_rm32  Or_rm8_imm8  Or_rm32_imm32  Or_rm32_imm8;
    XOR Xor_rm32_r32 Xor_r32_rm32 Xor_rm8_imm8 Xor_rm32_imm32 Xor_rm32_imm8;
    CMP Cmp_rm32_r32 Cmp_r32_rm32 Cmp_rm8_imm8 Cmp_rm32_imm32 Cmp_rm32_imm8;
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Base {
    None,
    Reg(VReg),
    Frame(Area),
    Rip(Reference),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Address {
    pub base: Base,
    pub index: Option<(VReg, u8)>,
    pub displacement: i32,
}

impl From<Base> for Address {
    fn from(base: Base) -> Address {
        Address { base, index: None, displacement: 0 }
    }
}

impl Address {
    pub fn plus(self, bytes: u64) -> Address {
        Address { displacement: self.displacement.wrapping_add(bytes as i32), ..self }
    }
}

/// An operand that is only read.
#[derive(Clone, Copy)]
pub enum Source {
    Reg(VReg),
    Imm(i32),
    Mem(Address),
}

impl Source {
    /// It as an operand that may be a register or memory.
    pub fn arg(self, size: Size) -> Arg {
        match self {
            Source::Reg(vreg) => Arg::Any(vreg, size),
            Source::Imm(value) => size.immediate(value),
            Source::Mem(address) => Arg::Mem(address),
        }
    }
}

/// An operand of a machine instruction. The size of an SSE register is ignored.
#[derive(Clone, Copy)]
pub enum Arg {
    Use(VReg, Size),
    /// A register that is read, or its spill slot.
    Any(VReg, Size),
    /// A register that is read as both operands.
    Twice(VReg, Size),
    Def(VReg, Size),
    /// A register that holds the first value before and the second after.
    Tied(VReg, VReg, Size),
    Mem(Address),
    Imm(OpKind, i64),
    /// A register that is not the allocator's to choose.
    Fixed(Register),
    /// A register that the instruction reads without naming it.
    Reads(VReg, Register),
    /// A register that the instruction writes without naming it.
    Writes(VReg, Register),
}

impl Arg {
    pub fn byte(value: u32) -> Arg {
        Arg::Imm(OpKind::Immediate8, value.into())
    }
}

impl Selector<'_> {
    pub fn emit(&mut self, code: Code, args: &[Arg]) -> &mut VInst {
        let (operands, slots) = (&mut self.code.operands, &mut self.code.slots);
        let start = operands.len();
        let mut machine = MachineInst::from(Instruction::default());
        let (inst, mut area, mut position) = (&mut machine.inst, None, 0);
        inst.set_code(code);
        for &arg in args {
            let tied = operands.len() - start;
            let mut add = |operand, slot| {
                operands.push(operand);
                slots.push(slot);
            };
            let here = Slot::Operand(position as u8);
            match arg {
                Arg::Use(vreg, _) => add(Operand::reg_use(vreg), here),
                Arg::Any(vreg, _) => add(Operand::any_use(vreg), here),
                Arg::Twice(vreg, _) => add(Operand::reg_use(vreg), Slot::Both),
                Arg::Def(vreg, _) => add(Operand::reg_def(vreg), here),
                Arg::Tied(input, output, _) => {
                    add(Operand::reg_use(input), Slot::Implied);
                    add(Operand::reg_reuse_def(output, tied), here);
                }
                Arg::Reads(vreg, register) => {
                    add(Operand::reg_fixed_use(vreg, preg(register)), Slot::Implied);
                    machine.arguments |= RegSet::of(register);
                    continue;
                }
                Arg::Writes(vreg, register) => {
                    add(Operand::reg_fixed_def(vreg, preg(register)), Slot::Implied);
                    continue;
                }
                Arg::Fixed(register) => inst.set_op_register(position, register),
                Arg::Imm(kind, value) => {
                    inst.set_op_kind(position, kind);
                    match kind {
                        OpKind::NearBranch64 => {}
                        _ => inst.set_immediate_i64(position, value),
                    }
                }
                Arg::Mem(Address { base, index, displacement }) => {
                    inst.set_op_kind(position, OpKind::Memory);
                    inst.set_memory_displacement64(i64::from(displacement) as u64);
                    inst.set_memory_displ_size(match base {
                        Base::Reg(_) | Base::Frame(_) => (displacement != 0).into(),
                        Base::Rip(_) | Base::None => 8,
                    });
                    match base {
                        Base::Reg(vreg) => add(Operand::reg_use(vreg), Slot::Base),
                        Base::Frame(part) => area = Some(part),
                        Base::Rip(reference) => {
                            inst.set_memory_base(Register::RIP);
                            machine.reference = Some(reference);
                        }
                        Base::None => {}
                    }
                    if let Some((vreg, scale)) = index {
                        add(Operand::reg_use(vreg), Slot::Index);
                        inst.set_memory_index_scale(scale.into());
                    }
                }
            }
            if let Arg::Use(vreg, size)
            | Arg::Twice(vreg, size)
            | Arg::Any(vreg, size)
            | Arg::Def(vreg, size)
            | Arg::Tied(_, vreg, size) = arg
            {
                let general = [Register::AL, Register::AX, Register::EAX, Register::RAX][size as usize];
                inst.set_op_register(position, if vreg.class() == RegClass::Int { general } else { Register::XMM0 });
                if matches!(arg, Arg::Twice(..)) {
                    inst.set_op1_register(inst.op0_register());
                }
            }
            position += 1;
        }
        let operands = start as u32..operands.len() as u32;
        self.code.insts.push_mut(VInst { machine, form: Form::Machine, area, operands, clobbers: 0 })
    }

    /// Like [`Selector::emit`], for an instruction that nothing may change or move.
    pub fn emit_pinned(&mut self, code: Code, args: &[Arg]) -> &mut VInst {
        let inst = self.emit(code, args);
        inst.machine.role = Role::Pinned;
        inst
    }

    /// An instruction that writes a new register, its first operand.
    pub fn define(&mut self, code: Code, class: RegClass, size: Size, sources: &[Arg]) -> VReg {
        let result = self.fresh(class);
        let mut args = [Arg::Def(result, size); 4];
        args[1..=sources.len()].copy_from_slice(sources);
        self.emit(code, &args[..=sources.len()]);
        result
    }

    /// Like [`Selector::define`], for a general register.
    pub fn compute(&mut self, code: Code, size: Size, sources: &[Arg]) -> VReg {
        self.define(code, RegClass::Int, size, sources)
    }

    /// An instruction that overwrites its first operand, which starts as `input`.
    pub fn modify(&mut self, code: Code, size: Size, input: VReg, sources: &[Arg]) -> VReg {
        let result = self.fresh(input.class());
        let mut args = [Arg::Tied(input, result, size); 4];
        args[1..=sources.len()].copy_from_slice(sources);
        self.emit(code, &args[..=sources.len()]);
        result
    }

    /// `first op= second`, or a comparison, in the shortest form for those operands.
    pub fn emit_alu(&mut self, alu: Alu, size: Size, first: Arg, second: Source) -> &mut VInst {
        let (code, second) = match (first, second) {
            (_, Source::Imm(value)) if size > Size::Byte && i8::try_from(value).is_ok() => {
                let kinds = [OpKind::Immediate8to16, OpKind::Immediate8to32, OpKind::Immediate8to64];
                (size.of(alu.short_immediate), Arg::Imm(kinds[size as usize - 1], value.into()))
            }
            (_, Source::Imm(value)) => (size.or_byte(alu.byte_immediate, alu.immediate), size.immediate(value)),
            (Arg::Mem(_) | Arg::Any(..), Source::Reg(vreg)) => (size.of(alu.to_memory), Arg::Use(vreg, size)),
            _ => (size.of(alu.from_memory), second.arg(size)),
        };
        self.emit(code, &[first, second])
    }

    /// `left op right` in a new register.
    pub fn alu(&mut self, alu: Alu, size: Size, left: VReg, right: Source) -> VReg {
        let result = self.fresh(RegClass::Int);
        self.emit_alu(alu, size, Arg::Tied(left, result, size), right);
        result
    }
}
