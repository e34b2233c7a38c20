//! What branches, switches and assumes say of the values that they test.
//!
//! Branching on poison or `undef` is undefined behaviour. So a tested value is not poison past the test, a claim
//! holds for every choice of an `undef`, and it stays true when the code before the test is refined.

use cranelift_entity::SecondaryMap;

use super::{Cfg, Dominators, Known, transfer};
use crate::ir::{Block, Classes, Definedness, Fact, Flags, Function, Kind, Op, Shape, Value};

/// How far under a condition claims are sought.
const MAX_DEPTH: u32 = 5;
/// How many of a value's guards one question looks at, nearest first.
const MAX_GUARDS: usize = 24;

/// One thing that a test shows of a value.
#[derive(Clone, Copy, Debug)]
pub(super) enum Claim {
    /// It is in this set.
    In(Known),
    /// It stands in this `icmp` relation to another value.
    Related(Op, Value),
}

/// A value that is known to equal a constant, because a branch or a switch went one way or an assume ran.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Condition {
    /// What was tested: an `i1`, unless by a switch.
    pub value: Value,
    /// Its bits.
    pub equals: u128,
}

#[derive(Clone, Debug)]
pub(super) struct Guard {
    pub subject: Value,
    pub claim: Claim,
    pub condition: Condition,
    /// The claim holds in the blocks that this one dominates.
    pub scope: Block,
    /// In `scope` itself, it holds only after this instruction.
    pub assume: Option<Value>,
}

/// Every claim of a function, by subject and then in the preorder of the dominator tree.
#[derive(Clone, Debug, Default)]
pub(super) struct Guards {
    guards: Vec<Guard>,
    /// For each subject, a range of `order`.
    ranges: SecondaryMap<Value, (u32, u32)>,
    /// The subject, the scope's place in the preorder, and the index in `guards`.
    order: Vec<(Value, u32, u32)>,
}

impl Guards {
    pub fn new(function: &Function, cfg: &Cfg, dominators: &Dominators, assumes: &[Value]) -> Guards {
        let mut guards = Vec::new();
        let mut add = |condition: Condition, scope: Block, assume: Option<Value>| {
            claims(function, condition, &mut |subject, claim| {
                guards.push(Guard { subject, claim, condition, scope, assume });
            });
        };
        for &block in dominators.preorder() {
            for (index, &next) in function.successors(block).iter().enumerate() {
                let mut entries = cfg.predecessors(next).iter().filter(|&&from| !dominators.dominates(next, from));
                if entries.next() == Some(&block)
                    && entries.next().is_none()
                    && let Some(condition) = edge_condition(function, block, index)
                {
                    add(condition, next, None);
                }
            }
        }
        for &assume in assumes {
            if let Some(block) = function.block(assume) {
                add(Condition { value: function.args(assume)[0], equals: 1 }, block, Some(assume));
            }
        }
        let key = |(guard, index): (&Guard, u32)| (guard.subject, dominators.span(guard.scope).start as u32, index);
        let mut order: Vec<_> = guards.iter().zip(0..).map(key).collect();
        order.sort_unstable();
        let (mut ranges, mut start) = (SecondaryMap::new(), 0);
        for group in order.chunk_by(|a, b| a.0 == b.0) {
            ranges[group[0].0] = (start, start + group.len() as u32);
            start += group.len() as u32;
        }
        Guards { guards, ranges, order }
    }

    fn entries(&self, subject: Value) -> &[(Value, u32, u32)] {
        let (start, end) = self.ranges[subject];
        &self.order[start as usize..end as usize]
    }

    /// The nearest guards of `subject` whose scope dominates `block`.
    pub fn over(&self, subject: Value, block: Block, dominators: &Dominators) -> impl Iterator<Item = &Guard> {
        let entries = self.entries(subject);
        let end = entries.partition_point(|entry| entry.1 as usize <= dominators.span(block).start);
        let nearest = entries[..end].iter().rev().take(MAX_GUARDS).map(|entry| &self.guards[entry.2 as usize]);
        nearest.filter(move |guard| dominators.dominates(guard.scope, block))
    }

    /// Drops the claims whose subject is `value`.
    pub fn forget(&mut self, value: Value) {
        self.ranges[value] = (0, 0);
    }
}

/// What holds when `block` goes to its successor number `index`.
pub(super) fn edge_condition(function: &Function, block: Block, index: usize) -> Option<Condition> {
    let terminator = function.terminator(block)?;
    let equals = match &function[terminator].kind {
        Kind::Branch => u128::from(index == 0),
        Kind::Switch(cases) => cases[index.checked_sub(1)?],
        _ => return None,
    };
    Some(Condition { value: function.args(terminator)[0], equals })
}

/// Reports what `condition` shows of the values under it.
pub(super) fn claims(function: &Function, condition: Condition, report: &mut impl FnMut(Value, Claim)) {
    if let Some(width) = function[condition.value].ty.width() {
        let known = Known::constant(condition.equals, width);
        report(condition.value, Claim::In(known));
        descend(function, condition.value, &known, MAX_DEPTH, report);
    }
}

/// Reports what follows for the operands of `value` if it is in `known` and is not poison.
fn descend(function: &Function, value: Value, known: &Known, depth: u32, report: &mut impl FnMut(Value, Claim)) {
    if depth == 0 {
        return;
    }
    let Some((op, _)) = function.int_op(value) else { return descend_to_floats(function, value, known, depth, report) };
    let args = function.args(value);
    let constants = [0, 1, 2].map(|slot| function.as_int(*args.get(slot)?));
    let relation = known.as_constant().and_then(|truth| op.negated().map(|not| if truth == 1 { op } else { not }));
    for (index, &arg) in args.iter().enumerate().filter(|&(index, _)| constants[index].is_none()) {
        let Some(width) = function[arg].ty.width() else { continue };
        let Some(operand) = operand_known(op, index, Known::any(width), constants, known) else { continue };
        match relation.and_then(|relation| if index == 0 { Some(relation) } else { relation.swapped() }) {
            Some(relation) => report(arg, Claim::Related(relation, args[1 - index])),
            None => report(arg, Claim::In(operand)),
        }
        if operand != Known::any(width) {
            descend(function, arg, &operand, depth - 1, report);
        }
    }
}

/// The same for a scalar operation on floats. Nothing is claimed of a vector, since a test may not see all its lanes.
fn descend_to_floats(
    function: &Function,
    value: Value,
    known: &Known,
    depth: u32,
    report: &mut impl FnMut(Value, Claim),
) {
    let Some((op, flags)) = function.operation(value) else { return };
    let args = function.args(value);
    let Some(ty) = function.value_type(args[0]).filter(|ty| ty.has_floats() && ty.lanes == 0) else { return };
    let constant = |slot: usize| function.splat(args[slot]);
    for (index, &arg) in args.iter().enumerate().filter(|&(index, _)| constant(index).is_none()) {
        let operand = match (op, known.as_constant()) {
            (Op::Bitcast, _) if function[value].ty.width().is_some() => known.as_float(),
            (Op::FNeg, _) => known.under(flags & Flags::NSZ).negated(),
            (Op::FAbs, _) => known.either_sign(),
            (Op::IsFpClass, Some(truth)) if let Some(asked) = constant(1) => {
                let asked = Classes::from_bits_truncate(asked as u16);
                Known::among(if truth == 1 { asked } else { !asked }, ty.width)
            }
            (_, Some(truth)) if let (Shape::Predicate, Some(swapped)) = (op.shape(), op.swapped()) => {
                let other = constant(1 - index).map_or(Known::any(ty.width), |bits| Known::constant(bits, ty.width));
                other.floats_related(if index == 0 { op } else { swapped }, truth == 1)
            }
            _ => return,
        };
        let operand = Known { definedness: Definedness::MaybeUndef, ..operand };
        report(arg, Claim::In(operand));
        descend(function, arg, &operand, depth - 1, report);
    }
}

/// What holds of operand `index` of `op` if the result is in `result`. If there is an answer, and the result is not
/// poison, then neither is the operand. `constants` are the operands that are constants.
pub(super) fn operand_known(
    op: Op,
    index: usize,
    any: Known,
    constants: [Option<u128>; 3],
    result: &Known,
) -> Option<Known> {
    let other = constants[usize::from(index == 0)].map(|value| Known::constant(value, any.width));
    let undo = |op, args: &[Known]| transfer(op, Flags::empty(), args, any.width);
    let known = match (op, other) {
        (Op::And, _) => any.with_bits(result.zeros & other.map_or(0, |other| other.ones), result.ones),
        (Op::Or, _) => any.with_bits(result.zeros, result.ones & other.map_or(0, |other| other.zeros)),
        (Op::Xor, Some(other)) => undo(Op::Xor, &[*result, other]),
        (Op::Add, Some(other)) => undo(Op::Sub, &[*result, other]),
        (Op::Sub, Some(other)) if index == 0 => undo(Op::Add, &[*result, other]),
        (Op::LShr, Some(by)) if index == 0 && by.umin < any.width.into() => {
            any.with_bits(result.zeros << by.umin, result.ones << by.umin)
        }
        (Op::ZExt, _) => any.with_bits(result.zeros, result.ones).with_unsigned(result.umin, result.umax),
        (Op::SExt, _) => any.with_bits(result.zeros, result.ones).with_signed(result.smin, result.smax),
        (Op::Trunc, _) => any.with_bits(result.zeros, result.ones),
        (Op::Ctpop, _) if result.as_constant() == Some(1) => Known::from_fact(Fact::PowerOfTwo, any.width),
        (Op::Select, _) => {
            // An arm that cannot be the result was not taken: this is how `&&` and `||` look.
            let untaken = (1..3).find(|&arm| constants[arm].is_some_and(|value| !result.contains(value)))?;
            if index == 0 { Known::constant((untaken == 2).into(), 1) } else { *result }
        }
        _ if op.is_comparison() => {
            let relation = if result.as_constant()? == 1 { op } else { op.negated()? };
            let relation = if index == 0 { relation } else { relation.swapped()? };
            other.map_or(any, |other| any.related(relation, &other))
        }
        _ => return None,
    };
    // A test can be decided although some bits under it are `undef`.
    Some(Known { definedness: Definedness::MaybeUndef, ..known.tighten() })
}

/// The result of the predicate `question` on two values that stand in the relation `given`, if that decides it.
pub(super) fn implied(given: Op, question: Op) -> Option<bool> {
    // Two values are equal, or ordered in one of four ways: unsigned less or greater, and signed less or greater.
    let outcomes = |relation| match relation {
        Op::Eq => 0b00001,
        Op::Ult => 0b00110,
        Op::Ugt => 0b11000,
        Op::Slt => 0b01010,
        Op::Sgt => 0b10100,
        Op::Ule => 0b00111,
        Op::Uge => 0b11001,
        Op::Sle => 0b01011,
        Op::Sge => 0b10101,
        _ => 0b11110,
    };
    let shared = outcomes(given) & outcomes(question);
    (shared == 0 || shared == outcomes(given)).then_some(shared != 0)
}
