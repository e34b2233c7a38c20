//! Handing a rule's queries to another solver.

use std::io::{self, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Stdio};

use super::{AnyRule, Error};

/// The signals by which the system ends a process at its limit of CPU time.
const OUT_OF_TIME: [i32; 2] = [9, 24];

/// A program that reads SMT-LIB 2 from the file that its last argument names.
#[derive(Clone, Debug)]
pub struct SecondSolver {
    command: String,
    name: String,
    cpu_seconds: u32,
}

impl SecondSolver {
    /// The solver that `command` runs, with `cpu_seconds` for each rule. Spaces separate its arguments.
    pub fn new(command: &str, cpu_seconds: u32) -> Result<SecondSolver, Error> {
        let program = command.split_whitespace().next().unwrap_or_default();
        let mut solver = SecondSolver { command: command.to_owned(), name: String::new(), cpu_seconds };
        let banner = Command::new(program).arg("--version").stdin(Stdio::null()).output();
        let banner = banner.map_err(|error| solver.failure(error))?.stdout;
        let banner = String::from_utf8_lossy(&banner);
        let version = banner.split_whitespace().find(|word| word.starts_with(|c: char| c.is_ascii_digit()));
        solver.name = [program.rsplit('/').next(), version].into_iter().flatten().collect::<Vec<_>>().join(" ");
        Ok(solver)
    }

    /// Its name and version.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether it finds the rule true; `None` if it runs out of time or gives up.
    pub(super) fn agrees(&self, rule: &AnyRule) -> Result<Option<bool>, Error> {
        let Some(queries) = rule.queries() else { return Ok(None) };
        let run = || {
            let mut file = tempfile::Builder::new().suffix(".smt2").tempfile()?;
            file.write_all(queries.join("(reset)\n").as_bytes())?;
            // A limit on CPU time gives the same answers on a busy machine as on an idle one.
            let mut shell = Command::new("sh");
            shell.args(["-c", r#"ulimit -t "$0" && exec "$@""#, &self.cpu_seconds.to_string()]);
            shell.args(self.command.split_whitespace()).arg(file.path()).stdin(Stdio::null()).output()
        };
        let output = run().map_err(|error: io::Error| self.failure(error))?;
        let said = String::from_utf8_lossy(&output.stdout);
        let count = |answer: &str| said.lines().filter(|line| line.trim() == answer).count();
        if said.contains("(error") {
            Err(self.failure(said.trim()))
        } else if count("sat") > 0 {
            Ok(Some(false))
        } else if count("unsat") == queries.len() {
            Ok(Some(true))
        } else if count("unknown") > 0 || output.status.signal().is_some_and(|signal| OUT_OF_TIME.contains(&signal)) {
            Ok(None)
        } else {
            let (answered, complaint) = (count("unsat"), String::from_utf8_lossy(&output.stderr));
            let cause = format!("it answered {answered} of {} queries ({})\n{complaint}", queries.len(), output.status);
            Err(self.failure(cause.trim()))
        }
    }

    fn failure(&self, cause: impl ToString) -> Error {
        Error::Solver { command: self.command.clone(), cause: cause.to_string() }
    }
}
