//! What selection must know of a value before it comes to the value's instruction.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

use crate::backend::vcode::{Area, FrameNeeds, StackObject};
use crate::ir::{Block, Constant, Flags, Function, Kind, Op, Type, Value};
use crate::x86::abi::{Arguments, Location, bit_size};

/// A phi with more edges than this finds the value for an edge in a table.
const LISTED_EDGES: usize = 8;

#[derive(Clone, Copy, Default)]
struct ValueFacts {
    epoch: u32,
    is_dirty: bool,
    is_only_address: bool,
}

pub struct Facts {
    values: SecondaryMap<Value, ValueFacts>,
    /// The place in the frame that a fixed stack object or a `byval` parameter has.
    places: FxHashMap<Value, (Area, i32)>,
    incoming: FxHashMap<(Value, Block), Value>,
    /// For each block that has been seen, whether an edge goes back to it.
    closes_cycle: SecondaryMap<Block, Option<bool>>,
}

impl Facts {
    /// Also gives the function's fixed stack objects to `frame`.
    pub fn new(function: &Function, order: &[Block], arguments: &Arguments, frame: &mut FrameNeeds) -> Facts {
        let mut facts = Facts {
            values: SecondaryMap::new(),
            places: FxHashMap::default(),
            incoming: FxHashMap::default(),
            closes_cycle: SecondaryMap::new(),
        };
        facts.values.resize(function.values().len());
        for (index, param) in function.params().enumerate() {
            facts.values[param].is_dirty = bit_size(function[param].ty) < 64;
            if function.signature.params[index].by_value.is_some()
                && let Some(Location::Copy { offset, .. }) =
                    arguments.pieces.iter().find(|piece| piece.param == index).map(|piece| piece.location)
            {
                facts.places.insert(param, (Area::Incoming, offset as i32));
            }
        }
        let (mut epoch, mut phis) = (0, Vec::new());
        for &block in order {
            epoch += 1;
            facts.closes_cycle[block] = Some(false);
            function
                .successors(block)
                .iter()
                .for_each(|&next| facts.closes_cycle[next] = facts.closes_cycle[next].map(|_| true));
            for value in function.insts(block) {
                let (kind, args) = (&function[value].kind, function.args(value));
                let is_dirty = !facts.would_be_clean(function, value);
                facts.values[value] = ValueFacts { epoch, is_dirty, is_only_address: false };
                match kind {
                    Kind::Gep(gep) if !gep.scales.is_empty() => {
                        facts.values[value].is_only_address = is_only_address(function, value, true);
                    }
                    Kind::Phi(blocks) => {
                        phis.push(value);
                        if blocks.len() > LISTED_EDGES {
                            facts.incoming.extend(blocks.iter().zip(args).map(|(&from, &arg)| ((value, from), arg)));
                        }
                    }
                    &Kind::Alloca { size, align } => match function.as_int(args[0]) {
                        Some(count) if block == function.entry() => {
                            facts.places.insert(value, (Area::Object(frame.objects.len() as u32), 0));
                            frame.objects.push(StackObject { size: size.saturating_mul(count as u64), align });
                        }
                        _ => frame.is_dynamic = true,
                    },
                    Kind::Op(..) => {}
                    _ => epoch += u32::from(!kind.is_removable()),
                }
            }
        }
        // A phi was taken to be clean on the edges whose values had not been seen yet.
        while let Some(value) = phis.pop() {
            if !facts.values[value].is_dirty && !facts.would_be_clean(function, value) {
                facts.values[value].is_dirty = true;
                for user in function.uses(value).iter().map(|slot| slot.user) {
                    phis.push(user);
                }
            }
        }
        facts
    }

    /// Whether the register of an integer has only zeros above the integer's width. This holds for poison too.
    pub fn is_clean(&self, function: &Function, value: Value) -> bool {
        match &function[value].kind {
            Kind::Const(constant) => {
                matches!(constant, Constant::Bits(_) | Constant::Poison) || bit_size(function[value].ty) == 64
            }
            _ => !self.values[value].is_dirty,
        }
    }

    /// What the patterns promise, given what is known of the operands.
    fn would_be_clean(&self, function: &Function, value: Value) -> bool {
        let Type::Int(width @ ..64) = function[value].ty else { return true };
        let args = function.args(value);
        let clean = |&arg: &Value| self.is_clean(function, arg);
        match function[value].kind {
            Kind::Load(_) => width.is_multiple_of(8),
            Kind::Phi(_) => args.iter().all(clean),
            Kind::Op(Op::ZExt | Op::LShr | Op::UDiv | Op::URem, _) => true,
            Kind::Op(Op::Trunc, _) => false,
            // It may run as `bsf`, which on zero leaves the whole register as it was.
            Kind::Op(Op::Cttz, flags) if flags.contains(Flags::NONZERO) => false,
            Kind::Op(Op::Freeze, _) => clean(&args[0]),
            Kind::Op(..) if width == 32 => true,
            Kind::Op(Op::And, _) => args.iter().any(clean),
            Kind::Op(Op::Or | Op::Xor, _) => args.iter().all(clean),
            Kind::Op(Op::Select, _) => width > 1 && args[1..].iter().all(clean),
            // A comparison clears its register first if that spares a user the extension.
            Kind::Op(op, _) if op.is_comparison() => function.uses(value).iter().any(|slot| {
                matches!(
                    function[slot.user].kind,
                    Kind::Op(Op::ZExt, _) | Kind::Return | Kind::Call(_) | Kind::Store(_)
                )
            }),
            _ => false,
        }
    }

    /// Whether nothing can write memory between two instructions, which are then in one block.
    pub fn share_memory(&self, first: Value, second: Value) -> bool {
        self.values[first].epoch == self.values[second].epoch
    }

    pub fn closes_cycle(&self, block: Block) -> bool {
        self.closes_cycle[block] == Some(true)
    }

    /// Whether an indexed address needs no register if its users absorb it.
    pub fn is_only_address(&self, gep: Value) -> bool {
        self.values[gep].is_only_address
    }

    pub fn place(&self, function: &Function, value: Value) -> Option<(Area, i32)> {
        matches!(function[value].kind, Kind::Alloca { .. } | Kind::Param(_))
            .then(|| self.places.get(&value).copied())?
    }

    /// The value that `phi` takes on the edge from `from`.
    pub fn incoming(&self, function: &Function, phi: Value, from: Block) -> Value {
        match &function[phi].kind {
            Kind::Phi(blocks) if blocks.len() <= LISTED_EDGES => {
                function.args(phi)[blocks.iter().position(|&block| block == from).expect("a phi covers every edge")]
            }
            _ => self.incoming[&(phi, from)],
        }
    }
}

/// Whether `pointer` is only loaded from and stored to, perhaps after a constant offset.
fn is_only_address(function: &Function, pointer: Value, may_offset: bool) -> bool {
    function.uses(pointer).iter().all(|slot| match &function[slot.user].kind {
        Kind::Load(_) => true,
        Kind::Store(_) => slot.index == 1,
        Kind::Gep(gep) => may_offset && gep.scales.is_empty() && is_only_address(function, slot.user, false),
        _ => false,
    })
}
