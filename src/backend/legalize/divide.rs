//! Division by a constant as multiplication (Granlund and Montgomery), and wide division as a library call.

use super::builder::Builder;
use crate::ir::{Flags, Op, Type, Value, Width, bits};

/// The multiplier and the least shift from `least` up that divide every magnitude up to `2^bits` by `divisor`.
fn reciprocal(divisor: u128, bits: u32, least: u32) -> (u128, u32) {
    let fits = |shift: u32| {
        let multiplier = (1 << shift) / divisor + 1;
        (multiplier * divisor - (1 << shift) <= 1 << (shift - bits)).then_some((multiplier, shift))
    };
    (least..128).find_map(fits).expect("the divisor is below 2^63")
}

/// The inverse of an odd number modulo `2^128`, by Newton's iteration.
fn inverse(odd: u128) -> u128 {
    (0..6).fold(odd, |inverse, _| inverse.wrapping_mul(2u128.wrapping_sub(odd.wrapping_mul(inverse))))
}

impl Builder<'_> {
    pub fn lower_division(&self, op: Op, flags: Flags, dividend: Value, divisor: Value) -> Value {
        let (width, signed) = (self.width(dividend), matches!(op, Op::SDiv | Op::SRem));
        let magnitude = |bits| if signed { bits::signed(bits, width as Width).unsigned_abs() } else { bits };
        let constant = self.as_int(divisor).filter(|&bits| width <= 64 || magnitude(bits).is_power_of_two());
        let Some(constant) = constant else { return self.divide_by_call(op, dividend, divisor) };
        let size = magnitude(constant);
        if op == Op::URem && size.is_power_of_two() {
            return self.with(Op::And, dividend, size - 1);
        }
        let quotient = if flags.contains(Flags::EXACT) {
            let twos = size.trailing_zeros();
            self.with(
                Op::Mul,
                self.with(if signed { Op::AShr } else { Op::LShr }, dividend, twos),
                inverse(size >> twos),
            )
        } else if signed {
            self.signed_quotient(dividend, size)
        } else {
            self.unsigned_quotient(dividend, size)
        };
        match op {
            Op::URem | Op::SRem => self.op(Op::Sub, &[dividend, self.with(Op::Mul, quotient, size)]),
            Op::SDiv if constant >> (width - 1) == 1 => self.negate(quotient),
            _ => quotient,
        }
    }

    fn divide_by_call(&self, op: Op, dividend: Value, divisor: Value) -> Value {
        let (name, extend) = match op {
            Op::UDiv => ("__udivti3", Op::ZExt),
            Op::URem => ("__umodti3", Op::ZExt),
            Op::SDiv => ("__divti3", Op::SExt),
            _ => ("__modti3", Op::SExt),
        };
        let args = [dividend, divisor].map(|operand| self.resize(extend, operand, 128));
        self.zero_extend(self.call(name, Type::Int(128), &args), self.width(dividend))
    }

    fn unsigned_quotient(&self, dividend: Value, divisor: u128) -> Value {
        let width = self.width(dividend);
        if divisor.is_power_of_two() {
            return self.with(Op::LShr, dividend, divisor.ilog2());
        }
        if divisor >> (width - 1) == 1 {
            return self.zero_extend(self.with(Op::Uge, dividend, divisor), width);
        }
        let wide = self.zero_extend(dividend, 64);
        let (multiplier, shift) = reciprocal(divisor, width, width);
        if multiplier >> (64 - width) == 0 {
            return self.zero_extend(self.with(Op::LShr, self.with(Op::Mul, wide, multiplier), shift), width);
        }
        let (multiplier, shift) = reciprocal(divisor, width, 64);
        let high = self.multiply_high(Op::ZExt, wide, self.int(multiplier, 64));
        let quotient = if multiplier >> 64 == 0 {
            self.with(Op::LShr, high, shift - 64)
        } else {
            // The multiplier's 65th bit adds the dividend, and halving first keeps the sum in range.
            let half = self.with(Op::LShr, self.op(Op::Sub, &[wide, high]), 1u8);
            self.with(Op::LShr, self.op(Op::Add, &[half, high]), shift - 65)
        };
        self.zero_extend(quotient, width)
    }

    fn signed_quotient(&self, dividend: Value, divisor: u128) -> Value {
        let width = self.width(dividend);
        if divisor == 1 {
            return dividend;
        }
        if divisor.is_power_of_two() {
            let signs = if divisor == 2 { dividend } else { self.sign_mask(dividend) };
            let bias = self.with(Op::LShr, signs, width - divisor.ilog2());
            return self.with(Op::AShr, self.op(Op::Add, &[dividend, bias]), divisor.ilog2());
        }
        let wide = self.resize(Op::SExt, dividend, 64);
        let floor = if width <= 32 {
            let (multiplier, shift) = reciprocal(divisor, width - 1, width - 1);
            self.with(Op::AShr, self.with(Op::Mul, wide, multiplier), shift)
        } else {
            let (multiplier, shift) = reciprocal(divisor, width - 1, 64);
            let high = self.multiply_high(Op::SExt, wide, self.int(multiplier, 64));
            // A multiplier of 64 bits was read as a negative one.
            self.with(Op::AShr, if multiplier >> 63 == 0 { high } else { self.op(Op::Add, &[high, wide]) }, shift - 64)
        };
        self.zero_extend(self.op(Op::Add, &[floor, self.with(Op::LShr, wide, 63u8)]), width)
    }
}
