//! Random integer expressions of every operation and width, run natively and compared with the semantics.

use fastrand::Rng;
use peepsmith::backend::{self, Emit, Options};
use peepsmith::ir::{
    Access, Definition, Flags, Function, Gep, Graph, Inst, Kind, Module, Node, NodeId, NodeKind, Op, Relocation, Shape,
    Signature, Symbol, Type, Value, Variable, Width, bits,
};
use peepsmith::semantics::{Outcome, evaluate};
use peepsmith::x86::Features;

use super::Scratch;

const INPUTS: usize = 6;
const OUTPUTS: usize = 4;
const TRIALS: usize = 24;
const WIDTHS: &[Width] =
    &[1, 3, 8, 8, 13, 16, 16, 24, 31, 32, 32, 32, 32, 33, 48, 63, 64, 64, 64, 64, 65, 96, 127, 128];
const COMMON: &[Op] =
    &[Op::Add, Op::Sub, Op::And, Op::Or, Op::Xor, Op::Shl, Op::LShr, Op::ZExt, Op::Select, Op::Eq, Op::Ult];

/// Reads a function's number and its inputs, and writes its outputs, until the file ends.
const DRIVER: &str = r#"
#include <stdio.h>
typedef unsigned __int128 word;
extern void (*const functions[])(word *, word *);
int main(void) {
    FILE *calls = fopen("calls", "rb"), *results = fopen("results", "wb");
    for (word in[1 + INPUTS], out[OUTPUTS]; fread(in, sizeof in, 1, calls); fwrite(out, sizeof out, 1, results))
        functions[in[0]](in + 1, out);
}"#;

fn number(rng: &mut Rng, width: Width) -> u128 {
    let power = 1u128 << rng.u8(..width);
    let choices = [
        rng.u128(..),
        rng.u128(..) >> rng.u8(..128),
        rng.u128(..10),
        rng.u128(..=u128::from(width)),
        power,
        power - 1,
        !power,
        bits::signed_max(width),
    ];
    let chosen = rng.choice(choices).unwrap();
    (if rng.u8(..4) == 0 { chosen.wrapping_neg() } else { chosen }) & bits::mask(width)
}

/// Adds a node of `width` to `graph`, with up to `depth` operations below it.
fn grow(graph: &mut Graph, rng: &mut Rng, width: Width, depth: u32) -> NodeId {
    let earlier: Vec<NodeId> = graph.iter().filter(|(_, node)| node.width() == width).map(|(id, _)| id).collect();
    if let Some(&shared) = rng.choice(&earlier).filter(|_| rng.u8(..5) == 0) {
        return shared;
    }
    if depth == 0 {
        return graph.push(Node::of(NodeKind::Input(rng.u32(..INPUTS as u32)), width));
    }
    if matches!(width, 32 | 64) && rng.u8(..8) == 0 {
        return scaled_field(graph, rng, width, depth - 1);
    }
    loop {
        let ops = if rng.bool() { COMMON } else { Op::INTEGER };
        let (op, other) = (*rng.choice(ops).unwrap(), *rng.choice(WIDTHS).unwrap());
        let widths = match op.shape() {
            Shape::Unary | Shape::Binary | Shape::Ternary => vec![width; op.arity()],
            Shape::Choice => vec![1, width, width],
            _ => vec![other; op.arity()],
        };
        if matches!(op, Op::Phi | Op::Freeze) || !op.accepts(&widths, width) {
            continue;
        }
        let mut args: Vec<NodeId> = Vec::new();
        for (index, &width) in widths.iter().enumerate() {
            let depth = rng.u32(..depth);
            args.push(match rng.u8(..10) {
                0..4 if index == 1 && op.is_shift() => graph.constant(rng.u128(..u128::from(width)), width),
                0..4 if index > 0 => graph.constant(number(rng, width), width),
                4 if index == 0 && op.arity() > 1 => graph.constant(number(rng, width), width),
                4..7 if index == 1 && op.shape() == Shape::Ternary => args[0],
                _ => grow(graph, rng, width, depth),
            });
        }
        let flags = if rng.u8(..3) == 0 { op.allowed_flags() } else { Flags::empty() };
        return graph.push(Node::new(op, flags, &args, width));
    }
}

/// Most of `(zext((x >> a) & b) << c) + d`, which indexes tables. The selector has patterns for it that chance seldom meets.
fn scaled_field(graph: &mut Graph, rng: &mut Rng, width: Width, depth: u32) -> NodeId {
    let step = |graph: &mut Graph, rng: &mut Rng, op, node, constant| {
        if rng.u8(..5) == 0 { node } else { graph.apply_constant(op, node, constant) }
    };
    let constants = [rng.u128(..32), number(rng, 32), rng.u128(..5), number(rng, width)];
    let mut node = grow(graph, rng, 32, depth);
    node = step(graph, rng, Op::LShr, node, constants[0]);
    node = step(graph, rng, Op::And, node, constants[1]);
    if width > 32 {
        node = graph.push(Node::new(Op::ZExt, Flags::empty(), &[node], width));
    }
    node = step(graph, rng, Op::Shl, node, constants[2]);
    step(graph, rng, Op::Add, node, constants[3])
}

/// Adds the nodes of `graph` to the entry block of `function`. `input` makes the value of an input.
pub fn append_graph(
    function: &mut Function,
    graph: &Graph,
    mut input: impl FnMut(&mut Function, u32, Width) -> Value,
) -> Vec<Value> {
    let mut values: Vec<Value> = Vec::new();
    for (_, node) in graph.iter() {
        let args: Vec<Value> = node.args().iter().map(|arg| values[arg.index()]).collect();
        values.push(match node.kind {
            NodeKind::Input(index) => input(function, index, node.width()),
            NodeKind::Const(bits) => function.int(bits, node.width()),
            NodeKind::Op(op, flags, _) => append(function, Kind::Op(op, flags), Type::Int(node.width()), &args),
            NodeKind::Poison | NodeKind::Vector(_) => unreachable!(),
        });
    }
    values
}

pub fn append(function: &mut Function, kind: Kind, ty: Type, args: &[Value]) -> Value {
    function.append(function.entry(), Inst::new(kind, ty), args)
}

/// A function of `module` with an empty entry block.
pub fn declare(module: &mut Module, params: &[Type], result: Type) -> Function {
    let symbol = module.symbols.push(Symbol::new(format!("f{}", module.symbols.len()), Definition::Function));
    let signature =
        Signature { params: params.iter().map(|&ty| ty.into()).collect(), result: result.into(), variadic: false };
    let mut function = Function::new(symbol, signature);
    function.add_block();
    function
}

fn function_of(module: &mut Module, graph: &Graph, roots: &[NodeId], rng: &mut Rng) -> Function {
    let mut function = declare(module, &[Type::Ptr; 2], Type::Void);
    let params: Vec<Value> = function.params().collect();
    let slot = |function: &mut Function, base, index: i64| {
        append(
            function,
            Kind::Gep(Box::new(Gep { offset: 16 * index, scales: Default::default() })),
            Type::Ptr,
            &[base],
        )
    };
    // A truncated load leaves other bits above the value in its register.
    let values = append_graph(&mut function, graph, |function, index, width| {
        let (address, loaded) =
            (slot(function, params[0], index.into()), if width.is_multiple_of(8) && rng.bool() { width } else { 128 });
        let value = append(function, Kind::Load(Access::default()), Type::Int(loaded), &[address]);
        if loaded == width {
            value
        } else {
            append(function, Kind::Op(Op::Trunc, Flags::empty()), Type::Int(width), &[value])
        }
    });
    for (index, root) in (0..).zip(roots) {
        let mut value = values[root.index()];
        if graph[*root].width() < 128 {
            value = append(&mut function, Kind::Op(Op::ZExt, Flags::empty()), Type::Int(128), &[value]);
        }
        let address = slot(&mut function, params[1], index);
        append(&mut function, Kind::Store(Access::default()), Type::Void, &[value, address]);
    }
    append(&mut function, Kind::Return, Type::Void, &[]);
    function
}

/// The outcome of each node of `graph`, whose inputs are read at any width.
fn outcomes(graph: &Graph, inputs: &[u128]) -> Vec<Outcome> {
    let mut closed = graph.clone();
    for (id, node) in graph.iter() {
        if let NodeKind::Input(index) = node.kind {
            closed[id] = Node { kind: NodeKind::Const(inputs[index as usize] & bits::mask(node.width())), ..*node };
        }
    }
    evaluate(&closed, &[])
}

fn check(seed: u64, count: usize, features: Features) {
    let (mut rng, mut module, mut table) = (Rng::with_seed(seed), Module::default(), Variable::default());
    let (mut cases, mut calls, mut expected) = (Vec::new(), Vec::new(), Vec::new());
    for index in 0..count {
        let mut graph = Graph::default();
        let roots = [(); OUTPUTS].map(|()| {
            let (width, depth) = (*rng.choice(WIDTHS).unwrap(), rng.u32(1..6));
            grow(&mut graph, &mut rng, width, depth)
        });
        let function = function_of(&mut module, &graph, &roots, &mut rng);
        table.relocations.push(Relocation {
            offset: table.size,
            size: 8,
            target: function.symbol,
            block: None,
            addend: 0,
            relative: false,
        });
        table.size += 8;
        module.functions.push(function);
        for _ in 0..TRIALS {
            let inputs = [(); INPUTS].map(|()| {
                let width = *rng.choice(WIDTHS).unwrap();
                number(&mut rng, width) | rng.u128(..) & !bits::mask(width) & rng.choice([0, u128::MAX]).unwrap()
            });
            let outcomes = outcomes(&graph, &inputs);
            if !outcomes.contains(&Outcome::Undefined) {
                calls.extend([index as u128].iter().chain(&inputs).flat_map(|word| word.to_le_bytes()));
                expected.extend(roots.map(|root| (index, root, inputs, outcomes[root.index()])));
            }
        }
        cases.push(graph);
    }
    module.symbols.push(Symbol { align: 8, ..Symbol::new("functions", Definition::Variable(table)) });

    let scratch = Scratch::new();
    scratch.write(
        "cases.o",
        backend::compile(module, &Options { features, verify: true, ..Options::default() }, Emit::Object).unwrap(),
    );
    scratch.write("driver.c", DRIVER);
    scratch.write("calls", calls);
    scratch.run(&format!("gcc -DINPUTS={INPUTS} -DOUTPUTS={OUTPUTS} driver.c cases.o -o driver"));
    scratch.run("./driver");
    let results = scratch.read("results");
    assert_eq!(results.len(), 16 * expected.len());
    assert!(expected.iter().filter(|case| case.3.value().is_some()).count() > count * TRIALS);
    for (&bytes, (index, root, inputs, outcome)) in results.as_chunks().0.iter().zip(expected) {
        let (found, graph) = (u128::from_le_bytes(bytes), &cases[index]);
        let widths = || graph.iter().map(|(_, node)| node.width()).collect::<Vec<_>>();
        assert!(
            outcome.value().is_none_or(|value| value == found),
            "seed {seed}, function {index}: i{} {} on {inputs:x?} gave {found:x}, not {outcome:x?}; widths {:?}",
            graph[root].width(),
            graph.display(root),
            widths()
        );
    }
}

/// `PEEPSMITH_SEEDS=N` makes this a longer campaign.
#[test]
fn random_expressions_compute_what_the_semantics_say() {
    for seed in 0..std::env::var("PEEPSMITH_SEEDS").map_or(2, |count| count.parse().unwrap()) {
        check(seed, 1500, Features::of_cpu(if seed % 2 == 0 { "x86-64" } else { "native" }).unwrap());
    }
}
