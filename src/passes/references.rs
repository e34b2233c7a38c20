//! Who refers to each function and block of a module.

use cranelift_entity::SecondaryMap;

use crate::ir::{Block, Constant, Definition, Function, Kind, Linkage, Module, SymbolId};

pub(super) struct References {
    /// How many operands name each symbol.
    counts: SecondaryMap<SymbolId, usize>,
    /// Whether something other than an instruction may need it.
    is_root: SecondaryMap<SymbolId, bool>,
    /// The blocks of each function whose address is in data.
    blocks: SecondaryMap<SymbolId, Vec<Block>>,
}

/// Each symbol that `function` names, and how often.
fn named(function: &Function) -> impl Iterator<Item = (SymbolId, usize)> {
    let address = |value, count| match function[value].kind {
        Kind::Const(Constant::Address(symbol, _)) if count > 0 => Some((symbol, count)),
        _ => None,
    };
    function.constants().flat_map(move |(constant, value)| {
        let elements = if let Constant::Elements(elements) = constant { &elements[..] } else { &[] };
        elements
            .iter()
            .filter_map(move |&element| address(element, 1))
            .chain(address(value, function.uses(value).len()))
    })
}

impl References {
    pub fn new(module: &Module) -> References {
        let (mut counts, mut is_root, mut blocks): (SecondaryMap<_, _>, SecondaryMap<_, _>, SecondaryMap<_, Vec<_>>) =
            Default::default();
        module.functions.iter().flat_map(named).for_each(|(symbol, count)| counts[symbol] += count);
        module.constructors.iter().chain(&module.destructors).for_each(|startup| is_root[startup.function] = true);
        for (id, symbol) in &module.symbols {
            // A group stays or goes as a whole, and a program can reach all of a section through its bounds.
            let placement = &symbol.placement;
            let is_placed = placement.is_used || placement.group.is_some() || placement.section.is_some();
            is_root[id] |= symbol.linkage != Linkage::Internal || is_placed || !module.assembly.is_empty();
            placement.follows.iter().for_each(|&leader| (is_root[id], is_root[leader]) = (true, true));
            match &symbol.definition {
                Definition::Alias(target, _) => is_root[*target] = true,
                Definition::Variable(data) => {
                    for relocation in &data.relocations {
                        is_root[relocation.target] = true;
                        blocks[relocation.target].extend(relocation.block);
                    }
                }
                _ => {}
            }
        }
        References { counts, is_root, blocks }
    }

    pub fn is_named(&self, symbol: SymbolId) -> bool {
        self.counts[symbol] > 0
    }

    /// Whether `symbol` can go once the one operand that names it has.
    pub fn is_named_once(&self, symbol: SymbolId) -> bool {
        self.counts[symbol] == 1 && !self.is_root[symbol]
    }

    /// The blocks of `function` whose address is taken, or that such an address may lead to, sorted.
    pub fn pinned(&self, function: &Function) -> Vec<Block> {
        let mut pinned = self.blocks[function.symbol].clone();
        pinned.extend(function.constants().filter_map(|(constant, _)| {
            if let Constant::BlockAddress(block) = constant { Some(*block) } else { None }
        }));
        let is_indirect =
            |&block: &Block| function.terminator(block).is_some_and(|last| function[last].kind == Kind::IndirectBranch);
        pinned.extend(function.blocks().filter(is_indirect).flat_map(|block| function.successors(block)));
        pinned.sort_unstable();
        pinned
    }

    /// Removes the functions that nothing can reach any longer.
    pub fn drop_unused(mut self, module: &mut Module) {
        let mut unseen = SecondaryMap::<SymbolId, Option<&Function>>::new();
        module.functions.iter().for_each(|function| unseen[function.symbol] = Some(function));
        let mut pending: Vec<SymbolId> = module.symbols.keys().filter(|&symbol| self.is_root[symbol]).collect();
        while let Some(symbol) = pending.pop() {
            self.is_root[symbol] = true;
            pending.extend(unseen[symbol].take().into_iter().flat_map(named).map(|(symbol, _)| symbol));
        }
        for function in module.functions.extract_if(.., |function| !self.is_root[function.symbol]) {
            module.symbols[function.symbol].definition = Definition::Elsewhere;
        }
    }
}
