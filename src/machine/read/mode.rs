//! Whether assembly is meant for 64-bit mode. Its text does not say, and much 32-bit code assembles there too.

use iced_x86::{Instruction, Mnemonic, OpKind, Register};

use super::flow::Placed;
use crate::machine::code::{Effects, Freedom, Parts, needs_64_bit_mode};

/// What the instructions of a file show.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// It is for x86-64.
    Long,
    /// The item with this index is for i386, or has the 32-bit pointers of x32.
    Narrow(usize),
    /// It would be the same for i386 and for x86-64, as `movl $0, %eax; ret` is.
    Either,
}

/// The mode of `listing`. `is_entry` tells whether a function starts at an address.
pub fn mode(listing: &[Placed], is_entry: impl Fn(u64) -> bool) -> Mode {
    let instructions = || listing.iter().map(|placed| &placed.item.instruction);
    if let Some(index) = instructions().position(has_narrow_pointer) {
        return Mode::Narrow(index);
    }
    // In i386 these two belong to the caller, and the `pushl` that saves them does not assemble.
    let is_argument = |register: Register| matches!(register.full_register(), Register::RDI | Register::RSI);
    let is_long = |it: &Instruction| {
        needs_64_bit_mode(it)
            || it.segment_prefix() == Register::FS
            || (0..it.op_count()).any(|slot| is_argument(it.op_register(slot)))
    };
    if instructions().any(is_long) {
        return Mode::Long;
    }
    let is_narrow = |index: usize| {
        let Placed { item, address, .. } = &listing[index];
        // With no base, a symbol's address is absolute, where x86-64 has it relative.
        item.symbol.is_some()
            || item.instruction.memory_base().is_gpr32()
            || item.instruction.memory_index().is_gpr32()
            || item.instruction.mnemonic() == Mnemonic::Int && item.instruction.immediate8() == I386_SYSTEM_CALL
            || is_entry(*address) && takes_argument_in_eax(&listing[index..])
    };
    (0..listing.len()).find(|&index| is_narrow(index)).map_or(Mode::Either, Mode::Narrow)
}

const I386_SYSTEM_CALL: u8 = 0x80;

/// Whether `instruction` accesses memory through a 32-bit register, or keeps a 32-bit stack pointer.
fn has_narrow_pointer(instruction: &Instruction) -> bool {
    let (base, index) = (instruction.memory_base(), instruction.memory_index());
    let accesses = !matches!(instruction.mnemonic(), Mnemonic::Lea | Mnemonic::Nop);
    let moves_stack = instruction.op0_kind() == OpKind::Register
        && instruction.op0_register() == Register::ESP
        && matches!(
            instruction.mnemonic(),
            Mnemonic::Add | Mnemonic::Sub | Mnemonic::And | Mnemonic::Lea | Mnemonic::Mov
        );
    base == Register::ESP || accesses && (base.is_gpr32() || index.is_gpr32()) || moves_stack
}

/// Whether the code at the start of `listing` reads `eax`, as with i386's `regparm`.
fn takes_argument_in_eax(listing: &[Placed]) -> bool {
    // `or eax, -1` and `sbb eax, eax` only seem to read it.
    let plain = listing.iter().map(|placed| &placed.item).take_while(|item| {
        item.freedom != Freedom::Barrier && !matches!(item.instruction.mnemonic(), Mnemonic::Or | Mnemonic::Sbb)
    });
    plain.fold(Effects::default(), |all, item| all.then(item.effects)).reads.meets(Parts::pieces(0, 1))
}
