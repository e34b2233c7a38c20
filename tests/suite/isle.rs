//! The export to Cranelift. `scripts/campaign cranelift` builds and runs it.

use crate::common::Ran;
use crate::rules::with_rules;

fn export(rules: &[&str]) -> Ran {
    with_rules(rules).run(&["rules", "export", "--db", "peepsmith.db", "--format", "isle"], 0)
}

/// The ISLE rules of one rule, each on a line and without its guards.
fn isle(rule: &str) -> Vec<String> {
    let text = export(&[rule]).stdout;
    let one_line = |rule: &str| {
        let lines = rule.lines().take_while(|line| !line.starts_with("(decl")).map(str::trim);
        lines.filter(|line| !line.starts_with("(if-let")).collect::<Vec<_>>().join(" ")
    };
    text.split("(rule (simplify").skip(1).map(|rule| one_line(&format!("simplify{rule}"))).collect()
}

#[test]
fn only_what_holds_in_cranelift_is_exported() {
    let false_there = [
        "add.nuw(x, y) >=u x => true for i8",
        "lshr(shl.nuw(x, y), y) => x for i8",
        "(x << y) == 0 => x == 0 if y == 0 for i8",
        "udiv(x, x) => 1 for i8",
        "sdiv(x, -1) => -x for i8",
        "select(x, 1, 0) => zext(x) for i32",
        "x | C => x if demanded(~C) for i8",
    ];
    let true_there = ["udiv(x, 4) => lshr(x, 2) for i32", "x << C >>u C => x & lshr(-1, C) for i8, i16, i32, i64"];
    let ran = export(&[&false_there[..], &true_there, &["x + 0 => x for i7"]].concat());
    assert!(ran.stderr.contains("exported 2 of 10") && ran.stderr.contains("7 left out: it is false"), "{ran:?}");
    let division = "(rule (simplify_skeleton (udiv x @ (value_type ty) (iconst_s ty 4)))
      (if-let $I32 ty)
      (ushr ty x (iconst_s ty 2)))";
    assert!(ran.stdout.contains(division) && ran.stdout.contains("(if-let (ty_int (fits_in_64 _)) ty)"), "{ran:?}");
}

#[test]
fn a_rule_subsumes_just_if_it_drops_a_variable() {
    let subsumes = |rule| {
        let texts = isle(rule);
        assert!(!texts.is_empty(), "{rule}");
        texts.iter().all(|text| text.contains("(subsume "))
    };
    for rule in [
        "x * 0 => 0 for i8",
        "(x ^ y) ^ y => x for i8",
        "select(x, y, y) => y for i8",
        "x + z == y + z => x == y for i8",
    ] {
        assert!(subsumes(rule), "{rule}");
    }
    for rule in ["x + 0 => x for i8", "(x | y) - (x & y) => x ^ y for i8", "urem(x, 1) => 0 for i8"] {
        assert!(!subsumes(rule), "{rule}");
    }
}

#[test]
fn a_pattern_is_written_in_each_order_that_differs() {
    let orders =
        ["simplify (isub ty (iadd ty x y) y)) (subsume x))", "simplify (isub ty (iadd ty y x) y)) (subsume x))"];
    assert_eq!(isle("(x + y) - y => x for i8"), orders);
    assert_eq!(isle("(x | y) - (x & y) => x ^ y for i8").len(), 2);
    assert_eq!(isle("(x & C1) & C2 => x & (C1 & C2) for i8").len(), 1);
}

#[test]
fn instructions_have_cranelifts_forms() {
    assert_eq!(isle("~x + 1 => -x for i8"), ["simplify (iadd ty (bnot ty x) (iconst_s ty 1))) (ineg ty x))"]);
    assert_eq!(isle("x - y == 0 => x == y for i32"), ["simplify (eq ty (isub ty x y) (iconst_s ty 0))) (eq ty x y))"]);
}

#[test]
fn dearer_rules_and_rearrangements_are_left_out() {
    let ran = export(&["x + x => x << 1 for i8", "(x + y) + z => x + (y + z) for i8", "x * 2 => x << 1 for i8"]);
    assert!(
        ran.stderr.contains("exported 1 of 3") && ran.stderr.contains("2 left out: it is no improvement"),
        "{ran:?}"
    );
}
