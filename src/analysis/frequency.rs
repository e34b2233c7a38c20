//! A guess at how often each block runs, from the shape of the control flow alone.

use cranelift_entity::SecondaryMap;

use super::{Cfg, Loops};
use crate::ir::{Block, Function};

/// How many times a loop is taken to go round.
const TRIPS: f64 = 8.0;

/// Estimated executions for each run of a function.
pub struct Frequencies<'a> {
    loops: &'a Loops,
    blocks: SecondaryMap<Block, f64>,
    /// How often an edge of weight 1 leaves each block.
    units: SecondaryMap<Block, f64>,
}

impl<'a> Frequencies<'a> {
    /// The estimates for `function`.
    pub fn new(function: &Function, cfg: &Cfg, loops: &'a Loops) -> Self {
        let mut frequencies = Frequencies { loops, blocks: SecondaryMap::new(), units: SecondaryMap::new() };
        frequencies.blocks[function.entry()] = 1.0;
        for &block in cfg.reverse_postorder() {
            if loops.innermost(block).is_some_and(|inner| loops.header(inner) == block) {
                frequencies.blocks[block] = (frequencies.blocks[block] * TRIPS).min(f32::MAX.into());
            }
            let total: f64 = function.successors(block).iter().map(|&to| frequencies.weight(block, to)).sum();
            frequencies.units[block] = frequencies.blocks[block] / total;
            for &to in function.successors(block).iter().filter(|&&to| cfg.position(to) > cfg.position(block)) {
                frequencies.blocks[to] += frequencies.edge(block, to);
            }
        }
        frequencies
    }

    /// How often `block` runs.
    pub fn block(&self, block: Block) -> f64 {
        self.blocks[block]
    }

    /// How often control passes along one edge.
    pub fn edge(&self, from: Block, to: Block) -> f64 {
        self.units[from] * self.weight(from, to)
    }

    fn weight(&self, from: Block, to: Block) -> f64 {
        let leaves = self.loops.innermost(from).is_some_and(|inner| !self.loops.contains(inner, to));
        if leaves { 1.0 } else { TRIPS - 1.0 }
    }
}
