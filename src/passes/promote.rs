//! Turns stack slots into SSA values: scalars, and structures and arrays whose members are accessed one by one.

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use super::body::Body;
use super::edit::{each_in, replace};
use crate::analysis::{Builtin, SsaBuilder, Variable, byte_size, constant_offset};
use crate::ir::{Constant, Function, Inst, Kind, Type, Value};

/// The uses of a slot whose address goes nowhere.
#[derive(Default)]
struct Uses {
    /// Loads and stores, with their offsets and types.
    accesses: Vec<(i64, Type, Value)>,
    /// Lifetime markers.
    markers: SmallVec<Value, 2>,
    /// The slot and the addresses in it, each before those made from it.
    addresses: SmallVec<(Value, i64), 2>,
}

pub(super) fn run(body: &mut Body) -> usize {
    let function = &*body.function;
    let slots: Vec<Uses> = function.insts(function.entry()).filter_map(|value| uses(body, value)).collect();
    // A new phi would need entries for the unreachable blocks, which in LLVM IR must stay.
    if slots.is_empty() || body.language.edits_in_place && body.has_unreachable_code() {
        return 0;
    }
    let mut ssa = SsaBuilder::default();
    let mut variables = SecondaryMap::<Value, SmallVec<(Variable, Type), 1>>::new();
    for slot in &slots {
        for member in slot.accesses.chunk_by(|a, b| a.0 == b.0) {
            let (ty, accesses) = (member[0].1, member.iter().map(|access| access.2));
            let variable = ssa.variable(ty);
            accesses.chain(slot.markers.iter().copied()).for_each(|value| variables[value].push((variable, ty)));
        }
    }
    for &block in body.flow.order() {
        each_in(body.function, block, |function, value| {
            for &(variable, ty) in &variables[value] {
                match function[value].kind {
                    Kind::Load(_) if function[value].ty == ty => {
                        let current = ssa.read(variable, block, |_| value);
                        if current != value {
                            replace(function, value, current);
                        }
                    }
                    Kind::Load(_) => {
                        let current = ssa.read(variable, block, |ty| SsaBuilder::placeholder(function, ty));
                        let cast = bitcast(function, current, function[value].ty, value);
                        replace(function, value, cast);
                    }
                    Kind::Store(_) => {
                        let stored = bitcast(function, function.args(value)[0], ty, value);
                        ssa.write(variable, block, stored);
                        function.remove(value);
                    }
                    _ => ssa.write(variable, block, function.constant(Constant::Undef, ty)),
                }
            }
            false
        });
    }
    ssa.finish(body.function, &body.flow.cfg, body.flow.dominators());
    for slot in &slots {
        let addresses = slot.addresses.iter().map(|&(address, _)| address);
        slot.markers.iter().copied().chain(addresses).for_each(|value| body.function.remove(value));
    }
    slots.len()
}

fn bitcast(function: &mut Function, value: Value, ty: Type, anchor: Value) -> Value {
    if function[value].ty == ty {
        value
    } else {
        function.insert_before(anchor, Inst::new(Kind::Bitcast, ty), &[value])
    }
}

/// The uses of `slot` by offset, if it is a stack slot and any two accesses are either apart or alike.
fn uses(body: &Body, slot: Value) -> Option<Uses> {
    let function = &*body.function;
    if !matches!(function[slot].kind, Kind::Alloca { .. }) || function[slot].ty != Type::Ptr {
        return None;
    }
    let mut uses = Uses::default();
    uses.addresses.push((slot, 0));
    let mut done = 0;
    while let Some(&(address, offset)) = uses.addresses.get(done) {
        done += 1;
        for &crate::ir::Use { user, index } in function.uses(address) {
            match (&function[user].kind, index) {
                (Kind::Load(access), _) if access.is_plain() => uses.accesses.push((offset, function[user].ty, user)),
                (Kind::Store(access), 1) if access.is_plain() => {
                    uses.accesses.push((offset, function[function.args(user)[0]].ty, user));
                }
                (Kind::Gep(_), 0) => uses.addresses.push((user, offset.checked_add(constant_offset(function, user)?)?)),
                _ if body.globals.builtin(function, user) == Some(Builtin::Discard) => uses.markers.push(user),
                _ => return None,
            }
        }
    }
    uses.accesses.sort_unstable_by_key(|&(offset, _, value)| (offset, value));
    let fits = |pair: &[(i64, Type, Value)]| match (pair[1].0.abs_diff(pair[0].0), pair[0].1, pair[1].1) {
        (0, Type::Int(32), Type::F32) | (0, Type::F32, Type::Int(32)) => true,
        (0, Type::Int(64), Type::F64) | (0, Type::F64, Type::Int(64)) => true,
        (0, first, second) => first == second,
        (distance, first, _) => byte_size(first).is_some_and(|size| u64::from(size) <= distance),
    };
    let is_modelled = uses.accesses.iter().all(|access| access.1 != Type::Other);
    (is_modelled && uses.accesses.windows(2).all(fits)).then_some(uses)
}
