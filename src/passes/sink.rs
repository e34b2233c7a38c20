//! Where every edge into a block has done the same operation for a phi, does it once, after the phi.

use smallvec::SmallVec;

use super::body::Body;
use super::edit::{add_phi, is_constant, phis, replace};
use crate::ir::{Block, Function, Inst, Kind, Op, Value};

pub(super) fn run(body: &mut Body) -> usize {
    let mut count = 0;
    for &block in body.flow.order() {
        let phis = phis(body.function, block);
        let first = phis.last().and_then(|&last| body.function.next(last));
        // What receives an exception must follow the phis at once.
        let Some(mut anchor) = first.filter(|&first| !matches!(body.function[first].kind, Kind::Opaque(_))) else {
            continue;
        };
        for phi in phis {
            if let Some(sunk) = sink(body.function, block, phi, anchor) {
                (anchor, count) = (sunk, count + 1);
            }
        }
    }
    count
}

/// Gives the operation that now stands before `anchor` in place of `phi`.
fn sink(function: &mut Function, block: Block, phi: Value, anchor: Value) -> Option<Value> {
    let (&model, others) = function.args(phi).split_first()?;
    let (op, mut flags) = function.int_op(model)?;
    let other = *others.iter().find(|&&other| other != model)?;
    let slot = function.args(model).iter().zip(function.args(other)).position(|(a, b)| a != b)?;
    let ty = function[function.args(model)[slot]].ty;
    for (from, value) in function.incoming(phi) {
        // An edge of a loop can bring one result many times, and a `freeze` that ran each time could choose anew.
        if op == Op::Freeze && function.block(value) != Some(from) {
            return None;
        }
        flags &= function.int_op(value).filter(|&(its, _)| its == op)?.1;
        // A constant operand is cheaper than a register, and a phi wider than a register costs more than it saves.
        let agrees = |(at, (&own, &models)): (usize, (&Value, &Value))| match at == slot {
            true => function[own].ty == ty && ty.width() <= Some(64) && !is_constant(function, own),
            false => own == models,
        };
        let is_private = function.uses(value).iter().all(|used| used.user == phi);
        (is_private && function.args(value).iter().zip(function.args(model)).enumerate().all(agrees)).then_some(())?;
    }

    let incoming: SmallVec<_, 4> = function.incoming(phi).map(|(from, it)| (from, function.args(it)[slot])).collect();
    let mut args = SmallVec::<Value, 3>::from(function.args(model));
    args[slot] = add_phi(function, block, ty, &incoming);
    let sunk = function.insert_before(anchor, Inst::new(Kind::Op(op, flags), function[phi].ty), &args);
    function[sunk].location = function[model].location;
    replace(function, phi, sunk);
    Some(sunk)
}
