//! Why a rule that helps by itself can lose in a real function.
//!
//! A rule is priced as one block whose instructions all die. Its verdict says nothing of a place that is otherwise.

use super::replacement::Replacement;
use crate::analysis::{Facts, induction_variable};
use crate::ir::{Function, Kind, Type, Value};

/// Whether the machine code around `root` stands to lose nothing by `offer`.
pub(super) fn suit(function: &Function, facts: &Facts, root: Value, offer: &Replacement) -> bool {
    let place = Place { function, facts, root, offer };
    // Without its flags, a sum can no longer be folded into an address, or be taken for an induction variable.
    !(offer.drops_flags(function)
        || place.is_address()
        || place.is_shared()
        || place.reaches_into_other_blocks()
        || place.disturbs_induction())
}

struct Place<'a> {
    function: &'a Function,
    facts: &'a Facts,
    root: Value,
    offer: &'a Replacement,
}

impl Place<'_> {
    /// An addressing mode adds constants to a pointer for nothing, so joining them only keeps an older base alive.
    fn is_address(&self) -> bool {
        self.function[self.root].ty == Type::Ptr
    }

    /// If part of the pattern stays for other users, its operands now live beside it, and less dies than was priced.
    fn is_shared(&self) -> bool {
        !self.offer.left.is_empty() && !self.offer.kept.is_empty()
    }

    /// A value that this block did not use before must be carried here in a register, perhaps round a loop. And work
    /// that was done in another block, perhaps before the loop, would be done here.
    fn reaches_into_other_blocks(&self) -> bool {
        let Place { function, root, offer, .. } = *self;
        let is_here = |value: Value| function.block(value) == function.block(root);
        let is_used_here = |value: Value| {
            let users =
                offer.dying.iter().filter(|&&user| is_here(user) && !matches!(function[user].kind, Kind::Phi(_)));
            users.flat_map(|&user| function.args(user)).any(|&arg| arg == value)
        };
        offer.kept.iter().any(|&value| !is_here(value) && !is_used_here(value))
    }

    /// Strength reduction would choose other counters for the loop, or no longer see how the value steps.
    fn disturbs_induction(&self) -> bool {
        let follows = |&value: &Value| induction_variable(self.function, &self.facts.dominators, value).is_some();
        self.offer.kept.iter().any(follows)
    }
}
