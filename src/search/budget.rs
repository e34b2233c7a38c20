//! How much a search may still do.

use std::time::Instant;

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
