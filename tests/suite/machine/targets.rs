//! Code for other modes and processors is refused, even where it would assemble as x86-64.

use super::tool;
use crate::common::Folder;

#[track_caller]
fn is_refused(folder: &Folder, file: &str, what: &str) {
    for command in ["opt", "learn", "report"] {
        let ran = folder.run(&[command, file], 2);
        assert!(ran.stdout.is_empty() && ran.stderr.contains(file), "{what}: {ran:?}");
    }
}

#[test]
fn other_targets_are_refused() {
    let folder = Folder::new();
    let load = "int f(int a, int *p) { return a + *p; }";
    for (command, source) in [
        ("gcc -m32", load),
        ("gcc -m32 -masm=intel", load),
        ("gcc -m32 -mregparm=3", load),
        ("gcc -m32 -mregparm=3", "int f(int a, int b) { return a ^ b; }"),
        ("gcc -m32 -fno-pic", "int n; int f(void) { return n; }"),
        ("gcc -m16", "int f(void) { return 0; }"),
        ("gcc -mx32", load),
        ("clang-22 -m32", load),
        ("clang-22 --target=aarch64-linux", load),
    ] {
        folder.write("f.c", source);
        for (stage, file) in [("-S", "f.s"), ("-c", "f.o")] {
            let words: Vec<&str> = command.split(' ').chain(["-O1", stage, "f.c"]).collect();
            tool(&folder, words[0], &words[1..]);
            is_refused(&folder, file, command);
        }
    }
    for source in [include_str!("../../cases/machine/32-bit.s"), ".code32\nret\n", "movl $1, %eax\nint $0x80\n"] {
        folder.write("f.s", source);
        is_refused(&folder, "f.s", source);
    }
    assert!(folder.run(&["opt", "f.s"], 2).stderr.contains("line 2 (`int $0x80`) is 16-bit, 32-bit or x32"));
}

#[test]
fn code_that_fits_both_modes_still_does_afterwards() {
    let folder = Folder::new();
    let optimize = |more: &str| {
        folder.write("f.s", format!("f:\n\tmovl $0, %edx\n\tmovl %ecx, %eax\n\taddl $8, %eax\n{more}\tret\n"));
        folder.run(&["opt", "f.s", "--assume-compiled", "-o", "better.s"], 0);
        folder.read("better.s")
    };
    assert!(optimize("\tpushq %rax\n").contains("8(%rcx)"));
    assert!(optimize("").contains("xorl"));
    tool(&folder, "as", &["--32", "better.s", "-o", "better.o"]);
}
