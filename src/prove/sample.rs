//! Choosing test inputs that matter: corners, neighbours of constants, and inputs that flip comparisons.

use fastrand::Rng;

use crate::ir::{Fact, Fragment, Graph, Input, NodeId, NodeKind, Op, Width, bits};

/// A source of inputs for one fragment. Its seed is fixed, so a search is the same on every run.
pub(super) struct Sampler {
    pub rng: Rng,
    constants: Vec<u128>,
}

impl Sampler {
    pub fn new(fragment: &Fragment) -> Sampler {
        let constants =
            fragment.graph.iter().filter_map(|(_, node)| Some(bits::signed(node.constant()?, node.width())));
        Sampler { rng: Rng::with_seed(0x5eed), constants: constants.map(|value| value as u128).chain([0]).collect() }
    }

    pub fn uniform(&mut self, width: Width) -> u128 {
        let high = if width > 64 { u128::from(self.rng.u64(..)) << 64 } else { 0 };
        (high | u128::from(self.rng.u64(..))) & bits::mask(width)
    }

    /// A value of a kind that random bits seldom give.
    pub fn special(&mut self, width: Width) -> u128 {
        let (noise, position) = (self.uniform(width), self.rng.u8(..width));
        let nudge = [0, 0, 1, u128::MAX][self.rng.usize(..4)];
        let value = match self.rng.u8(..12) {
            0 | 1 => nudge,
            2 => bits::signed_min(width).wrapping_add(nudge),
            3 => (1u128 << position).wrapping_add(nudge),
            4 | 5 => position.into(),
            6 => noise >> position,
            7 => !(noise >> position),
            8 => noise << position,
            9 => noise & self.uniform(width) & self.uniform(width),
            _ => self.constants[self.rng.usize(..self.constants.len())].wrapping_add(nudge),
        };
        (if self.rng.u8(..8) == 0 { !value } else { value }) & bits::mask(width)
    }

    /// `value`, moved so that it most likely has the input's facts.
    pub fn conform(&mut self, input: &Input, mut value: u128) -> u128 {
        let width = input.width();
        for &fact in &input.facts {
            value = match fact {
                Fact::Zeros(zeros) => value & !zeros,
                Fact::Ones(ones) => value | ones,
                Fact::PowerOfTwo if value.is_power_of_two() => value,
                Fact::PowerOfTwo => 1 << self.rng.u8(..width),
                Fact::Within(low, end) => self.within(low, end.wrapping_sub(1), value, width),
                Fact::Bound(relation, bound) => self.related(relation, bound, value, width),
                Fact::Among(_) => value,
            };
        }
        value
    }

    /// `value` if it lies from `first` to `last`, wrapping around. Else one that does, often at either end.
    fn within(&mut self, first: u128, last: u128, value: u128, width: Width) -> u128 {
        let span = last.wrapping_sub(first) & bits::mask(width);
        if value.wrapping_sub(first) & bits::mask(width) <= span {
            return value;
        }
        let offset = match self.rng.u8(..8) {
            0 => 0,
            1 => span,
            _ => value % (span + 1),
        };
        first.wrapping_add(offset) & bits::mask(width)
    }

    /// A value like `value` that stands in `relation` to `bound`, if any does.
    fn related(&mut self, relation: Op, bound: u128, value: u128, width: Width) -> u128 {
        let (below, above) = (bound.wrapping_sub(1), bound.wrapping_add(1));
        let (first, last) = match relation {
            Op::Eq => (bound, bound),
            Op::Ne => (above, below),
            Op::Ult => (0, below),
            Op::Ule => (0, bound),
            Op::Ugt => (above, bits::mask(width)),
            Op::Uge => (bound, bits::mask(width)),
            Op::Slt => (bits::signed_min(width), below),
            Op::Sle => (bits::signed_min(width), bound),
            Op::Sgt => (above, bits::signed_max(width)),
            _ => (bound, bits::signed_max(width)),
        };
        self.within(first, last, value, width)
    }

    /// An input and a value for it that may well make `node` come to `want`, found by undoing one operation after
    /// another along a random path. `now` gives each node's present value.
    pub fn steer(
        &mut self,
        graph: &Graph,
        mut node: NodeId,
        mut want: u128,
        now: impl Fn(NodeId) -> u128,
    ) -> Option<(usize, u128)> {
        loop {
            want &= bits::mask(graph[node].width());
            let op = match graph[node].kind {
                NodeKind::Input(index) => return Some((index as usize, want)),
                NodeKind::Op(op, ..) => op,
                _ => return None,
            };
            let args = graph[node].args();
            let is_fixed = |side: usize| graph[args[side]].constant().is_some();
            if let (Op::Select | Op::Phi, &[condition, on_true, on_false]) = (op, args) {
                let (taken, other) = if now(condition) == 1 { (on_true, on_false) } else { (on_false, on_true) };
                let switch = graph[taken].constant().is_some() || (now(other) == want && self.rng.bool());
                (node, want) = if switch { (condition, !now(condition)) } else { (taken, want) };
                continue;
            }
            let mut side = self.rng.usize(..args.len().min(2));
            // Of the operands of `and` and `or`, only those that are wrong are worth changing.
            if is_fixed(side) || (matches!(op, Op::And | Op::Or) && now(args[side]) == want && !is_fixed(1 - side)) {
                side = (side + 1) % args.len().min(2);
            }
            let (own, other) = (now(args[side]), now(args[(side + 1) % args.len().min(2)]));
            if op == Op::Trunc && self.rng.bool() {
                want |= own & !bits::mask(graph[node].width());
            }
            node = args[side];
            want = self.undo(op, side == 1, graph[node].width(), [want, own, other]);
        }
    }

    /// A value for one operand, now `own`, with which `op` gives `want`, or comes near.
    fn undo(&mut self, op: Op, on_right: bool, width: Width, [want, own, other]: [u128; 3]) -> u128 {
        let amount = (other % u128::from(width)) as u32;
        match op {
            _ if op.is_comparison() => {
                let op = if want == 1 { Some(op) } else { op.negated() };
                let op = op.and_then(|op| if on_right { op.swapped() } else { Some(op) });
                let near = if self.rng.bool() { own } else { other.wrapping_add(self.rng.i8(-1..=1) as u128) };
                self.related(op.expect("comparisons have both"), other, near & bits::mask(width), width)
            }
            Op::Add | Op::UAddSat | Op::SAddSat => want.wrapping_sub(other),
            Op::Sub | Op::USubSat | Op::SSubSat if on_right => other.wrapping_sub(want),
            Op::Sub | Op::USubSat | Op::SSubSat => want.wrapping_add(other),
            Op::Xor => want ^ other,
            Op::And => want | (own & !other),
            Op::Or => (want & !other) | (own & want),
            _ if op.is_shift() && on_right => self.rng.u8(..width).into(),
            Op::Shl => want >> amount,
            Op::LShr | Op::AShr => (want << amount) | (own & ((1 << amount) - 1) & self.special(width)),
            Op::Mul => want / other.max(1),
            Op::UDiv | Op::SDiv if !on_right => want.wrapping_mul(other),
            Op::URem | Op::SRem if !on_right => (own - own % other.max(1)).wrapping_add(want),
            Op::Ctpop => (0..want.min(width.into())).fold(0, |value, _| value | 1 << self.rng.u8(..width)),
            Op::Ctlz => (own | bits::signed_min(width)).checked_shr(want as u32).unwrap_or(0),
            Op::Cttz => (own | 1).checked_shl(want as u32).unwrap_or(0),
            Op::ZExt | Op::SExt | Op::Trunc | Op::Freeze | Op::Abs | Op::UMin | Op::UMax | Op::SMin | Op::SMax => want,
            _ => self.special(width),
        }
    }
}
