//! The tables of what each operation costs, which are made from measurements of LLVM's back end.

use super::{Cost, Element, Goal, Graph, Node, NodeId, NodeKind, Op, Shape, Target, ValueType};

/// What an instruction costs for being there. One multiplication then beats two additions, and four additions beat one
/// division.
const PRESENCE: u8 = 3;

/// `costs.table` has a column for each of [`Target::STANDARD`], and then this one, for Ice Lake.
const PORTABLE_COLUMN: usize = 3;

/// The types at which operations are measured. Any other counts as the nearest of these.
#[derive(Clone, Copy)]
enum Class {
    I8,
    I16,
    I32,
    I64,
    I128,
    F32,
    F64,
    VectorI8,
    VectorI16,
    VectorI32,
    VectorI64,
    VectorF32,
    VectorF64,
}

const CLASSES: usize = Class::VectorF64 as usize + 1;

/// Micro-operations, cycles and bytes: with a variable last operand, and with a constant one.
type Measures = [[u32; 3]; 2];

const MEASURED: &[(Op, Class, [Measures; 4])] = {
    use {Class::*, Op::*};
    include!("costs.table")
};

/// The cost of each operation at each type, on one target and for one goal. Every cost is positive.
#[derive(Debug, PartialEq, Eq)]
pub struct Costs {
    each: Table,
    /// For each operation, the least on any scalar integer. A search asks for it in its inner loops.
    least: [u8; Op::ALL.len()],
}

/// By operation, by type, and by whether the last operand is a constant.
type Table = [[[u8; 2]; CLASSES]; Op::ALL.len()];

static PORTABLE: Costs = Costs::new(PORTABLE_COLUMN, Goal::Speed).at_usual_types();
static FOR_SPEED: [Costs; 3] = [Costs::new(0, Goal::Speed), Costs::new(1, Goal::Speed), Costs::new(2, Goal::Speed)];
static FOR_SIZE: [Costs; 3] = [Costs::new(0, Goal::Size), Costs::new(1, Goal::Size), Costs::new(2, Goal::Size)];

impl Costs {
    /// The costs of IR that is for no target in particular. They are the same at every type: those of speed on Ice
    /// Lake, which has an instruction for most operations, at 32 bits.
    pub const PORTABLE: &Costs = &PORTABLE;

    /// The table of the standard target that stands for `target`. Where there is none, it is the portable one for speed,
    /// and that of x86-64-v3 for size.
    pub fn of(target: Option<&Target>, goal: Goal) -> &'static Costs {
        let standard = target.and_then(Target::standard);
        match (goal, Target::STANDARD.iter().position(|it| Some(it) == standard.as_ref())) {
            (Goal::Speed, None) => Costs::PORTABLE,
            (Goal::Speed, Some(column)) => &FOR_SPEED[column],
            (Goal::Size, column) => &FOR_SIZE[column.unwrap_or(1)],
        }
    }

    /// The cost of one `op` on values of type `ty`. `by_constant` says that its last operand is a constant.
    #[inline]
    pub const fn operation(&self, op: Op, ty: ValueType, by_constant: bool) -> Cost {
        Cost(self.each[op as usize][Class::of(ty) as usize][by_constant as usize] as u32)
    }

    /// The least that `op` costs on any scalar integer.
    #[inline]
    pub const fn least(&self, op: Op) -> Cost {
        Cost(self.least[op as usize] as u32)
    }

    /// The cost of one node; nothing for a leaf.
    pub fn node(&self, graph: &Graph, id: NodeId) -> Cost {
        let (Some(op), args @ [.., last]) = (graph[id].op(), graph[id].args()) else { return Cost(0) };
        let Node { ty, .. } = graph[args[usize::from(op.shape() == Shape::Choice)]];
        self.operation(op, ty, matches!(graph[*last].kind, NodeKind::Const(_) | NodeKind::Vector(_)))
    }

    const fn new(column: usize, goal: Goal) -> Costs {
        let mut costs = [[[0; 2]; CLASSES]; Op::ALL.len()];
        let mut rows = MEASURED;
        while let [(op, class, columns), rest @ ..] = rows {
            let [variable, constant] = [cost(*op, columns[column][0], goal), cost(*op, columns[column][1], goal)];
            // In a loop a constant waits in a register, so it is never slower than a variable.
            let is_capped = matches!(goal, Goal::Speed) && constant > variable;
            let (measured, own) = ([variable, if is_capped { variable } else { constant }], &mut costs[*op as usize]);
            // A type at which the operation was not measured takes the cost of the first at which it was.
            if own[0][0] == 0 {
                *own = [measured; CLASSES];
            }
            own[*class as usize] = measured;
            rows = rest;
        }
        // These have no code to measure. A `freeze` and a `bitcast` hide facts from later analyses.
        costs[Op::Phi as usize] = [[PRESENCE; 2]; CLASSES];
        costs[Op::Freeze as usize] = [[1; 2]; CLASSES];
        costs[Op::Bitcast as usize] = [[1; 2]; CLASSES];
        Costs::from_table(costs)
    }

    /// Gives each operation one cost at all types: that at `i32`, or else at the first type at which it was measured.
    const fn at_usual_types(self) -> Costs {
        let (mut each, mut op) = (self.each, 0);
        while op < each.len() {
            each[op] = [each[op][Class::I32 as usize]; CLASSES];
            op += 1;
        }
        Costs::from_table(each)
    }

    const fn from_table(each: Table) -> Costs {
        const FORMS: usize = 2 * (Class::I128 as usize + 1);
        let (mut least, mut at) = ([u8::MAX; Op::ALL.len()], 0);
        while at < FORMS * each.len() {
            let (op, form) = (at / FORMS, at % FORMS);
            if each[op][form / 2][form % 2] < least[op] {
                least[op] = each[op][form / 2][form % 2];
            }
            at += 1;
        }
        Costs { each, least }
    }
}

/// [`PRESENCE`], and then the bytes, or the cycles or micro-operations, whichever are more; at least one. An operation
/// that is free in one context, as a `trunc` or a compare often is, is not so in another.
const fn cost(op: Op, [micro_ops, cycles, bytes]: [u32; 3], goal: Goal) -> u8 {
    let amount = match goal {
        Goal::Speed if micro_ops > cycles => micro_ops,
        Goal::Speed => cycles,
        Goal::Size => bytes,
    };
    // An overflow test is a call and an `extractvalue`, which like a `freeze` emits no code and costs one.
    let is_pair = matches!(
        op,
        Op::UAddOverflow | Op::SAddOverflow | Op::USubOverflow | Op::SSubOverflow | Op::UMulOverflow | Op::SMulOverflow
    );
    let presence = PRESENCE + is_pair as u8;
    match amount {
        0 => presence + 1,
        1..=255 => presence.saturating_add(amount as u8),
        _ => u8::MAX,
    }
}

impl Class {
    const fn of(ty: ValueType) -> Class {
        let (scalar, vector) = match (ty.element, ty.width) {
            (Element::Float, ..=32) => (Class::F32, Class::VectorF32),
            (Element::Float, _) => (Class::F64, Class::VectorF64),
            (_, ..=8) => (Class::I8, Class::VectorI8),
            (_, 9..=16) => (Class::I16, Class::VectorI16),
            (_, 17..=32) => (Class::I32, Class::VectorI32),
            (_, 33..=64) => (Class::I64, Class::VectorI64),
            _ => (Class::I128, Class::VectorI64),
        };
        if ty.lanes == 0 { scalar } else { vector }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_operation_has_been_measured() {
        let missing: Vec<&Op> = Op::ALL.iter().filter(|&&op| Cost::of(op, true) == Cost(0)).collect();
        assert!(missing.is_empty(), "run scripts/derive-costs for {missing:?}");
    }

    #[test]
    fn costs_depend_on_target_type_and_goal() {
        let cost = |target: Target, goal, op, width| {
            Costs::of(Some(&target), goal).operation(op, ValueType::int(width), false)
        };
        let simple = Cost::of(Op::Add, false);
        assert!(
            cost(Target::X86_64, Goal::Speed, Op::Ctpop, 32)
                > cost(Target::X86_64_V3, Goal::Speed, Op::Ctpop, 32) + simple
        );
        assert!(
            cost(Target::X86_64, Goal::Speed, Op::Bitreverse, 32)
                > cost(Target::AARCH64, Goal::Speed, Op::Bitreverse, 32)
        );
        assert!(
            cost(Target::X86_64_V3, Goal::Speed, Op::UDiv, 64) > cost(Target::X86_64_V3, Goal::Speed, Op::UDiv, 32)
        );
        assert_eq!(cost(Target::AARCH64, Goal::Size, Op::UDiv, 32), cost(Target::AARCH64, Goal::Size, Op::Add, 32));
    }
}
