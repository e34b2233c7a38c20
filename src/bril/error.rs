//! Why a Bril program is refused, or stops.

use std::fmt;

use super::program::{Syntax, Type};

/// A [`Problem`] and where it is.
#[derive(Debug, thiserror::Error)]
#[error("{place}{problem}")]
pub struct Error {
    /// Where.
    pub place: Place,
    /// What.
    pub problem: Problem,
}

/// A place in a program.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Place {
    /// The program as a whole.
    Program,
    /// A line of text.
    Line(u32),
    /// A function.
    Function(String),
    /// An entry of a function's `instrs` in JSON, counted from 1.
    Instruction(String, u32),
}

impl Place {
    /// The place of an instruction of `function`.
    pub(super) fn new(syntax: Syntax, function: &str, place: u32) -> Place {
        match (syntax, place) {
            (_, 0) => Place::Function(function.to_owned()),
            (Syntax::Text, line) => Place::Line(line),
            (Syntax::Json, number) => Place::Instruction(function.to_owned(), number),
        }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Place::Program => Ok(()),
            Place::Line(line) => write!(f, "line {line}: "),
            Place::Function(name) => write!(f, "in @{name}: "),
            Place::Instruction(name, number) => write!(f, "instruction {number} of @{name}: "),
        }
    }
}

/// What is wrong with a program: first what reading finds, then what only running does.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it")]
pub enum Problem {
    #[error("{0}")]
    Json(serde_json::Error),
    #[error("expected {expected}, found {found}")]
    Syntax { expected: &'static str, found: String },
    #[error("`{word}` belongs to Bril's {extension} extension, which is not supported")]
    Extension { word: String, extension: &'static str },
    #[error("unknown {what} `{name}`")]
    Unknown { what: &'static str, name: String },
    #[error("multiple {what}s are named `{name}`")]
    Duplicate { what: &'static str, name: String },
    #[error("`{0}` needs a type")]
    Untyped(String),
    #[error("{literal} is not a value of type {ty}")]
    Literal { literal: String, ty: Type },
    #[error("{subject} expected {expected} {what}{}, got {found}", if *expected == 1 { "" } else { "s" })]
    Count { subject: String, what: &'static str, expected: usize, found: usize },
    #[error("type mismatch: {subject} must be {expected}, but is {found}")]
    Mismatch { subject: String, expected: String, found: Type },
    #[error("there is no @main function")]
    NoMain,
    #[error("Bril has no form for {0}")]
    Inexpressible(String),

    #[error("division by zero")]
    DivisionByZero,
    #[error("value {0} cannot be converted to char")]
    NotAChar(i64),
    #[error("undefined variable `{0}`")]
    Unset(String),
    #[error("get without corresponding set for `{0}`")]
    GetWithoutSet(String),
    #[error("use of undefined value `{0}`")]
    Undefined(String),
    #[error("the function ended without returning anything")]
    NoResult,
    #[error("cannot allocate {0} items")]
    Allocation(i64),
    #[error("illegal offset {offset} into an allocation of {size} items")]
    OutOfBounds { offset: i64, size: usize },
    #[error("load of uninitialized data")]
    Uninitialized,
    #[error("the memory has already been freed")]
    Freed,
    #[error("cannot free at offset {0}: the offset must be 0")]
    InteriorFree(i64),
    #[error("memory has not been freed by the end of execution ({0} left)")]
    Leak(usize),
    #[error("calls are nested too deeply")]
    StackOverflow,
    #[error(transparent)]
    Output(#[from] std::io::Error),
}

impl Problem {
    /// The refusal of a word that is not supported: by its extension's name, if it has one.
    pub(super) fn unknown(what: &'static str, word: &str) -> Problem {
        let extension = match word {
            "speculate" | "commit" | "guard" => "speculation",
            "any" => "dynamic",
            "phi" => "old SSA",
            "from" | "imports" => "import",
            "struct" | "structs" | "getmbr" | "isnull" | "nullptr" => "struct",
            _ => return Problem::Unknown { what, name: word.to_owned() },
        };
        Problem::Extension { word: word.to_owned(), extension }
    }

    pub(super) fn at(self, place: Place) -> Error {
        Error { place, problem: self }
    }
}
