//! All that the passes know of where a module came from, and of what will run it.

use crate::analysis::Builtin;
use crate::ir::{Function, Value};

/// What the passes need to know of a language.
#[derive(Clone, Copy, Debug)]
pub struct Language {
    /// Whether the changes are written back into the source, whose blocks, edges and stack slots must then stay.
    pub edits_in_place: bool,
    /// Whether instruction selection comes next. Hints and constant data are then used up, values compete for
    /// registers, and the passes stop once a round gains little.
    pub feeds_back_end: bool,
    /// Whether all that counts is how many instructions run, as in an interpreter. Size then costs nothing, registers
    /// never run out, and no instruction is folded into its user.
    pub counts_instructions: bool,
    /// Whether it can choose between two values without a branch.
    pub has_select: bool,
    /// The functions that touch less memory than their calls say, by their number among the module's symbols.
    pub builtins: &'static [(usize, Builtin)],
    /// Given a call that stands for one of the language's own operations, puts something plainer in its place if
    /// the operands allow that, and gives it.
    pub simplify_call: Option<fn(&mut Function, Value) -> Option<Value>>,
}

impl Language {
    /// LLVM IR that goes back to LLVM.
    pub const LLVM: Language = Language {
        edits_in_place: true,
        feeds_back_end: false,
        counts_instructions: false,
        has_select: true,
        builtins: &[],
        simplify_call: None,
    };

    /// Any module on its way to the x86-64 back end.
    pub const NATIVE: Language = Language { edits_in_place: false, feeds_back_end: true, ..Language::LLVM };
}
