//! Intrinsics that become plain instructions or library calls.

use super::builder::Builder;
use super::float::mode;
use crate::backend::intrinsic::Intrinsic;
use crate::ir::{Access, Call, FloatOp, Kind, Op, Type, Value};
use crate::x86::Features;
use crate::x86::abi::bit_size;

/// The most bytes that are copied or filled without a call.
pub const INLINE_BYTES: u64 = 128;

impl Builder<'_> {
    /// Whether selection has a pattern for this call of `intrinsic`.
    pub fn is_selected(&self, intrinsic: Intrinsic, args: &[Value]) -> bool {
        let is_short = || self.as_int(args[3]).is_some_and(|bytes| bytes <= INLINE_BYTES.into());
        match intrinsic {
            Intrinsic::MemCopy | Intrinsic::MemMove => is_short(),
            Intrinsic::MemSet => is_short() && self.as_int(args[2]).is_some(),
            Intrinsic::Round(..) => self.features.contains(Features::SSE4_1),
            Intrinsic::VaStart | Intrinsic::VaCopy | Intrinsic::StackSave | Intrinsic::StackRestore => true,
            Intrinsic::Trap | Intrinsic::DebugTrap | Intrinsic::Prefetch | Intrinsic::ThreadLocal => true,
            Intrinsic::FrameAddress | Intrinsic::ReturnAddress | Intrinsic::Magnitude | Intrinsic::SquareRoot => true,
            _ => false,
        }
    }

    pub fn lower_intrinsic(&self, intrinsic: Intrinsic, call: Box<Call>, ty: Type, operands: &[Value]) -> Value {
        let args = &operands[1..];
        let call_on_bytes =
            |name, second| self.call(name, Type::Void, &[args[0], second, self.zero_extend(args[2], 64)]);
        match intrinsic {
            Intrinsic::Ignored => self.poison(ty),
            Intrinsic::Identity => args[0],
            Intrinsic::IsConstant => self.int(0, 1),
            Intrinsic::ObjectSize => {
                self.int(if self.as_int(args[1]) == Some(1) { 0 } else { u128::MAX }, bit_size(ty))
            }
            _ if matches!(ty, Type::Vector(..)) => self.lanewise(&Kind::Call(call), ty, operands),
            Intrinsic::MemCopy => call_on_bytes("memcpy", args[1]),
            Intrinsic::MemMove => call_on_bytes("memmove", args[1]),
            Intrinsic::MemSet => call_on_bytes("memset", self.zero_extend(args[1], 32)),
            Intrinsic::LoadRelative => {
                self.index(args[0], self.load(Access::default(), Type::Int(32), self.index(args[0], args[1], 1)), 1)
            }
            Intrinsic::PointerMask => self.cast(self.op(Op::And, &[self.bits(args[0]), args[1]]), ty),
            Intrinsic::CopySign => self.copy_sign(args[0], args[1]),
            Intrinsic::MultiplyAdd => {
                self.float(FloatOp::Add, ty, &[self.float(FloatOp::Mul, ty, &args[..2]), args[2]])
            }
            Intrinsic::FloatClass => self.is_in_classes(args[0], self.as_int(args[1]).unwrap_or(0)),
            Intrinsic::Saturate(signed) => self.saturate(signed, ty, args[0]),
            Intrinsic::Round(name, _) | Intrinsic::Math(name) => self.call_math(name, ty, args),
            Intrinsic::MathPair(name) => self.pair(ty, args[0], |input, second| {
                let slot = self.temporary();
                let first = self.call_math(name, self.ty(input), &[input, slot]);
                let stored = match second {
                    Type::Int(width) => {
                        self.resize(Op::SExt, self.load(Access::default(), Type::Int(32), slot), width.into())
                    }
                    _ => self.load(Access::default(), second, slot),
                };
                [first, stored]
            }),
            Intrinsic::SinCos => {
                self.pair(ty, args[0], |input, ty| ["sin", "cos"].map(|name| self.call_math(name, ty, &[input])))
            }
            Intrinsic::PowerOfInteger => self.call(&format!("__powi{}2", mode(ty)), ty, args),
            Intrinsic::Reduce(op) => {
                let lanes = self.parts(args[0]);
                lanes[1..].iter().fold(lanes[0], |total, &lane| self.op(op, &[total, lane]))
            }
            Intrinsic::ReduceFloat(op) => {
                self.parts(args[1]).into_iter().fold(args[0], |total, lane| self.float(op, ty, &[total, lane]))
            }
            Intrinsic::WithOverflow(op, wraps) => {
                let results = [op, wraps].into_iter().zip(self.layout(ty));
                self.join(ty, results.map(|(op, (ty, _))| self.typed(op, Default::default(), ty, args)))
            }
            _ => unreachable!("{intrinsic:?} is selected or refused"),
        }
    }

    /// The two results of `ty` that `scalar` makes of `input`, or of each of its lanes. It gets the second one's type.
    fn pair(&self, ty: Type, input: Value, scalar: impl Fn(Value, Type) -> [Value; 2]) -> Value {
        let members = self.layout(ty);
        let Type::Vector(second, _) = members[1].0 else { return self.join(ty, scalar(input, members[1].0)) };
        let lanes: Vec<_> = self.parts(input).into_iter().map(|lane| scalar(lane, second.into())).collect();
        self.join(ty, [0, 1].map(|member| self.join(members[member].0, lanes.iter().map(|results| results[member]))))
    }
}
