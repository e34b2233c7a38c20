//! Tells, by testing, for which constants a rule holds.
//!
//! For `sdiv(x, C1) => lshr(x, C2) if nonneg(x)` at 4 bits, the constants (4, 2) hold on all eight inputs that meet
//! the condition, (3, 1) fail at x = 2, and (0, 1) are vacuous, since the pattern never has a value. At the narrow
//! widths where this is used, most rules can be tested on every input in a microsecond or two.

use fastrand::Rng;

use super::instance::{Label, Oracle, node_at};
use crate::ir::{Fragment, NodeId, NodeKind, Width, bits};
use crate::prove::row::{LANES, Row, Value, evaluate_nodes};
use crate::rules::{Dependence, Template, TermKind, Terms};
use crate::semantics::Val;

/// Variables with this many bits between them are tested in full. Others get as many random tests.
const EXHAUSTIVE_BITS: u32 = 8;
/// Counting in odd steps spreads each row over the whole space, so that a false rule fails early.
const STRIDE: u64 = 167;

/// Tests one template for many choices of its symbolic constants.
pub(super) struct Tester {
    /// First the terms that are constant, which are evaluated once for a choice. Then the variables, then the rest.
    terms: Terms,
    constants: usize,
    /// The pattern and its conditions, over `terms` at the latest widths and choice.
    fragment: Fragment,
    replacement: NodeId,
    demanded: Option<NodeId>,
    row: Row<u64>,
}

impl Tester {
    pub fn new(template: &Template) -> Tester {
        let (used, dependence) = (template.reachable(template.roots()), template.dependence());
        let ids = template.iter().map(|(id, _)| id).filter(|id| used[id.index()]);
        let (varying, constants): (Vec<_>, _) = ids.partition(|id| dependence[id.index()] == Dependence::Values);
        let (variables, instructions): (Vec<_>, _) = varying.into_iter().partition(|&id| template[id].is_input());
        let (mut terms, places) = template.terms.extract([&constants[..], &variables, &instructions].concat());
        (0..).zip(&variables).for_each(|(index, id)| terms[places[id.index()]].kind = TermKind::Input(index));
        let Template { pattern, replacement, conditions, demanded, .. } = template.map_roots(|id| places[id.index()]);
        let row = Row::new(vec![Val::new([0; LANES]); variables.len()], terms.len());
        let fragment = Fragment { root: pattern, conditions, ..Fragment::default() };
        Tester { terms, constants: constants.len(), fragment, replacement, demanded, row }
    }

    fn width(&self, variable: usize) -> Width {
        self.fragment.graph[NodeId((self.constants + variable) as u32)].width()
    }

    /// Makes the inputs row `number` of all that there are.
    fn enumerate_inputs(&mut self, number: usize) {
        let mut counters: [u64; LANES] = std::array::from_fn(|lane| (number * LANES + lane) as u64 * STRIDE);
        for variable in 0..self.row.inputs.len() {
            let width = self.width(variable);
            self.row.inputs[variable].bits = counters.map(|counter| counter & bits::mask(width) as u64);
            counters = counters.map(|counter| counter >> width);
        }
    }

    /// Draws inputs that are noise, or at or next to a corner, one of the constants or an earlier variable.
    fn draw_inputs(&mut self, rng: &mut Rng) {
        for variable in 0..self.row.inputs.len() {
            let (width, constants) = (self.width(variable), &self.row.nodes[..]);
            let column = std::array::from_fn(|lane| {
                let (choice, noise) = (rng.u64(..), rng.u64(..));
                let pick = |values: &[Value<u64>], shift: u32| match values.len() {
                    0 => 0,
                    count => values[(choice >> shift) as u8 as usize % count].bits[lane],
                };
                let (constant, other) = (pick(constants, 8), pick(constants, 16));
                let base = match choice % 12 {
                    0 | 1 => return noise,
                    2 => return noise & constant,
                    3 => return noise & !constant,
                    4 => return noise >> (63 - (choice >> 24) % u64::from(width)),
                    5 => 0,
                    6 => 1 << (noise % u64::from(width)),
                    7 => 1 << (width - 1),
                    8 => constant,
                    9 => constant.wrapping_sub(other),
                    10 => constant ^ other,
                    _ => pick(&self.row.inputs[..variable], 8),
                };
                base.wrapping_add([0, 0, 1, !0][(choice >> 32) as usize % 4])
            });
            self.row.inputs[variable].bits = column.map(|value: u64| value & bits::mask(width) as u64);
        }
    }
}

impl Oracle for Tester {
    fn label(&mut self, widths: &[Width], symbols: &[u64]) -> Label {
        let symbol = |number: u32| NodeKind::Const(symbols[number as usize].into());
        let mut nodes = self.terms.nodes().map(|term| node_at(term, widths, symbol));
        let graph = &mut self.fragment.graph;
        graph.truncate(0);
        nodes.by_ref().take(self.constants).for_each(|node| _ = graph.push(node));
        self.row.nodes.clear();
        evaluate_nodes(graph, &[], &mut self.row.nodes);
        nodes.for_each(|node| _ = graph.push(node));
        self.fragment.undemanded = self.demanded.map_or(0, |mask| (!self.row.nodes[mask.index()].bits[0]).into());

        let total: u32 = (0..self.row.inputs.len()).map(|variable| u32::from(self.width(variable))).sum();
        let mut rng = Rng::with_seed(0);
        let (mut held, mut ever_set, mut always_set) = (0, 0, !0);
        for number in 0..(1usize << total.min(EXHAUSTIVE_BITS)).div_ceil(LANES) {
            self.row.nodes.truncate(self.constants);
            if total <= EXHAUSTIVE_BITS {
                self.enumerate_inputs(number);
            } else {
                self.draw_inputs(&mut rng);
            }
            self.row.run(&self.fragment, u16::MAX);
            if self.row.failing(&self.fragment, &self.row.nodes[self.replacement.index()]) != 0 {
                return Label::Fails;
            }
            let pattern = &self.row.nodes[self.fragment.root.index()].bits;
            for lane in (0..LANES).filter(|lane| self.row.ordinary >> lane & 1 == 1) {
                (held, ever_set, always_set) = (held + 1, ever_set | pattern[lane], always_set & pattern[lane]);
            }
        }
        // A pattern that these constants make constant is true of many replacements, and so says nothing of this one.
        let is_idle = ever_set == always_set && self.replacement.index() >= self.constants;
        if held == 0 || is_idle { Label::Vacuous } else { Label::Holds(held) }
    }
}
