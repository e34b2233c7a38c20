//! The search, through the command and through the library.

use fastrand::Rng;
use peepsmith::ir::{Definedness, Flags, Fragment, Node, NodeId, Op, Width, bits};
use peepsmith::prove::{Prover, refute};
use peepsmith::search::{Effort, Options, Outcome, search};
use peepsmith::semantics::{self, evaluate};
use serde_json::Value;

use crate::common::{Folder, cases};
use crate::semantics::typed;

/// Searches Souper text, whose lines have `;` between them.
fn search_souper(text: &str, options: &[&str]) -> Value {
    let folder = Folder::new();
    folder.write("f.opt", text.replace("; ", "\n"));
    let record = folder.run(&[&["search", "f.opt", "--json", "-o", "found.opt"], options].concat(), 0).json().remove(0);
    if record["status"] == "found" {
        folder.run(&["prove", "found.opt"], 0);
    }
    record
}

#[test]
fn most_missed_optimizations_are_found_at_normal_effort_and_written_as_proved_pairs() {
    let (folder, files) = (Folder::new(), cases("tests/cases/missed"));
    let options = ["search", "--json", "--effort", "normal", "-o", "."];
    let records =
        folder.run(&options.into_iter().chain(files.iter().map(String::as_str)).collect::<Vec<_>>(), 0).json();
    let found: Vec<&Value> = records.iter().filter(|record| record["status"] == "found").collect();
    assert!(found.len() >= 48, "only {}", found.len());
    for record in found {
        assert!(record["cost_after"].as_u64() < record["cost_before"].as_u64(), "{record}");
        folder.run(&["prove", record["file"].as_str().unwrap().rsplit('/').next().unwrap()], 0);
    }
}

#[test]
fn constants_come_from_the_tests() {
    let quick = |text| search_souper(text, &["--effort", "quick"])["rule"].as_str().unwrap().to_owned();
    assert!(
        quick("%x:i32 = var; %a = mul %x, 1000; %b = mul %x, 234; %r = add %a, %b; infer %r").contains("=> x * 1234")
    );
    assert!(quick("%x:i32 = var; %a = udiv %x, 7; %r = ult %a, 1000; infer %r").contains("=> x <u 7000"));
}

#[test]
fn a_fact_behind_a_phi_is_not_shown_as_a_rule_that_lacks_it() {
    let text = "%b = block 2; %x:i8 = var (nonNegative); %y:i8 = var (nonNegative); %p = phi %b, %x, %y; %r = and %p, 127; infer %r";
    let record = search_souper(text, &["--effort", "quick"]);
    assert_eq!(record["insts_after"], 1);
    assert!(record["rule"].as_str().unwrap().contains("(nonNegative)"), "{record}");
}

#[test]
fn long_fragments_are_edited() {
    // The inner mask is dropped, and the rest is more than three new instructions can compute.
    let text = "%x:i32 = var; %y:i32 = var; %z:i32 = var; %m = and %x, 65535; %a = add %m, %y; %b = xor %a, %z; \
        %c = sub %b, %x; %d = or %c, %y; %r = shl %d, 16; infer %r";
    assert_eq!(search_souper(text, &["--effort", "normal"])["insts_after"], 5);
}

#[test]
fn from_scratch_keeps_to_the_operations_given() {
    let text = "%x:i32 = var; %y:i32 = var; %r = xor %x, %y; infer %r";
    for options in [&["-j1"][..], &["-j2", "--timeout", "600"]] {
        let record = search_souper(text, &[&["--from-scratch", "--ops", "and,or,sub"], options].concat());
        assert_eq!((&record["insts_before"], &record["insts_after"]), (&1.into(), &3.into()));
        assert!(!record["rule"].as_str().unwrap().split("=>").nth(1).unwrap().contains('^'));
    }
}

#[test]
fn finding_nothing_says_what_was_ruled_out() {
    let record = search_souper("%x:i8 = var; %y:i8 = var; %a = add %x, %y; %r = xor %a, 77; infer %r", &[]);
    assert_eq!(record["status"], "none");
    let claim = "none exists with up to 3 new instructions at i1, i8, on constants and the 3 values known to exist";
    assert!(record["reason"].as_str().unwrap().contains(claim), "{record}");
}

#[test]
fn every_value_that_dominates_the_root_may_be_used() {
    for (entry, arms, instructions, result) in [
        // An argument that only a phi and its branch read.
        ("%z = icmp eq i8 %x, 0", "[ 0, %a ], [ %x, %entry ]", 0, "ret i8 %x"),
        ("%z = icmp eq i8 %x, %y", "[ %x, %a ], [ %y, %entry ]", 0, "ret i8 %y"),
        // Values from before the branch.
        ("%s = mul i8 %x, %y\n%t = xor i8 %s, %x\n%z = icmp eq i8 %t, 5", "[ 5, %a ], [ %t, %entry ]", 2, "xor i8"),
        ("%z = icmp ult i8 %x, %y", "[ %x, %a ], [ %y, %entry ]", 1, "@llvm.umin.i8"),
    ] {
        let folder = Folder::new();
        let body = format!("entry:\n{entry}\nbr i1 %z, label %a, label %b\na:\nbr label %b\nb:\n%o = phi i8 {arms}");
        folder.write("f.ll", format!("define i8 @src(i8 %x, i8 %y, i16 %idle) {{\n{body}\nret i8 %o\n}}"));
        let record = folder.run(&["search", "f.ll", "--effort", "quick", "--json", "-o", "out.ll"], 0).json().remove(0);
        assert!(record["status"] == "found" && record["insts_after"] == instructions, "{entry}: {record}");
        assert!(folder.read("out.ll").split("@tgt").nth(1).unwrap().contains(result), "{}", folder.read("out.ll"));
        folder.run(&["prove", "out.ll"], 0);
    }
}

#[test]
fn a_souper_value_under_a_phi_is_used_only_if_every_arm_needs_it() {
    let quick = |text: &str| search_souper(&format!("%b = block 2; %x:i8 = var; {text}"), &["--effort", "quick"]);
    assert_eq!(quick("%l = or %x, %x; %r = and %x, %x; %p = phi %b, %l, %r; infer %p")["insts_after"], 0);
    let one_arm = "%y:i8 = var; blockpc %b 0 %x %y; %p = phi %b, %x, %y; %r = add %p, 0; infer %r";
    assert_eq!(
        quick(one_arm)["rule"].as_str().map(|rule| rule.contains("result %p") || rule.contains("=> phi")),
        Some(true)
    );
}

#[test]
fn bad_input_is_reported_and_the_rest_is_searched() {
    let folder = Folder::new();
    folder.write("loop.ll", "define i8 @f() {\n br label %l\nl: br label %l\n}");
    folder.write("cut.ll", "define i8 @f(i8 %x) {\n %y = add i8");
    let ran = folder.run(&["search", "--json", "cut.ll", "loop.ll"], 2);
    assert!(ran.stderr.contains("cut.ll:2"), "{ran:?}");
    assert_eq!(ran.json()[0]["status"], "unsupported");
    assert!(folder.run(&["search", "loop.ll", "--ops", "add,plus"], 2).stderr.contains("`plus`"));
    assert!(folder.run(&["search", "loop.ll", "--timeout=-1"], 2).stderr.contains("positive"));
}

/// Two inputs of few bits in all, and operations of every kind.
fn random_fragment(rng: &mut Rng) -> Fragment {
    const WIDTHS: [Width; 3] = [1, 3, 5];
    let mut fragment = Fragment::default();
    for _ in 0..2 {
        fragment.add_input(WIDTHS[rng.usize(1..3)], [Definedness::MaybeUndef, Definedness::Defined][rng.usize(..2)]);
    }
    for _ in 0..rng.usize(2..7) {
        let ops = Op::INTEGER.iter().filter(|op| !matches!(op, Op::Bswap | Op::Phi | Op::Freeze));
        let op = *rng.choice(ops.collect::<Vec<_>>()).unwrap();
        let (widths, to) = typed(rng, op, &WIDTHS);
        let mut operand = |(position, width): (usize, Width)| match rng.u8(..4) {
            _ if position == 0 => fragment.graph.resize(Op::ZExt, fragment.root, width),
            0 => fragment.graph.constant(rng.u128(..) & bits::mask(width), width),
            _ => fragment.graph.resize(Op::SExt, NodeId(rng.u32(..fragment.graph.len() as u32)), width),
        };
        let args: Vec<NodeId> = widths.into_iter().enumerate().map(&mut operand).collect();
        let flags = Flags::from_bits_truncate((rng.u8(..) & rng.u8(..)).into()) & op.allowed_flags();
        fragment.root = fragment.graph.push(Node::new(op, flags, &args, to));
    }
    fragment
}

#[test]
fn what_is_found_for_random_fragments_is_cheaper_and_right_on_every_input() {
    let (mut rng, mut found) = (Rng::with_seed(7), 0);
    for number in 0..300 {
        let fragment = random_fragment(&mut rng);
        let Outcome::Found(rewrite) = search(&fragment, &Options::new(Effort::Normal), &mut Prover::default()) else {
            continue;
        };
        found += 1;
        assert!(rewrite.cost() < fragment.cost(fragment.root));
        assert_eq!(refute(&rewrite), None);
        let values = |index: usize| {
            (0..1 << fragment.inputs[index].width()).map(semantics::Outcome::Value).chain(
                (fragment.inputs[index].definedness != Definedness::Defined).then_some(semantics::Outcome::Poison),
            )
        };
        for inputs in values(0).flat_map(|x| values(1).map(move |y| [x, y])) {
            let outcomes = evaluate(&rewrite.fragment.graph, &inputs);
            match [fragment.root, rewrite.replacement].map(|id| outcomes[id.index()]) {
                [semantics::Outcome::Undefined, _] => {}
                [semantics::Outcome::Poison, after] => assert_ne!(after, semantics::Outcome::Undefined),
                [before, after] => assert_eq!(before, after, "fragment {number} on {inputs:?}"),
            }
        }
    }
    assert!(found > 100, "only {found}");
}
