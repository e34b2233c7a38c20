//! Empty inline assembly, as one opaque instruction for each register that it reads, and one for what it clobbers.
//!
//! No instruction runs between them, so its operands need not be in registers all at once.

use super::builder::Builder;
use crate::ir::{Access, Barrier, Constant, Kind, Type, Value};

impl Builder<'_> {
    /// Lowers `kind`, the instruction that `barrier` describes.
    pub fn lower_barrier(&self, kind: &Kind, barrier: &Barrier, ty: Type, args: &[Value]) -> Value {
        let is_computed = |&value: &Value| !matches!(self.function()[value].kind, Kind::Const(_));
        for input in args.iter().copied().filter(is_computed).flat_map(|arg| self.leaves(arg)) {
            self.raw(kind.clone(), Type::Void, &[input]);
        }
        self.raw(kind.clone(), Type::Void, &[]);
        let hidden = |value: Value| {
            let mut leaves = self.leaves(value).into_iter();
            self.build(self.ty(value), &mut |ty| self.raw(kind.clone(), ty, leaves.next().as_slice()))
        };
        let mut results = Vec::new();
        for output in &barrier.outputs {
            let source = output.source.map(|index| args[index as usize]);
            match (output.address, source) {
                (None, _) => results.push(source),
                (Some(address), Some(source)) => {
                    self.emit(Kind::Store(Access::default()), Type::Void, &[hidden(source), args[address as usize]]);
                }
                (Some(_), None) => {}
            }
        }
        let result = |source: Option<Value>, ty| match source {
            Some(source) if self.ty(source) == ty => hidden(source),
            Some(source) => hidden(self.reinterpret(source, ty)),
            None => hidden(self.constant(Constant::Undef, ty)),
        };
        match results[..] {
            [] => self.poison(ty),
            [source] => result(source, ty),
            _ => self.join(ty, results.into_iter().zip(self.layout(ty)).map(|(source, (ty, _))| result(source, ty))),
        }
    }
}
