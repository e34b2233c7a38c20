//! How a run divides its memory.

use std::sync::{Condvar, Mutex, PoisonError};

/// The parts of [`Options::memory`](super::Options::memory), in bytes.
pub(super) struct Shares {
    /// For the harvest, which goes to a file beyond it.
    pub harvest: u64,
    /// For the modules that are being read. That ends before the search begins, so it overlaps the parts below.
    pub modules: u64,
    /// For each of the two caches: of searched parts, and of verdicts.
    pub cache: u64,
    /// For the enumerated expressions of one thread.
    pub bank: usize,
    /// For the queries of all threads.
    pub solver: u64,
}

impl Shares {
    pub fn of(memory: u64) -> Shares {
        let banks = (memory / 4) as usize / rayon::current_num_threads();
        Shares {
            harvest: memory / 8,
            modules: memory - memory / 8,
            cache: memory / 16,
            bank: banks.min(crate::search::Options::USUAL_MEMORY),
            solver: memory / 2,
        }
    }
}

/// Bytes that threads borrow, waiting for each other if need be.
pub(super) struct Pool {
    total: u64,
    lent: Mutex<u64>,
    returned: Condvar,
}

impl Pool {
    pub fn new(total: u64) -> Pool {
        Pool { total, lent: Mutex::new(0), returned: Condvar::new() }
    }

    /// Runs `work`, which must wait for no other thread, once `bytes` are free. `None` if they never can be.
    pub fn with<T>(&self, bytes: u64, work: impl FnOnce() -> T) -> Option<T> {
        let spare = self.total.checked_sub(bytes)?;
        let lent = self.lent.lock().unwrap_or_else(PoisonError::into_inner);
        *self.returned.wait_while(lent, |lent| *lent > spare).unwrap_or_else(PoisonError::into_inner) += bytes;
        let _loan = Loan { pool: self, bytes };
        Some(work())
    }
}

struct Loan<'a> {
    pool: &'a Pool,
    bytes: u64,
}

impl Drop for Loan<'_> {
    fn drop(&mut self) {
        // What one thread has freed is of use to another only once the system has it back.
        if self.bytes > self.pool.total / rayon::current_num_threads() as u64 {
            crate::prove::release_freed_memory();
        }
        *self.pool.lent.lock().unwrap_or_else(PoisonError::into_inner) -= self.bytes;
        self.pool.returned.notify_all();
    }
}
