//! Which attributes, metadata and operand bundles a function may have, if it is to be read as an expression.
//!
//! One that the expression left out could add undefined behaviour to `@tgt`, which would then be proved wrongly, or to
//! `@src`, which would be refuted wrongly. So each is modelled by `behaviour.rs`, or listed here, or refused by name.

use super::attributes::{FUNCTION, RESULT};
use super::handle::{Attr, Bb, Val};

/// Attributes that only steer inlining, instrumentation or code generation. So do all string attributes. Under those
/// that change what floats mean, `strictfp` among them, `environment.rs` lets no float be read.
const HINTS: &str = "alignstack alwaysinline cold convergent disable_sanitizer_instrumentation fn_ret_thunk_extern hot
    hybrid_patchable inlinehint jumptable minsize nobuiltin nocf_check nodivergencesource noduplicate noimplicitfloat
    noinline nomerge nonlazybind noprofile noredzone nosanitize_bounds nosanitize_coverage optdebug optforfuzzing
    optnone optsize safestack sanitize_address sanitize_alloc_token sanitize_hwaddress sanitize_memory sanitize_memtag
    sanitize_numerical_stability sanitize_realtime sanitize_realtime_blocking sanitize_thread sanitize_type
    shadowcallstack skipprofile speculative_load_hardening ssp sspreq sspstrong strictfp uwtable vscale_range";
/// Promises that any loop-free arithmetic keeps, and that a call of an unknown function may break.
const EFFECTS: &str = "memory mustprogress nocallback nofree norecurse nosync nounwind willreturn";
/// Promises that a function keeps if it refines one that does.
const INHERITED: &str = "nocreateundeforpoison speculatable";
/// Attributes that say how a function is called, or in what surroundings. `@tgt` must have those of `@src`.
const INTERFACE: &str = "inreg noext null_pointer_is_valid signext zeroext";
/// Promises about a value that become part of the expression.
const MODELLED: &str = "nofpclass noundef range";
/// Kinds of metadata that promise nothing.
const REMARKS: &str = "annotation dbg DIAssignID func_sanitize guid irr_loop kcfi_type llvm.loop make.implicit
    nosanitize pcsections PGOFuncName prof section_prefix srcloc thinlto_src_file thinlto_src_module type unpredictable";

/// What a function is read as.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// The function to search from.
    Subject,
    /// The source of a proof.
    Source,
    /// The target of a proof from this source.
    Target(Val),
}

fn is_listed(name: &[u8], lists: &[&str]) -> bool {
    lists.iter().flat_map(|list| list.split_ascii_whitespace()).any(|known| known.as_bytes() == name)
}

/// Each attribute of a function or call that is no hint, with its place.
fn attributes(holder: Val) -> impl Iterator<Item = (u32, Attr)> {
    let count = if holder.as_function().is_some() { holder.param_count() } else { holder.argument_count() };
    let at = move |place| holder.attributes_at(place).into_iter().map(move |attribute| (place, attribute));
    let is_hint = |attribute: Attr| attribute.is_string() || is_listed(attribute.name(), &[HINTS]);
    (RESULT..=count).chain([FUNCTION]).flat_map(at).filter(move |&(_, attribute)| !is_hint(attribute))
}

/// Whether `holder` has this very attribute, value and all.
fn has(holder: Val, (place, attribute): (u32, Attr)) -> bool {
    holder.attributes_at(place).contains(&attribute)
}

fn describe((_, attribute): (u32, Attr), context: &str) -> String {
    format!("the `{}` attribute {context}", String::from_utf8_lossy(attribute.name()))
}

/// What to call the first thing in `function` whose meaning an expression would lose.
pub fn unmodelled(function: Val, role: Role) -> Option<String> {
    let instructions = || function.blocks().flat_map(Bb::instructions);
    let calls = || instructions().filter_map(Val::as_call);
    let calls_unknown = calls().any(|call| call.direct_callee().is_none_or(|callee| callee.intrinsic_id() == 0));
    (function.has_prologue().then(|| "prologue data".to_owned()))
        .or_else(|| of_definition(function, role, calls_unknown))
        .or_else(|| calls().find_map(|call| of_call(call, role)))
        .or_else(|| instructions().chain([function]).find_map(of_metadata))
}

fn of_definition(function: Val, role: Role, calls_unknown: bool) -> Option<String> {
    // `behaviour.rs` checks `returned` against the result.
    let is_known = |name| is_listed(name, &[EFFECTS, INHERITED, INTERFACE, MODELLED, "returned"]);
    if let Some(unknown) = attributes(function).find(|(_, attribute)| !is_known(attribute.name())) {
        return Some(describe(unknown, "of a function"));
    }
    let Role::Target(source) = role else { return None };
    let only_on =
        |holder, other, lists: &[&str]| attributes(holder).find(|&it| is_listed(it.1.name(), lists) && !has(other, it));
    let new = only_on(function, source, &[INHERITED, INTERFACE, if calls_unknown { EFFECTS } else { "" }]);
    let differs = function.function_convention() != source.function_convention();
    (new.map(|it| describe(it, "that @src lacks")))
        .or_else(|| only_on(source, function, &[INTERFACE]).map(|it| describe(it, "that only @src has")))
        .or_else(|| differs.then(|| "a calling convention other than that of @src".to_owned()))
}

fn of_call(call: Val, role: Role) -> Option<String> {
    if call.bundle_count() > 0 {
        return Some(format!("the `{}` operand bundle", call.first_bundle()));
    }
    // `behaviour.rs` refuses every other call.
    let callee = call.direct_callee().filter(|callee| callee.is_declaration())?;
    if call.call_convention() != callee.function_convention() {
        return Some("a calling convention other than the callee's".to_owned());
    }
    let unlisted = |holder, lists: &[&str]| attributes(holder).find(|(_, it)| !is_listed(it.name(), lists));
    let unknown = if callee.intrinsic_id() != 0 {
        // LLVM itself gives an intrinsic's declaration its attributes, so a call may repeat those.
        let modelled = if callee.name() == b"llvm.assume" { "" } else { MODELLED };
        attributes(call).find(|&it| !is_listed(it.1.name(), &[EFFECTS, INTERFACE, modelled]) && !has(callee, it))
    } else if role == Role::Subject {
        // The call stays as it is, whatever is found.
        [call, callee].into_iter().find_map(|holder| unlisted(holder, &[EFFECTS, INTERFACE, MODELLED, "noreturn"]))
    } else {
        // Both sides make the same calls, so only what the declaration says is sure to be said of both.
        unlisted(call, &[]).or_else(|| unlisted(callee, &[EFFECTS, INTERFACE, MODELLED]))
    };
    unknown.map(|it| describe(it, &format!("in a call of @{}", String::from_utf8_lossy(callee.name()))))
}

fn of_metadata(holder: Val) -> Option<String> {
    let modelled = if holder.as_call().is_some() { "range" } else { "" };
    let mut names = holder.attachments().into_iter().map(|(kind, _)| holder.ty().context().metadata_name(kind));
    let unknown = names.find(|name| !is_listed(name, &[REMARKS, modelled]))?;
    Some(format!("`!{}` metadata", String::from_utf8_lossy(unknown)))
}
