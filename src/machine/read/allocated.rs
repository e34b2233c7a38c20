//! Our own back end's code, once its registers are allocated.

use iced_x86::{FlowControl, InstructionInfoFactory, Register};
use smallvec::SmallVec;

use crate::machine::code::{Block, Code, Effects, Freedom, Item, Memory, Parts, jump};
use crate::x86::abi::CALLER_SAVED;
use crate::x86::code::{Exit, MachineBlocks, MachineInst, RegSet, Role};
use crate::x86::semantics::Reg;

impl Code {
    /// The code of one function of ours. A place is the number of an instruction.
    pub fn of_function(name: &str, function: &MachineBlocks) -> Code {
        let (blocks, originals) = blocks_of(function);
        let places = (0..=originals.len() as u64).collect();
        Code {
            name: String::new(),
            by_line: false,
            may_be_32_bit: false,
            blocks,
            functions: vec![(0, name.to_owned())],
            places,
        }
    }
}

fn parts(set: RegSet) -> Parts {
    (0..16).filter(|number| set.0 >> number & 1 == 1).fold(Parts::NONE, |all, number| all | Parts::register(number))
}

/// The blocks, and the instruction that each [`Item::origin`] and [`Item::symbol`] names.
pub fn blocks_of(function: &MachineBlocks) -> (Vec<Block>, Vec<MachineInst>) {
    use crate::x86::code::Reference::{Got, Plt, TlsIndex};
    let mut factory = InstructionInfoFactory::new();
    let mut originals: Vec<MachineInst> = Vec::with_capacity(function.values().map(|block| block.insts.len()).sum());
    let blocks = function.values().map(|block| {
        let mut items = Vec::with_capacity(block.insts.len() + 1);
        let mut lenders = SmallVec::<u32, 8>::new();
        for inst in &block.insts {
            let origin = originals.len() as u32;
            let mut item = Item::new(inst.inst, origin, &mut factory);
            originals.push(*inst);
            if matches!(inst.inst.flow_control(), FlowControl::Call | FlowControl::IndirectCall) {
                let reads = Effects::of(&inst.inst, &mut factory).reads | parts(inst.arguments | inst.reads);
                item.effects = Effects { reads, writes: parts(CALLER_SAVED) | Parts::FLAGS };
            }
            match inst.reference {
                None => {}
                // The linker may rewrite these, by their opcode.
                Some(Got(_) | Plt(_) | TlsIndex(_)) => item.restrict(Freedom::Fixed),
                Some(_) => {
                    let address = |at: u32| {
                        (originals[at as usize].reference, originals[at as usize].inst.memory_displacement64())
                    };
                    let recent = lenders.iter().rev().take(4).copied().find(|&other| address(other) == address(origin));
                    lenders.push(recent.unwrap_or(origin));
                    item.symbol = lenders.last().copied();
                    item.restrict(if inst.inst.memory_base() == Register::RIP {
                        Freedom::Free
                    } else {
                        Freedom::Fixed
                    });
                }
            }
            match inst.role {
                Role::Pinned | Role::ReturnsTwice => item.restrict(Freedom::Barrier),
                Role::Spill if item.freedom == Freedom::Free => item.memory = Memory::Spill,
                // A vector spill must keep its order with both kinds of access.
                Role::Spill => item.restrict(Freedom::Barrier),
                Role::Plain => {}
            }
            items.push(item);
        }
        // Rules write only what their patterns wrote, so registers that the function leaves alone need no mention.
        let escapes = match &block.exit {
            Exit::Branch(condition, _) => {
                items.push(Item::new(jump(*condition), originals.len() as u32, &mut factory));
                Parts::NONE
            }
            Exit::Jump(_) => Parts::NONE,
            Exit::Indirect(register, _) => Reg::of(*register).map_or(Parts::ALL, Parts::of),
            Exit::Return | Exit::TailCall(_) | Exit::Unreachable => parts(block.live_out),
        };
        Block { items, successors: block.exit.successors().iter().map(|label| label.as_u32()).collect(), escapes }
    });
    (blocks.collect(), originals)
}
