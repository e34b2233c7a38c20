//! Where each virtual register is mentioned, and where it is live.
//!
//! Instruction `i` of the allocator's order reads at point `2 * i` and writes at point `2 * i + 1`.

use std::ops::Range;

use regalloc2::{Block, Function, OperandConstraint, OperandKind, VReg};

use crate::backend::vcode::VCode;

/// Consecutive points.
pub type Span = Range<u32>;

/// How an instruction or a block mentions a register.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Way {
    Def,
    /// A parameter of the block.
    Param,
    /// A use that needs a register.
    Register,
    /// A use that a spill slot can serve.
    Any,
    /// An argument for the next block.
    Arg,
}

#[derive(Clone, Copy)]
pub struct Mention {
    pub vreg: VReg,
    pub way: Way,
    pub block: Block,
    pub point: u32,
    /// Its place among the instruction's operands.
    pub operand: u32,
}

pub struct Liveness {
    /// In order of register, then of point, so that each register's definition comes first.
    mentions: Vec<Mention>,
    first_mentions: Vec<u32>,
    spans: Vec<Span>,
    first_spans: Vec<u32>,
}

/// The points of `block`.
pub fn points(code: &VCode, block: Block) -> Span {
    let insts = code.block_insns(block);
    2 * insts.first().0..2 * insts.last().0 + 2
}

fn each_mention(code: &VCode, mut visit: impl FnMut(Mention)) {
    for block in (0..code.num_blocks()).map(Block::new) {
        let mut visit = |vreg, way, point, operand| visit(Mention { vreg, way, block, point, operand });
        let Span { start, end } = points(code, block);
        code.block(block).params.iter().for_each(|&param| visit(param, Way::Param, start, 0));
        for inst in code.block_insns(block).iter() {
            for (index, operand) in (0..).zip(code.inst_operands(inst)) {
                match (operand.kind(), operand.constraint()) {
                    (OperandKind::Def, _) => visit(operand.vreg(), Way::Def, 2 * inst.0 + 1, index),
                    (_, OperandConstraint::Any) => visit(operand.vreg(), Way::Any, 2 * inst.0, index),
                    _ => visit(operand.vreg(), Way::Register, 2 * inst.0, index),
                }
            }
        }
        code.block(block).args.iter().for_each(|&arg| visit(arg, Way::Arg, end - 2, 0));
    }
}

impl Liveness {
    pub fn new(code: &VCode) -> Liveness {
        let mut first_mentions = vec![0; code.vreg_count + 2];
        each_mention(code, |mention| first_mentions[mention.vreg.vreg() + 2] += 1);
        (1..first_mentions.len()).for_each(|index| first_mentions[index] += first_mentions[index - 1]);
        let blank = Mention { vreg: VReg::invalid(), way: Way::Def, block: Block(0), point: 0, operand: 0 };
        let mut mentions = vec![blank; first_mentions[code.vreg_count + 1] as usize];
        each_mention(code, |mention| {
            let next = &mut first_mentions[mention.vreg.vreg() + 1];
            mentions[*next as usize] = mention;
            *next += 1;
        });
        let mut this = Liveness { mentions, first_mentions, spans: Vec::new(), first_spans: vec![0] };
        // For each block, the last register that was live in it, and up to which point.
        let mut ends = vec![(usize::MAX, 0); code.num_blocks()];
        let (mut blocks, mut pending) = (Vec::new(), Vec::new());
        for vreg in 0..code.vreg_count {
            if let Some(&def) = this.mentions(vreg).first() {
                for mention in this.mentions(vreg) {
                    pending.push((mention.block, mention.point + 1));
                    while let Some((block, end)) = pending.pop() {
                        let seen = &mut ends[block.index()];
                        if seen.0 != vreg {
                            *seen = (vreg, end);
                            blocks.push(block);
                            let before = if block == def.block { &[] } else { code.block_preds(block) };
                            pending.extend(before.iter().map(|&from| (from, points(code, from).end)));
                        }
                        seen.1 = seen.1.max(end);
                    }
                }
                blocks.sort_unstable();
                let own = this.spans.len();
                for block in blocks.drain(..) {
                    let start = if block == def.block { def.point } else { points(code, block).start };
                    match this.spans[own..].last_mut() {
                        Some(last) if last.end == start => last.end = ends[block.index()].1,
                        _ => this.spans.push(start..ends[block.index()].1),
                    }
                }
            }
            this.first_spans.push(this.spans.len() as u32);
        }
        this
    }

    /// Those of the register with this number, in order. There are none if selection dropped it.
    pub fn mentions(&self, vreg: usize) -> &[Mention] {
        &self.mentions[self.first_mentions[vreg] as usize..self.first_mentions[vreg + 1] as usize]
    }

    /// Where the register with this number is live, in order.
    pub fn spans(&self, vreg: usize) -> &[Span] {
        &self.spans[self.first_spans[vreg] as usize..self.first_spans[vreg + 1] as usize]
    }

    /// Where it is live but could be in memory.
    pub fn gaps(&self, vreg: usize, mut visit: impl FnMut(Span)) {
        let needs_register = |mention: &&Mention| matches!(mention.way, Way::Def | Way::Register);
        let mut needs = self.mentions(vreg).iter().filter(needs_register).map(|mention| mention.point).peekable();
        for &Span { mut start, end } in self.spans(vreg) {
            while start < end {
                let stop = needs.next_if(|&point| point < end).unwrap_or(end);
                if start < stop {
                    visit(start..stop);
                }
                start = stop + 1;
            }
        }
    }
}
