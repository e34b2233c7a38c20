//! The meaning of each x86 instruction, against this processor and against iced's tables.

use std::collections::{BTreeMap, BTreeSet};

use iced_x86::{Code, CpuidFeature, Decoder, DecoderOptions, Instruction, Mnemonic, Register};
use peepsmith::ir::{NodeId, bits};
use peepsmith::x86::Features;
use peepsmith::x86::semantics::{Flag, Inst, Machine, Reg};

use crate::processor::{Program, Snapshot, interesting};

const SAMPLES_OF_EACH_ENCODING: usize = 10;
const STATES: usize = 40;

/// Modelled instructions that this processor has, found by decoding every opcode with random operands.
pub fn samples() -> Vec<Instruction> {
    let mut random = fastrand::Rng::with_seed(1);
    let mut found: BTreeMap<(Code, bool), Vec<Instruction>> = BTreeMap::new();
    for opcode in (0..=255).cycle().take(256 * 4000) {
        let (rex, vex) = (0x40 | random.u8(..16), random.u8(..) & !4);
        let prefixes: [&[u8]; 8] = [
            &[],
            &[rex],
            &[0x66],
            &[rex, 0x0f],
            &[0x66, 0x0f],
            &[0xf3, rex, 0x0f],
            &[0x66, 0xf3, 0x0f],
            &[0xc4, 0xe2 | random.u8(..2), vex],
        ];
        let operands = [random.u8(..) | if random.bool() { 0xc0 } else { 0 }];
        let rest = [interesting(&mut random).to_le_bytes(), random.u64(..).to_le_bytes()];
        let bytes = [prefixes[random.usize(..8)], &[opcode], &operands, rest.as_flattened()].concat();
        let instruction = Decoder::new(64, &bytes, DecoderOptions::NONE).decode();
        let Some(inst) = Inst::of(&instruction).filter(|_| !instruction.is_invalid()) else { continue };
        let same = found.entry((instruction.code(), inst.address().is_some())).or_default();
        if same.len() < SAMPLES_OF_EACH_ENCODING
            && inst.registers().all(|number| number != Reg::STACK)
            && inst.address().is_none_or(|address| address.base.is_some())
            && is_supported(&instruction)
            && Machine::default().execute(&instruction).is_ok()
        {
            same.push(instruction);
        }
    }
    found.into_values().flatten().collect()
}

fn is_supported(instruction: &Instruction) -> bool {
    let native = Features::of_cpu("native").unwrap();
    instruction.cpuid_features().iter().all(|feature| match feature {
        CpuidFeature::POPCNT => native.contains(Features::POPCNT),
        CpuidFeature::LZCNT => native.contains(Features::LZCNT),
        CpuidFeature::BMI1 => native.contains(Features::BMI),
        CpuidFeature::BMI2 => native.contains(Features::BMI2),
        _ => true,
    })
}

/// Compares `instruction` with its meaning on one random state. Says whether it could be run there.
fn agrees(instruction: &Instruction, machine: &mut Machine, program: &mut Program, random: &mut fastrand::Rng) -> bool {
    let mut start = Snapshot::random(random);
    if !machine.state.accesses.is_empty() {
        for number in Inst::of(instruction).unwrap().address().unwrap().registers() {
            start.registers[usize::from(number)] = random.u64(1 << 36..1 << 40);
        }
    }
    let registers: Vec<NodeId> = (0..16u32).map(|number| machine.get(Register::RAX + number)).collect();
    let flags = Flag::ALL.map(|flag| machine.flag(flag));
    let values = start.predict(machine, &[interesting(random); 2]);
    let value = |node: NodeId| values[node.index()].value().map(|value| value as u64);
    if machine.state.faults.iter().any(|&fault| value(fault) != Some(0)) {
        return false;
    }
    // SAFETY: the meaning says that it does not fault, and which memory it touches. If not, the test crashes.
    let Some(end) = (unsafe { program.run(&start) }) else { return false };

    let mut expected = end.clone();
    for (slot, &node) in expected.registers.iter_mut().zip(&registers) {
        *slot = value(node).unwrap_or(*slot);
    }
    for (slot, node) in expected.flags.iter_mut().zip(flags) {
        *slot = value(node).map_or(*slot, |value| value == 1);
    }
    expected.taken = machine.state.taken.is_some_and(|taken| value(taken) == Some(1));
    expected.memory.clone_from(&start.memory);
    for access in &machine.state.accesses {
        if let Some(stored) = access.stored {
            expected.memory[0].1 = start.memory[0].1 & !bits::mask(access.width) as u64 | value(stored).unwrap();
        }
    }
    assert_eq!(end, expected, "{instruction} from {start:x?}");
    true
}

#[test]
fn every_encoding_agrees_with_the_processor() {
    let mut random = fastrand::Rng::with_seed(2);
    let (samples, mut run) = (samples(), BTreeSet::new());
    for instruction in &samples {
        let (mut machine, mut program) = (Machine::default(), Program::new(&[*instruction]));
        machine.execute(instruction).unwrap();
        for _ in 0..STATES {
            if agrees(instruction, &mut machine, &mut program, &mut random) {
                run.insert(instruction.code());
            }
        }
    }
    assert_eq!(run, samples.iter().map(Instruction::code).collect());
    assert!(run.len() > 450, "only {} encodings", run.len());
}

/// The processor cannot tell which flags are undefined, but iced has the manuals' tables.
#[test]
fn undefined_flags_are_those_of_the_manuals() {
    let mut random = fastrand::Rng::with_seed(3);
    for instruction in samples() {
        let mut machine = Machine::default();
        machine.execute(&instruction).unwrap();
        let (mut written, mut undefined) = (0, 0);
        for _ in 0..4 {
            let values = Snapshot::random(&mut random).predict(&machine, &[1, 1]);
            for (bit, node) in machine.state.flags.iter().enumerate() {
                written |= u32::from(node.is_some()) << bit;
                undefined |= u32::from(node.is_some_and(|node| values[node.index()].value().is_none())) << bit;
            }
        }
        use Mnemonic::{Rol, Ror, Sal, Sar, Shl, Shld, Shr, Shrd};
        if !matches!(instruction.mnemonic(), Rol | Ror | Sal | Sar | Shl | Shld | Shr | Shrd) {
            assert_eq!(written, instruction.rflags_modified(), "{instruction}");
            // iced knows that a register minus itself is zero, but not always that `xor` leaves AF undefined.
            assert_eq!(undefined & !instruction.rflags_cleared(), instruction.rflags_undefined(), "{instruction}");
        } else if instruction.op_register(instruction.op_count() - 1) != Register::CL {
            let carry = 1 << Flag::Carry as u32;
            assert_eq!(undefined | instruction.rflags_undefined() | carry, undefined | carry, "{instruction}");
        }
    }
}
