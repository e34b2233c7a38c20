//! The `-j` option.

use std::num::NonZeroUsize;

use anyhow::Result;

/// How many threads to use.
#[derive(clap::Args)]
pub struct Jobs {
    /// The number of threads [default: one for each core]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
}

impl Jobs {
    /// A pool of that many threads, not yet started.
    pub fn pool(&self) -> rayon::ThreadPoolBuilder {
        rayon::ThreadPoolBuilder::new().num_threads(self.jobs.map_or(0, NonZeroUsize::get))
    }

    /// Starts the threads.
    pub fn start(&self) -> Result<()> {
        Ok(self.pool().build_global()?)
    }
}
