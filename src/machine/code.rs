//! A file's machine code, with the places that messages name.

use iced_x86::{Formatter, GasFormatter, Instruction, OpKind};

use super::apply::{MachineRules, Rewriter, Target};
use super::program::{Block, Freedom, Item};
use crate::rules::RuleId;

/// The machine code of one file.
#[derive(Clone, Debug)]
pub struct Code {
    /// The file, and the member if it is an archive.
    pub name: String,
    /// Whether places are lines of assembly, rather than addresses.
    pub by_line: bool,
    pub(super) blocks: Vec<Block>,
    /// Each function's first [`Item::origin`], and its name.
    pub(super) functions: Vec<(u32, String)>,
    /// The place of each origin.
    pub(super) places: Vec<u64>,
}

/// One use of a rule in a file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    /// Its turn among the file's rewrites, from 1.
    pub number: usize,
    /// The rule.
    pub rule: RuleId,
    /// The function, or nothing if the code is in none.
    pub function: String,
    /// The address or line of the first instruction replaced. In an object, an address is an offset in its section.
    pub place: u64,
    /// The instructions replaced, in AT&T syntax. Earlier findings may have made them.
    pub before: Vec<String>,
    /// The replacement.
    pub after: Vec<String>,
}

impl Code {
    /// How many functions it has.
    pub fn functions(&self) -> usize {
        self.functions.len()
    }

    /// How many instructions it has.
    pub fn instructions(&self) -> usize {
        self.blocks.iter().flat_map(|block| &block.items).filter(|item| !item.instruction.is_invalid()).count()
    }

    /// Keeps rules out of the functions whose names are not `wanted`.
    pub(super) fn confine(&mut self, wanted: impl Fn(&str) -> bool) {
        for item in self.blocks.iter_mut().flat_map(|block| &mut block.items) {
            if !wanted(function_at(&self.functions, item.origin)) {
                item.restrict(Freedom::Barrier);
            }
        }
    }

    /// Applies `rules` until none applies, or `limit` times, and says where they did, in order of place.
    pub fn improve(&mut self, rules: &MachineRules, target: Target, limit: Option<usize>) -> Vec<Finding> {
        let (mut applied, mut printer) = (Vec::new(), Printer::default());
        let mut rewriter = Rewriter::new(rules, target);
        rewriter.fuel = limit.unwrap_or(usize::MAX);
        rewriter.run(&mut self.blocks, |rewrite| {
            let origin = rewrite.before[0].origin;
            let mut print = |item: &Item| printer.print(item, |_| None).replace('\t', " ");
            let [before, after] = [&rewrite.before, &rewrite.after].map(|items| items.iter().map(&mut print).collect());
            let function = function_at(&self.functions, origin).to_owned();
            applied.push((
                origin,
                Finding {
                    number: applied.len() + 1,
                    rule: rewrite.rule,
                    function,
                    place: self.places[origin as usize],
                    before,
                    after,
                },
            ));
        });
        applied.sort_by_key(|&(origin, _)| origin);
        applied.into_iter().map(|(_, finding)| finding).collect()
    }
}

fn function_at(functions: &[(u32, String)], origin: u32) -> &str {
    functions[..functions.partition_point(|&(first, _)| first <= origin)].last().map_or("", |(_, name)| name)
}

/// Writes instructions for the GNU assembler.
pub(super) struct Printer(GasFormatter);

impl Default for Printer {
    fn default() -> Printer {
        let mut formatter = GasFormatter::new();
        let options = formatter.options_mut();
        options.set_gas_show_mnemonic_size_suffix(true);
        options.set_number_base(iced_x86::NumberBase::Decimal);
        options.set_signed_immediate_operands(true);
        options.set_rip_relative_addresses(true);
        Printer(formatter)
    }
}

impl Printer {
    /// The text of `item`. `spell` has that of its symbolic address, or of its jump's target, if it is known.
    pub fn print<'a>(&mut self, item: &Item, spell: impl Fn(OpKind) -> Option<&'a str>) -> String {
        let (instruction, mut text): (&Instruction, _) = (&item.instruction, String::new());
        self.0.format_mnemonic(instruction, &mut text);
        for operand in 0..self.0.operand_count(instruction) {
            text.push_str(if operand == 0 { "\t" } else { ", " });
            match self
                .0
                .get_instruction_operand(instruction, operand)
                .ok()
                .flatten()
                .map(|slot| instruction.op_kind(slot))
            {
                Some(kind @ OpKind::NearBranch64) => text.push_str(spell(kind).unwrap_or("target")),
                Some(kind @ OpKind::Memory) if item.symbol.is_some() => text.push_str(spell(kind).unwrap_or("symbol")),
                _ => self.0.format_operand(instruction, &mut text, operand).expect("it has that many operands"),
            }
        }
        text
    }
}
