//! The types of values in graphs: an element and a lane count.

use std::fmt;
use std::hash::{Hash, Hasher};

use serde::{Deserialize, Serialize};

use super::{FloatFormat, Scalar, Type, Width, bits};

/// What the bits of one lane stand for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Element {
    /// An integer, signed or unsigned as each operation takes it.
    #[default]
    Int,
    /// An IEEE 754 binary float.
    Float,
    /// An address, with the provenance that goes with it.
    Pointer,
}

/// How a graph gives widths: a fragment as numbers, and a rule as variables that range over its list of widths.
pub trait Measure: Copy + Eq {
    /// The width of a truth value.
    const BOOL: Self;
}

impl Measure for Width {
    const BOOL: Width = 1;
}

/// A scalar or a vector of fixed length. A bare [`Width`] converts to the scalar integer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ValueType<W = Width> {
    /// The bits in one lane.
    pub width: W,
    /// What they stand for.
    pub element: Element,
    /// The length of a vector. It is zero for a scalar, which is not the same type as a vector of one lane.
    pub lanes: u16,
}

impl<W: Measure> ValueType<W> {
    /// `i1`
    pub const BOOL: Self = Self::int(W::BOOL);

    /// The scalar integer.
    pub const fn int(width: W) -> Self {
        ValueType { width, element: Element::Int, lanes: 0 }
    }

    /// The same element and lanes at another width.
    pub const fn with_width<Other: Measure>(self, width: Other) -> ValueType<Other> {
        ValueType { width, element: self.element, lanes: self.lanes }
    }

    /// A vector of `lanes` such elements, or the scalar if that is zero.
    pub const fn with_lanes(self, lanes: u16) -> Self {
        ValueType { lanes, ..self }
    }

    /// One truth value for each lane, as a comparison gives.
    pub const fn truths(self) -> Self {
        Self::BOOL.with_lanes(self.lanes)
    }

    /// The scalar float.
    pub const fn float(width: W) -> Self {
        ValueType { width, element: Element::Float, lanes: 0 }
    }

    /// The number of lanes, which for a scalar is one.
    pub const fn count(self) -> usize {
        if self.lanes == 0 { 1 } else { self.lanes as usize }
    }

    /// The integer type of the same width and lanes.
    pub const fn as_int(self) -> Self {
        ValueType { element: Element::Int, ..self }
    }

    /// Whether its elements are floats.
    pub const fn has_floats(self) -> bool {
        matches!(self.element, Element::Float)
    }

    /// Whether it is a scalar integer.
    pub const fn is_int(self) -> bool {
        matches!(self.element, Element::Int) && self.lanes == 0
    }
}

impl ValueType {
    /// The most bits of a vector that is modelled.
    pub const MAX_BITS: usize = 512;

    /// The bits of all its lanes.
    pub const fn bits(self) -> usize {
        self.count() * self.width as usize
    }

    /// Whether graphs can hold it: an integer, or a float of a known format, or a vector of those that is not too long.
    pub fn is_modelled(self) -> bool {
        let has_meaning = match self.element {
            Element::Int => (1..=bits::MAX_WIDTH).contains(&self.width),
            Element::Float => FloatFormat::WIDTHS.contains(&self.width),
            Element::Pointer => false,
        };
        has_meaning && self.bits() <= Self::MAX_BITS
    }

    /// The number that the bits of one lane stand for. An integer is read as signed, unless it is a truth value.
    pub fn spell(self, value: u128) -> String {
        match self.element {
            Element::Float => FloatFormat::of(self.width).spell(value),
            _ => bits::signed(value, self.width.max(2)).to_string(),
        }
    }
}

impl<W: Measure> From<W> for ValueType<W> {
    fn from(width: W) -> Self {
        ValueType::int(width)
    }
}

/// Hashes decide the canonical order of operands, so a scalar integer hashes as its width does. That is faster too.
impl<W: Measure + Hash> Hash for ValueType<W> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.width.hash(state);
        if !self.is_int() {
            (self.element, self.lanes).hash(state);
        }
    }
}

/// As rules spell it: `i32`, `f64`, `<4 x i32>`.
impl fmt::Display for ValueType {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let element = fmt::from_fn(|f| match self.element {
            Element::Int => write!(f, "i{}", self.width),
            Element::Float => write!(f, "f{}", self.width),
            Element::Pointer => f.write_str("ptr"),
        });
        if self.lanes == 0 { element.fmt(f) } else { write!(f, "<{} x {element}>", self.lanes) }
    }
}

impl Type {
    /// The same type as a graph has it, unless graphs have no such values.
    pub const fn value_type(self) -> Option<ValueType> {
        let (scalar, lanes) = match self {
            Type::Int(width) => (Scalar::Int(width), 0),
            Type::Ptr => (Scalar::Ptr, 0),
            Type::F16 => (Scalar::F16, 0),
            Type::F128 => (Scalar::F128, 0),
            Type::F32 => (Scalar::F32, 0),
            Type::F64 => (Scalar::F64, 0),
            Type::Vector(scalar, lanes) => (scalar, lanes),
            Type::Void | Type::Aggregate(_) | Type::Other => return None,
        };
        let (element, width) = match scalar {
            Scalar::Int(width) => (Element::Int, width),
            Scalar::Ptr => (Element::Pointer, 64),
            Scalar::F16 => (Element::Float, 16),
            Scalar::F128 => (Element::Float, 128),
            Scalar::F32 => (Element::Float, 32),
            Scalar::F64 => (Element::Float, 64),
        };
        Some(ValueType { width, element, lanes })
    }
}

impl From<ValueType> for Type {
    fn from(ty: ValueType) -> Type {
        let scalar = match (ty.element, ty.width) {
            (Element::Int, width) => Scalar::Int(width),
            (Element::Pointer, _) => Scalar::Ptr,
            (Element::Float, 16) => Scalar::F16,
            (Element::Float, 32) => Scalar::F32,
            (Element::Float, 64) => Scalar::F64,
            (Element::Float, _) => Scalar::F128,
        };
        if ty.lanes == 0 { scalar.into() } else { Type::Vector(scalar, ty.lanes) }
    }
}
