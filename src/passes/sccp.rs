//! Sparse conditional constant propagation, after Wegman and Zadeck: a value is constant and an edge is dead until
//! something shows otherwise.

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use super::body::Body;
use super::cfg::{fold_branches, taken};
use super::edit::{is_phi, replace, value_from};
use super::fold::{can_evaluate, evaluate};
use crate::ir::{Block, Constant, Function, Kind, Op, Value};

/// A phi with more edges than this is taken to vary, because it would be searched once for each.
const EDGE_LIMIT: usize = 256;

#[derive(Clone, Copy, Default, PartialEq)]
enum State {
    /// No run has been found that computes it.
    #[default]
    Unseen,
    Constant(Value),
    Varying,
}

/// The edges out of a block that can be taken.
#[derive(Clone, Copy, Default, PartialEq)]
enum Exits {
    #[default]
    None,
    To(Block),
    All,
}

pub(super) fn run(body: &mut Body) -> usize {
    let (values, blocks) = (body.function.values().len(), body.function.block_count());
    let mut solver = Solver {
        function: body.function,
        states: SecondaryMap::with_capacity(values),
        exits: SecondaryMap::with_capacity(blocks),
        reached: SecondaryMap::with_capacity(blocks),
        lowered: Vec::new(),
        edges: Vec::new(),
        constants: Vec::new(),
    };
    solver.solve();
    let Solver { states, constants, .. } = solver;
    let mut count = 0;
    for value in constants {
        if let State::Constant(constant) = states[value] {
            replace(body.function, value, constant);
            count += 1;
        }
    }
    count + if body.may_change_edges() { fold_branches(body) } else { 0 }
}

struct Solver<'a> {
    function: &'a mut Function,
    states: SecondaryMap<Value, State>,
    exits: SecondaryMap<Block, Exits>,
    reached: SecondaryMap<Block, bool>,
    /// The values whose users have yet to see their new state.
    lowered: Vec<Value>,
    /// The edges that have yet to be followed.
    edges: Vec<(Block, Block)>,
    /// Every value that was ever thought constant.
    constants: Vec<Value>,
}

impl Solver<'_> {
    fn solve(&mut self) {
        self.enter(self.function.entry());
        loop {
            if let Some(value) = self.lowered.pop() {
                for at in 0..self.function.uses(value).len() {
                    let slot = self.function.uses(value)[at];
                    let Some(block) = self.function.block(slot.user).filter(|&block| self.reached[block]) else {
                        continue;
                    };
                    match &self.function[slot.user].kind {
                        Kind::Phi(from) if !self.can_take(from[slot.index as usize], block) => {}
                        Kind::Phi(_) => self.lower(slot.user, self.states[value]),
                        _ => self.visit(slot.user, block),
                    }
                }
            } else if let Some((from, to)) = self.edges.pop() {
                self.follow(from, to);
            } else {
                return;
            }
        }
    }

    fn can_take(&self, from: Block, to: Block) -> bool {
        self.exits[from] == Exits::All || self.exits[from] == Exits::To(to)
    }

    fn follow(&mut self, from: Block, to: Block) {
        let mut next = self.function.insts(to).next();
        while let Some(phi) = next.filter(|&value| is_phi(self.function, value)) {
            if self.function.args(phi).len() > EDGE_LIMIT {
                self.lower(phi, State::Varying);
            } else if self.states[phi] != State::Varying {
                self.lower(phi, self.state(value_from(self.function, phi, from)));
            }
            next = self.function.next(phi);
        }
        if !self.reached[to] {
            self.enter(to);
        }
    }

    /// Visits a block for the first time. None of the users of its values has been reached, but for phis along edges
    /// that cannot be taken yet, so nobody needs to be told.
    fn enter(&mut self, block: Block) {
        self.reached[block] = true;
        let mut next = self.function.insts(block).find(|&value| !is_phi(self.function, value));
        while let Some(value) = next {
            self.visit(value, block);
            next = self.function.next(value);
        }
        self.lowered.clear();
    }

    fn state(&self, value: Value) -> State {
        match (self.states[value], &self.function[value].kind) {
            (State::Unseen, Kind::Const(Constant::Bits(_) | Constant::Address(..))) => State::Constant(value),
            (State::Unseen, Kind::Const(_) | Kind::Param(_)) => State::Varying,
            (state, _) => state,
        }
    }

    fn lower(&mut self, value: Value, state: State) {
        let old = self.states[value];
        let new = if old == State::Unseen || old == state { state } else { State::Varying };
        if state != State::Unseen && new != old {
            self.states[value] = new;
            self.lowered.push(value);
            self.constants.extend((new != State::Varying).then_some(value));
        }
    }

    fn visit(&mut self, value: Value, block: Block) {
        let (kind, args) = (&self.function[value].kind, self.function.args(value));
        if kind.is_terminator() {
            let decided = match args.first().map(|&arg| self.state(arg)) {
                Some(State::Constant(constant)) => taken(self.function, block, constant),
                _ => None,
            };
            let old = self.exits[block];
            let new = decided.map(Exits::To).filter(|&new| old == Exits::None || old == new).unwrap_or(Exits::All);
            if new != old {
                self.exits[block] = new;
                let targets = if new == Exits::All { self.function.successors(block) } else { decided.as_slice() };
                self.edges.extend(targets.iter().map(|&to| (block, to)));
            }
            // An `invoke` has a result too.
            return self.lower(value, State::Varying);
        }
        if self.states[value] == State::Varying || !can_evaluate(kind) {
            return self.lower(value, State::Varying);
        }
        let constant =
            |&arg: &Value| if let State::Constant(constant) = self.state(arg) { Some(constant) } else { None };
        let condition = || self.function.as_int(constant(&args[0])?);
        let state = match (kind, args.iter().map(constant).collect::<Option<SmallVec<Value, 3>>>()) {
            (Kind::Op(Op::Select, _), _) if let Some(bit) = condition() => self.state(args[2 - bit as usize]),
            (_, Some(constants)) => evaluate(self.function, value, &constants).map_or(State::Varying, State::Constant),
            (_, None) => State::Varying,
        };
        self.lower(value, state);
    }
}
