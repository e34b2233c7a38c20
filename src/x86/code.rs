//! Machine code after register allocation: what machine rules rewrite, and what the encoder and the printer read.

use std::ops::{BitAnd, BitOr, BitOrAssign, Sub};

use cranelift_entity::{PrimaryMap, entity_impl};
use iced_x86::{Code, ConditionCode, Instruction, Register};

use crate::ir::SymbolId;

/// A set of whole registers: bit `n` is the general register numbered `n`, bit `16 + n` is `xmm<n>`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RegSet(pub u64);

impl RegSet {
    /// The whole register that `register` is part of. Empty for one that is neither general nor SSE.
    pub fn of(register: Register) -> RegSet {
        match register {
            _ if register.is_gpr() => RegSet(1 << register.full_register().number()),
            _ if register.is_xmm() => RegSet(1 << (16 + register.number())),
            _ => RegSet(0),
        }
    }

    /// Its registers, at their full size.
    pub fn registers(self) -> impl Iterator<Item = Register> {
        let mut left = self.0 as u32;
        std::iter::from_fn(move || {
            let number = (left != 0).then(|| left.trailing_zeros())?;
            left &= left - 1;
            Some(if number < 16 { Register::RAX + number } else { Register::XMM0 + (number - 16) })
        })
    }

    /// Whether the two share a member.
    pub const fn meets(self, other: RegSet) -> bool {
        self.0 & other.0 != 0
    }
}

impl BitOr for RegSet {
    type Output = RegSet;

    fn bitor(self, other: RegSet) -> RegSet {
        RegSet(self.0 | other.0)
    }
}

impl BitOrAssign for RegSet {
    fn bitor_assign(&mut self, other: RegSet) {
        self.0 |= other.0;
    }
}

impl BitAnd for RegSet {
    type Output = RegSet;

    fn bitand(self, other: RegSet) -> RegSet {
        RegSet(self.0 & other.0)
    }
}

impl Sub for RegSet {
    type Output = RegSet;

    fn sub(self, other: RegSet) -> RegSet {
        RegSet(self.0 & !other.0)
    }
}

/// The register numbered `number` that has the kind and size of `model`.
pub fn sized_like(model: Register, number: usize) -> Register {
    match model {
        // The high bytes of the first four registers come between `bl` and `spl`.
        _ if model.is_gpr8() => Register::AL + (if number < 4 { number } else { number + 4 }) as u32,
        _ => model.base() + number as u32,
    }
}

/// The condition that holds when `condition` does not. The two differ in their lowest bit, counted from `o`.
pub fn negated(condition: ConditionCode) -> ConditionCode {
    ConditionCode::try_from(((condition as usize - 1) ^ 1) + 1).unwrap_or_default()
}

/// The member for `condition` of the family of opcodes whose member for `o` is `first`, and for `no` is `second`.
pub fn conditional(first: Code, second: Code, condition: ConditionCode) -> Code {
    let step = second as usize - first as usize;
    Code::try_from(first as usize + step * (condition as usize - ConditionCode::o as usize)).unwrap_or_default()
}

/// A block of a function's [`MachineBlocks`].
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Label(u32);
entity_impl!(Label, "L");

/// What a `rip`-relative operand or a direct call refers to. The operand's displacement is added to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reference {
    /// A symbol that is known to be near.
    Symbol(SymbolId),
    /// A function, through the procedure linkage table if need be.
    Plt(SymbolId),
    /// A symbol's entry in the global offset table.
    Got(SymbolId),
    /// The argument of `__tls_get_addr` for a thread-local symbol.
    TlsIndex(SymbolId),
    /// The function's constant with this index.
    Constant(u32),
    /// The function's jump table with this index.
    Table(u32),
    /// A block of the function.
    Block(Label),
}

impl Reference {
    /// The symbol that it names, if any.
    pub fn symbol(self) -> Option<SymbolId> {
        match self {
            Reference::Symbol(id) | Reference::Plt(id) | Reference::Got(id) | Reference::TlsIndex(id) => Some(id),
            Reference::Constant(_) | Reference::Table(_) | Reference::Block(_) => None,
        }
    }
}

/// What may be done to an instruction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    /// It may be rewritten, but its memory access, if it has one, may be volatile.
    #[default]
    Plain,
    /// Its memory operand is a spill slot, which nothing else can see or alias.
    Spill,
    /// It stays as it is, next to its pinned neighbours: a call, an atomic, a sequence that the linker rewrites.
    Pinned,
    /// A pinned call that may return again, by an indirect jump.
    ReturnsTwice,
}

/// An instruction with its operands in place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MachineInst {
    /// The instruction.
    pub inst: Instruction,
    /// What its address operand refers to.
    pub reference: Option<Reference>,
    /// What may be done to it.
    pub role: Role,
    /// For a call, the registers that hold its arguments. A call overwrites the flags and the caller-saved registers.
    pub arguments: RegSet,
    /// The registers that allocation gave it to read. Machine rules do not keep this up.
    pub reads: RegSet,
    /// The registers that allocation gave it to overwrite. Machine rules do not keep this up.
    pub writes: RegSet,
}

impl MachineInst {
    /// Whether it stands for empty inline assembly, and has no bytes.
    pub fn is_barrier(&self) -> bool {
        self.inst.code() == Code::Zero_bytes
    }
}

impl From<Instruction> for MachineInst {
    fn from(inst: Instruction) -> MachineInst {
        MachineInst {
            inst,
            reference: None,
            role: Role::Plain,
            arguments: RegSet(0),
            reads: RegSet(0),
            writes: RegSet(0),
        }
    }
}

/// How control leaves a block.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Exit {
    /// To one block.
    Jump(Label),
    /// To the first block if the flags meet the condition, else to the second.
    Branch(ConditionCode, [Label; 2]),
    /// To the address in a register, which is that of one of these blocks.
    Indirect(Register, Vec<Label>),
    /// To the caller.
    Return,
    /// By this jump to another function, once the frame is gone.
    TailCall(MachineInst),
    /// Never.
    Unreachable,
}

impl Exit {
    /// The blocks that it can go to.
    pub fn successors(&self) -> &[Label] {
        match self {
            Exit::Jump(target) => std::slice::from_ref(target),
            Exit::Branch(_, targets) => targets,
            Exit::Indirect(_, targets) => targets,
            Exit::Return | Exit::TailCall(_) | Exit::Unreachable => &[],
        }
    }

    /// The same, to change.
    pub fn successors_mut(&mut self) -> &mut [Label] {
        match self {
            Exit::Jump(target) => std::slice::from_mut(target),
            Exit::Branch(_, targets) => targets,
            Exit::Indirect(_, targets) => targets,
            Exit::Return | Exit::TailCall(_) | Exit::Unreachable => &mut [],
        }
    }
}

/// Straight-line machine code.
#[derive(Clone, Debug)]
pub struct MachineBlock {
    /// The instructions, without the jumps, the prologue or the epilogue.
    pub insts: Vec<MachineInst>,
    /// What follows them.
    pub exit: Exit,
    /// What must hold its value after the last instruction: what the exit and the successors read, the stack and
    /// frame pointers, and the callee-saved registers that the prologue does not save. Flags are dead on entry.
    pub live_out: RegSet,
    /// How often it is expected to run for each call of the function.
    pub frequency: f32,
    /// The probability that a branch goes to its first target.
    pub taken: f32,
}

/// A function's blocks. The first is its entry.
pub type MachineBlocks = PrimaryMap<Label, MachineBlock>;
