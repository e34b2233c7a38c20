//! A file's machine code, with the places that messages name.

use super::item::{Block, Freedom};

/// The machine code of one file.
#[derive(Clone, Debug)]
pub struct Code {
    /// The file, and the member if it is an archive.
    pub name: String,
    /// Whether places are lines of assembly, rather than addresses.
    pub by_line: bool,
    /// Whether it may be meant for i386 too, so that a replacement must be written the same for both.
    pub(crate) may_be_32_bit: bool,
    pub(crate) blocks: Vec<Block>,
    /// Each function's first [`Item::origin`], and its name.
    pub(crate) functions: Vec<(u32, String)>,
    /// The place of each origin.
    pub(crate) places: Vec<u64>,
}

impl Code {
    /// The names of its functions.
    pub fn function_names(&self) -> impl Iterator<Item = &str> {
        self.functions.iter().map(|(_, name)| name.as_str())
    }

    /// How many instructions it has.
    pub fn instructions(&self) -> usize {
        self.blocks.iter().flat_map(|block| &block.items).filter(|item| !item.instruction.is_invalid()).count()
    }

    /// Keeps rules out of the functions whose names are not `wanted`.
    pub(crate) fn confine(&mut self, wanted: impl Fn(&str) -> bool) {
        for item in self.blocks.iter_mut().flat_map(|block| &mut block.items) {
            if !wanted(function_at(&self.functions, item.origin)) {
                item.restrict(Freedom::Barrier);
            }
        }
    }
}

/// The name of the one among `functions` in which the item `origin` stands.
pub fn function_at(functions: &[(u32, String)], origin: u32) -> &str {
    functions[..functions.partition_point(|&(first, _)| first <= origin)].last().map_or("", |(_, name)| name)
}
