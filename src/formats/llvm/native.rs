//! The parts of LLVM that its C API leaves out, reached through the C++ in `shim/`.

use std::cell::RefCell;
use std::ffi::{c_char, c_void};
use std::ptr;
use std::sync::Mutex;

use llvm_sys::error_handling::{LLVMInstallFatalErrorHandler, LLVMResetFatalErrorHandler};

use super::handle::{Attr, Val, borrowed_text, owned_text};

unsafe extern "C" {
    fn peepsmith_bitcode_producer(bytes: *const u8, length: usize) -> *mut c_char;

    fn peepsmith_attribute_range(range: Attr, words: &mut [[u64; 2]; 2]) -> bool;
    fn peepsmith_salvage_debug_records(instruction: Val);
    fn peepsmith_weaken_to_replace(old: Val, new: Val);
    fn peepsmith_forget_block(instruction: Val);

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

/// The bounds of a `range` attribute, unless they are wider than 128 bits.
pub fn range_of(attribute: Attr) -> Option<(u128, u128)> {
    let mut words = [[0; 2]; 2];
    // SAFETY: the attribute is a live `range`.
    let fits = unsafe { peepsmith_attribute_range(attribute, &mut words) };
    fits.then(|| words.map(|[low, high]| u128::from(low) | u128::from(high) << 64).into())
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
