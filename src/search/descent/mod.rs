//! Top-down search: it chooses the last operation, works out what that asks of an operand, and meets the bank.
//!
//! Suppose that the goal is `g`. For each `a` in the bank, `a + ?` meets it if `?` has the values `g - a`, and one look-up by
//! hash tells whether the bank has such an expression. So a bank of n expressions covers n² sums in n steps. If it has
//! none and there is room for more instructions, `g - a` is the next goal. The operand still to be found is the *hole*.
//!
//! `add`, `sub`, `xor`, `and` and `or` are undone here. [`peel`] undoes casts, `select` and operations by a constant,
//! [`derive`](mod@derive) works out constants, and [`combine`] tries what cannot be undone.

mod combine;
mod derive;
mod peel;

use std::ops::Range;

use crate::ir::{Cost, Flags, Graph, Node, NodeId, Op, Width};
use crate::search::bank::{Bank, Id, Term, Values, splat};
use crate::search::budget::Flow;
use crate::search::checker::Checker;
use crate::search::goal::{Goal, simplest};
use crate::search::kernels::{self, Chunk, LANES, Strided, Typed, set_bits};
use crate::search::op_set::OpSet;
use crate::search::site::Site;
use crate::semantics::Word;

/// The candidates that a kernel is given at once. It answers with a bit for each, in a `u64`.
const BATCH: usize = 64;

/// What one descent tries.
#[derive(Clone, Copy)]
pub struct Plan {
    /// The most new instructions.
    pub size: usize,
    pub ops: OpSet,
    /// The operations that are tried on everything in the bank, for want of a way to undo them.
    pub combined: OpSet,
    /// Constants are derived from the tests for this many of the last instructions. The rest take the bank's.
    pub derived: usize,
}

/// An operand of an operation that has been chosen.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Operand<W> {
    Known(Id),
    Constant(W),
    /// What is being searched for.
    Hole,
}

/// An operation above the hole, and the totals from the root down to it.
struct Frame<W> {
    typed: Typed,
    args: [Operand<W>; 3],
    fresh: u32,
    reused: u64,
    size: usize,
}

pub struct Descent<'s, 'a, W: Word> {
    pub bank: &'s Bank<W>,
    pub checker: &'s mut Checker<'a, W>,
    pub plan: Plan,
    /// The fragment's constants, which are preferred where several would do.
    pub preferred: &'s [i128],
    site: &'s Site,
    top: &'s Goal<W>,
    frames: Vec<Frame<W>>,
    /// Room for the results of a kernel.
    pub batch: [Chunk<W>; BATCH],
}

impl<'s, 'a, W: Word> Descent<'s, 'a, W> {
    pub fn new(
        bank: &'s Bank<W>,
        site: &'s Site,
        top: &'s Goal<W>,
        checker: &'s mut Checker<'a, W>,
        plan: Plan,
    ) -> Self {
        let batch = [[W::ZERO; LANES]; BATCH];
        Descent { bank, checker, plan, preferred: &site.constants, site, top, frames: Vec::new(), batch }
    }

    /// Offers the checker every expression of the plan that meets the goal.
    pub fn run(&mut self) -> Flow {
        self.solve(self.top)
    }

    /// The instructions that the hole may have.
    pub fn room(&self) -> usize {
        self.plan.size.saturating_sub(self.frames.last().map_or(0, |frame| frame.size))
    }

    /// Whether the hole can be `op`, besides `operand` if that is known, and leave the whole cheaper than the bound.
    pub fn affords(&self, op: Op, operand: Option<Id>) -> bool {
        self.plan.ops.contains(op) && self.cost_with(operand) + self.least(op).0 < self.checker.bound.0
    }

    /// Whether the hole can be a simple operation on `operand`.
    pub fn has_room_for(&self, operand: Id) -> bool {
        self.cost_with(Some(operand)) + self.least(Op::Add).0 < self.checker.bound.0
    }

    fn least(&self, op: Op) -> Cost {
        self.checker.options.costs.least(op)
    }

    fn cost_with(&self, operand: Option<Id>) -> u32 {
        let (fresh, reused) = self.frames.last().map_or((0, 0), |frame| (frame.fresh, frame.reused));
        let (more, also) = operand.map(|id| self.bank.entry(id)).map_or((0, 0), |entry| (entry.fresh, entry.reused));
        self.site.base.0 + fresh + u32::from(more + self.bank.price(reused | also))
    }

    /// The operation just above the hole.
    pub fn parent(&self) -> Option<Op> {
        self.frames.last().map(|frame| frame.typed.op)
    }

    /// Whether constants are derived for the operation `depth` below the hole's own.
    pub fn derives(&self, depth: usize) -> bool {
        self.frames.len() + depth < self.plan.derived
    }

    pub fn solve(&mut self, goal: &Goal<W>) -> Flow {
        self.checker.budget.spend(10 + 8 * self.bank.chunks as u64)?;
        let (clear, set) = goal.needed_bits();
        if clear & set == W::ZERO {
            // Under another operation, a constant would make that one's constants or operands the answer.
            let is_useful = matches!(self.parent(), None | Some(Op::Select));
            return if is_useful { self.emit(Operand::Constant(simplest(set, clear, goal.width))) } else { Ok(()) };
        }
        let table = self.bank.table_of(goal.width).expect("goals have the bank's widths");
        self.look_up(goal, table)?;
        let room = self.room();
        if room == 0 || self.cost_with(None) + self.least(Op::Trunc).0 >= self.checker.bound.0 {
            return Ok(());
        }
        if self.derives(0) {
            self.derive(goal)?;
        } else if room <= self.bank.level {
            return Ok(());
        }
        self.invert(goal, table)?;
        self.peel(goal, (clear, set))?;
        self.mask(goal, table)?;
        self.choose(goal, table)?;
        self.combine(goal, table)
    }

    fn look_up(&mut self, goal: &Goal<W>, table: u8) -> Flow {
        if goal.is_exact {
            self.checker.budget.test(1, 4)?;
            return self.bank.find(table, &goal.want).map_or(Ok(()), |id| self.emit(Operand::Known(id)));
        }
        let range = self.bank.varying(table, self.bank.up_to(table, self.room()));
        self.each_meeting(goal, table, range, |descent, id| descent.emit(Operand::Known(id)))
    }

    /// Calls `then` on each expression at `range` that meets `goal`.
    pub fn each_meeting(
        &mut self,
        goal: &Goal<W>,
        table: u8,
        range: Range<usize>,
        mut then: impl FnMut(&mut Self, Id) -> Flow,
    ) -> Flow {
        for (start, count) in batches(range) {
            self.checker.budget.test(count, 1)?;
            for offset in
                set_bits(kernels::matches(self.bank.first_chunks(table, start), count, &goal.want[0], &goal.care[0]))
            {
                let id = Id { table, index: (start + offset) as u32 };
                self.checker.budget.spent += 3;
                if goal.is_met_by(self.bank.values(id)) {
                    then(self, id)?;
                }
            }
        }
        Ok(())
    }

    /// `xor`, `add` and `sub`: one operand decides the other.
    fn invert(&mut self, goal: &Goal<W>, table: u8) -> Flow {
        let (bank, room, width) = (self.bank, self.room(), goal.width);
        // The operation, whether the hole is on its right, and what gives the hole from the goal and the operand.
        let forms =
            [(Op::Xor, false, Op::Xor), (Op::Add, false, Op::Sub), (Op::Sub, true, Op::Sub), (Op::Sub, false, Op::Add)];
        for (op, on_right, inverse) in forms {
            if !self.affords(op, None) || op != Op::Xor && (width == 1 || !goal.is_low()) {
                continue;
            }
            let (typed, undo) = (Typed { op, from: width, to: width }, Typed { op: inverse, from: width, to: width });
            let args =
                |a| if on_right { [Operand::Known(a), Operand::Hole] } else { [Operand::Hole, Operand::Known(a)] };
            let first = self.first_in_chain(op);
            for level in 0..=((room - 1) / 2).min(bank.level) {
                let rest = room - 1 - level;
                let is_look_up = goal.is_exact && rest <= bank.level && (rest == 0 || !self.derives(1 + 2 * level));
                let [constants, varying] = bank.operands(table, level);
                let has_constants = inverse != Op::Add || !self.plan.ops.contains(Op::Add);
                let ranges = [if has_constants { constants } else { 0..0 }, varying];
                for (start, count) in ranges.into_iter().flat_map(|range| batches(range.start.max(first)..range.end)) {
                    let mut hits = u64::MAX >> (BATCH - count);
                    if is_look_up {
                        let (want, first_chunks) = (Strided::same(&goal.want[0]), bank.first_chunks(table, start));
                        let operands =
                            if on_right { [first_chunks, want, want] } else { [want, first_chunks, first_chunks] };
                        kernels::map(undo, operands, &mut self.batch[..count]);
                        hits = kernels::filtered(&self.batch[..count], &bank.table(table).filter);
                        self.checker.budget.test(count, 3)?;
                    }
                    for a in set_bits(hits).map(|offset| Id { table, index: (start + offset) as u32 }) {
                        if !self.affords(op, Some(a)) || bank.is_constant(a) && !on_right && bank.lanes(a)[0] == W::ZERO
                        {
                            continue;
                        }
                        let mut inner = goal.clone();
                        let (want, known) = (Strided::each(&goal.want), Strided::each(bank.values(a)));
                        kernels::map(
                            undo,
                            if on_right { [known, want, want] } else { [want, known, known] },
                            &mut inner.want,
                        );
                        if !goal.is_exact {
                            inner = inner.map(width, |_, want, care| (want, care));
                        }
                        self.under(typed, &args(a), |descent| {
                            if is_look_up { descent.look_up(&inner, table) } else { descent.solve(&inner) }
                        })?;
                    }
                }
            }
        }
        Ok(())
    }

    /// The least index for an operand of `op` here. A chain of one kind of operation needs just one order.
    fn first_in_chain(&self, op: Op) -> usize {
        let kind = |op| if op == Op::Sub { Op::Add } else { op };
        let Some(frame) = self.frames.last().filter(|frame| kind(frame.typed.op) == kind(op)) else { return 0 };
        let known = frame.args.iter().find_map(|arg| if let Operand::Known(id) = arg { Some(id.index) } else { None });
        known.map_or(0, |index| index as usize + usize::from(kind(op) != Op::Add))
    }

    /// `and` and `or`: one operand must leave room for the goal, and then settles some of its bits.
    fn mask(&mut self, goal: &Goal<W>, table: u8) -> Flow {
        let (bank, width) = (self.bank, goal.width);
        for (op, settles) in [(Op::And, W::ZERO), (Op::Or, !W::ZERO)] {
            if !self.affords(op, None) {
                continue;
            }
            let necessary = goal.map(width, |_, want, care| (want, care & (want ^ settles)));
            let range = bank.varying(table, bank.up_to(table, (self.room() - 1) / 2));
            self.each_meeting(&necessary, table, range.start.max(self.first_in_chain(op))..range.end, |descent, a| {
                if !descent.affords(op, Some(a)) {
                    return Ok(());
                }
                let inner = goal.map(width, |lane, want, care| (want, care & (bank.lanes(a)[lane] ^ settles)));
                if inner.care == goal.care {
                    return descent.checker.budget.spend(20);
                }
                let typed = Typed { op, from: width, to: width };
                descent.under(typed, &[Operand::Hole, Operand::Known(a)], |descent| descent.solve(&inner))
            })?;
        }
        Ok(())
    }

    /// Runs `then` with one more operation above the hole.
    pub fn under(&mut self, typed: Typed, operands: &[Operand<W>], then: impl FnOnce(&mut Self) -> Flow) -> Flow {
        let (mut fresh, mut reused, mut size) =
            self.frames.last().map_or((0, 0, 0), |top| (top.fresh, top.reused, top.size));
        let mut args = [Operand::Hole; 3];
        for (position, &operand) in operands.iter().enumerate() {
            if let Operand::Known(id) = operand
                && !args.contains(&operand)
            {
                fresh += u32::from(self.bank.entry(id).fresh);
                reused |= self.bank.entry(id).reused;
                size += self.bank.level_of(id);
            }
            args[position] = operand;
        }
        fresh += self.least(typed.op).0;
        self.frames.push(Frame { typed, args, fresh, reused, size: size + 1 });
        let flow = then(self);
        self.frames.pop();
        flow
    }

    /// Fills the hole, and offers the whole if it meets the goal.
    pub fn emit(&mut self, filling: Operand<W>) -> Flow {
        let bank = self.bank;
        let known = if let Operand::Known(id) = filling { Some(id) } else { None };
        self.checker.budget.spend(20)?;
        if self.cost_with(known) >= self.checker.bound.0 {
            return Ok(());
        }
        // Some goals ask less than the operation above them needs.
        let values_of = |operand: Operand<W>, hole: &Values<W>| match operand {
            Operand::Known(id) => Values::from(bank.values(id)),
            Operand::Constant(value) => splat(value, bank.chunks),
            Operand::Hole => hole.clone(),
        };
        let mut values = values_of(filling, &Values::new());
        for frame in self.frames.iter().rev() {
            let args = frame.args.map(|arg| values_of(arg, &values));
            kernels::map(frame.typed, args.each_ref().map(|arg| Strided::each(arg)), &mut values);
            self.checker.budget.spent += 40;
        }
        if !self.top.is_met_by(&values) {
            return Ok(());
        }
        let (frames, site) = (&self.frames, self.site);
        let width = frames.last().map_or(self.top.width, |frame| frame.typed.from);
        self.checker.offer(|graph| {
            let mut node = build_operand(bank, graph, filling, width, NodeId(0));
            for Frame { typed, args, .. } in frames.iter().rev() {
                let args = args.map(|arg| build_operand(bank, graph, arg, typed.from, node));
                node = build_operation(graph, typed.op, args, typed.to);
            }
            site.root_with(graph, node)
        })
    }
}

/// The start and the length of each part of `range` that a kernel takes at once.
pub fn batches(range: Range<usize>) -> impl Iterator<Item = (usize, usize)> {
    let end = range.end;
    range.step_by(BATCH).map(move |start| (start, BATCH.min(end - start)))
}

fn build_operand<W: Word>(
    bank: &Bank<W>,
    graph: &mut Graph,
    operand: Operand<W>,
    width: Width,
    hole: NodeId,
) -> NodeId {
    match operand {
        Operand::Known(id) => build(bank, graph, id),
        Operand::Constant(value) => graph.constant(value.widen(), width),
        Operand::Hole => hole,
    }
}

/// Adds an expression of the bank to `graph`.
fn build<W: Word>(bank: &Bank<W>, graph: &mut Graph, id: Id) -> NodeId {
    match bank.entry(id).term {
        Term::Node(node) => node,
        Term::Constant => graph.constant(bank.lanes(id)[0].widen(), bank.width(id)),
        Term::Op(op, args) => {
            let mut nodes = [NodeId(0); 3];
            (0..op.arity()).for_each(|position| nodes[position] = build(bank, graph, args[position]));
            build_operation(graph, op, nodes, bank.width(id))
        }
    }
}

/// Adds an operation, with a constant on the right where it can be.
fn build_operation(graph: &mut Graph, mut op: Op, mut args: [NodeId; 3], width: Width) -> NodeId {
    if let Some(swapped) = op.swapped().filter(|_| graph[args[0]].constant().is_some()) {
        op = swapped;
        args.swap(0, 1);
    }
    graph.intern(Node::new(op, Flags::empty(), &args[..op.arity()], width))
}
