//! Calling LLVM's readers, verifier and passes, and wording their failures.

use std::ffi::{CString, c_void};
use std::ops::Range;
use std::path::Path;
use std::ptr;

use llvm_sys::analysis::{LLVMVerifierFailureAction, LLVMVerifyFunction, LLVMVerifyModule};
use llvm_sys::core::*;
use llvm_sys::error::{LLVMDisposeErrorMessage, LLVMGetErrorMessage};
use llvm_sys::linker::LLVMLinkModules2;
use llvm_sys::prelude::LLVMDiagnosticInfoRef;
use llvm_sys::transforms::pass_builder::*;

use super::handle::{Ctx, Mod, Val, borrowed_text, owned_text};
use super::native::{self, FileModule, bitcode_producer, survive};
use super::{Error, VERSION};
use crate::formats::input::{is_bitcode, source_language};
use crate::formats::{Input, InputError};

/// The most lines of a verifier's report that are shown.
const REPORT_LINES: usize = 6;

/// Without a handler, LLVM prints a diagnostic itself and exits if it is an error. Failures also come as results.
extern "C" fn ignore_diagnostic(_: LLVMDiagnosticInfoRef, _: *mut c_void) {}

/// Keeps the last diagnostic in the `String` that `text` points to.
extern "C" fn keep_diagnostic(diagnostic: LLVMDiagnosticInfoRef, text: *mut c_void) {
    // SAFETY: the diagnostic is live, and `link` installs this handler only while its string is.
    unsafe { *text.cast::<String>() = owned_text(LLVMGetDiagInfoDescription(diagnostic)) }
}

/// Reads and verifies the modules at `indices` of a file, and links them into one. It is in a new context, which the
/// caller then owns.
pub fn parse(input: &Input, indices: Range<usize>) -> Result<FileModule, Error> {
    // LLVM tries to read later bitcode, in which a number that it knows may have come to mean something else.
    if is_bitcode(&input.bytes)
        && let Some(version) = version_after("LLVM", &bitcode_producer(&input.bytes)).filter(|&it| it > VERSION)
    {
        return Err(Error::Newer { name: input.name.clone(), version, cause: "its bitcode could be misread".into() });
    }
    let label = CString::new(input.name.replace('\0', "")).expect("the zeros are gone");
    // SAFETY: the handler takes no data.
    let context = unsafe {
        let context = LLVMContextCreate();
        LLVMContextSetDiagnosticHandler(context, Some(ignore_diagnostic), ptr::null_mut());
        Ctx(context)
    };
    let read = |index| {
        // If LLVM crashes, the context is never touched again.
        let read = native::read(context, &input.bytes, &label, index).map_err(|crash| refusal(input, &crash))?;
        let read = read.inspect_err(|_| dispose(context)).map_err(|message| refusal(input, &message))?;
        verify(read.module, &input.name).map(|()| read)
    };
    indices.clone().skip(1).try_fold(read(indices.start)?, |whole, index| {
        link(whole.module, read(index)?.module)
            .map_err(|cause| Error::Unlinkable { name: input.name.clone(), cause })?;
        Ok(FileModule { has_summary: false, ..whole })
    })
}

/// Moves `part` into `whole`, which has the same context.
fn link(whole: Mod, part: Mod) -> Result<(), String> {
    let (context, mut cause) = (whole.context(), String::new());
    // SAFETY: both modules are live, `part` is not used again, and the handler goes before `cause` does.
    let failed = survive(|| unsafe {
        LLVMContextSetDiagnosticHandler(context.0, Some(keep_diagnostic), (&raw mut cause).cast());
        let failed = LLVMLinkModules2(whole.0, part.0) != 0;
        LLVMContextSetDiagnosticHandler(context.0, Some(ignore_diagnostic), ptr::null_mut());
        failed
    })?;
    if failed { Err(cause) } else { Ok(()) }
}

/// Frees a context and its modules.
pub fn dispose(context: Ctx) {
    // SAFETY: callers own the context, and hold no handle into it afterwards.
    unsafe { LLVMContextDispose(context.0) }
}

fn refusal(input: &Input, message: &str) -> Error {
    let name = input.name.clone();
    let message = message.trim_end();
    let message = message.strip_prefix(&name).map_or(message, |rest| rest.trim_start_matches([':', ' ']));
    if is_bitcode(&input.bytes) {
        return Error::Damaged { name, cause: message.to_owned() };
    }
    let text = String::from_utf8_lossy(&input.bytes);
    if let Some((language, command)) = source_language(Path::new(&name), &text) {
        return InputError::Source { name, language, command }.into();
    }
    let (place, cause) = match message.split_once(": error: ") {
        Some((position, cause)) => (format!("{name}:{position}"), cause.to_owned()),
        None => (name, message.to_owned()),
    };
    match version_after("clang version ", &text) {
        Some(version) if version > VERSION => Error::Newer { name: place, version, cause },
        Some(version) if version < VERSION => Error::OlderText { place, version, cause },
        None if text.contains("!\"rustc version ") => Error::RustText { place, cause },
        _ => Error::Syntax { place, cause },
    }
}

/// The major version that follows `marker` in `text`.
fn version_after(marker: &str, text: &str) -> Option<u32> {
    text.split_once(marker)?.1.split('.').next()?.parse().ok()
}

/// Whether LLVM's verifier rejects a function.
pub fn is_broken(function: Val) -> bool {
    // SAFETY: the function is live and has a body.
    unsafe { LLVMVerifyFunction(function.0, LLVMVerifierFailureAction::LLVMReturnStatusAction) != 0 }
}

/// Runs LLVM's verifier.
pub fn verify(module: Mod, name: &str) -> Result<(), Error> {
    let mut message = ptr::null_mut();
    let action = LLVMVerifierFailureAction::LLVMReturnStatusAction;
    // SAFETY: the module is live. After a crash the message is not read.
    let broken = survive(|| unsafe { LLVMVerifyModule(module.0, action, &mut message) != 0 });
    let broken = broken.map_err(|cause| Error::Damaged { name: name.to_owned(), cause })?;
    let report = owned_text(message);
    if !broken {
        return Ok(());
    }
    let mut bodies = module.functions().filter(|function| !function.is_declaration());
    let place = match bodies.find(|&function| survive(|| is_broken(function)) != Ok(false)) {
        Some(function) => format!("{name}: in @{}", String::from_utf8_lossy(function.name())),
        None => name.to_owned(),
    };
    Err(Error::Invalid { place, cause: report.lines().take(REPORT_LINES).collect::<Vec<_>>().join("\n") })
}

/// Runs a pipeline, written as for `opt -passes`, with no particular target in mind.
pub fn run_passes(module: Mod, pipeline: &str) -> Result<(), Error> {
    let failure = |cause| Error::Passes { pipeline: pipeline.to_owned(), cause };
    let text = CString::new(pipeline).map_err(|error| failure(error.to_string()))?;
    // SAFETY: the module is live; the options and the error's text are each freed once, after their last use.
    unsafe {
        let options = LLVMCreatePassBuilderOptions();
        let error = LLVMRunPasses(module.0, text.as_ptr(), ptr::null_mut(), options);
        LLVMDisposePassBuilderOptions(options);
        if error.is_null() {
            return Ok(());
        }
        let message = LLVMGetErrorMessage(error);
        let cause = borrowed_text(message);
        LLVMDisposeErrorMessage(message);
        Err(failure(cause))
    }
}
