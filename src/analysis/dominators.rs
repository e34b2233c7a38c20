//! The dominator tree, by Georgiadis's semi-NCA algorithm.

use cranelift_entity::SecondaryMap;
use cranelift_entity::packed_option::PackedOption;

use super::Cfg;
use crate::ir::Block;

/// A block's subtree is the blocks at `start..start + size` of the tree's preorder.
#[derive(Clone, Copy, Debug, Default)]
struct TreeNode {
    parent: PackedOption<Block>,
    start: u32,
    size: u32,
}

/// Which blocks lie on every path to which. An unreachable block neither dominates nor is dominated.
#[derive(Clone, Debug, Default)]
pub struct Dominators {
    nodes: SecondaryMap<Block, TreeNode>,
    preorder: Vec<Block>,
}

impl Dominators {
    /// The tree of `cfg`.
    pub fn new(cfg: &Cfg) -> Dominators {
        let order = cfg.reverse_postorder();
        let mut nodes = SecondaryMap::<Block, TreeNode>::new();
        for (index, parent) in immediate_dominators(cfg).into_iter().enumerate().skip(1) {
            nodes[cfg.preorder[index].0].parent = cfg.preorder[parent].0.into();
        }
        for &block in order.iter().rev() {
            nodes[block].size += 1;
            if let Some(parent) = nodes[block].parent.expand() {
                nodes[parent].size += nodes[block].size;
            }
        }
        let mut preorder = order.to_vec();
        let mut next_child = SecondaryMap::<Block, u32>::new();
        for &block in order {
            if let Some(parent) = nodes[block].parent.expand() {
                nodes[block].start = next_child[parent];
                next_child[parent] += nodes[block].size;
            }
            next_child[block] = nodes[block].start + 1;
            preorder[nodes[block].start as usize] = block;
        }
        Dominators { nodes, preorder }
    }

    /// The immediate dominator of `block`. The entry has none.
    pub fn parent(&self, block: Block) -> Option<Block> {
        self.nodes[block].parent.expand()
    }

    /// The blocks that `block` immediately dominates, in reverse postorder.
    pub fn children(&self, block: Block) -> impl Iterator<Item = Block> {
        let mut rest = self.subtree(block).get(1..).unwrap_or_default();
        std::iter::from_fn(move || {
            let &child = rest.first()?;
            rest = &rest[self.nodes[child].size as usize..];
            Some(child)
        })
    }

    /// Whether every path to `b` passes `a`. A block dominates itself. Takes constant time.
    pub fn dominates(&self, a: Block, b: Block) -> bool {
        let (a, b) = (self.nodes[a], self.nodes[b]);
        b.size > 0 && b.start.wrapping_sub(a.start) < a.size
    }

    /// The reachable blocks, each followed at once by those that it dominates.
    pub fn preorder(&self) -> &[Block] {
        &self.preorder
    }

    /// The part of [`Dominators::preorder`] that `block` dominates.
    pub fn subtree(&self, block: Block) -> &[Block] {
        &self.preorder[self.span(block)]
    }

    /// Where [`Dominators::subtree`] lies in [`Dominators::preorder`].
    pub fn span(&self, block: Block) -> std::ops::Range<usize> {
        let TreeNode { start, size, .. } = self.nodes[block];
        start as usize..(start + size) as usize
    }
}

/// The immediate dominator of each block, both as indices into the depth-first preorder.
fn immediate_dominators(cfg: &Cfg) -> Vec<usize> {
    let mut numbers = SecondaryMap::<Block, usize>::new();
    cfg.preorder.iter().enumerate().for_each(|(number, &(block, _))| numbers[block] = number);
    let mut parents: Vec<usize> = cfg.preorder.iter().map(|&(_, parent)| parent as usize).collect();
    let mut semi: Vec<usize> = (0..parents.len()).collect();
    // A forest over the blocks done so far, with the least semidominator on the way to each one's ancestor.
    let (mut ancestors, mut least) = (parents.clone(), semi.clone());
    let mut path = Vec::new();
    for block in (1..parents.len()).rev() {
        for &predecessor in cfg.predecessors(cfg.preorder[block].0) {
            let from = numbers[predecessor];
            let mut top = from;
            while ancestors[top] > block {
                path.push(top);
                top = ancestors[top];
            }
            while let Some(below) = path.pop() {
                least[below] = least[below].min(least[top]);
                ancestors[below] = ancestors[top];
                top = below;
            }
            semi[block] = semi[block].min(least[from]);
        }
        least[block] = semi[block];
    }
    for block in 1..parents.len() {
        while parents[block] > semi[block] {
            parents[block] = parents[parents[block]];
        }
    }
    parents
}
