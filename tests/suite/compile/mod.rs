//! The native back end: its code is run, and compared with other compilers' and with the semantics.

mod abi;
mod command;
mod expressions;
mod linking;
mod programs;
mod proofs;
mod requests;
mod scale;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use tempfile::TempDir;

const PEEPSMITH: &str = env!("CARGO_BIN_EXE_peepsmith");

/// A temporary folder in which commands run.
struct Scratch(TempDir);

impl Scratch {
    fn new() -> Scratch {
        Scratch(tempfile::Builder::new().prefix("a folder é").tempdir().unwrap())
    }

    /// One that holds a copy of a file of `tests/cases/compile`.
    fn with_case(name: &str) -> Scratch {
        let scratch = Scratch::new();
        let case = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases/compile").join(name);
        std::fs::copy(&case, scratch.0.path().join(case.file_name().unwrap())).unwrap();
        scratch
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), contents).unwrap();
    }

    fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap()
    }

    /// Runs a line of words, in which `peepsmith` is the binary under test.
    fn attempt(&self, line: &str) -> Output {
        let mut words = line.split_whitespace();
        let program = match words.next().unwrap() {
            "peepsmith" => PEEPSMITH.into(),
            local if local.starts_with("./") => self.path(local),
            other => other.into(),
        };
        Command::new(program)
            .args(words.map(OsStr::new))
            .env_remove("PEEPSMITH_DB")
            .current_dir(self.0.path())
            .output()
            .unwrap()
    }

    /// The standard output of a line that must succeed.
    fn run(&self, line: &str) -> String {
        let output = self.attempt(line);
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        assert!(output.status.success(), "{line}: {}\n{stdout}{stderr}", output.status);
        stdout
    }
}

/// The instructions that `source` compiles to.
fn instructions(source: &str) -> Vec<String> {
    let scratch = Scratch::new();
    scratch.write("f.ll", source);
    let text = scratch.run("peepsmith compile f.ll --emit asm");
    text.lines()
        .filter_map(|line| line.strip_prefix('\t'))
        .filter(|line| !line.starts_with('.'))
        .map(String::from)
        .collect()
}

fn refusal(scratch: &Scratch, line: &str) -> String {
    let output = scratch.attempt(line);
    assert_eq!(output.status.code(), Some(2), "{line}");
    String::from_utf8(output.stderr).unwrap()
}

/// What a part of the campaign prints, which must pass.
fn campaign(options: &str) -> String {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/campaign");
    let output = Command::new(script).args(options.split(' ')).env("PEEPSMITH", PEEPSMITH).output().unwrap();
    let report = String::from_utf8_lossy(&output.stdout).into_owned();
    assert!(output.status.success(), "{report}{}", String::from_utf8_lossy(&output.stderr));
    report
}
