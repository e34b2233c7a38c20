//! Control flow and liveness in code that another compiler made.
//!
//! Nothing is assumed of the registers that a caller, a callee or the target of an unknown jump reads. A call to a
//! local function is followed into it, and its returns lead back to its callers, so whatever convention the two have
//! agreed on is kept. In a compiler's code, no flag crosses any other call or return.

use std::collections::BTreeMap;

use iced_x86::{FlowControl, RflagsBits};

use crate::machine::code::{Block, Code, Effects, Item, Parts};

/// What to make of code that is not known to come from a compiler.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HandWritten {
    /// No rule applies to it. Nothing else is safe for a rewrite, since another file may rely on its very bytes.
    LeaveAlone,
    /// Rules apply as advice to its author, with the flags live at every call and return.
    Advise,
    /// It is taken to have a compiler's habits.
    AssumeCompiled,
}

/// An item at its address.
pub struct Placed {
    /// The item.
    pub item: Item,
    /// Where it starts.
    pub address: u64,
    /// Where it jumps or calls, if that is in this file and no linker can change it.
    pub target: Option<u64>,
    /// Whether it may pass flags to a function that it calls or returns to.
    pub passes_flags: bool,
}

impl Placed {
    /// Something at `address` that is no instruction.
    pub fn barrier(effects: Effects, origin: usize, address: u64) -> Placed {
        Placed { item: Item::barrier(effects, origin as u32), address, target: None, passes_flags: false }
    }
}

/// The index of an item that reads a flag from before a call, or from before a function, as no compiler's code does.
/// `is_entry` tells whether a function starts at an address.
pub fn flag_from_afar(listing: &[Placed], is_entry: impl Fn(u64) -> bool) -> Option<usize> {
    const STATUS: u32 =
        RflagsBits::OF | RflagsBits::SF | RflagsBits::ZF | RflagsBits::AF | RflagsBits::CF | RflagsBits::PF;
    let mut stale = 0;
    listing.iter().position(|Placed { item: Item { instruction, .. }, address, passes_flags, .. }| {
        stale = match () {
            () if instruction.is_invalid() || *passes_flags => 0,
            () if is_entry(*address) => STATUS,
            () => stale,
        };
        let reads = instruction.rflags_read() & stale != 0;
        let is_call = instruction.is_call_near() || instruction.is_call_near_indirect();
        stale = if is_call { STATUS } else { stale & !instruction.rflags_modified() };
        reads
    })
}

impl Code {
    /// The code of `listing`. `functions` are by address, and `places` has an address for each item.
    pub(super) fn of_listing(
        name: String,
        listing: &[Placed],
        functions: BTreeMap<u64, String>,
        places: Vec<u64>,
    ) -> Code {
        let blocks = blocks(listing, &functions.keys().copied().collect::<Vec<_>>());
        let first_item = |address| listing.partition_point(|placed| placed.address < address) as u32;
        let functions = functions.into_iter().map(|(address, name)| (first_item(address), name)).collect();
        Code { name, by_line: false, may_be_32_bit: false, blocks, functions, places }
    }
}

/// The blocks of `listing`, which is in order of address and never falls off its end.
/// `functions` are the addresses at which one starts, in order.
fn blocks(listing: &[Placed], functions: &[u64]) -> Vec<Block> {
    let position = |address: u64| {
        let first = listing.partition_point(|placed| placed.address < address);
        (listing.get(first)?.address == address).then_some(first)
    };
    let mut starts = vec![false; listing.len() + 1];
    for (index, placed) in listing.iter().enumerate() {
        starts[index + 1] |= placed.item.instruction.flow_control() != FlowControl::Next;
        placed.target.and_then(position).into_iter().for_each(|target| starts[target] = true);
    }
    functions.iter().filter_map(|&address| position(address)).for_each(|first| starts[first] = true);
    let firsts: Vec<usize> = (0..listing.len()).filter(|&index| index == 0 || starts[index]).collect();
    let block_at = |index: usize| firsts.partition_point(|&first| first < index) as u32;
    // After the real blocks comes one for each function, to which its returns lead.
    let exit = |index: usize| firsts.len() + functions.partition_point(|&start| start <= listing[index].address);
    let mut blocks = vec![Block { escapes: Parts::REGISTERS, ..Block::default() }; firsts.len() + functions.len() + 1];

    for (number, &first) in firsts.iter().enumerate() {
        let end = firsts.get(number + 1).copied().unwrap_or(listing.len());
        let mut block =
            Block { items: listing[first..end].iter().map(|placed| placed.item).collect(), ..Block::default() };
        let (next, target) = ((end < listing.len()).then_some(end), listing[end - 1].target.and_then(position));
        let last = &mut block.items[end - 1 - first];
        let (mut goes_to, passes_flags) = (vec![next], listing[end - 1].passes_flags);
        match last.instruction.flow_control() {
            FlowControl::ConditionalBranch => goes_to.push(target),
            FlowControl::UnconditionalBranch => goes_to = vec![target],
            FlowControl::IndirectBranch => goes_to = vec![None],
            FlowControl::Return if last.instruction.mnemonic() == iced_x86::Mnemonic::Ret => {
                (last.effects, goes_to) =
                    (if passes_flags { Effects::UNKNOWN } else { Effects::default() }, Vec::new());
                block.successors.push(exit(end - 1) as u32);
            }
            _ if last.instruction.is_call_near() || last.instruction.is_call_near_indirect() => match target {
                Some(callee) => {
                    blocks[exit(callee)].successors.extend(next.map(block_at));
                    // A call to a mere label may be a retpoline, whose return is a jump to anywhere.
                    if functions.binary_search(&listing[callee].address).is_ok() {
                        (last.effects, goes_to) = (Effects::default(), Vec::new());
                        block.successors.push(block_at(callee));
                    }
                }
                None if passes_flags => {}
                None => last.effects = Effects { reads: Parts::REGISTERS, writes: Parts::FLAGS },
            },
            _ => {}
        }
        for to in goes_to {
            let Some(to) = to else {
                block.escapes = Parts::ALL;
                continue;
            };
            block.successors.push(block_at(to));
            if exit(to) != exit(end - 1) {
                blocks[exit(to)].successors.push(exit(end - 1) as u32);
            }
        }
        blocks[number] = block;
    }
    blocks
}
