//! A position-independent ELF object, with unwind tables.

use cranelift_entity::{EntityRef, SecondaryMap};
use gimli::write::{
    Address, CallFrameInstruction, CommonInformationEntry, EhFrame, EndianVec, FrameDescriptionEntry, FrameTable,
    RelocateWriter, RelocationTarget,
};
use gimli::{LittleEndian, X86_64};
use iced_x86::Register;
use object::elf;
use rustc_hash::FxHashMap;

use super::container::{Container, Entry, EntryId, Home, SectionId};
use super::encode::{Encoded, Fixup, STATIC_TLS_SEQUENCE};
use super::line::{CODE_ALIGN, Unwind};
use super::section::{self, Section};
use crate::ir::{Block, Definition, Linkage, Module, Relocation, Storage, SymbolId, Variable, Visibility};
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
    object: Container<'a>,
    places: SecondaryMap<SymbolId, Option<Place>>,
    symbols: SecondaryMap<SymbolId, Option<EntryId>>,
    /// How far into its function the address of each block leads.
    blocks: FxHashMap<(SymbolId, Block), u32>,
}

/// The object file for `module`, whose functions are `functions`. `find_tls` is `__tls_get_addr`.
pub fn write(module: &Module, functions: &[(SymbolId, Encoded)], find_tls: SymbolId) -> Outcome<Vec<u8>> {
    let (object, places, symbols, blocks) = Default::default();
    let mut writer = Writer { module, object, places, symbols, blocks };
    for (id, code) in functions {
        writer.define(*id, &code.bytes, code.bytes.len() as u64, CODE_ALIGN);
        writer.blocks.extend(code.pools.addressed.iter().map(|&(block, label)| ((*id, block), code.labels[label])));
    }
    let variables = || {
        module.symbols.iter().filter_map(|(id, symbol)| match &symbol.definition {
            Definition::Variable(variable) if section::has_section(symbol) => Some((id, variable)),
            _ => None,
        })
    };
    variables().for_each(|(id, variable)| writer.define(id, &variable.bytes, variable.size, 1));
    for (id, symbol) in module.symbols.iter().filter(|(_, symbol)| symbol.definition != Definition::Elsewhere) {
        writer.symbol(id);
        if let (Some(place), Some(leader)) = (writer.places[id], symbol.placement.follows) {
            writer.object.sections[place.section].link = Some(writer.place(leader).section);
        }
    }
    functions.iter().for_each(|(id, code)| writer.link_function(*id, code, find_tls));
    variables().for_each(|(id, variable)| writer.link_variable(id, variable));
    for (home, function) in section::startup_entries(module) {
        let ((section, offset), target) = (writer.add(home, &[0; 8], 8), writer.symbol(function));
        writer.relocate(section, offset, elf::R_X86_64_64, target, 0);
    }
    for (record, text) in &module.records {
        writer.add(Section::of_record(*record), &[text, &[0][..]].concat(), 1);
    }
    writer.unwind_tables(functions)?;
    writer.add(Section::of_stack_note(), &[], 1);
    if let Some((home, words)) = section::protection(module) {
        writer.add(home, words.map(u32::to_le_bytes).as_flattened(), 8);
    }
    Ok(writer.object.finish()?)
}

impl<'a> Writer<'a> {
    fn add(&mut self, home: Section<'a>, bytes: &[u8], align: u64) -> (SectionId, u64) {
        let section = self.object.section(home);
        (section, self.object.append(section, bytes, bytes.len() as u64, align))
    }

    /// Adds `size` bytes that start with `bytes`. An empty variable takes no room, and shares the next one's address.
    fn define(&mut self, id: SymbolId, bytes: &[u8], size: u64, least_align: u32) {
        let symbol = &self.module.symbols[id];
        let (section, align) =
            (self.object.section(Section::of(self.module, id)), symbol.align.max(least_align).into());
        if let Some(prefix) = symbol.placement.prefix {
            let padded = [&vec![0; align as usize - size_of_val(&prefix)][..], &prefix.to_le_bytes()].concat();
            self.object.append(section, &padded, align, align);
        }
        let offset = self.object.append(section, bytes, size, align);
        self.places[id] = Some(Place { section, offset, size });
    }

    fn place(&self, id: SymbolId) -> Place {
        self.places[id].expect("it has been defined")
    }

    /// The entry of `id` in the symbol table. One that is only declared gets it when something refers to it.
    fn symbol(&mut self, id: SymbolId) -> EntryId {
        if let Some(known) = self.symbols[id] {
            return known;
        }
        let (symbol, (target, distance)) = (&self.module.symbols[id], section::resolve_alias(self.module, id));
        let (home, value, size) = match (self.places[target], &symbol.definition) {
            (Some(Place { section, offset, size }), _) => {
                (Home::Section(section), offset.wrapping_add_signed(distance), size.saturating_sub(distance as u64))
            }
            // A common symbol of no size would be a mere reference.
            (None, Definition::Variable(variable)) => (Home::Common, symbol.align.into(), variable.size.max(1)),
            _ => (Home::Undefined, 0, 0),
        };
        let kind = match self.module.symbols[target].definition {
            _ if symbol.thread_local => elf::STT_TLS,
            Definition::Function => elf::STT_FUNC,
            Definition::Variable(_) => elf::STT_OBJECT,
            _ => elf::STT_NOTYPE,
        };
        let binding = match symbol.linkage {
            Linkage::Internal => elf::STB_LOCAL,
            Linkage::Weak => elf::STB_WEAK,
            Linkage::External | Linkage::Common => elf::STB_GLOBAL,
        };
        let visibility = match symbol.visibility {
            Visibility::Default => elf::STV_DEFAULT,
            Visibility::Hidden => elf::STV_HIDDEN,
            Visibility::Protected => elf::STV_PROTECTED,
        };
        let entry = Entry { name: &symbol.name, binding, kind, visibility, home, value, size };
        *self.symbols[id].insert(self.object.entries.push(entry))
    }

    fn relocate(&mut self, section: SectionId, offset: u64, kind: elf::RelocationType, symbol: EntryId, addend: i64) {
        self.object.sections[section].relocations.push((offset, kind, symbol, addend));
    }

    /// Makes the four bytes at `offset` the distance to a place in `target`.
    fn point(&mut self, section: SectionId, offset: u64, target: SectionId, addend: i64) {
        let symbol = self.object.start(target);
        self.relocate(section, offset, elf::R_X86_64_PC32, symbol, addend);
    }

    fn link_function(&mut self, id: SymbolId, code: &Encoded, find_tls: SymbolId) {
        let Place { section: text, offset: start, .. } = self.place(id);
        let constants = code.pools.constants.iter();
        let constants: Vec<_> = constants
            .map(|&(bits, size)| {
                self.add(Section::usual(Storage::ReadOnly), &bits.to_le_bytes()[..size.into()], size.into())
            })
            .collect();
        let mut tables = Vec::new();
        for entries in &code.pools.tables {
            let (section, table) =
                self.add(Section::of_tables(&self.module.symbols[id]), &vec![0; 4 * entries.len()], 4);
            for (&label, offset) in entries.iter().zip((0..).step_by(4)) {
                self.point(section, table + offset, text, (start + u64::from(code.labels[label]) + offset) as i64);
            }
            tables.push((section, table));
        }
        for &Fixup { offset, reference, addend } in &code.fixups {
            let offset = start + u64::from(offset);
            let mut local =
                |(section, at): (SectionId, u64)| (elf::R_X86_64_PC32, self.object.start(section), at as i64);
            let (r_type, symbol, distance) = match reference {
                Reference::Constant(index) => local(constants[index as usize]),
                Reference::Table(index) => local(tables[index as usize]),
                Reference::Block(label) => local((text, start + u64::from(code.labels[label]))),
                Reference::Symbol(target) => (elf::R_X86_64_PC32, self.symbol(target), 0),
                Reference::Plt(target) => (elf::R_X86_64_PLT32, self.symbol(target), 0),
                Reference::Got(target) => (elf::R_X86_64_REX_GOTPCRELX, self.symbol(target), 0),
                // The fixup is at 4 in the sequence that the encoder wrote.
                Reference::TlsIndex(target) if section::is_in_static_block(self.module, target) => {
                    let sequence = &mut self.object.sections[text].bytes[offset as usize - 4..];
                    sequence[..STATIC_TLS_SEQUENCE.len()].copy_from_slice(&STATIC_TLS_SEQUENCE);
                    let symbol = self.symbol(target);
                    self.relocate(text, offset + 8, elf::R_X86_64_GOTTPOFF, symbol, addend);
                    continue;
                }
                Reference::TlsIndex(target) => (elf::R_X86_64_TLSGD, self.symbol(target), 0),
            };
            self.object.sections[text].bytes[offset as usize..][..4].fill(0);
            self.relocate(text, offset, r_type, symbol, addend + distance);
            if let Reference::TlsIndex(_) = reference {
                let callee = self.symbol(find_tls);
                self.relocate(text, offset + 8, elf::R_X86_64_PLT32, callee, addend);
            }
        }
    }

    fn link_variable(&mut self, id: SymbolId, variable: &Variable) {
        let place = self.place(id);
        for &Relocation { offset, size, target, block, addend, relative } in &variable.relocations {
            let (symbol, distance) = match block {
                Some(block) => {
                    let Place { section, offset, .. } = self.place(target);
                    let within = self.blocks.get(&(target, block)).copied().unwrap_or(0);
                    (self.object.start(section), offset as i64 + i64::from(within))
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
            );
        }
    }

    fn unwind_tables(&mut self, functions: &[(SymbolId, Encoded)]) -> Outcome {
        if functions.is_empty() {
            return Ok(());
        }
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
        let home = Section::new(".eh_frame", elf::SHT_X86_64_UNWIND, elf::SHF_ALLOC);
        let (section, start) = self.add(home, frames.0.bytes.slice(), 8);
        for relocation in frames.0.relocations {
            if let RelocationTarget::Symbol(function) = relocation.target {
                let place = self.place(SymbolId::new(function));
                self.point(section, start + relocation.offset as u64, place.section, place.offset as i64);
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
