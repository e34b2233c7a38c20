//! What can be settled only once registers are known: empty blocks, liveness, and the shortest encodings.

use cranelift_entity::SecondaryMap;
use iced_x86::{Code, Instruction, OpKind, Register};
use smallvec::SmallVec;

use super::code::{Exit, Label, MachineBlock, MachineBlocks, MachineInst, Reference, RegSet, Role, sized_like};
use super::edges::{hoist_moves, merge_tails};
use super::vcode::Pools;

/// Tidies `blocks`, keeps in `order` those that are still needed, and fills in what is live out of each.
pub fn tidy(blocks: &mut MachineBlocks, order: &mut Vec<Label>, pools: &mut Pools, preserved: RegSet) {
    bypass_empty_blocks(blocks, order, pools);
    if merge_tails(blocks, order) {
        bypass_empty_blocks(blocks, order, pools);
    }
    let live_in = find_live_registers(blocks, order);
    if hoist_moves(blocks, order, &live_in) {
        bypass_empty_blocks(blocks, order, pools);
    }
    for &label in order.iter() {
        let block = &mut blocks[label];
        block.live_out |= preserved;
        shorten(block);
    }
}

fn bypass_empty_blocks(blocks: &mut MachineBlocks, order: &mut Vec<Label>, pools: &mut Pools) {
    let mut destinations = SecondaryMap::<Label, Option<Label>>::with_capacity(blocks.len());
    // An edge back in the order may see its target before that is bypassed too, so an empty loop keeps one block.
    for &label in order[1..].iter().rev() {
        if let (Exit::Jump(target), []) = (&blocks[label].exit, &blocks[label].insts[..]) {
            destinations[label] = Some(destinations[*target].unwrap_or(*target)).filter(|&end| end != label);
        }
    }
    let follow = |label: &mut Label| {
        *label = std::iter::successors(Some(*label), |&at| destinations[at]).last().unwrap_or(*label)
    };
    pools.tables.iter_mut().flatten().for_each(follow);
    pools.addressed.iter_mut().for_each(|(_, label)| follow(label));
    order.retain(|&label| {
        let block = &mut blocks[label];
        block.exit.successors_mut().iter_mut().for_each(follow);
        match block.exit {
            _ if destinations[label].is_some() => block.exit = Exit::Unreachable,
            Exit::Branch(_, [first, second]) if first == second => block.exit = Exit::Jump(first),
            _ => {}
        }
        for inst in block.insts.iter_mut().filter(|_| !pools.addressed.is_empty()) {
            if let Some(Reference::Block(label)) = &mut inst.reference {
                follow(label);
            }
        }
        destinations[label].is_none()
    });
}

/// What is live before `inst` if `after` is live after it. A pattern reads only flags that it has just set, so any
/// change to the flags ends their life.
fn live_before(inst: &MachineInst, after: RegSet) -> RegSet {
    let flags = |bits: u32| if bits == 0 { RegSet(0) } else { RegSet::FLAGS };
    (after - inst.writes - flags(inst.inst.rflags_modified())) | inst.reads | flags(inst.inst.rflags_read())
}

/// Fills in what is live out of each block, and gives what is live into each.
fn find_live_registers(blocks: &mut MachineBlocks, order: &[Label]) -> SecondaryMap<Label, RegSet> {
    let mut predecessors = SecondaryMap::<Label, SmallVec<[Label; 2]>>::with_capacity(blocks.len());
    let mut effects = SecondaryMap::<Label, (RegSet, RegSet)>::with_capacity(blocks.len());
    for &label in order {
        let block = &mut blocks[label];
        block.exit.successors().iter().for_each(|&next| predecessors[next].push(label));
        let combine = |(reads, writes), inst: &MachineInst| (reads | (inst.reads - writes), writes | inst.writes);
        effects[label] = block.insts.iter().fold((RegSet(0), RegSet(0)), combine);
        if matches!(block.exit, Exit::Branch(..)) {
            block.live_out |= RegSet::FLAGS;
        }
    }
    let (mut pending, mut needs) = (order.to_vec(), SecondaryMap::with_capacity(blocks.len()));
    while let Some(label) = pending.pop() {
        let (reads, writes) = effects[label];
        let live_in = reads | (blocks[label].live_out - writes - RegSet::FLAGS);
        needs[label] = live_in;
        for &from in &predecessors[label] {
            if live_in - blocks[from].live_out != RegSet(0) {
                blocks[from].live_out |= live_in;
                pending.push(from);
            }
        }
    }
    needs
}

/// Where the flags are dead, uses the shorter instructions that overwrite them.
fn shorten(block: &mut MachineBlock) {
    let mut live = block.live_out;
    for machine in block.insts.iter_mut().rev() {
        let flags_are_dead = !live.meets(RegSet::FLAGS);
        live = live_before(machine, live);
        if flags_are_dead
            && machine.role == Role::Plain
            && let Some(shorter) = flag_writing_form(&machine.inst)
        {
            machine.inst = shorter;
        }
    }
}

fn flag_writing_form(inst: &Instruction) -> Option<Instruction> {
    let to = (inst.op0_kind() == OpKind::Register).then(|| inst.op0_register())?;
    let pick = |dword, qword| if to.is_gpr64() { qword } else { dword };
    match inst.code() {
        Code::Mov_r32_imm32 if inst.immediate32() == 0 => Instruction::with2(Code::Xor_rm32_r32, to, to).ok(),
        Code::Lea_r32_m | Code::Lea_r64_m if inst.memory_index_scale() == 1 => {
            let (base, index) = (inst.memory_base(), inst.memory_index());
            let other = [(base, index), (index, base)].into_iter().find(|(own, _)| *own == to.full_register())?.1;
            match (other, inst.memory_displacement64() as i32) {
                (Register::None, 0) => None,
                (Register::None, 1) => Instruction::with1(pick(Code::Inc_rm32, Code::Inc_rm64), to).ok(),
                (Register::None, -1) => Instruction::with1(pick(Code::Dec_rm32, Code::Dec_rm64), to).ok(),
                (Register::None, step @ -128..128) => {
                    Instruction::with2(pick(Code::Add_rm32_imm8, Code::Add_rm64_imm8), to, step).ok()
                }
                (Register::None, step) => {
                    Instruction::with2(pick(Code::Add_rm32_imm32, Code::Add_rm64_imm32), to, step).ok()
                }
                (_, 0) => {
                    Instruction::with2(pick(Code::Add_rm32_r32, Code::Add_rm64_r64), to, sized_like(to, other.number()))
                        .ok()
                }
                _ => None,
            }
        }
        _ => None,
    }
}
