//! An LLVM pass plugin that applies peepsmith's rules inside clang, opt and lld, and saves modules for `learn`.
//!
//! It runs the library's rewriter on one function at a time, on whichever thread LLVM calls it from. The rules are
//! loaded when the first function arrives and are then shared. No solver is called and no database is written.

mod settings;

use std::ffi::{CStr, c_char, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{LazyLock, Mutex, OnceLock, PoisonError};
use std::{fs, ptr};

use anyhow::{Context, Result, anyhow};
use llvm_sys::core::{LLVMGetModuleContext, LLVMGetValueContext};
use llvm_sys::prelude::{LLVMContextRef, LLVMModuleRef, LLVMValueRef};
use peepsmith::formats::llvm::{HostedFunction, hosted_bitcode};
use peepsmith::formats::write_output;
use peepsmith::passes::{Pass, finish};
use peepsmith::rewrite::{Aim, Applied, Cause, Options, RuleSet, rewrite};
use peepsmith::rules;
use xxhash_rust::xxh3::xxh3_64;

use settings::{Position, Settings};

const API_VERSION: u32 = 2;
/// The most letters of a source file's name that go into the name of its saved module.
const MAX_STEM: usize = 60;

static SETTINGS: LazyLock<Result<Settings>> = LazyLock::new(Settings::from_environment);
static RULES: OnceLock<Result<RuleSet>> = OnceLock::new();
/// The rewrites made so far, counted only under a limit.
static MADE: Mutex<usize> = Mutex::new(0);
/// Whether an error was reported. The build has then failed, and once is enough to say so.
static FAILED: AtomicBool = AtomicBool::new(false);

unsafe extern "C" {
    fn peepsmith_register(builder: *mut c_void);
    fn peepsmith_remark(emitter: *mut c_void, function: LLVMValueRef, at: *mut c_void, text: *const u8, length: usize);
    fn peepsmith_diagnose(context: LLVMContextRef, is_error: bool, text: *const u8, length: usize);
}

/// What takes the code after this pass. As in register.cpp.
#[derive(Clone, Copy)]
#[repr(C)]
#[expect(dead_code, reason = "the C++ makes them")]
enum Next {
    /// The pass was named in someone's own pipeline.
    Unknown,
    /// The rest of the optimizer.
    Optimizer,
    /// The optimizer has finished, and will run again at link time.
    Linker,
    /// Code generation.
    BackEnd,
}

/// `llvm::PassPluginLibraryInfo`
#[repr(C)]
struct PluginInfo {
    api_version: u32,
    name: *const c_char,
    version: *const c_char,
    register: unsafe extern "C" fn(*mut c_void),
    before_code_generation: *const c_void,
}

/// The entry point that LLVM looks up. It is in Rust because only Rust's symbols are exported.
#[unsafe(export_name = "llvmGetPassPluginInfo")]
extern "C" fn plugin_info() -> PluginInfo {
    let version = CStr::from_bytes_with_nul(concat!(env!("CARGO_PKG_VERSION"), "\0").as_bytes()).unwrap_or_default();
    PluginInfo {
        api_version: API_VERSION,
        name: c"peepsmith".as_ptr(),
        version: version.as_ptr(),
        register: peepsmith_register,
        before_code_generation: ptr::null(),
    }
}

#[unsafe(no_mangle)]
extern "C" fn peepsmith_position() -> Position {
    SETTINGS.as_ref().map(|settings| settings.position).unwrap_or_default()
}

/// Rewrites a function, and says whether it changed. `remarks` is null unless someone asked for them.
#[unsafe(no_mangle)]
unsafe extern "C" fn peepsmith_rewrite(function: LLVMValueRef, next: Next, remarks: *mut c_void) -> bool {
    // SAFETY: the pass manager passes a live function.
    let context = unsafe { LLVMGetValueContext(function) };
    guarded(context, |settings| {
        let mut made = settings.limit.map(|_| MADE.lock().unwrap_or_else(PoisonError::into_inner));
        let earlier = made.as_deref().copied();
        let limit = settings.limit.zip(earlier).map(|(limit, earlier)| limit - earlier);
        let rules =
            RULES.get_or_init(|| load_rules(settings, context)).as_ref().map_err(|error| anyhow!("{error:#}"))?;
        if limit == Some(0) {
            return Ok(false);
        }
        // SAFETY: a function pass has a valid function with a body, and its context, to itself while it runs.
        let mut hosted = unsafe { HostedFunction::lift(function.cast()) };
        let aim = settings.aim.unwrap_or_else(|| match next {
            Next::Optimizer => Aim::SimplerIr,
            Next::Unknown if !hosted.is_optimized() => Aim::SimplerIr,
            Next::Unknown | Next::Linker | Next::BackEnd => Aim::MachineCode,
        });
        let options = Options { limit, aim, target: Some(hosted.target()), goal: hosted.goal() };
        let (report, changed) = if aim == Aim::MachineCode {
            // The passes shape code for instruction selection, which would only mislead an optimizer.
            let passes = if matches!(next, Next::Optimizer | Next::Linker) { &[Pass::Rules] } else { Pass::ALL };
            let outcome = finish(&mut hosted.function, rules, passes, &options);
            let changed = outcome.changed();
            (outcome.rewrites, changed)
        } else {
            let report = rewrite(&mut hosted.function, rules, &options);
            let changed = report.changed();
            (report, changed)
        };
        made.iter_mut().for_each(|made| **made += report.applied.len());
        for (index, applied) in report.applied.iter().enumerate().filter(|_| !remarks.is_null()) {
            let number = earlier.map(|earlier| format!("rewrite {}: ", earlier + index + 1));
            let text = number.unwrap_or_default() + &describe(rules, applied);
            let at = applied.location.and_then(|origin| hosted.instruction(origin)).unwrap_or(ptr::null_mut());
            // SAFETY: nothing has been written back, so the instruction is still there.
            unsafe { peepsmith_remark(remarks, function, at, text.as_ptr(), text.len()) };
        }
        Ok(changed && hosted.write_back()?)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn peepsmith_save(module: LLVMModuleRef) {
    // SAFETY: the pass manager passes a live module.
    guarded(unsafe { LLVMGetModuleContext(module) }, |settings| {
        let Some(folder) = &settings.save else { return Ok(()) };
        // SAFETY: a module pass has the module's context to itself while it runs.
        let (source, bitcode) = unsafe { hosted_bitcode(module.cast()) };
        // Named by their contents, modules of parallel jobs cannot overwrite each other.
        let stem: String =
            Path::new(&source).file_stem().unwrap_or_default().to_string_lossy().chars().take(MAX_STEM).collect();
        fs::create_dir_all(folder).with_context(|| format!("PEEPSMITH_SAVE: cannot make {}", folder.display()))?;
        Ok(write_output(Some(&folder.join(format!("{stem}-{:016x}.bc", xxh3_64(&bitcode)))), &bitcode)?)
    });
}

/// Runs `work`, and turns its failure into an error of the compiler. No panic may unwind into LLVM.
fn guarded<T: Default>(context: LLVMContextRef, work: impl FnOnce(&Settings) -> Result<T>) -> T {
    let attempt = || work(SETTINGS.as_ref().map_err(|error| anyhow!("{error:#}"))?);
    let result = catch_unwind(AssertUnwindSafe(attempt)).unwrap_or_else(|_| Err(anyhow!("internal error")));
    result.unwrap_or_else(|error| {
        if !FAILED.swap(true, Ordering::Relaxed) {
            diagnose(context, true, &format!("{error:#}"));
        }
        T::default()
    })
}

fn diagnose(context: LLVMContextRef, is_error: bool, message: &str) {
    let text = format!("peepsmith: {message}");
    // SAFETY: the context is that of the pass now running on this thread.
    unsafe { peepsmith_diagnose(context, is_error, text.as_ptr(), text.len()) }
}

fn load_rules(settings: &Settings, context: LLVMContextRef) -> Result<RuleSet> {
    let loaded = rules::load(settings.db.as_deref(), settings.shipped_rules).context("PEEPSMITH_DB")?;
    if loaded.unproved > 0 {
        let warning = format!(
            "left out {} edited, damaged or unproved rule(s); `peepsmith rules check` proves them",
            loaded.unproved
        );
        diagnose(context, false, &warning);
    }
    Ok(RuleSet::new(loaded.rules).rated(loaded.verdicts))
}

fn describe(rules: &RuleSet, applied: &Applied) -> String {
    match &applied.cause {
        Cause::Rule(instance) => {
            rules.get(instance.rule).map(|rule| format!("{rule} (rule {})", instance.rule)).unwrap_or_default()
        }
        Cause::Constant => "folded to a constant".to_owned(),
        Cause::Copy => "removed a phi of one value".to_owned(),
    }
}
