//! Which instructions rules may hold, which constants fit them, and their shortest encodings.

use std::cell::RefCell;
use std::ops::RangeInclusive;
use std::sync::LazyLock;

use iced_x86::{Code, ConditionCode, Encoder, Instruction, Mnemonic, OpKind, Register};
use rustc_hash::FxHashMap;

use crate::ir::{Width, bits};
use crate::x86::Features;
use crate::x86::code::conditional;
use crate::x86::semantics::{Address, Conditional, Inst, Operand, Part, Reg};

/// Those that name all their operands and cannot trap, besides the conditional ones.
const MNEMONICS: &[Mnemonic] = {
    use Mnemonic::*;
    &[
        Mov, Movzx, Movsx, Lea, Add, Sub, Cmp, Test, And, Or, Xor, Shl, Shr, Sar, Imul, Inc, Dec, Neg, Not, Adc, Sbb,
        Rol, Ror, Bswap, Bt, Bts, Btr, Btc, Popcnt, Lzcnt, Tzcnt, Andn, Blsi, Blsr, Blsmsk, Bzhi, Shlx, Shrx, Sarx,
        Rorx,
    ]
};

/// Every mnemonic that a rule may hold.
pub fn mnemonics() -> impl Iterator<Item = Mnemonic> {
    let conditional =
        [Conditional::Jump, Conditional::Set, Conditional::Move].into_iter().flat_map(Conditional::mnemonics);
    MNEMONICS.iter().chain(conditional).copied()
}

/// The opcodes of each mnemonic that a rule may hold, by its number.
static CODES: LazyLock<Vec<Vec<Code>>> = LazyLock::new(|| {
    use Mnemonic::{Cbw, Cdqe, Cwde, Movsx, Movsxd};
    let mut codes = vec![None; Mnemonic::values().len()];
    mnemonics().for_each(|mnemonic| codes[mnemonic as usize] = Some(Vec::new()));
    for code in Code::values() {
        let mnemonic = if matches!(code.mnemonic(), Cbw | Cwde | Cdqe | Movsxd) { Movsx } else { code.mnemonic() };
        codes[mnemonic as usize].iter_mut().for_each(|codes| codes.push(code));
    }
    codes.into_iter().map(Option::unwrap_or_default).collect()
});

/// The extension that `mnemonic` belongs to.
pub fn features(mnemonic: Mnemonic) -> Features {
    use Mnemonic::*;
    match mnemonic {
        Popcnt => Features::POPCNT,
        Lzcnt => Features::LZCNT,
        Tzcnt | Andn | Blsi | Blsr | Blsmsk => Features::BMI,
        Bzhi | Shlx | Shrx | Sarx | Rorx => Features::BMI2,
        _ => Features::empty(),
    }
}

/// Whether the last operand of `mnemonic` is a count that only `cl` or an immediate can be.
pub fn is_shift(mnemonic: Mnemonic) -> bool {
    matches!(mnemonic, Mnemonic::Shl | Mnemonic::Shr | Mnemonic::Sar | Mnemonic::Rol | Mnemonic::Ror)
}

fn is_bit_test(mnemonic: Mnemonic) -> bool {
    matches!(mnemonic, Mnemonic::Bt | Mnemonic::Bts | Mnemonic::Btr | Mnemonic::Btc)
}

/// Whether a rule may hold `inst`.
pub fn is_rewritable(inst: &Inst<i64>) -> bool {
    let mut fits = true;
    inst.map(|slot, value| fits &= Field::of(inst, slot).range.contains(&value));
    let unmodelled = match inst.operands {
        [Operand::Mem(..), Operand::Reg(_), _] => is_bit_test(inst.mnemonic),
        [_, Operand::None, _] => {
            inst.mnemonic == Mnemonic::Imul || inst.mnemonic == Mnemonic::Bswap && inst.width(0) < 32
        }
        _ => false,
    };
    fits && !unmodelled && !CODES[inst.mnemonic as usize].is_empty()
}

/// The room that an instruction has for a constant.
pub struct Field {
    /// The values that it can hold.
    pub range: RangeInclusive<i64>,
    /// If set, only that many low bits of the constant matter, so any constant fits.
    pub wraps: Option<Width>,
    /// The width of the arithmetic that it enters, and so of a symbolic constant that it binds.
    pub width: Width,
}

impl Field {
    /// That of the constant in operand `slot`.
    pub fn of<C: Copy>(inst: &Inst<C>, slot: usize) -> Field {
        let w = inst.width(0);
        let signed = |width| !(bits::signed_max(width) as i64)..=bits::signed_max(width) as i64;
        let (range, wraps) = match (inst.operands[0], inst.operands[slot]) {
            (_, Operand::Mem(..)) => (signed(32), (inst.mnemonic == Mnemonic::Lea && w < 64).then_some(32)),
            _ if is_shift(inst.mnemonic) || inst.mnemonic == Mnemonic::Rorx => (1..=i64::from(w) - 1, None),
            _ if is_bit_test(inst.mnemonic) => (0..=i64::from(w) - 1, None),
            (Operand::Reg(_), _) if inst.mnemonic == Mnemonic::Mov => (signed(w), Some(w)),
            _ => (signed(w.min(32)), (w < 64).then_some(w)),
        };
        let is_displacement = matches!(inst.operands[slot], Operand::Mem(..));
        Field { range, wraps, width: if is_displacement { wraps.unwrap_or(64) } else { w } }
    }

    /// What the field holds to stand for `value`, if it can.
    pub fn fit(&self, value: i64) -> Option<i64> {
        let value = self.wraps.map_or(value, |width| bits::signed(value as u128, width) as i64);
        self.range.contains(&value).then_some(value)
    }
}

/// An instruction that the processor has.
#[derive(Clone, Copy, Debug)]
pub struct Encoded {
    /// The instruction. An unknown address is `[rip]`.
    pub instruction: Instruction,
    /// Its length. A jump counts as short.
    pub bytes: u32,
}

/// The opcode and the kind of immediate that are shortest for each class of operands.
type Choices = FxHashMap<Inst<u8>, Option<(Code, OpKind)>>;

thread_local! {
    static ENCODING: RefCell<(Encoder, Choices)> = RefCell::new((Encoder::new(64), Choices::default()));
}

/// The shortest encoding of `inst`, if it has one.
pub fn encode(inst: &Inst<i64>) -> Option<Encoded> {
    if let Some((Conditional::Jump, condition)) = Conditional::of(inst.mnemonic).filter(|_| inst.arity() == 0) {
        return Some(Encoded { instruction: jump(condition), bytes: 2 });
    }
    ENCODING.with_borrow_mut(|(encoder, choices)| {
        // Only the accumulator and `cl` have opcodes of their own.
        let mut plain = inst.rename(|number| number.min(2));
        for operand in &mut plain.operands {
            if let Operand::Mem(_, address) = operand {
                *address = Address { symbol: None, base: Some(0), index: None, displacement: None };
            }
        }
        let class =
            plain.map(|_, n| u8::from(n == 1) + u8::from(i8::try_from(n).is_ok()) + u8::from(i32::try_from(n).is_ok()));
        let (code, kind) = (*choices.entry(class).or_insert_with(|| choose(&plain, encoder)))?;
        assemble(inst, code, kind, encoder)
    })
}

/// A near jump on `condition`, to nowhere yet.
pub fn jump(condition: ConditionCode) -> Instruction {
    let code = conditional(Code::Jo_rel32_64, Code::Jno_rel32_64, condition);
    Instruction::with_branch(code, 0).expect("each condition has a jump")
}

/// Tries each opcode of the mnemonic on the encoder. iced's table of operand kinds takes too long to build.
fn choose(inst: &Inst<i64>, encoder: &mut Encoder) -> Option<(Code, OpKind)> {
    use OpKind::*;
    let kinds: &[OpKind] = match inst.width(0) {
        _ if !inst.operands.iter().any(|operand| matches!(operand, Operand::Imm(_))) => &[Immediate8],
        8 => &[Immediate8],
        16 => &[Immediate8to16, Immediate16, Immediate8],
        32 => &[Immediate8to32, Immediate32, Immediate8],
        _ => &[Immediate8to64, Immediate32to64, Immediate64, Immediate8],
    };
    let suits = |code: &Code| {
        let mut probe = Instruction::default();
        probe.set_code(*code);
        let size = probe.memory_size().size() * 8;
        let fits = probe.op_count() as usize == inst.arity()
            && [0, inst.width(0), inst.width(1)].map(usize::from).contains(&size);
        fits || code.mnemonic() != inst.mnemonic
    };
    let codes = CODES[inst.mnemonic as usize].iter().copied().filter(suits);
    let choices = codes.flat_map(|code| kinds.iter().map(move |&kind| (code, kind)));
    let lengths = choices.filter_map(|(code, kind)| {
        let encoded = assemble(inst, code, kind, encoder)?;
        let decoded = Inst::of(&encoded.instruction)?;
        let same = decoded.mnemonic == inst.mnemonic
            && decoded.operands.iter().zip(&inst.operands).all(|pair| match pair {
                (Operand::Mem(width, _), Operand::Mem(wanted, _)) => width == wanted,
                (operand, wanted) => operand == wanted,
            });
        same.then_some((encoded.bytes, (code, kind)))
    });
    lengths.min_by_key(|&(bytes, _)| bytes).map(|(_, choice)| choice)
}

fn assemble(inst: &Inst<i64>, code: Code, kind: OpKind, encoder: &mut Encoder) -> Option<Encoded> {
    let mut instruction = Instruction::default();
    instruction.set_code(code);
    for (slot, operand) in (0..instruction.op_count()).zip(inst.operands) {
        match operand {
            Operand::None => return None,
            Operand::Reg(reg) => instruction.set_op_register(slot, reg.register()?),
            Operand::Imm(value) => {
                instruction.set_op_kind(slot, kind);
                instruction.try_set_immediate_i64(slot, value).ok()?;
            }
            Operand::Mem(_, address) => {
                instruction.set_op_kind(slot, OpKind::Memory);
                set_address(&mut instruction, address)?;
            }
        }
    }
    let bytes = encoder.encode(&instruction, 0);
    let mut buffer = encoder.take_buffer();
    buffer.clear();
    encoder.set_buffer(buffer);
    Some(Encoded { instruction, bytes: bytes.ok()? as u32 })
}

fn set_address(instruction: &mut Instruction, mut address: Address<i64>) -> Option<()> {
    if let (base, Some((index, 1))) = (address.base, address.index)
        && address.symbol.is_none()
        && (base.is_none() || index == Reg::STACK)
    {
        (address.base, address.index) = (Some(index), base.map(|base| (base, 1)));
    }
    let whole = |number| Reg { number, part: Part::Qword }.register();
    let relative = address.symbol.is_some() && address.displacement.is_none();
    let displacement = address.displacement.unwrap_or(0);
    instruction.set_memory_base(if relative {
        Register::RIP
    } else {
        address.base.map_or(Some(Register::None), whole)?
    });
    if let Some((number, scale)) = address.index {
        instruction.set_memory_index(whole(number).filter(|_| number != Reg::STACK)?);
        instruction.set_memory_index_scale(scale.into());
    }
    instruction.set_memory_displacement64(displacement as u64);
    let long = address.symbol.is_some() || address.base.is_none();
    instruction.set_memory_displ_size(if long { 8 } else { u32::from(displacement != 0) });
    Some(())
}

/// Whether `instruction` names a register that i386 lacks.
pub fn needs_64_bit_mode(instruction: &Instruction) -> bool {
    let operands = (0..instruction.op_count()).map(|slot| instruction.op_register(slot));
    operands.chain([instruction.memory_base(), instruction.memory_index()]).any(|register| {
        let is_new_byte = (Register::SPL..=Register::DIL).contains(&register);
        register.is_gpr64() || register.is_ip() || is_new_byte || register.full_register().number() >= 8
    })
}
