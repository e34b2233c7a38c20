//! The two data layouts that a module can have.
//!
//! LLVM's optimizer goes by the layout that the module states, or else by that of its triple. A code generator puts its
//! own in that one's place. The two differ if the module states only part of a layout, or has neither layout nor
//! triple. Then `{ i32, i64 }` may have 12 bytes to `opt` and 16 to `llc`, so no byte count may be written for it.

use std::ffi::CString;

use llvm_sys::LLVMTypeKind::{LLVMArrayTypeKind, LLVMStructTypeKind};
use llvm_sys::target::{LLVMCreateTargetData, LLVMDisposeTargetData};
use rustc_hash::FxHashMap;

use super::handle::{Layout, Mod, Ty, borrowed_text};
use super::native;

/// The layout of x86-64 Linux, for a module that names no target that LLVM knows.
const USUAL: &str = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128";

/// The layout that a code generator will give a module, where that is not the module's own.
pub struct Imposed {
    text: CString,
    layout: Layout,
    own: Layout,
    agreements: FxHashMap<Ty, bool>,
}

impl Imposed {
    pub fn new(module: Mod) -> Option<Imposed> {
        let text = Some(native::layout_of_triple(module)).filter(|text| !text.is_empty()).unwrap_or(USUAL.to_owned());
        (text != borrowed_text(module.raw_layout())).then(|| {
            let text = CString::new(text).expect("a layout has no zero");
            // SAFETY: the text is a valid layout.
            let layout = Layout(unsafe { LLVMCreateTargetData(text.as_ptr()) });
            Imposed { text, layout, own: module.layout(), agreements: FxHashMap::default() }
        })
    }

    /// Whether both layouts have the same byte order and size of pointer. If not, they agree on no use of memory.
    pub fn is_compatible(&self) -> bool {
        let basics = |layout: Layout| (layout.byte_order(), layout.pointer_size());
        basics(self.layout) == basics(self.own)
    }

    /// Whether a type of fixed size has that size, and its members their offsets, in both layouts.
    pub fn agrees_on(&mut self, ty: Ty) -> bool {
        if let Some(&agrees) = self.agreements.get(&ty) {
            return agrees;
        }
        let agrees = self.layout.size(ty) == self.own.size(ty)
            && match ty.kind() {
                LLVMArrayTypeKind => self.agrees_on(ty.element()),
                LLVMStructTypeKind => (0..ty.member_count()).all(|index| {
                    self.layout.offset(ty, index) == self.own.offset(ty, index) && self.agrees_on(ty.member(index))
                }),
                _ => true,
            };
        self.agreements.insert(ty, agrees);
        agrees
    }
}

impl Drop for Imposed {
    fn drop(&mut self) {
        // SAFETY: `new` made this layout, and no copy of it is handed out.
        unsafe { LLVMDisposeTargetData(self.layout.0) }
    }
}

/// Gives a module the code generator's layout, unless its own shows that it was made for another kind of machine.
pub fn impose(module: Mod) {
    if let Some(imposed) = Imposed::new(module).filter(Imposed::is_compatible) {
        module.set_layout(imposed.text.as_ptr());
    }
}
