//! What Cranelift's e-graph asks of a rule besides being true. Its `src/opts/README.md` has four points:
//!
//! 1. The right side is no worse than the left: [`is_wanted`].
//! 2. A rule that drops the use of a value subsumes: [`drops_value`].
//! 3. No rule merely commutes or reassociates ([`is_wanted`]); a pattern is written out in each order of its operands
//!    instead: [`operand_orders`].
//! 4. No value is matched twice, since each match may see another node of its class. The printer writes a shared term
//!    out once, and afterwards only its name.

use rustc_hash::FxHashSet;

use super::clif;
use crate::ir::{NodeId, Op};
use crate::rules::{Dependence, Template, Term};

/// Each operation that commutes doubles the patterns, so only so many do: those nearest the root.
const MAX_COMMUTED: usize = 3;

/// Whether the replacement is cheaper by Cranelift's measure, or costs the same and is more than a rearrangement.
pub(super) fn is_wanted(rule: &Template) -> bool {
    let operations = |root| {
        let mut names: Vec<&str> = rule.instructions(root).map(|(_, op)| op.name()).collect();
        names.sort_unstable();
        names
    };
    let costs = costs(rule);
    let (before, after) = (costs[rule.pattern.index()], costs[rule.replacement.index()]);
    after < before || after == before && (drops_value(rule) || operations(rule.pattern) != operations(rule.replacement))
}

/// The cost of each term as `src/egraph/cost.rs` has it: that of a tree, in which a shared term counts at each use.
fn costs(rule: &Template) -> Vec<u32> {
    let (dependence, mut costs) = (rule.dependence(), Vec::<u32>::new());
    for (id, term) in rule.iter() {
        let own = match term.op() {
            _ if dependence[id.index()] < Dependence::Values => {
                costs.push(1);
                continue;
            }
            None => 0,
            Some(Op::SExt) if clif::instruction(rule, id) == Some("bmask") => 4,
            Some(Op::ZExt | Op::SExt | Op::Trunc) => 1,
            Some(Op::Add | Op::Sub | Op::And | Op::Or | Op::Xor | Op::Shl | Op::LShr | Op::AShr) => 3,
            Some(Op::Mul) => 10,
            Some(op) if op.can_trap() => 14,
            Some(_) => 4,
        };
        costs.push(clif::operands(rule, id).iter().map(|arg| costs[arg.index()]).fold(own, u32::saturating_add));
    }
    costs
}

/// Whether the pattern has a variable that the replacement lacks. The result may then be used where that variable
/// is not defined, so the matched node must not stay in its class.
pub(super) fn drops_value(rule: &Template) -> bool {
    let (before, after) = (rule.reachable([rule.pattern]), rule.reachable([rule.replacement]));
    let dependence = rule.dependence();
    let is_variable = |id: NodeId| rule[id].op().is_none() && dependence[id.index()] == Dependence::Values;
    rule.iter().any(|(id, _)| is_variable(id) && before[id.index()] && !after[id.index()])
}

/// `rule` with the operands of its pattern in each order that matches other code. Cranelift itself moves constants
/// to the right.
pub(super) fn operand_orders(rule: &Template) -> Vec<Template> {
    let dependence = rule.dependence();
    let swapped = |(id, op): (NodeId, Op)| match *rule[id].args() {
        [a, b] if [a, b].iter().all(|arg| dependence[arg.index()] == Dependence::Values) => {
            Some((id, Term::new(op.swapped()?, rule[id].flags(), &[b, a], rule[id].ty)))
        }
        _ => None,
    };
    let swaps: Vec<_> = rule.instructions(rule.pattern).filter_map(swapped).collect();
    let mut orders = vec![rule.clone()];
    for (id, term) in swaps.into_iter().rev().take(MAX_COMMUTED) {
        for mut order in orders.clone() {
            *order.terms.nodes_mut().nth(id.index()).expect("the term is the rule's") = term;
            orders.push(order);
        }
    }
    let mut seen = FxHashSet::default();
    orders.retain(|order| seen.insert(outline(order, order.pattern, &dependence, &mut Vec::new())));
    orders
}

/// A text that two patterns share if they differ only in the names of their variables.
fn outline(rule: &Template, id: NodeId, dependence: &[Dependence], met: &mut Vec<NodeId>) -> String {
    if dependence[id.index()] < Dependence::Values {
        return format!("{id:?}");
    }
    if let Some(number) = met.iter().position(|&other| other == id) {
        return number.to_string();
    }
    met.push(id);
    let args: Vec<String> = rule[id].args().iter().map(|&arg| outline(rule, arg, dependence, met)).collect();
    format!("({:?} {:?} {})", rule[id].op(), rule[id].ty, args.join(" "))
}
