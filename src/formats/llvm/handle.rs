//! Typed handles over LLVM's C API.
//!
//! A handle is made only from a live module, stays inside this folder, and is dropped with the [`Source`] that
//! holds the module. As in the C API, a method that belongs to one kind of value is called only on that kind.
//!
//! [`Source`]: super::Source

use std::ffi::{CStr, c_char};
use std::iter::successors;
use std::{ptr, slice};

use llvm_sys::core::*;
use llvm_sys::debuginfo::{LLVMInstructionGetDebugLoc, LLVMInstructionSetDebugLoc};
use llvm_sys::prelude::*;
use llvm_sys::target::*;
use llvm_sys::*;

/// A Rust value that crosses the C API as `Raw`.
pub trait Ffi<Raw> {
    fn from_raw(raw: Raw) -> Self;
    fn into_raw(self) -> Raw;
}

impl<T> Ffi<T> for T {
    fn from_raw(raw: T) -> T {
        raw
    }

    fn into_raw(self) -> T {
        self
    }
}

impl Ffi<LLVMBool> for bool {
    fn from_raw(raw: LLVMBool) -> bool {
        raw != 0
    }

    fn into_raw(self) -> LLVMBool {
        self.into()
    }
}

macro_rules! handles {
    ($($name:ident($raw:ty);)*) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[repr(transparent)]
        pub struct $name(pub $raw);

        impl Ffi<$raw> for $name {
            fn from_raw(raw: $raw) -> Self {
                $name(raw)
            }

            fn into_raw(self) -> $raw {
                self.0
            }
        }

        impl Ffi<$raw> for Option<$name> {
            fn from_raw(raw: $raw) -> Self {
                (!raw.is_null()).then_some($name(raw))
            }

            fn into_raw(self) -> $raw {
                self.map_or(ptr::null_mut(), |handle| handle.0)
            }
        }
    )*};
}

handles! {
    Ctx(LLVMContextRef);
    Mod(LLVMModuleRef);
    Val(LLVMValueRef);
    Ty(LLVMTypeRef);
    Bb(LLVMBasicBlockRef);
    Attr(LLVMAttributeRef);
    Meta(LLVMMetadataRef);
    Layout(LLVMTargetDataRef);
    UseRef(LLVMUseRef);
}

/// Methods that pass the handle and their arguments to one function of the C API.
macro_rules! methods {
    ($($name:ident($($arg:ident: $ty:ty),*) $(-> $result:ty)? = $function:ident;)*) => {$(
        #[inline]
        pub fn $name(self, $($arg: $ty),*) $(-> $result)? {
            // SAFETY: handles are live and of the right kind, by this module's invariant.
            Ffi::from_raw(unsafe { $function(self.0, $(Ffi::into_raw($arg)),*) })
        }
    )*};
}

/// Methods whose function gives bytes that LLVM owns, and their count through a pointer.
macro_rules! strings {
    ($($name:ident = $function:ident;)*) => {$(
        pub fn $name<'a>(self) -> &'a [u8] {
            let mut length = 0;
            // SAFETY: the handle is live, and LLVM keeps that many bytes for as long as it is.
            unsafe {
                let start = $function(self.0, &mut length);
                if start.is_null() { &[] } else { slice::from_raw_parts(start.cast(), length as usize) }
            }
        }
    )*};
}

// llvm-sys declares the length as a value where LLVM takes a pointer.
unsafe extern "C" {
    #[link_name = "LLVMGetRawDataValues"]
    fn raw_data_values(value: LLVMValueRef, length: *mut usize) -> *const c_char;
}

/// A copy of a string that LLVM keeps; empty for null.
pub fn borrowed_text(text: *const c_char) -> String {
    // SAFETY: callers pass null or what the C API has just returned, which ends in a zero.
    if text.is_null() { String::new() } else { unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned() }
}

/// A string that LLVM allocated for the caller; empty for null.
pub fn owned_text(message: *mut c_char) -> String {
    let text = borrowed_text(message);
    // SAFETY: callers pass null or a message that they own and do not use again.
    unsafe { LLVMDisposeMessage(message) };
    text
}

/// The contents of a buffer that LLVM allocated for the caller.
pub fn owned_bytes(buffer: LLVMMemoryBufferRef) -> Vec<u8> {
    // SAFETY: callers pass a buffer that they own and do not use again. It is copied before it is freed.
    unsafe {
        let bytes = slice::from_raw_parts(LLVMGetBufferStart(buffer).cast(), LLVMGetBufferSize(buffer)).to_vec();
        LLVMDisposeMemoryBuffer(buffer);
        bytes
    }
}

impl Ctx {
    methods! {
        int_type(width: u32) -> Ty = LLVMIntTypeInContext;
        pointer_type(space: u32) -> Ty = LLVMPointerTypeInContext;
        half_type() -> Ty = LLVMHalfTypeInContext;
        quad_type() -> Ty = LLVMFP128TypeInContext;
        float_type() -> Ty = LLVMFloatTypeInContext;
        double_type() -> Ty = LLVMDoubleTypeInContext;
        metadata_value(metadata: Meta) -> Val = LLVMMetadataAsValue;
    }

    pub fn metadata_kind(self, name: &str) -> u32 {
        // SAFETY: the context is live and the name has this length.
        unsafe { LLVMGetMDKindIDInContext(self.0, name.as_ptr().cast(), name.len() as u32) }
    }
}

impl Mod {
    methods! {
        context() -> Ctx = LLVMGetModuleContext;
        layout() -> Layout = LLVMGetModuleDataLayout;
        set_layout(text: *const c_char) -> () = LLVMSetDataLayout;
        raw_triple() -> *const c_char = LLVMGetTarget;
        raw_layout() -> *const c_char = LLVMGetDataLayoutStr;
        first_function() -> Option<Val> = LLVMGetFirstFunction;
        first_variable() -> Option<Val> = LLVMGetFirstGlobal;
        first_alias() -> Option<Val> = LLVMGetFirstGlobalAlias;
        first_ifunc() -> Option<Val> = LLVMGetFirstGlobalIFunc;
        print() -> *mut c_char = LLVMPrintModuleToString;
    }

    strings! {
        assembly = LLVMGetModuleInlineAsm;
        source_file = LLVMGetSourceFileName;
    }

    pub fn functions(self) -> impl Iterator<Item = Val> {
        successors(self.first_function(), |function| function.next_function())
    }

    /// The variables, functions, aliases and indirect functions.
    pub fn globals(self) -> impl Iterator<Item = Val> {
        successors(self.first_variable(), |variable| variable.next_variable())
            .chain(self.functions())
            .chain(successors(self.first_alias(), |alias| alias.next_alias()))
            .chain(successors(self.first_ifunc(), |ifunc| ifunc.next_ifunc()))
    }

    pub fn function(self, name: &str) -> Option<Val> {
        // SAFETY: the module is live and the name has this length.
        Ffi::from_raw(unsafe { LLVMGetNamedFunctionWithLength(self.0, name.as_ptr().cast(), name.len()) })
    }

    /// Whether the module has this flag with a value other than 0.
    pub fn has_flag(self, name: &str) -> bool {
        self.flags().any(|(flag, number)| flag == name.as_bytes() && number != Some(0))
    }
}

impl Layout {
    methods! {
        size(ty: Ty) -> u64 = LLVMABISizeOfType;
        bits(ty: Ty) -> u64 = LLVMSizeOfTypeInBits;
        alignment(ty: Ty) -> u32 = LLVMABIAlignmentOfType;
        variable_alignment(variable: Val) -> u32 = LLVMPreferredAlignmentOfGlobal;
        offset(structure: Ty, member: u32) -> u64 = LLVMOffsetOfElement;
        pointer_size() -> u32 = LLVMPointerSize;
        byte_order() -> LLVMByteOrdering = LLVMByteOrder;
    }
}

impl Ty {
    methods! {
        kind() -> LLVMTypeKind = LLVMGetTypeKind;
        context() -> Ctx = LLVMGetTypeContext;
        is_sized() -> bool = LLVMTypeIsSized;
        width() -> u32 = LLVMGetIntTypeWidth;
        address_space() -> u32 = LLVMGetPointerAddressSpace;
        element() -> Ty = LLVMGetElementType;
        lanes() -> u32 = LLVMGetVectorSize;
        array_length() -> u64 = LLVMGetArrayLength2;
        member_count() -> u32 = LLVMCountStructElementTypes;
        member(index: u32) -> Ty = LLVMStructGetTypeAtIndex;
        result() -> Ty = LLVMGetReturnType;
        is_variadic() -> bool = LLVMIsFunctionVarArg;
        vector(lanes: u32) -> Ty = LLVMVectorType;
        undef() -> Val = LLVMGetUndef;
        poison() -> Val = LLVMGetPoison;
        print() -> *mut c_char = LLVMPrintTypeToString;
    }

    /// The integer constant of this type with these low bits.
    pub fn int(self, bits: u128) -> Val {
        // SAFETY: the type is live and there are two words.
        Val(unsafe { LLVMConstIntOfArbitraryPrecision(self.0, 2, [bits as u64, (bits >> 64) as u64].as_ptr()) })
    }
}

impl Val {
    methods! {
        kind() -> LLVMValueKind = LLVMGetValueKind;
        ty() -> Ty = LLVMTypeOf;
        is_constant() -> bool = LLVMIsConstant;
        as_instruction() -> Option<Val> = LLVMIsAInstruction;
        as_function() -> Option<Val> = LLVMIsAFunction;
        as_int() -> Option<Val> = LLVMIsAConstantInt;
        as_metadata_string() -> Option<Val> = LLVMIsAMDString;
        as_call() -> Option<Val> = LLVMIsACallInst;
        as_extract_value() -> Option<Val> = LLVMIsAExtractValueInst;
        as_terminator() -> Option<Val> = LLVMIsATerminatorInst;
        is_block() -> bool = LLVMValueIsBasicBlock;
        operand(index: u32) -> Val = LLVMGetOperand;
        set_operand(index: u32, value: Val) = LLVMSetOperand;
        signed_operand_count() -> i32 = LLVMGetNumOperands;
        first_use() -> Option<UseRef> = LLVMGetFirstUse;
        replace_uses(by: Val) = LLVMReplaceAllUsesWith;
        print() -> *mut c_char = LLVMPrintValueToString;

        // Constants.
        is_null() -> bool = LLVMIsNull;
        low_bits() -> u64 = LLVMConstIntGetZExtValue;
        element(index: u32) -> Option<Val> = LLVMGetAggregateElement;
        constant_opcode() -> LLVMOpcode = LLVMGetConstOpcode;
        constant_bitcast(to: Ty) -> Val = LLVMConstBitCast;
        constant_int_to_pointer(to: Ty) -> Val = LLVMConstIntToPtr;
        addressed_function() -> Val = LLVMGetBlockAddressFunction;
        addressed_block() -> Bb = LLVMGetBlockAddressBasicBlock;
        block_address(block: Bb) -> Val = LLVMBlockAddress;

        // Globals.
        module() -> Mod = LLVMGetGlobalParent;
        next_function() -> Option<Val> = LLVMGetNextFunction;
        next_variable() -> Option<Val> = LLVMGetNextGlobal;
        next_alias() -> Option<Val> = LLVMGetNextGlobalAlias;
        next_ifunc() -> Option<Val> = LLVMGetNextGlobalIFunc;
        value_type() -> Ty = LLVMGlobalGetValueType;
        is_declaration() -> bool = LLVMIsDeclaration;
        unnamed_address() -> LLVMUnnamedAddr = LLVMGetUnnamedAddress;
        linkage() -> LLVMLinkage = LLVMGetLinkage;
        visibility() -> LLVMVisibility = LLVMGetVisibility;
        raw_section() -> *const c_char = LLVMGetSection;
        alignment() -> u32 = LLVMGetAlignment;
        initializer() -> Option<Val> = LLVMGetInitializer;
        is_thread_local() -> bool = LLVMIsThreadLocal;
        is_read_only() -> bool = LLVMIsGlobalConstant;
        is_externally_initialized() -> bool = LLVMIsExternallyInitialized;
        aliasee() -> Val = LLVMAliasGetAliasee;

        // Functions.
        param_count() -> u32 = LLVMCountParams;
        param(index: u32) -> Val = LLVMGetParam;
        first_block() -> Option<Bb> = LLVMGetFirstBasicBlock;
        intrinsic_id() -> u32 = LLVMGetIntrinsicID;
        function_convention() -> u32 = LLVMGetFunctionCallConv;
        has_prefix() -> bool = LLVMHasPrefixData;
        has_prologue() -> bool = LLVMHasPrologueData;
        raw_collector() -> *const c_char = LLVMGetGC;
        function_attribute_count(place: u32) -> u32 = LLVMGetAttributeCountAtIndex;

        // Instructions.
        opcode() -> LLVMOpcode = LLVMGetInstructionOpcode;
        block() -> Bb = LLVMGetInstructionParent;
        next() -> Option<Val> = LLVMGetNextInstruction;
        unlink() = LLVMInstructionRemoveFromParent;
        erase() = LLVMInstructionEraseFromParent;
        metadata(kind: u32) -> Option<Val> = LLVMGetMetadata;
        set_metadata(kind: u32, node: Option<Val>) = LLVMSetMetadata;
        debug_location() -> Option<Meta> = LLVMInstructionGetDebugLoc;
        set_debug_location(location: Option<Meta>) = LLVMInstructionSetDebugLoc;
        line() -> u32 = LLVMGetDebugLocLine;
        column() -> u32 = LLVMGetDebugLocColumn;
        int_predicate() -> LLVMIntPredicate = LLVMGetICmpPredicate;
        float_predicate() -> LLVMRealPredicate = LLVMGetFCmpPredicate;
        nuw() -> bool = LLVMGetNUW;
        nsw() -> bool = LLVMGetNSW;
        exact() -> bool = LLVMGetExact;
        disjoint() -> bool = LLVMGetIsDisjoint;
        nneg() -> bool = LLVMGetNNeg;
        samesign() -> bool = LLVMGetICmpSameSign;
        set_nuw(on: bool) = LLVMSetNUW;
        set_nsw(on: bool) = LLVMSetNSW;
        set_exact(on: bool) = LLVMSetExact;
        set_disjoint(on: bool) = LLVMSetIsDisjoint;
        set_nneg(on: bool) = LLVMSetNNeg;
        set_samesign(on: bool) = LLVMSetICmpSameSign;
        is_volatile() -> bool = LLVMGetVolatile;
        set_volatile(on: bool) = LLVMSetVolatile;
        set_alignment(bytes: u32) = LLVMSetAlignment;
        ordering() -> LLVMAtomicOrdering = LLVMGetOrdering;
        success_ordering() -> LLVMAtomicOrdering = LLVMGetCmpXchgSuccessOrdering;
        rmw_op() -> LLVMAtomicRMWBinOp = LLVMGetAtomicRMWBinOp;
        allocated_type() -> Ty = LLVMGetAllocatedType;
        indexed_type() -> Ty = LLVMGetGEPSourceElementType;
        index_count() -> u32 = LLVMGetNumIndices;
        raw_indices() -> *const u32 = LLVMGetIndices;
        mask_length() -> u32 = LLVMGetNumMaskElements;
        mask_lane(index: u32) -> i32 = LLVMGetMaskValue;
        incoming_block(index: u32) -> Bb = LLVMGetIncomingBlock;
        successor_count() -> u32 = LLVMGetNumSuccessors;
        successor(index: u32) -> Bb = LLVMGetSuccessor;
        case_value(successor: u32) -> Val = LLVMGetSwitchCaseValue;

        // Calls.
        callee() -> Val = LLVMGetCalledValue;
        called_type() -> Ty = LLVMGetCalledFunctionType;
        argument_count() -> u32 = LLVMGetNumArgOperands;
        bundle_count() -> u32 = LLVMGetNumOperandBundles;
        call_convention() -> u32 = LLVMGetInstructionCallConv;
        tail_kind() -> LLVMTailCallKind = LLVMGetTailCallKind;
        call_attribute_count(place: u32) -> u32 = LLVMGetCallSiteAttributeCount;
        call_attribute(place: u32, kind: u32) -> Option<Attr> = LLVMGetCallSiteEnumAttribute;
        remove_call_attribute(place: u32, kind: u32) = LLVMRemoveCallSiteEnumAttribute;
    }

    strings! {
        name = LLVMGetValueName2;
        raw_data = raw_data_values;
        template = LLVMGetInlineAsmAsmString;
        constraints = LLVMGetInlineAsmConstraintString;
        metadata_string = LLVMGetMDString;
        file = LLVMGetDebugLocFilename;
        directory = LLVMGetDebugLocDirectory;
    }

    pub fn operand_count(self) -> u32 {
        self.signed_operand_count() as u32
    }

    pub fn operands(self) -> impl Iterator<Item = Val> {
        (0..self.operand_count()).map(move |index| self.operand(index))
    }

    pub fn users(self) -> impl Iterator<Item = Val> {
        successors(self.first_use(), |slot| slot.next()).map(UseRef::user)
    }

    pub fn blocks(self) -> impl Iterator<Item = Bb> {
        successors(self.first_block(), |block| block.next())
    }

    /// The path of an `extractvalue` or `insertvalue`.
    pub fn indices<'a>(self) -> &'a [u32] {
        // SAFETY: the instruction holds that many indices, and at least one.
        unsafe { slice::from_raw_parts(self.raw_indices(), self.index_count() as usize) }
    }

    pub fn set_name(self, name: &[u8]) {
        // SAFETY: the value is live, and LLVM copies the name.
        unsafe { LLVMSetValueName2(self.0, name.as_ptr().cast(), name.len()) }
    }

    /// The function that a call names, if the call has that function's type.
    pub fn direct_callee(self) -> Option<Val> {
        self.callee().as_function().filter(|function| function.value_type() == self.called_type())
    }

    /// The value of a function's string attribute.
    pub fn string_attribute<'a>(self, name: &str) -> Option<&'a [u8]> {
        let (place, length) = (LLVMAttributeFunctionIndex, name.len() as u32);
        // SAFETY: the function is live and the name has this length.
        let attribute = unsafe { LLVMGetStringAttributeAtIndex(self.0, place, name.as_ptr().cast(), length) };
        Option::<Attr>::from_raw(attribute).map(Attr::string_value)
    }

    /// The metadata of this kind on a function or variable.
    pub fn global_metadata(self, kind: u32) -> Option<Val> {
        self.attachments().into_iter().find_map(|(other, node)| (other == kind).then_some(node))
    }
}

impl Bb {
    methods! {
        next() -> Option<Bb> = LLVMGetNextBasicBlock;
        first() -> Option<Val> = LLVMGetFirstInstruction;
    }

    pub fn instructions(self) -> impl Iterator<Item = Val> {
        successors(self.first(), |instruction| instruction.next())
    }
}

impl UseRef {
    methods! {
        next() -> Option<UseRef> = LLVMGetNextUse;
        user() -> Val = LLVMGetUser;
    }
}

impl Attr {
    methods! {
        is_string() -> bool = LLVMIsStringAttribute;
        kind() -> u32 = LLVMGetEnumAttributeKind;
        int_value() -> u64 = LLVMGetEnumAttributeValue;
        type_value() -> Ty = LLVMGetTypeAttributeValue;
    }

    strings! {
        string_value = LLVMGetStringAttributeValue;
    }
}
