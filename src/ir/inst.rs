//! The values of a function: parameters, constants and instructions.

use smallvec::SmallVec;

use super::{Block, Classes, Flags, Op, Signature, SymbolId, Type, Value};

/// A value that needs no instruction. Its type is on its [`Inst`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Constant {
    /// An integer (zero-extended), a pointer with this address, or a float with these bits.
    Bits(u128),
    /// `undef`
    Undef,
    /// `poison`
    Poison,
    /// A symbol's address plus a number of bytes.
    Address(SymbolId, i64),
    /// The address of a block of the same function.
    BlockAddress(Block),
    /// The lanes of a vector or the members of an aggregate, each a constant.
    Elements(Box<[Value]>),
    /// A constant that is not modelled, known by its origin alone.
    Opaque(Origin),
}

/// Where a value or block came from, as an index that only its format's reader understands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Origin(pub u32);

/// What a call or an opaque instruction may do to memory that the program can see.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum MemoryEffect {
    /// Nothing: the result depends on the operands alone.
    None,
    /// It may read.
    Read,
    /// It may read, write, allocate or do input and output.
    Write,
}

/// What running an instruction may do besides giving its result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Effects {
    /// Its use of memory.
    pub memory: MemoryEffect,
    /// Whether control surely reaches the next instruction: no endless loop, exit, error or unwinding.
    pub returns: bool,
}

impl Effects {
    /// It may do anything.
    pub const UNKNOWN: Effects = Effects { memory: MemoryEffect::Write, returns: false };
    /// It only computes.
    pub const PURE: Effects = Effects { memory: MemoryEffect::None, returns: true };
}

/// The ordering of an atomic operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "the names are C's")]
pub enum Ordering {
    Relaxed,
    Acquire,
    Release,
    AcqRel,
    SeqCst,
}

/// How memory is accessed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Access {
    /// Whether it is `volatile`.
    pub volatile: bool,
    /// Its ordering, if it is atomic.
    pub atomic: Option<Ordering>,
    /// Whether the memory never changes (`invariant.load`).
    pub invariant: bool,
}

impl Access {
    /// Whether it may be removed, merged or moved: neither volatile nor atomic.
    pub const fn is_plain(self) -> bool {
        !self.volatile && self.atomic.is_none()
    }
}

/// What an atomic read-modify-write stores, given the old value and the operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum RmwOp {
    /// The operand.
    Exchange,
    /// The complement of their `and`.
    Nand,
    /// An integer operation on them.
    Int(Op),
    /// A float operation on them.
    Float(FloatOp),
}

bitflags::bitflags! {
    /// The outcomes of a float comparison that make it true. The bits are those of LLVM's `fcmp` predicates.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    pub struct FloatPredicate: u8 {
        /// The operands are equal.
        const EQUAL = 1;
        /// The first is greater.
        const GREATER = 2;
        /// The first is less.
        const LESS = 4;
        /// One is a NaN.
        const UNORDERED = 8;
    }
}

/// An IEEE operation or conversion.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "the names are LLVM's")]
pub enum FloatOp {
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    Neg,
    Cmp(FloatPredicate),
    Ext,
    Trunc,
    ToSigned,
    ToUnsigned,
    FromSigned,
    FromUnsigned,
}

/// Address arithmetic: the first operand, plus `offset`, plus each other operand sign-extended and scaled.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Gep {
    /// The constant part, in bytes.
    pub offset: i64,
    /// The bytes that one step of each index moves.
    pub scales: SmallVec<i64, 2>,
}

/// Whether a call may take over its caller's frame. Inlining the caller makes that untrue.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Tail {
    /// The callee may use the caller's stack slots.
    #[default]
    None,
    /// `tail`: it uses none of them.
    Allowed,
    /// `musttail`: it must, and the return that follows gives its result.
    Required,
}

/// What is known of a call besides its operands.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Call {
    /// How the arguments and the result are passed.
    pub signature: Signature,
    /// What the attributes of the call and of its callee allow it to do.
    pub effects: Effects,
    /// Whether it can return a second time, as `setjmp` does.
    pub returns_twice: bool,
    /// Whether it may take over its caller's frame.
    pub tail: Tail,
    /// Whether it is marked as rarely run.
    pub cold: bool,
    /// Whether it must stay a call, whatever its callee asks for.
    pub never_inline: bool,
    /// Whether it matters which paths reach this very call, so that it may not be copied (`convergent`, `noduplicate`).
    pub never_copy: bool,
}

/// Inline assembly without instructions. It only keeps the compiler from knowing, moving or dropping things.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Barrier {
    /// In order. Those without an address make up the result.
    pub outputs: Vec<BarrierOutput>,
    /// The names of what it claims to overwrite.
    pub clobbers: Vec<String>,
}

/// An output of a [`Barrier`]. The numbers are those of operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct BarrierOutput {
    /// Where it is stored.
    pub address: Option<u32>,
    /// The input that shares its place, and so is its value. Without one, any value will do.
    pub source: Option<u32>,
}

/// An instruction that is not modelled. It passes through untouched, but for its operands.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Opaque {
    /// What to call it in a message, such as "inline assembly".
    pub name: String,
    /// What it may do.
    pub effects: Effects,
    /// Whether it ends its block.
    pub terminator: bool,
    /// Whether it is a call that can return again later, as `setjmp` does.
    pub returns_twice: bool,
    /// What code generation must know, if it is empty inline assembly. The last operand is then the text.
    pub barrier: Option<Barrier>,
}

/// What a value is. The comments give the operands in order.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    /// The parameter with this index.
    Param(u32),
    /// A constant.
    Const(Constant),
    /// An operation of the table. Those of the integer family also compare pointers, select or freeze any type, and
    /// take vectors of any size; [`Function::operation`](super::Function::operation) picks out what a graph can hold.
    /// A shuffle's mask is its third operand.
    Op(Op, Flags),
    /// A float operation, on vectors lane by lane. Like the kinds for bitcasts and lanes, it is for what the function's
    /// [`Environment`](super::Environment) does not model, which for the back end is all of them.
    Float(FloatOp),
    /// value: the same bits as another type.
    Bitcast,
    /// pointer: its address, truncated or zero-extended.
    PtrToInt,
    /// integer: a pointer with that address.
    IntToPtr,
    /// base, indices...
    Gep(Box<Gep>),
    /// count: stack memory for that many items.
    Alloca {
        /// The bytes in one item.
        size: u64,
        /// The alignment in bytes.
        align: u32,
    },
    /// address
    Load(Access),
    /// value, address
    Store(Access),
    /// address, operand: gives the old value.
    AtomicRmw(RmwOp, Access),
    /// address, expected, new: gives the old value and whether it was the expected one.
    CmpXchg(Access),
    /// A memory fence.
    Fence(Ordering),
    /// callee, arguments... Intrinsics that have no kind of their own are calls of their symbol.
    Call(Box<Call>),
    /// condition, then the operands of any bundles: undefined behaviour unless the condition is true.
    Assume,
    /// aggregate: the member at this path.
    ExtractValue(SmallVec<u32, 2>),
    /// aggregate, member
    InsertValue(SmallVec<u32, 2>),
    /// vector, index
    ExtractElement,
    /// vector, lane, index
    InsertElement,
    /// vector, vector: these lanes of the two together, and poison for `None`.
    Shuffle(Box<[Option<u32>]>),
    /// One value for each of these incoming edges. A block with several edges here is listed once for each.
    Phi(SmallVec<Block, 4>),
    /// Goes to the block's only successor.
    Jump,
    /// condition: goes to the first successor if it is true, else to the second.
    Branch,
    /// value: goes to successor `i + 1` if it equals case `i`, else to the first.
    Switch(Box<[u128]>),
    /// address: goes to the successor that has it.
    IndirectBranch,
    /// The result, if there is one.
    Return,
    /// Undefined behaviour.
    Unreachable,
    /// Anything else.
    Opaque(Box<Opaque>),
}

impl Kind {
    /// Whether it ends a block.
    pub fn is_terminator(&self) -> bool {
        match self {
            Kind::Jump | Kind::Branch | Kind::Switch(_) | Kind::IndirectBranch | Kind::Return | Kind::Unreachable => {
                true
            }
            Kind::Opaque(opaque) => opaque.terminator,
            _ => false,
        }
    }

    /// Whether it is a call that can return a second time, as `setjmp` does.
    pub fn returns_twice(&self) -> bool {
        match self {
            Kind::Call(call) => call.returns_twice,
            Kind::Opaque(opaque) => opaque.returns_twice,
            _ => false,
        }
    }

    /// Its description, if it is empty inline assembly.
    pub fn barrier(&self) -> Option<&Barrier> {
        match self {
            Kind::Opaque(opaque) => opaque.barrier.as_ref(),
            _ => None,
        }
    }

    /// What it may do besides giving its result. Undefined behaviour is not an effect.
    pub fn effects(&self) -> Effects {
        let returning = |memory| Effects { memory, returns: true };
        match self {
            Kind::Load(access) | Kind::Store(access) if access.volatile => Effects::UNKNOWN,
            Kind::Load(access) if access.is_plain() => returning(MemoryEffect::Read),
            Kind::Load(_) | Kind::Store(_) | Kind::Fence(_) => returning(MemoryEffect::Write),
            Kind::AtomicRmw(..) | Kind::CmpXchg(_) => Effects::UNKNOWN,
            Kind::Call(call) => call.effects,
            Kind::Opaque(opaque) => opaque.effects,
            _ => Effects::PURE,
        }
    }

    /// Whether it can go once nothing uses its result.
    pub fn is_removable(&self) -> bool {
        let effects = self.effects();
        effects.returns
            && effects.memory < MemoryEffect::Write
            && !self.is_terminator()
            && !matches!(self, Kind::Assume | Kind::Opaque(_))
    }
}

/// A value of a function. Its operands and users are kept by the [`Function`](super::Function).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Inst {
    /// What it is.
    pub kind: Kind,
    /// The type of its result.
    pub ty: Type,
    /// Whether poison or `undef` here is undefined behaviour (`noundef`).
    pub noundef: bool,
    /// A `range` attribute or metadata: outside `start..end`, wrapping around, the result or its lane is poison.
    pub range: Option<Box<(u128, u128)>>,
    /// A `nofpclass` attribute: in these classes, the result is poison.
    pub excluded: Classes,
    /// On a phi, its fast-math flags.
    pub phi_flags: Flags,
    /// On a branch, the value that its condition is expected to have nearly always.
    pub likely: Option<bool>,
    /// What it was read from. A value made since has none.
    pub origin: Option<Origin>,
    /// The instruction whose debug location it has: its own origin, or that of the instruction it replaced.
    pub location: Option<Origin>,
}

impl Inst {
    /// A new value with no promises and no origin.
    pub fn new(kind: Kind, ty: Type) -> Inst {
        let (excluded, phi_flags) = Default::default();
        Inst { kind, ty, noundef: false, range: None, excluded, phi_flags, likely: None, origin: None, location: None }
    }

    /// Whether a `range` or a `nofpclass` makes it poison more often than its kind says.
    pub fn is_narrowed(&self) -> bool {
        self.range.is_some() || !self.excluded.is_empty()
    }
}
