//! Proving a rule: for all values of its constants, at each of its widths.

use std::fmt;

use super::{Counterexample, EASY_WIDTH, InputValue, Prover, Verdict, refute, solver_name};
use crate::ir::{Flags, Graph, NodeId, Op, Rewrite, Width, bits};
use crate::rules::{Literal, Proof, Template, Term, Widths};

/// Up to this width, a solver copes with shifts by two unknown constants.
const EASY_SHIFT_WIDTH: Width = 16;
/// The work that a rule gets as a whole before it is split into cases.
const GLANCE: u32 = 200_000;

/// How the proof of a rule ended. All but the first name the widths at which it stopped.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RuleVerdict {
    /// It holds at every tuple of widths.
    Proved(Proof),
    /// It is wrong.
    Refuted {
        /// Where.
        widths: Widths,
        /// Its inputs are those of [`Template::inputs`], symbolic constants included.
        counterexample: Counterexample,
    },
    /// No input meets its conditions and gives the pattern a value, so it would prove anything.
    Vacuous(Widths),
    /// The solver reached its limit.
    Unknown(Widths),
}

impl RuleVerdict {
    /// The verdict in words, with the names that `rule` gives its inputs.
    pub fn display(&self, rule: &Template) -> impl fmt::Display {
        fmt::from_fn(move |f| match self {
            RuleVerdict::Proved(_) => f.write_str("proved"),
            RuleVerdict::Refuted { widths, counterexample } => {
                let names = rule.input_names();
                write!(f, "refuted at {}: {}", rule.tuple(widths), counterexample.display(|index| names[index].clone()))
            }
            RuleVerdict::Vacuous(widths) => {
                write!(
                    f,
                    "vacuous at {}: no input meets the conditions and gives the pattern a value",
                    rule.tuple(widths)
                )
            }
            RuleVerdict::Unknown(widths) => {
                write!(f, "unknown at {}: the solver reached its limit", rule.tuple(widths))
            }
        })
    }
}

/// Proves `rule` at each of its tuples of widths.
pub fn prove_rule(prover: &mut Prover, rule: &Template) -> RuleVerdict {
    let mut unknown = None;
    for widths in &rule.widths {
        let verdict = match unknown {
            // Wider proofs would stall too, but tests may still refute the rule.
            Some(_) => match refute(&rule.instantiate(widths)) {
                Some(counterexample) => RuleVerdict::Refuted { widths: widths.clone(), counterexample },
                None => continue,
            },
            None => prove_at(prover, rule, widths),
        };
        match verdict {
            RuleVerdict::Proved(_) => {}
            RuleVerdict::Unknown(_) => unknown = Some(verdict),
            _ => return verdict,
        }
    }
    unknown.unwrap_or_else(|| RuleVerdict::Proved(Proof { solver: solver_name(), queries: rule.widths.len() as u32 }))
}

/// Proves `rule` at one tuple of widths, at which it must be well typed.
pub fn prove_at(prover: &mut Prover, rule: &Template, widths: &[Width]) -> RuleVerdict {
    let whole = rule.instantiate(widths);
    if let Some(counterexample) = refute(&whole) {
        return RuleVerdict::Refuted { widths: widths.into(), counterexample };
    }
    let mut cases = cases(rule, widths);
    let (limit, count) = (prover.limits.resources, cases.len() as u32);
    if count > 1 && prover.prove_within(&whole, GLANCE) == Verdict::Proved {
        cases.clear();
    }
    for case in cases {
        // Cases that each need a whole divider are no easier than the rule was, so they share its limit.
        let needs_divider = case.fixed.is_some() && divides_by_unknown(&case.claim.fragment.graph);
        match prover.prove_within(&case.claim, if needs_divider { limit / count } else { limit }) {
            Verdict::Proved => {}
            Verdict::Unknown => return RuleVerdict::Unknown(widths.into()),
            Verdict::Refuted(mut counterexample) => {
                if let Some((symbol, value)) = case.fixed {
                    let place = rule.inputs().take_while(|&input| input != symbol).count();
                    counterexample.inputs.insert(place, (InputValue::Value(value), rule[symbol].type_at(widths)));
                }
                return RuleVerdict::Refuted { widths: widths.into(), counterexample };
            }
        }
    }
    match prover.has_value(&whole.fragment) {
        Some(true) => RuleVerdict::Proved(Proof { solver: solver_name(), queries: 1 }),
        Some(false) => RuleVerdict::Vacuous(widths.into()),
        None => RuleVerdict::Unknown(widths.into()),
    }
}

fn divides_by_unknown(graph: &Graph) -> bool {
    graph.iter().any(|(_, node)| node.op().is_some_and(Op::can_trap) && graph[node.args()[1]].constant().is_none())
}

/// A part of what a rule claims.
pub struct Case {
    /// The part.
    pub claim: Rewrite,
    /// The symbolic constant that has one value in it.
    pub fixed: Option<(NodeId, u128)>,
}

/// Claims that together are the rule at `widths`. There is one, unless the rule multiplies, divides or shifts and a
/// constant seems confined to a few values. Then each value has a claim, and the first claim covers all others.
pub fn cases(rule: &Template, widths: &[Width]) -> Vec<Case> {
    let (mut rest, nodes) = rule.specialize(widths, |_| None);
    let Some((symbol, values)) = confined(rule, widths) else { return vec![Case { claim: rest, fixed: None }] };
    let graph = &mut rest.fragment.graph;
    let others = values.iter().map(|&value| graph.apply_constant(Op::Ne, nodes[symbol.index()], value));
    rest.fragment.conditions.extend(others);
    let (scaled, twin) = shifts_as_products(rule, symbol);
    let case = |value| Case { claim: with_value(&scaled, widths, twin, value), fixed: Some((symbol, value)) };
    [Case { claim: rest, fixed: None }].into_iter().chain(values.into_iter().map(case)).collect()
}

/// If `rule` multiplies, the same with each `a << symbol` as `a * (1 << symbol)`: Z3 reorders the factors of a product
/// at once, but not across a shift. Also gives the symbol's new term.
fn shifts_as_products(rule: &Template, symbol: NodeId) -> (Template, NodeId) {
    let multiplies = rule.nodes().any(|term| term.op() == Some(Op::Mul));
    let (mut new, mut ids) = (Template::default(), Vec::<NodeId>::new());
    for term in rule.nodes() {
        // The two differ in when `nsw` is broken, and agree on `nuw`.
        let is_scaling = term.op() == Some(Op::Shl) && term.args()[1] == symbol && !term.flags().contains(Flags::NSW);
        let mut term = term.map_args(|arg| ids[arg.index()]);
        if multiplies && is_scaling {
            let one = new.literal(Literal::Int(1), term.class());
            let factor = new.apply(Op::Shl, &[one, term.args()[1]]);
            term = Term::new(Op::Mul, term.flags(), &[term.args()[0], factor], term.class());
        }
        ids.push(new.push(term));
    }
    (Template { terms: new.terms, ..rule.map_roots(|id| ids[id.index()]) }, ids[symbol.index()])
}

fn with_value(rule: &Template, widths: &[Width], symbol: NodeId, value: u128) -> Rewrite {
    rule.specialize(widths, |input| (input == symbol).then_some(value)).0
}

/// The symbolic constant under a hard operation that has the fewest likely values, and those.
fn confined(rule: &Template, widths: &[Width]) -> Option<(NodeId, Vec<u128>)> {
    let used = rule.is_integer().then(|| rule.reachable(rule.roots()))?;
    let is_amount = |id: NodeId| rule.nodes().any(|user| user.op().is_some_and(Op::is_shift) && user.args()[1] == id);
    let amounts = rule.iter().filter(|&(id, term)| term.symbol().is_some() && is_amount(id)).count();
    let is_hard = |id: &NodeId| {
        let easy_width = match rule[*id].op() {
            Some(op) if op.is_nonlinear() => EASY_WIDTH,
            Some(op) if op.is_shift() && amounts > 1 => EASY_SHIFT_WIDTH,
            _ => return false,
        };
        rule[rule[*id].args()[0]].class().width(widths) > easy_width && used[id.index()]
    };
    let hard = rule.iter().map(|(id, _)| id).filter(is_hard);
    let under = rule.reachable(hard.flat_map(|id| rule[id].args()).copied());
    let symbols = rule.iter().filter(|(id, term)| under[id.index()] && term.symbol().is_some());
    let likely = symbols.filter_map(|(symbol, term)| {
        let width = term.class().width(widths);
        let shapes =
            (0..width).flat_map(|bit| [1 << bit, (1 << bit) - 1, u128::MAX << bit]).filter(|_| !is_amount(symbol));
        let mut values: Vec<u128> = shapes.chain(0..=width.into()).map(|value| value & bits::mask(width)).collect();
        values.sort_unstable();
        values.dedup();
        values.retain(|&value| {
            let fragment = with_value(rule, widths, symbol, value).fragment;
            fragment.conditions.iter().all(|&id| fragment.graph[id].constant() != Some(0))
        });
        (values.len() <= 2 * usize::from(width)).then_some((symbol, values))
    });
    likely.min_by_key(|(_, values)| values.len())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rules::Rule;

    fn verdict(text: &str) -> String {
        let rule: Rule = text.parse().unwrap();
        prove_rule(&mut Prover::default(), &rule).display(&rule).to_string()
    }

    #[test]
    fn true_rules_are_proved() {
        for text in [
            "(x & C1) & C2 => x & (C1 & C2)",
            "select(x, y, false) => x & freeze(y)",
            "x | C => x if demanded(~C)",
            "sdiv(x, C) => lshr(x, log2(C)) if pow2(C) && nonneg(x) for i8, i64",
            "urem(x, C) => x & (C - 1) if pow2(C) for i32",
            "x * C => x << log2(C) if pow2(C) for i32",
            "(x * C1) << C2 => x * (C1 << C2) for i16",
        ] {
            assert_eq!(verdict(text), "proved", "{text}");
        }
    }

    #[test]
    fn each_width_and_each_case_counts() {
        for (text, expected) in [
            ("select(x, y, false) => x & y", "refuted at i1: the replacement is poison"),
            ("x << 1 => x + x for i8", "refuted at i8"),
            ("(x + 256) - x => 0 for i8, i16", "refuted at i16"),
            // Wrong at one input of one case, and then only outside the cases.
            (
                "x * C => select(x << 12 == 0x12345000, 0, x << log2(C)) if pow2(C) && C == 4096 && noundef(x) for i32",
                "C = i32 4096",
            ),
            ("x * C => x << log2(C) if (pow2(C) || C * 77 == 0x3ce5) for i16", "refuted at i16"),
            (
                "(x * C1) << C2 => x * (C1 << C2) ^ zext(x * C1 == 0x1234 && C2 == 3) if noundef(x) for (i16)",
                "C2 = i16 3",
            ),
            ("x + C => 7 if C <u 0", "vacuous at i8"),
            ("x << 8 => 7 for i8", "vacuous at i8"),
        ] {
            assert!(verdict(text).contains(expected), "{text}: {}", verdict(text));
        }
    }
}
