//! The x86 intrinsics, each as an expression of ordinary operations. The tests hold them to the processor.
//!
//! A lane of a result is poison if a lane that the instruction reads for it is. Most instructions of 256 bits work on
//! two halves of 128 that do not mix.

use super::typed::{Operand, Scalar, regrouped};
use super::{Domain, Val};
use crate::ir::{Op, Width, bits};

/// Lane `index` of the result of `op`.
pub(super) fn apply<D: Domain>(op: Op, args: &[Operand<D>], index: usize) -> Val<D> {
    let (w, count) = (args[0].0.width(), args[0].1.len());
    let per_half = 128 / usize::from(w);
    let lane = |arg: usize, at: usize| Scalar::of(args[arg], at);
    let product = |[first, second]: [Op; 2], at| {
        lane(0, at).resize(first, 2 * w).with(Op::Mul, &lane(1, at).resize(second, 2 * w))
    };
    let result = match op {
        Op::PAvg => {
            let [a, b] = [0, 1].map(|arg| lane(arg, index).resize(Op::ZExt, w + 1));
            a.with(Op::Add, &b).by(Op::Add, 1).by(Op::LShr, 1).resize(Op::Trunc, w)
        }
        Op::PMulH => product([Op::SExt; 2], index).by(Op::LShr, 16).resize(Op::Trunc, w),
        Op::PMulHU => product([Op::ZExt; 2], index).by(Op::LShr, 16).resize(Op::Trunc, w),
        Op::PMulHRS => product([Op::SExt; 2], index).by(Op::Add, 1 << 14).by(Op::LShr, 15).resize(Op::Trunc, w),
        Op::PSign => {
            let (a, b) = (lane(0, index), lane(1, index));
            let signed = b.by(Op::Slt, 0).select(&a.constant(0).with(Op::Sub, &a), &a);
            signed.with(Op::And, &b.by(Op::Ne, 0).resize(Op::SExt, w))
        }
        Op::PSllV | Op::PSrlV | Op::PSraV => shift(op, &lane(0, index), lane(1, index)),
        Op::PSll | Op::PSrl | Op::PSra => {
            let (amount, lanes) = args[1];
            let width = if amount.ty.lanes == 0 { amount.width() } else { 64 };
            shift(op, &lane(0, index), Scalar { val: regrouped(amount.width(), lanes, width, 0), width })
        }
        Op::PackSS | Op::PackUS => {
            let (half, place) = (index / (2 * per_half), index % (2 * per_half));
            let (least, most) = match op {
                Op::PackSS => (!bits::signed_max(w / 2), bits::signed_max(w / 2)),
                _ => (0, bits::mask(w / 2)),
            };
            let wide = lane(place / per_half, half * per_half + place % per_half);
            wide.by(Op::SMax, least).by(Op::SMin, most).resize(Op::Trunc, w / 2)
        }
        Op::PMAddWD => product([Op::SExt; 2], 2 * index).with(Op::Add, &product([Op::SExt; 2], 2 * index + 1)),
        Op::PMAddUBSW => {
            product([Op::ZExt, Op::SExt], 2 * index).with(Op::SAddSat, &product([Op::ZExt, Op::SExt], 2 * index + 1))
        }
        Op::PSadBW => {
            let distance = |at| {
                let [high, low] = [Op::UMax, Op::UMin].map(|end| lane(0, at).with(end, &lane(1, at)));
                high.with(Op::Sub, &low).resize(Op::ZExt, 16)
            };
            all(Op::Add, (8 * index..8 * index + 8).map(distance)).resize(Op::ZExt, 64)
        }
        Op::PHAdd | Op::PHSub | Op::PHAddS | Op::PHSubS => {
            let (half, place) = (index / per_half, 2 * (index % per_half));
            let [left, right] = [0, 1].map(|next| lane(place / per_half, half * per_half + place % per_half + next));
            match op {
                Op::PHAdd => left.with(Op::Add, &right),
                Op::PHSub => left.with(Op::Sub, &right),
                Op::PHAddS => left.with(Op::SAddSat, &right),
                _ => left.with(Op::SSubSat, &right),
            }
        }
        Op::PShufB => {
            let (choice, start) = (lane(1, index), index / per_half * per_half);
            let val = choice.by(Op::And, 15).indexes(w, per_half, |at| args[0].1[start + at].clone());
            Scalar { val, width: w }.with(Op::And, &choice.by(Op::Sge, 0).resize(Op::SExt, w))
        }
        Op::PermD => return lane(1, index).by(Op::And, 7).indexes(w, count, |at| args[0].1[at].clone()),
        Op::BlendV => {
            let (a, b, mask) = (lane(0, index), lane(1, index), lane(2, index).by(Op::AShr, u128::from(w) - 1));
            a.with(Op::Xor, &b).with(Op::And, &mask).with(Op::Xor, &a)
        }
        Op::MovMsk => {
            all(Op::Or, (0..count).map(|at| lane(0, at).by(Op::Slt, 0).resize(Op::ZExt, 32).by(Op::Shl, at as u128)))
        }
        _ => unreachable!("{op} is no x86 intrinsic"),
    };
    result.val
}

fn all<D: Domain>(op: Op, values: impl Iterator<Item = Scalar<D>>) -> Scalar<D> {
    values.reduce(|so_far, value| so_far.with(op, &value)).expect("a vector has lanes")
}

/// A shift that is defined for any amount.
fn shift<D: Domain>(op: Op, value: &Scalar<D>, amount: Scalar<D>) -> Scalar<D> {
    let width: Width = value.width;
    let in_range = amount.by(Op::Ult, width.into()).resize(Op::SExt, width);
    let clamped = amount.by(Op::UMin, u128::from(width) - 1).resize(Op::ZExt, width);
    match op {
        Op::PSll | Op::PSllV => value.with(Op::Shl, &clamped).with(Op::And, &in_range),
        Op::PSrl | Op::PSrlV => value.with(Op::LShr, &clamped).with(Op::And, &in_range),
        _ => value.with(Op::AShr, &clamped),
    }
}
