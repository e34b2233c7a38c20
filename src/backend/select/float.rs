//! Scalar SSE2 arithmetic, comparisons and conversions.

use iced_x86::{Code, ConditionCode, Register};
use regalloc2::{RegClass, VReg};

use super::Selector;
use super::emit::{Arg, Size};
use crate::backend::vcode::Slot;
use crate::ir::{FloatOp, FloatPredicate, Type, Value, Width, bits};
use crate::x86::abi::bit_size;
use crate::x86::code::negated;

/// Stands for the size of an SSE register, which has only one.
pub const WHOLE: Size = Size::Qword;

/// The opcode for `ty`, of those for a single and for a double.
pub fn precision(ty: Type, single: Code, double: Code) -> Code {
    if ty == Type::F32 { single } else { double }
}

/// The opcode that loads an SSE value of `ty`.
pub fn load_code(ty: Type) -> Code {
    match ty {
        Type::F32 => Code::Movss_xmm_xmmm32,
        Type::F64 => Code::Movsd_xmm_xmmm64,
        _ => Code::Movups_xmm_xmmm128,
    }
}

impl Selector<'_> {
    pub fn float_constant(&mut self, bits: u128, ty: Type) -> VReg {
        if bits == 0 {
            let zero = self.fresh(RegClass::Float);
            self.emit(Code::Xorps_xmm_xmmm128, &[Arg::Def(zero, WHOLE), Arg::Fixed(Register::XMM0)]);
            self.code.slots.pop();
            self.code.slots.push(Slot::Both);
            return zero;
        }
        let address = self.pooled(bits, (bit_size(ty) / 8) as u8);
        self.define(load_code(ty), RegClass::Float, WHOLE, &[Arg::Mem(address)])
    }

    /// A float as an operand that may be memory.
    fn float_source(&mut self, value: Value) -> Arg {
        let size = Size::holding(self.width(value));
        match self.bits(value) {
            Some(bits) => Arg::Mem(self.pooled(bits.into(), (size.bits() / 8) as u8)),
            None => self.register_or_memory(value, size).arg(size),
        }
    }

    /// An instruction that keeps the upper part of its result, which would make it wait for that register's old value.
    pub fn convert(&mut self, code: Code, source: Arg, rest: &[Arg]) -> VReg {
        let start = match source {
            Arg::Any(input, _) if input.class() == RegClass::Float => input,
            _ => self.float_constant(0, Type::F64),
        };
        let args = [&[source], rest].concat();
        self.modify(code, WHOLE, start, &args)
    }

    pub fn float(&mut self, value: Value, op: FloatOp, args: &[Value]) -> VReg {
        let (ty, from) = (self.function[value].ty, self.function[args[0]].ty);
        let (single, double) = match op {
            FloatOp::Add => (Code::Addss_xmm_xmmm32, Code::Addsd_xmm_xmmm64),
            FloatOp::Sub => (Code::Subss_xmm_xmmm32, Code::Subsd_xmm_xmmm64),
            FloatOp::Mul => (Code::Mulss_xmm_xmmm32, Code::Mulsd_xmm_xmmm64),
            FloatOp::Div => (Code::Divss_xmm_xmmm32, Code::Divsd_xmm_xmmm64),
            FloatOp::Neg => return self.mask(Code::Xorps_xmm_xmmm128, args[0], bits::signed_min),
            FloatOp::Cmp(_) => return self.boolean(value),
            FloatOp::Ext | FloatOp::Trunc => {
                let source = self.float_source(args[0]);
                return self.convert(precision(ty, Code::Cvtsd2ss_xmm_xmmm64, Code::Cvtss2sd_xmm_xmmm32), source, &[]);
            }
            FloatOp::ToSigned => {
                let (size, source) = (Size::computing(bit_size(ty)), self.float_source(args[0]));
                let code = precision(from, Code::Cvttss2si_r32_xmmm32, Code::Cvttsd2si_r32_xmmm64);
                return self.compute(size.of(code), size, &[source]);
            }
            _ => {
                let size = Size::computing(bit_size(from));
                let source = self.register_or_memory(args[0], size).arg(size);
                return self.convert(
                    size.of(precision(ty, Code::Cvtsi2ss_xmm_rm32, Code::Cvtsi2sd_xmm_rm32)),
                    source,
                    &[],
                );
            }
        };
        let is_better_kept = |arg| self.dies_here(arg) && !self.is_foldable(arg) && self.bits(arg).is_none();
        let commutes = matches!(op, FloatOp::Add | FloatOp::Mul) && !is_better_kept(args[0]) && is_better_kept(args[1]);
        let (left, right) = if commutes { (args[1], args[0]) } else { (args[0], args[1]) };
        let (input, source) = (self.reg(left), self.float_source(right));
        self.modify(precision(ty, single, double), WHOLE, input, &[source])
    }

    /// Combines the bits of a float with the mask for its width.
    pub fn mask(&mut self, code: Code, value: Value, mask: fn(Width) -> u128) -> VReg {
        let (input, mask) = (self.reg(value), self.pooled(mask(self.width(value) as Width), 16));
        self.modify(code, WHOLE, input, &[Arg::Mem(mask)])
    }

    pub fn compare_floats(&mut self, predicate: FloatPredicate, left: Value, right: Value) -> ConditionCode {
        if predicate.contains(FloatPredicate::UNORDERED) {
            return negated(self.compare_floats(predicate.complement(), left, right));
        }
        let ty = self.function[left].ty;
        let (less, greater) = (predicate.contains(FloatPredicate::LESS), predicate.contains(FloatPredicate::GREATER));
        let (left, right) = if less && !greater { (right, left) } else { (left, right) };
        let (input, source) = (self.reg(left), self.float_source(right));
        if predicate == FloatPredicate::EQUAL {
            // `ucomisd` would leave this in two flags.
            let code = precision(ty, Code::Cmpss_xmm_xmmm32_imm8, Code::Cmpsd_xmm_xmmm64_imm8);
            let mask = self.modify(code, WHOLE, input, &[source, Arg::byte(0)]);
            let mask = self.transfer(mask, RegClass::Int, Size::Dword);
            self.emit(Code::Test_rm32_r32, &[Arg::Use(mask, Size::Dword); 2]);
            return ConditionCode::ne;
        }
        self.emit(precision(ty, Code::Ucomiss_xmm_xmmm32, Code::Ucomisd_xmm_xmmm64), &[Arg::Use(input, WHOLE), source]);
        match (less && greater, predicate.contains(FloatPredicate::EQUAL)) {
            (true, true) => ConditionCode::np,
            (true, false) => ConditionCode::ne,
            (false, true) => ConditionCode::ae,
            (false, false) => ConditionCode::a,
        }
    }

    /// The low or high double of an SSE register.
    pub fn half(&mut self, whole: Value, index: Value) -> VReg {
        let input = self.reg(whole);
        if self.bits(index) == Some(0) {
            input
        } else {
            self.modify(Code::Movhlps_xmm_xmm, WHOLE, input, &[Arg::Use(input, WHOLE)])
        }
    }

    pub fn join_halves(&mut self, low: Value, high: Value) -> VReg {
        let (low, high) = (self.reg(low), self.reg(high));
        self.modify(Code::Movlhps_xmm_xmm, WHOLE, low, &[Arg::Use(high, WHOLE)])
    }
}
