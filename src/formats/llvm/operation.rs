//! Which operation of the table an LLVM instruction performs, and with what flags.

use llvm_sys::LLVMOpcode::{self, *};
use llvm_sys::LLVMTailCallKind::LLVMTailCallKindMustTail;
use smallvec::SmallVec;

use super::builder::fast_math_flags;
use super::globals::Lifter;
use super::handle::Val;
use super::spelling::{Spelling, takes_flag};
use crate::ir::{Family, Flags, Intrinsic, Op, Type, ValueType};

/// The operation of the intrinsic whose name is `llvm.` and then `name`.
pub fn of_intrinsic(name: &[u8]) -> Option<Op> {
    if let Some(name) = name.strip_prefix(b"x86.") {
        return Intrinsic::ALL.iter().find(|it| it.name.as_bytes() == name).map(|it| it.op);
    }
    let performs = |&op: &Op| match Spelling::of(op) {
        // What follows the name is a type, never more of a longer name.
        Spelling::Intrinsic(own) | Spelling::Overflow(own, _) => {
            matches!(name.strip_prefix(own.as_bytes()), Some([b'.', b'i' | b'f' | b'v', b'0'..=b'9', ..]))
        }
        _ => false,
    };
    Op::ALL.iter().copied().find(performs)
}

impl Lifter {
    /// The operation of an instruction or constant expression other than a call, if it has its meaning here.
    pub fn plain_op(&mut self, value: Val, opcode: LLVMOpcode) -> Option<Op> {
        let op = match opcode {
            LLVMAdd | LLVMSub | LLVMMul | LLVMUDiv | LLVMSDiv | LLVMURem | LLVMSRem | LLVMAnd | LLVMOr | LLVMXor
            | LLVMShl | LLVMLShr | LLVMAShr => return Spelling::Binary(opcode).op(),
            LLVMZExt | LLVMSExt | LLVMTrunc => return Spelling::Cast(opcode).op(),
            LLVMICmp => return Spelling::Compare(value.int_predicate()).op(),
            LLVMSelect => return Some(Op::Select),
            LLVMFreeze => return Some(Op::Freeze),
            LLVMFAdd | LLVMFSub | LLVMFMul | LLVMFDiv => Spelling::Binary(opcode),
            LLVMFCmp => Spelling::FloatCompare(value.float_predicate()),
            LLVMFPExt | LLVMFPTrunc | LLVMFPToSI | LLVMFPToUI | LLVMSIToFP | LLVMUIToFP | LLVMBitCast => {
                Spelling::Cast(opcode)
            }
            LLVMFNeg | LLVMExtractElement | LLVMInsertElement | LLVMShuffleVector => Spelling::Plain(opcode),
            _ => return None,
        };
        op.op().filter(|&op| self.has_meaning(value, op))
    }

    /// The operation that a call performs, if it is of an intrinsic of the table and the IR can say all that it does.
    pub fn intrinsic_op(&mut self, call: Val) -> Option<Op> {
        let op = self.callee(call.direct_callee()?).op?;
        let has_gaps = call.metadata(self.metadata.range).is_some_and(|ranges| ranges.operand_count() > 2);
        let is_modelled = match op.family() {
            Family::Integer => [call, call.operand(0)].iter().all(|value| self.types.lift(value.ty()) != Type::Other),
            _ => self.has_meaning(call, op),
        };
        (is_modelled && !has_gaps && call.bundle_count() == 0 && call.tail_kind() != LLVMTailCallKindMustTail)
            .then_some(op)
    }

    /// Whether `value` is an instruction that does just what `op`, which is outside the integer family, means.
    fn has_meaning(&mut self, value: Val, op: Op) -> bool {
        let Some(ty) = self.types.lift(value.ty()).value_type() else { return false };
        let operand = |slot| match (op, slot) {
            (Op::Shuffle, 2) => Some(mask_type(ty)),
            _ => self.types.lift(value.operand(slot).ty()).value_type(),
        };
        let args: Option<SmallVec<ValueType, 3>> = (0..op.arity() as u32).map(operand).collect();
        value.as_instruction().is_some()
            && args.is_some_and(|args| self.environment.models_operation(op, &args, ty))
            // It would let the result be less accurate.
            && value.metadata(self.metadata.accuracy).is_none()
            && (op.allowed_flags().contains(Flags::FLOAT) || fast_math_flags(value).is_empty())
    }

    /// The flags of `value`, which performs `op` or is a phi.
    pub fn flags(&mut self, value: Val, op: Op) -> Flags {
        let allowed = op.allowed_flags();
        if allowed.contains(Flags::FLOAT) || matches!(op, Op::Select | Op::Phi) && self.environment.has_floats {
            return fast_math_flags(value);
        }
        // The C API shows no flag of a constant expression.
        if allowed.is_empty() || value.is_constant() {
            return Flags::empty();
        }
        let is_set = |&flag: &Flags| match flag {
            _ if takes_flag(op) => value.operand(1).low_bits() != 0,
            Flags::NUW => value.nuw(),
            Flags::NSW => value.nsw(),
            Flags::EXACT => value.exact(),
            Flags::DISJOINT => value.disjoint(),
            Flags::NNEG => value.nneg(),
            _ => value.samesign(),
        };
        allowed.iter().filter(is_set).collect()
    }
}

/// The type of the mask of a shuffle that gives `result`.
pub fn mask_type(result: ValueType) -> ValueType {
    ValueType::int(32).with_lanes(result.lanes)
}
