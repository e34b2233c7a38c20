//! Prices and verdicts, through the commands.

use std::process::Command;

use serde_json::Value;

use crate::common::Folder;

/// Rounds up to a multiple of 64 in three instructions, where two will do.
const ROUND: &str =
    "define i64 @f(i64 %x) {\n%n = sub i64 0, %x\n%m = and i64 %n, 63\n%r = add i64 %m, %x\nret i64 %r\n}";

fn learned(header: &str) -> Folder {
    let folder = Folder::new();
    folder.write("f.ll", format!("{header}\n{ROUND}"));
    folder.run(&["learn", "f.ll"], 0);
    folder
}

fn rules(folder: &Folder, args: &[&str]) -> Vec<Value> {
    folder.run(&[&["rules", "--db", "peepsmith.db", "--json"], args].concat(), 0).json()
}

#[test]
fn learn_prices_for_the_target_of_its_input_with_the_constants_there() {
    let folder = learned(r#"target triple = "aarch64-unknown-linux-gnu""#);
    let listed = rules(&folder, &["list", "--missed-by-llvm"]).remove(0);
    assert_eq!((&listed["machine"]["target"], &listed["done_by_llvm"]), (&"aarch64".into(), &false.into()));
    let shown = rules(&folder, &["show", listed["id"].as_str().unwrap()]).remove(0);
    assert_eq!(shown["machine"], listed["machine"]);
    assert!(shown["instance"].as_str().unwrap().ends_with("(x + 63) & -64 for i64"), "{shown}");
    assert_eq!(folder.run(&["learn", "f.ll", "--json"], 0).json()[0]["priced"], 0);

    assert_eq!(rules(&folder, &["list", "--missed-by-llvm", "--target", "znver4"])[0]["machine"]["target"], "znver4");
    assert!(folder.run(&["rules", "list", "--target", "znver0"], 2).stderr.contains("no x86_64 processor `znver0`"));
    assert_eq!(
        rules(&folder, &["price", "--target", "x86-64"])[0]["targets"],
        serde_json::json!(["aarch64", "x86-64"])
    );
    assert_eq!(rules(&folder, &["list"])[0]["machine"], listed["machine"]);
}

#[test]
fn llc_makes_of_a_reproducer_what_show_says() {
    let folder = learned("");
    let id = rules(&folder, &["list", "--missed-by-llvm"])[0]["id"].as_str().unwrap().to_owned();
    for target in ["x86-64", "x86-64-v3", "aarch64"] {
        let shown = rules(&folder, &["show", &id, "--target", target]).remove(0);
        folder.write("pair.ll", shown["llvm"]["reproducer"].as_str().unwrap());
        let llc = Command::new("llc-22").arg(folder.path("pair.ll")).args(["-O2", "-o", "-"]).output().unwrap();
        let assembly = String::from_utf8(llc.stdout).unwrap();
        let is_instruction = |line: &&str| line.starts_with('\t') && !line.starts_with("\t.");
        let emitted: Vec<Value> =
            assembly.lines().filter(is_instruction).map(|it| it.trim().replace('\t', " ").into()).collect();
        let said = ["assembly_before", "assembly_after"].map(|side| shown["llvm"][side].as_array().unwrap().clone());
        assert_eq!(emitted, said.concat(), "{target}");
    }
}

#[test]
fn prices_outlive_the_constants_that_a_stripped_database_drops() {
    let folder = learned("");
    let before = rules(&folder, &["list"]);
    folder.run(&["rules", "merge", "peepsmith.db", "--strip", "--db", "public.db"], 0);
    assert!(!String::from_utf8_lossy(&std::fs::read(folder.path("public.db")).unwrap()).contains("& 63"));
    assert_eq!(folder.run(&["rules", "price", "--db", "public.db", "--json"], 0).json()[0]["priced"], 0);
    assert_eq!(folder.run(&["rules", "list", "--db", "public.db", "--json"], 0).json(), before);
}

#[test]
fn search_goes_by_the_target_and_the_goal() {
    let folder = Folder::new();
    let search = |body: &str, options: &[&str]| {
        folder.write("f.ll", format!("define i32 @f(i32 %x, i32 %y) {{\n{body}\nret i32 %r\n}}"));
        folder.run(&[&["search", "f.ll", "--json", "--effort", "normal"], options].concat(), 0).json().remove(0)
    };
    // Without `lshr`, the search finds `ashr(x, 4) & 0xfffffff`, which is no better and must not win.
    let divide = "%a = udiv i32 %x, 8\n%r = udiv i32 %a, 2";
    let [fast, small] = ["speed", "size"].map(|goal| search(divide, &["--target", "aarch64", "--goal", goal]));
    for found in [&fast, &small] {
        assert!(found["rule"].as_str().unwrap().contains("=> lshr(x, 4)"), "{found}");
        assert_eq!(found["machine"]["target"], "aarch64");
    }
    assert_ne!(fast["cost_before"], small["cost_before"]);

    // On x86-64-v3 the mask is free, and a double shift is slow.
    assert_eq!(search("%m = and i32 %y, 31\n%r = shl i32 5, %m", &["--target", "x86-64-v3"])["status"], "none");
}

#[test]
fn code_for_which_llvm_has_no_back_end_is_still_learned_from() {
    let folder = Folder::new();
    folder.write("f.ll", format!("target triple = \"spirv64-unknown-unknown\"\n{ROUND}"));
    assert!(folder.run(&["learn", "f.ll"], 0).stderr.contains("warning: cannot price code for spirv64"));
    assert!(rules(&folder, &["list"])[0]["machine"].is_null());
}
