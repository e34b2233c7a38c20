//! Dead code removal: whatever no effect depends on goes, cycles of phis and whole loops included.

use cranelift_entity::SecondaryMap;

use super::body::Body;
use super::edit::{add_incoming, jump, phis, redirect, value_from};
use crate::analysis::{Loop, is_counted, is_irreducible};
use crate::ir::{Block, Kind, Value};

pub(super) fn run(body: &mut Body) -> usize {
    instructions(body) + if body.may_change_edges() { loops(body) } else { 0 }
}

fn instructions(body: &mut Body) -> usize {
    let function = &mut *body.function;
    let mut live = SecondaryMap::<Value, bool>::new();
    live.resize(function.values().len());
    let (mut pending, mut removable) = (Vec::new(), Vec::new());
    for block in function.blocks() {
        let is_reachable = body.flow.cfg.is_reachable(block);
        for value in function.insts(block) {
            let kind = &function[value].kind;
            // LLVM's debug records may still name a stack slot.
            let is_named = body.language.edits_in_place && matches!(kind, Kind::Alloca { .. });
            live[value] = !kind.is_removable() || is_named || !is_reachable;
            if live[value] { &mut pending } else { &mut removable }.push(value);
        }
    }
    while let Some(value) = pending.pop() {
        pending.extend(function.args(value).iter().filter(|&&arg| !std::mem::replace(&mut live[arg], true)));
    }
    removable.into_iter().filter(|&value| !live[value]).map(|value| function.remove(value)).count()
}

/// Sends control past each innermost loop that surely ends and leaves nothing behind.
fn loops(body: &mut Body) -> usize {
    let mut count = 0;
    for of in body.flow.loops().iter() {
        let (header, loops) = (body.flow.loops().header(of), body.flow.loops());
        let Some((from, exit)) = idle_exit(body, of) else { continue };
        let entries = body.flow.entries(of);
        // Leaving from one loop straight into the next would make the analyses stale.
        if !entries.iter().all(|&entry| body.can_redirect(entry) && loops.innermost(entry) == loops.parent(of)) {
            continue;
        }
        let bypass = body.function.add_block();
        jump(body.function, bypass, exit);
        for phi in phis(body.function, exit) {
            add_incoming(body.function, phi, bypass, value_from(body.function, phi, from));
        }
        entries.iter().for_each(|&entry| redirect(body.function, entry, header, bypass));
        count += loops.own_blocks(of).iter().map(|&block| body.function.insts(block).count()).sum::<usize>();
    }
    body.update_after(count)
}

/// The only edge out of a loop that can go.
fn idle_exit(body: &Body, of: Loop) -> Option<(Block, Block)> {
    let (function, flow, loops) = (&*body.function, &body.flow, body.flow.loops());
    let is_inside = |value| function.block(value).is_some_and(|block| loops.contains(of, block));
    let is_idle = |value: Value| {
        let kind = &function[value].kind;
        (kind.is_removable() || matches!(kind, Kind::Jump | Kind::Branch | Kind::Switch(_)))
            && function.uses(value).iter().all(|slot| is_inside(slot.user))
    };
    let mut exit = None;
    for &block in loops.own_blocks(of) {
        if !function.insts(block).all(is_idle) || is_irreducible(&flow.cfg, flow.dominators(), block) {
            return None;
        }
        for &to in function.successors(block).iter().filter(|&&to| loops.innermost(to) != Some(of)) {
            if loops.contains(of, to) || flow.cfg.closes_cycle(to) || exit.replace((block, to)).is_some() {
                return None;
            }
        }
    }
    exit.filter(|_| is_counted(function, &flow.cfg, flow.dominators(), loops, of))
}
