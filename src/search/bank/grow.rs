//! Bottom-up enumeration: each level of a bank is made of the levels below it.
//!
//! From `x`, `y` and 1, level 1 gets `x + y`, `x & 1` and so on. Level 2 gets `(x + y) & 1`, an operation on one expression
//! of level 1 and one of level 0. `x - x` is dropped for being constant, and `y + x` is never made.

use std::ops::Range;

use super::{Bank, Entry, Id, Term, Values, ids};
use crate::ir::{Costs, Op, Shape, bits};
use crate::search::budget::{Budget, Flow, Limit, Stop};
use crate::search::kernels::Typed;
use crate::search::op_set::OpSet;
use crate::semantics::Word;

/// The work of hashing and filing one expression, beyond that for each chunk.
const FILING_WORK: u64 = 10;

/// What a level may hold.
#[derive(Clone, Copy)]
pub struct Grammar {
    pub ops: OpSet,
    pub costs: &'static Costs,
    /// Whether a shift may be by an amount that is not constant.
    pub varies_amounts: bool,
    /// Every expression costs less than this.
    pub allowance: u32,
    /// The most bytes for the whole bank.
    pub memory: usize,
}

struct Grower<'a, W> {
    bank: &'a mut Bank<W>,
    budget: &'a mut Budget,
    grammar: Grammar,
    room: usize,
    scratch: Values<W>,
}

/// Adds the expressions with one more instruction than any in `bank`.
pub fn grow<W: Word>(bank: &mut Bank<W>, grammar: Grammar, budget: &mut Budget) -> Flow {
    bank.open_level();
    let room = (grammar.memory / bank.bytes_per_entry()).saturating_sub(bank.len());
    let mut grower = Grower { bank, budget, grammar, room, scratch: Values::new() };
    for op in grammar.ops.iter().filter(|&op| grammar.costs.least(op).0 < grammar.allowance) {
        for table in 0..grower.bank.tables.len() as u8 {
            grower.apply(op, table)?;
        }
    }
    Ok(())
}

/// Whether `op` on `i1` does nothing that `and`, `or` and `xor` do not.
pub fn is_idle_on_bits(op: Op) -> bool {
    !matches!(op, Op::And | Op::Or | Op::Xor | Op::Ult | Op::Ule | Op::ZExt | Op::SExt | Op::Select)
}

/// Whether `op` gives an ordinary value on every test when its right operand has `values`.
pub fn suits_right<W: Word>(op: Op, width: u8, values: &[W]) -> bool {
    match op {
        _ if op.is_shift() => values.iter().all(|&amount| amount < W::narrow(width.into())),
        _ if op.can_trap() => !values.contains(&W::ZERO),
        _ => true,
    }
}

impl<W: Word> Grower<'_, W> {
    /// Adds the uses of `op` whose last operand is on `table`.
    fn apply(&mut self, op: Op, table: u8) -> Flow {
        let (from, below) = (self.bank.table(table).width, self.bank.level - 1);
        if op == Op::Freeze || from == 1 && is_idle_on_bits(op) {
            return Ok(());
        }
        let latest = ids(table, self.bank.varying(table, self.bank.at(table, below)));
        match op.shape() {
            Shape::Unary | Shape::Extend | Shape::Truncate => {
                for to in 0..self.bank.tables.len() as u8 {
                    if op.accepts(&[from], self.bank.table(to).width) {
                        latest.clone().try_for_each(|a| self.add(op, to, [a; 3]))?;
                    }
                }
                Ok(())
            }
            Shape::Binary => self.pairs(op, table, table),
            Shape::Predicate if self.grammar.ops.mirrors(op) => Ok(()),
            Shape::Predicate => self.pairs(op, table, 0),
            Shape::ThreeWay => (1..self.bank.tables.len() as u8).try_for_each(|to| self.pairs(op, table, to)),
            Shape::Ternary => {
                for amount in ids(table, 0..self.bank.table(table).constants) {
                    if suits_right(Op::Shl, from, self.bank.lanes(amount)) {
                        latest.clone().try_for_each(|a| self.add(op, table, [a, a, amount]))?;
                    }
                }
                Ok(())
            }
            Shape::Choice => {
                let arms = self.bank.operands(table, 0).into_iter().flat_map(|range| ids(table, range));
                for condition in ids(0, self.bank.varying(0, self.bank.at(0, below))) {
                    for (a, b) in arms.clone().flat_map(|a| arms.clone().map(move |b| (a, b))).filter(|(a, b)| a != b) {
                        self.add(op, table, [condition, a, b])?;
                    }
                }
                Ok(())
            }
            _ => unreachable!("{op} is no integer operation"),
        }
    }

    fn pairs(&mut self, op: Op, table: u8, to: u8) -> Flow {
        let (width, below) = (self.bank.table(table).width, self.bank.level - 1);
        for right_level in 0..=if op.is_commutative() { below / 2 } else { below } {
            let [constants, varying] = self.bank.operands(table, below - right_level);
            let rights: [Range<usize>; 2] = if op.is_shift() {
                let Range { start, end } = self.bank.at(table, right_level);
                [
                    start..if self.grammar.varies_amounts { end } else { self.bank.table(table).constants.max(start) },
                    0..0,
                ]
            } else {
                self.bank.operands(table, right_level)
            };
            for b in rights.into_iter().flat_map(|range| ids(table, range)) {
                let by_constant = self.bank.is_constant(b);
                self.budget.spend(2)?;
                if !suits_right(op, width, self.bank.lanes(b))
                    || by_constant && is_trivial(op, self.bank.lanes(b)[0].widen(), width, self.grammar.ops)
                    || u32::from(self.bank.entry(b).cost)
                        + self.grammar.costs.operation(op, width.into(), by_constant).0
                        >= self.grammar.allowance
                {
                    continue;
                }
                let first = if op.is_commutative() { b.index as usize + usize::from(op != Op::Mul) } else { 0 };
                let constants = if by_constant || op.is_commutative() { 0..0 } else { constants.clone() };
                for a in ids(table, constants).chain(ids(table, varying.start.max(first)..varying.end)) {
                    self.add(op, to, [a, b, b])?;
                }
            }
        }
        Ok(())
    }

    // Out of line, `args` is written field by field and read whole, which stalls the processor.
    #[inline(always)]
    fn add(&mut self, op: Op, to: u8, args: [Id; 3]) -> Flow {
        let last = args[op.arity() - 1];
        let own = self.grammar.costs.operation(op, self.bank.width(last).into(), self.bank.is_constant(last));
        let (mut fresh, mut reused) = (own.0 as u16, 0);
        for (position, &arg) in args[..op.arity()].iter().enumerate() {
            if position == 0 || arg != args[position - 1] {
                fresh += self.bank.entry(arg).fresh;
                reused |= self.bank.entry(arg).reused;
            }
        }
        let cost = fresh + self.bank.price(reused);
        if u32::from(cost) >= self.grammar.allowance {
            return self.budget.spend(3);
        }
        let typed = Typed { op, from: self.bank.width(last), to: self.bank.table(to).width };
        self.bank.evaluate(typed, args, &mut self.scratch);
        let lanes = self.scratch.as_flattened();
        if lanes.iter().any(|&lane| lane != lanes[0]) {
            let before = self.bank.table(to).entries.len();
            self.bank.insert(to, Entry { term: Term::Op(op, args), fresh, cost, reused }, &self.scratch);
            let added = self.bank.table(to).entries.len() - before;
            if added > self.room {
                self.budget.full_banks += 1;
                return Err(Stop::Limit(Limit::Memory));
            }
            self.room -= added;
        }
        self.budget.test(1, FILING_WORK + 3 * self.bank.chunks as u64)
    }
}

/// Whether `op` with this constant on the right is a constant, an operand, or what another of `ops` gives.
fn is_trivial(op: Op, constant: u128, width: u8, ops: OpSet) -> bool {
    match op {
        Op::Sub => ops.contains(Op::Add),
        Op::And | Op::Or => constant == 0 || constant == bits::mask(width),
        Op::Add | Op::Xor | Op::Shl | Op::LShr | Op::AShr => constant == 0,
        Op::Mul | Op::UDiv | Op::SDiv | Op::URem | Op::SRem => constant <= 1 || constant == bits::mask(width),
        _ => false,
    }
}
