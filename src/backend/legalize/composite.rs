//! Vectors, aggregates and wide integers, each kept as its parts. A part may be composite in turn.

use super::builder::{Builder, Parts, is_composite};
use super::members::Members;
use crate::analysis::Cfg;
use crate::ir::{Constant, Inst, Kind, Op, Type, Value, Width};
use crate::x86::abi::{XMM, bit_size};

impl Builder<'_> {
    /// The type of each part of `ty`, with its offset in memory.
    pub fn layout(&self, ty: Type) -> Vec<(Type, u64)> {
        match ty {
            Type::Int(width) => vec![(Type::Int(64), 0), (Type::Int(width - 64), 8)],
            Type::Vector(lane, count) => {
                (0..u64::from(count)).map(|index| (lane.into(), index * u64::from(bit_size(lane.into()) / 8))).collect()
            }
            Type::Aggregate(id) => self.context.aggregates[id].members.clone(),
            _ => unreachable!("{ty:?} has no parts"),
        }
    }

    /// A value of `ty` that is made of `parts`. It is in no block, and all its users go.
    pub fn join(&self, ty: Type, parts: impl IntoIterator<Item = Value>) -> Value {
        self.made_of(ty, Members::new(&parts.into_iter().collect::<Parts>()))
    }

    fn made_of(&self, ty: Type, parts: Members) -> Value {
        let whole = self.function_mut().create(Inst::new(Kind::Bitcast, ty), &[]);
        self.parts.borrow_mut().insert(whole, parts);
        whole
    }

    pub fn parts(&self, value: Value) -> Parts {
        let mut parts = Parts::new();
        self.members(value).append_to(&mut parts);
        parts
    }

    /// The parts of `value`, in a time that does not grow with their number. A constant is taken apart once.
    pub fn members(&self, value: Value) -> Members {
        let mut known = self.parts.borrow_mut();
        known.entry(value).or_insert_with(|| Members::new(&self.split_constant(value))).clone()
    }

    fn split_constant(&self, value: Value) -> Parts {
        let Inst { kind, ty, .. } = self.function()[value].clone();
        let Kind::Const(constant) = kind else { unreachable!("any other value is split before its users are") };
        let types = self.layout(ty).into_iter().map(|(ty, _)| ty);
        match constant {
            Constant::Elements(elements) => elements.iter().copied().collect(),
            Constant::Bits(bits @ 1..) => {
                types.zip([bits, bits >> 64]).map(|(ty, bits)| self.int(bits, bit_size(ty))).collect()
            }
            Constant::Address(..) | Constant::BlockAddress(_) => {
                types.zip([constant, Constant::Bits(0)]).map(|(ty, part)| self.constant(part, ty)).collect()
            }
            _ => types.map(|ty| self.constant(constant.clone(), ty)).collect(),
        }
    }

    /// Whether `op` does the same to every part, whatever kind of part that is.
    pub fn is_partwise(&self, op: Op, ty: Type, args: &[Value]) -> bool {
        is_composite(ty)
            && (matches!(op, Op::Freeze | Op::And | Op::Or | Op::Xor)
                || op == Op::Select && self.ty(args[0]) == Type::Int(1))
    }

    pub fn partwise(&self, kind: &Kind, ty: Type, args: &[Value]) -> Value {
        self.map_parts(kind, ty, args, is_composite)
    }

    pub fn lanewise(&self, kind: &Kind, ty: Type, args: &[Value]) -> Value {
        self.map_parts(kind, ty, args, |ty| matches!(ty, Type::Vector(..)))
    }

    /// Applies `kind` to each part of the operands that `splits` picks, and to the whole of the others.
    fn map_parts(&self, kind: &Kind, ty: Type, args: &[Value], splits: fn(Type) -> bool) -> Value {
        let parts: Vec<Option<Parts>> = args.iter().map(|&arg| splits(self.ty(arg)).then(|| self.parts(arg))).collect();
        let results = self.layout(ty).into_iter().enumerate().map(|(index, (ty, _))| {
            let pick = |(&arg, parts): (&Value, &Option<Parts>)| parts.as_ref().map_or(arg, |parts| parts[index]);
            let args: Parts = args.iter().zip(&parts).map(pick).collect();
            match *kind {
                Kind::Op(op, flags) => self.typed(op, flags, ty, &args),
                _ => self.emit(kind.clone(), ty, &args),
            }
        });
        self.join(ty, results)
    }

    /// A value of `ty` whose single-register parts come from `leaf`, in order.
    pub fn build(&self, ty: Type, leaf: &mut impl FnMut(Type) -> Value) -> Value {
        if !is_composite(ty) {
            return leaf(ty);
        }
        self.join(ty, self.layout(ty).into_iter().map(|(ty, _)| self.build(ty, leaf)))
    }

    /// The single-register parts of `value`, in order.
    pub fn leaves(&self, value: Value) -> Parts {
        if !is_composite(self.ty(value)) {
            return [value].into_iter().collect();
        }
        self.parts(value).into_iter().flat_map(|part| self.leaves(part)).collect()
    }

    pub fn split_phi(&self, phi: Value) {
        let whole = self.build(self.ty(phi), &mut |ty| self.raw(Kind::Phi(Default::default()), ty, &[]));
        self.function_mut().replace_uses(phi, whole);
        self.phis.borrow_mut().push((phi, whole));
    }

    /// Gives the phis that [`Builder::split_phi`] made their operands.
    pub fn fill_phis(&self, cfg: &Cfg) {
        for (phi, whole) in self.phis.take() {
            let Kind::Phi(blocks) = self.function()[phi].kind.clone() else { unreachable!() };
            let (args, leaves) = (self.function().args(phi).to_vec(), self.leaves(whole));
            for (block, arg) in blocks.into_iter().zip(args).filter(|&(block, _)| cfg.is_reachable(block)) {
                for (&leaf, incoming) in leaves.iter().zip(self.leaves(arg)) {
                    let mut function = self.function_mut();
                    function.push_arg(leaf, incoming);
                    if let Kind::Phi(blocks) = &mut function[leaf].kind {
                        blocks.push(block);
                    }
                }
            }
            self.function_mut().remove(phi);
        }
    }

    pub fn split_params(&self) {
        let params = self.function().params();
        for param in params.filter(|&param| is_composite(self.ty(param))) {
            let users = self.function().uses(param).to_vec();
            let whole = self.gather(param);
            users.iter().for_each(|slot| self.function_mut().set_arg(slot.user, slot.index as usize, whole));
        }
    }

    /// The value that the registers of a parameter or a result make up.
    pub fn gather(&self, source: Value) -> Value {
        let ty = self.ty(source);
        if is_composite(ty) { self.gather_from(source, ty, &mut 0) } else { source }
    }

    fn gather_from(&self, source: Value, ty: Type, next: &mut u32) -> Value {
        let piece = match ty {
            Type::Vector(_, 2..) if bit_size(ty) <= 64 => Type::F64,
            Type::Vector(_, 2..) => XMM,
            _ if is_composite(ty) => {
                return self.join(ty, self.layout(ty).into_iter().map(|(ty, _)| self.gather_from(source, ty, next)));
            }
            _ => ty,
        };
        *next += 1;
        let register = self.project(source, *next - 1, piece);
        if piece == ty { register } else { self.reinterpret(register, ty) }
    }

    /// The registers in which `values` are passed or returned.
    pub fn pieces(&self, values: &[Value]) -> Parts {
        let of_one = |&value: &Value| match self.ty(value) {
            ty @ Type::Vector(_, 2..) => {
                [self.reinterpret(value, if bit_size(ty) <= 64 { Type::F64 } else { XMM })].into_iter().collect()
            }
            ty if is_composite(ty) => self.pieces(&self.parts(value)),
            _ => [value].into_iter().collect(),
        };
        values.iter().flat_map(of_one).collect()
    }

    /// The bits of a scalar, vector or SSE register as another of those, cut short or padded with zeros.
    pub fn reinterpret(&self, value: Value, ty: Type) -> Value {
        if let Some(&packed) = self.packed.borrow().get(&value).filter(|&&packed| self.ty(packed) == ty) {
            return packed;
        }
        let sources: Parts = match self.ty(value) {
            XMM => (0..2).map(|half| self.raw(Kind::ExtractElement, Type::F64, &[value, self.int(half, 8)])).collect(),
            _ => self.leaves(value),
        };
        // The source that holds the next bit, and how many of its bits are taken.
        let (mut index, mut taken) = (0, 0);
        let mut take = |ty: Type| {
            let (width, mut filled) = (bit_size(ty), 0);
            if taken == 0 && sources.get(index).is_some_and(|&source| self.width(source) == width) {
                index += 1;
                return self.cast(sources[index - 1], ty);
            }
            let mut result = self.int(0, width);
            while filled < width && index < sources.len() {
                let source = self.bits(sources[index]);
                let field = self.zero_extend(self.with(Op::LShr, source, taken), width);
                result = self.op(Op::Or, &[result, self.with(Op::Shl, field, filled)]);
                let count = (self.width(source) - taken).min(width - filled);
                (filled, taken) = (filled + count, taken + count);
                if taken == self.width(source) {
                    (index, taken) = (index + 1, 0);
                }
            }
            self.cast(result, ty)
        };
        match ty {
            XMM => {
                let halves = [take(Type::F64), take(Type::F64)];
                match halves.map(|half| self.constant_bits(half)) {
                    [Some(low), Some(high)] => self.constant(Constant::Bits(high << 64 | low), XMM),
                    _ => self.raw(Kind::InsertElement, XMM, &halves),
                }
            }
            _ => self.build(ty, &mut take),
        }
    }

    pub fn insert_value(&self, aggregate: Value, path: &[u32], member: Value) -> Value {
        let Some((&index, rest)) = path.split_first() else { return member };
        let mut parts = self.members(aggregate);
        parts.set(index as usize, self.insert_value(parts.get(index as usize), rest, member));
        self.made_of(self.ty(aggregate), parts)
    }

    /// The lane that `index` names, if it is a constant. One that is out of range gives poison, so any lane will do.
    fn constant_lane(&self, vector: Value, index: Value) -> Option<u32> {
        let Type::Vector(_, count) = self.ty(vector) else { unreachable!("only a vector has lanes") };
        self.as_int(index).map(|index| index as u32 % u32::from(count))
    }

    fn is_lane(&self, index: Value, lane: usize) -> Value {
        self.with(Op::Eq, self.zero_extend(index, 32), lane as u128)
    }

    pub fn extract_element(&self, vector: Value, index: Value) -> Value {
        if let Some(lane) = self.constant_lane(vector, index) {
            return self.members(vector).get(lane as usize);
        }
        let lanes = self.parts(vector);
        (1..lanes.len()).fold(lanes[0], |found, lane| self.select(self.is_lane(index, lane), lanes[lane], found))
    }

    pub fn insert_element(&self, vector: Value, new: Value, index: Value) -> Value {
        if let Some(lane) = self.constant_lane(vector, index) {
            return self.insert_value(vector, &[lane], new);
        }
        let lanes = self.parts(vector).into_iter().enumerate();
        self.join(self.ty(vector), lanes.map(|(lane, old)| self.select(self.is_lane(index, lane), new, old)))
    }

    pub fn shuffle(&self, mask: &[Option<u32>], ty: Type, args: &[Value]) -> Value {
        let lanes: Vec<Value> = args.iter().flat_map(|&arg| self.parts(arg)).collect();
        self.join(ty, mask.iter().map(|lane| lanes[lane.unwrap_or(0) as usize]))
    }

    /// The integer with as many bits as `ty`.
    pub fn integer_type(&self, ty: Type) -> Type {
        Type::Int(bit_size(ty) as Width)
    }
}
