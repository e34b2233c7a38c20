//! Loop-invariant code motion, from the inner loops outward.
//!
//! What cannot fail moves if it would then run less often. Loads, divisions and pure calls move only if the first
//! trip was sure to run them, and nothing in the loop writes what they read.

use cranelift_entity::SecondaryMap;

use super::body::Body;
use super::edit::{add_phi, can_speculate, each_in, jump, phis, redirect, set_incoming, terminator};
use crate::analysis::{Frequencies, Location, Loop, Loops, Memory};
use crate::ir::{Block, Function, Kind, MemoryEffect, Op, Value};

/// A loop with more writes than this is taken to write everything.
const WRITE_LIMIT: usize = 32;

/// How many loops deep an instruction may stand and still be hoisted, one loop at a time.
const DEPTH_LIMIT: u32 = 32;

/// The most instructions that leave one loop in machine code, where each then holds a register throughout.
const REGISTER_LIMIT: usize = 8;

pub(super) fn run(body: &mut Body) -> usize {
    let (count, unprepared) = hoist(body);
    if unprepared.is_empty() {
        return count;
    }
    for (header, entries) in unprepared {
        add_preheader(body.function, header, &entries);
    }
    body.update();
    count + hoist(body).0
}

/// Gives the number of instructions moved, and the header and entries of each loop that had no block to move some to.
fn hoist(body: &mut Body) -> (usize, Vec<(Block, Vec<Block>)>) {
    let (loops, cfg, all_count) = (body.flow.loops(), &body.flow.cfg, body.language.counts_instructions);
    let (mut count, mut unprepared) = (0, Vec::new());
    if loops.iter().next().is_none() {
        return (count, unprepared);
    }
    let (frequencies, memory) = (Frequencies::new(body.function, cfg, loops), Memory::new(body.globals));
    let mut all_writes = SecondaryMap::<Loop, Vec<Value>>::new();
    for of in loops.iter() {
        let (function, header) = (&*body.function, loops.header(of));
        let mut writes = std::mem::take(&mut all_writes[of]);
        let own = loops.own_blocks(of).iter().flat_map(|&block| function.insts(block));
        writes.extend(
            own.filter(|&value| function[value].kind.effects().memory == MemoryEffect::Write).take(WRITE_LIMIT + 1),
        );
        writes.truncate(WRITE_LIMIT + 1);
        loops.parent(of).iter().for_each(|&parent| all_writes[parent].extend(&writes));

        let entries = body.flow.entries(of);
        let anchor = Some(terminator(function, entries[0]))
            .filter(|&last| entries.len() == 1 && function[last].kind == Kind::Jump);
        let can_prepare = body.may_change_edges() && entries.iter().all(|&entry| body.can_redirect(entry));
        if anchor.is_none() && !can_prepare || loops.depth(header) > DEPTH_LIMIT {
            continue;
        }
        let entered: f32 = entries.iter().map(|&entry| frequencies.edge(entry, header)).sum();
        let mut trip = Trip { loops, of, memory: &memory, writes: &writes, is_sure: true, is_quiet: true };
        let limit = if all_count { usize::MAX } else { REGISTER_LIMIT };
        let (mut found, mut furthest) = (0, cfg.position(header));
        for &block in loops.own_blocks(of) {
            // Every path of the first trip meets a block that no earlier edge jumps over.
            let is_met = furthest == cfg.position(block);
            let is_hot = frequencies.block(block) > if all_count { entered } else { frequencies.block(header) * 0.4 };
            each_in(body.function, block, |function, value| {
                let moves = found < limit
                    && is_hot
                    && trip.can_leave(function, value, is_met)
                    && (all_count || !is_free(function, value));
                found += usize::from(moves);
                match anchor {
                    Some(anchor) if moves => {
                        let offset = function.args(value).first().copied().filter(|&arg| trip.varies(function, arg));
                        offset.into_iter().chain([value]).for_each(|value| function.move_before(value, anchor));
                    }
                    _ => trip.pass(function, value),
                }
                moves
            });
            for &to in body.function.successors(block) {
                trip.is_sure &= loops.innermost(to) == Some(of) && cfg.position(to) > cfg.position(block);
                furthest = furthest.max(cfg.position(to));
            }
        }
        match anchor {
            Some(_) => count += found,
            None => unprepared.extend((found > 0).then_some((header, entries))),
        }
    }
    (count, unprepared)
}

/// The first trip round a loop, as far as it has been followed.
struct Trip<'a> {
    loops: &'a Loops,
    of: Loop,
    memory: &'a Memory<'a>,
    writes: &'a [Value],
    /// Whether nothing so far can leave the trip, or hold it up.
    is_sure: bool,
    /// Whether nothing so far has an effect that must come before a failure.
    is_quiet: bool,
}

impl Trip<'_> {
    fn pass(&mut self, function: &Function, value: Value) {
        let effects = function[value].kind.effects();
        self.is_sure &= effects.returns;
        self.is_quiet &= effects.memory < MemoryEffect::Write;
    }

    fn varies(&self, function: &Function, value: Value) -> bool {
        function.block(value).is_some_and(|block| self.loops.contains(self.of, block))
    }

    fn can_leave(&self, function: &Function, value: Value, is_met: bool) -> bool {
        // A constant offset stays where it is, for the machine to fold, until a load takes it along.
        let is_offset = |arg| matches!(function[value].kind, Kind::Load(_)) && is_offset(function, arg);
        if function
            .args(value)
            .iter()
            .any(|&arg| self.varies(function, if is_offset(arg) { function.args(arg)[0] } else { arg }))
        {
            return false;
        }
        let is_unwritten = |location: Location| {
            let may_write = |&write: &Value| self.memory.may_write(function, write, &location);
            self.memory.is_immutable(function, &location)
                || self.writes.len() <= WRITE_LIMIT && !self.writes.iter().any(may_write)
        };
        let may_move_if_sure = || match &function[value].kind {
            Kind::Op(..) => true,
            Kind::Load(access) => {
                Location::of(function, value).is_some_and(|location| access.invariant || is_unwritten(location))
            }
            Kind::Call(call) => {
                let is_steady = call.effects.memory == MemoryEffect::None || self.writes.is_empty();
                is_steady && (call.effects.returns || self.is_quiet)
            }
            _ => false,
        };
        (can_speculate(function, value) || self.is_sure && is_met && may_move_if_sure()) && !function.is_paired(value)
    }
}

fn is_offset(function: &Function, value: Value) -> bool {
    matches!(&function[value].kind, Kind::Gep(gep) if gep.scales.is_empty())
}

/// Whether `value` costs nothing where it is: a machine folds these into their users.
fn is_free(function: &Function, value: Value) -> bool {
    match &function[value].kind {
        Kind::Gep(_) => is_offset(function, value),
        Kind::Op(op, _) => op.is_comparison() || *op == Op::Trunc,
        _ => false,
    }
}

/// Puts a new block on the edges from `entries` to `header`.
fn add_preheader(function: &mut Function, header: Block, entries: &[Block]) {
    let (preheader, mut entries) = (function.add_block(), entries.to_vec());
    entries.sort_unstable();
    for phi in phis(function, header) {
        let (outside, mut inside): (Vec<_>, Vec<_>) =
            function.incoming(phi).partition(|(from, _)| entries.binary_search(from).is_ok());
        let value =
            if let [(_, only)] = outside[..] { only } else { add_phi(function, preheader, function[phi].ty, &outside) };
        inside.push((preheader, value));
        set_incoming(function, phi, &inside);
    }
    jump(function, preheader, header);
    entries.iter().for_each(|&entry| redirect(function, entry, header, preheader));
}
