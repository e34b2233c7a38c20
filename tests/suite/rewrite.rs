//! The rewriter on chosen functions: what it must do, and what it must leave alone.

use peepsmith::formats::{Input, llvm::Source};
use peepsmith::ir::{Flags, Function, Inst, Kind, Op, Signature, SymbolId, Type, Value};
use peepsmith::passes::{self, Language, optimize};
use peepsmith::prove::Prover;
use peepsmith::prove::rule::{RuleVerdict, prove_rule};
use peepsmith::rewrite::{Options, Report, RuleSet, Stop, matches, matches_of, rewrite, simplify};
use peepsmith::rules::Rule;

use crate::random_functions::trap_rules;

fn rule_set(texts: &[&str]) -> RuleSet {
    RuleSet::new(texts.iter().map(|text| text.parse::<Rule>().unwrap()).map(|rule| (rule.id(), rule)).collect())
}

/// Reads a body whose lines are parted by `;`.
fn parse(body: &str) -> Source {
    let head = "declare void @use(i8)\ndefine i8 @f(i8 %x, i8 %y, i8 noundef %d, i1 %c) {\nentry:\n";
    Source::parse(&Input::new("f.ll", format!("{head}{}\n}}", body.replace(';', "\n")))).unwrap()
}

fn run(rules: &RuleSet, body: &str, limit: Option<usize>) -> (String, Report) {
    let mut source = parse(body);
    let mut module = source.lift();
    let report = rewrite(&mut module.functions[0], rules, &Options { limit, ..Options::default() });
    source.write_back(module).unwrap();
    (source.to_text(), report)
}

#[track_caller]
fn becomes(rule: &str, body: &str, expected: &str) {
    let (text, _) = run(&rule_set(&[rule]), body, None);
    assert!(text.contains(expected), "no `{expected}` in\n{text}");
}

#[track_caller]
fn stays(rule: &str, body: &str) {
    let (text, report) = run(&rule_set(&[rule]), body, None);
    assert!(report.applied.iter().all(|applied| applied.instance().is_none()), "{text}");
}

#[test]
fn trap_rules_are_true() {
    for (_, rule) in trap_rules() {
        let verdict = prove_rule(&mut Prover::default(), &rule);
        assert!(matches!(verdict, RuleVerdict::Proved(_)), "{rule}: {}", verdict.display(&rule));
    }
}

#[test]
fn operands_commute_and_predicates_swap() {
    let body = "%a = icmp slt i8 %y, %x; %b = icmp eq i8 %y, %x; %o = or i1 %a, %b; %r = zext i1 %o to i8; ret i8 %r";
    let (text, _) = run(&rule_set(&["(x == y) | (x >s y) => x >=s y"]), body, None);
    assert!(text.contains("icmp sge i8 %x, %y") || text.contains("icmp sle i8 %y, %x"), "{text}");
    becomes("(x + C1) + C2 => x + (C1 + C2)", "%a = add i8 1, %x; %r = add i8 2, %a; ret i8 %r", "add i8 %x, 3");
}

#[test]
fn a_rule_applies_only_at_its_widths_and_with_its_flags() {
    stays("x + 0 => x for i16", "%r = add i8 %x, 0; ret i8 %r");
    stays("shl.nuw(x, y) >>u y => x", "%a = shl nsw i8 %x, %y; %r = lshr i8 %a, %y; ret i8 %r");
    becomes("shl.nuw(x, y) >>u y => x", "%a = shl nuw nsw i8 %x, %y; %r = lshr i8 %a, %y; ret i8 %r", "ret i8 %x");
}

#[test]
fn cost_counts_what_dies_and_what_is_there_already() {
    let (rule, parts) = ("(x & d) | (y & d) => (x | y) & d", "%a = and i8 %x, %d; %b = and i8 %y, %d");
    let (shown, end) = ("call void @use(i8 %a); call void @use(i8 %b)", "%r = or i8 %a, %b; ret i8 %r");
    becomes(rule, &format!("{parts}; {end}"), "%r = and i8");
    stays(rule, &format!("{parts}; {shown}; {end}"));
    let reusable = format!("{parts}; call void @use(i8 %a); %o = or i8 %y, %x; call void @use(i8 %o); {end}");
    becomes(rule, &reusable, "%o, %d");
    stays(rule, &reusable.replace("%o = or", "%o = or disjoint"));
}

#[test]
fn a_shared_value_goes_when_each_user_lets_go() {
    let body = "%w = zext i8 %x to i16; %a = icmp eq i16 %w, 1; %b = icmp eq i16 %w, 7; %o = or i1 %a, %b; \
        %r = select i1 %o, i8 1, i8 %y; ret i8 %r";
    let (text, _) = run(&rule_set(&["zext(x) == C => x == trunc(C) if C <u 256 for (i8, i16)"]), body, None);
    assert!(!text.contains("zext"), "{text}");
    stays("zext(x) == C => x == trunc(C) if C <u 256 for (i8, i16)", &body.replace("eq i16 %w, 7", "ult i16 %w, 7"));
}

#[test]
fn a_reused_value_loses_the_flags_that_a_select_guarded() {
    let body = "%z = icmp eq i8 %x, 0; %m = mul nsw i8 %x, 3; %r = select i1 %z, i8 0, i8 %m; ret i8 %r";
    becomes("select(x == 0, 0, x * C) => x * C", body, "%m = mul i8 %x, 3");
    // Only its flag shows that %a is at least 128, and the select would hide the poison.
    let body = "%a = add nuw i8 %d, 128; %r = select i1 %c, i8 %y, i8 %a; %s = icmp slt i8 %r, 0; \
        %z = zext i1 %s to i8; ret i8 %z";
    stays("select(c, y, x + C) <s 0 => select(c, y <s 0, true) if (x + C) <s 0", body);
}

#[test]
fn a_freeze_that_others_see_stays_in_step_with_the_replacement() {
    let body = "%a = add nsw i8 %d, 1; %f = freeze i8 %a; call void @use(i8 %f); %r = sub i8 %f, 1; ret i8 %r";
    becomes("freeze(x + 1) - 1 => x if noundef(x)", body, "%a = add i8 %d, 1");
}

#[test]
fn facts_hold_only_where_their_test_ran() {
    let (rule, test) = ("sdiv(x, 16) => x >>u 4 if nonneg(x)", "%t = icmp sgt i8 %x, 2");
    let (divide, assume) = ("%r = sdiv i8 %x, 16", "call void @llvm.assume(i1 %t)");
    stays(rule, &format!("{divide}; ret i8 %r"));
    becomes(rule, &format!("{test}; {assume}; {divide}; ret i8 %r"), "lshr");
    stays(rule, &format!("{test}; {divide}; call void @use(i8 %r); {assume}; ret i8 %r"));
    let branch = format!("{test}; br i1 %t, label %yes, label %no; yes:");
    becomes(rule, &format!("{branch}; {divide}; ret i8 %r; no:; ret i8 0"), "lshr");
    stays(rule, &format!("{branch}; ret i8 0; no:; {divide}; ret i8 %r"));
    stays(rule, &format!("{branch}; br label %no; no:; {divide}; ret i8 %r"));
    stays(rule, &format!("{test}; br i1 %t, label %join, label %no; no:; br label %join; join:; {divide}; ret i8 %r"));
    stays(rule, &format!("%a = and i8 %x, 127; %f = freeze i8 %a; {}; ret i8 %r", divide.replace("%x", "%f")));
}

#[test]
fn ranges_go_through_loops() {
    let body = |end| {
        format!(
            "br label %loop; loop:; %i = phi i8 [0, %entry], [%n, %loop]; %r = and i8 %i, 63; call void @use(i8 %r); \
            %n = add i8 %i, 1; %t = icmp ne i8 %n, {end}; br i1 %t, label %loop, label %done; done:; ret i8 0"
        )
    };
    becomes("x & C => x if (x & ~C) == 0", &body(64), "@use(i8 %i)");
    stays("x & C => x if (x & ~C) == 0", &body(65));
}

#[test]
fn facts_go_with_the_flags_that_they_came_from() {
    // %s is at least 128 only because it would be poison otherwise, and %f then hides that poison.
    let rules = rule_set(&["(x + C1) + C2 => x + (C1 + C2)", "freeze(x) => x if noundef(x)"]);
    let body = "%a = add nuw i8 %d, 100; %s = add nuw i8 %a, 28; %h = lshr i8 %s, 1; %f = freeze i8 %h; \
        %r = and i8 %f, 64; ret i8 %r";
    assert!(run(&rules, body, None).0.contains("and i8 %h, 64"));
}

#[test]
fn changing_undemanded_bits_drops_the_flags_of_users() {
    let (rule, body) = ("x & C => x if demanded(C)", "%a = and i8 %x, 15; %s = add nsw i8 %a, 1; %r = shl i8 %s, 4");
    becomes(rule, &format!("{body}; ret i8 %r"), "%s = add i8 %x, 1");
    stays(rule, &format!("{body}; call void @use(i8 %s); ret i8 %r"));
}

#[test]
fn the_phi_of_a_loop_is_no_choice_between_its_operands() {
    let body = "br label %loop; loop:; %p = phi i8 [0, %entry], [%f, %loop]; %f = freeze i8 %x; %r = and i8 %p, %f; \
        call void @use(i8 %r); br i1 %c, label %loop, label %done; done:; ret i8 0";
    stays("phi(c, x, 0) & x => phi(c, x, 0) if noundef(x)", body);
}

#[test]
fn a_pointer_plus_a_constant_is_a_sum() {
    let body = "%p = alloca [64 x i8]; %a = getelementptr inbounds {i32, i32}, ptr %p, i64 2, i32 1; \
        %b = getelementptr i16, ptr %a, i64 -3; %r = load i8, ptr %b; ret i8 %r";
    becomes("(x + C1) + C2 => x + (C1 + C2)", body, "%b = getelementptr i8, ptr %p, i64 14");
    becomes("(x + C) + -C => x", &body.replace("-3", "-10"), "load i8, ptr %p");
    stays("(x + C1) + C2 => x + (C1 + C2) for i32", body);
    stays("(x + C1) + C2 => x | (C1 + C2) if (x & (C1 + C2)) == 0", body);
    stays("(x + C1) + C2 => (C1 + C2 - 1) - ~x", body);
}

#[test]
fn constants_fold_under_a_phi_and_may_turn_out_to_be_its_branch() {
    let body = |middle: &str, phi: &str| {
        format!(
            "br i1 %c, label %yes, label %end; yes:; {middle}; more:; br label %end; end:; %p = phi i8 {phi}; \
            %t = icmp eq i8 %p, 7; %r = select i1 %t, i8 %x, i8 %y; ret i8 %r"
        )
    };
    let (rule, jump, fork) =
        ("x + 0 => x", "br label %more", "%u = trunc i8 %d to i1; br i1 %u, label %more, label %end");
    becomes(rule, &body(jump, "[7, %more], [0, %entry]"), "select i1 %c");
    becomes(rule, &body(jump, "[0, %more], [7, %entry]"), "phi i1 [ false, %more ], [ true, %entry ]");
    becomes(rule, &body(fork, "[7, %more], [7, %yes], [0, %entry]"), "select i1 %c");
    becomes(rule, &body(fork, "[7, %more], [0, %yes], [0, %entry]"), "phi i1");
    becomes(rule, &body(jump, "[7, %more], [undef, %entry]"), "phi i8");
    becomes(
        rule,
        &body(jump, "[7, %more], [0, %entry]")
            .replace("icmp eq i8 %p, 7", "udiv i8 9, %p")
            .replace("select i1 %t, i8 %x, i8", "xor i8 %t,"),
        "udiv",
    );
}

/// `body` after `opt`'s usual passes, with the rule that merges displacements.
fn optimized(body: &str) -> String {
    let mut source = parse(body);
    let mut module = source.lift();
    optimize(&mut module, &rule_set(&["(x + C1) + C2 => x + (C1 + C2)"]), &passes::Options::new(Language::LLVM));
    source.write_back(module).unwrap();
    source.to_text()
}

#[test]
fn an_index_gives_up_its_constant_unless_the_sum_can_wrap() {
    let address = |sum: &str, extension: &str| {
        optimized(&format!(
            "%p = load ptr, ptr inttoptr (i64 8 to ptr); %s = {sum}; %i = {extension} i8 %s to i64; \
            %a = getelementptr inbounds i32, ptr %p, i64 %i; %r = load i8, ptr %a; ret i8 %r"
        ))
    };
    for (sum, extension, bytes) in
        [("add nsw i8 %x, -3", "sext", -12), ("sub nsw i8 %x, -128", "sext", 512), ("add nuw i8 -3, %x", "zext", 1012)]
    {
        let text = address(sum, extension);
        let parts = [&format!("{extension} i8 %x"), "getelementptr [4 x i8], ptr %p", &format!("i64 {bytes}\n")];
        assert!(parts.iter().all(|part| text.contains(part)) && !text.contains("inbounds"), "{text}");
    }
    for (sum, extension) in [("add nuw i8 %x, 3", "sext"), ("add nsw i8 %x, 3", "zext"), ("sub nsw i8 3, %x", "sext")] {
        assert!(address(sum, extension).contains("inbounds i32"), "{sum}");
    }
}

#[test]
fn an_operation_sinks_under_a_phi_with_the_flags_of_all_its_edges() {
    let body = "%a = add nuw nsw i8 %x, 1; br label %loop; loop:; %i = phi i8 [%a, %entry], [%n, %loop]; \
        call void @use(i8 %i); %n = add nsw i8 %i, 1; br i1 %c, label %loop, label %done; done:; ret i8 0";
    let text = optimized(body);
    assert!(text.contains("[ %x, %entry ], [ %i, %loop ]") && text.contains("%i = add nsw i8"), "{text}");
    for other in [body.replace("%i, 1", "%i, 2"), body.replace("ret i8 0", "ret i8 %n")] {
        assert!(optimized(&other).contains("[ %a, %entry ]"));
    }
}

#[test]
fn a_cycle_is_stopped_and_named() {
    let rules = rule_set(&["x - C => x + -C", "x + C => x - -C", "x * 1 => x"]);
    let (text, report) = run(&rules, "%a = sub i8 %x, 3; %r = mul i8 %a, 1; ret i8 %r", None);
    assert!(!text.contains("mul") && report.stop == Stop::Fixpoint);
    let [cycle] = &report.cycles[..] else { panic!("{:?}", report.cycles) };
    assert!(cycle.len() == 2 && cycle.iter().all(|&id| !rules.get(id).unwrap().to_string().contains("mul")));
}

#[test]
fn a_limit_keeps_the_first_rewrites() {
    let (rules, body) =
        (rule_set(&["x + 0 => x"]), "%a = add i8 %x, 0; %b = add i8 %a, 0; %r = add i8 %b, 0; ret i8 %r");
    for limit in 0..=4 {
        let (text, report) = run(&rules, body, Some(limit));
        assert_eq!((text.matches("add").count(), report.stop == Stop::Limit), (3 - limit.min(3), limit < 4));
    }
}

#[test]
fn only_operations_that_the_compiler_has_are_added() {
    let rules = rule_set(&["x * C => x << log2(C) if pow2(C)"]).limited_to(|op, _, width| (op, width) == (Op::Shl, 16));
    let body = "%a = mul i8 %x, 2; %w = zext i8 %a to i16; %b = mul i16 %w, 2; %r = trunc i16 %b to i8; ret i8 %r";
    let (text, _) = run(&rules, body, None);
    assert!(text.contains("mul i8") && text.contains("shl i16"), "{text}");
}

#[test]
fn matches_are_listed_even_where_they_do_not_pay() {
    let rules = rule_set(&["(x & d) | (y & d) => (x | y) & d"]);
    let body = "%a = and i8 %x, %d; %b = and i8 %y, %d; call void @use(i8 %a); call void @use(i8 %b); \
        %r = or i8 %a, %b; ret i8 %r";
    let found = matches(&parse(body).lift().functions[0], &rules);
    assert_eq!(found.iter().map(|found| found.removed).collect::<Vec<_>>(), [-1]);
}

#[test]
fn an_expression_is_simplified_to_a_refinement() {
    let rules = RuleSet::new(trap_rules());
    let question: Rule = "((x + 3) + -3) * 4 - 0 => x for i8".parse().unwrap();
    let fragment = question.instantiate(&[8]).fragment;
    let (simplified, _) = simplify(&fragment, &rules);
    assert_eq!(simplified.fragment.graph.display(simplified.replacement).to_string(), "shl(x0, 2)");
    assert_eq!(Prover::default().prove(&simplified), peepsmith::prove::Verdict::Proved);
    assert_eq!(matches_of(&fragment, &rules).len(), 3);
}

/// A function of one parameter, which returns what `link` makes of it `length` times over.
fn chain(length: usize, mut link: impl FnMut(&mut Function, Value) -> Value) -> Function {
    let ty = Type::Int(16);
    let mut function =
        Function::new(SymbolId::from_u32(0), Signature { params: vec![ty.into()], result: ty.into(), variadic: false });
    let (block, param) = (function.add_block(), function.params().next().unwrap());
    let last = (0..length).fold(param, |value, _| link(&mut function, value));
    function.append(block, Inst::new(Kind::Return, Type::Void), &[last]);
    function
}

#[test]
fn a_deep_chain_needs_no_deep_stack() {
    let mut function = chain(100_000, |function, value| {
        let one = function.int(1, 16);
        function.append(function.entry(), Inst::new(Kind::Op(Op::Add, Flags::empty()), Type::Int(16)), &[value, one])
    });
    let report = rewrite(&mut function, &RuleSet::new(trap_rules()), &Options::default());
    assert_eq!((function.all_insts().count(), report.stop), (2, Stop::Fixpoint));
    let sum = function.all_insts().next().unwrap();
    assert_eq!(function.as_int(function.args(sum)[1]), Some(100_000 % 65_536));
}
