//! A concrete rule with its constants taken out.

use super::induction::{Constants, Proposal};
use crate::ir::{Op, Width};
use crate::rules::{Class, Literal, Rule, Template, Term, TermId, TermKind, Widths};

/// The widths that stand in for a rule's own while it is tested, narrowest first.
const LADDER: [Width; 5] = [4, 8, 16, 32, 64];

/// A rule in which each constant of the pattern is a symbol, and each other constant a hole that awaits an
/// expression of the symbols. Holes are numbered after symbols. There is one class for each width, narrowest first.
pub(super) struct Sketch {
    pub template: Template,
    pub constants: Constants,
}

impl Sketch {
    pub fn new(rule: &Rule) -> Sketch {
        let found = &rule.widths[0];
        let mut widths: Widths = found.iter().copied().filter(|&width| width > 1).collect();
        widths.sort_unstable();
        widths.dedup();
        let mut template = rule.template();
        for term in &mut template.terms {
            let rank = widths.iter().position(|&width| width == term.class.width(found));
            term.class = rank.map_or(Class::BOOL, |rank| Class(rank as u16));
        }

        let (matched, guards) = (rule.reachable([rule.pattern]), rule.reachable(rule.conditions.iter().copied()));
        let is_open = |&(id, term): &(TermId, &Term)| {
            matches!(term.kind, TermKind::Literal(_))
                && template[id].class != Class::BOOL
                && (matched[id.index()] || !guards[id.index()] || !shapes_condition(rule, id))
        };
        let (symbols, holes): (Vec<_>, Vec<_>) = rule.iter().filter(is_open).partition(|(id, _)| matched[id.index()]);
        let mut constants: Vec<(Class, u128)> = Vec::new();
        let mut in_guards = Vec::new();
        for &(id, term) in symbols.iter().chain(&holes) {
            let TermKind::Literal(literal) = term.kind else { continue };
            let constant = (template[id].class, literal.value(term.class, found));
            // `x & C == C` names one mask twice.
            let guarding = !matched[id.index()] && guards[id.index()];
            let twin = in_guards.iter().copied().find(|&number| guarding && constants[number] == constant);
            let number = twin.unwrap_or_else(|| {
                in_guards.extend(guarding.then_some(constants.len()));
                constants.push(constant);
                constants.len() - 1
            });
            template.terms[id.index()].kind = TermKind::Symbol(number as u32);
        }
        template.widths = vec![widths.clone()];
        let holes = constants.split_off(symbols.len());
        Sketch { template, constants: Constants { widths, symbols: constants, holes } }
    }

    /// The two narrowest tuples of widths that are in the same order as the original, and well typed.
    pub fn narrow_widths(&self) -> Vec<Widths> {
        let tuples = LADDER.windows(self.constants.widths.len()).map(Widths::from_slice);
        tuples.filter(|tuple| self.template.ill_typed(tuple).is_none()).take(2).collect()
    }

    /// The rule that `proposal` makes of the sketch.
    pub fn fill(&self, proposal: &Proposal) -> Template {
        let Proposal { expressions, definitions, conditions } = proposal;
        let mut filled = Template::default();
        let mut copies: Vec<TermId> = Vec::with_capacity(self.template.terms.len());
        for term in &self.template.terms {
            copies.push(match definition(term, definitions) {
                Some(expression) => graft(expressions, expression, definitions, &mut filled),
                None => filled.intern(term.map_args(|arg| copies[arg.index()])),
            });
        }
        let mut roots = self.template.map_roots(|id| copies[id.index()]);
        roots.conditions.extend(conditions.iter().map(|&id| graft(expressions, id, definitions, &mut filled)));
        Template { terms: filled.terms, ..roots }
    }
}

/// Whether a literal is the 0 of `x & C == 0` or `nonneg(x)`, or the 1 of `pow2(x)`.
fn shapes_condition(rule: &Rule, id: TermId) -> bool {
    let counts_ones = |term: &Term| term.args().last() == Some(&id) && rule[term.args()[0]].op() == Some(Op::Ctpop);
    rule[id].kind == TermKind::Literal(Literal::Int(0)) || rule.terms.iter().any(counts_ones)
}

fn definition(term: &Term, definitions: &[Option<TermId>]) -> Option<TermId> {
    match term.kind {
        TermKind::Symbol(number) => definitions[number as usize],
        _ => None,
    }
}

fn graft(from: &Template, id: TermId, definitions: &[Option<TermId>], into: &mut Template) -> TermId {
    if let Some(expression) = definition(&from[id], definitions) {
        return graft(from, expression, definitions, into);
    }
    let term = from[id].map_args(|arg| graft(from, arg, definitions, into));
    into.intern(term)
}
