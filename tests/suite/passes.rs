//! The classical passes on chosen functions: what they must do, and what they must leave alone.

use peepsmith::bril::{self, Program, Syntax};
use peepsmith::formats::{Input, llvm::Source};
use peepsmith::ir::{Function, Kind};
use peepsmith::passes::{Language, Options, Pass, optimize};
use peepsmith::rewrite::RuleSet;

use crate::common::Folder;

/// What `opt` makes of a Bril program.
fn bril(text: &str) -> String {
    let folder = Folder::new();
    folder.write("p.bril", text);
    folder.run(&["opt", "p.bril"], 0).stdout
}

/// The operation of each instruction in Bril text, with the value of each constant.
fn operations(text: &str) -> Vec<&str> {
    let instructions = text.lines().filter_map(|line| line.trim().strip_suffix(';'));
    let right_sides = instructions.map(|line| line.split_once(" = ").map_or(line, |(_, right)| right));
    right_sides.map(|right| if right.starts_with("const") { right } else { right.split(' ').next().unwrap() }).collect()
}

/// What a Bril program prints and how many instructions it executes, after `passes` alone.
fn executed(text: &str, passes: &[Pass], args: &[&str]) -> (String, u64) {
    let program = Program::parse(text).unwrap();
    let (mut module, mut output) = (program.lift(), Vec::new());
    optimize(
        &mut module,
        &RuleSet::new(Vec::new()),
        &Options { passes: passes.into(), ..Options::new(bril::LANGUAGE) },
    );
    let written = program.lower(module).unwrap().write(Syntax::Text).unwrap();
    let count = Program::parse(&written).unwrap().run(args, &mut output).unwrap();
    (String::from_utf8(output).unwrap(), count)
}

/// What `opt` makes of LLVM IR whose lines are parted by `;`.
fn llvm(text: &str, options: &[&str]) -> String {
    let folder = Folder::new();
    folder.write("f.ll", text.replace(';', "\n"));
    folder.run(&[&["opt", "f.ll"], options].concat(), 0).stdout
}

/// The first function of LLVM IR whose lines are parted by `;`, as the back end would get it without rules.
fn native(text: &str) -> Function {
    let mut module = Source::parse(&Input::new("f.ll", text.replace(';', "\n"))).unwrap().lift();
    optimize(&mut module, &RuleSet::new(Vec::new()), &Options::new(Language::NATIVE));
    module.functions.remove(0)
}

fn count(function: &Function, counted: impl Fn(&Kind) -> bool) -> usize {
    function.all_insts().filter(|&value| counted(&function[value].kind)).count()
}

#[test]
fn constants_fold() {
    let text = bril("@main { a: int = const 5; one: int = const 1; b: int = add a one; c: int = add b one; print c; }");
    assert_eq!(operations(&text), ["const 7", "print"]);
}

#[test]
fn floats_fold_only_when_exact() {
    let sum =
        |a, b| bril(&format!("@main {{ a: float = const {a}; b: float = const {b}; c: float = fadd a b; print c; }}"));
    assert_eq!(operations(&sum("0.5", "0.25")), ["const 0.75", "print"]);
    for (a, b) in [("0.1", "0.2"), ("1e308", "1e308"), ("1e-310", "1e-310"), ("1e20", "1")] {
        assert!(operations(&sum(a, b)).contains(&"fadd"), "{a} + {b}");
    }
}

#[test]
fn constant_steps_are_gathered() {
    let body = "one: int = const 1; a: int = add x one; b: int = add a one; c: int = sub b one; print c;";
    assert_eq!(operations(&bril(&format!("@main(x: int) {{ {body} }}"))), ["const 1", "add", "print"]);
    let text =
        llvm("define i32 @f(i32 %x) { %a = add i32 %x, 1; %b = add i32 %a, 1; %c = sub i32 %b, 1; ret i32 %c }", &[]);
    assert!(text.contains("add i32 %x, 1\n  ret") && text.matches("\n  ").count() == 2, "{text}");
}

#[test]
fn a_product_becomes_a_shift_where_there_is_one() {
    let text = llvm("define i32 @f(i32 %x) { %r = mul i32 %x, 8; ret i32 %r }", &[]);
    assert!(text.contains("%r = shl i32 %x, 3"), "{text}");
    let text = bril("@main(x: int) { eight: int = const 8; r: int = mul x eight; print r; }");
    assert_eq!(operations(&text), ["const 8", "mul", "print"]);
}

#[test]
fn the_textbook_block_ends_as_two_multiplications() {
    let text = bril(
        "@main(x: int) { a: int = mul x x; b: int = const 3; c: int = id x; d: int = mul c c; two: int = const 2;
           e: int = mul b two; f: int = add a d; g: int = mul e f; print g; }",
    );
    assert_eq!(operations(&text), ["const 12", "mul", "mul", "print"]);
}

#[test]
fn a_constant_reaches_a_join_only_if_neither_arm_changes_it() {
    let diamond = |arm| {
        bril(&format!(
            "@main(c: bool) {{ k: int = const 4; br c .on .off; .on: print c; {arm} jmp .join; .off: print; .join:
               r: int = mul k k; print r; }}"
        ))
    };
    for arm in ["", "k: int = const 4;"] {
        let text = diamond(arm);
        assert!(operations(&text).contains(&"const 16") && !operations(&text).contains(&"mul"), "{text}");
    }
    let text = diamond("k: int = const 5;");
    assert_eq!(executed(&text, &[], &["true"]).0, "true\n25\n");
    assert_eq!(executed(&text, &[], &["false"]).0, "\n16\n");
}

#[test]
fn a_constant_survives_a_loop_whose_change_of_it_never_runs() {
    let text = bril(
        "@main(n: int) { k: int = const 1; one: int = const 1;
         .top: same: bool = eq k one; br same .on .change; .change: k: int = add k n;
         .on: n: int = sub n one; more: bool = gt n one; br more .top .end; .end: print k; }",
    );
    assert_eq!(operations(&text), ["const 1", "print"]);
}

#[test]
fn values_are_numbered_across_blocks_and_operand_orders() {
    let text = bril(
        "@main(x: int, y: int, c: bool) { a: int = mul x y; l: bool = lt x y; d: int = sub x y; print a l d;
           br c .on .end; .on: b: int = mul y x; g: bool = gt y x; e: int = sub y x; print b g e; .end: }",
    );
    assert_eq!(operations(&text), ["mul", "lt", "sub", "print", "br", "sub", "print"]);
}

#[test]
fn a_dead_cycle_goes_but_a_loop_that_may_not_end_stays() {
    let text = bril(
        "@main(n: int) { sum: int = const 0; two: int = const 2;
         .top: sum: int = mul sum n; n: int = add n two; done: bool = eq n two; br done .end .top; .end: }",
    );
    assert!(!operations(&text).contains(&"mul") && operations(&text).contains(&"br"), "{text}");
}

#[test]
fn an_unused_division_stays_unless_it_cannot_fail() {
    assert_eq!(operations(&bril("@main(x: int, y: int) { q: int = div x y; }")), ["div"]);
    assert_eq!(operations(&bril("@main(x: int) { y: int = const -1; q: int = div x y; }")), [""; 0]);
}

#[test]
fn invariant_code_leaves_a_loop_but_a_division_keeps_its_guard() {
    let program = "@main(n: int, d: int) { one: int = const 1; zero: int = const 0; s: int = const 0;
        .top: square: int = mul d d; s: int = add s square; safe: bool = gt d zero; br safe .divide .next;
        .divide: q: int = div square d; s: int = add s q;
        .next: n: int = sub n one; more: bool = gt n zero; br more .top .end; .end: print s; }";
    let [(_, before), (output, after)] = [&[][..], &[Pass::Licm]].map(|passes| executed(program, passes, &["10", "3"]));
    assert_eq!((&*output, before - after), ("120\n", 18));
    assert_eq!(executed(program, Pass::ALL, &["10", "0"]).0, "0\n");
}

#[test]
fn small_functions_are_inlined_and_tail_calls_become_loops() {
    let text = bril(
        "@main(n: int) { r: int = call @factorial n; print r; }
         @factorial(n: int): int { one: int = const 1; small: bool = le n one; br small .end .more; .end: ret one;
           .more: m: int = sub n one; r: int = call @factorial m; r: int = mul r n; ret r; }",
    );
    assert!(!text.contains("@factorial"), "{text}");
    assert_eq!(executed(&text, &[], &["10"]).0, "3628800\n");
}

#[test]
fn a_loop_over_known_states_loses_its_dispatch() {
    let text = bril(
        "@main(n: int) { one: int = const 1; odd: bool = const true; .top: br odd .a .b;
         .a: print n; odd: bool = const false; jmp .top;
         .b: n: int = sub n one; odd: bool = const true; more: bool = gt n one; br more .top .end; .end: }",
    );
    assert_eq!(operations(&text), ["const 1", "print", "sub", "gt", "br"]);
}

#[test]
fn leaving_ssa_form_copies_only_for_an_exchange() {
    let program = |step| {
        format!(
            "@main(a: int, b: int, n: int) {{ one: int = const 1;
             .top: {step} n: int = sub n one; more: bool = gt n one; br more .top .end; .end: print a b; }}"
        )
    };
    assert!(!operations(&bril(&program("t: int = add a b; a: int = id t;"))).contains(&"id"));
    let exchange = bril(&program("t: int = id a; a: int = id b; b: int = id t;"));
    assert_eq!([3, 4].map(|n| executed(&exchange, &[], &["7", "9", &n.to_string()]).0), ["7 9\n", "9 7\n"]);
}

#[test]
fn slots_are_promoted_unless_their_address_escapes_or_setjmp_returns_to_them() {
    let slots = |extra| {
        let function = native(&format!(
            "define i32 @f(i32 %x, i1 %c, ptr %buffer) {{ %pair = alloca [2 x i32]; store i32 1, ptr %pair;
               %second = getelementptr i32, ptr %pair, i64 1; store i32 %x, ptr %second; {extra};
               br i1 %c, label %on, label %join; on: store i32 2, ptr %pair; br label %join;
               join: %a = load i32, ptr %pair; %b = load i32, ptr %second; %r = add i32 %a, %b; ret i32 %r }}
             declare void @use(ptr); declare i32 @setjmp(ptr) returns_twice"
        ));
        count(&function, |kind| matches!(kind, Kind::Alloca { .. }))
    };
    assert_eq!(["", "call void @use(ptr %second)", "call i32 @setjmp(ptr %buffer)"].map(slots), [0, 1, 1]);
}

#[test]
fn an_expected_value_marks_its_branch() {
    let function = native(
        "define void @f(i64 %x) { %e = call i64 @llvm.expect.i64(i64 %x, i64 0); %c = icmp ne i64 %e, 0;
           br i1 %c, label %on, label %end; on: call void @rare(); br label %end; end: ret void }
         declare void @rare()",
    );
    assert_eq!(function.all_insts().filter_map(|value| function[value].likely).collect::<Vec<_>>(), [false]);
    assert_eq!(count(&function, |kind| matches!(kind, Kind::Call(_))), 1);
}

#[test]
fn the_result_of_an_invoke_is_no_constant() {
    let text = llvm(
        "declare i32 @get(); declare i32 @personality(...);
         define i32 @f() personality ptr @personality { start: %v = invoke i32 @get() to label %end unwind label %pad;
           pad: %caught = landingpad { ptr, i32 } catch ptr null; br label %end;
           end: %r = phi i32 [ %v, %start ], [ 5, %pad ]; ret i32 %r }",
        &[],
    );
    assert!(text.contains("ret i32 %r"), "{text}");
}

#[test]
fn a_slot_is_read_again_after_an_invoke_that_returns_twice() {
    for (attribute, loads) in [("", 0), ("returns_twice", 1)] {
        let text = llvm(
            &format!(
                "declare void @mark() {attribute}; declare void @jump(i32); declare i32 @personality(...);
                 define void @f() personality ptr @personality {{ %slot = alloca i32; store i32 1, ptr %slot;
                   invoke void @mark() to label %on unwind label %pad;
                   on: %v = load i32, ptr %slot; store i32 2, ptr %slot; call void @jump(i32 %v); ret void;
                   pad: %caught = landingpad {{ ptr, i32 }} cleanup; ret void }}"
            ),
            &[],
        );
        assert_eq!(text.matches("load i32").count(), loads, "{text}");
    }
}

#[test]
fn a_reused_value_loses_the_promises_that_its_twin_lacks() {
    for (first, second, ty, promise) in [
        ("add nsw i32 %x, %y", "add i32 %y, %x", "i32", "nsw"),
        ("getelementptr inbounds i8, ptr %p, i32 %x", "getelementptr i8, ptr %p, i32 %x", "ptr", "inbounds"),
        ("fadd nnan float %z, %z", "fadd float %z, %z", "float", "nnan"),
        ("load ptr, ptr %p, !nonnull !{}", "load ptr, ptr %p", "ptr", "nonnull"),
        ("load i32, ptr %p, !range !{i32 0, i32 9}", "load i32, ptr %p", "i32", "range"),
        ("call nonnull ptr @pure(ptr %p)", "call ptr @pure(ptr %p)", "ptr", "nonnull"),
        ("call nonnull ptr @pure(ptr %p) nobuiltin", "call ptr @pure(ptr %p)", "ptr", "nonnull"),
        ("call ptr @pure(ptr align 8 %p)", r#"call ptr @pure(ptr %p) "other""#, "ptr", "align 8"),
        ("ptrtoaddr ptr %p to i64", "ptrtoint ptr %p to i64", "i64", "ptrtoaddr"),
        // With `%x` at -1, only the first steps out of an object that starts at `%p`.
        (
            "getelementptr inbounds [1 x i32], ptr %p, i32 %x, i32 1",
            "getelementptr inbounds { i32, [0 x i32] }, ptr %p, i32 0, i32 1, i32 %x",
            "ptr",
            "inbounds",
        ),
    ] {
        let text = llvm(
            &format!(
                "define void @f(i32 %x, i32 %y, float %z, ptr %p) {{ %a = {first}; %b = {second};
                   call void (...) @use({ty} %a, {ty} %b); ret void }}
                 declare void @use(...); declare ptr @pure(ptr) memory(none)"
            ),
            &[],
        );
        let is_shared = ["%a", "%b"].iter().any(|name| text.contains(&format!("({ty} {name}, {ty} {name})")));
        assert!(is_shared && !text.contains(promise), "{text}");
    }
}

#[test]
fn a_stored_value_gains_no_promise_from_the_load_that_it_replaces() {
    let text = llvm(
        "define i32 @f(ptr %from, ptr %to) { %old = load i32, ptr %from; store i32 %old, ptr %to;
           %copy = load i32, ptr %to, !invariant.group !{}; ret i32 %copy }",
        &[],
    );
    assert!(text.contains("ret i32 %old") && !text.contains("invariant.group"), "{text}");
}

#[test]
fn a_result_and_its_overflow_bit_that_are_used_whole_stay_one_call() {
    for other in ["%x", "%y"] {
        let text = format!(
            "define {{ i8, i1 }} @f(i8 %x, i8 %y, ptr %p) {{ %plain = sub i8 %x, %y; store i8 %plain, ptr %p; br label %loop;
               loop: %both = call {{ i8, i1 }} @llvm.usub.with.overflow.i8(i8 %x, i8 {other});
               %again = load volatile i1, ptr %p; br i1 %again, label %loop, label %end; end: ret {{ i8, i1 }} %both }}"
        );
        let text = llvm(&text, &["--passes", "gvn,rules,licm,dce"]);
        assert!(text.contains("ret { i8, i1 } %both") && !text.contains("insertvalue"), "{text}");
    }
}

#[test]
fn a_constant_address_that_is_out_of_bounds_does_not_stand_for_a_plain_one() {
    let [poison, plain] = ["inbounds ", ""].map(|flag| format!("getelementptr {flag}(i8, ptr @g, i64 100)"));
    let returned = |first: &str, second: &str| {
        llvm(
            &format!(
                "@g = global i8 0; define i1 @f(ptr %p) {{ %a = icmp eq ptr %p, {first}; store i1 %a, ptr %p;
                   %b = icmp eq ptr {second}, %p; ret i1 %b }}"
            ),
            &[],
        )
    };
    for (text, kept) in [(returned(&poison, &plain), &plain), (returned(&poison, &poison), &poison)] {
        assert!(text.contains(&format!("%a = icmp eq ptr %p, {kept}")) && text.contains("ret i1 %a"), "{text}");
    }
}

#[test]
fn an_address_made_from_an_integer_may_reach_any_object() {
    let beyond = "inttoptr (i64 add (i64 ptrtoint (ptr @g to i64), i64 4) to ptr)";
    for address in [beyond.to_owned(), format!("getelementptr (i8, ptr {beyond}, i64 4)")] {
        let text = format!(
            "@g = global i32 0; @h = global i32 0; define i32 @f() {{ %p = select i1 true, ptr {address}, ptr null;
               store i32 1, ptr @h; store i32 2, ptr %p; %r = load i32, ptr @h; ret i32 %r }}"
        );
        let optimized = llvm(&text, &[]);
        assert!(optimized.contains(&format!("store i32 2, ptr {address}")), "{optimized}");
        assert!(optimized.contains("ret i32 %r"), "{optimized}");
        assert_eq!(count(&native(&text), |kind| matches!(kind, Kind::Load(_))), 1);
    }
}

#[test]
fn a_call_stays_if_its_callee_runs_code_that_the_body_does_not_show() {
    let stays = |marks| {
        let text = format!("define void @f() {{ call void @g(); ret void }} define void @g() {marks} {{ ret void }}");
        llvm(&text, &[]).contains("call void @g")
    };
    assert_eq!(["naked", "prologue i8 204", ""].map(stays), [true, true, false]);
}

#[test]
fn a_vast_variable_takes_no_memory() {
    let text = "@g = global { [4000000000000 x i8], i8 } { [4000000000000 x i8] zeroinitializer, i8 1 }";
    assert!(llvm(text, &[]).contains(text));
}

#[test]
fn an_element_stays_in_bounds_unless_it_leads_to_its_neighbour() {
    let beside = |index| {
        let text = format!(
            "define void @f(ptr %p, i64 %i) {{ %a = getelementptr inbounds i32, ptr %p, i64 %i; %next = add i64 %i, 1;
               %b = getelementptr inbounds i32, ptr %p, i64 {index}; call void @use(ptr %a, ptr %b); ret void }}
             declare void @use(ptr, ptr)"
        );
        llvm(&text, &[])
    };
    assert!(beside("%i").contains("inbounds i32, ptr %p, i64 %i\n  call void @use(ptr %a, ptr %a)"));
    let text = beside("%next");
    assert!(text.contains("%b = getelementptr i8, ptr %a, i64 4") && !text.contains("inbounds"), "{text}");
}

#[test]
fn pointers_of_other_sizes_are_not_taken_for_64_bits() {
    let optimized = |layout, body| llvm(&format!("target datalayout = \"{layout}\"; {body}"), &[]);
    let overwrite = "define void @f(ptr %p) { store i64 -1, ptr %p; store ptr %p, ptr %p; ret void }";
    assert!(optimized("e-p:32:32", overwrite).contains("store i64 -1"));
    assert!(!optimized("e-p270:32:32", overwrite).contains("store i64 -1"));
    let wrap = "define i32 @f(ptr %p) { %same = getelementptr i32, ptr %p, i32 1073741824;
        store i32 1, ptr %p; store i32 2, ptr %same; %r = load i32, ptr %p; ret i32 %r }";
    for layout in ["E-p:32:32", "e-p0:16:16", "e-p:64:64:64:32"] {
        assert!(optimized(layout, wrap).contains("ret i32 %r"), "{layout}");
    }
    let last = "define i1 @f() { %r = icmp eq ptr getelementptr (i8, ptr null, i32 -1), inttoptr (i32 -1 to ptr);
        ret i1 %r }";
    assert!(!optimized("e-p:32:32", last).contains("ret i1 false"));
    let integers =
        "define i32 @f(ptr %p) { %x = load i32, ptr %p; %r = call i32 @llvm.umin.i32(i32 %x, i32 %x); ret i32 %r }";
    assert!(optimized("e-p:32:32", integers).contains("ret i32 %x"));
}

#[test]
fn a_coroutine_asks_again_which_thread_it_is_on() {
    let calls = |attribute| {
        let text = format!(
            "define i1 @f() {attribute} {{ %before = call i64 @thread(); call i8 @llvm.coro.suspend(token none, i1 false);
               %after = call i64 @thread(); %same = icmp eq i64 %before, %after; ret i1 %same }}
             declare i64 @thread() memory(none) willreturn nounwind"
        );
        llvm(&text, &[]).matches("call i64 @thread").count()
    };
    assert_eq!(["presplitcoroutine", ""].map(calls), [2, 0]);
}

#[test]
fn nothing_is_assumed_of_a_definition_that_the_loader_may_replace() {
    let left = |flags| {
        let function = native(&format!(
            "define i32 @f(i32 %x) {{ call i32 @hook(i32 %x); %r = load i32, ptr @limit; ret i32 %r }}
             define i32 @hook(i32 %x) {{ ret i32 %x }}; @limit = constant i32 3; {flags}"
        ));
        count(&function, |kind| matches!(kind, Kind::Call(_) | Kind::Load(_)))
    };
    assert_eq!(["", r#"!llvm.module.flags = !{!0}; !0 = !{i32 1, !"SemanticInterposition", i32 1}"#].map(left), [0, 2]);
}

#[test]
fn no_sum_is_carried_past_a_required_tail_call() {
    let recursive_calls = |marker| {
        let function = native(&format!(
            "define i32 @f(i32 %n) {{ %done = icmp eq i32 %n, 0; br i1 %done, label %end, label %more;
               end: %last = {marker} call i32 @other(i32 %n); ret i32 %last;
               more: %less = sub i32 %n, 1; %rest = call i32 @f(i32 %less); %sum = add i32 %rest, %n; ret i32 %sum }}
             declare i32 @other(i32)"
        ));
        function.all_insts().filter(|&value| function.callee(value) == Some(function.symbol)).count()
    };
    assert_eq!(["musttail", "tail"].map(recursive_calls), [1, 0]);
}

#[test]
fn a_counter_that_is_set_inside_a_loop_starts_again_on_each_trip() {
    let program = "@main(n: int) { one: int = const 1; j: int = const 9; i: int = const 0;
        .outer: j: int = id i; .inner: print j; j: int = add j one; c: bool = lt j n; br c .inner .next;
        .next: j: int = const 7; i: int = add i one; c: bool = lt i n; br c .outer .end; .end: }";
    assert_eq!(executed(program, &[], &["3"]).0, "0\n1\n2\n1\n2\n2\n");
}

#[test]
fn opt_leaves_llvm_control_flow_alone() {
    let input =
        "define i32 @f() { %c = icmp eq i32 1, 1; br i1 %c, label %on, label %off; on: ret i32 1; off: ret i32 2 }";
    let text = llvm(input, &[]);
    assert!(text.contains("br i1 true, label %on, label %off") && text.contains("ret i32 2"), "{text}");
    assert_eq!(native(input).blocks().count(), 1);

    let folder = Folder::new();
    folder.write("f.ll", input.replace(';', "\n"));
    assert!(folder.run(&["opt", "f.ll", "--passes", "fold,cfg"], 2).stderr.contains("`cfg` changes control flow"));
    assert!(llvm(input, &["--passes", "none"]).contains("icmp eq i32 1, 1"));
}

#[test]
fn stats_count_and_explain_names_each_rewrite() {
    let folder = Folder::new();
    folder
        .write("p.bril", "@main(x: int) {\nzero: int = const 0;\na: int = add x zero;\nb: int = mul x x;\nprint a; }");
    let report = folder.run(&["opt", "p.bril", "--stats", "--explain", "--passes", "rules,dce"], 0).stderr;
    assert!(report.contains("1: @main (line 3): ") && report.contains("=>"), "{report}");
    assert!(report.contains("4 instructions before, 2 after") && !report.contains("gvn"), "{report}");
}
