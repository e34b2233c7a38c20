//! A rule as bytes, which load thirty times faster than its text. They are a cache: the text is the rule.

use std::sync::LazyLock;

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::{Class, Literal, Rule, Template, Term, TermId, TermKind, Widths};
use crate::ir::{Flags, Op};

/// Tags from here on are operations, by their place in the table.
const FIRST_OP: u8 = 8;

/// Bytes that a build with another table of operations wrote fail their checksum.
static TABLE: LazyLock<u64> = LazyLock::new(|| {
    let names = Op::ALL.iter().map(|op| op.name()).chain(Flags::all().iter_names().map(|(name, _)| name));
    xxh3_64(names.collect::<Vec<_>>().join(" ").as_bytes())
});

/// The bytes of `rule`, with a checksum that also covers its `text`.
pub(super) fn pack(rule: &Rule, text: &str) -> Vec<u8> {
    let mut out = Vec::new();
    put(&mut out, rule.terms.len() as u128);
    for term in &rule.terms {
        let (tag, number) = match term.kind {
            TermKind::Variable(number) => (0, number.into()),
            TermKind::Symbol(number) => (1, number.into()),
            TermKind::Poison => (2, 0),
            TermKind::Literal(Literal::Int(value)) => (3, (value << 1 ^ value >> 127) as u128),
            TermKind::Literal(Literal::Width) => (4, 0),
            TermKind::Literal(Literal::WidthOf(class)) => (5, class.0.into()),
            TermKind::Literal(Literal::SignedMin) => (6, 0),
            TermKind::Literal(Literal::SignedMax) => (7, 0),
            TermKind::Op(op, flags, _) => (FIRST_OP + op as u8, flags.bits().into()),
        };
        out.push(tag);
        put(&mut out, number);
        put(&mut out, term.class.0.wrapping_add(1).into());
        term.args().iter().for_each(|arg| put(&mut out, arg.0.into()));
    }
    let counts = [rule.conditions.len(), rule.noundef.len(), rule.demanded.iter().len()];
    let shape = [rule.widths.len(), rule.widths[0].len()];
    let numbers = counts.into_iter().chain(rule.roots().map(TermId::index)).chain(shape);
    numbers.for_each(|number| put(&mut out, number as u128));
    out.extend(rule.widths.iter().flatten());
    out.extend(checksum(&out, text.as_bytes()));
    out
}

/// The rule that [`pack`] was given with this `text`, unless either has changed.
pub(super) fn unpack(bytes: &[u8], text: &[u8]) -> Option<Rule> {
    let (bytes, sum) = bytes.split_last_chunk()?;
    let input = &mut (*sum == checksum(bytes, text)).then_some(Input(bytes))?;
    let count = input.small()?;
    let mut terms = Vec::with_capacity(count.min(bytes.len()));
    for _ in 0..count {
        terms.push(input.term()?);
    }
    let (conditions, noundef, demanded) = (input.small()?, input.small()?, input.small()?);
    let (pattern, replacement) = (input.id()?, input.id()?);
    let mut ids = |count: usize| (0..count).map(|_| input.id()).collect::<Option<Vec<_>>>();
    let (conditions, noundef, demanded) = (ids(conditions)?, ids(noundef)?, ids(demanded)?.pop());
    let (tuples, classes) = (input.small()?, input.small()?);
    let tuple = |at: usize| input.0.get(at * classes..(at + 1) * classes).map(Widths::from);
    let widths = (0..tuples).map(tuple).collect::<Option<_>>()?;
    Some(Rule(Template { terms, pattern, replacement, conditions, noundef, demanded, widths }))
}

fn checksum(bytes: &[u8], text: &[u8]) -> [u8; 8] {
    xxh3_64_with_seed(bytes, *TABLE ^ xxh3_64(text)).to_le_bytes()
}

/// Seven bits to a byte, lowest first.
fn put(out: &mut Vec<u8>, mut number: u128) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

struct Input<'a>(&'a [u8]);

impl Input<'_> {
    fn byte(&mut self) -> Option<u8> {
        self.0.split_off_first().copied()
    }

    #[inline]
    fn number(&mut self) -> Option<u128> {
        let mut byte = self.byte()?;
        let (mut number, mut shift) = (u128::from(byte & 0x7f), 0);
        while byte >= 0x80 {
            (byte, shift) = (self.byte()?, shift + 7);
            number |= u128::from(byte & 0x7f).checked_shl(shift)?;
        }
        Some(number)
    }

    fn small(&mut self) -> Option<usize> {
        self.number().map(|number| number as usize)
    }

    fn id(&mut self) -> Option<TermId> {
        self.number().map(|number| TermId(number as u32))
    }

    fn term(&mut self) -> Option<Term> {
        let (tag, number, class) = (self.byte()?, self.number()?, Class((self.number()? as u16).wrapping_sub(1)));
        let kind = match tag {
            0 => TermKind::Variable(number as u32),
            1 => TermKind::Symbol(number as u32),
            2 => TermKind::Poison,
            3 => TermKind::Literal(Literal::Int((number >> 1) as i128 ^ -((number & 1) as i128))),
            4 => TermKind::Literal(Literal::Width),
            5 => TermKind::Literal(Literal::WidthOf(Class(number as u16))),
            6 => TermKind::Literal(Literal::SignedMin),
            7 => TermKind::Literal(Literal::SignedMax),
            _ => {
                let (op, mut args) = (*Op::ALL.get(usize::from(tag - FIRST_OP))?, [TermId(0); 3]);
                for arg in &mut args[..op.arity()] {
                    *arg = self.id()?;
                }
                TermKind::Op(op, Flags::from_bits(number as u8)?, args)
            }
        };
        Some(Term { kind, class })
    }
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
