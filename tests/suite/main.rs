//! The integration tests, in one binary to save linking.

mod llvm_format;
mod pairs;
#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
mod processor;
mod random_functions;
mod rewrite;
#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
mod x86_semantics;
