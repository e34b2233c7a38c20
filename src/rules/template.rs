//! The parts of a rule, open to editing.

use std::ops::Index;

use smallvec::SmallVec;

use crate::ir::{Cost, Flags, Op, Shape, Width, bits};

/// The widths at which a rule is stated unless it names others.
pub const USUAL_WIDTHS: [Width; 4] = [8, 16, 32, 64];

/// One width for each [`Class`] of a rule.
pub type Widths = SmallVec<Width, 8>;

/// A term's position in its [`Template`]. Operands come before their users.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TermId(pub u32);

impl TermId {
    /// The position, for tables that run parallel to the terms.
    pub const fn index(self) -> usize {
        self.0 as usize
    }
}

/// A set of terms that have one width: an index into [`Widths`], or [`Class::BOOL`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Class(pub u16);

impl Class {
    /// Always `i1`. It has no place in [`Widths`].
    pub const BOOL: Class = Class(u16::MAX);

    /// The width that `widths` gives this class.
    pub fn width(self, widths: &[Width]) -> Width {
        if self == Class::BOOL { 1 } else { widths[usize::from(self.0)] }
    }
}

/// A constant that depends on widths alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Literal {
    /// The low bits of this number.
    Int(i128),
    /// The term's own width.
    Width,
    /// The width of another class.
    WidthOf(Class),
    /// The smallest signed value.
    SignedMin,
    /// The largest signed value.
    SignedMax,
}

impl Literal {
    /// Its bits in a term of `class`.
    pub fn value(self, class: Class, widths: &[Width]) -> u128 {
        let width = class.width(widths);
        match self {
            Literal::Int(value) => bits::wrap(value, width),
            Literal::Width => bits::wrap(width.into(), width),
            Literal::WidthOf(other) => bits::wrap(other.width(widths).into(), width),
            Literal::SignedMin => bits::signed_min(width),
            Literal::SignedMax => bits::signed_max(width),
        }
    }
}

/// What a term stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum TermKind {
    /// Any value, a constant included: `x`. The number only tells variables apart.
    Variable(u32),
    /// Any integer constant: `C`. The number only tells symbolic constants apart.
    Symbol(u32),
    /// One constant.
    Literal(Literal),
    /// The poison constant.
    Poison,
    /// An operation on earlier terms. Slots past its arity hold `TermId(0)`. In a pattern it matches an
    /// instruction that has at least these flags, unless it is over constants alone: then it matches its value.
    Op(Op, Flags, [TermId; 3]),
}

/// One expression of a [`Template`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Term {
    /// What it stands for.
    pub kind: TermKind,
    /// The width of its value.
    pub class: Class,
}

impl Term {
    /// An operation term.
    pub fn new(op: Op, flags: Flags, args: &[TermId], class: Class) -> Term {
        let mut slots = [TermId(0); 3];
        slots[..args.len()].copy_from_slice(args);
        Term { kind: TermKind::Op(op, flags, slots), class }
    }

    /// Its operands; none for a leaf.
    pub fn args(&self) -> &[TermId] {
        match &self.kind {
            TermKind::Op(op, _, args) => &args[..op.arity()],
            _ => &[],
        }
    }

    /// Its operation, unless it is a leaf.
    pub fn op(&self) -> Option<Op> {
        match self.kind {
            TermKind::Op(op, ..) => Some(op),
            _ => None,
        }
    }

    /// Its flags; none for a leaf.
    pub fn flags(&self) -> Flags {
        match self.kind {
            TermKind::Op(_, flags, _) => flags,
            _ => Flags::empty(),
        }
    }

    /// Whether it is a variable or a symbolic constant.
    pub fn is_input(&self) -> bool {
        matches!(self.kind, TermKind::Variable(_) | TermKind::Symbol(_))
    }

    /// The same term over other operands.
    pub fn map_args(mut self, mut map: impl FnMut(TermId) -> TermId) -> Term {
        if let TermKind::Op(op, _, args) = &mut self.kind {
            args[..op.arity()].iter_mut().for_each(|arg| *arg = map(*arg));
        }
        self
    }
}

/// The least that must be known to give a term's value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Dependence {
    /// The widths: `width - 1`.
    Widths,
    /// The symbolic constants too, so that it is folded when the rule is applied: `log2(C)`.
    Constants,
    /// A variable.
    Values,
}

/// The parts of a rule, unchecked. [`Rule::new`](super::Rule::new) checks them, drops the unused terms, merges
/// equal ones (`freeze` too) and renumbers terms and classes.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Template {
    /// The terms that the other fields name.
    pub terms: Vec<Term>,
    /// What to look for.
    pub pattern: TermId,
    /// What takes its place. A term that is also in the pattern is the value that it matched.
    pub replacement: TermId,
    /// `i1` terms. One over constants alone must be true; one that mentions a variable, true or poison.
    pub conditions: Vec<TermId>,
    /// Variables that must be neither poison nor `undef`.
    pub noundef: Vec<TermId>,
    /// A term over constants alone. The rule applies only where no bit outside this mask is demanded.
    pub demanded: Option<TermId>,
    /// The tuples at which the rule holds. The pattern need not mention every class.
    pub widths: Vec<Widths>,
}

impl Template {
    /// Every term, operands first.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (TermId, &Term)> {
        self.terms.iter().enumerate().map(|(index, term)| (TermId(index as u32), term))
    }

    /// Appends `term`, even if it has a twin.
    pub fn push(&mut self, term: Term) -> TermId {
        self.terms.push(term);
        TermId(self.terms.len() as u32 - 1)
    }

    /// The twin of `term` if there is one, else a new term. Takes linear time.
    pub fn intern(&mut self, term: Term) -> TermId {
        match self.terms.iter().position(|other| *other == term) {
            Some(index) => TermId(index as u32),
            None => self.push(term),
        }
    }

    /// The term of `literal`.
    pub fn literal(&mut self, literal: Literal, class: Class) -> TermId {
        self.intern(Term { kind: TermKind::Literal(literal), class })
    }

    /// The term of `op` without flags, for operations whose operands decide the result's width.
    pub fn apply(&mut self, op: Op, args: &[TermId]) -> TermId {
        let class = if op.shape() == Shape::Predicate { Class::BOOL } else { self[args[args.len() - 1]].class };
        self.intern(Term::new(op, Flags::empty(), args, class))
    }

    /// The terms that the fields name, the pattern first.
    pub fn roots(&self) -> impl Iterator<Item = TermId> {
        let guards = self.conditions.iter().chain(&self.noundef).chain(&self.demanded);
        [self.pattern, self.replacement].into_iter().chain(guards.copied())
    }

    /// Other roots, the same widths and no terms. `map` is called in the order of [`Template::roots`].
    pub fn map_roots(&self, mut map: impl FnMut(TermId) -> TermId) -> Template {
        Template {
            terms: Vec::new(),
            pattern: map(self.pattern),
            replacement: map(self.replacement),
            conditions: self.conditions.iter().map(|&id| map(id)).collect(),
            noundef: self.noundef.iter().map(|&id| map(id)).collect(),
            demanded: self.demanded.map(map),
            widths: self.widths.clone(),
        }
    }

    /// For each term, whether one of `roots` depends on it.
    pub fn reachable(&self, roots: impl IntoIterator<Item = TermId>) -> Vec<bool> {
        self.reachable_through(roots, |_| true)
    }

    /// Like [`Template::reachable`], but looks at the operands only of the terms that `enter` accepts.
    pub fn reachable_through(
        &self,
        roots: impl IntoIterator<Item = TermId>,
        enter: impl Fn(TermId) -> bool,
    ) -> Vec<bool> {
        let mut reached = vec![false; self.terms.len()];
        roots.into_iter().for_each(|root| reached[root.index()] = true);
        for (id, term) in self.iter().rev() {
            if reached[id.index()] && enter(id) {
                term.args().iter().for_each(|arg| reached[arg.index()] = true);
            }
        }
        reached
    }

    /// For each term, whether the pattern computes it on every path to its root.
    pub fn available(&self) -> Vec<bool> {
        self.reachable_through([self.pattern], |id| self[id].op() != Some(Op::Phi))
    }

    /// What each term depends on.
    pub fn dependence(&self) -> Vec<Dependence> {
        let mut all: Vec<Dependence> = Vec::with_capacity(self.terms.len());
        for term in &self.terms {
            all.push(match term.kind {
                TermKind::Variable(_) => Dependence::Values,
                TermKind::Symbol(_) => Dependence::Constants,
                _ => term.args().iter().map(|arg| all[arg.index()]).max().unwrap_or(Dependence::Widths),
            });
        }
        all
    }

    /// The instructions under `root`: its operations, but for those that are folded.
    pub fn instructions(&self, root: TermId) -> impl Iterator<Item = (TermId, Op)> {
        let (needed, dependence) = (self.reachable([root]), self.dependence());
        let runs = move |id: TermId| needed[id.index()] && dependence[id.index()] == Dependence::Values;
        self.iter().filter_map(move |(id, term)| Some((id, term.op().filter(|_| runs(id))?)))
    }

    /// The cost of [`Template::instructions`].
    pub fn cost(&self, root: TermId) -> Cost {
        let dependence = self.dependence();
        let by_constant =
            |id: TermId| self[id].args().last().is_some_and(|a| dependence[a.index()] < Dependence::Values);
        self.instructions(root).map(|(id, op)| Cost::of(op, by_constant(id))).sum()
    }

    /// The number of [`Template::instructions`], leaving out `freeze`.
    pub fn size(&self, root: TermId) -> usize {
        self.instructions(root).filter(|&(_, op)| op != Op::Freeze).count()
    }

    /// The first term in use that is ill typed at `widths`, if any.
    pub fn ill_typed(&self, widths: &[Width]) -> Option<TermId> {
        self.ill_typed_among(&self.reachable(self.roots()), widths)
    }

    pub(super) fn ill_typed_among(&self, used: &[bool], widths: &[Width]) -> Option<TermId> {
        let width = |id: TermId| self[id].class.width(widths);
        let accepted = |id: TermId, op: Op| {
            op.accepts(&self[id].args().iter().map(|&arg| width(arg)).collect::<Widths>(), width(id))
        };
        let operation =
            self.iter().find(|(id, term)| used[id.index()] && term.op().is_some_and(|op| !accepted(*id, op)));
        let like_pattern = [self.replacement].into_iter().chain(self.demanded);
        (operation.map(|(id, _)| id))
            .or_else(|| like_pattern.into_iter().find(|&id| width(id) != width(self.pattern)))
            .or_else(|| self.conditions.iter().copied().find(|&id| width(id) != 1))
    }
}

impl Index<TermId> for Template {
    type Output = Term;

    fn index(&self, id: TermId) -> &Term {
        &self.terms[id.index()]
    }
}
