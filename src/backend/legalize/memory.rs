//! Addresses, stack objects, and loads and stores that take more than one instruction.

use super::builder::{Builder, is_composite};
use crate::ir::{Access, Constant, Gep, Kind, Op, Type, Value, Width};
use crate::x86::abi::{STACK_ALIGN, XMM, bit_size};

/// Whether one instruction moves exactly the bytes of a scalar of `ty`.
pub fn is_one_access(ty: Type) -> bool {
    bit_size(ty).div_ceil(8).is_power_of_two()
}

/// The type of one register that has exactly the bits of the vector `ty`.
fn packed_type(ty: Type) -> Option<Type> {
    match (ty, bit_size(ty)) {
        (Type::Vector(..), 128) => Some(XMM),
        (Type::Vector(..), bits @ (8 | 16 | 32 | 64)) => Some(Type::Int(bits as Width)),
        _ => None,
    }
}

/// Whether the lanes of `ty` share bytes.
fn has_partial_bytes(ty: Type) -> bool {
    matches!(ty, Type::Vector(lane, _) if !bit_size(lane.into()).is_multiple_of(8))
}

/// The bits of the first access to an integer of `width` that takes several.
fn first_access(width: u32) -> u32 {
    8 << width.div_ceil(8).ilog2()
}

impl Builder<'_> {
    pub fn load(&self, access: Access, ty: Type, address: Value) -> Value {
        self.emit(Kind::Load(access), ty, &[address])
    }

    fn store(&self, access: Access, value: Value, address: Value) -> Value {
        self.emit(Kind::Store(access), Type::Void, &[value, address])
    }

    pub fn lower_load(&self, access: Access, ty: Type, address: Value) -> Value {
        if !is_composite(ty) {
            let (width, split) = (bit_size(ty), first_access(bit_size(ty)));
            let low = self.load(access, Type::Int(split as Width), address);
            let high = self.load(access, Type::Int((width - split) as Width), self.offset(address, (split / 8).into()));
            let high = self.with(Op::Shl, self.zero_extend(high, width), split);
            return self.op(Op::Or, &[self.zero_extend(low, width), high]);
        }
        // Of the packed load and the loads of the lanes, selection drops those that nothing uses.
        let packed = packed_type(ty).map(|packed| self.load(access, packed, address));
        let whole = match packed {
            Some(packed) if !access.is_plain() || has_partial_bytes(ty) => self.reinterpret(packed, ty),
            _ if has_partial_bytes(ty) => self.reinterpret(self.load(access, self.integer_type(ty), address), ty),
            _ => {
                let parts = self.layout(ty).into_iter();
                self.join(ty, parts.map(|(ty, offset)| self.load(access, ty, self.offset(address, offset))))
            }
        };
        self.packed.borrow_mut().extend(packed.map(|packed| (whole, packed)));
        whole
    }

    pub fn lower_store(&self, access: Access, value: Value, address: Value) -> Value {
        let ty = self.ty(value);
        if !is_composite(ty) {
            let (width, split) = (bit_size(ty), first_access(bit_size(ty)));
            self.store(access, self.zero_extend(value, split), address);
            let high = self.zero_extend(self.with(Op::LShr, value, split), width - split);
            return self.store(access, high, self.offset(address, (split / 8).into()));
        }
        let is_at_hand = self.packed.borrow().contains_key(&value)
            || matches!(self.function()[value].kind, Kind::Const(Constant::Bits(_) | Constant::Elements(_)));
        match packed_type(ty) {
            Some(packed) if is_at_hand || !access.is_plain() => {
                self.store(access, self.reinterpret(value, packed), address)
            }
            _ if has_partial_bytes(ty) => self.store(access, self.reinterpret(value, self.integer_type(ty)), address),
            _ => {
                for (part, (_, offset)) in self.parts(value).into_iter().zip(self.layout(ty)) {
                    self.store(access, part, self.offset(address, offset));
                }
                self.poison(Type::Void)
            }
        }
    }

    /// `base` plus `index` times `scale`.
    pub fn index(&self, base: Value, index: Value, scale: i64) -> Value {
        let step = 1 << scale.trailing_zeros().min(3);
        let known = self.indices.borrow().get(&(index, scale / step)).copied();
        let steps =
            known.unwrap_or_else(|| self.with(Op::Mul, self.resize(Op::SExt, index, 64), (scale / step) as u64));
        self.indices.borrow_mut().insert((index, scale / step), steps);
        match self.as_int(steps) {
            Some(steps) => self.offset(base, (steps as u64).wrapping_mul(step as u64)),
            None => {
                let gep = Gep { offset: 0, scales: [step].into_iter().collect() };
                self.raw(Kind::Gep(Box::new(gep)), Type::Ptr, &[base, steps])
            }
        }
    }

    pub fn lower_gep(&self, gep: &Gep, args: &[Value]) -> Value {
        let indices = args[1..].iter().zip(&gep.scales);
        self.offset(indices.fold(args[0], |base, (&index, &scale)| self.index(base, index, scale)), gep.offset as u64)
    }

    /// An object that is aligned beyond the stack is found inside a larger one.
    pub fn lower_alloca(&self, size: u64, align: u32, count: Value) -> Value {
        let slack = align.saturating_sub(STACK_ALIGN);
        let bytes = self.with(Op::Add, self.with(Op::Mul, self.zero_extend(count, 64), size), slack);
        let start = self.raw(Kind::Alloca { size: 1, align: STACK_ALIGN }, Type::Ptr, &[bytes]);
        let end_of_slack = self.with(Op::Add, self.bits(start), slack);
        self.cast(self.with(Op::And, end_of_slack, u64::from(align).wrapping_neg()), Type::Ptr)
    }

    /// The address of a new stack object of 8 bytes.
    pub fn temporary(&self) -> Value {
        let slot = self.raw(Kind::Alloca { size: 8, align: 8 }, Type::Ptr, &[self.int(1, 64)]);
        let mut function = self.function_mut();
        let first = function.insts(function.entry()).next();
        if let Some(first) = first.filter(|&first| first != slot) {
            function.move_before(slot, first);
        }
        slot
    }
}
