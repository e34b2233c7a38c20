//! Collects the expressions of real programs as fragments: canonical, deduplicated, and with the places where
//! they occur.

mod canonical;
mod code;
mod cuts;
mod table;
#[cfg(test)]
mod tests;

pub use canonical::{canonical, shape};
pub use code::Code;
pub use cuts::fragments;
pub use table::{Crop, Group, Harvest, HarvestError, Shard, Source, Totals};
