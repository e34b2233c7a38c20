//! What needs no rule: operations on constants, also under a phi, and phis that copy a value.

use smallvec::SmallVec;

use crate::analysis::Facts;
use crate::ir::{Block, Constant, Function, Inst, Kind, Value};
use crate::semantics::{Outcome, fold, fold_instruction};

/// The constant that the operation `root` gives, if its operands decide that.
pub(super) fn constant(function: &mut Function, root: Value) -> Option<Value> {
    if function.int_op(root).is_none() {
        let ((op, _), args) = (function.operation(root)?, function.args(root));
        let is_poison = |(slot, &arg): (usize, &Value)| {
            op.passes_poison(slot) && function[arg].kind == Kind::Const(Constant::Poison)
        };
        if args.iter().enumerate().any(is_poison) {
            return Some(value(function, root, Outcome::Poison));
        }
        return fold_instruction(function, root, args).map(|folded| function.constant_of(&folded));
    }
    let outcome = outcome(function, root, |arg| arg)?;
    Some(value(function, root, outcome))
}

/// If `root` is the only user of a phi of constants, and folds with each of them: a new phi of the results.
pub(super) fn through_phi(function: &mut Function, facts: &mut Facts, root: Value) -> Option<Value> {
    let is_private_phi = |&&arg: &&Value| matches!(function[arg].kind, Kind::Phi(_)) && function.uses(arg).len() == 1;
    let phi = *function.args(root).iter().find(is_private_phi)?;
    let given = |&incoming: &Value| outcome(function, root, |arg| if arg == phi { incoming } else { arg });
    let outcomes: SmallVec<Outcome, 4> = function.args(phi).iter().map(given).collect::<Option<_>>()?;
    let args: SmallVec<Value, 4> = outcomes.into_iter().map(|outcome| value(function, root, outcome)).collect();
    let folded = function.insert_before(phi, Inst::new(function[phi].kind.clone(), function[root].ty), &args);
    facts.inserted(function, folded, phi);
    Some(folded)
}

/// The value that `phi` always equals: its only operand, or the condition of the branch that chooses its constant.
pub(super) fn copied(function: &Function, facts: &Facts, phi: Value) -> Option<Value> {
    let mut others = function.args(phi).iter().copied().filter(|&arg| arg != phi);
    let first = others.next()?;
    if others.all(|arg| arg == first) {
        return Some(first);
    }
    let block = function.block(phi).filter(|_| function[phi].ty.width() == Some(1))?;
    let fork = facts.dominators.parent(block)?;
    let branch = function.terminator(fork).filter(|&last| function[last].kind == Kind::Branch)?;
    let &[yes, no] = function.successors(fork) else { return None };
    let agrees = |(from, arg): (Block, Value)| {
        function.as_int(arg).map(|bit| if bit == 1 { yes } else { no }).is_some_and(|taken| match from == fork {
            true => taken == block,
            false => facts.cfg.predecessors(taken) == [fork] && facts.dominators.dominates(taken, from),
        })
    };
    (yes != no && function.incoming(phi).all(agrees)).then(|| function.args(branch)[0])
}

/// What `root` gives with each operand taken for `stand_in` of it, unless that is unknown or undefined behaviour.
fn outcome(function: &Function, root: Value, stand_in: impl Fn(Value) -> Value) -> Option<Outcome> {
    let ((op, flags), args) = (function.int_op(root)?, function.args(root));
    let operand = |&arg: &Value| match function[stand_in(arg)].kind {
        Kind::Const(Constant::Poison) => Some(Outcome::Poison),
        _ => function.as_int(stand_in(arg)).map(Outcome::Value),
    };
    if args.iter().enumerate().any(|(slot, arg)| op.passes_poison(slot) && operand(arg) == Some(Outcome::Poison)) {
        return Some(Outcome::Poison);
    }
    let operands: SmallVec<Outcome, 3> = args.iter().map(operand).collect::<Option<_>>()?;
    let (operand_width, width) = (function[*args.last()?].ty.width()?, function[root].ty.width()?);
    Some(fold(op, flags, operand_width, width, &operands)).filter(|&outcome| outcome != Outcome::Undefined)
}

/// `outcome` as a constant of the type of `root`.
fn value(function: &mut Function, root: Value, outcome: Outcome) -> Value {
    function.constant(outcome.value().map_or(Constant::Poison, Constant::Bits), function[root].ty)
}
