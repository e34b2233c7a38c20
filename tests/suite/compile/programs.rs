//! The programs of `tests/cases/compile` print what clang's builds of them print.

use std::os::unix::process::ExitStatusExt;

use super::Scratch;

fn compare(name: &str, levels: &[&str]) {
    let scratch = Scratch::with_case(name);
    scratch.run(&format!("clang-22 -w {name} -lm -pthread -o reference"));
    let expected = scratch.run("./reference");
    assert!(expected.lines().count() > 3);
    for level in levels {
        scratch.run(&format!("clang-22 -w {level} -c -emit-llvm {name} -o program.bc"));
        scratch.run("peepsmith compile program.bc --verify --emit exe -o direct");
        assert_eq!(scratch.run("./direct"), expected, "{name} at {level}");
        scratch.run("peepsmith compile program.bc --verify --cpu native --emit asm -o program.s");
        scratch.run("gcc -Wa,--fatal-warnings program.s -lm -pthread -o assembled");
        assert_eq!(scratch.run("./assembled"), expected, "{name} at {level}, through GNU as");
    }
}

#[test]
fn control_flow_and_the_stack() {
    compare("control.c", &["-O0", "-O2 -fPIC", "-O3 -g -fno-omit-frame-pointer -fcf-protection"]);
}

#[test]
fn floats_wide_integers_and_vectors() {
    compare("numbers.c", &["-O0", "-O2", "-O3 -fno-math-errno"]);
}

#[test]
fn bit_fields_in_integers_wider_than_128_bits() {
    compare("fields.c", &["-O0", "-O2"]);
}

#[test]
fn symbols_threads_and_atomics() {
    compare("symbols.c", &["-O0 -fcommon", "-O2 -fPIC", "-O1 -fPIC -ftls-model=initial-exec", "-O2 -fno-pic"]);
}

#[test]
fn empty_inline_assembly() {
    compare("barriers.c", &["-O0", "-O2 -fPIC"]);
}

#[test]
fn instructions_that_clang_rarely_emits() {
    compare("rare.ll", &["-O0"]);
}

#[test]
fn each_linker_makes_a_shared_library_and_a_program() {
    let scratch = Scratch::with_case("symbols.c");
    scratch.run("clang-22 -w symbols.c -lm -pthread -o reference");
    scratch.run("clang-22 -w -O2 -fPIC -c -emit-llvm symbols.c");
    scratch.run("peepsmith compile symbols.bc");
    for driver in ["gcc", "clang-22 -fuse-ld=lld-22"] {
        scratch.run(&format!("{driver} -shared -Wl,-z,text,--fatal-warnings symbols.o -o libsymbols.so"));
        for rest in ["-L. -lsymbols -Wl,-rpath,$ORIGIN", "symbols.o -no-pie", "symbols.o -static"] {
            scratch.run(&format!("{driver} {rest} -pthread -o program"));
            assert_eq!(scratch.run("./program"), scratch.run("./reference"), "{driver} {rest}");
        }
    }
}

/// The unwinder runs at every instruction, prologues and epilogues included, and must always get back to `main`.
#[test]
fn the_stack_unwinds_from_every_instruction() {
    let scratch = Scratch::with_case("unwind.c");
    scratch.run("gcc -O1 -DSTEPPER -c unwind.c -o stepper.o");
    for level in ["-O0", "-O2", "-O2 -fstack-clash-protection -fcf-protection -DLENGTH=1"] {
        scratch.run(&format!("clang-22 {level} -c -emit-llvm unwind.c"));
        for (emit, file) in [("obj", "unwind.o"), ("asm", "unwind.s")] {
            scratch.run(&format!("peepsmith compile unwind.bc --emit {emit} -o {file}"));
            scratch.run(&format!("gcc stepper.o {file}"));
            assert_eq!(scratch.run("./a.out"), "many steps, 0 lost\n", "{level}, {emit}");
        }
    }
}

/// The frame reaches past the guard of a thread's stack, into memory that could be written.
#[test]
fn a_probed_frame_does_not_step_over_the_guard() {
    let scratch = Scratch::new();
    scratch.write(
        "f.c",
        "#include <pthread.h>
         #include <sys/mman.h>
         void *large(void *unused) { volatile char bytes[300000]; bytes[0] = 1; return (void *)(long)bytes[bytes[0]]; }
         int main(void) {
             char *memory = mmap(0, 1 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
             mprotect(memory + (800 << 10), 4096, PROT_NONE);
             pthread_attr_t attributes;
             pthread_attr_init(&attributes);
             pthread_attr_setstack(&attributes, memory + (804 << 10), 220 << 10);
             pthread_t thread;
             return pthread_create(&thread, &attributes, large, 0) || pthread_join(thread, 0);
         }",
    );
    for (option, signal) in [("", None), ("-fstack-clash-protection", Some(libc::SIGSEGV))] {
        scratch.run(&format!("clang-22 -O1 {option} -c -emit-llvm f.c"));
        scratch.run("peepsmith compile f.bc --emit exe");
        assert_eq!(scratch.attempt("./a.out").status.signal(), signal, "{option}");
    }
}

#[test]
fn csmith_programs_give_clangs_checksum() {
    let report = super::campaign("csmith --count 10 --route compile --rules shipped");
    assert!(report.contains("10 agreed, 0 failed"), "{report}");
}
