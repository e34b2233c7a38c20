//! Test states of the machine, and what instructions make of them.

use std::array;

use fastrand::Rng;

use crate::ir::{Graph, NodeId};
use crate::prove::row::evaluate_bits;
use crate::x86::semantics::Source;

/// The number of test states.
pub const LANES: usize = 32;
/// The first lanes are uniformly random. The rest are near the constants, so that comparisons go both ways.
const UNIFORM_LANES: usize = 6;

/// One value in each test state.
pub type Column = [u64; LANES];

/// Some nodes of a machine's graph, with just the nodes that they need.
pub struct Formula {
    graph: Graph,
    sources: Vec<Source>,
    outputs: Vec<NodeId>,
}

impl Formula {
    /// The formula of `outputs`, in a graph whose inputs stand for `sources`.
    pub fn new(graph: &Graph, sources: &[Source], outputs: &[NodeId]) -> Formula {
        let (graph, outputs) = graph.slice(outputs);
        Formula { graph, sources: sources.to_vec(), outputs }
    }

    /// The outputs, where `input` fills in each source. They live in `scratch`.
    pub fn evaluate<'a>(
        &'a self,
        scratch: &'a mut Vec<Column>,
        input: &mut dyn FnMut(Source, &mut Column),
    ) -> impl Iterator<Item = &'a Column> + use<'a> {
        if scratch.len() < self.graph.len() {
            scratch.resize(self.graph.len(), [0; LANES]);
        }
        evaluate_bits(&self.graph, scratch, &mut |index, column| input(self.sources[index as usize], column));
        self.outputs.iter().map(|output| &scratch[output.index()])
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
