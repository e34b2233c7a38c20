//! Fewer jumps and less code on the edges that allocation leaves moves on.

use std::hash::BuildHasher;

use cranelift_entity::SecondaryMap;
use iced_x86::{Mnemonic, OpKind};
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::x86::code::{Exit, Label, MachineBlock, MachineBlocks, MachineInst, RegSet, Role};

/// The most moves that are made on both ways out of a branch, to save a jump on one.
const MAX_HOISTED: usize = 2;

/// A block that runs less often than this for each call may take one more jump, or make a needless move.
const SELDOM: f32 = 0.5;

/// How likely an edge must be, for each of its moves, to have them made before the branch.
const SHARE_FOR_MOVE: f32 = 0.3;

/// How many last instructions the two have in common. No flags are live before those, as on entry to any block.
fn common_tail(first: &[MachineInst], second: &[MachineInst]) -> usize {
    let shared = first.iter().rev().zip(second.iter().rev()).take_while(|(one, other)| one == other);
    let (mut common, mut flags_are_live) = (0, false);
    for (count, (machine, _)) in (1..).zip(shared) {
        flags_are_live = machine.inst.rflags_read() != 0 || flags_are_live && machine.inst.rflags_modified() == 0;
        common = if flags_are_live { common } else { count };
    }
    common
}

/// Where blocks go to one place and end alike, keeps one copy of that end. Tells whether any might have.
pub fn merge_tails(blocks: &mut MachineBlocks, order: &mut Vec<Label>) -> bool {
    let mut groups = FxHashMap::<_, Vec<Label>>::default();
    for &label in &order[1..] {
        if let (&Exit::Jump(target), Some(last)) = (&blocks[label].exit, blocks[label].insts.last()) {
            groups.entry((target, FxBuildHasher.hash_one(last.inst))).or_default().push(label);
        }
    }
    let mut groups: Vec<_> = groups.into_values().filter(|group| group.len() > 1).collect();
    if groups.is_empty() {
        return false;
    }
    groups.sort_unstable();
    let mut added = SecondaryMap::<Label, Vec<Label>>::new();
    for mut group in groups {
        // Blocks with the longest common ends become neighbours.
        let backwards = |label: Label| blocks[label].insts.iter().rev().map(|it| FxBuildHasher.hash_one(it.inst));
        group.sort_by_cached_key(|&label| backwards(label).collect::<Vec<_>>());
        let (mut kept, mut anchor) = (group[0], group[0]);
        for &other in &group[1..] {
            let common = common_tail(&blocks[kept].insts, &blocks[other].insts);
            let [is_all_kept, is_all_other] = [kept, other].map(|label| blocks[label].insts.len() == common);
            let is_seldom = blocks[other].frequency.min(blocks[kept].frequency) < SELDOM;
            let is_worth_it = is_all_kept && is_all_other
                || is_seldom && (common > 1 || common == 1 && (is_all_kept || is_all_other));
            if !is_worth_it {
                (kept, anchor) = (other, other);
                continue;
            }
            if !is_all_kept {
                let start = blocks[kept].insts.len() - common;
                let insts = blocks[kept].insts.split_off(start);
                let tail = blocks.push(MachineBlock { insts, exit: blocks[kept].exit.clone(), ..blocks[kept] });
                (blocks[kept].exit, kept) = (Exit::Jump(tail), tail);
                added[anchor].push(tail);
            }
            blocks[kept].frequency += blocks[other].frequency;
            let block = &mut blocks[other];
            block.insts.truncate(block.insts.len() - common);
            block.exit = Exit::Jump(kept);
        }
    }
    *order = order.iter().flat_map(|label| std::iter::once(label).chain(&added[*label])).copied().collect();
    true
}

fn is_move(machine: &MachineInst) -> bool {
    machine.role == Role::Plain
        && machine.inst.mnemonic() == Mnemonic::Mov
        && !machine.inst.op_kinds().any(|kind| kind == OpKind::Memory)
}

/// Empties each block of a few moves after a branch, if they are harmless before the branch's comparison.
/// `live_in` is what each block needs. Tells whether it emptied any.
pub fn hoist_moves(blocks: &mut MachineBlocks, order: &[Label], live_in: &SecondaryMap<Label, RegSet>) -> bool {
    let mut has_emptied = false;
    let mut entries = SecondaryMap::<Label, u32>::with_capacity(blocks.len());
    order.iter().flat_map(|&label| blocks[label].exit.successors()).for_each(|&next| entries[next] += 1);
    for &label in order {
        let block = &blocks[label];
        let (&Exit::Branch(_, [first, second]), Some(&test)) = (&block.exit, block.insts.last()) else { continue };
        let can_empty = |&(edge, other, share): &(Label, Label, f32)| {
            let MachineBlock { insts, exit, .. } = &blocks[edge];
            let needed = live_in[other] | test.reads;
            matches!(exit, Exit::Jump(_))
                && entries[edge] == 1
                && (1..=MAX_HOISTED).contains(&insts.len())
                && (block.frequency < SELDOM || share >= SHARE_FOR_MOVE * insts.len() as f32)
                && insts.iter().all(|machine| is_move(machine) && !machine.writes.meets(needed))
        };
        let sides = [(first, second, block.taken), (second, first, 1.0 - block.taken)];
        if matches!(test.inst.mnemonic(), Mnemonic::Cmp | Mnemonic::Test)
            && let Some((edge, ..)) = sides.into_iter().find(can_empty)
        {
            let moves = std::mem::take(&mut blocks[edge].insts);
            let block = &mut blocks[label];
            moves.iter().for_each(|machine| block.live_out |= machine.writes);
            let last = block.insts.len() - 1;
            block.insts.splice(last..last, moves);
            has_emptied = true;
        }
    }
    has_emptied
}
