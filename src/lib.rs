//! A peephole superoptimizer: it finds the rewrites that compilers miss, proves them and applies them.
//!
//! The modules read in the order of the flow, and each uses only those above it.

// The command uses all of the code, so its build is the one that shows what is dead.
#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports))]

pub mod ir;

pub mod semantics;

pub mod analysis;

pub mod formats;

pub mod rules;

pub mod rewrite;

pub mod passes;

#[cfg(feature = "cli")]
pub mod bril;

#[cfg(feature = "cli")]
pub mod harvest;

#[cfg(feature = "prover")]
pub mod prove;

#[cfg(feature = "prover")]
pub mod search;

#[cfg(feature = "cli")]
pub mod generalize;

#[cfg(feature = "cli")]
pub mod price;

#[cfg(feature = "cli")]
pub mod learn;

#[cfg(feature = "cli")]
pub mod x86;

#[cfg(feature = "cli")]
pub mod machine;

#[cfg(feature = "cli")]
pub mod backend;

#[cfg(feature = "cli")]
pub mod curate;

#[cfg(feature = "cli")]
pub mod export;

#[cfg(feature = "cli")]
pub mod report;
