//! Runs: a few instructions that feed one another, which need not be neighbours.

use iced_x86::Mnemonic;
use smallvec::SmallVec;

use super::item::{Freedom, Item, Memory};
use super::parts::Parts;
use crate::x86::semantics::{Address, Inst, Operand, Part};

/// The most instructions in a run.
pub const MAX_LENGTH: usize = 3;
/// How far apart the first and the last instruction of a run may be.
pub const WINDOW: usize = 12;

/// How far back to look for the instruction that cleared part of a register.
const ZERO_WINDOW: usize = 32;

/// A few instructions.
pub type Insts<C> = SmallVec<Inst<C>, MAX_LENGTH>;

/// Some of the last items of a slice: bit `n` stands for the one `n` places before the last.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Members(u16);

impl Members {
    /// The members of each run that ends with the last of `items`, shortest first.
    pub fn of_runs(items: &[Item]) -> SmallVec<Members, 16> {
        let mut runs: SmallVec<Members, 16> = SmallVec::from([Members(1)]);
        let mut next = 0;
        while let Some(&run) = runs.get(next).filter(|run| run.len() < MAX_LENGTH) {
            let feeding = run.distances().fold(0, |all, distance| all | producers(items, distance));
            // An instruction with two users can go only if both are rewritten.
            let fed = if run.len() == 2 { readers(items, run.span() - 1) } else { 0 };
            for longer in Members((feeding | fed) & !run.0).distances().map(|distance| Members(run.0 | 1 << distance)) {
                if !runs.contains(&longer) {
                    runs.push(longer);
                }
            }
            next += 1;
        }
        runs
    }

    /// How many there are.
    pub fn len(self) -> usize {
        self.0.count_ones() as usize
    }

    /// How many items lie from the first member to the last.
    pub fn span(self) -> usize {
        self.0.ilog2() as usize + 1
    }

    /// Whether the item `distance` places before the last is one.
    pub fn holds(self, distance: usize) -> bool {
        distance < WINDOW && self.0 >> distance & 1 == 1
    }

    fn distances(mut self) -> impl Iterator<Item = usize> + Clone {
        std::iter::from_fn(move || {
            let distance = self.0.checked_ilog2()?;
            self.0 ^= 1 << distance;
            Some(distance as usize)
        })
    }

    /// The members, in order.
    pub fn of(self, items: &[Item]) -> impl Iterator<Item = &Item> + Clone {
        self.distances().map(|distance| &items[items.len() - 1 - distance])
    }

    /// Where the members can be brought together, given what is `live` after the last.
    pub fn gather(self, items: &[Item], live: Parts) -> Option<Gathered> {
        let at = |distance: usize| &items[items.len() - 1 - distance];
        let (mut sinks, mut rises) = (true, !at(0).instruction.is_jcc_short_or_near());
        let (mut after, mut before_others) = (live, live);
        for later in 0..self.span() {
            for earlier in (later + 1..self.span()).filter(|&earlier| self.holds(earlier) != self.holds(later)) {
                if !commute(at(earlier), at(later), after) {
                    *(if self.holds(earlier) { &mut sinks } else { &mut rises }) = false;
                }
            }
            after = at(later).effects.live_before(after);
            if !self.holds(later) {
                before_others = at(later).effects.live_before(before_others);
            }
        }
        (sinks || rises).then_some(Gathered { first: !sinks, live: if sinks { live } else { before_others } })
    }
}

/// A place for all the members of a run.
#[derive(Clone, Copy, Debug)]
pub struct Gathered {
    /// Whether it is the first member's place, rather than the last's.
    pub first: bool,
    /// What is live after them there.
    pub live: Parts,
}

/// What is known around a run, by its variables.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Context {
    /// What is live after it.
    pub live: Parts,
    /// What is zero before it.
    pub zero: Parts,
}

impl Gathered {
    /// The context of `run`, which is made of these `members` of `items`.
    ///
    /// Zeros are sought only within the block. So a rewrite that relies on them makes nothing live on entry to it.
    pub fn context(self, members: Members, items: &[Item], run: &Run) -> Context {
        let extends = |inst: &&Inst<i64>| matches!(inst.mnemonic, Mnemonic::Mov | Mnemonic::Movzx | Mnemonic::Movsx);
        let source = |inst: &Inst<i64>| match inst.operands {
            [Operand::Reg(_), Operand::Reg(from), _] if from.part < Part::Qword => Some(from.number),
            _ => None,
        };
        // They help only where a value is extended.
        let sources = run.insts.iter().filter(extends).filter_map(source);
        let mut open =
            sources.fold(Parts::NONE, |all, variable| all | Parts::register(run.registers[usize::from(variable)]));
        let mut zero = Parts::NONE;
        let earlier = items.iter().rev().enumerate().skip(if self.first { members.span() } else { 0 });
        for (_, item) in earlier.take(ZERO_WINDOW).filter(|&(distance, _)| !members.holds(distance)) {
            if open == Parts::NONE || item.freedom == Freedom::Barrier {
                break;
            }
            if item.effects.writes.meets(open) {
                zero |= item.zeros() & open;
                open = open - item.effects.writes;
            }
        }
        Context { live: self.live.renamed(&run.registers), zero: zero.renamed(&run.registers) }
    }
}

/// The free items that write what the item at `distance` reads.
fn producers(items: &[Item], distance: usize) -> u16 {
    let mut earlier = items.iter().rev().take(WINDOW).enumerate().skip(distance);
    let mut wanted = earlier.next().map_or(Parts::NONE, |(_, item)| item.effects.reads);
    let mut found = 0;
    for (distance, item) in earlier {
        if wanted == Parts::NONE || item.freedom == Freedom::Barrier {
            break;
        }
        found |= u16::from(item.freedom == Freedom::Free && item.effects.writes.meets(wanted)) << distance;
        wanted = wanted - item.effects.writes;
    }
    found
}

/// The free items that read what the item at `distance` writes.
fn readers(items: &[Item], distance: usize) -> u16 {
    let (mut written, mut found) = (items[items.len() - 1 - distance].effects.writes, 0);
    for (item, distance) in items[items.len() - distance..].iter().zip((0..distance).rev()) {
        found |= u16::from(item.freedom == Freedom::Free && item.effects.reads.meets(written)) << distance;
        written = written - item.effects.writes;
    }
    found
}

/// Whether every read still sees the same write if `second` runs before `first`. `live` is what is after `second`.
fn commute(first: &Item, second: &Item, live: Parts) -> bool {
    let (a, b) = (first.effects, second.effects);
    let ordered = first.memory != Memory::None && first.memory == second.memory;
    !(ordered || a.writes.meets(b.reads) || a.reads.meets(b.writes) || (a.writes & b.writes).meets(live))
}

/// A run with its registers and addresses renamed in order of appearance.
///
/// An address that the run does not itself compute is an unknown one, so that one rule serves every addressing mode.
#[derive(Clone, Debug, Default)]
pub struct Run {
    /// The instructions, over variables.
    pub insts: Insts<i64>,
    /// The register that each variable stands for. No two are the same.
    pub registers: SmallVec<u8, 12>,
    /// What each unknown address stands for.
    pub addresses: SmallVec<Address<i64>, MAX_LENGTH>,
}

impl Run {
    /// The run of `members`, unless it adds a symbol to a register that it computes.
    pub fn of<'a>(members: impl Iterator<Item = &'a Item>) -> Option<Run> {
        let (mut run, mut written) = (Run::default(), Parts::NONE);
        for item in members {
            let mut inst = item.inst()?;
            for operand in &mut inst.operands {
                let Operand::Mem(_, address) = operand else { continue };
                let computed = address.registers().any(|number| written.meets(Parts::register(number)));
                match (computed, address.symbol) {
                    (true, Some(_)) => return None,
                    (_, None) if computed || item.memory == Memory::None => {}
                    _ => *address = Address::unknown(number_of(&mut run.addresses, *address) as u32),
                }
            }
            run.insts.push(inst.rename(|number| number_of(&mut run.registers, number) as u8));
            written |= item.effects.writes;
        }
        Some(run)
    }
}

/// `insts` without their constants: what rules are looked up by.
pub fn shape<C: Copy>(insts: &[Inst<C>]) -> Insts<()> {
    insts.iter().map(|inst| inst.map(|_, _| ())).collect()
}

/// The constants of `insts`, in order.
pub fn constants<C: Copy>(insts: &[Inst<C>]) -> impl Iterator<Item = C> {
    insts.iter().flat_map(|inst| &inst.operands).filter_map(|operand| match *operand {
        Operand::Imm(value) => Some(value),
        Operand::Mem(_, address) => address.displacement,
        Operand::None | Operand::Reg(_) => None,
    })
}

/// The position of `value` in `seen`, which gets it if it is new.
pub fn number_of<T: PartialEq, const N: usize>(seen: &mut SmallVec<T, N>, value: T) -> usize {
    seen.iter().position(|other| *other == value).unwrap_or_else(|| {
        seen.push(value);
        seen.len() - 1
    })
}
