//! A rule is a template that is well formed and in canonical form.

use std::fmt;
use std::ops::Deref;
use std::str::FromStr;

use xxhash_rust::xxh3::xxh3_64;

use super::{Dependence, Template, TermKind, canonical, print};
use crate::ir::{NodeId, Op, Rewrite, bits};

/// Bounds the recursion over terms, and the quadratic steps.
pub(super) const MAX_TERMS: usize = 1000;

/// A rewrite with symbolic constants, conditions and a list of widths. It is well formed, but not thereby true.
///
/// Equal terms are one term, literals aside. Each class is as small as the operations' typing allows.
/// Each symbolic constant is, somewhere in the pattern, a direct operand of an instruction.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Rule(pub(super) Template);

/// Why a template is no rule.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{defect}")]
pub struct Malformed {
    /// The template's term that is at fault.
    pub term: NodeId,
    /// What is wrong with it.
    pub defect: Defect,
}

/// What can be wrong with a template.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it")]
pub enum Defect {
    #[error("the rule has more than {MAX_TERMS} terms")]
    TooLarge,
    #[error("the rule is well typed at no width")]
    NoWidths,
    #[error("widths run from i1 to i{}", bits::MAX_WIDTH)]
    BadWidth,
    #[error("this is ill typed at {0}")]
    IllTyped(String),
    #[error("`{0}` cannot carry this flag")]
    BadFlag(Op),
    #[error("the pattern must be an operation on a variable")]
    NoInstruction,
    #[error("the pattern does not bind this")]
    Unbound,
    #[error("a value under a `phi` is not available here")]
    UnderPhi,
    #[error("the first operand of `phi` must be a variable that stands nowhere else")]
    BadSelector,
    #[error("`{0}` may stand here only if it is part of the pattern")]
    NotMatched(Op),
    #[error("the replacement contains the pattern")]
    Circular,
    #[error("`noundef` takes a variable")]
    NotVariable,
    #[error("`demanded` takes a mask made of constants")]
    NotConstant,
}

impl Defect {
    fn unless(self, term: Option<NodeId>) -> Result<(), Malformed> {
        term.map_or(Ok(()), |term| Err(Malformed { term, defect: self }))
    }
}

impl Rule {
    /// Checks `template` and puts it in canonical form.
    pub fn new(template: &Template) -> Result<Rule, Malformed> {
        let used = template.reachable(template.roots());
        check_types(template, &used)?;
        let (merged, new_ids) = canonical::merge(template, &used);
        check_scopes(&merged).map_err(|Malformed { term, defect }| {
            let original = new_ids.iter().position(|&id| id == Some(term)).unwrap_or_default();
            Malformed { term: NodeId(original as u32), defect }
        })?;
        Ok(Rule(canonical::order(&merged)))
    }

    /// The rule that states `rewrite`, with its constants and widths as they are. See [`Template::from_rewrite`].
    pub fn from_rewrite(rewrite: &Rewrite) -> Result<Rule, Malformed> {
        if rewrite.fragment.graph.len() > MAX_TERMS {
            return Err(Malformed { term: NodeId(0), defect: Defect::TooLarge });
        }
        Rule::new(&Template::from_rewrite(rewrite))
    }

    /// A copy of its parts, to edit.
    pub fn template(&self) -> Template {
        self.0.clone()
    }

    /// Its name in the database: a hash of its text up to the `for` clause, so more widths leave it unchanged.
    /// Which of its values are floats, and how many lanes they have, does count.
    pub fn id(&self) -> RuleId {
        RuleId::of(&print::Text::new(self).identity())
    }

    /// The rule without what it needs to know of values, unless it needs nothing. Its terms keep their ids.
    pub(crate) fn without_facts(&self) -> Option<Rule> {
        let dependence = self.dependence();
        let is_fact = |id: &NodeId| dependence[id.index()] == Dependence::Values;
        let conditions = self.conditions.iter().copied().filter(|id| !is_fact(id)).collect();
        (self.conditions.iter().any(is_fact) || !self.noundef.is_empty() || self.demanded.is_some())
            .then(|| Rule(Template { conditions, noundef: Vec::new(), demanded: None, ..self.template() }))
    }

    /// This rule at its own widths and, if it differs in nothing else, at those of `other`.
    pub fn with_widths_of(&self, other: &Rule) -> Rule {
        let (mut spelled, mut other) =
            (print::Text::new(self).into_template(), print::Text::new(other).into_template());
        let more = std::mem::replace(&mut other.widths, spelled.widths.clone());
        if spelled != other {
            return self.clone();
        }
        spelled.widths.extend(more);
        Rule::new(&spelled).ok().filter(|united| united.id() == self.id()).unwrap_or_else(|| self.clone())
    }
}

impl Deref for Rule {
    type Target = Template;

    fn deref(&self) -> &Template {
        &self.0
    }
}

fn check_types(template: &Template, used: &[bool]) -> Result<(), Malformed> {
    let whole = |wrong: bool| wrong.then_some(template.pattern);
    Defect::TooLarge.unless(whole(used.iter().filter(|&&used| used).count() > MAX_TERMS))?;
    Defect::NoWidths.unless(whole(template.widths.is_empty()))?;
    for widths in &template.widths {
        Defect::BadWidth.unless(whole(widths.iter().any(|width| !(1..=bits::MAX_WIDTH).contains(width))))?;
        for (id, term) in template.iter().filter(|(id, _)| used[id.index()]) {
            if let Some(op) = term.op().filter(|op| !op.flags_at(term.type_at(widths)).contains(term.flags())) {
                return Defect::BadFlag(op).unless(Some(id));
            }
        }
        if let Some(term) = template.ill_typed_among(used, widths) {
            return Err(Malformed { term, defect: Defect::IllTyped(template.tuple(widths)) });
        }
    }
    Ok(())
}

/// Checks that whatever is used outside the pattern has a value once the pattern has matched.
fn check_scopes(rule: &Template) -> Result<(), Malformed> {
    let dependence = rule.dependence();
    let is_value = |id: NodeId| dependence[id.index()] == Dependence::Values;
    let is_variable = |id: NodeId| matches!(rule[id].kind, TermKind::Input(_));
    let find = |wrong: &dyn Fn(NodeId) -> bool| rule.iter().map(|(id, _)| id).find(|&id| wrong(id));

    Defect::NoInstruction.unless(Some(rule.pattern).filter(|&id| rule[id].op().is_none() || !is_value(id)))?;
    Defect::NotVariable.unless(rule.noundef.iter().copied().find(|&id| !is_variable(id)))?;
    Defect::NotConstant.unless(rule.demanded.filter(|&id| is_value(id)))?;
    let bound = rule.reachable_through([rule.pattern], is_value);
    Defect::Unbound.unless(find(&|id| rule[id].is_input() && !bound[id.index()]))?;
    Defect::Circular.unless(rule.reachable([rule.replacement])[rule.pattern.index()].then_some(rule.pattern))?;

    let guards = rule.reachable(rule.conditions.iter().copied());
    for (id, term) in rule.iter().filter(|(id, _)| !bound[id.index()]) {
        if let Some(op) = term.op().filter(|&op| op == Op::Phi || op == Op::Freeze && guards[id.index()]) {
            return Defect::NotMatched(op).unless(Some(id));
        }
    }
    let selectors = || rule.nodes().filter(|term| term.op() == Some(Op::Phi)).map(|phi| phi.args()[0]);
    if selectors().next().is_none() {
        return Ok(());
    }
    let operands = || rule.nodes().flat_map(|term| &term.args()[usize::from(term.op() == Some(Op::Phi))..]);
    Defect::BadSelector.unless(selectors().find(|&id| !is_variable(id) || operands().any(|&arg| arg == id)))?;
    let available = rule.available();
    let outside = rule.reachable_through(rule.roots().skip(1), |id| !available[id.index()]);
    Defect::UnderPhi
        .unless(find(&|id| is_value(id) && outside[id.index()] && bound[id.index()] && !available[id.index()]))
}

/// A rule's stable name, written as twelve hexadecimal digits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Default)]
pub struct RuleId(pub u64);

impl RuleId {
    /// The id of the rule whose canonical text, widths aside, is `body`.
    pub fn of(body: &str) -> RuleId {
        RuleId(xxh3_64(body.as_bytes()) >> 16)
    }
}

impl fmt::Display for RuleId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:012x}", self.0)
    }
}

impl serde::Serialize for RuleId {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> serde::Deserialize<'de> for RuleId {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<RuleId, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}

impl FromStr for RuleId {
    type Err = std::num::ParseIntError;

    fn from_str(text: &str) -> Result<RuleId, Self::Err> {
        u64::from_str_radix(text, 16).map(RuleId)
    }
}
