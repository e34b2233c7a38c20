//! The intermediate representation, in two forms that share one table of operations ([`Op`]).
//!
//! A [`Function`] is a whole SSA function, with control flow and memory. A [`Graph`] is a pure
//! expression; with its inputs and what is known of them it is a [`Fragment`], the unit of search and proof.

pub mod bits;
mod cost;
mod costs;
mod environment;
mod fact;
mod flags;
mod float;
mod fragment;
mod function;
mod graph;
mod inst;
mod intrinsic;
mod lanewise;
mod module;
mod op;
mod placement;
mod target;
mod types;
mod typing;
mod value_type;
mod vector;

pub use bits::Width;
pub use cost::Cost;
pub use costs::Costs;
pub use environment::Environment;
pub use fact::Fact;
pub use flags::Flags;
pub(crate) use float::by_format;
pub use float::{Classes, FloatFormat};
pub use fragment::{Definedness, Fragment, Input, Rewrite};
pub use function::{Block, Function, Use, Value};
pub use graph::{Graph, Node, NodeId, NodeKind};
pub use inst::{
    Access, Barrier, BarrierOutput, Call, Constant, Effects, FloatOp, FloatPredicate, Gep, Inst, Kind, MemoryEffect,
    Opaque, Ordering, Origin, RmwOp, Tail,
};
pub use intrinsic::{Intrinsic, SimdLevel};
pub use module::{Definition, Inlining, Linkage, Module, Relocation, Requests, Symbol, SymbolId, Variable, Visibility};
pub use op::{Family, Op};
pub use placement::{Group, Placement, Record, Startup, Storage};
pub use target::{Goal, Target};
pub use types::{Aggregate, AggregateId, Extension, Param, Scalar, Signature, Type};
pub use typing::Shape;
pub use value_type::{Element, Measure, ValueType};
pub use vector::Vector;
