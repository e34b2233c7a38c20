//! Looks for one last operation that meets a goal, on operands from the pool.

use std::array;

use smallvec::SmallVec;

use super::checker::{Checker, Expr};
use super::constants::Unknown;
use super::goal::Goal;
use super::moves;
use super::pool::{LANE_WORK, Member, Pool};
use super::repertoire::push_new;
use crate::ir::{Family, Flags, Node, NodeId, NodeKind, Op, Shape, ValueType};
use crate::prove::row::LANES;
use crate::prove::typed::Lane;
use crate::search::budget::{Budget, Flow};
use crate::semantics::{Usual, Val, Word, apply_lane};

/// The tests on which pairs of operands are tried, sixteen pairs at a time, before one pair is tried on all the tests.
/// Most pairs fail the first. A truth value needs the rest, since it passes half the time by luck.
const PROBES: usize = 10;

/// Which candidates a step has.
#[derive(Clone, Copy)]
pub struct Reach {
    /// The most new instructions.
    pub size: usize,
    /// The highest levels of the pool that the operands of the last operation come from, the higher first.
    pub levels: [usize; 2],
    /// How many operations may be undone before that one is sought.
    pub undone: usize,
}

/// Puts a value that meets the present goal under the operations that were undone to reach that goal.
type Wrap<'w> = &'w dyn Fn(Expr) -> Expr;

pub struct Finder<'a, 'c, W: Word> {
    pool: &'a Pool<'a, W>,
    site: NodeId,
    /// The members that are not computed from the site.
    members: Vec<Member>,
    checker: &'a mut Checker<'c, W>,
    budget: &'a mut Budget,
}

impl<'a, 'c, W: Word> Finder<'a, 'c, W> {
    pub fn new(pool: &'a Pool<'a, W>, site: NodeId, checker: &'a mut Checker<'c, W>, budget: &'a mut Budget) -> Self {
        let above = pool.depending_on(site);
        let is_usable = |member: &&Member| {
            !above[member.id.index()] && (member.size == 0 || member.level > 0 || !checker.options.from_scratch)
        };
        Finder { pool, site, members: pool.members.iter().filter(is_usable).copied().collect(), checker, budget }
    }

    /// Offers the checker each candidate for the site that is within `reach` and meets `goal`.
    pub fn run(mut self, goal: &Goal<W>, reach: Reach) -> Flow {
        if self.site != self.pool.fragment.root {
            self.substitute(reach)?;
        }
        self.solve(goal, reach, 0, &|expr| expr)
    }

    /// Tries each member in the place of an inner site. It may differ from the site, so long as the root does not.
    fn substitute(&mut self, reach: Reach) -> Flow {
        let (pool, site) = (self.pool, self.site);
        let (root, size) = (Goal::of(pool, pool.fragment.root), pool.fragment.size(site));
        let is_cheaper =
            |it: &&Member| pool.ty(it.id) == pool.ty(site) && it.size <= size && it.level <= reach.levels[0];
        for member in self.members.iter().filter(is_cheaper).copied().collect::<Vec<_>>() {
            if root.is_met(&pool.root_with(site, pool.values(member.id).to_vec())) {
                self.offer(Expr::Node(member.id))?;
            }
            self.budget.test(1, LANE_WORK * (pool.values(site).len() * pool.fragment.graph.len() / 2) as u64)?;
        }
        Ok(())
    }

    fn offer(&mut self, expr: Expr) -> Flow {
        /// Building a candidate and pricing it.
        const OFFER_WORK: u64 = 1_000;
        self.checker.offer(self.pool, self.site, &expr);
        self.budget.spend(OFFER_WORK)
    }

    /// `above` instructions are already fixed above the value that is sought.
    fn solve(&mut self, goal: &Goal<W>, reach: Reach, above: usize, wrap: Wrap) -> Flow {
        if let Some(lanes) = goal.constant() {
            return self.offer(wrap(Expr::Constant(goal.ty, lanes)));
        }
        let (pool, room) = (self.pool, self.checker.max_size().saturating_sub(above));
        let within = |level: usize, room: usize| -> Vec<Member> {
            self.members.iter().filter(|it| it.level <= level && it.size <= room).copied().collect()
        };
        let whole = within(reach.levels[0].min(reach.size), room);
        let [higher, lower] =
            reach.levels.map(|level| within(level.min(reach.size.saturating_sub(1)), room.saturating_sub(1)));
        for member in whole.iter().filter(|it| pool.ty(it.id) == goal.ty && goal.is_met(pool.values(it.id))) {
            self.offer(wrap(Expr::Node(member.id)))?;
        }
        if reach.size == 0 || room == 0 {
            return Ok(());
        }
        let moves = if goal.ty.lanes == 0 {
            moves::extractions(pool, goal, &higher)
        } else {
            moves::solve(pool, goal, &higher)
        };
        moves.into_iter().try_for_each(|expr| self.offer(wrap(expr)))?;
        self.budget.test(higher.len(), (goal.ty.count() * goal.ty.count()) as u64)?;
        let mut types = Vec::new();
        higher.iter().for_each(|member| push_new(&mut types, pool.ty(member.id)));
        for ty in types {
            let [higher, lower] =
                [&higher, &lower].map(|all| all.iter().filter(|it| pool.ty(it.id) == ty).copied().collect::<Vec<_>>());
            self.last_operation(goal, &higher, &lower, reach.size, wrap)?;
        }
        self.selects(goal, &higher, reach, wrap)?;
        if reach.undone > 0 && reach.size > 1 && room > 1 {
            self.undo(goal, Reach { size: reach.size - 1, undone: reach.undone - 1, ..reach }, above + 1, wrap)?;
        }
        Ok(())
    }

    /// Tries every operation on operands of one type. One operand is from `higher`, and the others from `lower`.
    fn last_operation(&mut self, goal: &Goal<W>, higher: &[Member], lower: &[Member], size: usize, wrap: Wrap) -> Flow {
        let (pool, repertoire) = (self.pool, self.pool.repertoire);
        let (ty, mut probes) = (pool.ty(higher[0].id), None);
        let usual = repertoire.constants(ty);
        for &op in &repertoire.ops {
            let gives_goal = match op.shape() {
                Shape::Choice | Shape::Extract | Shape::Insert | Shape::Shuffle => false,
                Shape::ClassTest => op.accepts(&[ty, ValueType::int(32)], goal.ty),
                shape if shape.has_free_result() => op.accepts(&[ty; 3][..op.arity()], goal.ty),
                _ => repertoire.result(op, &[ty; 3][..op.arity()]) == Some(goal.ty),
            };
            if !gives_goal {
                continue;
            }
            let mut tuples: Vec<SmallVec<NodeId, 3>> = Vec::new();
            let given = || lower.iter().filter(|it| it.level == 0).map(|it| it.id);
            match op.arity() {
                1 => tuples.extend(higher.iter().map(|a| SmallVec::from([a.id]))),
                2 if op == Op::IsFpClass => {}
                2 if is_vertical(op) => {
                    let probes = probes.get_or_insert_with(|| Probes::new(pool, goal, higher));
                    for a in lower {
                        let partners = higher.partition_point(|b| a.level + b.level < size);
                        probes.sift(op, a.id, &higher[..partners], &mut tuples);
                        self.budget.test(partners, 1 + 3 * LANE_WORK / LANES as u64)?;
                    }
                }
                2 => tuples.extend(
                    given().flat_map(|a| higher.iter().flat_map(move |b| [[a, b.id], [b.id, a]])).map(SmallVec::from),
                ),
                _ => tuples.extend(
                    given().flat_map(|a| given().flat_map(move |b| given().map(move |c| SmallVec::from([a, b, c])))),
                ),
            }
            for args in tuples {
                if meets(pool, goal, &Node::new(op, Flags::empty(), &args, goal.ty)) {
                    self.offer(wrap(Expr::Op(op, goal.ty, args.into_iter().map(Expr::Node).collect())))?;
                }
                self.budget.test(1, LANE_WORK)?;
            }
            let sides = constant_sides(op);
            for (member, &is_first) in higher.iter().flat_map(|member| sides.iter().map(move |side| (member, side))) {
                if let Some((ty, lanes)) =
                    (Unknown { pool, goal, op, value: member.id, is_first, usual: &usual }).solve()
                {
                    let mut args = vec![Expr::Node(member.id); op.arity() - 1];
                    args.insert(if is_first { 0 } else { args.len() }, Expr::Constant(ty, lanes));
                    self.offer(wrap(Expr::Op(op, goal.ty, args)))?;
                }
                self.budget.test(1, 5 * LANE_WORK)?;
            }
        }
        Ok(())
    }

    /// Tries each truth value as the condition of a `select`, whose arms are then members or constants.
    fn selects(&mut self, goal: &Goal<W>, members: &[Member], reach: Reach, wrap: Wrap) -> Flow {
        let pool = self.pool;
        let arms: Vec<&Member> = members.iter().filter(|it| pool.ty(it.id) == goal.ty).collect();
        for condition in members.iter().filter(|it| Op::Select.accepts(&[pool.ty(it.id), goal.ty, goal.ty], goal.ty)) {
            let arm = |taken: bool, levels: usize| {
                let goal = goal.on_arm(pool.values(condition.id), taken);
                let member = || {
                    arms.iter()
                        .take_while(|it| it.level <= levels)
                        .filter(|it| goal.is_met(pool.values(it.id)))
                        .min_by_key(|it| it.size)
                };
                let constant = goal.constant().map(|lanes| (Expr::Constant(goal.ty, lanes), 0));
                constant.or_else(|| member().map(|it| (Expr::Node(it.id), it.level)))
            };
            let levels = reach.size - 1 - condition.level;
            if let Some((yes, used)) = arm(true, levels)
                && let Some((no, _)) = arm(false, levels - used)
            {
                self.offer(wrap(Expr::Op(Op::Select, goal.ty, vec![Expr::Node(condition.id), yes, no])))?;
            }
            self.budget.test(arms.partition_point(|it| it.level <= levels) + 4 * goal.lanes.len(), 8)?;
            if levels > 0 && condition.level == 0 {
                self.selected_constants(goal, condition.id, &arms, wrap)?;
            }
        }
        Ok(())
    }

    /// Tries `op(value, select(condition, K1, K2))` on each of the fragment's own `values`.
    fn selected_constants(&mut self, goal: &Goal<W>, condition: NodeId, values: &[&Member], wrap: Wrap) -> Flow {
        const OPS: [Op; 10] =
            [Op::Add, Op::And, Op::Or, Op::Xor, Op::Shl, Op::LShr, Op::AShr, Op::Mul, Op::FAdd, Op::FMul];
        let (pool, ty) = (self.pool, goal.ty);
        let (arms, usual) =
            ([true, false].map(|taken| goal.on_arm(pool.values(condition), taken)), &pool.repertoire.constants(ty));
        for value in values.iter().take_while(|it| it.level == 0).map(|it| it.id) {
            for op in OPS.into_iter().filter(|op| op.accepts(&[ty, ty], ty)) {
                let constant = |goal| Unknown { pool, goal, op, value, is_first: false, usual }.solve();
                if let Some((_, yes)) = constant(&arms[0])
                    && let Some((_, no)) = constant(&arms[1])
                {
                    let args = vec![Expr::Node(condition), Expr::Constant(ty, yes), Expr::Constant(ty, no)];
                    self.offer(wrap(Expr::Op(op, ty, vec![Expr::Node(value), Expr::Op(Op::Select, ty, args)])))?;
                }
                self.budget.test(1, 5 * LANE_WORK)?;
            }
        }
        Ok(())
    }

    /// Supposes that the last operation is a cast, a negation, or a sum with a value of the fragment, and seeks its operand.
    fn undo(&mut self, goal: &Goal<W>, reach: Reach, above: usize, wrap: Wrap) -> Flow {
        let (pool, repertoire, ty) = (self.pool, self.pool.repertoire, goal.ty);
        let unary = [(Op::Bitcast, Op::Bitcast), (Op::ZExt, Op::Trunc), (Op::SExt, Op::Trunc), (Op::Trunc, Op::ZExt)];
        let casts = unary
            .into_iter()
            .flat_map(|(op, inverse)| repertoire.casts(inverse, ty).into_iter().map(move |from| (op, from)));
        for (op, from) in casts.chain(ty.has_floats().then_some((Op::FNeg, ty))) {
            if let Some(inner) = goal.before_unary(op, from) {
                self.solve(&inner, reach, above, &|operand| wrap(Expr::Op(op, ty, vec![operand])))?;
            }
        }
        let terms = self.members.iter().filter(|it| it.level == 0 && pool.ty(it.id) == ty && !ty.has_floats());
        for term in terms.copied().collect::<Vec<_>>() {
            for (op, is_first) in [(Op::Add, false), (Op::Xor, false), (Op::Sub, false), (Op::Sub, true)] {
                let inner = goal.before_binary(op, pool.values(term.id), is_first);
                self.solve(&inner, Reach { undone: 0, ..reach }, above + term.size.min(1), &|operand| {
                    let args =
                        if is_first { vec![operand, Expr::Node(term.id)] } else { vec![Expr::Node(term.id), operand] };
                    wrap(Expr::Op(op, ty, args))
                })?;
            }
        }
        Ok(())
    }
}

/// Whether each lane of a binary operation's result comes from the same lane of its operands.
fn is_vertical(op: Op) -> bool {
    op.is_lanewise() || op.family() == Family::X86 && op <= Op::PSraV
}

/// For each place where `op` is worth trying with a constant, whether that is its first operand.
fn constant_sides(op: Op) -> &'static [bool] {
    match op {
        // With the other side constant, these are `add`, `fadd` and `fabs`.
        Op::Sub | Op::FSub | Op::CopySign => &[true],
        Op::USubSat | Op::SSubSat | Op::Shl | Op::LShr | Op::FDiv => &[false, true],
        Op::Fshl | Op::IsFpClass | Op::PMAddWD | Op::PMAddUBSW => &[false],
        // LLVM prefers the strict comparison with a constant.
        Op::Ule | Op::Uge | Op::Sle | Op::Sge | Op::PSign | Op::PSllV | Op::PSrlV | Op::PSraV => &[],
        _ if op.arity() == 2 && is_vertical(op) && !op.shape().has_free_result() => &[false],
        _ => &[],
    }
}

/// Whether the operation `node` on members meets `goal`. It stops at the first lane that does not.
fn meets<W: Word>(pool: &Pool<W>, goal: &Goal<W>, node: &Node) -> bool {
    goal.lanes.chunks(goal.ty.count()).enumerate().all(|(row, lanes)| {
        let args: SmallVec<_, 3> = node.args().iter().map(|&arg| pool.operand(arg, row)).collect();
        lanes
            .iter()
            .enumerate()
            .all(|(lane, wanted)| wanted.misses(&apply_lane(node, &args, lane, &mut Usual).bits) == 0)
    })
}

/// A few tests turned on their side: where a row has one value in sixteen tests, these have sixteen members in one test.
struct Probes<'a, W: Word> {
    pool: &'a Pool<'a, W>,
    goal: &'a Goal<W>,
    lane: usize,
    /// The row and the test, and the members' values there.
    tests: Vec<(usize, usize, Vec<Lane<W>>)>,
}

impl<'a, W: Word> Probes<'a, W> {
    fn new(pool: &'a Pool<'a, W>, goal: &'a Goal<W>, members: &[Member]) -> Self {
        let lane = goal.first_lane();
        // Tests that want zero take turns with those that do not, since many candidates are mostly one or the other.
        let mut tests: Vec<_> = goal.tests(lane).collect();
        let mut counts = [0, 0];
        tests.sort_by_cached_key(|&(.., wanted)| {
            counts[usize::from(wanted == W::ZERO)] += 1;
            (counts[usize::from(wanted == W::ZERO)], wanted == W::ZERO)
        });
        let turned = |(row, test, _): (usize, usize, W)| {
            let chunk = |chunk: &[Member]| {
                Val::new(array::from_fn(|at| pool.operand(chunk[at % chunk.len()].id, row).1[lane].bits[test]))
            };
            (row, test, members.chunks(LANES).map(chunk).collect())
        };
        Probes { pool, goal, lane, tests: tests.into_iter().take(PROBES).map(turned).collect() }
    }

    /// Adds to `pairs` those of `a` and one of `members`, in either order, on which `op` passes the probes.
    fn sift(&self, op: Op, a: NodeId, members: &[Member], pairs: &mut Vec<SmallVec<NodeId, 3>>) {
        let (operand, node) =
            (&self.pool.graph[a], Node::of(NodeKind::Op(op, Flags::empty(), [NodeId(0); 3]), self.goal.ty));
        // An operation that has a mirror image meets the other order as that one.
        for is_swapped in [false, true].into_iter().take(if op.swapped().is_some() { 1 } else { 2 }) {
            for (number, chunk) in members.chunks(LANES).enumerate() {
                let mut failed = 0;
                for (row, test, turned) in &self.tests {
                    let own = [Val::new([self.pool.operand(a, *row).1[self.lane].bits[*test]; LANES])];
                    let mut args = [(operand, &own[..]), (operand, &turned[number..=number])];
                    args.rotate_left(is_swapped.into());
                    let wanted = self.goal.lanes[row * self.goal.ty.count() + self.lane].only(*test);
                    failed |= wanted.misses(&apply_lane(&node, &args, 0, &mut Usual).bits);
                    if failed == u16::MAX {
                        break;
                    }
                }
                let passed = chunk.iter().enumerate().filter(|(at, _)| failed >> at & 1 == 0);
                pairs.extend(passed.map(|(_, b)| SmallVec::from(if is_swapped { [b.id, a] } else { [a, b.id] })));
            }
        }
    }
}
