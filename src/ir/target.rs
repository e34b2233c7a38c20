//! The processors for which code is priced, and what it is priced for.

use std::borrow::Cow;
use std::convert::Infallible;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// The x86-64 processors, by LLVM's names, that lack some of x86-64-v3. Every later one has all of it.
const BEFORE_V3: &str = "x86-64 x86-64-v2 nocona core2 penryn nehalem corei7 westmere sandybridge corei7-avx ivybridge \
    core-avx-i bonnell atom silvermont slm goldmont goldmont-plus tremont k8 athlon64 athlon-fx opteron k8-sse3 \
    athlon64-sse3 opteron-sse3 amdfam10 barcelona btver1 btver2 bdver1 bdver2 bdver3";

/// What to make smaller.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum Goal {
    /// Time, and then bytes.
    #[default]
    Speed,
    /// Bytes, and then time.
    Size,
}

/// An architecture and a processor.
///
/// Its name is that of an x86-64 processor (`x86-64-v3`, `znver4`), or `aarch64`, or `TRIPLE:CPU`, to which
/// `:FEATURES` may be added (`aarch64:neoverse-v2`, `riscv64:generic-rv64:+m,+zbb`). Only LLVM can tell whether there is such a processor.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Target(Cow<'static, str>);

impl Target {
    /// Baseline x86-64.
    pub const X86_64: Target = Target(Cow::Borrowed("x86-64"));
    /// x86-64 with AVX2, BMI and `lzcnt`.
    pub const X86_64_V3: Target = Target(Cow::Borrowed("x86-64-v3"));
    /// Baseline AArch64.
    pub const AARCH64: Target = Target(Cow::Borrowed("aarch64"));
    /// The targets for which the shipped rules are priced.
    pub const STANDARD: [Target; 3] = [Target::X86_64, Target::X86_64_V3, Target::AARCH64];

    /// The target of a function, from its module's triple and its `target-cpu` and `target-features`. Any of them may
    /// be empty; no triple means x86-64. The operating system makes no difference to a peephole, and is left out.
    pub fn of(triple: &str, cpu: &str, features: &str) -> Target {
        let has = |wanted: &str| features.split(',').any(|feature| feature == wanted);
        let is_generic = matches!(cpu, "" | "generic");
        match triple.split('-').next().unwrap_or_default() {
            "" | "x86_64" | "x86_64h" | "amd64" => {
                // Of what x86-64-v3 adds, BMI2 changes integer code most: a shift no longer needs `cl`.
                let is_level = is_generic || cpu.starts_with("x86-64");
                match is_generic || is_before_v3(cpu) {
                    true if is_level && has("+bmi2") => Target::X86_64_V3,
                    false if has("-bmi2") => Target::X86_64,
                    _ if is_generic => Target::X86_64,
                    _ => Target(cpu.to_owned().into()),
                }
            }
            "aarch64" | "arm64" | "arm64e" if is_generic => Target::AARCH64,
            "aarch64" | "arm64" | "arm64e" => Target(format!("aarch64:{cpu}").into()),
            _ => {
                let enabled: Vec<&str> = features.split(',').filter(|feature| feature.starts_with('+')).collect();
                let features = if enabled.is_empty() { String::new() } else { format!(":{}", enabled.join(",")) };
                Target(format!("{triple}:{cpu}{features}").into())
            }
        }
    }

    /// The one of [`Target::STANDARD`] whose prices stand in where this target has none. Other architectures have none.
    pub fn standard(&self) -> Option<Target> {
        match self.0.split_once(':') {
            Some(("aarch64", _)) => Some(Target::AARCH64),
            Some(_) => None,
            None if *self == Target::AARCH64 => Some(Target::AARCH64),
            None if is_before_v3(&self.0) => Some(Target::X86_64),
            None => Some(Target::X86_64_V3),
        }
    }

    /// Its name, which [`FromStr`] reads.
    pub fn name(&self) -> &str {
        &self.0
    }

    /// Its triple, processor and features, as `llc` takes them.
    pub fn for_llvm(&self) -> [&str; 3] {
        match split(&self.0) {
            ["aarch64", cpu, _] => ["aarch64-unknown-linux-gnu", if cpu.is_empty() { "generic" } else { cpu }, ""],
            [cpu, ..] if !self.0.contains(':') => ["x86_64-unknown-linux-gnu", cpu, ""],
            parts => parts,
        }
    }
}

fn is_before_v3(cpu: &str) -> bool {
    BEFORE_V3.split(' ').any(|old| old == cpu)
}

fn split(name: &str) -> [&str; 3] {
    let mut parts = name.splitn(3, ':');
    [(); 3].map(|()| parts.next().unwrap_or_default())
}

impl Default for Target {
    fn default() -> Target {
        Target::X86_64
    }
}

impl FromStr for Target {
    type Err = Infallible;

    fn from_str(name: &str) -> Result<Target, Infallible> {
        let [first, cpu, features] = split(name);
        let is_triple = name.contains(':') || ["x86_64", "aarch64", "arm64"].iter().any(|arch| name.starts_with(arch));
        Ok(if is_triple { Target::of(first, cpu, features) } else { Target::of("", first, "") })
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::Target;

    #[test]
    fn a_function_has_a_target_and_a_standard_one_stands_for_it() {
        let linux = "x86_64-pc-linux-gnu";
        for (triple, cpu, features, name, standard) in [
            ("", "", "", "x86-64", Some("x86-64")),
            (linux, "x86-64", "+cmov,+sse2", "x86-64", Some("x86-64")),
            (linux, "x86-64", "+bmi,+bmi2", "x86-64-v3", Some("x86-64-v3")),
            (linux, "x86-64-v2", "+popcnt", "x86-64-v2", Some("x86-64")),
            (linux, "x86-64-v4", "", "x86-64-v4", Some("x86-64-v3")),
            (linux, "znver4", "", "znver4", Some("x86-64-v3")),
            (linux, "haswell", "+avx2,-bmi2", "x86-64", Some("x86-64")),
            ("x86_64-apple-macosx", "penryn", "", "penryn", Some("x86-64")),
            ("aarch64-linux-android", "generic", "+neon", "aarch64", Some("aarch64")),
            ("arm64-apple-macosx", "apple-m1", "+aes", "aarch64:apple-m1", Some("aarch64")),
            ("riscv64-linux-gnu", "generic-rv64", "+m,-v,+zbb", "riscv64-linux-gnu:generic-rv64:+m,+zbb", None),
            ("i686-pc-linux-gnu", "", "", "i686-pc-linux-gnu:", None),
        ] {
            let target = Target::of(triple, cpu, features);
            assert_eq!((target.name(), target.standard().as_ref().map(Target::name)), (name, standard));
            assert_eq!(name.parse(), Ok(target));
        }
    }
}
