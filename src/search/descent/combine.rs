//! Last operations that cannot be undone, and so are tried on everything in the bank that fits.
//!
//! A goal for `a <u b` says little of `b`, even given `a`. So for each `a`, the comparison is run against the whole table on
//! the first chunk of tests, and only the few that pass are run on the rest.

use std::ops::Range;

use super::{Descent, Operand, batches};
use crate::ir::{Cost, Op, Shape};
use crate::search::bank::grow::{is_idle_on_bits, suits_right};
use crate::search::bank::{Id, Values, ids};
use crate::search::budget::Flow;
use crate::search::goal::Goal;
use crate::search::kernels::{self, Strided, Typed, set_bits};
use crate::semantics::Word;

impl<W: Word> Descent<'_, '_, W> {
    /// Tries each such operation of the plan.
    pub fn combine(&mut self, goal: &Goal<W>, table: u8) -> Flow {
        let (bank, below, to) = (self.bank, self.room() - 1, goal.width);
        for op in self.plan.combined.iter() {
            let is_undone =
                matches!(op, Op::Xor | Op::And | Op::Or) || matches!(op, Op::Add | Op::Sub) && goal.is_low();
            if is_undone || op == Op::Freeze || !self.affords(op, None) {
                continue;
            }
            let tables = match op.shape() {
                Shape::Unary | Shape::Binary | Shape::Ternary => table..table + 1,
                Shape::Predicate if self.plan.ops.mirrors(op) => continue,
                Shape::Predicate if to == 1 => 0..bank.tables.len() as u8,
                Shape::ThreeWay
                    if to > 1 && goal.wants().iter().all(|&want| want <= W::ONE || want > W::mask(to).lshr(1)) =>
                {
                    1..bank.tables.len() as u8
                }
                _ => continue,
            };
            for table in tables {
                let typed = Typed { op, from: bank.table(table).width, to };
                let all = bank.varying(table, bank.up_to(table, below));
                match op.shape() {
                    _ if typed.from == 1 && is_idle_on_bits(op) => {}
                    Shape::Unary if op.accepts(&[to], to) => self.scan(goal, typed, [None; 3], table, all)?,
                    Shape::Unary => {}
                    Shape::Ternary => self.funnels(goal, typed, table)?,
                    _ => self.pairs(goal, typed, table)?,
                }
            }
        }
        Ok(())
    }

    fn pairs(&mut self, goal: &Goal<W>, typed: Typed, table: u8) -> Flow {
        let (bank, below, op) = (self.bank, self.room() - 1, typed.op);
        let is_derived =
            self.derives(0) && if op.is_comparison() { true } else { goal.is_exact && op.shape() == Shape::Binary };
        for level in 0..=(below / 2).min(bank.level) {
            let others = bank.varying(table, bank.up_to(table, below - level));
            for a in bank.operands(table, level).into_iter().flat_map(|range| ids(table, range)) {
                let is_constant = bank.is_constant(a);
                if !self.affords(op, Some(a)) {
                    continue;
                }
                let first = if is_constant { others.start } else { a.index as usize };
                if !(is_constant && (is_derived || op.is_shift())) && suits_right(op, typed.from, bank.lanes(a)) {
                    self.scan(goal, typed, [None, Some(a), Some(a)], table, first..others.end)?;
                }
                // An amount is seldom a long expression.
                let end = if op.is_shift() {
                    bank.up_to(table, if self.derives(0) { 1 } else { 0 }).end.min(others.end)
                } else {
                    others.end
                };
                if !(op.is_commutative() || is_constant && is_derived && op.is_comparison()) {
                    self.scan(goal, typed, [Some(a), None, None], table, first..end)?;
                }
            }
        }
        Ok(())
    }

    /// Funnel shifts of two leaves by an expression or a constant.
    fn funnels(&mut self, goal: &Goal<W>, typed: Typed, table: u8) -> Flow {
        let bank = self.bank;
        let leaves = bank.operands(table, 0).into_iter().flat_map(|range| ids(table, range));
        for (a, b) in leaves.clone().flat_map(|a| leaves.clone().map(move |b| (a, b))) {
            let amounts = if a == b { bank.up_to(table, self.room() - 1) } else { bank.at(table, 0) };
            if (a == b || !bank.is_constant(a) && !bank.is_constant(b)) && self.affords(typed.op, Some(a)) {
                self.scan(goal, typed, [Some(a), Some(b), None], table, amounts)?;
            }
        }
        Ok(())
    }

    /// Tries each expression at `range` as the operands that `args` leaves open.
    fn scan(&mut self, goal: &Goal<W>, typed: Typed, args: [Option<Id>; 3], table: u8, range: Range<usize>) -> Flow {
        let (bank, arity) = (self.bank, typed.op.arity());
        // The work for each candidate: a division has no vector instruction, and a product or a count a slow one.
        let is_slow = Cost::of(typed.op, false) > Cost::of(Op::Select, false);
        let each = if typed.op.can_trap() { 20 } else { 2 + 3 * u64::from(is_slow) };
        let mut values = Values::new();
        for (start, count) in batches(range) {
            let operands =
                args.map(|arg| arg.map_or(bank.first_chunks(table, start), |id| Strided::same(&bank.values(id)[0])));
            kernels::map(typed, operands, &mut self.batch[..count]);
            self.checker.budget.test(count, each)?;
            for offset in set_bits(kernels::matches(Strided::each(&self.batch), count, &goal.want[0], &goal.care[0])) {
                let found = Id { table, index: (start + offset) as u32 };
                let operands = args.map(|arg| arg.unwrap_or(found));
                bank.evaluate(typed, operands, &mut values);
                self.checker.budget.spent += 6 + each * bank.chunks as u64;
                if goal.is_met_by(&values) {
                    let frame = args.map(|arg| arg.map_or(Operand::Hole, Operand::Known));
                    self.under(typed, &frame[..arity], |descent| descent.emit(Operand::Known(found)))?;
                }
            }
        }
        Ok(())
    }
}
