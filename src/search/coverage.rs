//! What a search has ruled out so far.

use std::collections::BTreeMap;

use super::RuledOut;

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
