//! The register code that the interpreter runs.
//!
//! A frame is a run of 64-bit slots. A pointer takes two, as in a heap cell, and a variable that may be unset has
//! one more for its state. Instructions are counted on jumps alone: each edge knows how many run before the next.

use super::super::program::{Function, Instr, Opcode, Type, Var};
use super::super::{Place, Problem, Program};
use super::frame::{Frame, POOL_STRIDE, Slot, size};

/// The states of a variable that may hold no value.
pub(super) const UNSET: u64 = 0;
pub(super) const UNDEF: u64 = 1;
pub(super) const SET: u64 = 2;

/// Where control goes, and how many Bril instructions run from there to the next jump or return.
#[derive(Clone, Copy, Debug)]
pub(super) struct Edge {
    pub target: u32,
    pub weight: u32,
}

/// The destination comes first. A comparison that ends in `Branch` also does the `br` on its result.
#[derive(Clone, Copy, Debug)]
pub(super) enum Step {
    Const(Slot, u64),
    /// Fills the pool from here on with this range of [`Code::pools`].
    Pool(Slot, u32, u32),
    Copy(Slot, Slot),
    CopyPointer(Slot, Slot),
    Add(Slot, Slot, Slot),
    Sub(Slot, Slot, Slot),
    Mul(Slot, Slot, Slot),
    Div(Slot, Slot, Slot),
    Eq(Slot, Slot, Slot),
    Lt(Slot, Slot, Slot),
    Le(Slot, Slot, Slot),
    Not(Slot, Slot),
    And(Slot, Slot, Slot),
    Or(Slot, Slot, Slot),
    Fadd(Slot, Slot, Slot),
    Fsub(Slot, Slot, Slot),
    Fmul(Slot, Slot, Slot),
    Fdiv(Slot, Slot, Slot),
    Feq(Slot, Slot, Slot),
    Flt(Slot, Slot, Slot),
    Fle(Slot, Slot, Slot),
    IntToChar(Slot, Slot),
    Alloc(Slot, Slot),
    Free(Slot),
    PtrAdd(Slot, Slot, Slot),
    Load(Slot, Slot),
    LoadPointer(Slot, Slot),
    Store(Slot, Slot),
    StorePointer(Slot, Slot),
    /// A value and the byte that follows it.
    Print(Slot, Type, u8),
    PrintEmptyLine,
    Jump(Edge),
    Branch(Slot, [Edge; 2]),
    EqBranch(Slot, Slot, Slot, [Edge; 2]),
    LtBranch(Slot, Slot, Slot, [Edge; 2]),
    LeBranch(Slot, Slot, Slot, [Edge; 2]),
    /// Where the result goes, the first word of the arguments, the size of the caller's frame, and the callee.
    Call(Slot, Slot, u32, Edge),
    Return,
    ReturnValue(Slot),
    ReturnPointer(Slot),
    NoResult,
    /// Fails if this state is below the given one. Last, the index of the variable in [`Code::checked`].
    Check(Slot, u64, u32),
}

impl Step {
    /// The edges within its function.
    fn edges(&mut self) -> &mut [Edge] {
        match self {
            Step::Jump(edge) => std::slice::from_mut(edge),
            Step::Branch(.., two) | Step::EqBranch(.., two) | Step::LtBranch(.., two) | Step::LeBranch(.., two) => two,
            _ => &mut [],
        }
    }
}

#[derive(Default)]
pub(super) struct Code {
    pub steps: Vec<Step>,
    pub pools: Vec<[u64; POOL_STRIDE]>,
    /// The edge into each function.
    pub entries: Vec<Edge>,
    /// The most slots that any function names.
    pub widest_frame: usize,
    /// The name of the variable of each check, and whether a `get` reads it.
    checked: Vec<(String, bool)>,
    /// The function and place of each step.
    places: Vec<(u32, u32)>,
}

impl Code {
    pub fn new(program: &Program) -> Code {
        let mut code = Code::default();
        for (number, function) in program.functions.iter().enumerate() {
            Translator::new(&mut code, function, number as u32).translate();
        }
        for step in &mut code.steps {
            if let Step::Call(.., edge) = step {
                *edge = code.entries[edge.target as usize];
            }
        }
        code
    }

    pub fn place(&self, program: &Program, step: Option<usize>) -> Place {
        step.map_or(Place::Program, |step| {
            let (function, place) = self.places[step];
            Place::new(program.syntax, &program.functions[function as usize].name, place)
        })
    }

    pub fn failed_check(&self, check: u32, state: u64) -> Problem {
        match (self.checked[check as usize].clone(), state) {
            ((name, _), UNDEF) => Problem::Undefined(name),
            ((name, true), _) => Problem::GetWithoutSet(name),
            ((name, false), _) => Problem::Unset(name),
        }
    }
}

struct Translator<'a> {
    code: &'a mut Code,
    function: &'a Function,
    place: (u32, u32),
    frame: Frame,
}

impl<'a> Translator<'a> {
    fn new(code: &'a mut Code, function: &'a Function, number: u32) -> Self {
        let frame = Frame::new(function);
        code.widest_frame = code.widest_frame.max(frame.size as usize);
        Translator { code, function, place: (number, 0), frame }
    }

    fn emit(&mut self, step: Step) {
        self.code.steps.push(step);
        self.code.places.push(self.place);
    }

    fn translate(mut self) {
        let (function, start) = (self.function, self.code.steps.len());
        for var in 0..function.variables.len() {
            if let Some(state) = self.frame.states[var] {
                self.emit(Step::Const(state, if var < function.param_count { SET } else { UNSET }));
            }
        }
        if !self.frame.pool.is_empty() {
            let first = self.code.pools.len() as u32;
            self.code.pools.extend(self.frame.pool.as_chunks().0);
            self.emit(Step::Pool(self.frame.pool_start, first, self.code.pools.len() as u32));
        }
        let mut edges = Vec::new();
        for block in &function.blocks {
            let first = self.code.steps.len();
            edges.push(Edge { target: first as u32, weight: block.code.len() as u32 });
            block.code.iter().for_each(|instr| self.instr(instr, first));
        }
        self.place.1 = 0;
        self.emit(if function.result.is_some() { Step::NoResult } else { Step::Return });
        for index in (1..edges.len()).rev().filter(|&index| function.blocks[index - 1].terminator().is_none()) {
            edges[index - 1].weight += edges[index].weight;
        }
        self.code.entries.push(Edge { target: start as u32, ..edges[0] });
        let steps = &mut self.code.steps;
        steps[start..].iter_mut().flat_map(Step::edges).for_each(|edge| *edge = edges[edge.target as usize]);
        // A jump to a branch becomes that branch.
        for at in start..steps.len() {
            if let Step::Jump(Edge { target, weight }) = steps[at]
                && let mut next = steps[target as usize]
                && let both @ [_, _] = next.edges()
            {
                both.iter_mut().for_each(|edge| edge.weight += weight);
                steps[at] = next;
            }
        }
    }

    fn instr(&mut self, instr: &Instr, block_start: usize) {
        self.place.1 = instr.place;
        for &arg in &instr.args {
            if let Some(state) = self.frame.states[arg as usize] {
                let least = if instr.op.is_copy() { UNDEF } else { SET };
                self.emit(Step::Check(state, least, self.code.checked.len() as u32));
                self.code.checked.push((self.function.variable(arg).name.clone(), instr.op == Opcode::Get));
            }
        }
        if let Some(step) = self.step(instr, block_start) {
            self.emit(step);
        }
        if let Some(state) = instr.dest.and_then(|dest| self.frame.states[dest as usize]) {
            let source =
                instr.args.first().filter(|_| instr.op.is_copy()).and_then(|&arg| self.frame.states[arg as usize]);
            let fixed = Step::Const(state, if instr.op == Opcode::Undef { UNDEF } else { SET });
            self.emit(source.map_or(fixed, |source| Step::Copy(state, source)));
        }
    }

    fn is_pointer(&self, var: Var) -> bool {
        self.function.variable(var).ty.is_pointer()
    }

    fn copy(&self, to: Slot, from: Var) -> Step {
        (if self.is_pointer(from) { Step::CopyPointer } else { Step::Copy })(to, self.frame.slots[from as usize])
    }

    /// The last step of `instr`, after emitting any others. Edges name blocks or functions for now.
    fn step(&mut self, instr: &Instr, block_start: usize) -> Option<Step> {
        let slot = |var: Option<&Var>| var.map_or(0, |&var| self.frame.slots[var as usize]);
        let (to, a, b) = (slot(instr.dest.as_ref()), slot(instr.args.first()), slot(instr.args.get(1)));
        let edges = instr.targets.map(|target| Edge { target, weight: 0 });
        Some(match instr.op {
            Opcode::Nop | Opcode::Undef => return None,
            Opcode::Const if to >= self.frame.pool_start => return None,
            Opcode::Const => Step::Const(to, instr.bits),
            Opcode::Id if to == a => return None,
            Opcode::Id | Opcode::Set | Opcode::Get => self.copy(to, instr.args[0]),
            Opcode::CharToInt | Opcode::FloatToBits | Opcode::BitsToFloat => Step::Copy(to, a),
            Opcode::Add => Step::Add(to, a, b),
            Opcode::Sub => Step::Sub(to, a, b),
            Opcode::Mul => Step::Mul(to, a, b),
            Opcode::Div => Step::Div(to, a, b),
            Opcode::Eq | Opcode::Ceq => Step::Eq(to, a, b),
            Opcode::Lt | Opcode::Clt => Step::Lt(to, a, b),
            Opcode::Gt | Opcode::Cgt => Step::Lt(to, b, a),
            Opcode::Le | Opcode::Cle => Step::Le(to, a, b),
            Opcode::Ge | Opcode::Cge => Step::Le(to, b, a),
            Opcode::Not => Step::Not(to, a),
            Opcode::And => Step::And(to, a, b),
            Opcode::Or => Step::Or(to, a, b),
            Opcode::Fadd => Step::Fadd(to, a, b),
            Opcode::Fsub => Step::Fsub(to, a, b),
            Opcode::Fmul => Step::Fmul(to, a, b),
            Opcode::Fdiv => Step::Fdiv(to, a, b),
            Opcode::Feq => Step::Feq(to, a, b),
            Opcode::Flt => Step::Flt(to, a, b),
            Opcode::Fgt => Step::Flt(to, b, a),
            Opcode::Fle => Step::Fle(to, a, b),
            Opcode::Fge => Step::Fle(to, b, a),
            Opcode::IntToChar => Step::IntToChar(to, a),
            Opcode::Alloc => Step::Alloc(to, a),
            Opcode::Free => Step::Free(a),
            Opcode::PtrAdd => Step::PtrAdd(to, a, b),
            Opcode::Load if instr.dest.is_some_and(|dest| self.is_pointer(dest)) => Step::LoadPointer(to, a),
            Opcode::Load => Step::Load(to, a),
            Opcode::Store if self.is_pointer(instr.args[1]) => Step::StorePointer(a, b),
            Opcode::Store => Step::Store(a, b),
            Opcode::Print if instr.args.is_empty() => Step::PrintEmptyLine,
            Opcode::Print => {
                for (index, &arg) in instr.args.iter().enumerate() {
                    let end = if index + 1 == instr.args.len() { b'\n' } else { b' ' };
                    self.emit(Step::Print(self.frame.slots[arg as usize], self.function.variable(arg).ty, end));
                }
                return None;
            }
            Opcode::Call => {
                let mut next = self.frame.size;
                for &arg in &instr.args {
                    if next > self.frame.size || self.is_pointer(arg) {
                        self.emit(self.copy(next, arg));
                    }
                    next += size(self.function.variable(arg).ty);
                }
                self.code.widest_frame = self.code.widest_frame.max(next as usize + 1);
                Step::Call(to, a, self.frame.size, edges[0])
            }
            Opcode::Ret => match instr.args.first() {
                None => Step::Return,
                Some(&arg) if self.is_pointer(arg) => Step::ReturnPointer(a),
                Some(_) => Step::ReturnValue(a),
            },
            Opcode::Jmp => Step::Jump(edges[0]),
            Opcode::Br => {
                let fused = match self.code.steps[block_start..].last() {
                    Some(&Step::Eq(to, x, y)) if to == a => Step::EqBranch(to, x, y, edges),
                    Some(&Step::Lt(to, x, y)) if to == a => Step::LtBranch(to, x, y, edges),
                    Some(&Step::Le(to, x, y)) if to == a => Step::LeBranch(to, x, y, edges),
                    _ => return Some(Step::Branch(a, edges)),
                };
                self.code.steps.pop();
                self.code.places.pop();
                fused
            }
        })
    }
}
