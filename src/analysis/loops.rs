//! Natural loops and their nesting. A cycle with several entries is no loop here.

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};

use super::{Cfg, Dominators};
use crate::ir::Block;

/// One of a function's [`Loops`].
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Loop(u32);
entity_impl!(Loop, "loop");

#[derive(Clone, Debug)]
struct LoopData {
    header: Block,
    parent: PackedOption<Loop>,
    depth: u32,
    /// The loops inside this one are numbered from `first` up to it.
    first: Loop,
    own_blocks: Vec<Block>,
}

/// The loop forest of a function.
#[derive(Clone, Debug, Default)]
pub struct Loops {
    loops: PrimaryMap<Loop, LoopData>,
    innermost: SecondaryMap<Block, PackedOption<Loop>>,
}

impl Loops {
    /// The loops of `cfg`.
    pub fn new(cfg: &Cfg, dominators: &Dominators) -> Loops {
        let mut innermost = SecondaryMap::<Block, Option<usize>>::new();
        // Each loop's header and the loops directly inside it; and, as a union-find, its outermost loop so far.
        let (mut found, mut outermost) = (Vec::<(Block, Vec<usize>)>::new(), Vec::new());
        for &header in cfg.reverse_postorder().iter().rev() {
            let latches = cfg.predecessors(header).iter().filter(|&&from| dominators.dominates(header, from));
            let mut pending: Vec<Block> = latches.copied().collect();
            if pending.is_empty() {
                continue;
            }
            let (this, mut children) = (found.len(), Vec::new());
            innermost[header] = Some(this);
            outermost.push(this);
            while let Some(block) = pending.pop() {
                let Some(mut inner) = innermost[block] else {
                    innermost[block] = Some(this);
                    pending.extend(cfg.predecessors(block));
                    continue;
                };
                while outermost[inner] != inner {
                    outermost[inner] = outermost[outermost[inner]];
                    inner = outermost[inner];
                }
                if inner != this {
                    outermost[inner] = this;
                    children.push(inner);
                    pending.extend(cfg.predecessors(found[inner].0));
                }
            }
            found.push((header, children));
        }
        let mut loops = Loops::default();
        let roots = (0..found.len()).filter(|&index| outermost[index] == index);
        let numbers = loops.number_in_postorder(&found, roots);
        for &block in cfg.reverse_postorder() {
            if let Some(index) = innermost[block] {
                loops.innermost[block] = numbers[index].into();
                loops.loops[numbers[index]].own_blocks.push(block);
            }
        }
        loops
    }

    /// Adds the loops of `found` so that each follows those inside it, and gives the number that each got.
    fn number_in_postorder(&mut self, found: &[(Block, Vec<usize>)], roots: impl Iterator<Item = usize>) -> Vec<Loop> {
        let mut numbers = vec![Loop(0); found.len()];
        let mut stack: Vec<_> = roots.map(|root| (root, 1, None)).collect();
        while let Some((index, depth, first)) = stack.pop() {
            let (header, children) = &found[index];
            let Some(first) = first else {
                stack.push((index, depth, Some(self.loops.next_key())));
                stack.extend(children.iter().map(|&child| (child, depth + 1, None)));
                continue;
            };
            let data = LoopData { header: *header, parent: None.into(), depth, first, own_blocks: Vec::new() };
            numbers[index] = self.loops.push(data);
            children.iter().for_each(|&child| self.loops[numbers[child]].parent = numbers[index].into());
        }
        numbers
    }

    /// Every loop, each after those inside it.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = Loop> + use<> {
        self.loops.keys()
    }

    /// The block through which `of` is entered.
    pub fn header(&self, of: Loop) -> Block {
        self.loops[of].header
    }

    /// The loop directly around `of`.
    pub fn parent(&self, of: Loop) -> Option<Loop> {
        self.loops[of].parent.expand()
    }

    /// The blocks of `of` that are in no loop inside it, in reverse postorder.
    pub fn own_blocks(&self, of: Loop) -> &[Block] {
        &self.loops[of].own_blocks
    }

    /// The smallest loop around `block`.
    pub fn innermost(&self, block: Block) -> Option<Loop> {
        self.innermost[block].expand()
    }

    /// Whether `block` is in `outer` or in a loop inside it. Takes constant time.
    pub fn contains(&self, outer: Loop, block: Block) -> bool {
        self.innermost(block).is_some_and(|inner| (self.loops[outer].first..=outer).contains(&inner))
    }

    /// The number of loops around `block`.
    pub fn depth(&self, block: Block) -> u32 {
        self.innermost(block).map_or(0, |inner| self.loops[inner].depth)
    }
}
