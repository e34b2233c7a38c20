//! Learning rules: `record` drives the `rounds`, which `search` for replacements and make them `general`.

mod alphabet;
mod general;
mod lanes;
mod record;
mod rounds;
mod search;
#[cfg(test)]
mod tests;

pub use record::{Ambition, learn};
