//! Learning rules: `record` drives the `rounds`, which `search` for replacements and make them `general`.

mod alphabet;
mod general;
mod record;
mod rounds;
mod search;
mod states;
#[cfg(test)]
mod tests;

pub use record::{Ambition, learn};
