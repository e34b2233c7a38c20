//! Instructions as text.

use iced_x86::{Formatter, GasFormatter, Instruction, OpKind};

use super::item::Item;

/// Writes instructions for the GNU assembler.
pub struct Printer(GasFormatter);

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
