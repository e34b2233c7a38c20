//! Machine rules through the commands: learning them, applying them and reporting them.

use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use peepsmith::formats::Input;
use peepsmith::learn::{Event, Options};
use peepsmith::machine::{Ambition, Code, HandWritten, Target, learn};
use peepsmith::rules::Store;
use peepsmith::search::Effort;

use super::tool;
use crate::common::Folder;

/// gcc -O0 leaves waste in this.
const PROGRAM: &str = "
    int printf(const char *, ...);
    unsigned mix(unsigned char *p, int n) { unsigned h = 7; while (n--) if (*p++ & 1) h = (h + 5) * 4 + *p; return h; }
    int main(void) { printf(\"%u\\n\", mix((unsigned char *)\"peepholes\", 9)); }";

/// A function `name`, in which a move and an addition of `constant` could be one `lea`.
fn sum(name: &str, constant: i32) -> String {
    format!("\t.text\n\t.type {name}, @function\n{name}:\n\tmovl %edi, %eax\n\taddl ${constant}, %eax\n\tret\n")
}

fn listed(folder: &Folder, db: &str) -> Vec<String> {
    let rules = folder.run(&["rules", "list", "--db", db, "--kind", "x86", "--json"], 0).json();
    rules.iter().map(|rule| rule["rule"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn what_is_learned_from_one_file_improves_another() {
    let folder = Folder::new();
    folder.write("f.s", sum("f", 12));
    folder.write("g.s", sum("g", -700).replace("edi", "r9d"));
    tool(&folder, "as", &["f.s", "-o", "f.o"]);
    tool(&folder, "ar", &["rc", "f.a", "f.o"]);
    tool(&folder, "gcc", &["-shared", "-nostdlib", "f.o", "-o", "f.so"]);
    for input in ["f.s", "f.o", "f.a", "f.so"] {
        let db = &format!("{input}.db");
        folder.run(&["learn", input, "--db", db], 0);
        assert_eq!(listed(&folder, db), ["x86: mov a32, b32; add a32, C0 => lea a32, [b + C0] dead flags"]);
        let better = folder.run(&["opt", "g.s", "--assume-compiled", "--db", db, "--no-shipped-rules"], 0).stdout;
        assert!(better.ends_with("g:\n\tleal\t-700(%r9), %eax\n\tret\n"), "{better}");
    }
    folder.run(&["rules", "check", "--db", "f.s.db"], 0);
    let found = folder.run(&["report", "f.so", "--db", "f.s.db", "--no-shipped-rules", "--json"], 0).json();
    assert_eq!(found[0]["sites"][0]["function"], "f");
}

#[test]
fn learning_is_the_same_at_any_thread_count_and_is_not_repeated() {
    let folder = Folder::new();
    folder.write("build/p.c", PROGRAM);
    tool(&folder, "gcc", &["-c", "build/p.c", "-o", "build/p.o"]);
    let learn =
        |db, jobs| folder.run(&["learn", "--machine", "build", "--db", db, "-j", jobs, "--json"], 0).json().remove(0);
    let (first, _, again) = (learn("1.db", "1"), learn("3.db", "3"), learn("1.db", "1"));
    assert_eq!(listed(&folder, "1.db"), listed(&folder, "3.db"));
    assert!(first["new_rules"].as_u64() > Some(2) && again["new_rules"] == 0, "{first} {again}");
    assert!(again["searched"].as_u64().unwrap() * 4 < first["searched"].as_u64().unwrap(), "{first} {again}");

    tool(&folder, "gcc", &["-S", "build/p.c"]);
    folder.run(&["opt", "p.s", "--db", "1.db", "--no-shipped-rules", "-o", "better.s"], 0);
    assert!(folder.read("better.s").lines().count() < folder.read("p.s").lines().count());
    let [before, after] = ["p.s", "better.s"].map(|source| {
        tool(&folder, "gcc", &[source, "-o", "p"]);
        tool(&folder, folder.path("p").to_str().unwrap(), &[])
    });
    assert_eq!(before, after);
}

#[test]
fn learning_that_is_cut_short_keeps_its_work_and_resumes() {
    let folder = Folder::new();
    folder.write("p.c", PROGRAM);
    tool(&folder, "gcc", &["-c", "p.c"]);
    let store = Store::create(&folder.path("cut.db")).unwrap();
    let ambition = Ambition { target: Target::default(), min_uses: 1 };
    let mut stop = |event| assert!(!matches!(event, Event::Stored(_)), "the run ends here");
    let read = |path: &Path| Code::read(&Input::read(path)?, HandWritten::AssumeCompiled).map(Option::unwrap);
    let work = || learn(&[folder.path("p.o")], read, &store, &Options::new(Effort::Normal), ambition, &mut stop);
    assert!(catch_unwind(AssertUnwindSafe(work)).is_err());
    let (kept, fruitless) = (listed(&folder, "cut.db"), store.all_searched().unwrap().len() as u64);

    let searched = |db| folder.run(&["learn", "p.o", "--db", db, "--json"], 0).json()[0]["searched"].as_u64().unwrap();
    let (resumed, whole) = (searched("cut.db"), searched("whole.db"));
    assert!(fruitless > 0 && resumed + fruitless / 2 < whole, "{fruitless} + {resumed} of {whole}");
    let [resumed, whole] = ["cut.db", "whole.db"].map(|db| BTreeSet::from_iter(listed(&folder, db)));
    assert!(!kept.is_empty() && kept.iter().all(|rule| resumed.contains(rule)));
    assert_eq!(resumed, whole);
}

#[test]
fn the_back_ends_own_code_is_learned_from() {
    let folder = Folder::new();
    folder.write("f.ll", "define i32 @f() {\n  ret i32 0\n}\n");
    folder.run(&["learn", "--machine", "f.ll", "--goal", "size"], 0);
    let compile =
        |db: &[&str]| folder.run(&[&["compile", "f.ll", "--emit", "asm", "--no-shipped-rules"], db].concat(), 0).stdout;
    assert!(compile(&["--db", "peepsmith.db"]).contains("xor"));
    assert!(!compile(&["--db", "peepsmith.db", "--no-machine-rules"]).contains("xor"));
}

#[test]
fn options_choose_what_is_learned() {
    let folder = Folder::new();
    let lowest = "\t.type low, @function\nlow:\n\tleal -1(%rdi), %eax\n\tandl %edi, %eax\n\tret\n";
    folder.write("f.s", sum("f", 12) + lowest);
    folder.run(&["learn", "f.s", "--function", "l*", "--cpu", "x86-64-v3", "--db", "low.db"], 0);
    assert!(matches!(&listed(&folder, "low.db")[..], [rule] if rule.contains("blsr") && rule.ends_with("needs bmi")));
    folder.run(&["learn", "f.s", "--min-uses", "2", "--db", "none.db"], 0);
    assert_eq!(listed(&folder, "none.db"), [""; 0]);
    assert!(folder.run(&["learn", "f.s", "--function", "h"], 2).stderr.contains("no function"));
    assert!(folder.run(&["learn", "f.s", "--save-harvest", "f.harvest"], 2).stderr.contains("machine code"));
}

#[test]
fn bad_input_is_named_and_the_rest_is_done() {
    let folder = Folder::new();
    folder.write("f.s", sum("f", 12));
    folder.write("bad.s", "\t.text\n\tldr x0, [x1]\n");
    folder.write("i386.s", "\tret\n");
    tool(&folder, "as", &["--32", "i386.s", "-o", "i386.o"]);
    let errors = folder.run(&["learn", "bad.s", "i386.o", "f.s"], 2).stderr;
    assert!(errors.contains("bad.s:2:") && errors.contains("i386.o: the code is for I386"), "{errors}");
    assert_eq!(listed(&folder, "peepsmith.db").len(), 1);
    assert!(folder.run(&["opt", "bad.s", "-o", "out.s"], 2).stderr.contains("bad.s:2:"));
    assert!(!folder.path("out.s").exists());
}

#[test]
fn line_ends_and_a_byte_order_mark_change_nothing() {
    let folder = Folder::new();
    folder.write("clean.s", sum("f", 12));
    folder.write("odd.s", format!("\u{feff}{}", sum("f", 12).replace('\n', "\r\n")));
    folder.run(&["learn", "odd.s"], 0);
    let [clean, odd] = ["clean.s", "odd.s"]
        .map(|file| folder.run(&["opt", file, "--assume-compiled", "--db", "peepsmith.db"], 0).stdout);
    assert!(clean.contains("leal") && clean == odd, "{clean}{odd}");
}
