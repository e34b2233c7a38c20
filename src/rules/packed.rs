//! A rule as bytes, which load thirty times faster than its text. They are a cache: the text is the rule.

use std::sync::LazyLock;

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::Rule;
use crate::ir::{Flags, Op};

/// Bytes that a build with another table of operations wrote fail their checksum.
static TABLE: LazyLock<u64> = LazyLock::new(|| {
    let names = Op::ALL.iter().map(|op| op.name()).chain(Flags::all().iter_names().map(|(name, _)| name));
    xxh3_64(names.collect::<Vec<_>>().join(",").as_bytes())
});

/// The bytes of `rule`, with a checksum that also covers its `text`.
pub(super) fn pack(rule: &Rule, text: &str) -> Vec<u8> {
    let mut bytes = postcard::to_vec(&rule.0).expect("a template is plain data");
    bytes.extend(checksum(&bytes, text.as_bytes()));
    bytes
}

/// The rule that [`pack`] was given with this `text`, unless either has changed.
pub(super) fn unpack(bytes: &[u8], text: &[u8]) -> Option<Rule> {
    let (bytes, _) = bytes.split_last_chunk().filter(|(bytes, sum)| **sum == checksum(bytes, text))?;
    postcard::from_bytes(bytes).ok().map(Rule)
}

fn checksum(bytes: &[u8], text: &[u8]) -> [u8; 8] {
    xxh3_64_with_seed(bytes, *TABLE ^ xxh3_64(text)).to_le_bytes()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rules::tests::{random_rules, rule};

    #[test]
    fn rules_come_back_only_from_their_own_bytes_and_text() {
        let extreme = rule("x + -0x80000000000000000000000000000000 => x ^ smin if noundef(x) && demanded(7) for i128");
        for (index, rule) in random_rules(500).chain([extreme]).enumerate() {
            let mut bytes = pack(&rule, "text");
            assert_eq!(unpack(&bytes, b"text"), Some(rule));
            assert_eq!(unpack(&bytes, b"edited"), None);
            let at = index % bytes.len();
            bytes[at] ^= 1;
            assert_eq!(unpack(&bytes, b"text"), None);
        }
    }
}
