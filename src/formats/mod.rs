//! The file formats, to and from the IR. No LLVM handle leaves this folder.

#[cfg(feature = "llvm")]
mod build;
mod expression;
mod input;
#[cfg(feature = "llvm")]
pub mod llvm;
#[cfg(feature = "llvm")]
mod output;
pub mod souper;

#[cfg(feature = "llvm")]
pub use build::{find_programs, unpack};
pub use input::{Format, Input, InputError, application_id};
#[cfg(feature = "llvm")]
pub use output::{OutputError, replace_file, write_output};
