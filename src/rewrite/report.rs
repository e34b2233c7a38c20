//! What the rewriter did, or could do.

use smallvec::SmallVec;

use crate::ir::{Block, Goal, NodeId, Origin, Rewrite, Value};
use crate::rules::{Rating, Rule, RuleId, Verdict, Widths};

/// A rule at the widths and constants with which it matched. [`RuleSet::instantiate`](super::RuleSet::instantiate)
/// spells it out.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Instance {
    /// The rule.
    pub rule: RuleId,
    /// One of its tuples of widths.
    pub widths: Widths,
    /// The count of lanes over which a rule on scalars is spread; zero where the rule stands as it is written.
    pub lanes: u16,
    /// The bits of each of its symbolic constants, but for those that differ from lane to lane.
    pub constants: SmallVec<(NodeId, u128), 2>,
}

impl Instance {
    /// The verdict that `rating` has on it. A constant that differs from lane to lane can need quite other
    /// instructions, and was not priced.
    pub fn verdict(&self, rule: &Rule, rating: &Rating, goal: Goal) -> Option<Verdict> {
        let is_uniform = || rule.nodes().filter_map(|term| term.symbol()).count() == self.constants.len();
        rating.verdict(rule, &self.widths, self.lanes, goal).filter(|_| self.lanes == 0 || is_uniform())
    }

    /// What `rule`, which it is an instance of, claims here; and the node of each of its terms.
    pub fn specialize(&self, rule: &Rule) -> (Rewrite, Vec<NodeId>) {
        let value = |term| self.constants.iter().find(|&&(id, _)| id == term).map(|&(_, bits)| bits);
        let (mut rewrite, nodes) = rule.specialize(&self.widths, value);
        if self.lanes > 0 {
            rewrite.fragment = rewrite.fragment.with_lanes(self.lanes).unwrap_or(rewrite.fragment);
        }
        (rewrite, nodes)
    }
}

/// A place where a rule's pattern and conditions hold.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Match {
    /// The instruction that the rule would replace.
    pub root: Value,
    /// The rule.
    pub instance: Instance,
    /// The cost of what would die, less that of what would be added. Sharing can make it negative.
    pub saving: i32,
    /// The same as a number of instructions.
    pub removed: i32,
}

/// Why an instruction was replaced.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Cause {
    /// A rule matched.
    Rule(Instance),
    /// Its operands, or the facts about them, leave it one value, or one for each edge of a phi.
    Constant,
    /// It was a phi of one value.
    Copy,
}

/// One rewrite.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Applied {
    /// Why it was made.
    pub cause: Cause,
    /// The instruction that went. The function still holds its [`Inst`](crate::ir::Inst), without operands.
    pub root: Value,
    /// The value that took its place.
    pub replacement: Value,
    /// The block in which it stood.
    pub block: Block,
    /// The instruction whose debug location it had.
    pub location: Option<Origin>,
    /// The cost of what died, less that of what was added.
    pub saving: i32,
    /// The same as a number of instructions.
    pub removed: i32,
}

impl Applied {
    /// The rule, if a rule was the cause.
    pub fn instance(&self) -> Option<&Instance> {
        match &self.cause {
            Cause::Rule(instance) => Some(instance),
            Cause::Constant | Cause::Copy => None,
        }
    }
}

/// Why rewriting ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Stop {
    /// No rule applies any more.
    #[default]
    Fixpoint,
    /// [`Options::limit`](super::Options::limit) was reached.
    Limit,
    /// Each pass over the function kept enabling another. The function is sound, and a new run can go on.
    Passes,
}

/// What one run on one function did.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Report {
    /// The rewrites, in order.
    pub applied: Vec<Applied>,
    /// How many operations had no use to begin with, and went.
    pub dead: usize,
    /// Each set of rules that undid each other's work, and was then kept from making rewrites that save nothing.
    pub cycles: Vec<Vec<RuleId>>,
    /// Why it ended.
    pub stop: Stop,
}

impl Report {
    /// Whether the function differs from what it was.
    pub fn changed(&self) -> bool {
        self.dead > 0 || !self.applied.is_empty()
    }
}
