//! Last operations that cannot be undone, and so are tried on everything in the bank that fits.

use std::ops::Range;

use super::bank::{Id, Values, ids};
use super::budget::Flow;
use super::descent::{Descent, Operand, batches};
use super::goal::Goal;
use super::grow::{is_idle_on_bits, suits_right};
use super::kernels::{self, Strided, Typed, ones};
use crate::ir::{Cost, Op, Shape};
use crate::semantics::Word;

impl<W: Word> Descent<'_, '_, W> {
    /// Tries each such operation of the plan.
    pub fn combine(&mut self, goal: &Goal<W>, shelf: u8) -> Flow {
        let (bank, below, to) = (self.bank, self.room() - 1, goal.width);
        for op in self.plan.combined.iter() {
            let is_undone =
                matches!(op, Op::Xor | Op::And | Op::Or) || matches!(op, Op::Add | Op::Sub) && goal.is_low();
            if is_undone || op == Op::Freeze || !self.affords(op, None) {
                continue;
            }
            let shelves = match op.shape() {
                Shape::Unary | Shape::Binary | Shape::Ternary => shelf..shelf + 1,
                Shape::Predicate if self.plan.ops.mirrors(op) => {
                    continue;
                }
                Shape::Predicate if to == 1 => 0..bank.shelves.len() as u8,
                Shape::ThreeWay
                    if to > 1 && goal.wants().iter().all(|&want| want <= W::ONE || want > W::mask(to).down(1)) =>
                {
                    1..bank.shelves.len() as u8
                }
                _ => continue,
            };
            for shelf in shelves {
                let typed = Typed { op, from: bank.shelf(shelf).width, to };
                let all = bank.varying(shelf, bank.up_to(shelf, below));
                match op.shape() {
                    _ if typed.from == 1 && is_idle_on_bits(op) => {}
                    Shape::Unary if op.accepts(&[to], to) => self.scan(goal, typed, [None; 3], shelf, all)?,
                    Shape::Unary => {}
                    Shape::Ternary => self.funnels(goal, typed, shelf)?,
                    _ => self.pairs(goal, typed, shelf)?,
                }
            }
        }
        Ok(())
    }

    fn pairs(&mut self, goal: &Goal<W>, typed: Typed, shelf: u8) -> Flow {
        let (bank, below, op) = (self.bank, self.room() - 1, typed.op);
        let is_derived =
            self.derives(0) && if op.is_comparison() { true } else { goal.is_exact && op.shape() == Shape::Binary };
        for level in 0..=(below / 2).min(bank.level) {
            let others = bank.varying(shelf, bank.up_to(shelf, below - level));
            for a in bank.operands(shelf, level).into_iter().flat_map(|range| ids(shelf, range)) {
                let is_constant = bank.is_constant(a);
                if !self.affords(op, Some(a)) {
                    continue;
                }
                let first = if is_constant { others.start } else { a.index as usize };
                if !(is_constant && (is_derived || op.is_shift())) && suits_right(op, typed.from, bank.lanes(a)) {
                    self.scan(goal, typed, [None, Some(a), Some(a)], shelf, first..others.end)?;
                }
                // An amount is seldom a long expression.
                let end = if op.is_shift() {
                    bank.up_to(shelf, if self.derives(0) { 1 } else { 0 }).end.min(others.end)
                } else {
                    others.end
                };
                if !(op.is_commutative() || is_constant && is_derived && op.is_comparison()) {
                    self.scan(goal, typed, [Some(a), None, None], shelf, first..end)?;
                }
            }
        }
        Ok(())
    }

    /// Funnel shifts of two leaves by an expression or a constant.
    fn funnels(&mut self, goal: &Goal<W>, typed: Typed, shelf: u8) -> Flow {
        let bank = self.bank;
        let leaves = bank.operands(shelf, 0).into_iter().flat_map(|range| ids(shelf, range));
        for (a, b) in leaves.clone().flat_map(|a| leaves.clone().map(move |b| (a, b))) {
            let amounts = if a == b { bank.up_to(shelf, self.room() - 1) } else { bank.at(shelf, 0) };
            if (a == b || !bank.is_constant(a) && !bank.is_constant(b)) && self.affords(typed.op, Some(a)) {
                self.scan(goal, typed, [Some(a), Some(b), None], shelf, amounts)?;
            }
        }
        Ok(())
    }

    /// Tries each expression at `range` as the operands that `args` leaves open.
    fn scan(&mut self, goal: &Goal<W>, typed: Typed, args: [Option<Id>; 3], shelf: u8, range: Range<usize>) -> Flow {
        let (bank, arity) = (self.bank, typed.op.arity());
        let each = if typed.op.can_trap() {
            20
        } else if Cost::of(typed.op, false) > Cost::of(Op::Select, false) {
            5
        } else {
            2
        };
        let mut values = Values::new();
        for (start, count) in batches(range) {
            let operands =
                args.map(|arg| arg.map_or(bank.heads(shelf, start), |id| Strided::same(&bank.values(id)[0])));
            kernels::map(typed, operands, &mut self.batch[..count]);
            self.judge.budget.test(count, each)?;
            for offset in ones(kernels::matches(Strided::each(&self.batch), count, &goal.want[0], &goal.care[0])) {
                let found = Id { shelf, index: (start + offset) as u32 };
                let operands = args.map(|arg| arg.unwrap_or(found));
                bank.evaluate(typed, operands, &mut values);
                self.judge.budget.spent += 6 + each * bank.chunks as u64;
                if goal.is_met_by(&values) {
                    let frame = args.map(|arg| arg.map_or(Operand::Hole, Operand::Known));
                    self.under(typed, &frame[..arity], |descent| descent.emit(Operand::Known(found)))?;
                }
            }
        }
        Ok(())
    }
}
