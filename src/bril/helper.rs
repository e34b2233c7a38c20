//! The operations that can fail or have an effect. In the IR they are calls, so the passes need not know Bril to keep
//! them.

use cranelift_entity::EntityRef;

use crate::analysis::Builtin;
use crate::ir::{Effects, Flags, Function, Kind, MemoryEffect, Op, Value};
use crate::passes::Language;

/// An operation of Bril that is a call in the IR. They are the first symbols of [`lift`](super::Program::lift), in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Helper {
    /// A division that may be by 0, which fails, or by -1, which wraps.
    Div,
    IntToChar,
    Print,
    Alloc,
    Free,
    /// The failure of a function that ends without its result.
    NoResult,
}

impl Helper {
    pub const ALL: [Helper; 6] =
        [Helper::Div, Helper::IntToChar, Helper::Print, Helper::Alloc, Helper::Free, Helper::NoResult];

    pub fn name(self) -> &'static str {
        ["bril.div", "bril.int2char", "bril.print", "bril.alloc", "bril.free", "bril.no_result"][self as usize]
    }

    pub fn effects(self) -> Effects {
        match self {
            Helper::Div | Helper::IntToChar => Effects { memory: MemoryEffect::None, returns: false },
            _ => Effects::UNKNOWN,
        }
    }
}

/// The helper that `value` calls, in a module of [`lift`](super::Program::lift).
pub(super) fn helper_of(function: &Function, value: Value) -> Option<Helper> {
    Helper::ALL.get(function.callee(value)?.index()).copied()
}

/// What the passes need to know of a module of [`lift`](super::Program::lift) that will be Bril again.
pub const LANGUAGE: Language = Language {
    edits_in_place: false,
    feeds_back_end: false,
    counts_instructions: true,
    has_select: false,
    builtins: &[
        (Helper::Print as usize, Builtin::Output),
        (Helper::Alloc as usize, Builtin::Allocate),
        (Helper::Free as usize, Builtin::Discard),
    ],
    simplify_call: Some(simplify),
};

/// If `value` is a division or an `int2char` whose constant operand shows that it cannot fail, puts the plain
/// operation in its place and gives that. For modules of [`lift`](super::Program::lift).
pub(super) fn simplify(function: &mut Function, value: Value) -> Option<Value> {
    const MINUS_ONE: u128 = u64::MAX as u128;
    let (helper, args) = (helper_of(function, value)?, function.args(value));
    let (first, last) = (*args.get(1)?, *args.last()?);
    let (op, args) = match (helper, function.as_int(last)?) {
        (Helper::Div, MINUS_ONE) => (Op::Sub, [function.int(0, 64), first]),
        (Helper::Div, 1..) => (Op::SDiv, [first, last]),
        (Helper::IntToChar, code) if super::is_character(code as u64) => {
            let constant = function.int(code, 32);
            function.replace_uses(value, constant);
            function.remove(value);
            return Some(constant);
        }
        _ => return None,
    };
    (function[value].kind, function[value].noundef) = (Kind::Op(op, Flags::empty()), false);
    function.set_args(value, &args);
    Some(value)
}
