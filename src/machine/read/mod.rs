//! Reading code: from assembly, from ELF files and from our own back end.

mod allocated;
mod assembly;
mod authorship;
mod canary;
mod elf;
mod flow;
mod input;
mod lines;
mod mode;

pub use allocated::blocks_of;
pub use assembly::{Assembly, AssemblyError, Doubt, LeftAlone};
pub use authorship::SIGNATURE;
pub use elf::ElfError;
pub use flow::HandWritten;
pub use input::{ReadError, is_machine_code};
