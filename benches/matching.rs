//! How matching time grows with the number of rules: `cargo bench --bench matching -- MODULE.bc`.
//!
//! The added rules are special cases of the shipped ones, in which a variable has become an operation or a
//! symbolic constant a number. So they lie where real rules lie in the index, and they are true.

use std::collections::BTreeMap;
use std::env;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use cpu_time::ProcessTime;
use fastrand::Rng;
use peepsmith::formats::{Input, llvm::Source};
use peepsmith::ir::{Module, NodeId, Op, Shape};
use peepsmith::rewrite::{Options, RuleSet, rewrite};
use peepsmith::rules::{Literal, Rule, RuleId, Symbolic, Template, Term, TermKind};

const REPEATS: usize = 5;

fn special_case(rule: &Rule, rng: &mut Rng) -> Option<Rule> {
    let chosen = rng.choice(rule.inputs().collect::<Vec<_>>())?;
    let (mut terms, mut ids) = (Template::default(), Vec::<NodeId>::new());
    for (id, term) in rule.iter() {
        let mut new = terms.push(term.map_args(|arg| ids[arg.index()]));
        if id == chosen {
            let number = terms.literal(Literal::Int(rng.i128(-8..64)), term.class());
            let other = terms.push(Term { kind: TermKind::Input(u32::MAX), ..*term });
            let op = rng.choice(Op::INTEGER.iter().filter(|op| op.shape() == Shape::Binary).collect::<Vec<_>>())?;
            new = match term.kind {
                TermKind::Const(Symbolic::Symbol(_)) => number,
                _ => terms.apply(*op, &[new, if rng.bool() { number } else { other }]),
            };
        }
        ids.push(new);
    }
    Rule::new(&Template { terms: terms.terms, ..rule.map_roots(|id| ids[id.index()]) }).ok()
}

/// The least CPU time, in milliseconds, to index `rules` and apply them to `module`.
fn time(module: &Module, rules: &BTreeMap<RuleId, Rule>) -> f64 {
    let once = |_| {
        let (mut functions, rules) = (module.functions.clone(), rules.clone().into_iter().collect());
        let start = ProcessTime::now();
        let rules = RuleSet::new(rules);
        functions.iter_mut().for_each(|function| _ = rewrite(function, &rules, &Options::default()));
        start.elapsed().as_secs_f64() * 1e3
    };
    (0..REPEATS).map(once).fold(f64::INFINITY, f64::min)
}

fn main() -> Result<()> {
    let path = env::args().skip(1).find(|arg| !arg.starts_with("--")).context("name an LLVM module")?;
    let module = Source::parse(&Input::read(Path::new(&path))?)?.lift();
    let db = env::var_os("PEEPSMITH_DB");
    let shipped = peepsmith::rules::load(db.as_ref().map(Path::new), true)?.rules;
    ensure!(!shipped.is_empty(), "there are no rules");
    let (mut rules, mut rng) = (BTreeMap::from_iter(shipped.clone()), Rng::with_seed(0));
    for factor in [1, 3, 10] {
        while rules.len() < shipped.len() * factor {
            let general = &shipped[rng.usize(..shipped.len())].1;
            rules.extend(special_case(general, &mut rng).map(|rule| (rule.id(), rule)));
        }
        println!("{:6} rules: {:.0} ms", rules.len(), time(&module, &rules));
    }
    Ok(())
}
