//! Loading the rules to apply. Every compilation pays for this.

use std::path::Path;

use super::{Store, StoreError, seal};
use crate::rules::{Kind, Rule, RuleId, Verdicts, packed};

/// Reads a rule from its text and its packed form.
type Decode<R> = fn(&[u8], &[u8]) -> Option<R>;

/// The proved rules of a database.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Loaded<R> {
    /// The rules, in order of id.
    pub rules: Vec<(RuleId, R)>,
    /// How many were left out because they were edited, damaged or never proved. `rules check` proves them.
    pub unproved: usize,
    /// What the back end said of them. Only [`load`] fills it.
    pub verdicts: Verdicts,
}

impl<R> Default for Loaded<R> {
    fn default() -> Self {
        Loaded { rules: Vec::new(), unproved: 0, verdicts: Verdicts::default() }
    }
}

/// The rules to apply: those of `db`, and the shipped ones if `shipped`.
/// A rule that `db` holds back is left out of both. Where both have a verdict, that of `db` counts.
pub fn load(db: Option<&Path>, shipped: bool) -> Result<Loaded<Rule>, StoreError> {
    let read = |store: Store| {
        // One transaction, so that the verdicts are on these very rules.
        let _locked = store.attempt(|_| Ok(store.connection.unchecked_transaction()?))?;
        let (loaded, held) = store.applied(Kind::Ir, decode)?;
        Ok((Loaded { verdicts: store.verdicts()?, ..loaded }, held))
    };
    load_both(db, shipped, read, |id, [(kept, ours), (other, theirs)]| {
        let united = kept.with_widths_of(other);
        ours.widen(id, &kept.widths, &united.widths);
        theirs.widen(id, &other.widths, &united.widths);
        *kept = united;
    })
}

/// Like [`load`], for a kind of rule that is read from its text.
pub fn load_texts(kind: Kind, db: Option<&Path>, shipped: bool) -> Result<Loaded<String>, StoreError> {
    load_both(db, shipped, |store| store.applied(kind, decode_text), |_, _| ())
}

pub(super) fn decode(text: &[u8], packed: &[u8]) -> Option<Rule> {
    packed::unpack(packed, text).or_else(|| str::from_utf8(text).ok()?.parse().ok())
}

fn decode_text(text: &[u8], _: &[u8]) -> Option<String> {
    str::from_utf8(text).ok().map(str::to_owned)
}

/// `unite` is given a shipped rule and the different one of that id in `db`, and leaves the first to stand for both.
fn load_both<R: PartialEq>(
    db: Option<&Path>,
    shipped: bool,
    read: impl Fn(Store) -> Result<(Loaded<R>, Vec<RuleId>), StoreError>,
    unite: impl Fn(RuleId, [(&mut R, &mut Verdicts); 2]),
) -> Result<Loaded<R>, StoreError> {
    let mut loaded = if shipped { read(Store::shipped()?)?.0 } else { Loaded::default() };
    if let Some(db) = db {
        let (mut own, held) = read(Store::open(db)?)?;
        loaded.rules.append(&mut own.rules);
        loaded.unproved += own.unproved;
        loaded.rules.retain(|(id, _)| held.binary_search(id).is_err());
        loaded.rules.sort_by_key(|&(id, _)| id);
        loaded.rules.dedup_by(|(id, rule), (kept_id, kept)| {
            if id == kept_id && rule != kept {
                unite(*id, [(kept, &mut loaded.verdicts), (rule, &mut own.verdicts)]);
            }
            id == kept_id
        });
        loaded.verdicts.overlay(own.verdicts);
    }
    Ok(loaded)
}

impl Store {
    /// Every proved IR rule, held back or not.
    pub fn proved(&self) -> Result<Loaded<Rule>, StoreError> {
        let mut loaded = Loaded::default();
        self.scan(Kind::Ir, decode, &mut loaded, None).map(|()| loaded)
    }

    /// The proved rules that are not held back, and the ids of those that are.
    fn applied<R>(&self, kind: Kind, decode: Decode<R>) -> Result<(Loaded<R>, Vec<RuleId>), StoreError> {
        let (mut loaded, mut held) = (Loaded::default(), Vec::new());
        self.scan(kind, decode, &mut loaded, Some(&mut held)).map(|()| (loaded, held))
    }

    /// Adds the proved rules to `loaded`. Given `held`, it puts there instead those that are held back.
    fn scan<R>(
        &self,
        kind: Kind,
        decode: Decode<R>,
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
