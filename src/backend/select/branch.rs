//! Terminators, and the edges that carry values to phis.

use iced_x86::{Code, ConditionCode, Register};
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::Selector;
use super::emit::{Arg, Size};
use crate::backend::vcode::{Form, VBlock};
use crate::ir::{Block, Constant, Kind, Op, Type, Value};
use crate::x86::code::{Exit, Label, Reference};

/// How deep in a tree of `and` and `or` a condition may lie and still get a branch of its own.
const MAX_SPLITS: u32 = 4;

/// Where a branch goes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Target {
    /// A successor in the source.
    Block(Block),
    /// More of the same terminator.
    Part(Label),
}

impl Selector<'_> {
    /// Selects the end of `block`. Gives the first instruction that this covers, and the blocks that it adds.
    pub fn terminator(&mut self, block: Block) -> (Value, Vec<Label>) {
        let function = self.function;
        let last = function.terminator(block).expect("a reachable block is not empty");
        let (args, successors) = (function.args(last), function.successors(block));
        let first_added = self.code.blocks.len() as u32;
        self.root = last;
        self.begin(self.labels[block]);
        if let Some(call) = function.prev(last)
            && let Some(result) = self.returned(block, last)
            && self.tail_call(call, result)
        {
            return (call, Vec::new());
        }
        match &function[last].kind {
            Kind::Jump => self.jump(successors[0]),
            Kind::Branch => {
                let taken = self.frequencies.probability(block, successors[0]);
                self.branch_on(args[0], [successors[0], successors[1]].map(Target::Block), taken, 0);
            }
            Kind::Switch(cases) => self.switch(block, args[0], cases),
            Kind::IndirectBranch => {
                if !self.code.pools.addressed.is_empty() {
                    self.refuse("more than one `indirectbr`");
                }
                let (mut seen, address) = (FxHashSet::default(), self.reg(args[0]));
                let share = self.frequency() / successors.len() as f32;
                let targets = successors.iter().filter(|&&next| seen.insert(next));
                self.code.pools.addressed = targets.map(|&next| (next, self.edge(next, share))).collect();
                let labels = self.code.pools.addressed.iter().map(|&(_, label)| label).collect();
                self.end(Exit::Indirect(Register::None, labels), &[Arg::Use(address, Size::Qword)]);
            }
            Kind::Return => self.ret(args),
            _ => self.end(Exit::Unreachable, &[]),
        }
        let mut edges: Vec<(Label, Block)> =
            std::mem::take(&mut self.edges).into_iter().map(|(to, label)| (label, to)).collect();
        edges.sort_unstable();
        let added = (first_added..self.code.blocks.len() as u32).map(Label::from_u32);
        let mut added: Vec<Label> =
            added.filter(|label| edges.binary_search_by_key(label, |edge| edge.0).is_err()).collect();
        // The parts were selected in an order in which each follows a predecessor.
        added.sort_unstable_by_key(|&label| self.code.blocks[label].tail.start);
        for (label, target) in edges {
            self.begin(label);
            self.jump(target);
            added.push(label);
        }
        (last, added)
    }

    /// What the function returns, if it does nothing else after `last`.
    fn returned(&self, block: Block, last: Value) -> Option<Option<Value>> {
        let function = self.function;
        match function[last].kind {
            Kind::Return => (function.args(last).len() <= 1).then(|| function.args(last).first().copied()),
            Kind::Jump => {
                let next = function.successors(block)[0];
                let end = function.insts(next).take(2).find(|&value| !matches!(function[value].kind, Kind::Phi(_)))?;
                let through_phi = |value| match function.block(value) == Some(next) {
                    true => self.facts.incoming(function, value, block),
                    false => value,
                };
                (function[end].kind == Kind::Return)
                    .then(|| self.returned(next, end))?
                    .map(|result| result.map(through_phi))
            }
            _ => None,
        }
    }

    /// The phis of `block` that something reads. At the end of a loop that is not known yet.
    pub fn live_phis(&self, block: Block) -> SmallVec<Value, 8> {
        let phis = self.function.insts(block).take_while(|&value| matches!(self.function[value].kind, Kind::Phi(_)));
        let is_live = |&phi: &Value| match self.facts.closes_cycle(block) {
            true => !self.function.uses(phi).is_empty(),
            false => self.demanded[phi],
        };
        phis.filter(is_live).collect()
    }

    pub fn frequency(&self) -> f32 {
        self.code.blocks[self.open.0].frequency
    }

    /// A machine block for more of the current terminator.
    pub fn part(&mut self) -> Label {
        self.code.blocks.push(VBlock::new(0.0))
    }

    pub fn begin(&mut self, label: Label) {
        self.open = (label, self.code.insts.len() as u32);
    }

    pub fn end(&mut self, exit: Exit, operands: &[Arg]) {
        self.emit(Code::INVALID, operands).form = if exit.successors().is_empty() { Form::Exit } else { Form::Branch };
        self.close(exit);
    }

    /// Ends the open block, whose last instruction has been emitted.
    pub fn close(&mut self, exit: Exit) {
        let block = &mut self.code.blocks[self.open.0];
        (block.tail, block.exit) = (self.open.1..self.code.insts.len() as u32, exit);
    }

    pub fn jump(&mut self, target: Block) {
        let from = self.function.block(self.root).expect("a terminator is in a block");
        for phi in self.live_phis(target) {
            let arg = self.handed_on(self.facts.incoming(self.function, phi, from));
            self.code.blocks[self.open.0].args.push(arg);
        }
        self.end(Exit::Jump(self.labels[target]), &[]);
    }

    /// The machine block on the edge to `target`, which runs `frequency` times more for this use.
    pub fn edge(&mut self, target: Block, frequency: f32) -> Label {
        let label = *self.edges.entry(target).or_insert_with(|| self.code.blocks.push(VBlock::new(0.0)));
        self.code.blocks[label].frequency += frequency;
        label
    }

    /// Ends the open block with a branch on the flags.
    pub fn branch(&mut self, condition: ConditionCode, targets: [Target; 2], taken: f32) {
        let flows = [self.frequency() * taken, self.frequency() * (1.0 - taken)];
        let labels = [0, 1].map(|side| match targets[side] {
            Target::Block(block) if self.live_phis(block).is_empty() => self.labels[block],
            Target::Block(block) => self.edge(block, flows[side]),
            Target::Part(label) => {
                self.code.blocks[label].frequency += flows[side];
                label
            }
        });
        self.code.blocks[self.open.0].taken = taken;
        self.end(Exit::Branch(condition, labels), &[]);
    }

    /// The two operands of a logical `and` (true) or `or` (false).
    fn junction(&self, value: Value) -> Option<(bool, Value, Value)> {
        match (&self.function[value].kind, self.function.args(value)) {
            _ if self.function[value].ty != Type::Int(1) || !self.is_absorbable(value) => None,
            (Kind::Op(op @ (Op::And | Op::Or), _), &[first, second]) => Some((*op == Op::And, first, second)),
            (Kind::Op(Op::Select, _), &[first, second, no]) if self.bits(no) == Some(0) => Some((true, first, second)),
            (Kind::Op(Op::Select, _), &[first, yes, second]) if self.bits(yes) == Some(1) => {
                Some((false, first, second))
            }
            _ => None,
        }
    }

    fn branch_on(&mut self, condition: Value, targets: [Target; 2], taken: f32, depth: u32) {
        let (core, inverted) = self.core(condition);
        let Some((both, first, second)) = self.junction(core).filter(|_| depth < MAX_SPLITS) else {
            let code = self.condition(condition);
            return self.branch(code, targets, taken);
        };
        let ([yes, no], taken) = if inverted { ([targets[1], targets[0]], 1.0 - taken) } else { (targets, taken) };
        let rest = self.part();
        // Each of the two tests is taken to decide the outcome equally often.
        let (early, taken) = match both {
            true => ([Target::Part(rest), no], taken.sqrt()),
            false => ([yes, Target::Part(rest)], 1.0 - (1.0 - taken).sqrt()),
        };
        self.branch_on(first, early, taken, depth + 1);
        self.begin(rest);
        self.branch_on(second, [yes, no], taken, depth + 1);
    }

    /// Points each block's address at the edge that the indirect branch takes to it. One that no branch can take
    /// only has to differ from null.
    pub fn resolve_addresses(&mut self) {
        if !self
            .function
            .values()
            .any(|value| matches!(self.function[value].kind, Kind::Const(Constant::BlockAddress(_))))
        {
            return;
        }
        let edges: rustc_hash::FxHashMap<Block, Label> = self.code.pools.addressed.iter().copied().collect();
        for inst in &mut self.code.insts {
            if let Some(Reference::Block(label)) = &mut inst.machine.reference {
                *label = edges.get(&Block::from_u32(label.as_u32())).copied().unwrap_or(Label::from_u32(0));
            }
        }
    }
}
