//! Conditions in the flags, and what reads them: `setcc` and `cmov`.

use iced_x86::{Code, ConditionCode, Register};
use regalloc2::{RegClass, VReg};

use super::emit::{Alu, Arg, Size, Source};
use super::{Selector, class};
use crate::ir::{FloatOp, Kind, Op, Type, Value};
use crate::x86::code::{conditional, negated};

fn code_of(relation: Op) -> ConditionCode {
    match relation {
        Op::Eq => ConditionCode::e,
        Op::Ne => ConditionCode::ne,
        Op::Ult => ConditionCode::b,
        Op::Ule => ConditionCode::be,
        Op::Ugt => ConditionCode::a,
        Op::Uge => ConditionCode::ae,
        Op::Slt => ConditionCode::l,
        Op::Sle => ConditionCode::le,
        Op::Sgt => ConditionCode::g,
        _ => ConditionCode::ge,
    }
}

impl Selector<'_> {
    /// What `value` is without a negation or a `freeze` around it, and whether it was negated.
    ///
    /// Every user of a frozen comparison may repeat it: registers hold one value, poison or not.
    pub fn core(&self, mut value: Value) -> (Value, bool) {
        let mut inverted = false;
        for _ in 0..3 {
            match (self.operands(Op::Xor, value), self.operands(Op::Freeze, value)) {
                (Some(&[inner, one]), _) if self.bits(one) == Some(1) => (value, inverted) = (inner, !inverted),
                (_, Some(&[inner])) if self.function.uses(value).len() == 1 => value = inner,
                _ => break,
            }
        }
        (value, inverted)
    }

    /// Sets the flags, and gives the condition on them under which `value` is true.
    pub fn condition(&mut self, value: Value) -> ConditionCode {
        let (value, inverted) = self.core(value);
        let args = self.function.args(value);
        let code = match self.function[value].kind {
            Kind::Op(op, _) if op.is_comparison() => self.compare(op, args[0], args[1]),
            Kind::Op(
                op @ (Op::UAddOverflow | Op::SAddOverflow | Op::SSubOverflow | Op::UMulOverflow | Op::SMulOverflow),
                _,
            ) => self.overflow(op, args[0], args[1]),
            Kind::Float(FloatOp::Cmp(predicate)) => self.compare_floats(predicate, args[0], args[1]),
            Kind::Op(Op::Trunc, _) if self.is_absorbable(value) => self.test_mask(args[0], 1),
            _ => self.test_mask(value, 1),
        };
        if inverted { negated(code) } else { code }
    }

    fn overflow(&mut self, op: Op, left: Value, right: Value) -> ConditionCode {
        let size = Size::computing(self.width(left));
        let (left, right) = (self.reg(left), self.reg(right));
        match op {
            Op::UMulOverflow => {
                self.in_rdx_and_rax(size.of(Code::Mul_rm32), &[Arg::Any(right, size), Arg::Reads(left, Register::RAX)]);
            }
            Op::SMulOverflow => drop(self.modify(size.of(Code::Imul_r32_rm32), size, left, &[Arg::Any(right, size)])),
            Op::SSubOverflow => drop(self.emit_alu(Alu::CMP, size, Arg::Use(left, size), Source::Reg(right))),
            _ => drop(self.alu(Alu::ADD, size, left, Source::Reg(right))),
        }
        if op == Op::UAddOverflow { ConditionCode::b } else { ConditionCode::o }
    }

    /// Whether [`Selector::carry`] can take `value`.
    pub fn sets_carry(&self, value: Value) -> bool {
        let (Kind::Op(op, _), &[left, right]) = (&self.function[value].kind, self.function.args(value)) else {
            return false;
        };
        match op {
            Op::Eq | Op::Ne => {
                self.bits(right) == Some(0) && self.width(left) == Size::holding(self.width(left)).bits()
            }
            Op::Ult | Op::Uge => self.bits(left).is_none() && self.bits(right) != Some(0),
            Op::Ugt | Op::Ule => self.bits(left).is_none() && self.bits(right).is_none(),
            _ => false,
        }
    }

    /// Like [`Selector::condition`], but the condition is on the carry flag alone.
    pub fn carry(&mut self, value: Value) -> ConditionCode {
        let (Kind::Op(op, _), &[left, right]) = (&self.function[value].kind, self.function.args(value)) else {
            unreachable!()
        };
        match op {
            Op::Eq | Op::Ne => {
                let size = Size::holding(self.width(left));
                let left = self.register_or_memory(left, size).arg(size);
                self.emit_alu(Alu::CMP, size, left, Source::Imm(1));
            }
            Op::Ult | Op::Uge => self.subtract_for_flags(false, left, right),
            _ => self.subtract_for_flags(false, right, left),
        }
        if matches!(op, Op::Eq | Op::Ult | Op::Ugt) { ConditionCode::b } else { ConditionCode::ae }
    }

    fn compare(&mut self, relation: Op, left: Value, right: Value) -> ConditionCode {
        if self.bits(left).is_some() && self.bits(right).is_none() {
            return self.compare(relation.swapped().unwrap_or(relation), right, left);
        }
        let size = Size::holding(self.width(left));
        let sign_test = match (relation, self.signed(right)) {
            _ if self.width(left) != size.bits() => None,
            (Op::Eq | Op::Ne, Some(0)) => {
                let nonzero = self.test_nonzero(left, size);
                return if relation == Op::Ne { nonzero } else { negated(nonzero) };
            }
            (Op::Slt, Some(0)) => Some(ConditionCode::s),
            (Op::Sgt, Some(-1)) | (Op::Sge, Some(0)) => Some(ConditionCode::ns),
            (Op::Slt, Some(1)) | (Op::Sle, Some(0)) => Some(ConditionCode::le),
            (Op::Sgt, Some(0)) => Some(ConditionCode::g),
            _ => None,
        };
        match sign_test {
            Some(_) => self.compare_with_zero(left, size),
            None => self.subtract_for_flags(matches!(relation, Op::Slt | Op::Sle | Op::Sgt | Op::Sge), left, right),
        }
        sign_test.unwrap_or(code_of(relation))
    }

    fn subtract_for_flags(&mut self, signed: bool, left: Value, right: Value) {
        let (width, size) = (self.width(left), Size::holding(self.width(left)));
        // A 16-bit immediate is slow to decode.
        let is_widened = size == Size::Word
            && !signed
            && self.is_clean(left)
            && self.is_clean(right)
            && !self.is_foldable(left)
            && !self.is_foldable(right);
        if width != size.bits() || is_widened {
            let size = Size::computing(width);
            let left = Arg::Use(self.extended(left, signed, size), size);
            let constant = if signed { self.signed(right) } else { self.bits(right).map(|bits| bits as i64) };
            let right = match constant.map(i32::try_from) {
                Some(Ok(constant)) => Source::Imm(constant),
                _ => Source::Reg(self.extended(right, signed, size)),
            };
            self.emit_alu(Alu::CMP, size, left, right);
            return;
        }
        let right = self.source(right, size);
        let left = match right {
            Source::Mem(_) => Arg::Use(self.reg(left), size),
            _ => self.register_or_memory(left, size).arg(size),
        };
        self.emit_alu(Alu::CMP, size, left, right);
    }

    fn compare_with_zero(&mut self, value: Value, size: Size) {
        match self.register_or_memory(value, size) {
            Source::Reg(input) => self.emit(size.of(Code::Test_rm32_r32), &[Arg::Twice(input, size)]),
            source => self.emit_alu(Alu::CMP, size, source.arg(size), Source::Imm(0)),
        };
    }

    fn test_nonzero(&mut self, value: Value, size: Size) -> ConditionCode {
        let is_free = |this: &Self| this.function.uses(value).len() == 1;
        let Some(&[left, right]) = self.operands(Op::And, value).filter(|_| is_free(self)) else {
            self.compare_with_zero(value, size);
            return ConditionCode::ne;
        };
        for (subject, other) in [(left, right), (right, left)].into_iter().filter(|_| size >= Size::Dword) {
            let tested = match (self.absorb(Op::Shl, other), self.absorb(Op::LShr, subject)) {
                (Some(&[one, position]), _) if self.bits(one) == Some(1) => Some((subject, position)),
                (_, Some(&[bits, position])) if self.bits(other) == Some(1) => Some((bits, position)),
                _ => None,
            };
            if let Some((bits, position)) = tested {
                let args = [Arg::Use(self.reg(bits), size), Arg::Use(self.amount(position, size), size)];
                self.emit(size.of(Code::Bt_rm32_r32), &args);
                return ConditionCode::b;
            }
        }
        match self.bits(right) {
            Some(mask) if mask <= u32::MAX.into() => return self.test_mask(left, mask as u32),
            _ => {
                let (left, right) =
                    if self.is_foldable(right) || self.bits(right).is_some() { (right, left) } else { (left, right) };
                let args = [self.register_or_memory(left, size).arg(size), Arg::Use(self.reg(right), size)];
                self.emit(size.of(Code::Test_rm32_r32), &args);
            }
        }
        ConditionCode::ne
    }

    /// Tests whether `value` has a bit of `mask`, which lies within its width.
    fn test_mask(&mut self, value: Value, mask: u32) -> ConditionCode {
        let byte = mask.trailing_zeros() % 32 / 8;
        let (size, subject, mask) = if self.is_foldable(value) && mask >> (8 * byte) <= 0xff {
            let address = self.address(self.function.args(value)[0]);
            (Size::Byte, Arg::Mem(address.plus(byte.into())), mask >> (8 * byte))
        } else {
            let size = if mask <= 0xff { Size::Byte } else { Size::Dword };
            (size, self.register_or_memory(value, size).arg(size), mask)
        };
        self.emit(size.or_byte(Code::Test_rm8_imm8, Code::Test_rm32_imm32), &[subject, size.immediate(mask as i32)]);
        ConditionCode::ne
    }

    /// A condition in a register.
    pub fn boolean(&mut self, value: Value) -> VReg {
        let zero = self.is_clean(value).then(|| self.number(0));
        let code = conditional(Code::Seto_rm8, Code::Setno_rm8, self.condition(value));
        match zero {
            Some(zero) => self.modify(code, Size::Byte, zero, &[]),
            None => self.compute(code, Size::Byte, &[]),
        }
    }

    /// A choice between the difference of two compared values and something else. One `sub` gives both.
    fn choose_difference(&mut self, size: Size, args: &[Value]) -> Option<VReg> {
        let (Kind::Op(relation, _), compared) = (&self.function[args[0]].kind, self.function.args(args[0])) else {
            return None;
        };
        let is_difference = |&arm: &usize| self.absorb(Op::Sub, args[arm]) == Some(compared);
        let arm = [1, 2].into_iter().find(is_difference).filter(|_| relation.is_comparison())?;
        let is_exact = self.width(args[1]) == size.bits()
            || matches!(relation, Op::Ult | Op::Ule | Op::Ugt | Op::Uge)
                && compared.iter().all(|&it| self.is_clean(it));
        is_exact.then(|| {
            let (other, left, right) = (self.reg(args[3 - arm]), self.reg(compared[0]), self.reg(compared[1]));
            let difference = self.alu(Alu::SUB, size, left, Source::Reg(right));
            let condition = if arm == 1 { negated(code_of(*relation)) } else { code_of(*relation) };
            let code = conditional(Code::Cmovo_r32_rm32, Code::Cmovno_r32_rm32, condition);
            self.modify(size.of(code), size, difference, &[Arg::Any(other, size)])
        })
    }

    pub fn choose(&mut self, value: Value, args: &[Value]) -> VReg {
        let (test, then, otherwise, ty) = (args[0], args[1], args[2], self.function[value].ty);
        let size = Size::computing(self.width(value));
        let logic = match (ty, self.bits(then), self.bits(otherwise)) {
            (Type::Int(1), _, Some(0)) => Some((Alu::AND, then)),
            (Type::Int(1), Some(1), _) => Some((Alu::OR, otherwise)),
            _ => None,
        };
        if let Some((alu, other)) = logic {
            let (test, other) = (self.reg(test), self.reg(other));
            return self.alu(alu, size, test, Source::Reg(other));
        }
        if let Some(chosen) = self.choose_difference(size, args) {
            return chosen;
        }
        let merit = |arm| u8::from(self.dies_here(arm)) * (1 + u8::from(self.is_recurrence(arm)));
        let swapped = merit(then) > merit(otherwise);
        let [kept, moved] = if swapped { [then, otherwise] } else { [otherwise, then] }.map(|arm| {
            let arm = self.reg(arm);
            self.transfer(arm, RegClass::Int, size)
        });
        let condition = self.condition(test);
        let code = conditional(
            Code::Cmovo_r32_rm32,
            Code::Cmovno_r32_rm32,
            if swapped { negated(condition) } else { condition },
        );
        let chosen = self.modify(size.of(code), size, kept, &[Arg::Any(moved, size)]);
        self.transfer(chosen, class(ty), size)
    }
}
