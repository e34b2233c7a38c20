//! Which section each definition goes in.

use object::SectionKind;
use object::elf::{
    GNU_PROPERTY_X86_FEATURE_1_IBT, GNU_PROPERTY_X86_FEATURE_1_SHSTK, SHT_FINI_ARRAY, SHT_INIT_ARRAY,
    SHT_PREINIT_ARRAY, SectionType,
};

use crate::ir::{Definition, Module, Symbol, SymbolId};

/// The priority of a constructor or destructor that names none.
const DEFAULT_PRIORITY: u16 = u16::MAX;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Section {
    pub name: String,
    pub kind: SectionKind,
}

impl Section {
    pub fn read_only() -> Section {
        Section { name: ".rodata".into(), kind: SectionKind::ReadOnlyData }
    }

    /// That of a function or variable.
    pub fn of(symbol: &Symbol) -> Section {
        let Definition::Variable(variable) = &symbol.definition else {
            return Section { name: symbol.section.as_deref().unwrap_or(".text").into(), kind: SectionKind::Text };
        };
        let is_zero = variable.relocations.is_empty()
            && variable.bytes.iter().all(|&byte| byte == 0)
            && symbol.section.as_ref().is_none_or(|name| name.starts_with(".bss") || name.starts_with(".tbss"));
        let is_patched_at_load = variable.relocations.iter().any(|relocation| !relocation.relative);
        let (name, kind) = match () {
            _ if symbol.thread_local && is_zero => (".tbss", SectionKind::UninitializedTls),
            _ if symbol.thread_local => (".tdata", SectionKind::Tls),
            _ if symbol.constant && is_patched_at_load => (".data.rel.ro", SectionKind::Data),
            _ if symbol.constant => (".rodata", SectionKind::ReadOnlyData),
            _ if is_zero => (".bss", SectionKind::UninitializedData),
            _ => (".data", SectionKind::Data),
        };
        Section { name: symbol.section.as_deref().unwrap_or(name).into(), kind }
    }

    /// The ELF type of a section whose name makes it a list of functions for the loader to call.
    pub fn list_type(&self) -> Option<SectionType> {
        let lists =
            [(".init_array", SHT_INIT_ARRAY), (".fini_array", SHT_FINI_ARRAY), (".preinit_array", SHT_PREINIT_ARRAY)];
        lists.into_iter().find(|(name, _)| self.name.starts_with(name)).map(|(_, kind)| kind)
    }
}

/// The section of each symbol that has bytes. Those that name one section get the widest rights among them.
pub fn assign(module: &Module) -> Vec<Option<Section>> {
    let has_bytes = |symbol: &Symbol| matches!(symbol.definition, Definition::Function | Definition::Variable(_));
    let mut sections: Vec<_> =
        module.symbols.values().map(|symbol| has_bytes(symbol).then(|| Section::of(symbol))).collect();
    let named = module.symbols.values().zip(&sections).filter(|(symbol, _)| symbol.section.is_some());
    let mut widest = rustc_hash::FxHashMap::default();
    let rights = |kind: &SectionKind| {
        [SectionKind::ReadOnlyData, SectionKind::Data, SectionKind::Text].iter().position(|known| known == kind)
    };
    for section in named.filter_map(|(_, section)| section.as_ref()) {
        let kind = widest.entry(section.name.clone()).or_insert(section.kind);
        *kind = std::cmp::max_by_key(*kind, section.kind, rights);
    }
    for section in sections.iter_mut().flatten() {
        section.kind = widest
            .get(&section.name)
            .copied()
            .map_or(section.kind, |kind| std::cmp::max_by_key(section.kind, kind, rights));
    }
    sections
}

/// The constructors and destructors, each with the section whose name gives its priority.
pub fn startup_entries(module: &Module) -> impl Iterator<Item = (Section, SymbolId)> {
    [(".init_array", &module.constructors), (".fini_array", &module.destructors)].into_iter().flat_map(
        |(stem, list)| {
            list.iter().map(move |&(priority, function)| {
                let name = if priority == DEFAULT_PRIORITY { stem.to_owned() } else { format!("{stem}.{priority:05}") };
                (Section { name, kind: SectionKind::Data }, function)
            })
        },
    )
}

/// The bits of the note that tells the linker which control-flow protection the code is fit for, if any.
pub fn protection(module: &Module) -> Option<u32> {
    let bit = |is_set, bit| if is_set { bit } else { 0 };
    let bits = bit(module.marks_branch_targets, GNU_PROPERTY_X86_FEATURE_1_IBT)
        | bit(module.allows_shadow_stack, GNU_PROPERTY_X86_FEATURE_1_SHSTK);
    (bits != 0).then_some(bits)
}

/// The symbol that an alias stands for in the end, and the distance from it.
pub fn resolve_alias(module: &Module, mut id: SymbolId) -> (SymbolId, i64) {
    let mut distance = 0i64;
    while let Definition::Alias(target, offset) = module.symbols[id].definition {
        (id, distance) = (target, distance.wrapping_add(offset));
    }
    (id, distance)
}
