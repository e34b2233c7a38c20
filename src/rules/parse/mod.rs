//! Reading a rule. Its [expressions](super::expression) are those of machine rules too.
//!
//! ```text
//! rule       = ("let" name "=" expression ";")* expression "=>" expression ["if" conditions] ["for" widths]
//! conditions = condition ("&&" condition)*
//! condition  = "noundef(" variable ")" | "demanded(" expression ")" | expression
//! widths     = ["(" name, ... ")" "in"] tuple, ...
//! tuple      = type | "(" type, ... ")"
//! type       = "i32" | "f64" | "<4 x i32>" | ...
//! ```

mod terms;
mod types;

use std::str::FromStr;

use super::expression::Expressions;
use super::lex::{CONJUNCTION, Cursor, ParseError, Parsed};
use super::{Class, Literal, Rule, Symbolic, Template, Term, TermKind, Terms, infer};
use crate::ir::NodeId;
use terms::LaneText;

impl FromStr for Rule {
    type Err = ParseError;

    fn from_str(line: &str) -> Parsed<Rule> {
        Parser::new(line).rule(|parser| parser.cursor.expect("=>").and_then(|()| parser.expression()))
    }
}

impl Rule {
    /// Reads a rule's text without `=>` and the replacement, which is then `poison`.
    pub fn parse_pattern(line: &str) -> Parsed<Rule> {
        Parser::new(line).rule(|parser| Ok(parser.push(0, TermKind::Poison)))
    }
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
        }
    }

    fn rule(mut self, replacement: impl FnOnce(&mut Self) -> Parsed<NodeId>) -> Parsed<Rule> {
        self.bindings()?;
        self.template.pattern = self.expression()?;
        self.template.replacement = replacement(&mut self)?;
        self.finish()?;
        Rule::new(&self.template).map_err(|error| self.error_in(error.term, error.defect))
    }

    fn error_in(&self, term: NodeId, message: impl ToString) -> ParseError {
        self.cursor.error_at(self.offsets[term.index()], message)
    }

    fn push(&mut self, at: usize, kind: TermKind) -> NodeId {
        self.offsets.push(at);
        self.template.push(Term::of(kind, Class::BOOL))
    }

    fn named(&self, name: &str) -> Option<NodeId> {
        self.names.iter().find(|(known, _)| *known == name).map(|&(_, id)| id)
    }

    fn bindings(&mut self) -> Parsed<()> {
        while self.cursor.eat("let") {
            let at = self.cursor.offset();
            let name = self.cursor.word("a name")?;
            self.cursor.expect("=")?;
            let value = self.expression()?;
            if self.named(name).is_some() {
                return Err(self.cursor.error_at(at, format!("`{name}` is in use already")));
            }
            self.names.push((name, value));
            self.cursor.expect(";")?;
        }
        Ok(())
    }

    fn condition(&mut self) -> Parsed<()> {
        if self.cursor.eat("noundef") {
            let variable = self.enclosed(Self::expression)?;
            self.template.noundef.push(variable);
        } else if self.template.demanded.is_none() && self.cursor.eat("demanded") {
            self.template.demanded = Some(self.enclosed(Self::expression)?);
        } else {
            let condition = self.tighter_than(CONJUNCTION)?;
            self.template.conditions.push(condition);
        }
        if self.cursor.sees("||") {
            return Err(self
                .cursor
                .error_at(self.cursor.offset(), "a condition with `||` needs parentheses around it"));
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
            return Err(self.cursor.expected("the end of the line"));
        }
        self.check_literals()
    }
}
