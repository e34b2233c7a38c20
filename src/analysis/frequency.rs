//! A static guess at how often each block runs, and an order of blocks that keeps each loop together.

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use super::{Cfg, Loop, Loops};
use crate::ir::{Block, Function, Kind, Op, Type, Value, bits};

/// How often a loop is taken to go round.
const TRIPS: f32 = 12.0;

/// The odds of an edge that the program says is rare.
const RARE: f32 = 1.0 / 2000.0;

/// The odds that two pointers are equal, or that a number is zero or negative (Ball and Larus).
const SPECIAL_VALUE: f32 = 0.6;

/// Frequencies stay between this and its reciprocal, however deeply loops and conditions nest.
const LIMIT: f32 = 1e12;

/// Estimated executions for each call of a function.
pub struct Frequencies {
    /// The reachable blocks, each after its dominators, and those of each loop together.
    pub order: Vec<Block>,
    blocks: SecondaryMap<Block, f32>,
    /// The target and the probability of each edge out of each block, sorted by target.
    edges: SecondaryMap<Block, Edges>,
}

type Edges = SmallVec<(Block, f32), 2>;

/// A loop whose blocks are being given frequencies, with the flow that enters it and the flows that leave.
struct OpenLoop {
    id: Loop,
    entered: f32,
    exits: Vec<(Block, f32)>,
}

impl Frequencies {
    /// The estimates for `function`.
    pub fn new(function: &Function, cfg: &Cfg, loops: &Loops) -> Frequencies {
        let order = loop_order(cfg, loops);
        let (mut cold, mut edges) = (SecondaryMap::<Block, bool>::new(), SecondaryMap::new());
        for &block in order.iter().rev() {
            let successors = function.successors(block);
            let is_rare = |value| match &function[value].kind {
                Kind::Call(call) => call.cold,
                kind => matches!(kind, Kind::Unreachable),
            };
            cold[block] = !successors.is_empty() && successors.iter().all(|&next| cold[next])
                || function.insts(block).any(is_rare);
        }
        order.iter().for_each(|&block| edges[block] = probabilities(function, loops, &cold, block));
        let mut frequencies = Frequencies { order, blocks: SecondaryMap::new(), edges };
        frequencies.propagate(function, loops);
        frequencies
    }

    /// How often `block` runs.
    pub fn block(&self, block: Block) -> f32 {
        self.blocks[block]
    }

    /// How likely control is to leave `from` by one edge to `to`.
    pub fn probability(&self, from: Block, to: Block) -> f32 {
        let edges = &self.edges[from];
        edges.binary_search_by_key(&to, |&(target, _)| target).map_or(0.0, |index| edges[index].1)
    }

    /// How often control passes along one edge.
    pub fn edge(&self, from: Block, to: Block) -> f32 {
        self.blocks[from] * self.probability(from, to)
    }

    fn propagate(&mut self, function: &Function, loops: &Loops) {
        let mut flows = SecondaryMap::<Block, f32>::new();
        let mut open: Vec<OpenLoop> = Vec::new();
        flows[function.entry()] = 1.0;
        let send = |open: &mut [OpenLoop], flows: &mut SecondaryMap<Block, f32>, target, flow| match open.last_mut() {
            Some(around) if !loops.contains(around.id, target) => around.exits.push((target, flow)),
            _ => flows[target] += flow,
        };
        for &block in &self.order {
            // As much leaves a loop as entered it.
            while let Some(closed) = open.pop_if(|last| !loops.contains(last.id, block)) {
                let left: f32 = closed.exits.iter().map(|(_, flow)| flow).sum();
                for (target, flow) in closed.exits {
                    send(&mut open, &mut flows, target, flow / left * closed.entered);
                }
            }
            let mut frequency = flows[block].clamp(LIMIT.recip(), LIMIT);
            if let Some(id) = loops.innermost(block).filter(|&inner| loops.header(inner) == block) {
                open.push(OpenLoop { id, entered: frequency, exits: Vec::new() });
                frequency *= TRIPS;
            }
            self.blocks[block] = frequency;
            for &(target, probability) in &self.edges[block] {
                send(&mut open, &mut flows, target, frequency * probability);
            }
        }
    }
}

/// The edges out of `block`. The `cold` blocks hold, or lead only to, something that the program says is rare.
fn probabilities(function: &Function, loops: &Loops, cold: &SecondaryMap<Block, bool>, block: Block) -> Edges {
    let successors = function.successors(block);
    let leaves = |next| loops.innermost(block).is_some_and(|inner| !loops.contains(inner, next));
    let weigh = |&next| match () {
        _ if cold[next] => RARE,
        _ if leaves(next) => 1.0 / (TRIPS - 1.0),
        _ => 1.0,
    };
    let mut odds: SmallVec<f32, 2> = successors.iter().map(weigh).collect();
    if let Some(branch) = function.terminator(block).filter(|&last| function[last].kind == Kind::Branch) {
        match function[branch].likely {
            Some(likely) => odds = if likely { [1.0, RARE] } else { [RARE, 1.0] }.into(),
            None if odds[0] == odds[1] => odds[0] *= odds_of_test(function, function.args(branch)[0]),
            None => {}
        }
    }
    let total: f32 = odds.iter().sum();
    let mut edges: Edges = successors.iter().zip(odds).map(|(&target, share)| (target, share / total)).collect();
    edges.sort_by_key(|&(target, _)| target);
    edges
}

/// The odds that `condition` holds, going by its form alone.
fn odds_of_test(function: &Function, condition: Value) -> f32 {
    let (Kind::Op(op, _), &[left, right]) = (&function[condition].kind, function.args(condition)) else { return 1.0 };
    let constant =
        function.as_int(right).zip(function[right].ty.width()).map(|(bits, width)| bits::signed(bits, width));
    let is_flag_test = matches!(function[left].kind, Kind::Op(Op::And, _));
    match (op, constant) {
        (Op::Eq, _) if function[left].ty == Type::Ptr => SPECIAL_VALUE,
        (Op::Ne, _) if function[left].ty == Type::Ptr => SPECIAL_VALUE.recip(),
        _ if is_flag_test => 1.0,
        (Op::Eq, Some(0 | -1)) | (Op::Slt, Some(0 | 1)) => SPECIAL_VALUE,
        (Op::Ne, Some(0 | -1)) | (Op::Sgt, Some(0 | -1)) => SPECIAL_VALUE.recip(),
        _ => 1.0,
    }
}

/// Reverse postorder, but with all of a loop's blocks in the place of its header.
fn loop_order(cfg: &Cfg, loops: &Loops) -> Vec<Block> {
    let mut members = SecondaryMap::<Loop, Vec<Block>>::new();
    let mut outermost = Vec::new();
    let headed_by = |block| loops.innermost(block).filter(|&inner| loops.header(inner) == block);
    for &block in cfg.reverse_postorder() {
        let around = headed_by(block).map_or(loops.innermost(block), |inner| loops.parent(inner));
        around.map_or(&mut outermost, |around| &mut members[around]).push(block);
    }
    let mut order = Vec::with_capacity(cfg.reverse_postorder().len());
    let mut pending: Vec<Block> = outermost.into_iter().rev().collect();
    while let Some(block) = pending.pop() {
        order.push(block);
        pending.extend(headed_by(block).iter().flat_map(|&inner| members[inner].iter().rev()));
    }
    order
}
