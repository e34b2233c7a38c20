//! Shows that loops end.

use super::{Cfg, Dominators, Loop, Loops};
use crate::ir::{Block, Function, Kind, Op, Value, bits};

/// Whether every cycle of `function` is a loop that [`is_counted`].
pub(super) fn all_cycles_end(function: &Function) -> bool {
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
