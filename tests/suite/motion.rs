//! What must hold when a pass moves, merges or copies an instruction.

use peepsmith::formats::Input;
use peepsmith::formats::llvm::Source;
use peepsmith::ir::{Function, Kind, Op};
use peepsmith::passes::{Language, Options, Pass, optimize};
use peepsmith::rewrite::RuleSet;

/// The text after `passes`, from LLVM IR whose lines are parted by `;`.
fn rewritten(text: &str, passes: &[Pass]) -> String {
    let mut source = Source::parse(&Input::new("f.ll", text.replace(';', "\n"))).unwrap();
    let mut module = source.lift();
    optimize(
        &mut module,
        &RuleSet::new(Vec::new()),
        &Options { passes: passes.into(), ..Options::new(Language::LLVM) },
    );
    source.write_back(module).unwrap();
    source.to_text()
}

/// The first function, as the back end would get it after `pass`.
fn native(text: &str, pass: Pass) -> Function {
    let mut module = Source::parse(&Input::new("f.ll", text.replace(';', "\n"))).unwrap().lift();
    optimize(&mut module, &RuleSet::new(Vec::new()), &Options { passes: vec![pass], ..Options::new(Language::NATIVE) });
    module.functions.remove(0)
}

fn count(function: &Function, counted: impl Fn(&Kind) -> bool) -> usize {
    function.all_insts().filter(|&value| counted(&function[value].kind)).count()
}

/// The part of `text` before the block `loop`, and the rest.
fn around_loop(text: &str) -> (&str, &str) {
    text.split_once("\nloop:").unwrap()
}

#[test]
fn a_freeze_does_not_sink_to_where_it_runs_more_often() {
    let at_header = "define i8 @g(i8 %a, i8 %b) { entry: %fa = freeze i8 %a; %fb = freeze i8 %b; br label %loop
        loop: %p = phi i8 [ %fa, %entry ], [ %fb, %loop ]; %last = phi i8 [ 0, %entry ], [ %p, %loop ]
        %i = phi i8 [ 0, %entry ], [ %n, %loop ]; %n = add i8 %i, 1; %c = icmp ult i8 %n, 3
        br i1 %c, label %loop, label %done; done: %d = xor i8 %p, %last; ret i8 %d }";
    let within = "declare i1 @use(i8)
        define void @g(i8 %a, i8 %b) { entry: %fa = freeze i8 %a; %fb = freeze i8 %b; br label %loop
        loop: %c = call i1 @use(i8 0); br i1 %c, label %side, label %join; side: br label %join
        join: %p = phi i8 [ %fa, %loop ], [ %fb, %side ]; call i1 @use(i8 %p); br label %loop }";
    for text in [at_header, within] {
        let text = rewritten(text, Pass::ALL);
        assert_eq!(around_loop(&text).0.matches("freeze").count(), 2, "{text}");
        assert!(!around_loop(&text).1.contains("freeze"), "{text}");
    }
    let on_each_edge = "define i8 @g(i8 %a, i8 %b, i1 %c) { br i1 %c, label %l, label %r
        l: %fa = freeze i8 %a; br label %join; r: %fb = freeze i8 %b; br label %join
        join: %p = phi i8 [ %fa, %l ], [ %fb, %r ]; ret i8 %p }";
    assert_eq!(rewritten(on_each_edge, &[Pass::Sink, Pass::Dce]).matches("freeze").count(), 1);
}

#[test]
fn a_hoisted_intrinsic_loses_what_held_only_where_it_stood() {
    for (argument, whole) in [("returned", ""), ("noundef", ""), ("", "noreturn")] {
        let text = format!(
            "declare i1 @use(i8)
             define void @f(i8 %x, i8 %y) {{ br label %loop
             loop: %c = call i1 @use(i8 0); br i1 %c, label %body, label %done
             body: %m = call i8 @llvm.umin.i8(i8 {argument} %x, i8 %y) {whole}; call i1 @use(i8 %m); br label %loop
             done: ret void }}"
        );
        let text = rewritten(&text, &[Pass::Licm]);
        assert!(around_loop(&text).0.contains("%m = call i8 @llvm.umin.i8(i8 %x, i8 %y)\n"), "{text}");
    }
}

#[test]
fn a_convergent_call_stays_where_it_is_even_if_its_callee_is_pure() {
    let text = "declare i1 @use(i8)
        define void @f(i8 %x) { br label %loop
        loop: %a = call i8 @g(i8 %x); %b = call i8 @g(i8 %x); %s = add i8 %a, %b; call i1 @use(i8 %s); br label %loop }
        define i8 @g(i8 %x) ATTRIBUTE { ret i8 %x }";
    for (attribute, calls) in [("convergent", 2), ("", 0)] {
        let text = rewritten(&text.replace("ATTRIBUTE", attribute), &[Pass::Gvn, Pass::Licm]);
        assert_eq!(around_loop(&text).1.matches("call i8 @g").count(), calls, "{text}");
    }
}

#[test]
fn no_pass_copies_a_call_that_must_stay_single() {
    let threaded = "define i8 @f(i1 %c, i1 %d) { entry: br i1 %c, label %side, label %join; side: br label %join
        join: %p = phi i1 [ true, %side ], [ %d, %entry ]; call void @barrier(); br i1 %p, label %yes, label %no
        yes: ret i8 1; no: ret i8 0 }";
    let rotated = "define void @f(i8 %n) { entry: br label %loop
        loop: %i = phi i8 [ 0, %entry ], [ %j, %body ]; call void @barrier(); %c = icmp ult i8 %i, %n
        br i1 %c, label %body, label %done; body: %j = add i8 %i, 1; br label %loop; done: ret void }";
    let inlined = "define void @f() { call void @g(); call void @g(); ret void }
        define void @g() { call void @barrier(); ret void }";
    let is_barrier = |kind: &Kind| matches!(kind, Kind::Call(call) if call.cold);
    for (text, pass, kept) in [(threaded, Pass::Thread, 1), (rotated, Pass::Rotate, 1), (inlined, Pass::Inline, 0)] {
        for (attribute, calls) in [("", 2), ("convergent", kept), ("noduplicate", kept)] {
            let function = native(&format!("{text}; declare void @barrier() cold {attribute}"), pass);
            assert_eq!(count(&function, is_barrier), calls, "{pass} with `{attribute}`");
        }
    }
}

#[test]
fn no_branch_is_decided_by_a_frozen_value_that_is_out_of_its_range() {
    let text = "define i8 @f(i1 %c, i8 %x) { entry: br i1 %c, label %side, label %join; side: br label %join
        join: %p = phi i8 [ 5, %side ], [ %x, %entry ]; %m = call RANGE i8 @llvm.umin.i8(i8 %p, i8 7)
        %f = freeze i8 %m; %t = icmp eq i8 %f, 5; br i1 %t, label %yes, label %no; yes: ret i8 %f; no: ret i8 9 }";
    for (range, freezes) in [("", 2), ("range(i8 0, 1)", 1)] {
        let function = native(&text.replace("RANGE", range), Pass::Thread);
        assert_eq!(count(&function, |kind| matches!(kind, Kind::Op(Op::Freeze, _))), freezes);
    }
}
