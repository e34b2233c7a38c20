//! Machine code as every later stage sees it: blocks of items, what is live between them, and what they cost.

mod cost;
mod encoding;
mod file;
mod item;
mod parts;
mod printer;
mod run;

pub use cost::{Goal, MachineCost};
pub use encoding::{Field, encode, features, is_rewritable, is_shift, jump, mnemonics, needs_64_bit_mode};
pub use file::{Code, function_at};
pub use item::{Block, Freedom, Item, Memory, Outline, liveness, predecessors};
pub use parts::{Effects, Parts};
pub use printer::Printer;
pub use run::{Context, Gathered, Insts, MAX_LENGTH, Members, Run, WINDOW, constants, number_of, shape};
