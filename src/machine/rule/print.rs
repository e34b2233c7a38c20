//! Writing a machine rule as text.

use std::fmt::{self, Display};

use smallvec::SmallVec;

use iced_x86::Mnemonic;

use super::claim::MachineRule;
use super::spelling::{PARTS, PREFIX, SIZES, feature_names, name, variable};
use crate::ir::{NodeId, NodeKind, bits};
use crate::machine::code::{Parts, number_of};
use crate::rules::{Entry, Kind, RuleId};
use crate::x86::semantics::{Flag, Inst, Operand, Reg, Source};

impl MachineRule {
    /// Its name in the database.
    pub fn id(&self) -> RuleId {
        RuleId::of(&self.to_string())
    }

    fn expression(&self, id: NodeId) -> String {
        let node = &self.graph[id];
        match node.kind {
            NodeKind::Input(index) => Source::Constant(index as u8).name(),
            NodeKind::Op(op, ..) => {
                let cast = if op.is_cast() { format!(".i{}", node.width()) } else { String::new() };
                let args: Vec<String> = node.args().iter().map(|&arg| self.expression(arg)).collect();
                format!("{op}{cast}({})", args.join(", "))
            }
            _ => bits::signed(node.constant().unwrap_or(0), node.width()).to_string(),
        }
    }

    fn operand(&self, mnemonic: Mnemonic, operand: Operand<NodeId>) -> Option<String> {
        Some(match operand {
            Operand::None => return None,
            Operand::Reg(Reg { number, part }) => format!("{}{}", variable(number), PARTS[part as usize].1),
            Operand::Imm(value) => self.expression(value),
            Operand::Mem(width, address) => {
                let scaled = |(number, scale)| format!("{}*{scale}", variable(number));
                let terms = [
                    address.symbol.map(|number| Source::Symbol(number).name()),
                    address.base.map(|number| variable(number).to_string()),
                    address.index.map(scaled),
                    address.displacement.map(|value| self.expression(value)).filter(|text| text != "0"),
                ];
                let sum = terms.into_iter().flatten().reduce(|sum, term| format!("{sum} + {term}"));
                let size = SIZES.iter().find(|&&(bits, _)| bits == width && mnemonic != Mnemonic::Lea);
                let size = size.map_or(String::new(), |(_, size)| format!("{size} "));
                format!("{size}[{}]", sum.as_deref().unwrap_or("0"))
            }
        })
    }

    fn side(&self, insts: &[Inst<NodeId>]) -> String {
        let line = |inst: &Inst<NodeId>| {
            let operands: Vec<_> = inst.operands.iter().filter_map(|&op| self.operand(inst.mnemonic, op)).collect();
            format!("{} {}", name(inst.mnemonic), operands.join(", ")).trim_end().to_owned()
        };
        if insts.is_empty() { "nothing".to_owned() } else { insts.iter().map(line).collect::<Vec<_>>().join("; ") }
    }
}

fn part_names(parts: Parts) -> Vec<String> {
    let mut names = Vec::new();
    for number in 0..16 {
        let mut pieces = parts.pieces_of(number);
        while pieces != 0 {
            let first = pieces.trailing_zeros() as usize;
            let end = first + (pieces >> first).trailing_ones() as usize;
            let range = format!("[{}:{}]", Parts::BOUNDS[first], Parts::BOUNDS[end]);
            names.push(format!("{}{}", variable(number), if end - first == 4 { "" } else { &range }));
            pieces &= !0 << end;
        }
    }
    let flags = Flag::ALL.into_iter().filter(|&flag| parts.meets(Parts::flag(flag)));
    match parts & Parts::FLAGS {
        Parts::FLAGS => names.push("flags".to_owned()),
        _ => names.extend(flags.map(|flag| flag.name().to_owned())),
    }
    names
}

impl Display for MachineRule {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{PREFIX} {} => {}", self.side(&self.pattern), self.side(&self.replacement))?;
        let conditions = self.conditions.iter().map(|&condition| self.expression(condition)).collect();
        let clauses = [
            ("if", conditions, " && "),
            ("zero", part_names(self.zero), ", "),
            ("dead", part_names(self.dead), ", "),
            ("needs", feature_names(self.features()), ", "),
        ];
        let mut present = clauses.into_iter().filter(|(_, items, _)| !items.is_empty());
        present.try_for_each(|(word, items, separator)| write!(f, " {word} {}", items.join(separator)))
    }
}

impl From<&MachineRule> for Entry {
    fn from(rule: &MachineRule) -> Entry {
        let cost = |side| rule.typical_cost(side).map_or(0, |cost| cost.time() + cost.bytes);
        let mut ops = SmallVec::<String, 3>::new();
        for inst in rule.pattern.iter().rev() {
            number_of(&mut ops, name(inst.mnemonic).to_owned());
        }
        Entry {
            id: rule.id(),
            kind: Kind::X86,
            text: rule.to_string(),
            features: feature_names(rule.features()).join(" "),
            cost_before: cost(&rule.pattern),
            cost_after: cost(&rule.replacement),
            insts_before: rule.pattern.len() as u32,
            insts_after: rule.replacement.len() as u32,
            ops: ops.into_vec(),
            widths: rule
                .pattern
                .iter()
                .filter(|inst| inst.arity() > 0)
                .map(|inst| inst.width(0))
                .max()
                .into_iter()
                .collect(),
            ..Entry::default()
        }
    }
}
