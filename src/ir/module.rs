//! A translation unit: symbols, data and functions.

use cranelift_entity::{PrimaryMap, entity_impl};

use super::{Aggregate, AggregateId, Block, Function, Goal, Placement, Record, Startup, Target};

/// A [`Symbol`] of a module.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SymbolId(u32);
entity_impl!(SymbolId, "symbol");

/// How a symbol meets others of its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Linkage {
    /// It is seen in this module only.
    Internal,
    /// There is one definition in the program.
    External,
    /// Another definition may take its place; if it is only declared, it may be null.
    Weak,
    /// A zeroed variable that merges with others of its name.
    Common,
}

/// Who outside its executable or shared library sees a symbol.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names are ELF's")]
pub enum Visibility {
    Default,
    Hidden,
    Protected,
}

/// What a function's attributes say about inlining it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Inlining {
    /// Nothing.
    Default,
    /// `inlinehint`
    Hint,
    /// `alwaysinline`
    Always,
    /// `noinline`, `naked` or `cold`
    Never,
}

bitflags::bitflags! {
    /// What a function asks of its code. A function is inlined only into one that asks the same.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Requests: u8 {
        /// Keep a frame pointer.
        const FRAME_POINTER = 1;
        /// Touch each page of the frame, so that it cannot step over the stack's guard.
        const STACK_PROBES = 1 << 1;
        /// Keep nothing below the stack pointer.
        const NO_RED_ZONE = 1 << 2;
        /// Make no indirect jump of a `switch`.
        const NO_JUMP_TABLES = 1 << 3;
        /// Keep the frame through every call that may keep it.
        const NO_TAIL_CALLS = 1 << 4;
        /// Keep equal calls apart, so that a return address tells which one ran.
        const NO_MERGING = 1 << 5;
        /// Move no float operation, for the rounding mode may change.
        const STRICT_FLOATS = 1 << 6;
    }
}

/// A place in a variable's bytes that the linker fills in.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Relocation {
    /// Where, in bytes from the variable's start.
    pub offset: u64,
    /// How many bytes.
    pub size: u8,
    /// The symbol whose address is stored.
    pub target: SymbolId,
    /// The block of the function `target` whose address is stored instead.
    pub block: Option<Block>,
    /// What is added to the address.
    pub addend: i64,
    /// Whether the address of the place itself is subtracted.
    pub relative: bool,
}

/// The contents of a global variable.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Variable {
    /// Its size in bytes.
    pub size: u64,
    /// Its first bytes. The rest are zero.
    pub bytes: Vec<u8>,
    /// The addresses among those bytes.
    pub relocations: Vec<Relocation>,
}

/// What a symbol names.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Definition {
    /// Something that another module defines.
    Elsewhere,
    /// The function of this module that has the symbol.
    Function,
    /// Data.
    Variable(Variable),
    /// Another symbol's address plus a number of bytes.
    Alias(SymbolId, i64),
    /// Something that is not modelled, with what to call it in a message.
    Opaque(String),
}

/// A named function or variable.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Symbol {
    /// Its name.
    pub name: String,
    /// What it names.
    pub definition: Definition,
    /// How it links.
    pub linkage: Linkage,
    /// Who sees it.
    pub visibility: Visibility,
    /// Whether it is known to resolve within the same executable or shared library.
    pub dso_local: bool,
    /// Whether the linker or the loader may put a definition that behaves otherwise in the place of this one.
    pub replaceable: bool,
    /// Whether each thread has its own.
    pub thread_local: bool,
    /// Whether each thread's copy is laid out when the thread starts (`initialexec`), so that finding it takes no call.
    pub is_in_static_block: bool,
    /// Whether its memory is never written.
    pub constant: bool,
    /// Its alignment in bytes.
    pub align: u32,
    /// Where it goes in the object.
    pub placement: Placement,
    /// Whether this function asks to be inlined.
    pub inlining: Inlining,
    /// What this function asks of its code.
    pub requests: Requests,
    /// Whether this function must be left as it is: it is `optnone`, has code outside its body, or is a coroutine that
    /// is not yet split.
    pub never_optimize: bool,
    /// The processor that this function is compiled for, as LLVM names it; empty if it names none.
    pub cpu: String,
    /// The processor features that this function may use, as LLVM lists them: `+bmi,+popcnt,-avx`.
    pub features: String,
    /// What this function asks to have made small.
    pub goal: Goal,
    /// How often a profile saw this function called.
    pub entry_count: Option<u64>,
    /// What else code generation would have to honour, such as a calling convention, as a message names it.
    pub unmodelled: Option<String>,
}

impl Symbol {
    /// An external symbol with nothing special about it.
    pub fn new(name: impl Into<String>, definition: Definition) -> Symbol {
        Symbol {
            name: name.into(),
            definition,
            linkage: Linkage::External,
            visibility: Visibility::Default,
            dso_local: false,
            replaceable: false,
            thread_local: false,
            is_in_static_block: false,
            constant: false,
            align: 1,
            placement: Placement::default(),
            inlining: Inlining::Default,
            requests: Requests::empty(),
            never_optimize: false,
            cpu: String::new(),
            features: String::new(),
            goal: Goal::Speed,
            entry_count: None,
            unmodelled: None,
        }
    }
}

/// A translation unit.
#[derive(Clone, Debug, Default)]
pub struct Module {
    /// The target triple; empty if the input names none.
    pub triple: String,
    /// Assembly text outside any function.
    pub assembly: String,
    /// Whether each place that an indirect jump or call may reach must be marked (`-fcf-protection=branch`).
    pub marks_branch_targets: bool,
    /// Whether its code is declared fit for a shadow stack (`-fcf-protection=return`).
    pub allows_shadow_stack: bool,
    /// Every function and variable that is defined or declared.
    pub symbols: PrimaryMap<SymbolId, Symbol>,
    /// The functions that have bodies.
    pub functions: Vec<Function>,
    /// The layouts of the aggregates that are used as values.
    pub aggregates: PrimaryMap<AggregateId, Aggregate>,
    /// Functions to run before `main`.
    pub constructors: Vec<Startup>,
    /// Functions to run at exit.
    pub destructors: Vec<Startup>,
    /// Text for the object to carry.
    pub records: Vec<(Record, Vec<u8>)>,
    /// What else code generation would have to honour, such as a module flag, as a message names it.
    pub unmodelled: Option<String>,
}

impl Module {
    /// The target for which `function`, one of this module's, is compiled.
    pub fn target_of(&self, function: &Function) -> Target {
        let symbol = &self.symbols[function.symbol];
        Target::of(&self.triple, &symbol.cpu, &symbol.features)
    }
}
