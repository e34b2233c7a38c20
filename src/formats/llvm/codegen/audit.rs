//! Finds, in a module or in one of its globals, the first thing that is neither implemented nor known to be harmless.
//!
//! Each check fails with the words that name its find in a message.

use llvm_sys::LLVMCallConv::LLVMColdCallConv;
use llvm_sys::LLVMLinkage::{LLVMAppendingLinkage, LLVMInternalLinkage, LLVMPrivateLinkage};
use llvm_sys::LLVMOpcode::{LLVMAtomicCmpXchg, LLVMAtomicRMW, LLVMCall, LLVMLoad, LLVMStore};
use rustc_hash::FxHashSet;

use super::known::{self, Site};
use crate::formats::llvm::attributes::{FUNCTION, RESULT, unmodelled_convention};
use crate::formats::llvm::globals::is_defined_here;
use crate::formats::llvm::handle::{Attr, Mod, Val};

pub type Verdict = Result<(), String>;

pub fn refuse_if(is_present: bool, what: impl FnOnce() -> String) -> Verdict {
    if is_present { Err(what()) } else { Ok(()) }
}

/// Remembers what has passed, for a module repeats the same few attributes many thousand times.
pub struct Audit {
    module: Mod,
    attributes: FxHashSet<(Attr, Site)>,
    attachments: FxHashSet<u32>,
    callees: FxHashSet<Val>,
    /// The number of `!pcsections`. It alone, of the metadata on instructions, asks for output: the language lets
    /// any other be dropped.
    address_lists: u32,
}

impl Audit {
    pub fn new(module: Mod) -> Audit {
        let (attributes, attachments, callees) = Default::default();
        Audit { module, attributes, attachments, callees, address_lists: module.context().metadata_kind("pcsections") }
    }

    pub fn module(&self) -> Verdict {
        for (name, number) in self.module.flags() {
            refuse_if(!known::is_known_flag(name, number), || {
                let value = number.map_or(String::new(), |number| format!(" with the value {number}"));
                format!("the module flag `{}`{value}", name.escape_ascii())
            })?;
        }
        self.module.metadata_lists().into_iter().try_for_each(|name| {
            refuse_if(!known::is_known_list(name), || format!("the named metadata `!{}`", name.escape_ascii()))
        })
    }

    /// `attachments` are those of `global`. The attributes of a declared function count only where it is called.
    pub fn global(&mut self, global: Val, attachments: &[(u32, Val)]) -> Verdict {
        if is_defined_here(global) && global.as_function().is_some() {
            self.function(global)?;
        }
        refuse_if(global.linkage() == LLVMAppendingLinkage, || "`appending` linkage".into())?;
        global.rare_keyword().map_or(Ok(()), |keyword| Err(format!("`{keyword}`")))?;
        global.variable_attributes().try_for_each(|attribute| self.attribute(attribute, Site::Definition))?;
        for &(kind, _) in attachments {
            if !self.attachments.contains(&kind) {
                let name = self.module.context().metadata_name(kind);
                refuse_if(!known::is_known_attachment(name), || format!("`!{}` metadata", name.escape_ascii()))?;
                self.attachments.insert(kind);
            }
        }
        Ok(())
    }

    fn function(&mut self, function: Val) -> Verdict {
        unmodelled_convention(function.function_convention()).map_or(Ok(()), Err)?;
        // Such a function keeps nearly every register. Our own callers do not count on that, but others may.
        let is_cold = function.function_convention() == LLVMColdCallConv as u32;
        refuse_if(is_cold && !is_only_called_here(function), || "the calling convention `coldcc`".into())?;
        refuse_if(function.has_prefix() || function.has_prologue(), || "prefix or prologue data".into())?;
        refuse_if(!function.raw_collector().is_null(), || "a garbage collector".into())?;
        self.places(function, function.param_count(), Site::Definition)?;
        function.blocks().flat_map(|block| block.instructions()).try_for_each(|it| self.instruction(it))
    }

    fn instruction(&mut self, instruction: Val) -> Verdict {
        refuse_if(instruction.metadata(self.address_lists).is_some(), || "`!pcsections` metadata".into())?;
        let accessed = match instruction.opcode() {
            LLVMCall => return self.call(instruction),
            LLVMLoad if instruction.is_atomic() => instruction,
            LLVMStore if instruction.is_atomic() => instruction.operand(0),
            LLVMAtomicRMW | LLVMAtomicCmpXchg => instruction.operand(1),
            _ => return Ok(()),
        };
        // It may lie across two cache lines, so other code reaches it under a lock of the library's.
        let is_misaligned = u64::from(instruction.alignment()) < self.module.layout().size(accessed.ty());
        refuse_if(is_misaligned, || "an atomic access that is aligned to less than its size".into())
    }

    fn call(&mut self, call: Val) -> Verdict {
        let callee = call.callee().as_function();
        // The bundles of an assumption are promises.
        let has_bundle = call.bundle_count() > 0 && callee.is_none_or(|callee| callee.name() != b"llvm.assume");
        refuse_if(has_bundle, || format!("a call with the operand bundle `{}`", call.first_bundle()))?;
        self.places(call, call.argument_count(), Site::Call).map_err(|what| format!("a call with {what}"))?;
        if let Some(callee) = callee.filter(|callee| !self.callees.contains(callee)) {
            let name = callee.name().escape_ascii();
            self.places(callee, callee.param_count(), Site::Call)
                .map_err(|what| format!("a call of @{name} with {what}"))?;
            self.callees.insert(callee);
        }
        Ok(())
    }

    /// The attributes of a function or call with `count` parameters. Those of the whole stand at `site`.
    fn places(&mut self, value: Val, count: u32, site: Site) -> Verdict {
        let mut places = (RESULT..=count).map(|place| (place, Site::Definition)).chain([(FUNCTION, site)]);
        places.try_for_each(|(place, site)| {
            value.attributes_at(place).into_iter().try_for_each(|attribute| self.attribute(attribute, site))
        })
    }

    fn attribute(&mut self, attribute: Attr, site: Site) -> Verdict {
        if self.attributes.contains(&(attribute, site)) {
            return Ok(());
        }
        let (name, value) = (attribute.name(), if attribute.is_string() { attribute.string_value() } else { b"" });
        refuse_if(!known::is_known_attribute(name, value, site), || {
            let gloss = if matches!(name, b"ssp" | b"sspreq" | b"sspstrong") { " (a stack protector)" } else { "" };
            format!("the `{}` attribute{gloss}", name.escape_ascii())
        })?;
        if name == b"target-features" && site == Site::Definition {
            value.split(|&byte| byte == b',').try_for_each(|feature| {
                refuse_if(known::is_demanding_feature(feature), || {
                    format!("the target feature `{}`", feature.escape_ascii())
                })
            })?;
        }
        self.attributes.insert((attribute, site));
        Ok(())
    }
}

/// Whether no code but this module's direct calls can reach `function`.
fn is_only_called_here(function: Val) -> bool {
    let only_calls = |user: Val| {
        user.as_call().is_some_and(|call| (0..call.argument_count()).all(|index| call.operand(index) != function))
    };
    matches!(function.linkage(), LLVMInternalLinkage | LLVMPrivateLinkage) && function.users().all(only_calls)
}
