//! Writing an edited function back, by changing only the LLVM instructions that differ.
//!
//! The LLVM function is lifted once more, which gives the numbering that the edited one started from. An
//! instruction that is still there and still does the same is kept, with all that the IR does not show of it.

use std::iter::successors;

use cranelift_entity::{EntityRef, SecondaryMap};
use llvm_sys::LLVMOpcode::*;
use rustc_hash::FxHashMap;

use super::attributes::{Marks, RESULT, drop_hidden_promises, keep_shared_promises};
use super::body::has_spellings;
use super::builder::{Builder, constant_aggregate, set_flags};
use super::globals::Lifter;
use super::handle::{Bb, Ty, Val};
use super::instruction::Slots;
use super::native;
use super::spelling::Spelling;
use crate::ir::{Block, Constant, Function, Kind, Op, Origin, Type, Value};

/// An edit that has no counterpart in LLVM's C API, by name.
pub type Unwritable = &'static str;

/// What stands for a value of the edited function in LLVM.
#[derive(Clone, Copy, Default, PartialEq)]
enum Standing {
    /// Nothing yet.
    #[default]
    Absent,
    /// What it was lifted from.
    Kept(Val),
    /// A member of the result of the `*.with.overflow` call that it was lifted from.
    Member(Val, u32),
    /// Something made here.
    Built(Val),
}

struct Writer<'a> {
    lifter: &'a mut Lifter,
    builder: Builder,
    old: &'a Function,
    new: &'a Function,
    blocks: Vec<Bb>,
    block_numbers: FxHashMap<Bb, Block>,
    standing: SecondaryMap<Value, Standing>,
    moved: SecondaryMap<Value, bool>,
    /// For each `*.with.overflow` call, the `extractvalue` made for each member.
    members: FxHashMap<(Val, u32), Val>,
}

impl Lifter {
    /// Makes the LLVM function that `new` was lifted from compute what `new` does now. Says whether it differed.
    pub fn write_back(&mut self, new: &Function) -> Result<bool, Unwritable> {
        let original = *self.globals.get(new.symbol).ok_or("a new function")?;
        let old = &self.function(original);
        let same_edges = |block| old.successors(block) == new.successors(block);
        if !old.blocks().eq(new.blocks()) || !old.blocks().all(same_edges) {
            return Err("a change of control flow");
        }
        if old.all_insts().eq(new.all_insts()) && old.all_insts().all(|value| is_unchanged(old, new, value)) {
            return Ok(false);
        }
        let blocks: Vec<Bb> = original.blocks().collect();
        let block_numbers = blocks.iter().copied().zip(old.blocks()).collect();
        let builder = Builder::new(self.module.context());
        let (standing, moved, members) = Default::default();
        let mut writer = Writer { lifter: self, builder, old, new, blocks, block_numbers, standing, moved, members };
        writer.choose_kept()?;
        writer.build_and_move()?;
        writer.connect()?;
        writer.erase()?;
        Ok(true)
    }
}

fn is_unchanged(old: &Function, new: &Function, value: Value) -> bool {
    let (before, after) = (&old[value], &new[value]);
    old.args(value) == new.args(value)
        && does_the_same(&before.kind, &after.kind)
        && (!matches!(before.kind, Kind::Op(..)) || before.kind == after.kind)
        && (before.noundef, &before.range, before.excluded) == (after.noundef, &after.range, after.excluded)
        && before.phi_flags == after.phi_flags
}

/// The operand that LLVM holds as a part of the instruction, and that therefore never changes.
fn immediate(function: &Function, value: Value) -> Option<Value> {
    let has_one = matches!(function[value].kind, Kind::Op(op, _) if op.shape().has_immediate());
    function.args(value).last().copied().filter(|_| has_one)
}

/// `value`, and then each value that took over from the last.
fn lineage(function: &Function, value: Value) -> impl Iterator<Item = Value> {
    successors(Some(value), |&value| function.replacement(value)).take(function.values().len())
}

/// Whether one LLVM instruction can be both, given the right flags. What analyses inferred of it is immaterial.
fn does_the_same(old: &Kind, new: &Kind) -> bool {
    match (old, new) {
        (Kind::Op(old, _), Kind::Op(new, _)) => old == new,
        (Kind::Call(_), Kind::Call(_)) => true,
        (Kind::Load(old), Kind::Load(new)) => (old.volatile, old.atomic) == (new.volatile, new.atomic),
        _ => old == new,
    }
}

impl Writer<'_> {
    /// What `value` was lifted from, if it is older than the edits.
    fn original(&self, value: Value) -> Option<Val> {
        let Origin(index) = (value.index() < self.old.values().len()).then(|| self.old[value].origin)??;
        Some(self.lifter.origins[index as usize])
    }

    /// Whether `value` is a constant that the function spells in several ways. Only the plainest can stand for all.
    fn is_respelled(&self, value: Value) -> bool {
        matches!(&self.new[value].kind, Kind::Const(constant) if has_spellings(constant))
            && self.original(value).is_none()
    }

    /// Whether `value` was lifted from a `*.with.overflow` call, as one of several values.
    fn is_split(&self, value: Value, original: Val) -> bool {
        original.as_call().is_some()
            && match self.old[value].kind {
                Kind::Op(op, _) => matches!(Spelling::of(op), Spelling::Binary(_) | Spelling::Overflow(..)),
                Kind::InsertValue(_) => true,
                _ => false,
            }
    }

    /// Decides which instructions stay, and checks that the others can be built, before anything changes.
    fn choose_kept(&mut self) -> Result<(), Unwritable> {
        let (old, new) = (self.old, self.new);
        for value in new.params() {
            self.standing[value] = Standing::Kept(self.original(value).ok_or("a new parameter")?);
        }
        let unfit = self.unfit_heirs();
        for value in old.all_insts().filter(|&value| new.block(value).is_some() && !unfit[value]) {
            let original = self.original(value).expect("a lifted instruction has an origin");
            if original.is_constant() {
                let is_intact = |&arg: &Value| {
                    old.block(arg).is_none() && !self.is_respelled(arg) || self.standing[arg] != Standing::Absent
                };
                // It may have flags that the C API does not show, and that a new user must not meet.
                let may_be_flagged = matches!(old[value].kind, Kind::Op(op, _) if !op.allowed_flags().is_empty());
                if !may_be_flagged && is_unchanged(old, new, value) && old.args(value).iter().all(is_intact) {
                    self.standing[value] = Standing::Kept(original);
                }
            } else if self.is_split(value, original) {
                self.keep_split(value, original);
            } else if does_the_same(&old[value].kind, &new[value].kind)
                && (old[value].ty, old.args(value).len()) == (new[value].ty, new.args(value).len())
                && old.args(value).iter().zip(new.args(value)).all(|(&was, &is)| old[was].ty == new[is].ty)
                && immediate(old, value) == immediate(new, value)
            {
                self.standing[value] = Standing::Kept(original);
            }
        }
        let can_build = |value: Value| match &new[value].kind {
            Kind::Op(..) | Kind::Phi(_) | Kind::Bitcast | Kind::PtrToInt | Kind::IntToPtr => {
                new[value].ty != Type::Other
            }
            Kind::InsertValue(path) => path.len() == 1,
            Kind::Gep(_) => new[value].ty == Type::Ptr,
            _ => false,
        };
        let is_writable = |value| self.standing[value] != Standing::Absent || can_build(value);
        if new.all_insts().all(is_writable) { Ok(()) } else { Err("a new instruction that is not pure arithmetic") }
    }

    /// The addresses and casts that stand for a twin which is new, or which LLVM spells otherwise. They are built anew,
    /// for `inbounds` speaks of each step of an address, and `ptrtoaddr` gives less than `ptrtoint`.
    fn unfit_heirs(&self) -> SecondaryMap<Value, bool> {
        let (new, mut unfit) = (self.new, SecondaryMap::new());
        let spelling = |value| {
            let instruction = self.original(value)?.as_instruction()?;
            let constants = instruction.operands().skip(1).map(|index| index.is_constant().then_some(index));
            let indexed = (instruction.opcode() == LLVMGetElementPtr).then(|| instruction.indexed_type());
            Some((instruction.opcode(), indexed, constants.collect::<Vec<_>>()))
        };
        for twin in new.values().filter(|&value| matches!(new[value].kind, Kind::Gep(_) | Kind::PtrToInt)) {
            if let Some(heir) = lineage(new, twin).skip(1).find(|&heir| new.block(heir).is_some())
                && new[heir].kind == new[twin].kind
                && !matches!(new[heir].ty, Type::Vector(..))
            {
                unfit[heir] |= spelling(twin).is_none_or(|its| Some(its) != spelling(heir));
            }
        }
        unfit
    }

    /// The call stays if its overflow bit does. Its other values stay if they still agree with that one.
    fn keep_split(&mut self, value: Value, call: Val) {
        let (old, new) = (self.old, self.new);
        match old[value].kind {
            Kind::Op(op, _) if matches!(Spelling::of(op), Spelling::Overflow(..)) => {
                let same_types = new.args(value).first().map(|&arg| new[arg].ty) == Some(old[old.args(value)[0]].ty);
                if old[value].kind != new[value].kind || old.block(value) != new.block(value) || !same_types {
                    return;
                }
                self.standing[value] = Standing::Member(call, 1);
                let result = old.prev(value).expect("the result comes just before the overflow bit");
                let exchanged = || op.is_commutative() && new.args(result).iter().eq(new.args(value).iter().rev());
                if new.prev(value) == Some(result)
                    && old[result].kind == new[result].kind
                    && (new.args(result) == new.args(value) || exchanged())
                {
                    self.standing[result] = Standing::Member(call, 0);
                }
            }
            Kind::InsertValue(ref path) if path[0] == 1 => {
                let half = old.args(value)[0];
                let is_intact = |insert, member| {
                    is_unchanged(old, new, insert)
                        && self.standing[old.args(insert)[1]] == Standing::Member(call, member)
                };
                if is_intact(value, 1) && is_intact(half, 0) && new.uses(half).len() == 1 {
                    self.standing[value] = Standing::Kept(call);
                    self.standing[half] = Standing::Kept(call.ty().poison());
                }
            }
            _ => {}
        }
    }

    /// The LLVM instruction whose place in its block is that of `value`.
    fn holder(&self, value: Value) -> Option<Val> {
        match self.standing[value] {
            Standing::Kept(kept) if !self.is_split(value, self.original(value)?) => kept.as_instruction(),
            Standing::Member(call, 1) => Some(call),
            _ => None,
        }
    }

    /// Puts the kept instructions in their new order, and makes the others. New phis get their values later.
    fn build_and_move(&mut self) -> Result<(), Unwritable> {
        let (old, new) = (self.old, self.new);
        for block in new.blocks() {
            let values: Vec<Value> = new.insts(block).collect();
            // Lifting numbers the instructions of a block in order, so going backward the numbers should fall.
            let (mut anchor, mut limit) = (None, usize::MAX);
            for &value in values.iter().rev() {
                let Some(instruction) = self.holder(value) else { continue };
                if old.block(value) == Some(block) && value.index() < limit {
                    limit = value.index();
                } else {
                    let is_phi = matches!(new[value].kind, Kind::Phi(_));
                    self.builder.place_before(anchor.ok_or("a moved terminator")?, is_phi);
                    self.builder.adopt(instruction);
                    self.moved[value] = true;
                    if old.block(value) != Some(block) {
                        native::forget_block(instruction);
                    }
                }
                anchor = Some(instruction);
            }
        }
        for value in new.all_insts() {
            if let Kind::Phi(incoming) = &new[value].kind
                && self.standing[value] == Standing::Absent
            {
                let block = self.blocks[new.block(value).expect("it is in a block").index()];
                self.builder.place_before(block.first().expect("a block has a terminator"), true);
                self.builder.locate_as(self.location(value));
                let incoming = incoming.iter().map(|block| self.blocks[block.index()]);
                self.standing[value] = Standing::Built(self.builder.phi(self.lower(new[value].ty)?, incoming));
            }
        }
        // New instructions go just before the next kept one of their block, operands first.
        let mut anchors = FxHashMap::default();
        let (mut pending, mut previous) = (Vec::new(), None);
        for value in new.all_insts() {
            let holder = self.holder(value);
            match holder {
                // Nothing but phis may come before the instruction that receives an exception.
                Some(kept)
                    if !pending.is_empty()
                        && matches!(kept.opcode(), LLVMLandingPad | LLVMCatchPad | LLVMCleanupPad) => {}
                Some(kept) if !pending.is_empty() && kept.opcode() == LLVMCatchSwitch => {
                    return Err("a new instruction beside a `catchswitch`");
                }
                Some(kept) => {
                    let anchor = if pending.is_empty() { kept } else { self.vacated_place(pending[0], previous, kept) };
                    anchors.extend(pending.drain(..).map(|value| (value, anchor)));
                }
                None if self.standing[value] == Standing::Absent => pending.push(value),
                None => {}
            }
            previous = holder.or(previous).filter(|_| !new[value].kind.is_terminator());
        }
        let mut entered = SecondaryMap::<Value, bool>::new();
        for value in new.all_insts() {
            pending.push(value);
            while let Some(&value) = pending.last() {
                let is_missing = |&&arg: &&Value| anchors.contains_key(&arg) && !entered[arg];
                if self.standing[value] != Standing::Absent {
                    pending.pop();
                } else if let Some(&arg) = new.args(value).iter().find(is_missing) {
                    entered[value] = true;
                    entered[arg] = true;
                    pending.push(arg);
                } else {
                    entered[value] = true;
                    self.standing[value] = Standing::Built(self.build(value, anchors[&value])?);
                }
            }
        }
        Ok(())
    }

    /// Where the new values go that lie between two kept instructions: at the one that the `first` of them replaces,
    /// if that is in the same gap, so that they precede its debug records.
    fn vacated_place(&self, first: Value, before: Option<Val>, kept: Val) -> Val {
        let gap = successors(before.map_or(kept.block().first(), Val::next), |instruction| instruction.next());
        let model = self.location(first).filter(|model| model.opcode() != LLVMPHI);
        gap.take_while(|&instruction| instruction != kept)
            .find(|&instruction| Some(instruction) == model)
            .unwrap_or(kept)
    }

    /// The instruction whose debug location `value` has.
    fn location(&self, value: Value) -> Option<Val> {
        self.new[value].location.and_then(|Origin(index)| self.lifter.origins[index as usize].as_instruction())
    }

    fn build(&mut self, value: Value, anchor: Val) -> Result<Val, Unwritable> {
        let new = self.new;
        let args = new.args(value).iter().map(|&arg| self.value(arg)).collect::<Result<Vec<Val>, _>>()?;
        let ty = self.lower(new[value].ty)?;
        self.builder.place_before(anchor, false);
        self.builder.locate_as(self.location(value));
        let builder = &self.builder;
        Ok(match &new[value].kind {
            &Kind::Op(op, flags) => builder.operation(self.lifter.module, op, flags, &args, ty),
            Kind::Bitcast => builder.cast(LLVMBitCast, args[0], ty),
            Kind::PtrToInt => builder.cast(LLVMPtrToInt, args[0], ty),
            Kind::IntToPtr => builder.cast(LLVMIntToPtr, args[0], ty),
            Kind::InsertValue(path) => builder.insert(args[0], args[1], path[0]),
            Kind::Gep(gep) if gep.offset == 0 && matches!(gep.scales[..], [scale] if scale > 0) => {
                builder.element(args[0], gep.scales[0].cast_unsigned(), args[1])
            }
            Kind::Gep(gep) => {
                let word = self.lower(Type::Int(64))?;
                let operation =
                    |op, args: &[Val]| builder.operation(self.lifter.module, op, Default::default(), args, word);
                let bytes =
                    args[1..].iter().zip(&gep.scales).fold(word.int(gep.offset as u128), |sum, (&index, &scale)| {
                        let index = match index.ty().width() {
                            64 => index,
                            width => operation(if width < 64 { Op::SExt } else { Op::Trunc }, &[index]),
                        };
                        operation(Op::Add, &[operation(Op::Mul, &[index, word.int(scale as u128)]), sum])
                    });
                builder.offset(args[0], bytes)
            }
            _ => unreachable!("`choose_kept` admits nothing else"),
        })
    }

    fn lower(&self, ty: Type) -> Result<Ty, Unwritable> {
        self.lifter.types.lower(self.lifter.module.context(), ty).ok_or("a new value of a type that is not modelled")
    }

    /// The LLVM value for `value`.
    fn value(&mut self, value: Value) -> Result<Val, Unwritable> {
        match (self.standing[value], &self.new[value].kind) {
            (Standing::Kept(known) | Standing::Built(known), _) => Ok(known),
            (Standing::Member(call, member), _) => Ok(*self.members.entry((call, member)).or_insert_with(|| {
                self.builder.place_before(call.next().expect("a call is no terminator"), true);
                self.builder.locate_as(Some(call));
                self.builder.extract(call, member)
            })),
            (Standing::Absent, Kind::Const(constant)) => {
                self.original(value).map_or_else(|| self.constant(constant, self.new[value].ty), Ok)
            }
            // Only code that never runs can use a value before it is defined.
            (Standing::Absent, _) => Ok(self.lower(self.new[value].ty)?.poison()),
        }
    }

    fn constant(&mut self, constant: &Constant, ty: Type) -> Result<Val, Unwritable> {
        if let &Constant::Opaque(Origin(index)) = constant {
            return Ok(self.lifter.origins[index as usize]);
        }
        let (lowered, context) = (self.lower(ty)?, self.lifter.module.context());
        Ok(match *constant {
            Constant::Bits(bits) => match ty {
                Type::Ptr => context.int_type(64).int(bits).constant_int_to_pointer(lowered),
                _ => {
                    context.int_type(self.lifter.types.layout.bits(lowered) as u32).int(bits).constant_bitcast(lowered)
                }
            },
            Constant::Undef => lowered.undef(),
            Constant::Address(symbol, offset) => {
                let base = *self.lifter.globals.get(symbol).ok_or("a new symbol")?;
                self.builder.offset(base, context.int_type(64).int(offset as u128))
            }
            Constant::BlockAddress(block) => {
                self.lifter.globals[self.new.symbol].block_address(self.blocks[block.index()])
            }
            Constant::Elements(ref members) => {
                let mut members = members.iter().map(|&member| self.value(member)).collect::<Result<Vec<Val>, _>>()?;
                constant_aggregate(lowered, &mut members)
            }
            Constant::Poison | Constant::Opaque(_) => lowered.poison(),
        })
    }

    /// Brings the operands, flags and promises of kept instructions up to date, and fills in the new phis.
    fn connect(&mut self) -> Result<(), Unwritable> {
        let (old, new) = (self.old, self.new);
        for value in new.all_insts() {
            if let (Standing::Built(phi), Kind::Phi(_)) = (self.standing[value], &new[value].kind) {
                for (slot, &arg) in (0..).zip(new.args(value)) {
                    phi.set_operand(slot, self.value(arg)?);
                }
            }
            let Some(instruction) = self.holder(value) else { continue };
            let mut slots = None;
            let count = new.args(value).len() - usize::from(immediate(new, value).is_some());
            for (index, (&was, &is)) in old.args(value).iter().zip(new.args(value)).take(count).enumerate() {
                let is_stale = match self.standing[is] {
                    Standing::Built(_) => true,
                    // The `extractvalue` that it used has stayed behind.
                    Standing::Member(..) => self.moved[value],
                    _ => self.is_respelled(is),
                };
                if was != is || is_stale {
                    let slot = slots.get_or_insert_with(|| self.slots(value, instruction))[index];
                    instruction.set_operand(slot, self.value(is)?);
                }
            }
            self.weaken(value, instruction);
        }
        Ok(())
    }

    fn slots(&mut self, value: Value, instruction: Val) -> Slots {
        match self.old[value].kind {
            Kind::Opaque(_) => {
                (0..instruction.operand_count()).filter(|&at| !instruction.operand(at).is_block()).collect()
            }
            _ => self.lifter.instruction(instruction, &self.block_numbers).1,
        }
    }

    /// Gives a kept instruction the flags of `value`, and takes from it the promises that `value` has lost.
    fn weaken(&self, value: Value, instruction: Val) {
        let (before, after) = (&self.old[value], &self.new[value]);
        let is_call = instruction.as_call().is_some();
        let metadata = &self.lifter.metadata;
        let remove = |mark: Marks, kind| {
            instruction.set_metadata(kind, None);
            if is_call {
                instruction.remove_call_attribute(RESULT, mark.kind());
            }
        };
        if before.noundef && !after.noundef {
            remove(Marks::NOUNDEF, metadata.noundef);
        }
        if before.range.is_some() && before.range != after.range {
            remove(Marks::RANGE, metadata.range);
        }
        if before.excluded != after.excluded && is_call {
            instruction.remove_call_attribute(RESULT, Marks::NOFPCLASS.kind());
        }
        if before.phi_flags != after.phi_flags {
            set_flags(instruction, Op::Phi, after.phi_flags);
        }
        if let Kind::Op(op, flags) = after.kind {
            if before.kind != after.kind {
                set_flags(instruction, op, flags);
            }
            if is_call {
                drop_hidden_promises(instruction);
            }
        }
    }

    /// What has taken the place of a value that is not kept, if anything has.
    fn heir(&mut self, value: Value) -> Result<Option<Val>, Unwritable> {
        let new = self.new;
        let is_present =
            |&value: &Value| self.standing[value] != Standing::Absent || matches!(new[value].kind, Kind::Const(_));
        let heir = lineage(new, value).find(is_present);
        heir.filter(|&heir| new[heir].ty == self.old[value].ty).map(|heir| self.value(heir)).transpose()
    }

    /// Erases what is not kept, users first. Debug records go to the heir, or are restated on the operands.
    fn erase(&mut self) -> Result<(), Unwritable> {
        let old = self.old;
        let values: Vec<Value> = old.all_insts().collect();
        let mut doomed = Vec::new();
        for &value in values.iter().rev() {
            let Some(instruction) = self.original(value).and_then(Val::as_instruction) else { continue };
            let is_kept = matches!(self.standing[value], Standing::Kept(_) | Standing::Member(..));
            if !self.is_split(value, instruction) {
                if !is_kept {
                    doomed.push((instruction, self.heir(value)?, old.operation(value).is_none()));
                }
            } else if let Kind::Op(op, _) = old[value].kind
                && !is_kept
            {
                let is_bit = matches!(Spelling::of(op), Spelling::Overflow(..));
                let takes_it = |user: &Val| user.as_extract_value().is_some() && user.indices() == [u32::from(is_bit)];
                let heir = self.heir(value)?;
                doomed.extend(instruction.users().filter(takes_it).map(|extract| (extract, heir, false)));
                doomed.extend(is_bit.then_some((instruction, None, false)));
            }
        }
        for &(instruction, heir, may_be_twin) in &doomed {
            match heir {
                Some(heir) => {
                    if may_be_twin && heir.as_instruction().is_some_and(|heir| heir.opcode() == instruction.opcode()) {
                        // LLVM leaves the attributes of a call alone if any two cannot be merged.
                        if heir.as_call().is_some() {
                            keep_shared_promises(heir, instruction);
                        }
                        // LLVM would copy this to the heir, which may be a load from another address.
                        instruction.set_metadata(self.lifter.metadata.group, None);
                        native::weaken_to_replace(instruction, heir);
                    }
                    if heir.as_instruction().is_some() && heir.name().is_empty() {
                        let name = instruction.name().to_vec();
                        instruction.set_name(b"");
                        heir.set_name(&name);
                    }
                    instruction.replace_uses(heir);
                }
                None => native::salvage_debug_records(instruction),
            }
        }
        for &(instruction, ..) in &doomed {
            if instruction.first_use().is_some() {
                instruction.replace_uses(instruction.ty().poison());
            }
        }
        doomed.into_iter().for_each(|(instruction, ..)| instruction.erase());
        self.members.values().filter(|extract| extract.first_use().is_none()).for_each(|extract| extract.erase());
        Ok(())
    }
}
