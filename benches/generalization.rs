//! How many of the rewrites found for `tests/cases/missed` become rules that fire at another width and, where they
//! have constants, with other constants.
//!
//! `cargo bench --bench generalization [-- NAME...]`

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use peepsmith::formats::Input;
use peepsmith::formats::llvm::Source;
use peepsmith::generalize::Generalizer;
use peepsmith::ir::{Fragment, Width};
use peepsmith::price::examples;
use peepsmith::prove::Prover;
use peepsmith::rewrite::{RuleSet, matches_of};
use peepsmith::rules::{Literal, Rule, Symbolic, Template, TermKind};
use peepsmith::search::{Effort, Options, Outcome, search};

const INSTANCES: usize = 6;

/// How far a rule reaches beyond the rewrite that it came from, in ascending order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Reach {
    OneWidth,
    SameConstants,
    /// It fires at another width. Its only constants are 0, 1, -1 or follow from the width, as in `~x` and `x < 0`.
    OnlyLandmarks,
    General,
}

fn main() -> Result<()> {
    let names: Vec<String> = std::env::args().skip(1).filter(|arg| !arg.starts_with('-')).collect();
    let cases = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases/missed"))?;
    let mut cases = cases.map(|entry| Ok(entry?.path())).collect::<Result<Vec<PathBuf>>>()?;
    cases.retain(|path| names.is_empty() || names.iter().any(|name| path.to_string_lossy().contains(name)));
    cases.sort();

    let mut reaches = Vec::new();
    for path in &cases {
        let name = path.file_stem().unwrap_or_default().display();
        let fragment = Source::parse(&Input::read(path)?)?.fragment_of("src")?.item;
        let Outcome::Found(rewrite) = search(&fragment, &Options::new(Effort::Deep), &mut Prover::default()) else {
            println!("{name}: nothing found");
            continue;
        };
        let rules = Generalizer::default().generalize(&rewrite, &mut Prover::default());
        let reach = rules.iter().map(reach).max().unwrap_or(Reach::OneWidth);
        println!("{name}: {reach:?}");
        rules.iter().for_each(|rule| println!("    {rule}"));
        reaches.push(reach);
    }
    println!("\n{} of {} cases have a rewrite. Of their rules:", reaches.len(), cases.len());
    for (least, meaning) in [
        (Reach::SameConstants, "fire at another width"),
        (Reach::OnlyLandmarks, "and with other constants, if they have any but 0, 1, -1 and those of the width"),
        (Reach::General, "and with other constants, if they have any at all"),
    ] {
        let count = reaches.iter().filter(|&&reach| reach >= least).count();
        println!("{count:4} {:3.0}%  {meaning}", 100.0 * count as f64 / reaches.len() as f64);
    }
    Ok(())
}

fn reach(rule: &Rule) -> Reach {
    let fired = fired_instances(rule);
    let matched = rule.reachable([rule.pattern]);
    let kinds: Vec<TermKind> = rule.iter().filter(|(id, _)| matched[id.index()]).map(|(_, term)| term.kind).collect();
    let is_landmark = |kind: &TermKind| match kind {
        TermKind::Const(Symbolic::Literal(Literal::Int(number))) => number.unsigned_abs() <= 1,
        TermKind::Const(Symbolic::Symbol(_)) => false,
        _ => true,
    };
    // At equal widths, so that a constant does not count as another for its width alone.
    let has_other_constants = |instance: &Fragment| {
        fired.iter().any(|other| widths(other) == widths(instance) && constants(other) != constants(instance))
    };
    if fired.iter().all(|it| widths(it) == widths(&fired[0])) {
        Reach::OneWidth
    } else if fired.iter().any(has_other_constants) || !kinds.iter().any(is_constant) {
        Reach::General
    } else if kinds.iter().all(is_landmark) {
        Reach::OnlyLandmarks
    } else {
        Reach::SameConstants
    }
}

fn is_constant(kind: &TermKind) -> bool {
    matches!(kind, TermKind::Const(Symbolic::Literal(_)) | TermKind::Const(Symbolic::Symbol(_)))
}

/// Concrete expressions, at each of the rule's widths, to which the rewriter's matcher applies it.
fn fired_instances(rule: &Rule) -> Vec<Fragment> {
    let rules = RuleSet::new(vec![(rule.id(), rule.clone())]);
    let narrowed =
        rule.widths.iter().flat_map(|at| Rule::new(&Template { widths: vec![at.clone()], ..rule.template() }));
    let instances = narrowed.flat_map(|rule| {
        examples(&rule, INSTANCES).iter().map(|example| example.specialize(&rule).0.fragment).collect::<Vec<_>>()
    });
    let assumed = instances.map(|mut fragment| {
        fragment.conditions.append(&mut fragment.relations);
        fragment
    });
    assumed.filter(|fragment| matches_of(fragment, &rules).iter().any(|(id, _)| *id == fragment.root)).collect()
}

fn widths(fragment: &Fragment) -> Vec<Width> {
    let matched = fragment.graph.reachable([fragment.root]);
    let mut widths: Vec<Width> =
        fragment.graph.iter().filter(|(id, _)| matched[id.index()]).map(|(_, node)| node.width()).collect();
    widths.sort_unstable();
    widths.dedup();
    widths
}

fn constants(fragment: &Fragment) -> Vec<u128> {
    let matched = fragment.graph.reachable([fragment.root]);
    fragment.graph.iter().filter(|(id, _)| matched[id.index()]).filter_map(|(_, node)| node.constant()).collect()
}
