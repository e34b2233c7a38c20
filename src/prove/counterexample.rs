//! Inputs on which a replacement goes wrong.

use std::fmt;

use crate::ir::{Width, bits};
use crate::semantics::Outcome;

/// What one input is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum InputValue {
    /// These bits.
    Value(u128),
    /// Poison.
    Poison,
    /// An `undef` that shows the replacement's uses these different values.
    Undef(Vec<u128>),
}

/// The way in which a replacement fails to refine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    /// It has undefined behaviour where the source has none.
    Undefined,
    /// It is poison where the source is not.
    Poison,
    /// Its demanded bits differ.
    Value,
}

/// Inputs that meet a rewrite's conditions, and what each side makes of them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Counterexample {
    /// Each of the fragment's inputs, with its width.
    pub inputs: Vec<(InputValue, Width)>,
    /// The width of both results.
    pub width: Width,
    /// A result of the source. It can have others where it has `undef` or `freeze`, but none that helps.
    pub source: Outcome,
    /// The result of the replacement.
    pub replacement: Outcome,
}

impl Counterexample {
    /// What is wrong.
    pub fn failure(&self) -> Failure {
        match self.replacement {
            Outcome::Undefined => Failure::Undefined,
            Outcome::Poison => Failure::Poison,
            Outcome::Value(_) => Failure::Value,
        }
    }

    /// Whether the inputs and both results are ordinary values.
    pub fn is_about_bits(&self) -> bool {
        self.failure() == Failure::Value && self.inputs.iter().all(|(value, _)| matches!(value, InputValue::Value(_)))
    }

    /// A line for the failure, then an indented one for each input and side. `name` names an input by its index.
    pub fn display(&self, name: impl Fn(usize) -> String) -> impl fmt::Display {
        fmt::from_fn(move |f| {
            write!(f, "{}", self.failure())?;
            for (index, (value, width)) in self.inputs.iter().enumerate() {
                write!(f, "\n  {} = i{width} {}", name(index), value.display(*width))?;
            }
            for (side, outcome) in [("source", self.source), ("replacement", self.replacement)] {
                match outcome {
                    Outcome::Value(value) => write!(f, "\n  {side}: i{} {}", self.width, number(value, self.width))?,
                    Outcome::Poison => write!(f, "\n  {side}: poison")?,
                    Outcome::Undefined => write!(f, "\n  {side}: undefined behaviour")?,
                }
            }
            Ok(())
        })
    }
}

impl InputValue {
    /// The value in words, for an input of `width`.
    pub fn display(&self, width: Width) -> String {
        match self {
            InputValue::Value(value) => number(*value, width),
            InputValue::Poison => "poison".to_owned(),
            InputValue::Undef(values) => {
                let values: Vec<String> = values.iter().map(|&value| number(value, width)).collect();
                format!("undef, read as {}", values.join(" and as "))
            }
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Failure::Undefined => "the replacement has undefined behaviour where the source has none",
            Failure::Poison => "the replacement is poison where the source is not",
            Failure::Value => "the values differ",
        })
    }
}

impl fmt::Display for Counterexample {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.display(|index| format!("x{index}")).fmt(f)
    }
}

fn number(value: u128, width: Width) -> String {
    match value {
        0..10 if width == 1 || value < bits::signed_min(width) => value.to_string(),
        _ => format!("{} ({value:#x})", bits::signed(value, width)),
    }
}
