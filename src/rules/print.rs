//! Writing the text form.

use std::fmt;

use super::canonical::{SMALL, tree_sizes};
use super::lex::{COMPARISON, CONJUNCTION, INFIX, Precedence, SUM};
use super::{Class, Dependence, Literal, Rule, Symbolic, Template, Term, TermKind, infer};
use crate::ir::{FloatFormat, NodeId, Op, Width, bits};

/// Numbers of this magnitude or more are mostly masks, which read better in hexadecimal.
const HEXADECIMAL_FROM: u128 = 0x3fff;

/// A rule as its text has it: a small term is a new term at each use, and the classes are those that a reader infers.
pub(super) struct Text {
    template: Template,
    /// The terms that `let` binds.
    named: Vec<NodeId>,
    dependence: Vec<Dependence>,
}

impl Text {
    pub fn new(rule: &Rule) -> Text {
        let mut uses = vec![0; rule.terms.len()];
        rule.nodes().flat_map(|term| term.args()).copied().chain(rule.roots()).for_each(|id| uses[id.index()] += 1);
        let sizes = tree_sizes(rule);
        // Two uses of one `freeze` must not read as two choices.
        let is_named =
            |id: NodeId| uses[id.index()] > 1 && (sizes[id.index()] > SMALL || rule[id].op() == Some(Op::Freeze));

        let (mut spelled, mut copies, mut named) = (Template::default(), vec![None; rule.terms.len()], Vec::new());
        for (id, _) in rule.iter().filter(|&(id, _)| is_named(id)) {
            let copy = spell(rule, id, &mut copies, &mut spelled);
            copies[id.index()] = Some(copy);
            named.push(copy);
        }
        let roots = rule.map_roots(|id| spell(rule, id, &mut copies, &mut spelled));
        let mut template = Template { terms: spelled.terms, ..roots };
        infer::split_classes(&mut template);
        Text { dependence: template.dependence(), template, named }
    }

    pub fn into_template(self) -> Template {
        self.template
    }

    /// The rule up to its `for` clause.
    pub fn body(&self) -> String {
        let rule = &self.template;
        let bindings: String =
            self.named.iter().map(|&id| format!("let {} = {}; ", self.term(id), self.value(id))).collect();
        let conditions: Vec<String> = (rule.conditions.iter().map(|&id| self.condition(id)))
            .chain(rule.noundef.iter().map(|&id| format!("noundef({})", self.term(id))))
            .chain(rule.demanded.map(|id| format!("demanded({})", self.term(id))))
            .collect();
        let guard = if conditions.is_empty() { "" } else { " if " };
        format!(
            "{bindings}{} => {}{guard}{}",
            self.term(rule.pattern),
            self.term(rule.replacement),
            conditions.join(" && ")
        )
    }

    /// What tells the rule from others: its body, and what of its types more widths would not change.
    pub fn identity(&self) -> String {
        let rule = &self.template;
        if rule.is_integer() {
            return self.body();
        }
        // The lanes of a vector constant are bits of one width.
        let is_fixed = rule.nodes().any(|term| matches!(term.kind, TermKind::Vector(_)));
        let types = rule.types(&rule.widths[0]).into_iter().map(|ty| if is_fixed { ty } else { ty.with_width(0) });
        types.fold(self.body(), |text, ty| format!("{text} {ty}"))
    }

    fn class_names(&self) -> Vec<String> {
        infer::class_names(&self.template, self.template.widths[0].len(), |id| self.term(id))
    }

    fn term(&self, id: NodeId) -> String {
        match self.named.iter().position(|&named| named == id) {
            Some(number) => numbered("t", number, self.named.len()),
            None => self.value(id),
        }
    }

    fn value(&self, id: NodeId) -> String {
        let term = &self.template[id];
        let TermKind::Op(op, flags, [a, b, _]) = term.kind else {
            return leaf(&self.template, id, || self.class_names());
        };
        if let Some((sign, operand)) = self.prefix(id) {
            // `-(1)` is a subtraction, where `-1` is a literal.
            let bare = self.infix(operand).is_none() && self.template[operand].int().is_none();
            return if bare {
                format!("{sign}{}", self.term(operand))
            } else {
                format!("{sign}({})", self.term(operand))
            };
        }
        if let Some((token, outer)) = self.operator(id) {
            let side = |arg: NodeId| match self.infix(arg) {
                Some(inner) if !reads_plainly(outer, inner) => format!("({})", self.term(arg)),
                _ => self.term(arg),
            };
            return format!("{} {token} {}", side(a), side(b));
        }
        let is_logarithm =
            op == Op::Cttz && flags.is_empty() && self.dependence[a.index()] == Dependence::Constants && {
                let mut powers = self.template.conditions.iter().filter_map(|&condition| self.power_of_two(condition));
                powers.any(|power| self.is_copy(power, a))
            };
        let flags: String = flags.words().map(|word| format!(".{word}")).collect();
        let mut args: Vec<String> = term.args().iter().map(|&arg| self.term(arg)).collect();
        // A mask is written out even if it is a splat, since its length is that of the result.
        if op == Op::Shuffle && self.template[term.args()[2]].int().is_some() {
            args[2] = format!("[{}]", vec![args[2].as_str(); term.ty.lanes.into()].join(", "));
        }
        format!("{}{flags}({})", if is_logarithm { "log2" } else { op.name() }, args.join(", "))
    }

    /// Whether two terms are spellings of one.
    fn is_copy(&self, a: NodeId, b: NodeId) -> bool {
        let [first, second] = [a, b].map(|id| &self.template[id]);
        let head = |term: &Term| term.map_args(|_| NodeId(0)).kind;
        a == b
            || !self.named.contains(&a)
                && head(first) == head(second)
                && first.args().iter().zip(second.args()).all(|(&a, &b)| self.is_copy(a, b))
    }

    fn condition(&self, id: NodeId) -> String {
        let mask = || {
            let [next, value] = self.operands(self.against(id, Op::Eq, 0)?, Op::And)?;
            (self.against(next, Op::Add, 1)? == value && self.template[value].is_input()).then_some(("mask", value))
        };
        let sugar = (self.power_of_two(id).map(|value| ("pow2", value)))
            .or_else(|| Some(("nonneg", self.against(id, Op::Sge, 0)?)))
            .or_else(mask);
        sugar.map_or_else(|| self.term(id), |(name, value)| format!("{name}({})", self.term(value)))
    }

    fn power_of_two(&self, id: NodeId) -> Option<NodeId> {
        Some(self.operands(self.against(id, Op::Eq, 1)?, Op::Ctpop)?[0])
    }

    /// The operands of a term that is written out as a flagless `op`.
    fn operands(&self, id: NodeId, op: Op) -> Option<[NodeId; 2]> {
        match self.template[id].kind {
            TermKind::Op(own, flags, [a, b, _]) if own == op && flags.is_empty() && !self.named.contains(&id) => {
                Some([a, b])
            }
            _ => None,
        }
    }

    /// The `x` of `op(x, right)`.
    fn against(&self, id: NodeId, op: Op, right: i128) -> Option<NodeId> {
        self.operands(id, op).filter(|&[_, b]| self.template[b].int() == Some(right)).map(|[a, _]| a)
    }

    fn prefix(&self, id: NodeId) -> Option<(char, NodeId)> {
        let term = &self.template[id];
        match term.kind {
            _ if !term.flags().is_empty() => None,
            TermKind::Op(Op::Sub, _, [a, b, _]) if self.template[a].int() == Some(0) => Some(('-', b)),
            TermKind::Op(Op::Xor, _, [a, b, _]) if self.template[b].int() == Some(-1) => {
                Some((if term.class() == Class::BOOL { '!' } else { '~' }, a))
            }
            _ => None,
        }
    }

    /// Right shifts and divisions read better by name than with a letter for their sign.
    fn operator(&self, id: NodeId) -> Option<(&'static str, Precedence)> {
        let term = &self.template[id];
        let op =
            term.op().filter(|&op| term.flags().is_empty() && !op.can_trap() && !matches!(op, Op::LShr | Op::AShr))?;
        INFIX.iter().find(|infix| infix.1 == op && infix.2 > CONJUNCTION).map(|infix| (infix.0, infix.2))
    }

    /// The precedence of a term that is written with an infix operator where it is used.
    fn infix(&self, id: NodeId) -> Option<Precedence> {
        self.operator(id).filter(|_| !self.named.contains(&id) && self.prefix(id).is_none()).map(|(_, level)| level)
    }
}

/// Whether an operand needs no parentheses, whichever language's precedence the reader is used to.
fn reads_plainly(outer: Precedence, inner: Precedence) -> bool {
    match outer {
        COMPARISON => inner >= SUM,
        SUM => inner > SUM,
        _ => false,
    }
}

/// Copies the tree under `id`. Only inputs, and the terms that `copies` holds already, are shared.
fn spell(rule: &Template, id: NodeId, copies: &mut [Option<NodeId>], spelled: &mut Template) -> NodeId {
    copies[id.index()].unwrap_or_else(|| {
        let term = rule[id].map_args(|arg| spell(rule, arg, copies, spelled));
        let copy = spelled.push(term);
        copies[id.index()] = term.is_input().then_some(copy);
        copy
    })
}

fn numbered(stem: &str, number: usize, count: usize) -> String {
    if count == 1 { stem.to_owned() } else { format!("{stem}{}", number + 1) }
}

fn leaf(rule: &Template, id: NodeId, class_names: impl Fn() -> Vec<String>) -> String {
    let ty = rule[id].type_at(&rule.widths[0]);
    match rule[id].kind {
        TermKind::Vector(lanes) => lanes.display(|bits| ty.spell(bits)),
        TermKind::Const(Symbolic::Literal(Literal::Float(bits))) => FloatFormat::of(64).spell(bits.into()),
        TermKind::Const(Symbolic::Literal(Literal::Int(value))) if ty.has_floats() => {
            format!("bits({:#x})", bits::wrap(value, ty.width))
        }
        TermKind::Const(Symbolic::Literal(Literal::Int(value)))
            if ty.width == 1 && rule.widths.iter().all(|it| rule[id].class().width(it) == 1) && !rule.is_integer() =>
        {
            (value != 0).to_string()
        }
        TermKind::Const(Symbolic::Literal(Literal::Int(value))) if rule[id].class() == Class::BOOL => {
            (value != 0).to_string()
        }
        TermKind::Const(Symbolic::Literal(Literal::Int(value))) if value.unsigned_abs() < HEXADECIMAL_FROM => {
            value.to_string()
        }
        TermKind::Const(Symbolic::Literal(Literal::Int(value))) => {
            format!("{}{:#x}", if value < 0 { "-" } else { "" }, value.unsigned_abs())
        }
        TermKind::Const(Symbolic::Literal(Literal::Width)) => "width".to_owned(),
        TermKind::Const(Symbolic::Literal(Literal::WidthOf(class))) => {
            format!("width({})", class_names()[usize::from(class.0)])
        }
        TermKind::Const(Symbolic::Literal(Literal::SignedMin)) => "smin".to_owned(),
        TermKind::Const(Symbolic::Literal(Literal::SignedMax)) => "smax".to_owned(),
        TermKind::Poison => "poison".to_owned(),
        _ => rule.input_name(id),
    }
}

impl Template {
    /// The names of the variables, in the order of the inputs of an instance whose constants are all given.
    pub fn variable_names(&self) -> Vec<String> {
        let is_variable = |id: &NodeId| matches!(self[*id].kind, TermKind::Input(_));
        self.inputs().filter(is_variable).map(|id| self.input_name(id)).collect()
    }

    /// The names of the [`Template::inputs`].
    pub fn input_names(&self) -> Vec<String> {
        self.inputs().map(|id| self.input_name(id)).collect()
    }

    /// What the text calls a variable or a symbolic constant of a rule. The variable of a `phi`'s edge is `p`.
    pub fn input_name(&self, id: NodeId) -> String {
        let family = |id: NodeId| match self[id].kind {
            TermKind::Const(Symbolic::Symbol(number)) => Some(("C", number)),
            TermKind::Input(number) => {
                let selects = self.nodes().any(|term| term.op() == Some(Op::Phi) && term.args()[0] == id);
                Some((if selects { "p" } else { "x" }, number))
            }
            _ => None,
        };
        let Some((stem, own)) = family(id) else { return String::new() };
        let kin: Vec<_> = self.iter().filter_map(|(id, _)| family(id)).filter(|other| other.0 == stem).collect();
        let rank = kin.iter().filter(|other| other.1 < own).count();
        match ["x", "y", "z", "w"].get(rank) {
            Some(&letter) if stem == "x" && kin.len() <= 4 => letter.to_owned(),
            _ => numbered(stem, rank, kin.len()),
        }
    }
}

impl Template {
    /// One tuple of a `for` clause.
    pub fn tuple(&self, widths: &[Width]) -> String {
        let types = self.types(widths);
        let names: Vec<String> = self.columns().iter().map(|class| types[usize::from(class.0)].to_string()).collect();
        match names.as_slice() {
            [] => "i1".to_owned(),
            [name] => name.clone(),
            _ => format!("({})", names.join(", ")),
        }
    }
}

impl fmt::Display for Rule {
    /// The alternate form, `{:#}`, leaves out the `for` clause.
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let text = Text::new(self);
        f.write_str(&text.body())?;
        let (rule, names) = (&text.template, text.class_names());
        let tuples: Vec<String> = rule.widths.iter().map(|widths| rule.tuple(widths)).collect();
        match rule.columns().iter().map(|class| names[usize::from(class.0)].as_str()).collect::<Vec<_>>().as_slice() {
            _ if f.alternate() => Ok(()),
            [] => Ok(()),
            [_] => write!(f, " for {}", tuples.join(", ")),
            names => write!(f, " for ({}) in {}", names.join(", "), tuples.join(", ")),
        }
    }
}
