//! Compiles the C++ that registers the pass, against the headers of the LLVM that llvm-sys found.

use std::env;
use std::process::Command;

const SOURCE: &str = "src/register.cpp";

fn main() {
    println!("cargo::rerun-if-changed={SOURCE}");
    let config = env::var_os("DEP_LLVM_22_CONFIG_PATH").expect("llvm-sys names its llvm-config");
    let flags = Command::new(config).arg("--cxxflags").output().expect("llvm-config runs").stdout;
    let mut build = cc::Build::new();
    for flag in String::from_utf8_lossy(&flags).split_whitespace() {
        build.flag(flag);
    }
    build.cpp(true).warnings(false).opt_level(1).define("NDEBUG", None).file(SOURCE).compile("register");
}
