//! From one improved run to a proved rule with symbolic constants, that asks for as little to be dead as it can.

use super::states::{Column, Columns, Formula, LANES};
use crate::generalize::{Constants, Induction, Label, Oracle, Proposal};
use crate::ir::{Flags, Graph, Node, NodeId, Op, Width, bits};
use crate::machine::code::{Field, Insts, Parts, constants};
use crate::machine::rule::{Claim, MachineRule, is_allowed};
use crate::prove::{InputValue, Prover, Verdict, refute};
use crate::rules::{Class, Symbolic, TermKind, Widths};
use crate::semantics::{Outcome, fold};
use crate::x86::semantics::{Inst, Source};

/// How many guesses the solver may refute.
const MAX_PROOFS: usize = 4;
/// How many sets of test states judge one choice of constants.
const ROUNDS: u64 = 3;

/// Tests a rule whose constants are all inputs.
struct Tester<'a> {
    /// The claim, then its conditions.
    formula: Formula,
    sketch: &'a MachineRule,
    scratch: Vec<Column>,
}

impl Oracle for Tester<'_> {
    fn label(&mut self, _: &[Width], constants: &[u64]) -> Label {
        let signed =
            constants.iter().zip(self.sketch.symbols()).map(|(&value, width)| bits::signed(value.into(), width) as i64);
        let constants: Vec<i64> = signed.collect();
        for round in 0..ROUNDS {
            let mut columns = Columns::new(&constants, round);
            let mut outputs = self.formula.evaluate(&mut self.scratch, &mut |source, column| match source {
                Source::Constant(index) => *column = [constants[usize::from(index)] as u64; LANES],
                _ => *column = columns.next(source).map(|lane| lane & !self.sketch.zero_mask(source)),
            });
            let holds = outputs.next() == Some(&[1; LANES]);
            if outputs.any(|fits| fits[0] == 0) {
                return Label::Vacuous;
            }
            if !holds {
                return Label::Fails;
            }
        }
        Label::Holds(1)
    }
}

/// Whether no test refutes `rule`.
pub fn survives(rule: &MachineRule) -> bool {
    rule.claim().is_ok_and(|claim| refute(&claim.rewrite).is_none())
}

/// The most general form of `rule`, which has no symbolic constants, that could be proved.
pub fn generalize(rule: MachineRule, prover: &mut Prover) -> Option<MachineRule> {
    with_symbols(&rule, prover).or_else(|| weakest(&rule, prover).ok())
}

fn with_symbols(concrete: &MachineRule, prover: &mut Prover) -> Option<MachineRule> {
    let (mut graph, mut originals) = (Graph::default(), Vec::new());
    let [pattern, replacement]: [Insts<NodeId>; 2] = concrete.instantiate(&[])?.map(|side| {
        let open = |inst: &Inst<i64>| {
            inst.map(|slot, value| {
                let width = Field::of(inst, slot).width;
                originals.push((width, bits::wrap(value.into(), width)));
                graph.input(originals.len() as u32 - 1, width)
            })
        };
        side.iter().map(open).collect()
    });
    let symbols = Some(constants(&pattern).count()).filter(|&count| count > 0)?;
    let sketch = MachineRule { pattern, replacement, graph, ..concrete.clone() };

    let Claim { rewrite, sources } = sketch.claim().ok()?;
    let outputs = [&[rewrite.replacement], rewrite.fragment.conditions.as_slice()].concat();
    let formula = Formula::new(&rewrite.fragment.graph, &sources, &outputs);
    let tester = Tester { formula, sketch: &sketch, scratch: Vec::new() };
    // Conditions speak of the widths that the instructions extend from, as well as those of the constants.
    let narrow = sketch.pattern.iter().filter(|inst| inst.arity() > 1).map(|inst| inst.width(1));
    let mut widths: Widths = sketch.symbols().chain(narrow).collect();
    widths.sort_unstable();
    widths.dedup();
    let class = |&(width, value): &(Width, u128)| (Class(widths.partition_point(|&other| other < width) as u16), value);
    let [symbols, holes] = [&originals[..symbols], &originals[symbols..]].map(|side| side.iter().map(class).collect());
    let instance = Constants { widths: widths.clone(), symbols, holes };

    let mut induction = Induction::new(&instance, std::slice::from_ref(&widths), tester);
    for _ in 0..MAX_PROOFS {
        let proposal = induction.propose()?;
        let mut filler = Filler {
            proposal: &proposal,
            widths: &widths,
            pinned: Vec::new(),
            graph: Graph::default(),
            symbols: Vec::new(),
        };
        filler.pinned = filler.pinned_symbols().map(|symbol| (symbol, originals[symbol as usize].1)).collect();
        let rule = filler.fill(&sketch)?;
        let (nodes, failure) = match weakest(&rule, prover) {
            Ok(rule) => return Some(rule),
            Err(failure) => (filler.symbols, failure?),
        };
        let mut free = failure.into_iter();
        let value = |node: &NodeId| {
            rule.graph[*node].constant().or_else(|| Some(free.next()? & bits::mask(rule.graph[*node].width())))
        };
        let choice: Vec<u64> = nodes
            .iter()
            .map(value)
            .zip(&originals)
            .map(|(value, &(width, _))| (value.unwrap_or(0) & bits::mask(width)) as u64)
            .collect();
        induction.refuted(&widths, &vec![None; choice.len()], &choice);
    }
    None
}

/// Spells a proposal out as a rule.
struct Filler<'a> {
    proposal: &'a Proposal<'a>,
    widths: &'a [Width],
    /// The symbols that a condition allows one value only, with that value.
    pinned: Vec<(u32, u128)>,
    graph: Graph,
    /// What stands in the pattern for each symbol.
    symbols: Vec<NodeId>,
}

impl Filler<'_> {
    /// Induction has few literals, and says `C == 3` as `C - 1 == 2`.
    fn pinned_symbols(&self) -> impl Iterator<Item = u32> {
        let only_unknown = |id: NodeId, ops: &[Op]| {
            let term =
                Some(&self.proposal.expressions[id]).filter(|term| term.op().is_some_and(|op| ops.contains(&op)))?;
            let mut unknown = term.args().iter().copied().filter(|&arg| self.literal(arg).is_none());
            unknown.next().filter(|_| unknown.next().is_none())
        };
        self.proposal.conditions.iter().filter_map(move |&condition| {
            let side = only_unknown(condition, &[Op::Eq])?;
            let inner = only_unknown(side, &[Op::Add, Op::Sub, Op::Xor]).unwrap_or(side);
            self.proposal.expressions[inner].symbol()
        })
    }

    /// The value of symbol `number`, if it has only one.
    fn value_of(&self, number: u32) -> Option<u128> {
        let pinned = self.pinned.iter().find(|&&(symbol, _)| symbol == number).map(|&(_, value)| value);
        pinned.or_else(|| self.literal(self.proposal.definitions[number as usize]?))
    }

    fn fill(&mut self, sketch: &MachineRule) -> Option<MachineRule> {
        let (mut inputs, mut definitions) = (0, self.proposal.definitions.iter());
        let mut relations = Vec::new();
        for (node, definition) in constants(&sketch.pattern).zip(&mut definitions) {
            let literal = self.value_of(self.symbols.len() as u32);
            relations.extend(definition.filter(|_| literal.is_none()).map(|id| (self.symbols.len(), id)));
            self.symbols.push(match literal {
                Some(value) => self.graph.constant(bits::signed(value, sketch.graph[node].width()) as u128, 64),
                None => self.graph.input((inputs, inputs += 1).0, sketch.graph[node].width()),
            });
        }
        let mut nodes = self.symbols.clone();
        for definition in definitions {
            let node = self.node((*definition)?)?;
            let literal = self.graph[node].constant().map(|value| bits::signed(value, self.graph[node].width()));
            nodes.push(literal.map_or(node, |value| self.graph.constant(value as u128, 64)));
        }
        let mut conditions: Vec<NodeId> =
            self.proposal.conditions.iter().map(|&id| self.node(id)).collect::<Option<_>>()?;
        for (symbol, definition) in relations {
            let value = self.node(definition)?;
            conditions.push(self.graph.apply(Op::Eq, &[self.symbols[symbol], value]));
        }
        conditions.retain(|&condition| self.graph[condition].constant() != Some(1));
        // The sketch's graph has nothing but its constants, in order.
        let filled = |side: &Insts<NodeId>| side.iter().map(|inst| inst.map(|_, node| nodes[node.index()])).collect();
        let (pattern, replacement) = (filled(&sketch.pattern), filled(&sketch.replacement));
        Some(MachineRule { pattern, replacement, graph: self.graph.clone(), conditions, ..*sketch })
    }

    /// The value of a term that depends on no free symbol.
    fn literal(&self, id: NodeId) -> Option<u128> {
        let term = &self.proposal.expressions[id];
        let width = |id: NodeId| self.proposal.expressions[id].class().width(self.widths);
        match term.kind {
            TermKind::Const(Symbolic::Literal(literal)) => Some(literal.value(term.class(), self.widths)),
            TermKind::Const(Symbolic::Symbol(number)) => self.value_of(number),
            _ => {
                let args: Vec<Outcome> =
                    term.args().iter().map(|&arg| self.literal(arg).map(Outcome::Value)).collect::<Option<_>>()?;
                fold(term.op()?, Flags::empty(), width(*term.args().last()?), width(id), &args).value()
            }
        }
    }

    fn node(&mut self, id: NodeId) -> Option<NodeId> {
        let term = self.proposal.expressions[id];
        let width = term.class().width(self.widths);
        Some(match (self.literal(id), term.kind) {
            (Some(value), _) => self.graph.constant(value, width),
            (_, TermKind::Const(Symbolic::Symbol(number))) => self.symbols[number as usize],
            _ => {
                let args: Vec<NodeId> = term.args().iter().map(|&arg| self.node(arg)).collect::<Option<_>>()?;
                self.graph.intern(Node::new(term.op().filter(|&op| is_allowed(op))?, Flags::empty(), &args, width))
            }
        })
    }
}

/// `rule`, proved, with no more dead or zero than it needs. If it is refuted, the error has the symbolic constants.
fn weakest(rule: &MachineRule, prover: &mut Prover) -> Result<MachineRule, Option<Vec<u128>>> {
    // What is proved is what the database will hold.
    let rule: MachineRule = rule.to_string().parse().map_err(|_| None)?;
    if survives(&rule) {
        let mut weaker = rule.clone();
        for part in rule.zero.members() {
            weaker =
                Some(MachineRule { zero: weaker.zero - part, ..weaker.clone() }).filter(survives).unwrap_or(weaker);
        }
        for part in rule.dead.members() {
            weaker =
                Some(MachineRule { dead: weaker.dead - part, ..weaker.clone() }).filter(survives).unwrap_or(weaker);
        }
        // Tests can miss the one input on which a flag differs.
        let cautious = MachineRule { dead: weaker.dead | (rule.dead & Parts::FLAGS), ..weaker.clone() };
        let mut attempts = [weaker, cautious].into_iter().take_while(|attempt| *attempt != rule);
        if let Some(proved) = attempts.find(|attempt| attempt.is_proved(prover)) {
            return Ok(proved);
        }
    }
    let Claim { rewrite, sources } = rule.claim().map_err(|_| None)?;
    match prover.prove(&rewrite) {
        Verdict::Proved if !prover.is_vacuous(&rewrite.fragment) => Ok(rule),
        Verdict::Refuted(counterexample) => {
            let symbols =
                sources.iter().zip(counterexample.inputs).filter(|(source, _)| matches!(source, Source::Constant(_)));
            Err(symbols
                .map(|(_, (value, _))| if let InputValue::Value(bits) = value { Some(bits) } else { None })
                .collect())
        }
        _ => Err(None),
    }
}
