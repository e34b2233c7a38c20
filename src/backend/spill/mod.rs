//! Chooses which values live in memory, before registers are allocated.
//!
//! regalloc2 knows no block frequencies, and splits a crowded range at its first conflict in the order of the blocks,
//! which puts a reload on every edge into that part. So the cheapest values are spilled here until the rest fit
//! (Chaitin), and each then gets a register back wherever one is free. A spilled value is one whose operands all
//! allow memory: regalloc2 gives it a slot, shares that along phis, and checks the result like any other.

mod isolate;
mod live;
mod pressure;
mod reload;
mod sever;
mod web;

use regalloc2::{Function, RegClass};

use super::vcode::VCode;
use live::{Liveness, Span, Way};
use pressure::Pressure;
use reload::Reloader;
use web::{Members, webs};

/// Past this excess the work here would not be linear, and regalloc2 decides alone.
const MAX_EXCESS: i32 = 2000;

/// What an instruction costs by its size alone, in runs for each call of the function.
const SIZE_COST: f32 = 0.1;

/// What a memory operand costs, beside a load of its own.
const OPERAND_COST: f32 = 0.4;

/// A web that could be spilled.
struct Candidate {
    members: Members,
    class: RegClass,
    /// Where spilling it frees a register.
    gaps: Vec<Span>,
    /// What spilling it costs for each crowded point that it relieves.
    price: f32,
}

/// Adds the stores and loads after which no point of `code` wants more registers than there are.
pub fn spill(code: &mut VCode) {
    sever::sever(code);
    let mut liveness = Liveness::new(code);
    let mut pressure = Pressure::new(code, &liveness);
    let is_crowded = (1..=MAX_EXCESS).contains(&pressure.peak());
    if is_crowded {
        let spilled = choose(code, &liveness, &mut pressure);
        Reloader::new(code, &liveness, pressure).rewrite(&spilled);
    }
    if code.frame.makes_calls || code.num_insts() > isolate::HUGE {
        if is_crowded {
            liveness = Liveness::new(code);
        }
        isolate::isolate(code, &liveness);
    }
}

/// The registers to spill, the dearest first. `pressure` is left without them.
fn choose(code: &VCode, liveness: &Liveness, pressure: &mut Pressure) -> Vec<usize> {
    let mut spilled = candidates(code, liveness, pressure);
    spilled.sort_by(|a, b| a.price.total_cmp(&b.price));
    let mut shift_if = |web: &Candidate, test: fn(i32) -> bool, values| {
        let passes = web.gaps.iter().map(|gap| pressure.peak_in(web.class, gap)).max().is_some_and(test);
        web.gaps.iter().filter(|_| passes).for_each(|gap| pressure.add(web.class, gap, values));
        passes
    };
    spilled.retain(|web| shift_if(web, |peak| peak > 0, -1));
    // Later choices may have made room for an earlier one.
    spilled.reverse();
    spilled.retain(|web| !shift_if(web, |peak| peak < 0, 1));
    spilled.into_iter().flat_map(|web| web.members).collect()
}

fn candidates(code: &VCode, liveness: &Liveness, pressure: &Pressure) -> Vec<Candidate> {
    let crowding = pressure.crowding();
    let candidate = |members: Members| {
        let class = liveness.mentions(members[0])[0].vreg.class();
        let crowded =
            |span: &Span| crowding[class as usize][span.end as usize] - crowding[class as usize][span.start as usize];
        members.iter().flat_map(|&vreg| liveness.spans(vreg)).find(|span| crowded(span) > 0)?;
        let (mut gaps, mut cost) = (Vec::new(), 0.0);
        for &vreg in &members {
            liveness.gaps(vreg, |gap| gaps.push(gap));
            for mention in liveness.mentions(vreg) {
                let share = match mention.way {
                    Way::Def | Way::Register => 1.0,
                    Way::Any => OPERAND_COST,
                    Way::Param | Way::Arg => 0.0,
                };
                cost += share * (code.block(mention.block).frequency + SIZE_COST);
            }
        }
        let relief: u32 = gaps.iter().map(crowded).sum();
        (relief > 0).then(|| Candidate { members, class, gaps, price: cost / relief as f32 })
    };
    webs(code, liveness).filter_map(candidate).collect()
}
