//! Random functions of floats and vectors, with the patterns of rules planted among flags, poison lanes and shuffles.

use fastrand::Rng;
use peepsmith::formats::llvm::Printer;
use peepsmith::ir::{
    Classes, Definedness, Fact, Family, Flags, FloatFormat, Fragment, Node, NodeId, NodeKind, Op, Shape, ValueType,
    bits,
};
use peepsmith::rules::{Dependence, Rule, Widths};

use super::generate;

/// How often a lane's constants are drawn in the hope of meeting a rule's conditions.
const DRAWS: usize = 30;

struct Generator {
    rng: Rng,
    fragment: Fragment,
    /// The inputs and operations so far.
    scope: Vec<NodeId>,
    /// The count of lanes over which rules on scalars are spread.
    lanes: u16,
}

/// A function `@f` without branches. It may assume conditions, and show values to the functions `@use.*`.
pub fn function(seed: u64, rules: &[&Rule]) -> String {
    let mut rng = Rng::with_seed(seed);
    let plain: Vec<&Rule> =
        rules.iter().copied().filter(|rule| rule.nodes().all(|term| term.op() != Some(Op::Phi))).collect();
    let rule = plain[rng.usize(..plain.len())];
    // Narrow widths come first, and solvers decide more of them.
    let widths = &rule.widths[rng.usize(..rule.widths.len().min(2))];
    let is_scalar_too = rule.nodes().any(|term| term.ty.has_floats()) && rng.bool();
    let lanes = if is_scalar_too || !rule.is_scalar() { 0 } else { rng.u16(2..4) };
    let mut generator = Generator { rng, fragment: Fragment::default(), scope: Vec::new(), lanes };
    let mut root = generator.plant(rule, widths);
    for _ in 0..generator.rng.u8(..3) {
        root = generator.random_user(root);
    }
    let mut printer = Printer::default();
    printer.fragment("f", &Fragment { root, ..generator.fragment }, &[]);
    printer.finish()
}

impl Generator {
    fn one_in(&mut self, n: u8) -> bool {
        self.rng.u8(..n) == 0
    }

    fn ty(&self, id: NodeId) -> ValueType {
        self.fragment.graph[id].ty
    }

    fn number(&mut self, ty: ValueType) -> u128 {
        if !ty.has_floats() {
            return generate::constant(&mut self.rng, ty.width);
        }
        let format = FloatFormat::of(ty.width);
        let edges =
            [0, 0, 1, format.nearest(1.0), format.nearest(2.5), format.infinity() - 1, format.infinity(), format.nan()];
        self.rng.choice(edges).unwrap() | if self.rng.bool() { format.sign() } else { 0 }
    }

    /// The constant with these lanes, but that one may become poison.
    fn constant(&mut self, mut lanes: Vec<Option<u128>>, ty: ValueType) -> NodeId {
        if ty.lanes > 0 && self.one_in(5) {
            lanes[self.rng.usize(..ty.count())] = None;
        }
        self.fragment.graph.lanes(&lanes, ty)
    }

    fn random_constant(&mut self, ty: ValueType) -> NodeId {
        let (first, is_splat) = (self.number(ty), self.rng.bool());
        let lanes = (0..ty.count()).map(|_| Some(if is_splat { first } else { self.number(ty) })).collect();
        self.constant(lanes, ty)
    }

    fn input(&mut self, ty: ValueType) -> NodeId {
        let definedness = if self.rng.bool() { Definedness::Defined } else { Definedness::MaybeUndef };
        let id = self.fragment.add_input(ty, definedness);
        let fact = match ty.has_floats() {
            true => Fact::Among(Classes::from_bits_truncate(self.rng.u16(..) & !self.rng.u16(..4)) | Classes::PNORM),
            false => Fact::Within(0, 1 + self.rng.u128(..bits::mask(ty.width))),
        };
        if self.one_in(3) {
            self.fragment.inputs.last_mut().unwrap().facts.push(fact);
        }
        self.scope.push(id);
        id
    }

    /// A value of `ty`: an old one, an input, or the result of up to `depth` operations that give facts or move lanes.
    fn operand(&mut self, ty: ValueType, depth: u8) -> NodeId {
        let old: Vec<NodeId> = self.scope.iter().copied().filter(|&id| self.ty(id) == ty).collect();
        match self.rng.choice(old) {
            Some(old) if self.one_in(4) => old,
            _ if depth == 0 || self.one_in(3) => self.input(ty),
            _ => {
                let related = self.related_types(ty);
                loop {
                    let op = self.operation_on(ty);
                    let types: Vec<ValueType> = (0..op.arity()).map(|_| self.rng.choice(related).unwrap()).collect();
                    if op.accepts(&types, ty) {
                        break self.random_instruction(op, &types, None, ty, depth - 1);
                    }
                }
            }
        }
    }

    /// Types from which some operation makes `ty`.
    fn related_types(&mut self, ty: ValueType) -> [ValueType; 8] {
        let other = if ty.has_floats() { ty.as_int() } else { ValueType::float(16).with_lanes(ty.lanes) };
        let whole = Some(ty.bits()).filter(|&bits| bits <= 64).map_or(ty, |bits| (bits as u8).into());
        let resized = ty.with_lanes(if ty.lanes == 0 { 2 } else { 0 });
        [ty, ty, ty.truths(), other, whole, resized, 32.into(), ValueType::int(32).with_lanes(ty.lanes)]
    }

    /// An operation that solvers decide quickly, and more often than not one that says something of `ty`.
    fn operation_on(&mut self, ty: ValueType) -> Op {
        let telling: &[Op] = match ty.has_floats() {
            true => &[Op::FAbs, Op::FNeg, Op::CopySign, Op::UiToFp, Op::FAdd, Op::Select, Op::Shuffle, Op::Insert],
            false => &[Op::And, Op::LShr, Op::UMin, Op::Or, Op::Select, Op::Shuffle, Op::Insert, Op::Bitcast],
        };
        let is_quick = |op: &&Op| {
            op.family() != Family::X86 && !op.is_nonlinear() && !matches!(op, Op::Phi | Op::Fma | Op::FMulAdd)
        };
        let all: Vec<Op> = Op::ALL.iter().filter(is_quick).copied().collect();
        let pool = if self.rng.bool() { telling } else { &all };
        pool[self.rng.usize(..pool.len())]
    }

    fn random_instruction(
        &mut self,
        op: Op,
        types: &[ValueType],
        first: Option<NodeId>,
        ty: ValueType,
        depth: u8,
    ) -> NodeId {
        let operand = |(slot, &arg): (usize, &ValueType)| match (op.shape(), slot) {
            (_, 0) => first.unwrap_or_else(|| self.operand(arg, depth)),
            (Shape::Shuffle, 2) => {
                let picks = (0..arg.count()).map(|_| Some(self.rng.u128(..2 * types[0].count() as u128))).collect();
                self.constant(picks, arg)
            }
            (Shape::ClassTest, _) => {
                self.fragment.graph.constant(self.rng.u128(..=u128::from(Classes::all().bits())), arg)
            }
            (Shape::Extract, _) | (Shape::Insert, 2) if !self.one_in(4) => {
                self.fragment.graph.constant(self.rng.u128(..2), arg)
            }
            _ if self.rng.bool() => self.random_constant(arg),
            _ => self.operand(arg, depth),
        };
        let args: Vec<NodeId> = types.iter().enumerate().map(operand).collect();
        self.instruction(op, Flags::empty(), &args, ty)
    }

    /// Adds `op` with at least `flags`.
    fn instruction(&mut self, op: Op, mut flags: Flags, args: &[NodeId], ty: ValueType) -> NodeId {
        if self.one_in(3) {
            flags |= Flags::from_bits_truncate(self.rng.u16(..)) & op.flags_at(ty);
        }
        let id = self.fragment.graph.push(Node::new(op, flags, args, ty));
        self.scope.push(id);
        if self.one_in(8) {
            self.fragment.shared.push(id);
        }
        id
    }

    fn random_user(&mut self, value: NodeId) -> NodeId {
        let (own, related) = (self.ty(value), self.related_types(self.ty(value)));
        loop {
            let (op, ty) = (self.operation_on(own), self.rng.choice(related).unwrap());
            let types: Vec<ValueType> =
                (0..op.arity()).map(|slot| if slot == 0 { own } else { self.rng.choice(related).unwrap() }).collect();
            if op.accepts(&types, ty) {
                break self.random_instruction(op, &types, Some(value), ty, 0);
            }
        }
    }

    /// The node of each term of `rule` with some symbolic constants that, with luck, meet its conditions.
    fn draw(&mut self, rule: &Rule, widths: &Widths) -> Vec<Node> {
        let mut draws = if self.one_in(10) { DRAWS } else { 0 };
        loop {
            let drawn: Vec<u128> = rule.nodes().map(|term| self.number(term.type_at(widths))).collect();
            let (instance, nodes) = rule.specialize(widths, |id| rule[id].symbol().map(|_| drawn[id.index()]));
            draws += 1;
            if draws > DRAWS || instance.fragment.conditions.is_empty() {
                break nodes.iter().map(|&id| instance.fragment.graph[id]).collect();
            }
        }
    }

    fn plant(&mut self, rule: &Rule, widths: &Widths) -> NodeId {
        let count = if self.rng.bool() { 1 } else { self.lanes.max(1) };
        let draws: Vec<Vec<Node>> = (0..count).map(|_| self.draw(rule, widths)).collect();
        let (dependence, is_scalar) = (rule.dependence(), rule.scalar_operands().unwrap());
        let is_value = |id: NodeId| dependence[id.index()] == Dependence::Values;
        let assumed: Vec<NodeId> =
            rule.conditions.iter().copied().filter(|&id| is_value(id) && self.rng.bool()).collect();
        let needed = rule.reachable_through(assumed.iter().copied().chain([rule.pattern]), is_value);
        let mut nodes = vec![NodeId(0); needed.len()];
        for (id, term) in rule.iter().filter(|(id, _)| needed[id.index()]) {
            let (at, own) = (id.index(), term.type_at(widths));
            let ty = if is_scalar[at] || own.lanes > 0 { own } else { own.with_lanes(self.lanes) };
            nodes[at] = match term.op() {
                _ if !is_value(id) => {
                    let lane = |lane: usize| match draws[lane % draws.len()][at].kind {
                        NodeKind::Vector(lanes) => lanes[lane],
                        _ => draws[lane % draws.len()][at].constant(),
                    };
                    self.constant((0..ty.count()).map(lane).collect(), ty)
                }
                Some(op) => {
                    let args: Vec<NodeId> = term.args().iter().map(|arg| nodes[arg.index()]).collect();
                    let flags = if self.one_in(8) { Flags::empty() } else { term.flags() };
                    self.instruction(op, flags, &args, ty)
                }
                None => self.operand(ty, 2),
            };
        }
        self.fragment.conditions.extend(assumed.iter().map(|id| nodes[id.index()]));
        nodes[rule.pattern.index()]
    }
}
