//! The plugin inside clang, opt and lld.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use peepsmith::formats::{Input, llvm::Source};
use peepsmith::price;
use peepsmith::prove::Prover;
use peepsmith::prove::rule::{RuleVerdict, prove_rule};
use peepsmith::rules::{Entry, Rule, Store};
use tempfile::TempDir;

/// LLVM 22 does not know this one.
const RULE: &str = "(x & 1) + (x >>u 1) => x - (x >>u 1) if noundef(x) for i32";
const HALVES: &str = "\
__attribute__((noinline)) unsigned first(unsigned x) { return (x & 1) + (x >> 1); }
__attribute__((noinline)) unsigned second(unsigned x) { return 3 * ((x & 1) + (x >> 1)); }
";
const MAIN: &str = "unsigned first(unsigned), second(unsigned);
int main(int argc, char **argv) { return first(argc + 40) + second(argc + 5) != 30; }
";

/// Cargo builds the plugin in a folder beside that of this test, and may have left older ones.
fn plugin() -> PathBuf {
    let folders = fs::read_dir(env::current_exe().unwrap().ancestors().nth(3).unwrap()).unwrap();
    let built = folders.map(|folder| folder.unwrap().path().join("out/libpeepsmith_plugin.so"));
    built.filter_map(|path| Some((path.metadata().ok()?.modified().ok()?, path))).max().expect("it is built").1
}

/// A folder with the program, and a database of the one rule.
struct Project(TempDir);

impl Project {
    fn new() -> Project {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("halves.c"), HALVES).unwrap();
        fs::write(folder.path().join("main.c"), MAIN).unwrap();
        let rule: Rule = RULE.parse().unwrap();
        let RuleVerdict::Proved(proof) = prove_rule(&mut Prover::default(), &rule) else { panic!("{rule} is wrong") };
        let store = Store::create(&folder.path().join("own.db")).unwrap();
        store.write(|writer| writer.add(&Entry::from(&rule), "test", &proof)).unwrap();
        price::update(&store, price::Scope::All, |_, _| ()).unwrap();
        Project(folder)
    }

    /// Whether a shell command succeeds, and all that it prints. `$PLUGIN` is the plugin's path.
    fn attempt(&self, command: &str) -> (bool, String) {
        let output = Command::new("sh")
            .args(["-c", &format!("({command}) 2>&1")])
            .current_dir(self.0.path())
            .env("PLUGIN", plugin())
            .envs([("PEEPSMITH_DB", "own.db"), ("PEEPSMITH_NO_SHIPPED_RULES", "1")])
            .output()
            .unwrap();
        (output.status.success(), String::from_utf8_lossy(&output.stdout).into_owned())
    }

    #[track_caller]
    fn run(&self, command: &str) -> String {
        let (succeeded, output) = self.attempt(command);
        assert!(succeeded, "{command}\n{output}");
        output
    }
}

const CLANG: &str = "clang-22 -O2 -fpass-plugin=\"$PLUGIN\"";

#[test]
fn clang_rewrites_at_each_position_and_says_where() {
    let project = Project::new();
    for position in ["", "peephole", "scalar-late", "vectorizer-start", "last"] {
        let remarks = project.run(&format!("PEEPSMITH_POSITION={position} {CLANG} -Rpass=peepsmith *.c && ./a.out"));
        assert_eq!(remarks.matches("[-Rpass=peepsmith]").count(), 2, "{position}: {remarks}");
        assert!(remarks.contains("halves.c:1:71: remark: "), "{remarks}");
    }
    assert_eq!(project.run(&format!("{CLANG} -c halves.c")), "");
    assert_eq!(project.run(&format!("{CLANG} -O0 -Rpass=peepsmith -c halves.c")), "");
}

#[test]
fn an_edited_rule_is_left_out_with_a_warning() {
    let project = Project::new();
    let mut database = fs::read(project.0.path().join("own.db")).unwrap();
    let at = database.windows(6).position(|bytes| bytes == b"=> x -").unwrap();
    database[at + 5] = b'+';
    fs::write(project.0.path().join("own.db"), database).unwrap();
    let said = project.run(&format!("{CLANG} -Rpass=peepsmith -c halves.c"));
    assert!(said.contains("left out 1 edited") && !said.contains("remark"), "{said}");
}

#[test]
fn a_limit_stops_after_that_many_rewrites() {
    let project = Project::new();
    for limit in 0..4 {
        let text = project.run(&format!("PEEPSMITH_LIMIT={limit} {CLANG} -S -emit-llvm -o - halves.c"));
        assert_eq!(text.matches(" = sub ").count(), limit.min(2), "{text}");
    }
}

#[test]
fn opt_runs_it_by_name() {
    let project = Project::new();
    project.run("clang-22 -O2 -c -emit-llvm halves.c");
    let text = project.run("opt-22 -load-pass-plugin \"$PLUGIN\" -passes=peepsmith,verify -S halves.bc");
    assert_eq!(text.matches(" = sub ").count(), 2, "{text}");
}

#[test]
fn passes_for_the_back_end_run_only_just_before_it() {
    let project = Project::new();
    let chase = "int chase(int *next, int at) { int sum = 0; do sum += at = next[at]; while (at); return sum; }";
    fs::write(project.0.path().join("chase.c"), chase).unwrap();
    let is_widened = |setting: &str, options: &str| {
        let command = format!("{setting} {CLANG} --target=x86_64-linux {options} -S -emit-llvm -o - chase.c");
        project.run(&command).contains("phi i64")
    };
    assert!(is_widened("", ""));
    assert!(!is_widened("", "-flto=thin") && !is_widened("", "-Os"));
    assert!(!is_widened("PEEPSMITH_AIM=simpler-ir", "") && !is_widened("PEEPSMITH_LIMIT=9", ""));
}

#[test]
fn lld_runs_it_in_both_kinds_of_lto() {
    let project = Project::new();
    for kind in ["thin", "full"] {
        let linker = "-fuse-ld=lld-22 -Wl,--load-pass-plugin=\"$PLUGIN\",-mllvm,-pass-remarks=peepsmith";
        let remarks = project.run(&format!("clang-22 -O2 -flto={kind} {linker} *.c && ./a.out"));
        assert_eq!(remarks.matches("(rule ").count(), 2, "{kind}: {remarks}");
    }
}

#[test]
fn each_module_is_saved_once_however_often_it_is_built() {
    let project = Project::new();
    for _ in 0..2 {
        project.run(&format!("PEEPSMITH_SAVE='new/saved here' {CLANG} -c halves.c main.c"));
    }
    let mut files: Vec<String> = fs::read_dir(project.0.path().join("new/saved here"))
        .unwrap()
        .map(|file| Source::parse(&Input::read(&file.unwrap().path()).unwrap()).unwrap().source_file())
        .collect();
    files.sort();
    assert_eq!(files, ["halves.c", "main.c"]);
}

#[test]
fn a_bad_setting_fails_the_build_with_one_message() {
    let project = Project::new();
    for (setting, cause) in [
        ("PEEPSMITH_DB=main.c", "main.c"),
        ("PEEPSMITH_DB=missing.db", "missing.db"),
        ("PEEPSMITH_LIMIT=few", "PEEPSMITH_LIMIT is `few`"),
        ("PEEPSMITH_POSITION=first", "PEEPSMITH_POSITION is `first`"),
        ("PEEPSMITH_AIM=fast", "PEEPSMITH_AIM is `fast`"),
        ("PEEPSMITH_SAVE=main.c/inside", "cannot make main.c/inside"),
    ] {
        let (succeeded, output) = project.attempt(&format!("{setting} {CLANG} -c halves.c"));
        assert!(!succeeded && output.contains(cause) && output.matches("error: peepsmith: ").count() == 1, "{output}");
        assert!(!project.0.path().join("halves.o").exists());
    }
}
