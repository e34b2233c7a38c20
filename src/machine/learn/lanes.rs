//! Instructions run on many test states at once.

use std::array;

use fastrand::Rng;
use multiversion::multiversion;

use crate::ir::Graph;
use crate::ir::{NodeId, NodeKind, Op, Width};
use crate::semantics::{Lanes, bits_of};
use crate::x86::semantics::Source;

/// The number of test states.
pub const LANES: usize = 32;
/// The first lanes are uniformly random. The rest are near the constants, so that comparisons go both ways.
const UNIFORM_LANES: usize = 6;

/// One value in each test state.
pub type Column = [u64; LANES];

enum Step {
    Input(Source),
    Constant(u64),
    /// Stands for an undefined flag, and agrees with nothing but by luck.
    Noise,
    Op(Op, Width, Width, [u16; 3]),
}

/// Some nodes of a machine's graph, with just the nodes that they need.
pub struct Formula {
    steps: Vec<Step>,
    outputs: Vec<u16>,
}

impl Formula {
    /// The formula of `outputs`, in a graph whose inputs stand for `sources`.
    pub fn new(graph: &Graph, sources: &[Source], outputs: &[NodeId]) -> Formula {
        let needed = graph.reachable(outputs.iter().copied());
        let (mut steps, mut slots) = (Vec::new(), vec![0; graph.len()]);
        for (id, node) in graph.iter().filter(|(id, _)| needed[id.index()]) {
            slots[id.index()] = steps.len() as u16;
            steps.push(match node.kind {
                NodeKind::Input(index) => Step::Input(sources[index as usize]),
                NodeKind::Const(value) => Step::Constant(value as u64),
                NodeKind::Poison | NodeKind::Vector(_) => Step::Noise,
                NodeKind::Op(op, _, args) => {
                    Step::Op(op, graph[args[op.arity() - 1]].width(), node.width(), args.map(|arg| slots[arg.index()]))
                }
            });
        }
        Formula { steps, outputs: outputs.iter().map(|output| slots[output.index()]).collect() }
    }

    /// The outputs, where `input` fills in each source. They live in `scratch`.
    pub fn evaluate<'a>(
        &'a self,
        scratch: &'a mut Vec<Column>,
        input: &mut dyn FnMut(Source, &mut Column),
    ) -> impl Iterator<Item = &'a Column> + use<'a> {
        if scratch.len() < self.steps.len() {
            scratch.resize(self.steps.len(), [0; LANES]);
        }
        run(&self.steps, scratch, input);
        self.outputs.iter().map(|&slot| &scratch[usize::from(slot)])
    }
}

#[multiversion(targets("x86_64+avx2+bmi1+lzcnt+popcnt"))]
fn run(steps: &[Step], values: &mut [Column], input: &mut dyn FnMut(Source, &mut Column)) {
    for (index, step) in steps.iter().enumerate() {
        let (earlier, rest) = values.split_at_mut(index);
        match *step {
            Step::Input(source) => input(source, &mut rest[0]),
            Step::Constant(value) => rest[0] = [value; LANES],
            Step::Noise => rest[0] = array::from_fn(|lane| 0x9e37_79b9 >> lane & 1),
            Step::Op(op, w, to, [a, b, c]) => {
                let args = [&earlier[usize::from(a)], &earlier[usize::from(b)], &earlier[usize::from(c)]];
                rest[0] = bits_of::<Lanes<u64, LANES>>(op, w, to, args);
            }
        }
    }
}

/// Makes test values that suit some constants.
pub struct Columns<'a> {
    constants: &'a [i64],
    rng: Rng,
    /// Many inputs take this value, since chance would never make them equal.
    common: Column,
}

impl<'a> Columns<'a> {
    /// The same `seed` gives the same columns.
    pub fn new(constants: &'a [i64], seed: u64) -> Columns<'a> {
        let mut columns = Columns { constants, rng: Rng::with_seed(seed), common: [0; LANES] };
        columns.common = array::from_fn(|_| columns.special());
        columns
    }

    fn special(&mut self) -> u64 {
        let [kind, first, second, offset, bit, ..] = self.rng.u64(..).to_le_bytes().map(usize::from);
        let constant =
            |choice: usize| self.constants.get(choice % self.constants.len().max(1)).map_or(0, |&n| n as u64);
        let base = match kind % 8 {
            0 | 1 => 0,
            2 | 3 => constant(first),
            4 => constant(first).wrapping_add(constant(second)),
            5 => constant(first).wrapping_sub(if bit % 2 == 0 {
                constant(second)
            } else {
                constant(first).wrapping_mul(2)
            }),
            6 => 1 << (bit % 64),
            _ => 1 << [7, 8, 15, 16, 31, 32, 63, 31][bit % 8],
        };
        base.wrapping_add([0, 0, 1, !0][offset % 4])
    }

    /// Values for one more input.
    pub fn next(&mut self, source: Source) -> Column {
        array::from_fn(|lane| {
            let noise = self.rng.u64(..);
            let above = noise << [8, 16, 32, 32][noise as usize >> 8 & 3];
            match noise >> 60 {
                _ if matches!(source, Source::Flag(_)) => noise & 1,
                _ if lane < UNIFORM_LANES => noise,
                0..5 => self.common[lane],
                5..7 => self.common[lane] ^ above,
                7..12 => self.special(),
                12..14 => self.special() ^ above,
                _ => self.rng.u64(..) >> (noise % 64),
            }
        })
    }
}
