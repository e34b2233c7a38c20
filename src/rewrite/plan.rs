//! What the matcher needs to know of a rule, worked out once.

use smallvec::SmallVec;

use crate::ir::{NodeId, Op, Width};
use crate::rules::{Dependence, Rule, Widths};

/// One instruction of a pattern. An earlier step has bound it, unless it is the root.
pub(super) struct Step {
    pub term: NodeId,
    /// For each operand, whether this is where the pattern first meets it.
    pub binds: [bool; 3],
    pub extra: Extra,
    /// Whether the proof picked its result, among those that it may give, to suit the replacement.
    pub is_picked: bool,
}

/// What to do if the instruction has flags, a range or poison lanes in a constant that the pattern lacks, and so
/// is poison more often than the proof took it to be.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Extra {
    /// Its poison reaches nothing that the rule uses, or it makes the root poison too.
    Harmless,
    /// The replacement or a `freeze` uses it, so the flags must go.
    Drop,
    /// The conditions read its facts, which may rest on the flags.
    Refuse,
}

pub(super) struct Plan {
    /// The pattern's instructions, users first.
    pub steps: Vec<Step>,
    /// The terms that a match binds to values. A phi's selector is not one.
    pub bound: Vec<NodeId>,
    pub is_bound: Vec<bool>,
    /// Whether each term is made of constants alone.
    pub is_constant: Vec<bool>,
    /// The conditions, those on constants first.
    pub conditions: SmallVec<NodeId, 4>,
    /// The tuples at which the rule may be applied.
    pub widths: Vec<Widths>,
    /// One bit for each width that the root's last operand has in some tuple.
    operand_widths: u128,
    /// If the rule holds at every count of lanes: for each term, whether it is a scalar all the same.
    scalars: Option<Vec<bool>>,
    /// Whether the replacement is cheaper than the pattern when nothing is shared.
    pub is_cheaper: bool,
}

impl Plan {
    pub fn new(rule: &Rule, allowed: impl Fn(&[Width]) -> bool) -> Plan {
        let is_constant: Vec<bool> = rule.dependence().iter().map(|&on| on < Dependence::Values).collect();
        let mut instructions: Vec<(NodeId, Op)> = rule.instructions(rule.pattern).collect();
        instructions.reverse();

        let (mut is_bound, mut poisons_root) = (vec![false; rule.terms.len()], vec![false; rule.terms.len()]);
        (is_bound[rule.pattern.index()], poisons_root[rule.pattern.index()]) = (true, true);
        // Where the source is only poison, a division in the replacement could still be undefined.
        let divides = rule.instructions(rule.replacement).any(|(id, op)| {
            op.can_trap() && !(matches!(op, Op::UDiv | Op::URem) && is_constant[rule[id].args()[1].index()])
        });
        // A poison lane excuses only its own lane of the replacement, and a shuffle could take it to another.
        let is_scalar = rule.is_scalar();
        // A `freeze` may stay for other users, who must see the value that the proof took it to have.
        let freezes = instructions.iter().filter(|(_, op)| *op == Op::Freeze).map(|&(id, _)| id);
        let reused = rule.reachable(freezes.chain([rule.replacement]));
        let tested = rule.reachable(rule.conditions.iter().copied());
        let (mut steps, mut bound) = (Vec::with_capacity(instructions.len()), vec![rule.pattern]);
        for &(id, op) in &instructions {
            let (at, mut binds) = (id.index(), [false; 3]);
            for (slot, &arg) in rule[id].args().iter().enumerate() {
                binds[slot] = !std::mem::replace(&mut is_bound[arg.index()], true);
                bound.extend((binds[slot] && (op, slot) != (Op::Phi, 0)).then_some(arg));
                poisons_root[arg.index()] |= poisons_root[at] && op.passes_poison(slot);
            }
            let extra = match (tested[at], reused[at]) {
                _ if poisons_root[at] && !divides && is_scalar => Extra::Harmless,
                (true, _) => Extra::Refuse,
                (false, true) => Extra::Drop,
                (false, false) => Extra::Harmless,
            };
            let is_picked = op.chooses(rule[id].flags()) && id != rule.pattern && !reused[at] && !tested[at];
            steps.push(Step { term: id, binds, extra, is_picked });
        }

        let mut conditions = SmallVec::from(rule.conditions.as_slice());
        conditions.sort_by_key(|id: &NodeId| !is_constant[id.index()]);
        let widths: Vec<Widths> = rule.widths.iter().filter(|widths| allowed(widths)).cloned().collect();
        let last = rule[rule.pattern].args().last().map_or(rule.pattern, |&last| last);
        Plan {
            steps,
            bound,
            is_bound,
            is_constant,
            conditions,
            operand_widths: widths.iter().fold(0, |all, widths| all | 1 << (rule[last].class().width(widths) - 1)),
            widths,
            scalars: is_scalar.then(|| rule.scalar_operands()).flatten(),
            is_cheaper: rule.cost(rule.replacement) < rule.cost(rule.pattern),
        }
    }

    /// The count of lanes at which the rule works lane by lane if its root has `lanes`. It is zero for a rule that
    /// holds only as it is written.
    pub fn spread(&self, lanes: u16) -> u16 {
        if self.scalars.is_some() { lanes } else { 0 }
    }

    /// The lanes of `term` where the rule is spread over `spread` lanes.
    #[inline]
    pub fn lanes(&self, rule: &Rule, term: NodeId, spread: u16) -> u16 {
        let is_spread = spread > 0 && self.scalars.as_ref().is_some_and(|scalars| !scalars[term.index()]);
        if is_spread { spread } else { rule[term].ty.lanes }
    }

    /// Whether the rule holds at some tuple at which the root's last operand has `width`.
    pub fn admits(&self, width: Width) -> bool {
        self.operand_widths >> (width - 1) & 1 == 1
    }
}
