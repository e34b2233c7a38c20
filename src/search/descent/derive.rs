//! Constants worked out from the tests, so that they need not be enumerated.
//!
//! If `a * C` is to be 3702 on a test where `a` is 3, then `C` can only be 1234, and the other tests confirm or refute that
//! at once. If `a <u C` is to be true where `a` is 3 and 60 and false where it is 90, then `C` lies from 61 to 90; 64 is
//! tried, and counterexamples narrow the gap.

use super::{Descent, Operand};
use crate::ir::{Op, Width, bits};
use crate::search::bank::{Id, ids};
use crate::search::budget::Flow;
use crate::search::goal::{Goal, order_bias, simplest};
use crate::search::kernels::Typed;
use crate::semantics::{Lanes, Word, bits_of};

/// What is the same for every operand that is tried against one goal.
struct Summary<'g, W> {
    goal: &'g Goal<W>,
    /// The lane in which the most bits matter and the wanted value is least like a corner case.
    pivot: usize,
    /// The lane with the greatest wanted value.
    greatest: usize,
    /// The lane whose wanted value has the fewest trailing zeros.
    oddest: usize,
    /// The amounts that the goal's known bits allow for a left shift, a right shift and one with the sign.
    most_shift: [u32; 3],
}

impl<W: Word> Descent<'_, '_, W> {
    /// Tries each expression of the bank under one more operation, whose other operand is any constant.
    pub fn derive(&mut self, goal: &Goal<W>) -> Flow {
        let (bank, below) = (self.bank, self.room() - 1);
        let summary = Summary::new(goal);
        let (trues, falses): (Vec<usize>, Vec<usize>) = match goal.width {
            1 => (0..goal.wants().len())
                .filter(|&lane| goal.cares()[lane] != W::ZERO)
                .partition(|&lane| goal.wants()[lane] == W::ONE),
            _ => Default::default(),
        };
        self.checker.budget.spend(3 * goal.wants().len() as u64)?;
        for table in (0..bank.tables.len() as u8).filter(|&table| bank.table(table).width > 1) {
            for a in ids(table, bank.varying(table, bank.up_to(table, below))) {
                if !self.has_room_for(a) {
                    continue;
                }
                if goal.width == 1 {
                    self.checker.budget.test(6, 8)?;
                    self.comparisons(a, &trues, &falses)?;
                } else if goal.width == bank.width(a) {
                    self.checker.budget.test(12, 3)?;
                    self.arithmetic(a, &summary)?;
                }
                if goal.width > 1 && goal.is_exact && goal.wants()[summary.greatest] == W::mask(goal.width) {
                    self.three_way(a, goal)?;
                }
            }
        }
        Ok(())
    }

    fn arithmetic(&mut self, id: Id, summary: &Summary<W>) -> Flow {
        let Summary { goal, pivot, greatest, oddest, most_shift } = *summary;
        let (a, want, care, width) = (self.bank.lanes(id), goal.wants(), goal.cares(), goal.width);
        let typed = |op| Typed { op, from: width, to: width };
        // A macro, so that each operation's test is compiled on its own and mostly ends at the first lane.
        macro_rules! attempt {
            ($op:expr, [$($operand:ident),*], $constant:expr) => {
                if self.plan.ops.contains($op) {
                    let constant: W = $constant & W::mask(width);
                    let holds = |lane: usize| {
                        let args = [$(&[attempt!(@value $operand, a[lane], constant)]),*];
                        bits_of::<Lanes<W, 1>>($op, width, width, [args[0], args[1], args[args.len() - 1]])[0] & care[lane] == want[lane]
                    };
                    if holds(0) && holds(1) && (2..a.len()).all(holds) {
                        let args = [$(attempt!(@value $operand, Operand::Hole, Operand::Constant(constant))),*];
                        self.under(typed($op), &args, |descent| descent.emit(Operand::Known(id)))?;
                    }
                }
            };
            (@value operand, $operand:expr, $constant:expr) => { $operand };
            (@value constant, $operand:expr, $constant:expr) => { $constant };
        }

        // Bits above those that matter are free, and copies of the sign make the smallest number.
        let significant = (W::BITS - care[pivot].ctlz()) as Width;
        attempt!(Op::Add, [operand, constant], want[pivot].minus(a[pivot]).sext(significant));
        attempt!(Op::Sub, [constant, operand], want[pivot].plus(a[pivot]).sext(significant));
        attempt!(Op::Xor, [operand, constant], ((want[pivot] ^ a[pivot]) & care[pivot]).sext(significant));
        if self.affords(Op::Mul, None) && a[oddest] != W::ZERO {
            let zeros = a[oddest].cttz();
            let factor = want[oddest].lshr(zeros).times(inverse(a[oddest].lshr(zeros)));
            attempt!(Op::Mul, [operand, constant], factor.sext(significant.saturating_sub(zeros as Width).max(1)));
        }
        // The peeled shifts take only likely amounts. A leaf is worth every one.
        if self.bank.level_of(id) == 0 || self.parent().is_none() {
            for by in (1..u32::from(width)).map(|by| W::narrow(by.into())) {
                if by.as_u32() <= most_shift[0] {
                    attempt!(Op::Shl, [operand, constant], by);
                }
                if by.as_u32() <= most_shift[1] {
                    attempt!(Op::LShr, [operand, constant], by);
                }
                if by.as_u32() > most_shift[0].max(most_shift[2]) {
                    break;
                }
                attempt!(Op::AShr, [operand, constant], by);
            }
        }
        if a[pivot].ctpop() == want[pivot].ctpop() && a[0].ctpop() == want[0].ctpop() {
            for by in 1..width {
                attempt!(Op::Fshl, [operand, operand, constant], W::narrow(by.into()));
            }
        }
        if a.iter().all(|&amount| amount < W::narrow(width.into())) {
            let gathered = |undo: fn(W, u32) -> W| {
                a.iter().zip(want).fold(W::ZERO, |all, (a, &want)| all | undo(want, a.as_u32()))
            };
            attempt!(Op::Shl, [constant, operand], gathered(W::lshr));
            attempt!(Op::LShr, [constant, operand], gathered(W::shl));
            attempt!(Op::AShr, [constant, operand], gathered(W::shl));
        }
        if !goal.is_exact {
            return Ok(());
        }
        attempt!(Op::UAddSat, [operand, constant], want[pivot].minus(a[pivot]));
        attempt!(Op::SAddSat, [operand, constant], want[pivot].minus(a[pivot]));
        attempt!(Op::USubSat, [operand, constant], a[pivot].minus(want[pivot]));
        attempt!(Op::USubSat, [constant, operand], want[pivot].plus(a[pivot]));
        attempt!(Op::SSubSat, [constant, operand], want[pivot].plus(a[pivot]));
        if self.affords(Op::UDiv, Some(id)) && a[greatest] >= want[greatest] {
            attempt!(Op::UDiv, [operand, constant], a[greatest].udiv(want[greatest]));
        }
        let magnitude = |value: W| W::narrow(bits::signed(value.widen(), width).unsigned_abs());
        if self.affords(Op::SDiv, Some(id)) && magnitude(a[pivot]) >= magnitude(want[pivot]) {
            let lane = (0..a.len()).max_by_key(|&lane| magnitude(want[lane])).unwrap_or(0);
            let divisor = magnitude(a[lane]).udiv(magnitude(want[lane]));
            attempt!(Op::SDiv, [operand, constant], divisor);
            attempt!(Op::SDiv, [operand, constant], W::ZERO.minus(divisor));
        }
        if self.affords(Op::URem, Some(id)) && a.iter().zip(want).all(|(a, want)| a >= want) {
            attempt!(Op::URem, [operand, constant], common_divisor(a.iter().zip(want).map(|(a, &want)| a.minus(want))));
        }
        if self.affords(Op::SRem, Some(id)) && a.iter().zip(want).all(|(&a, &want)| magnitude(a) >= magnitude(want)) {
            let multiples = a.iter().zip(want).map(|(&a, &want)| magnitude(a).minus(magnitude(want)));
            attempt!(Op::SRem, [operand, constant], common_divisor(multiples));
        }
        Ok(())
    }

    fn three_way(&mut self, id: Id, goal: &Goal<W>) -> Flow {
        let Some(equal) = goal.wants().iter().position(|&want| want == W::ZERO) else { return Ok(()) };
        if !goal.wants().iter().all(|&want| want <= W::ONE || want == W::mask(goal.width)) {
            return Ok(());
        }
        let constant = Operand::Constant(self.bank.lanes(id)[equal]);
        for op in [Op::UCmp, Op::SCmp].into_iter().filter(|&op| self.plan.ops.contains(op)).collect::<Vec<_>>() {
            for args in [[Operand::Hole, constant], [constant, Operand::Hole]] {
                let typed = Typed { op, from: self.bank.width(id), to: goal.width };
                self.under(typed, &args, |descent| descent.emit(Operand::Known(id)))?;
            }
        }
        Ok(())
    }

    /// Comparisons of `id` with a constant that are true on the lanes `trues` and false on `falses`. With room for
    /// another instruction, also tests of a range and of a field.
    fn comparisons(&mut self, id: Id, trues: &[usize], falses: &[usize]) -> Flow {
        let (a, width) = (self.bank.lanes(id), self.bank.width(id));
        let compare = |descent: &mut Self, first: Option<(Op, W)>, op: Op, constant: W| {
            let args = |constant| [Operand::Hole, Operand::Constant(constant & W::mask(width))];
            if !descent.plan.ops.contains(op) {
                return Ok(());
            }
            descent.under(Typed { op, from: width, to: 1 }, &args(constant), |descent| match first {
                Some((op, constant)) if descent.affords(op, Some(id)) => {
                    descent.under(Typed { op, from: width, to: width }, &args(constant), |descent| {
                        descent.emit(Operand::Known(id))
                    })
                }
                Some(_) => Ok(()),
                None => descent.emit(Operand::Known(id)),
            })
        };
        let has_room = self.bank.level_of(id) + 2 <= self.room();
        for (inside, outside, [equal, unsigned, signed]) in
            [(trues, falses, [Op::Eq, Op::Ult, Op::Slt]), (falses, trues, [Op::Ne, Op::Ugt, Op::Sgt])]
        {
            // `ugt` and `sgt` take the greatest value that is inside, the others the least that is outside.
            let adjust = |bound: W| if equal == Op::Eq { bound } else { bound.minus(W::ONE) };
            let first = a[inside[0]];
            if inside.iter().all(|&lane| a[lane] == first) && outside.iter().all(|&lane| a[lane] != first) {
                compare(self, None, equal, first)?;
            }
            for op in [unsigned, signed] {
                let bias = order_bias::<W>(op, width);
                if let Some(gap) = gap(inside, outside, |lane| a[lane] ^ bias) {
                    compare(self, None, op, adjust(self.bound_in(gap, bias, width)))?;
                }
            }
            if !has_room {
                continue;
            }
            self.checker.budget.test(2, a.len() as u64 / 2)?;
            let from = |origin: W| move |lane: usize| a[lane].minus(origin) & W::mask(width);
            let start =
                inside.iter().copied().min_by_key(|&lane| from(a[outside[0]])(lane)).map_or(first, |lane| a[lane]);
            if let Some(gap) = gap(inside, outside, from(start)) {
                compare(self, Some((Op::Add, W::ZERO.minus(start))), unsigned, adjust(gap.0))?;
            }
            let fixed = inside.iter().fold(W::mask(width), |fixed, &lane| fixed & !(a[lane] ^ first));
            if outside.iter().all(|&lane| (a[lane] ^ first) & fixed != W::ZERO) {
                // Bits that never vary tell nothing apart, so they are set as the smallest mask has them.
                let varying = a.iter().fold(W::ZERO, |varying, &value| varying | (value ^ first));
                let mask = simplest(fixed & varying, !fixed & W::mask(width), width) & (varying | !first);
                compare(self, Some((Op::And, mask)), equal, first & mask)?;
            }
        }
        Ok(())
    }

    /// A bound from `least` to `most`, which carry `bias`: next to one of the fragment's constants, or else the
    /// roundest, so that a wide gap is halved by each counterexample.
    fn bound_in(&self, (least, most): (W, W), bias: W, width: Width) -> W {
        let preferred = self.preferred.iter().flat_map(|&value| [value, value.wrapping_add(1)]);
        let mut preferred = preferred.map(|value| W::narrow(bits::wrap(value, width)) ^ bias);
        let roundest = most & (!W::ZERO).shl(W::BITS - 1 - (least.minus(W::ONE) ^ most).ctlz());
        preferred.find(|value| (least..=most).contains(value)).unwrap_or(roundest) ^ bias
    }
}

impl<'g, W: Word> Summary<'g, W> {
    fn new(goal: &'g Goal<W>) -> Self {
        let (want, care, width) = (goal.wants(), goal.cares(), goal.width);
        let lanes = || (0..want.len()).rev();
        let is_plain = |lane: usize| want[lane].plus(W::ONE) & W::mask(width).lshr(1) > W::ONE;
        Summary {
            goal,
            pivot: lanes().max_by_key(|&lane| (care[lane], is_plain(lane))).unwrap_or(0),
            greatest: lanes().max_by_key(|&lane| want[lane]).unwrap_or(0),
            oddest: lanes().min_by_key(|&lane| want[lane].cttz()).unwrap_or(0),
            most_shift: [Op::Shl, Op::LShr, Op::AShr].map(|op| goal.most_shift(op)),
        }
    }
}

/// The least and the greatest bound that `key` is below on `inside` and not on `outside`.
#[inline]
fn gap<W: Word>(inside: &[usize], outside: &[usize], key: impl Fn(usize) -> W) -> Option<(W, W)> {
    let (mut low, mut high) = (W::ZERO, !W::ZERO);
    for step in 0..inside.len().max(outside.len()) {
        low = inside.get(step).map_or(low, |&lane| low.max(key(lane)));
        high = outside.get(step).map_or(high, |&lane| high.min(key(lane)));
        if low >= high {
            return None;
        }
    }
    Some((low.plus(W::ONE), high))
}

/// The inverse of an odd number modulo the word's size, by Newton's method.
fn inverse<W: Word>(odd: W) -> W {
    (1..W::BITS.ilog2()).fold(odd, |guess, _| guess.times(W::narrow(2).minus(odd.times(guess))))
}

fn common_divisor<W: Word>(values: impl Iterator<Item = W>) -> W {
    let mut divisor = W::ZERO;
    for mut value in values {
        while value != W::ZERO && divisor != W::ONE {
            (divisor, value) = (value, divisor.minus(divisor.udiv(value).times(value)));
        }
    }
    divisor
}
