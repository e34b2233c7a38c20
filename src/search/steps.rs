//! The schedule: the order in which candidates are tried. [`Stage`] says what each field means.
//!
//! No pass can afford many instructions, many constants and many reusable values at once. So each size comes several
//! times, generous in one respect and sparing in the others. Short programs come first, since each find lowers the cost to
//! beat and prunes all that follows. Longer ones keep to the inputs and the fragment's own constants at first.
//!
//! The order and the amounts of work were tuned on `tests/cases/missed`, `corpus/hackers-delight` and the planted programs
//! of seeds 1 and 2; docs/search.md has the results, also for a seed that was kept out. They are no optimum. A change here
//! should be measured on the same sets, and raise [`VERSION`](super::VERSION) if it finds more.

use super::options::Effort;
use super::site::Pool::{Combined, Lean, Own, Related};
use super::stage::Stage;
use Step::{Edit, Replace, Solve};

#[derive(Clone, Copy, Debug)]
pub enum Step {
    /// Candidates for the root.
    Replace(Stage),
    /// Candidates for each inner node in turn, with at most this much work in all, in millions.
    Edit(Stage, u64),
    /// The solver's own search for this many instructions, and its work likewise.
    Solve(usize, u64),
}

/// What a stage has unless it says otherwise.
const BASE: Stage = Stage { size: 0, shared: 0, levels: 0, pool: Lean, all_ops: false, derived: 0, leaves: 0, work: 0 };

const REUSE: Stage = Stage { leaves: 1000, work: 10, ..BASE };
const ONE: Stage = Stage { size: 1, derived: 1, leaves: 64, work: 10, ..BASE };
const TWO: Stage = Stage { size: 2, levels: 1, pool: Related, derived: 2, leaves: 10, work: 3, all_ops: true, ..BASE };
const THREE: Stage = Stage { size: 3, levels: 1, pool: Related, derived: 3, leaves: 8, work: 3, ..BASE };

#[rustfmt::skip]
const DEEP: &[Step] = &[
    Replace(REUSE),
    Replace(ONE),
    Replace(Stage { size: 2, levels: 1, pool: Combined, derived: 2, leaves: 32, work: 50, all_ops: true, ..BASE }),
    Replace(Stage { size: 2, shared: 1, pool: Related, derived: 1, leaves: 8, work: 20, ..BASE }),
    Replace(Stage { size: 3, levels: 2, derived: 1, leaves: 6, work: 50, ..BASE }),
    Replace(Stage { size: 3, levels: 1, pool: Combined, leaves: 4, work: 30, ..BASE }),
    Replace(Stage { size: 3, shared: 1, levels: 1, derived: 2, leaves: 6, work: 50, ..BASE }),
    Replace(Stage { size: 3, levels: 1, pool: Combined, derived: 4, leaves: 12, work: 100, all_ops: true, ..BASE }),
    Replace(Stage { size: 4, levels: 2, derived: 1, leaves: 4, work: 100, ..BASE }),
    Replace(Stage { size: 4, shared: 1, levels: 1, leaves: 4, work: 50, ..BASE }),
    Replace(Stage { size: 4, shared: 2, levels: 1, leaves: 4, work: 50, ..BASE }),
    Replace(Stage { size: 3, levels: 2, pool: Related, derived: 2, leaves: 6, work: 200, all_ops: true, ..BASE }),
    // A long fragment mostly has a long answer, which is near to it.
    Edit(ONE, 100),
    Edit(TWO, 100),
    Edit(THREE, 200),
    Replace(Stage { size: 5, levels: 2, work: 100, ..BASE }),
    Replace(Stage { size: 5, shared: 1, levels: 2, work: 100, ..BASE }),
    Replace(Stage { size: 5, shared: 2, levels: 1, pool: Own, work: 100, ..BASE }),
    // If nothing has been found, the solver may show that nothing short exists.
    Solve(0, 50),
    Solve(1, 200),
    Replace(Stage { size: 6, levels: 3, work: 200, ..BASE }),
    Replace(Stage { size: 5, shared: 3, levels: 1, pool: Own, work: 300, ..BASE }),
    Replace(Stage { size: 4, levels: 2, pool: Related, derived: 3, leaves: 6, work: 300, ..BASE }),
    Replace(Stage { size: 6, shared: 1, levels: 2, pool: Own, work: 200, ..BASE }),
    Replace(Stage { size: 7, levels: 3, pool: Own, work: 300, ..BASE }),
    Replace(Stage { size: 6, shared: 2, levels: 2, pool: Own, work: 600, ..BASE }),
    Replace(Stage { size: 7, shared: 1, levels: 3, pool: Own, work: 1200, ..BASE }),
    Edit(ONE, 1000),
    Edit(THREE, 1000),
    Edit(Stage { size: 4, levels: 2, derived: 1, leaves: 6, work: 30, ..BASE }, 2000),
    Replace(Stage { size: 6, shared: 3, levels: 1, pool: Own, work: 2000, ..BASE }),
    Replace(Stage { size: 8, levels: 4, pool: Own, work: 1000, ..BASE }),
    Replace(Stage { size: 7, shared: 2, levels: 2, pool: Own, work: 5000, ..BASE }),
    Replace(Stage { size: 5, shared: 2, levels: 1, leaves: 4, work: 300, ..BASE }),
    Replace(Stage { size: 6, shared: 1, levels: 2, leaves: 4, work: 600, ..BASE }),
    Replace(Stage { size: 8, shared: 1, levels: 3, pool: Own, work: 10_000, ..BASE }),
    Solve(2, 2000),
    Replace(Stage { size: 6, shared: 2, levels: 2, leaves: 4, work: 5000, ..BASE }),
    Replace(Stage { size: 7, shared: 1, levels: 3, leaves: 4, work: 10_000, ..BASE }),
    Replace(Stage { size: 7, shared: 3, levels: 2, pool: Own, work: 30_000, ..BASE }),
    Replace(Stage { size: 8, shared: 2, levels: 3, pool: Own, work: 50_000, ..BASE }),
    Edit(Stage { size: 5, shared: 1, levels: 2, leaves: 6, work: 500, ..BASE }, 20000),
    Solve(3, 20000),
    Replace(Stage { size: 7, shared: 4, levels: 1, leaves: 4, work: 100_000, ..BASE }),
    Replace(Stage { size: 8, shared: 3, levels: 2, leaves: 4, work: 1_000_000, ..BASE }),
    Replace(Stage { size: 9, shared: 4, levels: 2, leaves: 4, work: 10_000_000, ..BASE }),
];

pub fn steps(effort: Effort) -> &'static [Step] {
    match effort {
        Effort::Quick => &[Replace(REUSE), Replace(ONE)],
        Effort::Normal => &[Replace(REUSE), Replace(ONE), Replace(TWO), Replace(THREE), Edit(ONE, 20)],
        Effort::Deep => DEEP,
    }
}
