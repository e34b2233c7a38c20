//! The machine code in ELF objects, archives, shared libraries and executables.

use std::collections::BTreeMap;

use iced_x86::{Decoder, DecoderOptions, FlowControl, InstructionInfoFactory, Register};
use object::elf::{
    R_X86_64_32, R_X86_64_32S, R_X86_64_64, R_X86_64_GOTPCREL, R_X86_64_GOTPCRELX, R_X86_64_PC32, R_X86_64_PLT32,
    R_X86_64_REX_GOTPCRELX,
};
use object::read::archive::ArchiveFile;
use object::{
    Architecture, File, Object, ObjectKind, ObjectSection, ObjectSymbol, Relocation, RelocationFlags, RelocationTarget,
    SectionIndex, SectionKind, SymbolKind, SymbolScope,
};
use rustc_hash::FxHashMap;

use super::canary::{GUARD, keep_wipes};
use super::flow::{HandWritten, Placed};
use crate::machine::code::{Code, Effects, Freedom, Item};

/// Why a file's code could not be read.
#[derive(Debug, thiserror::Error)]
pub enum ElfError {
    /// It is cut short, or its tables are wrong.
    #[error("the file is damaged: {0}")]
    Damaged(#[from] object::Error),
    /// It is for another processor.
    #[error("the code is for {0:?}, and machine rules are for x86-64")]
    Architecture(Architecture),
}

/// Whether `bytes` start as an ELF file does.
fn is_elf(bytes: &[u8]) -> bool {
    bytes.starts_with(b"\x7fELF")
}

/// The code of an ELF file, or that of each ELF member of an archive.
pub fn read(name: &str, bytes: &[u8], hand_written: HandWritten) -> Result<Vec<Code>, ElfError> {
    if is_elf(bytes) {
        return Ok(vec![code(name.to_owned(), bytes, hand_written)?]);
    }
    let mut all = Vec::new();
    for member in ArchiveFile::parse(bytes)?.members() {
        let member = member?;
        if let Some(contents) = Some(member.data(bytes)?).filter(|contents| is_elf(contents)) {
            all.push(code(format!("{name}({})", String::from_utf8_lossy(member.name())), contents, hand_written)?);
        }
    }
    Ok(all)
}

fn code(name: String, bytes: &[u8], hand_written: HandWritten) -> Result<Code, ElfError> {
    let mut image = Image::new(bytes)?;
    let functions = image.functions();
    // Compilers sign their objects. In a linked file the calls are resolved, so liveness follows the flags.
    let is_unsigned = image.file.kind() == ObjectKind::Relocatable && image.file.section_by_name(".comment").is_none();
    let passes_flags = is_unsigned && hand_written != HandWritten::AssumeCompiled;
    let mut listing: Vec<Placed> = Vec::new();
    for section in 0..image.sections.len() {
        let (mut address, end) = (image.sections[section].start, image.sections[section].end());
        while let Some(placed) = image.decode(address, listing.len() as u32).filter(|_| address < end) {
            // Data between functions must not throw the decoder out of step.
            let next_function = functions.range(address + 1..end).next().map_or(end, |(&start, _)| start);
            address = next_function.min(address + placed.item.instruction.len().max(1) as u64);
            listing.push(Placed { passes_flags, ..placed });
        }
        listing.push(Placed::barrier(Effects::UNKNOWN, listing.len(), end));
    }
    keep_wipes(&mut listing, image.names_guard());
    let places = listing.iter().map(|placed| placed.address % image.span()).collect();
    Ok(Code::of_listing(name, &listing, functions, places))
}

/// The sections of an object all start at zero, so each is given a range of addresses this long.
const SECTION_STRIDE: u64 = 1 << 36;
/// How many such ranges there are. The headers of more sections would take 8 GiB.
const MAX_SECTIONS: u64 = 1 << 27;
/// The addresses of a process.
const ADDRESS_SPACE: u64 = 1 << 47;

struct Section<'a> {
    start: u64,
    bytes: &'a [u8],
    /// By offset.
    relocations: Vec<(u64, Relocation)>,
}

impl Section<'_> {
    fn end(&self) -> u64 {
        self.start + self.bytes.len() as u64
    }
}

/// The executable sections of one ELF file.
pub(super) struct Image<'a> {
    pub file: File<'a>,
    /// By address.
    sections: Vec<Section<'a>>,
    /// A number for each symbol and offset from it that an address holds.
    symbols: FxHashMap<(Option<usize>, u64), u32>,
    factory: InstructionInfoFactory,
}

impl<'a> Image<'a> {
    pub fn new(bytes: &'a [u8]) -> Result<Image<'a>, ElfError> {
        let file = File::parse(bytes)?;
        if file.architecture() != Architecture::X86_64 {
            return Err(ElfError::Architecture(file.architecture()));
        }
        let mut image =
            Image { file, sections: Vec::new(), symbols: FxHashMap::default(), factory: InstructionInfoFactory::new() };
        for section in image.file.sections().filter(|section| section.kind() == SectionKind::Text) {
            let is_object = image.file.kind() == ObjectKind::Relocatable;
            let mut relocations: Vec<_> = section.relocations().filter(|_| is_object).collect();
            relocations.sort_by_key(|&(offset, _)| offset);
            let start = image.address(section.index(), section.address());
            image.sections.push(Section { start, bytes: section.data()?, relocations });
        }
        image.sections.sort_by_key(|section| section.start);
        image.sections.dedup_by(|next, kept| next.start < kept.end());
        Ok(image)
    }

    /// An address that no other section has.
    pub fn address(&self, section: SectionIndex, address: u64) -> u64 {
        let stride = if self.file.kind() == ObjectKind::Relocatable { SECTION_STRIDE } else { 0 };
        section.0 as u64 % MAX_SECTIONS * stride + address % self.span()
    }

    /// How many addresses the file itself can name in a section.
    fn span(&self) -> u64 {
        if self.file.kind() == ObjectKind::Relocatable { SECTION_STRIDE } else { ADDRESS_SPACE }
    }

    fn section(&self, address: u64) -> Option<&Section<'a>> {
        let last = self.sections.partition_point(|section| section.start <= address).checked_sub(1)?;
        Some(&self.sections[last]).filter(|section| address < section.end())
    }

    /// Whether the two addresses are in one executable section.
    pub fn are_together(&self, first: u64, second: u64) -> bool {
        self.section(first).is_some_and(|section| (section.start..section.end()).contains(&second))
    }

    /// Whether it has a symbol for the stack protector's canary.
    pub fn names_guard(&self) -> bool {
        self.file.symbols().chain(self.file.dynamic_symbols()).any(|symbol| symbol.name_bytes() == Ok(GUARD.as_bytes()))
    }

    /// Each function's address and name. Those of a stripped file are found by its unwind table.
    pub fn functions(&self) -> BTreeMap<u64, String> {
        let mut functions = BTreeMap::new();
        // The header's version and encodings, as every linker writes them: pairs of 32-bit offsets from the table.
        if let Some(table) = self.file.section_by_name(".eh_frame_hdr")
            && let Ok([1, 0x1b, 0x03, 0x3b, _, _, _, _, _, _, _, _, entries @ ..]) = table.data()
        {
            for &[a, b, c, d, ..] in entries.as_chunks::<8>().0 {
                let address = table.address().wrapping_add_signed(i32::from_le_bytes([a, b, c, d]).into());
                functions.insert(address, format!("sub_{address:x}"));
            }
        }
        for symbol in
            self.file.dynamic_symbols().chain(self.file.symbols()).filter(|symbol| symbol.kind() == SymbolKind::Text)
        {
            if let (Some(section), Ok(name)) = (symbol.section_index(), symbol.name()) {
                functions.insert(self.address(section, symbol.address()), name.to_owned());
            }
        }
        functions.retain(|&address, _| self.section(address).is_some());
        functions
    }

    /// The instruction at `address`, with no more freedom than its relocations allow.
    pub fn decode(&mut self, address: u64, origin: u32) -> Option<Placed> {
        let section = self.section(address)?;
        let offset = address - section.start;
        let mut decoder = Decoder::with_ip(64, &section.bytes[offset as usize..], address, DecoderOptions::NONE);
        let instruction = decoder.decode();
        let end = offset + instruction.len() as u64;
        let relocations = &section.relocations[section.relocations.partition_point(|&(at, _)| at < offset)..];
        let is_direct = matches!(
            instruction.flow_control(),
            FlowControl::Call | FlowControl::UnconditionalBranch | FlowControl::ConditionalBranch
        );
        let mut target = Some(instruction.near_branch_target()).filter(|&target| is_direct && target != 0);
        let mut symbol =
            (instruction.memory_base() == Register::RIP).then(|| (None, instruction.ip_rel_memory_address()));
        let mut freedom = Freedom::Free;
        for (at, relocation) in relocations.iter().take_while(|&&(at, _)| at < end) {
            let RelocationFlags::Elf { r_type } = relocation.flags() else { continue };
            let index = if let RelocationTarget::Symbol(index) = relocation.target() { Some(index) } else { None };
            let from_end = if matches!(r_type, R_X86_64_PC32 | R_X86_64_PLT32) { end - at } else { 0 };
            let addend = from_end.wrapping_add_signed(relocation.addend());
            let constants = decoder.get_constant_offsets(&instruction);
            let is_displacement = constants.has_displacement() && constants.displacement_offset() as u64 == at - offset;
            match r_type {
                R_X86_64_PC32 | R_X86_64_PLT32 if is_direct => {
                    let local = index
                        .and_then(|index| self.file.symbol_by_index(index).ok())
                        .filter(|symbol| symbol.scope() != SymbolScope::Dynamic && !symbol.is_weak());
                    target =
                        local.and_then(|to| Some(self.address(to.section_index()?, to.address().wrapping_add(addend))));
                }
                R_X86_64_PC32 | R_X86_64_32S if is_displacement => symbol = Some((index.map(|index| index.0), addend)),
                R_X86_64_32
                | R_X86_64_32S
                | R_X86_64_64
                | R_X86_64_GOTPCREL
                | R_X86_64_GOTPCRELX
                | R_X86_64_REX_GOTPCRELX => {
                    freedom = freedom.min(Freedom::Fixed);
                }
                // Thread-local sequences, which the linker rewrites as a whole.
                _ => (freedom, target) = (Freedom::Barrier, None),
            }
        }
        let mut item = Item::new(instruction, origin, &mut self.factory);
        let fresh = self.symbols.len() as u32;
        item.symbol = symbol.map(|symbol| *self.symbols.entry(symbol).or_insert(fresh));
        item.restrict(freedom);
        Some(Placed { item, address, target, passes_flags: false })
    }
}
