//! What a file of LLVM IR means as a whole: its data layout, its modules and their summaries.

use std::process::Command;

use peepsmith::formats::Input;
use peepsmith::formats::llvm::Source;

use crate::common::Folder;

/// Prints 30 if `@next` steps over a whole `%S`.
const STEPS_OVER_A_STRUCTURE: &str = r#"
%S = type { i32, i64 }
@fmt = constant [5 x i8] c"%ld\0A\00"
@a = global [3 x %S] [%S {i32 1, i64 10}, %S {i32 2, i64 20}, %S {i32 3, i64 30}]
declare i32 @printf(ptr, ...)
define i64 @next(ptr %p, i64 %i) noinline {
  %j = add i64 %i, 1
  %q = getelementptr %S, ptr %p, i64 %j, i32 1
  %v = load i64, ptr %q
  ret i64 %v
}
define i32 @main() {
  %v = call i64 @next(ptr @a, i64 1)
  call i32 (ptr, ...) @printf(ptr @fmt, i64 %v)
  ret i32 0
}"#;

/// What another program prints. It must succeed.
#[track_caller]
fn tool(folder: &Folder, command: &str) -> String {
    let words: Vec<&str> = command.split(' ').collect();
    let output = Command::new(words[0]).args(&words[1..]).current_dir(folder.path("")).output().unwrap();
    assert!(output.status.success(), "{command}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn a_module_without_a_layout_is_read_as_opt_reads_it() {
    let folder = Folder::new();
    for triple in [
        "x86_64-unknown-linux-gnu",
        "x86_64-unknown-linux-gnux32",
        "i686-pc-windows-msvc",
        "arm64-apple-macosx",
        "armeb-none-eabi",
        "powerpc64-unknown-linux",
        "s390x-ibm-linux",
        "riscv32",
        "wasm32",
        "avr",
        "amdgcn-amd-amdhsa",
        "",
    ] {
        let body = "define i64 @f(ptr %p) {\n%v = load i64, ptr %p\nstore i128 0, ptr %p\nret i64 %v\n}";
        folder.write("f.ll", format!("target triple = \"{triple}\"\n{body}"));
        tool(&folder, "llvm-as-22 f.ll");
        for file in ["f.ll", "f.bc"] {
            let ours = Source::parse(&Input::new(file, std::fs::read(folder.path(file)).unwrap())).unwrap().to_text();
            assert_eq!(ours, tool(&folder, &format!("opt-22 -S {file}")), "{triple}");
        }
    }
    // LLVM's `opt` refuses a target that it does not know. Here the module passes through.
    folder.write("f.ll", "target triple = \"no-such-target\"\ndefine void @f() { ret void }");
    assert!(!folder.run(&["opt", "f.ll"], 0).stdout.contains("datalayout"));
}

#[test]
#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
fn addresses_are_right_whatever_the_module_says_of_its_target() {
    let (folder, triple) = (Folder::new(), "target triple = \"x86_64-unknown-linux-gnu\"\n");
    let partial = "target datalayout = \"e-n8:16:32:64\"\n";
    for (header, is_split) in [(triple, true), ("", false), (partial, false), (&format!("{partial}{triple}"), false)] {
        folder.write("in.ll", format!("{header}{STEPS_OVER_A_STRUCTURE}"));
        folder.run(&["opt", "in.ll", "-o", "out.ll"], 0);
        assert_eq!(!folder.read("out.ll").contains("getelementptr %S"), is_split, "{header}");
        tool(&folder, "llc-22 -relocation-model=pic -filetype=obj out.ll");
        tool(&folder, "gcc out.o -o by-llc");
        folder.run(&["compile", "in.ll", "--emit", "exe", "-o", "by-us"], 0);
        for program in ["by-llc", "by-us"] {
            assert_eq!(tool(&folder, folder.path(program).to_str().unwrap()), "30\n", "{program}: {header}");
        }
    }
}

#[test]
#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
fn a_split_lto_object_is_read_by_every_command_and_stays_whole() {
    let folder = Folder::new();
    folder.write(
        "a.cpp",
        r#"struct A { virtual int f(int x) { return x + 40; } };
           A *make() { static A a; return &a; }
           extern "C" int src(int x, int y) { return (x | y) * 3; }
           extern "C" int tgt(int x, int y) { return (x | y) * 3; }"#,
    );
    folder.write("main.cpp", "struct A { virtual int f(int); }; A *make(); int main() { return make()->f(2) != 42; }");
    let clang = "clang++-22 -O1 -flto=thin -fwhole-program-vtables -fsplit-lto-unit -fvisibility=hidden";
    tool(&folder, &format!("{clang} -c a.cpp main.cpp"));

    folder.run(&["opt", "a.o", "--passes", "none", "-o", "same.o"], 0);
    for index in 0..2 {
        // The summary is part of this text. Its hash is of bytes that now hold the order of uses too.
        let [before, after] = ["a.o", "same.o"].map(|file| {
            tool(&folder, &format!("llvm-modextract-22 -b -n {index} {file} -o part.bc"));
            let text = tool(&folder, "llvm-dis-22 part.bc -o -");
            text.lines().filter(|line| !line.contains("hash: (")).collect::<Vec<_>>().join("\n")
        });
        assert!(before.contains("^1 = gv:"), "{before}");
        assert_eq!(before, after);
    }
    folder.run(&["opt", "a.o", "-o", "new.o"], 0);
    tool(&folder, &format!("{clang} -fuse-ld=lld new.o main.o -o program"));
    tool(&folder, folder.path("program").to_str().unwrap());

    let text = folder.run(&["opt", "a.o", "-S"], 0).stdout;
    assert!(text.contains("@_ZTV1A = linkonce_odr") && text.contains("ptr @_Z4makev()"), "{text}");
    folder.run(&["learn", "a.o", "--effort", "quick", "--function", "*A1f*"], 0);
    folder.run(&["prove", "a.o"], 0);
    folder.run(&["compile", "a.o", "-o", "native.o"], 0);
    assert!(tool(&folder, "llvm-nm-22 --defined-only native.o").contains("_ZTV1A"));
}

#[test]
fn a_summary_is_renewed_without_an_assembler() {
    let folder = Folder::new();
    folder.write("f.c", "asm(\"local: nop\"); void local(void); void f(void) { local(); }");
    tool(&folder, "clang-22 -O1 -flto=thin -c f.c");
    folder.run(&["opt", "f.o", "-o", "new.bc"], 0);
    let text = tool(&folder, "llvm-dis-22 new.bc -o -");
    let summary = text.lines().find(|line| line.contains("gv: (name: \"f\"")).unwrap();
    assert!(summary.contains("notEligibleToImport: 1") && text.contains("module asm"), "{text}");
}

#[test]
fn modules_that_contradict_each_other_stay_apart() {
    let folder = Folder::new();
    folder.write("f.ll", "define i8 @f(i8 %x) { ret i8 %x }");
    tool(&folder, "llvm-as-22 f.ll");
    tool(&folder, "llvm-cat-22 f.bc f.bc -o both.bc");
    folder.run(&["opt", "both.bc", "-o", "new.bc"], 0);
    assert_eq!(Source::parse_each(&Input::read(&folder.path("new.bc")).unwrap()).unwrap().len(), 2);
    let message = folder.run(&["opt", "both.bc", "-o", "new.ll"], 2).stderr;
    assert!(message.contains("both.bc: its modules cannot be linked") && message.contains("'f'"), "{message}");
}
