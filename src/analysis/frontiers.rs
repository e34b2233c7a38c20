//! Iterated dominance frontiers, in memory that is proportional to the function.
//!
//! The frontiers themselves can be quadratic in size, so none is stored. An edge leads into the frontier of a block if
//! it starts in that block's subtree of the dominator tree, and its target's immediate dominator is above the block.
//! With the edges in preorder, that is a search of one range of a segment tree.

use std::collections::BinaryHeap;

use cranelift_entity::SecondaryMap;

use super::Dominators;
use crate::ir::{Block, Function};

/// Some neighbouring edges.
#[derive(Clone, Copy, Default)]
struct Segment {
    /// The least and the greatest position, in preorder, of the immediate dominator of a target.
    least: usize,
    greatest: usize,
    /// The last query that searched it.
    searched: u32,
}

pub(super) struct Frontiers<'a> {
    dominators: &'a Dominators,
    /// The targets of the edges that are not in the dominator tree, in the preorder of their sources.
    targets: Vec<Block>,
    /// For each position in preorder, and for the end, how many of those edges start before it.
    firsts: Vec<usize>,
    /// Segment `i` is made of `2 * i` and `2 * i + 1`. The second half has the single edges.
    segments: Vec<Segment>,
    /// The last query whose result had each block.
    found: SecondaryMap<Block, u32>,
    query: u32,
}

impl<'a> Frontiers<'a> {
    pub fn new(function: &Function, dominators: &'a Dominators) -> Self {
        let (mut targets, mut firsts, mut edges) = (Vec::new(), vec![0], Vec::new());
        for &from in dominators.preorder() {
            for &to in function.successors(from) {
                if let Some(top) = dominators.parent(to).filter(|&top| top != from) {
                    let position = dominators.span(top).start;
                    targets.push(to);
                    edges.push(Segment { least: position, greatest: position, searched: 0 });
                }
            }
            firsts.push(targets.len());
        }
        let mut segments = edges.repeat(2);
        for index in (1..edges.len()).rev() {
            let (left, right) = (segments[2 * index], segments[2 * index + 1]);
            segments[index].least = left.least.min(right.least);
            segments[index].greatest = left.greatest.max(right.greatest);
        }
        Frontiers { dominators, targets, firsts, segments, found: SecondaryMap::new(), query: 0 }
    }

    /// The iterated frontier of `blocks`, as far as `scope` strictly dominates it.
    pub fn iterated(&mut self, blocks: impl Iterator<Item = Block>, scope: Option<Block>) -> Vec<Block> {
        let dominators = self.dominators;
        let scope = scope.map_or(0..usize::MAX, |scope| dominators.span(scope));
        let starts = blocks.map(|block| dominators.span(block).start);
        let mut pending: BinaryHeap<usize> = starts.filter(|start| scope.contains(start)).collect();
        let (mut joins, mut stack) = (Vec::new(), Vec::new());
        self.query += 1;
        // A block comes after all below it, and wants fewer of their edges, so no segment is searched twice.
        while let Some(start) = pending.pop().filter(|&start| start > scope.start) {
            let end = dominators.span(dominators.preorder()[start]).end;
            let [mut left, mut right] = [start, end].map(|position| self.targets.len() + self.firsts[position]);
            while left < right {
                stack.extend((left % 2 == 1).then_some(left));
                stack.extend((right % 2 == 1).then_some(right - 1));
                (left, right) = (left.div_ceil(2), right / 2);
            }
            while let Some(index) = stack.pop() {
                let Segment { least, greatest, searched } = &mut self.segments[index];
                if *least >= start || *greatest < scope.start || std::mem::replace(searched, self.query) == self.query {
                    continue;
                }
                match index.checked_sub(self.targets.len()).map(|edge| self.targets[edge]) {
                    None => stack.extend([2 * index, 2 * index + 1]),
                    Some(join) if self.found[join] == self.query => {}
                    Some(join) => {
                        self.found[join] = self.query;
                        joins.push(join);
                        pending.push(dominators.span(join).start);
                    }
                }
            }
        }
        joins
    }
}

#[cfg(test)]
mod tests {
    use cranelift_entity::EntityRef;

    use super::*;
    use crate::analysis::Cfg;
    use crate::ir::{Signature, SymbolId, Type};

    #[test]
    fn random_graphs_have_the_frontiers_of_the_definition() {
        let (mut random, mut total) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..500 {
            let signature = Signature { params: Vec::new(), result: Type::Void.into(), variadic: false };
            let mut function = Function::new(SymbolId::new(0), signature);
            let blocks: Vec<Block> = (0..random.usize(2..24)).map(|_| function.add_block()).collect();
            for (index, &block) in blocks.iter().enumerate() {
                let next = blocks.get(index + 1).copied().filter(|_| random.u8(..8) > 0);
                let others = (0..random.usize(..3)).map(|_| blocks[random.usize(1..blocks.len())]);
                function.successors_mut(block).extend(others.chain(next));
            }
            let cfg = Cfg::new(&function);
            let dominators = Dominators::new(&cfg);
            let is_above = |a, b| a != b && dominators.dominates(a, b);
            let is_frontier = |of, join| {
                !is_above(of, join) && cfg.predecessors(join).iter().any(|&from| dominators.dominates(of, from))
            };
            let mut frontiers = Frontiers::new(&function, &dominators);
            for _ in 0..8 {
                let writes: Vec<Block> = blocks.iter().copied().filter(|_| random.u8(..5) == 0).collect();
                let scope = random.choice(cfg.reverse_postorder()).copied().filter(|_| random.bool());
                let mut expected = Vec::new();
                for _ in &blocks {
                    let is_join = |&join: &Block| writes.iter().chain(&expected).any(|&of| is_frontier(of, join));
                    expected = blocks.iter().copied().filter(is_join).collect();
                }
                expected.retain(|&join| scope.is_none_or(|scope| is_above(scope, join)));
                let mut found = frontiers.iterated(writes.iter().copied(), scope);
                found.sort_unstable();
                assert_eq!(found, expected);
                total += found.len();
            }
        }
        assert!(total > 4000);
    }
}
