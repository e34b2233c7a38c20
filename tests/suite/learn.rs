//! `peepsmith learn`, as a user runs it.

use std::fs;
use std::process::Stdio;

use peepsmith::rules::{Query, Store};
use serde_json::Value;

use crate::common::Folder;

const THREE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/corpus/samples/three.ll");

/// A folder with a program of many small functions in `program/`.
fn with_program() -> Folder {
    let folder = Folder::new();
    for (file, inner) in ["add", "and", "xor"].into_iter().enumerate() {
        let mut text = String::new();
        for (number, outer) in ["add", "sub", "and", "or"].into_iter().enumerate() {
            for (width, a, b) in [(8, 12, 5), (32, 12, 12), (32, 7, 56), (16, 3, -1)] {
                text += &format!(
                    "define i{width} @f{file}_{number}_{width}_{a}(i{width} %x) {{\n\
                     %a = {inner} i{width} %x, {a}\n%b = {outer} i{width} %a, {b}\nret i{width} %b\n}}\n"
                );
            }
        }
        folder.write(&format!("program/{inner}.ll"), text);
    }
    folder
}

/// The funnel of a quick run that succeeds.
fn learn(folder: &Folder, args: &[&str]) -> Value {
    folder.run(&[&["learn", "--json", "--effort", "quick"], args].concat(), 0).json().remove(0)
}

/// Each rule with its occurrences.
fn rules(folder: &Folder, db: &str) -> Vec<(String, i64)> {
    let records = Store::open(&folder.path(db)).unwrap().list(&Query::default()).unwrap();
    records.into_iter().map(|record| (record.entry.text, record.occurrences)).collect()
}

fn count(funnel: &Value, name: &str) -> u64 {
    funnel[name].as_u64().unwrap()
}

#[test]
fn three_textbook_rewrites_are_discovered() {
    let folder = with_program();
    learn(&folder, &[THREE]);
    let learned = rules(&folder, "peepsmith.db");
    for wanted in [
        "(x == y) | (x <s y) => x <=s y for i1, i8, i16, i32, i64",
        "(x >s C1) & (x >s C2) => x >s C1 if C1 >=s C2 for i8, i16, i32, i64",
        "sdiv(x, C) => lshr(x, log2(C)) if pow2(C) && nonneg(x) for i8, i16, i32, i64",
    ] {
        assert!(learned.iter().any(|(rule, _)| rule == wanted), "no {wanted} in {learned:#?}");
    }
    let text = folder.run(&["opt", THREE, "--db", "peepsmith.db", "--no-shipped-rules"], 0).stdout;
    let body = |name: &str| text.split("define").find(|function| function.contains(name)).unwrap();
    assert_eq!(["@equal_or_greater", "@above_both"].map(|name| body(name).matches("icmp").count()), [1, 1]);
    let divides = ["@divide_masked", "@divide_guarded", "@divide_any"].map(|name| body(name).contains("sdiv"));
    assert_eq!(divides, [false, false, true]);
}

#[test]
fn threads_shards_and_saved_harvests_give_the_same_rules_and_counts() {
    let folder = with_program();
    let whole = learn(&folder, &["program", "-j1", "--db", "one.db"]);
    let expected = rules(&folder, "one.db");
    assert!(expected.iter().any(|(rule, count)| rule.starts_with("(x + C1) + C2 =>") && *count == 4), "{expected:#?}");
    learn(&folder, &["program", "-j5", "--memory", "500", "--db", "five.db"]);
    assert_eq!(rules(&folder, "five.db"), expected);

    learn(&folder, &["program", "--shard", "1/2", "--save-harvest", "a.harvest"]);
    learn(&folder, &["program", "--shard", "2/2", "--save-harvest", "b.harvest"]);
    let searched = [
        learn(&folder, &["a.harvest", "b.harvest", "--shard", "1/3", "--db", "1.db"]),
        learn(&folder, &["a.harvest", "b.harvest", "--shard", "2/3", "--db", "2.db"]),
        learn(&folder, &["program", "--shard", "3/3", "--db", "3.db"]),
    ];
    assert_eq!(searched.iter().map(|funnel| count(funnel, "searched")).sum::<u64>(), count(&whole, "distinct"));
    folder.run(&["rules", "merge", "3.db", "1.db", "2.db", "--db", "merged.db"], 0);
    assert_eq!(rules(&folder, "merged.db"), expected);
}

#[test]
fn a_second_run_does_only_new_work_and_counts_nothing_twice() {
    let folder = with_program();
    let first = learn(&folder, &["program/add.ll"]);
    let learned = rules(&folder, "peepsmith.db");
    let again = learn(&folder, &["program/add.ll"]);
    assert_eq!((count(&again, "searched"), count(&again, "distinct")), (0, count(&first, "searched")));
    assert_eq!(rules(&folder, "peepsmith.db"), learned);

    let copy = folder.read("program/add.ll").replace("@f", "@g");
    folder.write("copy.ll", &copy);
    assert_eq!(count(&learn(&folder, &["copy.ll"]), "searched"), 0);
    let doubled: Vec<_> = learned.into_iter().map(|(rule, count)| (rule, 2 * count)).collect();
    assert_eq!(rules(&folder, "peepsmith.db"), doubled);

    let harder = folder.run(&["learn", "copy.ll", "--json", "--effort", "normal", "--function", "g0_0_8_12"], 0);
    assert_eq!(count(&harder.json()[0], "searched"), 3);
}

#[test]
fn killed_and_concurrent_runs_end_as_one_run_does() {
    let folder = with_program();
    learn(&folder, &["program", "--db", "calm.db"]);
    let start = |db: &str| {
        let mut command = folder.command(&["learn", "program", "--effort", "quick", "-j1", "--db", db]);
        command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap()
    };
    for milliseconds in [10, 30, 60, 100, 200, 600] {
        let mut run = start("killed.db");
        std::thread::sleep(std::time::Duration::from_millis(milliseconds));
        run.kill().unwrap();
        run.wait().unwrap();
    }
    learn(&folder, &["program", "--db", "killed.db"]);
    assert_eq!(rules(&folder, "killed.db"), rules(&folder, "calm.db"));

    for mut run in [(); 4].map(|()| start("crowded.db")) {
        assert!(run.wait().unwrap().success());
    }
    assert_eq!(rules(&folder, "crowded.db"), rules(&folder, "calm.db"));
}

#[test]
fn a_bad_file_is_reported_and_the_rest_are_done() {
    let folder = with_program();
    folder.write("program/broken é.ll", "define i8 @f( {");
    folder.write("program/notes.txt", "not a program");
    let ran = folder.run(&["learn", "program", "missing.bc", "--json", "--effort", "quick", "--max-size", "1"], 2);
    let (funnel, errors) = (&ran.json()[0], &ran.stderr);
    assert_eq!((count(funnel, "files"), count(funnel, "bad_inputs")), (3, 2));
    assert!(errors.contains("program/broken é.ll:1") && errors.contains("missing.bc"), "{errors}");
    assert!(!rules(&folder, "peepsmith.db").is_empty());
}

#[test]
fn mistakes_are_named() {
    let folder = with_program();
    folder.write("a.c", "int f(void);");
    folder.write("b.bril", "@main { print x; }");
    folder.write("notes.db", "not a database, and not to be overwritten");
    fs::create_dir(folder.path("empty")).unwrap();
    learn(&folder, &["program", "--save-harvest", "whole.harvest"]);
    let whole = fs::read(folder.path("whole.harvest")).unwrap();
    fs::write(folder.path("cut.harvest"), &whole[..whole.len() / 2]).unwrap();
    for (args, complaint) in [
        (&["a.c"][..], "a.c is C source"),
        (&["b.bril"], "b.bril: line 1"),
        (&["empty"], "empty holds nothing to learn from"),
        (&["cut.harvest"], "cut.harvest: the harvest is damaged"),
        (&["program", "--db", "notes.db"], "notes.db: this is not a peepsmith rule database"),
        (&["program", "--function", "nothing*"], "is called nothing*"),
        (&["program", "--shard", "0/4"], "I from 1 to N"),
        (&["program", "--save-harvest", "nowhere/a.harvest"], "cannot write nowhere/a.harvest"),
    ] {
        let errors = folder.run(&[&["learn"], args].concat(), 2).stderr;
        assert!(errors.contains(complaint), "{args:?}: {errors}");
    }
    assert!(!folder.path("nowhere").exists());
}

#[test]
fn an_extension_that_is_computed_anyway_is_reused() {
    let folder = Folder::new();
    let program = "define i64 @f(i32 %i, ptr %p) {\n%a = sext i32 %i to i64\nstore i64 %a, ptr %p\n\
                   %j = add nsw i32 %i, 3\n%b = sext i32 %j to i64\nret i64 %b\n}\n";
    folder.write("f.ll", program);
    learn(&folder, &["f.ll"]);
    let text =
        folder.run(&["opt", "f.ll", "--db", "peepsmith.db", "--no-shipped-rules", "--passes", "rules"], 0).stdout;
    assert!(text.contains("i64 %a, 3") && text.matches("sext").count() == 1, "{text}");
}

#[test]
fn bril_is_harvested_with_its_lines() {
    let folder = Folder::new();
    folder.write(
        "course/p.bril",
        "@main(x: int) {\r\n k: int = const 8;\r\n y: int = add x k;\r\n z: int = sub y k;\r\n print z;\r\n}",
    );
    learn(&folder, &["course"]);
    let store = Store::open(&folder.path("peepsmith.db")).unwrap();
    let records = store.list(&Query::default()).unwrap();
    let record = records.iter().find(|record| record.entry.text.starts_with("(x + y) - y => x")).unwrap();
    let site = store.occurrences(record.entry.id).unwrap().remove(0);
    assert_eq!((&*site.program, &*site.file, site.line), ("course", "course/p.bril", Some(4)));
}
