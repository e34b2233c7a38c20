//! Inputs on which a replacement goes wrong.

use std::fmt;

use crate::ir::{ValueType, bits};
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
    /// A vector of these.
    Lanes(Vec<InputValue>),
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
    /// Each of the fragment's inputs, with its type.
    pub inputs: Vec<(InputValue, ValueType)>,
    /// The type of both results.
    pub ty: ValueType,
    /// The lane in which they differ, which is the one given of each. A scalar's is 0.
    pub lane: usize,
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
        self.failure() == Failure::Value && self.inputs.iter().all(|(value, _)| value.is_ordinary())
    }

    /// A line for the failure, then an indented one for each input and side. `name` names an input by its index.
    pub fn display(&self, name: impl Fn(usize) -> String) -> impl fmt::Display {
        fmt::from_fn(move |f| {
            write!(f, "{}", self.failure())?;
            if self.ty.lanes > 0 && self.failure() != Failure::Undefined {
                write!(f, " in lane {}", self.lane)?;
            }
            let element = self.ty.with_lanes(0);
            for (index, (value, ty)) in self.inputs.iter().enumerate() {
                write!(f, "\n  {} = {ty} {}", name(index), value.display(*ty))?;
            }
            for (side, outcome) in [("source", self.source), ("replacement", self.replacement)] {
                match outcome {
                    Outcome::Value(value) => write!(f, "\n  {side}: {element} {}", number(value, element))?,
                    Outcome::Poison => write!(f, "\n  {side}: poison")?,
                    Outcome::Undefined => write!(f, "\n  {side}: undefined behaviour")?,
                }
            }
            Ok(())
        })
    }
}

impl InputValue {
    /// The value of type `ty` that has these lanes.
    pub(super) fn of_lanes(mut lanes: Vec<InputValue>, ty: ValueType) -> InputValue {
        if ty.lanes == 0 { lanes.swap_remove(0) } else { InputValue::Lanes(lanes) }
    }

    /// The bits of each lane, with `None` for poison. An `undef` has the first value that was read of it.
    pub fn lanes(&self) -> Vec<Option<u128>> {
        match self {
            InputValue::Value(value) => vec![Some(*value)],
            InputValue::Poison => vec![None],
            InputValue::Undef(values) => vec![values.first().copied()],
            InputValue::Lanes(lanes) => lanes.iter().flat_map(InputValue::lanes).collect(),
        }
    }

    fn is_ordinary(&self) -> bool {
        match self {
            InputValue::Lanes(lanes) => lanes.iter().all(InputValue::is_ordinary),
            other => matches!(other, InputValue::Value(_)),
        }
    }

    /// The value in words, for an input of `ty`.
    pub fn display(&self, ty: ValueType) -> String {
        match self {
            InputValue::Lanes(lanes) => {
                format!("<{}>", lanes.iter().map(|lane| lane.display(ty)).collect::<Vec<_>>().join(", "))
            }
            InputValue::Value(value) => number(*value, ty),
            InputValue::Poison => "poison".to_owned(),
            InputValue::Undef(values) => {
                let values: Vec<String> = values.iter().map(|&value| number(value, ty)).collect();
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

/// A scalar with its bits. The lanes of a vector are many, so they go without.
fn number(value: u128, ty: ValueType) -> String {
    let is_plain = !ty.has_floats() && value < 10 && (ty.width == 1 || value < bits::signed_min(ty.width));
    if is_plain || ty.lanes > 0 { ty.spell(value) } else { format!("{} ({value:#x})", ty.spell(value)) }
}
