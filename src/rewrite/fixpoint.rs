//! Rewrites a function until nothing applies.
//!
//! A rewrite either lowers the function's cost, or leaves it equal and gives its new instructions the next
//! generation. Generations are bounded, so rewriting ends whatever the rules are.

use std::cmp::Reverse;
use std::iter::successors;

use cranelift_entity::SecondaryMap;
use rayon::prelude::{IntoParallelRefMutIterator, ParallelIterator};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::matcher::Matcher;
use super::replacement::{MAX_USERS, Replacement, dying};
use super::{Aim, Applied, Cause, Options, Report, RuleSet, Stop, fold, surroundings, verdict, view};
use crate::analysis::Facts;
use crate::ir::{Function, Kind, Module, Node, NodeKind, Value};
use crate::rules::RuleId;

/// How many rewrites that save nothing may follow one from another.
const MAX_GENERATIONS: usize = 12;
/// The most passes over a function, which keeps the time linear. Real code needs two to four.
const MAX_PASSES: usize = 16;
/// How far along a chain of only users a rule is sought that frees a shared value.
const LOOKAHEAD: usize = 3;

/// Applies `rules` to the reachable code of `function`, with constant folding and the removal of what dies.
/// No block or edge changes.
pub fn rewrite(function: &mut Function, rules: &RuleSet, options: &Options) -> Report {
    let facts = Facts::new(function);
    rewrite_with(function, facts, rules, options)
}

/// Rewrites each function of `module`, and gives their reports in order. The limit is one for them all; without a
/// limit, they are shared among rayon's threads.
pub fn rewrite_module(module: &mut Module, rules: &RuleSet, options: &Options) -> Vec<Report> {
    let Some(mut left) = options.limit else {
        return module.functions.par_iter_mut().map(|function| rewrite(function, rules, options)).collect();
    };
    let next = |function| {
        let report = rewrite(function, rules, &Options { limit: Some(left), ..options.clone() });
        left -= report.applied.len();
        report
    };
    module.functions.iter_mut().map(next).collect()
}

pub(super) fn rewrite_with(function: &mut Function, facts: Facts, rules: &RuleSet, options: &Options) -> Report {
    let mut rewriter = Rewriter {
        function,
        facts,
        rules,
        options,
        limit: options.limit.unwrap_or(usize::MAX),
        matcher: Matcher::default(),
        made_by: FxHashMap::default(),
        edited: Vec::new(),
        report: Report::default(),
    };
    rewriter.report.stop = rewriter.run();
    rewriter.report
}

struct Rewriter<'a> {
    function: &'a mut Function,
    facts: Facts,
    rules: &'a RuleSet,
    options: &'a Options,
    limit: usize,
    matcher: Matcher,
    /// For an instruction that a rewrite without a saving made, that rewrite's index in the report.
    made_by: FxHashMap<Value, usize>,
    /// The values whose operands or users have changed since the last pass began.
    edited: Vec<Value>,
    report: Report,
}

impl Rewriter<'_> {
    fn run(&mut self) -> Stop {
        self.rewrite_addresses();
        if self.report.applied.len() == self.limit {
            return Stop::Limit;
        }
        for pass in 0..MAX_PASSES {
            let disturbed = (pass > 0).then(|| {
                self.facts.renew(self.function);
                self.take_disturbed()
            });
            // The last to be visited comes first, so new instructions go on top.
            let all = self.facts.computed().iter().rev().copied();
            let mut pending: Vec<Value> = all.filter(|&value| disturbed.as_ref().is_none_or(|it| it[value])).collect();
            for &value in &pending {
                self.report.dead += self.remove_if_dead(value);
            }
            let before = self.report.applied.len();
            while let Some(value) = pending.pop() {
                if self.function.block(value).is_some() {
                    pending.extend(self.visit(value, self.report.applied.len() > before).into_iter().rev());
                }
                if self.report.applied.len() == self.limit {
                    return Stop::Limit;
                }
            }
            if self.report.applied.len() == before {
                return Stop::Fixpoint;
            }
        }
        Stop::Passes
    }

    /// The values that a chain of operations and phis joins to an edit. Patterns, facts and demands travel only
    /// along such chains, so elsewhere another pass would find nothing new.
    fn take_disturbed(&mut self) -> SecondaryMap<Value, bool> {
        let (function, mut disturbed) = (&*self.function, SecondaryMap::new());
        let is_link = |value: Value| matches!(function[value].kind, Kind::Op(..) | Kind::Phi(_));
        while let Some(value) = self.edited.pop() {
            let is_variable = function.value_type(value).is_some() && !matches!(function[value].kind, Kind::Const(_));
            if is_variable && !std::mem::replace(&mut disturbed[value], true) {
                self.edited.extend(function.uses(value).iter().map(|slot| slot.user).filter(|&user| is_link(user)));
                self.edited.extend(function.args(value).iter().filter(|_| is_link(value)));
            }
        }
        disturbed
    }

    /// Tries the rules on each constant displacement of another. No integer depends on them, so once is enough.
    fn rewrite_addresses(&mut self) {
        let function = &*self.function;
        let is_nested = |&value: &Value| {
            view::displacement(function, value).is_some_and(|(base, _)| view::displacement(function, base).is_some())
        };
        let blocks = self.facts.cfg.reverse_postorder().iter();
        for root in blocks.flat_map(|&block| function.insts(block)).filter(is_nested).collect::<Vec<_>>() {
            let base = self.function.args(root)[0];
            // A pattern can only bind a constant that is a value.
            for (_, bytes) in [root, base].map(|value| view::displacement(self.function, value)).into_iter().flatten() {
                self.function.int(bytes, view::ADDRESS_WIDTH);
            }
            if self.report.applied.len() < self.limit {
                self.apply_best_rule(root);
            }
        }
    }

    /// Rewrites `root` if it can, and gives the instructions that this made.
    fn visit(&mut self, root: Value, may_be_stale: bool) -> SmallVec<Value, 4> {
        if let Some((cause, value)) = self.fold(root, may_be_stale) {
            let (dying, cost) = dying(self.function, root, &[value]);
            self.replace(root, value, cause, cost.0 as i32, dying.len() as i32);
            return SmallVec::new();
        }
        if let Some(phi) = fold::through_phi(self.function, &mut self.facts, root) {
            self.replace(root, phi, Cause::Constant, view::cost(self.function, root).unwrap_or_default().0 as i32, 1);
            return SmallVec::from([phi]);
        }
        self.apply_best_rule(root)
    }

    fn apply_best_rule(&mut self, root: Value) -> SmallVec<Value, 4> {
        let Some(best) = self.best_replacement(root).filter(|_| !self.function.is_paired(root)) else {
            return SmallVec::new();
        };
        let (made, value) = best.insert(self.function, &mut self.facts, root);
        if best.saving == 0 {
            self.made_by.extend(made.iter().map(|&value| (value, self.report.applied.len())));
        }
        self.replace(root, value, Cause::Rule(best.instance), best.saving, best.removed);
        made
    }

    /// The constant or the copied value that `root` always is.
    fn fold(&mut self, root: Value, may_be_stale: bool) -> Option<(Cause, Value)> {
        let function = &mut *self.function;
        let known = if may_be_stale { self.facts.refresh(function, root) } else { self.facts.of(function, root) };
        if let Some(bits) = known.as_constant() {
            // Folding the operands keeps poison lanes, of which the facts say nothing.
            let (ty, exact) = (
                function.value_type(root)?,
                function[root].ty.width().is_none().then(|| fold::constant(function, root)),
            );
            let constant =
                exact.flatten().unwrap_or_else(|| function.constant_of(&Node::of(NodeKind::Const(bits), ty)));
            return Some((Cause::Constant, constant));
        }
        if matches!(function[root].kind, Kind::Phi(_)) {
            return Some((Cause::Copy, fold::copied(function, &self.facts, root)?));
        }
        Some((Cause::Constant, fold::constant(function, root)?))
    }

    fn best_replacement(&mut self, root: Value) -> Option<Replacement> {
        let mut offers = Vec::new();
        let cycles = &self.report.cycles;
        self.matcher.each(self.function, &self.facts, self.rules, root, &mut |offer| {
            let is_in_cycle = || cycles.iter().any(|cycle| cycle.contains(&offer.instance.rule));
            if offer.saving > 0 || offer.saving == 0 && !is_in_cycle() {
                offers.push(offer);
            }
        });
        offers.retain(|offer| {
            verdict::allows(self.rules, offer, self.options)
                && (self.options.aim == Aim::SimplerIr
                    || offer.saving > 0 && surroundings::suit(self.function, &self.facts, root, offer))
        });
        offers.sort_by_key(|offer| Reverse(offer.rank()));
        let best = offers.into_iter().find(|offer| offer.saving > 0 || self.is_progress(offer));
        best.filter(|best| best.saving > 0 || !self.is_last_generation(root))
    }

    /// Whether `offer` is worth making although it saves nothing: it only changes the form, or it leaves behind an
    /// instruction that every other user can let go of too.
    fn is_progress(&mut self, offer: &Replacement) -> bool {
        let mut can_die = |&shared: &Value| {
            let uses = self.function.uses(shared);
            let users: SmallVec<Value, MAX_USERS> = uses.iter().take(MAX_USERS).map(|slot| slot.user).collect();
            users.len() == uses.len()
                && users.into_iter().all(|user| offer.dying.contains(&user) || self.can_let_go(user, shared))
        };
        offer.left.is_empty() || offer.is_cheaper && offer.left.iter().any(&mut can_die)
    }

    /// Whether a rule would, at no loss, remove `user` and do without `shared`.
    fn can_let_go(&mut self, user: Value, shared: Value) -> bool {
        let function = &*self.function;
        let only_user = |&value: &Value| if let [only] = function.uses(value) { Some(only.user) } else { None };
        let is_reachable = |&value: &Value| function.block(value).is_some_and(|it| self.facts.cfg.is_reachable(it));
        successors(Some(user), only_user).take(LOOKAHEAD).take_while(is_reachable).any(|root| {
            let mut can = false;
            self.matcher.each(function, &self.facts, self.rules, root, &mut |offer| {
                can |= offer.saving >= 0 && offer.dying.contains(&user) && !offer.kept.contains(&shared);
            });
            can
        })
    }

    /// Whether too many rewrites without a saving led to `value`. If rules took turns in them, names those.
    fn is_last_generation(&mut self, value: Value) -> bool {
        let maker = |value: Value| self.made_by.get(&value).map(|&index| &self.report.applied[index]);
        let line = successors(maker(value), |applied| maker(applied.root));
        let line: SmallVec<RuleId, MAX_GENERATIONS> =
            line.filter_map(|applied| Some(applied.instance()?.rule)).collect();
        if line.len() < MAX_GENERATIONS {
            return false;
        }
        // A rule that makes its pattern cheaper is walking down shared instructions, not going round.
        let goes_round =
            |&id: &RuleId| self.rules.get(id).is_some_and(|it| it.cost(it.replacement) >= it.cost(it.pattern));
        let mut cycle: Vec<RuleId> = line[..MAX_GENERATIONS / 2].to_vec();
        cycle.sort_unstable();
        cycle.dedup();
        if cycle.iter().any(goes_round) && !self.report.cycles.contains(&cycle) {
            self.report.cycles.push(cycle);
        }
        true
    }

    fn replace(&mut self, root: Value, replacement: Value, cause: Cause, saving: i32, removed: i32) {
        let (block, location) =
            (self.function.block(root).expect("a root is in a block"), self.function[root].location);
        self.report.applied.push(Applied { cause, root, replacement, block, location, saving, removed });
        if self.function.value_type(root).is_some() {
            self.facts.replacing(self.function, root, replacement);
        }
        self.edited.extend(self.function.uses(root).iter().map(|slot| slot.user).chain([replacement]));
        self.function.replace_uses(root, replacement);
        self.remove_if_dead(root);
    }

    /// Removes `value` if it is an unused operation, and then whatever only it used. Gives their number.
    fn remove_if_dead(&mut self, value: Value) -> usize {
        let function = &mut *self.function;
        if !function.uses(value).is_empty() || view::cost(function, value).is_none() {
            return 0;
        }
        let (mut pending, mut count) = (SmallVec::<Value, 8>::from([value]), 0);
        while let Some(value) = pending.pop() {
            // Debug records may still name a stack slot.
            let can_go = function[value].kind.is_removable() && !matches!(function[value].kind, Kind::Alloca { .. });
            if can_go && function.uses(value).is_empty() && function.block(value).is_some() {
                pending.extend(function.args(value));
                self.edited.extend_from_slice(function.args(value));
                function.remove(value);
                count += 1;
            }
        }
        count
    }
}
