//! Webs: registers that phis join and that are never live together, so that one place can hold them all.

use regalloc2::{Block, Function};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::live::{Liveness, Span};
use crate::backend::vcode::VCode;

/// The most spans in a web, which keeps the work linear.
const MAX_SPANS: usize = 1000;

/// The numbers of a web's registers.
pub type Members = SmallVec<usize, 2>;

/// Every web of `code`. The most frequent edges are the first to join two.
pub fn webs(code: &VCode, liveness: &Liveness) -> impl Iterator<Item = Members> {
    let mut leaders: Vec<usize> = (0..code.vreg_count).collect();
    let mut joined: FxHashMap<usize, (Members, SmallVec<Span, 2>)> = FxHashMap::default();
    let mut edges: Vec<Block> = (0..code.num_blocks()).map(Block::new).collect();
    edges.retain(|&block| !code.block(block).args.is_empty());
    edges.sort_by(|&a, &b| code.block(b).frequency.total_cmp(&code.block(a).frequency));
    for from in edges {
        for (arg, param) in code.block(from).args.iter().zip(code.block_params(code.block_succs(from)[0])) {
            let mut pair = [arg, param].map(|vreg| leaders[vreg.vreg()]);
            for leader in pair {
                joined.entry(leader).or_insert_with(|| (Members::from([leader]), liveness.spans(leader).into()));
            }
            pair.sort_by_key(|leader| joined[leader].0.len());
            let [small, large] = pair.map(|leader| &joined[&leader].1);
            let overlaps = |span: &Span| {
                large.get(large.partition_point(|other| other.end <= span.start)).is_some_and(|it| it.start < span.end)
            };
            if small.len() + large.len() > MAX_SPANS || small.iter().any(overlaps) {
                continue;
            }
            let (Some(small), Some((members, spans))) = (joined.remove(&pair[0]), joined.get_mut(&pair[1])) else {
                continue;
            };
            small.0.iter().for_each(|&member| leaders[member] = pair[1]);
            members.extend(small.0);
            spans.extend(small.1);
            spans.sort_by_key(|span| span.start);
        }
    }
    let heads = (0..code.vreg_count).filter(move |&vreg| leaders[vreg] == vreg && !liveness.spans(vreg).is_empty());
    heads.map(move |leader| joined.remove(&leader).map_or(Members::from([leader]), |(members, _)| members))
}
