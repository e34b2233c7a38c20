//! Each instruction that a rule can make, against the assembler and against its meaning.

use fastrand::Rng;
use iced_x86::InstructionInfoFactory;

use super::alphabet::{Candidate, FORMS};
use crate::machine::code::{Freedom, Item, Parts, Printer, encode};
use crate::machine::read::{Assembly, HandWritten};
use crate::semantics::{Outcome, evaluate};
use crate::x86::semantics::{Address, Flag, Machine, Part, Reg, Source};

/// Each form, with random registers, constants and addresses.
fn instances() -> Vec<Item> {
    let (mut random, mut factory) = (Rng::with_seed(0), InstructionInfoFactory::new());
    let mut items = Vec::new();
    for form in FORMS.iter().filter(|form| form.inst.mnemonic != iced_x86::Mnemonic::Lea || form.is_additive) {
        let wanted = items.len() + 6;
        while items.len() < wanted {
            let mut register = || [0, 1, 1, 3, 5, 6, 12, 13][random.usize(..8)];
            let (registers, base, index) = ([(); 3].map(|()| register()), register(), register());
            let value = [1, -1, random.i64(..) >> random.u32(..64)][random.usize(..3)];
            let Some(constant) = form.field.as_ref().map_or(Some(0), |field| field.fit(value)) else { continue };
            let index = random.bool().then_some((index, 1 << random.u8(..4)));
            let displacement = Some([0, -8, 4096][random.usize(..3)]);
            let inst = Candidate { form, registers, constant }.inst(Some(Address {
                symbol: None,
                base: Some(base),
                index,
                displacement,
            }));
            let Some(encoded) = encode(&inst) else { continue };
            items.push(Item::new(encoded.instruction, 0, &mut factory));
            assert_eq!(items.last().and_then(Item::inst), Some(inst));
        }
    }
    items
}

#[test]
fn the_assembler_reads_back_what_is_printed() {
    let (items, mut printer) = (instances(), Printer::default());
    let text: String =
        items.iter().map(|item| printer.print(item, |_| None) + "\n").chain(["ret\n".to_owned()]).collect();
    let assembly = Assembly::read("forms.s", text.as_bytes(), HandWritten::AssumeCompiled).unwrap();
    let read: Vec<&Item> = assembly
        .code
        .blocks
        .iter()
        .flat_map(|block| &block.items)
        .filter(|item| item.freedom == Freedom::Free)
        .collect();
    assert_eq!(read.len(), items.len());
    for (read, item) in read.into_iter().zip(&items) {
        assert_eq!(read.inst(), item.inst(), "{}", item.instruction);
    }
}

/// Liveness comes from iced's tables, and the proofs from the meanings, so the two must agree.
#[test]
fn effects_cover_the_meaning() {
    let mut random = Rng::with_seed(1);
    for item in instances() {
        let mut machine = Machine::default();
        machine.execute(&item.instruction).unwrap();
        let registers = (0..16).map(|number| machine.get(Reg { number, part: Part::Qword }.register().unwrap()));
        let mut outputs: Vec<_> = (0..).map(Source::Register).take(16).zip(registers).collect();
        outputs.extend(Flag::ALL.map(|flag| (Source::Flag(flag), machine.flag(flag))));
        let mask = |parts: Parts, source| match source {
            Source::Register(number) => parts.mask_of(number),
            Source::Flag(flag) => parts.meets(Parts::flag(flag)).into(),
            _ => u64::MAX,
        };
        for _ in 0..4 {
            // The two starts agree in what the instruction reads, and in nothing else.
            let common: Vec<u64> = machine.sources().iter().map(|_| random.u64(..) & random.u64(..)).collect();
            let [first, second] = [(); 2].map(|()| {
                let inputs = machine.sources().iter().zip(&common).map(|(&(source, _), common)| {
                    Outcome::Value(
                        ((common ^ random.u64(..) & !mask(item.effects.reads, source)) & mask(Parts::ALL, source))
                            .into(),
                    )
                });
                evaluate(&machine.fragment.graph, &inputs.collect::<Vec<_>>())
            });
            for access in &machine.state.accesses {
                [access.address]
                    .into_iter()
                    .chain(access.stored)
                    .for_each(|node| assert_eq!(first[node.index()], second[node.index()]));
            }
            for &(source, node) in &outputs {
                let (written, what) =
                    (u128::from(mask(item.effects.writes, source)), format!("{source:?} of {}", item.instruction));
                let start =
                    machine.sources().iter().find(|(other, _)| *other == source).map(|(_, input)| first[input.index()]);
                let [a, b] = [&first, &second].map(|values| values[node.index()].value());
                assert_eq!(a.map(|a| a & written), b.map(|b| b & written), "{what}");
                assert_eq!(a.unwrap_or(0) & u128::from(mask(item.zeros(), source)), 0, "{what}");
                if let Some(start) = start.and_then(Outcome::value) {
                    assert_eq!(a.unwrap_or(!start & 1) & !written, start & !written, "{what}");
                }
            }
        }
    }
}
