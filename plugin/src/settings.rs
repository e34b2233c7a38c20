//! The plugin's settings. They come from the environment, which reaches it through any build system and linker.

use std::env;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use peepsmith::rewrite::Aim;

/// Where in LLVM's standard pipelines the rules are applied. As in register.cpp.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub enum Position {
    /// After each run of InstCombine.
    Peephole,
    /// At the end of each function's simplification, before it is inlined into its callers.
    ScalarLate,
    /// After inlining, before the vectorizers and the last clean-up.
    VectorizerStart,
    /// Just before code generation.
    #[default]
    Last,
}

pub struct Settings {
    /// The user's rules, applied on top of the shipped ones.
    pub db: Option<PathBuf>,
    pub shipped_rules: bool,
    /// How many rewrites this process may make.
    pub limit: Option<usize>,
    /// Where to save each module for `learn`.
    pub save: Option<PathBuf>,
    pub position: Position,
    /// What to improve, if not what suits the place in the pipeline.
    pub aim: Option<Aim>,
}

impl Settings {
    pub fn from_environment() -> Result<Settings> {
        let path = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let text = |name| path(name).map(|value| value.to_string_lossy().into_owned());
        let limit = text("PEEPSMITH_LIMIT")
            .map(|limit| limit.parse().ok().with_context(|| format!("PEEPSMITH_LIMIT is `{limit}`, not a number")));
        Ok(Settings {
            db: path("PEEPSMITH_DB"),
            shipped_rules: match text("PEEPSMITH_NO_SHIPPED_RULES").as_deref() {
                None | Some("0") => true,
                Some("1") => false,
                Some(other) => bail!("PEEPSMITH_NO_SHIPPED_RULES is `{other}`, not 0 or 1"),
            },
            limit: limit.transpose()?,
            save: path("PEEPSMITH_SAVE"),
            aim: match text("PEEPSMITH_AIM").as_deref() {
                None => None,
                Some("simpler-ir") => Some(Aim::SimplerIr),
                Some("machine-code") => Some(Aim::MachineCode),
                Some(other) => bail!("PEEPSMITH_AIM is `{other}`, not simpler-ir or machine-code"),
            },
            position: match text("PEEPSMITH_POSITION").as_deref() {
                None => Position::default(),
                Some("peephole") => Position::Peephole,
                Some("scalar-late") => Position::ScalarLate,
                Some("vectorizer-start") => Position::VectorizerStart,
                Some("last") => Position::Last,
                Some(other) => {
                    bail!("PEEPSMITH_POSITION is `{other}`, not peephole, scalar-late, vectorizer-start or last")
                }
            },
        })
    }
}
