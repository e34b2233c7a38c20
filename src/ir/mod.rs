//! The intermediate representation, in two forms that share one table of operations ([`Op`]).
//!
//! A [`Function`] is a whole SSA function, with control flow and memory. A [`Graph`] is a pure
//! expression; with its inputs and what is known of them it is a [`Fragment`], the unit of search and proof.

pub mod bits;
mod cost;
mod fact;
mod fragment;
mod function;
mod graph;
mod inst;
mod module;
mod op;
mod placement;
mod types;
mod value_type;
mod vector;

pub use bits::Width;
pub use cost::Cost;
pub use fact::Fact;
pub use fragment::{Definedness, Fragment, Input, Rewrite};
pub use function::{Block, Function, Use, Value};
pub use graph::{Graph, Node, NodeId, NodeKind};
pub use inst::{
    Access, Barrier, BarrierOutput, Call, Constant, Effects, FloatOp, FloatPredicate, Gep, Inst, Kind, MemoryEffect,
    Opaque, Ordering, Origin, RmwOp, Tail,
};
pub use module::{Definition, Inlining, Linkage, Module, Relocation, Requests, Symbol, SymbolId, Variable, Visibility};
pub use op::{Flags, Op, Shape};
pub use placement::{Group, Placement, Record, Startup, Storage};
pub use types::{Aggregate, AggregateId, Extension, Param, Scalar, Signature, Type};
pub use value_type::{Element, Measure, ValueType};
pub use vector::Vector;
