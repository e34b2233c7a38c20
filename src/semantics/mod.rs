//! What each operation means: its value, when it is poison, and when it is undefined behaviour.
//!
//! The meaning is written once, in [`apply`], over a [`Domain`]. Constants and vector lanes ([`Lanes`]) and Z3
//! terms ([`Smt`]) are domains, so the folder, the filter and the prover cannot drift apart.

mod constant;
mod domain;
mod lanes;
mod meaning;
mod smt;

pub use constant::{Outcome, evaluate, fold};
pub use domain::Domain;
pub use lanes::{Lanes, Word};
pub use meaning::{Val, apply, bits_of, evaluate_graph, evaluate_rest};
pub use smt::Smt;
