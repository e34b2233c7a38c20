//! Running the `peepsmith` command as a user does, in a folder of its own.

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;

/// A temporary working directory.
pub struct Folder(TempDir);

/// What a command did.
#[derive(Debug)]
pub struct Ran {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Folder {
    pub fn new() -> Folder {
        Folder(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// `peepsmith` with these arguments, not yet started.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_peepsmith"));
        command.args(args).current_dir(self.0.path()).env_remove("PEEPSMITH_DB").stdin(Stdio::null());
        command
    }

    /// Runs `peepsmith`, which must end with `status`.
    #[track_caller]
    pub fn run(&self, args: &[&str], status: i32) -> Ran {
        let output = self.command(args).output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        let ran = Ran { status: output.status.code().unwrap_or(-1), stdout, stderr };
        assert_eq!(ran.status, status, "peepsmith {args:?}:\n{}{}", ran.stdout, ran.stderr);
        ran
    }
}

impl Ran {
    /// The objects that `--json` printed.
    pub fn json(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

/// The paths of the `.ll` files in a folder of the repository, in order.
pub fn cases(folder: &str) -> Vec<String> {
    let entries = fs::read_dir(PathBuf::from(env!("CARGO_MANIFEST_DIR")).join(folder)).unwrap();
    let paths = entries.map(|entry| entry.unwrap().path().to_str().unwrap().to_owned());
    let mut paths: Vec<String> = paths.filter(|path| path.ends_with(".ll")).collect();
    paths.sort();
    paths
}
