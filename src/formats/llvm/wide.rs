//! Splits integers wider than 128 bits into words. clang uses them for long runs of bit-fields.

use llvm_sys::LLVMAtomicOrdering::LLVMAtomicOrderingNotAtomic;
use llvm_sys::LLVMIntPredicate::*;
use llvm_sys::LLVMOpcode::{self, *};
use llvm_sys::LLVMTypeKind::LLVMIntegerTypeKind;
use llvm_sys::LLVMValueKind::{
    LLVMConstantIntValueKind, LLVMInstructionValueKind, LLVMPoisonValueKind, LLVMUndefValueValueKind,
};
use rustc_hash::FxHashMap;

use super::builder::{Builder, words};
use super::handle::{Bb, Mod, Ty, Val};
use crate::ir::{Flags, Op};

/// The widest integer that is split.
const MAX_WIDTH: u32 = 1 << 14;

pub fn is_wide(ty: Ty) -> bool {
    ty.kind() == LLVMIntegerTypeKind && ty.width() > 128
}

fn can_split(instruction: Val) -> bool {
    let is_known = |value: Val| {
        let kinds = [LLVMInstructionValueKind, LLVMConstantIntValueKind, LLVMUndefValueValueKind, LLVMPoisonValueKind];
        !is_wide(value.ty()) || value.ty().width() <= MAX_WIDTH && kinds.contains(&value.kind())
    };
    instruction.operands().chain([instruction]).all(is_known)
        && match instruction.opcode() {
            LLVMLoad | LLVMStore => instruction.ordering() == LLVMAtomicOrderingNotAtomic,
            LLVMShl | LLVMLShr | LLVMAShr => instruction.operand(1).as_int().is_some(),
            LLVMAnd | LLVMOr | LLVMXor | LLVMAdd | LLVMSub | LLVMICmp => true,
            LLVMTrunc | LLVMZExt | LLVMSExt | LLVMSelect | LLVMPHI | LLVMFreeze => true,
            _ => false,
        }
}

/// Splits the wide integers of `function`, unless it does something with one that bit-fields never need.
pub fn split(function: Val) {
    let touches = |instruction: &Val| instruction.operands().chain([*instruction]).any(|value| is_wide(value.ty()));
    let instructions: Vec<Val> = function.blocks().flat_map(Bb::instructions).filter(touches).collect();
    if !instructions.iter().copied().all(can_split) {
        return;
    }
    let module = function.module();
    let (builder, word) = (Builder::new(module.context()), module.context().int_type(64));
    let mut splitter = Splitter { module, builder, word, words: FxHashMap::default() };
    // A user may come before what it uses, so every word first gets an instruction to stand for it.
    for &instruction in instructions.iter().filter(|instruction| is_wide(instruction.ty())) {
        splitter.declare(instruction);
    }
    instructions.iter().for_each(|&instruction| splitter.define(instruction));
    splitter.words.keys().for_each(|value| value.replace_uses(value.ty().poison()));
    instructions.into_iter().for_each(Val::erase);
}

struct Splitter {
    module: Mod,
    builder: Builder,
    word: Ty,
    /// The words of each wide instruction, lowest first. Bits above its width are arbitrary.
    words: FxHashMap<Val, Vec<Val>>,
}

fn word_count(value: Val) -> u32 {
    value.ty().width().div_ceil(64)
}

impl Splitter {
    fn op(&self, op: Op, args: &[Val]) -> Val {
        self.builder.operation(self.module, op, Flags::empty(), args, self.word)
    }

    fn shift(&self, opcode: LLVMOpcode, value: Val, amount: u32) -> Val {
        if amount == 0 { value } else { self.builder.binary(opcode, value, value.ty().int(amount.into())) }
    }

    fn resize(&self, value: Val, to: Ty) -> Val {
        self.builder.cast(if value.ty().width() > to.width() { LLVMTrunc } else { LLVMZExt }, value, to)
    }

    fn declare(&mut self, instruction: Val) {
        let is_phi = instruction.opcode() == LLVMPHI;
        self.builder.place_before(instruction.next().filter(|_| !is_phi).unwrap_or(instruction), true);
        let stand_in = |_| match is_phi {
            true => self
                .builder
                .phi(self.word, (0..instruction.operand_count()).map(|edge| instruction.incoming_block(edge))),
            false => self.op(Op::Freeze, &[self.word.poison()]),
        };
        let words = (0..word_count(instruction)).map(stand_in).collect();
        self.words.insert(instruction, words);
    }

    fn words(&self, value: Val) -> Vec<Val> {
        let part = |index| self.resize(self.shift(LLVMLShr, value, 64 * index), self.word);
        self.words.get(&value).cloned().unwrap_or_else(|| (0..word_count(value)).map(part).collect())
    }

    /// The words of `value` with its sign or zeros above its width, and then one whole word of that.
    fn extended(&self, value: Val, signed: bool) -> Vec<Val> {
        let (mut words, spare) = (self.words(value), 64 * word_count(value) - value.ty().width());
        let top = words.pop().expect("an integer has a word");
        let top = self.shift(if signed { LLVMAShr } else { LLVMLShr }, self.shift(LLVMShl, top, spare), spare);
        words.extend([top, if signed { self.shift(LLVMAShr, top, 63) } else { self.word.int(0) }]);
        words
    }

    /// `count` words of `source` from bit `start` up. It has zeros below, and repeats its last word above.
    fn window(&self, source: &[Val], start: i64, count: u32) -> Vec<Val> {
        let at =
            |index: i64| usize::try_from(index).map_or(self.word.int(0), |index| source[index.min(source.len() - 1)]);
        let amount = self.word.int(start.rem_euclid(64) as u128);
        let first = start.div_euclid(64);
        (first..first + i64::from(count)).map(|index| self.op(Op::Fshr, &[at(index + 1), at(index), amount])).collect()
    }

    /// The address and the type of each word of a value of `ty` in memory.
    fn places(&self, pointer: Val, ty: Ty) -> Vec<(Val, Ty)> {
        let place = |start: u32| {
            let address = self.builder.offset(pointer, self.word.int((start / 8).into()));
            (address, ty.context().int_type((ty.width() - start).min(64)))
        };
        (0..ty.width()).step_by(64).map(place).collect()
    }

    fn sum(&self, op: Op, left: Val, right: Val) -> Vec<Val> {
        let (twice, mut carry) = (self.module.context().int_type(128), self.word.int(0));
        let step = |(left, right)| {
            let total = [right, carry]
                .into_iter()
                .fold(self.resize(left, twice), |total, term| self.op(op, &[total, self.resize(term, twice)]));
            carry = self.op(Op::And, &[self.resize(self.shift(LLVMLShr, total, 64), self.word), self.word.int(1)]);
            self.resize(total, self.word)
        };
        self.words(left).into_iter().zip(self.words(right)).map(step).collect()
    }

    /// The highest words that differ decide. The word of sign bits makes that right for signed numbers too.
    fn compare(&self, instruction: Val) -> Val {
        let (relation, signed) = match instruction.int_predicate() {
            LLVMIntEQ => (Op::Eq, None),
            LLVMIntNE => (Op::Ne, None),
            LLVMIntULT => (Op::Ult, None),
            LLVMIntULE => (Op::Ule, None),
            LLVMIntUGT => (Op::Ugt, None),
            LLVMIntUGE => (Op::Uge, None),
            LLVMIntSLT => (Op::Ult, Some(Op::Slt)),
            LLVMIntSLE => (Op::Ule, Some(Op::Sle)),
            LLVMIntSGT => (Op::Ugt, Some(Op::Sgt)),
            LLVMIntSGE => (Op::Uge, Some(Op::Sge)),
        };
        let [left, right] = [0, 1].map(|index| self.extended(instruction.operand(index), signed.is_some()));
        (1..left.len()).fold(self.op(relation, &[left[0], right[0]]), |below, index| {
            let pair = [left[index], right[index]];
            let here = self.op(signed.filter(|_| index + 1 == left.len()).unwrap_or(relation), &pair);
            self.op(Op::Select, &[self.op(Op::Eq, &pair), below, here])
        })
    }

    fn define(&self, instruction: Val) {
        self.builder.place_before(instruction, true);
        let (opcode, ty, operand) = (instruction.opcode(), instruction.ty(), |index| instruction.operand(index));
        let pairs = |first| self.words(operand(first)).into_iter().zip(self.words(operand(first + 1)));
        let words = match opcode {
            LLVMStore => {
                for ((address, ty), word) in
                    self.places(operand(1), operand(0).ty()).into_iter().zip(self.words(operand(0)))
                {
                    self.builder.store(self.resize(word, ty), address, instruction.is_volatile());
                }
                return;
            }
            LLVMPHI => {
                for (edge, value) in (0..).zip(instruction.operands()) {
                    self.words[&instruction]
                        .iter()
                        .zip(self.words(value))
                        .for_each(|(phi, word)| phi.set_operand(edge, word));
                }
                return;
            }
            LLVMICmp => return instruction.replace_uses(self.compare(instruction)),
            LLVMTrunc if !is_wide(ty) => {
                let placed = |(index, word)| self.shift(LLVMShl, self.resize(word, ty), 64 * index);
                let parts = (0..word_count(instruction)).zip(self.words(operand(0))).map(placed);
                let whole = parts.reduce(|low, high| self.op(Op::Or, &[low, high]));
                return instruction.replace_uses(whole.expect("an integer has a word"));
            }
            LLVMLoad => {
                let load =
                    |(address, ty)| self.resize(self.builder.load(ty, address, instruction.is_volatile()), self.word);
                self.places(operand(0), ty).into_iter().map(load).collect()
            }
            LLVMAnd | LLVMOr | LLVMXor => {
                pairs(0).map(|(left, right)| self.builder.binary(opcode, left, right)).collect()
            }
            LLVMSelect => pairs(1).map(|(yes, no)| self.op(Op::Select, &[operand(0), yes, no])).collect(),
            LLVMAdd => self.sum(Op::Add, operand(0), operand(1)),
            LLVMSub => self.sum(Op::Sub, operand(0), operand(1)),
            LLVMTrunc | LLVMFreeze => self.words(operand(0)),
            _ => {
                let amount = || words(operand(1))[0].min(MAX_WIDTH.into()) as i64;
                let start = match opcode {
                    LLVMShl => -amount(),
                    LLVMLShr | LLVMAShr => amount(),
                    _ => 0,
                };
                self.window(
                    &self.extended(operand(0), matches!(opcode, LLVMAShr | LLVMSExt)),
                    start,
                    word_count(instruction),
                )
            }
        };
        self.words[&instruction].iter().zip(words).for_each(|(stand_in, word)| stand_in.set_operand(0, word));
    }
}
