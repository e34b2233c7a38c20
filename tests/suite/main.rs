//! The integration tests, in one binary to save linking.

mod bril;
#[path = "../common/mod.rs"]
mod common;
#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
mod compile;
mod damage;
mod files;
mod isle;
mod layers;
mod learn;
mod llvm_files;
mod llvm_format;
#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
mod machine;
#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
mod machine_code;
#[cfg(target_os = "linux")]
mod memory;
mod motion;
mod pairs;
mod passes;
#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
mod price;
mod processor;
mod prove;
mod purity;
mod random_bril;
mod random_functions;
mod report;
mod rewrite;
mod rules;
mod search;
mod semantics;
mod sharing;
mod typed;
mod typed_format;
mod typed_rewrite;
mod typed_semantics;
#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
mod x86_semantics;
