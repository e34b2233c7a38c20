//! Finds the variables that may hold no value when they are read.

use super::super::program::{Function, Opcode};

/// How many blocks the search may visit for each instruction. Past that, it suspects every variable left.
const STEPS_PER_INSTRUCTION: usize = 32;

/// For each variable, whether it may be read before it is written, or hold the result of `undef`.
pub(super) fn suspects(function: &Function) -> Vec<bool> {
    let count = function.variables.len();
    let (mut writers, mut readers, mut copies) = (vec![vec![]; count], vec![vec![]; count], vec![vec![]; count]);
    let mut predecessors = vec![vec![]; function.blocks.len()];
    let (mut pending, mut steps) = (Vec::new(), 0);
    writers[..function.param_count].fill(vec![0]);
    for (index, block) in function.blocks.iter().enumerate() {
        function.successors(index).iter().for_each(|&to| predecessors[to as usize].push(index));
        for instr in &block.code {
            steps += STEPS_PER_INSTRUCTION;
            for &arg in instr.args.iter().filter(|&&arg| writers[arg as usize].last() != Some(&index)) {
                readers[arg as usize].push(index);
            }
            let Some(dest) = instr.dest.map(|dest| dest as usize) else { continue };
            writers[dest].push(index);
            match instr.op {
                Opcode::Undef => pending.push(dest),
                op if op.is_copy() => copies[instr.args[0] as usize].push(dest),
                _ => {}
            }
        }
    }
    // Walks back from each read. A block marked with the variable either writes it or has been seen.
    let mut marks = vec![usize::MAX; function.blocks.len()];
    for (var, mut stack) in readers.into_iter().enumerate() {
        writers[var].iter().for_each(|&block| marks[block] = var);
        while let Some(block) = stack.pop() {
            if block == 0 || steps == 0 {
                pending.push(var);
                break;
            }
            steps = steps.saturating_sub(predecessors[block].len());
            stack.extend(predecessors[block].iter().filter(|&&from| std::mem::replace(&mut marks[from], var) != var));
        }
    }
    let mut suspects = vec![false; count];
    while let Some(var) = pending.pop() {
        if !std::mem::replace(&mut suspects[var], true) {
            pending.extend(&copies[var]);
        }
    }
    suspects
}
