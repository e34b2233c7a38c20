//! Telling machine code from IR among a command's inputs, and reading it.

use super::assembly::{Assembly, AssemblyError};
use super::elf::{self, ElfError};
use super::flow::HandWritten;
use crate::formats::{Format, Input, InputError, unpack};
use crate::machine::code::Code;

/// Why an input gave no machine code. Each message names it.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it")]
pub enum ReadError {
    #[error(transparent)]
    Input(#[from] InputError),
    #[error("{0}")]
    Assembly(String, #[source] AssemblyError),
    #[error("{0}")]
    Elf(String, #[source] ElfError),
}

/// Whether `input` is assembly, or an ELF file or an archive that holds no LLVM IR.
pub fn is_machine_code(input: &Input) -> bool {
    match input.format() {
        Ok(format) => format == Format::Assembly,
        Err(_) => matches!(unpack(input.clone()), Err(InputError::NoBitcode { .. })),
    }
}

impl Code {
    /// The code of `input`, or that of each of its members, if it [`is_machine_code`].
    pub fn read(input: &Input, hand_written: HandWritten) -> Result<Option<Vec<Code>>, ReadError> {
        let Input { name, bytes } = input;
        if matches!(input.format(), Ok(Format::Assembly)) {
            let assembly =
                Assembly::read(name, bytes, hand_written).map_err(|error| ReadError::Assembly(name.clone(), error))?;
            return Ok(Some(vec![assembly.code]));
        }
        let Err(error @ InputError::NoBitcode { has_gcc_ir, .. }) = unpack(input.clone()) else { return Ok(None) };
        let codes = elf::read(name, bytes, hand_written).map_err(|error| ReadError::Elf(name.clone(), error))?;
        let is_only_ir = has_gcc_ir && codes.iter().all(|code| code.instructions() == 0);
        if is_only_ir { Err(error.into()) } else { Ok(Some(codes)) }
    }
}
