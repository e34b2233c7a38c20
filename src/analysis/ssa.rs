//! SSA construction: turns reads and writes of variables into values and phis.
//!
//! Phis may stand on the iterated dominance frontier of a variable's writes, and are created only when a read
//! reaches them, so none is dead. The work for a variable is proportional to its frontier, not to the function.

use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};
use smallvec::SmallVec;

use super::frontiers::Frontiers;
use super::{Cfg, Dominators};
use crate::ir::{Block, Constant, Function, Inst, Kind, Type, Value};

/// A variable of an [`SsaBuilder`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Variable(u32);
entity_impl!(Variable, "variable");

struct Accesses {
    ty: Type,
    /// Its value at the point that the scan has reached, and the block of that point.
    current: Option<(Block, Value)>,
    /// Its value at the end of each block that writes it.
    writes: SmallVec<(Block, Value), 2>,
    /// The stand-ins for its value at the start of a block.
    reads: SmallVec<(Block, Value), 2>,
}

impl Accesses {
    /// The lowest block that writes the variable and strictly dominates each that reads it. Nothing from outside gets
    /// past it, so the counter of an inner loop needs no site in the loops around it.
    fn nearest_write_above_reads(&self, dominators: &Dominators) -> Option<Block> {
        let reads = self.reads.iter().map(|&(block, _)| dominators.span(block).start);
        let (first, last) = (reads.clone().min()?, reads.max()?);
        let writes = self.writes.iter().map(|&(block, _)| (dominators.span(block), block));
        let above = writes.filter(|(span, _)| span.start < first && last < span.end);
        above.max_by_key(|(span, _)| span.start).map(|(_, block)| block)
    }
}

/// Collects the accesses to variables, block by block and in order within each, and then connects them.
#[derive(Default)]
pub struct SsaBuilder {
    variables: PrimaryMap<Variable, Accesses>,
}

impl SsaBuilder {
    /// A new variable, which is `undef` until it is written.
    pub fn variable(&mut self, ty: Type) -> Variable {
        self.variables.push(Accesses { ty, current: None, writes: SmallVec::new(), reads: SmallVec::new() })
    }

    /// Records that `block` sets `variable` to `value`.
    pub fn write(&mut self, variable: Variable, block: Block, value: Value) {
        let accesses = &mut self.variables[variable];
        accesses.current = Some((block, value));
        match accesses.writes.last_mut() {
            Some(last) if last.0 == block => last.1 = value,
            _ => accesses.writes.push((block, value)),
        }
    }

    /// The value of `variable` at this point of `block`. If it comes from another block, this is what `stand_in`
    /// gives, which [`SsaBuilder::finish`] replaces and removes.
    pub fn read(&mut self, variable: Variable, block: Block, stand_in: impl FnOnce(Type) -> Value) -> Value {
        let accesses = &mut self.variables[variable];
        match accesses.current {
            Some((last, value)) if last == block => value,
            _ => {
                let value = stand_in(accesses.ty);
                accesses.reads.push((block, value));
                accesses.current = Some((block, value));
                value
            }
        }
    }

    /// A stand-in for a read that has no instruction of its own.
    pub fn placeholder(function: &mut Function, ty: Type) -> Value {
        function.create(Inst::new(Kind::Phi(SmallVec::new()), ty), &[])
    }

    /// Places the phis and replaces the stand-ins. Unreachable blocks write nothing and read `undef`.
    pub fn finish(self, function: &mut Function, cfg: &Cfg, dominators: &Dominators) {
        let (mut frontiers, mut found) = (None, Vec::new());
        for accesses in self.variables.values().filter(|accesses| !accesses.reads.is_empty()) {
            match (&accesses.writes[..], accesses.nearest_write_above_reads(dominators)) {
                (&[(_, value)], Some(_)) => {
                    found.extend(accesses.reads.iter().map(|&(_, stand_in)| (stand_in, value)));
                }
                (writes, scope) => {
                    let frontiers = frontiers.get_or_insert_with(|| Frontiers::new(function, dominators));
                    let joins = frontiers.iterated(writes.iter().map(|&(block, _)| block), scope);
                    Sites::new(cfg, dominators, accesses, &joins).connect(function, accesses, &mut found);
                }
            }
        }
        // A stand-in may lead to another, always of a dominating block, so these chains end.
        let mut next = SecondaryMap::<Value, Option<Value>>::new();
        found.iter().for_each(|&(stand_in, value)| next[stand_in] = Some(value));
        for &(stand_in, mut value) in &found {
            while let Some(further) = next[value] {
                value = further;
            }
            let mut link = stand_in;
            while let Some(further) = next[link] {
                next[link] = Some(value);
                link = further;
            }
            function.replace_uses(stand_in, value);
            function.remove(stand_in);
        }
    }
}

/// A block that writes a variable, or where several of its values meet, or both.
struct Site {
    block: Block,
    written: Option<Value>,
    merges: bool,
    phi: Option<Value>,
}

/// The sites of one variable.
struct Sites<'a> {
    cfg: &'a Cfg,
    dominators: &'a Dominators,
    ty: Type,
    sites: Vec<Site>,
    /// From each of these positions of the dominator tree's preorder on, the nearest dominating site.
    nearest: Vec<(usize, Option<usize>)>,
    /// The phis that have no operands yet.
    unfilled: Vec<(Block, Value)>,
}

impl<'a> Sites<'a> {
    fn new(cfg: &'a Cfg, dominators: &'a Dominators, accesses: &Accesses, joins: &[Block]) -> Self {
        let writes = accesses.writes.iter().filter(|&&(block, _)| cfg.is_reachable(block));
        let writes = writes.map(|&(block, value)| Site { block, written: Some(value), merges: false, phi: None });
        let joins = joins.iter().map(|&block| Site { block, written: None, merges: true, phi: None });
        let mut sites: Vec<Site> = writes.chain(joins).collect();
        sites.sort_unstable_by_key(|site| (dominators.span(site.block).start, site.merges));
        sites.dedup_by(|join, write| {
            write.merges |= join.block == write.block;
            join.block == write.block
        });
        let (mut nearest, mut open) = (vec![(0, None)], Vec::<(usize, usize)>::new());
        let spans = sites.iter().map(|site| dominators.span(site.block)).chain(Some(usize::MAX..usize::MAX));
        for (index, span) in spans.enumerate() {
            while let Some((end, _)) = open.pop_if(|(end, _)| *end <= span.start) {
                nearest.push((end, open.last().map(|&(_, outer)| outer)));
            }
            nearest.push((span.start, Some(index)));
            open.push((span.end, index));
        }
        Sites { cfg, dominators, ty: accesses.ty, sites, nearest, unfilled: Vec::new() }
    }

    fn connect(mut self, function: &mut Function, accesses: &Accesses, found: &mut Vec<(Value, Value)>) {
        for &(block, stand_in) in &accesses.reads {
            let value = match self.nearest(block) {
                Some(site) if self.sites[site].block == block && self.sites[site].merges => self.phi(function, site),
                _ => self.at_end(function, self.dominators.parent(block)),
            };
            found.push((stand_in, value));
        }
        while let Some((block, phi)) = self.unfilled.pop() {
            for &from in self.cfg.predecessors(block) {
                let value = self.at_end(function, Some(from));
                function.push_arg(phi, value);
            }
        }
    }

    fn nearest(&self, block: Block) -> Option<usize> {
        let position = self.cfg.is_reachable(block).then(|| self.dominators.span(block).start)?;
        self.nearest[self.nearest.partition_point(|&(start, _)| start <= position) - 1].1
    }

    fn at_end(&mut self, function: &mut Function, block: Option<Block>) -> Value {
        match block.and_then(|block| self.nearest(block)) {
            Some(site) => self.sites[site].written.unwrap_or_else(|| self.phi(function, site)),
            None => function.constant(Constant::Undef, self.ty),
        }
    }

    fn phi(&mut self, function: &mut Function, site: usize) -> Value {
        let Site { block, phi, .. } = &mut self.sites[site];
        *phi.get_or_insert_with(|| {
            let first = function.insts(*block).next().expect("a block has a terminator");
            let phi = function.create(Inst::new(Kind::Phi(self.cfg.predecessors(*block).into()), self.ty), &[]);
            function.move_before(phi, first);
            self.unfilled.push((*block, phi));
            phi
        })
    }
}
