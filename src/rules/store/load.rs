//! Loading the rules to apply. Every compilation pays for this.

use std::path::Path;

use super::{Store, StoreError, seal};
use crate::rules::{Kind, Rule, RuleId, packed};

/// The proved rules of a database.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Loaded<R> {
    /// The rules, in order of id.
    pub rules: Vec<(RuleId, R)>,
    /// How many were left out because they were edited, damaged or never proved. `rules check` proves them.
    pub unproved: usize,
}

/// The rules to apply: those of `db`, and the shipped ones if `shipped`.
/// A rule that `db` holds back is left out of both.
pub fn load(db: Option<&Path>, shipped: bool) -> Result<Loaded<Rule>, StoreError> {
    load_both(Kind::Ir, db, shipped, decode, |kept, other| *kept = kept.with_widths_of(other))
}

/// Like [`load`], for a kind of rule that is read from its text.
pub fn load_texts(kind: Kind, db: Option<&Path>, shipped: bool) -> Result<Loaded<String>, StoreError> {
    load_both(kind, db, shipped, decode_text, |_, _| ())
}

pub(super) fn decode(text: &[u8], packed: &[u8]) -> Option<Rule> {
    packed::unpack(packed, text).or_else(|| str::from_utf8(text).ok()?.parse().ok())
}

fn decode_text(text: &[u8], _: &[u8]) -> Option<String> {
    str::from_utf8(text).ok().map(str::to_owned)
}

fn load_both<R: PartialEq>(
    kind: Kind,
    db: Option<&Path>,
    shipped: bool,
    decode: fn(&[u8], &[u8]) -> Option<R>,
    unite: fn(&mut R, &R),
) -> Result<Loaded<R>, StoreError> {
    let (mut loaded, mut held) = (Loaded { rules: Vec::new(), unproved: 0 }, Vec::new());
    if shipped {
        Store::shipped()?.scan(kind, decode, &mut loaded, Some(&mut Vec::new()))?;
    }
    if let Some(db) = db {
        Store::open(db)?.scan(kind, decode, &mut loaded, Some(&mut held))?;
        loaded.rules.retain(|(id, _)| held.binary_search(id).is_err());
        loaded.rules.sort_by_key(|&(id, _)| id);
        loaded.rules.dedup_by(|(id, rule), (kept_id, kept)| {
            if id == kept_id && rule != kept {
                unite(kept, rule);
            }
            id == kept_id
        });
    }
    Ok(loaded)
}

impl Store {
    /// Every proved IR rule, held back or not.
    pub fn proved(&self) -> Result<Loaded<Rule>, StoreError> {
        let mut loaded = Loaded { rules: Vec::new(), unproved: 0 };
        self.scan(Kind::Ir, decode, &mut loaded, None).map(|()| loaded)
    }

    /// Adds the proved rules to `loaded`. Given `held`, it puts there instead those that are held back.
    fn scan<R>(
        &self,
        kind: Kind,
        decode: fn(&[u8], &[u8]) -> Option<R>,
        loaded: &mut Loaded<R>,
        mut held: Option<&mut Vec<RuleId>>,
    ) -> Result<(), StoreError> {
        self.attempt(|connection| {
            let all = "SELECT id, rule, features, seal, held_back, packed FROM rules WHERE kind = ? ORDER BY id";
            let mut statement = connection.prepare(all)?;
            let mut rows = statement.query([kind])?;
            while let Some(row) = rows.next()? {
                let id: RuleId = row.get(0)?;
                let bytes = |column| row.get_ref_unwrap(column).as_bytes().unwrap_or_default();
                if let Some(held) = held.as_mut().filter(|_| row.get_ref_unwrap(4) != rusqlite::types::ValueRef::Null) {
                    held.push(id);
                    continue;
                }
                let text = bytes(1);
                let sealed = row.get_ref_unwrap(3).as_i64().ok() == Some(seal(id, kind, text, bytes(2)));
                match sealed.then(|| decode(text, bytes(5))).flatten() {
                    Some(rule) => loaded.rules.push((id, rule)),
                    None => loaded.unproved += 1,
                }
            }
            Ok(())
        })
    }
}
