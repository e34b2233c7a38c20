//! What can be settled only once registers are known: empty blocks, moves on edges, and liveness.

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use super::edges::{hoist_moves, merge_tails};
use super::vcode::Pools;
use crate::x86::code::{Exit, Label, MachineBlocks, MachineInst, Reference, RegSet};

/// Tidies `blocks`, keeps in `order` those that are still needed, and fills in what is live out of each.
/// Blocks that end alike share that code if `may_merge`.
pub fn tidy(blocks: &mut MachineBlocks, order: &mut Vec<Label>, pools: &mut Pools, preserved: RegSet, may_merge: bool) {
    bypass_empty_blocks(blocks, order, pools);
    if may_merge && merge_tails(blocks, order) {
        bypass_empty_blocks(blocks, order, pools);
    }
    let live_in = find_live_registers(blocks, order);
    if hoist_moves(blocks, order, &live_in) {
        bypass_empty_blocks(blocks, order, pools);
    }
    order.iter().for_each(|&label| blocks[label].live_out |= preserved);
}

fn bypass_empty_blocks(blocks: &mut MachineBlocks, order: &mut Vec<Label>, pools: &mut Pools) {
    let mut destinations = SecondaryMap::<Label, Option<Label>>::with_capacity(blocks.len());
    // An edge back in the order may see its target before that is bypassed too, so an empty loop keeps one block.
    for &label in order[1..].iter().rev() {
        if let (Exit::Jump(target), []) = (&blocks[label].exit, &blocks[label].insts[..]) {
            destinations[label] = Some(destinations[*target].unwrap_or(*target)).filter(|&end| end != label);
        }
    }
    let follow = |label: &mut Label| {
        *label = std::iter::successors(Some(*label), |&at| destinations[at]).last().unwrap_or(*label)
    };
    pools.tables.iter_mut().flatten().for_each(follow);
    pools.addressed.iter_mut().for_each(|(_, label)| follow(label));
    order.retain(|&label| {
        let block = &mut blocks[label];
        block.exit.successors_mut().iter_mut().for_each(follow);
        match block.exit {
            _ if destinations[label].is_some() => block.exit = Exit::Unreachable,
            Exit::Branch(_, [first, second]) if first == second => block.exit = Exit::Jump(first),
            _ => {}
        }
        for inst in block.insts.iter_mut().filter(|_| !pools.addressed.is_empty()) {
            if let Some(Reference::Block(label)) = &mut inst.reference {
                follow(label);
            }
        }
        destinations[label].is_none()
    });
}

/// Fills in what is live out of each block, and gives what is live into each.
fn find_live_registers(blocks: &mut MachineBlocks, order: &[Label]) -> SecondaryMap<Label, RegSet> {
    let mut predecessors = SecondaryMap::<Label, SmallVec<Label, 2>>::with_capacity(blocks.len());
    let mut effects = SecondaryMap::<Label, (RegSet, RegSet)>::with_capacity(blocks.len());
    for &label in order {
        let block = &mut blocks[label];
        block.exit.successors().iter().for_each(|&next| predecessors[next].push(label));
        let combine = |(reads, writes), inst: &MachineInst| (reads | (inst.reads - writes), writes | inst.writes);
        effects[label] = block.insts.iter().fold((RegSet(0), RegSet(0)), combine);
    }
    let (mut pending, mut needs) = (order.to_vec(), SecondaryMap::with_capacity(blocks.len()));
    while let Some(label) = pending.pop() {
        let (reads, writes) = effects[label];
        let live_in = reads | (blocks[label].live_out - writes);
        needs[label] = live_in;
        for &from in &predecessors[label] {
            if live_in - blocks[from].live_out != RegSet(0) {
                blocks[from].live_out |= live_in;
                pending.push(from);
            }
        }
    }
    needs
}
