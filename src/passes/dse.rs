//! Removes a store if, on every path from it, the bytes are overwritten or cease to exist before anything can read them.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::body::Body;
use crate::analysis::{Base, Location, Memory};
use crate::ir::{Block, Function, Kind, Value};

/// How many instructions are searched after one store.
const SEARCH_LIMIT: usize = 256;

pub(super) fn run(body: &mut Body) -> usize {
    let (function, memory) = (&mut *body.function, Memory::new(body.globals));
    let all = body.flow.order().iter().flat_map(|&block| function.insts(block));
    let stores = all.filter(|&value| matches!(function[value].kind, Kind::Store(_)));
    let stores: Vec<_> = stores.filter_map(|store| Some((store, Location::of(function, store)?))).collect();
    let mut repeats = FxHashMap::<(Base, i64), bool>::with_capacity_and_hasher(stores.len(), Default::default());
    for (_, location) in &stores {
        repeats.entry((location.base, location.offset)).and_modify(|repeats| *repeats = true).or_default();
    }
    let mut search = Search { memory: &memory, searched: SecondaryMap::new() };
    let mut unread = FxHashMap::default();
    let mut count = 0;
    for (store, location) in stores {
        let is_private = memory.is_private(function, &location);
        let is_dead = is_private
            && *unread.entry(location.object).or_insert_with(|| is_never_read(function, location.object))
            || (is_private || repeats[&(location.base, location.offset)]) && search.is_dead(function, store, &location);
        if is_dead {
            function.remove(store);
            count += 1;
        }
    }
    count
}

/// Whether no load uses an address in `object`, which is private.
fn is_never_read(function: &Function, object: Base) -> bool {
    let Base::Value(object) = object else { return false };
    let mut pending = vec![object];
    while let Some(address) = pending.pop() {
        for slot in function.uses(address) {
            match function[slot.user].kind {
                Kind::Load(_) => return false,
                Kind::Gep(_) => pending.push(slot.user),
                _ => {}
            }
        }
    }
    true
}

struct Search<'a> {
    memory: &'a Memory<'a>,
    /// The last store for which each block was searched.
    searched: SecondaryMap<Block, Option<Value>>,
}

impl Search<'_> {
    fn is_dead(&mut self, function: &Function, store: Value, location: &Location) -> bool {
        let is_private = self.memory.is_private(function, location);
        let mut pending = SmallVec::<Value, 16>::from_iter(function.next(store));
        for _ in 0..SEARCH_LIMIT {
            let Some(value) = pending.pop() else { return true };
            let kind = &function[value].kind;
            let ends_it = match Location::of(function, value).filter(|_| matches!(kind, Kind::Store(_))) {
                Some(other) => other.covers(location),
                None if self.memory.discarded(function, value).is_some_and(|it| it.object == location.object) => {
                    is_private
                }
                // Past the base's definition, the same address means other bytes.
                None if [location.base, location.object].contains(&Base::Value(value)) => return false,
                None if self.memory.may_touch(function, value, location) => return false,
                None if !is_private
                    && (!kind.effects().returns
                        || kind.is_terminator()
                            && function.block(value).is_none_or(|block| function.successors(block).is_empty())) =>
                {
                    return false;
                }
                None => false,
            };
            match (function.next(value), function.block(value)) {
                _ if ends_it => {}
                (Some(next), _) => pending.push(next),
                (None, Some(block)) if function.successors(block).len() <= SEARCH_LIMIT => {
                    let new = function
                        .successors(block)
                        .iter()
                        .filter(|&&to| self.searched[to].replace(store) != Some(store));
                    pending.extend(new.filter_map(|&to| function.insts(to).next()));
                }
                _ => return false,
            }
        }
        false
    }
}
