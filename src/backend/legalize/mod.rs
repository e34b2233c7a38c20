//! Rewrites a function until every instruction is one that selection has a pattern for.
//!
//! Afterwards every value fits one register, with two exceptions whose registers are read by `ExtractValue`:
//! a parameter or call in several pieces, and the 128-bit product of two extended 64-bit values. Calls and returns
//! list their operands piece by piece. `CmpXchg` gives the old value alone, and `InsertElement` joins two doubles
//! into an SSE register. An address has at most one index, scaled as x86 can.

mod atomic;
mod barrier;
mod builder;
mod composite;
mod demote;
mod divide;
mod float;
mod integer;
mod intrinsics;
mod members;
mod memory;
mod wide;

use smallvec::SmallVec;

use super::context::Context;
use crate::analysis::Cfg;
use crate::ir::{Constant, Function, Kind, Op, Tail, Type, Value};
use crate::x86::Features;
use crate::x86::abi::bit_size;
use builder::Builder;
pub use builder::is_composite;
pub use intrinsics::INLINE_BYTES;

/// Legalizes the reachable part of `function`, and gives its control-flow graph.
pub fn legalize(function: &mut Function, context: &Context, features: Features) -> Cfg {
    atomic::expand_atomic_loops(function);
    let cfg = Cfg::new(function);
    demote::across_setjmp(function, &cfg, context.aggregates);
    demote::long_lived(function, &cfg, context.aggregates);
    let first = |function: &Function, block| function.insts(block).next();
    let entry = first(function, function.entry()).expect("a block has a terminator");
    let builder = Builder::new(function, context, features, entry);
    builder.split_params();
    for &block in cfg.reverse_postorder() {
        let mut next =
            if block == builder.function().entry() { Some(entry) } else { first(&builder.function(), block) };
        builder.enter_block();
        while let Some(value) = next {
            next = builder.function().next(value);
            builder.visit(value);
        }
    }
    builder.fill_phis(&cfg);
    cfg
}

impl Builder<'_> {
    fn visit(&self, value: Value) {
        let function = self.function();
        if self.is_legal(&function[value].kind, function[value].ty, function.args(value)) {
            return;
        }
        let (kind, ty) = (function[value].kind.clone(), function[value].ty);
        let args: SmallVec<Value, 4> = function.args(value).into();
        drop(function);
        self.move_to(value);
        if matches!(kind, Kind::Phi(_)) {
            return self.split_phi(value);
        }
        let new = self.lower(kind, ty, &args);
        let mut function = self.function_mut();
        if ty != Type::Void {
            function.replace_uses(value, new);
        }
        function.remove(value);
    }

    fn is_legal(&self, kind: &Kind, ty: Type, args: &[Value]) -> bool {
        let function = self.function();
        if is_composite(ty) || args.iter().any(|&arg| is_composite(function[arg].ty)) {
            return false;
        }
        let operand = || function[args[0]].ty;
        match kind {
            Kind::Op(op, flags) => self.is_native(*op, *flags, args),
            Kind::Float(op) => float::is_native(*op, operand(), ty),
            Kind::PtrToInt | Kind::IntToPtr => bit_size(operand()) == bit_size(ty),
            Kind::Gep(gep) => match gep.scales[..] {
                [] => true,
                [1 | 2 | 4 | 8] => function[args[1]].ty == Type::Int(64),
                _ => false,
            },
            Kind::Alloca { align, .. } => {
                *align <= crate::x86::abi::STACK_ALIGN && function[args[0]].ty.width() <= Some(64)
            }
            Kind::Load(_) => memory::is_one_access(ty),
            Kind::Store(_) => memory::is_one_access(operand()),
            Kind::AtomicRmw(..) => !matches!(ty, Type::F32 | Type::F64),
            Kind::Call(_) => {
                self.context.runtime.intrinsic(&function, args[0]).is_none_or(|it| self.is_selected(it, args))
            }
            Kind::Assume | Kind::Opaque(_) => false,
            _ => true,
        }
    }

    /// Builds an instruction that is not legal out of ones that are.
    fn lower(&self, kind: Kind, ty: Type, args: &[Value]) -> Value {
        let on_vectors = matches!(ty, Type::Vector(..));
        match kind {
            Kind::Op(op, _) if self.is_partwise(op, ty, args) => self.partwise(&kind, ty, args),
            Kind::Op(..) | Kind::Float(_) | Kind::PtrToInt | Kind::IntToPtr | Kind::Gep(_) if on_vectors => {
                self.lanewise(&kind, ty, args)
            }
            Kind::Op(op, flags) => self.lower_op(op, flags, ty, args),
            Kind::Float(op) => self.lower_float(op, ty, args),
            Kind::PtrToInt => self.zero_extend(self.cast(args[0], Type::Int(64)), bit_size(ty)),
            Kind::IntToPtr => self.cast(self.zero_extend(args[0], 64), ty),
            Kind::Bitcast => self.reinterpret(args[0], ty),
            Kind::Gep(gep) => self.lower_gep(&gep, args),
            Kind::Alloca { size, align } => self.lower_alloca(size, align, args[0]),
            Kind::Load(access) => self.lower_load(access, ty, args[0]),
            Kind::Store(access) => self.lower_store(access, args[0], args[1]),
            Kind::AtomicRmw(..) => {
                let bits = self.bits(args[1]);
                self.cast(self.emit(kind, self.ty(bits), &[args[0], bits]), ty)
            }
            Kind::CmpXchg(_) => {
                let found = self.raw(kind, self.ty(args[1]), args);
                self.join(ty, [found, self.op(Op::Eq, &[found, args[1]])])
            }
            Kind::Call(call) => {
                let intrinsic = self.context.runtime.intrinsic(&self.function(), args[0]);
                match intrinsic {
                    Some(intrinsic) => self.lower_intrinsic(intrinsic, call, ty, args),
                    None => {
                        let is_last = call.tail == Tail::Required;
                        let result = self.raw(Kind::Call(call), ty, &self.pieces(args));
                        if is_last && is_composite(ty) { self.poison(ty) } else { self.gather(result) }
                    }
                }
            }
            // Poison needs no registers, so nothing comes between a `musttail` call and its return.
            Kind::Return if self.function()[args[0]].kind == Kind::Const(Constant::Poison) => self.raw(kind, ty, &[]),
            Kind::Return => self.raw(kind, ty, &self.pieces(args)),
            Kind::Switch(cases) => self.lower_wide_switch(&cases, args[0]),
            Kind::ExtractValue(path) => {
                path.iter().fold(args[0], |value, &index| self.members(value).get(index as usize))
            }
            Kind::InsertValue(path) => self.insert_value(args[0], &path, args[1]),
            Kind::ExtractElement => self.extract_element(args[0], args[1]),
            Kind::InsertElement => self.insert_element(args[0], args[1], args[2]),
            Kind::Shuffle(mask) => self.shuffle(&mask, ty, args),
            Kind::Assume => self.poison(ty),
            _ if let Some(barrier) = kind.barrier() => self.lower_barrier(&kind, barrier, ty, args),
            _ => unreachable!("{kind:?} is legal or refused"),
        }
    }
}
