//! Turns a branch around little or nothing into a choice of values, where the rules can see it.

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use super::body::Body;
use super::edit::{can_speculate, ending, jump, phis, set_incoming, terminator, value_from};
use crate::ir::{Block, Cost, Flags, Function, Inst, Kind, Op, Type, Value};

/// The most instructions that may run needlessly, selects included.
const WASTE_LIMIT: usize = 3;

/// The most edges into a block whose phis are searched.
const EDGE_LIMIT: usize = 16;

pub(super) fn run(body: &mut Body) -> usize {
    let (mut touched, mut count) = (SecondaryMap::<Block, bool>::new(), 0);
    for &head in body.flow.order() {
        if let Some((join, sides)) = diamond(body, head)
            && !std::mem::replace(&mut touched[join], true)
        {
            flatten(body.function, head, join, sides);
            count += 1;
        }
    }
    body.update_after(count)
}

/// Where the two paths from `head` meet, and the last block of each, if they are better run both.
fn diamond(body: &Body, head: Block) -> Option<(Block, [Block; 2])> {
    let (function, cfg) = (&*body.function, &body.flow.cfg);
    let branch = &function[terminator(function, head)];
    let (Kind::Branch, None, &[on, off]) = (&branch.kind, branch.likely, function.successors(head)) else {
        return None;
    };
    let is_arm =
        |block| cfg.predecessors(block).len() == 1 && *ending(function, block) == Kind::Jump && !body.is_pinned(block);
    let [(on, join), (off, other)] =
        [on, off].map(|to| if is_arm(to) { (to, function.successors(to)[0]) } else { (head, to) });
    if join != other || on == off || cfg.predecessors(join).len() > EDGE_LIMIT || cfg.closes_cycle(join) {
        return None;
    }
    let is_cheap = |value| match function[value].kind {
        Kind::Op(op, _) => Cost::of(op, false) <= Cost::of(Op::Select, false),
        _ => matches!(function[value].kind, Kind::Gep(_)),
    };
    let mut waste = 0;
    for value in [on, off].into_iter().filter(|&side| side != head).flat_map(|arm| function.insts(arm)) {
        if function[value].kind != Kind::Jump {
            waste += 1;
            (waste <= WASTE_LIMIT
                && !body.language.counts_instructions
                && is_cheap(value)
                && can_speculate(function, value))
            .then_some(())?;
        }
    }
    for phi in function.phis(join) {
        let values = [on, off].map(|side| value_from(function, phi, side));
        let is_truth = function[phi].ty == Type::Int(1) && values.iter().all(|&value| function.as_int(value).is_some());
        if values[0] != values[1] {
            waste += 1;
            // Without a select, a condition is still its own truth value. Elsewhere in a join, threading does better.
            let can_choose = if body.language.has_select {
                matches!(function[phi].ty, Type::Int(..=64) | Type::Ptr)
            } else {
                is_truth && waste == 1 && cfg.predecessors(join).len() == 2
            };
            can_choose.then_some(())?;
        }
    }
    (waste <= WASTE_LIMIT).then_some((join, [on, off]))
}

fn flatten(function: &mut Function, head: Block, join: Block, sides: [Block; 2]) {
    let branch = terminator(function, head);
    let condition = function.args(branch)[0];
    for arm in sides.into_iter().filter(|&side| side != head) {
        let values: SmallVec<Value, 4> = function.insts(arm).filter(|&value| function.next(value).is_some()).collect();
        values.into_iter().for_each(|value| function.move_before(value, branch));
    }
    for phi in phis(function, join) {
        let ([on, off], ty) = (sides.map(|side| value_from(function, phi, side)), function[phi].ty);
        let operation = |op| Inst::new(Kind::Op(op, Flags::empty()), ty);
        let chosen = match (ty, function.as_int(on), function.as_int(off)) {
            _ if on == off => on,
            (Type::Int(1), Some(1), Some(0)) => condition,
            (Type::Int(1), Some(0), Some(1)) => function.insert_before(branch, operation(Op::Xor), &[condition, off]),
            _ => function.insert_before(branch, operation(Op::Select), &[condition, on, off]),
        };
        let others = function.incoming(phi).filter(|(from, _)| !sides.contains(from));
        let incoming: Vec<_> = others.chain([(head, chosen)]).collect();
        set_incoming(function, phi, &incoming);
    }
    jump(function, head, join);
}
