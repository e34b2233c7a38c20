//! A function as one sequence of lines, with its frame code and its jumps: what is encoded or printed.

use cranelift_entity::{EntitySet, SecondaryMap};
use iced_x86::{Code, ConditionCode, Instruction, Register};

use super::frame::Frame;
use super::line::Line;
use super::shorten::shortest;
use super::vcode::Pools;
use crate::x86::code::{Exit, Label, MachineBlock, MachineBlocks, Role, negated};

/// The most instructions that are copied to save a jump to an indirect jump, which is then also better predicted.
const MAX_DISPATCH: usize = 6;

/// The prefix that lets an indirect jump land anywhere.
const NOTRACK: Register = Register::DS;

/// A function's code and data.
pub struct Listing {
    pub lines: Vec<Line>,
    pub pools: Pools,
    pub label_count: usize,
}

impl Listing {
    /// With `marks_targets`, an indirect jump or call either lands on `endbr64` or is exempt by `notrack`.
    pub fn new(blocks: &MachineBlocks, order: &[Label], frame: &Frame, pools: Pools, marks_targets: bool) -> Listing {
        let landing = marks_targets.then(|| Line::Inst(Instruction::with(Code::Endbr64).into()));
        let mut addressed = EntitySet::new();
        addressed.extend(pools.addressed.iter().map(|&(_, label)| label));
        let add_body = |block: &MachineBlock, lines: &mut Vec<Line>| {
            for &machine in block.insts.iter().filter(|machine| !machine.is_barrier()) {
                lines.push(Line::Inst(shortest(machine)));
                lines.extend(landing.filter(|_| machine.role == Role::ReturnsTwice));
            }
        };
        let mut lines = Vec::with_capacity(blocks.values().map(|block| block.insts.len() + 2).sum());
        let aligned = loop_heads(blocks, order);
        for (position, &label) in order.iter().enumerate() {
            let (mut block, next) = (&blocks[label], order.get(position + 1).copied());
            if aligned[label] {
                lines.push(Line::Align);
            }
            lines.push(Line::Label(label));
            lines.extend(landing.filter(|_| position == 0 || addressed.contains(label)));
            if position == 0 {
                frame.prologue(blocks.next_key(), &mut lines);
            }
            add_body(block, &mut lines);
            if let Exit::Jump(target) = block.exit
                && Some(target) != next
                && is_worth_copying(&blocks[target], frame, &pools)
            {
                block = &blocks[target];
                add_body(block, &mut lines);
            }
            match block.exit {
                Exit::Jump(target) if Some(target) == next => {}
                Exit::Jump(target) => lines.push(Line::Jump(ConditionCode::None, target)),
                Exit::Branch(condition, [first, second]) => {
                    let swaps = Some(first) == next || Some(second) != next && block.taken < 0.5;
                    let (condition, taken, other) =
                        if swaps { (negated(condition), second, first) } else { (condition, first, second) };
                    lines.push(Line::Jump(condition, taken));
                    lines.extend((Some(other) != next).then_some(Line::Jump(ConditionCode::None, other)));
                }
                Exit::Indirect(register, ref targets) => {
                    let is_exempt = marks_targets && !targets.iter().all(|&target| addressed.contains(target));
                    lines.push(Line::of(Instruction::with1(Code::Jmp_rm64, register).map(|mut jump| {
                        jump.set_segment_prefix(if is_exempt { NOTRACK } else { Register::None });
                        jump
                    })));
                }
                Exit::Return => frame.epilogue(Line::Inst(Instruction::with(Code::Retnq).into()), &mut lines),
                Exit::TailCall(jump) => frame.epilogue(Line::Inst(jump), &mut lines),
                // A return address or a label at the very end would belong to the next function.
                Exit::Unreachable if next.is_none() => lines.push(Line::Inst(Instruction::with(Code::Ud2).into())),
                Exit::Unreachable => {}
            }
        }
        Listing { lines, pools, label_count: blocks.len() + 1 }
    }
}

fn is_worth_copying(block: &MachineBlock, frame: &Frame, pools: &Pools) -> bool {
    match block.exit {
        Exit::Indirect(..) => !pools.addressed.is_empty() && block.insts.len() <= MAX_DISPATCH,
        Exit::Return => frame.is_empty() && block.insts.len() <= 1,
        _ => false,
    }
}

/// The first blocks of the frequent loops that hold no other loop and no call.
fn loop_heads(blocks: &MachineBlocks, order: &[Label]) -> SecondaryMap<Label, bool> {
    let (mut heads, mut positions) = (SecondaryMap::new(), SecondaryMap::<Label, Option<usize>>::new());
    let mut earliest = 1;
    for (position, &label) in order.iter().enumerate() {
        let block = &blocks[label];
        positions[label] = Some(position);
        if block.insts.iter().any(|machine| matches!(machine.inst.code(), Code::Call_rel32_64 | Code::Call_rm64)) {
            earliest = position + 1;
        }
        for &target in block.exit.successors() {
            if positions[target].is_some_and(|start| {
                start >= earliest && blocks[target].frequency > 2.0 * blocks[order[start - 1]].frequency.max(1.0)
            }) {
                (heads[target], earliest) = (true, position + 1);
            }
        }
    }
    heads
}
