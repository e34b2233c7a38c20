//! `peepsmith prove`

use crate::common::{Folder, cases};

#[test]
fn every_unsound_pair_is_refuted_with_both_values() {
    let files = cases("tests/cases/unsound");
    let args: Vec<&str> = ["prove", "--json"].into_iter().chain(files.iter().map(String::as_str)).collect();
    let records = Folder::new().run(&args, 1).json();
    assert_eq!(records.len(), 40);
    for record in records {
        let reason = record["reason"].as_str().unwrap();
        assert_eq!(record["status"], "refuted", "{record}");
        assert!(reason.contains("source: ") && reason.contains("replacement: "), "{record}");
    }
}

#[test]
fn every_missed_pair_is_proved() {
    let files = cases("tests/cases/missed");
    let args: Vec<&str> = ["prove"].into_iter().chain(files.iter().map(String::as_str)).collect();
    assert_eq!(Folder::new().run(&args, 0).stdout.lines().filter(|line| line.ends_with(": proved")).count(), 52);
}

#[test]
fn the_exit_status_is_the_worst_verdict() {
    let folder = Folder::new();
    folder.write(
        "right.opt",
        "%x:i16 = var\n%y:i16 = var\n%q = udivexact %x, %y\n%r = mul %q, %y\ninfer %r\nresult %x\n",
    );
    folder.write("wrong.rules", "# signed\nsdiv(x, 2) => ashr(x, 1) for i8\n");
    folder.write("wide.opt", "%x:i200 = var\ncand %x %x\n");
    folder.write("open.opt", "%x:i8 = var\n%y = add %x, 0\ninfer %y\n");
    folder.write("empty.rules", "# nothing\n");
    assert_eq!(folder.run(&["prove", "right.opt"], 0).stdout, "right.opt:5: proved\n");
    assert!(folder.run(&["prove", "right.opt", "wide.opt"], 3).stdout.contains("unknown: not supported"));
    assert!(folder.run(&["prove", "wide.opt", "wrong.rules"], 1).stdout.contains("wrong.rules:2: refuted"));
    let ran = folder.run(&["prove", "open.opt", "absent.ll", "empty.rules", "wrong.rules"], 2);
    assert!(["open.opt:3", "absent.ll", "empty.rules"].iter().all(|place| ran.stderr.contains(place)), "{ran:?}");
    assert!(ran.stdout.contains("refuted"));
}
