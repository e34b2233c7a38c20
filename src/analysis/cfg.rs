//! The control-flow graph, as far as the entry reaches.

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use crate::ir::{Block, Function};

/// Predecessors and block orders. It stays valid until an edge changes.
#[derive(Clone, Debug, Default)]
pub struct Cfg {
    predecessors: SecondaryMap<Block, SmallVec<Block, 4>>,
    reverse_postorder: Vec<Block>,
    positions: SecondaryMap<Block, Option<u32>>,
    closes_cycle: SecondaryMap<Block, bool>,
    /// The blocks in depth-first preorder, each with the index here of the block that found it.
    pub(super) preorder: Vec<(Block, u32)>,
}

impl Cfg {
    /// The graph of `function`.
    pub fn new(function: &Function) -> Cfg {
        let mut cfg = Cfg::default();
        if function.block_count() == 0 {
            return cfg;
        }
        cfg.predecessors.resize(function.block_count());
        cfg.positions.resize(function.block_count());
        let entry = function.entry();
        cfg.positions[entry] = Some(0);
        cfg.preorder.push((entry, 0));
        let mut stack = vec![(entry, 0, function.successors(entry).iter())];
        while let Some((block, number, successors)) = stack.last_mut() {
            // Taking the last successor first puts the first one first in reverse postorder.
            let Some(&next) = successors.next_back() else {
                cfg.reverse_postorder.push(*block);
                stack.pop();
                continue;
            };
            cfg.predecessors[next].push(*block);
            if cfg.positions[next].replace(0).is_none() {
                cfg.preorder.push((next, *number));
                stack.push((next, cfg.preorder.len() as u32 - 1, function.successors(next).iter()));
            }
        }
        cfg.reverse_postorder.reverse();
        for (position, &block) in cfg.reverse_postorder.iter().enumerate() {
            cfg.positions[block] = Some(position as u32);
        }
        for &block in &cfg.reverse_postorder {
            if cfg.predecessors[block].iter().any(|&from| cfg.positions[from] >= cfg.positions[block]) {
                cfg.closes_cycle[block] = true;
            }
        }
        cfg
    }

    /// The reachable blocks that go to `block`, once for each edge.
    pub fn predecessors(&self, block: Block) -> &[Block] {
        &self.predecessors[block]
    }

    /// The reachable blocks, each before its successors unless the edge closes a cycle.
    pub fn reverse_postorder(&self) -> &[Block] {
        &self.reverse_postorder
    }

    /// The index of `block` in [`Cfg::reverse_postorder`].
    pub fn position(&self, block: Block) -> Option<u32> {
        self.positions[block]
    }

    /// Whether a path leads from the entry to `block`.
    pub fn is_reachable(&self, block: Block) -> bool {
        self.positions[block].is_some()
    }

    /// Whether an edge into `block` closes a cycle, be it a natural loop or an irreducible one.
    pub fn closes_cycle(&self, block: Block) -> bool {
        self.closes_cycle[block]
    }
}
