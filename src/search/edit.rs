//! Edits of the fragment itself, for long fragments whose answer is long too.
//!
//! An inner node needs to keep only the bits that reach the root. In `(((x & 0xffff) + y) ^ z) << 16` at 32 bits, the mask
//! changes none of those, so a search of size 0 in its place finds `x`. The same drops other operations that do not
//! matter, and in an arm of a `select` substitutes what the condition makes equal.

use super::budget::{Flow, Limit, Share};
use super::checker::Checker;
use super::options::Options;
use super::site::Site;
use super::stage::Stage;
use crate::ir::{Flags, Fragment, Graph, Node, NodeId, NodeKind, Op, Shape, Width, bits};
use crate::semantics::Word;

/// Edits the best replacement so far, or the fragment, for as long as that makes it cheaper.
pub fn run<W: Word>(stage: Stage, checker: &mut Checker<W>, end: u64) -> Result<(), Limit> {
    if checker.best.is_none() && !checker.options.from_scratch {
        edit_once(stage, checker, end, false)?;
    }
    while let Some(best) = checker.best.clone().filter(|best| best.size() > 1) {
        let current = Fragment { root: best.replacement, ..best.fragment };
        let options = Options { from_scratch: false, ..checker.options.clone() };
        let mut inner = Checker::<W>::new(&current, &options, checker.prover);
        std::mem::swap(&mut inner.budget, &mut checker.budget);
        let result = if inner.choose_tests() { edit_once(stage, &mut inner, end, true) } else { Ok(()) };
        checker.budget = inner.budget;
        let edited = inner.best;
        let is_better = edited.is_some_and(|edited| checker.adopt(edited.fragment.graph, edited.replacement));
        result?;
        if !is_better {
            break;
        }
    }
    Ok(())
}

/// Tries each site until one improves.
fn edit_once<W: Word>(stage: Stage, checker: &mut Checker<W>, end: u64, with_root: bool) -> Result<(), Limit> {
    let fragment = checker.fragment;
    let mut nodes: Vec<NodeId> = fragment.own_operations(fragment.root).collect();
    nodes.reverse();
    let costs = checker.options.costs;
    for site in nodes.into_iter().filter_map(|node| Site::new(fragment, node, false, costs)) {
        checker.budget.end = end;
        checker.repeat(|checker| narrow(&site, checker))?;
        if checker.best.is_none() && (with_root || site.node != fragment.root) && stage.is_useful(&site, checker) {
            match stage.run(&site, checker, end, Share::WHOLE) {
                Err(Limit::Work | Limit::Memory) if checker.budget.spent < end => {}
                result => result?,
            }
        }
        if checker.best.is_some() {
            break;
        }
    }
    Ok(())
}

/// Offers the site's whole expression computed at each other width that its casts have.
fn narrow<W: Word>(site: &Site, checker: &mut Checker<W>) -> Flow {
    let graph = &checker.fragment.graph;
    let (to, from) = (graph[site.node].width(), graph.operand_width(site.node));
    if from == 1 || graph[site.node].op().is_some_and(|op| changes_width(op) && !op.is_comparison() && !op.is_cast()) {
        return Ok(());
    }
    let under = graph.reachable([site.node]);
    let casts = graph.iter().filter(|(id, node)| under[id.index()] && node.op().is_some_and(Op::is_cast));
    let mut widths: Vec<Width> = casts.flat_map(|(id, node)| [node.width(), graph.operand_width(id)]).collect();
    widths.sort_unstable();
    widths.dedup();
    for width in widths.into_iter().filter(|&width| width > 1 && width != from) {
        for extend in [Op::ZExt, Op::SExt] {
            checker.offer(|graph| {
                let mut resized = Resized { from, to: width, extend, copies: vec![None; graph.len()] };
                let value = match graph[site.node] {
                    node @ Node { kind: NodeKind::Op(op, ..), .. } if op.is_comparison() => {
                        resized.operation(graph, node, op, 1)
                    }
                    node if node.op().is_some_and(Op::is_cast) => resized.value(graph, node.args()[0]),
                    _ => resized.value(graph, site.node),
                };
                let value = graph.resize(extend, value, to);
                site.root_with(graph, value)
            })?;
        }
    }
    Ok(())
}

fn changes_width(op: Op) -> bool {
    op.is_cast() || matches!(op.shape(), Shape::Predicate | Shape::ThreeWay)
}

/// Copies of values of one width at another.
struct Resized {
    from: Width,
    to: Width,
    extend: Op,
    copies: Vec<Option<NodeId>>,
}

impl Resized {
    fn value(&mut self, graph: &mut Graph, id: NodeId) -> NodeId {
        let node = graph[id];
        let copy = self.copies[id.index()].unwrap_or_else(|| match node.kind {
            NodeKind::Const(value) if self.extend == Op::SExt => {
                graph.constant(bits::wrap(bits::signed(value, self.from), self.to), self.to)
            }
            NodeKind::Const(value) => graph.constant(value & bits::mask(self.to), self.to),
            NodeKind::Op(op, _, [operand, ..]) if op.is_cast() => {
                graph.resize(if op == Op::Trunc { self.extend } else { op }, operand, self.to)
            }
            NodeKind::Op(op, ..) if !matches!(op, Op::Phi | Op::Freeze | Op::Bswap) && !changes_width(op) => {
                self.operation(graph, node, op, self.to)
            }
            _ => graph.resize(self.extend, id, self.to),
        });
        self.copies[id.index()] = Some(copy);
        copy
    }

    fn operation(&mut self, graph: &mut Graph, node: Node, op: Op, width: Width) -> NodeId {
        let mut args = node.args().to_vec();
        for arg in &mut args[usize::from(op == Op::Select)..] {
            *arg = self.value(graph, *arg);
        }
        graph.intern(Node::new(op, Flags::empty(), &args, width))
    }
}
