//! The `-j` option.

use std::num::NonZeroUsize;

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

    /// The number on the command line.
    pub fn given(&self) -> Option<u64> {
        self.jobs.map(|jobs| jobs.get() as u64)
    }

    /// That number, or else the number of cores.
    pub fn wanted(&self) -> u64 {
        self.jobs.or_else(|| std::thread::available_parallelism().ok()).map_or(1, |jobs| jobs.get() as u64)
    }
}
