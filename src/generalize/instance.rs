//! An instance of a rule is the rule with a value for each of its constants. Generalizing starts from one that is true,
//! and asks an oracle about others.

use smallvec::SmallVec;

use crate::ir::{Node, NodeKind, Width};
use crate::rules::{Class, Symbolic, Term, TermKind, Widths};

/// The widest constant that can be tested.
pub(super) const MAX_WIDTH: Width = 64;

/// A value for each symbol.
pub(super) type Choice = SmallVec<u64, 8>;

/// The constants of one true instance of a rule, each with its class.
#[derive(Clone, PartialEq, Eq)]
pub struct Constants {
    /// The width of each class, in ascending order.
    pub widths: Widths,
    /// The constants that a match binds.
    pub symbols: Vec<(Class, u128)>,
    /// The constants that have to be computed from those.
    pub holes: Vec<(Class, u128)>,
}

/// What testing says of a rule, for one choice of its constants.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Label {
    /// It held on this many inputs, and failed on none.
    Holds(u32),
    /// It failed on some input.
    Fails,
    /// No input satisfies its conditions and gives the pattern a value.
    Vacuous,
}

/// Tests a rule.
pub trait Oracle {
    /// The result at `widths`, where `constants` are the symbols and then the holes.
    fn label(&mut self, widths: &[Width], constants: &[u64]) -> Label;
}

/// `term` at `widths`, with what `symbol` gives in the place of a symbolic constant.
pub(super) fn node_at(term: &Term, widths: &[Width], symbol: impl Fn(u32) -> NodeKind) -> Node {
    let kind = match term.kind {
        TermKind::Const(Symbolic::Symbol(number)) => symbol(number),
        TermKind::Const(Symbolic::Literal(literal)) => NodeKind::Const(literal.value(term.class(), widths)),
        TermKind::Input(index) => NodeKind::Input(index),
        TermKind::Op(op, flags, args) => NodeKind::Op(op, flags, args),
        TermKind::Vector(lanes) => NodeKind::Vector(lanes),
        TermKind::Poison => NodeKind::Poison,
    };
    Node::of(kind, term.type_at(widths))
}
