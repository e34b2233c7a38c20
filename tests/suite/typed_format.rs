//! Floats and vectors, read from LLVM and written back.

use peepsmith::formats::Input;
use peepsmith::formats::llvm::{Error, Printer, Source};
use peepsmith::ir::{
    Classes, Definedness, Fact, Flags, Fragment, Inst, Intrinsic, Kind, Node, NodeId, Op, Rewrite, Shape, SimdLevel,
    ValueType,
};

fn parse(text: &str) -> Source {
    Source::parse(&Input::new("t.ll", text)).unwrap_or_else(|error| panic!("{error}\n{text}"))
}

fn shown(fragment: &Fragment, root: NodeId) -> String {
    fragment.graph.display(root).to_string()
}

/// Each operation at each combination of some types that it takes: its operands' types, and then its result's.
fn typed_operations() -> Vec<(Op, Vec<ValueType>)> {
    let scalars = [1, 32].map(ValueType::int).into_iter().chain([16, 32, 128].map(ValueType::float));
    let types: Vec<ValueType> = scalars.flat_map(|ty| [ty, ty.with_lanes(4)]).collect();
    let mut found = Vec::new();
    for &op in Op::ALL.iter().filter(|&&op| op != Op::Phi) {
        let longer = |lists: Vec<Vec<_>>, _| {
            lists.iter().flat_map(|list| types.iter().map(|&ty| [list.as_slice(), &[ty]].concat())).collect()
        };
        let lists: Vec<Vec<ValueType>> = (0..=op.arity()).fold(vec![Vec::new()], longer);
        found.extend(lists.into_iter().filter(|it| op.accepts(&it[..op.arity()], it[op.arity()])).map(|it| (op, it)));
    }
    for intrinsic in Intrinsic::ALL {
        let args = intrinsic.operands();
        found.push((intrinsic.op, [args.as_slice(), &[intrinsic.op.result(&args).unwrap()]].concat()));
    }
    found
}

#[test]
fn every_operation_is_printed_read_and_built_as_itself() {
    let (mut printer, mut expected) = (Printer::default(), Vec::new());
    for (op, types) in typed_operations() {
        let (mut fragment, ty) = (Fragment::default(), types[op.arity()]);
        let mut args: Vec<_> =
            types[..op.arity()].iter().map(|&ty| fragment.add_input(ty, Definedness::Defined)).collect();
        match op.shape() {
            Shape::Shuffle => args[2] = fragment.graph.lanes(&[Some(7), None, Some(0), Some(2)], types[2]),
            Shape::ClassTest => args[1] = fragment.graph.constant(3, 32),
            _ => {}
        }
        fragment.root = fragment.graph.push(Node::new(op, op.flags_at(ty), &args, ty));
        printer.fragment(&format!("f{}", expected.len()), &fragment, &[]);
        expected.push(shown(&fragment, fragment.root));
    }
    let mut source = parse(&printer.finish());
    for _ in 0..2 {
        for (index, expected) in expected.iter().enumerate() {
            let read = source.fragment_of(&format!("f{index}")).unwrap().item;
            assert!(read.is_well_formed());
            assert_eq!(&shown(&read, read.root), expected);
        }
        let mut module = source.lift();
        for function in &mut module.functions {
            let old = function.args(function.terminator(function.entry()).unwrap())[0];
            let (inst, args) = (Inst::new(function[old].kind.clone(), function[old].ty), function.args(old).to_vec());
            let new = function.insert_before(old, inst, &args);
            function.replace_uses(old, new);
            function.remove(old);
        }
        source.write_back(module).unwrap();
    }
}

#[test]
fn what_has_no_meaning_is_refused() {
    for (layout, ty, attributes, instruction) in [
        ("", "float", "", "frem float %x, %x"),
        ("", "bfloat", "", "fadd bfloat %x, %x"),
        ("", "x86_fp80", "", "fneg x86_fp80 %x"),
        ("", "<32 x i32>", "", "add <32 x i32> %x, %x"),
        ("", "<vscale x 4 x i32>", "", "add <vscale x 4 x i32> %x, %x"),
        ("", "<2 x ptr>", "", "freeze <2 x ptr> %x"),
        ("", "float", "strictfp", "fneg float %x"),
        ("", "float", r#""denormal-fp-math"="ieee,preserve-sign""#, "fadd float %x, %x"),
        ("", "i32", r#""denormal-fp-math-f32"="dynamic""#, "add i32 %x, 1 %f = sitofp i32 %x to float"),
        ("", "float", "", "fdiv float %x, %x, !fpmath !{float 2.5}"),
        ("E", "i32", "", "add i32 %x, 1 %v = bitcast i32 %x to <4 x i8>"),
    ] {
        let text = format!(
            "target datalayout = \"{layout}\" define {ty} @f({ty} %x) {attributes} {{ %r = {instruction} ret {ty} %r }}"
        );
        assert!(matches!(parse(&text).fragment(), Err(Error::Unsupported { .. })), "{text}");
    }
}

#[test]
fn constants_and_promises_are_read_lane_by_lane() {
    let text = "define <2 x i8> @f(<2 x i8> range(i8 1, 5) %x, <2 x half> nofpclass(nan) %y) {
          %a = add <2 x i8> %x, <i8 3, i8 poison>
          %b = or <2 x i8> %a, <i8 undef, i8 4>
          %c = shufflevector <2 x i8> %b, <2 x i8> undef, <2 x i32> zeroinitializer
          ret <2 x i8> %c }";
    let read = parse(text).fragment().unwrap().item;
    assert_eq!(
        shown(&read, read.root),
        "shuffle(or(add(x0, [3, poison]), select([1, 0], freeze(poison), [poison, 4])), poison, 0)"
    );
    assert_eq!(read.inputs[0].facts, [Fact::Within(1, 5)]);
    assert_eq!(read.inputs[1].facts, [Fact::Among(!Classes::NAN)]);
}

fn pair(src: &str, tgt: &str) -> Source {
    let define = |name, body| format!("define float @{name}(float %x, float %y) {{ {body} ret float %r }}");
    parse(&(define("src", src) + &define("tgt", tgt)))
}

#[test]
fn two_choices_of_a_target_stay_two() {
    let twice =
        "%a = fadd float %x, %y  %b = fadd float %x, %y  %r = call float @llvm.copysign.f32(float %a, float %b)";
    let Rewrite { fragment, replacement, .. } = pair("%r = fadd float %x, %y", twice).rewrite().unwrap().item;
    let args = fragment.graph[replacement].args();
    assert!(args[0] == fragment.root && args[1] != fragment.root);
}

#[test]
fn flags_without_a_meaning_are_only_taken_from_the_source() {
    let (fast, plain) = ("%r = fmul fast float %x, %y", "%r = fmul float %x, %y");
    let Rewrite { fragment, .. } = pair(fast, plain).rewrite().unwrap().item;
    assert_eq!(fragment.graph[fragment.root].flags(), Flags::FLOAT);
    assert_eq!(pair(fast, plain).loosened_rewrite().unwrap(), None);
    assert!(matches!(pair(plain, "%r = fmul afn float %x, %y").rewrite(), Err(Error::Unsupported { .. })));
    let loosened = pair(fast, fast).loosened_rewrite().unwrap().unwrap();
    assert_eq!([loosened.fragment.root, loosened.replacement].map(|id| shown(&loosened.fragment, id)), ["x2", "x2"]);
}

#[test]
fn a_kept_instruction_loses_only_the_flags_that_were_taken() {
    let mut source = pair("%r = fmul fast float %x, %y", "%r = fmul arcp afn float %x, %y");
    let mut module = source.lift();
    for function in &mut module.functions {
        let product = function.all_insts().next().unwrap();
        let Kind::Op(_, flags) = &mut function[product].kind else { panic!("it is an operation") };
        flags.remove(Flags::NNAN | Flags::NSZ);
    }
    source.write_back(module).unwrap();
    assert!(source.to_text().contains("fmul reassoc ninf arcp contract afn float"), "{}", source.to_text());
    assert!(source.to_text().contains("fmul arcp afn float"));
}

#[test]
fn the_target_decides_the_intrinsics() {
    for (triple, attributes, level) in [
        ("x86_64-linux", "", Some(SimdLevel::Sse2)),
        ("x86_64-linux", r#""target-cpu"="x86-64-v3""#, Some(SimdLevel::Avx2)),
        ("x86_64-linux", r#""target-cpu"="haswell" "target-features"="-sse4.2""#, Some(SimdLevel::Sse41)),
        ("x86_64-linux", r#""target-cpu"="unheard-of" "target-features"="+fma""#, Some(SimdLevel::Avx)),
        ("x86_64-linux", r#""target-features"="-sse""#, None),
        ("i686-linux", "", None),
        ("aarch64-linux", r#""target-features"="+neon""#, None),
        ("", r#""target-features"="+ssse3""#, Some(SimdLevel::Ssse3)),
        ("", "", Some(SimdLevel::Avx2)),
    ] {
        let text =
            format!("target triple = \"{triple}\" define <2 x i8> @f(<2 x i8> %x) {attributes} {{ ret <2 x i8> %x }}");
        assert_eq!(parse(&text).fragment().unwrap().item.simd, level, "{text}");
    }
}
