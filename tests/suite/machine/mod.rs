//! Rules over x86 machine code.

mod assembly;
mod authorship;
mod commands;
mod memory;
mod native;
mod proofs;
mod targets;
mod wiping;

use std::process::Command;

use crate::common::Folder;

/// Runs a tool in `folder`, which must succeed, and gives what it printed.
#[track_caller]
fn tool(folder: &Folder, program: &str, args: &[&str]) -> String {
    let output = Command::new(program).args(args).current_dir(folder.path("")).output().unwrap();
    assert!(
        output.status.success(),
        "{program} {args:?}: {}\n{}",
        output.status,
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8(output.stdout).unwrap()
}
