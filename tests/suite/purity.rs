//! Which calls and loads are merged or removed, and which never are. Each case holds for `opt` and for `compile`.

use peepsmith::formats::{Input, llvm::Source};
use peepsmith::ir::Kind;
use peepsmith::passes::{Language, Options, optimize};
use peepsmith::rewrite::RuleSet;

const PRELUDE: &str = "
@variable = global i32 0
@table = constant [4 x i32] [i32 1, i32 2, i32 3, i32 4]
@mutable = global [4 x i32] [i32 1, i32 2, i32 3, i32 4]
declare i32 @unknown(i32)
declare i32 @pure(i32) memory(none) willreturn nounwind
declare i32 @other_pure(i32) memory(none) willreturn nounwind
declare i32 @may_hang(i32) memory(none) nounwind
declare i32 @may_throw(i32) memory(none) willreturn
declare i32 @reads(i32) memory(read) willreturn nounwind
declare i32 @convergent(i32) memory(none) willreturn nounwind convergent
declare noalias ptr @malloc(i64) memory(inaccessiblemem: readwrite) willreturn nounwind

define i32 @square(i32 %x) noinline { %r = mul i32 %x, %x
  ret i32 %r }
define weak i32 @replaceable(i32 %x) noinline { ret i32 %x }
define i32 @unoptimized(i32 %x) noinline optnone { ret i32 %x }
define i32 @with_slot(i32 %x) noinline { %slot = alloca [4 x i32]
  %at = getelementptr i32, ptr %slot, i32 %x
  store i32 %x, ptr %at
  %r = load i32, ptr %slot
  ret i32 %r }
define i32 @getter(i32 %x) noinline { %r = load i32, ptr @variable
  ret i32 %r }
define i32 @setter(i32 %x) noinline { store i32 %x, ptr @variable
  ret i32 %x }
define i32 @calls_setter(i32 %x) noinline { %r = call i32 @setter(i32 %x)
  ret i32 %r }
define i32 @ping(i32 %x) noinline { %done = icmp eq i32 %x, 0
  br i1 %done, label %end, label %more
end: ret i32 1
more: %r = call i32 @pong(i32 %x)
  ret i32 %r }
define i32 @pong(i32 %x) noinline { %less = sub i32 %x, 2
  %r = call i32 @ping(i32 %less)
  ret i32 %r }
define i32 @noisy_ping(i32 %x) noinline { %r = call i32 @noisy_pong(i32 %x)
  ret i32 %r }
define i32 @noisy_pong(i32 %x) noinline { store i32 %x, ptr @variable
  %r = call i32 @noisy_ping(i32 %x)
  ret i32 %r }
define i32 @counted(i32 %x) noinline { start: br label %loop
loop: %i = phi i32 [ 0, %start ], [ %next, %loop ]
  %next = add i32 %i, 1
  %more = icmp ne i32 %next, %x
  br i1 %more, label %loop, label %end
end: ret i32 %i }
define i32 @may_spin(i32 %x) noinline { start: br label %loop
loop: %i = phi i32 [ 0, %start ], [ %next, %loop ]
  %next = add i32 %i, 2
  %more = icmp ne i32 %next, %x
  br i1 %more, label %loop, label %end
end: ret i32 %i }
!0 = !{}
";

const CALL: fn(&Kind) -> bool = |kind| matches!(kind, Kind::Call(_));
const LOAD: fn(&Kind) -> bool = |kind| matches!(kind, Kind::Load(_));
const STORE: fn(&Kind) -> bool = |kind| matches!(kind, Kind::Store(_));

/// How many instructions of a kind `compile` and `opt` leave of `body`, whose lines are parted by `;`.
fn left_for_each(counted: fn(&Kind) -> bool, body: &str) -> [usize; 2] {
    let head = "define i32 @f(i32 %x, i32 %y, i1 %c, ptr %p, ptr %q, ptr noalias readonly %fixed, ptr readonly %seen)";
    let text = format!("{head} {{\n{}\n}}\n{PRELUDE}", body.replace(';', "\n"));
    [Language::NATIVE, Language::LLVM].map(|language| {
        let mut module = Source::parse(&Input::new("f.ll", &*text)).unwrap().lift();
        optimize(&mut module, &RuleSet::new(Vec::new()), &Options::new(language));
        let function = &module.functions[0];
        function.all_insts().filter(|&value| counted(&function[value].kind)).count()
    })
}

#[track_caller]
fn left(counted: fn(&Kind) -> bool, body: &str) -> usize {
    let [native, llvm] = left_for_each(counted, body);
    assert_eq!(native, llvm, "{body}");
    native
}

/// A body that uses the results of `first` and `second`, with `between` between them.
fn twice(first: &str, between: &str, second: &str) -> String {
    format!("%a = {first}; {between}; %b = {second}; %r = add i32 %a, %b; ret i32 %r")
}

fn call(name: &str) -> String {
    format!("call i32 @{name}(i32 %x)")
}

#[test]
fn two_calls_become_one_only_if_they_are_pure() {
    for name in ["pure", "may_hang", "may_throw", "reads", "square", "with_slot", "getter", "ping", "may_spin"] {
        assert_eq!(left(CALL, &twice(&call(name), "", &call(name))), 1, "{name}");
    }
    for name in ["unknown", "convergent", "replaceable", "setter", "calls_setter", "noisy_ping"] {
        assert_eq!(left(CALL, &twice(&call(name), "", &call(name))), 2, "{name}");
    }
}

#[test]
fn calls_of_other_functions_or_arguments_stay_apart() {
    assert_eq!(left(CALL, &twice(&call("pure"), "", &call("other_pure"))), 2);
    assert_eq!(left(CALL, &twice(&call("pure"), "", "call i32 @pure(i32 %y)")), 2);
}

#[test]
fn a_write_parts_only_calls_that_read() {
    for (name, count) in [("pure", 1), ("square", 1), ("reads", 2), ("getter", 2)] {
        assert_eq!(left(CALL, &twice(&call(name), "store i32 %y, ptr %p", &call(name))), count, "{name}");
    }
}

#[test]
fn two_allocations_stay_two() {
    let used = "%same = icmp eq ptr %a, %b; %r = zext i1 %same to i32; ret i32 %r";
    assert_eq!(left(CALL, &format!("%a = call ptr @malloc(i64 4); %b = call ptr @malloc(i64 4); {used}")), 2);
    let slot: fn(&Kind) -> bool = |kind| matches!(kind, Kind::Alloca { .. });
    assert_eq!(left(slot, &format!("%a = alloca i32; %b = alloca i32; {used}")), 2);
}

#[test]
fn an_unused_call_goes_only_if_it_is_pure_and_surely_returns() {
    for name in ["pure", "reads", "square", "with_slot", "getter", "counted"] {
        assert_eq!(left(CALL, &format!("{}; ret i32 0", call(name))), 0, "{name}");
    }
    for name in ["unknown", "may_hang", "may_throw", "replaceable", "unoptimized", "calls_setter", "ping", "may_spin"] {
        assert_eq!(left(CALL, &format!("{}; ret i32 0", call(name))), 1, "{name}");
    }
}

#[test]
fn loads_are_reused_only_across_calls_that_do_not_write() {
    let load = "load i32, ptr %p";
    for name in ["pure", "may_hang", "reads", "square", "getter", "ping"] {
        assert_eq!(left(LOAD, &twice(load, &call(name), load)), 1, "{name}");
    }
    for name in ["unknown", "replaceable", "calls_setter", "noisy_ping"] {
        assert_eq!(left(LOAD, &twice(load, &call(name), load)), 2, "{name}");
    }
}

#[test]
fn loads_of_immutable_data_are_reused_across_any_call() {
    for (address, metadata, count) in [
        ("%fixed", "", 1),
        ("%seen", "", 2),
        ("%p", ", !invariant.load !0", 1),
        ("%p", "", 2),
        ("%in_table", "", 1),
        ("%in_mutable", "", 2),
    ] {
        let items = ["table", "mutable"].map(|name| format!("%in_{name} = getelementptr i32, ptr @{name}, i32 %x;"));
        let load = format!("load i32, ptr {address}{metadata}");
        assert_eq!(left(LOAD, &(items.concat() + &twice(&load, &call("unknown"), &load))), count, "{load}");
    }
}

#[test]
fn machine_code_keeps_few_immutable_items_alive_across_a_call() {
    let reads = |name| {
        let read = |i| {
            format!("%{name}p{i} = getelementptr i32, ptr %fixed, i64 {i}; %{name}{i} = load i32, ptr %{name}p{i};")
        };
        (0..10).map(|i| read(i) + &format!("store volatile i32 %{name}{i}, ptr %p;")).collect::<String>()
    };
    let body = |between| format!("{} {between}; {} ret i32 0", reads('a'), reads('b'));
    assert_eq!(left_for_each(LOAD, &body(call("unknown"))), [16, 10]);
    assert_eq!(left(LOAD, &body(String::new())), 10);
}

#[test]
fn volatile_and_atomic_accesses_all_stay() {
    for load in ["load volatile i32, ptr %fixed", "load atomic i32, ptr %p acquire, align 4"] {
        assert_eq!(left(LOAD, &twice(load, "", load)), 2, "{load}");
    }
    assert_eq!(left(LOAD, &twice("load i32, ptr %p", "fence seq_cst", "load i32, ptr %p")), 2);
    assert_eq!(left(LOAD, "%a = load volatile i32, ptr %p; ret i32 0"), 1);
    assert_eq!(left(STORE, "store volatile i32 1, ptr %p; store volatile i32 2, ptr %p; ret i32 0"), 2);
}

#[test]
fn a_load_is_reused_past_a_store_only_if_that_is_elsewhere() {
    let load = "load i32, ptr %p";
    let beside = |bytes| format!("%near = getelementptr i8, ptr %p, i64 {bytes}; store i32 %y, ptr %near");
    for (between, count) in [(beside(4), 1), (beside(-4), 1), (beside(3), 2), (beside(-3), 2)] {
        assert_eq!(left(LOAD, &twice(load, &between, load)), count, "{between}");
    }
    assert_eq!(left(LOAD, &twice(load, "store i32 %y, ptr %q", load)), 2);
    let on_one_path = "br i1 %c, label %on, label %join; on: store i32 %y, ptr %q; br label %join; join:";
    assert_eq!(left(LOAD, &twice(load, on_one_path, load)), 2);
    assert_eq!(left(LOAD, "store i32 %x, ptr %p; %r = load i32, ptr %p; ret i32 %r"), 0);
}

#[test]
fn a_store_goes_only_if_every_path_overwrites_it_unseen() {
    let around = |between: &str| format!("store i32 %x, ptr %p; {between}; store i32 %y, ptr %p; ret i32 0");
    assert_eq!(left(STORE, &around(&call("pure"))), 1);
    assert_eq!(left(STORE, &around("br i1 %c, label %on, label %join; on: br label %join; join:")), 1);
    for between in [
        &call("unknown"),
        &call("may_throw"),
        "%seen_here = load volatile i32, ptr %q",
        "br i1 %c, label %out, label %on; out: ret i32 1; on:",
    ] {
        assert_eq!(left(STORE, &around(between)), 2, "{between}");
    }
    assert_eq!(left(STORE, "store i32 %x, ptr %p; store i8 0, ptr %p; ret i32 0"), 2);
}
