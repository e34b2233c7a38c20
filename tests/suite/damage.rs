//! Feeds damaged input to each reader. It must be refused, or give something that the next stage can take.
//!
//! `DAMAGE_SEED` chooses other damage.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::Command;
use std::{env, fs};

use fastrand::Rng;
use peepsmith::curate::AnyRule;
use peepsmith::formats::{Input, souper, unpack};
use peepsmith::harvest::{Harvest, Shard};
use peepsmith::machine::HandWritten::{AssumeCompiled, LeaveAlone};
use peepsmith::machine::{Assembly, Code, MachineRules, Target};
use peepsmith::prove::refute;
use peepsmith::rules::{Kind, Query, Rule, Store, load, load_texts};
use peepsmith::x86::Features;

use crate::common::Folder;
use crate::rules::with_rules;

const STRAYS: &str =
    "||'|\"|\\|\0|é|\r|\n|#|;|:|,|(|)|[|]|{|%|$|.|-|+|*|=>|ptr<|undef |null|\u{10ffff}|i1|i0|i129|rsp|C9|z";
const NUMBERS: &str = "0 1 -1 8 64 128 255 256 2147483648 -9223372036854775808 18446744073709551615 1e999 \
    170141183460469231731687303715884105728 340282366920938463463374607431768211456";

const SOUPER: &str = "%0:i8 = var (knownBits=0xxxxxx1) (range=[1,100)) (signBits=2)
%1:i8 = var (powerOfTwo) (nonZero)
%2 = block 2
%3:i1 = ult %0, %1
blockpc %2 0 %3 1:i1
%4:i9 = uadd.with.overflow %0, %1 (hasExternalUses)
%5:i8 = extractvalue %4, 0:i32
%6:i8 = udivexact %5, %1
%7:i8 = phi %2, %6, 3:i8
%8:i16 = zext %7
%9:i16 = select %3, %8, -1
pc %3 1:i1
infer %9 (demandedBits=0000000011111111)
%10:i16 = bswap %8
result %10
%0:i64 = var
%1:i64 = fshl %0, %0, 64:i64
cand %1 %0
";

const ASSEMBLY: &str = "\t.text
\t.type f, @function
f:
\t.cfi_startproc
\tmovl $0, %eax /* a comment */
\tmovl table+4(%rip), %ecx; addl $1, %ecx
1:\tmovq %rdi, %rdx
\taddq $8, %rdx
\tcmpl $0, %ecx # another
\tjne 1b
\tlock addl %ecx, 16(%rdx,%rsi,4)
\t.intel_syntax noprefix
\tmov esi, 0
\t.att_syntax
\tcall g@PLT
\tret
\t.cfi_endproc
\t.size f, .-f
\t.data
table:\t.string \"a;b#\"
";

fn choose<'a>(choices: impl Iterator<Item = &'a str>, rng: &mut Rng) -> &'a str {
    rng.choice(choices.collect::<Vec<_>>()).unwrap()
}

/// `text` with a few characters, words or lines dropped, replaced or repeated elsewhere.
pub fn damage(text: &str, rng: &mut Rng) -> String {
    let mut parts: Vec<&str> = match rng.u8(..4) {
        0 => text.split_inclusive(|_| true).collect(),
        1 => text.split_inclusive([' ', '"']).collect(),
        2 => text.split_inclusive('\n').collect(),
        _ => {
            let is_word = |byte: &u8| byte.is_ascii_alphanumeric() || !byte.is_ascii();
            text.as_bytes().chunk_by(|a, b| is_word(a) && is_word(b)).map(|it| str::from_utf8(it).unwrap()).collect()
        }
    };
    for _ in 0..rng.usize(1..4) {
        let (at, other) = (rng.usize(..parts.len()), parts[rng.usize(..parts.len())]);
        let number = (at..parts.len()).find(|&at| parts[at].parse::<u128>().is_ok());
        match rng.u8(..16) {
            0 => parts.truncate(at + 1),
            1..4 => parts[at] = choose(STRAYS.split('|'), rng),
            4..7 => parts[number.unwrap_or(at)] = choose(NUMBERS.split_whitespace(), rng),
            7..12 => parts[at] = other,
            _ => parts.insert(at, other),
        }
    }
    parts.concat()
}

/// `bytes` with a few changed. Runs of zeros are mostly padding, and are spared.
fn damage_bytes(bytes: &[u8], rng: &mut Rng) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    for _ in 0..rng.usize(1..4) {
        let mut places = std::iter::repeat_with(|| rng.usize(8..bytes.len()));
        let at = places.find(|&at| bytes[at - 8..=at].iter().any(|&byte| byte != 0)).unwrap();
        bytes[at] = if rng.bool() { rng.u8(..) } else { bytes[at] ^ 1 << rng.u8(..8) };
    }
    bytes
}

/// Gives `read` that many damaged inputs. It says whether it took each, and must take some and refuse some.
#[track_caller]
fn fuzz<T: AsRef<[u8]>>(count: usize, mut input: impl FnMut(&mut Rng) -> T, read: impl Fn(&T) -> bool) {
    let rng = &mut Rng::with_seed(env::var("DAMAGE_SEED").map_or(0, |seed| seed.parse().unwrap()));
    let is_taken = |_: &usize| {
        let input = input(rng);
        let taken = catch_unwind(AssertUnwindSafe(|| read(&input)));
        taken.unwrap_or_else(|_| {
            panic!("on this input:\n{}", input.as_ref()[..input.as_ref().len().min(2000)].escape_ascii())
        })
    };
    let taken = (0..count).filter(is_taken).count();
    assert!(0 < taken && taken < count, "{taken} of {count} were taken");
}

#[test]
fn rules_of_both_kinds_and_expressions() {
    for kind in [Kind::Ir, Kind::X86] {
        let texts = load_texts(kind, None, true).unwrap().rules;
        let input = |rng: &mut Rng| damage(&texts[rng.usize(..texts.len())].1, rng);
        fuzz(20_000, input, |text| {
            _ = Rule::parse_pattern(text.split("=>").next().unwrap());
            let Ok(rule) = text.parse::<AnyRule>() else { return false };
            let entry = rule.entry();
            assert_eq!(entry.text.parse::<AnyRule>().unwrap().entry().text, entry.text);
            match rule {
                AnyRule::Ir(rule) => {
                    assert_eq!(entry.rule().as_ref(), Some(&rule));
                    rule.instantiate(&rule.widths[0]);
                }
                AnyRule::X86(rule) => _ = rule.claim(),
            }
            true
        });
    }
}

#[test]
fn souper_text() {
    let parse = |text: &str| souper::parse(&Input::new("t.opt", text));
    assert!(parse(SOUPER).unwrap().iter().all(Result::is_ok));
    fuzz(
        10_000,
        |rng| damage(SOUPER, rng),
        |text| {
            let Ok(problems) = parse(text) else { return false };
            for problem in problems.into_iter().flatten() {
                parse(&souper::print_fragment(&problem.fragment)).unwrap();
                if let souper::Answer::Given(rewrite) = problem.answer {
                    _ = Rule::from_rewrite(&rewrite);
                    refute(&rewrite);
                }
            }
            true
        },
    );
}

#[test]
fn assembly_objects_and_archives() {
    let rules = MachineRules::trusting(load_texts(Kind::X86, None, true).unwrap().rules);
    let target = Target { features: Features::of_cpu("x86-64-v3").unwrap(), goal: Default::default() };
    fuzz(
        200,
        |rng| damage(ASSEMBLY, rng),
        |text| {
            let Ok(mut assembly) = Assembly::read("t.s", text.as_bytes(), LeaveAlone) else { return false };
            assembly.code.improve(&rules, target, None);
            Assembly::read("t.s", &assembly.write(), AssumeCompiled).unwrap();
            true
        },
    );

    let folder = Folder::new();
    folder.write("t.s", ASSEMBLY);
    let mut build = Command::new("sh");
    assert!(
        build.args(["-c", "as t.s -o t.o && ar rcS t.a t.o"]).current_dir(folder.path("")).status().unwrap().success()
    );
    let archive = fs::read(folder.path("t.a")).unwrap();
    fuzz(
        3000,
        |rng| damage_bytes(&archive, rng),
        |bytes| {
            let input = Input::new("t.a", bytes.clone());
            let Ok(Some(codes)) = Code::read(&input, AssumeCompiled) else { return unpack(input).is_ok() };
            codes.into_iter().for_each(|mut code| _ = code.improve(&rules, target, None));
            true
        },
    );
}

#[test]
fn saved_harvests() {
    let folder = Folder::new();
    folder.write("three.ll", include_str!("../../corpus/samples/three.ll"));
    folder.run(&["learn", "three.ll", "--save-harvest", "saved"], 0);
    let saved = fs::read(folder.path("saved")).unwrap();
    fuzz(
        1000,
        |rng| damage_bytes(&saved, rng),
        |bytes| {
            folder.write("saved", bytes);
            let harvest = Harvest::temporary(1 << 20).unwrap();
            let is_whole = harvest.add_saved(&folder.path("saved"), Shard::WHOLE).is_ok();
            for group in harvest.groups(None, usize::MAX).unwrap() {
                for code in &group.codes {
                    _ = (Harvest::decode(code), harvest.occurrences(group.shape, code));
                }
            }
            is_whole
        },
    );
}

#[test]
fn a_damaged_database_gives_no_rule_that_it_did_not_have() {
    let folder = with_rules(&["x + 0 => x for i8, i32", "(x & C1) & C2 => x & (C1 & C2) for i8", "x * 0 => 0 for i8"]);
    let path = folder.path("peepsmith.db");
    let (file, proved) = (fs::read(&path).unwrap(), load(Some(&path), false).unwrap().rules);
    // Most of the file is the text of the schema, so only the pages after that are damaged.
    let (head, tables) = file.split_at(4096);
    fuzz(
        1000,
        |rng| [head, &damage_bytes(tables, rng)].concat(),
        |bytes| {
            folder.write("peepsmith.db", bytes);
            _ = Store::open(&path).map(|store| (store.list(&Query::default()), store.stats()));
            let Ok(loaded) = load(Some(&path), false) else { return false };
            assert!(loaded.rules.iter().all(|rule| proved.contains(rule)));
            loaded.rules == proved
        },
    );
}

#[test]
fn deep_nesting_is_refused() {
    let folder = Folder::new();
    let nested = |open: &str, inner: &str, close: &str| open.repeat(200_000) + inner + &close.repeat(200_000);
    let json = r#"{"functions": [{"name": "main", "instrs": [], "args": [{"name": "a", "type": TYPE}]}]}"#;
    for (command, name, text) in [
        ("prove", "a.rules", format!("{} => x", nested("(", "x", ")"))),
        ("prove", "b.rules", format!("x86: mov a32, {} => nothing", nested("(", "1", ")"))),
        ("prove", "c.rules", format!("x86: mov a32, C0 => mov a32, C0 if {}", nested("~", "C0", " + 1"))),
        ("prove", "d.rules", format!("x86: mov a32, C0 => mov a32, {}", nested("", "C0", " + 1"))),
        ("run", "a.bril", format!("@main(a: {}) {{}}", nested("ptr<", "int", ">"))),
        ("run", "a.json", json.replace("TYPE", &nested(r#"{"ptr": "#, r#""int""#, "}"))),
        ("opt", "a.ll", format!("@g = external global {}", nested("[1 x ", "i8", "]"))),
    ] {
        folder.write(name, text);
        assert!(folder.run(&[command, name], 2).stderr.contains(name));
    }
}
