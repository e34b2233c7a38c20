//! What a compiler clears so that no secret stays in a register is never taken for waste.

use super::tool;
use crate::common::Folder;

const PROTECTED: &str = "
    void use(char *, long);
    int first(void) { char buffer[32]; use(buffer, 0); return 1; }
    long second(long *p, long x) { char buffer[32]; use(buffer, *p + x); return x; }";

/// The instructions of `assembly`, without their spacing.
fn instructions(assembly: &str) -> Vec<String> {
    let lines = assembly.lines().filter(|line| line.starts_with('\t') && !line.starts_with("\t."));
    lines.map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect()
}

/// Each three instructions that set the canary, and each two that check it.
fn protector(assembly: &str) -> Vec<Vec<String>> {
    let all = instructions(assembly);
    let guards = (0..all.len()).filter(|&at| all[at].contains("%fs:") || all[at].contains("__stack_chk_guard"));
    guards.map(|at| all[if all[at].starts_with("mov") { at..at + 3 } else { at - 1..at + 1 }].to_vec()).collect()
}

#[test]
fn the_canary_is_still_wiped() {
    let folder = Folder::new();
    folder.write("f.c", PROTECTED);
    for level in ["-O0", "-O1", "-O2"] {
        for guard in ["-mstack-protector-guard=tls", "-mstack-protector-guard=global"] {
            tool(&folder, "gcc", &[level, guard, "-fstack-protector-strong", "-fno-pic", "-S", "f.c"]);
            tool(&folder, "gcc", &["-c", "f.s"]);
            let expected = protector(&folder.read("f.s"));
            assert_eq!(expected.len(), 4);
            assert_eq!(protector(&folder.run(&["opt", "f.s"], 0).stdout), expected, "{level} {guard}");
            let advice = folder.run(&["report", "f.s", "f.o", "--json"], 0).stdout;
            assert!(!advice.contains("xorl %eax, %eax") && !advice.contains("subq"), "{advice}");
        }
    }
}

#[test]
fn a_value_that_does_the_wiping_stays() {
    let folder = Folder::new();
    let optimize = |source: &str| {
        let rest = "movq %rax, 8(%rsp)\nmovq %rdi, %rax\nmovq %rax, %rbx\npopq %rax\nret\n";
        folder.write("f.s", format!("f:\nmovq {source}, %rax\n{rest}"));
        folder.run(&["opt", "f.s", "--assume-compiled"], 0).stdout
    };
    assert!(optimize("%fs:40").contains("movq %rdi, %rax"));
    assert!(!optimize("(%rsi)").contains("movq %rdi, %rax"));
}

#[test]
fn registers_are_still_cleared_on_return() {
    let folder = Folder::new();
    let source = "static __attribute__((noinline)) int f(int a, int b) { return a * b + 3; }
                  int g(int a) { return f(a, a + 2) + f(3, a); }";
    folder.write("f.c", source);
    let clearings = |assembly: &str| instructions(assembly).iter().filter(|line| line.contains("xor")).count();
    for (compiler, kind) in [("gcc", "used"), ("gcc", "all"), ("clang-22", "all")] {
        tool(&folder, compiler, &["-O2", &format!("-fzero-call-used-regs={kind}"), "-S", "f.c"]);
        let before = clearings(&folder.read("f.s"));
        assert!(before > 2 && clearings(&folder.run(&["opt", "f.s"], 0).stdout) == before, "{compiler} {kind}");
        assert!(!folder.run(&["report", "f.s", "--json"], 0).stdout.contains("xorl"));
    }
}

#[test]
fn the_back_end_refuses_what_it_would_not_wipe() {
    let folder = Folder::new();
    folder.write("f.c", PROTECTED);
    for (option, named) in [("-fstack-protector-strong", "stack protector"), ("-fzero-call-used-regs=all", "zero-call")]
    {
        tool(&folder, "clang-22", &["-O1", option, "-c", "-emit-llvm", "f.c"]);
        assert!(folder.run(&["compile", "f.bc", "-o", "f.o"], 2).stderr.contains(named));
    }
}
