//! Runs the passes over a module: callees before their callers, and each function to a fixpoint.
//!
//! Functions are sorted into levels so that each may inline only from lower ones. A level runs in parallel and reads
//! nothing of itself, so the result is the same on any number of threads.

use cranelift_entity::{EntityRef, SecondaryMap};
use rayon::prelude::*;

use super::body::Body;
use super::inline::{self, Callee};
use super::references::References;
use super::{
    Language, Options, Pass, address, cfg, copy, dce, dse, finish, fold, gvn, licm, promote, rotate, sccp, select,
    sink, tail, thread,
};
use crate::analysis::{Globals, Purity, Summary};
use crate::ir::{Block, Function, Kind, Module, SymbolId};
use crate::rewrite::{self, Aim, Report, RuleSet};

/// The most rounds of all the passes on one function, which keeps the time linear. Real code needs up to eight.
const MAX_ROUNDS: usize = 16;

/// For the back end, where time counts too, a round is the last if it makes less than one change for this many values.
const VALUES_FOR_A_CHANGE: usize = 50;

/// The largest function that is inlined into itself, once, where size costs nothing.
const SELF_INLINE_LIMIT: usize = 60;

/// What the passes did to one function.
#[derive(Clone, Debug)]
pub struct Outcome {
    /// The function.
    pub symbol: SymbolId,
    /// The number of changes that each of [`Pass::ALL`] made.
    pub changes: [usize; Pass::ALL.len()],
    /// What the rules did, in all their runs.
    pub rewrites: Report,
}

impl Outcome {
    pub(super) fn new(symbol: SymbolId) -> Outcome {
        Outcome { symbol, changes: Default::default(), rewrites: Report::default() }
    }

    /// Whether any pass changed the function.
    pub fn changed(&self) -> bool {
        self.changes.iter().any(|&count| count > 0)
    }
}

/// Optimizes `module`, and tells what was done to each function that it had, in their order. Internal functions
/// that inlining leaves unused go.
pub fn optimize(module: &mut Module, rules: &RuleSet, options: &Options) -> Vec<Outcome> {
    let rewriting: Vec<_> = module.functions.iter().map(|function| rewriting(module, function, options)).collect();
    if options.aim == Aim::MachineCode {
        return finish_module(module, rules, options, rewriting);
    }
    let mut globals = Globals::new(&module.symbols);
    for &(symbol, builtin) in options.language.builtins {
        globals.builtins[SymbolId::new(symbol)] = Some(builtin);
    }
    let summaries: Vec<_> = module.functions.par_iter().map(|function| Summary::new(function, &globals)).collect();
    let references = References::new(module);
    let levels = levels(&module.functions, &summaries);
    let mut waiting: Vec<_> = std::mem::take(&mut module.functions).into_iter().enumerate().collect();
    waiting.sort_by_key(|&(index, _)| std::cmp::Reverse((levels[index], index)));

    let purity = Purity::infer(&summaries, &globals);
    let mut driver = Driver {
        globals,
        purity,
        rules,
        options,
        references: &references,
        done: Vec::new(),
        places: SecondaryMap::new(),
    };
    let mut limit = options.limit;
    while let Some(&(last, _)) = waiting.last() {
        // A limit is spent in one order, so then the functions take turns.
        let start = if limit.is_some() {
            waiting.len() - 1
        } else {
            waiting.partition_point(|&(index, _)| levels[index] > levels[last])
        };
        let level: Vec<Done> = waiting
            .par_drain(start..)
            .map(|(index, function)| {
                driver.function(index, function, &rewrite::Options { limit, ..rewriting[index].clone() })
            })
            .collect();
        for done in level {
            limit = limit.map(|limit| limit - done.outcome.rewrites.applied.len());
            done.summary.iter().for_each(|summary| driver.purity.refine(summary));
            driver.places[done.function.symbol] = Some(driver.done.len());
            driver.done.push(done);
        }
    }
    let mut done = driver.done;
    done.sort_unstable_by_key(|done| done.index);
    let outcomes: Vec<Outcome>;
    (module.functions, outcomes) = done.into_iter().map(|done| (done.function, done.outcome)).unzip();
    if outcomes.iter().any(|outcome| outcome.changes[Pass::Inline as usize] > 0) {
        references.drop_unused(module);
    }
    outcomes
}

/// How to apply the rules to `function`. No back end has a say where the code is interpreted.
fn rewriting(module: &Module, function: &Function, options: &Options) -> rewrite::Options {
    let target = (!options.language.counts_instructions).then(|| module.target_of(function));
    rewrite::Options { limit: None, aim: options.aim, target, goal: module.symbols[function.symbol].goal }
}

fn finish_module(module: &mut Module, rules: &RuleSet, options: &Options, each: Vec<rewrite::Options>) -> Vec<Outcome> {
    let one =
        |function: &mut Function, rewriting: rewrite::Options| match module.symbols[function.symbol].never_optimize {
            true => Outcome::new(function.symbol),
            false => finish(function, rules, &options.passes, &rewriting),
        };
    let Some(mut left) = options.limit else {
        return module
            .functions
            .par_iter_mut()
            .zip(each)
            .map(|(function, rewriting)| one(function, rewriting))
            .collect();
    };
    let next = |(function, rewriting)| {
        let outcome = one(function, rewrite::Options { limit: Some(left), ..rewriting });
        left -= outcome.rewrites.applied.len();
        outcome
    };
    module.functions.iter_mut().zip(each).map(next).collect()
}

/// For each function, a level above that of each callee, but for the calls that close a cycle.
fn levels(functions: &[Function], summaries: &[Summary]) -> Vec<usize> {
    let mut indices = SecondaryMap::<SymbolId, Option<usize>>::new();
    functions.iter().enumerate().for_each(|(index, function)| indices[function.symbol] = Some(index));
    let callees = |index: usize| summaries[index].calls.iter().filter_map(|&(callee, _)| indices[callee]);
    let (mut levels, mut seen) = (vec![0; functions.len()], vec![false; functions.len()]);
    let mut stack = Vec::new();
    for root in 0..functions.len() {
        stack.extend((!std::mem::replace(&mut seen[root], true)).then(|| (root, callees(root))));
        while let Some((index, rest)) = stack.last_mut() {
            if let Some(callee) = rest.find(|&callee| !seen[callee]) {
                seen[callee] = true;
                stack.push((callee, callees(callee)));
            } else {
                levels[*index] = 1 + callees(*index).map(|callee| levels[callee]).max().unwrap_or(0);
                stack.pop();
            }
        }
    }
    levels
}

/// A function that is optimized, with what its callers want to know of it.
struct Done {
    index: usize,
    function: Function,
    outcome: Outcome,
    size: Option<usize>,
    /// How many levels of calls were inlined.
    depth: usize,
    summary: Option<Summary>,
}

struct Driver<'a> {
    globals: Globals<'a>,
    purity: Purity,
    rules: &'a RuleSet,
    options: &'a Options,
    references: &'a References,
    done: Vec<Done>,
    /// Where in `done` each function is.
    places: SecondaryMap<SymbolId, Option<usize>>,
}

impl Driver<'_> {
    fn function(&self, index: usize, mut function: Function, rewriting: &rewrite::Options) -> Done {
        let (id, symbol) = (function.symbol, &self.globals.symbols[function.symbol]);
        let mut outcome = Outcome::new(id);
        let pinned = self.references.pinned(&function);
        let mut depth = 0;
        if !symbol.never_optimize {
            self.purity.annotate(&mut function);
            depth = self.fixpoint(&mut function, &pinned, &mut outcome, rewriting);
        }
        let is_called = self.references.is_named(id);
        let can_inline = is_called && self.options.runs(Pass::Inline) && pinned.is_empty();
        let size = can_inline.then(|| inline::size(&function, &self.globals)).flatten();
        let is_news = is_called && !symbol.replaceable && outcome.changed();
        let summary = is_news.then(|| Summary::new(&function, &self.globals));
        Done { index, function, outcome, size, depth, summary }
    }

    /// Gives the number of levels of calls that were inlined.
    fn fixpoint(
        &self,
        function: &mut Function,
        pinned: &[Block],
        outcome: &mut Outcome,
        rewriting: &rewrite::Options,
    ) -> usize {
        let (mut returns_twice, mut language) = (false, self.options.language);
        let has_edges = |value| function.block(value).is_some_and(|block| !function.successors(block).is_empty());
        for value in function.values() {
            returns_twice |= function[value].kind.returns_twice();
            // Its edges have rules of their own, so they are left as they are for LLVM.
            if matches!(&function[value].kind, Kind::Opaque(opaque) if opaque.terminator) && has_edges(value) {
                language = Language::LLVM;
            }
        }
        // A second return is an edge that the graph lacks, so there nothing may move and memory stays as it is.
        let is_safe =
            |pass| !returns_twice || matches!(pass, Pass::Fold | Pass::Copy | Pass::Cfg | Pass::Rules | Pass::Dce);
        let runs = |&pass: &Pass| self.options.runs(pass) && pass.suits(language) && is_safe(pass);
        let passes: Vec<Pass> = Pass::ALL.iter().copied().filter(runs).collect();
        let mut body = Body::new(function, &self.globals, language, pinned);
        let (mut idle, mut depth, mut in_round) = (0, 0, 0);
        for (turn, &pass) in passes.iter().cycle().take(MAX_ROUNDS * passes.len()).enumerate() {
            let count = match pass {
                Pass::Promote => promote::run(&mut body),
                Pass::Fold => fold::run(&mut body),
                Pass::Sccp => sccp::run(&mut body),
                Pass::Copy => copy::run(&mut body),
                Pass::Cfg => cfg::run(&mut body),
                Pass::Gvn => gvn::run(&mut body),
                Pass::Rules => self.rewrite(body.function, &mut outcome.rewrites, rewriting),
                Pass::Dse => dse::run(&mut body),
                Pass::Dce => dce::run(&mut body),
                Pass::Address => address::run(&mut body),
                Pass::Sink => sink::run(&mut body),
                Pass::Thread => thread::run(&mut body),
                Pass::Select => select::run(&mut body),
                Pass::Tail => tail::run(&mut body),
                Pass::Rotate => rotate::run(&mut body),
                Pass::Licm => licm::run(&mut body),
                // The calls that an inlined body brings were turned down in the callee.
                Pass::Inline if turn < passes.len() => self.inline(&mut body, &mut depth),
                Pass::Inline | Pass::Widen => 0,
            };
            outcome.changes[pass as usize] += count;
            // The rules run to a fixpoint of their own.
            let is_done = pass == Pass::Rules && outcome.rewrites.stop != rewrite::Stop::Passes;
            idle = if count == 0 { idle + 1 } else { is_done.into() };
            in_round = count + if turn % passes.len() == 0 { 0 } else { in_round };
            let has_paid = in_round * VALUES_FOR_A_CHANGE >= body.function.values().len();
            if idle == passes.len() || language.feeds_back_end && (turn + 1) % passes.len() == 0 && !has_paid {
                break;
            }
        }
        depth
    }

    fn rewrite(&self, function: &mut Function, all: &mut Report, options: &rewrite::Options) -> usize {
        let limit = options.limit.map(|limit| limit - all.applied.len());
        let report = rewrite::rewrite(function, self.rules, &rewrite::Options { limit, ..options.clone() });
        let count = report.applied.len() + report.dead;
        all.applied.extend(report.applied);
        all.cycles.extend(report.cycles);
        (all.dead, all.stop) = (all.dead + report.dead, report.stop);
        count
    }

    fn inline(&self, body: &mut Body, depth: &mut usize) -> usize {
        let count = inline::run(body, depth, |symbol| {
            let done = &self.done[self.places[symbol]?];
            let is_called_once = self.references.is_named_once(symbol);
            Some(Callee { function: &done.function, size: done.size?, depth: done.depth, is_called_once })
        });
        let own = body.function.symbol;
        let recurs = body.language.counts_instructions
            && body.function.all_insts().any(|value| body.function.callee(value) == Some(own));
        let size = recurs.then(|| inline::size(body.function, &self.globals)).flatten();
        let Some(size) = size.filter(|&size| size <= SELF_INLINE_LIMIT) else { return count };
        let copy = body.function.clone();
        let itself = Callee { function: &copy, size, depth: *depth, is_called_once: false };
        count + inline::run(body, depth, |symbol| (symbol == own).then_some(itself))
    }
}
