//! Tells whether code has been through LLVM's optimizer, by what only the optimizer writes.
//!
//! Neither clang nor rustc marks a definition `local_unnamed_addr`, `nofree` or `nosync`, or a call `tail`. Each
//! pipeline from `-O1` up infers them wherever it can, and `sroa`, `simplifycfg`, `early-cse` and `instcombine` do not.

use llvm_sys::LLVMTailCallKind::LLVMTailCallKindTail;
use llvm_sys::LLVMUnnamedAddr::LLVMLocalUnnamedAddr;

use super::attributes::{Attributes, FUNCTION, Marks};
use super::handle::{Mod, Val, borrowed_text};

/// How many functions of its module speak for one that shows nothing itself. Each function asks, so this is bounded.
const WITNESSES: usize = 64;

pub fn is_module_optimized(module: Mod) -> bool {
    module.functions().any(has_inferred_marks) || module.functions().any(has_tail_call)
}

pub fn is_function_optimized(function: Val) -> bool {
    has_inferred_marks(function)
        || function.module().functions().take(WITNESSES).any(has_inferred_marks)
        || has_tail_call(function)
}

fn has_inferred_marks(function: Val) -> bool {
    !function.is_declaration()
        && (function.unnamed_address() == LLVMLocalUnnamedAddr
            || Attributes::of_function(function, FUNCTION).marks.intersects(Marks::NOFREE | Marks::NOSYNC))
}

/// People write `tail` too, but seldom a triple.
fn has_tail_call(function: Val) -> bool {
    let mut calls = function.blocks().flat_map(|block| block.instructions()).filter_map(Val::as_call);
    calls.any(|call| call.tail_kind() == LLVMTailCallKindTail)
        && !borrowed_text(function.module().raw_triple()).is_empty()
}
