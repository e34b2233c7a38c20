//! Holds each transfer function to the semantics: on every value at small widths, and on samples at large ones.

use super::demanded::operand_demand;
use super::guards::{implied, operand_known};
use super::{Known, transfer};
use crate::ir::{Definedness, Fact, Flags, Op, Shape, Width, bits};
use crate::semantics::{Outcome, evaluate, fold};

/// A set, with members that it must hold: all those that it was made from.
type Sample = (Known, Vec<u128>);

fn hull(members: Vec<u128>, width: Width) -> Sample {
    (members.iter().fold(Known::never(width), |all, &value| all.join(&Known::constant(value, width))), members)
}

/// The hull of every set of `width` bits, each with all its members.
fn every_set(width: Width) -> Vec<Sample> {
    let values = || 0..=bits::mask(width);
    let mut sets: Vec<Sample> = Vec::new();
    for subset in 1..1u32 << (1 << width) {
        let (known, _) = hull(values().filter(|value| subset >> value & 1 == 1).collect(), width);
        if sets.iter().all(|set| set.0 != known) {
            sets.push((known, values().filter(|&value| known.contains(value)).collect()));
        }
    }
    sets
}

fn random_set(rng: &mut fastrand::Rng, width: Width) -> Sample {
    let pick = |rng: &mut fastrand::Rng| match rng.u8(..5) {
        0 => rng.u128(..),
        1 => 1 << rng.u8(..width),
        2 => rng.u128(..=u128::from(width)),
        3 => bits::signed_min(width).wrapping_add_signed(rng.i128(-2..2)),
        _ => (rng.i128(..) >> rng.u8(..128)) as u128,
    };
    let (base, count) = (pick(rng), rng.usize(1..4));
    let member = |_| if rng.bool() { pick(rng) } else { base.wrapping_add(rng.u128(..3)) };
    hull((0..count).map(member).map(|value| value & bits::mask(width)).collect(), width)
}

/// Each operation with each set of flags, the widths of its operands when the last has `w`, and that of its result.
fn typings(w: Width) -> Vec<(Op, Flags, Vec<Width>, Width)> {
    let mut all = Vec::new();
    for &op in Op::INTEGER {
        let mut args = vec![w; op.arity()];
        if op.shape() == Shape::Choice {
            args[0] = 1;
        }
        let mut results = vec![1, 2, w / 2, w - 1, w, w + 1, 128];
        results.sort_unstable();
        results.dedup();
        for to in results.into_iter().filter(|&to| (1..=128).contains(&to) && op.accepts(&args, to)) {
            let flags = (0..=op.allowed_flags().bits())
                .map(Flags::from_bits_retain)
                .filter(|&flags| op.allowed_flags().contains(flags));
            all.extend(flags.map(|flags| (op, flags, args.clone(), to)));
        }
    }
    all
}

fn product<T: Clone>(choices: &[impl AsRef<[T]>]) -> Vec<Vec<T>> {
    choices.iter().fold(vec![Vec::new()], |rows, choice| {
        let extend = |row: &Vec<T>| choice.as_ref().iter().map(|item| [row, &[item.clone()][..]].concat()).collect();
        rows.iter().flat_map::<Vec<_>, _>(extend).collect()
    })
}

fn run(op: Op, flags: Flags, widths: &[Width], to: Width, args: &[u128]) -> Outcome {
    fold(op, flags, widths[widths.len() - 1], to, &args.iter().map(|&arg| Outcome::Value(arg)).collect::<Vec<_>>())
}

fn check_transfer(op: Op, flags: Flags, widths: &[Width], to: Width, sets: &[&Sample]) {
    let operands: Vec<Known> = sets.iter().map(|set| set.0).collect();
    let result = transfer(op, flags, &operands, to);
    for args in product(&sets.iter().map(|set| &set.1).collect::<Vec<_>>()) {
        let sound = match run(op, flags, widths, to, &args) {
            Outcome::Value(value) => result.contains(value),
            Outcome::Poison => result.definedness != Definedness::Defined,
            Outcome::Undefined => true,
        };
        assert!(sound, "{op} {flags:?} on {args:?} in {operands:?} is not in {result:?}");
    }
}

#[test]
fn transfer_holds_for_every_set_at_small_widths() {
    for width in 1..=3 {
        let sets = [every_set(1), every_set(width)];
        for (op, flags, widths, to) in typings(width).into_iter().filter(|typing| width < 3 || typing.0.arity() < 3) {
            let choices: Vec<Vec<&Sample>> =
                widths.iter().map(|&w| sets[usize::from(w > 1)].iter().collect()).collect();
            product(&choices).iter().for_each(|sets| check_transfer(op, flags, &widths, to, sets));
        }
    }
}

#[test]
fn transfer_holds_on_samples_at_large_widths() {
    let mut rng = fastrand::Rng::with_seed(1);
    for width in [4, 5, 8, 16, 33, 64, 127, 128] {
        for (op, flags, widths, to) in typings(width) {
            for _ in 0..300 {
                let sets: Vec<Sample> = widths.iter().map(|&w| random_set(&mut rng, w)).collect();
                check_transfer(op, flags, &widths, to, &sets.iter().collect::<Vec<_>>());
            }
        }
    }
}

#[test]
fn poison_and_undef_operands_are_accounted_for() {
    for (op, flags, widths, to) in typings(2) {
        for (index, definedness) in (0..widths.len()).zip([Definedness::MaybePoison, Definedness::MaybeUndef].repeat(2))
        {
            let mut operands: Vec<Known> = widths.iter().map(|&w| hull(vec![0, 1], w).0).collect();
            operands[index].definedness = definedness;
            let result = transfer(op, flags, &operands, to);
            if op == Op::Freeze {
                assert_eq!(result, Known { definedness: Definedness::Defined, ..Known::any(to) });
            } else {
                assert!(result.definedness <= definedness, "{op}");
            }
        }
    }
}

#[test]
fn meeting_widening_and_relating_lose_no_member() {
    let sets = every_set(3);
    for ((a, in_a), (b, in_b)) in product(&[&sets, &sets]).iter().map(|pair| (&pair[0], &pair[1])) {
        assert!(in_a.iter().all(|value| a.meet(b).contains(*value) == in_b.contains(value)));
        assert!(a.widen(&a.join(b), &[2]).covers(&a.join(b)));
        for &relation in Op::INTEGER.iter().filter(|op| op.is_comparison()) {
            let related = a.related(relation, b).tighten();
            let holds = |x, y| run(relation, Flags::empty(), &[3], 1, &[x, y]) == Outcome::Value(1);
            assert!(in_a.iter().all(|&x| related.contains(x) || !in_b.iter().any(|&y| holds(x, y))));
        }
    }
}

#[test]
fn facts_say_what_their_definitions_say() {
    let holds = |fact: Fact, value: u128| {
        let mut graph = crate::ir::Graph::default();
        let input = graph.input(0, 3);
        let condition = fact.condition(&mut graph, input);
        evaluate(&graph, &[Outcome::Value(value)])[condition.index()] == Outcome::Value(1)
    };
    for (known, members) in every_set(3) {
        assert!(known.facts().iter().all(|&fact| members.iter().all(|&value| holds(fact, value))), "{known:?}");
        let sign_bits = |&value: &u128| (1..=3).filter(|n| matches!(bits::signed(value, 3) >> (3 - n), 0 | -1)).count();
        assert_eq!(members.iter().map(sign_bits).min(), Some(known.sign_bits() as usize));
    }
    for row in product(&[[0, 1, 2, 3, 4, 5, 6, 7]; 3]) {
        for fact in [Fact::Within(row[0], row[1]), Fact::Zeros(row[0]), Fact::Ones(row[0]), Fact::PowerOfTwo] {
            assert!(!holds(fact, row[2]) || Known::from_fact(fact, 3).contains(row[2]), "{fact:?}");
        }
    }
}

/// Calls `check` with every operation, operand index, operand values, and choice of the others that are constants.
fn for_every_operand(width: Width, mut check: impl FnMut(Op, &[Width], Width, usize, &[u128], [Option<u128>; 3])) {
    for (op, _, widths, to) in typings(width).into_iter().filter(|typing| typing.1.is_empty() && typing.3 <= 4) {
        for args in product(&widths.iter().map(|&w| (0..=bits::mask(w)).collect::<Vec<_>>()).collect::<Vec<_>>()) {
            for (index, shown) in (0..args.len()).flat_map(|index| (0..1 << args.len()).map(move |n| (index, n))) {
                if shown >> index & 1 == 0 {
                    let constants = [0, 1, 2].map(|slot| args.get(slot).copied().filter(|_| shown >> slot & 1 == 1));
                    check(op, &widths, to, index, &args, constants);
                }
            }
        }
    }
}

#[test]
fn undemanded_bits_change_no_demanded_bit() {
    for width in 1..=3 {
        for_every_operand(width, |op, widths, to, index, args, constants| {
            for demanded in 0..=bits::mask(to) {
                let seen = |args: &[u128]| match run(op, Flags::empty(), widths, to, args) {
                    Outcome::Value(value) => Outcome::Value(value & demanded),
                    other => other,
                };
                let mut cleared = args.to_vec();
                cleared[index] &= operand_demand(op, index, widths[index], constants, || demanded);
                assert_eq!(seen(args), seen(&cleared), "{op} on {args:?}, demanding {demanded:b}");
            }
        });
    }
}

#[test]
fn what_a_result_shows_of_an_operand_is_true() {
    let sets = [1, 2, 3].map(every_set);
    for width in 1..=3 {
        for_every_operand(width, |op, widths, to, index, args, constants| {
            let Some(value) = run(op, Flags::empty(), widths, to, args).value() else { return };
            let mut poisoned: Vec<Outcome> = args.iter().map(|&arg| Outcome::Value(arg)).collect();
            poisoned[index] = Outcome::Poison;
            let hides_poison = fold(op, Flags::empty(), width, to, &poisoned).value().is_some();
            for (result, _) in sets.get(usize::from(to) - 1).into_iter().flatten().filter(|set| set.1.contains(&value))
            {
                if let Some(known) = operand_known(op, index, Known::any(widths[index]), constants, result) {
                    assert!(known.contains(args[index]) && !hides_poison, "{op} on {args:?} in {result:?}");
                }
            }
        });
    }
}

#[test]
fn implications_between_predicates_are_exact() {
    let predicates: Vec<Op> = Op::INTEGER.iter().copied().filter(|op| op.is_comparison()).collect();
    let holds = |op, args: &[u128]| run(op, Flags::empty(), &[2], 1, args) == Outcome::Value(1);
    for pair in product(&[&predicates, &predicates]) {
        let cases = product(&[[0, 1, 2, 3]; 2]).into_iter().filter(|args| holds(pair[0], args));
        let answers: Vec<bool> = cases.map(|args| holds(pair[1], &args)).collect();
        assert_eq!(implied(pair[0], pair[1]), answers.iter().all(|&a| a == answers[0]).then_some(answers[0]));
    }
}
