//! `peepsmith compile` as a user meets it: its files, its refusals, and what its code looks like.

use std::fmt::Write;

use super::{Scratch, instructions, refusal};

#[test]
fn what_is_not_supported_is_refused_by_name() {
    let cases = [
        ("c", "void culprit(void) { __asm__ volatile(\"nop\"); }", "inline assembly"),
        ("c", "void culprit(void) { __asm__ volatile(\"# comment\\n/**/ nop\"); }", "inline assembly"),
        ("c", "long culprit(void) { long x; __asm__(\"\" : \"=b\"(x)); return x; }", "`={bx}`"),
        ("c", "int culprit(void) { int x; __asm__(\"\" : \"=@ccz\"(x)); return x; }", "@ccz"),
        ("c", "void culprit(void) { __asm__ goto(\"\" :::: out); out:; }", "callbr"),
        ("c", "long double culprit(long double x) { return x * x; }", "long double"),
        ("c", "void culprit(void) { __builtin_ia32_pause(); }", "llvm.x86.sse2.pause"),
        ("c", "__attribute__((ms_abi)) int culprit(int x) { return x; }", "calling convention"),
        ("c", "void culprit(_BitInt(200) *x) { *x *= *x; }", "wider than 128 bits"),
        (
            "c",
            "typedef struct { long a[9]; } S; void g(S); void culprit(S s) { __attribute__((musttail)) return g(s); }",
            "musttail",
        ),
        (
            "cpp",
            "void g(); extern \"C\" int culprit() { try { g(); } catch (...) { return 1; } return 0; }",
            "exception",
        ),
    ];
    let scratch = Scratch::new();
    for (language, source, cause) in cases {
        scratch.write(&format!("f.{language}"), source);
        scratch.run(&format!("clang-22 -O1 -c -emit-llvm f.{language}"));
        let message = refusal(&scratch, "peepsmith compile f.bc");
        assert!(
            ["f.bc", "@culprit", cause, "`peepsmith opt`, then llc"].iter().all(|part| message.contains(part)),
            "{message}"
        );
        assert!(!scratch.path("f.o").exists());
    }
    scratch.write("arm.ll", "target triple = \"aarch64-unknown-linux-gnu\"\ndefine void @f() {\n ret void\n}");
    let message = refusal(&scratch, "peepsmith compile arm.ll");
    assert!(["arm.ll", "aarch64", "--target=x86_64"].iter().all(|part| message.contains(part)), "{message}");
    scratch.write("cut.bc", &scratch.read("f.bc")[..700]);
    assert!(refusal(&scratch, "peepsmith compile cut.bc").contains("cut.bc"));
}

#[test]
fn a_module_without_a_data_layout_gets_that_of_x86_64() {
    let member = |ty| {
        instructions(&format!(
            "define ptr @f(ptr %p) {{\n %q = getelementptr {{i8, {ty}}}, ptr %p, i64 0, i32 1\n ret ptr %q\n}}"
        ))
    };
    assert_eq!(member("i64"), ["lea 8(%rdi), %rax", "ret"]);
    assert_eq!(member("i128"), ["lea 16(%rdi), %rax", "ret"]);
}

#[test]
fn a_declaration_that_nothing_uses_needs_no_definition() {
    let scratch = Scratch::new();
    scratch.write("f.ll", "declare hidden void @unused()\ndefine i32 @main() {\n ret i32 0\n}");
    scratch.run("peepsmith compile f.ll --emit asm -o f.s");
    scratch.run("gcc f.s");
    scratch.run("./a.out");
}

#[test]
fn several_inputs_go_to_a_folder_an_object_or_a_program() {
    let scratch = Scratch::new();
    scratch.write("one.ll", "declare i32 @two()\ndefine i32 @main() {\n %r = call i32 @two()\n ret i32 %r\n}");
    scratch.write("two.ll", "\u{feff}define i32 @two() {\r\n ret i32 42\r\n}");
    scratch.run("mkdir objects");
    scratch.run("peepsmith compile one.ll two.ll -o objects");
    scratch.run("peepsmith compile one.ll two.ll -o both.o");
    for inputs in ["objects/one.o objects/two.o", "both.o", "one.ll two.ll", "one.ll objects/two.o"] {
        scratch.run(&format!("peepsmith compile {inputs} --emit exe -o program"));
        assert_eq!(scratch.attempt("./program").status.code(), Some(42), "{inputs}");
    }
    let linked = scratch.read("program");
    assert!(
        refusal(&scratch, "peepsmith compile one.ll --emit exe -o program").contains("undefined reference to `two'")
    );
    assert_eq!(scratch.read("program"), linked);
    assert!(refusal(&scratch, "peepsmith compile one.ll -o one.ll").contains("both an input and the output"));
    assert!(refusal(&scratch, "peepsmith compile one.ll ./one.ll").contains("one.o"));
    assert!(refusal(&scratch, "peepsmith compile one.ll two.ll --emit asm -o both.s").contains("folder"));
}

#[test]
fn the_output_is_the_same_at_any_thread_count() {
    let scratch = Scratch::with_case("numbers.c");
    scratch.run("clang-22 -w -O2 -c -emit-llvm numbers.c");
    scratch.run("peepsmith compile numbers.bc -j 1 -o one.o");
    scratch.run("peepsmith compile numbers.bc -j 7 -o seven.o");
    assert!(scratch.read("one.o") == scratch.read("seven.o"));
}

#[test]
fn volatile_and_atomic_accesses_stay_as_they_are() {
    let code = instructions(
        "define i8 @f(ptr %p) {
           %unused = load volatile i32, ptr %p
           %a = load volatile i32, ptr %p
           %b = add i32 %a, 1
           store volatile i32 %b, ptr %p
           store volatile i32 %b, ptr %p
           %c = load atomic i64, ptr %p monotonic, align 8
           %v = load volatile <4 x i32>, ptr %p
           store atomic i16 0, ptr %p seq_cst, align 2
           %d = and i64 %c, 4
           %e = trunc i64 %d to i8
           ret i8 %e
         }",
    );
    let shape = |line: &String| {
        let (verb, operands) = line.split_once(' ')?;
        let register = operands.split(", ").find(|operand| !operand.contains('('))?;
        let size = match register {
            _ if register.starts_with("%xmm") => 128,
            _ if register.starts_with("%e") || register.ends_with('d') => 32,
            _ if register.starts_with("%r") && !register.ends_with('w') => 64,
            _ => 16,
        };
        (operands.contains('(') && verb != "lea")
            .then(|| format!("{verb}{} {size}", if operands.starts_with('(') { " from" } else { "" }))
    };
    let accesses: Vec<String> = code.iter().filter_map(shape).collect();
    assert_eq!(
        accesses,
        ["mov from 32", "mov from 32", "mov 32", "mov 32", "mov from 64", "movups from 128", "xchg 16"]
    );
}

#[test]
fn nothing_is_known_moved_or_dropped_across_empty_assembly() {
    let code = |body: &str| instructions(&format!("define i32 @f(ptr %p, i32 %x) {{\n{}\n}}", body.replace(';', "\n")));
    let count = |body: &str, part: &str| code(body).iter().filter(|line| line.contains(part)).count();
    let fence = r#"call void asm sideeffect "", "~{memory}"()"#;
    let stores =
        format!("store i32 1, ptr %p; {fence}; store i32 2, ptr %p; {fence}; %r = load i32, ptr %p; ret i32 %r");
    assert_eq!(count(&stores, "(%rdi)"), 3);
    assert_eq!(count(r#"%h = call i32 asm "", "=r,0"(i32 8); %r = udiv i32 %x, %h; ret i32 %r"#, "div"), 1);
    assert_eq!(count(r#"%m = mul i32 %x, %x; call void asm sideeffect "", "r"(i32 %m); ret i32 0"#, "imul"), 1);
    let lent =
        r#"%s = alloca i32; store i32 77, ptr %s; call void asm sideeffect "", "r,~{memory}"(ptr %s); ret i32 0"#;
    assert_eq!(count(lent, "$77"), 1);
    assert_eq!(count(r#"call void asm sideeffect "", "~{ebx},~{r12},~{bp}"(); ret i32 0"#, "push"), 3);
    assert_eq!(code(&format!("{fence}; ret i32 %x")), ["mov %rsi, %rax", "ret"]);
}

/// Unoptimized Rust has such blocks even with `-C panic=abort`.
#[test]
fn a_cleanup_that_nothing_reaches_is_no_obstacle() {
    let source = "define void @f() personality ptr null {\n ret void\ncleanup:\n resume { ptr, i32 } poison\n}";
    assert_eq!(instructions(source), ["ret"]);
}

#[test]
fn a_call_marked_noinline_stays() {
    let calls = |attribute| {
        let code = instructions(&format!(
            "define internal i32 @g(i32 %x) alwaysinline {{\n store volatile i32 %x, ptr @v\n ret i32 %x\n}}
             define i32 @f(i32 %x) {{\n %r = call i32 @g(i32 %x) {attribute}\n ret i32 %r\n}}
             @v = global i32 0"
        ));
        code.iter().filter(|line| *line == "call g").count()
    };
    assert_eq!([calls(""), calls("noinline")], [0, 1]);
}

#[test]
fn control_flow_protection_marks_every_indirect_target() {
    let scratch = Scratch::new();
    scratch.write(
        "f.c",
        "int g(int); __attribute__((returns_twice)) int twice(void);
         int again(void) { return twice() + 1; }
         int computed(int i) { static void *to[] = {&&a, &&b}; goto *to[i]; a: return g(1) + 1; b: return g(2) * 3; }
         void table(int i) { switch (i) { case 0: g(7); case 1: g(3); case 2: g(9); case 3: g(1); case 4: g(4); case 5: g(0); } }",
    );
    for (kind, landings, exempt, features) in
        [("full", 6, 1, "IBT, SHSTK"), ("branch", 6, 1, "IBT"), ("return", 0, 0, "SHSTK"), ("none", 0, 0, "")]
    {
        scratch.run(&format!("clang-22 -O1 -fcf-protection={kind} -c -emit-llvm f.c"));
        scratch.run("peepsmith compile f.bc -o direct.o");
        scratch.run("peepsmith compile f.bc --emit asm -o f.s");
        scratch.run("gcc -c f.s -o assembled.o");
        for object in ["direct.o", "assembled.o"] {
            let code = scratch.run(&format!("objdump -d {object}"));
            assert_eq!(["endbr64", "notrack"].map(|word| code.matches(word).count()), [landings, exempt], "{code}");
            let mut after_call = code.lines().skip_while(|line| !line.contains("call")).skip(1);
            assert_eq!(after_call.next().unwrap().contains("endbr64"), landings > 0, "{code}");
            let notes = scratch.run(&format!("readelf -n {object}"));
            let noted = notes.lines().find_map(|line| line.split_once("x86 feature: "));
            assert_eq!(noted.map_or("", |(_, list)| list), features, "{notes}");
        }
    }
}

#[test]
fn a_comparison_is_one_compare_and_one_setcc() {
    let function =
        |body: &str| format!("define i32 @f(i32 %x, i32 %y) {{\n{body}\n %r = zext i1 %c to i32\n ret i32 %r\n}}");
    let code = instructions(&function("%c = icmp sge i32 %x, %y"));
    assert_eq!(code, ["xor %eax, %eax", "cmp %esi, %edi", "setge %al", "ret"]);
}

#[test]
fn two_of_the_rules_that_are_learned_leave_one_compare() {
    let function =
        |body: &str| format!("define i32 @f(i32 %x, i32 %y) {{\n{body}\n %r = zext i1 %c to i32\n ret i32 %r\n}}");
    for body in [
        "%a = icmp eq i32 %x, %y\n %b = icmp sgt i32 %x, %y\n %c = or i1 %a, %b",
        "%a = icmp sgt i32 %x, 3\n %b = icmp sgt i32 %x, 10\n %c = and i1 %a, %b",
    ] {
        let code = instructions(&function(body));
        let verbs: Vec<&str> = code.iter().map(|line| &line[..3]).collect();
        assert_eq!(verbs, ["xor", "cmp", "set", "ret"], "{code:?}");
    }
}

#[test]
fn addresses_memory_operands_and_constant_divisors_are_selected() {
    let code = instructions(
        "define i32 @f(ptr %p, i64 %i, i32 %x) {
           %a = getelementptr i32, ptr %p, i64 %i
           %b = getelementptr i8, ptr %a, i64 12
           %old = load i32, ptr %b
           %new = add i32 %old, %x
           store i32 %new, ptr %b
           %q = udiv i32 %x, 10
           ret i32 %q
         }",
    );
    assert_eq!(code[0], "add %edx, 12(%rdi,%rsi,4)");
    assert!(code.len() <= 6 && !code.iter().any(|line| line.starts_with("div")), "{code:?}");
}

#[test]
fn a_loop_keeps_its_registers_while_more_values_wait_across_calls() {
    let scratch = Scratch::new();
    let each = |text: &str| (0..20).map(|index| text.replace('#', &index.to_string())).collect::<String>();
    let (before, after) = (each("long v# = next();"), each("take(v#);"));
    let body = "long sum = 0; for (long i = 0; i < n; i++) sum = sum * v0 ^ v1 ^ p[i];";
    scratch.write(
        "f.c",
        format!("long next(void); void take(long); long f(long *p, long n) {{ {before}{body}{after} return sum; }}"),
    );
    scratch.run("clang-22 -O1 -fno-unroll-loops -c -emit-llvm f.c");
    let text = scratch.run("peepsmith compile f.bc --verify --emit asm");
    let the_loop = text.split(".Lblock").find(|block| block.contains("imul")).unwrap();
    assert!(!the_loop.contains("(%rsp)"), "{text}");
    assert!(text.matches("(%rsp)").count() <= 2 * 20, "each value is stored and loaded about once: {text}");
}

/// Without BMI, `tzcnt` runs as `bsf`, which on zero leaves the upper half of its register as it was.
#[test]
fn a_frozen_count_of_trailing_zeros_is_extended() {
    let scratch = Scratch::new();
    scratch.write(
        "f.ll",
        "define i64 @f(i32 %x) {
           %count = call i32 @llvm.cttz.i32(i32 %x, i1 true)
           %frozen = freeze i32 %count
           %wide = zext i32 %frozen to i64
           ret i64 %wide
         }",
    );
    let text = scratch.run("peepsmith compile f.ll --emit asm");
    assert!(text.split_once("tzcnt").unwrap().1.contains("mov %e"), "{text}");
}

#[test]
fn any_symbol_name_survives_the_assembler() {
    let scratch = Scratch::new();
    scratch.write(
        "f.ll",
        r#"@"1st; #é" = global i32 40
           define i32 @"say \22hi\22, \5C $"() noinline {
             %x = load volatile i32, ptr @"1st; #é"
             ret i32 %x
           }
           define i32 @main() {
             %x = call i32 @"say \22hi\22, \5C $"()
             %y = add i32 %x, 2
             ret i32 %y
           }"#,
    );
    scratch.run("peepsmith compile f.ll --emit asm -o f.s");
    scratch.run("gcc f.s");
    assert_eq!(scratch.attempt("./a.out").status.code(), Some(42));
}

#[test]
fn a_deep_chain_and_a_huge_switch_compile() {
    const STEPS: u32 = 100_000;
    const CASES: u32 = 20_000;
    let mut text = String::from("define i32 @main(i32 %v0) {\n");
    let mut value = 1u32;
    for step in 0..STEPS {
        let op = ["mul", "xor", "add"][step as usize % 3];
        writeln!(text, " %v{} = {op} i32 %v{step}, {}", step + 1, 2 * step + 3).unwrap();
        value = [value.wrapping_mul(2 * step + 3), value ^ (2 * step + 3), value.wrapping_add(2 * step + 3)]
            [step as usize % 3];
    }
    let key = |case: u32| value.wrapping_add(case * case).wrapping_sub(77 * 77);
    let cases = |each: &dyn Fn(u32) -> String| (0..CASES).map(each).collect::<String>();
    writeln!(
        text,
        " switch i32 %v{STEPS}, label %end [{}]",
        cases(&|case| format!(" i32 {}, label %c{case}", key(case)))
    )
    .unwrap();
    text += &cases(&|case| format!("c{case}:\n br label %end\n"));
    writeln!(text, "end:\n %r = phi i32 [0, %0]{}\n ret i32 %r\n}}", cases(&|case| format!(", [{case}, %c{case}]")))
        .unwrap();
    let scratch = Scratch::new();
    scratch.write("f.ll", text);
    scratch.run("peepsmith compile f.ll --emit exe");
    assert_eq!(scratch.attempt("./a.out").status.code(), Some(77));
}
