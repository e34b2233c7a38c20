//! The terms of a rule: what its names, constants and functions stand for.

use super::Parser;
use crate::ir::{Flags, FloatFormat, NodeId, Op, ValueType};
use crate::rules::expression::{Expressions, Suffix};
use crate::rules::lex::{Cursor, Parsed};
use crate::rules::rule::MAX_TERMS;
use crate::rules::{Class, Defect, Literal, Symbolic, Term, TermKind};

/// Small terms are written out at each use, so a rule's text may have several times its terms.
const MAX_WRITTEN_TERMS: usize = 16 * MAX_TERMS;

/// A lane of a vector constant, which has bits only once its type is known.
pub(super) enum LaneText<'a> {
    Int(i128),
    Float(&'a str),
    Poison,
}

impl<'a> Expressions<'a> for Parser<'a> {
    type Term = NodeId;

    const OPERAND: &'static str = "an expression";

    fn cursor(&mut self) -> &mut Cursor<'a> {
        &mut self.cursor
    }

    fn is_full(&self) -> bool {
        self.offsets.len() > MAX_WRITTEN_TERMS
    }

    fn number(&mut self, at: usize, value: i128) -> Parsed<NodeId> {
        Ok(self.int(at, value))
    }

    fn name(&mut self, at: usize, name: &'a str) -> Parsed<NodeId> {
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
                return Err(self.cursor.error_at(at, format!("expected an expression, found `{name}`")));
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

    fn operation(&mut self, at: usize, op: Op, suffixes: &[Suffix], args: &[NodeId]) -> Parsed<NodeId> {
        let flag = |&(at, word): &Suffix| {
            Flags::from_word(word).ok_or_else(|| self.cursor.error_at(at, format!("`{word}` is no flag")))
        };
        let flags = suffixes.iter().map(flag).collect::<Parsed<_>>()?;
        // The type is not yet known. At a float, an operation takes every flag that it ever does.
        if !op.flags_at(ValueType::float(64)).contains(flags) {
            return Err(self.cursor.error_at(at, Defect::BadFlag(op)));
        }
        Ok(self.push(at, Term::new(op, flags, args, Class::BOOL).kind))
    }

    fn function(&mut self, at: usize, name: &str, suffixes: &[Suffix], args: &[NodeId]) -> Parsed<Option<NodeId>> {
        Ok(Some(match (name, args) {
            ("bits", &[value]) if suffixes.is_empty() && self.template[value].int().is_some() => {
                self.bit_patterns.push(value);
                value
            }
            ("log2", &[value]) if suffixes.is_empty() => self.apply(at, Op::Cttz, &[value]),
            ("nonneg", &[value]) if suffixes.is_empty() => self.apply_int(at, Op::Sge, value, 0),
            ("pow2", &[value]) if suffixes.is_empty() => {
                let count = self.apply(at, Op::Ctpop, &[value]);
                self.apply_int(at, Op::Eq, count, 1)
            }
            ("mask", &[value]) if suffixes.is_empty() => {
                let next = self.apply_int(at, Op::Add, value, 1);
                let common = self.apply(at, Op::And, &[next, value]);
                self.apply_int(at, Op::Eq, common, 0)
            }
            ("log2" | "nonneg" | "pow2" | "mask", _) => {
                return Err(self.cursor.error_at(at, format!("`{name}` takes one operand and no flag")));
            }
            ("noundef" | "demanded", _) => {
                return Err(self.cursor.error_at(at, format!("`{name}` is a whole condition, after `if` or `&&`")));
            }
            _ => return Ok(None),
        }))
    }

    fn own_operand(&mut self, at: usize) -> Parsed<Option<NodeId>> {
        let mut ahead = self.cursor;
        Ok(Some(if let Some(text) = self.cursor.float() {
            let bits = FloatFormat::of(64)
                .parse(text)
                .ok_or_else(|| self.cursor.error_at(at, format!("`{text}` is no float")))?;
            self.push(at, TermKind::Const(Symbolic::Literal(Literal::Float(bits as u64))))
        } else if self.cursor.eat("[") {
            self.vector(at)?
        } else if ahead.eat("width") && ahead.sees("(") {
            self.cursor = ahead;
            let class = self.enclosed(|parser| parser.cursor.word("a name"))?;
            let id = self.push(at, TermKind::Const(Symbolic::Literal(Literal::Width)));
            self.width_uses.push((id, class));
            id
        } else {
            return Ok(None);
        }))
    }
}

impl Parser<'_> {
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

    /// The lanes of a vector constant, after its `[`.
    fn vector(&mut self, at: usize) -> Parsed<NodeId> {
        let lanes = self.list(",", |parser| {
            Ok(match parser.cursor.float() {
                Some(text) => LaneText::Float(text),
                None if parser.cursor.eat("poison") => LaneText::Poison,
                None => LaneText::Int(parser.cursor.number()?),
            })
        })?;
        self.cursor.expect("]")?;
        let vector = self.push(at, TermKind::Poison);
        self.vectors.push((vector, lanes.into_vec()));
        Ok(vector)
    }
}
