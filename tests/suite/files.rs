//! Files as people bring them, and outputs that cannot be written.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::process::Command;

use crate::common::Folder;
use crate::rules::with_rules;

const PAIR: &str = "; A pair.
define i8 @src(i8 %x) {
  %a = add i8 %x, 0
  ret i8 %a
}
define i8 @tgt(i8 %x) {
  ret i8 %x
}
";
const SOUPER: &str = "; A rewrite.\n%0:i8 = var\n%1:i8 = add %0, 0:i8\ninfer %1\nresult %0\n";
const RULES: &str = "# Two rules.\nx + 0 => x for i8\nx86: mov a32, 0 => xor a32, a32 dead flags\n";
const ASSEMBLY: &str = "# Zero.\n  .file \"a.c\"\n  .type f, @function\nf:\n  movl $0, %eax\n  ret\n  .size f, .-f\n  .ident \"GCC: (GNU) 12\"\n";

/// What `args` print for the file `name`, or for standard input.
#[track_caller]
fn printed(folder: &Folder, args: &str, name: &OsStr, input: Option<File>) -> String {
    let mut command = folder.command(&args.split(' ').collect::<Vec<_>>());
    if let Some(input) = input {
        command.stdin(input);
    }
    let output = command.arg(name).output().unwrap();
    assert!(output.status.success(), "{args} {name:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into_owned()
}

#[test]
fn every_command_reads_windows_text_under_any_name_or_none() {
    let folder = Folder::new();
    for (text, extension, args, expected) in [
        (PAIR, "ll", "learn --effort quick --json", r#""instructions":3"#),
        (PAIR, "ll", "opt", "@src(i8 %x) {\n  ret i8 %x"),
        (PAIR, "ll", "compile --emit asm", ".globl src"),
        (PAIR, "ll", "search --effort quick", "x + 0 => x"),
        (PAIR, "ll", "prove", "proved"),
        (PAIR, "ll", "report --json", "x + 0 => x"),
        (PAIR, "ll", "rules import --json", "x + 0 => x"),
        (SOUPER, "opt", "search --effort quick", "x + 0 => x"),
        (SOUPER, "opt", "prove", ":4: proved"),
        (SOUPER, "opt", "rules import --json", "x + 0 => x"),
        (RULES, "rules", "prove", ":3: proved"),
        (RULES, "rules", "rules import --json", "xor a32, a32"),
        (ASSEMBLY, "s", "opt", "xorl"),
        (ASSEMBLY, "s", "report --json", r#""line":5"#),
        (ASSEMBLY, "s", "learn --machine --effort quick --json", r#""instructions":2"#),
    ] {
        let name = [b"a 'b\" \n\xff\xc3\xa9.", extension.as_bytes()].concat();
        let (name, path) = (OsStr::from_bytes(&name), folder.path("").join(OsStr::from_bytes(&name)));
        fs::write(&path, format!("\u{feff}{}", text.trim_end().replace('\n', "\r\n").replace("  ", "\t"))).unwrap();
        for (name, input) in [(name, None), ("-".as_ref(), File::open(&path).ok())] {
            let printed = printed(&folder, args, name, input);
            assert!(printed.contains(expected), "{args} {name:?}: {printed}");
        }
    }
}

#[test]
fn every_command_says_what_is_wrong_with_a_file() {
    let folder = Folder::new();
    let ident = |producer| format!("define void @f() novel\n!0 = !{{!\"{producer}\"}}");
    for (name, text, message) in [
        ("empty.bc", String::new(), "empty.bc is empty"),
        ("f.c", "int f;".to_owned(), "is C source; compile it first"),
        ("new.ll", ident("clang version 99.1.0"), "Make it again with an earlier compiler"),
        ("old.ll", ident("clang version 11.0.1"), "give its bitcode"),
        ("rust.ll", ident("rustc version 1.60.0"), "--emit=llvm-bc"),
    ] {
        folder.write(name, text);
        for command in
            [&["learn"][..], &["opt"], &["compile"], &["search"], &["prove"], &["report"], &["rules", "import"]]
        {
            let said = folder.run(&[command, &[name]].concat(), 2).stderr;
            assert!(said.contains(message), "{command:?}: {said}");
        }
    }
    folder.write("none.rules", "# Line ends that are none.\rx + 0 => x\r");
    assert!(folder.run(&["rules", "import", "none.rules"], 2).stderr.contains("states no rules"));
}

#[test]
fn the_text_of_earlier_compilers_is_read() {
    let folder = Folder::new();
    folder.write("old.ll", include_str!("../cases/modules/typed-pointers.ll"));
    let text = folder.run(&["opt", "old.ll"], 0).stdout;
    assert!(text.contains("xor i32 %") && !text.contains("i32*"), "{text}");
    folder.run(&["compile", "old.ll", "--emit", "exe", "-o", "old"], 0);
    assert_eq!(Command::new(folder.path("old")).status().unwrap().code(), Some(6 ^ 3));
}

#[test]
fn compile_names_each_bad_input_and_does_the_rest() {
    let folder = Folder::new();
    folder.write("good.ll", PAIR);
    folder.write("bad.ll", "define");
    let said = folder.run(&["compile", "bad.ll", "good.ll", "missing.ll"], 2).stderr;
    assert!(said.contains("bad.ll:1") && said.contains("cannot read missing.ll"), "{said}");
    folder.run(&["compile", "bad.ll", "good.ll", "-o", "both.o"], 2);
    assert_eq!(["good.o", "bad.o", "both.o"].map(|name| folder.path(name).exists()), [true, false, false]);
}

/// Each command that writes a file, up to the file's name.
const WRITERS: [&[&str]; 6] = [
    &["opt", "f.ll", "-o"],
    &["rules", "export", "-n", "1", "-o"],
    &["compile", "f.ll", "-o"],
    &["search", "f.ll", "--effort", "quick", "-o"],
    &["report", "f.ll", "-o"],
    &["learn", "f.ll", "--save-harvest"],
];

#[test]
fn no_output_destroys_an_input_or_a_database() {
    let folder = with_rules(&["x + 0 => x for i8"]);
    folder.write("f.ll", PAIR);
    folder.write("other/f.ll", PAIR);
    std::os::unix::fs::symlink("f.ll", folder.path("link")).unwrap();
    for command in WRITERS {
        assert!(folder.run(&[command, &["peepsmith.db"]].concat(), 2).stderr.contains("is a rule database"));
        folder.run(&[command, &["/dev/null"]].concat(), 0);
    }
    for command in &WRITERS[2..] {
        assert!(folder.run(&[command, &["link"][..]].concat(), 2).stderr.contains("both an input and the output"));
    }
    folder.run(&["search", "f.ll", "-o", "."], 2);
    fs::create_dir(folder.path("found")).unwrap();
    assert!(folder.run(&["search", "f.ll", "other/f.ll", "-o", "found"], 2).stderr.contains("would both be written"));
    assert_eq!(folder.read("f.ll"), PAIR);
    folder.run(&["opt", "f.ll", "-o", "link"], 0);
    assert!(!folder.read("f.ll").contains("add"));
}

#[test]
fn a_write_that_fails_leaves_the_old_file_and_nothing_else() {
    let folder = Folder::new();
    folder.write("f.ll", PAIR);
    folder.write("out", "old");
    for command in WRITERS {
        let mut shell = Command::new("sh");
        shell.args(["-c", r#"ulimit -f 0 && exec "$@" out"#, "sh", env!("CARGO_BIN_EXE_peepsmith")]).args(command);
        let output = shell.current_dir(folder.path("")).env_remove("PEEPSMITH_DB").output().unwrap();
        assert_eq!(output.status.code(), Some(2), "{command:?}: {output:?}");
        assert_eq!((folder.read("out").as_str(), fs::read_dir(folder.path("")).unwrap().count()), ("old", 2));
    }
}

#[test]
fn a_descriptor_is_written_to_and_not_replaced() {
    let folder = Folder::new();
    folder.write("f.ll", PAIR);
    folder.write("log", "earlier\n");
    let log = File::options().append(true).open(folder.path("log")).unwrap();
    assert!(folder.command(&["opt", "f.ll", "-o", "/dev/stderr"]).stderr(log).status().unwrap().success());
    assert!(folder.read("log").starts_with("earlier\n; ModuleID"));
}

#[test]
fn a_closed_pipe_ends_nothing_loudly_and_loses_no_file() {
    let folder = with_rules(&["x + 0 => x for i8"]);
    folder.write("f.ll", PAIR);
    for (args, status) in [
        ("opt f.ll --explain --stats -o better.ll", 0),
        ("opt f.ll", 0),
        ("opt missing.ll", 2),
        ("compile f.ll --emit asm --stats", 0),
        ("learn f.ll --effort quick", 0),
        ("search f.ll --effort quick -o found.ll", 0),
        ("prove f.ll", 0),
        ("report f.ll -o -", 0),
        ("rules list", 0),
        ("rules export -n 1", 0),
        ("rules check --db peepsmith.db --json", 0),
        ("rules import in.rules --json", 0),
    ] {
        let closed = || io::pipe().unwrap().1;
        let mut command = folder.command(&args.split(' ').collect::<Vec<_>>());
        assert_eq!(command.stdout(closed()).stderr(closed()).status().unwrap().code(), Some(status), "{args}");
    }
    assert!(["better.ll", "found.ll"].iter().all(|name| folder.read(name).contains("@tgt")));
}
