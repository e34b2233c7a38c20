//! The text form: what it reads, what it refuses, and that it reads back what it wrote.

use fastrand::Rng;

use super::{Class, Literal, Rule, Symbolic, Template, Term, TermKind, Widths};
use crate::ir::{Flags, NodeId, Op, Shape};

pub(super) fn rule(text: &str) -> Rule {
    text.parse().unwrap_or_else(|error| panic!("{text}: {error}"))
}

#[test]
fn canonical_text_is_unchanged() {
    for text in [
        "x + 0 => x for i8, i16, i32, i64",
        "(x & C1) & C2 => x & (C1 & C2) for i32",
        "sdiv(x, C) => lshr(x, log2(C)) if pow2(C) && nonneg(x) for i32, i64",
        "trunc(zext(x)) => x for (x, zext) in (i8, i32), (i16, i64)",
        "select(x, y, false) => freeze(y) & x",
        "add.nuw.nsw(x, C) >u x => C != 0 for i128",
        "x << 1 => x + x if noundef(x) for i7",
        "x | C => x if demanded(~C) for i16",
        "lshr(x, width - 1) != 0 => x <s 0 for i8, i64",
        "phi(p, 2, 4) & 1 => 0 for i32",
    ] {
        assert_eq!(rule(text).to_string(), text);
    }
}

#[test]
fn spellings_of_one_rule_share_an_id() {
    let id = rule("(a + K) - b => (a - b) + K").id();
    assert_eq!(rule("\tsub(add(N, v), u)=>N+(v-u) for i32 # a comment").id(), id);
    assert_ne!(rule("(a + K) - b => (b - a) + K").id(), id);
    assert_eq!(id.to_string().parse(), Ok(id));
}

#[test]
fn widths_are_united() {
    let united = rule("trunc(zext(x)) => x for (i8, i32)").with_widths_of(&rule("trunc(zext(x)) => x for (i1, i8)"));
    assert_eq!(united, rule("trunc(zext(x)) => x for (i1, i8), (i8, i32)"));
    let other = rule("x + 1 => x for i16");
    assert_eq!(rule("x + 0 => x for i8").with_widths_of(&other), rule("x + 0 => x for i8"));
}

#[test]
fn errors_name_the_column_and_the_cause() {
    for (text, column, cause) in [
        ("", 1, "expected an expression"),
        ("x + => x", 5, "expected an expression"),
        ("x + 0", 6, "expected `=>`"),
        ("x < y => true", 3, "signed or unsigned"),
        ("frob(x) => x", 1, "`frob` is no operation"),
        ("add(x) => x", 1, "takes 2, not 1"),
        ("and.nsw(x, x) => x", 1, "cannot carry"),
        ("x + 0 => y", 10, "does not bind"),
        ("x + 0 => (x + 0) | x", 3, "contains the pattern"),
        ("x + 300 => x for i8", 5, "does not fit"),
        ("x + 0 => x for i200", 16, "widths run from"),
        ("zext(x) == 0 => x == 0 for i8", 28, "one width for each of (x, zext)"),
        ("zext(x) == 0 => x == 0 for (i16, i8)", 1, "ill typed"),
        ("x + é => x", 5, "found `é`"),
        ("C + 0 => C", 3, "on a variable"),
    ] {
        let error = text.parse::<Rule>().expect_err(text);
        assert!(error.column == column && error.message.contains(cause), "{text}: {error}");
    }
}

#[test]
fn huge_lines_are_refused_without_recursion() {
    for text in ["(".repeat(100_000), "~".repeat(100_000), "x + ".repeat(100_000), "x + ".repeat(5000) + "x => x"] {
        let error = text.parse::<Rule>().expect_err("too large");
        assert!(error.message.contains("too large") || error.message.contains("more than"), "{error}");
    }
}

/// A random term of `class`, among `i1` and a narrow and a wide class. Only a pattern makes new inputs.
fn grow(rng: &mut Rng, template: &mut Template, class: Class, depth: u32, binds: bool) -> NodeId {
    let known: Vec<NodeId> = template.iter().filter(|(_, term)| term.class() == class).map(|(id, _)| id).collect();
    if let Some(id) = rng.choice(known).filter(|_| rng.u8(..4) == 0 || depth == 0 && !binds && rng.bool()) {
        return id;
    }
    if depth == 0 {
        let number = template.terms.len() as u32;
        let literals = [Literal::Width, Literal::SignedMin, Literal::SignedMax, Literal::Int(rng.i64(..).into())];
        let kind = match rng.u8(if binds { 0..8 } else { 5..8 }) {
            0..4 => TermKind::Input(number),
            4 => TermKind::Const(Symbolic::Symbol(number)),
            5 if class != Class::BOOL => TermKind::Const(Symbolic::Literal(literals[rng.usize(..4)])),
            _ => TermKind::Const(Symbolic::Literal(Literal::Int(rng.i128(-2..3)))),
        };
        return template.push(Term::of(kind, class));
    }
    let (op, any) = (Op::INTEGER[rng.usize(..Op::INTEGER.len())], Class(rng.u16(..2)));
    let classes = match op.shape() {
        Shape::Predicate if class == Class::BOOL => vec![any; 2],
        Shape::ThreeWay if class != Class::BOOL => vec![any; 2],
        Shape::Extend if class != Class::BOOL => vec![if class == Class(1) { Class(0) } else { Class::BOOL }],
        Shape::Truncate if class != Class(1) => vec![Class(1)],
        Shape::Choice => vec![Class::BOOL, class, class],
        Shape::Unary | Shape::Binary | Shape::Ternary => vec![class; op.arity()],
        _ => return grow(rng, template, class, depth, binds),
    };
    let mut operand = |class| {
        let depth = rng.u32(..depth);
        grow(rng, template, class, depth, binds)
    };
    let args: Vec<NodeId> = classes.into_iter().map(&mut operand).collect();
    let flags = Flags::from_bits_truncate(rng.u16(..) & rng.u16(..)) & op.allowed_flags();
    template.push(Term::new(op, flags, &args, class))
}

/// Well-formed rules, which are seldom true.
pub(super) fn random_rules(count: usize) -> impl Iterator<Item = Rule> {
    let generate = |seed| {
        let (rng, mut template) = (&mut Rng::with_seed(seed), Template::default());
        let class = [Class::BOOL, Class(0), Class(1)][rng.usize(..3)];
        template.pattern = grow(rng, &mut template, class, 4, true);
        let depth = rng.u32(..3);
        template.replacement = grow(rng, &mut template, class, depth, false);
        template.conditions = (0..rng.u8(..3)).map(|_| grow(rng, &mut template, Class::BOOL, 2, false)).collect();
        let tuples = [[16, 32], [32, 64], [16, 128]];
        template.widths = tuples[..rng.usize(1..4)].iter().map(Widths::from).collect();
        Rule::new(&template).ok()
    };
    (0..).filter_map(generate).take(count)
}

#[test]
fn random_rules_read_back() {
    for original in random_rules(3000) {
        let text = original.to_string();
        assert_eq!(rule(&text).to_string(), text);
        assert_eq!(Rule::new(&original).expect(&text).to_string(), text);
    }
}

#[test]
fn damaged_text_never_panics() {
    let rng = &mut Rng::with_seed(1);
    let pieces =
        ["(", ")", ",", "x", "C", "=>", " if ", " for ", "i1", "é", "-", "width(", "&&", "let ", ".", " in ", "0"];
    let mut refused = 0;
    for original in random_rules(3000) {
        let mut text = original.to_string();
        let at = rng.usize(..text.len());
        text.replace_range(at..text.len().min(at + rng.usize(..6)), pieces[rng.usize(..pieces.len())]);
        match text.parse::<Rule>() {
            Ok(other) => assert_eq!(rule(&other.to_string()).id(), other.id(), "{text}"),
            Err(error) => refused += usize::from(error.column <= text.chars().count() + 1),
        }
    }
    assert!(refused > 2000);
}

/// A formula of the constants that uses each of the printer's abbreviations.
fn formula(rng: &mut Rng, depth: u32) -> String {
    let leaves = ["C1", "C2", "C1", "0", "1", "-1", "width", "smin", "width(x)"];
    let forms =
        ["cttz(A)", "ctpop(A)", "~(A)", "-(A)", "(A + B)", "(A - B)", "(A & B)", "lshr(A, B)", "zext(trunc(A))"];
    match depth == 0 || rng.u8(..4) == 0 {
        true => rng.choice(leaves).unwrap().to_owned(),
        false => {
            rng.choice(forms).unwrap().replace('A', &formula(rng, depth - 1)).replace('B', &formula(rng, depth - 1))
        }
    }
}

#[test]
fn abbreviations_read_back_however_they_nest() {
    let (mut rng, mut checked) = (Rng::with_seed(1), 0);
    for _ in 0..1500 {
        let [value, first, second] = [3, 3, 2].map(|depth| formula(&mut rng, depth));
        let [test, other] = [0, 1].map(|_| rng.choice(["pow2", "mask", "nonneg"]).unwrap());
        let text = format!("(zext(x) + C1) & C2 => zext(x) ^ {value} if {test}({first}) && {other}({second})");
        let Ok(rule) = text.parse::<Rule>() else { continue };
        assert_eq!(rule.to_string().parse::<Rule>().as_ref(), Ok(&rule), "{text}\n{rule}");
        checked += 1;
    }
    assert!(checked > 750, "{checked}");
}

#[test]
fn a_count_under_pow2_prints() {
    let rule: Rule = "x * C => x << cttz(C) if pow2(cttz(C))".parse().unwrap();
    assert_eq!(format!("{rule:#}"), "x * C => x << cttz(C) if pow2(cttz(C))");
}
