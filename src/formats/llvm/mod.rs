//! LLVM IR, read and written by LLVM itself.
//!
//! A [`Source`] holds an LLVM module. [`Source::lift`] gives it as IR, in which whatever is not modelled is opaque,
//! and [`Source::write_back`] changes only what was edited, so everything else passes through.
//!
//! ```
//! use peepsmith::formats::{Input, llvm::Source};
//!
//! let mut source = Source::parse(&Input::new("f.ll", "define i8 @f(i8 %x) { ret i8 %x }"))?;
//! let module = source.lift();
//! assert_eq!(module.symbols[module.functions[0].symbol].name, "f");
//! source.write_back(module)?;
//! assert!(source.to_text().contains("ret i8 %x"));
//! # Ok::<(), peepsmith::formats::llvm::Error>(())
//! ```

mod assembly;
mod attributes;
mod behaviour;
mod body;
mod builder;
mod codegen;
mod environment;
mod globals;
mod handle;
mod hosted;
mod instruction;
mod layout;
mod native;
mod operation;
mod optimized;
mod pair;
mod parse;
mod print;
mod promises;
mod queries;
mod source;
mod spelling;
mod text;
mod types;
mod wide;
mod write;

#[doc(hidden)]
pub use hosted::{HostedFunction, hosted_bitcode};
#[doc(hidden)]
pub use pair::Named;
#[doc(hidden)]
pub use print::{Printer, fold_with_llvm, print_rewrite};
pub use source::{Location, Source};

use super::InputError;

/// The major version of the LLVM that reads and writes the files.
pub const VERSION: u32 = 22;

/// Why LLVM IR could not be read, changed or written.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages show what the fields are")]
pub enum Error {
    /// The input is not LLVM IR at all.
    #[error(transparent)]
    Input(#[from] InputError),
    /// Text that LLVM's parser rejects.
    #[error("{place}: {cause}")]
    Syntax { place: String, cause: String },
    /// Bitcode that LLVM's reader rejects.
    #[error("{name}: truncated or damaged bitcode: {cause}")]
    Damaged { name: String, cause: String },
    /// Bitcode from a later LLVM, or its text in a syntax that this one lacks.
    #[error(
        "{name}: written by LLVM {version}, and peepsmith reads LLVM {VERSION} and earlier: {cause}\n\
         Make it again with an earlier compiler, such as clang-{VERSION}"
    )]
    Newer { name: String, version: u32, cause: String },
    /// Text from an earlier LLVM that the parser rejects. LLVM keeps only its bitcode readable.
    #[error(
        "{place}: {cause}\nThis text is from LLVM {version}, whose syntax may differ; give its bitcode (.bc) instead"
    )]
    OlderText { place: String, version: u32, cause: String },
    /// Text from rustc that the parser rejects. Such text does not name its LLVM.
    #[error(
        "{place}: {cause}\nThis text is from rustc, whose LLVM may differ; give its bitcode (--emit=llvm-bc) instead"
    )]
    RustText { place: String, cause: String },
    /// Bitcode of several modules that contradict each other, where one module is needed.
    #[error("{name}: its modules cannot be linked into one: {cause}")]
    Unlinkable { name: String, cause: String },
    /// IR that LLVM's verifier rejects.
    #[error("{place}: invalid IR: {cause}")]
    Invalid { place: String, cause: String },
    /// An edit that cannot be made to the LLVM function.
    #[error("{name}: in @{function}: cannot write back {what}")]
    Unwritable { name: String, function: String, what: &'static str },
    /// A function that is more than loop-free arithmetic, where an expression is needed.
    #[error("{name}: in @{function}: {what} is not supported; only loop-free arithmetic is")]
    Unsupported { name: String, function: String, what: String },
    /// A function that the module does not define.
    #[error("{name}: there is no function @{function}")]
    NoFunction { name: String, function: String },
    /// A module in which it is unclear which function is meant.
    #[error("{name}: expected one function, or one named @src, but there are {count}")]
    NoSubject { name: String, count: usize },
    /// A pair of functions that cannot be compared.
    #[error("{name}: @src has type `{src}` and @tgt has type `{tgt}`")]
    Mismatch { name: String, src: String, tgt: String },
    /// A pipeline that LLVM rejects.
    #[error("cannot run the LLVM passes `{pipeline}`: {cause}")]
    Passes { pipeline: String, cause: String },
}
