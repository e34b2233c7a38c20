//! Choices of a sketch's constants that resemble the original ones, so that many of them make the rule true.
//!
//! A rule found with C1 = 16 and C2 = 15 would hardly ever hold for two random numbers. So `C1` is often another power of
//! two, and `C2` often keeps a *relation* that the originals have, such as `C1 - 1`. Choices that hold are varied in turn,
//! which finds the false ones next to them.

use fastrand::Rng;
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::bank::Bank;
use crate::generalize::instance::{Choice, Constants};
use crate::ir::{NodeId, Width, bits};
use crate::rules::{Class, Widths};

/// Draws fail when they repeat a choice, and narrow spaces run out.
const ATTEMPTS_PER_CHOICE: usize = 3;

/// How many long expressions may stand for a symbol that no short one explains.
const DEEP_RELATIONS: usize = 6;

struct Symbol {
    class: Class,
    original: u128,
    width: Width,
    /// Expressions of the other symbols that the original equals, smallest first.
    relations: Vec<NodeId>,
}

/// Never gives the same choice twice at the same widths.
pub(super) struct Sampler {
    symbols: Vec<Symbol>,
    rng: Rng,
    seen: FxHashSet<(Widths, Choice)>,
}

impl Sampler {
    pub fn new(constants: &Constants, bank: &mut Bank) -> Sampler {
        let symbol = |(number, &(class, original)): (usize, &(Class, u128))| {
            let mut relations = bank.simple_explanations(class, original);
            relations.retain(|&id| !bank.mentions(id, NodeId(number as u32)));
            if relations.is_empty() && constants.symbols.len() > 1 {
                relations = bank.explanations(class, original);
                relations.retain(|&id| !bank.mentions(id, NodeId(number as u32)) && bank.terms[id].op().is_some());
                relations.truncate(DEEP_RELATIONS);
            }
            Symbol { class, original, width: class.width(&constants.widths), relations }
        };
        let symbols = constants.symbols.iter().enumerate().map(symbol).collect();
        Sampler { symbols, rng: Rng::with_seed(0), seen: FxHashSet::default() }
    }

    /// Each symbol with each expression of the others that the original equals.
    pub fn relations(&self) -> impl Iterator<Item = (NodeId, NodeId)> {
        let symbols = (0..).map(NodeId).zip(&self.symbols);
        symbols.flat_map(|(id, symbol)| symbol.relations.iter().map(move |&relation| (id, relation)))
    }

    /// Up to `count` new choices at `widths`: variations on `parents`, or independent ones if there are none.
    pub fn draw(&mut self, bank: &Bank, widths: &Widths, parents: &[Choice], count: usize) -> Vec<Choice> {
        let mut choices = Vec::new();
        for _ in 0..count * ATTEMPTS_PER_CHOICE {
            let choice = match self.rng.choice(parents).filter(|_| !self.symbols.is_empty()) {
                Some(parent) => self.vary(bank, widths, parent),
                None => self.invent(bank, widths),
            };
            if self.seen.insert((widths.clone(), choice.clone())) {
                choices.push(choice);
            }
            if choices.len() == count {
                break;
            }
        }
        choices
    }

    /// Whether `choice` is free of the zeros and equal values that the original is free of. Such accidents make
    /// almost any rule true.
    pub fn is_typical(&self, choice: &Choice) -> bool {
        let symbols = || self.symbols.iter().zip(choice);
        symbols().all(|(symbol, &value)| {
            let is_twin = |(other, &same): (&Symbol, &u64)| same == value && other.original != symbol.original;
            (value != 0 || symbol.original == 0) && !symbols().any(is_twin)
        })
    }

    fn invent(&mut self, bank: &Bank, widths: &[Width]) -> Choice {
        let mut choice: Choice = (0..self.symbols.len()).map(|number| self.value(number, widths)).collect();
        let quarters = self.rng.u8(0..=4);
        self.relate(bank, widths, &mut choice, quarters, None);
        choice
    }

    fn vary(&mut self, bank: &Bank, widths: &[Width], parent: &Choice) -> Choice {
        let mut choice = parent.clone();
        let changed = self.rng.usize(..choice.len());
        let width = self.symbols[changed].class.width(widths);
        choice[changed] = bits::mask(width) as u64
            & match self.rng.u8(..8) {
                0 => choice[changed].wrapping_add(1),
                1 => choice[changed].wrapping_sub(1),
                2 => choice[changed] ^ 1 << self.rng.u8(..width),
                3 => choice[self.rng.usize(..choice.len())],
                _ => self.value(changed, widths),
            };
        let quarters = [0, 2, 4][self.rng.usize(..3)];
        self.relate(bank, widths, &mut choice, quarters, Some(changed));
        choice
    }

    /// Makes each symbol but `spared` follow one of its relations, with a chance of so many `quarters`.
    fn relate(&mut self, bank: &Bank, widths: &[Width], choice: &mut Choice, quarters: u8, spared: Option<usize>) {
        let mut order: SmallVec<usize, 8> = (0..choice.len()).filter(|&number| Some(number) != spared).collect();
        self.rng.shuffle(&mut order);
        for number in order {
            let relations = &self.symbols[number].relations;
            if !relations.is_empty() && self.rng.u8(..4) < quarters {
                let within = self.rng.usize(..relations.len());
                let rank = if self.rng.bool() { 0 } else { self.rng.usize(..=within) };
                choice[number] = bank.value(relations[rank], widths, choice).unwrap_or(choice[number]);
            }
        }
    }

    /// Half the time a value of the original's kind, and otherwise of any kind.
    fn value(&mut self, number: usize, widths: &[Width]) -> u64 {
        let symbol = &self.symbols[number];
        let width = symbol.class.width(widths);
        let (noise, bit) = (self.rng.u64(..), self.rng.u8(..width));
        let (original, negated) = (symbol.original, symbol.original.wrapping_neg() & bits::mask(symbol.width));
        let kinds = [
            (true, noise),
            (true, bits::signed(original, symbol.width) as u64),
            (original.is_power_of_two(), 1 << bit),
            (original & original.wrapping_add(1) == 0, !0 >> (63 - bit)),
            (negated.is_power_of_two(), !0 << bit),
            (original <= symbol.width.into(), bit.into()),
            (original <= symbol.width.into(), u64::from(bit / 2)),
            (negated <= symbol.width.into(), !u64::from(bit)),
            (original < bits::signed_min(symbol.width), noise >> (63 - bit)),
            (original & 1 == 0, noise << bit),
            (false, (bits::signed_min(width) as u64).wrapping_add(noise % 3).wrapping_sub(1)),
            (false, (noise % 4).wrapping_sub(1)),
        ];
        let any_kind = self.rng.bool();
        let fitting: SmallVec<u64, 12> = kinds.iter().filter(|kind| any_kind || kind.0).map(|kind| kind.1).collect();
        fitting[self.rng.usize(..fitting.len())] & bits::mask(width) as u64
    }
}
