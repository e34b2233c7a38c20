//! A fragment as bytes: compact, and the same on every machine.

use xxhash_rust::xxh3::{xxh3_64, xxh3_128_with_seed};

use crate::ir::{Fragment, Op};

/// Room for most fragments, so that encoding one allocates once.
const USUAL_LENGTH: usize = 128;

/// An encoded fragment. Equal fragments have equal codes.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Code(pub(super) Vec<u8>);

impl Code {
    /// Encodes `fragment`.
    pub fn new(fragment: &Fragment) -> Code {
        let mut bytes = Vec::with_capacity(USUAL_LENGTH);
        postcard::to_extend(fragment, &mut bytes).expect("a fragment is plain data");
        Code(bytes)
    }

    /// Tells this build's codes from those of another release, whose table of operations or search may differ.
    pub fn version() -> u64 {
        xxh3_64(env!("CARGO_PKG_VERSION").as_bytes()) ^ Op::ALL.len() as u64
    }

    /// The fragment's name in the database's record of what was searched.
    pub fn key(&self) -> u128 {
        xxh3_128_with_seed(&self.0, Code::version())
    }

    /// The fragment, unless the bytes are not those of a well-formed one.
    pub fn decode(&self) -> Option<Fragment> {
        postcard::from_bytes_exact(&self.0).ok().filter(Fragment::is_well_formed)
    }
}
