//! Asks LLVM's own code generator and scheduling models what code costs.
//!
//! A table of costs can prune a search, but it cannot say whether a rewrite helps: an address absorbs a sum, a
//! compare fuses with its branch, a mask on a shift amount is free. So both sides are compiled, in several
//! [contexts](Context), and the results are compared.
//!
//! ```
//! use peepsmith::ir::Target;
//! use peepsmith::price::Pricer;
//! use peepsmith::rules::{Rule, Verdict};
//!
//! let rule: Rule = "5 << (x & 31) => fshl(5, 1, x) for i32".parse()?;
//! let appraisal = Pricer::new(&Target::X86_64_V3).appraise(&[rule.instantiate(&[32])])?;
//! assert_eq!(appraisal.map(|appraisal| appraisal.verdicts.speed), Some(Verdict::Worse));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod choose;
mod codegen;
mod compare;
mod context;
mod example;
mod pricer;
mod rule;
mod seen;
#[cfg(test)]
mod tests;
mod update;

pub use choose::{Choice, Finalist};
pub use codegen::{Code, check_target, compile};
pub use compare::{Comparison, InContext};
pub use context::{Context, Operands, Use};
pub use example::{examples, instance_text};
pub(crate) use example::{examples_at, usual_first};
pub use pricer::Pricer;
pub use rule::Subject;
pub use seen::pattern_text;
pub use update::{Scope, list, update};

use crate::formats::llvm;
use crate::rules::StoreError;

/// Why something could not be priced.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it")]
pub enum Error {
    #[error("cannot load LLVM {version}'s code generator, which is in the shared libLLVM: {0}", version = llvm::VERSION)]
    Unavailable(String),
    #[error("cannot price code for {target}: {cause}")]
    Refused { target: String, cause: String },
    #[error(transparent)]
    Llvm(#[from] llvm::Error),
    #[error(transparent)]
    Store(#[from] StoreError),
}
