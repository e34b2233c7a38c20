//! What the linker makes of our objects: groups, retention, sections, and the text that they carry.

use super::{Scratch, campaign};

const LINKERS: [&str; 2] = ["g++ -Wl,--fatal-warnings", "clang++-22 -fuse-ld=lld-22 -Wl,--fatal-warnings"];

/// Compiles a file of `tests/cases/compile/linking` with each of `options`, directly and by way of assembly text.
/// `check` gets the names of the objects for each way.
fn with_objects(name: &str, options: &[&str], check: impl Fn(&Scratch, &str)) {
    let scratch = Scratch::with_case(&format!("linking/{name}"));
    for (index, option) in options.iter().enumerate() {
        scratch.run(&format!("clang-22 -O2 {option} -c -emit-llvm {name} -o {index}.bc"));
        scratch.run(&format!("peepsmith compile {index}.bc -o direct{index}.o"));
        scratch.run(&format!("peepsmith compile {index}.bc --emit asm -o {index}.s"));
        scratch.run(&format!("as --fatal-warnings {index}.s -o assembled{index}.o"));
    }
    for way in ["direct", "assembled"] {
        check(&scratch, &(0..options.len()).map(|index| format!("{way}{index}.o ")).collect::<String>());
    }
}

fn prints(name: &str, options: &[&str], link_options: &str, expected: &str) {
    with_objects(name, options, |scratch, objects| {
        for linker in LINKERS {
            scratch.run(&format!("{linker} {link_options} {objects}"));
            assert_eq!(scratch.run("./a.out").trim_end(), expected, "{linker} {objects}");
        }
    });
}

#[test]
fn an_empty_variable_takes_no_room() {
    prints("empty-in-section.c", &[""], "", "2: 10 20");
}

#[test]
fn a_retained_variable_outlives_garbage_collection() {
    prints("retain.c", &[""], "-Wl,--gc-sections,-z,start-stop-gc", "1 entries");
}

#[test]
fn the_linker_keeps_one_copy_of_a_group() {
    prints("comdat.cpp", &["", "-DMAIN"], "", "1");
}

#[test]
fn constructors_and_jump_tables_go_with_their_group() {
    prints("groups.cpp", &["-fno-exceptions", "-fno-exceptions -DMAIN"], "", "1 1 1 60 1");
}

#[test]
fn pragmas_choose_sections() {
    prints("pragma-section.c", &[""], "", "data 4 bss 4 text 1");
}

#[test]
fn a_note_is_one() {
    with_objects("note.c", &[""], |scratch, object| {
        let notes = scratch.run(&format!("readelf -n {object}"));
        assert!(notes.contains("ABC") && notes.contains(".note.mine"), "{notes}");
    });
}

#[test]
fn lld_finds_the_library_that_a_pragma_names() {
    with_objects("library.c", &[""], |scratch, object| {
        scratch.run(&format!("clang-22 -fuse-ld=lld-22 {object}"));
        assert_eq!(scratch.run("./a.out"), "3\n");
    });
}

#[test]
fn sections_groups_and_symbols_are_those_of_llc() {
    let report = campaign("objects --quick");
    assert!(report.contains(" agreed, 0 refused, 0 differ"), "{report}");
}

/// The internal function may name what is local to its group, so its code must not leave the group.
#[test]
fn nothing_is_inlined_out_of_a_group_that_may_be_discarded() {
    let calls = |selection| {
        let code = super::instructions(&format!(
            "$g = comdat {selection}
             define i32 @g() comdat {{\n ret i32 1\n}}
             define i32 @f() {{\n %r = call i32 @g()\n ret i32 %r\n}}"
        ));
        code.iter().filter(|line| line.starts_with("call")).count()
    };
    assert_eq!([calls("any"), calls("nodeduplicate")], [1, 0]);
}
