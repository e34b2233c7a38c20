//! Cuts very large families of phis apart with copies.
//!
//! regalloc2 joins an argument to its parameter by copying the ranges of all that it has joined to the argument so
//! far, and frees none. Along thousands of phis, that takes quadratic time and memory.

use regalloc2::{Block, Function, Inst, OperandConstraint, VReg};

use crate::backend::vcode::{Motion, VCode};

/// The most phis that the allocator may join.
const MAX_PHIS: u32 = 500;

/// Registers that the allocator may join, as a union-find forest.
struct Families {
    parents: Vec<usize>,
    /// For each root, the phis in its family.
    phis: Vec<u32>,
}

impl Families {
    fn root(&mut self, vreg: VReg) -> usize {
        let mut member = vreg.vreg();
        while self.parents[member] != member {
            self.parents[member] = self.parents[self.parents[member]];
            member = self.parents[member];
        }
        member
    }

    /// Tells whether the two are now in one family.
    fn join(&mut self, first: VReg, second: VReg) -> bool {
        let (first, second) = (self.root(first), self.root(second));
        let phis = self.phis[first] + self.phis[second];
        if first != second && phis <= MAX_PHIS {
            (self.parents[second], self.phis[first]) = (first, phis);
        }
        self.parents[second] == first
    }
}

pub fn sever(code: &mut VCode) {
    let blocks = (0..code.num_blocks()).map(Block::new);
    let params = || blocks.clone().flat_map(|block| code.block_params(block));
    if params().count() <= MAX_PHIS as usize {
        return;
    }
    let mut families = Families { parents: (0..code.vreg_count).collect(), phis: vec![0; code.vreg_count] };
    params().for_each(|param| families.phis[param.vreg()] = 1);
    for operands in (0..code.num_insts()).map(|inst| code.inst_operands(Inst::new(inst))) {
        for operand in operands {
            if let OperandConstraint::Reuse(input) = operand.constraint() {
                families.join(operands[input].vreg(), operand.vreg());
            }
        }
    }
    let mut transfers = Vec::new();
    for block in blocks {
        for index in 0..code.block(block).args.len() {
            let from = code.block(block).args[index];
            if !families.join(code.block_params(code.block_succs(block)[0])[index], from) {
                transfers.push(code.copy_argument(block, index, Motion::Pass));
            }
        }
    }
    code.insert(transfers);
}
