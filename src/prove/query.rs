//! A rewrite as a formula that is true of its counterexamples.
//!
//! An `undef` input is a set of values, and each use picks a member. The replacement's picks are arbitrary. They
//! are also all that the set need hold, since more members could only help the source. So each pick of the source is
//! a [`Choice`] among the arbitrary ones. If those are at most one, the input is as good as an ordinary value.

use rustc_hash::FxHashMap;
use z3::ast::{BV, Bool, Dynamic};

use super::EASY_WIDTH;
use super::arithmetic::Arithmetic;
use super::refinement::{facts_of, fails, is_not_false, obliged, runs};
use crate::ir::{Definedness, Fragment, Graph, NodeId, NodeKind, Op, Rewrite, Width};
use crate::semantics::{Domain, Smt, Val, apply, evaluate_graph};

/// The most operations that are copied to give each use of an `undef` input its own pick.
const MAX_COPIES: u32 = 1000;

/// How to state a rewrite.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Encoding {
    /// Whether the source chooses the values of its own `freeze`s.
    pub free_freezes: bool,
    /// Whether inputs can be `undef`.
    pub undef: bool,
}

/// A value that the source may choose to its advantage.
pub(super) struct Choice {
    pub variable: BV,
    /// The terms that are likely to be the right choice, likeliest first.
    pub options: Vec<Candidate>,
    /// Whether it can be nothing but one of the options.
    pub closed: bool,
    /// Whether a `freeze` makes it, once for all uses.
    pub frozen: bool,
}

/// An arbitrary value that a [`Choice`] can copy.
#[derive(Clone)]
pub(super) struct Candidate {
    pub term: BV,
    /// Whether it differs from one use of the replacement to the next.
    pub varies: bool,
}

pub(super) struct InputTerms {
    pub width: Width,
    pub poison: Bool,
    pub picks: Vec<Candidate>,
}

pub(super) struct Query {
    pub inputs: Vec<InputTerms>,
    /// Every variable that is no choice.
    pub arbitrary: Vec<Dynamic>,
    pub choices: Vec<Choice>,
    pub source: Val<Smt>,
    pub replacement: Val<Smt>,
    /// The rewrite is wrong if, for some values of the other variables, this is true for all choices.
    pub violation: Bool,
    pub arithmetic: Arithmetic,
}

/// Who decides what a use of an `undef` input sees, and when.
#[derive(Clone, Copy)]
struct Reader {
    chooses: bool,
    frozen: bool,
}

/// A choice whose options are not all known yet.
struct Unsettled {
    variable: BV,
    /// The input that it picks from; none for the value that a `freeze` gives poison.
    input: Option<usize>,
    frozen: bool,
    /// The pick that the replacement made at the same place in the same node.
    mirrored: Option<BV>,
}

struct Encoder<'a> {
    graph: &'a Graph,
    /// For each node, whether each use of it is evaluated anew. The others are in `values`.
    varies: Vec<bool>,
    values: Vec<Option<Val<Smt>>>,
    unchanged: Vec<bool>,
    arithmetic: Arithmetic,
    inputs: Vec<InputTerms>,
    arbitrary: Vec<Dynamic>,
    choices: Vec<Unsettled>,
    /// Every arbitrary pick so far, and where in this list the first evaluation of each node starts.
    trail: Vec<BV>,
    first_use: FxHashMap<NodeId, usize>,
    /// Where in the trail the source is, while it evaluates a node that the replacement has evaluated.
    mirror: Option<usize>,
    copies: u32,
}

impl Query {
    /// `None` if the rewrite is too large to state with `undef`.
    pub fn new(rewrite: &Rewrite, encoding: Encoding) -> Option<Query> {
        let fragment = &rewrite.fragment;
        let graph = &fragment.graph;
        let free = if encoding.free_freezes { free_freezes(rewrite) } else { vec![false; graph.len()] };
        let split = if encoding.undef { split_inputs(rewrite, &free) } else { vec![false; fragment.inputs.len()] };
        let mut encoder = Encoder {
            graph,
            varies: Vec::new(),
            values: Vec::new(),
            unchanged: unchanged_hard_nodes(rewrite),
            arithmetic: Arithmetic::default(),
            inputs: input_terms(fragment),
            arbitrary: Vec::new(),
            choices: Vec::new(),
            trail: Vec::new(),
            first_use: FxHashMap::default(),
            mirror: None,
            copies: 0,
        };
        let needed = graph.reachable(source_roots(fragment).chain(replacement_roots(rewrite)));
        for (id, node) in graph.iter() {
            let varies = match node.kind {
                NodeKind::Input(index) => split[index as usize],
                _ => node.op() != Some(Op::Freeze) && node.args().iter().any(|arg| encoder.varies[arg.index()]),
            };
            encoder.varies.push(varies);
            let reader = Reader { chooses: free[id.index()], frozen: true };
            let value = (needed[id.index()] && !varies).then(|| encoder.evaluate(id, reader));
            encoder.values.push(value);
        }

        let mut read = |id, chooses| encoder.read(id, Reader { chooses, frozen: false });
        let replacement = obliged(read(rewrite.replacement, false), &rewrite.obligations, |id| read(id, false));
        let source = read(fragment.root, true);
        let runs = runs(fragment, &source, |id| read(id, true));
        let violation =
            Bool::and(&[facts_hold(fragment, &encoder.inputs), runs, fails(fragment, &source, &replacement)]);
        let choices = encoder.choices(rewrite);
        let Encoder { inputs, mut arbitrary, copies, arithmetic, .. } = encoder;
        for input in &inputs {
            arbitrary
                .extend(input.picks.iter().map(|pick| Dynamic::from(&pick.term)).chain([Dynamic::from(&input.poison)]));
        }
        (copies <= MAX_COPIES).then_some(Query {
            inputs,
            arbitrary,
            choices,
            source,
            replacement,
            violation,
            arithmetic,
        })
    }
}

impl Encoder<'_> {
    /// The value that one use of `id` sees.
    fn read(&mut self, id: NodeId, reader: Reader) -> Val<Smt> {
        if let Some(value) = &self.values[id.index()] {
            return value.clone();
        }
        self.copies += 1;
        if self.copies > MAX_COPIES {
            return Val::poison(self.graph[id].width());
        }
        let outer = self.mirror;
        if !reader.chooses {
            self.first_use.entry(id).or_insert(self.trail.len());
        } else if outer.is_none() {
            self.mirror = self.first_use.get(&id).copied();
        }
        let value = self.evaluate(id, reader);
        self.mirror = outer.and(self.mirror);
        value
    }

    fn evaluate(&mut self, id: NodeId, reader: Reader) -> Val<Smt> {
        let node = self.graph[id];
        let fresh = |prefix| BV::fresh_const(prefix, node.width().into());
        match node.kind {
            NodeKind::Const(value) => Val::new(Smt::constant(node.width(), value)),
            NodeKind::Vector(_) => unreachable!("only scalars are evaluated"),
            NodeKind::Poison => Val::poison(node.width()),
            NodeKind::Input(index) => {
                let input = &mut self.inputs[index as usize];
                let bits = if !self.varies[id.index()] {
                    input.picks[0].term.clone()
                } else if reader.chooses {
                    let (pick, mirrored) = (fresh("pick"), self.mirror.map(|position| self.trail[position].clone()));
                    self.mirror = self.mirror.map(|position| position + 1);
                    self.choices.push(Unsettled {
                        variable: pick.clone(),
                        input: Some(index as usize),
                        frozen: reader.frozen,
                        mirrored,
                    });
                    pick
                } else {
                    let pick = fresh("use");
                    input.picks.push(Candidate { term: pick.clone(), varies: !reader.frozen });
                    self.trail.push(pick.clone());
                    pick
                };
                Val { poison: input.poison.clone(), ..Val::new(bits) }
            }
            NodeKind::Op(op, flags, _) => {
                let mut args: Vec<Val<Smt>> = node.args().iter().map(|&arg| self.read(arg, reader)).collect();
                if op == Op::Freeze {
                    let choice = fresh("frozen");
                    if reader.chooses {
                        self.choices.push(Unsettled {
                            variable: choice.clone(),
                            input: None,
                            frozen: true,
                            mirrored: None,
                        });
                    } else {
                        self.arbitrary.push(Dynamic::from(&choice));
                    }
                    args.push(Val::new(choice));
                }
                let args: Vec<&Val<Smt>> = args.iter().collect();
                let (value, made) = Smt::noting(|| apply(op, flags, self.graph.operand_width(id), node.width(), &args));
                self.arithmetic.add(made, self.unchanged[id.index()]);
                value
            }
        }
    }

    fn choices(&self, rewrite: &Rewrite) -> Vec<Choice> {
        if self.choices.is_empty() {
            return Vec::new();
        }
        let in_replacement = self.graph.reachable(replacement_roots(rewrite));
        let steady =
            self.values.iter().zip(in_replacement).rev().filter_map(|(value, used)| value.as_ref().filter(|_| used));
        let steady: Vec<Candidate> =
            steady.map(|value| Candidate { term: value.bits.clone(), varies: false }).collect();
        let choice = |Unsettled { variable, input, frozen, mirrored }: &Unsettled| {
            let mut options = match *input {
                // The first pick is a member that no use need see. Only a `freeze` may have nothing else to copy.
                Some(index) => {
                    self.inputs[index].picks[usize::from(!frozen)..].iter().rev().cloned().collect::<Vec<_>>()
                }
                None => steady.iter().filter(|other| other.term.get_size() == variable.get_size()).cloned().collect(),
            };
            options.sort_by_key(|option| (*frozen && option.varies, mirrored.as_ref() != Some(&option.term)));
            Choice { variable: variable.clone(), options, closed: input.is_some(), frozen: *frozen }
        };
        self.choices.iter().map(choice).collect()
    }
}

fn input_terms(fragment: &Fragment) -> Vec<InputTerms> {
    let terms = fragment.inputs.iter().enumerate().map(|(index, input)| InputTerms {
        width: input.width(),
        poison: match input.definedness {
            Definedness::Defined => Smt::truth(false),
            _ => Bool::new_const(format!("x{index}_poison")),
        },
        picks: vec![Candidate { term: BV::new_const(format!("x{index}"), input.width().into()), varies: false }],
    });
    terms.collect()
}

fn facts_hold(fragment: &Fragment, inputs: &[InputTerms]) -> Bool {
    let mut all = Smt::truth(true);
    for (input, terms) in fragment.inputs.iter().zip(inputs) {
        let Some((graph, facts)) = facts_of(input) else { continue };
        for pick in &terms.picks {
            let values =
                evaluate_graph(&graph, |_| Val { poison: terms.poison.clone(), ..Val::new(pick.term.clone()) });
            all = Smt::both(&all, &is_not_false::<Smt>(&values[facts.index()]));
        }
    }
    all
}

fn source_roots(fragment: &Fragment) -> impl Iterator<Item = NodeId> {
    fragment.conditions.iter().chain(&fragment.relations).copied().chain([fragment.root])
}

fn replacement_roots(rewrite: &Rewrite) -> impl Iterator<Item = NodeId> {
    rewrite.obligations.iter().copied().chain([rewrite.replacement])
}

/// For each node, whether it is a `freeze` that nothing but the source sees.
pub(super) fn free_freezes(rewrite: &Rewrite) -> Vec<bool> {
    let graph = &rewrite.fragment.graph;
    let in_source = graph.reachable(source_roots(&rewrite.fragment));
    let seen = graph.reachable(replacement_roots(rewrite).chain(rewrite.fragment.shared.iter().copied()));
    graph.iter().map(|(id, node)| node.op() == Some(Op::Freeze) && in_source[id.index()] && !seen[id.index()]).collect()
}

/// For each input, whether `undef` can make the replacement worse than any ordinary value can.
fn split_inputs(rewrite: &Rewrite, free: &[bool]) -> Vec<bool> {
    let fragment = &rewrite.fragment;
    let needed = fragment.graph.reachable(source_roots(fragment).chain(replacement_roots(rewrite)));
    let mut uses = vec![0u8; fragment.graph.len()];
    replacement_roots(rewrite).for_each(|root| uses[root.index()] = uses[root.index()].saturating_add(1));
    let mut picks = vec![0u8; fragment.inputs.len()];
    for (id, node) in fragment.graph.iter().rev() {
        // A `freeze` reads its operand once, and before the replacement's uses pick.
        let is_arbitrary = needed[id.index()] && free.get(id.index()) != Some(&true);
        let reads = if node.op() == Some(Op::Freeze) { is_arbitrary.into() } else { uses[id.index()] };
        node.args().iter().for_each(|arg| uses[arg.index()] = uses[arg.index()].saturating_add(reads));
        if let NodeKind::Input(index) = node.kind {
            picks[index as usize] = picks[index as usize].saturating_add(reads);
        }
    }
    // The source's own `freeze` gives one value where a single use in the replacement still gives many.
    let harmless = u8::from(!free.contains(&true));
    let inputs = fragment.inputs.iter().zip(picks);
    inputs.map(|(input, picks)| input.definedness == Definedness::MaybeUndef && picks > harmless).collect()
}

/// Whether a proof for ordinary and poison inputs leaves something to prove for `undef` ones.
pub(super) fn undef_matters(rewrite: &Rewrite, encoding: Encoding) -> bool {
    let free = if encoding.free_freezes { free_freezes(rewrite) } else { Vec::new() };
    split_inputs(rewrite, &free).contains(&true)
}

/// Whether a node multiplies or divides by anything but a power of two, which is what stalls a SAT solver.
pub(super) fn is_hard(graph: &Graph, id: NodeId) -> bool {
    let node = &graph[id];
    node.op().is_some_and(Op::is_nonlinear)
        && graph.operand_width(id) > EASY_WIDTH
        && !graph[node.args()[1]].constant().is_some_and(u128::is_power_of_two)
}

/// For each node, whether it is hard and is not what the rewrite changes: both sides use it, or neither does.
fn unchanged_hard_nodes(rewrite: &Rewrite) -> Vec<bool> {
    let graph = &rewrite.fragment.graph;
    let needed = graph.reachable(source_roots(&rewrite.fragment));
    let (before, after) = (graph.reachable([rewrite.fragment.root]), graph.reachable([rewrite.replacement]));
    let unchanged = |index: usize| needed[index] && before[index] == after[index];
    graph.iter().map(|(id, _)| unchanged(id.index()) && is_hard(graph, id)).collect()
}
