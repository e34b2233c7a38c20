//! From a [`Program`] to the IR, in SSA form.
//!
//! `int` is `i64`, `bool` is `i1`, `char` is `i32`, and every item of memory takes 8 bytes.

use cranelift_entity::EntityRef;
use smallvec::SmallVec;

use super::helper::{Helper, simplify};
use super::program::{self, BOOL, CHAR, FLOAT, INT, Instr, Meaning, Opcode, Program, Var};
use crate::analysis::{Cfg, Dominators, SsaBuilder, Variable};
use crate::ir::{
    Access, Block, Call, Constant, Definition, Effects, Flags, Function, Gep, Inlining, Inst, Kind, Linkage, Module,
    Op, Origin, Signature, Symbol, SymbolId, Tail, Type, Value,
};

pub(super) const ITEM_SIZE: i64 = 8;

/// The symbols that lifted code calls.
pub(super) struct Callees {
    pub helpers: [SymbolId; 6],
    /// The symbol of the program's first function. The others follow it.
    pub first_function: SymbolId,
}

pub(super) fn ir_type(ty: program::Type) -> Type {
    match ty {
        INT => Type::Int(64),
        BOOL => Type::Int(1),
        CHAR => Type::Int(32),
        FLOAT => Type::F64,
        _ => Type::Ptr,
    }
}

pub(super) fn signature(params: impl Iterator<Item = Type>, result: Type) -> Signature {
    Signature { params: params.map(Into::into).collect(), result: result.into(), variadic: false }
}

/// A call of `callee` that is in no block yet.
pub(super) fn call(function: &mut Function, callee: SymbolId, effects: Effects, args: &[Value], result: Type) -> Value {
    let signature = signature(args.iter().map(|&arg| function[arg].ty), result);
    let mut operands: SmallVec<Value, 4> = SmallVec::from([function.constant(Constant::Address(callee, 0), Type::Ptr)]);
    operands.extend(args);
    let call = Call {
        signature,
        effects,
        returns_twice: false,
        tail: Tail::None,
        cold: false,
        never_inline: false,
        never_copy: false,
    };
    function.create(Inst::new(Kind::Call(Box::new(call)), result), &operands)
}

impl Program {
    /// The program in the IR. [`Program::lower`] takes it back.
    pub fn lift(&self) -> Module {
        let mut module = Module::default();
        let helpers = Helper::ALL.map(|helper| module.symbols.push(Symbol::new(helper.name(), Definition::Elsewhere)));
        let callees = Callees { helpers, first_function: module.symbols.next_key() };
        self.lift_into(&mut module, &callees);
        for function in &mut module.functions {
            function.values().for_each(|value| _ = simplify(function, value));
        }
        module
    }

    /// Adds the functions to `module`. One that `@main` or another calls is internal, and may go once it is unused.
    pub(super) fn lift_into(&self, module: &mut Module, callees: &Callees) {
        let mut internal = vec![false; self.functions.len()];
        let mut pending = Vec::from_iter(self.main());
        while let Some(caller) = pending.pop() {
            let calls = self.functions[caller].instrs().filter(|instr| instr.op == Opcode::Call);
            let called = calls.map(|instr| instr.targets[0] as usize).filter(|&to| self.functions[to].name != "main");
            pending.extend(called.filter(|&to| !std::mem::replace(&mut internal[to], true)));
        }
        let mut origin = 0;
        for (source, internal) in self.functions.iter().zip(internal) {
            let mut symbol = Symbol::new(&source.name, Definition::Function);
            let params = source.params().iter().map(|param| ir_type(param.ty));
            let signature = signature(params, source.result.map_or(Type::Void, ir_type));
            let function = Function::new(module.symbols.next_key(), signature);
            let mut lifter = Lifter { source, callees, function, ssa: SsaBuilder::default() };
            if lifter.body(origin) {
                // Bril has no way to write that failure in another function.
                symbol.inlining = Inlining::Never;
            }
            if internal {
                symbol.linkage = Linkage::Internal;
            }
            module.symbols.push(symbol);
            module.functions.push(lifter.function);
            origin += source.instrs().count() as u32;
        }
    }

    /// The line of each [`Origin`] of [`Program::lift`]; in JSON, the number of the instruction in its function.
    pub fn lines(&self) -> Vec<u32> {
        self.functions.iter().flat_map(program::Function::instrs).map(|instr| instr.place).collect()
    }
}

struct Lifter<'a> {
    source: &'a program::Function,
    callees: &'a Callees,
    function: Function,
    ssa: SsaBuilder,
}

impl Lifter<'_> {
    /// Lifts the reachable blocks, and tells whether control may fall off the end without a result.
    fn body(&mut self, mut origin: u32) -> bool {
        let source = self.source;
        let mut reached = vec![false; source.blocks.len()];
        let mut pending = vec![0];
        while let Some(index) = pending.pop() {
            if !std::mem::replace(&mut reached[index as usize], true) {
                pending.extend(source.successors(index as usize));
            }
        }
        source.variables.iter().for_each(|variable| _ = self.ssa.variable(ir_type(variable.ty)));
        for (index, param) in self.function.params().enumerate() {
            self.function[param].noundef = true;
            self.ssa.write(Variable::new(index), self.function.entry(), param);
        }
        let mut lacks_result = false;
        for (index, code) in source.blocks.iter().enumerate() {
            let (block, first) = (self.function.add_block(), origin);
            origin += code.code.len() as u32;
            if !reached[index] {
                continue;
            }
            (first..).zip(&code.code).for_each(|(origin, instr)| self.instr(block, instr, Origin(origin)));
            let successors = source.successors(index);
            self.function.successors_mut(block).extend(successors.iter().map(|&to| Block::new(to as usize)));
            let end = match (code.terminator(), &successors[..], source.result) {
                (Some(_), ..) => continue,
                (None, [_], _) => Kind::Jump,
                (None, _, None) => Kind::Return,
                (None, _, Some(_)) => {
                    let failure = self.helper(Helper::NoResult, &[], Type::Void);
                    self.function.move_to_end(failure, block);
                    lacks_result = true;
                    Kind::Unreachable
                }
            };
            self.function.append(block, Inst::new(end, Type::Void), &[]);
        }
        let cfg = Cfg::new(&self.function);
        std::mem::take(&mut self.ssa).finish(&mut self.function, &cfg, &Dominators::new(&cfg));
        lacks_result
    }

    fn helper(&mut self, helper: Helper, args: &[Value], ty: Type) -> Value {
        call(&mut self.function, self.callees.helpers[helper as usize], helper.effects(), args, ty)
    }

    fn read(&mut self, var: Var, block: Block) -> Value {
        self.ssa.read(Variable::new(var as usize), block, |ty| SsaBuilder::placeholder(&mut self.function, ty))
    }

    fn instr(&mut self, block: Block, instr: &Instr, origin: Origin) {
        let args: SmallVec<Value, 4> = instr.args.iter().map(|&var| self.read(var, block)).collect();
        let ty = instr.dest.map_or(Type::Void, |dest| ir_type(self.source.variable(dest).ty));
        let value = match instr.op {
            Opcode::Nop => return,
            Opcode::Const => self.function.constant(Constant::Bits(instr.bits.into()), ty),
            Opcode::Undef => self.function.constant(Constant::Undef, ty),
            op if op.is_copy() => args[0],
            _ => {
                let value = self.operation(instr, &args, ty);
                let inst = &mut self.function[value];
                (inst.origin, inst.location) = (Some(origin), Some(origin));
                inst.noundef = ty != Type::Void && matches!(inst.kind, Kind::Load(_) | Kind::Call(_));
                self.function.move_to_end(value, block);
                value
            }
        };
        instr.dest.iter().for_each(|&dest| self.ssa.write(Variable::new(dest as usize), block, value));
    }

    fn operation(&mut self, instr: &Instr, args: &[Value], ty: Type) -> Value {
        let mut args = SmallVec::<Value, 4>::from(args);
        let kind = match (instr.op, instr.op.fixed().map_or(Meaning::Special, |fixed| fixed.meaning)) {
            (_, Meaning::Int(op)) => Kind::Op(op, Flags::empty()),
            (_, Meaning::Float(op)) => Kind::Float(op),
            (_, Meaning::Bitcast) => Kind::Bitcast,
            (Opcode::Not, _) => {
                args.push(self.function.int(1, 1));
                Kind::Op(Op::Xor, Flags::empty())
            }
            (Opcode::Jmp, _) => Kind::Jump,
            (Opcode::Br, _) => Kind::Branch,
            (Opcode::Ret, _) => Kind::Return,
            (Opcode::PtrAdd, _) => Kind::Gep(Box::new(Gep { offset: 0, scales: SmallVec::from([ITEM_SIZE]) })),
            (Opcode::Load, _) => Kind::Load(Access::default()),
            (Opcode::Store, _) => {
                args.reverse();
                Kind::Store(Access::default())
            }
            (Opcode::Div, _) => return self.helper(Helper::Div, &args, ty),
            (Opcode::IntToChar, _) => return self.helper(Helper::IntToChar, &args, ty),
            (Opcode::Print, _) => return self.helper(Helper::Print, &args, ty),
            (Opcode::Alloc, _) => return self.helper(Helper::Alloc, &args, ty),
            (Opcode::Free, _) => return self.helper(Helper::Free, &args, ty),
            (op, _) => {
                debug_assert_eq!(op, Opcode::Call);
                let callee = SymbolId::new(self.callees.first_function.index() + instr.targets[0] as usize);
                return call(&mut self.function, callee, Effects::UNKNOWN, &args, ty);
            }
        };
        self.function.create(Inst::new(kind, ty), &args)
    }
}
