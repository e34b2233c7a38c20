//! Floats and vectors through `prove`, `search`, the text of rules, generalizing and the database.

use peepsmith::generalize::Generalizer;
use peepsmith::prove::rule::prove_rule;
use peepsmith::prove::{Limits, Prover};
use peepsmith::rules::Rule;
use serde_json::Value;

use crate::common::{Folder, cases};

fn with_files<'a>(args: &[&'a str], files: &'a [String]) -> Vec<&'a str> {
    args.iter().copied().chain(files.iter().map(String::as_str)).collect()
}

fn verdict(text: &str) -> String {
    let rule: Rule = text.parse().unwrap_or_else(|error| panic!("{text}: {error}"));
    prove_rule(&mut Prover::default(), &rule).display(&rule).to_string()
}

#[test]
fn reported_pairs_are_proved_and_miscompiles_refuted() {
    let (folder, right, wrong) = (Folder::new(), cases("tests/cases/typed"), cases("tests/cases/typed-unsound"));
    assert_eq!(folder.run(&with_files(&["prove", "--json"], &right), 0).json().len(), 24);
    let records = folder.run(&with_files(&["prove", "--json"], &wrong), 1).json();
    assert_eq!(records.iter().filter(|record| record["status"] == "refuted").count(), 9, "{records:?}");
}

#[test]
fn the_search_reaches_the_reported_sizes_and_writes_pairs_that_are_proved() {
    let (folder, files) = (Folder::new(), cases("tests/cases/typed"));
    let records = folder.run(&with_files(&["search", "--json", "--effort", "normal", "-o", "."], &files), 0).json();
    let size_of_target = |record: &Value| {
        let name = record["file"].as_str().unwrap().rsplit('/').next().unwrap();
        let row = include_str!("../cases/typed.tsv").lines().find(|row| row.starts_with(name)).unwrap();
        folder.run(&["prove", name], 0);
        row.split('\t').nth(3).unwrap().parse().ok()
    };
    let found = records.iter().filter(|record| record["status"] == "found");
    let reached = found.filter(|record| record["insts_after"].as_u64() <= size_of_target(record)).count();
    assert!(reached >= 24, "only {reached}: {records:?}");
}

#[test]
fn an_intrinsic_is_used_only_where_the_function_has_it() {
    let folder = Folder::new();
    let rule = |triple: &str, features: &str| {
        let text = format!(
            "target triple = \"{triple}\"
            define <16 x i16> @src(<16 x i16> noundef %p, <16 x i16> noundef %q) \"target-features\"=\"{features}\" {{
              %either = or <16 x i16> %p, %q
              %differ = xor <16 x i16> %p, %q
              %half = lshr <16 x i16> %differ, splat (i16 1)
              %out = sub <16 x i16> %either, %half
              ret <16 x i16> %out
            }}"
        );
        folder.write("f.ll", text);
        folder.run(&["search", "f.ll", "--json", "--effort", "quick"], 0).json()[0]["rule"].to_string()
    };
    assert!(rule("x86_64-linux-gnu", "+avx2").contains("=> pavg(x, y)"));
    assert_eq!(rule("x86_64-linux-gnu", "+sse4.2"), "null");
    assert_eq!(rule("aarch64-linux-gnu", "+neon"), "null");
}

#[test]
fn the_operations_of_a_result_can_be_chosen() {
    let folder = Folder::new();
    folder.write(
        "f.ll",
        "define float @f(float noundef %x) { %a = fneg float %x %b = fmul float %a, -2.0 ret float %b }",
    );
    let rule = |ops: &str| folder.run(&["search", "f.ll", "--json", "--ops", ops], 0).json()[0]["rule"].to_string();
    assert!(rule("fadd").contains("=> fadd(x, x)"), "{}", rule("fadd"));
    assert!(rule("fmul,fcmp").contains("=> fmul(x, 2.0)"));
    assert_eq!(rule("add"), "null");
}

#[test]
fn a_nan_is_a_choice_except_through_moves() {
    for (text, expected) in [
        ("fmul(x, 1.0) => x for f16, f32, f64", "proved"),
        ("fsub(-0.0, x) => fneg(x) for f32", "proved"),
        ("fneg(fmul(x, -1.0)) => x for f16", "proved"),
        ("fptrunc(fpext(x)) => x for (f16, f32)", "proved"),
        ("fptrunc(fpext(x)) => fptrunc(x) for (x, fpext, fptrunc) in (f32, f64, f16)", "proved"),
        ("fmul(x, 1.0) => x for <4 x f32>", "proved"),
        ("fadd(x, y) => fadd(fneg(fneg(y)), x) for f64", "proved"),
        ("fadd(x, fneg(y)) => fsub(x, y) for f64", "proved"),
        ("fneg(x) => fsub(-0.0, x) for f32", "refuted"),
        ("fabs(fmul(x, x)) => fmul(x, x) for f16", "refuted"),
        ("fabs(fmul.nnan(x, x)) => fmul.nnan(x, x) if noundef(x) for f16", "proved"),
        // The payload must come from an operand of the operation.
        (
            "select(funo(y, y), fsub(fabs(fmul(x, 0.0)), nan), 0.0) => select(funo(y, y), y, 0.0) if noundef(y) for f16",
            "refuted",
        ),
        ("bitcast(fadd(x, -0.0)) => bitcast(x) for (f32, i32)", "proved"),
        ("bitcast(fabs(x)) => bitcast(fadd(fabs(x), -0.0)) for (f32, i32)", "refuted"),
    ] {
        assert!(verdict(text).starts_with(expected), "{text}: {}", verdict(text));
    }
}

#[test]
fn zeros_have_signs_and_flags_make_poison() {
    for (text, expected) in [
        ("fadd(x, 0.0) => x for f32", "refuted"),
        ("fadd.nsz(x, 0.0) => x for f32", "proved"),
        ("fadd(x, -0.0) => fadd.nsz(x, 0.0) for f32", "refuted"),
        ("select(foeq(x, 0.0), 0.0, x) => x for f64", "refuted"),
        ("minnum(x, y) => minimumnum(x, y) for f32", "proved"),
        ("minimumnum(x, y) => minnum(x, y) for f32", "refuted"),
        ("fmuladd(x, y, z) => fma(x, y, z) for f16", "proved"),
        ("fma(x, y, z) => fmuladd(x, y, z) for f16", "refuted"),
        ("fsub.nnan(x, x) => 0.0 for f32", "proved"),
        ("fsub(x, x) => 0.0 for f32", "refuted"),
        ("fsub(x, x) => 0.0 if is_fpclass(x, 504) for f32", "proved"),
        ("fptosi_sat(x) => fptosi(x) for (f32, i8)", "refuted"),
        ("fptosi(x) => fptosi_sat(x) for (f32, i8)", "proved"),
        ("fptosi(ftrunc(x)) => fptosi(x) for (x, fptosi) in (f64, i32)", "proved"),
        ("fptosi(floor(x)) => fptosi(x) for (x, fptosi) in (f64, i32)", "refuted"),
    ] {
        assert!(verdict(text).starts_with(expected), "{text}: {}", verdict(text));
    }
}

#[test]
fn poison_and_undef_are_per_lane_and_undefined_behaviour_is_not() {
    for (text, expected) in [
        ("extract(insert(x, y, 1), 1) => y for (x, y) in (<2 x i8>, i8)", "proved"),
        ("extract(x, 0) => trunc(bitcast(x)) for (x, trunc, bitcast) in (<2 x i8>, i8, i16)", "refuted"),
        ("trunc(bitcast(x)) => extract(x, 0) for (x, trunc, bitcast) in (<2 x i8>, i8, i16)", "proved"),
        ("x & [0, -1] => shuffle(x, 0, [2, 1]) for <2 x i8>", "proved"),
        ("shuffle(x, 0, [2, 1]) => x & [0, -1] for <2 x i8>", "refuted"),
        ("extract(x, 0) /u extract(y, 0) => extract(x /u y, 0) for <2 x i8>", "refuted"),
        ("extract(x /u y, 0) => extract(x, 0) /u extract(y, 0) for <2 x i8>", "proved"),
        // One use of an `undef` gives both lanes the same value, and two uses do not.
        (
            "shuffle(insert(poison, x, 0), poison, [0, 0, 1]) => insert(insert(poison, x, 0), x, 1) for (x, insert) in (i8, <3 x i8>)",
            "refuted",
        ),
    ] {
        assert!(verdict(text).starts_with(expected), "{text}: {}", verdict(text));
    }
    let shown = verdict("shuffle(x, x, [1, 0]) => x for <2 x f32>");
    assert!(shown.contains("in lane 0") && shown.contains("x = <2 x f32> <"), "{shown}");
}

#[test]
fn rules_read_back_from_their_text() {
    let texts = [
        "fogt(fmul(x, C), 0.0) => fogt(x, 0.0) if foge(C, 1.0) for f16, f32",
        "fadd(x, bits(0x7c01)) => nan for f16",
        "extract(shuffle(x, poison, [1, 1, 1]), 2) => extract(x, 1) for <2 x i8>",
        "fmul(x, [1.0, -0.1, inf, nan(0x1)]) => fneg(x) for <4 x f32>",
        "reduce_add(zext(x)) != 0 => reduce_or(x) for (x, zext) in (<8 x i1>, <8 x i16>)",
        "sext(shuffle(x, poison, [0, 2, 4, 6])) => pmaddwd(x, [1, 0, 1, 0, 1, 0, 1, 0]) for (x, sext) in (<8 x i16>, <4 x i32>)",
        "select(x <s 0, -x, x) => abs(x) for <4 x i16>, <4 x i32>",
    ];
    for text in texts {
        assert_eq!(text.parse::<Rule>().map(|rule| rule.to_string()).as_deref(), Ok(text));
    }
    let id = |text: &str| text.parse::<Rule>().unwrap().id();
    assert_eq!(id("fneg(fneg(x)) => x for f32"), id("fneg(fneg(x)) => x for f64"));
    assert_ne!(id("select(x, y, y) => y for f32"), id("select(x, y, y) => y for i32"));
    assert_ne!(id("x & [0, -1] => x for <2 x i8>"), id("x & [0, -1] => x for <2 x i16>"));
    for (text, message) in [
        ("fadd(x, 1) => x for f32", "write this float as 1.0"),
        ("x + 1.5 => x for i32", "where an integer is wanted"),
        ("fadd(x, y) => x", "state types with `for`"),
        ("x & [1, 2, 3] => x for <2 x i8>", "has 3 lanes"),
        ("x & [1, 300] => x for <2 x i8>", "does not fit"),
        ("shuffle(x, x, y) => x for (x, y) in (<2 x i8>, <2 x i32>)", "ill typed"),
        ("x + 0 => x for <2 x i8>, <4 x i8>", "differ only in widths"),
        ("x + 0 => x for <16 x i64>", "ill typed"),
    ] {
        let error = text.parse::<Rule>().unwrap_err().to_string();
        assert!(error.contains(message), "{text}: {error}");
    }
}

#[test]
fn finds_become_general_rules() {
    for (found, general) in [
        ("fneg(fneg(fadd.nnan(x, y))) => fadd.nnan(x, y) for f32", "fneg(fneg(x)) => x for f16, f32, f64"),
        (
            "maximum(maximum(x, 2.0), 5.0) => maximum(x, 5.0) for f32",
            "maximum(maximum(x, C1), C2) => maximum(x, C2) if ",
        ),
        (
            "fneg(select(x, 3.0, 7.0)) => select(x, -3.0, -7.0) for f64",
            "fneg(select(x, C1, C2)) => select(x, fneg(C1), fneg(C2)) for ",
        ),
        ("extract(x + 7, 1) - 7 => extract(x, 1) for <2 x i8>", "extract(x + "),
    ] {
        let rule: Rule = found.parse().unwrap();
        let rules =
            Generalizer::default().generalize(&rule.instantiate(&rule.widths[0]), &mut Prover::new(Limits::default()));
        assert!(rules[0].to_string().starts_with(general), "{found} became {}", rules[0]);
    }
}

#[test]
fn stored_rules_are_listed_shown_and_exported() {
    let folder = Folder::new();
    folder.write(
        "typed.rules",
        "fneg(select(x, C1, C2)) => select(x, fneg(C1), fneg(C2)) for f32, f64
        (x | y) - lshr(x ^ y, 1) => pavg(x, y) for <8 x i16>",
    );
    let rules = |args: &[&str]| folder.run(&[&["rules"], args, &["--db", "typed.db"]].concat(), 0);
    rules(&["import", "typed.rules"]);
    rules(&["check"]);
    let listed = rules(&["list", "--json", "--op", "fneg"]).json();
    assert_eq!(listed.len(), 1);
    assert!(rules(&["show", listed[0]["id"].as_str().unwrap()]).stdout.contains("fneg float"));
    assert!(rules(&["export", "--format", "alive2"]).stdout.contains("@llvm.x86.sse2.pavg.w"));
    assert_eq!(rules(&["export", "--format", "smtlib"]).stdout.matches("(check-sat)").count(), 3);
    assert_eq!(rules(&["export", "--format", "json"]).json().len(), 2);
    for format in ["souper", "isle", "lean"] {
        assert!(rules(&["export", "--format", format]).stderr.contains("cannot state"));
    }
}
