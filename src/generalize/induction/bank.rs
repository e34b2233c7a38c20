//! Expressions of a sketch's symbolic constants, smallest first, each with its value for the original constants.
//!
//! With C1 = 3 and C2 = 5, the *explanations* of 8 are the expressions that come to 8: `C1 + C2`, `1 << C1`, and last the
//! number itself. An expression's *size* is about 2 for each operation, and a smaller one is more plausible.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::generalize::instance::{Choice, Constants, node_at};
use crate::ir::{Flags, Graph, NodeId, NodeKind, Op, Shape, Width, bits};
use crate::prove::row::{Value, evaluate_nodes};
use crate::rules::{Class, Literal, Symbolic, Term, TermKind, Terms, Widths};
use crate::semantics::{Outcome, Val, fold};

/// The operations that combine two constants, likeliest first: of two expressions of one size, the earlier wins.
const BINARY: [Op; 16] = {
    use Op::*;
    [Add, Sub, And, Or, Xor, Shl, LShr, Mul, AShr, UDiv, SDiv, UMin, UMax, SMin, SMax, URem]
};

/// A value that nothing small explains is worth the search among pairs of compound expressions.
const FEW_EXPLANATIONS: usize = 3;
/// Small values such as 0 and 1 have thousands, and the smallest come first.
const MAX_EXPLANATIONS: usize = 400;

/// The expressions of one class.
#[derive(Clone, Default)]
pub(super) struct Level {
    /// Numbers and widths.
    pub literals: Vec<NodeId>,
    /// The symbols, those of other classes resized.
    pub leaves: Vec<NodeId>,
    /// One operation on a leaf.
    pub unary: Vec<NodeId>,
    /// One operation on two leaves.
    pub binary: Vec<NodeId>,
}

/// An operation whose one operand is still to come.
#[derive(Clone, Copy)]
enum Unary {
    Plain(Op),
    Right(Op, NodeId),
    Left(Op, NodeId),
}

impl Unary {
    fn on(self, operand: NodeId) -> (Op, SmallVec<NodeId, 2>) {
        match self {
            Unary::Plain(op) => (op, SmallVec::from(&[operand])),
            Unary::Right(op, right) => (op, [operand, right].into()),
            Unary::Left(op, left) => (op, [left, operand].into()),
        }
    }
}

/// Term `n` is `Symbol(n)`. Only terms that have a value for the original constants are kept.
pub(super) struct Bank {
    pub terms: Terms,
    pub levels: Vec<Level>,
    widths: Widths,
    originals: Vec<u128>,
    sizes: Vec<u32>,
    index: FxHashMap<Term, NodeId>,
}

impl Bank {
    pub fn new(constants: &Constants) -> Bank {
        let classes = || (0..constants.widths.len() as u16).map(Class);
        let mut bank = Bank {
            terms: Terms::default(),
            levels: Vec::new(),
            widths: constants.widths.clone(),
            originals: Vec::new(),
            sizes: Vec::new(),
            index: FxHashMap::default(),
        };
        let symbols = constants.symbols.iter().zip(0..);
        let symbols: Vec<NodeId> = symbols
            .map(|(&(class, value), number)| {
                bank.add(Term::of(TermKind::Const(Symbolic::Symbol(number)), class), value, 0)
            })
            .collect();
        for class in classes() {
            let mut level = Level { literals: bank.literals(class), ..Level::default() };
            level.leaves = symbols.iter().flat_map(|&symbol| bank.resized(symbol, class)).collect();
            level.leaves.sort_by_key(|&id| bank.size(id));
            for (form, &leaf) in pairs(&bank.unary_forms(class), &level.leaves) {
                let (op, args) = form.on(leaf);
                level.unary.extend(bank.apply(op, &args));
            }
            for (&a, &b) in pairs(&level.leaves, &level.leaves).filter(|(a, b)| a != b) {
                let ops = BINARY.into_iter().filter(|op| a < b || !op.is_commutative());
                level.binary.extend(ops.filter_map(|op| bank.apply(op, &[a, b])));
            }
            bank.levels.push(level);
        }
        bank
    }

    /// The term's value for the original constants.
    pub fn original(&self, id: NodeId) -> u128 {
        self.originals[id.index()]
    }

    /// How complicated the term is.
    pub fn size(&self, id: NodeId) -> u32 {
        self.sizes[id.index()]
    }

    /// Counts `id` as one operation on `subject`, which is how it reads: `pow2(C)`.
    pub fn abbreviate(&mut self, id: NodeId, subject: NodeId) {
        self.sizes[id.index()] = self.size(subject) + 2;
    }

    pub fn class(&self, id: NodeId) -> Class {
        self.terms[id].class()
    }

    fn add(&mut self, term: Term, original: u128, size: u32) -> NodeId {
        *self.index.entry(term).or_insert_with(|| {
            self.originals.push(original);
            self.sizes.push(size);
            self.terms.push(term)
        })
    }

    pub fn literal(&mut self, literal: Literal, class: Class) -> NodeId {
        // A number that comes from nowhere is the explanation of last resort.
        let size = match literal {
            Literal::Int(-1..=1) | Literal::SignedMin | Literal::SignedMax => 0,
            Literal::Int(2) | Literal::Width | Literal::WidthOf(_) => 1,
            Literal::Int(_) | Literal::Float(_) => 8,
        };
        self.add(Term::of(TermKind::Const(Symbolic::Literal(literal)), class), literal.value(class, &self.widths), size)
    }

    pub fn int(&mut self, number: i128, class: Class) -> NodeId {
        self.literal(Literal::Int(number), class)
    }

    /// What `op` comes to for the original constants.
    pub fn peek(&self, op: Op, args: &[NodeId], class: Class) -> Option<u128> {
        let values = [args[0], args[args.len() - 1]].map(|arg| Outcome::Value(self.original(arg)));
        let w = self.class(args[0]).width(&self.widths);
        fold(op, Flags::empty(), w, class.width(&self.widths), &values[..args.len()]).value()
    }

    pub fn apply(&mut self, op: Op, args: &[NodeId]) -> Option<NodeId> {
        self.apply_at(op, args, if op.shape() == Shape::Predicate { Class::BOOL } else { self.class(args[0]) })
    }

    pub fn apply_at(&mut self, op: Op, args: &[NodeId], class: Class) -> Option<NodeId> {
        let original = self.peek(op, args, class)?;
        let own = if op.can_trap() { 3 } else { 2 };
        let size = args.iter().map(|&arg| self.size(arg)).sum::<u32>() + own;
        Some(self.add(Term::new(op, Flags::empty(), args, class), original, size))
    }

    fn resized(&mut self, id: NodeId, class: Class) -> Vec<NodeId> {
        let casts: &[Op] = match self.class(id).cmp(&class) {
            std::cmp::Ordering::Equal => return vec![id],
            std::cmp::Ordering::Less => &[Op::ZExt, Op::SExt],
            std::cmp::Ordering::Greater => &[Op::Trunc],
        };
        casts.iter().filter_map(|&op| self.apply_at(op, &[id], class)).collect()
    }

    fn literals(&mut self, class: Class) -> Vec<NodeId> {
        let [zero, one, ones] = [0, 1, -1].map(|number| self.int(number, class));
        let [width, min, max] =
            [Literal::Width, Literal::SignedMin, Literal::SignedMax].map(|l| self.literal(l, class));
        let mut literals = vec![zero, one, ones, width, min, max, self.int(2, class)];
        literals.extend(self.apply(Op::Sub, &[width, one]));
        for narrower in (0..class.0).map(Class) {
            let narrow = self.literal(Literal::WidthOf(narrower), class);
            let (past, high) = (self.apply(Op::Shl, &[one, narrow]), self.apply(Op::Shl, &[ones, narrow]));
            let low = past.and_then(|past| self.apply(Op::Sub, &[past, one]));
            let last = self.apply(Op::Sub, &[narrow, one]);
            let [half, least] = [one, ones].map(|from| last.and_then(|last| self.apply(Op::Shl, &[from, last])));
            let others = [last, self.apply(Op::Sub, &[width, narrow]), low, past, high, half, least];
            literals.extend([narrow].into_iter().chain(others.into_iter().flatten()));
        }
        literals
    }

    fn unary_forms(&mut self, class: Class) -> Vec<Unary> {
        let [zero, one, ones] = [0, 1, -1].map(|number| self.int(number, class));
        let [width, min, max] =
            [Literal::Width, Literal::SignedMin, Literal::SignedMax].map(|l| self.literal(l, class));
        let mut forms = vec![
            Unary::Right(Op::Xor, ones),
            Unary::Left(Op::Sub, zero),
            Unary::Right(Op::Add, one),
            Unary::Right(Op::Sub, one),
            Unary::Plain(Op::Cttz),
            Unary::Left(Op::Shl, one),
            Unary::Left(Op::Shl, ones),
            Unary::Left(Op::LShr, ones),
            Unary::Left(Op::Sub, width),
            Unary::Plain(Op::Ctpop),
            Unary::Plain(Op::Ctlz),
            Unary::Right(Op::Xor, min),
            Unary::Right(Op::Shl, one),
            Unary::Right(Op::LShr, one),
            Unary::Left(Op::Sub, max),
            Unary::Left(Op::UDiv, ones),
        ];
        for narrower in (0..class.0).map(Class) {
            forms.push(Unary::Right(Op::Add, self.literal(Literal::WidthOf(narrower), class)));
        }
        forms
    }

    /// The literals, leaves and single operations that come to `value`, smallest first.
    pub fn simple_explanations(&self, class: Class, value: u128) -> Vec<NodeId> {
        let level = &self.levels[usize::from(class.0)];
        let all = [&level.literals, &level.leaves, &level.unary, &level.binary].into_iter().flatten().copied();
        let mut found: Vec<NodeId> = all.filter(|&id| self.original(id) == value).collect();
        found.sort_by_key(|&id| self.size(id));
        found
    }

    /// The expressions of up to three operations that come to `value`, smallest first. The number itself is last.
    pub fn explanations(&mut self, class: Class, value: u128) -> Vec<NodeId> {
        let mut found = self.simple_explanations(class, value);
        let levels = self.levels.clone();
        let level = &levels[usize::from(class.0)];
        let compounds = [level.unary.as_slice(), &level.binary].concat();
        let forms = self.unary_forms(class);
        let mut offer = |bank: &mut Bank, op: Op, args: &[NodeId]| {
            if found.len() < MAX_EXPLANATIONS && bank.peek(op, args, class) == Some(value) {
                found.extend(bank.apply_at(op, args, class));
            }
            found.len()
        };
        for (other, level) in (0..).map(Class).zip(&levels).filter(|(other, _)| *other != class) {
            let casts: &[Op] = if other < class { &[Op::ZExt, Op::SExt] } else { &[Op::Trunc] };
            for (&op, &compound) in pairs(casts, &[level.unary.as_slice(), &level.binary].concat()) {
                offer(self, op, &[compound]);
            }
        }
        for (&compound, form) in pairs(&compounds, &forms) {
            let (op, args) = form.on(compound);
            offer(self, op, &args);
        }
        let mut count = 0;
        let mut combine = |bank: &mut Bank, lefts: &[NodeId], rights: &[NodeId]| {
            for (&a, &b) in pairs(lefts, rights) {
                for op in BINARY {
                    count = offer(bank, op, &[a, b]);
                    if !op.is_commutative() {
                        count = offer(bank, op, &[b, a]);
                    }
                }
            }
            count
        };
        // Without symbols, a number can still follow from the width, as `smin + 1` does.
        let is_number =
            |id: &NodeId| matches!(self.terms[*id].kind, TermKind::Const(Symbolic::Literal(Literal::Int(_))));
        let (numbers, measures): (Vec<_>, Vec<_>) = level.literals.iter().copied().partition(is_number);
        if level.leaves.is_empty() && bits::signed(value, class.width(&self.widths)).unsigned_abs() > 4 {
            combine(self, &measures, &numbers);
        }
        combine(self, &level.literals, &level.leaves);
        if combine(self, &compounds, &level.leaves) < FEW_EXPLANATIONS {
            combine(self, &compounds, &level.unary);
        }
        found.sort_by_key(|&id| self.size(id));
        found.push(self.int(bits::signed(value, class.width(&self.widths)), class));
        found
    }

    /// Whether the expression `id` contains `part`.
    pub fn mentions(&self, id: NodeId, part: NodeId) -> bool {
        id == part || self.terms[id].args().iter().any(|&arg| self.mentions(arg, part))
    }

    /// The term's value at `widths`, for one choice of the symbols.
    pub fn value(&self, id: NodeId, widths: &[Width], symbols: &[u64]) -> Option<u64> {
        let term = &self.terms[id];
        match term.kind {
            TermKind::Const(Symbolic::Symbol(number)) => Some(symbols[number as usize]),
            TermKind::Const(Symbolic::Literal(literal)) => Some(literal.value(term.class(), widths) as u64),
            _ => {
                let operand = |&arg: &NodeId| Some(Outcome::Value(self.value(arg, widths, symbols)?.into()));
                let args: SmallVec<Outcome, 2> = term.args().iter().map(operand).collect::<Option<_>>()?;
                let w = self.class(term.args()[0]).width(widths);
                Some(fold(term.op()?, Flags::empty(), w, term.class().width(widths), &args).value()? as u64)
            }
        }
    }
}

/// Evaluates some of a bank's terms for a row of choices of the symbols at a time.
pub(super) struct Columns {
    terms: Terms,
    /// Where each wanted term is in `terms`.
    wanted: Vec<NodeId>,
    values: Vec<Value<u64>>,
}

impl Columns {
    pub fn new(bank: &Bank, wanted: &[NodeId]) -> Columns {
        let (terms, wanted) = bank.terms.slice(wanted);
        Columns { terms, wanted, values: Vec::new() }
    }

    /// The value of each wanted term, where lane `n` has the symbols `choices[n]`. Spare lanes repeat the first.
    pub fn evaluate(&mut self, widths: &[Width], choices: &[Choice]) -> impl Iterator<Item = &Value<u64>> {
        let graph: Graph = self.terms.nodes().map(|term| node_at(term, widths, NodeKind::Input)).collect();
        let choice = |lane: usize| choices.get(lane).unwrap_or(&choices[0]);
        let symbol = |number| Val::new(std::array::from_fn(|lane| choice(lane)[number]));
        self.values.clear();
        evaluate_nodes(&graph, &(0..choices[0].len()).map(symbol).collect::<Vec<_>>(), &mut self.values);
        self.wanted.iter().map(|id| &self.values[id.index()])
    }
}

/// The share of its worth that a guess of this size keeps, out of 2^16. It halves for each four operations or so,
/// since a long expression often fits by luck, and nobody wants to read it.
pub(super) fn plausibility(size: u32) -> u64 {
    (0..size).fold(1 << 16, |share: u64, _| share * 11 / 12).max(1)
}

/// Every left with every right.
pub(super) fn pairs<'a, A, B>(lefts: &'a [A], rights: &'a [B]) -> impl Iterator<Item = (&'a A, &'a B)> {
    lefts.iter().flat_map(move |left| rights.iter().map(move |right| (left, right)))
}
