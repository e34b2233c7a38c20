//! The interpreter's memory, which detects every misuse.

use super::super::Problem;

/// A pointer's offset and allocation, or another value and 1. The second word is 0 until it is written.
pub(super) type Cell = [u64; 2];

/// Allocations of this many cells are tried first, because `vec!` aborts when it fails.
const LARGE: usize = 1 << 16;

struct Allocation {
    /// The number of this entry in its low half, and how often the entry has been used in its high half.
    handle: u64,
    cells: Vec<Cell>,
}

#[derive(Default)]
pub(super) struct Heap {
    allocations: Vec<Allocation>,
    unused: Vec<usize>,
    live: usize,
}

impl Heap {
    const GENERATION: u64 = 1 << 32;

    /// The handle of `size` new cells.
    pub fn allocate(&mut self, size: i64) -> Result<u64, Problem> {
        let fits = |&size: &usize| size > 0 && (size < LARGE || Vec::<Cell>::new().try_reserve_exact(size).is_ok());
        let size = usize::try_from(size).ok().filter(fits).ok_or(Problem::Allocation(size))?;
        let index = self.unused.pop().unwrap_or(self.allocations.len());
        if index == self.allocations.len() {
            self.allocations.push(Allocation { handle: index as u64 + Self::GENERATION, cells: Vec::new() });
        }
        self.allocations[index].cells = vec![[0; 2]; size];
        self.live += 1;
        Ok(self.allocations[index].handle)
    }

    pub fn free(&mut self, [offset, handle]: Cell) -> Result<(), Problem> {
        let allocation = self.allocation(handle)?;
        if offset != 0 {
            return Err(Problem::InteriorFree(offset.cast_signed()));
        }
        allocation.cells = Vec::new();
        // An entry whose generations have run out is retired.
        allocation.handle = handle.checked_add(Self::GENERATION).unwrap_or(0);
        if allocation.handle != 0 {
            self.unused.push(handle as u32 as usize);
        }
        self.live -= 1;
        Ok(())
    }

    /// The number of allocations that are not freed.
    pub fn live(&self) -> usize {
        self.live
    }

    #[inline(always)]
    fn allocation(&mut self, handle: u64) -> Result<&mut Allocation, Problem> {
        match self.allocations.get_mut(handle as u32 as usize) {
            Some(allocation) if allocation.handle == handle => Ok(allocation),
            _ => Err(Problem::Freed),
        }
    }

    #[inline(always)]
    pub fn cell(&mut self, [offset, handle]: Cell) -> Result<&mut Cell, Problem> {
        let cells = &mut self.allocation(handle)?.cells;
        let size = cells.len();
        match cells.get_mut(offset as usize) {
            Some(cell) => Ok(cell),
            None => Err(Problem::OutOfBounds { offset: offset.cast_signed(), size }),
        }
    }

    #[inline(always)]
    pub fn load(&mut self, pointer: Cell) -> Result<Cell, Problem> {
        match *self.cell(pointer)? {
            [_, 0] => Err(Problem::Uninitialized),
            cell => Ok(cell),
        }
    }
}
