//! Generalizes a rewrite of floats or vectors, by edits to its template that tests accept one at a time.
//!
//! `fogt(fmul(x, 1000.0), 0.0) => fogt(x, 0.0)` loses whatever it does not need. Then `1000.0` becomes `C`, under all the
//! simple conditions that are true of 1000, and those are dropped or widened until only `foge(C, 1.0)` and "not infinite"
//! are left. A constant of the replacement is written in terms of the pattern's, where one operation gives it. Shuffle
//! masks and other constants that differ from lane to lane stay as they are.

use crate::ir::{Classes, Flags, FloatFormat, Node, NodeId, NodeKind, Op, Shape, ValueType, Width};
use crate::prove::refute;
use crate::rules::{Class, Dependence, Literal, Rule, Symbolic, Template, Term, TermKind, Widths};
use crate::semantics::fold_typed;

/// The operations that may compute a new constant from two others.
const COMBINATIONS: &[Op] = &[
    Op::FAdd,
    Op::FSub,
    Op::FMul,
    Op::FDiv,
    Op::Minimum,
    Op::Maximum,
    Op::CopySign,
    Op::Add,
    Op::Sub,
    Op::Mul,
    Op::And,
    Op::Or,
    Op::Xor,
    Op::Shl,
    Op::LShr,
    Op::UMin,
    Op::UMax,
    Op::SMin,
    Op::SMax,
];
/// And those that may from one.
const CHANGES: &[Op] =
    &[Op::FNeg, Op::FAbs, Op::FpExt, Op::FpTrunc, Op::SiToFp, Op::FpToSi, Op::ZExt, Op::SExt, Op::Trunc, Op::Cttz];

/// Whether `template` is a rule that no test refutes.
pub fn passes_tests(template: &Template) -> bool {
    Rule::new(template).is_ok_and(|rule| refute(&rule.instantiate(&rule.widths[0])).is_none())
}

/// A template, and what decides whether it may be edited.
struct Editor<'a> {
    template: Template,
    holds: &'a mut dyn FnMut(&Template) -> bool,
}

impl Editor<'_> {
    fn attempt(&mut self, edit: impl FnOnce(&mut Template)) {
        let mut edited = self.template.clone();
        edit(&mut edited);
        if edited != self.template && (self.holds)(&edited) {
            self.template = edited;
        }
    }

    /// Drops each condition, or else lets it admit each further class of floats.
    fn weaken_conditions(&mut self) {
        for condition in self.template.conditions.clone().into_iter().rev() {
            self.attempt(|template| template.conditions.retain(|&other| other != condition));
            let test = self.template[condition];
            let is_class_test = test.op() == Some(Op::IsFpClass) && self.template.conditions.contains(&condition);
            for class in Classes::all().iter().filter(|_| is_class_test) {
                self.attempt(|template| {
                    let classes = &mut template[test.args()[1]];
                    *classes = Term::of(int(classes.int().unwrap_or(0) | i128::from(class.bits())), classes.ty);
                });
            }
        }
    }
}

fn int(value: i128) -> TermKind {
    TermKind::Const(Symbolic::Literal(Literal::Int(value)))
}

/// `rule` without the conditions, operations and flags that it `holds` without.
pub fn reduce(rule: &Rule, holds: &mut dyn FnMut(&Template) -> bool) -> Option<Rule> {
    let mut editor = Editor { template: rule.template(), holds };
    editor.attempt(|template| template.demanded = None);
    editor.weaken_conditions();
    for &variable in &rule.noundef {
        editor.attempt(|template| template.noundef.retain(|&other| other != variable));
    }
    let matched: Vec<(NodeId, Op)> = rule.instructions(rule.pattern).collect();
    for &(id, _) in matched.iter().rev().skip(1) {
        editor.attempt(|template| {
            template[id].kind = TermKind::Input(rule.len() as u32 + id.0);
            // What was known of the operands that are cut off goes with them.
            let used = template.reachable([template.pattern]);
            let Template { terms, conditions, noundef, .. } = template;
            let is_bound = |&root: &NodeId| {
                terms
                    .reachable([root])
                    .iter()
                    .zip(terms.iter())
                    .all(|(&under, (id, term))| !under || !term.is_input() || used[id.index()])
            };
            conditions.retain(is_bound);
            noundef.retain(is_bound);
        });
    }
    for (id, flag) in matched.iter().flat_map(|&(id, _)| rule[id].flags().iter().map(move |flag| (id, flag))) {
        editor.attempt(|template| {
            if let TermKind::Op(_, flags, _) = &mut template[id].kind {
                flags.remove(flag);
            }
        });
    }
    Rule::new(&editor.template).ok()
}

/// The sets of constants that may become symbolic: all of them, or else each alone.
pub fn free_constants(rule: &Rule) -> impl Iterator<Item = Vec<Term>> {
    let mut constants: Vec<Term> = data_constants(rule, rule.pattern).map(|id| rule[id]).collect();
    constants.sort_unstable();
    constants.dedup();
    let singles: Vec<Vec<Term>> =
        constants.iter().filter(|_| constants.len() > 1).map(|&constant| vec![constant]).collect();
    [constants].into_iter().filter(|all| !all.is_empty()).chain(singles)
}

/// The literals under `root` that its instructions compute with, as masks and the numbers of lanes are not.
fn data_constants(rule: &Rule, root: NodeId) -> impl Iterator<Item = NodeId> {
    let operands = rule.instructions(root).flat_map(|(id, op)| {
        let has_position = op.shape().has_immediate() || matches!(op, Op::Extract | Op::Insert);
        rule[id].args()[..op.arity() - usize::from(has_position)].iter().copied()
    });
    operands.filter(|&id| rule[id].constant().is_some() && rule[id].class() != Class::BOOL)
}

/// A term over the symbols, with its value for the constants that the rule was found with.
type Known = (NodeId, Node);

/// Builds expressions of the symbols, which stand first in a new template.
struct Formulas<'a> {
    template: Template,
    widths: &'a [Width],
}

impl Formulas<'_> {
    /// The term of `op`, unless it is ill typed or has no one value for the original constants.
    fn apply(&mut self, op: Op, args: &[Known], ty: ValueType<Class>) -> Option<Known> {
        let term = Term::new(op, Flags::empty(), &args.iter().map(|arg| arg.0).collect::<Vec<_>>(), ty);
        let (nodes, real): (Vec<Node>, _) = (args.iter().map(|arg| arg.1).collect(), term.type_at(self.widths));
        op.accepts(&nodes.iter().map(|node| node.ty).collect::<Vec<_>>(), real).then_some(())?;
        let value = fold_typed(&Node::of(NodeKind::Op(op, Flags::empty(), Default::default()), real), &nodes)?[0]?;
        Some((self.template.intern(term), Node::of(NodeKind::Const(value), real)))
    }

    fn literal(&mut self, literal: Literal, ty: ValueType<Class>) -> Known {
        let term = Term::of(TermKind::Const(Symbolic::Literal(literal)), ty);
        (
            self.template.push(term),
            Node::of(NodeKind::Const(literal.value(ty.width, self.widths)), term.type_at(self.widths)),
        )
    }

    /// The first expression of `symbols` that gives the `wanted` constant, whose term has the type `ty`.
    fn explain(&mut self, symbols: &[Known], wanted: Node, ty: ValueType<Class>) -> Option<NodeId> {
        let one = self.literal(if ty.has_floats() { Literal::float(1.0) } else { Literal::Int(1) }, ty);
        let changes = CHANGES.iter().flat_map(|&op| symbols.iter().map(move |&a| (op, vec![a])));
        let pairs =
            symbols.iter().flat_map(|&a| symbols.iter().chain([&one]).flat_map(move |&b| [vec![a, b], vec![b, a]]));
        let combinations = pairs
            .filter(|args| args[0].0 != args[1].0)
            .flat_map(|args| COMBINATIONS.iter().map(move |&op| (op, args.clone())));
        changes
            .chain(combinations)
            .find_map(|(op, args)| self.apply(op, &args, ty).filter(|it| it.1 == wanted))
            .map(|it| it.0)
    }

    /// The simple conditions that are true of the original constants.
    fn atoms(&mut self, symbols: &[Known]) -> Vec<NodeId> {
        let mut atoms = Vec::new();
        for (number, &symbol) in symbols.iter().enumerate() {
            let (ty, is_float) = (self.template[symbol.0].ty, symbol.1.ty.has_floats());
            let width = i128::from(symbol.1.width());
            let marks = if is_float { [1.0, -1.0].map(Literal::float) } else { [Literal::Int(0), Literal::Int(width)] };
            let others: Vec<Known> =
                marks.map(|mark| self.literal(mark, ty)).into_iter().chain(symbols[..number].iter().copied()).collect();
            if is_float {
                let class = FloatFormat::of(symbol.1.width()).class(symbol.1.constant().unwrap_or(0));
                let classes = self
                    .literal(Literal::Int(class.bits().into()), ValueType::int(Class(self.widths.len() as u16 - 1)));
                atoms.push(self.apply(Op::IsFpClass, &[symbol, classes], ty.truths()));
            }
            let relations = if is_float {
                [Op::FOle, Op::FOge, Op::FOne].as_slice()
            } else {
                &[Op::Ule, Op::Uge, Op::Sle, Op::Sge, Op::Ne]
            };
            for (&other, &relation) in
                others.iter().flat_map(|other| relations.iter().map(move |relation| (other, relation)))
            {
                atoms.push(self.apply(relation, &[symbol, other], ty.truths()));
            }
        }
        atoms.into_iter().flatten().filter(|atom| atom.1.constant() == Some(1)).map(|atom| atom.0).collect()
    }
}

/// `rule` with a symbol for each of the `free` constants, and the weakest conditions found under which it `holds`.
pub fn symbolize(rule: &Rule, free: &[Term], holds: &mut dyn FnMut(&Template) -> bool) -> Option<Rule> {
    // A class test needs a class of 32 bits.
    let widths: Vec<Width> = rule.widths[0].iter().copied().chain([32]).collect();
    let value = |term: &Term| {
        Some(Node::of(NodeKind::Const(term.literal()?.value(term.class(), &widths)), term.type_at(&widths)))
    };
    let mut formulas = Formulas { template: Template::default(), widths: &widths };
    let symbol = |(number, term): (u32, &Term)| {
        Some((formulas.template.push(Term::of(TermKind::Const(Symbolic::Symbol(number)), term.ty)), value(term)?))
    };
    let symbols: Vec<Known> = (0..).zip(free).map(symbol).collect::<Option<_>>()?;
    let matched: Vec<NodeId> = data_constants(rule, rule.pattern).collect();
    let made: Vec<NodeId> = data_constants(rule, rule.replacement).collect();
    let (dependence, mut copies) = (rule.dependence(), Vec::<NodeId>::new());
    for (id, term) in rule.iter() {
        let same = || symbols.iter().find(|symbol| Some(symbol.1) == value(term)).map(|symbol| symbol.0);
        let is_matched = |other: &NodeId| value(&rule[*other]) == value(term);
        let formula = match dependence[id.index()] {
            Dependence::Widths if matched.contains(&id) => same(),
            Dependence::Widths if made.contains(&id) && matched.iter().any(is_matched) => same(),
            Dependence::Widths if made.contains(&id) => formulas.explain(&symbols, value(term)?, term.ty),
            _ => None,
        };
        copies.push(formula.unwrap_or_else(|| formulas.template.push(term.map_args(|arg| copies[arg.index()]))));
    }
    let atoms = formulas.atoms(&symbols);
    let mut template = Template {
        terms: formulas.template.terms,
        widths: vec![widths.as_slice().into()],
        ..rule.map_roots(|id| copies[id.index()])
    };
    template.conditions.extend(atoms);
    let mut editor = Editor { template, holds };
    (editor.holds)(&editor.template).then(|| editor.weaken_conditions())?;
    // Conditions that hold of one value alone would be no more general than the constant was.
    let bounds = |id: &&NodeId| matches!(editor.template[**id].op().map(Op::shape), Some(Shape::Predicate));
    (editor.template.conditions.iter().filter(bounds).count() <= symbols.len() + rule.conditions.len())
        .then(|| Rule::new(&editor.template).ok())?
}

/// The tuples at which a rule on scalars might hold too: its widest floats, and the integers that hold their bits, in
/// each other usual format.
pub fn other_tuples(rule: &Rule) -> Vec<Widths> {
    let widths = &rule.widths[0];
    let floats = rule.nodes().filter(|term| term.ty.has_floats()).map(|term| term.class().width(widths));
    let Some(own) = floats.max().filter(|_| rule.nodes().all(|term| term.ty.lanes == 0)) else { return Vec::new() };
    let is_moved = |class: usize| {
        let reads_bits = |term: &Term| {
            term.op() == Some(Op::Bitcast)
                && [term, &rule[term.args()[0]]].iter().any(|it| usize::from(it.class().0) == class)
        };
        widths[class] == own
            && rule.nodes().any(|term| term.ty.has_floats() && usize::from(term.class().0) == class || reads_bits(term))
    };
    let at =
        |width: Width| (0..widths.len()).map(|class| if is_moved(class) { width } else { widths[class] }).collect();
    [16, 32, 64]
        .into_iter()
        .filter(|&width| width != own)
        .map(at)
        .filter(|tuple: &Widths| rule.ill_typed(tuple).is_none())
        .collect()
}
