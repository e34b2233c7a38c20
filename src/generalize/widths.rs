//! The widths at which a rule is worth stating.
//!
//! `x & 0xff00` found at 32 bits is also tried at 16 and 64, but not at 8, where its constant does not fit.

use crate::ir::{Width, bits};
use crate::rules::{Class, Literal, Rule, Symbolic, TermKind, USUAL_WIDTHS, Widths};

/// With more classes than this, only the tuples that keep the original order of widths are tried.
const FREE_CLASSES: usize = 2;

/// Other tuples at which `rule`, which has one, is well typed and its numbers fit. The narrowest come first.
pub(super) fn other_tuples(rule: &Rule) -> Vec<Widths> {
    let original = &rule.widths[0];
    let mut tuples = vec![Widths::new()];
    for class in 0..original.len() {
        let suits = |width: Width| {
            rule.nodes().filter(|term| term.class() == Class(class as u16)).all(|term| match term.kind {
                TermKind::Const(Symbolic::Literal(Literal::Int(number))) => fits(number, width),
                TermKind::Const(Symbolic::Literal(_)) | TermKind::Const(Symbolic::Symbol(_)) => width > 1,
                _ => true,
            })
        };
        let keeps_order = |tuple: &Widths, width: Width| {
            let mut earlier = tuple.iter().zip(original);
            original.len() <= FREE_CLASSES || earlier.all(|(new, old)| new.cmp(&width) == old.cmp(&original[class]))
        };
        let widths: Vec<Width> = [1].into_iter().chain(USUAL_WIDTHS).filter(|&width| suits(width)).collect();
        let extended = tuples.iter().flat_map(|tuple| widths.iter().map(move |&width| (tuple, width)));
        let extended = extended.filter(|&(tuple, width)| keeps_order(tuple, width));
        tuples = extended.map(|(tuple, width)| tuple.iter().copied().chain([width]).collect()).collect();
    }
    tuples.retain(|tuple| tuple != original && rule.ill_typed(tuple).is_none());
    tuples.sort_by_key(|tuple| widest(tuple));
    tuples
}

/// Orders tuples by how hard their proofs are likely to be.
pub(super) fn widest(tuple: &[Width]) -> Option<Width> {
    tuple.iter().copied().max()
}

/// Whether `number` is a value of `width` bits, signed or unsigned.
fn fits(number: i128, width: Width) -> bool {
    let wrapped = bits::wrap(number, width);
    bits::signed(wrapped, width) == number || wrapped as i128 == number
}
