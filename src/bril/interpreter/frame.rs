//! Gives each variable its place in a frame, so that most `const` and `id` instructions need no step.
//!
//! A variable that only ever holds one constant lives in a pool that is filled on entry. A temporary that is copied
//! from or to another variable lives in that one's slot.

use super::super::program::{Function, Opcode, Type, Var};
use super::unset::suspects;

/// A slot of the current frame. Those past its end are the next callee's parameters.
pub(super) type Slot = u32;

/// The most constants that each call sets, needed or not.
const POOL_LIMIT: usize = 32;

/// Constants are copied this many at a time.
pub(super) const POOL_STRIDE: usize = 4;

pub(super) struct Frame {
    pub slots: Vec<Slot>,
    /// For a variable that may hold no value, the slot of its state.
    pub states: Vec<Option<Slot>>,
    /// The constants in the slots from `pool_start` on.
    pub pool: Vec<u64>,
    pub pool_start: Slot,
    pub size: u32,
}

/// How many slots a value of type `ty` takes.
pub(super) fn size(ty: Type) -> u32 {
    1 + u32::from(ty.is_pointer())
}

impl Frame {
    pub fn new(function: &Function) -> Frame {
        let mut end = 0;
        let mut reserve = |size| {
            end += size;
            end - size
        };
        let slots = function.variables.iter().map(|variable| reserve(size(variable.ty))).collect();
        let states = suspects(function).into_iter().map(|suspect| suspect.then(|| reserve(1))).collect();
        let mut frame = Frame { slots, states, pool: Vec::new(), pool_start: end, size: 0 };
        let accesses = Accesses::of(function);
        frame.fill_pool(function, &accesses);
        frame.share(function, &accesses);
        // No frame is empty, so that the limit on slots is one on depth too; and there is room for any result.
        frame.size = (end + frame.pool.len() as u32).max(2);
        frame
    }

    /// The index of `var`, if it surely holds a value whenever it is read.
    fn sure(&self, var: Option<Var>) -> Option<usize> {
        var.map(|var| var as usize).filter(|&var| self.states[var].is_none())
    }

    fn fill_pool(&mut self, function: &Function, accesses: &[Accesses]) {
        for instr in function.instrs().filter(|instr| instr.op == Opcode::Const) {
            let Some(dest) = self.sure(instr.dest).filter(|&dest| accesses[dest].writes.len() == 1) else { continue };
            if !self.pool.contains(&instr.bits) && self.pool.len() < POOL_LIMIT {
                self.pool.push(instr.bits);
            }
            if let Some(index) = self.pool.iter().position(|&bits| bits == instr.bits) {
                self.slots[dest] = self.pool_start + index as u32;
            }
        }
        self.pool.resize(self.pool.len().next_multiple_of(POOL_STRIDE), 0);
    }

    fn share(&mut self, function: &Function, accesses: &[Accesses]) {
        // For each variable, the one whose writes change its slot.
        let (mut owners, mut end): (Vec<usize>, _) = ((0..accesses.len()).collect(), 0);
        for block in &function.blocks {
            let start = end + 1;
            end += block.code.len();
            for (at, instr) in (start..).zip(&block.code).filter(|(_, instr)| instr.op == Opcode::Id) {
                let (Some(dest), Some(source)) = (self.sure(instr.dest), self.sure(Some(instr.args[0]))) else {
                    continue;
                };
                let (Accesses { writes, reads }, owner) = (&accesses[dest], owners[source]);
                let last = reads.last().map_or(at, |&last| last);
                let is_local = writes.len() == 1 && reads.first().is_none_or(|&first| first > at) && last <= end;
                let is_just_computed = at > start && !block.code[at - start - 1].op.is_copy();
                if is_local && accesses[owner].next_write(at).is_none_or(|write| write > last) {
                    (owners[dest], self.slots[dest]) = (owner, self.slots[source]);
                } else if is_just_computed && accesses[source].writes == [at - 1] && accesses[source].reads == [at] {
                    self.slots[source] = self.slots[dest];
                }
            }
        }
    }
}

/// The positions of the instructions that use a variable, counted from 1. A parameter is written at 0.
#[derive(Clone, Default)]
struct Accesses {
    writes: Vec<usize>,
    reads: Vec<usize>,
}

impl Accesses {
    fn of(function: &Function) -> Vec<Accesses> {
        let mut all = vec![Accesses::default(); function.variables.len()];
        all[..function.param_count].iter_mut().for_each(|param| param.writes.push(0));
        for (at, instr) in (1..).zip(function.instrs()) {
            instr.args.iter().for_each(|&arg| all[arg as usize].reads.push(at));
            instr.dest.iter().for_each(|&dest| all[dest as usize].writes.push(at));
        }
        all
    }

    fn next_write(&self, after: usize) -> Option<usize> {
        self.writes.get(self.writes.partition_point(|&write| write <= after)).copied()
    }
}
