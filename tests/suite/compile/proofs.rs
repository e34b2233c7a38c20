//! Z3 proves that the bytes emitted for each integer operation compute it, by the x86 semantics.
//!
//! Bits above an argument's width are arbitrary, as the calling convention says.

use iced_x86::{Code, Decoder, DecoderOptions, Register};
use object::{Object, ObjectSection};
use peepsmith::backend::{self, Emit, Options};
use peepsmith::ir::{Definedness, Flags, Fragment, Graph, Kind, Module, Node, NodeId, Op, Rewrite, Shape, Type, Width};
use peepsmith::prove::{Limits, Prover, Verdict};
use peepsmith::x86::Features;
use peepsmith::x86::semantics::Machine;

use super::expressions::{append, append_graph, declare};

/// One operation on inputs, or with a constant for its last operand.
#[derive(Debug)]
struct Case {
    op: Op,
    flags: Flags,
    operands: Vec<Width>,
    result: Width,
    constant: Option<u128>,
}

impl Case {
    fn inputs(&self) -> &[Width] {
        &self.operands[..self.operands.len() - usize::from(self.constant.is_some())]
    }

    fn apply(&self, graph: &mut Graph, mut args: Vec<NodeId>) -> NodeId {
        args.extend(self.constant.map(|bits| graph.constant(bits, self.operands[args.len()])));
        graph.push(Node::new(self.op, self.flags, &args, self.result))
    }

    fn machine_code(&self, features: Features) -> Vec<u8> {
        let (mut module, mut graph) = (Module::default(), Graph::default());
        let types: Vec<Type> = self.inputs().iter().map(|&width| Type::Int(width)).collect();
        let mut function = declare(&mut module, &types, Type::Int(self.result));
        let inputs = (0..).zip(self.inputs()).map(|(index, &width)| graph.input(index, width)).collect();
        let root = self.apply(&mut graph, inputs);
        let values =
            append_graph(&mut function, &graph, |function, index, _| function.params().nth(index as usize).unwrap());
        append(&mut function, Kind::Return, Type::Void, &[values[root.index()]]);
        module.functions.push(function);
        let object =
            backend::compile(module, &Options { features, verify: true, ..Options::default() }, Emit::Object).unwrap();
        object::File::parse(&*object).unwrap().section_by_name(".text").unwrap().data().unwrap().to_vec()
    }

    /// The claim that `code` refines the operation and does not fault, unless it reads a constant from memory.
    fn claim(&self, code: &[u8]) -> Option<Rewrite> {
        let mut machine = Machine::new(Fragment::default());
        let mut registers =
            [Register::RDI, Register::RSI, Register::RDX, Register::RCX, Register::R8, Register::R9].into_iter();
        let mut args = Vec::new();
        for &width in self.inputs() {
            let whole = machine.fragment.add_input(if width > 64 { 128 } else { 64 }, Definedness::Defined);
            for half in 0..width.div_ceil(64) {
                let graph = &mut machine.fragment.graph;
                let shifted = graph.apply_constant(Op::LShr, whole, 64 * u128::from(half));
                let bits = graph.resize(Op::ZExt, shifted, 64);
                machine.set(registers.next().unwrap(), bits);
            }
            args.push(machine.fragment.graph.resize(Op::ZExt, whole, width));
        }
        machine.fragment.root = self.apply(&mut machine.fragment.graph, args);
        // Saving and restoring registers for the caller is no part of the computation.
        let body =
            Decoder::new(64, code, DecoderOptions::NONE).into_iter().take_while(|inst| inst.code() != Code::Retnq);
        for inst in body.filter(|inst| !matches!(inst.code(), Code::Push_r64 | Code::Pop_r64)) {
            if inst.is_ip_rel_memory_operand() {
                return None;
            }
            machine.execute(&inst).unwrap_or_else(|_| panic!("{self:?}: {:?} is not modelled", inst.code()));
        }
        let halves = [Register::RAX, Register::RDX].map(|register| machine.get(register));
        let graph = &mut machine.fragment.graph;
        let [low, high] = halves.map(|half| graph.resize(Op::ZExt, half, self.result));
        let mut result = low;
        if self.result > 64 {
            let high = graph.apply_constant(Op::Shl, high, 64);
            result = graph.apply(Op::Or, &[low, high]);
        }
        let obligations = machine.state.faults.iter().map(|&fault| graph.apply_constant(Op::Xor, fault, 1)).collect();
        Some(Rewrite { obligations, ..Rewrite::new(machine.fragment, result) })
    }
}

/// Whether the case needs reasoning about wide products, which is beyond the solver. Those are run instead.
fn is_too_hard(op: Op, width: Width, constant: Option<u128>) -> bool {
    match op {
        _ if op.can_trap() && constant.is_some_and(u128::is_power_of_two) => false,
        _ if op.can_trap() => width > 8,
        Op::Mul => width > 64 || width > 8 && !matches!(width, 32 | 64) && constant.is_none(),
        Op::UMulOverflow | Op::SMulOverflow => width > 8,
        Op::Fshl | Op::Fshr => constant.is_none() && (width > 64 || width > 8 && !width.is_power_of_two()),
        Op::Ctpop => width > 16,
        Op::UShlSat | Op::SShlSat | Op::Ctlz | Op::Cttz => width > 64,
        _ => false,
    }
}

fn cases() -> impl Iterator<Item = Case> {
    let ops = Op::INTEGER.iter().copied().filter(|&op| op != Op::Phi);
    let sized = ops.flat_map(|op| [1, 5, 8, 16, 32, 40, 64, 128].map(|width| (op, width)));
    sized.flat_map(|(op, width)| {
        let (operands, results) = match op.shape() {
            Shape::Choice => (vec![1, width, width], vec![width]),
            Shape::Predicate => (vec![width; 2], vec![1]),
            Shape::ThreeWay => (vec![width; 2], vec![8]),
            Shape::Extend | Shape::Truncate => (vec![width], vec![1, 13, 32, 64, 128]),
            _ => (vec![width; op.arity()], vec![width]),
        };
        let constants: &[Option<u128>] = match op {
            _ if op.arity() == 1 || width == 1 => &[None],
            _ if op.can_trap() => &[None, Some(4), Some(7), Some(u128::MAX - 9)],
            _ => &[None, Some(3)],
        };
        let flags = [Flags::empty(), op.allowed_flags() & (Flags::NONZERO | Flags::EXACT)];
        let flags = &flags[..1 + usize::from(!flags[1].is_empty() && !op.is_shift())];
        let mut cases = Vec::new();
        for &result in results.iter().filter(|&&result| op.accepts(&operands, result)) {
            for &constant in constants.iter().filter(|&&constant| !is_too_hard(op, width, constant)) {
                cases.extend(flags.iter().map(|&flags| Case {
                    op,
                    flags,
                    operands: operands.clone(),
                    result,
                    constant,
                }));
            }
        }
        cases
    })
}

#[test]
fn the_selection_of_each_operation_is_proved() {
    let (mut prover, mut proved) = (Prover::new(Limits::PATIENT), Vec::new());
    for case in cases() {
        let mut variants = vec![case.machine_code(Features::empty()), case.machine_code(Features::all())];
        variants.dedup();
        for claim in variants.iter().filter_map(|code| case.claim(code)) {
            let verdict = prover.prove(&claim);
            assert!(matches!(verdict, Verdict::Proved), "{case:?}: {verdict:?}");
            proved.push(case.op);
        }
    }
    println!("{} proofs", proved.len());
    proved.dedup();
    assert_eq!(proved.len(), Op::INTEGER.len() - 1);
}

#[test]
fn the_code_of_another_operation_is_refuted() {
    let case = |op| Case { op, flags: Flags::empty(), operands: vec![8, 8], result: 8, constant: None };
    let claim = case(Op::LShr).claim(&case(Op::AShr).machine_code(Features::empty())).unwrap();
    assert!(matches!(Prover::new(Limits::PATIENT).prove(&claim), Verdict::Refuted(_)));
}
