//! What the general-purpose instructions mean, as expressions over the IR's operations.
//!
//! A [`Machine`] runs instructions on symbolic registers, flags and memory, and leaves a [`Graph`](crate::ir::Graph).
//! So the folder, the lanes and the prover need to know nothing of x86. A flag that the manuals leave undefined is
//! poison: a source that leaves it so allows anything, and a replacement that does is refuted if it is needed.
//!
//! ```
//! use iced_x86::{Code, Instruction, Register};
//! use peepsmith::x86::semantics::Machine;
//!
//! let mut machine = Machine::default();
//! machine.execute(&Instruction::with2(Code::Add_r32_rm32, Register::EAX, Register::ECX)?)?;
//! let sum = machine.get(Register::RAX);
//! assert_eq!(machine.fragment.graph.display(sum).to_string(), "zext.i64(add(trunc.i32(x0), trunc.i32(x1)))");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod inst;
mod machine;
mod meaning;

pub use inst::{Address, Conditional, Inst, Operand, Part, Reg};
pub use machine::{Access, Flag, Machine, Source, State, Unmodelled};
