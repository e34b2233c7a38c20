//! Random loops over a few narrow variables that are often extended: the shape that `widen` works on.

use fastrand::Rng;

use super::generate::constant;

const BLOCKS: usize = 4;
const VARIABLES: usize = 3;
const OPERATIONS: [&str; 13] = [
    "add", "add nsw", "add nuw", "sub nsw", "sub nuw", "mul nsw", "and", "or", "xor", "shl nsw", "shl nuw", "ashr",
    "lshr",
];

/// Each block takes the variables by phis, changes some, shows some extended, and goes where a bit of `%path` says.
pub fn function(seed: u64) -> String {
    let rng = &mut Rng::with_seed(seed);
    let width = rng.choice([8, 16, 32]).unwrap();
    let ty = format!("i{width}");
    // Each block's other edge leads on, so the function ends once the bits of the path run out.
    let jumps: Vec<usize> = (0..BLOCKS).map(|_| rng.usize(..BLOCKS)).collect();
    let mut ends = Vec::new();
    let mut bodies = Vec::new();
    for (block, jump) in jumps.iter().enumerate() {
        let mut now: Vec<String> = (0..VARIABLES).map(|variable| format!("%v{block}.{variable}")).collect();
        let mut body =
            format!("  %bit{block} = trunc i16 %path{block} to i1\n  %rest{block} = lshr i16 %path{block}, 1\n");
        for step in 0..rng.usize(1..6) {
            let (name, a) = (format!("%s{block}.{step}"), now[rng.usize(..VARIABLES)].clone());
            let b = if rng.bool() { now[rng.usize(..VARIABLES)].clone() } else { rng.u8(..4).to_string() };
            let line = match rng.u8(..8) {
                0..3 => {
                    let extension = rng.choice(["zext", "zext nneg", "sext", "sext"]).unwrap();
                    body += &format!("  {name} = {extension} {ty} {a} to i64\n  call void @show(i64 {name})\n");
                    continue;
                }
                3 => format!("select i1 %bit{block}, {ty} {a}, {ty} {b}"),
                4 => format!("trunc {} i64 %wide to {ty}", rng.choice(["", "nuw", "nsw"]).unwrap()),
                _ => format!("{} {ty} {a}, {b}", rng.choice(OPERATIONS).unwrap()),
            };
            body += &format!("  {name} = {line}\n");
            now[rng.usize(..VARIABLES)] = name;
        }
        bodies.push(body + &format!("  br i1 %bit{block}, label %b{jump}, label %b{}\n", block + 1));
        ends.push(now);
    }

    let mut text = format!(
        "declare void @show(i64)\ndefine {ty} @f(i16 noundef %path, {ty} %x, i64 %wide) {{\nentry:\n  br label %b0\n"
    );
    for (block, body) in bodies.iter().enumerate() {
        let edges =
            || (0..BLOCKS).flat_map(|from| [(from, jumps[from]), (from, from + 1)]).filter(move |it| it.1 == block);
        let phi = |name: String, ty: &str, start: String, at_end: &dyn Fn(usize) -> String| {
            let incoming = edges().map(|(from, _)| format!("[{}, %b{from}]", at_end(from)));
            let incoming: Vec<String> = incoming.chain((block == 0).then(|| format!("[{start}, %entry]"))).collect();
            format!("  {name} = phi {ty} {}\n", incoming.join(", "))
        };
        text += &format!("b{block}:\n");
        text += &phi(format!("%path{block}"), "i16", "%path".into(), &|from| format!("%rest{from}"));
        let start = |_| if rng.bool() { "%x".into() } else { constant(rng, width).to_string() };
        for (variable, start) in (0..VARIABLES).map(start).enumerate() {
            text += &phi(format!("%v{block}.{variable}"), &ty, start, &|from| ends[from][variable].clone());
        }
        text += body;
    }
    text + &format!("b{BLOCKS}:\n  ret {ty} {}\n}}\n", ends[BLOCKS - 1][0])
}
