//! SSA functions: an arena of values, blocks that order the instructions, and use lists.
//!
//! Every edit here takes constant time per operand or use that it touches, however large the function is.

use std::iter::successors;
use std::ops::{Index, IndexMut};

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{PrimaryMap, entity_impl};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Constant, Environment, Flags, Inst, Kind, Op, Signature, SymbolId, Type, Width, bits};

/// A parameter, constant or instruction of a [`Function`].
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Value(u32);
entity_impl!(Value, "v");

/// A basic block of a [`Function`].
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Block(u32);
entity_impl!(Block, "b");

/// One operand slot of an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Use {
    /// The instruction.
    pub user: Value,
    /// The slot.
    pub index: u32,
}

/// A value's place in the use graph and in its block.
#[derive(Clone, Debug, Default)]
struct Links {
    args: SmallVec<Value, 4>,
    /// For each operand, the position of this use in that operand's `uses`.
    positions: SmallVec<u32, 4>,
    uses: SmallVec<Use, 2>,
    block: PackedOption<Block>,
    prev: PackedOption<Value>,
    next: PackedOption<Value>,
    replaced_by: PackedOption<Value>,
}

#[derive(Clone, Debug, Default)]
struct BlockData {
    first: PackedOption<Value>,
    last: PackedOption<Value>,
    successors: SmallVec<Block, 2>,
}

/// A function with a body. The first block is its entry. Values and blocks keep their numbers when others go.
#[derive(Clone, Debug)]
pub struct Function {
    /// Its name and linkage.
    pub symbol: SymbolId,
    /// What it takes and gives.
    pub signature: Signature,
    /// The types and operations that rules may read and make in it.
    pub environment: Environment,
    insts: PrimaryMap<Value, Inst>,
    links: PrimaryMap<Value, Links>,
    blocks: PrimaryMap<Block, BlockData>,
    constants: FxHashMap<(Constant, Type), Value>,
}

impl Function {
    /// A function with its parameters and no block yet.
    pub fn new(symbol: SymbolId, signature: Signature) -> Function {
        let mut function = Function {
            symbol,
            signature,
            environment: Environment::default(),
            insts: PrimaryMap::new(),
            links: PrimaryMap::new(),
            blocks: PrimaryMap::new(),
            constants: FxHashMap::default(),
        };
        for index in 0..function.signature.params.len() {
            function.create(Inst::new(Kind::Param(index as u32), function.signature.params[index].ty), &[]);
        }
        function
    }

    /// The parameters, in order.
    pub fn params(&self) -> impl ExactSizeIterator<Item = Value> + use<> {
        (0..self.signature.params.len() as u32).map(Value)
    }

    /// Every value ever created, removed instructions included.
    pub fn values(&self) -> impl DoubleEndedIterator<Item = Value> + ExactSizeIterator + use<> {
        (0..self.insts.len() as u32).map(Value)
    }

    /// The one value that stands for `constant` at type `ty`.
    pub fn constant(&mut self, constant: Constant, ty: Type) -> Value {
        let key = (constant, ty);
        if let Some(&value) = self.constants.get(&key) {
            return value;
        }
        let value = self.create(Inst::new(Kind::Const(key.0.clone()), ty), &[]);
        self.constants.insert(key, value);
        value
    }

    /// Whether `value` is the result or the overflow bit of one LLVM call that is also used whole. The two must see
    /// the same choice of an `undef` operand, so neither may be computed apart from the other.
    pub fn is_paired(&self, value: Value) -> bool {
        let joins =
            |user: Value| matches!(self[user].kind, Kind::InsertValue(_)) && self[user].origin == self[value].origin;
        self[value].origin.is_some() && self.uses(value).iter().any(|slot| joins(slot.user))
    }

    /// The integer constant with the low `width` bits of `value`.
    pub fn int(&mut self, value: u128, width: Width) -> Value {
        self.constant(Constant::Bits(value & bits::mask(width)), Type::Int(width))
    }

    /// The integer constant with these bits, if the function has ever had it.
    pub fn find_int(&self, value: u128, width: Width) -> Option<Value> {
        self.constants.get(&(Constant::Bits(value), Type::Int(width))).copied()
    }

    /// Every constant that the function has ever had, in no particular order.
    pub fn constants(&self) -> impl Iterator<Item = (&Constant, Value)> {
        self.constants.iter().map(|((constant, _), &value)| (constant, value))
    }

    /// The bits of `value`, if it is an integer constant.
    pub fn as_int(&self, value: Value) -> Option<u128> {
        match self[value] {
            Inst { kind: Kind::Const(Constant::Bits(bits)), ty: Type::Int(_), .. } => Some(bits),
            _ => None,
        }
    }

    /// The operation of `value`, if its result and operands are all scalar integers.
    pub fn int_op(&self, value: Value) -> Option<(Op, Flags)> {
        match self[value] {
            Inst { kind: Kind::Op(op, flags), ty: Type::Int(_), .. } => {
                self[*self.args(value).first()?].ty.width().map(|_| (op, flags))
            }
            _ => None,
        }
    }

    /// The base and the bytes added to it, if `value` is a pointer plus a constant.
    pub fn displacement(&self, value: Value) -> Option<(Value, i64)> {
        match (&self[value].kind, self[value].ty, self.args(value)) {
            (Kind::Gep(gep), Type::Ptr, &[base]) => Some((base, gep.offset)),
            _ => None,
        }
    }

    /// The symbol that `value` calls, if it is a direct call.
    pub fn callee(&self, value: Value) -> Option<SymbolId> {
        let &callee = self.args(value).first().filter(|_| matches!(self[value].kind, Kind::Call(_)))?;
        match self[callee].kind {
            Kind::Const(Constant::Address(symbol, 0)) => Some(symbol),
            _ => None,
        }
    }

    /// The phis at the start of `block`.
    pub fn phis(&self, block: Block) -> impl Iterator<Item = Value> {
        self.insts(block).take_while(|&value| matches!(self[value].kind, Kind::Phi(_)))
    }

    /// The edges into `phi`, each with its value. Any other value has none.
    pub fn incoming(&self, phi: Value) -> impl Iterator<Item = (Block, Value)> {
        let blocks = if let Kind::Phi(blocks) = &self[phi].kind { &blocks[..] } else { &[] };
        blocks.iter().copied().zip(self.args(phi).iter().copied())
    }

    /// The operands of `value`.
    pub fn args(&self, value: Value) -> &[Value] {
        &self.links[value].args
    }

    /// The operand slots that hold `value`, in no particular order.
    pub fn uses(&self, value: Value) -> &[Use] {
        &self.links[value].uses
    }

    /// Gives `user` one more operand.
    pub fn push_arg(&mut self, user: Value, arg: Value) {
        let position = self.add_use(arg, Use { user, index: self.args(user).len() as u32 });
        self.links[user].args.push(arg);
        self.links[user].positions.push(position);
    }

    /// Changes one operand of `user`.
    pub fn set_arg(&mut self, user: Value, index: usize, arg: Value) {
        self.drop_use(user, index);
        self.links[user].positions[index] = self.add_use(arg, Use { user, index: index as u32 });
        self.links[user].args[index] = arg;
    }

    /// Changes all the operands of `user`.
    pub fn set_args(&mut self, user: Value, args: &[Value]) {
        (0..self.args(user).len()).for_each(|index| self.drop_use(user, index));
        self.links[user].args.clear();
        self.links[user].positions.clear();
        args.iter().for_each(|&arg| self.push_arg(user, arg));
    }

    /// Makes every user of `old` use `new`, and records that for [`Function::replacement`].
    pub fn replace_uses(&mut self, old: Value, new: Value) {
        debug_assert!(old != new && self[old].ty == self[new].ty);
        while let Some(&Use { user, index }) = self.uses(old).last() {
            self.set_arg(user, index as usize, new);
        }
        self.links[old].replaced_by = new.into();
    }

    /// The value that last took over the uses of `value`. Debug records follow it.
    pub fn replacement(&self, value: Value) -> Option<Value> {
        self.links[value].replaced_by.expand()
    }

    fn add_use(&mut self, value: Value, slot: Use) -> u32 {
        self.links[value].uses.push(slot);
        self.uses(value).len() as u32 - 1
    }

    fn drop_use(&mut self, user: Value, index: usize) {
        let (value, position) = (self.args(user)[index], self.links[user].positions[index]);
        self.links[value].uses.swap_remove(position as usize);
        if let Some(&moved) = self.uses(value).get(position as usize) {
            self.links[moved.user].positions[moved.index as usize] = position;
        }
    }

    /// A new empty block.
    pub fn add_block(&mut self) -> Block {
        self.blocks.push(BlockData::default())
    }

    /// The block where the function starts.
    pub fn entry(&self) -> Block {
        Block(0)
    }

    /// The number of blocks ever added.
    pub fn block_count(&self) -> usize {
        self.blocks.len()
    }

    /// The blocks that hold instructions, in the order in which they were added. An emptied block is gone.
    pub fn blocks(&self) -> impl DoubleEndedIterator<Item = Block> {
        self.blocks.iter().filter(|(_, data)| data.first.is_some()).map(|(block, _)| block)
    }

    /// Where the terminator of `block` can go, in the order that its [`Kind`] gives.
    pub fn successors(&self, block: Block) -> &[Block] {
        &self.blocks[block].successors
    }

    /// The same, to change. The caller keeps the successors' phis in step.
    pub fn successors_mut(&mut self, block: Block) -> &mut SmallVec<Block, 2> {
        &mut self.blocks[block].successors
    }

    /// The instructions of `block`, in order.
    pub fn insts(&self, block: Block) -> impl Iterator<Item = Value> {
        successors(self.blocks[block].first.expand(), |&value| self.next(value))
    }

    /// The instructions of every block.
    pub fn all_insts(&self) -> impl Iterator<Item = Value> {
        self.blocks().flat_map(|block| self.insts(block))
    }

    /// The last instruction of `block`.
    pub fn terminator(&self, block: Block) -> Option<Value> {
        self.blocks[block].last.expand()
    }

    /// The block of `value`. Parameters, constants and removed instructions have none.
    pub fn block(&self, value: Value) -> Option<Block> {
        self.links[value].block.expand()
    }

    /// The instruction after `value` in its block.
    pub fn next(&self, value: Value) -> Option<Value> {
        self.links[value].next.expand()
    }

    /// The instruction before `value` in its block.
    pub fn prev(&self, value: Value) -> Option<Value> {
        self.links[value].prev.expand()
    }

    /// A new value that is in no block yet.
    pub fn create(&mut self, inst: Inst, args: &[Value]) -> Value {
        let value = self.insts.push(inst);
        self.links.push(Links::default());
        args.iter().for_each(|&arg| self.push_arg(value, arg));
        value
    }

    /// Creates an instruction at the end of `block`.
    pub fn append(&mut self, block: Block, inst: Inst, args: &[Value]) -> Value {
        let value = self.create(inst, args);
        self.move_to_end(value, block);
        value
    }

    /// Creates an instruction just before `anchor`, with `anchor`'s debug location.
    pub fn insert_before(&mut self, anchor: Value, inst: Inst, args: &[Value]) -> Value {
        let value = self.create(Inst { location: self[anchor].location, ..inst }, args);
        self.move_before(value, anchor);
        value
    }

    /// Puts `value` at the end of `block`.
    pub fn move_to_end(&mut self, value: Value, block: Block) {
        self.unlink(value);
        self.link(value, block, self.terminator(block), None);
    }

    /// Puts `value` just before the instruction `anchor`.
    pub fn move_before(&mut self, value: Value, anchor: Value) {
        self.unlink(value);
        let block = self.block(anchor).expect("the anchor is in a block");
        self.link(value, block, self.prev(anchor), Some(anchor));
    }

    /// Takes an instruction out of its block and drops its operands. Its remaining users must go too.
    pub fn remove(&mut self, value: Value) {
        self.unlink(value);
        self.set_args(value, &[]);
    }

    fn link(&mut self, value: Value, block: Block, prev: Option<Value>, next: Option<Value>) {
        self.links[value].block = block.into();
        self.join(block, prev, Some(value));
        self.join(block, Some(value), next);
    }

    fn unlink(&mut self, value: Value) {
        let links = &mut self.links[value];
        if let Some(block) = links.block.take() {
            let (prev, next) = (links.prev.take(), links.next.take());
            self.join(block, prev, next);
        }
    }

    /// Makes `next` follow `prev`, where `None` is an end of the block.
    fn join(&mut self, block: Block, prev: Option<Value>, next: Option<Value>) {
        match prev {
            Some(prev) => self.links[prev].next = next.into(),
            None => self.blocks[block].first = next.into(),
        }
        match next {
            Some(next) => self.links[next].prev = prev.into(),
            None => self.blocks[block].last = prev.into(),
        }
    }
}

impl Index<Value> for Function {
    type Output = Inst;

    fn index(&self, value: Value) -> &Inst {
        &self.insts[value]
    }
}

impl IndexMut<Value> for Function {
    fn index_mut(&mut self, value: Value) -> &mut Inst {
        &mut self.insts[value]
    }
}
