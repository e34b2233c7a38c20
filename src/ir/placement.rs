//! What a module tells the linker: where each definition goes, what goes with it, and what runs at start-up.

use super::SymbolId;

/// The class of memory that a definition needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Storage {
    /// Instructions.
    Code,
    /// Constants.
    ReadOnly,
    /// Constants that hold addresses, which the loader writes.
    Relocated,
    /// Variables.
    Data,
    /// Variables that start as zeros, and so take no room in the file.
    Zeros,
    /// Thread-local variables.
    ThreadData,
    /// Thread-local variables that start as zeros.
    ThreadZeros,
}

/// Definitions that the linker keeps or drops together: a `comdat`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Group {
    /// Its name.
    pub name: String,
    /// Whether the linker keeps only the first group of this name.
    pub is_deduplicated: bool,
}

/// Where a definition goes, and when it may be dropped.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Placement {
    /// The section that it asks for.
    pub section: Option<String>,
    /// The section that it asks for if it turns out to be of a class (`#pragma clang section`).
    pub default_sections: Vec<(Storage, String)>,
    /// Its group.
    pub group: Option<Group>,
    /// The definition that the linker keeps or drops it with, and orders it by (`!associated`).
    pub follows: Option<SymbolId>,
    /// Whether the compiler must keep it though nothing refers to it (`llvm.compiler.used`).
    pub is_used: bool,
    /// Whether the linker must too (`llvm.used`).
    pub is_retained: bool,
    /// Whether it is for tools that read the object, and stays out of the program (`!exclude`).
    pub is_excluded: bool,
    /// The eight bytes before a function's entry, by which `-fsanitize=function` knows its type.
    pub prefix: Option<u64>,
}

impl Placement {
    /// Whether the linker may drop it for another module's copy of its group.
    pub fn is_discardable(&self) -> bool {
        self.group.as_ref().is_some_and(|group| group.is_deduplicated)
    }
}

/// A constructor or a destructor.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Startup {
    /// Constructors run from the lowest up, and destructors from the highest down.
    pub priority: u16,
    /// What to call.
    pub function: SymbolId,
    /// The group without which it does not run.
    pub group: Option<Group>,
}

/// A kind of text that the object carries for the linker or for people.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Record {
    /// A library to link with.
    Library,
    /// An option of the linker, or the value that follows one.
    LinkerOption,
    /// The command line of the front end.
    CommandLine,
}
