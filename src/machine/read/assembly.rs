//! Machine rules as a pass over another compiler's assembly.
//!
//! The GNU assembler is given the file with a label on each instruction, and iced decodes what it made of each.
//! Every line that no rule replaces is copied as it is.

use std::io::{self, Write};
use std::process::Command;

use iced_x86::{FlowControl, Formatter, GasFormatter, Mnemonic, OpKind, Register};
use object::{Object, ObjectSymbol};
use rustc_hash::{FxHashMap, FxHashSet};

use super::authorship::{Author, authors};
use super::canary::keep_wipes;
use super::elf::{ElfError, Image};
use super::flow::{HandWritten, Placed, flag_from_afar};
use super::lines::{Line, Role, lines};
use super::mode::{Mode, mode};
use crate::machine::code::{Code, Effects, Freedom, Item, Memory, Printer};

const MARK: &str = "peepsmith.line.";
/// Directives of LLVM's that make no code but padding, and which the GNU assembler does not know.
const LLVM_DIRECTIVES: [&str; 3] = [".addrsig", ".cg_profile", ".prefalign"];
/// How many of the assembler's messages are passed on.
const MAX_MESSAGES: usize = 10;

/// Why assembly could not be read.
#[derive(Debug, thiserror::Error)]
pub enum AssemblyError {
    /// The assembler could not be run.
    #[error("cannot run `as`, the GNU assembler (it is in the package binutils)")]
    Assembler(#[source] io::Error),
    /// The files for the assembler could not be made.
    #[error("cannot use a temporary folder")]
    Scratch(#[from] io::Error),
    /// The assembler's messages, which name the lines.
    #[error("the GNU assembler rejects this as x86-64 assembly:\n{0}")]
    Rejected(String),
    /// The line with this number and text is not for x86-64.
    #[error("line {0} (`{1}`) is 16-bit, 32-bit or x32 code, and machine rules are for x86-64")]
    Narrow(usize, String),
    /// What the assembler made is no x86-64 object.
    #[error("cannot read what `as` made")]
    Object(#[from] ElfError),
}

/// Why no rule may touch some code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Doubt {
    /// Nothing shows that a compiler wrote it.
    Unattributed,
    /// A compiler wrote it, but hand-written code may rely on it as it is.
    Entangled,
    /// The line passes a flag between functions, so the file is not as its compiler left it. All of it is in doubt.
    Edited,
    /// The line changes what other lines mean. All of the file is in doubt.
    Unreadable,
}

/// Code that no rule may touch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LeftAlone {
    /// Why.
    pub doubt: Doubt,
    /// The first line of it, or the line that is to blame, from 1.
    pub line: usize,
}

/// A file of assembly, and its code.
pub struct Assembly<'a> {
    /// What rules rewrite.
    pub code: Code,
    /// The first case of each kind of doubt.
    pub left_alone: Vec<LeftAlone>,
    lines: Vec<Line<'a>>,
    /// The text of the operand that each [`Item::symbol`] stands for.
    symbols: Vec<&'a str>,
}

impl<'a> Assembly<'a> {
    /// Reads `source`, which messages call `name`.
    pub fn read(name: &str, source: &'a [u8], hand_written: HandWritten) -> Result<Assembly<'a>, AssemblyError> {
        let (mut lines, frozen_at) = lines(source);
        let narrow =
            |index: usize, lines: &[Line]| AssemblyError::Narrow(index + 1, lines[index].text.replace('\t', " "));
        if let Some(index) = frozen_at.and_then(|_| narrow_directive(&lines)) {
            return Err(narrow(index, &lines));
        }
        let object = assemble(name, &lines)?;
        let mut image = Image::new(&object)?;
        let marks = image.file.symbols().filter_map(|symbol| {
            let line: usize = symbol.name().ok()?.strip_prefix(MARK)?.parse().ok()?;
            Some((image.address(symbol.section_index()?, symbol.address()), line))
        });
        let mut marks: Vec<(u64, usize)> =
            marks.filter(|&(at, line)| line < lines.len() && image.are_together(at, at)).collect();
        marks.sort_unstable();
        // A line that made no code, as in a comment or under `.if 0`, is none of ours.
        let mut is_marked = vec![false; lines.len()];
        marks.iter().for_each(|&(_, line)| is_marked[line] = true);
        for (line, _) in
            lines.iter_mut().zip(is_marked).filter(|(line, marked)| line.role == Role::Instruction && !marked)
        {
            line.role = Role::Opaque;
        }

        let functions = image.functions();
        let starts: Vec<u64> = functions.keys().copied().collect();
        let mut reader = Reader {
            lines: &lines,
            listing: Vec::new(),
            places: Vec::new(),
            symbols: FxHashMap::default(),
            registers: None,
        };
        reader.list(&marks, &mut image, &starts);
        let Reader { mut listing, places, symbols: numbers, .. } = reader;
        let mut symbols = vec![""; numbers.len()];
        numbers.into_iter().for_each(|(text, number)| symbols[number as usize] = text);
        // A part of a function, such as `f.cold`, is entered by a jump.
        let is_entry = |address| functions.get(&address).is_some_and(|name| !name.contains('.'));
        let may_be_32_bit = match mode(&listing, is_entry) {
            Mode::Narrow(item) => return Err(narrow(places[item] as usize - 1, &lines)),
            mode => mode == Mode::Either,
        };
        keep_wipes(&mut listing, image.names_guard());
        let left_alone = match frozen_at {
            Some(index) => vec![LeftAlone { doubt: Doubt::Unreadable, line: index + 1 }],
            None if hand_written == HandWritten::AssumeCompiled => Vec::new(),
            None => distrust(&mut listing, &places, &authors(&lines), hand_written, is_entry),
        };
        let code =
            Code { by_line: true, may_be_32_bit, ..Code::of_listing(name.to_owned(), &listing, functions, places) };
        Ok(Assembly { code, left_alone, lines, symbols })
    }

    /// The file with its code as it is now.
    pub fn write(&self) -> Vec<u8> {
        let mut kept: Vec<bool> = self.lines.iter().map(|line| line.role != Role::Instruction).collect();
        let (mut added, mut printer) = (FxHashMap::<usize, String>::default(), Printer::default());
        for item in self.code.blocks.iter().flat_map(|block| &block.items) {
            let index = self.code.places[item.origin as usize] as usize - 1;
            if item.rewritten {
                let spell = |kind| match kind {
                    OpKind::Memory => item.symbol.map(|symbol| self.symbols[symbol as usize]),
                    _ => self.lines[index].operands().next(),
                };
                added.entry(index).or_default().push_str(&format!("\t{}\n", printer.print(item, spell)));
            } else {
                kept[index] |= item.instruction.len() > 0;
            }
        }
        let mut output = Vec::new();
        for (index, line) in self.lines.iter().enumerate() {
            match (added.get(&index), line.intel) {
                (Some(text), None) => output.extend(text.bytes()),
                (Some(text), Some(intel)) => output.extend(format!("\t.att_syntax\n{text}\t{intel}\n").bytes()),
                (None, _) if kept[index] => output.extend(line.bytes),
                (None, _) => {}
            }
        }
        output
    }
}

/// The line that leaves the assembler in 16-bit or 32-bit mode to the end of the file.
fn narrow_directive(lines: &[Line]) -> Option<usize> {
    let last_change = |line: &Line| {
        let directives = line.statements().map(str::to_ascii_lowercase);
        directives.filter(|it| it.starts_with(".code")).last().map(|it| !it.starts_with(".code64"))
    };
    let (index, is_narrow) =
        lines.iter().enumerate().rev().find_map(|(index, line)| Some((index, last_change(line)?)))?;
    is_narrow.then_some(index)
}

/// Takes from each item of `listing`, which stands on the line in `places`, the freedom that its author does not earn.
fn distrust(
    listing: &mut [Placed],
    places: &[u64],
    authors: &[Author],
    hand_written: HandWritten,
    is_entry: impl Fn(u64) -> bool,
) -> Vec<LeftAlone> {
    for (placed, &line) in listing.iter_mut().zip(places) {
        placed.passes_flags = authors[line as usize - 1] != Author::Compiler;
    }
    let edited =
        flag_from_afar(listing, is_entry).map(|item| LeftAlone { doubt: Doubt::Edited, line: places[item] as usize });
    // Not even advice is safe where a jump may land on any byte.
    let jumps_anywhere =
        |it: &Placed| it.passes_flags && it.item.instruction.flow_control() == FlowControl::IndirectBranch;
    let advises = hand_written == HandWritten::Advise && !listing.iter().any(jumps_anywhere);
    let mut left_alone = Vec::<LeftAlone>::new();
    for (placed, line) in listing.iter_mut().zip(places.iter().map(|&line| line as usize)) {
        placed.passes_flags |= edited.is_some();
        let doubt = match authors[line - 1] {
            Author::Compiler | Author::CompilerAroundInline => None,
            Author::Entangled => Some(Doubt::Entangled),
            Author::Unknown => Some(Doubt::Unattributed),
        };
        let Some(case) = edited.or(doubt.map(|doubt| LeftAlone { doubt, line })).filter(|_| !advises) else { continue };
        placed.item.restrict(Freedom::Barrier);
        let is_code = !matches!(placed.item.instruction.mnemonic(), Mnemonic::INVALID | Mnemonic::Nop);
        if is_code && left_alone.iter().all(|earlier| earlier.doubt != case.doubt) {
            left_alone.push(case);
        }
    }
    left_alone
}

/// The object that the assembler makes of `lines`, with a mark on each instruction. Lines keep their numbers.
fn assemble(name: &str, lines: &[Line]) -> Result<Vec<u8>, AssemblyError> {
    let mut text = Vec::new();
    for (index, line) in lines.iter().enumerate() {
        if line.role == Role::Instruction {
            write!(text, "{MARK}{index}: ")?;
        }
        let is_foreign = LLVM_DIRECTIVES.iter().any(|directive| line.text.starts_with(directive));
        // LLVM gives a file's folder apart from its name, which the GNU assembler takes only for DWARF 5.
        match line.text.split_once("\" \"").filter(|_| line.text.starts_with(".file")) {
            Some((folder, _)) => writeln!(text, "{folder}\"")?,
            None => text.extend(if is_foreign { b"\n" } else { line.bytes }),
        }
    }
    text.push(b'\n');
    let folder = tempfile::tempdir()?;
    let (source, object) = (folder.path().join("marked.s"), folder.path().join("marked.o"));
    std::fs::write(&source, text)?;
    let run = Command::new("as").args(["--64", "--no-warn", "-o"]).args([&object, &source]).output();
    let output = run.map_err(AssemblyError::Assembler)?;
    if !output.status.success() {
        let messages = String::from_utf8_lossy(&output.stderr).replace(&*source.to_string_lossy(), name);
        let messages = messages.lines().filter(|message| !message.ends_with("Assembler messages:"));
        return Err(AssemblyError::Rejected(messages.take(MAX_MESSAGES).collect::<Vec<_>>().join("\n")));
    }
    Ok(std::fs::read(object)?)
}

/// Joins the lines to the instructions that they became.
struct Reader<'a, 'b> {
    lines: &'b [Line<'a>],
    listing: Vec<Placed>,
    /// The line of each item of the listing, from 1.
    places: Vec<u64>,
    symbols: FxHashMap<&'a str, u32>,
    /// The registers' names, once Intel syntax has been seen.
    registers: Option<FxHashSet<String>>,
}

impl<'a> Reader<'a, '_> {
    /// `marks` are the address and the line of each instruction, in order.
    fn list(&mut self, marks: &[(u64, usize)], image: &mut Image, functions: &[u64]) {
        let function = |address: u64| functions.partition_point(|&start| start <= address);
        let (mut previous, mut rigid) = (None::<(u64, usize)>, FxHashSet::default());
        for &(address, index) in marks {
            let end = previous
                .map(|(start, _)| start + self.listing.last().map_or(0, |last| last.item.instruction.len() as u64));
            let follows = previous.zip(end).filter(|((start, _), _)| image.are_together(*start, address));
            // Bytes that no line accounts for, or a line that is only a prefix, may belong with either neighbour.
            let is_entangled = follows.map_or(address > 0 && image.are_together(address - 1, address), |(_, end)| {
                !is_padding(image, end, address)
            });
            let between = match follows {
                Some(((_, last), _)) if last < index && !is_entangled => {
                    let mut roles = self.lines[last + 1..index].iter().map(|line| line.role);
                    roles.try_fold(Role::Idle, |most, role| (role < Role::Opaque).then_some(most.max(role)))
                }
                _ => None,
            };
            // What lies just before a function may be read as data, as the type hashes of `-fsanitize=kcfi` are.
            let is_last_fixed = is_entangled
                || functions.binary_search(&address).is_ok()
                || end.is_some_and(|end| follows.is_none() && image.are_together(end, end));
            if let Some(last) = self.listing.last_mut().filter(|_| is_last_fixed) {
                last.item.restrict(Freedom::Barrier);
            }
            let gap = end.map_or(address, |end| end.min(address));
            match between.unwrap_or(Role::Opaque) {
                Role::Idle if gap == address => {}
                Role::Idle | Role::Boundary => self.push_barrier(Effects::default(), gap, index),
                Role::Opaque | Role::Instruction => self.push_barrier(Effects::UNKNOWN, gap, index),
            }
            let mut placed =
                image.decode(address, self.listing.len() as u32).expect("marks are in executable sections");
            if is_entangled || self.lines[index].is_guarded && placed.item.memory == Memory::Visible {
                (placed.item.freedom, placed.item.effects) = (Freedom::Barrier, Effects::UNKNOWN);
            }
            if !self.constrain(&mut placed.item, &self.lines[index]) {
                rigid.extend([Some(address), placed.target].into_iter().flatten().map(function));
            }
            self.listing.push(placed);
            self.places.push(index as u64 + 1);
            previous = Some((address, index));
        }
        if let Some(last) = self.listing.last_mut() {
            last.item.restrict(Freedom::Barrier);
        }
        for placed in
            self.listing.iter_mut().filter(|placed| !rigid.is_empty() && rigid.contains(&function(placed.address)))
        {
            placed.item.restrict(Freedom::Barrier);
        }
    }

    fn push_barrier(&mut self, effects: Effects, address: u64, index: usize) {
        self.listing.push(Placed::barrier(effects, self.listing.len(), address));
        self.places.push(index as u64 + 1);
    }

    /// Keeps `item` from rules that would mistake a symbol for a number. False if it relies on the size of code.
    fn constrain(&mut self, item: &mut Item, line: &Line<'a>) -> bool {
        let instruction = &item.instruction;
        let is_jump = instruction.op0_kind() == OpKind::NearBranch64;
        if line.intel.is_some() && self.registers.is_none() {
            let mut formatter = GasFormatter::new();
            self.registers =
                Some(Register::values().map(|register| formatter.format_register(register).replace('%', "")).collect());
        }
        let is_register = |word: &str| self.registers.as_ref().is_some_and(|names| names.contains(word));
        let mut symbolic = line.operands().filter(|operand| line.is_symbolic(operand, is_register));
        let (first, second) = (symbolic.next(), symbolic.next());
        drop(symbolic);
        let has_memory = (0..instruction.op_count()).any(|slot| instruction.op_kind(slot) == OpKind::Memory);
        let is_relative = instruction.memory_base() == Register::RIP;
        match (first, second) {
            (None, _) if is_relative || is_jump => return false,
            (None, _) if item.symbol.is_none() => {}
            // After a prefix, as in `{disp32} jne .L1`, the text of the first operand holds the mnemonic too.
            (Some(operand), _) if operand.split('(').next().is_some_and(|head| head.contains(char::is_whitespace)) => {
                item.restrict(Freedom::Fixed);
            }
            (Some(_), None)
                if instruction.flow_control() == FlowControl::ConditionalBranch && !line.text.contains(',') => {}
            (Some(operand), None)
                if has_memory
                    && line.intel.is_none()
                    && !operand.starts_with('$')
                    && (operand.contains('(') || item.symbol.is_some()) =>
            {
                let fresh = self.symbols.len() as u32;
                item.symbol = Some(*self.symbols.entry(operand).or_insert(fresh));
            }
            _ => item.restrict(Freedom::Fixed),
        }
        first.is_none() || !line.counts_bytes(is_jump)
    }
}

/// Whether there is nothing but alignment from `start` to `end`.
fn is_padding(image: &mut Image, mut start: u64, end: u64) -> bool {
    while start < end {
        match image.decode(start, 0).map(|placed| placed.item.instruction) {
            Some(nop) if nop.mnemonic() == Mnemonic::Nop => start += nop.len() as u64,
            _ => return false,
        }
    }
    start == end
}
