//! What the back end refuses. Whatever passes here, legalization and selection can do.

use cranelift_entity::{EntitySet, SecondaryMap};

use super::context::Context;
use super::intrinsic::Intrinsic;
use super::section;
use crate::ir::{
    Access, AggregateId, Constant, Definition, Function, Kind, Module, Signature, Symbol, Tail, Type, Value,
};
use crate::x86::abi::{Aggregates, Arguments, STACK_ALIGN, bit_size, result_registers};

/// How deeply the members of an aggregate value may nest.
const MAX_NESTING: u32 = 64;

const FOREIGN_TYPE: &str = "a value of a type such as x87 `long double`, `_Float16` or an integer wider than 128 bits";

/// What in the module itself, outside its symbols, cannot be compiled.
pub fn of_module(module: &Module) -> Option<String> {
    (!module.assembly.trim().is_empty())
        .then(|| "inline assembly outside any function".into())
        .or(module.unmodelled.clone())
}

/// Whether code for `triple` has the layouts and the calling convention of x86-64 Linux. No triple counts as that.
pub fn is_our_target(triple: &str) -> bool {
    let has_our_system = triple.contains("-linux") || triple.ends_with("-elf");
    triple.is_empty() || triple.starts_with("x86_64-") && has_our_system && !triple.ends_with("x32")
}

/// What in a symbol, outside a function's body, cannot be compiled.
pub fn of_symbol(symbol: &Symbol) -> Option<String> {
    let placement = &symbol.placement;
    let mut names = (placement.default_sections.iter().map(|(_, name)| name))
        .chain(&placement.section)
        .chain(placement.group.iter().map(|group| &group.name))
        .chain([&symbol.name]);
    // The second is what the reader makes of bytes that are not UTF-8.
    let is_unwritable = |letter: char| letter.is_control() || letter == char::REPLACEMENT_CHARACTER;
    match &symbol.definition {
        Definition::Opaque(what) => Some(what.clone()),
        _ if names.any(|name| name.contains(is_unwritable)) => {
            Some("a name that has a control character or is not UTF-8".into())
        }
        _ => symbol.unmodelled.clone().or_else(|| section::misfit(symbol)),
    }
}

/// What in `function` cannot be compiled.
pub fn of_function(function: &Function, context: &Context) -> Option<String> {
    let named = |value| match &function[value].kind {
        Kind::Opaque(opaque) if opaque.barrier.is_none() => Some(opaque.name.clone()),
        _ => None,
    };
    let mut seen = EntitySet::new();
    let vague =
        function.all_insts().find_map(|value| named(value).or_else(|| of_inst(function, value, context, &mut seen)));
    let vague = vague.or_else(|| of_signature(&function.signature, context).map(String::from))?;
    // An opaque instruction has the better name for a cause that several instructions share.
    function.all_insts().find_map(named).or(Some(vague))
}

/// How deeply the members of each aggregate nest. It is worked out once, for an aggregate may have thousands of members
/// and as many instructions.
pub fn nesting(aggregates: &Aggregates) -> SecondaryMap<AggregateId, u32> {
    let mut depths = SecondaryMap::new();
    // An aggregate comes after those that it holds.
    for (id, aggregate) in aggregates {
        let depth = |&(ty, _): &(Type, u64)| if let Type::Aggregate(inner) = ty { depths[inner] } else { 0 };
        depths[id] = 1 + aggregate.members.iter().map(depth).max().unwrap_or(0);
    }
    depths
}

fn of_type(ty: Type, context: &Context) -> Option<&'static str> {
    match ty {
        Type::Other => Some(FOREIGN_TYPE),
        Type::Aggregate(id) if context.nesting[id] > MAX_NESTING => Some("an aggregate value that nests too deeply"),
        _ => None,
    }
}

/// Whether `ty` is or holds a vector that `test` picks.
fn has_vector(ty: Type, aggregates: &Aggregates, test: fn(Type, u32) -> bool) -> bool {
    match ty {
        Type::Vector(lane, _) => test(lane.into(), bit_size(ty)),
        Type::Aggregate(id) => aggregates[id].members.iter().any(|&(ty, _)| has_vector(ty, aggregates, test)),
        _ => false,
    }
}

fn of_signature(signature: &Signature, context: &Context) -> Option<&'static str> {
    let aggregates = context.aggregates;
    let params = || signature.params.iter().chain([&signature.result]);
    let is_odd = |lane, bits| bits > 128 || !matches!(bit_size(lane), 8 | 16 | 32 | 64 | 128);
    params().find_map(|param| of_type(param.ty, context)).or_else(|| match () {
        _ if params().any(|param| has_vector(param.ty, aggregates, is_odd)) => {
            Some("a vector argument or result that is wider than 128 bits or has lanes of an odd width")
        }
        _ if params().any(|param| param.by_value.is_some_and(|(_, align)| align > STACK_ALIGN)) => {
            Some("an argument in memory that is aligned to more than 16 bytes")
        }
        _ if result_registers(signature.result.ty, aggregates).is_none() => {
            Some("an aggregate result that does not fit in registers")
        }
        _ if params().any(|param| param.by_value.is_some())
            && Arguments::new(signature, aggregates).stack_bytes >> 24 != 0 =>
        {
            Some("16 MiB or more of arguments")
        }
        _ => None,
    })
}

fn of_inst(function: &Function, value: Value, context: &Context, seen: &mut EntitySet<Value>) -> Option<String> {
    let (inst, args) = (&function[value], function.args(value));
    let in_memory = |ty, access: Access| match () {
        _ if access.atomic.is_some() && !matches!(bit_size(ty), 8 | 16 | 32 | 64) => {
            Some("an atomic access wider than 64 bits")
        }
        _ if access.atomic.is_some() && matches!(ty, Type::Vector(..)) => Some("an atomic access to a vector"),
        _ if has_vector(ty, context.aggregates, |lane, bits| bits > 128 && !bit_size(lane).is_multiple_of(8)) => {
            Some("a long vector in memory whose lanes share bytes")
        }
        _ => None,
    };
    let args = &args[..args.len() - usize::from(inst.kind.barrier().is_some())];
    let intrinsic = || context.runtime.intrinsic(function, args[0]);
    let specific = match &inst.kind {
        Kind::Assume => return None,
        Kind::Call(_) if intrinsic() == Some(Intrinsic::Ignored) => return None,
        Kind::Call(_) if intrinsic() == Some(Intrinsic::Unknown) => {
            let Kind::Const(Constant::Address(callee, _)) = function[args[0]].kind else { return None };
            return Some(format!("the intrinsic {}", context.symbols[callee].name));
        }
        Kind::Call(call) if call.tail == Tail::Required && call.signature.variadic => {
            Some("a `musttail` call that forwards variable arguments")
        }
        Kind::Call(call) if intrinsic().is_none() => of_signature(&call.signature, context),
        _ if let Some(what) = of_type(inst.ty, context) => Some(what),
        kind if let Some(barrier) = kind.barrier() => {
            let mut stored = barrier.outputs.iter().filter_map(|output| output.address.and(output.source));
            stored.find_map(|source| in_memory(function[args[source as usize]].ty, Access::default()))
        }
        Kind::Load(access) => in_memory(inst.ty, *access),
        Kind::Store(access) => {
            of_type(function[args[0]].ty, context).or_else(|| in_memory(function[args[0]].ty, *access))
        }
        Kind::AtomicRmw(_, access) | Kind::CmpXchg(access) => in_memory(function[args[1]].ty, *access),
        _ => None,
    };
    specific.or_else(|| args.iter().find_map(|&arg| of_constant(function, arg, context, seen))).map(String::from)
}

/// `seen` has the vectors and aggregates that have been looked into.
fn of_constant(
    function: &Function,
    value: Value,
    context: &Context,
    seen: &mut EntitySet<Value>,
) -> Option<&'static str> {
    match &function[value].kind {
        Kind::Const(_) if let Some(what) = of_type(function[value].ty, context) => Some(what),
        Kind::Const(Constant::Opaque(_)) => Some("a constant that no relocation can express"),
        Kind::Const(Constant::Elements(elements)) if seen.insert(value) => {
            elements.iter().find_map(|&element| of_constant(function, element, context, seen))
        }
        _ => None,
    }
}
