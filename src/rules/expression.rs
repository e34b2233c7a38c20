//! The grammar of expressions, which rules over the IR and rules over machine code share.
//!
//! ```text
//! expression = operand (infix operand)*
//! operand    = "(" expression ")" | ("~" | "!" | "-") operand | ["-"] number | name | call
//! call       = name ("." suffix)* "(" expression, ... ")"
//! ```

use smallvec::SmallVec;

use super::lex::{Cursor, Parsed, Precedence};
use crate::ir::Op;

/// Bounds the recursion.
const MAX_DEPTH: usize = 200;

/// A word after a dot, such as a flag, and its offset.
pub(crate) type Suffix<'a> = (usize, &'a str);

/// A parser of a language that has expressions. It builds the terms, and the provided methods read them.
///
/// `at` is always the offset at which the term stands in the line.
pub(crate) trait Expressions<'a>: Sized {
    type Term: Copy;

    /// What to ask for where an operand is missing.
    const OPERAND: &'static str;

    fn cursor(&mut self) -> &mut Cursor<'a>;

    /// Whether the rule has outgrown the language's limit.
    fn is_full(&self) -> bool;

    fn number(&mut self, at: usize, value: i128) -> Parsed<Self::Term>;

    fn name(&mut self, at: usize, name: &'a str) -> Parsed<Self::Term>;

    /// `args` has as many terms as `op` takes.
    fn operation(&mut self, at: usize, op: Op, suffixes: &[Suffix], args: &[Self::Term]) -> Parsed<Self::Term>;

    /// A call of something that is no operation, if the language knows it.
    fn function(&mut self, _at: usize, _name: &str, _: &[Suffix], _: &[Self::Term]) -> Parsed<Option<Self::Term>> {
        Ok(None)
    }

    /// Reads an operand that only this language has, if one comes next.
    fn own_operand(&mut self, _at: usize) -> Parsed<Option<Self::Term>> {
        Ok(None)
    }

    /// One or more items with `separator` between them.
    fn list<T>(&mut self, separator: &str, item: impl Fn(&mut Self) -> Parsed<T>) -> Parsed<SmallVec<T, 3>> {
        let mut items = SmallVec::new();
        loop {
            items.push(item(self)?);
            if !self.cursor().eat(separator) {
                return Ok(items);
            }
        }
    }

    /// Something in parentheses.
    fn enclosed<T>(&mut self, inner: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        self.cursor().expect("(")?;
        let inner = inner(self)?;
        self.cursor().expect(")").map(|()| inner)
    }

    fn expression(&mut self) -> Parsed<Self::Term> {
        self.tighter_than(0)
    }

    /// An expression whose operators all bind tighter than `floor`.
    fn tighter_than(&mut self, floor: Precedence) -> Parsed<Self::Term> {
        read(self, floor, 0)
    }
}

fn read<'a, P: Expressions<'a>>(parser: &mut P, floor: Precedence, depth: usize) -> Parsed<P::Term> {
    let mut left = operand(parser, depth)?;
    while let Some((token, op, precedence)) = parser.cursor().infix().filter(|infix| infix.2 > floor) {
        let at = parser.cursor().offset();
        parser.cursor().eat(token);
        let right = read(parser, precedence, depth)?;
        left = parser.operation(at, op, &[], &[left, right])?;
    }
    Ok(left)
}

fn operand<'a, P: Expressions<'a>>(parser: &mut P, depth: usize) -> Parsed<P::Term> {
    let at = parser.cursor().offset();
    if depth == MAX_DEPTH || parser.is_full() {
        return Err(parser.cursor().error_at(at, "the rule is too large"));
    }
    if let Some(term) = parser.own_operand(at)? {
        return Ok(term);
    }
    let (cursor, depth) = (parser.cursor(), depth + 1);
    if cursor.sees_number() {
        let value = cursor.number()?;
        parser.number(at, value)
    } else if cursor.sees("(") {
        parser.enclosed(|parser| read(parser, 0, depth))
    } else if cursor.eat("~") || cursor.eat("!") {
        let args = [operand(parser, depth)?, parser.number(at, -1)?];
        parser.operation(at, Op::Xor, &[], &args)
    } else if cursor.eat("-") {
        let args = [parser.number(at, 0)?, operand(parser, depth)?];
        parser.operation(at, Op::Sub, &[], &args)
    } else {
        match cursor.word(P::OPERAND)? {
            name if cursor.sees("(") || cursor.sees(".") => call(parser, at, name, depth),
            name => parser.name(at, name),
        }
    }
}

fn call<'a, P: Expressions<'a>>(parser: &mut P, at: usize, name: &str, depth: usize) -> Parsed<P::Term> {
    let (cursor, mut suffixes) = (parser.cursor(), SmallVec::<Suffix, 2>::new());
    while cursor.eat(".") {
        suffixes.push((cursor.offset(), cursor.word("a word after the dot")?));
    }
    let args = parser.enclosed(|parser| parser.list(",", |parser| read(parser, 0, depth)))?;
    let problem = match Op::from_name(name) {
        Some(op) if args.len() == op.arity() => return parser.operation(at, op, &suffixes, &args),
        Some(op) => format!("`{op}` takes {}, not {} operands", op.arity(), args.len()),
        None if let Some(term) = parser.function(at, name, &suffixes, &args)? => return Ok(term),
        None => format!("`{name}` is no operation"),
    };
    Err(parser.cursor().error_at(at, problem))
}
