//! Compiles the C++ over LLVM, and links LLVM into the release binary statically, where the system allows that.
//!
//! Loading the shared libLLVM takes longer than compiling a small file does. Only the binary is linked so: the
//! library leaves the choice to llvm-sys, and the plugin must share the LLVM of its host.

#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports))]

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

/// Each `.cpp` file in this folder is part of the shim.
const SHIM: &str = "src/formats/llvm/shim";

/// The way to LLVM's back ends. It becomes a shared object, which `price` carries and loads when it is needed.
const CODEGEN: &str = "src/price/codegen.cpp";

/// The parts of LLVM that `formats::llvm` and the shim call.
const COMPONENTS: [&str; 4] = ["irreader", "bitwriter", "linker", "passes"];

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    #[cfg(feature = "llvm")]
    compile_shim(&llvm_config());
    #[cfg(feature = "cli")]
    prepare_command(&llvm_config());
}

fn llvm_config() -> PathBuf {
    env::var_os("DEP_LLVM_22_CONFIG_PATH").expect("llvm-sys names its llvm-config").into()
}

#[cfg(feature = "cli")]
fn prepare_command(config: &Path) {
    // The shared libLLVM, once `price` has loaded it, must not bind to the binary's own copy of LLVM.
    println!("cargo::rustc-link-arg-bins=-Wl,--exclude-libs,ALL");
    let folder = PathBuf::from(env::var_os("OUT_DIR").expect("cargo names a folder"));
    compile_codegen(config, &folder.join("codegen.so"));
    let is_release = env::var("PROFILE").is_ok_and(|profile| profile == "release");
    let attributes = is_release.then(|| static_llvm(config)).flatten().unwrap_or_default();
    fs::write(folder.join("link_llvm.rs"), attributes + "unsafe extern \"C\" {}\n").expect("that folder is writable");
}

/// The shim only passes calls on, so optimizing it would cost build time and gain nothing.
#[cfg(feature = "llvm")]
fn compile_shim(config: &Path) {
    println!("cargo::rerun-if-changed={SHIM}");
    let files = fs::read_dir(SHIM).expect("the shim is in the package").map(|file| file.expect("it is listed").path());
    let mut sources: Vec<PathBuf> = files.filter(|path| path.extension().is_some_and(|it| it == "cpp")).collect();
    sources.sort();
    let flags = words(Command::new(config).arg("--cxxflags")).expect("llvm-config runs");
    let mut build = cc::Build::new();
    build.cpp(true).flags(flags).warnings(false).opt_level(0).define("NDEBUG", None).files(sources).compile("shim");
}

#[cfg(feature = "cli")]
fn compile_codegen(config: &Path, output: &Path) {
    println!("cargo::rerun-if-changed={CODEGEN}");
    let ask = |question| words(Command::new(config).args(["--link-shared", question])).expect("llvm-config runs");
    let mut build = cc::Build::new();
    build.cpp(true).flags(ask("--cxxflags")).warnings(false).define("NDEBUG", None);
    let mut compiler = build.get_compiler().to_command();
    compiler.args([CODEGEN, "-shared", "-s", "-fvisibility=hidden", "-o"]).arg(output);
    compiler.args(ask("--ldflags")).args(ask("--libs")).arg(format!("-Wl,-rpath,{}", ask("--libdir").join(" ")));
    assert!(compiler.status().expect("the C++ compiler runs").success(), "{CODEGEN} does not compile");
}

fn words(command: &mut Command) -> Option<Vec<String>> {
    let output = command.output().ok().filter(|output| output.status.success())?;
    Some(String::from_utf8(output.stdout).ok()?.split_whitespace().map(str::to_owned).collect())
}

/// The `link` attributes, unless an archive or a library that the archives need is missing.
///
/// The binary's own libraries come first on the linker's command line. Taken whole, they define every symbol before
/// the shared library is seen, so that one is dropped and two copies of LLVM never mix.
fn static_llvm(config: &Path) -> Option<String> {
    let ask = |question| words(Command::new(config).args(["--link-static", question]).args(COMPONENTS));
    let mut attributes = String::new();
    for archive in ask("--libnames")? {
        attributes +=
            &format!("#[link(name = {archive:?}, kind = \"static\", modifiers = \"+verbatim,+whole-archive\")]\n");
    }
    for library in ask("--system-libs")?.iter().map(String::as_str).chain(["-lstdc++"]) {
        let name =
            library.strip_prefix("-l").or_else(|| Path::new(library).file_stem()?.to_str()?.strip_prefix("lib"))?;
        let is_found = |extension| {
            let found = words(Command::new("cc").arg(format!("-print-file-name=lib{name}.{extension}")));
            found.is_some_and(|path| path.concat().starts_with('/'))
        };
        (is_found("so") || is_found("a")).then_some(())?;
        attributes += &format!("#[link(name = {name:?})]\n");
    }
    Some(attributes)
}
