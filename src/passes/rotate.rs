//! Loop rotation: a loop that tests at its top gets a copy of the test before it, and then tests at its bottom.
//!
//! What is hoisted after that runs only if the body does, and loads in the body become sure to run.

use super::body::Body;
use super::duplicate::{Duplicator, can_duplicate};
use super::edit::ending;
use crate::ir::{Block, Kind};

pub(super) fn run(body: &mut Body) -> usize {
    let size_limit = if body.language.counts_instructions { 48 } else { 12 };
    let (loops, cfg, mut duplicator) = (body.flow.loops(), &body.flow.cfg, Duplicator::default());
    for of in loops.iter() {
        let (function, header) = (&*body.function, loops.header(of));
        let is_inside = |block: &Block| loops.contains(of, *block);
        let exits = |block: Block| !function.successors(block).iter().all(is_inside);
        let (latches, entries): (Vec<Block>, Vec<Block>) =
            cfg.predecessors(header).iter().partition(|from| is_inside(from));
        // The block after the test becomes the header, so it must not head an inner loop already.
        let is_plain = |&next: &Block| !is_inside(&next) || cfg.predecessors(next).len() == 1;
        if duplicator.is_untouched(header)
            && *ending(function, header) == Kind::Branch
            && exits(header)
            && !latches.into_iter().any(exits)
            && function.successors(header).iter().all(is_plain)
            && entries.iter().all(|&entry| body.can_redirect(entry))
            && can_duplicate(body, header, size_limit)
        {
            duplicator.copy(body.function, header, &entries, None);
        }
    }
    duplicator.finish(body)
}
