//! Deciding a query in which the source has choices: the picks of an `undef` input, the values of `freeze`s, and the
//! NaNs and zeros of float operations.
//!
//! A strategy gives each choice a term over the arbitrary values. If no input defeats all of a few strategies, the
//! rewrite is proved without a quantifier. An input that does either suggests another strategy or is a counterexample.

use z3::Model;
use z3::ast::{Ast, BV, Bool, forall_const};

use super::arithmetic::Arithmetic;
use super::query::{Choice, InputTerms, Query};
use super::{Answer, Counterexample, InputValue, Solver, Verdict};
use crate::semantics::{Domain, Outcome, Smt, Val};

/// After this many strategies the solver gets the quantifier.
const MAX_STRATEGIES: usize = 40;
/// With floats, each costs far more and the quantifier is hopeless, so this many are the end.
const MAX_FLOAT_STRATEGIES: usize = 24;

/// A term for each of a query's choices.
type Strategy = Vec<BV>;

pub(super) fn decide(query: &Query, solver: &mut Solver) -> Verdict {
    let first = |choice: &Choice| {
        choice.options.first().map_or_else(|| BV::from_u64(0, choice.variable.get_size()), |first| first.term.clone())
    };
    let mut strategies = vec![query.choices.iter().map(first).collect()];
    let verdict = refine(query, &[], &mut strategies, solver);
    let replacement_varies =
        query.inputs.iter().flat_map(|(_, lanes)| lanes).flat_map(|lane| &lane.picks).any(|pick| pick.varies);
    if verdict != Verdict::Proved || !replacement_varies || query.choices.iter().all(|choice| !choice.frozen) {
        return verdict;
    }

    // That proof let each `freeze` foresee what the replacement's uses would pick. One that holds fixes them first.
    for strategy in strategies {
        let frozen = || query.choices.iter().zip(&strategy).filter(|(choice, _)| choice.frozen);
        if frozen().any(|(choice, term)| choice.options.iter().any(|option| option.varies && option.term == *term)) {
            continue;
        }
        let fixed: Vec<(&BV, &BV)> = frozen().map(|(choice, term)| (&choice.variable, term)).collect();
        if refine(query, &fixed, &mut vec![strategy.clone()], solver) == Verdict::Proved {
            return Verdict::Proved;
        }
    }
    Verdict::Unknown
}

/// The query's violation for all choices, as one formula.
pub(super) fn quantified(query: &Query) -> Bool {
    for_all_choices(query, &query.violation)
}

fn for_all_choices(query: &Query, violation: &Bool) -> Bool {
    if query.choices.is_empty() {
        return violation.clone();
    }
    let variables: Vec<&dyn Ast> = query.choices.iter().map(|choice| &choice.variable as &dyn Ast).collect();
    forall_const(&variables, &[], &among_options(query, |choice| choice.closed).implies(violation))
}

/// Adds to `strategies` until the query is decided. The choices in `fixed` are the same in all of them.
fn refine(query: &Query, fixed: &[(&BV, &BV)], strategies: &mut Vec<Strategy>, solver: &mut Solver) -> Verdict {
    let (violation, mut arithmetic) = (&query.violation.substitute(fixed), Arithmetic::default());
    let mut defeated = play(query, &strategies[0], violation);
    while strategies.len() < MAX_STRATEGIES {
        // Terms are hidden only once the choices in them are made, so no choice can foresee a product.
        let latest = &strategies[strategies.len() - 1];
        arithmetic.add_all(&query.arithmetic, |term| play(query, latest, &term.substitute(fixed)));
        let model = match solver.check_unlikely(&defeated, &arithmetic) {
            Answer::Unsat => return Verdict::Proved,
            Answer::Unknown => return Verdict::Unknown,
            Answer::Sat(model) => model,
        };
        let reply = if query.choices.is_empty() { Answer::Unsat } else { reply(query, violation, &model, solver) };
        let strategy = match reply {
            Answer::Unsat => return Verdict::Refuted(counterexample(query, &strategies[0], &model)),
            Answer::Unknown => return Verdict::Unknown,
            Answer::Sat(reply) => query.choices.iter().map(|choice| imitate(choice, &reply)).collect(),
        };
        if solver.has_floats && strategies.len() == MAX_FLOAT_STRATEGIES {
            return Verdict::Unknown;
        }
        defeated &= play(query, &strategy, violation);
        strategies.push(strategy);
    }
    match solver.check_quantified(&for_all_choices(query, violation)) {
        Answer::Unsat => Verdict::Proved,
        Answer::Unknown => Verdict::Unknown,
        Answer::Sat(model) => Verdict::Refuted(counterexample(query, &strategies[0], &model)),
    }
}

/// Choices that save the rewrite on the arbitrary values of `model`. Copies of options generalize, so they come first.
fn reply(query: &Query, violation: &Bool, model: &Model, solver: &mut Solver) -> Answer {
    let mut saved = violation.not();
    for variable in &query.arbitrary {
        saved &= variable.eq(model.eval(variable, true).expect("the model is complete"));
    }
    let copied = solver.check(&(&saved & among_options(query, |choice| !choice.options.is_empty())));
    if matches!(copied, Answer::Sat(_)) || query.choices.iter().all(|choice| choice.closed) {
        return copied;
    }
    solver.check(&(saved & among_options(query, |choice| choice.closed)))
}

fn among_options(query: &Query, applies: impl Fn(&Choice) -> bool) -> Bool {
    let among = |choice: &Choice| {
        choice
            .options
            .iter()
            .fold(Smt::truth(false), |any, option| Smt::either(&any, &choice.variable.eq(&option.term)))
    };
    query
        .choices
        .iter()
        .filter(|choice| applies(choice))
        .fold(Smt::truth(true), |all, one| Smt::both(&all, &among(one)))
}

/// The first option that has the choice's value in `reply`, or else that value.
fn imitate(choice: &Choice, reply: &Model) -> BV {
    let value = Smt::bits_in(reply, &choice.variable);
    let option = choice.options.iter().find(|option| Smt::bits_in(reply, &option.term) == value);
    option.map_or_else(|| Smt::constant(choice.variable.get_size() as u8, value), |option| option.term.clone())
}

fn play<T: Ast>(query: &Query, strategy: &Strategy, term: &T) -> T {
    term.substitute(&query.choices.iter().map(|choice| &choice.variable).zip(strategy).collect::<Vec<_>>())
}

fn counterexample(query: &Query, strategy: &Strategy, model: &Model) -> Counterexample {
    let holds = |condition: &Bool| Smt::truth_in(model, &play(query, strategy, condition));
    let outcome = |value: &Val<Smt>| match (holds(&value.undefined), holds(&value.poison)) {
        (true, _) => Outcome::Undefined,
        (_, true) => Outcome::Poison,
        _ => Outcome::Value(Smt::bits_in(model, &play(query, strategy, &value.bits))),
    };
    let lane = |input: &InputTerms| {
        let seen = &input.picks[usize::from(input.picks.len() > 1)..];
        let mut values: Vec<u128> = seen.iter().map(|pick| Smt::bits_in(model, &pick.term)).collect();
        values.dedup();
        match values[..] {
            _ if holds(&input.poison) => InputValue::Poison,
            [value] => InputValue::Value(value),
            _ => InputValue::Undef(values),
        }
    };
    let inputs =
        query.inputs.iter().map(|(ty, lanes)| (InputValue::of_lanes(lanes.iter().map(lane).collect(), *ty), *ty));
    let lane = query.failures.iter().position(holds).unwrap_or(0);
    Counterexample {
        inputs: inputs.collect(),
        ty: query.ty,
        lane,
        source: outcome(&query.source[lane]),
        replacement: outcome(&query.replacement[lane]),
    }
}
