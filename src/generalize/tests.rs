use super::*;
use crate::ir::{Fact, Op};
use crate::prove::Limits;
use crate::rules::{Entry, Occurrence, Proof, Store};

fn rule(text: &str) -> Rule {
    text.parse().unwrap()
}

fn generalize(text: &str) -> Vec<String> {
    let rule = rule(text);
    let rules = Generalizer::default().generalize(&rule.instantiate(&rule.widths[0]), &mut Prover::new(Limits::BRIEF));
    rules.iter().map(Rule::to_string).collect()
}

/// Checks the first rule that each rewrite gives, up to where the expected text ends.
fn check(cases: &[(&str, &str)]) {
    for (concrete, general) in cases {
        let found = generalize(concrete).remove(0);
        assert!(found.starts_with(general), "{concrete} gave {found}");
    }
}

#[test]
fn constants_become_expressions_under_a_precondition() {
    check(&[
        ("(x + 1) + 1 => x + 2 for i32", "(x + C1) + C2 => x + (C1 + C2) for i8, i16, i32, i64"),
        ("udiv(x, 16) => lshr(x, 4) for i16", "udiv(x, C) => lshr(x, log2(C)) if pow2(C) for i8, i16, i32, i64"),
        ("lshr(x << 3, 3) => x & 0x1fffffff for i32", "lshr(x << C, C) => x & lshr(-1, C) for i8, i16, i32, i64"),
        ("(x >s 3) & (x >s 10) => x >s 10 for i32", "(x >s C1) & (x >s C2) => x >s C1 if C1 >=s C2 for i8,"),
        (
            "sext(x) <s 100 => x <s 100 for (x, sext) in (i8, i32)",
            "sext(x) <s C => x <s trunc(C) if sext(trunc(C)) == C",
        ),
        ("select(x == -0x8000, 0x7fff, -x) => -smax(x, -0x7fff) for i16", "select(x == smin, smax, -x) => "),
        ("x + 0 => x for i32", "x + 0 => x for i1, i8, i16, i32, i64"),
    ]);
}

#[test]
fn what_the_proof_does_not_need_is_dropped() {
    check(&[
        ("sub.nsw(add.nuw(x * y, 5), 5) => x * y if x <u 9 && noundef(y) for i32", "(x + y) - y => x for i1, i8,"),
        ("x & 255 => x if x & -256 == 0 for i32", "x & C => x if (x & ~C) == 0 for i8,"),
        ("x & 255 => x if demanded(15) for i32", "x & C => x if demanded(C) for i8,"),
    ]);
}

#[test]
fn facts_are_weakened_as_far_as_they_go() {
    for (text, fact, expected) in [
        ("x & 255 => x for i32", Fact::Zeros(0xffff_fff1), "x & C => x if (x & ~C) == 0"),
        ("umin(x, 300) => x for i32", Fact::Zeros(0xffff_ff00), "umin(x, C) => x if x <u C + 1"),
        (
            "sdiv(x, 2) => lshr(x, 1) for i8",
            Fact::Bound(Op::Ule, 9),
            "sdiv(x, C) => lshr(x, log2(C)) if pow2(C) && nonneg(x)",
        ),
    ] {
        let mut rewrite = rule(text).instantiate(&rule(text).widths[0]);
        rewrite.fragment.inputs[0].facts.push(fact);
        assert_eq!(format!("{:#}", Generalizer::default().generalize(&rewrite, &mut Prover::default())[0]), expected);
    }
}

#[test]
fn what_the_proof_needs_is_kept() {
    check(&[
        ("add.nsw(x, 1) >s y => x >=s y for i32", "add.nsw(x, 1) >s y => x >=s y for"),
        ("select(x, y, false) => x & y if noundef(y)", "select(x, y, false) => x & y if noundef(y)"),
        (
            "lshr(x, 1) + (x & 1) => x - lshr(x, 1) if noundef(x) for i8",
            "lshr(x, 1) + (x & 1) => sub.nuw(x, lshr(x, 1)) if noundef(x)",
        ),
    ]);
}

#[test]
fn flags_pass_from_pattern_to_replacement() {
    let flagged = keeping_flags(&rule("add.nsw(add.nsw(x, 1), 1) => x + 2 for i32").instantiate(&[32])).unwrap();
    let rules = Generalizer::default().generalize(&flagged, &mut Prover::default());
    assert_eq!(
        format!("{:#}", rules[0]),
        "add.nsw(add.nsw(x, C1), C2) => add.nsw(x, C1 + C2) if !sadd_overflow(C1, C2)"
    );
    assert_eq!(keeping_flags(&rule("add.nsw(x + 1, 1) => x + 2 for i32").instantiate(&[32])), None);
}

#[test]
fn the_concrete_rule_stays_where_the_general_one_is_too_hard() {
    let rules = generalize("(x * 40 >u 2000000000) | umul_overflow(x, 40) => x >u 50000000 for i32");
    assert!(rules[0].contains("x * 40") && rules[0].contains("i32"), "{rules:?}");
    assert!(rules[1].contains("udiv(C2, C1)") && !rules[1].contains("i32"), "{rules:?}");
}

#[test]
fn a_false_rewrite_gives_no_rule() {
    assert_eq!(generalize("sdiv(x, 16) => ashr(x, 4) for i32"), [""; 0]);
    assert_eq!(generalize("x << 40 => x for i32"), [""; 0]);
}

#[test]
fn subsumption_needs_the_form_the_conditions_the_widths_and_the_gain() {
    for (general, specific, expected) in [
        ("x * C => x << log2(C) if pow2(C)", "8 * (x + y) => (x + y) << 3 for i32", true),
        ("x * C => x << log2(C) if pow2(C)", "x * 7 => (x << 3) - x if noundef(x) for i32", false),
        ("x * C => x << log2(C) if pow2(C)", "x * 1 => x", false),
        ("x * C => x << log2(C) if pow2(C) for i8", "x * 8 => x << 3 for i8, i32", false),
        ("x * C => x << log2(C) if pow2(C)", "mul.nuw(x, 8) => shl.nuw(x, 3)", false),
        ("(x >s y) | (x == y) => x >=s y", "(x == 5) | (5 <s x) => x >=s 5", true),
        ("(x + y) - y => x", "(x + C1) - C2 => x if C1 == C2", true),
        ("(x + y) - y => x", "(x + C1) - C2 => x if demanded(0)", false),
        ("x & C => x if x & ~C == 0", "x & 15 => x if x <u 9", true),
        ("x & 15 => x if x <u 9", "x & C => x if x & ~C == 0", false),
        ("x & C => x if demanded(C)", "x & 15 => x if demanded(3)", true),
        ("x & C => x if demanded(C)", "x & 15 => x if x <u 9", false),
        ("select(x, y, false) => x & y if noundef(y)", "select(x, x, false) => x & x", false),
        ("add.nsw(x, 1) >s x => true", "x + 1 >s x => true if x != smax", false),
    ] {
        assert_eq!(
            subsumes(&rule(general), &rule(specific), &mut Prover::default()),
            expected,
            "{general}; {specific}"
        );
    }
}

#[test]
fn a_subsumed_rule_passes_its_occurrences_on() {
    let rules = ["(x + 1) + 2 => x + 3", "(x + C) + 2 => x + (C + 2)", "(x + C1) + C2 => x + (C1 + C2)", "x + 0 => x"];
    let store = Store::in_memory().unwrap();
    for (site, rule) in (0..).zip(rules.map(rule)) {
        let added = store.write(|writer| {
            writer.add(&Entry::from(&rule), "test", &Proof { solver: String::new(), queries: 0 })?;
            writer.occurred(rule.id(), &Occurrence { site, ..Occurrence::default() })
        });
        added.unwrap();
    }
    assert_eq!(drop_subsumed(&store, &mut Prover::default()).unwrap(), 2);
    let left: Vec<_> =
        store.list(&Default::default()).unwrap().into_iter().map(|it| (it.entry.id, it.occurrences)).collect();
    assert_eq!(left, [(rule(rules[2]).id(), 3), (rule(rules[3]).id(), 1)]);
}
