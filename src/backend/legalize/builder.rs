//! Makes instructions that are legal as they are made.

use std::cell::{Cell, Ref, RefCell, RefMut};

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::members::Members;
use crate::backend::context::Context;
use crate::ir::{
    Call, Constant, Effects, Extension, Flags, Function, Gep, Inst, Kind, Op, Param, Shape, Signature, Tail, Type,
    Value, Width, bits,
};
use crate::semantics::{Outcome, fold};
use crate::x86::Features;
use crate::x86::abi::bit_size;

/// The values that stand for a composite one.
pub type Parts = SmallVec<Value, 4>;

/// Whether a value of `ty` is kept as several others.
pub fn is_composite(ty: Type) -> bool {
    matches!(ty, Type::Int(65..) | Type::Vector(..) | Type::Aggregate(_))
}

/// Inserts before one instruction. Its methods take `&self` so that an expansion nests like the formula it is.
pub struct Builder<'a> {
    function: RefCell<&'a mut Function>,
    anchor: Cell<Value>,
    pub context: &'a Context<'a>,
    pub features: Features,
    /// The lanes, members or halves of each composite value.
    pub parts: RefCell<FxHashMap<Value, Members>>,
    /// For a vector that came from memory, the same bits in one register, so that a copy needs no lanes.
    pub packed: RefCell<FxHashMap<Value, Value>>,
    /// Each composite phi, with what stands for it, until its operands have been split too.
    pub phis: RefCell<Vec<(Value, Value)>>,
    /// The scaled indices computed so far in this block.
    pub indices: RefCell<FxHashMap<(Value, i64), Value>>,
}

impl<'a> Builder<'a> {
    pub fn new(function: &'a mut Function, context: &'a Context, features: Features, anchor: Value) -> Builder<'a> {
        Builder {
            function: RefCell::new(function),
            anchor: Cell::new(anchor),
            context,
            features,
            parts: RefCell::default(),
            packed: RefCell::default(),
            phis: RefCell::default(),
            indices: RefCell::default(),
        }
    }

    pub fn function(&self) -> Ref<'_, &'a mut Function> {
        self.function.borrow()
    }

    pub fn function_mut(&self) -> RefMut<'_, &'a mut Function> {
        self.function.borrow_mut()
    }

    pub fn enter_block(&self) {
        self.indices.take();
    }

    pub fn move_to(&self, anchor: Value) {
        self.anchor.set(anchor);
    }

    pub fn ty(&self, value: Value) -> Type {
        self.function()[value].ty
    }

    pub fn width(&self, value: Value) -> u32 {
        bit_size(self.ty(value))
    }

    pub fn as_int(&self, value: Value) -> Option<u128> {
        self.function().as_int(value)
    }

    /// The bits of a constant of any type.
    pub fn constant_bits(&self, value: Value) -> Option<u128> {
        match self.function()[value].kind {
            Kind::Const(Constant::Bits(bits)) => Some(bits),
            _ => None,
        }
    }

    pub fn constant(&self, constant: Constant, ty: Type) -> Value {
        self.function_mut().constant(constant, ty)
    }

    pub fn poison(&self, ty: Type) -> Value {
        self.constant(Constant::Poison, ty)
    }

    pub fn int(&self, value: u128, width: u32) -> Value {
        self.function_mut().int(value, width as Width)
    }

    /// An integer constant as wide as `other`.
    pub fn like(&self, other: Value, value: u128) -> Value {
        self.int(value, self.width(other))
    }

    /// An instruction just as it is given.
    pub fn raw(&self, kind: Kind, ty: Type, args: &[Value]) -> Value {
        self.function_mut().insert_before(self.anchor.get(), Inst::new(kind, ty), args)
    }

    /// An instruction, or legal ones that do its work.
    pub fn emit(&self, kind: Kind, ty: Type, args: &[Value]) -> Value {
        if self.is_legal(&kind, ty, args) { self.raw(kind, ty, args) } else { self.lower(kind, ty, args) }
    }

    /// `op` with a result of `ty`. Constants are folded: an expansion is written for the general case.
    pub fn typed(&self, op: Op, flags: Flags, ty: Type, args: &[Value]) -> Value {
        let constants: Option<SmallVec<Outcome, 3>> =
            args.iter().map(|&arg| self.as_int(arg).map(Outcome::Value)).collect();
        let last = args[args.len() - 1];
        if let (Some(constants), Type::Int(to)) = (constants, ty)
            && let Outcome::Value(bits) = fold(op, flags, self.width(last) as Width, to, &constants)
        {
            return self.int(bits, to.into());
        }
        match (op, self.as_int(args[0]), self.as_int(last)) {
            (Op::Add | Op::Sub | Op::Or | Op::Xor | Op::Shl | Op::LShr | Op::AShr, _, Some(0)) => args[0],
            (Op::Mul, _, Some(1)) | (Op::Mul | Op::And | Op::Shl | Op::LShr, Some(0), _) => args[0],
            (Op::Mul | Op::And, _, Some(0)) | (Op::Add | Op::Or | Op::Xor, Some(0), _) => last,
            (Op::Select, Some(condition), _) => args[2 - condition as usize],
            _ => self.emit(Kind::Op(op, flags), ty, args),
        }
    }

    /// `op`, whose operands decide the type of its result.
    pub fn op(&self, op: Op, args: &[Value]) -> Value {
        let ty = if op.shape() == Shape::Predicate { Type::Int(1) } else { self.ty(args[args.len() - 1]) };
        self.typed(op, Flags::empty(), ty, args)
    }

    /// `op(left, right)` for a constant `right`.
    pub fn with(&self, op: Op, left: Value, right: impl Into<u128>) -> Value {
        self.op(op, &[left, self.like(left, right.into())])
    }

    pub fn select(&self, condition: Value, then: Value, otherwise: Value) -> Value {
        self.op(Op::Select, &[condition, then, otherwise])
    }

    pub fn negate(&self, value: Value) -> Value {
        self.op(Op::Sub, &[self.like(value, 0), value])
    }

    pub fn is_negative(&self, value: Value) -> Value {
        self.with(Op::Slt, value, 0u8)
    }

    /// All ones if `value` is negative, else zero.
    pub fn sign_mask(&self, value: Value) -> Value {
        self.with(Op::AShr, value, self.width(value) - 1)
    }

    /// The largest signed value as wide as `other`.
    pub fn signed_max(&self, other: Value) -> Value {
        self.like(other, bits::signed_max(self.width(other) as Width))
    }

    /// `value` at `width`: truncated, widened by `extend`, or as it is.
    pub fn resize(&self, extend: Op, value: Value, width: u32) -> Value {
        let from = self.width(value);
        let op = if from < width { extend } else { Op::Trunc };
        if from == width { value } else { self.typed(op, Flags::empty(), Type::Int(width as Width), &[value]) }
    }

    pub fn zero_extend(&self, value: Value, width: u32) -> Value {
        self.resize(Op::ZExt, value, width)
    }

    /// The bits of a scalar as another scalar of the same size.
    pub fn cast(&self, value: Value, ty: Type) -> Value {
        match self.constant_bits(value) {
            _ if self.ty(value) == ty => value,
            Some(bits) => self.constant(Constant::Bits(bits), ty),
            None => self.raw(Kind::Bitcast, ty, &[value]),
        }
    }

    /// The bits of a scalar as an integer.
    pub fn bits(&self, value: Value) -> Value {
        self.cast(value, Type::Int(self.width(value) as Width))
    }

    /// `address` plus a number of bytes.
    pub fn offset(&self, address: Value, offset: u64) -> Value {
        let gep = Gep { offset: offset as i64, scales: SmallVec::new() };
        if offset == 0 { address } else { self.raw(Kind::Gep(Box::new(gep)), Type::Ptr, &[address]) }
    }

    /// The high half of the product of two 64-bit values, each widened by `extend`.
    pub fn multiply_high(&self, extend: Op, a: Value, b: Value) -> Value {
        let wide = [a, b].map(|factor| self.raw(Kind::Op(extend, Flags::empty()), Type::Int(128), &[factor]));
        self.project(self.raw(Kind::Op(Op::Mul, Flags::empty()), Type::Int(128), &wide), 1, Type::Int(64))
    }

    /// One register of a value that has several.
    pub fn project(&self, value: Value, index: u32, ty: Type) -> Value {
        self.raw(Kind::ExtractValue([index].into_iter().collect()), ty, &[value])
    }

    /// A call of a library function.
    pub fn call(&self, name: &str, ty: Type, args: &[Value]) -> Value {
        let params = args.iter().map(|&arg| Param { extension: Extension::Sign, ..self.ty(arg).into() }).collect();
        let signature = Signature { params, result: ty.into(), variadic: false };
        let callee = self.constant(Constant::Address(self.context.runtime.library(name), 0), Type::Ptr);
        self.emit(
            Kind::Call(Box::new(Call {
                signature,
                effects: Effects::UNKNOWN,
                returns_twice: false,
                tail: Tail::None,
                cold: false,
                never_inline: false,
                never_copy: false,
            })),
            ty,
            &[&[callee], args].concat(),
        )
    }
}
