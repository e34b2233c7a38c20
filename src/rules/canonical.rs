//! Canonical form, so that equal rules have equal text.
//!
//! Operands are ordered by hashes that do not depend on names or on the given order. Two equal rules whose
//! symmetry defeats the hashes would only be stored twice.

use std::cmp::Reverse;

use xxhash_rust::xxh3::xxh3_64;

use super::{Class, Dependence, Literal, Symbolic, Template, Term, TermKind, Terms, infer};
use crate::ir::{NodeId, Op, bits};

/// A term with at most this many operations is written out at each use, rather than named.
pub(super) const SMALL: u32 = 3;

/// Keeps the `used` terms, and merges classes that agree in every tuple and then terms that are equal.
/// Also gives each old term's new id.
pub(super) fn merge(template: &Template, used: &[bool]) -> (Template, Vec<Option<NodeId>>) {
    let column = |class: Class| template.widths.iter().map(move |widths| class.width(widths));
    let mut seen = vec![Class::BOOL];
    let mut merged = Template { terms: Terms::with_capacity(template.terms.len()), ..Template::default() };
    let mut ids: Vec<Option<NodeId>> = vec![None; template.terms.len()];
    let twin =
        |seen: &[Class], class| seen.iter().copied().find(|&other| other == class || column(other).eq(column(class)));
    for (_, term) in template.iter().filter(|(id, _)| used[id.index()]) {
        if twin(&seen, term.class()).is_none() {
            seen.push(term.class());
        }
    }
    for (id, term) in template.iter().filter(|(id, _)| used[id.index()]) {
        let mut term = term.map_args(|arg| ids[arg.index()].expect("operands come before their users"));
        term.ty.width = twin(&seen, term.class()).unwrap_or(term.class());
        let widest = column(term.class()).max().unwrap_or(1);
        match &mut term.kind {
            TermKind::Const(Symbolic::Literal(Literal::Int(value))) => {
                *value = bits::signed(bits::wrap(*value, widest), widest)
            }
            TermKind::Const(Symbolic::Literal(literal @ Literal::WidthOf(_))) => {
                let Literal::WidthOf(other) = *literal else { continue };
                *literal = match twin(&seen, other) {
                    Some(other) if other == term.ty.width => Literal::Width,
                    Some(other) if other != Class::BOOL => Literal::WidthOf(other),
                    // No term has that width, so no match could tell the tuples apart by it.
                    _ => Literal::Int(column(other).next().unwrap_or(1).into()),
                };
            }
            TermKind::Op(op, _, [a, b, _]) if op.swapped().is_some_and(|swapped| (swapped, *b) < (*op, *a)) => {
                swap(&mut term);
            }
            _ => {}
        }
        ids[id.index()] = Some(merged.find(&term).unwrap_or_else(|| merged.push(term)));
    }
    let mut merged = Template { terms: merged.terms, ..template.map_roots(|id| ids[id.index()].unwrap_or(id)) };
    for guards in [&mut merged.conditions, &mut merged.noundef] {
        guards.sort_unstable();
        guards.dedup();
    }
    (merged, ids)
}

fn swap(term: &mut Term) {
    if let TermKind::Op(op, _, args) = &mut term.kind
        && let Some(swapped) = op.swapped()
    {
        *op = swapped;
        args.swap(0, 1);
    }
}

/// The number of operations in each term, written out as a tree.
pub(super) fn tree_sizes(template: &Template) -> Vec<u32> {
    let mut sizes: Vec<u32> = Vec::with_capacity(template.terms.len());
    for term in template.nodes() {
        let own = u32::from(term.op().is_some());
        sizes.push(term.args().iter().fold(own, |sum, arg| sum.saturating_add(sizes[arg.index()])));
    }
    sizes
}

fn mix(a: u64, b: u64) -> u64 {
    let product = (a.rotate_left(23) ^ b).wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    product ^ (product >> 29)
}

/// For each term, a hash of its structure and of the places where its inputs are used.
fn colours(template: &Template) -> Vec<u64> {
    let role =
        |term: &Term, index: usize| if term.op().is_some_and(|op| op.is_commutative()) { 0 } else { index as u64 };
    let label = |term: &Term| match term.kind {
        TermKind::Input(_) => 1,
        TermKind::Const(Symbolic::Symbol(_)) => 2,
        TermKind::Poison => 3,
        TermKind::Vector(lanes) => lanes.iter().fold(7, |all, lane| mix(all, lane.map_or(1, |bits| bits as u64))),
        TermKind::Const(Symbolic::Literal(Literal::Int(value))) => mix(value as u64, (value >> 64) as u64),
        TermKind::Const(Symbolic::Literal(Literal::Float(bits))) => mix(bits, 8),
        TermKind::Const(Symbolic::Literal(Literal::SignedMin)) => 4,
        TermKind::Const(Symbolic::Literal(Literal::SignedMax)) => 5,
        TermKind::Const(Symbolic::Literal(Literal::Width | Literal::WidthOf(_))) => 6,
        TermKind::Op(op, flags, _) => mix(xxh3_64(op.name().as_bytes()), flags.bits().into()),
    };
    let mut colours: Vec<u64> = template.nodes().map(label).collect();
    let absorb_operands = |colours: &mut [u64]| {
        for (id, term) in template.iter() {
            let operands = term.args().iter().enumerate().map(|(at, arg)| mix(colours[arg.index()], role(term, at)));
            colours[id.index()] = mix(colours[id.index()], operands.fold(0, u64::wrapping_add));
        }
    };
    absorb_operands(&mut colours);
    let mut uses = vec![0u64; colours.len()];
    for (at, root) in template.roots().enumerate() {
        uses[root.index()] = uses[root.index()].wrapping_add(mix(7, at.min(2) as u64));
    }
    for (id, term) in template.iter().rev() {
        colours[id.index()] = mix(colours[id.index()], uses[id.index()]);
        for (at, arg) in term.args().iter().enumerate() {
            uses[arg.index()] = uses[arg.index()].wrapping_add(mix(colours[id.index()], role(term, at)));
        }
    }
    absorb_operands(&mut colours);
    colours
}

/// Copies terms in canonical order, numbering inputs as they are met.
struct Ordering<'a> {
    old: &'a Template,
    dependence: Vec<Dependence>,
    sizes: Vec<u32>,
    colours: Vec<u64>,
    copies: Vec<Option<NodeId>>,
    variables: u32,
    symbols: u32,
}

impl Ordering<'_> {
    /// Constants go right, then larger terms left, then what has been met already.
    fn key(&self, id: NodeId) -> impl Ord + use<> {
        (
            Reverse(self.dependence[id.index()]),
            Reverse(self.sizes[id.index()]),
            self.first_met(id),
            self.colours[id.index()],
        )
    }

    fn first_met(&self, id: NodeId) -> NodeId {
        let known = |id: &NodeId| self.copies[id.index()].unwrap_or(NodeId(u32::MAX));
        self.old[id].args().iter().map(known).fold(known(&id), NodeId::min)
    }

    fn copy(&mut self, new: &mut Template, id: NodeId) -> NodeId {
        if let Some(copy) = self.copies[id.index()] {
            return copy;
        }
        let mut term = self.old[id];
        match &mut term.kind {
            TermKind::Input(number) => (*number, self.variables) = (self.variables, self.variables + 1),
            TermKind::Const(Symbolic::Symbol(number)) => (*number, self.symbols) = (self.symbols, self.symbols + 1),
            TermKind::Op(op, _, [a, b, _]) if op.swapped().is_some() && self.key(*b) < self.key(*a) => swap(&mut term),
            _ => {}
        }
        let term = term.map_args(|arg| self.copy(new, arg));
        let copy = new.push(term);
        // A shared literal would tie together widths that have nothing else in common.
        let repeated = self.dependence[id.index()] == Dependence::Widths && self.sizes[id.index()] <= SMALL;
        self.copies[id.index()] = (!repeated || term.op() == Some(Op::Freeze)).then_some(copy);
        copy
    }
}

/// The canonical form of a template that [`merge`] gave.
pub(super) fn order(old: &Template) -> Template {
    let mut ordering = Ordering {
        old,
        dependence: old.dependence(),
        sizes: tree_sizes(old),
        colours: colours(old),
        copies: vec![None; old.terms.len()],
        variables: 0,
        symbols: 0,
    };
    let mut new = Template {
        terms: Terms::with_capacity(old.terms.len() + 4),
        widths: old.widths.clone(),
        ..Template::default()
    };
    new.pattern = ordering.copy(&mut new, old.pattern);
    new.replacement = ordering.copy(&mut new, old.replacement);
    let mut conditions = old.conditions.clone();
    conditions.sort_by_key(|&id| {
        let at = id.index();
        (ordering.dependence[at], ordering.sizes[at], ordering.first_met(id), ordering.colours[at])
    });
    new.conditions = conditions.into_iter().map(|id| ordering.copy(&mut new, id)).collect();
    new.noundef = old.noundef.iter().map(|&id| ordering.copy(&mut new, id)).collect();
    new.noundef.sort_unstable();
    new.demanded = old.demanded.map(|id| ordering.copy(&mut new, id));
    infer::split_classes(&mut new);
    new
}
