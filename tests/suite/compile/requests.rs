//! Attributes, flags and metadata: each is heeded, or is harmless, or is refused by name.

use super::{Scratch, instructions, refusal};

/// The assembly text for C `source`.
fn text(source: &str, options: &str) -> String {
    let scratch = Scratch::new();
    scratch.write("f.c", source);
    scratch.run(&format!("clang-22 -O2 {options} -c -emit-llvm f.c"));
    scratch.run("peepsmith compile f.bc --emit asm")
}

#[test]
fn an_option_that_would_not_be_heeded_is_refused() {
    let scratch = Scratch::new();
    scratch.write("f.c", "void g(char *); void culprit(int n) { char bytes[n]; g(bytes); }");
    for (option, place, cause) in [
        ("-mno-sse", "@culprit", "-sse"),
        ("-mretpoline", "@culprit", "retpoline"),
        ("-mstackrealign", "@culprit", "stackrealign"),
        ("-pg", "@culprit", "instrument-function-entry"),
        ("-fpatchable-function-entry=5", "@culprit", "patchable-function-entry"),
        ("-fcf-protection -Dculprit=__attribute__((nocf_check))culprit", "@culprit", "nocf_check"),
        ("-fzero-call-used-regs=all", "@culprit", "zero-call-used-regs"),
        ("-fstack-protector-all", "@culprit", "stack protector"),
        ("-fstack-clash-protection", "@culprit", "stack probes"),
        ("-mstack-probe-size=1024", "@culprit", "stack-probe-size"),
        ("-Dculprit=__attribute__((no_caller_saved_registers))culprit -w", "@culprit", "no_caller_saved_registers"),
        ("-fsymbol-partition=other", "@culprit", "partition"),
        ("-fsanitize=kcfi", "@culprit", "kcfi"),
        ("-mstack-alignment=32", "the module", "`override-stack-alignment` with the value 32"),
        ("-mcmodel=large", "the module", "Code Model"),
        ("-fpseudo-probe-for-profiling", "the module", "llvm.pseudo_probe_desc"),
    ] {
        scratch.run(&format!("clang-22 -O1 {option} -c -emit-llvm f.c"));
        let message = refusal(&scratch, "peepsmith compile f.bc");
        assert!(message.contains(place) && message.contains(cause), "{message}");
    }
}

#[test]
fn whatever_is_unknown_is_refused_by_name() {
    let scratch = Scratch::new();
    for (source, cause) in [
        (r#"define void @f() "new" { ret void }"#, "@f uses the `new` attribute"),
        (r#"define void @f(i8 "new" %x) { ret void }"#, "`new` attribute"),
        (r#"define void @f(i8 alignstack(16) %x) { ret void }"#, "`alignstack` attribute"),
        (r#"define void @f(ptr %g) { call void %g() "new" ret void }"#, "a call with the `new` attribute"),
        (r#"define void @f(ptr %g) { call void %g() ["new"()] ret void }"#, "operand bundle `new`"),
        (r#"declare void @g() "dontcall-error" define void @f() { call void @g() ret void }"#, "@g with the `dontcall"),
        (r#"define void @f() "probe-stack"="probe" { ret void }"#, "`probe-stack`"),
        ("define coldcc void @f() { ret void }", "`coldcc`"),
        ("@p = global ptr @f define internal coldcc void @f() { ret void }", "`coldcc`"),
        ("define void @f(ptr %p) { store i8 0, ptr %p, !pcsections !0 ret void } !0 = !{!\"s\"}", "`!pcsections`"),
        ("define void @f(ptr %p) { store atomic i64 0, ptr %p seq_cst, align 4 ret void }", "aligned to less"),
        (
            "define void @f(ptr %p, ...) { musttail call void (ptr, ...) %p(ptr %p, ...) ret void }",
            "forwards variable arguments",
        ),
        (r#"@v = global i8 0 "new""#, "@v uses the `new` attribute"),
        ("@v = global i8 0, !new !0 !0 = !{}", "`!new` metadata"),
        ("@v = external global i8, !absolute_symbol !0 !0 = !{i64 0, i64 9}", "`!absolute_symbol`"),
        ("@v = global i8 0, !associated !0 @w = external global i8 !0 = !{ptr @w}", "`!associated`"),
        (r#"@v = global i8 0, code_model "large""#, "code_model"),
        (r#"@v = global i8 1, section ".bss.v""#, "`.bss.v`"),
        (r#"@v = global i8 1, section ".tdata""#, "`.tdata`"),
        (r#"@v = global i8 1, section "\FF""#, "UTF-8"),
        ("$v = comdat largest @v = global i8 0, comdat", "`largest`"),
        ("@v = appending global [1 x i8] [i8 1]", "`appending`"),
        ("@llvm.new = appending global [1 x i8] [i8 1]", "@llvm.new"),
        (
            "@llvm.global_ctors = appending global [1 x {i32, ptr, ptr}]
               [{i32, ptr, ptr} {i32 1, ptr inttoptr (i64 8 to ptr), ptr null}]",
            "computed address",
        ),
        (r#"!llvm.module.flags = !{!0} !0 = !{i32 1, !"new", i32 1}"#, "the module flag `new`"),
        ("!new = !{}", "`!new`"),
        ("!llvm.dependent-libraries = !{!0} !0 = !{i32 1}", "`!llvm.dependent-libraries`"),
    ] {
        scratch.write("f.ll", source);
        let message = refusal(&scratch, "peepsmith compile f.ll");
        assert!(message.contains(cause), "{source}: {message}");
    }
}

#[test]
fn what_asks_nothing_of_this_module_is_no_obstacle() {
    let code = instructions(
        r#"declare void @unused() "new"
           declare coldcc void @guarded() sspreq "zero-call-used-regs"="all"
           define internal coldcc void @slow() noinline { call coldcc void @guarded() ret void }
           define void @f() "patchable-function-entry"="0" { call coldcc void @slow(), !new !0 ret void }
           !llvm.module.flags = !{!1}
           !0 = !{}
           !1 = !{i32 8, !"cf-protection-branch", i32 0}"#,
    );
    assert_eq!(code.iter().filter(|line| line.starts_with("call") || *line == "endbr64").count(), 2, "{code:?}");
}

#[test]
fn a_trap_calls_the_function_that_it_names() {
    let scratch = Scratch::new();
    scratch.write(
        "f.c",
        "#include <stdio.h>
         #include <stdlib.h>
         void on_trap(void) { puts(\"handler\"); exit(0); }
         int main(int count, char **words) { if (count > 1) return count + 0x7fffffff; __builtin_trap(); }",
    );
    scratch.run("clang-22 -O2 -ftrapv -ftrap-function=on_trap -c -emit-llvm f.c");
    scratch.run("peepsmith compile f.bc --emit exe");
    assert_eq!([scratch.run("./a.out"), scratch.run("./a.out overflow")], ["handler\n"; 2]);
}

#[test]
fn an_option_takes_away_what_it_forbids() {
    let switch = "void g(int);
        void f(int i) { switch (i) { case 0: g(7); case 1: g(3); case 2: g(9); case 3: g(1); case 4: g(4); } }";
    let own = "extern __thread int own; int f(void) { return own; }";
    for (source, option, forbidden) in [
        (switch, "-fno-jump-tables", "jmp *"),
        ("int g(void); int f(void) { return g(); }", "-fno-optimize-sibling-calls", "jmp g"),
        ("int f(int i) { volatile int a[4]; return a[i]; }", "-mno-red-zone", " -"),
        (own, "-ftls-model=initial-exec", "__tls_get_addr"),
    ] {
        let has = |option| {
            text(source, &format!("-fPIC {option}"))
                .lines()
                .any(|line| !line.starts_with("\t.") && line.contains(forbidden))
        };
        assert_eq!([has(""), has(option)], [true, false], "{option}");
    }
}

#[test]
fn a_request_is_not_lost_by_inlining() {
    for attribute in [r#""no-jump-tables"="true""#, "noredzone", r#""probe-stack"="inline-asm""#, "strictfp"] {
        for (callee, caller, calls) in [(attribute, "", 1), ("", attribute, 1), (attribute, attribute, 0)] {
            let code = instructions(&format!(
                "define i32 @g() {callee} {{ ret i32 1 }} define i32 @f() {caller} {{ %r = call i32 @g() ret i32 %r }}"
            ));
            assert_eq!(code.iter().filter(|line| line.starts_with("call")).count(), calls, "{callee}, {caller}");
        }
    }
}

#[test]
fn calls_that_must_stay_apart_or_stay_calls_do() {
    let calls = |source: String| instructions(&source).iter().filter(|line| line.starts_with("call")).count();
    let twice = |attribute| {
        format!(
            "declare void @fail(i32, i32) {attribute}
             define i32 @f(i32 %x) {{ switch i32 %x, label %end [i32 1, label %a i32 9, label %b]
               a: call void @fail(i32 1, i32 0) br label %end
               b: call void @fail(i32 2, i32 0) br label %end
               end: store volatile i8 0, ptr null store volatile i8 1, ptr null ret i32 0 }}"
        )
    };
    assert_eq!([calls(twice("")), calls(twice("nomerge"))], [1, 2]);
    let recursion = |attribute, marker| {
        format!(
            "define void @f(ptr %p) {attribute} {{ store volatile i8 0, ptr %p {marker} call void @f(ptr %p) ret void }}"
        )
    };
    let kept = [("", ""), (r#""disable-tail-calls"="true""#, "tail"), ("", "notail")];
    assert_eq!(kept.map(|(attribute, marker)| calls(recursion(attribute, marker))), [0, 1, 1]);
}

#[test]
fn the_function_sanitizer_finds_a_type_before_each_entry() {
    let scratch = Scratch::new();
    scratch.write(
        "f.c",
        "int right(void) { return 0; } long wrong(void) { return 0; }
         int main(int count, char **words) { int (*volatile f)(void) = count > 1 ? (void *)wrong : right; return f(); }",
    );
    scratch.run("clang-22 -O2 -fsanitize=function -fsanitize-trap=function -c -emit-llvm f.c");
    for (emit, file) in [("obj", "f.o"), ("asm", "f.s")] {
        scratch.run(&format!("peepsmith compile f.bc --emit {emit} -o {file}"));
        scratch.run(&format!("gcc {file}"));
        assert_eq!(["./a.out", "./a.out wrong"].map(|line| scratch.attempt(line).status.code()), [Some(0), None]);
    }
}
