//! Assembly text for GNU as, in AT&T syntax.

use std::fmt::{self, Display, Formatter};

use cranelift_entity::{EntityRef, EntitySet};
use iced_x86::{Code, ConditionCode, FormatMnemonicOptions, Formatter as _, GasFormatter, OpKind};
use object::elf::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::line::{CODE_ALIGN, Line, Unwind};
use super::listing::Listing;
use super::section::{self, SHF_X86_64_LARGE, Section};
use crate::ir::{Definition, Linkage, Module, Relocation, Storage, Symbol, SymbolId, Variable, Visibility};
use crate::machine::SIGNATURE;
use crate::x86::code::{Label, MachineInst, Reference};

/// How many bytes of data go on one line.
const BYTES_PER_LINE: usize = 64;

fn is_plain(name: &str) -> bool {
    name.chars().all(|letter| letter.is_ascii_alphanumeric() || matches!(letter, '_' | '.'))
        && !name.starts_with(|first: char| first.is_ascii_digit())
        && name != "."
}

/// A name as a directive reads it back, whatever is in it.
fn quoted(name: &str) -> impl Display {
    fmt::from_fn(move |f| match is_plain(name) {
        true => f.write_str(name),
        false => write!(f, "\"{}\"", name.replace('\\', "\\\\").replace('"', "\\\"")),
    })
}

/// A symbol in an expression. The assembler misreads some quoted names there, so those go by another.
fn mention(module: &Module, id: SymbolId) -> impl Display {
    fmt::from_fn(move |f| match &module.symbols[id].name {
        name if is_plain(name) => f.write_str(name),
        _ => local("name", id, 0).fmt(f),
    })
}

/// A label that does not reach the symbol table: the item of a `kind` with this number in a function.
fn local(kind: &str, function: SymbolId, number: usize) -> impl Display {
    fmt::from_fn(move |f| write!(f, ".L{kind}{}_{number}", function.index()))
}

/// Switches between sections. The assembler takes two of one name and group for the same, unless they are numbered.
struct Sections<'a> {
    module: &'a Module,
    /// 0 for the first of its name and group.
    numbers: FxHashMap<Section<'a>, usize>,
    names: FxHashSet<(String, Option<&'a str>)>,
    current: Option<Section<'a>>,
}

impl<'a> Sections<'a> {
    fn new(module: &'a Module) -> Sections<'a> {
        let (numbers, names) = Default::default();
        let mut sections = Sections { module, numbers, names, current: None };
        // The assembler makes these itself.
        [Storage::Code, Storage::Data, Storage::Zeros].iter().for_each(|&it| _ = sections.number(&Section::usual(it)));
        sections
    }

    fn number(&mut self, section: &Section<'a>) -> usize {
        let fresh = self.numbers.len();
        *self.numbers.entry(section.clone()).or_insert_with(|| {
            let is_first = self.names.insert((section.name.to_string(), section.group.map(|group| &*group.name)));
            if is_first { 0 } else { fresh }
        })
    }

    fn enter(&mut self, f: &mut Formatter, section: Section<'a>) -> fmt::Result {
        const LETTERS: [(SectionFlags, char); 9] = [
            (SHF_ALLOC, 'a'),
            (SHF_WRITE, 'w'),
            (SHF_EXECINSTR, 'x'),
            (SHF_TLS, 'T'),
            (SHF_MERGE, 'M'),
            (SHF_STRINGS, 'S'),
            (SHF_GNU_RETAIN, 'R'),
            (SHF_EXCLUDE, 'e'),
            (SHF_X86_64_LARGE, 'l'),
        ];
        if self.current.as_ref() == Some(&section) {
            return Ok(());
        }
        let letters = LETTERS.iter().filter(|&&(flag, _)| section.has(flag)).map(|&(_, letter)| letter);
        let letters: String = letters.chain(section.follows.map(|_| 'o')).chain(section.group.map(|_| 'G')).collect();
        write!(f, "\t.section {},\"{letters}\",@", quoted(&section.name))?;
        match section.kind {
            SHT_PROGBITS => f.write_str("progbits"),
            SHT_NOBITS => f.write_str("nobits"),
            SHT_NOTE => f.write_str("note"),
            SHT_INIT_ARRAY => f.write_str("init_array"),
            SHT_FINI_ARRAY => f.write_str("fini_array"),
            SHT_PREINIT_ARRAY => f.write_str("preinit_array"),
            other => write!(f, "{other:#x}"),
        }?;
        if section.has(SHF_STRINGS) {
            f.write_str(",1")?;
        }
        if let Some(leader) = section.follows {
            write!(f, ",{}", quoted(&self.module.symbols[leader].name))?;
        }
        if let Some(group) = section.group {
            write!(f, ",{}{}", quoted(&group.name), if group.is_deduplicated { ",comdat" } else { "" })?;
        }
        match self.number(&section) {
            0 => writeln!(f),
            number => writeln!(f, ",unique,{number}"),
        }?;
        self.current = Some(section);
        Ok(())
    }
}

/// The directives that say who sees `symbol`.
fn declare(f: &mut Formatter, symbol: &Symbol) -> fmt::Result {
    let linkage = match symbol.linkage {
        Linkage::Weak => Some("weak"),
        // Without this, `.weakref` would make a reference weak.
        Linkage::External if symbol.definition != Definition::Elsewhere || !is_plain(&symbol.name) => Some("globl"),
        _ => None,
    };
    let visibility = match symbol.visibility {
        Visibility::Default => None,
        Visibility::Hidden => Some("hidden"),
        Visibility::Protected => Some("protected"),
    };
    [linkage, visibility]
        .iter()
        .flatten()
        .try_for_each(|directive| writeln!(f, "\t.{directive} {}", quoted(&symbol.name)))
}

/// The symbols that are defined or referred to. To declare another would make the linker look for it.
fn needed<'a>(module: &'a Module, functions: &[(SymbolId, Listing)]) -> Vec<(SymbolId, &'a Symbol)> {
    let mut named = EntitySet::new();
    named.extend(functions.iter().flat_map(|(_, listing)| &listing.lines).filter_map(|line| match line {
        Line::Inst(machine) => machine.reference?.symbol(),
        _ => None,
    }));
    named.extend(section::startup_entries(module).map(|(_, function)| function));
    for symbol in module.symbols.values() {
        if let Definition::Variable(variable) = &symbol.definition {
            named.extend(variable.relocations.iter().map(|relocation| relocation.target));
        }
    }
    module
        .symbols
        .iter()
        .filter(|&(id, symbol)| symbol.definition != Definition::Elsewhere || named.contains(id))
        .collect()
}

/// The whole file for `module`, whose functions are `functions`.
pub fn write(module: &Module, functions: &[(SymbolId, Listing)]) -> impl Display {
    fmt::from_fn(move |f| {
        writeln!(f, "{SIGNATURE}")?;
        let mut printer =
            Printer { module, sections: Sections::new(module), formatter: GasFormatter::new(), text: String::new() };
        let options = printer.formatter.options_mut();
        options.set_space_after_operand_separator(true);
        options.set_number_base(iced_x86::NumberBase::Decimal);
        options.set_signed_immediate_operands(true);
        let symbols = needed(module, functions);
        for &(id, symbol) in symbols.iter().filter(|(_, symbol)| !is_plain(&symbol.name)) {
            writeln!(f, "\t.weakref {},{}", mention(module, id), quoted(&symbol.name))?;
        }
        let mut taken = FxHashSet::default();
        for (id, listing) in functions {
            printer.sections.enter(f, Section::of(module, *id))?;
            printer.function(f, *id, listing)?;
            taken.extend(listing.pools.addressed.iter().map(|&(block, _)| (*id, block)));
        }
        let mut sections = printer.sections;
        for (id, symbol) in symbols {
            let name = quoted(&symbol.name);
            match &symbol.definition {
                Definition::Function => continue,
                Definition::Variable(variable) if symbol.linkage == Linkage::Common => {
                    writeln!(f, "\t.comm {name},{},{}", variable.size.max(1), symbol.align)?;
                }
                Definition::Variable(variable) => {
                    sections.enter(f, Section::of(module, id))?;
                    writeln!(
                        f,
                        "\t.balign {}\n\t.type {name},@object\n\t.size {name},{}\n{name}:",
                        symbol.align, variable.size
                    )?;
                    data(f, module, variable, |function, block| taken.contains(&(function, block)))?;
                }
                &Definition::Alias(target, offset) => {
                    writeln!(f, "\t.set {name},{}{offset:+}", mention(module, target))?
                }
                _ => {}
            }
            declare(f, symbol)?;
        }
        for (home, function) in section::startup_entries(module) {
            sections.enter(f, home)?;
            writeln!(f, "\t.balign 8\n\t.quad {}", mention(module, function))?;
        }
        for (record, text) in &module.records {
            sections.enter(f, Section::of_record(*record))?;
            ascii(f, &[text, &[0][..]].concat())?;
        }
        if let Some((home, words)) = section::protection(module) {
            sections.enter(f, home)?;
            writeln!(f, "\t.balign 8\n\t.long {}", words.map(|word| format!("{word:#x}")).join(","))?;
        }
        sections.enter(f, Section::of_stack_note())
    })
}

fn ascii(f: &mut Formatter, bytes: &[u8]) -> fmt::Result {
    for line in bytes.chunks(BYTES_PER_LINE) {
        f.write_str("\t.ascii \"")?;
        line.iter().try_for_each(|&byte| match byte {
            b' '..=b'~' if !matches!(byte, b'"' | b'\\') => write!(f, "{}", char::from(byte)),
            _ => write!(f, "\\{byte:03o}"),
        })?;
        f.write_str("\"\n")?;
    }
    Ok(())
}

fn data(
    f: &mut Formatter,
    module: &Module,
    variable: &Variable,
    is_taken: impl Fn(SymbolId, crate::ir::Block) -> bool,
) -> fmt::Result {
    let plain = |f: &mut Formatter, start: u64, end: u64| {
        let given = variable.bytes.get(start as usize..variable.bytes.len().min(end as usize)).unwrap_or_default();
        let given = &given[..given.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1)];
        ascii(f, given)?;
        match end - start - given.len() as u64 {
            0 => Ok(()),
            zeros => writeln!(f, "\t.zero {zeros}"),
        }
    };
    let mut relocations: Vec<&Relocation> = variable.relocations.iter().collect();
    relocations.sort_by_key(|relocation| relocation.offset);
    let mut done = 0;
    for &Relocation { offset, size, target, block, addend, relative } in relocations {
        plain(f, done, offset)?;
        write!(f, "\t.{} ", ["byte", "short", "long", "quad"][size.ilog2() as usize])?;
        match block.filter(|&block| is_taken(target, block)) {
            Some(block) => write!(f, "{}", local("taken", target, block.index()))?,
            None => write!(f, "{}", mention(module, target))?,
        }
        writeln!(f, "{}{}", addend_text(addend), if relative { "-." } else { "" })?;
        done = offset + u64::from(size);
    }
    plain(f, done, variable.size)
}

fn addend_text(addend: i64) -> impl Display {
    fmt::from_fn(move |f| if addend == 0 { Ok(()) } else { write!(f, "{addend:+}") })
}

struct Printer<'a> {
    module: &'a Module,
    sections: Sections<'a>,
    formatter: GasFormatter,
    text: String,
}

impl Printer<'_> {
    fn function(&mut self, f: &mut Formatter, id: SymbolId, listing: &Listing) -> fmt::Result {
        let symbol = &self.module.symbols[id];
        let (name, block) = (quoted(&symbol.name), |label: Label| local("block", id, label.index()));
        declare(f, symbol)?;
        let align = symbol.align.max(CODE_ALIGN);
        writeln!(f, "\t.balign {align}")?;
        if let Some(prefix) = symbol.placement.prefix {
            writeln!(f, "\t.zero {}\n\t.quad {prefix:#x}", align as usize - size_of_val(&prefix))?;
        }
        writeln!(f, "\t.type {name},@function\n{name}:\n\t.cfi_startproc")?;
        let mut targets = EntitySet::new();
        targets.extend(
            listing
                .pools
                .tables
                .iter()
                .flatten()
                .chain(listing.pools.addressed.iter().map(|(_, label)| label))
                .copied(),
        );
        targets.extend(listing.lines.iter().filter_map(|line| match *line {
            Line::Jump(_, label) | Line::Inst(MachineInst { reference: Some(Reference::Block(label)), .. }) => {
                Some(label)
            }
            _ => None,
        }));
        let register = |register| format!("%{register:?}").to_lowercase();
        for line in &listing.lines {
            match *line {
                Line::Label(label) if targets.contains(label) => writeln!(f, "{}:", block(label))?,
                Line::Label(_) => {}
                Line::Inst(machine) => self.instruction(f, id, &machine)?,
                Line::Jump(ConditionCode::None, target) => writeln!(f, "\tjmp {}", block(target))?,
                Line::Jump(condition, target) => writeln!(f, "\tj{condition:?} {}", block(target))?,
                Line::Align => writeln!(f, "\t.balign {CODE_ALIGN}")?,
                Line::Unwind(Unwind::Frame(base, offset)) => {
                    writeln!(f, "\t.cfi_def_cfa {}, {offset}", register(base))?
                }
                Line::Unwind(Unwind::Saved(saved, offset)) => {
                    writeln!(f, "\t.cfi_offset {}, {offset}", register(saved))?
                }
                Line::Unwind(Unwind::Remember) => writeln!(f, "\t.cfi_remember_state")?,
                Line::Unwind(Unwind::Restore) => writeln!(f, "\t.cfi_restore_state")?,
            }
        }
        writeln!(f, "\t.cfi_endproc\n\t.size {name},.-{}", mention(self.module, id))?;
        for &(taken, label) in &listing.pools.addressed {
            writeln!(f, "\t.set {},{}", local("taken", id, taken.index()), block(label))?;
        }
        for (index, &(bits, size)) in listing.pools.constants.iter().enumerate() {
            self.sections.enter(f, Section::usual(Storage::ReadOnly))?;
            let directive = ["long", "quad", "octa"][size.ilog2() as usize - 2];
            writeln!(f, "\t.balign {size}\n{}:\n\t.{directive} {bits:#x}", local("constant", id, index))?;
        }
        for (index, entries) in listing.pools.tables.iter().enumerate() {
            self.sections.enter(f, Section::of_tables(symbol))?;
            let table = local("table", id, index);
            writeln!(f, "\t.balign 4\n{table}:")?;
            entries.iter().try_for_each(|&entry| writeln!(f, "\t.long {}-{table}", block(entry)))?;
        }
        Ok(())
    }

    fn instruction(&mut self, f: &mut Formatter, function: SymbolId, machine: &MachineInst) -> fmt::Result {
        let (inst, name) = (&machine.inst, |id: SymbolId| mention(self.module, id));
        let target = match machine.reference {
            None => String::new(),
            Some(Reference::TlsIndex(id)) if section::is_in_static_block(self.module, id) => {
                return writeln!(f, "\tmov %fs:0, %rax\n\tadd {}@gottpoff(%rip), %rax", name(id));
            }
            Some(Reference::TlsIndex(id)) => {
                return writeln!(
                    f,
                    "\t.byte 0x66\n\tlea {}@tlsgd(%rip), %rdi\n\t.byte 0x66, 0x66, 0x48\n\tcall __tls_get_addr@PLT",
                    name(id)
                );
            }
            Some(Reference::Plt(id)) => {
                let verb = if inst.code() == Code::Call_rel32_64 { "call" } else { "jmp" };
                return writeln!(
                    f,
                    "\t{verb} {}{}",
                    name(id),
                    if self.module.symbols[id].dso_local { "" } else { "@PLT" }
                );
            }
            Some(Reference::Symbol(id)) => name(id).to_string(),
            Some(Reference::Got(id)) => format!("{}@GOTPCREL", name(id)),
            Some(Reference::Constant(index)) => local("constant", function, index as usize).to_string(),
            Some(Reference::Table(index)) => local("table", function, index as usize).to_string(),
            Some(Reference::Block(label)) => local("block", function, label.index()).to_string(),
        };
        self.text.clear();
        self.formatter.format_mnemonic_options(inst, &mut self.text, FormatMnemonicOptions::NONE);
        for operand in 0..self.formatter.operand_count(inst) {
            self.text.push_str(if operand == 0 { " " } else { ", " });
            let position = self.formatter.get_instruction_operand(inst, operand).ok().flatten();
            if machine.reference.is_some() && position.is_some_and(|position| inst.op_kind(position) == OpKind::Memory)
            {
                let star = if inst.code() == Code::Call_rm64 { "*" } else { "" };
                self.text += &format!("{star}{target}{}(%rip)", addend_text(inst.memory_displacement64() as i64));
            } else {
                self.formatter.format_operand(inst, &mut self.text, operand).map_err(|_| fmt::Error)?;
            }
        }
        writeln!(f, "\t{}", self.text)
    }
}
