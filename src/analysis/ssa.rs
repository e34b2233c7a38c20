//! SSA construction: turns reads and writes of variables into values and phis.
//!
//! Phis may stand on the iterated dominance frontier of a variable's writes, and are created only when a read
//! reaches them, so none is dead. The work for a variable is proportional to its frontier, not to the function.

use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};
use smallvec::SmallVec;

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
    writes: SmallVec<[(Block, Value); 2]>,
    /// The stand-ins for its value at the start of a block.
    reads: SmallVec<[(Block, Value); 2]>,
}

impl Accesses {
    /// The lowest block that writes the variable and strictly dominates each that reads it.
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
        let mut placer = Placer { cfg, dominators, frontiers: None, seen: SecondaryMap::new() };
        let mut found = Vec::new();
        for (variable, accesses) in self.variables.iter().filter(|(_, accesses)| !accesses.reads.is_empty()) {
            match (&accesses.writes[..], accesses.nearest_write_above_reads(dominators)) {
                (&[(_, value)], Some(_)) => {
                    found.extend(accesses.reads.iter().map(|&(_, stand_in)| (stand_in, value)));
                }
                (_, scope) => placer.sites(variable, accesses, scope).connect(function, accesses, &mut found),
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

struct Placer<'a> {
    cfg: &'a Cfg,
    dominators: &'a Dominators,
    frontiers: Option<SecondaryMap<Block, SmallVec<[Block; 2]>>>,
    /// The last variable for which a block became a site, and the index of that site.
    seen: SecondaryMap<Block, Option<(Variable, usize)>>,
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

impl<'a> Placer<'a> {
    /// Nothing from outside gets past `scope`, a write that dominates every read. Without it, the counter of an inner
    /// loop would have a site in each loop around it.
    fn sites(&mut self, variable: Variable, accesses: &Accesses, scope: Option<Block>) -> Sites<'a> {
        let (cfg, dominators) = (self.cfg, self.dominators);
        let frontiers = self.frontiers.get_or_insert_with(|| frontiers(cfg, dominators));
        let mut sites = Vec::new();
        let is_below = |block| scope.is_none_or(|top| block != top && dominators.dominates(top, block));
        let matters = |block| cfg.is_reachable(block) && (Some(block) == scope || is_below(block));
        for &(block, value) in accesses.writes.iter().filter(|&&(block, _)| matters(block)) {
            self.seen[block] = Some((variable, sites.len()));
            sites.push(Site { block, written: Some(value), merges: false, phi: None });
        }
        let mut done = 0;
        while let Some(site) = sites.get(done) {
            for &block in frontiers[site.block].iter().filter(|&&block| is_below(block)) {
                match self.seen[block] {
                    Some((last, index)) if last == variable => sites[index].merges = true,
                    _ => {
                        self.seen[block] = Some((variable, sites.len()));
                        sites.push(Site { block, written: None, merges: true, phi: None });
                    }
                }
            }
            done += 1;
        }
        sites.sort_unstable_by_key(|site| dominators.span(site.block).start);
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
}

impl Sites<'_> {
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

/// For each block, the joins where its dominance ends. Those that follow by way of a loop's header are left out,
/// for nested loops would otherwise list each other once at every depth.
fn frontiers(cfg: &Cfg, dominators: &Dominators) -> SecondaryMap<Block, SmallVec<[Block; 2]>> {
    let mut frontiers = SecondaryMap::<Block, SmallVec<[Block; 2]>>::new();
    // A block of its frontier that strictly dominates it. Inner loops come first.
    let mut headers = SecondaryMap::<Block, Option<Block>>::new();
    for &join in cfg.reverse_postorder().iter().rev() {
        let Some(top) = dominators.parent(join) else { continue };
        for &from in cfg.predecessors(join) {
            let mut block = from;
            while block != top && frontiers[block].last() != Some(&join) {
                if let Some(header) = headers[block].filter(|&header| !dominators.dominates(header, top)) {
                    block = header;
                    continue;
                }
                frontiers[block].push(join);
                if block != join && dominators.dominates(join, block) {
                    headers[block] = Some(join);
                }
                block = dominators.parent(block).unwrap_or(top);
            }
        }
    }
    frontiers
}
