//! Rules: rewrites that are generic in their constants and widths, their text form, and the database.
//!
//! ```
//! use peepsmith::rules::Rule;
//!
//! let rule: Rule = "sdiv(n, K) => n >>u log2(K) if n >=s 0 && pow2(K) for i32, i64".parse()?;
//! assert_eq!(rule.to_string(), "sdiv(x, C) => lshr(x, log2(C)) if pow2(C) && nonneg(x) for i32, i64");
//! assert_eq!(rule.instantiate(&[32]).fragment.inputs.len(), 2);
//! # Ok::<(), peepsmith::rules::ParseError>(())
//! ```

mod canonical;
mod columns;
mod entry;
mod expression;
mod fault;
mod infer;
mod instance;
mod lex;
mod packed;
mod parse;
mod prices;
mod print;
mod rule;
mod shipped;
#[cfg(feature = "database")]
mod store;
mod template;
#[cfg(test)]
mod tests;

pub use entry::{Entry, FACTS, Kind, Occurrence, Proof};
pub(crate) use expression::{Expressions, Suffix};
pub use fault::{Fault, SCHEMA_VERSION, StoreError};
pub use lex::ParseError;
pub(crate) use lex::{CONJUNCTION, Cursor, Parsed};
pub use prices::{Appraisal, ByGoal, Change, Evidence, Price, Pricing, Rating, Standing, Summary, Verdict, Verdicts};
pub use rule::{Defect, Malformed, Rule, RuleId};
pub(crate) use shipped::shipped;
#[cfg(feature = "database")]
pub use store::{
    Added, DEFAULT_PATH, Loaded, Order, Places, ProgramTotal, Query, Record, Searched, SecondOpinion, Stats, Store,
    Writer, load, load_texts,
};
pub use template::{Class, Dependence, Literal, Symbolic, Template, Term, TermKind, Terms, USUAL_WIDTHS, Widths};
