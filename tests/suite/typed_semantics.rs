//! The meanings of float, vector and x86 operations: on constants, vector lanes and Z3 terms, held to each other, to
//! LLVM's folder and to the processor.

use std::fmt::Write;
use std::process::Command;

use fastrand::Rng;
use peepsmith::formats::llvm::Printer;
use peepsmith::ir::{
    Classes, Definedness, Family, Flags, FloatFormat, Fragment, Intrinsic, Node, NodeId, NodeKind, Op, Shape,
    ValueType, bits,
};
use peepsmith::semantics::{Floats, Lanes, Outcome, Smt, Usual, Val, constant_lanes, evaluate_typed};

use crate::common::Folder;

/// One operation on inputs, and a constant for each input.
#[derive(Debug)]
struct Case {
    fragment: Fragment,
    inputs: Vec<Node>,
}

fn lane(rng: &mut Rng, ty: ValueType) -> u128 {
    let (format, noise) = (FloatFormat::of(ty.width), rng.u128(..));
    let value = match rng.u8(..10) {
        0 => 0,
        1..=3 => noise,
        4 if ty.has_floats() => {
            [format.infinity(), format.nan(), 1, format.least_normal(), format.infinity() - 1][rng.usize(..5)]
        }
        5 | 6 if ty.has_floats() => format.nearest(f64::from(rng.u8(..20)) / 2.0),
        7 if ty.has_floats() => {
            format.nearest(2f64.powi([7, 8, 15, 16, 31, 32, 63, 64][rng.usize(..8)])) - u128::from(rng.u8(..2))
        }
        _ if ty.has_floats() => format.nearest(rng.f64() * 300.0),
        4 | 5 => bits::signed_min(ty.width).wrapping_add(rng.i8(-1..=1) as u128),
        6 => rng.i8(..) as u128,
        _ => rng.u8(..=ty.width + 1).into(),
    };
    (if ty.has_floats() { value ^ noise & format.sign() } else { value }) & bits::mask(ty.width)
}

/// Types for the operands and the result of an operation that is no intrinsic.
fn typing(rng: &mut Rng, op: Op, widest: u8) -> (Vec<ValueType>, ValueType) {
    let mut elements: Vec<ValueType> = [1, 8, 13, 16, 32, 64, 128].map(ValueType::int).into();
    elements.extend(FloatFormat::WIDTHS.map(ValueType::float));
    elements.retain(|ty| ty.width <= widest);
    loop {
        let [a, other] = [(); 2].map(|()| rng.choice(&elements).unwrap().with_lanes([0, 2, 4, 8][rng.usize(..4)]));
        let args = match op.shape() {
            Shape::ClassTest | Shape::Extract => vec![a, ValueType::int(32)],
            Shape::Insert => vec![a, a.with_lanes(0), ValueType::int(32)],
            Shape::Shuffle => vec![a, a, ValueType::int(32).with_lanes(other.lanes)],
            Shape::Fold => vec![a.with_lanes(0), a],
            Shape::Choice => vec![if rng.bool() { a.truths() } else { ValueType::BOOL }, a, a],
            _ => vec![a; op.arity()],
        };
        let ty = op.result(&args).unwrap_or(other);
        if op.accepts(&args, ty) && a.is_modelled() && ty.is_modelled() {
            return (args, ty);
        }
    }
}

fn case(rng: &mut Rng, op: Op, (types, ty): (Vec<ValueType>, ValueType)) -> Case {
    let (mut fragment, mut inputs) = (Fragment::default(), Vec::new());
    let mut operand = |(slot, &of): (usize, &ValueType)| {
        let is_last = slot + 1 == types.len();
        let value = |at: usize| match op.shape() {
            Shape::ClassTest if is_last => (rng.u16(..) & Classes::all().bits()).into(),
            Shape::Shuffle if is_last => rng.u128(..2 * types[0].count() as u128),
            Shape::Extract | Shape::Insert if is_last => rng.u128(..=types[0].count() as u128),
            // Most amounts should leave something of the value.
            Shape::Shift if is_last && rng.u8(..16) > 0 => rng.u128(..if at == 0 { 40 } else { 1 }),
            _ => lane(rng, of),
        };
        let constant = Node::of(NodeKind::of_lanes(&(0..of.count()).map(value).map(Some).collect::<Vec<_>>()), of);
        if is_last && op.shape().has_immediate() {
            return fragment.graph.push(constant);
        }
        inputs.push(constant);
        fragment.add_input(of, Definedness::Defined)
    };
    let args: Vec<NodeId> = types.iter().enumerate().map(&mut operand).collect();
    fragment.root = fragment.graph.push(Node::new(op, Flags::empty(), &args, ty));
    Case { fragment, inputs }
}

/// `count` cases of `select`, of each float and vector operation, and of each intrinsic at each of its types.
fn cases(seed: u64, count: usize, widest: u8) -> Vec<Case> {
    let (rng, mut all) = (&mut Rng::with_seed(seed), Vec::new());
    for _ in 0..count {
        for &op in
            Op::ALL.iter().filter(|&&op| op == Op::Select || matches!(op.family(), Family::Float | Family::Vector))
        {
            let types = typing(rng, op, widest);
            all.push(case(rng, op, types));
        }
        for intrinsic in Intrinsic::ALL {
            let types = intrinsic.operands();
            all.push(case(rng, intrinsic.op, (types.clone(), intrinsic.op.result(&types).unwrap())));
        }
    }
    all
}

impl Case {
    fn run<D: Floats>(&self) -> Vec<Val<D>> {
        let mut values = Vec::new();
        evaluate_typed(&self.fragment.graph, &mut values, |index| constant_lanes(&self.inputs[index]), &mut Usual);
        values.swap_remove(self.fragment.root.index())
    }

    fn folded(&self) -> Vec<Outcome> {
        self.run::<Lanes<u128, 1>>().iter().map(|lane| Outcome::of_lane(lane, 0)).collect()
    }
}

#[test]
fn lanes_agree_with_constants() {
    for case in cases(1, 10, 64) {
        let lanes: Vec<Outcome> = case.run::<Lanes<u64, 16>>().iter().map(|lane| Outcome::of_lane(lane, 9)).collect();
        assert_eq!(lanes, case.folded(), "{case:?}");
    }
}

#[test]
fn z3_agrees_with_constants() {
    let solver = z3::Solver::new();
    solver.check();
    let model = solver.get_model().unwrap();
    for case in cases(2, 12, 128) {
        let outcome = |lane: &Val<Smt>| match Smt::truth_in(&model, &lane.poison) {
            true => Outcome::Poison,
            false => Outcome::Value(Smt::bits_in(&model, &lane.bits)),
        };
        assert_eq!(case.run::<Smt>().iter().map(outcome).collect::<Vec<_>>(), case.folded(), "{case:?}");
    }
}

/// The bytes that each result has in the program's output.
const SLOT: usize = 64;

/// A program that calls a function for each case, and prints the bytes of the results.
fn program(cases: &[Case]) -> String {
    let spelled =
        |ty: ValueType| ty.to_string().replace("f16", "half").replace("f32", "float").replace("f64", "double");
    let (mut printer, mut main) = (Printer::default(), String::new());
    for (number, case) in cases.iter().enumerate() {
        printer.fragment(&format!("f{number}"), &case.fragment, &[]);
        let argument = |input: &Node| {
            let lanes =
                input.constant_lanes().unwrap().into_iter().map(|lane| format!("i{} {}", input.width(), lane.unwrap()));
            let (lanes, ty) = (lanes.collect::<Vec<_>>().join(", "), spelled(input.ty));
            let bits = if input.ty.lanes == 0 { lanes } else { format!("{} <{lanes}>", input.ty.as_int()) };
            format!("{ty} bitcast ({bits} to {ty})")
        };
        let (args, ty) = (case.inputs.iter().map(argument).collect::<Vec<_>>().join(", "), spelled(case.fragment.ty()));
        writeln!(main, "  %r{number} = call {ty} @f{number}({args})").unwrap();
        writeln!(main, "  store {ty} %r{number}, ptr getelementptr (i8, ptr @results, i64 {}), align 1", number * SLOT)
            .unwrap();
    }
    let size = cases.len() * SLOT;
    let print = format!("  call i64 @write(i32 1, ptr @results, i64 {size})\n  ret i32 0\n");
    let head = format!("@results = global [{size} x i8] zeroinitializer\ndeclare i64 @write(i32, ptr, i64)\n");
    format!("{head}{}define i32 @main() {{\n{main}{print}}}\n", printer.finish())
}

/// Runs `cases` after LLVM's `passes`, and checks each lane that is not poison.
#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
fn check_against_llvm(cases: &[Case], passes: &str) {
    let folder = Folder::new();
    folder.write("cases.ll", program(cases));
    let run = |program: &str, args: &[&str]| {
        let output = Command::new(program).args(args).current_dir(folder.path("")).output().unwrap();
        assert!(output.status.success(), "{program}: {}", String::from_utf8_lossy(&output.stderr));
        output.stdout
    };
    run("opt-22", &["-mtriple=x86_64-linux-gnu", passes, "cases.ll", "-o", "cases.bc"]);
    run("llc-22", &["-O0", "-mcpu=native", "-relocation-model=pic", "-filetype=obj", "cases.bc"]);
    run("gcc", &["cases.o", "-lm", "-o", "cases"]);
    let output = run(folder.path("cases").to_str().unwrap(), &[]);
    assert_eq!(output.len(), cases.len() * SLOT);
    for (case, bytes) in cases.iter().zip(output.chunks(SLOT)) {
        let (ty, op) = (case.fragment.ty(), case.fragment.graph[case.fragment.root].op().unwrap());
        let class = |bits| FloatFormat::of(ty.width).class(bits);
        for (lane, ours) in case.folded().into_iter().enumerate().filter_map(|(lane, it)| Some((lane, it.value()?))) {
            let places = (lane * usize::from(ty.width)..).take(ty.width.into()).enumerate();
            let theirs = places.fold(0, |all, (bit, at)| all | u128::from(bytes[at / 8] >> (at % 8) & 1) << bit);
            let takes_either_zero = matches!(op.reduces_by().unwrap_or(op), Op::MinNum | Op::MaxNum);
            let free = if takes_either_zero { [Classes::NAN, Classes::ZERO] } else { [Classes::NAN; 2] };
            let is_choice =
                op.chooses(Flags::empty()) && free.iter().any(|set| set.contains(class(ours) | class(theirs)));
            assert!(ours == theirs || is_choice, "lane {lane} is {ours:#x}, not {theirs:#x}, in {case:?}");
        }
    }
}

/// Leaves out what LLVM may compute in more than one way, and the intrinsics that this processor lacks.
#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
fn comparable(mut cases: Vec<Case>) -> Vec<Case> {
    cases.retain(|case| {
        let op = case.fragment.graph[case.fragment.root].op().unwrap();
        let is_signalling = |input: &Node| {
            input
                .constant_lanes()
                .unwrap()
                .iter()
                .flatten()
                .any(|&bits| FloatFormat::of(input.width()).class(bits) == Classes::SNAN)
        };
        match op.reduces_by().unwrap_or(op) {
            Op::FMulAdd => false,
            Op::MinNum | Op::MaxNum => !case.inputs.iter().any(is_signalling),
            _ => op.family() != Family::X86 || is_x86_feature_detected!("avx2"),
        }
    });
    cases
}

#[test]
#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
fn the_processor_agrees() {
    check_against_llvm(&comparable(cases(3, 12, 64)), "-passes=verify");
}

#[test]
#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
fn llvms_folder_agrees() {
    check_against_llvm(&comparable(cases(4, 12, 64)), "-passes=inline,instcombine<no-verify-fixpoint>");
}
