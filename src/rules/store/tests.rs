//! What the database keeps, and what it refuses.

use std::fs;

use super::*;
use crate::ir::{Goal, Target};
use crate::rules::tests::rule;
use crate::rules::{
    Appraisal, ByGoal, Change, Entry, Evidence, Occurrence, Price, Pricing, Proof, Standing, Summary, Verdict,
};

fn add(store: &Store, text: &str) -> (RuleId, Added) {
    let (entry, proof) = (Entry::from(&rule(text)), Proof { solver: "test".to_owned(), queries: 1 });
    (entry.id, store.write(|writer| writer.add(&entry, "test", &proof)).unwrap())
}

fn see(store: &Store, id: RuleId, program: &str, sites: std::ops::Range<u64>) {
    let at = |site| Occurrence {
        site,
        program: program.to_owned(),
        function: "f'); --".to_owned(),
        ..Occurrence::default()
    };
    store.write(|writer| sites.into_iter().try_for_each(|site| writer.occurred(id, &at(site)))).unwrap();
}

/// Stores these verdicts for x86-64, one for each tuple of widths.
fn price(store: &Store, id: RuleId, llvm: Standing, verdicts: &[Verdict]) -> Pricing {
    let before = Price { instructions: 4, micro_ops: 5, latency: 6, bytes: 7 };
    let change = Change { before, after: Price { instructions: 3, micro_ops: 2, latency: 1, bytes: 9 } };
    let appraisal = |&speed| Some(Appraisal { verdicts: ByGoal { speed, size: Verdict::Worse }, change });
    let summary = Summary { target: Target::X86_64, verdict: verdicts[0], llvm, change };
    let pricing = Pricing { summary, types: verdicts.iter().map(appraisal).collect(), basis: -1 };
    store.write(|writer| writer.set_pricing(id, &pricing)).unwrap();
    pricing
}

fn applied(path: &Path) -> (Vec<String>, usize) {
    let loaded = load(Some(path), false).unwrap();
    (loaded.rules.iter().map(|(_, rule)| rule.to_string()).collect(), loaded.unproved)
}

fn scratch() -> (tempfile::TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("my rulés?.db");
    (folder, path)
}

#[test]
fn adding_again_unites_widths_and_counts_each_site_once() {
    let store = Store::in_memory().unwrap();
    let (id, added) = add(&store, "x + 0 => x for i8");
    assert_eq!(added, Added::New);
    assert_eq!(add(&store, "0 + y => y for i8, i32"), (id, Added::Widened));
    assert_eq!(add(&store, "x + 0 => x for i32"), (id, Added::Known));
    see(&store, id, "a", 0..3);
    see(&store, id, "a", 1..5);
    let record = store.get(id).unwrap().unwrap();
    assert_eq!((record.entry.text.as_str(), record.occurrences, record.proved), ("x + 0 => x for i8, i32", 5, true));
}

#[test]
fn a_replaced_rule_passes_on_its_sites_and_fragments() {
    let store = Store::in_memory().unwrap();
    let (special, general) = (add(&store, "x * 4 => x << 2").0, add(&store, "x * C => x << log2(C) if pow2(C)").0);
    see(&store, special, "a", 0..3);
    see(&store, general, "a", 2..4);
    let remember = |effort, rule| store.write(|writer| writer.remember(7, Searched { effort, rule })).unwrap();
    remember(2, Some(special));
    remember(1, None);
    store.write(|writer| writer.replace(special, general)).unwrap();
    assert_eq!((store.get(special).unwrap(), store.get(general).unwrap().unwrap().occurrences), (None, 4));
    assert_eq!(store.searched(7).unwrap(), Some(Searched { effort: 2, rule: Some(general) }));
    store.strip(Places::Private).unwrap();
    assert_eq!(store.all_searched().unwrap(), []);
}

#[test]
fn queries_filter_and_sort() {
    let store = Store::in_memory().unwrap();
    let texts =
        ["x + 0 => x for i64", "udiv(x, C) => lshr(x, log2(C)) if pow2(C) for i16", "(x + y) - y => x for i8, i32"];
    let ids = texts.map(|text| add(&store, text).0);
    see(&store, ids[0], "a", 0..5);
    see(&store, ids[0], "b", 5..6);
    see(&store, ids[2], "b", 0..2);
    price(&store, ids[0], Standing::Done, &[Verdict::Same]);
    price(&store, ids[2], Standing::Missed, &[Verdict::Better, Verdict::Worse]);
    let listed = |edit: &dyn Fn(&mut Query)| {
        let mut query = Query::default();
        edit(&mut query);
        let place = |record: &Record| ids.iter().position(|&id| id == record.entry.id).unwrap();
        store.list(&query).unwrap().iter().map(place).collect::<Vec<_>>()
    };
    assert_eq!(listed(&|_| ()), [2, 0, 1]);
    assert_eq!(listed(&|query| query.order = Order::Occurrences), [0, 2, 1]);
    assert_eq!(listed(&|query| query.target = Some(Target::AARCH64)), [0, 2, 1]);
    assert_eq!(listed(&|query| query.unpriced = true), [1]);
    assert_eq!(listed(&|query| query.program = Some("b".into())), [2, 0]);
    assert_eq!(listed(&|query| query.ops = vec!["add".into()]), [2, 0]);
    assert_eq!(store.made_of(&[crate::ir::Op::Add]).unwrap(), [store.get(ids[0]).unwrap().unwrap()]);
    assert_eq!(listed(&|query| query.width = Some(8)), [2]);
    assert_eq!(listed(&|query| query.facts = vec!["pow2".into()]), [1]);
    assert_eq!(listed(&|query| query.facts = vec!["none".into()]), [2, 0]);
    assert_eq!(listed(&|query| query.min_saving = Some(5)), [2, 1]);
    assert_eq!(listed(&|query| query.min_occurrences = Some(3)), [0]);
    assert_eq!(listed(&|query| query.maybe_missed = true), [2, 1]);
    assert_eq!(listed(&|query| query.order = Order::Width), [1, 2, 0]);
    assert_eq!(listed(&|query| query.order = Order::Op), [0, 2, 1]);
    assert_eq!(listed(&|query| (query.order, query.limit) = (Order::Saving, Some(2))), [2, 1]);
    assert_eq!(store.ids_with_prefix(&ids[1].to_string()[..5]).unwrap(), [ids[1]]);
    let stats = store.stats().unwrap();
    assert_eq!((stats.rules, stats.conditional, stats.occurrences, stats.programs.len()), (3, 1, 8, 2));
}

#[test]
fn verdicts_are_loaded_by_target_and_type_until_the_rule_changes() {
    let (_folder, path) = scratch();
    let store = Store::create(&path).unwrap();
    let (id, _) = add(&store, "(x + y) - y => x for i8, i32");
    let pricing = price(&store, id, Standing::Missed, &[Verdict::Better, Verdict::Worse]);
    let evidence = Evidence { better: 3, same: 2, worse: 1, saved: -4 };
    store.write(|writer| writer.set_evidence(id, &Target::X86_64, &evidence)).unwrap();
    assert_eq!(store.pricings(id).unwrap(), [pricing]);
    let said = |shipped, target: &str, width, goal| {
        let Loaded { rules, verdicts, .. } = load(Some(&path), shipped).unwrap();
        let rule = &rules.iter().find(|(it, _)| *it == id).unwrap().1;
        let rating = verdicts.rating(id, &target.parse().unwrap())?;
        assert_eq!(rating.evidence, Some(evidence));
        rating.verdict(rule, &[width], 0, goal)
    };
    // The shipped rule of this id has more widths, so that `i32` is no longer the second.
    for shipped in [false, true] {
        assert_eq!(said(shipped, "x86-64", 8, Goal::Speed), Some(Verdict::Better));
        assert_eq!(said(shipped, "nehalem", 32, Goal::Speed), Some(Verdict::Worse));
        assert_eq!(said(shipped, "x86-64", 8, Goal::Size), Some(Verdict::Worse));
    }
    assert_eq!(said(false, "x86-64-v3", 8, Goal::Speed), None);
    add(&store, "(x + y) - y => x for i16");
    assert_eq!(said(false, "x86-64", 8, Goal::Speed), None);
}

/// The rows of the tables that version 1 has, as text.
fn first_tables(path: &Path) -> Vec<String> {
    let connection = Connection::open(path).unwrap();
    let rows = |table| -> Vec<String> {
        let mut select = connection.prepare(&format!("SELECT * FROM {table}")).unwrap();
        select.query_map([], |row| Ok(format!("{row:?}"))).unwrap().map(Result::unwrap).collect()
    };
    ["rules", "places", "occurrences", "searched"].into_iter().flat_map(rows).collect()
}

#[test]
fn version_1_is_read_as_it_is_and_upgraded_whole() {
    let (_folder, path) = scratch();
    fs::write(&path, include_bytes!("../../../tests/cases/version1.db")).unwrap();
    let own =
        "UPDATE rules SET held_back = 'mine' WHERE rule LIKE 'sdiv%'; CREATE VIEW mine AS SELECT id FROM rule_list";
    Connection::open(&path).unwrap().execute_batch(own).unwrap();
    let (bytes, rows) = (fs::read(&path).unwrap(), first_tables(&path));

    let read_only = Store::connect(&path, OpenFlags::SQLITE_OPEN_READ_ONLY).unwrap();
    assert_eq!(read_only.attempt(prepare_to_read).unwrap(), 1);
    let (records, rules) = (read_only.list(&Query::default()).unwrap(), applied(&path));
    assert_eq!((records.len(), rules.0.len(), read_only.stats().unwrap().unpriced), (3, 2, 3));
    assert_eq!(fs::read(&path).unwrap(), bytes);

    let upgraded = Store::create(&path).unwrap();
    assert_eq!(version(&upgraded.connection).unwrap(), 2);
    assert_eq!((upgraded.list(&Query::default()).unwrap(), applied(&path)), (records.clone(), rules));
    assert_eq!(first_tables(&path), rows);
    price(&upgraded, records[0].entry.id, Standing::Missed, &[Verdict::Better]);
    for (view, count) in [("mine", 3), ("missed_by_llvm", 1)] {
        assert_eq!(
            upgraded.connection.query_one(&format!("SELECT count(*) FROM {view}"), [], |row| row.get(0)),
            Ok(count)
        );
    }
}

#[test]
fn only_sealed_rules_are_applied() {
    let (_folder, path) = scratch();
    let store = Store::create(&path).unwrap();
    let (id, _) = add(&store, "x + 0 => x for i8");
    let sql = |sql| store.connection.execute_batch(sql).unwrap();
    let sound = (vec!["x + 0 => x for i8".to_owned()], 0);
    sql("UPDATE rules SET packed = x'0102030405060708090a'");
    assert_eq!(applied(&path), sound);
    store.write(|writer| writer.hold_back(id, Some("slower"))).unwrap();
    assert_eq!(applied(&path), (vec![], 0));
    sql(
        "UPDATE rules SET held_back = NULL, rule = 'x + 1 => x for i8'; INSERT INTO rules (rule) VALUES ('x - 0 => x')",
    );
    assert_eq!(applied(&path), (vec![], 2));
    add(&store, "x + 0 => x for i8");
    assert_eq!(applied(&path), (sound.0, 2));
}

#[test]
fn a_failed_transaction_changes_nothing() {
    let store = Store::in_memory().unwrap();
    let (id, _) = add(&store, "x + 0 => x");
    let failed = store.write(|writer| writer.remove(id).and(Store::open("no such file".as_ref())).map(drop));
    assert!(matches!(failed.unwrap_err().fault, Fault::Missing));
    assert!(store.get(id).unwrap().is_some());
}

#[test]
fn a_reader_rolls_back_what_a_killed_writer_left() {
    let (folder, path) = scratch();
    let store = Store::create(&path).unwrap();
    let (id, _) = add(&store, "x + 0 => x for i8");
    let (left, committed) = (folder.path().join("left"), fs::read(&path).unwrap());
    store.connection.execute_batch("PRAGMA cache_size = 1").unwrap();
    let interrupted = store.write(|writer| {
        writer.remove(id)?;
        (0..5000).try_for_each(|key| writer.remember(key, Searched { effort: 1, rule: None }))?;
        fs::copy(&path, &left).unwrap();
        fs::copy(path.with_extension("db-journal"), folder.path().join("left-journal")).unwrap();
        Ok(())
    });
    assert!(interrupted.is_ok() && fs::read(&left).unwrap() != committed);
    assert_eq!(applied(&left), (vec!["x + 0 => x for i8".to_owned()], 0));
}

#[test]
fn other_files_are_refused_and_left_alone() {
    let (_folder, path) = scratch();
    let refused = |expected: fn(&Fault) -> bool| {
        let before = fs::read(&path).unwrap();
        for fault in [Store::open(&path), Store::create(&path)].map(|result| result.err().unwrap().fault) {
            assert!(expected(&fault), "{fault}");
        }
        assert_eq!(fs::read(&path).unwrap(), before);
        fs::remove_file(&path).unwrap();
    };
    fs::write(&path, "x + 0 => x\n".repeat(100)).unwrap();
    refused(|fault| matches!(fault, Fault::Foreign));
    fs::write(&path, "x").unwrap();
    refused(|fault| matches!(fault, Fault::Foreign));
    Connection::open(&path).unwrap().execute_batch("CREATE TABLE rules (name)").unwrap();
    refused(|fault| matches!(fault, Fault::Foreign));
    Store::create(&path).unwrap().connection.execute_batch("PRAGMA user_version = 99").unwrap();
    refused(|fault| matches!(fault, Fault::Newer(99)));
    Store::create(&path).unwrap();
    fs::write(&path, &fs::read(&path).unwrap()[..10_000]).unwrap();
    refused(|fault| matches!(fault, Fault::Damaged));
}

#[test]
fn a_full_disk_and_a_read_only_database_are_named() {
    let store = Store::in_memory().unwrap();
    let (id, _) = add(&store, "x + 0 => x");
    let fill =
        || store.write(|writer| (0..9999).try_for_each(|key| writer.remember(key, Searched { effort: 1, rule: None })));
    store.connection.execute_batch("PRAGMA max_page_count = 1").unwrap();
    assert!(matches!(fill().unwrap_err().fault, Fault::Full));
    assert!(store.get(id).unwrap().is_some() && store.all_searched().unwrap().is_empty());
    let (_folder, path) = scratch();
    Store::create(&path).unwrap();
    let read_only = Store::connect(&path, OpenFlags::SQLITE_OPEN_READ_ONLY).unwrap().prepared();
    assert!(matches!(read_only.err().unwrap().fault, Fault::ReadOnly));
}

#[test]
fn writers_take_turns_while_another_reads() {
    let (_folder, path) = scratch();
    fs::write(&path, "").unwrap();
    std::thread::scope(|scope| {
        for writer in 0..4 {
            let path = &path;
            scope.spawn(move || {
                let store = Store::create(path).unwrap();
                for step in 0..5 {
                    let (id, _) = add(&store, &format!("x + 0 => x for i{}", 2 + writer * 5 + step));
                    see(&store, id, "a", step..step + 1 + writer);
                }
            });
        }
        (0..20).for_each(|_| assert_eq!(applied(&path).1, 0));
    });
    let record = Store::open(&path).unwrap().list(&Query::default()).unwrap().remove(0);
    assert_eq!((record.entry.widths.len(), record.occurrences), (20, 8));
}

#[test]
fn the_shipped_database_is_sealed_stripped_and_small() {
    let store = Store::shipped().unwrap();
    assert!(version(&store.connection).unwrap() != BLANK && SHIPPED.len() < 5_000_000);
    let stats = store.stats().unwrap();
    assert_eq!((stats.unproved, stats.fragments_searched), (0, 0));
    for record in store.list(&Query { kind: Some(Kind::Ir), ..Query::default() }).unwrap() {
        let unpacked = crate::rules::packed::unpack(&record.entry.packed, record.entry.text.as_bytes());
        assert_eq!(unpacked.map(|rule| rule.to_string()), Some(rule(&record.entry.text).to_string()));
    }
}
