//! Values as operands: in a register, as an immediate or in memory, and widened where that is needed.

use cranelift_entity::EntityRef;
use iced_x86::{Code, OpKind};
use regalloc2::{RegClass, VReg};

use super::emit::{Address, Alu, Arg, Base, Size, Source};
use super::{PENDING, Selector, class};
use crate::backend::vcode::Form;
use crate::ir::{Constant, Kind, Op, Type, Value, Width, bits};
use crate::x86::abi::{bit_size, is_sse};
use crate::x86::code::Reference;

impl<'a> Selector<'a> {
    pub fn width(&self, value: Value) -> u32 {
        bit_size(self.function[value].ty)
    }

    pub fn is_clean(&self, value: Value) -> bool {
        self.facts.is_clean(self.function, value)
    }

    /// The bits of a constant, zero-extended.
    pub fn bits(&self, value: Value) -> Option<u64> {
        match self.function[value].kind {
            Kind::Const(Constant::Bits(bits)) => Some(bits as u64),
            _ => None,
        }
    }

    /// The bits of a constant, sign-extended.
    pub fn signed(&self, value: Value) -> Option<i64> {
        self.bits(value).map(|bits| bits::signed(bits.into(), self.width(value) as Width) as i64)
    }

    /// A constant that can be an immediate where only its own bits matter.
    pub fn immediate(&self, value: Value) -> Option<i32> {
        self.signed(value)?.try_into().ok()
    }

    /// The operands of `value`, if it is an `op`.
    pub fn operands(&self, op: Op, value: Value) -> Option<&'a [Value]> {
        matches!(self.function[value].kind, Kind::Op(found, _) if found == op).then(|| self.function.args(value))
    }

    /// Whether the work of `value` can move into its one user without being done more often.
    pub fn is_absorbable(&self, value: Value) -> bool {
        self.function.uses(value).len() == 1 && self.function.block(value) == self.function.block(self.root)
    }

    /// Like [`Selector::operands`], if `value` is also absorbable.
    pub fn absorb(&self, op: Op, value: Value) -> Option<&'a [Value]> {
        self.operands(op, value).filter(|_| self.is_absorbable(value))
    }

    /// Whether the register of `value` seems to be free after the current instruction.
    pub fn dies_here(&self, value: Value) -> bool {
        let depth = |value| self.function.block(value).map_or(0, |block| self.loops.depth(block));
        !self.demanded[value]
            && (matches!(self.function[value].kind, Kind::Const(_)) || depth(value) >= depth(self.root))
    }

    /// The register of `value`. Constants and fixed addresses are made anew for each user.
    pub fn reg(&mut self, value: Value) -> VReg {
        let ty = self.function[value].ty;
        match self.function[value].kind {
            Kind::Const(Constant::Bits(bits)) if is_sse(ty) => self.float_constant(bits, ty),
            Kind::Const(Constant::Bits(bits)) => self.number(bits as u64),
            // One use in the source may be several here, as in a minimum or a remainder, and they must agree.
            Kind::Const(Constant::Undef | Constant::Poison) if is_sse(ty) => self.float_constant(0, ty),
            Kind::Const(Constant::Undef | Constant::Poison) => self.number(0),
            _ if self.is_fixed_address(value) => {
                let address = self.address(value);
                self.lea(Size::Qword, address)
            }
            _ => self.demand(value),
        }
    }

    /// The register that the instruction of `value` will define.
    pub fn demand(&mut self, value: Value) -> VReg {
        self.demanded[value] = true;
        VReg::new(PENDING + value.index(), class(self.function[value].ty))
    }

    /// Like [`Selector::reg`], for a value that is only handed on. An undefined one then needs no instruction.
    pub fn handed_on(&mut self, value: Value) -> VReg {
        let ty = self.function[value].ty;
        match self.function[value].kind {
            Kind::Const(Constant::Undef) => {}
            // Narrower poison counts as clean.
            Kind::Const(Constant::Poison) if ty.width().is_none_or(|width| width == 64) => {}
            _ => return self.reg(value),
        }
        let result = self.fresh(class(ty));
        self.emit(Code::INVALID, &[Arg::Def(result, Size::Qword)]).form = Form::Marker;
        result
    }

    /// A register with these 64 bits. It leaves the flags alone.
    pub fn number(&mut self, bits: u64) -> VReg {
        let (code, size, kind) = match (u32::try_from(bits), i32::try_from(bits as i64)) {
            (Ok(_), _) => (Code::Mov_r32_imm32, Size::Dword, OpKind::Immediate32),
            (_, Ok(_)) => (Code::Mov_rm64_imm32, Size::Qword, OpKind::Immediate32to64),
            _ => (Code::Mov_r64_imm64, Size::Qword, OpKind::Immediate64),
        };
        self.compute(code, size, &[Arg::Imm(kind, bits as i64)])
    }

    /// The address of read-only bytes, aligned to their size.
    pub fn pooled(&mut self, bits: u128, bytes: u8) -> Address {
        let constants = &mut self.code.pools.constants;
        let index = *self.constants.entry((bits, bytes)).or_insert_with(|| {
            constants.push((bits, bytes));
            constants.len() as u32 - 1
        });
        Base::Rip(Reference::Constant(index)).into()
    }

    /// Whether `value` is a load that the current instruction can do itself.
    pub fn is_foldable(&self, value: Value) -> bool {
        matches!(self.function[value].kind, Kind::Load(access) if access.is_plain())
            && self.function.uses(value).len() == 1
            && self.facts.share_memory(value, self.root)
    }

    /// `value` for an operand of `size` that may be a register or memory.
    pub fn register_or_memory(&mut self, value: Value, size: Size) -> Source {
        if self.is_foldable(value) && self.width(value) == size.bits() {
            return Source::Mem(self.address(self.function.args(value)[0]));
        }
        match self.bits(value) {
            Some(bits) if size == Size::Qword && self.immediate(value).is_none() => {
                Source::Mem(self.pooled(bits.into(), 8))
            }
            _ => Source::Reg(self.reg(value)),
        }
    }

    /// `value` for an operand of `size` that may be anything.
    pub fn source(&mut self, value: Value, size: Size) -> Source {
        self.immediate(value).map_or_else(|| self.register_or_memory(value, size), Source::Imm)
    }

    /// A register that holds `value` widened to `size`, with zeros above that.
    pub fn extended(&mut self, value: Value, signed: bool, size: Size) -> VReg {
        let width = self.width(value);
        if let Some(number) = if signed { self.signed(value).map(|number| number as u64) } else { self.bits(value) } {
            return self.number(number & bits::mask(size.bits() as Width) as u64);
        }
        if width == size.bits() { self.reg(value) } else { self.extend(value, signed, size) }
    }

    /// A register that holds `value` with zeros above it.
    pub fn zero_extended(&mut self, value: Value) -> VReg {
        self.extended(value, false, Size::Qword)
    }

    fn extend(&mut self, value: Value, signed: bool, size: Size) -> VReg {
        let (width, from) = (self.width(value), Size::holding(self.width(value)));
        if !signed && self.is_clean(value) {
            return self.reg(value);
        }
        if width == from.bits() {
            let source = self.register_or_memory(value, from);
            return self.widen(source, from, signed, size);
        }
        if width == 1 && signed {
            let bit = self.zero_extended(value);
            return self.modify(size.of(Code::Neg_rm32), size, bit, &[]);
        }
        let input = self.reg(value);
        if !signed && width < 32 {
            return self.alu(Alu::AND, Size::Dword, input, Source::Imm(i32::MAX >> (31 - width)));
        }
        let spare = [Arg::byte(size.bits() - width)];
        let raised = self.modify(size.of(Code::Shl_rm32_imm8), size, input, &spare);
        self.modify(size.of(if signed { Code::Sar_rm32_imm8 } else { Code::Shr_rm32_imm8 }), size, raised, &spare)
    }

    /// The low part of size `from` of a register or memory, widened to `size`.
    pub fn widen(&mut self, source: Source, from: Size, signed: bool, size: Size) -> VReg {
        let (code, size) = match (signed, from) {
            (_, Size::Qword) => (Code::Mov_r64_rm64, Size::Qword),
            (false, Size::Byte) => (Code::Movzx_r32_rm8, Size::Dword),
            (false, Size::Word) => (Code::Movzx_r32_rm16, Size::Dword),
            (false, Size::Dword) => (Code::Mov_r32_rm32, Size::Dword),
            (true, Size::Byte) => (size.of(Code::Movsx_r32_rm8), size),
            (true, Size::Word) => (size.of(Code::Movsx_r32_rm16), size),
            (true, Size::Dword) => (Code::Movsxd_r64_rm32, Size::Qword),
        };
        self.compute(code, size, &[source.arg(from)])
    }

    /// The same bits as `ty`, in the other kind of register if need be.
    pub fn bitcast(&mut self, value: Value, ty: Type) -> VReg {
        let input = self.reg(value);
        self.transfer(input, class(ty), Size::computing(bit_size(ty)))
    }

    pub fn transfer(&mut self, input: VReg, class: RegClass, size: Size) -> VReg {
        let code = match (input.class(), class, size) {
            (RegClass::Int, RegClass::Float, Size::Qword) => Code::Movq_xmm_rm64,
            (RegClass::Int, RegClass::Float, _) => Code::Movd_xmm_rm32,
            (RegClass::Float, RegClass::Int, Size::Qword) => Code::Movq_rm64_xmm,
            (RegClass::Float, RegClass::Int, _) => Code::Movd_rm32_xmm,
            _ => return input,
        };
        self.define(code, class, size, &[Arg::Use(input, size)])
    }
}
