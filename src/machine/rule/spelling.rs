//! The text form of machine rules: Intel's syntax over variables.
//!
//! ```text
//! x86: movzx a32, byte [m0]; cmp a8, C0 => cmp byte [m0], C0 dead a
//! ```

use std::sync::LazyLock;

use iced_x86::Mnemonic;

use crate::ir::{Op, Shape, Width};
use crate::machine::code::mnemonics;
use crate::x86::Features;
use crate::x86::semantics::{Part, Source};

/// What the text of every machine rule starts with.
pub const PREFIX: &str = "x86:";

pub const PARTS: [(Part, &str); 5] =
    [(Part::Byte, "8"), (Part::HighByte, "8h"), (Part::Word, "16"), (Part::Dword, "32"), (Part::Qword, "64")];
pub const SIZES: [(Width, &str); 4] = [(8, "byte"), (16, "word"), (32, "dword"), (64, "qword")];

static NAMES: LazyLock<Vec<(Mnemonic, String)>> =
    LazyLock::new(|| mnemonics().map(|mnemonic| (mnemonic, format!("{mnemonic:?}").to_lowercase())).collect());

/// The spelling of a mnemonic that rules may hold.
pub fn name(mnemonic: Mnemonic) -> &'static str {
    NAMES.iter().find(|(other, _)| *other == mnemonic).map_or("?", |(_, name)| name)
}

pub fn mnemonic(word: &str) -> Option<Mnemonic> {
    NAMES.iter().find(|(_, name)| name == word).map(|&(mnemonic, _)| mnemonic)
}

/// The mnemonics of the pattern in `text`, found without reading the rest.
pub fn pattern_mnemonics(text: &str) -> impl Iterator<Item = Mnemonic> {
    let pattern = text.get(PREFIX.len()..text.find('=').unwrap_or(0)).unwrap_or("");
    pattern.split(';').filter_map(|inst| mnemonic(inst.split_ascii_whitespace().next()?))
}

pub fn feature_names(features: Features) -> Vec<String> {
    features.iter_names().map(|(name, _)| name.to_lowercase()).collect()
}

pub fn variable(number: u8) -> char {
    char::from(b'a' + number)
}

impl Source {
    /// What a rule's text calls it.
    pub fn name(self) -> String {
        match self {
            Source::Register(number) => variable(number).to_string(),
            Source::Flag(flag) => flag.name().to_owned(),
            Source::Load(index) => format!("loaded by access {}", index + 1),
            Source::Symbol(number) => format!("m{number}"),
            Source::Constant(number) => format!("C{number}"),
        }
    }
}

/// Whether expressions of constants may use `op`.
pub fn is_allowed(op: Op) -> bool {
    op != Op::Freeze && !matches!(op.shape(), Shape::Choice | Shape::ThreeWay)
}
