//! Applying rules to each kind of code, and telling what they did.

use super::rewriter::{MachineRules, Rewriter, Target};
use crate::machine::code::{Block, Code, Item, Memory, Printer, function_at};
use crate::machine::read::blocks_of;
use crate::rules::RuleId;
use crate::x86::code::{Exit, MachineBlocks, MachineInst, Role};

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
    /// Applies `rules` until none applies, or `limit` times, and says where they did, in order of place.
    pub fn improve(&mut self, rules: &MachineRules, target: Target, limit: Option<usize>) -> Vec<Finding> {
        let (mut applied, mut printer) = (Vec::new(), Printer::default());
        let mut rewriter = Rewriter::new(rules, target);
        (rewriter.fuel, rewriter.may_be_32_bit) = (limit.unwrap_or(usize::MAX), self.may_be_32_bit);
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

/// Applies `rules` to one function until none applies. Says how many rewrites it made.
pub fn improve(function: &mut MachineBlocks, rules: &MachineRules, target: Target) -> usize {
    let (mut blocks, originals) = blocks_of(function);
    let mut rewrites = 0;
    Rewriter::new(rules, target).run(&mut blocks, |_| rewrites += 1);
    if rewrites == 0 {
        return 0;
    }
    for (block, Block { mut items, .. }) in function.values_mut().zip(blocks) {
        if let Exit::Branch(condition, _) = &mut block.exit {
            *condition = items.pop().expect("a rule keeps the jump").instruction.condition_code();
        }
        block.insts.clear();
        block.insts.extend(items.iter().map(|item| {
            if !item.rewritten {
                return originals[item.origin as usize];
            }
            let mut new = MachineInst::from(item.instruction);
            if let Some(lender) = item.symbol.map(|symbol| &originals[symbol as usize]) {
                new.reference = lender.reference;
                new.inst.set_memory_displacement64(lender.inst.memory_displacement64());
            }
            MachineInst { role: if item.memory == Memory::Spill { Role::Spill } else { Role::Plain }, ..new }
        }));
    }
    rewrites
}
