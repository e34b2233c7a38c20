//! Random LLVM functions, with the patterns of rules planted among flags, poison, `undef`, branches and loops.

use std::fmt::Write;

use fastrand::Rng;
use peepsmith::ir::{Flags, NodeId, Op, Shape, Width, bits};
use peepsmith::rules::{Dependence, Rule, TermKind, Widths};
use peepsmith::semantics::{Outcome, evaluate};

/// How often a rule's constants are drawn in the hope of meeting its conditions.
const DRAWS: usize = 30;

#[derive(Clone)]
struct Operand {
    text: String,
    width: Width,
}

/// A function `@f` that shows values to the functions `@use.iN`.
pub fn function(seed: u64, rules: &[&Rule]) -> String {
    let mut rng = Rng::with_seed(seed);
    let choose = |_| {
        let rule = rules[rng.usize(..rules.len())];
        // Narrow widths come first, and show more on few inputs.
        (rule, &rule.widths[rng.usize(..rule.widths.len()).min(rng.usize(..rule.widths.len()))])
    };
    let chosen: Vec<(&Rule, &Widths)> = (0..3).map(choose).collect();
    let mut widths: Vec<Width> = chosen.iter().flat_map(|(_, widths)| widths.iter().copied()).collect();
    widths.push(8);
    let mut generator = Generator {
        rng,
        chosen,
        widths,
        scope: Vec::new(),
        body: String::new(),
        block: 0,
        names: 0,
        declared: Vec::new(),
    };
    let params: Vec<String> = (0..3).map(|_| generator.param()).collect();
    generator.region(2);
    let result = generator.scope.last().expect("there are parameters").clone();
    let (width, body) = (result.width, generator.body);
    generator.declared.sort();
    generator.declared.dedup();
    let declared = generator.declared.concat();
    format!("{declared}define i{width} @f({}) {{\nb0:\n{body}  ret i{width} {}\n}}\n", params.join(", "), result.text)
}

/// A value that is more often a corner than chance would have it.
pub fn constant(rng: &mut Rng, width: Width) -> u128 {
    let value = match rng.u8(..8) {
        0 | 1 => rng.u128(..4),
        2 => rng.i128(-3..0) as u128,
        3 => 1 << rng.u8(..width),
        4 => bits::mask(rng.u8(1..=width)),
        5 => bits::signed_min(width).wrapping_add_signed(rng.i128(-1..2)),
        6 => rng.u128(..=u128::from(width)),
        _ => rng.u128(..),
    };
    value & bits::mask(width)
}

struct Generator<'a> {
    rng: Rng,
    chosen: Vec<(&'a Rule, &'a Widths)>,
    widths: Vec<Width>,
    /// The values that dominate the next instruction.
    scope: Vec<Operand>,
    body: String,
    block: usize,
    names: usize,
    declared: Vec<String>,
}

fn literal(value: u128, width: Width) -> Operand {
    Operand { text: bits::signed(value, width.max(2)).to_string(), width }
}

impl Generator<'_> {
    fn one_in(&mut self, n: u8) -> bool {
        self.rng.u8(..n) == 0
    }

    fn fresh(&mut self) -> usize {
        self.names += 1;
        self.names
    }

    fn width(&mut self) -> Width {
        self.widths[self.rng.usize(..self.widths.len())]
    }

    fn line(&mut self, text: &str) {
        writeln!(self.body, "  {text}").unwrap();
    }

    fn start(&mut self, block: usize) {
        writeln!(self.body, "b{block}:").unwrap();
        self.block = block;
    }

    fn define(&mut self, width: Width, text: &str) -> Operand {
        let value = Operand { text: format!("%v{}", self.fresh()), width };
        self.line(&format!("{} = {text}", value.text));
        self.scope.push(value.clone());
        value
    }

    fn range(&mut self, width: Width) -> String {
        let (low, end) = (constant(&mut self.rng, width), constant(&mut self.rng, width));
        let wanted = low != end && width > 1 && self.one_in(6);
        if wanted {
            format!("range(i{width} {}, {}) ", literal(low, width).text, literal(end, width).text)
        } else {
            String::new()
        }
    }

    fn param(&mut self) -> String {
        let value = Operand { text: format!("%v{}", self.fresh()), width: self.width() };
        let (noundef, range) = (if self.rng.bool() { "noundef " } else { "" }, self.range(value.width));
        self.scope.push(value.clone());
        format!("i{} {noundef}{range}{}", value.width, value.text)
    }

    fn constant(&mut self, width: Width) -> Operand {
        literal(constant(&mut self.rng, width), width)
    }

    fn operand(&mut self, width: Width) -> Operand {
        let fitting: Vec<Operand> = self.scope.iter().filter(|value| value.width == width).cloned().collect();
        match self.rng.u8(..80) {
            0 => Operand { text: "poison".into(), width },
            1 if width <= 8 => Operand { text: "undef".into(), width },
            2..6 => self.constant(width),
            _ if width == 1 && (fitting.is_empty() || self.rng.bool()) => self.comparison(),
            _ if fitting.is_empty() => {
                let from = self.scope[self.rng.usize(..self.scope.len())].clone();
                let extend = if self.rng.bool() { Op::ZExt } else { Op::SExt };
                self.instruction(if from.width < width { extend } else { Op::Trunc }, Flags::empty(), &[from], width)
            }
            // Later values are likelier, which makes chains.
            _ => fitting[self.rng.usize(..fitting.len()).max(self.rng.usize(..fitting.len()))].clone(),
        }
    }

    fn predicate(&mut self) -> Op {
        let all: Vec<Op> = Op::INTEGER.iter().copied().filter(|op| op.is_comparison()).collect();
        all[self.rng.usize(..all.len())]
    }

    fn comparison(&mut self) -> Operand {
        let (op, left) = (self.predicate(), self.scope[self.rng.usize(..self.scope.len())].clone());
        let right = if left.width > 1 && self.one_in(3) { self.operand(left.width) } else { self.constant(left.width) };
        self.instruction(op, Flags::empty(), &[left, right], 1)
    }

    /// Emits `op` with at least `flags`.
    fn instruction(&mut self, op: Op, mut flags: Flags, args: &[Operand], width: Width) -> Operand {
        if self.one_in(3) {
            flags |= Flags::from_bits_truncate(self.rng.u8(..).into()) & op.allowed_flags();
        }
        let words: String = flags.words().map(|word| format!(" {word}")).collect();
        let typed: Vec<String> = args.iter().map(|arg| format!("i{} {}", arg.width, arg.text)).collect();
        let (all, w, name) = (typed.join(", "), args[0].width, op.name().replace('_', "."));
        let text = match op {
            Op::Select | Op::Freeze => format!("{op} {all}"),
            Op::ZExt | Op::SExt | Op::Trunc => format!("{op}{words} {all} to i{width}"),
            _ if op.is_comparison() => format!("icmp{words} {op} {}, {}", typed[0], args[1].text),
            _ if op <= Op::AShr => format!("{op}{words} {}, {}", typed[0], args[1].text),
            _ if op.shape() == Shape::Predicate => {
                let (pair, name) = (format!("%v{}", self.fresh()), name.replace(".overflow", ".with.overflow"));
                self.line(&format!("{pair} = call {{i{w}, i1}} @llvm.{name}.i{w}({all})"));
                format!("extractvalue {{i{w}, i1}} {pair}, 1")
            }
            _ => {
                let flag =
                    if op.allowed_flags().is_empty() { String::new() } else { format!(", i1 {}", !flags.is_empty()) };
                let result = if op.shape() == Shape::ThreeWay { format!(".i{width}") } else { String::new() };
                format!("call {}i{width} @llvm.{name}{result}.i{w}({all}{flag})", self.range(width))
            }
        };
        self.define(width, &text)
    }

    fn random_instruction(&mut self) {
        const COMMON: [Op; 8] = [Op::Add, Op::And, Op::And, Op::Or, Op::LShr, Op::Select, Op::Freeze, Op::Trunc];
        let pool = if self.one_in(3) { Op::INTEGER } else { &COMMON };
        let (op, w, other) = (pool[self.rng.usize(..pool.len())], self.width(), self.width());
        let widths = &[if op.shape() == Shape::Choice { 1 } else { w }, w, w][..op.arity()];
        if let Some(width) = [other, w, 1].into_iter().find(|&width| op != Op::Phi && op.accepts(widths, width)) {
            let operand = |(slot, &w): (usize, &Width)| match slot {
                1 if op.is_shift() && !self.one_in(4) => literal(self.rng.u128(..u128::from(w)), w),
                1 if self.rng.bool() => self.constant(w),
                _ => self.operand(w),
            };
            let args: Vec<Operand> = widths.iter().enumerate().map(operand).collect();
            self.instruction(op, Flags::empty(), &args, width);
        }
    }

    fn show(&mut self, value: &Operand) {
        let Operand { text, width } = value;
        self.declared.push(format!("declare void @use.i{width}(i{width})\n"));
        self.line(&format!("call void @use.i{width}(i{width} {text})"));
    }

    /// From here on, `condition` is true.
    fn guard(&mut self, condition: &Operand) {
        if self.rng.bool() {
            return self.line(&format!("call void @llvm.assume(i1 {})", condition.text));
        }
        let (next, stuck) = (self.fresh(), self.fresh());
        self.line(&format!("br i1 {}, label %b{next}, label %b{stuck}", condition.text));
        self.start(stuck);
        // Falling through as well makes a condition that must not be believed.
        let exit = if self.one_in(3) { format!("br label %b{next}") } else { "unreachable".to_owned() };
        self.line(&exit);
        self.start(next);
    }

    fn plant(&mut self) {
        let (rule, widths) = self.chosen[self.rng.usize(..self.chosen.len())];
        let (dependence, mut draws) = (rule.dependence(), if self.one_in(8) { DRAWS } else { 0 });
        let constants = loop {
            let drawn: Vec<u128> =
                rule.nodes().map(|term| constant(&mut self.rng, term.class().width(widths))).collect();
            let (instance, nodes) = rule.specialize(widths, |id| Some(drawn[id.index()]));
            let outcomes = evaluate(&instance.fragment.graph, &[]);
            let constants: Vec<Outcome> = nodes.iter().map(|node| outcomes[node.index()]).collect();
            let holds = |id: &NodeId| {
                dependence[id.index()] == Dependence::Values || constants[id.index()] == Outcome::Value(1)
            };
            draws += 1;
            if draws > DRAWS || rule.conditions.iter().all(holds) {
                break constants;
            }
        };
        let mut values: Vec<Option<Operand>> = (rule.iter())
            .map(|(id, term)| {
                let width = term.class().width(widths);
                let poison = Operand { text: "poison".into(), width };
                let value = constants[id.index()].value().map_or(poison, |value| literal(value, width));
                (dependence[id.index()] != Dependence::Values).then_some(value)
            })
            .collect();
        let mut edges = None;
        for &condition in &rule.conditions {
            if dependence[condition.index()] == Dependence::Values && !self.one_in(3) {
                let condition = self.term(rule, widths, condition, &mut values, &mut edges);
                self.guard(&condition);
            }
        }
        let mut root = self.term(rule, widths, rule.pattern, &mut values, &mut edges);
        if let Some(mask) = rule.demanded.and_then(|mask| values[mask.index()].clone()) {
            self.scope.pop();
            if self.rng.bool() {
                let (op, other) = ([Op::Add, Op::Shl, Op::LShr, Op::Or][self.rng.usize(..4)], self.rng.u128(..3));
                root = self.instruction(
                    op,
                    Flags::empty(),
                    &[root.clone(), literal(other % u128::from(root.width), root.width)],
                    root.width,
                );
                self.scope.pop();
            }
            root = self.instruction(Op::And, Flags::empty(), &[root, mask.clone()], mask.width);
        }
        if self.rng.bool() {
            self.show(&root);
        }
    }

    /// Emits a term of a rule. All the phis of a rule go in one block, so their operands are emitted first.
    fn term(
        &mut self,
        rule: &Rule,
        widths: &[Width],
        id: NodeId,
        values: &mut [Option<Operand>],
        edges: &mut Option<[usize; 2]>,
    ) -> Operand {
        let (term, width) = (&rule[id], rule[id].class().width(widths));
        if let Some(value) = &values[id.index()] {
            return value.clone();
        }
        let TermKind::Op(mut op, mut flags, _) = term.kind else {
            return values[id.index()].insert(self.operand(width)).clone();
        };
        let terms = &term.args()[usize::from(op == Op::Phi)..];
        let mut args: Vec<Operand> = terms.iter().map(|&arg| self.term(rule, widths, arg, values, edges)).collect();
        let value = if op == Op::Phi {
            let last = self.body.lines().last().is_some_and(|line| line.contains(" = phi "));
            let mut from = edges
                .filter(|_| last && args.iter().all(|arg| !arg.text.starts_with('%')))
                .unwrap_or_else(|| self.fork(0));
            *edges = Some(from);
            if self.one_in(4) {
                from.reverse();
            }
            self.phi(&args[0], &args[1], from)
        } else {
            if let Some(swapped) = op.swapped().filter(|_| self.one_in(3)) {
                op = swapped;
                args.swap(0, 1);
            }
            if self.one_in(8) {
                flags = Flags::empty();
            }
            self.instruction(op, flags, &args, width)
        };
        values[id.index()].insert(value).clone()
    }

    fn phi(&mut self, a: &Operand, b: &Operand, [from_a, from_b]: [usize; 2]) -> Operand {
        self.define(a.width, &format!("phi i{} [{}, %b{from_a}], [{}, %b{from_b}]", a.width, a.text, b.text))
    }

    /// Splits control in two and joins it again; one arm may be a bare edge. Gives the join's predecessors.
    fn fork(&mut self, depth: u8) -> [usize; 2] {
        let ([mut first, mut second, join], width) = ([0; 3].map(|_| self.fresh()), self.width());
        match self.rng.u8(..6) {
            0 => first = join,
            1 => second = join,
            _ => {}
        }
        let earlier = (depth > 0).then(|| self.operand(width));
        let split = if self.one_in(5) {
            let (value, case) = (self.operand(width), self.constant(width));
            format!("switch i{width} {}, label %b{first} [i{width} {}, label %b{second}]", value.text, case.text)
        } else {
            format!("br i1 {}, label %b{first}, label %b{second}", self.operand(1).text)
        };
        self.line(&split);
        let (outer, from) = (self.scope.len(), self.block);
        let ends = [first, second].map(|block| {
            if block == join {
                return (earlier.clone(), from);
            }
            self.start(block);
            if depth > 0 && self.rng.bool() {
                self.region(depth - 1);
            }
            let end = (depth > 0).then(|| self.operand(width));
            self.line(&format!("br label %b{join}"));
            self.scope.truncate(outer);
            (end, self.block)
        });
        self.start(join);
        if let [(Some(a), from_a), (Some(b), from_b)] = &ends {
            self.phi(a, b, [*from_a, *from_b]);
        }
        ends.map(|end| end.1)
    }

    /// A loop with a counter and one more variable.
    fn repeat(&mut self, depth: u8) {
        let (width, header, exit) = (self.width().max(2), self.fresh(), self.fresh());
        let (start, step) = (constant(&mut self.rng, width), [1, 1, 2, -1][self.rng.usize(..4)]);
        let end = literal(start.wrapping_add_signed(step * self.rng.i128(1..7)) & bits::mask(width), width);
        let first = if self.rng.bool() { self.constant(width) } else { self.operand(width) };
        let (from, latch) = (self.block, self.fresh());
        self.line(&format!("br label %b{header}"));
        self.start(header);
        let hole = |name| Operand { text: format!("<{name}{header}>"), width };
        let counter = self.phi(&literal(start, width), &hole("counter"), [from, latch]);
        self.phi(&first, &hole("other"), [from, latch]);
        self.region(depth - 1);
        let other = self.operand(width);
        self.line(&format!("br label %b{latch}"));
        self.start(latch);
        let next =
            self.instruction(Op::Add, Flags::empty(), &[counter, literal(bits::wrap(step, width), width)], width);
        let op = [Op::Ne, Op::Ult, Op::Sle][self.rng.usize(..3)];
        let op = if step < 0 { op.swapped().unwrap() } else { op };
        let again = self.instruction(op, Flags::empty(), &[next.clone(), end], 1);
        self.scope.pop();
        self.line(&format!("br i1 {}, label %b{header}, label %b{exit}", again.text));
        self.body = self.body.replace(&hole("counter").text, &next.text).replace(&hole("other").text, &other.text);
        self.start(exit);
        self.show(&other);
    }

    fn region(&mut self, depth: u8) {
        for _ in 0..self.rng.u8(1..=2 + depth * 2) {
            match self.rng.u8(..16) {
                0 | 1 if depth > 0 => _ = self.fork(depth),
                2 if depth > 0 => self.repeat(depth),
                3 => {
                    let condition = self.operand(1);
                    self.guard(&condition);
                }
                4 => {
                    let value = self.scope[self.rng.usize(..self.scope.len())].clone();
                    self.show(&value);
                }
                5..10 => self.random_instruction(),
                _ => self.plant(),
            }
        }
    }
}
