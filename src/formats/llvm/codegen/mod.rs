//! What a module says to a code generator alone: where each definition goes, and what its code must do or avoid.
//!
//! Only `compile` needs any of this, for `opt` leaves it in LLVM's module. Nothing is ignored by default: each
//! attribute, flag and kind of metadata is read here or elsewhere, or is harmless for a reason that [`known`] gives,
//! or is named in `unmodelled`, which makes the back end refuse the module.

mod audit;
mod known;

use llvm_sys::LLVMLinkage::LLVMCommonLinkage;
use llvm_sys::LLVMTailCallKind::LLVMTailCallKindNoTail;
use llvm_sys::LLVMThreadLocalMode::{LLVMInitialExecTLSModel, LLVMLocalExecTLSModel};
use llvm_sys::LLVMValueKind::{LLVMConstantArrayValueKind, LLVMFunctionValueKind, LLVMGlobalVariableValueKind};
use llvm_sys::comdat::LLVMComdatSelectionKind::{LLVMAnyComdatSelectionKind, LLVMNoDuplicatesComdatSelectionKind};

use super::attributes::{Attributes, FUNCTION, Marks};
use super::globals::{Lifter, Linear, is_defined_here, is_list};
use super::handle::{Attr, Mod, Val};
use crate::ir::{Definition, Group, Linkage, Module, Placement, Record, Requests, Startup, Storage, Symbol, SymbolId};
use audit::{Audit, Verdict, refuse_if};

/// Turns each trap that names a function (`-ftrap-function`) into a call of that function.
pub fn redirect_traps(module: Mod) {
    let traps = ["llvm.trap", "llvm.debugtrap", "llvm.ubsantrap"].into_iter().filter_map(|name| module.function(name));
    for call in traps.flat_map(Val::users).filter_map(Val::as_call).collect::<Vec<_>>() {
        let named = call.attributes_at(FUNCTION).into_iter().find(|attribute| attribute.name() == b"trap-func-name");
        if let Some(name) = named.map(|attribute| attribute.string_value()).filter(|name| !name.is_empty()) {
            call.set_operand(call.operand_count() - 1, module.find_or_declare(name, call.called_type()));
        }
    }
}

impl Lifter {
    /// Adds what the back end needs to the `module` that [`Lifter::lift`] has just given.
    pub fn complete(&mut self, module: &mut Module) {
        let mut audit = Audit::new(self.module);
        for id in module.symbols.keys() {
            let (global, symbol) = (self.globals[id], &mut module.symbols[id]);
            let is_object = matches!(global.kind(), LLVMFunctionValueKind | LLVMGlobalVariableValueKind);
            let attachments = if is_object { global.attachments() } else { Vec::new() };
            if symbol.definition == Definition::Function {
                symbol.requests = requests(global);
            }
            let mut verdict = audit.global(global, &attachments);
            if is_object && is_defined_here(global) {
                verdict = verdict.and_then(|()| self.place(global, &attachments, symbol));
            }
            symbol.unmodelled = symbol.unmodelled.take().or(verdict.err());
            if global.is_variable() {
                symbol.is_in_static_block =
                    matches!(global.thread_local_mode(), LLVMInitialExecTLSModel | LLVMLocalExecTLSModel);
            }
        }
        module.marks_branch_targets = self.module.has_flag("cf-protection-branch");
        module.allows_shadow_stack = self.module.has_flag("cf-protection-return");
        let mut lists = self.module.globals().filter(|&global| is_list(global));
        let verdict = audit.module().and_then(|()| records(self.module, &mut module.records));
        module.unmodelled = verdict.and_then(|()| lists.try_for_each(|list| self.read_list(list, module))).err();
    }

    fn place(&mut self, global: Val, attachments: &[(u32, Val)], symbol: &mut Symbol) -> Verdict {
        let placement = &mut symbol.placement;
        placement.group = group(global)?;
        // The linker may keep another module's copy of the group instead.
        symbol.replaceable |= symbol.linkage != Linkage::Internal && placement.is_discardable();
        self.read_pragmas(global, placement)?;
        let context = self.module.context();
        let attached = |name| {
            let is_named = |&&(kind, _): &&(u32, Val)| kind == context.metadata_kind(name);
            attachments.iter().find(is_named).map(|&(_, node)| node)
        };
        placement.is_excluded = global.is_variable() && placement.section.is_some() && attached("exclude").is_some();
        if let Some(target) =
            attached("associated").and_then(|node| node.metadata_operand(0)).filter(|it| !it.is_null())
        {
            let is_object = target.as_function().is_some() || target.is_variable();
            placement.follows = self
                .named(target)
                .filter(|_| is_object && is_defined_here(target) && target.linkage() != LLVMCommonLinkage);
            refuse_if(placement.follows.is_none(), || "`!associated` metadata that names no definition".into())?;
        }
        if let Some(node) = attached("func_sanitize").filter(|_| !global.is_variable()) {
            let word = |index| node.metadata_operand(index)?.as_int().filter(|word| word.ty().width() == 32);
            let words = word(0).zip(word(1)).ok_or("`!func_sanitize` metadata that is not two words")?;
            placement.prefix = Some(words.0.low_bits() | words.1.low_bits() << 32);
        }
        Ok(())
    }

    /// Reads the attributes that `#pragma clang section` gives a variable.
    fn read_pragmas(&self, global: Val, placement: &mut Placement) -> Verdict {
        for attribute in global.variable_attributes() {
            // In code that is not position-independent, constants that hold addresses are read-only like the rest.
            let classes: &[Storage] = match (attribute.name(), self.module.has_flag("PIC Level")) {
                (b"bss-section", _) => &[Storage::Zeros],
                (b"data-section", _) => &[Storage::Data],
                (b"rodata-section", true) => &[Storage::ReadOnly],
                (b"rodata-section", false) => &[Storage::ReadOnly, Storage::Relocated],
                (b"relro-section", true) => &[Storage::Relocated],
                _ => &[],
            };
            for &storage in classes {
                placement.default_sections.push((storage, text(attribute.string_value())?));
            }
        }
        Ok(())
    }

    /// The symbol whose very address `constant` is.
    fn named(&mut self, constant: Val) -> Option<SymbolId> {
        let count = self.globals.len();
        match self.linear(constant, 0)? {
            // One that had no number until now is only for LLVM.
            Linear { plus: Some((id, None)), minus: None, offset: 0 } if self.globals.len() == count => Some(id),
            _ => None,
        }
    }

    /// Reads one of the arrays that speak to LLVM rather than to the program.
    fn read_list(&mut self, list: Val, module: &mut Module) -> Verdict {
        let entries = list.initializer().filter(|entries| entries.kind() == LLVMConstantArrayValueKind);
        let entries = entries.into_iter().flat_map(Val::operands);
        match list.name() {
            b"llvm.global_ctors" => module.constructors = self.startups(entries, module)?,
            b"llvm.global_dtors" => module.destructors = self.startups(entries, module)?,
            name @ (b"llvm.used" | b"llvm.compiler.used") => {
                for entry in entries {
                    if let Some(symbol) = self.named(entry).and_then(|id| module.symbols.get_mut(id)) {
                        symbol.placement.is_used = true;
                        symbol.placement.is_retained |= name == b"llvm.used";
                    }
                }
            }
            // It speaks to tools that read IR.
            b"llvm.global.annotations" => {}
            name => return Err(format!("the list @{}", name.escape_ascii())),
        }
        Ok(())
    }

    fn startups(&mut self, entries: impl Iterator<Item = Val>, module: &Module) -> Result<Vec<Startup>, String> {
        let mut startups = Vec::new();
        for entry in entries {
            let mut member = |index| {
                let Some(address) = entry.element(index).filter(|address| !address.is_null()) else { return Ok(None) };
                let id = self.named(address).filter(|&id| module.symbols.is_valid(id));
                id.map(Some).ok_or("a constructor or destructor at a computed address")
            };
            // A null function ends the list.
            let Some(function) = member(1)? else { break };
            // The third member is data that the function sets up. Whoever defines that data runs the function, once.
            let group = match member(2)?.map(|key| &module.symbols[key]) {
                None => None,
                Some(key) if key.definition == Definition::Elsewhere => continue,
                Some(key) => key.placement.group.clone().or_else(|| {
                    (key.linkage != Linkage::Internal).then(|| Group { name: key.name.clone(), is_deduplicated: true })
                }),
            };
            let priority = entry.element(0).and_then(Val::as_int).map_or(0, Val::low_bits);
            startups.push(Startup { priority: priority.try_into().unwrap_or(u16::MAX), function, group });
        }
        Ok(startups)
    }
}

fn text(bytes: &[u8]) -> Result<String, String> {
    String::from_utf8(bytes.to_vec()).map_err(|_| format!("a name that is not UTF-8 (`{}`)", bytes.escape_ascii()))
}

fn group(global: Val) -> Result<Option<Group>, String> {
    let Some((name, selection)) = global.comdat() else { return Ok(None) };
    let is_deduplicated = match selection {
        LLVMAnyComdatSelectionKind => true,
        LLVMNoDuplicatesComdatSelectionKind => false,
        _ => return Err("a comdat chosen by `exactmatch`, `largest` or `samesize`".into()),
    };
    Ok(Some(Group { name: text(name)?, is_deduplicated }))
}

fn requests(function: Val) -> Requests {
    let of_attribute = |attribute: Attr| {
        let value = if attribute.is_string() { attribute.string_value() } else { b"" };
        match (attribute.name(), value) {
            (b"frame-pointer", b"none") => Requests::empty(),
            (b"frame-pointer", _) => Requests::FRAME_POINTER,
            (b"probe-stack", _) => Requests::STACK_PROBES,
            (b"noredzone", _) => Requests::NO_RED_ZONE,
            (b"no-jump-tables", b"true") => Requests::NO_JUMP_TABLES,
            (b"disable-tail-calls", b"true") => Requests::NO_TAIL_CALLS,
            (b"strictfp", _) => Requests::STRICT_FLOATS,
            _ => Requests::empty(),
        }
    };
    let of_call = |call: Val| {
        let callee = call.callee().as_function();
        let declared = callee.map(|callee| Attributes::of_function(callee, FUNCTION)).unwrap_or_default();
        let mut requests = Requests::empty();
        requests.set(Requests::NO_MERGING, declared.with_call(call, FUNCTION).marks.contains(Marks::NOMERGE));
        // The passes would make a loop of it.
        requests.set(Requests::NO_TAIL_CALLS, callee == Some(function) && call.tail_kind() == LLVMTailCallKindNoTail);
        requests
    };
    let calls = function.blocks().flat_map(|block| block.instructions()).filter_map(Val::as_call);
    function.attributes_at(FUNCTION).into_iter().map(of_attribute).chain(calls.map(of_call)).collect()
}

fn records(module: Mod, records: &mut Vec<(Record, Vec<u8>)>) -> Verdict {
    for (record, list, count) in [
        (Record::Library, c"llvm.dependent-libraries", 1),
        (Record::LinkerOption, c"llvm.linker.options", 2),
        (Record::CommandLine, c"llvm.commandline", 1),
    ] {
        for node in module.metadata_list(list) {
            let strings = (0..node.operand_count()).map(|index| node.metadata_operand(index)?.as_metadata_string());
            let strings = strings.collect::<Option<Vec<Val>>>().filter(|strings| strings.len() == count);
            let strings = strings.ok_or_else(|| format!("a malformed entry of `!{}`", list.to_string_lossy()))?;
            records.extend(strings.into_iter().map(|string| (record, string.metadata_string().to_vec())));
        }
    }
    Ok(())
}
