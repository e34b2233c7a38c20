//! What LLVM's back end makes of rules, as plain data. [`crate::price`] works it out, and the database keeps it.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Rule, RuleId, Widths};
use crate::ir::{Goal, Target, Width};

/// One more instruction is worth it only if it saves this many cycles, as where it helps to replace a division. A
/// processor that issues four instructions a cycle hides shorter delays behind other work.
const CYCLES_WORTH_AN_INSTRUCTION: i64 = 4;

/// A rule that works lane by lane is priced as it stands, and then with its widest type filling each of these vectors.
const VECTOR_BITS: [u16; 2] = [128, 256];

impl Rule {
    /// Each tuple of widths at which it is priced, with the count of lanes over which it is spread there. First come
    /// all its tuples as they stand, with zero; then all of them again for each size of vector, with `None` where
    /// there is no such vector.
    pub fn priced_types(&self) -> impl Iterator<Item = (&Widths, Option<u16>)> {
        let is_lanewise = self.is_scalar() && self.scalar_operands().is_some();
        let spread = VECTOR_BITS.into_iter().filter(move |_| is_lanewise).flat_map(|bits| {
            self.widths.iter().map(move |widths| {
                let widest = widths.iter().copied().max().filter(|widest| [8, 16, 32, 64].contains(widest));
                (widths, widest.map(|widest| bits / u16::from(widest)))
            })
        });
        self.widths.iter().map(|widths| (widths, Some(0))).chain(spread)
    }
}

/// What a function's machine code costs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[repr(C)]
pub struct Price {
    /// Its instructions, moves and the return included.
    pub instructions: u32,
    /// Their micro-operations, by the processor's scheduling model.
    pub micro_ops: u32,
    /// The cycles of the longest chain of dependent instructions, by the same model.
    pub latency: u32,
    /// The bytes of the instructions, with each jump in its shortest form.
    pub bytes: u32,
}

impl Price {
    /// The one number to make smaller: instructions, micro-operations and cycles together, or bytes.
    pub fn total(self, goal: Goal) -> i64 {
        match goal {
            Goal::Speed => i64::from(self.instructions) + i64::from(self.micro_ops) + i64::from(self.latency),
            Goal::Size => self.bytes.into(),
        }
    }
}

impl fmt::Display for Price {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Price { instructions, micro_ops, latency, bytes } = self;
        write!(f, "{instructions} instructions, {micro_ops} micro-ops, {latency} cycles, {bytes} bytes")
    }
}

/// The price of some code, and that of the code that would replace it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Change {
    /// The price of the pattern.
    pub before: Price,
    /// The price of the replacement.
    pub after: Price,
}

impl Change {
    /// The fall in [`Price::total`].
    pub fn saving(self, goal: Goal) -> i64 {
        self.before.total(goal) - self.after.total(goal)
    }

    /// Whether the change is for the better.
    pub fn verdict(self, goal: Goal) -> Verdict {
        let added = i64::from(self.after.instructions) - i64::from(self.before.instructions);
        let sooner = i64::from(self.before.latency) - i64::from(self.after.latency);
        match self.saving(goal).cmp(&0) {
            _ if goal == Goal::Speed && added > 0 && sooner < added * CYCLES_WORTH_AN_INSTRUCTION => Verdict::Worse,
            Ordering::Less => Verdict::Worse,
            Ordering::Equal => Verdict::Same,
            Ordering::Greater => Verdict::Better,
        }
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Change { before: a, after: b } = self;
        write!(
            f,
            "instructions {} to {}, micro-ops {} to {}, ",
            a.instructions, b.instructions, a.micro_ops, b.micro_ops
        )?;
        write!(f, "latency {} to {}, bytes {} to {}", a.latency, b.latency, a.bytes, b.bytes)
    }
}

/// What a rewrite does to the machine code. Of the verdicts in several contexts, the greatest is that of them all.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// It changes the price in no context.
    Same,
    /// It is better in some context, and worse in none.
    Better,
    /// It is worse in some context.
    Worse,
}

impl Verdict {
    /// Its name in the database and in JSON.
    pub const fn name(self) -> &'static str {
        match self {
            Verdict::Same => "same",
            Verdict::Better => "better",
            Verdict::Worse => "worse",
        }
    }
}

/// The verdicts on one rewrite, for each goal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[expect(missing_docs, reason = "each is named for its goal")]
pub struct ByGoal {
    pub speed: Verdict,
    pub size: Verdict,
}

impl ByGoal {
    /// The verdict for `goal`.
    pub const fn get(self, goal: Goal) -> Verdict {
        match goal {
            Goal::Speed => self.speed,
            Goal::Size => self.size,
        }
    }
}

/// The verdicts for `goal` as they are stored: the first letter of each one's name, or `?` where there is none.
pub(super) fn to_letters(verdicts: impl Iterator<Item = Option<ByGoal>>, goal: Goal) -> String {
    verdicts.map(|verdicts| verdicts.map_or("?", |verdicts| &verdicts.get(goal).name()[..1])).collect()
}

/// Reads what [`to_letters`] gave for the two goals.
pub(super) fn from_letters(speed: &[u8], size: &[u8]) -> Vec<Option<ByGoal>> {
    let verdict = |&letter: &u8| {
        [Verdict::Same, Verdict::Better, Verdict::Worse].into_iter().find(|it| it.name().as_bytes()[0] == letter)
    };
    speed.iter().zip(size).map(|(speed, size)| Some(ByGoal { speed: verdict(speed)?, size: verdict(size)? })).collect()
}

/// A rewrite, priced in every context.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Appraisal {
    /// The verdicts over all contexts.
    #[serde(flatten)]
    pub verdicts: ByGoal,
    /// The figures of the first context that has the verdict for speed.
    #[serde(flatten)]
    pub change: Change,
}

/// What LLVM's `-O2` and its back end together make of a rewrite.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    /// The replacement gives better machine code than LLVM makes of the pattern.
    Missed,
    /// The optimizer turns the pattern into the replacement, or into something cheaper.
    Done,
    /// The optimizer turns the replacement back, or into something dearer.
    Undone,
    /// The optimizer does neither, and both sides end as the same instructions.
    SameCode,
    /// The optimizer does neither, and the replacement's instructions are not clearly better.
    NoGain,
}

impl Standing {
    /// Its name in the database and in JSON.
    pub const fn name(self) -> &'static str {
        match self {
            Standing::Missed => "missed",
            Standing::Done => "done",
            Standing::Undone => "undone",
            Standing::SameCode => "same_code",
            Standing::NoGain => "no_gain",
        }
    }

    /// What to say of LLVM.
    pub const fn in_words(self) -> &'static str {
        match self {
            Standing::Missed => "misses it",
            Standing::Done => "does it",
            Standing::Undone => "undoes it",
            Standing::SameCode => "emits the same code",
            Standing::NoGain => "would not gain",
        }
    }
}

/// One instance of a rule, held against what LLVM does today.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Summary {
    /// The target.
    pub target: Target,
    /// The verdict for speed on the instance, with no optimizer before the back end.
    pub verdict: Verdict,
    /// What LLVM does about it.
    pub llvm: Standing,
    /// What `-O2` and the back end make of the pattern, and what the back end makes of the replacement.
    #[serde(flatten)]
    pub change: Change,
}

impl Summary {
    /// What the rewrite really saves at one place. One that loses in some context is credited with no gain.
    pub fn saving(&self) -> i64 {
        let saving = self.change.saving(Goal::Speed);
        let gains = self.verdict == Verdict::Better && self.change.verdict(Goal::Speed) == Verdict::Better;
        if gains { saving } else { saving.min(0) }
    }
}

/// All that the back end says of one rule on one target.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pricing {
    /// The instance that stands for the rule in lists.
    pub summary: Summary,
    /// One for each of [`Rule::priced_types`], unless no constants were found that meet its conditions there.
    pub types: Vec<Option<Appraisal>>,
    /// A hash of what was priced. When that would differ, the rule is priced again.
    pub basis: i64,
}

impl Pricing {
    /// The basis of prices that outlived the instances from which they were made. They hold until others are seen.
    pub const UNKNOWN_BASIS: i64 = 0;
}

/// How the real functions in which a rule fired changed, when they were compiled with it and without it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Evidence {
    /// The functions that got better.
    pub better: u32,
    /// Those that stayed as good.
    pub same: u32,
    /// Those that got worse.
    pub worse: u32,
    /// The machine instructions that went from all of them together. It is negative if they grew.
    pub saved: i64,
}

/// What is known of applying one rule on one target.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rating {
    /// The verdicts at each of [`Rule::priced_types`], in their order, where there are any.
    pub types: Vec<Option<ByGoal>>,
    /// How real functions changed, if that was measured.
    pub evidence: Option<Evidence>,
}

impl Rating {
    /// The verdict on `rule`, which this rates, at `widths` and spread over `lanes`.
    pub fn verdict(&self, rule: &Rule, widths: &[Width], lanes: u16, goal: Goal) -> Option<Verdict> {
        let position = match lanes {
            0 => rule.widths.iter().position(|tuple| **tuple == *widths),
            _ => rule.priced_types().position(|(tuple, spread)| **tuple == *widths && spread == Some(lanes)),
        };
        self.at(position?).map(|verdicts| verdicts.get(goal))
    }

    fn at(&self, tuple: usize) -> Option<ByGoal> {
        self.types.get(tuple).copied().flatten()
    }
}

/// The ratings of a set of rules. They are loaded with the rules, so that applying calls no code generator.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Verdicts(pub BTreeMap<Target, BTreeMap<RuleId, Rating>>);

impl Verdicts {
    /// The rating of `rule` on `target`, or else on the standard target that stands for it.
    pub fn rating(&self, rule: RuleId, target: &Target) -> Option<&Rating> {
        let on = |target: &Target| self.0.get(target)?.get(&rule);
        on(target).or_else(|| on(&target.standard()?))
    }

    /// Follows rule `id` from the tuples `old` to the tuples `new`.
    pub(super) fn widen(&mut self, id: RuleId, old: &[Widths], new: &[Widths]) {
        for rating in self.0.values_mut().filter_map(|ratings| ratings.get_mut(&id)) {
            let moved = |types: &[_], tuple| types.get(old.iter().position(|it| it == tuple)?).copied().flatten();
            let by_size = rating.types.chunks(old.len());
            rating.types = by_size.flat_map(|types| new.iter().map(move |tuple| moved(types, tuple))).collect();
        }
    }

    /// Adds `other`, which wins wherever both have something to say.
    pub(super) fn overlay(&mut self, other: Verdicts) {
        for (target, ratings) in other.0 {
            let own = self.0.entry(target).or_default();
            for (id, new) in ratings {
                let old = own.entry(id).or_default();
                let tuples = 0..old.types.len().max(new.types.len());
                old.types = tuples.map(|tuple| new.at(tuple).or(old.at(tuple))).collect();
                old.evidence = new.evidence.or(old.evidence);
            }
        }
    }
}
