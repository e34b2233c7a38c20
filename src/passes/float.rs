//! Float operations on constants.
//!
//! A float folds only if the result needs no rounding and no operand or result is a NaN, infinite or tiny. Such a
//! result is the same on every machine, in every rounding mode, whether or not subnormals are flushed.

use crate::ir::{FloatOp, FloatPredicate, Type, bits};

/// Above this magnitude, the rounding error of a product or a quotient is itself a double.
const LEAST_MAGNITUDE: f64 = 1e-250;

/// The number that `bits` hold, if it is zero or of an ordinary size.
fn decode(bits: u128, ty: Type) -> Option<f64> {
    let value = match ty {
        Type::F32 => Some(f32::from_bits(bits as u32)).filter(|value| !value.is_subnormal())?.into(),
        Type::F64 => f64::from_bits(bits as u64),
        _ => return None,
    };
    (value == 0.0 || value.is_finite() && value.abs() >= LEAST_MAGNITUDE).then_some(value)
}

/// The bits of `value`, if `ty` holds it exactly and it is of an ordinary size.
fn encode(value: f64, ty: Type) -> Option<u128> {
    let bits = if ty == Type::F32 { (value as f32).to_bits().into() } else { value.to_bits().into() };
    (decode(bits, ty)? == value).then_some(bits)
}

/// The bits of the result of `op`.
pub(super) fn fold(op: FloatOp, from: Type, to: Type, operands: &[u128]) -> Option<u128> {
    if let FloatOp::FromSigned | FloatOp::FromUnsigned = op {
        let signed = bits::signed(operands[0], from.width()?);
        let whole = if op == FloatOp::FromSigned { signed } else { operands[0].try_into().ok()? };
        return encode(whole as f64, to).filter(|_| whole.unsigned_abs() <= 1 << f64::MANTISSA_DIGITS);
    }
    let (a, b) = (decode(operands[0], from)?, decode(operands[operands.len() - 1], from)?);
    // A sum that cancels to zero takes its sign from the rounding mode, which the IR fixes.
    let sum = |a: f64, b: f64| Some(a + b).filter(|&sum| sum - a == b && sum - b == a);
    let result = match op {
        FloatOp::Add => sum(a, b)?,
        FloatOp::Sub => sum(a, -b)?,
        FloatOp::Mul => Some(a * b).filter(|&it| a.mul_add(b, -it) == 0.0 && (it != 0.0 || a == 0.0 || b == 0.0))?,
        FloatOp::Div => Some(a / b).filter(|&it| it.mul_add(b, -a) == 0.0)?,
        FloatOp::Rem => a % b,
        FloatOp::Neg => -a,
        FloatOp::Ext | FloatOp::Trunc => a,
        FloatOp::Cmp(outcomes) => {
            let cases =
                [(a < b, FloatPredicate::LESS), (a == b, FloatPredicate::EQUAL), (a > b, FloatPredicate::GREATER)];
            return Some(cases.into_iter().any(|(holds, outcome)| holds && outcomes.contains(outcome)).into());
        }
        FloatOp::ToSigned | FloatOp::ToUnsigned => {
            let (whole, width) = (a as i128, to.width()?);
            let wrapped = bits::wrap(whole, width);
            let fits = if op == FloatOp::ToSigned {
                bits::signed(wrapped, width) == whole
            } else {
                whole.try_into() == Ok(wrapped)
            };
            return (fits && a.abs() < 1e38).then_some(wrapped);
        }
        FloatOp::FromSigned | FloatOp::FromUnsigned => return None,
    };
    encode(result, to)
}

/// The same bits, if one type is an integer and in the other they are an ordinary float.
pub(super) fn bitcast(bits: u128, from: Type, to: Type) -> Option<u128> {
    decode(bits, from).or(decode(bits, to))?;
    from.width().or(to.width()).map(|_| bits)
}
