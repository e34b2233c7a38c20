//! What is known of the result of an operation at any type. Of a vector, that is what holds in every lane.

use super::{Known, floats, transfer};
use crate::ir::{Definedness, Family, Flags, Node, NodeKind, Op, ValueType, bits};

/// An operand: what is known of it, its type, and its node if it is the mask of a shuffle.
#[derive(Clone, Copy, Debug)]
#[expect(missing_docs, reason = "the type's own comment says it")]
pub struct Operand {
    pub known: Known,
    pub ty: ValueType,
    pub constant: Option<Node>,
}

impl Known {
    /// What holds in every lane of the constant `node`.
    pub fn of_constant(node: &Node) -> Known {
        let poison = Known { definedness: Definedness::MaybePoison, ..Known::never(node.width()) };
        let lane = |lane: Option<u128>| {
            let known = lane.map_or(poison, |bits| Known::constant(bits, node.width()));
            if node.ty.has_floats() { known.as_float() } else { known }
        };
        match node.kind {
            NodeKind::Vector(lanes) => lanes.iter().fold(Known::never(node.width()), |all, &it| all.join(&lane(it))),
            _ => lane(node.constant()),
        }
    }
}

/// Like [`transfer`], for any operation with a result of `ty`.
pub fn transfer_typed(op: Op, flags: Flags, args: &[Operand], ty: ValueType) -> Known {
    let known = [0, 1 % args.len(), args.len() - 1].map(|slot| args[slot].known);
    let (first, known) = (&args[0], &known[..args.len()]);
    let definedness = known.iter().map(|it| it.definedness).min().expect("it has an operand");
    let any = Known { definedness, ..Known::any(ty.width) };
    match op.family() {
        Family::Integer if ty.has_floats() => transfer(op, Flags::empty(), known, ty.width).under(flags),
        Family::Integer => transfer(op, flags, known, ty.width),
        Family::Float => floats::transfer(op, flags, known, ty.width),
        Family::Vector => across_lanes(op, flags, args, any),
        Family::X86 => match op {
            Op::MovMsk => any.with_unsigned(0, bits::mask(first.ty.lanes as u8)).tighten(),
            Op::PSadBW => any.with_unsigned(0, 8 * u128::from(u8::MAX)).tighten(),
            _ => any,
        },
    }
}

fn across_lanes(op: Op, flags: Flags, args: &[Operand], any: Known) -> Known {
    let (first, last) = (&args[0], &args[args.len() - 1]);
    let poison = Known { definedness: Definedness::MaybePoison, ..Known::never(any.width) };
    let count = first.ty.count() as u128;
    // An index that is out of range gives poison, and one that is `undef` picks anew at each use.
    let indexed = |lanes: Known| {
        let known = if last.known.umax < count { lanes } else { lanes.join(&poison) };
        Known { definedness: known.definedness.min(any.definedness), ..known }
    };
    match op {
        Op::Bitcast => regrouped(if first.ty.has_floats() { first.known.as_bits() } else { first.known }, any),
        Op::Shuffle => last.constant.and_then(|mask| mask.constant_lanes()).map_or(any, |mask| {
            let picked = |pick: Option<u128>| {
                pick.filter(|&at| at < 2 * count).map_or(poison, |at| args[(at / count) as usize].known)
            };
            mask.into_iter().fold(Known::never(any.width), |all, pick| all.join(&picked(pick)))
        }),
        Op::Extract => indexed(first.known),
        Op::Insert => indexed(first.known.join(&args[1].known)),
        _ if first.ty.has_floats() => any.under(flags),
        _ => {
            let step = op.reduces_by().expect("the rest of the family are reductions");
            (1..count).fold(first.known, |so_far, _| transfer(step, flags, &[so_far, first.known], any.width))
        }
    }
}

/// What holds when lanes of which `known` holds are cut into lanes of the width of `any`.
fn regrouped(known: Known, any: Known) -> Known {
    let (from, to) = (known.width, any.width);
    let moved = |mask: u128| match from < to {
        true => (0..to).step_by(from.into()).fold(0, |all, at| all | mask << at),
        false => (0..from).step_by(to.into()).fold(u128::MAX, |all, at| all & mask >> at),
    };
    match from.max(to) % from.min(to) {
        _ if from == to => known,
        0 => any.with_bits(moved(known.zeros), moved(known.ones)).tighten(),
        _ => any,
    }
}
