//! The predicate language of preconditions: powers of two, masks, orderings, disjoint bits, no overflow, fitting a
//! narrower width.
//!
//! Only predicates that are true of the original constants are made, so the rule keeps its origin. With C1 = 8 and C2 = 3
//! those include `pow2(C1)`, `C1 >u C2`, `C1 & C2 == 0` and `C1 == 1 << C2`.

use super::bank::{Bank, pairs};
use crate::generalize::instance::Constants;
use crate::ir::{NodeId, Op, bits};
use crate::rules::{Class, Literal, Symbolic, TermKind};

const ORDERINGS: [Op; 9] = [Op::Eq, Op::Ult, Op::Ule, Op::Ugt, Op::Uge, Op::Slt, Op::Sle, Op::Sgt, Op::Sge];
const OVERFLOWS: [Op; 5] = [Op::UAddOverflow, Op::SAddOverflow, Op::SSubOverflow, Op::UMulOverflow, Op::SMulOverflow];

struct Atoms<'a> {
    bank: &'a mut Bank,
    found: Vec<NodeId>,
}

/// The predicates on the symbols and on `fillings`, the expressions in the holes, simplest first.
pub(super) fn enumerate(
    constants: &Constants,
    bank: &mut Bank,
    fillings: &[NodeId],
    equalities: impl Iterator<Item = (NodeId, NodeId)>,
) -> Vec<NodeId> {
    let mut atoms = Atoms { bank, found: Vec::new() };
    equalities.for_each(|(symbol, value)| atoms.claim(Op::Eq, Some(symbol), value));
    for (class, level) in (0..).map(Class).zip(atoms.bank.levels.clone()) {
        let mut subjects = level.leaves.clone();
        let is_new = |id: &&NodeId| !level.leaves.contains(id) && !level.literals.contains(id);
        subjects.extend(fillings.iter().filter(is_new).filter(|&&id| atoms.bank.class(id) == class));
        let compounds = [level.unary.as_slice(), &level.binary].concat();

        subjects.iter().chain(&compounds).for_each(|&subject| atoms.shapes(subject));
        for (&subject, &other) in pairs(&subjects, &[level.literals.as_slice(), &subjects].concat()) {
            atoms.relations(subject, other);
            atoms.claim(Op::Ne, Some(subject), other);
        }
        pairs(&subjects, &compounds).for_each(|(&subject, &other)| atoms.relations(subject, other));
        for (&compound, &literal) in pairs(&compounds, &level.literals) {
            let is_number =
                matches!(atoms.bank.terms[literal].kind, TermKind::Const(Symbolic::Literal(Literal::Int(_))));
            atoms.claim(Op::Eq, Some(compound), literal);
            atoms.claim(Op::Ule, (!is_number).then_some(compound), literal);
        }
        pairs(&subjects, &subjects).filter(|(a, b)| a != b).for_each(|(&a, &b)| atoms.exactness(a, b));
        pairs(&level.unary, &level.unary).for_each(|(&a, &b)| atoms.counts(a, b));
        subjects.iter().for_each(|&subject| atoms.fits(subject));
    }
    for (number, &(class, value)) in (0..).zip(&constants.symbols) {
        let literal = atoms.bank.int(bits::signed(value, class.width(&constants.widths)), class);
        atoms.claim(Op::Eq, Some(NodeId(number)), literal);
    }
    let Atoms { bank, mut found } = atoms;
    found.sort_by_key(|&id| added_size(bank, id));
    found
}

/// What `atom` adds to a rule. One that defines a symbol takes the symbol away, and is no condition in the end.
pub(super) fn added_size(bank: &Bank, atom: NodeId) -> u32 {
    match (bank.terms[atom].op(), bank.terms[atom].args()) {
        (Some(Op::Eq), &[a, b]) if bank.terms[a].symbol().is_some() && !bank.mentions(b, a) => bank.size(b),
        _ => bank.size(atom) + 2,
    }
}

impl Atoms<'_> {
    fn claim(&mut self, relation: Op, left: Option<NodeId>, right: NodeId) {
        if let Some(left) = left.filter(|&left| left != right)
            && self.bank.peek(relation, &[left, right], Class::BOOL) == Some(1)
        {
            self.found.extend(self.bank.apply(relation, &[left, right]));
        }
    }

    /// Claims that `op` on `args` equals `right`.
    fn equates(&mut self, op: Op, args: &[NodeId], right: NodeId) {
        let class = self.bank.class(right);
        if self.bank.peek(op, args, class) == Some(self.bank.original(right)) {
            let left = self.bank.apply_at(op, args, class);
            self.claim(Op::Eq, left, right);
        }
    }

    fn shapes(&mut self, subject: NodeId) {
        let class = self.bank.class(subject);
        let [zero, one] = [0, 1].map(|number| self.bank.int(number, class));
        let width = self.bank.literal(Literal::Width, class);
        let before = self.found.len();
        self.equates(Op::Ctpop, &[subject], one);
        if let Some(next) = self.bank.apply(Op::Add, &[subject, one]).filter(|_| !self.is_shift(subject)) {
            self.equates(Op::And, &[next, subject], zero);
        }
        self.found[before..].iter().for_each(|&atom| self.bank.abbreviate(atom, subject));
        [Op::Ne, Op::Sge, Op::Slt].into_iter().for_each(|op| self.claim(op, Some(subject), zero));
        self.claim(Op::Ult, Some(subject), width);
        self.equates(Op::And, &[subject, one], one);
    }

    fn is_shift(&self, id: NodeId) -> bool {
        self.bank.terms[id].op().is_some_and(Op::is_shift)
    }

    fn relations(&mut self, a: NodeId, b: NodeId) {
        // An ordering between a value and a function of itself is a range in disguise.
        let orderings = if self.bank.mentions(b, a) { &ORDERINGS[..1] } else { &ORDERINGS };
        orderings.iter().for_each(|&op| self.claim(op, Some(a), b));
        let zero = self.bank.int(0, self.bank.class(a));
        self.equates(Op::And, &[a, b], zero);
        self.equates(Op::And, &[a, b], b);
    }

    /// Arithmetic on `a` and `b` loses nothing.
    fn exactness(&mut self, a: NodeId, b: NodeId) {
        let (zero, truth) = (self.bank.int(0, self.bank.class(a)), self.bank.int(-1, Class::BOOL));
        for op in OVERFLOWS.into_iter().filter(|op| a < b || !op.is_commutative()) {
            let wraps = self.bank.apply(op, &[a, b]);
            self.claim(Op::Xor, wraps, truth);
        }
        [Op::URem, Op::SRem].into_iter().for_each(|op| self.equates(op, &[a, b], zero));
        for (there, back) in [(Op::Shl, Op::LShr), (Op::Shl, Op::AShr), (Op::LShr, Op::Shl)] {
            if let Some(shifted) = self.bank.apply(there, &[a, b]) {
                self.equates(back, &[shifted, b], a);
            }
        }
    }

    /// Compares two counts of bits.
    fn counts(&mut self, a: NodeId, b: NodeId) {
        if [a, b].iter().all(|&id| matches!(self.bank.terms[id].op(), Some(Op::Cttz | Op::Ctlz))) {
            self.claim(Op::Ule, Some(a), b);
        }
    }

    fn fits(&mut self, subject: NodeId) {
        for narrower in (0..self.bank.class(subject).0).map(Class) {
            if let Some(narrow) = self.bank.apply_at(Op::Trunc, &[subject], narrower) {
                [Op::ZExt, Op::SExt].into_iter().for_each(|op| self.equates(op, &[narrow], subject));
            }
        }
    }
}
