//! The container of an ELF object: sections, groups, symbols and relocations, and their layout in the file.
//!
//! It uses the low-level writer of the `object` crate, for the high-level one can neither link a section to another
//! nor make a group that is not deduplicated.

use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};
use object::Endianness;
use object::elf::*;
use object::write::StringId;
use object::write::elf::{FileHeader, Rel, SectionHeader, SectionIndex, Sym, SymbolIndex, Writer};
use rustc_hash::FxHashMap;

use super::section::Section;
use crate::ir::Group;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct SectionId(u32);
entity_impl!(SectionId);

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct EntryId(u32);
entity_impl!(EntryId);

/// The sizes of a word of a group and of a relocation.
const GROUP_WORD: u64 = 4;
const RELOCATION: u64 = size_of::<Rela64<Endianness>>() as u64;

/// Where the thing that a symbol names lies.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Home {
    Section(SectionId),
    Common,
    Undefined,
}

/// An entry of the symbol table.
pub struct Entry<'a> {
    pub name: &'a str,
    pub binding: SymbolBind,
    pub kind: SymbolType,
    pub visibility: SymbolVisibility,
    pub home: Home,
    pub value: u64,
    pub size: u64,
}

impl<'a> Entry<'a> {
    fn local(name: &'a str, kind: SymbolType, section: SectionId) -> Entry<'a> {
        Entry {
            name,
            binding: STB_LOCAL,
            kind,
            visibility: STV_DEFAULT,
            home: Home::Section(section),
            value: 0,
            size: 0,
        }
    }
}

pub struct Contents<'a> {
    section: Section<'a>,
    /// None are kept for a section that takes no room in the file.
    pub bytes: Vec<u8>,
    size: u64,
    align: u64,
    /// The offset, type, symbol and addend of each.
    pub relocations: Vec<(u64, RelocationType, EntryId, i64)>,
    /// The section that holds what this one [follows](Section::follows).
    pub link: Option<SectionId>,
    symbol: Option<EntryId>,
}

#[derive(Default)]
pub struct Container<'a> {
    pub sections: PrimaryMap<SectionId, Contents<'a>>,
    ids: FxHashMap<Section<'a>, SectionId>,
    pub entries: PrimaryMap<EntryId, Entry<'a>>,
}

/// A group, the symbol that has its name, and its sections.
struct Members<'a> {
    group: &'a Group,
    signature: EntryId,
    sections: Vec<SectionId>,
}

/// Where a section lies in the file and in the table of sections.
#[derive(Clone, Copy)]
struct Slot {
    index: SectionIndex,
    name: StringId,
    offset: u64,
}

impl<'a> Container<'a> {
    pub fn section(&mut self, section: Section<'a>) -> SectionId {
        *self.ids.entry(section).or_insert_with_key(|section| {
            let (section, bytes, relocations) = (section.clone(), Vec::new(), Vec::new());
            self.sections.push(Contents { section, bytes, size: 0, align: 1, relocations, link: None, symbol: None })
        })
    }

    /// Adds `size` bytes, which are `bytes` and then zeros, and gives their offset.
    pub fn append(&mut self, id: SectionId, bytes: &[u8], size: u64, align: u64) -> u64 {
        let contents = &mut self.sections[id];
        let offset = contents.size.next_multiple_of(align);
        (contents.size, contents.align) = (offset + size, contents.align.max(align));
        if contents.section.kind != SHT_NOBITS {
            contents.bytes.resize(offset as usize, 0);
            contents.bytes.extend(bytes);
            contents.bytes.resize(contents.size as usize, 0);
        }
        offset
    }

    /// The symbol for the start of a section.
    pub fn start(&mut self, id: SectionId) -> EntryId {
        *self.sections[id].symbol.get_or_insert_with(|| self.entries.push(Entry::local("", STT_SECTION, id)))
    }

    /// A group is known by a symbol's name. Where no definition has that name, a local symbol is made for it.
    fn groups(&mut self) -> Vec<Members<'a>> {
        let defined = self.entries.iter().filter(|(_, entry)| entry.home != Home::Undefined);
        let is_needed = self.sections.values().any(|contents| contents.section.group.is_some());
        let names: FxHashMap<&str, EntryId> = defined.filter(|_| is_needed).map(|(id, it)| (it.name, id)).collect();
        let (mut groups, mut places) = (Vec::new(), FxHashMap::default());
        for (id, contents) in &self.sections {
            let Some(group) = contents.section.group else { continue };
            let place = *places.entry(group).or_insert_with(|| {
                let signature = names.get(group.name.as_str()).copied();
                let signature =
                    signature.unwrap_or_else(|| self.entries.push(Entry::local(&group.name, STT_NOTYPE, id)));
                groups.push(Members { group, signature, sections: Vec::new() });
                groups.len() - 1
            });
            groups[place].sections.push(id);
        }
        groups
    }

    /// The bytes of the file. The writer is first told the size of everything, and then given it in the same order.
    pub fn finish(mut self) -> object::write::Result<Vec<u8>> {
        let groups = self.groups();
        let has_relocations = |contents: &Contents| !contents.relocations.is_empty();
        let table_name =
            |contents: &Contents| has_relocations(contents).then(|| format!(".rela{}", contents.section.name));
        let table_names: Vec<Option<String>> = self.sections.values().map(table_name).collect();
        let mut file = Vec::new();
        let mut writer = Writer::new(Endianness::Little, true, &mut file);
        writer.reserve_file_header();

        // A group comes before its members, and the relocations of a member are members too.
        let group_size = |members: &Members| {
            let tables = members.sections.iter().filter(|&&id| has_relocations(&self.sections[id])).count();
            GROUP_WORD * (1 + members.sections.len() + tables) as u64
        };
        let mut reserve = |name, size, align| Slot {
            index: writer.reserve_section_index(),
            name: writer.add_section_name(name),
            offset: writer.reserve(size, align),
        };
        let group_slots: Vec<Slot> =
            groups.iter().map(|it| reserve(b".group".as_slice(), group_size(it), GROUP_WORD)).collect();
        let mut slots = PrimaryMap::<SectionId, (Slot, Option<Slot>)>::new();
        for (contents, table) in self.sections.values().zip(&table_names) {
            let align = if contents.bytes.is_empty() { 1 } else { contents.align };
            let own = reserve(contents.section.name.as_bytes(), contents.bytes.len() as u64, align);
            let size = RELOCATION * contents.relocations.len() as u64;
            slots.push((own, table.as_ref().map(|name| reserve(name.as_bytes(), size, 8))));
        }
        let index_of = |entry: &Entry| if let Home::Section(id) = entry.home { Some(slots[id].0.index) } else { None };

        let mut order: Vec<EntryId> = self.entries.keys().collect();
        order.sort_by_key(|&id| self.entries[id].binding != STB_LOCAL);
        let locals = 1 + order.partition_point(|&id| self.entries[id].binding == STB_LOCAL);
        let mut symbols = SecondaryMap::<EntryId, (SymbolIndex, Option<StringId>)>::new();
        writer.reserve_null_symbol_index();
        for &id in &order {
            let entry = &self.entries[id];
            let name = (!entry.name.is_empty()).then(|| writer.add_string(entry.name.as_bytes()));
            symbols[id] = (writer.reserve_symbol_index(index_of(entry)), name);
        }
        let symtab = writer.reserve_symtab_section_index();
        writer.reserve_symtab();
        if writer.symtab_shndx_needed() {
            writer.reserve_symtab_shndx_section_index();
        }
        writer.reserve_symtab_shndx();
        writer.require_strtab();
        writer.reserve_strtab_section_index();
        writer.reserve_strtab()?;
        writer.reserve_shstrtab_section_index();
        writer.reserve_shstrtab()?;
        writer.reserve_section_headers();

        // GNU ld heeds the flag for retention only in a file that says it follows GNU's conventions.
        let retains = self.sections.values().any(|contents| contents.section.has(SHF_GNU_RETAIN));
        let os_abi = if retains { ELFOSABI_GNU } else { ELFOSABI_NONE };
        let (e_type, e_machine, e_flags) = (ET_REL, EM_X86_64, FileFlags(0));
        writer.write_file_header(&FileHeader { os_abi, abi_version: 0, e_type, e_machine, e_entry: 0, e_flags })?;
        for (members, slot) in groups.iter().zip(&group_slots) {
            writer.pad_until(slot.offset);
            writer.write(&if members.group.is_deduplicated { GRP_COMDAT.0 } else { 0 }.to_le_bytes());
            let all = members.sections.iter().flat_map(|&id| [Some(slots[id].0), slots[id].1]).flatten();
            all.for_each(|member| writer.write_comdat_entry(member.index));
        }
        for (contents, (own, table)) in self.sections.values().zip(slots.values()) {
            writer.pad_until(own.offset);
            writer.write(&contents.bytes);
            table.iter().for_each(|table| writer.pad_until(table.offset));
            for &(r_offset, r_type, symbol, r_addend) in &contents.relocations {
                writer.write_relocation(true, &Rel { r_offset, r_sym: symbols[symbol].0.0, r_type, r_addend });
            }
        }
        writer.write_null_symbol();
        for &id in &order {
            let entry = &self.entries[id];
            writer.write_symbol(&Sym {
                section: index_of(entry).map(|index| index.0),
                st_name: writer.string_offset(symbols[id].1),
                st_info: entry.binding | entry.kind,
                st_other: entry.visibility.into(),
                st_shndx: if entry.home == Home::Common { SHN_COMMON } else { SHN_UNDEF },
                st_value: entry.value,
                st_size: entry.size,
            });
        }
        writer.write_symtab_shndx();
        writer.write_strtab();
        writer.write_shstrtab();

        writer.write_null_section_header();
        let mut describe = |slot: Slot, header: SectionHeader| {
            let sh_name = writer.section_name_offset(Some(slot.name));
            writer.write_section_header(&SectionHeader { sh_name, sh_offset: slot.offset, ..header });
        };
        // The header of a table whose rows name symbols.
        let table_of = |sh_type, sh_size, sh_entsize: u64, sh_info| {
            let (sh_link, sh_addralign) = (symtab.0, sh_entsize.min(8));
            SectionHeader { sh_type, sh_size, sh_entsize, sh_info, sh_link, sh_addralign, ..Default::default() }
        };
        for (members, &slot) in groups.iter().zip(&group_slots) {
            describe(slot, table_of(SHT_GROUP, group_size(members), GROUP_WORD, symbols[members.signature].0.0));
        }
        for (contents, &(own, table)) in self.sections.values().zip(slots.values()) {
            let flag = |is_set: bool, flag| if is_set { flag } else { SectionFlags(0) };
            let grouped = flag(contents.section.group.is_some(), SHF_GROUP);
            let header = SectionHeader {
                sh_type: contents.section.kind,
                sh_flags: contents.section.flags | grouped | flag(contents.link.is_some(), SHF_LINK_ORDER),
                sh_size: contents.size,
                sh_link: contents.link.map_or(0, |link| slots[link].0.index.0),
                sh_addralign: contents.align,
                sh_entsize: contents.section.has(SHF_STRINGS).into(),
                ..Default::default()
            };
            describe(own, header);
            if let Some(table) = table {
                let header =
                    table_of(SHT_RELA, RELOCATION * contents.relocations.len() as u64, RELOCATION, own.index.0);
                describe(table, SectionHeader { sh_flags: SHF_INFO_LINK | grouped, ..header });
            }
        }
        writer.write_symtab_section_header(locals as u32);
        writer.write_symtab_shndx_section_header();
        writer.write_strtab_section_header();
        writer.write_shstrtab_section_header();
        Ok(file)
    }
}
