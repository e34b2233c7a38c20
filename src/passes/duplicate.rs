//! Gives some predecessors of a block their own copy of it, and restores SSA form.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

use super::body::{Body, Flow};
use super::edit::{add_incoming, add_phi, is_phi, jump, phis, redirect, value_from};
use crate::analysis::SsaBuilder;
use crate::ir::{Block, Function, Kind, Type, Value};

/// Whether `block` has at most `limit` instructions besides phis, and may exist twice.
pub(super) fn can_duplicate(body: &Body, block: Block, limit: usize) -> bool {
    let function = &*body.function;
    let can_copy = |value: Value| match &function[value].kind {
        Kind::Opaque(_) | Kind::Alloca { .. } => false,
        Kind::Call(call) if call.never_copy => false,
        _ => function[value].ty != Type::Other,
    };
    !body.is_pinned(block)
        && function.insts(block).filter(|&value| !is_phi(function, value)).nth(limit).is_none()
        && function.insts(block).all(can_copy)
}

/// A batch of copies. Between them the function is not in SSA form, and the analyses are stale.
#[derive(Default)]
pub(super) struct Duplicator {
    /// Each value of a copied block, with its block and its copies.
    originals: Vec<(Value, Vec<Value>)>,
    numbers: FxHashMap<Value, usize>,
    /// The blocks whose edges have changed.
    touched: SecondaryMap<Block, bool>,
    count: usize,
}

impl Duplicator {
    /// Whether the analyses still describe `block`, and the edges into it.
    pub fn is_untouched(&self, block: Block) -> bool {
        !self.touched[block]
    }

    /// Copies `block` for the edges from `sources`. If they all lead on to one of its successors, which is `only`,
    /// the copy jumps there.
    pub fn copy(&mut self, function: &mut Function, block: Block, sources: &[Block], only: Option<Block>) {
        let new = function.add_block();
        let mut copies = FxHashMap::<Value, Value>::default();
        for value in function.insts(block).collect::<Vec<_>>() {
            let copy = if is_phi(function, value) {
                let incoming: Vec<_> = sources.iter().map(|&from| (from, value_from(function, value, from))).collect();
                add_phi(function, new, function[value].ty, &incoming)
            } else {
                let args: Vec<_> = function.args(value).iter().map(|arg| *copies.get(arg).unwrap_or(arg)).collect();
                function.append(new, function[value].clone(), &args)
            };
            copies.insert(value, copy);
            if function[value].ty != Type::Void {
                let number = *self.numbers.entry(value).or_insert_with(|| {
                    self.originals.push((value, Vec::new()));
                    self.originals.len() - 1
                });
                self.originals[number].1.push(copy);
            }
        }
        match only {
            Some(to) => jump(function, new, to),
            None => *function.successors_mut(new) = function.successors(block).into(),
        }
        for to in function.successors(new).to_vec() {
            for phi in phis(function, to) {
                add_incoming(function, phi, new, value_from(function, phi, block));
            }
            self.touched[to] = true;
        }
        sources.iter().for_each(|&from| redirect(function, from, block, new));
        self.touched[block] = true;
        self.count += 1;
    }

    /// Gives each use the version that reaches it, updates `body`, and tells how many copies were made.
    pub fn finish(self, body: &mut Body) -> usize {
        if self.count == 0 {
            return 0;
        }
        let (function, mut ssa) = (&mut *body.function, SsaBuilder::default());
        for (original, copies) in self.originals {
            let versions = copies.into_iter().chain([original]);
            let versions: Vec<(Block, Value)> =
                versions.filter_map(|value| Some((function.block(value)?, value))).collect();
            let variable = ssa.variable(function[original].ty);
            for slot in function.uses(original).to_vec() {
                // A phi reads at the end of a predecessor. Any other use in the block itself follows the definition.
                let edge = if let Kind::Phi(from) = &function[slot.user].kind {
                    Some(from[slot.index as usize])
                } else {
                    None
                };
                let Some(block) = edge.or(function.block(slot.user)) else { continue };
                let local = versions.iter().find(|&&(home, _)| home == block).map(|&(_, version)| version);
                let value =
                    local.unwrap_or_else(|| ssa.read(variable, block, |ty| SsaBuilder::placeholder(function, ty)));
                function.set_arg(slot.user, slot.index as usize, value);
            }
            versions.into_iter().for_each(|(block, version)| ssa.write(variable, block, version));
        }
        body.flow = Flow::new(function);
        ssa.finish(function, &body.flow.cfg, body.flow.dominators());
        body.prune();
        self.count
    }
}
