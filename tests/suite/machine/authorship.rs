//! `opt` assumes a compiler's habits of all that a compiler wrote, and of nothing else.

use std::process::Command;

use super::tool;
use crate::common::{Folder, Ran};

const FLAGS_GLOBAL: &str = include_str!("../../cases/machine/flags-global.s");
const FLAGS_LABELLED: &str = include_str!("../../cases/machine/flags-labelled-call.s");
const COMPUTED_JUMP: &str = include_str!("../../cases/machine/computed-jump.s");
const ORDINARY: &str = include_str!("../../cases/machine/ordinary.c");
/// Hand-written programs, and their exit status.
const HAND_WRITTEN: [(&str, i32); 3] = [(FLAGS_GLOBAL, 1), (FLAGS_LABELLED, 1), (COMPUTED_JUMP, 2)];
/// Each addition becomes an `inc`, whoever compiles it.
const IMPROVABLE: &str = "void first(int *p) { *p += 1; } void last(int *p) { p[1] += 1; }\n";

fn compile(folder: &Folder, command: &str, source: &str) -> String {
    folder.write("in.c", source);
    let words: Vec<&str> = command.split(' ').chain(["-S", "in.c", "-o", "-"]).collect();
    tool(folder, words[0], &words[1..])
}

fn optimize(folder: &Folder, assembly: &str, options: &[&str]) -> Ran {
    folder.write("in.s", assembly);
    folder.run(&[&["opt", "in.s", "--goal", "size"], options].concat(), 0)
}

fn status(folder: &Folder, assembler: &str, assembly: &str) -> Option<i32> {
    folder.write("out.s", assembly);
    tool(folder, assembler, &["out.s", "-o", "out"]);
    Command::new(folder.path("out")).status().unwrap().code()
}

/// The lines from the label `name` to its `.size`.
fn function<'a>(assembly: &'a str, name: &str) -> &'a str {
    let rest = &assembly[assembly.find(&format!("\n{name}:")).unwrap()..];
    &rest[..rest.find(&format!(".size\t{name}")).unwrap()]
}

#[track_caller]
fn keeps_every_gain(folder: &Folder, assembly: &str, what: &str) {
    let ran = optimize(folder, assembly, &[]);
    assert_eq!(ran.stderr, "", "{what}");
    assert!(ran.stdout != assembly, "{what}");
    assert_eq!(ran.stdout, optimize(folder, assembly, &["--assume-compiled"]).stdout, "{what}");
}

#[test]
fn hand_written_code_is_left_alone_and_said_to_be() {
    let folder = Folder::new();
    for (source, expected) in HAND_WRITTEN {
        let ran = optimize(&folder, source, &[]);
        assert_eq!(ran.stdout, source);
        assert!(ran.stderr.contains("in.s:6: code that is not known to come from a compiler"), "{ran:?}");
        assert_eq!(status(&folder, "gcc", &ran.stdout), Some(expected));
    }
}

#[test]
fn no_advice_would_break_hand_written_code() {
    let folder = Folder::new();
    folder.write("carry.s", "\t.globl f\n\t.type f, @function\nf:\n\taddl $1, %edi\n\tret\n");
    folder.write("jump.s", COMPUTED_JUMP);
    tool(&folder, "as", &["carry.s", "-o", "carry.o"]);
    assert_eq!(folder.run(&["report", "carry.s", "carry.o", "jump.s", "--goal", "size", "--json"], 0).stdout, "");
    assert!(folder.run(&["opt", "carry.s", "--goal", "size", "--assume-compiled"], 0).stdout.contains("incl"));
}

#[test]
fn compilers_are_recognized() {
    let folder = Folder::new();
    for command in [
        "gcc -O0",
        "gcc -O2 -g -fverbose-asm -fPIC -ffunction-sections",
        "gcc -O1 -fno-ident -masm=intel",
        "gcc -O2 -fno-asynchronous-unwind-tables",
        "gcc -O2 -pg -fpatchable-function-entry=3,1 -fstack-protector-all",
        "clang-22 -O0 -g",
        "clang-22 -O0 -fno-verbose-asm -fno-ident -fPIC -fno-semantic-interposition",
    ] {
        keeps_every_gain(&folder, &compile(&folder, command, ORDINARY), command);
    }
    keeps_every_gain(&folder, include_str!("../../cases/machine/compcert.s"), "CompCert");
    tool(&folder, "clang-22", &["-O1", "-c", "-emit-llvm", "in.c"]);
    let own = folder.run(&["compile", "in.bc", "--emit", "asm", "--no-machine-rules", "-o", "-"], 0).stdout;
    keeps_every_gain(&folder, &own, "peepsmith");
}

#[test]
fn rusts_unmarked_assembly_is_told_from_its_functions() {
    let folder = Folder::new();
    let source = r#"
        core::arch::global_asm!(".globl top", ".type top,@function", "top: add edi, 1", "ret", ".size top, .-top");
        #[unsafe(naked)] #[unsafe(no_mangle)] pub extern "C" fn naked() { core::arch::naked_asm!("add esi, 1", "ret") }
        #[unsafe(no_mangle)] pub fn compiled(x: u32, y: u32) -> u32 { (x ^ y).wrapping_add(1) }"#;
    folder.write("in.rs", source);
    let assembly = tool(&folder, "rustc", &["-g", "--crate-type", "lib", "--emit", "asm", "in.rs", "-o", "-"]);
    let better = optimize(&folder, &assembly, &[]).stdout;
    assert!(better.contains("addl\t$1, %edi") && better.contains("addl\t$1, %esi"), "{better}");
    assert_ne!(function(&better, "compiled"), function(&assembly, "compiled"));
}

#[test]
fn a_compiler_does_not_vouch_for_its_neighbours() {
    let folder = Folder::new();
    for (command, assembler) in [("gcc -O1", "gcc"), ("clang-22 -O0 -fomit-frame-pointer -fno-verbose-asm", "clang-22")]
    {
        let compiled = compile(&folder, command, IMPROVABLE);
        let middle = compiled.find("\t.globl\tlast").unwrap();
        for (source, expected) in HAND_WRITTEN {
            let code = source.rsplit_once("\t.section").unwrap().0;
            for joined in [
                format!("{source}{compiled}"),
                format!("{compiled}{source}"),
                format!("{}{code}{}", &compiled[..middle], &compiled[middle..]),
                compile(&folder, command, &format!("asm({code:?});{IMPROVABLE}")),
                compile(&folder, command, &format!("{IMPROVABLE}asm({code:?});")),
            ] {
                let better = optimize(&folder, &joined, &[]).stdout;
                assert_eq!(status(&folder, assembler, &better), Some(expected), "{better}");
                assert_ne!(function(&better, "last"), function(&joined, "last"), "{joined}");
            }
        }
    }
}

#[test]
fn a_compilers_form_is_not_believed_of_code_that_breaks_its_habits() {
    let folder = Folder::new();
    let dressed = |name: &str, number: u32, body: &str| {
        format!("\t.globl\t{name}\n\t.type\t{name}, @function\n{name}:\n.LFB{number}:\n{body}\nret\n.LFE{number}:\n")
    };
    let file = |functions: String| format!("\t.file\t\"a.c\"\n{functions}\t.ident\t\"GCC: (GNU) 12\"\n");
    let carry = dressed("bump", 0, "addl $1, %edi") + &dressed("main", 1, "movl $-1, %edi\nclc\ncall bump\nsetc %al");
    let jump = dressed("main", 0, "movl $0, %eax\nleaq run(%rip), %rcx\naddq $3, %rcx\njmp *%rcx\nrun:\naddl $1, %eax");
    let offset = dressed("main", 0, "movl $0, %eax\nleaq .L2+3(%rip), %rcx\njmp *%rcx\n.L2:\naddl $1, %eax");
    for source in [carry, jump, offset].map(file) {
        let ran = optimize(&folder, &source, &[]);
        assert!(ran.stdout == source && ran.stderr.contains("left alone"), "{ran:?}");
    }
}

#[test]
fn compiled_code_that_assembly_may_rely_on_stays() {
    let folder = Folder::new();
    let f = |statement: &str| format!("void f(int *p) {{ *p += 1; {statement}; }}");
    let entangled = [
        f("") + r#"asm("caller: stc; call f; ret");"#,
        f("") + r#"void g(int *) __attribute__((alias("f"))); asm(".data; .quad g; .text");"#,
        f("") + "int peek(void) { return ((volatile char *)f)[9]; }",
        f("void skip(void); skip()") + r#"asm("skip: addq $2, (%rsp); ret");"#,
        r#"__attribute__((naked)) void skip(void) { asm("addq $2, (%rsp); ret"); }"#.to_owned() + &f("skip()"),
        f(r#"asm(".byte 0xeb, 4")"#),
        f(r#"asm("jmp .+6")"#),
        f(r#"asm("leaq 4(%rip), %rcx")"#),
        f(r#"asm("1: .pushsection .patches; .quad 1b; .popsection")"#),
    ];
    let alone = compile(&folder, "gcc -O1", &f("void skip(void); skip()"));
    assert_ne!(optimize(&folder, &alone, &[]).stdout, alone);
    for source in entangled {
        let assembly = compile(&folder, "gcc -O1 -fno-pic", &(source + IMPROVABLE));
        let ran = optimize(&folder, &assembly, &[]);
        assert_eq!(function(&ran.stdout, "f"), function(&assembly, "f"), "{assembly}");
        assert_ne!(function(&ran.stdout, "last"), function(&assembly, "last"));
        assert!(ran.stderr.contains("hand-written assembly may rely on"), "{assembly}");
    }
}

#[test]
fn inline_assembly_that_only_computes_costs_only_the_flags() {
    let folder = Folder::new();
    let source = r#"void f(int *p, int x) { *p += 1; if (x) asm volatile("bsr %1, %0" : "=r"(*p) : "r"(x)); }
                    int g(void) { asm volatile("stc"); return 0; }"#;
    let assembly = compile(&folder, "gcc -O1 -g", source);
    let ran = optimize(&folder, &assembly, &[]);
    assert!(ran.stderr.is_empty() && function(&ran.stdout, "f").contains("incl"), "{ran:?}");
    assert_eq!(function(&ran.stdout, "g"), function(&assembly, "g"));
}

#[test]
fn a_file_that_cannot_be_read_is_said_to_be_left_alone() {
    let ran = optimize(&Folder::new(), "\tnop\n#define N 0\n\tmovl $0, %edi\n\tret\n", &["--assume-compiled"]);
    assert!(ran.stdout.contains("movl $0") && ran.stderr.contains("in.s:2: the file is left alone"), "{ran:?}");
}
