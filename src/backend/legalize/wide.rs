//! Integers of 65 to 128 bits, as a low half of 64 bits and a high half with the rest.

use super::builder::Builder;
use crate::ir::{Flags, Kind, Op, Type, Value};
use crate::x86::abi::bit_size;

impl Builder<'_> {
    fn halves(&self, value: Value) -> (Value, Value) {
        let parts = self.parts(value);
        (parts[0], parts[1])
    }

    pub fn lower_wide(&self, op: Op, flags: Flags, ty: Type, args: &[Value]) -> Value {
        if matches!(op, Op::ZExt | Op::SExt | Op::Trunc) {
            return self.resize_wide(op, args[0], bit_size(ty));
        }
        let ((low, high), (other_low, other_high)) = (self.halves(args[0]), self.halves(args[args.len() - 1]));
        let (lows, highs, rest) = ([low, other_low], [high, other_high], self.width(high));
        match op {
            Op::Add | Op::Sub => {
                let result = self.op(op, &lows);
                let carry = self.op(Op::Ult, &if op == Op::Add { [result, other_low] } else { lows });
                self.join(ty, [result, self.op(op, &[self.op(op, &highs), self.zero_extend(carry, rest)])])
            }
            Op::Mul => {
                let cross = |low, high| self.op(Op::Mul, &[self.zero_extend(low, rest), high]);
                let carried = self.zero_extend(self.multiply_high(Op::ZExt, low, other_low), rest);
                let crossed = self.op(Op::Add, &[cross(low, other_high), cross(other_low, high)]);
                self.join(ty, [self.op(Op::Mul, &lows), self.op(Op::Add, &[carried, crossed])])
            }
            Op::Shl | Op::LShr | Op::AShr => {
                let high = self.resize(if op == Op::AShr { Op::SExt } else { Op::ZExt }, high, 64);
                let (low, high) = self.shift_halves(op, low, high, other_low);
                self.join(ty, [low, self.zero_extend(high, rest)])
            }
            Op::Bswap => self.join(ty, [self.op(op, &[high]), self.op(op, &[low])]),
            Op::Ctpop | Op::Ctlz | Op::Cttz => {
                let count = |half, flags| self.zero_extend(self.typed(op, flags, self.ty(half), &[half]), 64);
                let (first, second) = if op == Op::Ctlz { (high, low) } else { (low, high) };
                let total = if op == Op::Ctpop {
                    self.op(Op::Add, &[count(low, flags), count(high, flags)])
                } else {
                    let beyond = self.with(Op::Add, count(second, flags), self.width(first));
                    self.select(self.with(Op::Eq, first, 0u8), beyond, count(first, Flags::NONZERO))
                };
                self.join(ty, [total, self.int(0, rest)])
            }
            Op::Eq | Op::Ne => {
                let differences = [lows, highs].map(|halves| self.zero_extend(self.op(Op::Xor, &halves), 64));
                self.with(op, self.op(Op::Or, &differences), 0u8)
            }
            _ => {
                let unsigned = match op {
                    Op::Slt => Op::Ult,
                    Op::Sle => Op::Ule,
                    Op::Sgt => Op::Ugt,
                    Op::Sge => Op::Uge,
                    _ => op,
                };
                self.select(self.op(Op::Eq, &highs), self.op(unsigned, &lows), self.op(op, &highs))
            }
        }
    }

    fn resize_wide(&self, op: Op, value: Value, width: u32) -> Value {
        let ty = Type::Int(width as u8);
        if self.width(value) > 64 {
            let (low, high) = self.halves(value);
            return if width > 64 {
                self.join(ty, [low, self.resize(op, high, width - 64)])
            } else {
                self.resize(op, low, width)
            };
        }
        let low = self.resize(op, value, 64);
        let high = if op == Op::SExt { self.sign_mask(low) } else { self.int(0, 64) };
        self.join(ty, [low, self.zero_extend(high, width - 64)])
    }

    fn shift_halves(&self, op: Op, low: Value, high: Value, amount: Value) -> (Value, Value) {
        let within = self.with(Op::And, amount, 63u8);
        let (funnel, leaving) = if op == Op::Shl { (Op::Fshl, low) } else { (Op::Fshr, high) };
        let (shifted, mixed) = (self.op(op, &[leaving, within]), self.op(funnel, &[high, low, within]));
        let fill = if op == Op::AShr { self.sign_mask(high) } else { self.int(0, 64) };
        let crosses = self.with(Op::Ne, self.with(Op::And, amount, 64u8), 0u8);
        let (vacated, entered) = (self.select(crosses, fill, shifted), self.select(crosses, shifted, mixed));
        if op == Op::Shl { (vacated, entered) } else { (entered, vacated) }
    }

    /// Whether a product of 128 bits wraps.
    pub fn wide_product_wraps(&self, op: Op, a: Value, b: Value) -> Value {
        let any =
            |conditions: &[Value]| conditions.iter().fold(self.int(0, 1), |any, &one| self.op(Op::Or, &[any, one]));
        if op == Op::SMulOverflow {
            let magnitudes = [a, b].map(|factor| self.op(Op::Abs, &[factor]));
            let negative = self.zero_extend(self.is_negative(self.op(Op::Xor, &[a, b])), 128);
            let bound = self.op(Op::Add, &[self.signed_max(a), negative]);
            let too_large = self.op(Op::Ugt, &[self.op(Op::Mul, &magnitudes), bound]);
            return any(&[self.op(Op::UMulOverflow, &magnitudes), too_large]);
        }
        let ((a_low, a_high), (b_low, b_high)) = (self.halves(a), self.halves(b));
        let crossed = self.op(Op::Add, &[self.op(Op::Mul, &[a_low, b_high]), self.op(Op::Mul, &[a_high, b_low])]);
        any(&[
            self.op(Op::And, &[a_high, b_high].map(|high| self.with(Op::Ne, high, 0u8))),
            self.op(op, &[a_low, b_high]),
            self.op(op, &[a_high, b_low]),
            self.op(Op::UAddOverflow, &[crossed, self.multiply_high(Op::ZExt, a_low, b_low)]),
        ])
    }

    /// Switches on the number of the case that matches.
    pub fn lower_wide_switch(&self, cases: &[u128], value: Value) -> Value {
        let numbers = 1..=cases.len() as u128;
        let matched = numbers.clone().zip(cases).fold(self.int(0, 32), |matched, (number, &case)| {
            self.select(self.with(Op::Eq, value, case), self.int(number, 32), matched)
        });
        self.raw(Kind::Switch(numbers.collect()), Type::Void, &[matched])
    }
}
