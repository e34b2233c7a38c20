//! The stores and loads of spilled values. A loaded copy serves later uses too, as far as a register is free.

use regalloc2::{Block, Function, Inst, VReg};
use smallvec::SmallVec;

use super::live::{Liveness, Mention, Span, Way, points};
use super::pressure::Pressure;
use crate::backend::vcode::{Motion, Transfer, VCode};

/// The most blocks through which a copy is kept for one more use, and through which one is kept for a loop.
const MAX_BLOCKS: [usize; 2] = [24, 128];

/// The most points of one block through which a copy is kept.
const MAX_POINTS: usize = 2000;

/// A copy in a register, which is defined on every path to the end of some block, and live there up to `end`.
#[derive(Clone, Copy)]
struct Held {
    original: VReg,
    copy: VReg,
    end: u32,
}

pub struct Reloader<'a> {
    code: &'a mut VCode,
    liveness: &'a Liveness,
    pressure: Pressure,
    held: Vec<Option<Held>>,
    /// For each block, the one block from which the innermost loop around it is entered.
    preheaders: Vec<Option<Block>>,
    transfers: Vec<Transfer>,
}

fn preheaders(code: &VCode) -> Vec<Option<Block>> {
    let mut open: Vec<(Block, Option<Block>)> = Vec::new();
    let preheader = |block: Block| {
        let before = code.block_preds(block);
        while open.pop_if(|(last, _)| *last < block).is_some() {}
        if let Some(&last) = before.iter().max().filter(|&&last| last >= block) {
            let mut entries = before.iter().copied().filter(|&from| from < block);
            open.push((last, entries.next().filter(|_| entries.next().is_none())));
        }
        open.last()?.1
    };
    (0..code.num_blocks()).map(Block::new).map(preheader).collect()
}

impl<'a> Reloader<'a> {
    pub fn new(code: &'a mut VCode, liveness: &'a Liveness, pressure: Pressure) -> Reloader<'a> {
        let (held, preheaders) = (vec![None; code.num_blocks()], preheaders(code));
        Reloader { code, liveness, pressure, held, preheaders, transfers: Vec::new() }
    }

    /// Spills the registers with these numbers. The first have the first claim on free registers.
    pub fn rewrite(mut self, spilled: &[usize]) {
        for &vreg in spilled {
            for mention in self.liveness.mentions(vreg) {
                let copy = match mention.way {
                    Way::Param | Way::Arg => None,
                    Way::Def => Some(self.store(mention)),
                    Way::Any => self.reuse(mention),
                    Way::Register => {
                        self.reuse(mention).or_else(|| self.hoist(mention)).or_else(|| Some(self.load(mention)))
                    }
                };
                copy.into_iter().for_each(|copy| self.code.rename(Inst(mention.point / 2), mention.operand, copy));
            }
        }
        self.separate_phis(spilled);
        self.code.insert(self.transfers);
    }

    /// Copies each argument that is spilled where its parameter is not, or the reverse. regalloc2 would unite them.
    fn separate_phis(&mut self, spilled: &[usize]) {
        let mut is_spilled = vec![false; self.code.vreg_count];
        spilled.iter().for_each(|&vreg| is_spilled[vreg] = true);
        for block in (0..self.code.num_blocks()).map(Block::new) {
            for index in 0..self.code.block(block).args.len() {
                let from = self.code.block(block).args[index];
                let is_store = is_spilled[self.code.block_params(self.code.block_succs(block)[0])[index].vreg()];
                if is_store != is_spilled[from.vreg()] {
                    let motion = if is_store { Motion::Store } else { Motion::Load };
                    self.transfers.push(self.code.copy_argument(block, index, motion));
                }
            }
        }
    }

    fn held(&self, block: Block, original: VReg) -> Option<Held> {
        self.held[block.index()].filter(|held| held.original == original)
    }

    fn new_copy(&mut self, mention: &Mention) -> VReg {
        let copy = self.code.fresh(mention.vreg.class());
        self.held[mention.block.index()] = Some(Held { original: mention.vreg, copy, end: mention.point + 1 });
        copy
    }

    fn store(&mut self, def: &Mention) -> VReg {
        let from = self.new_copy(def);
        self.transfers.push(Transfer { before: Inst(def.point / 2 + 1), motion: Motion::Store, from, to: def.vreg });
        from
    }

    fn load(&mut self, user: &Mention) -> VReg {
        let to = self.new_copy(user);
        self.transfers.push(Transfer { before: Inst(user.point / 2), motion: Motion::Load, from: user.vreg, to });
        to
    }

    /// A copy that is loaded before the loop around `user`, if it can stay in a register throughout.
    fn hoist(&mut self, user: &Mention) -> Option<VReg> {
        let preheader = self.preheaders[user.block.index()]?;
        if self.code.block(user.block).frequency <= self.code.block(preheader).frequency {
            return None;
        }
        let (to, before) = (self.code.fresh(user.vreg.class()), self.code.block_insns(preheader).last());
        let former = self.held[preheader.index()].replace(Held { original: user.vreg, copy: to, end: 2 * before.0 });
        let copy = self.keep(user, MAX_BLOCKS[1]);
        match copy == Some(to) {
            true => self.transfers.push(Transfer { before, motion: Motion::Load, from: user.vreg, to }),
            false => self.held[preheader.index()] = former,
        }
        copy
    }

    fn reuse(&mut self, user: &Mention) -> Option<VReg> {
        self.keep(user, MAX_BLOCKS[0])
    }

    /// The one copy that is held on every path to `user`, if it can stay in a register that far.
    fn keep(&mut self, user: &Mention, limit: usize) -> Option<VReg> {
        let (original, home) = (user.vreg, self.liveness.mentions(user.vreg.vreg())[0].block);
        // A use that needs a register is counted in the pressure already.
        let mut path: SmallVec<(Block, Span), 8> = SmallVec::from([(user.block, 0..user.point)]);
        let (mut copy, mut next) = (None, 0);
        while let Some(&(block, Span { end, .. })) = path.get(next) {
            let start = match self.held(block, original) {
                Some(held) if *copy.get_or_insert(held.copy) == held.copy => held.end.min(end),
                None if block != home => {
                    for &from in self.code.block_preds(block).iter().take(limit + 1) {
                        if !path[1..].iter().any(|(seen, _)| *seen == from) {
                            let start = if from == user.block { user.point } else { 0 };
                            path.push((from, start..points(self.code, from).end));
                        }
                    }
                    points(self.code, block).start.max(path[next].1.start)
                }
                _ => return None,
            };
            let span = start..end;
            if path.len() > limit || span.len() > MAX_POINTS || self.pressure.peak_in(original.class(), &span) >= 0 {
                return None;
            }
            (path[next].1, next) = (span, next + 1);
        }
        let copy = copy?;
        for (block, span) in path {
            self.pressure.add(original.class(), &span, 1);
            let end = span.end + u32::from(block == user.block && span.end == user.point);
            let end = self.held(block, original).map_or(end, |held| held.end.max(end));
            self.held[block.index()] = Some(Held { original, copy, end });
        }
        Some(copy)
    }
}
