//! Finding the cheapest equivalent of a fragment.
//!
//! A proof takes milliseconds and a test nanoseconds. So candidates are compared with the fragment on a few dozen tests,
//! and the solver sees little but the answer. Take `(x | y) - (x ^ y)`, on three tests:
//!
//! ```text
//! x = 12 5 7    y = 10 3 7    wanted = 8 1 7
//! ```
//!
//! 1. The `site` is the value to replace, and says what a replacement may be built from: `x`, `y`, `x | y`, `x ^ y`.
//!    Its values on the tests are the `goal`.
//! 2. A `bank` holds small expressions over those, built from the bottom up, one for each list of values.
//! 3. The `descent` works from the top down. Every set bit of the goal is set in `x`, so the last operation may be
//!    `x & ?`. That leaves a weaker goal for `?`, which `y` in the bank meets.
//! 4. The `checker` runs `x & y` on hundreds more tests and then asks the solver. A counterexample becomes a test, and
//!    the search starts again. A proof lowers the cost to beat.
//!
//! A `stage` is one such pass, over programs of one size and shape; `sharing` lets them use a value twice. `steps`
//! lists the stages in order, among `edit`s of the fragment and the solver's own `synthesis`. `turns` takes the steps
//! within a `budget`, and `threads` divides them.
//!
//! All that is for scalar integers. A fragment with floats or vectors goes to the `typed` search.

mod bank;
mod budget;
mod checker;
mod descent;
mod edit;
mod goal;
mod kernels;
mod op_set;
mod options;
mod outcome;
mod repair;
mod sharing;
mod site;
mod stage;
mod steps;
mod synthesis;
mod threads;
mod turns;
mod typed;

pub use budget::Limit;
pub use op_set::{OpSet, UnknownOp};
pub use options::{Effort, Options};
pub use outcome::{Outcome, RuledOut};

use crate::ir::Fragment;
use crate::prove::Prover;

/// Names what searching and generalizing can find. Raise it with any change that lets them find more: `learn` then
/// searches again the fragments that it has on record.
pub const VERSION: u32 = 3;

/// Looks for the cheapest replacement of the fragment's root. New operations carry no flags.
pub fn search(fragment: &Fragment, options: &Options, prover: &mut Prover) -> Outcome {
    let scalar = |fragment: &Fragment, options: &Options, prover: &mut Prover| {
        threads::run(fragment, &Options { ops: options.ops.and(OpSet::INTEGER), ..options.clone() }, prover)
    };
    match fragment.graph.is_integer() {
        true => scalar(fragment, options, prover),
        false => typed::run(fragment, options, prover, scalar),
    }
}
