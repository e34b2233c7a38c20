//! The parts of LLVM that its C API leaves out, reached through the C++ in `shim/`.

use std::cell::RefCell;
use std::ffi::{CStr, c_char, c_void};
use std::ptr;
use std::sync::Mutex;

use llvm_sys::core::LLVMDisposeModule;
use llvm_sys::error_handling::{LLVMInstallFatalErrorHandler, LLVMResetFatalErrorHandler};
use llvm_sys::prelude::LLVMMemoryBufferRef;

use super::handle::{Attr, Ctx, Mod, Val, borrowed_text, owned_bytes, owned_text};
use crate::formats::input::is_bitcode;

/// A module of a file. As in `files.cpp`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct FileModule {
    pub module: Mod,
    /// Whether it comes with a summary for link-time optimization.
    pub has_summary: bool,
}

unsafe extern "C" {
    fn peepsmith_bitcode_producer(bytes: *const u8, length: usize) -> *mut c_char;
    fn peepsmith_layout_of_triple(triple: *const c_char) -> *mut c_char;
    fn peepsmith_count_modules(bytes: *const u8, length: usize) -> usize;
    fn peepsmith_read_bitcode(
        context: Ctx,
        bytes: *const u8,
        length: usize,
        name: *const c_char,
        index: usize,
        message: &mut *mut c_char,
    ) -> FileModule;
    fn peepsmith_read_text(
        context: Ctx,
        bytes: *const u8,
        length: usize,
        name: *const c_char,
        message: &mut *mut c_char,
    ) -> FileModule;
    fn peepsmith_write_bitcode(modules: *const FileModule, count: usize) -> LLVMMemoryBufferRef;

    fn peepsmith_attribute_range(range: Attr, words: &mut [[u64; 2]; 2]) -> bool;
    fn peepsmith_clear_fast_math_flags(instruction: Val);
    fn peepsmith_salvage_debug_records(instruction: Val);
    fn peepsmith_weaken_to_replace(old: Val, new: Val);
    fn peepsmith_forget_block(instruction: Val);

    fn peepsmith_extract_function(function: Val) -> Mod;

    fn peepsmith_enable_recovery();
    fn peepsmith_disable_recovery();
    fn peepsmith_run_safely(call: extern "C" fn(*mut c_void), data: *mut c_void);
    fn peepsmith_abandon_run();
}

/// What bitcode says that it was written by, such as `LLVM22.1.0`. Empty if it does not say.
pub fn bitcode_producer(bitcode: &[u8]) -> String {
    // SAFETY: the bytes have this length.
    survive(|| unsafe { peepsmith_bitcode_producer(bitcode.as_ptr(), bitcode.len()) })
        .map(owned_text)
        .unwrap_or_default()
}

/// The data layout of the target that `module` names. Empty if it names none that LLVM knows.
pub fn layout_of_triple(module: Mod) -> String {
    // SAFETY: the triple ends in a zero.
    owned_text(unsafe { peepsmith_layout_of_triple(module.raw_triple()) })
}

/// How many modules a file holds. A damaged one counts as one, so that reading that gives the cause.
pub fn count_modules(bytes: &[u8]) -> usize {
    // SAFETY: the bytes have this length.
    let count = is_bitcode(bytes).then(|| survive(|| unsafe { peepsmith_count_modules(bytes.as_ptr(), bytes.len()) }));
    count.and_then(Result::ok).unwrap_or(1).max(1)
}

/// Reads text, or the module at `index` of bitcode. If it states no data layout, it gets that of its triple.
///
/// The outer error is a crash, as from [`survive`]. The inner one is LLVM's message.
pub fn read(context: Ctx, bytes: &[u8], name: &CStr, index: usize) -> Result<Result<FileModule, String>, String> {
    let mut message = ptr::null_mut();
    // SAFETY: the context is live, the bytes have this length, and the module keeps no pointer to them or the name.
    let read = survive(|| unsafe {
        match is_bitcode(bytes) {
            true => peepsmith_read_bitcode(context, bytes.as_ptr(), bytes.len(), name.as_ptr(), index, &mut message),
            false => peepsmith_read_text(context, bytes.as_ptr(), bytes.len(), name.as_ptr(), &mut message),
        }
    })?;
    Ok(if read.module.0.is_null() { Err(owned_text(message)) } else { Ok(read) })
}

/// One bitcode file that holds these modules. Their summaries are made anew.
pub fn write_bitcode(modules: &[FileModule]) -> Vec<u8> {
    // SAFETY: the modules are live, and there are this many.
    owned_bytes(unsafe { peepsmith_write_bitcode(modules.as_ptr(), modules.len()) })
}

/// The bounds of a `range` attribute, unless they are wider than 128 bits.
pub fn range_of(attribute: Attr) -> Option<(u128, u128)> {
    let mut words = [[0; 2]; 2];
    // SAFETY: the attribute is a live `range`.
    let fits = unsafe { peepsmith_attribute_range(attribute, &mut words) };
    fits.then(|| words.map(|[low, high]| u128::from(low) | u128::from(high) << 64).into())
}

/// Takes every fast-math flag from an instruction that can have them.
pub fn clear_fast_math_flags(instruction: Val) {
    // SAFETY: the instruction is live.
    unsafe { peepsmith_clear_fast_math_flags(instruction) }
}

/// Restates the debug records of an instruction that is about to go in terms of its operands.
pub fn salvage_debug_records(instruction: Val) {
    // SAFETY: the instruction is live.
    unsafe { peepsmith_salvage_debug_records(instruction) }
}

/// Weakens the flags, attributes and metadata of `new` until it can stand for its twin `old`.
pub fn weaken_to_replace(old: Val, new: Val) {
    // SAFETY: both instructions are live.
    unsafe { peepsmith_weaken_to_replace(old, new) }
}

/// Drops what was true of an instruction only in the block that it has left.
pub fn forget_block(instruction: Val) {
    // SAFETY: the instruction is live.
    unsafe { peepsmith_forget_block(instruction) }
}

/// The bitcode of a module that defines `function` alone, and declares what that uses.
pub fn extracted_bitcode(function: Val) -> Vec<u8> {
    // SAFETY: the function is live.
    let module = unsafe { peepsmith_extract_function(function) };
    let bitcode = write_bitcode(&[FileModule { module, has_summary: false }]);
    // SAFETY: nothing else holds the copy.
    unsafe { LLVMDisposeModule(module.0) };
    bitcode
}

thread_local! {
    static FATAL_ERROR: RefCell<Option<String>> = const { RefCell::new(None) };
}

/// How many threads are inside [`survive`]. The process's signal handlers are LLVM's only while one is.
static GUARDED: Mutex<usize> = Mutex::new(0);

extern "C" fn on_fatal_error(reason: *const c_char) {
    FATAL_ERROR.set(Some(borrowed_text(reason)));
    // SAFETY: the jump back to `survive` skips no Rust value that needs dropping.
    unsafe { peepsmith_abandon_run() };
    eprintln!("LLVM ERROR: {}", borrowed_text(reason));
}

/// Runs `work`, which only calls LLVM, and gives the reason if LLVM crashes or tries to end the process.
///
/// LLVM's readers do both on damaged input. Whatever `work` touched must then be leaked, not freed.
pub fn survive<T: Copy>(mut work: impl FnMut() -> T) -> Result<T, String> {
    extern "C" fn call(data: *mut c_void) {
        // SAFETY: `data` is the closure that `survive` passed, which outlives the call.
        unsafe { (*data.cast::<&mut dyn FnMut()>())() }
    }
    let count = |entering: bool| {
        let mut guarded = GUARDED.lock().expect("nothing panics under this lock");
        *guarded = if entering { *guarded + 1 } else { *guarded - 1 };
        // SAFETY: the lock orders these changes to the process's handlers.
        unsafe {
            if entering && *guarded == 1 {
                LLVMInstallFatalErrorHandler(Some(on_fatal_error));
                peepsmith_enable_recovery();
                // Deep nesting exhausts the stack, so the handler must run on the spare one that Rust gives a thread.
                let mut action: libc::sigaction = std::mem::zeroed();
                libc::sigaction(libc::SIGSEGV, ptr::null(), &mut action);
                action.sa_flags |= libc::SA_ONSTACK;
                libc::sigaction(libc::SIGSEGV, &action, ptr::null_mut());
            } else if *guarded == 0 {
                peepsmith_disable_recovery();
                LLVMResetFatalErrorHandler();
            }
        }
    };
    let mut result = None;
    let mut closure: &mut dyn FnMut() = &mut || result = Some(work());
    count(true);
    // SAFETY: `call` takes the closure for what it is.
    unsafe { peepsmith_run_safely(call, (&raw mut closure).cast()) };
    count(false);
    result.ok_or_else(|| FATAL_ERROR.take().unwrap_or_else(|| "LLVM crashed on it".to_owned()))
}
