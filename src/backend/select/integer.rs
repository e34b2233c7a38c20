//! Integer arithmetic, logic, shifts and casts.

use iced_x86::{Code, ConditionCode, OpKind, Register};
use regalloc2::{RegClass, VReg};

use super::Selector;
use super::emit::{Address, Alu, Arg, Base, Size, Source};
use crate::ir::{Op, Value};
use crate::x86::Features;

/// The opcodes of a shift or rotation.
#[derive(Clone, Copy)]
struct Shift {
    /// By an immediate, on a byte and on 32 bits.
    fixed: (Code, Code),
    /// By `cl`, on a byte and on 32 bits.
    variable: (Code, Code),
    /// By any register, with BMI2.
    free: Option<Code>,
}

impl Shift {
    fn of(op: Op) -> Shift {
        let (fixed, variable, free) = match op {
            Op::Shl => (
                (Code::Shl_rm8_imm8, Code::Shl_rm32_imm8),
                (Code::Shl_rm8_CL, Code::Shl_rm32_CL),
                Some(Code::VEX_Shlx_r32_rm32_r32),
            ),
            Op::LShr => (
                (Code::Shr_rm8_imm8, Code::Shr_rm32_imm8),
                (Code::Shr_rm8_CL, Code::Shr_rm32_CL),
                Some(Code::VEX_Shrx_r32_rm32_r32),
            ),
            Op::AShr => (
                (Code::Sar_rm8_imm8, Code::Sar_rm32_imm8),
                (Code::Sar_rm8_CL, Code::Sar_rm32_CL),
                Some(Code::VEX_Sarx_r32_rm32_r32),
            ),
            Op::Fshl => ((Code::Rol_rm8_imm8, Code::Rol_rm32_imm8), (Code::Rol_rm8_CL, Code::Rol_rm32_CL), None),
            _ => ((Code::Ror_rm8_imm8, Code::Ror_rm32_imm8), (Code::Ror_rm8_CL, Code::Ror_rm32_CL), None),
        };
        Shift { fixed, variable, free }
    }
}

impl Selector<'_> {
    pub fn integer(&mut self, value: Value, op: Op, args: &[Value]) -> VReg {
        let (left, right) = (args[0], args[args.len() - 1]);
        let size = Size::computing(self.width(value));
        match op {
            Op::Add => self.add(size, left, right),
            Op::Sub => self.subtract(size, left, right),
            Op::Mul => self.multiply(size, left, right),
            Op::And => self.and(size, left, right),
            Op::Or => self.logic(Alu::OR, size, left, right),
            Op::Xor if self.signed(right) == Some(-1) && self.width(value) == size.bits() => {
                let input = self.reg(left);
                self.modify(size.of(Code::Not_rm32), size, input, &[])
            }
            Op::Xor => self.logic(Alu::XOR, size, left, right),
            Op::Shl if self.scaling(value).is_some() && (!self.dies_here(left) || self.bits(right) == Some(1)) => {
                self.multiply_by(size, left, 1 << self.bits(right).unwrap_or(0))
            }
            Op::Shl | Op::LShr | Op::AShr => {
                let input = if op == Op::Shl { self.reg(left) } else { self.extended(left, op == Op::AShr, size) };
                self.shift(op, size, input, right)
            }
            Op::Fshl | Op::Fshr if left == args[1] => {
                let input = self.reg(left);
                self.shift(op, Size::holding(self.width(value)), input, right)
            }
            Op::Fshl | Op::Fshr => self.double_shift(op, size, args),
            Op::UDiv | Op::SDiv | Op::URem | Op::SRem => self.divide(op, size, left, right),
            Op::ZExt => self.zero_extended(left),
            Op::SExt => self.extended(left, true, size),
            Op::Trunc | Op::Freeze => self.reg(left),
            Op::Select => self.choose(value, args),
            Op::Bswap => {
                let input = self.reg(left);
                self.modify(size.of(Code::Bswap_r32), size, input, &[])
            }
            Op::Ctlz if !self.features.contains(Features::LZCNT) => {
                let highest = self.count(Code::Bsr_r32_rm32, size, left);
                self.alu(Alu::XOR, size, highest, Source::Imm(size.bits() as i32 - 1))
            }
            Op::Ctlz => self.count(Code::Lzcnt_r32_rm32, size, left),
            // A processor without BMI runs this as `bsf`, which differs only for zero, and zero is then poison.
            Op::Cttz => self.count(Code::Tzcnt_r32_rm32, size, left),
            Op::Ctpop => self.count(Code::Popcnt_r32_rm32, size, left),
            _ => self.boolean(value),
        }
    }

    fn count(&mut self, code: Code, size: Size, value: Value) -> VReg {
        let input = self.reg(value);
        self.compute(size.of(code), size, &[Arg::Use(input, size)])
    }

    /// The operands of a commutative operation, first the one that is better overwritten.
    fn commuted(&self, left: Value, right: Value) -> (Value, Value) {
        let merit = |value| match () {
            _ if self.bits(value).is_some() => 0,
            _ if self.is_foldable(value) && self.width(value) >= 32 => 1,
            _ if !self.dies_here(value) => 2,
            _ => 3 + u8::from(self.is_recurrence(value)),
        };
        if merit(right) > merit(left) { (right, left) } else { (left, right) }
    }

    /// Whether `value` is a phi to which the current instruction's result goes back.
    pub fn is_recurrence(&self, value: Value) -> bool {
        let args = self.function.args(value);
        matches!(self.function[value].kind, crate::ir::Kind::Phi(_)) && args.len() <= 4 && args.contains(&self.root)
    }

    /// `left` plus or minus a comparison that the carry flag can hold.
    fn with_carry(&mut self, adds: bool, size: Size, left: Value, bit: Value) -> Option<VReg> {
        let test = self.absorb(Op::ZExt, bit)?[0];
        self.sets_carry(test).then(|| {
            let input = self.reg(left);
            match (self.carry(test), adds) {
                (ConditionCode::b, true) => self.alu(Alu::ADC, size, input, Source::Imm(0)),
                (ConditionCode::b, false) => self.alu(Alu::SBB, size, input, Source::Imm(0)),
                (_, true) => self.alu(Alu::SBB, size, input, Source::Imm(-1)),
                (_, false) => self.alu(Alu::ADC, size, input, Source::Imm(-1)),
            }
        })
    }

    fn add(&mut self, size: Size, left: Value, right: Value) -> VReg {
        if let Some(sum) = self.with_carry(true, size, left, right).or_else(|| self.with_carry(true, size, right, left))
        {
            return sum;
        }
        let (mut left, mut right) = self.commuted(left, right);
        let mut displacement = 0;
        let is_scaled = |this: &Self, value| this.scaling(value).is_some() && this.is_absorbable(value);
        if let Some(constant) = self.immediate(right) {
            let inner = self
                .terms(left)
                .filter(|&(a, b)| self.is_absorbable(left) && !self.is_foldable(a) && !self.is_foldable(b));
            let Some(terms) = inner.filter(|&(_, term)| self.bits(term).is_none()) else {
                let mut address = Address { base: Base::None, index: None, displacement: constant };
                match self.scaling(left).filter(|_| self.is_absorbable(left)) {
                    Some((index, 2)) => {
                        (address.base, address.index) = (Base::Reg(self.reg(index)), Some((self.reg(index), 1)))
                    }
                    Some((index, scale)) => address.index = Some((self.reg(index), scale)),
                    None => address.base = Base::Reg(self.reg(left)),
                }
                return self.lea(size, address);
            };
            ((left, right), displacement) = (terms, constant);
        } else if self.bits(right).is_some() || self.is_foldable(right) && self.width(right) == size.bits() {
            return self.two_address(Alu::ADD, size, left, right);
        }
        if is_scaled(self, left) {
            (left, right) = (right, left);
        }
        let absorbs = is_scaled(self, right)
            || self.terms(right).is_some_and(|(_, term)| self.bits(term).is_some()) && self.is_absorbable(right);
        if !absorbs && displacement == 0 && self.dies_here(left) {
            return self.two_address(Alu::ADD, size, left, right);
        }
        let index = Some(if absorbs { self.scaled(right, 1, &mut displacement) } else { (self.reg(right), 1) });
        let base = Base::Reg(self.reg(left));
        self.lea(size, Address { base, index, displacement })
    }

    fn two_address(&mut self, alu: Alu, size: Size, left: Value, right: Value) -> VReg {
        let (input, source) = (self.reg(left), self.source(right, size));
        self.alu(alu, size, input, source)
    }

    fn subtract(&mut self, size: Size, left: Value, right: Value) -> VReg {
        if self.bits(left) == Some(0) {
            let input = self.reg(right);
            return self.modify(size.of(Code::Neg_rm32), size, input, &[]);
        }
        self.with_carry(false, size, left, right).unwrap_or_else(|| self.two_address(Alu::SUB, size, left, right))
    }

    /// A constant keeps the zeros above its width, on which [`Facts`](super::Facts) counts.
    fn logic(&mut self, alu: Alu, size: Size, left: Value, right: Value) -> VReg {
        let (left, right) = self.commuted(left, right);
        match self.bits(right).filter(|_| self.width(right) < size.bits()) {
            Some(bits) => {
                let source = i32::try_from(bits).map_or_else(|_| Source::Reg(self.number(bits)), Source::Imm);
                let input = self.reg(left);
                self.alu(alu, size, input, source)
            }
            None => self.two_address(alu, size, left, right),
        }
    }

    fn and(&mut self, size: Size, left: Value, right: Value) -> VReg {
        let (left, right) = self.commuted(left, right);
        match self.bits(right) {
            Some(mask @ (0xff | 0xffff | 0xffff_ffff)) => {
                let from = Size::holding(mask.count_ones());
                let source = match self.is_foldable(left) {
                    true => Source::Mem(self.address(self.function.args(left)[0])),
                    false => Source::Reg(self.reg(left)),
                };
                return self.widen(source, from, false, size);
            }
            Some(mask @ ..0xffff_ffff) => {
                let input = self.reg(left);
                return self.alu(Alu::AND, Size::Dword, input, Source::Imm(mask as i32));
            }
            _ => {}
        }
        if self.features.contains(Features::BMI) && self.width(left) == size.bits() && self.bits(right).is_none() {
            for (plain, other) in [(left, right), (right, left)] {
                let minus_one =
                    |op| self.absorb(op, other).filter(|args| self.signed(args[1]) == Some(-1)).map(|args| args[0]);
                if minus_one(Op::Add) == Some(plain) {
                    let input = Arg::Any(self.reg(plain), size);
                    return self.compute(size.of(Code::VEX_Blsr_r32_rm32), size, &[input]);
                }
                if let Some(inverted) = minus_one(Op::Xor) {
                    let sources = [Arg::Use(self.reg(inverted), size), self.register_or_memory(plain, size).arg(size)];
                    return self.compute(size.of(Code::VEX_Andn_r32_r32_rm32), size, &sources);
                }
            }
        }
        self.logic(Alu::AND, size, left, right)
    }

    fn multiply(&mut self, size: Size, left: Value, right: Value) -> VReg {
        let (left, right) = self.commuted(left, right);
        match self.signed(right) {
            Some(factor) if i32::try_from(factor).is_ok() || factor.count_ones() == 1 => {
                self.multiply_by(size, left, factor)
            }
            _ => {
                let (input, source) = (self.reg(left), self.register_or_memory(right, size));
                self.modify(size.of(Code::Imul_r32_rm32), size, input, &[source.arg(size)])
            }
        }
    }

    /// `value` shifted left by `amount`, if it is a bit field that can be taken out in that place to begin with.
    fn raised_field(&mut self, value: Value, amount: u64) -> Option<VReg> {
        let field = self.absorb(Op::ZExt, value).map_or(value, |args| args[0]);
        let &[shifted, mask] = self.absorb(Op::And, field).filter(|_| self.width(field) == 32)? else { return None };
        let &[whole, position] = self.absorb(Op::LShr, shifted)? else { return None };
        let position = self.bits(position).filter(|position| (amount + 1..32).contains(position))?;
        let (mask, whole) = (self.bits(mask)? & u64::from(u32::MAX >> position), self.reg(whole));
        let lowered = self.modify(Code::Shr_rm32_imm8, Size::Dword, whole, &[Arg::byte((position - amount) as u32)]);
        Some(self.alu(Alu::AND, Size::Dword, lowered, Source::Imm((mask << amount) as i32)))
    }

    fn multiply_by(&mut self, size: Size, value: Value, factor: i64) -> VReg {
        if factor.count_ones() == 1
            && let Some(field) =
                self.is_absorbable(value).then(|| self.raised_field(value, factor.trailing_zeros().into())).flatten()
        {
            return field;
        }
        match factor {
            2 | 3 | 5 | 9 => {
                let input = self.reg(value);
                self.lea(size, Address { index: Some((input, factor as u8 - 1)), ..Base::Reg(input).into() })
            }
            4 | 8 if !self.dies_here(value) => {
                let index = Some((self.reg(value), factor as u8));
                self.lea(size, Address { index, ..Base::None.into() })
            }
            _ if factor.count_ones() == 1 => {
                let input = self.reg(value);
                self.modify(size.of(Code::Shl_rm32_imm8), size, input, &[Arg::byte(factor.trailing_zeros())])
            }
            _ => {
                let source = self.register_or_memory(value, size).arg(size);
                let (code, factor) = match (i8::try_from(factor), size) {
                    (Ok(_), Size::Qword) => (Code::Imul_r32_rm32_imm8, Arg::Imm(OpKind::Immediate8to64, factor)),
                    (Ok(_), _) => (Code::Imul_r32_rm32_imm8, Arg::Imm(OpKind::Immediate8to32, factor)),
                    _ => (Code::Imul_r32_rm32_imm32, size.immediate(factor as i32)),
                };
                self.compute(size.of(code), size, &[source, factor])
            }
        }
    }

    /// The high half of `product`, whose factors are extensions of 64-bit values.
    pub fn multiply_high(&mut self, product: Value) -> VReg {
        let factors = self.function.args(product);
        let code = if self.operands(Op::SExt, factors[0]).is_some() { Code::Imul_rm64 } else { Code::Mul_rm64 };
        let [left, right] = [0, 1].map(|index| self.function.args(factors[index])[0]);
        let (left, right) = if self.bits(right).is_some() { (right, left) } else { (left, right) };
        let (left, right) = (self.reg(left), self.reg(right));
        self.in_rdx_and_rax(code, &[Arg::Any(right, Size::Qword), Arg::Reads(left, Register::RAX)]).0
    }

    /// An instruction that writes `rdx` and `rax`.
    pub fn in_rdx_and_rax(&mut self, code: Code, sources: &[Arg]) -> (VReg, VReg) {
        let (high, low) = (self.fresh(RegClass::Int), self.fresh(RegClass::Int));
        let mut args = [Arg::Writes(high, Register::RDX); 5];
        args[..sources.len()].copy_from_slice(sources);
        args[sources.len() + 1] = Arg::Writes(low, Register::RAX);
        self.emit(code, &args[..sources.len() + 2]);
        (high, low)
    }

    fn divide(&mut self, op: Op, size: Size, dividend: Value, divisor: Value) -> VReg {
        let signed = matches!(op, Op::SDiv | Op::SRem);
        let (low, divisor) = (self.extended(dividend, signed, size), self.extended(divisor, signed, size));
        let high = if signed { self.fresh(RegClass::Int) } else { self.number(0) };
        if signed {
            let code = if size == Size::Qword { Code::Cqo } else { Code::Cdq };
            self.emit(code, &[Arg::Reads(low, Register::RAX), Arg::Writes(high, Register::RDX)]);
        }
        let code = size.of(if signed { Code::Idiv_rm32 } else { Code::Div_rm32 });
        let sources = [Arg::Any(divisor, size), Arg::Reads(low, Register::RAX), Arg::Reads(high, Register::RDX)];
        let (remainder, quotient) = self.in_rdx_and_rax(code, &sources);
        if matches!(op, Op::UDiv | Op::SDiv) { quotient } else { remainder }
    }

    /// A register whose low bits are those of `amount` that an instruction of `size` looks at.
    pub fn amount(&mut self, mut amount: Value, size: Size) -> VReg {
        let seen = u64::from(size.bits() - 1);
        for _ in 0..3 {
            match (self.operands(Op::ZExt, amount), self.operands(Op::And, amount)) {
                (Some(&[narrow]), _) if self.width(narrow) >= 8 => amount = narrow,
                (_, Some(&[unmasked, mask])) if self.bits(mask).is_some_and(|mask| mask & seen == seen) => {
                    amount = unmasked
                }
                _ => break,
            }
        }
        if self.width(amount) < 8 { self.zero_extended(amount) } else { self.reg(amount) }
    }

    fn shift(&mut self, op: Op, size: Size, input: VReg, amount: Value) -> VReg {
        let Shift { fixed, variable, free } = Shift::of(op);
        if let Some(amount) = self.bits(amount) {
            return self.modify(size.or_byte(fixed.0, fixed.1), size, input, &[Arg::byte(amount as u32 % size.bits())]);
        }
        let amount = self.amount(amount, size);
        match free.filter(|_| self.features.contains(Features::BMI2)) {
            Some(code) => self.compute(size.of(code), size, &[Arg::Any(input, size), Arg::Use(amount, size)]),
            None => {
                let count = [Arg::Fixed(Register::CL), Arg::Reads(amount, Register::RCX)];
                self.modify(size.or_byte(variable.0, variable.1), size, input, &count)
            }
        }
    }

    fn double_shift(&mut self, op: Op, size: Size, args: &[Value]) -> VReg {
        let (kept, entering, fixed, variable) = match op {
            Op::Fshl => (args[0], args[1], Code::Shld_rm32_r32_imm8, Code::Shld_rm32_r32_CL),
            _ => (args[1], args[0], Code::Shrd_rm32_r32_imm8, Code::Shrd_rm32_r32_CL),
        };
        let (kept, entering) = (self.reg(kept), Arg::Use(self.reg(entering), size));
        match self.bits(args[2]) {
            Some(amount) => {
                self.modify(size.of(fixed), size, kept, &[entering, Arg::byte(amount as u32 % size.bits())])
            }
            None => {
                let amount = Arg::Reads(self.amount(args[2], size), Register::RCX);
                self.modify(size.of(variable), size, kept, &[entering, Arg::Fixed(Register::CL), amount])
            }
        }
    }
}
