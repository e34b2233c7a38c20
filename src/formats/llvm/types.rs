//! LLVM's types as the IR's.

use cranelift_entity::PrimaryMap;
use llvm_sys::LLVMTypeKind::*;
use rustc_hash::FxHashMap;

use super::attributes::{Attributes, Marks};
use super::handle::{Ctx, Layout, Mod, Ty, borrowed_text};
use super::layout::Imposed;
use crate::ir::{Aggregate, AggregateId, Extension, Param, Scalar, Type, bits};

/// The most members of an array that is held as one value and still modelled.
const MAX_MEMBERS: u64 = 1 << 16;

/// The types met in one module.
pub struct Types {
    pub layout: Layout,
    imposed: Option<Imposed>,
    /// Whether pointers and their arithmetic have the 64 bits that the IR's do. Others are not modelled.
    has_plain_pointers: bool,
    /// Whether they are lifted for the back end, which has no `half` or `fp128`.
    pub is_for_back_end: bool,
    /// Whether a vector has been met.
    pub has_vectors: bool,
    pub aggregates: PrimaryMap<AggregateId, Aggregate>,
    originals: PrimaryMap<AggregateId, Ty>,
    lifted: FxHashMap<Ty, Type>,
    sizes: FxHashMap<Ty, Option<u64>>,
}

impl Types {
    pub fn new(module: Mod) -> Types {
        let is_plain = |spec: &str| match spec.split(':').collect::<Vec<_>>()[..] {
            ["p" | "p0", size, _, _, index] => size == "64" && index == "64",
            ["p" | "p0", size, ..] => size == "64",
            _ => true,
        };
        let imposed = Imposed::new(module);
        let has_plain_pointers = borrowed_text(module.raw_layout()).split('-').all(is_plain)
            && imposed.as_ref().is_none_or(Imposed::is_compatible);
        let (aggregates, originals, lifted, sizes) = Default::default();
        Types {
            layout: module.layout(),
            imposed,
            has_plain_pointers,
            is_for_back_end: false,
            has_vectors: false,
            aggregates,
            originals,
            lifted,
            sizes,
        }
    }

    #[inline]
    pub fn lift(&mut self, ty: Ty) -> Type {
        match self.lifted.get(&ty) {
            Some(&lifted) => lifted,
            None => self.lift_new(ty),
        }
    }

    /// Whether an integer wider than 128 bits has been met.
    pub fn has_wide_integer(&self) -> bool {
        self.lifted.keys().copied().any(super::wide::is_wide)
    }

    #[cold]
    fn lift_new(&mut self, ty: Ty) -> Type {
        let Types { has_plain_pointers, is_for_back_end, .. } = *self;
        let is_modelled = |scalar: &Scalar| match scalar {
            Scalar::Ptr => has_plain_pointers,
            Scalar::F16 | Scalar::F128 => !is_for_back_end,
            _ => true,
        };
        let scalar = |ty| scalar(ty).filter(is_modelled);
        let lifted = match ty.kind() {
            LLVMVoidTypeKind => Some(Type::Void),
            LLVMVectorTypeKind => {
                self.has_vectors = true;
                scalar(ty.element()).zip(ty.lanes().try_into().ok()).map(|(lane, count)| Type::Vector(lane, count))
            }
            LLVMStructTypeKind | LLVMArrayTypeKind => self.aggregate(ty).map(Type::Aggregate),
            _ => scalar(ty).map(Type::from),
        };
        *self.lifted.entry(ty).or_insert(lifted.unwrap_or(Type::Other))
    }

    fn aggregate(&mut self, ty: Ty) -> Option<AggregateId> {
        let size = self.size(ty)?;
        let count = Some(member_count(ty)).filter(|&count| count <= MAX_MEMBERS)?;
        let members = (0..count).map(|index| {
            let (member, offset) = self.member(ty, index)?;
            Some((self.lift(member), offset)).filter(|&(member, _)| member != Type::Other)
        });
        let members = members.collect::<Option<_>>()?;
        self.originals.push(ty);
        Some(self.aggregates.push(Aggregate { members, size }))
    }

    /// The type and offset of a member of a structure, array or vector whose size is known.
    pub fn member(&mut self, ty: Ty, index: u64) -> Option<(Ty, u64)> {
        Some(match ty.kind() {
            LLVMStructTypeKind => (ty.member(index as u32), self.layout.offset(ty, index as u32)),
            _ => (ty.element(), self.size(ty.element())?.wrapping_mul(index)),
        })
    }

    /// The bytes that a value of the type takes in an array, if they are known before it runs.
    pub fn size(&mut self, ty: Ty) -> Option<u64> {
        if let Some(&size) = self.sizes.get(&ty) {
            return size;
        }
        let fixed = match ty.kind() {
            LLVMScalableVectorTypeKind | LLVMTargetExtTypeKind => false,
            LLVMArrayTypeKind => self.size(ty.element()).is_some(),
            LLVMStructTypeKind => (0..ty.member_count()).all(|index| self.size(ty.member(index)).is_some()),
            _ => true,
        };
        let size = (fixed && ty.is_sized()).then(|| self.layout.size(ty));
        self.sizes.insert(ty, size);
        size
    }

    /// Like [`Types::size`], if the code generator will also lay the type out so. Only then is memory of it modelled.
    pub fn settled_size(&mut self, ty: Ty) -> Option<u64> {
        self.size(ty).filter(|_| self.imposed.as_mut().is_none_or(|imposed| imposed.agrees_on(ty)))
    }

    /// A parameter or result of this type with these attributes.
    pub fn param(&mut self, ty: Ty, attributes: &Attributes) -> Param {
        let has = |marks| attributes.marks.contains(marks);
        let by_value = attributes.by_value.and_then(|copied| {
            Some((self.size(copied)?, attributes.align.unwrap_or_else(|| self.layout.alignment(copied))))
        });
        Param {
            ty: self.lift(ty),
            extension: match () {
                () if has(Marks::ZEROEXT) => Extension::Zero,
                () if has(Marks::SIGNEXT) => Extension::Sign,
                () => Extension::None,
            },
            by_value,
            struct_return: has(Marks::SRET),
            immutable: has(Marks::NOALIAS | Marks::READONLY),
        }
    }

    /// LLVM's type for `ty`, if it is a modelled type of values.
    pub fn lower(&self, context: Ctx, ty: Type) -> Option<Ty> {
        Some(match ty {
            Type::Int(width) => context.int_type(width.into()),
            Type::Ptr => context.pointer_type(0),
            Type::F16 => context.half_type(),
            Type::F128 => context.quad_type(),
            Type::F32 => context.float_type(),
            Type::F64 => context.double_type(),
            Type::Vector(lane, count) => self.lower(context, lane.into())?.vector(count.into()),
            Type::Aggregate(id) => *self.originals.get(id)?,
            Type::Void | Type::Other => return None,
        })
    }
}

/// The number of members of a structure, array or vector.
pub fn member_count(ty: Ty) -> u64 {
    match ty.kind() {
        LLVMStructTypeKind => ty.member_count().into(),
        LLVMArrayTypeKind => ty.array_length(),
        _ => ty.lanes().into(),
    }
}

fn scalar(ty: Ty) -> Option<Scalar> {
    match ty.kind() {
        LLVMIntegerTypeKind if ty.width() <= bits::MAX_WIDTH.into() => Some(Scalar::Int(ty.width() as u8)),
        LLVMPointerTypeKind if ty.address_space() == 0 => Some(Scalar::Ptr),
        LLVMHalfTypeKind => Some(Scalar::F16),
        LLVMFP128TypeKind => Some(Scalar::F128),
        LLVMFloatTypeKind => Some(Scalar::F32),
        LLVMDoubleTypeKind => Some(Scalar::F64),
        _ => None,
    }
}
