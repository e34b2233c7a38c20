//! Prices against `llc`'s, and verdicts on rules whose worth is known.

use super::*;
use crate::ir::{Goal, Target};
use crate::rules::{Entry, Price, Proof, Rule, Standing, Store, Verdict};

const CHAIN: &str = "define i32 @f(i32 %x, i32 %y) ATTRIBUTES {
  %a = mul i32 %x, %y
  %b = shl i32 %a, %y
  ret i32 %b
}";

fn chain(header: &str, attributes: &str, target: Option<&Target>) -> Code {
    compile(format!("{header}\n{}", CHAIN.replace("ATTRIBUTES", attributes)).as_bytes(), target).unwrap().remove(0)
}

/// A store that has the rule, seen in each of `patterns`.
fn store_with(text: &str, patterns: &[&str]) -> (Store, Entry) {
    let (store, entry) = (Store::in_memory().unwrap(), Entry::from(&text.parse::<Rule>().unwrap()));
    let add = |writer: &crate::rules::Writer| {
        writer.add(&entry, "test", &Proof::default())?;
        (0..).zip(patterns).try_for_each(|(site, pattern)| writer.add_instance(entry.id, site, pattern))
    };
    store.write(add).unwrap();
    (store, entry)
}

fn compared(text: &str, patterns: &[&str], target: &Target) -> Comparison {
    let (store, entry) = store_with(text, patterns);
    Subject::of(&store, &entry).unwrap().unwrap().compare(&mut Pricer::new(target)).unwrap().unwrap().1
}

#[test]
fn code_is_priced_for_its_own_target_or_the_one_named() {
    let v3 = chain("", r#""target-cpu"="x86-64-v3""#, None);
    assert_eq!(v3.assembly, ["imull %esi, %edi", "shlxl %esi, %edi, %eax", "retq"]);
    // `llvm-mca -mcpu=x86-64-v3` gives `ret` three micro-operations.
    assert_eq!(v3.price, Price { instructions: 3, micro_ops: 5, latency: 4, bytes: 9 });
    assert!(chain("", "", None).assembly.contains(&"shll %cl, %eax".to_owned()));
    assert_eq!(chain("", r#""target-cpu"="x86-64""#, Some(&Target::X86_64_V3)), v3);

    let arm = chain(r#"target triple = "aarch64-unknown-linux-gnu""#, "", None);
    assert_eq!(arm.assembly, ["mul w8, w0, w1", "lsl w0, w8, w1", "ret"]);
    assert_eq!((arm.price.instructions, arm.price.bytes), (3, 12));
    assert_eq!(chain("", "", Some(&Target::AARCH64)), arm);
}

#[test]
fn a_tail_call_is_a_call_and_a_constant_is_loaded_in_time() {
    let latency = |body: &str| {
        let module = format!("define float @f(float %x) {{\n%r = {body}\nret float %r\n}}");
        compile(module.as_bytes(), None).unwrap()[0].price.latency
    };
    assert_eq!([latency("tail call float @llvm.floor.f32(float %x)"), latency("fadd float %x, 2.0")], [100, 4]);
}

#[test]
fn what_cannot_be_compiled_is_an_error() {
    let refusal = |name: &str| check_target(&name.parse().unwrap()).unwrap_err().to_string();
    assert!(refusal("pentium9").contains("no x86_64 processor `pentium9`"));
    assert!(refusal("aarch64:skylake").contains("no aarch64 processor `skylake`"));
    assert!(refusal("vax:").contains("no machine code for `vax`"));
    assert!(refusal("i386").contains("64-bit code"));
    assert!(compile(b"define i8 @f() { ret i9 0 }", None).unwrap_err().to_string().contains("line 1"));
    check_target(&"riscv64:generic-rv64:+m".parse().unwrap()).unwrap();
}

#[test]
fn a_rule_is_better_only_if_it_is_worse_in_no_context() {
    let verdicts = |text: &str, goal| {
        let rule: Rule = text.parse().unwrap();
        let rewrite = examples(&rule, 1)[0].specialize(&rule).0;
        Target::STANDARD
            .map(|it| Pricer::new(&it).appraise(std::slice::from_ref(&rewrite)).unwrap().unwrap().verdicts.get(goal))
    };
    let double_shift = "C1 << (x & C2) => fshl(C1, 1, x) if (C2 & (width - 1)) == width - 1 for i32";
    assert_eq!(verdicts(double_shift, Goal::Speed), [Verdict::Worse, Verdict::Worse, Verdict::Same]);
    assert_eq!(verdicts("(x & 1) != 0 => trunc(x) for i32", Goal::Speed), [Verdict::Same; 3]);
    let signed = "sdiv(x, 8) => lshr(x, 3) if nonneg(x) for i32";
    assert_eq!([verdicts(signed, Goal::Speed), verdicts(signed, Goal::Size)], [[Verdict::Better; 3]; 2]);
}

#[test]
fn floats_and_vectors_are_priced_where_they_compile() {
    let priced = |text: &str| {
        let (store, entry) = store_with(text, &[]);
        update(&store, Scope::All, |_, _| ()).unwrap();
        let pricings = store.pricings(entry.id).unwrap().into_iter();
        pricings.map(|it| format!("{} {}", it.summary.target, it.summary.verdict.name())).collect::<Vec<_>>()
    };
    assert_eq!(priced("fdiv(x, 4.0) => fmul(x, 0.25) for f32"), ["aarch64 same", "x86-64 same", "x86-64-v3 same"]);
    assert_eq!(priced("psign(x, x) => abs(x) for <4 x i32>").len(), 1);
}

#[test]
fn llvm_is_said_to_do_only_what_it_does() {
    for (text, standing) in [
        ("(-x & C) + x => (x + C) & ~C if mask(C) for i32", Standing::Missed),
        ("sdiv(x, C) => lshr(x, log2(C)) if pow2(C) && nonneg(x) for i32", Standing::Done),
        ("x * 8 => x << 3 for i32", Standing::Done),
        ("x << 1 => x + x if noundef(x) for i32", Standing::Undone),
        ("zext(x != 0) => umin(x, 1) for i32", Standing::Undone),
        ("(x << 3) + x => x * 9 if noundef(x) for i32", Standing::Done),
        ("~x <u y => uadd_overflow(x, y) for i32", Standing::SameCode),
        ("5 << (x & 31) => fshl(5, 1, x) for i32", Standing::NoGain),
    ] {
        assert_eq!(compared(text, &[], &Target::X86_64).summary.llvm, standing, "{text}");
    }
}

#[test]
fn rules_are_priced_with_the_constants_that_were_seen_and_only_once() {
    let text = "(x * C1) + (x * C2) => x * (C1 + C2) for i32, i64";
    let seen = ["(x * 1000) + (x * 77) for i64", "(x * 3) + (x * 6) for i64", "(x * 1000) + (x * 77) for i64"];
    assert!(compared(text, &seen, &Target::X86_64).reproducer.contains("mul i64 %x, 1077"));

    let (store, entry) = store_with(text, &seen);
    let priced = || update(&store, Scope::All, |_, _| ()).unwrap();
    assert_eq!([priced(), priced()], [1, 0]);
    let pricings = store.pricings(entry.id).unwrap();
    assert_eq!(pricings.iter().map(|pricing| pricing.types.iter().flatten().count()).collect::<Vec<_>>(), [6; 3]);
    for (site, due) in [(seen[0], 0), ("(x * 5) + (x * 11) for i32", 1)] {
        store.write(|writer| writer.add_instance(entry.id, 9 + due as u64, site)).unwrap();
        assert_eq!(priced(), due);
    }
}
