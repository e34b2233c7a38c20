//! Reading a machine rule from text.

use std::str::FromStr;

use iced_x86::Mnemonic;
use smallvec::SmallVec;

use super::claim::MachineRule;
use super::spelling::{PARTS, SIZES, is_allowed, mnemonic};
use crate::ir::{Flags, Node, NodeId, Op, Shape, Width};
use crate::machine::code::{Field, Insts, MAX_LENGTH, Parts, number_of};
use crate::rules::ParseError;
use crate::x86::Features;
use crate::x86::semantics::{Address, Flag, Inst, Operand, Reg};

/// Bounds the recursion, and the quadratic steps.
const MAX_TOKENS: usize = 400;

impl FromStr for MachineRule {
    type Err = ParseError;

    fn from_str(text: &str) -> Parsed<MachineRule> {
        let mut parser = Parser { text, binding: true, ..Parser::default() };
        parser.advance();
        parser.rule()?;
        Ok(parser.rule)
    }
}

type Parsed<T> = Result<T, ParseError>;
type Names<'a> = SmallVec<&'a str, 8>;

/// A number takes its width from its neighbour.
enum Expression {
    Number(i64),
    Node(NodeId),
}

#[derive(Default)]
struct Parser<'a> {
    text: &'a str,
    /// The next token, and where it starts.
    token: &'a str,
    start: usize,
    tokens: usize,
    /// Whether new names may still appear: only in the pattern.
    binding: bool,
    /// The variables, the unknown addresses and the symbolic constants.
    names: [Names<'a>; 3],
    rule: MachineRule,
}

impl<'a> Parser<'a> {
    fn advance(&mut self) {
        let rest = self.text[self.start + self.token.len()..].trim_start();
        let is_word = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
        let length = match rest.find(|c| !is_word(c)).unwrap_or(rest.len()) {
            0 if rest.starts_with('#') => return (self.start, self.token) = (self.text.len(), ""),
            0 if rest.starts_with("=>") || rest.starts_with("&&") => 2,
            0 => rest.chars().next().map_or(0, char::len_utf8),
            length => length,
        };
        (self.start, self.token, self.tokens) = (self.text.len() - rest.len(), &rest[..length], self.tokens + 1);
    }

    fn fail<T>(&self, message: impl Into<String>) -> Parsed<T> {
        Err(ParseError { column: self.text[..self.start].chars().count() + 1, message: message.into() })
    }

    fn expected<T>(&self, what: &str) -> Parsed<T> {
        let found = if self.token.is_empty() { "the end of the line".to_owned() } else { format!("`{}`", self.token) };
        self.fail(format!("expected {what}, found {found}"))
    }

    fn eat(&mut self, token: &str) -> bool {
        (self.token == token).then(|| self.advance()).is_some()
    }

    fn expect(&mut self, token: &str) -> Parsed<()> {
        if self.eat(token) { Ok(()) } else { self.expected(&format!("`{token}`")) }
    }

    /// Takes the next token as what `read` makes of it.
    fn take<T>(&mut self, what: &str, read: impl FnOnce(&'a str) -> Option<T>) -> Parsed<T> {
        let Some(value) = read(self.token) else { return self.expected(what) };
        self.advance();
        Ok(value)
    }

    fn list<T>(&mut self, separator: &str, mut item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<SmallVec<T, 3>> {
        let mut items = SmallVec::new();
        loop {
            items.push(item(self)?);
            if !self.eat(separator) {
                return Ok(items);
            }
        }
    }

    /// Takes the next token, in which `name` is one of `names[kind]`, and gives its number.
    fn bound(&mut self, kind: usize, name: &'a str) -> Parsed<u8> {
        if !self.binding && !self.names[kind].contains(&name) {
            return self.fail(format!("the pattern does not bind `{name}`"));
        }
        self.advance();
        Ok(number_of(&mut self.names[kind], name) as u8)
    }

    fn rule(&mut self) -> Parsed<()> {
        self.expect("x86")?;
        self.expect(":")?;
        self.rule.pattern = self.side()?;
        self.binding = false;
        self.expect("=>")?;
        if !self.eat("nothing") {
            self.rule.replacement = self.side()?;
        }
        if self.eat("if") {
            self.rule.conditions = self.list("&&", Self::condition)?.into_vec();
        }
        self.rule.zero = self.clause("zero")?;
        if self.rule.zero.meets(Parts::FLAGS) {
            return self.fail("the `zero` clause before this takes registers, not flags");
        }
        self.rule.dead = self.clause("dead")?;
        // The features follow from the instructions.
        if self.eat("needs") {
            self.list(",", |parser| parser.take("a feature", |word| Features::from_name(&word.to_uppercase())))?;
        }
        if self.token.is_empty() {
            Ok(())
        } else {
            self.expected("`if`, `zero`, `dead`, `needs` or the end of the line")
        }
    }

    fn side(&mut self) -> Parsed<Insts<NodeId>> {
        let insts = self.list(";", Self::inst)?;
        if insts.len() > MAX_LENGTH {
            self.fail(format!("a side has at most {MAX_LENGTH} instructions"))
        } else {
            Ok(insts)
        }
    }

    fn inst(&mut self) -> Parsed<Inst<NodeId>> {
        let mut inst = Inst::new(self.take("an instruction that rules can hold", mnemonic)?, &[]);
        let mut more = !["", ";", "=>", "if", "zero", "dead", "needs"].contains(&self.token);
        for slot in 0..inst.operands.len() {
            if more {
                inst.operands[slot] = self.operand(inst, slot)?;
                more = slot + 1 < inst.operands.len() && self.eat(",");
            }
        }
        Ok(inst)
    }

    /// Operand `slot` of `inst`, which has those before it.
    fn operand(&mut self, mut inst: Inst<NodeId>, slot: usize) -> Parsed<Operand<NodeId>> {
        let size = SIZES.iter().find(|(_, size)| *size == self.token).map(|&(width, _)| width);
        if let Some(width) = if inst.mnemonic == Mnemonic::Lea { (self.token == "[").then_some(64) } else { size } {
            if inst.address().is_some() {
                return self.fail("an instruction has at most one address");
            }
            if size.is_some() {
                self.advance();
            }
            inst.operands[slot] = Operand::Mem(width, Address::unknown(0));
            return Ok(Operand::Mem(width, self.address(Field::of(&inst, slot).width)?));
        }
        let (name, suffix) = self.token.split_at_checked(1).unwrap_or_default();
        match PARTS.iter().find(|(_, other)| *other == suffix && is_variable(name)) {
            Some(&(part, _)) => Ok(Operand::Reg(Reg { number: self.bound(0, name)?, part })),
            None => Ok(Operand::Imm(self.constant(inst.width(0))?)),
        }
    }

    fn address(&mut self, width: Width) -> Parsed<Address<NodeId>> {
        self.expect("[")?;
        if is_numbered(self.token, 'm') {
            let symbol = self.bound(1, self.token)?;
            return self.expect("]").map(|()| Address::unknown(symbol.into()));
        }
        let mut address = Address { symbol: None, base: None, index: None, displacement: None };
        let mut more = true;
        while more && address.index.is_none() && is_variable(self.token) {
            let number = self.bound(0, self.token)?;
            if self.eat("*") {
                let scale = |word: &str| word.parse().ok().filter(|scale| [1, 2, 4, 8].contains(scale));
                address.index = Some((number, self.take("a scale of 1, 2, 4 or 8", scale)?));
            } else if address.base.is_some() {
                address.index = Some((number, 1));
            } else {
                address.base = Some(number);
            }
            more = self.eat("+");
        }
        address.displacement = Some(if more { self.constant(width)? } else { self.rule.graph.constant(0, 64) });
        self.expect("]").map(|()| address)
    }

    /// An instruction's constant. In the pattern it is a number, or a symbol of `width` bits.
    fn constant(&mut self, width: Width) -> Parsed<NodeId> {
        if self.binding && is_numbered(self.token, 'C') {
            if self.names[2].contains(&self.token) {
                return self.fail(format!("`{}` is bound twice; use a new name and `if eq(..)`", self.token));
            }
            let index = self.bound(2, self.token)?;
            return Ok(self.rule.graph.input(index.into(), width));
        }
        match self.expression()? {
            Expression::Number(number) => Ok(self.rule.graph.constant(number as u128, 64)),
            Expression::Node(node) => Ok(node),
        }
    }

    fn condition(&mut self) -> Parsed<NodeId> {
        match self.expression()? {
            Expression::Node(node) if self.rule.graph[node].width() == 1 => Ok(node),
            _ => self.fail("the condition before this is no comparison of constants"),
        }
    }

    fn expression(&mut self) -> Parsed<Expression> {
        if self.tokens > MAX_TOKENS {
            return self.fail("the rule is too long");
        }
        if !self.binding && is_numbered(self.token, 'C') {
            let index = self.bound(2, self.token)?;
            let width = self.rule.symbols().nth(index.into()).expect("the pattern binds it");
            return Ok(Expression::Node(self.rule.graph.input(index.into(), width)));
        }
        let Some(op) = Op::from_name(self.token).filter(|&op| !self.binding && is_allowed(op)) else {
            return self.take("a register such as `a32`, memory or a constant", |word| {
                word.parse().ok().map(Expression::Number)
            });
        };
        self.advance();
        let width = |word: &str| word.strip_prefix('i')?.parse().ok().filter(|width| (1..=64).contains(width));
        let cast = op
            .is_cast()
            .then(|| self.expect(".").and_then(|()| self.take("a width such as `i8`", width)))
            .transpose()?;
        self.expect("(")?;
        let args = self.list(",", Self::expression)?;
        let graph = &mut self.rule.graph;
        let widths =
            args.iter().filter_map(|arg| if let Expression::Node(id) = arg { Some(graph[*id].width()) } else { None });
        let w = widths.max().unwrap_or(64);
        let node = |arg: &Expression| match *arg {
            Expression::Number(number) => graph.constant(number as u128, w),
            Expression::Node(node) => node,
        };
        let args: SmallVec<NodeId, 3> = args.iter().map(node).collect();
        let width = cast.unwrap_or(if op.shape() == Shape::Predicate { 1 } else { w });
        if !op.accepts(&args.iter().map(|&arg| graph[arg].width()).collect::<SmallVec<_, 3>>(), width) {
            return self.fail(format!("`{op}` does not take this number of operands, or these widths"));
        }
        let node = graph.intern(Node::new(op, Flags::empty(), &args, width));
        self.expect(")").map(|()| Expression::Node(node))
    }

    fn clause(&mut self, word: &str) -> Parsed<Parts> {
        let listed = if self.eat(word) { self.list(",", Self::parts)? } else { SmallVec::new() };
        Ok(listed.into_iter().fold(Parts::NONE, |all, parts| all | parts))
    }

    fn parts(&mut self) -> Parsed<Parts> {
        if !is_variable(self.token) {
            let flag = |word| Flag::ALL.into_iter().find(|flag| flag.name() == word).map(Parts::flag);
            return self.take("a register, a flag or `flags`", |word| {
                flag(word).or((word == "flags").then_some(Parts::FLAGS))
            });
        }
        let number = self.bound(0, self.token)?;
        if !self.eat("[") {
            return Ok(Parts::register(number));
        }
        let bound = |word: &str| Parts::BOUNDS.iter().position(|bit| word.parse() == Ok(*bit));
        let first = self.take("0, 8, 16 or 32", |word| bound(word).filter(|&first| first < 4))?;
        self.expect(":")?;
        let end = self.take("a greater one of 8, 16, 32 and 64", |word| bound(word).filter(|&end| end > first))?;
        self.expect("]").map(|()| Parts::pieces(number, (1 << end) - (1 << first)))
    }
}

fn is_variable(word: &str) -> bool {
    matches!(word.as_bytes(), [b'a'..=b'l'])
}

fn is_numbered(word: &str, letter: char) -> bool {
    word.strip_prefix(letter).is_some_and(|digits| digits.bytes().all(|byte| byte.is_ascii_digit()))
}
