//! The shipped machine rules, run on this processor.

use cranelift_entity::EntityRef;
use fastrand::Rng;
use iced_x86::{Instruction, Mnemonic};
use peepsmith::ir::{Op, bits};
use peepsmith::machine::{Goal, MachineRule, MachineRules, Parts, Target, encode, improve};
use peepsmith::prove::{InputValue, Prover, Verdict};
use peepsmith::rules::{Kind, load_texts};
use peepsmith::x86::Features;
use peepsmith::x86::code::{Exit, Label, MachineBlock, MachineBlocks, RegSet, conditional};
use peepsmith::x86::semantics::{Address, Flag, Inst, Machine, Operand, Source};

use crate::processor::{Program, Snapshot, interesting};

/// Unknown addresses are offsets from this register, which no example uses otherwise.
const BASE: u8 = 15;
const MEMORY: u64 = 1 << 36;

/// The shipped rules that this processor can run.
fn shipped() -> Vec<MachineRule> {
    let native = Features::of_cpu("native").unwrap();
    let texts = load_texts(Kind::X86, None, true).unwrap().rules;
    let rules: Vec<MachineRule> = texts.iter().map(|(_, text)| text.parse().unwrap()).collect();
    assert!(rules.len() > 100, "only {} machine rules are shipped", rules.len());
    rules.into_iter().filter(|rule| native.contains(rule.features())).collect()
}

/// Some choices of the rule's constants: corner values and random ones or, if none of those will do, the solver's.
fn constants(rule: &MachineRule, random: &mut Rng) -> Vec<Vec<i64>> {
    let mut draw = |_| {
        let value =
            |width| bits::signed((interesting(random) as i64 >> [0, 32][random.usize(..2)]) as u128, width) as i64;
        rule.symbols().map(value).collect::<Vec<_>>()
    };
    let mut choices: Vec<_> =
        (0..300).map(&mut draw).filter(|choice| rule.instantiate(choice).is_some()).take(4).collect();
    choices.dedup();
    if choices.is_empty() {
        let mut claim = rule.claim().unwrap();
        claim.rewrite.replacement = claim.rewrite.fragment.graph.constant(0, 1);
        let Verdict::Refuted(model) = Prover::default().prove(&claim.rewrite) else { panic!("{rule} is vacuous") };
        let symbols =
            claim.sources.iter().zip(model.inputs).filter(|(source, _)| matches!(source, Source::Constant(_)));
        let value = |((_, (value, _)), width)| {
            if let InputValue::Value(value) = value { bits::signed(value, width) as i64 } else { 0 }
        };
        choices.push(symbols.zip(rule.symbols()).map(value).collect());
    }
    choices
}

fn lower(insts: &[Inst<i64>], registers: &[u8]) -> Option<Vec<Instruction>> {
    let lower = |inst: &Inst<i64>| {
        let mut inst = inst.rename(|variable| registers[usize::from(variable)]);
        for operand in &mut inst.operands {
            if let Operand::Mem(_, address) = operand
                && let Some(unknown) = address.symbol
            {
                *address =
                    Address { symbol: None, base: Some(BASE), index: None, displacement: Some(8 * i64::from(unknown)) };
            }
        }
        Some(encode(&inst)?.instruction)
    };
    insts.iter().map(lower).collect()
}

fn meaning(instructions: &[Instruction]) -> Machine {
    let mut machine = Machine::default();
    instructions.iter().for_each(|instruction| machine.execute(instruction).unwrap());
    machine
}

/// Runs both sides from random states. Says from how many they could be run.
fn compare(rule: &MachineRule, sides: &[Vec<Instruction>; 2], states: usize, random: &mut Rng) -> usize {
    let (registers, machine) = (rule.example_registers(), meaning(&sides[0]));
    let mut programs = [0, 1].map(|side| Program::new(&sides[side]));
    let mut run = |state: usize| {
        let (mut start, mut loads) = (Snapshot::random(random), [(); 6].map(|()| interesting(random)));
        // Few random values make an address that can be mapped.
        if state % 2 == 1 && !machine.state.accesses.is_empty() {
            let limit = [1 << 30, 1 << 36][state / 2 % 2];
            start.registers = start.registers.map(|_| random.u64(limit / 16..limit));
            loads = loads.map(|_| random.u64(limit / 16..limit));
        }
        (start.registers[4], start.registers[usize::from(BASE)]) = (0, MEMORY);
        (0..)
            .zip(&registers)
            .for_each(|(variable, &n)| start.registers[usize::from(n)] &= !rule.zero().mask_of(variable));
        let values = start.predict(&machine, &loads);
        // Where accesses overlap, a load would not give the value that the later addresses were computed from.
        let overlap = |&(a, _): &(u64, u64)| start.memory.iter().any(|&(b, _)| a != b && a.abs_diff(b) < 8);
        let is_reread =
            machine.state.accesses.iter().filter(|access| access.stored.is_none()).count() > start.memory.len();
        if start.memory.iter().any(overlap) || is_reread && start.memory.len() > 1 {
            return None;
        }
        // SAFETY: the meaning of the pattern gave the addresses, and the rule's proof says that they are the same.
        let [mut old, mut new] = unsafe { [programs[0].run(&start)?, programs[1].run(&start)?] };
        for end in [&mut old, &mut new] {
            (0..)
                .zip(&registers)
                .for_each(|(variable, &n)| end.registers[usize::from(n)] &= !rule.dead().mask_of(variable));
            for flag in Flag::ALL {
                let is_undefined =
                    machine.state.flags[flag as usize].is_some_and(|node| values[node.index()].value().is_none());
                end.flags[flag as usize] &= !is_undefined && !rule.dead().meets(Parts::flag(flag));
            }
        }
        assert_eq!(old, new, "{rule}\nas {sides:?}\nfrom {start:x?}");
        Some(())
    };
    (0..states).filter_map(&mut run).count()
}

#[test]
fn both_sides_of_each_shipped_rule_agree_on_the_processor() {
    let mut random = Rng::with_seed(1);
    for rule in shipped() {
        let mut runs = 0;
        for _ in 0..20 {
            for choice in constants(&rule, &mut random) {
                let sides =
                    rule.instantiate(&choice).unwrap().map(|side| lower(&side, &rule.example_registers()).unwrap());
                runs += compare(&rule, &sides, 40, &mut random);
            }
            if runs >= 40 {
                break;
            }
        }
        assert!(runs >= 40, "{rule} ran only {runs} times");
    }
}

/// The patterns of a few rules over the same few registers, shuffled together. They feed and disturb one another.
fn tangle(patterns: &[(MachineRule, Vec<Vec<i64>>)], random: &mut Rng) -> Vec<Instruction> {
    let mut strands: Vec<Vec<Instruction>> = Vec::new();
    while strands.len() < 4 {
        let (rule, choices) = &patterns[random.usize(..patterns.len())];
        let mut registers = [0, 1, 2, 3, 6, 7];
        random.shuffle(&mut registers);
        strands.extend(lower(&rule.instantiate(&choices[random.usize(..choices.len())]).unwrap()[0], &registers));
    }
    let mut code = Vec::new();
    while !strands.is_empty() {
        let strand = random.usize(..strands.len().min(2));
        code.push(strands[strand].remove(0));
        strands.retain(|strand| !strand.is_empty());
    }
    let jump = code.iter().copied().rfind(Instruction::is_jcc_short_or_near);
    code.into_iter().filter(|instruction| !instruction.is_jcc_short_or_near()).chain(jump).collect()
}

/// `code` after the rules, where `live` is read afterwards.
fn rewritten(code: &[Instruction], live: RegSet, rules: &MachineRules, target: Target) -> Vec<Instruction> {
    let (jumps, body): (Vec<Instruction>, Vec<_>) =
        code.iter().partition(|instruction| instruction.is_jcc_short_or_near());
    let block = |insts: &[Instruction], exit| {
        let insts = insts.iter().map(|&instruction| instruction.into()).collect();
        MachineBlock { insts, exit, live_out: live, frequency: 1.0, taken: 0.5 }
    };
    let next = Label::new(1);
    let exit = jumps.first().map_or(Exit::Jump(next), |jump| Exit::Branch(jump.condition_code(), [next; 2]));
    let mut blocks: MachineBlocks = [block(&body, exit), block(&[], Exit::Return)].into_iter().collect();
    improve(&mut blocks, rules, target);
    assert_eq!(improve(&mut blocks.clone(), rules, target), 0, "no fixpoint for {code:?}");
    let first = &blocks[Label::new(0)];
    let jump = match first.exit {
        Exit::Branch(condition, _) => {
            let code = conditional(iced_x86::Code::Jo_rel32_64, iced_x86::Code::Jno_rel32_64, condition);
            Instruction::with_branch(code, 0).ok()
        }
        _ => None,
    };
    first.insts.iter().map(|inst| inst.inst).chain(jump).collect()
}

#[test]
fn rewriting_tangled_code_keeps_its_results_and_its_accesses() {
    let mut random = Rng::with_seed(2);
    let rules = MachineRules::trusting(load_texts(Kind::X86, None, true).unwrap().rules);
    let mut patterns: Vec<_> =
        shipped().into_iter().map(|rule| (rule.clone(), constants(&rule, &mut random))).collect();
    let computes_address =
        |inst: &Inst<i64>| inst.mnemonic != Mnemonic::Lea && inst.address().is_some_and(|at| at.symbol.is_none());
    patterns.retain(|(rule, choices)| !rule.instantiate(&choices[0]).unwrap()[0].iter().any(computes_address));
    let cases = std::env::var("PEEPSMITH_CASES").map_or(3000, |cases| cases.parse().unwrap());
    let mut changed = 0;
    for case in 0..cases {
        let (before, live) = (tangle(&patterns, &mut random), RegSet(random.u64(..256) | 1 << BASE));
        let goal = if case % 4 == 0 { Goal::Size } else { Goal::Speed };
        let after = rewritten(&before, live, &rules, Target { features: Features::of_cpu("native").unwrap(), goal });
        let machines = [meaning(&before), meaning(&after)];
        let reads_undefined = machines[0].fragment.graph.iter().any(|(_, node)| node.op() == Some(Op::Freeze));
        if before == after || reads_undefined {
            continue;
        }
        changed += 1;
        let mut programs = [&before, &after].map(|code| Program::new(code));
        for _ in 0..6 {
            let mut start = Snapshot::random(&mut random);
            start.registers[usize::from(BASE)] = 2 * MEMORY;
            let loads = [(); 32].map(|()| interesting(&mut random));
            let [old, new] = [0, 1].map(|side| {
                let (machine, mut start) = (&machines[side], start.clone());
                let values = start.predict(machine, &loads);
                let value = |node: peepsmith::ir::NodeId| values[node.index()];
                let trace: Vec<_> = machine
                    .state
                    .accesses
                    .iter()
                    .map(|it| (value(it.address), it.width, it.stored.map(value)))
                    .collect();
                // SAFETY: every access is to an offset from the base register, which `predict` has listed.
                let mut end = unsafe { programs[side].run(&start) }.unwrap();
                (0..16).filter(|number| live.0 >> number & 1 == 0).for_each(|number| end.registers[number] = 0);
                (end.registers, end.memory, end.taken, trace)
            });
            let text =
                |code: &[Instruction]| code.iter().map(|instruction| format!("  {instruction}\n")).collect::<String>();
            assert_eq!(old, new, "with {live:x?} live,\n{}became\n{}", text(&before), text(&after));
        }
    }
    assert!(changed > cases / 2, "only {changed} cases were rewritten");
}
