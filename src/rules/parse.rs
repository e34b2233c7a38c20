//! Reading the text form.
//!
//! ```text
//! rule       = ("let" name "=" expression ";")* expression "=>" expression ["if" conditions] ["for" widths]
//! conditions = condition ("&&" condition)*
//! condition  = "noundef(" variable ")" | "demanded(" expression ")" | expression
//! widths     = ["(" name, ... ")" "in"] tuple, ...
//! tuple      = type | "(" type, ... ")"
//! type       = "i32" | "f64" | "<4 x i32>" | ...
//! ```

use std::str::FromStr;

use super::columns::{Types, derive, open_classes};
use super::lex::{CONJUNCTION, Cursor, Precedence};
use super::rule::MAX_TERMS;
use super::{Class, Defect, Literal, Rule, Symbolic, Template, Term, TermKind, Terms, USUAL_WIDTHS, Widths, infer};
use crate::ir::{Classes, Flags, FloatFormat, NodeId, Op, ValueType, Vector, bits};

/// Bounds the parser's recursion.
const MAX_DEPTH: usize = 200;
/// With more classes than this, trying every mix of the usual widths would give thousands of tuples.
const MAX_UNSTATED_CLASSES: usize = 4;

/// Why a line is no rule.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("column {column}: {message}")]
pub struct ParseError {
    /// The place, in characters from 1.
    pub column: usize,
    /// The cause.
    pub message: String,
}

type Parsed<T> = Result<T, ParseError>;

impl FromStr for Rule {
    type Err = ParseError;

    fn from_str(line: &str) -> Parsed<Rule> {
        Parser::new(line).rule(|parser| parser.expect("=>").and_then(|()| parser.expression(0)))
    }
}

impl Rule {
    /// Reads a rule's text without `=>` and the replacement, which is then `poison`.
    pub fn parse_pattern(line: &str) -> Parsed<Rule> {
        Parser::new(line).rule(|parser| Ok(parser.push(0, TermKind::Poison)))
    }
}

/// A lane of a vector constant, which has bits only once its type is known.
enum LaneText<'a> {
    Int(i128),
    Float(&'a str),
    Poison,
}

struct Parser<'a> {
    cursor: Cursor<'a>,
    template: Template,
    /// Where each term stands in the line.
    offsets: Vec<usize>,
    /// Variables, symbolic constants, and what `let` has bound.
    names: Vec<(&'a str, NodeId)>,
    /// Each `width(name)`, to be resolved once the classes are known.
    width_uses: Vec<(NodeId, &'a str)>,
    /// Each `true` and `false`.
    truths: Vec<NodeId>,
    /// Each `bits(..)`, which alone among integers may stand for a float.
    bit_patterns: Vec<NodeId>,
    /// Each `[..]`, with its lanes.
    vectors: Vec<(NodeId, Vec<LaneText<'a>>)>,
    depth: usize,
}

impl<'a> Parser<'a> {
    fn new(line: &'a str) -> Self {
        Parser {
            cursor: Cursor::new(line),
            template: Template { terms: Terms::with_capacity(24), ..Template::default() },
            offsets: Vec::with_capacity(24),
            names: Vec::new(),
            width_uses: Vec::new(),
            truths: Vec::new(),
            bit_patterns: Vec::new(),
            vectors: Vec::new(),
            depth: 0,
        }
    }

    fn rule(mut self, replacement: impl FnOnce(&mut Self) -> Parsed<NodeId>) -> Parsed<Rule> {
        self.bindings()?;
        self.template.pattern = self.expression(0)?;
        self.template.replacement = replacement(&mut self)?;
        self.finish()?;
        Rule::new(&self.template).map_err(|error| self.error_in(error.term, error.defect))
    }

    fn error_at(&self, offset: usize, message: impl ToString) -> ParseError {
        ParseError { column: self.cursor.column(offset), message: message.to_string() }
    }

    fn error_in(&self, term: NodeId, message: impl ToString) -> ParseError {
        self.error_at(self.offsets[term.index()], message)
    }

    fn expected(&self, what: &str) -> ParseError {
        let message = match self.cursor.peek() {
            None => format!("expected {what}, but the line ends"),
            Some('%') if self.cursor.sees_llvm_name() => {
                "write names without `%`, and operations as `add(x, y)`".into()
            }
            Some(found) => match ["<=", ">=", ">>", "<", ">", "/", "%"].iter().find(|sign| self.cursor.sees(sign)) {
                Some(sign) if self.cursor.infix().is_none() => {
                    format!("say whether this is signed or unsigned: `{sign}s` or `{sign}u`, with a space after it")
                }
                _ if self.cursor.sees("=>") => format!("expected {what}, found `=>`"),
                _ => format!("expected {what}, found `{}`", found.escape_debug()),
            },
        };
        self.error_at(self.cursor.offset(), message)
    }

    fn expect(&mut self, token: &str) -> Parsed<()> {
        if self.cursor.eat(token) { Ok(()) } else { Err(self.expected(&format!("`{token}`"))) }
    }

    fn word(&mut self, what: &str) -> Parsed<&'a str> {
        self.cursor.word().ok_or_else(|| self.expected(what))
    }

    /// One or more items with commas between them.
    fn list<T, List: Default + Extend<T>>(&mut self, item: impl Fn(&mut Self) -> Parsed<T>) -> Parsed<List> {
        let mut items = List::default();
        loop {
            items.extend([item(self)?]);
            if !self.cursor.eat(",") {
                return Ok(items);
            }
        }
    }

    fn enclosed<T>(&mut self, inner: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        self.expect("(")?;
        let inner = inner(self)?;
        self.expect(")").map(|()| inner)
    }

    fn push(&mut self, at: usize, kind: TermKind) -> NodeId {
        self.offsets.push(at);
        self.template.push(Term::of(kind, Class::BOOL))
    }

    fn int(&mut self, at: usize, value: i128) -> NodeId {
        self.push(at, TermKind::Const(Symbolic::Literal(Literal::Int(value))))
    }

    fn apply(&mut self, at: usize, op: Op, args: &[NodeId]) -> NodeId {
        self.push(at, Term::new(op, Flags::empty(), args, Class::BOOL).kind)
    }

    fn apply_int(&mut self, at: usize, op: Op, left: NodeId, right: i128) -> NodeId {
        let right = self.int(at, right);
        self.apply(at, op, &[left, right])
    }

    fn named(&self, name: &str) -> Option<NodeId> {
        self.names.iter().find(|(known, _)| *known == name).map(|&(_, id)| id)
    }

    fn bindings(&mut self) -> Parsed<()> {
        while self.cursor.eat("let") {
            let at = self.cursor.offset();
            let name = self.word("a name")?;
            self.expect("=")?;
            let value = self.expression(0)?;
            if self.named(name).is_some() {
                return Err(self.error_at(at, format!("`{name}` is in use already")));
            }
            self.names.push((name, value));
            self.expect(";")?;
        }
        Ok(())
    }

    /// An expression whose operators all bind tighter than `floor`.
    fn expression(&mut self, floor: Precedence) -> Parsed<NodeId> {
        let mut left = self.operand()?;
        while let Some((token, op, precedence)) = self.cursor.infix().filter(|infix| infix.2 > floor) {
            let at = self.cursor.offset();
            self.cursor.eat(token);
            let right = self.expression(precedence)?;
            left = self.apply(at, op, &[left, right]);
        }
        Ok(left)
    }

    fn operand(&mut self) -> Parsed<NodeId> {
        let at = self.cursor.offset();
        // Small terms are written out at each use, so a rule's text may have several times its terms.
        if self.depth == MAX_DEPTH || self.offsets.len() > 16 * MAX_TERMS {
            return Err(self.error_at(at, "the rule is too large"));
        }
        self.depth += 1;
        let term = if self.cursor.sees("(") {
            self.enclosed(|parser| parser.expression(0))?
        } else if let Some(text) = self.cursor.float() {
            let bits =
                FloatFormat::of(64).parse(text).ok_or_else(|| self.error_at(at, format!("`{text}` is no float")))?;
            self.push(at, TermKind::Const(Symbolic::Literal(Literal::Float(bits as u64))))
        } else if self.cursor.eat("[") {
            self.vector(at)?
        } else if self.cursor.eat("~") || self.cursor.eat("!") {
            let value = self.operand()?;
            self.apply_int(at, Op::Xor, value, -1)
        } else if self.cursor.eat("-") {
            if self.cursor.peek().is_some_and(|c| c.is_ascii_digit()) {
                self.number(at, -1)?
            } else {
                let args = [self.int(at, 0), self.operand()?];
                self.apply(at, Op::Sub, &args)
            }
        } else if self.cursor.peek().is_some_and(|c| c.is_ascii_digit()) {
            self.number(at, 1)?
        } else {
            match self.word("an expression")? {
                name if self.cursor.sees("(") || self.cursor.sees(".") => self.call(at, name)?,
                name => self.leaf(at, name)?,
            }
        };
        self.depth -= 1;
        Ok(term)
    }

    /// The lanes of a vector constant, after its `[`.
    fn vector(&mut self, at: usize) -> Parsed<NodeId> {
        let lanes = self.list(|parser| {
            let (at, float) = (parser.cursor.offset(), parser.cursor.float());
            Ok(match float {
                Some(text) => LaneText::Float(text),
                None if parser.cursor.eat("poison") => LaneText::Poison,
                None if parser.cursor.eat("-") => LaneText::Int(parser.magnitude(at)?.wrapping_neg()),
                None => LaneText::Int(parser.magnitude(at)?),
            })
        })?;
        self.expect("]")?;
        let vector = self.push(at, TermKind::Poison);
        self.vectors.push((vector, lanes));
        Ok(vector)
    }

    fn number(&mut self, at: usize, sign: i128) -> Parsed<NodeId> {
        let magnitude = self.magnitude(at)?;
        Ok(self.int(at, magnitude.wrapping_mul(sign)))
    }

    fn magnitude(&mut self, at: usize) -> Parsed<i128> {
        let word = self.word("a number")?;
        let magnitude = word.strip_prefix("0x").map_or_else(|| word.parse(), |hex| u128::from_str_radix(hex, 16));
        magnitude
            .map(u128::cast_signed)
            .map_err(|_| self.error_at(at, format!("`{word}` is no number of up to 128 bits")))
    }

    fn leaf(&mut self, at: usize, name: &'a str) -> Parsed<NodeId> {
        let number = self.names.len() as u32;
        let kind = match name {
            "width" => TermKind::Const(Symbolic::Literal(Literal::Width)),
            "smin" => TermKind::Const(Symbolic::Literal(Literal::SignedMin)),
            "smax" => TermKind::Const(Symbolic::Literal(Literal::SignedMax)),
            "poison" => TermKind::Poison,
            "true" | "false" => {
                let truth = self.int(at, (name == "true").into());
                self.truths.push(truth);
                return Ok(truth);
            }
            "if" | "for" | "let" | "undef" => {
                return Err(self.error_at(at, format!("expected an expression, found `{name}`")));
            }
            _ if let Some(known) = self.named(name) => return Ok(known),
            _ if name.starts_with(char::is_uppercase) => TermKind::Const(Symbolic::Symbol(number)),
            _ => TermKind::Input(number),
        };
        let id = self.push(at, kind);
        if self.template[id].is_input() {
            self.names.push((name, id));
        }
        Ok(id)
    }

    fn call(&mut self, at: usize, name: &str) -> Parsed<NodeId> {
        if name == "width" {
            let class = self.enclosed(|parser| parser.word("a name"))?;
            let id = self.push(at, TermKind::Const(Symbolic::Literal(Literal::Width)));
            self.width_uses.push((id, class));
            return Ok(id);
        }
        let mut flags = Flags::empty();
        while self.cursor.eat(".") {
            let (at, word) = (self.cursor.offset(), self.word("a flag")?);
            flags |= Flags::from_word(word).ok_or_else(|| self.error_at(at, format!("`{word}` is no flag")))?;
        }
        let args: Vec<NodeId> = self.enclosed(|parser| parser.list(|parser| parser.expression(0)))?;
        Ok(match (name, args.as_slice(), Op::from_name(name)) {
            (_, _, Some(op)) if args.len() == op.arity() => {
                self.push(at, Term::new(op, flags, &args, Class::BOOL).kind)
            }
            (_, _, Some(op)) => {
                return Err(self.error_at(at, format!("`{op}` takes {}, not {} operands", op.arity(), args.len())));
            }
            ("bits", &[value], _) if flags.is_empty() && self.template[value].int().is_some() => {
                self.bit_patterns.push(value);
                value
            }
            ("log2", &[value], _) if flags.is_empty() => self.apply(at, Op::Cttz, &[value]),
            ("nonneg", &[value], _) if flags.is_empty() => self.apply_int(at, Op::Sge, value, 0),
            ("pow2", &[value], _) if flags.is_empty() => {
                let count = self.apply(at, Op::Ctpop, &[value]);
                self.apply_int(at, Op::Eq, count, 1)
            }
            ("mask", &[value], _) if flags.is_empty() => {
                let next = self.apply_int(at, Op::Add, value, 1);
                let common = self.apply(at, Op::And, &[next, value]);
                self.apply_int(at, Op::Eq, common, 0)
            }
            ("log2" | "nonneg" | "pow2" | "mask", ..) => {
                return Err(self.error_at(at, format!("`{name}` takes one operand and no flag")));
            }
            ("noundef" | "demanded", ..) => {
                return Err(self.error_at(at, format!("`{name}` is a whole condition, after `if` or `&&`")));
            }
            _ => return Err(self.error_at(at, format!("`{name}` is no operation"))),
        })
    }

    fn condition(&mut self) -> Parsed<()> {
        if self.cursor.eat("noundef") {
            let variable = self.enclosed(|parser| parser.expression(0))?;
            self.template.noundef.push(variable);
        } else if self.template.demanded.is_none() && self.cursor.eat("demanded") {
            self.template.demanded = Some(self.enclosed(|parser| parser.expression(0))?);
        } else {
            let condition = self.expression(CONJUNCTION)?;
            self.template.conditions.push(condition);
        }
        if self.cursor.sees("||") {
            return Err(self.error_at(self.cursor.offset(), "a condition with `||` needs parentheses around it"));
        }
        Ok(())
    }

    /// Reads the conditions and the widths, and gives each term its class.
    fn finish(&mut self) -> Parsed<()> {
        let mut separator = "if";
        while self.cursor.eat(separator) {
            self.condition()?;
            separator = "&&";
        }
        // For inference, a truth value is held to `i1` as a condition is.
        let stated = self.template.conditions.len();
        self.template.conditions.extend(&self.truths);
        let (classes, firsts) = infer::classes(&self.template, self.cursor.has_vector_type());
        self.template.conditions.truncate(stated);
        self.template.nodes_mut().zip(classes).for_each(|(term, class)| term.ty.width = class);
        for (id, name) in std::mem::take(&mut self.width_uses) {
            let class = self.class(self.offsets[id.index()], name, firsts.len())?;
            self.template[id].kind = TermKind::Const(Symbolic::Literal(Literal::WidthOf(class)));
        }
        let count = firsts.len();
        self.template.widths =
            if self.cursor.eat("for") { self.stated_widths(count)? } else { self.usual_widths(count)? };
        self.fill_vectors()?;
        if self.cursor.peek().is_some() {
            return Err(self.expected("the end of the line"));
        }
        self.check_literals()
    }

    fn class_names(&self, count: usize) -> Vec<String> {
        let name = |id| self.names.iter().find(|(_, term)| *term == id).map_or("", |(name, _)| name).to_owned();
        infer::class_names(&self.template, count, name)
    }

    fn class(&self, at: usize, name: &str, count: usize) -> Parsed<Class> {
        if let Some(id) = self.named(name) {
            return Ok(self.template[id].class());
        }
        let names = self.class_names(count);
        let class = names.iter().position(|known| known == name).map(|class| Class(class as u16));
        class
            .ok_or_else(|| self.error_at(at, format!("`{name}` names no width; the rule's are ({})", names.join(", "))))
    }

    fn ty(&mut self) -> Parsed<ValueType> {
        let (at, mut lanes) = (self.cursor.offset(), None);
        if self.cursor.eat("<") {
            lanes = Some(self.word("a number of lanes")?.parse().unwrap_or(0));
            self.expect("x")?;
        }
        let word = self.word("a type such as `i32`")?;
        let width = word[1..].parse().unwrap_or(0);
        let element = match &word[..1] {
            "i" if (1..=bits::MAX_WIDTH).contains(&width) => ValueType::int(width),
            "f" if FloatFormat::WIDTHS.contains(&width) => ValueType::float(width),
            "f" => return Err(self.error_at(at, "the floats are f16, f32, f64 and f128")),
            _ => return Err(self.error_at(at, Defect::BadWidth)),
        };
        let Some(lanes) = lanes else { return Ok(element) };
        self.expect(">")?;
        let is_length = lanes > 0 && usize::from(lanes) <= ValueType::MAX_BITS;
        is_length
            .then_some(element.with_lanes(lanes))
            .ok_or_else(|| self.error_at(at, format!("a vector has 1 to {} lanes", ValueType::MAX_BITS)))
    }

    /// Reads the tuples, and gives each term the element and the lanes of its class.
    fn stated_widths(&mut self, count: usize) -> Parsed<Vec<Widths>> {
        let (start, open) = (self.cursor.offset(), open_classes(&self.template, count));
        let mut columns = open.clone();
        if self.cursor.has_header() {
            let class = |parser: &mut Self| {
                let (at, name) = (parser.cursor.offset(), parser.word("a name")?);
                parser.class(at, name, count)
            };
            columns = self.enclosed(|parser| parser.list(class))?;
            self.expect("in")?;
        }
        let names = self.class_names(count);
        let wrong_count =
            |parser: &Self, at| match open.iter().map(|class| names[usize::from(class.0)].as_str()).collect::<Vec<_>>()
            {
                _ if count == 0 => parser.error_at(at, "every value of the rule is an i1, so it takes no `for`"),
                names => parser.error_at(at, format!("give one width for each of ({})", names.join(", "))),
            };
        let is_repeated = |at: usize| columns[..at].contains(&columns[at]) || columns[at] == Class::BOOL;
        if open.iter().any(|class| !columns.contains(class)) || (0..columns.len()).any(is_repeated) {
            return Err(wrong_count(self, start));
        }
        let tuples: Vec<(usize, Vec<ValueType>)> = self.list(|parser| {
            let at = parser.cursor.offset();
            let stated: Vec<ValueType> = if parser.cursor.sees("(") {
                parser.enclosed(|parser| parser.list(Self::ty))?
            } else {
                vec![parser.ty()?]
            };
            if stated.len() != columns.len() {
                return Err(wrong_count(parser, at));
            }
            let mut types: Types = vec![None; count];
            columns.iter().zip(stated).for_each(|(class, ty)| types[usize::from(class.0)] = Some(ty));
            derive(&parser.template, &mut types, |id| {
                parser.vectors.iter().find(|it| it.0 == id).map(|it| it.1.len() as u16)
            });
            let unknown =
                parser.template.iter().find(|(_, term)| types.get(usize::from(term.class().0)) == Some(&None));
            let message = "this is ill typed, or its type does not follow from those that are stated";
            unknown.map_or(Ok((at, types.iter().flatten().copied().collect())), |(id, _)| {
                Err(parser.error_in(id, message))
            })
        })?;
        let first = &tuples[0].1;
        if let Some((at, _)) =
            tuples.iter().find(|(_, types)| types.iter().zip(first).any(|(a, b)| a.with_width(b.width) != *b))
        {
            return Err(self.error_at(*at, "the tuples of one rule may differ only in widths"));
        }
        for term in self.template.nodes_mut().filter(|term| term.class() != Class::BOOL) {
            term.ty = first[usize::from(term.class().0)].with_width(term.class());
        }
        Ok(tuples.iter().map(|(_, types)| types.iter().map(|ty| ty.width).collect()).collect())
    }

    /// Gives each vector constant its bits.
    fn fill_vectors(&mut self) -> Parsed<()> {
        for (id, lanes) in std::mem::take(&mut self.vectors) {
            let (term, widths) = (self.template[id], self.template.widths[0].clone());
            let ty = term.type_at(&widths);
            if usize::from(ty.lanes) != lanes.len()
                || self.template.widths.iter().any(|other| term.type_at(other) != ty)
            {
                return Err(self.error_in(
                    id,
                    format!("this has {} lanes, and must have that one vector type in every tuple", lanes.len()),
                ));
            }
            let lane = |lane: &LaneText| match *lane {
                LaneText::Poison => Ok(None),
                LaneText::Int(value) => {
                    self.check_literal(id, Literal::Int(value)).map(|()| Some(bits::wrap(value, ty.width)))
                }
                LaneText::Float(text) => match ty.has_floats().then(|| FloatFormat::of(ty.width).parse(text)).flatten()
                {
                    None => Err(self.error_in(id, format!("`{text}` is no {}", ty.with_lanes(0)))),
                    bits => Ok(bits),
                },
            };
            let lanes = lanes.iter().map(lane).collect::<Parsed<Vec<_>>>()?;
            self.template[id].kind = match lanes[0] {
                _ if lanes.iter().any(|lane| *lane != lanes[0]) => TermKind::Vector(Vector::new(&lanes)),
                Some(bits) => TermKind::Const(Symbolic::Literal(Literal::of(bits, ty))),
                None => TermKind::Poison,
            };
            self.bit_patterns.push(id);
        }
        Ok(())
    }

    /// Every well-typed mix of the usual widths.
    fn usual_widths(&self, count: usize) -> Parsed<Vec<Widths>> {
        if count > MAX_UNSTATED_CLASSES {
            return Err(self.expected(&format!("`for` and the widths of ({})", self.class_names(count).join(", "))));
        }
        let choices = USUAL_WIDTHS.len();
        let mix = |n: usize| (0..count).map(|class| USUAL_WIDTHS[n / choices.pow(class as u32) % choices]).collect();
        let mut mixes: Vec<Widths> = (0..choices.pow(count as u32)).map(mix).collect();
        let culprit = self.template.ill_typed(&mixes[0]);
        mixes.retain(|widths| self.template.ill_typed(widths).is_none());
        match culprit.filter(|_| mixes.is_empty()) {
            Some(term) => Err(self.error_in(term, "this is ill typed at i8, i16, i32 and i64; state types with `for`")),
            None => Ok(mixes),
        }
    }

    fn check_literals(&self) -> Parsed<()> {
        self.template
            .iter()
            .filter_map(|(id, term)| Some((id, term.literal()?)))
            .try_for_each(|(id, literal)| self.check_literal(id, literal))
    }

    /// A number that fits none of its widths is a slip, not a way to write its low bits. So is `1` for `1.0`.
    fn check_literal(&self, id: NodeId, literal: Literal) -> Parsed<()> {
        let term = &self.template[id];
        let widest = self.template.widths.iter().map(|widths| term.class().width(widths)).max().unwrap_or(1);
        let problem = match literal {
            Literal::Float(_) if !term.ty.has_floats() => "this float stands where an integer is wanted".to_owned(),
            Literal::Float(bits) if FloatFormat::of(64).class(bits.into()) == Classes::SNAN => {
                "write a signalling NaN by its bits, as bits(..)".to_owned()
            }
            Literal::Int(value) if term.ty.has_floats() && !self.bit_patterns.contains(&id) => {
                format!("write this float as {value}.0, or by its bits as bits({value:#x})")
            }
            Literal::Int(value)
                if ![bits::wrap(value, widest) as i128, bits::signed(bits::wrap(value, widest), widest)]
                    .contains(&value) =>
            {
                format!("{value} does not fit in i{widest}")
            }
            _ => return Ok(()),
        };
        Err(self.error_in(id, problem))
    }
}
