//! The meaning of each instruction, as Intel's and AMD's manuals give it. What either leaves open is undefined.

use iced_x86::{Instruction, Mnemonic as M};

use super::Flag::{self, Adjust, Carry, Overflow, Parity, Sign, Zero};
use super::{Conditional, Inst, Machine, Operand, Part, Reg, Unmodelled};
use crate::ir::{NodeId, Op, Width, bits};

type Symbolic = Inst<NodeId>;

impl Machine {
    /// Runs `instruction`. If it is not modelled, the state is as it was.
    pub fn execute(&mut self, instruction: &Instruction) -> Result<(), Unmodelled> {
        let inst = Inst::of(instruction).ok_or(Unmodelled)?.map(|_, value| self.constant(value as u128, 64));
        self.step(&inst)
    }

    /// Runs `inst`, which must have an encoding, and whose constants are nodes of 64 bits.
    pub fn step(&mut self, inst: &Symbolic) -> Result<(), Unmodelled> {
        let in_memory = inst.address().is_some();
        let w = inst.width(0);
        match inst.mnemonic {
            M::Nop => {}
            M::Mov | M::Movzx | M::Movsx => {
                let value = self.read(inst, 1);
                let value = self.resize(if inst.mnemonic == M::Movsx { Op::SExt } else { Op::ZExt }, value, w);
                self.write(inst, value);
            }
            M::Lea => {
                let address = self.address(&inst.address().ok_or(Unmodelled)?);
                let value = self.zext(address, w);
                self.write(inst, value);
            }
            // With memory it is atomic.
            M::Xchg if !in_memory => {
                let (first, second) = (self.read(inst, 0), self.read(inst, 1));
                self.write(inst, second);
                self.write(&Inst::new(M::Mov, &inst.operands[1..]), first);
            }
            M::Add | M::Adc | M::Sub | M::Sbb | M::Cmp | M::Inc | M::Dec | M::Neg => self.arithmetic(inst),
            M::And | M::Or | M::Xor | M::Test => self.logic(inst),
            M::Not => {
                let value = self.read(inst, 0);
                let value = self.not(value);
                self.write(inst, value);
            }
            M::Bswap if w >= 32 => {
                let value = self.read(inst, 0);
                let value = self.op(Op::Bswap, &[value]);
                self.write(inst, value);
            }
            M::Shl | M::Shr | M::Sar | M::Rol | M::Ror => self.shift(inst),
            M::Shld | M::Shrd if w >= 32 => self.shift(inst),
            M::Shlx | M::Shrx | M::Sarx | M::Rorx => {
                let (value, count) = (self.read(inst, 1), self.count(inst, 2));
                let value = self.shifted(inst.mnemonic, value, value, count);
                self.write(inst, value);
            }
            M::Mul | M::Imul => self.multiply(inst),
            M::Div | M::Idiv => self.divide(inst),
            M::Cwd => self.spread_sign(16),
            M::Cdq => self.spread_sign(32),
            M::Cqo => self.spread_sign(64),
            // A bit number in a register can reach beyond a memory operand.
            M::Bt | M::Bts | M::Btr | M::Btc if !in_memory || matches!(inst.operands[1], Operand::Imm(_)) => {
                self.test_bit(inst);
            }
            M::Popcnt | M::Lzcnt | M::Tzcnt => self.count_bits(inst),
            M::Bsf | M::Bsr => self.scan_bits(inst),
            M::Andn | M::Blsi | M::Blsr | M::Blsmsk | M::Bzhi => self.manipulate_bits(inst),
            other => self.conditional(inst, Conditional::of(other).ok_or(Unmodelled)?),
        }
        Ok(())
    }

    fn conditional(&mut self, inst: &Symbolic, (kind, condition): (Conditional, iced_x86::ConditionCode)) {
        let holds = self.condition(condition);
        let value = match kind {
            Conditional::Jump => return self.state.taken = Some(holds),
            Conditional::Set => self.zext(holds, 8),
            // It loads, and clears the upper half, even if the condition fails.
            Conditional::Move => {
                let (old, new) = (self.read(inst, 0), self.read(inst, 1));
                self.op(Op::Select, &[holds, new, old])
            }
        };
        self.write(inst, value);
    }

    fn arithmetic(&mut self, inst: &Symbolic) {
        let (first, w) = (self.read(inst, 0), inst.width(0));
        let (a, b) = match inst.mnemonic {
            M::Inc | M::Dec => (first, self.constant(1, w)),
            M::Neg => (self.constant(0, w), first),
            _ => (first, self.read(inst, 1)),
        };
        let (op, carries, overflows) = match inst.mnemonic {
            M::Add | M::Adc | M::Inc => (Op::Add, Op::UAddOverflow, Op::SAddOverflow),
            _ => (Op::Sub, Op::Ult, Op::SSubOverflow),
        };
        let mut result = self.op(op, &[a, b]);
        let (mut carry, mut overflow) = (self.op(carries, &[a, b]), self.op(overflows, &[a, b]));
        if matches!(inst.mnemonic, M::Adc | M::Sbb) {
            let extra = self.read_flag(Carry);
            let step = [result, self.zext(extra, w)];
            let (carries, overflows) = (self.op(carries, &step), self.op(overflows, &step));
            // If both steps overflow, the second undoes the first.
            (carry, overflow) = (self.op(Op::Or, &[carry, carries]), self.op(Op::Xor, &[overflow, overflows]));
            result = self.op(op, &step);
        }
        let without_carries = self.op(Op::Xor, &[a, b]);
        let carries = self.op(Op::Xor, &[without_carries, result]);
        let adjust = self.bit(carries, 4);
        self.set_flags(&[(Overflow, overflow), (Adjust, adjust)]);
        if !matches!(inst.mnemonic, M::Inc | M::Dec) {
            self.set_flags(&[(Carry, carry)]);
        }
        self.describe(result);
        if inst.mnemonic != M::Cmp {
            self.write(inst, result);
        }
    }

    fn logic(&mut self, inst: &Symbolic) {
        let op = match inst.mnemonic {
            M::Or => Op::Or,
            M::Xor => Op::Xor,
            _ => Op::And,
        };
        let args = [self.read(inst, 0), self.read(inst, 1)];
        let result = self.op(op, &args);
        self.clear(&[Overflow, Carry]);
        self.undefine(&[Adjust]);
        self.describe(result);
        if inst.mnemonic != M::Test {
            self.write(inst, result);
        }
    }

    /// Operand `index` as a shift count: masked, and as wide as the destination but at least 32 bits.
    fn count(&mut self, inst: &Symbolic, index: usize) -> NodeId {
        let (count, wide) = (self.read(inst, index), inst.width(0).max(32));
        let count = self.zext(count, wide);
        self.op_by(Op::And, count, u128::from(wide) - 1)
    }

    /// `value` shifted by `count`. Rotations and double shifts take the incoming bits from `fill`.
    fn shifted(&mut self, mnemonic: M, value: NodeId, fill: NodeId, count: NodeId) -> NodeId {
        let w = self.width(value);
        let (op, extend) = match mnemonic {
            M::Shl | M::Shlx => (Op::Shl, Op::ZExt),
            M::Shr | M::Shrx => (Op::LShr, Op::ZExt),
            M::Sar | M::Sarx => (Op::AShr, Op::SExt),
            _ => {
                let count = self.zext(count, w);
                return match mnemonic {
                    M::Rol | M::Shld => self.op(Op::Fshl, &[value, fill, count]),
                    _ => self.op(Op::Fshr, &[fill, value, count]),
                };
            }
        };
        let wide = self.resize(extend, value, self.width(count));
        let result = self.op(op, &[wide, count]);
        self.zext(result, w)
    }

    fn shift(&mut self, inst: &Symbolic) {
        let (mnemonic, w) = (inst.mnemonic, inst.width(0));
        let value = self.read(inst, 0);
        let fill = if inst.arity() == 3 { self.read(inst, 1) } else { value };
        let count = self.count(inst, inst.arity() - 1);
        let result = self.shifted(mnemonic, value, fill, count);

        let before = self.state.flags;
        let fewer = self.op_by(Op::Sub, count, 1);
        let fewer = self.op_by(Op::And, fewer, u128::from(w.max(32)) - 1);
        let almost = self.shifted(mnemonic, value, fill, fewer);
        let mut carry = self.bit(almost, if matches!(mnemonic, M::Shl | M::Rol | M::Shld) { w - 1 } else { 0 });
        if w < 32 && matches!(mnemonic, M::Shl | M::Shr) {
            let within = self.op_by(Op::Ult, count, w.into());
            carry = self.defined_if(within, carry);
        }
        let changes = self.op(Op::Xor, &[value, result]);
        let (sign_changes, by_one) = (self.bit(changes, w - 1), self.op_by(Op::Eq, count, 1));
        let overflow = self.defined_if(by_one, sign_changes);
        self.set_flags(&[(Carry, carry), (Overflow, overflow)]);
        if !matches!(mnemonic, M::Rol | M::Ror) {
            self.undefine(&[Adjust]);
            self.describe(result);
        }
        // A count of zero leaves every flag alone.
        let (after, moves) = (std::mem::replace(&mut self.state.flags, before), self.op_by(Op::Ne, count, 0));
        for flag in Flag::ALL.into_iter().filter(|&flag| after[flag as usize] != before[flag as usize]) {
            let old = self.flag(flag);
            self.state.flags[flag as usize] = after[flag as usize].map(|new| self.op(Op::Select, &[moves, new, old]));
        }
        self.write(inst, result);
    }

    fn multiply(&mut self, inst: &Symbolic) {
        let (w, arity) = (inst.width(0), inst.arity());
        let (extend, overflows) =
            if inst.mnemonic == M::Mul { (Op::ZExt, Op::UMulOverflow) } else { (Op::SExt, Op::SMulOverflow) };
        let [high, low] = accumulator(w);
        let a = if arity == 1 { self.read_register(low) } else { self.read(inst, arity - 2) };
        let b = self.read(inst, arity - 1);
        let (product, overflow) = (self.op(Op::Mul, &[a, b]), self.op(overflows, &[a, b]));
        self.set_flags(&[(Carry, overflow), (Overflow, overflow)]);
        self.undefine(&[Sign, Zero, Adjust, Parity]);
        if arity > 1 {
            return self.write(inst, product);
        }
        let args = [a, b].map(|factor| self.resize(extend, factor, 2 * w));
        let whole = self.op(Op::Mul, &args);
        let upper = self.op_by(Op::LShr, whole, w.into());
        let upper = self.zext(upper, w);
        self.write_register(high, upper);
        self.write_register(low, product);
    }

    fn divide(&mut self, inst: &Symbolic) {
        let (w, signed) = (inst.width(0), inst.mnemonic == M::Idiv);
        let (extend, ops) = if signed { (Op::SExt, [Op::SDiv, Op::SRem]) } else { (Op::ZExt, [Op::UDiv, Op::URem]) };
        let [high, low] = accumulator(w);
        let (upper, mut dividend, mut divisor) =
            (self.read_register(high), self.read_register(low), self.read(inst, 0));
        // Compilers divide an extended value, and a solver cannot see that a double-width division then is a single one.
        let extension = if signed { self.op_by(Op::AShr, dividend, u128::from(w) - 1) } else { self.constant(0, w) };
        if upper != extension {
            let [upper, lower] = [upper, dividend].map(|half| self.zext(half, 2 * w));
            let upper = self.op_by(Op::Shl, upper, w.into());
            (dividend, divisor) = (self.op(Op::Or, &[upper, lower]), self.resize(extend, divisor, 2 * w));
        }
        let wide = self.width(dividend);
        let mut faults = self.op_by(Op::Eq, divisor, 0);
        if signed {
            let both = [self.op_by(Op::Eq, dividend, bits::signed_min(wide)), self.op_by(Op::Eq, divisor, u128::MAX)];
            let overflows = self.op(Op::And, &both);
            faults = self.op(Op::Or, &[faults, overflows]);
        }
        // Where it faults, the graph's own division has undefined behaviour.
        let [quotient, remainder] = ops.map(|op| self.op(op, &[dividend, divisor]));
        let [narrow, remainder] = [quotient, remainder].map(|value| self.zext(value, w));
        self.state.faults.push(faults);
        if wide > w {
            let restored = self.resize(extend, narrow, wide);
            let too_large = self.op(Op::Ne, &[restored, quotient]);
            self.state.faults.push(too_large);
        }
        self.undefine(&Flag::ALL);
        self.write_register(high, remainder);
        self.write_register(low, narrow);
    }

    fn spread_sign(&mut self, w: Width) {
        let [high, low] = accumulator(w);
        let value = self.read_register(low);
        let signs = self.op_by(Op::AShr, value, u128::from(w) - 1);
        self.write_register(high, signs);
    }

    fn test_bit(&mut self, inst: &Symbolic) {
        let (value, number, w) = (self.read(inst, 0), self.read(inst, 1), inst.width(0));
        let (number, one) = (self.op_by(Op::And, number, u128::from(w) - 1), self.constant(1, w));
        let (mask, lowered) = (self.op(Op::Shl, &[one, number]), self.op(Op::LShr, &[value, number]));
        let carry = self.bit(lowered, 0);
        self.set_flags(&[(Carry, carry)]);
        self.undefine(&[Overflow, Sign, Adjust, Parity]);
        let (op, mask) = match inst.mnemonic {
            M::Bts => (Op::Or, mask),
            M::Btc => (Op::Xor, mask),
            M::Btr => (Op::And, self.not(mask)),
            _ => return,
        };
        let result = self.op(op, &[value, mask]);
        self.write(inst, result);
    }

    fn count_bits(&mut self, inst: &Symbolic) {
        let value = self.read(inst, 1);
        let op = match inst.mnemonic {
            M::Popcnt => Op::Ctpop,
            M::Lzcnt => Op::Ctlz,
            _ => Op::Cttz,
        };
        let (result, empty) = (self.op(op, &[value]), self.op_by(Op::Eq, value, 0));
        if op == Op::Ctpop {
            self.clear(&Flag::ALL);
            self.set_flags(&[(Zero, empty)]);
        } else {
            let none = self.op_by(Op::Eq, result, 0);
            self.undefine(&Flag::ALL);
            self.set_flags(&[(Zero, none), (Carry, empty)]);
        }
        self.write(inst, result);
    }

    /// A source of zero leaves the destination alone. Whether it clears the upper half depends on the processor.
    fn scan_bits(&mut self, inst: &Symbolic) {
        let (old, value, w) = (self.read(inst, 0), self.read(inst, 1), inst.width(0));
        let found = if inst.mnemonic == M::Bsf {
            self.op(Op::Cttz, &[value])
        } else {
            let leading = self.op(Op::Ctlz, &[value]);
            self.op_by(Op::Xor, leading, u128::from(w) - 1)
        };
        let empty = self.op_by(Op::Eq, value, 0);
        let result = self.op(Op::Select, &[empty, old, found]);
        self.undefine(&Flag::ALL);
        self.set_flags(&[(Zero, empty)]);
        self.write(inst, result);
        if let Operand::Reg(Reg { number, part: Part::Dword }) = inst.operands[0] {
            let (unknown, whole) = (self.undefined(64), self.zext(result, 64));
            self.state.registers[usize::from(number)] = Some(self.op(Op::Select, &[empty, unknown, whole]));
        }
    }

    fn manipulate_bits(&mut self, inst: &Symbolic) {
        let (value, w) = (self.read(inst, 1), inst.width(0));
        let (op, args, carry) = match inst.mnemonic {
            M::Andn => (Op::And, [self.not(value), self.read(inst, 2)], self.constant(0, 1)),
            M::Bzhi => {
                let (kept, ones) = (self.read(inst, 2), self.constant(u128::MAX, w));
                let kept = self.op_by(Op::And, kept, 0xff);
                let (all, count) = (self.op_by(Op::Uge, kept, w.into()), self.count(inst, 2));
                let cleared = self.op(Op::Shl, &[ones, count]);
                let mask = self.not(cleared);
                (Op::And, [value, self.op(Op::Select, &[all, ones, mask])], all)
            }
            mnemonic => {
                let less = self.op_by(Op::Sub, value, 1);
                match mnemonic {
                    M::Blsi => (Op::And, [value, self.not(less)], self.op_by(Op::Ne, value, 0)),
                    M::Blsr => (Op::And, [value, less], self.op_by(Op::Eq, value, 0)),
                    _ => (Op::Xor, [value, less], self.op_by(Op::Eq, value, 0)),
                }
            }
        };
        let result = self.op(op, &args);
        self.describe(result);
        self.set_flags(&[(Carry, carry)]);
        self.clear(&[Overflow]);
        self.undefine(&[Adjust, Parity]);
        self.write(inst, result);
    }

    /// Sets the sign, zero and parity flags from `result`.
    fn describe(&mut self, result: NodeId) {
        let (sign, zero) = (self.op_by(Op::Slt, result, 0), self.op_by(Op::Eq, result, 0));
        let byte = self.zext(result, 8);
        let ones = self.op(Op::Ctpop, &[byte]);
        let odd = self.bit(ones, 0);
        let even = self.not(odd);
        self.set_flags(&[(Sign, sign), (Zero, zero), (Parity, even)]);
    }

    fn bit(&mut self, value: NodeId, number: Width) -> NodeId {
        let lowered = self.op_by(Op::LShr, value, number.into());
        self.zext(lowered, 1)
    }

    fn defined_if(&mut self, condition: NodeId, flag: NodeId) -> NodeId {
        let undefined = self.undefined(1);
        self.op(Op::Select, &[condition, flag, undefined])
    }

    fn set_flags(&mut self, values: &[(Flag, NodeId)]) {
        values.iter().for_each(|&(flag, value)| self.state.flags[flag as usize] = Some(value));
    }

    fn clear(&mut self, flags: &[Flag]) {
        let zero = self.constant(0, 1);
        flags.iter().for_each(|&flag| self.set_flags(&[(flag, zero)]));
    }

    fn undefine(&mut self, flags: &[Flag]) {
        let undefined = self.undefined(1);
        flags.iter().for_each(|&flag| self.set_flags(&[(flag, undefined)]));
    }
}

/// The high and the low half of the implicit operand of a multiplication or division at width `w`.
fn accumulator(w: Width) -> [Reg; 2] {
    match Part::low(w.into()) {
        Some(part) if w > 8 => [Reg { number: 2, part }, Reg { number: 0, part }],
        _ => [Part::HighByte, Part::Byte].map(|part| Reg { number: 0, part }),
    }
}
