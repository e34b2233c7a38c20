//! What `compile` knows of the attributes, flags and metadata of LLVM 22. Whatever is not listed here is refused.
//!
//! Each table is a list of names apart by commas. A name that ends in `*` stands for all that start with the rest.

/// Attributes that change the code, and where that is done.
const IMPLEMENTED: &[&str] = &[
    // How values are passed: `Signature`.
    "byval, sret, signext, zeroext",
    // The shape of a call or of empty assembly: `Call` and `Barrier`.
    "returns_twice, elementtype, trap-func-name",
    // What the passes must leave alone: `Inlining`, `never_optimize` and `Effects`. Under `strictfp` every float
    // operation is a constrained intrinsic, which is refused.
    "noinline, optnone, strictfp",
    // `Requests`, and the fields beside it. Unwind tables are always written.
    "frame-pointer, noredzone, no-jump-tables, disable-tail-calls, nomerge, uwtable, target-features",
    // `#pragma clang section`: `Placement`.
    "bss-section, data-section, rodata-section, relro-section",
];

/// Attributes that code may ignore, and why.
const HARMLESS: &[&str] = &[
    // Promises about a value. To ignore one is only to know less.
    "align, allocalign, allocptr, byref, captures, dead_on_return, dead_on_unwind, dereferenceable, \
     dereferenceable_or_null, immarg, initializes, noalias, noext, nofpclass, nonnull, noundef, range, readnone, \
     readonly, returned, writable, writeonly",
    // Promises about a function, likewise.
    "allockind, allocsize, alloc-family, alloc-variant-zeroed, memory, modular-format, mustprogress, nocallback, \
     nocreateundeforpoison, nodivergencesource, nofree, norecurse, noreturn, nosync, nounwind, speculatable, \
     willreturn, vscale_range, llvm.assume, vector-function-abi-variant, _ZGV*",
    // Leave to compute floats less exactly, which is never taken.
    "approx-func-fp-math, less-precise-fpmad, no-infs-fp-math, no-nans-fp-math, no-signed-zeros-fp-math, \
     no-trapping-math, reciprocal-estimates, unsafe-fp-math, correctly-rounded-divide-sqrt-fp-math",
    // Advice on speed and size.
    "alwaysinline, cold, hot, inlinehint, minsize, optsize, optdebug, optforfuzzing, nooutline, target-cpu, tune-cpu, \
     min-legal-vector-width, prefer-vector-width, inline-max-stacksize, function-inline-*, call-inline-cost, \
     call-threshold-bonus, fmv-features, memprof, profile-sample-accurate, use-sample-profile, \
     sample-profile-suffix-elision-policy",
    // They forbid what is never done: giving a library function its usual meaning, taking an access at address 0 for
    // undefined, folding a subnormal, reading through `%fs` anywhere but at 0, and realigning the stack pointer.
    "builtin, nobuiltin, no-builtins, no-builtin-*, null_pointer_is_valid, denormal-fp-math, denormal-fp-math-f32, \
     indirect-tls-seg-refs, no-realign-stack",
    // A call goes through the linker's stub either way, and reaches the same function.
    "nonlazybind",
    // They speak to LLVM's passes over IR, whose work is in the IR by now. llc does not read them either.
    "disable_sanitizer_instrumentation, noprofile, skipprofile, nosanitize_bounds, nosanitize_coverage, \
     sanitize_address, sanitize_alloc_token, sanitize_hwaddress, sanitize_memory, sanitize_numerical_stability, \
     sanitize_realtime, sanitize_realtime_blocking, sanitize_thread, sanitize_thread_no_checking_at_run_time, \
     sanitize_type, cfi-canonical-jump-table, coro_elide_safe, coro_only_destroy_when_complete, jumptable, \
     thinlto-internalize, objc_arc_inert",
    // They matter only where threads run in lockstep, or on Windows.
    "convergent, noduplicate, uniform-work-group-size, guard_nocf, no-stack-arg-probe, thunk",
    // They matter only beside an attribute that is refused.
    "stack-protector-buffer-size, patchable-function-entry-section, mnop-mcount, mrecord-mcount, xray-ignore-loops, \
     xray-skip-entry, xray-skip-exit, xray-log-args",
    // They only cause warnings, remarks or debug information, none of which `compile` gives.
    "dontcall-warn, warn-stack-size, inline-remark, no-inline-line-tables",
];

/// Attributes that are refused in a definition, but ask nothing of a caller.
const ONLY_FOR_THE_BODY: &[&str] =
    &["alignstack, fn_ret_thunk_extern, naked, nocf_check, noimplicitfloat, presplitcoroutine, safestack, \
     shadowcallstack, speculative_load_hardening, ssp, sspreq, sspstrong, sanitize_memtag, fentry-call, \
     function-instrument, instrument-function-*, no_caller_saved_registers, patchable-function*, probe-stack, \
     split-stack, stack-probe-size, stackrealign, xray-instruction-threshold, zero-call-used-regs"];

/// The least size of the guard below a stack, which is the step of the probes.
const PAGE: u64 = 4096;

/// The alignment that the stack has at each call.
const STACK_ALIGN: u64 = 16;

/// LLVM's number for the small code model.
const SMALL_CODE_MODEL: u64 = 1;

/// Where an attribute stands.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Site {
    /// On a definition, a parameter, an argument or a result.
    Definition,
    /// On a call as a whole, or on the function that it calls.
    Call,
}

fn lists(table: &[&str], name: &[u8]) -> bool {
    table.iter().flat_map(|row| row.split(", ")).any(|known| match known.strip_suffix('*') {
        Some(start) => name.starts_with(start.as_bytes()),
        None => name == known.as_bytes(),
    })
}

/// `value` is empty unless it is a string attribute.
pub fn is_known_attribute(name: &[u8], value: &[u8], site: Site) -> bool {
    match (name, value) {
        // The probes are inline, whichever of these is asked for.
        (b"probe-stack", b"inline-asm" | b"__rust_probestack") => true,
        (b"stack-probe-size", _) if String::from_utf8_lossy(value).parse().is_ok_and(|step: u64| step >= PAGE) => true,
        // These values turn the attribute off.
        (b"patchable-function-entry" | b"patchable-function-prefix", b"0")
        | (b"use-soft-float" | b"fentry-call", b"false")
        | (b"zero-call-used-regs", b"skip")
        | (b"function-instrument", b"xray-never") => true,
        _ => lists(IMPLEMENTED, name) || lists(HARMLESS, name) || site == Site::Call && lists(ONLY_FOR_THE_BODY, name),
    }
}

/// Whether a target feature asks something of the code. Each of the others only allows or prefers some instructions.
pub fn is_demanding_feature(feature: &[u8]) -> bool {
    const DEMANDS: &[&str] = &[
        "-sse, -sse2, +soft-float, +reserve-*",
        "+retpoline*, +lvi-*, +seses, +harden-sls-*, +tagged-globals",
        "+16bit-mode, +32bit-mode, +x32, -64bit, -64bit-mode",
    ];
    lists(DEMANDS, feature)
}

/// `number` is the flag's value, if that is a number.
pub fn is_known_flag(name: &[u8], number: Option<u64>) -> bool {
    const FLAGS: &[&str] = &[
        // Implemented.
        "cf-protection-branch, cf-protection-return, PIC Level, PIE Level, SemanticInterposition",
        // Ways to reach a symbol that are quicker than, or as good as, the global offset table and the linker's stubs.
        "direct-access-external-data, RtLibUseGOT",
        // Defaults for the functions that LLVM's passes make. Each function has its own attribute.
        "frame-pointer, uwtable, probe-stack, stack-probe-size, function_return_thunk_extern",
        // They matter only beside something that is refused.
        "stack-protector-guard*, indirect_branch_cs_prefix, SkipRaxSetup, Large Data Threshold, cfi-normalize-integers",
        // The form of debug information, which is not written.
        "Debug Info Version, Dwarf Version, DWARF64, CodeView, CodeViewGHash, debug-info-assignment-tracking",
        // Profiles, which are advice.
        "ProfileSummary, CSProfileSummary, CG Profile",
        // They speak to LLVM's passes over IR, or to its linker of IR.
        "wchar_size, min_enum_size, openmp, EnableSplitLTOUnit, ThinLTO, UnifiedLTO, LTOPostLink, Virtual Function Elim, \
         StrictVTablePointers*, Cross-DSO CFI, CFI Canonical Jump Tables, Unique Source File Identifier, nosanitize_*, \
         alloc-token-*, EnableValueProfiling, EnableDataAccessProf, MemProf*",
    ];
    match name {
        b"Code Model" => number == Some(SMALL_CODE_MODEL),
        b"override-stack-alignment" => matches!(number, Some(0 | STACK_ALIGN)),
        _ => lists(FLAGS, name),
    }
}

/// For a list of named metadata.
pub fn is_known_list(name: &[u8]) -> bool {
    const LISTS: &[&str] = &[
        // Implemented: each becomes a `Record`, but for the flags.
        "llvm.module.flags, llvm.dependent-libraries, llvm.linker.options, llvm.commandline",
        // Debug information and the name of the front end, which are not written.
        "llvm.dbg.cu, llvm.debugify, llvm.ident",
        // They speak to LLVM's passes over IR, or to the front end.
        "llvm.errno.tbaa, llvm.gcov, llvm.asan.globals, llvm.tysan.globals, llvm.embedded.objects, omp_offload.info",
    ];
    lists(LISTS, name)
}

/// For metadata on a function or variable.
pub fn is_known_attachment(name: &[u8]) -> bool {
    const ATTACHMENTS: &[&str] = &[
        // Implemented: `Placement`.
        "associated, exclude, func_sanitize",
        // Debug information, and notes for remarks.
        "dbg, annotation, srcloc",
        // Profiles, and advice on which code to keep together.
        "prof, section_prefix, guid, PGOFuncName, PGOName",
        // They speak to LLVM's passes over IR.
        "type, vcall_visibility, callback, nosanitize, thinlto_src_module, thinlto_src_file",
    ];
    lists(ATTACHMENTS, name)
}

#[cfg(test)]
mod tests {
    use llvm_sys::core::{LLVMGetEnumAttributeKindForName, LLVMGetLastEnumAttributeKind};

    use super::*;

    /// So that a new LLVM's new attributes get a verdict by choice, and no name in the tables is misspelt.
    #[test]
    fn every_attribute_of_llvm_has_a_verdict() {
        const REFUSED: &[&str] =
            &["hybrid_patchable, inalloca, inreg, nest, preallocated, swiftasync, swifterror, swiftself"];
        let names = [IMPLEMENTED, HARMLESS, ONLY_FOR_THE_BODY, REFUSED].concat();
        let names = names.iter().flat_map(|row| row.split(", "));
        // SAFETY: the name has this length.
        let kind = |name: &str| unsafe { LLVMGetEnumAttributeKindForName(name.as_ptr().cast(), name.len()) };
        let mut kinds: Vec<u32> = names.map(kind).filter(|&kind| kind != 0).collect();
        kinds.sort_unstable();
        // SAFETY: it takes nothing.
        let end = unsafe { LLVMGetLastEnumAttributeKind() };
        assert_eq!(kinds, Vec::from_iter(1..end));
    }
}
