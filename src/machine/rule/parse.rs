//! Reading a machine rule from text. Its constants are [`Expressions`], as in rules over the IR.

use std::str::FromStr;

use iced_x86::Mnemonic;
use smallvec::SmallVec;

use super::claim::MachineRule;
use super::spelling::{PARTS, SIZES, is_allowed, mnemonic};
use crate::ir::{Flags, Node, NodeId, Op, Shape, Width};
use crate::machine::code::{Field, Insts, MAX_LENGTH, Parts, number_of};
use crate::rules::{CONJUNCTION, Cursor, Expressions, ParseError, Parsed, Suffix};
use crate::x86::Features;
use crate::x86::semantics::{Address, Flag, Inst, Operand, Reg};

/// Bounds the recursion over a rule's constants, and the quadratic steps.
const MAX_OPERATIONS: usize = 100;

impl FromStr for MachineRule {
    type Err = ParseError;

    fn from_str(text: &str) -> Parsed<MachineRule> {
        let (cursor, rule) = (Cursor::new(text), MachineRule::default());
        let mut parser = Parser { cursor, operations: 0, binding: true, names: Default::default(), rule };
        parser.rule()?;
        Ok(parser.rule)
    }
}

/// A number takes its width from its neighbour.
#[derive(Clone, Copy)]
enum Term {
    Number(i64),
    Node(NodeId),
}

struct Parser<'a> {
    cursor: Cursor<'a>,
    operations: usize,
    /// Whether new names may still appear: only in the pattern.
    binding: bool,
    /// The variables, the unknown addresses and the symbolic constants.
    names: [SmallVec<&'a str, 8>; 3],
    rule: MachineRule,
}

impl<'a> Expressions<'a> for Parser<'a> {
    type Term = Term;

    const OPERAND: &'static str = "a register such as `a32`, memory or a constant";

    fn cursor(&mut self) -> &mut Cursor<'a> {
        &mut self.cursor
    }

    fn is_full(&self) -> bool {
        self.operations > MAX_OPERATIONS
    }

    fn number(&mut self, at: usize, value: i128) -> Parsed<Term> {
        value.try_into().map(Term::Number).map_err(|_| self.cursor.error_at(at, "this is no signed 64-bit number"))
    }

    fn name(&mut self, at: usize, name: &'a str) -> Parsed<Term> {
        if !is_numbered(name, 'C') {
            return Err(self.cursor.error_at(at, format!("expected {}, found `{name}`", Self::OPERAND)));
        }
        let index = self.bound(at, 2, name)?;
        let width = self.rule.symbols().nth(index.into()).expect("the pattern binds it");
        Ok(Term::Node(self.rule.graph.input(index.into(), width)))
    }

    fn operation(&mut self, at: usize, op: Op, suffixes: &[Suffix], args: &[Term]) -> Parsed<Term> {
        self.operations += 1;
        let (graph, refuse) = (&mut self.rule.graph, |why| self.cursor.error_at(at, format!("`{op}` {why}")));
        let widths =
            args.iter().filter_map(|arg| if let Term::Node(id) = arg { Some(graph[*id].width()) } else { None });
        let w = widths.max().unwrap_or(64);
        let stated = |word: &str| word.strip_prefix('i')?.parse().ok().filter(|width| (1..=64).contains(width));
        let width = match suffixes {
            _ if !is_allowed(op) => Err("cannot stand in a machine rule"),
            [] if !op.is_cast() => Ok(if op.shape() == Shape::Predicate { 1 } else { w }),
            _ if !op.is_cast() => Err("takes no flag in a machine rule"),
            [(_, word)] if let Some(width) = stated(word) => Ok(width),
            _ => Err("needs the width of its result, such as `.i8`"),
        };
        let width = width.map_err(refuse)?;
        let node = |arg: &Term| match *arg {
            Term::Number(number) => graph.constant(number as u128, w),
            Term::Node(node) => node,
        };
        let args: SmallVec<NodeId, 3> = args.iter().map(node).collect();
        if !op.accepts(&args.iter().map(|&arg| graph[arg].width()).collect::<SmallVec<_, 3>>(), width) {
            return Err(refuse("does not take these widths"));
        }
        Ok(Term::Node(graph.intern(Node::new(op, Flags::empty(), &args, width))))
    }
}

impl<'a> Parser<'a> {
    fn fail<T>(&self, message: impl ToString) -> Parsed<T> {
        Err(self.cursor.error_at(self.cursor.offset(), message))
    }

    /// The number of `name` among `names[kind]`.
    fn bound(&mut self, at: usize, kind: usize, name: &'a str) -> Parsed<u8> {
        if !self.binding && !self.names[kind].contains(&name) {
            return Err(self.cursor.error_at(at, format!("the pattern does not bind `{name}`")));
        }
        Ok(number_of(&mut self.names[kind], name) as u8)
    }

    /// Passes the next word, in which `name` is one of `names[kind]`, and gives its number.
    fn take_bound(&mut self, kind: usize, name: &'a str) -> Parsed<u8> {
        let number = self.bound(self.cursor.offset(), kind, name)?;
        self.cursor.word("a name").map(|_| number)
    }

    fn rule(&mut self) -> Parsed<()> {
        self.cursor.expect("x86")?;
        self.cursor.expect(":")?;
        self.rule.pattern = self.side()?;
        self.binding = false;
        self.cursor.expect("=>")?;
        if !self.cursor.eat("nothing") {
            self.rule.replacement = self.side()?;
        }
        if self.cursor.eat("if") {
            self.rule.conditions = self.list("&&", Self::condition)?.into_vec();
        }
        self.rule.zero = self.clause("zero")?;
        if self.rule.zero.meets(Parts::FLAGS) {
            return self.fail("the `zero` clause before this takes registers, not flags");
        }
        self.rule.dead = self.clause("dead")?;
        // The features follow from the instructions.
        if self.cursor.eat("needs") {
            self.list(",", |parser| parser.cursor.take("a feature", |word| Features::from_name(&word.to_uppercase())))?;
        }
        let rest = "`if`, `zero`, `dead`, `needs` or the end of the line";
        self.cursor.peek().map_or(Ok(()), |_| Err(self.cursor.expected(rest)))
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
        let mut inst = Inst::new(self.cursor.take("an instruction that rules can hold", mnemonic)?, &[]);
        let mut more = !matches!(self.cursor.peek(), None | Some(';' | '='))
            && !matches!(self.cursor.next_word(), "if" | "zero" | "dead" | "needs");
        for slot in 0..inst.operands.len() {
            if more {
                inst.operands[slot] = self.operand(inst, slot)?;
                more = slot + 1 < inst.operands.len() && self.cursor.eat(",");
            }
        }
        Ok(inst)
    }

    /// Operand `slot` of `inst`, which has those before it.
    fn operand(&mut self, mut inst: Inst<NodeId>, slot: usize) -> Parsed<Operand<NodeId>> {
        let word = self.cursor.next_word();
        let size = SIZES.iter().find(|(_, size)| *size == word).map(|&(width, _)| width);
        if let Some(width) = if inst.mnemonic == Mnemonic::Lea { self.cursor.sees("[").then_some(64) } else { size } {
            if inst.address().is_some() {
                return self.fail("an instruction has at most one address");
            }
            if size.is_some() {
                self.cursor.eat(word);
            }
            inst.operands[slot] = Operand::Mem(width, Address::unknown(0));
            return Ok(Operand::Mem(width, self.address(Field::of(&inst, slot).width)?));
        }
        let (name, suffix) = word.split_at_checked(1).unwrap_or_default();
        match PARTS.iter().find(|(_, other)| *other == suffix && is_variable(name)) {
            Some(&(part, _)) => Ok(Operand::Reg(Reg { number: self.take_bound(0, name)?, part })),
            None => Ok(Operand::Imm(self.constant(inst.width(0))?)),
        }
    }

    fn address(&mut self, width: Width) -> Parsed<Address<NodeId>> {
        self.cursor.expect("[")?;
        if is_numbered(self.cursor.next_word(), 'm') {
            let symbol = self.take_bound(1, self.cursor.next_word())?;
            return self.cursor.expect("]").map(|()| Address::unknown(symbol.into()));
        }
        let mut address = Address { symbol: None, base: None, index: None, displacement: None };
        let mut more = true;
        while more && address.index.is_none() && is_variable(self.cursor.next_word()) {
            let number = self.take_bound(0, self.cursor.next_word())?;
            if self.cursor.eat("*") {
                let scale = |word: &str| word.parse().ok().filter(|scale| [1, 2, 4, 8].contains(scale));
                address.index = Some((number, self.cursor.take("a scale of 1, 2, 4 or 8", scale)?));
            } else if address.base.is_some() {
                address.index = Some((number, 1));
            } else {
                address.base = Some(number);
            }
            more = self.cursor.eat("+");
        }
        address.displacement = Some(if more { self.constant(width)? } else { self.rule.graph.constant(0, 64) });
        self.cursor.expect("]").map(|()| address)
    }

    /// An instruction's constant. In the pattern it is a number, or a symbol of `width` bits.
    fn constant(&mut self, width: Width) -> Parsed<NodeId> {
        let term = match self.cursor.next_word() {
            _ if !self.binding => self.expression()?,
            _ if self.cursor.sees_number() => {
                let (at, value) = (self.cursor.offset(), self.cursor.number()?);
                self.number(at, value)?
            }
            name if !is_numbered(name, 'C') => return Err(self.cursor.expected(Self::OPERAND)),
            name if self.names[2].contains(&name) => {
                return self.fail(format!("`{name}` is bound twice; use a new name and `if eq(..)`"));
            }
            name => {
                let index = self.take_bound(2, name)?;
                Term::Node(self.rule.graph.input(index.into(), width))
            }
        };
        Ok(match term {
            Term::Number(number) => self.rule.graph.constant(number as u128, 64),
            Term::Node(node) => node,
        })
    }

    fn condition(&mut self) -> Parsed<NodeId> {
        match self.tighter_than(CONJUNCTION)? {
            Term::Node(node) if self.rule.graph[node].width() == 1 => Ok(node),
            _ => self.fail("the condition before this is no comparison of constants"),
        }
    }

    fn clause(&mut self, word: &str) -> Parsed<Parts> {
        let listed = if self.cursor.eat(word) { self.list(",", Self::parts)? } else { SmallVec::new() };
        Ok(listed.into_iter().fold(Parts::NONE, |all, parts| all | parts))
    }

    fn parts(&mut self) -> Parsed<Parts> {
        if !is_variable(self.cursor.next_word()) {
            let flag = |word| Flag::ALL.into_iter().find(|flag| flag.name() == word).map(Parts::flag);
            return self.cursor.take("a register, a flag or `flags`", |word| {
                flag(word).or((word == "flags").then_some(Parts::FLAGS))
            });
        }
        let number = self.take_bound(0, self.cursor.next_word())?;
        if !self.cursor.eat("[") {
            return Ok(Parts::register(number));
        }
        let bound = |word: &str| Parts::BOUNDS.iter().position(|bit| word.parse() == Ok(*bit));
        let first = self.cursor.take("0, 8, 16 or 32", |word| bound(word).filter(|&first| first < 4))?;
        self.cursor.expect(":")?;
        let end =
            self.cursor.take("a greater one of 8, 16, 32 and 64", |word| bound(word).filter(|&end| end > first))?;
        self.cursor.expect("]").map(|()| Parts::pieces(number, (1 << end) - (1 << first)))
    }
}

fn is_variable(word: &str) -> bool {
    matches!(word.as_bytes(), [b'a'..=b'l'])
}

fn is_numbered(word: &str, letter: char) -> bool {
    word.strip_prefix(letter).is_some_and(|digits| digits.bytes().all(|byte| byte.is_ascii_digit()))
}
