//! What the rules find in a program, ranked, and drawn as one self-contained HTML page.

mod graph;
mod html;
mod inputs;
mod sources;
mod survey;

use std::cmp::Reverse;

use serde::Serialize;

pub use html::Page;
pub use inputs::{BadInput, files};
pub use survey::{Survey, demangled};

use crate::rules::{RuleId, Summary};

/// How often a loop is taken to run where there is no profile.
const TRIPS: u64 = 8;

/// One rewrite, with its constants and widths, and every place where it applies.
#[derive(Clone, Debug, Serialize)]
pub struct Opportunity {
    /// The rule's id.
    pub id: RuleId,
    /// The rule's text.
    pub rule: String,
    /// The rule as it applies here.
    pub instance: String,
    /// The fall in cost at all sites together.
    pub saving: i64,
    /// The same, with each site weighted by [`Site::weight`].
    pub score: u64,
    /// The fall in the price of the machine code, with each site weighted by [`Site::weight`]. Reports rank by it.
    pub machine_score: i64,
    /// What the rewrite does to the machine code of a function of its own. `None` for a rule on machine code.
    pub machine: Option<Summary>,
    /// Whether it gives better machine code there than LLVM's `-O2` and its back end do.
    pub missed_by_llvm: Option<bool>,
    /// Whether `-O2` prefers the other form, and turns the replacement into something as dear as the pattern.
    pub undone_by_llvm: bool,
    /// Text to put in a bug report.
    pub reproducer: String,
    /// The places, the weightiest first.
    pub sites: Vec<Site>,
    /// The code before and after, as HTML.
    #[serde(skip)]
    pictures: [String; 2],
    /// What LLVM emits today, and what it emits for the replacement.
    #[serde(skip)]
    assembly: Option<[Vec<String>; 2]>,
}

/// A place where a rewrite applies.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Site {
    /// The source file, or the input where there is no debug information.
    pub file: String,
    /// The line.
    pub line: Option<u32>,
    /// What that line says, if the file can be read.
    pub source: Option<String>,
    /// The function.
    pub function: String,
    /// The address, in machine code.
    pub address: Option<u64>,
    /// The number of loops around it.
    pub loop_depth: u32,
    /// How often a profile saw it run.
    pub count: Option<u64>,
    /// The fall in cost.
    pub saving: i32,
    /// Where `file` is.
    #[serde(skip)]
    directory: String,
}

impl Site {
    /// How often it runs: by the profile, or else eight times for each loop around it.
    pub fn weight(&self) -> u64 {
        self.count.unwrap_or_else(|| TRIPS.saturating_pow(self.loop_depth))
    }

    fn score(&self) -> u64 {
        self.weight().saturating_mul(self.saving.max(0) as u64)
    }
}

fn score(sites: &[Site]) -> u64 {
    sites.iter().map(Site::score).fold(0, u64::saturating_add)
}

/// The score of `sites` where each saves `saving` in machine code.
fn machine_score(sites: &[Site], saving: i64) -> i64 {
    let weight = sites.iter().map(Site::weight).fold(0, u64::saturating_add);
    i64::try_from(weight).unwrap_or(i64::MAX).saturating_mul(saving)
}

fn saving(sites: &[Site]) -> i64 {
    sites.iter().map(|site| i64::from(site.saving)).sum()
}

/// The best first.
fn rank<K>(groups: &mut [(K, Vec<Site>)]) {
    for (_, sites) in groups.iter_mut() {
        sites.sort_by_cached_key(|site| (Reverse(site.score()), site.file.clone(), site.function.clone(), site.line));
    }
    groups.sort_by_cached_key(|(_, sites)| Reverse((score(sites), saving(sites))));
}
