//! A list of values that is cheap to copy with one of them changed.
//!
//! Each `insertvalue` and `insertelement` makes such a copy, and the original may still be needed. Copying the whole
//! list would be quadratic in the length of a chain of them, so the list is a balanced tree whose copies share all but
//! one path.

use std::rc::Rc;

use smallvec::SmallVec;

use crate::ir::Value;

/// The most values in a leaf. Nearly every list is one leaf.
const LEAF: usize = 16;

#[derive(Clone)]
pub enum Members {
    Leaf(SmallVec<Value, 4>),
    /// The length of the first half, and the halves.
    Halves(usize, Rc<[Members; 2]>),
}

impl Members {
    pub fn new(values: &[Value]) -> Members {
        if values.len() <= LEAF {
            return Members::Leaf(values.into());
        }
        let (first, second) = values.split_at(values.len() / 2);
        Members::Halves(first.len(), Rc::new([first, second].map(Members::new)))
    }

    pub fn get(&self, index: usize) -> Value {
        match self {
            Members::Leaf(values) => values[index],
            Members::Halves(middle, halves) if index < *middle => halves[0].get(index),
            Members::Halves(middle, halves) => halves[1].get(index - middle),
        }
    }

    /// Changes this list alone, and none of its copies.
    pub fn set(&mut self, index: usize, value: Value) {
        match self {
            Members::Leaf(values) => values[index] = value,
            Members::Halves(middle, halves) if index < *middle => Rc::make_mut(halves)[0].set(index, value),
            Members::Halves(middle, halves) => Rc::make_mut(halves)[1].set(index - *middle, value),
        }
    }

    pub fn append_to(&self, all: &mut SmallVec<Value, 4>) {
        match self {
            Members::Leaf(values) => all.extend(values),
            Members::Halves(_, halves) => halves.iter().for_each(|half| half.append_to(all)),
        }
    }
}
