//! Expressions that have been enumerated, one for each behaviour seen on the tests.
//!
//! `x + x` and `x << 1` have the same values, so the bank keeps only the cheaper, and all that would be built on the other
//! is never made. Level 0 holds constants and the fragment's own values, level 1 one new instruction on those, and so on.
//! There is a table for each width, which finds an expression by its values.

pub mod grow;

use std::ops::Range;

use hashbrown::HashTable;
use smallvec::SmallVec;

use crate::ir::{NodeId, Op, Width};
use crate::search::kernels::{self, Chunk, LANES, Strided, Typed};
use crate::semantics::Word;

/// The most new instructions in an expression of a bank.
pub const MAX_LEVEL: usize = 5;

/// The expressions for each word of a Bloom filter. At two bits each, under one probe in a hundred passes by chance.
const FILTER_LOAD: usize = 3;

/// An expression in a [`Bank`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Id {
    pub table: u8,
    pub index: u32,
}

#[derive(Clone, Copy, Debug)]
pub enum Term {
    /// A value that the fragment has already.
    Node(NodeId),
    /// The value in its lanes.
    Constant,
    Op(Op, [Id; 3]),
}

#[derive(Clone, Copy, Debug)]
pub struct Entry {
    pub term: Term,
    /// What its new instructions cost.
    pub fresh: u16,
    /// What those and the reused ones cost.
    pub cost: u16,
    /// The operations that it keeps alive and that would otherwise die, as bits of [`Bank::prices`].
    pub reused: u64,
}

/// The expressions of one width, in order of their number of new instructions, constants first.
pub struct Table<W> {
    pub width: Width,
    pub entries: Vec<Entry>,
    /// The number of constants.
    pub constants: usize,
    /// The number of those that any operation may take. The rest are shift amounts.
    pub operands: usize,
    /// The chunks of each entry in turn.
    values: Vec<Chunk<W>>,
    /// Where each level ends.
    ends: [usize; MAX_LEVEL + 1],
    /// Each index, under the high half of its hash.
    by_hash: HashTable<(u32, u32)>,
    /// A Bloom filter of first chunks. It is small enough to stay in cache, and answers nearly every probe.
    pub filter: Vec<u64>,
}

pub struct Bank<W> {
    /// The chunks of each expression.
    pub chunks: usize,
    pub tables: Vec<Table<W>>,
    /// The cost of each reusable operation.
    pub prices: Vec<u16>,
    /// The level that is being filled. Only it can lack expressions.
    pub level: usize,
}

/// One expression's values on all tests.
pub type Values<W> = SmallVec<Chunk<W>, 4>;

impl<W: Word> Bank<W> {
    pub fn new(chunks: usize, widths: &[Width]) -> Self {
        let table = |&width| Table {
            width,
            entries: Vec::new(),
            constants: 0,
            operands: 0,
            values: Vec::new(),
            ends: [0; MAX_LEVEL + 1],
            by_hash: HashTable::new(),
            filter: vec![0; 64],
        };
        Bank { chunks, tables: widths.iter().map(table).collect(), prices: Vec::new(), level: 0 }
    }

    /// Becomes a copy of the first level of `other`, which has the same widths, in the memory that it has.
    pub fn copy_leaves(&mut self, other: &Bank<W>) {
        self.level = 0;
        self.prices.clone_from(&other.prices);
        for number in 0..self.tables.len() as u8 {
            let table = &mut self.tables[usize::from(number)];
            table.entries.clear();
            table.values.clear();
            table.by_hash.clear();
            table.filter.fill(0);
            (table.constants, table.operands) = (0, other.table(number).operands);
            ids(number, other.at(number, 0)).for_each(|id| _ = self.insert(number, *other.entry(id), other.values(id)));
        }
    }

    pub fn widths(&self) -> Vec<Width> {
        self.tables.iter().map(|table| table.width).collect()
    }

    /// The expressions at `level` that any operation may take: all but the constants that are only shift amounts.
    pub fn operands(&self, table: u8, level: usize) -> [Range<usize>; 2] {
        let constants = if level == 0 { self.table(table).operands } else { 0 };
        [0..constants, self.varying(table, self.at(table, level))]
    }

    /// The most memory that one more expression can take, allowing for the slack of growing tables.
    pub fn bytes_per_entry(&self) -> usize {
        2 * (self.chunks * size_of::<Chunk<W>>() + size_of::<Entry>() + 16)
    }

    pub fn len(&self) -> usize {
        self.tables.iter().map(|table| table.entries.len()).sum()
    }

    pub fn table_of(&self, width: Width) -> Option<u8> {
        self.tables.iter().position(|table| table.width == width).map(|table| table as u8)
    }

    pub fn table(&self, table: u8) -> &Table<W> {
        &self.tables[usize::from(table)]
    }

    pub fn entry(&self, id: Id) -> &Entry {
        &self.table(id.table).entries[id.index as usize]
    }

    pub fn width(&self, id: Id) -> Width {
        self.table(id.table).width
    }

    pub fn is_constant(&self, id: Id) -> bool {
        (id.index as usize) < self.table(id.table).constants
    }

    pub fn values(&self, id: Id) -> &[Chunk<W>] {
        &self.table(id.table).values[id.index as usize * self.chunks..][..self.chunks]
    }

    pub fn lanes(&self, id: Id) -> &[W] {
        self.values(id).as_flattened()
    }

    /// The first chunk of each expression, from `index` on.
    pub fn first_chunks(&self, table: u8, index: usize) -> Strided<'_, W> {
        Strided { chunks: &self.table(table).values[index * self.chunks..], stride: self.chunks }
    }

    /// The indices of the expressions with `level` new instructions, constants among them.
    pub fn at(&self, table: u8, level: usize) -> Range<usize> {
        let start = if level == 0 { 0 } else { self.up_to(table, level - 1).end };
        start..self.up_to(table, level).end
    }

    /// The indices of the expressions with at most `level` new instructions.
    pub fn up_to(&self, table: u8, level: usize) -> Range<usize> {
        let table = self.table(table);
        0..if level < self.level { table.ends[level] } else { table.entries.len() }
    }

    /// `indices` without the constants.
    pub fn varying(&self, table: u8, indices: Range<usize>) -> Range<usize> {
        indices.start.max(self.table(table).constants).min(indices.end)..indices.end
    }

    pub fn level_of(&self, id: Id) -> usize {
        (0..self.level).take_while(|&level| self.table(id.table).ends[level] <= id.index as usize).count()
    }

    /// Begins the next level.
    pub fn open_level(&mut self) {
        self.tables.iter_mut().for_each(|table| table.ends[self.level] = table.entries.len());
        self.level += 1;
    }

    /// What keeping the operations in `reused` alive costs.
    pub fn price(&self, reused: u64) -> u16 {
        kernels::set_bits(reused).map(|bit| self.prices[bit]).sum()
    }

    /// The values of an operation on expressions.
    pub fn evaluate(&self, typed: Typed, args: [Id; 3], out: &mut Values<W>) {
        out.resize(self.chunks, [W::ZERO; LANES]);
        kernels::map(typed, args.map(|arg| Strided::each(self.values(arg))), out);
    }

    /// The cheapest expression with these values.
    pub fn find(&self, table: u8, values: &[Chunk<W>]) -> Option<Id> {
        let key = (kernels::hashes(values).1 >> 32) as u32;
        let same = |&(other, index): &(u32, u32)| other == key && self.values(Id { table, index }) == values;
        self.table(table).by_hash.find(spread(key), same).map(|&(_, index)| Id { table, index })
    }

    /// Adds an expression, unless one with the same values costs no more. Gives whichever stands for the values.
    pub fn insert(&mut self, number: u8, entry: Entry, values: &[Chunk<W>]) -> Id {
        let (head, all) = kernels::hashes(values);
        let (chunks, key, table) = (self.chunks, (all >> 32) as u32, &mut self.tables[usize::from(number)]);
        let index = table.entries.len() as u32;
        let same =
            |&(other, index): &(u32, u32)| other == key && table.values[index as usize * chunks..][..chunks] == *values;
        let slot = table.by_hash.entry(spread(key), same, |&(key, _)| spread(key)).or_insert((key, index)).into_mut();
        if slot.1 != index && table.entries[slot.1 as usize].cost <= entry.cost {
            return Id { table: number, index: slot.1 };
        }
        slot.1 = index;
        table.entries.push(entry);
        table.values.extend_from_slice(values);
        table.constants += usize::from(matches!(entry.term, Term::Constant));
        if table.entries.len() > FILTER_LOAD * table.filter.len() {
            table.filter = vec![0; 2 * table.filter.len()];
            for value in table.values.chunks(chunks) {
                mark(&mut table.filter, kernels::hashes(&value[..1]).0);
            }
        }
        mark(&mut table.filter, head);
        Id { table: number, index }
    }

    /// Adds a constant. All come before anything else.
    pub fn insert_constant(&mut self, table: u8, value: W) -> Id {
        let entry = Entry { term: Term::Constant, fresh: 0, cost: 0, reused: 0 };
        self.insert(table, entry, &splat(value, self.chunks))
    }
}

/// `value` on every test.
#[inline]
pub fn splat<W: Word>(value: W, chunks: usize) -> Values<W> {
    std::iter::repeat_n([value; LANES], chunks).collect()
}

fn mark(filter: &mut [u64], fingerprint: u64) {
    let (word, bits) = kernels::filter_bits(fingerprint, filter.len());
    filter[word] |= bits;
}

/// The table reads both ends of a hash.
fn spread(key: u32) -> u64 {
    u64::from(key) << 32 | u64::from(key)
}

/// The expressions of a table at `indices`.
pub fn ids(table: u8, indices: Range<usize>) -> impl DoubleEndedIterator<Item = Id> + Clone {
    indices.map(move |index| Id { table, index: index as u32 })
}
