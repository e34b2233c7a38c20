//! The opcodes that are shorter for one register or one constant.

use iced_x86::{Code, OpKind};

use crate::x86::code::MachineInst;

/// Pairs of a general opcode and its form for the accumulator.
const ON_ACCUMULATOR: &[[Code; 6]] = {
    use Code::*;
    &[
        [Add_rm8_imm8, Add_AL_imm8, Add_rm32_imm32, Add_EAX_imm32, Add_rm64_imm32, Add_RAX_imm32],
        [Sub_rm8_imm8, Sub_AL_imm8, Sub_rm32_imm32, Sub_EAX_imm32, Sub_rm64_imm32, Sub_RAX_imm32],
        [And_rm8_imm8, And_AL_imm8, And_rm32_imm32, And_EAX_imm32, And_rm64_imm32, And_RAX_imm32],
        [Or_rm8_imm8, Or_AL_imm8, Or_rm32_imm32, Or_EAX_imm32, Or_rm64_imm32, Or_RAX_imm32],
        [Xor_rm8_imm8, Xor_AL_imm8, Xor_rm32_imm32, Xor_EAX_imm32, Xor_rm64_imm32, Xor_RAX_imm32],
        [Cmp_rm8_imm8, Cmp_AL_imm8, Cmp_rm32_imm32, Cmp_EAX_imm32, Cmp_rm64_imm32, Cmp_RAX_imm32],
        [Test_rm8_imm8, Test_AL_imm8, Test_rm32_imm32, Test_EAX_imm32, Test_rm64_imm32, Test_RAX_imm32],
    ]
};

/// Pairs of a shift by any constant and the shift by one.
const BY_ONE: &[[Code; 4]] = {
    use Code::*;
    &[
        [Shl_rm32_imm8, Shl_rm32_1, Shl_rm64_imm8, Shl_rm64_1],
        [Shr_rm32_imm8, Shr_rm32_1, Shr_rm64_imm8, Shr_rm64_1],
        [Sar_rm32_imm8, Sar_rm32_1, Sar_rm64_imm8, Sar_rm64_1],
    ]
};

/// The same instruction by a shorter opcode, if its operands have one.
pub fn shortest(mut machine: MachineInst) -> MachineInst {
    let inst = &mut machine.inst;
    let pairs = match inst.op1_kind() {
        OpKind::Register | OpKind::Memory => &[],
        OpKind::Immediate8 if inst.immediate8() == 1 && !inst.op0_register().is_gpr8() => BY_ONE.as_flattened(),
        _ if inst.op0_kind() == OpKind::Register && inst.op0_register().number() == 0 => ON_ACCUMULATOR.as_flattened(),
        _ => &[],
    };
    if let Some(pair) = pairs.chunks(2).find(|pair| pair[0] == inst.code()) {
        inst.set_code(pair[1]);
    }
    machine
}
