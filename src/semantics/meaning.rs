//! The meaning of every integer operation, as LLVM's language reference gives it.
//!
//! Everything here is inlined in optimized builds, so that it is compiled for the caller's vector instructions.

use super::Domain;
use crate::ir::{Flags, Graph, NodeId, NodeKind, Op, Width, bits};

/// A value, travelling with the conditions under which it is no ordinary one.
pub struct Val<D: Domain> {
    /// Its bits, which mean nothing where it is poison.
    pub bits: D::Bits,
    /// Whether it is poison.
    pub poison: D::Bool,
    /// Whether computing it, operands included, was undefined behaviour.
    pub undefined: D::Bool,
}

impl<D: Domain> Val<D> {
    /// An ordinary value.
    #[inline(always)]
    pub fn new(bits: D::Bits) -> Self {
        Val { bits, poison: D::truth(false), undefined: D::truth(false) }
    }

    /// The poison constant.
    #[inline(always)]
    pub fn poison(width: Width) -> Self {
        Val { poison: D::truth(true), ..Val::new(D::constant(width, 0)) }
    }
}

impl<D: Domain> Clone for Val<D> {
    #[inline(always)]
    fn clone(&self) -> Self {
        Val { bits: self.bits.clone(), poison: self.poison.clone(), undefined: self.undefined.clone() }
    }
}

/// The result of `op`. `w` is the width of its last operand and `to` that of its result.
///
/// `freeze` takes the value that it chooses for poison as a second operand.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn apply<D: Domain>(op: Op, flags: Flags, w: Width, to: Width, args: &[&Val<D>]) -> Val<D> {
    let (a, b, c) = (args[0], args[1 % args.len()], args[args.len() - 1]);
    if op == Op::Freeze {
        return Val {
            bits: D::ite(&a.poison, &b.bits, &a.bits),
            poison: D::truth(false),
            undefined: a.undefined.clone(),
        };
    }
    let bits = bits_of::<D>(op, w, to, [&a.bits, &b.bits, &c.bits]);
    let mut undefined = D::either(&a.undefined, &D::either(&b.undefined, &c.undefined));
    if matches!(op, Op::Select | Op::Phi) {
        let taken = D::is_set(&a.bits);
        if op == Op::Phi {
            undefined = D::either(&a.undefined, &choose::<D>(&taken, &b.undefined, &c.undefined));
        }
        return Val { bits, poison: D::either(&a.poison, &choose::<D>(&taken, &b.poison, &c.poison)), undefined };
    }
    let mut poison = D::either(&a.poison, &D::either(&b.poison, &c.poison));
    if op.is_shift() {
        poison = D::either(&poison, &D::ult(&D::constant(w, u128::from(w) - 1), &b.bits));
    }
    for flag in flags {
        poison = D::either(&poison, &breaks::<D>(op, flag, w, to, &a.bits, &b.bits, &bits));
    }
    if op.can_trap() {
        undefined = D::either(&undefined, &D::either(&b.poison, &is::<D>(w, &b.bits, 0)));
    }
    if matches!(op, Op::SDiv | Op::SRem) {
        let smallest = D::either(&a.poison, &is::<D>(w, &a.bits, bits::signed_min(w)));
        undefined = D::either(&undefined, &D::both(&smallest, &is::<D>(w, &b.bits, bits::mask(w))));
    }
    Val { bits, poison, undefined }
}

/// The bits of `op`'s result where it is neither poison nor undefined. Operands past its arity are ignored.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn bits_of<D: Domain>(op: Op, w: Width, to: Width, [a, b, c]: [&D::Bits; 3]) -> D::Bits {
    match op {
        Op::Add => D::add(w, a, b),
        Op::Sub => D::sub(w, a, b),
        Op::Mul => D::mul(w, a, b),
        Op::UDiv => D::udiv(w, a, b),
        Op::SDiv => D::sdiv(w, a, b),
        Op::URem => D::urem(w, a, b),
        Op::SRem => D::srem(w, a, b),
        Op::And => D::and(a, b),
        Op::Or => D::or(a, b),
        Op::Xor => D::xor(a, b),
        Op::Shl => D::shl(w, a, b),
        Op::LShr => D::lshr(w, a, b),
        Op::AShr => D::ashr(w, a, b),
        Op::Eq => bit::<D>(&D::eq(a, b)),
        Op::Ne => bit::<D>(&differ::<D>(a, b)),
        Op::Ult | Op::USubOverflow => bit::<D>(&D::ult(a, b)),
        Op::Ugt => bit::<D>(&D::ult(b, a)),
        Op::Ule => bit::<D>(&D::not(&D::ult(b, a))),
        Op::Uge => bit::<D>(&D::not(&D::ult(a, b))),
        Op::Slt => bit::<D>(&D::slt(w, a, b)),
        Op::Sgt => bit::<D>(&D::slt(w, b, a)),
        Op::Sle => bit::<D>(&D::not(&D::slt(w, b, a))),
        Op::Sge => bit::<D>(&D::not(&D::slt(w, a, b))),
        Op::ZExt => D::zext(w, to, a),
        Op::SExt => D::sext(w, to, a),
        Op::Trunc => D::trunc(to, a),
        Op::Select | Op::Phi => D::ite(&D::is_set(a), b, c),
        Op::Freeze => a.clone(),
        Op::UMin => D::ite(&D::ult(a, b), a, b),
        Op::UMax => D::ite(&D::ult(a, b), b, a),
        Op::SMin => D::ite(&D::slt(w, a, b), a, b),
        Op::SMax => D::ite(&D::slt(w, a, b), b, a),
        Op::Abs => D::ite(&negative::<D>(w, a), &D::sub(w, &D::constant(w, 0), a), a),
        Op::Ctpop => D::ctpop(w, a),
        Op::Ctlz => D::ctlz(w, a),
        Op::Cttz => D::cttz(w, a),
        Op::Bswap => D::bswap(w, a),
        Op::Bitreverse => D::bitreverse(w, a),
        Op::Fshl | Op::Fshr => {
            let width = D::constant(w, w.into());
            let by =
                if w.is_power_of_two() { D::and(c, &D::constant(w, u128::from(w) - 1)) } else { D::urem(w, c, &width) };
            let rest = D::sub(w, &width, &by);
            let (up, down, unmoved) = if op == Op::Fshl { (&by, &rest, a) } else { (&rest, &by, b) };
            D::ite(&is::<D>(w, &by, 0), unmoved, &D::or(&D::shl(w, a, up), &D::lshr(w, b, down)))
        }
        Op::UAddSat => D::ite(&uadd_wraps::<D>(w, a, b), &D::constant(w, bits::mask(w)), &D::add(w, a, b)),
        Op::SAddSat => D::ite(&sadd_wraps::<D>(w, a, b), &signed_limit::<D>(w, a), &D::add(w, a, b)),
        Op::USubSat => D::ite(&D::ult(a, b), &D::constant(w, 0), &D::sub(w, a, b)),
        Op::SSubSat => D::ite(&ssub_wraps::<D>(w, a, b), &signed_limit::<D>(w, a), &D::sub(w, a, b)),
        Op::UShlSat => {
            let shifted = D::shl(w, a, b);
            D::ite(&D::eq(&D::lshr(w, &shifted, b), a), &shifted, &D::constant(w, bits::mask(w)))
        }
        Op::SShlSat => {
            let shifted = D::shl(w, a, b);
            D::ite(&D::eq(&D::ashr(w, &shifted, b), a), &shifted, &signed_limit::<D>(w, a))
        }
        Op::UAddOverflow => bit::<D>(&uadd_wraps::<D>(w, a, b)),
        Op::SAddOverflow => bit::<D>(&sadd_wraps::<D>(w, a, b)),
        Op::SSubOverflow => bit::<D>(&ssub_wraps::<D>(w, a, b)),
        Op::UMulOverflow => bit::<D>(&D::umul_overflows(w, a, b)),
        Op::SMulOverflow => bit::<D>(&D::smul_overflows(w, a, b)),
        Op::UCmp | Op::SCmp => {
            let less = if op == Op::UCmp { D::ult(a, b) } else { D::slt(w, a, b) };
            let otherwise = D::ite(&D::eq(a, b), &D::constant(to, 0), &D::constant(to, 1));
            D::ite(&less, &D::constant(to, bits::mask(to)), &otherwise)
        }
        _ => unreachable!("{op} is no integer operation"),
    }
}

/// Whether `op`, which gave `result`, breaks the promise of the single `flag`.
#[cfg_attr(not(debug_assertions), inline(always))]
fn breaks<D: Domain>(op: Op, flag: Flags, w: Width, to: Width, a: &D::Bits, b: &D::Bits, result: &D::Bits) -> D::Bool {
    match (op, flag) {
        (Op::Add, Flags::NUW) => uadd_wraps::<D>(w, a, b),
        (Op::Add, Flags::NSW) => sadd_wraps::<D>(w, a, b),
        (Op::Sub, Flags::NUW) => D::ult(a, b),
        (Op::Sub, Flags::NSW) => ssub_wraps::<D>(w, a, b),
        (Op::Mul, Flags::NUW) => D::umul_overflows(w, a, b),
        (Op::Mul, Flags::NSW) => D::smul_overflows(w, a, b),
        (Op::Shl, Flags::NUW) => differ::<D>(&D::lshr(w, result, b), a),
        (Op::Shl, Flags::NSW) => differ::<D>(&D::ashr(w, result, b), a),
        (Op::Trunc, Flags::NUW) => differ::<D>(&D::zext(to, w, result), a),
        (Op::Trunc, Flags::NSW) => differ::<D>(&D::sext(to, w, result), a),
        (Op::Abs, Flags::NSW) => is::<D>(w, a, bits::signed_min(w)),
        (Op::UDiv | Op::SDiv, Flags::EXACT) => differ::<D>(&D::mul(w, result, b), a),
        (_, Flags::EXACT) => differ::<D>(&D::shl(w, result, b), a),
        (_, Flags::DISJOINT) => D::not(&is::<D>(w, &D::and(a, b), 0)),
        (_, Flags::NNEG) => negative::<D>(w, a),
        (_, Flags::SAMESIGN) => negative::<D>(w, &D::xor(a, b)),
        (_, Flags::NONZERO) => is::<D>(w, a, 0),
        _ => unreachable!("{op} has no flag {flag:?}"),
    }
}

/// The value of each node of `graph`. `free` gives the value of each input, and each `freeze`'s choice.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn evaluate_graph<D: Domain>(graph: &Graph, free: impl FnMut(NodeId) -> Val<D>) -> Vec<Val<D>> {
    let mut values = Vec::with_capacity(graph.len());
    evaluate_rest(graph, &mut values, free);
    values
}

/// Like [`evaluate_graph`], where `values` already holds the values of the first nodes.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn evaluate_rest<D: Domain>(graph: &Graph, values: &mut Vec<Val<D>>, mut free: impl FnMut(NodeId) -> Val<D>) {
    for id in (values.len() as u32..graph.len() as u32).map(NodeId) {
        let node = &graph[id];
        let value = match node.kind {
            NodeKind::Input(_) => free(id),
            NodeKind::Const(value) => Val::new(D::constant(node.width(), value)),
            NodeKind::Vector(_) => unreachable!("only scalars are evaluated"),
            NodeKind::Poison => Val::poison(node.width()),
            NodeKind::Op(op, flags, [a, b, c]) => {
                let choice = (op == Op::Freeze).then(|| free(id));
                let args = [&values[a.index()], choice.as_ref().unwrap_or(&values[b.index()]), &values[c.index()]];
                let args = &args[..op.arity() + usize::from(choice.is_some())];
                apply(op, flags, graph.operand_width(id), node.width(), args)
            }
        };
        values.push(value);
    }
}

#[inline(always)]
fn is<D: Domain>(w: Width, a: &D::Bits, value: u128) -> D::Bool {
    D::eq(a, &D::constant(w, value))
}

#[inline(always)]
fn differ<D: Domain>(a: &D::Bits, b: &D::Bits) -> D::Bool {
    D::not(&D::eq(a, b))
}

#[inline(always)]
fn negative<D: Domain>(w: Width, a: &D::Bits) -> D::Bool {
    D::slt(w, a, &D::constant(w, 0))
}

#[inline(always)]
pub(super) fn bit<D: Domain>(truth: &D::Bool) -> D::Bits {
    D::ite(truth, &D::constant(1, 1), &D::constant(1, 0))
}

#[inline(always)]
pub(super) fn choose<D: Domain>(condition: &D::Bool, a: &D::Bool, b: &D::Bool) -> D::Bool {
    D::either(&D::both(condition, a), &D::both(&D::not(condition), b))
}

#[inline(always)]
fn uadd_wraps<D: Domain>(w: Width, a: &D::Bits, b: &D::Bits) -> D::Bool {
    D::ult(&D::add(w, a, b), a)
}

/// The sum's sign differs from that of both operands.
#[inline(always)]
fn sadd_wraps<D: Domain>(w: Width, a: &D::Bits, b: &D::Bits) -> D::Bool {
    let sum = D::add(w, a, b);
    negative::<D>(w, &D::and(&D::xor(&sum, a), &D::xor(&sum, b)))
}

/// The operands' signs differ, and the difference has lost the sign of the first.
#[inline(always)]
fn ssub_wraps<D: Domain>(w: Width, a: &D::Bits, b: &D::Bits) -> D::Bool {
    negative::<D>(w, &D::and(&D::xor(a, b), &D::xor(&D::sub(w, a, b), a)))
}

/// The end of the signed range on `a`'s side of zero.
#[inline(always)]
fn signed_limit<D: Domain>(w: Width, a: &D::Bits) -> D::Bits {
    D::ite(&negative::<D>(w, a), &D::constant(w, bits::signed_min(w)), &D::constant(w, bits::signed_max(w)))
}
