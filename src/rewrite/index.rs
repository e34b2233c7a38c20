//! A discrimination tree: patterns spelled in prefix order and merged, so that a look-up follows only the paths
//! that an instruction can take, however many rules there are.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::view::{self, View};
use crate::analysis::Cfg;
use crate::ir::{Constant, Function, Kind, Op, Value, bits};
use crate::rules::{Dependence, Literal, Rule, Symbolic, TermKind};

/// How much of a pattern is spelled. It bounds the operand orders that one look-up tries.
const MAX_TOKENS: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Token {
    Anything,
    Constant,
    /// An integer constant with this signed value.
    Number(i64),
    Op(Op),
}

#[derive(Clone, Debug, Default)]
struct Node {
    /// The rules whose spelling ends here.
    rules: SmallVec<u32, 4>,
    /// The children by [`Token::Anything`] and [`Token::Constant`]; zero for none.
    anything: u32,
    constant: u32,
    /// Which other edges there are, to spare most probes of the table: a [`bit`] for each [`Op`], one for numbers.
    others: u64,
}

const NUMBERS: u64 = 1 << 63;

/// Operations may share a bit, which only costs a probe.
const fn bit(op: Op) -> u64 {
    1 << (op as u32 % NUMBERS.ilog2())
}

#[derive(Clone, Debug)]
pub(super) struct Index {
    nodes: Vec<Node>,
    edges: FxHashMap<(u32, Token), u32>,
}

/// The values that are still to be spelled, next first.
struct Pending<'a> {
    values: &'a [Value],
    then: Option<&'a Pending<'a>>,
}

impl Index {
    pub fn new<'a>(rules: impl Iterator<Item = (u32, &'a Rule)>) -> Index {
        let mut index = Index { nodes: vec![Node::default()], edges: FxHashMap::default() };
        for (number, rule) in rules {
            let end = spell(rule).into_iter().fold(0, |node, token| index.child(node, token));
            index.nodes[end as usize].rules.push(number);
        }
        index
    }

    fn child(&mut self, parent: u32, token: Token) -> u32 {
        let fresh = self.nodes.len() as u32;
        let node = &mut self.nodes[parent as usize];
        let child = match token {
            Token::Anything => &mut node.anything,
            Token::Constant => &mut node.constant,
            Token::Number(_) | Token::Op(_) => {
                node.others |= if let Token::Op(op) = token { bit(op) } else { NUMBERS };
                self.edges.entry((parent, token)).or_default()
            }
        };
        if *child != 0 {
            return *child;
        }
        *child = fresh;
        self.nodes.push(Node::default());
        fresh
    }

    /// Sets `found` to the rules, in order, that may match `root`.
    pub fn look_up(&self, function: &Function, cfg: &Cfg, root: Value, found: &mut Vec<u32>) {
        found.clear();
        self.walk(function, cfg, 0, &Pending { values: &[root], then: None }, found);
        found.sort_unstable();
        found.dedup();
    }

    fn walk(&self, function: &Function, cfg: &Cfg, at: u32, mut pending: &Pending, found: &mut Vec<u32>) {
        let node = &self.nodes[at as usize];
        found.extend_from_slice(&node.rules);
        while pending.values.is_empty() {
            let Some(then) = pending.then else { return };
            pending = then;
        }
        let (value, rest) = (pending.values[0], &Pending { values: &pending.values[1..], then: pending.then });
        let mut follow = |child: u32, pending: &Pending| {
            if child != 0 {
                self.walk(function, cfg, child, pending, found);
            }
        };
        let edge =
            |mask: u64, token| if node.others & mask == 0 { 0 } else { *self.edges.get(&(at, token)).unwrap_or(&0) };
        follow(node.anything, rest);
        if view::is_number(function, value) {
            follow(node.constant, rest);
            if let Some(number) = first_number(function, value) {
                follow(edge(NUMBERS, Token::Number(number)), rest);
            }
        } else if node.others & !NUMBERS != 0 {
            for view in View::of(function, cfg, value).into_iter().flat_map(View::orders) {
                let operands = Pending { values: view.args(), then: Some(rest) };
                follow(edge(bit(view.op), Token::Op(view.op)), &operands);
            }
        }
    }
}

/// The signed value of an integer constant, or of its first lane that is not poison.
fn first_number(function: &Function, value: Value) -> Option<i64> {
    match function[value].kind {
        Kind::Const(Constant::Bits(bits)) => Some(bits::signed(bits, function[value].ty.width()?) as i64),
        Kind::Const(Constant::Elements(ref lanes)) => lanes.iter().find_map(|&lane| first_number(function, lane)),
        _ => None,
    }
}

fn spell(rule: &Rule) -> SmallVec<Token, MAX_TOKENS> {
    let dependence = rule.dependence();
    let (mut tokens, mut pending) = (SmallVec::new(), SmallVec::<_, MAX_TOKENS>::from([rule.pattern]));
    while let Some(id) = pending.pop().filter(|_| tokens.len() < MAX_TOKENS) {
        let term = &rule[id];
        let fits = |value, widths: &[_]| {
            let width = term.class().width(widths);
            bits::signed(bits::wrap(value, width), width) == value
        };
        tokens.push(match term.kind {
            TermKind::Input(_) | TermKind::Poison => Token::Anything,
            TermKind::Const(Symbolic::Literal(Literal::Int(value)))
                if !term.ty.has_floats() && rule.widths.iter().all(|widths| fits(value, widths)) =>
            {
                Token::Number(value as i64)
            }
            TermKind::Op(op, ..) if dependence[id.index()] == Dependence::Values => {
                pending.extend(term.args()[usize::from(op == Op::Phi)..].iter().rev().copied());
                Token::Op(op)
            }
            _ => Token::Constant,
        });
    }
    tokens
}
