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

#[doc(hidden)]
pub use entry::{Entry, FACTS, Kind, Occurrence, Proof};
pub(crate) use expression::{Expressions, Suffix};
pub use fault::{Fault, SCHEMA_VERSION, StoreError};
pub use lex::ParseError;
pub(crate) use lex::{CONJUNCTION, Cursor, Parsed};
#[doc(hidden)]
pub use prices::{Appraisal, Change, Price, Pricing, Standing, Summary};
pub use prices::{ByGoal, Evidence, Rating, Verdict, Verdicts};
pub use rule::{Defect, Malformed, Rule, RuleId};
pub(crate) use shipped::shipped;
#[cfg(feature = "database")]
#[doc(hidden)]
pub use store::{
    Added, DEFAULT_PATH, Order, Places, ProgramTotal, Query, Record, Searched, SecondOpinion, Stats, Store, Writer,
    load_texts,
};
#[cfg(feature = "database")]
pub use store::{Loaded, load};
pub use template::{Class, Dependence, Literal, Symbolic, Template, Term, TermKind, Terms, USUAL_WIDTHS, Widths};
