//! Where a search starts: the value to replace, the values and constants to build from, and the goal.
//!
//! In `((x + 1) * y) & 255` the site is usually the `&`. A replacement may then reuse `x`, `y`, `x + 1` and the product, but
//! reusing the product keeps two operations alive, and pays for both. When the fragment is edited, the site may be
//! `x + 1`: the `*` and the `&` stay around it, and only its low eight bits matter.

use std::cmp::Reverse;

use super::bank::{Bank, Entry, Term, Values};
use super::checker::Checker;
use super::goal::Goal;
use super::kernels::{self, LANES, Strided, Typed};
use crate::ir::{Cost, Costs, Fragment, Graph, NodeId, NodeKind, Op, Width, bits};
use crate::semantics::Word;

/// The bits of [`Entry::reused`] that stand for the fragment's operations. The rest are for shared subterms.
pub const FRAGMENT_BITS: usize = 56;

/// The most inputs that every bank starts with.
const MAX_INPUTS: usize = 5;

/// The fragment's constants that are considered at all, that are operands in a bank, and that others are made from.
/// A bank's next level grows with the square of its first, so these are few.
const MAX_CONSTANTS: usize = 8;
const MAX_OPERANDS: usize = 5;
const MAX_SEEDS: usize = 4;

/// The node to find a replacement for: the root, or an inner node when the fragment is being edited.
pub struct Site {
    /// The table that its prices come from.
    pub costs: &'static Costs,
    pub node: NodeId,
    /// What the operations that stay around it cost.
    pub base: Cost,
    /// The fragment's constants as signed numbers: those under the site, nearest first, then the others.
    pub constants: Vec<i128>,
    /// The nodes that may be reused, best first, each with the operations that it would keep alive.
    pub leaves: Vec<(NodeId, u64)>,
    /// How many of them, from the first, are inputs that every bank starts with.
    inputs: usize,
    /// The cost of each of those operations.
    pub prices: Vec<u16>,
    /// The nodes that must be computed again over the replacement.
    users: Vec<NodeId>,
}

/// How many constants a bank starts with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Pool {
    /// The fragment's own, of which the small ones serve only as shift amounts. Nothing else is an amount.
    Own,
    /// Also 0, 1, -1 and the sign's position.
    Lean,
    /// Also their neighbours, negations and masks.
    Related,
    /// Also their sums, differences and quotients.
    Combined,
}

impl Site {
    /// `None` if the node cannot be replaced, because a `phi` or a `freeze` stands between it and the root.
    pub fn new(fragment: &Fragment, node: NodeId, from_scratch: bool, costs: &'static Costs) -> Option<Site> {
        let graph = &fragment.graph;
        let under_root = graph.reachable([fragment.root]);
        let mut is_user = vec![false; graph.len()];
        for (id, other) in graph.iter() {
            is_user[id.index()] = id == node || other.args().iter().any(|arg| is_user[arg.index()]);
        }
        let users: Vec<NodeId> = graph
            .iter()
            .map(|(id, _)| id)
            .filter(|&id| id != node && is_user[id.index()] && under_root[id.index()])
            .collect();
        if users.iter().any(|&id| matches!(graph[id].op(), Some(Op::Phi | Op::Freeze))) {
            return None;
        }

        let (kept, around) = (fragment.kept(), graph.reachable_through([fragment.root], |id| id != node));
        let stays = |id: NodeId| around[id.index()] && id != node && (!kept[id.index()] || is_user[id.index()]);
        let base = graph.iter().filter(|&(id, _)| stays(id)).map(|(id, _)| costs.node(graph, id)).sum();

        let available = fragment.available();
        let (mut prices, mut leaves) = (Vec::new(), Vec::new());
        let mut reused: Vec<Option<u64>> = Vec::with_capacity(graph.len());
        for (id, other) in graph.iter() {
            let below = other.args().iter().try_fold(0, |bits, arg| Some(bits | reused[arg.index()]?));
            reused.push(match other.op() {
                Some(_) if from_scratch || is_user[id.index()] => None,
                _ if other.op().is_none() || kept[id.index()] || stays(id) => Some(0),
                _ => below.filter(|_| prices.len() < FRAGMENT_BITS).map(|below| {
                    prices.push(costs.node(graph, id).0 as u16);
                    below | 1 << (prices.len() - 1)
                }),
            });
            let is_value = !matches!(other.kind, NodeKind::Const(_) | NodeKind::Poison);
            leaves.extend(reused[id.index()].filter(|_| is_value && available[id.index()]).map(|bits| (id, bits)));
        }
        let under_site = graph.reachable([node]);
        // A value that neither the root nor a condition needs is seldom of use.
        let needed = graph.reachable(fragment.conditions.iter().copied().chain([fragment.root]));
        leaves.sort_by_key(|&(id, bits)| {
            (!needed[id.index()], !under_site[id.index()], graph[id].op().is_some(), bits.count_ones(), Reverse(id))
        });
        let is_needed_input = |&&(id, _): &&(NodeId, u64)| graph[id].op().is_none() && needed[id.index()];
        let inputs = leaves.iter().take(MAX_INPUTS).take_while(is_needed_input).count();
        Some(Site { costs, node, base, constants: own_constants(fragment, node), leaves, inputs, prices, users })
    }

    /// Whether no reusable value was left out for lack of bits.
    pub fn has_all_leaves(&self) -> bool {
        self.prices.len() < FRAGMENT_BITS
    }

    /// The root, computed with `replacement` in the site's place.
    pub fn root_with(&self, graph: &mut Graph, replacement: NodeId) -> NodeId {
        let mut copies = vec![(self.node, replacement)];
        for &user in &self.users {
            let node =
                graph[user].map_args(|arg| copies.iter().find(|(old, _)| *old == arg).map_or(arg, |&(_, new)| new));
            copies.push((user, graph.intern(node)));
        }
        copies[copies.len() - 1].1
    }

    /// The site's values on the chosen tests. A bit matters if flipping it changes a demanded bit of the root.
    pub fn goal<W: Word>(&self, checker: &mut Checker<W>) -> Goal<W> {
        let (fragment, chosen) = (checker.fragment, &checker.chosen);
        let (width, demanded) = (fragment.graph[self.node].width(), W::narrow(fragment.demanded()));
        let cares = if self.users.is_empty() { Vec::new() } else { self.observed_bits(checker) };
        checker.budget.spent += (cares.len() * usize::from(width) * self.users.len() / 2) as u64;
        Goal::from_fn(width, chosen.len().div_ceil(LANES), |lane| {
            (checker.tests.bits(chosen[lane % chosen.len()], self.node), cares.get(lane).copied().unwrap_or(demanded))
        })
    }

    fn observed_bits<W: Word>(&self, checker: &Checker<W>) -> Vec<W> {
        let (graph, root) = (&checker.fragment.graph, checker.fragment.root.index());
        let before: Vec<Values<W>> = graph.iter().map(|(id, _)| values_of(checker, id)).collect();
        let mut after = before.clone();
        let mut observed = vec![W::ZERO; before[root].len() * LANES];
        for bit in (0..graph[self.node].width()).map(|position| W::ONE.shl(position.into())) {
            after[self.node.index()] =
                before[self.node.index()].iter().map(|chunk| chunk.map(|value| value ^ bit)).collect();
            for &user in &self.users {
                let NodeKind::Op(op, _, args) = graph[user].kind else { unreachable!("a user has operands") };
                let (operands, rest) = after.split_at_mut(user.index());
                let typed = Typed { op, from: graph.operand_width(user), to: graph[user].width() };
                kernels::map(typed, args.map(|arg| Strided::each(&operands[arg.index()])), &mut rest[0]);
            }
            let changes = after[root].as_flattened().iter().zip(before[root].as_flattened());
            for (observed, (&after, &before)) in observed.iter_mut().zip(changes) {
                *observed =
                    *observed | (W::all((after ^ before) & W::narrow(checker.fragment.demanded()) != W::ZERO) & bit);
            }
        }
        observed
    }

    /// The first `count` reusable values, and the inputs under the site even if those are a few more.
    fn first_leaves(&self, count: usize) -> impl Iterator<Item = (NodeId, u64)> {
        self.leaves.iter().copied().take(count.max(self.inputs))
    }

    /// The widths that a replacement computes at, if it has the first `leaves` reusable values.
    pub fn widths<W: Word>(&self, checker: &Checker<W>, leaves: usize) -> Vec<Width> {
        let graph = &checker.fragment.graph;
        let mut widths: Vec<Width> = self.first_leaves(leaves).map(|(id, _)| graph[id].width()).collect();
        widths.extend([1, graph[self.node].width()]);
        if !checker.options.from_scratch {
            let needed = graph.reachable([self.node]);
            widths.extend(graph.iter().filter(|(id, _)| needed[id.index()]).map(|(_, node)| node.width()));
        }
        widths.sort_unstable();
        widths.dedup();
        widths
    }

    /// A bank with the constants of `pool`, if any, and the first `leaves` reusable values that are cheap enough.
    pub fn bank<W: Word>(&self, checker: &mut Checker<W>, pool: Option<Pool>, leaves: usize) -> Bank<W> {
        let (graph, widths) = (&checker.fragment.graph, self.widths(checker, leaves));
        let mut bank = Bank::new(checker.chosen.len().div_ceil(LANES), &widths);
        bank.prices.clone_from(&self.prices);
        bank.prices.resize(u64::BITS as usize, 0);
        if let Some(pool) = pool {
            for (table, &width) in widths.iter().enumerate() {
                let (operands, amounts) = constants(&self.constants, width, pool);
                operands.into_iter().for_each(|value| _ = bank.insert_constant(table as u8, W::narrow(value)));
                bank.tables[table].operands = bank.tables[table].constants;
                amounts.into_iter().for_each(|value| _ = bank.insert_constant(table as u8, W::narrow(value)));
            }
        }
        let allowance = checker.bound.0.saturating_sub(self.base.0);
        for (id, reused) in self.first_leaves(leaves) {
            let entry = Entry { term: Term::Node(id), fresh: 0, cost: bank.price(reused), reused };
            if u32::from(entry.cost) < allowance {
                let table = bank.table_of(graph[id].width()).expect("each leaf has its table");
                bank.insert(table, entry, &values_of(checker, id));
            }
        }
        checker.budget.spent += 1000 + 40 * bank.len() as u64;
        bank
    }
}

/// A node's values on the chosen tests, which are repeated to fill the last chunk.
fn values_of<W: Word>(checker: &Checker<W>, node: NodeId) -> Values<W> {
    let value = |lane: usize| checker.tests.bits(checker.chosen[lane % checker.chosen.len()], node);
    (0..checker.chosen.len().div_ceil(LANES))
        .map(|chunk| std::array::from_fn(|lane| value(chunk * LANES + lane)))
        .collect()
}

fn own_constants(fragment: &Fragment, site: NodeId) -> Vec<i128> {
    let under_site = fragment.graph.reachable([site]);
    let nodes = fragment.graph.iter().rev().filter(|(_, node)| node.width() > 1);
    let mut all: Vec<(bool, i128)> = nodes
        .filter_map(|(id, node)| Some((!under_site[id.index()], bits::signed(node.constant()?, node.width()))))
        .collect();
    all.sort_by_key(|&(elsewhere, _)| elsewhere);
    let mut constants = Vec::new();
    for (_, value) in all {
        if constants.len() < MAX_CONSTANTS && !constants.contains(&value) {
            constants.push(value);
        }
    }
    constants
}

/// The constants for any operation at `width`, and those for shift amounts alone.
fn constants(own: &[i128], width: Width, pool: Pool) -> (Vec<u128>, Vec<u128>) {
    if width == 1 {
        return (vec![1], Vec::new());
    }
    let is_amount = |value: &i128| (1..i128::from(width)).contains(value);
    let mut amounts: Vec<i128> = own.iter().copied().filter(is_amount).take(MAX_SEEDS).collect();
    let (mut operands, seeds) = (Vec::new(), &own[..own.len().min(MAX_SEEDS)]);
    if pool >= Pool::Lean {
        amounts.push(i128::from(width) - 1);
        operands.extend([0, 1, -1]);
    }
    operands
        .extend(own.iter().filter(|&value| pool > Pool::Lean || *value == 1 || !is_amount(value)).take(MAX_OPERANDS));
    if pool >= Pool::Related {
        for &value in seeds {
            operands.extend([value.wrapping_neg(), value.wrapping_sub(1), value.wrapping_add(1), !value]);
            operands.extend(is_amount(&value).then(|| bits::mask(value as Width) as i128));
            let power =
                [value, value.wrapping_add(1), value.wrapping_neg()].into_iter().find(|value| value.count_ones() == 1);
            amounts.extend(power.map(|power| i128::from(power.trailing_zeros())));
        }
    }
    if pool >= Pool::Combined {
        operands.extend([
            2,
            width.into(),
            i128::from(width) - 1,
            bits::signed_min(width) as i128,
            bits::signed_max(width) as i128,
        ]);
        for (&a, &b) in seeds.iter().flat_map(|a| seeds.iter().map(move |b| (a, b))) {
            operands.extend([a.wrapping_add(b), a.wrapping_sub(b), a.wrapping_mul(b), a.checked_div(b).unwrap_or(0)]);
            operands.extend(is_amount(&b).then(|| [a >> b, a << b]).into_iter().flatten());
        }
    }
    amounts.retain(is_amount);
    [operands, amounts].map(|values| values.into_iter().map(|value| bits::wrap(value, width)).collect()).into()
}
