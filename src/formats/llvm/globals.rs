//! Lifting what lies outside function bodies: symbols, initializers and constructors.

use cranelift_entity::{EntityRef, PrimaryMap};
use llvm_sys::LLVMLinkage::*;
use llvm_sys::LLVMOpcode::*;
use llvm_sys::LLVMTypeKind::LLVMVectorTypeKind;
use llvm_sys::LLVMValueKind::*;
use llvm_sys::LLVMVisibility::*;
use llvm_sys::target::LLVMByteOrdering;
use rustc_hash::FxHashMap;

use super::attributes::{Attributes, FUNCTION, Marks};
use super::builder::{int_bits, words};
use super::handle::{Bb, Mod, Val, borrowed_text};
use super::instruction::{Callee, MetadataKinds};
use super::types::{Types, member_count};
use crate::ir::{
    Block, Definition, Environment, Inlining, Linkage, Module, Origin, Relocation, Symbol, SymbolId, Variable,
    Visibility,
};

/// How deeply constant expressions are followed. Deeper ones are opaque.
pub const MAX_DEPTH: u32 = 64;

/// The link between an LLVM module and the IR lifted from it.
pub struct Lifter {
    pub module: Mod,
    pub types: Types,
    pub metadata: MetadataKinds,
    /// That of the function last lifted.
    pub environment: Environment,
    /// What each [`Origin`] stands for: an instruction, a parameter or a constant.
    pub origins: Vec<Val>,
    pub globals: PrimaryMap<SymbolId, Val>,
    pub callees: FxHashMap<Val, Callee>,
    symbols: FxHashMap<Val, SymbolId>,
    addressed_blocks: FxHashMap<Bb, Block>,
}

/// The address of a symbol, or of one block of a function.
type Place = (SymbolId, Option<Block>);

/// A constant that the linker can compute: `plus - minus + offset`.
#[derive(Clone, Copy, Default)]
pub struct Linear {
    pub plus: Option<Place>,
    pub minus: Option<Place>,
    pub offset: i64,
}

impl Linear {
    fn add(self, other: Linear) -> Option<Linear> {
        let only = |a: Option<Place>, b: Option<Place>| (a.is_none() || b.is_none()).then_some(a.or(b));
        let offset = self.offset.wrapping_add(other.offset);
        Some(Linear { plus: only(self.plus, other.plus)?, minus: only(self.minus, other.minus)?, offset })
    }

    fn negated(self) -> Linear {
        Linear { plus: self.minus, minus: self.plus, offset: self.offset.wrapping_neg() }
    }
}

impl Lifter {
    pub fn new(module: Mod) -> Lifter {
        let (environment, origins, globals, callees, symbols, addressed_blocks) = Default::default();
        let (types, metadata) = (Types::new(module), MetadataKinds::new(module.context()));
        Lifter { module, types, metadata, environment, origins, globals, callees, symbols, addressed_blocks }
    }

    pub fn origin(&mut self, value: Val) -> Origin {
        self.origins.push(value);
        Origin(self.origins.len() as u32 - 1)
    }

    pub fn symbol_id(&mut self, global: Val) -> SymbolId {
        *self.symbols.entry(global).or_insert_with(|| self.globals.push(global))
    }

    /// The whole module.
    pub fn lift(&mut self) -> Module {
        self.module.globals().filter(|&global| !is_for_llvm(global)).for_each(|global| _ = self.symbol_id(global));
        let mut module = Module {
            triple: borrowed_text(self.module.raw_triple()),
            assembly: String::from_utf8_lossy(self.module.assembly()).into_owned(),
            unmodelled: Some("IR that `Source::lift` gave, and not `Source::lift_to_compile`".to_owned()),
            ..Module::default()
        };
        for function in self.module.functions().filter(|&function| is_defined_here(function)) {
            module.functions.push(self.function(function));
        }
        let is_executable = self.module.has_flag("PIE Level");
        let is_interposed = self.module.has_flag("SemanticInterposition");
        while let Some(&global) = self.globals.get(module.symbols.next_key()) {
            let symbol = self.symbol(global, is_executable);
            let replaceable = symbol.linkage == Linkage::Weak || is_interposed && !symbol.dso_local;
            module.symbols.push(Symbol { replaceable, ..symbol });
        }
        module.aggregates = self.types.aggregates.clone();
        module
    }

    fn symbol(&mut self, global: Val, is_executable: bool) -> Symbol {
        let id = self.symbol_id(global);
        // A leading 1 only tells LLVM not to decorate the name.
        let name = global.name().strip_prefix(b"\x01").unwrap_or(global.name());
        let shown =
            if name.is_empty() { format!(".Lunnamed.{}", id.index()) } else { String::from_utf8_lossy(name).into() };
        let mut symbol = Symbol::new(shown, self.definition(global, id));
        symbol.linkage = match global.linkage() {
            LLVMInternalLinkage | LLVMPrivateLinkage => Linkage::Internal,
            LLVMExternalLinkage | LLVMAvailableExternallyLinkage | LLVMAppendingLinkage => Linkage::External,
            // ELF has no common symbols for threads.
            LLVMCommonLinkage if !global.is_thread_local() => Linkage::Common,
            _ => Linkage::Weak,
        };
        symbol.visibility = match global.visibility() {
            LLVMDefaultVisibility => Visibility::Default,
            LLVMHiddenVisibility => Visibility::Hidden,
            LLVMProtectedVisibility => Visibility::Protected,
        };
        // The C API does not show `dso_local`. These are the cases in which it always holds.
        symbol.dso_local = symbol.linkage == Linkage::Internal
            || symbol.visibility != Visibility::Default && global.linkage() != LLVMExternalWeakLinkage
            || is_executable && symbol.definition != Definition::Elsewhere && symbol.linkage != Linkage::Common;
        let section = || Some(borrowed_text(global.raw_section())).filter(|section| !section.is_empty());
        match global.kind() {
            LLVMFunctionValueKind => {
                (symbol.align, symbol.placement.section) = (global.alignment().max(1), section());
                self.describe_function(global, &mut symbol);
            }
            LLVMGlobalVariableValueKind => {
                symbol.placement.section = section();
                symbol.thread_local = global.is_thread_local();
                symbol.constant = global.is_read_only() && !global.is_externally_initialized();
                symbol.align = match self.types.size(global.value_type()) {
                    Some(_) => self.types.layout.variable_alignment(global),
                    None => global.alignment().max(1),
                };
            }
            LLVMGlobalAliasValueKind => {
                let target = self.linear(global.aliasee(), 0).and_then(|address| address.plus);
                symbol.thread_local = target
                    .map(|(id, _)| self.globals[id])
                    .is_some_and(|target| target.kind() == LLVMGlobalVariableValueKind && target.is_thread_local());
            }
            _ => {}
        }
        symbol
    }

    fn describe_function(&self, function: Val, symbol: &mut Symbol) {
        if symbol.definition != Definition::Function {
            return;
        }
        let whole = Attributes::of_function(function, FUNCTION).marks;
        symbol.inlining = match whole {
            _ if whole.contains(Marks::ALWAYSINLINE) => Inlining::Always,
            _ if whole.intersects(Marks::NOINLINE | Marks::COLD) => Inlining::Never,
            _ if whole.contains(Marks::INLINEHINT) => Inlining::Hint,
            _ => Inlining::Default,
        };
        // A coroutine may resume on another thread, where a pure call such as `pthread_self` has another result.
        // A naked function, or one with a prologue, runs code that its body does not show.
        symbol.never_optimize =
            whole.intersects(Marks::OPTNONE | Marks::PRESPLITCOROUTINE | Marks::NAKED) || function.has_prologue();
        symbol.goal = whole.goal();
        symbol.cpu = String::from_utf8_lossy(function.string_attribute("target-cpu").unwrap_or(b"")).into();
        symbol.features = String::from_utf8_lossy(function.string_attribute("target-features").unwrap_or(b"")).into();
        symbol.entry_count = self.entry_count(function);
    }

    pub fn entry_count(&self, function: Val) -> Option<u64> {
        let profile = function.global_metadata(self.metadata.profile)?;
        // A sampling profile says -1 of a function that it never saw.
        Some(profile.operand(1).as_int()?.low_bits()).filter(|&count| count != u64::MAX)
    }

    fn definition(&mut self, global: Val, id: SymbolId) -> Definition {
        let opaque = |what: &str| Definition::Opaque(what.to_owned());
        match global.kind() {
            _ if !is_defined_here(global) || is_for_llvm(global) => Definition::Elsewhere,
            LLVMFunctionValueKind => Definition::Function,
            LLVMGlobalAliasValueKind => match self.linear(global.aliasee(), 0) {
                Some(Linear { plus: Some((target, None)), minus: None, offset }) => Definition::Alias(target, offset),
                _ => opaque("an alias of a computed address"),
            },
            LLVMGlobalVariableValueKind if self.types.layout.byte_order() == LLVMByteOrdering::LLVMBigEndian => {
                opaque("big-endian data")
            }
            LLVMGlobalVariableValueKind if self.types.size(global.value_type()) > Some(i32::MAX as u64) => {
                opaque("a variable of 2 GiB or more")
            }
            LLVMGlobalVariableValueKind => self
                .variable(global, id)
                .map_or_else(|| opaque("an initializer that no relocation can express"), Definition::Variable),
            _ => opaque("an indirect function (`ifunc`)"),
        }
    }

    fn variable(&mut self, global: Val, id: SymbolId) -> Option<Variable> {
        let mut variable = Variable { size: self.types.size(global.value_type())?, ..Variable::default() };
        let mut pending = vec![(global.initializer()?, 0)];
        while let Some((constant, offset)) = pending.pop() {
            let ty = constant.ty();
            let mut put = |bytes: &[u8]| {
                let range = offset as usize..offset as usize + bytes.len();
                variable.bytes.resize(variable.bytes.len().max(range.end), 0);
                variable.bytes[range].copy_from_slice(bytes);
            };
            match constant.kind() {
                LLVMConstantAggregateZeroValueKind
                | LLVMConstantPointerNullValueKind
                | LLVMUndefValueValueKind
                | LLVMPoisonValueKind => {}
                LLVMConstantDataArrayValueKind | LLVMConstantDataVectorValueKind => put(constant.raw_data()),
                kind if kind == LLVMConstantArrayValueKind
                    || kind == LLVMConstantStructValueKind
                    || ty.kind() == LLVMVectorTypeKind =>
                {
                    // Lanes are packed, so those of an odd width do not start at whole bytes.
                    let layout = self.types.layout;
                    if ty.kind() == LLVMVectorTypeKind && layout.bits(ty.element()) != 8 * layout.size(ty.element()) {
                        return None;
                    }
                    for index in (0..member_count(ty)).rev() {
                        pending.push((constant.element(index as u32)?, offset + self.types.member(ty, index)?.1));
                    }
                }
                LLVMConstantIntValueKind | LLVMConstantFPValueKind => {
                    let width = self.types.layout.bits(ty) as u32;
                    let int = constant.constant_bitcast(ty.context().int_type(width)).as_int()?;
                    let bytes: Vec<u8> = words(int).into_iter().flat_map(u64::to_le_bytes).collect();
                    put(&bytes[..width.div_ceil(8) as usize]);
                }
                _ => {
                    let size = Some(self.types.layout.bits(ty)).filter(|bits| matches!(bits, 8 | 16 | 32 | 64))? / 8;
                    let is_truncation =
                        constant.kind() == LLVMConstantExprValueKind && constant.constant_opcode() == LLVMTrunc;
                    let value = self.linear(if is_truncation { constant.operand(0) } else { constant }, 0)?;
                    let (relative, addend) = match (value.plus, value.minus) {
                        (None, None) => {
                            put(&value.offset.to_le_bytes()[..size as usize]);
                            continue;
                        }
                        (_, None) => (false, value.offset),
                        (_, Some(base)) if base == (id, None) => (true, value.offset.wrapping_add(offset as i64)),
                        _ => return None,
                    };
                    let (target, block) = value.plus?;
                    variable.relocations.push(Relocation { offset, size: size as u8, target, block, addend, relative });
                }
            }
        }
        Some(variable)
    }

    /// A constant of a pointer's width as the linker would compute it.
    pub fn linear(&mut self, constant: Val, depth: u32) -> Option<Linear> {
        let at = |place| Some(Linear { plus: Some(place), ..Linear::default() });
        let ty = constant.ty();
        if depth > MAX_DEPTH || self.types.size(ty).is_none() || ty.kind() == LLVMVectorTypeKind {
            return None;
        }
        let layout = self.types.layout;
        if layout.bits(ty) != layout.bits(ty.context().pointer_type(0)) {
            return None;
        }
        match constant.kind() {
            LLVMFunctionValueKind
            | LLVMGlobalVariableValueKind
            | LLVMGlobalAliasValueKind
            | LLVMGlobalIFuncValueKind => at((self.symbol_id(constant), None)),
            LLVMBlockAddressValueKind => {
                let (function, block) = (constant.addressed_function(), constant.addressed_block());
                if !self.addressed_blocks.contains_key(&block) {
                    self.addressed_blocks.extend(function.blocks().zip((0..).map(Block::new)));
                }
                at((self.symbol_id(function), Some(self.addressed_blocks[&block])))
            }
            LLVMConstantPointerNullValueKind => Some(Linear::default()),
            LLVMConstantIntValueKind => Some(Linear { offset: int_bits(constant) as i64, ..Linear::default() }),
            LLVMConstantExprValueKind => {
                let first = self.linear(constant.operand(0), depth + 1)?;
                match constant.constant_opcode() {
                    LLVMPtrToInt | LLVMPtrToAddr | LLVMIntToPtr => Some(first),
                    LLVMAdd => first.add(self.linear(constant.operand(1), depth + 1)?),
                    LLVMSub => first.add(self.linear(constant.operand(1), depth + 1)?.negated()),
                    LLVMGetElementPtr => {
                        let (gep, _) = self.gep(constant).filter(|(gep, _)| gep.scales.is_empty())?;
                        first.add(Linear { offset: gep.offset, ..Linear::default() })
                    }
                    _ => None,
                }
            }
            // `dso_local_equivalent` and `no_cfi` have no kind of their own. Within an expression, as in a
            // relative table, they are their function's address.
            LLVMInstructionValueKind if depth > 0 && constant.operand_count() == 1 => {
                self.linear(constant.operand(0), depth + 1)
            }
            _ => None,
        }
    }
}

/// Whether the module gives the definition that the program will use. An `available_externally` body is only a copy.
pub fn is_defined_here(global: Val) -> bool {
    !global.is_declaration() && global.linkage() != LLVMAvailableExternallyLinkage
}

/// Whether `global` is one of the arrays that speak to LLVM rather than to the program.
pub fn is_list(global: Val) -> bool {
    global.linkage() == LLVMAppendingLinkage && global.name().starts_with(b"llvm.")
}

fn is_for_llvm(global: Val) -> bool {
    global.kind() == LLVMGlobalVariableValueKind
        && (is_list(global) || borrowed_text(global.raw_section()) == "llvm.metadata")
}
