//! Test inputs for one fragment, with the value of each of its nodes, on vector lanes.

use std::array;

use super::refinement::{facts_of, is_not_false};
use super::row::{LANES, Row, evaluate_nodes, lane_mask};
use super::sample::Sampler;
use super::{Counterexample, InputValue};
use crate::ir::{Definedness, Fragment, Graph, NodeId, Rewrite, ValueType, Width, bits};
use crate::semantics::{Outcome, Val, Word};

/// The rows of a new set of tests.
const FIRST_ROWS: usize = 8;
/// How often the lanes of a row that miss the fragment's conditions are steered again.
const REPAIRS: usize = 6;
/// The bits of input that [`Tests::sweep`] runs through in full.
const SWEPT_BITS: u32 = 14;

/// Evaluates `$body` with `$word` as the narrowest lane type that holds `$width` bits.
macro_rules! by_word {
    ($width:expr, $word:ident => $body:expr) => {
        match $width {
            0..=32 => {
                type $word = u32;
                $body
            }
            33..=64 => {
                type $word = u64;
                $body
            }
            _ => {
                type $word = u128;
                $body
            }
        }
    };
}
pub(crate) use by_word;

/// One input vector of a [`Tests`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Test {
    row: u32,
    lane: u8,
}

/// Inputs that meet a fragment's facts and conditions.
pub(crate) struct Tests<'a, W: Word> {
    fragment: &'a Fragment,
    facts: Vec<(usize, Graph, NodeId)>,
    /// The nodes whose value is worth steering: all operations, and comparisons once more.
    targets: Vec<NodeId>,
    sampler: Sampler,
    rows: Vec<Row<W>>,
}

/// A counterexample to `rewrite` among tests. With `sweep`, those include every combination of narrow inputs.
pub(super) fn refute(rewrite: &Rewrite, sweep: bool) -> Option<Counterexample> {
    by_word!(rewrite.fragment.graph.widest(), W => {
        let mut tests = Tests::<W>::new(&rewrite.fragment);
        tests.counterexample(rewrite).or_else(|| {
            tests.grow(3 * FIRST_ROWS);
            tests.counterexample(rewrite).or_else(|| sweep.then(|| tests.sweep(rewrite))?)
        })
    })
}

impl<'a, W: Word> Tests<'a, W> {
    pub fn new(fragment: &'a Fragment) -> Self {
        let facts = fragment.inputs.iter().map(facts_of).enumerate();
        let facts = facts.filter_map(|(index, facts)| facts.map(|(graph, all)| (index, graph, all))).collect();
        let operations = || fragment.graph.iter().filter(|(_, node)| node.op().is_some());
        let targets =
            operations().chain(operations().filter(|(_, node)| node.width() == 1)).map(|(id, _)| id).collect();
        let mut tests = Tests { fragment, facts, targets, sampler: Sampler::new(fragment), rows: Vec::new() };
        tests.grow(FIRST_ROWS);
        tests
    }

    /// The tests that have no poison input and give the root an ordinary value. The first come from all the rows.
    pub fn ordinary(&self) -> impl Iterator<Item = Test> {
        let all = (0..LANES as u8).flat_map(|lane| (0..self.rows.len() as u32).map(move |row| Test { row, lane }));
        all.filter(|&test| self.is_ordinary(test))
    }

    pub fn is_ordinary(&self, test: Test) -> bool {
        self.rows[test.row as usize].ordinary >> test.lane & 1 != 0
    }

    /// Whether the test's inputs are uniformly random, as far as the conditions allow.
    pub fn is_uniform(&self, test: Test) -> bool {
        test.row == 0
    }

    /// The bits of one of the fragment's nodes, poison or not.
    pub fn bits(&self, test: Test, node: NodeId) -> W {
        self.rows[test.row as usize].nodes[node.index()].bits[usize::from(test.lane)]
    }

    /// Adds about `rows` rows of new tests.
    pub fn grow(&mut self, rows: usize) {
        for number in 0..rows {
            let known: Vec<Test> =
                if self.fragment.conditions.is_empty() { Vec::new() } else { self.ordinary().take(64).collect() };
            let is_first = self.rows.is_empty();
            let mut row = self.fresh_row(|tests, index, lane| {
                let input = &tests.fragment.inputs[index];
                // Conditions can be hard to meet, so half the lanes vary a test that meets them.
                if lane % 2 == 1 && !known.is_empty() && tests.sampler.rng.u8(..4) != 0 {
                    return tests.input(known[(number * LANES + lane) / 2 % known.len()], index);
                }
                match tests.sampler.rng.u8(..4) {
                    choice if is_first || choice == 0 => tests.sampler.uniform(input.width()),
                    _ => tests.sampler.special(input.width()),
                }
            });
            if !is_first && number % 4 != 1 {
                self.aim(&mut row);
            }
            self.repair(&mut row);
            if number % FIRST_ROWS == FIRST_ROWS - 1 {
                self.poison(&mut row);
            }
            self.rows.push(row);
        }
    }

    /// Adds the inputs of `counterexample`, which is the test returned, and variations of them.
    pub fn add(&mut self, counterexample: &Counterexample) -> Test {
        let mut row = self.fresh_row(|tests, index, lane| {
            let (value, ValueType { width, .. }) = &counterexample.inputs[index];
            match (value, tests.sampler.rng.u8(..6)) {
                (InputValue::Value(value), choice) if lane == 0 || choice < 2 => *value,
                (InputValue::Value(value), 2) => value ^ 1 << tests.sampler.rng.u8(..width),
                (InputValue::Value(value), 3) => value.wrapping_add(tests.sampler.rng.i8(-2..=2) as u128),
                _ => tests.sampler.special(*width),
            }
        });
        for (input, (value, _)) in row.inputs.iter_mut().zip(&counterexample.inputs) {
            input.poison[0] = W::all(*value == InputValue::Poison);
        }
        self.evaluate(&mut row);
        self.rows.push(row);
        Test { row: self.rows.len() as u32 - 1, lane: 0 }
    }

    /// Adds pairs of neighbouring inputs between which the root's value changes, found by bisection. They pin down
    /// thresholds, which a solver's counterexamples might approach one step at a time.
    pub fn sharpen(&mut self) {
        let (root, known) = (self.fragment.root, self.ordinary().collect::<Vec<_>>());
        let mut ends = Vec::with_capacity(LANES);
        for lane in 0..LANES {
            // The latest row holds the latest counterexample.
            let latest = known.iter().filter(|test| lane % 2 == 0 && test.row as usize == self.rows.len() - 1);
            let Some(&near) = latest.clone().nth(lane / 4).or(self.sampler.rng.choice(&known)) else { return };
            let start = self.sampler.rng.usize(..known.len());
            let mut others = known[start..].iter().chain(&known[..start]);
            let Some(&far) = others.find(|&&far| self.bits(far, root) != self.bits(near, root)) else { return };
            ends.push(if lane % 4 == 2 { [far, near] } else { [near, far] });
        }
        let [mut near, mut far] =
            [0, 1].map(|end| self.fresh_row(|tests, index, lane| tests.input(ends[lane][end], index)));
        let mut middle = self.fresh_row(|_, _, _| 0);
        let widest = self.fragment.inputs.iter().map(|input| input.width()).max().unwrap_or(0);
        for _ in 0..widest {
            for (index, input) in self.fragment.inputs.iter().enumerate() {
                middle.inputs[index].bits = array::from_fn(|lane| {
                    let (from, to) = (near.inputs[index].bits[lane], far.inputs[index].bits[lane]);
                    from.plus(to.minus(from).sext(input.width()).ashr(1)) & W::mask(input.width())
                });
            }
            self.evaluate(&mut middle);
            for lane in 0..LANES {
                let same = middle.nodes[root.index()].bits[lane] == near.nodes[root.index()].bits[lane];
                let end = if same && middle.ordinary >> lane & 1 != 0 { &mut near } else { &mut far };
                end.inputs.iter_mut().zip(&middle.inputs).for_each(|(end, middle)| end.bits[lane] = middle.bits[lane]);
            }
        }
        for mut row in [near, far] {
            self.evaluate(&mut row);
            self.rows.push(row);
        }
    }

    /// A test on which `replacement` fails, and whether it is an ordinary one with wrong bits, which is preferred.
    /// `graph` is the fragment's graph with more nodes after it.
    pub fn failing(&mut self, graph: &Graph, replacement: NodeId, obligations: &[NodeId]) -> Option<(Test, bool)> {
        let mut other = None;
        for (number, row) in self.rows.iter_mut().enumerate() {
            let (failing, value) = row.check(self.fragment, graph, replacement, obligations);
            if failing == 0 {
                continue;
            }
            let (root, demanded) = (&row.nodes[self.fragment.root.index()], W::narrow(self.fragment.demanded()));
            let wrong =
                failing & row.ordinary & lane_mask(&array::from_fn(|i| (root.bits[i] ^ value.bits[i]) & demanded));
            let first = |lanes: u16| Test { row: number as u32, lane: lanes.trailing_zeros() as u8 };
            if wrong != 0 {
                return Some((first(wrong), true));
            }
            other = other.or(Some((first(failing), false)));
        }
        other
    }

    fn counterexample(&mut self, rewrite: &Rewrite) -> Option<Counterexample> {
        let (test, _) = self.failing(&rewrite.fragment.graph, rewrite.replacement, &rewrite.obligations)?;
        self.rows[test.row as usize].counterexample(rewrite, Some(test.lane.into()))
    }

    /// Tries every combination of narrow inputs: small numbers, and the same bits at the top of the word. That is
    /// the whole input space if it is small. Where the solver would stall on a product, this is the likely refutation.
    fn sweep(&mut self, rewrite: &Rewrite) -> Option<Counterexample> {
        let inputs = &self.fragment.inputs;
        let mut shares = vec![0; inputs.len()];
        for _ in 0..SWEPT_BITS {
            let open = shares.iter_mut().zip(inputs).filter(|(share, input)| **share < input.width());
            open.map(|(share, _)| share).min_by_key(|share| **share).into_iter().for_each(|share| *share += 1);
        }
        let total: Width = shares.iter().sum();
        let is_whole = shares.iter().zip(inputs).all(|(&share, input)| share == input.width());
        let mut row = self.fresh_row(|_, _, _| 0);
        for (at_top, first) in
            (0..2 - u8::from(is_whole)).flat_map(|top| (0..1u128 << total).step_by(LANES).map(move |n| (top == 1, n)))
        {
            let mut used = 0;
            for ((value, input), &share) in
                row.inputs.iter_mut().zip(inputs).zip(&shares).filter(|(_, share)| **share > 0)
            {
                value.bits = array::from_fn(|lane| {
                    let small = W::narrow((first + lane as u128) >> used).sext(share);
                    small.shl(if at_top { (input.width() - share).into() } else { 0 }) & W::mask(input.width())
                });
                used += share;
            }
            self.evaluate(&mut row);
            if let Some(counterexample) = row.counterexample(rewrite, None) {
                return Some(counterexample);
            }
        }
        None
    }

    fn input(&self, test: Test, index: usize) -> u128 {
        self.rows[test.row as usize].inputs[index].bits[usize::from(test.lane)].widen()
    }

    /// An evaluated row whose inputs are `value` of the input's index and the lane, moved to meet the facts.
    fn fresh_row(&mut self, mut value: impl FnMut(&mut Self, usize, usize) -> u128) -> Row<W> {
        let fragment = self.fragment;
        let inputs = fragment.inputs.iter().enumerate().map(|(index, input)| {
            Val::new(array::from_fn(|lane| {
                let value = value(self, index, lane) & bits::mask(input.width());
                W::narrow(self.sampler.conform(input, value))
            }))
        });
        let mut row = Row::new(inputs.collect(), fragment.graph.len());
        self.evaluate(&mut row);
        row
    }

    /// Steers a random node in each lane: a comparison to its other result, anything else to a special value.
    fn aim(&mut self, row: &mut Row<W>) {
        for lane in 0..LANES {
            let Some(&node) = self.sampler.rng.choice(&self.targets) else { return };
            let want = match self.fragment.graph[node].width() {
                1 => !row.nodes[node.index()].bits[lane].widen(),
                width => self.sampler.special(width),
            };
            self.steer(row, lane, node, want);
        }
        self.evaluate(row);
    }

    /// Steers the lanes that miss a condition, or in which an operation goes wrong.
    fn repair(&mut self, row: &mut Row<W>) {
        let Fragment { graph, conditions, relations, .. } = self.fragment;
        for _ in 0..REPAIRS + 2 * conditions.len() {
            if row.ordinary.count_ones() as usize >= LANES - 2 {
                return;
            }
            for lane in (0..LANES).filter(|lane| row.ordinary >> lane & 1 == 0).collect::<Vec<_>>() {
                let outcome = |id: NodeId| Outcome::of_lane(&row.nodes[id.index()], lane);
                let missed = conditions.iter().chain(relations).find(|&&id| outcome(id) == Outcome::Value(0));
                let (node, want) = if let Some(&missed) = missed {
                    (missed, 1)
                } else if let Some((_, node)) = graph.iter().find(|&(id, _)| outcome(id).value().is_none()) {
                    let is_shift = node.op().is_some_and(|op| op.is_shift());
                    let varying = node.args().iter().rev().filter(|&&arg| graph[arg].constant().is_none());
                    let varying: Vec<NodeId> = varying.copied().collect();
                    let Some(&arg) = self.sampler.rng.choice(&varying) else { continue };
                    match graph[arg].width() {
                        width if is_shift && arg == node.args()[1] => (arg, self.sampler.rng.u8(..width).into()),
                        width => (arg, self.sampler.special(width)),
                    }
                } else {
                    for (value, input) in row.inputs.iter_mut().zip(&self.fragment.inputs) {
                        let special = self.sampler.special(input.width());
                        value.bits[lane] = W::narrow(self.sampler.conform(input, special));
                    }
                    continue;
                };
                self.steer(row, lane, node, want);
            }
            self.evaluate(row);
        }
    }

    fn steer(&mut self, row: &mut Row<W>, lane: usize, node: NodeId, want: u128) {
        let now = |id: NodeId| row.nodes[id.index()].bits[lane].widen();
        if let Some((index, value)) = self.sampler.steer(&self.fragment.graph, node, want, now) {
            row.inputs[index].bits[lane] = W::narrow(self.sampler.conform(&self.fragment.inputs[index], value));
        }
    }

    /// Makes one input poison in each lane, of those that can be.
    fn poison(&mut self, row: &mut Row<W>) {
        let inputs = self.fragment.inputs.iter().enumerate();
        let weak = inputs.filter(|(_, input)| input.definedness != Definedness::Defined);
        for (lane, (index, _)) in weak.cycle().take(LANES).enumerate() {
            row.inputs[index].poison[lane] = !W::ZERO;
        }
        self.evaluate(row);
    }

    fn evaluate(&self, row: &mut Row<W>) {
        let mut allowed = u16::MAX;
        for (index, graph, facts) in &self.facts {
            row.nodes.clear();
            evaluate_nodes(graph, &row.inputs[*index..], &mut row.nodes);
            allowed &= lane_mask(&is_not_false(&row.nodes[facts.index()]));
        }
        row.nodes.clear();
        row.run(self.fragment, allowed);
    }
}
