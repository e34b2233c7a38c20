//! Type inference: which terms must have one type.

use super::{Class, Literal, Symbolic, Template, TermKind};
use crate::ir::{NodeId, Op, Shape};

/// The smallest classes that the typing of the operations allows, numbered in order of appearance.
/// Gives each term's class, and the first term of each class.
///
/// In a rule that `has_vectors` a truth value may have lanes, so it gets a class like any other value.
pub(super) fn classes(template: &Template, has_vectors: bool) -> (Vec<Class>, Vec<NodeId>) {
    // Slot 0 stands for `i1`, and slot `n + 1` for term `n`. A set's leader is its lowest slot.
    let mut parents: Vec<usize> = (0..=template.terms.len()).collect();
    let slot = |id: NodeId| id.index() + 1;
    let mut unite = |a: usize, b: usize| {
        if !has_vectors || a.min(b) > 0 {
            let (a, b) = (leader(&mut parents, a), leader(&mut parents, b));
            parents[a.max(b)] = a.min(b);
        }
    };
    for (id, term) in template.iter() {
        let Some(op) = term.op() else { continue };
        let (first, last) = (slot(term.args()[0]), slot(term.args()[op.arity() - 1]));
        match op.shape() {
            Shape::Unary | Shape::Binary | Shape::Ternary => term.args().iter().for_each(|&a| unite(slot(a), slot(id))),
            Shape::Predicate => [(first, last), (slot(id), 0)].into_iter().for_each(|(a, b)| unite(a, b)),
            Shape::ThreeWay | Shape::Pack | Shape::Pairs | Shape::Octets => unite(first, last),
            Shape::ClassTest => unite(slot(id), 0),
            Shape::Shuffle => unite(first, slot(term.args()[1])),
            Shape::Insert | Shape::Fold | Shape::Shift => unite(first, slot(id)),
            Shape::Choice => {
                [(first, 0), (slot(term.args()[1]), last), (last, slot(id))].into_iter().for_each(|(a, b)| unite(a, b));
            }
            _ => {}
        }
    }
    template.demanded.iter().chain([&template.replacement]).for_each(|&id| unite(slot(id), slot(template.pattern)));
    template.conditions.iter().for_each(|&id| unite(slot(id), 0));

    let (mut classes, mut firsts) = (Vec::with_capacity(template.terms.len()), Vec::new());
    for (id, _) in template.iter() {
        classes.push(match leader(&mut parents, slot(id)) {
            0 => Class::BOOL,
            first if first < slot(id) => classes[first - 1],
            _ => {
                firsts.push(id);
                Class(firsts.len() as u16 - 1)
            }
        });
    }
    (classes, firsts)
}

fn leader(parents: &mut [usize], mut slot: usize) -> usize {
    while parents[slot] != slot {
        parents[slot] = parents[parents[slot]];
        slot = parents[slot];
    }
    slot
}

/// Splits the classes of `template` into its inferred [`classes`]. Every term keeps its widths.
pub(super) fn split_classes(template: &mut Template) {
    let (classes, firsts) = classes(template, template.nodes().any(|term| term.ty.lanes > 0));
    let old: Vec<Class> = firsts.iter().map(|&id| template[id].class()).collect();
    for (term, class) in template.nodes_mut().zip(classes) {
        term.ty.width = class;
        if let TermKind::Const(Symbolic::Literal(literal)) = &mut term.kind
            && let Literal::WidthOf(other) = *literal
        {
            let part = old.iter().position(|&class| class == other);
            *literal = part.map_or(Literal::Int(1), |part| Literal::WidthOf(Class(part as u16)));
        }
    }
    for widths in &mut template.widths {
        *widths = old.iter().map(|class| class.width(widths)).collect();
    }
    template.widths.sort_unstable();
    template.widths.dedup();
}

/// What the text calls each class: its first variable or symbolic constant, or else the first operation that
/// makes that width. A name that is taken gets a number.
pub(super) fn class_names(template: &Template, count: usize, input_name: impl Fn(NodeId) -> String) -> Vec<String> {
    let mut stems: Vec<String> = Vec::new();
    let name = |class: usize| {
        let members = || template.iter().filter(|(_, term)| usize::from(term.class().0) == class);
        let maker = |is_free: bool| {
            members().find_map(|(_, term)| term.op().filter(|op| op.shape().has_free_result() == is_free))
        };
        let changes_type = |op: &Op| !op.is_lanewise() || op.shape() == Shape::Predicate;
        let stem = (members().find(|(_, term)| term.is_input()).map(|(id, _)| input_name(id)))
            .or_else(|| maker(true).or(maker(false).filter(changes_type)).map(|op| op.to_string()))
            .unwrap_or_else(|| "literal".to_owned());
        stems.push(stem.clone());
        match stems.iter().filter(|&other| *other == stem).count() {
            1 => stem,
            nth => format!("{stem}{nth}"),
        }
    };
    (0..count).map(name).collect()
}
