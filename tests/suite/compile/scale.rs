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
