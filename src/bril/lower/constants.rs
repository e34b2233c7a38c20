//! Chooses the blocks that set a constant: outside every cycle, and on as few paths as still covers its uses.

use std::collections::BTreeMap;

use cranelift_entity::SecondaryMap;

use crate::analysis::{Cfg, Dominators, Frequencies, Loops};
use crate::ir::Block;

/// How many steps up the dominator tree each use pays for. Past that, constants are set in the entry.
const STEPS_PER_USE: usize = 256;

/// Several places must promise to run this much less often than the one that dominates them.
const SPLIT_GAIN: f32 = 0.75;

pub(super) struct Placer<'a> {
    dominators: &'a Dominators,
    frequencies: &'a Frequencies,
    /// The nearest dominator of each block, itself included, that runs at most once.
    acyclic: SecondaryMap<Block, Option<Block>>,
    steps: usize,
}

/// The best places found for the uses that a block dominates.
#[derive(Default)]
struct Cover {
    /// Whether the block itself needs the constant.
    needed: bool,
    places: Vec<Block>,
    cost: f32,
}

impl<'a> Placer<'a> {
    pub fn new(cfg: &Cfg, dominators: &'a Dominators, loops: &Loops, frequencies: &'a Frequencies) -> Self {
        let mut acyclic = SecondaryMap::new();
        // A cycle that is no natural loop lies between the ends of the edges that close it.
        let mut irreducible_until = None;
        for &block in cfg.reverse_postorder() {
            let entering = cfg.predecessors(block).iter().filter(|&&from| !dominators.dominates(block, from));
            irreducible_until = entering.map(|&from| cfg.position(from)).fold(irreducible_until, Option::max);
            let repeats = loops.depth(block) > 0 || irreducible_until >= cfg.position(block);
            acyclic[block] = dominators.parent(block).filter(|_| repeats).map_or(Some(block), |above| acyclic[above]);
        }
        Placer { dominators, frequencies, acyclic, steps: 0 }
    }

    /// Blocks at whose starts to set a constant that `users` need.
    pub fn place(&mut self, users: &[Block]) -> Vec<Block> {
        self.steps += STEPS_PER_USE * users.len();
        let position = |block| self.dominators.span(block).start;
        let mut covers = BTreeMap::<usize, Cover>::new();
        for block in users.iter().filter_map(|&user| self.acyclic[user]) {
            covers.entry(position(block)).or_default().needed = true;
        }
        while let Some((at, mut cover)) = covers.pop_last() {
            let block = self.dominators.preorder()[at];
            let here = self.frequencies.block(block);
            if cover.needed || cover.places.len() > 1 && cover.cost > here * SPLIT_GAIN {
                (cover.places, cover.cost) = (vec![block], here);
            }
            let above = self.dominators.parent(block).and_then(|parent| self.acyclic[parent]);
            let Some(above) = above.filter(|_| !covers.is_empty()) else { return cover.places };
            let Some(steps) = self.steps.checked_sub(cover.places.len()) else { break };
            self.steps = steps;
            let outer = covers.entry(position(above)).or_default();
            outer.cost += cover.cost;
            outer.places.append(&mut cover.places);
        }
        self.dominators.preorder()[..1].to_vec()
    }
}
