//! The shipped rules without SQLite: `rules.tsv`, a copy of what applying them needs from `rules.db`.
//!
//! A line has a rule's id, its text, and one field for each target that rates it, with tabs between them. Such a field
//! is `TARGET SPEED SIZE`, the verdicts as [letters](super::prices::to_letters), and then the four counts of its
//! [`Evidence`], if it has any. Being text, the file stays right when operations are added.

use super::prices::from_letters;
use super::{Evidence, Fault, Rating, Rule, RuleId, StoreError, Verdicts};

/// What stands for their path in messages.
pub(super) const NAME: &str = "the shipped rules";

/// Rules in order of id, and what the back end said of them.
type Rated = (Vec<(RuleId, Rule)>, Verdicts);

/// The rules that are built in. The database has them packed, so where there is one, it is the faster way.
pub(crate) fn shipped() -> Result<Rated, StoreError> {
    cfg_select! {
        feature = "database" => super::load(None, true).map(|loaded| (loaded.rules, loaded.verdicts)),
        _ => read(include_str!("../../rules.tsv")),
    }
}

#[cfg_attr(feature = "database", allow(dead_code, reason = "only its test reads the text"))]
fn read(text: &str) -> Result<Rated, StoreError> {
    let mut verdicts = Verdicts::default();
    let rule = |line: &str| {
        let mut fields = line.split('\t');
        let (id, rule) = (fields.next()?.parse().ok()?, fields.next()?.parse().ok()?);
        for field in fields {
            let (target, rating) = field.split_once(' ')?;
            verdicts.0.entry(target.parse().ok()?).or_default().insert(id, read_rating(rating)?);
        }
        Some((id, rule))
    };
    let rules = text.lines().map(rule).collect::<Option<_>>();
    Ok((rules.ok_or_else(|| StoreError { path: NAME.into(), fault: Fault::Damaged })?, verdicts))
}

fn read_rating(text: &str) -> Option<Rating> {
    let words: Vec<&str> = text.split(' ').collect();
    let ([speed, size], counts) = words.split_first_chunk()?;
    let evidence = match counts {
        [] => None,
        [better, same, worse, saved] => Some(Evidence {
            better: better.parse().ok()?,
            same: same.parse().ok()?,
            worse: worse.parse().ok()?,
            saved: saved.parse().ok()?,
        }),
        _ => return None,
    };
    Some(Rating { types: from_letters(speed.as_bytes(), size.as_bytes()), evidence })
}

#[cfg(all(test, feature = "database"))]
mod tests {
    use std::{env, fs};

    use super::*;
    use crate::ir::{Goal, Target};
    use crate::rules::prices::to_letters;

    fn write((rules, verdicts): &Rated) -> String {
        let line = |(id, rule): &(RuleId, Rule)| {
            let ratings = verdicts.0.iter().filter_map(|(target, ratings)| Some(field(target, ratings.get(id)?)));
            format!("{id}\t{rule}{}\n", ratings.collect::<String>())
        };
        rules.iter().map(line).collect()
    }

    fn field(target: &Target, Rating { types, evidence }: &Rating) -> String {
        let [speed, size] = [Goal::Speed, Goal::Size].map(|goal| to_letters(types.iter().copied(), goal));
        let counts =
            evidence.map(|Evidence { better, same, worse, saved }| format!(" {better} {same} {worse} {saved}"));
        format!("\t{target} {speed} {size}{}", counts.unwrap_or_default())
    }

    #[test]
    fn the_text_agrees_with_the_database() {
        let (path, stored) = (concat!(env!("CARGO_MANIFEST_DIR"), "/rules.tsv"), shipped().unwrap());
        let text = write(&stored);
        if env::var_os("PEEPSMITH_BLESS").is_some() {
            fs::write(path, &text).unwrap();
        }
        let advice = "run `PEEPSMITH_BLESS=1 cargo test --lib rules::shipped`, and commit rules.tsv";
        assert!(fs::read_to_string(path).unwrap() == text, "rules.tsv differs from rules.db: {advice}");
        let copied = read(&text).unwrap();
        assert!(copied.0 == stored.0 && write(&copied) == text, "the text reads back as other rules or ratings");
    }

    #[test]
    fn ratings_are_read_by_target() {
        let text = "00000000002a\t(x + y) - y => x for i8, i32\taarch64 b? w?\tx86-64   3 2 1 -4\n";
        let (rules, verdicts) = read(text).unwrap();
        let rating = |target| verdicts.rating(RuleId(42), &target).unwrap();
        let at = |width| rating(Target::AARCH64).verdict(&rules[0].1, &[width], 0, Goal::Size);
        assert_eq!([8, 32].map(at), [Some(crate::rules::Verdict::Worse), None]);
        assert_eq!(rating(Target::X86_64).evidence, Some(Evidence { better: 3, same: 2, worse: 1, saved: -4 }));
        assert!(read(&text.replace(" -4", "")).is_err());
    }
}
