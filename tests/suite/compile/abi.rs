//! Generated functions with every mix of argument and result types call, and are called by, code from gcc.

use std::fmt::Write;

use fastrand::Rng;

use super::Scratch;

/// A C type, and the paths of the scalars in a value of it.
struct CType {
    name: String,
    leaves: Vec<String>,
}

const SCALARS: &[&str] =
    &["_Bool", "signed char", "unsigned char", "short", "unsigned short", "int", "unsigned", "long", "float", "double"];

/// The types to choose from, and the text that declares them.
fn types(rng: &mut Rng) -> (Vec<CType>, String) {
    let lanes = |count| (0..count).map(|lane| format!("[{lane}]")).collect();
    let mut types: Vec<CType> =
        SCALARS.iter().map(|&name| CType { name: name.into(), leaves: vec![String::new()] }).collect();
    let mut text = String::from("#include <stdarg.h>\nvoid wrong(const char *, int);\n");
    for (name, lane, count) in
        [("floats", "float", 4), ("shorts", "short", 8), ("doubles", "double", 2), ("pair", "int", 2)]
    {
        writeln!(text, "typedef {lane} {name} __attribute__((vector_size({count} * sizeof({lane}))));").unwrap();
        types.push(CType { name: name.into(), leaves: lanes(count) });
    }
    types.push(CType { name: "__int128".into(), leaves: vec![String::new()] });
    for index in 0..40 {
        let (mut fields, mut leaves) = (String::new(), Vec::new());
        for field in 0..rng.usize(1..5) {
            let choices = if rng.u8(..5) == 0 { types.len() } else { SCALARS.len() };
            let (ty, count) = (&types[rng.usize(..choices)], *rng.choice(&[1, 1, 1, 1, 1, 1, 2, 3, 19]).unwrap());
            let count = if ty.leaves.len() > 1 { 1 } else { count };
            write!(fields, "{} m{field}[{count}]; ", ty.name).unwrap();
            leaves.extend(
                (0..count).flat_map(|item| ty.leaves.iter().map(move |leaf| format!(".m{field}[{item}]{leaf}"))),
            );
        }
        writeln!(text, "typedef struct {{ {fields}}} s{index};").unwrap();
        types.push(CType { name: format!("s{index}"), leaves });
    }
    (types, text)
}

/// Statements that give `variable` a value, and statements that check it.
fn value(rng: &mut Rng, ty: &CType, variable: &str) -> (String, String) {
    let (mut set, mut check) = (format!("{} {variable}; ", ty.name), String::new());
    for leaf in &ty.leaves {
        let constant = format!("(__typeof__({variable}{leaf}))((__int128){} * {})", rng.i64(..), rng.i32(..));
        write!(set, "{variable}{leaf} = {constant}; ").unwrap();
        write!(check, "if ({variable}{leaf} != {constant}) wrong(\"{variable}{leaf}\", __LINE__); ").unwrap();
    }
    (set, check)
}

/// A file of functions, and a file whose `main` calls each.
fn generate(seed: u64, count: usize) -> (String, String) {
    let mut rng = Rng::with_seed(seed);
    let (types, header) = types(&mut rng);
    let (mut callees, mut callers, mut calls) = (header.clone(), header, String::new());
    for index in 0..count {
        let pick = |rng: &mut Rng| {
            let range = rng.choice([0..SCALARS.len(), 8..10, 10..15, 0..types.len(), 0..types.len()]).unwrap();
            &types[rng.usize(range)]
        };
        let (result, total) = (pick(&mut rng), rng.usize(1..16));
        let named = if rng.u8(..3) == 0 { rng.usize(1..=total) } else { usize::MAX };
        let (mut params, mut args, mut sets, mut checks) = (Vec::new(), Vec::new(), String::new(), String::new());
        for position in 0..total {
            let mut ty = pick(&mut rng);
            // Neither a variable argument nor the one before them may have a type that is promoted.
            while position + 1 >= named && (SCALARS[..5].contains(&&*ty.name) || ty.name == "float") {
                ty = pick(&mut rng);
            }
            let variable = format!("a{position}");
            let (set, check) = value(&mut rng, ty, &variable);
            if position == named {
                write!(checks, "va_list rest; va_start(rest, a{}); ", named - 1).unwrap();
            }
            match position < named {
                true => params.push(format!("{} {variable}", ty.name)),
                false => write!(checks, "{0} {variable} = va_arg(rest, {0}); ", ty.name).unwrap(),
            }
            (sets, checks) = (sets + &set, checks + &check);
            args.push(variable);
        }
        params.extend((named != usize::MAX).then(|| "...".to_owned()));
        let (prototype, (set, check)) =
            (format!("{} f{index}({})", result.name, params.join(", ")), value(&mut rng, result, "r"));
        writeln!(callees, "{prototype} {{ {checks}{set}return r; }}").unwrap();
        writeln!(
            callers,
            "{prototype}; void g{index}(void) {{ {sets}{} r = f{index}({}); {check}}}",
            result.name,
            args.join(", ")
        )
        .unwrap();
        write!(calls, "g{index}(); ").unwrap();
    }
    callers += "int printf(const char *, ...);\nvoid wrong(const char *what, int line) { printf(\"%s in line %d\\n\", what, line); }\n";
    writeln!(callers, "int main(void) {{ {calls}printf(\"done\\n\"); }}").unwrap();
    (callees, callers)
}

#[test]
fn calls_to_and_from_gcc_pass_every_value() {
    for seed in 0..std::env::var("PEEPSMITH_SEEDS").map_or(2, |count| count.parse().unwrap()) {
        let (scratch, (callees, callers)) = (Scratch::new(), generate(seed, 60));
        scratch.write("callees.c", callees);
        scratch.write("callers.c", callers);
        scratch.run("gcc -w -c callees.c callers.c");
        scratch.run(&format!("clang-22 -w -O{} -c -emit-llvm callees.c callers.c", seed % 2));
        for sides in ["callees.bc callers.o", "callers.bc callees.o"] {
            scratch.run(&format!("peepsmith compile {sides} --verify --emit exe"));
            assert_eq!(scratch.run("./a.out"), "done\n", "seed {seed}, {sides}");
        }
    }
}
