//! A Z3 context for each piece of work, and the memory that the contexts share.
//!
//! Z3's choices depend on the terms that its context has held before, so a shared context would make verdicts and
//! models depend on the order of the work. Memory, though, Z3 counts for the whole process. So work that runs out of it
//! beside other work is done again alone, and no thread loses a verdict to another's appetite.

use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{PoisonError, RwLock};
use std::time::Duration;
use std::{panic, thread};

use cpu_time::ThreadTime;

use super::Prover;

/// Z3 recurses over terms, so it gets the stack of a main thread.
const STACK_BYTES: usize = 8 << 20;
/// What Z3 counts for an empty context.
const EMPTY_CONTEXT_BYTES: u64 = 20 << 20;
/// Z3 looks at its count only between steps, and a step may double its largest table. Peaks of twice the threshold
/// were measured, so the threshold is this part of the bound.
const THRESHOLD_PERCENT: u64 = 40;
/// Work that takes less time than this cannot have filled much memory.
const LONG_WORK: Duration = Duration::from_millis(200);

/// Work holds this for reading, or for writing when it must be alone.
static COMPANY: RwLock<()> = RwLock::new(());
/// How many contexts have been opened, and how many closed.
static OPENED: AtomicU64 = AtomicU64::new(0);
static CLOSED: AtomicU64 = AtomicU64::new(0);

thread_local! {
    /// The CPU time of the contexts that this thread has waited for.
    static DELEGATED: Cell<Duration> = const { Cell::new(Duration::ZERO) };
}

/// The CPU time of the calling thread, with that of its proofs, which run on threads of their own.
pub fn thread_time() -> Duration {
    ThreadTime::now().as_duration() + DELEGATED.get()
}

/// Runs `work` in a context of its own. `None` if the system has no memory to start it.
pub(crate) fn isolated<R: Send>(prover: &mut Prover, work: impl Fn(&mut Prover) -> R + Sync) -> Option<R> {
    let (shortages, closed) = (prover.statistics.out_of_memory, CLOSED.load(SeqCst));
    let shared = COMPANY.read().unwrap_or_else(PoisonError::into_inner);
    let result = in_new_context(prover, &work);
    drop(shared);
    let was_alone = OPENED.load(SeqCst) == closed + 1;
    if was_alone || prover.statistics.out_of_memory == shortages {
        return result;
    }
    prover.statistics.out_of_memory = shortages;
    let _alone = COMPANY.write().unwrap_or_else(PoisonError::into_inner);
    in_new_context(prover, &work)
}

/// The z3 crate gives each thread a context, and frees it when the thread ends.
fn in_new_context<R: Send>(prover: &mut Prover, work: &(impl Fn(&mut Prover) -> R + Sync)) -> Option<R> {
    OPENED.fetch_add(1, SeqCst);
    let ended = thread::scope(|scope| {
        let timed = || (work(prover), ThreadTime::now().as_duration());
        thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, timed).map(|thread| thread.join())
    });
    CLOSED.fetch_add(1, SeqCst);
    let Ok(ended) = ended else {
        prover.statistics.out_of_memory += 1;
        return None;
    };
    let (result, time) = ended.unwrap_or_else(|payload| panic::resume_unwind(payload));
    DELEGATED.set(DELEGATED.get() + time);
    if time > LONG_WORK {
        release_freed_memory();
    }
    Some(result)
}

/// The `max_memory`, in MiB, that keeps what Z3 holds beyond its empty contexts within `bound` bytes.
pub(super) fn memory_threshold(bound: u64) -> u32 {
    let closed = CLOSED.load(SeqCst);
    let contexts = (OPENED.load(SeqCst) - closed) * EMPTY_CONTEXT_BYTES;
    ((bound / 100 * THRESHOLD_PERCENT + contexts) >> 20).try_into().unwrap_or(u32::MAX)
}

/// glibc keeps freed memory in the arena of the thread that had it, where the peaks of all threads would add up.
pub(crate) fn release_freed_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it takes the allocator's locks, and touches only pages that are free.
    unsafe {
        libc::malloc_trim(0);
    }
}
