//! The back end: from a module to x86-64 objects and executables.

mod allocate;
mod compile;
mod container;
mod context;
mod edges;
mod elf;
mod encode;
mod frame;
mod gas;
mod intrinsic;
mod layout;
mod legalize;
mod line;
mod link;
mod listing;
mod section;
mod select;
mod shorten;
mod spill;
mod support;
mod tidy;
mod vcode;

pub use compile::{Emit, Error, Options, compile};
pub use link::{LinkError, Product, link};
