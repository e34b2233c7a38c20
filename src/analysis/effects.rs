//! Infers which functions are pure, and which surely return, over the call graph.
//!
//! Purity is assumed until something refutes it, so recursive functions can be pure. Returning must be shown, so
//! they never count as returning unless an attribute says that they do.

use cranelift_entity::SecondaryMap;

use super::memory::{Base, Globals, Location, Memory};
use super::{Cfg, Dominators, Loop, Loops};
use crate::ir::{Block, Effects, Function, Kind, MemoryEffect, Op, Symbol, SymbolId, Tail, Value, bits};

/// What a function's own instructions do, and whom it calls.
pub struct Summary {
    symbol: SymbolId,
    own: Effects,
    /// Each direct call, with what its attributes allow.
    pub calls: Vec<(SymbolId, Effects)>,
}

/// The effects of two things that both run.
fn both(a: Effects, b: Effects) -> Effects {
    Effects { memory: a.memory.max(b.memory), returns: a.returns && b.returns }
}

/// The effects of one thing of which two claims are true.
fn sharper(a: Effects, b: Effects) -> Effects {
    Effects { memory: a.memory.min(b.memory), returns: a.returns || b.returns }
}

impl Summary {
    /// The summary of `function`.
    pub fn new(function: &Function, globals: &Globals) -> Summary {
        let mut summary = Summary { symbol: function.symbol, own: Effects::PURE, calls: Vec::new() };
        let memory = Memory::new(globals);
        let is_unseen = |location: Location| match location.object {
            Base::Symbol(_) => memory.is_immutable(function, &location),
            Base::Value(object) => matches!(function[object].kind, Kind::Alloca { .. }),
        };
        for value in function.all_insts() {
            let effects = function[value].kind.effects();
            let accessed = || Location::of(function, value).or_else(|| memory.discarded(function, value));
            match function.callee(value) {
                Some(callee) if globals.builtins[callee].is_none() => summary.calls.push((callee, effects)),
                _ if both(summary.own, effects) == summary.own || accessed().is_some_and(is_unseen) => {}
                _ => summary.own = both(summary.own, effects),
            }
        }
        // Whether a function that writes returns is of little use, and not worth finding its loops for.
        summary.own.returns &= summary.own.memory < MemoryEffect::Write && all_cycles_end(function);
        summary
    }

    /// The effects of the function, given those of its callees.
    pub fn effects(&self, purity: &Purity) -> Effects {
        self.calls.iter().map(|&(callee, allowed)| sharper(allowed, purity.0[callee])).fold(self.own, both)
    }
}

/// What a call of each symbol may do, as far as its body shows.
pub struct Purity(SecondaryMap<SymbolId, Effects>);

impl Purity {
    /// The effects of a module's functions, from the summary of each.
    pub fn infer(summaries: &[Summary], globals: &Globals) -> Purity {
        let mut purity = Purity(SecondaryMap::with_default(Effects::UNKNOWN));
        let speaks = |symbol: &Symbol| !symbol.replaceable && !symbol.never_optimize;
        let exact: Vec<_> = summaries.iter().filter(|it| speaks(&globals.symbols[it.symbol])).collect();
        let mut callers = SecondaryMap::<SymbolId, Vec<(&Summary, Effects)>>::new();
        // For each function, how many of its calls are not yet known to return.
        let mut doubts = SecondaryMap::<SymbolId, usize>::new();
        for &summary in &exact {
            purity.0[summary.symbol] = Effects { memory: MemoryEffect::None, returns: false };
            summary.calls.iter().for_each(|&(callee, allowed)| callers[callee].push((summary, allowed)));
            doubts[summary.symbol] = summary.calls.iter().filter(|(_, allowed)| !allowed.returns).count();
        }
        let mut touches: Vec<_> = exact.iter().map(|it| (it.symbol, it.effects(&purity).memory)).collect();
        while let Some((symbol, memory)) = touches.pop() {
            if memory > purity.0[symbol].memory {
                purity.0[symbol].memory = memory;
                touches.extend(callers[symbol].iter().map(|(it, allowed)| (it.symbol, memory.min(allowed.memory))));
            }
        }
        let mut settled: Vec<_> = exact.into_iter().filter(|summary| doubts[summary.symbol] == 0).collect();
        while let Some(summary) = settled.pop() {
            purity.0[summary.symbol].returns = summary.own.returns;
            for &(caller, _) in callers[summary.symbol].iter().filter(|it| summary.own.returns && !it.1.returns) {
                doubts[caller.symbol] -= 1;
                settled.extend((doubts[caller.symbol] == 0).then_some(caller));
            }
        }
        purity
    }

    /// Adds what a new summary shows, once optimization has changed a function that nothing can replace.
    pub fn refine(&mut self, summary: &Summary) {
        self.0[summary.symbol] = sharper(self.0[summary.symbol], summary.effects(self));
    }

    /// Writes what is known of its callee on each direct call in `function`.
    pub fn annotate(&self, function: &mut Function) {
        for value in function.values() {
            if let (Some(callee), Kind::Call(call)) = (function.callee(value), &mut function[value].kind)
                && call.tail != Tail::Required
                && !call.returns_twice
            {
                call.effects = sharper(call.effects, self.0[callee]);
            }
        }
    }
}

fn all_cycles_end(function: &Function) -> bool {
    let cfg = Cfg::new(function);
    let order = cfg.reverse_postorder();
    if !order.iter().any(|&block| cfg.closes_cycle(block)) {
        return true;
    }
    let dominators = Dominators::new(&cfg);
    let loops = Loops::new(&cfg, &dominators);
    order.iter().all(|&block| !is_irreducible(&cfg, &dominators, block))
        && loops.iter().all(|of| is_counted(function, &cfg, &dominators, &loops, of))
}

/// Whether an edge into `block` closes a cycle that is no natural loop.
pub fn is_irreducible(cfg: &Cfg, dominators: &Dominators, block: Block) -> bool {
    let closes = |from| cfg.position(from) >= cfg.position(block) && !dominators.dominates(block, from);
    cfg.predecessors(block).iter().copied().any(closes)
}

/// Whether a loop goes round a finite number of times: each trip tests a counter that steps by an odd constant,
/// and so takes every value in turn, against a fixed bound that some value fails.
pub fn is_counted(function: &Function, cfg: &Cfg, dominators: &Dominators, loops: &Loops, of: Loop) -> bool {
    let header = loops.header(of);
    let is_inside = |block: Block| loops.contains(of, block);
    let stepped = |next: Value| match (function.int_op(next)?.0, function.args(next)) {
        (Op::Add | Op::Sub, &[counter, step]) if function.as_int(step)? % 2 == 1 => Some(counter),
        (Op::Add, &[step, counter]) if function.as_int(step)? % 2 == 1 => Some(counter),
        _ => None,
    };
    let counts = |tested: Value| {
        let phi = stepped(tested).unwrap_or(tested);
        let mut nexts = function.incoming(phi).filter(|&(from, _)| is_inside(from)).map(|(_, next)| next);
        function.block(phi) == Some(header)
            && nexts.next().is_some_and(|next| stepped(next) == Some(phi) && nexts.all(|other| other == next))
    };
    let can_fail = |stays: Op, bound: Value| {
        let is_not = |extreme: fn(u8) -> u128| {
            function.as_int(bound).zip(function[bound].ty.width()).is_some_and(|(bound, width)| bound != extreme(width))
        };
        !function.block(bound).is_some_and(is_inside)
            && match stays {
                Op::Sle => is_not(bits::signed_max),
                Op::Sge => is_not(bits::signed_min),
                Op::Ule => is_not(bits::mask),
                Op::Uge => is_not(|_| 0),
                _ => true,
            }
    };
    let ends_it = |block: Block| {
        let branch = function.terminator(block).filter(|&last| function[last].kind == Kind::Branch)?;
        let test = function.args(branch)[0];
        let (op, _) = function.int_op(test).filter(|(op, _)| op.is_comparison())?;
        let stays = match function.successors(block) {
            &[on, off] if is_inside(on) != is_inside(off) => {
                if is_inside(on) {
                    op
                } else {
                    op.negated()?
                }
            }
            _ => return None,
        };
        let (left, right) = (function.args(test)[0], function.args(test)[1]);
        let mut latches = cfg.predecessors(header).iter().filter(|&&from| is_inside(from));
        let is_bounded = counts(left) && can_fail(stays, right) || counts(right) && can_fail(stays.swapped()?, left);
        Some(is_bounded && latches.all(|&latch| dominators.dominates(block, latch)))
    };
    loops.own_blocks(of).iter().any(|&block| ends_it(block) == Some(true))
}
