//! How a search ends, and what it has ruled out by then.
//!
//! If the stages of sizes 0 to 2 were finished and one of size 3 was cut short, enumeration has ruled out size 2, whatever
//! longer stages went on to do.

use std::collections::BTreeMap;

use super::budget::Limit;
use crate::ir::{NodeId, Rewrite, Width};

/// How a search for a cheaper equivalent ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// The cheapest replacement found. It is proved.
    Found(Rewrite),
    /// Every candidate within the effort's bounds was refuted.
    Exhausted(RuledOut),
    /// Nothing was found before a limit was reached.
    OutOfBudget(Limit, RuledOut),
    /// No input was found on which the fragment has an ordinary value, so anything would replace it.
    Vacuous,
}

/// What a search that found nothing has excluded, in numbers of new instructions.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RuledOut {
    /// The enumeration up to this size was finished. Enumeration does not reach every program.
    pub enumerated: Option<usize>,
    /// The solver showed that no cheaper program up to this size exists, of the operations allowed, on any constants
    /// and `values`, at `widths`.
    pub proved: Option<usize>,
    /// The fragment's nodes that such a program could use.
    pub values: Vec<NodeId>,
    /// The widths that it could compute at.
    pub widths: Vec<Width>,
}

/// What the steps so far have ruled out.
#[derive(Default)]
pub struct Coverage {
    /// The greatest size of any stage that has had a turn.
    reached: Option<usize>,
    /// The size of each stage that was cut short, by its number.
    unfinished: BTreeMap<usize, usize>,
    proved: Option<usize>,
}

impl Coverage {
    /// Records how the latest turn of stage `number` ended.
    pub fn enumerated(&mut self, number: usize, size: usize, is_finished: bool) {
        self.reached = self.reached.max(Some(size));
        if is_finished {
            self.unfinished.remove(&number);
        } else {
            self.unfinished.insert(number, size);
        }
    }

    /// Whether `size` is the least that the solver has not ruled out.
    pub fn is_next_to_prove(&self, size: usize) -> bool {
        self.proved == size.checked_sub(1)
    }

    /// Records that the solver has ruled out `size`, and so all up to it.
    pub fn proved(&mut self, size: usize) {
        self.proved = Some(size);
    }

    pub fn ruled_out(&self) -> RuledOut {
        let enumerated = self.unfinished.values().min().map_or(self.reached, |size| size.checked_sub(1));
        RuledOut { enumerated, proved: self.proved, ..RuledOut::default() }
    }
}
