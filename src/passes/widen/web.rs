//! Chooses the values to widen so that an extension goes.
//!
//! A web's members are phis and operations that are computed at the wide type. Their other operands, the leaves, are
//! extended. It pays if the extensions that go would have run more often than those that come.
//!
//! Phis that feed each other are one variable, and share a register. If only some were widened, the variable would
//! need two registers and copies between them. So a web takes all of them, or is given up.

use std::iter::successors;

use smallvec::SmallVec;

use super::extension::{Extension, is_costly};
use crate::analysis::{Facts, Frequencies, induction_variable};
use crate::ir::{Constant, Flags, Function, Kind, Op, Value};
use crate::passes::edit::{is_constant, is_phi, terminator};

/// The most members of a web, and the most users or operands that one of its values may have.
const MAX_MEMBERS: usize = 64;
const MAX_NEIGHBOURS: usize = 64;
/// Frequencies are guesses, so what goes must run this many times as often as what comes.
const MARGIN: f32 = 1.25;

type Values = SmallVec<Value, 8>;
/// A value, and the instruction before which one of its users would have it extended.
type Use = (Value, Value);

/// An operand of a member that is neither a member nor a constant. In a web with no members, the extended value.
pub(super) struct Leaf {
    pub value: Value,
    /// That of the web, or a `zext` where that gives the same for less.
    pub extension: Extension,
    /// Whether it is extended once, where it is made, and not where each member uses it.
    pub is_at_definition: bool,
}

pub(super) struct Web {
    pub extension: Extension,
    pub members: Values,
    pub leaves: Vec<Leaf>,
    /// The extensions that go.
    pub removed: Values,
    /// How often the instructions that go, and those that come, run for each call of the function.
    saved: f32,
    added: f32,
}

impl Web {
    fn gain(&self) -> f32 {
        self.saved - self.added * MARGIN
    }
}

/// What is known of the function. The facts are those from before any widening, which only refines its values.
pub(super) struct Survey {
    pub facts: Facts,
    pub frequencies: Frequencies,
}

/// The instruction before which goes one that is to follow `value`. A terminator has none.
pub(super) fn place_after(function: &Function, value: Value) -> Option<Value> {
    let first = match function[value].kind {
        Kind::Param(_) => function.insts(function.entry()).next(),
        _ => function.next(value),
    };
    // One LLVM instruction, such as an addition that reports overflow, may have been lifted as several.
    let is_part = |other: Value| function[other].origin.is_some() && function[other].origin == function[value].origin;
    successors(first, |&at| function.next(at)).find(|&at| !is_phi(function, at) && !is_part(at))
}

/// The index of the first operand that has the type of the result.
pub(super) fn first_data_operand(function: &Function, member: Value) -> usize {
    matches!(function[member].kind, Kind::Op(Op::Select, _)).into()
}

impl Survey {
    pub fn frequency(&self, function: &Function, value: Value) -> f32 {
        self.frequencies.block(function.block(value).unwrap_or(function.entry()))
    }

    /// The web that gains most by removing the extension `old`, if any gains.
    pub fn best_web(&self, function: &Function, old: Value) -> Option<Web> {
        let kinds = [Op::ZExt, Op::SExt].map(|op| Extension { op, to: function[old].ty });
        let kinds = kinds.into_iter().filter(|&extension| self.stands_for(function, extension, old));
        let webs = kinds.filter_map(|extension| self.pruned_web(function, function.args(old)[0], extension));
        // LLVM itself moves an extension up through operations alone, where it sees a gain.
        let is_news = |web: &Web| web.members.is_empty() || web.members.iter().any(|&it| is_phi(function, it));
        let paying = webs.filter(|web| web.gain() > 0.0 && web.removed.contains(&old) && is_news(web));
        paying.reduce(|best, web| if web.gain() > best.gain() { web } else { best })
    }

    /// Starts from all that can be widened, and makes a leaf of each operation that the web does as well without.
    fn pruned_web(&self, function: &Function, root: Value, extension: Extension) -> Option<Web> {
        let mut cut = Values::new();
        let mut best = self.web(function, root, extension, &cut)?;
        for member in best.members.clone().into_iter().rev().filter(|&member| !is_phi(function, member)) {
            cut.push(member);
            match self.web(function, root, extension, &cut) {
                Some(web) if web.gain() >= best.gain() => best = web,
                _ => _ = cut.pop(),
            }
        }
        Some(best)
    }

    /// The largest web around `root` that has none of `cut` as a member.
    fn web(&self, function: &Function, root: Value, extension: Extension, cut: &[Value]) -> Option<Web> {
        let (members, uses) = self.gather(function, root, extension, cut)?;
        let mut web = Web { extension, members, leaves: Vec::new(), removed: Values::new(), saved: 0.0, added: 0.0 };
        for uses in uses.chunk_by(|a, b| a.0 == b.0) {
            self.add_leaf(function, &mut web, uses)?;
        }
        for member in web.members.clone() {
            self.remove_extensions(function, &mut web, member, |_| true);
        }
        Some(web)
    }

    /// The members, and the uses of the leaves in order.
    fn gather(
        &self,
        function: &Function,
        root: Value,
        extension: Extension,
        cut: &[Value],
    ) -> Option<(Values, Vec<Use>)> {
        let (mut members, mut uses, mut pending) = (Values::new(), Vec::new(), vec![(root, root)]);
        while let Some((value, anchor)) = pending.pop() {
            match function[value].kind {
                Kind::Const(Constant::Bits(_) | Constant::Undef | Constant::Poison) => continue,
                Kind::Const(_) => return None,
                _ if members.contains(&value) => continue,
                _ if function.uses(value).len() > MAX_NEIGHBOURS => return None,
                _ => {}
            }
            let is_member =
                members.len() < MAX_MEMBERS && !cut.contains(&value) && self.fits(function, value, extension);
            if is_member || extension.is_free(function, value) {
                let users = function.uses(value).iter().map(|slot| slot.user);
                pending.extend(users.filter(|&user| is_phi(function, user)).map(|phi| (phi, phi)));
            }
            if !is_member {
                // Strength reduction would have to keep a counter that it could do without before.
                let counter = induction_variable(function, &self.facts.dominators, value);
                if is_phi(function, value) || counter.is_some_and(|counter| function[counter].ty == extension.to) {
                    return None;
                }
                uses.push((value, anchor));
            } else if is_phi(function, value) {
                members.push(value);
                pending.extend(function.incoming(value).map(|(from, arg)| (arg, terminator(function, from))));
            } else {
                members.push(value);
                let operands = &function.args(value)[first_data_operand(function, value)..];
                pending.extend(operands.iter().map(|&arg| (arg, value)));
            }
        }
        uses.sort_unstable();
        uses.dedup();
        Some((members, uses))
    }

    /// Whether `value` can be a member, and is not as cheap to extend as it is.
    fn fits(&self, function: &Function, value: Value, extension: Extension) -> bool {
        let args = function.args(value);
        let has_wide_form = match function.int_op(value) {
            Some((op, flags)) => {
                extension.through(op, flags).is_some()
                    && (!op.is_shift() || is_constant(function, args[1]))
                    && !function.is_paired(value)
                    && !extension.is_free(function, value)
            }
            None => {
                // What receives an exception must follow the phis at once.
                let has_room = |next: Value| !matches!(function[next].kind, Kind::Opaque(_));
                is_phi(function, value)
                    && args.len() <= MAX_NEIGHBOURS
                    && place_after(function, value).is_some_and(has_room)
            }
        };
        has_wide_form && self.is_reachable(function, value)
    }

    /// Adds the leaf that has these `uses`, and chooses where to extend it.
    fn add_leaf(&self, function: &Function, web: &mut Web, uses: &[Use]) -> Option<()> {
        let value = uses[0].0;
        place_after(function, value)?;
        let takes_zeros = !web.extension.is_free(function, value) && self.facts.of(function, value).signed().0 >= 0;
        let extension = if takes_zeros { Extension { op: Op::ZExt, ..web.extension } } else { web.extension };
        let is_free = extension.is_free(function, value);
        let once = self.frequency(function, value);
        let each: f32 = uses.iter().map(|&(_, anchor)| self.frequency(function, anchor)).sum();
        // A terminator that is not modelled may have to stand alone in its block.
        let has_room = uses.iter().all(|&(_, anchor)| !matches!(function[anchor].kind, Kind::Opaque(_)));
        let is_at_definition = is_free || once <= each || !has_room;
        // An operation can take a load as its operand, but not one that extends.
        let is_operand = matches!(function[value].kind, Kind::Load(_))
            && matches!(function.uses(value), [only] if function.int_op(only.user).is_some_and(|it| !it.0.is_cast()));
        if !is_free || is_operand {
            web.added += if is_at_definition { once } else { each };
        }
        if is_at_definition {
            // A second register that lasted into other blocks could cost more than their extensions do.
            self.remove_extensions(function, web, value, |old| is_free || function.block(old) == function.block(value));
        }
        web.leaves.push(Leaf { value, extension, is_at_definition });
        Some(())
    }

    fn remove_extensions(&self, function: &Function, web: &mut Web, value: Value, wanted: impl Fn(Value) -> bool) {
        for old in function.uses(value).iter().map(|slot| slot.user) {
            if self.stands_for(function, web.extension, old) && wanted(old) {
                web.removed.push(old);
                web.saved += if is_costly(function, old) { self.frequency(function, old) } else { 0.0 };
            }
        }
    }

    /// Whether `old` is an extension that gives the low bits of what `extension` would.
    fn stands_for(&self, function: &Function, extension: Extension, old: Value) -> bool {
        let is_nonnegative = || {
            function.int_op(old).is_some_and(|(_, flags)| flags.contains(Flags::NNEG))
                || self.facts.at(function, function.args(old)[0], old).signed().0 >= 0
        };
        Extension::of(function, old).is_some_and(|its| {
            its.to.width() <= extension.to.width()
                && self.is_reachable(function, old)
                && (its.op == extension.op || is_nonnegative())
        })
    }

    fn is_reachable(&self, function: &Function, value: Value) -> bool {
        function.block(value).is_some_and(|block| self.facts.cfg.is_reachable(block))
    }
}
