//! Control-flow clean-up: branches that decide nothing, blocks that do nothing, and chains of blocks.

use cranelift_entity::SecondaryMap;

use super::body::Body;
use super::edit::{
    add_incoming, each_in, ending, is_phi, jump, phis, redirect, rename_incoming, replace, terminator, value_from,
};
use crate::ir::{Block, Function, Kind, Op, Value};

/// Blocks with more edges than this are not joined, because the phis would be searched once for each.
const JOIN_LIMIT: usize = 256;

pub(super) fn run(body: &mut Body) -> usize {
    skip_empty(body) + fold_branches(body) + merge_chains(body) + merge_joins(body)
}

/// Where the branch or switch of `block` goes if its operand is `constant`.
pub(super) fn taken(function: &Function, block: Block, constant: Value) -> Option<Block> {
    let bits = function.as_int(constant)?;
    let index = match ending(function, block) {
        Kind::Branch => usize::from(bits == 0),
        Kind::Switch(cases) => cases.iter().position(|&case| case == bits).map_or(0, |index| index + 1),
        _ => return None,
    };
    Some(function.successors(block)[index])
}

/// Makes a jump of each branch that has one outcome, and exchanges the targets of one on a negation.
pub(super) fn fold_branches(body: &mut Body) -> usize {
    let (function, mut count) = (&mut *body.function, 0);
    for &block in body.flow.order() {
        let last = terminator(function, block);
        if !matches!(function[last].kind, Kind::Branch | Kind::Switch(_)) {
            continue;
        }
        let (condition, targets) = (function.args(last)[0], function.successors(block));
        let only = targets.iter().all(|&to| to == targets[0]).then_some(targets[0]);
        if let Some(to) = only.or_else(|| taken(function, block, condition)) {
            jump(function, block, to);
        } else if let (Kind::Branch, Kind::Op(Op::Xor, _), &[a, b]) =
            (&function[last].kind, &function[condition].kind, function.args(condition))
            && let Some((inner, _)) = [(a, b), (b, a)].into_iter().find(|&(_, mask)| function.as_int(mask) == Some(1))
        {
            function.set_arg(last, 0, inner);
            function[last].likely = function[last].likely.map(|likely| !likely);
            function.successors_mut(block).swap(0, 1);
        } else {
            continue;
        }
        count += 1;
    }
    body.update_after(count)
}

/// The target of `block`, if it holds nothing but phis and a jump, and can go. What leads into a loop stays, as the
/// place for what is hoisted.
fn passes_on(body: &Body, block: Block) -> Option<Block> {
    let (function, last) = (&*body.function, terminator(body.function, block));
    let is_idle = function[last].kind == Kind::Jump && function.prev(last).is_none_or(|value| is_phi(function, value));
    let &to = function.successors(block).first().filter(|_| is_idle)?;
    (block != function.entry() && !body.is_pinned(block) && !body.flow.cfg.closes_cycle(to)).then_some(to)
}

/// Sends edges past the empty blocks that lead to no phi.
fn skip_empty(body: &mut Body) -> usize {
    let (mut beyond, mut count) = (SecondaryMap::<Block, Option<Block>>::new(), 0);
    let has_phis = |block| body.function.phis(block).next().is_some();
    for &block in body.flow.order().iter().rev() {
        if let Some(to) = passes_on(body, block).filter(|&to| !has_phis(block) && !has_phis(to))
            && !body.flow.cfg.closes_cycle(block)
        {
            beyond[block] = beyond[to].or(Some(to));
            count += 1;
        }
    }
    for &block in body.flow.order().iter().filter(|_| count > 0) {
        body.function.successors_mut(block).iter_mut().for_each(|to| *to = beyond[*to].unwrap_or(*to));
    }
    body.update_after(count)
}

/// Appends to each block the one that only it jumps to.
fn merge_chains(body: &mut Body) -> usize {
    let (mut heads, mut count) = (SecondaryMap::<Block, Option<Block>>::new(), 0);
    for &head in body.flow.order() {
        while let &[next] = body.function.successors(head)
            && body.flow.cfg.predecessors(next).len() == 1
            && *ending(body.function, head) == Kind::Jump
            && !body.is_pinned(next)
        {
            let function = &mut *body.function;
            function.remove(terminator(function, head));
            each_in(function, next, |function, value| {
                match function[value].kind {
                    Kind::Phi(_) => replace(function, value, function.args(value)[0]),
                    _ => function.move_to_end(value, head),
                }
                true
            });
            *function.successors_mut(head) = std::mem::take(function.successors_mut(next));
            heads[next] = Some(head);
            count += 1;
        }
    }
    for &block in body.flow.order().iter().filter(|_| count > 0) {
        rename_incoming(body.function, block, |from| heads[from].unwrap_or(from));
    }
    body.update_after(count)
}

/// Makes one join of two, where the first only feeds the phis of the second.
fn merge_joins(body: &mut Body) -> usize {
    let (mut touched, mut count) = (SecondaryMap::<Block, bool>::new(), 0);
    for &block in body.flow.order() {
        let (cfg, function) = (&body.flow.cfg, &*body.function);
        let sources = cfg.predecessors(block);
        let Some(to) = (sources.len() > 1).then(|| passes_on(body, block)).flatten() else { continue };
        let feeds_only = |phi| {
            function.uses(phi).iter().all(|slot| {
                let edge = function.incoming(slot.user).nth(slot.index as usize);
                function.block(slot.user) == Some(to) && edge.is_some_and(|(from, _)| from == block)
            })
        };
        let is_free =
            |&from: &Block| !touched[from] && body.can_redirect(from) && !function.successors(from).contains(&to);
        if touched[block]
            || sources.len().max(cfg.predecessors(to).len()) > JOIN_LIMIT
            || cfg.closes_cycle(block)
            || !function.phis(block).all(feeds_only)
            || !sources.iter().all(is_free)
        {
            continue;
        }
        let function = &mut *body.function;
        for phi in phis(function, to) {
            let value = value_from(function, phi, block);
            for &from in sources {
                let value =
                    if function.block(value) == Some(block) { value_from(function, value, from) } else { value };
                add_incoming(function, phi, from, value);
            }
        }
        sources.iter().for_each(|&from| redirect(function, from, block, to));
        (touched[block], touched[to]) = (true, true);
        count += 1;
    }
    body.update_after(count)
}
