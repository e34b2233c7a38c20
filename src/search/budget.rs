//! How much a search may still do.
//!
//! Work is counted and not timed, so that a search ends at the same candidate on any machine. The small numbers that
//! callers pass to [`Budget::spend`] and [`Budget::test`] are rough times of the code beside them: 2 to skip an operand, 20
//! to copy a goal. They decide only where a stage is cut off, never whether a result is right.

use std::time::Instant;

/// The unit in which the steps state their work: a millisecond or two.
pub const MILLION: u64 = 1_000_000;

/// What ended a search before it had tried everything.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limit {
    /// The effort's count of work.
    Work,
    /// The deadline.
    Time,
    /// The memory bound.
    Memory,
    /// Candidates passed every test, and the solver could not decide them.
    Solver,
}

/// Why a pass over the candidates stops early.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    /// The tests or the cost to beat have changed enough to start the pass again.
    Restart,
    Limit(Limit),
}

pub type Flow = Result<(), Stop>;

/// Counts work, in units of about one candidate on one chunk of tests: a nanosecond or two.
pub struct Budget {
    pub spent: u64,
    /// The candidates evaluated on tests.
    pub candidates: u64,
    /// How often a bank has reached the memory bound.
    pub full_banks: u64,
    /// Where the present stage ends.
    pub end: u64,
    /// Where the present pass is started again.
    pub restart: u64,
    deadline: Option<Instant>,
    next_look: u64,
}

impl Budget {
    /// The work between two looks at the clock.
    const LOOK_EVERY: u64 = 1 << 18;

    pub fn new(deadline: Option<Instant>) -> Budget {
        Budget { spent: 0, candidates: 0, full_banks: 0, end: u64::MAX, restart: u64::MAX, deadline, next_look: 0 }
    }

    /// Accounts for evaluating `candidates`, at `each` units apiece.
    #[inline]
    pub fn test(&mut self, candidates: usize, each: u64) -> Flow {
        self.candidates += candidates as u64;
        self.spend(8 + candidates as u64 * each)
    }

    #[inline]
    pub fn spend(&mut self, work: u64) -> Flow {
        self.spent += work;
        if self.spent >= self.next_look {
            if self.deadline.is_some_and(|deadline| Instant::now() >= deadline) {
                return Err(Stop::Limit(Limit::Time));
            }
            self.next_look = self.spent + Self::LOOK_EVERY;
        }
        match self.spent {
            spent if spent > self.restart => Err(Stop::Restart),
            spent if spent > self.end => Err(Stop::Limit(Limit::Work)),
            _ => Ok(()),
        }
    }
}

/// One thread's part of a sequence of work.
#[derive(Clone, Copy, Debug)]
pub struct Share {
    pub index: usize,
    pub count: usize,
}

impl Share {
    pub const WHOLE: Share = Share { index: 0, count: 1 };

    /// Whether item `number` is in this part.
    pub fn has(self, number: usize) -> bool {
        number % self.count == self.index
    }
}
