//! The integration tests, in one binary to save linking.

#[path = "../common/mod.rs"]
mod common;
mod llvm_format;
mod pairs;
#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
mod processor;
mod random_functions;
mod report;
mod rewrite;
mod rules;
#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
mod x86_semantics;
