//! Runs integer functions with LLVM's poison, `undef` and `freeze`, and decides whether one refines another.
//!
//! An `undef` is the set of values that it may take. Each use picks anew, so operations map over whole sets.

use fastrand::Rng;
use peepsmith::analysis::Facts;
use peepsmith::ir::{Constant, Definedness, Function, Kind, Op, Value, Width, bits};
use peepsmith::semantics::{Outcome, fold};

use super::generate::constant;

/// The most operations that one run may fold, and the most runs that may try the source's choices.
const FUEL: usize = 3000;
const MAX_RUNS: usize = 300;

/// The values that a use may see, in order; `None` is poison.
pub type Set = Option<Vec<u128>>;

#[derive(Debug, PartialEq)]
pub enum Abort {
    Undefined,
    OutOfFuel,
}

/// What a run showed to the functions that it called, and then its result.
type Shown = Result<Vec<Set>, Abort>;

/// What one input shows of two functions.
#[derive(Debug, PartialEq)]
pub enum Verdict {
    Refines,
    /// The source has undefined behaviour.
    Vacuous,
    Undecided,
    Differs(String),
}

/// Runs `target` once, with random choices, and seeks choices with which `source` allows what it did.
/// `facts` are held to every value that `source` computes on the way.
pub fn compare(source: &Function, facts: &Facts, target: &Function, inputs: &[Set], rng: &mut Rng) -> Verdict {
    let mut choose = |set: &Set, width| set.as_ref().map_or(constant(rng, width), |set| set[rng.usize(..set.len())]);
    let mut machine = Machine::new(target, None);
    let actual = machine.run(inputs, &mut choose);
    if actual == Err(Abort::OutOfFuel) {
        return Verdict::Undecided;
    }
    // A depth-first search. Each level holds the options that one freeze has left, the current one last.
    let (mut levels, mut is_complete, mut first) = (Vec::<Vec<u128>>::new(), true, None);
    for _ in 0..MAX_RUNS {
        let mut level = 0;
        let mut choose = |set: &Set, width: Width| {
            if level == levels.len() {
                is_complete &= set.is_some() || width <= 8;
                let mut options = set.clone().unwrap_or_else(|| (0..=bits::mask(width.min(8))).collect());
                let likely = machine.seen.iter().filter(|&&(_, w)| w == width && set.is_none());
                options.extend(likely.map(|&(value, _)| value));
                levels.push(options);
            }
            level += 1;
            *levels[level - 1].last().unwrap()
        };
        let mut reference = Machine::new(source, Some(facts));
        let allowed = reference.run(inputs, &mut choose);
        let covers = |(allowed, actual): (&Set, &Set)| match (allowed, actual) {
            (Some(allowed), Some(actual)) => actual.iter().all(|value| allowed.contains(value)),
            _ => allowed.is_none(),
        };
        match (&allowed, &actual) {
            _ if reference.false_fact.is_some() => return Verdict::Differs(reference.false_fact.unwrap()),
            (Err(Abort::Undefined), _) => return Verdict::Vacuous,
            (Err(Abort::OutOfFuel), _) => return Verdict::Undecided,
            (Ok(allowed), Ok(actual)) if allowed.len() == actual.len() && allowed.iter().zip(actual).all(covers) => {
                return Verdict::Refines;
            }
            _ => _ = first.get_or_insert(allowed),
        }
        while levels.last_mut().is_some_and(|options| options.pop().is_some() && options.is_empty()) {
            levels.pop();
        }
        if levels.is_empty() && is_complete {
            return Verdict::Differs(format!("the source shows {:?}, the target {actual:?}", first.unwrap()));
        } else if levels.is_empty() {
            break;
        }
    }
    Verdict::Undecided
}

struct Machine<'a> {
    function: &'a Function,
    facts: Option<&'a Facts>,
    values: Vec<Set>,
    fuel: usize,
    /// Every value that was computed, with its width: what a frozen poison is likely to have to be.
    seen: Vec<(u128, Width)>,
    false_fact: Option<String>,
}

impl<'a> Machine<'a> {
    fn new(function: &'a Function, facts: Option<&'a Facts>) -> Machine<'a> {
        let values = vec![None; function.values().len()];
        Machine { function, facts, values, fuel: FUEL, seen: Vec::new(), false_fact: None }
    }

    fn get(&self, value: Value) -> Set {
        match (&self.function[value].kind, self.function[value].ty.width()) {
            (Kind::Const(Constant::Bits(bits)), _) => Some(vec![*bits]),
            (Kind::Const(Constant::Undef), Some(width)) => Some((0..=bits::mask(width)).collect()),
            _ => self.values[value.as_u32() as usize].clone(),
        }
    }

    fn set(&mut self, value: Value, mut set: Set) -> Result<(), Abort> {
        let (inst, width) = (&self.function[value], self.function[value].ty.width().unwrap());
        if let Some(&(start, end)) = inst.range.as_deref() {
            let offset = |value: u128| value.wrapping_sub(start) & bits::mask(width);
            set = set.filter(|set| set.iter().all(|&value| offset(value) < offset(end)));
        }
        self.seen.extend(set.iter().flatten().take(2).map(|&value| (value, width)));
        self.values[value.as_u32() as usize] = set;
        if inst.noundef { self.defined(value).map(|_| ()) } else { Ok(()) }
    }

    fn defined(&self, value: Value) -> Result<u128, Abort> {
        if let Some(&[only]) = self.get(value).as_deref() { Ok(only) } else { Err(Abort::Undefined) }
    }

    fn check_facts(&mut self, value: Value, point: Value) {
        let Some(facts) = self.facts.filter(|_| self.function[value].ty.width().is_some()) else { return };
        let (known, set) = (facts.at(self.function, value, point), self.get(value));
        let holds = set.as_ref().map_or(known.definedness != Definedness::Defined, |set| {
            set.iter().all(|&member| known.contains(member))
                && (set.len() == 1 || known.definedness == Definedness::MaybeUndef)
        });
        if !holds {
            self.false_fact = Some(format!("at {point}, {value} is {set:?} but was known as {known:?}"));
        }
    }

    fn run(&mut self, inputs: &[Set], choose: &mut dyn FnMut(&Set, Width) -> u128) -> Shown {
        let function = self.function;
        function.params().zip(inputs).try_for_each(|(param, input)| self.set(param, input.clone()))?;
        let (mut shown, mut block) = (Vec::new(), function.entry());
        loop {
            let mut next = 0;
            for value in function.insts(block).filter(|&value| !matches!(function[value].kind, Kind::Phi(_))) {
                let args = function.args(value);
                args.iter().for_each(|&arg| self.check_facts(arg, value));
                match &function[value].kind {
                    Kind::Op(Op::Freeze, _) => {
                        let chosen = choose(&self.get(args[0]), function[value].ty.width().unwrap());
                        self.set(value, Some(vec![chosen]))?;
                    }
                    Kind::Op(..) => self.operate(value).and_then(|set| self.set(value, set))?,
                    Kind::Call(_) => shown.push(self.get(args[1])),
                    Kind::Assume if self.defined(args[0])? == 1 => {}
                    Kind::Assume | Kind::Unreachable => return Err(Abort::Undefined),
                    Kind::Jump => {}
                    Kind::Branch => next = 1 - self.defined(args[0])? as usize,
                    Kind::Switch(cases) => {
                        let key = self.defined(args[0])?;
                        next = cases.iter().position(|&case| case == key).map_or(0, |index| index + 1);
                    }
                    Kind::Return => return Ok(shown.into_iter().chain([self.get(args[0])]).collect()),
                    other => panic!("the generator makes no {other:?}"),
                }
            }
            let from = block;
            block = function.successors(from)[next];
            let incoming = |phi: Value| match &function[phi].kind {
                Kind::Phi(blocks) => {
                    Some((phi, self.get(function.args(phi)[blocks.iter().position(|&it| it == from)?])))
                }
                _ => None,
            };
            let phis: Vec<(Value, Set)> = function.insts(block).map_while(incoming).collect();
            phis.into_iter().try_for_each(|(phi, set)| self.set(phi, set))?;
            self.fuel = self.fuel.checked_sub(10).ok_or(Abort::OutOfFuel)?;
        }
    }

    fn operate(&mut self, value: Value) -> Result<Set, Abort> {
        let (function, args) = (self.function, self.function.args(value));
        let (op, flags) = function.int_op(value).unwrap();
        let [w, to] = [args[args.len() - 1], value].map(|value| function[value].ty.width().unwrap());
        let mut rows = vec![Vec::new()];
        for &arg in args {
            let choices =
                self.get(arg).map_or(vec![Outcome::Poison], |set| set.into_iter().map(Outcome::Value).collect());
            self.fuel = self.fuel.checked_sub(rows.len() * choices.len()).ok_or(Abort::OutOfFuel)?;
            rows =
                rows.iter().flat_map(|row| choices.iter().map(move |&choice| [&row[..], &[choice]].concat())).collect();
        }
        let outcomes: Vec<Outcome> = rows.iter().map(|row| fold(op, flags, w, to, row)).collect();
        if outcomes.contains(&Outcome::Undefined) {
            return Err(Abort::Undefined);
        }
        Ok(outcomes.into_iter().map(Outcome::value).collect::<Option<Vec<u128>>>().map(|mut set| {
            set.sort_unstable();
            set.dedup();
            set
        }))
    }
}
