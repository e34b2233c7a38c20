//! Reading LLVM modules, and writing edits back.

use std::fs;
use std::path::Path;
use std::process::Command;

use peepsmith::formats::llvm::{Error, Source};
use peepsmith::formats::{Input, InputError, find_programs, unpack};
use peepsmith::ir::{
    Block, Constant, Definition, Effects, Flags, Function, Inst, Kind, MemoryEffect, Module, Op, Type, Value,
};

fn parse(text: &str) -> Source {
    Source::parse(&Input::new("t.ll", text)).unwrap()
}

fn named(source: &Source, function: &Function, name: &str) -> Value {
    let is_named =
        |&value: &Value| function[value].origin.and_then(|it| source.value_name(it)).as_deref() == Some(name);
    function.values().find(is_named).unwrap()
}

/// The module's text after `edit` has changed its first function, given the values with these names.
fn edited<const N: usize>(text: &str, names: [&str; N], edit: impl FnOnce(&mut Function, [Value; N])) -> String {
    let mut source = parse(text);
    let mut module = source.lift();
    let values = names.map(|name| named(&source, &module.functions[0], name));
    edit(&mut module.functions[0], values);
    source.write_back(module).unwrap();
    source.to_text()
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "no `{part}` in\n{text}"));
}

fn run(folder: &Path, command: &str) {
    let words: Vec<&str> = command.split(' ').collect();
    assert!(Command::new(words[0]).args(&words[1..]).current_dir(folder).status().unwrap().success(), "{command}");
}

#[test]
fn wide_constants_ranges_and_flags_are_read_whole() {
    let mut source = parse(
        "define i128 @f(i128 noundef range(i128 -2, 18446744073709551617) %x, ptr %p) {
           %a = add nuw i128 %x, 36893488147419103233
           %l = load i8, ptr %p, !range !{i8 -4, i8 -2, i8 3, i8 9}
           %z = call range(i8 0, 8) i8 @llvm.ctlz.i8(i8 %l, i1 true)
           ret i128 %a
         }",
    );
    let module = source.lift();
    let function = &module.functions[0];
    let [x, a, l, z] = ["x", "a", "l", "z"].map(|name| named(&source, function, name));
    assert_eq!((function[x].noundef, function[x].range.as_deref()), (true, Some(&(u128::MAX - 1, (1 << 64) + 1))));
    assert_eq!(
        (function.int_op(a), function.as_int(function.args(a)[1])),
        (Some((Op::Add, Flags::NUW)), Some((2 << 64) + 1))
    );
    assert_eq!(function[l].range.as_deref(), Some(&(252, 9)));
    assert_eq!((function.int_op(z), function[z].range.as_deref()), (Some((Op::Ctlz, Flags::NONZERO)), Some(&(0, 8))));
}

#[test]
fn data_is_laid_out_with_its_relocations() {
    let module: Module = parse(
        "target datalayout = \"e-i64:64\"
         @other = external global i8
         @data = constant { i8, i16, ptr, [2 x i32], float } {
           i8 1, i16 515, ptr getelementptr (i32, ptr @other, i64 3),
           [2 x i32] [i32 7, i32 trunc (i64 sub (i64 ptrtoint (ptr @other to i64), i64 ptrtoint (ptr @data to i64)) to i32)],
           float 1.0 }
         @second = alias i8, getelementptr (i8, ptr @data, i64 2)
         @llvm.global_ctors = appending global [1 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 9, ptr @f, ptr null }]
         define void @f() { ret void }",
    )
    .lift_to_compile();
    let id = |name| module.symbols.iter().find(|(_, symbol)| symbol.name == name).unwrap().0;
    let Definition::Variable(data) = &module.symbols[id("data")].definition else { panic!() };
    assert_eq!(
        (data.size, &data.bytes[..4], data.bytes[16], &data.bytes[24..]),
        (32, &[1, 0, 3, 2][..], 7, &1f32.to_le_bytes()[..])
    );
    let relocations: Vec<_> =
        data.relocations.iter().map(|it| (it.offset, it.size, it.target, it.addend, it.relative)).collect();
    assert_eq!(relocations, [(8, 8, id("other"), 12, false), (20, 4, id("other"), 20, true)]);
    assert_eq!(module.symbols[id("second")].definition, Definition::Alias(id("data"), 2));
    assert_eq!(module.constructors, [peepsmith::ir::Startup { priority: 9, function: id("f"), group: None }]);
}

#[test]
fn an_integer_of_any_width_gives_its_bytes() {
    for width in [65, 128, 129, 200, 1 << 22] {
        let digits = "0102030405060708090a0b0c0d0e0f101112131415161718";
        let digits = &digits[..digits.len().min(width / 8 * 2)];
        let module = parse(&format!("@g = global i{width} u0x{digits}")).lift();
        let Definition::Variable(data) = &module.symbols.values().next().unwrap().definition else { panic!() };
        let mut expected: Vec<u8> = (1..=digits.len() as u8 / 2).rev().collect();
        expected.resize(width.div_ceil(8), 0);
        assert!(data.bytes == expected, "i{width}");
    }
}

#[test]
fn effects_come_from_the_callee_and_the_call() {
    for (declared, called, memory, returns) in [
        ("", "", MemoryEffect::Write, false),
        ("memory(none) willreturn", "nounwind", MemoryEffect::None, true),
        ("memory(none) willreturn", "", MemoryEffect::None, false),
        ("memory(argmem: readwrite)", "memory(read)", MemoryEffect::Read, false),
        ("memory(read, errnomem: write)", "", MemoryEffect::Write, false),
        ("memory(none) convergent willreturn nounwind", "", MemoryEffect::Write, false),
    ] {
        let module =
            parse(&format!("declare void @g() {declared}\ndefine void @f() {{ call void @g() {called}\nret void }}"))
                .lift();
        let function = &module.functions[0];
        assert_eq!(
            function[function.all_insts().next().unwrap()].kind.effects(),
            Effects { memory, returns },
            "{declared}"
        );
    }
}

#[test]
fn what_is_not_modelled_is_opaque_and_still_gets_new_operands() {
    let text = "declare void @g(i8)
        declare i32 @personality(...)
        define i8 @f(i8 %x, i8 %y, ptr %p) personality ptr @personality {
          %a = add i8 %x, 0
          %wide = zext i8 %a to i256
          %long = load x86_fp80, ptr %p
          %e = getelementptr inbounds { i8, [4 x i8] }, ptr %p, i64 1, i32 1, i8 %a
          call void asm \"\", \"r\"(i8 %a)
          invoke void @g(i8 %a) [ \"deopt\"(i8 %y, i8 %a) ] to label %done unwind label %pad
        pad:
          %l = landingpad { ptr, i32 } cleanup
          resume { ptr, i32 } %l
        done:
          ret i8 %a
        }";
    let result = edited(text, ["x", "a", "wide", "long", "l"], |function, [x, a, rest @ ..]| {
        assert!(rest.iter().all(|&value| matches!(function[value].kind, Kind::Opaque(_))));
        function.replace_uses(a, x);
        function.remove(a);
    });
    assert_eq!(result, parse(&text.replace("%a = add i8 %x, 0", "").replace("%a", "%x")).to_text());
}

#[test]
fn what_replaces_a_phi_goes_after_the_landing_pad() {
    let text = "declare void @g()
        define i8 @f(i8 %x) personality ptr @g {
        entry: invoke void @g() to label %done unwind label %pad
        done: ret i8 0
        pad:
          %p = phi i8 [%x, %entry]
          %l = landingpad ptr cleanup
          ret i8 %p
        }";
    let result = edited(text, ["x", "p", "l"], |function, [x, p, l]| {
        let frozen = function.insert_before(l, Inst::new(Kind::Op(Op::Freeze, Flags::empty()), Type::Int(8)), &[x]);
        function.replace_uses(p, frozen);
        function.remove(p);
    });
    assert_has(&result, &["cleanup\n  %p = freeze i8 %x\n  ret i8 %p"]);
}

#[test]
fn a_constant_expression_is_an_instruction_that_can_be_rewritten() {
    let text = "@g = global i8 0
        define i64 @f(i64 %x) { %a = xor i64 %x, add (i64 ptrtoint (ptr @g to i64), i64 5)\nret i64 %a }";
    assert_eq!(edited(text, [], |_, []| ()), parse(text).to_text());
    let result = edited(text, ["a", "x"], |function, [a, x]| {
        let sum = function.args(a)[1];
        assert_eq!(function.int_op(sum), Some((Op::Add, Flags::empty())));
        function.set_arg(sum, 1, x);
    });
    assert_has(&result, &["%1 = add i64 ptrtoint (ptr @g to i64), %x", "%a = xor i64 %x, %1"]);
}

#[test]
fn an_overflow_call_stays_as_long_as_its_overflow_bit() {
    let text = "define i8 @f(i8 %x, i8 %y, i8 %z) {
          %pair = call { i8, i1 } @llvm.umul.with.overflow.i8(i8 %x, i8 %y)
          %product = extractvalue { i8, i1 } %pair, 0
          %bit = extractvalue { i8, i1 } %pair, 1
          %r = select i1 %bit, i8 0, i8 %product
          ret i8 %r
        }";
    let both = edited(text, ["y", "z"], |function, [y, z]| function.replace_uses(y, z));
    assert_eq!(both, parse(&text.replace("i8 %x, i8 %y)", "i8 %x, i8 %z)")).to_text());
    let one = edited(text, ["r", "z"], |function, [r, z]| function.set_arg(function.args(r)[2], 1, z));
    assert_has(&one, &["%product = mul i8 %x, %z", "overflow.i8(i8 %x, i8 %y)"]);
    let never = edited(text, ["r"], |function, [r]| {
        let (bit, zero) = (function.args(r)[0], function.int(0, 1));
        function.replace_uses(bit, zero);
        function.remove(bit);
    });
    assert_has(&never, &["{\n  %product = mul i8 %x, %y\n  %r = select i1 false, i8 0, i8 %product\n"]);

    let whole = "define { i8, i1 } @f(i8 %x, i8 %y) {
          %pair = call { i8, i1 } @llvm.sadd.with.overflow.i8(i8 %x, i8 %y)
          ret { i8, i1 } %pair
        }";
    let result = edited(whole, ["x", "y"], |function, [x, y]| function.replace_uses(y, x));
    assert_eq!(result, parse(&whole.replace("i8(i8 %x, i8 %y)", "i8(i8 %x, i8 %x)")).to_text());
    let result = edited(whole, ["x", "pair"], |function, [x, sum]| {
        function.replace_uses(sum, x);
        function.remove(sum);
    });
    assert_has(&result, &["insertvalue { i8, i1 } poison, i8 %x, 0"]);
}

#[test]
fn a_twin_keeps_only_the_promises_of_both() {
    let text = "define void @f(ptr %p, i64 %i) {
          %a = getelementptr inbounds nuw i8, ptr %p, i64 %i
          %b = getelementptr nuw i8, ptr %p, i64 %i
          %c = load ptr, ptr %p, !nonnull !{}
          %d = load ptr, ptr %p
          store ptr %d, ptr %b
          ret void
        }";
    let result = edited(text, ["a", "b", "c", "d"], |function, [a, b, c, d]| {
        for (old, new) in [(b, a), (d, c)] {
            function.replace_uses(old, new);
            function.remove(old);
        }
    });
    assert_has(&result, &["%a = getelementptr nuw i8", "%c = load ptr, ptr %p, align 8\n", "store ptr %c, ptr %a"]);
}

#[test]
fn instructions_move_and_phis_are_made_but_edges_stay() {
    let text = "define i8 @f(ptr %p, i1 %c, i8 %x) {
        entry:
          br i1 %c, label %then, label %done
        then:
          %l = load i8, ptr %p, !noundef !{}
          br label %done
        done:
          %r = add nsw i8 %x, 1
          ret i8 %r
        }";
    let result = edited(text, ["l", "r"], |function, [l, r]| {
        let blocks: Vec<Block> = function.blocks().collect();
        function.move_before(l, function.terminator(blocks[0]).unwrap());
        let undef = function.constant(Constant::Undef, Type::Int(8));
        let phi = function.insert_before(r, Inst::new(Kind::Phi(blocks[..2].into()), Type::Int(8)), &[undef, l]);
        function.set_arg(r, 1, phi);
        function[r].kind = Kind::Op(Op::Add, Flags::empty());
    });
    assert_has(
        &result,
        &["%l = load i8, ptr %p, align 1\n  br i1 %c", "phi i8 [ undef, %entry ], [ %l, %then ]\n  %r = add i8 %x, %0"],
    );

    let mut source = parse(text);
    let mut module = source.lift();
    let entry = module.functions[0].entry();
    module.functions[0].successors_mut(entry).reverse();
    assert!(matches!(source.write_back(module), Err(Error::Unwritable { .. })));
}

#[test]
fn debug_information_and_exceptions_survive_edits() {
    let folder = tempfile::tempdir().unwrap();
    let sample = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cases/modules/exceptions.cpp");
    fs::copy(sample, folder.path().join("e.cpp")).unwrap();
    run(folder.path(), "clang++-22 -O2 -g -c -emit-llvm e.cpp");
    let mut source = Source::parse(&Input::read(&folder.path().join("e.bc")).unwrap()).unwrap();
    let before = source.to_text();
    let mut module = source.lift();
    let mut lines = Vec::new();
    for function in &mut module.functions {
        for value in function.all_insts().filter(|&value| function.int_op(value).is_some()).collect::<Vec<_>>() {
            let Kind::Op(Op::Xor | Op::And, _) = function[value].kind else { continue };
            let (inst, args) =
                (Inst::new(function[value].kind.clone(), function[value].ty), function.args(value).to_vec());
            let twin = function.insert_before(value, inst, &args);
            function.replace_uses(value, twin);
            function.remove(value);
            lines.extend(
                function[twin].location.and_then(|origin| source.location(origin)).map(|at| (at.file, at.line)),
            );
        }
    }
    assert!(lines.contains(&("e.cpp".to_owned(), 27)), "{lines:?}");
    source.write_back(module).unwrap();
    assert!(before.contains("landingpad") && before.contains("#dbg_value"));
    assert_eq!(source.to_text(), before);
}

#[test]
fn a_profile_gives_each_block_its_count() {
    let mut source = parse(
        "define void @f(i1 %c) !prof !{!\"function_entry_count\", i64 10} {
         entry: br label %loop
         loop: br i1 %c, label %body, label %done, !prof !{!\"branch_weights\", i32 990, i32 10}
         body: br label %loop
         done: ret void
         }",
    );
    let module = source.lift();
    let counts = source.block_counts(&module.functions[0]).unwrap();
    assert_eq!(module.functions[0].blocks().map(|block| counts[block]).collect::<Vec<_>>(), [10, 1000, 990, 10]);
}

#[test]
fn bad_text_is_refused_with_its_place() {
    let message = |text: &str| Source::parse(&Input::new("t.ll", text)).err().unwrap().to_string();
    assert_has(&message("define i8 @f() {\n  ret i9 0\n}"), &["t.ll:2:7: value doesn't match"]);
    assert_has(&message("#include <stdio.h>\nint f(void);"), &["t.ll is C source"]);
    assert_has(&message("define void @f() novel\n!0 = !{!\"clang version 99.1.0\"}"), &["t.ll:", "LLVM 99"]);
    let circular = "define i8 @f() {\n%a = add i8 %a, 1\nret i8 %a\n}\n";
    assert_has(&message(circular), &["t.ll: in @f: invalid IR"]);
    // With this flag LLVM's reader verifies the module itself, and would end the process.
    assert_has(
        &message(&format!("{circular}!llvm.module.flags = !{{!0}}\n!0 = !{{i32 2, !\"Debug Info Version\", i32 3}}")),
        &["t.ll"],
    );
}

#[test]
fn bitcode_keeps_the_order_of_uses() {
    let text = "define i8 @f(i8 %x) {\n%a = add i8 %x, 1\n%b = mul i8 %x, %a\nret i8 %b\nuselistorder i8 %x, {1, 0}\n}";
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("f.bc"), parse(text).to_bitcode()).unwrap();
    run(folder.path(), "opt-22 -S --preserve-ll-uselistorder f.bc -o f.ll");
    assert_has(&fs::read_to_string(folder.path().join("f.ll")).unwrap(), &["uselistorder i8 %x, { 1, 0 }"]);
}

#[test]
fn later_bitcode_is_refused_even_if_it_could_be_read() {
    // The producer's name starts at bit 134, six bits to a letter. This makes `LLVM22` into `LLVM32`.
    let (mut bitcode, tens) = (parse("").to_bitcode(), 134 + 4 * 6);
    bitcode[tens / 8] ^= 1 << (tens % 8);
    let message = Source::parse(&Input::new("t.bc", bitcode)).err().unwrap().to_string();
    assert_has(&message, &["t.bc: written by LLVM 32", "such as clang-22"]);
}

#[test]
fn damaged_bitcode_never_ends_the_process() {
    let bitcode = parse(include_str!("../../corpus/samples/three.ll")).to_bitcode();
    for length in (4..bitcode.len() / 2).step_by(37) {
        let error = Source::parse(&Input::new("t.bc", &bitcode[..length])).err().unwrap();
        assert_has(&error.to_string(), &["t.bc: truncated or damaged bitcode"]);
    }
}

#[test]
fn modules_are_found_in_objects_archives_and_cargo_folders() {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path();
    fs::write(root.join("f.c"), "int f(int x) { return x + 1; }").unwrap();
    run(root, "clang-22 -O2 -c f.c -o native.o");
    run(root, "clang-22 -O2 -c f.c -flto -o lto.o");
    run(root, "clang-22 -O2 -c f.c -flto -ffat-lto-objects -o fat.o");
    run(root, "llvm-ar-22 rc all.a native.o lto.o fat.o");
    run(root, "llvm-ar-22 rcT thin.a native.o lto.o");
    for made in ["release/.fingerprint", "release/deps", "release/build", "release/incremental"] {
        fs::create_dir_all(root.join(made)).unwrap();
    }
    for copy in ["deps/x-1.bc", "deps/libx-1.rlib", "libx.rlib", "build/script.bc", "incremental/x.bc"] {
        fs::copy(root.join("lto.o"), root.join("release").join(copy)).unwrap();
    }
    let inputs = find_programs(root, |_| false)
        .into_iter()
        .flat_map(|path| unpack(Input::read(&path.unwrap()).unwrap()).unwrap());
    let names: Vec<String> = inputs
        .inspect(|input| assert_eq!(Source::parse(input).unwrap().lift().functions.len(), 1))
        .map(|input| Path::new(&input.name).strip_prefix(root).unwrap().display().to_string())
        .collect();
    assert_eq!(names, ["all.a(lto.o)", "all.a(fat.o)", "fat.o", "lto.o", "release/deps/x-1.bc", "thin.a(lto.o)"]);
    let native = Input::read(&root.join("native.o")).unwrap();
    assert!(matches!(unpack(Input::new("cut.o", &native.bytes[..100])), Err(InputError::Damaged(..))));
    assert!(matches!(unpack(native), Err(InputError::NoBitcode { has_gcc_ir: false, .. })));
}
