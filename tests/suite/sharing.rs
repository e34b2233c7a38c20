//! What a database holds once it is made ready for others: `rules merge --strip` and `rules prune`.

use peepsmith::rules::{Occurrence, Query, Store};
use rusqlite::Connection;

use crate::common::Folder;
use crate::rules::with_rules;

const SOURCE: &str = "source_filename = \"SECRET/file.c\"
define i8 @SECRET_function(i8 %x) {\n  %a = add i8 %x, 0\n  %b = mul i8 %a, 4\n  %c = mul i8 %b, 8\n  ret i8 %c\n}\n";

/// All the ways in which a user's own SQL and tools leave words in the file.
const MEDDLING: &str = "
    PRAGMA journal_mode = WAL;
    UPDATE rules SET origin = '/home/SECRET', second_solver = 'SECRET 1.0', second_proved = 1;
    UPDATE rules SET held_back = 'SECRET reason' WHERE id = (SELECT min(id) FROM rules);
    INSERT INTO rules (rule) VALUES ('SECRET * 0 => 0');
    ALTER TABLE rules ADD COLUMN note TEXT DEFAULT 'SECRET';
    CREATE TABLE \"SECRET \"\" notes\" (id INTEGER PRIMARY KEY AUTOINCREMENT, note TEXT UNIQUE);
    INSERT INTO \"SECRET \"\" notes\" (note) VALUES ('SECRET');
    CREATE VIEW SECRET_view AS SELECT 1;
    CREATE INDEX SECRET_index ON rules (origin);
    CREATE TRIGGER SECRET_trigger AFTER DELETE ON rules BEGIN SELECT 1; END;
    ANALYZE;
    CREATE TABLE freed AS SELECT replace(hex(zeroblob(20000)), '00', 'SECRET');
    DROP TABLE freed;";

fn learned_in_private() -> Folder {
    let folder = Folder::new();
    folder.write("SECRET.ll", SOURCE);
    folder.run(&["learn", "SECRET.ll", "--effort", "quick", "--program", "SECRET_program", "--db", "mine.db"], 0);
    folder
}

fn counts(folder: &Folder, db: &str) -> Vec<(String, i64)> {
    let records = Store::open(&folder.path(db)).unwrap().list(&Query::default()).unwrap();
    records.into_iter().filter(|record| record.proved).map(|record| (record.entry.text, record.occurrences)).collect()
}

fn holds(bytes: &[u8], part: &[u8]) -> bool {
    bytes.windows(part.len()).any(|window| window == part)
}

#[test]
fn a_stripped_database_keeps_its_counts_and_nothing_private() {
    let folder = learned_in_private();
    let expected = counts(&folder, "mine.db");
    assert!(!expected.is_empty() && expected.iter().all(|(_, count)| *count > 0));
    let store = Store::open(&folder.path("mine.db")).unwrap();
    let ids = store.list(&Query::default()).unwrap().into_iter().map(|record| record.entry.id);
    let sites = ids.flat_map(|id| store.occurrences(id).unwrap()).map(|place| place.site.to_be_bytes().to_vec());
    let fragments = store.all_searched().unwrap().into_iter().map(|(key, _)| key.to_be_bytes().to_vec());
    // A hash that begins with a zero byte is stored shorter.
    let secrets: Vec<_> = sites.chain(fragments).map(|hash| hash[2..].to_vec()).chain([b"SECRET".to_vec()]).collect();
    drop(store);
    let before = std::fs::read(folder.path("mine.db")).unwrap();
    assert!(secrets.iter().all(|secret| holds(&before, secret)));
    Connection::open(folder.path("mine.db")).unwrap().execute_batch(MEDDLING).unwrap();

    // The output is new, or has secrets of its own.
    std::fs::copy(folder.path("mine.db"), folder.path("used.db")).unwrap();
    Connection::open(folder.path("mine.db")).unwrap().execute_batch("DELETE FROM rules WHERE seal IS NULL").unwrap();
    for output in ["new.db", "used.db"] {
        folder.run(&["rules", "merge", "mine.db", "--strip", "--db", output], 0);
        let after = std::fs::read(folder.path(output)).unwrap();
        assert!(!secrets.iter().any(|secret| holds(&after, secret)), "{output}");
        assert!(["-journal", "-wal"].iter().all(|end| !folder.path(&format!("{output}{end}")).exists()));
        assert_eq!(counts(&folder, output), expected);
        assert_eq!(Store::open(&folder.path(output)).unwrap().stats().unwrap().held_back, 1);
    }

    // One file counts once, and two add up.
    folder.run(&["rules", "merge", "new.db", "new.db", "used.db", "--db", "theirs.db"], 0);
    let doubled: Vec<_> = expected.into_iter().map(|(rule, count)| (rule, 2 * count)).collect();
    assert_eq!(counts(&folder, "theirs.db"), doubled);
}

#[test]
fn places_are_kept_on_request() {
    let folder = learned_in_private();
    folder.run(&["rules", "merge", "mine.db", "--strip", "--keep-places", "--db", "public.db"], 0);
    let places = |db| {
        let store = Store::open(&folder.path(db)).unwrap();
        let records = store.list(&Query::default()).unwrap();
        records.iter().flat_map(|record| store.occurrences(record.entry.id).unwrap()).collect::<Vec<_>>()
    };
    assert_eq!(places("public.db"), places("mine.db"));
    assert_eq!(places("public.db")[0].function, "SECRET_function");
}

#[test]
fn pruning_drops_rare_rules_that_need_facts() {
    // Each rule, where and how often it was seen, and whether it stays.
    let cases = [
        ("x + 0 => x for i8", "real", 1, true),
        ("x * C => x << log2(C) if pow2(C) for i8", "real", 1, true),
        ("smax(x, 0) => x if nonneg(x) for i8", "real", 1, false),
        ("smin(x, 0) => 0 if nonneg(x) for i8", "real", 2, true),
        ("sdiv(x, 4) => lshr(x, 2) if nonneg(x) for i8", "real", 4, false),
        ("sdiv(x, 8) => lshr(x, 3) if nonneg(x) for i8", "real", 5, true),
        ("srem(x, 4) => x & 3 if nonneg(x) for i8", "samples", 1, true),
        ("srem(x, 8) => x & 7 if nonneg(x) for i8", "generated", 1, true),
        ("srem(x, 16) & 3 => x & 3 if nonneg(x) for i8", "generated", 9, false),
    ];
    let folder = with_rules(&cases.map(|(rule, ..)| rule));
    let store = Store::create(&folder.path("peepsmith.db")).unwrap();
    let id = |rule: &str| rule.parse::<peepsmith::rules::Rule>().unwrap().id();
    for (rule, program, count, _) in cases {
        let at = |site| Occurrence { site, program: program.to_owned(), ..Occurrence::default() };
        store.write(|writer| (0..count).try_for_each(|site| writer.occurred(id(rule), &at(site)))).unwrap();
    }
    assert!(folder.run(&["rules", "prune", "--keep", "smaples"], 2).stderr.contains("smaples"));
    folder.run(&["rules", "prune", "--keep", "samples", "--synthetic", "generated"], 0);
    for (rule, program, count, stays) in cases {
        let expected = stays.then_some(if program == "generated" { 0 } else { count as i64 });
        assert_eq!(store.get(id(rule)).unwrap().map(|record| record.occurrences), expected, "{rule}");
    }
}
