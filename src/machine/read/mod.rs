//! Reading code: from assembly, from ELF files and from our own back end.

mod allocated;
mod assembly;
mod elf;
mod flow;
mod input;
mod lines;

pub use allocated::blocks_of;
pub use assembly::{Assembly, AssemblyError};
pub use elf::ElfError;
pub use input::{ReadError, is_machine_code};
