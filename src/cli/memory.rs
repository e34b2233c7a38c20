//! The `--memory` option, and the allocator's settings.

use std::fs;

use anyhow::{Result, ensure};

use super::jobs::Jobs;

/// What the program and its libraries take before any work, in MiB.
const PROGRAM: u64 = 96;
/// What each thread takes: its stacks, an empty Z3 context, and what the allocator keeps for it.
const THREAD: u64 = 40;
/// The least that is of any use for the work itself.
const LEAST_WORK: u64 = 56;
/// A default bound grows with the threads by this much each, which leaves a deep search its usual memory.
const USUAL_PER_THREAD: u64 = 1200;

/// How much memory to use.
#[derive(clap::Args)]
pub struct Memory {
    /// The bound for the whole process; what cannot be decided within it is reported as unknown [default: 2048 to
    /// prove; to search and learn, 4096 or 1200 for each thread, whichever is more]
    #[arg(long, value_name = "MIB")]
    memory: Option<u32>,
}

impl Memory {
    /// Starts the threads of a command that only proves, and gives the bytes that are left for the solver.
    pub fn start_proving(&self, jobs: &Jobs) -> Result<u64> {
        self.start(jobs, 2048 + THREAD * (jobs.wanted() - 1))
    }

    /// Starts the threads of a command that searches, and gives the bytes that are left for the work.
    pub fn start_searching(&self, jobs: &Jobs) -> Result<u64> {
        self.start(jobs, (USUAL_PER_THREAD * jobs.wanted()).max(4096))
    }

    fn start(&self, jobs: &Jobs, usual: u64) -> Result<u64> {
        let (asked, allowed) = (self.memory.map_or(usual, u64::from), room_under_ulimit().map(|room| PROGRAM + room));
        tune_allocator(allowed.is_some());
        let bound = allowed.map_or(asked, |allowed| allowed.min(asked));
        // Unless told how many, threads take no more than half.
        let threads = jobs.given().unwrap_or((bound.saturating_sub(PROGRAM) / 2 / THREAD).clamp(1, jobs.wanted()));
        let fixed = PROGRAM + THREAD * threads;
        ensure!(
            bound >= fixed + LEAST_WORK,
            "{} {bound} MiB, and {threads} thread(s) need at least {}",
            if bound < asked { "ulimit leaves" } else { "--memory is" },
            fixed + LEAST_WORK
        );
        jobs.pool().num_threads(threads as usize).build_global()?;
        Ok((bound - fixed) << 20)
    }
}

/// How many more MiB the process may map, if `ulimit -v` or `ulimit -d` bounds that. Beyond it an allocation fails in
/// whichever thread comes next, and most allocations cannot fail gracefully.
fn room_under_ulimit() -> Option<u64> {
    let [limits, status] = ["limits", "status"].map(|file| fs::read_to_string(format!("/proc/self/{file}")).ok());
    let number = |text: &Option<String>, label: &str| -> Option<u64> {
        text.as_ref()?.lines().find_map(|line| line.strip_prefix(label))?.split_whitespace().next()?.parse().ok()
    };
    let room = |limit, used| Some((number(&limits, limit)? >> 20).saturating_sub(number(&status, used)? >> 10));
    room("Max address space", "VmSize:").into_iter().chain(room("Max data size", "VmData:")).min()
}

/// `main` has glibc keep much freed memory. Under a bound it may keep only about one Z3 context for each thread.
/// Each of its arenas reserves 64 MiB of addresses, so where those are limited all threads share one.
fn tune_allocator(is_limited: bool) {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    for (parameter, value) in [(libc::M_TOP_PAD, 24 << 20), (libc::M_TRIM_THRESHOLD, 32 << 20)]
        .into_iter()
        .chain(is_limited.then_some((libc::M_ARENA_MAX, 1)))
    {
        // SAFETY: it sets a number in the allocator, and no other thread has started.
        unsafe { libc::mallopt(parameter, value) };
    }
}
