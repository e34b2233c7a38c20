//! Vector constants, interned so that a node stays small and can be copied from one graph to another.

use std::fmt::Display;
use std::ops::Deref;
use std::sync::{LazyLock, Mutex, PoisonError};

use rustc_hash::FxHashSet;
use serde::{Deserialize, Deserializer, Serialize};

/// The bits of each lane, zero-extended, with `None` for poison. A shuffle's mask is one too.
///
/// Each distinct list is stored once, until the process ends. So make one only of a constant that is worth keeping,
/// and not of each that a search tries.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct Vector(&'static [Option<u128>]);

static INTERNED: LazyLock<Mutex<FxHashSet<&'static [Option<u128>]>>> = LazyLock::new(Mutex::default);

impl Vector {
    /// The constant with these lanes.
    pub fn new(lanes: &[Option<u128>]) -> Vector {
        let mut interned = INTERNED.lock().unwrap_or_else(PoisonError::into_inner);
        let stored = interned.get(lanes).copied().unwrap_or_else(|| lanes.to_vec().leak());
        interned.insert(stored);
        Vector(stored)
    }

    /// `[1, 2, poison]`, where `spell` gives the text of a lane's bits.
    pub fn display<T: Display>(self, spell: impl Fn(u128) -> T) -> String {
        let lane = |lane: &Option<u128>| lane.map_or("poison".to_owned(), |bits| spell(bits).to_string());
        format!("[{}]", self.iter().map(lane).collect::<Vec<_>>().join(", "))
    }
}

impl Deref for Vector {
    type Target = [Option<u128>];

    fn deref(&self) -> &[Option<u128>] {
        self.0
    }
}

impl<'de> Deserialize<'de> for Vector {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Vector, D::Error> {
        Vec::deserialize(deserializer).map(|lanes| Vector::new(&lanes))
    }
}
