//! What an extension means, and when x86-64 needs no instruction for it.

use crate::ir::{Constant, Flags, Function, Inst, Kind, Op, Type, Value, bits};
use crate::passes::edit::is_constant;

/// A `zext` or a `sext`, and the type that it gives.
#[derive(Clone, Copy)]
pub(super) struct Extension {
    pub op: Op,
    pub to: Type,
}

impl Extension {
    /// The extension that `value` is, if it is one.
    pub fn of(function: &Function, value: Value) -> Option<Extension> {
        let (op, _) = function.int_op(value)?;
        matches!(op, Op::ZExt | Op::SExt).then_some(Extension { op, to: function[value].ty })
    }

    /// The flags that `op` has on extended operands, if it then gives its result extended, wherever that is not poison.
    pub fn through(self, op: Op, flags: Flags) -> Option<Flags> {
        let commutes = match op {
            Op::Select | Op::And | Op::Or | Op::Xor => true,
            Op::Add | Op::Sub | Op::Mul | Op::Shl => flags.contains(self.no_wrap()),
            Op::AShr | Op::SMin | Op::SMax => self.op == Op::SExt,
            Op::LShr | Op::UMin | Op::UMax => self.op == Op::ZExt,
            _ => false,
        };
        commutes.then(|| flags & (self.no_wrap() | Flags::EXACT | Flags::DISJOINT))
    }

    fn no_wrap(self) -> Flags {
        if self.op == Op::SExt { Flags::NSW } else { Flags::NUW }
    }

    /// The wide value of which `value` is a truncation that loses nothing.
    fn undone_by(self, function: &Function, value: Value) -> Option<Value> {
        let (op, flags) = function.int_op(value)?;
        let whole = function.args(value)[0];
        // An extension might be one of those that are about to go.
        let stays = Extension::of(function, whole).is_none();
        (op == Op::Trunc && flags.contains(self.no_wrap()) && function[whole].ty == self.to && stays).then_some(whole)
    }

    /// Whether it takes no instruction in the block that makes `value`.
    pub fn is_free(self, function: &Function, value: Value) -> bool {
        let clears_upper_half = self.op == Op::ZExt && function[value].ty.width() == Some(32);
        match (&function[value].kind, function.int_op(value)) {
            (Kind::Load(access), _) => access.is_plain(),
            (_, Some((Op::ZExt, _))) => true,
            (_, Some((Op::SExt, _))) => self.op == Op::SExt || clears_upper_half,
            (_, Some((Op::Trunc, _))) => self.undone_by(function, value).is_some(),
            (_, Some((Op::Freeze, _)) | None) => false,
            (_, Some(_)) => clears_upper_half,
        }
    }

    /// `value` extended, by a new instruction before `anchor` if it needs one.
    pub fn apply(self, function: &mut Function, value: Value, anchor: Value) -> Value {
        if let Some(whole) = self.undone_by(function, value) {
            return whole;
        }
        let constant = match (&function[value].kind, function[value].ty.width().zip(self.to.width())) {
            (Kind::Const(Constant::Poison), _) => Constant::Poison,
            // A wide `undef` would have upper bits that no extension gives.
            (Kind::Const(Constant::Undef), _) => Constant::Bits(0),
            (&Kind::Const(Constant::Bits(number)), Some((from, to))) => {
                Constant::Bits(if self.op == Op::SExt { bits::wrap(bits::signed(number, from), to) } else { number })
            }
            _ => {
                return function.insert_before(anchor, Inst::new(Kind::Op(self.op, Flags::empty()), self.to), &[value]);
            }
        };
        function.constant(constant, self.to)
    }
}

/// Whether `value` is an extension from one size of register to another that is an instruction of its own.
pub(in crate::passes) fn is_costly(function: &Function, value: Value) -> bool {
    let Some(extension) = Extension::of(function, value) else { return false };
    let narrow = function.args(value)[0];
    // LLVM itself moves an extension to its load.
    let is_together = function.block(narrow) == function.block(value) || matches!(function[narrow].kind, Kind::Load(_));
    matches!((function[narrow].ty.width(), extension.to.width()), (Some(8 | 16 | 32), Some(32 | 64)))
        && !(is_together && extension.is_free(function, narrow))
        && !doubles_as_copy(function, value, extension)
}

/// A `zext` from 32 bits is a move. If its user overwrites it, or wants it in another register, one is needed anyway.
fn doubles_as_copy(function: &Function, value: Value, extension: Extension) -> bool {
    let narrow = function.args(value)[0];
    extension.op == Op::ZExt
        && function[narrow].ty.width() == Some(32)
        && function.uses(narrow).len() > 1
        && function.uses(value).iter().any(|slot| match function[slot.user].kind {
            Kind::Call(_) | Kind::Phi(_) | Kind::Return => true,
            Kind::Op(Op::Sub | Op::Shl | Op::LShr | Op::AShr, _) => slot.index == 0,
            Kind::Op(Op::And | Op::Or | Op::Xor, _) => is_constant(function, function.args(slot.user)[1]),
            _ => false,
        })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::semantics::{Outcome, fold};

    #[test]
    fn each_operation_that_is_widened_gives_the_same_for_all_operands() {
        let (narrow, wide, mut checked) = (4, 8, 0);
        for extension in [Op::ZExt, Op::SExt].map(|op| Extension { op, to: Type::Int(wide) }) {
            let extend = |value| fold(extension.op, Flags::empty(), narrow, wide, &[value]);
            for &op in Op::ALL.iter().filter(|op| op.arity() == 2) {
                let all = (0..=u8::MAX).map(|bits| Flags::from_bits_truncate(bits.into()));
                for flags in all.filter(|&flags| op.allowed_flags().contains(flags)) {
                    let Some(kept) = extension.through(op, flags) else { continue };
                    for args in (0..256).map(|both| [both / 16, both % 16].map(Outcome::Value)) {
                        let before = extend(fold(op, flags, narrow, narrow, &args));
                        let after = fold(op, kept, wide, wide, &args.map(extend));
                        assert!(before == Outcome::Poison || before == after, "{op} {flags:?} {args:?}");
                        checked += 1;
                    }
                }
            }
        }
        assert!(checked > 0);
    }
}
