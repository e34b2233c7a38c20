//! Addressing modes: a base, a scaled index and a displacement.

use iced_x86::{Code, OpKind, Register};
use regalloc2::{RegClass, VReg};

use super::Selector;
use super::emit::{Address, Alu, Arg, Base, Size, Source};
use crate::ir::{Constant, Flags, Kind, Op, SymbolId, Value};
use crate::x86::abi::CALLER_SAVED;
use crate::x86::code::{Label, Reference, RegSet};

/// How many additions one address absorbs, which bounds the work for each user.
const MAX_DEPTH: usize = 6;

/// Displacements stay below this, so that a frame offset or a symbol's distance still fits beside them.
const MAX_DISPLACEMENT: i64 = 1 << 24;

/// `displacement + step * scale`, if that is small.
fn displaced(displacement: i32, step: i64, scale: u8) -> Option<i32> {
    let sum = step.checked_mul(scale.into())?.checked_add(displacement.into())?;
    (sum.unsigned_abs() < MAX_DISPLACEMENT as u64).then_some(sum as i32)
}

impl Selector<'_> {
    /// Whether `value` is a place in the frame or a symbol, which one instruction makes from nothing.
    pub fn is_fixed_address(&self, value: Value) -> bool {
        let is_place = |value| self.facts.place(self.function, value).is_some();
        match &self.function[value].kind {
            Kind::Const(constant) => matches!(constant, Constant::Address(..) | Constant::BlockAddress(_)),
            Kind::Gep(gep) if gep.scales.is_empty() => {
                displaced(0, gep.offset, 1).is_some() && is_place(self.function.args(value)[0])
            }
            _ => is_place(value),
        }
    }

    /// The addressing mode that reaches where `pointer` points.
    pub fn address(&mut self, pointer: Value) -> Address {
        self.sum(pointer, None)
    }

    /// Like [`Selector::address`]. If `pointer` is `own`, its register is what is being computed.
    fn sum(&mut self, pointer: Value, own: Option<Value>) -> Address {
        let function = self.function;
        let (mut base, mut index, mut displacement) = (pointer, None, 0);
        for _ in 0..MAX_DEPTH {
            let Kind::Gep(gep) = &function[base].kind else { break };
            let Some(sum) = displaced(displacement, gep.offset, 1) else { break };
            let is_free = Some(base) == own || self.is_absorbable(base);
            match gep.scales[..] {
                // Reading the old value of a loop's pointer after the new one is made would keep both alive.
                [] if is_free || !self.feeds_phi(base) || self.is_fixed_address(base) => {}
                [scale] if index.is_none() && (is_free || own.is_none() && self.facts.is_only_address(base)) => {
                    index = Some((function.args(base)[1], scale as u8));
                }
                _ => break,
            }
            (base, displacement) = (function.args(base)[0], sum);
        }
        let index = index.map(|(index, scale)| self.scaled(index, scale, &mut displacement));
        let mut address = match (self.facts.place(function, base), &function[base].kind) {
            (Some((area, offset)), _) => Address { displacement: offset, ..Base::Frame(area).into() },
            (_, &Kind::Const(Constant::Address(symbol, offset))) => self.symbol(symbol, offset),
            (_, &Kind::Const(Constant::BlockAddress(block))) => {
                Base::Rip(Reference::Block(Label::from_u32(block.as_u32()))).into()
            }
            (_, Kind::Const(_)) => Base::Reg(self.reg(base)).into(),
            _ => Base::Reg(self.demand(base)).into(),
        };
        if index.is_some() && matches!(address.base, Base::Rip(_)) {
            address = Base::Reg(self.lea(Size::Qword, address)).into();
        }
        Address { index, ..address.plus(displacement as u64) }
    }

    fn feeds_phi(&self, value: Value) -> bool {
        let users = self.function.uses(value);
        users.len() <= 16 && users.iter().any(|slot| matches!(self.function[slot.user].kind, Kind::Phi(_)))
    }

    /// The two terms of `value`, if it is a sum.
    pub fn terms(&self, value: Value) -> Option<(Value, Value)> {
        match (&self.function[value].kind, self.function.args(value)) {
            (Kind::Op(Op::Add, _), &[left, right]) => Some((left, right)),
            (Kind::Op(Op::Or, flags), &[left, right]) if flags.contains(Flags::DISJOINT) => Some((left, right)),
            _ => None,
        }
    }

    /// The operand of `value` and what it is multiplied by, if that is a scale of x86.
    pub fn scaling(&self, value: Value) -> Option<(Value, u8)> {
        let (Kind::Op(op, _), &[left, right]) = (&self.function[value].kind, self.function.args(value)) else {
            return None;
        };
        match (op, self.bits(right)?) {
            (Op::Shl, amount @ 1..=3) => Some((left, 1 << amount)),
            (Op::Mul, factor @ (2 | 4 | 8)) => Some((left, factor as u8)),
            _ => None,
        }
    }

    /// The register and scale for `index * scale`, with constant terms moved to `displacement`.
    pub fn scaled(&mut self, mut index: Value, mut scale: u8, displacement: &mut i32) -> (VReg, u8) {
        for _ in 0..MAX_DEPTH {
            let constant_term = self.terms(index).and_then(|(rest, term)| Some((rest, self.signed(term)?)));
            if let Some((rest, factor)) = self.scaling(index).filter(|(_, factor)| scale * factor <= 8) {
                (index, scale) = (rest, scale * factor);
            } else if let Some((rest, term)) = constant_term.filter(|_| !self.feeds_phi(index))
                && let Some(sum) = displaced(*displacement, term, scale)
            {
                (index, *displacement) = (rest, sum);
            } else {
                break;
            }
        }
        (self.reg(index), scale)
    }

    fn symbol(&mut self, id: SymbolId, offset: i64) -> Address {
        let symbol = &self.context.symbols[id];
        let near = displaced(0, offset, 1);
        let start = if symbol.thread_local {
            let result = self.fresh(RegClass::Int);
            let call = self.emit_pinned(
                Code::Call_rel32_64,
                &[Arg::Imm(OpKind::NearBranch64, 0), Arg::Writes(result, Register::RAX)],
            );
            call.machine.reference = Some(Reference::TlsIndex(id));
            call.clobbers = (CALLER_SAVED - RegSet::of(Register::RAX)).0 as u32;
            self.code.frame.makes_calls = true;
            result
        } else if self.context.is_near(id) {
            let address = Address::from(Base::Rip(Reference::Symbol(id)));
            match near {
                Some(displacement) => return Address { displacement, ..address },
                None => self.lea(Size::Qword, address),
            }
        } else {
            self.compute(Code::Mov_r64_rm64, Size::Qword, &[Arg::Mem(Base::Rip(Reference::Got(id)).into())])
        };
        match near {
            Some(displacement) => Address { displacement, ..Base::Reg(start).into() },
            None => Base::Reg(self.add_far(start, offset)).into(),
        }
    }

    fn add_far(&mut self, base: VReg, offset: i64) -> VReg {
        let offset = self.number(offset as u64);
        self.alu(Alu::ADD, Size::Qword, offset, Source::Reg(base))
    }

    pub fn lea(&mut self, size: Size, address: Address) -> VReg {
        match address {
            Address { base: Base::Reg(base), index: None, displacement: 0 } if size == Size::Qword => base,
            _ => self.compute(size.of(Code::Lea_r32_m), size, &[Arg::Mem(address)]),
        }
    }

    pub fn gep(&mut self, value: Value) -> VReg {
        let (Kind::Gep(gep), args) = (&self.function[value].kind, self.function.args(value)) else { unreachable!() };
        if displaced(0, gep.offset, 1).is_none() {
            let index = gep.scales.first().map(|&scale| (self.reg(args[1]), scale as u8));
            let address = Address { index, ..Base::Reg(self.reg(args[0])).into() };
            let near = self.lea(Size::Qword, address);
            return self.add_far(near, gep.offset);
        }
        // A pointer that is loaded only to be advanced is added straight from memory.
        if let ([1], 0) = (&gep.scales[..], gep.offset)
            && self.is_foldable(args[0])
            && self.dies_here(args[1])
            && self.scaling(args[1]).is_none()
        {
            let (index, base) = (self.reg(args[1]), self.register_or_memory(args[0], Size::Qword));
            return self.alu(Alu::ADD, Size::Qword, index, base);
        }
        let address = self.sum(value, Some(value));
        self.lea(Size::Qword, address)
    }
}
