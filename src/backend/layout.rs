//! The order of blocks: chains that fall through along the most frequent edges (Pettis and Hansen).

use cranelift_entity::SecondaryMap;

use crate::x86::code::{Exit, Label, MachineBlocks};

/// A chain that runs less often than this for each call goes to the end.
const COLD: f32 = 0.01;

/// Falling through saves a whole instruction on a jump, but on a branch only the taking of it.
const JUMP_WEIGHT: f32 = 1.5;

/// Reorders `order`, in which the entry is first and every loop is contiguous.
pub fn lay_out(blocks: &MachineBlocks, order: &[Label]) -> Vec<Label> {
    let mut positions = SecondaryMap::<Label, usize>::with_capacity(blocks.len());
    order.iter().enumerate().for_each(|(position, &label)| positions[label] = position);
    let mut edges: Vec<(f32, usize, usize)> = Vec::with_capacity(2 * order.len());
    for (from, block) in order.iter().map(|&label| &blocks[label]).enumerate() {
        // A branch that closes a loop is best taken, with the loop's exit falling through.
        let closes_loop = |target: Label| match blocks[target].exit {
            _ if positions[target] <= from => true,
            Exit::Jump(next) => {
                positions[next] <= from && positions[target] == from + 1 && is_only_moves(blocks, target)
            }
            _ => false,
        };
        match block.exit {
            Exit::Jump(target) => edges.push((JUMP_WEIGHT * block.frequency, from, positions[target])),
            Exit::Branch(_, targets) => {
                for (target, share) in targets.into_iter().zip([block.taken, 1.0 - block.taken]) {
                    edges.push((
                        if closes_loop(target) { 0.0 } else { share * block.frequency },
                        from,
                        positions[target],
                    ));
                }
            }
            _ => {}
        }
    }
    edges.sort_by(|a, b| b.0.total_cmp(&a.0));

    // Each end of a chain knows the other.
    let mut other_end: Vec<usize> = (0..order.len()).collect();
    let (mut next, mut is_head) = (vec![None; order.len()], vec![true; order.len()]);
    for (_, from, to) in edges {
        if next[from].is_none() && is_head[to] && to != 0 && other_end[from] != to {
            let (head, tail) = (other_end[from], other_end[to]);
            (next[from], is_head[to], other_end[head], other_end[tail]) = (Some(to), false, tail, head);
        }
    }
    let chain = |head| std::iter::successors(Some(head), |&at: &usize| next[at]);
    let mut heads: Vec<usize> = (0..order.len()).filter(|&position| is_head[position]).collect();
    heads.sort_by_cached_key(|&head| {
        (head != 0 && chain(head).all(|at| blocks[order[at]].frequency < COLD), chain(head).min())
    });
    heads.into_iter().flat_map(chain).map(|position| order[position]).collect()
}

fn is_only_moves(blocks: &MachineBlocks, label: Label) -> bool {
    blocks[label].insts.iter().all(|machine| machine.inst.mnemonic() == iced_x86::Mnemonic::Mov)
}
