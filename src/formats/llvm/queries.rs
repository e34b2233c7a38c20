//! The rarer questions about a module, which decide what is refused. The invariant of the handles holds here too.

use std::ffi::c_char;
use std::iter::successors;
use std::{ptr, slice};

use llvm_sys::comdat::{LLVMComdatSelectionKind, LLVMGetComdat, LLVMGetComdatSelectionKind};
use llvm_sys::core::*;
use llvm_sys::prelude::LLVMNamedMDNodeRef;
use llvm_sys::{LLVMThreadLocalMode, LLVMValueKind};

use super::handle::{Attr, Ctx, Ffi, Meta, Mod, Ty, Val};

unsafe extern "C" {
    fn peepsmith_comdat_name(global: Val, length: *mut usize) -> *const c_char;
    fn peepsmith_variable_attribute(variable: Val, index: u32) -> Attr;
    fn peepsmith_has_partition(global: Val) -> bool;
    fn peepsmith_is_tagged(global: Val) -> bool;
    fn peepsmith_is_far(variable: Val) -> bool;
    fn peepsmith_attribute_name(attribute: Attr, length: *mut usize) -> *const c_char;
    fn peepsmith_metadata_name(context: Ctx, kind: u32, length: *mut usize) -> *const c_char;
}

/// The bytes that `ask` points to and counts.
///
/// # Safety
/// Unless the pointer is null, LLVM keeps that many bytes for as long as the result is used.
unsafe fn bytes<'a>(ask: impl FnOnce(*mut usize) -> *const c_char) -> Option<&'a [u8]> {
    let mut length = 0;
    let start = ask(&mut length);
    // SAFETY: the caller promises it.
    (!start.is_null()).then(|| unsafe { slice::from_raw_parts(start.cast(), length) })
}

impl Attr {
    /// As the text of IR has it, whether this is a string attribute or not.
    pub fn name<'a>(self) -> &'a [u8] {
        // SAFETY: the attribute is live, and its context owns the name.
        unsafe { bytes(|length| peepsmith_attribute_name(self, length)) }.unwrap_or_default()
    }
}

impl Ctx {
    pub fn metadata_name<'a>(self, kind: u32) -> &'a [u8] {
        // SAFETY: callers pass a kind that they found in this context, which owns the name.
        unsafe { bytes(|length| peepsmith_metadata_name(self, kind, length)) }.unwrap_or_default()
    }
}

impl Mod {
    /// The name of each list of named metadata.
    pub fn metadata_lists<'a>(self) -> Vec<&'a [u8]> {
        // SAFETY: the module is live, and owns the lists and their names.
        unsafe {
            let present = |list: LLVMNamedMDNodeRef| Some(list).filter(|list| !list.is_null());
            successors(present(LLVMGetFirstNamedMetadata(self.0)), |&list| present(LLVMGetNextNamedMetadata(list)))
                .map(|list| bytes(|length| LLVMGetNamedMetadataName(list, length)).unwrap_or_default())
                .collect()
        }
    }

    /// The nodes in a list of named metadata; none if there is no such list.
    pub fn metadata_list(self, name: &std::ffi::CStr) -> Vec<Val> {
        // SAFETY: the module is live, and the vector has room for the count that it gave.
        unsafe {
            let mut nodes = vec![Val(ptr::null_mut()); LLVMGetNamedMetadataNumOperands(self.0, name.as_ptr()) as usize];
            LLVMGetNamedMetadataOperands(self.0, name.as_ptr(), nodes.as_mut_ptr().cast());
            nodes
        }
    }

    /// The name of each module flag, with its value if that is a number.
    pub fn flags<'a>(self) -> impl Iterator<Item = (&'a [u8], Option<u64>)> {
        // The verifier has seen that each has a behaviour, a name and a value.
        self.metadata_list(c"llvm.module.flags").into_iter().map(|flag| {
            let number = flag.metadata_operand(2).and_then(Val::as_int).map(Val::low_bits);
            (flag.operand(1).metadata_string(), number)
        })
    }

    /// The global of this name, which is declared as a function of type `ty` if there is none.
    pub fn find_or_declare(self, name: &[u8], ty: Ty) -> Val {
        // SAFETY: the module is live, and the name has this length.
        let function = unsafe { LLVMGetOrInsertFunction(self.0, name.as_ptr().cast(), name.len(), ty.0) };
        Val(function)
    }
}

impl Val {
    /// The name and the selection kind of a function's or variable's comdat.
    pub fn comdat<'a>(self) -> Option<(&'a [u8], LLVMComdatSelectionKind)> {
        // SAFETY: the global is live, its module owns the name, and it has a comdat if there is a name.
        unsafe {
            let name = bytes(|length| peepsmith_comdat_name(self, length))?;
            Some((name, LLVMGetComdatSelectionKind(LLVMGetComdat(self.0))))
        }
    }

    pub fn is_variable(self) -> bool {
        self.kind() == LLVMValueKind::LLVMGlobalVariableValueKind
    }

    /// The attributes of a variable; none for another global.
    pub fn variable_attributes(self) -> impl Iterator<Item = Attr> {
        // SAFETY: it is a live variable.
        let at = move |index| Ffi::from_raw(unsafe { peepsmith_variable_attribute(self, index) }.0);
        (0..).take_while(move |_| self.is_variable()).map_while(at)
    }

    /// The attributes at one place of a function or of a call.
    pub fn attributes_at(self, place: u32) -> Vec<Attr> {
        let is_function = self.as_function().is_some();
        let count = if is_function { self.function_attribute_count(place) } else { self.call_attribute_count(place) };
        let fill = if is_function { LLVMGetAttributesAtIndex } else { LLVMGetCallSiteAttributes };
        let mut list = vec![Attr(ptr::null_mut()); count as usize];
        // SAFETY: the value is live and of the kind that `fill` takes, and the list has room for the count.
        unsafe { fill(self.0, place, list.as_mut_ptr().cast()) };
        list
    }

    /// The keyword of a rare property of a global that changes its symbol or its section.
    pub fn rare_keyword(self) -> Option<&'static str> {
        // SAFETY: the global is live, and only a variable is asked for its code model.
        unsafe {
            match () {
                () if peepsmith_has_partition(self) => Some("partition"),
                () if peepsmith_is_tagged(self) => Some("sanitize_memtag"),
                () if self.is_variable() && peepsmith_is_far(self) => Some("code_model \"large\""),
                () => None,
            }
        }
    }

    /// Whether a load or a store is atomic.
    pub fn is_atomic(self) -> bool {
        self.ordering() != llvm_sys::LLVMAtomicOrdering::LLVMAtomicOrderingNotAtomic
    }

    pub fn thread_local_mode(self) -> LLVMThreadLocalMode {
        // SAFETY: it is a live variable.
        unsafe { LLVMGetThreadLocalMode(self.0) }
    }

    /// The kind and the node of each attachment of a function, a variable or an instruction, but for its location.
    pub fn attachments(self) -> Vec<(u32, Val)> {
        let (mut count, context) = (0, self.ty().context());
        let is_instruction = self.as_instruction().is_some();
        let copy =
            if is_instruction { LLVMInstructionGetAllMetadataOtherThanDebugLoc } else { LLVMGlobalCopyAllMetadata };
        // SAFETY: the value is live; the entries are read within their count, then freed once.
        unsafe {
            let entries = copy(self.0, &mut count);
            let entry = |index| {
                let node = Meta(LLVMValueMetadataEntriesGetMetadata(entries, index));
                (LLVMValueMetadataEntriesGetKind(entries, index), context.metadata_value(node))
            };
            let all = (0..count as u32).map(entry).collect();
            LLVMDisposeValueMetadataEntries(entries);
            all
        }
    }

    /// An operand of a metadata node, unless it is absent or null.
    pub fn metadata_operand(self, index: u32) -> Option<Val> {
        (index < self.operand_count()).then(|| self.operand(index)).filter(|operand| !operand.0.is_null())
    }

    /// The tag of the first operand bundle of a call that has one.
    pub fn first_bundle(self) -> String {
        // SAFETY: the call is live; the tag is copied before the bundle is freed.
        unsafe {
            let bundle = LLVMGetOperandBundleAtIndex(self.0, 0);
            let tag = bytes(|length| LLVMGetOperandBundleTag(bundle, length)).unwrap_or_default();
            let tag = tag.escape_ascii().to_string();
            LLVMDisposeOperandBundle(bundle);
            tag
        }
    }
}
