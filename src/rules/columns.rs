//! The types that a rule's `for` clause states, and those that follow from them.
//!
//! In `reduce_add(zext(x)) != 0 => reduce_or(x)`, the types of `x` and of the `zext` decide all the others.

use super::{Class, Template, TermKind};
use crate::ir::{NodeId, Op, Shape, ValueType, Width};

/// A type for each class, where it is known.
pub(super) type Types = Vec<Option<ValueType>>;

/// Whether operand `slot` of `op` is a mask, a set of classes or the number of a lane.
fn is_position(op: Op, slot: usize) -> bool {
    slot + 1 == op.arity() && (op.shape().has_immediate() || matches!(op, Op::Extract | Op::Insert))
}

/// The classes, of `count`, that nothing but the text could decide: those of inputs, of casts, and of constants alone.
pub(super) fn open_classes(template: &Template, count: usize) -> Vec<Class> {
    let is_open = |&class: &Class| {
        let members = || template.nodes().filter(move |term| term.class() == class);
        let is_placed = template.nodes().any(|user| {
            let has_place = |(slot, &arg): (usize, &NodeId)| {
                user.op().is_some_and(|op| is_position(op, slot)) && template[arg].class() == class
            };
            user.args().iter().enumerate().any(has_place)
        });
        members().any(|term| term.is_input() || term.op().is_some_and(|op| op.shape().has_free_result()))
            || !is_placed
                && members().all(|term| {
                    term.op().is_none_or(|op| op.is_lanewise() && op.shape() != Shape::Predicate && op != Op::IsFpClass)
                })
    };
    (0..count as u16).map(Class).filter(is_open).collect()
}

/// Fills in what follows from the `types` that are known. `length` gives that of a vector constant.
pub(super) fn derive(template: &Template, types: &mut Types, length: impl Fn(NodeId) -> Option<u16>) {
    let of = |types: &Types, id: NodeId| match template[id].class() {
        Class::BOOL => Some(ValueType::BOOL),
        class => types[usize::from(class.0)],
    };
    let mut is_settled = false;
    while !std::mem::replace(&mut is_settled, true) {
        for (id, term) in template.iter() {
            let TermKind::Op(op, ..) = term.kind else { continue };
            let (first, last) = (term.args()[0], term.args()[op.arity() - 1]);
            let operand = match op {
                Op::IsFpClass => Some((last, ValueType::int(32))),
                Op::Shuffle => length(last).map(|lanes| (last, ValueType::int(32).with_lanes(lanes))),
                _ if is_position(op, op.arity() - 1) => Some((last, ValueType::int(64))),
                _ => None,
            };
            let element = (op == Op::Insert).then(|| Some((term.args()[1], of(types, first)?.with_lanes(0)))).flatten();
            let args: Option<Vec<ValueType>> = term.args().iter().map(|&arg| of(types, arg)).collect();
            let result = args.and_then(|args| op.result(&args)).map(|ty| (id, ty));
            for (id, ty) in [operand, element, result].into_iter().flatten() {
                if of(types, id).is_none() {
                    (types[usize::from(template[id].class().0)], is_settled) = (Some(ty), false);
                }
            }
        }
    }
}

impl Template {
    /// The type of each class at `widths`.
    pub(super) fn types(&self, widths: &[Width]) -> Vec<ValueType> {
        let of = |class: usize| {
            self.nodes().find(|term| usize::from(term.class().0) == class).map(|term| term.type_at(widths))
        };
        (0..widths.len()).map(|class| of(class).unwrap_or(widths[class].into())).collect()
    }

    /// The classes whose types the text must state.
    pub(super) fn columns(&self) -> Vec<Class> {
        let count = self.widths[0].len();
        if self.is_integer() {
            return (0..count as u16).map(Class).collect();
        }
        let mut columns = open_classes(self, count);
        let length = |id: NodeId| {
            (matches!(self[id].kind, TermKind::Vector(_)) || self[id].int().is_some()).then_some(self[id].ty.lanes)
        };
        for actual in self.widths.iter().map(|widths| self.types(widths)) {
            loop {
                let mut types: Types =
                    (0..count).map(|at| columns.contains(&Class(at as u16)).then_some(actual[at])).collect();
                derive(self, &mut types, length);
                let Some(wrong) = (0..count).find(|&at| types[at] != Some(actual[at])) else { break };
                columns.push(Class(wrong as u16));
            }
        }
        columns.sort_unstable();
        columns
    }
}
