//! The search for cheaper instructions that pass a run's tests.
//!
//! Runs with the same [`Vocabulary`] share their test states and one table of every single instruction, by the
//! fingerprint of its result. A fingerprint ignores an added constant, which is derived after the lookup. A
//! replacement of two instructions starts with one that computes a value which the run computes too.

use std::array;
use std::hash::BuildHasher;

use iced_x86::{InstructionInfoFactory, Mnemonic};
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

use super::alphabet::{Candidate, FORMS, Form, JUMPS, Vocabulary};
use super::states::{Column, Columns, Formula, LANES};
use crate::ir::{Width, bits};
use crate::machine::apply::{Priced, Target};
use crate::machine::code::{Goal, Insts, MAX_LENGTH, Parts, Run, constants};
use crate::machine::rule::representative;
use crate::x86::semantics::{Address, Flag, Inst, Operand, Part, Reg, Source};

/// A run with more registers than this has too many inputs for two instructions to read.
pub const MAX_VARIABLES: u8 = 5;
/// The least [`Form::time`].
const LEAST_TIME: u32 = 4;

/// The variables and unknown addresses of `run`, and the immediates that its own suggest.
pub fn vocabulary(run: &[Inst<i64>], zero: Parts) -> Vocabulary {
    let is_access =
        |inst: &Inst<i64>, slot| matches!(inst.operands[slot], Operand::Mem(..)) && inst.mnemonic != Mnemonic::Lea;
    let mut own: Vec<i64> = Vec::new();
    for inst in run {
        inst.map(|slot, value| own.extend((!is_access(inst, slot) && value != 0).then_some(value)));
    }
    let shifted =
        |a: i64, by: i64| u32::try_from(by).ok().filter(|&by| by < 64).map_or([0; 2], |by| [a << by, a >> by]);
    let mut constants = vec![0, 1, -1];
    for (position, &a) in own.iter().enumerate() {
        let [bit, _] = shifted(1, a);
        constants.extend([
            a,
            a.wrapping_neg(),
            a.wrapping_add(1),
            a.wrapping_sub(1),
            a.trailing_zeros().into(),
            bit,
            a & 0xff,
            a & 0xffff,
        ]);
        for &b in &own[..position] {
            constants.extend([
                a.wrapping_add(b),
                a.wrapping_sub(b),
                b.wrapping_sub(a),
                a & b,
                a | b,
                a ^ b,
                a.wrapping_mul(b),
            ]);
            constants.extend(shifted(a, b).into_iter().chain(shifted(b, a)));
        }
    }
    constants.sort_unstable();
    constants.dedup();
    let unknowns = run.iter().filter(|inst| inst.mnemonic == Mnemonic::Lea).filter_map(|inst| inst.address()?.symbol);
    Vocabulary {
        variables: run.iter().flat_map(Inst::registers).max().map_or(0, |last| last + 1),
        unknowns: unknowns.max().map_or(0, |last| last as u8 + 1),
        zero,
        constants,
    }
}

/// `insts`, with made-up registers and addresses for their variables.
pub fn example(insts: &[Inst<i64>]) -> Run {
    let address = |offset| Address { symbol: None, base: Some(5), index: None, displacement: Some(offset) };
    Run { insts: insts.into(), registers: representative(insts), addresses: [8, 16, 24].map(address).into() }
}

#[derive(Clone, PartialEq)]
struct Access {
    kind: (Width, bool),
    address: Column,
    stored: Option<Column>,
}

/// The machine in each test.
#[derive(Clone)]
struct State {
    registers: [Column; MAX_VARIABLES as usize],
    flags: [Column; 6],
    accesses: Vec<Access>,
    taken: Option<Column>,
}

/// The tests and the table that runs with one vocabulary share.
pub struct Bank {
    vocabulary: Vocabulary,
    target: Target,
    start: State,
    unknowns: [Column; MAX_LENGTH],
    loads: [Column; 2 * MAX_LENGTH],
    table: FxHashMap<u64, SmallVec<Candidate<'static>, 1>>,
}

fn fingerprint(destination: u8, value: &Column) -> u64 {
    FxBuildHasher.hash_one((destination, value.map(|lane| lane.wrapping_sub(value[0]) as u8)))
}

fn agree(a: &Column, b: &Column, mask: u64) -> bool {
    a.iter().zip(b).fold(0, |differences, (a, b)| differences | (a ^ b)) & mask == 0
}

impl Bank {
    /// Runs every instruction over `vocabulary` that writes a register and touches no memory.
    pub fn new(vocabulary: Vocabulary, target: Target) -> Bank {
        let mut columns = Columns::new(&vocabulary.constants, 0);
        let flags = Flag::ALL.map(|flag| columns.next(Source::Flag(flag)));
        let mut value = |_| columns.next(Source::Register(0));
        let registers =
            array::from_fn(|number| value(number).map(|lane| lane & !vocabulary.zero.mask_of(number as u8)));
        let start = State { registers, flags, accesses: Vec::new(), taken: None };
        let (unknowns, loads) = (array::from_fn(&mut value), array::from_fn(&mut value));
        let mut bank = Bank { vocabulary, target, start, unknowns, loads, table: FxHashMap::default() };
        let (mut table, mut scratch) = (FxHashMap::<_, SmallVec<_, _>>::default(), Vec::new());
        for form in bank.forms().filter(|form| form.accesses.is_empty() && form.result.is_some()) {
            bank.vocabulary.each(form, u16::MAX, |candidate| {
                let key = fingerprint(candidate.registers[0], bank.result(&bank.start, candidate, &mut scratch));
                table.entry(key).or_default().push(candidate);
            });
        }
        bank.table = table;
        bank
    }

    fn forms(&self) -> impl Iterator<Item = &'static Form> + use<> {
        let features = self.target.features;
        FORMS.iter().filter(move |form| features.contains(form.features))
    }

    fn evaluate<'a>(
        &self,
        formula: &'a Formula,
        state: &State,
        candidate: Candidate,
        scratch: &'a mut Vec<Column>,
    ) -> impl Iterator<Item = &'a Column> + use<'a> {
        formula.evaluate(scratch, &mut |source, column| {
            *column = match source {
                Source::Register(place) => state.registers[usize::from(candidate.registers[usize::from(place)])],
                Source::Flag(flag) => state.flags[flag as usize],
                Source::Load(_) => self.loads[state.accesses.len()],
                Source::Symbol(_) => self.unknowns[candidate.constant as usize],
                Source::Constant(_) => [candidate.constant as u64; LANES],
            }
        })
    }

    fn result<'a>(&self, state: &State, candidate: Candidate<'a>, scratch: &'a mut Vec<Column>) -> &'a Column {
        let formula = candidate.form.result.as_ref().expect("it writes a register");
        self.evaluate(formula, state, candidate, scratch).next().expect("it has one output")
    }

    /// The state after `candidate`, whose accesses are to `address`.
    fn step(&self, state: &State, candidate: Candidate, address: &Column, scratch: &mut Vec<Column>) -> State {
        let (form, mut next) = (candidate.form, state.clone());
        let mut outputs = self.evaluate(&form.effects, state, candidate, scratch).copied();
        form.flags.iter().zip(&mut outputs).for_each(|(&flag, value)| next.flags[flag as usize] = value);
        if let Some(result) = form.result.as_ref().and_then(|_| outputs.next()) {
            next.registers[usize::from(candidate.registers[0])] = result;
        }
        for &kind in &form.accesses {
            next.accesses.push(Access { kind, address: *address, stored: if kind.1 { outputs.next() } else { None } });
        }
        next.taken = outputs.next();
        next
    }

    /// The state after one of a run's own instructions.
    fn follow(&self, state: &State, mut inst: Inst<i64>, scratch: &mut Vec<Column>) -> State {
        let mut run = |inst: &Inst<i64>, address: &Column| {
            let mut registers = [0; 3];
            let mut places = registers.iter_mut();
            inst.rename(|number| places.next().map_or(number, |place| (*place = number, number).1));
            let unknown = inst.address().and_then(|address| address.symbol).filter(|_| inst.mnemonic == Mnemonic::Lea);
            let constant = unknown.map(i64::from).or(constants(&[*inst]).next()).unwrap_or(0);
            self.step(state, Candidate { form: &Form::of(inst), registers, constant }, address, scratch)
        };
        let mut at = [0; LANES];
        for operand in &mut inst.operands {
            if let Operand::Mem(_, address) = operand
                && inst.mnemonic != Mnemonic::Lea
            {
                let first = Operand::Reg(Reg { number: 0, part: Part::Qword });
                at = run(&Inst::new(Mnemonic::Lea, &[first, Operand::Mem(64, *address)]), &at).registers[0];
                *address = Address::unknown(0);
            }
        }
        run(&inst, &at)
    }

    /// The replacements for `run` that pass the tests and cost less, the most promising first.
    /// `live` is what is live after it. Also counts the candidates that were run.
    pub fn search(&self, run: &Run, live: Parts) -> (Vec<Insts<i64>>, u64) {
        let (mut factory, mut scratch) = (InstructionInfoFactory::new(), Vec::new());
        let Some(price) = Priced::new(&run.insts, run, &mut factory) else { return Default::default() };
        let written = price.writes.renamed(&run.registers);
        let (mut end, mut live, mut values) = (self.start.clone(), live, Vec::new());
        let mut undefined = 0;
        for (inst, item) in run.insts.iter().zip(&price.items) {
            end = self.follow(&end, *inst, &mut scratch);
            undefined = undefined & !item.instruction.rflags_modified() | item.instruction.rflags_undefined();
            if let Operand::Reg(reg) = inst.operands[0] {
                values.push((end.registers[usize::from(reg.number)], reg.part.width()));
            }
        }
        Flag::ALL
            .into_iter()
            .filter(|&flag| undefined >> flag as u32 & 1 == 1)
            .for_each(|flag| live = live - Parts::flag(flag));
        let destinations = (0..MAX_VARIABLES).map(|number| u16::from(written.pieces_of(number) != 0) << number).sum();
        let is_jump = end.taken.is_some();
        let time = match self.target.goal {
            Goal::Speed => price.cost.time() - if is_jump { JUMPS[0].time } else { 0 } - u32::from(run.insts.len() > 1),
            Goal::Size => u32::MAX,
        };
        let reads_flags = run
            .insts
            .iter()
            .zip(&price.items)
            .any(|(inst, item)| inst.arity() > 0 && item.effects.reads.meets(Parts::FLAGS));
        let mut search = Search {
            bank: self,
            end,
            live: live & written.widened() | live & Parts::FLAGS,
            destinations,
            reads_flags,
            scratch,
            found: Vec::new(),
            tested: 0,
        };
        search.finish(&self.start, &[], time);
        let shrinks =
            run.insts.len() - usize::from(is_jump) > 2 || run.insts.iter().any(|inst| inst.mnemonic == Mnemonic::Imul);
        if shrinks && (search.found.is_empty() || self.target.goal == Goal::Size) {
            search.start_with(&values, time);
        }
        (rank(search.found, run, &price, self.target.goal, &mut factory), search.tested)
    }
}

/// Those that save something, best first. Among equally fast ones for a longer run, the one most like the run is
/// likeliest to hold for other constants; rules for single instructions will shorten it afterwards.
fn rank(
    found: Vec<Insts<i64>>,
    run: &Run,
    price: &Priced,
    goal: Goal,
    factory: &mut InstructionInfoFactory,
) -> Vec<Insts<i64>> {
    let is_long = run.insts.len() > 1;
    let ranked = found.into_iter().filter_map(|insts| {
        let priced = Priced::new(&insts, run, factory)?;
        let saving = priced.saving(price, goal).filter(|saving| saving.0 > 0 || !is_long)?;
        let lost = constants(&run.insts).count().saturating_sub(constants(&insts).count());
        let is_new =
            |new: &&Inst<i64>| run.insts.iter().all(|old| (old.mnemonic, old.width(0)) != (new.mnemonic, new.width(0)));
        let novelty = insts.iter().filter(is_new).count();
        Some(((-saving.0, if is_long { (lost, novelty) } else { (0, 0) }, -saving.1, novelty), insts))
    });
    let mut ranked: Vec<_> = ranked.collect();
    ranked.sort();
    ranked.dedup();
    ranked.into_iter().map(|(_, insts)| insts).collect()
}

/// The search for one run.
struct Search<'a> {
    bank: &'a Bank,
    /// The state after the run.
    end: State,
    live: Parts,
    /// The variables that the run writes.
    destinations: u16,
    /// Whether it reads a flag, other than to jump.
    reads_flags: bool,
    scratch: Vec<Column>,
    found: Vec<Insts<i64>>,
    tested: u64,
}

impl Search<'_> {
    /// The variables whose live bits are not yet right.
    fn wrong(&self, state: &State) -> u16 {
        let is_wrong =
            |n: u8| !agree(&state.registers[usize::from(n)], &self.end.registers[usize::from(n)], self.live.mask_of(n));
        (0..MAX_VARIABLES).map(|number| u16::from(is_wrong(number)) << number).sum()
    }

    /// Keeps `insts`, which lead to `state`, if that will do for the end. Adds the jump, if the run has one.
    fn offer(&mut self, state: &State, insts: &[Inst<i64>]) -> bool {
        let is_right = |flag: Flag| {
            !self.live.meets(Parts::flag(flag)) || state.flags[flag as usize] == self.end.flags[flag as usize]
        };
        if state.accesses != self.end.accesses || self.wrong(state) != 0 || !Flag::ALL.into_iter().all(is_right) {
            return false;
        }
        let before = self.found.len();
        let Some(taken) = &self.end.taken else { return (self.found.push(insts.into()), true).1 };
        for form in JUMPS.iter() {
            let jump = Candidate { form, registers: [0; 3], constant: 0 };
            if self.bank.evaluate(&form.effects, state, jump, &mut self.scratch).next() == Some(taken) {
                self.found.push(insts.iter().copied().chain([jump.inst(None)]).collect());
            }
        }
        self.found.len() > before
    }

    fn forms(&self, time: u32) -> impl Iterator<Item = &'static Form> + use<> {
        let reads_flags = self.reads_flags;
        self.bank.forms().filter(move |form| form.time <= time && (reads_flags || !form.reads_flags))
    }

    /// `candidate` with the constant, if it is additive, that gives `wanted` in the bits of `mask`.
    fn aim(
        &mut self,
        state: &State,
        mut candidate: Candidate<'static>,
        wanted: &Column,
        mask: u64,
    ) -> Option<Candidate<'static>> {
        if let Some(field) = candidate.form.field.as_ref().filter(|_| candidate.form.is_additive) {
            let gap = wanted[0].wrapping_sub(self.bank.result(state, candidate, &mut self.scratch)[0]);
            let width = candidate.form.inst.width(0).min(64 - mask.leading_zeros() as Width);
            candidate.constant = field.fit(bits::signed(gap.into(), width) as i64)?;
        }
        agree(self.bank.result(state, candidate, &mut self.scratch), wanted, mask).then_some(candidate)
    }

    /// The simplest way to write the address of the next access.
    fn address(&mut self, state: &State) -> Option<(Address<i64>, Column)> {
        let (bank, wanted) = (self.bank, self.end.accesses.get(state.accesses.len())?.address);
        let mut found =
            bank.unknowns.iter().position(|unknown| *unknown == wanted).map(|number| Address::unknown(number as u32));
        for form in FORMS
            .iter()
            .filter(|form| form.inst.mnemonic == Mnemonic::Lea && form.is_additive && form.inst.width(0) == 64)
        {
            if found.is_none() {
                bank.vocabulary.each(form, 1, |lea| {
                    found = found.or_else(|| self.aim(state, lea, &wanted, u64::MAX)?.inst(None).address())
                });
            }
        }
        found.map(|address| (address, wanted))
    }

    /// Whether `form` makes the accesses that come next after `state`.
    fn continues(&self, state: &State, form: &Form) -> bool {
        let next = self.end.accesses[state.accesses.len()..].iter().map(|access| access.kind);
        next.take(form.accesses.len()).eq(form.accesses.iter().copied())
    }

    /// Looks for at most one instruction, within `time`, to follow `prefix`, which leads to `state`.
    fn finish(&mut self, state: &State, prefix: &[Inst<i64>], time: u32) {
        let (bank, wrong) = (self.bank, self.wrong(state));
        let remaining = self.end.accesses.len() - state.accesses.len();
        if self.offer(state, prefix) && self.end.taken.is_none() || wrong.count_ones() > 1 || remaining > 2 {
            return;
        }
        let address = self.address(state);
        if remaining > 0 && address.is_none() {
            return;
        }
        let number = wrong.checked_ilog2().map(|number| number as u8);
        let wanted = number.map(|number| (self.end.registers[usize::from(number)], self.live.mask_of(number)));
        let attempt = |search: &mut Self, candidate: Candidate<'static>| {
            search.tested += 1;
            let aimed =
                wanted.as_ref().map_or(Some(candidate), |(value, mask)| search.aim(state, candidate, value, *mask));
            if let Some(candidate) = aimed {
                let next = bank.step(state, candidate, &address.map_or([0; LANES], |(_, at)| at), &mut search.scratch);
                search.offer(&next, &[prefix, &[candidate.inst(address.map(|(address, _)| address))]].concat());
            }
        };
        if let Some((number, (value, _))) =
            number.zip(wanted).filter(|(_, (_, mask))| prefix.is_empty() && remaining == 0 && mask & 1 == 1)
        {
            let hits = bank.table.get(&fingerprint(number, &value)).into_iter().flatten();
            return hits.filter(|hit| hit.form.time <= time).for_each(|&hit| attempt(self, hit));
        }
        let dead = (0..MAX_VARIABLES).map(|number| u16::from(self.live.pieces_of(number) == 0) << number).sum::<u16>();
        let is_useful =
            |form: &Form| if wrong == 0 { remaining > 0 || !form.flags.is_empty() } else { form.result.is_some() };
        for form in self.forms(time).filter(|form| form.accesses.len() == remaining && is_useful(form)) {
            if self.continues(state, form) {
                let destinations = if wrong == 0 { self.destinations & dead } else { wrong };
                bank.vocabulary.each(form, destinations, |candidate| attempt(self, candidate));
            }
        }
    }

    /// Tries as the first of two instructions each that gives one of `values`, or that stores or compares.
    fn start_with(&mut self, values: &[(Column, Width)], time: u32) {
        let (bank, start, spare) = (self.bank, &self.bank.start, time.saturating_sub(LEAST_TIME));
        let address = self.address(start);
        let mut firsts: Vec<Candidate<'static>> = Vec::new();
        let consider = |search: &mut Self, candidate: Candidate<'static>, (value, width): &(Column, Width)| {
            let is_wide_enough = candidate.form.inst.width(0) >= (*width).min(32) && candidate.form.time <= spare;
            search.aim(start, candidate, value, bits::mask(*width) as u64).filter(|_| is_wide_enough)
        };
        for (value, number) in values.iter().flat_map(|value| (0..MAX_VARIABLES).map(move |number| (value, number))) {
            let hits = bank.table.get(&fingerprint(number, &value.0)).filter(|_| self.destinations >> number & 1 == 1);
            firsts.extend(hits.into_iter().flatten().filter_map(|&hit| consider(self, hit, value)));
        }
        for form in self.forms(spare) {
            let accesses = !form.accesses.is_empty();
            let compares = matches!(form.inst.mnemonic, Mnemonic::Cmp | Mnemonic::Test) && self.reads_flags;
            if if accesses { address.is_some() && self.continues(start, form) } else { compares } {
                bank.vocabulary.each(form, self.destinations, |candidate| match form.result {
                    Some(_) => firsts.extend(values.iter().find_map(|value| consider(self, candidate, value))),
                    None if compares || form.accesses.iter().any(|&(_, stores)| stores) => firsts.push(candidate),
                    None => {}
                });
            }
        }
        firsts.sort_by_key(|first| first.form.time);
        let mut seen = rustc_hash::FxHashSet::default();
        let needs_flags = self.reads_flags || self.end.taken.is_some() || self.live.meets(Parts::FLAGS);
        for first in firsts {
            let state = bank.step(start, first, &address.map_or([0; LANES], |(_, at)| at), &mut self.scratch);
            let effect =
                (&state.registers, needs_flags.then_some(&state.flags), state.accesses.len(), first.form.inst.mnemonic);
            let is_idle = first.form.result.is_some() && state.registers == start.registers;
            if !is_idle && self.end.accesses.starts_with(&state.accesses) && seen.insert(FxBuildHasher.hash_one(effect))
            {
                self.finish(&state, &[first.inst(address.map(|(address, _)| address))], time - first.form.time);
            }
        }
    }
}
