//! The few functions of LLVM 22 that its C API leaves out, bound by their C++ names.
//!
//! A name encodes its parameters, so a library in which one has changed fails to link.

use std::cell::RefCell;
use std::ffi::{c_char, c_void};
use std::sync::Mutex;
use std::{ptr, slice};

use llvm_sys::error_handling::{LLVMInstallFatalErrorHandler, LLVMResetFatalErrorHandler};

use super::handle::{Attr, Val, borrowed_text};

/// `llvm::APInt`: the bits themselves up to 64, else a pointer to their words.
#[repr(C)]
struct ApInt {
    bits_or_words: u64,
    width: u32,
}

/// Room for an `llvm::CrashRecoveryContext`, which takes 24 bytes.
#[repr(C)]
struct Recovery([u64; 8]);

/// `llvm::MemoryBufferRef`: the start and length of some bytes, and then of their name.
#[repr(C)]
struct BufferRef(*const u8, usize, *const u8, usize);

/// `llvm::Expected<std::string>`. A short string is kept in `inline`.
#[repr(C)]
struct ExpectedString {
    start: *mut u8,
    length: usize,
    inline: [u8; 16],
    has_error: u8,
}

unsafe extern "C" {
    #[link_name = "_ZN4llvm24getBitcodeProducerStringB5cxx11ENS_15MemoryBufferRefE"]
    fn producer_string(result: *mut ExpectedString, bitcode: BufferRef);
    #[link_name = "_ZNK4llvm9Attribute8getRangeEv"]
    fn attribute_range(attribute: *const Attr) -> *const [ApInt; 2];
    #[link_name = "_ZN4llvm16salvageDebugInfoERNS_11InstructionE"]
    fn salvage(instruction: Val);
    #[link_name = "_ZN4llvm27patchReplacementInstructionEPNS_11InstructionEPNS_5ValueE"]
    fn patch_replacement(old: Val, new: Val);
    #[link_name = "_ZN4llvm11Instruction30dropUBImplyingAttrsAndMetadataENS_8ArrayRefIjEE"]
    fn drop_promises(instruction: Val, kept_kinds: *const u32, kept_count: usize);
    #[link_name = "_ZN4llvm11Instruction12dropLocationEv"]
    fn drop_location(instruction: Val);

    #[link_name = "_ZN4llvm20CrashRecoveryContext6EnableEv"]
    fn recovery_enable();
    #[link_name = "_ZN4llvm20CrashRecoveryContext7DisableEv"]
    fn recovery_disable();
    #[link_name = "_ZN4llvm20CrashRecoveryContextC1Ev"]
    fn recovery_new(this: *mut Recovery);
    #[link_name = "_ZN4llvm20CrashRecoveryContextD1Ev"]
    fn recovery_drop(this: *mut Recovery);
    #[link_name = "_ZN4llvm20CrashRecoveryContext9RunSafelyENS_12function_refIFvvEEE"]
    fn recovery_run(this: *mut Recovery, call: extern "C" fn(*mut c_void), data: *mut c_void) -> bool;
    #[link_name = "_ZN4llvm20CrashRecoveryContext10GetCurrentEv"]
    fn recovery_current() -> *mut Recovery;
    #[link_name = "_ZN4llvm20CrashRecoveryContext10HandleExitEi"]
    fn recovery_exit(this: *mut Recovery, status: i32) -> !;
}

/// What bitcode says that it was written by, such as `LLVM22.1.0`. Empty if it does not say.
pub fn bitcode_producer(bitcode: &[u8]) -> String {
    let mut result = ExpectedString { start: ptr::null_mut(), length: 0, inline: [0; 16], has_error: 1 };
    let buffer = || BufferRef(bitcode.as_ptr(), bitcode.len(), c"".as_ptr().cast(), 0);
    // SAFETY: the result is built in place, as C++ returns it, and is read only if it is a string.
    let read = survive(|| unsafe { producer_string(&mut result, buffer()) });
    if read.is_err() || result.has_error & 1 != 0 {
        return String::new();
    }
    // SAFETY: the string has that length, and a long one is ours to free.
    unsafe {
        let producer = String::from_utf8_lossy(slice::from_raw_parts(result.start, result.length)).into_owned();
        if !ptr::eq(result.start, result.inline.as_ptr()) {
            libc::free(result.start.cast());
        }
        producer
    }
}

/// The bounds of a `range` attribute, unless they are wider than 128 bits.
pub fn range_of(attribute: Attr) -> Option<(u128, u128)> {
    // SAFETY: an `llvm::Attribute` is the one pointer that the C API hands out, and its context owns the range.
    let [start, end] = unsafe { &*attribute_range(&attribute) };
    let bits = |int: &ApInt| match int.width {
        ..=64 => Some(int.bits_or_words.into()),
        65..=128 => {
            // SAFETY: at these widths the field points to two words.
            let words = unsafe { slice::from_raw_parts(int.bits_or_words as *const u64, 2) };
            Some(u128::from(words[0]) | u128::from(words[1]) << 64)
        }
        _ => None,
    };
    bits(start).zip(bits(end))
}

/// Restates the debug records of an instruction that is about to go in terms of its operands.
pub fn salvage_debug_records(instruction: Val) {
    // SAFETY: the instruction is live.
    unsafe { salvage(instruction) }
}

/// Weakens the flags, attributes and metadata of `new` until it can stand for its twin `old`.
pub fn weaken_to_replace(old: Val, new: Val) {
    // SAFETY: both instructions are live.
    unsafe { patch_replacement(old, new) }
}

/// Drops what was true of an instruction only in the block that it has left.
pub fn forget_block(instruction: Val) {
    // SAFETY: the instruction is live, and an empty list needs no storage.
    unsafe {
        drop_promises(instruction, ptr::null(), 0);
        drop_location(instruction);
    }
}

thread_local! {
    static FATAL_ERROR: RefCell<Option<String>> = const { RefCell::new(None) };
}

/// How many threads are inside [`survive`]. The process's signal handlers are LLVM's only while one is.
static GUARDED: Mutex<usize> = Mutex::new(0);

extern "C" fn on_fatal_error(reason: *const c_char) {
    FATAL_ERROR.set(Some(borrowed_text(reason)));
    // SAFETY: the jump back to `survive` skips no Rust value that needs dropping.
    unsafe {
        let recovery = recovery_current();
        if !recovery.is_null() {
            recovery_exit(recovery, 1);
        }
    }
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
                recovery_enable();
                // Deep nesting exhausts the stack, so the handler must run on the spare one that Rust gives a thread.
                let mut action: libc::sigaction = std::mem::zeroed();
                libc::sigaction(libc::SIGSEGV, ptr::null(), &mut action);
                action.sa_flags |= libc::SA_ONSTACK;
                libc::sigaction(libc::SIGSEGV, &action, ptr::null_mut());
            } else if *guarded == 0 {
                recovery_disable();
                LLVMResetFatalErrorHandler();
            }
        }
    };
    let mut result = None;
    let mut closure: &mut dyn FnMut() = &mut || result = Some(work());
    let mut recovery = Recovery([0; 8]);
    count(true);
    // SAFETY: the context is built, used and destroyed in place.
    unsafe {
        recovery_new(&mut recovery);
        recovery_run(&mut recovery, call, (&raw mut closure).cast());
        recovery_drop(&mut recovery);
    }
    count(false);
    result.ok_or_else(|| FATAL_ERROR.take().unwrap_or_else(|| "LLVM crashed on it".to_owned()))
}
