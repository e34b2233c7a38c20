//! The `rules` commands.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use peepsmith::rules::{Entry, Occurrence, Query, Rule, Searched, Store, load};
use rusqlite::Connection;

use crate::common::{Folder, Ran};

const ALIGN: &str = "(-x & C) + x => (x + C) & ~C if mask(C) for i8, i32";
const HALVE: &str = "sdiv(x, C) => lshr(x, log2(C)) if pow2(C) && nonneg(x) for i8";
const ZERO: &str = "x + 0 => x for i8, i32";
const ADDS: &str =
    "define i8 @f(i8 %x) {\n  %a = add i8 %x, 0\n  %b = add i8 %a, 1\n  %c = sub i8 %b, 0\n  ret i8 %c\n}\n";

/// Runs `peepsmith rules` on the folder's default database.
#[track_caller]
fn rules(folder: &Folder, args: &[&str], status: i32) -> Ran {
    folder.run(&[&["rules", "--db", "peepsmith.db"], args].concat(), status)
}

pub fn with_rules(lines: &[&str]) -> Folder {
    let folder = Folder::new();
    folder.write("in.rules", lines.join("\n"));
    folder.run(&["rules", "import", "in.rules"], 0);
    folder
}

fn texts(ran: &Ran) -> Vec<String> {
    let mut texts: Vec<String> = ran.json().iter().map(|object| object["rule"].as_str().unwrap().to_owned()).collect();
    texts.sort();
    texts
}

fn id(text: &str) -> String {
    text.parse::<Rule>().unwrap().id().to_string()
}

fn sql(folder: &Folder, name: &str, statements: &str) {
    Connection::open(folder.path(name)).unwrap().execute_batch(statements).unwrap();
}

fn optimized(folder: &Folder) -> Ran {
    folder.write("f.ll", ADDS);
    folder.run(&["opt", "f.ll", "--db", "peepsmith.db", "--no-shipped-rules"], 0)
}

#[test]
fn import_takes_what_it_proves_and_names_the_rest() {
    let folder = Folder::new();
    folder.write(
        "my rulés.txt",
        format!("\u{feff}# mine\r\n\r\n\t{ZERO}\r\nx + 1 => x for i8\r\nx + C => 1 if C <u 0\r\n{HALVE}"),
    );
    let ran = rules(&folder, &["import", "my rulés.txt"], 1);
    assert!(ran.stdout.contains("my rulés.txt:4: x + 1 => x for i8\n  refuted at i8") && ran.stdout.contains("x = i8"));
    assert!(ran.stdout.contains(":5:") && ran.stdout.contains("vacuous"), "{ran:?}");
    folder.write("bad.rules", format!("{ALIGN}\nx + => x\n"));
    assert!(rules(&folder, &["import", "bad.rules"], 2).stderr.contains("bad.rules:2:5: expected an expression"));
    folder.write("hard.rules", "ctpop(x) + ctpop(~x) => width for i64");
    assert!(rules(&folder, &["import", "hard.rules", "--rlimit", "1000"], 3).stdout.contains("unknown at i64"));
    assert_eq!(texts(&rules(&folder, &["list", "--json"], 0)), [ALIGN, HALVE, ZERO]);
}

#[test]
fn import_reads_llvm_pairs_and_souper_rewrites() {
    let folder = Folder::new();
    folder.write(
        "a.ll",
        "define i8 @src(i8 %x) {\n%a = xor i8 %x, %x\nret i8 %a\n}\ndefine i8 @tgt(i8 %x) {\nret i8 0\n}",
    );
    folder.write("b.opt", "%0:i16 = var\n%1:i16 = and %0, %0\ninfer %1\nresult %0\n");
    let ran = rules(&folder, &["import", "a.ll", "b.opt", "--json"], 0);
    assert_eq!(texts(&ran), ["x & x => x if noundef(x) for i16", "x ^ x => 0 for i8"]);
}

#[test]
fn list_show_and_find_answer() {
    let folder = with_rules(&[ALIGN, HALVE, ZERO]);
    assert_eq!(
        texts(&rules(&folder, &["list", "--json", "--op", "add", "--fact", "mask", "--width", "i32"], 0)),
        [ALIGN]
    );
    assert_eq!(texts(&rules(&folder, &["list", "--json", "--missed-by-llvm"], 0)), [ALIGN]);
    assert!(rules(&folder, &["list", "--op", "plus"], 2).stderr.contains("the operations are add, sub"));
    assert_eq!(rules(&folder, &["stats", "--json"], 0).json()[0]["conditional"], 2);

    let shown = rules(&folder, &["show", &id(ALIGN)[..6]], 0).stdout;
    for part in [
        "(-x & 3) + x => (x + 3) & -4 for i32",
        "proof     Z3 ",
        "misses it",
        "negl %eax          andl $-4, %eax",
        "define i32 @tgt",
    ] {
        assert!(shown.contains(part), "{shown}");
    }
    assert!(rules(&folder, &["show", "xyz"], 2).stderr.contains("no rule has the id `xyz`"));

    let found = |expression| {
        let found = rules(&folder, &["find", "--json", expression], 0).json();
        found
            .iter()
            .map(|found| format!("{} {} {}", found["instance"], found["whole"], found["applies"]))
            .collect::<Vec<_>>()
    };
    assert_eq!(found("n + (15 & -n)"), [r#""(-x & 15) + x => (x + 15) & -16 for i32" true true"#]);
    assert_eq!(found("n + (14 & -n)"), [""; 0]);
    assert_eq!(found("sdiv(n, 16) ^ m"), [r#""sdiv(x, 16) => lshr(x, 4) if nonneg(x) for i8" false false"#]);
    assert_eq!(found("sdiv(n, 16) if n >s 5"), [r#""sdiv(x, 16) => lshr(x, 4) if nonneg(x) for i8" true true"#]);
    for (expression, message) in [
        ("a < b", "column 3: say whether this is signed or unsigned: `<s` or `<u`"),
        ("a %b", "`%s` or `%u`"),
        ("a + %b", "column 5: write names without `%`"),
        ("a + 0 => a", "found `=>`"),
    ] {
        assert!(rules(&folder, &["find", expression], 2).stderr.contains(message), "{expression}");
    }
}

#[test]
fn listings_leave_out_what_does_not_help() {
    let (turned, shift) = ("zext(x != 0) => umin(x, 1) for i32", "x * C => x << log2(C) if pow2(C) for i8");
    let needy = ["x * C => x if demanded(C & 1) for i8", "x * y => x & y if demanded(1) for i8"];
    let folder = with_rules(&[turned, shift, "trunc(zext(x)) => x", needy[0], needy[1]]);
    assert!(rules(&folder, &["list"], 0).stdout.contains("=> x for (x, zext) in (i8, i16), ..., (i32, i64)\n"));
    assert!(rules(&folder, &["show", &id(turned)], 0).stdout.contains("-O2 undoes it"));
    let found = rules(&folder, &["find", "n * 8"], 0).stdout;
    assert!(found.contains(shift) && found.contains("and 1 more") && !found.contains("demanded"), "{found}");
    let found = rules(&folder, &["find", "n * 8", "--all"], 0).stdout;
    assert_eq!(needy.map(|rule| found.contains(rule)), [false, true]);
}

#[test]
fn edited_rules_are_not_applied_until_they_are_proved() {
    let folder = with_rules(&[ZERO]);
    assert!(!optimized(&folder).stdout.contains("%x, 0"));
    sql(
        &folder,
        "peepsmith.db",
        "UPDATE rules SET rule = 'x + 1 => x for i8'; INSERT INTO rules (rule) VALUES ('a-0 => a'), ('?')",
    );
    let ran = optimized(&folder);
    assert!(
        ran.stdout.contains("%a, 1") && ran.stdout.contains("sub i8") && ran.stderr.contains("left out 3"),
        "{ran:?}"
    );
    assert_eq!(rules(&folder, &["export"], 0).stdout, "");

    let ran = rules(&folder, &["check"], 1);
    assert!(ran.stdout.contains("refuted at i8") && ran.stdout.contains("not a rule"), "{ran:?}");
    let ran = optimized(&folder);
    assert!(
        ran.stdout.contains("%a, 1") && !ran.stdout.contains("sub i8") && ran.stderr.contains("left out 2"),
        "{ran:?}"
    );

    rules(&folder, &["remove", &id(ZERO)], 0);
    rules(&folder, &["hold", &id("x - 0 => x")], 0);
    assert!(optimized(&folder).stdout.contains("sub i8"));
    rules(&folder, &["hold", "--release", &id("x - 0 => x")], 0);
    assert!(!optimized(&folder).stdout.contains("sub i8"));
}

#[test]
fn no_command_applies_an_edited_rule_of_either_kind() {
    let folder = with_rules(&[ZERO, "x86: mov a32, 0 => xor a32, a32 dead flags"]);
    folder.write("f.ll", "define i8 @f(i8 %x) {\n%a = add i8 %x, 77\nret i8 %a\n}\ndefine i32 @g() {\nret i32 5\n}");
    folder.write("f.s", "\t.text\n\t.type f, @function\nf:\n\tmovl $5, %eax\n\tret\n");
    sql(&folder, "peepsmith.db", "UPDATE rules SET rule = replace(replace(rule, '+ 0', '+ 77'), ', 0', ', 5')");
    let run = |args: &[&str]| {
        let ran = folder.run(&[args, &["--db", "peepsmith.db", "--no-shipped-rules"]].concat(), 0);
        assert!(ran.stderr.contains("left out 1 edited"), "{ran:?}");
        ran.stdout
    };
    let code = run(&["compile", "f.ll", "--emit", "asm"]);
    assert!(code.contains("77") && code.contains("$5"), "{code}");
    assert!(run(&["opt", "f.s", "--assume-compiled"]).contains("$5"));
    assert_eq!(run(&["report", "f.ll", "f.s", "--json"]), "");
}

#[test]
fn a_second_solver_is_recorded_and_can_refute() {
    let folder = with_rules(&[ZERO]);
    let check = |script: &str, status| {
        folder.write("solver", script);
        let ran = rules(&folder, &["check", "--solver", "sh solver", "--timeout", "1"], status);
        (ran, rules(&folder, &["list", "--json"], 0).json().remove(0))
    };
    assert_eq!(check("grep check-sat \"$1\" | sed s/.*/unsat/", 0).1["second_opinion"]["proved"], true);
    assert_eq!(check("echo unsat; while :; do :; done", 0).1["second_opinion"]["proved"], false);
    assert_eq!(texts(&rules(&folder, &["list", "--json", "--timeouts"], 0)), [ZERO]);
    assert!(check("echo unsat", 2).0.stderr.contains("cannot get an answer"));
    assert_eq!(check("echo unsat; echo sat", 1).1["proved"], false);
    assert!(rules(&folder, &["check", "--solver", "no-such-solver"], 2).stderr.contains("no-such-solver"));
}

#[test]
fn merging_proves_counts_once_and_ignores_order() {
    let folder = Folder::new();
    for (name, lines, sites) in [
        ("a.db", "x + 0 => x for i8\nx & 3 & 6 => x & 2 for i8", 0..3),
        ("b.db", "x + 0 => x for i32\nx & C & D => x & (C & D)", 2..4),
    ] {
        folder.write("in.rules", lines);
        folder.run(&["rules", "import", "in.rules", "--db", name], 0);
        let store = Store::create(&folder.path(name)).unwrap();
        for record in store.list(&Query::default()).unwrap() {
            let id = record.entry.id;
            let at = |site| Occurrence { site, program: "p".to_owned(), ..Occurrence::default() };
            store.write(|writer| sites.clone().try_for_each(|site| writer.occurred(id, &at(site)))).unwrap();
            store.write(|writer| writer.remember(id.0.into(), Searched { effort: 1, rule: Some(id) })).unwrap();
        }
    }
    rules(&folder, &["merge", "a.db", "b.db", "a.db"], 0);
    folder.run(&["rules", "merge", "b.db", "a.db", "--db", "c.db", "--strip"], 0);
    let merged = rules(&folder, &["list", "--json"], 0);
    assert_eq!(texts(&merged), ["(x & C1) & C2 => x & (C1 & C2) for i8, i16, i32, i64", ZERO]);
    assert!(merged.json().iter().all(|rule| rule["occurrences"] == 4));
    assert_eq!(merged.stdout, folder.run(&["rules", "list", "--json", "--db", "c.db"], 0).stdout);
    let searched = |name| Store::open(&folder.path(name)).unwrap().all_searched().unwrap().len();
    assert_eq!((searched("peepsmith.db"), searched("c.db")), (3, 0));

    // A seal on a false rule does not get it in.
    let forged = Entry::from(&"x + 1 => x".parse::<Rule>().unwrap());
    Store::create(&folder.path("a.db"))
        .unwrap()
        .write(|writer| writer.add(&forged, "test", &Default::default()))
        .unwrap();
    assert!(rules(&folder, &["merge", "a.db"], 1).stdout.contains("refuted"));
    assert_eq!(rules(&folder, &["list", "--json"], 0).stdout, merged.stdout);
}

#[test]
fn exports_read_back() {
    let folder = with_rules(&[ALIGN, HALVE, ZERO]);
    rules(&folder, &["export", "-o", "all.rules"], 0);
    assert_eq!(texts(&rules(&folder, &["import", "all.rules", "--json"], 0)), [ALIGN, HALVE, ZERO]);

    rules(&folder, &["export", "-o", "all.opt"], 0);
    assert_eq!(folder.run(&["rules", "import", "all.opt", "--db", "souper.db", "--json"], 0).json().len(), 5);

    rules(&folder, &["export", "-o", "all.ll"], 0);
    let name = format!("_{}_i8(", id(HALVE));
    folder.write("one.ll", folder.read("all.ll").replace(&name, "("));
    assert_eq!(folder.run(&["rules", "import", "one.ll", "--db", "llvm.db", "--json"], 0).json().len(), 1);

    let queries = rules(&folder, &["export", "--format", "smtlib", "--width", "32"], 0).stdout;
    let answers = queries.split_terminator("(reset)\n").map(|query| {
        let solver = z3::Solver::new();
        solver.load_smtlib2(query).unwrap();
        (solver.get_assertions().len(), solver.check())
    });
    assert_eq!(answers.collect::<Vec<_>>(), [(1, z3::SatResult::Unsat); 2]);

    let json = rules(&folder, &["export", &id(ZERO), "--json"], 0).json().remove(0);
    assert_eq!(json["terms"][json["pattern"].as_u64().unwrap() as usize]["op"], "add");
    assert!(rules(&folder, &["export", "-o", "peepsmith.db"], 2).stderr.contains("is not overwritten"));
}

#[test]
fn machine_rules_are_proved_listed_and_left_out_of_other_exports() {
    let folder = with_rules(&[ZERO, "x86: mov a32, 0 => xor a32, a32 dead CF, PF, AF, ZF, SF, OF"]);
    folder.write("wrong.rules", "x86: mov a32, 0 => xor a32, a32");
    assert!(rules(&folder, &["import", "wrong.rules"], 1).stdout.contains("refuted"));
    let listed = rules(&folder, &["list", "--kind", "x86", "--op", "mov", "--json"], 0).json();
    assert!(rules(&folder, &["show", listed[0]["id"].as_str().unwrap()], 0).stdout.contains("xor a32, a32"));
    assert_eq!(folder.run(&["rules", "merge", "peepsmith.db", "--db", "other.db", "--json"], 0).json().len(), 2);
    assert!(rules(&folder, &["export", "--format", "alive2"], 0).stderr.contains("exported 1 of 2"));
    assert!(rules(&folder, &["export", "--format", "smtlib"], 0).stderr.contains("exported 2 of 2"));

    folder.write("f.s", ".text\n.globl f\n.type f, @function\nf:\n\tmovl $0, %eax\n\taddl %edi, %esi\n\tret\n");
    let found = folder.run(&["report", "f.s", "--db", "peepsmith.db", "--no-shipped-rules", "--json"], 0).json();
    assert_eq!((&found[0]["sites"][0]["function"], &found[0]["sites"][0]["line"]), (&"f".into(), &5.into()));
}

#[test]
fn lean_theorems_speak_of_poison() {
    let lean = rules(&with_rules(&["add.nuw(x, C) >=u x => true for i8"]), &["export", "--format", "lean"], 0).stdout;
    let statement = "(x : BitVec 8) (x_poison : Bool) (C : BitVec 8) :
    let t2 := x + C
    let t2_poison := x_poison || (BitVec.ult (x + C) x)
    let t3 := bif (!(BitVec.ult t2 x)) then 1#1 else 0#1
    let t3_poison := t2_poison || x_poison
    ((!t3_poison) && (!(t3 == 1#1))) = false := by
  bv_decide";
    assert!(lean.contains(statement), "{lean}");
}

#[test]
fn other_files_are_refused_as_databases() {
    let folder = Folder::new();
    assert!(rules(&folder, &["list"], 2).stderr.contains("peepsmith.db: there is no such database"));
    folder.write("peepsmith.db", ADDS);
    assert!(rules(&folder, &["stats"], 2).stderr.contains("not a peepsmith rule database"));
    let folder = with_rules(&[ZERO]);
    sql(&folder, "peepsmith.db", "PRAGMA user_version = 99");
    assert!(rules(&folder, &["import", "in.rules"], 2).stderr.contains("schema version 99"));
}

#[test]
fn a_damaged_column_is_called_damage() {
    let folder = with_rules(&[ZERO]);
    sql(&folder, "peepsmith.db", "UPDATE rules SET origin = CAST(x'ff' AS TEXT)");
    assert!(rules(&folder, &["list"], 2).stderr.contains("peepsmith.db: the database is damaged"));
}

#[test]
fn options_choose_among_the_ids_given() {
    let folder = with_rules(&[ALIGN, HALVE, ZERO]);
    assert_eq!(rules(&folder, &["export", &id(HALVE), &id(ZERO), "--width", "32"], 0).stdout, "x + 0 => x for i32\n");
}

#[test]
fn a_shipped_rule_is_held_back_and_not_removed() {
    let folder = with_rules(&[ALIGN]);
    assert!(rules(&folder, &["remove", &id(ZERO)], 2).stderr.contains("rules hold"));
    let loaded = || load(Some(&folder.path("peepsmith.db")), true).unwrap().rules;
    let applied = || loaded().iter().any(|(rule, _)| rule.to_string() == id(ZERO));
    assert!(applied());
    assert!(rules(&folder, &["hold", &id(ZERO)], 0).stderr.contains("held back wherever `--db peepsmith.db`"));
    assert!(!applied());
    assert_eq!(rules(&folder, &["list", "--held-back", "--json"], 0).json()[0]["id"], id(ZERO));
}

#[test]
fn the_first_format_version_is_still_read() {
    let folder = Folder::new();
    folder.write("peepsmith.db", include_bytes!("../cases/version1.db"));
    let ran = optimized(&folder);
    assert!(!ran.stdout.contains("%x, 0") && ran.stderr.is_empty(), "{ran:?}");
    assert_eq!(texts(&rules(&folder, &["check", "--json"], 0)), [ALIGN, HALVE, ZERO]);
    assert!(rules(&folder, &["show", &id(ZERO)], 0).stdout.contains("demo: demo.c:7 in main"));
    let connection = Connection::open(folder.path("peepsmith.db")).unwrap();
    for (view, rows) in [("rule_list", 3), ("missed_by_llvm", 1), ("rule_sites", 1), ("program_totals", 1)] {
        assert_eq!(connection.query_one(&format!("SELECT count(*) FROM {view}"), [], |row| row.get(0)), Ok(rows));
    }
}

#[test]
fn a_killed_import_keeps_what_it_reported() {
    let folder = Folder::new();
    let lines: Vec<String> = (1..400).map(|n| format!("(x + {n}) - {n} => x for i16")).collect();
    folder.write("in.rules", lines.join("\n"));
    let mut child = folder.command(&["rules", "import", "in.rules", "--json"]).stdout(Stdio::piped()).spawn().unwrap();
    let mut reported = BufReader::new(child.stdout.take().unwrap()).lines();
    assert_eq!(reported.by_ref().take(70).count(), 70);
    child.kill().unwrap();
    child.wait().unwrap();
    assert!(rules(&folder, &["check", "--json"], 0).json().len() >= 70 + reported.count());
}
