//! The rewriter on floats and vectors: what it must do, and what it must leave alone.

use peepsmith::formats::{Input, llvm::Source};
use peepsmith::ir::Target;
use peepsmith::rewrite::{Aim, Options, RuleSet, rewrite, rewrite_module, simplify};
use peepsmith::rules::{ByGoal, Rating, Rule, Verdict, Verdicts};

/// `V` stands for `<2 x i8>` and `F` for `<2 x float>`.
fn parse(text: &str) -> Source {
    let text = text.replace(';', "\n").replace('V', "<2 x i8>").replace('F', "<2 x float>");
    Source::parse(&Input::new("t.ll", text)).unwrap()
}

/// The rule that turns one body into the other.
fn stated(signature: &str, src: &str, tgt: &str) -> Rule {
    let (result, params) = signature.split_once(" (").unwrap();
    let define = |name, body| format!("define {result} @{name}({params} {{ {body}; ret {result} %r }}");
    Rule::from_rewrite(&parse(&(define("src", src) + &define("tgt", tgt))).rewrite().unwrap().item).unwrap()
}

/// The function after `rules`, if one of them applied. `%r` is its result.
fn after(rules: &[Rule], header: &str, body: &str) -> Option<String> {
    let (text, is_applied) = rewritten(rules, header, body);
    is_applied.then_some(text)
}

fn rewritten(rules: &[Rule], header: &str, body: &str) -> (String, bool) {
    let (result, rest) = header.split_once(" (").unwrap();
    let mut source = parse(&format!("declare void @use(...) define {result} @f({rest} {{ {body}; ret {result} %r }}"));
    let mut module = source.lift();
    let rules = RuleSet::new(rules.iter().map(|rule| (rule.id(), rule.clone())).collect());
    let reports = rewrite_module(&mut module, &rules, &Options::default());
    source.write_back(module).unwrap();
    let text = source.to_text().replace("<2 x i8>", "V").replace("<2 x float>", "F");
    (text, reports[0].applied.iter().any(|applied| applied.instance().is_some()))
}

#[track_caller]
fn has(text: Option<String>, part: &str) {
    assert!(text.as_ref().is_some_and(|text| text.contains(part)), "no `{part}` in {text:?}");
}

fn on_vectors(rule: &str, body: &str) -> Option<String> {
    after(&[rule.parse().unwrap()], "V (V %x, V %y, V noundef %d, i1 %c, <2 x i1> %m)", body)
}

#[test]
fn a_scalar_rule_holds_lane_by_lane() {
    let sum = "(x + C1) + C2 => x + (C1 + C2)";
    has(on_vectors(sum, "%a = add V %x, splat (i8 1); %r = add V %a, splat (i8 2)"), "add V %x, splat (i8 3)");
    has(on_vectors(sum, "%a = add V %x, <i8 1, i8 5>; %r = add V %a, <i8 2, i8 3>"), "add V %x, <i8 3, i8 8>");
    has(on_vectors(sum, "%a = add V %x, <i8 1, i8 poison>; %r = add V %a, splat (i8 2)"), "add V %x, splat (i8 3)");
    assert_eq!(on_vectors(sum, "%a = add V %x, <i8 1, i8 undef>; %r = add V %a, splat (i8 2)"), None);
    assert_eq!(on_vectors("x + 0 => x for i16", "%r = add V %x, zeroinitializer"), None);
    assert_eq!(on_vectors("x + 0 => x", "%r = add V %x, <i8 0, i8 1>"), None);
    has(on_vectors("x + 0 => x", "%r = add V %x, <i8 poison, i8 0>"), "ret V %x");
}

#[test]
fn a_condition_must_hold_in_every_lane() {
    let rule = "udiv(x, C) => x >>u log2(C) if pow2(C)";
    has(on_vectors(rule, "%r = udiv V %x, <i8 2, i8 8>"), "lshr V %x, <i8 1, i8 3>");
    assert_eq!(on_vectors(rule, "%r = udiv V %x, <i8 2, i8 6>"), None);
    assert_eq!(on_vectors(rule, "%r = udiv V %x, <i8 2, i8 0>"), None);

    let rule = "smax(x, 0) => x if nonneg(x)";
    let clamped = |mask| {
        format!(
            "%a = lshr V %x, splat (i8 1); %s = shufflevector V %a, V %y, <2 x i32> {mask};
             %r = call V @llvm.smax.v2i8(V %s, V zeroinitializer)"
        )
    };
    has(on_vectors(rule, &clamped("<i32 1, i32 0>")), "ret V %s");
    assert_eq!(on_vectors(rule, &clamped("<i32 1, i32 2>")), None);
    let regrouped = "%w = bitcast V %x to i16; %h = lshr i16 %w, 1; %s = bitcast i16 %h to V;
        %r = call V @llvm.smax.v2i8(V %s, V zeroinitializer)";
    assert_eq!(on_vectors(rule, regrouped), None);
}

#[test]
fn one_scalar_condition_is_no_vector_of_them() {
    let rule = "select(c, 1, 0) => zext(c)";
    assert_eq!(on_vectors(rule, "%r = select i1 %c, V splat (i8 1), V zeroinitializer"), None);
    has(on_vectors(rule, "%r = select <2 x i1> %m, V splat (i8 1), V zeroinitializer"), "zext <2 x i1> %m to V");
}

#[test]
fn a_reused_value_may_not_have_a_poison_lane_that_a_select_hid() {
    let rule = "select(x == 0, 1, x + 1) => x + 1";
    let body = |one| {
        format!(
            "%z = icmp eq V %x, zeroinitializer; %a = add V %x, {one}; %r = select <2 x i1> %z, V splat (i8 1), V %a"
        )
    };
    has(on_vectors(rule, &body("splat (i8 1)")), "ret V %a");
    assert_eq!(on_vectors(rule, &body("<i8 1, i8 poison>")), None);
}

#[test]
fn a_rule_on_vectors_holds_at_its_own_lanes_and_masks() {
    let swap = |ty: &str, mask: &str| {
        format!("%a = shufflevector {ty} %x, {ty} poison, {mask}; %r = shufflevector {ty} %a, {ty} poison, {mask}")
    };
    let rule = [stated("V (V %x)", &swap("V", "<2 x i32> <i32 1, i32 0>"), "%r = add V %x, zeroinitializer")];
    has(after(&rule, "V (V %x)", &swap("V", "<2 x i32> <i32 1, i32 0>")), "add V %x, zeroinitializer");
    assert_eq!(after(&rule, "V (V %x)", &swap("V", "<2 x i32> <i32 1, i32 1>")), None);
    assert_eq!(after(&rule, "<2 x half> (<2 x half> %x)", &swap("<2 x half>", "<2 x i32> <i32 1, i32 0>")), None);
}

#[test]
fn a_new_intrinsic_needs_the_processor() {
    let plain =
        "%a = zext <16 x i16> %x to <16 x i32>; %b = mul <16 x i32> %a, %a; %c = lshr <16 x i32> %b, splat (i32 16);
        %r = trunc <16 x i32> %c to <16 x i16>";
    let signature = "<16 x i16> (<16 x i16> noundef %x)";
    let rule = [stated(signature, plain, "%r = call <16 x i16> @llvm.x86.avx2.pmulhu.w(<16 x i16> %x, <16 x i16> %x)")];
    has(after(&rule, &format!(r#"{signature} "target-features"="+avx2""#), plain), "@llvm.x86.avx2.pmulhu.w");
    assert_eq!(after(&rule, &format!(r#"{signature} "target-features"="+avx""#), plain), None);
    assert_eq!(after(&rule, signature, plain), None);
}

const FLOATS: &str = "float (float %x, float %y)";

#[test]
fn a_float_rule_holds_on_vectors_but_not_where_floats_mean_otherwise() {
    let rule = [stated(FLOATS, "%n = fneg float %y; %r = fadd float %x, %n", "%r = fsub float %x, %y")];
    has(after(&rule, "F (F %x, F %y)", "%n = fneg F %y; %r = fadd fast F %n, %x"), "fsub F %x, %y");
    let body = "%n = fneg float %y; %r = fadd float %x, %n";
    has(after(&rule, FLOATS, body), "fsub float %x, %y");
    assert_eq!(after(&rule, &format!(r#"{FLOATS} "denormal-fp-math"="preserve-sign""#), body), None);
    assert_eq!(after(&rule, "double (double %x, double %y)", &body.replace("float", "double")), None);
}

#[test]
fn a_result_that_the_proof_picked_must_go_unseen() {
    let body = |flags, seen| format!("%a = fmul {flags} float %x, 1.0; {seen} %n = fneg float %a; %r = fneg float %n");
    let rule = [stated(FLOATS, &body("", ""), "%r = select i1 true, float %x, float %x")];
    let seen = "call void (...) @use(float %a);";
    has(after(&rule, FLOATS, &body("", "")), "select");
    assert_eq!(after(&rule, FLOATS, &body("", seen)), None);
    has(after(&rule, FLOATS, &body("fast", seen)), "fmul nnan ninf float %x");
}

#[test]
fn classes_come_from_attributes_operations_and_tests() {
    let is_nan = "%r = fcmp uno float %v, 0.0";
    for (params, start) in [
        ("float nofpclass(nan) %v", ""),
        ("i32 %i", "%f = sitofp i32 %i to float; %v = fadd float %f, 1.0;"),
        ("float %x", "%t = fcmp olt float %x, 3.0; call void @llvm.assume(i1 %t); %v = fneg float %x;"),
        (
            "float %v",
            "%t = call i1 @llvm.is.fpclass.f32(float %v, i32 3); br i1 %t, label %a, label %b; a: ret i1 true; b:",
        ),
    ] {
        has(Some(rewritten(&[], &format!("i1 ({params})"), &format!("{start} {is_nan}")).0), "ret i1 false");
    }
    for start in [
        "%v = fsub float %x, %x;",
        "%v = call float @llvm.sqrt.f32(float %x);",
        "%v = fmul float %x, 0.0; %t = fcmp ult float %v, 3.0; call void @llvm.assume(i1 %t);",
    ] {
        let body = format!("{start} {is_nan}");
        has(Some(rewritten(&[], "i1 (float nofpclass(nan) %x)", &body).0), "fcmp uno");
    }
}

#[test]
fn operations_on_constants_fold_unless_they_choose() {
    let folded = |result, body| Some(rewritten(&[], &format!("{result} ()"), body).0);
    has(
        folded("F", "%r = fadd F <float 1.0, float poison>, splat (float 0.5)"),
        "ret F <float 1.500000e+00, float poison>",
    );
    has(folded("i8", "%r = call i8 @llvm.vector.reduce.add.v2i8(V <i8 3, i8 4>)"), "ret i8 7");
    has(folded("float", "%r = fdiv float 0.0, 0.0"), "fdiv");
    has(folded("V", "%r = udiv V splat (i8 4), <i8 2, i8 0>"), "udiv");
}

#[test]
fn after_an_optimizer_only_the_vector_that_was_priced_counts() {
    let rule: Rule = "udiv(x, C) => x >>u log2(C) if pow2(C) for i64".parse().unwrap();
    let by_goal = |verdict| Some(ByGoal { speed: verdict, size: verdict });
    let rating =
        Rating { types: [Verdict::Better, Verdict::Better, Verdict::Worse].map(by_goal).into(), evidence: None };
    let verdicts = Verdicts([(Target::X86_64, [(rule.id(), rating)].into())].into());
    let rules = RuleSet::new(vec![(rule.id(), rule)]).rated(verdicts);
    let options = Options { aim: Aim::MachineCode, target: Some(Target::X86_64), ..Options::default() };
    for (lanes, divisor, applies) in [
        (2, "splat (i64 4)", true),
        (2, "<i64 4, i64 8>", false),
        (3, "splat (i64 4)", false),
        (4, "splat (i64 4)", false),
    ] {
        let ty = format!("<{lanes} x i64>");
        let mut module =
            parse(&format!("define {ty} @f({ty} %x) {{ %r = udiv {ty} %x, {divisor}; ret {ty} %r }}")).lift();
        assert_eq!(rewrite(&mut module.functions[0], &rules, &options).changed(), applies, "{ty} {divisor}");
    }
}

#[test]
fn an_expression_of_vectors_is_simplified() {
    let text = "define V @f(V %x) { %a = add V %x, <i8 1, i8 5>; %r = add V %a, splat (i8 2); ret V %r }";
    let rule: Rule = "(x + C1) + C2 => x + (C1 + C2)".parse().unwrap();
    let (simplified, _) = simplify(&parse(text).fragment().unwrap().item, &RuleSet::new(vec![(rule.id(), rule)]));
    assert_eq!(simplified.fragment.graph.display(simplified.replacement).to_string(), "add(x0, [3, 7])");
}
