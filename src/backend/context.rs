//! What every stage is given of the module, and how one fails.

use cranelift_entity::{PrimaryMap, SecondaryMap};

use super::intrinsic::Runtime;
use crate::ir::{AggregateId, Definition, Linkage, Symbol, SymbolId};
use crate::x86::abi::Aggregates;

/// Why one function was not compiled.
pub enum Failure {
    Unsupported(String),
    Internal(String),
}

/// What the stages need to know of the module around a function.
pub struct Context<'a> {
    pub symbols: &'a PrimaryMap<SymbolId, Symbol>,
    pub aggregates: &'a Aggregates,
    /// How deeply the members of each aggregate nest.
    pub nesting: SecondaryMap<AggregateId, u32>,
    pub runtime: Runtime,
    pub marks_branch_targets: bool,
}

impl Context<'_> {
    /// Whether an instruction can reach a symbol without the global offset table. A missing weak one is at zero.
    pub fn is_near(&self, id: SymbolId) -> bool {
        let symbol = &self.symbols[id];
        symbol.dso_local && (symbol.linkage != Linkage::Weak || symbol.definition != Definition::Elsewhere)
    }
}
