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
use super::typed::hints;
use crate::ir::{Definedness, Fragment, Graph, Input, NodeId, NodeKind, Op, Rewrite, ValueType, Width};
use crate::semantics::{Chooser, Domain, Smt, Usual, Val, apply_typed, constant_lanes, evaluate_typed};

/// The most operations that are copied to give each use of an `undef` input its own pick.
const MAX_COPIES: u32 = 1000;

/// How to state a rewrite.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Encoding {
    /// Whether the source chooses the values of its own `freeze`s.
    pub free_freezes: bool,
    /// Whether the source is a whole function, so that nothing else sees the values that its conditions read.
    pub is_function: bool,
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

/// One lane of an input.
pub(super) struct InputTerms {
    pub poison: Bool,
    pub picks: Vec<Candidate>,
}

pub(super) struct Query {
    pub inputs: Vec<(ValueType, Vec<InputTerms>)>,
    /// Every variable that is no choice.
    pub arbitrary: Vec<Dynamic>,
    pub choices: Vec<Choice>,
    /// The type and the lanes of both sides, and whether each lane fails.
    pub ty: ValueType,
    pub source: Vec<Val<Smt>>,
    pub replacement: Vec<Val<Smt>>,
    pub failures: Vec<Bool>,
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
    /// The input and the lane that it picks from; none for what an operation chooses.
    input: Option<(usize, usize)>,
    frozen: bool,
    /// The pick that the replacement made at the same place in the same node.
    mirrored: Option<BV>,
    /// The other NaNs and zeros that a float operation may give.
    alternatives: Vec<BV>,
}

struct Encoder<'a> {
    graph: &'a Graph,
    /// For each node, whether each use of it is evaluated anew. The others are in `values`.
    varies: Vec<bool>,
    values: Vec<Option<Vec<Val<Smt>>>>,
    /// For each node, whether the source makes its float choices, and their variables once it has been evaluated.
    floats: Vec<(bool, Vec<BV>)>,
    unchanged: Vec<bool>,
    arithmetic: Arithmetic,
    inputs: Vec<(ValueType, Vec<InputTerms>)>,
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
            floats: only_in_source(rewrite, encoding.is_function)
                .into_iter()
                .map(|is_own| (is_own, Vec::new()))
                .collect(),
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
        let mut replacement = read(rewrite.replacement, false);
        replacement[0] = obliged(replacement[0].clone(), &rewrite.obligations, |id| read(id, false));
        let source = read(fragment.root, true);
        let runs = runs(fragment, &source[0], |id| read(id, true));
        let failures: Vec<Bool> = source.iter().zip(&replacement).map(|(old, new)| fails(fragment, old, new)).collect();
        let fails = failures.iter().fold(Smt::truth(false), |any, lane| Smt::either(&any, lane));
        let violation = Bool::and(&[facts_hold(fragment, &encoder.inputs), runs, fails]);
        let choices = encoder.choices(rewrite, [&source, &replacement]);
        let Encoder { inputs, mut arbitrary, copies, arithmetic, .. } = encoder;
        for lane in inputs.iter().flat_map(|(_, lanes)| lanes) {
            arbitrary
                .extend(lane.picks.iter().map(|pick| Dynamic::from(&pick.term)).chain([Dynamic::from(&lane.poison)]));
        }
        let ty = fragment.ty();
        (copies <= MAX_COPIES).then_some(Query {
            inputs,
            arbitrary,
            choices,
            ty,
            source,
            replacement,
            failures,
            violation,
            arithmetic,
        })
    }
}

/// Gives a variable to each choice of one operation.
struct Variables<'e, 'a> {
    encoder: &'e mut Encoder<'a>,
    id: NodeId,
    reader: Reader,
    made: usize,
}

impl Variables<'_, '_> {
    fn fresh(&mut self, prefix: &str, width: Width, is_chosen: bool, frozen: bool) -> BV {
        let variable = BV::fresh_const(prefix, width.into());
        match is_chosen {
            true => self.encoder.choices.push(Unsettled {
                variable: variable.clone(),
                input: None,
                frozen,
                mirrored: None,
                alternatives: Vec::new(),
            }),
            false => self.encoder.arbitrary.push(Dynamic::from(&variable)),
        }
        variable
    }
}

impl Chooser<Smt> for Variables<'_, '_> {
    fn any(&mut self, width: Width, _: &Bool) -> BV {
        self.fresh("frozen", width, self.reader.chooses, true)
    }

    /// The variable's value where the operation may give that, and otherwise the usual one.
    fn one_of(&mut self, width: Width, matters: &Bool, usual: BV, others: impl FnOnce() -> Vec<BV>) -> BV {
        // An operation chooses once, however often an `undef` operand has it evaluated.
        let (is_chosen, known) = &self.encoder.floats[self.id.index()];
        let (is_chosen, others) = (*is_chosen, others());
        if known.len() == self.made {
            let variable = self.fresh("float", width, is_chosen, false);
            if is_chosen && let Some(choice) = self.encoder.choices.last_mut() {
                choice.alternatives = others.clone();
            }
            self.encoder.floats[self.id.index()].1.push(variable);
        }
        let variable = &self.encoder.floats[self.id.index()].1[self.made];
        self.made += 1;
        let is_allowed = others.iter().fold(Smt::truth(false), |any, other| Smt::either(&any, &variable.eq(other)));
        Smt::both(matters, &is_allowed).ite(variable, &usual)
    }
}

impl Encoder<'_> {
    /// The value that one use of `id` sees.
    fn read(&mut self, id: NodeId, reader: Reader) -> Vec<Val<Smt>> {
        if let Some(value) = &self.values[id.index()] {
            return value.clone();
        }
        self.copies += 1;
        if self.copies > MAX_COPIES {
            return vec![Val::poison(self.graph[id].width()); self.graph[id].ty.count()];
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

    fn evaluate(&mut self, id: NodeId, reader: Reader) -> Vec<Val<Smt>> {
        let (graph, node) = (self.graph, &self.graph[id]);
        match node.kind {
            NodeKind::Input(index) => {
                (0..node.ty.count()).map(|lane| self.pick(id, (index as usize, lane), reader)).collect()
            }
            NodeKind::Op(..) => {
                let values: Vec<Vec<Val<Smt>>> = node.args().iter().map(|&arg| self.read(arg, reader)).collect();
                let args: Vec<_> =
                    node.args().iter().zip(&values).map(|(&arg, lanes)| (&graph[arg], lanes.as_slice())).collect();
                let (lanes, made) =
                    Smt::noting(|| apply_typed(node, &args, &mut Variables { encoder: self, id, reader, made: 0 }));
                self.arithmetic.add(made, self.unchanged[id.index()]);
                lanes
            }
            _ => constant_lanes(node),
        }
    }

    /// What one use of the input `id` sees in one lane.
    fn pick(&mut self, id: NodeId, (index, lane): (usize, usize), reader: Reader) -> Val<Smt> {
        let input = &mut self.inputs[index].1[lane];
        let fresh = |prefix| BV::fresh_const(prefix, self.graph[id].width().into());
        let bits = if !self.varies[id.index()] {
            input.picks[0].term.clone()
        } else if reader.chooses {
            let (pick, mirrored) = (fresh("pick"), self.mirror.map(|position| self.trail[position].clone()));
            self.mirror = self.mirror.map(|position| position + 1);
            self.choices.push(Unsettled {
                alternatives: Vec::new(),
                variable: pick.clone(),
                input: Some((index, lane)),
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

    fn choices(&self, rewrite: &Rewrite, [source, replacement]: [&[Val<Smt>]; 2]) -> Vec<Choice> {
        if self.choices.is_empty() {
            return Vec::new();
        }
        let in_replacement = self.graph.reachable(replacement_roots(rewrite));
        let steady =
            self.values.iter().zip(in_replacement).rev().filter_map(|(value, used)| value.as_ref().filter(|_| used));
        let steady: Vec<Candidate> =
            steady.flatten().map(|lane| Candidate { term: lane.bits.clone(), varies: false }).collect();
        let (ty, is_typed) = (rewrite.fragment.ty(), !self.graph.is_integer());
        let varies = self.varies[rewrite.replacement.index()];
        let choice = |Unsettled { variable, input, frozen, mirrored, alternatives }: &Unsettled| {
            let mut options: Vec<Candidate> = match *input {
                // The first pick is a member that no use need see. Only a `freeze` may have nothing else to copy.
                Some((index, lane)) => {
                    self.inputs[index].1[lane].picks[usize::from(!frozen)..].iter().rev().cloned().collect()
                }
                None => {
                    let hints = if is_typed { hints(variable, source, replacement, ty) } else { Vec::new() };
                    let others = steady.iter().filter(|other| other.term.get_size() == variable.get_size()).cloned();
                    hints
                        .into_iter()
                        .chain(alternatives.clone())
                        .map(|term| Candidate { term, varies })
                        .chain(others)
                        .collect()
                }
            };
            options.sort_by_key(|option| (*frozen && option.varies, mirrored.as_ref() != Some(&option.term)));
            Choice { variable: variable.clone(), options, closed: input.is_some(), frozen: *frozen }
        };
        self.choices.iter().map(choice).collect()
    }
}

fn input_terms(fragment: &Fragment) -> Vec<(ValueType, Vec<InputTerms>)> {
    let terms = fragment.inputs.iter().enumerate().map(|(index, input)| {
        let lane = |lane: usize| {
            let name = if input.ty.lanes == 0 { format!("x{index}") } else { format!("x{index}_{lane}") };
            let poison = match input.definedness {
                Definedness::Defined => Smt::truth(false),
                _ => Bool::new_const(format!("{name}_poison")),
            };
            InputTerms {
                poison,
                picks: vec![Candidate { term: BV::new_const(name, input.width().into()), varies: false }],
            }
        };
        (input.ty, (0..input.ty.count()).map(lane).collect())
    });
    terms.collect()
}

fn facts_hold(fragment: &Fragment, inputs: &[(ValueType, Vec<InputTerms>)]) -> Bool {
    let mut all = Smt::truth(true);
    for (input, (_, lanes)) in fragment.inputs.iter().zip(inputs) {
        let Some((graph, facts)) = facts_of(&Input { ty: input.ty.with_lanes(0), ..input.clone() }) else { continue };
        for (lane, pick) in lanes.iter().flat_map(|lane| lane.picks.iter().map(move |pick| (lane, pick))) {
            let (value, mut values) = (Val { poison: lane.poison.clone(), ..Val::new(pick.term.clone()) }, Vec::new());
            evaluate_typed(&graph, &mut values, |_| vec![value.clone()], &mut Usual);
            all = Smt::both(&all, &is_not_false::<Smt>(&values[facts.index()][0]));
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

/// For each node, whether nothing but the source sees it. The conditions of a fragment are tested outside it, on the
/// choices that were really made. Those of a whole function are its own.
fn only_in_source(rewrite: &Rewrite, is_function: bool) -> Vec<bool> {
    let (fragment, graph) = (&rewrite.fragment, &rewrite.fragment.graph);
    let outside =
        fragment.conditions.iter().chain(&fragment.relations).filter(|_| !is_function).chain(&fragment.shared);
    let seen = graph.reachable(replacement_roots(rewrite).chain(outside.copied()));
    graph
        .reachable(source_roots(fragment))
        .into_iter()
        .zip(seen)
        .map(|(is_used, is_seen)| is_used && !is_seen)
        .collect()
}

/// For each node, whether it is a `freeze` that nothing but a source function sees.
pub(super) fn free_freezes(rewrite: &Rewrite) -> Vec<bool> {
    let nodes = rewrite.fragment.graph.nodes();
    nodes.zip(only_in_source(rewrite, true)).map(|(node, is_own)| is_own && node.op() == Some(Op::Freeze)).collect()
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

/// Whether a node rounds, or multiplies or divides by anything but a power of two, which is what stalls a SAT solver.
pub(super) fn is_hard(graph: &Graph, id: NodeId) -> bool {
    let node = &graph[id];
    matches!(node.op(), Some(Op::FAdd | Op::FSub | Op::FMul | Op::FDiv | Op::Fma | Op::FMulAdd | Op::Sqrt))
        || node.op().is_some_and(Op::is_nonlinear)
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
