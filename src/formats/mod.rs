//! The file formats, to and from the IR. No LLVM handle leaves this folder.

mod build;
mod expression;
mod input;
pub mod llvm;
mod output;
pub mod souper;

pub use build::{find_programs, unpack};
pub use input::{Format, Input, InputError, application_id};
pub use output::{OutputError, replace_file, write_output};
