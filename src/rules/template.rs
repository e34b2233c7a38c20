//! The parts of a rule, open to editing.

use std::ops::{Deref, DerefMut};

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::ir::{Cost, FloatFormat, Graph, Measure, Node, NodeId, NodeKind, Op, ValueType, Width, bits};

/// The widths at which a rule is stated unless it names others.
pub const USUAL_WIDTHS: [Width; 4] = [8, 16, 32, 64];

/// One width for each [`Class`] of a rule.
pub type Widths = SmallVec<Width, 8>;

/// The expressions of a rule.
pub type Terms = Graph<Symbolic, Class>;
/// One of them.
pub type Term = Node<Symbolic, Class>;
/// What a term stands for. An input is a variable, `x`: any value, a constant included. In a pattern, an operation
/// matches an instruction that has at least its flags, unless it is over constants alone: then it matches its value.
pub type TermKind = NodeKind<Symbolic>;

/// A set of terms that have one width: an index into [`Widths`], or [`Class::BOOL`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Class(pub u16);

impl Class {
    /// Always `i1`. It has no place in [`Widths`].
    pub const BOOL: Class = Class(u16::MAX);

    /// The width that `widths` gives this class.
    pub fn width(self, widths: &[Width]) -> Width {
        if self == Class::BOOL { 1 } else { widths[usize::from(self.0)] }
    }
}

impl Measure for Class {
    const BOOL: Class = Class::BOOL;
}

/// A constant that depends on widths alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Literal {
    /// The low bits of this number, in a float too.
    Int(i128),
    /// The term's own width.
    Width,
    /// The width of another class.
    WidthOf(Class),
    /// The smallest signed value.
    SignedMin,
    /// The largest signed value.
    SignedMax,
    /// The float nearest to the `f64` with these bits.
    Float(u64),
}

impl Literal {
    /// The float nearest to `number`.
    pub const fn float(number: f64) -> Literal {
        Literal::Float(number.to_bits())
    }

    /// The plainest literal that has the bits `value` in a lane of `ty`.
    pub fn of(value: u128, ty: ValueType) -> Literal {
        let (own, double) = (FloatFormat::of(ty.width), FloatFormat::of(64));
        // The shortest decimal, if it gives the same float by way of a double.
        let doubles = ty.has_floats().then(|| [double.parse(&own.spell(value)), Some(own.convert(value, double).0)]);
        let float = doubles.into_iter().flatten().flatten().find(|&bits| double.convert(bits, own).0 == value);
        float.map_or(Literal::Int(bits::signed(value, ty.width)), |bits| Literal::Float(bits as u64))
    }

    /// Its bits in a term of `class`.
    pub fn value(self, class: Class, widths: &[Width]) -> u128 {
        let width = class.width(widths);
        match self {
            Literal::Int(value) => bits::wrap(value, width),
            Literal::Width => bits::wrap(width.into(), width),
            Literal::WidthOf(other) => bits::wrap(other.width(widths).into(), width),
            Literal::SignedMin => bits::signed_min(width),
            Literal::SignedMax => bits::signed_max(width),
            Literal::Float(bits) => FloatFormat::of(width).nearest(f64::from_bits(bits)),
        }
    }
}

/// A constant of a rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Symbolic {
    /// Any constant: `C`. The number only tells symbolic constants apart.
    Symbol(u32),
    /// One constant.
    Literal(Literal),
}

impl Term {
    /// The class of its width.
    pub const fn class(&self) -> Class {
        self.ty.width
    }

    /// Its type at `widths`.
    pub fn type_at(&self, widths: &[Width]) -> ValueType {
        self.ty.with_width(self.class().width(widths))
    }

    /// Its number, if it is a symbolic constant.
    pub fn symbol(&self) -> Option<u32> {
        if let Symbolic::Symbol(number) = self.constant()? { Some(number) } else { None }
    }

    /// The literal that it is, if it is one.
    pub fn literal(&self) -> Option<Literal> {
        if let Symbolic::Literal(literal) = self.constant()? { Some(literal) } else { None }
    }

    /// Its value, if it is an integer.
    pub fn int(&self) -> Option<i128> {
        if let Literal::Int(value) = self.literal()? { Some(value) } else { None }
    }

    /// Whether it is a variable or a symbolic constant.
    pub fn is_input(&self) -> bool {
        matches!(self.kind, TermKind::Input(_)) || self.symbol().is_some()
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
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Template {
    /// The terms that the other fields name.
    pub terms: Terms,
    /// What to look for.
    pub pattern: NodeId,
    /// What takes its place. A term that is also in the pattern is the value that it matched.
    pub replacement: NodeId,
    /// `i1` terms. One over constants alone must be true; one that mentions a variable, true or poison.
    pub conditions: Vec<NodeId>,
    /// Variables that must be neither poison nor `undef`.
    pub noundef: Vec<NodeId>,
    /// A term over constants alone. The rule applies only where no bit outside this mask is demanded.
    pub demanded: Option<NodeId>,
    /// The tuples at which the rule holds. The pattern need not mention every class.
    pub widths: Vec<Widths>,
}

impl Template {
    /// The term of `literal`.
    pub fn literal(&mut self, literal: Literal, class: Class) -> NodeId {
        self.intern(Term::of(TermKind::Const(Symbolic::Literal(literal)), class))
    }

    /// The terms that the fields name, the pattern first.
    pub fn roots(&self) -> impl Iterator<Item = NodeId> {
        let guards = self.conditions.iter().chain(&self.noundef).chain(&self.demanded);
        [self.pattern, self.replacement].into_iter().chain(guards.copied())
    }

    /// Other roots, the same widths and no terms. `map` is called in the order of [`Template::roots`].
    pub fn map_roots(&self, mut map: impl FnMut(NodeId) -> NodeId) -> Template {
        Template {
            terms: Terms::default(),
            pattern: map(self.pattern),
            replacement: map(self.replacement),
            conditions: self.conditions.iter().map(|&id| map(id)).collect(),
            noundef: self.noundef.iter().map(|&id| map(id)).collect(),
            demanded: self.demanded.map(map),
            widths: self.widths.clone(),
        }
    }

    /// For each term, whether the pattern computes it on every path to its root.
    pub fn available(&self) -> Vec<bool> {
        self.reachable_through([self.pattern], |id| self[id].op() != Some(Op::Phi))
    }

    /// What each term depends on.
    pub fn dependence(&self) -> Vec<Dependence> {
        let mut all: Vec<Dependence> = Vec::with_capacity(self.terms.len());
        for term in self.nodes() {
            all.push(match term.kind {
                TermKind::Input(_) => Dependence::Values,
                TermKind::Const(Symbolic::Symbol(_)) => Dependence::Constants,
                _ => term.args().iter().map(|arg| all[arg.index()]).max().unwrap_or(Dependence::Widths),
            });
        }
        all
    }

    /// The instructions under `root`: its operations, but for those that are folded.
    pub fn instructions(&self, root: NodeId) -> impl Iterator<Item = (NodeId, Op)> {
        let (needed, dependence) = (self.reachable([root]), self.dependence());
        let runs = move |id: NodeId| needed[id.index()] && dependence[id.index()] == Dependence::Values;
        self.iter().filter_map(move |(id, term)| Some((id, term.op().filter(|_| runs(id))?)))
    }

    /// The cost of [`Template::instructions`].
    pub fn cost(&self, root: NodeId) -> Cost {
        let dependence = self.dependence();
        let by_constant =
            |id: NodeId| self[id].args().last().is_some_and(|a| dependence[a.index()] < Dependence::Values);
        self.instructions(root).map(|(id, op)| Cost::of(op, by_constant(id))).sum()
    }

    /// The number of [`Template::instructions`], leaving out `freeze`.
    pub fn size(&self, root: NodeId) -> usize {
        self.instructions(root).filter(|&(_, op)| op != Op::Freeze).count()
    }

    /// The first term in use that is ill typed at `widths`, if any.
    pub fn ill_typed(&self, widths: &[Width]) -> Option<NodeId> {
        self.ill_typed_among(&self.reachable(self.roots()), widths)
    }

    pub(super) fn ill_typed_among(&self, used: &[bool], widths: &[Width]) -> Option<NodeId> {
        let ty = |id: NodeId| self[id].type_at(widths);
        // A mask has as many lanes as its shuffle, and so may have more bits than a vector of data.
        let is_mask = |id: NodeId| self[id].op().is_none() && !self[id].is_input() && ty(id).with_lanes(0) == 32.into();
        let has_immediate = |id: NodeId| {
            self[id].op().is_none_or(|op| !op.shape().has_immediate() || is_mask(self[id].args()[op.arity() - 1]))
        };
        let is_accepted = |id: NodeId| {
            (ty(id).is_modelled() || is_mask(id))
                && has_immediate(id)
                && self.is_well_typed(id, |term| term.type_at(widths))
        };
        let like_pattern = [self.replacement].into_iter().chain(self.demanded);
        (self.iter().map(|(id, _)| id).find(|&id| used[id.index()] && !is_accepted(id)))
            .or_else(|| like_pattern.into_iter().find(|&id| ty(id) != ty(self.pattern)))
            .or_else(|| self.conditions.iter().copied().find(|&id| ty(id).width != 1))
    }
}

impl Deref for Template {
    type Target = Terms;

    fn deref(&self) -> &Terms {
        &self.terms
    }
}

impl DerefMut for Template {
    fn deref_mut(&mut self) -> &mut Terms {
        &mut self.terms
    }
}
