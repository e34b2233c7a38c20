//! Float operations and conversions that SSE2 lacks.

use super::builder::Builder;
use super::integer::promoted;
use crate::ir::{Constant, FloatOp, FloatPredicate, Kind, Op, Type, Value, Width, bits};
use crate::x86::abi::bit_size;

/// Whether selection has a pattern for `op` from `operand` to `result`.
pub fn is_native(op: FloatOp, operand: Type, result: Type) -> bool {
    match op {
        FloatOp::Rem | FloatOp::ToUnsigned | FloatOp::FromUnsigned => false,
        FloatOp::Cmp(predicate) => !predicate.is_empty() && !predicate.is_all(),
        FloatOp::ToSigned => matches!(result, Type::Int(32 | 64)),
        FloatOp::FromSigned => matches!(operand, Type::Int(32 | 64)),
        _ => true,
    }
}

/// How the compiler's runtime library spells a float type in its function names.
pub fn mode(ty: Type) -> &'static str {
    if ty == Type::F32 { "sf" } else { "df" }
}

impl Builder<'_> {
    pub fn float(&self, op: FloatOp, ty: Type, args: &[Value]) -> Value {
        self.emit(Kind::Float(op), ty, args)
    }

    fn float_constant(&self, value: f64, ty: Type) -> Value {
        let bits = if ty == Type::F32 { (value as f32).to_bits().into() } else { value.to_bits().into() };
        self.constant(Constant::Bits(bits), ty)
    }

    /// A call of the libm function `name`, or of its `float` twin if that is what the first argument is.
    pub fn call_math(&self, name: &str, ty: Type, args: &[Value]) -> Value {
        self.call(&format!("{name}{}", if self.ty(args[0]) == Type::F32 { "f" } else { "" }), ty, args)
    }

    pub fn lower_float(&self, op: FloatOp, ty: Type, args: &[Value]) -> Value {
        let (value, from) = (args[0], self.ty(args[0]));
        let signed = matches!(op, FloatOp::ToSigned | FloatOp::FromSigned);
        match op {
            FloatOp::Rem => self.call_math("fmod", ty, args),
            FloatOp::Cmp(predicate) => self.int(predicate.is_all().into(), 1),
            FloatOp::ToSigned | FloatOp::ToUnsigned => {
                let truncate = |value| self.float(FloatOp::ToSigned, Type::Int(64), &[value]);
                let wide = match bit_size(ty) {
                    65.. => {
                        let name = format!("__fix{}{}ti", if signed { "" } else { "uns" }, mode(from));
                        self.call(&name, Type::Int(128), args)
                    }
                    // From 2^63 up the conversion gives the sign bit alone, which lets in the excess.
                    64 => {
                        let excess = self.float(FloatOp::Sub, from, &[value, self.float_constant(2f64.powi(63), from)]);
                        let small = truncate(value);
                        self.op(Op::Or, &[small, self.op(Op::And, &[truncate(excess), self.sign_mask(small)])])
                    }
                    _ => truncate(value),
                };
                self.zero_extend(wide, bit_size(ty))
            }
            _ => {
                let (width, extend) = (self.width(value), if signed { Op::SExt } else { Op::ZExt });
                let convert = |value| self.float(FloatOp::FromSigned, ty, &[value]);
                match width {
                    65.. => {
                        let name = format!("__float{}ti{}", if signed { "" } else { "un" }, mode(ty));
                        self.call(&name, ty, &[self.resize(extend, value, 128)])
                    }
                    // Halving keeps the lowest bit sticky, so that the result is rounded once.
                    64 => {
                        let half = self.op(Op::Or, &[self.with(Op::LShr, value, 1u8), self.with(Op::And, value, 1u8)]);
                        let large = self.is_negative(value);
                        let converted = convert(self.select(large, half, value));
                        self.select(large, self.float(FloatOp::Add, ty, &[converted, converted]), converted)
                    }
                    _ => convert(self.resize(extend, value, promoted(width + 1))),
                }
            }
        }
    }

    pub fn copy_sign(&self, magnitude: Value, sign: Value) -> Value {
        let mask = bits::signed_max(self.width(sign) as Width);
        let fields = [self.with(Op::And, self.bits(magnitude), mask), self.with(Op::And, self.bits(sign), !mask)];
        self.cast(self.op(Op::Or, &fields), self.ty(sign))
    }

    /// A conversion to an integer that clamps, and gives zero for a NaN.
    pub fn saturate(&self, signed: bool, ty: Type, value: Value) -> Value {
        let width = bit_size(ty);
        let holds = |predicate, bound: f64| {
            self.float(FloatOp::Cmp(predicate), Type::Int(1), &[value, self.float_constant(bound, self.ty(value))])
        };
        let end = 2f64.powi((width - u32::from(signed)) as i32);
        let (convert, start, greatest) = match signed {
            true => (FloatOp::ToSigned, -end, bits::signed_max(width as Width)),
            false => (FloatOp::ToUnsigned, 0.0, u128::MAX),
        };
        let cases = [
            (holds(FloatPredicate::LESS, start), !greatest),
            (holds(FloatPredicate::GREATER | FloatPredicate::EQUAL, end), greatest),
            (holds(FloatPredicate::UNORDERED, 0.0), 0),
        ];
        let converted = self.float(convert, ty, &[value]);
        cases.into_iter().fold(converted, |result, (applies, bits)| self.select(applies, self.int(bits, width), result))
    }

    /// Whether `value` is in one of the classes of `llvm.is.fpclass`. Each class is a range of bit patterns.
    pub fn is_in_classes(&self, value: Value, classes: u128) -> Value {
        let width = self.width(value) as Width;
        let normal: u128 = if width == 32 { 1 << 23 } else { 1 << 52 };
        let (sign, infinity) = (bits::signed_min(width), bits::signed_min(width) - normal);
        let starts = [0, 1, normal, infinity, infinity + 1, infinity + normal / 2, sign];
        let (positive, negative) = ([6, 7, 8, 9, 0, 1], [5, 4, 3, 2, 0, 1]);
        let symmetric = (0..6).all(|index| classes >> positive[index] & 1 == classes >> negative[index] & 1);
        let mut ranges: Vec<(u128, u128)> = Vec::new();
        for (base, order) in [(0, positive), (sign, negative)].into_iter().take(if symmetric { 1 } else { 2 }) {
            for index in (0..6).filter(|&index| classes >> order[index] & 1 == 1) {
                match ranges.last_mut() {
                    Some((_, last)) if *last + 1 == base + starts[index] => *last = base + starts[index + 1] - 1,
                    _ => ranges.push((base + starts[index], base + starts[index + 1] - 1)),
                }
            }
        }
        let pattern = if symmetric { self.with(Op::And, self.bits(value), sign - 1) } else { self.bits(value) };
        ranges.into_iter().fold(self.int(0, 1), |found, (first, last)| {
            self.op(Op::Or, &[found, self.with(Op::Ule, self.with(Op::Sub, pattern, first), last - first)])
        })
    }
}
