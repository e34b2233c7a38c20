//! Bril through the command line. A program behaves alike when it is run, optimized and compiled.

use std::fs::File;
use std::process::Command;

use crate::common::Folder;

/// What `text` prints on `args` and what it complains of, which is the same on every route.
#[track_caller]
fn everywhere(text: &str, args: &[&str], status: i32) -> (String, String) {
    let folder = Folder::new();
    folder.write("p.bril", text);
    let first = folder.run(&[&["run", "p.bril"], args].concat(), status);
    for optimized in ["o.bril", "o.json"] {
        folder.run(&["opt", "p.bril", "-o", optimized], 0);
        assert_eq!(folder.run(&[&["run", optimized], args].concat(), status).stdout, first.stdout, "{optimized}");
    }
    if cfg!(all(target_arch = "x86_64", target_os = "linux")) {
        folder.run(&["compile", "p.bril", "--emit", "exe", "-o", "p"], 0);
        let native = Command::new(folder.path("p")).args(args).output().unwrap();
        assert_eq!(
            (native.status.code(), String::from_utf8(native.stdout).unwrap()),
            (Some(status), first.stdout.clone())
        );
    }
    (first.stdout, first.stderr)
}

/// The message with which `run` gives up on `text`.
#[track_caller]
fn complaint(text: &str) -> String {
    let folder = Folder::new();
    let name = if text.starts_with('{') { "p.json" } else { "p.bril" };
    folder.write(name, text);
    folder.run(&["run", name], 2).stderr
}

#[test]
fn integers_wrap() {
    let text = "@main(min: int, minus: int) { q: int = div min minus; s: int = add min minus; p: int = mul min minus;
        a: int = const -9223372036854775808; b: int = const -1; folded: int = div a b; half: int = div min b;
        seven: int = const -7; two: int = const 2; down: int = div seven two; print q s p; print folded half down; }";
    let (min, max) = (i64::MIN, i64::MAX);
    assert_eq!(everywhere(text, &[&min.to_string(), "-1"], 0).0, format!("{min} {max} {min}\n{min} {min} -3\n"));
}

#[test]
fn division_by_zero_fails_though_unused_and_keeps_earlier_output() {
    let (output, error) = everywhere("@main(x: int) {\nprint x;\nq: int = div x x;\nprint x; }", &["0"], 2);
    assert_eq!((&*output, &*error), ("0\n", "error: p.bril: line 3: division by zero\n"));
    everywhere(
        "@main { zero: int = const 0; q: int = call @f zero; } @f(x: int): int { q: int = div x x; ret q; }",
        &[],
        2,
    );
}

#[test]
fn floats_print_with_17_decimals_or_an_exponent() {
    let text = "@main(a: float, b: float, c: float, d: float) { zero: float = const 0; nan: float = fdiv zero zero;
        low: float = fdiv d zero; minus: float = fmul d zero; print a b; print c d; print nan low minus; }";
    assert_eq!(
        everywhere(text, &["0.1", "9999999999", "1e10", "-2.5e-11"], 0).0,
        "0.10000000000000001 9999999999.00000000000000000\n1.00000000000000000e+10 -2.50000000000000009e-11\n\
         NaN -Infinity -0.00000000000000000\n"
    );
}

#[test]
fn floats_round_a_half_away_from_zero() {
    let text = "@main(a: float, b: float, c: float, d: float) { print a b c d; }";
    assert_eq!(
        everywhere(text, &["3.814697265625e-6", "-3.814697265625e-6", "10000000000.00390625", "-9999999999.999998"], 0)
            .0,
        "0.00000381469726563 -0.00000381469726563 1.00000000000039063e+10 -9.99999999999999809e+9\n"
    );
}

#[test]
fn characters_and_bitcasts() {
    let text = "@main(c: char, n: int) { code: int = char2int c; d: char = int2char n; less: bool = clt c d;
        tab: char = const '\\t'; one: float = const 1; bits: int = float2bits one; back: float = bits2float bits;
        print code c d less tab bits back; }";
    assert_eq!(everywhere(text, &["é", "128512"], 0).0, "233 é 😀 true \t 4607182418800017408 1.00000000000000000\n");
    assert!(everywhere(text, &["a", "55296"], 2).1.contains("55296 cannot be converted to char"));
}

#[test]
fn memory_holds_pointers_and_must_be_freed() {
    let text = "@main(frees: bool) { two: int = const 2; one: int = const 1; rows: ptr<ptr<bool>> = alloc one;
        row: ptr<bool> = alloc two; second: ptr<bool> = ptradd row one; store rows second; store second frees;
        at: ptr<bool> = load rows; item: bool = load at; print item; free rows; br frees .free .end;
        .free: free row; .end: }";
    assert_eq!(everywhere(text, &["true"], 0).0, "true\n");
    assert!(everywhere(text, &["false"], 2).1.contains("has not been freed"));
}

#[test]
fn shadow_variables_are_set_at_once() {
    let text = "@main(x: int, y: int) { none: int = undef; set a x; set b y; set c none; again: bool = const true;
        .top: a: int = get; b: int = get; c: int = get; print a b; set a b; set b a; set c a;
        more: bool = id again; again: bool = const false; br more .top .end; .end: print c; }";
    assert_eq!(everywhere(text, &["1", "2"], 0).0, "1 2\n2 1\n1\n");
}

#[test]
fn names_of_the_c_library_and_wrong_arguments() {
    let text =
        "@main(x: int) { call @printf x; call @bril.print x; } @printf(x: int) { print x; } @bril.print(x: int) { }";
    assert_eq!(everywhere(text, &["-3"], 0).0, "-3\n");
    for args in [&[][..], &["1", "2"], &["1.5"], &["9223372036854775808"], &[""]] {
        assert_eq!(everywhere(text, args, 2).0, "");
    }
}

#[test]
fn profile_counts_every_instruction_but_no_label() {
    let folder = Folder::new();
    let text = "# ARGS: 3\n@main(n: int) { one: int = const 1;\n.top: nop; call @f; n: int = sub n one;
        more: bool = ge n one; br more .top .end;\n.end: } @f { jmp .next; .next: ret; }";
    folder.write("p.bril", format!("\u{feff}{}", text.replace('\n', "\r\n")));
    for args in [["run", "p.bril", "--profile", "3"], ["run", "p.bril", "3", "-p"]] {
        assert_eq!(folder.run(&args, 0).stderr, "total_dyn_inst: 22\n");
    }
}

#[test]
fn json_passes_through_a_pipe_with_its_names() {
    let folder = Folder::new();
    folder.write(
        "p.json",
        r#"{"functions": [{"name": "main", "args": [{"name": "a \"b\"", "type": "int"}], "instrs": [
            {"op": "const", "dest": "big", "type": "int", "value": 9007199254740993, "pos": {"row": 1, "col": 1}},
            {"op": "id", "dest": "copy", "type": "int", "args": ["big"]},
            {"op": "print", "args": ["a \"b\"", "copy"]}]}]}"#,
    );
    let piped = folder.command(&["opt", "-"]).stdin(File::open(folder.path("p.json")).unwrap()).output().unwrap();
    let json: serde_json::Value = serde_json::from_slice(&piped.stdout).unwrap();
    assert_eq!(json["functions"][0]["args"][0]["name"], "a \"b\"");
    folder.write("o.json", piped.stdout);
    let ran = folder.run(&["run", "o.json", "-p", "4"], 0);
    assert_eq!((&*ran.stdout, &*ran.stderr), ("4 9007199254740993\n", "total_dyn_inst: 2\n"));
    assert!(folder.run(&["opt", "p.json", "-o", "o.bril"], 2).stderr.contains("no form for the name `a \"b\"`"));
    folder.write("plain.json", folder.read("p.json").replace(r#"a \"b\""#, "a"));
    folder.run(&["opt", "plain.json", "-o", "o.bril"], 0);
    assert!(folder.read("o.bril").starts_with("@main(a: int) {"));
}

#[test]
fn other_extensions_are_refused_by_name() {
    for (text, name) in [
        ("@main { speculate; }", "speculation"),
        ("@main { x: any = const 1; }", "dynamic"),
        ("from \"lib.bril\" import @f;\n@main { }", "import"),
        ("@main { .a: x: int = phi x .a; }", "old SSA"),
        (r#"{"functions": [], "imports": [{}]}"#, "import"),
    ] {
        assert!(complaint(text).contains(&format!("Bril's {name} extension")), "{text}");
    }
}

#[test]
fn mistakes_are_named_with_their_place() {
    for (text, message) in [
        ("@main {\n x: int = const 1\n print x; }", "line 2: expected `;`, found `print`"),
        ("@main {\n x: bool = const true;\n y: int = add x x; }", "line 3: type mismatch: the argument `x` of `add`"),
        ("@main { jmp .nowhere; }", "line 1: unknown label `.nowhere`"),
        ("@main { call @f; } @f(x: int) { }", "@f expected 1 argument, got 0"),
        ("@main { print x; x: int = const 1; }", "undefined variable `x`"),
        ("@main { x: int = undef; print x; }", "use of undefined value `x`"),
        ("@main { x: int = call @f; } @f: int { }", "in @f: the function ended without returning"),
        ("@f { }", "there is no @main"),
        (r#"{"functions": [{"name": "main", "instrs": [{"op": "nop"}, {}]}]}"#, "instruction 2 of @main: expected"),
    ] {
        assert!(complaint(text).contains(message), "{text}: {}", complaint(text));
    }
}

#[test]
fn run_detects_each_misuse_of_memory() {
    for (misuse, message) in [
        ("x: int = load p;", "uninitialized"),
        ("store next one;", "illegal offset 1"),
        ("free next;", "the offset must be 0"),
        ("free p; q: ptr<int> = alloc one; store p one;", "already been freed"),
        ("zero: int = const 0; q: ptr<int> = alloc zero;", "cannot allocate 0"),
        ("huge: int = const 1152921504606846976; q: ptr<int> = alloc huge;", "cannot allocate"),
    ] {
        let text =
            format!("@main {{ one: int = const 1; p: ptr<int> = alloc one; next: ptr<int> = ptradd p one; {misuse} }}");
        assert!(complaint(&text).contains(message), "{misuse}");
    }
}
