//! A rule's replacement at one place: what it would add and save, and putting it in.

use smallvec::SmallVec;

use super::Instance;
use super::conditions::Binding;
use super::plan::{Extra, Step};
use super::view::{self, View};
use crate::analysis::{Demand, Facts};
use crate::ir::{Cost, Flags, Function, Gep, Inst, Kind, Node, NodeId, NodeKind, Op, Type, Value, ValueType, bits};
use crate::rules::RuleId;
use crate::semantics::fold_node;

/// How many users of a value are searched for an instruction to reuse, or asked to let go of it.
pub(super) const MAX_USERS: usize = 16;
/// How many dying instructions are counted toward a saving.
const MAX_DYING: usize = 32;
/// The flags that let an instruction give other results, where the rest make it poison.
pub(super) const CHOOSING: Flags = Flags::NSZ.union(Flags::LOOSE);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Operand {
    Value(Value),
    Constant(Node),
    /// The new instruction with this index.
    New(usize),
}

#[derive(Clone, Debug)]
struct NewInst {
    op: Op,
    flags: Flags,
    args: SmallVec<Operand, 3>,
    ty: ValueType,
}

impl NewInst {
    /// The base and the bytes added to it, if this can stand for a pointer.
    fn displacement(&self) -> Option<(Value, u128)> {
        let &[Operand::Value(base), Operand::Constant(bytes)] = &self.args[..] else { return None };
        match self.op {
            Op::Add => Some((base, bytes.constant()?)),
            Op::Sub => Some((base, bytes.constant()?.wrapping_neg() & bits::mask(bytes.width()))),
            _ => None,
        }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Replacement {
    pub instance: Instance,
    pub saving: i32,
    pub removed: i32,
    /// The instructions that go.
    pub dying: SmallVec<Value, 8>,
    /// The existing values that it uses.
    pub kept: SmallVec<Value, 8>,
    /// The instructions of the pattern that stay only because others use them.
    pub left: SmallVec<Value, 4>,
    /// Whether it would save something if they went too.
    pub is_cheaper: bool,
    new: SmallVec<NewInst, 2>,
    result: Operand,
    /// Instructions that keep only these flags.
    weakened: SmallVec<(Value, Flags), 2>,
    /// For a rule that changes undemanded bits, the instructions that see them.
    affected: Option<SmallVec<Value, 8>>,
}

impl Replacement {
    /// The replacement for a binding that holds, unless it would be unsound here or change nothing.
    pub fn new(rule_id: RuleId, binding: &mut Binding, demand: Option<&Demand>) -> Option<Replacement> {
        let (function, rule, plan, root) = (binding.function, binding.rule, binding.plan, binding.root());
        // Around a loop, a change of undemanded bits could come back into the values that the rule was matched on.
        if demand.is_some_and(|it| plan.bound.iter().any(|&term| it.affected.contains(&binding.value(term)))) {
            return None;
        }
        let mut builder = Builder { binding, new: SmallVec::new(), built: SmallVec::new(), kept: SmallVec::new() };
        let result = builder.operand(rule.replacement)?;
        let Builder { new, mut kept, .. } = builder;
        if let Operand::Value(value) = result {
            kept.push(value);
        }
        let is_root =
            |only| computes(function, binding.facts, root, only).is_some_and(|flags| flags.contains(only.flags));
        let is_admissible = match (function[root].ty, &new[..]) {
            (Type::Ptr, []) => matches!(result, Operand::Value(_)),
            (Type::Ptr, [sum]) => sum.displacement().is_some_and(|it| Some(it) != view::displacement(function, root)),
            (Type::Ptr, _) => false,
            (_, [only]) => !is_root(only),
            _ => true,
        };
        if !is_admissible || kept.contains(&root) {
            return None;
        }

        let (dying, cost) = dying(function, root, &kept);
        let by_constant = |inst: &NewInst| matches!(inst.args.last(), Some(Operand::Constant(_)));
        let added: Cost = new.iter().map(|inst| Cost::of(inst.op, by_constant(inst))).sum();
        let matched = plan.steps.iter().map(|step| binding.value(step.term));
        if plan.steps.iter().any(|step| step.is_picked && !can_pick(binding, step, &dying)) {
            return None;
        }
        // What stays must give the result that the proof took it to give, and the replacement no more poison.
        let weakened = |step: &Step| {
            let (value, stated) = (binding.value(step.term), rule[step.term].flags());
            let flags = flags_of(function, value);
            let lost = if step.extra == Extra::Drop { flags - stated } else { (flags & CHOOSING) - stated };
            (!lost.is_empty() && !dying.contains(&value)).then(|| (value, flags - lost))
        };
        let symbols = plan.bound.iter().filter(|&&term| rule[term].symbol().is_some());
        // A rule that saves by merging two instructions only obscures the code where they are one already.
        let mut matches = plan.steps.iter().map(|step| binding.value(step.term)).enumerate();
        let is_repeat = |(at, value)| plan.steps[..at].iter().any(|step| binding.value(step.term) == value);
        if plan.is_cheaper && cost == added && matches.any(is_repeat) {
            return None;
        }
        Some(Replacement {
            instance: Instance {
                rule: rule_id,
                widths: SmallVec::from(binding.widths),
                lanes: binding.lanes,
                constants: symbols.filter_map(|&term| Some((term, function.splat(binding.value(term))?))).collect(),
            },
            saving: cost.0 as i32 - added.0 as i32,
            removed: dying.len() as i32 - new.len() as i32,
            left: matched.filter(|value| !dying.contains(value) && !kept.contains(value)).collect(),
            is_cheaper: plan.is_cheaper,
            weakened: plan.steps.iter().filter_map(weakened).collect(),
            new,
            result,
            affected: demand.map(|demand| demand.affected.clone()),
            dying,
            kept,
        })
    }

    /// Whether it is a constant, or a value that is there already.
    pub fn adds_nothing(&self) -> bool {
        self.new.is_empty()
    }

    /// Whether an instruction that stays would lose a flag.
    pub fn drops_flags(&self, function: &Function) -> bool {
        let has_flags = |&user: &Value| matches!(function[user].kind, Kind::Op(_, flags) if !flags.is_empty());
        !self.weakened.is_empty() || self.affected.iter().flatten().any(has_flags)
    }

    /// Orders replacements from worst to best: by saving, and then by how much they leave known.
    pub fn rank(&self) -> impl Ord + use<> {
        let flags: u32 = self.new.iter().map(|inst| inst.flags.bits().count_ones()).sum();
        (self.saving, self.removed, self.affected.is_none(), self.weakened.is_empty(), -(self.new.len() as i32), flags)
    }

    /// Puts the new instructions before `root`, and readies the code around it. Gives them, and the value that is
    /// to take over from `root`.
    pub fn insert(&self, function: &mut Function, facts: &mut Facts, root: Value) -> (SmallVec<Value, 4>, Value) {
        for &(value, flags) in &self.weakened {
            keep_flags(function, facts, value, flags);
        }
        if let Some(affected) = &self.affected {
            facts.altering(function, root);
            affected.iter().for_each(|&user| keep_flags(function, facts, user, Flags::empty()));
        }
        if let Some((base, bytes)) = self.new.first().and_then(NewInst::displacement)
            && function[root].ty == Type::Ptr
        {
            let gep = Box::new(Gep { offset: bytes as i64, scales: SmallVec::new() });
            return (SmallVec::new(), function.insert_before(root, Inst::new(Kind::Gep(gep), Type::Ptr), &[base]));
        }
        let mut made = SmallVec::<Value, 4>::new();
        let resolve = |function: &mut Function, made: &[Value], operand| match operand {
            Operand::Value(value) => value,
            Operand::Constant(constant) => function.constant_of(&constant),
            Operand::New(index) => made[index],
        };
        for inst in &self.new {
            let args: SmallVec<Value, 3> = inst.args.iter().map(|&arg| resolve(function, &made, arg)).collect();
            let value = function.insert_before(root, Inst::new(Kind::Op(inst.op, inst.flags), inst.ty.into()), &args);
            facts.inserted(function, value, root);
            made.push(value);
        }
        let result = resolve(function, &made, self.result);
        (made, result)
    }
}

/// Whether the instruction of `step` may be taken to give whichever of its results suits the rule. It may if nothing
/// else sees that result: no user that stays, and no other term of the pattern.
fn can_pick(binding: &Binding, step: &Step, dying: &[Value]) -> bool {
    let (value, term) = (binding.value(step.term), &binding.rule[step.term]);
    let picks_numbers = term.flags().contains(Flags::NSZ)
        || matches!(term.op(), Some(Op::FMulAdd | Op::MinNum | Op::MaxNum | Op::ReduceFMin | Op::ReduceFMax));
    // Of the NaNs that it could pick among, `nnan` makes poison.
    !picks_numbers && flags_of(binding.function, value).contains(Flags::NNAN)
        || dying.contains(&value)
            && binding.plan.bound.iter().all(|&other| other == step.term || binding.value(other) != value)
}

fn flags_of(function: &Function, value: Value) -> Flags {
    if let Kind::Op(_, flags) = function[value].kind { flags } else { function[value].phi_flags }
}

fn keep_flags(function: &mut Function, facts: &mut Facts, value: Value, kept: Flags) {
    if let Kind::Op(_, flags) = &mut function[value].kind {
        *flags &= kept;
    }
    function[value].phi_flags &= kept;
    facts.altering(function, value);
}

struct Builder<'a, 'b> {
    binding: &'a mut Binding<'b>,
    new: SmallVec<NewInst, 2>,
    built: SmallVec<(NodeId, Operand), 4>,
    /// The existing values that the new instructions use.
    kept: SmallVec<Value, 8>,
}

impl Builder<'_, '_> {
    fn operand(&mut self, id: NodeId) -> Option<Operand> {
        let Binding { function, plan, rule, .. } = *self.binding;
        let (term, ty) = (&rule[id], self.binding.ty(id));
        if plan.is_constant[id.index()] {
            return self.binding.constant(id).map(Operand::Constant);
        }
        if plan.is_bound[id.index()] {
            let value = self.binding.value(id);
            let constant = view::is_number(function, value).then(|| function.constant_node(value)).flatten();
            return Some(constant.map_or(Operand::Value(value), Operand::Constant));
        }
        if let Some(&(_, operand)) = self.built.iter().find(|entry| entry.0 == id) {
            return Some(operand);
        }
        let args = term.args().iter().map(|&arg| self.operand(arg)).collect::<Option<_>>()?;
        let mut inst = NewInst { op: term.op()?, flags: term.flags(), args, ty };
        let constant = |arg: &Operand| if let Operand::Constant(node) = *arg { Some(node) } else { None };
        if let Some(args) = inst.args.iter().map(constant).collect::<Option<SmallVec<_, 3>>>() {
            return fold_node(inst.op, inst.flags, &args, ty).map(Operand::Constant);
        }
        let types = || term.args().iter().map(|&arg| self.binding.ty(arg));
        let is_plain = ty.is_int() && types().all(ValueType::is_int);
        if !is_plain && !function.environment.allows(inst.op, &types().collect::<SmallVec<_, 3>>(), ty) {
            return None;
        }
        if let (Some(swapped), Operand::Constant(Node { kind: NodeKind::Const(_) | NodeKind::Vector(_), .. })) =
            (inst.op.swapped(), inst.args[0])
        {
            inst.op = swapped;
            inst.args.swap(0, 1);
        }
        let operand = self.existing(&inst).map_or(Operand::New(self.new.len()), Operand::Value);
        if operand == Operand::New(self.new.len()) {
            self.kept.extend(inst.args.iter().filter_map(as_value));
            self.new.push(inst);
        }
        self.built.push((id, operand));
        Some(operand)
    }

    /// An instruction that has already computed `inst`, and is poison no more often.
    fn existing(&self, inst: &NewInst) -> Option<Value> {
        let (function, facts) = (self.binding.function, self.binding.facts);
        let operand = inst.args.iter().filter_map(as_value).min_by_key(|&arg| function.uses(arg).len())?;
        // Two freezes of one value may differ.
        let users = function.uses(operand).iter().take(MAX_USERS).map(|slot| slot.user);
        users.filter(|_| inst.op != Op::Freeze).find(|&user| {
            computes(function, facts, user, inst).is_some_and(|flags| inst.flags.contains(flags))
                && !function[user].is_narrowed()
                && facts.precedes(function, user, self.binding.root())
        })
    }
}

fn as_value(operand: &Operand) -> Option<Value> {
    if let Operand::Value(value) = *operand { Some(value) } else { None }
}

/// The flags of `value`, if it is `inst` but for flags.
fn computes(function: &Function, facts: &Facts, value: Value, inst: &NewInst) -> Option<Flags> {
    let is_same = |(&arg, &operand): (&Value, &Operand)| match operand {
        Operand::Constant(constant) => function.constant_node(arg) == Some(constant),
        _ => operand == Operand::Value(arg),
    };
    let mut orders = View::of(function, &facts.cfg, value).filter(|_| function[value].ty == inst.ty.into())?.orders();
    orders.find(|view| view.op == inst.op && view.args().iter().zip(&inst.args).all(is_same)).map(|view| view.flags)
}

/// The instructions that patterns see and that go with `root` if `kept` stay, and their cost.
pub(super) fn dying(function: &Function, root: Value, kept: &[Value]) -> (SmallVec<Value, 8>, Cost) {
    let (mut dying, mut released) = (SmallVec::<Value, 8>::from([root]), SmallVec::<Value, 16>::new());
    let mut next = 0;
    while let Some(&value) = dying.get(next).filter(|_| next < MAX_DYING) {
        for &arg in function.args(value).iter().take(MAX_USERS).filter(|&&arg| view::cost(function, arg).is_some()) {
            released.push(arg);
            let is_unused = released.iter().filter(|&&other| other == arg).count() == function.uses(arg).len();
            dying.extend((is_unused && !kept.contains(&arg) && arg != root).then_some(arg));
        }
        next += 1;
    }
    let cost = dying.iter().filter_map(|&value| view::cost(function, value)).sum();
    (dying, cost)
}
