//! Writes a database of 100,000 rules, on which `scripts/bench commands queries` times the commands.
//!
//! Each rule is a stored one with both sides put under the same operations, so it is as true as that one.

use std::collections::BTreeSet;
use std::error::Error;
use std::path::PathBuf;

use fastrand::Rng;
use peepsmith::ir::Op;
use peepsmith::ir::Target;
use peepsmith::rules::{
    Change, Entry, Literal, Occurrence, Price, Pricing, Proof, Rule, Standing, Store, Summary, Verdict,
};

const RULES: usize = 100_000;
const OUTER: [Op; 8] = [Op::Add, Op::Mul, Op::And, Op::Or, Op::Xor, Op::UMin, Op::Eq, Op::Slt];

fn enclosed(rule: &Rule, rng: &mut Rng) -> Option<Rule> {
    let mut template = rule.template();
    for _ in 0..rng.u8(1..3) {
        let op = OUTER[rng.usize(..OUTER.len())];
        let constant = template.literal(Literal::Int(rng.i128(-100..100)), template[template.pattern].class());
        template.pattern = template.terms.apply(op, &[template.pattern, constant]);
        template.replacement = template.terms.apply(op, &[template.replacement, constant]);
    }
    Rule::new(&template).ok().filter(|rule| rule.demanded.is_none())
}

/// Made-up prices, which cost as much to look up as real ones.
fn pricing(rng: &mut Rng) -> Pricing {
    let [before, after] = [4..9, 1..4].map(|range| Price { instructions: rng.u32(range), ..Price::default() });
    let llvm = if rng.bool() { Standing::Missed } else { Standing::Done };
    let summary = Summary { target: Target::X86_64, verdict: Verdict::Better, llvm, change: Change { before, after } };
    Pricing { summary, types: Vec::new(), basis: 0 }
}

fn main() -> Result<(), Box<dyn Error>> {
    let paths: Vec<PathBuf> = std::env::args_os().skip(1).filter(|arg| arg != "--bench").map(PathBuf::from).collect();
    let [from, to] = paths.as_slice() else {
        eprintln!("usage: cargo bench --bench large_database -- FROM.db TO.db");
        return Ok(());
    };
    let seeds = Store::open(from)?.proved()?.rules;
    let (rng, mut ids) = (&mut Rng::with_seed(1), BTreeSet::new());
    let proof = Proof { solver: "congruence".to_owned(), queries: 0 };
    Ok(Store::create(to)?.write(|writer| {
        while ids.len() < RULES {
            let Some(rule) = enclosed(&seeds[rng.usize(..seeds.len())].1, rng) else { continue };
            let entry = Entry::from(&rule);
            ids.insert(entry.id);
            writer.add(&entry, "synthetic", &proof)?;
            writer.set_pricing(entry.id, &pricing(rng))?;
            // Most rules are seen once, and a few hundreds of times.
            for _ in 0..(1000 / rng.u32(1..2000)).max(1) {
                let [program, file, function] = [10, 20, 25].map(|count| format!("name{}", rng.u32(..count)));
                writer.occurred(entry.id, &Occurrence { site: rng.u64(..), program, file, line: Some(1), function })?;
            }
        }
        Ok(())
    })?)
}
