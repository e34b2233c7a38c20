//! Runs Bril programs, and counts their instructions as the reference interpreter does.
//!
//! Types are checked before the run, so values carry no tags. What is left to check while running is memory,
//! division, and the few variables that some path reads before it writes them.

mod bytecode;
mod frame;
mod heap;
mod machine;
mod output;
mod unset;

use std::io::Write;

use super::resolve::{count, parse_value};
use super::{Error, Place, Problem, Program};

impl Program {
    /// Runs `@main` on `args`, printing to `output`, and gives the number of instructions executed.
    /// What was printed before an error is kept.
    pub fn run(&self, args: &[impl AsRef<str>], output: &mut dyn Write) -> Result<u64, Error> {
        let anywhere = |problem: Problem| problem.at(Place::Program);
        let main = self.main().ok_or(Problem::NoMain).map_err(anywhere)?;
        let params = self.functions[main].params();
        count(|| "@main".to_owned(), "argument", params.len(), args.len()).map_err(anywhere)?;
        let values = args.iter().zip(params).map(|(text, param)| parse_value(text.as_ref(), param.ty));
        let values = values.collect::<Result<Vec<_>, _>>().map_err(anywhere)?;

        let code = bytecode::Code::new(self);
        let mut output = output::Output::new(output);
        let result = machine::run(&code, main, &values, &mut output);
        let flushed = output.flush();
        let executed = result.map_err(|(at, problem)| problem.at(code.place(self, at)))?;
        flushed.map(|()| executed).map_err(|error| anywhere(error.into()))
    }
}
