//! From one true instance of a rule to a guess at all of them.
//!
//! Take `x * C => x << ?`, which is true for C = 8 and ? = 3.
//!
//! 1. The [`bank`] lists the expressions of `C` that come to 3 there, its *explanations*: `cttz(C)`, `ctpop(C - 1)`, 3.
//! 2. The [`sampler`] draws other values for `C`, and an [`Oracle`] tests the rule on them.
//! 3. [`holes`] chooses the explanation with which the rule holds most often: `cttz(C)`.
//! 4. [`atoms`] lists the predicates that are true of 8, and [`precondition`] chooses some that exclude every failure:
//!    `pow2(C)`.
//!
//! The guess is attacked with more tests before anyone tries to prove it, and each failure sends it back to step 4.

mod atoms;
mod bank;
mod holes;
mod precondition;
mod sampler;

use rustc_hash::FxHashSet;

use crate::generalize::instance::{Choice, Constants, Label, MAX_WIDTH, Oracle};
use crate::ir::{NodeId, Op, Width};
use crate::rules::{Terms, Widths};
use bank::Bank;
use precondition::Learner;
use sampler::Sampler;

/// How many choices of the symbols are drawn at a time, for each symbol.
const DRAWS: usize = 24;
/// How many times the true instances are varied, to find more and to find their false neighbours.
const GENERATIONS: usize = 3;
/// An instance that is true by some accident counts this many times less than a typical one.
const DEGENERATE_DISCOUNT: usize = 3;
/// A symbol that has no more values than this, over all widths, is hardly free.
const FEW_VALUES: usize = 6;
/// How many guesses may fall to tests.
const MAX_GUESSES: usize = 12;

/// A general form of a rule that no test has refuted.
pub struct Proposal<'a> {
    /// How many symbols can take more than a few values.
    pub freedom: u32,
    /// How complicated its expressions and conditions are: about 2 for each operation.
    pub size: u32,
    /// The terms that the other fields name. Term `n` is symbol `n`.
    pub expressions: &'a Terms,
    /// What each symbol and then each hole stands for. Free symbols have nothing; no definition leads to itself.
    pub definitions: Vec<Option<NodeId>>,
    /// The precondition.
    pub conditions: Vec<NodeId>,
}

/// The search for a rule's general form.
pub struct Induction<O> {
    oracle: O,
    bank: Bank,
    sampler: Sampler,
    learner: Learner,
    explanations: Vec<Vec<NodeId>>,
    fillings: Vec<NodeId>,
    /// The choices for which the rule holds, at each tuple of widths that is tested.
    instances: Vec<(Widths, Vec<Choice>)>,
    symbols: usize,
    guesses: usize,
}

impl<O: Oracle> Induction<O> {
    /// Learns from the `trusted` tuples of widths, at which the oracle seldom misses a failure. None is over 64 bits.
    pub fn new(constants: &Constants, trusted: &[Widths], mut oracle: O) -> Induction<O> {
        let mut bank = Bank::new(constants);
        let mut sampler = Sampler::new(constants, &mut bank);
        let explanations: Vec<_> =
            constants.holes.iter().map(|&(class, value)| bank.explanations(class, value)).collect();
        let (symbols, draws) = (constants.symbols.len(), DRAWS * constants.symbols.len().max(1));
        let trials: Vec<_> = trusted.iter().map(|widths| (widths, sampler.draw(&bank, widths, &[], draws))).collect();
        let mut typical = trials.clone();
        typical.iter_mut().for_each(|(_, choices)| choices.retain(|choice| sampler.is_typical(choice)));
        let fillings = holes::choose(&mut oracle, &bank, &explanations, &typical);
        let atoms = atoms::enumerate(constants, &mut bank, &fillings, sampler.relations());
        let learner = Learner::new(&bank, &atoms);
        let mut induction = Induction {
            oracle,
            bank,
            sampler,
            learner,
            explanations,
            fillings,
            instances: Vec::new(),
            symbols,
            guesses: 0,
        };

        for (widths, mut choices) in trials {
            let (mut true_ones, mut degenerate, mut false_ones) = (Vec::new(), Vec::new(), Vec::new());
            for generation in 0..=GENERATIONS {
                if generation > 0 {
                    choices = induction.sampler.draw(&induction.bank, widths, &true_ones, draws / 2);
                }
                for choice in choices.drain(..) {
                    match induction.label(widths, &choice) {
                        Label::Holds(_) if induction.sampler.is_typical(&choice) => true_ones.push(choice),
                        Label::Holds(_) => degenerate.push(choice),
                        Label::Fails => false_ones.push(choice),
                        Label::Vacuous => {}
                    }
                }
            }
            true_ones.extend(degenerate.into_iter().step_by(DEGENERATE_DISCOUNT));
            induction.learner.observe(widths, &true_ones, true);
            induction.learner.observe(widths, &false_ones, false);
            induction.instances.push((widths.clone(), true_ones));
        }
        if constants.widths.iter().all(|&width| width <= MAX_WIDTH) {
            let original = constants.symbols.iter().map(|&(_, value)| value as u64).collect();
            induction.instances.push((constants.widths.clone(), vec![original]));
        }
        induction
    }

    /// The best guess that agrees with all that has been seen. It covers the original instance.
    pub fn propose(&mut self) -> Option<Proposal<'_>> {
        while self.guesses < MAX_GUESSES {
            self.guesses += 1;
            let conditions = self.learner.learn()?;
            if self.passes_tests(&conditions) {
                return Some(self.proposal(conditions));
            }
        }
        None
    }

    /// Takes note that the rule fails at `widths` for these free symbols of `definitions`.
    pub fn refuted(&mut self, widths: &[Width], definitions: &[Option<NodeId>], free: &[u64]) {
        let mut choice = Choice::from(&free[..self.symbols]);
        // A definition may use symbols that are defined themselves.
        for number in (0..self.symbols).cycle().take(self.symbols * self.symbols) {
            let defined = definitions[number].and_then(|id| self.bank.value(id, widths, &choice));
            choice[number] = defined.unwrap_or(choice[number]);
        }
        let mut failures = self.sampler.draw(&self.bank, &widths.into(), std::slice::from_ref(&choice), DRAWS);
        failures.retain(|choice| self.label(widths, choice) == Label::Fails);
        failures.push(choice);
        self.learner.observe(widths, &failures, false);
    }

    fn label(&mut self, widths: &[Width], choice: &Choice) -> Label {
        let holes = || self.fillings.iter().map(|&id| self.bank.value(id, widths, choice));
        let constants: Choice = choice.iter().copied().chain(holes().map(Option::unwrap_or_default)).collect();
        match self.oracle.label(widths, &constants) {
            Label::Holds(_) if holes().any(|value| value.is_none()) => Label::Fails,
            label => label,
        }
    }

    fn admits(&self, conditions: &[NodeId], widths: &[Width], choice: &Choice) -> bool {
        conditions.iter().all(|&id| self.bank.value(id, widths, choice) == Some(1))
    }

    fn passes_tests(&mut self, conditions: &[NodeId]) -> bool {
        let mut passes = true;
        for (widths, mut parents) in self.instances.clone() {
            parents.retain(|choice| self.admits(conditions, &widths, choice));
            let mut choices = self.sampler.draw(&self.bank, &widths, &parents, DRAWS * self.symbols);
            choices.extend(self.sampler.draw(&self.bank, &widths, &[], DRAWS * self.symbols / 2));
            choices.retain(|choice| {
                self.admits(conditions, &widths, choice) && self.label(&widths, choice) == Label::Fails
            });
            self.learner.observe(&widths, &choices, false);
            passes &= choices.is_empty();
        }
        passes
    }

    fn proposal(&self, mut conditions: Vec<NodeId>) -> Proposal<'_> {
        let instances =
            self.instances.iter().flat_map(|(widths, choices)| choices.iter().map(move |choice| (widths, choice)));
        let admitted: Vec<_> = instances.filter(|(widths, choice)| self.admits(&conditions, widths, choice)).collect();
        // The precondition may leave no difference between a filling and a simpler one.
        let simplest = |(&filling, explanations): (&NodeId, &Vec<NodeId>)| {
            let value = |id, (widths, choice): &(&Widths, &Choice)| self.bank.value(id, widths, choice);
            explanations.iter().copied().find(|&id| admitted.iter().all(|at| value(id, at) == value(filling, at)))
        };
        let mut definitions = vec![None; self.symbols];
        definitions.extend(self.fillings.iter().zip(&self.explanations).map(simplest));

        conditions.retain(|&id| {
            let term = &self.bank.terms[id];
            let sides =
                (term.op() == Some(Op::Eq)).then(|| [0, 1].map(|side| (term.args()[side], term.args()[1 - side])));
            let definable = |&(symbol, value): &(NodeId, NodeId)| {
                self.bank.terms[symbol].symbol().is_some()
                    && definitions[symbol.index()].is_none()
                    && !self.leads_to(&definitions, value, symbol)
            };
            let defined = sides.into_iter().flatten().filter(definable).max();
            defined.map(|(symbol, value)| definitions[symbol.index()] = Some(value)).is_none()
        });
        let varies = |&number: &usize| {
            let values: FxHashSet<u64> = admitted.iter().map(|(_, choice)| choice[number]).collect();
            definitions[number].is_none() && values.len() > FEW_VALUES
        };
        let freedom = (0..self.symbols).filter(varies).count() as u32;
        let size = definitions.iter().flatten().chain(&conditions).map(|&id| self.bank.size(id)).sum();
        Proposal { freedom, size, expressions: &self.bank.terms, definitions, conditions }
    }

    fn leads_to(&self, definitions: &[Option<NodeId>], from: NodeId, symbol: NodeId) -> bool {
        let definition = definitions[..self.symbols].get(from.index()).and_then(Option::as_ref);
        from == symbol
            || self.bank.terms[from].args().iter().chain(definition).any(|&id| self.leads_to(definitions, id, symbol))
    }
}
