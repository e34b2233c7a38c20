//! Making LLVM instructions and constants.

use std::ffi::CStr;

use llvm_sys::core::*;
use llvm_sys::prelude::LLVMBuilderRef;
use llvm_sys::{
    LLVMFastMathAllowContract, LLVMFastMathAllowReassoc, LLVMFastMathAllowReciprocal, LLVMFastMathApproxFunc,
    LLVMFastMathFlags, LLVMFastMathNoInfs, LLVMFastMathNoNaNs, LLVMFastMathNoSignedZeros, LLVMOpcode, LLVMTypeKind,
};

use super::handle::{Bb, Ctx, Mod, Ty, Val};
use super::native;
use super::spelling::{Spelling, overloads, takes_flag};
use crate::ir::{Flags, Intrinsic, Op, ValueType};

const UNNAMED: &CStr = c"";

/// LLVM's bit for each fast-math flag.
const FAST_MATH: [(Flags, LLVMFastMathFlags); 7] = [
    (Flags::NNAN, LLVMFastMathNoNaNs),
    (Flags::NINF, LLVMFastMathNoInfs),
    (Flags::NSZ, LLVMFastMathNoSignedZeros),
    (loose(0), LLVMFastMathAllowReassoc),
    (loose(1), LLVMFastMathAllowReciprocal),
    (loose(2), LLVMFastMathAllowContract),
    (loose(3), LLVMFastMathApproxFunc),
];

const fn loose(index: u32) -> Flags {
    Flags::from_bits_retain(1 << (Flags::LOOSE.bits().trailing_zeros() + index))
}

/// Inserts instructions at one place. LLVM gives a constant instead where all the operands are constants.
pub struct Builder(LLVMBuilderRef);

impl Builder {
    pub fn new(context: Ctx) -> Builder {
        // SAFETY: the context is live.
        Builder(unsafe { LLVMCreateBuilderInContext(context.0) })
    }

    /// Goes on before `anchor`, and before its debug records if `above_records`.
    pub fn place_before(&self, anchor: Val, above_records: bool) {
        // SAFETY: the anchor is an instruction in a block.
        unsafe {
            if above_records {
                LLVMPositionBuilderBeforeInstrAndDbgRecords(self.0, anchor.0);
            } else {
                LLVMPositionBuilderBefore(self.0, anchor.0);
            }
        }
    }

    /// Gives what is inserted from now on the debug location of `model`, or none.
    pub fn locate_as(&self, model: Option<Val>) {
        let location = model.and_then(Val::debug_location).map_or(std::ptr::null_mut(), |location| location.0);
        // SAFETY: the location is live or null.
        unsafe { LLVMSetCurrentDebugLocation2(self.0, location) }
    }

    /// Moves an instruction here, with its name and location.
    pub fn adopt(&self, instruction: Val) {
        let (name, location) = (instruction.name().to_vec(), instruction.debug_location());
        instruction.unlink();
        // SAFETY: the instruction is live and in no block.
        unsafe { LLVMInsertIntoBuilder(self.0, instruction.0) };
        instruction.set_name(&name);
        instruction.set_debug_location(location);
    }

    pub fn cast(&self, opcode: LLVMOpcode, value: Val, to: Ty) -> Val {
        // SAFETY: the handles are live and callers pass types that the cast accepts.
        Val(unsafe { LLVMBuildCast(self.0, opcode, value.0, to.0, UNNAMED.as_ptr()) })
    }

    pub fn binary(&self, opcode: LLVMOpcode, left: Val, right: Val) -> Val {
        // SAFETY: the handles are live and of one type.
        Val(unsafe { LLVMBuildBinOp(self.0, opcode, left.0, right.0, UNNAMED.as_ptr()) })
    }

    /// A load that promises no alignment.
    pub fn load(&self, ty: Ty, address: Val, volatile: bool) -> Val {
        // SAFETY: the handles are live, and the address is a pointer.
        unaligned(Val(unsafe { LLVMBuildLoad2(self.0, ty.0, address.0, UNNAMED.as_ptr()) }), volatile)
    }

    /// A store that promises no alignment.
    pub fn store(&self, value: Val, address: Val, volatile: bool) -> Val {
        // SAFETY: the handles are live, and the address is a pointer.
        unaligned(Val(unsafe { LLVMBuildStore(self.0, value.0, address.0) }), volatile)
    }

    pub fn extract(&self, aggregate: Val, member: u32) -> Val {
        // SAFETY: the aggregate is live and has this member.
        Val(unsafe { LLVMBuildExtractValue(self.0, aggregate.0, member, UNNAMED.as_ptr()) })
    }

    pub fn insert(&self, aggregate: Val, value: Val, member: u32) -> Val {
        // SAFETY: the aggregate is live and has this member, of the value's type.
        Val(unsafe { LLVMBuildInsertValue(self.0, aggregate.0, value.0, member, UNNAMED.as_ptr()) })
    }

    /// A phi whose values are all poison, until they are set.
    pub fn phi(&self, ty: Ty, incoming: impl Iterator<Item = Bb>) -> Val {
        // SAFETY: the handles are live, and each call passes one value and one block.
        unsafe {
            let phi = LLVMBuildPhi(self.0, ty.0, UNNAMED.as_ptr());
            incoming.for_each(|mut block| LLVMAddIncoming(phi, &mut ty.poison().0, &mut block.0, 1));
            Val(phi)
        }
    }

    /// `base` plus a number of bytes.
    pub fn offset(&self, base: Val, bytes: Val) -> Val {
        self.element(base, 1, bytes)
    }

    /// The address of item `index` after `base`, where each takes `size` bytes.
    pub fn element(&self, base: Val, size: u64, index: Val) -> Val {
        let byte = base.ty().context().int_type(8).0;
        // SAFETY: the handles are live and there is one index.
        Val(unsafe {
            let item = if size == 1 { byte } else { LLVMArrayType2(byte, size) };
            LLVMBuildGEP2(self.0, item, base.0, &mut { index }.0, 1, UNNAMED.as_ptr())
        })
    }

    /// An operation of the table with a result of type `ty`.
    pub fn operation(&self, module: Mod, op: Op, flags: Flags, args: &[Val], ty: Ty) -> Val {
        let name = UNNAMED.as_ptr();
        let result = match Spelling::of(op) {
            Spelling::Binary(opcode) => self.binary(opcode, args[0], args[1]),
            Spelling::Cast(opcode) => self.cast(opcode, args[0], ty),
            Spelling::Compare(predicate) => {
                // SAFETY: the handles are live, and the IR's typing is LLVM's.
                Val(unsafe { LLVMBuildICmp(self.0, predicate, args[0].0, args[1].0, name) })
            }
            // SAFETY: as above.
            Spelling::Select => Val(unsafe { LLVMBuildSelect(self.0, args[0].0, args[1].0, args[2].0, name) }),
            // SAFETY: as above.
            Spelling::Freeze => Val(unsafe { LLVMBuildFreeze(self.0, args[0].0, name) }),
            Spelling::FloatCompare(predicate) => {
                // SAFETY: as above.
                Val(unsafe { LLVMBuildFCmp(self.0, predicate, args[0].0, args[1].0, name) })
            }
            // SAFETY: as above.
            Spelling::Plain(_) => Val(unsafe {
                match op {
                    Op::FNeg => LLVMBuildFNeg(self.0, args[0].0, name),
                    Op::Extract => LLVMBuildExtractElement(self.0, args[0].0, args[1].0, name),
                    Op::Insert => LLVMBuildInsertElement(self.0, args[0].0, args[1].0, args[2].0, name),
                    _ => LLVMBuildShuffleVector(self.0, args[0].0, args[1].0, args[2].0, name),
                }
            }),
            Spelling::Intrinsic(intrinsic) => {
                let types: Vec<Ty> = args.iter().map(|arg| arg.ty()).collect();
                let flag = takes_flag(op).then(|| module.context().int_type(1).int(0));
                self.intrinsic(module, intrinsic, overloads(op, &types, ty), args.iter().copied().chain(flag).collect())
            }
            Spelling::X86 => {
                let types: Vec<ValueType> = args.iter().map(|arg| simd_type(arg.ty())).collect();
                let intrinsic = Intrinsic::of(op, &types).expect("the operation is well typed");
                self.intrinsic(module, &format!("x86.{}", intrinsic.name), Vec::new(), args.to_vec())
            }
            Spelling::Overflow(intrinsic, _) => {
                return self.extract(self.intrinsic(module, intrinsic, vec![args[0].ty()], args.to_vec()), 1);
            }
        };
        if result.as_instruction().is_some() {
            set_flags(result, op, flags);
        }
        result
    }

    fn intrinsic(&self, module: Mod, name: &str, mut overloads: Vec<Ty>, mut args: Vec<Val>) -> Val {
        let name = format!("llvm.{name}");
        // SAFETY: the name is an intrinsic's, with these overloads and arguments. Handles have the layout of pointers.
        unsafe {
            let id = LLVMLookupIntrinsicID(name.as_ptr().cast(), name.len());
            let callee = Val(LLVMGetIntrinsicDeclaration(module.0, id, overloads.as_mut_ptr().cast(), overloads.len()));
            let (ty, count) = (callee.value_type(), args.len() as u32);
            Val(LLVMBuildCall2(self.0, ty.0, callee.0, args.as_mut_ptr().cast(), count, UNNAMED.as_ptr()))
        }
    }
}

impl Drop for Builder {
    fn drop(&mut self) {
        // SAFETY: the builder is ours and is not used again.
        unsafe { LLVMDisposeBuilder(self.0) }
    }
}

/// The type of an operand of an x86 intrinsic.
fn simd_type(ty: Ty) -> ValueType {
    match ty.kind() {
        LLVMTypeKind::LLVMVectorTypeKind => simd_type(ty.element()).with_lanes(ty.lanes() as u16),
        LLVMTypeKind::LLVMFloatTypeKind => ValueType::float(32),
        LLVMTypeKind::LLVMDoubleTypeKind => ValueType::float(64),
        _ => ValueType::int(ty.width() as u8),
    }
}

fn unaligned(access: Val, volatile: bool) -> Val {
    access.set_alignment(1);
    access.set_volatile(volatile);
    access
}

/// The fast-math flags of `value`; none if it can have none.
pub fn fast_math_flags(value: Val) -> Flags {
    // SAFETY: the value is live, and is asked for its flags only if it can have them.
    let set = unsafe { if LLVMCanValueUseFastMathFlags(value.0) != 0 { LLVMGetFastMathFlags(value.0) } else { 0 } };
    FAST_MATH.iter().filter(|(_, bit)| set & bit != 0).map(|&(flag, _)| flag).collect()
}

/// Gives an instruction that performs `op` exactly these flags.
pub fn set_flags(instruction: Val, op: Op, flags: Flags) {
    // SAFETY: the instruction is live, and gets fast-math flags only if it can have them.
    unsafe {
        if LLVMCanValueUseFastMathFlags(instruction.0) != 0 {
            let set = FAST_MATH.iter().filter(|(flag, _)| flags.contains(*flag)).fold(0, |all, (_, bit)| all | bit);
            native::clear_fast_math_flags(instruction);
            return LLVMSetFastMathFlags(instruction.0, set);
        }
    }
    for flag in op.allowed_flags() {
        let on = flags.contains(flag);
        match flag {
            _ if takes_flag(op) => {
                instruction.set_operand(1, instruction.operand(1).ty().int(on.into()));
            }
            Flags::NUW => instruction.set_nuw(on),
            Flags::NSW => instruction.set_nsw(on),
            Flags::EXACT => instruction.set_exact(on),
            Flags::DISJOINT => instruction.set_disjoint(on),
            Flags::NNEG => instruction.set_nneg(on),
            _ => instruction.set_samesign(on),
        }
    }
}

/// The constant vector, array or structure of type `ty` with these members.
pub fn constant_aggregate(ty: Ty, members: &mut [Val]) -> Val {
    let (start, count) = (members.as_mut_ptr().cast(), members.len());
    // SAFETY: the members are live constants of the types that `ty` asks for.
    Val(unsafe {
        match ty.kind() {
            LLVMTypeKind::LLVMVectorTypeKind => LLVMConstVector(start, count as u32),
            LLVMTypeKind::LLVMArrayTypeKind => LLVMConstArray2(ty.element().0, start, count as u64),
            _ => LLVMConstNamedStruct(ty.0, start, count as u32),
        }
    })
}

/// The bits of an integer constant, the lowest 64 first. The C API reads only those, so the constant is halved: LLVM
/// keeps each one that is made, and a shift for each word would take quadratic memory.
pub fn words(constant: Val) -> Vec<u64> {
    let ty = constant.ty();
    if ty.width() <= 64 {
        return vec![constant.low_bits()];
    }
    let (builder, low) = (Builder::new(ty.context()), ty.width().div_ceil(128) * 64);
    let shifted = builder.binary(LLVMOpcode::LLVMLShr, constant, ty.int(low.into()));
    let half = |(bits, width)| words(builder.cast(LLVMOpcode::LLVMTrunc, bits, ty.context().int_type(width)));
    [(constant, low), (shifted, ty.width() - low)].map(half).concat()
}

/// The low 128 bits of an integer constant.
pub fn int_bits(constant: Val) -> u128 {
    match constant.ty().width() {
        ..=64 => constant.low_bits().into(),
        _ => words(constant)[..2].iter().rev().fold(0, |bits, &word| bits << 64 | u128::from(word)),
    }
}
