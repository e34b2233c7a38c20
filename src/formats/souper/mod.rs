//! Souper's text format, in and out.
//!
//! Operations mean what LLVM's do. Souper's inputs are never poison, and its `ctlz` and `cttz` are defined at zero.
//! A phi of `n` arms is a chain of [`Op::Phi`](crate::ir::Op::Phi) on `n - 1` inputs that its block adds.

mod print;
mod read;
mod syntax;

use rustc_hash::FxHashMap;

pub use print::{print_fragment, print_rewrite};

use super::{Input, InputError};
use crate::ir::{Flags, Fragment, NodeId, Op, Rewrite};

/// Why Souper text could not be read.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages show what the fields are")]
pub enum Error {
    /// The input is not text.
    #[error(transparent)]
    Input(#[from] InputError),
    /// It is not valid.
    #[error("{name}:{line}:{column}: {cause}")]
    Invalid { name: String, line: usize, column: usize, cause: String },
    /// It is valid, but beyond peepsmith.
    #[error("{name}:{line}: {what} is not supported")]
    Unsupported { name: String, line: usize, what: String },
}

/// What a file gives as the right-hand side of a problem.
#[derive(Clone, Debug)]
#[expect(clippy::large_enum_variant, reason = "there is one for each problem, beside its fragment")]
pub enum Answer {
    /// Nothing: the problem ends with `infer`.
    Missing,
    /// A `result` or the second half of a `cand`.
    Given(Rewrite),
    /// A `result` with parts still to be found (`reservedconst`, `reservedinst` or `hole`), which cannot be proved.
    Sketch,
}

/// One left-hand side, with its right-hand side if the file has one.
#[derive(Clone, Debug)]
pub struct Problem {
    /// The line of its `infer` or `cand`.
    pub line: usize,
    /// The left-hand side.
    pub fragment: Fragment,
    /// The right-hand side.
    pub answer: Answer,
    /// The name of each input of either side, without its `%`. The inputs of block `b` are `b.0`, `b.1` and so on.
    pub names: Vec<String>,
    /// The left-hand side as it was written, up to and with its `infer`.
    text: String,
    /// What that text calls each node.
    node_names: FxHashMap<NodeId, String>,
    /// Every name that the text defines.
    defined: Vec<String>,
}

/// The problems of a file, in order. An [`Error::Unsupported`] one does not keep the others from being read.
pub fn parse(input: &Input) -> Result<Vec<Result<Problem, Error>>, Error> {
    let statements = syntax::statements(&input.name, input.text()?)?;
    let problems = read::split(&input.name, &statements)?.into_iter().map(|part| read::problem(&input.name, part));
    problems
        .map(|problem| if let Err(error @ Error::Invalid { .. }) = problem { Err(error) } else { Ok(problem) })
        .collect()
}

/// The operations that Souper has under the table's own name, with `.` for `_`.
const OPERATIONS: [Op; 35] = {
    use Op::*;
    [
        Add, Sub, Mul, UDiv, SDiv, URem, SRem, And, Or, Xor, Shl, LShr, AShr, Eq, Ne, Ult, Ule, Slt, Sle, ZExt, SExt,
        Trunc, Select, Freeze, Ctpop, Ctlz, Cttz, Bswap, Bitreverse, Fshl, Fshr, UAddSat, SAddSat, USubSat, SSubSat,
    ]
};

/// Each overflow test, with the operation whose result travels beside it.
const OVERFLOWS: [(Op, Op); 6] = [
    (Op::UAddOverflow, Op::Add),
    (Op::SAddOverflow, Op::Add),
    (Op::USubOverflow, Op::Sub),
    (Op::SSubOverflow, Op::Sub),
    (Op::UMulOverflow, Op::Mul),
    (Op::SMulOverflow, Op::Mul),
];

const SUFFIXES: [(Flags, &str); 5] = [
    (Flags::empty(), ""),
    (Flags::NUW, "nuw"),
    (Flags::NSW, "nsw"),
    (Flags::NUW.union(Flags::NSW), "nw"),
    (Flags::EXACT, "exact"),
];

/// Souper's name for an operation with these flags, if it has one.
fn spelling(op: Op, flags: Flags) -> Option<String> {
    if OVERFLOWS.iter().any(|&(test, _)| test == op) {
        return Some(op.name().replace('_', ".with."));
    }
    let (_, suffix) = SUFFIXES.iter().find(|&&(known, _)| known == flags && op.allowed_flags().contains(flags))?;
    (OPERATIONS.contains(&op) && (op != Op::Trunc || flags.is_empty())).then(|| op.name().replace('_', ".") + suffix)
}
