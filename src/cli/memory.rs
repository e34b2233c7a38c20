//! The `--memory` option, and the allocator's settings.

use std::fs;

use anyhow::{Result, ensure};

use super::jobs::Jobs;

/// What the program and its libraries take before any work, in MiB.
const PROGRAM: u64 = 96;
/// What LLVM's code generator adds to that. A search prices its finalists while the solver is at work.
const CODE_GENERATOR: u64 = 64;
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
        self.start(jobs, PROGRAM, 2048 + THREAD * (jobs.wanted() - 1))
    }

    /// Starts the threads of a command that searches, and gives the bytes that are left for the work.
    pub fn start_searching(&self, jobs: &Jobs) -> Result<u64> {
        self.start(jobs, PROGRAM + CODE_GENERATOR, (USUAL_PER_THREAD * jobs.wanted()).max(4096))
    }

    fn start(&self, jobs: &Jobs, program: u64, usual: u64) -> Result<u64> {
        let (asked, allowed) = (self.memory.map_or(usual, u64::from), room_under_ulimit().map(|room| program + room));
        keep_freed(Keep::OneContext);
        let bound = allowed.map_or(asked, |allowed| allowed.min(asked));
        // Unless told how many, threads take no more than half.
        let threads = jobs.given().unwrap_or((bound.saturating_sub(program) / 2 / THREAD).clamp(1, jobs.wanted()));
        let fixed = program + THREAD * threads;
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
    let room = |resource, label: &str| {
        let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: 0 };
        // SAFETY: it writes to `limit` and nothing else.
        unsafe { libc::getrlimit(resource, &mut limit) };
        let status = (limit.rlim_cur != libc::RLIM_INFINITY).then(|| fs::read_to_string("/proc/self/status"))?.ok()?;
        let kib = status.lines().find_map(|line| line.strip_prefix(label))?.split_whitespace().next()?;
        Some(limit.rlim_cur.saturating_sub(kib.parse::<u64>().ok()? << 10) >> 20)
    };
    room(libc::RLIMIT_AS, "VmSize:").into_iter().chain(room(libc::RLIMIT_DATA, "VmData:")).min()
}

/// How much freed memory the allocator keeps for each thread.
pub enum Keep {
    Much,
    /// Enough for a Z3 context, which [`THREAD`] allows for.
    OneContext,
}

/// Each proof makes and frees a Z3 context of many megabytes. By default glibc hands them back to the kernel, and
/// faulting them in again takes longer than a small proof does.
///
/// Under a `ulimit`, addresses count as much as memory. Then the heap grows in small steps, and all threads share it,
/// since each further arena reserves 64 MiB.
#[cfg_attr(not(all(target_os = "linux", target_env = "gnu")), expect(unused_variables))]
pub fn keep_freed(keep: Keep) {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    {
        // SAFETY: it sets a number in the allocator, and no other thread has started.
        let set = |parameter, value| unsafe { libc::mallopt(parameter, value) };
        let (step, kept) = match keep {
            Keep::Much => (64 << 20, 256 << 20),
            Keep::OneContext => (24 << 20, 32 << 20),
        };
        set(libc::M_MMAP_THRESHOLD, 32 << 20);
        set(libc::M_TRIM_THRESHOLD, kept);
        match room_under_ulimit() {
            Some(_) => set(libc::M_ARENA_MAX, 1),
            None => set(libc::M_TOP_PAD, step),
        };
    }
}
