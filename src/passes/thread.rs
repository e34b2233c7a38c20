//! Jump threading: an edge that brings the constants which decide a block's branch gets a copy without the branch.

use smallvec::SmallVec;

use super::body::Body;
use super::cfg::taken;
use super::duplicate::{Duplicator, can_duplicate};
use super::edit::{ending, is_constant};
use super::fold::evaluate;
use crate::ir::{Block, Function, Kind, Value};

/// The most edges into a block that is threaded.
const EDGE_LIMIT: usize = 64;

pub(super) fn run(body: &mut Body) -> usize {
    let size_limit = if body.language.counts_instructions { 16 } else { 6 };
    let mut duplicator = Duplicator::default();
    for &block in body.flow.order() {
        let (function, sources) = (&*body.function, body.flow.cfg.predecessors(block));
        let has_constant = |phi| function.args(phi).iter().any(|&arg| is_constant(function, arg));
        // Threading through a loop's header gives the loop a second entry. Interpreted, that pays if the header goes.
        let is_header = body.flow.cfg.closes_cycle(block);
        if !(2..=EDGE_LIMIT).contains(&sources.len())
            || !matches!(ending(function, block), Kind::Branch | Kind::Switch(_))
            || !function.phis(block).any(has_constant)
            || is_header && !body.language.counts_instructions
            || !duplicator.is_untouched(block)
            || !can_duplicate(body, block, size_limit)
        {
            continue;
        }
        let mut decided: Vec<(Block, Block)> = Vec::new();
        for &from in sources {
            if body.can_redirect(from) {
                decided.extend(outcome(body.function, from, block).map(|to| (to, from)));
            }
        }
        if is_header && (decided.len() < sources.len() || sources.contains(&block)) {
            continue;
        }
        decided.sort_unstable();
        for group in decided.chunk_by(|a, b| a.0 == b.0) {
            let sources: Vec<Block> = group.iter().map(|&(_, from)| from).collect();
            duplicator.copy(body.function, block, &sources, Some(group[0].0));
        }
    }
    duplicator.finish(body)
}

/// Where `block` goes when it is entered from `from`, if constants alone decide that.
fn outcome(function: &mut Function, from: Block, block: Block) -> Option<Block> {
    let mut known = SmallVec::<(Value, Value), 8>::new();
    let values: SmallVec<Value, 16> = function.insts(block).collect();
    let (&last, values) = values.split_last()?;
    let resolve = |known: &[(Value, Value)], arg| known.iter().find(|pair| pair.0 == arg).map_or(arg, |pair| pair.1);
    for &value in values {
        let entry = function.incoming(value).find(|&(source, _)| source == from);
        let constant = match entry {
            Some((_, arg)) => Some(arg).filter(|&arg| is_constant(function, arg)),
            // Outside its range it is poison, so the copy's `freeze` of it need not agree with what is computed here.
            None if function[value].range.is_some() => None,
            None => {
                let args: SmallVec<Value, 3> = function.args(value).iter().map(|&arg| resolve(&known, arg)).collect();
                evaluate(function, value, &args)
            }
        };
        known.extend(constant.map(|constant| (value, constant)));
    }
    taken(function, block, resolve(&known, function.args(last)[0]))
}
