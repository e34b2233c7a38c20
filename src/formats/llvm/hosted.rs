//! Functions and modules that belong to a running compiler, as a pass plugin meets them.

use std::ffi::c_void;

use llvm_sys::bit_writer::LLVMWriteBitcodeToMemoryBuffer;

use super::attributes::{Attributes, FUNCTION};
use super::globals::Lifter;
use super::handle::{Mod, Val, borrowed_text, owned_bytes};
use super::{Error, optimized};
use crate::ir::{Function, Goal, Origin, Target};

/// A function of the host compiler, lifted so that it can be edited.
pub struct HostedFunction {
    /// The function as IR. Its symbols are in no [`Module`](crate::ir::Module).
    pub function: Function,
    original: Val,
    lifter: Lifter,
}

impl HostedFunction {
    /// Lifts an `llvm::Function`.
    ///
    /// # Safety
    ///
    /// `function` is valid IR with a body, from the libLLVM that this library links. Until the result is dropped,
    /// the function lives, nothing else changes it, and no other thread uses its context.
    pub unsafe fn lift(function: *mut c_void) -> HostedFunction {
        let original = Val(function.cast());
        let mut lifter = Lifter::new(original.module());
        HostedFunction { function: lifter.function(original), original, lifter }
    }

    /// The target for which it is compiled.
    pub fn target(&self) -> Target {
        let text = |name| String::from_utf8_lossy(self.original.string_attribute(name).unwrap_or_default());
        Target::of(&borrowed_text(self.original.module().raw_triple()), &text("target-cpu"), &text("target-features"))
    }

    /// What it asks to have made small.
    pub fn goal(&self) -> Goal {
        Attributes::of_function(self.original, FUNCTION).marks.goal()
    }

    /// Whether it has been through LLVM's optimizer, at `-O1` or above.
    pub fn is_optimized(&self) -> bool {
        optimized::is_function_optimized(self.original)
    }

    /// The `llvm::Instruction` behind an origin, for the host's diagnostics.
    pub fn instruction(&self, Origin(index): Origin) -> Option<*mut c_void> {
        Some(self.lifter.origins.get(index as usize)?.as_instruction()?.0.cast())
    }

    /// Makes the edits to the host's function, as [`Source::write_back`](super::Source::write_back) does.
    /// Says whether there were any.
    pub fn write_back(mut self) -> Result<bool, Error> {
        self.lifter.write_back(&self.function).map_err(|what| Error::Unwritable {
            name: String::from_utf8_lossy(self.original.module().source_file()).into_owned(),
            function: String::from_utf8_lossy(self.original.name()).into_owned(),
            what,
        })
    }
}

/// The name of an `llvm::Module`'s source file, and its bitcode.
///
/// # Safety
///
/// `module` is a live module from the libLLVM that this library links, and no other thread is using its context.
pub unsafe fn hosted_bitcode(module: *mut c_void) -> (String, Vec<u8>) {
    let module = Mod(module.cast());
    // SAFETY: the caller vouches for the module.
    let bitcode = owned_bytes(unsafe { LLVMWriteBitcodeToMemoryBuffer(module.0) });
    (String::from_utf8_lossy(module.source_file()).into_owned(), bitcode)
}
