//! Recovers what pointers point to, which the IR does not say.

use cranelift_entity::SecondaryMap;

use super::super::helper::{Helper, helper_of};
use super::super::lift::ir_type;
use super::super::program::{BOOL, CHAR, FLOAT, INT, Type};
use super::Source;
use crate::ir::{self, Function, Kind, Use, Value};

pub(super) struct Types(SecondaryMap<Value, Option<Type>>);

impl Types {
    /// Every instruction that makes a pointer was lifted with its type, and a phi has that of its neighbours.
    pub fn new(function: &Function, source: &Source) -> Types {
        let params = function.params().zip(source.function(function.symbol).params()).map(|(value, p)| (value, p.ty));
        let pointers = function.all_insts().filter(|&value| function[value].ty == ir::Type::Ptr);
        let lifted = pointers.filter_map(|value| Some((value, source.dests[function[value].origin?.0 as usize]?.ty)));
        let mut pending: Vec<_> = params.chain(lifted).collect();
        let mut types = Types(SecondaryMap::new());
        while let Some((value, ty)) = pending.pop() {
            if ty.is_pointer() && types.0[value].replace(ty).is_none() {
                let phis = function.uses(value).iter().filter(|slot| matches!(function[slot.user].kind, Kind::Phi(_)));
                pending.extend(phis.map(|slot| (slot.user, ty)));
            }
        }
        types
    }

    /// The type of `value`. A pointer that is undefined on every path has none.
    pub fn of(&self, function: &Function, value: Value) -> Option<Type> {
        self.0[value].or_else(|| [INT, BOOL, FLOAT, CHAR].into_iter().find(|&ty| ir_type(ty) == function[value].ty))
    }

    /// A type that the operand in `slot` may have, for a pointer that has none of its own.
    pub fn wanted(&self, function: &Function, source: &Source, Use { user, index }: Use) -> Type {
        let pointer_to = |ty: Type| Type { pointers: ty.pointers + 1, ..ty };
        let any = pointer_to(INT);
        let operand = |index: usize| self.of(function, function.args(user)[index]);
        let ty = match (&function[user].kind, index, helper_of(function, user)) {
            (Kind::Load(_), ..) => self.of(function, user).map(pointer_to),
            (Kind::Store(_), 0, _) => operand(1).and_then(Type::pointee),
            (Kind::Store(_), ..) => Some(pointer_to(operand(0).unwrap_or(any))),
            (Kind::Return, ..) => source.function(function.symbol).result,
            (_, _, Some(Helper::Print | Helper::Free)) => None,
            (Kind::Call(_), ..) => {
                function.callee(user).map(|callee| source.function(callee).params()[index as usize - 1].ty)
            }
            _ => self.of(function, user),
        };
        ty.unwrap_or(any)
    }
}
