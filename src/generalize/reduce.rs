//! Cuts a concrete rewrite down to what matters: the least pattern, and the weakest flags and facts.
//!
//! Each edit is kept if the rewrite still holds. In `(a * b) & 15 => a * b`, found where only the low two bits are read, the
//! product becomes a variable. The bits that must be unread shrink from all but two to all but four.

use crate::analysis::Known;
use crate::ir::{Definedness, Fact, Flags, Input, Node, NodeId, NodeKind, Op, Rewrite, ValueType, Width, bits};
use crate::rules::Rule;

/// The least part of `rewrite` that `holds` accepts, as a rule.
pub(super) fn reduce(rewrite: &Rewrite, holds: &mut dyn FnMut(&Rewrite) -> bool) -> Option<Rule> {
    let mut reducer = Reducer { best: rewrite.clone(), holds };
    reducer.best.fragment.shared.clear();
    reducer.drop_context();
    reducer.drop_flags();
    reducer.cut();
    reducer.weaken();
    Rule::from_rewrite(&reducer.best).ok()
}

struct Reducer<'a> {
    best: Rewrite,
    holds: &'a mut dyn FnMut(&Rewrite) -> bool,
}

impl Reducer<'_> {
    /// Keeps the `edit` if the rewrite is still true, and says whether it is.
    fn attempt(&mut self, edit: impl FnOnce(&mut Rewrite)) -> bool {
        let mut edited = self.best.clone();
        edit(&mut edited);
        let holds = edited == self.best || (self.holds)(&edited);
        if holds {
            self.best = edited;
        }
        holds
    }

    fn inputs(&self) -> Vec<(NodeId, usize)> {
        let index = |node: &Node| if let NodeKind::Input(index) = node.kind { Some(index as usize) } else { None };
        self.best.fragment.graph.iter().filter_map(|(id, node)| Some((id, index(node)?))).collect()
    }

    fn drop_context(&mut self) {
        self.attempt(|rewrite| rewrite.fragment.undemanded = 0);
        for at in (0..self.best.fragment.conditions.len()).rev() {
            self.attempt(|rewrite| _ = rewrite.fragment.conditions.remove(at));
        }
        for at in (0..self.best.fragment.relations.len()).rev() {
            self.attempt(|rewrite| _ = rewrite.fragment.relations.remove(at));
        }
        for (id, index) in self.inputs() {
            self.attempt(|rewrite| rewrite.fragment.inputs[index].definedness = Definedness::MaybeUndef);
            if self.attempt(|rewrite| rewrite.fragment.inputs[index].facts.clear()) {
                continue;
            }
            self.best.fragment.inputs[index].facts = self.spelled_out(id, index);
            for at in (0..self.best.fragment.inputs[index].facts.len()).rev() {
                self.attempt(|rewrite| _ = rewrite.fragment.inputs[index].facts.remove(at));
            }
        }
    }

    /// All that an input's facts imply, the kind that suits its users first.
    fn spelled_out(&self, id: NodeId, index: usize) -> Vec<Fact> {
        let Input { ty: ValueType { width, .. }, ref facts, .. } = self.best.fragment.inputs[index];
        let known = Known::from_facts(facts, width);
        let ((umin, umax), (smin, smax)) = (known.unsigned(), known.signed());
        let mut all = vec![
            Fact::Bound(Op::Uge, umin),
            Fact::Bound(Op::Ule, umax),
            Fact::Bound(Op::Sge, bits::wrap(smin, width)),
            Fact::Bound(Op::Sle, bits::wrap(smax, width)),
            Fact::Zeros(known.zeros()),
            Fact::Ones(known.ones()),
        ];
        let user = self.best.fragment.graph.iter().find(|(_, node)| node.args().contains(&id));
        all.rotate_left(match user.and_then(|(_, node)| node.op()) {
            Some(Op::And | Op::Or | Op::Xor | Op::Shl | Op::LShr | Op::Trunc | Op::ZExt) => 4,
            Some(Op::SDiv | Op::SRem | Op::AShr | Op::SExt | Op::Abs | Op::SMin | Op::SMax) => 2,
            Some(Op::Slt | Op::Sle | Op::Sgt | Op::Sge) => 2,
            _ => 0,
        });
        let others: Vec<Fact> = facts.iter().copied().filter(|fact| !all.contains(fact)).collect();
        [all, others].concat()
    }

    /// The nodes of the pattern, from the root down.
    fn pattern(&self) -> Vec<(NodeId, Node)> {
        let graph = &self.best.fragment.graph;
        let matched = graph.reachable([self.best.fragment.root]);
        graph.iter().rev().filter(|(id, _)| matched[id.index()]).map(|(id, node)| (id, *node)).collect()
    }

    fn drop_flags(&mut self) {
        let without = |rewrite: &mut Rewrite, id: NodeId, flags: Flags| {
            let mut node = rewrite.fragment.graph[id];
            if let NodeKind::Op(_, own, _) = &mut node.kind {
                own.remove(flags);
            }
            rewrite.fragment.graph[id] = node;
        };
        let pattern = self.pattern();
        if !self.attempt(|rewrite| pattern.iter().for_each(|&(id, _)| without(rewrite, id, Flags::all()))) {
            for (id, node) in pattern {
                node.flags().iter().for_each(|flag| _ = self.attempt(|rewrite| without(rewrite, id, flag)));
            }
        }
    }

    /// Puts a variable in the place of each operation or constant whose value does not matter.
    fn cut(&mut self) {
        for (id, node) in self.pattern().into_iter().skip(1) {
            let fragment = &self.best.fragment;
            if matches!(node.kind, NodeKind::Input(_)) || !fragment.graph.reachable([fragment.root])[id.index()] {
                continue;
            }
            let mut edited = self.best.clone();
            let inputs = &mut edited.fragment.inputs;
            inputs.push(Input { ty: node.ty, definedness: Definedness::MaybeUndef, facts: Vec::new() });
            edited.fragment.graph[id] = Node { kind: NodeKind::Input(inputs.len() as u32 - 1), ..node };
            // The rule drops what is known of inputs that the cut leaves out, so it is the rule that must hold.
            if let Ok(rule) = Rule::from_rewrite(&edited)
                && rule.cost(rule.replacement) < rule.cost(rule.pattern)
                && (self.holds)(&rule.instantiate(&rule.widths[0]))
            {
                self.best = edited;
            }
        }
    }

    fn weaken(&mut self) {
        let (undemanded, width) = (self.best.fragment.undemanded, self.best.fragment.width());
        self.shrink(undemanded, 0..width, &|rewrite, mask| rewrite.fragment.undemanded = mask);
        for (_, index) in self.inputs() {
            let Input { ty: ValueType { width, .. }, facts, .. } = self.best.fragment.inputs[index].clone();
            for (at, fact) in facts.into_iter().enumerate() {
                let set = |rewrite: &mut Rewrite, fact| rewrite.fragment.inputs[index].facts[at] = fact;
                match fact {
                    Fact::Zeros(mask) => {
                        _ = self.shrink(mask, 0..width, &|rewrite, mask| set(rewrite, Fact::Zeros(mask)))
                    }
                    Fact::Ones(mask) => {
                        _ = self.shrink(mask, 0..width, &|rewrite, mask| set(rewrite, Fact::Ones(mask)))
                    }
                    Fact::Bound(relation @ (Op::Uge | Op::Ule | Op::Sge | Op::Sle), bound) => {
                        let looser = self.looser_bounds(relation, bound, width);
                        _ = looser.partition_point(|&bound| {
                            self.attempt(|rewrite| set(rewrite, Fact::Bound(relation, bound)))
                        });
                    }
                    _ => {}
                }
                let weakest = &mut self.best.fragment.inputs[index].facts[at];
                *weakest = in_usual_words(*weakest, width);
            }
        }
    }

    /// Clears as many of the bits of `mask` in `range` as it can, and gives the rest.
    fn shrink(&mut self, mask: u128, range: std::ops::Range<Width>, set: &dyn Fn(&mut Rewrite, u128)) -> u128 {
        let rest = mask & !(bits::mask(range.end - range.start) << range.start);
        if rest == mask || self.attempt(|rewrite| set(rewrite, rest)) {
            return rest;
        }
        let middle = range.start.midpoint(range.end);
        if middle == range.start {
            return mask;
        }
        let mask = self.shrink(mask, range.start..middle, set);
        self.shrink(mask, middle..range.end, set)
    }

    /// The likely places for a bound to matter that are beyond `bound`, nearest first.
    fn looser_bounds(&self, relation: Op, bound: u128, width: Width) -> Vec<u128> {
        let constants = self.best.fragment.graph.iter().filter_map(|(_, node)| node.constant());
        let marks: Vec<u128> = constants.chain([0, bits::signed_min(width)]).collect();
        let sums = marks.iter().flat_map(|&a| marks.iter().flat_map(move |&b| [a.wrapping_add(b), a.wrapping_sub(b)]));
        let powers = (0..width).flat_map(|bit| [1 << bit, u128::MAX << bit]);
        let near = sums.chain(powers).flat_map(|mark| [mark.wrapping_sub(1), mark, mark.wrapping_add(1)]);
        let order = match relation {
            Op::Ule => 0,
            Op::Uge => bits::mask(width),
            Op::Sle => bits::signed_min(width),
            _ => bits::signed_max(width),
        };
        let mut looser: Vec<u128> = near.map(|value| value & bits::mask(width)).collect();
        looser.retain(|value| value ^ order > bound ^ order);
        looser.sort_unstable_by_key(|value| value ^ order);
        looser.dedup();
        looser
    }
}

/// One spelling for each fact about the sign or about zero. An upper bound reads best as a strict one.
fn in_usual_words(fact: Fact, width: Width) -> Fact {
    let (sign, ones) = (bits::signed_min(width), bits::mask(width));
    match fact {
        Fact::Zeros(mask) if mask == sign => Fact::Bound(Op::Sge, 0),
        Fact::Ones(mask) | Fact::Bound(Op::Uge, mask) if mask == sign => Fact::Bound(Op::Slt, 0),
        Fact::Bound(Op::Ule, bound) if bound == sign - 1 => Fact::Bound(Op::Sge, 0),
        Fact::Bound(Op::Uge, 1) => Fact::Bound(Op::Ne, 0),
        Fact::Bound(Op::Ule, bound) if bound != ones => Fact::Bound(Op::Ult, bound + 1),
        Fact::Bound(Op::Sle, bound) if bound != sign - 1 => Fact::Bound(Op::Slt, bound.wrapping_add(1) & ones),
        _ => fact,
    }
}
