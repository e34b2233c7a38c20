//! An LLVM module, and its link to the IR lifted from it.

use std::ops::Range;
use std::{fmt, slice};

use cranelift_entity::SecondaryMap;

use super::globals::Lifter;
use super::handle::{Mod, Val, owned_text};
use super::native::{self, FileModule};
use super::{Error, codegen, layout, optimized, parse, wide};
use crate::analysis::Cfg;
use crate::formats::Input;
use crate::ir::{Block, Function, Module, Origin};

/// A place in the program's source, from debug information.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Location {
    /// The file as the compiler was given it.
    pub file: String,
    /// The folder that a relative `file` is in.
    pub directory: String,
    /// The line, from 1.
    pub line: u32,
    /// The column, from 1; 0 if it is unknown.
    pub column: u32,
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)?;
        if self.column == 0 { Ok(()) } else { write!(f, ":{}", self.column) }
    }
}

/// A verified LLVM module. The [`Origin`]s of the IR last lifted from it hold until it next changes.
pub struct Source {
    pub(super) name: String,
    pub(super) lifter: Lifter,
    /// Whether its bitcode has a summary for link-time optimization.
    has_summary: bool,
}

// SAFETY: a source has an LLVM context to itself, and a context may move between threads.
unsafe impl Send for Source {}

impl Source {
    /// Reads text or bitcode, whichever `input` holds. Bitcode of several modules is linked into one.
    ///
    /// A module that states no data layout gets that of its triple.
    pub fn parse(input: &Input) -> Result<Source, Error> {
        Source::parse_modules(input, 0..native::count_modules(&input.bytes))
    }

    /// Like [`Source::parse`], but keeps the modules apart. A split LTO object has two.
    pub fn parse_each(input: &Input) -> Result<Vec<Source>, Error> {
        (0..native::count_modules(&input.bytes)).map(|index| Source::parse_modules(input, index..index + 1)).collect()
    }

    fn parse_modules(input: &Input, indices: Range<usize>) -> Result<Source, Error> {
        let FileModule { module, has_summary } = parse::parse(input, indices)?;
        Ok(Source { name: input.name.clone(), lifter: Lifter::new(module), has_summary })
    }

    fn module(&self) -> Mod {
        self.lifter.module
    }

    /// Forgets the handles into a module that has changed.
    fn forget_origins(&mut self) {
        self.lifter = Lifter::new(self.module());
    }

    /// The module as IR. A function whose body is only a copy (`available_externally`) is defined elsewhere.
    pub fn lift(&mut self) -> Module {
        self.forget_origins();
        self.lifter.lift()
    }

    /// The back end selects code for floats and lanes by their own kinds, and rules make nothing of them for it.
    fn lift_for_back_end(&mut self) -> Module {
        self.forget_origins();
        self.lifter.types.is_for_back_end = true;
        self.lifter.lift()
    }

    /// Like [`Source::lift`], with what only the back end needs: sections, groups, constructors, and what
    /// it must refuse. Integers wider than 128 bits are first split into words, in each
    /// function that only moves, masks, adds, compares and shifts them by constants. The data layout is the
    /// code generator's, as in llc.
    pub fn lift_to_compile(&mut self) -> Module {
        layout::impose(self.module());
        codegen::redirect_traps(self.module());
        let mut module = self.lift_for_back_end();
        if self.lifter.types.has_wide_integer() {
            self.module().functions().for_each(wide::split);
            module = self.lift_for_back_end();
        }
        self.lifter.complete(&mut module);
        module
    }

    /// Makes the edits to the LLVM module that were made to `module` since [`Source::lift`] gave it.
    ///
    /// Instructions may be removed, moved, given other operands and weakened; operations, casts and phis may be
    /// added. Control flow must be as it was. Functions taken out of `module` stay as they are.
    pub fn write_back(&mut self, module: Module) -> Result<(), Error> {
        let mut changed = Vec::new();
        let written = module.functions.iter().try_for_each(|function| {
            let differed = self.lifter.write_back(function).map_err(|what| Error::Unwritable {
                name: self.name.clone(),
                function: module.symbols[function.symbol].name.clone(),
                what,
            })?;
            changed.extend(differed.then(|| self.lifter.globals[function.symbol]));
            Ok(())
        });
        self.forget_origins();
        if written.is_ok() && changed.into_iter().any(parse::is_broken) {
            return parse::verify(self.module(), &format!("{} as peepsmith rewrote it", self.name));
        }
        written
    }

    /// Runs LLVM's own passes, written as for `opt -passes`: `default<O2>` or `instcombine<no-verify-fixpoint>`.
    pub fn run_passes(&mut self, pipeline: &str) -> Result<(), Error> {
        let result = parse::run_passes(self.module(), pipeline);
        self.forget_origins();
        result
    }

    /// The module as text.
    pub fn to_text(&self) -> String {
        owned_text(self.module().print())
    }

    /// The module as bitcode. If it was read with a summary for link-time optimization, it has a new one.
    pub fn to_bitcode(&self) -> Vec<u8> {
        Source::joined_bitcode(slice::from_ref(self))
    }

    /// One bitcode file of these modules, as [`Source::parse_each`] reads it.
    pub fn joined_bitcode(sources: &[Source]) -> Vec<u8> {
        let written = |source: &Source| FileModule { module: source.module(), has_summary: source.has_summary };
        native::write_bitcode(&sources.iter().map(written).collect::<Vec<_>>())
    }

    /// Whether the module has been through LLVM's optimizer, at `-O1` or above.
    pub fn is_optimized(&self) -> bool {
        optimized::is_module_optimized(self.module())
    }

    /// The bitcode of a module that defines only `function`, as it was when it was lifted from this one.
    pub fn extract(&self, function: &Function) -> Input {
        Input::new(&self.name, native::extracted_bitcode(self.lifter.globals[function.symbol]))
    }

    /// The name of the file that the module was compiled from.
    pub fn source_file(&self) -> String {
        String::from_utf8_lossy(self.module().source_file()).into_owned()
    }

    fn original(&self, Origin(index): Origin) -> Option<Val> {
        self.lifter.origins.get(index as usize).copied()
    }

    /// The name that a parameter or instruction has in the text, without its `%`, unless it is only numbered.
    pub fn value_name(&self, origin: Origin) -> Option<String> {
        Some(String::from_utf8_lossy(self.original(origin)?.name()).into_owned()).filter(|name| !name.is_empty())
    }

    /// Where an instruction's code is in the source. Pass its [`location`](crate::ir::Inst::location).
    pub fn location(&self, origin: Origin) -> Option<Location> {
        location(self.original(origin)?)
    }

    /// How often a profile saw each block of an unedited function run, if the function has a profile.
    pub fn block_counts(&self, function: &Function) -> Option<SecondaryMap<Block, u64>> {
        let mut counts = SecondaryMap::new();
        counts[function.entry()] = self.lifter.entry_count(*self.lifter.globals.get(function.symbol)?)?;
        let cfg = Cfg::new(function);
        for &block in cfg.reverse_postorder() {
            // Weights from a profile are the counts of the edges, which settles loops without solving for them.
            let weights = self.branch_weights(function, block);
            if let Some(weights) = &weights {
                counts[block] = weights.iter().fold(0, |sum: u64, &weight| sum.saturating_add(weight));
            }
            let successors = function.successors(block);
            for (edge, &successor) in successors.iter().enumerate() {
                let taken = weights.as_ref().map_or(counts[block] / successors.len() as u64, |weights| weights[edge]);
                if cfg.position(successor) > cfg.position(block) {
                    counts[successor] = counts[successor].saturating_add(taken);
                }
            }
        }
        Some(counts)
    }

    /// The measured weight of each edge out of `block`. Those that `__builtin_expect` gave are no measure.
    fn branch_weights(&self, function: &Function, block: Block) -> Option<Vec<u64>> {
        let terminator = self.original(function[function.terminator(block)?].origin?)?;
        self.lifter.branch_weights(terminator).and_then(|(weights, is_measured)| is_measured.then_some(weights))
    }
}

impl Drop for Source {
    fn drop(&mut self) {
        parse::dispose(self.module().context());
    }
}

fn location(value: Val) -> Option<Location> {
    let instruction = value.as_instruction().filter(|instruction| instruction.line() > 0)?;
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    let (file, directory) = (text(instruction.file()), text(instruction.directory()));
    Some(Location { file, directory, line: instruction.line(), column: instruction.column() })
}
