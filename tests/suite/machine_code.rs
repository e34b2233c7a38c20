//! `opt` after an optimizer: what it takes for optimized, which rewrites it still makes, and the `widen` pass.

use std::process::Command;

use peepsmith::formats::{Input, llvm::Source};
use peepsmith::ir::Target;
use peepsmith::price;
use peepsmith::rewrite::{Aim, Options, RuleSet, rewrite};
use peepsmith::rules::{ByGoal, Evidence, Rating, Rule, Verdict, Verdicts};

use crate::common::Folder;

/// LLVM 22 misses this one, and it saves an instruction on every standard target.
const HALVES: &str = "(x & 1) + (x >>u 1) => x - (x >>u 1) if noundef(x) for i32";
const HALVES_BODY: &str = "%a = and i32 %x, 1; %b = lshr i32 %x, 1; %r = add i32 %a, %b";

/// What `opt` makes of LLVM IR whose lines are parted by `;`.
fn opt(text: &str, options: &[&str]) -> String {
    let folder = Folder::new();
    folder.write("f.ll", text.replace(';', "\n"));
    folder.run(&[&["opt", "f.ll"], options].concat(), 0).stdout
}

fn widened(text: &str) -> String {
    opt(text, &["--passes", "widen"])
}

fn machine_instructions(text: &str) -> u32 {
    price::compile(text.replace(';', "\n").as_bytes(), None).unwrap()[0].price.instructions
}

fn rating(verdict: Verdict, evidence: Option<Evidence>) -> Option<Rating> {
    Some(Rating { types: vec![Some(ByGoal { speed: verdict, size: verdict })], evidence })
}

/// Whether `rule`, so rated for x86-64, is applied in `body`.
fn applies(rule: &str, rating: Option<Rating>, aim: Aim, body: &str) -> bool {
    let rule: Rule = rule.parse().unwrap();
    let verdicts = Verdicts([(Target::X86_64, rating.map(|it| (rule.id(), it)).into_iter().collect())].into());
    let rules = RuleSet::new(vec![(rule.id(), rule)]).rated(verdicts);
    let text = format!("define i32 @f(i32 noundef %x, i32 %y, ptr %p) {{ entry: {body}; ret i32 %r }}");
    let mut module = Source::parse(&Input::new("f.ll", text.replace(';', "\n"))).unwrap().lift();
    let options = Options { aim, target: Some(Target::X86_64), ..Options::default() };
    rewrite(&mut module.functions[0], &rules, &options).applied.iter().any(|it| it.instance().is_some())
}

#[test]
fn optimized_code_is_told_from_the_rest() {
    let folder = Folder::new();
    folder.write("a.c", "int g(int); int f(int x) { int y = x * 3; return g(y) + 1; }");
    folder.write("a.rs", "#[unsafe(no_mangle)] pub fn f(a: &[u8], i: usize) -> u8 { a[i] }");
    let clang = "clang-22 a.c -c -emit-llvm -o a.bc";
    let rustc = "rustc a.rs --crate-type lib --emit llvm-ir=a.bc";
    let raw = "-O2 -Xclang -disable-llvm-passes";
    for (command, is_optimized) in [
        (format!("{clang} -O0"), false),
        (format!("{clang} {raw}"), false),
        (format!("{clang} {raw} && opt-22 -passes=sroa,simplifycfg,early-cse,instcombine,adce a.bc -o a.bc"), false),
        (format!("{clang} -O1"), true),
        (format!("{clang} -Os"), true),
        (rustc.to_owned(), false),
        (format!("{rustc} -O -Cno-prepopulate-passes"), false),
        (format!("{rustc} -O"), true),
    ] {
        assert!(Command::new("sh").args(["-c", &command]).current_dir(folder.path("")).status().unwrap().success());
        let source = Source::parse(&Input::read(&folder.path("a.bc")).unwrap()).unwrap();
        assert_eq!(source.is_optimized(), is_optimized, "{command}");
    }
}

#[test]
fn the_aim_follows_the_input_unless_an_option_names_it() {
    let function = |marks| {
        format!(
            "define i32 @f(ptr %p) {marks} {{ %a = load i32, ptr %p; %b = load i32, ptr %p; %r = mul i32 %a, %b; ret i32 %r }}"
        )
    };
    let loads = |marks, options: &[&str]| opt(&function(marks), options).matches("load").count();
    assert_eq!(loads("", &[]), 1);
    assert_eq!(loads("", &["--aim", "machine-code"]), 2);
    assert_eq!(loads("local_unnamed_addr", &[]), 2);
    assert_eq!(loads("local_unnamed_addr", &["--aim", "simpler-ir"]), 1);
    assert_eq!(loads("local_unnamed_addr", &["--passes", "gvn"]), 1);

    let folder = Folder::new();
    folder.write("f.ll", function("").replace(';', "\n"));
    let said = folder.run(&["opt", "f.ll", "--aim", "machine-code", "--passes", "gvn"], 2).stderr;
    assert!(said.contains("`gvn` runs only with `--aim simpler-ir`"), "{said}");
}

#[test]
fn verdicts_and_evidence_decide_after_an_optimizer() {
    let evidence =
        |better, worse| Some(Evidence { better, same: 0, worse, saved: i64::from(better) - i64::from(worse) });
    for (rating, for_machine, for_ir) in [
        (rating(Verdict::Better, None), true, true),
        (rating(Verdict::Better, evidence(2, 1)), false, true),
        (rating(Verdict::Same, None), false, true),
        (rating(Verdict::Same, evidence(3, 1)), true, true),
        (rating(Verdict::Worse, evidence(9, 0)), false, false),
        (None, false, true),
    ] {
        assert_eq!(applies(HALVES, rating.clone(), Aim::MachineCode, HALVES_BODY), for_machine, "{rating:?}");
        assert_eq!(applies(HALVES, rating.clone(), Aim::SimplerIr, HALVES_BODY), for_ir, "{rating:?}");
    }
    let gathered = "%a = add i32 %x, 1; %r = add i32 %a, 2";
    assert!(applies("(x + C1) + C2 => x + (C1 + C2) for i32", rating(Verdict::Worse, None), Aim::SimplerIr, gathered));
    let undone = "%a = add i32 %x, %y; %r = sub i32 %a, %y";
    assert!(applies("(x + y) - y => x for i32", None, Aim::MachineCode, undone));
}

#[test]
fn a_good_rule_is_left_out_where_its_surroundings_would_lose() {
    let rule = "(x | y) - (x & y) => x ^ y for i32";
    let (halves, rest) = ("%a = or i32 %x, %y; %b = and i32 %x, %y", "%r = sub i32 %a, %b");
    let in_loop =
        "br label %loop; loop: %i = phi i32 [0, %entry], [%n, %loop]; %a = or i32 %i, %y; %b = and i32 %i, %y;
        %r = sub i32 %a, %b; %n = add i32 %i, 1; %c = icmp ult i32 %n, %r; br i1 %c, label %loop, label %end; end:";
    assert!(applies(rule, rating(Verdict::Better, None), Aim::MachineCode, &format!("{halves}; {rest}")));
    for body in [
        format!("{halves}; store i32 %a, ptr %p; {rest}"),
        format!("{halves}; br label %next; next: {rest}"),
        in_loop.to_owned(),
    ] {
        assert!(applies(rule, rating(Verdict::Better, None), Aim::SimplerIr, &body), "{body}");
        assert!(!applies(rule, rating(Verdict::Better, None), Aim::MachineCode, &body), "{body}");
    }
}

#[test]
fn a_small_gain_does_not_disturb_a_function_that_spills() {
    let function = |live: usize| {
        let loads: String = (0..live).map(|n| format!("%v{n} = load volatile i32, ptr %p;")).collect();
        let stores: String = (0..100).map(|n| format!("store volatile i32 %v{}, ptr %p;", n % live)).collect();
        format!(
            "define i32 @f(i32 %x, ptr %p) {{ {loads} br label %next; next: {stores}
               %a = and i32 %x, 1; %r = lshr i32 %a, 1; store i32 %r, ptr %p; ret i32 %a }}"
        )
    };
    let is_folded = |live| !opt(&function(live), &["--aim", "machine-code"]).contains("lshr");
    assert!(is_folded(4) && !is_folded(40));
}

#[test]
fn measuring_stores_how_real_functions_change() {
    let folder = Folder::new();
    folder.write("own.rules", format!("{HALVES}\nx * 8 => x << 3 for i32"));
    folder.run(&["rules", "import", "own.rules"], 0);
    let text = format!(
        "@g = global i32 0; define i32 @f(i32 noundef %x) {{ {HALVES_BODY}; ret i32 %r }};
         define void @h(i32 %x) {{ %r = mul i32 %x, 8; store i32 %r, ptr @g; ret void }}"
    );
    folder.write("f.ll", text.replace(';', "\n"));
    let found = folder.run(&["rules", "measure", "f.ll", "--json"], 0).json();
    let mut counts: Vec<_> = found.iter().map(|it| ["better", "same", "worse"].map(|key| it[key].as_u64())).collect();
    counts.sort();
    assert_eq!(counts, [[0, 1, 0].map(Some), [1, 0, 0].map(Some)]);
    let store = peepsmith::rules::Store::open(&folder.path("peepsmith.db")).unwrap();
    assert_eq!(store.evidence(HALVES.parse::<Rule>().unwrap().id()).unwrap()[0].1.better, 1);
    assert!(folder.run(&["rules", "measure", "own.rules"], 2).stderr.contains("own.rules"));
}

/// Follows a chain of indices, which `extension` widens.
fn chase(extension: &str) -> String {
    format!(
        "define i32 @f(ptr %p) {{ entry: %first = load i32, ptr %p; br label %loop;
         loop: %i = phi i32 [%first, %entry], [%next, %loop]; %w = {extension} i32 %i to i64;
           %at = getelementptr i32, ptr %p, i64 %w; %next = load i32, ptr %at;
           %more = icmp ne i32 %next, 0; br i1 %more, label %loop, label %done;
         done: ret i32 %next }}"
    )
}

#[test]
fn an_index_is_extended_by_its_loads() {
    for extension in ["zext", "sext"] {
        let (before, after) = (chase(extension), widened(&chase(extension)));
        assert!(after.contains("phi i64") && after.matches(extension).count() == 2, "{after}");
        let after: String = after.lines().map(|line| format!("{}\n", line.split(';').next().unwrap())).collect();
        assert!(machine_instructions(&after) < machine_instructions(&before), "{after}");
    }
}

#[test]
fn nothing_is_widened_for_size_or_on_another_architecture() {
    assert!(!widened(&format!("target triple = \"aarch64-linux-gnu\"; {}", chase("sext"))).contains("phi i64"));
    assert!(!widened(&chase("sext").replace("%p) {", "%p) optsize {")).contains("phi i64"));
}

#[test]
fn a_step_is_widened_only_if_it_cannot_wrap() {
    let walk = |start, flags| {
        widened(&format!(
            "define void @f(ptr %p) {{ entry: br label %loop;
             loop: %i = phi i32 [{start}, %entry], [%next, %loop]; %w = sext i32 %i to i64;
               %at = getelementptr i8, ptr %p, i64 %w; %byte = load i8, ptr %at; %step = sext i8 %byte to i32;
               %next = add {flags} i32 %i, %step; %more = icmp ne i8 %byte, 0; br i1 %more, label %loop, label %done;
             done: ret void }}"
        ))
    };
    let text = walk("-3", "nsw nuw");
    assert!(text.contains("phi i64 [ -3, %entry ]") && text.contains("add nsw i64"), "{text}");
    assert!(walk("undef", "nsw").contains("phi i64 [ 0, %entry ]"));
    assert!(walk("-3", "nuw").contains("add nuw i32"));
}

#[test]
fn widening_keeps_clear_of_exception_edges() {
    let text = widened(
        "declare i32 @g(ptr); declare i32 @personality(...);
         define void @f(ptr %p) personality ptr @personality {
         entry: %a = load i32, ptr %p; br label %loop;
         loop: %i = phi i32 [%a, %entry], [%b, %next]; %w = sext i32 %i to i64; call void asm \"nop\", \"r\"(i32 %i);
           %at = getelementptr i8, ptr %p, i64 %w; %r = invoke i32 @g(ptr %at) to label %next unwind label %pad;
         next: %b = load i32, ptr %p; %d = invoke i32 @g(ptr %p) to label %loop unwind label %pad;
         pad: %j = phi i32 [1, %loop], [2, %next]; %e = landingpad i32 cleanup; %k = sext i32 %j to i64;
           store i64 %k, ptr %p; ret void }",
    );
    assert!(text.contains("%i = trunc i64") && text.contains("%j = phi i32"), "{text}");
}
