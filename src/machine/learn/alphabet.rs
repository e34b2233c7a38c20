//! The instructions that a search may use.

use std::sync::LazyLock;

use iced_x86::Mnemonic as M;
use smallvec::SmallVec;

use super::states::Formula;
use crate::ir::{NodeId, Width};
use crate::machine::code::{Field, MachineCost, Parts, encode, features, is_rewritable, mnemonics};
use crate::x86::Features;
use crate::x86::semantics::{Address, Conditional, Flag, Inst, Machine, Operand, Part, Reg, Source};

/// An instruction without its registers and constants, ready to run on lanes.
///
/// Each place that names a register is a variable of its own. An address is unknown, but for that of `lea`.
pub struct Form {
    /// The instruction.
    pub inst: Inst<()>,
    /// How many registers it names.
    pub registers: usize,
    /// The room for its constant, if it has one.
    pub field: Option<Field>,
    /// Whether its constant is simply added to its result, and so can be derived from the test values.
    pub is_additive: bool,
    /// The width of each access, and whether it is a store.
    pub accesses: SmallVec<(Width, bool), 2>,
    /// The result in its first register, if it writes that.
    pub result: Option<Formula>,
    /// The flags that it writes.
    pub flags: SmallVec<Flag, 6>,
    /// Whether its result depends on a flag.
    pub reads_flags: bool,
    /// Those flags, then whichever it has of: the result, the stored value, whether it jumps.
    pub effects: Formula,
    /// No instance takes less [`MachineCost::time`].
    pub time: u32,
    /// The extension that it belongs to.
    pub features: Features,
}

impl Form {
    /// The form of `inst`, which [`is_rewritable`].
    pub fn of(inst: &Inst<i64>) -> Form {
        let mut count = 0;
        let mut inst = inst.rename(|_| (count, count += 1).0);
        for operand in &mut inst.operands {
            if let Operand::Mem(_, Address { symbol: Some(symbol), .. }) = operand {
                *symbol = 0;
            }
        }
        let (mut machine, mut field) = (Machine::default(), None);
        let symbolic = inst.map(|slot, _| {
            field = Some(Field::of(&inst, slot));
            machine.source(Source::Constant(0))
        });
        machine.step(&symbolic).expect("what is rewritable is modelled");
        let sources: Vec<Source> = machine.sources().iter().map(|&(source, _)| source).collect();
        let (graph, state) = (&machine.fragment.graph, &machine.state);
        let flags: SmallVec<_, _> =
            Flag::ALL.into_iter().filter(|&flag| state.flags[flag as usize].is_some()).collect();
        let stored = state.accesses.iter().find_map(|access| access.stored);
        let outputs: Vec<NodeId> =
            state.flags.into_iter().chain([state.registers[0], stored, state.taken]).flatten().collect();
        Form {
            inst: inst.map(|_, _| ()),
            registers: count.into(),
            is_additive: field.is_some()
                && matches!(inst.mnemonic, M::Mov | M::Lea | M::Add)
                && state.accesses.is_empty(),
            field,
            accesses: state.accesses.iter().map(|access| (access.width, access.stored.is_some())).collect(),
            result: state.registers[0].map(|result| Formula::new(graph, &sources, &[result])),
            flags,
            reads_flags: matches!(inst.mnemonic, M::Adc | M::Sbb) || Conditional::of(inst.mnemonic).is_some(),
            effects: Formula::new(graph, &sources, &outputs),
            time: MachineCost::of(&inst.map(|_, _| 0), 0).time() - u32::from(inst.mnemonic == M::Xor),
            features: features(inst.mnemonic),
        }
    }
}

/// Every form but the jumps, found by offering each mnemonic with each kind of operand to the encoder.
pub static FORMS: LazyLock<Vec<Form>> = LazyLock::new(|| {
    // `cl` is the one register that every operand can be.
    let register = |part| Operand::Reg(Reg { number: 1, part });
    let memory = |part: Part| Operand::Mem(part.width(), Address::unknown(0));
    let mut lists: Vec<Vec<Operand<i64>>> = Vec::new();
    for part in Part::LOW {
        let (r, m, constant) = (register(part), memory(part), Operand::Imm(2));
        lists.extend([r, m].into_iter().flat_map(|any| {
            [vec![any], vec![any, constant], vec![r, any, constant], vec![r, any, r], vec![any, register(Part::Byte)]]
        }));
        lists.extend([vec![r, r, m], vec![m, r], vec![r, register(Part::HighByte)]]);
        lists.extend(Part::LOW.into_iter().flat_map(|source| [vec![r, register(source)], vec![r, memory(source)]]));
    }
    lists.sort();
    lists.dedup();
    let is_wanted = |inst: &Inst<i64>| match inst.operands {
        [_, Operand::Reg(Reg { part: Part::HighByte, .. }), _] => inst.mnemonic == M::Movzx,
        [_, Operand::Mem(width, _), _] if inst.mnemonic == M::Lea => width == 64 && inst.width(0) == 64,
        [_, _, _] if inst.mnemonic == M::Movsx => inst.width(0) > inst.width(1),
        [_, _, _] if inst.mnemonic == M::Movzx => inst.width(0) == 32,
        _ => Conditional::of(inst.mnemonic).is_none_or(|(kind, _)| kind != Conditional::Move || inst.width(0) >= 32),
    };
    let plain = mnemonics().flat_map(|mnemonic| lists.iter().map(move |operands| Inst::new(mnemonic, operands)));
    let indices = [None, Some((1, 1)), Some((1, 2)), Some((1, 4)), Some((1, 8))];
    let sums = [Some(1), None].into_iter().flat_map(|base| indices.map(|index| (base, index)));
    let sums = sums.filter(|&(base, index)| base.is_some() || index.is_some_and(|(_, scale)| scale > 2));
    let leas = sums.flat_map(|(base, index)| {
        let address = Operand::Mem(64, Address { symbol: None, base, index, displacement: Some(0) });
        [Part::Dword, Part::Qword].map(|part| Inst::new(M::Lea, &[register(part), address]))
    });
    plain
        .filter(is_wanted)
        .chain(leas)
        .filter(|inst| is_rewritable(inst) && encode(inst).is_some())
        .map(|inst| Form::of(&inst))
        .collect()
});

/// The conditional jumps.
pub static JUMPS: LazyLock<[Form; 16]> =
    LazyLock::new(|| Conditional::Jump.mnemonics().map(|mnemonic| Form::of(&Inst::new(mnemonic, &[]))));

/// A form with its registers, which are a run's variables, and its constant.
#[derive(Clone, Copy)]
pub struct Candidate<'a> {
    /// The form.
    pub form: &'a Form,
    /// What stands for each of its registers.
    pub registers: [u8; 3],
    /// Its constant or, for `lea` of an unknown address, the number of that.
    pub constant: i64,
}

impl Candidate<'_> {
    /// The instruction, with `address` for an access.
    pub fn inst(&self, address: Option<Address<i64>>) -> Inst<i64> {
        let mut inst = self.form.inst.map(|_, ()| self.constant).rename(|place| self.registers[usize::from(place)]);
        for operand in &mut inst.operands {
            if let Operand::Mem(_, unknown @ Address { symbol: Some(_), .. }) = operand {
                *unknown =
                    address.filter(|_| inst.mnemonic != M::Lea).unwrap_or(Address::unknown(self.constant as u32));
            }
        }
        inst
    }
}

/// What candidates are made of.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Vocabulary {
    /// How many register variables there are.
    pub variables: u8,
    /// How many unknown addresses `lea` may take.
    pub unknowns: u8,
    /// The pieces of the variables that are zero at the start.
    pub zero: Parts,
    /// The immediates.
    pub constants: Vec<i64>,
}

impl Vocabulary {
    /// Visits each instance of `form` whose result, if it has one, goes to one of the set `destinations`.
    /// An additive constant is left at zero.
    pub fn each<'a>(&self, form: &'a Form, destinations: u16, mut visit: impl FnMut(Candidate<'a>)) {
        let mut constants: SmallVec<i64, 32> = match &form.field {
            Some(field) if !form.is_additive => self.constants.iter().filter_map(|&value| field.fit(value)).collect(),
            None if form.inst.mnemonic == M::Lea => (0..self.unknowns.into()).collect(),
            _ => [0].into_iter().collect(),
        };
        constants.sort_unstable();
        constants.dedup();
        let choices = |place: usize| 0..if place < form.registers { self.variables } else { 1 };
        for first in choices(0).filter(|first| form.result.is_none() || destinations >> first & 1 == 1) {
            for (second, third) in choices(1).flat_map(|second| choices(2).map(move |third| (second, third))) {
                constants
                    .iter()
                    .for_each(|&constant| visit(Candidate { form, registers: [first, second, third], constant }));
            }
        }
    }
}
