//! LLVM function pairs and Souper text, read as rewrites and printed again.

use peepsmith::formats::Input;
use peepsmith::formats::llvm::{self, Error, Source};
use peepsmith::formats::souper::{self, Answer};
use peepsmith::ir::{Definedness, Fact, Flags, Fragment, Node, NodeId, Op, Rewrite, Shape};
use peepsmith::prove::{Prover, Verdict};

fn holds(rewrite: &Rewrite) -> bool {
    let verdict = Prover::default().prove_function(rewrite);
    assert_ne!(verdict, Verdict::Unknown);
    verdict == Verdict::Proved
}

fn read_pair(text: &str) -> Result<Rewrite, llvm::Error> {
    Ok(Source::parse(&Input::new("t.ll", text))?.rewrite()?.item)
}

/// Each side is `result(params) body`, with `;` between lines.
fn pair(src: &str, tgt: &str) -> Result<Rewrite, llvm::Error> {
    let define = |name, side: &str| {
        let ((result, rest), name) = (side.split_once(" (").unwrap(), format!("@{name}"));
        let (params, body) = rest.split_once("): ").unwrap();
        format!("define {result} {name}({params}) {{\nentry:\n{}\n}}\n", body.replace(';', "\n"))
    };
    read_pair(&(define("src", src) + &define("tgt", tgt) + "declare void @use(i8)"))
}

const GUARDED: &str = "i8 (i8 noundef %x, i8 noundef %y): %z = icmp eq i8 %y, 0; br i1 %z, label %done, label %go; \
    go: %q = udiv i8 %x, %y; br label %done; done: %r = phi i8 [0, %entry], [%q, %go]; ret i8 %r";

#[test]
fn pairs_keep_their_verdicts_and_so_does_their_text() {
    let (x, defined) = ("i8 (i8 %x): ret i8 %x", "i8 (i8 noundef %x): ret i8 %x");
    let speculated = "i8 (i8 noundef %x, i8 noundef %y): %z = icmp eq i8 %y, 0; %q = udiv i8 %x, %y; \
        %r = select i1 %z, i8 0, i8 %q; ret i8 %r";
    let branch = "i8 (i1 %c): br i1 %c, label %a, label %b; a: ret i8 1; b: ret i8 0";
    let idle_division = "i8 (i8 %x): %q = udiv i8 1, %x; ret i8 %x";
    let switch = "i8 (i8 %x): switch i8 %x, label %d [i8 1, label %a i8 2, label %a i8 3, label %n]; \
        a: ret i8 %x; n: ret i8 3; d: unreachable";
    let promised = "i8 (i8 %x): %m = call i8 @llvm.umin.i8(i8 range(i8 0, 9) %x, i8 -1); ret i8 %m";
    // The first of each refines to the second, and not the other way.
    for (src, tgt) in [
        (speculated, GUARDED),
        (branch, "i8 (i1 %c): %r = zext i1 %c to i8; ret i8 %r"),
        (idle_division, x),
        (switch, "i8 (i8 %x): %r = and i8 %x, 3; ret i8 %r"),
        (defined, x),
        ("noundef i8 (i8 %x): ret i8 %x", x),
        ("i8 (i8 range(i8 0, 4) %x): ret i8 %x", "i8 (i8 range(i8 0, 5) %x): ret i8 %x"),
        ("range(i8 -3, 4) i8 (i8 %x): ret i8 %x", x),
        (promised, x),
        ("i8 (i8 %x): unreachable", "i8 (i8 %x): ret i8 poison"),
        ("i8 (): %u = add i8 undef, 1; %r = sub i8 %u, %u; ret i8 %r", "i8 (): ret i8 7"),
        ("i8 (): ret i8 poison", "i8 (): ret i8 undef"),
        ("noundef i8 (): ret i8 undef", "i8 (): ret i8 poison"),
    ] {
        let (right, wrong) = (pair(src, tgt).unwrap(), pair(tgt, src).unwrap());
        assert!(holds(&right), "{src} => {tgt}");
        assert!(!holds(&wrong), "{tgt} => {src}");
        for (rewrite, verdict) in [(right, true), (wrong, false)] {
            let text = llvm::print_rewrite(&rewrite, &[]);
            assert_eq!(holds(&read_pair(&text).unwrap()), verdict, "{text}");
        }
    }
}

#[test]
fn what_is_no_expression_is_refused_by_name() {
    let x = "i8 (i8 %x): ret i8 %x";
    for (src, tgt, cause) in [
        ("i8 (i8 %x): br label %l; l: br label %l", x, "in @src: a loop"),
        (x, "i8 (i8 %x): %p = alloca i8; ret i8 %x", "in @tgt: `%p = alloca i8, align 1`"),
        ("i8 (ptr %p): ret i8 0", "i8 (ptr %p): ret i8 0", "a parameter of type `ptr`"),
        (x, "i9 (i8 %x): ret i9 0", "@src has type `i8 (i8)` and @tgt has type `i9 (i8)`"),
        ("i8 (i8 %x): call void @use(i8 %x); ret i8 %x", x, "calls that differ"),
        ("i8 (i8 %x): %f = freeze i8 %x; ret i8 %f", "i8 (i8 %x): ret i8 undef", "made from `undef`"),
    ] {
        let message = pair(src, tgt).unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn a_function_to_search_keeps_its_names_uses_and_size() {
    let text = "declare void @use(i8)
        define noundef i8 @f(i8 %\"a b\", i8 %0) {
          %s = add i8 %\"a b\", %0
          call void @use(i8 %s)
          %r = call range(i8 0, 9) i8 @llvm.ctpop.i8(i8 %s)
          ret i8 %r
        }";
    let named = Source::parse(&Input::new("t.ll", text)).unwrap().fragment().unwrap();
    assert_eq!((named.item.size(named.item.root), &named.names[..]), (1, &["a b".to_owned(), "0".to_owned()][..]));
    let printed = llvm::print_rewrite(&Rewrite::new(named.item.clone(), named.item.root), &named.names);
    assert_eq!(Source::parse(&Input::new("t.ll", printed)).unwrap().rewrite().unwrap().names, ["a b", "x0"]);
}

fn read_souper(text: &str) -> Result<Vec<souper::Problem>, souper::Error> {
    souper::parse(&Input::new("t.opt", text.replace('|', "\n")))?.into_iter().collect()
}

fn souper_rewrite(text: &str) -> Rewrite {
    let Answer::Given(rewrite) = read_souper(text).unwrap().remove(0).answer else { panic!("no result in {text}") };
    rewrite
}

/// `other`'s graph added to `fragment`'s, over the same inputs.
fn import(fragment: &mut Fragment, other: &Fragment) -> NodeId {
    let mut ids = Vec::new();
    for (_, node) in other.graph.iter() {
        let copy = fragment.graph.intern(node.map_args(|arg| ids[arg.index()]));
        ids.push(copy);
    }
    ids[other.root.index()]
}

#[test]
fn every_operation_and_flag_prints_as_itself_in_both_formats() {
    for &op in Op::INTEGER.iter().filter(|&&op| op != Op::Freeze) {
        for flags in (0..=op.allowed_flags().bits())
            .filter_map(Flags::from_bits)
            .filter(|&flags| op.allowed_flags().contains(flags))
        {
            let w = if op == Op::Bswap { 16 } else { 5 };
            let (widths, to) = match op.shape() {
                Shape::Choice => ([1, w, w], w),
                Shape::Predicate => ([w; 3], 1),
                Shape::Extend => ([w; 3], 7),
                Shape::Truncate | Shape::ThreeWay => ([w; 3], 3),
                _ => ([w; 3], w),
            };
            let mut fragment = Fragment::default();
            let args: Vec<NodeId> =
                widths[..op.arity()].iter().map(|&width| fragment.add_input(width, Definedness::Defined)).collect();
            fragment.root = fragment.graph.push(Node::new(op, flags, &args, to));
            let from_llvm =
                read_pair(&llvm::print_rewrite(&Rewrite::new(fragment.clone(), fragment.root), &[])).unwrap().fragment;
            for copy in [from_llvm, read_souper(&souper::print_fragment(&fragment)).unwrap().remove(0).fragment] {
                let (mut both, original) = (fragment.clone(), fragment.root);
                let copy = import(&mut both, &copy);
                assert!(holds(&Rewrite::new(both.clone(), copy)), "{op} {flags:?}");
                assert!(holds(&Rewrite::new(Fragment { root: copy, ..both }, original)), "{op} {flags:?}");
            }
        }
    }
}

#[test]
fn facts_print_as_what_they_say() {
    let bounds = Op::INTEGER
        .iter()
        .filter(|op| op.is_comparison())
        .flat_map(|&op| [0, 5, 7, 8, 15].map(|at| Fact::Bound(op, at)));
    for fact in bounds.chain([Fact::Zeros(12), Fact::Zeros(5), Fact::Ones(9), Fact::Within(13, 2), Fact::PowerOfTwo]) {
        let mut fragment = Fragment::default();
        let x = fragment.add_input(4, Definedness::Defined);
        fragment.inputs[0].facts.push(fact);
        for value in 0..16 {
            fragment.root = fragment.graph.apply_constant(Op::Eq, x, value);
            let never = fragment.graph.constant(0, 1);
            let rewrite = Rewrite::new(fragment.clone(), never);
            let copies = [
                read_pair(&llvm::print_rewrite(&rewrite, &[])).unwrap(),
                souper_rewrite(&souper::print_rewrite(&rewrite)),
            ];
            let is_possible = |rewrite| peepsmith::prove::refute(rewrite).is_some();
            assert_eq!(copies.each_ref().map(is_possible), [is_possible(&rewrite); 2], "{fact:?} at {value}");
        }
    }
}

#[test]
fn souper_problems_keep_their_verdicts_and_so_does_their_text() {
    let blocks = "%b = block 3|%x:i8 = var|%r = urem %x, 3|blockpc %b 0 %r 0|blockpc %b 1 %r 1|blockpc %b 2 %r 2|%p:i8 = phi %b, 0, 1, 2";
    // An inner block that did not run promises nothing, though its conditions leave no other case.
    let nested = "%in = block 2|%out = block 2|%x:i8 = var|blockpc %in 0 %x 1|blockpc %in 1 %x 1|%p:i8 = phi %in, 1, 1|%q = phi %out, %p, %x";
    for (text, verdict) in [
        (format!("{blocks}|cand %p %r"), true),
        (format!("{blocks}|cand %p %x"), false),
        (format!("{nested}|cand %q 1"), false),
        (format!("{nested}|cand %q %x"), true),
        ("%x:i8 = var (signBits=6)|%a = add %x, 4|%c = ult %a, 8|cand %c 1".into(), true),
        ("%x:i8 = var (signBits=5)|%a = add %x, 4|%c = ult %a, 8|cand %c 1".into(), false),
        ("%x:i4 = var (knownBits=0x1x) (range=[3,-8))|%c = ult 2, %x|%d = sle 0, %x|%e = and %c, %d|cand %e 1".into(), true),
        ("%x:i4 = var|%a = or %x, 8|infer %a (demandedBits=0111)|result %x".into(), true),
        ("%x:i4 = var|%a = or %x, 8|infer %a (demandedBits=1110)|result %x".into(), false),
        ("%x:i8 = var|pc %x 0|%z = ctlz %x|infer %z|result 8".into(), true),
        ("%x:i8 = var|%p:i9 = uadd.with.overflow %x, 1|%o = extractvalue %p, 1:i32|infer %o|%r = eq %x, -1|result %r".into(), true),
    ] {
        let (problem, rewrite) = (read_souper(&text).unwrap().remove(0), souper_rewrite(&text));
        for text in [text, souper::print_rewrite(&rewrite), problem.print_with(&rewrite)] {
            assert_eq!(holds(&souper_rewrite(&text)), verdict, "{text}");
        }
    }
}

#[test]
fn a_souper_file_holds_many_problems_and_its_faults_have_places() {
    let text =
        "%x:i8 = var\ninfer %x\n%x:i256 = var\ninfer %x\n%x:i8 = var\ninfer %x\n%c:i8 = reservedconst\nresult %c";
    let problems = souper::parse(&Input::new("t.opt", text)).unwrap();
    let answers: Vec<_> = problems.iter().map(|problem| problem.as_ref().map(|problem| &problem.answer)).collect();
    assert!(matches!(
        answers[..],
        [Ok(Answer::Missing), Err(souper::Error::Unsupported { line: 3, .. }), Ok(Answer::Sketch)]
    ));
    for (text, message) in [
        ("%x:i8 = var|%y = add %x, %z|infer %y", "t.opt:2:14: `%z` is not defined"),
        ("%x:i8 = var|%y = add %x, 1:i9|infer %y", "t.opt:2:14: `1` is i9, where i8 is needed"),
        ("%x:i8 = var|%y:i4 = zext %x|infer %y", "t.opt:2:9: `zext` cannot make i4 of i8"),
        ("%x:i8 = var|%y = add %x,", "t.opt:2:13: expected a `%name` or a number, but the file ends"),
        ("%x:i8 = var", "t.opt:1:9: the file ends without an `infer`, `result` or `cand`"),
    ] {
        assert_eq!(read_souper(text).unwrap_err().to_string(), message);
    }
}

/// Why a pair is refused. Each side is the text after `define`, with `@` for the name and lines parted by `;`.
fn refusal(src: &str, tgt: &str, rest: &str) -> Option<String> {
    let [src, tgt] = [(src, "@src("), (tgt, "@tgt(")].map(|(text, name)| text.replacen("@(", name, 1));
    let text = format!("define {src}; define {tgt}; {rest}").replace(';', "\n");
    match Source::parse(&Input::new("t.ll", text)).unwrap().rewrite() {
        Ok(_) => None,
        Err(Error::Unsupported { what, .. }) => Some(what),
        Err(other) => panic!("{other}"),
    }
}

#[test]
fn a_promise_that_is_not_modelled_is_refused_by_name_on_either_side() {
    let plain =
        "i8 @(i8 %x, i1 %c) { call void @llvm.assume(i1 %c); %a = call i8 @llvm.umin.i8(i8 %x, i8 9); ret i8 %a }";
    for (old, new, name) in [
        ("umin.i8(i8 %x", "umin.i8(i8 returned %x", "`returned`"),
        ("i8 9)", "i8 9) noreturn", "`noreturn`"),
        ("i8 9)", "i8 9) returns_twice", "`returns_twice`"),
        ("i8 9)", "i8 9), !noundef !{}", "`!noundef`"),
        ("i8 9)", "i8 9), !novel !{}", "`!novel`"),
        ("i8 9)", "i8 9) [ \"deopt\"() ]", "`deopt`"),
        ("call i8", "call fastcc i8", "calling convention"),
        ("assume(i1 %c)", "assume(i1 range(i1 0, 1) %c)", "`range`"),
        ("assume(i1 %c)", "assume(i1 true) [ \"cold\"() ]", "`cold`"),
        ("assume(i1 %c)", "assume(i1 %c) noreturn", "`noreturn`"),
        ("(i8 %x, i1", "(i8 returned %x, i1", "`returned`"),
        ("(i8 %x, i1", "(i8 allocalign %x, i1", "`allocalign`"),
        (") {", ") noreturn {", "`noreturn`"),
        (") {", ") presplitcoroutine {", "`presplitcoroutine`"),
        (") {", ") prologue i8 -61 {", "prologue"),
        (") {", ") !novel !{} {", "`!novel`"),
    ] {
        let marked = plain.replacen(old, new, 1);
        for (src, tgt) in [(plain, &*marked), (&marked, plain)] {
            assert!(
                refusal(src, tgt, "").is_some_and(|what| what.contains(name)),
                "{new}: {:?}",
                refusal(src, tgt, "")
            );
        }
        let alone = format!("define {}", marked.replacen("@(", "@f(", 1).replace(';', "\n"));
        let searched = Source::parse(&Input::new("t.ll", alone)).unwrap().fragment();
        assert!(searched.is_err_and(|error| error.to_string().contains(name)), "{new}");
    }
    for (old, new) in [
        (") {", ") nounwind memory(none) uwtable \"target-cpu\"=\"x86-64\" {"),
        (") {", ") strictfp !guid !{i64 1} {"),
        ("i8 9)", "i8 noundef signext 9) nounwind speculatable, !annotation !{!\"note\"}"),
        ("assume(i1 %c)", "assume(i1 noundef %c)"),
    ] {
        assert_eq!(refusal(plain, &plain.replacen(old, new, 1), ""), None, "{new}");
    }
}

#[test]
fn a_target_promises_no_more_than_its_source_and_is_called_alike() {
    let (plain, declaration) = ("i8 @(i8 %x) { call void @use(i8 %x); ret i8 %x }", "declare void @use(i8)");
    for (old, new, name, may_be_dropped) in [
        (") {", ") speculatable {", "`speculatable`", true),
        (") {", ") nocreateundeforpoison {", "`nocreateundeforpoison`", true),
        (") {", ") willreturn {", "`willreturn`", true),
        (") {", ") memory(read) {", "`memory`", true),
        ("@(i8", "@(i8 zeroext", "`zeroext`", false),
        ("i8 @", "signext i8 @", "`signext`", false),
        ("i8 @", "fastcc i8 @", "calling convention", false),
    ] {
        let marked = plain.replacen(old, new, 1);
        assert!(refusal(plain, &marked, declaration).is_some_and(|what| what.contains(name)), "{new}");
        assert_eq!(refusal(&marked, &marked, declaration), None, "{new}");
        assert_eq!(refusal(&marked, plain, declaration).is_none(), may_be_dropped, "{new}");
    }
    let promising = plain.replace("use(i8", "use(i8 noundef");
    assert!(refusal(plain, &promising, declaration).is_some_and(|what| what.contains("`noundef`")));
    assert!(refusal(plain, plain, "declare void @use(i8) noreturn").is_some_and(|what| what.contains("`noreturn`")));
}

#[test]
fn what_a_declaration_promises_of_an_argument_excuses_the_target() {
    let pair = "define i8 @src(i8 %x) { call void @use(i8 %x)\nret i8 0 }
                define i8 @tgt(i8 %x) { call void @use(i8 %x)\n%z = and i8 %x, 0\nret i8 %z }";
    let folder = crate::common::Folder::new();
    for (attribute, status) in [("noundef", 0), ("", 1)] {
        folder.write("pair.ll", format!("{pair}\ndeclare void @use(i8 {attribute})"));
        folder.run(&["prove", "pair.ll"], status);
    }
}
