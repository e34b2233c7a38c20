//! What the text of a machine rule says, and what its proof covers.

use peepsmith::machine::{Flaw, MachineRule};
use peepsmith::prove::{Prover, Verdict};
use peepsmith::rules::{Kind, load_texts};

fn rule(text: &str) -> MachineRule {
    let text = format!("x86: {text}");
    let rule: MachineRule = text.parse().unwrap_or_else(|error| panic!("{text}: {error}"));
    assert_eq!(rule.to_string(), text);
    rule
}

/// Each claim is wrong as it stands, and right with the clause.
#[test]
fn proofs_need_each_clause() {
    for (claim, clause) in [
        // Upper halves, and partial registers.
        ("mov a32, a32 => nothing", "dead a[32:64]"),
        ("mov a32, a32 => nothing", "zero a[32:64]"),
        ("mov a64, b64 => mov a32, b32", "dead a[32:64]"),
        ("mov a8, b8 => mov a32, b32", "dead a[8:64]"),
        ("mov a16, b16 => movzx a32, b16", "dead a[16:64]"),
        ("mov a32, b32; shr a32, 8; movzx a32, a8 => movzx a32, b8h", "dead flags"),
        ("cmove a32, a32 => nothing", "dead a[32:64]"),
        // Single flags.
        ("add a32, 1 => inc a32", "dead CF"),
        ("sub a64, 128 => add a64, -128", "dead AF, CF"),
        ("add a32, b32; test a32, a32; je => add a32, b32; je", "dead OF, CF"),
        // A flag that the pattern defines and the replacement leaves undefined.
        ("cmp a32, 0 => test a32, a32", "dead AF"),
        ("add a32, a32; add a32, a32 => shl a32, 2", "dead OF, AF"),
        // A shift by zero keeps the flags.
        ("shl a32, b8; test a32, a32 => shl a32, b8", "dead OF, SF, ZF, CF, PF"),
        // Constants.
        ("and a32, C0; movsx a64, a32 => and a32, C0", "if sge(C0, 0)"),
        ("movzx a32, byte [m0]; test a32, C0 => test byte [m0], trunc.i8(C0)", "dead a, SF"),
    ] {
        let wrong = rule(claim).claim().unwrap();
        assert!(matches!(Prover::default().prove(&wrong.rewrite), Verdict::Refuted(_)), "{claim}");
        assert!(rule(&format!("{claim} {clause}")).is_proved(&mut Prover::default()), "{claim} {clause}");
    }
}

#[test]
fn an_undefined_flag_may_become_anything_but_may_not_be_relied_on() {
    assert!(rule("test a32, a32 => cmp a32, 0").is_proved(&mut Prover::default()));
    assert!(
        !rule("imul a32, b32; test a32, a32; je => imul a32, b32; je dead flags").is_proved(&mut Prover::default())
    );
}

#[test]
fn accesses_keep_their_number_order_address_and_width() {
    for text in [
        "mov a32, dword [m0] => nothing dead a",
        "mov dword [m0], a32; mov b32, dword [m0] => mov dword [m0], a32; mov b32, a32",
        "mov a32, dword [m0]; movzx a32, a8 => movzx a32, byte [m0]",
        "mov dword [m0], 0 => and dword [m0], 0 dead flags",
        "mov a32, dword [m0]; mov dword [m1], b32 => mov dword [m1], b32; mov a32, dword [m0]",
    ] {
        assert_eq!(rule(text).claim().err(), Some(Flaw::Accesses), "{text}");
    }
    for text in [
        "mov a32, dword [m0]; mov b32, dword [m1] => mov b32, dword [m1]; mov a32, dword [m0]",
        "mov a32, dword [m0]; sub a32, dword [m0] => mov a32, dword [m0]; and a32, dword [m0] dead flags",
        "lea a32, [b + C0]; mov c32, dword [a] => mov c32, dword [b + sext.i64(C0)] dead a",
    ] {
        assert!(!rule(text).is_proved(&mut Prover::default()), "{text}");
    }
}

#[test]
fn malformed_rules_are_told_apart() {
    for (text, flaw) in [
        ("mov a32, b64 => nothing dead a", Flaw::Unencodable),
        ("add a32 => nothing dead a", Flaw::Unencodable),
        ("movsx a64, b32, c32 => nothing dead a", Flaw::Unencodable),
        ("shl a32, 32 => nothing dead a", Flaw::Unencodable),
        ("je a32 => je", Flaw::Unencodable),
        ("test a32, a32; je => test a32, a32", Flaw::Jumps),
        ("je; test a32, a32 => je; test a32, a32", Flaw::Jumps),
        ("mov a32, b32; inc a32 => inc b32; mov a32, b32 dead b", Flaw::Clobbers),
    ] {
        assert_eq!(rule(text).claim().err(), Some(flaw), "{text}");
    }
    assert!(!rule("add a32, C0 => nothing if ult(C0, 0)").is_proved(&mut Prover::default()));
}

#[test]
fn features_follow_from_the_replacement() {
    let text = "lea a32, [b + -1]; and a32, b32 => blsr a32, b32 dead CF, PF needs bmi";
    assert!(rule(text).is_proved(&mut Prover::default()));
}

#[test]
fn errors_name_the_column() {
    for (text, column, message) in [
        ("x86: div a32 => nothing", 6, "expected an instruction that rules can hold, found `div`"),
        ("x86: mov a32, b32 => mov c32, b32", 26, "the pattern does not bind `c`"),
        ("x86: mov a32, C0 => mov a32, C1", 30, "the pattern does not bind `C1`"),
        ("x86: lea a32, [b*3] => nothing", 18, "expected a scale of 1, 2, 4 or 8, found `3`"),
        ("x86: lea a64, [m0], [b + c] => nothing", 21, "an instruction has at most one address"),
        ("x86: mov a32, é", 15, "expected a register such as `a32`, memory or a constant, found `é`"),
        ("x86: mov a32, b32", 18, "expected `=>`, but the line ends"),
        (
            "x86: mov a32, add(1, 2) => nothing",
            15,
            "expected a register such as `a32`, memory or a constant, found `add`",
        ),
        ("x86: mov a32, C0 => mov a32, zext(C0)", 30, "`zext` needs the width of its result, such as `.i8`"),
        ("x86: mov a32, C0 => mov a32, add.nuw(C0, 1)", 30, "`add` takes no flag in a machine rule"),
        ("x86: mov a64, 0x8000000000000000 => nothing", 15, "this is no signed 64-bit number"),
    ] {
        let error = text.parse::<MachineRule>().unwrap_err();
        assert_eq!((error.column, error.message.as_str()), (column, message), "{text}");
    }
    let deep = format!("x86: mov a32, C0 => mov a32, {}C0{}", "abs(".repeat(100_000), ")".repeat(100_000));
    let long = format!("x86: mov a32, C0 => mov a32, C0{}", " + 1".repeat(100_000));
    for text in [deep, long] {
        assert_eq!(text.parse::<MachineRule>().unwrap_err().message, "the rule is too large");
    }
}

#[test]
fn constants_take_the_operators_of_other_rules() {
    let rule: MachineRule =
        "x86: add a32, C0; add a32, C1 => lea a32, [a + C0 + C1] if C0 != -C1 && ~C0 & 0xf == 0".parse().unwrap();
    let text = "x86: add a32, C0; add a32, C1 => lea a32, [a + add(C0, C1)] if ne(C0, sub(0, C1)) && eq(and(xor(C0, -1), 15), 0)";
    assert_eq!(rule.to_string(), text);
}

#[test]
fn shipped_rules_print_as_they_are_stored() {
    let stored = load_texts(Kind::X86, None, true).unwrap().rules;
    assert!(!stored.is_empty());
    for (id, text) in stored {
        let rule: MachineRule = text.parse().unwrap();
        assert_eq!((rule.id(), rule.to_string()), (id, text));
    }
}
