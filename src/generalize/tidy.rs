//! Shortens what filling a sketch leaves behind: `(C - 1) + 1`, `1 + 2`, or a condition that is always true.
//!
//! Terms are compared on samples, so the result is a guess like any other, and still has to be proved.

use fastrand::Rng;
use smallvec::SmallVec;

use crate::ir::NodeId;
use crate::ir::bits;
use crate::rules::{Class, Dependence, Literal, Symbolic, Template, Term, TermKind, Widths};
use crate::semantics::{Outcome, fold};

/// How many values each input takes at each tuple of widths.
const SAMPLES: usize = 128;

/// `template` with each constant expression replaced by a number, or by a part of it, that behaves the same at `tuples`.
pub(super) fn tidy(template: &Template, tuples: &[Widths]) -> Template {
    let behaviours = behaviours(template, tuples);
    let dependence = template.dependence();
    let (mut tidied, mut copies) = (Template::default(), Vec::<NodeId>::new());
    for (id, term) in template.iter() {
        let (own, under) = (&behaviours[id.index()], template.reachable(term.args().iter().copied()));
        let is_twin = |&(other, _): &(NodeId, &Term)| {
            under[other.index()] && template[other].class() == term.class() && behaviours[other.index()] == *own
        };
        let is_formula =
            term.op().is_some() && term.class() != Class::BOOL && dependence[id.index()] < Dependence::Values;
        let shorter = is_formula.then(|| match template.iter().find(is_twin) {
            Some((twin, _)) => Some(copies[twin.index()]),
            None => number(own, term.class(), tuples).map(|number| tidied.literal(number, term.class())),
        });
        copies.push(shorter.flatten().unwrap_or_else(|| tidied.intern(term.map_args(|arg| copies[arg.index()]))));
    }
    let mut telling = template.clone();
    telling.conditions.retain(|id| behaviours[id.index()].iter().any(|&outcome| outcome != Outcome::Value(1)));
    Template { terms: tidied.terms, ..telling.map_roots(|id| copies[id.index()]) }
}

/// The literal that has this `behaviour`, if any.
fn number(behaviour: &[Outcome], class: Class, tuples: &[Widths]) -> Option<Literal> {
    let last = bits::signed(behaviour.last()?.value()?, class.width(tuples.last()?));
    [Literal::Int(last), Literal::Width, Literal::SignedMin, Literal::SignedMax].into_iter().find(|literal| {
        let mut outcomes = behaviour.chunks(SAMPLES).zip(tuples);
        outcomes.all(|(all, widths)| all.iter().all(|&one| one == Outcome::Value(literal.value(class, widths))))
    })
}

/// What each term comes to on the samples, one tuple after another.
fn behaviours(template: &Template, tuples: &[Widths]) -> Vec<Vec<Outcome>> {
    let mut rng = Rng::with_seed(0x71d7);
    let mut all: Vec<Vec<Outcome>> = Vec::with_capacity(template.terms.len());
    for term in template.nodes() {
        let outcome = |sample: usize| {
            let widths = &tuples[sample / SAMPLES];
            let width = term.class().width(widths);
            match term.kind {
                TermKind::Const(Symbolic::Literal(literal)) => Outcome::Value(literal.value(term.class(), widths)),
                TermKind::Poison | TermKind::Vector(_) => Outcome::Poison,
                TermKind::Const(Symbolic::Symbol(_)) | TermKind::Input(_) => {
                    let choices = [rng.u128(..), rng.u8(..width).into(), 1 << rng.u8(..width), 0, u128::MAX];
                    Outcome::Value(choices[rng.usize(..choices.len())] & bits::mask(width))
                }
                TermKind::Op(op, flags, _) => {
                    let args: SmallVec<Outcome, 3> = term.args().iter().map(|arg| all[arg.index()][sample]).collect();
                    fold(op, flags, template[term.args()[args.len() - 1]].class().width(widths), width, &args)
                }
            }
        };
        let behaviour = (0..SAMPLES * tuples.len()).map(outcome).collect();
        all.push(behaviour);
    }
    all
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rules::Rule;

    #[test]
    fn formulas_shrink_only_where_nothing_changes() {
        for (text, expected) in [
            ("x & C => x if x <u (C - 1) + 1", "x & C => x if x <u C"),
            ("x + (-1 - 1) => x - (1 + 1) if x <=u -1", "x + -2 => x - 2"),
            ("x & C => x & (lshr(C, 1) << 1) if x <u width - 1", "x & C => x & (lshr(C, 1) << 1) if x <u width - 1"),
        ] {
            let [rule, expected] = [text, expected].map(|text| text.parse::<Rule>().unwrap());
            assert_eq!(Rule::new(&tidy(&rule, &rule.widths)).unwrap(), expected);
        }
    }
}
