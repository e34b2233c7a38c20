//! Applies rules to functions, without a solver.
//!
//! A [`RuleSet`] indexes rules by their patterns. [`rewrite`] runs it on a [`Function`](crate::ir::Function) to a
//! fixpoint, [`simplify`] does the same for one expression, and [`matches()`] only says where rules hold.
//!
//! ```
//! use peepsmith::ir::{Definedness, Fragment, Op};
//! use peepsmith::rewrite::{RuleSet, simplify};
//! use peepsmith::rules::Rule;
//!
//! let rule: Rule = "(x + y) - y => x".parse()?;
//! let rules = RuleSet::new(vec![(rule.id(), rule)]);
//!
//! let mut fragment = Fragment::default();
//! let [a, b] = [32, 32].map(|width| fragment.add_input(width, Definedness::Defined));
//! let sum = fragment.graph.apply(Op::Add, &[b, a]);
//! fragment.root = fragment.graph.apply(Op::Sub, &[sum, b]);
//!
//! let (simplified, report) = simplify(&fragment, &rules);
//! assert_eq!((simplified.replacement, report.applied.len()), (a, 1));
//! # Ok::<(), peepsmith::rules::ParseError>(())
//! ```

mod conditions;
mod expression;
mod fixpoint;
mod fold;
mod index;
mod matcher;
mod options;
mod plan;
mod replacement;
mod report;
mod rule_set;
mod surroundings;
mod verdict;
mod view;

pub use expression::{matches_of, simplify};
pub use fixpoint::{rewrite, rewrite_module};
pub use matcher::matches;
pub use options::{Aim, Options};
pub use report::{Applied, Cause, Instance, Match, Report, Stop};
pub use rule_set::RuleSet;
