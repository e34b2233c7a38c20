use super::*;
use crate::formats::{Input, llvm};
use crate::ir::{Classes, Fact, Fragment, Function, Op, SimdLevel};

fn function(body: &str) -> Function {
    let text = format!("declare void @use(i8)\ndefine i8 @f(i8 %x, i8 %y, i1 %c) {{\n{}\n}}", body.replace(';', "\n"));
    llvm::Source::parse(&Input::new("f.ll", text)).unwrap().lift().functions.remove(0)
}

fn harvest(body: &str, max_size: usize) -> Vec<Fragment> {
    let mut all = Vec::new();
    fragments(&function(body), max_size, |_, fragment| all.push(fragment));
    all
}

fn text(fragment: &Fragment) -> String {
    fragment.graph.display(fragment.root).to_string()
}

fn find(body: &str, wanted: &str) -> Fragment {
    let all = harvest(body, 4);
    let texts: Vec<String> = all.iter().map(text).collect();
    all.into_iter().find(|fragment| text(fragment) == wanted).unwrap_or_else(|| panic!("no {wanted} in {texts:?}"))
}

const CHAIN: &str = "%a = add i8 1, %x; %b = mul i8 %a, 3; %r = sub i8 %b, %y; call void @use(i8 %a); ret i8 %r";

#[test]
fn each_root_is_cut_at_every_depth_up_to_the_size() {
    let texts = |size| harvest(CHAIN, size).iter().map(text).collect::<Vec<_>>();
    assert_eq!(texts(1), ["add(x0, 1)", "mul(x0, 3)", "sub(x0, x1)"]);
    assert_eq!(texts(2), ["add(x0, 1)", "mul(x0, 3)", "mul(add(x0, 1), 3)", "sub(x0, x1)", "sub(mul(x0, 3), x1)"]);
}

#[test]
fn values_with_other_users_are_shared() {
    let fragment = find(CHAIN, "sub(mul(add(x0, 1), 3), x1)");
    assert_eq!(fragment.shared.iter().map(|&id| fragment.graph[id].op()).collect::<Vec<_>>(), [Some(Op::Add)]);
}

#[test]
fn the_order_of_operands_is_immaterial() {
    let a = harvest("%a = shl i8 %x, 1; %t = icmp ult i8 %y, %a; %r = select i1 %t, i8 %x, i8 7; ret i8 %r", 3);
    let b = harvest("%a = shl i8 %y, 1; %t = icmp ugt i8 %a, %x; %r = select i1 %t, i8 %y, i8 7; ret i8 %r", 3);
    assert_eq!(a, b);
    let c = harvest("%a = shl nuw i8 %y, 2; %t = icmp ugt i8 %a, %x; %r = select i1 %t, i8 %y, i8 9; ret i8 %r", 3);
    assert_eq!(a.iter().map(shape).collect::<Vec<_>>(), c.iter().map(shape).collect::<Vec<_>>());
}

#[test]
fn a_branch_gives_facts_and_relations_only_where_it_was_taken() {
    let body = "%t = icmp ult i8 %x, %y; br i1 %t, label %a, label %b; a:; %d = sub i8 %y, %x; ret i8 %d; \
                b:; %n = icmp slt i8 %x, 0; br i1 %n, label %e, label %g; e:; %l = shl i8 %x, 1; ret i8 %l; \
                g:; %q = sdiv i8 %x, 4; ret i8 %q";
    let difference = find(body, "sub(x0, x1)");
    assert_eq!(difference.relations.len(), 1);
    assert!(
        ["ult(x1, x0)", "ugt(x0, x1)"]
            .contains(&difference.graph.display(difference.relations[0]).to_string().as_str())
    );
    assert_eq!(find(body, "sdiv(x0, 4)").inputs[0].facts, [Fact::Zeros(0x80)]);
    assert_eq!(find(body, "shl(x0, 1)").inputs[0].facts, [Fact::Ones(0x80)]);
    assert_eq!(find(body, "slt(x0, 0)").inputs[0].facts.len(), 0);
}

#[test]
fn unread_bits_are_undemanded() {
    assert_eq!(find("%a = xor i8 %x, 21; %r = and i8 %a, 15; ret i8 %r", "xor(x0, 21)").undemanded, 0xf0);
}

#[test]
fn a_phi_is_crossed_unless_it_closes_a_loop() {
    let join = "br i1 %c, label %a, label %b; a:; br label %b; b:; %p = phi i8 [3, %0], [5, %a]; %r = mul i8 %p, %x; ret i8 %r";
    find(join, "mul(phi(x0, 3, 5), x1)");
    let cycle = "br label %a; a:; %p = phi i8 [3, %0], [5, %a]; %r = mul i8 %p, %x; br i1 %c, label %a, label %b; b:; ret i8 %r";
    assert_eq!(harvest(cycle, 4).len(), 1);
}

fn harvest_of(text: &str) -> Vec<Fragment> {
    let module = llvm::Source::parse(&Input::new("f.ll", text)).unwrap().lift();
    let mut all = Vec::new();
    fragments(&module.functions[0], 3, |_, fragment| all.push(fragment));
    assert!(all.iter().all(|fragment| Code::new(fragment).decode().as_ref() == Some(fragment)));
    all
}

#[test]
fn what_every_lane_does_alike_is_harvested_as_scalars() {
    let all = harvest_of(
        r#"target triple = "x86_64-linux"
        define <2 x i8> @f(<2 x i8> %x) "target-cpu"="x86-64-v2" {
          %a = add <2 x i8> %x, splat (i8 1)
          %b = mul <2 x i8> <i8 3, i8 5>, %a
          %r = shufflevector <2 x i8> %b, <2 x i8> poison, <2 x i32> <i32 1, i32 0>
          ret <2 x i8> %r }"#,
    );
    assert_eq!(all[0], harvest("%a = add i8 %x, 1; ret i8 %a", 1)[0]);
    assert_eq!(text(&all[all.len() - 1]), "shuffle(mul(add(x0, 1), [3, 5]), poison, [1, 0])");
    assert!(all[1..].iter().all(|fragment| fragment.simd == Some(SimdLevel::Sse41)));
}

#[test]
fn floats_come_with_their_classes_and_without_loose_flags() {
    let all = harvest_of(
        "define float @f(float nofpclass(inf) %x) {
          %a = call float @llvm.fabs.f32(float %x)
          %r = fmul nnan reassoc float %a, 2.0
          ret float %r }",
    );
    assert_eq!(text(&all[1]), "fmul.nnan(x0, 2.0)");
    let classes = Classes::NAN | Classes::PZERO | Classes::PSUB | Classes::PNORM;
    assert_eq!(all[1].inputs[0].facts, [Fact::Among(classes), Fact::Zeros(1 << 31)]);
}

#[test]
fn codes_read_back_and_damage_is_no_panic() {
    for fragment in harvest(CHAIN, 3) {
        let code = Code::new(&fragment);
        assert_eq!(code.decode(), Some(fragment));
        for at in 0..code.0.len() {
            assert_eq!(Code(code.0[..at].to_vec()).decode(), None);
            for byte in 0..=u8::MAX {
                let mut damaged = code.clone();
                damaged.0[at] = byte;
                assert!(damaged == code || damaged.decode().is_none_or(|other| Code::new(&other) != code));
            }
        }
    }
}

#[test]
fn shards_divide_the_fragments_and_copies_count_once() {
    let totals = |shard: &str| {
        let harvest = Harvest::temporary(1 << 20).unwrap();
        for unit in [1, 2, 2] {
            let mut crop = Crop::new(unit, "p".to_owned(), shard.parse().unwrap(), 3);
            crop.add("f", &function(CHAIN), |_| Source { file: "f.c".to_owned(), line: Some(7) });
            harvest.add(crop).unwrap();
        }
        harvest.totals().map(|totals| (totals.harvested, totals.distinct)).unwrap()
    };
    assert_eq!(totals("1/1"), (12, 6));
    let parts = ["1/3", "2/3", "3/3"].map(totals);
    assert_eq!(parts.iter().fold((0, 0), |sum, part| (sum.0 + part.0, sum.1 + part.1)), (12, 6));
    assert!(parts.iter().all(|part| part.1 < 6));
    assert!(["0/3", "4/3", "1", "1/0", "a/b"].iter().all(|text| text.parse::<Shard>().is_err()));
}
