//! A position-independent ELF object, with unwind tables.

use cranelift_entity::{EntityRef, SecondaryMap};
use gimli::write::{
    Address, CallFrameInstruction, CommonInformationEntry, EhFrame, EndianVec, FrameDescriptionEntry, FrameTable,
    RelocateWriter, RelocationTarget,
};
use gimli::{LittleEndian, X86_64};
use iced_x86::Register;
use object::write::{self, Object, SectionId, SymbolSection};
use object::{
    Architecture, BinaryFormat, Endianness, RelocationFlags, SectionFlags, SectionKind, SymbolFlags, SymbolKind,
    SymbolScope, elf,
};
use rustc_hash::FxHashMap;

use super::encode::{Encoded, Fixup};
use super::listing::{CODE_ALIGN, Unwind};
use super::section::{self, Section};
use crate::ir::{Block, Definition, Linkage, Module, Relocation, SymbolId, Variable, Visibility};
use crate::x86::code::Reference;

type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;

/// Where a definition lies.
#[derive(Clone, Copy)]
struct Place {
    section: SectionId,
    offset: u64,
    size: u64,
}

struct Writer<'a> {
    module: &'a Module,
    object: Object<'static>,
    sections: FxHashMap<String, SectionId>,
    places: SecondaryMap<SymbolId, Option<Place>>,
    symbols: SecondaryMap<SymbolId, Option<write::SymbolId>>,
    /// How far into its function the address of each block leads.
    blocks: FxHashMap<(SymbolId, Block), u32>,
}

/// The object file for `module`, whose functions are `functions`. `find_tls` is `__tls_get_addr`.
pub fn write(module: &Module, functions: &[(SymbolId, Encoded)], find_tls: SymbolId) -> Outcome<Vec<u8>> {
    let object = Object::new(BinaryFormat::Elf, Architecture::X86_64, Endianness::Little);
    let (sections, places, symbols, blocks) = Default::default();
    let mut writer = Writer { module, object, sections, places, symbols, blocks };
    let homes = section::assign(module);
    for (id, code) in functions {
        let home = homes[id.index()].as_ref().ok_or("a function's symbol is not defined as one")?;
        writer.define(*id, home, &code.bytes, code.bytes.len() as u64, CODE_ALIGN);
        writer.blocks.extend(code.pools.addressed.iter().map(|&(block, label)| ((*id, block), code.labels[label])));
    }
    let variables = || {
        module.symbols.iter().filter_map(|(id, symbol)| match &symbol.definition {
            Definition::Variable(variable) if symbol.linkage != Linkage::Common => {
                Some((id, variable, homes[id.index()].as_ref()?))
            }
            _ => None,
        })
    };
    for (id, variable, home) in variables() {
        writer.define(id, home, &variable.bytes, variable.size, 1);
    }
    for (id, _) in module.symbols.iter().filter(|(_, symbol)| symbol.definition != Definition::Elsewhere) {
        writer.symbol(id);
    }
    for (id, code) in functions {
        writer.link_function(*id, code, find_tls)?;
    }
    for (id, variable, _) in variables() {
        writer.link_variable(id, variable)?;
    }
    for (home, function) in section::startup_entries(module) {
        let (section, target) = (writer.section(&home), writer.symbol(function));
        let offset = writer.object.append_section_data(section, &[0; 8], 8);
        writer.relocate(section, offset, elf::R_X86_64_64, target, 0)?;
    }
    writer.unwind_tables(functions)?;
    writer.section(&Section { name: ".note.GNU-stack".into(), kind: SectionKind::Other });
    if let Some(bits) = section::protection(module) {
        writer.object.add_elf_gnu_property_u32(elf::GNU_PROPERTY_X86_FEATURE_1_AND, bits);
    }
    Ok(writer.object.write()?)
}

impl Writer<'_> {
    fn section(&mut self, section: &Section) -> SectionId {
        if let Some(&id) = self.sections.get(&section.name) {
            return id;
        }
        let id = self.object.add_section(Vec::new(), section.name.clone().into(), section.kind);
        if let (Some(kind), SectionFlags::Elf { sh_type, .. }) =
            (section.list_type(), self.object.section_flags_mut(id))
        {
            *sh_type = kind;
        }
        self.sections.insert(section.name.clone(), id);
        id
    }

    /// Adds `size` bytes that start with `bytes`.
    fn define(&mut self, id: SymbolId, home: &Section, bytes: &[u8], size: u64, least_align: u32) {
        let (section, align) = (self.section(home), self.module.symbols[id].align.max(least_align).into());
        // Even an empty variable has an address of its own.
        let offset = if self.object.section(section).is_bss() {
            self.object.append_section_bss(section, size.max(1), align)
        } else {
            let offset = self.object.append_section_data(section, bytes, align);
            self.object.append_section_data(section, &vec![0; size.max(1) as usize - bytes.len()], 1);
            offset
        };
        self.places[id] = Some(Place { section, offset, size });
    }

    fn place(&self, id: SymbolId) -> Place {
        self.places[id].expect("it has been defined")
    }

    /// The entry of `id` in the symbol table. One that is only declared gets it when something refers to it.
    fn symbol(&mut self, id: SymbolId) -> write::SymbolId {
        if let Some(known) = self.symbols[id] {
            return known;
        }
        let (symbol, (target, distance)) = (&self.module.symbols[id], section::resolve_alias(self.module, id));
        let (section, value, size) = match (self.places[target], &symbol.definition) {
            (Some(Place { section, offset, size }), _) => (
                SymbolSection::Section(section),
                offset.wrapping_add_signed(distance),
                size.saturating_sub(distance as u64),
            ),
            (None, Definition::Variable(variable)) => (SymbolSection::Common, symbol.align.into(), variable.size),
            _ => (SymbolSection::Undefined, 0, 0),
        };
        let kind = match self.module.symbols[target].definition {
            _ if symbol.thread_local => elf::STT_TLS,
            Definition::Function => elf::STT_FUNC,
            Definition::Variable(_) => elf::STT_OBJECT,
            _ => elf::STT_NOTYPE,
        };
        let (binding, scope) = match symbol.linkage {
            Linkage::Internal => (elf::STB_LOCAL, SymbolScope::Compilation),
            Linkage::Weak => (elf::STB_WEAK, SymbolScope::Dynamic),
            Linkage::External | Linkage::Common => (elf::STB_GLOBAL, SymbolScope::Dynamic),
        };
        let visibility = match symbol.visibility {
            Visibility::Default => elf::STV_DEFAULT,
            Visibility::Hidden => elf::STV_HIDDEN,
            Visibility::Protected => elf::STV_PROTECTED,
        };
        let flags = SymbolFlags::Elf { st_info: binding | kind, st_other: visibility.into() };
        let name = symbol.name.clone().into();
        let entry = write::Symbol { name, value, size, kind: SymbolKind::Label, scope, weak: false, section, flags };
        *self.symbols[id].insert(self.object.add_symbol(entry))
    }

    fn relocate(
        &mut self,
        section: SectionId,
        offset: u64,
        r_type: elf::RelocationType,
        symbol: write::SymbolId,
        addend: i64,
    ) -> Outcome {
        Ok(self.object.add_relocation(
            section,
            write::Relocation { offset, symbol, addend, flags: RelocationFlags::Elf { r_type } },
        )?)
    }

    /// Makes the four bytes at `offset` the distance to a place in `target`.
    fn point(&mut self, section: SectionId, offset: u64, target: SectionId, addend: i64) -> Outcome {
        let symbol = self.object.section_symbol(target);
        self.relocate(section, offset, elf::R_X86_64_PC32, symbol, addend)
    }

    fn add_read_only(&mut self, bytes: &[u8], align: u64) -> (SectionId, u64) {
        let section = self.section(&Section::read_only());
        (section, self.object.append_section_data(section, bytes, align))
    }

    fn link_function(&mut self, id: SymbolId, code: &Encoded, find_tls: SymbolId) -> Outcome {
        let Place { section: text, offset: start, .. } = self.place(id);
        let constants = code.pools.constants.iter();
        let constants: Vec<_> = constants
            .map(|&(bits, size)| self.add_read_only(&bits.to_le_bytes()[..size.into()], size.into()))
            .collect();
        let mut tables = Vec::new();
        for entries in &code.pools.tables {
            let (section, table) = self.add_read_only(&vec![0; 4 * entries.len()], 4);
            for (&label, offset) in entries.iter().zip((0..).step_by(4)) {
                self.point(section, table + offset, text, (start + u64::from(code.labels[label]) + offset) as i64)?;
            }
            tables.push((section, table));
        }
        for &Fixup { offset, reference, addend } in &code.fixups {
            let offset = start + u64::from(offset);
            let mut local =
                |(section, at): (SectionId, u64)| (elf::R_X86_64_PC32, self.object.section_symbol(section), at as i64);
            let (r_type, symbol, distance) = match reference {
                Reference::Constant(index) => local(constants[index as usize]),
                Reference::Table(index) => local(tables[index as usize]),
                Reference::Block(label) => local((text, start + u64::from(code.labels[label]))),
                Reference::Symbol(target) => (elf::R_X86_64_PC32, self.symbol(target), 0),
                Reference::Plt(target) => (elf::R_X86_64_PLT32, self.symbol(target), 0),
                Reference::Got(target) => (elf::R_X86_64_REX_GOTPCRELX, self.symbol(target), 0),
                Reference::TlsIndex(target) => (elf::R_X86_64_TLSGD, self.symbol(target), 0),
            };
            self.object.section_mut(text).data_mut()[offset as usize..][..4].fill(0);
            self.relocate(text, offset, r_type, symbol, addend + distance)?;
            if let Reference::TlsIndex(_) = reference {
                let callee = self.symbol(find_tls);
                self.relocate(text, offset + 8, elf::R_X86_64_PLT32, callee, addend)?;
            }
        }
        Ok(())
    }

    fn link_variable(&mut self, id: SymbolId, variable: &Variable) -> Outcome {
        let place = self.place(id);
        for &Relocation { offset, size, target, block, addend, relative } in &variable.relocations {
            let (symbol, distance) = match block {
                Some(block) => {
                    let Place { section, offset, .. } = self.place(target);
                    let within = self.blocks.get(&(target, block)).copied().unwrap_or(0);
                    (self.object.section_symbol(section), offset as i64 + i64::from(within))
                }
                None => (self.symbol(target), 0),
            };
            let types = match relative {
                true => [elf::R_X86_64_PC8, elf::R_X86_64_PC16, elf::R_X86_64_PC32, elf::R_X86_64_PC64],
                false => [elf::R_X86_64_8, elf::R_X86_64_16, elf::R_X86_64_32, elf::R_X86_64_64],
            };
            self.relocate(
                place.section,
                place.offset + offset,
                types[size.ilog2() as usize],
                symbol,
                addend.wrapping_add(distance),
            )?;
        }
        Ok(())
    }

    fn unwind_tables(&mut self, functions: &[(SymbolId, Encoded)]) -> Outcome {
        let encoding = gimli::Encoding { address_size: 8, format: gimli::Format::Dwarf32, version: 1 };
        let mut common = CommonInformationEntry::new(encoding, 1, -8, X86_64::RA);
        common.fde_address_encoding = gimli::DW_EH_PE_pcrel | gimli::DW_EH_PE_sdata4;
        common.add_instruction(CallFrameInstruction::Cfa(X86_64::RSP, 8));
        common.add_instruction(CallFrameInstruction::Offset(X86_64::RA, -8));
        let mut table = FrameTable::default();
        let common = table.add_cie(common);
        for (id, code) in functions {
            let mut entry =
                FrameDescriptionEntry::new(Address::Symbol { symbol: id.index(), addend: 0 }, code.bytes.len() as u32);
            code.unwind.iter().for_each(|&(offset, change)| entry.add_instruction(offset, dwarf_instruction(change)));
            table.add_fde(common, entry);
        }
        let mut frames = EhFrame(Relocated { bytes: EndianVec::new(LittleEndian), relocations: Vec::new() });
        table.write_eh_frame(&mut frames)?;
        let section = self.section(&Section { name: ".eh_frame".into(), kind: SectionKind::ReadOnlyData });
        if let SectionFlags::Elf { sh_type, .. } = self.object.section_flags_mut(section) {
            *sh_type = elf::SHT_X86_64_UNWIND;
        }
        let start = self.object.append_section_data(section, frames.0.bytes.slice(), 8);
        for relocation in frames.0.relocations {
            if let RelocationTarget::Symbol(function) = relocation.target {
                let place = self.place(SymbolId::new(function));
                self.point(section, start + relocation.offset as u64, place.section, place.offset as i64)?;
            }
        }
        Ok(())
    }
}

fn dwarf_instruction(change: Unwind) -> CallFrameInstruction {
    let number = |register: Register| match register {
        Register::RBX => X86_64::RBX,
        Register::RBP => X86_64::RBP,
        Register::RSP => X86_64::RSP,
        _ => gimli::Register(register.number() as u16),
    };
    match change {
        Unwind::Frame(register, offset) => CallFrameInstruction::Cfa(number(register), offset),
        Unwind::Saved(register, offset) => CallFrameInstruction::Offset(number(register), offset),
        Unwind::Remember => CallFrameInstruction::RememberState,
        Unwind::Restore => CallFrameInstruction::RestoreState,
    }
}

/// Bytes, and the places among them that name a function.
struct Relocated {
    bytes: EndianVec<LittleEndian>,
    relocations: Vec<gimli::write::Relocation>,
}

impl RelocateWriter for Relocated {
    type Writer = EndianVec<LittleEndian>;

    fn writer(&self) -> &Self::Writer {
        &self.bytes
    }

    fn writer_mut(&mut self) -> &mut Self::Writer {
        &mut self.bytes
    }

    fn relocate(&mut self, relocation: gimli::write::Relocation) {
        self.relocations.push(relocation);
    }
}
