//! Runs templates on many values at once, to tell for which constants a rule holds.
//!
//! At the narrow widths where this is used, most rules can be tested on every input in a microsecond or two.

use fastrand::Rng;
use multiversion::multiversion;

use super::induction::{Label, Oracle};
use crate::ir::{Flags, NodeId, Op, Width, bits};
use crate::rules::{Dependence, Symbolic, Template, TermKind, Terms};
use crate::semantics::{Lanes, Val, apply};

pub(super) const LANES: usize = 16;
/// The widest value that fits a lane.
pub(super) const LANE_WIDTH: Width = 64;
/// Variables with this many bits between them are tested in full. Others get as many random tests.
const EXHAUSTIVE_BITS: u32 = 8;

pub(super) type Column = [u64; LANES];
pub(super) type Value = Val<Lanes<u64, LANES>>;

#[multiversion(targets("x86_64+avx2+bmi1+bmi2+lzcnt+popcnt"))]
fn step(op: Op, flags: Flags, w: Width, to: Width, args: &[&Value]) -> Value {
    apply(op, flags, w, to, args)
}

/// The value of the term `id`, given those of its operands. `leaf` gives each input's bits.
pub(super) fn evaluate(
    template: &Terms,
    widths: &[Width],
    values: &[Value],
    id: NodeId,
    leaf: impl FnOnce(TermKind) -> Column,
) -> Value {
    let term = &template[id];
    match term.kind {
        TermKind::Input(_) | TermKind::Const(Symbolic::Symbol(_)) => Val::new(leaf(term.kind)),
        TermKind::Const(Symbolic::Literal(literal)) => Val::new([literal.value(term.class(), widths) as u64; LANES]),
        TermKind::Vector(_) => unreachable!("only scalars are evaluated"),
        TermKind::Poison => Val { poison: [!0; LANES], ..Val::new([0; LANES]) },
        TermKind::Op(op, flags, args) => {
            let w = template[args[op.arity() - 1]].class().width(widths);
            let mut operands = args.map(|arg| &values[arg.index()]);
            // A `freeze` chooses whatever bits its operand happens to hold.
            operands[1] = if op == Op::Freeze { operands[0] } else { operands[1] };
            step(op, flags, w, term.class().width(widths), &operands[..op.arity() + usize::from(op == Op::Freeze)])
        }
    }
}

/// One bit for each lane that holds an ordinary value for which `test` is true.
pub(super) fn lanes_where(value: &Value, test: impl Fn(u64) -> bool) -> u16 {
    let holds = |lane: usize| (value.poison[lane] | value.undefined[lane] == 0) & test(value.bits[lane]);
    (0..LANES).fold(0, |found, lane| found | u16::from(holds(lane)) << lane)
}

fn lanes_of(truth: &Column) -> u16 {
    (0..LANES).fold(0, |found, lane| found | u16::from(truth[lane] != 0) << lane)
}

/// Tests one template for many choices of its symbolic constants.
pub(super) struct Tester {
    template: Template,
    constants: Vec<NodeId>,
    variables: Vec<NodeId>,
    instructions: Vec<NodeId>,
    values: Vec<Value>,
}

impl Tester {
    pub fn new(template: &Template) -> Tester {
        let (used, dependence) = (template.reachable(template.roots()), template.dependence());
        let ids = template.iter().map(|(id, _)| id).filter(|id| used[id.index()]);
        let (varying, constants): (Vec<_>, _) = ids.partition(|id| dependence[id.index()] == Dependence::Values);
        let (variables, instructions) = varying.into_iter().partition(|&id| template[id].is_input());
        let values = vec![Val::new([0; LANES]); template.terms.len()];
        Tester { template: template.clone(), constants, variables, instructions, values }
    }

    fn enumerate_inputs(&mut self, widths: &[Width], batch: usize) {
        // An odd multiplier spreads each batch over the whole space, so that a false rule fails early.
        let mut counters: Column = std::array::from_fn(|lane| (batch * LANES + lane) as u64 * 167);
        for &id in &self.variables {
            let width = self.template[id].class().width(widths);
            self.values[id.index()].bits = counters.map(|counter| counter & bits::mask(width) as u64);
            counters = counters.map(|counter| counter >> width);
        }
    }

    fn draw_inputs(&mut self, widths: &[Width], rng: &mut Rng) {
        for (position, &id) in self.variables.iter().enumerate() {
            let width = self.template[id].class().width(widths);
            let column = std::array::from_fn(|lane| {
                let (choice, noise) = (rng.u64(..), rng.u64(..));
                let pick = |ids: &[NodeId], shift: u32| match ids.len() {
                    0 => 0,
                    count => self.values[ids[(choice >> shift) as u8 as usize % count].index()].bits[lane],
                };
                let (constant, other) = (pick(&self.constants, 8), pick(&self.constants, 16));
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
                    _ => pick(&self.variables[..position], 8),
                };
                base.wrapping_add([0, 0, 1, !0][(choice >> 32) as usize % 4])
            });
            self.values[id.index()].bits = column.map(|value: u64| value & bits::mask(width) as u64);
        }
    }

    /// The lanes in which the pattern has a value, unless the rule fails in one.
    fn judge(&self) -> Option<u16> {
        let value = |id: NodeId| &self.values[id.index()];
        let (pattern, replacement) = (value(self.template.pattern), value(self.template.replacement));
        let conditions = self.template.conditions.iter().map(|&id| lanes_where(value(id), |truth| truth == 1));
        let runs = conditions.fold(!lanes_of(&pattern.undefined), |all, lanes| all & lanes);
        let live = runs & !lanes_of(&pattern.poison);
        let demanded = self.template.demanded.map_or(!0, |id| value(id).bits[0]);
        let wrong = std::array::from_fn(|lane| {
            (pattern.bits[lane] ^ replacement.bits[lane]) & demanded | replacement.poison[lane]
        });
        (live & lanes_of(&wrong) | runs & lanes_of(&replacement.undefined) == 0).then_some(live)
    }
}

impl Oracle for Tester {
    fn label(&mut self, widths: &[Width], symbols: &[u64]) -> Label {
        for &id in &self.constants {
            self.values[id.index()] = evaluate(&self.template, widths, &self.values, id, |kind| match kind {
                TermKind::Const(Symbolic::Symbol(number)) => [symbols[number as usize]; LANES],
                _ => unreachable!("a constant depends on no variable"),
            });
        }
        let total: u32 = self.variables.iter().map(|&id| u32::from(self.template[id].class().width(widths))).sum();
        let mut rng = Rng::with_seed(0);
        let (mut held, mut results) = (0, (0, !0));
        for batch in 0..(1usize << total.min(EXHAUSTIVE_BITS)).div_ceil(LANES) {
            if total <= EXHAUSTIVE_BITS {
                self.enumerate_inputs(widths, batch);
            } else {
                self.draw_inputs(widths, &mut rng);
            }
            for &id in &self.instructions {
                self.values[id.index()] = evaluate(&self.template, widths, &self.values, id, |_| [0; LANES]);
            }
            match self.judge() {
                Some(live) => {
                    let pattern = &self.values[self.template.pattern.index()].bits;
                    let live = (0..LANES).filter(|lane| live >> lane & 1 == 1).inspect(|_| held += 1);
                    results = live.fold(results, |(any, all), lane| (any | pattern[lane], all & pattern[lane]));
                }
                None => return Label::Fails,
            }
        }
        // A pattern that these constants make constant is true of many replacements, and so says nothing of this one.
        let is_idle = results.0 == results.1 && !self.constants.contains(&self.template.replacement);
        if held == 0 || is_idle { Label::Vacuous } else { Label::Holds(held) }
    }
}
