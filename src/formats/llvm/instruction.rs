//! What one LLVM instruction is in the IR, and which of its operands the IR sees.

use llvm_sys::LLVMAtomicOrdering::{self, *};
use llvm_sys::LLVMAtomicRMWBinOp::*;
use llvm_sys::LLVMOpcode::{self, *};
use llvm_sys::LLVMTailCallKind::{LLVMTailCallKindMustTail, LLVMTailCallKindTail};
use llvm_sys::LLVMTypeKind::{LLVMIntegerTypeKind, LLVMMetadataTypeKind, LLVMStructTypeKind};
use llvm_sys::LLVMValueKind::LLVMInlineAsmValueKind;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::assembly;
use super::attributes::{Attributes, FUNCTION, Marks, RESULT, unmodelled_convention};
use super::builder::int_bits;
use super::globals::Lifter;
use super::handle::{Bb, Ctx, Ty, Val, owned_text};
use super::operation;
use crate::ir::{
    Access, Barrier, Block, Call, Classes, Effects, FloatOp, FloatPredicate, Gep, Inst, Kind, MemoryEffect, Op, Opaque,
    Ordering, RmwOp, Scalar, Signature, Tail, Type, ValueType, bits,
};

/// How many times as often as the other an edge must be taken to count as likely.
const LIKELY_RATIO: u64 = 16;

/// For each operand of an IR instruction, its index among the operands of LLVM's.
pub type Slots = SmallVec<u32, 8>;

/// The context's numbers for the kinds of metadata that matter here.
pub struct MetadataKinds {
    pub range: u32,
    pub noundef: u32,
    pub invariant: u32,
    pub group: u32,
    pub profile: u32,
    pub accuracy: u32,
}

impl MetadataKinds {
    pub fn new(context: Ctx) -> MetadataKinds {
        let [range, noundef, invariant, group, profile, accuracy] =
            ["range", "noundef", "invariant.load", "invariant.group", "prof", "fpmath"]
                .map(|name| context.metadata_kind(name));
        MetadataKinds { range, noundef, invariant, group, profile, accuracy }
    }
}

/// What is read once of a function that is called.
pub struct Callee {
    /// The operation that it performs, if it is an intrinsic of the table.
    pub op: Option<Op>,
    is_assume: bool,
    whole: Attributes,
    /// The attributes of the result, then of each parameter.
    places: Vec<Attributes>,
}

impl Callee {
    fn new(function: Val) -> Callee {
        let intrinsic = function.name().strip_prefix(b"llvm.").filter(|_| function.intrinsic_id() != 0).unwrap_or(b"");
        Callee {
            op: operation::of_intrinsic(intrinsic),
            is_assume: intrinsic == b"assume",
            whole: Attributes::of_function(function, FUNCTION),
            places: (0..=function.param_count()).map(|place| Attributes::of_function(function, place)).collect(),
        }
    }
}

impl Lifter {
    /// The instruction in the IR, without its origin. A `*.with.overflow` call gives its overflow operation.
    pub fn instruction(&mut self, value: Val, blocks: &FxHashMap<Bb, Block>) -> (Inst, Slots) {
        let opcode = value.opcode();
        let mut inst = Inst::new(Kind::Unreachable, self.types.lift(value.ty()));
        let described = match opcode {
            LLVMCall => self.call(value, &mut inst),
            LLVMPHI => {
                if inst.ty.value_type().is_some_and(ValueType::has_floats) {
                    inst.phi_flags = self.flags(value, Op::Phi);
                }
                let count = value.operand_count();
                Ok((
                    Kind::Phi((0..count).map(|index| blocks[&value.incoming_block(index)]).collect()),
                    (0..count).collect(),
                ))
            }
            _ => self.plain(value, opcode).ok_or_else(|| unmodelled_opcode(opcode)),
        };
        if opcode == LLVMLoad {
            inst.noundef = value.metadata(self.metadata.noundef).is_some();
            inst.range = self.range_metadata(value, inst.ty).map(Box::new);
        }
        if let Ok((Kind::Branch, _)) = described
            && let Some(&[taken, not_taken]) = self.branch_weights(value).map(|(weights, _)| weights).as_deref()
            && taken.max(not_taken) / LIKELY_RATIO > taken.min(not_taken)
        {
            inst.likely = Some(taken > not_taken);
        }
        let slots;
        let effects = if opcode == LLVMGetElementPtr { Effects::PURE } else { Effects::UNKNOWN };
        (inst.kind, slots) = described.unwrap_or_else(|name| opaque(value, name, effects, None));
        (inst, slots)
    }

    /// The same instruction as an opaque one, if it looks inside a value whose type is not modelled.
    pub fn hide_foreign_types(&mut self, value: Val, kind: &Kind) -> Option<(Kind, Slots)> {
        if matches!(kind, Kind::Phi(_) | Kind::Return | Kind::Opaque(_)) {
            return None;
        }
        // The last operand of a call is its callee, which an intrinsic that has a kind of its own does not need.
        let is_intrinsic = matches!(kind, Kind::Op(..) | Kind::Assume) && value.as_call().is_some();
        let operands = value.operands().take(value.operand_count() as usize - usize::from(is_intrinsic));
        let mut types = operands.filter(|operand| !operand.is_block()).chain([value]).map(Val::ty);
        let foreign = types.find(|&ty| self.types.lift(ty) == Type::Other && ty.kind() != LLVMMetadataTypeKind)?;
        Some(opaque(value, name_of_type(foreign), kind.effects(), None))
    }

    /// An instruction or constant expression other than a call or a phi, if it is modelled.
    pub fn plain(&mut self, value: Val, opcode: LLVMOpcode) -> Option<(Kind, Slots)> {
        let leading = |count: usize| Slots::inline_with_length([0, 1, 2, 0, 0, 0, 0, 0], count);
        if let Some(op) = self.plain_op(value, opcode) {
            // LLVM does not keep a shuffle's mask among its operands.
            return Some((Kind::Op(op, self.flags(value, op)), leading(op.arity() - usize::from(op == Op::Shuffle))));
        }
        let float = |op, arity| (Kind::Float(op), arity);
        let access = |ordering| Access { volatile: value.is_volatile(), atomic: atomic(ordering), invariant: false };
        let (kind, arity) = match opcode {
            LLVMFAdd => float(FloatOp::Add, 2),
            LLVMFSub => float(FloatOp::Sub, 2),
            LLVMFMul => float(FloatOp::Mul, 2),
            LLVMFDiv => float(FloatOp::Div, 2),
            LLVMFRem => float(FloatOp::Rem, 2),
            LLVMFNeg => float(FloatOp::Neg, 1),
            LLVMFCmp => float(FloatOp::Cmp(FloatPredicate::from_bits_retain(value.float_predicate() as u8)), 2),
            LLVMFPExt => float(FloatOp::Ext, 1),
            LLVMFPTrunc => float(FloatOp::Trunc, 1),
            LLVMFPToSI => float(FloatOp::ToSigned, 1),
            LLVMFPToUI => float(FloatOp::ToUnsigned, 1),
            LLVMSIToFP => float(FloatOp::FromSigned, 1),
            LLVMUIToFP => float(FloatOp::FromUnsigned, 1),
            LLVMBitCast => (Kind::Bitcast, 1),
            LLVMPtrToInt | LLVMPtrToAddr => (Kind::PtrToInt, 1),
            LLVMIntToPtr => (Kind::IntToPtr, 1),
            LLVMGetElementPtr => return self.gep(value).map(|(gep, slots)| (Kind::Gep(Box::new(gep)), slots)),
            LLVMAlloca => {
                (Kind::Alloca { size: self.types.settled_size(value.allocated_type())?, align: value.alignment() }, 1)
            }
            LLVMLoad => {
                let invariant = value.metadata(self.metadata.invariant).is_some();
                (Kind::Load(Access { invariant, ..access(value.ordering()) }), 1)
            }
            LLVMStore => (Kind::Store(access(value.ordering())), 2),
            LLVMAtomicRMW => (Kind::AtomicRmw(rmw_op(value)?, access(value.ordering())), 2),
            LLVMAtomicCmpXchg => (Kind::CmpXchg(access(value.success_ordering())), 3),
            LLVMFence => (Kind::Fence(atomic(value.ordering())?), 0),
            LLVMExtractValue => (Kind::ExtractValue(value.indices().into()), 1),
            LLVMInsertValue => (Kind::InsertValue(value.indices().into()), 2),
            LLVMExtractElement => (Kind::ExtractElement, 2),
            LLVMInsertElement => (Kind::InsertElement, 3),
            LLVMShuffleVector if value.as_instruction().is_some() => {
                (Kind::Shuffle((0..value.mask_length()).map(|lane| value.mask_lane(lane).try_into().ok()).collect()), 2)
            }
            LLVMBr if value.successor_count() == 1 => (Kind::Jump, 0),
            LLVMBr => (Kind::Branch, 1),
            LLVMSwitch => {
                (Kind::Switch((1..value.successor_count()).map(|case| int_bits(value.case_value(case))).collect()), 1)
            }
            LLVMIndirectBr => (Kind::IndirectBranch, 1),
            LLVMRet => (Kind::Return, value.operand_count()),
            LLVMUnreachable => (Kind::Unreachable, 0),
            _ => return None,
        };
        Some((kind, leading(arity as usize)))
    }

    /// The byte arithmetic of a `getelementptr`, with its constant indices folded in.
    pub fn gep(&mut self, value: Val) -> Option<(Gep, Slots)> {
        let (mut gep, mut slots) = (Gep { offset: 0, scales: SmallVec::new() }, SmallVec::from([0]));
        let mut ty = value.indexed_type();
        let mut stride = self.types.settled_size(ty)?;
        for slot in 1..value.operand_count() {
            let index = value.operand(slot);
            if slot > 1 && ty.kind() == LLVMStructTypeKind {
                // On a vector of pointers, every lane of the index names the same member.
                let member = index.as_int().or_else(|| index.element(0))?.low_bits();
                let offset;
                (ty, offset) = self.types.member(ty, member)?;
                gep.offset = gep.offset.wrapping_add(offset as i64);
                continue;
            }
            if slot > 1 {
                (ty, stride) = self.types.member(ty, 1)?;
            }
            match index.as_int().filter(|index| index.ty().kind() == LLVMIntegerTypeKind) {
                Some(index) => {
                    let steps = bits::signed(int_bits(index), index.ty().width().min(64) as u8) as i64;
                    gep.offset = gep.offset.wrapping_add(steps.wrapping_mul(stride as i64));
                }
                None => {
                    gep.scales.push(stride as i64);
                    slots.push(slot);
                }
            }
        }
        Some((gep, slots))
    }

    /// What is known of a function that is called.
    pub fn callee(&mut self, function: Val) -> &Callee {
        self.callees.entry(function).or_insert_with(|| Callee::new(function))
    }

    /// A call, or what to call it if it is not modelled. Its result's promises go to `inst`.
    fn call(&mut self, call: Val, inst: &mut Inst) -> Result<(Kind, Slots), String> {
        let op = self.intrinsic_op(call);
        let in_metadata = self.range_metadata(call, inst.ty);
        let callee = call.direct_callee().map(|function| &self.callees[&function]);
        let attributes = |place: u32| {
            let declared = callee.and_then(|callee| callee.places.get(place as usize));
            declared.copied().unwrap_or_default().with_call(call, place)
        };
        let result = attributes(RESULT);
        inst.noundef = result.marks.contains(Marks::NOUNDEF);
        inst.range = result.range.or(in_metadata).filter(|_| self.has_ranges(inst.ty)).map(Box::new);
        inst.excluded = result.excluded;
        let callee_slot = call.operand_count() - 1;
        if let Some(op) = op {
            // An operation has one range, so a second would make it more poisonous than the IR shows.
            if result.range.is_none() || in_metadata.is_none() {
                return Ok((Kind::Op(op, self.flags(call, op)), (0..op.arity() as u32).collect()));
            }
        }
        if callee.is_some_and(|callee| callee.is_assume) {
            return Ok((Kind::Assume, (0..callee_slot).collect()));
        }
        if call.callee().kind() == LLVMInlineAsmValueKind {
            let barrier = assembly::barrier(call, &mut self.types)?;
            return Ok(opaque(call, "inline assembly".to_owned(), Effects::UNKNOWN, Some(barrier)));
        } else if call.bundle_count() > 0 {
            return Err(format!("a call with the operand bundle `{}`", call.first_bundle()));
        }
        let mut marks = result.marks;
        let params = (0..call.argument_count()).map(|index| {
            let attributes = attributes(index + 1);
            marks |= attributes.marks;
            self.types.param(call.operand(index).ty(), &attributes)
        });
        let params = params.collect();
        if let Some(name) = unmodelled_convention(call.call_convention()).or_else(|| marks.unmodelled()) {
            return Err(format!("a call with {name}"));
        }
        let whole = callee.map(|callee| callee.whole).unwrap_or_default().with_call(call, FUNCTION);
        if callee.is_none() && whole.marks.contains(Marks::NOCF_CHECK) {
            return Err("an indirect call with the `nocf_check` attribute".to_owned());
        }
        let mut effects = whole.effects();
        if marks.contains(Marks::BYVAL) {
            effects.memory = effects.memory.max(MemoryEffect::Read);
        }
        let tail = match call.tail_kind() {
            LLVMTailCallKindMustTail => Tail::Required,
            LLVMTailCallKindTail => Tail::Allowed,
            _ => Tail::None,
        };
        // Each result of an allocator is distinct, and the return after a `musttail` call must use that very call.
        if tail == Tail::Required || result.marks.contains(Marks::NOALIAS) {
            (effects.memory, inst.range, inst.excluded) = (MemoryEffect::Write, None, Classes::empty());
        }
        let (result, variadic) = (self.types.param(call.ty(), &result), call.called_type().is_variadic());
        let returns_twice = whole.marks.contains(Marks::RETURNS_TWICE);
        let cold = whole.marks.contains(Marks::COLD);
        let never_inline = whole.marks.contains(Marks::NOINLINE);
        let never_copy = whole.marks.intersects(Marks::CONVERGENT | Marks::NODUPLICATE);
        let signature = Signature { params, result, variadic };
        let call = Call { signature, effects, returns_twice, tail, cold, never_inline, never_copy };
        Ok((Kind::Call(Box::new(call)), [callee_slot].into_iter().chain(0..callee_slot).collect()))
    }

    /// The weight of each edge out of a terminator, and whether a profile measured them or the source only expects them.
    pub fn branch_weights(&self, terminator: Val) -> Option<(Vec<u64>, bool)> {
        let profile = terminator.metadata(self.metadata.profile)?;
        let weights: Vec<u64> = profile.operands().filter_map(Val::as_int).map(Val::low_bits).collect();
        let is_measured = weights.len() + 1 == profile.operand_count() as usize;
        (profile.operand(0).metadata_string() == b"branch_weights"
            && weights.len() == terminator.successor_count() as usize)
            .then_some((weights, is_measured))
    }

    /// Whether the IR shows the `range` of a value of `ty`.
    pub fn has_ranges(&self, ty: Type) -> bool {
        matches!(ty, Type::Int(_)) || self.environment.has_vectors && matches!(ty, Type::Vector(Scalar::Int(_), _))
    }

    /// The one range that covers those in the `!range` of an integer.
    fn range_metadata(&self, value: Val, ty: Type) -> Option<(u128, u128)> {
        let bounds = self.has_ranges(ty).then(|| value.metadata(self.metadata.range))??;
        let (start, end) = (int_bits(bounds.operand(0)), int_bits(bounds.operand(bounds.operand_count() - 1)));
        (start != end).then_some((start, end))
    }
}

fn opaque(value: Val, name: String, effects: Effects, barrier: Option<Barrier>) -> (Kind, Slots) {
    let slots = (0..value.operand_count()).filter(|&slot| !value.operand(slot).is_block()).collect();
    let is_call = value.as_instruction().is_some_and(|it| matches!(it.opcode(), LLVMCall | LLVMInvoke));
    let returns_twice = is_call && {
        let declared = value.direct_callee().map(|callee| Attributes::of_function(callee, FUNCTION));
        declared.unwrap_or_default().with_call(value, FUNCTION).marks.contains(Marks::RETURNS_TWICE)
    };
    let terminator = value.as_terminator().is_some();
    (Kind::Opaque(Box::new(Opaque { name, effects, terminator, returns_twice, barrier })), slots)
}

fn name_of_type(ty: Ty) -> String {
    match owned_text(ty.print()) {
        name if name.contains("x86_fp80") => "x87 arithmetic (`x86_fp80`, C's `long double`)".to_owned(),
        name if ty.kind() == LLVMIntegerTypeKind => format!("an integer wider than 128 bits (`{name}`)"),
        name => format!("an operation on `{name}`"),
    }
}

fn unmodelled_opcode(opcode: LLVMOpcode) -> String {
    let exceptions = |instruction| format!("exception handling (`{instruction}`)");
    match opcode {
        LLVMInvoke => exceptions("invoke"),
        LLVMLandingPad => exceptions("landingpad"),
        LLVMResume => exceptions("resume"),
        LLVMCatchSwitch | LLVMCatchPad | LLVMCatchRet | LLVMCleanupPad | LLVMCleanupRet => exceptions("funclets"),
        LLVMCallBr => "inline assembly (`callbr`)".to_owned(),
        LLVMVAArg => "the `va_arg` instruction".to_owned(),
        LLVMAddrSpaceCast => "a cast between address spaces".to_owned(),
        LLVMAtomicRMW => "this kind of `atomicrmw`".to_owned(),
        _ => "memory of a size that depends on the processor".to_owned(),
    }
}

fn atomic(ordering: LLVMAtomicOrdering) -> Option<Ordering> {
    Some(match ordering {
        LLVMAtomicOrderingNotAtomic => return None,
        LLVMAtomicOrderingUnordered | LLVMAtomicOrderingMonotonic => Ordering::Relaxed,
        LLVMAtomicOrderingAcquire => Ordering::Acquire,
        LLVMAtomicOrderingRelease => Ordering::Release,
        LLVMAtomicOrderingAcquireRelease => Ordering::AcqRel,
        LLVMAtomicOrderingSequentiallyConsistent => Ordering::SeqCst,
    })
}

fn rmw_op(value: Val) -> Option<RmwOp> {
    Some(match value.rmw_op() {
        LLVMAtomicRMWBinOpXchg => RmwOp::Exchange,
        LLVMAtomicRMWBinOpNand => RmwOp::Nand,
        LLVMAtomicRMWBinOpAdd => RmwOp::Int(Op::Add),
        LLVMAtomicRMWBinOpSub => RmwOp::Int(Op::Sub),
        LLVMAtomicRMWBinOpAnd => RmwOp::Int(Op::And),
        LLVMAtomicRMWBinOpOr => RmwOp::Int(Op::Or),
        LLVMAtomicRMWBinOpXor => RmwOp::Int(Op::Xor),
        LLVMAtomicRMWBinOpMax => RmwOp::Int(Op::SMax),
        LLVMAtomicRMWBinOpMin => RmwOp::Int(Op::SMin),
        LLVMAtomicRMWBinOpUMax => RmwOp::Int(Op::UMax),
        LLVMAtomicRMWBinOpUMin => RmwOp::Int(Op::UMin),
        LLVMAtomicRMWBinOpUSubSat => RmwOp::Int(Op::USubSat),
        LLVMAtomicRMWBinOpFAdd => RmwOp::Float(FloatOp::Add),
        LLVMAtomicRMWBinOpFSub => RmwOp::Float(FloatOp::Sub),
        _ => return None,
    })
}
