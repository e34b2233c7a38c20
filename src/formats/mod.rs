//! The file formats, to and from the IR. No LLVM handle leaves this folder.

mod input;
pub mod llvm;
mod output;

pub use input::{Format, Input, InputError};
pub use output::{OutputError, replace_file, write_output};
