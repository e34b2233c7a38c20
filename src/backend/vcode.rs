//! Machine code over virtual registers, in SSA form: what selection makes and the allocator reads.

use std::ops::Range;

use cranelift_entity::{PrimaryMap, SecondaryMap};
use iced_x86::Register;
use regalloc2::{Block, Inst, InstRange, Operand, PReg, PRegSet, RegClass, VReg};
use smallvec::SmallVec;

use crate::x86::code::{Exit, Label, MachineInst, RegSet};

/// The allocator's name for `register`.
pub fn preg(register: Register) -> PReg {
    PReg::new(register.number(), if register.is_xmm() { RegClass::Float } else { RegClass::Int })
}

/// A part of the stack frame. Where it lies is known once registers are allocated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Area {
    /// The function's stack object with this index.
    Object(u32),
    /// The arguments that the caller passed on the stack.
    Incoming,
    /// The arguments of the next call.
    Outgoing,
    /// What lies just above those: the newest object of variable size.
    Dynamic,
}

/// Where in an instruction an operand's register goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Slot {
    /// The operand with this index, at the size of the register that is there now.
    Operand(u8),
    /// The first two operands.
    Both,
    Base,
    Index,
    /// Nowhere: the register is fixed, or is the same as another operand's.
    Implied,
}

/// What a [`VInst`] becomes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Machine,
    /// No code: it defines parameters or undefined values.
    Marker,
    /// A [`Transfer`]. Its operands are the source and the destination.
    Transfer,
    /// The end of a block that has successors.
    Branch,
    /// The end of any other.
    Exit,
}

/// What a [`Transfer`] is for. Those that go in one place run in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Motion {
    /// Out of the fixed register that the last instruction wrote.
    Receive,
    /// To a value that may be in a spill slot.
    Store,
    /// From such a value.
    Load,
    /// Into a fixed register for the next instruction, or into an argument of the next block.
    Pass,
}

/// A copy that is added for the allocator's sake.
pub struct Transfer {
    /// The instruction that it goes before.
    pub before: Inst,
    pub motion: Motion,
    pub from: VReg,
    pub to: VReg,
}

/// An instruction whose registers are placeholders.
#[derive(Clone, Debug)]
pub struct VInst {
    pub machine: MachineInst,
    pub form: Form,
    /// The part of the frame that its memory operand's displacement is relative to.
    pub area: Option<Area>,
    /// Its entries in [`VCode::operands`] and [`VCode::slots`].
    pub operands: Range<u32>,
    /// The registers that it overwrites, besides those that it defines.
    pub clobbers: u32,
}

/// A block of [`VInst`]s.
#[derive(Clone, Debug)]
pub struct VBlock {
    /// Its instructions up to those that leave it, last first, as selection made them.
    pub body: Range<u32>,
    /// Its last instructions, in order.
    pub tail: Range<u32>,
    pub params: SmallVec<VReg, 2>,
    /// If it ends in a jump, the values for the parameters of the target.
    pub args: SmallVec<VReg, 2>,
    pub exit: Exit,
    pub frequency: f32,
    /// The probability that a branch goes to its first target.
    pub taken: f32,
}

impl VBlock {
    pub fn new(frequency: f32) -> VBlock {
        let (params, args) = Default::default();
        VBlock { body: 0..0, tail: 0..0, params, args, exit: Exit::Unreachable, frequency, taken: 0.5 }
    }
}

/// The size and alignment of a stack object.
#[derive(Clone, Copy, Debug)]
pub struct StackObject {
    pub size: u64,
    pub align: u32,
}

/// What a function needs of its stack frame, spill slots aside.
#[derive(Clone, Debug, Default)]
pub struct FrameNeeds {
    pub objects: Vec<StackObject>,
    pub outgoing_bytes: u64,
    pub makes_calls: bool,
    /// Whether it asks for a frame pointer.
    pub has_pointer: bool,
    /// Whether its stack pointer moves while it runs.
    pub is_dynamic: bool,
    /// Whether it must touch each page of the frame in turn.
    pub is_probed: bool,
    /// Whether it may keep nothing below the stack pointer.
    pub shuns_red_zone: bool,
}

impl FrameNeeds {
    /// Whether `rbp` is the frame pointer, and so not the allocator's.
    pub fn keeps_pointer(&self) -> bool {
        self.has_pointer || self.is_dynamic
    }
}

/// The read-only data and the addressable blocks of a function.
#[derive(Clone, Debug, Default)]
pub struct Pools {
    /// Each constant's bits and its size in bytes.
    pub constants: Vec<(u128, u8)>,
    pub tables: Vec<Vec<Label>>,
    /// The block that the address of each block of the source leads to.
    pub addressed: Vec<(crate::ir::Block, Label)>,
}

/// A function's machine code before allocation.
#[derive(Default)]
pub struct VCode {
    pub insts: Vec<VInst>,
    pub operands: Vec<Operand>,
    pub slots: Vec<Slot>,
    pub blocks: PrimaryMap<Label, VBlock>,
    pub vreg_count: usize,
    pub frame: FrameNeeds,
    pub pools: Pools,
    /// The reachable blocks in the allocator's order.
    pub order: Vec<Label>,
    /// The instructions of those blocks, as indices into `insts`.
    sequence: Vec<u32>,
    starts: Vec<u32>,
    successors: Vec<SmallVec<Block, 2>>,
    predecessors: Vec<SmallVec<Block, 2>>,
}

impl VCode {
    pub fn fresh(&mut self, class: RegClass) -> VReg {
        self.vreg_count += 1;
        VReg::new(self.vreg_count - 1, class)
    }

    /// Makes an operand of `inst` name `vreg`.
    pub fn rename(&mut self, inst: Inst, operand: u32, vreg: VReg) {
        let index = self.inst(inst).operands.start + operand;
        let operand = &mut self.operands[index as usize];
        *operand = Operand::new(vreg, operand.constraint(), operand.kind(), operand.pos());
    }

    /// Makes an argument of `block` a new register, and gives the copy that must define it.
    pub fn copy_argument(&mut self, block: Block, index: usize, motion: Motion) -> Transfer {
        let from = self.block(block).args[index];
        let to = self.fresh(from.class());
        self.blocks[self.order[block.index()]].args[index] = to;
        Transfer { before: Inst(self.starts[block.index() + 1] - 1), motion, from, to }
    }

    /// Adds `transfers` to sealed code.
    pub fn insert(&mut self, mut transfers: Vec<Transfer>) {
        let mut sequence = Vec::with_capacity(self.sequence.len() + transfers.len());
        transfers.sort_by_key(|transfer| (transfer.before, transfer.motion));
        for start in &mut self.starts {
            *start += transfers.partition_point(|transfer| transfer.before.0 < *start) as u32;
        }
        let mut copied = 0;
        for Transfer { before, motion, from, to } in transfers {
            sequence.extend(&self.sequence[std::mem::replace(&mut copied, before.index())..before.index()]);
            sequence.push(self.insts.len() as u32);
            let (start, machine) = (self.operands.len() as u32, iced_x86::Instruction::default().into());
            self.operands.extend(match motion {
                Motion::Store => [Operand::reg_use(from), Operand::any_def(to)],
                Motion::Load => [Operand::any_use(from), Operand::reg_def(to)],
                Motion::Receive | Motion::Pass => [Operand::reg_use(from), Operand::reg_def(to)],
            });
            self.slots.extend([Slot::Implied; 2]);
            self.insts.push(VInst {
                machine,
                form: Form::Transfer,
                area: None,
                operands: start..start + 2,
                clobbers: 0,
            });
        }
        sequence.extend(&self.sequence[copied..]);
        self.sequence = sequence;
    }

    /// An exit without operands, which any number of blocks can share.
    pub fn bare_exit(&mut self) -> Range<u32> {
        let machine = iced_x86::Instruction::default().into();
        self.insts.push(VInst { machine, form: Form::Branch, area: None, operands: 0..0, clobbers: 0 });
        self.insts.len() as u32 - 1..self.insts.len() as u32
    }

    /// Drops the blocks of `order` that nothing reaches, splits critical edges, and numbers what is left.
    /// Each block of `order` must come after one of its predecessors.
    pub fn seal(&mut self, order: impl Iterator<Item = Label>) {
        let mut entries = SecondaryMap::<Label, u32>::with_capacity(self.blocks.len());
        let mut reachable = Vec::with_capacity(self.blocks.len());
        for label in order {
            if reachable.is_empty() || entries[label] > 0 {
                reachable.push(label);
                self.blocks[label].exit.successors().iter().for_each(|&next| entries[next] += 1);
            }
        }
        let tail = self.bare_exit();
        for label in reachable {
            self.order.push(label);
            let VBlock { exit: Exit::Branch(condition, mut targets), frequency, taken, .. } = self.blocks[label] else {
                continue;
            };
            for (target, share) in targets.iter_mut().zip([taken, 1.0 - taken]).filter(|(next, _)| entries[**next] > 1)
            {
                let edge = VBlock { tail: tail.clone(), exit: Exit::Jump(*target), ..VBlock::new(frequency * share) };
                *target = self.blocks.push(edge);
                self.order.push(*target);
            }
            self.blocks[label].exit = Exit::Branch(condition, targets);
        }
        let mut numbers = SecondaryMap::<Label, u32>::with_capacity(self.blocks.len());
        self.order.iter().enumerate().for_each(|(number, &label)| numbers[label] = number as u32);
        self.predecessors.resize(self.order.len(), SmallVec::new());
        for (number, &label) in self.order.iter().enumerate() {
            let block = &self.blocks[label];
            self.starts.push(self.sequence.len() as u32);
            self.sequence.extend(block.body.clone().rev().chain(block.tail.clone()));
            self.successors.push(block.exit.successors().iter().map(|&next| Block(numbers[next])).collect());
            self.successors[number].iter().for_each(|next| self.predecessors[next.index()].push(Block::new(number)));
        }
        self.starts.push(self.sequence.len() as u32);
    }

    /// The instruction that the allocator calls `inst`.
    pub fn inst(&self, inst: Inst) -> &VInst {
        &self.insts[self.sequence[inst.index()] as usize]
    }

    /// Whether `inst` overwrites the caller-saved registers.
    pub fn is_call(&self, inst: Inst) -> bool {
        self.inst(inst).clobbers != 0
    }

    /// The block that the allocator calls `block`.
    pub fn block(&self, block: Block) -> &VBlock {
        &self.blocks[self.order[block.index()]]
    }

    /// Where each operand of `inst` goes.
    pub fn slots(&self, inst: &VInst) -> &[Slot] {
        &self.slots[inst.operands.start as usize..inst.operands.end as usize]
    }
}

impl regalloc2::Function for VCode {
    fn num_insts(&self) -> usize {
        self.sequence.len()
    }

    fn num_blocks(&self) -> usize {
        self.order.len()
    }

    fn entry_block(&self) -> Block {
        Block(0)
    }

    fn block_insns(&self, block: Block) -> InstRange {
        InstRange::new(Inst(self.starts[block.index()]), Inst(self.starts[block.index() + 1]))
    }

    fn block_succs(&self, block: Block) -> &[Block] {
        &self.successors[block.index()]
    }

    fn block_preds(&self, block: Block) -> &[Block] {
        &self.predecessors[block.index()]
    }

    fn block_params(&self, block: Block) -> &[VReg] {
        &self.block(block).params
    }

    fn is_ret(&self, inst: Inst) -> bool {
        self.inst(inst).form == Form::Exit
    }

    fn is_branch(&self, inst: Inst) -> bool {
        self.inst(inst).form == Form::Branch
    }

    fn branch_blockparams(&self, block: Block, _: Inst, _: usize) -> &[VReg] {
        &self.block(block).args
    }

    fn inst_operands(&self, inst: Inst) -> &[Operand] {
        let operands = &self.inst(inst).operands;
        &self.operands[operands.start as usize..operands.end as usize]
    }

    fn inst_clobbers(&self, inst: Inst) -> PRegSet {
        match self.inst(inst).clobbers {
            0 => PRegSet::empty(),
            clobbers => RegSet(clobbers.into()).registers().map(preg).collect(),
        }
    }

    fn num_vregs(&self) -> usize {
        self.vreg_count
    }

    fn spillslot_size(&self, class: RegClass) -> usize {
        if class == RegClass::Int { 1 } else { 2 }
    }

    fn is_block_cold(&self, block: Block) -> bool {
        self.block(block).frequency < 0.01
    }
}
