//! Symbolic registers, flags and memory.

use iced_x86::{ConditionCode, Register};
use smallvec::SmallVec;

use super::{Address, Inst, Operand, Part, Reg};
use crate::ir::{Definedness, Flags, Fragment, Node, NodeId, NodeKind, Op, Shape, Width, bits};
use crate::semantics::{Outcome, fold};

/// A status flag. The order is that of iced's `RflagsBits`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[expect(missing_docs, reason = "the names are the manuals'")]
pub enum Flag {
    Overflow,
    Sign,
    Zero,
    Adjust,
    Carry,
    Parity,
}

impl Flag {
    /// Every flag.
    pub const ALL: [Flag; 6] = [Flag::Overflow, Flag::Sign, Flag::Zero, Flag::Adjust, Flag::Carry, Flag::Parity];

    /// Its usual abbreviation.
    pub const fn name(self) -> &'static str {
        ["OF", "SF", "ZF", "AF", "CF", "PF"][self as usize]
    }
}

/// What an input of a [`Machine`]'s fragment stands for. All but flags have 64 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Source {
    /// A register at the start.
    Register(u8),
    /// A flag at the start.
    Flag(Flag),
    /// What the access with this index loads. It owes nothing to earlier stores, since memory may be a device.
    Load(u8),
    /// An [`Address::symbol`].
    Symbol(u32),
    /// A symbolic constant.
    Constant(u8),
}

/// A load or a store.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Access {
    /// Where.
    pub address: NodeId,
    /// How many bits.
    pub width: Width,
    /// The value, if it is a store.
    pub stored: Option<NodeId>,
}

/// What the instructions so far have done.
#[derive(Clone, Debug, Default)]
pub struct State {
    /// Each register that was written: all 64 bits.
    pub registers: [Option<NodeId>; 16],
    /// Each flag that was written.
    pub flags: [Option<NodeId>; 6],
    /// The accesses to memory, in order.
    pub accesses: Vec<Access>,
    /// Whether the last conditional jump is taken.
    pub taken: Option<NodeId>,
    /// `i1` nodes that are true where a division faults.
    pub faults: Vec<NodeId>,
    /// The value last written to the low part of each register, so that reading it back adds no node.
    written: [Option<NodeId>; 16],
}

/// An instruction that has no meaning here.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the instruction is not modelled")]
pub struct Unmodelled;

/// Runs instructions symbolically. Whatever is read before it is written becomes an input of the fragment.
#[derive(Clone, Debug, Default)]
pub struct Machine {
    /// Holds every value.
    pub fragment: Fragment,
    /// Take it to run other instructions from the same start.
    pub state: State,
    sources: Vec<(Source, NodeId)>,
}

impl Machine {
    /// A machine whose values join those of `fragment`.
    pub fn new(fragment: Fragment) -> Machine {
        Machine { fragment, ..Machine::default() }
    }

    /// The value of a general register. Panics on any other.
    pub fn get(&mut self, register: Register) -> NodeId {
        self.read_register(Reg::of(register).expect("a general register"))
    }

    /// Writes a general register, as an instruction would. Panics on any other.
    pub fn set(&mut self, register: Register, value: NodeId) {
        self.write_register(Reg::of(register).expect("a general register"), value);
    }

    /// The value of `flag`: poison where it is undefined.
    pub fn flag(&mut self, flag: Flag) -> NodeId {
        self.state.flags[flag as usize].unwrap_or_else(|| self.source(Source::Flag(flag)))
    }

    /// Whether the flags meet `condition`. An undefined flag reads as an arbitrary bit.
    pub fn condition(&mut self, condition: ConditionCode) -> NodeId {
        use ConditionCode as Cc;
        let (flag, or_zero) = match condition {
            Cc::None => return self.constant(1, 1),
            Cc::o | Cc::no => (Flag::Overflow, false),
            Cc::b | Cc::ae => (Flag::Carry, false),
            Cc::e | Cc::ne => (Flag::Zero, false),
            Cc::be | Cc::a => (Flag::Carry, true),
            Cc::s | Cc::ns | Cc::l | Cc::ge => (Flag::Sign, false),
            Cc::p | Cc::np => (Flag::Parity, false),
            Cc::le | Cc::g => (Flag::Sign, true),
        };
        let mut holds = self.read_flag(flag);
        if condition >= Cc::l {
            let overflow = self.read_flag(Flag::Overflow);
            holds = self.op(Op::Xor, &[holds, overflow]);
        }
        if or_zero {
            let zero = self.read_flag(Flag::Zero);
            holds = self.op(Op::Or, &[holds, zero]);
        }
        // Conditions come in pairs, of which the second is the negation of the first.
        if (condition as u32).is_multiple_of(2) { self.not(holds) } else { holds }
    }

    /// The input that stands for `source`.
    pub fn source(&mut self, source: Source) -> NodeId {
        if let Some(&(_, node)) = self.sources.iter().find(|(other, _)| *other == source) {
            return node;
        }
        let width = if matches!(source, Source::Flag(_)) { 1 } else { 64 };
        let node = self.fragment.add_input(width, Definedness::Defined);
        self.sources.push((source, node));
        node
    }

    /// The inputs that the machine has added, in order.
    pub fn sources(&self) -> &[(Source, NodeId)] {
        &self.sources
    }

    pub(super) fn read_flag(&mut self, flag: Flag) -> NodeId {
        let mut value = self.flag(flag);
        let graph = &self.fragment.graph;
        let needed = graph.reachable_through([value], |id| graph[id].op() != Some(Op::Freeze));
        if graph.iter().any(|(id, node)| needed[id.index()] && node.kind == NodeKind::Poison) {
            value = self.fragment.graph.apply(Op::Freeze, &[value]);
            self.state.flags[flag as usize] = Some(value);
        }
        value
    }

    pub(super) fn read_register(&mut self, Reg { number, part }: Reg) -> NodeId {
        let slot = usize::from(number);
        let mut whole = self.state.registers[slot].unwrap_or_else(|| self.source(Source::Register(number)));
        match self.state.written[slot] {
            _ if part == Part::HighByte => whole = self.op_by(Op::LShr, whole, 8),
            Some(low) if self.width(low) >= part.width() => whole = low,
            _ => {}
        }
        self.zext(whole, part.width())
    }

    pub(super) fn write_register(&mut self, Reg { number, part }: Reg, value: NodeId) {
        assert_eq!(self.width(value), part.width(), "the value must be as wide as the register");
        let mut whole = self.zext(value, 64);
        if part < Part::Dword {
            let shift = if part == Part::HighByte { 8 } else { 0 };
            let old = self.read_register(Reg { number, part: Part::Qword });
            let rest = self.op_by(Op::And, old, !(bits::mask(part.width()) << shift));
            let placed = self.op_by(Op::Shl, whole, shift);
            whole = self.op(Op::Or, &[rest, placed]);
        }
        self.state.registers[usize::from(number)] = Some(whole);
        self.state.written[usize::from(number)] = (part != Part::HighByte).then_some(value);
    }

    /// The value of operand `index`. Each call for a memory operand is one more load.
    pub(super) fn read(&mut self, inst: &Inst<NodeId>, index: usize) -> NodeId {
        match inst.operands[index] {
            Operand::Reg(reg) => self.read_register(reg),
            Operand::Imm(value) => self.zext(value, inst.width(index)),
            Operand::Mem(width, address) => {
                let (address, loaded) = (self.address(&address), Source::Load(self.state.accesses.len() as u8));
                self.state.accesses.push(Access { address, width, stored: None });
                let loaded = self.source(loaded);
                self.zext(loaded, width)
            }
            Operand::None => unreachable!("{:?} has no operand {index}", inst.mnemonic),
        }
    }

    /// Writes the first operand.
    pub(super) fn write(&mut self, inst: &Inst<NodeId>, value: NodeId) {
        match inst.operands[0] {
            Operand::Reg(reg) => self.write_register(reg, value),
            Operand::Mem(width, address) => {
                let address = self.address(&address);
                self.state.accesses.push(Access { address, width, stored: Some(value) });
            }
            Operand::None | Operand::Imm(_) => unreachable!("{:?} has no destination", inst.mnemonic),
        }
    }

    pub(super) fn address(&mut self, address: &Address<NodeId>) -> NodeId {
        let symbol = address.symbol.map(|symbol| self.source(Source::Symbol(symbol)));
        let base = address.base.map(|number| self.read_register(Reg { number, part: Part::Qword }));
        let index = address.index.map(|(number, scale)| {
            let index = self.read_register(Reg { number, part: Part::Qword });
            self.op_by(Op::Shl, index, scale.ilog2().into())
        });
        let terms = [symbol, base, index, address.displacement].into_iter().flatten();
        let sum = terms.reduce(|sum, term| self.op(Op::Add, &[sum, term]));
        sum.unwrap_or_else(|| self.constant(0, 64))
    }

    pub(super) fn width(&self, value: NodeId) -> Width {
        self.fragment.graph[value].width()
    }

    pub(super) fn constant(&mut self, value: u128, width: Width) -> NodeId {
        self.fragment.graph.constant(value, width)
    }

    pub(super) fn undefined(&mut self, width: Width) -> NodeId {
        self.fragment.graph.intern(Node::of(NodeKind::Poison, width))
    }

    /// The node of `op`. What constants decide is left out, so that a shift by an immediate is a plain shift.
    fn node(&mut self, op: Op, args: &[NodeId], width: Width) -> NodeId {
        let known = |index: usize| self.fragment.graph[args[index]].constant();
        match op {
            Op::Select if known(0).is_some() => return args[if known(0) == Some(1) { 1 } else { 2 }],
            Op::Add | Op::Or | Op::Shl | Op::LShr if known(1) == Some(0) => return args[0],
            Op::Xor if args[0] == args[1] => return self.constant(0, width),
            _ => {}
        }
        let values: Option<SmallVec<Outcome, 3>> = (0..args.len()).map(|at| known(at).map(Outcome::Value)).collect();
        let last = self.width(args[args.len() - 1]);
        match values.and_then(|values| fold(op, Flags::empty(), last, width, &values).value()) {
            Some(value) => self.constant(value, width),
            None => self.fragment.graph.intern(Node::new(op, Flags::empty(), args, width)),
        }
    }

    pub(super) fn op(&mut self, op: Op, args: &[NodeId]) -> NodeId {
        let width = if op.shape() == Shape::Predicate { 1 } else { self.width(args[args.len() - 1]) };
        self.node(op, args, width)
    }

    pub(super) fn op_by(&mut self, op: Op, left: NodeId, right: u128) -> NodeId {
        let right = self.constant(right, self.width(left));
        self.op(op, &[left, right])
    }

    pub(super) fn not(&mut self, value: NodeId) -> NodeId {
        self.op_by(Op::Xor, value, u128::MAX)
    }

    /// `value` at `width`: truncated, widened by `extend`, or as it is.
    pub(super) fn resize(&mut self, extend: Op, value: NodeId, width: Width) -> NodeId {
        match self.width(value) {
            from if from == width => value,
            from => self.node(if from < width { extend } else { Op::Trunc }, &[value], width),
        }
    }

    pub(super) fn zext(&mut self, value: NodeId, width: Width) -> NodeId {
        self.resize(Op::ZExt, value, width)
    }
}
