//! Lifting a function's body.
//!
//! Most instructions become one value each. The exceptions are a `*.with.overflow` call, which becomes two
//! operations that stand in for the `extractvalue`s of its result, and a constant expression that is no plain
//! address, which becomes instructions at the top of the entry block. The same function always lifts to the same
//! numbering, which writing back relies on.

use std::iter::successors;

use cranelift_entity::EntityRef;
use llvm_sys::LLVMOpcode::{LLVMGetElementPtr, LLVMIntToPtr};
use llvm_sys::LLVMValueKind::*;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::attributes::{Attributes, Marks, RESULT};
use super::builder::int_bits;
use super::environment;
use super::globals::{Lifter, Linear, MAX_DEPTH};
use super::handle::{Bb, Val};
use super::instruction::Slots;
use super::operation::mask_type;
use super::spelling::Spelling;
use super::types::member_count;
use crate::ir::{Block, Constant, Environment, Flags, Function, Inst, Kind, Op, Origin, Signature, Type, Value};

struct Body<'a> {
    lifter: &'a mut Lifter,
    function: Function,
    blocks: FxHashMap<Bb, Block>,
    values: FxHashMap<Val, Value>,
    /// The result and the overflow bit of each `*.with.overflow` call.
    pairs: FxHashMap<Val, [Value; 2]>,
    /// Instructions with an operand that comes later in the text.
    unfinished: Vec<(Value, Val, Slots)>,
    /// The instructions made of constant expressions, operands first.
    expansions: Vec<Value>,
    /// Whether any value so far has a type that is not modelled.
    has_foreign_types: bool,
}

impl Lifter {
    /// A function that has a body.
    pub fn function(&mut self, original: Val) -> Function {
        self.environment = if self.types.is_for_back_end { Environment::default() } else { environment::of(original) };
        let params: Vec<_> = (0..original.param_count())
            .map(|at| (original.param(at), Attributes::of_function(original, at + 1)))
            .collect();
        let signature = Signature {
            params: params.iter().map(|(param, attributes)| self.types.param(param.ty(), attributes)).collect(),
            result: self.types.param(original.value_type().result(), &Attributes::of_function(original, RESULT)),
            variadic: original.value_type().is_variadic(),
        };
        let mut function = Function::new(self.symbol_id(original), signature);
        function.environment = self.environment;
        let blocks: FxHashMap<Bb, Block> = original.blocks().map(|block| (block, function.add_block())).collect();
        let mut values = FxHashMap::with_capacity_and_hasher(8 * blocks.len() + 16, Default::default());
        for (value, (param, attributes)) in function.params().zip(params) {
            let inst = &mut function[value];
            inst.noundef = attributes.marks.contains(Marks::NOUNDEF);
            inst.range = attributes.range.filter(|_| self.has_ranges(inst.ty)).map(Box::new);
            inst.excluded = attributes.excluded;
            inst.origin = Some(self.origin(param));
            values.insert(param, value);
        }
        let has_foreign_types = function.signature.params.iter().any(|param| param.ty == Type::Other);
        let (pairs, unfinished, expansions) = Default::default();
        let mut body =
            Body { lifter: self, function, blocks, values, pairs, unfinished, expansions, has_foreign_types };
        original.blocks().for_each(|block| body.block(block));
        let mut function = body.finish();
        let is_vector = |value: Value| matches!(function[value].ty, Type::Vector(..));
        if function.environment.has_vectors && self.types.has_vectors && function.values().any(is_vector) {
            function.environment.simd = environment::simd_level(original);
        }
        function
    }

    /// The call whose result `value` takes apart, if that call lifts to two operations.
    pub fn split_call(&mut self, value: Val) -> Option<Val> {
        let call = value.as_extract_value()?.operand(0).as_call()?;
        matches!(Spelling::of(self.intrinsic_op(call)?), Spelling::Overflow(..)).then_some(call)
    }
}

impl Body<'_> {
    fn block(&mut self, original: Bb) {
        let block = self.blocks[&original];
        let mut last = None;
        for instruction in original.instructions() {
            last = Some(instruction);
            self.instruction(block, instruction);
        }
        let terminator = last.expect("a verified block has a terminator");
        let successors = (0..terminator.successor_count()).map(|index| self.blocks[&terminator.successor(index)]);
        *self.function.successors_mut(block) = successors.collect();
    }

    fn instruction(&mut self, block: Block, original: Val) {
        let (mut inst, slots) = self.lifter.instruction(original, &self.blocks);
        if matches!(inst.kind, Kind::ExtractValue(_)) && self.lifter.split_call(original).is_some() {
            return;
        }
        inst.origin = Some(self.lifter.origin(original));
        inst.location = inst.origin;
        self.has_foreign_types |= inst.ty == Type::Other;
        if let (&Kind::Op(op, _), Type::Aggregate(pair)) = (&inst.kind, inst.ty)
            && let Spelling::Overflow(_, arithmetic) = Spelling::of(op)
        {
            let members = &self.lifter.types.aggregates[pair].members;
            let parts = [(arithmetic, members[0].0), (op, members[1].0)].map(|(op, ty)| {
                self.append(block, Inst { kind: Kind::Op(op, Flags::empty()), ty, ..inst.clone() }, original, &slots)
            });
            self.pairs.insert(original, parts);
            if original.users().any(|user| user.as_extract_value().is_none()) {
                let poison = self.function.constant(Constant::Poison, inst.ty);
                let whole = parts.into_iter().zip(0..).fold(poison, |whole, (part, member)| {
                    let insert =
                        Inst { kind: Kind::InsertValue(SmallVec::from([member])), noundef: false, ..inst.clone() };
                    self.function.append(block, insert, &[whole, part])
                });
                self.values.insert(original, whole);
            }
            return;
        }
        let has_result = inst.ty != Type::Void;
        let value = self.append(block, inst, original, &slots);
        if has_result {
            self.values.insert(original, value);
        }
    }

    fn append(&mut self, block: Block, inst: Inst, original: Val, slots: &Slots) -> Value {
        let value = self.function.append(block, inst, &[]);
        if !self.connect(value, original, slots) {
            self.unfinished.push((value, original, slots.clone()));
        }
        value
    }

    /// Gives `value` the operands of `original`, unless one of them is still to come.
    fn connect(&mut self, value: Value, original: Val, slots: &[u32]) -> bool {
        let mut args = SmallVec::<Value, 8>::new();
        for &slot in slots {
            let Some(arg) = self.value(original.operand(slot), 0) else { return false };
            args.push(arg);
        }
        if self.has_foreign_types
            && let Some((kind, slots)) = self.lifter.hide_foreign_types(original, &self.function[value].kind)
        {
            self.function[value].kind = kind;
            return self.connect(value, original, &slots);
        }
        if let Inst { kind: Kind::Op(Op::Shuffle, _), ty, .. } = self.function[value] {
            let lane = |lane| original.mask_lane(lane).try_into().ok();
            let mask: Vec<Option<u128>> = (0..original.mask_length()).map(lane).collect();
            args.push(self.function.constant_of_lanes(&mask, mask_type(ty.value_type().expect("it is a vector"))));
        }
        // The number of a lane may have any width. With one for all, one rule fits them all.
        if let (Kind::Op(Op::Extract | Op::Insert, _), Some(index)) = (&self.function[value].kind, args.last_mut())
            && let Some(lane @ ..=0xffff) = self.function.as_int(*index)
        {
            *index = self.function.int(lane, 64);
        }
        args.into_iter().for_each(|arg| self.function.push_arg(value, arg));
        true
    }

    #[inline]
    fn value(&mut self, original: Val, depth: u32) -> Option<Value> {
        self.values.get(&original).copied().or_else(|| self.new_value(original, depth))
    }

    fn new_value(&mut self, original: Val, depth: u32) -> Option<Value> {
        if original.as_instruction().is_some() {
            let call = self.lifter.split_call(original)?;
            return Some(self.pairs.get(&call)?[original.indices()[0] as usize]);
        }
        let ty = self.lifter.types.lift(original.ty());
        self.has_foreign_types |= ty == Type::Other;
        let constant = if hides_symbol(original) { None } else { self.constant(original, ty, depth) };
        let value = match constant {
            Some(constant) => self.intern(constant, original, ty),
            None => self.expand(original, ty, depth).unwrap_or_else(|| {
                let origin = self.lifter.origin(original);
                self.function.constant(Constant::Opaque(origin), ty)
            }),
        };
        self.values.insert(original, value);
        Some(value)
    }

    /// An address has an origin while the function spells it in one way, for another spelling may lack `inbounds`.
    fn intern(&mut self, constant: Constant, original: Val, ty: Type) -> Value {
        let (has_spellings, count) = (has_spellings(&constant), self.function.values().len());
        let value = self.function.constant(constant, ty);
        if has_spellings {
            let first = self.function[value].origin.filter(|&Origin(at)| self.lifter.origins[at as usize] == original);
            self.function[value].origin =
                first.or_else(|| (value.index() == count).then(|| self.lifter.origin(original)));
        }
        value
    }

    fn constant(&mut self, original: Val, ty: Type, depth: u32) -> Option<Constant> {
        if ty == Type::Other || depth > MAX_DEPTH || !original.is_constant() {
            return None;
        }
        Some(match (original.kind(), ty) {
            (LLVMPoisonValueKind, _) => Constant::Poison,
            (LLVMUndefValueValueKind, _) => Constant::Undef,
            (_, Type::Vector(..) | Type::Aggregate(_)) => {
                let members = (0..member_count(original.ty()) as u32).map(|index| {
                    let member = original.element(index)?;
                    // No pass takes a constant apart, so here an address need not say which object it may reach.
                    if hides_symbol(member) {
                        let address = self.constant(member, Type::Ptr, depth + 1)?;
                        return Some(self.intern(address, member, Type::Ptr));
                    }
                    let member = self.value(member, depth + 1)?;
                    matches!(self.function[member].kind, Kind::Const(_)).then_some(member)
                });
                Constant::Elements(members.collect::<Option<_>>()?)
            }
            (LLVMConstantIntValueKind, _) => Constant::Bits(int_bits(original)),
            (LLVMConstantFPValueKind, _) => {
                let int = original.ty().context().int_type(ty.value_type()?.width.into());
                Constant::Bits(int_bits(original.constant_bitcast(int).as_int()?))
            }
            (_, Type::Ptr) => match self.lifter.linear(original, 0)? {
                Linear { plus: None, minus: None, offset } => Constant::Bits((offset as u64).into()),
                Linear { plus: Some((symbol, None)), minus: None, offset } => Constant::Address(symbol, offset),
                Linear { plus: Some((symbol, Some(block))), minus: None, offset: 0 }
                    if symbol == self.function.symbol =>
                {
                    Constant::BlockAddress(block)
                }
                _ => return None,
            },
            _ => return None,
        })
    }

    /// A constant expression as an instruction, of a kind that can be written back.
    fn expand(&mut self, original: Val, ty: Type, depth: u32) -> Option<Value> {
        if original.kind() != LLVMConstantExprValueKind || depth > MAX_DEPTH {
            return None;
        }
        let (kind, slots) = self.lifter.plain(original, original.constant_opcode())?;
        if !matches!(
            (&kind, ty),
            (Kind::Op(..) | Kind::Bitcast | Kind::PtrToInt | Kind::IntToPtr, _) | (Kind::Gep(_), Type::Ptr)
        ) {
            return None;
        }
        let args = slots.iter().map(|&slot| self.value(original.operand(slot), depth + 1));
        let args = args.collect::<Option<SmallVec<Value, 4>>>()?;
        if ty == Type::Other || args.iter().any(|&arg| self.function[arg].ty == Type::Other) {
            return None;
        }
        let origin = Some(self.lifter.origin(original));
        let value = self.function.create(Inst { origin, ..Inst::new(kind, ty) }, &args);
        self.expansions.push(value);
        Some(value)
    }

    fn finish(mut self) -> Function {
        for (value, original, slots) in std::mem::take(&mut self.unfinished) {
            assert!(self.connect(value, original, &slots), "a verified function defines every value that it uses");
        }
        let top = self.function.insts(self.function.entry()).next().expect("a verified block has a terminator");
        self.expansions.iter().for_each(|&value| self.function.move_before(value, top));
        self.function
    }
}

/// Whether different constants of LLVM can lift to this one.
pub fn has_spellings(constant: &Constant) -> bool {
    matches!(constant, Constant::Address(..) | Constant::Elements(_))
}

/// Whether `constant` is an address made from the integer value of a symbol, and so may reach any object.
fn hides_symbol(constant: Val) -> bool {
    let is_expression = |value: Val| value.kind() == LLVMConstantExprValueKind;
    let operand_of =
        |opcode, value: Val| (is_expression(value) && value.constant_opcode() == opcode).then(|| value.operand(0));
    let base = successors(Some(constant), |&address| operand_of(LLVMGetElementPtr, address)).last();
    base.and_then(|base| operand_of(LLVMIntToPtr, base)).is_some_and(is_expression)
}
