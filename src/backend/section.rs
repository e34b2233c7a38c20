//! Which section each definition goes in. The names, types and flags are those that llc would choose.

use std::borrow::Cow;

use object::elf::*;

use crate::ir::{Definition, Group, Linkage, Module, Record, Startup, Storage, Symbol, SymbolId};

/// The priority of a constructor or destructor that names none.
const DEFAULT_PRIORITY: u16 = u16::MAX;

const SHT_LLVM_LINKER_OPTIONS: SectionType = SectionType(0x6fff_4c01);
const SHT_LLVM_OFFLOADING: SectionType = SectionType(0x6fff_4c0b);
pub const SHF_X86_64_LARGE: SectionFlags = SectionFlags(0x1000_0000);

/// Sections for tools that read the file, which the loader leaves out.
const UNLOADED: [&str; 6] =
    ["__llvm_covmap", "__llvm_covfun", "__llvm_covdata", "__llvm_covnames", ".llvmbc", ".llvmcmd"];

/// The sections whose names decide their class: these, and these with a dot and more after them.
const CLASSES: [(&str, Storage); 8] = [
    (".bss", Storage::Zeros),
    (".sbss", Storage::Zeros),
    (".gnu.linkonce.b", Storage::Zeros),
    (".gnu.linkonce.sb", Storage::Zeros),
    (".tdata", Storage::ThreadData),
    (".gnu.linkonce.td", Storage::ThreadData),
    (".tbss", Storage::ThreadZeros),
    (".gnu.linkonce.tb", Storage::ThreadZeros),
];

/// The sections whose names decide their type, likewise.
const TYPES: [(&str, SectionType); 5] = [
    (".init_array", SHT_INIT_ARRAY),
    (".fini_array", SHT_FINI_ARRAY),
    (".preinit_array", SHT_PREINIT_ARRAY),
    (".llvm.offloading", SHT_LLVM_OFFLOADING),
    (".llvm.lto", SHT_LLVM_LTO),
];

/// A section of the object. Equal ones are the same section; others may share a name, and the linker joins them.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Section<'a> {
    pub name: Cow<'a, str>,
    pub kind: SectionType,
    /// All but the two that `group` and `follows` imply.
    pub flags: SectionFlags,
    pub group: Option<&'a Group>,
    /// The definition whose section this one is kept with.
    pub follows: Option<SymbolId>,
    /// The definition that has this section to itself.
    pub owner: Option<SymbolId>,
}

fn is_within(name: &str, stem: &str) -> bool {
    name.strip_prefix(stem).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

fn by_name<T: Copy>(table: &[(&str, T)], name: &str) -> Option<T> {
    table.iter().find(|(stem, _)| is_within(name, stem)).map(|&(_, meaning)| meaning)
}

fn is_all_zeros(symbol: &Symbol) -> bool {
    matches!(&symbol.definition, Definition::Variable(variable)
        if variable.relocations.is_empty() && variable.bytes.iter().all(|&byte| byte == 0))
}

/// The class of a function or variable, before the name of its section has a say.
fn storage(symbol: &Symbol) -> Storage {
    let Definition::Variable(variable) = &symbol.definition else { return Storage::Code };
    let needs_no_bytes = !symbol.constant && symbol.placement.section.is_none() && is_all_zeros(symbol);
    match () {
        () if symbol.thread_local && needs_no_bytes => Storage::ThreadZeros,
        () if symbol.thread_local => Storage::ThreadData,
        () if needs_no_bytes => Storage::Zeros,
        () if !symbol.constant => Storage::Data,
        () if variable.relocations.iter().all(|relocation| relocation.relative) => Storage::ReadOnly,
        () => Storage::Relocated,
    }
}

/// The name of the section that a function or variable asks for.
fn requested(symbol: &Symbol, storage: Storage) -> Option<&str> {
    let by_class = || symbol.placement.default_sections.iter().find(|(class, _)| *class == storage);
    symbol.placement.section.as_deref().or_else(|| Some(&by_class()?.1))
}

/// What keeps a definition out of the section that it asks for.
pub fn misfit(symbol: &Symbol) -> Option<String> {
    let name = requested(symbol, storage(symbol)).filter(|_| has_section(symbol))?;
    let class = by_name(&CLASSES, name)?;
    let fits =
        symbol.thread_local == (class != Storage::Zeros) && (class == Storage::ThreadData || is_all_zeros(symbol));
    (!fits).then(|| format!("the section `{name}` for what a section of that name cannot hold"))
}

/// Whether the object gives `symbol` room of its own. The linker finds the room for a common one.
pub fn has_section(symbol: &Symbol) -> bool {
    matches!(symbol.definition, Definition::Function | Definition::Variable(_)) && symbol.linkage != Linkage::Common
}

impl<'a> Section<'a> {
    pub fn new(name: impl Into<Cow<'a, str>>, kind: SectionType, flags: SectionFlags) -> Section<'a> {
        Section { name: name.into(), kind, flags, group: None, follows: None, owner: None }
    }

    /// The usual section for a class of memory.
    pub fn usual(storage: Storage) -> Section<'a> {
        let (name, kind, flags) = match storage {
            Storage::Code => (".text", SHT_PROGBITS, SHF_ALLOC | SHF_EXECINSTR),
            Storage::ReadOnly => (".rodata", SHT_PROGBITS, SHF_ALLOC),
            Storage::Relocated => (".data.rel.ro", SHT_PROGBITS, SHF_ALLOC | SHF_WRITE),
            Storage::Data => (".data", SHT_PROGBITS, SHF_ALLOC | SHF_WRITE),
            Storage::Zeros => (".bss", SHT_NOBITS, SHF_ALLOC | SHF_WRITE),
            Storage::ThreadData => (".tdata", SHT_PROGBITS, SHF_ALLOC | SHF_WRITE | SHF_TLS),
            Storage::ThreadZeros => (".tbss", SHT_NOBITS, SHF_ALLOC | SHF_WRITE | SHF_TLS),
        };
        Section::new(name, kind, flags)
    }

    /// The section called `name`, for what would otherwise be of the class `storage`.
    fn named(name: &'a str, storage: Storage) -> Section<'a> {
        let usual = Section::usual(by_name(&CLASSES, name).unwrap_or(storage));
        let kind = if name.starts_with(".note") { SHT_NOTE } else { by_name(&TYPES, name).unwrap_or(usual.kind) };
        let is_far = storage != Storage::Code && [".lbss", ".ldata", ".lrodata"].iter().any(|it| is_within(name, it));
        let flags = match () {
            () if UNLOADED.contains(&name) => SectionFlags(0),
            () if is_far => usual.flags | SHF_X86_64_LARGE,
            () => usual.flags,
        };
        Section::new(name, kind, flags)
    }

    /// That of a function or variable.
    pub fn of(module: &'a Module, id: SymbolId) -> Section<'a> {
        let symbol = &module.symbols[id];
        let (placement, storage) = (&symbol.placement, storage(symbol));
        // The linker keeps and drops whole sections.
        let stands_alone = placement.is_retained || placement.follows.is_some();
        let mut section = match requested(symbol, storage) {
            Some(name) => Section::named(name, storage),
            None if stands_alone || placement.group.is_some() => Section::usual(storage).only_for(symbol),
            None => Section::usual(storage),
        };
        if placement.is_excluded {
            section.flags = SHF_EXCLUDE;
        }
        if placement.is_retained {
            section.flags |= SHF_GNU_RETAIN;
        }
        let owner = stands_alone.then_some(id);
        Section { group: placement.group.as_ref(), follows: placement.follows, owner, ..section }
    }

    fn only_for(self, symbol: &Symbol) -> Section<'a> {
        Section { name: format!("{}.{}", self.name, symbol.name).into(), ..self }
    }

    /// That of a function's jump tables. They name its code, so they must go when its group goes.
    pub fn of_tables(function: &'a Symbol) -> Section<'a> {
        let shared = Section::usual(Storage::ReadOnly);
        match &function.placement.group {
            Some(group) => Section { group: Some(group), ..shared.only_for(function) },
            None => shared,
        }
    }

    /// That of a kind of text, which holds each string and a zero after it.
    pub fn of_record(record: Record) -> Section<'a> {
        let strings = SHF_MERGE | SHF_STRINGS;
        match record {
            Record::Library => Section::new(".deplibs", SHT_LLVM_DEPENDENT_LIBRARIES, strings),
            Record::LinkerOption => Section::new(".linker-options", SHT_LLVM_LINKER_OPTIONS, SHF_EXCLUDE),
            Record::CommandLine => Section::new(".GCC.command.line", SHT_PROGBITS, strings),
        }
    }

    /// The empty section that tells the linker that no code runs on the stack.
    pub fn of_stack_note() -> Section<'a> {
        Section::new(".note.GNU-stack", SHT_PROGBITS, SectionFlags(0))
    }

    pub fn has(&self, flag: SectionFlags) -> bool {
        self.flags.0 & flag.0 != 0
    }
}

/// The constructors and destructors, each with the section whose name gives its priority.
pub fn startup_entries(module: &Module) -> impl Iterator<Item = (Section<'_>, SymbolId)> {
    let lists =
        [(".init_array", SHT_INIT_ARRAY, &module.constructors), (".fini_array", SHT_FINI_ARRAY, &module.destructors)];
    lists.into_iter().flat_map(|(stem, kind, list)| {
        list.iter().map(move |Startup { priority, function, group }| {
            let name = if *priority == DEFAULT_PRIORITY { stem.to_owned() } else { format!("{stem}.{priority}") };
            (Section { group: group.as_ref(), ..Section::new(name, kind, SHF_ALLOC | SHF_WRITE) }, *function)
        })
    })
}

/// The note that tells the linker which control-flow protection the code is fit for, if any: its section, and its
/// words, which are aligned to 8 bytes.
pub fn protection(module: &Module) -> Option<(Section<'static>, [u32; 8])> {
    let bit = |is_set, bit| if is_set { bit } else { 0 };
    let bits = bit(module.marks_branch_targets, GNU_PROPERTY_X86_FEATURE_1_IBT)
        | bit(module.allows_shadow_stack, GNU_PROPERTY_X86_FEATURE_1_SHSTK);
    let (owner, property) = (u32::from_le_bytes(*b"GNU\0"), GNU_PROPERTY_X86_FEATURE_1_AND.0);
    // The sizes of the owner's name and of the rest, the note's type, the owner; a property, its size and its value.
    let words = [4, 16, NT_GNU_PROPERTY_TYPE_0.0, owner, property, 4, bits, 0];
    (bits != 0).then(|| (Section::new(".note.gnu.property", SHT_NOTE, SHF_ALLOC), words))
}

/// The symbol that an alias stands for in the end, and the distance from it.
pub fn resolve_alias(module: &Module, mut id: SymbolId) -> (SymbolId, i64) {
    let mut distance = 0i64;
    while let Definition::Alias(target, offset) = module.symbols[id].definition {
        (id, distance) = (target, distance.wrapping_add(offset));
    }
    (id, distance)
}

/// Whether a thread-local symbol is found without a call.
pub fn is_in_static_block(module: &Module, id: SymbolId) -> bool {
    module.symbols[resolve_alias(module, id).0].is_in_static_block
}
