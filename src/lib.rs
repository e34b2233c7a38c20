//! A peephole superoptimizer: it finds the rewrites that compilers miss, proves them and applies them.
//!
//! The modules read in the order of the flow, and each uses only those above it.

pub mod ir;

pub mod semantics;

pub mod analysis;

pub mod formats;

pub mod rules;

pub mod rewrite;

pub mod passes;

pub mod bril;

pub mod harvest;

pub mod prove;

pub mod search;

pub mod generalize;

pub mod price;

pub mod learn;

pub mod x86;

pub mod machine;

pub mod backend;

pub mod curate;

pub mod export;

pub mod report;
