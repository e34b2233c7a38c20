//! Which accesses may touch the same memory, and which memory never changes.

use std::cell::RefCell;

use cranelift_entity::{PrimaryMap, SecondaryMap};
use rustc_hash::FxHashMap;

use crate::ir::{Constant, Definition, Function, Kind, MemoryEffect, Symbol, SymbolId, Type, Value};

/// The longest chain of address arithmetic that is followed.
const CHAIN_LIMIT: usize = 8;

/// A function whose dealings with memory are known more exactly than its [`Effects`](crate::ir::Effects) say.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Builtin {
    /// It gives new memory, and touches no other.
    Allocate,
    /// It makes the contents of the object at its last operand undefined: a lifetime marker, or a `free`.
    Discard,
    /// It touches no memory that the program can see.
    Output,
}

/// What the analyses of one function need to know of the module around it.
pub struct Globals<'a> {
    /// The module's symbols.
    pub symbols: &'a PrimaryMap<SymbolId, Symbol>,
    /// Those that are builtins.
    pub builtins: SecondaryMap<SymbolId, Option<Builtin>>,
}

impl<'a> Globals<'a> {
    /// The globals, with LLVM's lifetime markers as builtins.
    pub fn new(symbols: &'a PrimaryMap<SymbolId, Symbol>) -> Self {
        let mut builtins = SecondaryMap::new();
        let is_marker =
            |symbol: &Symbol| symbol.definition == Definition::Elsewhere && symbol.name.starts_with("llvm.lifetime.");
        for (id, _) in symbols.iter().filter(|(_, symbol)| is_marker(symbol)) {
            builtins[id] = Some(Builtin::Discard);
        }
        Globals { symbols, builtins }
    }

    /// The builtin that `value` calls.
    pub fn builtin(&self, function: &Function, value: Value) -> Option<Builtin> {
        self.builtins[function.callee(value)?]
    }
}

/// What an address is counted from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Base {
    /// A value of the function.
    Value(Value),
    /// A symbol.
    Symbol(SymbolId),
}

/// Some bytes of memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Location {
    /// The address, less `offset`.
    pub base: Base,
    /// The constant part of the address.
    pub offset: i64,
    /// How many bytes, if that is known.
    pub size: Option<u32>,
    /// The address, less all arithmetic. It decides which object may be accessed.
    pub object: Base,
}

impl Location {
    /// The bytes that a value of type `ty` takes at `address`.
    pub fn new(function: &Function, address: Value, ty: Type) -> Location {
        let (mut object, mut base, mut offset) = (address, None, 0_i64);
        for _ in 0..CHAIN_LIMIT {
            if !matches!(function[object].kind, Kind::Gep(_)) {
                break;
            }
            match constant_offset(function, object) {
                Some(step) if base.is_none() => offset = offset.wrapping_add(step),
                _ => base = base.or(Some(Base::Value(object))),
            }
            object = function.args(object)[0];
        }
        let (object, start) = match function[object].kind {
            Kind::Const(Constant::Address(symbol, start)) => (Base::Symbol(symbol), start),
            _ => (Base::Value(object), 0),
        };
        let offset = if base.is_none() { offset.wrapping_add(start) } else { offset };
        Location { base: base.unwrap_or(object), offset, size: byte_size(ty), object }
    }

    /// What a plain load or store accesses. Volatile and atomic ones, and other instructions, give nothing.
    pub fn of(function: &Function, value: Value) -> Option<Location> {
        let (address, ty) = match (&function[value].kind, function.args(value)) {
            (Kind::Load(access), &[address]) if access.is_plain() => (address, function[value].ty),
            (Kind::Store(access), &[stored, address]) if access.is_plain() => (address, function[stored].ty),
            _ => return None,
        };
        (function[address].ty == Type::Ptr).then(|| Location::new(function, address, ty))
    }

    /// Whether it surely includes every byte of `other`.
    pub fn covers(&self, other: &Location) -> bool {
        let (Some(outer), Some(inner)) = (self.size, other.size) else { return false };
        let start = other.offset.wrapping_sub(self.offset).cast_unsigned();
        self.base == other.base && outer.checked_sub(inner).is_some_and(|spare| start <= spare.into())
    }

    /// Whether it starts at least `size` bytes away from `other`, on its near side.
    fn ends_before(&self, other: &Location) -> bool {
        self.size.is_some_and(|size| other.offset.wrapping_sub(self.offset).cast_unsigned() >= size.into())
    }
}

/// The bytes that the address arithmetic `gep` adds, if all its indices are constants.
pub fn constant_offset(function: &Function, gep: Value) -> Option<i64> {
    let Kind::Gep(parts) = &function[gep].kind else { return None };
    function.args(gep)[1..].iter().zip(&parts.scales).try_fold(parts.offset, |sum, (&index, &scale)| {
        let index = crate::ir::bits::signed(function.as_int(index)?, function[index].ty.width()?);
        sum.checked_add(i64::try_from(index).ok()?.checked_mul(scale)?)
    })
}

/// The bytes that a store of a scalar writes.
pub fn byte_size(ty: Type) -> Option<u32> {
    match ty {
        Type::Int(width) => Some(u32::from(width).div_ceil(8)),
        Type::F32 => Some(4),
        Type::F64 | Type::Ptr => Some(8),
        _ => None,
    }
}

/// Answers questions about one function's memory. It stays valid while no new use of an address is added.
pub struct Memory<'a> {
    globals: &'a Globals<'a>,
    private: RefCell<FxHashMap<Value, bool>>,
}

impl<'a> Memory<'a> {
    /// An analysis that has looked at nothing yet.
    pub fn new(globals: &'a Globals<'a>) -> Self {
        Memory { globals, private: RefCell::default() }
    }

    /// Whether nothing writes `location` while the function runs.
    pub fn is_immutable(&self, function: &Function, location: &Location) -> bool {
        match location.object {
            Base::Symbol(symbol) => self.globals.symbols[symbol].constant,
            Base::Value(value) => match function[value].kind {
                Kind::Param(index) => function.signature.params[index as usize].immutable,
                _ => false,
            },
        }
    }

    /// Whether `location` is in memory that this function obtained, and whose address it has kept to itself.
    pub fn is_private(&self, function: &Function, location: &Location) -> bool {
        let Base::Value(object) = location.object else { return false };
        self.is_new(function, object)
            && *self.private.borrow_mut().entry(object).or_insert_with(|| !self.escapes(function, object))
    }

    /// Whether `value` may change the contents of `location`.
    pub fn may_write(&self, function: &Function, value: Value, location: &Location) -> bool {
        function[value].kind.effects().memory == MemoryEffect::Write && self.may_touch(function, value, location)
    }

    /// Whether `value` may read or write `location`.
    pub fn may_touch(&self, function: &Function, value: Value, location: &Location) -> bool {
        if function[value].kind.effects().memory == MemoryEffect::None {
            return false;
        }
        match Location::of(function, value).or_else(|| self.discarded(function, value)) {
            Some(other) => self.may_overlap(function, location, &other),
            None => self.globals.builtin(function, value).is_none() && !self.is_private(function, location),
        }
    }

    /// The object whose contents `value` makes undefined.
    pub fn discarded(&self, function: &Function, value: Value) -> Option<Location> {
        let discards = self.globals.builtin(function, value) == Some(Builtin::Discard);
        let &address = function.args(value).last().filter(|_| discards)?;
        let object = Location::new(function, address, Type::Void).object;
        Some(Location { base: object, offset: 0, size: None, object })
    }

    fn may_overlap(&self, function: &Function, a: &Location, b: &Location) -> bool {
        if a.base == b.base {
            return !(a.ends_before(b) && b.ends_before(a));
        }
        let is_new = |object| matches!(object, Base::Value(value) if self.is_new(function, value));
        let is_variable = |symbol| matches!(self.globals.symbols[symbol].definition, Definition::Variable(_));
        let is_older = |object| match object {
            Base::Value(value) => matches!(function[value].kind, Kind::Param(_)),
            Base::Symbol(_) => true,
        };
        let are_distinct = match (a.object, b.object) {
            (x, y) if x == y => false,
            (Base::Symbol(x), Base::Symbol(y)) => is_variable(x) && is_variable(y),
            (x, y) if is_new(x) && (is_new(y) || is_older(y)) || is_new(y) && is_older(x) => true,
            _ => self.is_private(function, a) || self.is_private(function, b),
        };
        !are_distinct
    }

    fn is_new(&self, function: &Function, object: Value) -> bool {
        matches!(function[object].kind, Kind::Alloca { .. })
            || self.globals.builtin(function, object) == Some(Builtin::Allocate)
    }

    /// Whether `object` may be reached other than by plain accesses that [`Location::new`] traces back to it.
    fn escapes(&self, function: &Function, object: Value) -> bool {
        let mut pending = vec![(object, 0)];
        while let Some((address, depth)) = pending.pop() {
            for slot in function.uses(address) {
                match (&function[slot.user].kind, slot.index) {
                    (Kind::Load(access), _) | (Kind::Store(access), 1) if access.is_plain() => {}
                    (Kind::Gep(_), 0) if depth < CHAIN_LIMIT => pending.push((slot.user, depth + 1)),
                    _ if self.globals.builtin(function, slot.user) == Some(Builtin::Discard) => {}
                    _ => return true,
                }
            }
        }
        false
    }
}
