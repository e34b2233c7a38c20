//! Rules on a lone expression, by way of a function that computes it.

use cranelift_entity::SecondaryMap;

use super::fixpoint::rewrite_with;
use super::matcher::Matcher;
use super::{Match, Options, Report, RuleSet};
use crate::analysis::{Facts, Known};
use crate::ir::{
    Effects, Environment, Fragment, Function, Inst, Kind, Node, NodeId, NodeKind, Op, Opaque, Param, Rewrite,
    Signature, SymbolId, Type, Value,
};

/// The cheapest form of `fragment` that `rules` reach. The result's graph extends the fragment's, so a
/// replacement equal to the root means that nothing applied.
///
/// The inputs' facts, the conditions and the shared nodes are taken into account; relations and undemanded bits
/// are not. A `phi` is left alone, and so is what lies under it.
pub fn simplify(fragment: &Fragment, rules: &RuleSet) -> (Rewrite, Report) {
    let Lowered { mut function, facts, values, sink } = Lowered::new(fragment);
    let report = rewrite_with(&mut function, facts, rules, &Options::default());

    let mut fragment = fragment.clone();
    let mut nodes = SecondaryMap::<Value, Option<NodeId>>::new();
    values.iter().zip(0..).for_each(|(value, id)| value.iter().for_each(|&value| nodes[value] = Some(NodeId(id))));
    let node_of = |fragment: &mut Fragment, nodes: &SecondaryMap<_, Option<NodeId>>, value: Value| {
        nodes[value]
            .unwrap_or_else(|| fragment.graph.push(function.constant_node(value).expect("only a constant is new")))
    };
    for value in function.all_insts() {
        if let (Some((op, flags)), Some(ty)) = (function.operation(value), function.value_type(value)) {
            let args: Vec<NodeId> =
                function.args(value).iter().map(|&arg| node_of(&mut fragment, &nodes, arg)).collect();
            let node = Node::new(op, flags, &args, ty);
            let unchanged = nodes[value].filter(|&id| fragment.graph[id] == node);
            nodes[value] = Some(unchanged.unwrap_or_else(|| fragment.graph.push(node)));
        }
    }
    let replacement = node_of(&mut fragment, &nodes, function.args(sink)[0]);
    (Rewrite::new(fragment, replacement), report)
}

/// Every rule that holds at each node that the root of `fragment` needs, operands first, as [`simplify`] sees them.
pub fn matches_of(fragment: &Fragment, rules: &RuleSet) -> Vec<(NodeId, Match)> {
    let (Lowered { function, facts, values, .. }, mut matcher) = (Lowered::new(fragment), Matcher::default());
    let needed = fragment.graph.reachable([fragment.root]);
    let mut found = Vec::new();
    for (id, _) in fragment.graph.iter().filter(|(id, _)| needed[id.index()]) {
        let here = values[id.index()].map(|root| matcher.list(&function, &facts, rules, root));
        found.extend(here.into_iter().flatten().map(|found| (id, found)));
    }
    found
}

struct Lowered {
    function: Function,
    facts: Facts,
    /// The value of each node that is computed.
    values: Vec<Option<Value>>,
    /// The instruction that reads the root.
    sink: Value,
}

impl Lowered {
    fn new(fragment: &Fragment) -> Lowered {
        let graph = &fragment.graph;
        let params = fragment.inputs.iter().map(|input| Param::from(Type::from(input.ty))).collect();
        let signature = Signature { params, result: Type::Void.into(), variadic: false };
        let mut function = Function::new(SymbolId::from_u32(0), signature);
        if !graph.is_integer() {
            function.environment = Environment { simd: fragment.simd, ..Environment::FULL };
        }
        let (block, params) = (function.add_block(), function.params().collect::<Vec<_>>());
        let opaque = |ty| {
            let opaque = Opaque {
                name: String::new(),
                effects: Effects::UNKNOWN,
                terminator: false,
                returns_twice: false,
                barrier: None,
            };
            Inst::new(Kind::Opaque(Box::new(opaque)), ty)
        };

        // The conditions come first, so that they hold wherever the rest is computed.
        let is_plain = |id: NodeId| graph[id].op() != Some(Op::Phi);
        let tested = graph.reachable_through(fragment.conditions.iter().copied(), is_plain);
        let needed = graph.reachable_through([fragment.root], is_plain);
        let mut values: Vec<Option<Value>> = vec![None; graph.len()];
        for (wanted, conditions) in [(&tested, &fragment.conditions[..]), (&needed, &[])] {
            for (id, node) in graph.iter().filter(|(id, _)| wanted[id.index()]) {
                let (ty, args) = (node.ty.into(), node.args().iter().filter_map(|arg| values[arg.index()]));
                values[id.index()] = values[id.index()].or_else(|| {
                    Some(match node.kind {
                        NodeKind::Input(index) => params[index as usize],
                        NodeKind::Const(_) | NodeKind::Poison | NodeKind::Vector(_) => function.constant_of(node),
                        NodeKind::Op(Op::Phi, ..) => function.append(block, opaque(ty), &[]),
                        NodeKind::Op(op, flags, _) => {
                            function.append(block, Inst::new(Kind::Op(op, flags), ty), &args.collect::<Vec<_>>())
                        }
                    })
                });
            }
            for condition in conditions.iter().filter_map(|id| values[id.index()]) {
                function.append(block, Inst::new(Kind::Assume, Type::Void), &[condition]);
            }
        }
        // What a phi or a shared node uses is seen from outside too.
        let hidden = graph.iter().filter(|&(id, _)| !is_plain(id)).flat_map(|(_, phi)| phi.args());
        let outside = graph.reachable_through(hidden.chain(&fragment.shared).copied(), |id| {
            values[id.index()].is_none() || !is_plain(id)
        });
        let seen = graph.iter().filter(|&(id, _)| outside[id.index()] && id != fragment.root);
        let seen: Vec<Value> = seen.filter_map(|(id, _)| values[id.index()]).collect();
        function.append(block, opaque(Type::Void), &seen);
        let root = values[fragment.root.index()].expect("the root is needed");
        let sink = function.append(block, opaque(Type::Void), &[root]);
        function.append(block, Inst::new(Kind::Return, Type::Void), &[]);

        let known = fragment.inputs.iter().map(|input| {
            let mut any = Known::any(input.width());
            any.definedness = input.definedness;
            input.facts.iter().fold(any, |known, &fact| known.meet(&Known::from_fact(fact, input.width())))
        });
        let facts = Facts::given(&function, params.into_iter().zip(known).collect());
        Lowered { function, facts, values, sink }
    }
}
