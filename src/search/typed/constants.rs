//! The constant operand of a last operation, worked out for each lane from the tests.
//!
//! If `x + K` is to give 12 where `x` is 5, then `K` can only be 7. Each operation has such a way to guess, and a guess
//! stands if it is right in every test. The constant of the lane before is tried first, so that a splat stays one.

use std::array;

use smallvec::SmallVec;

use super::goal::{Goal, Wanted};
use super::pool::Pool;
use crate::ir::{Classes, Flags, FloatFormat, Node, NodeId, NodeKind, Op, Shape, ValueType, bits};
use crate::prove::row::LANES;
use crate::prove::typed::Lane;
use crate::semantics::{Floats, Lanes, Usual, Val, Word, apply_lane};

/// How many tests a guess is drawn from, where one alone may mislead.
const SAMPLES: usize = 4;

/// The search for `K` in `op(value, K)` or `op(K, value)`.
pub struct Unknown<'a, W: Word> {
    pub pool: &'a Pool<'a, W>,
    pub goal: &'a Goal<W>,
    pub op: Op,
    pub value: NodeId,
    pub is_first: bool,
    /// The repertoire's constants for the value's type.
    pub usual: &'a [u128],
}

impl<W: Word> Unknown<'_, W> {
    /// The type and the lanes of a constant that meets the goal.
    pub fn solve(&self) -> Option<(ValueType, Vec<Option<u128>>)> {
        if self.op == Op::IsFpClass {
            return self.classes().map(|classes| (ValueType::int(32), vec![Some(classes.bits().into())]));
        }
        let mut lanes: Vec<u128> = Vec::new();
        for lane in 0..self.goal.ty.count() {
            if self.op.shape() == Shape::Pairs {
                lanes.extend(self.pair(lane)?);
            } else {
                let kept = lanes.last().copied().filter(|&last| self.holds(lane, &[last]));
                lanes.push(kept.or_else(|| self.first_that_holds(lane, &[self.usual, &self.guesses(lane)].concat()))?);
            }
        }
        // A lane that did not matter, or that several constants suit, may still agree with the last.
        let last = *lanes.last()?;
        if self.op.shape() != Shape::Pairs
            && (0..lanes.len()).all(|lane| lanes[lane] == last || self.holds(lane, &[last]))
        {
            lanes.fill(last);
        }
        Some((self.pool.ty(self.value), lanes.into_iter().map(Some).collect()))
    }

    /// The bits of the first lane of the result, on these lanes of the value and of the constant.
    fn apply(&self, value: &[Lane<W>], constant: &[Lane<W>]) -> Lane<W> {
        let operand = Node::of(NodeKind::Poison, self.pool.ty(self.value));
        let mut args = [(&operand, value), (&operand, constant), (&operand, constant)];
        match self.op.arity() {
            // A funnel shift is tried as a rotation.
            3 => args[1].1 = value,
            _ if self.is_first => args.swap(0, 1),
            _ => {}
        }
        let node = Node::of(NodeKind::Op(self.op, Flags::empty(), [NodeId(0); 3]), self.goal.ty);
        apply_lane(&node, &args[..self.op.arity()], 0, &mut Usual)
    }

    /// Whether `constants`, one for each lane that makes `lane` of the result, are right in every test.
    fn holds(&self, lane: usize, constants: &[u128]) -> bool {
        let constant: SmallVec<Lane<W>, 2> = constants.iter().map(|&bits| Val::new([W::narrow(bits); LANES])).collect();
        self.goal.lane(lane).enumerate().all(|(row, wanted)| {
            let value = &self.pool.operand(self.value, row).1[lane * constants.len()..][..constants.len()];
            let result = self.apply(value, &constant);
            wanted.misses(&result.bits) == 0
                && result.poison != [!W::ZERO; LANES]
                && result.undefined != [!W::ZERO; LANES]
        })
    }

    /// Tries sixteen candidates at a time on one test, and only those that pass it on all.
    fn first_that_holds(&self, lane: usize, candidates: &[u128]) -> Option<u128> {
        let Some((row, test, _)) = self.goal.tests(lane).next() else { return candidates.first().copied() };
        let value = Val::new([self.pool.operand(self.value, row).1[lane].bits[test]; LANES]);
        let wanted: Wanted<W> = self.goal.lanes[row * self.goal.ty.count() + lane].only(test);
        candidates.chunks(LANES).find_map(|chunk| {
            let constants = Val::new(array::from_fn(|at| W::narrow(chunk[at % chunk.len()])));
            let misses = wanted.misses(&self.apply(std::slice::from_ref(&value), &[constants]).bits);
            (0..chunk.len())
                .filter(|at| misses >> at & 1 == 0)
                .map(|at| chunk[at])
                .find(|&bits| self.holds(lane, &[bits]))
        })
    }

    /// The value and the wanted result, in each test in which `lane` matters.
    fn samples(&self, lane: usize) -> impl Iterator<Item = (u128, u128)> {
        let sample = move |(row, test, wanted): (usize, usize, W)| {
            (self.pool.operand(self.value, row).1[lane].bits[test].widen(), wanted.widen())
        };
        self.goal.tests(lane).map(sample)
    }

    fn guesses(&self, lane: usize) -> Vec<u128> {
        let (w, samples) = (self.pool.ty(self.value).width, || self.samples(lane));
        let each =
            |guess: &dyn Fn(u128, u128) -> u128| samples().take(SAMPLES).map(|(a, wanted)| guess(a, wanted)).collect();
        let float = |op, a: u128, b: u128| Lanes::<u128, 1>::compute(op, w, [&[a], &[b], &[b]])[0];
        let mut guesses: Vec<u128> = match self.op {
            _ if self.op.shape() == Shape::Predicate => boundaries(self.pool.ty(self.value), samples()),
            Op::Add | Op::UAddSat | Op::SAddSat => each(&|a, wanted| wanted.wrapping_sub(a)),
            Op::Sub | Op::USubSat | Op::SSubSat if self.is_first => each(&|a, wanted| wanted.wrapping_add(a)),
            Op::USubSat | Op::SSubSat => each(&|a, wanted| a.wrapping_sub(wanted)),
            Op::Xor => each(&|a, wanted| a ^ wanted),
            Op::And => vec![samples().fold(0, |all, (_, wanted)| all | wanted)],
            Op::Or => vec![samples().fold(u128::MAX, |all, (_, wanted)| all & wanted)],
            Op::Mul => samples()
                .min_by_key(|(a, _)| a.trailing_zeros())
                .and_then(|(a, wanted)| factor(a, wanted))
                .into_iter()
                .collect(),
            Op::UDiv | Op::SDiv => samples()
                .max_by_key(|&(_, wanted)| wanted)
                .and_then(|(a, wanted)| a.checked_div(wanted))
                .into_iter()
                .collect(),
            Op::Shl | Op::LShr | Op::AShr | Op::Fshl if !self.is_first => (2..w.into()).collect(),
            Op::PMulH | Op::PMulHU | Op::PMulHRS => (1..w).map(|bit| 1 << bit).collect(),
            Op::FAdd => each(&|a, wanted| float(Op::FSub, wanted, a)),
            Op::FSub => each(&|a, wanted| float(Op::FAdd, wanted, a)),
            Op::FMul => each(&|a, wanted| float(Op::FDiv, wanted, a)),
            Op::FDiv if self.is_first => each(&|a, wanted| float(Op::FMul, wanted, a)),
            Op::FDiv => each(&|a, wanted| float(Op::FDiv, a, wanted)),
            Op::CopySign => each(&|_, wanted| wanted & bits::signed_max(w)),
            // A minimum or a maximum gives its constant wherever it does not give the value.
            _ => samples().filter(|(a, wanted)| a != wanted).take(SAMPLES).map(|(_, wanted)| wanted).collect(),
        };
        guesses.iter_mut().for_each(|guess| *guess &= bits::mask(w));
        guesses
    }

    /// The two factors for one lane of a multiply-add.
    fn pair(&self, lane: usize) -> Option<[u128; 2]> {
        let pairs = self.usual.iter().flat_map(|&a| self.usual.iter().map(move |&b| [a, b]));
        pairs.into_iter().find(|pair| self.holds(lane, pair))
    }

    /// The classes in which the result is true, if the class alone decides it.
    fn classes(&self) -> Option<Classes> {
        let (format, mut seen) = (FloatFormat::of(self.pool.ty(self.value).width), [Classes::empty(); 2]);
        for (a, wanted) in (0..self.goal.ty.count()).flat_map(|lane| self.samples(lane)) {
            seen[wanted as usize] |= format.class(a);
            (!seen[0].intersects(seen[1])).then_some(())?;
        }
        Some(seen[1])
    }
}

/// A `K` for which `a * K` has the low bits of `product`.
fn factor(a: u128, product: u128) -> Option<u128> {
    let odd = a.checked_shr(a.trailing_zeros())?;
    // Each step of Newton's iteration doubles the right bits of the inverse, from three.
    let inverse = (0..6).fold(odd, |inverse, _| inverse.wrapping_mul(2u128.wrapping_sub(odd.wrapping_mul(inverse))));
    Some((product >> a.trailing_zeros()).wrapping_mul(inverse))
}

/// The values on either side of each change of a truth value, if it changes as seldom as a comparison does.
fn boundaries(ty: ValueType, samples: impl Iterator<Item = (u128, u128)>) -> Vec<u128> {
    /// A comparison is true of one interval, or of all but one.
    const MAX_CHANGES: usize = 2;
    let format = FloatFormat::of(ty.width);
    let mut samples: Vec<_> =
        samples.filter(|&(a, _)| !ty.has_floats() || !Classes::NAN.contains(format.class(a))).collect();
    samples.sort_unstable_by_key(|&(a, _)| {
        if ty.has_floats() && a >= format.sign() { -((a - format.sign()) as i128) } else { bits::signed(a, ty.width) }
    });
    let changes: Vec<_> = samples.array_windows().filter(|[a, b]| a.1 != b.1).collect();
    changes.iter().filter(|_| changes.len() <= MAX_CHANGES).flat_map(|[a, b]| [a.0, b.0]).collect()
}
