//! Parameters, calls, returns, and the intrinsics that have instructions of their own.

use iced_x86::{Code, OpKind, Register};
use regalloc2::{RegClass, VReg};
use smallvec::SmallVec;

use super::emit::{Address, Arg, Base, Size, Source};
use super::float::precision;
use super::{Selector, class};
use crate::backend::intrinsic::Intrinsic;
use crate::backend::legalize::is_composite;
use crate::backend::vcode::{Area, Form, StackObject};
use crate::ir::{Call, Constant, Extension, Kind, Requests, Tail, Type, Value, bits};
use crate::x86::abi::{Arguments, CALLER_SAVED, INTEGER_ARGUMENTS, Location, SSE_ARGUMENTS, XMM, result_registers};
use crate::x86::code::{Exit, Reference, RegSet, Role};

type Args = SmallVec<Arg, 10>;

/// Where a variadic function's saved SSE registers start, after its saved general ones.
const SSE_SAVE_OFFSET: u64 = 8 * INTEGER_ARGUMENTS.len() as u64;

/// The size of a `va_list`.
const VA_LIST_BYTES: u64 = 24;

impl Selector<'_> {
    /// For each of the `count` pieces of `source`, the value that reads it, if anything does.
    fn readers(&self, source: Value, count: usize) -> SmallVec<Option<Value>, 4> {
        let if_demanded = |reader: Value| self.demanded[reader].then_some(reader);
        if !is_composite(self.function[source].ty) {
            return [if_demanded(source)].into();
        }
        let mut readers: SmallVec<_, 4> = std::iter::repeat_n(None, count).collect();
        for slot in self.function.uses(source) {
            if let Kind::ExtractValue(path) = &self.function[slot.user].kind {
                readers[path[0] as usize] = if_demanded(slot.user);
            }
        }
        readers
    }

    /// Defines the parameters, and saves the registers that may hold variable arguments.
    pub fn entry(&mut self) {
        let params: Vec<Value> = self.function.params().collect();
        let (mut defined, mut stacked) = (Args::new(), Vec::new());
        for pieces in self.arguments.pieces.clone().chunk_by(|a, b| a.param == b.param) {
            for (piece, reader) in pieces.iter().zip(self.readers(params[pieces[0].param], pieces.len())) {
                match (reader, piece.location) {
                    (Some(reader), Location::Register(register)) => {
                        self.results[reader] = self.fresh(class(piece.ty));
                        defined.push(Arg::Writes(self.results[reader], register));
                    }
                    (Some(reader), Location::Stack(offset)) => stacked.push((reader, offset)),
                    _ => {}
                }
            }
        }
        let mut saved = Vec::new();
        if let Some(object) = self.register_save_area {
            let area = Address::from(Base::Frame(Area::Object(object)));
            let integers = INTEGER_ARGUMENTS.iter().zip(0..).skip(self.arguments.integer_registers);
            let integers = integers.map(|(&register, index)| (register, Type::Ptr, 8 * index));
            let floats = (self.arguments.sse_registers..SSE_ARGUMENTS)
                .map(|index| (Register::XMM0 + index, XMM, SSE_SAVE_OFFSET + 16 * u64::from(index)));
            for (register, ty, offset) in integers.chain(floats) {
                let vreg = self.fresh(class(ty));
                defined.push(Arg::Writes(vreg, register));
                saved.push((area.plus(offset), ty, vreg));
            }
        }
        self.emit(Code::INVALID, &defined).form = Form::Marker;
        saved.into_iter().for_each(|(address, ty, vreg)| self.store_to(address, ty, Source::Reg(vreg)));
        for (reader, offset) in stacked {
            let address = Address::from(Base::Frame(Area::Incoming)).plus(offset);
            self.results[reader] = self.load_from(address, self.function[reader].ty);
        }
    }

    /// `value` as it is passed or returned.
    fn passed(&mut self, value: Value, extension: Extension) -> VReg {
        match extension {
            Extension::Zero | Extension::Sign if self.width(value) < 32 => {
                self.extended(value, extension == Extension::Sign, Size::Dword)
            }
            _ => self.handed_on(value),
        }
    }

    /// Puts the arguments of a call in place, and gives the callee's symbol and the operands of the instruction.
    fn prepare(
        &mut self,
        value: Value,
        call: &Call,
        arguments: &Arguments,
        is_tail: bool,
    ) -> (Option<Reference>, Args) {
        let operands = self.function.args(value);
        let pieces = || arguments.pieces.iter().zip(&operands[1..]);
        let extension = |param: usize| call.signature.params[param].extension;
        // Finding a thread-local address is a call of its own, so every operand is found before any is stored.
        let mut stores: SmallVec<(u64, Type, Source, u64), 2> = SmallVec::new();
        for (piece, &operand) in pieces() {
            match piece.location {
                Location::Stack(offset) => {
                    let constant = self.immediate_argument(operand);
                    let source = constant.unwrap_or_else(|| Source::Reg(self.passed(operand, extension(piece.param))));
                    stores.push((
                        offset,
                        if class(piece.ty) == RegClass::Int { Type::Ptr } else { piece.ty },
                        source,
                        0,
                    ));
                }
                Location::Copy { offset, size } => {
                    stores.push((offset, piece.ty, Source::Mem(self.address(operand)), size))
                }
                Location::Register(_) => {}
            }
        }
        let (reference, mut args) = match self.function[operands[0]].kind {
            Kind::Const(Constant::Address(symbol, 0)) => {
                (Some(Reference::Plt(symbol)), Args::from([Arg::Imm(OpKind::NearBranch64, 0)]))
            }
            // The epilogue restores the other registers that pass no argument.
            _ if is_tail => (
                None,
                [Arg::Fixed(Register::R11), Arg::Reads(self.reg(operands[0]), Register::R11)].into_iter().collect(),
            ),
            _ => (None, Args::from([self.register_or_memory(operands[0], Size::Qword).arg(Size::Qword)])),
        };
        for (piece, &operand) in pieces() {
            if let Location::Register(register) = piece.location {
                args.push(Arg::Reads(self.passed(operand, extension(piece.param)), register));
            }
        }
        for (offset, ty, source, size) in stores {
            let place = Address::from(Base::Frame(Area::Outgoing)).plus(offset);
            match source {
                Source::Mem(from) => self.copy_argument(place, from, size),
                _ => self.store_to(place, ty, source),
            }
        }
        if call.signature.variadic {
            args.push(Arg::Reads(self.number(arguments.sse_registers.into()), Register::RAX));
        }
        (reference, args)
    }

    fn immediate_argument(&self, value: Value) -> Option<Source> {
        matches!(self.function[value].ty, Type::Int(32 | 64) | Type::Ptr)
            .then(|| self.immediate(value).map(Source::Imm))?
    }

    pub fn call(&mut self, value: Value, call: &Call) -> Option<VReg> {
        if call.tail == Tail::Required {
            self.refuse("a `musttail` call that passes arguments in memory");
        }
        let arguments = Arguments::new(&call.signature, self.context.aggregates);
        let (reference, mut args) = self.prepare(value, call, &arguments, false);
        let mut clobbers = CALLER_SAVED;
        let results = result_registers(self.function[value].ty, self.context.aggregates).unwrap_or_default();
        for (reader, register) in self.readers(value, results.len()).into_iter().zip(results) {
            if let Some(reader) = reader {
                self.results[reader] = self.fresh(class(self.function[reader].ty));
                args.push(Arg::Writes(self.results[reader], register));
                clobbers = clobbers - RegSet::of(register);
            }
        }
        let inst = self.emit_pinned(if reference.is_some() { Code::Call_rel32_64 } else { Code::Call_rm64 }, &args);
        inst.machine.reference = reference.or(inst.machine.reference);
        inst.clobbers = clobbers.0 as u32;
        if call.returns_twice {
            inst.machine.role = Role::ReturnsTwice;
        }
        let frame = &mut self.code.frame;
        frame.makes_calls = true;
        frame.outgoing_bytes = frame.outgoing_bytes.max(arguments.stack_bytes);
        None
    }

    /// If `value` is a call that can stand for returning `result`, ends the block with a jump to the callee.
    pub fn tail_call(&mut self, value: Value, result: Option<Value>) -> bool {
        let Kind::Call(call) = &self.function[value].kind else { return false };
        let own = &self.function.signature;
        let arguments = Arguments::new(&call.signature, self.context.aggregates);
        let is_wanted = call.tail == Tail::Allowed && !self.is_asked(Requests::NO_TAIL_CALLS);
        let is_possible = (is_wanted || call.tail == Tail::Required)
            && !call.returns_twice
            && result.is_none_or(|result| result == value)
            && [Extension::None, call.signature.result.extension].contains(&own.result.extension)
            && arguments.stack_bytes == 0
            // Only `musttail` promises that the callee returns the same address.
            && (call.tail == Tail::Required || own.params.iter().all(|param| !param.struct_return))
            && self.context.runtime.intrinsic(self.function, self.function.args(value)[0]).is_none();
        if is_possible {
            self.root = value;
            let (reference, args) = self.prepare(value, call, &arguments, true);
            let jump = self.emit_pinned(if reference.is_some() { Code::Jmp_rel32_64 } else { Code::Jmp_rm64 }, &args);
            (jump.form, jump.machine.reference) = (Form::Exit, reference);
            let exit = Exit::TailCall(jump.machine);
            self.close(exit);
        }
        is_possible
    }

    pub fn ret(&mut self, pieces: &[Value]) {
        let signature = &self.function.signature;
        let registers = result_registers(signature.result.ty, self.context.aggregates).unwrap_or_default();
        let mut args = Args::new();
        for (&piece, register) in pieces.iter().zip(registers) {
            args.push(Arg::Reads(self.passed(piece, signature.result.extension), register));
        }
        if let Some((param, _)) = self.function.params().zip(&signature.params).find(|(_, param)| param.struct_return) {
            args.push(Arg::Reads(self.reg(param), Register::RAX));
        }
        self.end(Exit::Return, &args);
    }

    pub fn intrinsic(&mut self, intrinsic: Intrinsic, args: &[Value]) -> Option<VReg> {
        let number = |index: usize| self.bits(args[index]).unwrap_or(0);
        let ty = self.function[self.root].ty;
        match intrinsic {
            Intrinsic::MemCopy | Intrinsic::MemMove => {
                let (bytes, volatile) = (number(2), number(3) == 1);
                let (to, from) = (self.address(args[0]), self.address(args[1]));
                self.copy(to, from, bytes, intrinsic == Intrinsic::MemMove, volatile);
            }
            Intrinsic::MemSet => {
                let (byte, bytes, volatile) = (number(1) as u8, number(2), number(3) == 1);
                let to = self.address(args[0]);
                self.fill(to, byte, bytes, volatile);
            }
            Intrinsic::VaStart => self.start_variadic(args[0]),
            Intrinsic::VaCopy => {
                let (to, from) = (self.address(args[0]), self.address(args[1]));
                self.copy(to, from, VA_LIST_BYTES, false, false);
            }
            Intrinsic::StackSave => {
                let saved = self.fresh(RegClass::Int);
                self.emit_pinned(Code::Mov_r64_rm64, &[Arg::Def(saved, Size::Qword), Arg::Fixed(Register::RSP)]);
                return Some(saved);
            }
            Intrinsic::StackRestore => {
                let saved = Arg::Any(self.reg(args[0]), Size::Qword);
                self.emit_pinned(Code::Mov_r64_rm64, &[Arg::Fixed(Register::RSP), saved]);
            }
            Intrinsic::Trap => drop(self.emit_pinned(Code::Ud2, &[])),
            Intrinsic::DebugTrap => drop(self.emit_pinned(Code::Int3, &[])),
            Intrinsic::Prefetch => {
                let codes = [Code::Prefetchnta_m8, Code::Prefetcht2_m8, Code::Prefetcht1_m8, Code::Prefetcht0_m8];
                let (code, address) = (codes[number(2) as usize % 4], self.address(args[0]));
                self.emit_pinned(code, &[Arg::Mem(address)]);
            }
            Intrinsic::FrameAddress | Intrinsic::ReturnAddress => return Some(self.walk_frames(intrinsic, number(0))),
            Intrinsic::ThreadLocal => return Some(self.reg(args[0])),
            Intrinsic::Magnitude => return Some(self.mask(Code::Andps_xmm_xmmm128, args[0], bits::signed_max)),
            Intrinsic::SquareRoot => {
                let source = Arg::Any(self.reg(args[0]), Size::Qword);
                return Some(self.convert(
                    precision(ty, Code::Sqrtss_xmm_xmmm32, Code::Sqrtsd_xmm_xmmm64),
                    source,
                    &[],
                ));
            }
            Intrinsic::Round(_, mode) => {
                let source = Arg::Any(self.reg(args[0]), Size::Qword);
                let code = precision(ty, Code::Roundss_xmm_xmmm32_imm8, Code::Roundsd_xmm_xmmm64_imm8);
                return Some(self.convert(code, source, &[Arg::byte(mode.into())]));
            }
            _ => unreachable!("{intrinsic:?} is not legal"),
        }
        None
    }

    /// The frame address or the return address of this function's own call.
    fn walk_frames(&mut self, intrinsic: Intrinsic, depth: u64) -> VReg {
        if depth > 0 {
            self.refuse("the frame or return address of a caller");
        }
        let incoming = Address::from(Base::Frame(Area::Incoming));
        if intrinsic == Intrinsic::ReturnAddress {
            return self.load_from(Address { displacement: -8, ..incoming }, Type::Ptr);
        }
        self.code.frame.has_pointer = true;
        self.lea(Size::Qword, Address { displacement: -16, ..incoming })
    }

    fn start_variadic(&mut self, list: Value) {
        let objects = &mut self.code.frame.objects;
        let save_area = *self.register_save_area.get_or_insert_with(|| {
            objects.push(StackObject { size: SSE_SAVE_OFFSET + 16 * u64::from(SSE_ARGUMENTS), align: 16 });
            objects.len() as u32 - 1
        });
        let list = self.address(list);
        let Arguments { integer_registers, sse_registers, stack_bytes, .. } = self.arguments;
        self.store_to(list, Type::Int(32), Source::Imm(8 * integer_registers as i32));
        self.store_to(list.plus(4), Type::Int(32), Source::Imm(SSE_SAVE_OFFSET as i32 + 16 * sse_registers as i32));
        for (field, area, offset) in [(8, Area::Incoming, stack_bytes), (16, Area::Object(save_area), 0)] {
            let pointer = self.lea(Size::Qword, Address::from(Base::Frame(area)).plus(offset));
            self.store_to(list.plus(field), Type::Ptr, Source::Reg(pointer));
        }
    }
}
