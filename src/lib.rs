//! A peephole superoptimizer: it finds the rewrites that compilers miss, proves them and applies them.
//!
//! To apply the shipped rules in your own compiler, lower its expressions to the [`ir`] and start at [`rewrite`].
//! `docs/library.md` shows how, and lists the features.

// The modules read in the order of the flow, and each uses only those above it.
//
// What is `#[doc(hidden)]`, here or in a module, is public only for the command, the plugin and the tests, which are
// crates of their own. It may change in any release.

// The command uses all of the code, so its build is the one that shows what is dead.
#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports))]

pub mod ir;

#[doc(hidden)]
pub mod semantics;

pub mod analysis;

pub mod formats;

pub mod rules;

pub mod rewrite;

pub mod passes;

#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod bril;

#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod harvest;

#[cfg(feature = "prover")]
pub mod prove;

#[cfg(feature = "prover")]
pub mod search;

#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod generalize;

#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod price;

#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod learn;

#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod x86;

#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod machine;

#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod backend;

#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod curate;

#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod export;

#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod report;

#[cfg(doctest)]
#[doc = include_str!("../docs/library.md")]
struct LibraryPage;
