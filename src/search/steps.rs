//! The order in which candidates are tried: short and likely ones first.

use super::Effort;
use super::seed::Pool::{self, Combined, Lean, Own, Related};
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

const fn stage(
    size: usize,
    shared: usize,
    levels: usize,
    pool: Pool,
    derived: usize,
    max_leaves: usize,
    work: u64,
) -> Stage {
    Stage { size, shared, levels, pool, is_rich: false, derived, max_leaves, work }
}

const fn rich(stage: Stage) -> Stage {
    Stage { is_rich: true, ..stage }
}

const REUSE: Stage = stage(0, 0, 0, Lean, 0, 1000, 10);
const ONE: Stage = stage(1, 0, 0, Lean, 1, 64, 10);
const TWO: Stage = rich(stage(2, 0, 1, Related, 2, 10, 3));
const THREE: Stage = stage(3, 0, 1, Related, 3, 8, 3);

#[rustfmt::skip]
const DEEP: &[Step] = &[
    Replace(REUSE),
    Replace(ONE),
    //           size shared levels pool derived leaves work
    Replace(rich(stage(2, 0, 1, Combined, 2, 32, 50))),
    Replace(stage(2, 1, 0, Related, 1, 8, 20)),
    Replace(stage(3, 0, 2, Lean, 1, 6, 50)),
    Replace(stage(3, 0, 1, Combined, 0, 4, 30)),
    Replace(stage(3, 1, 1, Lean, 2, 6, 50)),
    Replace(rich(stage(3, 0, 1, Combined, 4, 12, 100))),
    Replace(stage(4, 0, 2, Lean, 1, 4, 100)),
    Replace(stage(4, 1, 1, Lean, 0, 4, 50)),
    Replace(stage(4, 2, 1, Lean, 0, 4, 50)),
    Replace(rich(stage(3, 0, 2, Related, 2, 6, 200))),
    Edit(ONE, 100),
    Edit(TWO, 100),
    Edit(THREE, 200),
    Replace(stage(5, 0, 2, Lean, 0, 0, 100)),
    Replace(stage(5, 1, 2, Lean, 0, 0, 100)),
    Replace(stage(5, 2, 1, Own, 0, 0, 100)),
    Solve(0, 50),
    Solve(1, 200),
    Replace(stage(6, 0, 3, Lean, 0, 0, 200)),
    Replace(stage(5, 3, 1, Own, 0, 0, 300)),
    Replace(stage(4, 0, 2, Related, 3, 6, 300)),
    Replace(stage(6, 1, 2, Own, 0, 0, 200)),
    Replace(stage(7, 0, 3, Own, 0, 0, 300)),
    Replace(stage(6, 2, 2, Own, 0, 0, 600)),
    Replace(stage(7, 1, 3, Own, 0, 0, 1200)),
    Edit(ONE, 1000),
    Edit(THREE, 1000),
    Edit(stage(4, 0, 2, Lean, 1, 6, 30), 2000),
    Replace(stage(6, 3, 1, Own, 0, 0, 2000)),
    Replace(stage(8, 0, 4, Own, 0, 0, 1000)),
    Replace(stage(7, 2, 2, Own, 0, 0, 5000)),
    Replace(stage(5, 2, 1, Lean, 0, 4, 300)),
    Replace(stage(6, 1, 2, Lean, 0, 4, 600)),
    Replace(stage(8, 1, 3, Own, 0, 0, 10000)),
    Solve(2, 2000),
    Replace(stage(6, 2, 2, Lean, 0, 4, 5000)),
    Replace(stage(7, 1, 3, Lean, 0, 4, 10000)),
    Replace(stage(7, 3, 2, Own, 0, 0, 30000)),
    Replace(stage(8, 2, 3, Own, 0, 0, 50000)),
    Edit(stage(5, 1, 2, Lean, 0, 6, 500), 20000),
    Solve(3, 20000),
    Replace(stage(7, 4, 1, Lean, 0, 4, 100000)),
    Replace(stage(8, 3, 2, Lean, 0, 4, 1000000)),
    Replace(stage(9, 4, 2, Lean, 0, 4, 10000000)),
];

pub fn steps(effort: Effort) -> &'static [Step] {
    match effort {
        Effort::Quick => &[Replace(REUSE), Replace(ONE)],
        Effort::Normal => &[Replace(REUSE), Replace(ONE), Replace(TWO), Replace(THREE), Edit(ONE, 20)],
        Effort::Deep => DEEP,
    }
}
