//! Lets a phi and its operands share one variable where their lifetimes do not overlap, the busiest edges first.

use std::collections::BTreeMap;
use std::iter::successors;

use cranelift_entity::SecondaryMap;

use crate::analysis::{Cfg, Frequencies};
use crate::ir::{Block, Function, Kind, Value};

/// How far an operand of a phi may move down its block.
const SINK_DISTANCE: usize = 64;

/// How many edges the search for lifetimes may follow for each instruction. Past that, phis keep their copies.
const STEPS_PER_INSTRUCTION: usize = 128;

/// Disjoint ranges of positions, from start to end.
type Lifetime = BTreeMap<u32, u32>;

/// Sets of values that share a variable.
#[derive(Default)]
pub(super) struct Classes {
    /// Sets merge by size, so these chains are short.
    parents: SecondaryMap<Value, Option<Value>>,
    lifetimes: SecondaryMap<Value, Option<Lifetime>>,
}

impl Classes {
    pub fn new(function: &Function, cfg: &Cfg, frequencies: &Frequencies) -> Classes {
        let mut copies = Vec::new();
        for &block in cfg.reverse_postorder() {
            for phi in function.phis(block) {
                let variable = function.incoming(phi).filter(|&(_, arg)| !matches!(function[arg].kind, Kind::Const(_)));
                copies.extend(variable.map(|(from, arg)| (frequencies.edge(from, block), phi, arg)));
            }
        }
        copies.sort_by(|a, b| b.0.total_cmp(&a.0));
        let (mut classes, mut liveness) = (Classes::default(), Liveness::new(function, cfg));
        for (_, phi, arg) in copies {
            let pair = [classes.leader(phi), classes.leader(arg)];
            for leader in pair {
                if classes.lifetimes[leader].is_none() {
                    classes.lifetimes[leader] = Some(liveness.lifetime(leader));
                }
            }
            classes.merge(pair);
        }
        classes
    }

    /// The value that stands for the set of `value`.
    pub fn leader(&self, value: Value) -> Value {
        successors(Some(value), |&value| self.parents[value]).last().unwrap_or(value)
    }

    fn merge(&mut self, mut pair: [Value; 2]) {
        pair.sort_by_key(|&leader| self.lifetimes[leader].as_ref().map(Lifetime::len));
        let [small, large] = pair;
        let (Some(few), Some(many)) = (&self.lifetimes[small], &self.lifetimes[large]) else { return };
        let overlaps = |(&start, &end)| many.range(..end).next_back().is_some_and(|(_, &other)| other > start);
        if small != large && !few.iter().any(overlaps) {
            let few = self.lifetimes[small].take().unwrap_or_default();
            self.lifetimes[large].get_or_insert_default().extend(few);
            self.parents[small] = Some(large);
        }
    }
}

/// Numbers the instructions. A value lives from its own position up to, but not including, that of its last user.
struct Liveness<'a> {
    function: &'a Function,
    cfg: &'a Cfg,
    positions: SecondaryMap<Value, u32>,
    spans: SecondaryMap<Block, (u32, u32)>,
    live_in: SecondaryMap<Block, Option<Value>>,
    steps: usize,
}

impl<'a> Liveness<'a> {
    fn new(function: &'a Function, cfg: &'a Cfg) -> Self {
        let (mut positions, mut spans, mut next) = (SecondaryMap::new(), SecondaryMap::new(), 0);
        for &block in cfg.reverse_postorder() {
            let start = next;
            for value in function.insts(block) {
                next += 1;
                positions[value] = if matches!(function[value].kind, Kind::Phi(_)) { start } else { next };
            }
            next += 1;
            spans[block] = (start, next);
        }
        let steps = next as usize * STEPS_PER_INSTRUCTION;
        Liveness { function, cfg, positions, spans, live_in: SecondaryMap::new(), steps }
    }

    fn lifetime(&mut self, value: Value) -> Lifetime {
        let function = self.function;
        let (home, born) = (function.block(value).unwrap_or(function.entry()), self.positions[value]);
        let mut ranges = vec![(born, born + 1)];
        let reads = function.uses(value).iter().filter_map(|slot| match &function[slot.user].kind {
            Kind::Phi(from) => Some((from[slot.index as usize], self.spans[from[slot.index as usize]].1)),
            _ => Some((function.block(slot.user)?, self.positions[slot.user])),
        });
        let mut pending: Vec<_> = reads.collect();
        while let Some((block, end)) = pending.pop() {
            ranges.push((if block == home { born } else { self.spans[block].0 }, end));
            if block != home && self.live_in[block].replace(value) != Some(value) {
                let predecessors = self.cfg.predecessors(block);
                let Some(steps) = self.steps.checked_sub(predecessors.len()) else { return [(0, u32::MAX)].into() };
                self.steps = steps;
                pending.extend(predecessors.iter().map(|&from| (from, self.spans[from].1)));
            }
        }
        ranges.sort_unstable();
        ranges.dedup_by(|next, last| {
            let touches = next.0 <= last.1;
            last.1 = if touches { last.1.max(next.1) } else { last.1 };
            touches
        });
        ranges.into_iter().collect()
    }
}

/// Computes the next value of each phi after the last use of the present one, so that the two do not overlap.
pub(super) fn sink_updates(function: &mut Function, cfg: &Cfg) {
    let phis = cfg.reverse_postorder().iter().flat_map(|&block| function.phis(block));
    let updates: Vec<_> = phis.flat_map(|phi| function.args(phi).iter().map(move |&next| (phi, next))).collect();
    for (phi, next) in updates {
        if !matches!(function[next].kind, Kind::Op(..) | Kind::Float(_) | Kind::Gep(_)) {
            continue;
        }
        let later = successors(function.next(next), |&value| function.next(value)).take(SINK_DISTANCE);
        let passable = later.take_while(|&value| !function.args(value).contains(&next));
        let last_use = passable.filter(|&value| function.args(value).contains(&phi)).last();
        if let Some(anchor) = last_use.and_then(|value| function.next(value)) {
            function.move_before(next, anchor);
        }
    }
}
