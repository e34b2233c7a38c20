//! Asking the solver itself for a program of a given size.
//!
//! The program's operations, operands and constants are variables, and it must give the right bits on a few tests.
//! Every replacement does that, so `unsat` shows that there is none. A model that is wrong yields one more test.
//!
//! For `(x ^ 21) ^ 99`, size 0 is `unsat`: no constant or existing value fits the tests. At size 1 the solver gives
//! `x ^ 118`, though no pool has that constant.

use z3::Model;
use z3::ast::{BV, Bool};

use super::budget::Limit;
use super::checker::{Checker, SOLVER_WORK};
use super::kernels::Typed;
use super::site::Site;
use crate::ir::{Cost, Flags, Graph, Node, NodeId, Op, Width};
use crate::prove::{Answer, Prover, Solver, Test, isolated};
use crate::semantics::{Domain, Smt, Word, bits_of};

/// The solver's limit for each query.
const RESOURCES: u32 = 3_000_000;
/// The most models to try for one choice of operations.
const MAX_ROUNDS: usize = 24;
/// Each test adds a copy of the program to the query, so it starts with few.
const FIRST_TESTS: usize = 3;
/// The work that a query counts for, and one that reaches its limit.
const QUERY_WORK: u64 = 4 * SOLVER_WORK;
const STALL_WORK: u64 = 100 * RESOURCES as u64;
/// The bits of a variable that makes a choice, or sums costs.
const INDEX_BITS: Width = 12;

/// Looks for a cheaper replacement of exactly `size` new instructions. True if the solver shows that none is left.
pub fn run<W: Word>(size: usize, site: &Site, checker: &mut Checker<W>, end: u64) -> Result<bool, Limit> {
    let widths = site.widths(checker, usize::MAX);
    let mut forms = Vec::new();
    for op in checker.options.ops.iter().filter(|&op| op != Op::Freeze && !checker.options.ops.mirrors(op)) {
        let all = widths.iter().flat_map(|&from| widths.iter().map(move |&to| Typed { op, from, to }));
        forms.extend(all.filter(|&form| op.accepts(&operand_widths(form), form.to)));
    }
    // A multiplier or a divider would slow every query that it is in, so each gets queries of its own. So does each
    // last instruction of a longer program.
    let split = |forms: Vec<Typed>, singly: bool| {
        let (alone, together): (Vec<Typed>, Vec<Typed>) =
            forms.into_iter().partition(|form| singly || form.op.is_nonlinear());
        [together].into_iter().chain(alone.into_iter().map(|form| vec![form])).collect::<Vec<_>>()
    };
    let lasts = split(forms.iter().copied().filter(|form| form.to == checker.fragment.width()).collect(), size > 1);
    let others = split(forms, false);
    let mut choices: Vec<Vec<Vec<Typed>>> = vec![Vec::new()];
    for slot in 0..size {
        let groups = if slot + 1 == size { &lasts } else { &others };
        let longer = |start: &Vec<Vec<Typed>>| {
            groups.iter().map(|group| [&start[..], std::slice::from_ref(group)].concat()).collect::<Vec<_>>()
        };
        choices = choices.iter().flat_map(longer).collect();
    }

    let costs = checker.options.costs;
    let mut tests: Vec<Test> = checker.chosen.iter().copied().take(FIRST_TESTS).collect();
    let mut is_complete = site.has_all_leaves() && site.leaves.len() + size < 1 << INDEX_BITS;
    for slots in choices {
        let least = |forms: &Vec<Typed>| forms.iter().map(|form| costs.least(form.op)).min();
        if slots.iter().map(least).sum::<Option<Cost>>().is_some_and(|cost| cost < checker.bound) {
            is_complete &= refine(&slots, site, &mut tests, checker, end)?;
        }
    }
    Ok(is_complete)
}

fn operand_widths(form: Typed) -> Vec<Width> {
    (0..form.op.arity()).map(|position| if form.op == Op::Select && position == 0 { 1 } else { form.from }).collect()
}

/// Tries the solver's programs for one choice of operations in turn. True if it runs out of them.
fn refine<W: Word>(
    slots: &[Vec<Typed>],
    site: &Site,
    tests: &mut Vec<Test>,
    checker: &mut Checker<W>,
    end: u64,
) -> Result<bool, Limit> {
    for _ in 0..MAX_ROUNDS {
        checker.budget.end = end;
        checker.repeat(|checker| checker.budget.spend(QUERY_WORK))?;
        let problem = Problem::new(slots, site, tests, checker);
        let answer = checker.prover.within(RESOURCES, |prover| isolated(prover, |prover| problem.solve(prover)));
        let (graph, root) = match answer.unwrap_or(Err(Undecided)) {
            Ok(Some(program)) => program,
            Ok(None) => return Ok(true),
            Err(Undecided) => {
                checker.budget.spent += STALL_WORK;
                return Ok(false);
            }
        };
        let known = checker.chosen.len();
        match checker.tests.failing(&graph, root, &[]) {
            Some((test, true)) => tests.push(test),
            _ if checker.adopt(graph, root) => {}
            // It fails through poison or cost alone, and the next model would be the same.
            _ if checker.chosen.len() == known => return Ok(false),
            _ => tests.extend(&checker.chosen[known..]),
        }
    }
    Ok(false)
}

struct Undecided;

/// One query, in plain data that can cross to the solver's own context.
struct Problem<'a> {
    graph: &'a Graph,
    slots: &'a [Vec<Typed>],
    site: &'a Site,
    /// For each test, the value of each leaf, then of the root.
    values: Vec<Vec<u128>>,
    demanded: u128,
    bound: Cost,
}

/// The variables of an operand: `0` for the constant, then the leaves, then the earlier instructions.
struct Choice {
    index: BV,
    constant: BV,
}

impl<'a> Problem<'a> {
    fn new<'f: 'a, W: Word>(slots: &'a [Vec<Typed>], site: &'a Site, tests: &[Test], checker: &Checker<'f, W>) -> Self {
        let nodes = || site.leaves.iter().map(|&(id, _)| id).chain([site.node]);
        let values =
            tests.iter().map(|&test| nodes().map(|id| checker.tests.bits(test, id).widen()).collect()).collect();
        Problem {
            graph: &checker.fragment.graph,
            slots,
            site,
            values,
            demanded: checker.fragment.demanded(),
            bound: checker.bound,
        }
    }

    fn solve(&self, prover: &mut Prover) -> Result<Option<(Graph, NodeId)>, Undecided> {
        let variable = |width: Width| BV::fresh_const("v", width.into());
        let choice = || Choice { index: variable(INDEX_BITS), constant: variable(self.graph.widest()) };
        let forms: Vec<BV> = self.slots.iter().map(|_| variable(INDEX_BITS)).collect();
        let operands: Vec<[Choice; 3]> = self.slots.iter().map(|_| std::array::from_fn(|_| choice())).collect();
        let result = if self.slots.is_empty() {
            choice()
        } else {
            Choice { index: number(self.site.leaves.len() + self.slots.len()), ..choice() }
        };

        let mut claims = self.structure(&forms, &operands, &result);
        claims.extend(self.values.iter().map(|values| self.agreement(values, &forms, &operands, &result)));
        let model = match Solver::new(prover).check(&Bool::and(&claims)) {
            Answer::Sat(model) => model,
            Answer::Unsat => return Ok(None),
            Answer::Unknown => return Err(Undecided),
        };
        let mut graph = self.graph.clone();
        let mut nodes: Vec<NodeId> = self.site.leaves.iter().map(|&(id, _)| id).collect();
        for ((slot, form), operands) in self.slots.iter().zip(&forms).zip(&operands) {
            let form = slot[Smt::bits_in(&model, form) as usize];
            let args: Vec<NodeId> = operands
                .iter()
                .zip(operand_widths(form))
                .map(|(operand, width)| operand.read(&model, &nodes, width, &mut graph))
                .collect();
            nodes.push(graph.intern(Node::new(form.op, Flags::empty(), &args, form.to)));
        }
        let root = result.read(&model, &nodes, self.graph[self.site.node].width(), &mut graph);
        Ok(Some((graph, root)))
    }

    /// That the program is well typed, and cheaper than the bound.
    fn structure(&self, forms: &[BV], operands: &[[Choice; 3]], result: &Choice) -> Vec<Bool> {
        let leaves = &self.site.leaves;
        let mut widths: Vec<BV> = leaves.iter().map(|&(id, _)| number(self.graph[id].width().into())).collect();
        let (mut claims, mut cost) = (Vec::new(), number(0));
        for ((slot, chosen), operands) in self.slots.iter().zip(forms).zip(operands) {
            let is_typed = slot.iter().enumerate().map(|(index, &form)| {
                let needed = operand_widths(form);
                let each = operands.iter().enumerate().map(|(position, operand)| match needed.get(position) {
                    Some(&width) => operand.has_width(width, &widths),
                    None => operand.is(0),
                });
                chosen.eq(number(index)) & Bool::and(&each.collect::<Vec<_>>())
            });
            claims.push(Bool::or(&is_typed.collect::<Vec<_>>()));
            cost += pick(
                chosen,
                slot.iter().map(|form| {
                    let [variable, constant] = [false, true].map(|by_constant| {
                        number(self.site.costs.operation(form.op, form.from.into(), by_constant).0 as usize)
                    });
                    operands[form.op.arity() - 1].is(0).ite(&constant, &variable)
                }),
            );
            widths.push(pick(chosen, slot.iter().map(|form| number(form.to.into()))));
        }
        claims.push(result.has_width(self.graph[self.site.node].width(), &widths));
        for (bit, &price) in self.site.prices.iter().enumerate() {
            let keepers = (1..).zip(leaves).filter(|(_, (_, reused))| reused >> bit & 1 != 0);
            let uses = keepers
                .flat_map(|(index, _)| operands.iter().flatten().chain([result]).map(move |operand| operand.is(index)));
            cost += Bool::or(&uses.collect::<Vec<_>>()).ite(&number(price.into()), &number(0));
        }
        claims.push(cost.bvult(number((self.bound.0 as usize).min((1 << INDEX_BITS) - 1))));
        claims
    }

    /// That the program gives the root's bits on one test. Values travel at the greatest width.
    fn agreement(&self, values: &[u128], forms: &[BV], operands: &[[Choice; 3]], result: &Choice) -> Bool {
        let widest = self.graph.widest();
        let mut known: Vec<BV> = values.iter().map(|&value| Smt::constant(widest, value)).collect();
        let want = known.pop().expect("the root's value comes last");
        for ((slot, chosen), operands) in self.slots.iter().zip(forms).zip(operands) {
            let args = operands.each_ref().map(|operand| operand.value(&known));
            known.push(pick(
                chosen,
                slot.iter().map(|&form| {
                    let widths = operand_widths(form);
                    let args: [BV; 3] = std::array::from_fn(|position| {
                        Smt::trunc(widths.get(position).copied().unwrap_or(form.from), &args[position])
                    });
                    bits_of::<Smt>(form.op, form.from, form.to, args.each_ref()).zero_ext((widest - form.to).into())
                }),
            ));
        }
        ((result.value(&known) ^ want) & Smt::constant(widest, self.demanded)).eq(Smt::constant(widest, 0))
    }
}

impl Choice {
    fn is(&self, index: usize) -> Bool {
        self.index.eq(number(index))
    }

    fn has_width(&self, width: Width, widths: &[BV]) -> Bool {
        let fits = (1..).zip(widths).map(|(index, other)| self.is(index) & other.eq(number(width.into())));
        Bool::or(&fits.chain([self.is(0)]).collect::<Vec<_>>())
    }

    fn value(&self, known: &[BV]) -> BV {
        pick(&self.index, [&self.constant].into_iter().chain(known).cloned())
    }

    fn read(&self, model: &Model, nodes: &[NodeId], width: Width, graph: &mut Graph) -> NodeId {
        match Smt::bits_in(model, &self.index) as usize {
            0 => graph.constant(Smt::bits_in(model, &Smt::trunc(width, &self.constant)), width),
            index => nodes[index - 1],
        }
    }
}

fn number(value: usize) -> BV {
    Smt::constant(INDEX_BITS, value as u128)
}

/// The option at `index`.
fn pick(index: &BV, options: impl Iterator<Item = BV>) -> BV {
    let chosen =
        options.enumerate().reduce(|(_, rest), (place, option)| (place, index.eq(number(place)).ite(&option, &rest)));
    chosen.expect("there are options").1
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rules::Rule;
    use crate::search::options::{Effort, Options};

    /// Whether the solver rules out `size`, and the size of what it finds.
    fn solve(pattern: &str, size: usize) -> (bool, Option<usize>) {
        let rule: Rule = format!("{pattern} => 0 if noundef(x) for i8").parse().unwrap();
        let fragment = rule.instantiate(&rule.widths[0]).fragment;
        let (options, mut prover) = (Options::new(Effort::Deep), Prover::default());
        let mut checker = Checker::<u32>::new(&fragment, &options, &mut prover);
        assert!(checker.choose_tests());
        let is_complete = run(
            size,
            &Site::new(&fragment, fragment.root, false, crate::ir::Costs::PORTABLE).unwrap(),
            &mut checker,
            u64::MAX,
        )
        .unwrap();
        (is_complete, checker.best.map(|best| best.size()))
    }

    #[test]
    fn finds_a_program_at_its_size_and_rules_out_those_below() {
        assert_eq!(solve("sub(add(x, 77), x)", 0).1, Some(0));
        assert_eq!(solve("xor(xor(x, 21), 99)", 0), (true, None));
        assert_eq!(solve("xor(xor(x, 21), 99)", 1).1, Some(1));
        assert_eq!(solve("xor(add(add(x, 5), 6), 77)", 1), (true, None));
        assert_eq!(solve("xor(add(add(x, 5), 6), 77)", 2).1, Some(2));
    }
}
