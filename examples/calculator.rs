//! A tiny compiler that borrows peepsmith's rules for its own expressions: `cargo run --example calculator`.
//!
//! Its language has wrapping 32-bit integers and no poison. So it promises that its variables are well defined,
//! and admits only the rules whose replacement it can write down.

use std::fmt;

use peepsmith::ir::{Definedness, Fragment, Graph, NodeId, NodeKind, Op, Width};
use peepsmith::rewrite::{RuleSet, simplify};

const WIDTH: Width = 32;
const VARIABLES: [char; 2] = ['a', 'b'];

/// Each operator, and the operation that means the same. A shift is not among them: peepsmith's is poison for a
/// large amount, so a language that masks the amount must say so with an `and`.
const OPERATORS: [(char, Op); 6] =
    [('+', Op::Add), ('-', Op::Sub), ('*', Op::Mul), ('&', Op::And), ('|', Op::Or), ('^', Op::Xor)];

/// The compiler's own syntax tree.
enum Expr {
    Variable(char),
    Number(i32),
    Binary(Box<Expr>, char, Box<Expr>),
}

impl Expr {
    /// Reads postfix notation, such as `a 1 +`.
    fn parse(text: &str) -> Option<Expr> {
        let mut stack = Vec::new();
        for word in text.split_whitespace() {
            let expr = match (word.parse(), word.parse()) {
                (Ok(number), _) => Expr::Number(number),
                (_, Ok(name)) if VARIABLES.contains(&name) => Expr::Variable(name),
                (_, operator) => {
                    let (right, left) = (stack.pop()?, stack.pop()?);
                    Expr::Binary(Box::new(left), operator.ok()?, Box::new(right))
                }
            };
            stack.push(expr);
        }
        stack.pop()
    }

    /// Adds the expression to `graph`, which merges equal parts.
    fn lower(&self, graph: &mut Graph) -> Option<NodeId> {
        Some(match self {
            Expr::Variable(name) => graph.input(VARIABLES.iter().position(|it| it == name)? as u32, WIDTH),
            Expr::Number(number) => graph.constant(*number as u128, WIDTH),
            Expr::Binary(left, operator, right) => {
                let args = [left.lower(graph)?, right.lower(graph)?];
                graph.apply(OPERATORS.iter().find(|it| it.0 == *operator)?.1, &args)
            }
        })
    }

    /// The expression under `node`, if the language has its operations. Flags are promises, which it may ignore.
    fn raise(graph: &Graph, node: NodeId) -> Option<Expr> {
        Some(match graph[node].kind {
            _ if graph[node].width() != WIDTH => return None,
            NodeKind::Input(index) => Expr::Variable(VARIABLES[index as usize]),
            NodeKind::Const(bits) => Expr::Number(bits as i32),
            NodeKind::Op(op, _, [left, right, _]) => {
                let operator = OPERATORS.iter().find(|it| it.1 == op)?.0;
                Expr::Binary(Box::new(Expr::raise(graph, left)?), operator, Box::new(Expr::raise(graph, right)?))
            }
            NodeKind::Poison | NodeKind::Vector(_) => return None,
        })
    }

    fn optimize(&self, rules: &RuleSet) -> Option<Expr> {
        let mut fragment = Fragment::default();
        VARIABLES.iter().for_each(|_| _ = fragment.add_input(WIDTH, Definedness::Defined));
        fragment.root = self.lower(&mut fragment.graph)?;
        let (simplified, _report) = simplify(&fragment, rules);
        Expr::raise(&simplified.fragment.graph, simplified.replacement)
    }
}

impl fmt::Display for Expr {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Expr::Variable(name) => write!(f, "{name}"),
            Expr::Number(number) => write!(f, "{number}"),
            Expr::Binary(left, operator, right) => write!(f, "({left} {operator} {right})"),
        }
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let rules = RuleSet::shipped()?.limited_to(|op, _, width| width == WIDTH && OPERATORS.iter().any(|it| it.1 == op));
    let mut programs: Vec<String> = std::env::args().skip(1).collect();
    if programs.is_empty() {
        programs = ["a b + a -", "a 3 + 4 + 0 |", "a b & a b | +", "a 255 & 15 & b b ^ +"].map(String::from).into();
    }
    for program in programs {
        let expr = Expr::parse(&program).ok_or_else(|| format!("cannot read `{program}`"))?;
        let better = expr.optimize(&rules).ok_or_else(|| format!("`{program}` has an unknown operator"))?;
        println!("{expr}  =>  {better}");
    }
    Ok(())
}
