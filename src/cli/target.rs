//! The argument that names a target to price code for.

use peepsmith::ir::Target;
use peepsmith::price::check_target;

/// What `--target` takes.
pub const NAMES: &str = "The target to price machine code for: x86-64, x86-64-v3, aarch64, an x86-64 processor such as \
                         znver4, or TRIPLE:CPU such as aarch64:neoverse-v2";

/// A target that LLVM knows. It is asked only of one that is not standard, since loading its back ends takes time.
pub fn parse(name: &str) -> Result<Target, String> {
    let Ok(target) = name.parse::<Target>();
    if !Target::STANDARD.contains(&target) {
        let hint = "name x86-64, x86-64-v3, aarch64, an x86-64 processor, or TRIPLE:CPU";
        check_target(&target).map_err(|error| format!("{error}; {hint}"))?;
    }
    Ok(target)
}
