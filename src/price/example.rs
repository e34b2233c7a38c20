//! Concrete instances of a rule.

use fastrand::Rng;

use crate::ir::{FloatFormat, Node, NodeId, NodeKind, Op, Width, bits};
use crate::prove::{InputValue, Limits, Prover, Verdict};
use crate::rewrite::Instance;
use crate::rules::{Class, Literal, Rule, Symbolic, TermKind, Widths};
use crate::semantics::{Outcome, evaluate};

/// Constants that read well, the plainest first. 0, 1 and -1 are missing because they make most patterns trivial.
const PLAIN: [i128; 28] =
    [3, 5, 2, 4, 7, 8, 10, 12, 6, 15, 16, 24, 31, 32, 63, 64, 100, 127, 255, 256, -2, -3, -4, -8, -16, -10, -128, -256];
const DRAWS: usize = 2000;

/// The text of `rule` at the widths and constants of `instance`, with what they decide folded.
pub fn instance_text(rule: &Rule, instance: &Instance) -> String {
    let (rewrite, nodes) = instance.specialize(rule);
    let mut concrete = rule.template();
    for (term, node) in concrete.nodes_mut().zip(nodes.into_iter().map(|id| rewrite.fragment.graph[id])) {
        if let Some(value) = node.constant() {
            term.kind = TermKind::Const(Symbolic::Literal(Literal::of(value, node.ty)));
        }
    }
    concrete.conditions.retain(|&id| !matches!(concrete.terms[id].kind, TermKind::Const(Symbolic::Literal(_))));
    concrete.widths = vec![instance.widths.clone()];
    // Equal constants can make the two sides one, which is no rule.
    Rule::new(&concrete).as_ref().unwrap_or(rule).to_string()
}

/// Up to `count` instances that meet the rule's conditions, the plainest first. They are the same on every run.
pub fn examples(rule: &Rule, count: usize) -> Vec<Instance> {
    examples_at(rule, usual_first(rule)[0], count)
}

/// The rule's tuples of widths, the most familiar first.
pub(crate) fn usual_first(rule: &Rule) -> Vec<&Widths> {
    let oddness = |width: &Width| [32, 64, 8, 16].iter().position(|usual| usual == width).unwrap_or(4);
    let mut tuples: Vec<&Widths> = rule.widths.iter().collect();
    tuples.sort_by_key(|widths| widths.iter().map(oddness).sum::<usize>());
    tuples
}

/// Like [`examples`], at these `widths`.
pub(crate) fn examples_at(rule: &Rule, widths: &Widths, count: usize) -> Vec<Instance> {
    let (id, inputs) = (rule.id(), rule.inputs().collect::<Vec<_>>());
    let is_symbol = |id: &NodeId| rule[*id].symbol().is_some();
    let (general, nodes) = rule.specialize(widths, |_| None);
    let (fragment, mut prover) = (&general.fragment, Prover::new(Limits::BRIEF));
    let example = |values: &[Outcome]| {
        let symbols = inputs.iter().zip(values).filter(|(id, _)| is_symbol(id));
        Instance {
            rule: id,
            widths: widths.clone(),
            lanes: 0,
            constants: symbols.map(|(&id, value)| (id, value.value().unwrap_or(0))).collect(),
        }
    };
    if !inputs.iter().any(is_symbol) {
        return vec![example(&[])];
    }

    let is_allowed = |candidate: &Instance, values: &[Outcome]| match rule.is_integer() {
        true => {
            let outcomes = evaluate(&fragment.graph, values);
            fragment.conditions.iter().all(|id| outcomes[id.index()] == Outcome::Value(1))
        }
        // Specializing folds the conditions on constants, and drops those that hold.
        false => candidate.specialize(rule).0.fragment.conditions.is_empty(),
    };
    let (mut found, mut rejected, mut rng) = (Vec::new(), 0, Rng::with_seed(0));
    for draw in 0..DRAWS {
        let mut value = |id: &NodeId| {
            let (number, ty) = (PLAIN[rng.usize(..PLAIN.len().min(4 + draw / 2))], rule[*id].type_at(widths));
            if ty.has_floats() {
                FloatFormat::of(ty.width).nearest(number as f64)
            } else {
                bits::wrap(number, ty.width)
            }
        };
        let values: Vec<Outcome> = inputs.iter().map(|id| Outcome::Value(value(id))).collect();
        let candidate = example(&values);
        let distinct = |(at, (_, value)): (usize, &(NodeId, u128))| {
            candidate.constants[..at].iter().all(|other| other.1 != *value)
        };
        if is_allowed(&candidate, &values)
            && candidate.constants.iter().enumerate().all(distinct)
            && !found.contains(&candidate)
        {
            if prover.is_vacuous(&candidate.specialize(rule).0.fragment) {
                rejected += 1
            } else {
                found.push(candidate)
            }
        }
        if found.len() == count || rejected > 4 * count {
            break;
        }
    }
    if !found.is_empty() {
        return found;
    }

    // A counterexample to "the pattern is poison" meets the conditions. It is asked first for one that is not trivial.
    let mut claim = general.clone();
    claim.replacement = claim.fragment.graph.intern(Node::of(NodeKind::Poison, fragment.ty()));
    let mut demanding = claim.clone();
    for &symbol in
        inputs.iter().filter(|id| is_symbol(id) && rule[**id].ty.is_int() && rule[**id].class() != Class::BOOL)
    {
        let graph = &mut demanding.fragment.graph;
        let next = graph.apply_constant(Op::Add, nodes[symbol.index()], 1);
        demanding.fragment.conditions.push(graph.apply_constant(Op::Ugt, next, 2));
    }
    let witness = [demanding, claim].iter().find_map(|claim| match prover.prove(claim) {
        Verdict::Refuted(counterexample) => Some(counterexample.inputs),
        _ => None,
    });
    // Of a vector of constants, the first lane is taken for a splat, which may or may not do.
    let outcome = |(value, _): &(InputValue, _)| value.lanes()[0].map_or(Outcome::Poison, Outcome::Value);
    let values = witness.iter().map(|inputs| inputs.iter().map(outcome).collect::<Vec<_>>());
    values.filter_map(|values| Some(example(&values)).filter(|found| is_allowed(found, &values))).collect()
}
