//! The commands keep within their memory, say when they reach it, and record nothing that it cut short.

use std::process::{Command, Stdio};

use crate::common::{Folder, Ran};

/// It has one rule.
const SHIFTED_QUOTIENT: &str =
    "define i128 @f(i128 %a) {\n%q = udiv i128 %a, 1000\n%r = lshr i128 %q, 120\nret i128 %r\n}";
/// Its candidate needs 128-bit dividers, which take hundreds of megabytes.
const TWO_QUOTIENTS: &str = "define i128 @f(i128 %a) {\n%m = udiv i128 %a, 1000\n%q = udiv i128 %m, 7\nret i128 %q\n}";
const HARD_RULE: &str = "udiv(udiv(x, 1000), 7) => udiv(x, 7000) for i128\n";

/// Runs `peepsmith` after the shell command `prelude`. Also gives its peak of resident memory, in MiB.
#[expect(clippy::zombie_processes, reason = "wait4 reaps it")]
fn measured(folder: &Folder, prelude: &str, args: &str) -> (Ran, i64) {
    let script = format!("{prelude}\nexec \"$0\" {args} >stdout 2>stderr");
    let mut shell = Command::new("sh");
    shell.args(["-c", &script, env!("CARGO_BIN_EXE_peepsmith")]).current_dir(folder.path("")).stdin(Stdio::null());
    let child = shell.env_remove("PEEPSMITH_DB").spawn().unwrap();
    // SAFETY: `rusage` is plain numbers, and the child is ours and not yet reaped.
    let (status, usage) = unsafe {
        let (mut status, mut usage) = (0, std::mem::zeroed());
        assert!(libc::wait4(child.id() as i32, &mut status, 0, &mut usage) > 0);
        (status, usage)
    };
    let status = if libc::WIFEXITED(status) { libc::WEXITSTATUS(status) } else { -1 };
    (Ran { status, stdout: folder.read("stdout"), stderr: folder.read("stderr") }, usage.ru_maxrss >> 10)
}

fn rule_ids(folder: &Folder, database: &str) -> Vec<String> {
    let rules = folder.run(&["rules", "list", "--json", "--sort", "id", "--db", database], 0).json();
    rules.iter().map(|rule| rule["id"].to_string()).collect()
}

#[test]
fn a_fragment_that_met_a_ulimit_is_reported_and_searched_again() {
    let folder = Folder::new();
    folder.write("f.ll", SHIFTED_QUOTIENT);
    folder.write("g.ll", TWO_QUOTIENTS);
    // What the libraries map differs from build to build, so take the first limit that is not refused.
    let attempt = |mib: u32| {
        measured(&folder, &format!("ulimit -v {}", mib << 10), "learn -j1 --effort quick --json f.ll g.ll").0
    };
    let short = (300..1000).step_by(20).map(attempt).find(|ran| !ran.stderr.contains("ulimit leaves")).unwrap();
    assert!(short.status == 0 && short.stderr.contains("reached the memory bound"), "{short:?}");
    assert!(short.json()[0]["interrupted"].as_u64() > Some(0));

    let again = folder.run(&["learn", "--effort", "quick", "--json", "f.ll", "g.ll"], 0).json().remove(0);
    assert_eq!((&again["searched"], &again["interrupted"]), (&short.json()[0]["interrupted"], &0.into()));
    folder.run(&["learn", "--effort", "quick", "--db", "unhindered.db", "f.ll", "g.ll"], 0);
    assert!(!rule_ids(&folder, "unhindered.db").is_empty());
    assert_eq!(rule_ids(&folder, "peepsmith.db"), rule_ids(&folder, "unhindered.db"));
}

#[test]
fn learn_and_search_keep_within_the_bound_or_refuse_it() {
    let folder = Folder::new();
    folder.write("f.ll", TWO_QUOTIENTS);
    assert!(folder.run(&["learn", "-j1", "--memory", "64", "f.ll"], 2).stderr.contains("need at least"));
    assert!(folder.run(&["search", "-j8", "--memory", "200", "f.ll"], 2).stderr.contains("8 thread(s)"));
    let (learned, peak) = measured(&folder, "", "learn -j1 --memory 264 f.ll");
    assert!(peak <= 264 && learned.stderr.contains("reached the memory bound"), "{peak} {learned:?}");
    let (searched, peak) = measured(&folder, "", "search -j2 --memory 314 --effort normal --ops udiv --json f.ll f.ll");
    assert!(peak <= 314, "{peak}");
    assert!(searched.json().iter().map(|record| &record["status"]).eq(["unknown"; 2]), "{searched:?}");

    folder.write("large.ll", format!("{TWO_QUOTIENTS}\n;{}", " ".repeat(8 << 20)));
    assert!(folder.run(&["learn", "-j1", "--memory", "264", "large.ll"], 2).stderr.contains("MiB to read"));
}

#[test]
fn a_proof_that_needs_more_memory_is_unknown_and_costs_no_other_its_verdict() {
    let folder = Folder::new();
    folder.write("hard.rules", HARD_RULE);
    folder.write("easy.rules", "(x & y) + (x | y) => x + y for i8, i16, i32\n".repeat(12));
    let (ran, peak) = measured(&folder, "", "prove -j2 --memory 260 --json hard.rules easy.rules");
    let records = ran.json();
    assert!(ran.status == 3 && peak <= 260 && records.len() == 13, "{peak} {ran:?}");
    assert_eq!(records[0]["reason"], "unknown at i128: the solver reached its memory bound");
    assert!(records[1..].iter().all(|record| record["status"] == "proved"), "{ran:?}");
    let imported = measured(&folder, "", "rules import -j1 --memory 200 --db new.db hard.rules").0;
    assert!(imported.stdout.contains("memory bound"), "{imported:?}");
}

#[test]
fn a_long_chain_of_products_gets_a_verdict_within_the_bound() {
    let mut text = String::new();
    for (name, first, second) in [("src", "%x, %a", "%t, %b"), ("tgt", "%a, %b", "%x, %t")] {
        text += &format!("define i128 @{name}(i128 noundef %x0, i128 noundef %a, i128 noundef %b) {{\n");
        for n in 0..20 {
            let step = format!("%t = mul i128 {first}\n%u = mul i128 {second}\n%s = lshr i128 %u, 7\n");
            let mix = match name {
                "src" => "%NEXT = xor i128 %u, %s\n",
                _ => "%o = or i128 %u, %s\n%n = and i128 %u, %s\n%NEXT = sub i128 %o, %n\n",
            };
            let number = |text: String, value| text.replace(value, &format!("{value}{n}"));
            let numbered = ["%x", "%t", "%u", "%s", "%o", "%n"].into_iter().fold(step + mix, number);
            text += &numbered.replace("%NEXT", &format!("%x{}", n + 1));
        }
        text += "ret i128 %x20\n}\n";
    }
    let folder = Folder::new();
    folder.write("chain.ll", text);
    let (ran, peak) = measured(&folder, "", "prove -j1 --memory 300 chain.ll");
    assert!(peak <= 300 && ran.stdout.contains("unknown: the solver reached its memory bound"), "{peak} {ran:?}");
}
