//! Takes the constant parts out of an indexed address, and adds them last.
//!
//! `a[i + 1]` becomes `&a[i]` plus some bytes, which is no more instructions. Value numbering can then share `&a[i]`,
//! and the rules about sums merge the bytes with a field's.

use smallvec::SmallVec;

use super::body::Body;
use super::edit::replace;
use crate::ir::{Flags, Function, Gep, Inst, Kind, Op, Type, Value, bits};

const INDEX: Type = Type::Int(64);

pub(super) fn run(body: &mut Body) -> usize {
    body.each(|function, value| split(function, value).is_some())
}

/// An index as a variable, perhaps extended, plus a constant.
struct Sum {
    variable: Value,
    extension: Option<Op>,
    constant: i64,
}

fn split(function: &mut Function, address: Value) -> Option<()> {
    let (Kind::Gep(gep), Type::Ptr, &[base, index]) =
        (&function[address].kind, function[address].ty, function.args(address))
    else {
        return None;
    };
    let (offset, scale) = (gep.offset, Some(gep.scales[0]).filter(|&scale| scale > 0)?);
    let inner = function.displacement(base).filter(|_| function.uses(base).len() == 1);
    let sum = sum(function, index);
    let has_outer = || function.uses(address).iter().all(|slot| function.displacement(slot.user).is_some());
    if function[index].ty != INDEX || sum.is_none() && !(inner.is_some() && has_outer()) {
        return None;
    }

    let Sum { mut variable, extension, constant } =
        sum.unwrap_or(Sum { variable: index, extension: None, constant: 0 });
    if let Some(op) = extension {
        variable = function.insert_before(address, Inst::new(Kind::Op(op, Flags::empty()), INDEX), &[variable]);
    }
    let gep = |offset, scales| Inst::new(Kind::Gep(Box::new(Gep { offset, scales })), Type::Ptr);
    let (start, bytes) = inner.unwrap_or((base, 0));
    let element = function.insert_before(address, gep(0, SmallVec::from([scale])), &[start, variable]);
    let whole = match offset.wrapping_add(bytes).wrapping_add(constant.wrapping_mul(scale)) {
        0 => element,
        bytes => function.insert_before(address, gep(bytes, SmallVec::new()), &[element]),
    };
    replace(function, address, whole);
    Some(())
}

/// The parts of `index`, if nothing else needs their sum. A narrow sum must be one that cannot wrap.
fn sum(function: &Function, index: Value) -> Option<Sum> {
    let private = |value| function.int_op(value).filter(|_| function.uses(value).len() == 1);
    let (extension, no_wrap) = match private(index)? {
        (Op::SExt, _) => (Some(Op::SExt), Flags::NSW),
        (Op::ZExt, _) => (Some(Op::ZExt), Flags::NUW),
        _ => (None, Flags::empty()),
    };
    let sum = if extension.is_some() { function.args(index)[0] } else { index };
    let (op, _) = private(sum).filter(|&(op, flags)| matches!(op, Op::Add | Op::Sub) && flags.contains(no_wrap))?;
    let mut operands = [function.args(sum)[0], function.args(sum)[1]];
    if op == Op::Add && function.as_int(operands[0]).is_some() {
        operands.reverse();
    }
    let (number, width) = (function.as_int(operands[1])?, function[sum].ty.width()?);
    let constant = if extension == Some(Op::ZExt) { number as i64 } else { bits::signed(number, width) as i64 };
    Some(Sum {
        variable: operands[0],
        extension,
        constant: if op == Op::Sub { constant.wrapping_neg() } else { constant },
    })
}
