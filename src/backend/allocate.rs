//! Register allocation, and the machine code that comes of it.

use std::cell::RefCell;

use iced_x86::{Code, Instruction, OpKind, Register};
use regalloc2::checker::Checker;
use regalloc2::{
    Allocation, Block, Ctx, Edit, Function, InstOrEdit, MachineEnv, OperandKind, Output, PReg, PRegSet, RegClass,
    RegallocOptions,
};

use super::context::Failure;
use super::frame::Frame;
use super::vcode::{Form, Slot, VCode, VInst, preg};
use crate::x86::abi::{CALLEE_SAVED, CALLER_SAVED};
use crate::x86::code::{Exit, MachineBlock, MachineBlocks, MachineInst, RegSet, Role, sized_like};

thread_local! {
    /// The allocator's buffers, which one function leaves to the next.
    static BUFFERS: RefCell<Ctx> = RefCell::default();
}

fn environment(has_pointer: bool) -> MachineEnv {
    let scratch = |class| CALLER_SAVED.registers().map(preg).filter(|register| register.class() == class).collect();
    let saved = CALLEE_SAVED.into_iter().filter(|&register| !has_pointer || register != Register::RBP);
    MachineEnv {
        preferred_regs_by_class: [scratch(RegClass::Int), scratch(RegClass::Float), PRegSet::empty()],
        non_preferred_regs_by_class: [saved.map(preg).collect(), PRegSet::empty(), PRegSet::empty()],
        scratch_by_class: [None; 3],
        fixed_stack_slots: Vec::new(),
    }
}

/// Allocates registers. A block's `live_out` is left as what its exit reads.
/// With `verify`, regalloc2's checker proves that every operand finds its value.
pub fn allocate(code: &VCode, verify: bool) -> Result<(MachineBlocks, Frame), Failure> {
    let environment = environment(code.frame.keeps_pointer());
    let options = RegallocOptions { validate_ssa: verify, ..RegallocOptions::default() };
    BUFFERS.with_borrow_mut(|buffers| {
        let output = regalloc2::run_with_ctx(code, &environment, &options, buffers)
            .map_err(|error| Failure::Internal(format!("register allocation: {error}")))?;
        if verify {
            let mut checker = Checker::new(code, &environment);
            checker.prepare(output);
            checker.run().map_err(|errors| Failure::Internal(format!("the allocation is wrong: {errors:?}")))?;
        }
        let moved = output.edits.iter().map(|(_, Edit::Move { to, .. })| to);
        let used = output.allocs.iter().chain(moved).filter_map(|place| place.as_reg());
        let used = used.fold(RegSet(0), |all, register| all | set_of(register));
        let frame = Frame::new(&code.frame, &slot_uses(code, output), used);
        let frame = frame.ok_or(Failure::Unsupported("a stack frame of 2 GiB or more".into()))?;
        Ok((apply(code, output, &frame), frame))
    })
}

/// For each spill slot, how many instructions name it, and its size in bytes.
fn slot_uses(code: &VCode, output: &Output) -> Vec<(u32, u32)> {
    let mut slots = vec![(0, 0); output.num_spillslots];
    let mut count = |place: Allocation, class| {
        if let Some(slot) = place.as_stack() {
            let (uses, bytes) = &mut slots[slot.index()];
            (*uses, *bytes) = (*uses + 1, (*bytes).max(8 * code.spillslot_size(class) as u32));
        }
    };
    for &(_, Edit::Move { from, to }) in &output.edits {
        let class = from.as_reg().or(to.as_reg()).map_or(RegClass::Int, PReg::class);
        [from, to].into_iter().for_each(|place| count(place, class));
    }
    for inst in (0..code.num_insts()).map(regalloc2::Inst::new).take_while(|_| output.num_spillslots > 0) {
        let places = code.inst_operands(inst).iter().zip(output.inst_allocs(inst));
        places.for_each(|(operand, &place)| count(place, operand.class()));
    }
    slots
}

fn set_of(register: PReg) -> RegSet {
    RegSet(1 << (register.hw_enc() + if register.class() == RegClass::Int { 0 } else { 16 }))
}

fn apply(code: &VCode, output: &Output, frame: &Frame) -> MachineBlocks {
    let unreached =
        MachineBlock { insts: Vec::new(), exit: Exit::Unreachable, live_out: RegSet(0), frequency: 0.0, taken: 0.5 };
    let mut blocks: MachineBlocks = code.blocks.keys().map(|_| unreached.clone()).collect();
    for (number, &label) in code.order.iter().enumerate() {
        let (source, block) = (&code.blocks[label], &mut blocks[label]);
        (block.exit, block.frequency, block.taken) = (source.exit.clone(), source.frequency, source.taken);
        for item in output.block_insts_and_edits(code, Block::new(number)) {
            let inst = match item {
                InstOrEdit::Inst(inst) => inst,
                InstOrEdit::Edit(&Edit::Move { from, to }) => {
                    block.insts.push(transfer(from, to, frame));
                    continue;
                }
            };
            let machine = instantiate(code, inst, output.inst_allocs(inst), frame);
            match (code.inst(inst).form, &mut block.exit) {
                (Form::Machine, _) => block.insts.push(machine),
                (Form::Marker, _) => {}
                (Form::Transfer, _) => {
                    let &[from, to] = output.inst_allocs(inst) else { unreachable!("a transfer has two operands") };
                    block.insts.extend((from != to).then(|| transfer(from, to, frame)));
                }
                (Form::Branch | Form::Exit, exit) => {
                    block.live_out = machine.reads;
                    match exit {
                        Exit::Indirect(register, _) => *register = machine.inst.op0_register(),
                        Exit::TailCall(jump) => *jump = machine,
                        _ => {}
                    }
                }
            }
        }
    }
    blocks
}

/// Makes the memory operand of `inst` a place in the frame, beyond the displacement that it has.
fn address_frame(inst: &mut Instruction, (base, offset): (Register, i64)) {
    let displacement = inst.memory_displacement64().wrapping_add_signed(offset);
    inst.set_memory_base(base);
    inst.set_memory_displacement64(displacement);
    inst.set_memory_displ_size((displacement != 0).into());
}

/// Puts `place` in the operand at `position`, where there is a register of the right size.
fn place_operand(machine: &mut MachineInst, position: u32, place: Allocation, frame: &Frame) {
    let inst = &mut machine.inst;
    match place.as_reg() {
        Some(register) => inst.set_op_register(position, sized_like(inst.op_register(position), register.hw_enc())),
        None => {
            inst.set_op_register(position, Register::None);
            inst.set_op_kind(position, OpKind::Memory);
            address_frame(inst, frame.spill_slot(place.index()));
            if machine.role == Role::Plain {
                machine.role = Role::Spill;
            }
        }
    }
}

fn instantiate(code: &VCode, id: regalloc2::Inst, places: &[Allocation], frame: &Frame) -> MachineInst {
    let source @ &VInst { mut machine, area, clobbers, .. } = code.inst(id);
    machine.writes = RegSet(clobbers.into());
    if let Some(area) = area {
        address_frame(&mut machine.inst, frame.area(area));
    }
    for ((operand, &slot), &place) in code.inst_operands(id).iter().zip(code.slots(source)).zip(places) {
        let whole = || Register::RAX + place.as_reg().map_or(0, |register| register.hw_enc() as u32);
        match slot {
            Slot::Operand(position) => place_operand(&mut machine, position.into(), place, frame),
            Slot::Both => (0..2).for_each(|position| place_operand(&mut machine, position, place, frame)),
            Slot::Base => machine.inst.set_memory_base(whole()),
            Slot::Index => machine.inst.set_memory_index(whole()),
            Slot::Implied => {}
        }
        let touched = if operand.kind() == OperandKind::Use { &mut machine.reads } else { &mut machine.writes };
        *touched |= place.as_reg().map_or(RegSet(0), set_of);
    }
    machine
}

/// A move between two registers, or between a register and a spill slot.
fn transfer(from: Allocation, to: Allocation, frame: &Frame) -> MachineInst {
    let is_general = from.as_reg().or(to.as_reg()).is_some_and(|register| register.class() == RegClass::Int);
    let code = match (is_general, from.is_stack(), to.is_stack()) {
        (true, true, _) => Code::Mov_r64_rm64,
        (true, false, _) => Code::Mov_rm64_r64,
        (false, true, _) => Code::Movups_xmm_xmmm128,
        (false, _, true) => Code::Movups_xmmm128_xmm,
        (false, ..) => Code::Movaps_xmm_xmmm128,
    };
    let mut machine = MachineInst::from(Instruction::default());
    machine.inst.set_code(code);
    for (position, place) in [(0, to), (1, from)] {
        machine.inst.set_op_register(position, if is_general { Register::RAX } else { Register::XMM0 });
        place_operand(&mut machine, position, place, frame);
    }
    [machine.reads, machine.writes] = [from, to].map(|place| place.as_reg().map_or(RegSet(0), set_of));
    machine
}
