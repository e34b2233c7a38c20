//! From Souper's statements to fragments and rewrites.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use super::syntax::{Attribute, Operand, Statement, Token};
use super::{Answer, Error, OVERFLOWS, Problem, SUFFIXES, spelling};
use crate::formats::expression::{Guard, Nodes};
use crate::ir::{
    Definedness, Fact, Flags, Fragment, Graph, Input, Node, NodeId, NodeKind, Op, Rewrite, Shape, Width, bits,
};

/// The most predecessors of a block. Each costs an input.
const MAX_PREDECESSORS: usize = 10_000;

static INSTRUCTIONS: LazyLock<FxHashMap<String, (Op, Flags)>> = LazyLock::new(|| {
    let forms = Op::INTEGER.iter().flat_map(|&op| SUFFIXES.iter().rev().map(move |&(flags, _)| (op, flags)));
    forms.filter_map(|(op, flags)| Some((spelling(op, flags)?, (op, flags)))).collect()
});

/// The statements of each problem. One ends at `cand`, at `result`, or at an `infer` that no `result` answers.
pub fn split<'a>(name: &str, statements: &'a [Statement<'a>]) -> Result<Vec<&'a [Statement<'a>]>, Error> {
    let is_end = |statement: &Statement| statement.defined.is_none() && !statement.word.text.ends_with("pc");
    let (mut parts, mut rest) = (Vec::new(), statements);
    while let Some(last) = rest.last() {
        let mut ends =
            rest.iter().enumerate().filter(|(_, statement)| is_end(statement)).map(|(at, end)| (at, end.word));
        let end = match (ends.next(), ends.next()) {
            (None, _) => return Err(last.word.invalid(name, "the file ends without an `infer`, `result` or `cand`")),
            (Some((_, word)), _) if word.text == "result" => return Err(word.invalid(name, "`result` without `infer`")),
            (Some((_, first)), Some((end, second))) if (first.text, second.text) == ("infer", "result") => end,
            (Some((end, _)), _) => end,
        };
        parts.push(&rest[..=end]);
        rest = &rest[end + 1..];
    }
    if parts.is_empty() {
        return Err(Token { text: "", line: 1, column: 1 }.invalid(name, "there is no `infer` or `cand`"));
    }
    Ok(parts)
}

/// What a name stands for.
#[derive(Clone, Copy)]
enum Meaning {
    Value(NodeId),
    /// The result and the overflow bit of a `*.with.overflow`.
    Pair([NodeId; 2]),
    Block(usize),
}

struct Block {
    /// For each predecessor but the last, whether it is the one, given that no earlier one is.
    edges: Vec<NodeId>,
    phis: Vec<NodeId>,
    conditions: Vec<(usize, NodeId)>,
}

struct Reader<'a> {
    name: &'a str,
    nodes: Nodes,
    /// All but its graph.
    fragment: Fragment,
    names: Vec<String>,
    meanings: FxHashMap<&'a str, Meaning>,
    node_names: FxHashMap<NodeId, String>,
    blocks: Vec<Block>,
}

pub fn problem<'a>(name: &'a str, statements: &[Statement<'a>]) -> Result<Problem, Error> {
    let (fragment, names, meanings, node_names, blocks) = Default::default();
    let mut reader =
        Reader { name, nodes: Nodes::new(Graph::default()), fragment, names, meanings, node_names, blocks };
    let is_goal =
        |statement: &Statement| statement.defined.is_none() && matches!(statement.word.text, "infer" | "cand");
    let position = statements.iter().position(is_goal).expect("`split` saw one");
    let (left, goal, right) = (&statements[..position], &statements[position], &statements[position + 1..]);
    left.iter().try_for_each(|statement| reader.statement(statement))?;
    let given = reader.goal(goal)?;

    let root = goal.operands[0].value.text;
    let root = if root.starts_with('%') { root.to_owned() } else { format!("{root}:i{}", reader.width()) };
    let attributes = goal.text.find('(').map_or(String::new(), |start| format!(" {}", &goal.text[start..]));
    let text = left.iter().map(|statement| format!("{}\n", statement.text)).collect::<String>()
        + &format!("infer {root}{attributes}\n");
    let (node_names, defined) =
        (reader.node_names.clone(), reader.meanings.keys().map(|&name| name.to_owned()).collect());
    let fragment = Fragment { graph: reader.nodes.graph.clone(), ..reader.fragment.clone() };

    let is_blank = |statement: &Statement| matches!(statement.word.text, "reservedconst" | "reservedinst" | "hole");
    let replacement = match right.split_last() {
        Some((result, right)) if !right.iter().any(is_blank) => {
            for statement in right {
                if statement.defined.is_none() {
                    return Err(statement.word.invalid(name, "a right-hand side cannot have path conditions"));
                }
                reader.statement(statement)?;
            }
            Some(reader.value(result.operands[0], Some(reader.width()))?)
        }
        _ => given,
    };
    let answer = match replacement {
        Some(replacement) => {
            Answer::Given(Rewrite::new(Fragment { graph: reader.nodes.graph, ..reader.fragment }, replacement))
        }
        None if right.is_empty() => Answer::Missing,
        None => Answer::Sketch,
    };
    Ok(Problem { line: goal.word.line, fragment, answer, names: reader.names, text, node_names, defined })
}

impl<'a> Reader<'a> {
    fn invalid<T>(&self, token: Token, cause: impl Into<String>) -> Result<T, Error> {
        Err(token.invalid(self.name, cause))
    }

    fn unsupported<T>(&self, token: Token, what: impl Into<String>) -> Result<T, Error> {
        Err(Error::Unsupported { name: self.name.to_owned(), line: token.line, what: what.into() })
    }

    fn width(&self) -> Width {
        self.nodes.width(self.fragment.root)
    }

    fn declared_width(&self, operand: Operand) -> Result<Option<Width>, Error> {
        let Some(ty) = operand.ty else { return Ok(None) };
        match ty.text[1..].parse::<u32>() {
            Ok(width @ 1..=128) => Ok(Some(width as Width)),
            Ok(129..) => self.unsupported(ty, format!("`{}`, an integer wider than 128 bits,", ty.text)),
            _ => self.invalid(ty, format!("`{}` is no integer type", ty.text)),
        }
    }

    fn meaning(&self, token: Token) -> Result<Meaning, Error> {
        self.meanings
            .get(token.text)
            .copied()
            .ok_or_else(|| token.invalid(self.name, format!("`{}` is not defined", token.text)))
    }

    /// The width that an operand has of itself. A bare number has none.
    fn own_width(&self, operand: Operand) -> Result<Option<Width>, Error> {
        match self.meanings.get(operand.value.text) {
            Some(&Meaning::Value(node)) => Ok(Some(self.nodes.width(node))),
            _ => self.declared_width(operand),
        }
    }

    /// A number as a bit pattern. It may be written signed or unsigned.
    fn number(&self, token: Token, width: Width) -> Result<u128, Error> {
        let least = bits::signed(bits::signed_min(width), width);
        let negative = token.text.parse().ok().filter(|value| (least..0).contains(value));
        let value = token.text.parse().ok().filter(|&value| value <= bits::mask(width));
        let value = value.or(negative.map(|value| bits::wrap(value, width)));
        value.ok_or_else(|| token.invalid(self.name, format!("`{}` does not fit in i{width}", token.text)))
    }

    fn index(&self, operand: Operand, count: usize) -> Result<usize, Error> {
        let index = operand.value.text.parse().ok().filter(|&index| index < count);
        index.ok_or_else(|| operand.value.invalid(self.name, format!("expected a number below {count}")))
    }

    fn value(&mut self, operand: Operand, expected: Option<Width>) -> Result<NodeId, Error> {
        let token = operand.value;
        let node = if token.text.starts_with('%') {
            match self.meaning(token)? {
                Meaning::Value(node) => node,
                Meaning::Pair(_) => return self.unsupported(token, "an overflow pair outside `extractvalue`"),
                Meaning::Block(_) => return self.invalid(token, format!("`{}` is a block, not a value", token.text)),
            }
        } else if let Some(width) = self.declared_width(operand)?.or(expected) {
            self.nodes.constant(self.number(token, width)?, width)
        } else {
            return self.invalid(token, format!("`{0}` needs a type, as in `{0}:i32`", token.text));
        };
        let width = self.nodes.width(node);
        match [expected, self.declared_width(operand)?].into_iter().flatten().find(|&wanted| wanted != width) {
            Some(wanted) => self.invalid(token, format!("`{}` is i{width}, where i{wanted} is needed", token.text)),
            None => Ok(node),
        }
    }

    /// Operands of one width, which is `fallback` if they are all bare numbers.
    fn alike(&mut self, operands: &[Operand], fallback: Option<Width>) -> Result<Vec<NodeId>, Error> {
        let width = operands.iter().find_map(|&operand| self.own_width(operand).transpose()).transpose()?.or(fallback);
        operands.iter().map(|&operand| self.value(operand, width)).collect()
    }

    fn block(&self, operand: Operand) -> Result<usize, Error> {
        match self.meaning(operand.value)? {
            Meaning::Block(block) => Ok(block),
            _ => self.invalid(operand.value, format!("`{}` is not a block", operand.value.text)),
        }
    }

    fn input(&mut self, name: String, width: Width, facts: Vec<Fact>) -> NodeId {
        self.names.push(name);
        self.fragment.inputs.push(Input { ty: width.into(), definedness: Definedness::Defined, facts });
        self.nodes.add(Node::of(NodeKind::Input(self.names.len() as u32 - 1), width))
    }

    /// That two operands are equal, as one `i1`.
    fn equation(&mut self, operands: &[Operand]) -> Result<NodeId, Error> {
        let sides = self.alike(operands, None)?;
        let is_truth = self.nodes.graph[sides[1]] == Node::of(NodeKind::Const(1), 1);
        Ok(if is_truth { sides[0] } else { self.nodes.apply(Op::Eq, &sides) })
    }

    fn statement(&mut self, statement: &Statement<'a>) -> Result<(), Error> {
        let Statement { word, operands, attributes, .. } = statement;
        let Some(defined) = statement.defined else {
            if let Some(attribute) = attributes.first() {
                return self.invalid(attribute.key, format!("`{}` takes no facts", word.text));
            }
            let condition = self.equation(&operands[operands.len() - 2..])?;
            if word.text == "pc" {
                self.fragment.conditions.push(condition);
            } else {
                let block = self.block(operands[0])?;
                let edge = self.index(operands[1], self.blocks[block].edges.len() + 1)?;
                self.blocks[block].conditions.push((edge, condition));
            }
            return Ok(());
        };
        let name = defined.value;
        if self.meanings.contains_key(name.text) {
            return self.invalid(name, format!("`{}` is defined twice", name.text));
        }
        let (external, facts): (Vec<_>, Vec<_>) =
            attributes.iter().partition(|attribute| attribute.key.text == "hasExternalUses");
        if let Some(fact) = facts.first().filter(|_| word.text != "var") {
            return self.invalid(fact.key, format!("only a `var` can have `{}`", fact.key.text));
        }
        let meaning = self.definition(statement, defined, &facts)?;
        match meaning {
            Meaning::Value(node) => {
                if let Some(declared) =
                    self.declared_width(defined)?.filter(|&declared| declared != self.nodes.width(node))
                {
                    return self
                        .invalid(name, format!("`{}` is i{}, not i{declared}", name.text, self.nodes.width(node)));
                }
                self.node_names.entry(node).or_insert_with(|| name.text.to_owned());
                self.fragment.shared.extend(external.first().map(|_| node));
            }
            Meaning::Pair(pair) if !external.is_empty() => self.fragment.shared.extend(pair),
            _ => {}
        }
        self.meanings.insert(name.text, meaning);
        Ok(())
    }

    fn definition(&mut self, statement: &Statement, defined: Operand, facts: &[&Attribute]) -> Result<Meaning, Error> {
        let (word, operands, name) = (statement.word, &statement.operands[..], &defined.value.text[1..]);
        Ok(Meaning::Value(match (word.text, operands) {
            ("var", _) => {
                let Some(width) = self.declared_width(defined)? else {
                    return self.invalid(word, "a `var` needs a type");
                };
                let facts = facts.iter().map(|fact| self.facts(fact, width)).collect::<Result<Vec<_>, _>>()?;
                self.input(name.to_owned(), width, facts.concat())
            }
            ("block", &[count]) => {
                let count = self.index(count, MAX_PREDECESSORS)?;
                let edges = (1..count).map(|edge| self.input(format!("{name}.{}", edge - 1), 1, Vec::new())).collect();
                self.blocks.push(Block { edges, phis: Vec::new(), conditions: Vec::new() });
                return Ok(Meaning::Block(self.blocks.len() - 1));
            }
            ("phi", [block, arms @ ..]) => {
                let block = self.block(*block)?;
                let count = self.blocks[block].edges.len() + 1;
                if arms.len() != count {
                    return self.invalid(word, format!("the phi has {} values for {count} predecessors", arms.len()));
                }
                let arms = self.alike(arms, self.declared_width(defined)?)?;
                let earlier = self.blocks[block].edges.iter().zip(&arms);
                let phi =
                    earlier.rfold(arms[count - 1], |rest, (&edge, &arm)| self.nodes.apply(Op::Phi, &[edge, arm, rest]));
                self.blocks[block].phis.push(phi);
                phi
            }
            ("extractvalue", &[pair, member]) => match self.meaning(pair.value)? {
                Meaning::Pair(pair) => pair[self.index(member, 2)?],
                _ => return self.invalid(pair.value, "`extractvalue` needs the result of a `*.with.overflow`"),
            },
            ("reservedconst" | "reservedinst" | "hole", _) => {
                return self.unsupported(word, format!("`{}` on the left-hand side", word.text));
            }
            ("block" | "extractvalue", _) => {
                return self.invalid(word, format!("wrong number of operands for `{}`", word.text));
            }
            _ => return self.operation(word, defined, operands),
        }))
    }

    fn operation(&mut self, word: Token, defined: Operand, operands: &[Operand]) -> Result<Meaning, Error> {
        let Some(&(op, flags)) = INSTRUCTIONS.get(word.text) else {
            return self.invalid(word, format!("`{}` is no Souper instruction", word.text));
        };
        if operands.len() != op.arity() {
            return self
                .invalid(word, format!("`{}` takes {} operands, not {}", word.text, op.arity(), operands.len()));
        }
        if let Some(&(_, arithmetic)) = OVERFLOWS.iter().find(|&&(test, _)| test == op) {
            // The pair is declared one bit wider than its operands.
            let fallback = defined.ty.and_then(|ty| ty.text[1..].parse::<Width>().ok()?.checked_sub(1));
            let args = self.alike(operands, fallback.filter(|width| (1..=bits::MAX_WIDTH).contains(width)))?;
            return Ok(Meaning::Pair([arithmetic, op].map(|op| self.nodes.apply(op, &args))));
        }
        let declared = self.declared_width(defined)?;
        let (args, width) = match op.shape() {
            Shape::Predicate => (self.alike(operands, None)?, Some(1)),
            Shape::Extend | Shape::Truncate if declared.is_none() => {
                return self.invalid(defined.value, format!("the result of `{op}` needs a type"));
            }
            Shape::Extend | Shape::Truncate => (self.alike(operands, None)?, declared),
            Shape::Choice => {
                ([vec![self.value(operands[0], Some(1))?], self.alike(&operands[1..], declared)?].concat(), None)
            }
            _ => (self.alike(operands, declared)?, None),
        };
        let widths: Vec<Width> = args.iter().map(|&arg| self.nodes.width(arg)).collect();
        let width = width.unwrap_or(widths[widths.len() - 1]);
        if !op.accepts(&widths, width) {
            return self.invalid(word, format!("`{op}` cannot make i{width} of i{}", widths[0]));
        }
        Ok(Meaning::Value(self.nodes.add(Node::new(op, flags, &args, width))))
    }

    /// The bits at which a string of `width` letters has each of `letters`.
    fn pattern<const N: usize>(&self, token: Token, width: Width, letters: [char; N]) -> Result<[u128; N], Error> {
        if token.text.len() != usize::from(width) || !token.text.chars().all(|letter| letters.contains(&letter)) {
            return self
                .invalid(token, format!("expected {width} letters, each one of {}", String::from_iter(letters)));
        }
        Ok(letters.map(|wanted| token.text.chars().fold(0, |bits, letter| bits << 1 | u128::from(letter == wanted))))
    }

    fn facts(&self, attribute: &Attribute, width: Width) -> Result<Vec<Fact>, Error> {
        let sign = bits::signed_min(width);
        Ok(match (attribute.key.text, &attribute.values[..]) {
            ("nonZero", []) => vec![Fact::Bound(Op::Ne, 0)],
            ("nonNegative", []) => vec![Fact::Zeros(sign)],
            ("negative", []) => vec![Fact::Ones(sign)],
            ("powerOfTwo", []) => vec![Fact::PowerOfTwo],
            ("knownBits", &[pattern]) => {
                let [zeros, ones, _] = self.pattern(pattern, width, ['0', '1', 'x'])?;
                [(zeros != 0).then_some(Fact::Zeros(zeros)), (ones != 0).then_some(Fact::Ones(ones))]
                    .into_iter()
                    .flatten()
                    .collect()
            }
            ("signBits", &[count]) => match count.text.parse::<Width>() {
                Ok(1) => Vec::new(),
                Ok(count) if (2..=width).contains(&count) => {
                    let limit = 1u128 << (width - count);
                    vec![Fact::Within(limit.wrapping_neg() & bits::mask(width), limit)]
                }
                _ => return self.invalid(count, format!("expected a number from 1 to {width}")),
            },
            ("range", &[start, end]) => match (self.number(start, width)?, self.number(end, width)?) {
                (start, end) if start != end => vec![Fact::Within(start, end)],
                (start, _) if start == bits::mask(width) => Vec::new(),
                _ => return self.invalid(start, "the range is empty"),
            },
            (key, _) => {
                return self.invalid(attribute.key, format!("`{key}` is no fact, or has the wrong kind of value"));
            }
        })
    }

    /// Reads the `infer` or `cand`, which completes the left-hand side, and gives the replacement of a `cand`.
    fn goal(&mut self, statement: &Statement) -> Result<Option<NodeId>, Error> {
        let sides = self.alike(&statement.operands, None)?;
        self.fragment.root = sides[0];
        for attribute in &statement.attributes {
            match (attribute.key.text, &attribute.values[..]) {
                ("demandedBits", &[pattern]) => {
                    [self.fragment.undemanded, _] = self.pattern(pattern, self.width(), ['0', '1'])?
                }
                ("harvestedFromUse", []) => {}
                (key, _) => {
                    return self.invalid(attribute.key, format!("`{}` cannot have `{key}`", statement.word.text));
                }
            }
        }
        // What holds on an edge says nothing unless a phi of its block ran.
        if self.blocks.iter().any(|block| !block.conditions.is_empty()) {
            let guards = self.nodes.guards(self.fragment.conditions.iter().copied().chain([sides[0]]));
            for block in &self.blocks {
                let entered =
                    block.phis.iter().fold(Guard::Never, |any, phi| self.nodes.either(any, guards[phi.index()]));
                for &(edge, condition) in block.conditions.iter().filter(|_| entered != Guard::Never) {
                    let tests =
                        block.edges.iter().enumerate().take(edge + 1).map(|(at, &test)| Guard::When(test, at == edge));
                    let taken = tests.fold(entered, |taken, test| self.nodes.both(taken, test));
                    self.fragment.conditions.push(self.nodes.implies(taken, condition));
                }
            }
        }
        self.fragment.dominating = on_every_path(&self.nodes.graph, sides[0]);
        Ok(sides.get(1).copied())
    }
}

/// The nodes that `root` needs whichever edges are taken. The text says nothing of where a value is defined, so one
/// that only some arms of a phi need may not exist at the root.
fn on_every_path(graph: &Graph, root: NodeId) -> Vec<NodeId> {
    let mut found = Vec::new();
    if graph.iter().all(|(_, node)| node.op() != Some(Op::Phi)) {
        return found;
    }
    // Each round follows the nodes from `first` on, one in each bit.
    for first in (0..root.0).step_by(u128::BITS as usize) {
        let mut needs: Vec<u128> = Vec::with_capacity(graph.len());
        for (id, node) in graph.iter() {
            let below = match (node.op(), node.args()) {
                (Some(Op::Phi), [_, a, b]) => needs[a.index()] & needs[b.index()],
                (_, args) => args.iter().fold(0, |all, arg| all | needs[arg.index()]),
            };
            needs.push(below | id.0.checked_sub(first).and_then(|bit| 1u128.checked_shl(bit)).unwrap_or(0));
        }
        found.extend((0..u128::BITS).filter(|bit| needs[root.index()] >> bit & 1 != 0).map(|bit| NodeId(first + bit)));
    }
    found
}
