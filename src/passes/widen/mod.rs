//! Removes extensions by keeping values extended from where they are made.
//!
//! On x86-64 a load extends for nothing, and a 32-bit operation clears the upper half of its register. But LLVM
//! selects instructions one block at a time, and sees neither through a phi nor into another block. So in
//! `i = phi(load a, load b); p[i]` it extends `i` with an instruction of its own, on every trip. This pass makes the
//! phi wide and extends the loads. Narrow users get a `trunc`, which costs nothing.
//!
//! [`web`] chooses the values to widen, and this file makes the change.

mod extension;
mod web;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::body::Body;
use super::edit::{add_phi, is_phi, replace, set_incoming, terminator};
use crate::analysis::{Facts, Frequencies};
use crate::ir::{Flags, Function, Inst, Kind, Op, Type, Value};
pub(super) use extension::is_costly;
use web::{Survey, Web};

pub(super) fn run(body: &mut Body) -> usize {
    let (function, flow) = (&mut *body.function, &body.flow);
    let all = flow.order().iter().flat_map(|&block| function.insts(block));
    let mut extensions: Vec<Value> = all.filter(|&value| is_costly(function, value)).collect();
    if extensions.is_empty() {
        return 0;
    }
    let frequencies = Frequencies::new(function, &flow.cfg, flow.loops());
    let survey = Survey { facts: Facts::new(function), frequencies };
    // A value is widened in one way only, so the extensions that run most often choose first.
    extensions.sort_by(|&a, &b| survey.frequency(function, b).total_cmp(&survey.frequency(function, a)));
    let mut count = 0;
    for extension in extensions {
        if function.block(extension).is_some()
            && let Some(web) = survey.best_web(function, extension)
        {
            count += web.removed.len();
            let twins = add_twins(function, &web);
            retire(function, &web, &twins);
        }
    }
    count
}

/// Computes each member of `web` again at the wide type. Gives the wide twin of each, and of the leaves that have one.
fn add_twins(function: &mut Function, web: &Web) -> FxHashMap<Value, Value> {
    let mut twins = FxHashMap::default();
    for leaf in web.leaves.iter().filter(|leaf| leaf.is_at_definition) {
        let anchor = web::place_after(function, leaf.value).expect("a web takes no other leaf");
        twins.insert(leaf.value, leaf.extension.apply(function, leaf.value, anchor));
    }
    // Members may use each other in a cycle, so all the twins exist before any has its operands.
    for &member in &web.members {
        let twin = match function.int_op(member) {
            Some((op, flags)) => {
                let flags = web.extension.through(op, flags).expect("a web takes no other operation");
                function.insert_before(member, Inst::new(Kind::Op(op, flags), web.extension.to), &[])
            }
            None => add_phi(function, function.block(member).expect("a phi is in a block"), web.extension.to, &[]),
        };
        function[twin].location = function[member].location;
        twins.insert(member, twin);
    }
    // Several edges from one block must bring one value.
    let mut at_uses = FxHashMap::default();
    let mut widened = |function: &mut Function, operand: Value, anchor: Value| match twins.get(&operand) {
        Some(&twin) => twin,
        None => *at_uses.entry((operand, anchor)).or_insert_with(|| {
            let leaf = web.leaves.iter().find(|leaf| leaf.value == operand);
            leaf.map_or(web.extension, |leaf| leaf.extension).apply(function, operand, anchor)
        }),
    };
    for &member in &web.members {
        let twin = twins[&member];
        if is_phi(function, member) {
            let mut incoming: SmallVec<_, 4> = function.incoming(member).collect();
            for (from, value) in &mut incoming {
                *value = widened(function, *value, terminator(function, *from));
            }
            set_incoming(function, twin, &incoming);
        } else {
            let mut args = SmallVec::<Value, 3>::from(function.args(member));
            for arg in &mut args[web::first_data_operand(function, member)..] {
                *arg = widened(function, *arg, twin);
            }
            function.set_args(twin, &args);
        }
    }
    twins
}

/// Hands the users of the old extensions and of the members over to the twins.
fn retire(function: &mut Function, web: &Web, twins: &FxHashMap<Value, Value>) {
    for &old in &web.removed {
        let new = narrowed(function, twins[&function.args(old)[0]], function[old].ty, old);
        replace(function, old, new);
    }
    web.members.iter().for_each(|&member| function.set_args(member, &[]));
    for &member in &web.members {
        if function.uses(member).is_empty() {
            function.remove(member);
        } else {
            let anchor = web::place_after(function, member).expect("a web takes no other member");
            let narrow = narrowed(function, twins[&member], function[member].ty, anchor);
            replace(function, member, narrow);
        }
    }
}

fn narrowed(function: &mut Function, value: Value, to: Type, anchor: Value) -> Value {
    if function[value].ty == to {
        return value;
    }
    function.insert_before(anchor, Inst::new(Kind::Op(Op::Trunc, Flags::empty()), to), &[value])
}
