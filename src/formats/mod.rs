//! The file formats, to and from the IR. No LLVM handle leaves this folder.

#[cfg(feature = "llvm")]
mod build;
mod expression;
mod input;
#[cfg(feature = "llvm")]
pub mod llvm;
#[cfg(feature = "llvm")]
mod output;
#[doc(hidden)]
pub mod souper;

#[cfg(feature = "llvm")]
#[doc(hidden)]
pub use build::{find_programs, unpack};
pub(crate) use input::application_id;
pub use input::{Format, Input, InputError};
#[cfg(feature = "llvm")]
pub(crate) use output::replace_file;
#[cfg(feature = "llvm")]
#[doc(hidden)]
pub use output::{OutputError, write_output};
