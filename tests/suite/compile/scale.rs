//! Functions on which a register allocator is apt to be quadratic.

use super::Scratch;

/// Compiles the body of a Bril `main` in at most 400 MB of data, and checks it against the interpreter.
fn check(body: &[String]) {
    let scratch = Scratch::new();
    scratch.write("f.bril", format!("@main(x: int, y: int) {{ one: int = const 1;\n{}}}", body.concat()));
    scratch.run(&format!("prlimit --data=400000000 {} compile -j 1 f.bril -o f.o", super::PEEPSMITH));
    scratch.run("gcc f.o");
    assert_eq!(scratch.run("./a.out 5 3"), scratch.run("peepsmith run f.bril 5 3"));
}

fn each(indices: impl Iterator<Item = usize>, text: &str) -> String {
    indices.map(|index| text.replace('#', &index.to_string())).collect()
}

#[test]
fn thousands_of_phis_in_one_family_fit_in_memory() {
    const DEPTH: usize = 6000;
    let closing = "c: bool = lt x y; br c .top# .end#; .end#: y: int = sub y one;\n";
    check(&[each(0..DEPTH, ".top#: x: int = add x y;\n"), each((0..DEPTH).rev(), closing), "print x y;".into()]);
}

#[test]
fn thousands_of_values_live_through_thousands_of_blocks() {
    const COUNT: usize = 1500;
    let step = "v#: int = id x; x: int = mul x y; c: bool = lt x y; br c .set# .on#; .set#: print x; v#: int = add x one; .on#:\n";
    check(&[each(0..COUNT, step), each(0..COUNT, "print v#;\n")]);
}

/// Each step reads one member of the last value, and writes it to the next member. A copy of all the members for each
/// step would take 900 MB.
#[test]
fn a_long_aggregate_or_vector_is_built_member_by_member() {
    const COUNT: usize = 15_000;
    let array = format!("[{COUNT} x i32]");
    let nested = format!("{{i8, {array}}}");
    for (ty, kind, path) in
        [(array, "value", ""), (nested, "value", "1,"), (format!("<{COUNT} x i32>"), "element", "i32")]
    {
        let step = |index: usize| {
            format!(
                "%x{index} = extract{kind} {ty} %v{}, {path} {}\n%v{index} = insert{kind} {ty} %v{0}, i32 %x{index}, {path} {index}\n",
                index - 1,
                index - 1
            )
        };
        let (steps, last): (String, _) = ((1..COUNT).map(step).collect(), COUNT - 1);
        let scratch = Scratch::new();
        scratch.write(
            "f.ll",
            format!(
                "define i32 @main(i32 %count) {{
                   %v0 = insert{kind} {ty} zeroinitializer, i32 %count, {path} 0
                   {steps}
                   %moved = extract{kind} {ty} %v{last}, {path} {last}
                   %untouched = extract{kind} {ty} %v0, {path} {last}
                   %result = add i32 %moved, %untouched
                   ret i32 %result
                 }}"
            ),
        );
        scratch.run(&format!("prlimit --data=400000000 {} compile -j 1 --passes dce f.ll", super::PEEPSMITH));
        scratch.run("gcc f.o");
        assert_eq!(scratch.attempt("./a.out two three").status.code(), Some(3), "{ty}");
    }
}
