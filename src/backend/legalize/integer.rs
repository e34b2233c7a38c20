//! Integer operations that x86 lacks, in terms of simpler ones. Each formula holds at every width.

use super::builder::Builder;
use crate::ir::{Flags, Op, Type, Value, Width, bits};
use crate::x86::Features;

/// The narrowest of 32, 64 and 128 bits that holds `width`.
pub fn promoted(width: u32) -> u32 {
    width.next_power_of_two().max(32)
}

/// The pattern of alternating runs of `run` ones and zeros, ones lowest.
fn stripes(run: u32) -> u128 {
    u128::MAX / ((1 << run) + 1)
}

impl Builder<'_> {
    /// Whether selection has a pattern for `op` on these single-register operands.
    pub fn is_native(&self, op: Op, flags: Flags, args: &[Value]) -> bool {
        let whole_register = || matches!(self.width(args[0]), 32 | 64);
        let counts = |feature| whole_register() && (flags.contains(Flags::NONZERO) || self.features.contains(feature));
        match op {
            Op::Add | Op::Sub | Op::Mul | Op::And | Op::Or | Op::Xor | Op::Shl | Op::LShr | Op::AShr => true,
            Op::ZExt | Op::SExt | Op::Trunc | Op::Select | Op::Freeze => true,
            Op::UDiv | Op::SDiv | Op::URem | Op::SRem => self.as_int(args[1]).is_none_or(|divisor| divisor == 0),
            Op::Ctpop => whole_register() && self.features.contains(Features::POPCNT),
            Op::Ctlz => counts(Features::LZCNT),
            Op::Cttz => counts(Features::BMI),
            Op::Fshl | Op::Fshr => whole_register() || args[0] == args[1] && matches!(self.width(args[0]), 8 | 16),
            Op::Bswap | Op::UAddOverflow | Op::SAddOverflow | Op::SSubOverflow => whole_register(),
            Op::UMulOverflow | Op::SMulOverflow => whole_register(),
            _ => op.is_comparison(),
        }
    }

    pub fn lower_op(&self, op: Op, flags: Flags, ty: Type, args: &[Value]) -> Value {
        let (a, b) = (args[0], args[args.len() - 1]);
        let width = self.width(a);
        let choose = |relation| self.select(self.op(relation, args), a, b);
        match op {
            Op::UDiv | Op::SDiv | Op::URem | Op::SRem => self.lower_division(op, flags, a, b),
            Op::UMin => choose(Op::Ult),
            Op::UMax => choose(Op::Ugt),
            Op::SMin => choose(Op::Slt),
            Op::SMax => choose(Op::Sgt),
            Op::Abs => {
                let negated = self.negate(a);
                self.select(self.is_negative(a), negated, a)
            }
            Op::UAddSat => {
                self.select(self.op(Op::UAddOverflow, args), self.like(a, u128::MAX), self.op(Op::Add, args))
            }
            Op::USubSat => self.select(self.op(Op::Ult, args), self.like(a, 0), self.op(Op::Sub, args)),
            Op::SAddSat => self.select(self.op(Op::SAddOverflow, args), self.limit(a), self.op(Op::Add, args)),
            Op::SSubSat => self.select(self.op(Op::SSubOverflow, args), self.limit(a), self.op(Op::Sub, args)),
            Op::UShlSat | Op::SShlSat => {
                let (back, limit) =
                    if op == Op::UShlSat { (Op::LShr, self.like(a, u128::MAX)) } else { (Op::AShr, self.limit(a)) };
                let shifted = self.op(Op::Shl, args);
                self.select(self.op(Op::Eq, &[self.op(back, &[shifted, b]), a]), shifted, limit)
            }
            Op::UAddOverflow => self.op(Op::Ult, &[self.op(Op::Add, args), a]),
            Op::USubOverflow => self.op(Op::Ult, args),
            Op::SAddOverflow | Op::SSubOverflow => {
                let result = self.op(if op == Op::SAddOverflow { Op::Add } else { Op::Sub }, args);
                let can_wrap = self.op(Op::Xor, &[if op == Op::SAddOverflow { result } else { a }, b]);
                self.is_negative(self.op(Op::And, &[self.op(Op::Xor, &[a, result]), can_wrap]))
            }
            Op::UMulOverflow | Op::SMulOverflow => self.product_wraps(op, a, b),
            Op::UCmp | Op::SCmp => {
                let above = if op == Op::UCmp { Op::Ugt } else { Op::Sgt };
                let count = |args| self.zero_extend(self.op(above, args), crate::x86::abi::bit_size(ty));
                self.op(Op::Sub, &[count(&[a, b]), count(&[b, a])])
            }
            Op::Fshl | Op::Fshr => self.funnel_shift(op, a, args[1], args[2]),
            Op::Bswap if width == 16 => self.op(Op::Fshl, &[a, a, self.int(8, 16)]),
            Op::Bswap | Op::Bitreverse if promoted(width) != width => {
                let reversed = self.op(op, &[self.zero_extend(a, promoted(width))]);
                self.zero_extend(self.with(Op::LShr, reversed, promoted(width) - width), width)
            }
            Op::Bitreverse => [4, 2, 1].into_iter().fold(self.op(Op::Bswap, args), |value, run| {
                let up = self.with(Op::Shl, self.with(Op::And, value, stripes(run)), run);
                self.op(Op::Or, &[up, self.with(Op::And, self.with(Op::LShr, value, run), stripes(run))])
            }),
            _ if width > 64 || matches!(ty, Type::Int(65..)) => self.lower_wide(op, flags, ty, args),
            Op::Ctpop | Op::Ctlz | Op::Cttz => self.count_bits(op, flags, a),
            _ => unreachable!("{op} is native"),
        }
    }

    /// The signed extreme on the same side of zero as `value`.
    fn limit(&self, value: Value) -> Value {
        self.op(Op::Xor, &[self.sign_mask(value), self.signed_max(value)])
    }

    fn product_wraps(&self, op: Op, a: Value, b: Value) -> Value {
        let (width, extend) = (self.width(a), if op == Op::UMulOverflow { Op::ZExt } else { Op::SExt });
        if width == 128 {
            return self.wide_product_wraps(op, a, b);
        }
        let wide = promoted(if width < 32 { 2 * width } else { width });
        let factors = [a, b].map(|factor| self.resize(extend, factor, wide));
        let product = self.op(Op::Mul, &factors);
        let lost = self.op(Op::Ne, &[self.resize(extend, self.zero_extend(product, width), wide), product]);
        if wide >= 2 * width { lost } else { self.op(Op::Or, &[lost, self.op(op, &factors)]) }
    }

    fn funnel_shift(&self, op: Op, high: Value, low: Value, amount: Value) -> Value {
        let width = self.width(high);
        if width == 1 {
            return if op == Op::Fshl { high } else { low };
        }
        let amount = self.with(Op::URem, amount, width);
        // The other operand moves in two steps, so that neither is by the whole width.
        let rest = self.op(Op::Sub, &[self.like(amount, (width - 1).into()), amount]);
        let (near, toward, far, away) =
            if op == Op::Fshl { (high, Op::Shl, low, Op::LShr) } else { (low, Op::LShr, high, Op::Shl) };
        self.op(Op::Or, &[self.op(toward, &[near, amount]), self.op(away, &[self.with(away, far, 1u8), rest])])
    }

    fn count_bits(&self, op: Op, flags: Flags, value: Value) -> Value {
        let (width, wide) = (self.width(value), promoted(self.width(value)));
        let nonzero = |value| self.typed(op, Flags::NONZERO, Type::Int(wide as Width), &[value]);
        if width < wide {
            let value = self.zero_extend(value, wide);
            let count = match op {
                Op::Cttz => nonzero(self.with(Op::Or, value, 1u128 << width)),
                Op::Ctlz => self.with(Op::Sub, self.typed(op, flags, self.ty(value), &[value]), wide - width),
                _ => self.op(op, &[value]),
            };
            return self.zero_extend(count, width);
        }
        if op != Op::Ctpop {
            let count = nonzero(value);
            return self.select(self.with(Op::Eq, value, 0u8), self.like(value, width.into()), count);
        }
        let field = |value, shift: u32, run| self.with(Op::And, self.with(Op::LShr, value, shift), stripes(run));
        let pairs = self.op(Op::Sub, &[value, field(value, 1, 1)]);
        let nibbles = self.op(Op::Add, &[field(pairs, 0, 2), field(pairs, 2, 2)]);
        let bytes = field(self.op(Op::Add, &[nibbles, self.with(Op::LShr, nibbles, 4u8)]), 0, 4);
        self.with(Op::LShr, self.with(Op::Mul, bytes, bits::mask(64) / 0xff), width - 8)
    }
}
