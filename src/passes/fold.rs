//! Constant folding. The operations of the table fold by their one meaning in [`semantics`](crate::semantics).

use smallvec::SmallVec;

use super::body::Body;
use super::edit::{is_constant, replace};
use super::float;
use crate::analysis::{Base, Globals, Location, constant_offset};
use crate::ir::{Constant, Definition, Function, Gep, Kind, Op, Type, Value};
use crate::semantics::{Outcome, fold, fold_instruction};

/// How many operations may stand between `llvm.expect` and a branch that it speaks of.
const HINT_DEPTH: u32 = 2;

pub(super) fn run(body: &mut Body) -> usize {
    let (language, globals) = (body.language, body.globals);
    body.each(|function, value| {
        let args = function.args(value);
        let folded = match (&function[value].kind, args) {
            (Kind::Op(Op::Select, _), &[condition, on, off]) => {
                function.as_int(condition).map(|bit| if bit == 1 { on } else { off })
            }
            (Kind::Gep(_), _) => return fold_address(function, value, language.feeds_back_end),
            (Kind::Call(_), _) if let Some(simplify) = language.simplify_call => {
                return simplify(function, value).is_some();
            }
            (Kind::Call(_), &[_, hinted, expected, ..])
                if language.feeds_back_end && is_hint(function, value, globals) =>
            {
                expect(function, value, expected, HINT_DEPTH);
                Some(hinted)
            }
            (Kind::Load(_), _) if language.feeds_back_end => load(function, value, globals),
            _ if args.iter().all(|&arg| is_constant(function, arg)) => {
                let args = SmallVec::<Value, 3>::from(args);
                evaluate(function, value, &args)
            }
            _ => None,
        };
        folded.map(|folded| replace(function, value, folded)).is_some()
    })
}

/// Whether [`evaluate`] knows this kind of instruction.
pub(super) fn can_evaluate(kind: &Kind) -> bool {
    matches!(kind, Kind::Op(..) | Kind::Float(_) | Kind::Bitcast)
}

/// The constant that the instruction `value` would give if its operands were the constants `args`.
pub(super) fn evaluate(function: &mut Function, value: Value, args: &[Value]) -> Option<Value> {
    if !can_evaluate(&function[value].kind) {
        return None;
    }
    if function.int_op(value).is_none() && function.operation(value).is_some() {
        return fold_instruction(function, value, args).map(|folded| function.constant_of(&folded));
    }
    let bits_of = |&arg: &Value| match function[arg].kind {
        Kind::Const(Constant::Bits(bits)) => Some(bits),
        _ => None,
    };
    let operands: SmallVec<u128, 3> = args.iter().map(bits_of).collect::<Option<_>>()?;
    let (ty, from) = (function[value].ty, function[*args.last()?].ty);
    let result = match function[value].kind {
        Kind::Op(op, flags) => {
            let width = if from == Type::Ptr && matches!(op, Op::Eq | Op::Ne) { 64 } else { from.width()? };
            let operands: SmallVec<Outcome, 3> = operands.into_iter().map(Outcome::Value).collect();
            match fold(op, flags, width, ty.width()?, &operands) {
                Outcome::Value(bits) => Constant::Bits(bits),
                Outcome::Poison => Constant::Poison,
                Outcome::Undefined => return None,
            }
        }
        Kind::Float(op) => Constant::Bits(float::fold(op, from, ty, &operands)?),
        _ => Constant::Bits(float::bitcast(operands[0], from, ty)?),
    };
    Some(function.constant(result, ty))
}

/// Drops address arithmetic that adds nothing. If it `gathers`, also joins its constant parts.
fn fold_address(function: &mut Function, value: Value, gathers: bool) -> bool {
    let base = function.args(value)[0];
    let Some(offset) = constant_offset(function, value).filter(|_| function[base].ty == function[value].ty) else {
        return false;
    };
    if offset == 0 {
        replace(function, value, base);
        return true;
    }
    if !gathers || function[value].ty != Type::Ptr {
        return false;
    }
    let (base, offset) = match (&function[base].kind, constant_offset(function, base)) {
        (&Kind::Const(Constant::Address(symbol, start)), _)
            if !matches!(i32::try_from(start.saturating_add(offset)), Err(_) | Ok(..0)) =>
        {
            let address = function.constant(Constant::Address(symbol, start + offset), Type::Ptr);
            replace(function, value, address);
            return true;
        }
        (_, Some(inner)) => (function.args(base)[0], offset.wrapping_add(inner)),
        _ if function.args(value).len() > 1 => (base, offset),
        _ => return false,
    };
    function[value].kind = Kind::Gep(Box::new(Gep { offset, scales: SmallVec::new() }));
    function.set_args(value, &[base]);
    true
}

/// Whether `call` only gives back its first argument, with a hint for the optimizer.
fn is_hint(function: &Function, call: Value, globals: &Globals) -> bool {
    function.callee(call).is_some_and(|callee| globals.symbols[callee].name.starts_with("llvm.expect.i"))
}

/// Marks the branches whose outcome follows from `value` being the constant `expected`.
fn expect(function: &mut Function, value: Value, expected: Value, depth: u32) {
    for slot in function.uses(value).to_vec() {
        let mut args = SmallVec::<Value, 3>::from(function.args(slot.user));
        args[slot.index as usize] = expected;
        if function[slot.user].kind == Kind::Branch {
            function[slot.user].likely = function.as_int(expected).map(|bit| bit == 1);
        } else if depth > 0
            && let Some(result) = evaluate(function, slot.user, &args)
        {
            expect(function, slot.user, result, depth - 1);
        }
    }
}

/// What a load gives, if it reads numbers from a constant whose bytes are at hand.
fn load(function: &mut Function, value: Value, globals: &Globals) -> Option<Value> {
    if !is_constant(function, function.args(value)[0]) {
        return None;
    }
    let Location { base: Base::Symbol(symbol), offset, size, .. } = Location::of(function, value)? else { return None };
    let (symbol, ty) = (&globals.symbols[symbol], function[value].ty);
    let Definition::Variable(data) = &symbol.definition else { return None };
    let (start, size) = (u64::try_from(offset).ok()?, u64::from(size?));
    let is_final = symbol.constant && !symbol.replaceable;
    let is_whole_bytes = ty.width().is_none_or(|width| width % 8 == 0);
    if !is_final || !is_whole_bytes || !data.relocations.is_empty() || start + size > data.size {
        return None;
    }
    let byte = |at: u64| u128::from(data.bytes.get(at as usize).copied().unwrap_or(0));
    let bits = (start..start + size).rev().fold(0, |bits, at| bits << 8 | byte(at));
    Some(function.constant(Constant::Bits(bits), ty))
}
