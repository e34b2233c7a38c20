//! The System V calling convention, for parameters as a front end has already classified them.

use cranelift_entity::PrimaryMap;
use iced_x86::Register;
use smallvec::SmallVec;

use super::code::RegSet;
use crate::ir::{Aggregate, AggregateId, Signature, Type};

/// The type of a whole SSE register. Functions that use the real [`Type::Other`] are refused, so it is free.
pub const XMM: Type = Type::Other;

/// The registers that pass integers and pointers, in order.
pub const INTEGER_ARGUMENTS: [Register; 6] =
    [Register::RDI, Register::RSI, Register::RDX, Register::RCX, Register::R8, Register::R9];

/// How many SSE registers pass arguments, from `xmm0` up.
pub const SSE_ARGUMENTS: u32 = 8;

/// The registers that a function preserves, besides the stack pointer.
pub const CALLEE_SAVED: [Register; 6] =
    [Register::RBP, Register::R15, Register::R14, Register::R13, Register::R12, Register::RBX];

/// The registers that a call overwrites.
pub const CALLER_SAVED: RegSet = RegSet(0xffff_0fc7);

/// The alignment of the stack pointer at a call.
pub const STACK_ALIGN: u32 = 16;

/// The layouts of a module's aggregates.
pub type Aggregates = PrimaryMap<AggregateId, Aggregate>;

/// Where one piece of an argument travels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Location {
    Register(Register),
    /// At this offset in the stack's argument area.
    Stack(u64),
    /// The piece is a pointer, and this many bytes behind it are copied to this offset in the argument area.
    Copy {
        offset: u64,
        size: u64,
    },
}

/// One register's worth of an argument.
#[derive(Clone, Copy, Debug)]
pub struct Piece {
    /// The index of its parameter.
    pub param: usize,
    pub ty: Type,
    pub location: Location,
}

/// Where all the arguments of a call travel.
#[derive(Clone, Debug, Default)]
pub struct Arguments {
    pub pieces: SmallVec<Piece, 8>,
    pub stack_bytes: u64,
    pub integer_registers: usize,
    pub sse_registers: u32,
}

/// The number of bits in a scalar or a vector.
pub fn bit_size(ty: Type) -> u32 {
    match ty {
        Type::Void | Type::Aggregate(_) => 0,
        Type::Int(width) => width.into(),
        Type::F16 => 16,
        Type::F32 => 32,
        Type::Ptr | Type::F64 => 64,
        Type::Vector(lane, count) => bit_size(lane.into()) * u32::from(count),
        Type::F128 | XMM => 128,
    }
}

/// Whether values of `ty` live in SSE registers.
pub fn is_sse(ty: Type) -> bool {
    matches!(ty, Type::F32 | Type::F64 | XMM)
}

/// Calls `each` with the type of every register that a value of `ty` takes when it is passed or returned.
pub fn piece_types(ty: Type, aggregates: &Aggregates, each: &mut impl FnMut(Type)) {
    match ty {
        Type::Void => {}
        Type::Int(width @ 65..) => [Type::Int(64), Type::Int(width - 64)].into_iter().for_each(each),
        Type::Vector(lane, 1) => piece_types(lane.into(), aggregates, each),
        Type::Vector(..) => each(if bit_size(ty) <= 64 { Type::F64 } else { XMM }),
        Type::Aggregate(id) => aggregates[id].members.iter().for_each(|&(ty, _)| piece_types(ty, aggregates, each)),
        _ => each(ty),
    }
}

impl Arguments {
    /// Those of `signature`.
    pub fn new(signature: &Signature, aggregates: &Aggregates) -> Arguments {
        let mut this = Arguments::default();
        for (param, description) in signature.params.iter().enumerate() {
            if let Some((size, align)) = description.by_value {
                let offset = this.reserve(size, align.into());
                this.pieces.push(Piece { param, ty: Type::Ptr, location: Location::Copy { offset, size } });
                continue;
            }
            // The halves of an `__int128` stay together, and leave the last register to a later argument.
            let split = matches!(description.ty, Type::Int(65..)) && this.integer_registers + 2 > 6;
            if split {
                this.reserve(0, 16);
            }
            piece_types(description.ty, aggregates, &mut |ty| {
                let location = if is_sse(ty) && this.sse_registers < SSE_ARGUMENTS {
                    this.sse_registers += 1;
                    Location::Register(Register::XMM0 + (this.sse_registers - 1))
                } else if !is_sse(ty) && !split && this.integer_registers < INTEGER_ARGUMENTS.len() {
                    this.integer_registers += 1;
                    Location::Register(INTEGER_ARGUMENTS[this.integer_registers - 1])
                } else {
                    let size = if ty == XMM { 16 } else { 8 };
                    Location::Stack(this.reserve(size, size))
                };
                this.pieces.push(Piece { param, ty, location });
            });
        }
        this
    }

    fn reserve(&mut self, size: u64, align: u64) -> u64 {
        let offset = self.stack_bytes.next_multiple_of(align.max(8));
        self.stack_bytes = offset.saturating_add(size.next_multiple_of(8)).min(u32::MAX.into());
        offset
    }
}

/// The registers that hold the pieces of a result, unless there are too many pieces.
pub fn result_registers(ty: Type, aggregates: &Aggregates) -> Option<SmallVec<Register, 4>> {
    let mut integers = [Register::RAX, Register::RDX, Register::RCX].into_iter();
    let mut floats = [Register::XMM0, Register::XMM1].into_iter();
    let mut registers = Some(SmallVec::new());
    piece_types(ty, aggregates, &mut |ty| match (
        if is_sse(ty) { floats.next() } else { integers.next() },
        &mut registers,
    ) {
        (Some(register), Some(registers)) => registers.push(register),
        _ => registers = None,
    });
    registers
}
