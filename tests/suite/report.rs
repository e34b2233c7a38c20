//! The `report` command.

use crate::common::Folder;
use crate::rules::with_rules;

const SOURCE: &str = "int f(int x, int n) {\n  x = x - 0;\n  do x += 0; while (n-- </script> 0);\n}\n";
const MODULE: &str = r#"
define i32 @"f<img src=x onerror=\22a()\22>"(i32 %x, i1 %again) !dbg !2 PROFILE {
entry:
  %a = sub i32 %x, 0, !dbg !4
  %b = sub i32 %a, 0, !dbg !4
  br i1 %again, label %loop, label %done, !prof !7
loop:
  %c = add i32 %b, 0, !dbg !5
  %more = call i1 @g(i32 %c)
  br i1 %more, label %loop, label %done, !prof !7
done:
  ret i32 %b
}
declare i1 @g(i32)
!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!3}
!0 = distinct !DICompileUnit(language: DW_LANG_C99, file: !1, emissionKind: LineTablesOnly)
!1 = !DIFile(filename: "a&b.c", directory: ".")
!2 = distinct !DISubprogram(name: "f", file: !1, line: 1, type: !DISubroutineType(types: !{}), spFlags: DISPFlagDefinition, unit: !0)
!3 = !{i32 2, !"Debug Info Version", i32 3}
!4 = !DILocation(line: 2, scope: !2)
!5 = !DILocation(line: 3, scope: !2)
!6 = !{!"function_entry_count", i64 100}
!7 = !{!"branch_weights", i32 1, i32 99}
"#;

fn program(profile: &str) -> Folder {
    let folder = with_rules(&["x + 0 => x for i32", "x - 0 => x for i32"]);
    folder.write("a&b.c", SOURCE);
    folder.write("build/deep/a.ll", MODULE.replace("PROFILE", profile));
    folder
}

const REPORT: [&str; 5] = ["report", "build", "--db", "peepsmith.db", "--no-shipped-rules"];

#[test]
fn loops_rank_first_unless_a_profile_says_otherwise() {
    let ranked = |profile| {
        let found = program(profile).run(&[&REPORT[..], &["--json"]].concat(), 0).json();
        found.iter().map(|found| format!("{} {}", found["instance"], found["score"])).collect::<Vec<_>>()
    };
    assert_eq!(ranked(""), [r#""x + 0 => x for i32" 32"#, r#""x - 0 => x for i32" 8"#]);
    assert_eq!(ranked("!prof !6")[0], r#""x - 0 => x for i32" 800"#);
}

#[test]
fn the_page_quotes_the_program_as_text() {
    let folder = program("");
    folder.write("build/broken.ll", "define");
    assert!(folder.run(&REPORT, 2).stderr.contains("broken.ll"));
    let page = folder.read("report.html");
    for part in ["a&amp;b.c:3", "f&lt;img src=x onerror=&quot;a()&quot;&gt;", "(n-- &lt;/script&gt; 0)", "2 × 4"] {
        assert!(page.contains(part), "{part}");
    }
    assert_eq!(["<img", "</script>", "<svg", "http"].map(|part| page.matches(part).count()), [0, 1, 4, 0]);
}

#[test]
fn moved_sources_are_found_by_the_tail_of_their_path() {
    let folder = program("");
    folder.write(
        "build/deep/a.ll",
        MODULE.replace("PROFILE", "").replace(r#"directory: ".""#, r#"directory: "/old/lib""#),
    );
    assert!(folder.run(&REPORT, 0).stderr.contains("such as a&b.c, were not found"));
    folder.write("new/a&b.c", "\n\nanother file of that name");
    folder.write("new/lib/a&b.c", SOURCE);
    assert!(!folder.run(&[&REPORT[..], &["--sources", "new"]].concat(), 0).stderr.contains("not found"));
    assert!(folder.read("report.html").contains("do x += 0"));
    assert!(folder.run(&[&REPORT[..], &["--sources", "newer"]].concat(), 2).stderr.contains("no such folder"));
}

#[test]
fn a_folder_of_assembly_is_read() {
    let folder = with_rules(&["x86: mov a32, 0 => xor a32, a32 dead flags"]);
    folder.write("build/f.s", "\t.text\n\t.type f, @function\nf:\n\tmovl $0, %eax\n\taddl %edi, %esi\n\tret\n");
    let found = folder.run(&[&REPORT[..], &["--json"]].concat(), 0).json();
    assert_eq!(found[0]["sites"][0]["line"], 4);
}

#[test]
fn reproducers_are_true_pairs() {
    let folder = program("");
    for found in folder.run(&[&REPORT[..], &["--json"]].concat(), 0).json() {
        folder.write("pair.ll", found["reproducer"].as_str().unwrap());
        assert_eq!(folder.run(&["rules", "import", "pair.ll", "--json"], 0).json()[0]["id"], found["id"]);
    }
}

#[test]
fn no_line_is_quoted_from_a_file_that_only_has_the_same_name() {
    let folder = program("");
    let in_folder =
        |path: &str| MODULE.replace("PROFILE", "").replace(r#"directory: ".""#, &format!("directory: \"{path}\""));
    let quoted = || {
        let found = folder.run(&[&REPORT[..], &["--json", "--sources", "new"]].concat(), 0).json();
        let sites = found[0]["sites"].as_array().unwrap().iter();
        sites.filter_map(|site| site["source"].as_str().map(str::to_owned)).collect::<Vec<_>>()
    };
    folder.write("new/a&b.c", "\n\nmoved");
    folder.write("build/deep/a.ll", in_folder(folder.path("").to_str().unwrap()));
    assert!(quoted()[0].starts_with("do x += 0"));
    folder.write("build/deep/a.ll", in_folder("/old/one"));
    folder.write("build/deep/b.ll", in_folder("/old/two/../one"));
    assert_eq!(quoted(), ["moved", "moved"]);
    folder.write("build/deep/b.ll", in_folder("/old/two"));
    assert!(quoted().is_empty());
}
