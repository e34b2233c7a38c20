//! What a function's target and attributes let its floats and vectors mean.

use std::ffi::{CString, c_char};

use llvm_sys::target::LLVMByteOrdering::LLVMLittleEndian;

use super::attributes::{Attributes, FUNCTION, Marks};
use super::handle::{Val, borrowed_text};
use crate::ir::{Environment, SimdLevel};

unsafe extern "C" {
    fn peepsmith_count_x86_features(cpu: *const c_char, list: *const c_char, wanted: *const c_char) -> u32;
}

/// The environment of `function`, but for its [`simd_level`], which takes longer to find.
pub fn of(function: Val) -> Environment {
    let keeps_subnormals = |name| {
        let mut modes = function.string_attribute(name).unwrap_or(b"").split(|&byte| byte == b',');
        modes.all(|mode| matches!(mode, b"" | b"ieee"))
    };
    let is_strict = Attributes::of_function(function, FUNCTION).marks.contains(Marks::STRICTFP);
    Environment {
        has_vectors: true,
        has_floats: !is_strict && ["denormal-fp-math", "denormal-fp-math-f32"].into_iter().all(keeps_subnormals),
        is_little_endian: function.module().layout().byte_order() == LLVMLittleEndian,
        simd: None,
    }
}

/// Whether the module of `function` has a triple, or the function names a processor or its features.
pub fn names_target(function: Val) -> bool {
    !borrowed_text(function.module().raw_triple()).is_empty()
        || ["target-cpu", "target-features"].into_iter().any(|name| function.string_attribute(name).is_some())
}

/// The x86 intrinsics that `function` may use. Without a triple, its attributes are taken to speak of x86.
pub fn simd_level(function: Val) -> Option<SimdLevel> {
    let triple = borrowed_text(function.module().raw_triple());
    let baseline: &[u8] = match triple.split('-').next()? {
        "x86_64" | "x86_64h" | "amd64" => b"+sse2,",
        "" | "i386" | "i486" | "i586" | "i686" => b"",
        _ => return None,
    };
    if function.string_attribute("use-soft-float") == Some(b"true") {
        return None;
    }
    let attribute = |name| function.string_attribute(name).unwrap_or(b"");
    let cpu = CString::new(attribute("target-cpu")).ok()?;
    let list = CString::new([baseline, attribute("target-features")].concat()).ok()?;
    let wanted = CString::new(SimdLevel::ALL.map(SimdLevel::feature).join(",")).ok()?;
    // SAFETY: the three strings end in a zero.
    let count = unsafe { peepsmith_count_x86_features(cpu.as_ptr(), list.as_ptr(), wanted.as_ptr()) };
    SimdLevel::ALL[..count as usize].last().copied()
}
