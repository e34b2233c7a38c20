//! A rule over machine code, and what it claims.

use smallvec::SmallVec;

use crate::ir::{Fact, Fragment, Graph, NodeId, NodeKind, Op, Rewrite, Width, bits};
use crate::machine::code::{
    Context, Field, Insts, MachineCost, Parts, constants, encode, features, is_rewritable, is_shift, number_of,
};
use crate::prove::{Prover, Verdict};
use crate::semantics::{Outcome, evaluate};
use crate::x86::Features;
use crate::x86::semantics::{Address, Flag, Inst, Machine, Operand, Part, Reg, Source, State};

/// The claim that some instructions can take the place of others: they make the same memory accesses, jump alike,
/// and leave the same values in all registers and flags but the dead ones. It is well formed, but not thereby true.
///
/// Registers are variables, numbered as they appear in the pattern, and no two stand for the same one. Constants are
/// nodes of `graph`, sign-extended. Its inputs are the pattern's symbolic constants, each as wide as its `Field`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct MachineRule {
    pub(crate) pattern: Insts<NodeId>,
    pub(crate) replacement: Insts<NodeId>,
    pub(crate) graph: Graph,
    /// Must be true of the constants. That each constant fits its instruction goes without saying.
    pub(crate) conditions: Vec<NodeId>,
    /// The pieces of registers that must be zero beforehand.
    pub(crate) zero: Parts,
    pub(crate) dead: Parts,
}

/// Why a rule cannot be true, whatever its instructions compute.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it")]
pub enum Flaw {
    #[error("an instruction has no encoding with these operands")]
    Unencodable,
    #[error("the two sides must make the same memory accesses, in the same order and at the same widths")]
    Accesses,
    #[error("a jump must end both sides, or stand in neither")]
    Jumps,
    #[error("the replacement writes a register that the pattern leaves alone")]
    Clobbers,
}

/// A rule's claim as a rewrite of `true`, for the prover.
pub struct Claim {
    /// Its replacement is true where the two sides agree.
    pub rewrite: Rewrite,
    /// What each of its inputs stands for.
    pub sources: Vec<Source>,
}

/// Real registers for the variables of a pattern, such that its instructions have encodings if any do.
pub fn representative<C: Copy>(pattern: &[Inst<C>]) -> SmallVec<u8, 12> {
    let operands = || pattern.iter().flat_map(|inst| inst.operands);
    let high = operands()
        .filter_map(|op| if let Operand::Reg(Reg { number, part: Part::HighByte }) = op { Some(number) } else { None });
    let count = pattern.iter().find_map(|inst| match inst.operands[1] {
        Operand::Reg(reg) if is_shift(inst.mnemonic) => Some(reg.number),
        _ => None,
    });
    let mut order: SmallVec<u8, 12> = SmallVec::new();
    for variable in count.into_iter().chain(high).chain(pattern.iter().flat_map(Inst::registers)) {
        number_of(&mut order, variable);
    }
    let mut registers = order.clone();
    for (&variable, number) in order.iter().zip([1, 3, 2, 0, 6, 7, 8, 9, 10, 11, 12, 13]) {
        registers[usize::from(variable)] = number;
    }
    registers
}

impl MachineRule {
    /// The rule that replaces exactly `pattern`, constants and all, in `context`.
    pub(crate) fn concrete(pattern: &[Inst<i64>], replacement: &[Inst<i64>], context: Context) -> MachineRule {
        let mut graph = Graph::default();
        let mut literal = |inst: &Inst<i64>| inst.map(|_, value| graph.constant(value as u128, 64));
        let [pattern, replacement] = [pattern, replacement].map(|side| side.iter().map(&mut literal).collect());
        let mut rule = MachineRule { pattern, replacement, graph, zero: context.zero, ..MachineRule::default() };
        let variables = rule.pattern.iter().flat_map(Inst::registers);
        rule.dead = variables.fold(Parts::FLAGS, |all, number| all | Parts::register(number)) - context.live;
        rule
    }

    /// The extensions that the replacement uses and the pattern does not.
    pub fn features(&self) -> Features {
        let of = |side: &[Inst<NodeId>]| side.iter().map(|inst| features(inst.mnemonic)).collect::<Features>();
        of(&self.replacement) - of(&self.pattern)
    }

    /// The registers and flags, by variable, that must not be live after the pattern.
    pub fn dead(&self) -> Parts {
        self.dead
    }

    /// The pieces of registers, by variable, that must be zero before the pattern.
    pub fn zero(&self) -> Parts {
        self.zero
    }

    /// The width of each symbolic constant.
    pub fn symbols(&self) -> impl Iterator<Item = Width> {
        self.graph.iter().filter(|(_, node)| matches!(node.kind, NodeKind::Input(_))).map(|(_, node)| node.width())
    }

    /// The values of the symbolic constants, if the pattern's constants can be those of `run`, which has its shape.
    pub(crate) fn bind(&self, run: &[Inst<i64>]) -> Option<SmallVec<i64, 6>> {
        let mut symbols = SmallVec::new();
        for (node, value) in constants(&self.pattern).zip(constants(run)) {
            let expected = match self.graph[node].kind {
                NodeKind::Input(index) if index as usize == symbols.len() => {
                    symbols.push(value);
                    continue;
                }
                NodeKind::Input(index) => symbols[index as usize],
                _ => self.graph[node].constant()? as i64,
            };
            if value != expected {
                return None;
            }
        }
        Some(symbols)
    }

    /// The pattern and the replacement for these symbolic constants, if they meet the conditions and fit.
    pub fn instantiate(&self, symbols: &[i64]) -> Option<[Insts<i64>; 2]> {
        let inputs = self.symbols().zip(symbols).map(|(width, &value)| Outcome::Value(bits::wrap(value.into(), width)));
        let inputs: SmallVec<Outcome, 6> = inputs.collect();
        let values = evaluate(&self.graph, &inputs);
        let mut holds = self.conditions.iter().all(|condition| values[condition.index()] == Outcome::Value(1));
        let sides = [(&self.pattern, true), (&self.replacement, false)].map(|(side, exact)| {
            let fit = |inst: &Inst<NodeId>| {
                inst.map(|slot, node| {
                    let value =
                        values[node.index()].value().map(|value| bits::signed(value, self.graph[node].width()) as i64);
                    let fitted = value.and_then(|value| Field::of(inst, slot).fit(value));
                    holds &= fitted.is_some() && (!exact || fitted == value);
                    fitted.unwrap_or(0)
                })
            };
            side.iter().map(fit).collect()
        });
        holds.then_some(sides)
    }

    /// The real register that each variable stands for in examples.
    pub fn example_registers(&self) -> SmallVec<u8, 12> {
        representative(&self.pattern)
    }

    /// The cost of one side, over typical registers, addresses and constants.
    pub(crate) fn typical_cost(&self, side: &[Inst<NodeId>]) -> Result<MachineCost, Flaw> {
        let registers = self.example_registers();
        let cost = |inst: &Inst<NodeId>| {
            let constant = |slot, node: NodeId| match self.graph[node].constant() {
                Some(literal) => Field::of(inst, slot).fit(literal as i64).unwrap_or(literal as i64),
                None => 2,
            };
            let mut inst = inst.map(constant).rename(|variable| registers[usize::from(variable)]);
            for operand in &mut inst.operands {
                if let Operand::Mem(_, address @ Address { symbol: Some(_), .. }) = operand {
                    *address = Address { symbol: None, base: Some(5), index: None, displacement: Some(8) };
                }
            }
            let encoded = encode(&inst).filter(|encoded| {
                is_rewritable(&inst) && Inst::of(&encoded.instruction).is_some_and(|real| real.arity() == inst.arity())
            });
            Ok(MachineCost::of(&inst, encoded.ok_or(Flaw::Unencodable)?.bytes))
        };
        side.iter().map(cost).sum()
    }

    /// The bits of `source` that must be zero.
    pub(crate) fn zero_mask(&self, source: Source) -> u64 {
        if let Source::Register(number) = source { self.zero.mask_of(number) } else { 0 }
    }

    /// What the prover must show.
    pub fn claim(&self) -> Result<Claim, Flaw> {
        self.typical_cost(&self.pattern).and(self.typical_cost(&self.replacement))?;
        let mut machine = Machine::default();
        let mut copies: Vec<NodeId> = Vec::with_capacity(self.graph.len());
        for (_, node) in self.graph.iter() {
            copies.push(match node.kind {
                NodeKind::Input(index) => {
                    let whole = machine.source(Source::Constant(index as u8));
                    machine.fragment.graph.resize(Op::SExt, whole, node.width())
                }
                _ => machine.fragment.graph.intern(node.map_args(|arg| copies[arg.index()])),
            });
        }
        machine.fragment.conditions = self.conditions.iter().map(|condition| copies[condition.index()]).collect();
        let mut run = |side: &[Inst<NodeId>], exact: bool| {
            for inst in side {
                if machine.state.taken.is_some() {
                    return Err(Flaw::Jumps);
                }
                let inst = inst.map(|slot, node| {
                    let constant = machine.fragment.graph.resize(Op::SExt, copies[node.index()], 64);
                    require_fit(&mut machine.fragment, constant, &Field::of(inst, slot), exact);
                    constant
                });
                machine.step(&inst).map_err(|_| Flaw::Unencodable)?;
            }
            Ok(std::mem::take(&mut machine.state))
        };
        let (before, after) = (run(&self.pattern, true)?, run(&self.replacement, false)?);
        let agree = agreement(&mut machine, &before, &after, self.dead)?;
        machine.fragment.root = machine.fragment.graph.constant(1, 1);
        let sources: Vec<Source> = machine.sources().iter().map(|&(source, _)| source).collect();
        for (input, source) in machine.fragment.inputs.iter_mut().zip(&sources) {
            input
                .facts
                .extend(Some(self.zero_mask(*source)).filter(|&mask| mask != 0).map(|mask| Fact::Zeros(mask.into())));
        }
        Ok(Claim { rewrite: Rewrite::new(machine.fragment, agree), sources })
    }

    /// Whether it is proved for all constants, registers, flags and loaded values, and for some constants applies.
    pub fn is_proved(&self, prover: &mut Prover) -> bool {
        self.claim().is_ok_and(|Claim { rewrite, .. }| {
            prover.prove(&rewrite) == Verdict::Proved && !prover.is_vacuous(&rewrite.fragment)
        })
    }
}

/// Adds the condition that `constant` has a value which `field` can hold: as it is, if `exact`.
fn require_fit(fragment: &mut Fragment, constant: NodeId, field: &Field, exact: bool) {
    let graph = &mut fragment.graph;
    if graph[constant].constant().is_some() {
        return;
    }
    let (low, high) = (*field.range.start(), *field.range.end());
    let fits = if field.wraps.is_some() && !exact {
        graph.apply(Op::Eq, &[constant, constant])
    } else {
        let offset = graph.apply_constant(Op::Sub, constant, low as u128);
        graph.apply_constant(Op::Ule, offset, high.wrapping_sub(low) as u128)
    };
    fragment.conditions.push(fits);
}

/// The `i1` node that says that `after` does for `before` in all but `dead`.
fn agreement(machine: &mut Machine, before: &State, after: &State, dead: Parts) -> Result<NodeId, Flaw> {
    let kinds =
        |state: &State| state.accesses.iter().map(|access| (access.width, access.stored.is_some())).collect::<Vec<_>>();
    if kinds(before) != kinds(after) {
        return Err(Flaw::Accesses);
    }
    if before.taken.is_some() != after.taken.is_some() {
        return Err(Flaw::Jumps);
    }
    let mut pairs: Vec<(NodeId, NodeId)> = before.taken.zip(after.taken).into_iter().collect();
    for (old, new) in before.accesses.iter().zip(&after.accesses) {
        pairs.extend([(old.address, new.address)].into_iter().chain(old.stored.zip(new.stored)));
    }
    for (number, sides) in (0..).zip(before.registers.into_iter().zip(after.registers)) {
        let (old, new) = match sides {
            (None, None) => continue,
            (None, Some(_)) => return Err(Flaw::Clobbers),
            (Some(old), new) => (old, new.unwrap_or_else(|| machine.source(Source::Register(number)))),
        };
        let kept = !dead.mask_of(number);
        if kept != 0 {
            pairs.push(
                [old, new].map(|value| machine.fragment.graph.apply_constant(Op::And, value, kept.into())).into(),
            );
        }
    }
    for flag in Flag::ALL.into_iter().filter(|&flag| !dead.meets(Parts::flag(flag))) {
        let sides = [before, after].map(|state| state.flags[flag as usize]);
        if sides[0] != sides[1] {
            pairs.push(sides.map(|value| value.unwrap_or_else(|| machine.source(Source::Flag(flag)))).into());
        }
    }
    let graph = &mut machine.fragment.graph;
    let truth = graph.constant(1, 1);
    Ok(pairs.into_iter().filter(|(old, new)| old != new).fold(truth, |all, (old, new)| {
        let (matters, equal) = (is_defined(graph, old), graph.apply(Op::Eq, &[old, new]));
        let agrees = if matters == truth { equal } else { graph.apply(Op::Select, &[matters, equal, truth]) };
        graph.apply(Op::And, &[all, agrees])
    }))
}

/// Where a flag's `value` is not undefined. Poison that this misses makes the claim fail, so it errs on the safe side.
fn is_defined(graph: &mut Graph, value: NodeId) -> NodeId {
    match graph[value].kind {
        NodeKind::Op(Op::Select, _, [condition, a, b]) => match [a, b].map(|arm| is_defined(graph, arm)) {
            [a, b] if a == b => a,
            [a, b] => graph.apply(Op::Select, &[condition, a, b]),
        },
        kind => graph.constant((kind != NodeKind::Poison).into(), 1),
    }
}
