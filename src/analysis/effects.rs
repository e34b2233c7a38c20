//! Infers which functions are pure, and which surely return, over the call graph.
//!
//! Purity is assumed until something refutes it, so recursive functions can be pure. Returning must be shown, so
//! they never count as returning unless an attribute says that they do.

use cranelift_entity::SecondaryMap;

use super::memory::{Base, Globals, Location, Memory};
use super::termination::all_cycles_end;
use crate::ir::{Effects, Function, Kind, MemoryEffect, Symbol, SymbolId, Tail};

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
                && !call.never_copy
            {
                call.effects = sharper(call.effects, self.0[callee]);
            }
        }
    }
}
