//! Which bits of a value its users read.
//!
//! Nothing is cached, so the answer is always that of the code as it stands. Users' flags are not counted as
//! reading: whoever changes an undemanded bit must drop the flags of [`Demand::affected`].

use smallvec::SmallVec;

use super::transfer::{low_bits, run};
use crate::ir::{Element, Family, Function, Kind, Op, Use, Value, ValueType, Width, bits};

/// The most uses that one question looks at. Past it, every bit counts as read.
const MAX_USES: usize = 48;

/// What the users of a value need of it.
#[derive(Clone, Debug)]
pub struct Demand {
    /// The bits that can reach an effect.
    pub bits: u128,
    /// The instructions whose operands can change if the other bits do.
    pub affected: SmallVec<Value, 8>,
}

impl Demand {
    /// The demand on `value`, or on any lane of it. All of a float is read.
    pub fn of(function: &Function, value: Value) -> Demand {
        let mut demand = Demand { bits: 0, affected: SmallVec::new() };
        demand.bits = demand.visit(function, value, &mut { MAX_USES });
        demand
    }

    fn visit(&mut self, function: &Function, value: Value, budget: &mut usize) -> u128 {
        let Some(ValueType { width, element, .. }) = function.value_type(value) else { return u128::MAX };
        let (all, known_users) = (bits::mask(width), self.affected.len());
        let mut read = 0;
        for &Use { user, index } in function.uses(value) {
            let promises = function[user].noundef || function[user].range.is_some();
            read |= match (function.operation(user), &function[user].kind) {
                _ if *budget == 0 || promises || element != Element::Int => all,
                (Some((op, _)), _) if op.family() == Family::Integer => {
                    *budget -= 1;
                    let constants = [0, 1, 2].map(|slot| function.splat(*function.args(user).get(slot)?));
                    operand_demand(op, index as usize, width, constants, || self.visit(function, user, budget))
                }
                (_, Kind::Phi(_)) => {
                    *budget -= 1;
                    self.visit(function, user, budget)
                }
                _ => all,
            };
            if read == all {
                self.affected.truncate(known_users);
                break;
            }
            self.affected.push(user);
        }
        read
    }
}

/// The bits of operand `index`, which has `width`, that decide the `demanded` bits of `op` and whether it is
/// poison or undefined, flags aside. `constants` are the operands that are constants.
pub(super) fn operand_demand(
    op: Op,
    index: usize,
    width: Width,
    constants: [Option<u128>; 3],
    demanded: impl FnOnce() -> u128,
) -> u128 {
    let (all, sign) = (bits::mask(width), bits::signed_min(width));
    let up_to_highest = |bits: u128| low_bits(128 - bits.leading_zeros());
    let other = constants[usize::from(index == 0)];
    let amount = other.filter(|&amount| amount < width.into());
    all & match (op, index, amount) {
        (Op::Add | Op::Sub | Op::Mul, ..) | (Op::Shl, 0, None) => up_to_highest(demanded()),
        (Op::And, ..) => demanded() & other.unwrap_or(all),
        (Op::Or, ..) => demanded() & !other.unwrap_or(0),
        (Op::Xor | Op::ZExt | Op::Trunc | Op::Freeze, ..) | (Op::Select | Op::Phi, 1 | 2, _) => demanded(),
        (Op::Shl, 0, Some(by)) => demanded() >> by,
        (Op::LShr, 0, Some(by)) => demanded() << by,
        (Op::AShr, 0, Some(by)) => {
            let demanded = demanded();
            demanded << by | if demanded > all >> by { sign } else { 0 }
        }
        (Op::SExt, ..) => {
            let demanded = demanded();
            demanded | if demanded > all { sign } else { 0 }
        }
        (Op::Bswap | Op::Bitreverse, ..) => run(op, width, &[demanded()]),
        (Op::Fshl | Op::Fshr, 2, _) if width.is_power_of_two() => u128::from(width) - 1,
        _ => all,
    }
}
