//! The meaning of every operation, on constants, vector lanes and Z3 terms, held to each other and to LLVM's folder.

use std::array;

use fastrand::Rng;
use peepsmith::formats::llvm::fold_with_llvm;
use peepsmith::ir::{Constant, Flags, Fragment, Node, NodeId, NodeKind, Op, Shape, Width, bits};
use peepsmith::semantics::{Domain, Lanes, Outcome, Smt, Val, Word, apply, fold};

const LANES: usize = 8;

/// One operation, with operands for each lane.
#[derive(Debug)]
struct Case {
    op: Op,
    flags: Flags,
    widths: Vec<Width>,
    to: Width,
    args: [Vec<Outcome>; LANES],
}

fn operand(rng: &mut Rng, width: Width) -> Outcome {
    let near = |rng: &mut Rng, value: u128| value.wrapping_add(rng.i8(-2..=2) as u128);
    let (power, random) = (1 << rng.u8(..width), rng.u128(..));
    let value = match rng.u8(..12) {
        0 => return Outcome::Poison,
        1 | 2 => near(rng, 0),
        3 | 4 => near(rng, bits::signed_min(width)),
        5 => near(rng, width.into()),
        6 => near(rng, power),
        7 => rng.u8(..width).into(),
        8 => random >> rng.u8(..128),
        _ => random,
    };
    Outcome::Value(value & bits::mask(width))
}

/// Widths from `choices` for the operands and the result of `op`.
pub fn typed(rng: &mut Rng, op: Op, choices: &[Width]) -> (Vec<Width>, Width) {
    loop {
        let [from, other] = [(); 2].map(|()| choices[rng.usize(..choices.len())]);
        let mut widths = vec![from; op.arity()];
        if op.shape() == Shape::Choice {
            widths[0] = 1;
        }
        if let Some(to) = [other, from, 1].into_iter().find(|&to| op.accepts(&widths, to)) {
            return (widths, to);
        }
    }
}

/// `count` cases of each operation but `freeze`, whose result is a choice.
fn cases(seed: u64, count: usize) -> Vec<Case> {
    let mut rng = Rng::with_seed(seed);
    let ops = Op::INTEGER.iter().filter(|&&op| op != Op::Freeze).flat_map(|&op| std::iter::repeat_n(op, count));
    let case = |op: Op| {
        let odd = rng.u8(1..=128);
        let (widths, to) = typed(&mut rng, op, &[1, 2, 5, 8, 16, 32, 33, 64, 128, odd]);
        let flags = Flags::from_bits_truncate(rng.u8(..).into()) & op.allowed_flags();
        let args = array::from_fn(|_| widths.iter().map(|&width| operand(&mut rng, width)).collect());
        Case { op, flags, widths, to, args }
    };
    ops.map(case).collect()
}

impl Case {
    fn from(&self) -> Width {
        self.widths[self.widths.len() - 1]
    }

    fn folded(&self, lane: usize) -> Outcome {
        fold(self.op, self.flags, self.from(), self.to, &self.args[lane])
    }

    fn apply<D: Domain>(&self, operand: impl Fn(usize) -> Val<D>) -> Val<D> {
        let args: Vec<Val<D>> = (0..self.widths.len()).map(operand).collect();
        apply(self.op, self.flags, self.from(), self.to, &args.iter().collect::<Vec<_>>())
    }

    fn check_lanes<W: Word>(&self) {
        if u32::from(self.from().max(self.to)) > W::BITS {
            return;
        }
        let result = self.apply::<Lanes<W, LANES>>(|position| Val {
            poison: self.args.each_ref().map(|args| W::all(args[position] == Outcome::Poison)),
            ..Val::new(self.args.each_ref().map(|args| W::narrow(args[position].value().unwrap_or(1))))
        });
        for lane in 0..LANES {
            assert_eq!(Outcome::of_lane(&result, lane), self.folded(lane), "lane {lane} of {self:?}");
        }
    }
}

#[test]
fn lanes_of_each_size_agree_with_constants() {
    for case in cases(1, 400) {
        case.check_lanes::<u32>();
        case.check_lanes::<u64>();
        case.check_lanes::<u128>();
    }
}

#[test]
fn z3_agrees_with_constants() {
    let solver = z3::Solver::new();
    solver.check();
    let model = solver.get_model().unwrap();
    for case in cases(2, 30) {
        for (lane, args) in case.args.iter().enumerate() {
            let result = case.apply::<Smt>(|position| {
                let width = case.widths[position];
                args[position].value().map_or(Val::poison(width), |value| Val::new(Smt::constant(width, value)))
            });
            let outcome = match [&result.undefined, &result.poison].map(|term| Smt::truth_in(&model, term)) {
                [true, _] => Outcome::Undefined,
                [_, true] => Outcome::Poison,
                _ => Outcome::Value(Smt::bits_in(&model, &result.bits)),
            };
            assert_eq!(outcome, case.folded(lane), "lane {lane} of {case:?}");
        }
    }
}

#[test]
fn llvm_agrees_with_constants() {
    let cases = cases(3, 30);
    let each = || cases.iter().flat_map(|case| (0..LANES).map(move |lane| (case, lane)));
    let as_fragment = |(case, lane): (&Case, usize)| {
        let mut fragment = Fragment::default();
        let kinds = case.args[lane].iter().map(|arg| arg.value().map_or(NodeKind::Poison, NodeKind::Const));
        let args: Vec<NodeId> =
            kinds.zip(&case.widths).map(|(kind, &width)| fragment.graph.push(Node::of(kind, width))).collect();
        fragment.root = fragment.graph.push(Node::new(case.op, case.flags, &args, case.to));
        fragment
    };
    let theirs = fold_with_llvm(&each().map(as_fragment).collect::<Vec<_>>()).unwrap();
    let mut compared = 0;
    for ((case, lane), theirs) in each().zip(theirs) {
        let is_plain = case.flags.is_empty() && !case.args[lane].contains(&Outcome::Poison);
        let expected = match case.folded(lane) {
            Outcome::Value(value) => Constant::Bits(value),
            // Elsewhere LLVM may refine poison to a value.
            _ if is_plain
                && (case.op.can_trap() || matches!(case.op, Op::Shl | Op::LShr | Op::AShr))
                && case.to > 1 =>
            {
                Constant::Poison
            }
            _ => continue,
        };
        if let Some(theirs) = theirs {
            assert_eq!(theirs, expected, "lane {lane} of {case:?}");
            compared += 1;
        }
    }
    assert!(compared > each().count() / 2, "LLVM folded only {compared}");
}
