//! A function under optimization, with the analyses of its control flow.

use std::cell::OnceCell;

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use super::Language;
use super::edit::{each_in, set_incoming};
use crate::analysis::{Cfg, Dominators, Globals, Loop, Loops};
use crate::ir::{Block, Function, Inst, Kind, Type, Value};

pub(super) struct Body<'a> {
    pub function: &'a mut Function,
    /// After changing an edge, call [`Body::update`].
    pub flow: Flow,
    pub globals: &'a Globals<'a>,
    pub language: Language,
    /// The blocks whose address is taken, sorted. They keep their identity.
    pinned: &'a [Block],
}

pub(super) struct Flow {
    pub cfg: Cfg,
    dominators: OnceCell<Dominators>,
    loops: OnceCell<Loops>,
}

impl Flow {
    pub fn new(function: &Function) -> Flow {
        Flow { cfg: Cfg::new(function), dominators: OnceCell::new(), loops: OnceCell::new() }
    }

    /// The reachable blocks, each after those that dominate it.
    pub fn order(&self) -> &[Block] {
        self.cfg.reverse_postorder()
    }

    pub fn dominators(&self) -> &Dominators {
        self.dominators.get_or_init(|| Dominators::new(&self.cfg))
    }

    pub fn loops(&self) -> &Loops {
        self.loops.get_or_init(|| {
            let has_cycle = self.order().iter().any(|&block| self.cfg.closes_cycle(block));
            if has_cycle { Loops::new(&self.cfg, self.dominators()) } else { Loops::default() }
        })
    }

    /// The blocks outside `of` that go to its header, once for each edge.
    pub fn entries(&self, of: Loop) -> Vec<Block> {
        let sources = self.cfg.predecessors(self.loops().header(of)).iter().copied();
        sources.filter(|&from| !self.loops().contains(of, from)).collect()
    }
}

impl<'a> Body<'a> {
    /// Unless it is edited in place, every block of a body is reachable or pinned.
    pub fn new(function: &'a mut Function, globals: &'a Globals, language: Language, pinned: &'a [Block]) -> Self {
        let mut body = Body { flow: Flow::new(function), function, globals, language, pinned };
        if body.may_change_edges() && body.has_unreachable_code() {
            body.prune();
        }
        body
    }

    pub fn may_change_edges(&self) -> bool {
        !self.language.edits_in_place
    }

    pub fn has_unreachable_code(&self) -> bool {
        self.function.blocks().count() != self.flow.order().len()
    }

    pub fn is_pinned(&self, block: Block) -> bool {
        self.pinned.binary_search(&block).is_ok()
    }

    /// Renews the analyses, and removes the blocks that are no longer reached and the phis' entries for edges that
    /// are gone. Entries for new edges are the caller's to add.
    pub fn update(&mut self) {
        self.flow = Flow::new(self.function);
        self.prune();
    }

    /// [`Body::update`] if there were any `changes`, which it gives back.
    pub fn update_after(&mut self, changes: usize) -> usize {
        if changes > 0 {
            self.update();
        }
        changes
    }

    /// The second half of [`Body::update`].
    pub fn prune(&mut self) {
        let (function, cfg) = (&mut *self.function, &self.flow.cfg);
        let mut edges = SecondaryMap::<Block, u32>::new();
        for &block in cfg.reverse_postorder() {
            let predecessors = cfg.predecessors(block);
            let stale = function.phis(block).filter(|&phi| function.args(phi).len() != predecessors.len());
            for phi in stale.collect::<SmallVec<_, 4>>() {
                predecessors.iter().for_each(|&from| edges[from] += 1);
                let mut is_left = |from| edges[from].checked_sub(1).map(|fewer| edges[from] = fewer).is_some();
                let kept: Vec<_> = function.incoming(phi).filter(|&(from, _)| is_left(from)).collect();
                debug_assert_eq!(kept.len(), predecessors.len(), "an edge has no entry in a phi");
                set_incoming(function, phi, &kept);
            }
        }
        for block in function.blocks().filter(|&block| !cfg.is_reachable(block)).collect::<Vec<_>>() {
            while let Some(last) = function.terminator(block) {
                function.remove(last);
            }
            function.successors_mut(block).clear();
            if self.pinned.binary_search(&block).is_ok() {
                function.append(block, Inst::new(Kind::Unreachable, Type::Void), &[]);
            }
        }
    }

    /// Runs `visit` on each reachable instruction, operands first. It may remove that one, or add some before it.
    /// Gives the number of times that it said yes.
    pub fn each(&mut self, mut visit: impl FnMut(&mut Function, Value) -> bool) -> usize {
        self.flow.order().iter().map(|&block| each_in(self.function, block, &mut visit)).sum()
    }

    /// Whether the edges from `block` can be given another target.
    pub fn can_redirect(&self, block: Block) -> bool {
        let last = self.function.terminator(block).map(|last| &self.function[last].kind);
        matches!(last, Some(Kind::Jump | Kind::Branch | Kind::Switch(_)))
    }
}
