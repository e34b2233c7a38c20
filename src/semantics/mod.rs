//! What each operation means: its value, when it is poison, and when it is undefined behaviour.
//!
//! The meaning is written once, in [`apply`], over a [`Domain`]. Constants and vector lanes ([`Lanes`]) and Z3
//! terms ([`Smt`]) are domains, so the folder, the filter and the prover cannot drift apart.
//! [`apply`] is the meaning on scalar integers, and [`apply_typed`] builds on it that of floats and vectors.

mod constant;
mod domain;
mod float;
mod float_lanes;
#[cfg(feature = "prover")]
mod float_smt;
mod lanes;
mod meaning;
#[cfg(feature = "prover")]
mod smt;
mod typed;
mod x86;

pub use constant::{Outcome, evaluate, fold, fold_instruction, fold_node, fold_typed};
pub use domain::Domain;
pub use float::Floats;
pub use lanes::{Lanes, Word};
pub use meaning::{Val, apply, bits_of, evaluate_graph, evaluate_rest};
#[cfg(feature = "prover")]
pub(crate) use smt::Nonlinear;
#[cfg(feature = "prover")]
pub use smt::Smt;
pub use typed::{Chooser, Operand, Usual, apply_lane, apply_typed, constant_lanes, evaluate_typed};
