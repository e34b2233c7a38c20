//! From paths to the modules and machine code that a survey takes.

use std::path::{Path, PathBuf};

use super::Survey;
use crate::formats::llvm::{self, Source};
use crate::formats::{Format, Input, InputError, find_programs, unpack};
use crate::machine::{Code, HandWritten, ReadError, Target};

/// Why an input is not in the report. Each message names it.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it")]
pub enum BadInput {
    #[error(transparent)]
    Input(#[from] InputError),
    #[error(transparent)]
    Llvm(#[from] llvm::Error),
    #[error(transparent)]
    MachineCode(#[from] ReadError),
    #[error("{0} is {1}; `report` reads LLVM IR, assembly and ELF files")]
    Unsuitable(String, Format),
    #[error("there is no LLVM IR, object or assembly under {}", .0.display())]
    EmptyFolder(PathBuf),
}

/// The file at `path`. A folder stands for its LLVM IR or, if it has none, for its objects, or else for its assembly.
pub fn files(path: &Path) -> Vec<Result<PathBuf, BadInput>> {
    if !path.is_dir() {
        return vec![Ok(path.to_owned())];
    }
    let with = |wanted: Option<&str>| {
        find_programs(path, |file| wanted.is_some_and(|wanted| file.extension() == Some(wanted.as_ref())))
    };
    match [None, Some("o"), Some("s")].into_iter().map(with).find(|found| !found.is_empty()) {
        Some(found) => found.into_iter().map(|file| Ok(file?)).collect(),
        None => vec![Err(BadInput::EmptyFolder(path.to_owned()))],
    }
}

impl Survey<'_> {
    /// Notes the rewrites in the file at `path`, or in standard input for `-`.
    pub fn add_file(&mut self, path: &Path, target: Target) -> Result<(), BadInput> {
        let input = Input::read(path)?;
        if let Some(codes) = Code::read(&input, HandWritten::Advise)? {
            codes.into_iter().for_each(|code| self.add_machine_code(code, target));
            return Ok(());
        }
        for module in unpack(input)? {
            match module.format()? {
                format if format.is_llvm() => self.add_llvm(&module.name, &mut Source::parse(&module)?),
                format => return Err(BadInput::Unsuitable(module.name, format)),
            }
        }
        Ok(())
    }
}
