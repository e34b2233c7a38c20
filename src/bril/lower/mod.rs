//! From the IR back to a [`Program`], aiming at the fewest instructions executed.
//!
//! In Bril a copy, a constant and a jump each cost as much as a division. So phis share variables with their
//! operands wherever lifetimes allow (`coalesce`), constants are set outside loops (`constants`), and jumps give
//! way to falling through or to a copy of their target (`layout`).

mod coalesce;
mod constants;
mod emit;
mod layout;
mod types;

use cranelift_entity::EntityRef;
use rustc_hash::FxHashSet;

use super::helper::Helper;
use super::lift::ir_type;
use super::program::{self, INT, Meaning, Opcode, Program, Variable};
use super::{Error, Place};
use crate::ir::{Module, Op, SymbolId, Type, Width};

/// What the IR does not keep of the program that it was lifted from.
struct Source<'a> {
    program: &'a Program,
    /// The destination of each origin.
    dests: Vec<Option<&'a Variable>>,
    integers: FxHashSet<u64>,
    /// For each function of the program, its index in the result.
    numbers: Vec<u32>,
}

/// The index in the program of the function that has `symbol`.
fn function_index(symbol: SymbolId) -> usize {
    symbol.index() - Helper::ALL.len()
}

impl Source<'_> {
    fn function(&self, symbol: SymbolId) -> &program::Function {
        &self.program.functions[function_index(symbol)]
    }
}

impl Program {
    /// The program for `module`, which came from [`Program::lift`] and may have been optimized since.
    pub fn lower(&self, module: Module) -> Result<Program, Error> {
        let numbers = vec![0; self.functions.len()];
        let mut source = Source { program: self, dests: Vec::new(), integers: FxHashSet::default(), numbers };
        for function in &self.functions {
            for instr in function.instrs() {
                let dest = instr.dest.map(|dest| function.variable(dest));
                if instr.op == Opcode::Const && dest.is_some_and(|dest| dest.ty == INT) {
                    source.integers.insert(instr.bits);
                }
                source.dests.push(dest);
            }
        }
        for (number, function) in module.functions.iter().enumerate() {
            source.numbers[function_index(function.symbol)] = number as u32;
        }
        let functions = module.functions.into_iter().map(|function| {
            let name = &source.function(function.symbol).name;
            emit::function(function, &source).map_err(|problem| problem.at(Place::Function(name.clone())))
        });
        Ok(Program { syntax: self.syntax, functions: functions.collect::<Result<_, _>>()? })
    }
}

/// The operation that has `meaning` on operands of type `operand`.
fn opcode(meaning: Meaning, operand: Type) -> Option<Opcode> {
    let fits = |fixed: program::Fixed| fixed.meaning == meaning && ir_type(fixed.args[0]) == operand;
    Opcode::ALL.iter().copied().find(|op| op.fixed().is_some_and(fits))
}

/// Whether Bril can write `op` on operands `width` wide. Operations on characters are left out,
/// because a constant of their width need not be one.
pub fn can_write(op: Op, width: Width) -> bool {
    matches!((op, width), (Op::Freeze, _) | (Op::Xor, 1) | (Op::SDiv, 64))
        || width != 32 && opcode(Meaning::Int(op), Type::Int(width)).is_some()
}
