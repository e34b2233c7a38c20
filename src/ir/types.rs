//! The types of values in functions.

use cranelift_entity::entity_impl;

use super::Width;

/// The type of a vector's lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scalar {
    /// An integer.
    Int(Width),
    /// A pointer.
    Ptr,
    /// An IEEE half.
    F16,
    /// An IEEE single.
    F32,
    /// An IEEE double.
    F64,
    /// An IEEE quadruple.
    F128,
}

/// The type of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    /// No value.
    Void,
    /// An integer of 1 to 128 bits.
    Int(Width),
    /// A pointer in the default address space.
    Ptr,
    /// An IEEE half. To the back end it is [`Type::Other`], as a quadruple is.
    F16,
    /// An IEEE single.
    F32,
    /// An IEEE double.
    F64,
    /// An IEEE quadruple.
    F128,
    /// A fixed number of lanes.
    Vector(Scalar, u16),
    /// A structure or array held as one value.
    Aggregate(AggregateId),
    /// A type that is not modelled. Only opaque instructions look inside its values.
    Other,
}

impl Type {
    /// The width, if it is an integer.
    pub const fn width(self) -> Option<Width> {
        match self {
            Type::Int(width) => Some(width),
            _ => None,
        }
    }
}

impl From<Scalar> for Type {
    fn from(scalar: Scalar) -> Type {
        match scalar {
            Scalar::Int(width) => Type::Int(width),
            Scalar::Ptr => Type::Ptr,
            Scalar::F32 => Type::F32,
            Scalar::F64 => Type::F64,
            Scalar::F16 => Type::F16,
            Scalar::F128 => Type::F128,
        }
    }
}

/// An [`Aggregate`] of a module.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct AggregateId(u32);
entity_impl!(AggregateId, "aggregate");

/// The layout of a structure or array that is used as a value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Aggregate {
    /// Each member's type and offset in bytes.
    pub members: Vec<(Type, u64)>,
    /// The size in bytes, padding included.
    pub size: u64,
}

/// How a narrow integer fills its register when it is passed or returned.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Extension {
    /// The upper bits are arbitrary.
    #[default]
    None,
    /// `zeroext`
    Zero,
    /// `signext`
    Sign,
}

/// A parameter or result, with what the calling convention needs to know of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Param {
    /// Its type.
    pub ty: Type,
    /// How it is widened.
    pub extension: Extension,
    /// For a `byval` pointer, the size and alignment of the memory that is copied.
    pub by_value: Option<(u64, u32)>,
    /// Whether it points to the memory for the result (`sret`).
    pub struct_return: bool,
    /// Whether nothing writes what it points to during the call (`noalias readonly`).
    pub immutable: bool,
}

impl From<Type> for Param {
    fn from(ty: Type) -> Param {
        Param { ty, extension: Extension::None, by_value: None, struct_return: false, immutable: false }
    }
}

/// What a function takes and gives. At a call, `params` covers the variable arguments too.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Signature {
    /// The parameters.
    pub params: Vec<Param>,
    /// The result.
    pub result: Param,
    /// Whether it takes variable arguments.
    pub variadic: bool,
}
