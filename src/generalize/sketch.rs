//! A concrete rule with its constants taken out.
//!
//! `(x + 3) + 5 => x + 8` becomes `(x + C1) + C2 => x + ?`. A constant of the pattern is a *symbol*, which a match binds. Any
//! other is a *hole*, to be filled with an expression of the symbols. Whether the two 3s of `lshr(x << 3, 3)` are one symbol
//! cannot be told from one instance, so there is a sketch for each [`Freedom`].

use super::induction::Proposal;
use super::instance::Constants;
use crate::ir::{NodeId, Op, Width};
use crate::rules::{Class, Literal, Rule, Symbolic, Template, Term, TermKind, Terms, Widths};

/// The widths that stand in for a rule's own while it is tested, narrowest first.
const TEST_WIDTHS: [Width; 5] = [4, 8, 16, 32, 64];

/// How much a sketch takes for coincidence. More freedom can give a more general rule, or only a stranger one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Freedom {
    /// Equal constants stay equal, and 0, 1, -1, the width and the like stay as they are.
    Least,
    /// Equal constants stay equal.
    Some,
    /// Each constant is on its own.
    Most,
}

/// A rule in which each constant of the pattern is a symbol, and each other constant a hole that awaits an
/// expression of the symbols. Holes are numbered after symbols. There is one class for each width, narrowest first.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct Sketch {
    pub template: Template,
    pub constants: Constants,
}

impl Sketch {
    pub fn new(rule: &Rule, freedom: Freedom) -> Sketch {
        let found = &rule.widths[0];
        let mut widths: Widths = found.iter().copied().filter(|&width| width > 1).collect();
        widths.sort_unstable();
        widths.dedup();
        let mut template = rule.template();
        for term in template.nodes_mut() {
            let rank = widths.iter().position(|&width| width == term.class().width(found));
            term.ty.width = rank.map_or(Class::BOOL, |rank| Class(rank as u16));
        }

        let (matched, guards) = (rule.reachable([rule.pattern]), rule.reachable(rule.conditions.iter().copied()));
        let mut literals: Vec<(NodeId, u128)> = Vec::new();
        for (id, term) in rule.iter() {
            let TermKind::Const(Symbolic::Literal(literal)) = term.kind else { continue };
            let (class, value) = (template[id].class(), literal.value(term.class(), found));
            if class == Class::BOOL || !matched[id.index()] && guards[id.index()] && shapes_condition(rule, id) {
                continue;
            }
            match special_value(value, class, &widths).filter(|_| matched[id.index()] && freedom == Freedom::Least) {
                Some(special) => template[id].kind = TermKind::Const(Symbolic::Literal(special)),
                None => literals.push((id, value)),
            }
        }
        literals.sort_by_key(|(id, _)| !matched[id.index()]);
        let (mut constants, mut places, mut symbols) = (Vec::new(), Vec::new(), 0);
        for (id, value) in literals {
            let (constant, place) =
                ((template[id].class(), value), (matched[id.index()], guards[id.index()] && !matched[id.index()]));
            // `x & C == C` names one mask twice.
            let is_tied = place.1 || freedom != Freedom::Most;
            let twin = (0..constants.len()).find(|&at| is_tied && (constants[at], places[at]) == (constant, place));
            let number = twin.unwrap_or_else(|| {
                constants.push(constant);
                places.push(place);
                symbols += usize::from(place.0);
                constants.len() - 1
            });
            template[id].kind = TermKind::Const(Symbolic::Symbol(number as u32));
        }
        template.widths = vec![widths.clone()];
        let holes = constants.split_off(symbols);
        Sketch { template, constants: Constants { widths, symbols: constants, holes } }
    }

    /// The two narrowest tuples of widths that are in the same order as the original, and well typed.
    pub fn narrow_widths(&self) -> Vec<Widths> {
        let tuples = TEST_WIDTHS.windows(self.constants.widths.len().max(1)).map(Widths::from);
        tuples.filter(|tuple| self.template.ill_typed(tuple).is_none()).take(2).collect()
    }

    /// Whether `proposal` only pins each symbol to a special value, which [`Freedom::Least`] says more plainly.
    pub fn restates_specials(&self, proposal: &Proposal) -> bool {
        let Constants { symbols, widths, .. } = &self.constants;
        let is_special = |&(class, value): &(Class, u128)| special_value(value, class, widths).is_some();
        proposal.freedom == 0 && !symbols.is_empty() && symbols.iter().all(is_special)
    }

    /// The rule that `proposal` makes of the sketch.
    pub fn fill(&self, proposal: &Proposal) -> Template {
        let Proposal { expressions, definitions, conditions, .. } = proposal;
        let mut filled = Template::default();
        let mut copies: Vec<NodeId> = Vec::with_capacity(self.template.terms.len());
        for term in self.template.nodes() {
            copies.push(match definition(term, definitions) {
                Some(expression) => substitute(expressions, expression, definitions, &mut filled),
                None => filled.intern(term.map_args(|arg| copies[arg.index()])),
            });
        }
        let mut roots = self.template.map_roots(|id| copies[id.index()]);
        roots.conditions.extend(conditions.iter().map(|&id| substitute(expressions, id, definitions, &mut filled)));
        Template { terms: filled.terms, ..roots }
    }
}

/// What `value` is at every width, if it is special at its own.
fn special_value(value: u128, class: Class, widths: &[Width]) -> Option<Literal> {
    let numbers = [0, 1, -1].map(Literal::Int);
    let mut all = numbers.into_iter().chain([Literal::SignedMin, Literal::SignedMax, Literal::Width]);
    all.find(|literal| literal.value(class, widths) == value)
}

/// Whether a literal is the 0 of `x & C == 0` or `nonneg(x)`, or the 1 of `pow2(x)`.
fn shapes_condition(rule: &Rule, id: NodeId) -> bool {
    let counts_ones = |term: &Term| term.args().last() == Some(&id) && rule[term.args()[0]].op() == Some(Op::Ctpop);
    rule[id].kind == TermKind::Const(Symbolic::Literal(Literal::Int(0))) || rule.nodes().any(counts_ones)
}

fn definition(term: &Term, definitions: &[Option<NodeId>]) -> Option<NodeId> {
    match term.kind {
        TermKind::Const(Symbolic::Symbol(number)) => definitions[number as usize],
        _ => None,
    }
}

fn substitute(from: &Terms, id: NodeId, definitions: &[Option<NodeId>], into: &mut Template) -> NodeId {
    if let Some(expression) = definition(&from[id], definitions) {
        return substitute(from, expression, definitions, into);
    }
    let term = from[id].map_args(|arg| substitute(from, arg, definitions, into));
    into.intern(term)
}
