//! Shuffles and insertions, worked out by looking for each wanted lane among the lanes of the pool.

use super::checker::Expr;
use super::goal::Goal;
use super::pool::{Member, Pool};
use super::repertoire::push_new;
use crate::ir::{NodeId, Op, ValueType};
use crate::semantics::Word;

/// How many values that supply some of the lanes are paired with each other.
const MAX_SUPPLIERS: usize = 48;

/// A value, and for each wanted lane one of its own that will do. The lane in the same place is preferred.
struct Supplier {
    id: NodeId,
    ty: ValueType,
    lanes: Vec<Option<usize>>,
}

/// The shuffles and insertions of `members` and constants that meet `goal`.
pub fn solve<W: Word>(pool: &Pool<W>, goal: &Goal<W>, members: &[Member]) -> Vec<Expr> {
    let count = goal.ty.count();
    let constants: Vec<Option<Option<u128>>> = (0..count).map(|lane| goal.constant_lane(lane)).collect();
    let is_free = |lane: usize| constants[lane] == Some(None);
    let kin = members.iter().filter(|member| pool.ty(member.id).with_lanes(0) == goal.ty.with_lanes(0));
    let suppliers = kin.map(|member| supplier(pool, goal, member.id));
    let is_useful = |it: &Supplier| (0..count).any(|lane| it.lanes[lane].is_some() && constants[lane].is_none());
    let (vectors, scalars): (Vec<_>, Vec<_>) =
        suppliers.filter(is_useful).take(MAX_SUPPLIERS).partition(|it| it.ty.lanes > 0);

    let shuffle = |a: &Supplier, b: Expr, from_b: &dyn Fn(usize) -> Option<usize>| {
        let place = |lane: usize| a.lanes[lane].or_else(|| Some(a.ty.count() + from_b(lane)?));
        let mask =
            (0..count).map(|lane| if is_free(lane) { Some(None) } else { place(lane).map(|at| Some(at as u128)) });
        let mask = Expr::Constant(ValueType::int(32).with_lanes(goal.ty.lanes), mask.collect::<Option<_>>()?);
        Some(Expr::Op(Op::Shuffle, goal.ty, vec![Expr::Node(a.id), b, mask]))
    };
    let insert = |vector: Expr, scalar: Expr, lane: usize| {
        Expr::Op(
            Op::Insert,
            goal.ty,
            vec![vector, scalar, Expr::Constant(ValueType::int(64), vec![Some(lane as u128)])],
        )
    };
    let mut found = Vec::new();
    for (number, a) in vectors.iter().enumerate() {
        // The lanes that `a` lacks come from a constant, each distinct one in a lane of its own.
        let mut fill: Vec<Option<u128>> = Vec::new();
        let missing = (0..count).filter(|&lane| a.lanes[lane].is_none());
        missing.filter_map(|lane| constants[lane]).for_each(|bits| push_new(&mut fill, bits));
        if fill.len() <= a.ty.count() {
            let from_fill = |lane: usize| fill.iter().position(|&bits| Some(bits) == constants[lane]);
            let padded = (0..a.ty.count()).map(|at| fill.get(at).or(fill.first()).copied().flatten()).collect();
            found.extend(shuffle(a, Expr::Constant(a.ty, padded), &from_fill));
        }
        for b in vectors[number + 1..].iter().filter(|b| b.ty == a.ty && (0..count).any(|lane| a.lanes[lane].is_none()))
        {
            found.extend(shuffle(a, Expr::Node(b.id), &|lane| b.lanes[lane]));
        }
        let mut misplaced = (0..count).filter(|&lane| a.lanes[lane] != Some(lane));
        if let (true, Some(lane), None) = (a.ty == goal.ty, misplaced.next(), misplaced.next()) {
            let constant = constants[lane].map(|bits| Expr::Constant(goal.ty.with_lanes(0), vec![bits]));
            let values = scalars.iter().filter(|it| it.lanes[lane].is_some()).map(|it| Expr::Node(it.id));
            found.extend(constant.into_iter().chain(values).map(|scalar| insert(Expr::Node(a.id), scalar, lane)));
        }
    }
    for scalar in scalars.iter().filter(|it| it.lanes.iter().all(Option::is_some)) {
        let poison = || Expr::Constant(goal.ty, vec![None; count]);
        let zeros = Expr::Constant(ValueType::int(32).with_lanes(goal.ty.lanes), vec![Some(0); count]);
        found.push(Expr::Op(Op::Shuffle, goal.ty, vec![insert(poison(), Expr::Node(scalar.id), 0), poison(), zeros]));
    }
    let mut varying = (0..count).filter(|&lane| constants[lane].is_none());
    if let (Some(lane), None) = (varying.next(), varying.next()) {
        let rest = || Expr::Constant(goal.ty, constants.iter().map(|bits| bits.flatten()).collect());
        found.extend(scalars.iter().map(|scalar| insert(rest(), Expr::Node(scalar.id), lane)));
    }
    found
}

/// The extractions from `members` that meet a scalar `goal`.
pub fn extractions<W: Word>(pool: &Pool<W>, goal: &Goal<W>, members: &[Member]) -> Vec<Expr> {
    let vectors = members.iter().filter(|it| pool.ty(it.id).lanes > 0 && pool.ty(it.id).with_lanes(0) == goal.ty);
    let extraction = |member: &Member| {
        let index = Expr::Constant(ValueType::int(64), vec![Some(supplier(pool, goal, member.id).lanes[0]? as u128)]);
        Some(Expr::Op(Op::Extract, goal.ty, vec![Expr::Node(member.id), index]))
    };
    vectors.filter_map(extraction).collect()
}

fn supplier<W: Word>(pool: &Pool<W>, goal: &Goal<W>, id: NodeId) -> Supplier {
    let (ty, values) = (pool.ty(id), pool.values(id));
    let serves = |lane: usize, own: usize| {
        let first = &goal.lanes[lane];
        // One test rules out nearly every lane.
        (values[own].bits[0] ^ first.bits[0]) & first.care[0] == W::ZERO
            && goal.lane(lane).zip(values[own..].iter().step_by(ty.count())).all(|(wanted, value)| {
                wanted.misses(&value.bits) == 0 && (value.poison != [!W::ZERO; _] || wanted.care == [W::ZERO; _])
            })
    };
    let source = |lane: usize| {
        [lane].into_iter().filter(|&same| same < ty.count()).chain(0..ty.count()).find(|&own| serves(lane, own))
    };
    Supplier { id, ty, lanes: (0..goal.ty.count()).map(source).collect() }
}
