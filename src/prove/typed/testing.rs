//! Tests of a fragment that has floats or vectors, sixteen at a time.
//!
//! Such a source may have several right results, say NaNs of either sign, and a replacement need only give one of them.
//! So the source is run with a few different choices, and the bits on which the runs agree are those that matter.
//! That is a guess, good enough to guide a search. A test refutes only if the source had no choice to make in it.

use std::array;

use super::sample::TypedSampler;
use crate::ir::{Definedness, Fragment, Graph, Input, NodeId, Rewrite, ValueType, Width, bits};
use crate::prove::refinement::{facts_of, fails, is_not_false, obliged, runs};
use crate::prove::row::{LANES, lane_mask};
use crate::prove::{Counterexample, InputValue};
use crate::semantics::{Chooser, Lanes, Outcome, Val, Word, evaluate_typed};

/// One lane of a value, in each test of a row.
pub type Lane<W> = Val<Lanes<W, LANES>>;
/// The lanes of each input in one test, with `None` for poison.
pub type Column = Vec<Vec<Option<u128>>>;

/// Evaluates `$body` with `$word` as a lane type that holds `$width` bits and the products of x86 intrinsics.
macro_rules! by_wide_word {
    ($width:expr, $word:ident => $body:expr) => {
        if $width <= 64 {
            type $word = u64;
            $body
        } else {
            type $word = u128;
            $body
        }
    };
}
pub(crate) use by_wide_word;

/// Makes the choices of one run.
struct Run {
    /// Run 0 gives the usual results, and each later one others.
    number: usize,
    /// How many values `freeze` has chosen. It chooses alike in every run.
    frozen: u128,
    /// The tests in which there was more than one result.
    had_choice: u16,
}

impl<W: Word> Chooser<Lanes<W, LANES>> for Run {
    fn any(&mut self, width: Width, _: &[W; LANES]) -> [W; LANES] {
        self.frozen += 1;
        let noise = |test: usize| (test as u128 * self.frozen).wrapping_mul(0x9e37_79b9_7f4a_7c15_f39c_c060_5ced_c835);
        array::from_fn(|test| W::narrow(noise(test)) & W::mask(width))
    }

    fn one_of(
        &mut self,
        _: Width,
        matters: &[W; LANES],
        usual: [W; LANES],
        others: impl FnOnce() -> Vec<[W; LANES]>,
    ) -> [W; LANES] {
        self.had_choice |= lane_mask(matters);
        if self.number == 0 || lane_mask(matters) == 0 {
            return usual;
        }
        // One run has the payload of the first operand, and one that of the last with the other sign.
        let others = others();
        others[if self.number == 1 { 1.min(others.len() - 1) } else { others.len() - 1 }]
    }
}

/// Sixteen tests, with the value of each node of the fragment.
pub struct TypedRow<W: Word> {
    /// The lanes of each node, under the usual choices.
    pub nodes: Vec<Vec<Lane<W>>>,
    /// For each lane of the root, the bits that a replacement must give in each test.
    pub care: Vec<[W; LANES]>,
    /// The tests in which the facts hold and the source runs.
    pub running: u16,
    inputs: Vec<Vec<Lane<W>>>,
    had_choice: u16,
    frozen: u128,
}

/// How a replacement fails the tests.
pub enum Wrong {
    /// Its bits differ on these inputs.
    Bits(Column),
    /// Only through poison or undefined behaviour.
    Special,
}

impl<W: Word> TypedRow<W> {
    /// The row of the first sixteen `columns`, repeated if there are fewer.
    pub fn new(fragment: &Fragment, columns: &[Column]) -> TypedRow<W> {
        let lane = |input: usize, lane: usize| {
            let values: [Option<u128>; LANES] = array::from_fn(|test| columns[test % columns.len()][input][lane]);
            Val {
                poison: values.map(|it| W::all(it.is_none())),
                ..Val::new(values.map(|it| W::narrow(it.unwrap_or(0))))
            }
        };
        let lanes = |(index, input): (usize, &Input)| (0..input.ty.count()).map(|at| lane(index, at)).collect();
        let inputs: Vec<Vec<Lane<W>>> = fragment.inputs.iter().enumerate().map(lanes).collect();
        let run = |graph: &Graph, inputs: &[Vec<Lane<W>>], number| {
            let (mut nodes, mut run) = (Vec::with_capacity(graph.len()), Run { number, frozen: 0, had_choice: 0 });
            evaluate_typed(graph, &mut nodes, |index| inputs[index].clone(), &mut run);
            (nodes, run)
        };
        let (nodes, Run { had_choice, frozen, .. }) = run(&fragment.graph, &inputs, 0);
        let root = &nodes[fragment.root.index()];
        let mut running = lane_mask(&runs(fragment, &root[0], |id| &nodes[id.index()]));
        for (index, (graph, facts)) in
            fragment.inputs.iter().enumerate().filter_map(|(at, it)| Some((at, facts_of(it)?)))
        {
            running = run(&graph, &inputs[index..], 0).0[facts.index()]
                .iter()
                .fold(running, |all, lane| all & lane_mask(&is_not_false(lane)));
        }
        let demanded = W::narrow(fragment.demanded());
        let care_of =
            |lane: &Lane<W>| array::from_fn(|test| W::all(running >> test & 1 == 1) & !lane.poison[test] & demanded);
        let mut care: Vec<[W; LANES]> = root.iter().map(care_of).collect();
        for number in (1..=2).filter(|_| had_choice != 0) {
            let other = &run(&fragment.graph, &inputs, number).0[fragment.root.index()];
            for ((care, usual), other) in care.iter_mut().zip(root).zip(other) {
                *care =
                    array::from_fn(|test| care[test] & !(usual.bits[test] ^ other.bits[test]) & !other.poison[test]);
            }
        }
        TypedRow { nodes, care, running, inputs, had_choice, frozen }
    }

    /// The inputs of one test.
    pub fn column(&self, test: usize) -> Column {
        self.inputs
            .iter()
            .map(|lanes| lanes.iter().map(|lane| Outcome::of_lane(lane, test).value()).collect())
            .collect()
    }

    /// The lanes of the replacement, whose graph is the fragment's with more nodes after it.
    fn replacement(&mut self, rewrite: &Rewrite) -> Vec<Lane<W>> {
        let (known, mut run) = (self.nodes.len(), Run { number: 0, frozen: self.frozen, had_choice: 0 });
        evaluate_typed(&rewrite.fragment.graph, &mut self.nodes, |index| self.inputs[index].clone(), &mut run);
        let value = |id: NodeId| &self.nodes[id.index()];
        let lanes =
            value(rewrite.replacement).iter().map(|lane| obliged(lane.clone(), &rewrite.obligations, value)).collect();
        self.nodes.truncate(known);
        lanes
    }

    /// A test that refutes `rewrite`.
    pub fn counterexample(&mut self, rewrite: &Rewrite) -> Option<Counterexample> {
        let (fragment, replacement) = (&rewrite.fragment, self.replacement(rewrite));
        let (source, ty) = (&self.nodes[fragment.root.index()], fragment.graph[fragment.root].ty);
        let failing = |lane: usize| {
            self.running & !self.had_choice & lane_mask(&fails(fragment, &source[lane], &replacement[lane]))
        };
        // The earlier tests are the plainer ones.
        let (test, lane) = (0..ty.count())
            .map(|lane| (failing(lane).trailing_zeros() as usize, lane))
            .min()
            .filter(|it| it.0 < LANES)?;
        let input = |(lanes, input): (Vec<Option<u128>>, &Input)| {
            let lanes = lanes.into_iter().map(|lane| lane.map_or(InputValue::Poison, InputValue::Value));
            (InputValue::of_lanes(lanes.collect(), input.ty), input.ty)
        };
        Some(Counterexample {
            inputs: self.column(test).into_iter().zip(&fragment.inputs).map(input).collect(),
            ty,
            lane,
            source: Outcome::of_lane(&source[lane], test),
            replacement: Outcome::of_lane(&replacement[lane], test),
        })
    }

    fn check(&mut self, rewrite: &Rewrite) -> Option<Wrong> {
        let (mut differing, mut special) = (0, 0);
        let replacement = self.replacement(rewrite);
        for ((lane, source), care) in replacement.iter().zip(&self.nodes[rewrite.fragment.root.index()]).zip(&self.care)
        {
            differing |= lane_mask(&array::from_fn(|test| (lane.bits[test] ^ source.bits[test]) & care[test]));
            special |= lane_mask(&lane.poison) & lane_mask(care) | lane_mask(&lane.undefined) & self.running;
        }
        let poisoned = self.inputs.iter().flatten().fold(0, |any, lane| any | lane_mask(&lane.poison));
        match differing & !poisoned {
            0 => (differing | special != 0).then_some(Wrong::Special),
            tests => Some(Wrong::Bits(self.column(tests.trailing_zeros() as usize))),
        }
    }
}

/// Inputs that meet a fragment's facts, and mostly its conditions.
pub struct TypedTests<'a, W: Word> {
    fragment: &'a Fragment,
    sampler: TypedSampler,
    /// The first row has no corner cases.
    pub rows: Vec<TypedRow<W>>,
}

impl<'a, W: Word> TypedTests<'a, W> {
    /// Every so many rows, one has poison among its inputs.
    const POISON_EVERY: usize = 6;
    /// The lanes of input that a set of tests should have in all. A long vector needs fewer tests than a scalar.
    const ENOUGH_LANES: usize = 1024;

    /// Enough tests to begin with.
    pub fn new(fragment: &'a Fragment) -> Self {
        let mut tests = TypedTests { fragment, sampler: TypedSampler::new(fragment), rows: Vec::new() };
        tests.grow(Self::POISON_EVERY);
        tests
    }

    /// Adds enough tests that few wrong rewrites are left for the solver.
    pub fn make_thorough(&mut self) {
        let lanes = self.fragment.inputs.iter().map(|input| input.ty.count()).max().unwrap_or(1);
        self.grow((Self::ENOUGH_LANES / LANES / lanes).clamp(Self::POISON_EVERY, 4 * Self::POISON_EVERY));
        _ = self.sharpen();
    }

    fn grow(&mut self, rows: usize) {
        let inputs = &self.fragment.inputs;
        for _ in 0..rows {
            let (is_plain, has_poison) =
                (self.rows.is_empty(), (self.rows.len() + 1).is_multiple_of(Self::POISON_EVERY));
            let column = |_| {
                let drawn = self.sampler.draw(inputs, is_plain).into_iter();
                let mut column: Column = drawn.map(|lanes| lanes.into_iter().map(Some).collect()).collect();
                let rng = &mut self.sampler.integers.rng;
                let victim = rng
                    .choice(0..inputs.len())
                    .filter(|&at| has_poison && inputs[at].definedness != Definedness::Defined);
                victim.into_iter().for_each(|at| column[at][rng.usize(..inputs[at].ty.count())] = None);
                column
            };
            let columns: Vec<Column> = (0..LANES).map(column).collect();
            self.rows.push(TypedRow::new(self.fragment, &columns));
        }
    }

    /// Adds the inputs of a counterexample, and gives them.
    pub fn add(&mut self, inputs: impl Iterator<Item = InputValue>) -> Column {
        let column: Column = inputs.map(|value| value.lanes()).collect();
        self.rows.push(TypedRow::new(self.fragment, std::slice::from_ref(&column)));
        column
    }

    /// The tests without poison in which the root matters, with the root's bits. The first come from all the rows.
    pub fn ordinary(&self) -> impl Iterator<Item = (&TypedRow<W>, usize, Vec<W>)> {
        let all = (0..LANES).flat_map(|test| self.rows.iter().map(move |row| (row, test)));
        let is_ordinary = |&(row, test): &(&TypedRow<W>, usize)| {
            row.care.iter().any(|care| care[test] != W::ZERO)
                && row.inputs.iter().flatten().all(|lane| lane.poison[test] == W::ZERO)
        };
        all.filter(is_ordinary).map(|(row, test)| {
            let root = row.nodes[self.fragment.root.index()].iter().zip(&row.care);
            (row, test, root.map(|(lane, care)| lane.bits[test] & care[test]).collect())
        })
    }

    /// Adds pairs of neighbouring inputs between which a lane of the root changes, found by bisection. They pin down
    /// thresholds, such as the least `double` that rounds to a given `float`. Gives them too, one pair after another.
    pub fn sharpen(&mut self) -> Vec<Column> {
        let (fragment, rng) = (self.fragment, &mut fastrand::Rng::with_seed(self.rows.len() as u64));
        let mut known: Vec<_> = self.ordinary().collect();
        rng.shuffle(&mut known);
        // The latest row may hold a counterexample, which is the best place to start from.
        known.sort_by_key(|(row, test, _)| !(*test < 2 && std::ptr::eq(*row, &self.rows[self.rows.len() - 1])));
        let pair = |(number, (row, test, bits)): (usize, &(&TypedRow<W>, usize, Vec<W>))| {
            let (lane, start) = (number % bits.len(), rng.usize(..known.len()));
            let (other, its_test, _) =
                known[start..].iter().chain(&known[..start]).find(|other| other.2[lane] != bits[lane])?;
            Some((lane, [row.column(*test), other.column(*its_test)]))
        };
        let (lanes, mut ends): (Vec<usize>, Vec<[Column; 2]>) =
            known.iter().enumerate().take(LANES).filter_map(pair).unzip();
        if ends.is_empty() || !fragment.graph.nodes().any(|node| node.width() == 1) {
            return Vec::new();
        }
        let side = |ends: &[[Column; 2]], side: usize| ends.iter().map(|ends| ends[side].clone()).collect::<Vec<_>>();
        let result = |row: &TypedRow<W>, test: usize| {
            (row.nodes[fragment.root.index()][lanes[test]].bits[test], row.care[lanes[test]][test])
        };
        let near = TypedRow::<W>::new(fragment, &side(&ends, 0));
        for _ in 0..fragment.inputs.iter().map(|input| input.width()).max().unwrap_or(0) {
            let between = |[a, b]: &[Column; 2]| -> Column {
                let input =
                    |((a, b), ty): ((&Vec<_>, &Vec<_>), _)| a.iter().zip(b).map(|(a, b)| middle(ty, *a, *b)).collect();
                a.iter().zip(b).zip(fragment.inputs.iter().map(|input| input.ty)).map(input).collect()
            };
            let middles: Vec<Column> = ends.iter().map(between).collect();
            let row = TypedRow::new(fragment, &middles);
            for (test, column) in middles.into_iter().enumerate() {
                ends[test][usize::from(result(&row, test) != result(&near, test))] = column;
            }
        }
        self.rows.extend([0, 1].map(|end| TypedRow::new(fragment, &side(&ends, end))));
        ends.into_flattened()
    }

    /// How `rewrite` seems to fail, if it does. Its graph is the fragment's with more nodes after it.
    pub fn check(&mut self, rewrite: &Rewrite) -> Option<Wrong> {
        let mut special = None;
        for wrong in self.rows.iter_mut().filter_map(|row| row.check(rewrite)) {
            match wrong {
                Wrong::Bits(_) => return Some(wrong),
                Wrong::Special => special = Some(wrong),
            }
        }
        special
    }

    /// A test that refutes `rewrite`.
    pub fn counterexample(&mut self, rewrite: &Rewrite) -> Option<Counterexample> {
        self.rows.iter_mut().find_map(|row| row.counterexample(rewrite))
    }
}

/// The value halfway between two others, where floats are counted in their order.
fn middle(ty: ValueType, a: Option<u128>, b: Option<u128>) -> Option<u128> {
    let in_order = |value: u128| {
        let is_reversed = ty.has_floats() && value >= bits::signed_min(ty.width);
        if is_reversed { value ^ bits::signed_max(ty.width) } else { value }
    };
    let [a, b] = [a?, b?].map(|value| bits::signed(in_order(value), ty.width));
    Some(in_order(bits::wrap(a.midpoint(b), ty.width)))
}
