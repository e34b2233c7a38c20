//! The pass over assembly: what it rewrites in a compiler's code, and above all what it leaves.

use peepsmith::machine::{Assembly, Goal, HandWritten, MachineRule, MachineRules, Target};
use peepsmith::prove::Prover;
use peepsmith::x86::Features;

/// A few rules, so that these tests do not depend on which are shipped.
const RULES: &[&str] = &[
    "mov a32, 0 => xor a32, a32 dead flags",
    "mov a32, -1 => or a32, -1 dead flags",
    "mov a32, a32 => nothing zero a[32:64]",
    "mov a32, C0; mov b32, a32 => mov b32, C0 dead a",
    "mov a32, b32; add a32, C0 => lea a32, [b + C0] dead flags",
    "mov a64, qword [m0]; add b64, a64 => add b64, qword [m0] dead a",
    "lea a64, [m0]; mov b64, a64 => lea b64, [m0] dead a",
    "mov a32, dword [m0]; add a32, C0; mov dword [m0], a32 => add dword [m0], C0 dead a",
    "mov a64, qword [m0]; mov b64, a64; test a64, a64 => mov b64, qword [m0]; test b64, b64 dead a",
    "sete a8; test a8, a8; jne => je dead a, flags",
    "mov a32, 32; tzcnt a32, b32 => tzcnt a32, b32",
    "mov a64, b64 => nothing dead a",
    "lea a32, [b + -1]; and a32, b32 => blsr a32, b32 dead CF, PF needs bmi",
];

fn optimize_for(source: &[u8], target: Target) -> Vec<u8> {
    let rules = RULES.iter().map(|text| format!("x86: {text}").parse::<MachineRule>().unwrap());
    let rules = MachineRules::trusting(rules.map(|rule| (rule.id(), rule.to_string())));
    let mut assembly = Assembly::read("test.s", source, HandWritten::AssumeCompiled).unwrap();
    assembly.code.improve(&rules, target, None);
    let output = assembly.write();
    Assembly::read("output.s", &output, HandWritten::AssumeCompiled).unwrap();
    output
}

/// Lines are parted by ` | `. They stand in a global function, and `end` overwrites the scratch registers and returns.
#[track_caller]
fn check_for(target: Target, before: &str, after: &str) {
    let end = "popq %rax | popq %rdx | popq %rcx | ret";
    let text =
        |body: &str| format!(".globl f | .type f, @function | f: | {body} | ").replace("| end ", &format!("| {end} "));
    let output = optimize_for(text(before).replace(" | ", "\n").as_bytes(), target);
    let output = String::from_utf8(output).unwrap().replace("\n\t", "\n").replace('\t', " ").replace('\n', " | ");
    assert_eq!(output, text(after));
}

#[track_caller]
fn check(before: &str, after: &str) {
    check_for(Target::default(), before, after);
}

#[track_caller]
fn stays(body: &str) {
    check(body, body);
}

#[test]
fn the_rules_of_these_tests_are_true() {
    for text in RULES {
        assert!(format!("x86: {text}").parse::<MachineRule>().unwrap().is_proved(&mut Prover::default()), "{text}");
    }
}

#[test]
fn runs_need_not_be_neighbours() {
    check("movl %edi, %ebx | incl %esi | addl $8, %ebx | end", "incl %esi | leal 8(%rdi), %ebx | end");
    check("movl %edi, %ebx | incl %edi | addl $8, %ebx | end", "leal 8(%rdi), %ebx | incl %edi | end");
    stays("movl %edi, %ebx | addl %ebx, %esi | addl $8, %ebx | end");
    check("subl %esi, %ebx | movl %ebx, (%rdi) | movl %ebx, %ebx | end", "subl %esi, %ebx | movl %ebx, (%rdi) | end");
    check("movq (%rdi), %rax | movq %rax, %rbx | testq %rax, %rax | end", "movq (%rdi), %rbx | testq %rbx, %rbx | end");
    stays("subl %esi, %ebx | xchgq %rbx, %rsi | movl %ebx, %ebx | end");
    stays("subl %esi, %ebx | call g | movl %ebx, %ebx | end");
}

#[test]
fn flags_are_followed_through_jumps() {
    stays("cmpl %edi, %esi | movl $0, %ebx | jmp .L1 | .L2: | end | .L1: | jb .L2 | end");
    stays("cmpl %edi, %esi | movl $0, %ebx | shll %cl, %edi | setb %bl | end");
    stays("cmpl %edi, %esi | movl $0, %ebx | incl %edi | adcl %edi, %ebx | end");
    stays("cmpl %edi, %esi | movl $0, %ebx | jmp *%rdi");
    check("movl $0, %ebx | cmpl %edi, %esi | jmp *%rdi", "xorl %ebx, %ebx | cmpl %edi, %esi | jmp *%rdi");
    check("sete %al | testb %al, %al | jne 1f | incl %ebx | 1: | end", "je 1f | incl %ebx | 1: | end");
    stays("sete %al | testb %al, %al | jne 1f | movl %eax, %ebx | 1: | end");
}

#[test]
fn calls_and_returns_read_what_they_may() {
    for register in ["eax", "ecx", "r10d", "r11d", "r13d"] {
        for exit in ["call g@PLT | ud2", "call *%rdi | ud2", "jmp g", "syscall | end"] {
            stays(&format!("movl $5, %{register} | movl %{register}, %ebx | {exit}"));
        }
    }
    stays("movl $5, %edx | movl %edx, %ebx | ret");
    stays("movl $5, %esi | movl %esi, %ebx | ret");
    check("movl $0, %ebx | ret", "xorl %ebx, %ebx | ret");
}

#[test]
fn local_functions_keep_their_private_conventions() {
    let local = |body: &str| format!(".type g, @function | g: | {body} | ret");
    // A value that lives across the call, an argument, a result, and flags as a result.
    stays(&format!("movl $5, %r11d | movl %r11d, %ebx | call g | addl %r11d, %ebx | end | {}", local("nop")));
    stays(&format!("movl $5, %r11d | movl %r11d, %ebx | call g | end | {}", local("addl %r11d, %ebx")));
    stays(&format!("call g | addl %r11d, %ebx | end | {}", local("movl $5, %r11d | movl %r11d, %ebx")));
    stays(&format!("call g | setb %bl | end | {}", local("cmpl %edi, %esi | movl $0, %ebx")));
    stays(&format!(
        "call h | addl %r11d, %ebx | end | .type h, @function | h: | jmp g | {}",
        local("movl $5, %r11d | movl %r11d, %ebx")
    ));
    // An indirect function's symbol names its resolver, and a retpoline's return is a jump.
    stays("movl $5, %esi | movl %esi, %ebx | call g | end | .type g, @gnu_indirect_function | g: | ret");
    stays("movl $5, %esi | movl %esi, %ebx | call .L1 | .L2: | jmp .L2 | .L1: | movq %rdi, (%rsp) | ret");
    // The linker may put another function in the place of a weak or an exported one.
    let rest = |linkage: &str| format!("call g | end | {linkage} | {}", local("popq %rsi"));
    for linkage in [".local g", ".globl g | .hidden g"] {
        check(
            &format!("movl $5, %esi | movl %esi, %ebx | {}", rest(linkage)),
            &format!("movl $5, %ebx | {}", rest(linkage)),
        );
    }
    for linkage in [".globl g", ".weak g | .hidden g"] {
        stays(&format!("movl $5, %esi | movl %esi, %ebx | {}", rest(linkage)));
    }
}

#[test]
fn symbols_are_copied_and_never_taken_for_numbers() {
    check("leaq .L1+4(%rip), %rax | movq %rax, %rbx | .L1: | end", "leaq .L1+4(%rip), %rbx | .L1: | end");
    check("movq t(,%rdi,8), %rax | addq %rax, %rbx | end", "addq t(,%rdi,8), %rbx | end");
    check("movl n(%rip), %eax | addl $2, %eax | movl %eax, n(%rip) | end", "addl $2, n(%rip) | end");
    stays("movl n(%rip), %eax | addl $2, %eax | movl %eax, m(%rip) | end");
    stays("movl n(%rdi), %eax | addl $2, %eax | movl %eax, m(%rdi) | end");
    stays("movl $n, %ebx | end");
    stays("{disp32} movq 8(%rdi), %rax | addq %rax, %rbx | end");
    stays("sete %al | testb %al, %al | {disp32} jne 1f | incl %ebx | 1: | end");
    stays("movl $.L2-.L1, %eax | movl %eax, %ebx | .L1: | nop | .L2: | end");
    stays("movq n@GOTPCREL(%rip), %rax | addq %rax, %rbx | end");
    stays("movq n@gottpoff(%rip), %rax | addq %rax, %rbx | end");
    stays("movq %fs:0, %rax | addq %rax, %rbx | end");
    stays("leaq n@tlsld(%rip), %rax | movq %rax, %rbx | end");
    stays("data16 leaq n@tlsgd(%rip), %rdi | .value 0x6666 | rex64 | call __tls_get_addr@PLT | end");
}

#[test]
fn code_that_counts_bytes_is_left_alone() {
    stays("jne .+7 | movl $0, %ebx | end");
    stays("leaq 5(%rip), %rsi | movl $0, %ebx | end");
    stays(".byte 0x41 | movl $0, %ebx | end");
    stays("rex.b | movl $0, %ebx | end");
    stays("movl $0, %eax | .type g, @function | g: | end");
}

#[test]
fn nothing_moves_past_labels_and_directives_but_debug_ones() {
    for line in ["1:", "g:", ".p2align 4", ".L1: | .long .L1", ".cfi_startproc | .cfi_endproc", "#APP | #NO_APP"] {
        stays(&format!("movl %edi, %ebx | {line} | addl $8, %ebx | end"));
    }
    stays("movl %edi, %ebx | .L1: | addl $8, %ebx | end | .section .rodata | .quad .L1");
    stays("movabsq $.L1@GOTOFF, %rsi | movl %edi, %ebx | .L1: | addl $8, %ebx | end");
    let debug = ".section .debug_info | .quad .L1";
    check(
        &format!(".file 1 \"a.c\" | movl %edi, %ebx | .loc 1 2 | .L1: | # note | addl $8, %ebx | end | {debug}"),
        &format!(".file 1 \"a.c\" | .loc 1 2 | .L1: | # note | leal 8(%rdi), %ebx | end | {debug}"),
    );
}

#[test]
fn the_users_own_assembly_is_left_alone() {
    stays("#APP | movl $0, %ebx | #NO_APP | end");
    stays("# begin inline assembly | movl $0, %ebx | # end inline assembly | end");
    stays("movl $5, %eax | movl %eax, %ebx | #APP | #NO_APP | end");
    stays(".rept 2 | movl $0, %ebx | .endr | end");
    stays(".macro zero | movl $0, %ebx | .endm | zero | end");
    stays(".if 0 | movl $0, %ebx | .endif | end");
    stays("/* | movl $0, %ebx | */ | end");
    stays("movl $0, %ebx; movl $0, %esi | end");
    stays("g: movl $0, %ebx | end");
    stays(".data | movl $0, %ebx | end");
    stays("movl %edi, %ebx | #ifdef MORE | addl $8, %ebx | #endif | end");
    stays(".if 0 | .intel_syntax noprefix | .endif | movl $0, %ebx | end");
    stays("/* | .intel_syntax noprefix | */ | nop | movl $0, %ebx | end");
}

#[test]
fn accesses_pass_neither_each_other_nor_the_stack_pointer() {
    stays("movq (%rdi), %rax | movq (%r9), %rbx | addq %rax, %rbx | end");
    stays("movq (%rdi), %rax | addq $256, %rsp | addq %rax, %rbx | end");
    stays("movq (%rdi), %rax | mfence | addq %rax, %rbx | end");
    stays("movl (%rdi), %eax | movl %esi, (%r8) | addl $2, %eax | movl %eax, (%rdi) | end");
    check("movq (%rdi), %rax | movl %esi, (%r8) | addq %rax, %rbx | end", "addq (%rdi), %rbx | movl %esi, (%r8) | end");
}

#[test]
fn the_handler_of_a_fault_may_read_any_register() {
    let body = "movl $5, %ebx | movl %ebx, %esi | movl %esi, (%rdi) | popq %rbx";
    check(&format!("{body} | end"), "movl $5, %esi | movl %esi, (%rdi) | popq %rbx | end");
    stays(&format!(".LEHB0: | {body} | .LEHE0: | end"));
}

#[test]
fn the_target_decides() {
    let (ones, lowest) = ("movl $-1, %ebx | end", "leal -1(%rdi), %ebx | andl %edi, %ebx | end");
    [ones, lowest].into_iter().for_each(stays);
    check_for(Target { goal: Goal::Size, ..Target::default() }, ones, "orl $-1, %ebx | end");
    check_for(Target { features: Features::BMI, ..Target::default() }, lowest, "blsrl %edi, %ebx | end");
}

#[test]
fn tzcnt_may_run_as_bsf() {
    let count = "movl $32, %ebx | tzcntl %edi, %ebx | end";
    check_for(Target { features: Features::empty(), goal: Goal::Size }, count, count);
    check_for(Target { features: Features::BMI, goal: Goal::Size }, count, "tzcntl %edi, %ebx | end");
}

#[test]
fn a_file_may_have_more_than_65536_sections() {
    let function = |index| format!(".section .text.f{index}, \"ax\"\nmovl %edi, %eax\naddl ${index}, %eax\nret\n");
    let filler: String = (0..65_533).map(|index| format!(".section .data.{index}\n")).collect();
    let source = [function(1), function(2), filler, function(3), function(4), function(5)].concat();
    let output = String::from_utf8(optimize_for(source.as_bytes(), Target::default())).unwrap();
    let sums: Vec<&str> = output.lines().filter(|line| line.contains("%eax")).collect();
    assert_eq!(sums, [1, 2, 3, 4, 5].map(|index| format!("\tleal\t{index}(%rdi), %eax")));
}

#[test]
fn a_chain_of_dead_moves_goes_whichever_way_its_jumps_run() {
    const LINKS: usize = 10_000;
    let link = |index: usize| format!("{index}:\nmovq {}\njmp {}", ["%rax, %rdx", "%rdx, %rax"][index % 2], index + 1);
    let forward: String = (0..LINKS).map(|index| link(index) + "f\n").collect();
    let backward: String = (0..LINKS).rev().map(|index| link(index) + "b\n").collect();
    let end = format!("{LINKS}:\npopq %rax\npopq %rdx\nret\n");
    for source in [forward + &end, format!("nop\n{end}{backward}")] {
        let output = String::from_utf8(optimize_for(source.as_bytes(), Target::default())).unwrap();
        assert_eq!((output.matches("movq").count(), output.matches("jmp").count()), (0, LINKS));
    }
}

#[test]
fn intel_syntax_is_read_too() {
    let syntax = ".intel_syntax noprefix";
    check(
        &format!("{syntax} | mov rax, QWORD PTR 8[rdi] | add rbx, rax | mov esi, OFFSET n | pop rax | ret"),
        &format!("{syntax} | .att_syntax | addq 8(%rdi), %rbx | {syntax} | mov esi, OFFSET n | pop rax | ret"),
    );
}

#[test]
fn other_bytes_pass_through() {
    let source = b"\tmovl $0, %ebx # caf\xe9\n\tret\n\t.addrsig\n\t.string \"#;\xff /*\"";
    assert_eq!(
        optimize_for(source, Target::default()),
        b"\txorl\t%ebx, %ebx\n\tret\n\t.addrsig\n\t.string \"#;\xff /*\""
    );
    assert_eq!(optimize_for(b"", Target::default()), b"");
}

#[test]
fn a_long_block_is_rewritten_throughout() {
    let source = "movl %edi, %ebx\naddl $8, %ebx\nmovl %ebx, (%rsi)\n".repeat(10_000) + "ret\n";
    let expected = "\tleal\t8(%rdi), %ebx\nmovl %ebx, (%rsi)\n".repeat(10_000) + "ret\n";
    assert!(optimize_for(source.as_bytes(), Target::default()) == expected.as_bytes());
}
