//! Applying machine rules, to a fixpoint.

use std::collections::VecDeque;
use std::ops::BitOr;
use std::sync::OnceLock;

use iced_x86::{InstructionInfoFactory, Mnemonic};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::machine::code::{
    Block, Context, Effects, Freedom, Gathered, Goal, Insts, Item, MAX_LENGTH, MachineCost, Members, Memory, Outline,
    Parts, Run, WINDOW, encode, liveness, needs_64_bit_mode, predecessors, shape,
};
use crate::machine::rule::{MachineRule, pattern_mnemonics};
use crate::rules::RuleId;
use crate::x86::Features;
use crate::x86::semantics::{Inst, Operand, Part};

/// A few items.
pub type Items = SmallVec<Item, MAX_LENGTH>;

/// The rules whose patterns have the same mnemonics. A small program needs few families, so each is read on first use.
#[derive(Default)]
struct Family {
    texts: Vec<(RuleId, String)>,
    by_outline: OnceLock<FxHashMap<u64, Vec<Shaped>>>,
}

/// A rule, with the shape of its pattern.
struct Shaped {
    id: RuleId,
    shape: Insts<()>,
    rule: MachineRule,
}

/// Proved machine rules, ready to apply.
#[derive(Default)]
pub struct MachineRules {
    families: FxHashMap<u64, Family>,
}

fn family(mnemonics: impl Iterator<Item = Mnemonic>) -> u64 {
    mnemonics.fold(0, |key, mnemonic| key << 16 | mnemonic as u64)
}

/// Within a family, this tells outlines apart.
fn operands(outlines: impl Iterator<Item = Outline>) -> u64 {
    outlines.fold(0, |key, outline| key << 16 | u64::from(outline.operands))
}

impl MachineRules {
    /// The rules with these texts, which must have been proved, as those of [`load_texts`](crate::rules::load_texts) are.
    pub fn trusting(texts: impl IntoIterator<Item = (RuleId, String)>) -> MachineRules {
        let mut rules = MachineRules::default();
        for (id, text) in texts {
            rules.families.entry(family(pattern_mnemonics(&text))).or_default().texts.push((id, text));
        }
        rules
    }

    /// The rules whose patterns have these outlines.
    fn with_outlines(&self, outlines: impl Iterator<Item = Outline> + Clone) -> &[Shaped] {
        let family = self.families.get(&family(outlines.clone().map(|outline| outline.mnemonic)));
        family.and_then(|family| family.by_outline().get(&operands(outlines))).map_or(&[], Vec::as_slice)
    }

    /// The rules that have the shape of `run`.
    pub(crate) fn for_run(&self, run: &Run) -> impl Iterator<Item = &MachineRule> {
        let (similar, wanted) = (self.with_outlines(run.insts.iter().map(Outline::of)), shape(&run.insts));
        similar.iter().filter(move |it| it.shape == wanted).map(|it| &it.rule)
    }

    /// The text of the rule `id`.
    pub fn text(&self, id: RuleId) -> Option<&str> {
        self.families.values().flat_map(|family| &family.texts).find(|(other, _)| *other == id).map(|(_, text)| &**text)
    }
}

impl Family {
    fn by_outline(&self) -> &FxHashMap<u64, Vec<Shaped>> {
        self.by_outline.get_or_init(|| {
            let mut by_outline = FxHashMap::<_, Vec<_>>::default();
            for (id, rule) in self.texts.iter().filter_map(|(id, text)| Some((*id, text.parse::<MachineRule>().ok()?)))
            {
                let key = operands(rule.pattern.iter().map(Outline::of));
                by_outline.entry(key).or_default().push(Shaped { id, shape: shape(&rule.pattern), rule });
            }
            by_outline
        })
    }
}

/// The processor to write for, and what to save.
#[derive(Clone, Copy, Debug, Default)]
pub struct Target {
    /// The extensions that may be used.
    pub features: Features,
    /// What to make smaller.
    pub goal: Goal,
}

/// Instructions over real registers, with their price.
#[derive(Default)]
pub struct Priced {
    pub items: Items,
    pub cost: MachineCost,
    /// The registers and flags that the processor must wait for.
    awaits: Parts,
    pub writes: Parts,
}

impl Priced {
    /// `insts` over the registers and addresses of `run`, if they can be written so.
    pub fn new(insts: &[Inst<i64>], run: &Run, factory: &mut InstructionInfoFactory) -> Option<Priced> {
        let mut priced = Priced::default();
        for inst in insts {
            let mut inst = inst.rename(|variable| run.registers[usize::from(variable)]);
            for operand in &mut inst.operands {
                if let Operand::Mem(_, address) = operand
                    && let Some(unknown) = address.symbol
                {
                    *address = run.addresses[unknown as usize];
                    // A rule's unknown address is one value, that of the start.
                    if address.registers().any(|number| priced.writes.meets(Parts::register(number))) {
                        return None;
                    }
                }
            }
            let encoded = encode(&inst)?;
            let symbol = inst.address().and_then(|address| address.symbol);
            let item = Item { symbol, rewritten: true, ..Item::new(encoded.instruction, 0, factory) };
            let merges = matches!(inst.operands[0], Operand::Reg(reg) if reg.part < Part::Dword);
            let merged = if merges { item.effects.writes & Parts::REGISTERS } else { Parts::NONE };
            priced.awaits |= (item.effects.reads | merged).widened() - priced.writes.widened();
            priced.writes |= item.effects.writes;
            priced.cost = priced.cost + MachineCost::of(&inst, encoded.bytes);
            priced.items.push(item);
        }
        Some(priced)
    }

    /// How much better than `old` these are, if they are. For speed, a result must not come much later:
    /// `or eax, -1` is short but waits for `eax`, and one `imul` is slower than a move and a shift.
    pub fn saving(&self, old: &Priced, goal: Goal) -> Option<(i32, i32)> {
        let (before, after) = (old.cost.rank(goal), self.cost.rank(goal));
        let is_later = self.awaits - old.awaits != Parts::NONE || self.cost.latency > old.cost.latency + 1;
        let waits_longer = goal == Goal::Speed && is_later;
        (after < before && !waits_longer)
            .then_some((before.0 as i32 - after.0 as i32, before.1 as i32 - after.1 as i32))
    }
}

/// One use of a rule.
pub struct Applied {
    /// The rule.
    pub rule: RuleId,
    /// What it replaced.
    pub before: Items,
    /// What it put there.
    pub after: Items,
}

struct Match {
    saving: (i32, i32),
    members: Members,
    place: Gathered,
    rule: RuleId,
    items: Items,
}

/// Applies rules to blocks.
pub struct Rewriter<'a> {
    rules: &'a MachineRules,
    target: Target,
    /// Whether to leave out rewrites that save only what the goal puts second.
    pub major_only: bool,
    /// Whether to leave out replacements that i386 lacks.
    pub may_be_32_bit: bool,
    /// How many more rewrites may be made.
    pub fuel: usize,
    factory: InstructionInfoFactory,
}

impl<'a> Rewriter<'a> {
    pub fn new(rules: &'a MachineRules, target: Target) -> Rewriter<'a> {
        Rewriter {
            rules,
            target,
            major_only: false,
            may_be_32_bit: false,
            fuel: usize::MAX,
            factory: InstructionInfoFactory::new(),
        }
    }

    /// Rewrites until no rule applies.
    ///
    /// Within a sweep the live sets only shrink, from each rewritten block back to its predecessors. A replacement may
    /// name more than its pattern did, but its live results depend on no more, so the old sets stay safe. What only a
    /// cycle keeps alive goes between sweeps.
    pub fn run(&mut self, blocks: &mut [Block], mut log: impl FnMut(Applied)) {
        let mut effects: Vec<Effects> = blocks.iter().map(Block::effects).collect();
        let (predecessors, mut settled) = (predecessors(blocks), vec![None; blocks.len()]);
        let mut changed = !self.rules.families.is_empty();
        while std::mem::take(&mut changed) {
            let mut live = liveness(blocks, &predecessors, &effects);
            let mut is_pending: Vec<bool> = settled.iter().zip(&live).map(|(old, &new)| *old != Some(new)).collect();
            let mut pending: VecDeque<usize> = (0..blocks.len()).rev().filter(|&index| is_pending[index]).collect();
            while let Some(index) = pending.pop_front() {
                is_pending[index] = false;
                let (block, entering) = (&mut blocks[index], effects[index].live_before(live[index]));
                let needs =
                    block.successors.iter().map(|&next| effects[next as usize].live_before(live[next as usize]));
                let after = needs.fold(block.escapes, BitOr::bitor) & live[index];
                live[index] = after;
                if settled[index].replace(after) != Some(after) && self.rewrite(&mut block.items, after, &mut log) {
                    changed |= std::mem::replace(&mut effects[index], block.effects()) != effects[index];
                }
                if entering - effects[index].live_before(after) != Parts::NONE {
                    let earlier = predecessors[index].iter().map(|&earlier| earlier as usize);
                    pending.extend(earlier.filter(|&earlier| !std::mem::replace(&mut is_pending[earlier], true)));
                }
            }
        }
    }

    /// Works from the end to the start, and steps back over whatever a rewrite may have given a new run.
    fn rewrite(&mut self, items: &mut Vec<Item>, mut live: Parts, log: &mut impl FnMut(Applied)) -> bool {
        let mut changed = false;
        // What is live after each item from `end` on, the last item first.
        let mut passed: Vec<Parts> = Vec::with_capacity(items.len());
        // Items far behind the latest rewrite wait here, so that a long block is not shifted for each one.
        let mut done: Vec<Item> = Vec::new();
        let mut end = items.len();
        while end > 0 {
            let Some(found) = self.best_match(&items[..end], live).filter(|_| self.fuel > 0) else {
                passed.push(live);
                end -= 1;
                live = items[end].effects.live_before(live);
                continue;
            };
            let again = passed.len().min(WINDOW - 1);
            items.extend(std::iter::from_fn(|| done.pop()).take((end + again).saturating_sub(items.len())));
            done.extend(items.drain(end + again..).rev());
            live = passed.drain(passed.len() - again..).next().unwrap_or(live);
            self.fuel -= 1;
            log(replace(items, end, found));
            (end, changed) = (items.len(), true);
        }
        items.extend(done.into_iter().rev());
        changed
    }

    fn best_match(&mut self, items: &[Item], live: Parts) -> Option<Match> {
        if items.last()?.freedom != Freedom::Free {
            return None;
        }
        let mut best: Option<Match> = None;
        for members in Members::of_runs(items) {
            let similar = self.rules.with_outlines(members.of(items).map(|item| item.outline));
            let Some(place) = (!similar.is_empty()).then(|| members.gather(items, live)).flatten() else { continue };
            let Some(run) = Run::of(members.of(items)) else { continue };
            // Compilers write `tzcnt` for any processor, and one without BMI runs it as `bsf`, which no rule means.
            if !self.target.features.contains(Features::BMI)
                && run.insts.iter().any(|inst| inst.mnemonic == Mnemonic::Tzcnt)
            {
                continue;
            }
            let (wanted, mut context) = (shape(&run.insts), None);
            for Shaped { id, rule, .. } in similar.iter().filter(|it| it.shape == wanted) {
                let context = *context.get_or_insert_with(|| place.context(members, items, &run));
                if let Some((saving, items)) = self.attempt(rule, &run, context)
                    && best.as_ref().is_none_or(|best| saving > best.saving)
                {
                    best = Some(Match { saving, members, place, rule: *id, items });
                }
            }
        }
        best
    }

    /// What `rule` saves on `run`, which has its shape, and the replacement.
    pub fn attempt(&mut self, rule: &MachineRule, run: &Run, context: Context) -> Option<((i32, i32), Items)> {
        let suits = !context.live.meets(rule.dead) && rule.zero - context.zero == Parts::NONE;
        if !suits || !self.target.features.contains(rule.features()) {
            return None;
        }
        let [_, replacement] = rule.instantiate(&rule.bind(&run.insts)?)?;
        let new = Priced::new(&replacement, run, &mut self.factory)?;
        if self.may_be_32_bit && new.items.iter().any(|item| needs_64_bit_mode(&item.instruction)) {
            return None;
        }
        let saving = new.saving(&Priced::new(&run.insts, run, &mut self.factory)?, self.target.goal)?;
        (saving.0 > 0 || !self.major_only).then_some((saving, new.items))
    }
}

/// Puts the replacement in the place of the members, the last of which is just before `end`.
fn replace(items: &mut Vec<Item>, end: usize, Match { members, place, rule, items: mut after, .. }: Match) -> Applied {
    let before: Items = members.of(&items[..end]).copied().collect();
    let address = |item: &Item| item.inst().and_then(|inst| inst.address());
    for item in &mut after {
        item.origin = before[if place.first { 0 } else { before.len() - 1 }].origin;
        if item.memory == Memory::Visible
            && before.iter().any(|old| old.memory == Memory::Spill && address(old) == address(item))
        {
            item.memory = Memory::Spill;
        }
    }
    let start = end - members.span();
    let others = (start..end).filter(|index| !members.holds(end - 1 - index)).map(|index| items[index]);
    let mut window: Vec<Item> = others.collect();
    let at = if place.first { 0 } else { window.len() };
    window.splice(at..at, after.iter().copied());
    items.splice(start..end, window);
    Applied { rule, before, after }
}
