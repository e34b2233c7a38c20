//! Copy propagation. In SSA form the only copies are phis that merge one value, alone or in cycles, and members
//! that are taken out of an aggregate again.

use std::iter::successors;

use cranelift_entity::SecondaryMap;

use super::body::Body;
use super::edit::{is_phi, replace};
use crate::ir::{Constant, Function, Kind, Value};

/// How many insertions an extraction looks past.
const MEMBER_LIMIT: usize = 16;

/// What flows into a phi.
#[derive(Clone, Copy, Default, PartialEq)]
enum Source {
    #[default]
    Nothing,
    One(Value),
    /// More than one value, so the phi is a value in its own right.
    Many,
}

pub(super) fn run(body: &mut Body) -> usize {
    let mut phis = Vec::new();
    let members = body.each(|function, value| match function[value].kind {
        Kind::Phi(_) => {
            phis.push(value);
            false
        }
        Kind::ExtractValue(_) => member(function, value).map(|member| replace(function, value, member)).is_some(),
        _ => false,
    });
    members + copies(body.function, &phis) + partly_undefined(body.function, &phis)
}

/// Takes each phi for a copy of the first value that reaches it, until another does. `phis` are in reverse postorder.
fn copies(function: &mut Function, phis: &[Value]) -> usize {
    let mut sources = SecondaryMap::<Value, Source>::new();
    let mut queued = SecondaryMap::<Value, bool>::new();
    phis.iter().for_each(|&phi| queued[phi] = true);
    let mut queue = std::collections::VecDeque::from(phis.to_vec());
    while let Some(phi) = queue.pop_front() {
        queued[phi] = false;
        let behind = |&arg: &Value| match sources[arg] {
            _ if arg == phi => None,
            Source::One(source) => Some(source),
            Source::Nothing if queued[arg] => None,
            _ => Some(arg),
        };
        let mut values = function.args(phi).iter().filter_map(behind).filter(|&value| value != phi);
        let source = values.next().filter(|&first| values.all(|other| other == first));
        // A change of mind costs at most a copy that the next round finds, and makes this end.
        let new = source.map(Source::One).filter(|&new| [Source::Nothing, new].contains(&sources[phi]));
        let old = std::mem::replace(&mut sources[phi], new.unwrap_or(Source::Many));
        if old != sources[phi] {
            let users = function.uses(phi).iter().map(|slot| slot.user);
            let hopeful = users.filter(|&user| is_phi(function, user) && matches!(sources[user], Source::One(_)));
            queue.extend(hopeful.filter(|&user| !std::mem::replace(&mut queued[user], true)));
        }
    }
    let copy = |&phi: &Value| if let Source::One(source) = sources[phi] { Some((phi, source)) } else { None };
    phis.iter().filter_map(copy).map(|(phi, source)| replace(function, phi, source)).count()
}

/// A phi of one number and `undef` may as well be that number. Another value might be poison, or not be there yet.
fn partly_undefined(function: &mut Function, phis: &[Value]) -> usize {
    let mut count = 0;
    for &phi in phis {
        let is_defined = |arg: &Value| !matches!(function[*arg].kind, Kind::Const(Constant::Undef | Constant::Poison));
        let mut values = function.args(phi).iter().copied().filter(is_defined);
        if let Some(first) = values.next()
            && matches!(function[first].kind, Kind::Const(Constant::Bits(_)))
            && values.all(|other| other == first)
        {
            replace(function, phi, first);
            count += 1;
        }
    }
    count
}

/// The value that was inserted where `extract` looks.
fn member(function: &Function, extract: Value) -> Option<Value> {
    let Kind::ExtractValue(path) = &function[extract].kind else { return None };
    let older = |&aggregate: &Value| match &function[aggregate].kind {
        Kind::InsertValue(other) if other.iter().zip(path).any(|(a, b)| a != b) => Some(function.args(aggregate)[0]),
        _ => None,
    };
    let last = successors(Some(function.args(extract)[0]), older).take(MEMBER_LIMIT).last()?;
    matches!(&function[last].kind, Kind::InsertValue(other) if other == path).then(|| function.args(last)[1])
}
