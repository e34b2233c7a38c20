//! Bril, the IR of compiler courses, with its memory, float, char, bitcast and SSA extensions: its two
//! syntaxes, its interpreter, and its translation to and from the IR.
//!
//! ```
//! use peepsmith::bril::{LANGUAGE, Program};
//! use peepsmith::passes::{Options, optimize};
//! use peepsmith::rewrite::RuleSet;
//!
//! let program = Program::parse("@main(n: int) { square: int = mul n n; copy: int = id square; print copy; }")?;
//! let mut output = Vec::new();
//! assert_eq!(program.run(&["12"], &mut output)?, 3);
//! assert_eq!(output, b"144\n");
//!
//! let mut module = program.lift();
//! optimize(&mut module, &RuleSet::new(Vec::new()), &Options::new(LANGUAGE));
//! assert_eq!(program.lower(module)?.run(&["12"], &mut output)?, 2);
//! # Ok::<(), peepsmith::bril::Error>(())
//! ```

mod error;
mod helper;
mod interpreter;
mod json;
mod lift;
mod lower;
mod native;
mod program;
mod resolve;
mod text;

use std::fmt;

pub use error::{Error, Place, Problem};
pub use helper::LANGUAGE;
pub use lower::can_write;
pub use program::{Program, Syntax, Type};

impl Program {
    /// Reads either form, and checks names and types.
    pub fn parse(text: &str) -> Result<Program, Error> {
        if text.trim_start().starts_with('{') { json::parse(text) } else { text::parse(text) }
    }

    /// The program written in `syntax`. Text cannot hold every name that JSON can.
    pub fn write(&self, syntax: Syntax) -> Result<String, Error> {
        Ok(match syntax {
            Syntax::Text => text::check_names(self).map(|()| fmt::from_fn(|f| text::print(self, f)).to_string())?,
            Syntax::Json => fmt::from_fn(|f| json::print(self, f)).to_string(),
        })
    }

    /// The form that it was read from.
    pub fn syntax(&self) -> Syntax {
        self.syntax
    }
}

fn is_character(bits: u64) -> bool {
    u32::try_from(bits).ok().and_then(char::from_u32).is_some()
}

/// The character of a value of type `char`, which is always a valid one.
fn character(bits: u64) -> char {
    char::from_u32(bits as u32).unwrap_or(char::REPLACEMENT_CHARACTER)
}
