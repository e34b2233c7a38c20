//! What it is to refine, written once for tests and for proofs.

use crate::ir::{Fragment, Graph, Input, NodeId, Op};
use crate::semantics::{Domain, Val};

/// An input's facts as one `i1` expression of input 0, unless it has none.
pub(super) fn facts_of(input: &Input) -> Option<(Graph, NodeId)> {
    let mut graph = Graph::default();
    let value = graph.input(0, input.ty);
    let conditions: Vec<NodeId> = input.facts.iter().map(|fact| fact.condition(&mut graph, value)).collect();
    let all = conditions.into_iter().reduce(|all, condition| graph.apply(Op::And, &[all, condition]))?;
    Some((graph, all))
}

/// Whether a fact or a relation holds: it is true or poison.
#[inline(always)]
pub(super) fn is_not_false<D: Domain>(value: &Val<D>) -> D::Bool {
    D::either(&D::is_set(&value.bits), &is_special(value))
}

/// Whether a condition or an obligation holds: it is true, and an ordinary value.
#[inline(always)]
pub(super) fn is_true<D: Domain>(value: &Val<D>) -> D::Bool {
    D::both(&D::is_set(&value.bits), &D::not(&is_special(value)))
}

#[inline(always)]
pub(super) fn is_special<D: Domain>(value: &Val<D>) -> D::Bool {
    D::either(&value.poison, &value.undefined)
}

/// Whether the source runs: its conditions and relations hold in every lane, and its root has no undefined behaviour.
/// `value` gives the lanes of a node.
#[inline(always)]
pub(crate) fn runs<D: Domain, L: AsRef<[Val<D>]>>(
    fragment: &Fragment,
    root: &Val<D>,
    mut value: impl FnMut(NodeId) -> L,
) -> D::Bool {
    let mut runs = D::not(&root.undefined);
    for &condition in &fragment.conditions {
        for lane in value(condition).as_ref() {
            runs = D::both(&runs, &is_true(lane));
        }
    }
    for &relation in &fragment.relations {
        for lane in value(relation).as_ref() {
            runs = D::both(&runs, &is_not_false(lane));
        }
    }
    runs
}

/// The replacement's value, made undefined where an obligation is not met.
#[inline(always)]
pub(super) fn obliged<D: Domain, L: AsRef<[Val<D>]>>(
    mut replacement: Val<D>,
    obligations: &[NodeId],
    mut value: impl FnMut(NodeId) -> L,
) -> Val<D> {
    for &obligation in obligations {
        for lane in value(obligation).as_ref() {
            replacement.undefined = D::either(&replacement.undefined, &D::not(&is_true(lane)));
        }
    }
    replacement
}

/// Whether `replacement` is no substitute for `root`, or for one lane of it, given that the source runs.
#[inline(always)]
pub(crate) fn fails<D: Domain>(fragment: &Fragment, root: &Val<D>, replacement: &Val<D>) -> D::Bool {
    let same = if fragment.undemanded == 0 {
        D::eq(&root.bits, &replacement.bits)
    } else {
        let demanded = D::constant(fragment.width(), fragment.demanded());
        D::eq(&D::and(&root.bits, &demanded), &D::and(&replacement.bits, &demanded))
    };
    let worse = D::either(&replacement.poison, &D::not(&same));
    D::either(&replacement.undefined, &D::both(&D::not(&root.poison), &worse))
}
