//! Machine code as the rules see it, wherever it came from, and its liveness.

use iced_x86::{FlowControl, Instruction, InstructionInfoFactory, Mnemonic, OpKind};
use smallvec::SmallVec;

use super::encoding::is_rewritable;
use super::parts::{Effects, Parts};
use crate::x86::semantics::{Inst, Operand, Part, Reg};

/// What may happen to an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Freedom {
    /// It stays, and nothing moves past it.
    Barrier,
    /// It stays, but independent instructions may move past it.
    Fixed,
    /// It may be rewritten.
    Free,
}

/// What keeps an instruction in order with others, besides registers and flags.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Memory {
    /// Nothing.
    None,
    /// It accesses memory, which may be volatile, or it may trap.
    Visible,
    /// It accesses a spill slot, which only other such instructions can see.
    Spill,
}

/// The mnemonic of an instruction, and the kind and width of each operand: a first test of whether a rule can match.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Outline {
    pub mnemonic: Mnemonic,
    pub operands: u16,
}

impl Outline {
    pub fn of<C: Copy>(inst: &Inst<C>) -> Outline {
        let kind = |operand: &Operand<C>| match *operand {
            Operand::None => 0,
            Operand::Imm(_) => 1,
            Operand::Reg(reg) => 2 + reg.part as u16,
            Operand::Mem(width, _) => 4 + width.ilog2() as u16,
        };
        Outline {
            mnemonic: inst.mnemonic,
            operands: inst.operands.iter().fold(0, |all, operand| all << 4 | kind(operand)),
        }
    }
}

/// An instruction, or something between instructions that they must not move past.
#[derive(Clone, Copy, Debug)]
pub struct Item {
    /// The instruction; invalid if it is none.
    pub instruction: Instruction,
    /// Its outline, if it is free.
    pub outline: Outline,
    /// What it does to registers and flags.
    pub effects: Effects,
    /// What may happen to it.
    pub freedom: Freedom,
    /// What else it touches.
    pub memory: Memory,
    /// The reader's number for the symbolic part of its address. Equal numbers mean equal values.
    pub symbol: Option<u32>,
    /// The reader's number for the instruction that it is, or in whose place it stands.
    pub origin: u32,
    /// Whether a rule made it.
    pub rewritten: bool,
}

impl Item {
    /// Something that is no instruction.
    pub fn barrier(effects: Effects, origin: u32) -> Item {
        let (instruction, freedom, memory) = (Instruction::default(), Freedom::Barrier, Memory::None);
        Item {
            instruction,
            outline: Outline::default(),
            effects,
            freedom,
            memory,
            symbol: None,
            origin,
            rewritten: false,
        }
    }

    /// `instruction`, as free as its kind allows. One of an unusual kind is taken to read everything.
    pub fn new(instruction: Instruction, origin: u32, factory: &mut InstructionInfoFactory) -> Item {
        use Mnemonic::{Cdq, Cqo, Div, Endbr64, Idiv, Imul, Lea, Leave, Mul, Nop, Pop, Push};
        let mnemonic = instruction.mnemonic();
        let operands = || 0..instruction.op_count();
        let accesses = mnemonic != Lea && operands().any(|slot| instruction.op_kind(slot) == OpKind::Memory);
        let is_vector =
            |slot| instruction.op_kind(slot) == OpKind::Register && instruction.op_register(slot).is_vector_register();
        let inst = Inst::of(&instruction);
        let (freedom, memory) = match &inst {
            Some(inst) if is_rewritable(inst) => (Freedom::Free, if accesses { Memory::Visible } else { Memory::None }),
            Some(_) if matches!(mnemonic, Cdq | Cqo | Mul | Imul | Div | Idiv) => (Freedom::Fixed, Memory::Visible),
            _ if operands().any(is_vector) => (Freedom::Fixed, Memory::Visible),
            _ if matches!(mnemonic, Push | Pop | Leave | Nop | Endbr64)
                || instruction.flow_control() == FlowControl::UnconditionalBranch =>
            {
                (Freedom::Barrier, Memory::None)
            }
            _ => return Item { instruction, ..Item::barrier(Effects::UNKNOWN, origin) },
        };
        let effects = Effects::of(&instruction, factory);
        // A signal handler overwrites what lies far below the stack pointer, and unwinders read it.
        let freedom = if effects.writes.meets(Parts::register(Reg::STACK)) { Freedom::Barrier } else { freedom };
        let outline = inst.as_ref().map(Outline::of).unwrap_or_default();
        Item { instruction, outline, effects, freedom, memory, symbol: None, origin, rewritten: false }
    }

    /// Takes away any freedom beyond `most`.
    pub fn restrict(&mut self, most: Freedom) {
        self.freedom = self.freedom.min(most);
    }

    /// The pieces of its destination that it clears, whatever its inputs.
    pub fn zeros(&self) -> Parts {
        let instruction = &self.instruction;
        let to = Reg::of(instruction.op0_register()).filter(|_| instruction.op0_kind() == OpKind::Register);
        let Some(to) = to.filter(|to| self.freedom == Freedom::Free && to.part >= Part::Dword) else {
            return Parts::NONE;
        };
        let kept = match instruction.mnemonic() {
            Mnemonic::Movzx => match self.inst().map(|inst| inst.width(1)) {
                Some(8) => Part::Byte,
                _ => Part::Word,
            },
            // An older processor runs these as `bsf` and `bsr`, which can leave their destination alone.
            Mnemonic::Tzcnt | Mnemonic::Lzcnt => Part::Qword,
            _ => to.part,
        };
        (self.effects.writes & Parts::register(to.number)) - Parts::of(Reg { part: kept, ..to })
    }

    /// The instruction, if it is free.
    pub fn inst(&self) -> Option<Inst<i64>> {
        let mut inst = Inst::of(&self.instruction).filter(|_| self.freedom == Freedom::Free)?;
        for operand in &mut inst.operands {
            if let Operand::Mem(_, address) = operand {
                if address.symbol.is_some() && self.symbol.is_none() {
                    return None;
                }
                address.symbol = self.symbol;
            }
        }
        Some(inst)
    }
}

/// Items that are entered only at the first. Only the last may jump.
#[derive(Clone, Debug, Default)]
pub struct Block {
    /// The items, in order.
    pub items: Vec<Item>,
    /// The blocks that can run next.
    pub successors: SmallVec<u32, 2>,
    /// What anything else that can run next may read.
    pub escapes: Parts,
}

impl Block {
    /// The effects of all its items.
    pub fn effects(&self) -> Effects {
        self.items.iter().rfold(Effects::default(), |rest, item| item.effects.then(rest))
    }
}

/// For each of `blocks`, those that can run just before it.
pub fn predecessors(blocks: &[Block]) -> Vec<SmallVec<u32, 4>> {
    let mut predecessors = vec![SmallVec::new(); blocks.len()];
    for (index, block) in (0..).zip(blocks) {
        block.successors.iter().for_each(|&next| predecessors[next as usize].push(index));
    }
    predecessors
}

/// What is live after each of `blocks`, whose [`Block::effects`] are `effects`.
pub fn liveness(blocks: &[Block], predecessors: &[SmallVec<u32, 4>], effects: &[Effects]) -> Vec<Parts> {
    let mut live: Vec<Parts> = blocks.iter().map(|block| block.escapes).collect();
    let mut pending: Vec<usize> = (0..blocks.len()).collect();
    while let Some(index) = pending.pop() {
        let before = effects[index].live_before(live[index]);
        for earlier in predecessors[index].iter().map(|&earlier| earlier as usize) {
            if before - live[earlier] != Parts::NONE {
                live[earlier] |= before;
                // The first sweep has yet to reach the blocks that are still at the bottom of the stack.
                if pending.get(earlier) != Some(&earlier) {
                    pending.push(earlier);
                }
            }
        }
    }
    live
}
