//! Last operations that the goal's own shape suggests: its known bits, its extremes, and the values that it repeats.
//!
//! A goal of 8, 24, 40 has three low zeros on every test, so it may be `? << 3`, which leaves 1, 3, 5 for `?`. One of
//! 255, 17, 255, 90 may be `umin(?, 255)` or `select(?, 255, ?)`. Most goals have no such shape, and cost little here.

use super::{Descent, Operand};
use crate::ir::Op;
use crate::search::bank::ids;
use crate::search::budget::Flow;
use crate::search::goal::{Goal, order_bias};
use crate::search::kernels::Typed;
use crate::semantics::Word;

/// The constants that are tried as an arm of a `select`, and the wanted values that are looked at to find them.
const CONSTANT_ARMS: usize = 3;
const ARM_TRIES: usize = 6;

impl<W: Word> Descent<'_, '_, W> {
    /// Casts, and masks, shifts and clamps by a constant. `clear` and `set` are the goal's needed bits.
    pub fn peel(&mut self, goal: &Goal<W>, (clear, set): (W, W)) -> Flow {
        self.casts(goal, set)?;
        let width = goal.width;
        if width == 1 {
            return Ok(());
        }
        if clear & !set != W::ZERO && self.parent() != Some(Op::And) {
            // Bits above those that matter are free, and a negative mask is often the smaller number.
            let mask = if set > clear & !set { !(clear & !set) & W::mask(width) } else { set };
            self.with_constant(Op::And, mask, || Some(goal.map(width, |_, want, care| (want, care & mask))))?;
        }
        if set & !clear != W::ZERO && self.parent() != Some(Op::Or) {
            self.with_constant(Op::Or, set & !clear, || Some(goal.map(width, |_, want, care| (want, care & clear))))?;
        }
        self.shifts(goal)?;
        if goal.is_exact {
            [Op::UMin, Op::UMax, Op::SMin, Op::SMax].into_iter().try_for_each(|op| self.clamp(goal, op))?;
        }
        Ok(())
    }

    fn with_constant(&mut self, op: Op, constant: W, inner: impl FnOnce() -> Option<Goal<W>>) -> Flow {
        let Some(inner) = self.affords(op, None).then(inner).flatten() else { return Ok(()) };
        let typed = Typed { op, from: inner.width, to: inner.width };
        self.under(typed, &[Operand::Hole, Operand::Constant(constant)], |descent| descent.solve(&inner))
    }

    fn casts(&mut self, goal: &Goal<W>, set: W) -> Flow {
        let to = goal.width;
        for from in self.bank.tables.iter().map(|table| table.width) {
            for op in [Op::ZExt, Op::SExt, Op::Trunc] {
                let is_redundant = self.parent() == Some(op) || self.parent() == Some(Op::Trunc);
                if is_redundant || !op.accepts(&[from], to) || !self.affords(op, None) {
                    continue;
                }
                let inner = match op {
                    Op::SExt => goal.before_sign_fill(from, 0),
                    _ => (set <= W::mask(from)).then(|| goal.map(from, |_, want, care| (want, care))),
                };
                if let Some(inner) = inner {
                    self.under(Typed { op, from, to }, &[Operand::Hole], |descent| descent.solve(&inner))?;
                }
            }
        }
        Ok(())
    }

    /// Shifts by as much as the goal's known bits allow, and by the bank's constants below that.
    fn shifts(&mut self, goal: &Goal<W>) -> Flow {
        let (bank, width) = (self.bank, goal.width);
        let table = bank.table_of(width).expect("goals have the bank's widths");
        for op in [Op::Shl, Op::LShr, Op::AShr] {
            if self.parent() == Some(op) || !self.affords(op, None) {
                continue;
            }
            let most = W::narrow(goal.most_shift(op).into());
            let constants = ids(table, 0..bank.table(table).constants).map(|id| bank.lanes(id)[0]);
            for amount in constants.filter(|&amount| amount < most).chain([most]).filter(|&amount| amount != W::ZERO) {
                let by = amount.as_u32();
                self.with_constant(op, amount, || match op {
                    Op::Shl => Some(goal.map(width, |_, want, care| (want.lshr(by), care.lshr(by)))),
                    Op::LShr => Some(goal.map(width, |_, want, care| (want.shl(by), care.shl(by)))),
                    _ => goal.before_sign_fill(width, by),
                })?;
            }
        }
        Ok(())
    }

    /// A minimum or maximum with the goal's extreme value.
    fn clamp(&mut self, goal: &Goal<W>, op: Op) -> Flow {
        if self.parent() == Some(op) || !self.affords(op, None) {
            return Ok(());
        }
        let flip = order_bias::<W>(op, goal.width) ^ (W::all(matches!(op, Op::UMax | Op::SMax)) & W::mask(goal.width));
        let extreme = goal.wants().iter().map(|&want| want ^ flip).max().unwrap_or(W::ZERO);
        let limit = extreme ^ flip;
        let is_clamp = extreme != W::mask(goal.width) && goal.wants().iter().filter(|&&want| want == limit).count() > 1;
        self.with_constant(op, limit, || {
            is_clamp.then(|| goal.map(goal.width, |_, want, care| (want, care & W::all(want != limit))))
        })
    }

    /// `select`, where a leaf or a constant meets the goal on some of the tests.
    pub fn choose(&mut self, goal: &Goal<W>, table: u8) -> Flow {
        if !self.affords(Op::Select, None) {
            return Ok(());
        }
        let (bank, width) = (self.bank, goal.width);
        let every = u128::MAX >> (128 - goal.wants().len());
        let free = goal.lanes_met_by(|lane| !goal.wants()[lane]);
        let mut arms: Vec<(Operand<W>, u128)> = Vec::new();
        let (mut covered, mut tries) = (free, 0);
        while covered != every && arms.len() < CONSTANT_ARMS && tries < ARM_TRIES {
            let constant = goal.wants()[covered.trailing_ones() as usize];
            let lanes = goal.lanes_met_by(|_| constant);
            (covered, tries) = (covered | lanes, tries + 1);
            if (lanes & !free).count_ones() > 1 || covered == every {
                arms.push((Operand::Constant(constant), lanes));
            }
        }
        for id in ids(table, bank.varying(table, bank.at(table, 0))).filter(|&id| self.affords(Op::Select, Some(id))) {
            let lanes = goal.lanes_met_by(|lane| bank.lanes(id)[lane]);
            arms.extend((lanes != free && lanes != every).then_some((Operand::Known(id), lanes)));
        }
        self.checker.budget.spend((goal.wants().len() * (tries + bank.at(table, 0).len()) / 2) as u64)?;

        let typed = Typed { op: Op::Select, from: width, to: width };
        let lane_goal = |set: u128, matter: u128| {
            goal.map(1, |lane, _, _| (W::narrow(set >> lane & 1), W::narrow(matter >> lane & 1)))
        };
        for &(arm, lanes) in &arms {
            for &(other, rest) in arms.iter().filter(|(_, rest)| lanes | rest == every) {
                let condition = lane_goal(lanes, lanes ^ rest);
                self.under(typed, &[Operand::Hole, arm, other], |descent| descent.solve(&condition))?;
            }
            if self.room() < 2 {
                continue;
            }
            // A condition may choose this arm only where it is right, and leaves the other tests to the other arm.
            for taken in [W::ONE, W::ZERO] {
                let safe = lane_goal(if taken == W::ONE { 0 } else { every }, !lanes);
                let range = bank.varying(0, bank.up_to(0, (self.room() - 2).min(1)));
                self.each_meeting(&safe, 0, range, |descent, condition| {
                    let chosen = bank.lanes(condition);
                    let count =
                        (0..chosen.len()).filter(|&lane| chosen[lane] == taken && free >> lane & 1 == 0).count();
                    descent.checker.budget.spend(chosen.len() as u64)?;
                    if 2 * count < (lanes & !free).count_ones() as usize
                        || !descent.affords(Op::Select, Some(condition))
                    {
                        return Ok(());
                    }
                    let inner = goal.map(width, |lane, want, care| (want, care & W::all(chosen[lane] != taken)));
                    let [on_true, on_false] = if taken == W::ONE { [arm, Operand::Hole] } else { [Operand::Hole, arm] };
                    descent
                        .under(typed, &[Operand::Known(condition), on_true, on_false], |descent| descent.solve(&inner))
                })?;
            }
        }
        Ok(())
    }
}
