//! Loads, stores, atomics, short copies, and stack objects of variable size.
//!
//! A volatile or atomic access is always one pinned instruction of its own size, in its own place.

use iced_x86::{Code, OpKind, Register};
use regalloc2::{RegClass, VReg};
use smallvec::SmallVec;

use super::Selector;
use super::emit::{Address, Alu, Arg, Base, Size, Source};
use super::float::{WHOLE, load_code};
use crate::backend::legalize::INLINE_BYTES;
use crate::backend::vcode::Area;
use crate::ir::{Access, Kind, Op, Ordering, RmwOp, Type, Value};
use crate::x86::abi::{STACK_ALIGN, XMM, bit_size, is_sse};
use crate::x86::code::Role;

fn alu_of(op: Op) -> Option<Alu> {
    let table = [(Op::Add, Alu::ADD), (Op::Sub, Alu::SUB), (Op::And, Alu::AND), (Op::Or, Alu::OR), (Op::Xor, Alu::XOR)];
    table.into_iter().find(|&(known, _)| known == op).map(|(_, alu)| alu)
}

/// The offsets and types of the accesses that cover `bytes`. If `may_overlap`, the last reaches back.
fn chunks(bytes: u64, may_overlap: bool) -> SmallVec<(u64, Type), 9> {
    let (mut chunks, mut offset) = (SmallVec::new(), 0);
    while offset < bytes {
        let left = bytes - offset;
        let size = if may_overlap && offset > 0 { left.next_power_of_two() } else { 1 << left.ilog2() }.min(16);
        chunks.push((offset.min(bytes - size), if size == 16 { XMM } else { Type::Int(8 * size as u8) }));
        offset += size;
    }
    chunks
}

impl Selector<'_> {
    fn pin_last(&mut self) {
        if let Some(last) = self.code.insts.last_mut() {
            last.machine.role = Role::Pinned;
        }
    }

    fn lock_last(&mut self) {
        self.pin_last();
        if let Some(last) = self.code.insts.last_mut() {
            last.machine.inst.set_has_lock_prefix(true);
        }
    }

    pub fn load_from(&mut self, address: Address, ty: Type) -> VReg {
        if is_sse(ty) {
            return self.define(load_code(ty), RegClass::Float, WHOLE, &[Arg::Mem(address)]);
        }
        self.widen(Source::Mem(address), Size::holding(bit_size(ty)), false, Size::Qword)
    }

    pub fn store_to(&mut self, address: Address, ty: Type, source: Source) {
        let size = Size::holding(bit_size(ty));
        let (code, source) = match (source, ty) {
            (Source::Reg(vreg), Type::F32) => (Code::Movss_xmmm32_xmm, Arg::Use(vreg, WHOLE)),
            (Source::Reg(vreg), Type::F64) => (Code::Movsd_xmmm64_xmm, Arg::Use(vreg, WHOLE)),
            (Source::Reg(vreg), XMM) => (Code::Movups_xmmm128_xmm, Arg::Use(vreg, WHOLE)),
            (Source::Reg(vreg), _) => (size.of(Code::Mov_rm32_r32), Arg::Use(vreg, size)),
            _ => (size.or_byte(Code::Mov_rm8_imm8, Code::Mov_rm32_imm32), source.arg(size)),
        };
        self.emit(code, &[Arg::Mem(address), source]);
    }

    pub fn load(&mut self, value: Value, access: Access) -> VReg {
        let address = self.address(self.function.args(value)[0]);
        let result = self.load_from(address, self.function[value].ty);
        if !access.is_plain() {
            self.pin_last();
        }
        result
    }

    /// `value` as it is stored: an immediate, or a register with zeros up to the next byte.
    fn stored(&mut self, value: Value) -> Source {
        let (width, size) = (self.width(value), Size::holding(self.width(value)));
        match (width <= 64).then(|| self.immediate(value)).flatten() {
            Some(constant) if width == size.bits() || constant == 0 => Source::Imm(constant),
            _ if width < size.bits() => Source::Reg(self.zero_extended(value)),
            _ => Source::Reg(self.reg(value)),
        }
    }

    pub fn store(&mut self, access: Access, value: Value, pointer: Value) -> Option<VReg> {
        let (ty, size) = (self.function[value].ty, Size::holding(self.width(value)));
        if access.is_plain() && self.update_in_place(value, pointer) {
            return None;
        }
        if access.atomic == Some(Ordering::SeqCst) {
            let input = self.reg(value);
            let input = self.transfer(input, RegClass::Int, size);
            self.exchange(Code::Xchg_rm32_r32, size, pointer, input);
            return None;
        }
        let (source, address) = (self.stored(value), self.address(pointer));
        self.store_to(address, ty, source);
        if !access.is_plain() {
            self.pin_last();
        }
        None
    }

    /// Selects one instruction for a load, an operation and a store back to `pointer`, if `value` is that.
    fn update_in_place(&mut self, value: Value, pointer: Value) -> bool {
        let size = Size::holding(self.width(value));
        if !self.is_absorbable(value) || self.width(value) != size.bits() {
            return false;
        }
        let is_old = |arg| self.is_foldable(arg) && self.function.args(arg)[0] == pointer;
        let operation = |this: &mut Self, alu, operand| {
            let operand = this.immediate(operand).map_or_else(|| Source::Reg(this.reg(operand)), Source::Imm);
            (alu, operand)
        };
        let (alu, operand) = match (&self.function[value].kind, self.function.args(value)) {
            (&Kind::Op(op, _), &[left, right]) => match alu_of(op) {
                Some(alu) if is_old(left) => operation(self, alu, right),
                Some(alu) if is_old(right) && op.is_commutative() => operation(self, alu, left),
                _ => return false,
            },
            (Kind::Gep(gep), &[base, ..]) if is_old(base) => match (&gep.scales[..], i32::try_from(gep.offset)) {
                ([], Ok(offset)) => (Alu::ADD, Source::Imm(offset)),
                ([1], Ok(0)) => operation(self, Alu::ADD, self.function.args(value)[1]),
                _ => return false,
            },
            _ => return false,
        };
        let address = Arg::Mem(self.address(pointer));
        match operand {
            Source::Imm(1) if alu == Alu::ADD => self.emit(size.or_byte(Code::Inc_rm8, Code::Inc_rm32), &[address]),
            Source::Imm(-1) if alu == Alu::ADD => self.emit(size.or_byte(Code::Dec_rm8, Code::Dec_rm32), &[address]),
            _ => self.emit_alu(alu, size, address, operand),
        };
        true
    }

    /// An instruction that trades a register for the old value at `pointer`.
    fn exchange(&mut self, code: Code, size: Size, pointer: Value, input: VReg) -> VReg {
        let (address, old) = (self.address(pointer), self.fresh(RegClass::Int));
        self.emit_pinned(size.of(code), &[Arg::Mem(address), Arg::Tied(input, old, size)]);
        old
    }

    pub fn atomic_update(&mut self, op: RmwOp, pointer: Value, operand: Value) -> Option<VReg> {
        let (size, mut input) = (Size::holding(self.width(operand)), self.reg(operand));
        let RmwOp::Int(op) = op else { return Some(self.exchange(Code::Xchg_rm32_r32, size, pointer, input)) };
        if let Some(alu) = alu_of(op).filter(|_| self.function.uses(self.root).is_empty()) {
            let address = Arg::Mem(self.address(pointer));
            self.emit_alu(alu, size, address, Source::Reg(input));
            self.lock_last();
            return None;
        }
        if op == Op::Sub {
            input = self.modify(Code::Neg_rm64, Size::Qword, input, &[]);
        }
        let old = self.exchange(Code::Xadd_rm32_r32, size, pointer, input);
        self.lock_last();
        Some(old)
    }

    pub fn compare_exchange(&mut self, args: &[Value]) -> VReg {
        let (size, old) = (Size::holding(self.width(args[1])), self.fresh(RegClass::Int));
        let (expected, new) = (self.reg(args[1]), self.reg(args[2]));
        let address = Arg::Mem(self.address(args[0]));
        let operands =
            [address, Arg::Use(new, size), Arg::Reads(expected, Register::RAX), Arg::Writes(old, Register::RAX)];
        self.emit(size.of(Code::Cmpxchg_rm32_r32), &operands);
        self.lock_last();
        old
    }

    /// The processor keeps every order but that of a store before a later load.
    pub fn fence(&mut self, ordering: Ordering) -> Option<VReg> {
        if ordering == Ordering::SeqCst {
            self.emit_pinned(Code::Mfence, &[]);
        }
        None
    }

    /// Copies up to [`INLINE_BYTES`]. If the two ranges may overlap, it reads everything first.
    pub fn copy(&mut self, to: Address, from: Address, bytes: u64, may_alias: bool, volatile: bool) {
        let start = self.code.insts.len();
        for group in chunks(bytes, !volatile).chunks(if may_alias { usize::MAX } else { 1 }) {
            let values: SmallVec<VReg, 9> =
                group.iter().map(|&(offset, ty)| self.load_from(from.plus(offset), ty)).collect();
            for (&(offset, ty), value) in group.iter().zip(values) {
                self.store_to(to.plus(offset), ty, Source::Reg(value));
            }
        }
        self.pin_from(start, volatile);
    }

    fn pin_from(&mut self, start: usize, volatile: bool) {
        self.code.insts[start..].iter_mut().filter(|_| volatile).for_each(|inst| inst.machine.role = Role::Pinned);
    }

    /// Copies any number of bytes without a call.
    pub fn copy_argument(&mut self, to: Address, from: Address, bytes: u64) {
        if bytes <= INLINE_BYTES {
            return self.copy(to, from, bytes, false, false);
        }
        let inputs = [self.lea(Size::Qword, to), self.lea(Size::Qword, from), self.number(bytes)];
        let mut args: SmallVec<Arg, 6> = SmallVec::new();
        for (input, register) in inputs.into_iter().zip([Register::RDI, Register::RSI, Register::RCX]) {
            args.extend([Arg::Reads(input, register), Arg::Writes(self.fresh(RegClass::Int), register)]);
        }
        let inst = &mut self.emit_pinned(Code::Movsb_m8_m8, &args).machine.inst;
        inst.set_op0_kind(OpKind::MemoryESRDI);
        inst.set_op1_kind(OpKind::MemorySegRSI);
        inst.set_has_rep_prefix(true);
    }

    /// Fills up to [`INLINE_BYTES`] with one byte.
    pub fn fill(&mut self, to: Address, byte: u8, bytes: u64, volatile: bool) {
        let whole = (bytes >= 16).then(|| self.float_constant(u128::from_le_bytes([byte; 16]), XMM));
        for (offset, ty) in chunks(bytes, !volatile) {
            let source = match (ty, whole) {
                (XMM, Some(whole)) => Source::Reg(whole),
                (Type::Int(64), _) if !matches!(byte, 0 | 0xff) => {
                    Source::Reg(self.number(u64::from_le_bytes([byte; 8])))
                }
                _ => Source::Imm(i32::from_le_bytes([byte; 4])),
            };
            self.store_to(to.plus(offset), ty, source);
            self.pin_from(self.code.insts.len() - 1, volatile);
        }
    }

    pub fn dynamic_alloca(&mut self, size: u64, count: Value) -> VReg {
        let mut bytes = self.zero_extended(count);
        if size != 1 {
            let size = self.number(size);
            bytes = self.modify(Code::Imul_r64_rm64, Size::Qword, size, &[Arg::Any(bytes, Size::Qword)]);
        }
        self.emit_pinned(Code::Sub_r64_rm64, &[Arg::Fixed(Register::RSP), Arg::Any(bytes, Size::Qword)]);
        self.emit_alu(Alu::AND, Size::Qword, Arg::Fixed(Register::RSP), Source::Imm(-(STACK_ALIGN as i32)));
        self.pin_last();
        let start = self.lea(Size::Qword, Base::Frame(Area::Dynamic).into());
        self.pin_last();
        start
    }
}
