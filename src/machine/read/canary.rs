//! The instructions by which gcc's stack protector wipes its canary from a register. To liveness they are waste.
//!
//! ```text
//! movq %fs:40, %rax          movq 8(%rsp), %rdx
//! movq %rax, 8(%rsp)         subq %fs:40, %rdx      <- a `cmp` would leave the canary in rdx
//! xorl %eax, %eax   <-       jne  .Lfail
//! ```
//!
//! The clearing of `-fzero-call-used-regs` needs no such care, because every register is live at a return.

use iced_x86::{Instruction, Mnemonic, OpKind, Register};

use super::flow::Placed;
use crate::machine::code::{Freedom, Item};

/// The variable that holds the canary, where thread-local storage does not.
pub const GUARD: &str = "__stack_chk_guard";

/// Keeps rules from each wipe in `listing`. In a file that `names_guard`, any address may be that of [`GUARD`].
pub fn keep_wipes(listing: &mut [Placed], names_guard: bool) {
    let mut items: Vec<&mut Item> =
        listing.iter_mut().map(|placed| &mut placed.item).filter(|item| !item.instruction.is_invalid()).collect();
    let may_read_guard = |it: &Instruction| names_guard || matches!(it.segment_prefix(), Register::FS | Register::GS);
    for at in 2..items.len() {
        let register = items[at - 2].instruction.op0_register();
        if !register.is_gpr64() || items[at - 2].instruction.op1_kind() != OpKind::Memory {
            continue;
        }
        let [load, second, third] = [at - 2, at - 1, at].map(|index| items[index].instruction);
        let is_target = |it: &Instruction| it.op0_register().full_register() == register;
        // The whole of either sequence gives it away even where the guard has lost its name, in a stripped file.
        let wipe = match (load.mnemonic(), second.mnemonic(), second.op0_kind(), second.op1_kind()) {
            (Mnemonic::Mov, Mnemonic::Mov, OpKind::Memory, _) if second.op1_register() == register => {
                let clears = third.mnemonic() == Mnemonic::Xor
                    && third.op0_register() == third.op1_register()
                    && matches!(second.memory_base(), Register::RSP | Register::RBP);
                // When it optimizes, gcc lets the register's next value do the wiping.
                (is_target(&third) && (clears || may_read_guard(&load))).then_some(at)
            }
            (Mnemonic::Mov, Mnemonic::Sub | Mnemonic::Xor, _, OpKind::Memory) if is_target(&second) => {
                (may_read_guard(&second) || matches!(third.mnemonic(), Mnemonic::Je | Mnemonic::Jne)).then_some(at - 1)
            }
            _ => None,
        };
        if let Some(wipe) = wipe {
            items[wipe].restrict(Freedom::Fixed);
        }
    }
}
