//! What is wanted of a value on the tests, and what that leaves for the operand of a last operation.

use std::array;

use super::pool::Pool;
use crate::ir::{Flags, Node, NodeId, NodeKind, Op, ValueType, bits};
use crate::prove::row::{LANES, lane_mask};
use crate::prove::typed::Lane;
use crate::semantics::{Domain, Lanes, Usual, Val, Word, apply_typed};

/// The bits of one lane in each test of a row, of which only some matter.
#[derive(Clone, Copy)]
pub struct Wanted<W> {
    pub bits: [W; LANES],
    pub care: [W; LANES],
}

impl<W: Word> Wanted<W> {
    /// The tests in which `bits` are wrong.
    pub fn misses(&self, bits: &[W; LANES]) -> u16 {
        lane_mask(&array::from_fn(|test| (bits[test] ^ self.bits[test]) & self.care[test]))
    }

    /// What is wanted in one test, in the place of every test.
    pub fn only(&self, test: usize) -> Wanted<W> {
        Wanted { bits: [self.bits[test]; LANES], care: [self.care[test]; LANES] }
    }
}

#[derive(Clone)]
pub struct Goal<W> {
    pub ty: ValueType,
    /// The lanes in one row after another.
    pub lanes: Vec<Wanted<W>>,
}

impl<W: Word> Goal<W> {
    /// The goal of taking the place of `site`. A lane of an inner value matters where poison in it would reach the root.
    pub fn of(pool: &Pool<W>, site: NodeId) -> Goal<W> {
        let (ty, values) = (pool.ty(site), pool.values(site));
        let mut care =
            if site == pool.fragment.root { pool.care.clone() } else { vec![[W::ZERO; LANES]; values.len()] };
        for lane in (0..ty.count()).filter(|_| site != pool.fragment.root) {
            let mut poisoned = values.to_vec();
            poisoned[lane..].iter_mut().step_by(ty.count()).for_each(|value| value.poison = [!W::ZERO; LANES]);
            let root = pool.root_with(site, poisoned);
            for (at, (root, matters)) in root.iter().zip(&pool.care).enumerate() {
                let own = at / pool.ty(pool.fragment.root).count() * ty.count() + lane;
                let is_seen = |test: usize| (root.poison[test] | root.undefined[test]) & matters[test] != W::ZERO;
                care[own] = array::from_fn(|test| {
                    care[own][test] | W::all(is_seen(test)) & !values[own].poison[test] & W::mask(ty.width)
                });
            }
        }
        Goal { ty, lanes: values.iter().zip(care).map(|(value, care)| Wanted { bits: value.bits, care }).collect() }
    }

    /// One lane, in each row.
    pub fn lane(&self, lane: usize) -> impl Iterator<Item = &Wanted<W>> {
        self.lanes[lane..].iter().step_by(self.ty.count())
    }

    /// The row, the test and the wanted bits, for each test in which `lane` matters.
    pub fn tests(&self, lane: usize) -> impl Iterator<Item = (usize, usize, W)> {
        self.lane(lane).enumerate().flat_map(|(row, wanted)| {
            (0..LANES).filter(|&test| wanted.care[test] != W::ZERO).map(move |test| (row, test, wanted.bits[test]))
        })
    }

    /// The first lane that matters.
    pub fn first_lane(&self) -> usize {
        (0..self.ty.count()).find(|&lane| self.tests(lane).next().is_some()).unwrap_or(0)
    }

    /// Whether a value of its type meets it.
    pub fn is_met(&self, values: &[Lane<W>]) -> bool {
        self.lanes.iter().zip(values).all(|(wanted, value)| wanted.misses(&value.bits) == 0)
    }

    /// The constant that meets `lane`, if one does. It is poison where the lane never matters.
    pub fn constant_lane(&self, lane: usize) -> Option<Option<u128>> {
        let ones = self
            .lane(lane)
            .flat_map(|it| (0..LANES).map(|test| it.bits[test] & it.care[test]))
            .fold(W::ZERO, |all, bits| all | bits);
        let matters = self.tests(lane).next().is_some();
        self.lane(lane).all(|wanted| wanted.misses(&[ones; LANES]) == 0).then(|| matters.then(|| ones.widen()))
    }

    /// The lanes of the constant that meets it, if one does.
    pub fn constant(&self) -> Option<Vec<Option<u128>>> {
        (0..self.ty.count()).map(|lane| self.constant_lane(lane)).collect()
    }

    /// The goal for one arm of a `select`: the same, but only where `condition` is `taken`.
    pub fn on_arm(&self, condition: &[Lane<W>], taken: bool) -> Goal<W> {
        // A scalar condition stands for every lane of its row.
        let per_condition = self.lanes.len() / condition.len();
        let lane = |(at, wanted): (usize, &Wanted<W>)| {
            let chooses = |test: usize| W::all((condition[at / per_condition].bits[test] == W::ONE) == taken);
            Wanted { care: array::from_fn(|test| wanted.care[test] & chooses(test)), ..*wanted }
        };
        Goal { ty: self.ty, lanes: self.lanes.iter().enumerate().map(lane).collect() }
    }

    /// The goal for the operand, of type `from`, of the unary operation `op`; unless that cannot give what is wanted.
    pub fn before_unary(&self, op: Op, from: ValueType) -> Option<Goal<W>> {
        let (w, to) = (from.width, self.ty.width);
        let lane = |wanted: &Wanted<W>| match op {
            Op::FNeg => Some(Wanted { bits: wanted.bits.map(|bits| bits ^ W::narrow(bits::signed_min(w))), ..*wanted }),
            Op::Trunc => Some(*wanted),
            _ => {
                let [bits, care] = [wanted.bits, wanted.care].map(|it| Lanes::trunc(w, &it));
                let extended = if op == Op::SExt { Lanes::sext(w, to, &bits) } else { bits };
                (wanted.misses(&extended) == 0).then_some(Wanted { bits, care })
            }
        };
        let lanes = match op {
            Op::Bitcast => self.regrouped(from),
            _ => self.lanes.iter().map(lane).collect::<Option<_>>()?,
        };
        Some(Goal { ty: from, lanes })
    }

    fn regrouped(&self, to: ValueType) -> Vec<Wanted<W>> {
        let (operand, cast) =
            (Node::of(NodeKind::Poison, self.ty), Node::new(Op::Bitcast, Flags::empty(), &[NodeId(0)], to));
        let row = |row: &[Wanted<W>]| {
            let [bits, care] = [|it: &Wanted<W>| it.bits, |it: &Wanted<W>| it.care].map(|part| {
                let lanes: Vec<Lane<W>> = row.iter().map(|wanted| Val::new(part(wanted))).collect();
                apply_typed(&cast, &[(&operand, &lanes)], &mut Usual)
            });
            bits.into_iter().zip(care).map(|(bits, care)| Wanted { bits: bits.bits, care: care.bits })
        };
        self.lanes.chunks(self.ty.count()).flat_map(row).collect()
    }

    /// The goal for `b` in `op(a, b)`, where `op` is `add`, `sub` or `xor`. If `b` comes first, `op` must be `sub`.
    pub fn before_binary(&self, op: Op, a: &[Lane<W>], is_first: bool) -> Goal<W> {
        let w = self.ty.width;
        let lane = |(wanted, a): (&Wanted<W>, &Lane<W>)| {
            let bits = match op {
                Op::Xor => Lanes::xor(&wanted.bits, &a.bits),
                Op::Add => Lanes::sub(w, &wanted.bits, &a.bits),
                _ if is_first => Lanes::add(w, &wanted.bits, &a.bits),
                _ => Lanes::sub(w, &a.bits, &wanted.bits),
            };
            // A carry comes from every lower bit, so only the low bits that all matter are still known.
            let low_bits = |care: W| care & !care.plus(W::ONE);
            Wanted { bits, care: if op == Op::Xor { wanted.care } else { wanted.care.map(low_bits) } }
        };
        Goal { ty: self.ty, lanes: self.lanes.iter().zip(a).map(lane).collect() }
    }
}
