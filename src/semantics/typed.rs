//! The meaning of any operation at any type. A value is a list of lanes, each with its own poison.
//!
//! What works lane by lane is handed to the scalar meanings. What moves or combines lanes is written here, in terms of
//! those, and so is whatever an x86 intrinsic does.

use smallvec::SmallVec;

use super::{Domain, Floats, Val, apply, float, x86};
use crate::ir::{Classes, Family, Flags, Graph, Node, NodeId, NodeKind, Op, Shape, Width, bits};

/// Picks the result of an operation that may give several.
pub trait Chooser<D: Domain> {
    /// Any value of `width` bits, as `freeze` gives for poison. It is used only where `matters`.
    fn any(&mut self, width: Width, matters: &D::Bool) -> D::Bits;
    /// `usual` or one of the `others`. They differ only where `matters`.
    fn one_of(
        &mut self,
        width: Width,
        matters: &D::Bool,
        usual: D::Bits,
        others: impl FnOnce() -> Vec<D::Bits>,
    ) -> D::Bits;
}

/// Chooses zero for poison, and otherwise the usual result.
pub struct Usual;

impl<D: Domain> Chooser<D> for Usual {
    fn any(&mut self, width: Width, _: &D::Bool) -> D::Bits {
        D::constant(width, 0)
    }

    fn one_of(&mut self, _: Width, _: &D::Bool, usual: D::Bits, _: impl FnOnce() -> Vec<D::Bits>) -> D::Bits {
        usual
    }
}

/// An operand: its node, which gives its type and an immediate's value, and its lanes.
pub type Operand<'a, D> = (&'a Node, &'a [Val<D>]);

/// The lanes of the constant `node`.
pub fn constant_lanes<D: Domain>(node: &Node) -> Vec<Val<D>> {
    let lane = |bits: Option<u128>| {
        bits.map_or_else(|| Val::poison(node.width()), |it| Val::new(D::constant(node.width(), it)))
    };
    node.constant_lanes().expect("it is a constant").into_iter().map(lane).collect()
}

/// The lanes of each node of `graph` that `values` does not have yet. `input` gives those of each input.
pub fn evaluate_typed<D: Floats>(
    graph: &Graph,
    values: &mut Vec<Vec<Val<D>>>,
    input: impl Fn(usize) -> Vec<Val<D>>,
    chooser: &mut impl Chooser<D>,
) {
    for (_, node) in graph.iter().skip(values.len()) {
        let operand = |arg: &NodeId| (&graph[*arg], values[arg.index()].as_slice());
        let lanes = match node.kind {
            NodeKind::Input(index) => input(index as usize),
            NodeKind::Op(..) => {
                apply_typed(node, &node.args().iter().map(operand).collect::<SmallVec<_, 3>>(), chooser)
            }
            _ => constant_lanes(node),
        };
        values.push(lanes);
    }
}

/// The lanes of the operation `node`. Undefined behaviour in one lane is that of the whole, so every lane shows it.
pub fn apply_typed<D: Floats>(node: &Node, args: &[Operand<D>], chooser: &mut impl Chooser<D>) -> Vec<Val<D>> {
    let mut lanes: Vec<Val<D>> = (0..node.ty.count()).map(|index| apply_lane(node, args, index, chooser)).collect();
    // The scalar meanings see to that themselves, and only they know that one arm of a phi does not run.
    if !node.op().is_some_and(|op| op == Op::Phi || op.family() == Family::Integer && node.ty.lanes == 0) {
        let own = lanes.iter().filter(|_| node.op().is_some_and(Op::can_trap));
        let causes = args.iter().map(|(_, lanes)| &lanes[0]).chain(own);
        let undefined = causes.fold(D::truth(false), |any, lane| D::either(&any, &lane.undefined));
        lanes.iter_mut().for_each(|lane| lane.undefined = undefined.clone());
    }
    lanes
}

/// The bits and the poison of one lane of the operation `node`.
pub fn apply_lane<D: Floats>(node: &Node, args: &[Operand<D>], index: usize, chooser: &mut impl Chooser<D>) -> Val<D> {
    let NodeKind::Op(op, flags, _) = node.kind else { unreachable!("only an operation is applied") };
    // A scalar condition chooses for every lane.
    let own = || args.iter().map(|(_, lanes)| &lanes[index.min(lanes.len() - 1)]).collect::<SmallVec<_, 3>>();
    let (w, to) = (args[args.len() - 1].0.width(), node.width());
    match op.family() {
        Family::Integer if op == Op::Freeze => {
            let value = own()[0];
            integer(op, flags, w, to, &[value, &Val::new(chooser.any(w, &value.poison))])
        }
        Family::Integer if node.ty.has_floats() => {
            float::flagged(op, flags, w, integer(op, Flags::empty(), w, to, &own()), chooser)
        }
        Family::Integer => integer(op, flags, w, to, &own()),
        Family::Float if op == Op::IsFpClass => {
            let classes = immediate(args[1].0, 0).map_or(0, |bits| bits as u16);
            float::class_test(args[0].0.width(), own()[0], Classes::from_bits_truncate(classes))
        }
        Family::Float => float::apply(op, flags, [w, to], &own(), chooser),
        Family::Vector => across_lanes(op, flags, to, args, index, chooser),
        Family::X86 => x86::apply(op, args, index),
    }
}

/// The integer meanings are large, so everything here shares one copy of them.
#[inline(never)]
fn integer<D: Domain>(op: Op, flags: Flags, w: Width, to: Width, args: &[&Val<D>]) -> Val<D> {
    apply(op, flags, w, to, args)
}

/// One lane of a constant operand, unless that is poison or the operand is no constant.
fn immediate(node: &Node, lane: usize) -> Option<u128> {
    if let NodeKind::Vector(lanes) = node.kind { lanes[lane] } else { node.constant() }
}

fn across_lanes<D: Floats>(
    op: Op,
    flags: Flags,
    to: Width,
    args: &[Operand<D>],
    index: usize,
    chooser: &mut impl Chooser<D>,
) -> Val<D> {
    let ((first, lanes), last) = (args[0], args[args.len() - 1]);
    match op.shape() {
        Shape::Bitcast => regrouped(first.width(), lanes, to, index),
        Shape::Shuffle => {
            let mut both = lanes.iter().chain(args[1].1);
            immediate(last.0, index).and_then(|at| both.nth(at as usize)).map_or_else(|| Val::poison(to), Val::clone)
        }
        Shape::Extract => Scalar::of(last, 0).picks(last.0, to, lanes.len(), |at| lanes[at].clone()),
        Shape::Insert => {
            let lane = |at: usize| if at == index { args[1].1[0].clone() } else { lanes[index].clone() };
            Scalar::of(last, 0).picks(last.0, to, lanes.len(), lane)
        }
        _ => {
            let step = op.reduces_by().expect("the rest of the family are reductions");
            let rest = if op.shape() == Shape::Fold { last.1 } else { &lanes[1..] };
            rest.iter().fold(lanes[0].clone(), |so_far, lane| match step.family() {
                Family::Float => float::apply(step, flags, [to, to], &[&so_far, lane], chooser),
                _ => integer(step, flags, to, to, &[&so_far, lane]),
            })
        }
    }
}

/// Lane `index` of the bits of `lanes`, each of `w` bits and the lowest first, when they are cut into lanes of `to`.
pub(super) fn regrouped<D: Domain>(w: Width, lanes: &[Val<D>], to: Width, index: usize) -> Val<D> {
    let (size, start) = (usize::from(w), index * usize::from(to));
    let piece = |at: usize| {
        let lane = Scalar { val: lanes[at].clone(), width: w };
        let (dropped, raised) = (start.saturating_sub(at * size), (at * size).saturating_sub(start));
        let shifted = |it: Scalar<D>, op, by: usize| if by == 0 { it } else { it.by(op, by as u128) };
        shifted(shifted(lane, Op::LShr, dropped).resize(Op::ZExt, to), Op::Shl, raised)
    };
    let pieces = (start / size..(start + usize::from(to)).div_ceil(size)).map(piece);
    pieces.reduce(|low, high| low.with(Op::Or, &high)).expect("a lane has bits").val
}

/// An integer with its width, so that an expression of ordinary operations reads like one.
pub(super) struct Scalar<D: Domain> {
    pub val: Val<D>,
    pub width: Width,
}

impl<D: Domain> Scalar<D> {
    pub fn of((node, lanes): Operand<D>, index: usize) -> Self {
        Scalar { val: lanes[index].clone(), width: node.width() }
    }

    pub fn constant(&self, value: u128) -> Self {
        Scalar { val: Val::new(D::constant(self.width, value & bits::mask(self.width))), width: self.width }
    }

    pub fn with(&self, op: Op, right: &Self) -> Self {
        let width = if op.shape() == Shape::Predicate { 1 } else { self.width };
        Scalar { val: integer(op, Flags::empty(), self.width, width, &[&self.val, &right.val]), width }
    }

    pub fn by(&self, op: Op, right: u128) -> Self {
        self.with(op, &self.constant(right))
    }

    /// Truncated, widened by `extend`, or as it is.
    pub fn resize(self, extend: Op, width: Width) -> Self {
        let op = if width > self.width { extend } else { Op::Trunc };
        if width == self.width {
            self
        } else {
            Scalar { val: integer(op, Flags::empty(), self.width, width, &[&self.val]), width }
        }
    }

    /// `select`, with this as its condition.
    pub fn select(&self, yes: &Self, no: &Self) -> Self {
        let (val, width) = ([&self.val, &yes.val, &no.val], yes.width);
        Scalar { val: integer(Op::Select, Flags::empty(), width, width, &val), width }
    }

    /// `lane` of this index, which is the value of `node`; or poison unless it is below `count`.
    fn picks(&self, node: &Node, width: Width, count: usize, lane: impl Fn(usize) -> Val<D>) -> Val<D> {
        match node.constant() {
            Some(at) if at < count as u128 => lane(at as usize),
            _ => self.indexes(width, count, lane),
        }
    }

    /// The same for an index that may be any value.
    pub fn indexes(&self, width: Width, count: usize, lane: impl Fn(usize) -> Val<D>) -> Val<D> {
        let reachable = (0..count).take_while(|&at| at as u128 <= bits::mask(self.width));
        let pick = |others, at| self.by(Op::Eq, at as u128).select(&Scalar { val: lane(at), width }, &others);
        reachable.fold(Scalar { val: Val::poison(width), width }, pick).val
    }
}
